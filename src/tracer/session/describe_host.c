#include "tracer/session/describe_host.h"

#include "base/table.h"
#include "model/process_identity.h"
#include "tracer/host/host.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    READINGS_PER_CALL = 8 /* of threads that have a name already, at most, on average */
};

void tl_describe_process(struct tl_buffer *buffer)
{
    struct tl_process_identity identity;
    tl_process_identity_read(0, &identity);
    tl_buffer_catalog_add(buffer, TL_CATALOG_IDENTITY, 0, &identity, sizeof identity, NULL);
}

/* /proc may be missing, or belong to another PID namespace, which has other ids for our threads. */
static bool does_proc_use_our_ids(void)
{
    char pid[16] = "";
    return readlink("/proc/self", pid, sizeof pid - 1) > 0 && strtoul(pid, NULL, 10) == tl_host.pid;
}

/* A thread that has ended keeps the name that it had. */
static void read_name(struct tl_lane *lane)
{
    char name[TL_NAME_BYTES];
    if (tl_thread_name_read(0, lane->tid, name) == 0)
        memcpy(lane->name, name, TL_MIN(strlen(name) + 1, sizeof lane->name));
}

static size_t count_lanes(const struct tl_buffer *buffer, size_t words)
{
    size_t count = 0;
    for (size_t word = 0; word < words; word++)
        count += (size_t)__builtin_popcountll(
            atomic_load_explicit(&buffer->header->lanes_taken[word], memory_order_relaxed));
    return count;
}

void tl_describe_threads(struct tl_buffer *buffer, enum tl_naming naming)
{
    bool is_thorough = naming == TL_NAME_ALL_THREADS;
    size_t words = tl_buffer_backed_lanes(buffer) / 64;
    size_t stride = is_thorough ? 1 : 1 + count_lanes(buffer, words) / READINGS_PER_CALL;
    uint64_t now_ns = tl_clock_now();
    size_t turn = tl_hash(&now_ns, sizeof now_ns) % stride;
    bool has_checked = false;
    for (size_t word = 0; word < words; word++) {
        TL_EACH_BIT (
            bit, atomic_load_explicit(&buffer->header->lanes_taken[word], memory_order_relaxed)) {
            struct tl_lane *lane = tl_buffer_lane(buffer, word * 64 + bit);
            uint32_t state = atomic_load_explicit(&lane->state, memory_order_acquire);
            bool is_due = naming != TL_NAME_NEW_THREADS && (word * 64 + bit) % stride == turn;
            /* A session that is finishing has ended the lanes of threads that are still alive. */
            if (state == TL_LANE_FREE || (state == TL_LANE_ENDED && !is_thorough) ||
                (lane->name[0] && !is_due))
                continue;
            if (!has_checked && !does_proc_use_our_ids())
                return;
            has_checked = true;
            read_name(lane);
        }
    }
}
