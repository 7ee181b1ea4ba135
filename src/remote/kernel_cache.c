/* The file holds a header, the array of functions, and their names. */
#include "remote/kernel_cache.h"

#include "base/file.h"
#include "base/table.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_NAME "tapline-kernel-symbols-1"

struct header {
    uint64_t kernel; /* a hash of the boot and its modules */
    uint32_t function_count;
    uint32_t name_bytes;
};

/* Both folders are emptied at each boot. Nobody else may be able to put files into ours. */
static bool find_path(char path[PATH_MAX])
{
    const char *folders[] = {getenv("XDG_RUNTIME_DIR"), "/run"};
    struct stat status;
    for (size_t i = 0; i < TL_COUNT_OF(folders); i++)
        if (folders[i] && stat(folders[i], &status) == 0 && status.st_uid == geteuid() &&
            !(status.st_mode & (S_IWGRP | S_IWOTH)))
            return snprintf(path, PATH_MAX, "%s/" FILE_NAME, folders[i]) < PATH_MAX;
    return false;
}

/* A line of /proc/modules has a name, a size, counts that keep changing, and an address. */
static uint64_t identify_kernel(void)
{
    char line[1024];
    if (tl_file_read_text("/proc/sys/kernel/random/boot_id", line, sizeof line) <= 0)
        return 0;
    uint64_t hash = tl_hash(line, strlen(line));
    FILE *modules = fopen("/proc/modules", "re");
    while (modules && fgets(line, sizeof line, modules)) {
        const char *address = strstr(line, " 0x");
        hash += tl_hash(line, strcspn(line, " ")) * (address ? strtoull(address, NULL, 16) | 1 : 1);
    }
    if (modules)
        fclose(modules);
    return hash;
}

bool tl_kernel_cache_parse(uint8_t *bytes, size_t size, uint64_t kernel,
                           struct tl_elf_symbols *symbols)
{
    struct header header;
    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    size_t names_at = sizeof header + header.function_count * sizeof(struct tl_elf_symbol);
    if (header.kernel != kernel || !header.function_count || !header.name_bytes ||
        size != names_at + header.name_bytes || bytes[size - 1] != '\0')
        return false;
    symbols->functions.items = (void *)(bytes + sizeof header);
    symbols->functions.count = header.function_count;
    symbols->names = (struct tl_bytes){.data = bytes + names_at, .size = header.name_bytes};
    return true;
}

static bool map_symbols(int file, struct tl_kernel_cache *cache)
{
    struct stat status;
    if (fstat(file, &status) < 0 || status.st_uid != geteuid())
        return false;
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return false;
    *cache = (struct tl_kernel_cache){.mapping = bytes, .size = size};
    return tl_kernel_cache_parse(bytes, size, identify_kernel(), &cache->symbols);
}

bool tl_kernel_cache_open(struct tl_kernel_cache *cache)
{
    char path[PATH_MAX];
    int file = find_path(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    if (file < 0)
        return false;
    bool is_open = map_symbols(file, cache);
    close(file);
    if (!is_open)
        tl_kernel_cache_close(cache);
    return is_open;
}

void tl_kernel_cache_close(struct tl_kernel_cache *cache)
{
    if (cache->mapping)
        munmap(cache->mapping, cache->size);
    *cache = (struct tl_kernel_cache){0};
}

static bool write_all(int file, const void *data, size_t size)
{
    return write(file, data, size) == (ssize_t)size;
}

/* The file gets its name only once it is whole, so a recorder that is killed leaves nothing behind.
 */
void tl_kernel_cache_store(const struct tl_elf_symbols *symbols)
{
    char path[PATH_MAX];
    struct header header = {identify_kernel(), (uint32_t)symbols->functions.count,
                            (uint32_t)symbols->names.size};
    if (!header.kernel || !header.function_count || !find_path(path))
        return;
    char *slash = strrchr(path, '/');
    *slash = '\0';
    int file = open(path, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    *slash = '/';
    if (file < 0)
        return;
    if (write_all(file, &header, sizeof header) &&
        write_all(file, symbols->functions.items,
                  header.function_count * sizeof *symbols->functions.items) &&
        write_all(file, symbols->names.data, header.name_bytes)) {
        char unnamed[48];
        snprintf(unnamed, sizeof unnamed, "/proc/thread-self/fd/%d", file);
        unlink(path);
        (void)!linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
    }
    close(file);
}
