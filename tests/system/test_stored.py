"""What a release has stored opens, whole, in every later one.

stored/ has one archive for each version of the formats, and those are never made anew. Each holds
the trace of `every_type types` with its dump, and what `host end_abruptly kill 22000` left when it
ran with stacks and a 1 MB buffer. From version 2, each also has a file of many processes, and what
`stats --processes` said of that and of the crash; and a crash among scopes, whose records share
their ids, with its dump and a compressed copy; and `observed short_waits` as seen from outside,
with its dump and the CPU time that `report cpu` found in a part of it.
"""

import json
import tarfile
from pathlib import Path

import pytest

from harness import dump, json_lines, processes, stats, tapline
from hosting import numbers, pairs
from reporting import report

ARCHIVES = sorted((Path(__file__).parent / "stored").glob("*.tar.xz"))


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda archive: archive.name)
def unpacked(request, own_folder):
    with tarfile.open(request.param) as archive:
        archive.extractall()


def test_a_stored_trace_gives_the_same_events():
    def facts(events):
        keys = "time_ns", "tid", "event", "fields", "activity", "related_activity"
        return [[event.get(key) for key in keys] for event in events]

    assert Path("types.jsonl").exists()
    for path in Path().glob("*.jsonl"):
        for trace in Path().glob(f"{path.stem}.nettrace*"):
            assert facts(dump(trace)) == facts(json_lines(path.read_text()))


def test_a_stored_crash_gives_every_event_with_its_stack():
    tapline("recover", "crash.nettrace", "-o", "whole")
    assert pairs("--provider", "Host", "whole") == numbers(1, 22000)
    assert all(event["stack"] for event in dump("--provider", "Host", "whole"))
    assert stats("whole")["lost"] == 0


def test_stored_processes_stay_what_they_were():
    assert len(processes("types.nettrace")) == 1
    for path in Path().glob("*.json"):
        expected = json.loads(path.read_text())["processes"]
        found = processes(path.with_suffix(".nettrace"))
        assert [{key: new[key] for key in old} for old, new in zip(expected, found)] == expected


def test_stored_samples_keep_their_stretches():
    for path in Path().glob("*.cpu"):
        part = report("cpu", "--from", "200ms", "--to", "400ms", path.with_suffix(".nettrace"))
        assert part["running_ms"] == pytest.approx(float(path.read_text()), abs=0.01)
