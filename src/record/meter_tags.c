#include "record/meter_tags.h"

#include "base/vector.h"
#include "facts/counter_events.h"
#include "stream/stage.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MOST_BYTES = 256 * 1024 /* of one process's statements, which is some 500 of them */
};

enum role {
    ROLE_UNKNOWN,
    ROLE_OTHER,
    ROLE_BEGIN,
    ROLE_END, /* its payload is that of the beginning */
    ROLE_VALUE
};

struct statement {
    struct statement *next;
    const struct tapline_schema *schema;
    uint32_t schema_index;
    uint32_t size;
    uint8_t payload[];
};

struct process {
    uint32_t index;
    bool is_due; /* this window has not had its statements */
    size_t bytes;
    struct statement *statements;
};

struct stage {
    struct tl_stage base;
    TL_VECTOR(uint8_t) roles;            /* by schema_index */
    TL_VECTOR(struct process) processes; /* only those that have stated tags */
};

static struct stage *stage_of(struct tl_output *output)
{
    return TL_CONTAINER_OF(output, struct stage, base.output);
}

static enum role role_of(const struct tapline_schema *schema)
{
    if (strcmp(schema->provider, TL_METRICS_PROVIDER) != 0)
        return ROLE_OTHER;
    if (strcmp(schema->name, "BeginInstrumentReporting") == 0)
        return ROLE_BEGIN;
    if (strcmp(schema->name, "EndInstrumentReporting") == 0)
        return ROLE_END;
    return strstr(schema->name, "ValuePublished") ? ROLE_VALUE : ROLE_OTHER;
}

static enum role know_role(struct stage *stage, const struct tapline_event *event)
{
    if (!TL_VECTOR_EXTEND_TO(&stage->roles, event->schema_index))
        return role_of(event->schema);
    uint8_t *role = &stage->roles.items[event->schema_index];
    if (*role == ROLE_UNKNOWN)
        *role = (uint8_t)role_of(event->schema);
    return *role;
}

static bool has_tags(const struct tapline_event *event)
{
    struct tapline_walk walk;
    tapline_walk_start(&walk, event);
    for (struct tapline_item item; tapline_walk_next(&walk, &item) > 0;)
        if (item.kind == TAPLINE_ITEM_TEXT16 && item.size &&
            (strcmp(item.field->name, "meterTags") == 0 ||
             strcmp(item.field->name, "instrumentTags") == 0))
            return true;
    return false;
}

static struct process *find_process(const struct stage *stage, uint32_t index)
{
    for (size_t i = 0; i < stage->processes.count; i++)
        if (stage->processes.items[i].index == index)
            return &stage->processes.items[i];
    return NULL;
}

/* Returns the link to the statement with the event's payload, or else the last link. */
static struct statement **find_statement(struct process *process, const struct tapline_event *event)
{
    struct statement **link = &process->statements;
    while (*link && ((*link)->size != event->payload_size ||
                     memcmp((*link)->payload, event->payload, event->payload_size) != 0))
        link = &(*link)->next;
    return link;
}

static void remove_statement(struct process *process, struct statement **link)
{
    struct statement *statement = *link;
    *link = statement->next;
    process->bytes -= sizeof *statement + statement->size;
    free(statement);
}

static int keep(struct stage *stage, const struct tapline_event *event)
{
    if (!find_process(stage, event->process_index) &&
        !TL_VECTOR_PUSH(&stage->processes, (struct process){.index = event->process_index}))
        return -ENOMEM;
    struct process *process = find_process(stage, event->process_index);
    struct statement **link = find_statement(process, event);
    size_t bytes = sizeof **link + event->payload_size;
    if (*link || process->bytes + bytes > MOST_BYTES)
        return 0;
    if (!(*link = malloc(bytes)))
        return -ENOMEM;
    **link = (struct statement){NULL, event->schema, event->schema_index, event->payload_size};
    memcpy((*link)->payload, event->payload, event->payload_size);
    process->bytes += bytes;
    return 0;
}

/* The statements go on the thread of `value`, and at its time. */
static int restate(struct stage *stage, struct process *process, const struct tapline_event *value,
                   bool is_sorted)
{
    int result = 0;
    process->is_due = false;
    for (struct statement *each = process->statements; each && result == 0; each = each->next) {
        struct tapline_event event = {.schema = each->schema,
                                      .schema_index = each->schema_index,
                                      .pid = value->pid,
                                      .process_index = value->process_index,
                                      .tid = value->tid,
                                      .time_ns = value->time_ns,
                                      .payload = each->payload,
                                      .payload_size = each->size};
        result = tl_stage_events(&stage->base.output, &event, 1, is_sorted);
    }
    return result;
}

static int take_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    struct stage *stage = stage_of(output);
    size_t sent = 0;
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        enum role role = know_role(stage, &events[i]);
        struct process *process =
            role == ROLE_OTHER ? NULL : find_process(stage, events[i].process_index);
        if (role == ROLE_BEGIN && has_tags(&events[i])) {
            result = keep(stage, &events[i]);
        } else if (role == ROLE_END && process) {
            struct statement **link = find_statement(process, &events[i]);
            if (*link)
                remove_statement(process, link);
        } else if (role == ROLE_VALUE && process && process->is_due) {
            result = i > sent ? tl_stage_events(output, events + sent, i - sent, is_sorted) : 0;
            is_sorted &= i == sent;
            sent = i;
            if (result == 0)
                result = restate(stage, process, &events[i], is_sorted);
        }
    }
    return result < 0 ? result : tl_stage_events(output, events + sent, count - sent, is_sorted);
}

static int take_repeats(struct tl_output *output, const struct tl_repeats *repeats)
{
    return know_role(stage_of(output), repeats->last) == ROLE_OTHER
               ? tl_stage_repeats(output, repeats)
               : tl_output_spell_out(output, repeats);
}

static void free_process(struct process *process)
{
    while (process->statements)
        remove_statement(process, &process->statements);
}

static int flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct stage *stage = stage_of(output);
    size_t kept = 0;
    for (size_t i = 0; i < stage->processes.count; i++) {
        struct process *process = &stage->processes.items[i];
        process->is_due = true;
        if (tl_process_is_forgotten(tl_processes_at(info->processes, process->index)))
            free_process(process);
        else
            stage->processes.items[kept++] = *process;
    }
    stage->processes.count = kept;
    return tl_stage_flush(output, time_ns, info);
}

static void close_stage(struct tl_output *output)
{
    struct stage *stage = stage_of(output);
    for (size_t i = 0; i < stage->processes.count; i++)
        free_process(&stage->processes.items[i]);
    TL_VECTOR_FREE(&stage->processes);
    TL_VECTOR_FREE(&stage->roles);
    tl_stage_close(output);
}

struct tl_output *tl_meter_tags_open(struct tl_output *next)
{
    static const struct tl_output functions = {.events = take_events,
                                               .loss = tl_stage_loss,
                                               .flush = flush,
                                               .close = close_stage,
                                               .repeats = take_repeats};
    struct stage *stage = tl_stage_new(sizeof *stage, functions, next);
    return stage ? &stage->base.output : NULL;
}
