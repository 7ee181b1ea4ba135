"""user_events on a real kernel, recorded by the real perf. One boot in QEMU serves every test;
programs/destinations/guest.sh is what runs there."""

import re

import pytest

from guest import run_in_guest
from harness import PROGRAMS, TAPLINE, dump, plain_build_only, program, stats
from threadpool import THREADPOOL, check_pool

pytestmark = [plain_build_only, pytest.mark.needs_test_kernel]

KEY = "01020304-0506-0708-090a-0b0c0d0e0f10"
FIRED = ["Pair", "Numbers", "Keyed", "Mixed", "Empty", "HeapRoots", "HeapNodes", "Said", "Made;Up"]


@pytest.fixture(scope="module")
def results(module_folder):
    programs = ("perf", TAPLINE, program("destinations"), program("unloading"), THREADPOOL)
    plugins = [program("libhost_plugin.so"), program("libhost_plugin_static.so")]
    return run_in_guest(module_folder, PROGRAMS / "destinations/guest.sh", programs, plugins)


def answers(path):
    return [line.removesuffix("done").strip() for line in path.read_text().splitlines()]


def test_perf_records_the_values_fired(results):
    events = {event["event"]: event for event in dump(results / "both.data")}
    assert list(events) == FIRED
    assert events["Pair"]["fields"] == {"ID": -1, "errno": 2}
    assert events["Keyed"]["fields"] == {"Key": KEY, "Weight": 0.25}
    assert events["Keyed"]["activity"] == KEY
    assert events["Mixed"]["fields"] == {
        **{"Text": "héllo", "Missing": "", "Part": "part", "Blob": "0001ff"},
        **{"Count": 2, "Counted": [-1, 7], "Fixed": [1, 2**64 - 1], "Reals": [0.5, 1e100]},
        **{"Flags": [True, False], "Words": ['a"b', "c\n"], "Origin": {"X": -3, "Name": "here"}},
        "Lines": [{"Key": KEY, "Price": 0.1}, {"Key": re.sub(r"\w", "0", KEY), "Price": -2}],
    }


def test_a_session_at_the_same_time_holds_the_same_events(results):
    session = dump(results / "session.nettrace")
    session = [event for event in session if event["provider"].startswith("Test")]
    kernel = dump(results / "both.data")
    for ours, theirs in zip(session, kernel):
        assert abs(ours.pop("time_ns") - theirs.pop("time_ns")) < 5e9
    assert session == kernel


def test_there_is_one_tracepoint_for_each_level_and_keyword_set(results):
    shop = {f"Test_Shop_{suffix}" for suffix in ("L1K0", "L2K1", "L3K1", "L4K1", "L5K20")}
    others = {"Test_Macro_L4K0", "Test_Script_L4K0", "enable", "filter"}
    assert set(answers(results / "tracepoints.txt")) == shop | others


def test_the_category_answer_follows_the_kernel(results):
    assert answers(results / "status.txt") == [
        "any=0 level=0 keywords=0 orders=0 heap=0 pair=0",
        "any=1 level=5 keywords=20 orders=0 heap=1 pair=0",
        "any=1 level=4 keywords=1 orders=1 heap=0 pair=1",
        "any=0 level=0 keywords=0 orders=0 heap=0 pair=0",
    ]


def test_oversize_events_are_shortened_for_perf_and_ftrace(results):
    roots, long, wide = (event["fields"] for event in dump(results / "hard.data")[:3])
    assert set(roots["Text"]) == set(long["Text"]) == {"€"}
    assert min(len(roots["Text"]), len(roots["Sizes"]), len(long["Text"]) / 2) > 400
    members = wide.pop("all")
    members.update(members.pop("more"))
    assert members == {f"f{number}": number for number in range(1, 131)}
    assert len(wide) > 200 and all(name == f"f{number}" for name, number in wide.items())
    assert stats(results / "hard.data")["shortened"] == 3
    assert answers(results / "ftrace-count.txt") == ["2"]


def test_a_signal_handler_and_a_forked_child_can_fire(results):
    handler, *in_child = dump(results / "hard.data")[3 : 4 + len(FIRED)]
    child = int(answers(results / "hard.out")[3])
    assert handler["event"] == "Pair" and handler["pid"] != child
    assert [(event["pid"], event["event"]) for event in in_child] == [(child, n) for n in FIRED]


def test_events_survive_a_host_that_reuses_our_descriptor(results):
    assert (results / "host-file").read_bytes() == b""
    assert [event["event"] for event in dump(results / "hard.data")[4:]] == FIRED + FIRED


def test_a_recording_says_that_a_locked_out_host_could_not_send_its_events(results):
    cut_off = stats(results / "cut-off.data")
    assert cut_off["events"] == len(FIRED) and cut_off["missing"] and not cut_off["complete"]
    assert stats(results / "hard.data")["complete"]


def test_the_kernel_lets_go_of_a_closed_probe(results):
    assert answers(results / "closed.txt") == ["closed=0 later=0"]


def test_a_probe_that_cannot_be_unregistered_never_returns_to_the_heap(results):
    assert answers(results / "locked-out.txt") == ["changed=0"]


@pytest.mark.parametrize("how", ["lock-out", "lock-out-on-old-kernel"])
def test_a_plugin_that_cannot_be_unregistered_keeps_its_memory_and_the_loss_is_told(results, how):
    *messages, outcome = answers(results / f"unloaded-{how}.txt")
    assert outcome == "changed=0"
    assert ["user_events" in message for message in messages] == [True]


def test_a_plugin_with_its_own_copy_of_the_library_leaves_nothing_behind(results):
    assert answers(results / "reloaded.txt") == ["descriptors=0 unmapped=1"]


def test_one_descriptor_is_held_unless_the_setting_forbids_it(results):
    assert answers(results / "descriptors.txt") == ["0", "1"]


def test_recorded_and_lost_events_add_up(results):
    summary = stats(results / "overrun.data")
    assert summary["events"] + summary["lost"] == 2000


def test_a_pipe_has_the_kernels_events_and_callchains_beside_ours(results):
    events = [event for event in dump(results / "pipe.data") if event["event"] != "mapping"]
    assert [event["event"] for event in events] == 2 * ["sched_process_exec"] + FIRED
    assert events[1]["fields"]["filename"] == "/usr/bin/destinations"
    assert all(event["stack"] for event in events)


def test_doctor_tells_a_missing_mount_from_a_working_one(results):
    assert "mount -t tracefs" in (results / "doctor-unmounted.txt").read_text()
    report = (results / "doctor-mounted.txt").read_text()
    assert re.search("user_events +yes .*/elsewhere/user_events_data", report)


def test_perf_records_the_example_runtime(results):
    names = [event["event"] for event in dump(results / "threadpool.data")]
    check_pool(names, (results / "threadpool.out").read_text())
