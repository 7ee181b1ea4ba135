/* The JSON that the page's scripts draw; page/report.d.ts describes it. */
#ifndef TL_EXPORT_PAGE_DATA_H
#define TL_EXPORT_PAGE_DATA_H

#include "analysis/stack_profile.h"
#include "export/sketch.h"

/* Zeroed, it is empty. Running out of memory shows in json.failed. */
struct tl_page_data {
    struct tl_bytes json;
    struct tl_intern texts; /* those that recur, which the rest refers to by index */
    struct tl_bytes text;   /* the next one, while it is put together */
};

/* Each of these writes a comma first, if one is due. The next value needs none after a key. */
void tl_page_open(struct tl_page_data *data, const char *opening);
void tl_page_number(struct tl_page_data *data, uint64_t number);
void tl_page_index(struct tl_page_data *data, const char *text);

/* These take data->text, and leave it empty. */
void tl_page_move_text(struct tl_page_data *data);
void tl_page_move_index(struct tl_page_data *data);

static inline void tl_page_close(struct tl_page_data *data, const char *closing)
{
    tl_bytes_text(&data->json, closing);
}

/* Each writes members of the object that is open. */
void tl_page_timeline(struct tl_page_data *data, const struct tl_sketch *sketch);
void tl_page_flame(struct tl_page_data *data, const struct tl_stack_profile *profile);

#endif
