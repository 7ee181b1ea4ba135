/* What the recorder noted of a server as a whole. Its notes on single requests are operations. */
#include "facts/decoder.h"

static void take_earlier(void *state, const struct tl_decoding *decoding)
{
    (void)state;
    struct tl_fact fact = tl_fact_at(TL_FACT_EARLIER_CLIENTS, decoding);
    fact.earlier =
        (struct tl_earlier_clients){tl_decoded_number(decoding, 0), tl_decoded_number(decoding, 1),
                                    tl_decoded_number(decoding, 2)};
    tl_facts_emit(decoding->facts, &fact);
}

static void take_displaced(void *state, const struct tl_decoding *decoding)
{
    (void)state;
    struct tl_fact fact = tl_fact_at(TL_FACT_DISPLACEMENT, decoding);
    tl_facts_emit(decoding->facts, &fact);
}

static const struct tl_event_handler handlers[] = {
    {TL_REQUESTS_PROVIDER, TL_NOTE_EARLIER, take_earlier,
     .fields = {"Clients", "LongestNs", "LongestFirstNs"}},
    {TL_REQUESTS_PROVIDER, TL_NOTE_DISPLACED, .take = take_displaced},
    {0}};

const struct tl_decoder tl_decoder_request_notes = {
    TL_BIT(TL_FACT_EARLIER_CLIENTS) | TL_BIT(TL_FACT_DISPLACEMENT), .handlers = handlers};
