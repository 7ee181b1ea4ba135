/* Man pages: tapline(1), and one for each subcommand. */
#include "cli/describe/describe.h"

/* Prints text that roff shows as it is, so that it can be pasted into a shell. */
static void print_text(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else
            putchar(*text);
    }
}

static void print_head(const char *separator, const char *name, const char *summary)
{
    printf(".TH tapline%s%s 1 \"\" \"Tapline " TL_VERSION "\" \"User Commands\"\n", separator,
           name);
    printf(".nh\n.ad l\n.SH NAME\ntapline%s%s \\- ", separator, name);
    print_text(summary);
    fputs("\n.SH SYNOPSIS\n", stdout);
}

static void print_example(const char *example)
{
    fputs(".EX\n", stdout);
    print_text(example);
    fputs("\n.EE\n", stdout);
}

static void print_option(const struct tl_option *option)
{
    fputs(".TP\n", stdout);
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", stdout);
    print_text(option->name);
    if (option->value) {
        fputs(" \\fI", stdout);
        print_text(option->value);
    }
    fputs("\\fR\n", stdout);
    print_text(option->help);
    putchar('\n');
}

void tl_describe_command_page(const struct tl_command *command)
{
    print_head("\\-", command->name, command->summary);
    printf(".B tapline %s\n[OPTION...] ", command->name);
    print_text(command->operands);
    fputs("\n.SH OPTIONS\n", stdout);
    const struct tl_option *option;
    for (size_t i = 0; (option = tl_command_option(command, i)); i++)
        print_option(option);
    fputs(".SH EXAMPLE\n", stdout);
    print_example(command->example);
    fputs(".SH SEE ALSO\n.BR tapline (1)\n", stdout);
}

void tl_describe_overview_page(void)
{
    print_head("", "", TL_CLI_SUMMARY);
    fputs(".B tapline\nCOMMAND [OPTION...] [ARGUMENT...]\n.br\n"
          ".B tapline\n\\-\\-help [COMMAND] | \\-\\-version\n"
          ".SH COMMANDS\n",
          stdout);
    for (const struct tl_command *const *command = tl_commands; *command; command++) {
        printf(".TP\n.BR tapline\\-%s (1)\n", (*command)->name);
        print_text((*command)->summary);
        putchar('\n');
        print_example((*command)->example);
    }
    fputs(".SH EXIT STATUS\n"
          "0 on success, 1 on failure and 2 on wrong usage.\n"
          ".B tapline run\nexits as its command did.\n"
          "Results go to standard output, and progress and messages to standard error.\n"
          ".SH SEE ALSO\n"
          "The manual, which starts at\n.I share/doc/tapline/README.md\n"
          "under the installation's prefix.\n"
          "Its page\n.I docs/recording.md\nlists the environment variables.\n",
          stdout);
}
