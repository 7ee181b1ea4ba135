#include "record/library_events.h"

#include "base/text.h"
#include "facts/activity_path.h"
#include "facts/operations.h"
#include "model/runtime.h"
#include "record/profiles.h"

/* While the provider of tasks is on, every await in the process takes a slower path. Activity ids
 * stay on once it has turned them on, so it is kept only until an event shows that it has. */
int tl_library_events_open(struct tl_library_events *library, const struct tl_target *target,
                           const struct tl_selection *selection, bool is_launched,
                           struct tl_selection *rest, struct tapline_error *error)
{
    library->target = target;
    library->is_launched = is_launched;
    library->streams.connections.pid = target->pid;
    library->streams.notes = &library->notes;
    library->queue.is_on = tl_selection_next_rule(selection, TL_DOTNET_RUNTIME, NULL);
    int result =
        tl_subscriptions_watch(&library->subscriptions, target, selection, &library->notes, error);
    for (size_t i = 0; result == 0 && i < tl_selection_count(selection); i++) {
        const struct tapline_filter *filter = &tl_selection_rule(selection, i)->filter;
        result = strcmp(filter->provider, TL_TASKS_PROVIDER) == 0
                     ? tl_side_session_start(&library->activity_ids, target, filter, error)
                     : tl_selection_add(rest, filter, error);
    }
    return result;
}

/* A subscription to ASP.NET Core's listener is confirmed as it is made, if there is one. */
static bool shows_web_server(const struct tapline_event *event)
{
    char listener[32];
    if (strcmp(event->schema->name, TL_NEW_LISTENER) != 0)
        return false;
    tl_event_first_text(event, listener, sizeof listener);
    return strcmp(listener, TL_ASPNET_LISTENER) == 0;
}

void tl_library_events_watch(struct tl_library_events *library, const struct tapline_event *event,
                             int64_t shift_ns)
{
    uint64_t time_ns = event->time_ns + (uint64_t)shift_ns;
    library->process_index = event->process_index;
    library->pid = event->pid;
    if (tl_side_session_runs(&library->activity_ids) && event->activity &&
        tl_activity_is_path(event->activity, event->pid))
        tl_side_session_end(&library->activity_ids);
    tl_subscriptions_take(&library->subscriptions, event, time_ns);
    tl_queue_watch_take(&library->queue, event, time_ns);
    if (strcmp(event->schema->provider, TL_ASPNET_HOSTING) == 0)
        tl_streams_take(&library->streams, event, time_ns);
    else if (!library->is_launched && shows_web_server(event))
        tl_streams_seek_earlier(&library->streams, time_ns);
}

void tl_library_events_catch_up(struct tl_library_events *library)
{
    tl_side_session_drain(&library->activity_ids);
    tl_subscriptions_check(&library->subscriptions);
    tl_queue_watch_steer(&library->queue, library->target);
    tl_streams_look(&library->streams, false);
}

void tl_library_events_stop(struct tl_library_events *library)
{
    tl_queue_watch_end(&library->queue);
    tl_streams_look(&library->streams, true);
}

/* The session may have sent later events already, so these are dated now. */
const struct tapline_event *tl_library_events_next(struct tl_library_events *library,
                                                   bool is_caught_up, int64_t shift_ns)
{
    const struct tapline_event *found = tl_request_notes_next(&library->notes);
    if (!found && is_caught_up)
        found = tl_queue_watch_next(&library->queue);
    if (!found)
        return NULL;
    struct tapline_event *event = &library->added;
    *event = *found;
    event->schema_index = TL_UNNUMBERED_SCHEMA;
    event->process_index = library->process_index;
    event->tid = event->pid = library->pid;
    event->time_ns = tl_clock_now() - (uint64_t)shift_ns;
    return event;
}

/* HttpClient's other events repeat the subscriptions', and before .NET 9 hold the query string. The
 * runtime's are in the main session too, as are a launched process's requests. */
bool tl_library_event_is_wanted(const struct tl_library_events *library,
                                const struct tapline_event *event)
{
    const struct tapline_schema *schema = event->schema;
    if (strcmp(schema->provider, TL_DIAGNOSTIC_SOURCE) == 0)
        return strcmp(schema->name, TL_SUBSCRIPTION_MESSAGE) != 0;
    if (strcmp(schema->provider, TL_ASPNET_HOSTING) == 0)
        return !library->is_launched;
    if (strcmp(schema->provider, TL_HTTP_CLIENT) == 0)
        return tl_text_has_prefix(schema->name, "ResponseContent");
    return strcmp(schema->provider, TL_DOTNET_RUNTIME) != 0;
}

void tl_library_events_free(struct tl_library_events *library)
{
    tl_side_session_end(&library->activity_ids);
    tl_subscriptions_free(&library->subscriptions);
    tl_queue_watch_end(&library->queue);
    tl_streams_free(&library->streams);
    TL_VECTOR_FREE(&library->notes.waiting);
    tl_redactor_free(&library->redactor);
}
