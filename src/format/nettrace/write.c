/* The writer numbers each thread's events itself, and states a loss by skipping numbers.
 *
 * TraceEvent sees a gap only after a number other than 0 from the same thread. So a thread that
 * loses its very first events is announced in a sequence point, at number 1. Where there can be no
 * sequence point, because unsorted events are pending, the gap follows the thread's first event.
 *
 * Numbers count per capture thread. Its id is the thread's own below that of a group, and a note
 * says which process each group belongs to. So equal thread ids in two processes stay apart. */
#include "format/nettrace/write.h"

#include "base/intern.h"
#include "base/memory.h"
#include "format/buffer/cursor.h"
#include "format/nettrace/layout.h"
#include "format/nettrace/write_blocks.h"
#include "format/nettrace/write_notes.h"
#include "format/nettrace/write_rows.h"

enum {
    /* TraceEvent remembers 5,000 threads. Past this many the numbering starts afresh in new
     * groups, which bounds our memory and keeps a reused thread id from stepping back. */
    THREADS_PER_EPOCH = 4096
};

struct thread {
    uint64_t tid;
    uint64_t capture_id;
    uint64_t name_hash; /* of the name that the trace has for it, or 0 */
    uint64_t lost;      /* events that it lost, and that the trace does not show yet */
    uint32_t process_index;
    uint32_t sequence; /* the last number used */
    bool is_known;     /* the trace has a number for it, so a gap would be noticed */
};

struct tl_nettrace_writer {
    struct tl_block_writer file;
    struct tl_note_writer notes;
    struct tl_row_writer rows;

    struct tl_table types; /* struct tl_row_type *, by the schema's address */
    struct tl_arena schema_scratch;
    struct tl_bytes scratch;

    /* Of the present epoch. */
    struct tl_table thread_numbers; /* by tl_thread_key(): 1 + index in `threads` */
    TL_VECTOR(struct thread) threads;
    struct tl_table groups; /* by process index: 1 + its group */
    uint32_t groups_used;   /* in all epochs */
    size_t threads_named;   /* how many of `threads` had their names looked up, */
    uint64_t renamings;     /* and the table's count of renamings at that time */

    /* Since the last sequence point. */
    struct tl_intern stacks;
    size_t stacks_written;
    bool has_events;
    bool has_unsorted;
    bool has_losses;

    uint64_t stated_totals[4];
    size_t pointer_size;
};

static uint8_t *store_block_header(uint8_t *at, uint64_t first_ns, uint64_t last_ns)
{
    at = tl_store_u16(at, TL_NETTRACE_BLOCK_HEADER_BYTES);
    at = tl_store_u16(at, TL_NETTRACE_BLOCK_COMPRESSED);
    return tl_store_u64(tl_store_u64(at, first_ns), last_ns);
}

static void emit_new_stacks(struct tl_nettrace_writer *writer)
{
    size_t first = writer->stacks_written;
    writer->stacks_written = tl_intern_count(&writer->stacks);
    if (first == writer->stacks_written)
        return;
    for (size_t i = first; i < writer->stacks_written; i++) {
        struct tl_interned stack = tl_intern_at(&writer->stacks, i);
        size_t depth = stack.size / sizeof(uint64_t);
        tl_bytes_u32(&writer->scratch, (uint32_t)(depth * writer->pointer_size));
        for (size_t frame = 0; frame < depth; frame++)
            tl_bytes_append(&writer->scratch, (const uint64_t *)stack.data + frame,
                            writer->pointer_size);
    }
    uint8_t head[8];
    uint8_t *end = tl_store_u32(tl_store_u32(head, (uint32_t)first + 1),
                                (uint32_t)(writer->stacks_written - first));
    tl_block_writer_put(&writer->file, TL_NETTRACE_STACK_BLOCK, head, end, &writer->scratch);
}

static void end_event_block(struct tl_nettrace_writer *writer)
{
    if (writer->rows.block.size == 0)
        return;
    tl_notes_send(&writer->notes);
    emit_new_stacks(writer);
    uint8_t head[TL_NETTRACE_BLOCK_HEADER_BYTES];
    uint8_t *end = store_block_header(head, writer->rows.first_ns, writer->rows.last_ns);
    tl_block_writer_put(&writer->file, TL_NETTRACE_EVENT_BLOCK, head, end, &writer->rows.block);
    tl_row_writer_restart(&writer->rows);
}

/* The metadata goes out at once, and so before the open block. */
static const struct tl_row_type *add_type(struct tl_nettrace_writer *writer,
                                          const struct tapline_schema *schema)
{
    struct tl_row_type type = {schema, (uint32_t)writer->types.count,
                               tl_nettrace_plan_widening(schema, &writer->schema_scratch)};
    tl_nettrace_write_metadata(schema, type.metadata_id, &writer->schema_scratch, &writer->scratch);
    uint8_t head[TL_NETTRACE_BLOCK_HEADER_BYTES + TL_ROW_HEADER_MOST_BYTES];
    uint8_t *end = store_block_header(head, 0, 0);
    *end++ = TL_NETTRACE_IS_SORTED | TL_NETTRACE_HAS_PAYLOAD_SIZE;
    end = tl_store_varint(tl_store_varint(end, 0), writer->scratch.size);
    tl_block_writer_put(&writer->file, TL_NETTRACE_METADATA_BLOCK, head, end, &writer->scratch);
    return tl_arena_copy(&writer->schema_scratch, &type, sizeof type);
}

/* Returns NULL if memory ran out. The result lasts until the next call. */
static const struct tl_row_type *type_of(struct tl_nettrace_writer *writer,
                                         const struct tapline_event *event)
{
    struct tl_row_type *recent = tl_row_writer_recent_type(&writer->rows, event->schema_index);
    if (recent->schema == event->schema)
        return recent;
    uint64_t *known = tl_table_put(&writer->types, (uintptr_t)event->schema);
    if (known && *known == 0)
        *known = (uintptr_t)add_type(writer, event->schema);
    if (!known || !*known)
        return NULL;
    *recent = *(const struct tl_row_type *)(uintptr_t)*known;
    return recent;
}

/* A gap of 2^31 would read as a step back, so a greater loss is stated in parts. */
static void skip_lost_numbers(struct thread *thread)
{
    uint32_t part = (uint32_t)TL_MIN(thread->lost, INT32_MAX / 2);
    thread->sequence += part;
    thread->lost -= part;
}

/* Lists the threads with losses: it announces those that are new, and states the others'. */
static void emit_sequence_point(struct tl_nettrace_writer *writer, uint64_t time_ns)
{
    end_event_block(writer);
    tl_notes_send(&writer->notes);
    size_t count = writer->has_losses ? writer->threads.count : 0;
    uint32_t listed = 0;
    writer->has_losses = false;
    for (struct thread *thread = writer->threads.items; count--; thread++) {
        if (!thread->lost)
            continue;
        if (thread->is_known)
            skip_lost_numbers(thread);
        else
            thread->sequence = 1;
        thread->is_known = true;
        writer->has_losses |= thread->lost > 0;
        tl_bytes_u64(&writer->scratch, thread->capture_id);
        tl_bytes_u32(&writer->scratch, thread->sequence);
        listed++;
    }
    uint8_t head[12];
    tl_block_writer_put(&writer->file, TL_NETTRACE_SEQUENCE_BLOCK, head,
                        tl_store_u32(tl_store_u64(head, time_ns), listed), &writer->scratch);
    tl_intern_clear(&writer->stacks);
    writer->stacks_written = 0;
    writer->has_events = writer->has_unsorted = false;
}

static void state_all_losses(struct tl_nettrace_writer *writer, uint64_t time_ns)
{
    while (writer->has_losses && !writer->file.out->failed)
        emit_sequence_point(writer, time_ns);
}

static bool add_thread(struct tl_nettrace_writer *writer, uint32_t process_index, uint64_t tid)
{
    uint64_t *group = tl_table_put(&writer->groups, process_index);
    if (!group)
        return false;
    if (*group == 0) {
        *group = ++writer->groups_used;
        tl_note_group(&writer->notes, (uint32_t)*group - 1, process_index);
    }
    uint64_t capture_id = (*group - 1) << TL_NETTRACE_CAPTURE_TID_BITS | (uint32_t)tid;
    return TL_VECTOR_PUSH(
        &writer->threads,
        (struct thread){.tid = tid, .capture_id = capture_id, .process_index = process_index});
}

/* Returns the event's thread, or NULL if memory ran out. */
static struct thread *find_thread(struct tl_nettrace_writer *writer,
                                  const struct tapline_event *event)
{
    uint64_t *number =
        tl_table_put(&writer->thread_numbers, tl_thread_key(event->process_index, event->tid));
    if (number && *number == 0 && add_thread(writer, event->process_index, event->tid))
        *number = writer->threads.count;
    if (number && *number)
        return &writer->threads.items[*number - 1];
    writer->file.out->failed = true;
    return NULL;
}

static uint32_t stack_id(struct tl_nettrace_writer *writer, const struct tapline_event *event)
{
    if (event->stack_depth == 0)
        return 0;
    int64_t number =
        tl_intern_add(&writer->stacks, event->stack, event->stack_depth * sizeof *event->stack);
    writer->file.out->failed |= number < 0;
    return (uint32_t)(number + 1);
}

static void write_event(struct tl_nettrace_writer *writer, struct thread *thread,
                        const struct tapline_event *event, bool is_sorted)
{
    const struct tl_row_type *type = type_of(writer, event);
    if (thread->lost && thread->is_known)
        skip_lost_numbers(thread);
    thread->is_known = true;
    struct tl_row_numbers numbers = {thread->tid, thread->capture_id, ++thread->sequence,
                                     stack_id(writer, event)};
    if (!type || !tl_row_writer_add(&writer->rows, &numbers, type, event, is_sorted))
        writer->file.out->failed = true;
}

/* Can the thread's next events, which have that stack id, follow the last row with nothing said of
 * thread, number or stack? */
static bool can_follow(const struct tl_nettrace_writer *writer, const struct thread *thread,
                       uint32_t stack)
{
    const struct tl_row_numbers *last = &writer->rows.numbers;
    return thread && writer->rows.block.size && last->capture_id == thread->capture_id &&
           last->sequence == thread->sequence && last->stack_id == stack && !thread->lost;
}

static void end_block_if_full(struct tl_nettrace_writer *writer)
{
    if (writer->rows.block.size >= TL_ROW_BLOCK_BYTES)
        end_event_block(writer);
}

/* Accounts for `count` events that have followed the last row, and returns that. */
static size_t note_following(struct tl_nettrace_writer *writer, struct thread *thread, size_t count)
{
    thread->sequence += (uint32_t)count;
    writer->has_unsorted |= count > 0;
    end_block_if_full(writer);
    return count;
}

void tl_nettrace_write_events(struct tl_nettrace_writer *writer, const struct tapline_event *events,
                              size_t count, bool is_sorted)
{
    struct thread *thread = find_thread(writer, events);
    for (size_t done = 0; done < count && !writer->file.out->failed;) {
        write_event(writer, thread, &events[done], is_sorted && done == 0);
        end_block_if_full(writer);
        if (++done < count && can_follow(writer, thread, 0))
            done += note_following(
                writer, thread, tl_row_writer_follow(&writer->rows, events + done, count - done));
    }
    writer->has_events = true;
    writer->has_unsorted |= count > 1 || !is_sorted;
}

void tl_nettrace_write_run(struct tl_nettrace_writer *writer, struct tl_record_run *run)
{
    struct thread *thread = find_thread(writer, run->last);
    if (can_follow(writer, thread, 0))
        run->count = note_following(writer, thread, tl_row_writer_follow_run(&writer->rows, run));
}

bool tl_nettrace_write_repeats(struct tl_nettrace_writer *writer, const struct tl_repeats *repeats)
{
    struct thread *thread = find_thread(writer, repeats->last);
    return can_follow(writer, thread, stack_id(writer, repeats->last)) &&
           note_following(writer, thread, tl_row_writer_follow_repeats(&writer->rows, repeats));
}

void tl_nettrace_write_loss(struct tl_nettrace_writer *writer, const struct tapline_event *loss)
{
    struct thread *thread = find_thread(writer, loss);
    if (!thread)
        return;
    thread->lost += loss->lost;
    writer->has_losses = true;
    if (!thread->is_known && !writer->has_unsorted)
        state_all_losses(writer, loss->time_ns);
}

static void write_totals(struct tl_nettrace_writer *writer, uint64_t time_ns,
                         const struct tl_trace_info *info)
{
    static const struct tapline_field fields[] = {
        {.name = "Shortened", .type = TAPLINE_TYPE_UINT64},
        {.name = "WaitedNs", .type = TAPLINE_TYPE_UINT64},
        {.name = "CompleteFromNs", .type = TAPLINE_TYPE_UINT64},
        {.name = "RanOutOfSpace", .type = TAPLINE_TYPE_UINT64},
    };
    static const struct tapline_schema schema = {
        .provider = TL_NETTRACE_OWN_PROVIDER,
        .name = "Totals",
        .id = TL_NETTRACE_TOTALS_ID,
        .field_count = TL_COUNT_OF(fields),
        .fields = fields,
    };
    const uint64_t totals[] = {info->shortened, info->waited_ns, info->complete_from_ns,
                               info->ran_out_of_space};
    if (memcmp(totals, writer->stated_totals, sizeof totals) == 0)
        return;
    memcpy(writer->stated_totals, totals, sizeof totals);
    struct tapline_event event = {
        .schema = &schema,
        .process_index = writer->threads.count ? writer->threads.items[0].process_index : 0,
        .time_ns = time_ns,
        .payload = (const uint8_t *)totals,
        .payload_size = sizeof totals};
    tl_nettrace_write_events(writer, &event, 1, true);
}

/* A file names only the threads that it has events of. */
static void note_thread_names(struct tl_nettrace_writer *writer)
{
    const struct tl_processes *processes = writer->notes.processes;
    if (!processes)
        return;
    size_t first = writer->renamings == processes->renamings ? writer->threads_named : 0;
    for (size_t i = first; i < writer->threads.count; i++) {
        struct thread *thread = &writer->threads.items[i];
        const char *name = tl_processes_thread_name(processes, thread->process_index, thread->tid);
        uint64_t hash = name ? tl_hash(name, strlen(name)) : thread->name_hash;
        if (hash != thread->name_hash)
            tl_note_thread(&writer->notes, thread->process_index, thread->tid, name);
        thread->name_hash = hash;
    }
    writer->threads_named = writer->threads.count;
    writer->renamings = processes->renamings;
}

void tl_nettrace_write_flush(struct tl_nettrace_writer *writer, uint64_t time_ns,
                             const struct tl_trace_info *info)
{
    write_totals(writer, time_ns, info);
    end_event_block(writer);
    note_thread_names(writer);
    tl_note_changes(&writer->notes, time_ns, info);
    tl_notes_send(&writer->notes);
    if (writer->has_events)
        emit_sequence_point(writer, time_ns);
    state_all_losses(writer, time_ns);
    if (writer->thread_numbers.count >= THREADS_PER_EPOCH) {
        tl_table_clear(&writer->thread_numbers);
        tl_table_clear(&writer->groups);
        writer->threads.count = writer->threads_named = 0;
    }
    if (info->complete)
        tl_block_writer_end(&writer->file);
}

struct tl_nettrace_writer *tl_nettrace_writer_open(const struct tl_trace_info *info,
                                                   struct tl_bytes *out)
{
    struct tl_nettrace_writer *writer = tl_memory_grow(NULL, 0, TL_MEMORY_OFF_HEAP(*writer));
    if (!writer)
        return NULL;
    writer->file.out = out;
    writer->pointer_size = info->pointer_size == 4 ? 4 : 8;
    if (!tl_row_writer_open(&writer->rows) || !tl_bytes_keep_off_heap(out) ||
        !tl_bytes_keep_off_heap(&writer->scratch) || !TL_VECTOR_KEEP_OFF_HEAP(&writer->threads) ||
        !tl_table_keep_off_heap(&writer->groups) || !tl_table_keep_off_heap(&writer->types) ||
        !tl_table_keep_off_heap(&writer->thread_numbers) ||
        !tl_intern_keep_off_heap(&writer->stacks)) {
        tl_nettrace_writer_close(writer);
        return NULL;
    }
    tl_block_writer_begin(&writer->file, info, writer->pointer_size);
    tl_note_writer_open(&writer->notes, &writer->file, info);
    return writer;
}

void tl_nettrace_writer_close(struct tl_nettrace_writer *writer)
{
    if (!writer)
        return;
    tl_bytes_free(&writer->rows.block);
    tl_bytes_free(&writer->scratch);
    tl_note_writer_close(&writer->notes);
    TL_VECTOR_FREE(&writer->threads);
    tl_table_free(&writer->groups);
    tl_table_free(&writer->types);
    tl_table_free(&writer->thread_numbers);
    tl_arena_free(&writer->schema_scratch);
    tl_intern_free(&writer->stacks);
    tl_memory_free(writer, TL_MEMORY_OFF_HEAP(*writer));
}
