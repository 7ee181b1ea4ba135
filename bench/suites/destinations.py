"""What an event costs through Tapline to LTTng, and what idle destinations cost the others."""

import json
import shutil
from functools import partial

from bench.harness import Bench, BenchError, Figures
from bench.lttng import private_lttng
from bench.suites.fire import COSTS, FLOOR, LTTNG, TAPLINE, Subjects, Workload

PROGRAM = "destinations_idle"


def time_in_turns(subjects: Subjects, kind: str, count: int) -> Figures:
    program = subjects.bench.program("destinations_paired")
    finished, size = subjects.lttng.record("bench:*,Bench:*", program, kind, count)
    if size < 2 * count * 14:
        raise BenchError("LTTng's trace is too small to hold both subjects' events")
    figures: Figures = json.loads(finished.output)
    return {**figures, "ratio": figures["tapline"] / figures["by_hand"]}


def compare_with_tracepoint(bench: Bench, subjects: Subjects) -> None:
    count = bench.count(2_000_000)
    kinds = {"two integers": "integers", "a 40-byte string": "text"}
    results = bench.compare(
        f"{count:,} events to LTTng each way, in alternating bursts; per event",
        {name: partial(time_in_turns, subjects, kind, count) for name, kind in kinds.items()},
    )
    results.show({"tapline": "ns through Tapline", "by_hand": "ns by hand", "ratio": "ratio"})
    for name in kinds:
        bench.at_most(f"Tapline / tracepoint, {name}", results.median(name, "ratio"), 1.15)


def compare_idle(bench: Bench, subjects: Subjects) -> None:
    workload = Workload("integers", bench.count(10_000_000))
    results = bench.compare(
        f"Two integers, {workload.count:,} events to a file, other destinations idle; per event",
        {
            TAPLINE: partial(subjects.with_tapline, PROGRAM, workload),
            LTTNG: partial(subjects.with_lttng, workload),
            FLOOR: partial(subjects.unrecorded, "fire_floor", workload),
        },
    )
    results.show(COSTS)
    bench.at_least("LTTng-UST / Tapline, on the caller", results.ratio("ns", LTTNG, TAPLINE), 5)
    bench.at_most("Tapline / floor, on the caller", results.ratio("ns", TAPLINE, FLOOR), 2)

    workload = Workload("disabled", bench.count(1_600_000_000))
    results = bench.compare(
        f"Every destination idle, {workload.count:,} calls; per call",
        {
            TAPLINE: partial(subjects.unrecorded, PROGRAM, workload),
            LTTNG: partial(subjects.unrecorded, "fire_lttng", workload),
        },
    )
    results.show({"ns": COSTS["ns"]})
    bench.at_most("Tapline / LTTng-UST, disabled", results.ratio("ns", TAPLINE, LTTNG), 2)


def run(bench: Bench) -> None:
    with private_lttng(bench.folder) as lttng:
        shutil.copy(bench.program("libbench_lttng.so"), lttng.home)
        shutil.copy(bench.build / "lib" / "libtapline.so.0", lttng.home)
        subjects = Subjects(bench, lttng, None)
        compare_with_tracepoint(bench, subjects)
        compare_idle(bench, subjects)
