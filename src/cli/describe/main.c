/* Run by the build: prints a man page or a shell's completion. */
#include "cli/describe/describe.h"

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "";
    const struct tl_command *command = argc > 2 ? tl_command_find(argv[2]) : NULL;
    if (strcmp(kind, "man") == 0 && command)
        tl_describe_command_page(command);
    else if (strcmp(kind, "man") == 0 && argc == 2)
        tl_describe_overview_page();
    else if (strcmp(kind, "bash") == 0)
        tl_describe_for_bash();
    else if (strcmp(kind, "zsh") == 0)
        tl_describe_for_zsh();
    else if (strcmp(kind, "fish") == 0)
        tl_describe_for_fish();
    else
        return tl_cli_fail("usage: tapline_describe man [COMMAND] | bash | zsh | fish");
    return fflush(stdout) != 0 || ferror(stdout) ? TL_EXIT_FAILURE : TL_EXIT_SUCCESS;
}
