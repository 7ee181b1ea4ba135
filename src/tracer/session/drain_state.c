#include "tracer/session/drain_state.h"

#include "tracer/session/describe_host.h"

#include "format/buffer/ticks.h"
#include "tracer/host/host.h"

uint64_t tl_drain_add_anchor(struct tl_drain *drain)
{
    struct tl_anchor anchor = tl_clock_anchor(tl_host.has_cycles);
    tl_buffer_add_anchor(drain->recorder->buffer.header, anchor);
    return drain->anchored_ns = anchor.ns;
}

void tl_drain_fill_copy(struct tl_drain *drain, struct tl_flight_copy *copy)
{
    tl_describe_threads(&drain->recorder->buffer, TL_NAME_ALL_THREADS);
    copy->horizon_ns = tl_drain_add_anchor(drain);
    copy->reserve = drain->sink.reserve;
    copy->result = tl_flight_copy_buffer(&drain->recorder->buffer, &copy->buffer);
}
