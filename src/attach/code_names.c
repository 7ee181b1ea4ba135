#include "attach/code_names.h"

#include "attach/live.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/future.h"
#include "format/nettrace/layout.h"
#include "model/runtime.h"

#include <errno.h>
#include <stdlib.h>

/* A session must name a provider, and this one wants no events. */
#define NO_PROVIDER "Tapline-Rundown-Only"

/* A list that never ends must not use up our memory, nor one that trickles our threads. */
#define MOST_LIST_BYTES (UINT64_C(256) << 20)
#define LONGEST_LIST_NS (300 * TL_SECOND)

struct tl_names_fetch {
    struct tl_future future;
    struct tl_target target;
    struct tl_code_names names;
    struct tapline_error error;
    int result;
};

void tl_code_names_free(struct tl_code_names *names)
{
    TL_VECTOR_FREE(&names->events);
    tl_arena_free(&names->payloads);
    tl_schema_set_free(&names->schemas);
    *names = (struct tl_code_names){0};
}

static int hold(struct tl_code_names *names, const struct tapline_event *event)
{
    int64_t number = tl_schema_set_add(&names->schemas, event->schema);
    if (number < 0)
        return (int)number;
    struct tapline_event copy = {
        .schema = tl_schema_set_at(&names->schemas, (size_t)number),
        .process_index = event->process_index,
        .pid = event->pid,
        .tid = event->tid,
        .payload = tl_arena_copy(&names->payloads, event->payload, event->payload_size),
        .payload_size = event->payload_size};
    return copy.payload && TL_VECTOR_PUSH(&names->events, copy) ? 0 : -ENOMEM;
}

bool tl_code_names_include(const struct tapline_schema *schema)
{
    switch (schema->id) {
    case TL_RUNTIME_METHOD_LOAD:
    case TL_RUNTIME_METHOD_UNLOAD:
    case TL_RUNTIME_MODULE_LOAD:
    case TL_RUNTIME_MODULE_UNLOAD:
        return strcmp(schema->provider, TL_DOTNET_RUNTIME) == 0;
    case TL_IMAGE_EVENT_ID:
        return strcmp(schema->provider, TL_NETTRACE_OWN_PROVIDER) == 0;
    default:
        return strcmp(schema->provider, TL_DOTNET_EVENTPIPE) == 0;
    }
}

int tl_code_names_offer(struct tl_code_names *names, const struct tapline_event *event)
{
    return tl_code_names_include(event->schema) ? hold(names, event) : 0;
}

static int read_list(struct tl_code_names *names, struct tl_live *live, struct tapline_error *error)
{
    struct tl_source *source;
    int result = tl_live_open(live, &source, error);
    if (result < 0)
        return result;
    for (const struct tapline_event *event; (result = source->next(source, &event, error)) > 0;) {
        if (names->events.count > MOST_LIST_BYTES / sizeof *event) {
            result = tl_fail(error, -E2BIG, "%s lists too many methods", live->remote.target->name);
            break;
        }
        if (result == TAPLINE_READ_EVENT && hold(names, event) < 0) {
            result = tl_fail_memory(error);
            break;
        }
    }
    source->close(source);
    if (result == 0 && (live->was_cut || !names->events.count))
        result = tl_fail(error, -ENODATA, "%s did not list its methods", live->remote.target->name);
    return result;
}

static void limit_list(void *context)
{
    struct tl_remote *remote = context;
    if (remote->received > MOST_LIST_BYTES || tl_clock_now() > remote->start_ns + LONGEST_LIST_NS)
        remote->state = TL_REMOTE_ABANDONED;
}

static int fetch_list(const struct tl_target *target, struct tl_code_names *names,
                      struct tapline_error *error)
{
    struct tl_live live = {.copy_fd = -1};
    struct tl_selection nothing = {0};
    struct tl_ipc_collect collect = {.buffer_mb = TL_IPC_USUAL_BUFFER_MB, .rundown = true};
    names->listed_ns = tl_clock_now();
    int result = tl_selection_parse(&nothing, NO_PROVIDER, TL_SYNTAX_TAPLINE, error);
    if (result == 0)
        result = tl_remote_start(&live.remote, target, &collect, &nothing, error);
    if (result == 0) {
        live.remote.on_wait = limit_list;
        live.remote.context = &live.remote;
        tl_remote_stop(&live.remote);
        result = read_list(names, &live, error);
        tl_remote_close(&live.remote);
    }
    tl_selection_free(&nothing);
    return result;
}

static void free_fetch(void *context)
{
    struct tl_names_fetch *fetch = context;
    tl_code_names_free(&fetch->names);
    free(fetch);
}

static void run_fetch(void *context)
{
    struct tl_names_fetch *fetch = context;
    fetch->result = fetch_list(&fetch->target, &fetch->names, &fetch->error);
}

struct tl_names_fetch *tl_names_fetch_start(const struct tl_target *target)
{
    struct tl_names_fetch *fetch = calloc(1, sizeof *fetch);
    if (!fetch)
        return NULL;
    fetch->target = *target;
    fetch->future = (struct tl_future){.run = run_fetch, .discard = free_fetch, .context = fetch};
    if (tl_future_start(&fetch->future, "code-names") == 0)
        return fetch;
    free(fetch);
    return NULL;
}

int tl_names_fetch_finish(struct tl_names_fetch *fetch, struct tl_code_names *names,
                          struct tapline_error *error)
{
    if (!tl_future_try_join(&fetch->future))
        return -EAGAIN;
    int result = fetch->result;
    if (result == 0) {
        struct tl_code_names old = *names;
        *names = fetch->names;
        fetch->names = old;
    } else {
        result = tl_fail(error, -ENODATA, "%s", fetch->error.message);
    }
    free_fetch(fetch);
    return result;
}

void tl_names_fetch_abandon(struct tl_names_fetch *fetch)
{
    tl_future_abandon(&fetch->future);
}
