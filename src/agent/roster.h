/* Follows the processes of the machine as they come and go. It has the observer watch those that
 * match, and starts a session in each watched one that listens.
 *
 * A process can come to match, or to listen, at any time. So it is looked at again and again: often
 * while it is young, and then ever more rarely. */
#ifndef TL_AGENT_ROSTER_H
#define TL_AGENT_ROSTER_H

#include "agent/backlog.h"
#include "agent/match.h"
#include "agent/newcomers.h"
#include "agent/unseen.h"
#include "record/engine.h"
#include "record/request.h"

struct tl_member;

/* The caller sets the first six, which are borrowed, and zeroes the rest. It must not move. */
struct tl_roster {
    struct tl_engine *engine;
    const struct tl_match *match;
    const struct tl_request *request;
    const struct tl_backlog *backlog;
    bool wants_own_events;   /* of Tapline programs */
    struct tl_output *names; /* the stage of agent/method_names.h */

    struct tl_table by_pid;
    TL_VECTOR(struct tl_member *) members;
    TL_VECTOR(struct tl_gap) ended_gaps; /* that have yet to be stated */
    uint64_t next_scan_ns;
    uint64_t scan_count;
    bool has_scanned;
    struct tl_newcomers newcomers;
    struct tl_unseen_cpu unseen;
    uint64_t unseen_until;  /* the last scan whose unexplained CPU time counts as unseen */
    uint64_t unseen_cpu_ns; /* in all; the caller may set its start */
    uint64_t stated_ns;     /* when the gaps of all members were last stated, in UTC */
    bool has_new_gap;

    /* As of the last call of tl_roster_advance(). */
    uint32_t watched_count;
    uint32_t troubled_count; /* that match, but cannot be watched or attached to */
    uint32_t attaching_count;
    bool awaits_names;
};

/* Suits the observer's option `describe`, with the roster as its context. */
void tl_roster_describe(void *context, uint32_t pid, struct tl_process *entry,
                        const struct tl_process *parent);

/* The same for the option `on_end`. */
void tl_roster_note_end(void *context, uint32_t pid, uint64_t cpu_ns);

/* Does what is due, and never waits. Call it after each step of a running engine. */
void tl_roster_advance(struct tl_roster *roster);

/* For the end of a recording: looks for no more processes, and fetches at once, but only once, any
 * list of methods that the trace still needs. */
void tl_roster_hurry(struct tl_roster *roster);

/* Counts the last of the unseen CPU time, once the engine has been told to stop. */
void tl_roster_finish(struct tl_roster *roster);

/* Adds to the engine's table the gaps of single processes within that period of a trace. */
void tl_roster_state_gaps(struct tl_roster *roster, struct tl_period utc, bool is_last);

void tl_roster_free(struct tl_roster *roster);

#endif
