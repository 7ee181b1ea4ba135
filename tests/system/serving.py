"""The ASP.NET Core service of tests/dotnet/service, its database, and recordings of it."""

import glob
import os
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import dotnet
from attaching import finish, start_collect
from harness import NOBODY, TRACE, environment, events_named, run, wait_until


class Service:
    def __init__(self, process):
        self.pid, self.host = process.pid, process.stdout.readline().strip().split("://")[1]

    def send(self, path, version="1.1", headers=None):
        headers = {"Host": self.host, "Cookie": "hush-cookie", **(headers or {})}
        lines = [f"GET {path} HTTP/{version}", *map(": ".join, headers.items()), "", ""]
        connection = socket.create_connection(self.host.split(":"), timeout=100)
        connection.sendall("\r\n".join(lines).encode())
        return connection

    def get(self, path, **headers):
        """In HTTP/1.0 the server hangs up after the answer, and by then the request has ended."""
        with self.send(path, "1.0", headers) as connection, connection.makefile("rb") as answer:
            return answer.read().partition(b"\r\n\r\n")[2].decode()

    def open_web_socket(self):
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        web_socket = self.send("/socket", headers={**upgrade, "Sec-WebSocket-Key": "A" * 22 + "=="})
        assert web_socket.recv(4096).startswith(b"HTTP/1.1 101")
        return web_socket

    def open_streams(self):
        """A WebSocket, and server-sent events on a connection that has been used before."""
        web_socket = self.open_web_socket()
        events = self.send("/empty")
        assert events.recv(4096).startswith(b"HTTP/1.1 200")
        events.sendall(b"GET /events/-1 HTTP/1.1\r\nHost: shop\r\n\r\n")
        assert b"text/event-stream" in events.recv(4096)
        return [web_socket, events]


@pytest.fixture(scope="module")
def database():
    """The connection string. This server outlasts the tests' own folders and processes."""
    folders = glob.glob("/usr/lib/postgresql/*/bin")
    if not folders:
        pytest.skip("PostgreSQL is not installed")
    tools, user = Path(max(folders)), NOBODY if os.geteuid() == 0 else []
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["-h", "127.0.0.1", "-p", str(free.getsockname()[1])]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        run(*user, tools / "initdb", "--no-sync", "-U", "tester", "-A", "trust", "db", cwd=folder)
        command = [*user, tools / "postgres", "-D", "db", "-k", "", "-F", *address]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                wait_until(lambda: run(tools / "pg_isready", *address, status=None).returncode == 0)
                yield f"Host=127.0.0.1;Port={address[3]};Username=tester;Database=postgres"
            finally:
                server.send_signal(signal.SIGQUIT)


@pytest.fixture(scope="module")
def service(database, module_folder):
    """It has two workers to begin with, as on a small machine, and its code has been compiled. It
    never gets more than 8, so that 32 clients crowd them however long the tests take."""
    workers = {"DOTNET_PROCESSOR_COUNT": 2, "DOTNET_ThreadPool_ForceMaxWorkerThreads": 8}
    settings = environment({**workers, "TMPDIR": module_folder})
    command = dotnet.service("shop", database)
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as process:
        try:
            service = Service(process)
            for path in "/schema", "/orders/1", "/report?ms=0", "/checkout?ms=0":
                service.get(path)
            for stream in service.open_streams():
                stream.close()
            yield service
        finally:
            process.kill()


@contextmanager
def recorded(start, service, *options):
    Path(TRACE).unlink(missing_ok=True)
    client = start_collect(start, service, "-o", TRACE, *options)
    yield
    assert "no events came" not in finish(client)


def wait_for(name, count, containing=""):
    """Until the running recording has that many such events."""
    wait_until(lambda: sum(containing in str(each) for each in events_named(name)) >= count)


def assert_holds_no_secret():
    stored = Path(TRACE).read_bytes()
    assert "/checkout".encode("utf-16-le") in stored
    assert b"hush" not in stored and "hush".encode("utf-16-le") not in stored
