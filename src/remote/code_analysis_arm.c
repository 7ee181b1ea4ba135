/* The encodings are in the Arm Architecture Reference Manual for A-profile, chapter C4. */
#include "remote/code_analysis.h"

#if defined(__aarch64__)

#define LEAF_BUDGET 200

static bool is_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000;
}

/* ret and br, with or without pointer authentication. */
static bool leaves_function(uint32_t word)
{
    return (word & 0xfebf0000) == 0xd61f0000;
}

/* add x29, sp, #offset, of which mov x29, sp is a case. */
static bool sets_frame_pointer(uint32_t word)
{
    return (word & 0xff8003ff) == 0x910003fd;
}

/* ldp x29, x30, in any of its addressing modes. */
static bool restores_frame_record(uint32_t word)
{
    return (word & 0xfe407c1f) == 0xa840781d;
}

/* The return address is in x30 until a prologue has set the frame pointer, and again once an
 * epilogue has restored it. This follows one path, on which no conditional branch is taken. */
bool tl_analyze_leaf(struct tl_code_reader *reader, uint64_t pc, struct tl_unwind_rule *rule)
{
    uint32_t words[64];
    uint64_t address = pc;
    size_t count = 0;
    for (size_t step = 0; step < LEAF_BUDGET; step++) {
        if ((pc - address) / sizeof *words >= count) {
            address = pc;
            count = reader->read(reader, words, pc, sizeof words) / sizeof *words;
        }
        uint32_t word = count ? words[(pc - address) / sizeof *words] : 0;
        if (!word || is_call(word) || restores_frame_record(word))
            return false;
        if (sets_frame_pointer(word) || leaves_function(word)) {
            tl_rule_start(rule, TL_RULE_LINK_REGISTER);
            return true;
        }
        bool is_jump = (word & 0xfc000000) == 0x14000000;
        uint64_t distance = ((word & 0x3ffffff) ^ TL_BIT(25)) - TL_BIT(25);
        pc += (is_jump ? distance : 1) * sizeof *words;
    }
    return false;
}

bool tl_analyze_epilogue(struct tl_code_reader *reader, uint64_t pc, struct tl_unwind_rule *rule)
{
    return tl_analyze_leaf(reader, pc, rule);
}

bool tl_analyze_to_return(struct tl_code_reader *reader, uint64_t pc, bool is_interrupted,
                          struct tl_unwind_rule *rule)
{
    return is_interrupted && tl_analyze_leaf(reader, pc, rule);
}

bool tl_analyze_from_entry(struct tl_code_reader *reader, uint64_t start, uint64_t size,
                           uint64_t pc, struct tl_unwind_rule *rule)
{
    (void)reader, (void)start, (void)size, (void)pc, (void)rule;
    return false;
}

bool tl_analyze_from_nearby_entry(struct tl_code_reader *reader, uint64_t pc,
                                  struct tl_unwind_rule *rule)
{
    return tl_analyze_from_entry(reader, pc, 0, pc, rule);
}

bool tl_code_follows_call(struct tl_code_reader *reader, uint64_t address)
{
    uint32_t word;
    return reader->read(reader, &word, address - sizeof word, sizeof word) == sizeof word &&
           is_call(word);
}

bool tl_code_ends_thread(struct tl_code_reader *reader, uint64_t address)
{
    static const uint32_t exit_call[] = {0xd2800ba8, 0xd4000001}; /* mov x8, #SYS_exit; svc #0 */
    uint32_t words[TL_COUNT_OF(exit_call)];
    return reader->read(reader, words, address, sizeof words) == sizeof words &&
           memcmp(words, exit_call, sizeof words) == 0;
}

#endif
