#include "tracer/local.h"

#include "tracer/process.h"

_Thread_local struct tl_local tl_local TL_LOCAL_MODEL;

void tl_local_update_quick(void)
{
    struct tl_thread *thread = atomic_load_explicit(&tl_local.thread, memory_order_relaxed);
    bool is_plain = thread && tl_process.has_cycles && !tl_local.muted_sessions &&
                    !atomic_load_explicit(&tl_local.has_activity, memory_order_relaxed);
    atomic_store_explicit(&tl_local.quick, is_plain ? thread : NULL, memory_order_relaxed);
}

uint64_t tl_local_mute(uint64_t sessions)
{
    uint64_t before = tl_local.muted_sessions;
    tl_local.muted_sessions = sessions;
    tl_local_update_quick();
    return before;
}
