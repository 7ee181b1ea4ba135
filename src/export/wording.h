/* An analysis in words, for any view. Each function appends one line's worth of printable text to
 * `out`, without the line's end. */
#ifndef TL_EXPORT_WORDING_H
#define TL_EXPORT_WORDING_H

#include "analysis/analysis.h"

/* With its unit. Of the large values, only fields give any text. */
void tl_put_value(struct tl_bytes *out, const struct tl_value *value);

void tl_put_finding(struct tl_bytes *out, const struct tl_finding *finding);

/* Which program, which time and how many events. */
void tl_put_scope(struct tl_bytes *out, const struct tl_analysis *analysis);

/* What the trace lacks, and so why its figures may be off; nothing, if it is whole. */
void tl_put_losses(struct tl_bytes *out, const struct tl_analysis *analysis);

/* That the trace lacks the topic, and what would have recorded it. */
void tl_put_absence(struct tl_bytes *out, const struct tl_analysis *analysis,
                    enum tl_topic_id topic);

#endif
