"""How `tapline run` makes one trace of what its command's processes record themselves."""

import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from attaching import finish, ready, tell
from harness import TAPLINE, TRACE, dump, need_root, need_unshare, plain_build_only, program, run
from harness import NOBODY, stats, tapline, wait_until
from hosting import HOST
from long_recordings import files, numbered, orders
from recording import BYSTANDER, METHODS, RUN, command_of, cpu_ms, left_over, state_of, waited_ms

SERVICE = program("service")
SUBJECT = program("run_subject")


def count(provider, *traces):
    return sum(kind["count"] for kind in stats(*traces)["types"] if kind["provider"] == provider)


@plain_build_only
def test_a_program_at_full_speed_loses_nothing_and_leaves_one_compact_file():
    """Ten million events are more than one part holds."""
    said = run(*RUN, HOST, "fire", 10_000_000).stderr
    assert "10,000,000 the program's own" in said and "processes" not in said
    assert count("Host", TRACE) == 10_000_000 and stats(TRACE)["lost"] == 0
    assert left_over() == [TRACE] and Path(TRACE).stat().st_size < 110e6


@pytest.mark.parametrize("how", ["exec", "_exit", "kill"])
def test_processes_that_end_abruptly_keep_each_event_once(how):
    script = f"{HOST} end_abruptly {how} 200000 & {HOST} end_abruptly {how} 7; wait; {SUBJECT}"
    assert run(*RUN, "sh", "-c", script).stderr.endswith("; none lost\n")
    assert (count("Host", TRACE), count("Subject", TRACE)) == (200007, 1)
    assert left_over() == [TRACE] and stats(TRACE)["complete"]


@plain_build_only
def test_many_short_processes_make_one_file_and_need_little_disk():
    isolate = need_unshare("--map-root-user", "--mount")
    Path("small").mkdir()
    job = f"for i in $(seq 300); do {HOST} end_abruptly _exit 1; done; head -c 1M /dev/zero >out"
    script = 'mount -t tmpfs -o size=64m none small && cd small && "$@" && cp -r . ../after'
    run(*isolate, "sh", "-c", script, "sh", *RUN, "sh", "-c", job)
    assert sorted(os.listdir("after")) == ["out", TRACE]
    assert count("Host", f"after/{TRACE}") == 300


@plain_build_only
def test_a_process_that_was_stopped_keeps_its_events_true_times(start):
    runner = ready(start(*RUN, SERVICE))
    service = command_of(runner)
    tell(runner, "orders 1")
    os.kill(service, signal.SIGSTOP)
    stopped_ns = time.monotonic_ns()
    wait_until(lambda: any(event["time_ns"] > stopped_ns for event in dump(TRACE)))
    os.kill(service, signal.SIGCONT)
    finish(runner, how=None)
    [order] = dump("--provider", "Service", TRACE)
    assert order["time_ns"] < stopped_ns


@plain_build_only
def test_a_process_on_another_clock_is_put_on_ours():
    isolate = need_unshare("--map-root-user", "--time", "--fork", "--monotonic", 86400)
    before_ns = time.monotonic_ns()
    run(*RUN, *isolate, SUBJECT, 1)
    times = [event["time_ns"] for event in dump("--provider", "Subject", TRACE)]
    assert len(times) == 2 and before_ns < min(times) and max(times) < time.monotonic_ns()


@plain_build_only
def test_killing_tapline_leaves_the_program_and_its_later_children_recording(start):
    runner = ready(start(*RUN, "sh", "-c", f"{SERVICE}; {SUBJECT} 2; echo ended"))
    tell(runner, "orders 1000")
    wait_until(lambda: count("Service", TRACE) == 1000)
    runner.kill()
    wait_until(lambda: state_of(runner.pid) == "Z")
    tell(runner, "orders 300000")
    assert runner.communicate() == ("ended\n", "")

    traces = list(Path().glob("t*.nettrace"))
    assert count("Service", TRACE) == 1000 and count("Subject", *traces) == 3
    assert orders("--provider", "Service", *traces) == list(range(301000))
    assert {trace.stat().st_mode & 0o777 for trace in traces} == {0o600}
    run(*RUN, "--force", "true")
    assert left_over() == [TRACE]


@plain_build_only
@pytest.mark.parametrize("method", METHODS)
def test_a_kill_at_any_moment_harms_neither_the_command_nor_the_trace(start, method):
    chance = random.Random(13)
    script = f"echo ready; for i in 1 2 3; do {BYSTANDER} work_and_rest 10; {SUBJECT} 99; done"
    command = ("--rotate", "20ms", "sh", "-c", f"{script}; echo ended")
    for folder in map(Path, "abcdef"):
        folder.mkdir()
        runner = ready(start(*METHODS[method], *RUN, *command, cwd=folder))
        time.sleep(chance.choice([0, chance.uniform(0, 0.2)]))
        runner.kill()
        assert runner.communicate()[0] == "ended\n"
        stats(folder / TRACE)
        assert count("Subject", *folder.glob("t*.nettrace")) == 300


def test_messages_never_go_into_the_trace_if_standard_error_is_closed():
    options = ("--providers", "Subject", "--rotate", "64KB", "--stop-on", "Step(absent=1)")
    script = f"{SUBJECT} 20000; test ! -e /proc/$$/fd/2"
    run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *RUN, *options, "sh", "-c", script)
    assert count("Subject", *files()) == 20001


def test_a_process_that_outlives_the_command_goes_on_recording(start):
    os.mkfifo("end")
    runner = ready(start(*RUN, "sh", "-c", f"exec 3<&0; {SERVICE} <&3 & read line <end"))
    tell(runner, "orders 5")
    Path("end").write_text("\n")
    assert "go on recording to t.part-" in runner.stderr.readline()
    assert runner.wait() == 0 and orders(TRACE) == list(range(5))
    tell(runner, "orders 5")
    runner.communicate()
    assert orders(*Path().glob("t*.nettrace")) == list(range(10))


@plain_build_only
@pytest.mark.parametrize("why", ["killed", "outlived"])
def test_keep_bounds_the_parts_once_tapline_has_gone(start, why):
    os.mkfifo("end")
    script = f"exec 3<&0; {SERVICE} <&3 & read line <end"
    runner = ready(start(*RUN, "--rotate", "1MB", "--keep", 3, "sh", "-c", script))
    if why == "killed":
        runner.kill()
    Path("end").write_text("\n")
    runner.wait()
    for _ in range(8):
        tell(runner, "orders 200000")
    runner.communicate()
    parts = list(Path().glob("t.part-*.nettrace"))
    assert len(parts) == 3 and count("Service", *parts) < 1600000


@plain_build_only
def test_keep_removes_no_part_that_tapline_has_yet_to_read(start):
    script = f"echo ready; read line; for i in $(seq 20); do {SUBJECT} 1; done; echo done"
    runner = ready(start(*RUN, "--rotate", "1MB", "--keep", 2, "sh", "-c", script))
    runner.send_signal(signal.SIGSTOP)
    tell(runner, "go")
    runner.send_signal(signal.SIGCONT)
    assert runner.wait() == 0 and count("Subject", TRACE) == 40


@plain_build_only
def test_a_daemons_workers_that_give_up_root_after_the_command_has_ended_still_record(start):
    need_root()
    Path().chmod(0o755)
    runner = ready(start(*RUN, SERVICE))
    tell(runner, "daemonize")
    assert "go on recording to t.part-" in runner.stderr.readline()
    assert runner.wait() == 0
    tell(runner, "setuid 65534")
    tell(runner, "orders 5")
    runner.communicate()
    assert orders(".") == list(range(5))


@plain_build_only
def test_it_is_said_that_a_daemon_without_events_is_no_longer_watched(start):
    os.mkfifo("end")
    script = "exec 3<&0; (echo ready; read line <&3) & read line <end"
    runner = ready(start(*RUN, "sh", "-c", script))
    Path("end").write_text("\n")
    assert "sh is still running" in runner.stderr.readline()
    runner.communicate()
    assert left_over() == ["end", TRACE]


@plain_build_only
def test_a_snapshot_has_the_events_of_all_the_commands_processes(start):
    script = f"{SUBJECT} 2; {HOST} end_abruptly kill 7; {SERVICE}; :"
    runner = ready(start(*RUN, "--when-full", "overwrite", "sh", "-c", script))
    tell(runner, "orders 5")
    tapline("snapshot", "-p", command_of(runner), "-o", "now")
    finish(runner, how=None)
    assert [count(name, "now") for name in ("Subject", "Host", "Service")] == [3, 7, 5]
    assert stats("now")["complete"]


@plain_build_only
def test_a_program_that_gives_up_root_is_still_recorded():
    need_root()
    Path().chmod(0o755)
    run("cp", program("host_static"), "host")
    run(*RUN, *NOBODY, "./host", "fire", 7, env={"TAPLINE_ATTACH": 0})
    assert count("Host", TRACE) == 7 and left_over() == ["host", TRACE]


def test_runs_that_share_a_name_neither_count_nor_remove_each_others_events(start):
    options = ("run", "--providers", "Service,Subject", "-o", "t.{pid}.nettrace")
    first = ready(start(TAPLINE, *options, SERVICE))
    tell(first, "orders 1")
    assert "recorded 3 events" in tapline(*options, "--force", SUBJECT, 2).stderr
    assert "recorded 1 event " in finish(first, how=None)
    assert sorted(stats(trace)["events"] for trace in left_over()) == [1, 3]


@plain_build_only
@pytest.mark.parametrize("earlier", ["run", "settings"])
def test_force_replaces_all_of_a_recording_and_nothing_else(earlier):
    script = "orders 30000\nworker 1\n" if earlier == "settings" else "orders 30000\n"
    if earlier == "run":
        run(*RUN, "--rotate", "64KB", SERVICE, input=script)
    else:
        Path("rest").touch()
        run(SERVICE, input=script, env={"TAPLINE_OUTPUT": TRACE, "TAPLINE_ROTATE": "64KB"})
        Path("rest").unlink()
    assert len(numbered()) > 1
    others = ["t.000099.nettrace", "t.7.nettrace"]
    for name in others:
        run(SUBJECT, env={"TAPLINE_OUTPUT": name})
    run(*RUN, "--force", SUBJECT)
    assert left_over() == [*others, TRACE]


@plain_build_only
def test_rates_over_the_last_files_are_right_after_a_kill(start):
    runner = ready(start(*RUN, "--rotate", "200ms", "--keep", 2, BYSTANDER, "serve", 100000))
    wait_until(Path("t.000005.nettrace").exists)
    os.kill(command_of(runner), signal.SIGKILL)
    finish(runner, how=None, status=-signal.SIGKILL)
    covered_ms = json.loads(tapline("report", "cpu", "--json", *files()).stdout)["trace"][
        "duration_ms"
    ]
    accounted_ms = cpu_ms(*files())[""] + waited_ms(*files())[""]
    assert accounted_ms == pytest.approx(covered_ms, abs=250) and covered_ms > 150


def test_a_trigger_ends_the_programs_session_too(start):
    runner = ready(start(*RUN, "--stop-on", "Alarm", SERVICE))
    tell(runner, "flood 10")
    wait_until(lambda: stats(TRACE)["complete"])
    wait_until(lambda: "No session" in tapline("list", command_of(runner)).stdout)
    assert "'Alarm' fired" in finish(runner, how=None)
    assert left_over() == [TRACE] and orders(TRACE)[:10] == list(range(10))


@pytest.mark.parametrize("first_command", ["orders 0", "retitle"])
def test_a_flight_recorders_snapshots_and_trace_have_the_outside_view(start, first_command):
    options = ("--when-full", "overwrite", "--buffersize", 1, "--snapshot-on", "Alarm")
    runner = ready(start(*RUN, *options, SERVICE))
    tell(runner, first_command)
    tell(runner, "flood 1000")
    (triggered,) = wait_until(lambda: numbered("snapshot-"))
    tell(runner, "orders 100000")
    tapline("snapshot", "-p", command_of(runner), "-o", "now")
    finish(runner, how=None)
    assert left_over() == ["now", TRACE, triggered.name]
    for trace, last in ((triggered, 999), ("now", 101999), (TRACE, 101999)):
        assert last in orders(trace) and waited_ms(trace)[""] and stats(trace)["complete"]


@plain_build_only
def test_what_was_overwritten_counts_once_in_a_snapshot_and_a_recovered_part(start):
    runner = ready(start(*RUN, "--when-full", "overwrite", "--buffersize", 1, SERVICE))
    tell(runner, "orders 200000")
    service = command_of(runner)
    tapline("snapshot", "-p", service, "-o", "now")
    runner.kill()
    os.kill(service, signal.SIGKILL)
    runner.communicate()
    [part] = Path().glob("t.part-*.nettrace")
    wait_until(lambda: tapline("recover", part, "-o", "mended", status=None).returncode == 0)
    assert count("Service", "now", "mended") + stats("now", "mended")["lost"] == 200000


@plain_build_only
def test_a_flight_recorders_stop_trigger_ends_the_outside_view(start):
    runner = ready(start(*RUN, "--when-full", "overwrite", "--stop-on", "Alarm", SERVICE))
    tell(runner, "flood 10")
    wait_until(lambda: stats(TRACE)["complete"] and orders(TRACE))
    finish(runner, how=None)
    assert left_over() == [TRACE] and waited_ms()[""]


@plain_build_only
def test_a_trace_that_is_removed_starts_again(start):
    runner = ready(start(*RUN, "--providers", "Service", SERVICE))
    os.remove(TRACE)
    tell(runner, "orders 1")
    assert "starts again" in runner.stderr.readline()
    tell(runner, "orders 1")
    finish(runner, how=None)
    assert orders(TRACE)[-1] == 1 and left_over() == [TRACE]


def compress(path):
    run("gzip", path.rename("rotated"))


@plain_build_only
@pytest.mark.parametrize("clean", [Path.unlink, compress, lambda path: os.truncate(path, 0)])
@pytest.mark.parametrize("is_watching", [True, False])
def test_a_cleaner_that_takes_a_part_neither_repeats_nor_loses_events(start, clean, is_watching):
    runner = ready(start(*RUN, "--providers", "Service", SERVICE))
    tell(runner, "orders 1000")
    wait_until(lambda: count("Service", TRACE) == 1000)
    [part] = Path().glob("t.part-*.nettrace")
    if not is_watching:
        runner.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(runner.pid) == "T")
    clean(part)
    tell(runner, "orders 30000")
    if not is_watching:
        wait_until(lambda: part.exists() and part.read_bytes().startswith(b"Nettrace"))
        runner.send_signal(signal.SIGCONT)
    said = finish(runner, how=None)
    assert orders(TRACE) == list(range(31000)) and "none lost" in said
    assert not list(Path().glob("*t.part-*"))


@plain_build_only
def test_a_part_that_is_emptied_before_it_was_read_marks_the_trace(start):
    runner = ready(start(*RUN, "--providers", "Service", SERVICE))
    tell(runner, "orders 1")
    wait_until(lambda: count("Service", TRACE) == 1)
    [part] = Path().glob("t.part-*.nettrace")
    runner.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(runner.pid) == "T")
    for total in (2, 3):  # The second write shows that the first has been found safe.
        tell(runner, "orders 1")
        wait_until(lambda: len(orders(part)) == total)
    os.truncate(part, 0)
    tell(runner, "orders 1")
    runner.send_signal(signal.SIGCONT)
    finish(runner, how=None)
    assert orders(TRACE) in ([0, 3], [0, 2, 3]) and "removed or cut" in stats(TRACE)["missing"]


@plain_build_only
def test_a_program_is_named_as_it_was_run_if_that_is_a_link_beside_it():
    run("cp", program("host_static"), "toolbox")
    Path("server").symlink_to("toolbox")
    run(*RUN, "./server", "fire", 1)
    assert [each["program"] for each in stats("--processes", TRACE)["processes"]] == ["server"]


def test_a_trace_that_cannot_be_written_does_not_end_the_command():
    result = tapline("run", "-o", "/dev/full", "sh", "-c", "echo ran; exit 3", status=3)
    assert result.stdout == "ran\n" and "No space" in result.stderr
