/* Tests on GUIDs. */
#ifndef TL_BASE_GUID_H
#define TL_BASE_GUID_H

#include "base/scan.h"

#include <tapline/api.h>

/* `guid` may be unaligned. */
static inline bool tl_guid_is_zero(const void *guid)
{
    return (tl_load_u64(guid) | tl_load_u64((const char *)guid + 8)) == 0;
}

static inline const struct tapline_guid *tl_guid_or_null(const struct tapline_guid *guid)
{
    return tl_guid_is_zero(guid) ? NULL : guid;
}

#endif
