/* Works out a frame's rule from its machine code, where nothing describes that code: a JIT's, a
 * stub, or a C library built without unwind tables, as musl is. It follows the instructions and
 * their effect on the stack and frame pointers. Each function returns false rather than guess.
 *
 * On AArch64 nearly all code keeps frame pointers, so only leaves are analyzed there. */
#ifndef TL_REMOTE_CODE_ANALYSIS_H
#define TL_REMOTE_CODE_ANALYSIS_H

#include "remote/rule.h"

/* Whoever has the code embeds this. */
struct tl_code_reader {
    /* Copies as much as can be read, and returns how much that was. */
    size_t (*read)(struct tl_code_reader *reader, void *to, uint64_t address, size_t size);
};

/* For a thread that was interrupted in code that keeps frame pointers. Finds a rule if the frame
 * pointer is not this function's own: in a prologue, an epilogue, a stub or a leaf without a frame.
 */
bool tl_analyze_leaf(struct tl_code_reader *reader, uint64_t pc, struct tl_unwind_rule *rule);

/* For a thread that was interrupted a few instructions before a return, with its frame partly taken
 * down. */
bool tl_analyze_epilogue(struct tl_code_reader *reader, uint64_t pc, struct tl_unwind_rule *rule);

/* Follows the code from `pc` to a return. */
bool tl_analyze_to_return(struct tl_code_reader *reader, uint64_t pc, bool is_interrupted,
                          struct tl_unwind_rule *rule);

/* Follows the function that occupies `size` bytes at `start`, from its entry to `pc`. The rule
 * depends on the frame pointer only if the size of the frame varies. */
bool tl_analyze_from_entry(struct tl_code_reader *reader, uint64_t start, uint64_t size,
                           uint64_t pc, struct tl_unwind_rule *rule);

/* For a return address in a function that has no symbol and never returns, such as the one that
 * calls main(). Looks for the function's entry in the code just before. */
bool tl_analyze_from_nearby_entry(struct tl_code_reader *reader, uint64_t pc,
                                  struct tl_unwind_rule *rule);

/* Can a call have left this return address? */
bool tl_code_follows_call(struct tl_code_reader *reader, uint64_t address);

/* Does the code at a return address end the thread at once, as that of clone() does? */
bool tl_code_ends_thread(struct tl_code_reader *reader, uint64_t address);

#endif
