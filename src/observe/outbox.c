#include "observe/outbox.h"

#include "model/runtime.h"

struct tl_outbox_entry {
    uint64_t time_ns;
    uint64_t order;
    struct tl_thread_id thread_id;
    enum {
        SAMPLE,
        IDLE_SAMPLE,
        WAIT,
        RESIDENT,
        LOSS,
        END,
        PROCESS_END
    } type;
    struct tl_place *place;
    union {
        struct {
            uint64_t cpu_ns;
            struct tl_period used;
        };
        struct tl_wait_head head;
        uint64_t bytes;
        uint64_t lost;
    };
};

enum {
    SAMPLE_SCHEMA_INDEX,
    WAIT_SCHEMA_INDEX,
    RESIDENT_SCHEMA_INDEX
};

void tl_outbox_free(struct tl_outbox *outbox)
{
    for (size_t i = 0; i < outbox->entries.count; i++)
        tl_place_drop(outbox->entries.items[i].place);
    TL_VECTOR_FREE(&outbox->entries);
    tl_table_free(&outbox->sequences);
}

static void add(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns,
                struct tl_outbox_entry entry)
{
    entry.thread_id = thread_id;
    entry.time_ns = TL_MAX(time_ns, outbox->released_ns);
    entry.order = outbox->added_count++;
    if (TL_VECTOR_PUSH(&outbox->entries, entry))
        tl_place_keep(entry.place);
}

void tl_outbox_add_sample(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns,
                          uint64_t cpu_ns, struct tl_period used, struct tl_place *place)
{
    add(outbox, thread_id, time_ns,
        (struct tl_outbox_entry){.type = SAMPLE, .cpu_ns = cpu_ns, .used = used, .place = place});
}

void tl_outbox_add_idle_sample(struct tl_outbox *outbox, struct tl_thread_id thread_id,
                               uint64_t time_ns)
{
    add(outbox, thread_id, time_ns, (struct tl_outbox_entry){.type = IDLE_SAMPLE});
}

void tl_outbox_add_wait(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns,
                        const struct tl_wait_head *head, struct tl_place *place)
{
    add(outbox, thread_id, time_ns,
        (struct tl_outbox_entry){.type = WAIT, .head = *head, .place = place});
}

void tl_outbox_add_resident(struct tl_outbox *outbox, struct tl_thread_id thread_id,
                            uint64_t time_ns, uint64_t bytes)
{
    add(outbox, thread_id, time_ns, (struct tl_outbox_entry){.type = RESIDENT, .bytes = bytes});
}

void tl_outbox_add_loss(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns,
                        uint64_t lost)
{
    add(outbox, thread_id, time_ns, (struct tl_outbox_entry){.type = LOSS, .lost = lost});
}

void tl_outbox_add_end(struct tl_outbox *outbox, struct tl_thread_id thread_id, uint64_t time_ns)
{
    add(outbox, thread_id, time_ns, (struct tl_outbox_entry){.type = END});
}

void tl_outbox_add_process_end(struct tl_outbox *outbox, uint32_t process_index, uint64_t time_ns)
{
    add(outbox, (struct tl_thread_id){process_index, 0}, time_ns,
        (struct tl_outbox_entry){.type = PROCESS_END});
}

static int compare_entries(const void *left, const void *right)
{
    const struct tl_outbox_entry *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void tl_outbox_release(struct tl_outbox *outbox, uint64_t time_ns)
{
    struct tl_outbox_entry *entries = outbox->entries.items;
    for (size_t i = 0; i < outbox->yielded_count; i++)
        tl_place_drop(entries[i].place);
    outbox->entries.count -= outbox->yielded_count;
    if (outbox->yielded_count)
        memmove(entries, entries + outbox->yielded_count, outbox->entries.count * sizeof *entries);
    TL_VECTOR_SORT(&outbox->entries, compare_entries);

    outbox->released_ns = TL_MAX(outbox->released_ns, time_ns);
    outbox->yielded_count = outbox->released_count = 0;
    while (outbox->released_count < outbox->entries.count &&
           entries[outbox->released_count].time_ns <= outbox->released_ns)
        outbox->released_count++;
}

static uint8_t *store_string(uint8_t *at, const char *text)
{
    return tl_store(at, text, strlen(text) + 1);
}

static uint32_t us_before(const struct tl_outbox_entry *sample, uint64_t time_ns)
{
    uint64_t before_ns = time_ns ? sample->time_ns - TL_MIN(time_ns, sample->time_ns) : 0;
    return (uint32_t)TL_MIN(before_ns / 1000, UINT32_MAX);
}

static void fill_event(struct tl_outbox *outbox, const struct tl_outbox_entry *entry)
{
    static const uint64_t idle_frame = TL_IDLE_FRAME;
    struct tapline_event *event = &outbox->event;
    const struct tl_place *place = entry->place;
    uint8_t *end = outbox->payload;
    if (entry->type == WAIT) {
        event->schema = &tl_wait_schema;
        event->schema_index = WAIT_SCHEMA_INDEX;
        /* A thread that waits for a processor has a stack, but nothing that it waits for there. */
        bool has_cause = place && place->kind == entry->head.kind;
        end = tl_store(end, &entry->head, sizeof entry->head);
        end = store_string(end, has_cause ? place->object : "");
        end = store_string(end, has_cause ? place->call : "");
    } else if (entry->type == RESIDENT) {
        event->schema = &tl_resident_schema;
        event->schema_index = RESIDENT_SCHEMA_INDEX;
        end = tl_store(end, &entry->bytes, sizeof entry->bytes);
    } else {
        event->schema = &tl_observed_sample_schema;
        event->schema_index = SAMPLE_SCHEMA_INDEX;
        struct tl_sample sample = {entry->type == SAMPLE ? TL_SAMPLE_RUNNING : TL_SAMPLE_IDLE,
                                   entry->cpu_ns};
        end = tl_store(end, &sample, sizeof sample);
        struct tl_sample_stretch stretch = {us_before(entry, entry->used.from_ns),
                                            us_before(entry, entry->used.to_ns)};
        end = tl_store(end, &stretch, sizeof stretch);
    }
    event->payload = outbox->payload;
    event->payload_size = (uint32_t)(end - outbox->payload);
    event->stack = entry->type == IDLE_SAMPLE ? &idle_frame : place ? place->frames : NULL;
    event->stack_depth = entry->type == IDLE_SAMPLE ? 1 : place ? place->depth : 0;
}

int tl_outbox_next(struct tl_outbox *outbox, struct tl_processes *processes,
                   const struct tapline_event **event)
{
    while (outbox->yielded_count < outbox->released_count) {
        const struct tl_outbox_entry *entry = &outbox->entries.items[outbox->yielded_count++];
        struct tl_thread_id thread_id = entry->thread_id;
        uint64_t key = tl_thread_key(thread_id.process_index, thread_id.tid);
        struct tl_process *process = tl_processes_at(processes, thread_id.process_index);
        if (entry->type == PROCESS_END && !tl_process_end(process, entry->time_ns))
            outbox->entries.failed = true;
        /* After an exec, another thread goes on under the leader's id. */
        if (entry->type == END && thread_id.tid != process->identity.pid)
            tl_processes_end_thread(processes, thread_id.process_index, thread_id.tid,
                                    entry->time_ns);
        if (entry->type == END || entry->type == PROCESS_END) {
            tl_table_remove(&outbox->sequences, key);
            continue;
        }
        uint64_t *sequence = tl_table_put(&outbox->sequences, key);
        if (!sequence) {
            outbox->entries.failed = true;
            break;
        }
        *sequence += entry->type == LOSS ? entry->lost : 1;
        *event = &outbox->event;
        outbox->event = (struct tapline_event){.process_index = thread_id.process_index,
                                               .pid = process->identity.pid,
                                               .tid = thread_id.tid,
                                               .time_ns = entry->time_ns,
                                               .sequence = *sequence};
        if (entry->type == LOSS) {
            outbox->event.lost = entry->lost;
            return TAPLINE_READ_LOSS;
        }
        fill_event(outbox, entry);
        return TAPLINE_READ_EVENT;
    }
    return TAPLINE_READ_END;
}

uint64_t tl_outbox_watermark(const struct tl_outbox *outbox)
{
    return outbox->yielded_count < outbox->released_count
               ? outbox->entries.items[outbox->yielded_count].time_ns
               : outbox->released_ns;
}
