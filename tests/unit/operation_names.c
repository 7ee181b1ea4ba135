/* What queries and requests are called. */
#include "facts/route.h"
#include "model/sql.h"
#include "unit.h"

TEST(sql_loses_its_values_and_keeps_its_shape)
{
    static const char *const cases[][2] = {
        {" SELECT  o.\"Id 2\",\n\tt1.c2 FROM t1 ", "SELECT o.\"Id 2\", t1.c2 FROM t1"},
        {"a = 'it''s' AND b = N'x' AND c = -1.5e+3", "a = ? AND b = ? AND c = -?"},
        {"a IN (1, 2,3, 'x') OR b = 0xFF OR c = .5", "a IN (?) OR b = ? OR c = ?"},
        {"a = @p0 AND b = $1 AND c = :name", "a = @p0 AND b = $1 AND c = :name"},
        {"a = E'x\\'y' AND b = 'c:\\\\'", "a = ? AND b = ?"},
        {"a = $$x'y$$ AND b = $t$ $$ $t$", "a = ? AND b = ?"},
        {"a -- x's\nb /* y /* z */ w */ c", "a b c"},
        {"a = 1 # secret\nAND b#secret\n#-- secret\nOR c #secret's", "a = ? AND b OR c"},
        {"INTO #t FROM ##all JOIN [#u]", "INTO #t FROM ##all JOIN [#u]"},
        {"a #> '{x}' #>> @p #- $1", "a #> ? #>> @p #- $1"},
        {"ARRAY['x', 'y']", "ARRAY[?]"},
        {"SELECT 1, a, 2", "SELECT ?, a, ?"},

        /* The end of a string is in doubt. */
        {"a = 'x\\' AND b = 'secret'", "a = ? ..."},
        {"SELECT [it's] WHERE a = 'secret'", "SELECT [? ..."},
        {"SELECT [it's] WHERE a = 'secret' ORDER BY [it's]", "SELECT [? ..."},
        {"a = q'[it's secret, isn't it]'", "a = ? ..."},
        {"SELECT [the '90s] WHERE a = ' secret '", "SELECT [the ? ..."},
        {"a = 'secret", "a = ? ..."},
        {"SELECT #t.a, 'x\nsecret' FROM #t", "SELECT ? ..."},
        {"a /* secret", "a ? ..."},
    };
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        struct tl_bytes once = {0};
        struct tl_bytes twice = {0};
        tl_sql_strip_values(&once, cases[i][0]);
        assert_string_equal(tl_bytes_string(&once), cases[i][1]);
        tl_sql_strip_values(&twice, cases[i][1]);
        assert_string_equal(tl_bytes_string(&twice), cases[i][1]);
        tl_bytes_free(&once);
        tl_bytes_free(&twice);
    }
}

TEST(a_route_is_its_path_with_names_for_values)
{
    static const char *const cases[][3] = {
        {"/orders/7", "[id, 7]", "/orders/{id}"},
        {"/v2/orders/2", "[id, 2]", "/v2/orders/{id}"},
        {"/orders/2/v2", "[id, 2]", "/orders/{id}/v2"},
        {"/a/1/b/1", "[x, 1],[y, 1]", "/a/{x}/b/{y}"},
        {"/v1/files/a.b", "[version, 1],[type, b],[name, a]", "/v{version}/files/{name}.{type}"},
        {"/v1/orders/7", "[id, 7],[version, 1]", "/v{version}/orders/{id}"},
        {"/v1/a/1/b/1", "[x, 1],[y, 1],[version, 1]", "/v{version}/a/{x}/b/{y}"},
        {"/v1/size/1-1", "[version, 1],[high, 1],[wide, 1]", "/v{version}/size/{wide}-{high}"},
        {"/7/page/2", "[page, 2],[id, 7]", "/{id}/page/{page}"},
        {"/1/files/a/1", "[id, 1],[rest, a/1]", "/{id}/files/{rest}"},
        {"/users/Jos%C3%A9%20A%2FB%25", "[name, Jos\u00e9 A%2FB%]", "/users/{name}"},
        {"/v1/x%5D,%5By", "[name, x],[y],[version, 1]", "/v{version}/{name}"},
        {"/files/a/b, c]", "[rest, a/b, c]]", "/files/{rest}"},
        {"/Home/Show/3", "[action, Show],[controller, Home],[id, 3]", "/Home/Show/{id}"},
        {"/Home/List/3", "[action, List],[controller, Home],[page, 3]", "/Home/List/{page}"},
        {"/Edit/Save/3", "[page, /Edit],[handler, Save],[id, 3]", "/Edit/Save/{id}"},
        {"/zones/north/open", "[area, north],[action, open]", "/zones/{area}/{action}"},
        {"/list", "[number, 1],[filter, ]", "/list"},
        {"/v1/offers", "[page, 1]", "/v1/offers"},
        {"/v1/shops/7/offers", "[page, 1],[id, 7]", "/v1/shops/{id}/offers"},
        {"/v1/offers/1", "[page, 1]", "/v1/offers/{page}"},
        {"/v1/offers", "[apiVersion, 1]", "/v{apiVersion}/offers"},
        {"/users/12/v2", "", "/users/{}/v2"},
        {"/", "", "/"},
    };
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        struct tl_bytes route = {0};
        tl_route_put(&route, cases[i][0], cases[i][1], NULL);
        assert_string_equal(tl_bytes_string(&route), cases[i][2]);
        tl_bytes_free(&route);
    }
}

TEST(a_value_that_equals_a_literal_goes_where_a_known_route_has_it)
{
    static const char *const names[] = {"/orders/{id}", "/users/{name}/orders", "/a/{x}/b/1/{y}",
                                        "/v{v}/x1",     "/{either}/or",         "/or/{either}"};
    static const char *const cases[][3] = {
        {"/orders/orders", "[id, orders]", "/orders/{id}"},
        {"/users/orders/orders", "[name, orders]", "/users/{name}/orders"},
        {"/users/users/orders", "[name, users]", "/users/{name}/orders"},
        {"/a/1/b/1/1", "[x, 1],[y, 1]", "/a/{x}/b/1/{y}"},
        {"/v1/x1", "[v, 1]", "/v{v}/x1"},

        /* No route is known, or two are. */
        {"/carts/carts/7", "[name, carts],[id, 7]", "/carts/carts/{id}"},
        {"/or/or", "[either, or]", "/or/or"},
    };
    struct tl_intern known = {0};
    for (size_t i = 0; i < TL_COUNT_OF(names); i++)
        tl_intern_add(&known, names[i], strlen(names[i]));
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        struct tl_bytes route = {0};
        tl_route_put(&route, cases[i][0], cases[i][1], &known);
        assert_string_equal(tl_bytes_string(&route), cases[i][2]);
        tl_bytes_free(&route);
    }
    tl_intern_free(&known);
}

TEST(a_path_fits_the_routes_that_it_could_have)
{
    assert_true(tl_route_fits("GET /v{n}/files/{name}.{type}", "GET /v2/Files/a.b"));
    assert_true(tl_route_fits("GET /orders/{}", "GET /orders/7"));
    assert_false(tl_route_fits("GET /orders/{id}", "GET /orders/7/lines"));
    assert_false(tl_route_fits("GET /orders/{id}/lines", "GET /orders/7"));
    assert_false(tl_route_fits("GET /orders", "PUT /orders"));
}
