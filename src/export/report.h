/* An analysis as text or JSON. Each function appends to `out`. */
#ifndef TL_EXPORT_REPORT_H
#define TL_EXPORT_REPORT_H

#include "analysis/analysis.h"

#define TL_OVERVIEW (-1) /* in place of an enum tl_topic_id */

void tl_put_report_text(struct tl_bytes *out, const struct tl_analysis *analysis, int topic);
void tl_put_report_json(struct tl_bytes *out, const struct tl_analysis *analysis, int topic);

void tl_put_value_json(struct tl_bytes *out, const struct tl_value *value);

#endif
