"""Sessions that run without a client, and recording a process with its children."""

import os
import signal
from pathlib import Path

import pytest

from attaching import finish, start_collect, start_shop, tell
from harness import TRACE, children_of, dump, plain_build_only, stats, tapline, wait_until
from long_recordings import Recording, end, files, orders, start_service, wait_until_stopped
from recording import waited_ms


def detach(service, *options, **more):
    return tapline(
        "collect", "-p", service.pid, "--detach", "--providers", "*", *options, **more
    ).stderr


@plain_build_only
def test_a_detached_session_records_until_it_is_stopped(start):
    service = start_service(start)
    tell(service, "chdir")
    assert "session 't'" in detach(service, "-o", TRACE, "--rotate", "64KB")
    tell(service, "orders 30000")
    assert "30,000 events, 0 lost" in tapline("stop", "-p", service.pid).stderr
    tell(service, "orders 5")
    assert len(files()) > 1 and orders(*files()) == list(range(30000))
    assert stats(*files())["complete"]
    assert "no detached session" in tapline("stop", "-p", service.pid, status=1).stderr


def test_sessions_go_by_name(start):
    service = start_service(start)
    detach(service, "-o", "a.nettrace", "--session", "night")
    detach(service, "-o", "b.nettrace")
    assert "already" in detach(service, "-o", "c.nettrace", "--session", "night", status=1)
    assert not Path("c.nettrace").exists()
    assert "night" in tapline("list", "-p", service.pid).stdout
    assert "--session" in tapline("stop", "-p", service.pid, status=1).stderr
    assert "'noon'" in tapline("stop", "-p", service.pid, "-s", "noon", status=1).stderr
    tell(service, "orders 1")
    tapline("stop", "-p", service.pid, "--session", "Night")
    tell(service, "orders 1")
    end(service)
    assert (orders("a.nettrace"), orders("b.nettrace")) == ([0], [0, 1])


def test_a_number_is_a_name_before_it_is_an_id(start):
    service = start_service(start)
    for name in ("2", "1"):
        detach(service, "-o", f"{name}.nettrace")
    detach(service, "-o", "c.nettrace")
    for session, name in (("2", "2"), ("3", "c"), ("1", "1")):
        assert f"/{name}.nettrace" in tapline("stop", "-p", service.pid, "-s", session).stderr


@pytest.mark.parametrize("way", ["settings", "collect", "detach"])
def test_force_does_not_replace_a_trace_that_is_being_recorded(start, way):
    recording = Recording(start, way)
    collect = ["collect", "-p", recording.service.pid]
    tapline(*collect, "--duration", "1ms", "-o", "other")
    for command, *rest in (
        collect,
        [*collect, "--detach"],
        ["run", "true"],
        ["recover", "other"],
        ["convert", "other", "--format", "chromium"],
    ):
        said = tapline(command, "-o", TRACE, "--force", *rest, status=1).stderr
        assert "still being recorded" in said
    tell(recording.service, "orders 2")
    recording.end()
    assert orders(TRACE) == [0, 1]
    tapline("recover", "other", "-o", TRACE, "--force")


def test_force_spares_the_old_trace_and_its_buffer_until_the_program_accepts(start):
    killed = start_service(start, output=TRACE, when_full="overwrite")
    tell(killed, "orders 3")
    killed.kill()
    killed.wait()
    service = start_service(start)
    detach(service, "-o", "other", "--session", "taken")
    assert "already" in detach(service, "-o", TRACE, "--force", "--session", "taken", status=1)
    assert orders(TRACE) == [0, 1, 2]
    detach(service, "-o", TRACE, "--force")
    tell(service, "orders 1")
    end(service)
    assert orders(TRACE) == [0] and sorted(os.listdir()) == ["other", TRACE]


def test_a_duration_ends_a_detached_session(start):
    service = start_service(start)
    detach(service, "-o", TRACE, "--duration", "50ms")
    wait_until_stopped()
    assert stats(TRACE)["complete"]


@pytest.mark.parametrize("is_detached", [False, True])
def test_snapshots_leave_a_flight_recorder_running(start, is_detached):
    if is_detached:
        service = start_service(start)
        detach(service, "-o", TRACE, "--when-full", "overwrite", "--buffersize", "1")
    else:
        service = start_service(start, output=TRACE, when_full="overwrite", buffer_mb=1)
    for count, name in ((100000, "service-snapshot"), (200000, "service-snapshot-2")):
        tell(service, "orders 100000")
        tapline("snapshot", "-p", service.pid)
        kept, totals = orders(f"{name}.nettrace"), stats(f"{name}.nettrace")
        assert kept == list(range(totals["lost"], count)) and totals["lost"] and totals["complete"]
    assert end(service) == ""


def test_a_snapshot_needs_a_flight_recorder_and_keeps_an_old_file_without_one(start):
    service = start_service(start, output=TRACE)
    Path("s.nettrace").write_text("older")
    said = tapline("snapshot", "-p", service.pid, "-o", "s.nettrace", "--force", status=1).stderr
    assert "no flight recorder" in said
    assert Path("s.nettrace").read_text() == "older"


@plain_build_only
def test_dotnet_cannot_be_left_recording(start, runtime):
    for command in (["collect", "--detach"], ["snapshot"], ["stop"]):
        assert "not a Tapline program" in tapline(*command, "-p", runtime.pid, status=1).stderr


@plain_build_only
def test_present_and_future_workers_are_followed(start):
    """It forks while the server answers, and ASan leaves a child its parent's allocator locks."""

    def pids():
        return {event["pid"] for event in dump("--provider", "Service", TRACE)}

    master, stranger = start_service(start), start_service(start)
    workers = [int(tell(master, "worker 1"))]
    client = start_collect(start, master, "--children", "-o", TRACE)
    workers.append(int(tell(master, "worker 1")))
    wait_until(lambda: pids() == set(workers))
    tell(master, "orders 3")
    tell(stranger, "orders 3")
    assert "not counted as lost" in finish(client, how=signal.SIGINT)
    Path("rest").touch()
    for worker in workers:
        tell(master, f"reap {worker}")

    assert list(Path().glob("t.*")) == [Path(TRACE)]
    assert "before it was attached to" in stats(TRACE)["missing"]
    assert pids() == {master.pid, *workers}


def test_a_worker_is_followed_into_the_program_that_it_executes(start):
    def has_session():
        return "client" in tapline("list", pid, status=None).stdout

    os.mkfifo("orders")
    master = start_shop(start, "sh", "-c", '"$0" <orders >/dev/null 2>&1 & exec "$0"')
    [pid] = children_of(master.pid)
    with open("orders", "w", buffering=1) as worker:
        client = start_collect(start, master, "--children", "-o", TRACE)
        wait_until(has_session)
        print("exec", file=worker)
        assert "without finishing" in client.stderr.readline()
        wait_until(has_session)
        print("fire 1", file=worker)
        wait_until(lambda: dump("--provider", "Shop", TRACE))
        assert "before it was attached to" in finish(client)
    assert {event["pid"] for event in dump("--provider", "Shop", TRACE)} == {pid}
    assert not stats(TRACE)["complete"]


@plain_build_only
@pytest.mark.parametrize("mode", ["drop", "overwrite"])
def test_a_detached_session_has_the_outside_view_beside_it(start, mode):
    service = start_service(start)
    said = tapline(
        "collect", "-p", service.pid, "--detach", "-o", TRACE, "--when-full", mode
    ).stderr
    assert "/t.outside.nettrace" in said
    tell(service, "orders 3")
    if mode == "overwrite":
        tapline("snapshot", "-p", service.pid, "-o", "now")
        assert orders("now") == [0, 1, 2] and waited_ms("now")[""]
    assert "/t.outside.nettrace" in tapline("stop", "-p", service.pid).stderr
    both = sorted(Path().glob("t*.nettrace"))
    assert len(both) == 2 and stats(*both)["complete"]
    assert orders(*both) == [0, 1, 2] and waited_ms(*both)[""]
