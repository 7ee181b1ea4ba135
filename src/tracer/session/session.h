/* A session's life: opened, selecting, run down, finished, freed. */
#ifndef TL_TRACER_SESSION_SESSION_H
#define TL_TRACER_SESSION_SESSION_H

#include "model/selection.h"
#include "tracer/session/drain.h"
#include "tracer/session/listener.h"

/* What every way of starting a session comes down to. Zero selects the default. */
struct tl_session_plan {
    struct tl_selection selection; /* passes to the session, even if that fails to open */
    struct tl_listener *listener;  /* or NULL; it passes too */
    struct tl_drain_plan drain;
    enum tapline_when_full when_full;
    enum tapline_switch stacks;

    /* Optional: who is at the other end of a socket. The host then hears no complaint about the
     * session, and a failure of the output shuts the socket down. */
    const char *client;
};

struct tapline_session {
    struct tl_recorder recorder;
    struct tl_drain drain;

    /* Constant while the session is in the registry. */
    uint64_t id;
    struct tl_drain_plan plan; /* with its own copies of all that it points to */
    struct tl_listener *listener;
    const char *client; /* or NULL */
    struct tl_selection selection;
    enum tapline_switch stacks;

    /* Under the registry's lock. */
    bool is_dormant; /* in a forked child: it selects, but has no buffer or drain */
    bool is_restarting;
    bool has_started;
    bool is_selecting;
    unsigned rundowns; /* under way */
    bool has_run_down; /* providers hear of it no more */
    bool is_finishing;
    bool is_drain_asked;
    bool is_finished;
    bool is_released;  /* by its owner; freed once no thread is left in it */
    bool is_inherited; /* it is the parent process's */
    bool is_awaited;   /* some thread waits for the drain, to mark it finished */
    bool is_copying;   /* for a snapshot */
    unsigned users;    /* other than its owner, that keep it from being freed */
    uint64_t
        rules_reported; /* a bit for each of the first rules: its keywords were complained of */
    int result;
    struct tapline_session_totals totals;
    struct tapline_session *next_inherited;
};

/* As tapline_session_open(), and closed the same way. It has opened the output, and delivered the
 * enable notices, when it returns. */
int tl_session_open(struct tl_session_plan *plan, struct tapline_session **out,
                    struct tapline_error *error);

/* Has the providers describe their state to the session. Needs the registry's lock, and drops it
 * meanwhile. */
void tl_session_run_down(struct tapline_session *session);

/* Runs rundown and selects no more events. The session must still be closed. */
void tl_session_stop(struct tapline_session *session);

/* Complains, once each, of keyword names that a provider with named keywords does not have. */
void tl_sessions_report_unknown_keywords(void);

/* The two steps at exit. They free nothing, since the host may still hold handles. */
void tl_sessions_run_down(void);
void tl_sessions_finish(void);

/* In a forked child, with the registry's lock. Returns whether any session is now dormant. With
 * `keep_writable`, none is, and a fire call that the fork interrupted can run to its end. */
bool tl_sessions_after_fork(bool keep_writable);

/* Starts the dormant sessions and returns their slots; then tells the providers. */
uint64_t tl_sessions_restart(void);
void tl_sessions_announce(uint64_t slots);

/* The steps that opening, restarting and finishing share. All but the second need the registry's
 * lock. */
uint64_t tl_session_new_id(void);
int tl_session_start_drain(struct tapline_session *session, struct tapline_error *error);
void tl_session_begin_selecting(struct tapline_session *session);
void tl_session_stop_selecting(struct tapline_session *session);
void tl_session_end_dormant(struct tapline_session *session, int result);
void tl_sessions_free_released(void);

#endif
