"""The example runtime's events reach a session and LTTng. test_user_events.py has the kernel."""

import collections
import re
import shutil
from pathlib import Path

from harness import BUILD, dump, plain_build_only, run
from test_lttng import AS_USER, Session, daemon  # noqa: F401

THREADPOOL = BUILD / "bin" / "threadpool"


def check_pool(names, output):
    workers = int(re.fullmatch(r"balance 55, workers (\d+)\n", output)[1])
    counts = collections.Counter(names)
    assert counts["ThreadPoolEnqueue"] == counts["ThreadPoolDequeue"] == 10
    assert counts["ThreadPoolWorkerThreadStart"] == counts["ThreadPoolWorkerThreadStop"] == workers
    assert counts["ThreadPoolWorkerThreadAdjustmentAdjustment"] == workers
    assert counts["ContentionStart_V2"] == counts["ContentionStop_V1"] > 0


def test_a_session_records_the_pool_and_its_lock():
    output = run(THREADPOOL, 10, env={"TAPLINE_OUTPUT": "t.nettrace", "TAPLINE_LTTNG": 0}).stdout
    events = dump("t.nettrace")
    check_pool((event["event"] for event in events), output)
    threads = {event["tid"] for event in events}
    for wait in (event for event in events if event["event"] == "ContentionStart_V2"):
        assert wait["fields"]["LockOwnerThreadID"] in threads - {wait["tid"]}
        assert wait["stack"][0].endswith("lock_acquire")


@plain_build_only
def test_lttng_records_the_same(daemon, start):  # noqa: F811
    session = Session(daemon, start)
    shutil.copy(THREADPOOL, ".")
    shutil.copy(BUILD / "lib" / "libdotnet_lttng.so", ".")
    session.enable("DotNETRuntime:*")
    output = run(Path("threadpool").resolve(), 10, env=session.settings, **AS_USER).stdout
    check_pool((name.removeprefix("DotNETRuntime:") for name, _, _ in session.events()), output)
