"""What `tapline collect` keeps up with, how soon it shows an event, and what it costs."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Iterator

from bench.dotnet import build_dotnet_program, install_dotnet_tool
from bench.harness import Bench, BenchError, Figures, Word, count_of

TAPLINE, DOTNET_TRACE = "tapline collect", "dotnet-trace collect"
DOTNET_EVENTS_PER_SECOND = 100_000


class Child:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def hear(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise BenchError(f"{self.process.args!r} ended early")
        return line

    def ask(self, number: int) -> str:
        print(number, file=self.process.stdin, flush=True)
        return self.hear()


@contextmanager
def started(*command: Word) -> Iterator[Child]:
    """Yields once the command has written its first line, and kills it afterwards."""
    words = [str(word) for word in command]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True) as p:
        try:
            child = Child(p)
            child.hear()
            yield child
        finally:
            p.kill()


def collect_command(bench: Bench, target: Child) -> list[Word]:
    return [bench.build / "bin" / "tapline", "collect", "-p", target.process.pid]


def keep_up(bench: Bench, count: int) -> Figures:
    trace = bench.folder / "paced.nettrace"
    with started(bench.program("attach_paced")) as target:
        with started(*collect_command(bench, target), "-o", trace) as client:
            elapsed_ns = int(target.ask(count))
            client.process.terminate()
            client.process.wait()
    found = count_of("Bench", bench.stats(trace))
    trace.unlink()
    return {"rate": count / elapsed_ns * 1e3, "missing": count - found}


def deliver_one(bench: Bench) -> Figures:
    delays = []
    with started(bench.program("attach_paced")) as target:
        with started(*collect_command(bench, target), "--print", "--format", "jsonl") as client:
            for _ in range(10):
                target.ask(1)
                fired_ns = json.loads(client.hear())["time_ns"]
                delays.append(time.monotonic_ns() - fired_ns)
    return {"ms": max(delays) / 1e6}


def cost_of(command: list[Word], trace: Path) -> Figures:
    """The peak comes from /proc, since the one in rusage starts at that of this interpreter."""
    words = [str(word) for word in command]
    peak_kb = 0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as client:
        while not (ended := os.wait4(client.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{client.pid}/status").read_text()
            peak_kb = max([peak_kb, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
            time.sleep(0.01)
    if ended[1] != 0:
        raise BenchError(f"{' '.join(words)} failed")
    size = trace.stat().st_size
    trace.unlink()
    cpu_ms = (ended[2].ru_utime + ended[2].ru_stime) * 1e3
    return {"peak_mb": peak_kb / 1024, "cpu_ms": cpu_ms, "trace_mb": size / 2**20}


def compare_on_dotnet(bench: Bench, assembly: Path) -> None:
    seconds = 1 if bench.quick else 5
    trace = bench.folder / "dotnet.nettrace"
    options: list[Word] = ["--providers", "Bench:0:5", "--duration", f"00:00:00:0{seconds}"]
    options += ["-o", trace]
    tool: list[Word] = ["dotnet", install_dotnet_tool(bench, "dotnet-trace"), "collect"]
    with started("dotnet", assembly, DOTNET_EVENTS_PER_SECOND) as target:
        results = bench.compare(
            f"{seconds} s of a .NET process firing {DOTNET_EVENTS_PER_SECOND:,} events a second",
            {
                TAPLINE: partial(cost_of, collect_command(bench, target) + options, trace),
                DOTNET_TRACE: partial(cost_of, [*tool, "-p", target.process.pid, *options], trace),
            },
        )
    results.show({"peak_mb": "peak MB", "cpu_ms": "ms of CPU", "trace_mb": "MB of trace"})
    for figure, what in (("peak_mb", "peak memory"), ("cpu_ms", "CPU time")):
        ratio = results.ratio(figure, TAPLINE, DOTNET_TRACE)
        bench.at_most(f"tapline / dotnet-trace, {what}", ratio, 0.1)


def compare_on_tapline(bench: Bench) -> None:
    count = bench.count(50_000_000)
    title = f"{count:,} events at ten million a second, collected with default options"
    results = bench.compare(title, {TAPLINE: partial(keep_up, bench, count)})
    results.show({"rate": "million events a second", "missing": "events missing"})
    bench.at_least("million events a second", min(results.values(TAPLINE, "rate")), 9.9)
    bench.at_most("events missing", max(results.values(TAPLINE, "missing")), 0)

    title = "One event and then silence, until it is printed"
    results = bench.compare(title, {TAPLINE: partial(deliver_one, bench)})
    results.show({"ms": "ms, worst of ten"})
    bench.at_most("ms to reach a live client", max(results.values(TAPLINE, "ms")), 200)


def run(bench: Bench) -> None:
    compare_on_tapline(bench)
    if assembly := build_dotnet_program(bench, "PacedEvents"):
        compare_on_dotnet(bench, assembly)
