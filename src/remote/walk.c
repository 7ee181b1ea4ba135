/* A step counts only if it arrives in executable memory, so a walk that goes wrong ends, marked as
 * truncated, instead of inventing frames. */
#include "remote/walk.h"

#include "remote/hotspot_frames.h"
#include "remote/mapped_file.h"
#include "unwind/step.h"

#include <errno.h>
#include <unistd.h>

/* Live stacks are read in pieces of this size. Most threads need no more than one. */
#define WINDOW_BYTES 4096

/* A leaf function may keep data this far below its stack pointer. */
#define RED_ZONE_BYTES 128

#define STACK_ALIGNMENT 16
#define MOST_HASH_FRAME_BYTES 4096
#define MOST_DOTNET_FRAME_BYTES 4096

/* Reads a region's code, by the addresses of its image if it has one. A file is better than the
 * process's memory, because the process may have ended or called exec since the moment in question.
 */
struct code {
    struct tl_code_reader reader;
    struct tl_subject *subject;
    const struct tl_code_region *region; /* or NULL, for any code by its real address */
    int file;
    bool has_tried_file;
};

struct walk {
    struct tl_stack_memory memory;
    struct tl_address_space *space;
    const struct tl_thread_state *thread;

    /* The present frame. */
    struct tl_registers registers;
    const struct tl_code_region *region;
    bool is_interrupted;

    /* The stack's copy, or the latest piece of the live stack. */
    const uint8_t *bytes;
    uint64_t bytes_address;
    size_t bytes_size;
    uint8_t window[WINDOW_BYTES];
    uint64_t red_zone_word; /* or 0; see step_from_red_zone() */

    uint64_t *frames;
    size_t depth;
    size_t capacity;
};

static const struct tl_unwind_rule frame_pointer = {.kind = TL_RULE_FRAME_POINTER};

static size_t read_code(struct tl_code_reader *reader, void *to, uint64_t address, size_t size)
{
    struct code *code = TL_CONTAINER_OF(reader, struct code, reader);
    const struct tl_code_region *region = code->region;
    if (!region)
        return tl_subject_read(code->subject, to, address, size);
    if (!code->has_tried_file)
        code->file = tl_mapped_file_open(code->subject, &region->mapping, &(struct stat){0});
    code->has_tried_file = true;
    if (code->file < 0)
        return tl_subject_read(code->subject, to, address + region->bias, size);
    uint64_t offset = address + region->bias - region->mapping.start + region->mapping.file_offset;
    ssize_t copied = pread(code->file, to, size, (off_t)offset);
    return copied < 0 ? 0 : (size_t)copied;
}

static struct code code_of(const struct walk *walk, const struct tl_code_region *region)
{
    return (struct code){{read_code}, tl_address_space_subject(walk->space), region, -1, false};
}

static bool has_word(const struct walk *walk, uint64_t address)
{
    return walk->bytes_size >= sizeof(uint64_t) &&
           address - walk->bytes_address <= walk->bytes_size - sizeof(uint64_t);
}

static bool read_word(struct tl_stack_memory *memory, uint64_t address, uint64_t *word)
{
    struct walk *walk = TL_CONTAINER_OF(memory, struct walk, memory);
    if (!has_word(walk, address)) {
        if (walk->thread->stack) {
            *word = walk->red_zone_word;
            return *word && address == walk->bytes_address - sizeof *word;
        }
        /* A frame's saved registers lie just below its return address, which is read first. */
        walk->bytes_address = address - TL_MIN(address % TL_PAGE_BYTES, RED_ZONE_BYTES);
        walk->bytes_size = tl_subject_read(tl_address_space_subject(walk->space), walk->window,
                                           walk->bytes_address, sizeof walk->window);
        if (!has_word(walk, address))
            return false;
    }
    *word = tl_load_u64(walk->bytes + (address - walk->bytes_address));
    return true;
}

static const struct tl_unwind_rule *image_rule(const struct walk *walk, bool without_fp)
{
    const struct tl_code_region *region = walk->region;
    struct code code = code_of(walk, region);
    const struct tl_unwind_rule *rule = (without_fp ? tl_image_rule_without_fp : tl_image_rule)(
        region->image, walk->registers.values[TL_REGISTER_PC] - region->bias, walk->is_interrupted,
        &code.reader);
    if (code.file >= 0)
        close(code.file);
    return rule;
}

/* A JIT's code may be replaced at any time, so its rules are not cached. Only a leaf needs any. */
static const struct tl_unwind_rule *find_rule(const struct walk *walk,
                                              struct tl_unwind_rule *scratch)
{
    if (walk->region && walk->region->image)
        return image_rule(walk, false);
    if (!walk->is_interrupted)
        return &frame_pointer;
    struct code code = code_of(walk, NULL);
    uint64_t pc = walk->registers.values[TL_REGISTER_PC];
    return tl_analyze_leaf(&code.reader, pc, scratch) ? scratch : &frame_pointer;
}

static bool follows_call(const struct walk *walk, const struct tl_registers *caller)
{
    struct code code = code_of(walk, NULL);
    return tl_code_follows_call(&code.reader, caller->values[TL_REGISTER_PC]);
}

static int step_by_link_register(struct tl_registers *registers)
{
    if (!tl_registers_has(registers, TL_REGISTER_RETURN))
        return -ENODATA;
    registers->values[TL_REGISTER_PC] =
        tl_return_address_strip(registers->values[TL_REGISTER_RETURN]);
    registers->known &= TL_BIT(TL_REGISTER_PC) | TL_BIT(TL_REGISTER_FP);
    return 0;
}

static int apply_rule(struct walk *walk, const struct tl_unwind_rule *rule,
                      struct tl_registers *registers)
{
    int result;
    switch (rule->kind) {
    case TL_RULE_ROW:
        return tl_step_by_row(&rule->row, walk->is_interrupted, registers, &walk->memory);
    case TL_RULE_LIKELY_ROW:
        result = tl_step_by_row(&rule->row, walk->is_interrupted, registers, &walk->memory);
        return result == 0 && (registers->values[TL_REGISTER_SP] % STACK_ALIGNMENT ||
                               !follows_call(walk, registers))
                   ? -EINVAL
                   : result;
    case TL_RULE_LINK_REGISTER:
        return step_by_link_register(registers);
    case TL_RULE_SIGNAL:
        return tl_step_out_of_handler(registers, &walk->memory);
    case TL_RULE_STACK_SWITCH:
        registers->values[TL_REGISTER_SP] = 0; /* the other stack may lie below this one */
        return tl_step_by_frame_pointer(registers, &walk->memory);
    default:
        return tl_step_by_frame_pointer(registers, &walk->memory);
    }
}

static int move_to(struct walk *walk, const struct tl_registers *caller, bool is_interrupted)
{
    const struct tl_code_region *region =
        tl_address_space_region(walk->space, caller->values[TL_REGISTER_PC] - !is_interrupted);
    if (!region)
        return -EINVAL;
    walk->registers = *caller;
    walk->region = region;
    walk->is_interrupted = is_interrupted;
    return 0;
}

/* Moves to the caller, or fails as unwind/step.h says and stays. */
static int try_step(struct walk *walk, const struct tl_unwind_rule *rule, bool needs_call)
{
    struct tl_registers caller = walk->registers;
    int result = apply_rule(walk, rule, &caller);
    if (result < 0)
        return result;
    if (needs_call && !follows_call(walk, &caller))
        return -EINVAL;
    return move_to(walk, &caller, rule->kind == TL_RULE_SIGNAL);
}

/* OpenSSL's hashes keep the stack pointer that they were called with just below their own, where a
 * copy has nothing. They also keep it within their frame, so each word there that points further up
 * is tried in its place. If two different ones lead to a return address, neither counts. */
static int step_from_red_zone(struct walk *walk, const struct tl_unwind_rule *rule)
{
    uint64_t found = 0;
    uint64_t end = walk->bytes_address + MOST_HASH_FRAME_BYTES;
    for (uint64_t at = walk->bytes_address, word; at < end && read_word(&walk->memory, at, &word);
         at += sizeof word) {
        struct tl_registers caller = walk->registers;
        walk->red_zone_word = word;
        if (word <= at || word == found || apply_rule(walk, rule, &caller) < 0 ||
            !tl_address_space_find(walk->space, caller.values[TL_REGISTER_PC]) ||
            !follows_call(walk, &caller))
            continue;
        end = found ? 0 : TL_MIN(word, end);
        found = found ? 0 : word;
    }
    walk->red_zone_word = found;
    int result = try_step(walk, rule, false);
    walk->red_zone_word = 0;
    return result;
}

/* .NET code that calls native code first notes its stack pointer, the call's return address and its
 * frame pointer, side by side in its own frame. The first two are known, and so lead to the third.
 */
static int step_from_native_call(struct walk *walk)
{
    struct tl_registers *registers = &walk->registers;
    uint64_t sp = registers->values[TL_REGISTER_SP];
    uint64_t noted[3] = {0};
    for (uint64_t at = sp; at - sp < MOST_DOTNET_FRAME_BYTES; at += sizeof *noted) {
        memmove(noted, noted + 1, 2 * sizeof *noted);
        if (!read_word(&walk->memory, at, &noted[2]))
            break;
        if (noted[0] == sp && noted[1] == registers->values[TL_REGISTER_PC]) {
            registers->values[TL_REGISTER_FP] = noted[2];
            registers->known |= TL_BIT(TL_REGISTER_FP);
            return try_step(walk, &frame_pointer, true);
        }
    }
    return -ENODATA;
}

static int step(struct walk *walk, const struct tl_unwind_rule *rule)
{
    bool has_image = walk->region && walk->region->image;
    int result = try_step(walk, rule, false);
    if (result == -ENODATA && has_image && !tl_registers_has(&walk->registers, TL_REGISTER_FP)) {
        const struct tl_unwind_rule *other = image_rule(walk, true);
        return other ? try_step(walk, other, true) : result;
    }
    if (result == -ENODATA && !has_image && !tl_registers_has(&walk->registers, TL_REGISTER_FP))
        return step_from_native_call(walk);
    if (result == -EFAULT && walk->depth == 1 && rule->row.rules.cfa_is_expression)
        return step_from_red_zone(walk, rule);
    /* The end of a copy says nothing against the row, and the frame pointer might skip a caller. */
    return result == -EINVAL && rule->is_analyzed ? try_step(walk, &frame_pointer, false) : result;
}

static uint64_t frame_address(const struct walk *walk)
{
    return walk->registers.values[TL_REGISTER_PC] - !walk->is_interrupted;
}

/* `name` is a portable address, or 0 if the address space is to find one. */
static void add_frame(struct walk *walk, uint64_t name)
{
    uint64_t address = frame_address(walk);
    walk->frames[walk->depth++] = walk->thread->wants_real_addresses ? address
                                  : name
                                      ? name
                                      : tl_address_space_frame(walk->space, walk->region, address);
}

static bool is_in_jvm_code(const struct walk *walk)
{
    struct tl_hotspot *jvm =
        walk->region && !walk->region->image ? tl_address_space_jvm(walk->space) : NULL;
    return jvm && tl_hotspot_code_at(jvm, frame_address(walk)).kind != TL_HOTSPOT_FOREIGN;
}

/* Adds the frame, and then returns whether it has moved on to the caller. */
static bool pass_jvm_frame(struct walk *walk)
{
    struct tl_hotspot *jvm = tl_address_space_jvm(walk->space);
    struct code code = code_of(walk, NULL);
    struct tl_hotspot_frame frame = {jvm,
                                     &code.reader,
                                     &walk->memory,
                                     &walk->registers,
                                     walk->is_interrupted,
                                     tl_hotspot_code_at(jvm, frame_address(walk))};
    struct tl_registers caller;
    add_frame(walk, tl_hotspot_frame_name(&frame));
    int result = tl_address_space_is_past(walk->space)
                     ? tl_hotspot_frame_step_blindly(&frame, walk->space, &caller)
                     : tl_hotspot_frame_step(&frame, &caller);
    return result == 0 && move_to(walk, &caller, false) == 0;
}

static bool uses_frame_pointer(const struct tl_unwind_rule *rule)
{
    return rule->keeps_frame_pointer || rule->kind == TL_RULE_FRAME_POINTER ||
           rule->kind == TL_RULE_STACK_SWITCH;
}

/* The kernel made its chain by following frame pointers from the same registers. Retracing that
 * within the copy finds the entry that it read from the present frame's record. Returns its index,
 * or 0. */
static size_t place_in_chain(struct walk *walk)
{
    const struct tl_thread_state *thread = walk->thread;
    if (!tl_registers_has(&walk->registers, TL_REGISTER_FP))
        return 0;
    uint64_t record = thread->registers.values[TL_REGISTER_FP];
    for (size_t index = 1; index < thread->chain_depth; index++) {
        if (record == walk->registers.values[TL_REGISTER_FP])
            return index;
        if (!read_word(&walk->memory, record, &record))
            break;
    }
    return 0;
}

/* Goes on where the copy has ended, for as long as the code keeps frame pointers. */
static bool follow_chain(struct walk *walk, const struct tl_unwind_rule *rule)
{
    const struct tl_thread_state *thread = walk->thread;
    struct tl_unwind_rule scratch;
    for (size_t index = place_in_chain(walk);
         index && index < thread->chain_depth && uses_frame_pointer(rule) &&
         walk->depth < walk->capacity;
         index++) {
        uint64_t pc = tl_return_address_strip(thread->chain[index]);
        walk->registers.values[TL_REGISTER_PC] = pc;
        walk->is_interrupted = false;
        if (!(walk->region = tl_address_space_region(walk->space, pc - 1)) || is_in_jvm_code(walk))
            return false;
        add_frame(walk, 0);
        rule = find_rule(walk, &scratch);
    }
    return rule->kind == TL_RULE_OUTERMOST;
}

/* Returns whether it reached the thread's entry. */
static bool walk_stack(struct walk *walk)
{
    walk->registers = walk->thread->registers;
    walk->region = tl_address_space_region(walk->space, walk->registers.values[TL_REGISTER_PC]);
    walk->is_interrupted = true;
    for (walk->depth = 0; walk->depth < walk->capacity;) {
        if (is_in_jvm_code(walk)) {
            if (!pass_jvm_frame(walk))
                return false;
            continue;
        }
        add_frame(walk, 0);
        if (!walk->region)
            return false;
        struct tl_unwind_rule scratch;
        const struct tl_unwind_rule *rule = find_rule(walk, &scratch);
        if (rule->kind == TL_RULE_OUTERMOST)
            return true;
        int result = step(walk, rule);
        if (result < 0)
            return result == -EFAULT && follow_chain(walk, rule);
    }
    return false;
}

size_t tl_remote_unwind(struct tl_address_space *space, const struct tl_thread_state *thread,
                        uint64_t *frames, size_t capacity)
{
    struct walk walk; /* its window is not cleared */
    walk.memory.read = read_word;
    walk.space = space;
    walk.thread = thread;
    walk.bytes = thread->stack ? thread->stack : walk.window;
    walk.bytes_address = thread->registers.values[TL_REGISTER_SP];
    walk.bytes_size = thread->stack ? thread->stack_size : 0;
    walk.red_zone_word = 0;
    walk.frames = frames;
    walk.capacity = capacity;

    tl_address_space_refresh(space, false);
    bool is_whole = walk_stack(&walk);
    if (!is_whole && walk.depth < capacity && tl_address_space_refresh(space, true))
        is_whole = walk_stack(&walk);
    if (!is_whole) {
        walk.depth -= walk.depth == capacity;
        frames[walk.depth++] = TL_TRUNCATED_FRAME;
    }
    return walk.depth;
}
