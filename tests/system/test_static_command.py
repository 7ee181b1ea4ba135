"""The static tapline, alone in an empty root with /proc and /tmp, as in a bare container."""

import json
import shutil
from pathlib import Path

import pytest

import dotnet
from attaching import finish, ready, tell
from harness import BUILD, ROOT, TRACE, need_unshare, plain_build_only, program, run, tapline

pytestmark = plain_build_only


@pytest.fixture
def contained():
    """The command that runs it there. It works in /tmp, which is root/tmp from outside."""
    namespace = need_unshare("--mount")
    for folder in ("root/proc", "root/tmp"):
        Path(folder).mkdir(parents=True)
    shutil.copy(BUILD / "static" / "tapline", "root")
    script = 'mount --rbind /proc root/proc && exec env -i unshare --root=root --wd=/tmp "$@"'
    return [*namespace, "sh", "-c", script, "sh", "/tapline"]


def test_it_collects_from_dotnet_and_reports_as_the_usual_build_does(start, contained):
    runtime = ready(start(*dotnet.workload("obey"), env={"TMPDIR": Path("root/tmp").resolve()}))
    client = start(*contained, "collect", "-p", runtime.pid, "-o", TRACE)
    said = client.stderr.readline()
    assert said.startswith("tapline: recording"), said
    tell(runtime, "spike")
    finish(client)

    trace = "root/tmp/t.nettrace"
    collections = json.loads(run(*contained, "report", "gc", "--json", TRACE).stdout)
    assert collections["collections"] > 0
    assert collections == json.loads(tapline("report", "gc", "--json", trace).stdout)
    report = run(*contained, "report", TRACE).stdout
    assert report == tapline("report", TRACE, cwd="root/tmp").stdout


@pytest.mark.parametrize("polls", [False, True], ids=["best method", "polling"])
def test_it_runs_and_watches_a_command_with_no_other_file(contained, polls):
    """The keeper, which launches the command and stops it for samples, is part of that file."""
    source = ROOT / "examples" / "orders" / "orders.c"
    run("cc", "-O2", "-static", "-pthread", source, "-o", "root/orders")
    refusal = [program("refuse_calls"), "perf_event_open"] if polls else []
    summary = run(*refusal, *contained, "run", "-o", TRACE, "/orders", "slow", 5).stderr
    assert ("watched by polling" if polls else "watched by") in summary
    assert "lock waits in take_payment" in run(*contained, "report", "waits", TRACE).stdout
    assert "has no hooks" in run(*contained, "run", "--profile=locks", "/tapline", status=1).stderr


def test_its_doctor_does_not_claim_to_have_looked_for_libraries(contained):
    assert "cannot look for LTTng-UST" in run(*contained, "doctor").stdout
