/* unloading PLUGIN reload|lock-out|lock-out-on-old-kernel: a host without Tapline of its own. */
#include "../common.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/personality.h>

enum {
    PAGE_BYTES = 4096,
    MOST_PAGES = 32
};

static void (*fire)(unsigned number);
static char *image;

static void *load(const char *path)
{
    void *plugin = load_plugin(path, "plugin_fire", &fire);
    Dl_info info;
    CHECK(dladdr(dlsym(plugin, "plugin_fire"), &info));
    image = info.dli_fbase;
    return plugin;
}

/* NULL if something is there. */
static char *map_page(char *at)
{
    char *page = mmap(at, PAGE_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0);
    return page == MAP_FAILED ? NULL : page;
}

static void reload(const char *path)
{
    for (int i = 0; i < 3; i++)
        dlclose(load(path));
    int descriptors = 0;
    for (int fd = 3; fd < 1024; fd++)
        descriptors += fcntl(fd, F_GETFD) == FD_CLOEXEC;
    printf("descriptors=%d unmapped=%d\n", descriptors, map_page(image) != NULL);
}

/* As a daemon does, it closes descriptors and gives up root. Then it reuses the plugin's place. */
static void lock_out(const char *path)
{
    int enable = open("enable", O_WRONLY);
    void *plugin = load(path);
    CHECK(write(enable, "1", 1) == 1);
    closefrom(enable + 1);
    CHECK(setuid(65534) == 0);
    fire(1);
    fire(2);
    dlclose(plugin);

    static const char zeros[PAGE_BYTES];
    char *pages[MOST_PAGES];
    for (size_t i = 0; i < MOST_PAGES; i++)
        pages[i] = map_page(image + i * PAGE_BYTES);
    CHECK(write(enable, "0", 1) == 1 && write(enable, "1", 1) == 1);
    int changed = 0;
    for (size_t i = 0; i < MOST_PAGES; i++)
        changed += pages[i] && memcmp(pages[i], zeros, PAGE_BYTES) != 0;
    printf("changed=%d\n", changed);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    if (strcmp(argv[2], "lock-out-on-old-kernel") == 0)
        personality(UNAME26);
    if (strcmp(argv[2], "reload") == 0)
        reload(argv[1]);
    else
        lock_out(argv[1]);
    return 0;
}
