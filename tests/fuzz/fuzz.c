#include "fuzz.h"

#include "base/table.h"
#include "facts/code_events.h"
#include "model/schema.h"
#include "reader/open.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char input_paths[2][32];

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

static const char *fill_file(int which, const void *data, size_t size)
{
    static int files[] = {-1, -1};
    if (files[which] < 0) {
        files[which] = memfd_create("input", MFD_CLOEXEC);
        snprintf(input_paths[which], sizeof *input_paths, "/proc/self/fd/%d", files[which]);
    }
    REQUIRE(pwrite(files[which], data, size, 0) == (ssize_t)size &&
            ftruncate(files[which], (off_t)size) == 0);
    return input_paths[which];
}

const char *fuzz_file(const void *data, size_t size)
{
    return fill_file(0, data, size);
}

const char *fuzz_second_file(const void *data, size_t size)
{
    return fill_file(1, data, size);
}

/* The linker sends the product's calls of open() here. */
int fuzz_open(const char *path, int flags, ...) __asm__("__wrap_open");
int fuzz_open(const char *path, int flags, ...)
{
    if (strcmp(path, input_paths[0]) == 0 || strcmp(path, input_paths[1]) == 0)
        return openat(AT_FDCWD, path, flags);
    errno = ENOENT;
    return -1;
}

static void check_lines(const struct tl_event_printer *printer)
{
    const struct tl_bytes *out = &printer->out;
    REQUIRE(!out->failed && out->data[out->size - 1] == '\n');
    for (const uint8_t *at = out->data; at < out->data + out->size - 1; at++) {
        REQUIRE(*at >= ' ' || (*at == '\n' && printer->format == TL_EVENTS_TEXT));
        REQUIRE(*at != 0x7f && (*at != 0xc2 || at[1] >= 0xa0));
    }
    if (printer->format == TL_EVENTS_JSONL) {
        json_t *object =
            json_loadb((const char *)out->data, out->size,
                       JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
        REQUIRE(json_is_object(object));
        json_decref(object);
    }
}

void fuzz_print(struct fuzz_printers *printers, const struct tapline_event *event)
{
    if (!printers->symbols)
        printers->symbols = tl_symbols_open();
    REQUIRE(tl_schema_check(event->schema, NULL) == 0);
    REQUIRE(tl_code_events_feed(printers->symbols, NULL, event));
    for (unsigned format = 0; format < TL_COUNT_OF(printers->of_format); format++) {
        struct tl_event_printer *printer = &printers->of_format[format];
        printer->format = format;
        printer->symbols = printers->symbols;
        printer->out.size = 0;
        tl_print_event(printer, event);
        check_lines(printer);
    }
}

void fuzz_printers_free(struct fuzz_printers *printers)
{
    for (size_t i = 0; i < TL_COUNT_OF(printers->of_format); i++)
        tl_event_printer_free(&printers->of_format[i]);
    tl_symbols_close(printers->symbols);
}

struct totals {
    int result;
    uint64_t events;
    uint64_t lost;
    uint64_t digest; /* of the events, whatever their order */
};

static void add_event(struct totals *totals, struct tl_follower event)
{
    totals->events++;
    totals->digest += tl_hash(event.payload, event.payload_size) ^ event.time_ns ^ event.schema->id;
}

static struct totals read_once(const char *path, bool any_order)
{
    struct tapline_error error = {""};
    struct tl_source *source = NULL;
    struct fuzz_printers printers = {0};
    struct tl_read_options options = {.any_order = any_order};
    struct totals totals = {.result = tl_trace_open(&path, 1, &options, &source, &error)};
    for (const struct tapline_event *event;
         source && (totals.result = source->next(source, &event, &error)) > 0;) {
        if (totals.result == TAPLINE_READ_LOSS) {
            totals.lost += event->lost;
            continue;
        }
        add_event(&totals, tl_follower_of(event));
        if (!any_order)
            fuzz_print(&printers, event);
        struct tl_follower followers[3]; /* few, so that next() also gets rows that follow on */
        const struct tl_followers room = {followers, totals.events % 4,
                                          .any_activity = totals.events % 3 == 0};
        size_t count = tl_source_take_followers(source, &room);
        for (size_t i = 0; i < count; i++)
            add_event(&totals, followers[i]);
    }
    REQUIRE(totals.result == 0 || (totals.result != -ENOMEM && error.message[0]));
    fuzz_printers_free(&printers);
    if (source)
        source->close(source);
    return totals;
}

void fuzz_read_trace(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    struct totals ordered = read_once(path, false);
    struct totals stored = read_once(path, true);
    if (ordered.result == 0 && stored.result == 0)
        REQUIRE(ordered.events == stored.events && ordered.lost == stored.lost &&
                ordered.digest == stored.digest);
}
