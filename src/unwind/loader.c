/* glibc answers this itself from 2.35 on. Elsewhere dl_iterate_phdr() would take the loader's lock,
 * which the interrupted code may hold, so the list that loaders keep for debuggers is read instead.
 * It can change meanwhile: every read goes through the kernel, and the walk is bounded. */
#include "unwind/loader.h"

#include "unwind/elf.h"
#include "unwind/machine.h"
#include "unwind/peek.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

bool tl_loader_keeps(uint64_t start, uint64_t end)
{
#ifdef __GLIBC__
    const uint64_t kept[] = {getauxval(AT_PHDR), getauxval(AT_SYSINFO_EHDR), (uint64_t)getauxval,
                             (uint64_t)tl_loader_keeps};
    for (size_t i = 0; i < TL_COUNT_OF(kept); i++)
        if (kept[i] >= start && kept[i] < end)
            return true;
    return false;
#else
    return start < end; /* musl unloads nothing */
#endif
}

static uint64_t bias_of(const Elf64_Ehdr *header, uint64_t start)
{
    return header->e_type == ET_DYN ? start : 0;
}

bool tl_loader_identify(const struct tl_loaded *found, uint64_t *bias, uint64_t *name)
{
    struct link_map link;
    Elf64_Ehdr header;
    if (found->link_map && tl_peek_all(&link, found->link_map, sizeof link)) {
        *bias = link.l_addr;
        *name = (uint64_t)link.l_name;
        return true;
    }
    if (found->link_map || !tl_peek_all(&header, found->start, sizeof header))
        return false;
    *bias = bias_of(&header, found->start);
    *name = (uint64_t) "linux-vdso.so.1"; /* or it is the program, which the kernel names */
    return true;
}

#ifdef DLFO_EH_SEGMENT_TYPE

bool tl_loader_find(uint64_t address, struct tl_loaded *found)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0) /* NOLINT(performance-no-int-to-ptr) */
        return false;
    *found = (struct tl_loaded){.start = (uint64_t)object.dlfo_map_start,
                                .eh_frame_hdr = (uint64_t)object.dlfo_eh_frame,
                                .link_map = (uint64_t)object.dlfo_link_map};
    return true;
}

#else

#define MOST_MODULES 65536

struct image {
    uint64_t end;
    uint64_t dynamic;      /* or 0 */
    uint64_t eh_frame_hdr; /* or 0 */
};

/* `start` should be an ELF header. If it is not, the image ends at 0. */
static struct image read_image(struct tl_window *window, uint64_t start)
{
    struct image image = {0};
    Elf64_Ehdr header;
    if (!tl_window_read(window, &header, start, sizeof header) || !tl_elf_header_is_usable(&header))
        return image;
    uint64_t bias = bias_of(&header, start);
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (!tl_window_read(window, &segment, start + header.e_phoff + i * sizeof segment,
                            sizeof segment))
            return (struct image){0};
        if (segment.p_type == PT_LOAD)
            image.end = TL_MAX(image.end, bias + segment.p_vaddr + segment.p_memsz);
        else if (segment.p_type == PT_DYNAMIC)
            image.dynamic = bias + segment.p_vaddr;
        else if (segment.p_type == PT_GNU_EH_FRAME)
            image.eh_frame_hdr = bias + segment.p_vaddr;
    }
    return image;
}

static uint64_t first_link(struct tl_window *window, uint64_t dynamic)
{
    Elf64_Dyn entry;
    struct r_debug debug;
    for (; tl_window_read(window, &entry, dynamic, sizeof entry) && entry.d_tag != DT_NULL;
         dynamic += sizeof entry)
        if (entry.d_tag == DT_DEBUG &&
            tl_window_read(window, &debug, entry.d_un.d_ptr, sizeof debug))
            return (uint64_t)debug.r_map;
    return 0;
}

/* Only the image that starts nearest below the address can hold it. */
static void consider(struct tl_loaded *nearest, uint64_t address, uint64_t start, uint64_t link_map)
{
    if (start <= address && start > nearest->start)
        *nearest = (struct tl_loaded){.start = start, .link_map = link_map};
}

bool tl_loader_find(uint64_t address, struct tl_loaded *found)
{
    int saved_errno = errno;
    uint64_t program = getauxval(AT_PHDR) & ~(TL_PAGE_BYTES - 1);
    uint64_t vdso = getauxval(AT_SYSINFO_EHDR);
    errno = saved_errno;

    struct tl_window window = {0};
    struct link_map link;
    *found = (struct tl_loaded){0};
    uint64_t at = first_link(&window, read_image(&window, program).dynamic);
    for (int left = MOST_MODULES; at && left && tl_window_read(&window, &link, at, sizeof link);
         left--, at = (uint64_t)link.l_next)
        consider(found, address, link.l_addr, at);
    /* A static program has no list. */
    consider(found, address, program, 0);
    consider(found, address, vdso, 0);

    struct image image = read_image(&window, found->start);
    found->eh_frame_hdr = image.eh_frame_hdr;
    return address < image.end;
}

#endif
