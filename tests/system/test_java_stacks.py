"""Java's stacks are true and have names, with no option given to the JVM for that."""

import re
from pathlib import Path

import pytest

from harness import (
    PROGRAMS,
    TAPLINE,
    TRACE,
    dump,
    need_tool,
    plain_build_only,
    run,
    tapline,
    wait_until,
)
from observing import (
    METHOD_NUMBERS,
    OUTPUT,
    POLLING,
    WITH_KERNEL,
    Observation,
    has_been_seen,
    local_copy,
    words_for,
)
from reporting import report

pytestmark = plain_build_only

CHAIN = ["Chain.inner", "Chain.middle", "Chain.interpreted", "Chain.outer", "Chain.main"]
TRY_LOCK = "java.util.concurrent.locks.ReentrantLock.tryLock"
OPTIONS = [
    "-XX:-UsePerfData",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=dontinline,Chain::*",
    "-XX:CompileCommand=exclude,Chain::interpreted",
]


@pytest.fixture(scope="module")
def java(module_folder):
    need_tool("java", "javac")
    module_folder.chmod(0o755)
    run("javac", "-J-XX:-UsePerfData", "-d", module_folder, PROGRAMS / "observing" / "Chain.java")
    return ["java", *OPTIONS, "-cp", module_folder, "Chain"]


def links_in(stack):
    return [name for name in stack if name in CHAIN]


def has_a_gap(stack):
    links = links_in(stack)
    ends_early = "[truncated]" not in stack and links[-1] != "Chain.main"
    return ends_early or ",".join(links) not in ",".join(CHAIN)


def finish(process):
    Path("waited").touch()
    process.communicate(timeout=60)
    assert process.returncode == 0


@pytest.mark.parametrize("method", [POLLING, WITH_KERNEL])
def test_no_caller_is_skipped_between_compiled_and_interpreted_frames(start, java, method):
    """The JVM changes its code while we read it, so a rare stack may be wrong. If one in 2,000 is,
    which is more than were ever counted, this fails once in 50,000 runs."""
    observer = start(*words_for(method), local_copy("observe"), OUTPUT, *java)
    wait_until(Path(OUTPUT).exists)
    wait_until(lambda: len(re.findall('"sample".*"Chain.inner"', Path(OUTPUT).read_text())) >= 100)
    Path("worked").touch()
    wait_until(lambda: has_been_seen("futex", TRY_LOCK, *CHAIN))
    finish(observer)

    seen = Observation()
    assert seen.processes[0]["method"] == METHOD_NUMBERS[method]
    stacks = [event["stack"] for event in seen.samples + seen.waits if links_in(event["stack"])]
    wrong = [stack for stack in stacks if has_a_gap(stack)]
    assert len(wrong) <= len(stacks) / 50, wrong
    assert sum("[truncated]" in stack for stack in stacks) < len(stacks) / 4


def test_a_wait_is_put_down_to_the_programs_own_method_and_the_jvms_threads_are_idle(start, java):
    Path("worked").touch()
    recorder = start(TAPLINE, "run", "-o", TRACE, "--", *java)
    wait_until(lambda: TRY_LOCK in tapline("dump", "--event", "Wait", TRACE, status=None).stdout)
    finish(recorder)
    waits = report("waits", "--top", "all", TRACE)
    lock_ms = sum(
        row["wait_ms"]
        for row in waits["by_stack"]
        if (row["kind"], row["site"]) == ("lock", "Chain.inner")
    )
    assert lock_ms > 0
    # These sleep from before that wait until after it, and may be caught at something else briefly.
    sleepers = "Finalizer", "Reference Handl", "Common-Cleaner"
    for row in waits["by_thread"]:
        if row["thread"] in sleepers and row["kind"] == "condition":
            assert row["wait_ms"] < lock_ms


def stacks_from_perf(java, option):
    """Returns the stacks that hold Chain.inner. The perf map has one name for all interpreted
    methods, which counts as Chain.interpreted."""
    need_tool("perf")
    if run("perf", "stat", "-e", "cpu-clock", "true", status=None).returncode:
        pytest.skip("perf events are not allowed here")
    Path("worked").touch()
    Path("waited").touch()
    record = "perf record -qN --no-bpf-event -e cpu-clock -F 2000 --call-graph dwarf".split()
    options = option, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"
    run(*record, "-o", "perf.data", java[0], *options, *java[1:])
    samples = dump("--event", "sample", "perf.data")
    Path(f"/tmp/perf-{samples[-1]['pid']}.map").unlink()

    def plain(name):
        link = re.search(r"Chain\.\w+", name.replace("Interpreter", "Chain.interpreted"))
        return link[0] if link else name

    stacks = [[plain(name) for name in sample["stack"]] for sample in samples]
    stacks = [stack for stack in stacks if "Chain.inner" in stack]
    assert stacks
    return stacks


def test_perfs_copies_of_the_stack_are_walked_by_preserved_frame_pointers(java):
    stacks = stacks_from_perf(java, "-XX:+PreserveFramePointer")
    assert any(
        len(links_in(stack)) == len(CHAIN) and "[truncated]" not in stack for stack in stacks
    )


def test_perfs_copies_are_cut_where_the_frame_pointer_is_an_outer_frames(java):
    """The first tier's code never touches that register."""
    stacks = stacks_from_perf(java, "-XX:TieredStopAtLevel=1")
    skipping = [
        each for each in stacks if "[truncated]" not in each and len(links_in(each)) < len(CHAIN)
    ]
    assert len(skipping) <= 2 + len(stacks) / 50, skipping
