#include "analysis/spans/history.h"

#include <string.h>

/* Calls `visit` for each track. */
static void each_track(struct tl_history *history, void (*visit)(tl_track *track, void *context),
                       void *context)
{
    for (size_t i = 0; i < history->threads.count; i++) {
        struct tl_thread_history *thread = &history->threads.items[i];
        visit(&thread->waits, context);
        visit(&thread->sums, context);
        visit(&thread->samples, context);
        visit(&thread->contentions, context);
    }
    for (size_t i = 0; i < history->processes.count; i++) {
        visit(&history->processes.items[i].pauses, context);
        visit(&history->processes.items[i].distress, context);
    }
}

static void free_track(tl_track *track, void *context)
{
    (void)context;
    TL_VECTOR_FREE(track);
}

void tl_history_free(struct tl_history *history)
{
    each_track(history, free_track, NULL);
    for (size_t i = 0; i < history->processes.count; i++)
        TL_VECTOR_FREE(&history->processes.items[i].contenders);
    TL_VECTOR_FREE(&history->threads);
    TL_VECTOR_FREE(&history->processes);
}

/* A damaged trace may go back in time, which must not break the track's order. */
static bool append(struct tl_history *history, tl_track *track, struct tl_episode episode)
{
    if (track->count)
        episode.period.to_ns = TL_MAX(episode.period.to_ns, TL_VECTOR_LAST(track).period.to_ns);
    history->episode_count++;
    return TL_VECTOR_PUSH(track, episode);
}

static struct tl_episode wait_episode(const struct tl_fact *wait)
{
    return (struct tl_episode){{wait->start_ns, wait->end_ns},
                               .amount_ns = wait->wait.waited_ns,
                               .stack = wait->stack,
                               .count = wait->wait.count,
                               .evidence = tl_wait_evidence_of(wait)};
}

/* An earlier episode that reaches into this one was this wait, while it was still going on. */
static bool add_wait(struct tl_history *history, struct tl_thread_history *thread,
                     struct tl_episode wait)
{
    tl_track *waits = &thread->waits;
    if (waits->count && TL_VECTOR_LAST(waits).period.to_ns > wait.period.from_ns) {
        struct tl_period *last = &TL_VECTOR_LAST(waits).period;
        last->to_ns = TL_MAX(last->from_ns, wait.period.from_ns);
        waits->count -= last->to_ns == last->from_ns;
    }
    return append(history, waits, wait);
}

static bool continues_run(const struct tl_episode *last, const struct tl_episode *wait)
{
    return wait->stack == last->stack &&
           memcmp(&wait->evidence, &last->evidence, sizeof wait->evidence) == 0 &&
           last->period.to_ns <= wait->period.from_ns && wait->period.from_ns < wait->period.to_ns;
}

static bool add_contention(struct tl_history *history, const struct tl_fact *wait)
{
    struct tl_thread_history *thread = &history->threads.items[wait->thread];
    if (!thread->has_contended &&
        !TL_VECTOR_PUSH(&history->processes.items[wait->process].contenders, wait->thread))
        return false;
    thread->has_contended = true;
    tl_track *track = &thread->contentions;
    const struct tl_episode *last = track->count ? &TL_VECTOR_LAST(track) : NULL;
    struct tl_episode episode = wait_episode(wait);
    bool continues = last && continues_run(last, &episode);
    episode.run = last ? last->run + !continues : 0;
    episode.run_ns = (continues ? last->run_ns : 0) + wait->end_ns - wait->start_ns;
    return append(history, track, episode);
}

static bool add_sample(struct tl_history *history, struct tl_thread_history *thread,
                       const struct tl_fact *sample)
{
    return sample->sample.basis == TL_SAMPLE_OUTSIDE_MANAGED_CODE ||
           sample->sample.basis == TL_SAMPLE_CYCLES ||
           append(history, &thread->samples,
                  (struct tl_episode){{sample->start_ns, sample->end_ns},
                                      .amount_ns = sample->end_ns - sample->start_ns +
                                                   sample->sample.surplus_ns,
                                      .stack = sample->stack,
                                      .is_cpu_time = sample->sample.basis == TL_SAMPLE_CPU_TIME});
}

static bool reserve(struct tl_history *history, const struct tl_fact *fact)
{
    return TL_VECTOR_EXTEND_TO(&history->threads, fact->thread) &&
           TL_VECTOR_EXTEND_TO(&history->processes, fact->process);
}

bool tl_history_add(struct tl_history *history, const struct tl_fact *fact)
{
    if (!reserve(history, fact))
        return false;
    struct tl_thread_history *thread = &history->threads.items[fact->thread];
    struct tl_process_history *process = &history->processes.items[fact->process];
    struct tl_episode named = {{fact->start_ns, fact->end_ns}, .name = fact->name};
    switch (fact->kind) {
    case TL_FACT_SAMPLE:
        return add_sample(history, thread, fact);
    case TL_FACT_WAIT:
        return fact->wait.is_summed ? append(history, &thread->sums, wait_episode(fact))
                                    : add_wait(history, thread, wait_episode(fact));
    case TL_FACT_CONTENTION:
        return fact->wait.is_summed || add_contention(history, fact);
    case TL_FACT_GC_PAUSE:
        return append(history, &process->pauses, named);
    case TL_FACT_POOL_ADJUSTMENT:
        named.name = tl_pool_distress_name(fact->adjustment.distress);
        return !fact->adjustment.distress || append(history, &process->distress, named);
    default:
        process->loss_ns = fact->end_ns;
        return true;
    }
}

bool tl_history_add_ongoing(struct tl_history *history, const struct tl_facts *facts)
{
    for (uint32_t i = 0; i < facts->threads.count; i++) {
        const struct tl_fact *wait = tl_facts_thread(facts, i)->wait;
        if (!wait)
            continue;
        struct tl_episode episode = wait_episode(wait);
        if (!tl_facts_thread(facts, i)->is_waking)
            episode.period.to_ns = facts->now_ns;
        if (!reserve(history, wait) || !add_wait(history, &history->threads.items[i], episode))
            return false;
    }
    return true;
}

struct forgetting {
    uint64_t before_ns;
    size_t kept;
};

static void forget_in_track(tl_track *track, void *context)
{
    struct forgetting *forgetting = context;
    size_t first = tl_track_find(track, forgetting->before_ns);
    track->count -= first;
    if (track->count == 0)
        TL_VECTOR_FREE(track);
    else
        memmove(track->items, track->items + first, track->count * sizeof *track->items);
    forgetting->kept += track->count;
}

void tl_history_forget(struct tl_history *history, uint64_t before_ns)
{
    struct forgetting forgetting = {before_ns, 0};
    each_track(history, forget_in_track, &forgetting);
    history->episode_count = forgetting.kept;
}

const struct tl_thread_history *tl_history_thread(const struct tl_history *history, uint32_t thread)
{
    static const struct tl_thread_history none;
    return thread < history->threads.count ? &history->threads.items[thread] : &none;
}

const struct tl_process_history *tl_history_process(const struct tl_history *history,
                                                    uint32_t process)
{
    static const struct tl_process_history none;
    return process < history->processes.count ? &history->processes.items[process] : &none;
}

size_t tl_track_find(const tl_track *track, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = track->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (track->items[middle].period.to_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
