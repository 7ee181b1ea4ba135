/* Makes one stream of several that arrive at their own pace.
 *
 * Events wait here, in a queue for each thread of each input, until the caller knows that nothing
 * earlier is still to come. They leave in windows of time, as they leave a session's buffer: thread
 * by thread, with the threads ordered by their first events. That needs no merge of busy threads,
 * and gives the most compact trace.
 *
 * An event that arrives after its window has passed keeps its true time, and leaves with the next.
 */
#ifndef TL_RECORD_JOIN_H
#define TL_RECORD_JOIN_H

#include "attach/code_names.h"
#include "model/process_union.h"

/* The schema index of an event that a feed has made itself, which its source knows nothing of. */
#define TL_UNNUMBERED_SCHEMA UINT32_MAX

/* Zero it, and set the first two before its first event. It must not move. */
struct tl_join_input {
    struct tl_source *source; /* borrowed until the input is dropped */
    int64_t shift_ns;         /* puts the source's times on our clock */

    size_t queued_bytes;
    uint64_t followed_ns; /* of the last follower that the join has taken from the source, or 0 */
    struct tl_code_names *names; /* or NULL; gets the events that name code, as they leave */

    struct tl_process_map processes;
    TL_VECTOR(uint32_t) schema_indexes; /* the join's plus one, by the source's own */
    struct tl_table queues;             /* struct tl_thread_queue *, by tl_thread_key() */
    struct tl_thread_queue *last_queue; /* the one that was added to last, or NULL */
};

/* Zeroed, it is empty. It must outlive the outputs that it has written to. */
struct tl_join {
    struct tl_process_union all;
    struct tl_schema_set schemas;
    TL_VECTOR(struct tl_thread_queue *) queues;
    TL_VECTOR(struct tl_due_queue) due;
    size_t queued_bytes;
};

void tl_join_free(struct tl_join *join);

/* Sets *out to the event with the join's schema, and with its time on our clock. False if memory
 * ran out. */
bool tl_join_translate(struct tl_join *join, struct tl_join_input *input, enum tapline_read kind,
                       const struct tapline_event *event, struct tapline_event *out);

/* Queues a translated event or loss. With `takes_followers`, it is the one that the input's source
 * has just yielded, and those that follow it there are queued too. Fails with -ENOMEM. */
int tl_join_add(struct tl_join *join, struct tl_join_input *input, enum tapline_read kind,
                const struct tapline_event *event, bool takes_followers);

/* Returns the time of the earliest queued event, or TL_NEVER. */
uint64_t tl_join_first_ns(const struct tl_join *join);

/* Returns a time up to `until_ns` by which at most about `most_bytes` are queued. */
uint64_t tl_join_window_end(const struct tl_join *join, uint64_t until_ns, size_t most_bytes);

/* Gives the output all events up to that time. The caller then flushes it. */
int tl_join_write(struct tl_join *join, uint64_t until_ns, struct tl_output *output);

/* Gives the output a list of names as events of the input's process, at that time. */
int tl_join_write_names(struct tl_join *join, struct tl_join_input *input,
                        const struct tl_code_names *names, uint64_t time_ns,
                        struct tl_output *output);

/* Brings the join's table up to date with the input's processes. Fails with -ENOMEM. */
int tl_join_update_processes(struct tl_join *join, struct tl_join_input *input);

/* Frees what is known of processes and threads that ended before that time, also in the observer's
 * input unless that is NULL. All their events must have been flushed. Fails with -ENOMEM. */
int tl_join_forget(struct tl_join *join, struct tl_join_input *outside, uint64_t before_ns);

/* Forgets an input, with any of its events that are still queued. */
void tl_join_drop(struct tl_join *join, struct tl_join_input *input);

#endif
