#include "export/page_data.h"

#include "export/escape.h"
#include "export/numbers.h"

static struct tl_bytes *start_value(struct tl_page_data *data)
{
    struct tl_bytes *json = &data->json;
    if (json->size && json->data[json->size - 1] != ':')
        tl_put_json_comma(json);
    return json;
}

void tl_page_open(struct tl_page_data *data, const char *opening)
{
    tl_bytes_text(start_value(data), opening);
}

void tl_page_number(struct tl_page_data *data, uint64_t number)
{
    tl_put_unsigned(start_value(data), number);
}

void tl_page_index(struct tl_page_data *data, const char *text)
{
    tl_put_printable(&data->text, text);
    tl_page_move_index(data);
}

void tl_page_move_text(struct tl_page_data *data)
{
    tl_put_json_string(start_value(data), tl_bytes_string(&data->text));
    data->json.failed |= data->text.failed;
    data->text.size = 0;
}

void tl_page_move_index(struct tl_page_data *data)
{
    const char *text = tl_bytes_string(&data->text);
    int64_t index = tl_intern_add(&data->texts, text, strlen(text));
    tl_page_number(data, (uint64_t)index);
    data->json.failed |= index < 0 || data->text.failed;
    data->text.size = 0;
}
