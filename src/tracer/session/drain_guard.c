#include "tracer/session/drain_guard.h"

#include "stream/buffer_lease.h"
#include "tracer/host/warning.h"

#include <errno.h>
#include <unistd.h>

static uint64_t bytes_of(const struct tl_drain *drain)
{
    return drain->recorder->buffer.pages.size;
}

/* Takes over `fresh`. It gets most of its storage first, so that threads wait only for the copy.
 * The new file has its name before any event is in it alone, since a crash may come at any time. */
static int move_into(struct tl_drain *drain, struct tl_buffer *fresh,
                     const struct tl_next_buffer_file *next_file)
{
    struct tl_buffer *buffer = &drain->recorder->buffer;
    int result = tl_buffer_back_like(fresh, buffer);
    if (result == 0 && !tl_recorder_freeze(drain->recorder))
        result = -EAGAIN;
    if (result == 0) {
        result = tl_buffer_move(buffer, fresh);
        if (result == 0 && next_file)
            tl_buffer_file_adopt_next(&drain->file, next_file);
        tl_recorder_thaw(drain->recorder);
    }
    tl_buffer_unmap(fresh);
    return result;
}

/* The copy must not be what fills the disk, even for a moment. */
static int move_to_file(struct tl_drain *drain)
{
    if (tl_region_backed(&drain->recorder->buffer.pages) >
        tl_free_space(drain->file.descriptor) / 2)
        return -ENOSPC;
    struct tl_buffer fresh;
    struct tl_next_buffer_file next;
    int result = tl_buffer_file_create_next(&drain->file, &next, &fresh, bytes_of(drain));
    if (result < 0)
        return result;
    result = move_into(drain, &fresh, &next);
    if (result < 0)
        tl_buffer_file_discard_next(&drain->file, &next);
    return result;
}

static int move_to_memory(struct tl_drain *drain)
{
    struct tl_buffer fresh;
    int memory = tl_buffer_file_create_shared(&fresh, bytes_of(drain));
    if (memory < 0)
        return memory;
    close(memory);
    return move_into(drain, &fresh, NULL);
}

static void close_file(struct tl_drain *drain, bool keep)
{
    if (!tl_buffer_file_close(&drain->file, !keep) && drain->plan->family)
        atomic_store(&drain->plan->family->has_left_buffer, true);
}

/* A cleaner tends to come when the disk is full, and then only memory has room. */
void tl_drain_guard_buffer(struct tl_drain *drain)
{
    enum tl_lease_claim claim = tl_buffer_file_claim(&drain->file);
    int result = claim == TL_CLAIM_NONE ? 0 : move_to_file(drain);
    if (result == 0 || result == -EAGAIN || claim != TL_CLAIM_WRITER || move_to_memory(drain) < 0)
        return;
    close_file(drain, false);
    tl_warn("another process wants to write the buffer of '%.300s', and no new file can be made "
            "for it; recording goes on, but a crash would lose the last events",
            drain->sink.path);
}

/* A checkpoint that has been shown must be kept up, even after the lease has gone. */
void tl_drain_show_checkpoint(struct tl_drain *drain)
{
    const struct tl_buffer *buffer = &drain->recorder->buffer;
    uint64_t generation = atomic_load_explicit(&buffer->header->generation, memory_order_relaxed);
    if (generation == drain->shown_generation ||
        !(drain->file.lease.is_held || drain->shown_generation))
        return;
    tl_checkpoint_show(drain->sink.descriptor, tl_buffer_checkpoint(buffer)->trace_bytes);
    drain->shown_generation = generation;
}

/* A lease that stayed would keep the parent from removing the file that a child has emptied. */
void tl_drain_close_buffer_file(struct tl_drain *drain, bool keep)
{
    if (!tl_lease_release(&drain->file.lease, drain->file.descriptor) && !keep &&
        drain->has_started)
        move_to_memory(drain);
    close_file(drain, keep);
}
