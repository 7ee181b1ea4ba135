#include "remote/address_space.h"

#include "model/frame_address.h"
#include "remote/jit_code.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A space that follows /proc/PID/maps reads it at intervals that start short, since a young process
 * is the likeliest to load libraries or to exec, and double while nothing changes. */
#define LEAST_INTERVAL_NS (4 * TL_MILLISECOND)
#define MOST_INTERVAL_NS TL_SECOND

/* However often walks fail, reading a large process's maps takes no more than this share of time.
 */
#define INVERSE_SHARE_OF_TIME 200

typedef TL_VECTOR(struct tl_code_region) regions;

struct tl_address_space {
    struct tl_images *images;
    struct tl_subject subject;
    regions regions; /* sorted, and none overlap */
    struct tl_jit_code jit;

    struct tl_code_reader memory;
    uint64_t jvm_address; /* of libjvm.so's code, or 0 */
    struct tl_hotspot *jvm;

    bool is_past;
    bool follows_maps;
    unsigned slowdown;
    uint64_t read_ns;
    uint64_t reading_took_ns;
    uint64_t interval_ns;
};

static size_t read_memory(struct tl_code_reader *reader, void *to, uint64_t address, size_t size)
{
    struct tl_address_space *space = TL_CONTAINER_OF(reader, struct tl_address_space, memory);
    return tl_subject_read(&space->subject, to, address, size);
}

struct tl_address_space *tl_address_space_open(struct tl_images *images, pid_t pid)
{
    struct tl_address_space *space = malloc(sizeof *space);
    if (space)
        *space = (struct tl_address_space){.images = images,
                                           .subject = {.pid = pid, .task = pid},
                                           .memory = {read_memory},
                                           .is_past = !pid,
                                           .slowdown = 1};
    return space;
}

void tl_address_space_slow_down(struct tl_address_space *space, unsigned slowdown)
{
    space->slowdown = slowdown;
}

struct tl_address_space *tl_address_space_fork(const struct tl_address_space *parent, pid_t pid)
{
    struct tl_address_space *space = tl_address_space_open(parent->images, pid);
    if (!space || !TL_VECTOR_RESERVE(&space->regions, parent->regions.count)) {
        free(space);
        return NULL;
    }
    for (size_t i = 0; i < parent->regions.count; i++)
        TL_VECTOR_PUSH(&space->regions, parent->regions.items[i]);
    space->subject.ancestor =
        parent->subject.task ? parent->subject.task : parent->subject.ancestor;
    space->follows_maps = parent->follows_maps;
    space->jvm_address = parent->jvm_address;
    return space;
}

void tl_address_space_exec(struct tl_address_space *space)
{
    tl_jit_code_close(&space->jit, space->images);
    tl_hotspot_close(space->jvm);
    space->jvm = NULL;
    space->jvm_address = 0;
    space->regions.count = 0;
    space->subject.task = space->subject.pid;
    space->read_ns = 0;
}

void tl_address_space_close(struct tl_address_space *space)
{
    if (!space)
        return;
    tl_jit_code_close(&space->jit, space->images);
    tl_hotspot_close(space->jvm);
    TL_VECTOR_FREE(&space->regions);
    free(space);
}

struct tl_subject *tl_address_space_subject(struct tl_address_space *space)
{
    return &space->subject;
}

static uint64_t end_of(const struct tl_code_region *region)
{
    return region->mapping.start + region->mapping.size;
}

/* Returns the index of the first region that ends after the address, or the count. */
static size_t first_ending_after(const regions *all, uint64_t address)
{
    size_t low = 0;
    for (size_t high = all->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (end_of(&all->items[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct tl_code_region *region_at(const regions *all, uint64_t address)
{
    size_t index = first_ending_after(all, address);
    return index < all->count && address >= all->items[index].mapping.start ? &all->items[index]
                                                                            : NULL;
}

static struct tl_code_region part_of(struct tl_code_region region, uint64_t start, uint64_t end)
{
    region.mapping.file_offset += start - region.mapping.start;
    region.mapping.start = start;
    region.mapping.size = end - start;
    return region;
}

/* Puts a region in place of what it overlaps. Of a region that sticks out, that part stays. */
static bool insert(regions *all, const struct tl_code_region *region)
{
    if (!TL_VECTOR_RESERVE(all, 2))
        return false;
    uint64_t start = region->mapping.start;
    uint64_t end = end_of(region);
    size_t from = first_ending_after(all, start);
    size_t to = from;
    while (to < all->count && all->items[to].mapping.start < end)
        to++;

    struct tl_code_region parts[3];
    size_t count = 0;
    if (from < to && all->items[from].mapping.start < start)
        parts[count++] = part_of(all->items[from], all->items[from].mapping.start, start);
    parts[count++] = *region;
    if (from < to && end_of(&all->items[to - 1]) > end)
        parts[count++] = part_of(all->items[to - 1], end, end_of(&all->items[to - 1]));

    memmove(all->items + from + count, all->items + to, (all->count - to) * sizeof *parts);
    memcpy(all->items + from, parts, count * sizeof *parts);
    all->count += count - (to - from);
    return true;
}

int tl_address_space_map(struct tl_address_space *space, const struct tl_mapping *mapping)
{
    struct tl_code_region region = {.mapping = *mapping};
    if (end_of(&region) <= mapping->start)
        return 0;
    if (strstr(mapping->path, "/libjvm.so"))
        space->jvm_address = mapping->start;
    region.mapping.path = tl_images_keep_path(space->images, mapping->path);
    return region.mapping.path && insert(&space->regions, &region) ? 0 : -ENOMEM;
}

static bool is_same_mapping(const struct tl_mapping *a, const struct tl_mapping *b)
{
    return a->start == b->start && a->size == b->size && a->file_offset == b->file_offset &&
           a->inode == b->inode && a->path == b->path;
}

/* Keeps what has been found out about the regions that are still there. Returns whether all are. */
static bool carry_over(const regions *old, regions *current)
{
    size_t kept = 0;
    for (size_t i = 0; i < current->count; i++) {
        struct tl_code_region *region = &current->items[i];
        const struct tl_code_region *before = region_at(old, region->mapping.start);
        if (before && is_same_mapping(&before->mapping, &region->mapping)) {
            *region = *before;
            kept++;
        }
    }
    return kept == old->count && kept == current->count;
}

/* Adds the mappings, and fails with -ESRCH if the file is empty. */
static int add_listed(struct tl_address_space *space)
{
    int descriptor = tl_subject_open_proc(&space->subject, "maps", O_RDONLY);
    if (descriptor < 0)
        return descriptor == -ENOENT ? -ESRCH : descriptor;
    FILE *file = fdopen(descriptor, "r");
    if (!file) {
        close(descriptor);
        return -ENOMEM;
    }
    char buffer[8192]; /* stdio would read /proc a kilobyte at a time */
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    char *line = NULL;
    size_t capacity = 0;
    int result = 0;
    while (result == 0 && getline(&line, &capacity, file) > 0) {
        struct tl_mapping mapping;
        line[strcspn(line, "\n")] = '\0';
        if (tl_mapping_parse(line, &mapping))
            result = tl_address_space_map(space, &mapping);
    }
    free(line);
    fclose(file);
    return result == 0 && !space->regions.count ? -ESRCH : result;
}

int tl_address_space_read_maps(struct tl_address_space *space)
{
    uint64_t cpu_before_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID);
    regions old = space->regions;
    space->regions = (regions){0};
    int result = add_listed(space);
    if (result == -ESRCH && tl_subject_change_task(&space->subject))
        result = add_listed(space);
    bool is_unchanged = result < 0 || carry_over(&old, &space->regions);
    if (result < 0) {
        regions partial = space->regions;
        space->regions = old;
        old = partial;
    }
    TL_VECTOR_FREE(&old);

    space->read_ns = tl_clock_now();
    space->reading_took_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    space->interval_ns = is_unchanged ? TL_MIN(2 * space->interval_ns, MOST_INTERVAL_NS) : 0;
    space->interval_ns = TL_MAX(space->interval_ns, LEAST_INTERVAL_NS);
    return result;
}

int tl_address_space_follow_maps(struct tl_address_space *space)
{
    space->follows_maps = true;
    return tl_address_space_read_maps(space);
}

bool tl_address_space_refresh(struct tl_address_space *space, bool has_failed)
{
    if (!space->follows_maps)
        return false;
    uint64_t age_ns = tl_clock_now() - space->read_ns;
    uint64_t affordable_ns = space->reading_took_ns * INVERSE_SHARE_OF_TIME;
    /* Right after a change, one more is likely, and worth the time. */
    bool is_changing = space->interval_ns == LEAST_INTERVAL_NS;
    uint64_t due_ns = !has_failed   ? TL_MAX(space->interval_ns, affordable_ns) * space->slowdown
                      : is_changing ? affordable_ns / 10
                                    : affordable_ns;
    return age_ns >= due_ns && tl_address_space_read_maps(space) == 0;
}

static void resolve(struct tl_address_space *space, struct tl_code_region *region)
{
    const struct tl_mapping *mapping = &region->mapping;
    region->image = tl_images_of_mapping(space->images, &space->subject, mapping);
    region->bias = mapping->start - mapping->file_offset;
    if (region->image && region->image->segments.count &&
        !tl_mapping_bias(mapping, &region->image->segments, &region->bias))
        region->image = NULL; /* such as the assemblies in a .NET program of one file */
    region->is_resolved = true;
}

const struct tl_mapping *tl_address_space_find(const struct tl_address_space *space,
                                               uint64_t address)
{
    const struct tl_code_region *region = region_at(&space->regions, address);
    return region ? &region->mapping : NULL;
}

const struct tl_code_region *tl_address_space_region(struct tl_address_space *space,
                                                     uint64_t address)
{
    struct tl_code_region *region = region_at(&space->regions, address);
    if (region && !region->is_resolved)
        resolve(space, region);
    return region;
}

static bool runs_dotnet(const struct tl_address_space *space)
{
    for (size_t i = 0; i < space->regions.count; i++) {
        const char *path = space->regions.items[i].mapping.path;
        if (strstr(path, "/libcoreclr.so") || strstr(path, "/memfd:doublemapper"))
            return true;
    }
    return false;
}

static uint64_t address_of_variable(const struct tl_code_region *library, const char *name)
{
    const struct tl_elf_symbols *symbols = library->image ? &library->image->symbols : NULL;
    for (size_t i = 0; symbols && i < symbols->variables.count; i++)
        if (strcmp(tl_elf_symbol_name(symbols, &symbols->variables.items[i]), name) == 0)
            return symbols->variables.items[i].start + library->bias;
    return 0;
}

/* Polling finds out about an exec only from the mappings, so the library may be gone. */
struct tl_hotspot *tl_address_space_jvm(struct tl_address_space *space)
{
    const struct tl_code_region *library =
        space->jvm_address ? tl_address_space_region(space, space->jvm_address) : NULL;
    if (library && !space->jvm)
        space->jvm = tl_hotspot_open(
            &space->memory, space->images,
            (struct tl_hotspot_exports){address_of_variable(library, "gHotSpotVMStructs"),
                                        address_of_variable(library, "gHotSpotVMTypes")});
    return library ? space->jvm : NULL;
}

bool tl_address_space_is_past(const struct tl_address_space *space)
{
    return space->is_past;
}

uint64_t tl_address_space_frame(struct tl_address_space *space, const struct tl_code_region *region,
                                uint64_t address)
{
    if (!region) /* a wild address must not pass for a portable one */
        return tl_frame_is_portable(address) ? address % TL_BIT(48) : address;
    if (region->image)
        return tl_image_portable(region->image, address - region->bias);
    if (!space->jit.number)
        space->jit.is_dotnet = runs_dotnet(space);
    return tl_jit_code_frame(&space->jit, space->images, &space->subject, address);
}

/* A module's variables come after its code, and before the next module's. */
bool tl_address_space_name_data(struct tl_address_space *space, uint64_t address, char *name,
                                size_t capacity)
{
    size_t count = first_ending_after(&space->regions, address);
    const struct tl_code_region *code =
        count ? tl_address_space_region(space, space->regions.items[count - 1].mapping.start)
              : NULL;
    if (!code || !code->image)
        return false;
    const struct tl_elf_symbols *symbols = &code->image->symbols;
    const struct tl_elf_symbol *symbol =
        tl_elf_symbol_at(&symbols->variables, address - code->bias);
    if (!symbol)
        return false;
    uint64_t offset = address - code->bias - symbol->start;
    if (offset)
        snprintf(name, capacity, "%s+0x%" PRIx64, tl_elf_symbol_name(symbols, symbol), offset);
    else
        snprintf(name, capacity, "%s", tl_elf_symbol_name(symbols, symbol));
    return true;
}
