/* The tapline command: picks the subcommand. */
#include "cli/command.h"

#include <errno.h>

static const struct tl_command *const commands[] = {
#define TL_COMMAND(name) &tl_command_##name,
#include "command_list.inc"
#undef TL_COMMAND
    NULL};

static int print_overview(FILE *stream, int status)
{
    fputs("Usage: tapline COMMAND [OPTION...] [ARGUMENT...]\n"
          "Records and explains event traces of Tapline programs and .NET processes.\n\n",
          stream);
    for (const struct tl_command *const *command = commands; *command; command++)
        fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'tapline COMMAND --help' says more.\n", stream);
    return status;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return print_overview(stderr, TL_EXIT_USAGE);
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        return print_overview(stdout, TL_EXIT_SUCCESS);
    if (strcmp(name, "--version") == 0) {
        puts("tapline " TL_VERSION);
        return TL_EXIT_SUCCESS;
    }
    for (const struct tl_command *const *command = commands; *command; command++)
        if (strcmp(name, (*command)->name) == 0)
            return tl_command_main(*command, argc - 1, argv + 1);
    tl_cli_note("'%s' is not a command; 'tapline --help' lists them", name);
    return TL_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (status == TL_EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout)))
        return tl_cli_fail("cannot write the output: %s", strerror(errno));
    return status;
}
