"""Building the .NET programs that suites compare with."""

import json
import shutil
from pathlib import Path
from typing import Optional

from bench.harness import PROGRAMS, Bench, execute, note

TEST_PROGRAMS = PROGRAMS.parents[1] / "tests" / "dotnet"


def build_dotnet_program(bench: Bench, name: str, folder: Path = PROGRAMS) -> Optional[Path]:
    """Builds FOLDER/NAME and returns its assembly, or None where there is no .NET."""
    if not shutil.which("dotnet"):
        note("leaving out .NET, because dotnet is not installed")
        return None
    output = bench.program(name)
    execute(
        *("dotnet", "build", folder / name, "--configuration", "Release", "--output", output),
        "--disable-build-servers",  # they would stay behind and use the processors
        env={"DOTNET_CLI_TELEMETRY_OPTOUT": 1},
    )
    return output / f"{name}.dll"


def install_dotnet_tool(bench: Bench, name: str) -> Path:
    """Installs the version that the tests pin, and returns its assembly."""
    pinned = json.loads((TEST_PROGRAMS / ".config" / "dotnet-tools.json").read_text())
    version = pinned["tools"][name]["version"]
    folder = bench.program(f"{name}-{version}")
    if not (folder / name).exists():
        execute("dotnet", "tool", "install", name, "--version", version, "--tool-path", folder)
    return min(folder.glob(f".store/**/tools/*/any/{name}.dll"))
