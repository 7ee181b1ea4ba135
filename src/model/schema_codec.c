#include "model/schema_codec.h"

#include "base/scan.h"
#include "model/schema.h"

#include <errno.h>

static void encode_string(const char *text, struct tl_bytes *out)
{
    tl_bytes_text(out, text ? text : "");
    tl_bytes_u8(out, 0);
}

static void encode_map(const struct tapline_map *map, struct tl_bytes *out)
{
    tl_bytes_varint(out, map ? 2 * (uint64_t)map->entry_count + map->is_bits : 0);
    for (uint32_t i = 0; map && i < map->entry_count; i++) {
        encode_string(map->entries[i].name, out);
        tl_bytes_varint(out, map->entries[i].value);
    }
}

static void encode_fields(const struct tapline_field *fields, uint32_t count, struct tl_bytes *out)
{
    tl_bytes_varint(out, count);
    for (uint32_t i = 0; i < count; i++) {
        encode_string(fields[i].name, out);
        tl_bytes_varint(out, fields[i].type);
        tl_bytes_varint(out, fields[i].shape);
        tl_bytes_varint(out, fields[i].display);
        tl_bytes_varint(out, fields[i].count);
        encode_map(fields[i].map, out);
        encode_fields(fields[i].members, fields[i].member_count, out);
    }
}

void tl_schema_encode(const struct tapline_schema *schema, struct tl_bytes *out)
{
    encode_string(schema->provider, out);
    encode_string(schema->name, out);
    encode_string(schema->task, out);
    encode_string(schema->message, out);
    tl_bytes_varint(out, schema->id);
    tl_bytes_varint(out, schema->version);
    tl_bytes_varint(out, schema->level);
    tl_bytes_varint(out, schema->opcode);
    tl_bytes_varint(out, schema->keywords);
    tl_bytes_varint(out, schema->flags);
    encode_fields(schema->fields, schema->field_count, out);
}

/* Every entry takes at least two bytes, which bounds what a false count can allocate. */
static void *allocate_entries(struct tl_scan *scan, struct tl_arena *arena, uint64_t count,
                              size_t size)
{
    void *entries = count <= tl_scan_left(scan) / 2 ? tl_arena_alloc(arena, count, size) : NULL;
    if (!entries)
        tl_scan_fail(scan);
    return entries;
}

static const struct tapline_map *decode_map(struct tl_scan *scan, struct tl_arena *arena)
{
    uint64_t head = tl_scan_varint(scan);
    if (head < 2)
        return NULL;
    struct tapline_map map = {.entry_count = (uint32_t)(head / 2), .is_bits = head % 2};
    struct tapline_named_value *entries =
        allocate_entries(scan, arena, map.entry_count, sizeof *entries);
    for (uint32_t i = 0; i < map.entry_count && !scan->failed; i++) {
        entries[i].name = tl_scan_string(scan);
        entries[i].value = tl_scan_varint(scan);
    }
    map.entries = entries;
    return tl_arena_copy(arena, &map, sizeof map);
}

static const struct tapline_field *decode_fields(struct tl_scan *scan, struct tl_arena *arena,
                                                 unsigned depth, uint32_t *count)
{
    *count = (uint32_t)tl_scan_varint(scan);
    if (*count == 0)
        return NULL;
    if (depth > TAPLINE_MAX_DEPTH || *count > TAPLINE_MAX_FIELDS)
        tl_scan_fail(scan);
    struct tapline_field *fields = allocate_entries(scan, arena, *count, sizeof *fields);
    for (uint32_t i = 0; i < *count && !scan->failed; i++) {
        fields[i].name = tl_scan_string(scan);
        fields[i].type = (uint8_t)tl_scan_varint(scan);
        fields[i].shape = (uint8_t)tl_scan_varint(scan);
        fields[i].display = (uint8_t)tl_scan_varint(scan);
        fields[i].count = (uint32_t)tl_scan_varint(scan);
        fields[i].map = decode_map(scan, arena);
        fields[i].members = decode_fields(scan, arena, depth + 1, &fields[i].member_count);
    }
    return fields;
}

static const char *decode_optional_string(struct tl_scan *scan)
{
    const char *text = tl_scan_string(scan);
    return text[0] ? text : NULL;
}

int tl_schema_decode(const void *data, size_t size, struct tl_arena *arena,
                     struct tapline_schema *out)
{
    const void *copy = tl_arena_copy(arena, data, size);
    if (!copy)
        return -ENOMEM;
    struct tl_scan scan = tl_scan_of(copy, size);
    out->provider = tl_scan_string(&scan);
    out->name = tl_scan_string(&scan);
    out->task = decode_optional_string(&scan);
    out->message = decode_optional_string(&scan);
    out->id = (uint32_t)tl_scan_varint(&scan);
    out->version = (uint8_t)tl_scan_varint(&scan);
    out->level = (uint8_t)tl_scan_varint(&scan);
    out->opcode = (uint8_t)tl_scan_varint(&scan);
    out->keywords = tl_scan_varint(&scan);
    out->flags = (uint32_t)tl_scan_varint(&scan);
    out->fields = decode_fields(&scan, arena, 0, &out->field_count);
    if (arena->failed)
        return -ENOMEM;
    return scan.failed || tl_schema_check(out, NULL) < 0 ? -EBADMSG : 0;
}
