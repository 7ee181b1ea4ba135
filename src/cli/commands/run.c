/* tapline run: records a command from its start. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/retention_options.h"
#include "client/profiles.h"
#include "client/setup.h"
#include "format/buffer/layout.h"
#include "format/ipc/sockets.h"
#include "model/selection.h"
#include "model/when_full.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>

/* As a shell reports them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

static const struct tl_option options[] = {
    {"output", 'o', "FILE", "the trace (default: named after the command)"},
    {"force", 0, NULL, "replace FILE if it exists"},
    {"providers", 0, "SPEC", "what to record: name[:keywords[:level]],..."},
    {"profile", 0, "NAME,...",
     "cpu, locks, alloc, exceptions, gc (default: all but alloc, and the program's own events)"},
    {"buffer-mb", 0, "N", "the most that may wait to be written (default: 256)"},
    {"when-full", 0, "wait|drop|block|overwrite", "what to do at that limit (default: wait)"},
    {0}};

static int check_providers(const char *text, struct tapline_error *error)
{
    struct tl_selection selection = {0};
    int result = tl_selection_parse(&selection, text, TL_SYNTAX_TAPLINE, error);
    tl_selection_free(&selection);
    return result;
}

static int check_profiles(const char *names, struct tapline_error *error)
{
    struct tl_bytes providers = {0};
    int result = tl_profiles_expand(names, TL_TRACER_TAPLINE, &providers, error);
    tl_bytes_free(&providers);
    return result;
}

static int check_arguments(const struct tl_arguments *arguments)
{
    const char *output = tl_option_value(arguments, "output");
    const char *providers = tl_option_value(arguments, "providers");
    const char *size = tl_option_value(arguments, "buffer-mb");
    const char *mode = tl_option_value(arguments, "when-full");
    const char *profiles;
    struct tapline_error error;
    uint64_t megabytes;
    enum tapline_when_full when_full = TAPLINE_WHEN_FULL_DEFAULT;

    if (arguments->operand_count == 0)
        return tl_cli_misuse(arguments, "name the command to run");
    if (output && (!output[0] || strcmp(output, "-") == 0))
        return tl_cli_misuse(arguments, "-o needs the name of a file or a pipe");
    if (providers && check_providers(providers, &error) < 0)
        return tl_cli_misuse(arguments, "--providers: %s", error.message);
    for (size_t i = 0; (profiles = tl_option_value_at(arguments, "profile", i)); i++)
        if (check_profiles(profiles, &error) < 0)
            return tl_cli_misuse(arguments, "--profile: %s", error.message);
    if (size && (!tl_text_to_unsigned(size, 10, &megabytes) || megabytes == 0 ||
                 megabytes > TL_BUFFER_MOST_BYTES >> 20))
        return tl_cli_misuse(arguments, "--buffer-mb: '%s' is not a number from 1 to %" PRIu64,
                             size, TL_BUFFER_MOST_BYTES >> 20);
    if (mode && !tl_when_full_parse(mode, &when_full))
        return tl_cli_misuse(arguments, "--when-full: '%s' is not " TL_WHEN_FULL_CHOICES, mode);
    return tl_option_retention(arguments, when_full == TAPLINE_WHEN_FULL_OVERWRITE,
                               &(struct tl_retention){0});
}

static void describe_totals(struct tl_bytes *line, const struct tl_recording_totals *totals)
{
    tl_bytes_printf(line, "recorded %" PRIu64 " event%s to %s", totals->events,
                    totals->events == 1 ? "" : "s", totals->first_file);
    if (totals->file_count > 1)
        tl_bytes_printf(line, " and %zu more beside it%s", totals->file_count - 1,
                        totals->is_rotated ? "" : ", one for each process");
    if (totals->own_events && totals->own_events < totals->events)
        tl_bytes_printf(line, "; %" PRIu64 " the program's own", totals->own_events);
    if (totals->idle_count)
        tl_bytes_printf(line, "; %zu idle trace%s not kept", totals->idle_count,
                        totals->idle_count == 1 ? "" : "s");
    if (totals->lost)
        tl_bytes_printf(line, "; %" PRIu64 " lost (try --when-full block or a larger --buffer-mb)",
                        totals->lost);
    else if (totals->complete)
        tl_bytes_text(line, "; none lost");
    if (totals->shortened)
        tl_bytes_printf(line, "; %" PRIu64 " shortened", totals->shortened);
    if (totals->waited_ns >= TL_MILLISECOND)
        tl_bytes_printf(line, "; threads waited %" PRIu64 " ms for the output",
                        totals->waited_ns / TL_MILLISECOND);
    if (!totals->complete)
        tl_bytes_text(line, "; the trace is unfinished, so the last events may be missing");
    else if (totals->events == 0)
        tl_bytes_text(line, "; the program fired nothing that was selected");
}

static void report(struct tl_recording *recording, const char *program, pid_t pid, int wait_status,
                   const char *obstacle)
{
    struct tl_bytes line = {0};
    struct tl_recording_totals totals;
    struct tapline_error error;
    if (WIFSIGNALED(wait_status))
        tl_bytes_printf(&line, "%s ended by signal %d (%s); ", program, WTERMSIG(wait_status),
                        strsignal(WTERMSIG(wait_status)));
    if (recording->is_stream)
        tl_bytes_printf(&line, "any events went to %s", recording->name);
    else if (tl_recording_count(recording, (uint32_t)pid, &totals, &error) < 0)
        tl_bytes_text(&line, error.message);
    else if (totals.file_count == 0 && obstacle)
        tl_bytes_printf(&line, "no trace was written: %s %s", program, obstacle);
    else if (totals.file_count == 0)
        tl_bytes_printf(
            &line,
            "no trace was written: %s has no Tapline events, or did not get the TAPLINE_ settings",
            program);
    else
        describe_totals(&line, &totals);
    tl_cli_note("%s", tl_bytes_string(&line));
    tl_bytes_free(&line);
}

static int record(const struct tl_arguments *arguments, struct tl_recording *recording,
                  const struct tl_setup *setup)
{
    /* Unasked, an obstacle is news only if the program has no events of its own either. */
    const char *program = arguments->operands[0];
    const char *obstacle = setup->obstacle;
    if (obstacle && tl_option_value(arguments, "profile")) {
        tl_cli_note("%s %s", program, obstacle);
        obstacle = "cannot be traced";
    }
    struct tl_launch launch;
    struct tapline_error error;
    int result = tl_launch_start(&launch, arguments->operands, setup->settings,
                                 setup->setting_count, &error);
    if (result < 0) {
        tl_cli_note("%s", error.message);
        return result == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    int wait_status = tl_launch_wait(&launch);
    tl_ipc_clear_stale(tl_ipc_folder(getenv("TMPDIR"))); /* as _exit() and setuid() leave them */
    report(recording, program, launch.pid, wait_status, obstacle);
    return tl_launch_exit_like(wait_status);
}

/* An option that may be given several times, as one list; or NULL. */
static const char *join_values(const struct tl_arguments *arguments, const char *name,
                               struct tl_bytes *list)
{
    const char *value;
    size_t count = 0;
    for (; (value = tl_option_value_at(arguments, name, count)); count++)
        tl_bytes_printf(list, "%s%s", count ? "," : "", value);
    return count ? tl_bytes_string(list) : NULL;
}

static int set_up(const struct tl_arguments *arguments, struct tl_recording *recording)
{
    struct tl_bytes providers = {0};
    struct tl_bytes profiles = {0};
    struct tl_setup_wish wish = {.program = arguments->operands[0],
                                 .recording = recording,
                                 .providers = join_values(arguments, "providers", &providers),
                                 .profiles = join_values(arguments, "profile", &profiles),
                                 .when_full = tl_option_value(arguments, "when-full")};
    if (tl_option_value(arguments, "buffer-mb"))
        tl_text_to_unsigned(tl_option_value(arguments, "buffer-mb"), 10, &wish.buffer_mb);
    for (size_t part = 0; part < TL_RETENTION_PARTS; part++)
        wish.retention[part] = tl_option_value(arguments, tl_retention_options[part].name);
    struct tl_setup setup;
    struct tapline_error error;
    int result = tl_setup_make(&setup, &wish, &error);
    int status = result == 0         ? record(arguments, recording, &setup)
                 : result == -EINVAL ? tl_cli_misuse(arguments, "%s", error.message)
                                     : tl_cli_fail("%s", error.message);
    tl_setup_free(&setup);
    tl_bytes_free(&providers);
    tl_bytes_free(&profiles);
    return status;
}

static int run(const struct tl_arguments *arguments)
{
    int status = check_arguments(arguments);
    if (status != TL_EXIT_SUCCESS)
        return status;

    struct tl_recording recording;
    struct tapline_error error;
    int result =
        tl_recording_open(&recording, tl_option_value(arguments, "output"), arguments->operands[0],
                          tl_option_value(arguments, "force") != NULL, &error);
    if (result == -EEXIST)
        status = tl_cli_refuse_existing(recording.name);
    else
        status = result < 0 ? tl_cli_fail("%s", error.message) : set_up(arguments, &recording);
    tl_recording_close(&recording);
    return status;
}

const struct tl_command tl_command_run = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT...]",
    .summary = "Run a command and record its events",
    .example = "tapline run -o shop.nettrace --providers Shop:orders:info -- ./shop",
    .options = {options, tl_retention_options},
    .runs_program = true,
    .run = run,
};
