"""`tapline run` on programs that fork, enter namespaces, change their ids or take no preload."""

import os
import shutil
from pathlib import Path

import pytest

from harness import NOBODY, TAPLINE, TRACE, dump, events_named, need_root, need_tool
from harness import need_unshare, plain_build_only, run, stats, tapline
from preloading import SOURCES, UNMODIFIED, allocated_megabytes, leaf, record
from recording import command_of

pytestmark = plain_build_only


def need_namespaces():
    need_unshare("--user", "--mount", "--net")


@pytest.mark.parametrize("more", [[], ["after-unshare"]])
def test_a_forked_child_that_only_computes_is_sampled(more):
    if more:
        need_namespaces()
    child = int(record("cpu", UNMODIFIED, "fork_and_compute", *more).stdout)
    samples = [event for event in dump(*os.listdir()) if event["event"] == "ThreadSample"]
    assert (child, "compute") in {(e["pid"], leaf(e)) for e in samples if e.get("stack")}


def test_recording_goes_on_across_unshare_and_setns():
    need_namespaces()
    assert record("locks,cpu", UNMODIFIED, "namespaces").stderr.endswith("; none lost\n")
    assert len(events_named("ContentionStop")) == 4
    assert os.listdir() == [TRACE]


def test_unshare_ends_an_attached_session_whole_and_the_socket_stays(start):
    need_namespaces()
    runner = start(TAPLINE, "run", "-o", TRACE, "--profile=locks", UNMODIFIED, "namespaces", "wait")
    for step in range(3):
        assert runner.stdout.readline() == "ready\n"
        pid = command_of(runner)
        if step < 2:  # from then on its socket is not listed in its own network namespace
            collector = start(TAPLINE, "collect", "-p", pid, "-o", f"{step}.nettrace")
            assert "nettrace" in collector.stderr.readline()
        print(file=runner.stdin, flush=True)
        assert collector.wait() == 0
    runner.communicate("\n")
    assert runner.returncode == 0 and len(events_named("ContentionStop")) == 4
    assert stats("0.nettrace")["complete"] and stats("1.nettrace")["complete"]


@pytest.mark.parametrize("more", [[], ["then-setns"]])
def test_recording_goes_on_after_a_new_pid_namespace(more):
    need_namespaces()
    record("alloc", UNMODIFIED, "pid_namespace", *more)
    assert allocated_megabytes()["allocate_large", "posix_memalign"] == pytest.approx(400)


def test_the_unshare_command_works():
    need_namespaces()
    command = ("unshare", "--map-root-user", "--pid", "--fork", "sh", "-c", "echo $$; id -u")
    assert tapline("run", *command).stdout == "1\n0\n"


def test_recording_goes_on_after_setuid():
    need_root()
    assert record("locks,cpu", UNMODIFIED, "drop_root").stderr.endswith("; none lost\n")
    assert len(events_named("ContentionStop")) == 2
    assert os.listdir() == [TRACE]


def test_a_program_that_keeps_capabilities_can_change_its_ids():
    need_root()
    need_tool("setpriv")
    command = (*NOBODY, "id", "-G")
    assert tapline("run", *command).stdout == "65534\n"


def test_a_program_with_address_sanitizer_runs():
    run("cc", "-D_GNU_SOURCE", "-fsanitize=address", SOURCES / "unmodified.c", "-o", "checked")
    record("locks,alloc", "./checked", "locks")
    assert len(events_named("ContentionStop")) == 4


def test_a_static_program_runs_with_a_message():
    Path("three.c").write_text("int main(void) { return 3; }")
    run("cc", "-static", "three.c", "-o", "three")
    assert "./three is statically linked" in record("locks", "./three", status=3).stderr


def test_a_setuid_program_runs_with_a_message():
    need_root()
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("this folder is mounted nosuid")
    shutil.copy(shutil.which("true"), "raised")
    os.chown("raised", 65534, 0)
    os.chmod("raised", 0o4755)
    assert "./raised is setuid" in record("locks", "./raised").stderr
