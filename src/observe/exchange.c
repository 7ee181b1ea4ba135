#include "observe/exchange.h"

/* An acknowledgement follows within this time, and a round trip more if the peer sends it. */
#define PROMPT_MS 20

/* TCP delays its own acknowledgements for at most 200 ms. Later ones answer keepalive probes. */
#define LATEST_ACK_MS 300

/* A request may be written in this many short pieces. More make a stream, such as a log. */
#define MOST_REQUEST_PIECES 4

/* What one end has sent. */
struct direction {
    uint32_t segments;
    uint32_t age_ms; /* of the last one, or else of the connection */
    uint64_t bytes;
};

/* Any data from the peer acknowledges ours. So we spoke last if ours has not been acknowledged, or
 * only after the peer's last data. */
static bool have_we_spoken_last(const struct tcp_info *info)
{
    return info->tcpi_unacked ||
           (info->tcpi_last_ack_recv < info->tcpi_last_data_recv &&
            info->tcpi_last_data_recv - info->tcpi_last_ack_recv <= LATEST_ACK_MS);
}

/* For when all our data has been acknowledged. If no bare acknowledgement has come since the last
 * look, the peer's own data did that, and so came after ours. */
static bool has_peer_spoken_last(const struct tl_exchange *before, const struct tl_exchange *now)
{
    return before->requests && now->bare_acks == before->bare_acks;
}

/* Both ends spoke within one tick. Mostly that was a quick answer. But if an answer was due before,
 * it has come, and the next request has followed at once. */
static enum tl_answer_due judge_tie(const struct tl_exchange *before, const struct tl_exchange *now,
                                    bool is_accepted, const struct tcp_info *info)
{
    if (have_we_spoken_last(info))
        return is_accepted ? TL_DUE_NOT : TL_DUE_LIKELY;
    if (now->requests == before->requests)
        return now->answers == before->answers ? before->due : TL_DUE_NOT;
    if (has_peer_spoken_last(before, now))
        return is_accepted ? TL_DUE_LIKELY : TL_DUE_NOT;
    if (before->due == TL_DUE_NOT)
        return TL_DUE_NOT;
    bool has_kept_step = now->answers - before->answers <= now->requests - before->requests;
    if (!has_kept_step)
        return TL_DUE_PERHAPS; /* the answers have caught up, or come in several pieces */
    return before->due >= TL_DUE_LIKELY ? TL_DUE_LIKELY : TL_DUE_NOT;
}

static bool is_stream(struct direction asking, const struct tcp_info *info)
{
    return asking.segments > asking.bytes / TL_MAX(info->tcpi_snd_mss, 1) + MOST_REQUEST_PIECES;
}

/* A peer that has closed its end sends no answer, but may still expect one. */
static bool can_be_answered(bool is_accepted, uint8_t state)
{
    return state == TL_TCP_ESTABLISHED ||
           (is_accepted ? state == TL_TCP_CLOSE_WAIT
                        : state == TL_TCP_FIN_WAIT1 || state == TL_TCP_FIN_WAIT2);
}

struct tl_exchange tl_exchange_update(struct tl_exchange before, bool is_accepted,
                                      const struct tcp_info *info, uint64_t now_ns)
{
    struct direction ours = {info->tcpi_data_segs_out, info->tcpi_last_data_sent,
                             info->tcpi_bytes_sent};
    struct direction theirs = {info->tcpi_data_segs_in, info->tcpi_last_data_recv,
                               info->tcpi_bytes_received};
    struct direction asking = is_accepted ? theirs : ours, answering = is_accepted ? ours : theirs;
    struct tl_exchange now = {.requests = asking.segments,
                              .answers = answering.segments,
                              .bare_acks = info->tcpi_segs_in - info->tcpi_data_segs_in,
                              .asked_ns = now_ns - TL_MIN(now_ns, asking.age_ms * TL_MILLISECOND)};
    bool has_asked_again = before.due == TL_DUE_SURELY && !before.is_held_up &&
                           now.requests != before.requests &&
                           now.asked_ns > before.asked_ns + LATEST_ACK_MS * TL_MILLISECOND;
    now.is_one_way = before.is_one_way || (has_asked_again && now.answers == before.answers);
    now.is_held_up =
        info->tcpi_state == TL_TCP_SYN_SENT || (!is_accepted && info->tcpi_notsent_bytes);
    uint32_t prompt_ms = PROMPT_MS + (is_accepted ? info->tcpi_rtt / 500 : 0);

    if (now.is_held_up)
        now.due = TL_DUE_SURELY;
    else if (!now.requests || !can_be_answered(is_accepted, info->tcpi_state))
        now.due = TL_DUE_NOT;
    else if (!now.answers)
        now.due = now.is_one_way || is_stream(asking, info) ? TL_DUE_NOT : TL_DUE_SURELY;
    else if (answering.age_ms == asking.age_ms)
        now.due = (uint8_t)judge_tie(&before, &now, is_accepted, info);
    else if (answering.age_ms > asking.age_ms)
        now.due = answering.age_ms - asking.age_ms > prompt_ms ? TL_DUE_SURELY : TL_DUE_LIKELY;
    if (now.is_one_way && !now.is_held_up)
        now.due = TL_MIN(now.due, TL_DUE_PERHAPS);
    return now;
}
