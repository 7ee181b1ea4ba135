#include "facts/route.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_VALUES = 16,
    MOST_DOUBTFUL = 6 /* segments, of which each subset is tried */
};

struct text {
    const char *at;
    size_t length;
};

struct route_value {
    struct text name;
    struct text value;
    struct text place; /* in the path; `at` is NULL until it is found */
};

struct route {
    const char *path;
    struct route_value values[MOST_VALUES];
    size_t count;
    uint64_t literal;  /* a bit for each segment that is to hold no value */
    uint64_t doubtful; /* the same for those among which a value had a choice */
};

enum fit {
    WHOLE_SEGMENTS,
    PART_OF_SEGMENT /* as in v{version} and {name}.{extension} */
};

static bool is_named(struct text name, const char *wanted)
{
    return strlen(wanted) == name.length && strncasecmp(wanted, name.at, name.length) == 0;
}

/* MVC's and Razor's own values choose the handler, so they are part of the route's name. Elsewhere
 * the same words name ordinary values, as in /list/{page}. A Razor page's name starts with "/". */
static bool chooses_handler(struct text name, const char *all_values)
{
    if (strstr(all_values, "[page, /"))
        return is_named(name, "page") || is_named(name, "handler") || is_named(name, "area");
    return strcasestr(all_values, "[controller, ") &&
           (is_named(name, "controller") || is_named(name, "action") || is_named(name, "area"));
}

/* Returns the length of the name if the text starts with "[name, ", or else 0. */
static size_t name_length(const char *at)
{
    size_t length = *at == '[' ? strcspn(at + 1, "[],") : 0;
    return length && tl_text_has_prefix(at + 1 + length, ", ") ? length : 0;
}

/* The longest values go first, so that a short one is not found within a catch-all. Equal values
 * keep their order. */
static void add_value(struct route *route, struct route_value added)
{
    size_t i = route->count++;
    for (; i && route->values[i - 1].value.length < added.value.length; i--)
        route->values[i] = route->values[i - 1];
    route->values[i] = added;
}

static void split_values(struct route *route, const char *values)
{
    const char *at = values;
    for (size_t length; route->count < MOST_VALUES && (length = name_length(at));) {
        struct text name = {at + 1, length};
        const char *value = name.at + length + strlen(", ");
        const char *next = strstr(value, "],[");
        while (next && !name_length(next + 2))
            next = strstr(next + 1, "],[");
        const char *end = next ? next : strrchr(value, ']');
        if (end && end > value && !chooses_handler(name, values))
            add_value(route, (struct route_value){name, .value = {value, (size_t)(end - value)}});
        at = next ? next + 2 : "";
    }
}

static bool is_escape_of(const char *at, uint8_t byte)
{
    static const char digits[] = "0123456789ABCDEF";
    return at[0] == '%' && at[1] == digits[byte >> 4] && at[2] == digits[byte & 15];
}

/* The path is percent-encoded, and the value is not. Returns how many bytes from `at` on spell the
 * value, or 0. */
static size_t match(const char *at, struct text value)
{
    size_t length = 0;
    for (size_t i = 0; i < value.length; i++) {
        if (is_escape_of(at + length, (uint8_t)value.at[i]))
            length += strlen("%00");
        else if (at[length++] != value.at[i])
            return 0;
    }
    return length;
}

/* The last bit stands for all further segments too. */
static uint64_t segment_of(const struct route *route, struct text place)
{
    uint64_t bit = 1;
    for (const char *at = route->path; at < place.at && bit << 1; at++)
        bit <<= *at == '/';
    return bit;
}

static bool is_taken(const struct route *route, struct text place)
{
    if (route->literal & segment_of(route, place))
        return true;
    for (const struct route_value *each = route->values; each < route->values + route->count;
         each++)
        if (each->place.at && each->place.at < place.at + place.length &&
            place.at < each->place.at + each->place.length)
            return true;
    return false;
}

/* A part of a segment must not be part of a longer number, as the 1 in /v12/ is. */
static bool fits(struct text place, enum fit fit)
{
    uint8_t before = (uint8_t)place.at[-1];
    uint8_t after = (uint8_t)place.at[place.length];
    return fit == WHOLE_SEGMENTS ? before == '/' && (after == '/' || !after)
                                 : !isdigit(before) && !isalnum(after);
}

static bool are_equal(struct text a, struct text b)
{
    return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

/* The 1 of "/v1/" is far more often literal than the value of a {page=1} that the path left out. */
static bool may_be_literal_version(const struct route *route, const struct route_value *own)
{
    const char *at = own->place.at;
    return at && at - route->path >= 2 && strncasecmp(at - 2, "/v", 2) == 0 &&
           isdigit((uint8_t)*at) && !is_named(own->name, "v") &&
           !memmem(own->name.at, own->name.length, "ersion", strlen("ersion"));
}

/* Equal values take their places from left to right. If there are more places than such values,
 * some are literal text, and nothing here tells which. */
static void place_value(struct route *route, struct route_value *own, enum fit fit)
{
    size_t wanted = 0;
    for (const struct route_value *each = own; each < route->values + route->count; each++)
        wanted += !each->place.at && are_equal(each->value, own->value);
    size_t count = 0;
    uint64_t segments = 0;
    for (const char *at = route->path + strlen(route->path); at > route->path; at--) {
        struct text place = {at, match(at, own->value)};
        if (place.length && fits(place, fit) && !is_taken(route, place)) {
            own->place = place;
            segments |= segment_of(route, place);
            count++;
        }
    }
    route->doubtful |= count > wanted || may_be_literal_version(route, own) ? segments : 0;
}

/* The values of one segment are listed from right to left, unlike the segments themselves. */
static void reverse_within_segments(struct route *route)
{
    struct route_value *end = route->values + route->count;
    for (struct route_value *a = route->values; a < end; a++)
        for (struct route_value *b = a + 1; b < end; b++)
            if (a->place.at && b->place.at && a->place.at < b->place.at &&
                are_equal(a->value, b->value) &&
                !memchr(a->place.at, '/', (size_t)(b->place.at - a->place.at))) {
                struct text left = a->place;
                a->place = b->place;
                b->place = left;
            }
}

static const struct route_value *first_from(const struct route *route, const char *at)
{
    const struct route_value *first = NULL;
    for (const struct route_value *each = route->values; each < route->values + route->count;
         each++)
        if (each->place.at && each->place.at >= at && (!first || each->place.at < first->place.at))
            first = each;
    return first;
}

static void put_without_numbers(struct tl_bytes *out, const char *path)
{
    while (*path) {
        size_t length = *path == '/' ? 1 : strcspn(path, "/");
        if (strspn(path, "0123456789") == length)
            tl_bytes_text(out, "{}");
        else
            tl_bytes_append(out, path, length);
        path += length;
    }
}

/* ASP.NET Core lists the values that have a default, then those that are whole segments, and then
 * those that are part of one. So the order tells apart only values that are equal. A value that is
 * not found was a default. Returns how many were found. */
static size_t place_values(struct route *route, uint64_t literal)
{
    route->literal = literal;
    route->doubtful = 0;
    for (size_t i = 0; i < route->count; i++)
        route->values[i].place.at = NULL;
    size_t found = 0;
    for (enum fit fit = WHOLE_SEGMENTS; fit <= PART_OF_SEGMENT; fit++)
        for (size_t i = 0; i < route->count; i++)
            if (!route->values[i].place.at) {
                place_value(route, &route->values[i], fit);
                found += route->values[i].place.at != NULL;
            }
    reverse_within_segments(route);
    return found;
}

static void put_placed(struct tl_bytes *out, const struct route *route)
{
    const char *path = route->path;
    for (const struct route_value *next; (next = first_from(route, path));) {
        tl_bytes_printf(out, "%.*s{%.*s}", (int)(next->place.at - path), path,
                        (int)next->name.length, next->name.at);
        path = next->place.at + next->place.length;
    }
    tl_bytes_text(out, path);
}

/* Returns which of the doubtful segments are literal in the one known route that fits, or else all
 * of them. Leaves `out` as it was. */
static uint64_t find_literals(struct tl_bytes *out, struct route route, size_t found,
                              const struct tl_intern *known)
{
    const uint64_t doubtful = route.doubtful;
    const size_t size = out->size;
    uint64_t chosen = doubtful;
    if (!known || __builtin_popcountll(doubtful) > MOST_DOUBTFUL)
        return doubtful;
    for (uint64_t literal = doubtful; (literal = (literal - 1) & doubtful);) {
        if (place_values(&route, literal) != found || route.doubtful)
            continue;
        put_placed(out, &route);
        bool is_known = !out->failed && tl_intern_find(known, out->data, out->size) >= 0;
        out->size = size;
        if (is_known && chosen != doubtful)
            return doubtful;
        chosen = is_known ? literal : chosen;
    }
    return chosen;
}

void tl_route_put(struct tl_bytes *out, const char *path, const char *values,
                  const struct tl_intern *known)
{
    struct route route = {.path = path};
    split_values(&route, values);
    if (!route.count) {
        put_without_numbers(out, path);
        return;
    }
    size_t found = place_values(&route, 0);
    if (route.doubtful)
        place_values(&route, find_literals(out, route, found, known));
    put_placed(out, &route);
}

/* A value ends where the character that follows it in the route first comes. */
bool tl_route_fits(const char *route, const char *path)
{
    while (*route) {
        const char *end = *route == '{' ? strchr(route, '}') : NULL;
        if (end) {
            route = end + 1;
            path += strcspn(path, (char[]){'/', *route, '\0'});
        } else if (tolower((uint8_t)*route++) != tolower((uint8_t)*path++)) {
            return false;
        }
    }
    return !*path;
}
