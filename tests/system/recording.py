"""Recording any process, and reading what was seen of it from outside."""

import collections
import os
from pathlib import Path

from harness import SAMPLER, TAPLINE, TRACE, children_of, dump, program, wait_until

BYSTANDER = program("bystander")
KEEPER = "command-keeper"
RUN = (TAPLINE, "run", "-o", TRACE)

# Words to put before tapline, by the method that they leave it.
METHODS = {"perf events": (), "polling": (BYSTANDER, "without_perf_events")}


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().rstrip("\n")


def keeper_of(pid):
    """The child that makes a process's ptrace stops, and that adopts its command's orphans."""
    [keeper] = wait_until(lambda: [one for one in children_of(pid) if name_of(one) == KEEPER])
    return keeper


def parent_of_command(pid):
    """The keeper's first child. Adopted orphans come after it."""
    keeper = keeper_of(pid)
    return int(Path(f"/proc/{keeper}/task/{keeper}/children").read_text().split()[0])


def command_of(runner):
    """The pid of the command that `tapline run` has started."""
    [pid] = children_of(parent_of_command(runner.pid))
    wait_until(lambda: name_of(pid) != "tapline")
    return pid


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def left_over():
    """What is in the test's folder, but for sockets."""
    return sorted(name for name in os.listdir() if not name.endswith("-socket"))


def functions(event):
    return [frame.split("!")[-1] for frame in event.get("stack", [])]


def cpu_ms(*traces):
    """CPU time by each function that was on the stack, and under "" all of it."""
    totals = collections.Counter()
    for event in dump("--provider", SAMPLER, *traces or [TRACE]):
        for function in {"", *functions(event)}:
            totals[function] += event["fields"]["CpuNs"] / 1e6
    return totals


def waited_ms(*traces):
    """The same for waits."""
    totals = collections.Counter()
    for event in dump("--provider", "Tapline-Observer", *traces or [TRACE]):
        if event["event"] != "Wait":
            continue
        for function in {"", *functions(event)}:
            totals[function] += event["fields"]["WaitedNs"] / 1e6
    return totals
