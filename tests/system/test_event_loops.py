"""An event loop waits for the peer on which it is stalled, and is idle if there is none."""

import ctypes
import fcntl
import resource
import signal
import socket
import struct
import threading
import time
from pathlib import Path

import pytest

from harness import (
    PROGRAMS,
    TAPLINE,
    TRACE,
    need_root,
    need_tool,
    need_unshare,
    plain_build_only,
    run,
    wait_until,
)
from observing import (
    OUTPUT,
    PERF_EVENTS,
    POLLING,
    WITH_KERNEL,
    local_copy,
    matching,
    observe,
    plain_user,
)
from reporting import report

pytestmark = plain_build_only
SOURCE = PROGRAMS / "observing" / "event_loops.py"

NODE_PROXY = """
const http = require("http"), [port, upstream] = process.argv.slice(1).map(Number);
const agent = new http.Agent({ keepAlive: true });
http.createServer((request, response) => {
  response.setHeader("Content-Length", 1);
  http.get({ host: "127.0.0.1", port: upstream, agent }, (answer) => answer.pipe(response));
}).listen(port, "127.0.0.1");
"""

ASYNCIO_PROXY = """
import asyncio, sys
async def main():
    answers, requests = await asyncio.open_connection("127.0.0.1", sys.argv[2])
    async def serve(reader, writer):
        while request := await reader.read(4096):
            requests.write(request)
            writer.write(await answers.read(4096))
    await (await asyncio.start_server(serve, "127.0.0.1", sys.argv[1])).serve_forever()
asyncio.run(main())
"""

NGINX_PROXY = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    upstream slow { server 127.0.0.1:%d; keepalive 2; }
    server {
        listen 127.0.0.1:%d;
        location / { proxy_pass http://slow; }
        proxy_http_version 1.1; proxy_set_header Connection "";
    }
}
"""


@pytest.fixture(autouse=True)
def own_network():
    """An observer reads the table of all sockets in its network, and does so seldom if that is
    long. So the sockets of other programs would decide what these tests see."""
    libc, new_network, set_flags, up = ctypes.CDLL(None), 0x40000000, 0x8914, 1
    with open("/proc/thread-self/ns/net") as former:
        is_allowed = libc.unshare(new_network) == 0
        if is_allowed:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))
        yield
        assert not is_allowed or libc.setns(former.fileno(), new_network) == 0


def loops(*words):
    need_tool("/usr/bin/python3")
    return ["/usr/bin/python3", "-c", SOURCE.read_text(), *words]


@pytest.mark.parametrize(
    "method, call",
    [(POLLING, "epoll"), (PERF_EVENTS, "epoll"), (POLLING, "select"), (PERF_EVENTS, "poll")],
)
def test_a_wait_on_many_sockets_is_named_by_the_one_on_which_an_answer_is_due(method, call):
    seen = observe(method, *loops(call))
    assert len(seen.truth) == 6
    for name, slept_ms in seen.truth.items():
        assert seen.waited_ms(kind="socket", object=name) == seen.near(slept_ms), name


@pytest.mark.parametrize("method, call", [(POLLING, "epoll"), (PERF_EVENTS, "poll")])
def test_a_unix_or_udp_peer_and_a_paused_client_are_named_with_as_much_doubt_as_is_due(
    method, call
):
    seen = observe(method, *loops(call, "opaque"))
    assert len(seen.truth) == 8
    for name, slept_ms in seen.truth.items():
        assert seen.waited_ms(kind="socket", object=name) == seen.near(slept_ms), name


@pytest.mark.parametrize(
    "operations, name",
    [
        ("none", "new work"),
        ("timer", "an io_uring operation"),
        ("accept", "listening on 127.0.0.1:{}"),
        ("accept,timer", "new work or an io_uring operation"),
        ("recv", "127.0.0.1:{}"),
    ],
)
def test_a_wait_in_an_io_uring_is_named_by_what_is_in_flight(operations, name):
    if run(*plain_user(), local_copy("ring_waits"), status=None).returncode == 77:
        pytest.skip("a plain user cannot use io_uring here")
    seen = observe(POLLING, local_copy("ring_waits"), operations)
    names = {wait["object"] for wait in matching(seen.waits, call="io_uring_enter")}
    assert names <= {name.format(seen.printed.strip())}
    assert names or seen.late_ms + seen.stolen_ms > 100


@pytest.mark.parametrize("method", [POLLING, PERF_EVENTS])
@pytest.mark.parametrize("ending", ["answer", "timeout"])
def test_a_sleeping_loop_waits_for_a_peer_while_another_thread_does(method, ending):
    seen = observe(method, *loops("epoll", "threads", ending))
    [(name, waited_ms)] = seen.truth.items()
    # The kernel does not say when a socket was closed, so that is known only to within two rounds.
    slack_ms = 50 + 2 * seen.late_ms + seen.stolen_ms + (100 if ending == "timeout" else 0)
    assert seen.waited_ms(kind="socket", object=name) == pytest.approx(waited_ms, abs=slack_ms)
    assert seen.waited_ms(kind="socket", object="") > 200


def test_the_upstream_of_a_loop_with_thousands_of_sockets_is_named():
    need_root()
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 5000:
        pytest.skip("this needs 5,000 descriptors")
    seen = observe(WITH_KERNEL, *need_unshare("--net"), *loops("epoll", "thousands", OUTPUT))
    (name,) = seen.truth
    assert seen.waited_ms(kind="socket", object=name) > 0


def test_a_few_looks_at_a_busy_loop_stand_for_little_of_its_time():
    need_root()
    seen = observe(WITH_KERNEL, *need_unshare("--net"), *loops("epoll", "crowded"))
    [(name, open_ms)] = seen.truth.items()
    slack_ms = 600 + 2 * seen.late_ms + seen.stolen_ms
    assert seen.waited_ms(kind="socket", object=name) < open_ms + slack_ms
    assert seen.waited_ms(kind="socket", call="epoll_wait") > 0


@pytest.mark.parametrize("mode, count", [("singly", 2), ("closed", 3)])
def test_sockets_are_named_in_a_network_that_the_observer_may_not_enter(mode, count):
    inside = ["unshare", "--map-root-user", "--net"]
    if run(*plain_user(), *inside, "true", status=None).returncode:
        pytest.skip("a plain user cannot make namespaces here")
    seen = observe(POLLING, *inside, *loops("epoll", mode))
    assert len(seen.truth) == count
    for name, slept_ms in seen.truth.items():
        assert seen.waited_ms(kind="socket", object=name) == seen.near(slept_ms), name


def proxy_command(runtime, port, upstream):
    need_tool(runtime)
    if runtime == "nginx":
        Path("nginx.conf").write_text(NGINX_PROXY % (upstream, port))
        return [runtime, "-e", "stderr", "-p", ".", "-c", "nginx.conf"]
    script = ["-e", NODE_PROXY] if runtime == "node" else ["-c", ASYNCIO_PROXY]
    return [runtime, *script, port, upstream]


def answer_slowly(upstream, delays_s):
    connection = upstream.accept()[0]
    with connection:
        while connection.recv(4096):
            from_s = time.monotonic()
            time.sleep(0.5)
            delays_s.append(time.monotonic() - from_s)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n!")


@pytest.mark.parametrize("runtime", ["node", "nginx", "/usr/bin/python3"])
def test_a_proxy_waits_for_its_slow_upstream_and_is_idle_between_requests(start, runtime):
    with socket.create_server(("127.0.0.1", 0)) as upstream, socket.socket() as client:
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            front = placeholder.getsockname()
        upstream_port, delays_s, request_s = upstream.getsockname()[1], [], 0
        threading.Thread(target=answer_slowly, args=(upstream, delays_s), daemon=True).start()
        command = proxy_command(runtime, front[1], upstream_port)
        recorder = start(TAPLINE, "run", "-o", TRACE, "--", *command)
        wait_until(lambda: client.connect_ex(front) == 0)
        for _ in range(2):
            from_s = time.monotonic()
            client.sendall(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
            while not (part := client.recv(4096)).endswith(b"!"):
                assert part
            request_s += time.monotonic() - from_s
            time.sleep(0.4)
        recorder.send_signal(signal.SIGTERM)
        recorder.communicate(timeout=60)

    waits = report("waits", "--top", "all", TRACE)
    rows = [row for row in waits["by_object"] if row["kind"] == "socket"]
    assert rows[0]["object"] == f"127.0.0.1:{upstream_port}"
    # On a busy machine, the proxy is queued for some of the upstream's time, or not caught asleep.
    missed = [row["wait_ms"] for row in waits["by_kind"] if row["kind"] in ("queued", "unknown")]
    assert rows[0]["wait_ms"] + sum(missed) > 0.8 * 1000 * sum(delays_s)
    assert sum(row["wait_ms"] for row in rows) < 1.2 * 1000 * request_s
