/* Whether an answer is due on a TCP connection, for made-up counters. */
#include "observe/exchange.h"
#include "unit.h"

/* So many segments went out and came in, the last ones so long ago. */
static struct tcp_info counters(uint32_t out, uint32_t sent_ms, uint32_t in, uint32_t received_ms)
{
    return (struct tcp_info){.tcpi_state = TL_TCP_ESTABLISHED,
                             .tcpi_snd_mss = 1448,
                             .tcpi_data_segs_out = out,
                             .tcpi_bytes_sent = 100ULL * out,
                             .tcpi_last_data_sent = sent_ms,
                             .tcpi_data_segs_in = in,
                             .tcpi_bytes_received = 100ULL * in,
                             .tcpi_last_data_recv = received_ms,
                             .tcpi_last_ack_recv = received_ms};
}

static unsigned due_at_first_look(bool is_accepted, struct tcp_info info)
{
    return tl_exchange_update((struct tl_exchange){0}, is_accepted, &info, 1000 * TL_SECOND).due;
}

/* Looks at an outgoing connection once a second. */
static unsigned due_after(const struct tcp_info *looks, size_t count)
{
    struct tl_exchange exchange = {0};
    for (size_t i = 0; i < count; i++)
        exchange = tl_exchange_update(exchange, false, &looks[i], (1000 + i) * TL_SECOND);
    return exchange.due;
}

TEST(an_answer_is_due_when_the_end_that_connected_spoke_last)
{
    assert_int_equal(due_at_first_look(false, counters(2, 8, 1, 900)), TL_DUE_SURELY);
    assert_int_equal(due_at_first_look(true, counters(2, 8, 1, 900)), TL_DUE_NOT);
    assert_int_equal(due_at_first_look(false, counters(1, 900, 2, 8)), TL_DUE_NOT);
    assert_int_equal(due_at_first_look(true, counters(1, 900, 2, 8)), TL_DUE_SURELY);
    assert_int_equal(due_at_first_look(false, counters(0, 900, 0, 900)), TL_DUE_NOT);
}

TEST(a_prompt_word_may_be_an_acknowledgement)
{
    assert_int_equal(due_at_first_look(false, counters(9, 896, 9, 900)), TL_DUE_LIKELY);
    struct tcp_info pong = counters(9, 900, 9, 820);
    pong.tcpi_rtt = 80000;
    assert_int_equal(due_at_first_look(true, pong), TL_DUE_LIKELY);
}

TEST(within_one_tick_a_delayed_acknowledgement_tells_and_a_keepalive_does_not)
{
    struct tcp_info info = counters(4, 2000, 2, 2000);
    assert_int_equal(due_at_first_look(false, info), TL_DUE_NOT);
    info.tcpi_last_ack_recv = 1960;
    assert_int_equal(due_at_first_look(false, info), TL_DUE_LIKELY);
    info.tcpi_last_ack_recv = 1000;
    assert_int_equal(due_at_first_look(false, info), TL_DUE_NOT);
}

TEST(slow_requests_that_follow_each_other_at_once_stay_due_until_the_last_is_answered)
{
    struct tcp_info looks[] = {counters(1, 8, 0, 8), counters(2, 8, 1, 8), counters(3, 8, 2, 8),
                               counters(3, 1008, 3, 8), counters(4, 8, 4, 8)};
    assert_int_equal(due_after(looks, 3), TL_DUE_LIKELY);
    assert_int_equal(due_after(looks, 4), TL_DUE_NOT);
    assert_int_equal(due_after(looks, 5), TL_DUE_NOT);
}

TEST(a_doubt_ends_once_quick_answers_keep_step_with_the_requests)
{
    struct tcp_info looks[] = {counters(1, 8, 0, 8), counters(9, 8, 9, 8), counters(20, 8, 20, 8)};
    assert_int_equal(due_after(looks, 2), TL_DUE_PERHAPS);
    assert_int_equal(due_after(looks, 3), TL_DUE_NOT);
}

/* The first query came right after the login, so nothing showed that it was due. */
TEST(a_client_whose_data_acknowledged_our_answer_has_asked_again)
{
    struct tcp_info first = counters(2, 8, 3, 8), next = counters(3, 8, 4, 8);
    first.tcpi_segs_in = 3 + 2;
    struct tl_exchange before =
        tl_exchange_update((struct tl_exchange){0}, true, &first, 1000 * TL_SECOND);
    assert_int_equal(before.due, TL_DUE_NOT);
    next.tcpi_segs_in = 4 + 2;
    assert_int_equal(tl_exchange_update(before, true, &next, 1001 * TL_SECOND).due, TL_DUE_LIKELY);
    next.tcpi_segs_in = 4 + 3;
    assert_int_equal(tl_exchange_update(before, true, &next, 1001 * TL_SECOND).due, TL_DUE_NOT);
}

TEST(a_log_or_a_heartbeat_expects_no_answer)
{
    assert_int_equal(due_at_first_look(false, counters(50, 8, 0, 900)), TL_DUE_NOT);
    struct tcp_info log[] = {counters(1, 8, 0, 8), counters(2, 8, 0, 1008)};
    assert_int_equal(due_after(log, 2), TL_DUE_NOT);
    struct tcp_info beats[] = {counters(5, 8, 3, 900), counters(6, 8, 3, 1900)};
    assert_int_equal(due_after(beats, 2), TL_DUE_PERHAPS);
}

TEST(a_request_is_no_heartbeat_for_following_a_slow_connect_or_an_acknowledgement)
{
    struct tcp_info connected[] = {counters(0, 900, 0, 900), counters(1, 8, 0, 8)};
    connected[0].tcpi_state = TL_TCP_SYN_SENT;
    assert_int_equal(due_after(connected, 2), TL_DUE_SURELY);
    struct tcp_info acknowledged[] = {counters(9, 896, 9, 900), counters(10, 8, 9, 1900)};
    assert_int_equal(due_after(acknowledged, 2), TL_DUE_SURELY);
}

/* A Redis replica reports each second, and its master pings it every ten. */
TEST(a_heartbeat_stays_one_after_the_other_end_has_spoken)
{
    struct tcp_info beats[] = {counters(5, 8, 3, 900), counters(6, 8, 3, 1900),
                               counters(7, 8, 4, 500)};
    assert_int_equal(due_after(beats, 3), TL_DUE_PERHAPS);
}
