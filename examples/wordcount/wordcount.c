/* usage: wordcount PATH...
 *
 * Prints the commonest words in these files and folders, counted by several threads. The calls
 * that start with events_ are generated from wordcount.man; the scope needs no declaration. */
#include "events.h"
#include "tally.h"

#include <tapline/tapline.h>

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORKER_COUNT = 4,
    WORDS_SHOWN = 5
};

struct worker {
    pthread_t thread;
    struct tally tally;
    bool has_failed;
};

static pthread_mutex_t walk_lock = PTHREAD_MUTEX_INITIALIZER;
static FTS *walk;

/* Returns the next path that is not a folder, for the caller to free, or NULL after the last. */
static char *take_path(void)
{
    pthread_mutex_lock(&walk_lock);
    const FTSENT *entry = fts_read(walk);
    while (entry && entry->fts_info != FTS_F && entry->fts_info != FTS_NS &&
           entry->fts_info != FTS_DNR)
        entry = fts_read(walk);
    char *path = entry ? strdup(entry->fts_path) : NULL;
    pthread_mutex_unlock(&walk_lock);
    return path;
}

/* A word is a run of ASCII letters, in any case. */
static uint64_t count_words(FILE *file, struct tally *tally)
{
    uint64_t words = 0;
    struct word word = {.count = 1};
    size_t length = 0;
    for (int byte = 0; byte != EOF;) {
        byte = getc_unlocked(file);
        if (isalpha(byte)) {
            if (length < WORD_CAPACITY - 1)
                word.text[length++] = (char)tolower(byte);
        } else if (length) {
            word.text[length] = '\0';
            tally_add(tally, &word);
            length = 0;
            words++;
        }
    }
    return words;
}

static bool count_file(const char *path, struct tally *tally)
{
    FILE *file = fopen(path, "r");
    if (!file) {
        events_fire_FileFailed(path, errno);
        warn("%s", path);
        return false;
    }
    events_fire_FileStart(path);
    uint64_t words = count_words(file, tally);
    events_fire_FileStop((uint64_t)ftell(file), words);
    fclose(file);
    return true;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (char *path; (path = take_path()); free(path))
        worker->has_failed |= !count_file(path, &worker->tally);
    return NULL;
}

static void merge(struct tally *total, struct tally *part)
{
    TAPLINE_SCOPE("WordCount", "Merge", TAPLINE_LEVEL_INFO, 0,
                  TAPLINE_UINT64("words", part->word_count));
    tally_merge(total, part);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "name the files or folders to count");
    walk = fts_open(argv + 1, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        err(1, "cannot list the files");

    struct worker workers[WORKER_COUNT] = {0};
    for (int i = 0; i < WORKER_COUNT; i++)
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            errx(1, "cannot start a thread");

    struct tally total = {0};
    bool has_failed = false;
    for (int i = 0; i < WORKER_COUNT; i++) {
        pthread_join(workers[i].thread, NULL);
        merge(&total, &workers[i].tally);
        has_failed |= workers[i].has_failed;
    }

    tally_sort(&total);
    for (size_t i = 0; i < total.word_count && i < WORDS_SHOWN; i++)
        printf("%8" PRIu64 " %s\n", total.slots[i].count, total.slots[i].text);
    free(total.slots);
    fts_close(walk);
    return has_failed;
}
