#include "remote/hotspot_frames.h"

#include <errno.h>

/* The words of an interpreted frame, counted down from its frame pointer. */
enum interpreter_slot {
    CALLERS_SP = 1,
    SP_AT_CALL = 2, /* 0 unless it is calling another method */
    METHOD = 3,
    FIXED_SLOTS = 8
};

/* Holds the caller's stack pointer while the interpreter enters a method. */
#define CALLERS_SP_REGISTER 13

/* A stub that keeps a frame pointer saves at most all registers below it. */
#define MOST_STUB_FRAME_BYTES 1024

/* A method's local variables lie between its interpreted frame and its caller's. */
#define MOST_LOCALS_BYTES 4096

/* The words that the call stub saves below its frame pointer. */
#define CALL_STUB_SLOTS 12

static bool read_slot(const struct tl_hotspot_frame *frame, enum interpreter_slot slot,
                      uint64_t *word)
{
    uint64_t fp = frame->registers->values[TL_REGISTER_FP];
    return tl_registers_has(frame->registers, TL_REGISTER_FP) &&
           fp >= frame->registers->values[TL_REGISTER_SP] + FIXED_SLOTS * sizeof *word &&
           frame->stack->read(frame->stack, fp - slot * sizeof *word, word);
}

static uint64_t method_at_frame_pointer(const struct tl_hotspot_frame *frame)
{
    uint64_t method;
    return read_slot(frame, METHOD, &method) ? tl_hotspot_method_name(frame->jvm, method) : 0;
}

/* While the interpreter enters or leaves a method, the frame pointer is that of an outer frame,
 * which is in the middle of a call. That frame serves only if no compiled ones lie in between: when
 * at most a return address has been pushed, or the method being entered has it as its caller. */
static bool is_innermost(const struct tl_hotspot_frame *frame)
{
    const struct tl_registers *registers = frame->registers;
    uint64_t sp_at_call;
    return read_slot(frame, SP_AT_CALL, &sp_at_call) &&
           (sp_at_call <= registers->values[TL_REGISTER_SP] + sizeof sp_at_call ||
            (tl_registers_has(registers, CALLERS_SP_REGISTER) &&
             registers->values[CALLERS_SP_REGISTER] == sp_at_call));
}

static uint64_t interpreted_method(const struct tl_hotspot_frame *frame)
{
    return !frame->is_interrupted || is_innermost(frame) ? method_at_frame_pointer(frame) : 0;
}

uint64_t tl_hotspot_frame_name(const struct tl_hotspot_frame *frame)
{
    uint64_t method = frame->code.kind == TL_HOTSPOT_INTERPRETER ? interpreted_method(frame) : 0;
    return method ? method : frame->code.name;
}

/* An adapter and the interpreter both extend their caller's frame, so they note where it ended. */
static int step_from_interpreter(const struct tl_hotspot_frame *frame, struct tl_registers *caller)
{
    uint64_t sp;
    if (!interpreted_method(frame) || !read_slot(frame, CALLERS_SP, &sp))
        return -EINVAL;
    int result = tl_step_by_frame_pointer(caller, frame->stack);
    if (result == 0 && sp < caller->values[TL_REGISTER_SP])
        return -EINVAL;
    tl_registers_set(caller, TL_REGISTER_SP, sp);
    return result;
}

static bool find_rule_by_size(const struct tl_hotspot_frame *frame, struct tl_unwind_rule *rule)
{
    const struct tl_hotspot_code *code = &frame->code;
    uint64_t pc = frame->registers->values[TL_REGISTER_PC];
    if (frame->is_interrupted && code->frame_complete < 0)
        return false;
    if (frame->is_interrupted && pc < code->start + (uint64_t)code->frame_complete)
        return tl_analyze_from_entry(frame->code_reader, code->start,
                                     (uint64_t)code->frame_complete, pc, rule);
    if (frame->is_interrupted && tl_analyze_epilogue(frame->code_reader, pc, rule))
        return true;
    tl_rule_start_row(rule, TL_REGISTER_SP, (int32_t)code->frame_bytes);
    tl_rule_set_saved(rule, TL_REGISTER_RETURN, -8);
    tl_rule_set_saved(rule, TL_REGISTER_FP, -16);
    return true;
}

/* A stub of no stated size has no frame, as those for virtual calls, or keeps a frame pointer. */
static int step_from_stub(const struct tl_hotspot_frame *frame, struct tl_registers *caller)
{
    struct tl_unwind_rule rule;
    if (frame->is_interrupted &&
        tl_analyze_leaf(frame->code_reader, caller->values[TL_REGISTER_PC], &rule)) {
        int result = tl_step_by_row(&rule.row, true, caller, frame->stack);
        bool is_doubtful =
            rule.kind == TL_RULE_LIKELY_ROW &&
            !tl_code_follows_call(frame->code_reader, caller->values[TL_REGISTER_PC]);
        return is_doubtful ? -EINVAL : result;
    }
    if (caller->values[TL_REGISTER_FP] - caller->values[TL_REGISTER_SP] > MOST_STUB_FRAME_BYTES ||
        method_at_frame_pointer(frame))
        return -EINVAL;
    return tl_step_by_frame_pointer(caller, frame->stack);
}

/* Only its instructions tell whether an interrupted frame is complete. They are gone if the process
 * has ended since the sample. */
static int step_from_blob(const struct tl_hotspot_frame *frame, struct tl_registers *caller)
{
    struct tl_unwind_rule rule;
    struct tl_code_reader *reader = frame->code_reader;
    if (frame->is_interrupted &&
        !reader->read(reader, &(uint8_t){0}, caller->values[TL_REGISTER_PC], 1))
        return -EINVAL;
    if (!frame->code.frame_bytes)
        return step_from_stub(frame, caller);
    return find_rule_by_size(frame, &rule)
               ? tl_step_by_row(&rule.row, frame->is_interrupted, caller, frame->stack)
               : -EINVAL;
}

/* Java code is only ever called from within the code cache. The JVM calls a few stubs itself, but
 * there a native caller cannot be told from that of a call stub further out. */
int tl_hotspot_frame_step(const struct tl_hotspot_frame *frame, struct tl_registers *caller)
{
    *caller = *frame->registers;
    if (frame->code.kind == TL_HOTSPOT_CALL_STUB)
        return tl_step_by_frame_pointer(caller, frame->stack);
    int result = frame->code.kind == TL_HOTSPOT_INTERPRETER ? step_from_interpreter(frame, caller)
                 : frame->code.kind == TL_HOTSPOT_BLOB      ? step_from_blob(frame, caller)
                                                            : -EINVAL;
    if (result < 0)
        return result;
    uint8_t kind = tl_hotspot_code_at(frame->jvm, caller->values[TL_REGISTER_PC] - 1).kind;
    return kind == TL_HOTSPOT_UNKNOWN || kind == TL_HOTSPOT_FOREIGN ? -EINVAL : 0;
}

/* Without the JVM's memory, only its shape tells that a frame is an interpreted one. */
static bool read_interpreted_shape(const struct tl_hotspot_frame *frame, uint64_t *callers_sp,
                                   uint64_t *sp_at_call)
{
    uint64_t fp = frame->registers->values[TL_REGISTER_FP];
    return read_slot(frame, CALLERS_SP, callers_sp) && read_slot(frame, SP_AT_CALL, sp_at_call) &&
           *callers_sp - (fp + 2 * sizeof fp) < MOST_LOCALS_BYTES &&
           (!*sp_at_call || (*sp_at_call >= frame->registers->values[TL_REGISTER_SP] &&
                             *sp_at_call <= fp - FIXED_SLOTS * sizeof fp));
}

/* Is the present frame the one that made a call with this stack pointer? An interpreted callee has
 * told us that pointer, and an adapter leaves the return address where the call put it. */
static bool has_called_at(const struct tl_hotspot_frame *frame, uint64_t sp_at_call)
{
    uint64_t pushed;
    return sp_at_call == frame->registers->values[TL_REGISTER_SP] ||
           (frame->stack->read(frame->stack, sp_at_call - sizeof pushed, &pushed) &&
            pushed == frame->registers->values[TL_REGISTER_PC]);
}

/* The call stub's frame ends with the method's arguments, and its own caller passed their count. */
static bool is_call_stub(const struct tl_hotspot_frame *frame)
{
    uint64_t fp = frame->registers->values[TL_REGISTER_FP], count;
    return frame->stack->read(frame->stack, fp + 2 * sizeof fp, &count) &&
           has_called_at(frame, fp - (CALL_STUB_SLOTS + (uint32_t)count) * sizeof fp);
}

/* Where compiled code has neither kept nor overwritten the frame pointer, that is an outer frame's.
 * Only the interpreter and the call stub leave one behind, and both show where they made a call. */
int tl_hotspot_frame_step_blindly(const struct tl_hotspot_frame *frame,
                                  struct tl_address_space *space, struct tl_registers *caller)
{
    *caller = *frame->registers;
    int result = tl_step_by_frame_pointer(caller, frame->stack);
    if (result < 0)
        return result;
    const struct tl_code_region *region =
        tl_address_space_region(space, caller->values[TL_REGISTER_PC] - 1);
    if (!region || region->image)
        return region && is_call_stub(frame) ? 0 : -EINVAL;
    uint64_t callers_sp, sp_at_call;
    if (!read_interpreted_shape(frame, &callers_sp, &sp_at_call))
        return 0;
    tl_registers_set(caller, TL_REGISTER_SP, callers_sp);
    return !sp_at_call || has_called_at(frame, sp_at_call) ? 0 : -EINVAL;
}
