/* The library writes a few of the .NET runtime's events by hand, because it is built without the
 * generator. They must agree with manifests/dotnet_runtime.man, whose tables the reader has. */
#include "stream/code_events.h"
#include "reader/dotnet_layouts.h"

#include "unit.h"

#include <inttypes.h>
#include <tapline/event.h>

/* Decodes the payload with the manifest's layout, and frees it. Empty fields are not listed. */
static void assert_declared(const struct tapline_schema *ours, struct tl_bytes *payload,
                            const char *expected)
{
    const struct tl_layouts none = {0};
    struct tl_layouts layouts = tl_layouts_with_dotnet(&none);
    const struct tapline_schema *found = layouts.find(layouts.context, ours);
    assert_non_null(found);
    struct tapline_schema declared = *found;
    assert_int_equal(ours->version, declared.version);
    assert_int_equal(ours->level, declared.level);
    assert_int_equal(ours->keywords & ~declared.keywords, 0);
    for (uint32_t i = 0; i < ours->field_count; i++)
        assert_string_equal(ours->fields[i].name, declared.fields[i].name);

    declared.flags |= TAPLINE_SCHEMA_UTF16;
    struct tl_bytes text = {0};
    struct tapline_walk walk;
    struct tapline_item item;
    int result;
    tapline_walk_start(&walk, &(struct tapline_event){.schema = &declared,
                                                      .payload = payload->data,
                                                      .payload_size = (uint32_t)payload->size});
    tl_bytes_text(&text, declared.name);
    while ((result = tapline_walk_next(&walk, &item)) > 0) {
        char string[64];
        if (item.kind == TAPLINE_ITEM_UNSIGNED && item.value.u64)
            tl_bytes_printf(&text, " %s=%" PRIu64, item.field->name, item.value.u64);
        else if (item.kind == TAPLINE_ITEM_TEXT16 &&
                 tapline_item_text(&item, string, sizeof string))
            tl_bytes_printf(&text, " %s=%s", item.field->name, string);
    }
    assert_int_equal(result, 0);
    assert_string_equal(tl_bytes_string(&text), expected);
    tl_bytes_free(&text);
    tl_bytes_free(payload);
    *payload = (struct tl_bytes){0};
}

static struct tl_code_module module = {.id = 7, .path = "/shop", .stored.range.size = 1};

#define MODULE " ModuleID=7 AssemblyID=7 ModuleFlags=2 ModuleILPath=/shop"
#define METHOD \
    " MethodID=100 ModuleID=7 MethodStartAddress=100 MethodSize=20 MethodFlags=8 MethodName=sell"

TEST(modules_and_functions_have_the_manifests_layouts)
{
    const struct tl_code_function function = {
        .module = &module, .range = {.start = 100, .size = 20}, .name = "sell"};
    struct tl_bytes out = {0};
    assert_declared(tl_code_event_module(&module, TL_CODE_LOADED, &out), &out,
                    "ModuleLoad_V1" MODULE);
    assert_declared(tl_code_event_module(&module, TL_CODE_RUNDOWN, &out), &out,
                    "ModuleDCEnd_V1" MODULE);
    assert_declared(tl_code_event_function(&function, TL_CODE_LOADED, &out), &out,
                    "MethodLoadVerbose_V1" METHOD);
    assert_declared(tl_code_event_function(&function, TL_CODE_UNLOADED, &out), &out,
                    "MethodUnloadVerbose_V1" METHOD);
    assert_declared(tl_code_event_function(&function, TL_CODE_RUNDOWN, &out), &out,
                    "MethodDCEndVerbose_V1" METHOD);
}

#ifdef __x86_64__
#define ARCHITECTURE "x64"
#else
#define ARCHITECTURE "arm64"
#endif

TEST(the_process_has_the_manifests_layout)
{
    struct tl_bytes out = {0};
    assert_declared(
        tl_code_event_process("shop", &out), &out,
        "ProcessInfo_V1 CommandLine=shop OSInformation=Linux ArchInformation=" ARCHITECTURE);
}
