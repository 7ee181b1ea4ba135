/* What a topic found, as plain data. Text, JSON and HTML are three views of it, and none of them
 * knows any topic: a value says what it measures, and a cell what it is called.
 *
 * Keys, headings, titles and wordings are our own. Texts, stacks and events are the trace's: escape
 * them for output. Everything is borrowed from the analysis. */
#ifndef TL_ANALYSIS_RESULT_H
#define TL_ANALYSIS_RESULT_H

#include "base/arena.h"
#include "base/compiler.h"

#include <tapline/event.h>

enum tl_value_kind {
    TL_VALUE_UNKNOWN,  /* the trace does not say */
    TL_VALUE_COUNT,    /* number */
    TL_VALUE_ID,       /* number: one that names something, such as a thread */
    TL_VALUE_DURATION, /* number, in nanoseconds */
    TL_VALUE_MOMENT,   /* number, in nanoseconds since the trace's start */
    TL_VALUE_UTC,      /* number, in nanoseconds since 1970 */
    TL_VALUE_SIZE,     /* number, in bytes */
    TL_VALUE_SHARE,    /* share */
    TL_VALUE_TEXT,     /* text */

    /* These are too large for a column, and belong under their row. */
    TL_VALUE_STACK,  /* stack */
    TL_VALUE_FIELDS, /* event */
    TL_VALUE_LISTING /* listing */
};

struct tl_value {
    enum tl_value_kind kind;
    union {
        uint64_t number;
        struct {
            uint64_t part;
            uint64_t whole; /* not 0 */
        } share;
        const char *text;
        const struct tl_stack *stack;
        const struct tapline_event *event;
        const struct tl_listing *listing;
    };
};

struct tl_cell {
    const char *key;     /* for programs; that of a duration or a moment ends in _ms */
    const char *heading; /* for people, or NULL if the cell is not for them */
    struct tl_value value;
};

/* The rows of a listing have the same keys and headings, in the same order. */
struct tl_row {
    struct tl_row *next;
    size_t cell_count;
    struct tl_cell cells[];
};

struct tl_listing {
    struct tl_listing *next;
    const char *key;
    const char *title;
    struct tl_row *rows; /* or NULL */
    size_t row_count;
    uint64_t total; /* of rows, with those that the limit left out */

    /* For adding rows. */
    size_t limit;
    struct tl_row **end;
    struct tl_arena *arena;
};

/* A sentence. Each {} in its wording stands for the next value. */
struct tl_finding {
    struct tl_finding *next;
    const char *wording;
    struct tl_value values[];
};

struct tl_result {
    bool is_present;             /* the trace has something on this topic */
    struct tl_finding *findings; /* what the overview says, the most telling first */
    struct tl_row *facts;        /* figures for the whole topic */
    struct tl_listing *listings;
    const struct tl_stack_profile *profile; /* for a flame graph, or NULL */

    /* For building it. Running out of memory shows only in arena->failed. */
    struct tl_arena *arena;
    size_t row_limit;
};

#define TL_UNKNOWN ((struct tl_value){.kind = TL_VALUE_UNKNOWN})

static inline struct tl_value tl_number(enum tl_value_kind kind, uint64_t number)
{
    return (struct tl_value){.kind = kind, .number = number};
}

static inline struct tl_value tl_count(uint64_t count)
{
    return tl_number(TL_VALUE_COUNT, count);
}

static inline struct tl_value tl_duration(uint64_t ns)
{
    return tl_number(TL_VALUE_DURATION, ns);
}

static inline struct tl_value tl_size(uint64_t bytes)
{
    return tl_number(TL_VALUE_SIZE, bytes);
}

static inline struct tl_value tl_share(uint64_t part, uint64_t whole)
{
    return whole ? (struct tl_value){.kind = TL_VALUE_SHARE, .share = {part, whole}} : TL_UNKNOWN;
}

/* Accepts NULL. */
static inline struct tl_value tl_words(const char *text)
{
    return text ? (struct tl_value){.kind = TL_VALUE_TEXT, .text = text} : TL_UNKNOWN;
}

/* "s", unless the count is 1. */
static inline struct tl_value tl_plural(uint64_t count)
{
    return tl_words(count == 1 ? "" : "s");
}

static inline struct tl_value tl_known_if(bool is_known, struct tl_value value)
{
    return is_known ? value : TL_UNKNOWN;
}

static inline bool tl_value_is_large(const struct tl_value *value)
{
    return value->kind >= TL_VALUE_STACK;
}

/* Each of these gives an array and its length, as two arguments. */
#define TL_CELLS(...) \
    (const struct tl_cell[]){__VA_ARGS__}, TL_COUNT_OF(((const struct tl_cell[]){__VA_ARGS__}))
#define TL_VALUES(...) \
    (const struct tl_value[]){__VA_ARGS__}, TL_COUNT_OF(((const struct tl_value[]){__VA_ARGS__}))

void tl_result_say(struct tl_result *result, const char *wording, const struct tl_value *values,
                   size_t count);

void tl_result_set_facts(struct tl_result *result, const struct tl_cell *cells, size_t count);

/* Returns a listing that is to be some cell's value, or NULL. */
struct tl_listing *tl_listing_new(struct tl_arena *arena, size_t limit);

/* Returns the result's next listing, or NULL. */
struct tl_listing *tl_result_list(struct tl_result *result, const char *key, const char *title);

/* Adds a row or, past the limit, only counts it. Accepts NULL. */
void tl_listing_add(struct tl_listing *listing, const struct tl_cell *cells, size_t count);

#endif
