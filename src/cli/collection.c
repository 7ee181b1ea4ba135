#include "cli/collection.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/progress.h"
#include "export/units.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define REDRAW_NS (200 * TL_MILLISECOND)

static void describe_totals(const struct tl_collection *collection, struct tl_bytes *line)
{
    const struct tl_live *live = &collection->attachment.live;
    tl_bytes_printf(line, "%s, %s, %s event%s, %s lost",
                    tl_format_duration(tl_clock_now() - live->remote.start_ns).text,
                    tl_format_size(live->bytes).text, tl_format_count(collection->events).text,
                    collection->events == 1 ? "" : "s", tl_format_count(collection->lost).text);
}

static void flush_printer(struct tl_collection *collection)
{
    struct tl_bytes *out = &collection->printer.out;
    if (collection->prints && collection->print_result == 0 &&
        (collection->print_result = tl_cli_flush(out)) < 0)
        tl_remote_stop(&collection->attachment.live.remote);
    out->size = 0;
}

static void on_wait(void *context)
{
    struct tl_collection *collection = context;
    flush_printer(collection);
    tl_long_collection_tick(&collection->long_one);
    if (!collection->next_redraw_ns || tl_clock_now() < collection->next_redraw_ns)
        return;
    collection->next_redraw_ns = tl_clock_now() + REDRAW_NS;
    struct tl_bytes line = {0};
    describe_totals(collection, &line);
    bool is_running = collection->attachment.live.remote.state == TL_REMOTE_RUNNING;
    fprintf(stderr, TL_ERASE_LINE "%s; %s", tl_bytes_string(&line),
            is_running ? "Ctrl-C stops" : "finishing, Ctrl-C gives up");
    tl_bytes_free(&line);
}

static void take_event(struct tl_collection *collection, const struct tapline_event *event)
{
    struct tl_bytes *schemas = &collection->schemas;
    collection->events++;
    if (event->schema_index < TL_BYTES_COUNT(schemas, void *) ||
        tl_bytes_element(schemas, event->schema_index, sizeof(void *)))
        TL_BYTES_ITEMS(schemas, const struct tapline_schema *)[event->schema_index] = event->schema;
    if (collection->prints)
        tl_print_event(&collection->printer, event);
}

static int read_all(struct tl_collection *collection, struct tapline_error *error)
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
        fputs(TL_ERASE_LINE, stderr);
    return result;
}

static bool has_yielded(const struct tl_collection *collection, const char *pattern)
{
    const struct tapline_schema **schemas =
        TL_BYTES_ITEMS(&collection->schemas, const struct tapline_schema *);
    for (size_t i = 0; i < TL_BYTES_COUNT(&collection->schemas, void *); i++)
        if (schemas[i] && tl_text_matches(pattern, schemas[i]->provider))
            return true;
    return false;
}

static void note_silent_providers(const struct tl_collection *collection,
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

static void describe_files(const struct tl_collection *collection, struct tl_bytes *line)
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

static int summarize(struct tl_collection *collection, const struct tl_arguments *arguments)
{
    const struct tl_trace_info *info = &collection->attachment.source->info;
    bool is_lossless = collection->attachment.collect.when_full == TAPLINE_WHEN_FULL_BLOCK;
    struct tl_bytes line = {0};
    describe_files(collection, &line);
    describe_totals(collection, &line);
    if (collection->lost)
        tl_bytes_printf(&line, " (try %sa larger --buffersize or fewer events)",
                        is_lossless ? "" : "--when-full block, ");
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

static int open_long(struct tl_collection *collection, int fd)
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

static int collect(struct tl_collection *collection, const struct tl_arguments *arguments, int fd)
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
    if (collection->print_result < 0 && collection->print_result != -EPIPE)
        return tl_cli_fail("cannot write the output: %s", strerror(-collection->print_result));
    clearerr(stdout); /* a reader such as head may leave when it has seen enough */
    return summarize(collection, arguments);
}

int tl_collection_run(struct tl_collection *collection, const struct tl_arguments *arguments)
{
    int fd;
    if (!collection->output.name && !tl_option_value(arguments, "rundown"))
        collection->attachment.collect.rundown = false;
    int status = tl_attachment_start(&collection->attachment);
    if (!status)
        status = tl_destination_open(&collection->output, &fd);
    return status ? status : collect(collection, arguments, fd);
}

void tl_collection_close(struct tl_collection *collection)
{
    tl_long_collection_close(&collection->long_one);
    tl_attachment_close(&collection->attachment);
    tl_destination_free(&collection->output);
    tl_event_printer_free(&collection->printer);
    tl_bytes_free(&collection->schemas);
}
