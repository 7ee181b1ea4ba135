#include "format/eventheader/decode.h"
#include "format/eventheader/encode.h"
#include "model/pack.h"
#include "model/schema.h"

#include "unit.h"

static const struct tapline_field members[] = {
    {.name = "key", .type = TAPLINE_TYPE_GUID},
    {.name = "nothing", .type = TAPLINE_TYPE_STRUCT},
    {.name = "delta", .type = TAPLINE_TYPE_INT16, .display = TAPLINE_DISPLAY_HEX},
};

static const struct tapline_field fields[] = {
    {.name = "a;b", .type = TAPLINE_TYPE_STRING},
    {"rows", TAPLINE_TYPE_STRUCT, TAPLINE_SHAPE_LIST, .members = members, .member_count = 3},
};

static const struct tapline_schema schema = {.provider = "My-App",
                                             .name = "Go",
                                             .id = 0x102,
                                             .version = 3,
                                             .opcode = 1,
                                             .keywords = 0xa0,
                                             .field_count = 2,
                                             .fields = fields};

/* Worked out from the format's specification. */
static const char expected[] = "\7\3\2\1\0\0\1\1"
                               "\20\0\2\x80"
                               "\0\0\0\5\0\0\0\0\0\0\0\0\0\0\0\0"
                               "\15\0\x4c\xd4"
                               "\0\0My-App\0\0\3\0\4"
                               "\36\0\1\0"
                               "Go\0a;;b\0\7rows\0\xc1\2key\0\x86\17delta\0\x83\3"
                               "x\0\1\0"
                               "\1\2\3\4\5\6\7\10\11\0\0\0\0\0\0\0\xff\xff";

static size_t encode(uint8_t *event)
{
    const struct {
        struct tapline_guid key;
        int16_t delta;
    } row = {{0x01020304, 0x0506, 0x0708, {9}}, -1};
    const struct tapline_value values[] = {tapline_value_pointer("x"), tapline_value_list(&row, 1)};
    struct tl_arena arena = {0};
    struct tl_pack_plan plan;
    struct tl_eh_description description;
    assert_int_equal(tl_pack_plan_make(&schema, &arena, &plan), 0);
    tl_eh_describe(&schema, 4000, &arena, &description);

    uint8_t *at =
        tl_eh_store_head(event, &description, &(struct tapline_activity){.id.data1 = 5}, 0);
    at = tl_store(at, description.bytes, description.size);
    size_t size =
        tl_pack(&(struct tl_packing){.plan = &plan, .values = values, .limit = 99}, at, 99);
    tl_eh_swap_guids(&description, at, size);
    tl_arena_free(&arena);
    return (size_t)(at - event) + size;
}

TEST(an_event_has_the_bytes_that_the_format_prescribes)
{
    uint8_t event[256];
    assert_int_equal(encode(event), sizeof expected - 1);
    assert_memory_equal(event, expected, sizeof expected - 1);
    char name[TL_EH_NAME_CAPACITY];
    tl_eh_tracepoint_name(&schema, name);
    assert_string_equal(name, "My_App_L1Ka0");
}

TEST(the_note_restores_what_the_format_cannot_say)
{
    struct tl_eh_decoder decoder = {0};
    struct tapline_event event;
    struct tl_scan data = tl_scan_of(expected, sizeof expected - 1);
    assert_int_equal(tl_eh_decode(&decoder, "My_App_L1Ka0Ggroup", data, &event), 0);
    assert_string_equal(event.schema->provider, "My-App");
    assert_int_equal(event.schema->level, TAPLINE_LEVEL_ALWAYS);
    assert_int_equal(event.schema->keywords, 0xa0);
    assert_string_equal(event.schema->fields[0].name, "a;b");
    assert_int_equal(event.schema->fields[1].members[1].type, TAPLINE_TYPE_INT16);
    assert_int_equal(event.activity->data1, 5);
    tl_eh_decoder_free(&decoder);
}

TEST(an_optional_value_of_a_size_that_its_format_lacks_is_bytes)
{
    static const char bytes[] = "\7\0\0\0\0\0\0\4"
                                "\12\0\1\0"
                                "E\0a\0\x8d\10b\0\x8d\10"
                                "\4\0\0\0\0\0"
                                "\2\0\1\2";
    struct tl_eh_decoder decoder = {0};
    struct tapline_event event;
    assert_int_equal(tl_eh_decode(&decoder, "P_L4K0", tl_scan_of(bytes, sizeof bytes), &event), 0);
    assert_int_equal(event.schema->fields[0].type, TAPLINE_TYPE_FLOAT);
    assert_int_equal(event.schema->fields[1].display, TAPLINE_DISPLAY_BYTES);
    tl_eh_decoder_free(&decoder);
}

TEST(a_damaged_event_gives_a_sound_schema_and_a_payload_to_match)
{
    struct tl_eh_decoder decoder = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        uint8_t bytes[sizeof expected];
        memcpy(bytes, expected, sizeof bytes);
        for (uint32_t changes = 1 + random_below(&seed, 4); changes; changes--)
            bytes[random_below(&seed, sizeof bytes)] = (uint8_t)(random_next(&seed) & 0xdf);

        struct tapline_event event;
        assert_int_equal(tl_eh_decode(&decoder, "P_L1K0", tl_scan_of(bytes, sizeof bytes), &event),
                         0);
        assert_int_equal(tl_schema_check(event.schema, NULL), 0);
        struct tapline_walk walk;
        struct tapline_item item;
        int result;
        tapline_walk_start(&walk, &event);
        while ((result = tapline_walk_next(&walk, &item)) > 0)
            continue;
        assert_true(result == 0 || event.schema->flags & TAPLINE_SCHEMA_NO_LAYOUT);
    }
    tl_eh_decoder_free(&decoder);
}
