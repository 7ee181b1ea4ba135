#include "stream/buffer_source.h"

#include "base/error.h"
#include "base/heap.h"
#include "base/memory.h"
#include "stream/buffer_process.h"
#include "stream/lane_reader.h"

#include <errno.h>

enum {
    /* Readers of a trace hold a window in memory to sort it, and the buffer frees nothing until
     * the window is written. */
    WINDOW_BYTES = 2 * 1024 * 1024,
    BATCH_EVENTS = 96,
    LONG_RUN_EVENTS = 16
};

struct lane {
    struct tl_lane_reader reader;
    bool is_known;
    bool is_nested;

    /* As of the start of the pass. */
    bool has_ended;
    uint64_t fired;

    uint64_t checkpoint; /* the sequence number in the lane's last checkpoint */
};

struct tl_buffer_source {
    struct tl_source base;
    struct tl_buffer *buffer;
    struct tl_lane_context context;
    struct tl_arena arena;
    struct tl_buffer_process process;
    TL_VECTOR(struct lane) lanes; /* by index */
    uint64_t *known_chunks;       /* a bit for the first page of each chunk in a lane's queue */
    uint64_t *read_chunks;        /* the same for those that a passive source has finished */
    bool is_passive;
    size_t window_bytes;

    uint64_t horizon_ns;
    bool is_pass_over;
    uint64_t unattributed_seen;
    uint64_t unattributed_reported;
    uint64_t earlier_waited_ns; /* the part of the waiting time that the trace already states */
    bool keeps_time_order;
    bool has_drained;

    struct tl_heap due; /* lanes by the time of their next event */
    bool has_nested;    /* a thread has two lanes in `due`, so they must be merged by time */
    size_t tail_lane;   /* the next lane to check for losses that no event follows */
    uint64_t last_ns;

    uint64_t recorded;
    uint64_t lost;
    struct {
        uint64_t recorded;
        uint64_t lost;
        uint64_t shortened;
    } at_checkpoint;

    struct tapline_event batch[BATCH_EVENTS];
};

static uint64_t generation(const struct tl_buffer_source *source)
{
    return atomic_load_explicit(&source->buffer->header->generation, memory_order_relaxed);
}

/* Which of the lane's two checkpoints is in force. */
static size_t lane_checkpoint(const struct tl_buffer_source *source, struct tl_lane *stored)
{
    uint64_t first = atomic_load_explicit(&stored->checkpoints[0].generation, memory_order_relaxed);
    uint64_t second =
        atomic_load_explicit(&stored->checkpoints[1].generation, memory_order_relaxed);
    return first > generation(source) || (second > first && second <= generation(source));
}

/* Returns NULL if memory ran out. */
static struct lane *meet_lane(struct tl_buffer_source *source, size_t index)
{
    struct lane *lane =
        TL_VECTOR_EXTEND_TO(&source->lanes, index) ? &source->lanes.items[index] : NULL;
    struct tl_lane *stored = tl_buffer_lane(source->buffer, index);
    if (lane && source->is_passive &&
        lane->reader.tid != stored->tid) /* another thread has the lane now */
        *lane = (struct lane){0};
    if (lane && !lane->is_known) {
        lane->is_known = true;
        lane->is_nested = stored->is_nested;
        lane->reader.tid = stored->tid;
        lane->reader.sequence = lane->checkpoint =
            tl_credible_count(stored->checkpoints[lane_checkpoint(source, stored)].sequence);
    }
    return lane;
}

/* This comes before the search for chunks, so every chunk of the events counted here is found. */
static void survey_lanes(struct tl_buffer_source *source)
{
    const struct tl_buffer *buffer = source->buffer;
    for (size_t word = 0; word < tl_buffer_backed_lanes(buffer) / 64; word++) {
        TL_EACH_BIT (
            bit, atomic_load_explicit(&buffer->header->lanes_taken[word], memory_order_relaxed)) {
            struct tl_lane *stored = tl_buffer_lane(buffer, word * 64 + bit);
            uint32_t state = atomic_load_explicit(&stored->state, memory_order_acquire);
            struct lane *lane = state == TL_LANE_FREE ? NULL : meet_lane(source, word * 64 + bit);
            if (lane && !source->is_passive)
                tl_buffer_process_name_thread(&source->process, stored);
            if (lane) {
                lane->has_ended = state == TL_LANE_ENDED;
                lane->fired =
                    tl_credible_count(atomic_load_explicit(&stored->fired, memory_order_acquire));
            }
        }
    }
    source->unattributed_seen = tl_credible_count(
        atomic_load_explicit(&buffer->header->unattributed_lost, memory_order_relaxed));
}

/* A chunk that is handed out during the search waits for the next pass: its lane's previous one
 * might lie in pages that the search has already left behind. */
static void find_chunks(struct tl_buffer_source *source)
{
    const struct tl_buffer *buffer = source->buffer;
    uint64_t serial_limit =
        atomic_load_explicit(&buffer->header->handed_out_bytes, memory_order_acquire);
    for (size_t word = 0; word * 64 < tl_buffer_backed_pages(buffer); word++) {
        uint64_t visible = atomic_load_explicit(&buffer->pages_visible[word], memory_order_acquire);
        TL_EACH_BIT (bit, visible & ~(source->known_chunks[word] | source->read_chunks[word])) {
            const struct tl_chunk *chunk = tl_buffer_chunk(buffer, word * 64 + bit);
            if (chunk->serial < serial_limit && chunk->lane < TL_BUFFER_LANES)
                tl_heap_push(&source->due, chunk->serial, word * 64 + bit);
        }
    }
    for (const struct tl_heap_entry *oldest; (oldest = tl_heap_top(&source->due));
         tl_heap_pop(&source->due)) {
        struct lane *lane = meet_lane(source, tl_buffer_chunk(buffer, oldest->value)->lane);
        if (lane)
            tl_lane_reader_add_chunk(&source->context, &lane->reader, (uint32_t)oldest->value + 1);
        source->known_chunks[oldest->value / 64] |= TL_BIT(oldest->value % 64);
    }
}

static int memory_state(const struct tl_buffer_source *source)
{
    return source->lanes.failed || source->due.entries.failed ? -ENOMEM : 0;
}

int tl_buffer_source_begin_pass(struct tl_buffer_source *source, uint64_t horizon_ns)
{
    source->horizon_ns = TL_MAX(horizon_ns, source->context.end_ns);
    source->is_pass_over = false;
    source->context.converter = (struct tl_tick_converter){.header = source->buffer->header};
    source->context.next_due_ns = 0;
    struct tl_buffer_header *header = source->buffer->header;
    source->base.info.waited_ns =
        atomic_load_explicit(&header->waited_ns, memory_order_relaxed) - source->earlier_waited_ns;
    source->base.info.complete_from_ns =
        atomic_load_explicit(&header->overwritten_until_ns, memory_order_relaxed);
    source->base.info.missing = atomic_load_explicit(&header->missing, memory_order_relaxed);
    source->base.info.ran_out_of_space =
        atomic_load_explicit(&header->ran_out_of_space, memory_order_relaxed);
    tl_buffer_process_update(&source->process, source->buffer, &source->arena);
    survey_lanes(source);
    find_chunks(source);
    return memory_state(source);
}

/* Do the chunks opened by then, apart from each lane's first, hold more than a window should? */
static bool is_too_much(const struct tl_buffer_source *source, uint64_t end_ns)
{
    const uint32_t *next_chunk = source->context.next_chunk;
    size_t bytes = 0;
    for (size_t i = 0; i < source->lanes.count && bytes <= source->window_bytes; i++) {
        uint32_t name = source->lanes.items[i].reader.first_chunk;
        while (name && (name = next_chunk[name - 1]) && bytes <= source->window_bytes) {
            const struct tl_chunk *chunk = tl_buffer_chunk(source->buffer, name - 1);
            if (chunk->opened_ns > end_ns)
                break;
            bytes += chunk->capacity;
        }
    }
    return bytes > source->window_bytes;
}

/* Returns when the next window ends. It halves the rest of the pass until that holds little enough,
 * but always includes the event at which the last window stopped. */
static uint64_t choose_end(const struct tl_buffer_source *source)
{
    uint64_t start_ns = source->context.start_ns;
    uint64_t length = source->horizon_ns - start_ns;
    while (length > TL_MILLISECOND / 8 && is_too_much(source, start_ns + length))
        length /= 2;
    return TL_MAX(start_ns + length, TL_MIN(source->context.next_due_ns, source->horizon_ns));
}

int tl_buffer_source_open_window(struct tl_buffer_source *source)
{
    if (source->is_pass_over)
        return 0;
    source->context.start_ns = source->context.is_live ? source->context.end_ns : source->last_ns;
    source->last_ns = source->context.start_ns;
    source->context.end_ns = choose_end(source);
    source->context.next_due_ns = TL_NEVER;
    source->is_pass_over = source->context.end_ns == source->horizon_ns;
    source->has_nested = false;
    source->tail_lane = 0;
    for (size_t i = 0; i < source->lanes.count; i++) {
        struct lane *lane = &source->lanes.items[i];
        if (tl_lane_reader_peek(&source->context, &lane->reader)) {
            tl_heap_push(&source->due, lane->reader.time_ns, i);
            source->has_nested |= lane->is_nested;
        }
    }
    return memory_state(source) < 0 ? -ENOMEM : 1;
}

static const struct tapline_event *describe_loss(struct tl_buffer_source *source, uint32_t tid,
                                                 uint64_t lost, uint64_t time_ns)
{
    source->batch[0] = (struct tapline_event){
        .pid = source->base.info.pid, .tid = tid, .time_ns = time_ns, .lost = lost};
    source->lost += lost;
    return source->batch;
}

static const struct tapline_event *take_loss(struct tl_buffer_source *source,
                                             struct tl_lane_reader *reader, uint64_t time_ns)
{
    uint64_t lost = reader->lost;
    reader->lost = 0;
    return describe_loss(source, reader->tid, lost, time_ns);
}

/* Once the events of a pass are out, returns the losses that no event follows, one by one. */
static const struct tapline_event *take_tail_loss(struct tl_buffer_source *source)
{
    if (!source->is_pass_over)
        return NULL;
    uint64_t time_ns = source->context.is_live ? source->horizon_ns : source->last_ns;
    while (source->tail_lane < source->lanes.count) {
        struct lane *lane = &source->lanes.items[source->tail_lane++];
        if (!lane->reader.first_chunk && lane->fired > lane->reader.sequence) {
            lane->reader.lost += lane->fired - lane->reader.sequence;
            lane->reader.sequence = lane->fired;
        }
        if (lane->reader.lost)
            return take_loss(source, &lane->reader, time_ns);
    }
    if (source->unattributed_seen <= source->unattributed_reported)
        return NULL;
    uint64_t lost = source->unattributed_seen - source->unattributed_reported;
    source->unattributed_reported = source->unattributed_seen;
    return describe_loss(source, 0, lost, time_ns);
}

static size_t take_events(struct tl_buffer_source *source, struct tl_lane_reader *reader,
                          size_t most)
{
    size_t count = tl_lane_reader_read(&source->context, reader, source->batch, most);
    source->recorded += count;
    source->last_ns = TL_MAX(source->last_ns, reader->time_ns);
    source->base.info.shortened = source->context.shortened;
    return count;
}

static int next_in_time(struct tl_source *base, const struct tapline_event **event,
                        struct tapline_error *error)
{
    (void)error;
    struct tl_buffer_source *source = TL_CONTAINER_OF(base, struct tl_buffer_source, base);
    *event = source->batch;
    for (const struct tl_heap_entry *first; (first = tl_heap_top(&source->due));) {
        struct tl_lane_reader *reader = &source->lanes.items[first->value].reader;
        if (reader->lost) {
            take_loss(source, reader, reader->time_ns);
            return TAPLINE_READ_LOSS;
        }
        size_t count = take_events(source, reader, 1);
        if (tl_lane_reader_peek(&source->context, reader))
            tl_heap_rekey_top(&source->due, reader->time_ns);
        else
            tl_heap_pop(&source->due);
        if (count)
            return TAPLINE_READ_EVENT;
    }
    return take_tail_loss(source) ? TAPLINE_READ_LOSS : TAPLINE_READ_END;
}

/* Gives the batch to the output, and offers it the records that follow, of which it takes *run. */
static int put_batch(struct tl_buffer_source *source, struct tl_lane_reader *reader,
                     struct tl_output *output, size_t count, bool is_sorted, size_t *run)
{
    int result = output->events(output, source->batch, count, is_sorted);
    if (result < 0)
        return result;
    const struct tapline_event *last = &source->batch[count - 1];
    result = tl_lane_reader_offer_run(&source->context, reader, last, output, run);
    source->recorded += *run;
    source->last_ns = TL_MAX(source->last_ns, reader->time_ns);
    return result;
}

/* Lanes go out in the order of their first events, so nothing to come precedes this one's. A run
 * costs less than a batch, so while runs are long, a single event leads from one to the next. */
static int drain_lane(struct tl_buffer_source *source, struct tl_lane_reader *reader,
                      struct tl_output *output)
{
    int result = 0;
    bool is_sorted = true;
    size_t run = 0;
    do {
        if (reader->lost)
            result = output->loss(output, take_loss(source, reader, reader->time_ns));
        size_t most = run >= LONG_RUN_EVENTS ? 1 : BATCH_EVENTS;
        size_t count = result < 0 ? 0 : take_events(source, reader, most);
        if (count)
            result = put_batch(source, reader, output, count, is_sorted, &run);
        else if (is_sorted) /* the lane's first event is now a later one */
            return result;
        is_sorted = false;
    } while (result == 0 && tl_lane_reader_peek(&source->context, reader));
    return result;
}

/* A flight recorder's trace states, ahead of all events, from when nothing was overwritten. A
 * reader then knows from the start which time is whole. */
static int state_overwritten(struct tl_buffer_source *source, struct tl_output *output)
{
    bool is_first = !source->has_drained;
    source->has_drained = true;
    if (!is_first || !source->base.info.complete_from_ns)
        return 0;
    return output->flush(output, source->context.start_ns, &source->base.info);
}

int tl_buffer_source_drain_window(struct tl_buffer_source *source, struct tl_output *output)
{
    int result = state_overwritten(source, output);
    for (const struct tl_heap_entry *first; result == 0 && !source->has_nested &&
                                            !source->keeps_time_order &&
                                            (first = tl_heap_top(&source->due));) {
        struct tl_lane_reader *reader = &source->lanes.items[first->value].reader;
        uint64_t recorded = source->recorded;
        result = drain_lane(source, reader, output);
        if (source->recorded == recorded && tl_lane_reader_peek(&source->context, reader))
            tl_heap_rekey_top(&source->due, reader->time_ns);
        else
            tl_heap_pop(&source->due);
    }
    const struct tapline_event *event;
    for (int kind; result == 0 && (kind = next_in_time(&source->base, &event, NULL)) > 0;)
        result = kind == TAPLINE_READ_EVENT ? output->events(output, event, 1, true)
                                            : output->loss(output, event);
    if (result < 0)
        return result;
    return output->flush(output, source->context.is_live ? source->context.end_ns : source->last_ns,
                         &source->base.info);
}

/* A copy was recording until it was made. A buffer that was left behind was so at least until its
 * last event or reading of the clock. */
static uint64_t end_of_recording(const struct tl_buffer_source *source)
{
    const struct tl_buffer_header *header = source->buffer->header;
    if (source->context.is_live)
        return source->context.end_ns;
    uint64_t count = atomic_load_explicit(&header->anchor_count, memory_order_relaxed);
    uint64_t anchor_ns = count ? header->anchors[(count - 1) % TL_BUFFER_ANCHORS].ns : 0;
    return TL_MAX(source->last_ns, source->horizon_ns == TL_NEVER ? anchor_ns : source->horizon_ns);
}

void tl_buffer_source_end_process(struct tl_buffer_source *source)
{
    source->process.process.ended_ns = end_of_recording(source);
}

int tl_buffer_source_finish(struct tl_buffer_source *source, struct tl_output *output)
{
    source->base.info.complete = true;
    return output->flush(output, end_of_recording(source), &source->base.info);
}

/* Everything goes into the spare slots, and one store then puts them all in force. */
static void store_checkpoint(struct tl_buffer_source *source, uint64_t trace_bytes)
{
    struct tl_buffer_header *header = source->buffer->header;
    uint64_t next = generation(source) + 1;
    for (size_t i = 0; i < source->lanes.count; i++) {
        struct lane *lane = &source->lanes.items[i];
        if (lane->checkpoint == lane->reader.sequence - lane->reader.lost)
            continue;
        struct tl_lane *stored = tl_buffer_lane(source->buffer, i);
        size_t spare = 1 - lane_checkpoint(source, stored);
        atomic_store_explicit(&stored->checkpoints[spare].generation, next, memory_order_relaxed);
        stored->checkpoints[spare].sequence = lane->checkpoint =
            lane->reader.sequence - lane->reader.lost;
    }
    header->checkpoints[next % 2] = (struct tl_checkpoint){
        .trace_bytes = trace_bytes,
        .time_ns = source->context.end_ns,
        .waited_ns = source->base.info.waited_ns,
        .unattributed_lost = source->unattributed_reported,
    };
    atomic_store_explicit(&header->generation, next, memory_order_release);
    source->at_checkpoint.recorded = source->recorded;
    source->at_checkpoint.lost = source->lost;
    source->at_checkpoint.shortened = source->context.shortened;
}

static void free_ended_lanes(struct tl_buffer_source *source)
{
    for (size_t i = 0; i < source->lanes.count; i++) {
        struct lane *lane = &source->lanes.items[i];
        if (lane->has_ended && !lane->reader.first_chunk && !lane->reader.lost &&
            lane->reader.sequence >= lane->fired) {
            tl_processes_forget_thread(&source->process.table, 0, lane->reader.tid);
            tl_buffer_free_lane(source->buffer, i);
            *lane = (struct lane){0};
        }
    }
}

size_t tl_buffer_source_release(struct tl_buffer_source *source, uint64_t trace_bytes)
{
    if (!source->is_passive)
        store_checkpoint(source, trace_bytes);
    size_t freed = 0;
    for (struct tl_lane_context *context = &source->context; context->finished_chunks; freed++) {
        size_t page = context->finished_chunks - 1;
        context->finished_chunks = context->next_chunk[page];
        source->known_chunks[page / 64] &= ~TL_BIT(page % 64);
        if (source->is_passive)
            source->read_chunks[page / 64] |= TL_BIT(page % 64);
        else
            tl_buffer_free_chunk(source->buffer, page);
    }
    if (!source->is_passive)
        free_ended_lanes(source);
    return freed;
}

static void close_source(struct tl_source *base)
{
    struct tl_buffer_source *source = TL_CONTAINER_OF(base, struct tl_buffer_source, base);
    TL_VECTOR_FREE(&source->context.schemas);
    TL_VECTOR_FREE(&source->lanes);
    tl_heap_free(&source->due);
    tl_buffer_process_free(&source->process);
    tl_arena_free(&source->arena);
    tl_memory_free(source, TL_MEMORY_OFF_HEAP(*source));
}

static void resume_at_checkpoint(struct tl_buffer_source *source)
{
    const struct tl_buffer_header *header = source->buffer->header;
    const struct tl_checkpoint *checkpoint = tl_buffer_checkpoint(source->buffer);
    source->context.end_ns = source->last_ns = TL_MAX(checkpoint->time_ns, header->start_ns);
    source->earlier_waited_ns = checkpoint->waited_ns;
    source->unattributed_reported = checkpoint->unattributed_lost;
    uint64_t skipped_ns = source->last_ns - header->start_ns;
    source->base.info = (struct tl_trace_info){
        .start_ns = source->last_ns,
        .start_utc_ns = header->start_utc_ns ? header->start_utc_ns + skipped_ns : 0,
        .first_file_start_ns = skipped_ns ? header->start_ns : 0,
        .pid = header->pid,
        .processors = header->processors,
        .pointer_size = sizeof(void *),
        .recording_id = header->recording_id,
        .clock = source->process.process.identity.clock,
        .processes = &source->process.table,
    };
}

struct tl_buffer_source *tl_buffer_source_open(struct tl_buffer *buffer, bool is_live)
{
    struct tl_buffer_source *source = tl_memory_grow(NULL, 0, TL_MEMORY_OFF_HEAP(*source));
    if (!source)
        return NULL;
    source->base = (struct tl_source){.next = next_in_time, .close = close_source};
    source->buffer = buffer;
    source->known_chunks = TL_ARENA_NEW(&source->arena, uint64_t, buffer->page_count / 64);
    source->read_chunks = TL_ARENA_NEW(&source->arena, uint64_t, buffer->page_count / 64);
    source->window_bytes = WINDOW_BYTES;
    source->context = (struct tl_lane_context){
        .buffer = buffer,
        .is_live = is_live,
        .arena = &source->arena,
        .next_chunk = TL_ARENA_NEW(&source->arena, uint32_t, buffer->page_count),
    };
    bool has_process = tl_buffer_process_start(&source->process, buffer, &source->arena);
    resume_at_checkpoint(source);
    if (!has_process || source->arena.failed ||
        !TL_VECTOR_KEEP_OFF_HEAP(&source->context.schemas) ||
        !TL_VECTOR_KEEP_OFF_HEAP(&source->lanes) || !tl_heap_keep_off_heap(&source->due)) {
        close_source(&source->base);
        return NULL;
    }
    return source;
}

uint64_t tl_buffer_source_rewind(struct tl_buffer_source *source)
{
    const struct tl_checkpoint *checkpoint = tl_buffer_checkpoint(source->buffer);
    uint64_t reached_ns = source->context.end_ns;
    source->lanes.count = 0;
    memset(source->known_chunks, 0, source->buffer->page_count / 8);
    source->context.finished_chunks = 0;
    source->context.end_ns = source->last_ns = checkpoint->time_ns;
    source->unattributed_reported = checkpoint->unattributed_lost;
    source->recorded = source->at_checkpoint.recorded;
    source->lost = source->at_checkpoint.lost;
    source->base.info.shortened = source->context.shortened = source->at_checkpoint.shortened;
    source->is_pass_over = true;
    return reached_ns;
}

void tl_buffer_source_keep_time_order(struct tl_buffer_source *source)
{
    source->keeps_time_order = true;
}

void tl_buffer_source_limit_windows(struct tl_buffer_source *source, size_t bytes)
{
    source->window_bytes = TL_MIN(bytes, WINDOW_BYTES);
}

uint64_t *tl_buffer_source_make_passive(struct tl_buffer_source *source)
{
    source->is_passive = true;
    return source->read_chunks;
}

struct tl_source *tl_buffer_source_base(struct tl_buffer_source *source)
{
    return &source->base;
}

uint64_t tl_buffer_source_recorded(const struct tl_buffer_source *source)
{
    return source->recorded;
}

uint64_t tl_buffer_source_lost(const struct tl_buffer_source *source)
{
    return source->lost;
}
