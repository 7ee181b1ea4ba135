"""What the agent records, and how its traces read."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

import dotnet
from attaching import ready, tell
from harness import TAPLINE, dump, events_named, need_root, plain_build_only, processes, program
from harness import NOBODY, need_unshare, run, stats, tapline, wait_until
from machine import FOLDER, TENANT, Machine, cpu_functions, gaps, traces, utc, wait_for_trace_past
from machine import period_of, said_by_report
from reporting import report, row


@pytest.fixture
def machine(start):
    return Machine(start)


def copy_of_tenant(name):
    return shutil.copy(TENANT, f"./{name}")


def watched(*paths):
    return [process for process in processes(*paths or [FOLDER]) if "observed_by" in process]


def wait_until_watched(process):
    wait_until(lambda: process.inner_pid in [each["pid"] for each in traces() and watched()])


def wait_for_session(process):
    def has_session():
        return any(each["pid"] == process.inner_pid and "providers" in each for each in watched())

    wait_until(lambda: traces() and has_session())


def recorded_ns():
    return int((FOLDER / ".tapline-agent" / "state").read_text().split()[5])


def names_leaf(path):
    return any("Busy.Leaf" in name for name in cpu_functions(path))


def next_trace_that_names_leaf():
    """Each is read alone. A trace of one second may have no sample of it, on a loaded machine."""
    count = len(traces())
    return wait_until(lambda: next(filter(names_leaf, traces()[count:]), None))


@pytest.mark.parametrize(
    "options, complaint",
    [
        ("--dir=d --budget=1MB", "either --match or --all"),
        ("--all --match=x --dir=d --budget=1MB", "either --match or --all"),
        ("--all --dir=d", "--budget"),
        ("--all --dir=d --budget=100", "from 256KB up"),
        ("--match=pid=7 --dir=d --budget=1MB", "not 'pid=7'"),
        ("--match=user=no-such-user --dir=d --budget=1MB", "has no user"),
        ("--all --dir=d --budget=1MB --label=plain", "KEY=VALUE"),
        ("--all --dir=d --budget=1MB --rotate=2h", "from 1s to 30m"),
        ("--all --dir=d --budget=1MB --upload='cp", "closing '"),
    ],
)
def test_wrong_usage_starts_nothing(machine, options, complaint):
    assert complaint in run(*machine.enter, TAPLINE, "agent", *options.split(), status=2).stderr
    assert not FOLDER.exists()


def test_it_records_what_matches_as_it_comes_and_its_children_and_nothing_else(machine):
    early, other = machine.tenant(), machine.tenant(name=copy_of_tenant("other"))
    agent = machine.agent("--match=ten*")
    late = machine.start("sh", "-c", f"read word && exec {TENANT} obedient")
    wait_for_trace_past()
    print(file=late.stdin, flush=True)
    wait_until_watched(ready(late))
    tell(early, "start_child")
    agent.stop()
    found = [process for process in watched() if process["pid"]]
    pids = {process["pid"] for process in found}
    assert {early.inner_pid, late.inner_pid} <= pids and other.inner_pid not in pids
    assert {process["program"] for process in found} == {"tenant"}
    assert stats(FOLDER)["complete"] and gaps(FOLDER) == []


def test_a_script_can_start_a_service_and_become_the_agent(machine):
    wrapper = ["sh", "-c", f'{TENANT} live 0 exits & exec "$@"', "sh"]
    agent = machine.agent(
        "--match=tenant", "--match=sleep", "--upload=sh -c 'sleep 9'", wrapper=wrapper
    )
    wait_until(lambda: len(traces()) >= 3 and watched())
    agent.stop(signal.SIGKILL)
    assert {process["program"] for process in watched()} <= {"tenant", "sh", "dash"}


@plain_build_only
@pytest.mark.parametrize("refused", ["nothing", "perf_event_open"])
def test_cpu_time_adds_up_to_the_kernels_count_across_traces(machine, refused):
    tenant = machine.tenant()
    before = float(tell(tenant, "cpu"))
    agent = machine.agent("--all", wrapper=[program("refuse_calls"), refused])
    tell(tenant, "incident 1200")
    wait_for_trace_past()
    used = float(tell(tenant, "cpu")) - before
    agent.stop()
    found = report("cpu", FOLDER, "--process", tenant.inner_pid)
    assert found["running_ms"] == pytest.approx(used, abs=15)
    assert found["by_self"][0]["function"] == "planted_incident"
    assert "tapline" not in {process["program"] for process in watched()}


@plain_build_only
def test_it_matches_by_user_and_states_a_process_that_it_may_not_watch(machine):
    need_root()
    os.chmod(".", 0o777)
    command, tenant = shutil.copy(TAPLINE, "./tapline"), copy_of_tenant("tenant")
    own, roots = machine.tenant(*NOBODY, name=tenant), machine.tenant(name=tenant)
    options = ["--dir", FOLDER, "--budget=1MB", "--duration=1s"]
    run(*machine.enter, *NOBODY, command, "agent", "--match=user=nobody", *options)
    assert [process["pid"] for process in watched()] == [own.inner_pid]

    shutil.rmtree(FOLDER)
    said = run(*machine.enter, *NOBODY, command, "agent", "--match=tenant", *options).stderr
    reason = f"tenant ({roots.inner_pid}) could not be watched: This user may not debug"
    assert reason in said
    [(start, end, stated)] = gaps(FOLDER)
    assert stated.startswith(reason)
    assert reason in said_by_report(FOLDER, "--from", utc(start), "--to", utc(end))


def test_every_trace_has_the_labels_and_the_agents_health(machine):
    pod = {"KUBERNETES_SERVICE_HOST": "x", "HOSTNAME": "shop-7", "POD_NAMESPACE": "sales"}
    tenant = machine.tenant(env=pod)
    agent = machine.agent("--match=tenant", "--label=zone=b", "--label=namespace=mine")
    wait_until(lambda: len(traces()) >= 2)
    agent.stop()
    for trace in traces():
        labels = row(processes(trace), pid=tenant.inner_pid)["labels"]
        assert {"pod": "shop-7", "namespace": "mine", "zone": "b"}.items() <= labels.items()
    health = events_named("Health", FOLDER)[-1]["fields"]
    assert (health["Watched"], health["BudgetBytes"]) == (1, 8 << 20)
    assert 0 < health["FolderBytes"] < health["BudgetBytes"] and health["ResidentBytes"] > 0
    assert "stopped; processes watched: 1" in agent.messages[-1]


def test_run_and_collect_take_labels_too(start):
    tapline("run", "-o", "run.nettrace", "--label=build=42", "--", "sh", "-c", "sleep 0.1; true")
    tenant = ready(start(TENANT, "obedient"))
    tapline("collect", "-p", tenant.pid, "-o", "c.nettrace", "--duration=0.1s", "--label=build=42")
    for process in processes("run.nettrace", "c.nettrace"):
        assert process["labels"] == {"build": "42"}


@plain_build_only
def test_a_tapline_programs_stacks_have_names_in_every_trace(machine):
    tenant = machine.tenant(env={"TAPLINE_ATTACH": 1})
    agent = machine.agent("--match=tenant", "--providers=Tenant", "--stacks=on")
    wait_for_session(tenant)
    for _ in range(2):
        tell(tenant, "chatter 3")
        wait_for_trace_past()
    agent.stop()
    shown = [tapline("dump", "--event=Chatter", "--stacks=on", trace).stdout for trace in traces()]
    assert sum(text.count("at chatter") for text in shown) == 6


@plain_build_only
def test_each_trace_names_dotnets_methods_and_so_does_the_open_one(machine):
    busy = ready(machine.start(*dotnet.workload("busy", 120_000)))
    agent = machine.agent("--match=workload")
    wait_for_session(busy)
    wait_until(lambda: names_leaf(FOLDER))
    for _ in range(2):
        alone = shutil.copy(next_trace_that_names_leaf(), "alone.nettrace.zst")
        assert names_leaf(alone)
        # Only the methods that its stacks have, out of some hundreds.
        assert 0 < len(events_named("MethodDCEnd", alone)) < 100
    assert {process["program"] for process in watched()} == {"workload"}
    assert not events_named("ProcessInfo", FOLDER)
    agent.stop()

    shutil.rmtree(FOLDER)
    agent = machine.agent("--match=workload", rotate="10m")
    [opened] = FOLDER.glob("2*/*/*")
    wait_until(lambda: names_leaf(opened))
    agent.stop()
    run("zstd", "--decompress", *traces(), "-o", "plain.nettrace")
    assert dotnet.trace_event_count("plain.nettrace")["events"] == len(dump("plain.nettrace"))


@plain_build_only
def test_collections_and_precompiled_methods_that_come_into_use_later(machine):
    runtime = ready(machine.start(*dotnet.workload("obey")))
    agent = machine.agent("--match=workload", "--profile=exceptions", rotate="10m")
    wait_until(lambda: events_named("MethodDCEnd", FOLDER))
    tell(runtime, "spike")

    def stacks():
        return tapline("dump", "--event=ExceptionThrown*", "--stacks=on", FOLDER).stdout

    # The sockets' own frames are there only if the refusal did not come at once.
    wait_until(lambda: "at System.Net.Http." in stacks())
    agent.stop()
    assert report("gc", FOLDER)["collections"] >= 1


def test_the_open_trace_counts_as_cut_short_only_once_the_agent_has_gone(machine):
    def warnings():
        said = tapline("report", FOLDER)
        return "incomplete" in said.stderr, "has no end" in " ".join(said.stdout.split())

    machine.agent("--all").stop()
    agent = machine.agent("--all", rotate="30m")
    assert warnings() == (False, False) and stats(FOLDER)["growing"]
    agent.stop(signal.SIGKILL)
    assert warnings() == (True, True) and "growing" not in stats(FOLDER)


def test_the_time_in_which_it_was_down_is_stated(machine):
    machine.tenant()
    agent = machine.agent("--match=tenant", rotate="10m")
    wait_until(lambda: events_named("Health", FOLDER))
    agent.stop(signal.SIGKILL)
    killed = time.time()
    assert traces() == []
    agent = machine.agent("--match=tenant")
    agent.stop()
    stopped = time.time()
    machine.agent("--match=tenant").stop()

    assert len(traces()) == len(list(FOLDER.glob("2*/*/*")))
    (first, first_end, crash), (second, second_end, stop) = sorted(gaps(FOLDER))
    assert first < killed < first_end <= second < stopped < second_end
    assert "crashed or been killed" in crash and stop == "the agent was not running"
    within = ["--from", utc(stopped), "--to", utc(second_end - 0.001)]
    assert "There is a gap: from " + utc(stopped) in said_by_report(FOLDER, *within)


@plain_build_only
@pytest.mark.parametrize("rotate", ["1s", "10m"], ids=["finished", "open"])
def test_what_a_power_loss_kept_from_the_disk_is_part_of_the_gap(machine, rotate):
    """A trace loses its end, and a time namespace stands for the reboot."""
    need_unshare("--map-root-user", "--time")
    agent = machine.agent("--all", rotate=rotate)
    wait_until(lambda: events_named("Health", FOLDER))
    trace = wait_until(traces)[0] if rotate == "1s" else next(FOLDER.glob("2*/*/*"))
    kept = trace.stat().st_size // (2 if rotate == "1s" else 1)
    written = time.time()
    wait_until(lambda: recorded_ns() / 1e9 > written)
    agent.stop(signal.SIGKILL)
    os.truncate(trace, kept)

    wait_until(lambda: time.time() > recorded_ns() / 1e9 + 1.1)  # the uptime is in whole seconds
    uptime = int(time.clock_gettime(time.CLOCK_BOOTTIME))
    reboot = ["unshare", "--time", f"--boottime=-{uptime}"]
    machine.agent("--all", wrapper=reboot).stop()
    [(start, end, reason)] = gaps(FOLDER)
    assert period_of(trace)[0] <= start < min([written, *period_of(trace)[1:]]) < end
    assert "crashed" in reason


@plain_build_only
def test_it_finds_more_short_jobs_than_two_looks_a_second_could(machine):
    """One job runs at a time, so each look through all processes finds one at most."""
    agent = machine.agent("--match=sleep")

    def has_found_more():
        before, began = len(watched()), time.time()
        run(*machine.enter, "sh", "-c", "for i in $(seq 12); do sleep 0.15; done")
        looks = 2 * (time.time() - began) + 1
        wait_for_trace_past()
        return len(watched()) - before > looks

    wait_until(has_found_more)
    agent.stop()


def test_a_report_on_the_middle_of_a_long_outage_says_so(machine):
    machine.agent("--all").stop()
    state = FOLDER / ".tapline-agent" / "state"
    lines = state.read_text().splitlines()
    lines[2] = f"recorded {time.time_ns() - 30 * 3600 * 10**9:020}"
    state.write_text("\n".join(lines) + "\n")
    machine.agent("--all", budget="100MB").stop()
    said = said_by_report(FOLDER, "--from=-20h", "--to=-1195m")
    assert "for 5 min 00 s, the agent was not running" in said


@plain_build_only
def test_it_starts_afresh_once_programs_symbols_have_piled_up(machine):
    Path("big.c").write_text(
        "#include <unistd.h>\nint main(void) { return read(0, &(char){0}, 1); }\n"
        "#define TEN(x) x x x x x x x x x x\n"
        'int named __asm__(TEN(TEN(TEN(TEN(TEN(TEN("abcdefgh")))))));'
    )
    run("cc", "big.c", "-o", "big")
    agent = machine.agent("--match=release-*")
    wait_for_trace_past()
    # Each has a name of 8 MB. Together they exceed the first allowance, but not the second.
    releases = [machine.start(shutil.copy("big", f"./release-{number}")) for number in range(3)]
    agent.wait_to_say("started afresh to free memory")
    for release in releases:
        release.communicate()
    wait_for_trace_past()
    agent.stop()
    assert [reason for *_, reason in gaps(FOLDER)] == ["the agent started afresh to free memory"]
    assert events_named("Health", FOLDER)[-1]["fields"]["Renewals"] == 1
