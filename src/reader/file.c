/* Tells a file's format by its first bytes, and hands it to that format's decoder. */
#include "reader/file.h"
#include "reader/archive.h"

#include "base/error.h"
#include "format/nettrace/layout.h"
#include "format/nettrace/read.h"
#include "reader/dotnet_layouts.h"
#include "reader/input.h"
#include "reader/leftover.h"
#include "reader/perf/source.h"
#include "stream/buffer_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHOLE UINT64_MAX /* as the most bytes to read */

/* One input and its decoder, as a source whose messages name the file. */
struct file {
    struct tl_source source;
    struct tl_source *decoder;
    struct tl_input input;
    struct tl_read_options options;
    uint64_t size;
    bool is_growing;
    bool has_ended;
    char path[];
};

struct format {
    const char *magic;
    size_t magic_size; /* up to TL_INPUT_HEAD_BYTES */

    /* The input outlives the source. Without this function, the file is refused as `refusal`. */
    int (*open)(struct tl_input *input, struct tl_source **out, struct tapline_error *error);
    const char *refusal;
};

static int open_nettrace(struct tl_input *input, struct tl_source **out,
                         struct tapline_error *error)
{
    struct tl_nettrace_input stream = {tl_input_read, input,
                                       tl_layouts_with_dotnet(&input->options->layouts),
                                       input->options->any_order, NULL};
    int result = tl_nettrace_open(&stream, out, error);
    if (result == 0)
        tl_nettrace_read_notes(*out);
    return result;
}

#define MAGIC(text) text, sizeof(text) - 1

static const struct format formats[] = {
    {MAGIC(TL_NETTRACE_MAGIC), open_nettrace, NULL},
    {MAGIC("\x14\0\0\0!Fas"), NULL,
     "a NetPerf or ETLX file, which Tapline does not read; record in the nettrace format"},
    {MAGIC(TL_BUFFER_MAGIC), NULL,
     "a session's buffer; name its trace, or keep its name as the trace's "
     "plus " TL_BUFFER_SUFFIX},
    {MAGIC("PERFILE2"), tl_perf_open, NULL},
    {MAGIC("\xc1\x1f\xfc\xc1"), NULL, "part of a CTF trace; read its folder with babeltrace2"},
    {MAGIC("PK\3\4"), NULL, "a zip archive; unpack it first"},
    {MAGIC("\x28\xb5\x2f\xfd"), NULL, "compressed with zstd; pipe it through zstdcat"},
    {MAGIC("\3757zXZ"), NULL, "compressed with xz; pipe it through xzcat"},
    {MAGIC("BZh"), NULL, "compressed with bzip2; pipe it through bzcat"},
    {MAGIC("\177ELF"), NULL, "a program or a core dump, not a trace"},
    {MAGIC("\xff\xfeN\0e\0t\0"), NULL,
     "a trace that was re-encoded as UTF-16 text, as PowerShell's > does; copy it again as bytes"},
    {MAGIC("{"), NULL, "JSON, not a trace; give the .nettrace file that it was made from"},
    {MAGIC("<"), NULL, "XML or HTML, not a trace"},
    {MAGIC(""), NULL, "not a trace: a nettrace file starts with \"" TL_NETTRACE_MAGIC "\""},
};

static int open_decoder(struct file *file, struct tapline_error *error)
{
    const struct tl_input *input = &file->input;
    /* A file that was cut within its magic still counts as of that format, and an empty one as of
     * the first. */
    const struct format *format = formats;
    while (memcmp(input->head, format->magic, TL_MIN(format->magic_size, input->head_size)) != 0)
        format++;
    if (!format->open)
        return tl_fail(error, -ENOTSUP, "it is %s", format->refusal);
    return format->open(&file->input, &file->decoder, error);
}

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

int tl_file_fail_empty(const char *path, struct tapline_error *error)
{
    return tl_fail(error, -ENODATA, "%s: it is empty: nothing was recorded to it", name_of(path));
}

static TL_NOINLINE int end_file(struct file *file, int result, struct tapline_error *error)
{
    file->source.info = file->decoder->info;
    if (result < 0)
        return tl_fail_within(error, result, "%s", name_of(file->path));
    bool lacks_end = !file->source.info.complete && !file->source.info.missing;
    file->source.info.is_growing = lacks_end && file->is_growing;
    if (!file->has_ended && lacks_end && !file->is_growing && file->options.on_cut)
        file->options.on_cut(file->options.context, name_of(file->path));
    file->has_ended = true;
    return result;
}

static int next(struct tl_source *source, const struct tapline_event **event,
                struct tapline_error *error)
{
    struct file *file = TL_CONTAINER_OF(source, struct file, source);
    int result = file->decoder->next(file->decoder, event, error);
    return TL_LIKELY(result > 0) ? result : end_file(file, result, error);
}

/* By its first event, a trace has said all that it says of its beginning. */
static int next_at_start(struct tl_source *source, const struct tapline_event **event,
                         struct tapline_error *error)
{
    source->next = next;
    int result = next(source, event, error);
    if (result > 0)
        source->info = TL_CONTAINER_OF(source, struct file, source)->decoder->info;
    return result;
}

static size_t take_followers(struct tl_source *source, const struct tl_followers *followers)
{
    return tl_source_take_followers(TL_CONTAINER_OF(source, struct file, source)->decoder,
                                    followers);
}

static void close_file(struct tl_source *source)
{
    struct file *file = TL_CONTAINER_OF(source, struct file, source);
    if (file->decoder)
        file->decoder->close(file->decoder);
    tl_input_close(&file->input);
    free(file);
}

const char *tl_file_path(const struct tl_source *source)
{
    return source->close == close_file ? TL_CONTAINER_OF(source, const struct file, source)->path
                                       : NULL;
}

uint64_t tl_file_size(const struct tl_source *source)
{
    return TL_CONTAINER_OF(source, const struct file, source)->size;
}

/* Opens one file, pipe or socket. Takes over `fd`, even if it fails. */
static int open_piece(int fd, uint64_t most_bytes, const char *path,
                      const struct tl_read_options *options, struct tl_piece *out,
                      struct tapline_error *error)
{
    struct file *file = calloc(1, sizeof *file + strlen(path) + 1);
    if (!file) {
        close(fd);
        return tl_fail_memory(error);
    }
    memcpy(file->path, path, strlen(path));
    file->options = *options;
    file->is_growing = tl_archive_trace_is_growing(path, fd, most_bytes);
    struct stat status;
    uint64_t size =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    file->size = size;
    if (options->on_open)
        options->on_open(options->context, size);

    int result = tl_input_open(&file->input, fd, most_bytes, &file->options, error);
    if (result == 0)
        result = open_decoder(file, error);
    if (result < 0) {
        close_file(&file->source);
        return tl_fail_within(error, result, "%s", name_of(path));
    }
    file->source =
        (struct tl_source){next_at_start, close_file, file->decoder->info, take_followers};
    *out = (struct tl_piece){.source = &file->source,
                             .size = size,
                             .is_compressed = file->input.unpacker != NULL,
                             .is_empty = file->input.head_size == 0};
    return 0;
}

/* Reports a trace that is shorter than its buffer's checkpoint says, as some events are then gone.
 */
static int open_buffer(const char *path, struct tl_leftover *leftover,
                       const struct tl_read_options *options, struct tl_piece *out,
                       struct tapline_error *error)
{
    struct stat status = {0};
    stat(path, &status);
    if (options->on_cut && (uint64_t)status.st_size < leftover->trace_bytes)
        options->on_cut(options->context, path);
    int fd = tl_leftover_replay(leftover, error);
    return fd < 0 ? fd : open_piece(fd, WHOLE, path, options, out, error);
}

/* Takes over `fd`, which is -1 if the trace is gone. */
static int open_with_leftover(int fd, const char *path, struct tl_leftover *leftover,
                              const struct tl_read_options *options, struct tl_piece *out,
                              struct tapline_error *error)
{
    if (options->on_leftover)
        options->on_leftover(options->context, path);
    struct stat status = {0};
    fstat(fd, &status);
    if (status.st_size == 0 || leftover->trace_bytes == 0) {
        if (fd >= 0)
            close(fd);
        return open_buffer(path, leftover, options, out, error);
    }
    struct tl_read_options quiet = *options;
    quiet.on_cut = NULL;
    int result = open_piece(fd, leftover->trace_bytes, path, &quiet, out, error);
    if (result < 0)
        return result;
    out->has_rest = true;
    const struct tl_trace_info *info = &out->source->info;
    if (!info->pointer_size || info->pid == leftover->buffer.header->pid)
        return 0;
    out->source->close(out->source);
    return tl_fail(error, -EBADMSG, "%s is from another recording; remove it to read %s",
                   leftover->path, path);
}

/* Such a trace needs no buffer, and may well be a recovered one in which the checkpoint's offset
 * means nothing. A cut can look like the end, so only reading it through tells. */
static bool has_its_end(int fd)
{
    struct stat status;
    uint8_t end[2];
    if (fstat(fd, &status) < 0 || pread(fd, end, 2, status.st_size - 2) != 2 ||
        end[0] != TL_NETTRACE_END || end[1] != TL_NETTRACE_NULL)
        return false;
    struct tl_piece piece;
    bool has_end = open_piece(fcntl(fd, F_DUPFD_CLOEXEC, 0), WHOLE, "",
                              &(struct tl_read_options){.any_order = true}, &piece, NULL) == 0;
    if (has_end) {
        struct tl_source *source = piece.source;
        for (const struct tapline_event *event; source->next(source, &event, NULL) > 0;)
            continue;
        has_end = source->info.complete || source->info.missing;
        source->close(source);
    }
    lseek(fd, 0, SEEK_SET);
    return has_end;
}

/* The agent renames a trace when it finishes it, which may be between a plan and its reading. */
static int open_under_any_name(const char *path)
{
    char finished[PATH_MAX];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    return open(tl_archive_find_finished(path, finished) ? finished : path, O_RDONLY | O_CLOEXEC);
}

int tl_file_open(const char *path, const struct tl_read_options *options, struct tl_piece *out,
                 struct tapline_error *error)
{
    return tl_file_open_again(path, 0, options, out, error);
}

int tl_file_open_again(const char *path, uint64_t size, const struct tl_read_options *options,
                       struct tl_piece *out, struct tapline_error *error)
{
    if (strcmp(path, "-") == 0) {
        int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        return fd < 0 ? tl_fail_system(error, -errno, "cannot open standard input")
                      : open_piece(fd, WHOLE, path, options, out, error);
    }
    struct tl_leftover leftover;
    int found = tl_leftover_open(path, &leftover, error);
    bool has_leftover = found != -ENOENT && found != -EBUSY;
    int fd = open_under_any_name(path);
    int result = found;
    if (fd < 0 && (!has_leftover || errno != ENOENT))
        result = tl_fail_system(error, -errno, "cannot open %s", path);
    else if (!has_leftover || has_its_end(fd))
        result = open_piece(fd, size ? size : WHOLE, path, options, out, error);
    else if (found == 0)
        result = open_with_leftover(fd, path, &leftover, options, out, error);
    else if (fd >= 0)
        close(fd);
    if (found == 0)
        tl_leftover_close(&leftover);
    return result;
}

int tl_file_open_rest(const char *path, const struct tl_read_options *options, struct tl_piece *out,
                      struct tapline_error *error)
{
    struct tl_leftover leftover;
    int result = tl_leftover_open(path, &leftover, error);
    if (result < 0)
        return result;
    result = open_buffer(path, &leftover, options, out, error);
    tl_leftover_close(&leftover);
    return result;
}

static bool open_input(const char *path, struct tl_input *input)
{
    static const struct tl_read_options defaults;
    return tl_input_open(input, open(path, O_RDONLY | O_CLOEXEC), WHOLE, &defaults, NULL) == 0;
}

bool tl_file_is_copy(const char *path, const char *other_path)
{
    struct tl_input inputs[2];
    bool is_same = open_input(path, &inputs[0]);
    is_same &= open_input(other_path, &inputs[1]);
    uint8_t bytes[2][16 * 1024];
    size_t size = 0; /* of what the first has given and the second has not */
    size_t compared = 0;
    while (is_same) {
        bool is_second = compared < size;
        ssize_t count = tl_input_read(&inputs[is_second], bytes[is_second],
                                      is_second ? size - compared : sizeof *bytes, NULL);
        if (count <= 0)
            break;
        is_same = !is_second || memcmp(bytes[0] + compared, bytes[1], (size_t)count) == 0;
        size = is_second ? size : (size_t)count;
        compared = is_second ? compared + (size_t)count : 0;
    }
    tl_input_close(&inputs[0]);
    tl_input_close(&inputs[1]);
    return is_same;
}
