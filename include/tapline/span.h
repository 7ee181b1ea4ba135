/* A span is a scope that can outlive its block: for coroutines, fibers and callbacks.
 *
 * It is either running on one thread, whose events then carry its ids, or suspended. Suspend it
 * before the thread turns to other work, and resume it on whichever thread goes on. Spans and
 * scopes nest, and suspending a span also sets aside those that are open within it.
 *
 * Only one thread at a time may use a span. Everything here is async-signal-safe. */
#ifndef TAPLINE_SPAN_H
#define TAPLINE_SPAN_H

#include "macros.h"

#include <errno.h>

#if defined(TAPLINE_SHORT_ERRORS_) && __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#define TAPLINE_TRACEPARENT_SIZE 56 /* with the NUL */

/* What a span passes on to its children, in this process or another. Zeroed, it is empty. */
struct tapline_context {
    struct tapline_guid activity; /* zeros if the parent is in another process */
    uint8_t trace_id[16];         /* this and the rest are W3C Trace Context's, or zeros */
    uint8_t span_id[8];
    uint8_t trace_flags;
};

/* The members are the library's. Zeroed, it has ended. To move one, copy it and zero the old. */
struct tapline_span {
    struct tapline_scope scope; /* while suspended, `enclosing` holds the ids to go on with */
    const struct tapline_probe *suspend_probe;
    const struct tapline_probe *resume_probe;
    struct tapline_context for_children;
    bool is_open; /* whether or not it is recorded, which `scope.stop` says */
    bool is_suspended;
};

/* TAPLINE_SPAN_START(span, parent, provider, task, level, keywords, field...)
 *
 * Fires <task>Start and leaves *span running. `parent` points to a context, or is NULL for the
 * thread's activity. In C the span may be uninitialized; a tapline::span first ends its old one. */
#define TAPLINE_SPAN_START(span, parent, provider, task, level, ...) \
    TAPLINE_SPAN_START_(span, parent, provider, task, level, __VA_ARGS__)

/* TAPLINE_SPAN_STOP(span, provider, task, level, keywords, field...)
 *
 * Ends the span with fields on its Stop. The provider and the task must be those of its Start. */
#define TAPLINE_SPAN_STOP(span, ...)                       \
    do {                                                   \
        struct tapline_span *const tapline_span_ = (span); \
        tapline_span_resume(tapline_span_);                \
        TAPLINE_STOP_(&tapline_span_->scope, __VA_ARGS__); \
        tapline_span_end(tapline_span_);                   \
    } while (0)

/* Returns the thread to the activity that it had before. Does nothing unless the span runs. */
TAPLINE_FUNCTION void tapline_span_suspend(struct tapline_span *span) TAPLINE_IF_DISABLED();

/* Goes on with the span on this thread. Does nothing unless it is suspended. */
TAPLINE_FUNCTION void tapline_span_resume(struct tapline_span *span) TAPLINE_IF_DISABLED();

/* Fires the Stop of a span that is suspended, or running on this thread. Does nothing if the span
 * has ended. */
TAPLINE_FUNCTION void tapline_span_end(struct tapline_span *span) TAPLINE_IF_DISABLED();

/* The context for the span's children. A span that nobody records passes its parent's on. */
static inline const struct tapline_context *tapline_span_context(const struct tapline_span *span)
{
    return &span->for_children;
}

/* Reads the value of a traceparent header: `size` bytes that need no NUL. Returns 0, or -EINVAL and
 * an empty context if it is not valid. */
TAPLINE_FUNCTION int tapline_context_parse(struct tapline_context *context, const char *traceparent,
                                           size_t size)
    TAPLINE_IF_DISABLED(*context = TAPLINE_ZERO(tapline_context); return 0);

/* Writes the traceparent for an outgoing call. Returns 0, or -ENODATA and an empty string if the
 * context continues no trace. */
TAPLINE_FUNCTION int tapline_context_format(const struct tapline_context *context,
                                            char traceparent[TAPLINE_TRACEPARENT_SIZE])
    TAPLINE_IF_DISABLED(traceparent[0] = '\0'; return -ENODATA);

/* ---- Nothing below is meant to be named by a program, but for the class tapline::span. ---- */

/* Enters a new activity, as the child of the span's context. */
TAPLINE_FUNCTION void tapline_span_enter(struct tapline_span *span,
                                         const struct tapline_probe *stop,
                                         const struct tapline_probe *suspend,
                                         const struct tapline_probe *resume) TAPLINE_IF_DISABLED();

/* Follows the Start, even one that nobody wanted. If a recorded span continues a trace, this gives
 * it its id there and fires `link`. */
TAPLINE_FUNCTION void tapline_span_open(struct tapline_span *span, const struct tapline_probe *link)
    TAPLINE_IF_DISABLED();

TAPLINE_INLINE struct tapline_span *tapline_span_reset_(struct tapline_span *span,
                                                        const struct tapline_context *parent)
{
    span->scope.stop = NULL;
    span->is_open = false;
    span->is_suspended = false;
    span->for_children = parent ? *parent : TAPLINE_ZERO(tapline_context);
    return span;
}

#ifdef TAPLINE_DISABLED

#define TAPLINE_SPAN_START_(span, parent, ...) \
    do {                                       \
        tapline_span_reset_(span, parent);     \
        TAPLINE_FIRE_(0, 0, __VA_ARGS__);      \
    } while (0)

#else

#define TAPLINE_SPAN_START_(span, parent, provider, task, level, ...)                             \
    do {                                                                                          \
        struct tapline_span *const tapline_span_ = tapline_span_reset_(span, parent);             \
        TAPLINE_STEP_(tapline_start_, START, "Start", provider, task, level, __VA_ARGS__);        \
        TAPLINE_STEP_(tapline_stop_, STOP, "Stop", provider, task, level,                         \
                      TAPLINE_KEYWORDS_(__VA_ARGS__));                                            \
        TAPLINE_STEP_(tapline_suspend_, SUSPEND, "Suspend", provider, task, level,                \
                      TAPLINE_KEYWORDS_(__VA_ARGS__));                                            \
        TAPLINE_STEP_(tapline_resume_, RESUME, "Resume", provider, task, level,                   \
                      TAPLINE_KEYWORDS_(__VA_ARGS__));                                            \
        TAPLINE_STEP_(tapline_link_, RECEIVE, "Link", provider, task, level,                      \
                      TAPLINE_KEYWORDS_(__VA_ARGS__), TAPLINE_BLOB("trace_id", NULL, 0),          \
                      TAPLINE_BLOB("span_id", NULL, 0), TAPLINE_BLOB("parent_span_id", NULL, 0)); \
        TAPLINE_SEND_(                                                                            \
            tapline_start_,                                                                       \
            tapline_span_enter(tapline_span_, tapline_stop_, tapline_suspend_, tapline_resume_),  \
            __VA_ARGS__)                                                                          \
        tapline_span_open(tapline_span_, tapline_link_);                                          \
    } while (0)

#endif

#ifdef __cplusplus
extern "C++" {
#ifdef __cpp_impl_coroutine

/* Finds the awaiter as co_await does. */
template <class Awaitable> decltype(auto) tapline_awaiter_of_(Awaitable &&awaitable)
{
    if constexpr (requires { static_cast<Awaitable &&>(awaitable).operator co_await(); })
        return static_cast<Awaitable &&>(awaitable).operator co_await();
    else if constexpr (requires { operator co_await(static_cast<Awaitable &&>(awaitable)); })
        return operator co_await(static_cast<Awaitable &&>(awaitable));
    else
        return static_cast<Awaitable &>(awaitable);
}

template <class Awaiter> class tapline_awaiting_
{
  public:
    template <class Awaitable>
    tapline_awaiting_(tapline_span *span, Awaitable &&awaitable)
        : span_(span), awaiter_(tapline_awaiter_of_(static_cast<Awaitable &&>(awaitable)))
    {
    }

    tapline_awaiting_(const tapline_awaiting_ &) = delete;

    /* For when await_suspend() throws, or the coroutine is destroyed while it waits. */
    ~tapline_awaiting_()
    {
        tapline_span_resume(span_);
    }

    bool await_ready()
    {
        return awaiter_.await_ready();
    }

    /* The span is suspended first, since another thread may resume the coroutine at once. */
    template <class Handle> auto await_suspend(Handle handle)
    {
        tapline_span_suspend(span_);
        return awaiter_.await_suspend(handle);
    }

    decltype(auto) await_resume()
    {
        tapline_span_resume(span_);
        return awaiter_.await_resume();
    }

  private:
    tapline_span *span_;
    Awaiter awaiter_;
};

#endif

namespace tapline
{

/* Owns a span, and ends it when it is destroyed. TAPLINE_SPAN_START starts it. */
class span : public tapline_span
{
  public:
    span() noexcept : tapline_span()
    {
    }

    span(span &&other) noexcept : tapline_span(other.release())
    {
    }

    span &operator=(span &&other) noexcept
    {
        const tapline_span taken = other.release();
        end();
        static_cast<tapline_span &>(*this) = taken;
        return *this;
    }

    ~span()
    {
        end();
    }

    void suspend() noexcept
    {
        tapline_span_suspend(this);
    }

    void resume() noexcept
    {
        tapline_span_resume(this);
    }

    void end() noexcept
    {
        if (is_open)
            tapline_span_end(this);
    }

    const tapline_context *context() const noexcept
    {
        return tapline_span_context(this);
    }

#ifdef __cpp_impl_coroutine
    /* `co_await span.await(x)` is `co_await x` with the span suspended meanwhile. A coroutine that
     * has several spans open awaits through the outermost. */
    template <class Awaitable> [[nodiscard]] auto await(Awaitable &&awaitable)
    {
        using awaiter = decltype(tapline_awaiter_of_(static_cast<Awaitable &&>(awaitable)));
        return tapline_awaiting_<awaiter>(this, static_cast<Awaitable &&>(awaitable));
    }
#endif

  private:
    tapline_span release() noexcept
    {
        const tapline_span taken = *this;
        static_cast<tapline_span &>(*this) = tapline_span();
        return taken;
    }
};

} // namespace tapline

TAPLINE_INLINE tapline_span *tapline_span_reset_(tapline::span *span, const tapline_context *parent)
{
    span->end();
    return tapline_span_reset_(static_cast<tapline_span *>(span), parent);
}
}
#endif

#endif
