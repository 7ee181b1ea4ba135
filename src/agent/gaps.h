/* Accounts for the time in which the agent wrote no trace, or left something out of one. */
#ifndef TL_AGENT_GAPS_H
#define TL_AGENT_GAPS_H

#include "agent/backlog.h"
#include "model/source.h"

enum {
    TL_MOST_NAMED_GAPS = 8
};

/* At the start: gives the trace that a killed agent left open its final name, and returns the
 * reason for the gap since then. */
const char *tl_gaps_recover(struct tl_backlog *backlog);

/* States the time from the folder's `recorded_ns` to the start of `next` as a gap. That takes one
 * trace without events for each hour, so that a reader who picks files by their names finds it.
 * Fails as tl_segment_open() does. */
int tl_gaps_write(struct tl_backlog *backlog, const struct tl_trace_info *next, const char *reason);

/* Adds to a trace's table the part of a gap that lies `within`. Once the table has
 * TL_MOST_NAMED_GAPS of a kind, further ones are stated together. Sums of unseen CPU time are a
 * kind of their own. */
void tl_gaps_state(struct tl_processes *table, const struct tl_gap *gap, struct tl_period within);

#endif
