#include "export/otlp/channel.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/condition.h"
#include "base/error.h"
#include "base/table.h"
#include "export/gzip.h"
#include "export/otlp/verdict.h"

#include <stdio.h>
#include <stdlib.h>

#define FIRST_BACKOFF_NS (250 * TL_MILLISECOND)
#define LONGEST_BACKOFF_NS (30 * TL_SECOND)

/* For how long a live channel tries one request, and the longest Retry-After that is waited for. */
#define LONGEST_PATIENCE_NS (300 * TL_SECOND)

#define PATIENCE_WITHOUT_TIMEOUT_NS (10 * TL_SECOND)
#define QUIET_NS (60 * TL_SECOND) /* between two notes on a trouble of one kind */

enum {
    MOST_QUEUED_BYTES = 8 << 20,
    LEAST_ATTEMPTS = 3
};

struct request {
    struct request *newer;
    uint64_t record_count;
    size_t size;
    uint8_t body[];
};

struct tl_otlp_channel {
    const struct tl_otlp_endpoint *endpoint;
    bool is_live;
    tl_otlp_note *note;
    pthread_t thread;
    _Atomic uint64_t deadline_ns; /* after which nothing is sent; changed under the lock */

    pthread_mutex_t lock; /* guards the next group */
    pthread_cond_t changed;
    struct request *oldest;
    struct request *newest;
    size_t queued_bytes;
    bool has_ended;
    struct tl_otlp_counts counts;

    /* The thread's own. */
    struct tl_otlp_connection *connection;
    uint64_t backoff_ns;
    uint64_t next_attempt_ns;
    uint64_t quiet_until_ns[TL_OTLP_DEFERRED + 1]; /* by outcome */
    bool has_told_of_outage;
};

/* Needs the lock, and a queue that is not empty. */
static struct request *pop(struct tl_otlp_channel *channel)
{
    struct request *request = channel->oldest;
    channel->oldest = request->newer;
    channel->queued_bytes -= sizeof *request + request->size;
    return request;
}

static void tell(struct tl_otlp_channel *channel, const struct tl_otlp_verdict *verdict)
{
    const struct tl_otlp_endpoint *endpoint = channel->endpoint;
    uint64_t *quiet_until_ns = &channel->quiet_until_ns[verdict->outcome];
    bool is_news = verdict->reason[0] && tl_clock_now() >= *quiet_until_ns;
    bool has_recovered = verdict->outcome == TL_OTLP_ACCEPTED && channel->has_told_of_outage;
    char line[2 * sizeof verdict->reason];
    if (has_recovered) {
        snprintf(line, sizeof line, "%s takes %ss again", endpoint->origin, endpoint->noun);
        channel->note(line);
        channel->has_told_of_outage = false;
    }
    if (!is_news)
        return;
    *quiet_until_ns = tl_clock_now() + QUIET_NS;
    channel->has_told_of_outage |= verdict->outcome != TL_OTLP_ACCEPTED;
    snprintf(line, sizeof line, "%s %ss to %s: %s",
             verdict->outcome == TL_OTLP_ACCEPTED ? "sending" : "cannot send", endpoint->noun,
             endpoint->origin, verdict->reason);
    channel->note(line);
}

/* Each pause is between half and all of a back-off that doubles. The jitter keeps the machines of a
 * fleet from coming back together, also when all were told the same Retry-After. */
static void back_off(struct tl_otlp_channel *channel, uint64_t retry_after_ns)
{
    uint64_t now_ns = tl_clock_now();
    channel->backoff_ns =
        TL_MIN(TL_MAX(2 * channel->backoff_ns, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    uint64_t half_ns = channel->backoff_ns / 2;
    channel->next_attempt_ns =
        now_ns + TL_MAX(half_ns, retry_after_ns) + TL_HASH_OF(now_ns, (uintptr_t)channel) % half_ns;
}

/* Returns false if the deadline would come first. */
static bool await_next_attempt(struct tl_otlp_channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    while (tl_clock_now() < channel->next_attempt_ns &&
           channel->next_attempt_ns < channel->deadline_ns)
        tl_condition_wait(&channel->changed, &channel->lock, channel->next_attempt_ns);
    pthread_mutex_unlock(&channel->lock);
    return TL_MAX(channel->next_attempt_ns, tl_clock_now()) < channel->deadline_ns;
}

static uint64_t timeout_of(const struct tl_otlp_channel *channel)
{
    return channel->endpoint->timeout_ns ? channel->endpoint->timeout_ns
                                         : PATIENCE_WITHOUT_TIMEOUT_NS;
}

static struct tl_otlp_verdict deliver(struct tl_otlp_channel *channel, struct request *request)
{
    struct tl_otlp_verdict verdict = {TL_OTLP_DEFERRED, 0, ""};
    uint64_t end_ns =
        tl_clock_now() + (channel->is_live ? LONGEST_PATIENCE_NS : timeout_of(channel));
    for (unsigned attempt = 1; await_next_attempt(channel); attempt++) {
        struct tl_otlp_response response = tl_otlp_post(
            channel->connection, &(struct tl_bytes){.data = request->body, .size = request->size});
        verdict = tl_otlp_judge(channel->endpoint, &response);
        tell(channel, &verdict);
        if (verdict.outcome != TL_OTLP_DEFERRED) {
            channel->backoff_ns = 0;
            break;
        }
        back_off(channel, TL_MIN(response.retry_after_ns, LONGEST_PATIENCE_NS));
        if ((attempt >= LEAST_ATTEMPTS && tl_clock_now() >= end_ns) ||
            (!channel->is_live && response.retry_after_ns > LONGEST_PATIENCE_NS))
            break;
    }
    return verdict;
}

/* Needs the lock. */
static void count(struct tl_otlp_channel *channel, const struct tl_otlp_verdict *verdict,
                  uint64_t record_count)
{
    if (verdict->outcome == TL_OTLP_DEFERRED) {
        channel->counts.dropped += record_count;
        if (!channel->is_live)
            channel->deadline_ns = 0;
        return;
    }
    uint64_t rejected = verdict->outcome == TL_OTLP_REFUSED
                            ? record_count
                            : TL_MIN(verdict->rejected, record_count);
    channel->counts.rejected += rejected;
    channel->counts.sent += record_count - rejected;
}

static void *run(void *context)
{
    struct tl_otlp_channel *channel = context;
    pthread_mutex_lock(&channel->lock);
    while (channel->oldest || !channel->has_ended) {
        if (!channel->oldest) {
            pthread_cond_wait(&channel->changed, &channel->lock);
            continue;
        }
        struct request *request = pop(channel);
        pthread_cond_broadcast(&channel->changed);
        pthread_mutex_unlock(&channel->lock);
        struct tl_otlp_verdict verdict = deliver(channel, request);
        pthread_mutex_lock(&channel->lock);
        count(channel, &verdict, request->record_count);
        free(request);
    }
    pthread_mutex_unlock(&channel->lock);
    return NULL;
}

int tl_otlp_channel_open(const struct tl_otlp_endpoint *endpoint, bool is_live, tl_otlp_note *note,
                         struct tl_otlp_channel **out, struct tapline_error *error)
{
    struct tl_otlp_channel *channel = malloc(sizeof *channel);
    if (!channel)
        return tl_fail_memory(error);
    *channel = (struct tl_otlp_channel){.endpoint = endpoint,
                                        .is_live = is_live,
                                        .note = note,
                                        .deadline_ns = TL_NEVER,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .changed = PTHREAD_COND_INITIALIZER};
    channel->connection = tl_otlp_connection_open(endpoint, &channel->deadline_ns);
    int result = channel->connection
                     ? tl_background_start(&channel->thread, "otlp-send", run, channel, error)
                     : tl_fail_memory(error);
    if (result == 0) {
        *out = channel;
        return 0;
    }
    tl_otlp_connection_close(channel->connection);
    free(channel);
    return result;
}

/* Returns NULL if memory ran out. */
static struct request *new_request(const struct tl_otlp_channel *channel,
                                   const struct tl_bytes *body, uint64_t record_count)
{
    struct tl_bytes compressed = {0};
    if (channel->endpoint->compresses && !body->failed) {
        tl_put_gzipped(&compressed, body->data, body->size);
        body = &compressed;
    }
    struct request *request = body->failed ? NULL : malloc(sizeof *request + body->size);
    if (request) {
        *request = (struct request){.record_count = record_count, .size = body->size};
        memcpy(request->body, body->data, body->size);
    }
    tl_bytes_free(&compressed);
    return request;
}

/* Needs the lock. */
static void make_room(struct tl_otlp_channel *channel, size_t size)
{
    while (channel->oldest && channel->queued_bytes + size > MOST_QUEUED_BYTES) {
        if (!channel->is_live) {
            pthread_cond_wait(&channel->changed, &channel->lock);
            continue;
        }
        struct request *oldest = pop(channel);
        channel->counts.dropped += oldest->record_count;
        free(oldest);
    }
}

void tl_otlp_channel_submit(struct tl_otlp_channel *channel, const struct tl_bytes *request,
                            uint64_t record_count)
{
    struct request *queued =
        channel->deadline_ns ? new_request(channel, request, record_count) : NULL;
    pthread_mutex_lock(&channel->lock);
    if (queued) {
        make_room(channel, sizeof *queued + queued->size);
        *(channel->oldest ? &channel->newest->newer : &channel->oldest) = queued;
        channel->newest = queued;
        channel->queued_bytes += sizeof *queued + queued->size;
        pthread_cond_broadcast(&channel->changed);
    } else {
        channel->counts.dropped += record_count;
    }
    pthread_mutex_unlock(&channel->lock);
}

struct tl_otlp_counts tl_otlp_channel_counts(struct tl_otlp_channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    struct tl_otlp_counts counts = channel->counts;
    pthread_mutex_unlock(&channel->lock);
    return counts;
}

void tl_otlp_channel_end(struct tl_otlp_channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    if (channel->is_live)
        channel->deadline_ns = tl_clock_now() + timeout_of(channel);
    channel->has_ended = true;
    pthread_cond_broadcast(&channel->changed);
    pthread_mutex_unlock(&channel->lock);
}

struct tl_otlp_counts tl_otlp_channel_close(struct tl_otlp_channel *channel)
{
    pthread_join(channel->thread, NULL);
    struct tl_otlp_counts counts = channel->counts;
    tl_otlp_connection_close(channel->connection);
    free(channel);
    return counts;
}
