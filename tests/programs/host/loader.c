/* A host in which a plugin is the library's only user. */
#include "host.h"

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++)
        use_plugin(argv[i], number_of(argv[1]));
    usleep(200 * 1000); /* so that a thread whose code has gone would run */
    return 0;
}
