"""What an observer sees agrees with the kernel's counts, and with what programs know they did."""

import os
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import need_root, need_tool, need_unshare, plain_build_only, run, wait_until
from observing import (
    BEGAN_EARLIER,
    CONTINUED,
    OUTPUT,
    PERF_EVENTS,
    POLLING,
    SUMMED,
    UNFINISHED,
    WITH_KERNEL,
    Observation,
    assert_cpu_time_is_whole,
    both_methods,
    chance_error,
    cpu_quota,
    every_method,
    has_been_seen,
    local_copy,
    matching,
    observe,
    observe_scenario,
    total,
    words_for,
)
from recording import state_of

KINDS = {
    "on_mutex": "lock",
    "on_rwlock": "lock",
    "on_file_lock": "lock",
    "on_condition": "condition",
    "on_counter": "condition",
    "on_socket": "socket",
    "on_epoll": "socket",
    "on_pipe": "pipe",
    "on_timer": "sleep",
    "on_child": "child",
}


def assert_leader_is_accounted_for(seen):
    process = seen.processes[0]
    accounted_ms = total(seen.samples + seen.waits, process=0, tid=seen.pid)
    slack_ms = 50 + seen.late_ms + seen.stolen_ms
    assert accounted_ms == approx(process["to_ms"] - process["from_ms"], rel=0.05, abs=slack_ms)


def attach(start, method, pid):
    return start(*words_for(method), local_copy("observe"), OUTPUT, "-p", pid)


def result_of(observer):
    said = observer.communicate(timeout=60)[1]
    assert observer.returncode == 0, said
    return Observation()


@every_method
def test_cpu_time_goes_to_the_functions_that_used_it(method):
    seen = observe_scenario(method, "busy", 10)
    assert_cpu_time_is_whole(seen)
    assert_leader_is_accounted_for(seen)
    one_ms, three_ms = seen.cpu_ms("one_part"), seen.cpu_ms("three_parts")
    error = chance_error(matching(seen.samples, "work_in_parts"), 0.75)
    assert three_ms / (one_ms + three_ms) == approx(0.75, abs=error)
    assert one_ms + three_ms > seen.kernel_ms * (0.3 if method == POLLING else 0.75)


@plain_build_only
@both_methods
def test_a_slowed_observer_takes_fewer_samples_and_has_the_same_totals(method):
    seen = observe_scenario(method, "busy", 8, env={"SLOWDOWN": 10})
    assert_cpu_time_is_whole(seen)
    assert_leader_is_accounted_for(seen)
    assert 0 < len(matching(seen.samples, "work_in_parts")) < seen.kernel_ms / 15


@plain_build_only
@pytest.mark.parametrize("scenario", ["brief_children", "brief_threads"])
@every_method
def test_tasks_that_live_8_ms_are_counted(method, scenario):
    seen = observe_scenario(method, scenario, 50)
    assert_cpu_time_is_whole(seen)
    if method != POLLING:
        assert seen.cpu_ms("brief_work") > 0.7 * 50 * 8


@plain_build_only
@every_method
def test_time_in_the_kernel_is_never_blamed_on_the_programs_own_code(method):
    seen = observe_scenario(method, "in_kernel")
    assert_cpu_time_is_whole(seen)
    in_own_code = [sample for sample in seen.samples if sample["stack"][:1] == ["in_kernel"]]
    assert total(in_own_code) < seen.kernel_ms / 10
    if method == WITH_KERNEL:
        assert seen.cpu_ms("ksys_read") > seen.kernel_ms / 2


@plain_build_only
@both_methods
def test_a_stack_deeper_than_the_kernels_copy_is_whole(method):
    seen = observe_scenario(method, "deep", 900, 400)
    whole = matching(seen.samples, "main")
    assert max(sample["stack"].count("descend") for sample in whole) == 901


@pytest.mark.parametrize(
    "method, setting", [(POLLING, [10]), (PERF_EVENTS, [0]), (PERF_EVENTS, [0, "chatter"])]
)
def test_a_wait_of_each_kind_is_found_with_its_length_and_object(method, setting):
    seen = observe_scenario(method, "planted_waits", *setting)
    truth = seen.truth
    for function, kind in KINDS.items():
        assert seen.waited_ms(function, kind=kind) == seen.near(truth[function]), function
    holder = truth["holder"]
    assert matching(seen.waits, "on_mutex", object="table_lock", holder=holder, call="futex")
    assert matching(seen.waits, "on_rwlock", object="index_lock", holder=holder)
    assert matching(seen.waits, "on_file_lock", object=str(Path("lock").resolve()))
    assert matching(seen.waits, "on_socket", object=truth["peer"])
    assert_leader_is_accounted_for(seen)


@plain_build_only
@both_methods
def test_many_short_waits_are_divided_by_kind_and_stack(method):
    seen = observe_scenario(method, "short_waits", 4500)
    truth = seen.truth
    # At the fewest, there are 120 looks. A quarter of the time is then 5.5 standard deviations.
    slept_ms = truth["on_mutex"] + truth["on_socket"]
    for function in ["on_mutex", "on_socket"]:
        found_ms = seen.waited_ms(function, kind=KINDS[function])
        assert found_ms == approx(truth[function], abs=slept_ms / 4), function
    assert any(wait["flags"] & SUMMED for wait in matching(seen.waits, "on_mutex"))
    assert_cpu_time_is_whole(seen)
    assert_leader_is_accounted_for(seen)


@plain_build_only
@every_method
def test_an_occasional_sample_stands_for_a_stretch_in_which_its_thread_can_have_used_that(method):
    seen = observe_scenario(method, "short_waits", 1500)
    for tid in {sample["tid"] for sample in seen.samples} - {0}:
        placed = [each for each in matching(seen.samples, tid=tid) if each["stack"]]
        stretches = [
            (each["at_ms"] - each["ms_before"][0], each["at_ms"] - each["ms_before"][1], each["ms"])
            for each in placed
            if each["ms_before"][0]
        ]
        for (_, to_ms, _), (from_ms, _, _) in zip(stretches, stretches[1:]):
            assert from_ms > to_ms - 0.01
        used_ms = sum(ms for _, _, ms in stretches)
        assert sum(to_ms - from_ms for from_ms, to_ms, _ in stretches) >= used_ms - 10
    # Whether perf events come in bursts depends on what a switch costs on this machine.
    assert method != POLLING or any(sample["ms_before"][0] for sample in seen.samples)


@plain_build_only
@both_methods
def test_waits_for_a_disk_name_the_file(method):
    seen = observe_scenario(method, "disk_waits")
    found_ms = seen.waited_ms("on_disk", kind="disk", object=str(Path("journal").resolve()))
    # A fast disk's waits are short, and unknown until one is caught. A look comes at least each
    # 40 ms, so the chance that 500 ms of them go by unseen is e^-12.
    missed_ms = seen.waited_ms(kind="unknown")
    slack_ms = 100 + seen.stolen_ms
    assert found_ms + missed_ms == approx(seen.truth["on_disk"], rel=0.2, abs=slack_ms)
    assert missed_ms < 500


@plain_build_only
@both_methods
def test_throttling_is_told_from_queueing(method):
    with cpu_quota(10) as (in_cgroup, throttled_ms):
        seen = observe(method, *in_cgroup, local_copy("observed"), "deep", 1, 250)
        # The cgroup also counts a period before the observer knows of it, and one after the exit.
        assert seen.waited_ms(kind="throttled") == approx(throttled_ms(), rel=0.1, abs=250)

    # A queued thread has the stack of its latest sample, and so none before the first.
    times_ms = [sample["at_ms"] for sample in matching(seen.samples, "descend")]
    between = [
        wait
        for wait in matching(seen.waits, kind="throttled")
        if times_ms[0] + 100 < wait["at_ms"] - wait["stretch_ms"] < times_ms[-1]
    ]
    assert between and matching(between, "descend") == between
    assert_cpu_time_is_whole(seen)
    assert_leader_is_accounted_for(seen)


@plain_build_only
@both_methods
def test_threads_that_share_a_processor_are_queued(method):
    need_tool("taskset")
    processor = min(os.sched_getaffinity(0))
    seen = observe(method, "taskset", "-c", processor, local_copy("observed"), "busy", 2)
    assert seen.waited_ms(kind="queued") > 0.8 * seen.kernel_ms
    assert seen.waited_ms(kind="throttled") == 0


@plain_build_only
@both_methods
def test_more_idle_threads_than_descriptors_all_have_their_waits(start, method):
    subject = start(*words_for(method), local_copy("observed"), "idle_threads", 1200)
    assert subject.stdout.readline() == "ready\n"
    tids = os.listdir(f"/proc/{subject.pid}/task")
    wait_until(lambda: set(map(state_of, tids)) == {"S", "Z"})
    observer = attach(start, method, subject.pid)
    wait_until(lambda: has_been_seen("late_worker", "pipe"))
    print(file=subject.stdin, flush=True)
    assert subject.stdout.readline() == "done\n"
    wait_until(lambda: has_been_seen("late_worker", "sleep"))
    seen = result_of(observer)

    idle = matching(seen.waits, "idle_worker", kind="sleep")
    assert len({wait["tid"] for wait in idle}) == 1199
    pieces = matching(seen.waits, tid=idle[-1]["tid"])
    first = BEGAN_EARLIER | UNFINISHED
    assert [piece["flags"] for piece in pieces] == [first] + [first | CONTINUED] * (len(pieces) - 1)
    assert total(pieces[1:]) == approx(
        seen.processes[0]["to_ms"] - pieces[0]["at_ms"], abs=seen.late_ms + 1
    )

    (late,) = [thread["tid"] for thread in seen.lines["thread"] if thread["name"] == "late"]
    assert total(seen.samples, tid=late) == approx(92, rel=0.1, abs=seen.stolen_ms)


@both_methods
def test_a_stop_by_job_control_is_a_wait_and_lasts(start, method):
    observer = start(
        *words_for(method), local_copy("observe"), OUTPUT, "sh", "-c", "echo $$; read _"
    )
    pid = int(observer.stdout.readline())
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: state_of(pid) == "T")
    from_s = time.monotonic()
    wait_until(lambda: has_been_seen("stopped"))
    stopped_ms = (time.monotonic() - from_s) * 1000
    assert state_of(pid) == "T"
    os.kill(pid, signal.SIGCONT)
    print(file=observer.stdin, flush=True)
    seen = result_of(observer)
    assert seen.waited_ms(kind="stopped") > 0.9 * stopped_ms - seen.late_ms


@plain_build_only
@both_methods
def test_an_exec_from_a_second_thread_is_followed(method):
    other = Path("other")
    other.hardlink_to(local_copy("observed"))
    seen = observe_scenario(method, "exec_from_thread", other.resolve(), "deep", 1, 400)
    assert [process["program"] for process in seen.processes] == ["other"]
    # If all of that thread's 23 ms fit between two looks, the leader seems to have used them too.
    assert seen.cpu_ms() == approx(seen.kernel_ms, abs=30 + seen.stolen_ms)
    assert seen.cpu_ms("descend") > 100


@plain_build_only
@both_methods
def test_the_children_of_a_child_that_forked_and_slept_before_it_was_found_are_seen(method):
    seen = observe(method, "sh", "-c", "( (sleep 0.5 | sleep 0.5); : ); :")
    assert [process["program"] for process in seen.processes].count("sleep") == 2
    assert seen.waited_ms(kind="sleep") == seen.near(1000, waits=4)


SOCKETS = """
import json, os, select, socket, time

def queued_ns():
    return int(open("/proc/thread-self/schedstat").read().split()[1])

def slept_ms():
    while True:
        before_ns, off_processor_ns = queued_ns(), time.monotonic_ns() - time.thread_time_ns()
        if queued_ns() == before_ns:
            return (off_processor_ns - before_ns) / 1e6

def wait_on(*sockets):
    with select.epoll() as loop:
        for member in sockets:
            loop.register(member, select.EPOLLIN)
        before_ms = slept_ms()
        loop.poll(0.4)
        return slept_ms() - before_ms

if os.environ["FAMILY"] == "unix":
    listener, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    listener.bind("db.sock")
    listener.listen()
    names = ["listening on db.sock", "client of db.sock", "db.sock"]
    client.connect("db.sock")
else:
    listener = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(listener.getsockname())
    own, peer = ("%s:%d" % end for end in (listener.getsockname(), client.getsockname()))
    names = ["listening on " + own, "client " + peer, own]
accepted, pair = listener.accept()[0], socket.socketpair()
for member, name in zip([listener, accepted, client], names):
    print(json.dumps({name: wait_on(pair[0], member)}))
if os.environ["FAMILY"] == "unix":
    first, second = socket.socket(socket.AF_UNIX), socket.create_server(("127.0.0.1", 0))
    first.bind("both.sock")
    first.listen()
    before_ms = slept_ms()
    select.select([first, second], [], [], 0.4)
    print(json.dumps({"listening on both.sock": slept_ms() - before_ms}))
else:
    client = socket.create_connection(listener.getsockname())
    accepted, before_ms = listener.accept()[0], slept_ms()
    select.select([accepted], [], [], 0.4)
    print(json.dumps({"client %s:%d" % client.getsockname(): slept_ms() - before_ms}))
"""


@plain_build_only
@both_methods
@pytest.mark.parametrize("family", ["tcp", "unix"])
def test_an_event_loops_one_socket_is_named_beside_a_pair_that_wakes_it(method, family):
    need_tool("/usr/bin/python3")
    seen = observe(method, "env", f"FAMILY={family}", "/usr/bin/python3", "-c", SOCKETS)
    for name, slept_ms in seen.truth.items():
        assert seen.waited_ms(kind="socket", object=name) == seen.near(slept_ms), name


@plain_build_only
@both_methods
def test_a_cpp_lock_has_the_name_that_its_author_wrote(method):
    Path("lock.cpp").write_text(
        "#include <chrono>\n#include <mutex>\nnamespace shop { std::timed_mutex till; }\n"
        "int main() { shop::till.lock(); shop::till.try_lock_for(std::chrono::milliseconds(300)); }"
    )
    run("c++", "-pthread", "lock.cpp", "-o", "lock")
    assert matching(observe(method, "./lock").waits, object="shop::till")


@plain_build_only
@both_methods
def test_a_wait_right_after_an_exec_has_its_stack(method):
    seen = observe(method, "sh", "-c", "sleep 0.2; sleep 0.2; exec sleep 0.2")
    least_ms = 3 * (0.9 * 200 - seen.late_ms)
    assert seen.waited_ms("__libc_start_main", kind="sleep") > least_ms


@plain_build_only
@pytest.mark.parametrize("method", [POLLING, WITH_KERNEL])
def test_a_process_in_other_namespaces_has_its_own_ids(method):
    need_root()
    inside = need_unshare("--pid", "--fork", "--mount-proc", "--time", "--monotonic", "5000")
    refusal = [local_copy("refuse_calls"), "perf_event_open"] if method == POLLING else []
    subject = [local_copy("observed"), "planted_waits", 0]
    seen = Observation(run(*refusal, local_copy("observe"), OUTPUT, *inside, *subject).stdout)
    (wait,) = matching(seen.waits, "on_mutex", kind="lock", flags=0)
    assert (wait["tid"], wait["holder"]) == (1, 3)
    assert seen.processes[wait["process"]]["pid"] == 1
    assert matching(seen.waits, "help", tid=3)


@plain_build_only
@pytest.mark.parametrize("method", [POLLING, WITH_KERNEL])
def test_processes_that_get_the_same_pid_stay_apart(method):
    need_root()
    inside = need_unshare("--pid", "--fork", "--mount-proc")
    refusal = [local_copy("refuse_calls"), "perf_event_open"] if method == POLLING else []
    subject = [local_copy("observed"), "children_with_one_pid"]
    run(*inside, *refusal, local_copy("observe"), OUTPUT, *subject)
    seen = Observation()
    assert [process["pid"] for process in seen.processes].count(777) == 4
    assert_cpu_time_is_whole(seen)


@plain_build_only
def test_an_observer_in_a_time_namespace_yields_times_on_its_own_clock():
    inside = need_unshare("--fork", "--time", "--monotonic", "5000")
    seen = observe_scenario(WITH_KERNEL, "busy", 1, before=inside)
    assert_leader_is_accounted_for(seen)
    # A time on the kernel's clock would be 5,000 s early, and so be moved up to the start.
    times_ms = [sample["at_ms"] for sample in seen.samples]
    assert min(times_ms) > seen.processes[0]["from_ms"]
    assert max(times_ms) - min(times_ms) > seen.kernel_ms / 8


@plain_build_only
def test_records_that_were_lost_are_reported_and_their_cpu_time_is_kept(start):
    script = (
        f"echo; read _; {local_copy('observed')} busy 4; echo; {local_copy('observed')} deep 1 400"
    )
    observer = start(*words_for(PERF_EVENTS), local_copy("observe"), OUTPUT, "sh", "-c", script)
    observer.stdout.readline()
    observer.send_signal(signal.SIGSTOP)
    os.waitpid(observer.pid, os.WUNTRACED)
    print(file=observer.stdin, flush=True)
    observer.stdout.readline()
    observer.send_signal(signal.SIGCONT)
    seen = result_of(observer)
    assert sum(loss["lost"] for loss in seen.lines["loss"]) > 50
    assert_cpu_time_is_whole(seen)
    assert seen.cpu_ms("descend") > 100


@plain_build_only
def test_without_ptrace_cpu_time_is_whole_but_unplaced():
    refusal = [local_copy("refuse_calls"), "ptrace"]
    seen = observe_scenario(POLLING, "busy", 1, before=refusal)
    assert_cpu_time_is_whole(seen)
    assert not any(sample["stack"] for sample in seen.samples)


@plain_build_only
def test_a_process_of_another_user_is_refused_with_advice(start):
    need_root()
    subject = start("cat")
    command = [*words_for(PERF_EVENTS), local_copy("observe"), OUTPUT, "-p", subject.pid]
    assert "CAP_SYS_PTRACE" in run(*command, status=1).stderr
