"""Finding and running the built product."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build")).resolve()
TAPLINE = BUILD / "bin" / "tapline"
SANITIZE = os.environ.get("TEST_SANITIZE", "")

plain_build_only = pytest.mark.plain_build_only

# ThreadSanitizer kills a child that starts threads after a fork, and has a thread of its own.
not_under_tsan = plain_build_only if "thread" in SANITIZE else pytest.mark.usefixtures()


def program(name):
    return BUILD / "tests" / "programs" / name


def environment(settings=None):
    return {**os.environ, **{name: str(value) for name, value in (settings or {}).items()}}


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


def dump(*arguments):
    lines = tapline("dump", "--format", "jsonl", *arguments).stdout.split("\n")
    return [json.loads(line) for line in lines if line]


def stats(*arguments):
    return json.loads(tapline("stats", "--json", *arguments).stdout)


def compile_program(output, *arguments, compiler="cc"):
    """Builds a program against the library under test, with the same sanitizers."""
    flags = [f"-fsanitize={SANITIZE}", "-fno-sanitize-recover=all"] if SANITIZE else []
    library = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ltapline"]
    run(compiler, f"-I{ROOT}/include", *flags, *arguments, "-o", output, *library)
    return Path(output).resolve()


def need_tool(name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")


def outside_data(name):
    """A public test file that is kept beside the checkout rather than in it."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the outside test file {name} is absent")
    return path
