/* The text of TAPLINE_PROVIDERS or DOTNET_EventPipeConfig. */
#include "fuzz.h"

#include "model/selection.h"

#include <errno.h>
#include <stdlib.h>

static bool selects_sample(const struct tl_selection *selection)
{
    static const struct tapline_named_value keywords[] = {{"Orders", 1}, {"StockKeyword", 2}};
    static const struct tl_provider_names shop = {"Shop", keywords, TL_COUNT_OF(keywords)};
    static const struct tapline_schema event = {
        .provider = "Shop", .name = "Sold", .level = TAPLINE_LEVEL_INFO, .keywords = 2};
    return tl_selection_matches(selection, &shop, &event);
}

/* What is accepted must mean the same once it is formatted and parsed again. */
static void parse(const char *text, enum tl_selection_syntax syntax)
{
    struct tapline_error error = {""};
    struct tl_selection first = {0};
    struct tl_selection second = {0};
    struct tl_bytes again = {0};
    int result = tl_selection_parse(&first, text, syntax, &error);
    REQUIRE(result == 0 || (result == -EINVAL && error.message[0]));
    if (result == 0) {
        tl_selection_format(&first, &again);
        /* Text has no way to write a quote that is not one of a pair. */
        if (!strpbrk(text, "\"'")) {
            REQUIRE(tl_selection_parse(&second, tl_bytes_string(&again), TL_SYNTAX_TAPLINE, NULL) ==
                    0);
            REQUIRE(selects_sample(&first) == selects_sample(&second));
        }
    }
    tl_bytes_free(&again);
    tl_selection_free(&first);
    tl_selection_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    parse(text, TL_SYNTAX_TAPLINE);
    parse(text, TL_SYNTAX_DOTNET);
    free(text);
    return 0;
}
