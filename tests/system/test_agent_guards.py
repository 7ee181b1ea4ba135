"""An agent that runs as root, among processes that try to mislead it or to hold it up."""

import re
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from attaching import ready, tell
from harness import ROOT, TAPLINE, events_named, need_root, need_tool, plain_build_only, processes
from harness import NOBODY, program, run, wait_until
from machine import FOLDER, TENANT, Machine, cpu_functions, gaps, wait_for_trace_past
from reporting import report, row

pytestmark = plain_build_only
UNIT = ROOT / "src" / "agent" / "tapline-agent.service"


@pytest.fixture
def machine(start):
    return Machine(start)


def test_processes_that_misbehave_on_their_sockets_hold_up_nothing(machine):
    with socket.socket(socket.AF_UNIX) as service:
        service.bind("service")
        service.listen()
        service.setblocking(False)
        tenant = machine.tenant()
        scenarios = [
            ["mute"],
            ["link", Path("service").resolve()],
            ["trickle"],
            ["from_the_future"],
        ]
        mute, link, trickle, seer = [
            ready(machine.start(program("impostor"), *s)) for s in scenarios
        ]
        agent = machine.agent("--match=impostor", "--match=tenant")
        assert trickle.stdout.readline() == "attached\n"
        tell(tenant, "incident 500")
        wait_for_trace_past()
        agent.wait_to_say(f"({mute.inner_pid}) gave none of its own events")
        agent.wait_to_say("an event with an impossible time")
        wait_for_trace_past()
        agent.stop()
        with pytest.raises(BlockingIOError):
            service.accept()
    assert "planted_incident" in cpu_functions(FOLDER)
    assert seer.inner_pid not in {event["pid"] for event in events_named("Lie", FOLDER)}
    reasons = " ".join(reason for *_, reason in gaps(FOLDER))
    assert f"({mute.inner_pid}) gave none" in reasons and f"({link.inner_pid}) gave none" in reasons


def test_it_reads_on_while_a_process_leaves_a_renewal_unanswered(machine):
    impostor = ready(machine.start(program("impostor"), "mute_at_renewal"))
    agent = machine.agent("--match=impostor", "--profile=requests")
    assert impostor.stdout.readline() == "read on\n"
    agent.stop(signal.SIGKILL)


def test_a_session_speaks_only_for_its_own_process(machine):
    tenant = machine.tenant()
    forger = ready(machine.start(program("impostor"), "forge", tenant.inner_pid))
    agent = machine.agent("--match=impostor", "--match=tenant")
    lies = wait_until(lambda: events_named("Lie", FOLDER))
    agent.stop()
    assert {event["pid"] for event in lies} == {forger.inner_pid}
    victim = row(processes(FOLDER), pid=tenant.inner_pid)
    assert victim["program"] == "tenant" and "forged" not in str(victim)
    assert "forged" not in str(gaps(FOLDER))


def test_a_second_name_of_anothers_socket_is_not_connected_to(machine):
    with socket.socket(socket.AF_UNIX) as service:
        service.bind("service")
        service.listen()
        service.setblocking(False)
        command = [program("impostor"), "hard_link", "service"]
        impostor = ready(machine.start(*command, env={"TMPDIR": "."}))
        agent = machine.agent("--match=impostor")
        agent.wait_to_say(f"({impostor.inner_pid}) gave none of its own events")
        agent.stop()
        assert agent.has_said("non-socket")
        with pytest.raises(BlockingIOError):
            service.accept()


def record_container(machine, preparation="true", **settings):
    """Runs ./tenant from a file system and in a PID namespace that only it has."""
    Path("app").mkdir(exist_ok=True)
    script = f"mount -t tmpfs x app && mv tenant app && {preparation} && exec app/tenant obedient"
    tenant = ready(machine.start("unshare", "--mount", "--pid", "--fork", "sh", "-c", script))
    shutil.rmtree(FOLDER, ignore_errors=True)
    agent = machine.agent("--match=tenant", **settings)
    tell(tenant, "incident 500")
    agent.stop()
    tenant.communicate()
    assert row(processes(FOLDER), program="tenant")["pid"] == 1
    assert report("cpu", FOLDER)["running_ms"] >= 490


def strip_and_link_to(link):
    Path("link").write_bytes(link.encode().ljust(64, b"\0"))
    run("objcopy", "--strip-all", "--add-section=.gnu_debuglink=link", TENANT, "tenant")


def test_a_link_to_a_debug_file_leads_only_into_the_debug_folders(machine):
    Path("debug").mkdir()
    for folder in "debug", ".":
        run("objcopy", "--only-keep-debug", TENANT, f"{folder}/names")
    for link, is_read in ("names", True), ("../names", False):
        strip_and_link_to(link)
        record_container(machine, env={"TAPLINE_DEBUG_PATH": "debug"})
        assert ("planted_incident" in str(events_named("Method", FOLDER))) == is_read


@pytest.mark.parametrize(
    "trap",
    [
        "mkfifo app/names",
        "ln -s /dev/zero app/names",
        "cp app/tenant app/names && truncate -s 1T app/names",
        "truncate -s 1T app/tenant",
    ],
)
def test_pipes_devices_and_huge_files_are_not_read(machine, trap):
    strip_and_link_to("names")
    run("objcopy", "--remove-section=.note.gnu.build-id", "tenant")  # so a checksum must be taken
    record_container(machine, trap)


def test_symbols_that_all_share_one_huge_name_take_no_long_time(machine):
    Path("names").write_text(f"--add-symbol {'n' * 4_000_000}=.text:0,function")
    run("objcopy", "@names", TENANT, "tenant")
    elf = bytearray(Path("tenant").read_bytes())
    (headers,) = struct.unpack_from("<Q", elf, 0x28)
    number = re.search(r"(\d+)\] \.symtab", run("readelf", "-SW", "tenant").stdout)[1]
    place = headers + 64 * int(number) + 0x18
    offset, size = struct.unpack_from("<QQ", elf, place)
    table = elf[offset : offset + size]
    [huge] = re.findall(r"(\d+):.* nnnn", run("readelf", "-s", "tenant").stdout)
    table += table[24 * int(huge) :][:24] * 500_000
    elf += bytes(-len(elf) % 8)
    struct.pack_into("<QQ", elf, place, len(elf), len(table))
    Path("tenant").write_bytes(elf + table)
    record_container(machine)


def test_the_unit_is_valid_and_its_capabilities_suffice(machine):
    need_root()
    need_tool("systemd-analyze")
    unit = UNIT.read_text()
    Path(UNIT.name).write_text(unit.replace("ExecStart=tapline", f"ExecStart={TAPLINE}"))
    assert UNIT.name not in run("systemd-analyze", "verify", "--man=no", UNIT.name).stderr

    Path().chmod(0o777)
    tenant = machine.tenant(*NOBODY, name=shutil.copy(TENANT, "."), env={"TAPLINE_ATTACH": 1})
    names = re.findall(r"CAP_(\w+)", re.search("CapabilityBoundingSet=.*", unit)[0])
    kept = ",".join(f"+{name.lower()}" for name in names)
    wrapper = ["setpriv", "--no-new-privs", f"--bounding-set=-all,{kept}"]
    agent = machine.agent("--match=tenant", "--providers=Tenant", wrapper=wrapper)
    wait_until(lambda: "'Tenant" in str(processes(FOLDER)))
    tell(tenant, "incident 500")
    agent.stop()
    assert events_named("Alarm", FOLDER) and cpu_functions(FOLDER)[0] == "planted_incident"
