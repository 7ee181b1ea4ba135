#include "export/otlp/live.h"

#include "base/error.h"
#include "export/otlp/live_reader.h"
#include "stream/stage.h"

#include <stdlib.h>

#define USUAL_LIFETIME_NS (3600 * TL_SECOND)
#define USUAL_LEAST_OVERLAP_NS (5 * TL_SECOND)
#define USUAL_MOST_OVERLAP_NS (300 * TL_SECOND)
#define LEAST_LIFETIME_NS (60 * TL_SECOND) /* however soon a reader wants relief */
#define RETRY_NS (60 * TL_SECOND)          /* after a reader could not be started */
#define TELLING_INTERVAL_NS (60 * TL_SECOND)

/* Each reader goes through these, in this order. */
enum role {
    SUCCESSOR,
    SENDER,
    RETIRED, /* its tap has ended, and it is reading the rest */
    ROLES
};

struct tl_otlp_live {
    struct tl_stage stage;
    struct tl_otlp_live_options options;
    struct tl_otlp_reader *readers[ROLES]; /* any may be NULL */
    uint64_t next_start_ns;
    uint64_t told_losses;
    uint64_t next_telling_ns;
};

static struct tl_otlp_live *live_of(struct tl_output *output)
{
    return TL_CONTAINER_OF(output, struct tl_otlp_live, stage.output);
}

static void start_successor(struct tl_otlp_live *live, uint64_t time_ns)
{
    const struct tl_otlp_live_options *options = &live->options;
    if (time_ns < live->next_start_ns)
        return;
    struct tapline_error error;
    if (tl_otlp_reader_open(options->engine, time_ns, options->client, &live->readers[SUCCESSOR],
                            &error) < 0) {
        live->next_start_ns = time_ns + RETRY_NS;
        tl_fail_within(&error, 0, "OTLP");
        options->client->settings.note(error.message);
    } else if (options->trace_number) {
        ++*options->trace_number;
    }
}

static void hand_over(struct tl_otlp_live *live)
{
    struct tl_otlp_reader **readers = live->readers;
    if (readers[SENDER]) {
        readers[SENDER]->ceded_after_ns = readers[SUCCESSOR]->start_ns;
        tl_tap_end(readers[SENDER]->tap);
    }
    tl_tap_mark(readers[SUCCESSOR]->tap);
    readers[RETIRED] = readers[SENDER];
    readers[SENDER] = readers[SUCCESSOR];
    readers[SUCCESSOR] = NULL;
}

static void ensure_sender(struct tl_otlp_live *live)
{
    if (live->readers[SENDER])
        return;
    start_successor(live, live->options.engine->written_ns);
    if (live->readers[SUCCESSOR])
        hand_over(live);
}

static bool is_successor_ready(const struct tl_otlp_live *live, uint64_t time_ns)
{
    uint64_t start_ns = live->readers[SUCCESSOR]->start_ns;
    return time_ns >= start_ns + live->options.most_overlap_ns ||
           (time_ns >= start_ns + live->options.least_overlap_ns &&
            live->readers[SENDER]->closed_until_ns > start_ns);
}

static void renew_if_due(struct tl_otlp_live *live, uint64_t time_ns)
{
    struct tl_otlp_reader **readers = live->readers;
    if (readers[RETIRED] && pthread_tryjoin_np(readers[RETIRED]->thread, NULL) == 0) {
        tl_otlp_reader_close(readers[RETIRED]);
        readers[RETIRED] = NULL;
    }
    if (readers[RETIRED] || !readers[SENDER])
        return;
    uint64_t lifetime_ns = live->options.lifetime_ns;
    if (readers[SENDER]->wants_relief)
        lifetime_ns = TL_MIN(lifetime_ns, LEAST_LIFETIME_NS);
    if (readers[SUCCESSOR] && is_successor_ready(live, time_ns))
        hand_over(live);
    else if (!readers[SUCCESSOR] && time_ns >= readers[SENDER]->start_ns + lifetime_ns)
        start_successor(live, time_ns);
}

static void tell_of_losses(struct tl_otlp_live *live, uint64_t time_ns)
{
    if (time_ns < live->next_telling_ns)
        return;
    live->next_telling_ns = time_ns + TELLING_INTERVAL_NS;
    uint64_t losses =
        tl_otlp_client_undelivered(live->options.client) + live->options.client->skipped_events;
    if (losses == live->told_losses)
        return;
    live->told_losses = losses;
    struct tl_bytes line = {0};
    tl_bytes_text(&line, "so far, ");
    tl_otlp_put_summary(&line, live->options.client);
    live->options.client->settings.note(tl_bytes_string(&line));
    tl_bytes_free(&line);
}

static int take_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    struct tl_otlp_live *live = live_of(output);
    ensure_sender(live);
    if (live->readers[SUCCESSOR])
        tl_tap_events(live->readers[SUCCESSOR]->tap, events, count, is_sorted);
    const struct tl_otlp_reader *sender = live->readers[SENDER];
    size_t skipped = sender ? tl_tap_events(sender->tap, events, count, is_sorted) : count;
    if (skipped)
        live->options.client->skipped_events += skipped;
    return tl_stage_events(output, events, count, is_sorted);
}

static int take_loss(struct tl_output *output, const struct tapline_event *loss)
{
    struct tl_otlp_live *live = live_of(output);
    for (enum role role = 0; role < RETIRED; role++)
        if (live->readers[role])
            tl_tap_loss(live->readers[role]->tap, loss);
    return tl_stage_loss(output, loss);
}

static int flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct tl_otlp_live *live = live_of(output);
    ensure_sender(live);
    for (enum role role = 0; role < RETIRED; role++)
        if (live->readers[role])
            tl_tap_flush(live->readers[role]->tap, time_ns, info);
    if (!info->complete) {
        renew_if_due(live, time_ns);
        tell_of_losses(live, time_ns);
    }
    return tl_stage_flush(output, time_ns, info);
}

static void set_default(uint64_t *ns, uint64_t usual_ns)
{
    *ns = *ns ? *ns : usual_ns;
}

struct tl_otlp_live *tl_otlp_live_open(const struct tl_otlp_live_options *options)
{
    struct tl_otlp_live *live = malloc(sizeof *live);
    if (!live)
        return NULL;
    *live = (struct tl_otlp_live){.stage.output = {.events = take_events,
                                                   .loss = take_loss,
                                                   .flush = flush,
                                                   .close = tl_stage_close},
                                  .options = *options};
    set_default(&live->options.lifetime_ns, USUAL_LIFETIME_NS);
    set_default(&live->options.least_overlap_ns, USUAL_LEAST_OVERLAP_NS);
    set_default(&live->options.most_overlap_ns, USUAL_MOST_OVERLAP_NS);
    return live;
}

struct tl_stage *tl_otlp_live_stage(struct tl_otlp_live *live)
{
    return &live->stage;
}

void tl_otlp_live_finish(struct tl_otlp_live *live)
{
    for (enum role role = 0; role < ROLES; role++) {
        struct tl_otlp_reader *reader = live->readers[role];
        if (!reader)
            continue;
        tl_tap_end(reader->tap);
        pthread_join(reader->thread, NULL);
        tl_otlp_reader_close(reader);
        live->readers[role] = NULL;
    }
}

void tl_otlp_live_close(struct tl_otlp_live *live)
{
    free(live);
}
