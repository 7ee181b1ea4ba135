#include "remote/hotspot_code.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>

/* The JVM reuses a method's memory only some collections after it last ran. */
#define CACHE_LIFE_NS TL_SECOND

/* A JVM that is starting runs its first stubs before it has an interpreter. */
#define FIRST_RETRY_NS TL_MILLISECOND

enum {
    MOST_HEAPS = 8,
    MOST_SEGMENT_BITS = 16,
    FREE_SEGMENT = 0xff,
    MOST_SEGMENT_HOPS = 256,
    MOST_FRAME_WORDS = 1 << 16,
    CACHE_SLOTS = 2048
};

/* A heap is cut into segments, and a block takes several. For each segment, a byte of the map says
 * how many segments to go back, and 0 marks the first of a block. */
struct heap {
    uint64_t start;
    uint64_t end;
    uint64_t segment_map;
    unsigned segment_bits;
};

/* By the address of code, or of a Method. */
struct cached {
    uint64_t address;
    uint64_t expires_ns;
    struct tl_hotspot_code code;
};

struct tl_hotspot {
    struct tl_code_reader *memory;
    struct tl_images *images;
    struct tl_hotspot_exports exports;

    bool has_layout;
    bool is_ready;
    uint64_t retry_ns;
    uint64_t patience_ns;
    struct tl_hotspot_layout layout;
    struct heap heaps[MOST_HEAPS];
    struct tl_image_range interpreter;
    uint64_t call_stub_return;

    struct cached codes[CACHE_SLOTS];
    struct cached methods[CACHE_SLOTS];
};

struct tl_hotspot *tl_hotspot_open(struct tl_code_reader *memory, struct tl_images *images,
                                   struct tl_hotspot_exports exports)
{
    struct tl_hotspot *jvm = calloc(1, sizeof *jvm);
    if (!jvm)
        return NULL;
    jvm->memory = memory;
    jvm->images = images;
    jvm->exports = exports;
    return jvm;
}

void tl_hotspot_close(struct tl_hotspot *jvm)
{
    free(jvm);
}

/* Returns the field of `size` bytes, or 0 if the object is 0 or cannot be read. So a chain of these
 * needs one check, at its end. */
static uint64_t read_field(const struct tl_hotspot *jvm, uint64_t object, uint64_t offset,
                           size_t size)
{
    uint64_t value = 0;
    return object && jvm->memory->read(jvm->memory, &value, object + offset, size) == size ? value
                                                                                           : 0;
}

static uint64_t read_pointer(const struct tl_hotspot *jvm, uint64_t object, uint64_t offset)
{
    return read_field(jvm, object, offset, sizeof(uint64_t));
}

static struct heap read_heap(const struct tl_hotspot *jvm, uint64_t heap)
{
    const struct tl_hotspot_layout *at = &jvm->layout;
    uint64_t bits = read_field(jvm, heap, at->heap_segment_bits, 4);
    return (struct heap){read_pointer(jvm, heap, at->heap_memory + at->space_start),
                         read_pointer(jvm, heap, at->heap_memory + at->space_end),
                         read_pointer(jvm, heap, at->heap_segment_map + at->space_start),
                         (unsigned)TL_MIN(bits, MOST_SEGMENT_BITS)};
}

static void read_heaps(struct tl_hotspot *jvm)
{
    const struct tl_hotspot_layout *at = &jvm->layout;
    if (at->heaps == TL_HOTSPOT_ABSENT) {
        jvm->heaps[0] = read_heap(jvm, read_pointer(jvm, at->single_heap, 0));
        return;
    }
    uint64_t array = read_pointer(jvm, at->heaps, 0);
    uint64_t count = read_field(jvm, array, at->array_length, 4);
    uint64_t items = read_pointer(jvm, array, at->array_items);
    for (size_t i = 0; i < TL_MIN(count, MOST_HEAPS); i++)
        jvm->heaps[i] = read_heap(jvm, read_pointer(jvm, items, i * sizeof items));
}

static bool get_ready(struct tl_hotspot *jvm, uint64_t now_ns)
{
    if (jvm->is_ready || now_ns < jvm->retry_ns)
        return jvm->is_ready;
    jvm->patience_ns = TL_MAX(jvm->patience_ns * 2, FIRST_RETRY_NS);
    jvm->retry_ns = now_ns + jvm->patience_ns;
    jvm->has_layout =
        jvm->has_layout || tl_hotspot_layout_read(jvm->memory, jvm->exports, &jvm->layout);
    if (!jvm->has_layout)
        return false;
    const struct tl_hotspot_layout *at = &jvm->layout;
    uint64_t queue = read_pointer(jvm, at->interpreter, 0);
    jvm->interpreter = (struct tl_image_range){read_pointer(jvm, queue, at->queue_start),
                                               read_field(jvm, queue, at->queue_size, 4)};
    jvm->call_stub_return = read_pointer(jvm, at->call_stub_return, 0);
    read_heaps(jvm);
    jvm->is_ready = jvm->interpreter.size && jvm->call_stub_return && jvm->heaps[0].start;
    return jvm->is_ready;
}

/* Returns false unless there is a name. A long one is cut. */
static bool read_symbol(const struct tl_hotspot *jvm, uint64_t symbol, char *text, size_t capacity)
{
    size_t length = TL_MIN(read_field(jvm, symbol, jvm->layout.symbol_length, 2), capacity - 1);
    tl_hotspot_read_text(jvm->memory, symbol + jvm->layout.symbol_text, text, length + 1);
    return length && strlen(text) == length;
}

static uint64_t read_method_name(const struct tl_hotspot *jvm, uint64_t method)
{
    const struct tl_hotspot_layout *at = &jvm->layout;
    uint64_t constant = read_pointer(jvm, method, at->method_constant);
    uint64_t pool = read_pointer(jvm, constant, at->constant_pool);
    uint64_t index = read_field(jvm, constant, at->constant_name_index, 2);
    uint64_t holder = read_pointer(jvm, pool, at->pool_class);
    char class[256], own[128], name[sizeof class + sizeof own];
    if (!read_symbol(jvm, read_pointer(jvm, holder, at->class_name), class, sizeof class) ||
        !read_symbol(jvm, read_pointer(jvm, pool, at->pool_size + index * sizeof pool), own,
                     sizeof own))
        return 0;

    /* A lambda's class ends with its address, which differs from run to run. */
    char *address = strstr(class, "+0x");
    if (address)
        *address = '\0';
    for (char *slash = class; (slash = strchr(slash, '/'));)
        *slash = '.';
    snprintf(name, sizeof name, "%s.%s", class, own);
    return tl_images_jit_frame(jvm->images, name);
}

static struct cached *slot_for(struct cached *slots, uint64_t address)
{
    return &slots[TL_HASH_OF(address) % CACHE_SLOTS];
}

uint64_t tl_hotspot_method_name(struct tl_hotspot *jvm, uint64_t method)
{
    struct cached *slot = slot_for(jvm->methods, method);
    uint64_t now_ns = tl_clock_now();
    if (slot->address != method || slot->expires_ns < now_ns) {
        uint64_t name = jvm->is_ready ? read_method_name(jvm, method) : 0;
        if (!name)
            return 0;
        *slot = (struct cached){method, now_ns + CACHE_LIFE_NS, {.name = name}};
    }
    return slot->code.name;
}

/* Returns the address of what the JVM calls a CodeBlob, or 0. */
static uint64_t find_blob(const struct tl_hotspot *jvm, const struct heap *heap, uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_bits;
    for (size_t hops = 0; hops < MOST_SEGMENT_HOPS; hops++) {
        uint8_t back = FREE_SEGMENT;
        jvm->memory->read(jvm->memory, &back, heap->segment_map + segment, 1);
        if (back == FREE_SEGMENT || back > segment)
            break;
        segment -= back;
        uint64_t block = heap->start + (segment << heap->segment_bits);
        if (!back)
            return read_field(jvm, block, jvm->layout.block_is_used, 1)
                       ? block + jvm->layout.block_size
                       : 0;
    }
    return 0;
}

static uint64_t stub_name(const struct tl_hotspot *jvm, const char *title)
{
    char name[128];
    snprintf(name, sizeof name, "[JVM %s]", title);
    return tl_images_jit_frame(jvm->images, name);
}

static struct tl_hotspot_code read_blob(struct tl_hotspot *jvm, uint64_t blob)
{
    const struct tl_hotspot_layout *at = &jvm->layout;
    char title[64];
    tl_hotspot_read_text(jvm->memory, read_pointer(jvm, blob, at->blob_name), title, sizeof title);
    if (!title[0])
        return (struct tl_hotspot_code){0};
    uint64_t words = read_field(jvm, blob, at->blob_frame_words, 4);
    bool is_method = strcmp(title, "nmethod") == 0 || strcmp(title, "native nmethod") == 0;
    return (struct tl_hotspot_code){
        .kind = strcasestr(title, "adapters") ? TL_HOTSPOT_ADAPTER : TL_HOTSPOT_BLOB,
        .frame_complete = (int16_t)read_field(jvm, blob, at->blob_frame_complete, 2),
        .frame_bytes = words < MOST_FRAME_WORDS ? (uint32_t)(words * sizeof words) : 0,
        .start = at->blob_code_start != TL_HOTSPOT_ABSENT
                     ? read_pointer(jvm, blob, at->blob_code_start)
                     : blob + read_field(jvm, blob, at->blob_code_offset, 4),
        .name = is_method ? tl_hotspot_method_name(jvm, read_pointer(jvm, blob, at->blob_method))
                          : stub_name(jvm, title)};
}

static struct tl_hotspot_code read_code(struct tl_hotspot *jvm, uint64_t address)
{
    if (address - jvm->interpreter.start < jvm->interpreter.size)
        return (struct tl_hotspot_code){TL_HOTSPOT_INTERPRETER,
                                        .name = stub_name(jvm, "interpreter")};
    if (address + 1 == jvm->call_stub_return)
        return (struct tl_hotspot_code){TL_HOTSPOT_CALL_STUB, .name = stub_name(jvm, "call stub")};
    for (const struct heap *heap = jvm->heaps; heap < jvm->heaps + MOST_HEAPS; heap++)
        if (address >= heap->start && address < heap->end)
            return read_blob(jvm, find_blob(jvm, heap, address));
    return (struct tl_hotspot_code){.kind = TL_HOTSPOT_FOREIGN};
}

struct tl_hotspot_code tl_hotspot_code_at(struct tl_hotspot *jvm, uint64_t address)
{
    struct cached *slot = slot_for(jvm->codes, address);
    uint64_t now_ns = tl_clock_now();
    if (slot->address != address || slot->expires_ns < now_ns) {
        struct tl_hotspot_code code = {0};
        if (get_ready(jvm, now_ns))
            code = read_code(jvm, address);
        if (code.kind == TL_HOTSPOT_UNKNOWN)
            return code;
        *slot = (struct cached){address, now_ns + CACHE_LIFE_NS, code};
    }
    return slot->code;
}
