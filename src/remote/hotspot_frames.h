/* Names a HotSpot JVM's frames, and steps out of them.
 *
 * Compiled Java code uses the frame pointer as a general register, but each method has a frame of
 * one size. The interpreter keeps a frame pointer, and notes its method and its caller's stack
 * pointer below that. So a frame pointer may well be that of an interpreted frame further out, and
 * to follow it would skip callers. Where it is not sure to be a frame's own, the walk ends. */
#ifndef TL_REMOTE_HOTSPOT_FRAMES_H
#define TL_REMOTE_HOTSPOT_FRAMES_H

#include "remote/address_space.h"
#include "unwind/step.h"

struct tl_hotspot_frame {
    struct tl_hotspot *jvm;
    struct tl_code_reader *code_reader;
    struct tl_stack_memory *stack;
    const struct tl_registers *registers;
    bool is_interrupted;
    struct tl_hotspot_code code; /* at its program counter */
};

/* Returns a portable address, or 0. */
uint64_t tl_hotspot_frame_name(const struct tl_hotspot_frame *frame);

/* Gives the caller's registers, or fails as unwind/step.h says. */
int tl_hotspot_frame_step(const struct tl_hotspot_frame *frame, struct tl_registers *caller);

/* The same for a process of the past, whose memory cannot be read. It follows the frame pointer,
 * which compiled code keeps under -XX:+PreserveFramePointer, unless that is an outer frame's. */
int tl_hotspot_frame_step_blindly(const struct tl_hotspot_frame *frame,
                                  struct tl_address_space *space, struct tl_registers *caller);

#endif
