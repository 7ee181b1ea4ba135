"""A real LTTng session daemon of the tests' own, and a session of it for each test."""

import re
import shutil
from pathlib import Path

import pytest

from bench.lttng import AS_USER, private_lttng
from harness import BUILD, need_tool, program, run


@pytest.fixture(scope="module")
def daemon(module_folder):
    need_tool("lttng-sessiond", "babeltrace2")
    with private_lttng(module_folder) as lttng:
        yield lttng


class Session:
    """Programs run from copies in the current folder, which the daemon's user can read."""

    def __init__(self, daemon, start):
        self.control = daemon.control
        self.start_process = start
        self.settings = {"LTTNG_HOME": daemon.home, "LD_LIBRARY_PATH": Path("lib").resolve()}
        self.settings["LTTNG_UST_REGISTER_TIMEOUT"] = 60_000
        self.settings["ASAN_OPTIONS"] = "detect_leaks=0"  # LTTng frees little
        Path.cwd().chmod(0o777)
        Path("lib").mkdir()
        for library in ("libtapline.so.0", "libtapline-lttng.so"):
            shutil.copy(BUILD / "lib" / library, "lib")
        for name in ("destinations", "destinations_macro_only", "libshop_lttng.so"):
            shutil.copy(program(name), ".")
        self.control("create", "test", "--output", Path("trace").resolve())
        self.control("add-context", "-u", "--type", "vtid")
        self.control("start")

    def enable(self, *rule):
        self.control("enable-event", "-u", *rule)

    def run(self, name="destinations", commands="", **settings):
        return run(f"./{name}", input=commands, env={**self.settings, **settings}, **AS_USER)

    def launch(self):
        process = self.start_process("./destinations", env=self.settings, **AS_USER)

        def ask(command):
            print(command, file=process.stdin, flush=True)
            return process.stdout.readline().removesuffix("done\n").strip()

        return ask

    def events(self):
        """Each event's name, thread id and fields, the last as babeltrace2 prints them."""
        self.control("stop")
        text = run("babeltrace2", "trace").stdout
        return re.findall(r" (\w+:\w+): .*? vtid = (\d+) \}, \{ ?(.*?) ?\}$", text, re.M)

    def metadata(self):
        self.control("stop")
        (path,) = Path("trace").rglob("metadata")
        return run("babeltrace2", "--output-format=ctf-metadata", path.parent).stdout


@pytest.fixture
def session(daemon, start):
    yield Session(daemon, start)
    daemon.control("destroy", "--no-wait", "test")
