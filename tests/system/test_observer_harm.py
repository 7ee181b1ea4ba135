"""A program notices no ptrace stop, whatever happens to the `tapline` that asked for it."""

import json
import os
import random
import select
import shutil
import signal
import struct
import time
from pathlib import Path

import pytest

from harness import NOBODY, TAPLINE, children_of, need_root, plain_build_only, program, run
from harness import wait_until
from recording import METHODS, RUN, command_of, keeper_of

OBSERVED, INTERRUPT_OFTEN = program("observed"), program("interrupt_often")
POLLING = METHODS["polling"]
FOR_EVER = 10**9
BLOCK_BYTES = 1 << 20

# A scenario, which of its processes to stop, and where a stop has to find that.
COMMON_CALLS = [
    ("time_out", None, "waiting"),
    ("generate", None, "in_call"),
    ("through_pipe", None, "in_transfer"),
    ("through_socket", None, "in_transfer"),
    ("through_socket", "reader", "in_transfer"),
]
RARE_CALLS = [
    ("through_splice", None, "in_transfer"),
    ("in_batches", None, "in_transfer"),
    ("in_batches", "reader", "in_transfer"),
    ("in_batches_on_stream", None, "in_transfer"),
    ("await_events", None, "in_transfer"),
    ("in_sandbox", None, "in_transfer"),
    ("in_sandbox", "reader", "in_transfer"),
    ("exec_in_vain", None, "in_call"),
]
common_calls = pytest.mark.parametrize("scenario, victim, case", COMMON_CALLS)


def start_fragile(start, scenario, victim):
    subject = start(OBSERVED, "fragile_calls", scenario)
    return subject, json.loads(subject.stdout.readline()).get(victim, subject.pid)


def assert_unharmed(subject):
    Path("enough").touch()
    said = subject.communicate(timeout=60)[1]
    assert subject.returncode == 0, said


def is_traced(pid):
    return "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()


def aim_at_stop(pid):
    """A stop takes microseconds, so this looks without a pause. It may miss."""
    any(is_traced(pid) for _ in range(500))


def wait_until_it_goes_on(pid):
    """Waits for a look that finds it untraced, and then for one that finds that it has run."""
    schedule = Path(f"/proc/{pid}/schedstat")
    wait_until(lambda: not is_traced(pid))
    before = schedule.read_text()
    wait_until(lambda: schedule.read_text() != before)


@pytest.mark.parametrize("scenario, victim, case", COMMON_CALLS + RARE_CALLS)
def test_no_call_shows_that_its_thread_was_stopped(start, scenario, victim, case):
    subject, tid = start_fragile(start, scenario, victim)
    stopper = run(INTERRUPT_OFTEN, tid, case, 3 if scenario == "await_events" else 30, status=None)
    assert_unharmed(subject)
    assert stopper.returncode == 0, stopper.stderr


@plain_build_only
@common_calls
def test_no_call_shows_that_whoever_stopped_it_was_killed(start, scenario, victim, case):
    subject, tid = start_fragile(start, scenario, victim)
    chance = random.Random(1)
    for send in 10 * [os.kill, os.killpg]:
        stopper = start(INTERRUPT_OFTEN, tid, case, FOR_EVER, preexec_fn=os.setpgrp)
        assert stopper.stdout.readline() == "ready\n"
        keeper = keeper_of(stopper.pid)
        time.sleep(chance.uniform(0, 0.003))
        aim_at_stop(tid)
        send(stopper.pid, signal.SIGKILL)
        stopper.wait()
        assert os.waitpid(keeper, 0)[1] == 0
    assert not is_traced(tid)
    assert_unharmed(subject)


@plain_build_only
@common_calls
def test_a_thread_goes_on_while_whoever_stopped_it_stands_still(start, scenario, victim, case):
    subject, tid = start_fragile(start, scenario, victim)
    stopper = start(INTERRUPT_OFTEN, tid, case, FOR_EVER, preexec_fn=os.setpgrp)
    assert stopper.stdout.readline() == "ready\n"
    for send, number in 5 * [(os.kill, signal.SIGSTOP), (os.killpg, signal.SIGTSTP)]:
        aim_at_stop(tid)
        send(stopper.pid, number)
        os.waitpid(stopper.pid, os.WUNTRACED)
        wait_until_it_goes_on(tid)
        stopper.send_signal(signal.SIGCONT)
    assert_unharmed(subject)


def test_a_transfer_that_blocks_beyond_the_end_is_still_completed(start):
    subject = start(OBSERVED, "fragile_calls", "to_output", encoding=None, bufsize=0)
    subject.stdout.read(1)
    while not is_traced(subject.pid):  # until the cut write is one that we hold up
        stopper = start(INTERRUPT_OFTEN, subject.pid, "in_transfer", 1)
        while not select.select([stopper.stdout], [], [], 0.001)[0]:
            subject.stdout.read(BLOCK_BYTES // 16)
        assert stopper.wait() == 0
    Path("enough").touch()
    subject.stdout.readall()
    assert subject.wait() == 0, subject.stderr.read()


def copy_raised(mode):
    need_root()
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("this file system ignores those bits")
    os.chmod(shutil.copy(OBSERVED, "raised"), mode)
    os.chmod(".", 0o755)


def stop_in_execs(start, scenario, subject_user, stopper_user):
    """The subject spends most of its time on the way into an exec of the file "raised"."""
    subject = start(*subject_user, shutil.copy(OBSERVED, "."), "fragile_calls", scenario)
    subject.stdout.readline()
    words = (shutil.copy(INTERRUPT_OFTEN, "."), subject.pid, "in_exec", 30)
    stopper = run(*stopper_user, *words, status=None)
    assert_unharmed(subject)
    assert stopper.returncode == 0, stopper.stderr


@plain_build_only
@pytest.mark.parametrize(
    "mode", [0o4755, 0o4111, 0o2755, 0o755], ids=["user", "unreadable", "group", "capability"]
)
def test_a_program_gets_its_privileges_if_a_stop_falls_into_its_exec(start, mode):
    copy_raised(mode)
    if mode == 0o755:
        version_2, may_change_owners = 0x2000000, 1
        permitted = struct.pack("<II12x", version_2, may_change_owners)
        try:
            os.setxattr("raised", "security.capability", permitted)
        except OSError:
            pytest.skip("a file cannot be given capabilities here")
    stop_in_execs(start, "gain_privileges", NOBODY, NOBODY)


@plain_build_only
@pytest.mark.parametrize("user", [(), NOBODY], ids=["its owner", "no new privileges"])
def test_an_exec_that_would_gain_nothing_is_not_repeated(start, user):
    """A sandbox may kill for the second exec."""
    copy_raised(0o6755)
    stop_in_execs(start, "exec_in_sandbox", user, user)


@plain_build_only
def test_a_program_goes_on_if_its_exec_may_not_be_repeated(start):
    copy_raised(0o4755)
    stop_in_execs(start, "exec_only_once", (), NOBODY)


@plain_build_only
@pytest.mark.parametrize("attempt", range(5))
def test_a_thread_goes_on_if_a_stop_falls_into_the_exec_that_changes_its_id(start, attempt):
    subject, tid = start_fragile(start, "exec_from_second_thread", "reader")
    assert start(INTERRUPT_OFTEN, tid, "in_call", FOR_EVER).stdout.readline() == "ready\n"
    assert_unharmed(subject)


@plain_build_only
def test_threads_that_exec_and_end_while_they_are_stopped_hold_up_nobody(start):
    said = run(*POLLING, *RUN, OBSERVED, "exec_among_busy_threads", 25).stdout
    assert said == "done\n"


@plain_build_only
@pytest.mark.parametrize("command", ["run", "report"])
@pytest.mark.parametrize("method", METHODS)
def test_a_program_goes_on_when_tapline_is_stopped_and_when_it_is_killed(start, method, command):
    fragile = (OBSERVED, "fragile_calls", "time_out")
    if command == "run":
        subject = client = start(*METHODS[method], *RUN, *fragile, preexec_fn=os.setpgrp)
        pid = command_of(client)
        subject.stdout.readline()
    else:
        subject, pid = start_fragile(start, "time_out", None)
        words = (TAPLINE, "report", "cpu", "-p", pid, "--duration", "1m")
        client = start(*METHODS[method], *words, preexec_fn=os.setpgrp)
    if method == "polling":
        keeper_of(client.pid)
    for number in 5 * [signal.SIGSTOP, signal.SIGTSTP]:
        aim_at_stop(pid)
        client.send_signal(number)
        os.waitpid(client.pid, os.WUNTRACED)
        wait_until_it_goes_on(pid)
        client.send_signal(signal.SIGCONT)
    helpers = children_of(client.pid)
    aim_at_stop(pid)
    client.kill()
    client.wait()
    for helper in helpers:
        os.waitpid(helper, 0)
    wait_until(lambda: pid in children_of(os.getpid()))
    Path("enough").touch()
    assert os.waitpid(pid, 0)[1] == 0
