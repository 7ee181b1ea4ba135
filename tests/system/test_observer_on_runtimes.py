"""Real runtimes and servers work as ever under an observer, and their CPU time is whole."""

import glob
import os
import shutil
import signal
import socket
import urllib.request
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

import dotnet
from harness import NOBODY, PROGRAMS, need_root, need_tool, plain_build_only, run, wait_until
from observing import (
    OUTPUT,
    OWN_UID,
    PERF_EVENTS,
    POLLING,
    WITH_KERNEL,
    Observation,
    assert_cpu_time_is_whole,
    both_methods,
    cpu_quota,
    has_been_seen,
    local_copy,
    matching,
    observe,
    total,
    words_for,
)

pytestmark = plain_build_only
SOURCES = PROGRAMS / "observing"

PYTHON_ECHO = """
import os, socket, threading
block, (ours, theirs) = os.urandom(1 << 20), socket.socketpair()
sender = threading.Thread(target=lambda: print(sum(ours.send(block) for _ in range(200)) >> 20))
sender.start()
assert all(theirs.recv(len(block), socket.MSG_WAITALL) == block for _ in range(200))
"""

NODE_ECHO = """
const http = require("http");
const server = http.createServer((request, response) => request.pipe(response));
const echo = (body) => new Promise((resolve) => {
  const options = { host: "127.0.0.1", port: server.address().port, method: "POST" };
  http.request(options, async (response) => {
    resolve(Buffer.concat(await response.toArray()).equals(body));
  }).end(body);
});
server.listen(0, "127.0.0.1", async () => {
  let equal = 0;
  for (let i = 0; i < 100; i++) equal += await echo(Buffer.alloc(200000, i));
  console.log(equal);
  process.exit();
});
"""

NGINX_SETTINGS = """
daemon off; pid nginx.pid; error_log stderr; worker_processes 2; events {}
http {
    access_log off; sendfile on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:%d; root .; }
}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def start_server(start, method, *command):
    return start(*words_for(method), local_copy("observe"), OUTPUT, *command)


def stop_server(server):
    """Returns what was seen, and what the server had to say."""
    server.send_signal(signal.SIGTERM)
    messages = "".join(server.communicate(timeout=60))
    assert server.returncode == 0, messages
    seen = Observation()
    assert_cpu_time_is_whole(seen)
    return seen, messages


@pytest.fixture(scope="module")
def garden(module_folder):
    need_tool("go")
    module_folder.chmod(0o755)
    run("go", "build", "-o", module_folder / "garden", SOURCES / "garden.go", timeout=300)
    return module_folder / "garden"


@pytest.mark.parametrize("work", ["long", "idle", "garbage"])
@both_methods
def test_go(garden, method, work):
    """On a busy machine each thread's last 30 ms or so are unplaced, so the work must be long."""
    seen = observe(method, garden, work)
    assert_cpu_time_is_whole(seen)
    if work == "long":
        assert seen.cpu_ms("main.dig") > seen.kernel_ms * (0.3 if method == POLLING else 0.7)
    if work == "idle":
        assert seen.waited_ms(kind="lock") < seen.waited_ms() / 10


def planted_dotnet(problem):
    """From a copy that another user may read."""
    runtime, assembly, *words = dotnet.workload("planted", problem)
    shutil.copytree(Path(assembly).parent, "app")
    return [runtime, Path("app") / Path(assembly).name, *words]


@pytest.mark.parametrize("runtime", ["go", "dotnet"])
@both_methods
def test_a_throttled_runtime(garden, method, runtime):
    command = [garden, "busy"] if runtime == "go" else planted_dotnet("cpu")
    with cpu_quota(30) as (in_cgroup, throttled_ms):
        seen = observe(method, *in_cgroup, *command)
        assert seen.waited_ms(kind="throttled") >= throttled_ms() / 4 - 100
    assert_cpu_time_is_whole(seen)


@pytest.mark.parametrize("problem", ["cpu", "gc"])
@both_methods
def test_dotnet(method, problem):
    seen = observe(method, *planted_dotnet(problem))
    assert_cpu_time_is_whole(seen)
    if problem == "cpu":
        main = matching(seen.waits, tid=seen.pid, kind="condition", flags=0)
        main += matching(seen.waits, tid=seen.pid, kind="sleep", flags=0)
        assert max(wait["ms"] for wait in main) == seen.near(600)


@pytest.mark.parametrize("strip", ["none", "symbols"])
def test_rusts_locks_are_locks(strip):
    need_tool("rustc")
    run("rustc", "-O", f"-Cstrip={strip}", SOURCES / "bank.rs", "-o", "bank")
    seen = observe(PERF_EVENTS, "./bank")
    waits = [wait for wait in matching(seen.waits, tid=seen.pid, call="futex") if wait["ms"] > 100]
    assert [(wait["kind"], wait["holder"]) for wait in waits[:3]] == [
        ("lock", 0),
        ("lock", 0),
        ("condition", 0),
    ]
    if strip == "none":
        assert "on_mutex" in waits[0]["stack"] and "ACCOUNTS" in waits[0]["object"]


@both_methods
def test_python(method):
    seen = observe(method, "/usr/bin/python3", "-c", PYTHON_ECHO)
    assert seen.printed == "200\n"
    assert_cpu_time_is_whole(seen)


@both_methods
def test_node(method):
    need_tool("node")
    seen = observe(method, "node", "-e", NODE_ECHO)
    assert seen.printed == "100\n"
    assert_cpu_time_is_whole(seen)


@pytest.fixture(scope="module")
def java_classes(module_folder):
    need_tool("java", "javac")
    module_folder.chmod(0o755)
    run("javac", "-J-XX:-UsePerfData", "-d", module_folder, SOURCES / "Echo.java")
    return module_folder


@both_methods
def test_java(java_classes, method):
    seen = observe(method, "java", "-XX:-UsePerfData", "-cp", java_classes, "Echo")
    assert seen.printed == "100\n"
    assert_cpu_time_is_whole(seen)


@both_methods
def test_redis(start, method):
    need_tool("redis-server", "redis-benchmark", "redis-cli")
    port = free_port()
    server = start_server(start, method, "redis-server", "--bind", "127.0.0.1", "--port", port)
    wait_until(lambda: accepts(port))
    address = ["-h", "127.0.0.1", "-p", port]
    run("redis-benchmark", *address, "-t", "incr", "-n", 20000, "-c", 4)
    assert run("redis-cli", *address, "get", "counter:__rand_int__").stdout == "20000\n"
    wait_until(lambda: has_been_seen("socket", "epoll_wait"))
    stop_server(server)


@both_methods
def test_nginx(start, method):
    need_tool("nginx")
    port, content = free_port(), os.urandom(4 << 20)
    Path("nginx.conf").write_text(NGINX_SETTINGS % port)
    Path("file").write_bytes(content)
    server = start_server(start, method, "nginx", "-e", "stderr", "-p", ".", "-c", "nginx.conf")
    wait_until(lambda: accepts(port))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(50):
        assert direct.open(f"http://127.0.0.1:{port}/file").read() == content
    seen, messages = stop_server(server)
    assert messages == ""
    assert [process["program"] for process in seen.processes if process["pid"]] == ["nginx"] * 3


@both_methods
def test_postgresql_with_a_process_for_each_transaction(start, method):
    folders = glob.glob("/usr/lib/postgresql/*/bin")
    if not folders:
        pytest.skip("PostgreSQL is not installed")
    tools = Path(max(folders))
    os.chmod(".", 0o777)
    named_user = NOBODY if os.geteuid() == 0 else []  # initdb wants an entry in /etc/passwd
    run(*named_user, tools / "initdb", "--no-sync", "-U", "tester", "-A", "trust", "data")
    if named_user:
        run("chown", "-R", OWN_UID, "data")
    settings = ["-D", "data", "-k", Path.cwd(), "-c", "listen_addresses=", "-c", "fsync=off"]
    server = start_server(start, method, tools / "postgres", *settings)
    address = ["-h", Path.cwd(), "-U", "tester"]
    wait_until(lambda: run(tools / "pg_isready", *address, status=None).returncode == 0)
    Path("sum.sql").write_text("select sum(i) from generate_series(1, 10000) i")
    script = ["-n", "-C", "-c", 2, "-t", 50, "-f", "sum.sql", "postgres"]
    assert "processed: 100/100" in run(tools / "pgbench", *address, *script).stdout
    seen, messages = stop_server(server)
    assert "ERROR" not in messages
    if method == PERF_EVENTS:
        assert len(seen.processes) > 100
        assert total(seen.samples, "PostgresMain") > seen.kernel_ms / 5


def test_each_of_the_ten_hottest_functions_has_the_share_that_perf_gives_it():
    """Both watch the same run, since a shared machine's speed drifts."""
    need_tool("perf")
    need_root()
    recorder = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", 2000, "-o", "perf.data"]
    seen = observe(WITH_KERNEL, *recorder, local_copy("observed"), "many_functions")
    listed = run("perf", "script", "-i", "perf.data", "-F", "ip,sym").stdout.splitlines()
    theirs = Counter(line.split()[-1] for line in listed)
    (index,) = [i for i, process in enumerate(seen.processes) if process["program"] == "observed"]
    samples = matching(seen.samples, process=index)
    for function, count in theirs.most_common(10):
        ours_ms = total([sample for sample in samples if sample["stack"][:1] == [function]])
        assert ours_ms / total(samples) == approx(count / len(listed), abs=0.03), function
