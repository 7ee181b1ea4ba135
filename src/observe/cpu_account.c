#include "observe/cpu_account.h"

#include "observe/task_files.h"

/* A thread that has not been read for longer than this was asleep for the earlier part. */
#define LONGEST_UNREAD_NS (250 * TL_MILLISECOND)

/* The count is read up to this long after the last sample that shares it out. */
#define LATEST_READING_NS (50 * TL_MILLISECOND)

static const struct tl_period just_before;

static void drop_held(struct tl_cpu_account *account)
{
    for (size_t i = 0; i < account->held.count; i++)
        tl_place_drop(account->held.items[i].place);
    account->held.count = 0;
}

void tl_cpu_account_free(struct tl_cpu_account *account)
{
    drop_held(account);
    TL_VECTOR_FREE(&account->held);
    tl_place_assign(&account->place, NULL);
}

/* While a thread stays busy, each stretch begins where the samples of the last one ended. */
static void extend_owed(struct tl_cpu_account *account, struct tl_period between, uint64_t cpu_ns)
{
    uint64_t from_ns =
        TL_MAX(between.from_ns, between.to_ns - TL_MIN(between.to_ns, cpu_ns + LONGEST_UNREAD_NS));
    if (account->settled_ns || !account->owed.to_ns)
        account->owed.from_ns =
            account->settled_ns + LATEST_READING_NS >= from_ns ? account->settled_ns : from_ns;
    account->owed.to_ns = between.to_ns;
    account->settled_ns = 0;
}

void tl_cpu_account_use(struct tl_cpu_account *account, struct tl_period between, uint64_t cpu_ns)
{
    if (cpu_ns)
        extend_owed(account, between, cpu_ns);
    account->used_ns += cpu_ns;
    uint64_t most_ns = account->used_ns + TL_LONGEST_TICK_NS; /* by which the count may lag */
    account->excess_ns = TL_MAX(account->reported_ns, most_ns) - most_ns;
    if (!account->owed_since_ns && tl_cpu_account_owed_ns(account))
        account->owed_since_ns = between.to_ns;
}

/* The .NET tools weigh a sample by the time until its thread's next one. So where the time that the
 * samples stand for has run out, an idle sample follows them. */
static void send_idle(struct tl_cpu_account *account, uint64_t time_ns)
{
    if (account->outbox && account->running_until_ns)
        tl_outbox_add_idle_sample(account->outbox, account->thread_id, time_ns);
    account->running_until_ns = 0;
}

static void send(struct tl_cpu_account *account, uint64_t time_ns, uint64_t cpu_ns,
                 struct tl_period used, struct tl_place *place)
{
    if (account->running_until_ns + cpu_ns / 8 < time_ns)
        send_idle(account, account->running_until_ns);
    account->running_until_ns = TL_MAX(account->running_until_ns, time_ns) + cpu_ns;
    account->reported_ns += cpu_ns;
    account->owed_since_ns = 0;
    if (account->outbox)
        tl_outbox_add_sample(account->outbox, account->thread_id, time_ns, cpu_ns, used, place);
}

/* The clock also runs while a hypervisor has taken the processor away, and the kernel's count does
 * not. So samples that have got too far ahead weigh less. */
void tl_cpu_account_add_periodic(struct tl_cpu_account *account, uint64_t time_ns,
                                 struct tl_place *place, uint64_t period_ns)
{
    uint64_t less_ns = TL_MIN(account->excess_ns, period_ns / 2);
    account->excess_ns -= less_ns;
    send(account, time_ns, period_ns - less_ns, just_before, place);
    account->period_ns = period_ns;
    tl_place_assign(&account->place, place);
}

void tl_cpu_account_hold(struct tl_cpu_account *account, uint64_t time_ns, struct tl_place *place)
{
    if (TL_VECTOR_PUSH(&account->held, (struct tl_held_sample){time_ns, place}))
        tl_place_keep(place);
    account->period_ns = 0;
    tl_place_assign(&account->place, place);
}

/* The samples divide the stretch up to the last of them equally, as they do its CPU time. */
void tl_cpu_account_release(struct tl_cpu_account *account, uint64_t cpu_ns)
{
    size_t count = account->held.count;
    struct tl_period part = {.to_ns = TL_MAX(account->owed.from_ns, account->released_ns)};
    for (size_t i = 0; i < count && cpu_ns >= count; i++) {
        const struct tl_held_sample *sample = &account->held.items[i];
        uint64_t left_ns = TL_MAX(TL_VECTOR_LAST(&account->held).time_ns, part.to_ns) - part.to_ns;
        part = (struct tl_period){part.to_ns,
                                  TL_MIN(part.to_ns + left_ns / (count - i), sample->time_ns)};
        send(account, sample->time_ns, cpu_ns / count, part, sample->place);
        account->settled_ns = account->released_ns = part.to_ns;
    }
    drop_held(account);
}

void tl_cpu_account_give_up(struct tl_cpu_account *account, uint64_t time_ns, uint64_t kept_ns)
{
    uint64_t owed_ns = tl_cpu_account_owed_ns(account);
    if (owed_ns > kept_ns)
        send(account, time_ns, owed_ns - kept_ns, account->owed, NULL);
    account->settled_ns = TL_MAX(account->settled_ns, account->owed.to_ns);
}

void tl_cpu_account_flush(struct tl_cpu_account *account, uint64_t cut_ns)
{
    if (account->running_until_ns <= cut_ns)
        send_idle(account, account->running_until_ns);
}

/* The last period of a thread never completes. Its latest sample is the nearest to that time. */
void tl_cpu_account_finish(struct tl_cpu_account *account, uint64_t time_ns)
{
    uint64_t tail_ns = TL_MIN(tl_cpu_account_owed_ns(account), account->period_ns);
    if (tail_ns && account->running_until_ns + account->period_ns > time_ns)
        send(account, time_ns, tail_ns, just_before, account->place);
    tl_cpu_account_give_up(account, time_ns, 0);
    send_idle(account, TL_MIN(account->running_until_ns, time_ns));
}
