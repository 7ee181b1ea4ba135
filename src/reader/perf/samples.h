/* perf's counters, and the records whose layout depends on their counter. */
#ifndef TL_READER_PERF_SAMPLES_H
#define TL_READER_PERF_SAMPLES_H

#include "base/bytes.h"
#include "base/scan.h"
#include "base/table.h"

#include <linux/perf_event.h>

/* Zeroed, there are none. */
struct tl_perf_counters {
    struct tl_bytes attributes; /* struct perf_event_attr */
    struct tl_table index_by_id;
};

struct tl_perf_sample {
    const struct perf_event_attr *counter; /* valid until a counter is added */
    uint64_t time;
    uint32_t pid, tid;
    uint64_t address, period;
    uint64_t lost;
    struct tl_scan callchain, raw;
};

void tl_perf_counters_free(struct tl_perf_counters *counters);

/* `ids` are those that the kernel gave the counter on each processor. False if memory ran out. */
bool tl_perf_counters_add(struct tl_perf_counters *counters, struct tl_scan attributes,
                          struct tl_scan ids);

/* Parses what follows the header of a PERF_RECORD_SAMPLE or _LOST. False if it is damaged. */
bool tl_perf_sample_parse(const struct tl_perf_counters *counters, uint32_t type,
                          struct tl_scan body, struct tl_perf_sample *out);

#endif
