/* One table made from those of several sources, in which each real process stands once.
 *
 * Equal pids prove nothing, so two entries become one only on other evidence:
 *
 * - Both have a whole identity, and it is the same; unless one was recorded after the other, with
 *   another value for a label.
 * - Both come from one session: it began at the same nanosecond, or one file begins at the very
 *   nanosecond at which the other ends. This is all that .NET's traces and our first ones offer.
 * - One has no identity, and at the same time on the same machine exactly one process with its pid
 *   was watched from outside, in no container and without a session of its own. Within one
 *   recording that process may be in a container, and may have a session too, as a .NET process
 *   does that has loaded Tapline. */
#ifndef TL_MODEL_PROCESS_UNION_H
#define TL_MODEL_PROCESS_UNION_H

#include "model/process.h"

/* Zeroed, it is empty. */
struct tl_process_union {
    bool is_of_one_recording;       /* its owner may set this at the start, and the next */
    const struct tl_labels *labels; /* that each process gets; borrowed, or NULL */
    struct tl_processes processes;
    TL_VECTOR(struct tl_union_member) members; /* by index in `processes` */
    uint32_t forgettings;                      /* how often it has forgotten its threads' names */
    struct tl_table by_evidence;               /* a hash to 1 + that index */
};

/* How one source's processes map to the union's. Zero it, and set the first three. */
struct tl_process_map {
    const struct tl_processes *from; /* borrowed */
    int64_t shift_ns;                /* puts the source's times on the union's clock */
    uint32_t machine;                /* equal for sources that come from one boot of one machine */

    /* Optional, on the union's clock: the source was told to stop then, and covers nothing later.
     */
    uint64_t stopped_ns;

    /* Optional and borrowed, for a source that is not trusted. All of its entries are then this
     * process, whatever they claim, and it has no say in labels, parents, gaps or the outside view.
     */
    const struct tl_process_identity *speaks_for;

    TL_VECTOR(struct tl_process_link) links; /* by index in `from` */
    TL_VECTOR(uint32_t) unsettled;           /* the indexes of those that may still change */
    uint64_t renamings;                      /* of `from`, at the last update */
    uint32_t forgettings;                    /* of the union, likewise */
};

struct tl_process_link {
    uint32_t index; /* in the union */
    bool is_covered_open;
    bool is_observed_open;
    bool is_cut; /* the source has forgotten the process, or has ended */
};

void tl_process_union_free(struct tl_process_union *all);
void tl_process_map_free(struct tl_process_map *map);

/* These two return false if memory ran out. This one maps the processes that are new in `from`. */
bool tl_process_map_extend(struct tl_process_map *map, struct tl_process_union *all);

/* Also copies what has changed since the last call: ends, coverage and the names of threads. Call
 * it before each flush of a trace that is written from the union, and when the source has ended. */
bool tl_process_map_update(struct tl_process_map *map, struct tl_process_union *all);

/* The next three keep a long recording's tables small. Call them after a flush, with a time up to
 * which all events have been written.
 *
 * This one has the map's source forget what ended before that time. `from` is that source's table.
 */
bool tl_process_map_forget(struct tl_process_map *map, struct tl_processes *from,
                           struct tl_process_union *all, uint64_t before_ns);

/* Says that the map's source has no more events. */
void tl_process_map_unlink(struct tl_process_map *map, struct tl_process_union *all);

/* Forgets the processes that ended before that time, and to which no map leads. It also forgets all
 * threads' names. The next update of each map brings back those that its source still has. */
bool tl_process_union_forget(struct tl_process_union *all, uint64_t before_ns);

/* Returns the union's index for one of the source's, or TL_NO_PROCESS if memory ran out. */
static inline uint32_t tl_process_map_index(struct tl_process_map *map,
                                            struct tl_process_union *all, uint32_t index)
{
    if (TL_UNLIKELY(index >= map->links.count) && !tl_process_map_extend(map, all))
        return TL_NO_PROCESS;
    return map->links.items[index].index;
}

#endif
