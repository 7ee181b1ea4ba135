/* Shares out one thread's CPU time among its samples, so that they add up to the kernel's count.
 * Time that no sample can stand for goes out as a sample without a stack. */
#ifndef TL_OBSERVE_CPU_ACCOUNT_H
#define TL_OBSERVE_CPU_ACCOUNT_H

#include "observe/outbox.h"

struct tl_held_sample {
    uint64_t time_ns;
    struct tl_place *place;
};

/* Zeroed, apart from the first two members, it is empty. Places given to it are borrowed. */
struct tl_cpu_account {
    struct tl_outbox *outbox; /* NULL discards the samples */
    struct tl_thread_id thread_id;

    uint64_t used_ns; /* by the kernel's count, since the observation began */
    uint64_t reported_ns;
    uint64_t excess_ns;        /* by which more was reported than can have been used */
    uint64_t owed_since_ns;    /* when time that has not been reported was first seen, or 0 */
    uint64_t running_until_ns; /* as dotnet-trace will see it, or 0 after an idle sample */
    uint64_t period_ns;        /* of the latest sample, or 0 if that was not a periodic one */
    struct tl_place *place;    /* of the latest sample */
    struct tl_period owed;     /* the stretch in which the time that is owed was used */
    uint64_t settled_ns;       /* where the samples for that stretch end, once there are any */
    uint64_t released_ns;      /* where the stretch of the last held sample ended */
    TL_VECTOR(struct tl_held_sample) held;
};

void tl_cpu_account_free(struct tl_cpu_account *account);

static inline uint64_t tl_cpu_account_owed_ns(const struct tl_cpu_account *account)
{
    return TL_MAX(account->used_ns, account->reported_ns) - account->reported_ns;
}

/* The count has risen between two readings. The time of the first may be 0 if it is not known. */
void tl_cpu_account_use(struct tl_cpu_account *account, struct tl_period between, uint64_t cpu_ns);

/* A sample of a clock that ticks after each `period_ns` of the thread's CPU time. */
void tl_cpu_account_add_periodic(struct tl_cpu_account *account, uint64_t time_ns,
                                 struct tl_place *place, uint64_t period_ns);

/* Occasional samples are held until the caller says how much time they stand for together. */
void tl_cpu_account_hold(struct tl_cpu_account *account, uint64_t time_ns, struct tl_place *place);
void tl_cpu_account_release(struct tl_cpu_account *account, uint64_t cpu_ns);

/* Reports what is owed, beyond `kept_ns`, as time that could not be placed. */
void tl_cpu_account_give_up(struct tl_cpu_account *account, uint64_t time_ns, uint64_t kept_ns);

/* No sample up to `cut_ns` is still to come. */
void tl_cpu_account_flush(struct tl_cpu_account *account, uint64_t cut_ns);

/* Reports all that is owed. */
void tl_cpu_account_finish(struct tl_cpu_account *account, uint64_t time_ns);

#endif
