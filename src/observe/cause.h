/* What a thread waits for. */
#ifndef TL_OBSERVE_CAUSE_H
#define TL_OBSERVE_CAUSE_H

#include "model/observed.h"
#include "remote/address_space.h"

#define TL_OBJECT_BYTES 256

struct tl_wait_cause {
    enum tl_wait_kind kind;
    uint64_t address; /* of the lock or futex, or 0 */
    uint32_t holder;  /* the id that the lock's holder has in its own PID namespace, or 0 */
    const char *call; /* the system call's name, or ""; it lasts for ever */
    char object[TL_OBJECT_BYTES]; /* the lock's symbol, the file, the peer, or "" */

    /* If it is not 0, it was too soon to read the kernel's lists. The object is then missing, or is
     * that of an earlier sleep. A sleep that lasts until this time is worth another look. */
    uint64_t retry_ns;

    /* If it is not 0, the sleep is the third or later of a wait for a monitor, and ends by then. */
    uint64_t recheck_ns;

    bool is_of_loop;   /* the thread waits on an io_uring, or a set that has sockets */
    bool has_peers;    /* that loop has connections that it made itself */
    bool is_fleeting;  /* the name is one sample of what a busy loop waits for by turns */
    uint64_t asked_ns; /* when the request was sent whose answer the loop waits for, or 0 */
};

enum tl_look {
    TL_LOOK_LASTING,
    TL_LOOK_BRIEF,  /* the sleep has only just begun, and may be one of very many */
    TL_LOOK_REVIEW, /* it has been looked at before */
    TL_LOOK_KINDS
};

/* A thread to inspect, and its stack, if that is known. */
struct tl_inspected {
    uint32_t pid;
    uint32_t tid;
    struct tl_address_space *space;
    struct tl_images *images;
    const uint64_t *frames;
    size_t depth;

    /* What was read of the kernel's lists after this time still holds. With 0, any reading does. */
    uint64_t asleep_since_ns;
    enum tl_look look;
    unsigned slowdown; /* of the observer, or 0 */
    bool may_overdraw; /* its allowance, since the look is half done */
};

#endif
