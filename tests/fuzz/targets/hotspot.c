/* A JVM's memory, from address 0. It starts with a program counter and the addresses of its two
 * tables, and serves as a thread's stack too. */
#include "fuzz.h"

#include "remote/hotspot_frames.h"

static const uint8_t *memory;
static size_t memory_size;

static size_t read_bytes(struct tl_code_reader *reader, void *to, uint64_t address, size_t size)
{
    (void)reader;
    size = address < memory_size ? TL_MIN(size, memory_size - address) : 0;
    if (size)
        memcpy(to, memory + address, size);
    return size;
}

static bool read_word(struct tl_stack_memory *stack, uint64_t address, uint64_t *word)
{
    (void)stack;
    return read_bytes(NULL, word, address, sizeof *word) == sizeof *word;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memory = data;
    memory_size = size;
    struct tl_code_reader reader = {read_bytes};
    struct tl_stack_memory stack = {read_word};
    struct tl_images *images = tl_images_open();
    struct tl_hotspot *jvm = tl_hotspot_open(&reader, images, (struct tl_hotspot_exports){8, 16});
    uint64_t pc = 0;
    read_word(&stack, 0, &pc);
    struct tl_registers registers = tl_registers_from_pc_and_sp(pc, 24), caller;
    tl_registers_set(&registers, TL_REGISTER_FP, 128);
    for (size_t depth = 0; depth < 16; depth++, registers = caller) {
        struct tl_hotspot_frame frame = {
            jvm,        &reader,
            &stack,     &registers,
            depth == 0, tl_hotspot_code_at(jvm, registers.values[TL_REGISTER_PC] - (depth > 0))};
        uint64_t name = tl_hotspot_frame_name(&frame);
        REQUIRE(!name || tl_images_frame_name(images, name)[0]);
        if (tl_hotspot_frame_step(&frame, &caller) < 0)
            break;
    }
    tl_hotspot_close(jvm);
    tl_images_close(images);
    return 0;
}
