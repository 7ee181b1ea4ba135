/* Who exists and who wants what: providers, schemas and sessions, under one lock.
 *
 * Schemas and provider names are copied and kept for the life of the process, once each. So an
 * event outlives the plugin that fired it, a thread may be in a fire call while its provider
 * closes, and loading a plugin again costs no memory. */
#ifndef TL_TRACER_REGISTRY_H
#define TL_TRACER_REGISTRY_H

#include "base/table.h"
#include "model/pack.h"
#include "model/selection.h"
#include "tracer/probe_bits.h"

#include <pthread.h>
#include <stdatomic.h>

struct tapline_registered_schema {
    /* Written under the lock, read by firing threads. */
    _Atomic uint64_t sessions;      /* a bit for each slot that wants the event */
    _Atomic uint64_t with_stack;    /* those that want its stack; published by `sessions` */
    _Atomic uint32_t only_session;  /* the slot plus one, if there is one and no stack; else 0 */
    struct tl_route *_Atomic route; /* to LTTng and user_events, or NULL */

    /* Constant. */
    uint32_t index; /* its id in buffers' catalogs */
    struct tl_pack_plan plan;
    struct tapline_schema schema;
    const void *encoded;
    size_t encoded_size;

    uint64_t catalogued;                    /* a bit for each slot whose catalog has it */
    struct tapline_registered_schema *next; /* of the family */
};

enum {
    TL_STATUS_LEVELS = TAPLINE_LEVEL_VERBOSE + 2
}; /* the last stands for all above verbose */

/* A family is all that has ever been registered under one provider name. */
struct tl_family {
    struct tl_provider_names names;
    struct tapline_registered_schema *schemas;
    struct tl_table ids_in_use;
    uint32_t next_auto_id;
    struct tl_binding *bindings; /* of all its providers */
    size_t open_providers;
    struct tl_counter_group *counters; /* or NULL */
    struct tl_family *next;

    /* What the sessions want. Written under the lock, read without it. */
    _Atomic uint32_t levels_heard; /* the highest level that a session wants, plus one */
    _Atomic uint64_t keywords_at[TL_STATUS_LEVELS];
    struct tl_category *_Atomic categories; /* what LTTng and user_events want */
};

/* The probes that one call of tapline_probes_bind() or tapline_probe_create() has bound. */
struct tl_binding {
    struct tapline_probe *probes;
    size_t count;
    struct tl_binding *next; /* of its provider */
    struct tl_binding *next_in_family;
    struct tl_binding **link_in_family; /* what points to it in that list */
    bool is_held_by_kernel;   /* the kernel may still write to `own`, so this is never freed */
    struct tapline_probe own; /* for tapline_probe_create() */
};

/* A call into the host (calls.h). Zeroed, it is not in progress. */
struct tl_call {
    unsigned depth; /* a call may lead to another of the same function, on the same thread */
    pthread_t thread;
};

struct tapline_provider {
    struct tl_family *family;
    struct tl_binding *bindings;
    struct tapline_provider *next;
    struct tapline_provider **link; /* what points to it in the registry's list */

    tapline_provider_callback *callback;
    void *context;

    /* Each has a bit for each slot. */
    uint64_t announced; /* the callback knows the session as enabled */
    uint64_t run_down;  /* it has had the session's current rundown */
    uint64_t calling;   /* it is being called about the session */

    struct tl_call call;
    unsigned references; /* threads that have dropped the lock, and will look at it again */
    bool is_closed;      /* it is out of the registry; the last reference frees it */
};

struct tl_registry {
    struct tapline_provider *providers;
    struct tl_family *families;
    struct tapline_session *sessions[TAPLINE_MAX_SESSIONS];
    bool enables_every_probe; /* see tl_interest_enable_every_probe() */
};

extern struct tl_registry tl_registry;

void tl_registry_lock(void);
void tl_registry_unlock(void);

/* Everything below needs the lock. */

/* Drops the lock until tl_registry_wake() or the deadline, and returns false after the deadline. */
bool tl_registry_wait(uint64_t deadline_ns);
void tl_registry_wake(void);

/* Returns the family of that name, which now knows these keywords too; or NULL if memory ran out.
 * Sets *is_changed if the family or any of the keywords is new. */
struct tl_family *tl_registry_family(const struct tl_provider_names *names, bool *is_changed);

/* Returns NULL if there is none. */
struct tl_family *tl_registry_find_family(const char *name);

void tl_registry_add_provider(struct tapline_provider *provider, struct tl_family *family);
void tl_registry_remove_provider(struct tapline_provider *provider);
void tl_registry_add_binding(struct tapline_provider *provider, struct tl_binding *binding);
void tl_registry_remove_binding(struct tl_binding *binding);

/* Finds or makes the copy of a checked schema. Fails with -ENOMEM, or -ENOSPC if ids run out. */
int tl_registry_schema(struct tl_family *family, const struct tapline_schema *schema,
                       struct tapline_registered_schema **out);

/* For the last destructor of a copy that has had no session. That may be running at exit, beside
 * other threads, so all stays if a provider is open or LTTng or user_events has known one. */
void tl_registry_free_if_unused(void);

#endif
