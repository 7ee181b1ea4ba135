/* The system calls in which a thread can wait, and what decides the kind of each one's wait. */
#ifndef TL_OBSERVE_CALLS_H
#define TL_OBSERVE_CALLS_H

#include "model/observed.h"

#define TL_NO_CALL (-1)

/* Where a thread that is not runnable entered the kernel. */
struct tl_blocked_call {
    int64_t number; /* of the system call, or TL_NO_CALL for a page fault or a stop */
    uint64_t arguments[6];
    uint64_t sp;
    uint64_t pc;
};

/* What a call's first arguments say of its wait. */
enum tl_call_subject {
    TL_SUBJECT_NONE,
    TL_SUBJECT_DESCRIPTOR,      /* its type decides the kind */
    TL_SUBJECT_LOCKED_FILE,     /* a descriptor that only names the object */
    TL_SUBJECT_TWO_DESCRIPTORS, /* arguments 0 and 1 */
    TL_SUBJECT_SPLICED,         /* arguments 0 and 2 */
    TL_SUBJECT_PATH,
    TL_SUBJECT_PATH_AT, /* a folder's descriptor, and a path */
    TL_SUBJECT_POLL_ARRAY,
    TL_SUBJECT_SELECT_SETS,
    TL_SUBJECT_EPOLL,
    TL_SUBJECT_RING,
    TL_SUBJECT_FUTEX
};

struct tl_waiting_call {
    const char *name;
    enum tl_wait_kind kind; /* unless the subject says otherwise */
    enum tl_call_subject subject;
};

/* Returns NULL for a call that is not known to wait. */
const struct tl_waiting_call *tl_call_find(int64_t number);

#endif
