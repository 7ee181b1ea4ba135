#include "analysis/breakdown.h"

void tl_breakdown_free(struct tl_breakdown *breakdown)
{
    tl_tally_free(&breakdown->threads);
    tl_tally_free(&breakdown->processes);
}

static struct tl_value name_or_unknown(const char *name)
{
    return tl_words(name && name[0] ? name : NULL);
}

/* Two containers or hosts use the same pids, so `process` numbers them for programs. People get the
 * instance, as `stats` and `dump` show it. */
static void add_process(struct tl_row *row, const struct tl_analysis *analysis, uint32_t process,
                        bool is_shown)
{
    const struct tl_process_identity *identity =
        &tl_facts_process(&analysis->facts, process)->identity;
    const struct tl_instances *instances = &analysis->instances;
    uint32_t instance =
        process < instances->by_index.count ? instances->by_index.items[process] : 0;
    tl_row_add(
        row,
        TL_CELLS(
            {"process", NULL, tl_number(TL_VALUE_ID, process)},
            {"host", analysis->host_count > 1 ? "Host" : NULL, name_or_unknown(identity->host)},
            {"pid", is_shown ? "Process" : NULL, tl_number(TL_VALUE_ID, identity->pid)},
            {NULL, is_shown && analysis->has_shared_pids ? "Instance" : NULL,
             tl_nonzero(TL_VALUE_ID, instance)},
            {"program", is_shown ? "Program" : NULL, name_or_unknown(identity->program)}));
}

void tl_row_add_process(struct tl_row *row, const struct tl_analysis *analysis, uint32_t process)
{
    add_process(row, analysis, process, analysis->process_count > 1);
}

void tl_row_add_no_process(struct tl_row *row, const struct tl_analysis *analysis)
{
    size_t first = row->cell_count;
    tl_row_add_process(row, analysis, 0);
    for (size_t i = first; i < row->cell_count; i++)
        row->cells[i].value = tl_words(NULL);
}

void tl_row_add_thread(struct tl_row *row, const struct tl_analysis *analysis, uint32_t thread)
{
    const struct tl_traced_thread *known = tl_facts_thread(&analysis->facts, thread);
    tl_row_add_process(row, analysis, known->process);
    tl_row_add(row, TL_CELLS({"tid", "Thread", tl_number(TL_VALUE_ID, known->tid)},
                             {"thread", "Name",
                              name_or_unknown(tl_facts_thread_name(&analysis->facts, thread))}));
}

static void add_figure(struct tl_row *row, const struct tl_breakdown *breakdown,
                       const struct tl_amount *amount)
{
    const struct tl_breakdown_form *form = breakdown->form;
    tl_row_add(
        row,
        TL_CELLS({form->weight_key, form->weight_heading, tl_number(form->kind, amount->weight)},
                 {"percent", "Share", tl_share(amount->weight, breakdown->threads.total.weight)}));
    if (form->count_key)
        tl_row_add(row, TL_CELLS({form->count_key, form->count_heading, tl_count(amount->count)}));
}

static void make_process_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_breakdown *breakdown = listing->state;
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    uint32_t process = (uint32_t)sum->key.number;
    add_figure(row, breakdown, &sum->amount);
    tl_row_add(row, TL_CELLS({"covered_ms", "Recorded for",
                              tl_duration(tl_analysis_process_ns(breakdown->analysis, process))}));
    add_process(row, breakdown->analysis, process, true);
}

static void make_thread_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_breakdown *breakdown = listing->state;
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    add_figure(row, breakdown, &sum->amount);
    if (breakdown->form->is_by_kind)
        tl_row_add(row, TL_CELLS({"kind", "Kind", tl_words(sum->key.label)}));
    tl_row_add_thread(row, breakdown->analysis, sum->key.thread);
}

void tl_breakdown_list(struct tl_breakdown *breakdown, const struct tl_breakdown_form *form,
                       struct tl_analysis *analysis, struct tl_result *result)
{
    breakdown->form = form;
    breakdown->analysis = analysis;
    TL_EACH_SUM (sum, &breakdown->threads) {
        uint32_t process = tl_facts_thread(&analysis->facts, sum->key.thread)->process;
        tl_analysis_tally(analysis, &breakdown->processes, (struct tl_key){.number = process},
                          sum->amount);
    }
    tl_analysis_sort(analysis, &breakdown->processes);
    tl_analysis_sort(analysis, &breakdown->threads);
    tl_result_list(
        result, (struct tl_listing){"by_process", "By process", TL_PROCESS_IDENTITY,
                                    TL_ROWS_OF(&breakdown->processes, make_process_row, breakdown),
                                    .by = "process", .is_on_request = analysis->process_count < 2});
    if (!form->is_process_wide)
        tl_result_list(
            result,
            (struct tl_listing){"by_thread", "By thread",
                                form->is_by_kind ? TL_THREAD_IDENTITY " kind" : TL_THREAD_IDENTITY,
                                TL_ROWS_OF(&breakdown->threads, make_thread_row, breakdown),
                                .by = "thread", .is_on_request = !form->shows_threads});
}
