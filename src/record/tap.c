#include "record/tap.h"

#include "base/background.h"
#include "base/condition.h"
#include "format/nettrace/write.h"
#include "model/runtime.h"
#include "observe/naming_output.h"
#include "record/windows.h"
#include "stream/losing_output.h"

#include <stdlib.h>

#define LONGEST_WAIT_NS (500 * TL_MILLISECOND)

enum {
    MOST_QUEUED_BYTES = 16 << 20, /* and the reader may hold as much again */
    PASSED_AT_ONCE_BYTES = 96 * 1024,
    SPARE_BYTES = 1 << 20 /* of room that the reader keeps after a burst */
};

struct tl_tap {
    /* The engine's thread's. */
    struct tl_engine *engine;
    struct tl_output encoder;
    struct tl_output *output; /* the naming stage, or else the encoder; NULL after the end */
    struct tl_output entry;   /* tl_tap_events(), as an output */
    struct tl_nettrace_writer *writer;
    struct tl_bytes encoded;
    bool is_full;
    bool awaits_names;         /* as of the last flush */
    bool is_complete;          /* its trace has its end */
    struct tl_table listed_ns; /* by feed: of the last list of .NET's methods that was copied */
    struct tl_table names;     /* hashes of the events in those lists */

    pthread_mutex_t lock; /* guards the next group */
    pthread_cond_t changed;
    struct tl_bytes queued;
    uint64_t passed_size; /* of all that was ever queued */
    uint64_t mark;        /* the same, at the mark; or UINT64_MAX */
    uint64_t names_end;   /* the same, at the end of the last list that has been asked for */
    uint64_t settled_ns;
    bool has_ended;

    /* The reader's. */
    struct tl_bytes taken;
    size_t taken_offset;
    uint64_t read_size;
};

/* If memory has run out, the copy is cut here, and counts as full for good. */
static void pass_on(struct tl_tap *tap, uint64_t settled_ns)
{
    pthread_mutex_lock(&tap->lock);
    if (!tap->encoded.failed && !tap->has_ended) {
        tl_bytes_append(&tap->queued, tap->encoded.data, tap->encoded.size);
        tap->passed_size += tap->encoded.size;
        tap->settled_ns = TL_MAX(tap->settled_ns, settled_ns);
    }
    if (tap->awaits_names)
        tap->names_end = UINT64_MAX;
    else if (tap->names_end == UINT64_MAX)
        tap->names_end = tap->passed_size;
    tap->has_ended |= tap->encoded.failed || tap->queued.failed;
    tap->is_full = tap->has_ended || tap->queued.size >= MOST_QUEUED_BYTES;
    if (tap->queued.size)
        pthread_cond_signal(&tap->changed);
    pthread_mutex_unlock(&tap->lock);
    tap->encoded.size = 0;
}

static int encode_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                         bool is_sorted)
{
    struct tl_tap *tap = TL_CONTAINER_OF(output, struct tl_tap, encoder);
    tl_nettrace_write_events(tap->writer, events, count, is_sorted);
    if (tap->encoded.size >= PASSED_AT_ONCE_BYTES)
        pass_on(tap, 0);
    return 0;
}

static int encode_loss(struct tl_output *output, const struct tapline_event *loss)
{
    tl_nettrace_write_loss(TL_CONTAINER_OF(output, struct tl_tap, encoder)->writer, loss);
    return 0;
}

static int encode_flush(struct tl_output *output, uint64_t time_ns,
                        const struct tl_trace_info *info)
{
    struct tl_tap *tap = TL_CONTAINER_OF(output, struct tl_tap, encoder);
    tl_nettrace_write_flush(tap->writer, time_ns, info);
    pass_on(tap, time_ns);
    return 0;
}

static void close_encoder(struct tl_output *output)
{
    struct tl_tap *tap = TL_CONTAINER_OF(output, struct tl_tap, encoder);
    tl_nettrace_writer_close(tap->writer);
}

static void check(struct tl_tap *tap, int result)
{
    tap->encoded.failed |= result < 0;
}

/* Each of .NET's lists repeats the one before, and the reader would keep every copy. */
static bool is_new_name(struct tl_tap *tap, const struct tapline_event *event)
{
    uint64_t *repeats =
        tl_table_put(&tap->names, TL_HASH_OF(event->process_index, event->schema_index,
                                             tl_hash(event->payload, event->payload_size)));
    return !repeats || (*repeats)++ == 0;
}

static bool is_from_list(const struct tapline_event *event)
{
    return strcmp(event->schema->provider, TL_DOTNET_RUNDOWN) == 0;
}

/* A full tap still takes the names that come only once. The next list makes up for the rest. */
static bool take_one(struct tl_tap *tap, const struct tapline_event *event, bool is_sorted)
{
    struct tl_stage before = {.next = tap->output};
    if (is_from_list(event) && (tap->is_full || !is_new_name(tap, event)))
        return true;
    bool is_kept = !tap->is_full || tl_code_names_include(event->schema);
    check(tap,
          (is_kept ? tl_stage_events : tl_stage_lose_events)(&before.output, event, 1, is_sorted));
    return is_kept;
}

size_t tl_tap_events(struct tl_tap *tap, const struct tapline_event *events, size_t count,
                     bool is_sorted)
{
    size_t lost = 0;
    for (size_t i = 0; i < count; i++)
        lost += !take_one(tap, &events[i], is_sorted && i == 0);
    return lost;
}

static int take_names(struct tl_output *output, const struct tapline_event *events, size_t count,
                      bool is_sorted)
{
    tl_tap_events(TL_CONTAINER_OF(output, struct tl_tap, entry), events, count, is_sorted);
    return 0;
}

static void copy_names(struct tl_tap *tap, struct tl_feed *feed, uint64_t time_ns)
{
    check(tap, tl_join_write_names(&tap->engine->join, &feed->input, &feed->names, time_ns,
                                   &tap->entry));
}

/* A file gets .NET's names at its end, but the tap's reader needs them now. So a process that has
 * not been asked for its list yet is asked once. One list at most is copied in each window.
 * Returns whether any is under way. */
static bool copy_dotnet_names(struct tl_tap *tap, uint64_t time_ns)
{
    bool is_fetching = false;
    struct tl_engine *engine = tap->engine;
    for (size_t i = 0; i < engine->feeds.count && !tap->is_full; i++) {
        struct tl_feed *feed = engine->feeds.items[i];
        const struct tl_source *source = feed->input.source;
        if (!feed->find_runtime || !source ||
            source->info.start_ns + (uint64_t)feed->input.shift_ns > time_ns)
            continue;
        uint64_t key = TL_HASH_OF((uintptr_t)feed, source->info.start_ns);
        bool is_new = !tl_table_get(&tap->listed_ns, key);
        uint64_t *listed_ns = tl_table_put(&tap->listed_ns, key);
        if (is_new && !feed->names.listed_ns && engine->wants_rundown && !feed->has_ended &&
            engine->phase == TL_ENGINE_RUNNING)
            tl_windows_fetch_names(feed);
        if (listed_ns && *listed_ns != feed->names.listed_ns) {
            *listed_ns = feed->names.listed_ns;
            copy_names(tap, feed, time_ns);
            return true;
        }
        is_fetching |= feed->fetch != NULL;
    }
    return is_fetching;
}

struct tl_tap *tl_tap_open(struct tl_engine *engine, uint64_t start_ns)
{
    struct tl_tap *tap = malloc(sizeof *tap);
    if (!tap)
        return NULL;
    *tap = (struct tl_tap){.engine = engine,
                           .encoder = {.events = encode_events,
                                       .loss = encode_loss,
                                       .flush = encode_flush,
                                       .close = close_encoder},
                           .entry.events = take_names,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER,
                           .mark = UINT64_MAX};
    /* The time of day may have been set since the recording began. */
    struct tl_trace_info info = engine->info;
    if (start_ns != info.start_ns)
        info.start_utc_ns = tl_clock_utc() - (tl_clock_now() - start_ns);
    info.start_ns = start_ns;
    tap->writer = tl_nettrace_writer_open(&info, &tap->encoded);
    tap->output = tap->writer ? &tap->encoder : NULL;
    if (tap->output && engine->writer.images)
        tap->output = tl_naming_output_open(engine->writer.images, tap->output);
    if (!tap->output) {
        tl_tap_close(tap);
        return NULL;
    }
    check(tap, tap->output->flush(tap->output, start_ns, &info));
    for (size_t i = 0; i < engine->feeds.count; i++) {
        struct tl_feed *feed = engine->feeds.items[i];
        if (feed->input.source && !feed->find_runtime)
            copy_names(tap, feed, start_ns);
    }
    return tap;
}

void tl_tap_loss(struct tl_tap *tap, const struct tapline_event *loss)
{
    check(tap, tap->output->loss(tap->output, loss));
}

/* A full tap is not flushed, since even that adds bytes. Its next window is a longer one. */
void tl_tap_flush(struct tl_tap *tap, uint64_t time_ns, const struct tl_trace_info *info)
{
    if (tap->is_full)
        pass_on(tap, 0);
    if (tap->is_full && !info->complete)
        return;
    tap->awaits_names = copy_dotnet_names(tap, time_ns);
    tap->is_complete = info->complete;
    check(tap, tap->output->flush(tap->output, time_ns, info));
}

/* Any events since the last flush are part of the past, so their window has to end first. */
static void end_window(struct tl_tap *tap)
{
    struct tl_engine *engine = tap->engine;
    if (!tap->is_complete)
        check(tap, tap->output->flush(tap->output, engine->written_ns, &engine->info));
}

void tl_tap_mark(struct tl_tap *tap)
{
    end_window(tap);
    pthread_mutex_lock(&tap->lock);
    tap->mark = tap->passed_size;
    pthread_mutex_unlock(&tap->lock);
}

void tl_tap_end(struct tl_tap *tap)
{
    if (!tap->output)
        return;
    if (tap->is_full)
        end_window(tap);
    tap->output->close(tap->output);
    tap->output = NULL;
    pthread_mutex_lock(&tap->lock);
    tap->has_ended = true;
    pthread_cond_signal(&tap->changed);
    pthread_mutex_unlock(&tap->lock);
}

void tl_tap_close(struct tl_tap *tap)
{
    if (!tap)
        return;
    tl_tap_end(tap);
    tl_bytes_free(&tap->encoded);
    tl_bytes_free(&tap->queued);
    tl_bytes_free(&tap->taken);
    tl_table_free(&tap->listed_ns);
    tl_table_free(&tap->names);
    free(tap);
}

/* Needs the lock. The two buffers trade places, so that the engine never waits for a copy. */
static void take_queue(struct tl_tap *tap)
{
    if (!tap->queued.size && !tap->has_ended)
        tl_condition_wait(&tap->changed, &tap->lock, tl_clock_now() + LONGEST_WAIT_NS);
    struct tl_bytes emptied = tap->taken;
    tap->taken = tap->queued;
    tap->queued = emptied;
}

struct tl_tap_read tl_tap_read(struct tl_tap *tap, void *buffer, size_t size)
{
    if (tap->taken_offset == tap->taken.size) {
        tap->taken_offset = tap->taken.size = 0;
        if (tap->taken.capacity > SPARE_BYTES)
            tl_bytes_free(&tap->taken);
    }
    pthread_mutex_lock(&tap->lock);
    if (!tap->taken.size)
        take_queue(tap);
    struct tl_tap_read read = {TL_MIN(size, tap->taken.size - tap->taken_offset),
                               tap->read_size >= tap->mark, tap->read_size < tap->names_end,
                               tap->has_ended, tap->settled_ns};
    if (!read.is_past_mark)
        read.size = (size_t)TL_MIN(read.size, tap->mark - tap->read_size);
    pthread_mutex_unlock(&tap->lock);
    if (read.size)
        memcpy(buffer, tap->taken.data + tap->taken_offset, read.size);
    tap->taken_offset += read.size;
    tap->read_size += read.size;
    return read;
}
