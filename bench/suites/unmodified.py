"""What `tapline run` adds to the CPU time of Debian's own programs, its own time included."""

import shutil
from functools import partial
from typing import Callable, Sequence

from bench import debian
from bench.harness import Bench, BenchError, Figures, Results, Word, children_cpu_ns, execute, note

UNTRACED, CONTROL, TRACED = "untraced", "untraced again", "tapline run"
SHORT_PROCESSES = 200

Work = Callable[[Sequence[Word]], object]  # runs a program after the words that it is given


def measure(bench: Bench, work: Work, is_traced: bool) -> Figures:
    folder = bench.folder / "traces"
    folder.mkdir()
    runner: list[Word] = [bench.build / "bin" / "tapline", "run", "-o", folder / "t.nettrace", "--"]
    before = children_cpu_ns()
    work(runner if is_traced else [])
    cpu_ms = (children_cpu_ns() - before) / 1e6
    if is_traced and not any(folder.iterdir()):
        raise BenchError("tapline run wrote no trace")
    shutil.rmtree(folder)
    return {"cpu_ms": cpu_ms}


def compare(bench: Bench, title: str, work: Work) -> Results:
    names = (UNTRACED, CONTROL, TRACED)
    results = bench.compare(title, {n: partial(measure, bench, work, n == TRACED) for n in names})
    results.show({"cpu_ms": "CPU ms"})
    return results


def percent_added(results: Results, subject: str) -> float:
    return 100 * ((results.ratio("cpu_ms", subject, UNTRACED) or 1) - 1)


def command(*words: Word) -> Work:
    return lambda runner: execute(*runner, *words)


def run(bench: Bench) -> None:
    text = debian.write_text(bench.folder / "text", bench.count(400_000))
    requests = bench.count(400_000)
    programs: dict[str, Work] = {
        "guile": command(*debian.guile_command(bench.count(500_000))),
        "memcached": lambda runner: debian.load_memcached(runner, bench.folder, requests),
        "xz": command("xz", "-T2", "-1", "--keep", "--force", text),
        "sh": command(*debian.pipeline_command(text)),
    }
    for name, work in programs.items():
        if not shutil.which(name):
            note(f"{name} is not installed")
            bench.at_most(f"% added to {name}", None, 3)
            continue
        results = compare(bench, f"{name}, with the default profile", work)
        print(f"  {'':8}% between the untraced two: {percent_added(results, CONTROL):.1f}")
        bench.at_most(f"% added to {name}", percent_added(results, TRACED), 3)

    script = f"for i in $(seq {SHORT_PROCESSES}); do /bin/true; done"
    results = compare(bench, f"{SHORT_PROCESSES} short processes", command("sh", "-c", script))
    traced, untraced = (results.median(name, "cpu_ms") or 0 for name in (TRACED, UNTRACED))
    print(f"  {'':8}ms added to each: {(traced - untraced) / SHORT_PROCESSES:.1f}")
