#include "stream/recording_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/guid.h"
#include "base/hex.h"
#include "base/process_stat.h"
#include "base/siphash.h"
#include "base/text.h"
#include "stream/buffer_file.h"
#include "stream/directory.h"
#include "stream/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#define PID_MARKER "{pid}"
#define SNAPSHOT_LABEL "snapshot-"
#define DIGITS "0123456789"

enum {
    MOST_ANCESTORS = 8
};

struct tapline_guid tl_recording_id_new(void)
{
    /* These are unique enough by themselves, where a sandbox refuses random bytes. */
    uint64_t halves[2] = {tl_clock_utc(), tl_clock_now() << 22 ^ (uint64_t)getpid()};
    (void)!getrandom(halves, sizeof halves, GRND_NONBLOCK);
    struct tapline_guid id;
    memcpy(&id, halves, sizeof id);
    return id;
}

void tl_recording_id_format(const struct tapline_guid *id, char text[TL_RECORDING_ID_TEXT_BYTES])
{
    *tl_hex_bytes(text, (const uint8_t *)id, sizeof *id) = '\0';
}

bool tl_recording_id_parse(const char *text, struct tapline_guid *id)
{
    if (strspn(text, DIGITS "abcdefABCDEF") != 2 * sizeof *id || text[2 * sizeof *id])
        return false;
    for (size_t i = 0; i < sizeof *id; i++)
        ((uint8_t *)id)[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return !tl_guid_is_zero(id);
}

bool tl_recording_id_is_same(const struct tapline_guid *a, const struct tapline_guid *b)
{
    return !tl_guid_is_zero(a) && memcmp(a, b, sizeof *a) == 0;
}

int tl_recording_file_examine(const char *path, struct tl_recording_file *file)
{
    *file = (struct tl_recording_file){.path = path};
    /* Merely opening a pipe or a device can disturb its other users. */
    if (stat(path, &file->status) < 0)
        return -errno;
    if (!S_ISREG(file->status.st_mode))
        return -EINVAL;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return -errno;
    uint8_t bytes[sizeof tl_trace_head_frame + TL_TRACE_HEAD_BYTES];
    ssize_t size = pread(descriptor, bytes, sizeof bytes, 0);
    int result = size < 0 || fstat(descriptor, &file->status) < 0 ? -errno : 0;
    if (result == 0)
        tl_trace_head_parse(bytes, (size_t)size, &file->head);
    /* A sink holds an exclusive lock on its file. Locking an empty file, which has no id, could
     * keep a sink from claiming it. */
    file->is_being_written =
        !tl_guid_is_zero(&file->head.recording_id) && flock(descriptor, LOCK_SH | LOCK_NB) < 0;
    close(descriptor);
    return result;
}

/* An inode's number is reused, so by itself it does not identify a file. */
static bool is_unchanged(const char *path, const struct stat *before)
{
    struct stat now;
    return lstat(path, &now) == 0 && tl_file_is_same(&now, before) &&
           now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

/* Of two processes that remove one file, the slower could hit the trace of a third that has taken
 * the name meanwhile. The lock lets only one go on. It is not a flock(), which would make the file
 * look as if it were being written. */
bool tl_recording_file_remove(const char *path, const struct stat *status)
{
    if (!is_unchanged(path, status))
        return false;
    int descriptor = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool is_held =
        fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 && errno == EAGAIN;
    bool is_removed = !is_held && is_unchanged(path, status);
    if (is_removed) {
        tl_buffer_file_remove(path);
        is_removed = unlink(path) == 0;
    }
    if (descriptor >= 0)
        close(descriptor);
    return is_removed;
}

/* Matches the start of `name` against a pattern of `length` bytes in which {pid} stands for a
 * number. Returns the rest of the name, or NULL. */
static const char *skip_pattern(const char *name, const char *pattern, size_t length)
{
    for (const char *end = pattern + length; pattern < end;) {
        if (!tl_text_has_prefix(pattern, PID_MARKER)) {
            if (*name++ != *pattern++)
                return NULL;
            continue;
        }
        pattern += strlen(PID_MARKER);
        size_t literal_digits = strspn(pattern, DIGITS);
        if (strspn(name, DIGITS) <= literal_digits)
            return NULL;
        name += strspn(name, DIGITS) - literal_digits;
    }
    return name;
}

static bool matches(const char *name, const char *pattern, size_t length)
{
    const char *rest = skip_pattern(name, pattern, length);
    return rest && !*rest;
}

/* Reads one of the parts that follow the stem. Returns what comes after it, or NULL. */
static const char *read_name_part(const char *at, struct tl_recording_file *file)
{
    if (*at++ != '.')
        return NULL;
    bool is_snapshot = tl_text_has_prefix(at, SNAPSHOT_LABEL);
    at += is_snapshot ? strlen(SNAPSHOT_LABEL) : 0;
    size_t digits = strspn(at, DIGITS);
    if (*at == '0' && digits >= strlen("000001"))
        file->kind = is_snapshot ? TL_RECORDING_FILE_SNAPSHOT : TL_RECORDING_FILE_ROTATED;
    else if (is_snapshot || digits == 0 || *at == '0')
        return NULL;
    else if (!file->named_pid)
        file->named_pid = (uint32_t)strtoul(at, NULL, 10);
    return at + digits;
}

static bool read_name(const char *name, const char *pattern, struct tl_recording_file *file)
{
    const char *extension = pattern + tl_path_stem_length(pattern);
    const char *at = skip_pattern(name, pattern, (size_t)(extension - pattern));
    while (at && !matches(at, extension, strlen(extension)))
        at = read_name_part(at, file);
    return at != NULL;
}

struct search {
    tl_recording_file_visitor *visit;
    void *context;
    char path[PATH_MAX];
};

/* One folder of a search. */
struct level {
    struct search *search;
    size_t path_length;  /* of the folder, in the search's path */
    const char *pattern; /* from the component that the folder's entries must match */
};

static int search_from(struct search *search, size_t path_length, const char *pattern);

static int consider_entry(void *context, const char *name)
{
    const struct level *level = context;
    struct search *search = level->search;
    size_t path_length = level->path_length;
    const char *pattern = level->pattern;
    const char *slash = strchr(pattern, '/');
    struct tl_recording_file named = {0};
    if (path_length + strlen(name) >= PATH_MAX ||
        !(slash ? matches(name, pattern, (size_t)(slash - pattern))
                : read_name(name, pattern, &named)))
        return 0;
    memcpy(search->path + path_length, name, strlen(name) + 1);
    if (slash)
        return search_from(search, path_length + strlen(name), slash);
    struct tl_recording_file file;
    if (lstat(search->path, &named.status) < 0 || !S_ISREG(named.status.st_mode) ||
        tl_recording_file_examine(search->path, &file) < 0)
        return 0;
    file.kind = named.kind;
    file.named_pid = named.named_pid;
    return search->visit(search->context, &file);
}

/* Appends the pattern's leading folders that hold no {pid} to the path, and lists that folder. */
static int search_from(struct search *search, size_t path_length, const char *pattern)
{
    const char *marker = strstr(pattern, PID_MARKER);
    const char *slash =
        memrchr(pattern, '/', marker ? (size_t)(marker - pattern) : strlen(pattern));
    size_t fixed = slash ? (size_t)(slash + 1 - pattern) : 0;
    if (path_length + fixed >= PATH_MAX)
        return 0;
    *(char *)mempcpy(search->path + path_length, pattern, fixed) = '\0';
    return tl_directory_each(search->path[0] ? search->path : ".", consider_entry,
                             &(struct level){search, path_length + fixed, pattern + fixed});
}

int tl_recording_files_each(const char *name, tl_recording_file_visitor *visit, void *context)
{
    struct search search = {visit, context, ""};
    int result = search_from(&search, 0, name);

    /* A sink follows a link, so its rotated files and snapshots are beside the link's target. */
    struct stat status;
    char target[PATH_MAX];
    if (result == 0 && lstat(name, &status) == 0 && S_ISLNK(status.st_mode) &&
        realpath(name, target))
        result = search_from(&search, 0, target);
    return result;
}

static bool is_written_by(const char *path, uint32_t pid, struct tapline_guid *id)
{
    struct tl_recording_file file;
    if (tl_recording_file_examine(path, &file) < 0 || !file.is_being_written ||
        file.head.pid != pid)
        return false;
    *id = file.head.recording_id;
    return true;
}

/* The library cannot put the id into its host's environment, which is not thread-safe to change. */
static bool find_ancestors_id(const char *name, struct tapline_guid *id)
{
    struct tl_process_stat ancestor = {.parent = (uint32_t)getppid()};
    for (unsigned depth = 0; ancestor.parent && depth < MOST_ANCESTORS; depth++) {
        uint32_t pid = ancestor.parent;
        char path[PATH_MAX];
        char other[PATH_MAX];
        if (tl_path_expand_pid(name, pid, path) &&
            (is_written_by(path, pid, id) ||
             (tl_path_for_process(path, pid, 1, other) && is_written_by(other, pid, id))))
            return true;
        tl_process_stat_read(pid, &ancestor);
    }
    return false;
}

/* The kernel gives each execution random bytes, which its forks keep. libc makes its guards against
 * overwritten stacks from them, so the id must not give them away. */
static struct tapline_guid id_of_execution(void)
{
    const uint8_t *key = (const uint8_t *)getauxval(AT_RANDOM);
    struct tapline_guid id = {0};
    if (key)
        memcpy(&id, (uint64_t[]){tl_siphash(key, 0), tl_siphash(key, 1)}, sizeof id);
    return id;
}

struct tapline_guid tl_recording_id_inherit(const char *name)
{
    struct tapline_guid id;
    const char *text = secure_getenv(TL_RECORDING_ID_SETTING);
    bool is_found = (text && tl_recording_id_parse(text, &id)) || find_ancestors_id(name, &id);
    return is_found ? id : id_of_execution();
}
