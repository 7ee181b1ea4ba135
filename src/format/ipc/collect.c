#include "format/ipc/collect.h"

#include <errno.h>

/* What dotnet-trace asks of the rundown provider: modules, methods and their maps. */
#define STANDARD_RUNDOWN_KEYWORDS UINT64_C(0x80020139)

enum {
    STREAMING_SESSION = 0,
    NETTRACE_FORMAT = 1,
    LEAST_RULE_BYTES = 20
};

enum tl_ipc_command tl_ipc_collect_command(const struct tl_ipc_collect *collect,
                                           const struct tl_selection *selection)
{
    if (collect->when_full == TAPLINE_WHEN_FULL_BLOCK)
        return TL_IPC_COLLECT_6;
    for (size_t i = 0; i < tl_selection_count(selection); i++) {
        const struct tapline_filter *filter = &tl_selection_rule(selection, i)->filter;
        if (filter->id_count || filter->only_ids)
            return TL_IPC_COLLECT_5;
    }
    return collect->stacks == TAPLINE_SWITCH_OFF ? TL_IPC_COLLECT_3 : TL_IPC_COLLECT_2;
}

static void put_rule(struct tl_bytes *out, enum tl_ipc_command command, const struct tl_rule *rule)
{
    const struct tapline_filter *filter = &rule->filter;
    /* Tapline takes level 0 to mean every level. An EventSource does not, nor does the runtime
     * before .NET 5, so .NET's commands ask for the verbose level instead. */
    uint32_t every_level = command == TL_IPC_COLLECT_OWN ? 0 : TAPLINE_LEVEL_VERBOSE;
    tl_bytes_u64(out, filter->keywords);
    tl_bytes_u32(out, filter->level == TL_EVERY_LEVEL ? every_level : filter->level);
    tl_ipc_put_string(out, filter->provider);
    tl_ipc_put_string(out, filter->arguments);
    if (command >= TL_IPC_COLLECT_5) {
        tl_bytes_u8(out, filter->only_ids);
        tl_bytes_u32(out, filter->id_count);
        tl_bytes_append(out, filter->ids, filter->id_count * sizeof *filter->ids);
    }
    if (command == TL_IPC_COLLECT_OWN) {
        tl_bytes_u32(out, (uint32_t)rule->keyword_word_count);
        for (size_t i = 0; i < rule->keyword_word_count; i++)
            tl_ipc_put_string(out, rule->keyword_words[i]);
    }
}

void tl_ipc_put_selection(struct tl_bytes *out, enum tl_ipc_command command,
                          const struct tl_selection *selection)
{
    tl_bytes_u32(out, (uint32_t)tl_selection_count(selection));
    for (size_t i = 0; i < tl_selection_count(selection); i++)
        put_rule(out, command, tl_selection_rule(selection, i));
}

static void take_rule(struct tl_scan *scan, enum tl_ipc_command command,
                      struct tl_selection *selection)
{
    struct tl_arena *arena = &selection->arena;
    struct tl_rule rule = {.filter.keywords = tl_scan_u64(scan)};
    struct tapline_filter *filter = &rule.filter;
    uint32_t level = tl_scan_u32(scan);
    filter->level = (uint8_t)TL_MIN(level, UINT8_MAX);
    filter->provider = tl_ipc_take_string(scan, arena);
    filter->arguments = tl_ipc_take_string(scan, arena);
    if (command >= TL_IPC_COLLECT_5) {
        filter->only_ids = tl_scan_u8(scan);
        filter->id_count = tl_ipc_take_count(scan, sizeof *filter->ids);
        size_t size = filter->id_count * sizeof *filter->ids;
        filter->ids = tl_arena_copy(arena, tl_scan_take(scan, size), size);
    }
    if (command == TL_IPC_COLLECT_OWN) {
        rule.keyword_word_count = tl_ipc_take_count(scan, sizeof(uint32_t));
        rule.keyword_words = TL_ARENA_NEW(arena, const char *, rule.keyword_word_count);
        for (size_t i = 0; i < rule.keyword_word_count && !arena->failed; i++)
            rule.keyword_words[i] = tl_ipc_take_string(scan, arena);
    }
    if (arena->failed || tl_selection_add_rule(selection, rule, NULL) < 0)
        tl_scan_fail(scan);
}

void tl_ipc_take_selection(struct tl_scan *scan, enum tl_ipc_command command,
                           struct tl_selection *selection)
{
    for (uint32_t left = tl_ipc_take_count(scan, LEAST_RULE_BYTES); left && !scan->failed; left--)
        take_rule(scan, command, selection);
}

void tl_ipc_put_collect(struct tl_bytes *out, enum tl_ipc_command command,
                        const struct tl_ipc_collect *collect, const struct tl_selection *selection)
{
    bool own = command == TL_IPC_COLLECT_OWN;
    if (command >= TL_IPC_COLLECT_5)
        tl_bytes_u32(out, STREAMING_SESSION);
    tl_bytes_u32(out, collect->buffer_mb);
    tl_bytes_u32(out, NETTRACE_FORMAT);
    if (command >= TL_IPC_COLLECT_4)
        tl_bytes_u64(out, collect->rundown ? STANDARD_RUNDOWN_KEYWORDS : 0);
    else if (command >= TL_IPC_COLLECT_2)
        tl_bytes_u8(out, collect->rundown);
    if (command >= TL_IPC_COLLECT_3)
        tl_bytes_u8(out, own ? (uint8_t)collect->stacks : collect->stacks != TAPLINE_SWITCH_OFF);
    tl_ipc_put_selection(out, command, selection);
    if (command >= TL_IPC_COLLECT_6)
        tl_bytes_u32(out, own ? collect->when_full : collect->when_full == TAPLINE_WHEN_FULL_BLOCK);
    if (own && collect->follows_children)
        tl_bytes_u8(out, true);
}

static enum tapline_switch take_stacks(struct tl_scan *scan, enum tl_ipc_command command)
{
    uint8_t stacks = tl_scan_u8(scan);
    if (command == TL_IPC_COLLECT_OWN)
        return (enum tapline_switch)stacks;
    return stacks ? TAPLINE_SWITCH_DEFAULT : TAPLINE_SWITCH_OFF;
}

static enum tapline_when_full take_mode(struct tl_scan *scan, enum tl_ipc_command command)
{
    uint32_t mode = tl_scan_u32(scan);
    if (command == TL_IPC_COLLECT_OWN)
        return mode ? (enum tapline_when_full)mode : TAPLINE_WHEN_FULL_DROP;
    if (mode > 1)
        tl_scan_fail(scan);
    return mode ? TAPLINE_WHEN_FULL_BLOCK : TAPLINE_WHEN_FULL_DROP;
}

int tl_ipc_take_collect(struct tl_ipc_message *message, struct tl_ipc_collect *collect,
                        struct tl_selection *selection)
{
    enum tl_ipc_command command =
        message->command == TL_IPC_DETACH ? TL_IPC_COLLECT_OWN : message->command;
    struct tl_scan *scan = &message->payload;
    if (command >= TL_IPC_COLLECT_5 && tl_scan_u32(scan) != STREAMING_SESSION)
        return -ENOTSUP;
    *collect = (struct tl_ipc_collect){
        .buffer_mb = tl_scan_u32(scan), .when_full = TAPLINE_WHEN_FULL_DROP, .rundown = true};
    uint32_t format = tl_scan_u32(scan);
    if (command >= TL_IPC_COLLECT_2)
        collect->rundown = tl_scan_unsigned(scan, command >= TL_IPC_COLLECT_4 ? 8 : 1);
    if (command >= TL_IPC_COLLECT_3)
        collect->stacks = take_stacks(scan, command);
    tl_ipc_take_selection(scan, command, selection);
    if (command >= TL_IPC_COLLECT_6)
        collect->when_full = take_mode(scan, command);
    collect->follows_children =
        command == TL_IPC_COLLECT_OWN && tl_scan_left(scan) && tl_scan_u8(scan);

    enum tapline_when_full last_mode =
        message->command == TL_IPC_DETACH ? TAPLINE_WHEN_FULL_OVERWRITE : TAPLINE_WHEN_FULL_BLOCK;
    if (scan->failed || format > NETTRACE_FORMAT || !collect->buffer_mb ||
        collect->stacks > TAPLINE_SWITCH_OFF || collect->when_full > last_mode ||
        !tl_selection_count(selection))
        return -EBADMSG;
    return format == NETTRACE_FORMAT ? 0 : -ENOTSUP;
}
