#include "symbols/elf_search.h"

#include "base/text.h"
#include "remote/subject.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MOST_UNTRUSTED_BYTES (1 << 30)

struct search {
    struct tl_elf_file *found;
    Elf_Cmd access;
    const char *root;     /* "" for our own */
    const char *build_id; /* what a file must have, or "" */
    const char *section;  /* likewise, or NULL */
    bool needs_checksum;
    GElf_Word checksum;
};

static bool is_build_id(const char *text)
{
    size_t length = strlen(text);
    return length > 2 && strspn(text, "0123456789abcdef") == length;
}

/* Older versions of perf pad a short build id with zeros. */
static bool has_build_id(Elf *elf, const char *wanted)
{
    struct tl_build_id_text id = tl_elf_build_id(elf);
    size_t length = strlen(id.text);
    return length && strncmp(id.text, wanted, length) == 0 &&
           wanted[length + strspn(wanted + length, "0")] == '\0';
}

static uLong checksum_of(const struct tl_elf_file *file)
{
    if (file->fd < 0) {
        size_t size = 0;
        const char *mapped = elf_rawfile(file->elf, &size);
        return crc32_z(0, (const Bytef *)mapped, size);
    }
    uLong checksum = 0;
    Bytef piece[16384];
    ssize_t size;
    for (off_t at = 0; (size = pread(file->fd, piece, sizeof piece, at)) > 0; at += size)
        checksum = crc32_z(checksum, piece, (size_t)size);
    return checksum;
}

static bool keep_if_wanted(const struct search *search)
{
    Elf *elf = search->found->elf;
    GElf_Shdr header;
    if ((!search->build_id[0] || has_build_id(elf, search->build_id)) &&
        (!search->section || tl_elf_section(elf, search->section, &header)) &&
        (!search->needs_checksum || checksum_of(search->found) == search->checksum))
        return true;
    tl_elf_file_close(search->found);
    return false;
}

/* Another process's root folder is not trusted, so no link is followed out of it. libelf reads
 * whole sections, so a file's size is what bounds the time and the memory that it can cost. */
static int open_in_root(const char *root_path, const char *path)
{
    int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return -1;
    struct stat status;
    int fd = tl_open_located(tl_locate_beneath(root, path), &status);
    close(root);
    if (fd < 0 || status.st_size <= MOST_UNTRUSTED_BYTES)
        return fd;
    close(fd);
    return -1;
}

static int open_path(const struct search *search, const char *path)
{
    size_t root_length = strlen(search->root);
    bool is_in_root = root_length && strncmp(path, search->root, root_length) == 0;
    return is_in_root ? open_in_root(search->root, path + root_length) : tl_open_regular_file(path);
}

static TL_PRINTF(2, 3) bool try_path(const struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(path, sizeof path, format, values);
    va_end(values);
    return length < (int)sizeof path &&
           tl_elf_file_open(search->found, open_path(search, path), path, search->access) &&
           keep_if_wanted(search);
}

/* Tries a path under each folder of TAPLINE_DEBUG_PATH, and under the system's debug folder. */
static bool try_debug_folders(const struct search *search, const char *path)
{
    for (const char *folder = getenv("TAPLINE_DEBUG_PATH"); folder && *folder;) {
        int length = (int)strcspn(folder, ":");
        if (length && try_path(search, "%.*s/%s", length, folder, path))
            return true;
        folder += length + (folder[length] == ':');
    }
    return (search->root[0] && try_path(search, "%s" SYSTEM_FOLDER "/%s", search->root, path)) ||
           try_path(search, SYSTEM_FOLDER "/%s", path);
}

void tl_put_perf_cache_path(struct tl_bytes *path, const char *build_id, const char *kind)
{
    const char *home = getenv("HOME");
    if (home && is_build_id(build_id))
        tl_bytes_printf(path, "%s/.debug/.build-id/%.2s/%s/%s", home, build_id, build_id + 2, kind);
}

static bool try_perf_cache(const struct search *search, const char *kind)
{
    struct tl_bytes path = {0};
    tl_put_perf_cache_path(&path, search->build_id, kind);
    bool is_found = try_path(search, "%s", tl_bytes_string(&path));
    tl_bytes_free(&path);
    return is_found;
}

/* Finds what gdb or debuginfod-find has downloaded earlier. */
static bool try_debuginfod_cache(const struct search *search, const char *kind)
{
    const char *folder = getenv("DEBUGINFOD_CACHE_PATH");
    if (folder)
        return try_path(search, "%s/%s/%s", folder, search->build_id, kind);
    if ((folder = getenv("XDG_CACHE_HOME")))
        return try_path(search, "%s/debuginfod_client/%s/%s", folder, search->build_id, kind);
    return (folder = getenv("HOME")) &&
           try_path(search, "%s/.cache/debuginfod_client/%s/%s", folder, search->build_id, kind);
}

static bool try_debug_file_by_id(const struct search *search)
{
    if (!is_build_id(search->build_id))
        return false;
    char path[NAME_MAX];
    snprintf(path, sizeof path, ".build-id/%.2s/%.128s.debug", search->build_id,
             search->build_id + 2);
    return try_debug_folders(search, path) || try_debuginfod_cache(search, "debuginfo") ||
           try_perf_cache(search, "debug");
}

/* The vDSO has no file, but every process of one kernel has the same, this one included. */
static bool try_own_vdso(const struct search *search)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;
    void *copy = size ? malloc(size) : NULL;
    return copy && tl_elf_file_open_memory(search->found, memcpy(copy, header, size), size) &&
           keep_if_wanted(search);
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static struct search search_for(struct tl_elf_file *found,
                                const struct tl_object_identity *identity, Elf_Cmd access)
{
    return (struct search){.found = found,
                           .access = access,
                           .root = identity->root ? identity->root : "",
                           .build_id = identity->build_id};
}

/* A running process chose the path, so it may lead only to a file that anyone may read. */
static bool try_outside_root(const struct search *search, const char *path)
{
    struct stat status;
    return search->root[0] && stat(path, &status) == 0 &&
           (status.st_mode & S_IROTH || geteuid() != 0) && try_path(search, "%s", path);
}

bool tl_elf_search_module(struct tl_elf_file *found, const struct tl_object_identity *identity,
                          Elf_Cmd access)
{
    const struct search search = search_for(found, identity, access);
    const char *path = identity->path;
    if (strcmp(path, "[vdso]") == 0 || strcmp(path, "linux-vdso.so.1") == 0)
        return try_own_vdso(&search) || try_perf_cache(&search, "vdso");
    if (try_path(&search, "%s%s", search.root, path))
        return true;
    return is_build_id(search.build_id) &&
           (try_outside_root(&search, path) || try_debug_folders(&search, path) ||
            try_debug_folders(&search, file_name(path)) || try_perf_cache(&search, "elf") ||
            try_debuginfod_cache(&search, "executable"));
}

static bool try_debug_link(struct search search, const char *module_path, Elf *module)
{
    const char *link = module ? dwelf_elf_gnu_debuglink(module, &search.checksum) : NULL;
    if (!link || strstr(link, "../")) /* it would lead out of our debug folders */
        return false;
    search.needs_checksum = !search.build_id[0];
    int folder_length = (int)(file_name(module_path) - module_path);
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s%s", folder_length, module_path, link);
    return try_path(&search, "%s%s", search.root, beside) ||
           try_path(&search, "%s%.*s.debug/%s", search.root, folder_length, module_path, link) ||
           try_debug_folders(&search, beside) || try_debug_folders(&search, link);
}

bool tl_elf_search_debug_file(struct tl_elf_file *found, const struct tl_object_identity *identity,
                              Elf *module, const char *section, Elf_Cmd access)
{
    struct search search = search_for(found, identity, access);
    struct tl_build_id_text own_id =
        module ? tl_elf_build_id(module) : (struct tl_build_id_text){0};
    search.build_id = module ? own_id.text : search.build_id;
    search.section = section;
    const char *path = identity->path;
    if (try_debug_file_by_id(&search) || try_debug_link(search, path, module))
        return true;
    /* The last two find a copy of the module that was not stripped. */
    return search.build_id[0] &&
           (try_path(&search, "%s%s.debug", search.root, path) ||
            try_debug_folders(&search, path) || try_debug_folders(&search, file_name(path)));
}

bool tl_elf_search_shared_dwarf(struct tl_elf_file *found, const struct tl_object_identity *link,
                                const char *referrer)
{
    const struct search search = search_for(found, link, ELF_C_READ_MMAP);
    if (!is_build_id(search.build_id))
        return false;
    if (try_debug_file_by_id(&search))
        return true;
    if (tl_text_has_prefix(link->path, SYSTEM_FOLDER "/"))
        return try_debug_folders(&search, link->path + sizeof SYSTEM_FOLDER);
    if (link->path[0] == '/')
        return try_path(&search, "%s%s", search.root, link->path);
    /* A relative link starts from the debug file itself, not from a symbolic link to it. */
    char real[PATH_MAX];
    const char *starts[] = {referrer, referrer ? realpath(referrer, real) : NULL};
    for (size_t i = 0; i < TL_COUNT_OF(starts); i++)
        if (starts[i] && try_path(&search, "%.*s%s", (int)(file_name(starts[i]) - starts[i]),
                                  starts[i], link->path))
            return true;
    return false;
}
