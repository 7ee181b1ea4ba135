#include "reader/dotnet_layouts.h"

#include "base/compiler.h"
#include "base/text.h"
#include "tl_dotnet.h"

/* The runtime adds fields only at the end, so a version from a later .NET is read as the newest
 * one known, and the walk reports the bytes that remain. */
static const struct tapline_schema *find_built_in(const struct tapline_schema *bare)
{
    const struct tapline_schema *best = NULL;
    for (size_t i = 0; i < TL_COUNT_OF(tl_dotnet_schemas); i++) {
        const struct tapline_schema *known = &tl_dotnet_schemas[i];
        if (known->id == bare->id && known->version <= bare->version &&
            (!best || known->version > best->version) &&
            tl_text_same(known->provider, bare->provider))
            best = known;
    }
    return best;
}

static const struct tapline_schema *find(void *context, const struct tapline_schema *bare)
{
    const struct tl_layouts *first = context;
    const struct tapline_schema *found = first->find ? first->find(first->context, bare) : NULL;
    return found ? found : find_built_in(bare);
}

struct tl_layouts tl_layouts_with_dotnet(const struct tl_layouts *first)
{
    return (struct tl_layouts){find, (void *)first};
}
