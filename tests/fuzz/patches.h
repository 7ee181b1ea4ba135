/* Even the smallest buffer has over 20 MB, nearly all of it zeros. So the input that stands for one
 * is a series of patches to zeros: { u32 offset  u8 size  bytes }. */
#ifndef TL_TESTS_FUZZ_PATCHES_H
#define TL_TESTS_FUZZ_PATCHES_H

#include "base/bytes.h"
#include "base/scan.h"

static inline void patches_make(struct tl_bytes *out, const uint8_t *whole, size_t size)
{
    static const uint8_t zeros[64];
    for (size_t offset = 0; offset < size; offset += sizeof zeros) {
        if (memcmp(whole + offset, zeros, sizeof zeros) == 0)
            continue;
        tl_bytes_u32(out, (uint32_t)offset);
        tl_bytes_u8(out, sizeof zeros);
        tl_bytes_append(out, whole + offset, sizeof zeros);
    }
}

/* With `undo`, it puts the zeros back. */
static inline void patches_apply(struct tl_scan patches, uint8_t *whole, size_t size, bool undo)
{
    while (tl_scan_left(&patches)) {
        size_t offset = tl_scan_u32(&patches) % size;
        struct tl_scan bytes = tl_scan_part(&patches, tl_scan_u8(&patches));
        for (; tl_scan_left(&bytes) && offset < size; bytes.at++)
            whole[offset++] = undo ? 0 : *bytes.at;
    }
}

#endif
