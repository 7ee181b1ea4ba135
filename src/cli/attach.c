#include "cli/attach.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/values.h"
#include "client/dotnet.h"
#include "client/profiles.h"

#include <errno.h>
#include <inttypes.h>

#define MEGABYTE TL_BIT(20)

enum {
    DEFAULT_BUFFER_MB = 256,
    LOSSLESS_STAND_IN_MB = 1024
};

const struct tl_option tl_target_options[] = {
    {"process-id", 'p', "PROCESS", "the process's id or name, or the path of its socket"},
    {"name", 'n', "PROCESS", "the same, as the .NET tools spell it"},
    {"tracer", 0, "tapline|dotnet", "which one, in a process that has both"},
    {0}};

const struct tl_option tl_session_options[] = {
    {"providers", 0, "SPEC", "what to record: name[:keywords[:level[:key=value;...]]],..."},
    {"profile", 0, "NAME,...", "gc, locks, cpu, alloc, exceptions, jit, threadpool or spans"},
    {"clrevents", 0, "KEYWORDS", "runtime events, such as gc+contention"},
    {"clreventlevel", 0, "LEVEL", "their level (default: informational)"},
    {"duration", 0, "TIME", "stop after 10s, 00:01:30 or the like (default: at Ctrl-C)"},
    {"buffersize", 0, "MB", "the most that may wait in the process (default: 256)"},
    {"lossless", 0, NULL, "at that limit, make the process wait rather than lose events"},
    {"stacks", 0, "on|off", "for every event or for none (default: as the process chooses)"},
    {"rundown", 0, "on|off", "end with the events that name code and state (default: on)"},
    {0}};

static int choose_tracer(struct tl_target *target, const struct tl_arguments *arguments)
{
    const char *name = tl_option_value(arguments, "tracer");
    if (!name)
        return TL_EXIT_SUCCESS;
    target->kind = tl_text_same(name, "tapline") ? TL_TRACER_TAPLINE : TL_TRACER_DOTNET;
    if (target->kind == TL_TRACER_DOTNET && !tl_text_same(name, "dotnet"))
        return tl_cli_misuse(arguments, "--tracer is tapline or dotnet, not '%s'", name);
    if (!target->sockets[target->kind][0])
        return tl_cli_fail("%s has no %s tracer that listens; leave out --tracer", target->name,
                           name);
    return TL_EXIT_SUCCESS;
}

static int find(struct tl_attachment *attachment, const struct tl_arguments *arguments,
                const char *text)
{
    struct tapline_error error;
    if (tl_target_find(text, &attachment->target, &error) < 0)
        return tl_cli_fail("%s", error.message);
    attachment->collect.buffer_mb = DEFAULT_BUFFER_MB;
    return choose_tracer(&attachment->target, arguments);
}

int tl_attachment_find(struct tl_attachment *attachment, const struct tl_arguments *arguments)
{
    const char *by_id = tl_option_value(arguments, "process-id");
    const char *by_name = tl_option_value(arguments, "name");
    if ((size_t)(!!by_id + !!by_name) + arguments->operand_count != 1)
        return tl_cli_misuse(arguments, "name one process with -p; 'tapline ps' lists them");
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s", by_id ? by_id : by_name ? by_name : arguments->operands[0]);
    return find(attachment, arguments, tl_text_trim(text));
}

int tl_attachment_find_by_id(struct tl_attachment *attachment, const struct tl_arguments *arguments,
                             uint32_t pid)
{
    char text[sizeof "4294967295"];
    snprintf(text, sizeof text, "%" PRIu32, pid);
    return find(attachment, arguments, text);
}

int tl_attachment_add_profiles(struct tl_attachment *attachment, const char *names,
                               struct tapline_error *error)
{
    struct tl_bytes providers = {0};
    int result = tl_profiles_expand(names, attachment->target.kind, &providers, error);
    if (result == 0)
        result = tl_selection_parse(&attachment->selection, tl_bytes_string(&providers),
                                    TL_SYNTAX_TAPLINE, error);
    tl_bytes_free(&providers);
    return result;
}

static int add_runtime_events(struct tl_selection *selection, const char *keywords,
                              const char *level, struct tapline_error *error)
{
    struct tapline_filter filter = {.provider = TL_DOTNET_RUNTIME, .level = TAPLINE_LEVEL_INFO};
    if (level && !tl_level_parse(level, &filter.level))
        return tl_fail(error, -EINVAL, "'%s' is not a level; use 0 to 5 or a name such as verbose",
                       level);
    int result = tl_dotnet_keywords(keywords, &filter.keywords, error);
    return result < 0 ? result : tl_selection_add(selection, &filter, error);
}

static int select_events(struct tl_attachment *attachment, const struct tl_arguments *arguments,
                         const char *profiles, struct tapline_error *error)
{
    struct tl_selection *selection = &attachment->selection;
    const char *text;
    int result = 0;
    tl_selection_free(selection);
    for (size_t i = 0; !result && (text = tl_option_value_at(arguments, "providers", i)); i++)
        result = tl_selection_parse(selection, text, TL_SYNTAX_TAPLINE, error);
    for (size_t i = 0; !result && (text = tl_option_value_at(arguments, "profile", i)); i++)
        result = tl_attachment_add_profiles(attachment, text, error);
    for (size_t i = 0; !result && (text = tl_option_value_at(arguments, "clrevents", i)); i++)
        result =
            add_runtime_events(selection, text, tl_option_value(arguments, "clreventlevel"), error);
    if (result < 0 || tl_selection_count(selection))
        return result;
    if (!profiles && attachment->target.kind == TL_TRACER_TAPLINE)
        return tl_selection_parse(selection, "*", TL_SYNTAX_TAPLINE, error);
    return tl_attachment_add_profiles(attachment, profiles ? profiles : TL_PROFILES_DOTNET_DEFAULT,
                                      error);
}

/* Returns how many of the catalog's providers the rule names. If it has a keyword that none of
 * those knows, *unknown gets that. */
static size_t match_rule(const struct tl_rule *rule, const struct tl_catalog *catalog,
                         const char **unknown)
{
    const struct tl_provider_names *providers =
        TL_BYTES_ITEMS(&catalog->providers, struct tl_provider_names);
    size_t matches = 0;
    struct tl_bytes keywords = {0};
    for (size_t i = 0; i < TL_BYTES_COUNT(&catalog->providers, struct tl_provider_names); i++)
        if (tl_text_matches(rule->filter.provider, providers[i].name)) {
            matches++;
            tl_bytes_append(&keywords, providers[i].keywords,
                            providers[i].keyword_count * sizeof *providers[i].keywords);
        }
    struct tl_provider_names all = {rule->filter.provider,
                                    TL_BYTES_ITEMS(&keywords, struct tapline_named_value),
                                    TL_BYTES_COUNT(&keywords, struct tapline_named_value)};
    if (matches)
        tl_rule_keywords(rule, &all, unknown);
    tl_bytes_free(&keywords);
    return matches;
}

/* Returns whether a Tapline program has any of the selected providers. One that it lacks is no
 * mistake, since it may yet be registered, but a keyword that a present one lacks is. */
static int check_against_catalog(const struct tl_attachment *attachment,
                                 struct tapline_error *error)
{
    struct tl_catalog catalog = {0};
    int result = tl_target_list(&attachment->target, &catalog, error);
    for (size_t i = 0; result >= 0 && i < tl_selection_count(&attachment->selection); i++) {
        const struct tl_rule *rule = tl_selection_rule(&attachment->selection, i);
        const char *unknown = NULL;
        result |= match_rule(rule, &catalog, &unknown) > 0;
        if (unknown)
            result = tl_fail(error, -EINVAL, "%s has no keyword '%s'; 'tapline list' shows its own",
                             rule->filter.provider, unknown);
    }
    tl_catalog_free(&catalog);
    return result;
}

static int select_for_target(struct tl_attachment *attachment, const struct tl_arguments *arguments,
                             const char *profiles, struct tapline_error *error)
{
    struct tl_target *target = &attachment->target;
    bool may_switch = tl_target_has_both(target) && !tl_option_value(arguments, "tracer");
    int result = select_events(attachment, arguments, profiles, error);
    if (result == 0 && target->kind == TL_TRACER_TAPLINE)
        result = check_against_catalog(attachment, error);
    if (result == 0 && may_switch) {
        target->kind = TL_TRACER_DOTNET;
        result = select_events(attachment, arguments, profiles, error);
    }
    if (result >= 0 && target->kind == TL_TRACER_DOTNET) {
        struct tl_selection joined = {0};
        result = tl_selection_for_dotnet(&attachment->selection, &joined, error);
        tl_selection_free(&joined);
    }
    if (result >= 0 && may_switch)
        tl_cli_note("%s has two tracers; this is its %s one, and --tracer picks the other",
                    target->name, target->kind == TL_TRACER_DOTNET ? "dotnet" : "tapline");
    return result;
}

static int read_switch(const struct tl_arguments *arguments, const char *name,
                       enum tapline_switch *value)
{
    const char *text = tl_option_value(arguments, name);
    bool is_on;
    if (!text)
        return TL_EXIT_SUCCESS;
    if (!tl_text_to_bool(text, &is_on))
        return tl_cli_misuse(arguments, "--%s is on or off, not '%s'", name, text);
    *value = is_on ? TAPLINE_SWITCH_ON : TAPLINE_SWITCH_OFF;
    return TL_EXIT_SUCCESS;
}

static int read_limits(struct tl_attachment *attachment, const struct tl_arguments *arguments)
{
    uint64_t bytes = DEFAULT_BUFFER_MB * MEGABYTE;
    enum tapline_switch rundown = TAPLINE_SWITCH_ON;
    if (tl_option_duration(arguments, "duration", &attachment->duration_ns) ||
        tl_option_size(arguments, "buffersize", MEGABYTE, &bytes) ||
        read_switch(arguments, "stacks", &attachment->collect.stacks) ||
        read_switch(arguments, "rundown", &rundown))
        return TL_EXIT_USAGE;
    if (bytes < MEGABYTE || bytes > MEGABYTE * MEGABYTE)
        return tl_cli_misuse(arguments, "--buffersize is from 1 MB to 1 TB");
    if (tl_option_value(arguments, "duration") && !attachment->duration_ns)
        return tl_cli_misuse(arguments, "--duration must be above 0");
    attachment->collect.buffer_mb = (uint32_t)(bytes / MEGABYTE);
    attachment->collect.rundown = rundown == TAPLINE_SWITCH_ON;
    if (tl_option_value(arguments, "lossless"))
        attachment->collect.when_full = TAPLINE_WHEN_FULL_BLOCK;
    return TL_EXIT_SUCCESS;
}

int tl_attachment_choose(struct tl_attachment *attachment, const struct tl_arguments *arguments,
                         const char *profiles)
{
    int status = read_limits(attachment, arguments);
    if (status)
        return status;
    struct tapline_error error;
    int result = select_for_target(attachment, arguments, profiles, &error);
    if (result == -EINVAL)
        return tl_cli_misuse(arguments, "%s", error.message);
    return result < 0 ? tl_cli_fail("%s", error.message) : TL_EXIT_SUCCESS;
}

int tl_attachment_start(struct tl_attachment *attachment)
{
    struct tl_remote *remote = &attachment->live.remote;
    struct tl_ipc_collect collect = attachment->collect;
    struct tapline_error error;
    int result =
        tl_remote_start(remote, &attachment->target, &collect, &attachment->selection, &error);
    if (result == -ENOSYS && collect.when_full == TAPLINE_WHEN_FULL_BLOCK) {
        collect.when_full = TAPLINE_WHEN_FULL_DROP;
        collect.buffer_mb = TL_MAX(collect.buffer_mb, LOSSLESS_STAND_IN_MB);
        tl_cli_note("before .NET 11 the runtime cannot wait for room; it gets a buffer of %" PRIu32
                    " MB instead, and any loss is a failure",
                    collect.buffer_mb);
        result =
            tl_remote_start(remote, &attachment->target, &collect, &attachment->selection, &error);
    }
    if (result == 0)
        result = tl_remote_stop_on_signals(remote, &error);
    remote->duration_ns = attachment->duration_ns;
    attachment->live.copy_fd = -1;
    return result < 0 ? tl_cli_fail("%s", error.message) : TL_EXIT_SUCCESS;
}

int tl_attachment_open(struct tl_attachment *attachment)
{
    struct tapline_error error;
    if (tl_live_open(&attachment->live, &attachment->source, &error) < 0)
        return tl_cli_fail("%s", error.message);
    return TL_EXIT_SUCCESS;
}

void tl_attachment_note_cut(const struct tl_attachment *attachment)
{
    if (attachment->live.was_cut)
        tl_cli_note("%s %s, so its last events and its rundown are missing",
                    attachment->target.name,
                    attachment->live.remote.state != TL_REMOTE_RUNNING
                        ? "did not finish the session in time"
                        : "ended without finishing the session");
}

void tl_attachment_close(struct tl_attachment *attachment)
{
    if (attachment->source)
        attachment->source->close(attachment->source);
    if (attachment->live.remote.target)
        tl_remote_close(&attachment->live.remote);
    tl_selection_free(&attachment->selection);
}
