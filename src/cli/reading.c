#include "cli/reading.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/values.h"
#include "facts/code_events.h"
#include "manifest/manifest.h"
#include "reader/open.h"
#include "reader/temporary.h"
#include "stream/buffer_file.h"

#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

const struct tl_option tl_input_options[] = {
    {"from", 0, "TIME", "skip what came earlier: 1.5s (after the start), -15m (ago), 02:10"},
    {"to", 0, "TIME", "skip what came later"},
    {"manifest", 0, "FILE", "take layouts that the trace lacks from here; may be repeated"},
    {0},
};

const struct tl_option tl_filter_options[] = {
    {"provider", 0, "NAME,...", "only these providers; * matches anything"},
    {"event", 0, "NAME,...", "only these events, by name, Provider/Name or id"},
    {"thread", 0, "TID,...", "only these threads"},
    {"where", 0, "TESTS", "only events whose fields pass, as in 'total>=500,country=de|at'"},
    {0},
};

/* A failure is ignored here, because the command's next write fails too and reports it. */
static void flush_live_output(struct tl_reading *reading)
{
    if (reading->live_output)
        tl_cli_flush(reading->live_output);
}

static void on_open(void *context, uint64_t file_size)
{
    struct tl_reading *reading = context;
    reading->progress.total_bytes += file_size;
    reading->progress.is_unbounded |= file_size == 0;
}

static void on_read(void *context, size_t last_size)
{
    struct tl_reading *reading = context;
    flush_live_output(reading);
    tl_progress_add(&reading->progress, last_size);
}

void tl_reading_note_missing_buffer(const char *trace)
{
    char target[PATH_MAX];
    if (tl_buffer_file_is_missing(trace, target))
        tl_cli_note("the last events of %s are in its buffer, %s, which is not here; where it was "
                    "recorded, 'tapline recover' makes one trace of the two",
                    trace, target);
}

static void on_cut(void *context, const char *name)
{
    struct tl_reading *reading = context;
    size_t noted = tl_intern_count(&reading->cut_files);
    if ((size_t)tl_intern_add(&reading->cut_files, name, strlen(name)) < noted)
        return;
    flush_live_output(reading);
    tl_progress_clear(&reading->progress);
    tl_cli_note("%s is incomplete: it was cut short, or is still being written; every whole event "
                "in it was read",
                name);
    tl_reading_note_missing_buffer(name);
}

static void on_leftover(void *context, const char *name)
{
    (void)context;
    tl_cli_note("%s was left unfinished, and its last events are read from its buffer; 'tapline "
                "recover' makes one trace of the two",
                name);
}

static const struct tapline_schema *find_layout(void *context, const struct tapline_schema *bare)
{
    const struct tl_reading *reading = context;
    const struct tapline_schema *found = NULL;
    for (size_t i = 0; !found && i < reading->manifests.count; i++)
        found =
            tl_manifest_find(&reading->manifests.items[i], bare->provider, bare->id, bare->version);
    return found;
}

static int read_manifests(struct tl_reading *reading, const struct tl_arguments *arguments)
{
    const char *path;
    for (size_t i = 0; (path = tl_option_value_at(arguments, "manifest", i)); i++) {
        struct tapline_error error = {"out of memory"};
        if (!TL_VECTOR_EXTEND_TO(&reading->manifests, i) ||
            tl_manifest_read(path, TL_MANIFEST_RAW, &reading->manifests.items[i], &error) < 0)
            return tl_cli_fail("%s", error.message);
    }
    return TL_EXIT_SUCCESS;
}

static int read_threads(struct tl_reading *reading, const struct tl_arguments *arguments)
{
    tl_patterns words = {0};
    int status = tl_option_words(arguments, "thread", &reading->words, &words);
    for (size_t i = 0; !status && i < words.count; i++) {
        const char *word = words.items[i];
        if (!TL_VECTOR_EXTEND_TO(&reading->filter.threads, i))
            status = tl_cli_fail("out of memory");
        else if (!tl_text_to_unsigned(word, 10, &reading->filter.threads.items[i]))
            status = tl_cli_misuse(arguments, "--thread takes a thread's number, not '%s'", word);
    }
    TL_VECTOR_FREE(&words);
    return status;
}

static int read_filter(struct tl_reading *reading, const struct tl_arguments *arguments)
{
    struct tl_filter *filter = &reading->filter;
    int status = tl_option_words(arguments, "provider", &reading->words, &filter->providers);
    status =
        status ? status : tl_option_words(arguments, "event", &reading->words, &filter->events);
    status = status ? status : tl_option_tests(arguments, &reading->words, &filter->tests);
    return status ? status : read_threads(reading, arguments);
}

static int read_options(struct tl_reading *reading, const struct tl_arguments *arguments)
{
    int status = tl_option_times(arguments, &reading->times);
    status = status || reading->is_unfiltered ? status : read_filter(reading, arguments);
    return status ? status : read_manifests(reading, arguments);
}

/* Sets the filter's times, which count from the trace's start. */
static int choose_time(struct tl_reading *reading, struct tapline_error *error)
{
    struct tl_period period = reading->times.period;
    uint64_t start_ns = reading->times.is_utc ? reading->files->info.start_utc_ns : 0;
    if (reading->times.is_utc && !start_ns)
        return tl_fail(error, -EINVAL,
                       "the trace does not say when it was recorded; count from its start, as in "
                       "--from 10s");
    if (period.to_ns < start_ns)
        return tl_fail(error, -ENOENT, TL_NO_TRACE_OF_THEN);
    reading->filter.from_ns = period.from_ns - TL_MIN(period.from_ns, start_ns);
    reading->filter.to_ns = period.to_ns == TL_NEVER ? UINT64_MAX : period.to_ns - start_ns;
    return 0;
}

/* A pipe counts too, since the program that reads it may print to the same terminal. */
static bool may_output_reach_terminal(void)
{
    struct stat status;
    return isatty(STDOUT_FILENO) ||
           (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode));
}

/* Beyond a few, more threads only take memory, since the analysis runs on one. */
static unsigned usable_threads(void)
{
    enum {
        MOST_THREADS = 8
    };
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0) /* it has over CPU_SETSIZE */
        return MOST_THREADS;
    return (unsigned)TL_MIN(CPU_COUNT(&allowed), MOST_THREADS);
}

/* By default each thread reserves 64 MB of addresses, which may be limited. And the blocks of each
 * window of events would go back to the kernel, only to be faulted in again for the next. */
static void tune_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    tl_memory_prefer_huge_pages();
}

static bool can_read_twice(const char *name)
{
    struct stat status;
    return stat(name, &status) < 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
}

/* Returns the descriptor that the name stands for, if that is standard input or a pipe; or -1. */
static int descriptor_of_pipe(const char *name)
{
    static const char folder[] = "/dev/fd/";
    uint64_t number;
    if (strcmp(name, "-") == 0 || strcmp(name, "/dev/stdin") == 0)
        return STDIN_FILENO;
    return tl_text_has_prefix(name, folder) && !can_read_twice(name) &&
                   tl_text_to_unsigned(name + strlen(folder), 10, &number)
               ? (int)number
               : -1;
}

/* Makes files of the pipes among the operands, so that they can be read twice. */
static int keep_pipes(const struct tl_arguments *arguments)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        struct tapline_error error;
        int descriptor = descriptor_of_pipe(arguments->operands[i]);
        if (descriptor >= 0 && tl_temporary_replace(descriptor, &error) < 0)
            return tl_cli_fail("%s", error.message);
    }
    return TL_EXIT_SUCCESS;
}

int tl_reading_open(struct tl_reading *reading, const struct tl_arguments *arguments)
{
    if (arguments->operand_count == 0)
        return tl_cli_misuse(arguments, "name a trace file or a folder, or - for standard input");
    int status = read_options(reading, arguments);
    status = status || !reading->looks_ahead ? status : keep_pipes(arguments);
    if (status)
        return status;
    if (!reading->live_output || !may_output_reach_terminal())
        tl_progress_start(&reading->progress);

    tune_heap();
    struct tl_read_options options = {.any_order = reading->any_order,
                                      .layouts = {find_layout, reading},
                                      .utc = reading->times.is_utc ? reading->times.period
                                                                   : (struct tl_period){0},
                                      .threads = usable_threads(),
                                      .on_open = on_open,
                                      .on_read = on_read,
                                      .on_cut = on_cut,
                                      .on_leftover = on_leftover,
                                      .context = reading};
    reading->options = options;
    const char *const *paths = (const char *const *)arguments->operands;
    struct tapline_error error;
    int result = tl_trace_open(paths, arguments->operand_count, &options, &reading->files, &error);
    reading->source = reading->files;
    if (result == 0 && choose_time(reading, &error) == 0 &&
        (!reading->symbols ||
         tl_code_events_watch(reading->symbols, &reading->source, &error) == 0) &&
        (reading->is_unfiltered ||
         tl_filter_apply(&reading->filter, &reading->source, &error) == 0))
        return TL_EXIT_SUCCESS;
    tl_progress_clear(&reading->progress);
    return tl_cli_fail("%s", error.message);
}

/* The reading itself reports whatever is wrong with a file. */
const struct tl_processes *tl_reading_look_ahead(struct tl_reading *reading,
                                                 const struct tl_arguments *arguments)
{
    const char *const *paths = (const char *const *)arguments->operands;
    bool has_input = false;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        bool is_input = strcmp(paths[i], "-") == 0;
        if (!is_input && !can_read_twice(paths[i]))
            return NULL;
        has_input |= is_input;
    }
    /* Both readings of standard input share its offset. */
    off_t offset = has_input ? lseek(STDIN_FILENO, 0, SEEK_CUR) : 0;
    if (has_input)
        lseek(STDIN_FILENO, 0, SEEK_SET);
    struct tl_read_options options = {.any_order = reading->any_order,
                                      .utc = reading->options.utc,
                                      .on_open = on_open,
                                      .on_read = on_read,
                                      .context = reading};
    bool is_open =
        tl_trace_open(paths, arguments->operand_count, &options, &reading->ahead, NULL) == 0;
    const struct tapline_event *event;
    while (is_open && reading->ahead->next(reading->ahead, &event, NULL) > 0)
        continue;
    if (has_input)
        lseek(STDIN_FILENO, offset, SEEK_SET);
    return is_open ? reading->ahead->info.processes : NULL;
}

void tl_reading_close(struct tl_reading *reading)
{
    tl_progress_clear(&reading->progress);
    if (reading->ahead)
        reading->ahead->close(reading->ahead);
    if (reading->source)
        reading->source->close(reading->source);
    for (size_t i = 0; i < reading->manifests.count; i++)
        tl_manifest_free(&reading->manifests.items[i]);
    TL_VECTOR_FREE(&reading->manifests);
    TL_VECTOR_FREE(&reading->filter.providers);
    TL_VECTOR_FREE(&reading->filter.events);
    TL_VECTOR_FREE(&reading->filter.threads);
    tl_intern_free(&reading->cut_files);
    tl_arena_free(&reading->words);
}
