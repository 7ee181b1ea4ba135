#include "model/source.h"

const char *tl_missing_cause(uint32_t missing)
{
    if (missing & TL_MISSING_END)
        return "a process ended before it had sent its last events";
    if (missing & TL_MISSING_AFTER_FAILURE)
        return "recording stopped at an error while the program went on";
    if (missing & TL_MISSING_CHILD)
        return "a child process could not record";
    if (missing & TL_MISSING_START)
        return "a file that held some of them was removed or cut";
    if (missing & TL_MISSING_UNREGISTERED)
        return "the program had no memory to register some of its events";
    if (missing & TL_MISSING_UNATTACHED)
        return "a new worker or program ran for a moment before it was attached to";
    return "the cause is one that a later version of Tapline knows";
}
