#include "cli/values.h"

#include "base/quantity.h"
#include "base/text.h"

int tl_option_duration(const struct tl_arguments *arguments, const char *name, uint64_t *ns)
{
    const char *text = tl_option_value(arguments, name);
    if (!text || tl_duration_parse(text, ns))
        return TL_EXIT_SUCCESS;
    return tl_cli_misuse(arguments, "--%s takes a time such as 10s, 250ms or 00:01:30, not '%s'",
                         name, text);
}

int tl_option_event_format(const struct tl_arguments *arguments, enum tl_event_format *format)
{
    static const char *const names[] = {
        [TL_EVENTS_TEXT] = "text", [TL_EVENTS_JSONL] = "jsonl", [TL_EVENTS_CSV] = "csv"};
    const char *name = tl_option_value(arguments, "format");
    for (*format = TL_EVENTS_TEXT; *format < TL_COUNT_OF(names); ++*format)
        if (!name || tl_text_same(name, names[*format]))
            return TL_EXIT_SUCCESS;
    return tl_cli_misuse(arguments, "--format is text, jsonl or csv, not '%s'", name);
}
