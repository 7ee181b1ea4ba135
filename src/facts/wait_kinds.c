#include "facts/wait_kinds.h"

#include "base/text.h"

#include <string.h>

static bool is_call_for_work(const char *call)
{
    static const char *const calls[] = {"epoll_*", "accept*", "pause", "rt_sig*", "pthread_join"};
    for (size_t i = 0; i < TL_COUNT_OF(calls); i++)
        if (tl_text_matches(calls[i], call))
            return true;
    return false;
}

static uint8_t purposes_by_name(const char *object)
{
    if (tl_text_has_prefix(object, TL_UNCLEAR_PREFIX))
        return TL_PURPOSE_WORK |
               (strstr(object, TL_OWED_ANSWER_PREFIX) ? TL_PURPOSE_CLIENT : TL_PURPOSE_ANSWER);
    if (tl_text_has_prefix(object, TL_LISTENER_PREFIX) || strcmp(object, TL_NEW_WORK) == 0)
        return TL_PURPOSE_WORK;
    if (tl_text_has_prefix(object, TL_OWED_ANSWER_PREFIX))
        return TL_PURPOSE_CLIENT | (strstr(object, TL_PERHAPS_FROM) ? TL_PURPOSE_ANSWER : 0);
    return tl_text_has_prefix(object, TL_CLIENT_PREFIX) ? 0 : TL_PURPOSE_ANSWER;
}

/* The observer names an event loop's wait by the socket that tells the most, whichever call the
 * loop uses. */
static uint8_t purposes_of(const struct tl_wait_fact *wait)
{
    if (!wait->call)
        return 0;
    if (strcmp(wait->call, "io_uring_enter") == 0)
        return wait->object ? purposes_by_name(wait->object) : TL_PURPOSE_WORK | TL_PURPOSE_ANSWER;
    bool is_in_loop =
        tl_text_matches("*poll*", wait->call) || tl_text_matches("*select*", wait->call);
    uint8_t named = is_in_loop && wait->kind == TL_WAIT_SOCKET && wait->object
                        ? purposes_by_name(wait->object)
                        : 0;
    return named ? named : is_call_for_work(wait->call) ? TL_PURPOSE_WORK : 0;
}

/* A thread leaves an async span without any event, so it may only seem to be in one. */
struct tl_wait_evidence tl_wait_evidence_of(const struct tl_fact *wait)
{
    return (struct tl_wait_evidence){wait->wait.kind, purposes_of(&wait->wait),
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

static bool is_in_outermost(const struct tl_stack *stack)
{
    return stack->own_level < stack->depth &&
           tl_stack_next_own(stack, stack->own_level + 1) >= stack->depth;
}

/* A thread's outermost function takes work from a queue. One further in may be borrowing from a
 * pool, which holds the work up. */
static bool is_consumer(const struct tl_stack *stack)
{
    return stack->inner_roles & TL_ROLE_TAKES_FROM_QUEUE && is_in_outermost(stack);
}

/* The roles of the frames that carry out the wait: those up to the program's innermost function or,
 * in an interpreter, up to the script's. */
static uint32_t waiting_roles(const struct tl_stack *stack)
{
    if (!(stack->all_roles & TL_ROLE_INTERPRETS))
        return stack->inner_roles;
    uint32_t roles = 0;
    for (uint32_t level = 0; !(roles & TL_ROLE_INTERPRETS); level++)
        roles |= tl_stack_roles(stack, level);
    return roles;
}

/* Of the purposes that a wait can have, returns those that would leave its thread idle. Where other
 * threads make the answer to a client, it is their time that explains the request's. */
static uint8_t idle_purposes(uint8_t purposes, const struct tl_stack *stack)
{
    if (stack->all_roles & TL_ROLE_POLLS_FOR_OTHERS)
        return TL_PURPOSE_WORK | TL_PURPOSE_CLIENT;
    bool is_helper = purposes & TL_PURPOSE_WORK && is_wholly_platforms(stack);
    return is_helper || stack->inner_roles & TL_ROLE_IDLES ? purposes : TL_PURPOSE_WORK;
}

static bool is_idle_by_stack(uint8_t kind, const struct tl_stack *stack)
{
    return stack->inner_roles & TL_ROLE_IDLES || stack->all_roles & TL_ROLE_FETCHES_WORK ||
           is_wholly_platforms(stack) ||
           (kind == TL_WAIT_CONDITION && (is_in_worker_loop(stack) || is_consumer(stack)));
}

/* An interpreter waits in the same way for a queue's next job and for a result. A Java thread that
 * waits in its own body is mostly a timer, and a main thread at a latch mostly awaits shutdown. */
static bool is_unclear_by_stack(uint8_t kind, const struct tl_stack *stack)
{
    uint32_t roles = waiting_roles(stack);
    if (kind != TL_WAIT_CONDITION || roles & TL_ROLE_TAKES_LOCK)
        return false;
    if (roles & TL_ROLE_INTERPRETS)
        return !(roles & TL_ROLE_SLEEPS);
    if (stack->all_roles & TL_ROLE_STARTS_MAIN)
        return roles & TL_ROLE_AWAITS_LATCH;
    return is_in_outermost(stack) &&
           tl_stack_roles(stack, stack->own_level) & TL_ROLE_THREAD_BODY &&
           tl_stack_function(stack, stack->own_level)->kind != TL_FRAME_NATIVE;
}

/* Returns TL_WAIT_IDLE, TL_WAIT_UNCLEAR, or the wait's own kind if the thread was held up. */
static uint8_t judge_idleness(struct tl_wait_evidence evidence, const struct tl_stack *stack)
{
    if (!can_be_idle(evidence.kind) || evidence.is_in_span || stack->all_roles & TL_ROLE_POOL_WORK)
        return evidence.kind;
    if (!evidence.purposes)
        return is_idle_by_stack(evidence.kind, stack)      ? TL_WAIT_IDLE
               : is_unclear_by_stack(evidence.kind, stack) ? TL_WAIT_UNCLEAR
                                                           : evidence.kind;
    uint8_t idle = evidence.purposes & idle_purposes(evidence.purposes, stack);
    return idle == evidence.purposes ? TL_WAIT_IDLE : idle ? TL_WAIT_UNCLEAR : evidence.kind;
}

uint8_t tl_wait_classify(struct tl_wait_evidence evidence, const struct tl_stack *stack)
{
    uint8_t kind = judge_idleness(evidence, stack);
    return kind == evidence.kind ? tl_wait_kind_if_held_up(evidence, stack) : kind;
}

uint8_t tl_wait_kind_if_held_up(struct tl_wait_evidence evidence, const struct tl_stack *stack)
{
    uint8_t kind = evidence.kind;
    if (!is_on_condition(kind))
        return kind;
    uint32_t roles = waiting_roles(stack);
    return roles & TL_ROLE_AWAITS_TASK  ? TL_WAIT_TASK
           : kind != TL_WAIT_CONDITION  ? kind
           : roles & TL_ROLE_TAKES_LOCK ? TL_WAIT_LOCK
           : roles & TL_ROLE_SLEEPS     ? TL_WAIT_SLEEP
                                        : TL_WAIT_CONDITION;
}

const char *tl_wait_label(uint8_t kind)
{
    static const char *const further[] = {"task", "monitor", "handle", "idle", "unclear"};
    _Static_assert(TL_COUNT_OF(further) == TL_WAIT_ALL_KINDS - TL_WAIT_TASK, "one for each kind");
    return kind < TL_WAIT_TASK ? tl_wait_kind_name(kind) : further[kind - TL_WAIT_TASK];
}
