/* What /proc says of a thread. Ids are those of our own PID namespace, except `inner_id`.
 *
 * Each function returns 0 or a negative errno value, which is -ESRCH once the thread has gone. */
#ifndef TL_OBSERVE_TASK_FILES_H
#define TL_OBSERVE_TASK_FILES_H

#include "base/vector.h"

#include <sys/types.h>

typedef TL_VECTOR(uint32_t) tl_task_ids;

#define TL_LONGEST_TICK_NS UINT64_C(10000000) /* of the scheduler */

enum tl_task_file {
    TL_TASK_SCHEDSTAT,
    TL_TASK_SYSCALL,
    TL_TASK_CHILDREN,
    TL_TASK_KEPT_FILES
};

/* A thread, with the descriptors of the files that are read again and again. An open file costs a
 * fifth as much to read, and cannot lead to another thread that has got the same id. */
struct tl_task {
    uint32_t pid;
    uint32_t tid;
    int descriptor_limit; /* only descriptors below this are kept */
    int kept[TL_TASK_KEPT_FILES];
};

/* The scheduler's own counts. Both times lag while they are being spent: `run_ns` by up to a tick,
 * and `queued_ns` until the thread gets a processor. */
struct tl_schedule {
    uint64_t run_ns;
    uint64_t queued_ns;
    uint64_t arrivals; /* how often it was given a processor */
};

struct tl_task_stat {
    char name[16];
    char state;      /* R, S, D, T and so on */
    bool is_exiting; /* or a zombie */
    uint32_t parent;
    uint64_t start_ticks;
    uint32_t thread_count; /* of its process */
    uint64_t user_ns;      /* this and the next are estimated from ticks */
    uint64_t system_ns;
    uint64_t children_cpu_ns; /* used by the children that its process has reaped, rounded down */
};

struct tl_task_status {
    char name[16];
    uint32_t pid;             /* of its process */
    uint32_t inner_id;        /* in its own PID namespace */
    uint32_t seccomp_filters; /* before Linux 5.9, at most 1 */
    uint64_t sleeps;          /* how often it gave up its processor of its own accord */
    uint64_t ignored_signals; /* bit N - 1 for each signal N that has no effect on it */
    bool has_capabilities;
    bool has_no_new_privileges; /* no exec gives it any */
};

/* A `descriptor_limit` of 0 keeps nothing, and then the task needs no closing. */
struct tl_task tl_task_of(uint32_t pid, uint32_t tid, int descriptor_limit);
void tl_task_close(struct tl_task *task);

/* Reads the start of a file as a C string, and returns its length. */
ssize_t tl_task_read(struct tl_task *task, enum tl_task_file file, char *text, size_t capacity);

int tl_task_read_schedule(struct tl_task *task, struct tl_schedule *out);
int tl_task_read_stat(const struct tl_task *task, struct tl_task_stat *out);
int tl_task_read_status(const struct tl_task *task, struct tl_task_status *out);

/* The same, from the text of those two files. */
int tl_task_parse_stat(char *text, struct tl_task_stat *out);
int tl_task_parse_status(const char *text, struct tl_task_status *out);

/* These three replace the contents of `out`. */
int tl_task_list_children(struct tl_task *task, tl_task_ids *out);
int tl_task_list_threads(uint32_t pid, tl_task_ids *out);
int tl_task_list_descriptors(uint32_t tid, tl_task_ids *out);

/* Reads what a descriptor refers to, as /proc names it. False if it has been closed. */
bool tl_task_read_target(uint32_t tid, int fd, char *target, size_t capacity);

/* Returns the inode in such a name of a socket, or 0 for any other name. */
uint64_t tl_target_socket_inode(const char *target);

bool tl_task_is_only_thread(uint32_t tid);

/* Copies memory up to the first page that cannot be read, and returns how many bytes that gave. */
size_t tl_task_read_memory(uint32_t tid, uint64_t address, void *out, size_t size);

static inline bool tl_schedule_is_same(const struct tl_schedule *a, const struct tl_schedule *b)
{
    return a->arrivals == b->arrivals && a->run_ns == b->run_ns;
}

#endif
