/* tapline collect: records a running process to a file, or prints its events as they come. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/attach.h"
#include "cli/reading.h"
#include "cli/values.h"
#include "client/recording.h"
#include "export/events.h"
#include "export/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define REDRAW_NS (200 * TL_MILLISECOND)

static const struct tl_option options[] = {
    {"output", 'o', "FILE", "the trace, or - (default: named after the process)"},
    {"force", 0, NULL, "replace FILE if it exists"},
    {"print", 0, NULL, "print events as they come; save them only with -o"},
    {"format", 'f', "FORMAT", "how --print does it: text (the default), jsonl or csv"},
    {0}};

struct collection {
    struct tl_attachment attachment;
    struct tl_recording recording;
    const char *output; /* NULL if nothing is saved */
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

static int summarize(struct collection *collection, const struct tl_arguments *arguments)
{
    const struct tl_trace_info *info = &collection->attachment.source->info;
    bool is_lossless = tl_option_value(arguments, "lossless");
    struct tl_bytes line = {0};
    if (collection->output)
        tl_bytes_printf(&line, "wrote %s: ", collection->output);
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

static int name_output(struct collection *collection, const struct tl_arguments *arguments,
                       bool replace)
{
    struct tapline_error error;
    tl_recording_close(&collection->recording);
    int result = tl_recording_open(&collection->recording, tl_option_value(arguments, "output"),
                                   collection->attachment.target.name, replace, &error);
    collection->output = collection->recording.name;
    if (result == -EEXIST && !tl_option_value(arguments, "force"))
        return tl_cli_fail("%s exists; choose another name, or pass --force", collection->output);
    return result < 0 && result != -EEXIST ? tl_cli_fail("%s", error.message) : TL_EXIT_SUCCESS;
}

/* Touches no file: an old trace goes only once the session has started. */
static int check_output(struct collection *collection, const struct tl_arguments *arguments)
{
    const char *output = tl_option_value(arguments, "output");
    if (output && strcmp(output, "-") == 0) {
        collection->output = "standard output";
        if (collection->prints || isatty(STDOUT_FILENO))
            return tl_cli_misuse(arguments, "-o - needs a pipe or a file to itself");
        return TL_EXIT_SUCCESS;
    }
    return !output && collection->prints ? TL_EXIT_SUCCESS
                                         : name_output(collection, arguments, false);
}

static int open_output(struct collection *collection, const struct tl_arguments *arguments)
{
    int *fd = &collection->attachment.live.copy_fd;
    if (!collection->recording.path) {
        *fd = collection->output ? STDOUT_FILENO : -1;
        return TL_EXIT_SUCCESS;
    }
    int status = name_output(collection, arguments, tl_option_value(arguments, "force"));
    if (status)
        return status;
    int creation = collection->recording.is_stream ? 0 : O_CREAT | O_EXCL;
    *fd = open(collection->recording.path, O_WRONLY | O_CLOEXEC | creation, 0600);
    return *fd < 0 ? tl_cli_fail("cannot write %s: %s", collection->output, strerror(errno))
                   : TL_EXIT_SUCCESS;
}

static int collect(struct collection *collection, const struct tl_arguments *arguments)
{
    struct tl_attachment *attachment = &collection->attachment;
    struct tl_live *live = &attachment->live;
    tl_cli_note("recording %s (%" PRIu32 ")%s%s", attachment->target.name, attachment->target.pid,
                collection->output ? " to " : "", collection->output ? collection->output : "");
    collection->next_redraw_ns = isatty(STDERR_FILENO) && !collection->prints;
    live->any_order = true;
    live->remote.on_wait = on_wait;
    live->remote.context = collection;
    int status = tl_attachment_open(attachment);
    if (status)
        return status;

    struct tapline_error error;
    if (read_all(collection, &error) < 0)
        return tl_cli_fail("%s", error.message);
    if (collection->recording.path && close(live->copy_fd) != 0)
        return tl_cli_fail("cannot write %s: %s", collection->output, strerror(errno));
    if (collection->print_error && collection->print_error != EPIPE)
        return tl_cli_fail("cannot write the output: %s", strerror(collection->print_error));
    clearerr(stdout); /* a reader such as head may leave when it has seen enough */
    return summarize(collection, arguments);
}

static int run(const struct tl_arguments *arguments)
{
    struct collection collection = {.prints = tl_option_value(arguments, "print")};
    struct tl_attachment *attachment = &collection.attachment;
    int status = tl_option_event_format(arguments, &collection.printer.format);
    if (!status && tl_option_value(arguments, "format") && !collection.prints)
        status = tl_cli_misuse(arguments, "--format goes with --print; a saved trace is nettrace");
    if (!status)
        status = tl_attachment_find(attachment, arguments);
    if (!status)
        status = tl_attachment_choose(attachment, arguments, NULL);
    if (!status)
        status = check_output(&collection, arguments);
    if (!collection.output && !tl_option_value(arguments, "rundown"))
        attachment->collect.rundown = false;
    if (!status)
        status = tl_attachment_start(attachment);
    if (!status)
        status = open_output(&collection, arguments);
    if (!status)
        status = collect(&collection, arguments);

    tl_attachment_close(attachment);
    tl_recording_close(&collection.recording);
    tl_event_printer_free(&collection.printer);
    tl_bytes_free(&collection.schemas);
    return status;
}

const struct tl_command tl_command_collect = {
    .name = "collect",
    .operands = "-p PROCESS",
    .summary = "Record a running Tapline program or .NET process",
    .example = "tapline collect -p shop --providers Shop:orders:info --duration 10s",
    .options = {tl_target_options, options, tl_session_options},
    .run = run,
};
