"""What dump and stats print, and which events they pick."""

import csv
import io
import json
import math
import random
import struct
from pathlib import Path

import pytest

from harness import dump, stats, tapline
from nettrace import ABSOLUTE, ARRAY, CHAR8, F32, F64, I32, I64, STRING, U16, U32, U64, U8, Row
from nettrace import Stream, one_event, pack, utf16

HOSTILE = '=cmd|"x",\x1b[2J\x07\x9b\u202e\u2028\r\n\\'

MANIFEST = """<instrumentationManifest><instrumentation><events><provider name="Test">
  <maps>
    <valueMap name="Sizes"><map value="1" message="Small"/><map value="2" message="Big"/></valueMap>
    <bitMap name="Modes"><map value="1" message="Read"/><map value="2" message="Write"/></bitMap>
  </maps>
  <templates><template tid="T">
    <data name="size" inType="win:UInt16" map="Sizes"/>
    <data name="mode" inType="win:UInt8" map="Modes"/>
    <data name="code" inType="win:HexInt32"/>
    <data name="where" inType="win:Pointer"/>
    <data name="when" inType="win:FILETIME"/>
    <data name="count" inType="win:UInt8"/>
    <data name="names" inType="win:UnicodeString" count="count"/>
  </template></templates>
  <events><event value="1" version="2" symbol="Opened" template="T"/></events>
</provider></events></instrumentation></instrumentationManifest>"""


def text_of(*arguments):
    """What follows the time and the thread."""
    return tapline("dump", *arguments).stdout.split(" ", 2)[2].rstrip("\n")


def rows_of(*arguments):
    return list(csv.DictReader(io.StringIO(tapline("dump", "--format", "CSV", *arguments).stdout)))


def test_each_format_shows_the_whole_event():
    activity, related = (
        "00112233-4455-6677-8899-aabbccddeeff",
        "0" * 8 + "-0000" * 3 + "-" + "1" * 12,
    )
    stream = Stream(start=10**9).describe([("n", I32), ("s", STRING)]).stacks([0xAB, 0xCD])
    row = Row(3_500_000_000, pack("i", -4) + utf16("é"), 9, stack=1)
    row.activity, row.related = activity, related
    trace = stream.events(row).save()
    assert tapline("dump", trace).stdout == (
        f'2.500000000 77/9 Test/Event n=-4 s="é" (activity {activity}) (related {related})\n'
        "    at 0xab\n    at 0xcd\n"
    )
    expected = {
        **{"time_ns": 3_500_000_000, "pid": 77, "tid": 9, "provider": "Test", "event": "Event"},
        **{"id": 1, "version": 2, "activity": activity, "related_activity": related},
    }
    assert dump("--stacks=off", trace) == [{**expected, "fields": {"n": -4, "s": "é"}}]
    assert dump(trace)[0]["stack"] == ["0xab", "0xcd"]
    expected = {name: str(value) for name, value in expected.items()}
    assert rows_of(trace) == [{**expected, "fields": 'n=-4 s="é"', "stack": "0xab < 0xcd"}]


def test_numbers_are_exact():
    generator = random.Random(1)
    signed = [sign * 10**n - less for n in range(19) for sign in (1, -1) for less in (0, 1)]
    signed += [-(2**63), 2**63 - 1]
    reals = [0.1, 1e21, 5e-324, 1.7976931348623157e308, 123456.789, -2.5, 0.0]
    reals += [generator.random() * 10 ** generator.randint(-9, 19) for _ in range(2000)]
    fields = [("i", (ARRAY, I64)), ("u", U64), ("d", (ARRAY, F64)), ("f", (ARRAY, F32))]
    payload = pack(f"H{len(signed)}qQ", len(signed), *signed, 2**64 - 1)
    payload += pack(f"H{len(reals)}d", len(reals), *reals)
    payload += pack("H5f", 5, 0.1, math.nan, math.inf, -math.inf, 2**-149)
    line = tapline("dump", "-f", "jsonl", one_event(fields, payload, form="tagged")).stdout
    got = json.loads(line, parse_constant=pytest.fail)["fields"]
    assert (got["i"], got["u"], [float(d) for d in got["d"]]) == (signed, 2**64 - 1, reals)
    assert got["f"][:4] == [0.1, "NaN", "Infinity", "-Infinity"]
    assert struct.pack("<f", got["f"][4]) == pack("I", 1)


def test_malformed_text_becomes_valid_text():
    payload = utf16("a\ud800b\udc00") + pack("H", 4) + b"c\xff\xc3("
    trace = one_event([("wide", STRING), ("narrow", (ARRAY, CHAR8))], payload, version=6)
    assert dump(trace)[0]["fields"] == {"wide": "a\ufffdb\ufffd", "narrow": "c\ufffd\ufffd("}


def test_repeated_and_empty_names_stay_apart():
    names = ["a", "a", "a_2", "", "", "_4"]
    trace = one_event([(name, U8) for name in names], bytes(range(6)))
    assert dump(trace)[0]["fields"] == {"a": 0, "a_3": 1, "a_2": 2, "_5": 3, "_6": 4, "_4": 5}


def test_text_from_a_trace_reaches_no_terminal_or_spreadsheet_as_code():
    trace = one_event([(HOSTILE, STRING)], utf16(HOSTILE), name=HOSTILE, provider=HOSTILE)
    for command in "dump", "dump -f jsonl", "dump -f csv", "stats", "stats --json":
        output = tapline(*command.split(), trace, encoding=None).stdout.decode()
        assert output.replace("\n", "").isprintable(), command
    (event,) = dump(trace)
    assert (event["provider"], event["event"]) == (HOSTILE, HOSTILE)
    assert event["fields"] == {HOSTILE: HOSTILE}
    (row,) = rows_of(trace)
    assert all(row[cell].startswith('\'=cmd|"x",') for cell in ("provider", "event", "fields"))


@pytest.mark.parametrize(
    "fields, decoded, why",
    [
        ([], {}, "no layout"),
        ([("a", 99)], {}, "no layout"),
        ([("a", U8)], {"a": 1}, "longer than its layout"),
        ([("a", U8), ("s", [("b", U8), ("c", U32)])], {"a": 1}, "shorter than its layout"),
        ([("text", STRING)], {}, "shorter than its layout"),
    ],
)
def test_a_payload_that_its_layout_does_not_explain_keeps_its_bytes(fields, decoded, why):
    trace = one_event(fields, b"\1\2\3")
    (event,) = dump(trace)
    assert (event["fields"], event["undecoded"], event["payload"]) == (decoded, why, "010203")
    assert text_of(trace).endswith(f"({why}) payload=010203")
    assert rows_of(trace)[0]["fields"].endswith("payload=010203")


@pytest.mark.parametrize("version", [4, 6])
def test_a_layout_past_the_limits_is_read_as_bytes(version):
    def nested(depth):
        return [("s", nested(depth - 1))] if depth else [("n", U8)]

    def wide(count):
        return [(f"n{index}", U8) for index in range(count)]

    for fields, size, fits in [
        (nested(16), 1, True),
        (nested(17), 1, False),
        (wide(1024), 1024, True),
        (wide(1025), 1025, False),
    ]:
        (event,) = dump(one_event(fields, bytes(size), version))
        assert (event.get("undecoded"), event["version"]) == (None if fits else "no layout", 2)


def test_an_array_within_an_array_is_a_struct():
    trace = one_event([("a", (ARRAY, (ARRAY, U8)))], pack("HHBH", 2, 1, 7, 0), version=6)
    assert dump(trace)[0]["fields"] == {"a": [{"items": [7]}, {"items": []}]}
    assert text_of(trace) == "Test/Event a=[{items=[7]},{items=[]}]"


def test_arrays_that_contain_each_other_do_not_run_away():
    kind = (ABSOLUTE, [("x" * 500, (ABSOLUTE, [("y" * 500, (ABSOLUTE, U16))]))])
    trace = one_event([("all", kind)], pack("HH", 0, 4000) * 1000, version=6)
    assert dump(trace)[0]["undecoded"] == "too large to decode"


@pytest.mark.parametrize("pointer", ["I", "Q"])
def test_a_manifest_supplies_the_layout_with_names_and_hex(pointer):
    Path("test.man").write_text(MANIFEST)
    when = 132274512001234567
    rest = pack(f"I{pointer}QB", 255, 4096, when, 2) + utf16("a") + utf16("b")
    stream = Stream(pointer_size=struct.calcsize(pointer)).describe(name="")
    trace = stream.events(
        Row(1, pack("HB", 2, 0x43) + rest), Row(2, pack("HB", 9, 0) + rest)
    ).save()
    assert dump(trace)[0]["event"] == "EventID(1)"

    named, unnamed = dump("--manifest", "test.man", trace)
    assert named["fields"] == dict(
        size=2, mode=0x43, code=255, where=4096, when=when, count=2, names=["a", "b"]
    )
    assert named["labels"] == {"size": "Big", "mode": "Read|Write|0x40"}
    assert unnamed["labels"] == {"size": 9, "mode": 0}
    assert text_of("--manifest", "test.man", "--to", "1ns", trace) == (
        "Test/Opened size=Big mode=Read|Write|0x40 code=0xff where=0x1000"
        ' when=2020-02-29T12:00:00.1234567Z count=2 names=["a","b"]'
    )
    assert "absent.man" in tapline("dump", "--manifest", "absent.man", trace, status=1).stderr


@pytest.fixture
def sales():
    """Events at 1 to 6 seconds after the start, on the threads 1, 2, 1 and so on."""
    stream = Stream(start=10**9)
    stream.describe(provider="Shop", name="OrderPlaced", type=1)
    stream.describe(provider="Shop", name="OrderPaid", type=2)
    stream.describe(provider="銀行", name="OrderPaid", type=3)
    types = enumerate([1, 2, 3, 1, 1, 2])
    return stream.events(
        *(Row((n + 2) * 10**9, thread=n % 2 + 1, type=t) for n, t in types)
    ).save()


@pytest.mark.parametrize(
    "options, seconds",
    [
        (["--provider", "shop"], [1, 2, 4, 5, 6]),
        (["--provider", " Nobody , 銀*"], [3]),
        (["--event", "*paid"], [2, 3, 6]),
        (["--event", "Shop/OrderPaid", "--event", "3"], [2, 3, 6]),
        (["--thread", "2"], [2, 4, 6]),
        (["--from", "2s", "--to", "00:00:04"], [2, 3, 4]),
        (["--from", "4500ms", "--thread", "1,7", "--provider", "Shop"], [5]),
    ],
)
def test_filters_pick_events(sales, options, seconds):
    assert [event["time_ns"] // 10**9 - 1 for event in dump(*options, sales)] == seconds
    assert stats(*options, sales)["events"] == len(seconds)


def test_a_filter_that_matches_nothing_says_so(sales):
    result = tapline("dump", "--provider", "Shpo", sales)
    assert result.stdout == "" and "no events" in result.stderr


@pytest.mark.parametrize(
    "options", ["--from=soon", "--from=2s --to=1s", "--thread=main", "--event=", "--format=xml"]
)
def test_a_wrong_option_is_named(sales, options):
    result = tapline("dump", *options.split(), sales, status=2)
    assert options.split("=")[0] in result.stderr and result.stdout == ""


def test_stats_lists_types_in_aligned_columns(sales):
    assert tapline("stats", sales).stdout.splitlines() == [
        "Events     6 in 5.00 s",
        "Lost       0",
        "Started    2024-02-29T12:30:15.250Z",
        "Complete   yes",
        "",
        "Count  Share  Payload  Id  Version  Provider  Event",
        "    3  50.0%      0 B   1        2  Shop      OrderPlaced",
        "    2  33.3%      0 B   2        2  Shop      OrderPaid",
        "    1  16.7%      0 B   3        2  銀行      OrderPaid",
    ]
    assert stats(sales)["types"][0] == dict(
        provider="Shop", event="OrderPlaced", id=1, version=2, count=3, payload_bytes=0
    )
