#include "remote/hotspot_layout.h"

#include "base/scan.h"

#define MOST_ENTRIES 4096

/* The tables' own entries have been like this since Java 6. One without a type ends its table. */
struct field_entry {
    uint64_t type;
    uint64_t field;
    uint64_t field_type;
    int32_t is_static;
    uint64_t offset;
    uint64_t address;
};

struct type_entry {
    uint64_t type;
    uint64_t superclass;
    int32_t traits[3];
    uint64_t size;
};

#define WANT(type, field, member)                               \
    {                                                           \
        type, field, offsetof(struct tl_hotspot_layout, member) \
    }

/* A field of "" stands for the type's size. Some fields have moved to another class over time. */
static const struct wanted {
    const char *type;
    const char *field;
    size_t member;
} wanted[] = {
    WANT("CodeCache", "_heaps", heaps),
    WANT("CodeCache", "_heap", single_heap),
    WANT("AbstractInterpreter", "_code", interpreter),
    WANT("StubRoutines", "_call_stub_return_address", call_stub_return),
    WANT("GrowableArrayBase", "_len", array_length),
    WANT("GenericGrowableArray", "_len", array_length),
    WANT("GrowableArray<int>", "_data", array_items),
    WANT("CodeHeap", "_memory", heap_memory),
    WANT("CodeHeap", "_segmap", heap_segment_map),
    WANT("CodeHeap", "_log2_segment_size", heap_segment_bits),
    WANT("VirtualSpace", "_low", space_start),
    WANT("VirtualSpace", "_high_boundary", space_end),
    WANT("StubQueue", "_stub_buffer", queue_start),
    WANT("StubQueue", "_buffer_limit", queue_size),
    WANT("HeapBlock::Header", "_used", block_is_used),
    WANT("CodeBlob", "_name", blob_name),
    WANT("CodeBlob", "_frame_size", blob_frame_words),
    WANT("CodeBlob", "_frame_complete_offset", blob_frame_complete),
    WANT("CodeBlob", "_code_begin", blob_code_start),
    WANT("CodeBlob", "_code_offset", blob_code_offset),
    WANT("CompiledMethod", "_method", blob_method),
    WANT("nmethod", "_method", blob_method),
    WANT("Method", "_constMethod", method_constant),
    WANT("ConstMethod", "_constants", constant_pool),
    WANT("ConstMethod", "_name_index", constant_name_index),
    WANT("ConstantPool", "_pool_holder", pool_class),
    WANT("Klass", "_name", class_name),
    WANT("Symbol", "_length", symbol_length),
    WANT("Symbol", "_body", symbol_text),
    WANT("HeapBlock", "", block_size),
    WANT("ConstantPool", "", pool_size),
};

char *tl_hotspot_read_text(struct tl_code_reader *memory, uint64_t address, char *text,
                           size_t capacity)
{
    text[address ? memory->read(memory, text, address, capacity - 1) : 0] = '\0';
    return text;
}

static uint64_t *member_of(struct tl_hotspot_layout *layout, const struct wanted *what)
{
    return (uint64_t *)((char *)layout + what->member);
}

/* `field` is the address of the field's name, which is read only if the type is of interest. */
static void take_entry(struct tl_code_reader *memory, const char *type, uint64_t field,
                       uint64_t value, struct tl_hotspot_layout *layout)
{
    char name[32];
    bool has_name = false;
    for (const struct wanted *each = wanted; each < wanted + TL_COUNT_OF(wanted); each++) {
        if (strcmp(each->type, type) != 0)
            continue;
        if (!has_name)
            tl_hotspot_read_text(memory, field, name, sizeof name);
        has_name = true;
        if (strcmp(each->field, name) == 0)
            *member_of(layout, each) = value;
    }
}

static bool read_entry(struct tl_code_reader *memory, uint64_t table, size_t index, void *entry,
                       size_t size)
{
    return index < MOST_ENTRIES &&
           memory->read(memory, entry, table + index * size, size) == size && tl_load_u64(entry);
}

static void read_tables(struct tl_code_reader *memory, struct tl_hotspot_exports exports,
                        struct tl_hotspot_layout *layout)
{
    uint64_t table = 0, named = 0;
    char type[32];
    struct field_entry field;
    memory->read(memory, &table, exports.structs, sizeof table);
    for (size_t i = 0; read_entry(memory, table, i, &field, sizeof field); i++) {
        if (field.type != named)
            tl_hotspot_read_text(memory, named = field.type, type, sizeof type);
        take_entry(memory, type, field.field, field.is_static ? field.address : field.offset,
                   layout);
    }
    struct type_entry entry;
    memory->read(memory, &table, exports.types, sizeof table);
    for (size_t i = 0;
         (layout->block_size == TL_HOTSPOT_ABSENT || layout->pool_size == TL_HOTSPOT_ABSENT) &&
         read_entry(memory, table, i, &entry, sizeof entry);
         i++)
        take_entry(memory, tl_hotspot_read_text(memory, entry.type, type, sizeof type), 0,
                   entry.size, layout);
}

bool tl_hotspot_layout_read(struct tl_code_reader *memory, struct tl_hotspot_exports exports,
                            struct tl_hotspot_layout *layout)
{
    memset(layout, 0xff, sizeof *layout);
    read_tables(memory, exports, layout);

    /* One of each pair of alternatives is enough. */
    struct tl_hotspot_layout needed = *layout;
    needed.heaps = needed.single_heap = TL_MIN(layout->heaps, layout->single_heap);
    needed.blob_code_start = needed.blob_code_offset =
        TL_MIN(layout->blob_code_start, layout->blob_code_offset);
    if (layout->heaps == TL_HOTSPOT_ABSENT)
        needed.array_length = needed.array_items = 0;
    for (size_t i = 0; i < TL_COUNT_OF(wanted); i++)
        if (*member_of(&needed, &wanted[i]) == TL_HOTSPOT_ABSENT)
            return false;
    return true;
}
