/* tapline-gen: a tapline command whose only subcommand is gen, and which needs only expat. */
#include "cli/command.h"

int main(int argc, char **argv)
{
    int skipped = argc > 1 && strcmp(argv[1], tl_command_gen.name) == 0;
    return tl_command_main(&tl_command_gen, argc - skipped, argv + skipped);
}
