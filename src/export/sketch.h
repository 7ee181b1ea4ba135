/* A trace's timeline in bounded memory, however long it is.
 *
 * The longest intervals of each kind are kept whole, as marks. Every other one is added to its
 * lane's bins, which double in width as time goes on; so each interval is in exactly one of the
 * two. A curve that grows too long is thinned to its lows, its highs and what held after them.
 *
 * Times count from the start of the time that the analysis covers. */
#ifndef TL_EXPORT_SKETCH_H
#define TL_EXPORT_SKETCH_H

#include "export/postponed.h"
#include "export/series.h"

enum {
    TL_SKETCH_BINS = 1024,
    TL_SKETCH_MARKS = 3000, /* of each kind */
    TL_SKETCH_LANES = 64,   /* of each kind, and one more for all the rest */
    TL_SKETCH_CURVES = 64,
    TL_SKETCH_POINTS = 1500 /* of each curve */
};

enum tl_lane_kind {
    TL_LANE_EVENTS, /* these two have no marks */
    TL_LANE_CPU,
    TL_LANE_GC_PAUSES,
    TL_LANE_GC_BACKGROUND,
    TL_LANE_JIT,
    TL_LANE_EXCEPTIONS,
    TL_LANE_STARVATION,
    TL_LANE_ASYNC_SPANS, /* a lane for each name */
    TL_LANE_SPANS,       /* from here on, a lane for each thread */
    TL_LANE_WAITS,
    TL_LANE_KINDS
};

struct tl_bin {
    uint64_t count;   /* of intervals that began in it */
    uint64_t busy_ns; /* of all that overlap it */
};

struct tl_lane_key {
    enum tl_lane_kind kind;
    uint32_t pid;
    uint64_t tid;     /* or 0 */
    const char *name; /* or NULL */
};

struct tl_lane {
    struct tl_lane_key key; /* only its kind, in the lane for all the rest */
    bool is_rest;
    bool is_cpu_time; /* as its intervals are */
    unsigned shift;   /* a bin is 2^shift ns wide */
    struct tl_bin bins[TL_SKETCH_BINS];
};

struct tl_mark {
    size_t lane; /* its index */
    uint64_t start_ns;
    uint64_t end_ns;
    const char *name;
    const struct tl_stack *stack;    /* of a wait or an exception, or NULL */
    struct tl_kept_event *events[2]; /* a span's Start and Stop, or NULL */
};

struct tl_curve_point {
    uint64_t time_ns;
    double value;
};

struct tl_curve {
    const char *name;
    const char *unit;
    uint32_t pid;
    unsigned shift; /* it has been thinned in cells of 2^shift ns */
    size_t count;
    struct tl_curve_point points[TL_SKETCH_POINTS];
};

struct tl_sketch {
    struct tl_records lanes;                 /* struct tl_lane */
    struct tl_greatest marks[TL_LANE_KINDS]; /* struct tl_mark */
    struct tl_lane events;
    struct tl_bytes curves; /* struct tl_curve */
    size_t curves_left_out;

    struct tl_analysis *analysis; /* borrowed; its `failed` says if memory ran out */
    size_t lane_counts[TL_LANE_KINDS];
    struct tl_series_reader series;
    struct tl_postponed postponed;
    struct tl_bytes roles; /* a byte, by schema index */
};

/* Makes a zeroed sketch the timeline of an analysis that has yet to run. It must not move. */
void tl_sketch_start(struct tl_sketch *sketch, struct tl_analysis *analysis);

/* Completes it, once the analysis has run. Time that threads spent idle is left out, and no
 * process uses more processors than there are. */
int tl_sketch_finish(struct tl_sketch *sketch, struct tapline_error *error);

void tl_sketch_free(struct tl_sketch *sketch);

#endif
