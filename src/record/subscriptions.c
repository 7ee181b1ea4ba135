#include "record/subscriptions.h"

#include "base/clock.h"
#include "model/diagnostic_source.h"

/* A request's route is told just before its Stop, though a pause may come between the two. */
#define LEAST_PATIENCE_NS (250 * TL_MILLISECOND)

/* No event of the provider has it. */
#define UNUSED_KEYWORD UINT64_C(0x40000000)

int tl_subscriptions_watch(struct tl_subscriptions *subscriptions,
                           const struct tl_selection *selection, struct tapline_error *error)
{
    const struct tl_rule *rule = tl_selection_next_rule(selection, TL_DIAGNOSTIC_SOURCE, NULL);
    if (!rule || !strstr(rule->filter.arguments, TL_ASPNET_HOSTING))
        return 0;
    struct tapline_filter filter = rule->filter;
    filter.keywords = UNUSED_KEYWORD;
    subscriptions->patience_ns = LEAST_PATIENCE_NS;
    return tl_selection_add(&subscriptions->selection, &filter, error);
}

/* The old session ends first, since its end would drop the new set too. If renewing does not help,
 * as with a host that never tells routes, it is tried ever more rarely. */
static void renew(struct tl_subscriptions *subscriptions, const struct tl_target *target)
{
    tl_side_session_drain(&subscriptions->renewal);
    if (subscriptions->renewal.is_starting)
        return;
    tl_side_session_end(&subscriptions->renewal);
    tl_side_session_start_soon(&subscriptions->renewal, target,
                               &tl_selection_rule(&subscriptions->selection, 0)->filter);
    subscriptions->patience_ns *= 2;
}

/* Events of another tool's set count as signs too, so that it is left in place. */
void tl_subscriptions_take(struct tl_subscriptions *subscriptions, const struct tl_target *target,
                           const struct tapline_event *event)
{
    const struct tapline_schema *schema = event->schema;
    if (!tl_selection_count(&subscriptions->selection))
        return;
    if (strcmp(schema->provider, TL_DIAGNOSTIC_SOURCE) == 0) {
        if (strcmp(schema->name, "NewDiagnosticListener") == 0)
            return;
        subscriptions->heard_ns = TL_MAX(subscriptions->heard_ns, event->time_ns);
        subscriptions->patience_ns = LEAST_PATIENCE_NS;
    } else if (event->time_ns > subscriptions->heard_ns + subscriptions->patience_ns &&
               strcmp(schema->name, "RequestStop") == 0 &&
               strcmp(schema->provider, TL_ASPNET_HOSTING) == 0) {
        subscriptions->heard_ns = event->time_ns;
        renew(subscriptions, target);
    }
}

void tl_subscriptions_free(struct tl_subscriptions *subscriptions)
{
    tl_side_session_end(&subscriptions->renewal);
    tl_selection_free(&subscriptions->selection);
}
