"""Building the .NET programs that suites compare with."""

import shutil
from pathlib import Path
from typing import Optional

from bench.harness import PROGRAMS, Bench, execute, note


def build_dotnet_program(bench: Bench, name: str) -> Optional[Path]:
    """Builds programs/NAME and returns its assembly, or None where there is no .NET."""
    if not shutil.which("dotnet"):
        note("leaving out .NET, because dotnet is not installed")
        return None
    output = bench.program(name)
    execute(
        *("dotnet", "build", PROGRAMS / name, "--configuration", "Release", "--output", output),
        "--disable-build-servers",  # they would stay behind and use the processors
        env={"DOTNET_CLI_TELEMETRY_OPTOUT": 1},
    )
    return output / f"{name}.dll"
