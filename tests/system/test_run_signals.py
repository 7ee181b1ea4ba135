"""`tapline run` stands in for its command: signals and job control."""

import fcntl
import os
import pty
import signal
import termios
from pathlib import Path

import pytest

from attaching import ready
from harness import TRACE, children_of, not_under_tsan, plain_build_only, stats, wait_until
from recording import BYSTANDER, METHODS, RUN, command_of, keeper_of, parent_of_command, state_of

pytestmark = not_under_tsan  # which holds signals back


def count_after(runner):
    """Signals are passed on in order, so an echo of an earlier one would come before this."""
    runner.send_signal(signal.SIGUSR2)
    return int(runner.communicate()[0].split()[-1])


@pytest.mark.parametrize("leaves_group", [[], ["own-group"]])
def test_a_signal_reaches_the_command_once_whoever_it_was_sent_to(start, leaves_group):
    runner = ready(start(*RUN, BYSTANDER, "count_signals", *leaves_group, start_new_session=True))
    for send in 4 * [os.killpg, os.kill]:
        send(runner.pid, signal.SIGTERM)
        assert runner.stdout.readline() == "got\n"
        wait_until(lambda: not is_pending(runner.pid) and awaits_signals(runner.pid))
    assert count_after(runner) == 8


def is_pending(pid):
    """Has a member of the process group of `run` yet to take a signal?"""
    members = {pid, *children_of(pid), *children_of(parent_of_command(pid))} - {keeper_of(pid)}
    statuses = [Path(f"/proc/{one}/status").read_text() for one in members]
    return any("ShdPnd:\t0000000000000000" not in status for status in statuses)


def awaits_signals(pid):
    """Until `run` is done with a group's signal, it takes another for the same, as from timeout."""
    sigtimedwait = {"x86_64": "128", "aarch64": "137"}[os.uname().machine]
    calls = [path.read_text().split()[0] for path in Path(f"/proc/{pid}/task").glob("*/syscall")]
    return sigtimedwait in calls


def test_nothing_else_answers_to_the_name_of_tapline(start):
    """Or `pkill -f tapline` would look like a signal to the group, and never reach the command."""
    runner = ready(start(*RUN, BYSTANDER, "count_signals"))
    for helper in (*children_of(runner.pid), parent_of_command(runner.pid)):
        for entry in ("comm", "cmdline"):
            wait_until(lambda: b"tapline" not in Path(f"/proc/{helper}/{entry}").read_bytes())
    assert count_after(runner) == 0


@pytest.fixture
def shell(start):
    """Yields an interactive bash and a function that types to it."""
    keyboard, device = pty.openpty()
    process = start(
        *("bash", "--norc", "--noediting", "-i"),
        stdin=device,
        stderr=device,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    yield process, lambda text: os.write(keyboard, text.encode())
    os.close(keyboard)
    os.close(device)


def words(*command):
    return " ".join(map(str, command))


@plain_build_only
def test_the_terminals_keys_work_as_without_it(shell):
    bash, press = shell
    press(words(*RUN, BYSTANDER, "count_signals") + "\n")
    ready(bash)
    [runner] = children_of(bash.pid)
    job = (runner, *children_of(parent_of_command(runner)))
    press("\x1a")
    wait_until(lambda: set(map(state_of, job)) == {"T"})
    press("fg >/dev/null; echo $?\n")
    wait_until(lambda: "T" not in map(state_of, job))
    press("\x03")
    assert bash.stdout.readline() == "got\n"
    os.kill(runner, signal.SIGUSR2)
    assert [bash.stdout.readline() for _ in range(2)] == ["1\n", "0\n"]
    assert stats(TRACE)["complete"]


@plain_build_only
def test_a_command_that_suspends_only_itself_gives_the_terminal_back(shell):
    bash, press = shell
    press(words(*RUN, "sh -c 'kill -TSTP $$; read line; echo $line'; echo back") + "\n")
    assert bash.stdout.readline() == "back\n"
    press("fg >/dev/null\ntyped\n")
    assert bash.stdout.readline() == "typed\n"


@plain_build_only
def test_a_shell_that_suspends_itself_gives_the_terminal_back_and_gets_it_again(shell):
    bash, press = shell
    press(words(*RUN, "env WHO=inner bash --norc --noediting -i; echo back") + "\nsuspend\n")
    assert bash.stdout.readline() == "back\n"
    press("fg >/dev/null; echo $?\necho $WHO; exit 7\n")
    assert [bash.stdout.readline() for _ in range(2)] == ["inner\n", "7\n"]


def test_a_command_in_a_group_of_its_own_can_be_suspended(start):
    """The kernel discards SIGTSTP for a group that has no parent in its session."""
    runner = ready(start(*RUN, BYSTANDER, "count_signals", "own-group", start_new_session=True))
    command = command_of(runner)
    os.kill(command, signal.SIGTSTP)
    wait_until(lambda: state_of(command) == "T")
    os.kill(command, signal.SIGCONT)
    assert count_after(runner) == 0


def test_it_works_on_when_only_it_and_the_command_are_resumed_of_their_group(start):
    runner = ready(start(*RUN, "sh", "-c", "echo ready; read _", start_new_session=True))
    command = command_of(runner)
    os.killpg(runner.pid, signal.SIGSTOP)
    wait_until(lambda: state_of(runner.pid) == state_of(command) == "T")
    for pid in (runner.pid, command):
        os.kill(pid, signal.SIGCONT)
    runner.terminate()
    assert runner.wait(timeout=60) == -signal.SIGTERM


@pytest.mark.parametrize("helper_of", [keeper_of, parent_of_command])
@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -TERM $$", -signal.SIGTERM)])
def test_the_commands_status_survives_a_kill_of_a_helper(start, helper_of, script, status):
    runner = ready(start(*METHODS["polling"], *RUN, "sh", "-c", f"echo ready; read _; {script}"))
    command = command_of(runner)
    heir = runner.pid if helper_of is keeper_of else keeper_of(runner.pid)
    os.kill(helper_of(runner.pid), signal.SIGKILL)
    wait_until(lambda: command in children_of(heir))
    runner.communicate("\n")
    assert runner.returncode == status and stats(TRACE)["complete"]


@plain_build_only
def test_the_commands_cpu_time_counts_as_that_of_run(start):
    runner = start(*RUN, BYSTANDER, "work_and_rest", 200)
    usage = os.wait4(runner.pid, 0)[2]
    assert usage.ru_utime + usage.ru_stime >= 0.2
