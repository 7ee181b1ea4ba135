/* A manifest, in both styles, through the plan to each emitter. */
#include "fuzz.h"

#include "gen/emit.h"

#include <errno.h>

static void emit_all(struct tl_plan *plan)
{
    static void (*const emitters[])(struct tl_plan *, struct tl_bytes *) = {
        tl_emit_header, tl_emit_source, tl_emit_lttng, tl_emit_tables_header,
        tl_emit_tables_source};
    struct tl_bytes code = {0};
    for (size_t i = 0; i < TL_COUNT_OF(emitters); i++)
        emitters[i](plan, &code);
    REQUIRE(!code.failed && !plan->arena.failed);
    for (size_t i = 0; i < code.size; i++)
        REQUIRE(code.data[i] >= ' ' || code.data[i] == '\n');
    tl_bytes_free(&code);
}

static void generate(const char *path, enum tl_manifest_style style)
{
    struct tl_generation generation = {
        .manifest = path, .prefix = "app", .coreclr = style == TL_MANIFEST_RAW, .lttng = true};
    struct tapline_error error = {""};
    struct tl_manifest manifest;
    struct tl_plan plan = {.generation = &generation, .manifest = &manifest};
    int result = tl_manifest_read(path, style, &manifest, &error);
    if (result == 0)
        result = tl_plan_make(&plan, &error);
    if (result == 0)
        emit_all(&plan);
    else
        REQUIRE(result == -EINVAL && strncmp(error.message, path, strlen(path)) == 0);
    tl_plan_free(&plan);
    tl_manifest_free(&manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    generate(path, TL_MANIFEST_DESCRIBED);
    generate(path, TL_MANIFEST_RAW);
    return 0;
}
