/* The layout is that of pcHeader, functab and _func in Go's runtime package:
 *
 *     header    u32 magic, 2 zeros, u8 instruction unit, u8 pointer size; then, as u64, the counts
 * of functions and files, the start of the text, and the offsets of the names, the compilation
 * units, the files, the values and the functions functions pairs of u32: a start within the text,
 * and the offset of its record from here. A last pair gives the end of the text. record    u32
 * start, name, arguments, defer, frame sizes, files, lines, count, unit; since Go 1.20 the u32
 * first line; then u8 id and flags values    pairs of varints: a change of the value, zigzag-coded,
 * and for how many units it holds
 */
#include "remote/go_table.h"

#include "base/text.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    PAIR_BYTES = 8
};

static struct tl_scan scan_from(const struct tl_go_table *table, uint64_t offset)
{
    struct tl_scan scan = tl_scan_of(table->contents.data, table->contents.size);
    tl_scan_take(&scan, offset);
    return scan;
}

/* Checks that the header fits the contents, and that it puts the program's entry at a function. */
static bool read_header(struct tl_go_table *table, const struct tl_elf_reader *file, uint64_t at)
{
    struct tl_scan header = scan_from(table, at);
    uint32_t magic = tl_scan_u32(&header);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || tl_scan_u16(&header) != 0)
        return false;
    table->has_start_lines = magic == MAGIC_1_20;
    table->instruction_unit = tl_scan_u8(&header);
    bool is_64_bit = tl_scan_u8(&header) == sizeof(uint64_t);
    table->function_count = tl_scan_u64(&header);
    tl_scan_u64(&header);
    table->text_start = tl_scan_u64(&header);
    table->names = at + tl_scan_u64(&header);
    tl_scan_take(&header, 2 * sizeof(uint64_t));
    table->values = at + tl_scan_u64(&header);
    table->functions = at + tl_scan_u64(&header);
    struct tl_scan pairs = scan_from(table, table->functions);
    if (header.failed || !is_64_bit || table->function_count >= tl_scan_left(&pairs) / PAIR_BYTES)
        return false;
    if (table->text_start)
        return true;
    /* It is left for the loader or the runtime to fill in. Go's own linker starts the text with Go.
     */
    const Elf64_Shdr *text = tl_elf_reader_section(file, ".text");
    struct tl_go_function entry;
    table->text_start = text ? text->sh_addr : 0;
    return tl_go_table_function(table, file->header.e_entry, &entry) &&
           entry.start == file->header.e_entry && tl_text_has_prefix(entry.name, "_rt0_");
}

void tl_go_table_read(struct tl_go_table *table, const struct tl_elf_reader *file)
{
    const Elf64_Shdr *section = tl_elf_reader_section(file, ".gopclntab");
    if (!section)
        section = tl_elf_reader_section(file, ".data.rel.ro.gopclntab");
    /* A C linker merges that one with others, so the header has to be searched for. */
    if (!section && tl_elf_reader_section(file, ".go.buildinfo"))
        section = tl_elf_reader_section(file, ".data.rel.ro");
    if (!section ||
        !tl_elf_reader_read(file, section->sh_offset, section->sh_size, &table->contents))
        return;
    for (uint64_t at = 0; at < table->contents.size; at += sizeof(uint64_t))
        if (read_header(table, file, at))
            return;
    tl_go_table_free(table);
}

void tl_go_table_free(struct tl_go_table *table)
{
    tl_bytes_free(&table->contents);
    *table = (struct tl_go_table){0};
}

bool tl_go_table_function(const struct tl_go_table *table, uint64_t address,
                          struct tl_go_function *function)
{
    if (!table->function_count)
        return false;
    const uint8_t *pairs = table->contents.data + table->functions;
    uint64_t offset = address - table->text_start;
    uint64_t low = 0;
    for (uint64_t high = table->function_count; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;
        *(tl_load_u32(pairs + middle * PAIR_BYTES) <= offset ? &low : &high) = middle;
    }
    const uint8_t *pair = pairs + low * PAIR_BYTES;
    uint32_t start = tl_load_u32(pair);
    uint32_t end = tl_load_u32(pair + PAIR_BYTES);
    struct tl_scan record = scan_from(table, table->functions + tl_load_u32(pair + 4));
    tl_scan_u32(&record);
    struct tl_scan name = scan_from(table, table->names + tl_scan_u32(&record));
    tl_scan_take(&record, 2 * sizeof(uint32_t));
    *function = (struct tl_go_function){table->text_start + start, end - start,
                                        tl_scan_string(&name), tl_scan_u32(&record), 0};
    tl_scan_take(&record, (4 + (size_t)table->has_start_lines) * sizeof(uint32_t) + 1);
    function->flags = tl_scan_u8(&record);
    return offset >= start && offset < end && !record.failed;
}

/* Returns how far the stack pointer is below its value at the function's entry, or -1. */
static int32_t frame_size_at(const struct tl_go_table *table, const struct tl_go_function *function,
                             uint64_t address)
{
    struct tl_scan values = scan_from(table, table->values + function->frame_sizes);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = function->start; function->frame_sizes;) {
        uint32_t change = (uint32_t)tl_scan_varint(&values);
        if (change == 0 && (end != function->start || values.failed))
            break;
        value += change >> 1 ^ -(change & 1);
        end += tl_scan_varint(&values) * table->instruction_unit;
        if (address < end)
            return value < INT32_MAX / 2 ? (int32_t)value : -1;
    }
    return -1;
}

/* These two leave a goroutine for good. Their frame pointer still leads to its frames, though it
 * may by now be running on another thread. */
static bool is_outermost(const struct tl_go_function *function)
{
    return function->flags & FLAG_TOP_FRAME || strcmp(function->name, "runtime.mcall") == 0 ||
           strcmp(function->name, "runtime.morestack") == 0;
}

bool tl_go_table_rule(const struct tl_go_table *table, uint64_t address,
                      struct tl_unwind_rule *rule)
{
    struct tl_go_function function;
    if (!tl_go_table_function(table, address, &function))
        return false;
    int32_t size = frame_size_at(table, &function, address);
    if (is_outermost(&function) || function.flags & FLAG_WRITES_SP) {
        tl_rule_start(rule, is_outermost(&function) ? TL_RULE_OUTERMOST : TL_RULE_STACK_SWITCH);
        return true;
    }
    if (size < 0)
        return false;
#if defined(__x86_64__)
    tl_rule_start_row(rule, TL_REGISTER_SP, size + 8);
    if (size)
        tl_rule_set_saved(rule, TL_REGISTER_FP, -16);
#else
    tl_rule_start_row(rule, TL_REGISTER_SP, size);
    if (size) {
        tl_rule_set_saved(rule, TL_REGISTER_RETURN, -size);
        tl_rule_set_saved(rule, TL_REGISTER_FP, -size - 8);
    }
#endif
    rule->keeps_frame_pointer = size > 0;
    return true;
}
