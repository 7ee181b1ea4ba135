#include "facts/wait_kinds.h"

#include "base/text.h"

static bool is_call_for_work(const char *call)
{
    static const char *const calls[] = {"epoll_*", "accept*", "io_uring_enter",
                                        "pause",   "rt_sig*", "pthread_join"};
    for (size_t i = 0; i < TL_COUNT_OF(calls); i++)
        if (tl_text_matches(calls[i], call))
            return true;
    return false;
}

/* The observer names an event loop's wait by the socket that tells the most, whichever call the
 * loop uses. */
static enum tl_wait_purpose purpose_of(const struct tl_wait_fact *wait)
{
    if (!wait->call)
        return TL_PURPOSE_UNKNOWN;
    bool is_in_loop =
        tl_text_matches("*poll*", wait->call) || tl_text_matches("*select*", wait->call);
    if (is_in_loop && wait->kind == TL_WAIT_SOCKET && wait->object) {
        if (tl_text_matches(TL_LISTENER_PREFIX "*", wait->object) ||
            tl_text_matches(TL_BACKGROUND_PREFIX "*", wait->object))
            return TL_PURPOSE_WORK;
        if (tl_text_matches(TL_OWED_ANSWER_PREFIX "*", wait->object))
            return TL_PURPOSE_CLIENT;
        if (!tl_text_matches(TL_CLIENT_PREFIX "*", wait->object))
            return TL_PURPOSE_ANSWER;
    }
    return is_call_for_work(wait->call) ? TL_PURPOSE_WORK : TL_PURPOSE_UNKNOWN;
}

/* A thread leaves an async span without any event, so it may only seem to be in one. */
struct tl_wait_evidence tl_wait_evidence_of(const struct tl_fact *wait)
{
    return (struct tl_wait_evidence){wait->wait.kind, (uint8_t)purpose_of(&wait->wait),
                                     wait->span && !wait->span->is_async};
}

static bool is_on_condition(uint8_t kind)
{
    return kind == TL_WAIT_CONDITION || kind == TL_WAIT_MONITOR || kind == TL_WAIT_HANDLE;
}

static bool can_be_idle(uint8_t kind)
{
    return kind != TL_WAIT_LOCK && kind != TL_WAIT_DISK && kind != TL_WAIT_QUEUED &&
           kind != TL_WAIT_THROTTLED && kind != TL_WAIT_STOPPED;
}

/* Only a whole stack shows that none of the program's own code is waiting. */
static bool is_wholly_platforms(const struct tl_stack *stack)
{
    return stack->depth && stack->own_level == stack->depth &&
           !(tl_stack_roles(stack, 0) & TL_ROLE_UNKNOWN) &&
           !(tl_stack_roles(stack, stack->depth - 1) & TL_ROLE_UNKNOWN);
}

/* A worker's loop is at or near the bottom of its thread's stack. Deeper in, a function of such a
 * name is as likely to be doing the work as waiting for it. */
static bool is_in_worker_loop(const struct tl_stack *stack)
{
    return stack->own_level < stack->depth &&
           tl_stack_roles(stack, stack->own_level) & TL_ROLE_WORKER_LOOP &&
           tl_stack_next_own(stack, tl_stack_next_own(stack, stack->own_level + 1) + 1) >=
               stack->depth;
}

/* A thread's outermost function takes work from a queue. One further in may be borrowing from a
 * pool, which holds the work up. */
static bool is_consumer(const struct tl_stack *stack)
{
    return stack->inner_roles & TL_ROLE_TAKES_FROM_QUEUE &&
           tl_stack_next_own(stack, stack->own_level + 1) >= stack->depth;
}

static bool is_idle(struct tl_wait_evidence evidence, const struct tl_stack *stack)
{
    if (!can_be_idle(evidence.kind) || evidence.is_in_span || stack->all_roles & TL_ROLE_POOL_WORK)
        return false;
    bool polls_for_others = stack->all_roles & TL_ROLE_POLLS_FOR_OTHERS;
    if (evidence.purpose == TL_PURPOSE_ANSWER)
        return stack->inner_roles & TL_ROLE_IDLES && !polls_for_others;
    /* Where other threads make the answer, it is their time that explains the request's. */
    if (evidence.purpose == TL_PURPOSE_CLIENT)
        return stack->inner_roles & TL_ROLE_IDLES || polls_for_others;
    return evidence.purpose == TL_PURPOSE_WORK || stack->inner_roles & TL_ROLE_IDLES ||
           stack->all_roles & TL_ROLE_FETCHES_WORK || is_wholly_platforms(stack) ||
           (evidence.kind == TL_WAIT_CONDITION && (is_in_worker_loop(stack) || is_consumer(stack)));
}

uint8_t tl_wait_classify(struct tl_wait_evidence evidence, const struct tl_stack *stack)
{
    if (is_idle(evidence, stack))
        return TL_WAIT_IDLE;
    if (!is_on_condition(evidence.kind))
        return evidence.kind;
    return stack->inner_roles & TL_ROLE_AWAITS_TASK  ? TL_WAIT_TASK
           : evidence.kind != TL_WAIT_CONDITION      ? evidence.kind
           : stack->inner_roles & TL_ROLE_TAKES_LOCK ? TL_WAIT_LOCK
           : stack->inner_roles & TL_ROLE_SLEEPS     ? TL_WAIT_SLEEP
                                                     : TL_WAIT_CONDITION;
}

const char *tl_wait_label(uint8_t kind)
{
    static const char *const further[] = {"task", "monitor", "handle", "idle"};
    _Static_assert(TL_COUNT_OF(further) == TL_WAIT_ALL_KINDS - TL_WAIT_TASK, "one for each kind");
    return kind < TL_WAIT_TASK ? tl_wait_kind_name(kind) : further[kind - TL_WAIT_TASK];
}
