"""tapline report spans: what pairs with what, and what explains a slow span."""

import random
import resource
import struct
import uuid
from pathlib import Path

import pytest
from pytest import approx

from harness import compile_program, plain_build_only, run
from nettrace import PID, STRING, Row, Stream, pack, utf16
from reporting import MS, POOL, TASK_WAIT, TIMER, Shop, columns, report, row


def path(*digits):
    """An activity id as .NET makes them, from its path's digits of four bits."""
    head = bytes.fromhex("".join(f"{digit:x}" for digit in digits).ljust(24, "0"))
    checksum = (sum(struct.unpack("<3I", head)) + 0x599D99AD) % 2**32 ^ PID
    return str(uuid.UUID(bytes_le=head + pack("I", checksum)))


def test_spans_pair_by_activity_and_else_by_thread():
    script = Shop().start(0, "a", activity=path(1, 1)).start(1, "b", activity=path(1, 2))
    script.stop(10, 201, thread=2, activity=path(1, 1)).stop(31, 202, thread=3, activity=path(1, 2))
    script.order(40, 47, "outer").order(41, 42, "inner").order(41, 46, "beside", thread=2)
    spans = report("spans", script.stop(50).start(51, thread=2).start(52, thread=2).save())

    took = [(each["start_fields"]["item"], each["duration_ms"]) for each in spans["slowest"]]
    assert took == [("b", 30), ("a", 10), ("outer", 7), ("beside", 5), ("inner", 1)]
    assert columns(spans["slowest"], "stop_fields", "start_utc")[0] == (
        {"status": 202},
        "2024-02-29T12:30:15.251Z",
    )
    assert columns(spans["by_span"], "span", "count", "unpaired_starts", "unpaired_stops") == [
        ("Shop/Order", 5, 2, 1)
    ]
    assert not any("without activity ids" in finding for finding in spans["findings"])


def test_activity_ids_are_advised_where_spans_move_without_them():
    spans = report("spans", Shop().start(0, "a").stop(10, thread=2).save())
    assert "without activity ids" in spans["findings"][1]


def test_two_events_named_start_and_stop_make_a_span():
    Path("job.c").write_text(
        "#include <tapline/tapline.h>\n"
        'int main(void) { TAPLINE_FIRE("P", "JobStart", 4, 0);\n'
        'TAPLINE_FIRE("P", "JobStop", 4, 0); }'
    )
    run(compile_program("job", "job.c"), env={"TAPLINE_OUTPUT": "job.nettrace"})
    assert columns(report("spans", "job.nettrace")["by_span"], "span", "count") == [("P/Job", 1)]


@pytest.mark.parametrize(
    "begin, end, span",
    [
        ("JOB_BEGIN", "JOB_END", "JOB"),
        ("JOBOpened", "JOBClosed", "JOB"),
        ("ReadFile", "ReadFile", "ReadFile"),
    ],
)
def test_a_start_and_a_stop_without_a_task_pair_by_their_names(begin, end, span):
    Path("job.man").write_text(
        '<instrumentationManifest><instrumentation><events><provider name="P"><events>'
        '<event value="1" version="2" symbol="A" opcode="win:Start"/>'
        '<event value="2" version="2" symbol="B" opcode="win:Stop"/>'
        "</events></provider></events></instrumentation></instrumentationManifest>"
    )
    trace = Stream().describe(name=begin, provider="P").describe(name=end, provider="P", type=2)
    spans = report("spans", "--manifest", "job.man", trace.events(Row(1), Row(2, type=2)).save())
    assert columns(spans["by_span"], "span", "count") == [(f"P/{span}", 1)]


def test_percentiles_are_within_their_stated_precision():
    rng, script, now, durations = random.Random(7), Shop(), 0, []
    for _ in range(2000):
        durations.append(round(10 ** rng.uniform(0, 9)))
        script.order(now / MS, (now := now + durations[-1]) / MS)
    (order,) = report("spans", script.save())["by_span"]
    durations.sort()
    for percent in 50, 90, 99:
        assert order[f"p{percent}_ms"] * MS == approx(durations[20 * percent - 1], rel=0.004)
    assert (order["max_ms"], order["total_ms"]) == (durations[-1] / MS, sum(durations) / MS)


def test_a_slow_span_is_explained_by_what_overlapped_it():
    mine, child, neighbour = (
        path(1, 1, 12, 0, 1, 0),
        path(1, 1, 12, 0, 1, 0, 3),
        path(1, 1, 12, 0, 1, 1),
    )
    script = Shop().start(100, activity=mine).stop(200, thread=2, activity=mine)
    script.gc(0, 50, 1, thread=8).gc(90, 110, 2, 2, thread=8).gc(195, 205, 3, 2, thread=8)
    script.contend(120, 160, ["Pay"], thread=3, activity=child).adjust(150, 3, 6)
    script.wait(110, 300, [*TASK_WAIT, "Fetch", *POOL], activity=neighbour).wait(
        0, 190, TIMER, thread=4
    )
    spans = report("spans", script.save())

    assert columns(
        spans["slowest"][0]["overlaps"], "what", "held_up", "site", "count", "overlap_ms"
    ) == [
        ("lock wait", "this span", "Pay", 1, 40),
        ("gen 2 GC", "this span", None, 2, 15),
        ("thread pool starved", "queued work", None, 1, None),
        ("task wait", "other threads", "Fetch", 1, 90),
    ]
    assert spans["findings"][2:] == [
        "40.0 ms (40.0%) of it went to 1 lock wait in Pay.",
        "15.0 ms (15.0%) of it went to 2 gen 2 GC pauses.",
        "Meanwhile the thread pool ran short of workers 1 time.",
    ]


def test_a_span_that_never_ended_is_listed_with_its_fields_age_and_cause():
    script = Shop().order(1, 3).start(10, "stuck").contend(20, None, ["Pay"])
    spans = report("spans", script.save(end=510))
    assert columns(spans["unfinished"], "start_fields", "age_ms", "waiting_ms") == [
        ({"item": "stuck"}, 500, 490)
    ]
    assert spans["findings"][-2:] == [
        '1 span never ended. Shop/Order at 0.010 s had lasted 500 ms: item="stuck"',
        "490 ms (98.0%) of it went to 1 lock wait in Pay.",
    ]


def test_a_slow_span_is_explained_by_its_children_on_any_thread():
    request = path(1, 1)
    script = Shop().start(0, activity=request).stop(100, thread=3, activity=request)
    for number in range(1, 4):
        details = dict(thread=number, activity=path(1, 1, number))
        script.event("Db", 1, 25 * number - 20, name="QueryStart", **details)
        script.event("Db", 2, 25 * number, name="QueryStop", **details)
    spans = report("spans", script.save())
    order = row(spans["slowest"], span="Shop/Order")
    assert columns(order["children"], "span", "count", "total_ms") == [("Db/Query", 3, 60)]
    assert order["self_ms"] == 40
    assert [each["parent_id"] for each in spans["slowest"][1:]] == [order["id"]] * 3
    assert spans["findings"][2] == "60.0 ms (60.0%) of it was within 3 spans of Db/Query."


def test_a_spike_outranks_a_span_that_is_always_long():
    script = Shop().order(1, 2).order(3, 4).order(5, 55, "spike")
    script.event("Shop", 3, 0, name="SessionStart").event("Shop", 4, 900, name="SessionStop")
    assert report("spans", script.save())["slowest"][0]["start_fields"] == {"item": "spike"}


@plain_build_only
def test_starts_that_never_stop_are_counted_in_bounded_memory():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    stream = Stream().describe([("text", STRING)], "JobStart")
    for block in range(300):
        stream.events(*(Row(block, utf16("x" * 25_000)) for _ in range(10)))
    assert report("spans", stream.save(), preexec_fn=limit)["unpaired"] == 3000


def test_neither_accepts_nor_open_spans_are_called_partnerless():
    script = Shop().order(1, 2).start(3, "tea")
    script.event("Net", 2, 4, name="AcceptStop", thread=2)
    script.event("Net", 1, 5, name="AcceptStart", thread=2)
    spans = report("spans", script.save())
    assert spans["unpaired"] == 3
    assert spans["findings"][0] == "1 span."
    assert sum("1 span never ended" in each for each in spans["findings"]) == 1
    stray = report("spans", Shop().stop(1).order(2, 3).start(4, "tea").save())
    assert stray["findings"][0] == "1 span, and 1 event without a partner."
