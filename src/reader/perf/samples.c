#include "reader/perf/samples.h"

void tl_perf_counters_free(struct tl_perf_counters *counters)
{
    tl_bytes_free(&counters->attributes);
    tl_table_free(&counters->index_by_id);
}

bool tl_perf_counters_add(struct tl_perf_counters *counters, struct tl_scan attributes,
                          struct tl_scan ids)
{
    size_t index = TL_BYTES_COUNT(&counters->attributes, struct perf_event_attr);
    struct perf_event_attr *counter = tl_bytes_extend(&counters->attributes, sizeof *counter);
    if (!counter)
        return false;
    memcpy(counter, attributes.at, TL_MIN(tl_scan_left(&attributes), sizeof *counter));
    while (tl_scan_left(&ids)) {
        uint64_t *entry = tl_table_put(&counters->index_by_id, tl_scan_u64(&ids));
        if (!entry)
            return false;
        *entry = index;
    }
    return true;
}

static uint64_t bytes_for(uint64_t present, uint64_t parts)
{
    return 8 * (uint64_t)__builtin_popcountll(present & parts);
}

/* perf sees to it that all counters keep their id in the same place. */
static const struct perf_event_attr *find_counter(const struct tl_perf_counters *counters,
                                                  uint32_t type, struct tl_scan body)
{
    const struct perf_event_attr *all =
        TL_BYTES_ITEMS(&counters->attributes, struct perf_event_attr);
    if (TL_BYTES_COUNT(&counters->attributes, struct perf_event_attr) <= 1)
        return all;
    if (type == PERF_RECORD_SAMPLE && !(all->sample_type & PERF_SAMPLE_IDENTIFIER))
        tl_scan_take(&body, bytes_for(all->sample_type, PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                            PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
    const uint64_t *index = tl_table_get(&counters->index_by_id, tl_scan_u64(&body));
    return index ? &all[*index] : NULL;
}

static void read_thread_and_time(uint64_t present, struct tl_scan *body, struct tl_perf_sample *out)
{
    if (present & PERF_SAMPLE_TID) {
        out->pid = tl_scan_u32(body);
        out->tid = tl_scan_u32(body);
    }
    if (present & PERF_SAMPLE_TIME)
        out->time = tl_scan_u64(body);
}

static void skip_counts(uint64_t format, struct tl_scan *body)
{
    const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    uint64_t counters = format & PERF_FORMAT_GROUP ? (uint32_t)tl_scan_u64(body) : 1;
    tl_scan_take(body, bytes_for(format, times) +
                           counters * (8 + bytes_for(format, ~(times | PERF_FORMAT_GROUP))));
}

static void read_sample(uint64_t present, struct tl_scan *body, struct tl_perf_sample *out)
{
    tl_scan_take(body, bytes_for(present, PERF_SAMPLE_IDENTIFIER));
    out->address = present & PERF_SAMPLE_IP ? tl_scan_u64(body) : 0;
    read_thread_and_time(present, body, out);
    tl_scan_take(body, bytes_for(present, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                              PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    if (present & PERF_SAMPLE_PERIOD)
        out->period = tl_scan_u64(body);
    else if (!out->counter->freq)
        out->period = out->counter->sample_period;
    if (present & PERF_SAMPLE_READ)
        skip_counts(out->counter->read_format, body);
    out->callchain =
        tl_scan_part(body, present & PERF_SAMPLE_CALLCHAIN ? 8 * tl_scan_u64(body) : 0);
    out->raw = tl_scan_part(body, present & PERF_SAMPLE_RAW ? tl_scan_u32(body) : 0);
}

bool tl_perf_sample_parse(const struct tl_perf_counters *counters, uint32_t type,
                          struct tl_scan body, struct tl_perf_sample *out)
{
    *out = (struct tl_perf_sample){.counter = find_counter(counters, type, body)};
    if (!out->counter)
        return false;
    if (type == PERF_RECORD_SAMPLE) {
        read_sample(out->counter->sample_type, &body, out);
    } else {
        tl_scan_u64(&body); /* the counter's id */
        out->lost = tl_scan_u64(&body);
        if (out->counter->sample_id_all)
            read_thread_and_time(out->counter->sample_type, &body, out);
    }
    return !body.failed;
}
