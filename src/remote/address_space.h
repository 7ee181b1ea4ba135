/* What another process has mapped as code. Noting a mapping reads nothing: a file is opened when a
 * frame first lies in it. */
#ifndef TL_REMOTE_ADDRESS_SPACE_H
#define TL_REMOTE_ADDRESS_SPACE_H

#include "remote/hotspot_code.h"
#include "remote/images.h"
#include "remote/mapping.h"

struct tl_address_space;

/* Starts empty. `pid` is the process's id in our own PID namespace, or 0 for a process of the past,
 * whose files are then found by their paths alone. The cache is borrowed. These two return NULL if
 * memory ran out. */
struct tl_address_space *tl_address_space_open(struct tl_images *images, pid_t pid);
struct tl_address_space *tl_address_space_fork(const struct tl_address_space *parent, pid_t pid);

/* Call it once the process has ended, or the recording has, and before the trace's last flush: it
 * takes a last look at the process's perf map. Takes NULL too. */
void tl_address_space_close(struct tl_address_space *space);

/* Replaces the mappings by those in /proc/PID/maps. Returns 0 or a negative errno value. */
int tl_address_space_read_maps(struct tl_address_space *space);

/* For a process whose mappings nobody reports: reads /proc/PID/maps now, and again whenever a walk
 * suggests that they have changed. That covers dlopen() and exec. */
int tl_address_space_follow_maps(struct tl_address_space *space);

/* Makes the readings that no failed walk asks for so many times rarer. */
void tl_address_space_slow_down(struct tl_address_space *space, unsigned slowdown);

/* Notes a new mapping, which replaces what it overlaps. The path is copied. Returns 0 or -ENOMEM.
 */
int tl_address_space_map(struct tl_address_space *space, const struct tl_mapping *mapping);

/* Forgets all mappings, because the process has started another program. */
void tl_address_space_exec(struct tl_address_space *space);

/* Returns the mapping that holds the address, or NULL. It is valid until the mappings change, and
 * is only a part of the one that was noted if another has replaced the rest. */
const struct tl_mapping *tl_address_space_find(const struct tl_address_space *space,
                                               uint64_t address);

/* Names a global variable: writes "symbol", or "symbol+0x28" for an address within it. The symbol
 * is not demangled. Returns false for other memory, such as the heap. */
bool tl_address_space_name_data(struct tl_address_space *space, uint64_t address, char *name,
                                size_t capacity);

/* The rest is for the walk. */

/* One executable mapping. */
struct tl_code_region {
    struct tl_mapping mapping; /* its path belongs to the cache */
    struct tl_image *image;    /* or NULL for a JIT's code */
    uint64_t bias;             /* an address here, less the same place's address in the image */
    bool is_resolved;          /* those two have been looked for */
};

/* Returns the region that holds the address, or NULL. It is valid until the mappings change. */
const struct tl_code_region *tl_address_space_region(struct tl_address_space *space,
                                                     uint64_t address);

/* If the space follows /proc/PID/maps, reads that again when it is due, and returns whether the
 * mappings may have changed. It is due sooner when a walk has just failed. */
bool tl_address_space_refresh(struct tl_address_space *space, bool has_failed);

/* Returns what a stack stores for an address in the region, or in none if that is NULL. */
uint64_t tl_address_space_frame(struct tl_address_space *space, const struct tl_code_region *region,
                                uint64_t address);

/* Returns the process's JVM, or NULL if it has none. It lasts until the process calls exec. */
struct tl_hotspot *tl_address_space_jvm(struct tl_address_space *space);

/* Was it opened for a process of the past? One that has ended since then does not count. */
bool tl_address_space_is_past(const struct tl_address_space *space);

struct tl_subject *tl_address_space_subject(struct tl_address_space *space);

#endif
