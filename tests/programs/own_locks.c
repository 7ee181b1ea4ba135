/* Has no lock of its own, but makes two threads contend for the library's. */
#include "common.h"

#include <tapline/tapline.h>

static void *open_and_close(void *unused)
{
    while (now_ms(CLOCK_THREAD_CPUTIME_ID) < 100) {
        struct tapline_provider *provider;
        CHECK(tapline_provider_open("Brief", NULL, 0, &provider) == 0);
        tapline_provider_close(provider);
    }
    return unused;
}

int main(void)
{
    pthread_t other = start_thread(open_and_close, 0);
    open_and_close(NULL);
    return pthread_join(other, NULL);
}
