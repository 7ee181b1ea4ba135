#include "agent/segment.h"

#include "format/nettrace/recording_id.h"
#include "format/nettrace/write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    LEVEL = 6,
    WINDOW_BITS = 20,
    COMPRESS_BYTES = 96 * 1024, /* at once, between flushes */
    MOST_NAME_ATTEMPTS = 1000
};

struct segment {
    struct tl_segment base;
    struct tl_budget *budget;
    struct tl_nettrace_writer *writer;
    ZSTD_CCtx *compressor;
    struct tl_bytes plain;
    struct tl_bytes packed;
    int file;
    uint64_t flushed_size; /* up to which the file can be read */
};

static struct segment *segment_of(struct tl_output *output)
{
    return TL_CONTAINER_OF(output, struct segment, base.output);
}

/* Moves the bytes of `plain` from `offset` on to `packed`. */
static int compress(struct segment *segment, size_t offset, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {segment->plain.data, segment->plain.size, offset};
    size_t left = 1;
    while (!segment->plain.failed && (directive == ZSTD_e_continue ? in.pos < in.size : left > 0)) {
        size_t room = ZSTD_CStreamOutSize();
        ZSTD_outBuffer out = {tl_bytes_reserve(&segment->packed, room), room, 0};
        if (!out.dst ||
            ZSTD_isError(left = ZSTD_compressStream2(segment->compressor, &out, &in, directive)))
            return -ENOMEM;
        segment->packed.size += out.pos;
    }
    segment->base.unflushed_bytes += segment->plain.size;
    segment->plain.size = 0;
    return segment->plain.failed || segment->packed.failed ? -ENOMEM : 0;
}

static int write_packed(struct segment *segment)
{
    for (size_t done = 0; done < segment->packed.size;) {
        ssize_t count = pwrite(segment->file, segment->packed.data + done,
                               segment->packed.size - done, (off_t)segment->base.size);
        if (count < 0)
            return -errno;
        done += (size_t)count;
        segment->base.size += (size_t)count;
    }
    segment->packed.size = 0;
    return 0;
}

static bool is_intact(const struct segment *segment)
{
    struct stat status;
    return fstat(segment->file, &status) < 0 ||
           (status.st_nlink > 0 && (uint64_t)status.st_size >= segment->base.size);
}

/* After a failure the file ends with its last flush. */
static int write_plain(struct segment *segment, ZSTD_EndDirective directive)
{
    if (!is_intact(segment))
        return -ENOENT;
    uint64_t size = segment->base.size;
    int result = compress(segment, 0, directive);
    if (result == 0)
        result = tl_budget_claim(segment->budget, size, size + segment->packed.size);
    if (result == 0)
        result = write_packed(segment);
    if (result < 0)
        (void)!ftruncate(segment->file, (off_t)segment->flushed_size);
    return result;
}

static int write_if_much(struct segment *segment)
{
    return segment->plain.size < COMPRESS_BYTES ? 0 : write_plain(segment, ZSTD_e_continue);
}

static int take_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    tl_nettrace_write_events(segment_of(output)->writer, events, count, is_sorted);
    return write_if_much(segment_of(output));
}

static int take_loss(struct tl_output *output, const struct tapline_event *loss)
{
    tl_nettrace_write_loss(segment_of(output)->writer, loss);
    return write_if_much(segment_of(output));
}

static int flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct segment *segment = segment_of(output);
    tl_nettrace_write_flush(segment->writer, time_ns, info);
    int result = write_plain(segment, info->complete ? ZSTD_e_end : ZSTD_e_flush);
    if (result == 0)
        segment->flushed_size = segment->base.size;
    segment->base.unflushed_bytes = 0;
    return result;
}

static void close_segment(struct tl_output *output)
{
    struct segment *segment = segment_of(output);
    if (segment->file >= 0)
        close(segment->file);
    tl_nettrace_writer_close(segment->writer);
    ZSTD_freeCCtx(segment->compressor);
    tl_bytes_free(&segment->plain);
    tl_bytes_free(&segment->packed);
    free(segment);
}

/* The head is stored as it is, so that its recording id can be read without zstd. */
static int pack_header(struct segment *segment, const struct tl_trace_info *info)
{
    segment->writer = tl_nettrace_writer_open(info, &segment->plain);
    segment->compressor = ZSTD_createCCtx();
    if (!segment->writer || !segment->compressor || segment->plain.size < TL_TRACE_HEAD_BYTES)
        return -ENOMEM;
    ZSTD_CCtx_setParameter(segment->compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(segment->compressor, ZSTD_c_windowLog, WINDOW_BITS);
    ZSTD_CCtx_setParameter(segment->compressor, ZSTD_c_checksumFlag, 1);
    tl_bytes_append(&segment->packed, tl_trace_head_frame, sizeof tl_trace_head_frame);
    tl_bytes_append(&segment->packed, segment->plain.data, TL_TRACE_HEAD_BYTES);
    return compress(segment, TL_TRACE_HEAD_BYTES, ZSTD_e_flush);
}

/* The stored state names the file before it is there, so that the next start can find it. After
 * the clock has been set back, the name may be taken. */
static int place_draft(struct segment *segment, char path[TL_ARCHIVE_PATH_BYTES])
{
    struct tl_folder *folder = segment->budget->folder;
    for (unsigned attempt = 1;; attempt++) {
        folder->state.open_ns = segment->base.name.utc.from_ns;
        tl_folder_store_state(folder);
        int result = tl_folder_move(folder, TL_FOLDER_DRAFT, path);
        if (result != -EEXIST || attempt == MOST_NAME_ATTEMPTS)
            return result;
        segment->base.name.utc.from_ns -= TL_MILLISECOND;
        tl_archive_trace_path(&segment->base.name, path);
    }
}

static int create_file(struct segment *segment)
{
    struct tl_folder *folder = segment->budget->folder;
    char path[TL_ARCHIVE_PATH_BYTES];
    tl_archive_trace_path(&segment->base.name, path);
    int result = tl_folder_restore(folder);
    if (result == 0)
        result = tl_budget_claim_file(segment->budget, path, segment->packed.size);
    if (result < 0 || (result = segment->file = tl_folder_open_draft(folder)) < 0)
        return result;
    flock(segment->file, LOCK_EX | LOCK_NB);
    result = write_packed(segment);
    segment->flushed_size = segment->base.size;
    if (result == 0)
        result = place_draft(segment, path);
    if (result < 0)
        tl_folder_remove(folder, TL_FOLDER_DRAFT, 0);
    return result;
}

int tl_segment_open(struct tl_budget *budget, const struct tl_trace_info *info,
                    struct tl_segment **out)
{
    struct segment *segment = malloc(sizeof *segment);
    if (!segment)
        return -ENOMEM;
    *segment = (struct segment){.base = {.output = {.events = take_events,
                                                    .loss = take_loss,
                                                    .flush = flush,
                                                    .close = close_segment},
                                         .name.utc = {info->start_utc_ns, TL_NEVER}},
                                .budget = budget,
                                .file = -1};
    int result = pack_header(segment, info);
    if (result == 0)
        result = create_file(segment);
    if (result < 0)
        close_segment(&segment->base.output);
    else
        *out = &segment->base;
    return result;
}

int tl_segment_rename(struct tl_segment *segment, const struct tl_archive_name *name)
{
    char from[TL_ARCHIVE_PATH_BYTES], to[TL_ARCHIVE_PATH_BYTES];
    tl_archive_trace_path(&segment->name, from);
    tl_archive_trace_path(name, to);
    int result = tl_folder_move(segment_of(&segment->output)->budget->folder, from, to);
    if (result == 0)
        segment->name = *name;
    return result;
}
