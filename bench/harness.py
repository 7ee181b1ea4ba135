"""What every suite uses. Machines are noisy, so subjects take turns and medians are compared."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence, Union

PROGRAMS = Path(__file__).resolve().parent / "programs"
PATIENCE_S = 60

Word = Union[str, int, Path]
Figures = dict[str, float]


class BenchError(Exception):
    """A run whose figures would mean nothing."""


@dataclass
class Finished:
    output: str
    cpu_ns: float  # user and system, of all its threads and children


def children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def execute(*command: Word, env: Optional[Mapping[str, Word]] = None, **options: Any) -> Finished:
    """Runs a command to its end, which must be a success."""
    words = [str(word) for word in command]
    settings = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    before = children_cpu_ns()
    result = subprocess.run(words, env=settings, capture_output=True, text=True, **options)
    if result.returncode != 0:
        raise BenchError(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return Finished(result.stdout, children_cpu_ns() - before)


def wait_until(condition: Callable[[], bool], complaint: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(complaint)
        time.sleep(0.005)


def count_of(provider: str, stats: Any) -> int:
    return sum(kind["count"] for kind in stats["types"] if kind["provider"] == provider)


@dataclass
class Results:
    rounds: dict[str, list[Figures]]

    def values(self, subject: str, figure: str) -> list[float]:
        return [figures[figure] for figures in self.rounds.get(subject, []) if figure in figures]

    def median(self, subject: str, figure: str) -> Optional[float]:
        """None if the subject was not run."""
        values = self.values(subject, figure)
        return statistics.median(values) if values else None

    def ratio(self, figure: str, subject: str, other: str) -> Optional[float]:
        above, below = self.median(subject, figure), self.median(other, figure)
        return above / below if above is not None and below else None

    def show(self, columns: Mapping[str, str]) -> None:
        """Prints each figure's median and range under the heading that `columns` gives it."""
        print(f"  {'':22}" + "".join(f"{heading:>28}" for heading in columns.values()))
        for subject in self.rounds:
            cells = (describe(self.values(subject, figure)) for figure in columns)
            print(f"  {subject:22}" + "".join(f"{cell:>28}" for cell in cells).rstrip())


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def describe(values: Sequence[float]) -> str:
    if len(values) < 2:
        return "".join(map(number, values))
    return f"{number(statistics.median(values))} ({number(min(values))} to {number(max(values))})"


@dataclass
class Bench:
    build: Path
    folder: Path  # the suite's own, removed afterwards
    quick: bool
    rounds: int
    missed: list[str] = field(default_factory=list)

    def count(self, full: int) -> int:
        return full // 100 if self.quick else full

    def program(self, name: str) -> Path:
        return self.build / "bench" / name

    def tapline(self, *arguments: Word) -> Finished:
        return execute(self.build / "bin" / "tapline", *arguments)

    def stats(self, trace: Path) -> Any:
        return json.loads(self.tapline("stats", "--json", trace).output)

    def check_trace(self, trace: Path, provider: str, fired: int) -> None:
        """Insists that the trace is whole and holds every event."""
        stats = self.stats(trace)
        if count_of(provider, stats) != fired or stats["lost"] or not stats["complete"]:
            raise BenchError(f"{trace.name} should hold {fired} events of {provider}: {stats}")

    def compare(self, title: str, subjects: Mapping[str, Callable[[], Figures]]) -> Results:
        """Runs each subject once a round, starting each round with a different one."""
        print(f"\n{title}", flush=True)
        names = list(subjects)
        results = Results({name: [] for name in names})
        for turn in range(self.rounds):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                results.rounds[name].append(subjects[name]())
        return results

    def at_least(self, what: str, value: Optional[float], limit: float) -> None:
        self._judge(what, value, f"at least {limit:.3g}", value is not None and value >= limit)

    def at_most(self, what: str, value: Optional[float], limit: float) -> None:
        self._judge(what, value, f"at most {limit:.3g}", value is not None and value <= limit)

    def _judge(self, what: str, value: Optional[float], target: str, holds: bool) -> None:
        verdict = "not run" if value is None else "holds" if holds else "MISSED"
        print(f"  {verdict:8}{what}: {'?' if value is None else number(value)} (target: {target})")
        if not holds:
            self.missed.append(what)


def note(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr)
