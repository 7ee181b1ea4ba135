"""Log rotation and cleaners may move, truncate or remove a trace while it is being written."""

import os
import random
import shutil
import signal
import tempfile
import threading
import time
from pathlib import Path

import pytest

from attaching import finish, ready, start_collect, tell
from guest import run_in_guest
from harness import BUFFER, TRACE, need_root, need_tool, plain_build_only, run, stats, tapline
from harness import BUFFER_FILE, PROGRAMS, TAPLINE, need_unshare, program, wait_until
from long_recordings import end, numbered, orders, start_service
from machine import said_by_report


def holds(trace, numbers):
    shown = tapline("dump", "--format", "jsonl", trace, status=None).stdout
    return shown.count('"number":') == len(numbers) and f'"number":{numbers[-1]}}}' in shown


def start_with_orders(start, count, **settings):
    service = start_service(start, output=TRACE, **settings)
    tell(service, f"orders {count}")
    wait_until(lambda: holds(TRACE, range(count)))
    time.sleep(0.1)  # for the session to see that they have arrived
    return service


def remove():
    os.remove(TRACE)


def truncate_everything():
    run("sh", "-c", 'for file in *; do [ ! -f "$file" ] || : >"$file"; done')


def remove_everything():
    os.remove(TRACE)
    run("rm", "-r", BUFFER)


@pytest.mark.parametrize("clean", [remove, truncate_everything, remove_everything])
def test_what_follows_a_cleaning_is_a_whole_trace_that_says_what_came_before(start, clean):
    service = start_with_orders(start, 100)
    clean()
    tell(service, "orders 5000")
    assert end(service) == ""
    totals = stats(TRACE)
    kept = orders(TRACE)
    assert totals["complete"] and totals["lost"] == 0
    assert kept[-5000:] == list(range(100, 5100))
    assert totals["earlier_events"] + len(kept) == 5100


CLEAN_AS_ROOT = """
    find logs -type f -exec chmod u+w {} + -exec truncate -s 0 {} +
    for name in logs/.[!.]*; do truncate -s 0 "$name" 2>/dev/null; done
"""


@plain_build_only
def test_a_cleaner_that_truncates_every_file_it_finds_does_not_reach_the_buffer():
    """The trace's disk is one of its own, so that the test does not depend on this machine's."""
    isolate = need_unshare("--map-root-user", "--mount")
    os.mkdir("disk")
    script = f"""
        mount -t tmpfs x disk && cd disk && mkdir logs && mkfifo ../in ../out || exit
        TAPLINE_OUTPUT=logs/{TRACE} {program("service")} <../in >../out &
        exec 3>../in 4<../out
        read ready <&4; echo orders 100 >&3; read done <&4
        {CLEAN_AS_ROOT}
        echo orders 5000 >&3; exec 3>&-
        wait $! && cp logs/{TRACE} .. && ls -A . logs"""
    assert run(*isolate, "sh", "-c", script).stdout.split() == [".:", "logs", "logs:", TRACE]
    assert orders(TRACE)[-5000:] == list(range(100, 5100))


@plain_build_only
def test_a_buffer_that_was_out_of_a_cleaners_way_is_found_after_a_crash(start):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        trace = Path(folder, "logs", TRACE)
        trace.parent.mkdir()
        service = start_service(start, output=trace, when_full="overwrite")
        tell(service, "orders 100")
        run("sh", "-c", CLEAN_AS_ROOT, status=None, cwd=folder)
        tell(service, "orders 5000")
        service.kill()
        service.wait()
        assert orders(trace) == list(range(5100))


@plain_build_only
@pytest.mark.parametrize("is_chosen", [False, True])
def test_a_buffer_that_is_out_of_a_cleaners_way_is_not_in_a_backups_way(start, is_chosen):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        settings = {"buffer_dir": os.getcwd()} if is_chosen else {}
        service = start_service(start, output=Path(folder, TRACE), **settings)
        os.close(os.open(Path(folder, BUFFER_FILE), os.O_RDONLY | os.O_NONBLOCK))  # as tar does
        assert end(service) == ""


# Each of these goes for the buffer's file itself, as a cleaner does that walks its folder.
# Under a sanitizer the library shares the host's descriptors, and takes no lease.
BUFFER_CLEANERS = {
    "waits": ': >"$0"',
    "does not wait": 'truncate -s 0 "$0"',
    "copies first": 'cat "$0" | head -c 8 >/dev/null; : >"$0"',
}


@pytest.fixture
def shared_folder():
    """In a folder like /tmp, the buffer has to lie beside the trace, and so has a lease."""
    os.chmod(".", 0o1777)


def clean_buffer(how, file=BUFFER_FILE):
    """Returns once the session has a new file."""
    before = os.stat(file)
    held = os.open(file, os.O_PATH)  # keeps the file's number from being used again
    run("sh", "-c", f'chmod u+w "$0"; {BUFFER_CLEANERS[how]}', file, status=None)
    wait_until(lambda: not os.path.samestat(os.stat(file), before))
    os.close(held)


@plain_build_only
@pytest.mark.parametrize("how", BUFFER_CLEANERS)
def test_a_buffer_moves_out_of_a_cleaners_way_and_still_survives_a_crash(start, shared_folder, how):
    service = start_service(start, output=TRACE, when_full="overwrite")
    tell(service, "orders 20000")
    clean_buffer(how)
    tell(service, "orders 20000")
    assert os.listdir(BUFFER) == ["events"]
    service.kill()
    service.wait()
    assert orders(TRACE) == list(range(40000))


@plain_build_only
@pytest.mark.parametrize("when_full", ["block", "drop"])
def test_a_buffer_that_moves_while_threads_fire_loses_nothing_uncounted(
    start, shared_folder, when_full
):
    service = start_service(start, output=TRACE, attach=0, when_full=when_full, buffer_mb=1)
    cleaner = threading.Thread(target=lambda: [clean_buffer("waits") for _ in range(10)])
    cleaner.start()
    fired = 0
    while cleaner.is_alive():
        tell(service, "crowd 3 20000")
        fired += 60000
    assert end(service) == ""
    totals = stats(TRACE)
    assert totals["complete"] and totals["events"] + totals["lost"] == fired
    assert totals["lost"] == 0 or when_full == "drop"


@plain_build_only
def test_run_follows_a_program_whose_buffer_has_moved(start, shared_folder):
    service = ready(start(TAPLINE, "run", "--providers=Service", "-o", TRACE, program("service")))
    tell(service, "orders 100")
    [file] = [each / "events" for each in Path().rglob(".*.buffer")]
    clean_buffer("waits", file)
    tell(service, "orders 100")
    wait_until(lambda: holds(TRACE, range(200)))
    print("crash 100", file=service.stdin, flush=True)
    service.wait()
    assert orders(TRACE) == list(range(300)) and stats(TRACE)["complete"]


@plain_build_only
def test_a_cleaner_of_a_full_volume_that_has_the_buffer_leaves_the_program_recording():
    isolate = need_unshare("--map-root-user", "--mount")
    os.mkdir("disk")
    script = f"""
        mount -t tmpfs -o size=8m x disk && cd disk && mkfifo ../in ../out || exit
        TAPLINE_OUTPUT={TRACE} {program("service")} <../in >../out &
        exec 3>../in 4<../out
        read ready <&4; echo orders 100 >&3; read done <&4
        cat /dev/zero >log
        find . -name events -exec sh -c ': >"$0"' {{}} ';'
        rm log
        echo orders 5000 >&3; exec 3>&-
        wait $! && cp {TRACE} .. && ls -A"""
    result = run(*isolate, "sh", "-c", script)
    assert result.stdout.split() == [TRACE] and "a crash would lose" in result.stderr
    assert orders(TRACE) == list(range(5100))


@plain_build_only
@pytest.mark.needs_test_kernel
def test_a_lease_soon_lets_readers_in_and_still_guards_against_a_cleaner(module_folder):
    """The kernel's time for a lease can be shortened only for the whole machine."""
    script = PROGRAMS / "short_lease.sh"
    results = run_in_guest(module_folder, script, [program("service")])
    first, after_reader, after_cleaner = (results / "inodes").read_text().split()
    assert first == after_reader != after_cleaner
    assert orders(results / TRACE) == list(range(200))


def test_a_trace_that_is_truncated_after_its_last_event_is_whole(start):
    service = start_with_orders(start, 100)
    os.truncate(TRACE, 0)
    assert end(service) == ""
    totals = stats(TRACE)
    assert totals["complete"] and totals["events"] + totals["earlier_events"] == 100


@plain_build_only
def test_truncations_in_the_midst_of_writing_lose_and_repeat_nothing_after_the_last(start):
    service = start_service(start, output=TRACE, attach=0)
    chance = random.Random(4)
    flood = threading.Thread(target=tell, args=(service, "orders 3000000"))
    flood.start()
    while flood.is_alive():
        os.truncate(TRACE, 0)
        time.sleep(chance.uniform(0, 0.01))
    flood.join()
    tell(service, "orders 10")
    assert end(service) == ""
    totals = stats(TRACE)
    assert totals["complete"] and totals["earlier_events"] > 0
    assert totals["earlier_events"] + totals["events"] + totals["lost"] == 3000010


@pytest.mark.parametrize("clean", [remove, truncate_everything])
def test_a_crash_after_a_cleaning_loses_nothing_of_the_new_trace(start, clean):
    service = start_with_orders(start, 100)
    clean()
    tell(service, "orders 100")
    wait_until(lambda: holds(TRACE, range(100, 200)))
    tell(service, "orders 100")
    service.kill()
    service.wait()
    assert orders(TRACE) == list(range(100, 300))


@pytest.mark.parametrize("creates", [False, True], ids=["nocreate", "create"])
def test_a_trace_that_is_moved_away_is_finished_and_its_name_goes_on(start, creates):
    service = start_with_orders(start, 100)
    os.rename(TRACE, "old")
    if creates:
        Path(TRACE).touch()
    wait_until(lambda: stats("old")["complete"])
    tell(service, "orders 100")
    assert end(service) == ""
    assert (orders("old"), orders(TRACE)) == (list(range(100)), list(range(100, 200)))
    assert stats(TRACE)["complete"] and "earlier_events" not in stats("old", TRACE)


@plain_build_only
@pytest.mark.parametrize("how", ["copytruncate", "create"])
def test_logrotate_itself(start, how):
    need_tool("logrotate")
    service = start_with_orders(start, 100, attach=0)
    Path(".rules").write_text(f"{Path.cwd()}/* {{\n  {how}\n  rotate 1\n}}\n")
    run("logrotate", "--force", "--state", ".state", ".rules")
    wait_until(lambda: how == "copytruncate" or stats(TRACE + ".1")["complete"])
    tell(service, "orders 100")
    assert end(service) == ""
    assert (orders(TRACE + ".1"), orders(TRACE)) == (list(range(100)), list(range(100, 200)))


@plain_build_only
@pytest.mark.parametrize("between", [0, 30])
@pytest.mark.parametrize("recorder", ["library", "collect"])
def test_what_falls_between_a_copy_and_its_truncation_is_a_gap(start, recorder, between):
    service = start_service(start, **({"output": TRACE} if recorder == "library" else {}))
    if recorder == "collect":
        client = start_collect(start, service, "--providers", "Service", "-o", TRACE)
    tell(service, "orders 100")
    wait_until(lambda: holds(TRACE, range(100)))
    shutil.copy(TRACE, "copy")
    tell(service, f"orders {between}")
    wait_until(lambda: holds(TRACE, range(100 + between)))
    service.send_signal(signal.SIGSTOP)  # or it could write between the next two steps
    os.waitpid(service.pid, os.WUNTRACED)
    is_all_copied = os.path.getsize(TRACE) == os.path.getsize("copy")
    os.truncate(TRACE, 0)
    service.send_signal(signal.SIGCONT)
    tell(service, "orders 10")
    end(service)
    if recorder == "collect":
        finish(client, how=None)

    both = stats("copy", TRACE)
    lacks_some = orders("copy", TRACE) != list(range(110 + between))
    assert "earlier_events" not in both
    if lacks_some or (is_all_copied and recorder == "library"):
        assert len(both.get("gaps", [])) == lacks_some
        assert ("after it was copied" in said_by_report("copy", TRACE)) == lacks_some


@plain_build_only
def test_a_trace_whose_name_is_taken_goes_on_beside_it_with_its_buffer(start):
    service = start_with_orders(start, 100)
    Path("theirs").write_text("theirs")
    os.replace("theirs", TRACE)
    tell(service, "orders 100")
    beside = f"t.{service.pid}.nettrace"
    wait_until(lambda: holds(beside, range(100, 200)) and Path(f".{beside}.buffer").exists())
    tell(service, "orders 100")
    service.kill()
    service.wait()
    assert Path(TRACE).read_text() == "theirs" and orders(beside) == list(range(100, 300))


@plain_build_only
def test_events_wait_for_a_removed_folder_to_come_back(start):
    os.mkdir("logs")
    service = start_service(start, output=f"logs/{TRACE}")
    shutil.rmtree("logs")
    tell(service, "orders 100")
    assert "cannot be made again" in service.stderr.readline()
    os.mkdir("logs")
    tell(service, "orders 100")
    assert end(service) == ""
    assert orders(f"logs/{TRACE}") == list(range(200))


@plain_build_only
def test_a_trace_that_cannot_be_made_again_is_left_in_its_buffer(start):
    need_root()
    service = start_with_orders(start, 100, attach=0)
    tell(service, "setuid 65534")
    os.remove(TRACE)
    tell(service, "orders 100")
    assert "cannot be made again" in end(service)
    assert orders(TRACE) == list(range(100, 200)) and not stats(TRACE)["complete"]


@plain_build_only
def test_rotation_goes_on_after_a_cleaning(start):
    service = start_with_orders(start, 100, rotate="64KB")
    os.remove(TRACE)
    tell(service, "orders 50000")
    assert end(service) == ""
    assert numbered() and orders(*numbered(), TRACE) == list(range(100, 50100))


@plain_build_only
@pytest.mark.parametrize("clean", [remove, truncate_everything])
def test_the_command_starts_its_trace_again_and_does_not_say_that_none_was_lost(start, clean):
    service = start_service(start)
    client = start_collect(start, service, "--providers", "Service", "-o", TRACE)
    tell(service, "orders 100")
    wait_until(lambda: holds(TRACE, range(100)))
    clean()
    assert "starts again" in client.stderr.readline()
    tell(service, "orders 100")
    end(service)
    said = finish(client, how=None)
    assert "100 went with the file" in said and "none lost" not in said
    assert orders(TRACE) == list(range(100, 200)) and stats(TRACE)["earlier_events"] == 100


@plain_build_only
@pytest.mark.parametrize("clean", [remove, truncate_everything])
def test_a_cleaned_file_that_reaches_its_age_in_a_quiet_time_is_not_rotated(start, clean):
    service = start_with_orders(start, 100, rotate="2s")
    if numbered():
        pytest.skip("the file was rotated before it could be cleaned")
    clean()
    wait_until(lambda: Path(TRACE).exists() and Path(TRACE).stat().st_size > 0)
    assert end(service) == ""
    assert not numbered() and stats(TRACE)["earlier_events"] == 100


@plain_build_only
def test_a_link_that_takes_the_name_of_a_removed_trace_is_not_followed(start):
    service = start_with_orders(start, 100)
    Path("theirs").touch()
    os.symlink("theirs", "link")
    os.replace("link", TRACE)
    tell(service, "orders 100")
    assert end(service) == ""
    assert Path("theirs").read_text() == ""
    assert orders(f"t.{service.pid}.nettrace") == list(range(100, 200))


@plain_build_only
def test_a_file_that_only_has_the_name_of_an_old_buffer_stays(start):
    Path(TRACE + ".buffer").write_text("the host's")
    assert end(start_service(start, output=TRACE)) == ""
    assert Path(TRACE + ".buffer").read_text() == "the host's"


@plain_build_only
def test_a_new_worker_leaves_a_removed_traces_name_and_buffer_to_its_parent(start):
    service = start_service(start, output=TRACE, when_full="overwrite")
    tell(service, "orders 100")
    os.remove(TRACE)
    tell(service, "fork 1 0")
    service.kill()
    service.wait()
    assert orders(TRACE) == list(range(100))
    assert orders(*Path().glob("t.*.nettrace")) == [100]
