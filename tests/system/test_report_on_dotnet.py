"""tapline report on the real .NET: against TraceEvent, dotnet-trace and planted problems."""

import datetime
import http.client
import itertools
import json
import re
import time

import pytest
from pytest import approx

import dotnet
from attaching import finish, start_collect
from harness import RUNTIME, SAMPLER, TRACE, dump, outside_data, plain_build_only, run, tapline
from reporting import FOR_GC, FOR_PREPARATION, report, report_live, row


def plant(trace, providers, *problems, env=None):
    """Returns what the program measured itself."""
    command = dotnet.workload("planted", *problems)
    lines = dotnet.record(trace, providers, *command, env=env).stdout.splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def suspended_ms(trace):
    """For how long some thread had the program suspended for the collector."""
    suspending, total_ns, last_ns = set(), 0, 0
    for event in dump(trace, "--event", "GCSuspendEEBegin*,GCRestartEEEnd*"):
        total_ns += event["time_ns"] - last_ns if suspending else 0
        last_ns = event["time_ns"]
        if event["fields"].get("Reason") in (FOR_GC, FOR_PREPARATION):
            suspending.add(event["tid"])
        else:
            suspending.discard(event["tid"])
    return total_ns / 1e6


def test_collections_in_a_trace_of_dotnet_core_3_are_those_that_trace_event_finds():
    gc = report("gc", outside_data("nettrace/eventpipe-dotnetcore3.0-win-x64-objver4.nettrace"))
    assert gc["collections"] == len(gc["longest"]) == 478
    assert (round(gc["total_pause_ms"], 1), round(gc["max_pause_ms"], 1)) == (7730.3, 48.1)


@plain_build_only
@pytest.mark.parametrize("server", [0, 1], ids=["workstation", "server"])
def test_each_collection_agrees_with_trace_event(server):
    settings = {"DOTNET_gcServer": server, "DOTNET_GCgen0MaxBudget": "800000"}
    measured = plant(TRACE, f"{RUNTIME}:1:4,{SAMPLER}:0:4", "gc", env=settings)
    theirs = json.loads(dotnet.oracle("collections", TRACE))
    gc = report("gc", TRACE)

    assert gc["collections"] == len(theirs) == measured["gc"]
    assert "BackgroundGC" in {each["kind"] for each in theirs}
    for their in theirs:
        our = row(gc["longest"], number=their["number"], generation=their["generation"])
        assert our["reason"] == their["reason"]
        assert our["heap_after_bytes"] == approx(their["heap_after_bytes"])
        assert our["promoted_bytes"] == approx(their["promoted_bytes"])
        assert our["heap_before_bytes"]
        # Around a background collection TraceEvent drops parts of pauses, and mixes up sizes.
        if their["kind"] == "NonConcurrentGC":
            assert our["kind"] == "blocking"
            assert our["pause_ms"] == approx(their["pause_ms"], abs=0.001)
            if our["generation"] == 2:
                assert our["heap_before_bytes"] == approx(their["heap_before_bytes"])
    assert gc["total_pause_ms"] + gc["other_pause_ms"] == approx(suspended_ms(TRACE))
    induced = sum(each["reason"].startswith("Induced") for each in theirs)
    said = rf"The program itself asked for {induced} of them, at a cost of .*, in Planted.Churn\."
    assert re.fullmatch(said, gc["findings"][-1])


@plain_build_only
def test_wall_time_agrees_with_dotnet_trace_and_managed_code_is_apart_from_waiting():
    measured = plant(TRACE, f"{SAMPLER}:0:4", "cpu", "alloc")
    command = [*dotnet.tool("dotnet-trace"), "report", TRACE, "topN", "-n", 4, "--verbose"]
    theirs = re.findall(
        r"^\d+\. (\S+?)\(.*?([\d.]+)% +([\d.]+)%",
        run(*command, env=dotnet.UNSEEN).stdout,
        re.M | re.S,
    )
    wall = report("cpu", "--wall", TRACE)

    # dotnet-trace takes the event that describes the process for one more sample of its thread.
    (info,) = dump(TRACE, "--event", "ProcessInfo*")
    last = dump(TRACE, "--event", "ThreadSample", "--thread", info["tid"])[-1]
    slack = 0.011 + (info["time_ns"] - last["time_ns"]) / 1e4 / (
        wall["managed_ms"] + wall["waiting_ms"]
    )
    assert len(theirs) == 4
    for name, total, own in theirs:
        shares = [
            (each["total_percent"], each["self_percent"])
            for each in wall["by_self"]
            if each["function"].endswith(name.split("!")[-1])
        ]
        assert approx((float(total), float(own)), abs=slack) in shares

    cpu = report("cpu", TRACE)
    # A sample lasts until the next, so the sum can be off by a gap at either end.
    samples = dump(TRACE, "--event", "ThreadSample", "--thread", info["pid"])
    gap_ms = max(b["time_ns"] - a["time_ns"] for a, b in itertools.pairwise(samples)) / 1e6
    spin_ms = row(cpu["by_total"], function="Planted.Spin")["total_ms"]
    assert spin_ms == approx(measured["cpu"], abs=0.3 * measured["cpu"] + 2 * gap_ms)
    assert row(cpu["waiting"], site="Planted.Doze")["wait_ms"] > 500 - gap_ms


@plain_build_only
def test_planted_problems_are_found_with_their_sizes():
    problems = ["lock", "alloc", "throw", "jit", "starve"]
    measured = plant(TRACE, f"{RUNTIME}:0xC100001C019:5", *problems)

    locks = report("locks", TRACE)
    assert 380 < row(locks["by_lock"], site="Planted.Contend")["wait_ms"] <= measured["lock"]
    blocked = [each for each in locks["by_stack"] if each["site"] == "Planted.BlockOn"]
    assert "task" in {each["kind"] for each in blocked}
    assert any("GateThread" in each["site"] for each in locks["idle"])

    stacks = report("alloc", TRACE)["by_stack"]
    hoarded = sum(each["bytes"] for each in stacks if "Planted.Hoard" in each["stack"])
    assert hoarded == approx(measured["alloc"], rel=0.1)  # six standard deviations
    assert stacks[0]["type"] == "System.Int64[]"

    thrown = report("exceptions", TRACE)["by_stack"][0]
    assert (thrown["type"], thrown["count"]) == (
        "System.IO.InvalidDataException",
        measured["throw"],
    )
    assert thrown["stack"][:2] == ["Planted.Refuse", "Planted.ThrowOften"]

    giant = row(report("jit", TRACE)["by_method"], method="dynamicClass.Giant")
    assert 5 < giant["total_ms"] < measured["jit"]

    pool = report("threadpool", TRACE)
    assert pool["starvations"] and pool["added_for_blocking"]
    assert pool["max_workers"] >= measured["starve"] > 0  # one more may start after it has counted


@plain_build_only
def test_the_defaults_of_collect_explain_a_slow_request(start):
    service = start(*dotnet.workload("service"))
    connection = http.client.HTTPConnection(service.stdout.readline().strip()[len("http://") :])

    def order(number):
        connection.request("GET", f"/orders/{number}")
        return json.load(connection.getresponse())

    order(0)
    client = start_collect(start, service, "-o", TRACE)
    began = time.time()
    waited_ms = max(order(number) for number in range(1, 41))
    connection.request("GET", "/legacy")
    connection.getresponse().read()
    order(41)  # by when the one before has surely ended
    finish(client)
    spans = report("spans", TRACE)

    assert row(spans["by_span"], span="GET /orders/{number}")["count"] in (40, 41)
    slow = row(spans["slowest"], start_fields={"method": "GET", "path": "/orders/13"})
    assert slow["duration_ms"] > waited_ms
    assert began - 1 < datetime.datetime.fromisoformat(slow["start_utc"]).timestamp() < time.time()
    cause = next(each for each in slow["overlaps"] if each["what"] != "queued wait")
    assert (cause["what"], cause["held_up"], cause["site"]) == (
        "lock wait",
        "this span",
        "Planted.Contend",
    )
    # The rest is the holder's, which it started, and which load can keep queued for any time.
    queued_ms = sum(e["overlap_ms"] for e in slow["overlaps"] if e["what"] == "queued wait")
    assert 300 - queued_ms < cause["overlap_ms"] < 1.1 * waited_ms
    legacy = row(spans["slowest"], start_fields={"method": "GET", "path": "/legacy"})
    assert legacy["waiting_ms"] > 200  # for the task, or in the thread that completes it
    blocked = report("locks", TRACE)["by_stack"]
    # The same call can also wait for its monitor's lock, for a moment.
    assert next(each for each in blocked if each["site"] == "Service.BlockOnTask")["kind"] == "task"
    assert row(blocked, site="Planted.Contend")["kind"] == "lock"
    assert blocked[0]["site"] in tapline("report", TRACE).stdout  # load decides which is first


@plain_build_only
def test_a_running_process_is_reported_on_without_a_file(start, runtime):
    gc = report_live(start, runtime, "spike", "gc")
    assert row(gc["by_reason"], reason="Induced")["collections"] == 1
    assert report("cpu", "-p", runtime.pid, "--duration", "200ms")["trace"]["complete"]


@plain_build_only
def test_an_idle_process_has_no_unknown_waits_from_while_its_sessions_started(runtime):
    waits = report("waits", "-p", runtime.pid, "--duration", "1s")
    idle_ms = sum(each["wait_ms"] for each in waits["idle"])
    unknown_ms = sum(each["wait_ms"] for each in waits["by_kind"] if each["kind"] == "unknown")
    assert idle_ms > 3000 and unknown_ms < idle_ms / 50


@plain_build_only
def test_naming_a_provider_leaves_the_topics_own_events_on(start, runtime):
    spans = report_live(start, runtime, "spike", "spans", "--providers", "Workload-Shop")
    (call,) = (each for each in spans["by_span"] if each["span"].startswith("GET 127.0.0.1:"))
    assert call["count"] == 1
