/* tapline gen: turns a manifest into C. */
#include "cli/command.h"

#include "gen/generate.h"

static const struct tl_option options[] = {
    {"prefix", 0, "NAME", "the start of every C name, and the name of the files"},
    {"output", 'o', "DIR", "where to write the files (default: here)"},
    {"lttng", 0, NULL, "also write NAME_lttng.c, the source of an LTTng provider library"},
    {"coreclr", 0, NULL, "use the .NET runtime's function names and payload layouts"},
    {"include", 0, "LIST", "keep only these: Event or Provider:*, with commas or in a file"},
    {"exclude", 0, "LIST", "leave these out; calls that fire them still compile"},
    {"tables", 0, NULL, "write only an array of the schemas, for a program that reads them"},
    {0},
};

static int add_lists(const struct tl_arguments *arguments, const char *option,
                     struct tl_event_list *list, struct tapline_error *error)
{
    int result = 0;
    const char *text;
    for (size_t i = 0; result == 0 && (text = tl_option_value_at(arguments, option, i)); i++)
        result = tl_event_list_add(list, text, error);
    return result;
}

static int run(const struct tl_arguments *arguments)
{
    const char *output = tl_option_value(arguments, "output");
    struct tl_generation generation = {
        .manifest = arguments->operands[0],
        .prefix = tl_option_value(arguments, "prefix"),
        .folder = output && output[0] ? output : ".",
        .coreclr = tl_option_value(arguments, "coreclr"),
        .lttng = tl_option_value(arguments, "lttng"),
        .tables = tl_option_value(arguments, "tables"),
    };
    if (arguments->operand_count != 1)
        return tl_cli_misuse(arguments, "name one manifest");
    if (!generation.prefix || !tl_prefix_is_valid(generation.prefix))
        return tl_cli_misuse(arguments, "give --prefix a letter, then letters, digits and _");

    struct tapline_error error;
    int result = add_lists(arguments, "include", &generation.include, &error);
    if (result == 0)
        result = add_lists(arguments, "exclude", &generation.exclude, &error);
    if (result == 0)
        result = tl_generate(&generation, &error);
    tl_event_list_free(&generation.include);
    tl_event_list_free(&generation.exclude);
    return result < 0 ? tl_cli_fail("%s", error.message) : TL_EXIT_SUCCESS;
}

const struct tl_command tl_command_gen = {
    .name = "gen",
    .operands = "MANIFEST",
    .summary = "Generate the C code that fires a manifest's events",
    .example = "tapline gen shop.man --prefix shop -o build",
    .options = {options},
    .run = run,
};
