"""Which processes `collect --children` follows, and what it says of those that it missed."""

from pathlib import Path

import pytest

from attaching import finish, ready, start_collect, tell
from harness import TRACE, plain_build_only, program, stats, tapline, wait_until
from long_recordings import start_service
from machine import said_by_report


def listening():
    return {int(path.name.split("-")[1]) for path in Path().glob("tapline-*-socket")}


@plain_build_only
def test_a_child_whose_main_thread_has_left_is_recorded(start):
    # The child takes the commands, and its parent lives until the child's output ends.
    script = 'exec 3>&1 4<&0; exec "$0" >/dev/null < <(exec 5>&1 "$0" <&4 >&3)'
    parent = ready(start("bash", "-c", script, program("attachable"), env={"TAPLINE_ATTACH": 1}))
    wait_until(lambda: len(listening()) == 2)
    [child] = listening() - {parent.pid}
    tell(parent, "leave")
    wait_until(lambda: ") Z " in Path(f"/proc/{child}/stat").read_text())

    client = start_collect(start, parent, "--children", "-o", TRACE)
    wait_until(lambda: "client" in tapline("list", child).stdout)
    finish(client)
    finish(parent, how=None)


@plain_build_only
@pytest.mark.parametrize("follows, workers", [(True, 1), (True, 0), (False, 1)])
def test_a_worker_that_fires_and_ends_before_it_is_found_marks_the_trace(start, follows, workers):
    master = start_service(start)
    options = ["--children"] if follows else []
    client = start_collect(start, master, *options, "--providers=Service", "-o", TRACE)
    tell(master, f"fork {workers} 0")
    said = finish(client)
    is_missing = follows and workers > 0
    assert stats(TRACE)["complete"] != is_missing
    assert ("not counted as lost" in said) == ("none lost" not in said) == is_missing
    assert ("before it was attached to" in said_by_report(TRACE)) == is_missing
