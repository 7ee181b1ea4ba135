/* Completion for bash, zsh and fish. What an option's value completes to follows from the name
 * that help gives it; operands likewise follow from the usage line. */
#include "cli/describe/describe.h"

#include <ctype.h>

#define LIST_PROCESSES "tapline ps 2>/dev/null | awk 'NR > 1 { print $1; print $3 }'"

enum completion {
    NOTHING,
    FILES,
    FOLDERS,
    PROCESSES,
    CHOICES
};

static enum completion completion_of(const struct tl_option *option)
{
    if (strcmp(option->value, "FILE") == 0)
        return FILES;
    if (strcmp(option->value, "DIR") == 0)
        return FOLDERS;
    if (strcmp(option->value, "PROCESS") == 0)
        return PROCESSES;
    return strchr(option->value, '|') ? CHOICES : NOTHING;
}

static bool takes_files(const struct tl_command *command)
{
    return strstr(command->operands, "FILE") || strstr(command->operands, "MANIFEST");
}

/* A usage line may open with [a|b|c]. */
static const char *first_operand_choices(const struct tl_command *command)
{
    return command->operands[0] == '[' ? command->operands + 1 : NULL;
}

/* Prints "on|off" as "on off". Capitals, as in "N|all", stand for what cannot be completed. */
static void print_choices(const char *choices)
{
    for (; *choices && *choices != ']'; choices++)
        if (!isupper((unsigned char)*choices))
            putchar(*choices == '|' ? ' ' : *choices);
}

/* Prints what goes between single quotes, with a backslash before each character of `special`. */
static void print_quoted(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void print_bash_value(const struct tl_option *option)
{
    static const char *const actions[] = {[NOTHING] = "words=''",
                                          [FILES] = "words='' files=default",
                                          [FOLDERS] = "words='' files=dirnames",
                                          [PROCESSES] = "words=$(_tapline_processes)",
                                          [CHOICES] = "words='"};
    printf("        --%s", option->name);
    if (option->letter)
        printf(" | -%c", option->letter);
    printf(") %s", actions[completion_of(option)]);
    if (completion_of(option) == CHOICES) {
        print_choices(option->value);
        putchar('\'');
    }
    puts(" ;;");
}

static void print_bash_command(const struct tl_command *command)
{
    const struct tl_option *option;
    printf("    %s)\n        options='", command->name);
    for (size_t i = 0; (option = tl_command_option(command, i)); i++)
        printf("%s--%s", i ? " " : "", option->name);
    puts("'\n        case $previous in");
    for (size_t i = 0; (option = tl_command_option(command, i)); i++)
        if (option->value)
            print_bash_value(option);
    fputs("        *)\n", stdout);
    if (first_operand_choices(command)) {
        fputs("            ((COMP_CWORD == 2)) && words='", stdout);
        print_choices(first_operand_choices(command));
        puts("'");
    }
    puts(takes_files(command) || command->runs_program ? "            files=default"
                                                       : "            words=$options");
    puts("            ;;\n        esac\n        ;;");
}

void tl_describe_for_bash(void)
{
    puts("# shellcheck shell=bash\n"
         "_tapline_processes() {\n    " LIST_PROCESSES "\n}\n\n"
         "_tapline() {\n"
         "    local word=$2 previous=$3 options='--help --version' words='' files='' choice\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    case ${COMP_WORDS[COMP_CWORD > 1]} in");
    for (const struct tl_command *const *command = tl_commands; *command; command++)
        print_bash_command(*command);
    fputs("    *) words='", stdout);
    for (const struct tl_command *const *command = tl_commands; *command; command++)
        printf("%s ", (*command)->name);
    /* compgen -W would expand the words, and any process can choose its own name. */
    puts("help' ;;\n"
         "    esac\n"
         "    [[ $word == -* ]] && words=$options\n"
         "    COMPREPLY=()\n"
         "    while read -r choice; do\n"
         "        [[ -n $choice && $choice == \"$word\"* ]] || continue\n"
         "        printf -v choice %q \"$choice\"\n"
         "        COMPREPLY+=(\"$choice\")\n"
         "    done <<<\"${words// /$'\\n'}\"\n"
         "    [[ -z $files ]] || compopt -o \"$files\"\n"
         "}\n\n"
         "complete -F _tapline tapline");
}

static void print_zsh_option(const struct tl_option *option)
{
    static const char *const actions[] = {[NOTHING] = " ",
                                          [FILES] = "_files",
                                          [FOLDERS] = "_files -/",
                                          [PROCESSES] = "_tapline_processes",
                                          [CHOICES] = "("};
    if (option->letter)
        printf("        '*'{-%c%s,--%s%s}'[", option->letter, option->value ? "+" : "",
               option->name, option->value ? "=" : "");
    else
        printf("        '*--%s%s[", option->name, option->value ? "=" : "");
    print_quoted(option->help, "[]:\\");
    putchar(']');
    if (option->value) {
        printf(":%s:%s", option->value, actions[completion_of(option)]);
        if (completion_of(option) == CHOICES) {
            print_choices(option->value);
            putchar(')');
        }
    }
    puts("' \\");
}

static void print_zsh_command(const struct tl_command *command)
{
    printf("%s)\n    _arguments -S \\\n", command->name);
    const struct tl_option *option;
    for (size_t i = 0; (option = tl_command_option(command, i)); i++)
        print_zsh_option(option);
    if (first_operand_choices(command)) {
        fputs("        '1: :{compadd ", stdout);
        print_choices(first_operand_choices(command));
        puts("; _files}' \\");
    }
    if (command->runs_program)
        puts("        '*::command:_normal' \\");
    else if (takes_files(command))
        puts("        '*:file:_files' \\");
    puts("        && return\n    ;;");
}

void tl_describe_for_zsh(void)
{
    puts("#compdef tapline\n\n"
         "_tapline_processes() {\n    compadd -- ${(f)\"$(" LIST_PROCESSES ")\"}\n}\n\n"
         "if ((CURRENT == 2)); then\n    local -a subcommands=(");
    for (const struct tl_command *const *command = tl_commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_quoted((*command)->summary, "");
        puts("'");
    }
    puts("    )\n    _describe command subcommands\n    return\nfi\n\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    for (const struct tl_command *const *command = tl_commands; *command; command++)
        print_zsh_command(*command);
    puts("esac\nreturn 1");
}

static void print_fish_option(const struct tl_command *command, const struct tl_option *option)
{
    static const char *const actions[] = {[NOTHING] = "-x",
                                          [FILES] = "-r -F",
                                          [FOLDERS] = "-x -a '(__fish_complete_directories)'",
                                          [PROCESSES] = "-x -a '(__tapline_processes)'",
                                          [CHOICES] = "-x -a '"};
    printf("complete -c tapline -n '__tapline_is %s' -l %s", command->name, option->name);
    if (option->letter)
        printf(" -s %c", option->letter);
    if (option->value)
        printf(" %s", actions[completion_of(option)]);
    if (option->value && completion_of(option) == CHOICES) {
        print_choices(option->value);
        putchar('\'');
    }
    fputs(" -d '", stdout);
    print_quoted(option->help, "\\");
    puts("'");
}

static void print_fish_command(const struct tl_command *command)
{
    printf("\ncomplete -c tapline -n __fish_use_subcommand -a %s -d '", command->name);
    print_quoted(command->summary, "\\");
    puts("'");
    if (takes_files(command) || command->runs_program)
        printf("complete -c tapline -n '__tapline_is %s' -F\n", command->name);
    if (first_operand_choices(command)) {
        printf("complete -c tapline -n '__tapline_is %s' -a '", command->name);
        print_choices(first_operand_choices(command));
        puts("'");
    }
    const struct tl_option *option;
    for (size_t i = 0; (option = tl_command_option(command, i)); i++)
        print_fish_option(command, option);
}

void tl_describe_for_fish(void)
{
    puts("function __tapline_processes\n    " LIST_PROCESSES "\nend\n\n"
         "function __tapline_is\n"
         "    set -l words (commandline -opc)\n    test \"$words[2]\" = $argv[1]\nend\n\n"
         "complete -c tapline -f");
    for (const struct tl_command *const *command = tl_commands; *command; command++)
        print_fish_command(*command);
}
