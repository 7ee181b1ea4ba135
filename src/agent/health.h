/* How the agent is doing: as a line for its log, and as the event Tapline-Agent/Health. */
#ifndef TL_AGENT_HEALTH_H
#define TL_AGENT_HEALTH_H

#include "record/feed.h"

#define TL_AGENT_PROVIDER "Tapline-Agent"

/* This is also the event's payload. Totals count from the agent's start. */
struct tl_health {
    uint64_t watched;  /* processes */
    uint64_t troubled; /* processes that match, but cannot be recorded in full */
    uint64_t cpu_ns;
    uint64_t resident_bytes;
    uint64_t descriptors;
    uint64_t folder_bytes;
    uint64_t foreign_bytes;
    uint64_t budget_bytes;
    uint64_t traces_finished;
    uint64_t files_removed;
    uint64_t events_lost;
    uint64_t events_dropped;
    uint64_t jobs_waiting;
    uint64_t jobs_failed;
    uint64_t jobs_missed;
    uint64_t renewals;
    uint64_t unseen_cpu_ns; /* at most; see agent/unseen.h */
};

/* Sets the three members that describe this process. */
void tl_health_read_own(struct tl_health *health);

void tl_put_health(struct tl_bytes *line, const struct tl_health *health);

typedef void tl_health_reader(void *context, struct tl_health *health);

/* Returns a feed with the agent as its one process, or NULL. It has an event at its start, after
 * each interval, and when it is stopped. The process is never covered, so that no report takes it
 * for one that was being recorded. */
struct tl_feed *tl_health_feed_open(uint64_t interval_ns, tl_health_reader *read, void *context);

#endif
