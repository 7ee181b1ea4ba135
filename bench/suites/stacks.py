"""What an event with a stack costs, beside .NET's EventPipe at the same depth."""

import json
from functools import partial
from pathlib import Path
from typing import Callable, Mapping, Sequence

from bench.dotnet import build_dotnet_program
from bench.harness import Bench, BenchError, Figures, Word, execute
from bench.suites.fire import COSTS, DOTNET, TAPLINE, per_event

DEPTH = 16


class Subject:
    """A program whose last argument is how many events to fire."""

    def __init__(self, bench: Bench, command: Sequence[Word], env: Mapping[str, Word]) -> None:
        self.bench, self.command, self.env = bench, command, env

    def depth(self) -> int:
        trace = trace_of(self.bench)
        execute(*self.command, 1, env=self.env)
        line = self.bench.tapline("dump", "--format", "jsonl", "--provider", "Bench", trace).output
        trace.unlink()
        return len(json.loads(line)["stack"])

    def measure(self, count: int) -> Figures:
        trace = trace_of(self.bench)
        figures = per_event(execute(*self.command, count, env=self.env), trace.stat().st_size)
        self.bench.check_trace(trace, "Bench", count)
        trace.unlink()
        return figures


def trace_of(bench: Bench) -> Path:
    return bench.folder / "stacks.nettrace"


def dotnet_subject(bench: Bench, assembly: Path, levels: int) -> Subject:
    settings: dict[str, Word] = {
        "DOTNET_EnableEventPipe": 1,
        "DOTNET_EventPipeOutputPath": trace_of(bench),
        "DOTNET_EventPipeConfig": "Bench:0:5",
        "DOTNET_EventPipeRundown": 0,
        # Optimized from the first call, so that inlining does not change the depth on the way.
        "DOTNET_TieredCompilation": 0,
        "DOTNET_ReadyToRun": 0,
    }
    return Subject(bench, ("dotnet", assembly, levels), settings)


def run(bench: Bench) -> None:
    own_settings = {"TAPLINE_OUTPUT": trace_of(bench)}
    subjects = {TAPLINE: Subject(bench, [bench.program("stacks_fire")], own_settings)}
    if assembly := build_dotnet_program(bench, "EventPipeStacks"):
        levels = 1 + DEPTH - dotnet_subject(bench, assembly, 1).depth()
        subjects[DOTNET] = dotnet_subject(bench, assembly, levels)
    for name, subject in subjects.items():
        if (depth := subject.depth()) != DEPTH:
            raise BenchError(f"{name}'s stack has {depth} frames instead of {DEPTH}")

    count = bench.count(2_000_000)
    measures: dict[str, Callable[[], Figures]] = {
        name: partial(subject.measure, count) for name, subject in subjects.items()
    }
    title = f"Two integers and a stack of {DEPTH} frames, {count:,} events to a file; per event"
    results = bench.compare(title, measures)
    results.show(COSTS)
    bench.at_least(".NET / Tapline, with a stack", results.ratio("ns", DOTNET, TAPLINE), 5)
