#include "tracer/host/copies.h"

#include "tracer/host/process.h"
#include "unwind/elf.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

#pragma weak dlopen /* a static program has one module, and no use for it */

#define NOTE_NAME "Tapline"

const struct tl_copy *tl_leader;

#define ADDRESS(name) name,
__attribute__((used)) struct tl_copy tl_this_copy = {0, TL_SHARED_CALLS(ADDRESS)};

/* The note holds the distance from itself to the copy, which needs no relocation. */
__asm__(".pushsection .note.tapline, \"a\", %note\n"
        ".balign 4\n"
        ".long 8, 4, 1\n"
        ".asciz \"" NOTE_NAME "\"\n"
        ".long tl_this_copy - .\n"
        ".popsection");

static const struct tl_copy *copy_in_notes(const Elf64_Phdr *segment, const void *notes)
{
    struct tl_scan note =
        tl_elf_note_find(segment, tl_scan_of(notes, segment->p_memsz), NOTE_NAME, 1);
    return tl_scan_left(&note) == 4 ? (const void *)(note.at + tl_load_signed(note.at, 4)) : NULL;
}

struct search {
    bool wants_own;
    const struct tl_copy *copy;
    const char *module; /* "" for the program itself */
    bool is_permanent;
};

static bool is_marked_permanent(const ElfW(Dyn) * entry)
{
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_FLAGS_1)
            return entry->d_un.d_val & DF_1_NODELETE;
    return false;
}

/* An older copy that lacks some of our calls cannot lead us. */
static int search_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    search->module = module->dlpi_name;
    search->is_permanent = !module->dlpi_name[0];
    for (const ElfW(Phdr) *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        const void *start = (const void *)(module->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_DYNAMIC)
            search->is_permanent |= is_marked_permanent(start);
        const struct tl_copy *copy =
            segment->p_type == PT_NOTE ? copy_in_notes(segment, start) : NULL;
        if (copy && (search->wants_own ? copy == &tl_this_copy : copy->size >= sizeof *copy))
            search->copy = copy;
    }
    return search->copy != NULL;
}

static const struct tl_copy *find_and_keep_loaded(bool wants_own)
{
    struct search search = {.wants_own = wants_own};
    dl_iterate_phdr(search_module, &search);
    if (search.copy && !search.is_permanent && dlopen)
        dlopen(search.module, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    return search.copy;
}

static _Atomic bool has_had_thread;

void tl_copies_stay_loaded(void)
{
    if (!atomic_exchange(&has_had_thread, true))
        find_and_keep_loaded(true);
}

bool tl_copies_has_had_thread(void)
{
    return atomic_load(&has_had_thread);
}

/* The loader runs constructors one at a time. */
TL_FIRST_AND_LAST(constructor, choose_leader)
{
    tl_leader = find_and_keep_loaded(false);
    if (!tl_leader)
        tl_this_copy.size = sizeof tl_this_copy;
}
