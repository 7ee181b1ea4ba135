/* An abstract interpreter. It knows rsp and rbp as offsets from the values that they had where it
 * started, and follows both sides of each branch. Paths with fewer calls go first, because a call
 * that never returns is followed by unrelated code. */
#include "remote/code_analysis.h"

#if defined(__x86_64__)

#include "base/table.h"
#include "base/vector.h"
#include "remote/x86_decode.h"

/* How many instructions each kind of analysis may follow. */
enum {
    EPILOGUE_BUDGET = 6,
    LEAF_BUDGET = 200,
    TO_RETURN_BUDGET = 2000,
    FROM_ENTRY_BUDGET = 50000
};

#define NEARBY_BYTES 256
#define FUNCTION_ALIGNMENT 16
#define STACK_ALIGNMENT 16
#define MOST_FRAME_BYTES (INT32_MAX / 2)

enum base {
    UNKNOWN,
    FROM_SP,
    FROM_FP
};

/* The starting value of a register plus an offset, or the word that was at that address. */
struct value {
    uint8_t base; /* enum base */
    bool is_loaded;
    int32_t offset;
};

struct path {
    uint64_t pc;
    struct value sp;
    struct value fp;
    struct value saved_fp;   /* where this path has stored the starting value of rbp */
    struct value sp_at_call; /* of the last call */
};

enum goal {
    GOAL_LEAF,
    GOAL_RETURN,
    GOAL_TARGET
};

typedef TL_VECTOR(struct path) paths;

struct analysis {
    struct tl_code_reader *reader;
    enum goal goal;
    size_t budget;
    uint64_t start; /* paths end where they leave these `size` bytes */
    uint64_t size;
    uint64_t target;

    paths pending;
    paths after_calls;
    paths after_jumps;       /* code that perhaps only a jump table leads to */
    struct tl_table visited; /* by the start of a path: its `sp` */

    struct path found;
    bool is_found;
    struct path at_indirect_jump;
    bool has_indirect_jump;
    bool frame_size_varies;

    uint64_t window_address;
    size_t window_size;
    uint8_t window[256];
};

static const struct value unknown = {UNKNOWN, false, 0};
static const struct value starting_fp = {FROM_FP, false, 0};

static bool is_same(struct value a, struct value b)
{
    return a.base == b.base && a.is_loaded == b.is_loaded && a.offset == b.offset;
}

static bool is_address(struct value value)
{
    return value.base != UNKNOWN && !value.is_loaded;
}

static struct value plus(struct value value, int64_t amount)
{
    int64_t offset = value.offset + amount;
    return is_address(value) && offset > -MOST_FRAME_BYTES && offset < MOST_FRAME_BYTES
               ? (struct value){value.base, false, (int32_t)offset}
               : unknown;
}

static struct value value_of(const struct path *path, unsigned number)
{
    return number == TL_X86_RSP ? path->sp : number == TL_X86_RBP ? path->fp : unknown;
}

static void assign(struct path *path, unsigned number, struct value value)
{
    if (number == TL_X86_RSP)
        path->sp = is_address(value) ? value : unknown;
    else if (number == TL_X86_RBP)
        path->fp = value;
}

static struct value load(const struct path *path, struct value address)
{
    if (!is_address(address))
        return unknown;
    return is_same(address, path->saved_fp) ? starting_fp
                                            : (struct value){address.base, true, address.offset};
}

static void store(struct path *path, struct value address, struct value value)
{
    if (is_same(value, starting_fp) && address.base == FROM_SP && !is_address(path->saved_fp))
        path->saved_fp = address;
}

static void push(struct path *path, struct value value)
{
    path->sp = plus(path->sp, -8);
    store(path, path->sp, value);
}

static void pop(struct path *path, unsigned number)
{
    struct value value = load(path, path->sp);
    path->sp = plus(path->sp, 8);
    assign(path, number, value);
}

/* The general register that an instruction overwrites, for those that compilers might use on rsp or
 * rbp. Those with 8-bit operands are left out, since their numbers can mean ah and ch. */
static unsigned destination_of(const struct tl_x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    unsigned extension = instruction->extension;
    if (opcode < 0x38 && (opcode & 5) == 1) /* arithmetic other than cmp */
        return opcode & 2 ? instruction->reg : instruction->rm;
    if (opcode == 0x81 || opcode == 0x83)
        return extension == 7 ? TL_X86_NONE : instruction->rm;
    if (opcode == 0x89 || opcode == 0xc7 || (opcode & ~7U) == 0xb8 || opcode == 0xc1 ||
        opcode == 0xd1 || opcode == 0xd3 || (opcode == 0xf7 && extension >> 1 == 1) ||
        (opcode == 0xff && extension < 2))
        return instruction->rm;
    bool is_conditional_move = (opcode & ~0xfU) == (TL_X86_MAP_0F | 0x40);
    bool is_extending_move = (opcode & ~9U) == (TL_X86_MAP_0F | 0xb6) || opcode == 0x63;
    return opcode == 0x8b || opcode == 0x8d || opcode == 0x87 || opcode == 0x69 || opcode == 0x6b ||
                   is_conditional_move || is_extending_move
               ? instruction->reg
               : TL_X86_NONE;
}

/* What such an instruction puts there. */
static struct value result_of(const struct path *path, const struct tl_x86_instruction *instruction,
                              struct value address)
{
    struct value operand = value_of(path, instruction->rm);
    switch (instruction->is_64_bit ? instruction->opcode : 0) {
    case 0x81:
    case 0x83: /* add and sub */
        return instruction->extension == 0   ? plus(operand, instruction->immediate)
               : instruction->extension == 5 ? plus(operand, -instruction->immediate)
                                             : unknown;
    case 0x89: /* mov */
        return value_of(path, instruction->reg);
    case 0x8b:
        return instruction->rm == TL_X86_NONE ? load(path, address) : operand;
    case 0x8d: /* lea */
        return address;
    default:
        return unknown;
    }
}

static void apply(struct path *path, const struct tl_x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    struct value address = plus(value_of(path, instruction->base), instruction->displacement);
    if ((opcode & ~7U) == 0x50 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
        (opcode == 0xff && instruction->extension == 6)) {
        push(path, value_of(path, instruction->rm));
    } else if ((opcode & ~7U) == 0x58 || opcode == 0x8f || opcode == 0x9d) {
        pop(path, instruction->rm);
    } else if (opcode == 0xc9) { /* leave */
        assign(path, TL_X86_RSP, path->fp);
        pop(path, TL_X86_RBP);
    } else if (opcode == 0x89 && instruction->rm == TL_X86_NONE && instruction->is_64_bit) {
        store(path, address, value_of(path, instruction->reg));
    } else {
        assign(path, destination_of(instruction), result_of(path, instruction, address));
    }
}

enum flow {
    FLOW_ON,
    FLOW_CALL,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_INDIRECT_JUMP,
    FLOW_RETURN,
    FLOW_TRAP
};

static enum flow flow_of(const struct tl_x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    if (opcode == 0xe8 || (opcode == 0xff && instruction->extension == 2))
        return FLOW_CALL;
    if ((opcode & ~0xfU) == 0x70 || (opcode & ~0xfU) == (TL_X86_MAP_0F | 0x80) ||
        (opcode & ~3U) == 0xe0)
        return FLOW_BRANCH;
    if (opcode == 0xe9 || opcode == 0xeb)
        return FLOW_JUMP;
    /* A jump through a fixed word is a tail call, which leaves the stack as a return finds it. */
    if (opcode == 0xff && instruction->extension == 4)
        return instruction->base == TL_X86_RIP ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
    if (opcode == 0xc3 || opcode == 0xc2)
        return FLOW_RETURN;
    /* int3, hlt, ud2 and enter, and the zeros that pad a JIT's code. */
    bool is_padding = opcode == 0 && instruction->reg == 0 && instruction->base == 0;
    return opcode == 0xcc || opcode == 0xf4 || opcode == (TL_X86_MAP_0F | 0x0b) || opcode == 0xc8 ||
                   is_padding
               ? FLOW_TRAP
               : FLOW_ON;
}

static bool fetch(struct analysis *analysis, uint64_t pc, struct tl_x86_instruction *instruction)
{
    if (pc - analysis->start >= analysis->size || analysis->budget == 0)
        return false;
    analysis->budget--;
    uint64_t offset = pc - analysis->window_address;
    if (offset >= analysis->window_size ||
        analysis->window_size - offset < TL_X86_MOST_INSTRUCTION_BYTES) {
        offset = 0;
        analysis->window_address = pc;
        analysis->window_size =
            analysis->reader->read(analysis->reader, analysis->window, pc, sizeof analysis->window);
    }
    return tl_x86_decode(tl_scan_of(analysis->window + offset, analysis->window_size - offset),
                         instruction);
}

/* The ABI aligns the stack at each call, ours and our caller's. A path that has run past a call
 * that never returns, and into the next function, is off by the return address that it lacks. */
static bool is_aligned(const struct path *path, int32_t excess)
{
    return path->sp.base == UNKNOWN || path->sp.base != path->sp_at_call.base ||
           (path->sp.offset + excess - path->sp_at_call.offset) % STACK_ALIGNMENT == 0;
}

static bool may_return(const struct path *path)
{
    return is_address(path->sp) && is_aligned(path, 8);
}

static void find(struct analysis *analysis, const struct path *path)
{
    if (!analysis->is_found)
        analysis->found = *path;
    analysis->is_found = true;
}

static bool has_set_frame_pointer(const struct path *path)
{
    return path->fp.base == FROM_SP && !path->fp.is_loaded;
}

/* A jump through a table happens within the frame, and a tail call after it has been taken down. */
static void note_indirect_jump(struct analysis *analysis, const struct path *path)
{
    bool is_deeper = path->sp.offset < analysis->at_indirect_jump.sp.offset;
    if (!analysis->has_indirect_jump || is_deeper == (analysis->goal == GOAL_TARGET))
        analysis->at_indirect_jump = *path;
    analysis->has_indirect_jump = true;
}

/* Deals with an instruction after which the path does not simply go on. */
static void end_block(struct analysis *analysis, struct path path, enum flow flow, int64_t distance)
{
    if (analysis->goal == GOAL_LEAF && has_set_frame_pointer(&path)) {
        find(analysis, &path);
        return;
    }
    if (flow == FLOW_CALL) {
        bool goes_on = analysis->goal == GOAL_TARGET ||
                       (analysis->goal == GOAL_RETURN && is_aligned(&path, 0));
        path.sp_at_call = path.sp;
        if (goes_on)
            TL_VECTOR_PUSH(&analysis->after_calls, path);
        return;
    }
    if (flow == FLOW_RETURN && analysis->goal != GOAL_TARGET && may_return(&path))
        find(analysis, &path);
    if (flow == FLOW_INDIRECT_JUMP)
        note_indirect_jump(analysis, &path);
    if (flow == FLOW_BRANCH || flow == FLOW_JUMP) {
        struct path taken = path;
        taken.pc += (uint64_t)distance;
        TL_VECTOR_PUSH(&analysis->pending, taken);
    }
    if (flow == FLOW_BRANCH)
        TL_VECTOR_PUSH(&analysis->pending, path);
    else if (analysis->goal == GOAL_TARGET)
        TL_VECTOR_PUSH(&analysis->after_jumps, path);
}

static bool is_new(struct analysis *analysis, const struct path *path)
{
    uint64_t *seen = tl_table_put(&analysis->visited, path->pc);
    uint64_t depth = TL_BIT(63) | (uint64_t)path->sp.base << 32 | (uint32_t)path->sp.offset;
    bool is_first = seen && !*seen;
    if (is_first)
        *seen = depth;
    analysis->frame_size_varies |= !seen || *seen != depth;
    return is_first;
}

static void follow(struct analysis *analysis, struct path path)
{
    struct tl_x86_instruction instruction;
    for (;;) {
        if (analysis->goal == GOAL_TARGET && path.pc == analysis->target)
            find(analysis, &path);
        if (!fetch(analysis, path.pc, &instruction))
            return;
        path.pc += instruction.size;
        enum flow flow = flow_of(&instruction);
        /* The code after a call that never returns may be another function's, or nobody's. */
        if (flow == FLOW_CALL && analysis->goal == GOAL_TARGET && path.pc == analysis->target)
            find(analysis, &path);
        if (flow != FLOW_ON) {
            end_block(analysis, path, flow, instruction.immediate);
            return;
        }
        apply(&path, &instruction);
        analysis->frame_size_varies |= path.sp.base != FROM_SP;
    }
}

static bool take_path(struct analysis *analysis, struct path *path)
{
    if (!analysis->pending.count) {
        paths emptied = analysis->pending;
        analysis->pending = analysis->after_calls;
        analysis->after_calls = emptied;
    }
    if (analysis->pending.count) {
        *path = analysis->pending.items[--analysis->pending.count];
        return true;
    }
    /* The cases of a switch start with the state that its jump had. */
    while (analysis->has_indirect_jump && analysis->after_jumps.count && !analysis->is_found) {
        *path = analysis->at_indirect_jump;
        path->pc = analysis->after_jumps.items[--analysis->after_jumps.count].pc;
        if (!tl_table_get(&analysis->visited, path->pc))
            return true;
    }
    return false;
}

/* The search for a target goes on after finding it, to learn whether the frame's size varies. */
static void explore(struct analysis *analysis, uint64_t pc, bool follows_call)
{
    struct path path = {.pc = pc, .sp = {FROM_SP, false, 0}, .fp = starting_fp};
    path.sp_at_call = follows_call ? path.sp : unknown;
    do {
        if (is_new(analysis, &path))
            follow(analysis, path);
    } while (analysis->budget && (!analysis->is_found || analysis->goal == GOAL_TARGET) &&
             take_path(analysis, &path));
    TL_VECTOR_FREE(&analysis->pending);
    TL_VECTOR_FREE(&analysis->after_calls);
    TL_VECTOR_FREE(&analysis->after_jumps);
    tl_table_free(&analysis->visited);
}

static void start_row(struct tl_unwind_rule *rule, uint8_t cfa_register, int32_t cfa_offset)
{
    tl_rule_start_row(rule, cfa_register, cfa_offset);
    rule->is_analyzed = true;
}

/* Makes the rule for where the analysis started, from a path that is about to return. */
static bool rule_of_return(const struct path *path, struct tl_unwind_rule *rule)
{
    int32_t cfa = path->sp.offset + 8;
    if (cfa < 8)
        return false;
    start_row(rule, path->sp.base == FROM_SP ? TL_REGISTER_SP : TL_REGISTER_FP, cfa);
    if (path->fp.is_loaded && path->fp.base == path->sp.base)
        tl_rule_set_saved(rule, TL_REGISTER_FP, path->fp.offset - cfa);
    else if (!is_same(path->fp, starting_fp))
        rule->row.rules.places[TL_REGISTER_FP] = TL_CFI_UNDEFINED;
    rule->keeps_frame_pointer = path->sp.base == FROM_FP && cfa == 16;
    return true;
}

static bool conclude(const struct analysis *analysis, struct tl_unwind_rule *rule)
{
    if (analysis->is_found)
        return rule_of_return(&analysis->found, rule);
    if (!analysis->has_indirect_jump || !may_return(&analysis->at_indirect_jump) ||
        !rule_of_return(&analysis->at_indirect_jump, rule))
        return false;
    rule->kind = TL_RULE_LIKELY_ROW; /* the jump may be a tail call, or go through a table */
    return true;
}

bool tl_analyze_leaf(struct tl_code_reader *reader, uint64_t pc, struct tl_unwind_rule *rule)
{
    struct analysis analysis = {
        .reader = reader, .goal = GOAL_LEAF, .budget = LEAF_BUDGET, .size = UINT64_MAX};
    explore(&analysis, pc, false);
    struct path *path = &analysis.found;
    /* A prologue is about to point rbp at the word below the return address. */
    if (analysis.is_found && has_set_frame_pointer(path)) {
        path->sp = plus(path->fp, 8);
        path->fp = starting_fp;
    }
    return conclude(&analysis, rule);
}

bool tl_analyze_epilogue(struct tl_code_reader *reader, uint64_t pc, struct tl_unwind_rule *rule)
{
    struct analysis analysis = {
        .reader = reader, .goal = GOAL_RETURN, .budget = EPILOGUE_BUDGET, .size = UINT64_MAX};
    explore(&analysis, pc, false);
    return analysis.is_found && rule_of_return(&analysis.found, rule);
}

bool tl_analyze_to_return(struct tl_code_reader *reader, uint64_t pc, bool is_interrupted,
                          struct tl_unwind_rule *rule)
{
    struct analysis analysis = {
        .reader = reader, .goal = GOAL_RETURN, .budget = TO_RETURN_BUDGET, .size = UINT64_MAX};
    explore(&analysis, pc, !is_interrupted);
    return conclude(&analysis, rule);
}

bool tl_analyze_from_entry(struct tl_code_reader *reader, uint64_t start, uint64_t size,
                           uint64_t pc, struct tl_unwind_rule *rule)
{
    struct analysis analysis = {.reader = reader,
                                .goal = GOAL_TARGET,
                                .budget = FROM_ENTRY_BUDGET,
                                .start = start,
                                .size = size,
                                .target = pc};
    explore(&analysis, start, false);
    const struct path *path = &analysis.found;
    /* The CFA is one word above where rsp started. */
    bool is_fixed = !analysis.frame_size_varies && analysis.budget;
    struct value base = is_fixed ? path->sp : path->fp;
    if (!analysis.is_found || base.base != FROM_SP || base.is_loaded || base.offset > 0)
        return false;
    start_row(rule, is_fixed ? TL_REGISTER_SP : TL_REGISTER_FP, 8 - base.offset);
    if (is_same(path->fp, starting_fp))
        return true;
    if (is_address(path->saved_fp))
        tl_rule_set_saved(rule, TL_REGISTER_FP, path->saved_fp.offset - 8);
    else
        rule->row.rules.places[TL_REGISTER_FP] = TL_CFI_UNDEFINED;
    rule->keeps_frame_pointer =
        is_same(path->fp, path->saved_fp) && is_same(path->fp, (struct value){FROM_SP, false, -8});
    return true;
}

/* Can an instruction that passes the test end where these bytes do? */
static bool ends_with(const uint8_t *code, size_t size,
                      bool (*test)(const struct tl_x86_instruction *))
{
    struct tl_x86_instruction instruction;
    for (size_t length = 1; length <= TL_MIN(size, TL_X86_MOST_INSTRUCTION_BYTES); length++)
        if (tl_x86_decode(tl_scan_of(code + size - length, length), &instruction) &&
            instruction.size == length && test(&instruction))
            return true;
    return false;
}

static bool is_call(const struct tl_x86_instruction *instruction)
{
    return flow_of(instruction) == FLOW_CALL;
}

static bool may_end_function(const struct tl_x86_instruction *instruction)
{
    bool is_nop = instruction->opcode == 0x90 || instruction->opcode == (TL_X86_MAP_0F | 0x1f);
    return is_nop || (flow_of(instruction) != FLOW_ON && flow_of(instruction) != FLOW_BRANCH);
}

/* A place within the function fails the test of alignment: the stack is aligned there as it is at
 * the call, whereas at the entry it is off by the return address. */
bool tl_analyze_from_nearby_entry(struct tl_code_reader *reader, uint64_t pc,
                                  struct tl_unwind_rule *rule)
{
    uint8_t code[NEARBY_BYTES];
    if (reader->read(reader, code, pc - sizeof code, sizeof code) < sizeof code)
        return false;
    /* The middle of an instruction can pass for a push, so aligned places go first. */
    for (size_t unit = FUNCTION_ALIGNMENT; unit; unit /= FUNCTION_ALIGNMENT) {
        for (size_t size = (pc - 1) % unit + 1; size < sizeof code; size += unit) {
            if (ends_with(code, sizeof code - size, may_end_function) &&
                tl_analyze_from_entry(reader, pc - size, size, pc, rule) &&
                rule->row.rules.cfa_offset % STACK_ALIGNMENT == 0) {
                rule->kind = TL_RULE_LIKELY_ROW;
                return true;
            }
        }
    }
    return false;
}

bool tl_code_follows_call(struct tl_code_reader *reader, uint64_t address)
{
    uint8_t code[7]; /* the longest call, without its prefixes */
    return reader->read(reader, code, address - sizeof code, sizeof code) == sizeof code &&
           ends_with(code, sizeof code, is_call);
}

bool tl_code_ends_thread(struct tl_code_reader *reader, uint64_t address)
{
    static const char syscall_and_hlt[] = "\x0f\x05\xf4";
    uint8_t code[12];
    size_t size = reader->read(reader, code, address, sizeof code);
    return memmem(code, size, syscall_and_hlt, sizeof syscall_and_hlt - 1);
}

#endif
