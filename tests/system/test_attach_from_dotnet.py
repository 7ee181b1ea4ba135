"""Microsoft's own tools, against a Tapline program; and Tapline inside a .NET process."""

import contextlib
import json
import re
from pathlib import Path

import dotnet
from attaching import finish, ready, start_collect, start_shop, tell
from harness import TRACE, compile_program, dump, need_unshare, plain_build_only, program, run
from harness import tapline, wait_until

pytestmark = plain_build_only


def shop_events(trace):
    events = dotnet.trace_event(trace).events
    return [(e["event"], *e["fields"].values()) for e in events if e["provider"] == "Shop"]


def has_thread(process, name):
    with contextlib.suppress(OSError):  # some end as they are looked at
        files = Path(f"/proc/{process.pid}/task").glob("*/comm")
        return any(file.read_text().strip() == name for file in files)


def test_dotnet_trace_lists_a_running_program():
    # It searches the whole machine and may connect to what it finds, so it gets to see no more.
    isolate = need_unshare("--map-root-user", "--pid", "--kill-child", "--mount-proc")
    script = 'sleep 600 | TAPLINE_ATTACH=1 "$0" | { read -r ready && "$@"; touch listed; } &'
    script += " until [ -e listed ]; do sleep 0.1; done"
    command = ["sh", "-c", script, program("attachable"), *dotnet.tool("dotnet-trace"), "ps"]
    assert re.search(r"\b\d+ +attachable", run(*isolate, *command, env=dotnet.UNSEEN).stdout)


def test_dotnet_trace_records_a_running_program(start, shop):
    options = ["-p", shop.pid, "--providers", "Shop:0x1:4", "-o", TRACE]
    client = start(*dotnet.tool("dotnet-trace"), "collect", *options, env=dotnet.UNSEEN)
    wait_until(lambda: "enable" in Path("notices").read_text())
    tell(shop, "fire 1000")
    wait_until(lambda: Path(TRACE).exists())
    shop.communicate()
    finish(client, None)
    assert shop_events(TRACE) == [("Order", number) for number in range(1000)]


def test_dotnet_trace_stops_a_session_of_its_default_profile(start):
    options = ["-p", start_shop(start).pid, "--duration", "00:00:00:01", "-o", TRACE]
    run(*dotnet.tool("dotnet-trace"), "collect", *options, env=dotnet.UNSEEN)
    assert dotnet.trace_event_count(TRACE)["lost"] == 0


def test_dotnet_trace_launches_a_program_and_gets_its_first_event():
    options = ["--providers", "Shop:0x4:4", "-o", TRACE, "--show-child-io"]
    command = [*dotnet.tool("dotnet-trace"), "collect", *options, "--", program("attachable")]
    run(*command, input="fire 1\n")
    assert shop_events(TRACE) == [("Opened",), ("Alarm", 0)]


def test_dotnet_counters_collects_the_right_values(start, shop):
    options = ["-p", shop.pid, "--counters", "Shop", "--format", "json", "-o", "c.json"]
    command = [*dotnet.tool("dotnet-counters"), "collect", *options, "--duration", "00:00:00:03"]
    client = start(*command, env=dotnet.UNSEEN)
    wait_until(lambda: has_thread(shop, "tapline-counter"))
    tell(shop, "sell 50")
    finish(client, None)

    readings = json.loads(Path("c.json").read_text())["Events"]
    assert {r["value"] for r in readings if r["name"] == "Queue (carts)"} == {42.5}
    assert sum(r["value"] for r in readings if r["name"].startswith("sold")) == 100


def test_dotnet_counters_monitors_the_built_in_counters_by_default(start, terminal):
    command = [*dotnet.tool("dotnet-counters"), "monitor", "-p", start_shop(start).pid]
    settings = {**dotnet.UNSEEN, "TERM": "xterm"}
    start(*command, env=settings, stdin=terminal.device, stdout=terminal.device)
    for pattern in b"CPU Usage", b"Working Set", b"Threads", rb"Descriptors +4\b":
        terminal.wait_for(pattern)


def test_inside_dotnet_the_runtime_keeps_its_socket_and_its_settings(start):
    Path("plugin.c").write_text(
        """#include <tapline/tapline.h>
        #include <pthread.h>
        #include <unistd.h>
        static void *tick(void *context) {
            for (;; usleep(10000))
                TAPLINE_FIRE("Native", "Tick", TAPLINE_LEVEL_INFO, 0);
            return context;
        }
        __attribute__((constructor)) static void start(void) {
            pthread_create(&(pthread_t){0}, NULL, tick, NULL);
        }"""
    )
    plugin = compile_program("plugin.so", "-shared", "-fPIC", "plugin.c")
    settings = {
        "TAPLINE_ATTACH": 1,
        "DOTNET_EnableEventPipe": 1,
        "DOTNET_EventPipeConfig": "Workload-Shop",
        "DOTNET_DiagnosticPorts": f"{Path('port').resolve()},nosuspend",
    }
    runtime = ready(start(*dotnet.workload("obey"), env=settings))
    (socket,) = Path().glob("dotnet-diagnostic-*")
    inode = socket.stat().st_ino
    tell(runtime, f"load {plugin}")
    wait_until(lambda: list(Path().glob("tapline-*")))

    assert socket.stat().st_ino == inode and len(list(Path().glob("*.nettrace"))) == 1
    assert re.search(rf"\b{runtime.pid} +dotnet\+tapline", tapline("ps").stdout)
    native = start_collect(start, runtime, "--print", "--providers", "Native")
    assert "Tick" in native.stdout.readline()
    managed = start_collect(start, runtime, "--providers", "Workload-Shop", "-o", "t")
    tell(runtime, "burst 1")
    finish(managed)
    assert "Workload-Shop" in {event["provider"] for event in dump("t")}
