/* Stack samples, of which two kinds share one event id.
 *
 * Ours state the CPU time that their thread used before them. .NET's state none: its sampler takes
 * every managed thread in rounds, so a sample lasts until its thread's next. A thread without
 * managed frames is left out of a round, and that time is a gap under the stack that it last had.
 */
#include "facts/samples.h"

#include "model/runtime.h"

enum {
    THREAD_SAMPLE = 0,

    FIELD_TYPE = 0,
    FIELD_CPU_NS,
    FIELD_FROM_US_BEFORE,
    FIELD_TO_US_BEFORE
};

struct thread {
    uint64_t sampled_to_ns; /* the end of its latest fact */
    bool has_held;
    struct tl_fact held; /* .NET's latest sample, whose end is not known yet */
    uint64_t round;      /* in which that was taken */
};

struct process {
    bool has_cpu_time; /* .NET's samples would then only count the same time again */
    uint64_t round;
    uint64_t round_start_ns;
    uint64_t period_ns; /* the length of the round before */
};

struct samples {
    TL_VECTOR(struct thread) threads;
    TL_VECTOR(struct process) processes;
};

static void emit_held(const struct tl_facts *facts, struct thread *thread, uint64_t end_ns)
{
    thread->held.end_ns = thread->sampled_to_ns = TL_MAX(end_ns, thread->held.start_ns);
    thread->held.span = tl_facts_thread(facts, thread->held.thread)->span;
    tl_facts_emit(facts, &thread->held);
    thread->held.start_ns = thread->held.end_ns;
}

static void take_dotnet_sample(struct process *process, struct thread *thread,
                               const struct tl_decoding *decoding)
{
    uint64_t now_ns = decoding->picked.event->time_ns;
    if (process->round == 0 || thread->round == process->round) {
        process->period_ns = process->round++ ? now_ns - process->round_start_ns : 0;
        process->round_start_ns = now_ns;
    }
    if (thread->has_held && thread->round + 1 < process->round) {
        emit_held(decoding->facts, thread,
                  TL_MIN(thread->held.start_ns + process->period_ns, now_ns));
        thread->held.sample =
            (struct tl_sample_fact){TL_SAMPLE_OUTSIDE_MANAGED_CODE, .is_gap = true};
    }
    if (thread->has_held)
        emit_held(decoding->facts, thread, now_ns);
    thread->round = process->round;
    thread->has_held = true;
    thread->held = tl_fact_at(TL_FACT_SAMPLE, decoding);
    thread->held.stack = tl_decoded_stack(decoding);
    thread->held.sample.basis = tl_decoded_number(decoding, FIELD_TYPE) == TL_SAMPLE_RUNNING
                                    ? TL_SAMPLE_IN_MANAGED_CODE
                                    : TL_SAMPLE_OUTSIDE_MANAGED_CODE;
}

struct tl_fact tl_cpu_time_fact(const struct tl_decoding *decoding, uint64_t cpu_ns,
                                uint64_t *sampled_to_ns)
{
    struct tl_fact sample = tl_fact_at(TL_FACT_SAMPLE, decoding);
    uint64_t room_ns = sample.end_ns - TL_MIN(*sampled_to_ns, sample.end_ns);
    sample.start_ns -= TL_MIN(cpu_ns, room_ns);
    sample.sample.surplus_ns = cpu_ns - TL_MIN(cpu_ns, room_ns);
    *sampled_to_ns = sample.end_ns;
    return sample;
}

/* The first sample in a rotated file reaches back into time that the file does not cover. Thread 0
 * stands for several, so its time has no such bound. */
static uint64_t covered_cpu_ns(const struct tl_decoding *decoding)
{
    const struct tapline_event *event = decoding->picked.event;
    const struct tl_process *process = tl_facts_process(decoding->facts, event->process_index);
    uint64_t since_ns = event->tid ? tl_coverage_since(&process->covered, event->time_ns) : 0;
    uint64_t cpu_ns = tl_decoded_number(decoding, FIELD_CPU_NS);
    return since_ns ? TL_MIN(cpu_ns, event->time_ns - since_ns) : cpu_ns;
}

/* The stretch is moved into the time that the file covers, and is long enough for its CPU time. */
static struct tl_period stretch_of(const struct tl_decoding *decoding, uint64_t cpu_ns)
{
    const struct tapline_event *event = decoding->picked.event;
    uint64_t from_us = tl_decoded_number(decoding, FIELD_FROM_US_BEFORE);
    if (!from_us)
        return (struct tl_period){0};
    const struct tl_process *process = tl_facts_process(decoding->facts, event->process_index);
    uint64_t room_ns = event->time_ns - tl_coverage_since(&process->covered, event->time_ns);
    uint64_t to_before_ns = TL_MIN(tl_decoded_number(decoding, FIELD_TO_US_BEFORE) * 1000,
                                   room_ns - TL_MIN(cpu_ns, room_ns));
    uint64_t from_before_ns = TL_MIN(TL_MAX(from_us * 1000, to_before_ns + cpu_ns), room_ns);
    return (struct tl_period){event->time_ns - from_before_ns, event->time_ns - to_before_ns};
}

static void take_cpu_time(struct thread *thread, const struct tl_decoding *decoding)
{
    uint64_t cpu_ns = covered_cpu_ns(decoding);
    struct tl_fact sample = tl_cpu_time_fact(decoding, cpu_ns, &thread->sampled_to_ns);
    sample.sample.stretch = stretch_of(decoding, cpu_ns);
    sample.stack = tl_decoded_stack(decoding);
    tl_facts_emit(decoding->facts, &sample);
}

/* An idle process yields no sample of CPU time, though it would if it ran. */
static bool is_measured(const struct process *process, const struct tl_decoding *decoding)
{
    const struct tapline_event *event = decoding->picked.event;
    const struct tl_process *known = tl_facts_process(decoding->facts, event->process_index);
    return process->has_cpu_time ||
           (known->observes_cpu && tl_coverage_contains(&known->observed, event->time_ns));
}

static void take_sample(void *state, const struct tl_decoding *decoding)
{
    struct samples *samples = state;
    struct tl_facts *facts = decoding->facts;
    struct thread *thread = TL_FACTS_ITEM(facts, &samples->threads, decoding->thread);
    struct process *process =
        TL_FACTS_ITEM(facts, &samples->processes, decoding->picked.event->process_index);
    if (!thread || !process)
        return;
    if (!decoding->picked.items[FIELD_CPU_NS].field) {
        if (!is_measured(process, decoding))
            take_dotnet_sample(process, thread, decoding);
    } else if (tl_decoded_number(decoding, FIELD_TYPE) == TL_SAMPLE_RUNNING) {
        /* Our other samples only end the one before, for the sake of dotnet-trace. */
        process->has_cpu_time = true;
        take_cpu_time(thread, decoding);
    }
}

/* A thread's last sample has no length, but it still counts as one. */
static void end_held(void *state, struct tl_facts *facts, uint32_t index, uint64_t time_ns)
{
    (void)time_ns;
    struct samples *samples = state;
    struct thread *thread = index < samples->threads.count ? &samples->threads.items[index] : NULL;
    if (thread && thread->has_held) {
        emit_held(facts, thread, 0);
        thread->has_held = false;
    }
}

static void finish(void *state, struct tl_facts *facts)
{
    for (uint32_t i = 0; i < facts->threads.count; i++)
        end_held(state, facts, i, 0);
}

static void free_state(void *state)
{
    struct samples *samples = state;
    TL_VECTOR_FREE(&samples->threads);
    TL_VECTOR_FREE(&samples->processes);
}

static const struct tl_event_handler handlers[] = {
    {TL_DOTNET_SAMPLER, THREAD_SAMPLE, take_sample,
     .fields = {"Type", "CpuNs", "FromUsBefore", "ToUsBefore"}},
    {0}};

const struct tl_decoder tl_decoder_samples = {
    TL_BIT(TL_FACT_SAMPLE), sizeof(struct samples), handlers, end_held, finish, free_state};
