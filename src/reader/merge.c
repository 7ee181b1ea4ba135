/* A part is opened when the reading reaches its first event, and closes itself at its end. If more
 * parts overlap in time than descriptors and memory allow, each further one is read whole into a
 * spool, from which it then comes through a small buffer. */
#include "reader/merge.h"

#include "base/error.h"
#include "base/heap.h"
#include "reader/counting.h"
#include "reader/duplicates.h"
#include "reader/event_kinds.h"
#include "reader/part.h"
#include "reader/repeated_losses.h"
#include "reader/spool.h"
#include "stream/recording_files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    MOST_OPEN_FILES = 512,
    MOST_OPEN_BYTES = 256 << 20,

    /* What an open file is taken to need: its decoder, and the events that it is sorting. */
    DECODER_BYTES = 512 << 10,
    MOST_SORTING_BYTES = 4 << 20
};

struct input {
    struct tl_merge_part part;
    int kind; /* of part.event, which waits in the heap */
    bool is_spooled;
    struct tl_spool_run run;
};

struct merge {
    struct tl_source source;
    struct tl_merge_part_context context;
    struct tl_read_plan *plan;
    struct tl_process_union own_processes;

    TL_VECTOR(struct input) inputs; /* by first_ns */
    size_t started;                 /* how many of them */
    uint64_t next_start_ns;         /* of the first that has not, or TL_NEVER */
    struct tl_heap waiting;         /* started inputs that have not ended, by time */
    struct input *yielded;          /* which is the heap's top; or NULL */
    uint64_t lead_ns;               /* its events before this leave it there; 0 if it is spooled */

    size_t open_files_left;
    size_t open_bytes_left;
    struct tl_spool spool;
    struct tl_duplicates duplicates;
    struct tl_repeated_losses losses;
    struct tl_table measurers; /* by process and schema: 1 + the index of the input that counts */
};

static struct merge *merge_of(struct tl_source *source)
{
    return TL_CONTAINER_OF(source, struct merge, source);
}

static void add_completeness(struct tl_trace_info *all, const struct tl_trace_info *info)
{
    bool is_whole = tl_trace_is_whole_so_far(all) && tl_trace_is_whole_so_far(info);
    all->missing |= info->missing;
    all->complete &= info->complete;
    all->is_growing = is_whole && !all->complete;
}

/* What overlapping files have in common counts once, and the first one's reason and whole time
 * stand for all. */
static struct tl_trace_info info_of_part(const struct tl_planned_file *first)
{
    struct tl_trace_info all = first->info;
    for (const struct tl_planned_file *file = first; file <= first + first->overlapping; file++) {
        all.shortened = TL_MAX(all.shortened, file->info.shortened);
        all.waited_ns = TL_MAX(all.waited_ns, file->info.waited_ns);
        all.earlier_events = TL_MAX(all.earlier_events, file->info.earlier_events);
        all.ran_out_of_space |= file->info.ran_out_of_space;
        add_completeness(&all, &file->info);
        if (file->info.reason[0] && (!all.reason[0] || file->info.reason_ns < all.reason_ns)) {
            memcpy(all.reason, file->info.reason, sizeof all.reason);
            all.reason_ns = file->info.reason_ns;
        }
    }
    all.start_ns += first->clock.shift_ns;
    all.reason_ns += all.reason_ns ? first->clock.shift_ns : 0;
    all.complete_from_ns += all.complete_from_ns ? first->clock.shift_ns : 0;
    return all;
}

static void add_info(struct tl_trace_info *all, const struct tl_trace_info *info)
{
    all->shortened += info->shortened;
    all->waited_ns += info->waited_ns;
    all->earlier_events += info->earlier_events;
    all->complete_from_ns = TL_MAX(all->complete_from_ns, info->complete_from_ns);
    all->ran_out_of_space |= info->ran_out_of_space;
    all->is_joined |= info->is_joined;
    add_completeness(all, info);
    if (!all->reason[0]) {
        memcpy(all->reason, info->reason, sizeof all->reason);
        all->reason_ns = info->reason_ns;
    }
    if (info->pointer_size == 0) /* it was cut within its header */
        return;
    bool is_first = all->pointer_size == 0;
    if (is_first || info->start_ns < all->start_ns) {
        all->start_ns = info->start_ns;
        all->start_utc_ns = info->start_utc_ns;
        all->first_file_start_ns = info->first_file_start_ns;
    }
    all->pid = is_first || info->pid == all->pid ? info->pid : 0;
    if (is_first)
        all->recording_id = info->recording_id;
    else if (memcmp(&all->recording_id, &info->recording_id, sizeof all->recording_id) != 0)
        all->recording_id = (struct tapline_guid){0};
    all->processors = TL_MAX(all->processors, info->processors);
    all->pointer_size = TL_MAX(all->pointer_size, info->pointer_size);
}

/* A file that was truncated starts again, and states how many events it had held. Those are not
 * missing if a copy from before is being read too, as logrotate's copytruncate leaves one. Returns
 * that copy, or NULL. */
static const struct tl_planned_file *find_copy(const struct merge *merge, size_t index)
{
    const struct tl_planned_file *file = merge->inputs.items[index].part.first;
    while (file->info.earlier_events && index--) {
        const struct tl_planned_file *earlier = merge->inputs.items[index].part.first;
        if (earlier->writer == file->writer)
            return earlier->info.complete || earlier->info.missing ? NULL : earlier;
    }
    return NULL;
}

/* What was written between the copy and the truncation is in neither file. */
static bool state_truncation_gaps(struct merge *merge)
{
    const struct tl_read_options *options = &merge->context.options;
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct tl_trace_info *info = &merge->inputs.items[i].part.first->info;
        const struct tl_planned_file *copy = find_copy(merge, i);
        uint64_t copied_ns = copy ? TL_MAX(copy->info.settled_ns, copy->info.start_ns) : TL_NEVER;
        if (copied_ns >= info->start_ns)
            continue;
        if (options->on_change)
            options->on_change(options->context);
        struct tl_period utc = {info->start_utc_ns - (info->start_ns - copied_ns),
                                info->start_utc_ns};
        if (!tl_processes_add_gap(&merge->context.processes->processes, utc,
                                  "events went to a file after it was copied, and were lost "
                                  "when it was truncated"))
            return false;
    }
    return true;
}

static void gather_info(struct merge *merge)
{
    struct tl_trace_info all = {.clock = merge->plan->clock,
                                .processes = &merge->context.processes->processes,
                                .is_joined = merge->plan->files.count > 1,
                                .complete = true};
    for (size_t i = 0; i < merge->inputs.count; i++) {
        struct tl_trace_info info = info_of_part(merge->inputs.items[i].part.first);
        if (find_copy(merge, i))
            info.earlier_events = 0;
        add_info(&all, &info);
    }
    merge->source.info = all;
}

static size_t bytes_to_open(const struct input *input)
{
    return DECODER_BYTES + TL_MIN(input->part.first->unpacked_size, MOST_SORTING_BYTES);
}

/* Takes what a read of an open input's part returned, and returns that. */
static int take_read(struct merge *merge, struct input *input, int kind)
{
    if (kind == TAPLINE_READ_END) {
        merge->open_files_left++;
        merge->open_bytes_left += bytes_to_open(input);
    }
    return input->kind = kind;
}

/* Reads the input's next event into its part. Returns enum tapline_read, or the spool's failure. */
static int read_input(struct merge *merge, struct input *input, struct tapline_error *error)
{
    if (!input->is_spooled)
        return take_read(merge, input, tl_merge_part_next(&input->part, &merge->context));
    struct tapline_event *event = &input->part.event;
    input->kind = tl_spool_next(&merge->spool, &input->run, event, error);
    if (input->kind == TAPLINE_READ_EVENT)
        event->schema = tl_schema_set_at(&merge->context.schemas, event->schema_index);
    else if (input->kind == TAPLINE_READ_END)
        tl_spool_run_free(&input->run);
    return input->kind;
}

static int spool_input(struct merge *merge, struct input *input, struct tapline_error *error)
{
    input->is_spooled = true;
    int result = 0;
    for (int kind; result == 0 && (kind = tl_merge_part_next(&input->part, &merge->context)) > 0;)
        result = tl_spool_put(&merge->spool, kind, &input->part.event, error);
    return result < 0 ? result : tl_spool_end_run(&merge->spool, &input->run, error);
}

static int start_next_input(struct merge *merge, struct tapline_error *error)
{
    size_t index = merge->started++;
    struct input *input = &merge->inputs.items[index];
    merge->next_start_ns =
        merge->started < merge->inputs.count ? input[1].part.first->first_ns : TL_NEVER;
    int result = 0;
    if (merge->open_files_left && merge->open_bytes_left >= bytes_to_open(input)) {
        merge->open_files_left--;
        merge->open_bytes_left -= bytes_to_open(input);
    } else {
        result = spool_input(merge, input, error);
    }
    if (result == 0)
        result = read_input(merge, input, error);
    if (result > 0 && !tl_heap_push(&merge->waiting, input->part.event.time_ns, index))
        return tl_fail_memory(error);
    return TL_MIN(result, 0);
}

/* Of two events with one time, that of the input which began first comes first. So a thread's order
 * holds across the files of a recording, and each has ended before the next one starts. */
static bool is_next_input_due(const struct merge *merge)
{
    const struct tl_heap_entry *top = tl_heap_top(&merge->waiting);
    if (!top)
        return merge->started < merge->inputs.count;
    return merge->next_start_ns < top->key && !merge->context.options.any_order;
}

static uint64_t lead_of(const struct merge *merge, const struct input *first)
{
    if (first->is_spooled)
        return 0;
    uint64_t second_ns = tl_heap_second_key(&merge->waiting);
    return merge->context.options.any_order ? TL_NEVER : TL_MIN(second_ns, merge->next_start_ns);
}

/* Moves on to the next event of all, which is then that of merge->yielded, if there is any.
 * `result` is that of a read of the input that was last yielded, or 0 if there is none. */
static int advance(struct merge *merge, int result, struct tapline_error *error)
{
    struct input *input = merge->yielded;
    merge->yielded = NULL;
    if (input && result <= 0)
        tl_heap_pop(&merge->waiting);
    else if (input && !merge->context.options.any_order)
        tl_heap_rekey_top(&merge->waiting, input->part.event.time_ns);
    while (result >= 0 && is_next_input_due(merge))
        result = start_next_input(merge, error);
    const struct tl_heap_entry *top = tl_heap_top(&merge->waiting);
    if (result >= 0 && top)
        merge->yielded = &merge->inputs.items[top->value];
    merge->lead_ns = merge->yielded ? lead_of(merge, merge->yielded) : 0;
    return TL_MIN(result, 0);
}

/* Two recordings that watch one process at once take different samples of the same time. The one
 * that began first counts for as long as its file lasts. Returns 1 for the other, 0 or -ENOMEM. */
static int is_measured_twice(struct merge *merge, const struct input *input)
{
    const struct tapline_event *event = &input->part.event;
    if (!tl_is_measurement(event->schema))
        return 0;
    uint64_t *number =
        tl_table_put(&merge->measurers, (uint64_t)event->process_index << 32 | event->schema_index);
    if (!number)
        return -ENOMEM;
    const struct input *owner = *number ? &merge->inputs.items[*number - 1] : NULL;
    if (owner && owner != input && owner->kind != TAPLINE_READ_END)
        return !tl_recording_id_is_same(&owner->part.first->info.recording_id,
                                        &input->part.first->info.recording_id);
    *number = (uint64_t)(input - merge->inputs.items) + 1;
    return 0;
}

static bool is_shared(const struct merge *merge, const struct input *input)
{
    return merge->context.writers.items[input->part.event.process_index].are_several;
}

static bool may_be_duplicate(const struct merge *merge, const struct input *input)
{
    return TL_UNLIKELY(is_shared(merge, input) || input->part.first->info.is_joined) &&
           !merge->context.options.any_order;
}

/* Has another writer given this event or loss? Returns 1, 0 or -ENOMEM. */
static int is_duplicate(struct merge *merge, const struct input *input)
{
    const struct tapline_event *event = &input->part.event;
    const struct tl_planned_file *file = input->part.first;
    if (!may_be_duplicate(merge, input))
        return 0;
    uint64_t whole_ns = file->info.complete_from_ns;
    struct tl_snapshot_origin origin = {&file->info.recording_id, file->writer,
                                        whole_ns ? whole_ns + file->clock.shift_ns : 0};
    int result = tl_repeated_losses_check(&merge->losses, origin, input->kind, event);
    if (result != 0 || !is_shared(merge, input) || input->kind == TAPLINE_READ_LOSS)
        return result;
    result = is_measured_twice(merge, input);
    return result ? result
                  : tl_duplicates_check(&merge->duplicates, event, file->writer, file->first_ns);
}

static int finish(struct merge *merge, struct tapline_error *error)
{
    gather_info(merge);
    if (!merge->context.is_second_reading && !state_truncation_gaps(merge))
        return tl_fail_memory(error);
    if (merge->context.failure)
        return tl_fail(error, merge->context.failure, "%s", merge->context.error.message);
    return TAPLINE_READ_END;
}

/* `result` is as advance() takes it. */
static TL_NOINLINE int choose_next(struct merge *merge, int result,
                                   const struct tapline_event **event, struct tapline_error *error)
{
    for (;; result = read_input(merge, merge->yielded, error)) {
        if ((result = advance(merge, result, error)) < 0)
            return result;
        if (!merge->yielded)
            return finish(merge, error);
        if ((result = is_duplicate(merge, merge->yielded)) < 0)
            return tl_fail_memory(error);
        if (!result)
            break;
    }
    *event = &merge->yielded->part.event;
    return merge->yielded->kind;
}

/* While one input stays ahead of the others, the heap is left as it is. */
static int next(struct tl_source *source, const struct tapline_event **event,
                struct tapline_error *error)
{
    struct merge *merge = merge_of(source);
    struct input *input = merge->yielded;
    if (!merge->lead_ns)
        return choose_next(merge, input ? read_input(merge, input, error) : 0, event, error);
    int kind = tl_merge_part_next(&input->part, &merge->context);
    if (kind != input->kind || input->part.event.time_ns >= merge->lead_ns ||
        may_be_duplicate(merge, input))
        return choose_next(merge, take_read(merge, input, kind), event, error);
    *event = &input->part.event;
    return kind;
}

/* The plan does not look into the buffer of a single trace, which may be a flight recorder's. */
static int next_at_start(struct tl_source *source, const struct tapline_event **event,
                         struct tapline_error *error)
{
    source->next = next;
    int result = next(source, event, error);
    gather_info(merge_of(source));
    return result;
}

static size_t take_followers(struct tl_source *source, const struct tl_followers *followers)
{
    struct merge *merge = merge_of(source);
    struct input *input = merge->yielded;
    if (!merge->lead_ns || may_be_duplicate(merge, input))
        return 0;
    struct tl_followers room = *followers;
    room.before_ns = room.before_ns ? TL_MIN(room.before_ns, merge->lead_ns) : merge->lead_ns;
    return tl_merge_part_take_followers(&input->part, &merge->context, &room);
}

static void close_merge(struct tl_source *source)
{
    struct merge *merge = merge_of(source);
    for (size_t i = 0; i < merge->inputs.count; i++) {
        tl_merge_part_close(&merge->inputs.items[i].part);
        tl_spool_run_free(&merge->inputs.items[i].run);
    }
    TL_VECTOR_FREE(&merge->inputs);
    tl_heap_free(&merge->waiting);
    tl_spool_free(&merge->spool);
    tl_duplicates_free(&merge->duplicates);
    tl_repeated_losses_free(&merge->losses);
    tl_table_free(&merge->measurers);
    tl_schema_set_free(&merge->context.schemas);
    TL_VECTOR_FREE(&merge->context.writers);
    tl_process_union_free(&merge->own_processes);
    if (!merge->context.is_second_reading)
        tl_read_plan_free(merge->plan);
    free(merge);
}

/* Half of the descriptors are left to the rest of the program. */
static size_t most_open_files(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return TL_MAX(TL_MIN(limit.rlim_cur / 2, MOST_OPEN_FILES), 1);
}

/* `first` is the merge whose plan and processes a second reading shares, or NULL. */
static int open_merge(struct tl_read_plan *plan, struct merge *first,
                      const struct tl_read_options *options, struct tl_source **out,
                      struct tapline_error *error)
{
    struct merge *merge = calloc(1, sizeof *merge);
    if (!merge) {
        if (!first)
            tl_read_plan_free(plan);
        return tl_fail_memory(error);
    }
    merge->plan = plan;
    merge->context =
        (struct tl_merge_part_context){.options = *options,
                                       .is_second_reading = first != NULL,
                                       .plan = plan,
                                       .processes = &(first ? first : merge)->own_processes};
    merge->context.options.any_order &= first || !plan->needs_time_order;
    merge->context.options.on_open = NULL; /* the plan has called these two */
    merge->context.options.on_leftover = NULL;
    merge->context.spare_threads = TL_MAX(options->threads, 1) - 1;
    merge->source.next = next_at_start;
    merge->source.close = close_merge;
    merge->source.take_followers = take_followers;
    merge->open_files_left = most_open_files();
    merge->open_bytes_left = MOST_OPEN_BYTES;
    for (size_t i = 0; i < plan->files.count; i += 1 + plan->files.items[i].overlapping)
        if (!TL_VECTOR_PUSH(&merge->inputs, (struct input){.part.first = &plan->files.items[i]})) {
            close_merge(&merge->source);
            return tl_fail_memory(error);
        }
    gather_info(merge);
    *out = &merge->source;
    return 0;
}

int tl_merge_open(struct tl_read_plan *plan, const struct tl_read_options *options,
                  struct tl_source **out, struct tapline_error *error)
{
    return open_merge(plan, NULL, options, out, error);
}

int tl_merge_count(struct tl_source *source, struct tl_event_totals *totals,
                   struct tapline_error *error)
{
    struct merge *merge = source->close == close_merge ? merge_of(source) : NULL;
    if (!merge || !merge->context.options.any_order || merge->started)
        return tl_event_totals_read(totals, source, error);
    tl_count_parts(merge->plan, &merge->context, merge->open_files_left, totals);
    merge->started = merge->inputs.count;
    return finish(merge, error);
}

bool tl_merge_can_lead(struct tl_source *source)
{
    const struct tl_read_plan *plan = merge_of(source)->plan;
    for (size_t i = 0; i < plan->files.count; i++)
        if (plan->files.items[i].is_pipe)
            return false;
    return true;
}

int tl_merge_open_again(struct tl_source *first, const struct tl_read_options *options,
                        struct tl_source **out, struct tapline_error *error)
{
    return open_merge(merge_of(first)->plan, merge_of(first), options, out, error);
}
