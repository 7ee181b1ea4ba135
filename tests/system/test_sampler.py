"""The library's CPU sampler. Amounts are CPU time, so a loaded machine does not change them."""

import collections
import json
import os
import re

import pytest

import dotnet
from attaching import ready
from filters import call_numbers, killing_all_but
from harness import SAMPLER, TRACE, dump, plain_build_only, program, run, stats
from harness import SANITIZE, wait_until


def record(scenario, providers=SAMPLER, wrapper=(), **settings):
    settings = {"TAPLINE_OUTPUT": TRACE, "TAPLINE_PROVIDERS": providers, **settings}
    return run(*wrapper, program("sampled"), scenario, env=settings)


def samples(trace=TRACE):
    return [event for event in dump(trace) if event["provider"] == SAMPLER]


def milliseconds_by_leaf(trace=TRACE):
    """Time without a stack is under None."""
    spent = collections.Counter()
    for sample in samples(trace):
        spent[sample.get("stack", [None])[0]] += sample["fields"]["CpuNs"] / 1e6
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
    sleeps = int(record("threads").stdout)
    assert sleeps == 1 or SANITIZE and sleeps < 10  # a sanitizer has locks and faults of its own
    spent = milliseconds_by_leaf()
    assert 150 < spent["late_worker"] < 320, spent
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
    assert milliseconds_by_leaf("child.nettrace")["three_parts"] > 0


def test_sampling_lasts_until_the_last_session_and_leaves_no_ring():
    run(program("sampled"), "restarting")


@plain_build_only
def test_a_child_without_fork_handlers_leaves_the_sampler_alone():
    record("fork_raw")


@plain_build_only
def test_a_forked_child_that_only_computes_is_sampled_if_it_asks():
    child = int(record("fork_and_compute").stdout)
    assert milliseconds_by_leaf(f"t.{child}.nettrace")["three_parts"] > 20


@pytest.mark.parametrize("is_filtered", [False, True], ids=["perf", "filtered"])
def test_samples_add_up_to_each_threads_cpu_clock(is_filtered):
    wrapper = killing_all_but(*set(call_numbers()) - {"perf_event_open"}) if is_filtered else ()
    result = record("short_threads", wrapper=wrapper)
    assert result.stderr.count("samples will have no stacks") == is_filtered
    by_thread = collections.Counter()
    for sample in samples():
        by_thread[sample["tid"]] += (
            sample["fields"]["CpuNs"] / 1e6 * (sample["tid"] != sample["pid"])
        )
    used = [float(line) for line in result.stdout.split()]
    assert 0 <= len(+by_thread) - len(used) <= ("thread" in SANITIZE)  # that sanitizer has one
    assert sum(by_thread.values()) == pytest.approx(sum(used), rel=0.1)
    spent = milliseconds_by_leaf()
    assert list(spent) == [None] if is_filtered else spent["serve_briefly"] > 60


@plain_build_only
def test_nothing_is_written_to_small_stacks():
    record("small_stacks")
    assert milliseconds_by_leaf()["spin_on_small_stack"] > 20


@plain_build_only
def test_a_thread_that_may_make_no_system_call_is_sampled():
    assert record("strict_sandbox").stdout == "done\n"
    assert any("work_in_strict_sandbox" in sample.get("stack", []) for sample in samples())


@plain_build_only
def test_a_signal_handler_is_not_blamed_for_the_time_of_the_code_that_it_interrupts():
    record("poked")
    spent = milliseconds_by_leaf()
    assert spent["poked_worker"] > 300 and spent["on_poke"] < 10


@plain_build_only
def test_dotnet_stack_shows_a_running_thread(start):
    busy = ready(start(program("sampled"), "attachable", env={"TAPLINE_ATTACH": 1}))
    command = (*dotnet.tool("dotnet-stack"), "report", "-p", busy.pid)
    # Its session lasts a few milliseconds, in which a loaded machine may not run the thread.
    wait_until(lambda: "sampled!.one_part" in run(*command, env=dotnet.UNSEEN).stdout)


def test_a_sample_never_waits_for_room():
    os.mkfifo("unread")
    with open(os.open("unread", os.O_RDONLY | os.O_NONBLOCK), "rb"):
        run(program("sampled"), "full_buffer", "unread", timeout=30)


@pytest.mark.parametrize("providers", ["*", "Microsoft-*"])
def test_a_glob_does_not_turn_it_on(providers):
    record("replaced", providers)
    assert stats(TRACE)["events"] == 0


def test_dotnets_sampling_rate_is_hexadecimal():
    record("threads", DOTNET_EventPipeThreadSamplingRate="10")
    weights = {sample["fields"]["CpuNs"] for sample in samples() if "stack" in sample}
    assert weights == {0, 16_000_000}
