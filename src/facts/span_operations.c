#include "facts/span_operations.h"

enum {
    MOST_DEPTH_IN_REQUEST = 32 /* of spans that are still open when it is answered */
};

/* Only in plain HTTP/1 is whatever the server sends an answer to the connection's last request.
 * Later versions share a connection, and TLS may send session tickets after the first request. */
enum protocol_bit {
    PLAIN_HTTP_1 = 1,
    OTHER_PROTOCOL = 2
};

struct tl_querying_thread {
    uint32_t statement;              /* the kind of its next query from Npgsql, plus one; or 0 */
    struct tl_span_ref mapped_query; /* that its driver has yet to announce */
};

void tl_span_operations_free(struct tl_span_operations *all)
{
    tl_operation_reader_free(&all->reader);
    TL_VECTOR_FREE(&all->threads);
    TL_VECTOR_FREE(&all->protocols);
}

static struct tl_span_slot *find_request(const struct tl_span_operations *all,
                                         const struct tapline_event *event, uint64_t key)
{
    struct tl_span_slot *slot = tl_span_by_key(all->tracker, event, key);
    if (!slot && event->activity)
        slot = tl_span_by_activity(all->tracker, event, event->activity);
    for (size_t depth = 0; slot && depth < MOST_DEPTH_IN_REQUEST; depth++) {
        if (slot->is_request)
            return slot;
        slot =
            tl_span_table_find(&all->tracker->table,
                               (struct tl_span_ref){slot->span.parent_id, slot->span.parent_slot});
    }
    return NULL;
}

static void note_protocol(struct tl_span_operations *all, uint32_t process, bool is_plain)
{
    if (TL_VECTOR_EXTEND_TO(&all->protocols, process))
        all->protocols.items[process] |= is_plain ? PLAIN_HTTP_1 : OTHER_PROTOCOL;
    else
        all->tracker->facts->failed = true;
}

bool tl_span_operations_can_tell_streams(const struct tl_span_operations *all, uint32_t process)
{
    return process < all->protocols.count && all->protocols.items[process] == PLAIN_HTTP_1;
}

static void take_news_of_request(struct tl_span_operations *all, const struct tapline_event *event,
                                 uint32_t thread, const struct tl_operation *news)
{
    if (news->step == TL_OPERATION_END_REQUEST)
        note_protocol(all, event->process_index, !news->is_multiplexed && !news->is_encrypted);
    struct tl_span_slot *slot = find_request(all, event, news->key);
    if (!slot)
        return;
    struct tl_span_meaning *meaning = &slot->span.meaning;
    if (news->step == TL_OPERATION_ANSWER_REQUEST || news->step == TL_OPERATION_DELAY_REQUEST) {
        meaning->is_stream = news->step == TL_OPERATION_ANSWER_REQUEST;
        meaning->is_unanswered = !meaning->is_stream;
        return;
    }
    bool is_stream = meaning->is_stream && !news->is_multiplexed;
    *meaning = news->meaning;
    meaning->role = TL_SPAN_SERVER;
    meaning->is_stream = is_stream;
    if (news->step == TL_OPERATION_IDENTIFY_REQUEST) {
        tl_span_set_key(all->tracker, slot, news->key);
        return;
    }
    const char *name = tl_operation_name_request(&all->reader, &slot->span.start, news);
    all->tracker->facts->failed |= !name;
    tl_span_give_name(all->tracker, &slot->span,
                      tl_span_kinds_state(&all->tracker->kinds, name ? name : ""));
    tl_span_stop(all->tracker, slot, event, thread);
    all->answered_count++;
}

/* If the driver's query is the one that Entity Framework has just announced, the two are one span,
 * which ends when the driver has read the last row. */
static bool continue_mapped_query(struct tl_span_operations *all, struct tl_querying_thread *thread,
                                  const struct tl_operation *query)
{
    struct tl_span_slot *slot = tl_span_table_find(&all->tracker->table, thread->mapped_query);
    thread->mapped_query = (struct tl_span_ref){0};
    if (!slot || (slot->span.meaning.ids.parent_span &&
                  slot->span.meaning.ids.parent_span != query->meaning.ids.parent_span))
        return false;
    slot->span.meaning = query->meaning;
    tl_span_set_key(all->tracker, slot, query->key);
    return true;
}

static void begin_operation(struct tl_span_operations *all, const struct tapline_event *event,
                            uint32_t thread, const struct tl_operation *operation)
{
    struct tl_querying_thread *own = &all->threads.items[thread];
    enum tl_operation_step step = operation->step;
    uint32_t statement = step == TL_OPERATION_BEGIN_STATED ? own->statement : 0;
    own->statement = 0;
    if ((statement || step == TL_OPERATION_BEGIN_QUERY) &&
        continue_mapped_query(all, own, operation))
        return;
    struct tl_span_beginning beginning = {
        statement ? statement - 1 : tl_span_kinds_state(&all->tracker->kinds, operation->name),
        operation->meaning, operation->key,
        .borrows_activity =
            step == TL_OPERATION_BEGIN_MAPPED_QUERY || step == TL_OPERATION_BEGIN_QUERY};
    struct tl_span_slot *slot = tl_span_begin(all->tracker, event, thread, &beginning);
    if (slot && step == TL_OPERATION_BEGIN_MAPPED_QUERY)
        own->mapped_query = tl_span_ref_to(&slot->span);
}

/* An end without a span is not counted as a stray, since one query can be ended twice. */
static void end_operation(struct tl_span_operations *all, const struct tapline_event *event,
                          uint32_t thread, const struct tl_operation *operation)
{
    struct tl_span_slot *slot = tl_span_by_key(all->tracker, event, operation->key);
    if (!slot)
        return;
    if (operation->name[0])
        tl_span_give_name(all->tracker, &slot->span,
                          tl_span_kinds_state(&all->tracker->kinds, operation->name));
    slot->span.meaning.status = operation->meaning.status;
    tl_span_stop(all->tracker, slot, event, thread);
}

bool tl_span_operations_take(struct tl_span_operations *all, const struct tapline_event *event,
                             uint32_t thread)
{
    if (!TL_VECTOR_EXTEND_TO(&all->threads, thread)) {
        all->tracker->facts->failed = true;
        return true;
    }
    struct tl_operation operation;
    all->tracker->facts->failed |= !tl_operation_read(&all->reader, event, &operation);
    switch (operation.step) {
    case TL_OPERATION_FOREIGN:
    case TL_OPERATION_ECHO:
        break;
    case TL_OPERATION_STATEMENT:
        tl_span_take_other(all->tracker, event, thread);
        all->threads.items[thread].statement =
            tl_span_kinds_state(&all->tracker->kinds,
                                operation.name[0] ? operation.name : "Npgsql/batch") +
            1;
        break;
    case TL_OPERATION_BEGIN:
    case TL_OPERATION_BEGIN_MAPPED_QUERY:
    case TL_OPERATION_BEGIN_QUERY:
    case TL_OPERATION_BEGIN_STATED:
        begin_operation(all, event, thread, &operation);
        break;
    case TL_OPERATION_END:
        end_operation(all, event, thread, &operation);
        break;
    case TL_OPERATION_IDENTIFY_REQUEST:
    case TL_OPERATION_DELAY_REQUEST:
    case TL_OPERATION_ANSWER_REQUEST:
    case TL_OPERATION_END_REQUEST:
        take_news_of_request(all, event, thread, &operation);
        break;
    }
    return operation.step != TL_OPERATION_FOREIGN;
}
