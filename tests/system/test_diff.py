"""tapline diff, on seeded recordings whose truth is known, and on two real builds."""

import json
from pathlib import Path
from random import Random

import pytest
from pytest import approx

from harness import PROGRAMS, compile_program, plain_build_only, tapline
from reporting import MS, PID, Shop, Watched, columns, heap_walk, report, row
from traces import Process, process_notes

SHARES = {"parse": 2, "plan": 2, "execute": 3, "reply": 1}
PERIOD_MS = 2.5
TRIES = 20


def diff(*arguments, **options):
    return json.loads(tapline("diff", "--json", *arguments, **options).stdout)


def changes(*arguments, keys=("measure", "name", "site", "direction")):
    return columns(diff(*arguments)["changes"], *keys)


def sampled(path, seed, seconds=12, stretch_ms=10, shares=SHARES, **slower):
    """A loop over some functions, sampled at a fixed rate on a machine whose speed wanders."""
    random, script = Random(seed), Shop()
    now, due, speed = 0, random.uniform(0, PERIOD_MS), random.uniform(0.9, 1.1)
    while now < seconds * 1000:
        speed *= random.gauss(1, 0.002)
        for function, share in shares.items():
            now += stretch_ms * share * slower.get(function, 1) * random.gauss(1, 0.03) / speed
            while due < now:
                script.ran(due, due + PERIOD_MS, [function, "main"])
                due += PERIOD_MS
    return script.save(path)


@plain_build_only
def test_a_slowdown_of_a_tenth_comes_first_and_two_runs_of_one_build_show_nothing():
    found = quiet = 0
    before = sampled("0.nettrace", 0)
    for seed in range(1, TRIES + 1):
        again = sampled(f"{seed}.nettrace", seed, seconds=12 + seed % 3)
        slower = changes(again, sampled("slower.nettrace", -seed, plan=1.1))
        found += slower == [("self time", None, "plan", "worse")]
        quiet += changes(before, again) == []
        before = again
    assert found >= TRIES - 1 and quiet >= TRIES - 1


@plain_build_only
def test_chance_among_many_functions_and_unlike_lengths_is_no_change():
    def drawn(path, seed, count):
        random, script = Random(seed), Shop()
        for i, rank in enumerate(
            random.choices(range(200), [1 / (r + 1) for r in range(200)], k=count)
        ):
            script.ran(i, i + 1, [f"f{rank}", f"caller{rank % 7}"])
        return script.save(path)

    long = drawn("long.nettrace", 0, 20_000)
    lengths = [20, 200, 2000, 5000] * (TRIES // 4)
    noisy = [changes(long, drawn("other.nettrace", s, n)) for s, n in enumerate(lengths, 1)]
    assert sum(map(bool, noisy)) <= 1


def test_a_function_with_most_of_the_time_is_not_taken_for_the_rest_getting_faster():
    shares = {"hot": 14, "a": 2, "b": 2, "c": 2}
    before = sampled("before.nettrace", 1, shares=shares)
    result = diff("cpu", before, sampled("after.nettrace", 2, shares=shares, hot=1.3))
    (change,) = result["changes"]
    assert (change["site"], change["percent"]) == ("hot", approx(30, abs=4))
    assert change["before"] == row(report("cpu", before)["by_self"], function="hot")["self_ms"]


def whole_run(path, seed, **samples):
    """A process that ends by itself, with so many samples of each function in a random order,
    but for those of `start`, which come first."""
    script = Shop()
    functions = [name for name, count in samples.items() for _ in range(count)]
    Random(seed).shuffle(functions)
    functions.sort(key=lambda name: name != "start")
    process = Process(PID, 0, len(functions) * MS, has_ended=True)
    script.stream.notes(process_notes(0, process, 0, process.end))
    for at, function in enumerate(functions):
        script.ran(at, at + 1, [function])
    return script.save(path)


def test_a_change_to_most_functions_is_not_taken_for_a_longer_run():
    indexed = whole_run("indexed.nettrace", 1, parse=300, step=60, next=40, read=40)
    scanned = whole_run("scanned.nettrace", 2, parse=300, step=2400, next=1600, read=1600)
    keys = "site", "direction"
    for traces, direction in ((indexed, scanned), "worse"), ((scanned, indexed), "better"):
        expected = {(site, direction) for site in (None, "step", "next", "read")}
        assert set(changes(*traces, keys=keys)) == expected
        tapline("diff", "--threshold", 10, *traces, status=int(direction == "worse"))


def test_a_function_that_runs_throughout_and_kept_its_time_shows_the_same_work():
    before = whole_run("before.nettrace", 1, encode=1000, a=500, b=500, c=500)
    after = whole_run("after.nettrace", 2, encode=1000, a=1000, b=1000, c=1000)
    assert set(changes(before, after, keys=("site", "percent"))) == {
        (None, 60),
        ("a", 100),
        ("b", 100),
        ("c", 100),
    }


def test_a_function_that_stayed_as_it_was_is_no_change_however_the_others_move():
    long = whole_run("long.nettrace", 1, start=400, a=1500, b=1500, c=1500)
    short = whole_run("short.nettrace", 2, start=400, a=500, b=500, c=500)
    assert (diff(long, short)["per"], changes(long, short), changes(short, long)) == ("run", [], [])
    faster = whole_run("faster.nettrace", 3, start=400, a=1050, b=1050, c=1050)
    for after in short, faster:
        assert changes("--per", "run", long, after) == [("CPU time", None, None, "better")]


def test_a_difference_within_noise_is_named_as_such():
    before = sampled("before.nettrace", 1, seconds=1, stretch_ms=0.13)
    after = sampled("after.nettrace", 2, seconds=1, stretch_ms=0.13, plan=1.1)
    text = " ".join(tapline("diff", before, after, "--threshold", 0).stdout.split())
    assert "Nothing changed by more than noise explains. The largest difference is self" in text


def test_the_threshold_fails_only_on_what_got_worse_by_more():
    before = sampled("before.nettrace", 1, seconds=4)
    after = sampled("after.nettrace", 2, seconds=4, plan=1.5)
    failed = tapline("diff", "--threshold", "25%", before, after, status=1)
    assert "The largest change is self time in plan: +" in failed.stdout
    assert "1 measure got worse by more than 25%" in failed.stderr
    tapline("diff", "--threshold", 75, before, after)
    tapline("diff", "--threshold", 25, after, before)


def test_functions_are_matched_without_what_a_compiler_numbers():
    def build(path, ordinal):
        shares = {f"Shop+<Pay>d__{ordinal}.MoveNext": 1, f"Shop+<>c.<Pay>b__{ordinal}_0": 1}
        return sampled(path, ordinal, seconds=3, shares=shares | {"Shop.Other": 1})

    assert changes(build("before.nettrace", 3), build("after.nettrace", 12)) == []


@pytest.mark.parametrize(
    "before, after, site",
    [
        ("JS:^pay /srv/v1/shop.js:4:7", "JS:*pay /srv/v 2/shop.js:9:3", "pay shop.js"),
        ("LazyCompile:*get id node:fs:4", "JS:*get id node:fs:9:3", "get id node:fs"),
        ("JS:~ file:///v1/shop.mjs:4:7", "JS:* file:///v2/shop.mjs:9:3", "(anonymous) shop.mjs"),
        ("py::Shop.pay:/srv/v1/shop.py", "py::Shop.pay:/srv/v2/shop.py", "py::Shop.pay:shop.py"),
    ],
)
def test_a_scripts_functions_are_matched_wherever_they_have_moved(before, after, site):
    others = dict(a=500, b=500, c=500)
    before = whole_run("before.nettrace", 1, **others, **{before: 500})
    after = whole_run("after.nettrace", 2, **others, **{after: 1000})
    assert changes(before, after, keys=("site", "before", "after")) == [(site, 500, 1000)]


def served(path, seed, requests, gap_ms=10, work_ms=2, queries=1, thrown=0, tail_ms=0):
    """Orders that each run, allocate and query. One in twenty may take longer."""
    random, script = Random(seed), Shop()
    for i in range(requests):
        start = i * gap_ms
        end = start + work_ms * random.uniform(1, 1.1)
        script.ran(start, start + work_ms / 2, ["Pay"]).ran(start + work_ms / 2, end, ["Ship"])
        script.order(start, end + (tail_ms if i % 20 == 0 else 0))
        script.sampled(start + 0.1, "Line", 64, ["Pay"])
        for query in range(queries):
            at = start + 0.2 + query / 100
            script.event("Shop", 3, at, name="QueryStart").event(
                "Shop", 4, at + 0.001, name="QueryStop"
            )
        for _ in range(thrown):
            script.throw(start + 0.5, "Declined", ["Pay"])
    return script.save(path, end=requests * gap_ms)


def test_more_requests_in_less_time_are_no_change():
    result = diff(served("before.nettrace", 1, 400), served("after.nettrace", 2, 1200, gap_ms=4))
    assert (result["changes"], result["per"], result["work_percent"]) == ([], "span", 300)
    assert "named Shop/Order: 400 before, and 1,200 after" in result["notes"][0]


@pytest.mark.parametrize(
    "fault, topic, expected",
    [
        (dict(work_ms=4), "cpu", ("CPU time", None, None)),
        (dict(work_ms=4), "spans", ("median", "Shop/Order", None)),
        (dict(tail_ms=6), "spans", ("p99", "Shop/Order", None)),
        (dict(queries=20), "spans", ("count", "Shop/Query", None)),
        (dict(thrown=3), "exceptions", ("exceptions", "Declined", "Pay")),
    ],
)
def test_what_each_request_costs_is_compared_whatever_the_load(fault, topic, expected):
    plain = dict(thrown=1)
    before = served("before.nettrace", 1, 1200, **plain)
    after = served("after.nettrace", 2, 800, gap_ms=12, **plain | fault)
    assert changes(topic, before, after)[0] == (*expected, "worse")
    assert changes(topic, after, before)[0] == (*expected, "better")


def test_another_mix_of_requests_is_no_change_and_hides_none_beyond_it():
    def build(path, pings, pay_ms=4):
        script = Shop()
        for start in range(0, 4000, 10):
            script.ran(start, start + pay_ms, ["Pay"])
            for at, name in enumerate(["Order"] + ["Ping"] * pings):
                id = 1 if name == "Order" else 3
                script.event("Shop", id, start + at, name=f"{name}Start")
                script.event("Shop", id + 1, start + at + 0.5, name=f"{name}Stop")
        return script.save(path)

    few, many = build("few.nettrace", 1), build("many.nettrace", 4)
    per = "--per", "Shop/*"
    assert changes(*per, few, many) == changes(*per, many, few) == []
    assert "The mix differs: Shop/" in diff(*per, few, many)["notes"][1]
    slower = build("slower.nettrace", 1, pay_ms=9)
    assert ("CPU time", None, None, "worse") in changes(*per, many, slower)


def test_spans_that_never_end_are_a_change_unless_they_are_young_or_were_so_before():
    def build(path, orders, stuck=0, young=0, workers=0):
        script = Shop()
        for i in range(orders):
            script.order(i * 10 + 1, i * 10 + 3)
        for i in range(stuck + young):
            script.start(i * 10 + 1 if i < stuck else orders * 10 - 1, thread=1000 + i)
        for i in range(workers):
            script.event("Shop", 3, 1, name="WorkerStart", thread=2000 + i)
        return script.save(path, end=orders * 10)

    before = build("before.nettrace", 100, workers=100)
    assert changes(before, build("after.nettrace", 400, young=50, workers=100)) == []
    after = build("after.nettrace", 100, stuck=50, workers=100)
    assert changes(before, after, keys=("measure", "name", "before", "after")) == [
        ("never ended", "Shop/Order", 0, 50)
    ]


def test_a_new_wait_is_a_change_and_a_busy_machine_is_a_note():
    def build(path, queued, stalls):
        script = Watched().waited(0, queued, "queued", ["Work"], thread=2)
        for start in range(0, 300, 10):
            script.waited(start, start + 5, "disk", ["Save"])
        return (script.waited(400, 900, "lock", ["Pay"]) if stalls else script).save(path, 1000)

    traces = build("before.nettrace", 10, False), build("after.nettrace", 800, True)
    result = diff("waits", *traces)
    assert columns(result["changes"], "name", "site", "before", "after", "percent") == [
        ("lock", "Pay", 0, 500, None)
    ]
    assert "The machine was not equally busy" in result["notes"][-1]
    assert changes("locks", *traces) == [("blocked time", "lock", "Pay", "worse")]


def test_allocations_and_collections_are_compared():
    def build(path, heavy):
        script = Shop()
        for i in range(200):
            script.sampled(i * 10, "Line", 64, ["Pay"]).gc(
                i * 10 + 1, i * 10 + 2 + 3 * heavy, i + 1
            )
            for _ in range(2 * heavy):
                script.sampled(i * 10, "Byte[]", 64, ["Print"])
        return script.save(path, end=2000)

    traces = build("before.nettrace", False), build("after.nettrace", True)
    assert changes("alloc", *traces)[0] == ("allocation", "Byte[]", "Print", "worse")
    keys = "measure", "before", "after"
    assert changes("gc", *traces, keys=keys) == [("GC pauses", 200, 800), ("median GC pause", 1, 4)]
    assert changes(*traces)[0][0] == "GC pauses"


def test_two_heap_snapshots_are_compared_by_type_and_by_holder():
    traces = heap_walk(size=1000).save("before.nettrace"), heap_walk(size=9000).save(
        "after.nettrace"
    )
    assert set(changes("heap", *traces, keys=("measure", "name", "site", "before", "after"))) == {
        ("heap", "Item", None, 1000, 9000),
        ("retained", "Box", "static Boxes", 1024, 9024),
        ("heap in all", None, None, 1024, 9024),
    }
    assert changes("heap", traces[0], traces[0]) == []


def test_the_pause_that_a_snapshot_causes_is_not_compared():
    def build(path, pause_ms):
        return heap_walk(Shop().suspend(0)).restart(pause_ms).save(path)

    result = diff(build("before.nettrace", 20), build("after.nettrace", 90))
    assert (result["changes"], result["notes"]) == ([], [])


def test_other_collections_are_compared_though_there_is_a_snapshot():
    def build(path, pause_ms):
        script = heap_walk(Shop().suspend(0)).restart(90)
        for i in range(100):
            script.gc(100 + i * 40, 100 + i * 40 + pause_ms, 2 + i)
        return script.order(4200, 4201).save(path)

    found = diff("gc", build("before.nettrace", 2), build("after.nettrace", 20))["changes"]
    assert columns(found, "measure", "before", "after") == [
        ("GC pauses", 200, 2000),
        ("median GC pause", 2, 20),
    ]


def test_two_stretches_of_one_trace_are_compared():
    script = Shop()
    for i in range(400):
        script.order(i * 10, i * 10 + (2 if i < 200 else 6))
    result = diff("spans", script.save(), "--before", "..1.99s", "--after", "2s..")
    assert columns(result["changes"], "measure", "before", "after")[0] == ("median", 2, 6)


def test_what_only_one_recording_has_is_left_out_and_said():
    before = sampled("before.nettrace", 1, seconds=1, shares={"Pay": 1, "Ship": 1})
    after = served("after.nettrace", 1, 100, gap_ms=2.2)
    result = diff(before, after)
    assert {change["topic"] for change in result["changes"]} <= {"cpu"}
    assert "The topic alloc is left out, since only the later recording has it." in result["notes"]
    refused = tapline("diff", "alloc", before, after, status=1)
    assert "the earlier recording has no allocation samples" in refused.stderr
    refused = tapline("diff", "--per", "Shop/Order", before, after, status=1)
    assert "the earlier recording has no span named 'Shop/Order'" in refused.stderr


def test_spans_without_a_namesake_are_named_and_pass_no_threshold_alone():
    def build(path, *names):
        script = Shop()
        for i, name in enumerate(names):
            script.event("Shop", 2 * i + 1, 10 * i + 1, name=f"{name}Start")
            script.event("Shop", 2 * i + 2, 10 * i + 3, name=f"{name}Stop")
        return script.save(path)

    before = build("before.nettrace", "Pay", "Order")
    notes = " ".join(diff(before, build("after.nettrace", "Pay", "Buy", "Ship"))["notes"])
    assert "Only the earlier recording has spans named Shop/Order, so" in notes
    assert "Only the later recording has spans named Shop/Buy and 1 other name, so" in notes
    refused = tapline("diff", "spans", before, build("renamed.nettrace", "Buy"), status=1)
    assert "no span's name in common" in refused.stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["a.nettrace"], "name two traces"),
        (["cpus", "a.nettrace", "b.nettrace"], "'cpus' is not a topic"),
        (["--threshold", "much", "a.nettrace", "b.nettrace"], "takes a percentage"),
        (["--before", "02:10", "a.nettrace"], "such as 02:10..02:15"),
    ],
)
def test_misuse_is_explained(arguments, message):
    assert message in tapline("diff", *arguments, status=2).stderr


@plain_build_only
def test_two_real_builds_under_other_names_are_compared():
    for name, flags in ("shop-1", ["-O1"]), ("shop-2", ["-O2", "-DPLAN_MS=40"]):
        compile_program(name, *flags, PROGRAMS / "stages.c")
        tapline("run", "-o", f"{name}.nettrace", Path(name).resolve())
    result = diff("cpu", "shop-1.nettrace", "shop-2.nettrace")
    assert result["per"] == "run"
    assert columns(result["changes"], "site", "direction")[0] == ("plan", "worse")
