"""Runs the suites that are named, or all of them. Fails if a full run misses a target."""

import argparse
import importlib
import os
import pkgutil
import signal
import sys
import tempfile
from pathlib import Path

from bench import suites
from bench.harness import Bench, BenchError


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(names))
    parser.add_argument("--quick", action="store_true", help="small counts, to see that it works")
    parser.add_argument("--rounds", type=int, help="runs of each subject (default: 7; quick: 1)")
    parser.add_argument("--directory", default="/var/tmp", help="for traces; should be on a disk")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in set(options.suites) - set(names):
        parser.error(f"there is no suite '{name}'; choose from {', '.join(names)}")

    # Unwinding is what stops the daemons and removes the traces.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    for name in [name for name in os.environ if name.startswith("TAPLINE_")]:
        del os.environ[name]

    rounds = options.rounds or (1 if options.quick else 7)
    missed = []
    for name in options.suites or names:
        with tempfile.TemporaryDirectory(prefix="tapline-bench", dir=options.directory) as folder:
            bench = Bench(options.build.resolve(), Path(folder), options.quick, rounds)
            importlib.import_module(f"bench.suites.{name}").run(bench)
            missed += bench.missed
    if options.quick:
        print("\nA quick run is too short to judge the targets by.")
    return 1 if missed and not options.quick else 0


try:
    # Killed processes leave their sockets there, and the .NET SDK its folders.
    with tempfile.TemporaryDirectory(prefix="tl") as os.environ["TMPDIR"]:
        sys.exit(main())
except BenchError as error:
    sys.exit(f"bench: {error}")
