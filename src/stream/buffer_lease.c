#include "stream/buffer_lease.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

/* Taking a lease makes this process the target of its signal, and the last call undoes that. A
 * claim between the two sends SIGURG, which is ignored by default. */
int tl_lease_take(int descriptor)
{
    if (fcntl(descriptor, F_SETSIG, SIGURG) < 0 || fcntl(descriptor, F_SETLEASE, F_WRLCK) < 0)
        return -errno;
    fcntl(descriptor, F_SETOWN, 0);
    return 0;
}

/* The kernel answers with the lease that it wants us to have. A reader that was refused has gone
 * again, and needs nothing: at worst it turns our lease into a read lease, which guards as well. */
enum tl_lease_claim tl_lease_check(int descriptor)
{
    int wanted = fcntl(descriptor, F_GETLEASE);
    if (wanted == F_UNLCK)
        return TL_CLAIM_WRITER;
    return wanted == F_RDLCK && tl_lease_take(descriptor) == -EAGAIN ? TL_CLAIM_READER
                                                                     : TL_CLAIM_NONE;
}

bool tl_lease_release(int descriptor)
{
    return fcntl(descriptor, F_SETLEASE, F_UNLCK) == 0;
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
