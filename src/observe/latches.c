/* PostgreSQL sleeps in epoll for a row's lock just as it does for new work, on descriptors that
 * only serve to wake it. So the callers of WaitLatch() have to tell the two apart. It exports those
 * named here, so a stripped server has them too. */
#include "observe/latches.h"

#include "observe/futexes.h"

#include <stdio.h>

enum {
    LATCH_DEPTH = 7, /* how far from the call WaitLatch() can be */
    CALLER_DEPTH = 12
};

/* The first that is on the stack counts. A row's first waiter waits for the holder's transaction,
 * and the others queue behind that waiter for the row itself. */
static const struct {
    const char *function;
    enum tl_wait_kind kind;
    const char *object;
} reasons[] = {
    {"XactLockTableWait", TL_WAIT_LOCK, "a row that another transaction has locked"},
    {"LockTuple", TL_WAIT_LOCK, "a row that another transaction has locked"},
    {"LockRelationOid", TL_WAIT_LOCK, "a table or an index that another transaction has locked"},
    {"pg_advisory_", TL_WAIT_LOCK, "an advisory lock"},
    {"ProcSleep", TL_WAIT_LOCK, ""},
    {"SyncRepWaitForLSN", TL_WAIT_CONDITION, "a synchronous standby"},
    {"WaitForParallelWorkers", TL_WAIT_CONDITION, "parallel workers"},
    {"ProcWaitForSignal", TL_WAIT_CONDITION, ""},
    {"ConditionVariableTimedSleep", TL_WAIT_CONDITION, ""},
    {"pg_sleep", TL_WAIT_SLEEP, ""},
};

void tl_latch_describe(const struct tl_inspected *thread, struct tl_wait_cause *cause)
{
    bool has_no_sockets = cause->kind == TL_WAIT_POLL || cause->kind == TL_WAIT_PIPE;
    if (!has_no_sockets || !tl_stack_has_function(thread, "WaitLatch", LATCH_DEPTH))
        return;
    for (size_t i = 0; i < TL_COUNT_OF(reasons); i++) {
        if (!tl_stack_has_function(thread, reasons[i].function, CALLER_DEPTH))
            continue;
        /* Under its own name, the call would pass for an event loop's wait for work. */
        *cause = (struct tl_wait_cause){.kind = reasons[i].kind, .call = "WaitLatch"};
        snprintf(cause->object, sizeof cause->object, "%s", reasons[i].object);
        return;
    }
}
