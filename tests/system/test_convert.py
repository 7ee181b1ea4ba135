"""tapline convert, on traces whose every figure is known, and in the viewers that it writes for."""

import gzip
import itertools
import json
import os
import random
import re
import stat
import uuid
from pathlib import Path

import pytest

from exporting import HOSTILE, HOSTILE_SHOWN, SLEEP, CountedShop, shop
from harness import TRACE, need_tool, outside_data, plain_build_only, run, tapline
from nettrace import PID, STRING, utf16
from reporting import MS, POOL, TASK_WAIT, Shop, columns, everything, report, row

pytest_plugins = ["browser"]

FORMATS = ["chromium", "speedscope", "pprof", "folded"]
PROFILES = {
    "cpu": {"Main;Pay": 30 * MS, "Main;Pack": 10 * MS},
    "locks": {
        "Main;Pay;[lock]": 10 * MS,
        ";".join([*POOL, "Pack", *reversed(TASK_WAIT), "[task]"]): 5 * MS,
    },
    "waits": {
        "Main;Pay;[lock]": 10 * MS,
        ";".join([*POOL, "Pack", *reversed(TASK_WAIT), "[task]"]): 5 * MS,
    },
    "alloc": {"[no stack];[Box]": 4096},
    "exceptions": {"Main;Pay;[Refusal]": 2},
}


def convert(trace, format, *options, **details):
    return tapline("convert", trace, "--format", format, *options, **details).stdout


def folded(trace, *options):
    lines = convert(trace, "folded", *options).split("\n")[:-1]
    return {path: int(weight) for path, weight in (line.rsplit(" ", 1) for line in lines)}


def timeline(trace, *options):
    return json.loads(convert(trace, "chromium", *options))["traceEvents"]


def having(events, **wanted):
    return [event for event in events if wanted.items() <= event.items()]


def pprof(trace, weight, *options):
    need_tool("go")
    convert(trace, "pprof", "--weight", weight, "-o", "p.pb.gz", "--force")
    result = run("go", "tool", "pprof", *options, "p.pb.gz")
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("weight", PROFILES)
def test_folded_stacks_and_speedscope_carry_each_weight(weight):
    trace = shop()
    assert folded(trace, "--weight", weight) == PROFILES[weight]

    file = json.loads(convert(trace, "speedscope", "--weight", weight))
    (profile,) = file["profiles"]
    names = [frame["name"] for frame in file["shared"]["frames"]]
    paths = [";".join(names[frame] for frame in sample) for sample in profile["samples"]]
    assert dict(zip(paths, profile["weights"], strict=True)) == PROFILES[weight]
    assert profile["unit"] == {"alloc": "bytes", "exceptions": "none"}.get(weight, "nanoseconds")


def test_dotnets_own_samples_are_not_passed_off_as_cpu_time():
    script = Shop().sample(0, ["Pay", "Main"]).sample(30, [SLEEP, "Main"], managed=False)
    trace = script.sample(50, ["Main"]).save()
    result = tapline("convert", trace, "--format", "folded")
    assert result.stdout == f"Main;Pay {30 * MS}\n" and "not CPU time" in result.stderr
    assert folded(trace, "--weight", "wall") == {
        "Main;Pay": 30 * MS,
        f"Main;{SLEEP};[waiting or native]": 20 * MS,
    }


def test_a_part_of_the_trace_gives_a_part_of_the_profile():
    assert folded(shop(), "--from", "45ms", "--to", "52ms") == {
        "Main;Pay": 5 * MS,
        "Main;Pack": 2 * MS,
    }


@plain_build_only
@pytest.mark.parametrize(
    "weight, types, sample",
    [
        ("cpu", "samples/count cpu/nanoseconds", "2 30000000: 1 2 state:[running]"),
        ("waits", "waits/count delay/nanoseconds", "1 10000000: 1 2 kind:[lock]"),
        ("locks", "contentions/count delay/nanoseconds", "1 10000000: 1 2 kind:[lock]"),
        ("alloc", "samples/count alloc_space/bytes", "1 4096: 1 type:[Box]"),
        ("exceptions", "exceptions/count", "2: 1 2 type:[Refusal]"),
    ],
)
def test_pprof_loads_each_weight(weight, types, sample):
    raw = " ".join(pprof(shop(), weight, "-raw").split())
    assert f"Samples: {types} " in raw and f" {sample} " in raw
    assert "Time: 2024-02-29 " in raw or "Time: 2024-03-01 " in raw


@plain_build_only
def test_pprof_finds_the_reports_figures_in_a_real_trace():
    trace = outside_data("nettrace/only_managed_samples.nettrace")
    top = re.findall(
        r"^ *(\d+)(?:ns)? .* (\d+)ns .*% +(\S+)$", pprof(trace, "cpu", "-top", "-unit=ns"), re.M
    )
    assert {name: (int(own), int(total)) for own, total, name in top} == {
        each["function"]: (round(each["self_ms"] * MS), round(each["total_ms"] * MS))
        for each in report("cpu", trace)["by_total"]
    }


@plain_build_only
@pytest.mark.parametrize("format, unit", [("speedscope", 1), ("folded", MS), ("chromium", 1)])
def test_speedscope_loads_the_text_formats(page, format, unit):
    script = Shop().sample(10, [HOSTILE, "Main"]).sample(40, ["Pack", "Main"]).sample(50, ["Main"])
    convert(script.save(), format, "-o", "converted")
    page.open(page.modules / "speedscope" / "dist" / "release" / "index.html")
    page("setInputFiles", "input[type=file]", os.path.abspath("converted"))
    page("click", "text=Sandwich")
    page("waitForSelector", "tr:has(td)")
    rows = page.each("tr:has(td)", "[...it.cells].map(cell => cell.textContent)")
    totals = {
        name: float(re.match(r"[\d.]+", total.replace(",", ""))[0]) for total, _, name in rows
    }
    name = HOSTILE_SHOWN.replace(";", ":") if format == "folded" else HOSTILE
    assert totals == {"Main": 40 * unit, name: 30 * unit, "Pack": 10 * unit}


def test_the_timeline_has_spans_pauses_waits_and_counters():
    events = timeline(shop())
    slices = columns(having(events, ph="X"), "name", "ts", "dur")
    assert sorted(slices) == [
        ("Shop/Order", 5000, 45000),
        ("Shop/Order", 60000, 2000),
        ("gen 0 GC", 10000, 10000),
        ("idle wait", 1000, 98000),
        ("lock wait", 30000, 10000),
        ("task wait", 70000, 5000),
    ]
    span = row(events, ts=5000, pid=PID, tid=2)
    assert span["args"] == {"start": {"item": "tea"}, "stop": {"status": 200}}
    assert row(events, name="lock wait", tid=2)["args"] == {"stack": ["Pay", "Main"]}
    assert row(events, ph="M", tid=row(events, cat="gc")["tid"])["args"] == {"name": "GC pauses"}
    assert columns(having(events, ph="C", name="Shop/queue"), "ts", "args") == [
        (20000, {"items": 3}),
        (80000, {"items": 7.5}),
    ]
    instants = columns(having(events, ph="i"), "ts", "name")
    assert sorted(instants) == [(51000, "Refusal"), (52000, "Refusal"), (100000, "End")]


def test_samples_become_a_flame_chart_that_nests():
    assert columns(having(timeline(shop()), cat="sample"), "ph", "name", "ts") == [
        ("B", "Main", 20000),
        ("B", "Pay", 20000),
        ("E", "Pay", 50000),
        ("B", "Pack", 50000),
        ("E", "Pack", 60000),
        ("E", "Main", 60000),
    ]


def test_a_bursts_samples_are_charted_at_their_true_length_across_their_stretch():
    trace = Shop().burst(0, 400, 100, [["Pay"], ["Pack"]]).save()
    assert columns(having(timeline(trace), cat="sample"), "ph", "name", "ts") == [
        ("B", "Pay", 150000),
        ("E", "Pay", 200000),
        ("B", "Pack", 350000),
        ("E", "Pack", 400000),
    ]


def test_spans_that_move_between_threads_are_paired_by_id():
    first, second = (str(uuid.UUID(int=number)) for number in (1, 2))
    script = Shop().start(1, activity=first).start(2, activity=second)
    script.stop(3, activity=first, thread=2).stop(4, activity=second, thread=3)
    pairs = {}
    for event in having(timeline(script.save()), cat="span"):
        pairs.setdefault(event["id2"]["local"], []).append((event["ph"], event["ts"]))
    assert list(pairs.values()) == [[("b", 1000), ("e", 3000)], [("b", 2000), ("e", 4000)]]


def test_the_slices_of_a_thread_nest_however_its_spans_interleave():
    dice, script = random.Random(1), Shop()
    for number in range(1, 301):
        start = dice.uniform(0, 1000)
        activity = str(uuid.UUID(int=number))
        script.order(start, start + dice.expovariate(0.1), thread=1 + number % 2, activity=activity)
    spans = having(timeline(script.save()), cat="span")
    slices = columns(having(spans, ph="X"), "tid", "ts", "dur")
    assert len(slices) + len(having(spans, ph="b")) == 300 and len(slices) > 100
    for (tid, start, length), (other_tid, other, other_length) in itertools.permutations(slices, 2):
        assert tid != other_tid or not start < other < start + length < other + other_length


def test_among_several_processes_the_name_goes_to_its_own():
    other = Shop(pid=2)
    unnamed = other.order(1, 2).save("other")
    info = ("Microsoft-DotNETCore-EventPipe", 1, 1, utf16("shop"))
    named = Shop().event(*info, name="ProcessInfo", fields=[("CommandLine", STRING)]).save()
    assert row(timeline(named, unnamed), name="process_name")["pid"] == PID


def test_counters_are_finite_and_a_meters_rate_follows_from_its_interval():
    script = CountedShop().meter(6000, 20, seconds=5).meter(8000, 20, seconds=2)
    script.gauge(1, "queue", float("inf")).gauge(2, "queue", float("nan"))
    assert columns(having(timeline(script.save()), ph="C"), "name", "args") == [
        ("Till/sales", {"EUR/s": 4}),
        ("Till/sales", {"EUR/s": 10}),
    ]


def test_a_timeline_longer_than_any_buffer_is_whole():
    script = Shop()
    for number in range(4000):
        script.order(number, number + 0.5).contend(number + 0.1, number + 0.2, ["Pay"])
    events = timeline(script.save())
    assert len(having(events, cat="span")) == len(having(events, cat="wait")) == 4000


def test_hostile_names_stay_names():
    trace = everything(HOSTILE)
    assert row(timeline(trace), cat="exception")["name"] == HOSTILE
    assert json.loads(convert(trace, "speedscope"))["shared"]["frames"][0]["name"] == HOSTILE
    assert folded(trace) == {HOSTILE_SHOWN.replace(";", ":"): 10 * MS}
    assert HOSTILE_SHOWN.encode() in gzip.decompress(convert(trace, "pprof", encoding=None))


@pytest.mark.parametrize("format", FORMATS)
def test_a_gzipped_trace_on_standard_input_gives_the_same(format):
    trace = shop()
    packed = gzip.compress(Path(trace).read_bytes())
    assert convert("-", format, input=packed, encoding=None) == convert(
        trace, format, encoding=None
    )


def test_losses_are_told():
    trace = Shop().sample(1, ["Pay"]).sample(5, ["Pay"]).lose(2).save()
    result = tapline("convert", trace, "--format", "chromium")
    assert "LOST 5 events" in result.stderr
    assert json.loads(result.stdout)["otherData"]["lost"] == 5


def test_a_missing_profile_names_what_records_it_and_leaves_no_file():
    result = tapline("convert", Shop().order(1, 2).save(), "-f", "pprof", "-o", "out", status=1)
    assert "--profile cpu" in result.stderr and not Path("out").exists()


def test_a_file_is_replaced_only_by_force_and_by_a_result():
    trace = shop()
    convert(trace, "chromium", "-o", "out")
    before = Path("out").read_text()
    assert stat.S_IMODE(Path("out").stat().st_mode) == 0o600
    assert "--force" in tapline("convert", trace, "-f", "folded", "-o", "out", status=1).stderr
    convert("absent", "folded", "-o", "out", "--force", status=1)
    assert Path("out").read_text() == before
    convert(trace, "folded", "-o", "out", "--force")
    assert Path("out").read_text() == convert(trace, "folded")

    result = tapline("convert", trace, "-f", "folded", "-o", f"./{trace}", "--force", status=1)
    assert "is the trace that is being read" in result.stderr
    assert folded(trace) == PROFILES["cpu"]


@pytest.mark.parametrize(
    "options, settings, cause",
    [
        (["-o", "/dev/full"], {}, "No space left"),
        (["-o", "absent/out"], {}, "cannot write absent/out"),
        (["-o", "out"], {"TMPDIR": "absent"}, "temporary file in absent"),
    ],
)
def test_a_failure_to_write_names_its_cause(options, settings, cause):
    result = tapline("convert", shop(), "-f", "chromium", *options, env=settings, status=1)
    assert cause in result.stderr and result.stderr.count("\n") == 1
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "options, remedy",
    [
        ([], "chromium, speedscope, pprof, folded or parquet"),
        (["-f", "svg"], "chromium, speedscope, pprof, folded or parquet"),
        (["-f", "FOLDED", "-w", "gc"], "cpu, wall, waits, locks, alloc or exceptions"),
        (["-f", "chromium", "-w", "cpu"], "--weight goes with a profile"),
    ],
)
def test_misuse_lists_the_choices(options, remedy):
    assert remedy in tapline("convert", TRACE, *options, status=2).stderr
