/* tapline collect: records a running process to a file, or prints its events as they come. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/attach.h"
#include "cli/children.h"
#include "cli/destination.h"
#include "cli/reading.h"
#include "cli/retention_options.h"
#include "cli/values.h"
#include "client/long_collection.h"
#include "client/named.h"
#include "export/events.h"
#include "export/units.h"
#include "model/when_full.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define REDRAW_NS (200 * TL_MILLISECOND)

static const struct tl_option options[] = {
    {"output", 'o', "FILE", "the trace, or - (default: named after the process)"},
    {"force", 0, NULL, "replace FILE if it exists"},
    {"print", 0, NULL, "print events as they come; save them only with -o"},
    {"format", 'f', "text|jsonl|csv", "how --print does it (default: text)"},
    {"children", 0, NULL,
     "record its present and future descendants too, each to NAME.PID.nettrace"},
    {"detach", 0, NULL, "leave a Tapline program writing FILE by itself, until 'tapline stop'"},
    {"session", 's', "NAME", "the detached session's name (default: after FILE)"},
    {"when-full", 0, "wait|drop|block|overwrite",
     "what it does when its buffer is full (default: drop)"},
    {0}};

struct collection {
    struct tl_attachment attachment;
    struct tl_destination output;
    struct tl_long_collection long_one; /* in use once it has a watch */
    enum tapline_when_full when_full;
    bool prints;
    struct tl_event_printer printer;
    int print_error; /* an errno value, once stdout has failed */

    uint64_t events;
    uint64_t lost;
    struct tl_bytes schemas; /* const struct tapline_schema *: those seen, by index */
    uint64_t next_redraw_ns; /* of the status line; 0 if there is none */
};

static void describe_totals(const struct collection *collection, struct tl_bytes *line)
{
    const struct tl_live *live = &collection->attachment.live;
    tl_bytes_printf(line, "%s, %s, %s event%s, %s lost",
                    tl_format_duration(tl_clock_now() - live->remote.start_ns).text,
                    tl_format_size(live->bytes).text, tl_format_count(collection->events).text,
                    collection->events == 1 ? "" : "s", tl_format_count(collection->lost).text);
}

static void flush_printer(struct collection *collection)
{
    struct tl_bytes *out = &collection->printer.out;
    if (out->size && !collection->print_error &&
        (out->failed || fwrite(out->data, out->size, 1, stdout) != 1 || fflush(stdout) != 0)) {
        collection->print_error = errno;
        tl_remote_stop(&collection->attachment.live.remote);
    }
    out->size = 0;
}

static void on_wait(void *context)
{
    struct collection *collection = context;
    flush_printer(collection);
    tl_long_collection_tick(&collection->long_one);
    if (!collection->next_redraw_ns || tl_clock_now() < collection->next_redraw_ns)
        return;
    collection->next_redraw_ns = tl_clock_now() + REDRAW_NS;
    struct tl_bytes line = {0};
    describe_totals(collection, &line);
    bool is_running = collection->attachment.live.remote.state == TL_REMOTE_RUNNING;
    fprintf(stderr, "\r\033[K%s; %s", tl_bytes_string(&line),
            is_running ? "Ctrl-C stops" : "finishing, Ctrl-C gives up");
    tl_bytes_free(&line);
}

static void take_event(struct collection *collection, const struct tapline_event *event)
{
    struct tl_bytes *schemas = &collection->schemas;
    collection->events++;
    if (event->schema_index < TL_BYTES_COUNT(schemas, void *) ||
        tl_bytes_element(schemas, event->schema_index, sizeof(void *)))
        TL_BYTES_ITEMS(schemas, const struct tapline_schema *)[event->schema_index] = event->schema;
    if (collection->prints)
        tl_print_event(&collection->printer, event);
}

static int read_all(struct collection *collection, struct tapline_error *error)
{
    struct tl_source *source = collection->attachment.source;
    collection->printer.start_ns = source->info.start_ns;
    if (collection->prints)
        tl_print_heading(&collection->printer);

    const struct tapline_event *event;
    int result;
    while ((result = source->next(source, &event, error)) > 0) {
        if (collection->long_one.watch)
            tl_long_collection_take(&collection->long_one, (enum tapline_read)result, event);
        if (result == TAPLINE_READ_EVENT) {
            take_event(collection, event);
            continue;
        }
        collection->lost += event->lost;
        if (collection->prints)
            tl_print_loss(&collection->printer, event);
    }
    flush_printer(collection);
    if (collection->next_redraw_ns)
        fputs("\r\033[K", stderr);
    return result;
}

static bool has_yielded(const struct collection *collection, const char *pattern)
{
    const struct tapline_schema **schemas =
        TL_BYTES_ITEMS(&collection->schemas, const struct tapline_schema *);
    for (size_t i = 0; i < TL_BYTES_COUNT(&collection->schemas, void *); i++)
        if (schemas[i] && tl_text_matches(pattern, schemas[i]->provider))
            return true;
    return false;
}

static void note_silent_providers(const struct collection *collection,
                                  const struct tl_arguments *arguments)
{
    const struct tl_selection *selection = &collection->attachment.selection;
    struct tl_bytes names = {0};
    for (size_t i = 0; i < tl_selection_count(selection); i++) {
        const struct tl_rule *rule = tl_selection_rule(selection, i);
        const char *name = rule->filter.provider;
        bool is_first = true;
        for (size_t k = 0; k < i; k++)
            is_first &= !tl_text_same(name, tl_selection_rule(selection, k)->filter.provider);
        if (is_first && !has_yielded(collection, name))
            tl_bytes_printf(&names, "%s%s", names.size ? ", " : "", name);
    }
    const char *hint = collection->attachment.target.kind == TL_TRACER_DOTNET
                           ? "; check keywords, level and letter case"
                           : "; 'tapline list' shows what the program has";
    if (names.size)
        tl_cli_note("no events came from %s%s", tl_bytes_string(&names),
                    tl_option_value(arguments, "providers") ? hint : "");
    tl_bytes_free(&names);
}

static void describe_files(const struct collection *collection, struct tl_bytes *line)
{
    const struct tl_rotation *rotation = collection->long_one.rotation;
    if (!collection->output.name)
        return;
    tl_bytes_printf(line, "wrote %s", collection->output.name);
    if (rotation && tl_rotation_finished(rotation))
        tl_bytes_printf(line, " and %" PRIu32 " before it", tl_rotation_finished(rotation));
    if (rotation && tl_rotation_removed(rotation))
        tl_bytes_printf(line, ", of which %" PRIu32 " removed", tl_rotation_removed(rotation));
    tl_bytes_text(line, ": ");
}

static int summarize(struct collection *collection, const struct tl_arguments *arguments)
{
    const struct tl_trace_info *info = &collection->attachment.source->info;
    bool is_lossless = tl_option_value(arguments, "lossless");
    struct tl_bytes line = {0};
    describe_files(collection, &line);
    describe_totals(collection, &line);
    if (collection->lost)
        tl_bytes_printf(&line, " (try %sa larger --buffersize or fewer events)",
                        is_lossless ? "" : "--lossless, ");
    if (info->shortened)
        tl_bytes_printf(&line, ", %s shortened", tl_format_count(info->shortened).text);
    if (info->waited_ns >= TL_MILLISECOND)
        tl_bytes_printf(&line, "; the program waited %s for room",
                        tl_format_duration(info->waited_ns).text);
    tl_attachment_note_cut(&collection->attachment);
    note_silent_providers(collection, arguments);
    tl_cli_note("%s", tl_bytes_string(&line));
    tl_bytes_free(&line);
    bool has_loss = collection->lost || collection->attachment.live.was_cut;
    return is_lossless && has_loss ? TL_EXIT_FAILURE : TL_EXIT_SUCCESS;
}

static void note(const char *message)
{
    tl_cli_note("%s", message);
}

static int open_long(struct collection *collection, int fd)
{
    struct tl_attachment *attachment = &collection->attachment;
    struct tl_long_collection *long_one = &collection->long_one;
    struct tapline_error error;
    long_one->remote = &attachment->live.remote;
    long_one->source = attachment->source;
    long_one->wants_rundown = attachment->collect.rundown;
    long_one->note = note;
    if (tl_long_collection_open(long_one, fd, collection->output.recording.path, &error) < 0)
        return tl_cli_fail("%s", error.message);
    return TL_EXIT_SUCCESS;
}

static int collect(struct collection *collection, const struct tl_arguments *arguments, int fd)
{
    struct tl_attachment *attachment = &collection->attachment;
    struct tl_live *live = &attachment->live;
    const struct tl_retention *retention = &collection->long_one.retention;
    const char *output = collection->output.name;
    bool is_long = tl_retention_rotates(retention) || tl_retention_has_trigger(retention);
    tl_cli_note("recording %s (%" PRIu32 ")%s%s", attachment->target.name, attachment->target.pid,
                output ? " to " : "", output ? output : "");
    collection->next_redraw_ns =
        isatty(STDERR_FILENO) && !collection->prints && !tl_option_value(arguments, "children");
    live->copy_fd = tl_retention_rotates(retention) ? -1 : fd;
    live->any_order = !is_long;
    live->remote.on_wait = on_wait;
    live->remote.context = collection;
    int status = tl_attachment_open(attachment);
    if (!status && is_long)
        status = open_long(collection, fd);
    if (status)
        return status;

    struct tapline_error error;
    int result = read_all(collection, &error);
    int written = is_long ? tl_long_collection_finish(&collection->long_one) : 0;
    if (result < 0)
        return tl_cli_fail("%s", error.message);
    if (written < 0)
        return tl_cli_fail("cannot write the trace: %s", strerror(-written));
    if (tl_destination_finish(&collection->output, live->copy_fd))
        return TL_EXIT_FAILURE;
    if (collection->print_error && collection->print_error != EPIPE)
        return tl_cli_fail("cannot write the output: %s", strerror(collection->print_error));
    clearerr(stdout); /* a reader such as head may leave when it has seen enough */
    return summarize(collection, arguments);
}

static int attach(struct collection *collection, const struct tl_arguments *arguments)
{
    int fd;
    if (!collection->output.name && !tl_option_value(arguments, "rundown"))
        collection->attachment.collect.rundown = false;
    int status = tl_attachment_start(&collection->attachment);
    if (!status)
        status = tl_destination_open(&collection->output, &fd);
    return status ? status : collect(collection, arguments, fd);
}

static int detach(struct collection *collection, const struct tl_arguments *arguments)
{
    struct tl_attachment *attachment = &collection->attachment;
    int status = attachment->target.kind == TL_TRACER_TAPLINE
                     ? tl_destination_make_way(&collection->output)
                     : TL_EXIT_SUCCESS; /* it will refuse */
    if (status)
        return status;
    const char *file = basename(collection->output.recording.path);
    char stem[NAME_MAX + 1];
    snprintf(stem, sizeof stem, "%.*s", (int)tl_path_stem_length(file), file);
    const char *name = tl_option_value(arguments, "session");
    struct tl_ipc_detach request = {name && name[0] ? name : stem,
                                    collection->output.recording.path, attachment->duration_ns,
                                    collection->long_one.retention, attachment->collect};
    if (collection->when_full)
        request.collect.when_full = collection->when_full;
    char path[PATH_MAX];
    struct tapline_error error;
    if (tl_named_start(&attachment->target, &request, &attachment->selection, path, &error) < 0)
        return tl_cli_fail("%s", error.message);
    tl_cli_note("%s is recording session '%s' to %s; 'tapline stop -p %" PRIu32 "' ends it",
                attachment->target.name, request.name, path, attachment->target.pid);
    return TL_EXIT_SUCCESS;
}

static int choose_output(struct collection *collection, const struct tl_arguments *arguments,
                         const char *wanted)
{
    bool needs_file = tl_retention_rotates(&collection->long_one.retention) ||
                      tl_option_value(arguments, "detach") ||
                      tl_option_value(arguments, "children");
    if (!wanted && collection->prints && !needs_file)
        return TL_EXIT_SUCCESS;
    const struct tl_recording *recording = &collection->output.recording;
    int status = tl_destination_choose(&collection->output, arguments, wanted,
                                       collection->attachment.target.name);
    if (!status && needs_file && (!recording->path || recording->is_stream))
        return tl_cli_misuse(arguments,
                             "with --rotate, --detach or --children, -o names a regular file");
    return status;
}

static void close_collection(struct collection *collection)
{
    tl_long_collection_close(&collection->long_one);
    tl_attachment_close(&collection->attachment);
    tl_destination_free(&collection->output);
    tl_event_printer_free(&collection->printer);
    tl_bytes_free(&collection->schemas);
}

struct master {
    const struct collection *collection; /* with its target and its output chosen */
    const struct tl_arguments *arguments;
};

static int record_member(void *context, uint32_t pid, unsigned turn)
{
    const struct master *master = context;
    const char *name = master->collection->output.name;
    struct collection collection = {.long_one.retention = master->collection->long_one.retention};
    char file[PATH_MAX];
    if (pid != master->collection->attachment.target.pid) {
        if (!tl_path_for_process(name, pid, turn, file))
            return tl_cli_fail("cannot write beside %s: %s", name, strerror(ENAMETOOLONG));
        name = file;
    }

    int status = tl_attachment_find_by_id(&collection.attachment, master->arguments, pid);
    if (!status)
        status = tl_attachment_choose(&collection.attachment, master->arguments, NULL);
    collection.attachment.duration_ns = 0; /* all end together */
    if (!status)
        status = choose_output(&collection, master->arguments, name);
    if (!status)
        status = attach(&collection, master->arguments);
    const struct tl_live *live = &collection.attachment.live;
    if (live->was_cut && live->remote.state == TL_REMOTE_RUNNING)
        status |= TL_RECORDING_WAS_CUT;
    close_collection(&collection);
    return status;
}

static int check_combination(const struct tl_arguments *arguments)
{
    static const struct {
        const char *option, *other;
        bool needs_it;
    } rules[] = {{"format", "print", true},     {"session", "detach", true},
                 {"when-full", "detach", true}, {"when-full", "lossless", false},
                 {"detach", "print", false},    {"detach", "children", false},
                 {"children", "print", false}};
    for (size_t i = 0; i < TL_COUNT_OF(rules); i++)
        if (tl_option_value(arguments, rules[i].option) &&
            (tl_option_value(arguments, rules[i].other) != NULL) != rules[i].needs_it)
            return tl_cli_misuse(arguments, "--%s %s with --%s", rules[i].option,
                                 rules[i].needs_it ? "goes" : "does not go", rules[i].other);
    return TL_EXIT_SUCCESS;
}

static int read_options(struct collection *collection, const struct tl_arguments *arguments)
{
    const char *mode = tl_option_value(arguments, "when-full");
    collection->prints = tl_option_value(arguments, "print");
    if (tl_option_event_format(arguments, &collection->printer.format) ||
        check_combination(arguments))
        return TL_EXIT_USAGE;
    if (mode && !tl_when_full_parse(mode, &collection->when_full))
        return tl_cli_misuse(arguments, "--when-full: '%s' is not " TL_WHEN_FULL_CHOICES, mode);
    return tl_option_retention(arguments, collection->when_full == TAPLINE_WHEN_FULL_OVERWRITE,
                               &collection->long_one.retention);
}

static int run(const struct tl_arguments *arguments)
{
    struct collection collection = {0};
    struct tl_attachment *attachment = &collection.attachment;
    int status = read_options(&collection, arguments);
    if (!status)
        status = tl_attachment_find(attachment, arguments);
    if (!status)
        status = tl_attachment_choose(attachment, arguments, NULL);
    if (!status)
        status = choose_output(&collection, arguments, tl_option_value(arguments, "output"));
    if (!status && tl_option_value(arguments, "children"))
        status = tl_children_follow(attachment->target.pid, attachment->duration_ns, record_member,
                                    &(struct master){&collection, arguments});
    else if (!status)
        status = tl_option_value(arguments, "detach") ? detach(&collection, arguments)
                                                      : attach(&collection, arguments);
    close_collection(&collection);
    return status;
}

const struct tl_command tl_command_collect = {
    .name = "collect",
    .operands = "-p PROCESS",
    .summary = "Record a running Tapline program or .NET process",
    .example = "tapline collect -p shop --providers Shop:orders:info --duration 10s",
    .options = {tl_target_options, options, tl_session_options, tl_retention_options},
    .run = run,
};
