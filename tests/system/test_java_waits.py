"""The report on a Java server tells its idle threads from those that are held up."""

import pytest

from attaching import ready
from harness import PROGRAMS, TRACE, need_tool, plain_build_only, run, tapline
from reporting import columns, report

pytestmark = plain_build_only


@pytest.fixture
def server(start):
    need_tool("java", "javac")
    run("javac", "-J-XX:-UsePerfData", "-d", ".", PROGRAMS / "observing" / "Server.java")
    return ready(start("java", "-XX:-UsePerfData", "-cp", ".", "Server"))


def test_idle_workers_are_apart_and_one_monitor_is_not_taken_for_several(server):
    tapline("collect", "-p", server.pid, "--duration", "1s", "-o", TRACE)
    waits = report("waits", "--top", "all", TRACE)
    held_up = {(row["thread"], row["kind"]) for row in waits["by_thread"]}
    assert {("borrower", "condition"), ("entrant", "lock"), ("asking", "socket")} <= held_up
    assert not {("pooled", "condition"), ("consumer", "condition"), ("resting", "socket")} & held_up
    assert not [row for row in waits["by_object"] if row["site"] == "Server.enter"]
    assert ("Server$Timer.run", "sleep") in columns(waits["unclear"], "site", "kind")


def test_a_wait_for_a_monitor_is_whole_though_its_thread_wakes_to_try_again():
    """The last sleep of each is 127 ms. Only the time queued after it is not the lock's."""
    need_tool("java", "javac")
    run("javac", "-J-XX:-UsePerfData", "-d", ".", PROGRAMS / "observing" / "Contended.java")
    command = ["java", "-XX:-UsePerfData", "-cp", ".", "Contended"]
    longest_ms = float(tapline("run", "-o", TRACE, "--", *command).stdout)
    rows = report("waits", "--top", "all", TRACE)["by_stack"]
    held_up = [row for row in rows if row["site"] == "Contended.enter" and row["kind"] == "lock"]
    assert 150 < max(row["max_wait_ms"] or 0 for row in held_up) < 1.5 * longest_ms
