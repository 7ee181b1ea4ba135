/* The vector code for text, against libc and plain loops, between pages that may not be touched. */
#include "unit.h"

#include "base/short_text.h"
#include "base/unicode.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    LONGEST = 150
};

/* Returns `size` bytes that end at such a page, or start after one. `which` is 0 or 1. */
static uint8_t *beside_guard(unsigned which, size_t size, bool is_at_end)
{
    static uint8_t *pages;
    size_t page = (size_t)getpagesize();
    if (!pages) {
        pages = mmap(NULL, 5 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t index = 1; index < 5; index += 2)
            assert_int_equal(mprotect(pages + index * page, page, PROT_READ | PROT_WRITE), 0);
    }
    uint8_t *start = pages + (2 * (size_t)which + 1) * page;
    return is_at_end ? start + page - size : start;
}

TEST(a_length_is_that_of_strnlen_at_every_alignment_and_limit)
{
    for (size_t size = 1; size < LONGEST; size++) {
        char *text = (char *)beside_guard(0, size, true);
        for (size_t nul = 0; nul <= size; nul++) {
            memset(text - 16, 0, 16);
            memset(text, 0xe9, size);
            if (nul < size)
                text[nul] = '\0';
            for (size_t most = 1; most <= (nul < size ? LONGEST : size); most++)
                assert_int_equal(tl_short_length(text, most), strnlen(text, most));
            if (nul < size && tl_length_if_short(text) != nul)
                assert_true(tl_length_if_short(text) == SIZE_MAX &&
                            nul > TL_SHORT_TEXT_BYTES * 3 / 4);
        }
    }
}

TEST(a_copy_touches_its_own_bytes_alone)
{
    uint64_t seed = 1;
    for (size_t turn = 0; turn < (size_t)2 * LONGEST; turn++) {
        size_t size = turn / 2;
        uint8_t *from = beside_guard(0, size, turn % 2);
        uint8_t *to = beside_guard(1, size, turn % 2);
        for (size_t i = 0; i < size; i++)
            from[i] = (uint8_t)random_next(&seed);
        assert_ptr_equal(tl_short_copy(to, from, size), to + size);
        assert_memory_equal(to, from, size);
    }
}

static void fill_with_mixed_text(uint8_t *text, size_t size, uint64_t *seed)
{
    static const char *const rare[] = {"", "é", "漢", "😀", "\x80", "\xf0\x9f", "\x01", "\x7f"};
    for (size_t at = 0; at < size;) {
        const char *piece = random_below(seed, 12) ? "x" : rare[random_below(seed, 8)];
        size_t length = TL_MIN(TL_MAX(strlen(piece), 1), size - at);
        memcpy(text + at, piece, length);
        at += length;
    }
}

static void assert_same_characters(struct tl_scan narrow, struct tl_scan wide)
{
    while (tl_scan_left(&narrow) && tl_scan_left(&wide))
        assert_int_equal(tl_utf16_next(&wide), tl_utf8_next(&narrow));
    assert_int_equal(tl_scan_left(&narrow) + tl_scan_left(&wide), 0);
}

TEST(widening_agrees_with_decoding_character_by_character)
{
    uint64_t seed = 2;
    for (int turn = 0; turn < 20000; turn++) {
        size_t size = random_below(&seed, LONGEST);
        uint8_t *text = beside_guard(0, size, true);
        fill_with_mixed_text(text, size, &seed);
        uint8_t *wide = beside_guard(1, 2 * size, true);
        uint8_t *end = tl_utf8_to_utf16(wide, text, size);
        assert_same_characters(tl_scan_of(text, size), tl_scan_of(wide, (size_t)(end - wide)));

        size_t length = strnlen((const char *)text, size);
        struct tl_scan scan = tl_scan_of(text, size);
        wide = beside_guard(1, 2 * size + 2, true);
        end = tl_utf8_string_to_utf16(wide, &scan) - 2;
        assert_int_equal(tl_load_u16(end), 0);
        assert_ptr_equal(scan.at, text + TL_MIN(length + 1, size));
        assert_same_characters(tl_scan_of(text, length), tl_scan_of(wide, (size_t)(end - wide)));
    }
}
