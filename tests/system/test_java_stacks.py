"""Java's stacks are true and have names, with no option given to the JVM for that."""

import pytest

from harness import PROGRAMS, TRACE, need_tool, plain_build_only, run, tapline
from observing import POLLING, WITH_KERNEL, matching, observe, total
from reporting import columns, report

pytestmark = plain_build_only

CHAIN = ["Chain.inner", "Chain.middle", "Chain.interpreted", "Chain.outer", "Chain.main"]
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


@pytest.mark.parametrize("method", [POLLING, WITH_KERNEL])
def test_no_caller_is_skipped_between_compiled_and_interpreted_frames(java, method):
    seen = observe(method, *java)
    in_chain = [event for event in seen.samples + seen.waits if links_in(event["stack"])]
    for event in in_chain:
        assert ",".join(links_in(event["stack"])) in ",".join(CHAIN), event["stack"]
        if "[truncated]" not in event["stack"]:
            assert links_in(event["stack"])[-1] == "Chain.main", event["stack"]

    working = matching(seen.samples, "Chain.inner")
    assert total(working, "[truncated]") < total(working) / 4
    waits = matching(seen.waits, "java.util.concurrent.locks.ReentrantLock.tryLock", call="futex")
    assert waits and all(links_in(wait["stack"]) == CHAIN for wait in waits)


def test_a_wait_is_put_down_to_the_programs_own_method_and_the_jvms_threads_are_idle(java):
    tapline("run", "-o", TRACE, "--", *java)
    waits = report("waits", "--top", "all", TRACE)
    assert ("lock", "Chain.inner") in columns(waits["by_stack"], "kind", "site")
    waiting = {row["thread"] for row in waits["by_thread"] if row["kind"] == "condition"}
    assert not waiting & {"Finalizer", "Reference Handl", "Common-Cleaner"}
