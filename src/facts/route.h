/* ASP.NET Core tells no tracer which route a request took, but it does tell the values that the
 * route took from the path. Putting their names in their places gives the route back. */
#ifndef TL_FACTS_ROUTE_H
#define TL_FACTS_ROUTE_H

#include "base/intern.h"

/* Appends "/orders/{id}" for the path "/orders/7" and the values "[id, 7]". More values follow
 * after commas. In a path without values, each segment that is a number becomes "{}".
 *
 * A value may fit several segments, as "orders" does in "/orders/orders". It then goes where that
 * makes all of `out` a name in `known`, which may be NULL. Failing that, they stay as they are.
 * So does "/v1", unless the value is named as a version. */
void tl_route_put(struct tl_bytes *out, const char *path, const char *values,
                  const struct tl_intern *known);

/* Could the route have been made from this path? Each value stands for one segment, or for part of
 * one. Both may start with a method. */
bool tl_route_fits(const char *route, const char *path);

#endif
