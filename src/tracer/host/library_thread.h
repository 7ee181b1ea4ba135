/* The library's own threads, and how they stay out of the host's way. */
#ifndef TL_TRACER_HOST_LIBRARY_THREAD_H
#define TL_TRACER_HOST_LIBRARY_THREAD_H

#include <pthread.h>
#include <stdint.h>

/* Starts a joinable thread with all signals blocked. */
int tl_library_thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* The same for a thread that nobody joins. */
int tl_library_thread_start_detached(void *(*run)(void *), void *context);

/* Such a thread calls this first. It names the thread, and its events never wait for room. */
void tl_library_thread_begin(const char *name);

/* The threads that were started and have not yet returned, and how often that number has changed.
 */
struct tl_library_census {
    uint32_t running;
    uint32_t changes;
};

struct tl_library_census tl_library_thread_census(void);

/* Gives the calling thread a descriptor table of its own, with nothing of the host's in it. A host
 * that closes every descriptor then cannot hit ours, nor get our bytes in the files that it opens
 * next, and a forked child inherits none. Host code must not run on the thread afterwards.
 *
 * `keep` is a descriptor to take along, or -1. Returns the thread's own copy of it, to be closed
 * apart from the original; or -1. */
int tl_library_thread_leave_host_descriptors(int keep);

#endif
