#include "format/nettrace/layout.h"

#include "base/compiler.h"

static const uint8_t codes[TAPLINE_TYPE_DECIMAL + 1] = {
    [TAPLINE_TYPE_STRUCT] = 1,   [TAPLINE_TYPE_BOOL] = 3,     [TAPLINE_TYPE_CHAR16] = 4,
    [TAPLINE_TYPE_INT8] = 5,     [TAPLINE_TYPE_UINT8] = 6,    [TAPLINE_TYPE_INT16] = 7,
    [TAPLINE_TYPE_UINT16] = 8,   [TAPLINE_TYPE_INT32] = 9,    [TAPLINE_TYPE_UINT32] = 10,
    [TAPLINE_TYPE_INT64] = 11,   [TAPLINE_TYPE_UINT64] = 12,  [TAPLINE_TYPE_FLOAT] = 13,
    [TAPLINE_TYPE_DOUBLE] = 14,  [TAPLINE_TYPE_DECIMAL] = 15, [TAPLINE_TYPE_FILETIME] = 16,
    [TAPLINE_TYPE_GUID] = 17,    [TAPLINE_TYPE_STRING] = 18,  [TAPLINE_TYPE_VARINT] = 20,
    [TAPLINE_TYPE_VARUINT] = 21, [TAPLINE_TYPE_CHAR] = 23,    [TAPLINE_TYPE_BOOL8] = 26,
};

uint8_t tl_nettrace_code_of(enum tapline_type type)
{
    return codes[type];
}

enum tapline_type tl_nettrace_type_of(uint32_t code)
{
    for (unsigned type = 1; code && type < TL_COUNT_OF(codes); type++)
        if (codes[type] == code)
            return (enum tapline_type)type;
    return 0;
}
