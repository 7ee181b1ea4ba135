#include "attach/discovery.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/table.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LISTENING_FLAGS "00010000"

struct listener {
    uint64_t network; /* tells its network namespace from others */
    struct tl_ipc_name name;
    const char *path;
};

/* Most processes share a network namespace, whose table is then read once. */
struct search {
    struct tl_attachables *found;
    struct tl_table networks_read;
    TL_VECTOR(struct listener) listeners;
    char thread[64]; /* the folder in /proc of the process being looked at */
};

void tl_attachables_free(struct tl_attachables *processes)
{
    TL_VECTOR_FREE(&processes->all);
    tl_arena_free(&processes->arena);
}

static FILE *open_entry(const struct search *search, const char *entry)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", search->thread, entry);
    return fopen(path, "re");
}

static int stat_entry(const struct search *search, const char *entry, struct stat *status)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", search->thread, entry);
    return stat(path, status);
}

/* Returns the rest of the entry's first item that starts with `prefix`, or NULL. */
static char *find_item(struct search *search, const char *entry, char separator, const char *prefix)
{
    FILE *file = open_entry(search, entry);
    char *item = NULL;
    char *found = NULL;
    for (size_t room = 0; file && !found && getdelim(&item, &room, separator, file) > 0;)
        if (tl_text_has_prefix(item, prefix))
            found = tl_arena_string(&search->found->arena, item + strlen(prefix));
    free(item);
    if (file)
        fclose(file);
    return found;
}

/* Once the main thread has left, only the other threads' folders describe the process. */
static void choose_thread(struct search *search, uint32_t pid)
{
    snprintf(search->thread, sizeof search->thread, "/proc/%" PRIu32, pid);
    struct stat status;
    if (stat_entry(search, "root", &status) == 0 || errno != ENOENT)
        return;
    char tasks[32];
    snprintf(tasks, sizeof tasks, "/proc/%" PRIu32 "/task", pid);
    DIR *folder = opendir(tasks);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        snprintf(search->thread, sizeof search->thread, "%s/%.16s", tasks, entry->d_name);
    closedir(folder);
}

/* A line is: address, references, protocol, flags, type, state, inode, path. */
static void add_listener(struct search *search, uint64_t network, char *line)
{
    char flags[16];
    int path_offset = 0;
    line[strcspn(line, "\n")] = '\0';
    if (sscanf(line, "%*s %*s %*s %15s %*s %*s %*s %n", flags, &path_offset) != 1 ||
        strcmp(flags, LISTENING_FLAGS) != 0)
        return;
    struct listener listener = {.network = network};
    if (tl_ipc_name_parse(basename(line + path_offset), &listener.name) &&
        (listener.path = tl_arena_string(&search->found->arena, line + path_offset)))
        TL_VECTOR_PUSH(&search->listeners, listener);
}

/* Returns the process's network namespace, having read its listeners. */
static uint64_t read_listeners(struct search *search)
{
    /* Unlike ns/net, this is open to every user, and its inode is as unique. */
    struct stat status;
    uint64_t network = stat_entry(search, "net/unix", &status) == 0 ? status.st_ino : 0;
    if (tl_table_get(&search->networks_read, network))
        return network;
    FILE *table = open_entry(search, "net/unix");
    if (!table)
        return network;
    tl_table_put(&search->networks_read, network);
    for (char line[512]; fgets(line, sizeof line, table);)
        add_listener(search, network, line);
    fclose(table);
    return network;
}

/* The id that the process knows itself by: the last of those in its nested namespaces. */
static uint32_t inner_pid(struct search *search, uint32_t pid)
{
    const char *ids = find_item(search, "status", '\n', "NStgid:");
    return ids && strrchr(ids, '\t') ? (uint32_t)strtoul(strrchr(ids, '\t'), NULL, 10) : pid;
}

static bool is_in_namespace(struct search *search, uint64_t pid_namespace)
{
    struct stat status;
    return stat_entry(search, "ns/pid", &status) == 0 && status.st_ino == pid_namespace;
}

/* The way from here to a path of the process's. Looking into its root takes more rights than
 * connecting does, so the plain path is the second choice. */
static const char *path_from_here(struct search *search, const char *path)
{
    char inside[PATH_MAX];
    snprintf(inside, sizeof inside, "%s/%s%s", search->thread, path[0] == '/' ? "root" : "cwd/",
             path);
    bool plain = access(inside, F_OK) != 0 && access(path, F_OK) == 0;
    return plain ? path : tl_arena_string(&search->found->arena, inside);
}

static void describe(struct search *search, struct tl_attachable *process)
{
    struct tl_bytes line = {0};
    FILE *file = open_entry(search, "cmdline");
    char *word = NULL;
    char name[NAME_MAX + 1] = "";
    for (size_t room = 0; file && getdelim(&word, &room, '\0', file) > 0;) {
        if (!line.size)
            snprintf(name, sizeof name, "%s", basename(word));
        else if (strcmp(name, "dotnet") == 0 && tl_text_ends_with(word, ".dll"))
            snprintf(name, sizeof name, "%.*s", (int)(strlen(basename(word)) - strlen(".dll")),
                     basename(word));
        tl_bytes_printf(&line, "%s%s", line.size ? " " : "", word);
    }
    process->name = tl_arena_string(&search->found->arena, name);
    process->command_line = tl_arena_string(&search->found->arena, tl_bytes_string(&line));
    tl_bytes_free(&line);
    free(word);
    if (file)
        fclose(file);
}

/* Returns 1 if it added the process, 0 if that does not listen, or a negative errno value. */
static int add_if_listening(struct search *search, uint32_t pid)
{
    uint64_t key;
    int result = tl_ipc_key_of(pid, &key);
    if (result < 0)
        return result;
    choose_thread(search, pid);
    uint64_t network = read_listeners(search);

    struct tl_attachable process = {.pid = pid};
    for (size_t i = 0; i < search->listeners.count; i++) {
        const struct listener *listener = &search->listeners.items[i];
        const char **socket = &process.sockets[listener->name.kind];
        /* A process that could not learn its key uses 0. If it has a name with its namespace, the
         * one without is another container's. */
        if (listener->network == network && (listener->name.key == key || !listener->name.key) &&
            listener->name.pid == inner_pid(search, pid) &&
            (listener->name.pid_namespace ? is_in_namespace(search, listener->name.pid_namespace)
                                          : !*socket))
            *socket = path_from_here(search, listener->path);
    }
    bool counts = search->found->includes_silent || process.sockets[TL_TRACER_TAPLINE] ||
                  process.sockets[TL_TRACER_DOTNET];
    if (counts) {
        describe(search, &process);
        TL_VECTOR_PUSH(&search->found->all, process);
    }
    bool failed =
        search->found->arena.failed || search->found->all.failed || search->listeners.failed;
    return failed ? -ENOMEM : counts;
}

static void end_search(struct search *search)
{
    tl_table_free(&search->networks_read);
    TL_VECTOR_FREE(&search->listeners);
}

int tl_attachables_list(struct tl_attachables *processes, struct tapline_error *error)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return tl_fail_system(error, -errno, "cannot read /proc");
    struct search search = {.found = processes};
    int result = 0;
    for (struct dirent *entry; result != -ENOMEM && (entry = readdir(folder));) {
        uint64_t pid;
        if (tl_text_to_unsigned(entry->d_name, 10, &pid) && pid != (uint64_t)getpid())
            result = add_if_listening(&search, (uint32_t)pid);
    }
    end_search(&search);
    closedir(folder);
    return result == -ENOMEM ? tl_fail_memory(error) : 0;
}

int tl_attachables_add_each(struct tl_attachables *processes, const uint32_t *pids, size_t count)
{
    struct search search = {.found = processes};
    int result = 0;
    for (size_t i = 0; result != -ENOMEM && i < count; i++)
        result = add_if_listening(&search, pids[i]);
    end_search(&search);
    return result == -ENOMEM ? result : 0;
}

static int explain_silence(struct search *search, uint32_t pid, struct tapline_error *error)
{
    const char *tmpdir = find_item(search, "environ", '\0', "TMPDIR=");
    if (tmpdir && strlen(tmpdir) > TL_IPC_MOST_FOLDER_BYTES)
        return tl_fail(error, -ENAMETOOLONG,
                       "process %" PRIu32
                       " is not attachable: its TMPDIR makes the socket path too "
                       "long; restart it with one of at most %zu bytes",
                       pid, TL_IPC_MOST_FOLDER_BYTES);
    return tl_fail(error, -ENOTCONN,
                   "process %" PRIu32 " is not attachable: it has no diagnostics socket; start a "
                   "Tapline program with TAPLINE_ATTACH=1, and a .NET one without "
                   "DOTNET_EnableDiagnostics=0; NativeAOT needs EventSourceSupport",
                   pid);
}

int tl_attachables_add(struct tl_attachables *processes, uint32_t pid, struct tapline_error *error)
{
    struct search search = {.found = processes};
    int result = pid ? add_if_listening(&search, pid) : -ESRCH;
    if (result == 0)
        result = explain_silence(&search, pid, error);
    else if (result == -ESRCH)
        tl_fail(error, result,
                "no such process: %" PRIu32 "; 'tapline ps' lists those that can be attached to",
                pid);
    else if (result < 0)
        tl_fail_system(error, result, "cannot look at process %" PRIu32, pid);
    end_search(&search);
    return TL_MIN(result, 0);
}

bool tl_attachable_is_named(const struct tl_attachable *process, const char *name)
{
    char executable[PATH_MAX];
    snprintf(executable, sizeof executable, "%.*s", (int)strcspn(process->command_line, " "),
             process->command_line);
    return tl_text_same(name, process->name) || tl_text_same(name, basename(executable));
}

void tl_process_name(uint32_t pid, char name[NAME_MAX + 1])
{
    struct tl_attachables found = {0};
    struct search search = {.found = &found};
    struct tl_attachable process;
    choose_thread(&search, pid);
    describe(&search, &process);
    snprintf(name, NAME_MAX + 1, "%s", process.name ? process.name : "");
    tl_attachables_free(&found);
}

bool tl_process_setting(uint32_t pid, const char *name, char *value, size_t capacity)
{
    struct tl_attachables found = {0};
    struct search search = {.found = &found};
    choose_thread(&search, pid);
    const char *text =
        find_item(&search, "environ", '\0', tl_arena_printf(&found.arena, "%s=", name));
    bool fits = text && (size_t)snprintf(value, capacity, "%s", text) < capacity;
    tl_attachables_free(&found);
    return fits;
}
