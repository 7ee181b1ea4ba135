/* DWARF call frame information, as the System V ABI adapts it for .eh_frame. Of all registers it
 * follows only the return address and the frame pointer. */
#include "unwind/cfi.h"

#include "base/scan.h"
#include "unwind/elf.h"
#include "unwind/machine.h"
#include "unwind/peek.h"

enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,

    /* These have an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0
};

enum operation {
    OP_DEREF = 0x06,
    OP_PLUS_UCONST = 0x23,
    OP_LIT0 = 0x30,
    OP_BREG0 = 0x70
};

struct program {
    struct tl_window window;
    uint64_t at;
    uint64_t end;
    bool failed; /* as in a tl_scan, reads then give zeros */

    uint64_t code_unit;
    uint64_t data_unit; /* signed values are kept in two's complement throughout */
    uint64_t pc_register;
    uint8_t address_encoding;
    bool has_augmentation;

    uint64_t target;
    uint64_t location;
    struct tl_step row;
    struct tl_step initial;
    struct tl_step remembered[4];
    size_t remembered_count;
};

/* The record's next bytes, or as many as it has. */
static struct tl_scan look_ahead(struct program *program, size_t most)
{
    size_t size = TL_MIN(most, program->end - program->at);
    const uint8_t *bytes =
        program->failed ? NULL : tl_window_at(&program->window, program->at, size);
    return tl_scan_of(bytes, bytes ? size : 0);
}

static uint64_t read_fixed(struct program *program, size_t size)
{
    struct tl_scan scan = look_ahead(program, size);
    uint64_t value = tl_scan_unsigned(&scan, size);
    program->at += size;
    program->failed = scan.failed;
    return value;
}

static uint64_t read_leb128(struct program *program, bool is_signed)
{
    struct tl_scan scan = look_ahead(program, TL_VARINT_MAX_BYTES);
    const uint8_t *start = scan.at;
    uint64_t value = tl_scan_varint(&scan);
    size_t size = (size_t)(scan.at - start);
    program->at += size;
    program->failed = scan.failed;
    uint64_t sign = is_signed && !scan.failed ? TL_BIT(TL_MIN(7 * size, 64) - 1) : 0;
    return (value ^ sign) - sign;
}

static uint64_t read_unsigned(struct program *program)
{
    return read_leb128(program, false);
}

static uint64_t read_signed(struct program *program)
{
    return read_leb128(program, true);
}

/* Reads a number in one of the DW_EH_PE formats, whatever it is relative to. */
static uint64_t read_encoded(struct program *program, uint64_t encoding)
{
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    size_t size = sizes[encoding & 7];
    bool is_signed = encoding & 8;
    if (!size)
        return read_leb128(program, is_signed);
    uint64_t value = read_fixed(program, size);
    return is_signed ? (uint64_t)tl_load_signed(&value, size) : value;
}

/* Reads a length, and returns where that many bytes after it end. */
static uint64_t read_block_end(struct program *program)
{
    uint64_t size = read_unsigned(program);
    program->failed |= size > program->end - program->at;
    return program->at + size;
}

static void enter_record(struct program *program, uint64_t address)
{
    program->at = address;
    program->end = address + sizeof(uint32_t);
    uint64_t size = read_fixed(program, sizeof(uint32_t));
    program->end += size;
}

static void set_place(struct program *program, uint64_t number, unsigned place, uint64_t offset)
{
    if (number == program->pc_register) {
        program->row.pc_place = place & 0xf;
        program->row.pc_offset = (int32_t)offset;
    } else if (number == TL_REGISTER_FP) {
        program->row.fp_place = place & 0xf;
        program->row.fp_offset = (int32_t)offset;
    }
}

static void restore_place(struct program *program, uint64_t number)
{
    const struct tl_step *initial = &program->initial;
    if (number == program->pc_register)
        set_place(program, number, initial->pc_place, (uint64_t)initial->pc_offset);
    else
        set_place(program, number, initial->fp_place, (uint64_t)initial->fp_offset);
}

static void set_cfa_register(struct program *program, uint64_t number)
{
    program->row.cfa_register = (uint8_t)TL_MIN(number, TL_REGISTER_COUNT);
    program->row.cfa_addend = TL_CFA_DIRECT;
}

/* The rest of "sp + 8 + ((pc & 15) >= N) * 8", with which linkers describe the x86-64 PLT. */
static bool read_plt_expression(struct program *program)
{
    uint64_t code = read_fixed(program, 8);
    uint64_t threshold = (code >> 24 & 0xff) - OP_LIT0;
    if ((program->target & 15) >= threshold)
        program->row.cfa_offset = 16;
    return (code & ~UINT64_C(0xff000000)) == UINT64_C(0x2224332a001a3f00);
}

/* Besides the PLT, expressions serve functions that realign the stack and keep its old pointer in
 * memory. Any other leaves the CFA unknown. */
static void read_cfa_expression(struct program *program)
{
    uint64_t end = read_block_end(program);
    set_cfa_register(program, read_fixed(program, 1) - OP_BREG0);
    program->row.cfa_offset = (int32_t)read_signed(program);
    uint64_t next = program->at < end ? read_fixed(program, 1) : 0;
    bool known = !next;
    if (next == OP_DEREF) {
        bool adds = program->at < end;
        known = !adds || read_fixed(program, 1) == OP_PLUS_UCONST;
        uint64_t addend = adds && known ? read_unsigned(program) : 0;
        known &= addend < TL_CFA_DIRECT;
        program->row.cfa_addend = (uint8_t)addend;
    } else if (next == OP_BREG0 + TL_REGISTER_PC && end - program->at == 8) {
        known = read_plt_expression(program);
    }
    if (!known || program->at != end)
        set_cfa_register(program, TL_REGISTER_COUNT);
    program->at = end;
}

static void read_place_expression(struct program *program, uint64_t number)
{
    uint64_t end = read_block_end(program);
    bool from_fp = read_fixed(program, 1) == OP_BREG0 + TL_REGISTER_FP;
    uint64_t offset = from_fp ? read_signed(program) : 0;
    set_place(program, number, from_fp && program->at == end ? TL_PLACE_AT_FP : TL_PLACE_LOST,
              offset);
    program->at = end;
}

/* The instructions whose first operand is a register's number. */
static void run_on_register(struct program *program, uint64_t instruction, uint64_t number)
{
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_place(program, number, TL_PLACE_AT_CFA,
                  read_leb128(program, instruction == CFA_OFFSET_EXTENDED_SF) * program->data_unit);
        break;
    case CFA_RESTORE_EXTENDED:
        restore_place(program, number);
        break;
    case CFA_SAME_VALUE:
        set_place(program, number, TL_PLACE_UNMOVED, 0);
        break;
    case CFA_REGISTER:
        set_place(program, number, TL_PLACE_IN_REGISTER, read_unsigned(program));
        break;
    case CFA_EXPRESSION:
        read_place_expression(program, number);
        break;
    case CFA_UNDEFINED:
        set_place(program, number, TL_PLACE_LOST, 0);
        break;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_place(program, number, TL_PLACE_LOST, read_unsigned(program));
        break;
    case CFA_VAL_EXPRESSION:
        program->at = read_block_end(program);
        set_place(program, number, TL_PLACE_LOST, 0);
        break;
    case CFA_DEF_CFA:
        set_cfa_register(program, number);
        program->row.cfa_offset = (int32_t)read_unsigned(program);
        break;
    case CFA_DEF_CFA_SF:
        set_cfa_register(program, number);
        program->row.cfa_offset = (int32_t)(read_signed(program) * program->data_unit);
        break;
    case CFA_DEF_CFA_REGISTER:
        set_cfa_register(program, number);
        break;
    default:
        program->failed = true;
    }
}

static void run_instruction(struct program *program, uint64_t byte)
{
    switch (byte < CFA_ADVANCE_LOC ? byte : byte & 0xc0) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE:
        break;
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(program);
        break;
    case CFA_ADVANCE_LOC:
        program->location += (byte & 0x3f) * program->code_unit;
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        program->location +=
            read_fixed(program, TL_BIT(byte - CFA_ADVANCE_LOC1)) * program->code_unit;
        break;
    case CFA_OFFSET:
        run_on_register(program, CFA_OFFSET_EXTENDED, byte & 0x3f);
        break;
    case CFA_RESTORE:
        restore_place(program, byte & 0x3f);
        break;
    case CFA_REMEMBER_STATE:
        program->failed |= program->remembered_count == TL_COUNT_OF(program->remembered);
        if (!program->failed)
            program->remembered[program->remembered_count++] = program->row;
        break;
    case CFA_RESTORE_STATE:
        program->failed |= program->remembered_count == 0;
        if (!program->failed)
            program->row = program->remembered[--program->remembered_count];
        break;
    case CFA_DEF_CFA_OFFSET:
        program->row.cfa_offset = (int32_t)read_unsigned(program);
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        program->row.cfa_offset = (int32_t)(read_signed(program) * program->data_unit);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        read_cfa_expression(program);
        break;
    default:
        run_on_register(program, byte, read_unsigned(program));
    }
}

static void run(struct program *program)
{
    while (!program->failed && program->at < program->end && program->location <= program->target)
        run_instruction(program, read_fixed(program, 1));
}

/* `letters` holds the augmentation string after its 'z', first letter lowest. */
static void read_augmentation(struct program *program, uint64_t letters)
{
    uint64_t end = read_block_end(program);
    for (; letters; letters >>= 8) {
        char letter = (char)letters;
        if (letter == 'R')
            program->address_encoding = (uint8_t)read_fixed(program, 1);
        else if (letter == 'P')
            read_encoded(program, read_fixed(program, 1));
        else if (letter == 'L')
            read_fixed(program, 1);
    }
    program->at = end;
}

static void run_cie(struct program *program, uint64_t address)
{
    enter_record(program, address);
    bool is_cie = read_fixed(program, sizeof(uint32_t)) == 0;
    uint64_t version = read_fixed(program, 1);
    uint64_t letters = 0;
    for (uint64_t shift = 0, letter; shift < 64 && (letter = read_fixed(program, 1)); shift += 8)
        letters |= letter << shift;
    program->has_augmentation = (char)letters == 'z';
    program->failed |= !is_cie || version > 3 || (letters && !program->has_augmentation);
    program->code_unit = read_unsigned(program);
    program->data_unit = read_signed(program);
    program->pc_register = version == 1 ? read_fixed(program, 1) : read_unsigned(program);
    if (program->has_augmentation)
        read_augmentation(program, letters >> 8);
    run(program);
    program->initial = program->row;
}

static void run_fde(struct program *program, uint64_t address, uint64_t function)
{
    enter_record(program, address);
    uint64_t cie = program->at;
    cie -= read_fixed(program, sizeof(uint32_t));
    uint64_t at = program->at;
    uint64_t end = program->end;
    run_cie(program, cie);

    program->at = at;
    program->end = end;
    read_encoded(program, program->address_encoding); /* `function` again */
    uint64_t size = read_encoded(program, program->address_encoding);
    program->failed |= program->target - function >= size;
    if (program->has_augmentation)
        program->at = read_block_end(program);
    program->location = function;
    run(program);
}

/* Finds the last function that starts at or before the address. */
static bool search_table(struct tl_window *window, uint64_t table, uint64_t address,
                         struct tl_frame_table_entry *found)
{
    struct tl_frame_table header;
    if (!table || !tl_window_read(window, &header, table, sizeof header) ||
        !tl_frame_table_is_usable(&header))
        return false;
    uint64_t entries = table + sizeof header;
    uint64_t low = 0;
    for (uint64_t high = header.entry_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        /* Once all that is left fits in the window, one read serves the rest of the search. */
        uint64_t first = (high - low) * sizeof *found <= sizeof window->bytes ? low : middle;
        const uint8_t *bytes = tl_window_at(window, entries + first * sizeof *found,
                                            (middle - first + 1) * sizeof *found);
        if (!bytes)
            return false;
        struct tl_frame_table_entry entry;
        memcpy(&entry, bytes + (middle - first) * sizeof entry, sizeof entry);
        if (table + (uint64_t)entry.function <= address) {
            *found = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0;
}

static enum tl_step_kind classify(const struct tl_step *step)
{
    if (step->pc_place == TL_PLACE_LOST)
        return TL_STEP_OUTERMOST;
    if (step->cfa_register >= TL_REGISTER_COUNT)
        return TL_STEP_UNKNOWN;
    bool common = (step->cfa_register == TL_REGISTER_SP || step->cfa_register == TL_REGISTER_FP) &&
                  step->cfa_addend == TL_CFA_DIRECT && step->pc_place == TL_PLACE_AT_CFA &&
                  step->fp_place <= TL_PLACE_AT_CFA;
    return common ? TL_STEP_COMMON : TL_STEP_GENERAL;
}

struct tl_step tl_cfi_step(uint64_t eh_frame_hdr, uint64_t address)
{
    struct program program = {.target = address, .row.cfa_register = TL_REGISTER_COUNT};
    struct tl_frame_table_entry entry = {0};
    if (!search_table(&program.window, eh_frame_hdr, address, &entry))
        return (struct tl_step){.kind = TL_STEP_UNKNOWN};
    run_fde(&program, eh_frame_hdr + (uint64_t)entry.description,
            eh_frame_hdr + (uint64_t)entry.function);
    if (program.row.pc_place == TL_PLACE_UNMOVED) /* still in the link register */
        set_place(&program, program.pc_register, TL_PLACE_IN_REGISTER, program.pc_register);
    program.row.kind = (uint8_t)(program.failed ? TL_STEP_UNKNOWN : classify(&program.row));
    return program.row;
}
