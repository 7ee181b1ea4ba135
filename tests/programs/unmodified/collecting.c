/* Uses the Boehm collector, as a program or as a plugin, and prints how often it ran. Returns 0 if
 * its own callback heard of each time. */
#include <gc.h>
#include <stdio.h>

static GC_word ends;

static void on_progress(GC_EventType progress)
{
    ends += progress == GC_EVENT_RECLAIM_END;
}

int main(void)
{
    GC_on_collection_event_proc before = GC_get_on_collection_event();
    GC_set_on_collection_event(on_progress);
    GC_INIT();
    for (int i = 0; i < 20000; i++)
        GC_reachable_here(GC_MALLOC(100));
    void *kept = GC_MALLOC(8000000);
    GC_gcollect();
    GC_reachable_here(kept);
    printf("%lu\n", GC_get_gc_no());
    return before || GC_get_on_collection_event() != on_progress || ends != GC_get_gc_no();
}
