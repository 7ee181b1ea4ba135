"""The unwinder by itself, against libunwind here and against libgcc on AArch64."""

from pathlib import Path

import pytest

from harness import ROOT, need_tool, plain_build_only, program, run

SOURCES = ROOT / "tests" / "programs" / "unwinding"
EMULATED = ["threads", "signals", "coroutines", "jit", "reloading"]
SANITIZED = ["coroutines", "jit", "reloading", "garbage"]
# Sanitizers defer signals and make system calls of their own, and libunwind's threads crash them.
UNDISTURBED = ["threads", "signals", "interruptions", "forking", "steady_state"]


def plugins(folder):
    return [folder / f"libunwinding_{size}.so" for size in (200, 400)]


@pytest.mark.parametrize(
    "scenario",
    SANITIZED + [pytest.param(name, marks=plain_build_only) for name in UNDISTURBED],
)
def test_stacks_are_right(scenario):
    run(program("unwinding"), scenario, *plugins(program("")))


@plain_build_only
def test_stacks_are_right_on_aarch64():
    need_tool("aarch64-linux-gnu-gcc")
    need_tool("qemu-aarch64")
    compiler = ["aarch64-linux-gnu-gcc", "-O2", "-D_GNU_SOURCE", "-mbranch-protection=standard"]
    base = [ROOT / "src" / "base" / f"{name}.c" for name in ("bytes", "clock", "heap", "memory")]
    sources = [SOURCES / "unwinding.c", *base, *(ROOT / "src" / "unwind").glob("*.c")]
    run(*compiler, "-DORACLE=backtrace", f"-I{ROOT}/src", *sources, "-o", "unwinding")
    for size, plugin in zip((200, 400), plugins(Path.cwd())):
        options = ["-shared", "-fPIC", "-fomit-frame-pointer", f"-DFRAME_BYTES={size}"]
        run(*compiler, *options, SOURCES / "plugin.c", "-o", plugin)
    emulator = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]
    for scenario in EMULATED:
        run(*emulator, "./unwinding", scenario, *plugins(Path.cwd()))
