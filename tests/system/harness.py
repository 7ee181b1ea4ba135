"""Finding and running the built product."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build")).resolve()
TAPLINE = BUILD / "bin" / "tapline"
SANITIZE = os.environ.get("TEST_SANITIZE", "")
PROGRAMS = ROOT / "tests" / "programs"

TRACE = "t.nettrace"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
BUFFER = f".{TRACE}.buffer"
BUFFER_FILE = f"{BUFFER}/events"
RECORD = {"TAPLINE_OUTPUT": TRACE}
RUNTIME = "Microsoft-Windows-DotNETRuntime"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"

INCLUDE = f"-I{ROOT}/include"
LIBRARY = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ltapline"]
STRICT = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wundef -Werror".split()
STRICT += ["-DTAPLINE_WARN_IN_HEADERS"]
C, CXX = ["-std=c11"], ["-std=c++17", "-xc++"]
COMPILERS = {"gcc": C, "clang": C, "g++": CXX, "clang++": CXX}

plain_build_only = pytest.mark.plain_build_only

# ThreadSanitizer kills a child that starts threads after a fork, and has a thread of its own.
not_under_tsan = plain_build_only if "thread" in SANITIZE else pytest.mark.usefixtures()


def program(name):
    return BUILD / "tests" / "programs" / name


def environment(settings=None):
    return {**os.environ, **{name: str(value) for name, value in (settings or {}).items()}}


def tapline_settings(**values):
    return {f"TAPLINE_{name.upper()}": value for name, value in values.items()}


def temporary_folder():
    """Its path is short, because socket names are limited to 107 bytes."""
    return tempfile.TemporaryDirectory(prefix="tl")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition did not come to hold"
        time.sleep(0.01)
    return result


def children_of(pid):
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def run(*command, env=None, status=0, timeout=120, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    options.setdefault("encoding", "utf-8")
    result = subprocess.run(
        [str(word) for word in command],
        env=environment(env),
        capture_output=True,
        timeout=timeout,
        **options,
    )
    assert status in (None, result.returncode), f"{command}\n{result.stdout}\n{result.stderr}"
    return result


def tapline(*arguments, **options):
    return run(TAPLINE, *arguments, **options)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def dump(*arguments):
    return json_lines(tapline("dump", "--format", "jsonl", *arguments).stdout)


def events_named(start, *traces):
    """The events whose names start so, from these traces or else from TRACE."""
    return [event for event in dump(*traces or [TRACE]) if event["event"].startswith(start)]


def stats(*arguments):
    return json.loads(tapline("stats", "--json", *arguments).stdout)


def processes(*traces):
    return stats("--processes", *traces)["processes"]


def compile_program(output, *arguments, compiler="cc"):
    """Builds a program against the library under test, with the same sanitizers."""
    flags = [f"-fsanitize={SANITIZE}", "-fno-sanitize-recover=all"] if SANITIZE else []
    run(compiler, INCLUDE, *flags, *arguments, "-o", output, *LIBRARY)
    return Path(output).resolve()


def need_tool(*names):
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("this needs root")


def need_unshare(*namespaces, **options):
    """Returns the command that runs another in such namespaces."""
    need_tool("unshare")
    command = ["unshare", *namespaces]
    if run(*command, "true", status=None, **options).returncode:
        pytest.skip(f"'{' '.join(command)}' is not allowed here")
    return command


def outside_data(name):
    """A public test file that is kept beside the checkout rather than in it."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the outside test file {name} is absent")
    return path
