/* Time by function, from stack samples.
 *
 * The figures are of CPU time wherever the trace has any. .NET's own samples are not that, so they
 * make the figures only if there is nothing better, and the report then says what they are. With
 * --wall everything counts: those samples, CPU time, and the waits that were seen beside it.
 *
 * perf's samples of cycles cannot be added to any time. They make the figures, as counts, if the
 * trace has no CPU time. */
#include "analysis/function_times.h"
#include "analysis/observation.h"
#include "base/text.h"

static const char state_running[] = "running";
static const char state_cycling[] = "running"; /* but weighed in cycles */
static const char state_managed[] = "managed";
static const char state_waiting[] = "waiting";
static const char state_outside[] = "waiting or native";

struct cpu {
    struct tl_analysis *analysis;
    struct tl_tally numbered; /* by state, the stack's number and thread */
    uint64_t running_ns;
    uint64_t unplaced_ns; /* the part of that without a stack */
    uint64_t managed_ns;
    uint64_t waiting_ns;
    uint64_t cycles;
    bool omits_kernel;
    bool has_cpu_time;
    bool has_dotnet_samples;
    bool has_waits;

    uint64_t samples;        /* that count */
    uint64_t placed_samples; /* those of them with a stack, on which functions' shares rest */
    struct tl_stack_profile counted;
    struct tl_function_times functions;
    struct tl_tally waiting_sites; /* by site and innermost function */
    struct tl_breakdown breakdown;
};

static void weigh(struct cpu *cpu, const struct tl_fact *fact, const char *state,
                  struct tl_amount amount)
{
    struct tl_key key = {.label = state, .stack = fact->stack, .thread = fact->thread};
    tl_stack_profile_weigh(&cpu->counted, cpu->analysis, fact, &cpu->numbered, key, amount);
}

static void take_wait(struct cpu *cpu, const struct tl_fact *wait)
{
    if (wait->wait.is_stated)
        return;
    struct tl_amount amount = {.weight = tl_analysis_waited(cpu->analysis, wait).weight};
    cpu->has_waits = true;
    cpu->waiting_ns += amount.weight;
    if (cpu->analysis->options.wall)
        weigh(cpu, wait, state_waiting, amount);
}

static void take_sample(struct cpu *cpu, const struct tl_fact *fact)
{
    static const char *const states[] = {[TL_SAMPLE_CPU_TIME] = state_running,
                                         [TL_SAMPLE_IN_MANAGED_CODE] = state_managed,
                                         [TL_SAMPLE_OUTSIDE_MANAGED_CODE] = state_outside};
    const char *state = states[fact->sample.basis];
    uint64_t weight = tl_analysis_sampled(cpu->analysis, fact);
    *(state == state_running   ? &cpu->running_ns
      : state == state_managed ? &cpu->managed_ns
                               : &cpu->waiting_ns) += weight;
    cpu->unplaced_ns += state == state_running && fact->stack == TL_NO_STACK ? weight : 0;
    cpu->has_cpu_time |= state == state_running;
    cpu->has_dotnet_samples |= state != state_running;
    cpu->samples += !fact->sample.is_gap;
    cpu->placed_samples += !fact->sample.is_gap && fact->stack != TL_NO_STACK;
    if (weight)
        weigh(cpu, fact, state, tl_amount_of(weight));
}

static void take_cycles(struct cpu *cpu, const struct tl_fact *fact)
{
    cpu->cycles += fact->sample.cycles;
    cpu->samples++;
    weigh(cpu, fact, state_cycling, tl_amount_of(fact->sample.cycles));
}

static void take(void *state, const struct tl_fact *fact)
{
    struct cpu *cpu = state;
    if (!tl_analysis_includes(cpu->analysis, fact))
        return;
    if (fact->kind == TL_FACT_WAIT) {
        take_wait(cpu, fact);
        return;
    }
    cpu->omits_kernel |= fact->sample.omits_kernel;
    (fact->sample.basis == TL_SAMPLE_CYCLES ? take_cycles : take_sample)(cpu, fact);
}

static bool is_in_cycles(const struct cpu *cpu)
{
    return cpu->cycles && !cpu->has_cpu_time;
}

static bool may_be_waiting(const char *state)
{
    return state == state_waiting || state == state_outside;
}

static bool counts(const struct cpu *cpu, const char *state)
{
    if (state == state_cycling || is_in_cycles(cpu))
        return state == state_cycling && is_in_cycles(cpu);
    return cpu->analysis->options.wall ||
           state == (cpu->has_cpu_time ? state_running : state_managed);
}

static void sort_by_state(struct cpu *cpu)
{
    struct tl_analysis *analysis = cpu->analysis;
    TL_EACH_SUM (sum, &cpu->numbered) {
        const struct tl_stack *stack = tl_stacks_name(&analysis->facts.stacks, sum->key.stack);
        if (may_be_waiting(sum->key.label) && stack->depth)
            tl_analysis_tally(analysis, &cpu->waiting_sites,
                              (struct tl_key){.subject = tl_stack_site(stack),
                                              .detail = tl_stack_function(stack, 0)},
                              sum->amount);
        if (!counts(cpu, sum->key.label))
            continue;
        tl_stack_profile_add_sum(&cpu->counted, analysis, &cpu->numbered, sum, sum->key.label,
                                 stack);
        if (analysis->options.wants_lines && stack->depth)
            tl_function_times_add_line(&cpu->functions, analysis, sum->key.stack, sum->amount);
        tl_analysis_tally(analysis, &cpu->breakdown.threads,
                          (struct tl_key){.thread = sum->key.thread}, sum->amount);
    }
    tl_tally_free(&cpu->numbered);
    tl_analysis_sort(analysis, &cpu->waiting_sites);
    tl_stack_profile_finish(&cpu->counted, analysis,
                            is_in_cycles(cpu) ? TL_VALUE_COUNT : TL_VALUE_DURATION);
    cpu->counted.shows_label = may_be_waiting;
    cpu->counted.is_not_cpu_time = !cpu->has_cpu_time;
}

static void make_waiting_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    const struct tl_frame *call = sum->key.detail == sum->key.subject ? NULL : sum->key.detail;
    tl_row_add(row, TL_CELLS({"wait_ms", "Time", tl_duration(sum->amount.weight)},
                             {"site", "In", tl_function(sum->key.subject)},
                             {"call", "By calling", tl_function(call)}));
}

static void say_cpu_time(const struct cpu *cpu, struct tl_result *result,
                         const struct tl_observation_summary *seen)
{
    tl_result_say(
        result,
        !cpu->running_ns ? "No thread ran."
                         : "Threads ran for {}, which is {} of one processor{}{}.",
        TL_VALUES(tl_duration(cpu->running_ns),
                  tl_share(cpu->running_ns, cpu->analysis->sampled_ns),
                  TL_CLAUSE(", on a quota of ",
                            tl_known_if(seen->cpu_quota, tl_share(seen->cpu_quota, 1000)))));
    if (seen->method)
        tl_result_note(result, "They were sampled from outside, by {}.",
                       TL_VALUES(tl_words(tl_observation_name(seen->method))));
    if (cpu->has_dotnet_samples && !cpu->analysis->options.wall)
        tl_result_say(result,
                      "Some processes have only .NET's own samples, which are not CPU time. They "
                      "are left out here, and --wall adds them.",
                      NULL, 0);
}

static void say_branch(const struct cpu *cpu, struct tl_result *result)
{
    const struct tl_function_time *branch = tl_function_times_hot_branch(&cpu->functions);
    if (branch)
        tl_result_say(
            result, "{} ({}) of their time went to {} and what it calls{}{}.",
            TL_VALUES(tl_duration(branch->total_ns),
                      tl_share(branch->total_ns, cpu->functions.whole_ns),
                      tl_function(branch->function),
                      TL_CLAUSE(", mostly ", tl_function(tl_function_times_chief_callee(
                                                 branch, &cpu->counted, cpu->analysis)))));
}

static void say_unplaced(const struct cpu *cpu, struct tl_result *result,
                         enum tl_observation method)
{
    enum {
        LEAST_SAID_DIVISOR = 20, /* a smaller share is only noted */
        LEAST_EXPLAINED_DIVISOR = 4
    };
    if (!cpu->unplaced_ns)
        return;
    (cpu->unplaced_ns > cpu->running_ns / LEAST_SAID_DIVISOR ? tl_result_say : tl_result_note)(
        result, "{} ({}) of the CPU time was counted by the kernel, but caught in no sample.",
        TL_VALUES(tl_duration(cpu->unplaced_ns), tl_share(cpu->unplaced_ns, cpu->running_ns)));
    if (method == TL_OBSERVATION_POLLING &&
        cpu->unplaced_ns > cpu->running_ns / LEAST_EXPLAINED_DIVISOR)
        tl_result_say(
            result,
            "So functions may have more than their shares here. Polling misses threads that run in "
            "short bursts; 'tapline doctor' says what would allow perf events.",
            NULL, 0);
}

/* perf starts a thread's clock there at each switch, which is slow in a virtual machine. */
static bool includes_cost_of_sampling(const struct tl_frame *function)
{
    return tl_text_has_prefix(function->name, "finish_task_switch");
}

static void say_hottest(const struct cpu *cpu, struct tl_result *result)
{
    enum {
        FEW_SAMPLES = 20
    };
    const struct tl_function_time *hottest = tl_function_times_hottest(&cpu->functions);
    uint64_t whole_ns = cpu->counted.stacks.total.weight;
    bool has_waiting = cpu->analysis->options.wall && cpu->waiting_ns;
    if (cpu->placed_samples >= FEW_SAMPLES && !has_waiting)
        say_branch(cpu, result);
    if (hottest)
        tl_result_say(result,
                      cpu->placed_samples < FEW_SAMPLES && !has_waiting
                          ? "{} ({}) of their time{} went to {} itself, but with so few samples "
                            "that may be chance."
                          : "{} ({}) of their time{} went to {} itself.",
                      TL_VALUES(tl_duration(hottest->self_ns), tl_share(hottest->self_ns, whole_ns),
                                tl_words(has_waiting ? ", waits included," : ""),
                                tl_function(hottest->function)));
    if (hottest && includes_cost_of_sampling(hottest->function))
        tl_result_say(result,
                      "That is the kernel waking a thread up, where much of the time can be the "
                      "cost of sampling itself.",
                      NULL, 0);
}

static void say_cycles(const struct cpu *cpu, struct tl_result *result)
{
    const struct tl_function_time *hottest = tl_function_times_hottest(&cpu->functions);
    tl_result_say(result,
                  "Threads ran for {} cycles. That is not CPU time, which 'perf record -e "
                  "cpu-clock' measures.",
                  TL_VALUES(tl_count(cpu->cycles)));
    if (hottest)
        tl_result_say(
            result, "{} of the cycles went to {} itself.",
            TL_VALUES(tl_share(hottest->self_ns, cpu->cycles), tl_function(hottest->function)));
}

static void say_time(const struct cpu *cpu, struct tl_result *result,
                     const struct tl_observation_summary *seen)
{
    if (cpu->has_cpu_time || !cpu->has_dotnet_samples)
        say_cpu_time(cpu, result, seen);
    else
        tl_result_say(result,
                      "This is not CPU time: .NET's own sampler found threads in managed code for "
                      "{}, running or not. It stops them only at safe points, so it can blame a "
                      "hot method's caller. 'tapline collect' measures CPU time from outside.",
                      TL_VALUES(tl_duration(cpu->managed_ns)));
    say_hottest(cpu, result);
    say_unplaced(cpu, result, seen->method);
    if (cpu->analysis->options.wall && !cpu->has_waits && !cpu->has_dotnet_samples)
        tl_result_say(result, "--wall adds nothing here: no waits were recorded.", NULL, 0);
}

static void say(const struct cpu *cpu, struct tl_result *result,
                const struct tl_observation_summary *seen)
{
    if (is_in_cycles(cpu))
        say_cycles(cpu, result);
    else
        say_time(cpu, result, seen);
    if (cpu->cycles && !is_in_cycles(cpu))
        tl_result_say(result, "Some samples count cycles rather than time, and are left out here.",
                      NULL, 0);
    if (cpu->omits_kernel)
        tl_result_say(result,
                      "perf sampled user mode alone, so what threads did in the kernel is missing.",
                      NULL, 0);
}

static void finish(void *state, struct tl_result *result)
{
    static const struct tl_breakdown_form running = {TL_VALUE_DURATION, "running_ms", "Ran",
                                                     .count_key = "samples"};
    static const struct tl_breakdown_form other = {TL_VALUE_DURATION, "time_ms", "Time",
                                                   .count_key = "samples"};
    static const struct tl_breakdown_form cycles = {TL_VALUE_COUNT, "cycles", "Cycles",
                                                    .count_key = "samples"};
    struct cpu *cpu = state;
    struct tl_analysis *analysis = cpu->analysis;
    struct tl_observation_summary seen = tl_observation_summarize(analysis);
    sort_by_state(cpu);
    bool knows_cpu_time = cpu->has_cpu_time || !(cpu->has_dotnet_samples || cpu->cycles);
    result->profile = &cpu->counted;
    tl_row_add(
        &result->figures,
        TL_CELLS(
            {"samples", "Samples", tl_count(cpu->samples)},
            {"running_ms", "Running", tl_known_if(knows_cpu_time, tl_duration(cpu->running_ns))},
            {"unplaced_ms", NULL, tl_known_if(knows_cpu_time, tl_duration(cpu->unplaced_ns))},
            {"managed_ms", "In managed code",
             tl_known_if(cpu->has_dotnet_samples, tl_duration(cpu->managed_ns))},
            {"waiting_ms",
             cpu->has_dotnet_samples ? "Waiting, or in native code" : "Waiting or idle",
             tl_known_if(cpu->has_waits || cpu->has_dotnet_samples, tl_duration(cpu->waiting_ns))},
            {"method", NULL,
             tl_words(knows_cpu_time || cpu->cycles ? tl_observation_name(seen.method)
                                                    : ".NET's sampler")}));
    if (is_in_cycles(cpu))
        tl_row_add(&result->figures, TL_CELLS({"cycles", "Cycles", tl_count(cpu->cycles)}));
    tl_function_times_list(&cpu->functions, &cpu->counted, analysis, result);
    tl_breakdown_list(&cpu->breakdown,
                      is_in_cycles(cpu)                           ? &cycles
                      : knows_cpu_time && !analysis->options.wall ? &running
                                                                  : &other,
                      analysis, result);
    tl_result_list(
        result,
        (struct tl_listing){"waiting",
                            cpu->has_dotnet_samples ? "Where threads waited, or ran native code"
                                                    : "Where threads waited",
                            "site call", TL_ROWS_OF(&cpu->waiting_sites, make_waiting_row, cpu)});
    result->is_present = cpu->samples || seen.with_cpu;
    if (result->is_present)
        say(cpu, result, &seen);
}

static void free_state(void *state)
{
    struct cpu *cpu = state;
    tl_tally_free(&cpu->numbered);
    tl_stack_profile_free(&cpu->counted);
    tl_function_times_free(&cpu->functions);
    tl_tally_free(&cpu->waiting_sites);
    tl_breakdown_free(&cpu->breakdown);
}

const struct tl_topic tl_topic_cpu = {
    .name = "cpu",
    .subject = "CPU samples",
    .listens_to = TL_BIT(TL_FACT_SAMPLE) | TL_BIT(TL_FACT_WAIT),
    .timeline = TL_BIT(TL_FACT_SAMPLE),
    .state_size = sizeof(struct cpu),
    .take = take,
    .finish = finish,
    .free = free_state,
};
