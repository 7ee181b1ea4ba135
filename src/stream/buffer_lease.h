/* Keeps other processes from truncating a buffer's file, which would end its own with SIGBUS.
 *
 * The process holds a lease on the file. The kernel then makes anyone else's open() for writing or
 * truncate() wait, root's too, or fail with EWOULDBLOCK if it must not block. It allows the holder
 * fs.lease-break-time, usually 45 s, in which to get out of the way. The holder never gives up the
 * lease of a file that it maps. It moves the buffer to a new file, and leaves them the old one.
 *
 * A read lease would do, but a process that writes the file is granted only a write lease, which
 * holds up harmless readers too. However, the kernel turns that into a read lease once a reader's
 * claim has gone unanswered for the same time. So the holder makes such a claim itself at once, and
 * has to move for readers only until then.
 *
 * A recorder that follows a live trace cannot read the checkpoint while a lease holds it up. So the
 * checkpoint is also shown as the length of an advisory lock on the trace. */
#ifndef TL_STREAM_BUFFER_LEASE_H
#define TL_STREAM_BUFFER_LEASE_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, there is none. */
struct tl_lease {
    bool is_held;
    bool holds_up_readers; /* false too once the holder cannot reach the file, as after chroot() */
};

/* Who has asked for a leased file. */
enum tl_lease_claim {
    TL_CLAIM_NONE,
    TL_CLAIM_READER, /* and is waiting for it */
    TL_CLAIM_WRITER
};

/* `path` is that of the descriptor's file. The calling thread must block all signals. Returns 0 or
 * a negative errno value, which is -EAGAIN if someone else has the file open. */
int tl_lease_take(struct tl_lease *lease, int descriptor, const char *path);

/* The holder takes no signals, so it must ask from time to time. */
enum tl_lease_claim tl_lease_check(struct tl_lease *lease, int descriptor, const char *path);

/* False if the process has given up the rights that this needs. The lease then lasts until the
 * file is neither open nor mapped. */
bool tl_lease_release(struct tl_lease *lease, int descriptor);

/* Shows that the first `bytes` of the trace are whole. */
void tl_checkpoint_show(int trace_descriptor, uint64_t bytes);

/* Stores what the trace's writer shows. False if it shows nothing, as after its death. */
bool tl_checkpoint_look(int trace_descriptor, uint64_t *bytes);

#endif
