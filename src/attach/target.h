/* The tracer that a command talks to: choosing it, and sending it requests. */
#ifndef TL_ATTACH_TARGET_H
#define TL_ATTACH_TARGET_H

#include "attach/discovery.h"
#include "format/ipc/catalog.h"
#include "format/ipc/message.h"

#include <limits.h>

struct tl_target {
    enum tl_tracer_kind kind;
    uint32_t pid; /* 0 if it is outside our namespace */
    char name[NAME_MAX + 1];
    int patience_seconds; /* for each answer, or 0 for the usual */
    uint64_t found_ns;    /* on CLOCK_BOOTTIME; the sessions that we start are younger */
    bool has_own_paths;   /* the process chose its sockets' paths, so they are not trusted */

    /* A .NET process that has loaded Tapline has both, and `kind` may be set to either. */
    char sockets[TL_TRACER_KINDS][PATH_MAX];
};

/* `text` is a process's id or name, or the path of its socket. Of two tracers it takes Tapline. */
int tl_target_find(const char *text, struct tl_target *target, struct tapline_error *error);

/* The same, but it also finds a process that does not listen. A name stands for such a one only if
 * no process of that name listens. */
int tl_target_find_any(const char *text, struct tl_target *target, struct tapline_error *error);

/* The same for a process that has been found already. */
void tl_target_aim(struct tl_target *target, const struct tl_attachable *process);

static inline bool tl_target_listens(const struct tl_target *target)
{
    return target->sockets[target->kind][0];
}

static inline bool tl_target_has_both(const struct tl_target *target)
{
    return target->sockets[TL_TRACER_TAPLINE][0] && target->sockets[TL_TRACER_DOTNET][0];
}

/* Finishes the request and sends it on a new connection, which it returns. The caller closes it. */
int tl_target_send(const struct tl_target *target, struct tl_bytes *request,
                   struct tapline_error *error);

/* The same, but it fails rather than wait for a target whose queue of connections is full. */
int tl_target_send_now(const struct tl_target *target, struct tl_bytes *request);

/* Like tl_target_send(), but it waits for the reply and puts that in `message`, in place of the
 * request. Fails with -ENOSYS if the target does not know the command. */
int tl_target_ask(const struct tl_target *target, struct tl_bytes *message, struct tl_scan *reply,
                  struct tapline_error *error);

/* Fills an empty catalog, which the caller frees. Fails with -ENOSYS for a .NET runtime. */
int tl_target_list(const struct tl_target *target, struct tl_catalog *catalog,
                   struct tapline_error *error);

/* Asks a .NET runtime for its major version. Returns 0 if it does not say. */
unsigned long tl_target_dotnet_version(const struct tl_target *target);

#endif
