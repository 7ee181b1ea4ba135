"""What a program fired survives however it ends."""

import hashlib
import os
import random
import shutil
import struct
import time
from pathlib import Path

import pytest

import dotnet
from attaching import finish, start_collect, tell
from harness import (
    BUFFER,
    BUFFER_FILE,
    RECORD,
    SANITIZE,
    TRACE,
    dump,
    need_root,
    need_unshare,
    not_under_tsan,
    outside_data,
    plain_build_only,
)
from harness import TAPLINE, run, stats, tapline, wait_until
from hosting import HOST, files, host, numbers, pairs, tally
from long_recordings import orders, start_service
from reporting import report


def digests():
    return {name: hashlib.sha1(Path(name).read_bytes()).digest() for name in (TRACE, BUFFER_FILE)}


@pytest.mark.parametrize("how", ["kill", "segfault", "abort", "_exit", "exec"])
def test_reading_picks_up_the_buffer_and_recover_makes_one_trace(how):
    host("end_abruptly", how, 30000, env={"TAPLINE_BUFFER_MB": 1}, status=None)
    assert files() == [BUFFER, TRACE]
    before = digests()
    for names in [TRACE], [BUFFER], [TRACE, BUFFER]:
        assert tally(*names) == (0, [(30000, 30000), (0, 0), (0, 0), (0, 0)])
    assert not stats(TRACE)["complete"]
    assert "read from its buffer" in tapline("stats", TRACE).stderr

    assert "30,000 events" in tapline("recover", TRACE, "-o", "whole").stderr
    assert pairs("whole") == numbers(1, 30000) and stats("whole")["complete"]
    assert digests() == before


def test_a_recovered_trace_may_take_the_place_of_the_cut_one():
    host("end_abruptly", "kill", 200000, env={"TAPLINE_BUFFER_MB": 1}, status=None)
    tapline("recover", TRACE, "-o", "whole")
    os.replace("whole", TRACE)
    assert tally(TRACE) == (0, [(200000, 200000), (0, 0), (0, 0), (0, 0)])
    assert stats(TRACE)["complete"]
    os.chmod(BUFFER_FILE, 0o600)
    os.truncate(BUFFER_FILE, 100000)
    assert stats(TRACE)["complete"]


def test_times_in_a_buffer_that_was_never_drained_are_right():
    before = time.monotonic_ns()
    host("end_abruptly", "kill", 3, status=None)
    times = [event["time_ns"] for event in dump("--provider", "Host", TRACE)]
    assert len(times) == 3
    assert before < min(times) and max(times) < time.monotonic_ns()


def test_run_finishes_the_file_itself():
    result = tapline("run", "-o", TRACE, "--", HOST, "end_abruptly", "kill", 500, status=None)
    assert "none lost" in result.stderr
    assert [name for name in files() if name.startswith("t.")] == [TRACE]
    assert stats(TRACE)["complete"] and pairs("--provider", "Host", TRACE) == numbers(1, 500)


def test_a_buffer_in_another_directory_is_found_and_goes_at_a_clean_stop():
    os.mkdir("elsewhere")
    host("fire", 5, env={"TAPLINE_BUFFER_DIR": "elsewhere"})
    assert files() == ["elsewhere", TRACE] and files("elsewhere") == []
    os.remove(TRACE)
    host("end_abruptly", "kill", 5, env={"TAPLINE_BUFFER_DIR": "elsewhere"}, status=None)
    assert Path(BUFFER).resolve().parent.name == "elsewhere" and pairs(TRACE) == numbers(1, 5)


@plain_build_only
def test_a_leftover_buffer_follows_its_name_and_goes_once_that_is_removed():
    os.makedirs("logs/old")
    os.mkdir("buffers")
    env = {"TAPLINE_OUTPUT": f"logs/{TRACE}", "TAPLINE_BUFFER_DIR": "buffers"}
    host("end_abruptly", "kill", 5, env=env, status=None)
    for name in TRACE, BUFFER:
        os.rename(f"logs/{name}", f"logs/old/{name}")
    host("fire", 1, env=env)
    assert pairs("logs/old") == numbers(1, 5)
    os.remove(f"logs/old/{BUFFER}")
    host("fire", 1, env=env)
    assert files("buffers") == []


@plain_build_only
def test_another_users_link_does_not_get_a_buffer_removed():
    need_root()
    os.mkdir("buffers")
    host("end_abruptly", "kill", 5, env={"TAPLINE_BUFFER_DIR": "buffers"}, status=None)
    os.symlink(Path(BUFFER).resolve(), ".new.nettrace.buffer")
    os.lchown(".new.nettrace.buffer", 65534, 65534)
    host("fire", 1, env={"TAPLINE_OUTPUT": "new.nettrace"})
    assert pairs(TRACE) == numbers(1, 5)


@plain_build_only
def test_a_copy_of_a_crashed_trace_and_its_buffer_stands_alone():
    host("end_abruptly", "kill", 5, status=None)
    os.mkdir("copy")
    run("cp", "-rL", "--sparse=always", TRACE, BUFFER, "copy")
    assert not Path("copy", BUFFER).is_symlink() and pairs(f"copy/{TRACE}") == numbers(1, 5)


@plain_build_only
def test_a_buffer_that_was_left_under_another_root_is_found_from_outside():
    os.makedirs("root/logs")
    env = {"TAPLINE_OUTPUT": f"root/logs/{TRACE}", "TAPLINE_BUFFER_DIR": "root"}
    host("end_abruptly", "kill", 5, env=env, status=None)
    link = Path("root/logs", BUFFER)
    seen_from_inside = "/" + link.resolve().name
    link.unlink()
    link.symlink_to(seen_from_inside)
    assert pairs("root/logs") == numbers(1, 5)


@plain_build_only
def test_a_buffer_in_a_containers_volume_is_found_from_the_host():
    isolate = need_unshare("--map-root-user", "--mount")
    os.makedirs("volume/logs")
    os.mkdir("container")
    script = f"""
        mount -t tmpfs x container && mkdir container/data && mount --bind volume container/data &&
        TAPLINE_BUFFER_DIR=container/data TAPLINE_OUTPUT=container/data/logs/{TRACE} \
            exec {HOST} end_abruptly kill 5"""
    run(*isolate, "sh", "-c", script, status=None)
    link = Path("volume/logs", BUFFER)
    assert link.is_symlink() and not link.exists()
    assert pairs("volume/logs") == numbers(1, 5)


@plain_build_only
def test_a_copy_that_has_only_the_link_names_the_buffer_that_it_lacks():
    os.makedirs("machine/buffers")
    env = {"TAPLINE_OUTPUT": f"machine/{TRACE}", "TAPLINE_BUFFER_DIR": "machine/buffers"}
    host("end_abruptly", "kill", 5, env={**env, "TAPLINE_WHEN_FULL": "overwrite"}, status=None)
    folder = Path("machine", BUFFER).resolve()
    run("cp", "-a", f"machine/{TRACE}", f"machine/{BUFFER}", ".")
    os.rename("machine", "away")
    for command in ["stats"], ["dump"], ["recover", "-o", "whole"]:
        assert f"its buffer, {folder}, which is not here" in tapline(*command, TRACE).stderr
    os.rename(f"away/buffers/{folder.name}", folder.name)
    assert pairs(TRACE) == numbers(1, 5)


def test_a_flight_recorder_survives_with_its_newest_events():
    env = {"TAPLINE_WHEN_FULL": "overwrite", "TAPLINE_BUFFER_MB": 1}
    host("end_abruptly", "kill", 300000, env=env, status=None)
    lost, ((count, last), *_) = tally(TRACE)
    assert last == count + lost == 300000 and 20000 < count < 44000
    whole_ms = (stats(TRACE)["complete_from_ns"] - stats(TRACE)["start_ns"]) / 1e6
    assert 0 < whole_ms == pytest.approx(report(TRACE)["trace"]["from_ms"], abs=0.001)


@not_under_tsan
def test_a_living_process_keeps_its_buffer_to_itself(start):
    env = {**RECORD, "TAPLINE_WHEN_FULL": "overwrite", "TAPLINE_BUFFER_MB": 1}
    process = start(HOST, "acknowledge", "counts", env=env)
    process.stdout.readline()
    assert "still being recorded" in tapline("recover", TRACE, "-o", "whole", status=1).stderr
    assert "whole" not in files() and "buffer" not in tapline("stats", TRACE).stderr


def test_an_empty_file_does_not_hide_the_others():
    host("fire", 3)
    Path("empty").touch()
    assert pairs("empty", TRACE) == pairs(TRACE, "empty") == numbers(1, 3)
    assert not stats("empty", TRACE)["complete"]
    assert "it is empty" in tapline("dump", "empty", "empty", status=1).stderr


def test_recover_never_replaces_its_input_and_names_a_damaged_buffer():
    host("end_abruptly", "kill", 5, status=None)
    for output in TRACE, BUFFER:
        tapline("recover", TRACE, "-o", output, "--force", status=2)
    os.chmod(BUFFER_FILE, 0o600)
    os.truncate(BUFFER_FILE, 100000)
    assert f"{BUFFER} is damaged" in tapline("dump", TRACE, status=1).stderr


def test_recover_spares_its_old_output_if_there_is_nothing_to_read():
    Path("whole").write_text("precious")
    assert "absent" in tapline("recover", "absent", "-o", "whole", "--force", status=1).stderr
    assert Path("whole").read_text() == "precious"


def test_recover_spares_its_old_output_if_it_cannot_write_the_new():
    host("fire", 3)
    Path("whole").write_text("precious")
    command = f"trap '' XFSZ; ulimit -f 0; exec {TAPLINE} recover {TRACE} -o whole --force"
    assert "cannot write" in run("sh", "-c", command, status=1).stderr
    assert Path("whole").read_text() == "precious"


def kill_at_random(start, seed):
    """Returns what each of the four threads had acknowledged."""
    chance = random.Random(seed)
    mode = chance.choice(["wait", "wait", "drop", "overwrite"])
    env = {**RECORD, "TAPLINE_WHEN_FULL": mode, "TAPLINE_BUFFER_MB": chance.choice([1, 4])}
    process = start(HOST, "acknowledge", "counts", env=env)
    process.stdout.readline()
    time.sleep(chance.random() * 0.012)
    process.kill()
    process.communicate()
    return mode, struct.unpack_from("I60x" * 4, Path("counts").read_bytes())


def check_kill(mode, acknowledged, trace):
    lost, writers = tally(trace)
    # Each thread may have been between its last event and acknowledging it.
    assert 0 <= sum(count for count, _ in writers) + lost - sum(acknowledged) <= 4
    if mode == "wait":
        assert lost == 0
        assert all(count == last >= least for (count, last), least in zip(writers, acknowledged))
    return sum(count for count, _ in writers), lost


def test_kills_at_random_moments_lose_and_repeat_nothing(start):
    for seed in range(40 if SANITIZE else 500):
        check_kill(*kill_at_random(start, seed), TRACE)
        os.remove(TRACE)


@plain_build_only
def test_trace_event_opens_recovered_files_and_agrees_on_the_losses(start):
    for seed in range(12):
        mode, acknowledged = kill_at_random(start, seed)
        tapline("recover", TRACE, "-o", "whole", "--force")
        events, lost = check_kill(mode, acknowledged, "whole")
        seen = dotnet.trace_event_count("whole")
        assert seen["lost"] == lost and seen["events"] - events in (0, 1)  # our totals event
        os.remove(TRACE)


@plain_build_only
@pytest.mark.parametrize(
    "name", ["eventpipe-dotnetcore5.0-win-x64-arraytypes", "only_managed_samples"]
)
def test_recover_mends_a_truncated_dotnet_trace(name):
    original = outside_data(f"nettrace/{name}.nettrace")
    shutil.copyfile(original, "cut")
    os.truncate("cut", original.stat().st_size * 3 // 4)
    assert "cut short" in tapline("recover", "cut", "-o", "whole").stderr

    def identify(events):
        return [(e["time_ns"], e["tid"], e["provider"], e["id"], e["payload"]) for e in events]

    mended = identify(dotnet.trace_event("whole").events)
    assert len(mended) == stats("cut")["events"] > 0
    assert set(mended) <= set(identify(dotnet.trace_event(original).events))


@plain_build_only
def test_a_client_reads_the_last_events_of_a_process_that_dies_from_its_buffer(start):
    def collect_until_crash():
        service = start_service(start)
        options = ["--providers", "Service", "--stacks", "on", "--force", "-o", TRACE]
        client = start_collect(start, service, *options)
        tell(service, "orders 1000")
        wait_until(lambda: len(orders(TRACE)) == 1000)
        print("crash 1000", file=service.stdin, flush=True)
        said = finish(client, how=None)
        # One that dies in the instant of sending cannot be continued, and the trace says so.
        assert stats(TRACE)["complete"] != ("could not be counted" in said)
        return stats(TRACE)["complete"] and said

    said = wait_until(collect_until_crash)
    assert "read from its buffer" in said and "none lost" in said
    assert orders(TRACE) == list(range(2000))
    assert "place_orders" in dump("--event", "Order", TRACE)[-1]["stack"][0]


@plain_build_only
@pytest.mark.parametrize("settings", [{}, {"TAPLINE_BUFFER_DIR": "."}])
def test_a_trace_whose_buffers_name_is_taken_goes_beside_it_and_survives_a_crash(settings):
    """Another user's crashed program has left that buffer in a folder like /tmp."""
    need_root()
    Path().chmod(0o1777)
    os.mkdir(BUFFER, 0o700)
    Path(BUFFER_FILE).write_text("theirs")
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    run(*nobody, HOST, "end_abruptly", "kill", 5, env={**RECORD, **settings}, status=None)
    [trace] = Path().glob("*.nettrace")
    assert pairs(trace) == numbers(1, 5)
    assert Path(BUFFER_FILE).read_text() == "theirs"
