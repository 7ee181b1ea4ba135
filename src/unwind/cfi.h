/* Turns a module's .eh_frame into a rule for stepping from one address to its caller. */
#ifndef TL_UNWIND_CFI_H
#define TL_UNWIND_CFI_H

#include <stdint.h>

enum tl_step_kind {
    TL_STEP_UNKNOWN,   /* there is no description, or one beyond these rules */
    TL_STEP_OUTERMOST, /* the description says that there is no caller */
    TL_STEP_SIGNAL,    /* the kernel has put the interrupted registers on the stack */
    TL_STEP_GENERAL,
    TL_STEP_COMMON /* the CFA is sp or fp plus an offset, and both places are UNMOVED or AT_CFA */
};

/* Where a register of the caller is. The CFA is the caller's stack pointer. */
enum tl_place {
    TL_PLACE_UNMOVED,
    TL_PLACE_AT_CFA,      /* in memory, at an offset from the CFA */
    TL_PLACE_AT_FP,       /* the same from the frame pointer */
    TL_PLACE_IN_REGISTER, /* the offset is that register's number */
    TL_PLACE_LOST
};

#define TL_CFA_DIRECT UINT8_MAX

/* Two words, so that it is cheap to cache. */
struct tl_step {
    int32_t cfa_offset;
    int32_t pc_offset;
    int32_t fp_offset;
    uint8_t kind; /* enum tl_step_kind */
    uint8_t cfa_register;
    uint8_t cfa_addend; /* unless TL_CFA_DIRECT, the CFA is *(register + offset) + addend */
    unsigned pc_place : 4;
    unsigned fp_place : 4;
};

/* Reads only through the kernel, so any arguments are safe. Async-signal-safe. */
struct tl_step tl_cfi_step(uint64_t eh_frame_hdr, uint64_t address);

#endif
