#include "record/parts.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "reader/leftover.h"
#include "record/part_feed.h"
#include "stream/numbered_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define EXTENSION ".nettrace"
#define SEARCH_INTERVAL_NS (50 * TL_MILLISECOND)

/* How coarse a file's times may be, if they have a fraction of a second and if they have none. */
#define FINE_TIME_GRAIN_NS (100 * TL_MILLISECOND)
#define COARSE_TIME_GRAIN_NS (3 * TL_SECOND)

enum {
    /* However large the trace's folder is, searching it takes at most one part in this of our time.
     */
    SEARCH_SHARE = 200
};

static bool name_parts(struct tl_parts *parts, const char *trace, const struct tapline_guid *id)
{
    char text[TL_RECORDING_ID_TEXT_BYTES];
    tl_recording_id_format(id, text);
    snprintf(parts->mark, sizeof parts->mark, TL_PART_MARK "%.12s", text);
    snprintf(parts->folder, PATH_MAX, "%.*s", (int)(basename(trace) - trace), trace);
    return snprintf(parts->stem, PATH_MAX, "%.*s%s", (int)tl_path_stem_length(trace), trace,
                    parts->mark) < PATH_MAX &&
           snprintf(parts->runtime_folder, PATH_MAX, "%s/", parts->stem) < PATH_MAX;
}

/* Returns a descriptor of a folder that we have just made. Root's command may give up its rights.
 * It can then still make files there, and only it knows their names. The folder above may be
 * another user's, who could have put a link in place of ours. */
static int open_for_command(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0 || geteuid() != 0 || fchmod(descriptor, 0733) == 0)
        return descriptor < 0 ? -errno : descriptor;
    int result = -errno;
    close(descriptor);
    return result;
}

static int make_own_folder(struct tl_parts *parts, char trace[PATH_MAX])
{
    char folder[PATH_MAX];
    if (!realpath(tl_ipc_folder(getenv("TMPDIR")), folder) ||
        snprintf(trace, PATH_MAX - NAME_MAX, "%s/tapline-XXXXXX", folder) >= PATH_MAX - NAME_MAX ||
        !mkdtemp(trace))
        return errno ? -errno : -ENAMETOOLONG;
    parts->has_own_folder = true;
    int descriptor = open_for_command(trace);
    if (descriptor < 0)
        return descriptor;
    close(descriptor);
    snprintf(trace + strlen(trace), NAME_MAX, "/trace" EXTENSION);
    return 0;
}

static int make_runtime_folder(struct tl_parts *parts)
{
    int descriptor = mkdir(parts->stem, 0700) < 0 ? -errno : open_for_command(parts->stem);
    if (descriptor < 0)
        return descriptor;
    parts->lock_descriptor = descriptor;
    parts->is_open = true;
    parts->is_locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    return 0;
}

int tl_parts_open(struct tl_parts *parts, const char *trace, const struct tapline_guid *id,
                  struct tapline_error *error)
{
    char own[PATH_MAX];
    int result = trace ? 0 : make_own_folder(parts, own);
    if (result < 0)
        return tl_fail_system(error, result, "cannot make a folder in TMPDIR");
    struct tapline_guid secret = tl_recording_id_new();
    tl_recording_id_format(&secret, parts->secret);
    parts->searched_ns = tl_clock_now();
    result =
        name_parts(parts, trace ? trace : own, id) ? make_runtime_folder(parts) : -ENAMETOOLONG;
    return result < 0 ? tl_fail_system(error, result, "cannot make %.300s", parts->stem) : 0;
}

bool tl_parts_pattern(const struct tl_parts *parts, enum tl_tracer_kind kind, char path[PATH_MAX])
{
    bool is_dotnet = kind == TL_TRACER_DOTNET;
    return snprintf(path, PATH_MAX, "%s%s-{pid}" EXTENSION,
                    is_dotnet ? parts->runtime_folder : parts->stem,
                    is_dotnet ? parts->secret : "") < PATH_MAX;
}

/* Crash buffers and the files that a rotation is preparing have other extensions. */
static bool read_name(const struct tl_parts *parts, const char *name, struct tl_part *part)
{
    if (!tl_text_ends_with(name, EXTENSION))
        return false;
    if (parts->secret[0] && tl_text_has_prefix(name, parts->secret)) {
        part->kind = TL_TRACER_DOTNET;
        part->pid = (uint32_t)strtoul(name + strlen(parts->secret) + 1, NULL, 10);
        return true;
    }
    const char *mark = strstr(name, parts->mark);
    part->kind = TL_TRACER_TAPLINE;
    part->is_snapshot = mark && strstr(mark, ".snapshot-");
    return mark != NULL;
}

static void search_folder(const struct tl_parts *parts, const char *path, tl_part_visitor *visit,
                          void *context)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        char file[PATH_MAX];
        struct tl_part part = {.path = file};
        if (read_name(parts, entry->d_name, &part) &&
            snprintf(file, sizeof file, "%s%s", path, entry->d_name) < PATH_MAX)
            visit(context, &part);
    }
    closedir(folder);
}

void tl_parts_each(struct tl_parts *parts, tl_part_visitor *visit, void *context)
{
    parts->searched_ns = tl_clock_now();
    search_folder(parts, parts->folder, visit, context);
    search_folder(parts, parts->runtime_folder, visit, context);
}

void tl_parts_each_of(const char *trace, const struct tapline_guid *id, tl_part_visitor *visit,
                      void *context)
{
    struct tl_parts parts = {0};
    if (name_parts(&parts, trace, id))
        tl_parts_each(&parts, visit, context);
}

static bool may_have_changed(const char *folder, struct timespec *last)
{
    struct stat status;
    if (stat(folder, &status) < 0)
        return false;
    bool is_same = memcmp(&status.st_ctim, last, sizeof *last) == 0;
    /* A second change within the grain of the folder's time would leave that as it is. */
    uint64_t changed_ns = tl_timespec_ns(status.st_ctim);
    uint64_t grain_ns = status.st_ctim.tv_nsec ? FINE_TIME_GRAIN_NS : COARSE_TIME_GRAIN_NS;
    bool is_old = changed_ns + grain_ns < tl_clock_utc();
    *last = is_old ? status.st_ctim : (struct timespec){0};
    return !is_same;
}

uint64_t tl_parts_search(struct tl_parts *parts, tl_part_visitor *visit, void *context)
{
    uint64_t start_ns = tl_clock_now();
    if (start_ns < parts->next_search_ns)
        return parts->searched_ns;
    uint64_t cpu_before_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (may_have_changed(parts->folder, &parts->changed[0]))
        search_folder(parts, parts->folder, visit, context);
    if (may_have_changed(parts->runtime_folder, &parts->changed[1]))
        search_folder(parts, parts->runtime_folder, visit, context);
    uint64_t cost_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    parts->next_search_ns =
        start_ns + TL_MIN(TL_MAX(SEARCH_INTERVAL_NS, cost_ns * SEARCH_SHARE), TL_SECOND / 2);
    return parts->searched_ns = start_ns;
}

int tl_part_open(const struct tl_part *part, struct stat *status)
{
    int descriptor = open(part->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return -errno;
    if (fstat(descriptor, status) < 0 || !S_ISREG(status->st_mode) || status->st_nlink > 1 ||
        (geteuid() != 0 && status->st_uid != geteuid())) {
        close(descriptor);
        return -EPERM;
    }
    if (status->st_mode & 077)
        fchmod(descriptor, 0600);
    return descriptor;
}

void tl_part_empty(int descriptor)
{
    char link[sizeof "/proc/self/fd/2147483647"];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    (void)!truncate(link, 0);
}

void tl_part_remove(const struct tl_part *part)
{
    tl_leftover_remove(part->path);
    unlink(part->path);
}

static void move_out(void *context, const struct tl_part *part)
{
    const struct tl_parts *parts = context;
    char path[PATH_MAX];
    int descriptor = tl_part_open(part, &(struct stat){0});
    if (descriptor < 0)
        return;
    close(descriptor);
    const char *name = basename(part->path);
    int length =
        part->kind == TL_TRACER_DOTNET
            ? snprintf(path, sizeof path, "%s-dotnet%s", parts->stem, name + strlen(parts->secret))
            : snprintf(path, sizeof path, "%s%s", parts->folder, name);
    if (length < PATH_MAX && tl_rename_to_new(part->path, path) == 0)
        tl_leftover_rename(part->path, path);
}

void tl_parts_close(struct tl_parts *parts)
{
    if (parts->runtime_folder[0]) {
        search_folder(parts, parts->runtime_folder, move_out, parts);
        if (!parts->keeps_runtime_folder)
            rmdir(parts->runtime_folder);
    }
    if (parts->has_own_folder)
        rmdir(parts->folder);
    if (parts->is_open)
        close(parts->lock_descriptor);
    parts->is_open = false;
    parts->runtime_folder[0] = '\0';
}

static void remove_if_finished(void *context, const struct tl_part *part)
{
    (void)context;
    int descriptor = tl_part_open(part, &(struct stat){0});
    if (descriptor < 0)
        return;
    if (!tl_part_has_writer(descriptor, part->pid))
        tl_part_remove(part);
    close(descriptor);
}

void tl_parts_remove_old(const char *trace, const struct tapline_guid *id)
{
    struct tl_parts parts = {0};
    if (!name_parts(&parts, trace, id))
        return;
    search_folder(&parts, parts.folder, remove_if_finished, NULL);

    /* The secret is gone with its recording, but all in that folder is the recording's. */
    struct stat status;
    if (lstat(parts.stem, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    parts.mark[0] = '\0';
    search_folder(&parts, parts.runtime_folder, remove_if_finished, NULL);
    rmdir(parts.runtime_folder);
}
