#ifndef TL_EXPORT_STATS_H
#define TL_EXPORT_STATS_H

#include "analysis/stats.h"

void tl_put_stats_text(struct tl_bytes *out, const struct tl_stats *stats);
void tl_put_stats_json(struct tl_bytes *out, const struct tl_stats *stats);

#endif
