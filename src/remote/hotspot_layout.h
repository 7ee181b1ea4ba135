/* Where a HotSpot JVM keeps its code and its methods' names. Each JVM describes its own structures
 * for debuggers, in two tables that libjvm.so exports, so no version needs to be known here. */
#ifndef TL_REMOTE_HOTSPOT_LAYOUT_H
#define TL_REMOTE_HOTSPOT_LAYOUT_H

#include "remote/code_analysis.h"

/* The addresses of the variables gHotSpotVMStructs and gHotSpotVMTypes. */
struct tl_hotspot_exports {
    uint64_t structs;
    uint64_t types;
};

/* Each member is TL_HOTSPOT_ABSENT if the JVM has no such thing. */
#define TL_HOTSPOT_ABSENT UINT64_MAX
struct tl_hotspot_layout {
    /* The addresses of static variables. */
    uint64_t heaps; /* an array of code heaps; Java 8 has only the next */
    uint64_t single_heap;
    uint64_t interpreter;
    uint64_t call_stub_return;

    /* The offsets of fields. */
    uint64_t array_length, array_items;
    uint64_t heap_memory, heap_segment_map, heap_segment_bits;
    uint64_t space_start, space_end;
    uint64_t queue_start, queue_size;
    uint64_t block_is_used;
    uint64_t blob_name, blob_frame_words, blob_frame_complete, blob_method;
    uint64_t blob_code_start; /* an address; other versions have the next */
    uint64_t blob_code_offset;
    uint64_t method_constant, constant_pool, constant_name_index;
    uint64_t pool_class, class_name, symbol_length, symbol_text;

    /* The sizes of types. */
    uint64_t block_size, pool_size;
};

/* Returns false if the tables cannot be read, or lack something. */
bool tl_hotspot_layout_read(struct tl_code_reader *memory, struct tl_hotspot_exports exports,
                            struct tl_hotspot_layout *layout);

/* Reads a string, or as much of it as fits. Returns `text`, which is "" if nothing is there. */
char *tl_hotspot_read_text(struct tl_code_reader *memory, uint64_t address, char *text,
                           size_t capacity);

#endif
