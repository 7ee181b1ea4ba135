/* Finds out what a HotSpot JVM has at an address of its code cache, and names its methods.
 *
 * The JVM runs on while we read, and is not trusted. So every read may fail or give nonsense, and
 * what was found is believed only for a short while. */
#ifndef TL_REMOTE_HOTSPOT_CODE_H
#define TL_REMOTE_HOTSPOT_CODE_H

#include "remote/hotspot_layout.h"
#include "remote/images.h"

enum tl_hotspot_kind {
    TL_HOTSPOT_UNKNOWN, /* it may be the JVM's code, but could not be read */
    TL_HOTSPOT_FOREIGN, /* it lies outside the code cache */
    TL_HOTSPOT_INTERPRETER,
    TL_HOTSPOT_CALL_STUB, /* where a call from native code into Java returns */
    TL_HOTSPOT_ADAPTER,   /* moves arguments between interpreted and compiled code */
    TL_HOTSPOT_BLOB       /* a compiled method, or a stub */
};

struct tl_hotspot_code {
    uint8_t kind; /* enum tl_hotspot_kind */

    /* The offset from `start` at which the prologue has made the frame, or -1. */
    int16_t frame_complete;
    uint32_t frame_bytes; /* with the return address; 0 if that is not known */
    uint64_t start;
    uint64_t name; /* a portable address, or 0 */
};

struct tl_hotspot;

/* Reads nothing yet. `memory` and `images` are borrowed. Returns NULL if memory ran out. */
struct tl_hotspot *tl_hotspot_open(struct tl_code_reader *memory, struct tl_images *images,
                                   struct tl_hotspot_exports exports);
void tl_hotspot_close(struct tl_hotspot *jvm);

/* `address` lies within an instruction. */
struct tl_hotspot_code tl_hotspot_code_at(struct tl_hotspot *jvm, uint64_t address);

/* Returns the portable address of the name of what the JVM calls a Method, or 0 if it is none. */
uint64_t tl_hotspot_method_name(struct tl_hotspot *jvm, uint64_t method);

#endif
