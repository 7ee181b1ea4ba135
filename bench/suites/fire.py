"""What firing an event costs, beside LTTng-UST, .NET's EventPipe and the least that could work."""

import json
import os
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Mapping, Optional

from bench.dotnet import build_dotnet_program
from bench.harness import Bench, BenchError, Figures, Finished, Word, execute
from bench.lttng import Lttng, private_lttng

TAPLINE, MACRO, LTTNG, DOTNET, FLOOR = "Tapline", "TAPLINE_FIRE", "LTTng-UST", ".NET", "floor"
COSTS = {"ns": "ns on the caller", "cpu_ns": "ns of CPU in all", "bytes": "bytes"}
PERCENTILES = {"p50": "p50, ns", "p99": "p99, ns", "p99.99": "p99.99, ns"}


@dataclass
class Workload:
    """The arguments of each program in programs/fire."""

    kind: str
    count: int
    threads: int = 1

    def arguments(self) -> tuple[Word, ...]:
        return self.kind, self.count // self.threads, self.threads


def per_event(finished: Finished, trace_size: int) -> Figures:
    figures: Figures = json.loads(finished.output)
    fired = figures["fired"]
    return {**figures, "cpu_ns": finished.cpu_ns / fired, "bytes": trace_size / fired}


@dataclass
class Subjects:
    bench: Bench
    lttng: Lttng
    assembly: Optional[Path]

    @property
    def trace(self) -> Path:
        return self.bench.folder / "fire.nettrace"

    def record(self, *command: Word, env: Mapping[str, Word]) -> Figures:
        finished = execute(*command, env=env)
        figures = per_event(finished, self.trace.stat().st_size)
        self.bench.check_trace(self.trace, "Bench", int(figures["fired"]))
        self.trace.unlink()
        return figures

    def with_tapline(self, program: str, workload: Workload) -> Figures:
        command = (self.bench.program(program), *workload.arguments())
        return self.record(*command, env={"TAPLINE_OUTPUT": self.trace})

    def with_dotnet(self, assembly: Path, workload: Workload) -> Figures:
        settings: dict[str, Word] = {
            "DOTNET_EnableEventPipe": 1,
            "DOTNET_EventPipeOutputPath": self.trace,
            "DOTNET_EventPipeConfig": "Bench:0:5",
            "DOTNET_EventPipeEnableStackwalk": 0,
            "DOTNET_EventPipeRundown": 0,
            "DOTNET_EventPipeCircularMB": "1000",  # hexadecimal: enough to lose nothing
        }
        return self.record("dotnet", assembly, *workload.arguments(), env=settings)

    def with_lttng(self, workload: Workload) -> Figures:
        program = self.bench.program("fire_lttng")
        figures = per_event(*self.lttng.record("bench:*", program, *workload.arguments()))
        if figures["bytes"] < 8:
            raise BenchError("LTTng's trace is too small to hold the events")
        return figures

    def unrecorded(self, program: str, workload: Workload) -> Figures:
        path = self.bench.program(program)
        if program == "fire_lttng":
            finished = self.lttng.run(path, *workload.arguments())
        else:
            finished = execute(path, *workload.arguments())
        figures: Figures = json.loads(finished.output)
        return figures

    def recording(self, workload: Workload) -> dict[str, Callable[[], Figures]]:
        subjects: dict[str, Callable[[], Figures]] = {
            TAPLINE: partial(self.with_tapline, "fire_manifest", workload),
            MACRO: partial(self.with_tapline, "fire_macro", workload),
            LTTNG: partial(self.with_lttng, workload),
        }
        if self.assembly and workload.kind != "latency":
            subjects[DOTNET] = partial(self.with_dotnet, self.assembly, workload)
        subjects[FLOOR] = partial(self.unrecorded, "fire_floor", workload)
        return subjects


def compare_integers(bench: Bench, subjects: Subjects) -> None:
    workload = Workload("integers", bench.count(20_000_000))
    title = f"Two 32-bit integers, one thread, {workload.count:,} events to a file; per event"
    results = bench.compare(title, subjects.recording(workload))
    results.show(COSTS)
    bench.at_least("LTTng-UST / Tapline, on the caller", results.ratio("ns", LTTNG, TAPLINE), 5)
    bench.at_least(".NET / Tapline, on the caller", results.ratio("ns", DOTNET, TAPLINE), 9)
    bench.at_most("Tapline / floor, on the caller", results.ratio("ns", TAPLINE, FLOOR), 1.25)
    bench.at_most("Tapline / LTTng, CPU in all", results.ratio("cpu_ns", TAPLINE, LTTNG), 1 / 3)
    bench.at_most("Tapline's bytes per event", results.median(TAPLINE, "bytes"), 11)


def compare_disabled(bench: Bench, subjects: Subjects) -> None:
    workload = Workload("disabled", bench.count(1_600_000_000))
    programs = {TAPLINE: "fire_manifest", MACRO: "fire_macro", LTTNG: "fire_lttng"}
    results = bench.compare(
        f"Nobody listening, {workload.count:,} calls; per call",
        {name: partial(subjects.unrecorded, file, workload) for name, file in programs.items()},
    )
    results.show({"ns": COSTS["ns"]})
    bench.at_most("Tapline / LTTng-UST, disabled", results.ratio("ns", TAPLINE, LTTNG), 1.5)


@contextmanager
def disk_writeback(folder: Path) -> Iterator[None]:
    """Keeps the disk busy, and has the kernel write out every dirty page again and again."""
    done = threading.Event()

    def churn() -> None:
        block = os.urandom(16 << 20)
        while not done.is_set():
            (folder / "churn").write_bytes(block)
            os.sync()

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def compare_latency(bench: Bench, subjects: Subjects) -> None:
    timed = subjects.recording(Workload("latency", bench.count(5_000_000)))
    title = "Two integers, each call timed (the timer's own cost included)"
    bench.compare(title, timed).show(PERCENTILES)
    with disk_writeback(bench.folder):
        bench.compare("The same during disk writeback", timed).show(PERCENTILES)


def run(bench: Bench) -> None:
    assembly = build_dotnet_program(bench, "EventPipeFire")
    with private_lttng(bench.folder) as lttng:
        subjects = Subjects(bench, lttng, assembly)
        compare_integers(bench, subjects)
        compare_disabled(bench, subjects)
        for title, workload in (
            ("A 40-byte string, one thread", Workload("text", bench.count(5_000_000))),
            ("Two integers, two threads", Workload("integers", bench.count(10_000_000), 2)),
        ):
            title += f", {workload.count:,} events to a file; per event"
            bench.compare(title, subjects.recording(workload)).show(COSTS)
        compare_latency(bench, subjects)
