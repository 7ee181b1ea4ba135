"""The example runtime's events reach a session and LTTng. test_user_events.py has the kernel."""

import shutil
from pathlib import Path

from bench.lttng import AS_USER
from harness import BUILD, TRACE, dump, plain_build_only, run
from threadpool import THREADPOOL, check_pool

pytest_plugins = ["lttng_session"]


def test_a_session_records_the_pool_and_its_lock():
    output = run(THREADPOOL, 10, env={"TAPLINE_OUTPUT": TRACE, "TAPLINE_LTTNG": 0}).stdout
    events = dump(TRACE)
    check_pool((event["event"] for event in events), output)
    threads = {event["tid"] for event in events}
    for wait in (event for event in events if event["event"] == "ContentionStart_V2"):
        assert wait["fields"]["LockOwnerThreadID"] in threads - {wait["tid"]}
        assert wait["stack"][0].endswith("lock_acquire")


@plain_build_only
def test_lttng_records_the_same(session):
    shutil.copy(THREADPOOL, ".")
    shutil.copy(BUILD / "lib" / "libdotnet_lttng.so", ".")
    session.enable("DotNETRuntime:*")
    output = run(Path("threadpool").resolve(), 10, env=session.settings, **AS_USER).stdout
    check_pool((name.removeprefix("DotNETRuntime:") for name, _, _ in session.events()), output)
