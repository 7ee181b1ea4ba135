/* The kernel does not know what a futex is for. The functions that led to the call say so where
 * they have names. Otherwise the value that the thread expects does, since the common locks all
 * mark their word in one of two ways. */
#include "observe/futexes.h"

#include "observe/task_files.h"
#include "symbols/demangle.h"

#include <linux/futex.h>
#include <stdio.h>

#define SECOND_MONITOR_SLEEP_NS (8 * TL_MILLISECOND)

enum {
    NAMED_DEPTH = 8,    /* how far from the call a lock's own functions can be */
    CONTENDED = 2,      /* the word of a held lock with waiters, in glibc and Rust */
    MOST_TIDS = 1 << 22 /* the kernel's PID_MAX_LIMIT */
};

/* Parts of symbols, which may be mangled. Some locks wait on a condition, so these come first. */
static const char *const lock_functions[] = {
    "mutex_lock",      "mutex_timedlock", "mutex_clocklock",     "mutex_cond_lock",
    "lll_lock_wait",   "pthread_rwlock_", "lock_contended",      "read_contended",
    "write_contended", "RawMutex",        "RawRwLock",           "runtime.lock",
    "Mutex8LockSlow",  "take_gil",        "ObjectMonitor5enter", "ObjectMonitor6EnterI",
    "AwareLock",       "LWLockAcquire",   "_PyMutex_LockTimed",
};

static const char *const condition_functions[] = {
    "cond_wait", "cond_timedwait", "cond_clockwait", "sem_",       "pthread_join", "barrier_wait",
    "Condvar",   "park",           "notesleep",      "notetsleep", "atomic_wait",  "tl_futex_wait",
};

/* The start of glibc's pthread_mutex_t. */
struct glibc_mutex {
    uint32_t word;
    uint32_t recursions;
    uint32_t owner;
    uint32_t users;
};

struct glibc_rwlock {
    uint32_t readers;
    uint32_t writers;
    uint32_t phase_futex;
    uint32_t writers_futex;
    uint32_t padding[2];
    uint32_t writer;
};

static bool has_any_function(const struct tl_inspected *thread, const char *const *parts,
                             size_t count, size_t depth)
{
    for (size_t i = 0; i < TL_MIN(depth, thread->depth); i++) {
        const char *name = tl_images_frame_name(thread->images, thread->frames[i]);
        for (size_t part = 0; name[0] && part < count; part++)
            if (strstr(name, parts[part]))
                return true;
    }
    return false;
}

bool tl_stack_has_function(const struct tl_inspected *thread, const char *part, size_t depth)
{
    return has_any_function(thread, &part, 1, depth);
}

/* Within glibc's thread descriptor on x86-64, which starts with its own address. */
#define X86_THREAD_ID_OFFSET 0x2d0

static int command_of(const uint64_t *arguments)
{
    return (int)arguments[1] & FUTEX_CMD_MASK;
}

bool tl_futex_is_wait(const uint64_t *arguments)
{
    int command = command_of(arguments);
    return arguments[0] > UINT16_MAX && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

/* Robust mutexes, musl's locks and Rust's RwLock set one of the top two bits for their waiters. A
 * parked thread of Rust's expects all bits, and glibc's conditions name the real-time clock. A
 * wait with a timeout is far more often for a counter that happens to have such a value. */
static bool expects_held_lock(const uint64_t *arguments)
{
    uint32_t expected = (uint32_t)arguments[2];
    return !(arguments[1] & FUTEX_CLOCK_REALTIME) && !arguments[3] &&
           (expected == CONTENDED || (expected >> 30 && expected != UINT32_MAX));
}

static bool inherits_priority(const uint64_t *arguments)
{
    return command_of(arguments) == FUTEX_LOCK_PI || command_of(arguments) == FUTEX_LOCK_PI2;
}

static bool is_lock(const struct tl_inspected *thread, const uint64_t *arguments)
{
    if (inherits_priority(arguments) ||
        has_any_function(thread, lock_functions, TL_COUNT_OF(lock_functions), NAMED_DEPTH))
        return true;
    return expects_held_lock(arguments) &&
           !has_any_function(thread, condition_functions, TL_COUNT_OF(condition_functions),
                             NAMED_DEPTH);
}

/* The first futex of a read-write lock is aligned to 8, and the second follows it. */
static void describe_rwlock(const struct tl_inspected *thread, struct tl_wait_cause *out)
{
    struct glibc_rwlock lock;
    out->address = out->address / 8 * 8 - offsetof(struct glibc_rwlock, phase_futex);
    if (tl_task_read_memory(thread->tid, out->address, &lock, sizeof lock) == sizeof lock)
        out->holder = lock.writer;
}

/* Other locks keep their user's data where a pthread mutex has its owner. */
static bool is_glibc_mutex(const struct tl_inspected *thread, const uint64_t *arguments,
                           const struct glibc_mutex *mutex)
{
    bool is_plain_wait = command_of(arguments) == FUTEX_WAIT && arguments[2] == CONTENDED &&
                         !tl_stack_has_function(thread, "lock_wait_private", 2);
    return mutex->word && mutex->users && mutex->users < MOST_TIDS &&
           (is_plain_wait || tl_stack_has_function(thread, "pthread_mutex_", NAMED_DEPTH));
}

static void find_holder(const struct tl_inspected *thread, const uint64_t *arguments,
                        struct tl_wait_cause *out)
{
    struct glibc_mutex mutex = {0};
    if (arguments[1] & FUTEX_CLOCK_REALTIME &&
        tl_stack_has_function(thread, "pthread_rwlock_", NAMED_DEPTH)) {
        describe_rwlock(thread, out);
    } else if (tl_task_read_memory(thread->tid, out->address, &mutex, sizeof mutex)) {
        if (inherits_priority(arguments))
            out->holder = mutex.word & FUTEX_TID_MASK;
        else if (is_glibc_mutex(thread, arguments, &mutex))
            out->holder = mutex.owner;
    }
    if (out->holder >= MOST_TIDS)
        out->holder = 0;
}

/* glibc waits on the word that holds the other thread's id, which the kernel clears as that ends.
 * The function that waits has no symbol, so the id or the descriptor around the word has to show
 * it. */
static bool is_join(const struct tl_inspected *thread, const uint64_t *arguments)
{
    if (arguments[1] != (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) || !arguments[2] ||
        arguments[2] >= MOST_TIDS)
        return false;
    struct tl_task other = tl_task_of(thread->pid, (uint32_t)arguments[2], 0);
    uint64_t descriptor = arguments[0] - X86_THREAD_ID_OFFSET;
    uint64_t self = 0;
    tl_task_read_memory(thread->tid, descriptor, &self, sizeof self);
    return self == descriptor || tl_task_read_stat(&other, &(struct tl_task_stat){0}) == 0;
}

static void name_variable(const struct tl_inspected *thread, struct tl_wait_cause *out)
{
    char symbol[TL_OBJECT_BYTES];
    if (!thread->space ||
        !tl_address_space_name_data(thread->space, out->address, symbol, sizeof symbol))
        return;
    char *offset = symbol;
    struct tl_bytes name = {0};
    tl_put_demangled(&name, strsep(&offset, "+"));
    snprintf(out->object, sizeof out->object, "%s%s%s", tl_bytes_string(&name), offset ? "+" : "",
             offset ? offset : "");
    tl_bytes_free(&name);
}

/* Up to JDK 23, one of a monitor's waiters wakes now and then to try it again. Returns when, or 0
 * if that is so soon that this may be one of its first two sleeps. */
static uint64_t find_recheck_ns(const struct tl_inspected *thread, const uint64_t *arguments)
{
    struct timespec deadline;
    if (arguments[1] != FUTEX_WAIT_BITSET_PRIVATE || !arguments[3] ||
        tl_task_read_memory(thread->tid, arguments[3], &deadline, sizeof deadline) !=
            sizeof deadline)
        return 0;
    uint64_t deadline_ns = (uint64_t)deadline.tv_sec * TL_SECOND + (uint64_t)deadline.tv_nsec;
    return deadline_ns > tl_clock_now() + SECOND_MONITOR_SLEEP_NS ? deadline_ns : 0;
}

void tl_futex_describe(const struct tl_inspected *thread, const uint64_t *arguments,
                       struct tl_wait_cause *out)
{
    if (is_join(thread, arguments)) {
        out->kind = TL_WAIT_CONDITION;
        out->call = "pthread_join";
        out->holder = (uint32_t)arguments[2];
        return;
    }
    out->kind = is_lock(thread, arguments) ? TL_WAIT_LOCK : TL_WAIT_CONDITION;
    /* HotSpot parks each waiter for a monitor on a futex of its own, which is not the lock's. */
    if (tl_stack_has_function(thread, "PlatformEvent4park", NAMED_DEPTH)) {
        out->recheck_ns = out->kind == TL_WAIT_LOCK ? find_recheck_ns(thread, arguments) : 0;
        return;
    }
    out->address = arguments[0];
    if (out->kind == TL_WAIT_LOCK)
        find_holder(thread, arguments, out);
    name_variable(thread, out);
}
