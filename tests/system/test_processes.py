"""What a trace says of its processes, and how those of several traces are told apart or joined."""

import json
import os
import random
import signal
import socket
import time
from dataclasses import replace
from pathlib import Path

import pytest

import dotnet
import nettrace as nt
import traces
from harness import (
    RECORD,
    SAMPLER,
    TRACE,
    dump,
    need_unshare,
    plain_build_only,
    processes,
    program,
    run,
    stats,
    tapline,
    wait_until,
)
from hosting import recover_in_place
from nettrace import Row, Stream, pack, varint
from traces import MILLISECOND, SECOND, Event, Machine, Process

PROGRAM = program("overlapping")


def with_events(*times, **facts):
    return Process(events=[Event(100 * SECOND + time, kind=1) for time in times], **facts)


def save(path, *held, **form):
    return traces.build(held, **form).save(path)


@pytest.mark.parametrize("seed", range(25))
def test_the_whole_is_the_sum_of_its_processes_whatever_their_pids_clocks_and_order(seed):
    chance = random.Random(seed)
    made = traces.random_processes(chance, chance.randint(2, 12))
    recordings = traces.save_all(chance, made)
    paths = [path for recording in recordings for path in recording.paths]
    chance.shuffle(paths)

    whole, parts = stats(*paths), [stats(*recording.paths) for recording in recordings]
    assert whole["events"] == sum(p["events"] for p in parts) == sum(len(p.events) for p in made)
    assert whole["lost"] == sum(p["lost"] for p in parts) == sum(p.lost for p in made)
    found = [(p["pid"], p["events"], p["lost"], p["covered_ns"]) for p in processes(*paths)]
    assert sorted(found) == sorted((p.pid, len(p.events), p.lost, p.end - p.start) for p in made)

    # A header has the time of day in whole milliseconds.
    times = [event["time_ns"] for event in dump("--stacks", "off", *paths)]
    true = sorted(p.machine.booted_utc + event.time for p in made for event in p.events)
    assert times == sorted(times)
    assert [time - times[0] for time in times] == pytest.approx(
        [time - true[0] for time in true], abs=2 * MILLISECOND
    )
    assert times == [event["time_ns"] for event in dump("--stacks", "off", ".", *paths[:2])]


@pytest.mark.parametrize(
    "difference",
    [
        {"namespace": 5},
        {"started": SECOND + 10 * MILLISECOND},
        {"machine": replace(Machine(), boot_id="00000000-0000-0000-0000-000000000002")},
    ],
)
def test_twins_that_differ_in_one_part_of_their_identity_are_two(difference):
    paths = save("a", with_events(1, 2)), save("b", with_events(1, 2, **difference))
    assert [(p["pid"], p["instance"], p["events"]) for p in processes(*paths)] == [
        (1, 1, 2),
        (1, 2, 2),
    ]
    assert [event.get("instance") for event in dump(*paths)] == [None, 2, None, 2]
    text = tapline("dump", *paths)
    assert text.stdout.splitlines()[1] == "0.000000001 1/1 Test/Bare (instance 2)"
    assert "different processes have the same pid" in text.stderr
    assert "Processes  2" in tapline("stats", *paths).stdout
    assert "1 (instance 2)" in tapline("stats", "--processes", *paths).stdout


def test_one_process_seen_from_two_time_namespaces_is_one_on_one_clock():
    inside = with_events(10, 30, clock_offset=3600 * SECOND)
    outside = with_events(20, started=SECOND + 4 * MILLISECOND, is_observed=True)
    outside.events[0].tid = 2
    paths = save("inside", inside), save("outside", outside)
    (process,) = processes(*paths)
    assert (process["events"], process["observed_by"]) == (3, "perf events")
    assert [event["time_ns"] - 3700 * SECOND for event in dump(*paths)] == [10, 20, 30]


def test_a_trace_without_identity_joins_the_one_process_that_was_watched_with_its_pid():
    own = save("own", with_events(1, start=100 * SECOND - 5), has_notes=False)
    watched = save("watched", with_events(2, is_observed=True))
    assert [p["events"] for p in processes(own, watched)] == [2]
    later = save("later", Process(start=200 * SECOND, end=201 * SECOND, is_observed=True))
    assert len(processes(own, later)) == 2
    far = replace(Machine(), booted_utc=Machine.booted_utc + 60 * SECOND)
    assert len(processes(own, save("far", with_events(2, is_observed=True, machine=far)))) == 2
    contained = save("contained", with_events(2, is_observed=True, namespace=4026532200))
    assert len(processes(own, contained)) == len(processes(contained, own)) == 2
    assert len(processes(own, save("traced", with_events(2)))) == 2


def test_old_rotated_files_are_one_process_by_their_times_or_their_names():
    chance = random.Random(1)
    first, second, last = traces.rotate(chance, "r", with_events(1, SECOND - 1), has_notes=False)
    (process,) = processes(last, first)
    assert len(process["covered"]) == 2
    older = with_events(-3 * SECOND // 2, start=98 * SECOND, end=99 * SECOND)
    os.rename(last, "last")
    assert len(processes(first, save(last, older, has_notes=False))) == 2
    os.replace("last", last)
    os.rename(first, "a"), os.rename(second, "b"), os.rename(last, "c")
    assert [p["covered_ns"] for p in processes("c", "a", "b")] == [SECOND]
    assert len(processes("a", "c")) == 2


def test_version_6_names_its_processes_and_threads_and_may_reuse_a_pid():
    def text(name):
        return pack("H", len(name)) + name.encode()

    stream = Stream(6, pid=0).threads({0: (0, 0), 1: (10, 10), 2: (20, 21)})
    fields = [("NamespaceId", nt.VARUINT), ("Name", nt.CHAR8), ("NamespaceName", nt.CHAR8)]
    for type, name in enumerate(["ExistingProcess", "ProcessCreate"], 1):
        stream.describe(fields, name, "Universal.System", type)
    stream.describe([], "ProcessExit", "Universal.System", 3)
    stream.events(
        Row(1, varint(10) + text("/bin/first") + text(""), 1, 1),
        Row(100, varint(20) + text("second") + text(""), 2, 2),
        Row(300, b"", 2, 3),
        Row(600, varint(20) + text("third") + text(""), 2, 2),
    )
    found = processes(stream.sequence_point(1000).save())
    assert [(p["pid"], p["program"], p["covered"], p.get("ended_ns")) for p in found] == [
        (10, "first", [[0, 1000]], None),
        (20, "second", [[100, 300]], 300),
        (20, "third", [[600, 1000]], None),
    ]
    assert found[1]["threads"] == [{"tid": 21, "name": "name"}]


def start_time_ns(pid):
    ticks = int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[19])
    return ticks * SECOND // os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("when_full", ["wait", "overwrite"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_the_library_records_its_process_and_its_threads_names(start, when_full, is_killed):
    settings = {**RECORD, "TAPLINE_PROVIDERS": "Test:0x3:4", "TAPLINE_WHEN_FULL": when_full}
    host = start(PROGRAM, "named_threads", env=settings)
    assert host.stdout.readline() == "ready\n"
    expected = {
        "pid": host.pid,
        "program": "overlapping",
        "host": socket.gethostname(),
        "boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "pid_namespace": os.stat(f"/proc/{host.pid}/ns/pid").st_ino,
        "started_after_boot_ns": start_time_ns(host.pid),
        "processors": len(os.sched_getaffinity(host.pid)),
        "providers": "Test:0x3:4",
    }
    before_ns = time.monotonic_ns()
    if is_killed:

        def has_names():
            with open(f".{TRACE}.buffer/events", "rb") as buffer:
                head = buffer.read(1 << 20)
            return b"fifteen-letters" in head and "wé".encode() in head

        wait_until(has_names)
        host.send_signal(signal.SIGKILL)
    host.communicate()
    (process,) = processes(TRACE)
    assert {key: process.get(key) for key in expected} == expected
    names = {thread["tid"]: thread["name"] for thread in process["threads"]}
    steps = sorted(dump(TRACE), key=lambda event: event["fields"]["thread"])
    assert [names[event["tid"]] for event in steps] == ["wé", "fifteen-letters"]
    assert (steps[0]["time_ns"] if is_killed else before_ns) <= process["ended_ns"]
    assert process["covered"] == [[stats(TRACE)["start_ns"], process["ended_ns"]]]


def test_a_session_that_closes_does_not_end_its_process():
    run(PROGRAM, "two_sessions")
    assert "ended_ns" not in processes("first.nettrace")[0]


@plain_build_only
def test_real_containers_with_clocks_of_their_own_read_as_two_processes_in_true_order():
    for name, offset in ("early", 900000), ("late", 0):
        unshare = need_unshare("-Upf", "--map-root-user", "--mount-proc", "-T")
        command = *unshare, "--monotonic", offset, "--boottime", offset, PROGRAM, "paced", 3, 1
        before_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        run(*command, env={"TAPLINE_OUTPUT": f"{name}.nettrace"})
        (process,) = processes(f"{name}.nettrace")
        assert (process["pid"], process["clock_offset_ns"]) == (1, offset * SECOND)
        assert before_ns - 10 * MILLISECOND <= process["started_after_boot_ns"]
        assert process["started_after_boot_ns"] <= time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    alone = [[e["time_ns"] for e in dump(f"{name}.nettrace")] for name in ("early", "late")]
    events = dump("late.nettrace", "early.nettrace")
    assert [e["time_ns"] for e in events] == alone[0] + [t + 900000 * SECOND for t in alone[1]]
    assert [event.get("instance", 1) for event in events] == [1, 1, 1, 2, 2, 2]


def test_a_killed_rotation_covers_only_the_files_that_are_left(start):
    settings = {**RECORD, "TAPLINE_ROTATE": "100ms", "TAPLINE_KEEP": 2}
    host = start(PROGRAM, "paced", 10**6, 1000, env=settings)
    wait_until(lambda: any(path.name >= "t.000004" for path in Path().glob("t.0*")))
    host.kill()
    host.wait()
    for is_recovered in False, True:
        if is_recovered:
            recover_in_place(TRACE)
        (process,) = processes(".")
        ((from_ns, to_ns),), events = process["covered"], dump(".")
        first = events[0]["fields"]["number"]
        assert [event["fields"]["number"] - first for event in events] == list(range(len(events)))
        oldest = min(Path().glob("t.0*"))
        assert first > 0 and from_ns == stats(oldest)["start_ns"] <= events[0]["time_ns"]
        assert events[-1]["time_ns"] <= to_ns


def test_a_quiet_end_is_covered_too():
    ends = run(PROGRAM, "paced", 1, 400000, env=RECORD).stdout.split()
    ((_, to_ns),) = processes(TRACE)[0]["covered"]
    assert to_ns >= float(ends[1]) * MILLISECOND


@plain_build_only
def test_the_time_of_a_dotnet_rundown_is_not_covered():
    dotnet.record(TRACE, f"{SAMPLER}:0:5", *dotnet.workload("ticks", 1, 10))
    rundown = [e["time_ns"] for e in dump("--stacks", "off", "--provider", "*Rundown", TRACE)]
    ((_, to_ns),) = processes(TRACE)[0]["covered"]
    assert len(rundown) > 100 and rundown[0] <= to_ns <= rundown[10]


def rewritten_crowd():
    """Has Tapline's own writer put processes with equal pids and thread ids in one file."""
    chance = random.Random(3)
    made = [replace(p, machine=Machine()) for p in traces.random_processes(chance, 30)]
    for process in made:
        process.threads = {process.events[0].tid: f"first of {process.program}"}
    tapline("recover", save("made", *made), "-o", TRACE)
    return made


def test_the_writer_keeps_many_processes_apart_in_one_file():
    rewritten_crowd()

    def facts(path):
        return sorted(json.dumps({**p, "instance": 0}) for p in processes(path))

    assert facts(TRACE) == facts("made") and len(facts(TRACE)) == 30
    assert [{**e, "instance": 0} for e in dump(TRACE)] == [
        {**e, "instance": 0} for e in dump("made")
    ]


@plain_build_only
def test_microsofts_tools_read_a_file_of_many_processes():
    made = rewritten_crowd()
    reading = dotnet.trace_event(TRACE)
    assert [(e["tid"], e["fields"]) for e in reading.events] == [
        (e["tid"], e["fields"]) for e in dump(TRACE)
    ]
    assert reading.lost == sum(process.lost for process in made)
    run(*dotnet.tool("dotnet-trace"), "convert", "--format", "Speedscope", TRACE, "-o", "out")
    assert json.loads(Path("out.speedscope.json").read_text())["exporter"]


def test_sequence_numbers_and_losses_are_exact_past_32_bits():
    step = 2**30
    events = [Event(100 * SECOND + 1 + n, kind=1, lost_before=n and step - 1) for n in range(9)]
    events[1].lost_before -= 1  # so that a number is exactly 2^32
    process = Process(events=events)
    assert stats(save("made", process))["lost"] == process.lost
    assert read_with_c("made")[-2].split()[-1] == str(8 * step)


def read_with_c(*paths):
    return run(program("list_processes"), *paths).stdout.splitlines()


def test_the_c_reader_gives_each_events_process():
    os.mkdir("folder")
    save("folder/a.nettrace", with_events(1, threads={1: "main"}, has_ended=True))
    save("folder/b.nettrace", with_events(2, namespace=9, program="other"))
    assert read_with_c("folder") == [
        "event of program 1",
        "event of other 1",
        f"process 1 host 4026531836 {SECOND} {101 * SECOND} main",
        f"process 1 host 9 {SECOND} 0 -",
    ]
