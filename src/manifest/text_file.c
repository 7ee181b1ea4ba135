#include "manifest/text_file.h"

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

#include <errno.h>
#include <stdio.h>

enum {
    MOST_MEGABYTES = 32
};

static int read_all(const char *path, struct tl_bytes *bytes, struct tapline_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return tl_fail_system(error, -errno, "cannot open %s", path);
    char part[BUFSIZ];
    for (size_t size;
         bytes->size <= MOST_MEGABYTES << 20 && (size = fread(part, 1, sizeof part, file));)
        tl_bytes_append(bytes, part, size);
    int result = ferror(file) ? tl_fail_system(error, -errno, "cannot read %s", path) : 0;
    fclose(file);
    if (bytes->size > MOST_MEGABYTES << 20)
        return tl_fail(error, -EFBIG, "%s is larger than the limit of %d MB", path, MOST_MEGABYTES);
    return bytes->failed ? tl_fail_memory(error) : result;
}

/* A NUL would end the text early, and the rest would go unread. */
static bool has_nul(const uint8_t *data, size_t size, size_t unit)
{
    for (size_t i = 0; i + unit <= size; i += unit)
        if (tl_load_unsigned(data + i, unit) == 0)
            return true;
    return false;
}

/* Converts a file's bytes to UTF-8. Without a byte order mark, UTF-16 is recognized by the zero
 * byte in its first character. Returns NULL if the bytes are not text, or if memory ran out. */
static char *decode(struct tl_arena *arena, uint8_t *data, size_t size)
{
    uint16_t first = size >= 2 ? tl_load_u16(data) : 0;
    bool big_endian = first == 0xfffe || (first && !data[0]);
    bool little_endian = first == 0xfeff || (first && !data[1]);
    for (size_t i = 0; big_endian && i + 1 < size; i += 2)
        tl_store_u16(data + i, __builtin_bswap16(tl_load_u16(data + i)));
    if (has_nul(data, size, big_endian || little_endian ? 2 : 1))
        return NULL;
    if (big_endian || little_endian)
        return tl_arena_from_utf16(arena, tl_scan_of(data, size));
    return tl_arena_copy(arena, data, size);
}

int tl_text_file_read(const char *path, struct tl_arena *arena, char **text,
                      struct tapline_error *error)
{
    static const char mark[] = "\xef\xbb\xbf";
    struct tl_bytes bytes = {0};
    int result = read_all(path, &bytes, error);
    *text = result == 0 ? decode(arena, bytes.data, bytes.size) : NULL;
    tl_bytes_free(&bytes);
    if (result < 0 || arena->failed)
        return result < 0 ? result : tl_fail_memory(error);
    if (!*text)
        return tl_fail(error, -EINVAL, "%s is not text: it holds a NUL; save it as UTF-8 or UTF-16",
                       path);
    if (tl_text_has_prefix(*text, mark))
        *text += strlen(mark);
    return 0;
}
