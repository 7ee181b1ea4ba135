#include "export/timeline/slice.h"

#include "analysis/analysis.h"

bool tl_slice_of(const struct tl_fact *fact, struct tl_slice *slice)
{
    *slice = (struct tl_slice){.process = fact->process,
                               .thread = fact->thread,
                               .stack = fact->stack,
                               .start_ns = tl_fact_period(fact).from_ns,
                               .end_ns = tl_fact_period(fact).to_ns,
                               .name = fact->name};
    switch (fact->kind) {
    case TL_FACT_GC_PAUSE:
        slice->kind = TL_SLICE_GC_PAUSE;
        slice->detail = fact->pause.reason;
        return true;
    case TL_FACT_COLLECTION:
        slice->kind = TL_SLICE_GC_BACKGROUND;
        slice->detail = fact->collection.reason;
        return fact->collection.kind == TL_GC_BACKGROUND;
    case TL_FACT_WAIT:
        slice->kind = TL_SLICE_WAIT;
        slice->evidence = tl_wait_evidence_of(fact);
        slice->detail = fact->wait.object;
        slice->is_summed = fact->wait.is_summed;
        return true;
    case TL_FACT_SPAN:
        slice->kind = TL_SLICE_SPAN;
        return fact->ending.outcome != TL_SPAN_UNPAIRED;
    case TL_FACT_SAMPLE:
        slice->kind = TL_SLICE_SAMPLE;
        return true;
    case TL_FACT_COMPILATION:
        slice->kind = TL_SLICE_JIT;
        return true;
    case TL_FACT_POOL_ADJUSTMENT:
        slice->kind = TL_SLICE_STARVATION;
        slice->name = tl_pool_distress_name(fact->adjustment.distress);
        return fact->adjustment.distress;
    case TL_FACT_EXCEPTION:
        slice->kind = TL_SLICE_EXCEPTION;
        return true;
    default:
        return false;
    }
}
