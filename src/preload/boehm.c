/* The collector has one callback for its progress. We take it, and pass its calls on to the one
 * that the program sets.
 *
 * A pause runs from stopping the world to the end of the sweep. Other threads run again after
 * marking, but not past their next call into the collector, and only the sweep tells what is left.
 */
#include "boehm.h"

#include "hook.h"

#include <dlfcn.h>
#include <string.h>

enum {
    WHOLE_HEAP = 2 /* as a generation */
};

/* NOLINTBEGIN(readability-identifier-naming): the collector's interface */
enum progress {
    MARK_START = 1,
    MARK_END = 2,
    RECLAIM_END = 4,
    PRE_STOP_WORLD = 6,
    POST_START_WORLD = 9
};

typedef void progress_callback(int progress);

void GC_set_on_collection_event(progress_callback *callback);
progress_callback *GC_get_on_collection_event(void);
void GC_gcollect(void);
size_t GC_get_gc_no(void);
size_t GC_get_heap_size(void);
size_t GC_get_free_bytes(void);
/* NOLINTEND(readability-identifier-naming) */

/* Set once, under the loader's lock, before the callback is. None of the getters takes a lock. */
static struct {
    __typeof__(GC_set_on_collection_event) *set_callback;
    size_t (*count)(void);
    size_t (*heap_bytes)(void);
    size_t (*free_bytes)(void);
} collector;

/* Under the collector's lock. */
static struct {
    bool is_paused;
    bool has_marked;
    uint32_t number; /* of the latest collection to start */
} state;

static progress_callback *_Atomic programs_callback;
static TL_THREAD_LOCAL bool is_inducing;

static void begin_pause(void)
{
    if (!state.is_paused)
        FireEtwGCSuspendEEBegin_V1(dotnet_GCSuspendEEReason_SuspendForGC,
                                   (uint32_t)collector.count(), 0);
    state.is_paused = true;
}

static void end_pause(void)
{
    FireEtwGCRestartEEBegin_V1(0);
    FireEtwGCRestartEEEnd_V1(0);
    state.is_paused = state.has_marked = false;
}

/* An incremental collector may give up marking, and later take up the same collection again. */
static void begin_marking(void)
{
    uint32_t number = (uint32_t)collector.count() + 1;
    begin_pause(); /* a collector without threads has no world to stop */
    FireEtwGCSuspendEEEnd_V1(0);
    if (number != state.number)
        FireEtwGCStart_V1(number, WHOLE_HEAP,
                          is_inducing ? dotnet_GCReason_Induced : dotnet_GCReason_AllocSmall,
                          dotnet_GCType_NonConcurrentGC, 0);
    state.number = number;
}

static void end_collection(void)
{
    uint64_t in_use = collector.heap_bytes() - collector.free_bytes();
    FireEtwGCEnd_V1(state.number, WHOLE_HEAP, 0);
    FireEtwGCHeapStats_V1(0, 0, 0, 0, in_use, in_use, 0, 0, 0, 0, 0, 0, 0, 0);
    end_pause();
}

static void record(int progress)
{
    if (progress == PRE_STOP_WORLD)
        begin_pause();
    else if (progress == MARK_START)
        begin_marking();
    else if (progress == MARK_END)
        state.has_marked = state.is_paused;
    else if (progress == POST_START_WORLD && state.is_paused && !state.has_marked)
        end_pause();
    else if (progress == RECLAIM_END && state.has_marked)
        end_collection();
}

static void on_progress(int progress)
{
    if (tapline_hook_enter(NULL)) {
        record(progress);
        tapline_hook_leave();
    }
    progress_callback *callback = programs_callback;
    if (callback)
        callback(progress);
}

static void watch(const void *caller)
{
    collector.count = TL_NEXT_FOR(caller, GC_get_gc_no);
    collector.heap_bytes = TL_NEXT_FOR(caller, GC_get_heap_size);
    collector.free_bytes = TL_NEXT_FOR(caller, GC_get_free_bytes);
    collector.set_callback = TL_NEXT_FOR(caller, GC_set_on_collection_event);
    if (!collector.set_callback)
        return;
    programs_callback = TL_NEXT_FOR(caller, GC_get_on_collection_event)();
    collector.set_callback(on_progress);
}

void tl_boehm_notice_module(const void *address)
{
    const char *path = collector.set_callback ? NULL : tl_module_place_at((uintptr_t)address).path;
    if (path && strncmp(basename(path), "libgc.so", strlen("libgc.so")) == 0 &&
        dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) /* never closed, as we keep its functions */
        watch(address);
}

__attribute__((constructor)) static void start(void)
{
    if (TL_NEXT(GC_set_on_collection_event))
        watch(NULL);
}

TL_HOOK void GC_set_on_collection_event(progress_callback *callback)
{
    __typeof__(collector.set_callback) next = TL_NEXT_FOR(TL_CALLER, GC_set_on_collection_event);
    if (next == collector.set_callback)
        programs_callback = callback;
    else
        next(callback);
}

TL_HOOK progress_callback *GC_get_on_collection_event(void)
{
    progress_callback *callback = TL_NEXT_FOR(TL_CALLER, GC_get_on_collection_event)();
    return callback == on_progress ? programs_callback : callback;
}

TL_HOOK void GC_gcollect(void)
{
    is_inducing = true;
    TL_NEXT_FOR(TL_CALLER, GC_gcollect)();
    is_inducing = false;
}
