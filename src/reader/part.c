#include "reader/part.h"

#include "base/error.h"
#include "model/event_assign.h"
#include "reader/ahead.h"

#include <errno.h>

enum {
    LEAST_EVENTS_PER_UPDATE = 4096,
    LEAST_BYTES_FOR_THREAD = 1 << 20
};

static struct tapline_error *first_error(struct tl_merge_part_context *context)
{
    return context->failure ? NULL : &context->error;
}

/* Takes what a function returned that was given first_error(). */
static int note_result(struct tl_merge_part_context *context, int result)
{
    if (result < 0 && !context->failure)
        context->failure = result;
    return result;
}

static int fail_memory(struct tl_merge_part_context *context)
{
    return note_result(context, tl_fail_memory(first_error(context)));
}

static void close_piece(struct tl_merge_part *part)
{
    if (part->piece.source)
        part->piece.source->close(part->piece.source);
    part->piece.source = NULL;
    tl_process_map_free(&part->processes);
    TL_VECTOR_FREE(&part->schema_numbers);
}

void tl_merge_part_close(struct tl_merge_part *part)
{
    close_piece(part);
    tl_overlap_free(&part->overlap);
}

/* Applies what the plan knows better than the file: which session its process belongs to, and where
 * it begins. A buffer goes on from its trace without a gap, however long nothing happened. */
static bool correct_process(const struct tl_merge_part *part)
{
    const struct tl_trace_info *info = &part->piece.source->info;
    if (tl_processes_count(info->processes) != 1)
        return true;
    struct tl_process *process = tl_processes_at(info->processes, 0);
    uint64_t start_ns = part->file->info.start_ns;
    if (!tl_process_identity_is_whole(&process->identity))
        process->session_start_ns = part->file->session_start_ns;
    tl_coverage_clip(&process->covered, (struct tl_period){start_ns, TL_NEVER});
    return !part->is_rest || info->complete_from_ns ||
           tl_coverage_add(&process->covered, (struct tl_period){start_ns, info->start_ns});
}

/* Must come before any change to the merge's processes or to the plan. */
static void announce_change(const struct tl_merge_part_context *context)
{
    if (context->options.on_change)
        context->options.on_change(context->options.context);
}

/* An update takes time in proportion to these, so that many events pass before the next. */
static void schedule_update(struct tl_merge_part *part)
{
    const struct tl_process_map *map = &part->processes;
    part->until_update = LEAST_EVENTS_PER_UPDATE + map->unsettled.count + map->from->threads.count;
    part->revision = map->from->revision;
}

/* Brings the merge's table up to date, and notes who has recorded each process that is new here. */
static TL_NOINLINE bool update_processes(struct tl_merge_part *part,
                                         struct tl_merge_part_context *context, bool in_full)
{
    struct tl_process_map *map = &part->processes;
    size_t known = map->links.count;
    in_full |= known == 0;
    announce_change(context);
    if (!(in_full ? tl_process_map_update : tl_process_map_extend)(map, context->processes))
        return false;
    for (size_t i = known; i < map->links.count; i++) {
        uint32_t index = map->links.items[i].index;
        if (!TL_VECTOR_EXTEND_TO(&context->writers, index))
            return false;
        struct tl_process_writers *writers = &context->writers.items[index];
        writers->first = writers->first ? writers->first : part->first->writer;
        writers->are_several |=
            writers->first != part->first->writer &&
            tl_process_identity_is_whole(&tl_processes_at(map->from, (uint32_t)i)->identity);
    }
    if (in_full)
        schedule_update(part);
    return true;
}

static TL_NOINLINE bool update_if_changed(struct tl_merge_part *part,
                                          struct tl_merge_part_context *context)
{
    if (!part->revision || part->revision != part->processes.from->revision)
        return update_processes(part, context, true);
    schedule_update(part);
    return true;
}

static int open_file(const void *what, const struct tl_read_options *options,
                     struct tl_source **out, bool *can_lead, struct tapline_error *error)
{
    struct tl_merge_part *part = *(struct tl_merge_part *const *)what;
    const struct tl_planned_file *file = part->file;
    int result = part->is_rest
                     ? tl_file_open_rest(file->path, options, &part->piece, error)
                     : tl_file_open_again(file->path, file->size, options, &part->piece, error);
    if (result == 0) {
        *out = part->piece.source;
        *can_lead = tl_ahead_watch_file(*out, options);
    }
    return result;
}

/* A file's own processes are the part's business alone, so their changes are not announced. */
static int open_piece(struct tl_merge_part *part, struct tl_merge_part_context *context)
{
    struct tl_read_options options = context->options;
    part->has_thread =
        context->spare_threads && part->file->unpacked_size >= LEAST_BYTES_FOR_THREAD;
    options.threads = 1U + part->has_thread;
    options.on_change = NULL;
    int result =
        tl_ahead_open(open_file, &part, &options, &part->piece.source, first_error(context));
    part->has_thread &= result == 0;
    context->spare_threads -= part->has_thread;
    return result;
}

/* Takes what a piece has said of itself. Returns `result`, which is that of a read of it. */
static int learn_piece(struct tl_merge_part *part, struct tl_merge_part_context *context,
                       int result)
{
    struct tl_planned_file *file = part->file;
    note_result(context, result);
    if (file->info.complete_from_ns < part->piece.source->info.complete_from_ns)
        file->info.complete_from_ns = part->piece.source->info.complete_from_ns;
    part->processes = (struct tl_process_map){.from = part->piece.source->info.processes,
                                              .shift_ns = (int64_t)file->clock.shift_ns,
                                              .machine = file->clock.machine};
    return correct_process(part) ? result : fail_memory(context);
}

/* Opens a piece of the present file, and returns the result of its first read. */
static int start_piece(struct tl_merge_part *part, struct tl_merge_part_context *context,
                       const struct tapline_event **event)
{
    struct tl_planned_file *file = part->file;
    int result;
    if (file->is_pipe) {
        part->piece = file->pipe.piece;
        file->pipe.piece.source = NULL;
        *event = file->pipe.event;
        result = file->pipe.result;
        if (result < 0)
            tl_fail(first_error(context), result, "%s", context->plan->pipe_error.message);
    } else {
        result = open_piece(part, context);
        if (result < 0) {
            part->piece = (struct tl_piece){0};
            return note_result(context, result);
        }
        result = part->piece.source->next(part->piece.source, event, first_error(context));
    }
    return learn_piece(part, context, result);
}

/* A buffer's totals are those since its trace's last checkpoint. */
static void keep_totals(struct tl_trace_info *kept, const struct tl_trace_info *piece, bool is_rest)
{
    struct tl_trace_info all = *piece;
    all.start_ns = kept->start_ns;
    all.start_utc_ns = kept->start_utc_ns;
    all.processes = NULL;
    if (is_rest) {
        all.shortened += kept->shortened;
        all.waited_ns += kept->waited_ns;
        all.earlier_events = TL_MAX(all.earlier_events, kept->earlier_events);
        all.missing |= kept->missing;
        all.ran_out_of_space |= kept->ran_out_of_space;
        all.complete = false;
    }
    *kept = all;
}

static void end_piece(struct tl_merge_part *part, struct tl_merge_part_context *context)
{
    if (!part->piece.source)
        return;
    if (!update_processes(part, context, true))
        fail_memory(context);
    if (!context->is_second_reading)
        keep_totals(&part->file->info, &part->piece.source->info, part->is_rest);
    part->was_complete = part->piece.source->info.complete;
    context->spare_threads += part->has_thread;
    part->has_thread = false;
    close_piece(part);
}

/* Moves to the next piece or file. False if there is none. */
static bool choose_piece(struct tl_merge_part *part, const struct tl_merge_part_context *context)
{
    part->is_rest = part->piece.has_rest;
    if (part->is_rest)
        return true;
    bool has_begun = part->file != NULL;
    do {
        if (part->file == part->first + part->first->overlapping)
            return false;
        part->file = part->file ? part->file + 1 : part->first;
    } while (part->file->is_pipe && context->is_second_reading);
    uint64_t complete_from_ns = part->file->info.complete_from_ns;
    if (has_begun)
        tl_overlap_next_file(&part->overlap, part->was_complete,
                             complete_from_ns ? complete_from_ns + part->file->clock.shift_ns : 0);
    return true;
}

/* Returns the next event or loss of any piece, as that has it. */
static TL_NOINLINE int read_on(struct tl_merge_part *part, struct tl_merge_part_context *context,
                               int result, const struct tapline_event **event)
{
    announce_change(context);
    for (note_result(context, result); result <= 0; result = start_piece(part, context, event)) {
        end_piece(part, context);
        if (!choose_piece(part, context)) {
            tl_merge_part_close(part);
            return TAPLINE_READ_END;
        }
    }
    return result;
}

static TL_NOINLINE bool learn_schema(struct tl_merge_part *part,
                                     struct tl_merge_part_context *context,
                                     const struct tapline_schema *schema, uint32_t index)
{
    int64_t number = tl_schema_set_add(&context->schemas, schema);
    if (number < 0 || !TL_VECTOR_EXTEND_TO(&part->schema_numbers, index))
        return false;
    part->schema_numbers.items[index] = (uint32_t)number + 1;
    return true;
}

static inline bool renumber_schema(struct tl_merge_part *part,
                                   struct tl_merge_part_context *context,
                                   const struct tapline_schema **schema, uint32_t *index)
{
    if ((*index >= part->schema_numbers.count || !part->schema_numbers.items[*index]) &&
        !learn_schema(part, context, *schema, *index))
        return false;
    *index = part->schema_numbers.items[*index] - 1;
    *schema = tl_schema_set_at(&context->schemas, *index);
    return true;
}

static TL_ALWAYS_INLINE bool translate(struct tl_merge_part *part,
                                       struct tl_merge_part_context *context, int kind)
{
    struct tapline_event *event = &part->event;
    if (TL_UNLIKELY(event->process_index >= part->processes.links.count) &&
        !update_processes(part, context, false))
        return false;
    if (TL_UNLIKELY(--part->until_update == 0) && !update_if_changed(part, context))
        return false;
    event->process_index = part->processes.links.items[event->process_index].index;
    event->time_ns += part->file->clock.shift_ns;
    return kind == TAPLINE_READ_LOSS ||
           renumber_schema(part, context, &event->schema, &event->schema_index);
}

static TL_NOINLINE int give_up(struct tl_merge_part *part, struct tl_merge_part_context *context)
{
    fail_memory(context);
    tl_merge_part_close(part);
    return TAPLINE_READ_END;
}

static TL_ALWAYS_INLINE int next_of_any_piece(struct tl_merge_part *part,
                                              struct tl_merge_part_context *context)
{
    const struct tapline_event *event;
    struct tl_source *source = part->piece.source;
    int kind = source ? source->next(source, &event, first_error(context)) : TAPLINE_READ_END;
    if (TL_UNLIKELY(kind <= 0) && (kind = read_on(part, context, kind, &event)) <= 0)
        return TAPLINE_READ_END;
    tl_event_assign(&part->event, event);
    return translate(part, context, kind) ? kind : give_up(part, context);
}

static TL_NOINLINE int next_of_overlapping(struct tl_merge_part *part,
                                           struct tl_merge_part_context *context)
{
    uint64_t last_ns = part->event.time_ns;
    for (int kind; (kind = next_of_any_piece(part, context)) > 0;) {
        int is_new = tl_overlap_is_new(&part->overlap, kind, &part->event);
        if (is_new < 0)
            return give_up(part, context);
        /* An event that was being written as one snapshot was taken is only in the next. */
        if (is_new && part->file != part->first && !context->options.any_order)
            part->event.time_ns = TL_MAX(part->event.time_ns, last_ns);
        if (is_new)
            return kind;
    }
    return TAPLINE_READ_END;
}

int tl_merge_part_next(struct tl_merge_part *part, struct tl_merge_part_context *context)
{
    return TL_UNLIKELY(part->first->overlapping) ? next_of_overlapping(part, context)
                                                 : next_of_any_piece(part, context);
}

/* In time order, followers stop short of the next update of the processes, so that it comes at the
 * same event whether or not any are taken. */
static size_t take_in_time_order(struct tl_merge_part *part, struct tl_followers room)
{
    uint64_t shift_ns = part->file->clock.shift_ns;
    uint64_t before_ns = room.before_ns ? room.before_ns : TL_NEVER;
    if (before_ns <= part->event.time_ns)
        return 0;
    uint64_t own_ns = part->event.time_ns - shift_ns;
    room.before_ns = own_ns + TL_MIN(before_ns - part->event.time_ns, TL_NEVER - own_ns);
    room.most = TL_MIN(room.most, part->until_update - 1);
    size_t count = tl_source_take_followers(part->piece.source, &room);
    part->until_update -= count;
    return count;
}

size_t tl_merge_part_take_followers(struct tl_merge_part *part,
                                    struct tl_merge_part_context *context,
                                    const struct tl_followers *room)
{
    if (part->first->overlapping)
        return 0;
    size_t count = context->options.any_order ? tl_source_take_followers(part->piece.source, room)
                                              : take_in_time_order(part, *room);
    struct tl_follower *followers = room->items;
    for (size_t i = 0; i < count; i++) {
        followers[i].time_ns += part->file->clock.shift_ns;
        if (!renumber_schema(part, context, &followers[i].schema, &followers[i].schema_index)) {
            fail_memory(context);
            return i;
        }
    }
    return count;
}

static bool add_counted(struct tl_merge_part *part, struct tl_merge_part_context *context,
                        const struct tl_event_totals *own, struct tl_event_totals *totals)
{
    totals->lost += own->lost;
    if (own->by_schema.count) {
        tl_period_include(&totals->seen, own->seen.from_ns + part->file->clock.shift_ns);
        tl_period_include(&totals->seen, own->seen.to_ns + part->file->clock.shift_ns);
    }
    for (uint32_t i = 0; i < own->by_schema.count; i++) {
        struct tl_schema_count more = own->by_schema.items[i];
        uint32_t index = i;
        if (more.count && !(renumber_schema(part, context, &more.schema, &index) &&
                            tl_schema_counts_add(&totals->by_schema, index, more)))
            return false;
    }
    return true;
}

struct part_source {
    struct tl_source source;
    struct tl_merge_part *part;
    struct tl_merge_part_context *context;
};

static int next_of_part(struct tl_source *source, const struct tapline_event **event,
                        struct tapline_error *error)
{
    (void)error;
    struct part_source *own = TL_CONTAINER_OF(source, struct part_source, source);
    *event = &own->part->event;
    return tl_merge_part_next(own->part, own->context);
}

static size_t followers_of_part(struct tl_source *source, const struct tl_followers *room)
{
    struct part_source *own = TL_CONTAINER_OF(source, struct part_source, source);
    return tl_merge_part_take_followers(own->part, own->context, room);
}

void tl_merge_part_count(struct tl_merge_part *part, struct tl_merge_part_context *context,
                         const struct tl_counted_file *counted, struct tl_event_totals *totals)
{
    if (counted) {
        part->file = part->first;
        part->piece = counted->piece;
        if (counted->result < 0)
            tl_fail(first_error(context), counted->result, "%s", counted->error.message);
        learn_piece(part, context, counted->result);
        if (!add_counted(part, context, &counted->totals, totals))
            fail_memory(context);
        end_piece(part, context);
    } else {
        struct part_source own = {
            {next_of_part, .take_followers = followers_of_part}, part, context};
        if (tl_event_totals_read(totals, &own.source, NULL) < 0)
            fail_memory(context);
    }
    tl_merge_part_close(part);
}
