#include "observe/resident.h"

#include "base/process_usage.h"

#define LEAST_INTERVAL_NS (200 * TL_MILLISECOND)

/* Many processes then cost no more than ten do. */
#define INTERVAL_FOR_EACH_PROCESS_NS (20 * TL_MILLISECOND)

/* Pages that files back are left out, since the kernel takes them back as it needs. */
static void read_process(struct tl_resident_sizes *sizes, struct tl_observer_state *watch,
                         const struct tl_watched_process *process)
{
    const struct tl_process *entry = process->entry;
    if (!TL_VECTOR_EXTEND_TO(&sizes->reported, entry->index)) {
        watch->is_out_of_memory = true;
        return;
    }
    uint64_t bytes = tl_process_memory_read(process->leader.pid).anonymous_bytes;
    if (!bytes || bytes == sizes->reported.items[entry->index])
        return;
    sizes->reported.items[entry->index] = bytes;
    tl_outbox_add_resident(&watch->outbox, (struct tl_thread_id){entry->index, entry->identity.pid},
                           watch->round_ns, bytes);
}

/* The first call only starts the clock, as a command that is being launched has no memory yet. */
void tl_resident_sizes_read(struct tl_resident_sizes *sizes, struct tl_observer_state *watch)
{
    if (watch->round_ns < sizes->due_ns)
        return;
    for (size_t i = 0; sizes->due_ns && i < watch->live.count; i++)
        read_process(sizes, watch, watch->live.items[i]);
    uint64_t interval_ns =
        TL_MAX(LEAST_INTERVAL_NS, watch->live.count * INTERVAL_FOR_EACH_PROCESS_NS);
    sizes->due_ns = watch->round_ns + interval_ns * watch->slowdown;
}

void tl_resident_sizes_free(struct tl_resident_sizes *sizes)
{
    TL_VECTOR_FREE(&sizes->reported);
}
