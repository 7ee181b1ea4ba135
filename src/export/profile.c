/* The weights, and the two formats that are text. */
#include "export/profile.h"

#include "export/call_paths.h"
#include "export/escape.h"
#include "export/numbers.h"

const struct tl_weight tl_weights[] = {
    {"cpu", TL_TOPIC_CPU, false, "samples", "cpu", "state"},
    {"wall", TL_TOPIC_CPU, true, "samples", "wall", "state"},
    {"locks", TL_TOPIC_LOCKS, false, "contentions", "delay", "kind"},
    {"alloc", TL_TOPIC_ALLOC, false, "samples", "alloc_space", "type"},
    {"exceptions", TL_TOPIC_EXCEPTIONS, false, NULL, "exceptions", "type"},
    {0},
};

/* The format has no escape for its separator. */
static void put_folded_name(struct tl_bytes *out, const char *name)
{
    size_t start = out->size;
    tl_put_printable(out, name);
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ';')
            out->data[i] = ':';
}

void tl_put_folded(struct tl_bytes *out, const struct tl_analysis *analysis,
                   const struct tl_weight *weight)
{
    struct tl_call_paths paths = {0};
    out->failed |= !tl_call_paths_fill(&paths, analysis->results[weight->topic].profile);
    TL_EACH_SUM (sum, &paths.paths) {
        const struct tl_call_path *path = sum->key;
        for (uint32_t i = 0; i < path->depth; i++) {
            put_folded_name(out, tl_call_paths_frame(&paths, path->frames[i]).name);
            tl_bytes_u8(out, i + 1 < path->depth ? ';' : ' ');
        }
        tl_put_unsigned(out, sum->amount.weight);
        tl_bytes_u8(out, '\n');
    }
    tl_call_paths_free(&paths);
}

static void put_speedscope_frames(struct tl_bytes *out, const struct tl_call_paths *paths)
{
    for (uint32_t i = 0; i < tl_intern_count(&paths->frames); i++) {
        struct tl_symbol frame = tl_call_paths_frame(paths, i);
        tl_bytes_text(out, i ? ",\n{\"name\":" : "\n{\"name\":");
        tl_put_json_string(out, frame.name);
        if (frame.module[0]) {
            tl_bytes_text(out, ",\"file\":");
            tl_put_json_string(out, frame.module);
        }
        tl_bytes_u8(out, '}');
    }
}

static void put_speedscope_samples(struct tl_bytes *out, const struct tl_tally *paths)
{
    tl_bytes_text(out, "\"samples\":[");
    TL_EACH_SUM (sum, paths) {
        const struct tl_call_path *path = sum->key;
        tl_bytes_text(out, sum == tl_tally_first(paths) ? "\n[" : ",\n[");
        for (uint32_t i = 0; i < path->depth; i++) {
            tl_put_unsigned(out, path->frames[i]);
            tl_bytes_u8(out, i + 1 < path->depth ? ',' : ']');
        }
    }
    tl_bytes_text(out, "],\n\"weights\":[");
    TL_EACH_SUM (sum, paths) {
        tl_put_json_comma(out);
        tl_put_unsigned(out, sum->amount.weight);
    }
    tl_bytes_u8(out, ']');
}

void tl_put_speedscope(struct tl_bytes *out, const struct tl_analysis *analysis,
                       const struct tl_weight *weight)
{
    const struct tl_stack_profile *profile = analysis->results[weight->topic].profile;
    const char *unit = profile->kind == TL_VALUE_DURATION ? "nanoseconds"
                       : profile->kind == TL_VALUE_SIZE   ? "bytes"
                                                          : "none";
    struct tl_call_paths paths = {0};
    out->failed |= !tl_call_paths_fill(&paths, profile);
    tl_bytes_text(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                       "\"exporter\":\"tapline\",\"name\":");
    tl_put_json_string(out, analysis->command_line ? analysis->command_line : weight->name);
    tl_bytes_text(out, ",\n\"shared\":{\"frames\":[");
    put_speedscope_frames(out, &paths);
    tl_bytes_printf(out,
                    "]},\n\"profiles\":[{\"type\":\"sampled\",\"name\":\"%s\",\"unit\":\"%s\","
                    "\"startValue\":0,\"endValue\":%lu,\n",
                    weight->name, unit, paths.paths.total.weight);
    put_speedscope_samples(out, &paths.paths);
    tl_bytes_text(out, "}]}\n");
    tl_call_paths_free(&paths);
}
