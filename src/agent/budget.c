#include "agent/budget.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

/* A file this close to one with a trigger is kept with it. That means its two neighbours. */
#define TRIGGER_REACH_NS (TL_SECOND / 2)
#define MOST_DISK_RESERVE_BYTES (UINT64_C(256) << 20)

enum {
    BLOCK_BYTES = 4096,
    ENTRY_BYTES = 256,        /* covers what a name can add to its folder's size */
    SURVEY_TIME_PARTS = 2000, /* surveys take one part in this many, unless a claim needs one */
    MOST_QUEUED = 2048,
    DISK_RESERVE_PARTS = 16
};

struct survey {
    struct tl_budget *budget;
    tl_removable_files files;
    TL_VECTOR(struct tl_period) triggers;
    struct tl_arena paths;
};

static uint64_t cost_of(uint64_t size)
{
    return tl_round_up(size, BLOCK_BYTES) + ENTRY_BYTES;
}

static uint64_t key_of(const char *path)
{
    return tl_hash(path, strlen(path));
}

static bool is_within(const char *path, const char *folder)
{
    return tl_text_has_prefix(path, folder) && path[strlen(folder)] == '/';
}

static bool is_named_as_trace(const char *path, struct tl_archive_name *name)
{
    char expected[TL_ARCHIVE_PATH_BYTES];
    if (!tl_archive_parse_trace(basename(path), name))
        return false;
    tl_archive_trace_path(name, expected);
    return strcmp(path, expected) == 0;
}

/* A trace's head is read only when it is about to be removed. */
static void take_file(struct survey *survey, const char *path, const struct stat *status)
{
    struct tl_budget *budget = survey->budget;
    struct tl_removable_file file = {.bytes = cost_of((uint64_t)status->st_size)};
    struct tl_archive_name name;
    bool is_stranger = !S_ISREG(status->st_mode) || tl_table_get(&budget->strangers, key_of(path));
    file.is_table = is_within(path, TL_ARCHIVE_TABLES) &&
                    tl_folder_parse_table_name(budget->folder, basename(path), &name);
    budget->used_bytes += file.bytes;
    if (is_stranger || !(file.is_table || is_named_as_trace(path, &name))) {
        budget->foreign_bytes += is_within(path, TL_ARCHIVE_STATE) ? 0 : file.bytes;
        return;
    }
    bool is_unfinished = name.utc.to_ns == TL_NEVER;
    file.utc =
        (struct tl_period){name.utc.from_ns, is_unfinished ? name.utc.from_ns : name.utc.to_ns};
    if (name.has_trigger)
        TL_VECTOR_PUSH(&survey->triggers, file.utc);
    if (is_unfinished &&
        name.utc.from_ns / TL_MILLISECOND == budget->folder->state.open_ns / TL_MILLISECOND)
        return;
    budget->removable_bytes += file.bytes;
    if ((file.path = tl_arena_string(&survey->paths, path)))
        TL_VECTOR_PUSH(&survey->files, file);
}

/* Removals and uploads leave empty folders behind. */
static void take_folder(struct tl_budget *budget, const char *path, const struct stat *status)
{
    bool is_ours =
        is_within(path, TL_ARCHIVE_TABLES) || tl_archive_parse_folder(path, &(struct tl_period){0});
    if (!is_ours || tl_folder_remove(budget->folder, path, AT_REMOVEDIR) < 0)
        budget->used_bytes += cost_of(TL_MAX((uint64_t)status->st_size, 1));
}

static int walk_folder(struct survey *survey)
{
    char *roots[] = {survey->budget->folder->path, NULL};
    size_t root_length = strlen(roots[0]);
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk)
        return -errno;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        const char *path = entry->fts_level ? entry->fts_path + root_length : "";
        path += *path == '/';
        if (entry->fts_info == FTS_DP || entry->fts_info == FTS_DNR)
            take_folder(survey->budget, path, entry->fts_statp);
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_NS)
            take_file(survey, path, entry->fts_statp);
    }
    fts_close(walk);
    return survey->files.failed || survey->triggers.failed || survey->paths.failed ? -ENOMEM : 0;
}

static int compare_times(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_periods(const void *a, const void *b)
{
    const struct tl_period *periods[] = {a, b};
    return compare_times(periods[0]->from_ns, periods[1]->from_ns);
}

/* A trace's tables go before it, since they can be made again from it. */
static int compare_files(const void *a, const void *b)
{
    const struct tl_removable_file *files[] = {a, b};
    int order = files[0]->is_near_trigger - files[1]->is_near_trigger;
    order = order ? order : compare_periods(&files[0]->utc, &files[1]->utc);
    return order ? order : files[1]->is_table - files[0]->is_table;
}

static void order_files(struct survey *survey)
{
    TL_VECTOR_SORT(&survey->files, compare_files);
    TL_VECTOR_SORT(&survey->triggers, compare_periods);
    size_t next = 0;
    for (size_t i = 0; i < survey->files.count; i++) {
        struct tl_removable_file *file = &survey->files.items[i];
        while (next < survey->triggers.count &&
               survey->triggers.items[next].to_ns + TRIGGER_REACH_NS < file->utc.from_ns)
            next++;
        file->is_near_trigger =
            next < survey->triggers.count &&
            survey->triggers.items[next].from_ns <= file->utc.to_ns + TRIGGER_REACH_NS;
    }
    TL_VECTOR_SORT(&survey->files, compare_files);
}

/* Only the head of the order is kept, so that memory does not grow with the folder. It stops short
 * of the files near a trigger, since newer ones may have come by the time that it gets there. */
static void fill_queue(struct tl_budget *budget, const tl_removable_files *files)
{
    budget->queue.count = budget->queue_taken = 0;
    tl_arena_free(&budget->paths);
    for (size_t i = 0; i < TL_MIN(files->count, MOST_QUEUED); i++) {
        struct tl_removable_file file = files->items[i];
        if (i > 0 && file.is_near_trigger)
            break;
        if ((file.path = tl_arena_string(&budget->paths, file.path)))
            TL_VECTOR_PUSH(&budget->queue, file);
    }
}

static int survey_folder(struct tl_budget *budget)
{
    uint64_t start_ns = tl_clock_now();
    struct survey survey = {.budget = budget};
    budget->used_bytes = budget->foreign_bytes = budget->removable_bytes = 0;
    int result = walk_folder(&survey);
    order_files(&survey);
    fill_queue(budget, &survey.files);
    TL_VECTOR_FREE(&survey.files);
    TL_VECTOR_FREE(&survey.triggers);
    tl_arena_free(&survey.paths);
    uint64_t end_ns = tl_clock_now();
    budget->stale_ns = result < 0 ? 0 : end_ns + (end_ns - start_ns) * SURVEY_TIME_PARTS;
    return result;
}

/* A file that cannot be removed counts as someone else's from then on. */
static void remove_next(struct tl_budget *budget)
{
    const struct tl_removable_file *file = &budget->queue.items[budget->queue_taken++];
    int result = file->is_table ? true : tl_folder_owns_trace(budget->folder, file->path);
    if (result >= 0)
        result = result ? tl_folder_remove(budget->folder, file->path, 0) : -EPERM;
    budget->removable_bytes -= file->bytes;
    if (result < 0 && result != -ENOENT) {
        budget->foreign_bytes += file->bytes;
        tl_table_put(&budget->strangers, key_of(file->path));
        return;
    }
    /* Whoever took a file away may have moved it within the folder. */
    if (result == -ENOENT) {
        budget->queue_taken = budget->queue.count;
        return;
    }
    budget->used_bytes -= file->bytes;
    budget->disk_debt -= (int64_t)file->bytes;
    budget->removed_count++;
    budget->on_removal(budget->context, file->path);
}

/* Returns the free bytes, and stores how many the agent's own growth is to leave. */
static uint64_t read_free_space(const struct tl_budget *budget, uint64_t *reserve)
{
    struct statvfs disk;
    *reserve = 0;
    if (fstatvfs(budget->folder->root, &disk) < 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    *reserve = TL_MIN(disk.f_blocks * disk.f_frsize / DISK_RESERVE_PARTS, MOST_DISK_RESERVE_BYTES);
    return disk.f_bavail * disk.f_frsize;
}

bool tl_budget_is_disk_full(const struct tl_budget *budget)
{
    uint64_t reserve;
    uint64_t free_bytes = read_free_space(budget, &reserve);
    return free_bytes <= reserve / 2;
}

static bool can_fit(const struct tl_budget *budget, uint64_t bytes)
{
    return budget->used_bytes - budget->removable_bytes + bytes <= budget->most_bytes;
}

static int claim(struct tl_budget *budget, uint64_t bytes)
{
    uint64_t reserve;
    uint64_t free_bytes = read_free_space(budget, &reserve);

    /* Once others have filled the disk, they would only take what old traces set free. */
    bool is_disk_short = free_bytes < reserve + bytes && free_bytes > reserve / 2;
    budget->disk_debt = is_disk_short ? budget->disk_debt + (int64_t)bytes : 0;
    int result =
        tl_clock_now() >= budget->stale_ns || !can_fit(budget, bytes) ? survey_folder(budget) : 0;
    while (result == 0 && (budget->used_bytes + bytes > budget->most_bytes ||
                           (is_disk_short && budget->disk_debt > 0))) {
        if (budget->queue_taken == budget->queue.count)
            result = survey_folder(budget);
        if (result == 0 && !can_fit(budget, bytes))
            result = -EFBIG;
        if (result == 0 && budget->queue.count)
            remove_next(budget);
        else
            budget->disk_debt = 0;
    }
    budget->used_bytes += result == 0 ? bytes : 0;
    return result;
}

int tl_budget_claim(struct tl_budget *budget, uint64_t old_size, uint64_t new_size)
{
    return claim(budget, cost_of(new_size) - cost_of(old_size));
}

/* Making room may remove an empty folder that leads to the file, and then the claim is repeated. */
int tl_budget_claim_file(struct tl_budget *budget, const char *path, uint64_t size)
{
    uint64_t claimed = 0;
    for (uint64_t needed;
         claimed < (needed = cost_of(size) +
                             cost_of(BLOCK_BYTES) * tl_folder_count_missing(budget->folder, path));
         claimed = needed) {
        budget->used_bytes -= claimed;
        int result = claim(budget, needed);
        if (result < 0)
            return result;
    }
    return 0;
}

void tl_budget_doubt(struct tl_budget *budget)
{
    budget->stale_ns = 0;
}

void tl_budget_free(struct tl_budget *budget)
{
    TL_VECTOR_FREE(&budget->queue);
    tl_arena_free(&budget->paths);
    tl_table_free(&budget->strangers);
}
