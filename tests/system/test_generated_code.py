"""Programs built from generated code: what they fire is what a reader finds."""

import re
from pathlib import Path

import pytest

import dotnet
from firing import fire_all, fired, read_events, record, write_program
from harness import BUILD, ROOT, dump, outside_data, plain_build_only, tapline

MANIFESTS = Path(__file__).parent / "manifests"
VOCABULARY_LIBRARY = [
    f"-I{BUILD}/manifests/tapline-dotnet-runtime.tapline",
    BUILD / "lib" / "libtapline-dotnet-runtime.a",
]


def test_every_type_and_shape_is_read_back():
    trace, expected = fire_all(MANIFESTS / "kinds.man")
    events = dump(trace)
    assert fired(events) == expected
    with_activity = [event for event in events if event.get("activity", "").startswith("00000007")]
    assert fired(with_activity) == expected[len(expected) // 2 :]


def test_every_type_and_shape_is_read_back_in_the_runtimes_layout():
    text = (MANIFESTS / "kinds.man").read_text()
    Path("raw.man").write_text(re.sub('<provider name="Described".*</provider>', "", text, 1, re.S))
    trace, expected = fire_all("raw.man", "--coreclr")
    assert fired(dump(trace)) == expected


@plain_build_only
@pytest.mark.parametrize("style", [[], ["--coreclr"]])
def test_each_event_of_the_runtimes_manifest_is_read_back(style):
    manifest = outside_data("manifests/ClrEtwAll.man")
    trace, expected = fire_all(manifest, *style)
    assert len({symbol for _, symbol, _ in expected}) == 416
    assert fired(dump(trace)) == expected


@plain_build_only
def test_each_event_of_the_vocabulary_is_read_back():
    events = read_events(ROOT / "manifests" / "dotnet_runtime.man")
    expected = write_program(events, "tapline/dotnet_runtime.h", "dotnet", "FireEtw")
    assert fired(dump(record(*VOCABULARY_LIBRARY))) == expected


@plain_build_only
def test_trace_event_knows_the_vocabulary_by_heart():
    Path("main.c").write_text(
        """#include <tapline/dotnet_runtime.h>
        int main(void)
        {
            FireEtwGCStart_V2(5, 2, dotnet_GCReason_Induced, dotnet_GCType_BackgroundGC, 0, 9);
            FireEtwExceptionThrown_V1("Fault", "naïve", NULL, 3, 0, 0);
            dotnet_fire_gc_dynamic_event("Tuning", "\\1\\2\\3", 3);
        }"""
    )
    events = dotnet.trace_event(record(*VOCABULARY_LIBRARY)).events
    start, thrown, dynamic = (
        event["fields"] for event in events if event["provider"].endswith("DotNETRuntime")
    )
    assert [start[name] for name in ("Count", "Depth", "Reason", "Type")] == [5, 2, 1, 1]
    assert (thrown["ExceptionType"], thrown["ExceptionMessage"]) == ("Fault", "naïve")
    assert (dynamic["Name"], dynamic["Data"]) == ("Tuning", [1, 2, 3])


def run_shop(source, *options):
    tapline("gen", MANIFESTS / "shop.man", "--prefix", "shop", *options)
    Path("main.c").write_text(f'#include "shop.h"\n{source}')
    return [(name, fields) for _, name, fields in fired(dump(record("shop.c")))]


def test_an_excluded_event_neither_fires_nor_evaluates_its_arguments():
    source = """
        int main(void)
        {
            uint64_t calls = 0;
            shop_fire_Paid(NULL, ++calls);
            shop_fire_OrderPlaced(++calls, shop_enabled_Paid());
        }"""
    assert run_shop(source, "--exclude", "Paid") == [("OrderPlaced", {"Id": 1, "Payment": 0})]


def test_constructors_and_destructors_can_fire():
    source = """
        __attribute__((constructor)) static void first(void) { shop_fire_OrderPlaced(1, 0); }
        __attribute__((destructor)) static void last(void) { shop_fire_OrderPlaced(2, 0); }
        int main(void)
        {
            return !tapline_provider_enabled(shop_provider_Shop(), 4, shop_keyword_Orders);
        }"""
    assert [fields["Id"] for _, fields in run_shop(source)] == [1, 2]


def test_text_of_fixed_length_is_padded_or_cut():
    Path("a.man").write_text(
        '<provider name="P"><event symbol="E"><data name="Code" inType="String" length="4"/>'
        "</event></provider>"
    )
    tapline("gen", "a.man", "--prefix", "a")
    calls = 'a_fire_E("ab"); a_fire_E("abcdef"); a_fire_E(NULL); a_fire_E("ab日本");'
    Path("main.c").write_text(f'#include "a.h"\nint main(void) {{ {calls} }}')
    codes = [fields["Code"] for _, _, fields in fired(dump(record("a.c")))]
    assert codes == ["ab", "abcd", "", "ab"]


@plain_build_only
@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_a_stack_starts_in_the_function_that_fires(optimization):
    Path("a.man").write_text('<provider name="P"><event symbol="E" stack="true"/></provider>')
    tapline("gen", "a.man", "--prefix", "a")
    Path("main.c").write_text(
        """#include "a.h"
        __attribute__((noinline)) static void fires_last(void) { a_fire_E(); }
        int main(void) { fires_last(); }"""
    )
    [event] = dump("--provider", "P", record("a.c", optimization, stacks=True))
    assert event["stack"][:2] == ["fires_last", "main"]
