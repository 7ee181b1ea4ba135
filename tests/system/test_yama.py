"""Watching as a plain user of Ubuntu does: by polling, on a kernel with Yama.
programs/observing/under_yama.sh is what runs there."""

from collections import defaultdict

import pytest

from guest import run_in_guest
from harness import PROGRAMS, TAPLINE, dump, plain_build_only
from recording import BYSTANDER, functions

pytestmark = [plain_build_only, pytest.mark.needs_test_kernel]


@pytest.fixture(scope="module")
def results(module_folder):
    programs = (TAPLINE, BYSTANDER, "setpriv", "prlimit")
    return run_in_guest(module_folder, PROGRAMS / "observing/under_yama.sh", programs)


def test_run_samples_a_grandchild_and_an_orphan_and_sees_their_waits(results):
    assert "watched by polling" in (results / "run.txt").read_text()
    processes = defaultdict(set)
    for event in dump(results / "tree.nettrace"):
        for function in functions(event):
            processes[function].add(event["pid"])
    assert len(processes["work"]) == 2 and processes["rest"] == processes["work"]


@pytest.mark.parametrize("command", ["report", "stacks"])
def test_a_process_that_is_no_descendant_is_refused_with_the_cause(results, command):
    assert "kernel.yama.ptrace_scope" in (results / f"{command}.txt").read_text()


def test_a_command_that_may_not_be_watched_runs_and_the_cause_is_named(results):
    said = (results / "refused.txt").read_text()
    assert "ran\n" in said and "kernel.yama.ptrace_scope" in said
