/* Has no LTTng provider of its own. Fires one event, and prints how many threads it has. */
#include <stdio.h>
#include <sys/stat.h>
#include <tapline/tapline.h>

int main(void)
{
    TAPLINE_FIRE("Test-Macro", "Alone", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("Answer", 42));
    struct stat tasks;
    if (stat("/proc/self/task", &tasks) < 0)
        return 1;
    printf("%d\n", (int)tasks.st_nlink - 2);
    return 0;
}
