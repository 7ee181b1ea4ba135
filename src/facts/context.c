#include "facts/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    LONGEST_NAME = 1024 /* in bytes */
};

void tl_facts_listen(struct tl_facts *facts, uint64_t kinds, tl_fact_handler *take, void *context)
{
    facts->wanted |= kinds;
    TL_EACH_BIT (kind, kinds)
        facts->failed |=
            !TL_VECTOR_PUSH(&facts->listeners[kind], (struct tl_fact_listener){take, context});
}

void tl_facts_emit_to_each(const struct tl_facts *facts, const struct tl_fact *fact)
{
    const enum tl_fact_kind kind = fact->kind;
    for (size_t i = 0; i < facts->listeners[kind].count; i++) {
        const struct tl_fact_listener *listener = &facts->listeners[kind].items[i];
        listener->take(listener->context, fact);
    }
}

void tl_facts_free(struct tl_facts *facts)
{
    for (size_t kind = 0; kind < TL_FACT_KINDS; kind++)
        TL_VECTOR_FREE(&facts->listeners[kind]);
    TL_VECTOR_FREE(&facts->event_counts);
    TL_VECTOR_FREE(&facts->threads);
    tl_hash_index_free(&facts->thread_index);
    tl_intern_free(&facts->names);
    tl_bytes_free(&facts->shortened_payload);
    tl_stacks_free(&facts->stacks);
}

const char *tl_facts_thread_name(const struct tl_facts *facts, uint32_t thread)
{
    const struct tl_traced_thread *known = tl_facts_thread(facts, thread);
    return tl_processes_thread_name(facts->info->processes, known->process, known->tid);
}

bool tl_facts_number_thread(struct tl_facts *facts, uint32_t process, uint64_t tid,
                            uint32_t *thread)
{
    struct tl_hash_search search;
    if (!tl_hash_search_start(&facts->thread_index, tl_hash_word(0, tl_thread_key(process, tid)),
                              &search))
        return false;
    while (tl_hash_search_next(&facts->thread_index, &search, thread))
        if (facts->threads.items[*thread].tid == tid &&
            facts->threads.items[*thread].process == process)
            return true;
    *thread = (uint32_t)facts->threads.count;
    if (!TL_VECTOR_PUSH(&facts->threads, (struct tl_traced_thread){.process = process, .tid = tid}))
        return false;
    tl_hash_search_add(&facts->thread_index, &search, *thread);
    return true;
}

uint64_t tl_facts_process_end(const struct tl_facts *facts, uint32_t process)
{
    const struct tl_process *known = tl_facts_process(facts, process);
    uint64_t end_ns = tl_coverage_extent(&known->covered).to_ns;
    end_ns = end_ns == TL_NEVER ? facts->now_ns : end_ns;
    return known->ended_ns ? TL_MIN(known->ended_ns, end_ns) : end_ns;
}

uint64_t tl_facts_seen_until(const struct tl_facts *facts, uint32_t process, uint64_t since_ns)
{
    return TL_MIN(tl_coverage_next(&tl_facts_process(facts, process)->covered, since_ns).to_ns,
                  tl_facts_process_end(facts, process));
}

static const char *keep_name(struct tl_facts *facts, const char *text)
{
    int64_t number = tl_intern_add(&facts->names, text, strlen(text));
    facts->failed |= number < 0;
    return number < 0 ? "" : tl_intern_at(&facts->names, (size_t)number).data;
}

const char *tl_facts_text(struct tl_facts *facts, const struct tapline_item *item)
{
    char text[LONGEST_NAME];
    text[0] = '\0';
    if (item->kind == TAPLINE_ITEM_TEXT || item->kind == TAPLINE_ITEM_TEXT16)
        tapline_item_text(item, text, sizeof text);
    return keep_name(facts, text);
}

const char *tl_facts_printf(struct tl_facts *facts, const char *format, ...)
{
    char text[LONGEST_NAME];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    return keep_name(facts, text);
}

const char *tl_item_label(const struct tapline_item *item)
{
    const struct tapline_map *map = item->field ? item->field->map : NULL;
    for (uint32_t i = 0; map && i < map->entry_count; i++)
        if (map->entries[i].value == item->value.u64)
            return map->entries[i].name;
    return NULL;
}

const char *tl_facts_label(struct tl_facts *facts, const struct tapline_item *item)
{
    const char *label = tl_item_label(item);
    return label ? keep_name(facts, label) : tl_facts_printf(facts, "%" PRIu64, item->value.u64);
}
