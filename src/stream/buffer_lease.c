#include "stream/buffer_lease.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* Opens the file as a reader that will not wait. Returns whether the lease refused that, in which
 * case the kernel's time until it becomes a read lease is running. */
static bool refuses_readers(const char *path)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0)
        close(file);
    return file < 0 && errno == EWOULDBLOCK;
}

/* The kernel announces a claim by a signal, to the whole process unless the file has an owner
 * already. So the owner is this thread, which blocks it. SIGURG is also ignored by default. */
int tl_lease_take(struct tl_lease *lease, int descriptor, const char *path)
{
    struct f_owner_ex owner = {F_OWNER_TID, gettid()};
    if (fcntl(descriptor, F_SETSIG, SIGURG) < 0 || fcntl(descriptor, F_SETOWN_EX, &owner) < 0 ||
        fcntl(descriptor, F_SETLEASE, F_WRLCK) < 0)
        return -errno;
    *lease = (struct tl_lease){.is_held = true, .holds_up_readers = refuses_readers(path)};
    return 0;
}

/* F_GETLEASE tells of a writer. A reader that waits has the file open, so that the write lease
 * cannot be renewed. That is not tried on a read lease, which it would turn back. */
enum tl_lease_claim tl_lease_check(struct tl_lease *lease, int descriptor, const char *path)
{
    if (fcntl(descriptor, F_GETLEASE) == F_UNLCK)
        return TL_CLAIM_WRITER;
    lease->holds_up_readers = lease->holds_up_readers && refuses_readers(path);
    return lease->holds_up_readers && fcntl(descriptor, F_SETLEASE, F_WRLCK) < 0 && errno == EAGAIN
               ? TL_CLAIM_READER
               : TL_CLAIM_NONE;
}

bool tl_lease_release(struct tl_lease *lease, int descriptor)
{
    lease->is_held = lease->is_held && fcntl(descriptor, F_SETLEASE, F_UNLCK) < 0;
    return !lease->is_held;
}

/* A length of 0 means all the rest of the file. */
void tl_checkpoint_show(int trace_descriptor, uint64_t bytes)
{
    fcntl(trace_descriptor, F_OFD_SETLK,
          &(struct flock){.l_type = F_UNLCK, .l_start = (off_t)bytes});
    if (bytes)
        fcntl(trace_descriptor, F_OFD_SETLK,
              &(struct flock){.l_type = F_WRLCK, .l_len = (off_t)bytes});
}

bool tl_checkpoint_look(int trace_descriptor, uint64_t *bytes)
{
    struct flock lock = {.l_type = F_RDLCK, .l_len = 1};
    if (fcntl(trace_descriptor, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_WRLCK || !lock.l_len)
        return false;
    *bytes = (uint64_t)lock.l_len;
    return true;
}
