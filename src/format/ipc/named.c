#include "format/ipc/named.h"

#include <errno.h>

void tl_ipc_put_detach(struct tl_bytes *out, const struct tl_ipc_detach *detach,
                       const struct tl_selection *selection)
{
    const struct tl_retention *retention = &detach->retention;
    tl_ipc_put_string(out, detach->name);
    tl_ipc_put_string(out, detach->path);
    tl_bytes_u64(out, detach->duration_ns);
    tl_bytes_u64(out, retention->rotate_bytes);
    tl_bytes_u64(out, retention->rotate_ns);
    tl_bytes_u32(out, retention->keep_files);
    tl_bytes_u32(out, retention->most_snapshots);
    tl_ipc_put_string(out, retention->stop_on ? retention->stop_on : "");
    tl_ipc_put_string(out, retention->snapshot_on ? retention->snapshot_on : "");
    tl_ipc_put_collect(out, TL_IPC_COLLECT_OWN, &detach->collect, selection);
}

static const char *take_trigger(struct tl_scan *scan, struct tl_arena *arena)
{
    const char *text = tl_ipc_take_string(scan, arena);
    return text[0] ? text : NULL;
}

int tl_ipc_take_detach(struct tl_ipc_message *message, struct tl_ipc_detach *detach,
                       struct tl_selection *selection)
{
    struct tl_scan *scan = &message->payload;
    struct tl_retention *retention = &detach->retention;
    detach->name = tl_ipc_take_string(scan, &selection->arena);
    detach->path = tl_ipc_take_string(scan, &selection->arena);
    detach->duration_ns = tl_scan_u64(scan);
    retention->rotate_bytes = tl_scan_u64(scan);
    retention->rotate_ns = tl_scan_u64(scan);
    retention->keep_files = tl_scan_u32(scan);
    retention->most_snapshots = tl_scan_u32(scan);
    retention->stop_on = take_trigger(scan, &selection->arena);
    retention->snapshot_on = take_trigger(scan, &selection->arena);
    if (!detach->name[0] || !detach->path[0])
        return -EBADMSG;
    return tl_ipc_take_collect(message, &detach->collect, selection);
}
