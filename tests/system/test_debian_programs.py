"""Debian's own binaries behave under `tapline run` as they do without, and give true traces."""

import collections
import json
import os
import resource
from pathlib import Path

import pytest

import dotnet
from bench import debian
from harness import TAPLINE, TRACE, events_named, need_tool, plain_build_only, run, stats, tapline

pytestmark = plain_build_only

RUN = (TAPLINE, "run", "-o", TRACE, "--")


def assert_whole(*traces):
    totals = stats(*traces)
    assert totals["complete"] and totals["lost"] == 0


def test_guiles_collections_are_those_that_it_reports():
    need_tool("guile")
    count = int(run(*RUN, *debian.guile_command(50_000)).stdout)
    assert_whole(TRACE)
    # Printing the count and leaving may take one more.
    counted = json.loads(tapline("report", "gc", "--json", TRACE).stdout)["collections"]
    assert count > 5 and counted in (count, count + 1)
    found = json.loads(dotnet.oracle("collections", TRACE))
    assert [gc["number"] for gc in found] == list(range(1, counted + 1))
    assert all(gc["pause_ms"] > 0 for gc in found) and found[-1]["heap_after_bytes"] > 5e6


def test_memcached_serves_its_clients():
    need_tool("memcached")
    debian.load_memcached(RUN, Path.cwd(), 100_000)
    assert_whole(TRACE)
    threads = {event["fields"]["OSThreadID"] for event in events_named("ThreadCreated")}
    assert len(threads) > debian.CONNECTIONS
    assert threads & {event["tid"] for event in events_named("ThreadSample")}
    starts = events_named("ContentionStart")
    waits = collections.Counter(event["tid"] for event in starts)
    assert waits == collections.Counter(event["tid"] for event in events_named("ContentionStop"))
    owners = {event["fields"]["LockOwnerThreadID"] for event in starts}
    assert owners <= threads | {0, *(event["pid"] for event in starts)}


def test_xz_compresses_the_same_and_its_time_is_in_liblzma():
    need_tool("xz")
    command = ("xz", "-T2", "-1", "--block-size=1M", "-c", debian.write_text(Path("text"), 100_000))
    expected = run(*command, encoding=None).stdout
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert run(*RUN, *command, encoding=None).stdout == expected
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert_whole(TRACE)
    assert len(events_named("ThreadCreated")) == 2

    samples = [event for event in events_named("ThreadSample") if event["fields"]["CpuNs"]]
    in_library = [event for event in samples if any("lzma" in frame for frame in event["stack"])]
    seconds = sum(event["fields"]["CpuNs"] for event in in_library) / 1e9
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    assert seconds == pytest.approx(used, rel=0.4)


def test_each_busy_process_of_a_pipeline_has_a_whole_trace():
    command = debian.pipeline_command(debian.write_text(Path("text"), 100_000))
    assert run(*RUN, *command).stdout == run(*command).stdout
    traces = set(os.listdir()) - {"text"}
    assert TRACE in traces and all(name.endswith(".nettrace") for name in traces)
    assert_whole(*traces)
    programs = {event["fields"]["CommandLine"] for event in events_named("ProcessInfo", *traces)}
    assert "sort" in programs


def test_idle_processes_leave_no_files():
    script = "for i in 1 2 3 4 5; do /bin/true; done; exec /bin/true"
    result = tapline("run", "-o", TRACE, "--profile", "exceptions", "sh", "-c", script)
    assert os.listdir() == [TRACE] and "idle traces not kept; none lost" in result.stderr
