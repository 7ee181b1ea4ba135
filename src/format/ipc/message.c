#include "format/ipc/message.h"

#include "base/unicode.h"

#include <errno.h>
#include <stdio.h>

static const char magic[] = "DOTNET_IPC_V1";
static const char advertisement_magic[] = "ADVR_V1";

int tl_ipc_parse(const struct tl_bytes *received, struct tl_ipc_message *out)
{
    if (received->size < TL_IPC_HEADER_BYTES)
        return (int)(TL_IPC_HEADER_BYTES - received->size);
    if (memcmp(received->data, magic, sizeof magic) != 0)
        return -EPROTO;
    const uint8_t *fields = received->data + sizeof magic;
    size_t size = tl_load_u16(fields);
    if (size < TL_IPC_HEADER_BYTES)
        return -EBADMSG;
    if (received->size < size)
        return (int)(size - received->size);
    out->command = (enum tl_ipc_command)(fields[2] << 8 | fields[3]);
    out->payload = tl_scan_of(received->data + TL_IPC_HEADER_BYTES, size - TL_IPC_HEADER_BYTES);
    return 0;
}

void tl_ipc_begin(struct tl_bytes *out, enum tl_ipc_command command)
{
    out->size = 0;
    tl_bytes_append(out, magic, sizeof magic);
    tl_bytes_u16(out, 0);
    tl_bytes_u8(out, (uint8_t)(command >> 8));
    tl_bytes_u8(out, (uint8_t)command);
    tl_bytes_u16(out, 0);
}

int tl_ipc_finish(struct tl_bytes *out)
{
    if (out->failed)
        return -ENOMEM;
    if (out->size > UINT16_MAX)
        return -EMSGSIZE;
    tl_store_u16(out->data + sizeof magic, (uint16_t)out->size);
    return 0;
}

void tl_ipc_put_string(struct tl_bytes *out, const char *text)
{
    size_t count_offset = out->size;
    tl_bytes_u32(out, 0);
    size_t start = out->size;
    tl_bytes_string16(out, text, strlen(text));
    tl_bytes_patch_u32(out, count_offset, (uint32_t)(out->size - start) / 2);
}

const char *tl_ipc_take_string(struct tl_scan *scan, struct tl_arena *arena)
{
    struct tl_scan units = tl_scan_part(scan, 2 * (uint64_t)tl_scan_u32(scan));
    if (!tl_scan_left(&units))
        return "";
    const char *text = tl_arena_from_utf16(arena, tl_scan_string16(&units));
    if (text && !units.failed)
        return text;
    tl_scan_fail(scan);
    return "";
}

uint32_t tl_ipc_take_count(struct tl_scan *scan, size_t least_bytes)
{
    uint32_t count = tl_scan_u32(scan);
    if (count <= tl_scan_left(scan) / least_bytes)
        return count;
    tl_scan_fail(scan);
    return 0;
}

void tl_ipc_put_process(struct tl_bytes *out, enum tl_ipc_command command,
                        const struct tl_ipc_process *process)
{
    if (command == TL_IPC_PROCESS_INFO_3)
        tl_bytes_u32(out, 1); /* the payload's version */
    tl_bytes_u64(out, process->pid);
    tl_bytes_append(out, &process->cookie, sizeof process->cookie);
    tl_ipc_put_string(out, process->command_line);
    tl_ipc_put_string(out, "Linux");
    tl_ipc_put_string(out, process->architecture);
    if (command != TL_IPC_PROCESS_INFO_1) {
        tl_ipc_put_string(out, process->name);
        tl_ipc_put_string(out, process->version);
    }
    if (command == TL_IPC_PROCESS_INFO_3) {
        char platform[64];
        snprintf(platform, sizeof platform, "linux-%s", process->architecture);
        tl_ipc_put_string(out, platform);
    }
}

void tl_ipc_put_advertisement(struct tl_bytes *out, const struct tl_ipc_process *process)
{
    tl_bytes_append(out, advertisement_magic, sizeof advertisement_magic);
    tl_bytes_append(out, &process->cookie, sizeof process->cookie);
    tl_bytes_u64(out, process->pid);
    tl_bytes_u16(out, 0);
}
