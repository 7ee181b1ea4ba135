/* Tapline's own requests about sessions that run without a client.
 *
 *   TL_IPC_DETACH      name  path  u64 duration  u64 rotate bytes  u64 rotate age  u32 keep
 *                      u32 most snapshots  stop trigger  snapshot trigger, and then the payload of
 *                      TL_IPC_COLLECT_OWN. The reply is the path that is really written.
 *   TL_IPC_STOP_NAMED  name. The reply is: path  u64 recorded  u64 lost.
 *   TL_IPC_SNAPSHOT    name. The reply is empty, and a nettrace stream follows it.
 *
 * Times are in nanoseconds. In the last two, a session's id in decimal serves as its name, and an
 * empty name means the only session that would do. */
#ifndef TL_FORMAT_IPC_NAMED_H
#define TL_FORMAT_IPC_NAMED_H

#include "format/ipc/collect.h"
#include "model/retention.h"

struct tl_ipc_detach {
    const char *name;
    const char *path;     /* as the traced program sees it */
    uint64_t duration_ns; /* or 0 */
    struct tl_retention retention;
    struct tl_ipc_collect collect;
};

void tl_ipc_put_detach(struct tl_bytes *out, const struct tl_ipc_detach *detach,
                       const struct tl_selection *selection);

/* As tl_ipc_take_collect(). The strings are in the selection's arena. */
int tl_ipc_take_detach(struct tl_ipc_message *message, struct tl_ipc_detach *detach,
                       struct tl_selection *selection);

#endif
