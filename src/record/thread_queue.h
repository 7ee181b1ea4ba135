/* The events of one thread from one input of a join, while they wait for their window. Their times
 * and schemas are already the join's. */
#ifndef TL_RECORD_THREAD_QUEUE_H
#define TL_RECORD_THREAD_QUEUE_H

#include "attach/code_names.h"
#include "model/output.h"
#include "model/schema_set.h"

/* Zeroed, it is empty. Running out of memory sets records.failed. */
struct tl_thread_queue {
    struct tl_join_input *input;
    uint32_t process_index; /* in the input's own table */
    uint32_t pid;
    uint64_t tid;
    struct tl_bytes records;
    size_t taken;  /* bytes of them that have left */
    size_t leader; /* the offset of the last that has left and is no follower */
};

/* Where a queue's events go. */
struct tl_queue_outlet {
    struct tl_output *output;
    const struct tl_schema_set *schemas;
    struct tl_code_names *names; /* or NULL; gets the events that name code */
    uint32_t process_index;      /* in the output's table */
};

void tl_thread_queue_add(struct tl_thread_queue *queue, enum tapline_read kind,
                         const struct tapline_event *event);

/* Adds followers of the event that was added last, which share its stack and its activity ids.
 * Their schemas are known by `schema_index` alone. */
void tl_thread_queue_add_followers(struct tl_thread_queue *queue,
                                   const struct tl_follower *followers, size_t count);

/* Returns the time of the first event, or TL_NEVER. */
uint64_t tl_thread_queue_first_ns(const struct tl_thread_queue *queue);

/* Is there an event up to that time? */
bool tl_thread_queue_is_due(const struct tl_thread_queue *queue, uint64_t until_ns);

/* Returns the bytes that the events up to that time take, but stops at the first that exceeds
 * `most_bytes`. Raises *latest_ns to the time of each that it counts. */
size_t tl_thread_queue_measure(const struct tl_thread_queue *queue, uint64_t until_ns,
                               size_t most_bytes, uint64_t *latest_ns);

/* Writes a loss, or some of the events up to that time. The queue must be due. */
int tl_thread_queue_write_some(struct tl_thread_queue *queue, uint64_t until_ns, bool is_sorted,
                               const struct tl_queue_outlet *outlet);

/* Reuses the room of the events that have left. */
void tl_thread_queue_reclaim(struct tl_thread_queue *queue);

#endif
