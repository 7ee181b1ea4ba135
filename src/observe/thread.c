#include "observe/thread.h"

#include "observe/resume.h"
#include "observe/sightings.h"

#include <errno.h>
#include <stdlib.h>

#define COOLING_NS (300 * TL_MILLISECOND)
#define LONG_SLEEP_NS (10 * TL_MILLISECOND) /* from this age, a sleep is always looked at */
#define MOST_OWED_AGE_NS (TL_OBSERVED_LAG_NS * 3 / 4)
#define MOST_GUESSED_NS (20 * TL_MILLISECOND)
#define TRANSFER_REST_NS TL_SECOND

enum {
    MOST_FAULTS = 4,
    KEPT_PERIODS = 2 /* what is owed below this is only a period that has not expired */
};

/* How much of a gap between two looks a thread is taken to have slept, if it began or ended in it.
 * Of a long gap, most is left unaccounted for rather than guessed. */
static uint64_t guess_sleep_ns(uint64_t gap_ns)
{
    return TL_MIN(gap_ns / 2, MOST_GUESSED_NS);
}

static bool has_ledger(const struct tl_watched_thread *thread)
{
    return thread->tracking == TL_TRACKED_BY_LEDGER;
}

void tl_thread_heat(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    if (thread->is_hot)
        return;
    thread->is_hot = TL_VECTOR_PUSH(&thread->process->hot, thread);
    watch->is_out_of_memory |= !thread->is_hot;
}

void tl_thread_rename(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                      const char *name)
{
    size_t length = strnlen(name, sizeof thread->name - 1);
    if (strncmp(thread->name, name, sizeof thread->name - 1) == 0)
        return;
    /* A leader that turns up after the first has gone is another thread, which has made an exec. */
    thread->process->is_renamed |=
        thread->task.tid == thread->task.pid && (thread->name[0] || thread->process->last_exit_ns);
    *(char *)mempcpy(thread->name, name, length) = '\0';
    struct tl_thread_id thread_id = thread->cpu.thread_id;
    watch->is_out_of_memory |= !tl_processes_name_thread(&watch->processes, thread_id.process_index,
                                                         thread_id.tid, thread->name);
}

/* Returns 1 if the thread is blocked, 0 if not, or -ESRCH. Of a thread that we may not debug, such
 * as one that has changed its user, we get no call, and its `pc` stays 0. */
static int read_call(struct tl_watched_thread *thread, struct tl_blocked_call *call)
{
    *call = (struct tl_blocked_call){0};
    int result = tl_inspect_task_call(&thread->task, call);
    if (result >= 0 || result == -ESRCH)
        return result;
    struct tl_task_stat stat;
    result = tl_task_read_stat(&thread->task, &stat);
    return result == -ESRCH || (result == 0 && stat.is_exiting) ? -ESRCH
                                                                : result == 0 && stat.state != 'R';
}

static void use_cpu(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                    uint64_t time_ns, uint64_t cpu_ns)
{
    tl_cpu_account_use(&thread->cpu, (struct tl_period){thread->last.time_ns, time_ns}, cpu_ns);
    thread->process->threads_cpu_ns += cpu_ns;
    thread->load.cpu_ns += cpu_ns;
    watch->load.cpu_ns += cpu_ns;
}

/* A thread that execs takes over its leader's id, so that id's counts jump. */
static bool follows_on(const struct tl_thread_reading *last, const struct tl_thread_reading *next)
{
    uint64_t most_ns = next->time_ns - last->time_ns + TL_LONGEST_TICK_NS;
    return next->schedule.run_ns - last->schedule.run_ns <= most_ns &&
           next->schedule.arrivals >= last->schedule.arrivals &&
           next->schedule.queued_ns >= last->schedule.queued_ns;
}

static void take_reading(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                         const struct tl_thread_reading *reading)
{
    const struct tl_schedule *old = &thread->last.schedule, *new = &reading->schedule;
    if (!tl_reading_is_still(&thread->last, reading)) {
        thread->changed_ns = reading->time_ns;
        thread->has_run = thread->process->has_run = true;
        thread->process->ran_ns = TL_MAX(thread->process->ran_ns, reading->time_ns);
    }
    thread->has_just_run = new->run_ns != old->run_ns;
    if (follows_on(&thread->last, reading)) {
        use_cpu(watch, thread, reading->time_ns, new->run_ns - old->run_ns);
        thread->process->queued_ns += new->queued_ns - old->queued_ns;
        thread->load.switches += new->arrivals - old->arrivals;
        watch->load.switches += new->arrivals - old->arrivals;
    }
    struct tl_place *former = thread->last.place;
    thread->last = *reading;
    tl_place_keep(reading->place);
    tl_place_drop(former);
}

static uint64_t read_sleeps(struct tl_watched_thread *thread)
{
    struct tl_task_status status;
    return tl_task_read_status(&thread->task, &status) == 0 ? status.sleeps : 0;
}

static void start_ledger(struct tl_watched_thread *thread, uint8_t flags)
{
    uint64_t sleeps = thread->last.schedule.arrivals ? read_sleeps(thread) : 0;
    tl_ledger_start(&thread->ledger, &thread->waits, &thread->last, flags, sleeps);
}

/* A thread that was not being read has slept on for as long as its process's clock vouches. */
static void catch_up(struct tl_watched_thread *thread)
{
    if (thread->is_hot || thread->process->verified_ns <= thread->last.time_ns)
        return;
    thread->last.time_ns = thread->process->verified_ns;
    if (thread->ledger.entries.count)
        tl_ledger_add(&thread->ledger, &thread->last);
}

static void enter_in_ledger(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                            const struct tl_thread_reading *reading)
{
    if (thread->is_held && !tl_reading_is_still(&thread->last, reading)) {
        thread->is_held = thread->last.is_asleep = false;
        start_ledger(thread, 0);
    }
    bool has_jumped = !follows_on(&thread->last, reading);
    take_reading(watch, thread, reading);
    if (has_jumped) {
        tl_ledger_stop(&thread->ledger, &thread->waits);
        tl_waits_end(&thread->waits, reading->time_ns);
        start_ledger(thread, 0);
    } else if (!thread->is_held) {
        tl_ledger_add(&thread->ledger, reading);
    }
}

/* A zombie's counts are still there, and final. */
static int note_end(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                    struct tl_thread_reading *reading, bool has_counts)
{
    const struct tl_thread_reading *last = &thread->last;
    if (!has_counts || !follows_on(last, reading))
        reading->schedule = last->schedule;
    uint64_t spent_ns = reading->schedule.run_ns - last->schedule.run_ns +
                        reading->schedule.queued_ns - last->schedule.queued_ns;
    uint64_t earliest_ns = TL_MIN(last->time_ns + spent_ns, reading->time_ns);
    reading->time_ns =
        earliest_ns + (last->is_asleep ? guess_sleep_ns(reading->time_ns - earliest_ns) : 0);
    reading->is_asleep = false;
    enter_in_ledger(watch, thread, reading);
    return -ESRCH;
}

/* Returns a new reference, or NULL. */
static struct tl_place *place_of_sleep(struct tl_observer_state *watch,
                                       struct tl_watched_thread *thread,
                                       const struct tl_blocked_call *call, bool has_lasted)
{
    if (thread->is_held)
        return NULL;
    if (!has_lasted)
        return tl_sighting_guess(watch, thread, call);
    struct tl_place *place = tl_sighting_is_final(watch, thread)
                                 ? tl_place_keep(thread->last.place)
                                 : tl_sighting_retake(watch, thread, call);
    tl_sighting_confirm(thread, place);
    return place;
}

static int read_for_ledger(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    catch_up(thread);
    struct tl_blocked_call call;
    int blocked = read_call(thread, &call);
    struct tl_thread_reading reading = {0};
    int result = tl_task_read_schedule(&thread->task, &reading.schedule);
    reading.time_ns = tl_clock_now();
    if (blocked == -ESRCH || result == -ESRCH)
        return note_end(watch, thread, &reading, result == 0);
    if (result < 0)
        return 0;

    reading.is_asleep = blocked && !thread->asked_for_ns; /* our own stop is no sleep */
    bool is_still = tl_reading_is_still(&thread->last, &reading);
    struct tl_place *seen =
        reading.is_asleep ? place_of_sleep(watch, thread, &call, is_still) : NULL;
    reading.place = reading.is_asleep ? seen : thread->cpu.place;
    if (blocked && tl_call_is_long_transfer(&call))
        thread->left_alone_until_ns =
            TL_MAX(thread->left_alone_until_ns, reading.time_ns + TRANSFER_REST_NS);
    enter_in_ledger(watch, thread, &reading);
    tl_place_drop(seen);
    return !is_still;
}

static bool sleeps_by_switches(const struct tl_watched_thread *thread)
{
    return thread->waits.is_open && !thread->waits.open.is_queued;
}

static void sight_for_switches(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    struct tl_stretch *open = &thread->waits.open;
    if (open->place && !tl_place_needs_retry(open->place, watch->round_ns)) {
        tl_sighting_confirm(thread, open->place);
        return;
    }
    struct tl_blocked_call call;
    int blocked = read_call(thread, &call);
    uint64_t now_ns = tl_clock_now();
    thread->is_confirmed = blocked == 1 && (!call.pc || !watch->wants_waits);
    if (blocked != 1)
        return;
    struct tl_place *place =
        tl_sighting_take(watch, thread, &call, open->from_ns + LONG_SLEEP_NS < now_ns);
    if (place)
        tl_switches_sight(&thread->switches, &thread->waits, now_ns, place);
    tl_place_drop(place);
}

/* The exit record comes before the thread is gone, so the next round has it, unless it was lost. */
static int read_for_switches(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    struct tl_thread_reading reading = {.time_ns = tl_clock_now(),
                                        .is_asleep = sleeps_by_switches(thread)};
    int result = tl_task_read_schedule(&thread->task, &reading.schedule);
    if (result == -ESRCH && thread->is_missing)
        return -ESRCH;
    thread->is_missing = result == -ESRCH;
    if (result < 0)
        return 0;
    bool is_still = tl_reading_is_still(&thread->last, &reading);
    take_reading(watch, thread, &reading);
    tl_switches_compare(&thread->switches, &thread->waits, &reading.schedule);
    if (reading.is_asleep)
        sight_for_switches(watch, thread);

    /* A thread that was created while its parent got its probe has only some of the events. */
    if (thread->switches.faults > MOST_FAULTS && !thread->probe.count)
        tl_thread_track(watch, thread, TL_TRACKED_BY_LEDGER);
    return !is_still;
}

int tl_thread_read(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    return has_ledger(thread) ? read_for_ledger(watch, thread) : read_for_switches(watch, thread);
}

bool tl_thread_is_unchanged(struct tl_watched_thread *thread)
{
    struct tl_schedule schedule;
    return tl_task_read_schedule(&thread->task, &schedule) == 0 &&
           tl_schedule_is_same(&schedule, &thread->last.schedule);
}

void tl_thread_become_leader(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    struct tl_task *task = &thread->task;
    tl_table_remove(&watch->threads_by_tid, task->tid);
    tl_task_close(task);
    task->tid = task->pid;
    uint64_t *slot = tl_table_put(&watch->threads_by_tid, task->tid);
    watch->is_out_of_memory |= !slot;
    if (slot)
        *slot = (uintptr_t)thread;
    tl_outbox_add_end(&watch->outbox, thread->cpu.thread_id, tl_clock_now());
    thread->cpu.thread_id.tid = thread->process->entry->identity.pid;
}

const struct tl_place *tl_thread_sleep_place(const struct tl_watched_thread *thread)
{
    if (has_ledger(thread))
        return thread->last.is_asleep ? thread->last.place : NULL;
    return sleeps_by_switches(thread) ? thread->waits.open.place : NULL;
}

void tl_thread_move_sleep(struct tl_watched_thread *thread, struct tl_place *place)
{
    if (!has_ledger(thread)) {
        tl_waits_place(&thread->waits, place);
        return;
    }
    tl_place_assign(&thread->last.place, place);
    thread->last.time_ns = tl_clock_now();
    tl_ledger_add(&thread->ledger, &thread->last);
}

bool tl_thread_may_cool(const struct tl_watched_thread *thread)
{
    if (tl_place_is_provisional(tl_thread_sleep_place(thread)))
        return false;
    if (has_ledger(thread))
        return thread->last.is_asleep && !thread->probe.count && !thread->is_held &&
               thread->changed_ns + COOLING_NS < thread->last.time_ns;
    return thread->switches.state == TL_SWITCHED_OUT && !thread->is_missing &&
           !thread->switches.postponements && (thread->is_confirmed || !sleeps_by_switches(thread));
}

/* Returns false if the thread has ended. */
static bool read_plainly(struct tl_watched_thread *thread, struct tl_thread_reading *out)
{
    struct tl_blocked_call call;
    *out = (struct tl_thread_reading){.time_ns = tl_clock_now()};
    int blocked = read_call(thread, &call);
    out->is_asleep = blocked == 1;
    return blocked >= 0 && tl_task_read_schedule(&thread->task, &out->schedule) == 0;
}

static uint64_t within(uint64_t value, uint64_t least, uint64_t most)
{
    return TL_MAX(TL_MIN(value, most), least);
}

/* What a reading would have been where the records end. They give counts that may be a little off,
 * but these lie between the last reading's and those of now. */
static struct tl_thread_reading reading_by_records(struct tl_observer_state *watch,
                                                   struct tl_watched_thread *thread)
{
    struct tl_switches *switches = &thread->switches;
    const struct tl_schedule *last = &thread->last.schedule, *expected = &switches->expected;
    struct tl_schedule now = {TL_NEVER, TL_NEVER, TL_NEVER};
    if (tl_task_read_schedule(&thread->task, &now) == 0 && now.arrivals <= expected->arrivals)
        tl_switches_compare(switches, &thread->waits, &now);

    struct tl_thread_reading reading = {.is_asleep = sleeps_by_switches(thread), .schedule = now};
    reading.time_ns = TL_MAX(TL_MAX(watch->trusted_ns, switches->since_ns), thread->last.time_ns);
    reading.place = reading.is_asleep ? thread->waits.open.place : thread->cpu.place;
    if (switches->state != TL_SWITCHED_OUT || now.arrivals > expected->arrivals)
        reading.schedule = (struct tl_schedule){
            within(tl_switches_run_ns(switches, reading.time_ns), last->run_ns, now.run_ns),
            within(expected->queued_ns, last->queued_ns, now.queued_ns),
            within(expected->arrivals, last->arrivals, now.arrivals)};
    return reading;
}

static void hand_over_to_ledger(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    struct tl_thread_reading reading = reading_by_records(watch, thread);
    take_reading(watch, thread, &reading);
    tl_switches_free(&thread->switches);
    thread->period_ns = 0;
    start_ledger(thread, 0);
}

static void hand_over_to_switches(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    read_for_ledger(watch, thread);
    if (thread->has_run)
        tl_ledger_count_sleeps(&thread->ledger, read_sleeps(thread));
    tl_ledger_stop(&thread->ledger, &thread->waits);
    tl_switches_start(&thread->switches, &thread->waits, &thread->last);
    thread->is_held = false;
}

void tl_thread_track(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                     enum tl_tracking tracking)
{
    if (has_ledger(thread) && tracking != TL_TRACKED_BY_LEDGER)
        hand_over_to_switches(watch, thread);
    else if (!has_ledger(thread) && tracking == TL_TRACKED_BY_LEDGER)
        hand_over_to_ledger(watch, thread);
    thread->process->tree_tracked_count -= thread->tracking == TL_TRACKED_WITH_TREE;
    thread->process->tree_tracked_count += tracking == TL_TRACKED_WITH_TREE;
    thread->tracking = tracking;
    thread->load = (struct tl_thread_load){.since_ns = watch->round_ns};
    tl_thread_heat(watch, thread);
}

/* The counts of a thread that polling has found start at its birth. If it sleeps by now, that may
 * have been at any time since the last look. */
static uint64_t guess_birth_ns(const struct tl_thread_reading *reading, uint64_t after_ns)
{
    uint64_t spent_ns = reading->schedule.run_ns + reading->schedule.queued_ns;
    uint64_t latest_ns = reading->time_ns - TL_MIN(spent_ns, reading->time_ns);
    return latest_ns -
           (reading->is_asleep && after_ns < latest_ns ? guess_sleep_ns(latest_ns - after_ns) : 0);
}

static void start_accounts(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                           enum tl_origin origin, uint64_t time_ns,
                           const struct tl_thread_reading *first)
{
    switch (origin) {
    case TL_ORIGIN_EARLIER:
        thread->last = *first;
        start_ledger(thread, TL_WAIT_BEGAN_EARLIER);
        break;
    case TL_ORIGIN_HELD:
        thread->last = *first;
        thread->is_held = true;
        break;
    case TL_ORIGIN_POLLED:
        thread->last.time_ns = guess_birth_ns(first, time_ns);
        start_ledger(thread, 0);
        read_for_ledger(watch, thread);
        break;
    case TL_ORIGIN_INHERITED:
        thread->last.time_ns = time_ns;
        thread->tracking = TL_TRACKED_WITH_TREE;
        thread->process->tree_tracked_count++;
        tl_switches_start_new(&thread->switches, &thread->waits, time_ns);
        break;
    }
}

static uint32_t inner_id_of(const struct tl_watched_thread *thread)
{
    struct tl_task_status status;
    if (thread->task.tid == thread->task.pid)
        return thread->process->entry->identity.pid;
    bool is_known = thread->process->is_nested && tl_task_read_status(&thread->task, &status) == 0;
    return is_known && status.inner_id ? status.inner_id : thread->task.tid;
}

static bool enlist(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    tl_watched_threads *threads = &thread->process->threads;
    uint64_t *slot = TL_VECTOR_RESERVE(threads, 1)
                         ? tl_table_put(&watch->threads_by_tid, thread->task.tid)
                         : NULL;
    if (!slot) {
        watch->is_out_of_memory = true;
        return false;
    }
    *slot = (uintptr_t)thread;
    thread->position = threads->count;
    threads->items[threads->count++] = thread;
    return true;
}

struct tl_watched_thread *tl_thread_add(struct tl_observer_state *watch,
                                        struct tl_watched_process *process, uint32_t tid,
                                        enum tl_origin origin, uint64_t time_ns)
{
    struct tl_watched_thread *thread = calloc(1, sizeof *thread);
    watch->is_out_of_memory |= !thread;
    if (!thread)
        return NULL;
    thread->process = process;
    thread->task = tl_task_of(process->leader.pid, tid, process->leader.descriptor_limit);
    struct tl_task_stat stat = {0};
    struct tl_thread_reading first = {0};
    bool is_alive =
        origin == TL_ORIGIN_INHERITED || (tl_task_read_stat(&thread->task, &stat) == 0 &&
                                          !stat.is_exiting && read_plainly(thread, &first));
    if (!is_alive || !enlist(watch, thread)) {
        tl_task_close(&thread->task);
        free(thread);
        return NULL;
    }
    thread->found_ns = thread->changed_ns = tl_clock_now();
    thread->may_have_children = origin == TL_ORIGIN_POLLED;
    thread->waits.slowdown = watch->slowdown;
    thread->cpu.outbox = watch->wants_cpu ? &watch->outbox : NULL;
    thread->cpu.thread_id = (struct tl_thread_id){process->entry->index, inner_id_of(thread)};
    tl_thread_rename(watch, thread, stat.name);
    tl_thread_heat(watch, thread);
    start_accounts(watch, thread, origin, time_ns, &first);
    return thread;
}

static struct tl_wait_destination destination_of(struct tl_observer_state *watch,
                                                 struct tl_watched_thread *thread)
{
    watch->is_out_of_memory |=
        thread->waits.ended.failed || thread->ledger.entries.failed || thread->cpu.held.failed;
    return (struct tl_wait_destination){.outbox = watch->wants_waits ? &watch->outbox : NULL,
                                        .thread_id = thread->cpu.thread_id,
                                        .throttling = thread->process->throttling,
                                        .claim = &thread->claim,
                                        .running_place = thread->cpu.place};
}

void tl_thread_flush(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                     uint64_t cut_ns, uint64_t now_ns)
{
    struct tl_task_status status;
    if (has_ledger(thread)) {
        catch_up(thread);
        if (thread->has_run && tl_task_read_status(&thread->task, &status) == 0) {
            tl_ledger_count_sleeps(&thread->ledger, status.sleeps);
            tl_thread_rename(watch, thread, status.name);
        }
        tl_ledger_settle(&thread->ledger, &thread->waits, cut_ns);
    }
    struct tl_wait_destination destination = destination_of(watch, thread);
    tl_waits_flush(&thread->waits, &destination, cut_ns);

    struct tl_cpu_account *cpu = &thread->cpu;
    if (thread->period_ns && thread->has_run)
        tl_cpu_account_give_up(cpu, now_ns, thread->period_ns * KEPT_PERIODS);
    else if (!thread->period_ns && cpu->owed_since_ns && !cpu->held.count &&
             cpu->owed_since_ns + MOST_OWED_AGE_NS * watch->slowdown < now_ns)
        tl_cpu_account_give_up(cpu, now_ns, thread->asked_for_ns);
    tl_cpu_account_flush(cpu, cut_ns);
    thread->has_run = false;
}

/* The records count the time since the last reading, but also any that a hypervisor took. */
static void count_last_run(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                           uint64_t time_ns)
{
    uint64_t known_ns = thread->last.schedule.run_ns;
    uint64_t most_ns =
        TL_MAX(time_ns, thread->last.time_ns) - thread->last.time_ns + TL_LONGEST_TICK_NS;
    uint64_t run_ns = TL_MAX(tl_switches_run_ns(&thread->switches, time_ns), known_ns);
    use_cpu(watch, thread, time_ns, TL_MIN(run_ns - known_ns, most_ns));
}

static void delist(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    struct tl_watched_process *process = thread->process;
    struct tl_watched_thread *moved = process->threads.items[--process->threads.count];
    process->threads.items[moved->position = thread->position] = moved;
    for (size_t i = process->hot.count; thread->is_hot && i--;) {
        if (process->hot.items[i] == thread) {
            process->hot.items[i] = process->hot.items[--process->hot.count];
            break;
        }
    }
    process->tree_tracked_count -= thread->tracking == TL_TRACKED_WITH_TREE;
    tl_table_remove(&watch->threads_by_tid, thread->task.tid);
}

void tl_thread_end(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                   uint64_t time_ns)
{
    if (has_ledger(thread)) {
        catch_up(thread);
        tl_ledger_stop(&thread->ledger, &thread->waits);
    } else {
        count_last_run(watch, thread, time_ns);
    }
    time_ns =
        TL_MAX(time_ns, has_ledger(thread) ? thread->last.time_ns : thread->switches.since_ns);
    struct tl_wait_destination destination = destination_of(watch, thread);
    tl_waits_finish(&thread->waits, &destination, time_ns);
    uint64_t sampled_ns = thread->cpu.held.count * thread->burst.period_ns; /* in an open burst */
    tl_cpu_account_release(&thread->cpu, TL_MIN(sampled_ns, tl_cpu_account_owed_ns(&thread->cpu)));
    tl_cpu_account_finish(&thread->cpu, time_ns);
    if (thread->cpu.reported_ns > thread->cpu.used_ns) /* its samples are all that we have */
        use_cpu(watch, thread, time_ns, thread->cpu.reported_ns - thread->cpu.used_ns);
    tl_outbox_add_end(&watch->outbox, thread->cpu.thread_id, tl_clock_now());
    if (thread->cpu.used_ns < TL_BRIEF_TASK_NS)
        watch->load.brief_cpu_ns += thread->cpu.used_ns;
    thread->process->last_exit_ns = TL_MAX(thread->process->last_exit_ns, time_ns);

    delist(watch, thread);
    tl_task_close(&thread->task);
    tl_place_drop(thread->last.place);
    tl_sightings_free(thread);
    tl_cpu_account_free(&thread->cpu);
    tl_waits_free(&thread->waits);
    tl_ledger_free(&thread->ledger);
    tl_switches_free(&thread->switches);
    if (thread->tracking == TL_TRACKED_WITH_TREE && thread->probe.count)
        watch->is_out_of_memory |= !TL_VECTOR_PUSH(&watch->bequeathed, thread->probe);
    else
        tl_probe_close(&thread->probe);
    free(thread);
}
