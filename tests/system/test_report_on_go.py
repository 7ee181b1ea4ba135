"""tapline report on a Go program."""

from harness import PROGRAMS, TRACE, need_tool, plain_build_only, run, tapline
from reporting import report


@plain_build_only
def test_the_standard_library_is_not_the_programs_own_and_goroutines_are_said_to_be_unseen():
    need_tool("go")
    run("go", "build", "-o", "garden", PROGRAMS / "observing" / "garden.go", timeout=300)

    tapline("run", "-o", TRACE, "--", "./garden", "library")
    cpu = report("cpu", "--top", "all", TRACE)
    assert any(each["function"].startswith("regexp") for each in cpu["by_self"])
    own = {each["function"] for each in cpu["by_total"]}
    assert "main.weed" in own and not any(name.startswith("regexp") for name in own)

    tapline("run", "-o", "idle.nettrace", "--", "./garden", "idle")
    overview = report("idle.nettrace")
    for topic in "waits", "locks":
        assert "Goroutines' waits are not seen" in overview[topic]["findings"][1]
