#include "analysis/debug_file.h"

#include "base/bytes.h"

#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

struct tl_debug_file {
    Dwfl *session;
    Dwfl_Module *module;
};

/* In place of elfutils' own search, which may download. */
static int find_nothing(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                        const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)context, (void)name, (void)base;
    (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
    const unsigned char *bytes;
    GElf_Addr address;
    int size = dwfl_module_build_id(module, &bytes, &address);
    struct tl_bytes text = {0};
    for (int i = 0; i < size; i++)
        tl_bytes_printf(&text, "%02x", bytes[i]);
    bool same = strcmp(tl_bytes_string(&text), wanted) == 0;
    tl_bytes_free(&text);
    return same;
}

/* Empties `path`. It comes from a trace, so it may name a pipe or a device. */
static bool try_path(struct tl_debug_file *file, struct tl_bytes *path, const char *build_id)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_nothing};
    const char *name = tl_bytes_string(path);
    struct stat status;
    path->size = 0;
    if (stat(name, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    dwfl_end(file->session);
    file->session = dwfl_begin(&callbacks);
    file->module = file->session ? dwfl_report_elf(file->session, name, name, -1, 0, true) : NULL;
    return file->module && dwfl_report_end(file->session, NULL, NULL) == 0 &&
           has_build_id(file->module, build_id);
}

static bool search(struct tl_debug_file *file, struct tl_bytes *path, const char *build_id,
                   const char *module_path)
{
    const char *lists[] = {getenv("TAPLINE_DEBUG_PATH"), SYSTEM_FOLDER};
    for (size_t i = 0; i < TL_COUNT_OF(lists); i++) {
        for (const char *folder = lists[i]; folder && *folder; folder += *folder == ':') {
            int length = (int)strcspn(folder, ":");
            tl_bytes_printf(path, "%.*s/.build-id/%.2s/%s.debug", length, folder, build_id,
                            build_id + 2);
            if (try_path(file, path, build_id))
                return true;
            folder += length;
        }
    }
    tl_bytes_printf(path, "%s.debug", module_path);
    if (try_path(file, path, build_id))
        return true;
    tl_bytes_text(path, module_path);
    return try_path(file, path, build_id);
}

struct tl_debug_file *tl_debug_file_open(const char *build_id, const char *module_path)
{
    if (strspn(build_id, "0123456789abcdef") != strlen(build_id) || strlen(build_id) < 2)
        return NULL;
    struct tl_debug_file *file = calloc(1, sizeof *file);
    struct tl_bytes path = {0};
    if (file && !search(file, &path, build_id, module_path)) {
        tl_debug_file_close(file);
        file = NULL;
    }
    tl_bytes_free(&path);
    return file;
}

void tl_debug_file_close(struct tl_debug_file *file)
{
    if (file)
        dwfl_end(file->session);
    free(file);
}

const char *tl_debug_file_function(struct tl_debug_file *file, uint64_t address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(file->module, address, &offset, &symbol, NULL, NULL, NULL);
    return name && offset < symbol.st_size ? name : NULL;
}
