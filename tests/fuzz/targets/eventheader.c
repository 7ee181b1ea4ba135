/* A tracepoint's name, a NUL, and an EventHeader event. */
#include "fuzz.h"

#include "format/eventheader/decode.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tl_scan scan = tl_scan_of(data, size);
    const char *tracepoint = tl_scan_string(&scan);
    struct tl_eh_decoder decoder = {0};
    struct fuzz_printers printers = {0};
    for (int sighting = 0; sighting < 2; sighting++) { /* the second finds its schema known */
        struct tapline_event event = {0};
        REQUIRE(tl_eh_decode(&decoder, tracepoint, scan, &event) == 0 && event.schema_index == 0);
        fuzz_print(&printers, &event);
    }
    fuzz_printers_free(&printers);
    tl_eh_decoder_free(&decoder);
    return 0;
}
