"""What every system test gets: a folder, a TMPDIR and processes of its own."""

import os
import subprocess
import tempfile

import pytest

from harness import SANITIZE, environment


def pytest_configure(config):
    config.addinivalue_line("markers", "plain_build_only: sanitizers cannot run it or add nothing")
    config.addinivalue_line("markers", "needs_test_kernel: runs only with TEST_KERNEL=1")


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
    # A short path, because socket names are limited to 107 bytes.
    with tempfile.TemporaryDirectory(prefix="tl") as folder:
        monkeypatch.chdir(folder)
        monkeypatch.setenv("TMPDIR", folder)
        for name in [name for name in os.environ if name.startswith("TAPLINE_")]:
            monkeypatch.delenv(name)
        yield


@pytest.fixture
def start():
    """Starts processes, and kills those that outlive the test."""
    started = []

    def start_one(*command, env=None, **options):
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        options = {**pipes, "encoding": "utf-8", **options}
        started.append(subprocess.Popen(list(map(str, command)), env=environment(env), **options))
        return started[-1]

    yield start_one
    for process in started:
        process.kill()
        process.wait()
