/* Fires before, within and after each of several tapline_call_alone(), and prints the most threads
 * of the library's that any of those calls found. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <tapline/tapline.h>

enum {
    ROUNDS = 3
};

static int steps;

static void step(void)
{
    TAPLINE_FIRE("Alone", "Step", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("number", steps));
    steps++;
}

static int count_library_threads(void *unused)
{
    (void)unused;
    step();
    int count = 0;
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        char text[512];
        snprintf(text, sizeof text, "/proc/self/task/%s/comm", entry->d_name);
        FILE *file = fopen(text, "re");
        count += file && fgets(text, sizeof text, file) && strstr(text, "tapline-") == text;
        if (file)
            fclose(file);
    }
    if (threads)
        closedir(threads);
    errno = EILSEQ;
    return count;
}

int main(void)
{
    int most = 0;
    for (int round = 0; round < ROUNDS; round++) {
        step();
        int count = tapline_call_alone(count_library_threads, NULL);
        if (errno != EILSEQ)
            return 1;
        most = count > most ? count : most;
    }
    printf("%d %d\n", most, count_library_threads(NULL));
    return 0;
}
