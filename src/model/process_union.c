#include "model/process_union.h"

#include "base/guid.h"

#define INITIAL_PID_NAMESPACE UINT64_C(0xeffffffc) /* the kernel's PROC_PID_INIT_INO */

enum evidence {
    SAME_IDENTITY,
    SAME_SESSION,
    /* Each of these two leads to a list of the processes with one pid. */
    WATCHED_ONLY,
    UNIDENTIFIED
};

struct tl_union_member {
    uint32_t previous_with_pid; /* 1 + index, in its WATCHED_ONLY or UNIDENTIFIED list; or 0 */
    uint32_t link_count;        /* how many entries of sources lead to it */
    bool has_session;           /* it has events of its own, not only those seen from outside */
};

void tl_process_union_free(struct tl_process_union *all)
{
    tl_processes_free(&all->processes);
    TL_VECTOR_FREE(&all->members);
    tl_table_free(&all->by_evidence);
}

void tl_process_map_free(struct tl_process_map *map)
{
    TL_VECTOR_FREE(&map->links);
    TL_VECTOR_FREE(&map->unsettled);
}

static uint64_t shifted(const struct tl_process_map *map, uint64_t time_ns)
{
    return time_ns + (uint64_t)map->shift_ns;
}

static uint64_t key_of(enum evidence evidence, const struct tl_process_map *map, uint32_t pid,
                       uint64_t detail, uint64_t time)
{
    return TL_HASH_OF(evidence, map->machine, pid, detail, time);
}

/* Start times that agree fall in the same step of TL_START_PRECISION_NS, or in neighbouring ones.
 */
static uint64_t identity_key(const struct tl_process_map *map,
                             const struct tl_process_identity *identity, int step)
{
    return key_of(SAME_IDENTITY, map, identity->pid, identity->pid_namespace,
                  identity->started_ns / TL_START_PRECISION_NS + (uint64_t)step);
}

static uint64_t session_key(const struct tl_process_map *map, uint32_t pid, uint64_t time_ns)
{
    return key_of(SAME_SESSION, map, pid, 0, time_ns);
}

static struct tl_process *find(const struct tl_process_union *all, uint64_t key)
{
    const uint64_t *number = tl_table_get(&all->by_evidence, key);
    struct tl_process *found =
        number ? tl_processes_at(&all->processes, (uint32_t)*number - 1) : NULL;
    return found && !tl_process_is_forgotten(found) ? found : NULL;
}

static bool remember(struct tl_process_union *all, uint64_t key, const struct tl_process *process)
{
    uint64_t *number = tl_table_put(&all->by_evidence, key);
    if (number)
        *number = process->index + 1;
    return number != NULL;
}

static bool is_identified(const struct tl_process *process)
{
    return tl_process_identity_is_whole(&process->identity);
}

static bool has_session(const struct tl_process *process)
{
    return process->method == TL_OBSERVATION_NONE || process->selection;
}

static struct tl_process *find_by_identity(const struct tl_process_union *all,
                                           const struct tl_process_map *map,
                                           const struct tl_process_identity *identity)
{
    for (int step = -1; step <= 1; step++) {
        struct tl_process *known = find(all, identity_key(map, identity, step));
        if (known && known->identity.started_ns - identity->started_ns + TL_START_PRECISION_NS - 1 <
                         2 * TL_START_PRECISION_NS - 1)
            return known;
    }
    return NULL;
}

/* Does it belong in one of the two lists by pid? Containers all use the same few pids, and a trace
 * without identity may be from any of them. Only its own recording is sure to have watched that. */
static bool may_have_counterpart(const struct tl_process_union *all,
                                 const struct tl_process *process)
{
    if (!is_identified(process))
        return has_session(process);
    return all->is_of_one_recording ||
           (!has_session(process) && process->identity.pid_namespace == INITIAL_PID_NAMESPACE);
}

/* Of a process that was only watched and one without identity, returns the other if it is the only
 * candidate. */
static struct tl_process *find_counterpart(const struct tl_process_union *all,
                                           const struct tl_process_map *map,
                                           const struct tl_process *process)
{
    if (!may_have_counterpart(all, process))
        return NULL;
    enum evidence list = is_identified(process) ? UNIDENTIFIED : WATCHED_ONLY;
    const uint64_t *last =
        tl_table_get(&all->by_evidence, key_of(list, map, process->identity.pid, 0, 0));
    uint64_t from_ns = shifted(map, tl_coverage_extent(&process->covered).from_ns);
    struct tl_process *found = NULL;
    for (uint32_t number = last ? (uint32_t)*last : 0; number;
         number = all->members.items[number - 1].previous_with_pid) {
        struct tl_process *known = tl_processes_at(&all->processes, number - 1);
        bool is_taken = !all->is_of_one_recording && is_identified(known) &&
                        all->members.items[known->index].has_session;
        uint64_t known_ns = tl_coverage_extent(&known->covered).from_ns - (uint64_t)map->shift_ns;
        bool began_earlier = all->is_of_one_recording && is_identified(process) &&
                             tl_coverage_contains(&process->covered, known_ns);
        if (is_taken || tl_process_is_forgotten(known) ||
            !(began_earlier || tl_coverage_contains(&known->covered, from_ns)))
            continue;
        if (found)
            return NULL;
        found = known;
    }
    return found;
}

/* A process has one set of labels, so a later recording's would otherwise claim its past too. Two
 * recordings at once must still agree that it is one process, or its events would count twice. */
static bool is_relabelled(const struct tl_process_union *all, const struct tl_process_map *map,
                          const struct tl_process *known, const struct tl_process *process)
{
    bool differs = false;
    for (struct tl_label label = {0}; !differs && tl_labels_next(&process->labels, &label);) {
        const char *value = tl_labels_get(&known->labels, label.key);
        differs = value && strcmp(value, label.value) != 0;
    }
    return differs && !all->is_of_one_recording &&
           tl_coverage_extent(&known->covered).to_ns <
               shifted(map, tl_coverage_extent(&process->covered).from_ns);
}

static struct tl_process *find_same(const struct tl_process_union *all,
                                    const struct tl_process_map *map,
                                    const struct tl_process *process)
{
    struct tl_process *known =
        is_identified(process) ? find_by_identity(all, map, &process->identity) : NULL;
    if (known)
        return is_relabelled(all, map, known, process) ? NULL : known;
    if (process->session_start_ns)
        known = find(all, session_key(map, process->identity.pid, process->session_start_ns));
    if (known && !(is_identified(known) && is_identified(process)))
        return known;
    return find_counterpart(all, map, process);
}

static struct tl_process *add_member(struct tl_process_union *all, const struct tl_process_map *map,
                                     const struct tl_process *process)
{
    struct tl_process *added = TL_VECTOR_PUSH(&all->members, (struct tl_union_member){0})
                                   ? tl_processes_add(&all->processes, &process->identity)
                                   : NULL;
    if (added && all->labels && !tl_labels_add(&added->labels, all->labels))
        return NULL;
    if (!added || !may_have_counterpart(all, process))
        return added;
    enum evidence list = is_identified(process) ? WATCHED_ONLY : UNIDENTIFIED;
    uint64_t *last =
        tl_table_put(&all->by_evidence, key_of(list, map, process->identity.pid, 0, 0));
    if (!last)
        return NULL;
    all->members.items[added->index].previous_with_pid = (uint32_t)*last;
    *last = added->index + 1;
    return added;
}

static bool copy_coverage(const struct tl_process_map *map, const struct tl_coverage *from,
                          struct tl_coverage *to, bool *is_open)
{
    if (from->open_count && !*is_open)
        tl_coverage_open(to, shifted(map, from->open_since_ns));
    else if (!from->open_count && *is_open && to->open_count)
        to->open_count--;
    *is_open = from->open_count;
    for (size_t i = 0; i < from->periods.count; i++) {
        struct tl_period period = from->periods.items[i];
        uint64_t to_ns =
            TL_MIN(shifted(map, period.to_ns), map->stopped_ns ? map->stopped_ns : TL_NEVER);
        if (!tl_coverage_add(to, (struct tl_period){shifted(map, period.from_ns), to_ns}))
            return false;
    }
    return true;
}

/* A later source has the later word, since a process may exec or be given another quota. */
static void copy_identity(const struct tl_process_identity *from, struct tl_process_identity *to)
{
    struct tl_process_identity known = *to;
    if (tl_process_identity_is_whole(from) || !tl_process_identity_is_whole(&known))
        *to = *from;
    if (tl_guid_is_zero(&to->clock.boot_id))
        to->clock = known.clock;
    if (tl_process_identity_is_whole(&known))
        to->started_ns = known.started_ns; /* which is a key */
    to->processors = to->processors ? to->processors : known.processors;
    if (!to->host[0])
        memcpy(to->host, known.host, sizeof to->host);
    if (!to->program[0])
        memcpy(to->program, known.program[0] ? known.program : from->program, sizeof to->program);
}

static bool copy_process(struct tl_process_map *map, struct tl_process_union *all,
                         const struct tl_process *from)
{
    struct tl_process_link *link = &map->links.items[from->index];
    struct tl_process *to = tl_processes_at(&all->processes, link->index);
    struct tl_process_identity identity = from->identity;

    /* Whoever watches a .NET process may know it by a better name than that of its host. */
    if (from->method == TL_OBSERVATION_NONE && to->method != TL_OBSERVATION_NONE &&
        all->is_of_one_recording && strcmp(identity.program, "dotnet") == 0)
        memcpy(identity.program, to->identity.program, sizeof identity.program);
    copy_identity(&identity, &to->identity);
    if (from->parent_index < map->links.count)
        to->parent_index = map->links.items[from->parent_index].index;
    if (from->ended_ns)
        to->ended_ns = TL_MAX(to->ended_ns, shifted(map, from->ended_ns));
    else if (to->ended_ns < shifted(map, tl_coverage_extent(&from->covered).from_ns))
        to->ended_ns = 0; /* what looked like its end was an exec */
    if (from->method > TL_OBSERVATION_NONE && from->method >= to->method) {
        to->method = from->method;
        to->sampling_period_ns = from->sampling_period_ns;
    }
    to->observes_cpu |= from->observes_cpu;
    to->observes_waits |= from->observes_waits;
    if (from->session_start_ns && !to->session_start_ns)
        to->session_start_ns = shifted(map, from->session_start_ns);
    if (has_session(from) || !all->members.items[to->index].has_session)
        to->payload_shift_ns = from->payload_shift_ns + map->shift_ns;
    all->members.items[to->index].has_session |= has_session(from);
    return copy_coverage(map, &from->covered, &to->covered, &link->is_covered_open) &&
           copy_coverage(map, &from->observed, &to->observed, &link->is_observed_open) &&
           tl_labels_add(&to->labels, &from->labels) &&
           (!from->selection || tl_process_add_selection(to, from->selection));
}

/* Returns as much of the source's entry as is to be believed, which may be a view in `room`. */
static const struct tl_process *entry_at(const struct tl_process_map *map, uint32_t index,
                                         struct tl_process *room)
{
    const struct tl_process *claimed = tl_processes_at(map->from, index);
    if (!map->speaks_for)
        return claimed;
    *room = (struct tl_process){.identity = *map->speaks_for,
                                .index = index,
                                .parent_index = TL_NO_PROCESS,
                                .ended_ns = claimed->ended_ns,
                                .covered = claimed->covered,
                                .selection = claimed->selection,
                                .payload_shift_ns = claimed->payload_shift_ns,
                                .session_start_ns = claimed->session_start_ns};
    return room;
}

static bool link_process(struct tl_process_map *map, struct tl_process_union *all,
                         const struct tl_process *from)
{
    struct tl_process *to = find_same(all, map, from);
    if (!to && !(to = add_member(all, map, from)))
        return false;
    all->members.items[to->index].link_count++;
    return TL_VECTOR_PUSH(&map->links, (struct tl_process_link){.index = to->index}) &&
           TL_VECTOR_PUSH(&map->unsettled, from->index) && copy_process(map, all, from) &&
           (!is_identified(to) || remember(all, identity_key(map, &to->identity, 0), to)) &&
           (!from->session_start_ns ||
            remember(all, session_key(map, from->identity.pid, from->session_start_ns), to));
}

bool tl_process_map_extend(struct tl_process_map *map, struct tl_process_union *all)
{
    struct tl_process room;
    while (map->links.count < tl_processes_count(map->from))
        if (!link_process(map, all, entry_at(map, (uint32_t)map->links.count, &room)))
            return false;
    return true;
}

/* A file without identities is continued by one whose session seems to begin where it ends. */
static bool expect_next_file(const struct tl_process_map *map, struct tl_process_union *all,
                             const struct tl_process *from)
{
    if (is_identified(from) || !from->file_end_ns)
        return true;
    return remember(all, session_key(map, from->identity.pid, from->file_end_ns),
                    tl_processes_at(&all->processes, map->links.items[from->index].index));
}

static bool copy_thread_names(struct tl_process_map *map, struct tl_process_union *all)
{
    if (map->renamings == map->from->renamings && map->forgettings == all->forgettings)
        return true;
    map->forgettings = all->forgettings;
    map->renamings = map->from->renamings;
    for (size_t i = 0; i < map->from->threads.count; i++) {
        const struct tl_thread_name *thread = &map->from->threads.items[i];
        if (!tl_processes_name_thread(&all->processes,
                                      map->links.items[thread->process_index].index, thread->tid,
                                      thread->name))
            return false;
    }
    return true;
}

static bool copy_gaps(const struct tl_processes *from, struct tl_processes *to)
{
    for (size_t i = 0; i < from->gaps.count; i++)
        if (!tl_processes_add_gap(to, from->gaps.items[i].utc, from->gaps.items[i].reason))
            return false;
    return true;
}

bool tl_process_map_update(struct tl_process_map *map, struct tl_process_union *all)
{
    if (!tl_process_map_extend(map, all) ||
        (!map->speaks_for && !copy_gaps(map->from, &all->processes)))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < map->unsettled.count; i++) {
        struct tl_process room;
        const struct tl_process *from = entry_at(map, map->unsettled.items[i], &room);
        if (!copy_process(map, all, from) || !expect_next_file(map, all, from))
            return false;
        if (!tl_process_is_settled(from))
            map->unsettled.items[kept++] = from->index;
    }
    map->unsettled.count = kept;
    return copy_thread_names(map, all);
}

static void cut_link(struct tl_process_link *link, struct tl_process_union *all)
{
    all->members.items[link->index].link_count -= !link->is_cut;
    link->is_cut = true;
}

struct forgetting {
    struct tl_process_map *map;
    struct tl_process_union *all;
};

static bool release_link(void *context, const struct tl_process *process)
{
    const struct forgetting *forgetting = context;
    cut_link(&forgetting->map->links.items[process->index], forgetting->all);
    return true;
}

/* After the update, the union has the last word on each settled process. */
bool tl_process_map_forget(struct tl_process_map *map, struct tl_processes *from,
                           struct tl_process_union *all, uint64_t before_ns)
{
    return tl_process_map_update(map, all) &&
           tl_processes_forget(from, before_ns - (uint64_t)map->shift_ns, release_link,
                               &(struct forgetting){map, all});
}

void tl_process_map_unlink(struct tl_process_map *map, struct tl_process_union *all)
{
    for (uint32_t i = 0; i < map->links.count; i++)
        cut_link(&map->links.items[i], all);
}

static bool is_unlinked(void *context, const struct tl_process *process)
{
    const struct tl_process_union *all = context;
    return all->members.items[process->index].link_count == 0;
}

/* Does the key lead to a process that is remembered? Processes of several namespaces may be in one
 * list by pid, so an older member can outlive the newest. */
static bool leads_anywhere(const struct tl_process_union *all, uint32_t number)
{
    while (number && tl_process_is_forgotten(tl_processes_at(&all->processes, number - 1)))
        number = all->members.items[number - 1].previous_with_pid;
    return number;
}

static bool forget_evidence(struct tl_process_union *all)
{
    struct tl_table kept = {0};
    for (size_t i = 0; i < all->by_evidence.capacity; i++) {
        const struct tl_table_slot *slot = &all->by_evidence.slots[i];
        if (!slot->used || !leads_anywhere(all, (uint32_t)slot->value))
            continue;
        uint64_t *number = tl_table_put(&kept, slot->key);
        if (!number) {
            tl_table_free(&kept);
            return false;
        }
        *number = slot->value;
    }
    tl_table_free(&all->by_evidence);
    all->by_evidence = kept;
    return true;
}

bool tl_process_union_forget(struct tl_process_union *all, uint64_t before_ns)
{
    all->processes.threads.count = 0;
    tl_table_clear(&all->processes.thread_positions);
    all->forgettings++;
    return tl_processes_forget(&all->processes, before_ns, is_unlinked, all) &&
           forget_evidence(all);
}
