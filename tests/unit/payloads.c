/* Random schemas and values, from the caller's memory through a trace to the walk. */
#include "recording.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "model/schema.h"

static uint64_t seed;
static struct tl_arena arena;

static struct tapline_field *random_fields(uint32_t *count, unsigned depth)
{
    *count = random_below(&seed, 5) + (depth > 0);
    struct tapline_field *fields = TL_ARENA_NEW(&arena, struct tapline_field, *count);
    for (uint32_t i = 0; i < *count; i++) {
        struct tapline_field *field = &fields[i];
        field->name = "field";
        field->type = (uint8_t)(1 + random_below(&seed, TAPLINE_TYPE_STRUCT - (depth == 2)));
        /* A struct's first member has a size, as the elements of an array must. */
        field->shape = depth && i == 0 ? TAPLINE_SHAPE_SINGLE : (uint8_t)random_below(&seed, 4);
        field->count = field->shape == TAPLINE_SHAPE_FIXED ? 1 + random_below(&seed, 3) : i - 1;
        if (field->shape == TAPLINE_SHAPE_COUNTED &&
            (i == 0 || fields[i - 1].shape || !tl_type_is_integer(fields[i - 1].type)))
            field->shape = TAPLINE_SHAPE_SINGLE;
        if (field->type == TAPLINE_TYPE_STRUCT)
            field->members = random_fields(&field->member_count, depth + 1);
    }
    return fields;
}

/* The test's own idea of C's layout, and a transcript of the values that it puts there. */
struct builder {
    struct tl_bytes *transcript;
    struct tl_bytes memory;
    size_t alignment;
};

static void place(struct builder *builder, const void *data, size_t size, size_t alignment)
{
    tl_bytes_extend(&builder->memory, -builder->memory.size % alignment);
    tl_bytes_append(&builder->memory, data, size);
    builder->alignment = TL_MAX(builder->alignment, alignment);
}

static const void *keep(struct builder *builder)
{
    const void *kept = tl_arena_copy(&arena, builder->memory.data, builder->memory.size);
    tl_bytes_free(&builder->memory);
    return kept;
}

static uint64_t build_field(struct builder *builder, const struct tapline_field *field,
                            uint64_t previous, bool counts_next);

static void build_struct(struct builder *builder, const struct tapline_field *field)
{
    struct builder inner = {builder->transcript, {0}, 1};
    uint64_t previous = 0;
    for (uint32_t i = 0; i < field->member_count; i++)
        previous = build_field(&inner, &field->members[i], previous,
                               i + 1 < field->member_count &&
                                   field->members[i + 1].shape == TAPLINE_SHAPE_COUNTED);
    place(&inner, NULL, 0, inner.alignment);
    place(builder, inner.memory.data, inner.memory.size, inner.alignment);
    tl_bytes_free(&inner.memory);
}

static uint64_t build_element(struct builder *builder, const struct tapline_field *field,
                              bool is_count)
{
    static const char *const strings[] = {"", "plain text of some length", "é漢😀", NULL};
    uint64_t bits[2] = {random_next(&seed), random_next(&seed)};
    size_t size = tl_type_size(field->type, 0);
    if (field->type == TAPLINE_TYPE_STRUCT) {
        build_struct(builder, field);
    } else if (size == 0) {
        place(builder, &strings[bits[0] % 4], sizeof(char *), sizeof(char *));
        tl_bytes_text(builder->transcript, strings[bits[0] % 4] ? strings[bits[0] % 4] : "");
    } else {
        if (is_count || field->type == TAPLINE_TYPE_BOOL)
            bits[0] %= is_count ? 4 : 2;
        if (field->type == TAPLINE_TYPE_CHAR || field->type == TAPLINE_TYPE_CHAR16)
            bits[0] = 'a' + bits[0] % 26;
        if (field->type == TAPLINE_TYPE_FLOAT)
            bits[0] &= ~TL_BIT(30); /* a NaN need not survive conversion */
        size_t host_size = field->type == TAPLINE_TYPE_BOOL ? 1 : size;
        place(builder, bits, host_size, host_size == 16 ? 4 : host_size);
        tl_bytes_append(builder->transcript, bits, field->type == TAPLINE_TYPE_CHAR16 ? 1 : size);
    }
    return bits[0];
}

static struct tapline_value build_elements(struct tl_bytes *transcript,
                                           const struct tapline_field *field, uint64_t previous)
{
    struct builder elements = {transcript, {0}, 1};
    const size_t counts[] = {1, random_below(&seed, 4), field->count, previous};
    for (size_t i = 0; i < counts[field->shape]; i++)
        build_element(&elements, field, false);
    return tapline_value_list(keep(&elements), counts[field->shape]);
}

static uint64_t build_field(struct builder *builder, const struct tapline_field *field,
                            uint64_t previous, bool counts_next)
{
    if (field->shape == TAPLINE_SHAPE_SINGLE)
        return build_element(builder, field, counts_next);
    if (field->shape == TAPLINE_SHAPE_FIXED) {
        for (uint32_t i = 0; i < field->count; i++)
            build_element(builder, field, false);
    } else {
        struct tapline_value array = build_elements(builder->transcript, field, previous);
        place(builder, &array, field->shape == TAPLINE_SHAPE_LIST ? 16 : 8, 8);
    }
    return 0;
}

static struct tapline_value build_value(struct tl_bytes *transcript,
                                        const struct tapline_field *field, uint64_t previous,
                                        bool counts_next)
{
    if (field->shape || field->type == TAPLINE_TYPE_STRUCT || field->type == TAPLINE_TYPE_GUID)
        return build_elements(transcript, field, previous);
    struct builder one = {transcript, {0}, 1};
    build_element(&one, field, counts_next);
    size_t size = one.memory.size;
    const void *bytes = keep(&one);
    if (field->type == TAPLINE_TYPE_FLOAT)
        return tapline_value_real(*(const float *)bytes);
    return tapline_value_unsigned(tl_load_unsigned(bytes, size));
}

static void transcribe(const struct tapline_event *event, struct tl_bytes *transcript)
{
    static char text[4 * TAPLINE_MAX_PAYLOAD];
    struct tapline_walk walk;
    struct tapline_item item;
    int result;
    for (tapline_walk_start(&walk, event); (result = tapline_walk_next(&walk, &item)) > 0;) {
        if (item.kind == TAPLINE_ITEM_TEXT || item.kind == TAPLINE_ITEM_TEXT16)
            tl_bytes_append(transcript, text, tapline_item_text(&item, text, sizeof text));
        else
            tl_bytes_append(transcript, item.data, item.size);
    }
    assert_int_equal(result, 0);
}

static void fire_schema(const struct tapline_schema *schema, const struct tapline_value *values)
{
    struct tapline_probe *probe;
    struct tapline_error error;
    if (tapline_probe_create(provider, schema, &probe, &error) < 0)
        fail_msg("%s", error.message);
    tapline_fire(probe, values, NULL);
}

RECORDING_TEST(random_schemas_and_values_round_trip_in_both_layouts)
{
    enum {
        SCHEMAS = 1500
    };
    static struct tl_bytes expected[SCHEMAS];
    seed = 4;
    struct tapline_session *session = OPEN_SESSION(.path = "trace");
    for (uint32_t id = 0; id < SCHEMAS; id++) {
        struct tapline_schema schema = {
            .name = "Random", .id = id + 2, .flags = id % 2 ? TAPLINE_SCHEMA_RAW_LAYOUT : 0};
        schema.fields = random_fields(&schema.field_count, 0);
        struct tapline_value values[6] = {0};
        for (uint32_t i = 0; i < schema.field_count; i++)
            values[i + 1] = build_value(&expected[id], &schema.fields[i], values[i].as.u64,
                                        i + 1 < schema.field_count &&
                                            schema.fields[i + 1].shape == TAPLINE_SHAPE_COUNTED);
        fire_schema(&schema, values + 1);
    }
    close_session(session);
    struct tapline_reader *reader = open_trace("trace");
    for (uint32_t id = 0; id < SCHEMAS; id++) {
        struct tl_bytes transcript = {0};
        transcribe(next_event(reader), &transcript);
        assert_int_equal(transcript.size, expected[id].size);
        assert_memory_equal(transcript.data, expected[id].data, transcript.size);
        tl_bytes_free(&transcript);
        tl_bytes_free(&expected[id]);
    }
    tapline_reader_close(reader);
    tl_arena_free(&arena);
}

static const char *repeated(struct tl_bytes *text, const char *piece, size_t count)
{
    text->size = 0;
    while (count--)
        tl_bytes_text(text, piece);
    return tl_bytes_string(text);
}

RECORDING_TEST(the_longest_string_is_cut_between_characters_and_the_others_stay_whole)
{
    static const struct tapline_field fields[] = {
        {.name = "long", .type = TAPLINE_TYPE_STRING},
        {.name = "short", .type = TAPLINE_TYPE_STRING},
    };
    static const struct tapline_schema schema = {
        .name = "Huge", .id = 2, .field_count = 2, .fields = fields};
    static const struct {
        const char *piece;
        size_t fired, kept;
    } cases[] = {
        {"😀", 100000, 16247}, {"漢", 32494, 32494}, {"漢", 32495, 32494}, {"a", 9000000, 32494}};

    struct tl_bytes text = {0};
    struct tapline_session *session = OPEN_SESSION(.path = "trace", .buffer_bytes = 1);
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++)
        fire_schema(&schema, (struct tapline_value[]){tapline_value_pointer(repeated(
                                                          &text, cases[i].piece, cases[i].fired)),
                                                      tapline_value_pointer("tail")});
    close_session(session);
    struct tapline_reader *reader = open_trace("trace");
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        struct tl_bytes transcript = {0};
        const struct tapline_event *event = next_event(reader);
        assert_int_equal(event->payload_size, TAPLINE_MAX_PAYLOAD);
        transcribe(event, &transcript);
        repeated(&text, cases[i].piece, cases[i].kept);
        tl_bytes_text(&text, "tail");
        assert_string_equal(tl_bytes_string(&transcript), tl_bytes_string(&text));
        tl_bytes_free(&transcript);
    }
    tapline_reader_close(reader);
    tl_bytes_free(&text);
    assert_int_equal(tally_trace("trace")->info.shortened, 3);
}

/* The buffer is so small that hundreds of chunks end, at every distance from a record's end. */
RECORDING_TEST(strings_that_just_fit_or_just_miss_a_chunk_stay_whole)
{
    enum {
        EVENTS = SCALED(200000)
    };
    static const struct tapline_field fields[] = {
        {.name = "text", .type = TAPLINE_TYPE_STRING},
        {.name = "last", .type = TAPLINE_TYPE_UINT8},
    };
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct tapline_probe *probes[2];
    for (uint32_t i = 0; i < 2; i++) {
        struct tapline_schema schema = {
            .name = "Text", .id = 2 + i, .field_count = 1 + i, .fields = fields};
        assert_int_equal(tapline_probe_create(provider, &schema, &probes[i], NULL), 0);
    }
    struct tapline_session *session =
        OPEN_SESSION(.path = "trace", .buffer_bytes = 1, .when_full = TAPLINE_WHEN_FULL_BLOCK);
    seed = 1;
    for (int i = 0; i < EVENTS; i++) {
        const char *text = letters + random_below(&seed, sizeof letters);
        struct tapline_value values[] = {tapline_value_pointer(text), {.as.u64 = UINT64_MAX}};
        tapline_fire(probes[random_below(&seed, 2)], values, NULL);
    }
    assert_int_equal(close_session(session).recorded, EVENTS);

    struct tapline_reader *reader = open_trace("trace");
    seed = 1;
    for (int i = 0; i < EVENTS; i++) {
        const char *text = letters + random_below(&seed, sizeof letters);
        size_t units = strlen(text) + 1;
        bool has_last = random_below(&seed, 2);
        const struct tapline_event *event = next_event(reader);
        assert_int_equal(event->payload_size, 2 * units + has_last);
        for (size_t unit = 0; unit < units; unit++)
            assert_int_equal(event->payload[2 * unit], text[unit]);
        assert_true(!has_last || event->payload[2 * units] == UINT8_MAX);
    }
    tapline_reader_close(reader);
}

RECORDING_TEST(arrays_that_share_a_count_are_cut_together_with_it)
{
    static const struct tapline_field fields[] = {
        {.name = "count", .type = TAPLINE_TYPE_UINT32},
        {.name = "wide", .type = TAPLINE_TYPE_UINT64, .shape = TAPLINE_SHAPE_COUNTED},
        {.name = "narrow", .type = TAPLINE_TYPE_UINT16, .shape = TAPLINE_SHAPE_COUNTED},
    };
    static const uint64_t elements[100000];
    struct tapline_schema schema = {.name = "Huge",
                                    .id = 2,
                                    .flags = TAPLINE_SCHEMA_RAW_LAYOUT,
                                    .field_count = 3,
                                    .fields = fields};
    struct tapline_session *session = OPEN_SESSION(.path = "trace");
    fire_schema(&schema, (struct tapline_value[]){tapline_value_unsigned(100000),
                                                  tapline_value_pointer(elements),
                                                  tapline_value_pointer(NULL)});
    close_session(session);
    struct tapline_reader *reader = open_trace("trace");
    const struct tapline_event *event = next_event(reader);
    assert_int_equal(tl_load_u32(event->payload), 6499);
    assert_int_equal(event->payload_size, 4 + 6499 * 10);
    tapline_reader_close(reader);
}

/* Every kind of field that the fast path takes, in sizes that end anywhere in a chunk. */
static void fire_flat_event(uint32_t number)
{
    static const struct tapline_guid id = {7, 0, 0, {0}};
    static char text[200];
    static int32_t list[200];
    memset(text, 'x', sizeof text);
    for (size_t i = 0; i < TL_COUNT_OF(list); i++)
        list[i] = (int32_t)i;
    TAPLINE_FIRE("Flat", "All", TAPLINE_LEVEL_INFO, 0, TAPLINE_TEXT("view", text, number % 199),
                 TAPLINE_BOOL("odd", number % 2), TAPLINE_ARRAY("list", INT32, list, number % 41),
                 TAPLINE_FLOAT("half", (float)number / 2), TAPLINE_GUID("id", &id),
                 TAPLINE_TEXT("cut", "é\0y", 4), TAPLINE_UINT32("number", number));
}

static void check_flat_event(const struct tapline_event *event, uint32_t number)
{
    struct tl_scan scan = tl_scan_of(event->payload, event->payload_size);
    for (uint32_t i = 0; i < number % 199; i++)
        assert_int_equal(tl_scan_u16(&scan), 'x');
    assert_int_equal(tl_scan_u16(&scan), 0);
    assert_int_equal(tl_scan_u32(&scan), number % 2);
    assert_int_equal(tl_scan_u16(&scan), number % 41);
    for (uint32_t i = 0; i < number % 41; i++)
        assert_int_equal(tl_scan_u32(&scan), i);
    assert_memory_equal(tl_scan_take(&scan, 4), &(float){(float)number / 2}, 4);
    assert_int_equal(tl_load_u32(tl_scan_take(&scan, 16)), 7);
    assert_int_equal(tl_scan_u32(&scan), 0xe9);
    assert_int_equal(tl_scan_u32(&scan), number);
    assert_true(!scan.failed && tl_scan_left(&scan) == 0);
}

RECORDING_TEST(views_and_lists_reach_one_session_and_two_whole)
{
    const uint32_t count = 6000;
    struct tapline_session *sessions[] = {OPEN_SESSION(.path = "all"), NULL};
    for (uint32_t number = 0; number < count; number++) {
        if (number == count / 2)
            sessions[1] = OPEN_SESSION(.path = "half");
        fire_flat_event(number);
    }
    for (uint32_t which = 0; which < 2; which++) {
        assert_int_equal(close_session(sessions[which]).recorded, count - which * count / 2);
        struct tapline_reader *reader = open_trace(which ? "half" : "all");
        for (uint32_t number = which * count / 2; number < count; number++)
            check_flat_event(next_event(reader), number);
        tapline_reader_close(reader);
    }
}

/* Past 32,000 characters it no longer fits as UTF-16. */
static uint32_t length_for(uint32_t number)
{
    return number % 500 ? number % 151 : number * 5;
}

static void fire_text_among_numbers(uint32_t number)
{
    static char text[40000];
    memset(text, 'x', sizeof text - 1);
    const char *tail = text + sizeof text - 1 - number % 16;
    text[tail - text] = '\0';
    tail = number % 97 ? tail - length_for(number) : NULL;
    TAPLINE_FIRE("Text", "Alone", TAPLINE_LEVEL_INFO, 0, TAPLINE_STRING("text", tail));
    TAPLINE_FIRE("Text", "Among", TAPLINE_LEVEL_INFO, 0, TAPLINE_UINT8("a", number),
                 TAPLINE_INT64("b", -1), TAPLINE_BOOL("c", number), TAPLINE_STRING("text", tail),
                 TAPLINE_FLOAT("d", 0.5F), TAPLINE_UINT64("e", number), TAPLINE_INT32("f", -2));
    TAPLINE_FIRE("Text", "Beyond", TAPLINE_LEVEL_INFO, 0, TAPLINE_STRING("text", tail),
                 TAPLINE_INT64("a", 1), TAPLINE_INT64("b", 2), TAPLINE_UINT8("c", number));
    TAPLINE_MESSAGE("Text", "Pointer", TAPLINE_LEVEL_INFO, 0, "%p", (void *)8);
}

static void check_text(struct tl_scan *scan, uint32_t number)
{
    for (uint32_t i = 0; number % 97 && i < length_for(number); i++)
        assert_int_equal(tl_scan_u16(scan), 'x');
    assert_int_equal(tl_scan_u16(scan), 0);
}

static void check_rest(struct tl_scan scan, const uint8_t *expected, const uint8_t *end)
{
    assert_int_equal(tl_scan_left(&scan), end - expected);
    assert_memory_equal(scan.at, expected, tl_scan_left(&scan));
}

static struct tl_scan next_payload(struct tapline_reader *reader)
{
    const struct tapline_event *event = next_event(reader);
    return tl_scan_of(event->payload, event->payload_size);
}

static void check_text_among_numbers(struct tapline_reader *reader, uint32_t number)
{
    uint8_t rest[32];
    struct tl_scan scan = next_payload(reader);
    check_text(&scan, number);
    check_rest(scan, rest, rest);

    scan = next_payload(reader);
    assert_int_equal(tl_scan_u8(&scan), number % 256);
    assert_int_equal(tl_scan_u64(&scan), UINT64_MAX);
    assert_int_equal(tl_scan_u32(&scan), number != 0);
    check_text(&scan, number);
    check_rest(scan, rest,
               tl_store_u32(tl_store_u64(tl_store(rest, &(float){0.5F}, 4), number), (uint32_t)-2));

    scan = next_payload(reader);
    check_text(&scan, number);
    check_rest(scan, rest, tl_store(tl_store_u64(tl_store_u64(rest, 1), 2), &number, 1));

    check_rest(next_payload(reader), rest, tl_store_u64(rest, 8));
}

RECORDING_TEST(one_string_of_any_length_keeps_its_place_among_numbers)
{
    const uint32_t count = 6400;
    struct tapline_session *session = OPEN_SESSION(.path = "trace");
    for (uint32_t number = 0; number < count; number++)
        fire_text_among_numbers(number);
    fire_text_among_numbers(7500);
    struct tapline_session_totals totals = close_session(session);
    assert_true(totals.lost == 0 && totals.shortened == 3);
    struct tapline_reader *reader = open_trace("trace");
    for (uint32_t number = 0; number < count; number++)
        check_text_among_numbers(reader, number);
    tapline_reader_close(reader);
}
