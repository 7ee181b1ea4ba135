"""tapline_call_alone(). test_preload_hosts.py has it in use, around unshare() and setuid()."""

import os
from pathlib import Path

import pytest

from harness import SAMPLER, dump, not_under_tsan, program, stats

# ThreadSanitizer has a thread of its own, so no caller is ever alone.
pytestmark = not_under_tsan


@pytest.mark.parametrize("output", ["file", "pipe"])
def test_the_threads_leave_and_come_back_and_nothing_is_lost(output, start):
    settings = {"TAPLINE_OUTPUT": output, "TAPLINE_ATTACH": 1}
    settings["TAPLINE_PROVIDERS"] = f"Alone,{SAMPLER}"
    if output == "pipe":
        os.mkfifo("pipe")
    process = start(program("alone"), env=settings)
    if output == "pipe":
        Path("file").write_bytes(Path("pipe").read_bytes())
    during, after = map(int, process.communicate(timeout=60)[0].split())
    assert process.returncode == 0 and during == 0 and after >= 4
    steps = [event["fields"]["number"] for event in dump("file") if event["event"] == "Step"]
    assert steps == list(range(7)) and stats("file")["complete"]
