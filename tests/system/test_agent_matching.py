"""How the agent's rules and labels tell processes apart."""

import shutil
import sys
import time
from pathlib import Path

import pytest

from attaching import ready
from harness import events_named, plain_build_only, processes, tapline, wait_until
from machine import FOLDER, Machine, gaps, said_by_report, traces, wait_for_trace_past
from reporting import report

WAIT = "echo ready; read word"


@pytest.fixture
def machine(start):
    return Machine(start)


def scripts_by_pid():
    watched = [each for each in processes(FOLDER) if "observed_by" in each] if traces() else []
    return {each["pid"]: each.get("labels", {}).get("script") for each in watched}


def test_a_script_matches_by_its_name_and_labels_what_it_starts(machine):
    Path("nightly.sh").write_text(f"{WAIT}; sleep 600")
    Path("other.sh").write_text(WAIT)
    job = ready(machine.start("sh", "-e", "./nightly.sh"))
    ready(machine.start("sh", "other.sh", "nightly.sh"))
    machine.start("tail", "-f", "nightly.sh")
    agent = machine.agent("--match=nightly.sh", "--match=cgroup=no-such.service")
    assert "; nothing matches 'cgroup=no-such.service' yet;" in agent.messages[0]
    assert agent.messages[0].count("nothing matches") == 1
    print(file=job.stdin, flush=True)
    wait_until(lambda: len(scripts_by_pid().keys() - {0}) >= 2)
    agent.stop()
    scripts = scripts_by_pid()
    assert job.inner_pid in scripts and len(scripts.keys() - {0}) == 2
    assert set(scripts.values()) == {"nightly.sh"}
    assert "script=nightly.sh" in tapline("stats", "--processes", FOLDER).stdout


def test_a_programs_text_and_an_options_value_are_no_script(machine):
    Path("job.sh").write_text(WAIT)
    text = ready(machine.start("sh", "-c", f"{WAIT} # secret.sh"))
    value = ready(machine.start("sh", "-o", "nounset", "job.sh"))
    agent = machine.agent("--match=sh")
    wait_until(lambda: {text.inner_pid, value.inner_pid} <= scripts_by_pid().keys())
    agent.stop()
    assert set(scripts_by_pid().values()) == {None}


def test_a_new_label_after_a_restart_does_not_claim_the_past(machine):
    tenant, spans = machine.tenant(), {}
    for version in "12":
        began = time.monotonic()
        agent = machine.agent("--match=tenant", f"--label=version={version}")
        wait_for_trace_past()
        wait_for_trace_past()
        agent.stop()
        spans[version] = time.monotonic() - began
    found = [each for each in processes(FOLDER) if each["pid"] == tenant.inner_pid]
    assert [each["labels"]["version"] for each in found] == ["1", "2"]
    for version, seconds in spans.items():
        cpu = report("cpu", FOLDER, f"--label=version={version}", "--process=tenant")
        assert 0 < cpu["trace"]["duration_ms"] <= seconds * 1e3


# For each line, it runs that many short jobs, and prints the CPU time of all so far.
STARTER = """
import os, resource, sys
print("ready", flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        os.spawnl(os.P_WAIT, "./job", "job", "-c", sys.argv[1])
    print(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), flush=True)
"""

TICKS_MS = 20  # /proc rounds down both user time and system time


def busy_loop(turns):
    return f"i=0; while [ $i -lt {turns} ]; do i=$((i+1)); done"


def run_jobs(starter, count):
    print(count, file=starter.stdin, flush=True)
    return float(starter.stdout.readline()) * 1e3


def recorded_ms():
    return report("cpu", FOLDER)["running_ms"] if scripts_by_pid() else 0


@plain_build_only
def test_the_cpu_time_of_jobs_that_end_between_two_looks_is_stated_as_unseen(machine):
    shutil.copy(shutil.which("sh"), "job")
    starter = ready(machine.start(sys.executable, "-c", STARTER, busy_loop(2000)))
    before_ms = run_jobs(starter, 40)
    agent = machine.agent("--match=job")
    with agent.paused():
        while (used_ms := run_jobs(starter, 20) - before_ms) < 200:
            pass
    agent.stop()
    unseen_ms = events_named("Health", FOLDER)[-1]["fields"]["UnseenCpuNs"] / 1e6
    assert unseen_ms + recorded_ms() == pytest.approx(used_ms, abs=TICKS_MS + 1)
    assert any(f"({starter.inner_pid})" in reason for *_, reason in gaps(FOLDER))
    assert "of CPU time went unseen" in said_by_report(FOLDER)


@plain_build_only
def test_a_job_that_is_found_late_has_its_cpu_time_from_its_birth(machine):
    shutil.copy(shutil.which("sh"), "job")
    agent = machine.agent("--match=job")
    wait_for_trace_past()
    with agent.paused():
        job = ready(machine.start("./job", "-c", f"{busy_loop(30000)}; {WAIT}"))
    wait_until(lambda: job.inner_pid in scripts_by_pid())
    agent.stop()
    used_ms = int(Path(f"/proc/{job.outer_pid}/schedstat").read_text().split()[0]) / 1e6
    assert recorded_ms() == pytest.approx(used_ms, abs=5) and gaps(FOLDER) == []


@plain_build_only
def test_the_time_before_a_new_process_has_its_session_is_a_gap(machine):
    def sessions():
        return {each["pid"] for each in traces() and processes(FOLDER) if "providers" in each}

    early = machine.tenant(env={"TAPLINE_ATTACH": 1})
    agent = machine.agent("--match=tenant", "--providers=*")
    late = machine.tenant(env={"TAPLINE_ATTACH": 1})
    wait_until(lambda: {early.inner_pid, late.inner_pid} <= sessions())
    agent.stop()
    reasons = {reason for *_, reason in gaps(FOLDER)}
    assert reasons == {f"tenant ({late.inner_pid}) had no session yet for its own events"}
