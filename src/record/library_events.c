#include "record/library_events.h"

#include "base/text.h"
#include "facts/activity_path.h"
#include "model/diagnostic_source.h"
#include "record/profiles.h"

/* While the provider of tasks is on, every await in the process takes a slower path. Activity ids
 * stay on once it has turned them on, so it is kept only until an event shows that it has. */
int tl_library_events_open(struct tl_library_events *library, const struct tl_target *target,
                           const struct tl_selection *selection, struct tl_selection *rest,
                           struct tapline_error *error)
{
    library->target = target;
    library->streams.connections.pid = target->pid;
    int result = tl_subscriptions_watch(&library->subscriptions, selection, error);
    for (size_t i = 0; result == 0 && i < tl_selection_count(selection); i++) {
        const struct tapline_filter *filter = &tl_selection_rule(selection, i)->filter;
        result = strcmp(filter->provider, TL_TASKS_PROVIDER) == 0
                     ? tl_side_session_start(&library->activity_ids, target, filter, error)
                     : tl_selection_add(rest, filter, error);
    }
    return result;
}

void tl_library_events_watch(struct tl_library_events *library, const struct tapline_event *event,
                             int64_t shift_ns)
{
    if (tl_side_session_runs(&library->activity_ids) && event->activity &&
        tl_activity_is_path(event->activity, event->pid))
        tl_side_session_end(&library->activity_ids);
    tl_subscriptions_take(&library->subscriptions, library->target, event);
    if (strcmp(event->schema->provider, TL_ASPNET_HOSTING) == 0)
        tl_streams_take(&library->streams, event, shift_ns);
}

void tl_library_events_catch_up(struct tl_library_events *library)
{
    tl_side_session_drain(&library->activity_ids);
    tl_side_session_drain(&library->subscriptions.renewal);
    tl_streams_look(&library->streams, false);
}

/* HttpClient's other events repeat the subscriptions', and before .NET 9 hold the query string. */
bool tl_library_event_is_wanted(const struct tapline_event *event)
{
    static const char body[] = "ResponseContent";
    return strcmp(event->schema->provider, TL_HTTP_CLIENT) != 0 ||
           tl_text_has_prefix(event->schema->name, body);
}

void tl_library_events_free(struct tl_library_events *library)
{
    tl_side_session_end(&library->activity_ids);
    tl_subscriptions_free(&library->subscriptions);
    tl_streams_free(&library->streams);
    tl_redactor_free(&library->redactor);
}
