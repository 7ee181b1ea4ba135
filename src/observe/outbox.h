/* Holds the observer's events until their time has come, and yields them in order. */
#ifndef TL_OBSERVE_OUTBOX_H
#define TL_OBSERVE_OUTBOX_H

#include "model/process.h"
#include "observe/place.h"

#include <tapline/event.h>

/* Whom an event is about. The id is the one that the thread has in its own PID namespace, or 0 for
 * threads that were never seen. */
struct tl_thread_id {
    uint32_t process_index;
    uint32_t tid;
};

struct tl_outbox_entry;

/* Zeroed, it is empty. Running out of memory sets `entries.failed`. */
struct tl_outbox {
    TL_VECTOR(struct tl_outbox_entry) entries;
    size_t yielded_count;
    size_t released_count;
    uint64_t released_ns;      /* an event that is added with an earlier time gets this one */
    uint64_t added_count;      /* orders events of equal times */
    struct tl_table sequences; /* by tl_thread_key() */
    struct tapline_event event;
    uint8_t payload[sizeof(struct tl_wait_head) + 2 * TL_OBJECT_BYTES];
};

void tl_outbox_free(struct tl_outbox *outbox);

/* Places are borrowed, and may be NULL. */
void tl_outbox_add_sample(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns,
                          uint64_t cpu_ns, struct tl_period used, struct tl_place *place);
void tl_outbox_add_idle_sample(struct tl_outbox *outbox, struct tl_thread_id thread_id,
                               uint64_t time_ns);
void tl_outbox_add_wait(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns,
                        const struct tl_wait_head *head, struct tl_place *place);
void tl_outbox_add_resident(struct tl_outbox *outbox, struct tl_thread_id thread_id,
                            uint64_t time_ns, uint64_t bytes);
void tl_outbox_add_loss(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns,
                        uint64_t lost);

/* Says that the thread has no events after this time. */
void tl_outbox_add_end(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns);

/* Marks the process as ended in the table, once its events have been yielded. */
void tl_outbox_add_process_end(struct tl_outbox *outbox, uint32_t process_index, uint64_t time_ns);

/* Lets the events up to this time out. */
void tl_outbox_release(struct tl_outbox *outbox, uint64_t time_ns);

/* Returns enum tapline_read, with TAPLINE_READ_END once all released events have been yielded. */
int tl_outbox_next(struct tl_outbox *outbox, struct tl_processes *processes,
                   const struct tapline_event **event);

/* No event that has yet to be yielded is earlier than this. */
uint64_t tl_outbox_watermark(const struct tl_outbox *outbox);

#endif
