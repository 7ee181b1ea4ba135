#include "agent/attachment.h"

#include "agent/method_names.h"
#include "base/error.h"
#include "base/future.h"
#include "record/library_session.h"
#include "record/sessions.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PATIENCE_SECONDS = 5
};

struct tl_attachment {
    struct tl_future future;
    struct tl_target target;
    struct tl_request request;
    struct tl_arena text;
    tl_session_end_handler *on_end;
    void *context;

    struct tl_feed *feeds[2]; /* of the main session and of the libraries', or NULL */
    struct tapline_error error;
    int result;
};

static void free_attachment(void *context)
{
    struct tl_attachment *attachment = context;
    for (size_t i = 0; i < TL_COUNT_OF(attachment->feeds); i++)
        if (attachment->feeds[i])
            attachment->feeds[i]->close(attachment->feeds[i], false);
    tl_arena_free(&attachment->text);
    free(attachment);
}

static int start_main_session(struct tl_attachment *attachment)
{
    const struct tl_target *target = &attachment->target;
    struct tl_selection selection = {0};
    struct tl_ipc_collect collect = tl_sessions_options(&attachment->request);
    struct tl_session_feed_options options = {.target = target,
                                              .collect = &collect,
                                              .selection = &selection,
                                              .on_end = attachment->on_end,
                                              .context = attachment->context,
                                              .purpose = TL_SESSION_MAIN};
    struct tapline_error *error = &attachment->error;
    int result = tl_request_select(&attachment->request, target->kind, true, &selection, error);
    if (result == 0 && target->kind == TL_TRACER_DOTNET)
        result =
            tl_selection_parse(&selection, TL_DOTNET_PRECOMPILED_CALLS, TL_SYNTAX_TAPLINE, error);
    if (result == 0)
        result = tl_session_feed_open(&options, &attachment->feeds[0], error);
    tl_selection_free(&selection);
    return result;
}

/* Providers that .NET cannot take, such as a pattern, are meant for the other programs. */
static void run(void *context)
{
    struct tl_attachment *attachment = context;
    bool is_dotnet = attachment->target.kind == TL_TRACER_DOTNET;
    int result = start_main_session(attachment);
    if (result == -EINVAL && is_dotnet && attachment->request.providers) {
        attachment->request.providers = NULL;
        result = start_main_session(attachment);
    }
    if (result == 0 && is_dotnet)
        result = tl_library_session_open(&attachment->request, &attachment->target, false,
                                         &attachment->feeds[1], &attachment->error);
    attachment->result = result;
}

struct tl_attachment *tl_attachment_start(const struct tl_target *target,
                                          const struct tl_request *request,
                                          tl_session_end_handler *on_end, void *context)
{
    struct tl_attachment *attachment = malloc(sizeof *attachment);
    if (!attachment)
        return NULL;
    *attachment = (struct tl_attachment){.target = *target, .on_end = on_end, .context = context};
    struct tl_arena *text = &attachment->text;
    attachment->target.patience_seconds = PATIENCE_SECONDS;
    attachment->request = (struct tl_request){
        .providers = request->providers ? tl_arena_string(text, request->providers) : NULL,
        .profiles = tl_arena_string(text, request->profiles),
        .buffer_mb = request->buffer_mb,
        .when_full = request->when_full,
        .stacks = request->stacks,
        .rundown = request->rundown};
    attachment->future =
        (struct tl_future){.run = run, .discard = free_attachment, .context = attachment};
    if (!text->failed && tl_future_start(&attachment->future, "attachment") == 0)
        return attachment;
    free_attachment(attachment);
    return NULL;
}

int tl_attachment_finish(struct tl_attachment *attachment, struct tl_engine *engine,
                         struct tapline_error *error)
{
    if (!tl_future_try_join(&attachment->future))
        return -EAGAIN;
    int result = attachment->result < 0 ? tl_fail(error, -EIO, "%s", attachment->error.message) : 0;
    for (size_t i = 0; result == 0 && i < TL_COUNT_OF(attachment->feeds); i++) {
        if (attachment->feeds[i])
            tl_engine_add(engine, attachment->feeds[i]);
        attachment->feeds[i] = NULL;
    }
    free_attachment(attachment);
    return result;
}

void tl_attachment_abandon(struct tl_attachment *attachment)
{
    tl_future_abandon(&attachment->future);
}
