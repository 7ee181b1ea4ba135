#include "format/ipc/address.h"
#include "format/ipc/catalog.h"
#include "format/ipc/collect.h"
#include "unit.h"

#include <errno.h>

static const char providers[] = "Sh\u00f6p*:orders+stock+0x8:4:key=\"a;b\",Bank";

static void assert_selects(const struct tl_selection *selection, const char *expected)
{
    struct tl_bytes text = {0};
    tl_selection_format(selection, &text);
    assert_string_equal(tl_bytes_string(&text), expected);
    tl_bytes_free(&text);
}

TEST(our_collect_request_arrives_as_it_was_and_no_cut_one_passes)
{
    struct tl_selection sent = {0};
    assert_int_equal(tl_selection_parse(&sent, providers, TL_SYNTAX_TAPLINE, NULL), 0);
    struct tl_ipc_collect wish = {64, TAPLINE_WHEN_FULL_BLOCK, TAPLINE_SWITCH_ON, true, false};
    struct tl_bytes bytes = {0};
    tl_ipc_put_collect(&bytes, TL_IPC_COLLECT_OWN, &wish, &sent);

    for (size_t size = 0; size <= bytes.size; size++) {
        struct tl_ipc_message message = {TL_IPC_COLLECT_OWN, tl_scan_of(bytes.data, size)};
        struct tl_ipc_collect taken;
        struct tl_selection selection = {0};
        int result = tl_ipc_take_collect(&message, &taken, &selection);
        assert_int_equal(result, size == bytes.size ? 0 : -EBADMSG);
        if (result == 0) {
            assert_selects(&selection, providers);
            assert_true(taken.buffer_mb == wish.buffer_mb && taken.when_full == wish.when_full &&
                        taken.stacks == wish.stacks && taken.rundown);
        }
        tl_selection_free(&selection);
    }
    tl_bytes_free(&bytes);
    tl_selection_free(&sent);
}

static void put_catalog(struct tl_bytes *bytes)
{
    struct tapline_named_value keyword = {"Orders", 1};
    struct tl_catalog_session session = {.id = 7, .name = "", .output = "client 1"};
    tl_selection_parse(&session.selection, providers, TL_SYNTAX_TAPLINE, NULL);
    tl_catalog_put_provider(bytes, &(struct tl_provider_names){"Shop", &keyword, 1});
    tl_bytes_append(bytes, "?\1\0\0\0x", 6); /* a record from a later version */
    tl_catalog_put_schema(bytes, &(struct tapline_schema){.provider = "Shop", .name = "Order"});
    tl_catalog_put_session(bytes, &session);
    tl_catalog_put_end(bytes);
    tl_selection_free(&session.selection);
}

TEST(a_catalog_is_read_whole_or_not_at_all)
{
    struct tl_bytes bytes = {0};
    put_catalog(&bytes);
    for (size_t size = 0; size <= bytes.size; size++) {
        struct tl_catalog catalog = {0};
        int result = tl_catalog_parse(bytes.data, size, &catalog);
        assert_int_equal(result, size == bytes.size ? 0 : -EBADMSG);
        if (result == 0) {
            assert_string_equal(catalog.schemas.items->name, "Order");
            assert_selects(&catalog.sessions.items->selection, providers);
        }
        tl_catalog_free(&catalog);
    }
    tl_bytes_free(&bytes);
}

TEST(a_damaged_catalog_is_read_or_refused)
{
    uint64_t seed = 5;
    for (int round = 0; round < 2000; round++) {
        struct tl_bytes bytes = {0};
        struct tl_catalog catalog = {0};
        put_catalog(&bytes);
        bytes.data[random_below(&seed, (uint32_t)bytes.size)] = (uint8_t)random_next(&seed);
        int result = tl_catalog_parse(bytes.data, bytes.size, &catalog);
        assert_true(result == 0 || result == -EBADMSG);
        tl_catalog_free(&catalog);
        tl_bytes_free(&bytes);
    }
}

TEST(only_whole_socket_names_are_recognized)
{
    struct tl_ipc_name name;
    assert_true(tl_ipc_name_parse("dotnet-diagnostic-12-345-socket", &name));
    assert_true(name.kind == TL_TRACER_DOTNET && name.pid == 12 && name.key == 345);
    assert_false(tl_ipc_name_parse("dotnet-diagnostic-dsrouter-12-345-socket", &name));
    assert_false(tl_ipc_name_parse("tapline-12-345-socket.old", &name));
    assert_false(tl_ipc_name_parse("tapline-12", &name));
}
