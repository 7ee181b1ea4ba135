/* Records every process that matches into one folder, for as long as it is left running.
 *
 *   agent
 *    ├ roster      finds processes (newcomers, match, placement), starts sessions (attachment), and
 *    │             counts what it came too late for (unseen)
 *    ├ engine      the one of src/record, with the observer, the sessions and `health` as feeds
 *    │  └ method_names ─► OTLP ─► traces ─► segment      what it writes to
 *    ├ backlog     has children make tables and upload
 *    └ budget      makes room in the `folder` for all of them
 *
 * The engine and the observer drop what they know of a process once it has ended, but for its
 * number and the files that it ran. To shed those too, the agent replaces the engine whenever its
 * memory has grown, which takes a moment and is stated as a gap. */
#ifndef TL_AGENT_AGENT_H
#define TL_AGENT_AGENT_H

#include "agent/match.h"
#include "export/otlp/client.h"
#include "model/archive_names.h"
#include "record/callbacks.h"
#include "record/request.h"

#define TL_AGENT_PROFILES "cpu,waits,gc"

/* The most that may be asked for. A trace can last a quarter longer than that. */
#define TL_AGENT_LONGEST_TRACE_NS (TL_LONGEST_TRACE_NS / 2)

/* All is borrowed. */
struct tl_agent_options {
    const char *folder;
    uint64_t budget_bytes;
    const struct tl_match *match;

    /* Its profiles and providers add to TL_AGENT_PROFILES. Of its retention, the limits of one
     * trace and `snapshot_on` count. */
    struct tl_request request;

    bool makes_tables;
    const char *const *upload;   /* as in struct tl_backlog */
    struct tl_otlp_client *otlp; /* a live one, or NULL */
    const struct tl_record_callbacks *callbacks;
};

/* Runs until the request's duration is over, or SIGINT, SIGTERM or SIGHUP comes. It fails only if
 * it cannot start, or cannot start again after a failure. */
int tl_agent_run(const struct tl_agent_options *options, struct tapline_error *error);

#endif
