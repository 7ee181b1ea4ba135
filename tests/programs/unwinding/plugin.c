/* Calls back from a frame of FRAME_BYTES, in a function named INNER. */

__attribute__((visibility("default"))) int plugin_call(void (*callback)(void));

__attribute__((noinline)) static int INNER(void (*callback)(void))
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 1;
    callback();
    return frame[0];
}

int plugin_call(void (*callback)(void))
{
    return INNER(callback) + 1;
}
