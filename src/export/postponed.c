#include "export/postponed.h"

#include "analysis/frames.h"
#include "analysis/topic.h"
#include "base/error.h"
#include "reader/temporary.h"

#include <errno.h>

static void store(struct tl_postponed *postponed, const struct tl_interval *interval)
{
    if (!postponed->result && !postponed->file && !(postponed->file = tl_temporary_open()))
        postponed->result = -errno;
    if (!postponed->result && fwrite(interval, sizeof *interval, 1, postponed->file) != 1)
        postponed->result = -errno;
}

void tl_postponed_add(struct tl_postponed *postponed, const struct tl_interval *interval)
{
    if (interval->kind != TL_INTERVAL_SAMPLE) {
        store(postponed, interval);
        return;
    }
    struct tl_interval *run =
        tl_records_get(&postponed->runs, tl_thread_key(interval->pid, interval->tid), sizeof *run);
    if (!run) {
        postponed->result = -ENOMEM;
    } else if (run->name == interval->name && run->stack == interval->stack &&
               run->end_ns == interval->start_ns) {
        run->end_ns = interval->end_ns;
    } else {
        if (run->name)
            store(postponed, run);
        *run = *interval;
    }
}

struct replay {
    struct tl_analysis *analysis;
    struct tl_records verdicts; /* struct verdict, by stack number */
    tl_postponed_taker *take;
    void *context;
};

/* Matching a stack's names is slow, and mostly asked again. */
struct verdict {
    const char *given;
    const char *found;
};

static void explain(struct replay *replay, struct tl_interval interval)
{
    const struct tl_stack *stack = tl_stacks_name(&replay->analysis->stacks, interval.stack);
    struct verdict *verdict =
        tl_analysis_record(replay->analysis, &replay->verdicts, interval.stack, sizeof *verdict);
    if (!verdict)
        return;
    if (verdict->given != interval.name) {
        verdict->given = interval.name;
        verdict->found = interval.kind == TL_INTERVAL_WAIT ? tl_wait_kind(interval.name, stack)
                         : interval.kind == TL_INTERVAL_SAMPLE
                             ? tl_sample_state(interval.name, stack)
                             : interval.name;
    }
    interval.name = verdict->found;
    interval.activity = NULL;
    replay->take(replay->context, &interval, stack);
}

int tl_postponed_replay(struct tl_postponed *postponed, struct tl_analysis *analysis,
                        tl_postponed_taker *take, void *context, struct tapline_error *error)
{
    FILE *file = postponed->file;
    if (!postponed->result && file && fseek(file, 0, SEEK_SET) != 0)
        postponed->result = -errno;
    struct replay replay = {.analysis = analysis, .take = take, .context = context};
    struct tl_interval interval;
    while (!postponed->result && file && fread(&interval, sizeof interval, 1, file) == 1)
        explain(&replay, interval);
    TL_EACH_ITEM (const struct tl_interval, run, &postponed->runs.items)
        explain(&replay, *run);
    tl_records_free(&replay.verdicts);
    if (!postponed->result && file && ferror(file))
        postponed->result = -EIO;
    if (postponed->result)
        return tl_temporary_fail(error, postponed->result);
    return analysis->failed || analysis->stacks.failed ? tl_fail_memory(error) : 0;
}

void tl_postponed_free(struct tl_postponed *postponed)
{
    if (postponed->file)
        fclose(postponed->file);
    tl_records_free(&postponed->runs);
}
