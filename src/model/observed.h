/* The events that describe a process as it is seen from outside: CPU samples, waits and its
 * resident size.
 *
 * A CPU sample is the sampler's event (model/runtime.h), with two more fields. Its `cpu_ns` is CPU
 * time that the thread used before it, and a sample without a stack is CPU time that could not be
 * placed.
 *
 * A wait is an event of the waiting thread, at the end of the stretch of time that it describes.
 * A long wait comes in pieces, so that a rotated or killed recording still has it. Many short waits
 * come as sums, whose stretches may overlap each other and the thread's samples. For each thread,
 * the samples' `cpu_ns` and the waits' `waited_ns` add up to the time that it was observed.
 *
 * Polling only estimates a wait's ends. Its event comes where the wait was last seen, so that the
 * thread is still in the same activity, and `waited_ns` includes the estimated time after that. */
#ifndef TL_MODEL_OBSERVED_H
#define TL_MODEL_OBSERVED_H

#include "base/clock.h"

#include <tapline/schema.h>

#define TL_OBSERVER_PROVIDER "Tapline-Observer"
#define TL_WAIT_EVENT_ID 1

/* Its one field, u64 AnonymousBytes, is the process's resident memory that no file backs.
 * It comes on the process's first thread, and only when that size has changed. */
#define TL_RESIDENT_EVENT_ID 2

/* Any moment of a thread is accounted for by an event at most this much later. */
#define TL_OBSERVED_LAG_NS TL_SECOND

/* The numbers are stored in traces. */
enum tl_wait_kind {
    TL_WAIT_UNKNOWN = 0, /* the thread slept, and was never caught at it */
    TL_WAIT_LOCK = 1,
    TL_WAIT_CONDITION = 2, /* also a semaphore, a barrier, a channel or another thread's end */
    TL_WAIT_SOCKET = 3,
    TL_WAIT_PIPE = 4,
    TL_WAIT_DISK = 5,
    TL_WAIT_SLEEP = 6,
    TL_WAIT_CHILD = 7,
    TL_WAIT_POLL = 8,       /* epoll and the like, on descriptors of other or mixed kinds */
    TL_WAIT_QUEUED = 9,     /* ready to run, but without a processor */
    TL_WAIT_THROTTLED = 10, /* ready to run, but its cgroup had used up its quota */
    TL_WAIT_STOPPED = 11,   /* by job control or a debugger */
    TL_WAIT_OTHER = 12,
    TL_WAIT_KIND_COUNT
};

enum tl_wait_flags {
    /* This is the wait of the thread's previous UNFINISHED event. */
    TL_WAIT_CONTINUED = 1,
    TL_WAIT_UNFINISHED = 2,    /* the wait goes on, or went on when the observation ended */
    TL_WAIT_BEGAN_EARLIER = 4, /* it was under way when the observation began */

    /* The event sums waits that lay somewhere in its stretch, and says nothing of the length of any
     * one of them. Their time was measured, but its division by kind and stack is a statistical
     * estimate from those that were caught. */
    TL_WAIT_SUMMED = 8
};

/* A socket's Object is the address that it connected to, unless it starts with one of these. Of
 * several sockets it is the one on which an answer is due, or else a listener. */
#define TL_LISTENER_PREFIX "listening on "
#define TL_CLIENT_PREFIX "client "                         /* the connection was accepted */
#define TL_OWED_ANSWER_PREFIX "the answer to a client of " /* and then the server's own address */
#define TL_UNCLEAR_PREFIX TL_NEW_WORK " or " /* and then what else it may be waiting for */

/* This follows an owed answer's address, and precedes a peer that may or may not have been asked.
 */
#define TL_PERHAPS_FROM ", perhaps from "

/* The Object of an io_uring on which nothing is in flight, and of one that waits for no socket. */
#define TL_NEW_WORK "new work"
#define TL_RING_OPERATION "an io_uring operation"

/* A wait's payload starts with this. Two strings follow: Object, which is the lock's symbol, the
 * file or the peer, and Call, which is the system call. Either is empty if it is not known. */
struct __attribute__((packed)) tl_wait_head {
    uint64_t duration_ns; /* of the stretch */
    uint64_t waited_ns;   /* less if the event is SUMMED, and more if the end is estimated */
    uint32_t count;       /* of the waits that ended in the stretch */
    uint8_t kind;         /* enum tl_wait_kind */
    uint8_t flags;        /* enum tl_wait_flags */
    uint64_t address;     /* of the lock or futex, or 0 */
    uint64_t holder;      /* the id of the thread that held the lock, or 0 */
};

/* A sample's payload ends with this. An occasional sample stands for CPU time that was used here
 * and there in a stretch before it. Both members count back from the sample, and both are 0 if the
 * time was used just before it. */
struct __attribute__((packed)) tl_sample_stretch {
    uint32_t from_us;
    uint32_t to_us;
};

extern const struct tapline_schema tl_sample_schema; /* the library's, without a stretch */
extern const struct tapline_schema tl_observed_sample_schema;
extern const struct tapline_schema tl_wait_schema;
extern const struct tapline_schema tl_resident_schema;

/* A word in lower case, such as "socket". Accepts any number. */
const char *tl_wait_kind_name(unsigned kind);

#endif
