"""What an event costs through Tapline to LTTng, and what idle destinations cost the others."""

import shutil
from functools import partial

from bench.harness import Bench, BenchError, Figures
from bench.lttng import private_lttng
from bench.suites.fire import COSTS, FLOOR, LTTNG, TAPLINE, Subjects, Workload, per_event

PROGRAM = "fire_destinations"
THROUGH = "Tapline to LTTng"


def through_lttng(subjects: Subjects, workload: Workload) -> Figures:
    program = subjects.bench.program(PROGRAM)
    figures = per_event(*subjects.lttng.record("Bench:*", program, *workload.arguments()))
    if figures["bytes"] < 8:
        raise BenchError("LTTng's trace is too small to hold Tapline's events")
    return figures


def compare_with_tracepoint(bench: Bench, subjects: Subjects, what: str, kind: str) -> None:
    workload = Workload(kind, bench.count(3_000_000))
    results = bench.compare(
        f"{what}, {workload.count:,} events to LTTng; per event",
        {
            THROUGH: partial(through_lttng, subjects, workload),
            LTTNG: partial(subjects.with_lttng, workload),
        },
    )
    results.show(COSTS)
    bench.at_most("Tapline / hand-written tracepoint", results.ratio("ns", THROUGH, LTTNG), 1.15)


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
        compare_with_tracepoint(bench, subjects, "Two 32-bit integers", "integers")
        compare_with_tracepoint(bench, subjects, "A 40-byte string", "text")
        compare_idle(bench, subjects)
