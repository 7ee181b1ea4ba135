/* The request that starts a streaming session. The reply is a u64 session id, and a nettrace
 * stream follows it. Each version adds to the one before:
 *
 *   1    u32 megabytes  u32 format  u32 count { u64 keywords  u32 level  name  arguments }
 *   2    u8 rundown, before the providers
 *   3    u8 stacks, after that
 *   4    the rundown becomes a u64 keyword mask
 *   5    u32 session type first; each provider ends with u8 only_ids  u32 count { u32 id }
 *   6    u32 mode last: 0 drops, 1 blocks
 *   own  stacks and mode are Tapline's enums, and each provider ends with u32 count { keyword },
 *        names that only the traced program can resolve. After the mode comes
 *        u8 follows_children, which version 0.1 lacks. Any further bytes are ignored. */
#ifndef TL_FORMAT_IPC_COLLECT_H
#define TL_FORMAT_IPC_COLLECT_H

#include "format/ipc/message.h"
#include "model/selection.h"

#define TL_IPC_USUAL_BUFFER_MB 256

struct tl_ipc_collect {
    uint32_t buffer_mb;
    enum tapline_when_full when_full;
    enum tapline_switch stacks; /* .NET knows only off and not off */
    bool rundown;
    bool follows_children; /* the client attaches to those too, so a child's events count */
};

static inline bool tl_ipc_command_is_collect(enum tl_ipc_command command)
{
    return command == TL_IPC_COLLECT_OWN ||
           (command >= TL_IPC_COLLECT_1 && command <= TL_IPC_COLLECT_6);
}

/* Returns the oldest version of .NET's command that can express the request and the selection. */
enum tl_ipc_command tl_ipc_collect_command(const struct tl_ipc_collect *collect,
                                           const struct tl_selection *selection);

/* Appends the payload of `command`. */
void tl_ipc_put_collect(struct tl_bytes *out, enum tl_ipc_command command,
                        const struct tl_ipc_collect *collect, const struct tl_selection *selection);

/* Adds the request's rules to `selection`. Fails with -EBADMSG, or with -ENOTSUP for a request of
 * another kind of session than a nettrace stream. */
int tl_ipc_take_collect(struct tl_ipc_message *message, struct tl_ipc_collect *collect,
                        struct tl_selection *selection);

/* These write and read only a request's list of providers, in the form that `command` gives it. A
 * failure to read it sets scan->failed. */
void tl_ipc_put_selection(struct tl_bytes *out, enum tl_ipc_command command,
                          const struct tl_selection *selection);
void tl_ipc_take_selection(struct tl_scan *scan, enum tl_ipc_command command,
                           struct tl_selection *selection);

#endif
