/* A perf.data file or pipe, with its tracepoint formats. */
#include "fuzz.h"

/* libtraceevent leaks a token when it gives up on a malformed format. */
const char *known_leaks(void) __asm__("__lsan_default_suppressions");
__attribute__((visibility("default"))) const char *known_leaks(void)
{
    return "leak:libtraceevent.so";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= 8 && memcmp(data, "PERFILE2", 8) == 0)
        fuzz_read_trace(data, size);
    return 0;
}
