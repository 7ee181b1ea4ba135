"""Watching the tests' programs by each method, and adding up what was seen."""

import contextlib
import os
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from pytest import approx

from harness import json_lines, need_root, need_tool, program, run

POLLING, PERF_EVENTS, WITH_KERNEL = "polling", "perf events", "with kernel"
METHOD_NUMBERS = {POLLING: 1, PERF_EVENTS: 2, WITH_KERNEL: 3}
CONTINUED, UNFINISHED, BEGAN_EARLIER, SUMMED = 1, 2, 4, 8
OUTPUT = "observed.jsonl"
OWN_UID = 20000 + os.getpid() % 40000

every_method = pytest.mark.parametrize("method", list(METHOD_NUMBERS))
both_methods = pytest.mark.parametrize("method", [POLLING, PERF_EVENTS])


def local_copy(name):
    """A program that another user may run, wherever the build is."""
    if not Path(name).exists():
        shutil.copy(program(name), name)
    return Path(name).resolve()


def plain_user():
    """The words that run a command as a user without privileges, with the usual limits. Tests that
    run side by side get different users, since the memory for perf events is allowed by the user.
    """
    need_tool("setpriv", "prlimit")
    os.chmod(".", 0o777)
    limits = ["prlimit", "--nofile=1024:1024", "--memlock=65536:65536"]
    user = ["setpriv", f"--reuid={OWN_UID}", f"--regid={OWN_UID}", "--clear-groups"]
    return limits + (user if os.geteuid() == 0 else [])


def words_for(method):
    """The words before a command that make an observer in it choose that method."""
    if method == POLLING:
        return [*plain_user(), local_copy("refuse_calls"), "perf_event_open,pidfd_getfd"]
    if method == WITH_KERNEL:
        need_root()
        return []
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("this needs kernel.perf_event_paranoid at 2")
    return plain_user()


class Observation:
    def __init__(self, printed=""):
        self.printed = printed
        self.lines = defaultdict(list)
        for line in json_lines(Path(OUTPUT).read_text()):
            self.lines[line["type"]].append(line)
        self.samples, self.waits = self.lines["sample"], self.lines["wait"]
        self.processes = self.lines["process"]
        self.pid = self.processes[0]["pid"]
        [usage] = self.lines["usage"]
        self.kernel_ms, self.stolen_ms = usage["command_ms"], usage["stolen_ms"]
        self.late_ms = usage["late_ms"]

    @property
    def truth(self):
        return {key: value for line in json_lines(self.printed) for key, value in line.items()}

    def near(self, waited_ms, waits=1):
        """Within a tenth, unless the observer was measured to be held up for longer than that."""
        return approx(waited_ms, rel=0.1, abs=waits * self.late_ms + self.stolen_ms)

    def cpu_ms(self, function=None):
        return total(self.samples, function)

    def waited_ms(self, function=None, **wanted):
        return total(self.waits, function, **wanted)


def matching(events, function=None, **wanted):
    return [
        event
        for event in events
        if (not function or function in event["stack"]) and wanted.items() <= event.items()
    ]


def total(events, function=None, **wanted):
    return sum(event["ms"] for event in matching(events, function, **wanted))


def chance_error(samples, share):
    """How far chance can move a share of these weighted samples, but for once in 100,000."""
    weights = [sample["ms"] for sample in samples]
    effective_count = sum(weights) ** 2 / sum(weight**2 for weight in weights)
    return 4.5 * (share * (1 - share) / effective_count) ** 0.5


def has_been_seen(*words):
    """Has an observer that is still running written an event with all these words?"""
    lines = Path(OUTPUT).read_text().splitlines() if Path(OUTPUT).exists() else []
    return any(all(f'"{word}"' in line for word in words) for line in lines)


def assert_cpu_time_is_whole(seen):
    """/proc rounds the user time and the system time of children down to 10 ms each."""
    slack_ms = 20 if len(seen.processes) > 1 else 2
    expected = approx(seen.kernel_ms, rel=0.05, abs=slack_ms + seen.stolen_ms)
    assert seen.cpu_ms() == expected, f"{seen.cpu_ms()} ms are not {expected}"


def observe(method, *command, before=(), **options):
    result = run(*before, *words_for(method), local_copy("observe"), OUTPUT, *command, **options)
    seen = Observation(result.stdout)
    assert seen.processes[0]["method"] == METHOD_NUMBERS[method]
    return seen


def observe_scenario(method, *words, **options):
    return observe(method, local_copy("observed"), *words, **options)


@contextlib.contextmanager
def cpu_quota(percent):
    """Yields the words that run a command in a new cgroup with that share of a processor,
    and a function that tells for how long the cgroup has been throttled."""
    need_root()
    root = Path("/sys/fs/cgroup")
    is_v1 = (root / "cpu" / "cpu.cfs_quota_us").exists()
    group = (root / "cpu" if is_v1 else root) / f"tapline-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError:
        pytest.skip("no cgroup can be made here")

    def throttled_ms():
        counts = dict(map(str.split, (group / "cpu.stat").read_text().splitlines()))
        return int(counts["throttled_time"]) / 1e6 if is_v1 else int(counts["throttled_usec"]) / 1e3

    try:
        limit = group / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")
        if not limit.exists():
            pytest.skip("cgroups have no CPU controller here")
        limit.write_text(str(percent * 1000))
        os.chmod(group / "cgroup.procs", 0o666)
        yield ["sh", "-c", f'echo 0 >{group}/cgroup.procs && exec "$@"', "sh"], throttled_ms
    finally:
        group.rmdir()
