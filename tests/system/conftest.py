"""What every system test gets: a folder, a TMPDIR and processes of its own."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import dotnet
from attaching import ready, start_shop
from harness import SANITIZE, children_of, environment, temporary_folder
from otlp import Receiver
from serving import database, service  # noqa: F401 (fixtures)
from terminal import Terminal

TRACING_SETTING = re.compile(r"TAPLINE_|(DOTNET|COMPlus)_.*(Diagnostic|EventPipe|UserEvents)")
PR_SET_CHILD_SUBREAPER = 36


def pytest_configure(config):
    config.addinivalue_line("markers", "plain_build_only: sanitizers cannot run it or add nothing")
    config.addinivalue_line("markers", "needs_test_kernel: runs only with TEST_KERNEL=1")
    for name in list(filter(TRACING_SETTING.match, os.environ)):
        del os.environ[name]


def pytest_collection_modifyitems(config, items):
    collected = len(items)
    if SANITIZE:
        items[:] = [item for item in items if not item.get_closest_marker("plain_build_only")]
    if not os.environ.get("TEST_KERNEL"):
        items[:] = [item for item in items if not item.get_closest_marker("needs_test_kernel")]
    config.left_some_out = len(items) < collected


def pytest_sessionfinish(session, exitstatus):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("TEST_NO_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    elif exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and session.config.left_some_out:
        session.exitstatus = pytest.ExitCode.OK


@pytest.fixture(autouse=True)
def own_folder(monkeypatch):
    with temporary_folder() as folder:
        monkeypatch.chdir(folder)
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setenv("LTTNG_HOME", folder)  # or programs would find the user's daemon
        yield


@pytest.fixture(scope="module")
def module_folder():
    """For what the tests of one file share."""
    with temporary_folder() as folder:
        yield Path(folder)


def adopt_orphans(adopts):
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(adopts)) == 0


@pytest.fixture
def start():
    """Starts processes, and kills those that outlive the test, and their descendants too."""
    started, others = [], children_of(os.getpid())

    def start_one(*command, env=None, **options):
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        options = {**pipes, "encoding": "utf-8", **options}
        started.append(subprocess.Popen(list(map(str, command)), env=environment(env), **options))
        return started[-1]

    adopt_orphans(True)
    yield start_one
    for process in started:
        process.kill()
        process.wait()
    # A child's id is its own until it has been waited for, so no stranger can be hit. The first
    # process of a PID namespace ends only once the others there have been waited for.
    while orphans := children_of(os.getpid()) - others:
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, os.WNOHANG)
        time.sleep(0.001)
    adopt_orphans(False)


@pytest.fixture
def shop(start):
    return start_shop(start)


@pytest.fixture
def runtime(start):
    """A .NET process that obeys its input."""
    return ready(start(*dotnet.workload("obey")))


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as opened:
        yield opened


@pytest.fixture
def idle_receiver(monkeypatch):
    """An OTLP receiver that has yet to start. No setting can lead the test's data elsewhere."""
    for name in list(os.environ):
        if name.startswith("OTEL_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with contextlib.closing(Receiver()) as made:
        yield made


@pytest.fixture
def receiver(idle_receiver):
    return idle_receiver.start()
