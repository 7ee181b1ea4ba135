/* What the publisher of counters and their reader agree on, following .NET's EventCounters. */
#ifndef TL_MODEL_COUNTER_EVENTS_H
#define TL_MODEL_COUNTER_EVENTS_H

#define TL_COUNTER_EVENT "EventCounters"
#define TL_COUNTER_INTERVAL_ARGUMENT "EventCounterIntervalSec"

/* The provider of the counters that every process has; dotnet-counters shows it by default. */
#define TL_COUNTER_BUILT_IN_PROVIDER "System.Runtime"

/* Tapline's ids for the event. Being fixed, they let a session ask for counters alone.
 * TraceEvent takes 65535 to mean no id. */
enum {
    TL_COUNTER_GAUGE_ID = 65533,
    TL_COUNTER_SUM_ID = 65534
};

#endif
