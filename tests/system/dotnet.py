"""The .NET side of the tests: the programs in tests/dotnet, and Microsoft's own tools.

Each is built or installed on first use, into a cache that all build folders share. Every function
skips the test where .NET is absent. Those that give a command give a list:

    run(*dotnet.workload("ticks", 4, 1000))
    run(*dotnet.tool("dotnet-trace"), "ps")
"""

import fcntl
import functools
import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import ROOT, json_lines, need_tool, run

SOURCES = ROOT / "tests" / "dotnet"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tapline-tests"

# The oracle and the tools open no diagnostics socket, which a test might take for its own.
UNSEEN = {"DOTNET_EnableDiagnostics": 0}


@functools.cache
def _need_sdk():
    need_tool("dotnet")
    sdks = run("dotnet", "--list-sdks").stdout.splitlines()
    if not any(sdk.startswith("10.") for sdk in sdks):
        pytest.skip("the .NET 10 SDK is not installed")


def _apart(folder):
    """Whichever test comes first must not find the SDK's temporary files among its own."""
    return {**UNSEEN, "TMPDIR": folder}


def _cached(name, fill):
    """Returns a folder of the cache, which `fill` has filled exactly once."""
    _need_sdk()
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / "ready").touch()
    return folder


@functools.cache
def _build(project):
    files = sorted(filter(Path.is_file, [*SOURCES.iterdir(), *(SOURCES / project).iterdir()]))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]

    def fill(folder):
        (folder / project).mkdir()
        for file in files:
            shutil.copy(file, folder / file.relative_to(SOURCES))
        options = ["--configuration", "Release", "--output", "out", "--disable-build-servers"]
        run("dotnet", "build", project, *options, cwd=folder, env=_apart(folder), timeout=500)

    return _cached(f"{project}-{digest}", fill) / "out" / f"{project}.dll"


def workload(mode, *arguments):
    """The command for one [Mode] of tests/dotnet/workload. It runs in that very process."""
    return ["dotnet", _build("workload"), mode, *arguments]


def oracle(mode, *arguments):
    """What one [Mode] of tests/dotnet/oracle prints."""
    return run("dotnet", _build("oracle"), mode, *arguments, env=UNSEEN).stdout


def tool(name):
    """The command for a tool that tests/dotnet/.config/dotnet-tools.json pins."""
    pinned = json.loads((SOURCES / ".config" / "dotnet-tools.json").read_text())
    version = pinned["tools"][name]["version"]

    def fill(folder):
        options = ["--version", version, "--tool-path", folder]
        run(
            "dotnet", "tool", "install", name, *options, cwd=folder, env=_apart(folder), timeout=500
        )

    folder = _cached(f"{name}-{version}", fill)
    return ["dotnet", min(folder.glob(f".store/**/tools/*/any/{name}.dll"))]


def record(trace, providers, *command, env=None):
    """Has the .NET runtime itself trace a command. `providers` is in its own syntax."""
    settings = {
        "DOTNET_EnableEventPipe": 1,
        "DOTNET_EventPipeOutputPath": trace,
        "DOTNET_EventPipeConfig": providers,
    }
    return run(*command, env={**settings, **(env or {})})


@dataclass
class Reading:
    """Events are as `tapline dump` has them, and all have level, opcode, keywords and payload."""

    events: list
    lost: int


def trace_event(trace):
    """What TraceEvent reads, which must be the whole trace."""
    *events, last = json_lines(oracle("dump", trace))
    return Reading(events, **last)


def trace_event_count(trace):
    """TraceEvent's {"events": ..., "lost": ...}, for traces too large to dump."""
    return json.loads(oracle("count", trace))
