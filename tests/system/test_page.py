"""tapline report --html: the data in the page. test_page_in_browser.py opens it."""

import random
from collections import Counter
from pathlib import Path

from pytest import approx

from exporting import HOSTILE, CountedShop, busy_shop, data_of, make_page, shop
from harness import plain_build_only, tapline
from nettrace import pack
from reporting import MS, Shop, everything, report, row


def test_the_page_says_what_the_report_says():
    trace = shop()
    overview = report(trace)
    for topic in data_of(trace)["topics"]:
        assert topic["findings"] == overview[topic["name"]]["findings"]
    assert [topic["name"] for topic in data_of(trace, "gc")["topics"]] == ["gc"]


def test_the_timeline_leaves_out_idle_threads():
    lanes = data_of(shop())["timeline"]["lanes"]
    assert sum(row(lanes, kind="cpu")["busy"]) == 40 * MS
    waits = [mark[:2] for lane in lanes if lane["kind"] == "waits" for mark in lane["marks"]]
    assert waits == [[30 * MS, 10 * MS], [70 * MS, 5 * MS]]


def test_no_more_processors_are_busy_than_there_are():
    script = Shop()
    for thread in range(1, 5):
        script.ran(20, 30, ["Spin"], thread=thread)
    lane = row(data_of(script.save(end=50))["timeline"]["lanes"], kind="cpu")
    assert max(lane["busy"]) == 2 * lane["binWidth"]
    assert sum(lane["busy"]) == approx(40 * MS, rel=0.01)
    assert len(lane["busy"]) * lane["binWidth"] == approx(30 * MS, rel=0.01)


def test_a_bursts_cpu_time_is_spread_over_the_stretch_that_it_stands_for():
    trace = Shop().burst(0, 400, 100, [["Parse"], ["Pay"], ["Pack"], ["Post"]]).save()
    lane = row(data_of(trace)["timeline"]["lanes"], kind="cpu")
    assert max(lane["busy"]) == approx(lane["binWidth"] / 4, rel=0.01)
    assert sum(lane["busy"]) == approx(100 * MS, rel=0.001)
    part = report("cpu", "--from", "50ms", "--to", "200ms", trace)["by_self"]
    assert [(each["function"], each["self_ms"]) for each in part] == [("Pay", 25), ("Parse", 12.5)]


def test_dotnets_own_samples_draw_no_cpu_track():
    lanes = data_of(Shop().sample(20, ["Spin"]).sample(30, ["Spin"]).save())["timeline"]["lanes"]
    assert lanes == []


def test_each_process_has_its_own_count_of_workers():
    for pid in 1, 2:
        script = Shop(pid=pid)
        script.runtime(50, pid, pack("IIH", 3, 0, 0)).save(f"pid{pid}")
    data = data_of("pid1", "pid2")
    names = [data["texts"][curve["process"]] for curve in data["timeline"]["curves"]]
    assert names == ["Process 1", "Process 2"]


def test_a_part_of_the_trace_is_cut_out_of_the_timeline():
    timeline = data_of(shop(), "--from", "15ms", "--to", "35ms")["timeline"]
    assert (timeline["from"], timeline["duration"]) == (15 * MS, 20 * MS)
    assert row(timeline["lanes"], kind="gc")["marks"][0][:2] == [0, 5 * MS]
    assert row(timeline["lanes"], kind="spans")["marks"][0][:2] == [0, 20 * MS]


def test_the_longest_intervals_stay_whole_and_all_others_are_summed():
    dice, script = random.Random(1), Shop()
    durations = [dice.randrange(1, MS) for _ in range(10_000)]
    for start, duration in enumerate(durations):
        script.order(start, start + duration / MS, thread=1 + start % 100)
    lanes = [
        lane for lane in data_of(script.save())["timeline"]["lanes"] if lane["kind"] == "spans"
    ]
    whole = sorted(mark[1] for lane in lanes for mark in lane["marks"])
    assert whole == sorted(durations)[-3000:]
    assert sum(sum(lane["counts"]) for lane in lanes) == 7000
    assert sum(sum(lane["busy"]) for lane in lanes) == sum(durations) - sum(whole)
    assert ["thread" in lane for lane in lanes] == [True] * 64 + [False]
    assert sum(lane["total"] for lane in lanes) == sum(durations)


def test_the_busiest_threads_get_tracks_however_late_they_come():
    script = Shop()
    for thread in range(1, 601):
        script.ran(thread, thread + thread / 1000, ["Spin"], thread=thread)
    data = data_of(script.save())
    lanes = [lane for lane in data["timeline"]["lanes"] if lane["kind"] == "running"]
    named = {data["threads"][lane["thread"]] for lane in lanes if "thread" in lane}
    assert named == {f"Thread {tid}" for tid in range(449, 513)}  # of the first 512
    assert sum(lane["total"] for lane in lanes) == sum(range(1, 601)) * 1000


def test_a_long_curve_is_thinned_but_keeps_its_spikes():
    script = CountedShop()
    for at in range(6000):
        script.gauge(at, "queue", {1234: 900, 4321: -900}.get(at, at % 7))
    (curve,) = data_of(script.save())["timeline"]["curves"]
    assert 300 < len(curve["points"]) <= 1500 and curve["points"] == sorted(curve["points"])
    assert [1234 * MS, 900] in curve["points"] and [4321 * MS, -900] in curve["points"]


def test_a_huge_flame_graph_keeps_its_heaviest_calls_and_each_functions_own_time():
    script, at = Shop(), 0
    for weight in range(1, 251):
        script.sample(at, [f"leaf{weight % 7}", *(f"f{n}" for n in range(98)), f"root{weight}"])
        at += weight
    trace = script.sample(at, ["Main"]).save()
    data = data_of(trace)
    flame = data["flames"]["cpu"]
    names = [data["texts"][flame["frames"][frame][0]] for _, frame, _ in flame["nodes"]]
    assert {name for name in names if "root" in name} == {f"root{n}" for n in range(51, 251)}
    assert len(names) == 20_000 + 1 + 7 and names[20_000] == "[smaller calls]"
    selves = Counter()
    for name, (_, _, weight) in zip(names, flame["nodes"]):
        selves[name] += weight / MS
    rows = report("cpu", trace)["by_self"]
    assert +selves == +Counter({each["function"]: each["self_ms"] for each in rows})


@plain_build_only
def test_the_page_stops_growing_with_the_trace():
    sizes = [Path(make_page(busy_shop(count))).stat().st_size for count in (85_000, 170_000)]
    assert sizes[1] < 1.2 * sizes[0] and max(sizes) < 3_000_000


def test_the_page_replaces_no_file_unasked():
    trace = shop()
    Path("other.nettrace").write_text("precious")
    assert "--force" in tapline("report", "--html", "other.nettrace", trace, status=1).stderr
    assert Path("other.nettrace").read_text() == "precious"


def test_no_text_of_the_trace_can_end_its_element():
    hostile = Path(make_page(everything(HOSTILE))).read_text()
    assert hostile.count("<") == Path(make_page(everything())).read_text().count("<")
