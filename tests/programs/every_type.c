/* every_type types PATH: records each field type, alone and in every kind of array.
 * every_type lossy PATH: overfills a small buffer from many threads, says "fired", and waits for a
 * line before it closes the session.
 *
 * Both end by printing the session's totals. */
#include "common.h"

#include <tapline/tapline.h>

enum {
    WAVES = 5,
    THREADS_PER_WAVE = 4,
    EVENTS_PER_THREAD = 20000
};

struct point {
    int16_t x;
    const char *label;
};

static const struct tapline_field point_members[] = {
    {.name = "x", .type = TAPLINE_TYPE_INT16},
    {.name = "label", .type = TAPLINE_TYPE_STRING},
};
static const struct point points[] = {{-1, "é"}, {2, ""}};
static const struct tapline_guid guids[] = {
    {0x00112233, 0x4455, 0x6677, {0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff}},
    {1, 0, 0, {0}},
};
static const char *const texts[] = {"naïve 日本語 😀", ""};

static struct tapline_provider *provider;

static struct tapline_probe *define(const char *name, const struct tapline_field *fields,
                                    uint32_t count)
{
    struct tapline_schema schema = {
        .name = name, .id = TAPLINE_ID_AUTO, .fields = fields, .field_count = count};
    struct tapline_probe *probe;
    CHECK(tapline_probe_create(provider, &schema, &probe, NULL) == 0);
    return probe;
}

/* Fires the first of two samples alone in one event, and both as arrays in another: nettrace
 * describes events with arrays in a different form. */
static void fire_type(const char *name, uint8_t type, struct tapline_value first, const void *both)
{
    struct tapline_field fields[] = {
        {.name = "one", .type = type},
        {.name = "list", .type = type, .shape = TAPLINE_SHAPE_LIST},
        {.name = "empty", .type = type, .shape = TAPLINE_SHAPE_LIST},
        {.name = "fixed", .type = type, .shape = TAPLINE_SHAPE_FIXED, .count = 2},
        {.name = "count", .type = TAPLINE_TYPE_UINT8},
        {.name = "counted", .type = type, .shape = TAPLINE_SHAPE_COUNTED, .count = 4},
    };
    for (size_t i = 0; i < 6; i++) {
        if (fields[i].type == TAPLINE_TYPE_STRUCT) {
            fields[i].members = point_members;
            fields[i].member_count = 2;
        }
    }
    struct tapline_value values[] = {first,
                                     tapline_value_list(both, 2),
                                     tapline_value_list(both, 0),
                                     tapline_value_pointer(both),
                                     tapline_value_unsigned(2),
                                     tapline_value_pointer(both)};
    tapline_fire(define(name, fields, 1), values, NULL);
    tapline_fire(define(name, fields, 6), values, NULL);
}

/* Together they fill a payload. One alone cannot, because TraceEvent reads a count as signed. */
static void fire_full_arrays(void)
{
    static uint8_t bytes[INT16_MAX];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)i;
    struct tapline_field fields[] = {
        {.name = "most", .type = TAPLINE_TYPE_UINT8, .shape = TAPLINE_SHAPE_LIST},
        {.name = "rest", .type = TAPLINE_TYPE_UINT8, .shape = TAPLINE_SHAPE_LIST},
    };
    struct tapline_value values[] = {
        tapline_value_list(bytes, sizeof bytes),
        tapline_value_list(bytes, TAPLINE_MAX_PAYLOAD - sizeof bytes - 2 * sizeof(uint16_t)),
    };
    tapline_fire(define("Full", fields, 2), values, &(struct tapline_activity){guids[0], guids[1]});
}

#define FIRE_NUMBER(type, kind, c_type, first, second) \
    fire_type(#type, TAPLINE_TYPE_##type, tapline_value_##kind(first), (c_type[]){first, second})

static void fire_types(void)
{
    FIRE_NUMBER(BOOL, unsigned, bool, true, false);
    FIRE_NUMBER(INT8, signed, int8_t, INT8_MIN, INT8_MAX);
    FIRE_NUMBER(UINT8, unsigned, uint8_t, UINT8_MAX, 0);
    FIRE_NUMBER(INT16, signed, int16_t, INT16_MIN, INT16_MAX);
    FIRE_NUMBER(UINT16, unsigned, uint16_t, UINT16_MAX, 0);
    FIRE_NUMBER(INT32, signed, int32_t, INT32_MIN, INT32_MAX);
    FIRE_NUMBER(UINT32, unsigned, uint32_t, UINT32_MAX, 0);
    FIRE_NUMBER(INT64, signed, int64_t, INT64_MIN, INT64_MAX);
    FIRE_NUMBER(UINT64, unsigned, uint64_t, UINT64_MAX, 0);
    FIRE_NUMBER(FLOAT, real, float, 0.1F, -2.5F);
    FIRE_NUMBER(DOUBLE, real, double, 1e300, -0.1);
    FIRE_NUMBER(FILETIME, unsigned, uint64_t, 132274512001234567, 116444736000000000);
    FIRE_NUMBER(POINTER, pointer, const void *, (const void *)0x1000, NULL);
    FIRE_NUMBER(CHAR, unsigned, char, 'a', 'b');
    FIRE_NUMBER(CHAR16, unsigned, uint16_t, 0xe9, 0x65e5);
    fire_type("GUID", TAPLINE_TYPE_GUID, tapline_value_pointer(guids), guids);
    fire_type("STRING", TAPLINE_TYPE_STRING, tapline_value_pointer(texts[0]), texts);
    fire_type("NARROW_STRING", TAPLINE_TYPE_NARROW_STRING, tapline_value_pointer(texts[0]), texts);
    fire_type("STRUCT", TAPLINE_TYPE_STRUCT, tapline_value_pointer(points), points);
    fire_full_arrays();
}

static void *fire_numbers(void *probe)
{
    for (uint64_t number = 0; number < EVENTS_PER_THREAD; number++)
        tapline_fire(probe, &(struct tapline_value){.as.u64 = number}, NULL);
    return NULL;
}

/* The later waves find the buffer full, and so lose their very first events. */
static void overfill(void)
{
    struct tapline_probe *probe =
        define("Number", &(struct tapline_field){.name = "n", .type = TAPLINE_TYPE_UINT32}, 1);
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS_PER_WAVE];
        for (int i = 0; i < THREADS_PER_WAVE; i++)
            threads[i] = start_thread(fire_numbers, (size_t)probe);
        for (int i = 0; i < THREADS_PER_WAVE; i++)
            pthread_join(threads[i], NULL);
    }
    puts("fired");
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    bool is_lossy = strcmp(argv[1], "lossy") == 0;
    struct tapline_session_options options = {
        .size = sizeof options,
        .path = argv[2],
        .providers = "Types",
        .buffer_bytes = is_lossy ? 1 << 20 : 0,
        .when_full = is_lossy ? TAPLINE_WHEN_FULL_DROP : TAPLINE_WHEN_FULL_DEFAULT,
    };
    struct tapline_session *session;
    struct tapline_session_totals totals;
    CHECK(tapline_provider_open("Types", NULL, 0, &provider) == 0);
    CHECK(tapline_session_open(&options, &session, NULL) == 0);
    (is_lossy ? overfill : fire_types)();
    CHECK(tapline_session_close(session, &totals) == 0);
    tapline_provider_close(provider);
    printf("%lu %lu\n", totals.recorded, totals.lost);
    return 0;
}
