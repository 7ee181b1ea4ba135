"""The CPU sampler. Amounts are CPU time, so a loaded machine does not change them."""

import collections
import json
import os
import re

import pytest

import dotnet
from harness import SAMPLER, TRACE, dump, not_under_tsan, plain_build_only, program, run, stats

# ThreadSanitizer must see every signal handler, and cannot see one for libc's own signal.
pytestmark = not_under_tsan


def record(scenario, providers=SAMPLER, **settings):
    settings = {"TAPLINE_OUTPUT": TRACE, "TAPLINE_PROVIDERS": providers, **settings}
    return run(program("sampled"), scenario, env=settings)


def samples(trace=TRACE):
    return [event for event in dump(trace) if event["provider"] == SAMPLER]


def milliseconds_by_leaf():
    spent = collections.Counter()
    for sample in samples():
        spent[sample["stack"][0]] += sample["fields"]["CpuNs"] / 1e6
    return spent


def assert_three_to_one(spent):
    assert spent["three_parts"] / (spent["three_parts"] + spent["one_part"]) == pytest.approx(
        0.75, abs=0.05
    )


@plain_build_only
def test_dotnet_trace_finds_the_hot_function_and_charges_sleep_to_nobody():
    record("split")
    assert_three_to_one(milliseconds_by_leaf())
    assert dotnet.trace_event_count(TRACE) == {"events": stats(TRACE)["events"], "lost": 0}
    tool = dotnet.tool("dotnet-trace")

    report = run(*tool, "report", TRACE, "topN", "-n", 10, env=dotnet.UNSEEN).stdout
    rows = re.findall(r"^\d+\.\s+sampled!\.(\w+)\s+[\d.]+%\s+([\d.]+)%", report, re.MULTILINE)
    assert re.search(r"^1\.\s+sampled!\.three_parts ", report, re.MULTILINE), report
    assert_three_to_one({name: float(share) for name, share in rows})

    run(*tool, "convert", TRACE, "--format", "Speedscope", "-o", "cpu", env=dotnet.UNSEEN)
    with open("cpu.speedscope.json", encoding="utf-8") as file:
        converted = json.load(file)
    names = [frame["name"].removeprefix("sampled!.") for frame in converted["shared"]["frames"]]
    spent = collections.Counter()
    for event in (event for profile in converted["profiles"] for event in profile["events"]):
        spent[names[event["frame"]]] += event["at"] * (1 if event["type"] == "C" else -1)
    assert_three_to_one(spent)
    assert spent["CPU_TIME"] == pytest.approx(1200, rel=0.15)


def test_a_late_thread_that_blocks_all_signals_is_sampled_and_a_sleeper_is_left_alone():
    assert record("threads").stdout == "1\n"
    assert 150 < milliseconds_by_leaf()["late_worker"] < 320
    last_of_thread = {sample["tid"]: sample for sample in samples()}
    assert all(sample["stack"] == ["OffProcessor"] for sample in last_of_thread.values())


@plain_build_only
def test_the_host_keeps_every_signal():
    record("host_signals")
    assert milliseconds_by_leaf()["one_part"] > 0


def test_the_hosts_cpu_clock_keeps_its_resolution():
    assert int(record("timing").stdout) < 10


@plain_build_only
def test_sampling_survives_fork_and_exec():
    record("fork_and_exec")
    assert 100 < milliseconds_by_leaf()["three_parts"] < 200
    assert any(sample["stack"][0] == "three_parts" for sample in samples("child.nettrace"))


def test_sampling_lasts_until_the_last_session_and_leaves_no_timer():
    run(program("sampled"), "restarting")


@plain_build_only
def test_a_child_without_fork_handlers_leaves_the_timers_alone():
    record("fork_raw")


@plain_build_only
def test_a_child_that_was_forked_as_the_sampler_started_is_sampled():
    run(program("sampled"), "torn_fork")
    assert any(sample["stack"][0] == "three_parts" for sample in samples("child.nettrace"))


def test_a_tick_never_waits_for_room():
    os.mkfifo("unread")
    with open(os.open("unread", os.O_RDONLY | os.O_NONBLOCK), "rb"):
        run(program("sampled"), "full_buffer", "unread", timeout=30)


@pytest.mark.parametrize("providers", ["*", "Microsoft-*"])
def test_a_glob_does_not_turn_it_on(providers):
    record("replaced", providers)
    assert stats(TRACE)["events"] == 0


def test_dotnets_sampling_rate_is_hexadecimal():
    record("threads", DOTNET_EventPipeThreadSamplingRate="10")
    weights = {sample["fields"]["CpuNs"] for sample in samples()} - {0}
    assert min(weights) == 16_000_000
