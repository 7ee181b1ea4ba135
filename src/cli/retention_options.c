#include "cli/retention_options.h"

const struct tl_option tl_retention_options[] = {
    {"rotate", 0, "LIMIT", "start a new file at a size, an age or either: 100MB, 10m, 100MB,10m"},
    {"keep", 0, "N", "keep only the last N files"},
    {"stop-on", 0, "TRIGGER", "stop at 'Shop:Order(total>500)', 'Request>2s', 'gc-pause>50ms'..."},
    {"snapshot-on", 0, "TRIGGER", "at such an event, save what led up to it and go on"},
    {"max-snapshots", 0, "N", "how often that may happen (default: 10)"},
    {0}};

int tl_option_retention(const struct tl_arguments *arguments, bool overwrites,
                        struct tl_retention *retention)
{
    struct tapline_error error;
    for (size_t i = 0; i < TL_RETENTION_PARTS; i++) {
        const char *name = tl_retention_options[i].name;
        const char *text = tl_option_value(arguments, name);
        if (tl_option_value_at(arguments, name, 1))
            return tl_cli_misuse(arguments, "give --%s once; commas separate its values", name);
        if (text && tl_retention_set(retention, (enum tl_retention_part)i, text, &error) < 0)
            return tl_cli_misuse(arguments, "--%s: %s", name, error.message);
    }
    if (tl_retention_check(retention, overwrites, &error) < 0)
        return tl_cli_misuse(arguments, "%s", error.message);
    return TL_EXIT_SUCCESS;
}
