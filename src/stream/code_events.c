#include "stream/code_events.h"

#include "base/hex.h"
#include "base/unicode.h"
#include "format/nettrace/layout.h"
#include "model/runtime.h"

enum {
    KEYWORD_LOADER = 0x8,
    KEYWORD_JIT = 0x10,
    MODULE_IS_NATIVE = 0x2,
    METHOD_IS_JITTED = 0x8,     /* without it, TraceEvent heeds a method only in rundown */
    LONGEST_TEXT_BYTES = 16000, /* twice this must fit in a payload */
};

/* Like the runtime, we state no layout for these: readers know them by heart. */
#define KNOWN_BY_HEART(provider_, id_, keywords_)                       \
    {                                                                   \
        .provider = (provider_), .name = "", .id = (id_), .version = 1, \
        .level = TAPLINE_LEVEL_INFO, .keywords = (keywords_),           \
        .flags = TAPLINE_SCHEMA_NO_LAYOUT | TAPLINE_SCHEMA_UTF16        \
    }

static void put_text(struct tl_bytes *out, const char *text)
{
    tl_bytes_string16(out, text, strnlen(text, LONGEST_TEXT_BYTES));
}

const struct tapline_schema *tl_code_event_process(const char *command_line, struct tl_bytes *out)
{
    static const struct tapline_field fields[] = {
        {.name = "CommandLine", .type = TAPLINE_TYPE_STRING},
        {.name = "OSInformation", .type = TAPLINE_TYPE_STRING},
        {.name = "ArchInformation", .type = TAPLINE_TYPE_STRING},
    };
    static const struct tapline_schema schema = {.provider = TL_DOTNET_EVENTPIPE,
                                                 .name = "ProcessInfo",
                                                 .id = 1,
                                                 .version = 1,
                                                 .flags = TAPLINE_SCHEMA_UTF16,
                                                 .field_count = TL_COUNT_OF(fields),
                                                 .fields = fields};
    put_text(out, command_line);
    put_text(out, "Linux");
    put_text(out, TL_DOTNET_ARCHITECTURE);
    return &schema;
}

const struct tapline_schema *tl_code_event_module(const struct tl_code_module *module,
                                                  enum tl_code_news news, struct tl_bytes *out)
{
    static const struct tapline_schema loaded =
        KNOWN_BY_HEART(TL_DOTNET_RUNTIME, TL_RUNTIME_MODULE_LOAD, KEYWORD_LOADER);
    static const struct tapline_schema rundown =
        KNOWN_BY_HEART(TL_DOTNET_RUNDOWN, TL_RUNDOWN_MODULE_AT_END, KEYWORD_LOADER);
    tl_bytes_u64(out, module->id);
    tl_bytes_u64(out, module->id); /* as its assembly's too */
    tl_bytes_u32(out, MODULE_IS_NATIVE);
    tl_bytes_u32(out, 0);
    put_text(out, module->path);
    put_text(out, ""); /* the path of a precompiled image */
    tl_bytes_u16(out, 0);
    return news == TL_CODE_LOADED ? &loaded : &rundown;
}

const struct tapline_schema *tl_code_event_image(const struct tl_code_module *module,
                                                 struct tl_bytes *out)
{
    static const struct tapline_field fields[] = {
        {.name = "ModuleID", .type = TAPLINE_TYPE_UINT64},
        {.name = "SeenNs", .type = TAPLINE_TYPE_UINT64},
        {.name = "Start", .type = TAPLINE_TYPE_UINT64, .display = TAPLINE_DISPLAY_HEX},
        {.name = "Size", .type = TAPLINE_TYPE_UINT64, .display = TAPLINE_DISPLAY_HEX},
        {.name = "Bias", .type = TAPLINE_TYPE_UINT64, .display = TAPLINE_DISPLAY_HEX},
        {.name = "BuildId", .type = TAPLINE_TYPE_STRING},
        {.name = "Path", .type = TAPLINE_TYPE_STRING},
    };
    static const struct tapline_schema schema = {.provider = TL_NETTRACE_OWN_PROVIDER,
                                                 .name = "Image",
                                                 .id = TL_IMAGE_EVENT_ID,
                                                 .level = TAPLINE_LEVEL_INFO,
                                                 .flags = TAPLINE_SCHEMA_UTF16,
                                                 .field_count = TL_COUNT_OF(fields),
                                                 .fields = fields};
    const struct tl_stored_module *stored = &module->stored;
    char build_id[2 * sizeof stored->build_id + 1] = "";
    tl_hex_bytes(build_id, stored->build_id, stored->build_id_size);
    tl_bytes_u64(out, module->id);
    tl_bytes_append(out, &stored->range, sizeof stored->range);
    tl_bytes_u64(out, stored->bias);
    put_text(out, build_id);
    put_text(out, module->path);
    return &schema;
}

const struct tapline_schema *tl_code_event_function(const struct tl_code_function *function,
                                                    enum tl_code_news news, struct tl_bytes *out)
{
    static const struct tapline_schema schemas[] = {
        [TL_CODE_LOADED] = KNOWN_BY_HEART(TL_DOTNET_RUNTIME, TL_RUNTIME_METHOD_LOAD, KEYWORD_JIT),
        [TL_CODE_UNLOADED] =
            KNOWN_BY_HEART(TL_DOTNET_RUNTIME, TL_RUNTIME_METHOD_UNLOAD, KEYWORD_JIT),
        [TL_CODE_RUNDOWN] =
            KNOWN_BY_HEART(TL_DOTNET_RUNDOWN, TL_RUNTIME_METHOD_UNLOAD, KEYWORD_JIT),
    };
    bool is_jitted = function->module->stored.range.size == 0;
    tl_bytes_u64(out, is_jitted ? function->range.time_ns : function->range.start);
    tl_bytes_u64(out, function->module->id);
    tl_bytes_u64(out, function->range.start);
    tl_bytes_u32(out, (uint32_t)function->range.size);
    tl_bytes_u32(out, 0); /* its token */
    tl_bytes_u32(out, METHOD_IS_JITTED);
    put_text(out, ""); /* its namespace */
    put_text(out, function->name);
    put_text(out, ""); /* its signature */
    tl_bytes_u16(out, 0);
    return &schemas[news];
}
