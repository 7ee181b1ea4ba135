/* The thread fills a ring of batches, which the caller empties in the same order. A batch belongs
 * to the thread until it is published, and then to the caller until it is released. */
#include "reader/ahead.h"

#include "base/background.h"
#include "reader/batch.h"
#include "reader/file.h"
#include "reader/paths.h"

#include <stdlib.h>

enum {
    /* The ring lasts the caller through the time that the thread takes to sort a window. */
    BATCHES = 16,
    BATCH_BYTES = 256 << 10, /* a larger event gets a larger batch to itself */
    BATCHES_PER_WAKING = 4,  /* a thread that found the ring full sleeps until as many are free */

    PREFETCH_BYTES = 1024, /* a record that another core wrote takes a few events' time to arrive */

    FOLLOWERS = 128, /* that are taken from the source at once */

    /* A trace that is no longer than this is not worth a thread. */
    EVENTS_BEFORE_THREAD = 1000
};

struct delivery {
    struct tl_bytes batch;
    size_t read_bytes; /* from the files, while it was filled */
};

struct ahead {
    /* The caller's. */
    struct tl_source source;
    struct tapline_event event; /* the latest */
    const uint8_t *record;      /* the next in its batch */
    const uint8_t *batch_end;
    size_t direct_count; /* of the events that it has read itself */
    bool holds_batch;
    pthread_t thread;

    /* These change only while there is no thread. */
    struct tl_source *inner;
    struct tl_read_options options;
    bool can_lead;
    bool has_thread;

    /* Under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t wakes_caller;
    pthread_cond_t wakes_thread;
    size_t published;
    size_t released;
    size_t awaited; /* the value of `released` that the thread last waited for */
    bool has_ended;
    bool is_closing;

    struct delivery ring[BATCHES];

    /* The thread's, until it has been joined. The ring keeps them off the caller's cache lines. */
    struct delivery filling;
    int result;
    struct tapline_error error;
};

static struct ahead *ahead_of(struct tl_source *source)
{
    return TL_CONTAINER_OF(source, struct ahead, source);
}

static bool is_oversized(const struct tl_bytes *batch)
{
    return batch->capacity > BATCH_BYTES;
}

/* Publishes what the thread has, and waits for room. The caller releases a batch only when it wants
 * an event after that batch's last. So once it has released them all, it is waiting and will touch
 * nothing until the next is published. Returns false if the source is being closed. */
static bool publish(struct ahead *ahead, bool lets_caller_catch_up)
{
    pthread_mutex_lock(&ahead->lock);
    struct delivery *filling = &ahead->filling;
    lets_caller_catch_up |= is_oversized(&filling->batch); /* so that there is only one such */
    if (filling->batch.size) {
        struct delivery *place = &ahead->ring[ahead->published++ % BATCHES];
        struct tl_bytes spare = place->batch;
        *place = *filling;
        *filling = (struct delivery){.batch = spare};
        filling->batch.size = 0;
    }
    pthread_cond_signal(&ahead->wakes_caller);
    if (lets_caller_catch_up)
        ahead->awaited = ahead->published;
    else if (ahead->published - ahead->released == BATCHES)
        ahead->awaited = ahead->released + BATCHES_PER_WAKING;
    while (ahead->released < ahead->awaited && !ahead->is_closing)
        pthread_cond_wait(&ahead->wakes_thread, &ahead->lock);
    bool is_wanted = !ahead->is_closing;
    pthread_mutex_unlock(&ahead->lock);
    return is_wanted;
}

/* Returns `kind`, a negative errno value, or 0 if the source is being closed. */
static int add_event(struct ahead *ahead, int kind, const struct tapline_event *event)
{
    struct tl_bytes *batch = &ahead->filling.batch;
    size_t room = tl_batch_room_for(kind, event);
    if (TL_UNLIKELY(room >= batch->capacity - batch->size)) {
        if (!publish(ahead, false))
            return 0;
        if (!tl_bytes_reserve(batch, TL_MAX(room, BATCH_BYTES - 1)))
            return tl_fail_memory(&ahead->error);
    }
    batch->size = (size_t)(tl_batch_store(batch->data + batch->size, kind, event) - batch->data);
    return kind;
}

/* Adds as many as the batch has room for, and returns how many. */
static size_t add_fitting(struct tl_bytes *batch, const struct tl_follower *followers,
                          const struct tl_follower_ids *ids, size_t count)
{
    uint8_t *at = batch->data + batch->size;
    const uint8_t *end = batch->data + batch->capacity;
    size_t i = 0;
    for (; i < count && tl_batch_follower_room(followers[i].payload_size) < (size_t)(end - at); i++)
        at = tl_batch_store_follower(at, &followers[i], &ids[i]);
    batch->size = (size_t)(at - batch->data);
    return i;
}

/* The follower that begins a new batch needs an origin, which is the leader's. */
static TL_NOINLINE int add_in_full(struct ahead *ahead, const struct tapline_event *leader,
                                   uint64_t sequence, const struct tl_follower *follower,
                                   const struct tl_follower_ids *ids)
{
    struct tapline_event event = *leader;
    event.schema = follower->schema;
    event.schema_index = follower->schema_index;
    event.time_ns = follower->time_ns;
    event.sequence = sequence;
    event.payload = follower->payload;
    event.payload_size = follower->payload_size;
    event.activity = tl_guid_or_null(&ids->activity);
    event.related_activity = tl_guid_or_null(&ids->related);
    return add_event(ahead, TAPLINE_READ_EVENT, &event);
}

/* Adds the followers of the event that has just been added. Returns as add_event() does. */
static int add_followers(struct ahead *ahead, struct tl_source *inner,
                         const struct tapline_event *leader)
{
    struct tl_follower followers[FOLLOWERS];
    struct tl_follower_ids ids[FOLLOWERS];
    const uint64_t first_sequence = leader->sequence + 1;
    const struct tl_followers room = {followers, FOLLOWERS, .any_activity = true, .ids = ids};
    size_t count = tl_source_take_followers(inner, &room);
    int result = TAPLINE_READ_EVENT;
    for (size_t i = 0; i < count && result > 0; i++) {
        i += add_fitting(&ahead->filling.batch, followers + i, ids + i, count - i);
        if (i < count)
            result = add_in_full(ahead, leader, first_sequence + i, &followers[i], &ids[i]);
    }
    return result;
}

static void *read_ahead(void *context)
{
    struct ahead *ahead = context;
    struct tl_source *inner = ahead->inner; /* which lies on a cache line that the caller writes */
    int result;
    do {
        const struct tapline_event *event;
        result = inner->next(inner, &event, &ahead->error);
        if (result > 0)
            result = add_event(ahead, result, event);
        if (result == TAPLINE_READ_EVENT)
            result = add_followers(ahead, inner, event);
    } while (result > 0);
    ahead->result = result;
    publish(ahead, false);
    pthread_mutex_lock(&ahead->lock);
    ahead->has_ended = true;
    pthread_cond_signal(&ahead->wakes_caller);
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

/* Returns whether the caller is waiting for the source, as it is whenever it has called that
 * itself.
 */
static bool let_caller_catch_up(struct ahead *ahead)
{
    return !ahead->has_thread || publish(ahead, true);
}

static void on_open(void *context, uint64_t file_size)
{
    struct ahead *ahead = context;
    if (ahead->options.on_open && let_caller_catch_up(ahead))
        ahead->options.on_open(ahead->options.context, file_size);
}

static void report_read(const struct ahead *ahead, size_t size)
{
    if (ahead->options.on_read)
        ahead->options.on_read(ahead->options.context, size);
}

static void on_read(void *context, size_t last_size)
{
    struct ahead *ahead = context;
    if (ahead->has_thread)
        ahead->filling.read_bytes += last_size;
    else
        report_read(ahead, last_size);
}

static void on_cut(void *context, const char *name)
{
    struct ahead *ahead = context;
    if (ahead->options.on_cut && let_caller_catch_up(ahead))
        ahead->options.on_cut(ahead->options.context, name);
}

static void on_leftover(void *context, const char *name)
{
    struct ahead *ahead = context;
    if (ahead->options.on_leftover && let_caller_catch_up(ahead))
        ahead->options.on_leftover(ahead->options.context, name);
}

static void on_change(void *context)
{
    struct ahead *ahead = context;
    if (let_caller_catch_up(ahead) && ahead->options.on_change)
        ahead->options.on_change(ahead->options.context);
}

static void join_thread(struct ahead *ahead)
{
    pthread_join(ahead->thread, NULL);
    ahead->has_thread = false;
}

/* Releases the batch that the caller has emptied, and returns the next, or NULL at the end. */
static const struct delivery *exchange_batch(struct ahead *ahead)
{
    struct tl_bytes *emptied = &ahead->ring[ahead->released % BATCHES].batch;
    if (ahead->holds_batch && is_oversized(emptied))
        tl_bytes_free(emptied);
    pthread_mutex_lock(&ahead->lock);
    ahead->released += ahead->holds_batch;
    if (ahead->released == ahead->awaited)
        pthread_cond_signal(&ahead->wakes_thread);
    while (ahead->released == ahead->published && !ahead->has_ended)
        pthread_cond_wait(&ahead->wakes_caller, &ahead->lock);
    ahead->holds_batch = ahead->released < ahead->published;
    pthread_mutex_unlock(&ahead->lock);
    return ahead->holds_batch ? &ahead->ring[ahead->released % BATCHES] : NULL;
}

static int next_directly(struct tl_source *source, const struct tapline_event **event,
                         struct tapline_error *error);

static int finish(struct ahead *ahead, struct tapline_error *error)
{
    join_thread(ahead);
    report_read(ahead, ahead->filling.read_bytes);
    ahead->can_lead = false;
    ahead->source.next = next_directly;
    ahead->source.info = ahead->inner->info;
    return ahead->result < 0 ? tl_fail(error, ahead->result, "%s", ahead->error.message)
                             : ahead->result;
}

static TL_ALWAYS_INLINE int yield_record(struct ahead *ahead, const struct tapline_event **event)
{
    __builtin_prefetch(ahead->record + PREFETCH_BYTES);
    *event = &ahead->event;
    return tl_batch_take(&ahead->record, &ahead->event);
}

static TL_NOINLINE int next_from_new_batch(struct ahead *ahead, const struct tapline_event **event,
                                           struct tapline_error *error)
{
    const struct delivery *delivery = exchange_batch(ahead);
    if (!delivery)
        return finish(ahead, error);
    report_read(ahead, delivery->read_bytes);
    ahead->record = delivery->batch.data;
    ahead->batch_end = delivery->batch.data + delivery->batch.size;
    return yield_record(ahead, event);
}

static int next_from_batch(struct tl_source *source, const struct tapline_event **event,
                           struct tapline_error *error)
{
    struct ahead *ahead = ahead_of(source);
    if (TL_UNLIKELY(ahead->record == ahead->batch_end))
        return next_from_new_batch(ahead, event, error);
    return yield_record(ahead, event);
}

/* If the system refuses, the caller goes on reading for itself. */
static bool start_thread(struct ahead *ahead)
{
    ahead->has_thread = true; /* the thread reads this */
    if (tl_background_start(&ahead->thread, "tapline-ahead", read_ahead, ahead, NULL) < 0)
        ahead->has_thread = false;
    return ahead->has_thread;
}

/* A source's `info` changes only at its first read and at its end. */
static int next_directly(struct tl_source *source, const struct tapline_event **event,
                         struct tapline_error *error)
{
    struct ahead *ahead = ahead_of(source);
    if (ahead->direct_count++ == EVENTS_BEFORE_THREAD && ahead->can_lead && start_thread(ahead)) {
        source->next = next_from_batch;
        return next_from_batch(source, event, error);
    }
    int result = ahead->inner->next(ahead->inner, event, error);
    if (ahead->direct_count == 1 || result <= 0)
        source->info = ahead->inner->info;
    return result;
}

static void close_ahead(struct tl_source *source)
{
    struct ahead *ahead = ahead_of(source);
    if (ahead->has_thread) {
        pthread_mutex_lock(&ahead->lock);
        ahead->is_closing = true;
        pthread_cond_signal(&ahead->wakes_thread);
        pthread_mutex_unlock(&ahead->lock);
        join_thread(ahead);
    }
    ahead->inner->close(ahead->inner);
    for (size_t i = 0; i < BATCHES; i++)
        tl_bytes_free(&ahead->ring[i].batch);
    tl_bytes_free(&ahead->filling.batch);
    free(ahead);
}

int tl_ahead_open(tl_source_opener *open, const void *what, const struct tl_read_options *options,
                  struct tl_source **out, struct tapline_error *error)
{
    if (options->threads < 2 || options->any_order)
        return open(what, options, out, &(bool){true}, error);
    struct ahead *ahead = malloc(sizeof *ahead);
    if (!ahead)
        return tl_fail_memory(error);
    *ahead = (struct ahead){.source = {.next = next_directly, .close = close_ahead},
                            .options = *options,
                            .can_lead = true,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .wakes_caller = PTHREAD_COND_INITIALIZER,
                            .wakes_thread = PTHREAD_COND_INITIALIZER};
    struct tl_read_options inner = *options;
    inner.threads--;
    inner.on_open = on_open;
    inner.on_read = on_read;
    inner.on_cut = on_cut;
    inner.on_leftover = on_leftover;
    inner.on_change = on_change;
    inner.context = ahead;
    int result = open(what, &inner, &ahead->inner, &ahead->can_lead, error);
    if (result < 0) {
        free(ahead);
        return result;
    }
    ahead->source.info = ahead->inner->info;
    *out = &ahead->source;
    return 0;
}

bool tl_ahead_watch_file(struct tl_source *file, const struct tl_read_options *options)
{
    struct tl_processes *processes = file->info.processes;
    processes->on_change = options->on_change;
    processes->change_context = options->context;
    return processes->revision && !tl_path_is_stream(tl_file_path(file));
}

struct tl_source *tl_ahead_pause(struct tl_source *source)
{
    if (source->close != close_ahead)
        return source;
    struct ahead *ahead = ahead_of(source);
    pthread_mutex_lock(&ahead->lock);
    while (ahead->has_thread && !ahead->has_ended && ahead->released >= ahead->awaited)
        pthread_cond_wait(&ahead->wakes_caller, &ahead->lock);
    pthread_mutex_unlock(&ahead->lock);
    return ahead->inner;
}
