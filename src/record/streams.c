#include "record/streams.h"

#include <stdlib.h>

/* A request has had two looks before a report can call it hanging. */
#define FIRST_LOOK_AGE_NS (400 * TL_MILLISECOND)
#define LOOK_INTERVAL_NS (200 * TL_MILLISECOND)

/* A request starts some time after its headers came, and its body may come after that. */
#define MOST_QUEUEING_NS TL_SECOND
#define MOST_UPLOAD_NS (250 * TL_MILLISECOND)

#define MOST_SKEW_NS (50 * TL_MILLISECOND) /* by which a connection's times are early */

#define LEAST_EARLIER_NS TL_SECOND /* that a client from before the session must have waited */
#define COUNT_INTERVAL_NS (5 * TL_SECOND)

enum {
    REST_PER_LOOK = 50 /* times as long as the look took, which grows with the machine's sockets */
};

typedef TL_VECTOR(struct tl_open_request *) request_list;

static struct tl_open_request *request_of(uint64_t value)
{
    return (struct tl_open_request *)(uintptr_t)value;
}

void tl_streams_free(struct tl_streams *streams)
{
    for (size_t i = 0; i < streams->open.capacity; i++)
        if (streams->open.slots[i].used)
            free(request_of(streams->open.slots[i].value));
    tl_table_free(&streams->open);
    tl_connections_free(&streams->connections);
}

static void forget(struct tl_streams *streams, const struct tapline_guid *activity)
{
    uint64_t key = tl_hash(activity, sizeof *activity);
    const uint64_t *value = tl_table_get(&streams->open, key);
    if (value) {
        free(request_of(*value));
        tl_table_remove(&streams->open, key);
    }
}

void tl_streams_take(struct tl_streams *streams, const struct tapline_event *event,
                     uint64_t time_ns)
{
    if (!event->activity || !streams->connections.pid)
        return;
    if (strcmp(event->schema->name, "RequestStop") == 0)
        forget(streams, event->activity);
    if (strcmp(event->schema->name, "RequestStart") != 0)
        return;
    struct tl_open_request *request = malloc(sizeof *request);
    uint64_t key = tl_hash(event->activity, sizeof *event->activity);
    uint64_t *value = request ? tl_table_put(&streams->open, key) : NULL;
    if (!value || *value) {
        free(request);
        return;
    }
    *request = (struct tl_open_request){*event->activity, .start_ns = time_ns};
    *value = (uintptr_t)request;
}

void tl_streams_seek_earlier(struct tl_streams *streams, uint64_t began_ns)
{
    if (streams->began_ns || !streams->connections.pid)
        return;
    streams->began_ns = began_ns;
    streams->next_count_ns = began_ns + LEAST_EARLIER_NS;
}

static void note(struct tl_streams *streams, enum tl_request_note_kind kind,
                 const struct tl_open_request *request)
{
    TL_VECTOR_PUSH(&streams->notes->waiting,
                   (struct tl_request_note){kind, .activity = request->activity});
}

static int compare_starts(const void *left, const void *right)
{
    struct tl_open_request *const *a = left;
    struct tl_open_request *const *b = right;
    return ((*a)->start_ns > (*b)->start_ns) - ((*a)->start_ns < (*b)->start_ns);
}

static int compare_receipts(const void *left, const void *right)
{
    const struct tl_connection *a = left;
    const struct tl_connection *b = right;
    return (a->received_ns > b->received_ns) - (a->received_ns < b->received_ns);
}

static bool is_unmatched(const struct tl_open_request *request)
{
    return !request->connection && !request->candidate;
}

static bool could_carry(const struct tl_connection *connection,
                        const struct tl_open_request *request)
{
    return is_unmatched(request) &&
           connection->received_ns + MOST_QUEUEING_NS >= request->start_ns &&
           connection->received_ns <= request->start_ns + MOST_UPLOAD_NS;
}

/* Each unanswered connection that has no request yet gets the first that started after its data
 * came. Otherwise the data was the body of the last one before, but that is believed only once a
 * request of the connection's own would have been in the list. Both lists are in order of time. */
static void match(const struct tl_streams *streams, const request_list *requests,
                  struct tl_table *taken, uint64_t now_ns)
{
    const struct tl_connections *connections = &streams->connections;
    size_t next = 0;
    for (size_t i = 0; i < connections->all.count; i++) {
        const struct tl_connection *connection = &connections->all.items[i];
        if (!connection->is_unanswered || tl_table_get(taken, connection->inode))
            continue;
        while (next < requests->count &&
               (!is_unmatched(requests->items[next]) ||
                requests->items[next]->start_ns < connection->received_ns))
            next++;
        bool is_next = next < requests->count && could_carry(connection, requests->items[next]);
        if (!is_next && !(next && could_carry(connection, requests->items[next - 1])))
            continue;
        struct tl_open_request *request = requests->items[is_next ? next : next - 1];
        tl_table_put(taken, connection->inode);
        request->candidate = connection;
        request->is_put_off |=
            !is_next && now_ns < connection->received_ns + MOST_QUEUEING_NS + FIRST_LOOK_AGE_NS;
    }
}

static bool starts_soon_after(const struct tl_open_request *request, uint64_t time_ns)
{
    return request->start_ns >= time_ns && request->start_ns <= time_ns + MOST_SKEW_NS;
}

/* If a request that got no connection fits this one's candidate as well, one of the two is a stream
 * and nothing tells which. Both wait until one has ended or the connection has been answered. A
 * request that started promptly has no rivals but those that started together with it. */
static void put_off_rivals(const request_list *unmatched, struct tl_open_request *request)
{
    const struct tl_connection *connection = request->candidate;
    bool is_prompt = starts_soon_after(request, connection->received_ns);
    for (size_t i = 0; i < unmatched->count; i++) {
        struct tl_open_request *rival = unmatched->items[i];
        if (could_carry(connection, rival) &&
            (!is_prompt || starts_soon_after(rival, request->start_ns)))
            rival->is_put_off = request->is_put_off = true;
    }
}

/* A WebSocket's client often speaks just after the response has begun. The server's last data is
 * surely older than the request if the client's came in a later tick and before the request did. */
static bool may_have_answered(const struct tl_connection *connection,
                              const struct tl_open_request *request)
{
    return connection->sent_ns && connection->sent_ns + MOST_SKEW_NS >= request->start_ns &&
           (connection->sent_ns >= connection->received_ns ||
            connection->received_ns > request->start_ns);
}

static void confirm_matches(struct tl_streams *streams, const request_list *requests)
{
    request_list unmatched = {0};
    for (size_t i = 0; i < requests->count; i++)
        if (is_unmatched(requests->items[i]))
            TL_VECTOR_PUSH(&unmatched, requests->items[i]);
    for (size_t i = 0; i < requests->count; i++) {
        struct tl_open_request *request = requests->items[i];
        if (!request->candidate)
            continue;
        put_off_rivals(&unmatched, request);
        if (request->is_put_off)
            continue;
        request->connection = request->candidate->inode;
        if (!may_have_answered(request->candidate, request))
            note(streams, TL_NOTE_UNANSWERED, request);
    }
    TL_VECTOR_FREE(&unmatched);
}

/* Any request is being answered just before it ends, so the event waits for the next look. */
static void announce(struct tl_streams *streams)
{
    size_t first = streams->notes->waiting.count;
    for (size_t i = 0; i < streams->open.capacity; i++) {
        const struct tl_open_request *request = request_of(streams->open.slots[i].value);
        if (streams->open.slots[i].used && request->is_answering)
            note(streams, TL_NOTE_ANSWERING, request);
    }
    for (size_t i = first; i < streams->notes->waiting.count; i++)
        forget(streams, &streams->notes->waiting.items[i].activity);
}

static void conclude(struct tl_streams *streams, struct tl_open_request *request, bool is_answering)
{
    request->is_answering = is_answering;
    if (!is_answering)
        forget(streams, &request->activity);
}

/* A request without a connection is being answered only if it must have come over TCP, the server
 * has sent something since, and no client is left over whose request may have stood in a queue. */
static void judge(struct tl_streams *streams, const request_list *requests,
                  const struct tl_table *taken)
{
    const struct tl_connections *connections = &streams->connections;
    struct tl_table sent = {0}; /* when, by inode */
    uint64_t last_sent_ns = 0;
    uint64_t left_over_ns = TL_NEVER;
    for (size_t i = 0; i < connections->all.count; i++) {
        const struct tl_connection *connection = &connections->all.items[i];
        uint64_t *sent_ns = tl_table_put(&sent, connection->inode);
        if (sent_ns)
            *sent_ns = connection->sent_ns;
        last_sent_ns = TL_MAX(last_sent_ns, connection->sent_ns);
        if (connection->is_unanswered && connection->received_ns >= streams->began_ns &&
            !tl_table_get(taken, connection->inode))
            left_over_ns = TL_MIN(left_over_ns, connection->received_ns);
    }
    for (size_t i = 0; i < requests->count; i++) {
        struct tl_open_request *request = requests->items[i];
        const uint64_t *sent_ns = tl_table_get(&sent, request->connection);
        if (request->is_put_off)
            continue;
        if (!request->connection)
            conclude(streams, request,
                     !connections->has_unix_listener && left_over_ns > request->start_ns &&
                         last_sent_ns + MOST_SKEW_NS >= request->start_ns);
        else if (!sent_ns || *sent_ns > request->start_ns + MOST_UPLOAD_NS)
            conclude(streams, request, sent_ns);
    }
    tl_table_free(&sent);
}

static void count_earlier(struct tl_streams *streams, const struct tl_table *taken, uint64_t now_ns)
{
    struct tl_earlier_clients earlier = {0};
    for (size_t i = 0; i < streams->connections.all.count; i++) {
        const struct tl_connection *connection = &streams->connections.all.items[i];
        if (!connection->is_unanswered || connection->received_ns >= streams->began_ns ||
            connection->received_ns + LEAST_EARLIER_NS > now_ns ||
            tl_table_get(taken, connection->inode))
            continue;
        uint64_t wait_ns = now_ns - connection->received_ns;
        earlier.count++;
        earlier.longest_ns = TL_MAX(earlier.longest_ns, wait_ns);
        if (!connection->sent_ns)
            earlier.longest_first_ns = TL_MAX(earlier.longest_first_ns, wait_ns);
    }
    if (earlier.count || streams->has_earlier)
        TL_VECTOR_PUSH(&streams->notes->waiting,
                       (struct tl_request_note){TL_NOTE_EARLIER, .earlier = earlier});
    streams->has_earlier = earlier.count;
    streams->next_count_ns = earlier.count ? now_ns + COUNT_INTERVAL_NS : TL_NEVER;
}

void tl_streams_look(struct tl_streams *streams, bool is_last)
{
    uint64_t now_ns = tl_clock_now();
    bool counts = streams->began_ns && streams->next_count_ns != TL_NEVER &&
                  (now_ns >= streams->next_count_ns || is_last);
    if ((!streams->open.count && !counts) || (now_ns < streams->next_look_ns && !is_last))
        return;
    announce(streams);
    request_list due = {0};
    struct tl_table taken = {0}; /* the connections that have a request */
    for (size_t i = 0; i < streams->open.capacity; i++) {
        struct tl_open_request *request = request_of(streams->open.slots[i].value);
        if (!streams->open.slots[i].used ||
            request->start_ns + FIRST_LOOK_AGE_NS > now_ns + MOST_SKEW_NS)
            continue;
        /* One that is not quite due is listed only as a possible rival. */
        request->is_put_off = request->start_ns + FIRST_LOOK_AGE_NS > now_ns;
        request->candidate = NULL;
        TL_VECTOR_PUSH(&due, request);
        tl_table_put(&taken, request->connection);
    }
    if (due.count || counts) {
        if (tl_connections_read(&streams->connections) < 0)
            streams->connections.all.count = 0;
        TL_VECTOR_SORT(&due, compare_starts);
        TL_VECTOR_SORT(&streams->connections.all, compare_receipts);
        match(streams, &due, &taken, now_ns);
        confirm_matches(streams, &due);
        judge(streams, &due, &taken);
    }
    if (counts)
        count_earlier(streams, &taken, now_ns);
    if (is_last)
        announce(streams);
    TL_VECTOR_FREE(&due);
    tl_table_free(&taken);
    uint64_t rest_ns = (tl_clock_now() - now_ns) * REST_PER_LOOK;
    streams->next_look_ns = now_ns + TL_MAX(LOOK_INTERVAL_NS, rest_ns);
}
