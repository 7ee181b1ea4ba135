#include "client/recording.h"

#include "base/error.h"
#include "base/text.h"
#include "reader/open.h"
#include "stream/buffer_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char suffix[] = ".nettrace";
static const char pid_marker[] = "{pid}";

/* Appends a glob pattern for the first `length` bytes of an output path. */
static void append_pattern(struct tl_bytes *pattern, const char *path, size_t length)
{
    for (const char *at = path; at < path + length; at++) {
        if (strncmp(at, pid_marker, strlen(pid_marker)) == 0) {
            tl_bytes_text(pattern, "[0-9]*");
            at += strlen(pid_marker) - 1;
        } else {
            tl_bytes_printf(pattern, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
        }
    }
}

static void find_files(const char *name, glob_t *files)
{
    struct tl_bytes pattern = {0};
    append_pattern(&pattern, name, strlen(name));
    glob(tl_bytes_string(&pattern), 0, NULL, files);

    const char *dot = strrchr(name, '.');
    const char *extension = dot && dot > basename(name) ? dot : strchr(name, '\0');
    pattern.size = 0;
    append_pattern(&pattern, name, (size_t)(extension - name));
    tl_bytes_text(&pattern, ".[0-9]*");
    append_pattern(&pattern, extension, strlen(extension));
    glob(tl_bytes_string(&pattern), GLOB_APPEND, NULL, files);
    tl_bytes_free(&pattern);
}

static const char *choose_name(struct tl_bytes *name, const char *program)
{
    tl_bytes_printf(name, "%s%s", basename(program), suffix);
    for (unsigned number = 2; access(tl_bytes_string(name), F_OK) == 0; number++) {
        name->size = 0;
        tl_bytes_printf(name, "%s-%u%s", basename(program), number, suffix);
    }
    return tl_bytes_string(name);
}

static char *absolute_path(const char *name)
{
    if (name[0] == '/')
        return strdup(name);
    char *directory = getcwd(NULL, 0);
    char *path = NULL;
    if (directory && asprintf(&path, "%s/%s", directory, name) < 0)
        path = NULL;
    free(directory);
    return path;
}

static int check_directory(const char *path)
{
    char *directory = strndup(path, (size_t)(basename(path) - path));
    int result = directory && access(directory, W_OK | X_OK) == 0 ? 0 : -errno;
    free(directory);
    return result;
}

static int make_way(struct tl_recording *recording, bool replace)
{
    struct stat status;
    if (stat(recording->path, &status) != 0)
        return errno == ENOENT ? check_directory(recording->path) : -errno;
    if (S_ISDIR(status.st_mode))
        return -EISDIR;
    recording->is_stream = !S_ISREG(status.st_mode);
    if (recording->is_stream)
        return 0;
    if (!replace)
        return -EEXIST;
    /* Removing a link such as /dev/stdout would harm more than the old trace. */
    if (lstat(recording->path, &status) == 0 && S_ISLNK(status.st_mode))
        return -ELOOP;
    return unlink(recording->path) == 0 ? 0 : -errno;
}

int tl_recording_open(struct tl_recording *recording, const char *name, const char *program,
                      bool replace, struct tapline_error *error)
{
    *recording = (struct tl_recording){0};
    recording->name = name ? name : choose_name(&recording->default_name, program);
    recording->path = absolute_path(recording->name);
    int result = recording->path ? make_way(recording, replace) : -errno;
    if (result == -ELOOP)
        return tl_fail(error, result, "%s is a symbolic link; name the file itself", name);
    if (result < 0)
        return tl_fail_system(error, result, "cannot write %s", recording->name);
    find_files(recording->name, &recording->earlier);
    return 0;
}

static bool is_among(const char *file, char *const *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(file, files[i]) == 0)
            return true;
    return false;
}

static int count_file(const char *file, struct tl_recording_totals *totals,
                      struct tapline_error *error)
{
    struct tl_source *source;
    int result =
        tl_trace_open(&file, 1, &(struct tl_read_options){.any_order = true}, &source, error);
    if (result < 0)
        return result;
    const struct tapline_event *event;
    while ((result = source->next(source, &event, error)) > 0) {
        if (result == TAPLINE_READ_LOSS)
            totals->lost += event->lost;
        else
            totals->events++;
    }
    totals->shortened += source->info.shortened;
    totals->waited_ns += source->info.waited_ns;
    totals->complete &= source->info.complete;
    source->close(source);
    return result;
}

int tl_recording_count(struct tl_recording *recording, struct tl_recording_totals *totals,
                       struct tapline_error *error)
{
    *totals = (struct tl_recording_totals){.complete = true};
    find_files(recording->name, &recording->files);
    char *const *files = recording->files.gl_pathv;
    for (size_t i = 0; i < recording->files.gl_pathc; i++) {
        if (is_among(files[i], recording->earlier.gl_pathv, recording->earlier.gl_pathc) ||
            is_among(files[i], files, i) || tl_text_ends_with(files[i], TL_BUFFER_FILE_SUFFIX))
            continue;
        if (totals->file_count++ == 0)
            totals->first_file = files[i];
        int result = count_file(files[i], totals, error);
        if (result < 0)
            return result;
    }
    return 0;
}

void tl_recording_close(struct tl_recording *recording)
{
    free(recording->path);
    globfree(&recording->earlier);
    globfree(&recording->files);
    tl_bytes_free(&recording->default_name);
}
