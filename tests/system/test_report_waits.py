"""tapline report waits and locks, on waits that were seen from outside."""

from pathlib import Path

import pytest

from harness import tapline
from reporting import MS, POOL, TASK_WAIT, Shop, Watched, columns, report, row

UNFINISHED, BEGAN_EARLIER, SUMMED = 2, 4, 8
ON_CONDITION = ["pthread_cond_wait"]


def test_waits_are_summed_by_kind_object_and_named_thread():
    script = Watched().waited(0, 300, "socket", ["Fetch"], on="127.0.0.1:5432")
    script.waited(300, 400, "lock", ["Pay"], on="till_lock", address=0x10, holder=2)
    script.waited(0, 50, "throttled", thread=2).waited(50, 250, "disk", ["Save"], 2, on="/data/log")
    trace = script.save(end=1000)
    waits = report("waits", trace)

    assert (waits["total_wait_ms"], waits["method"]) == (650, "perf events")
    assert columns(waits["by_object"], "kind", "object", "holder", "site", "wait_ms") == [
        ("socket", "127.0.0.1:5432", None, "Fetch", 300),
        ("disk", "/data/log", None, "Save", 200),
        ("lock", "till_lock", "indexer", "Pay", 100),
    ]
    assert row(waits["by_thread"], thread="indexer", kind="throttled")["wait_ms"] == 50
    assert "For 50.0 ms they were throttled" in " ".join(waits["findings"])
    assert columns(report("locks", trace)["by_lock"], "lock", "symbol", "wait_ms") == [
        ("0x10", "till_lock", 100)
    ]


def test_a_polled_wait_is_cut_to_fit_between_its_threads_own_events():
    """The lock was waited for from 100 to 300, which polling took for 85 to 304."""
    script = Watched().order(90, 95, "early").order(100, 300, "slow").order(301, 500, "late")
    script.waited(85, 294, "lock", ["Pay"], waited=219 * MS)
    script.waited(600, 700, "lock", ["Rest"], waited=105 * MS)
    trace = script.save(end=1000)

    for item, waited_ms in ("early", 0), ("slow", 200), ("late", 0):
        assert report("waits", "--where", f"item={item}", trace)["total_wait_ms"] == waited_ms
    assert columns(report("locks", trace)["by_stack"], "site", "wait_ms") == [
        ("Pay", 200),
        ("Rest", 105),
    ]
    assert report("waits", trace)["total_wait_ms"] == 219 + 105


@pytest.mark.parametrize(
    "kind, stack, call, found",
    [
        ("socket", ["Serve", "Main"], "epoll_wait", "idle"),
        ("socket", ["Serve", "Main"], "accept4", "idle"),
        ("socket", ["Fetch", "Main"], "recvfrom", "socket"),
        ("condition", [*ON_CONDITION, "worker"], "futex", "idle"),
        ("condition", [*ON_CONDITION, "await_reply", "worker"], "futex", "condition"),
        ("condition", [*ON_CONDITION, "main"], "pthread_join", "idle"),
        ("condition", [*ON_CONDITION, "uv_cond_wait", "PlatformWorkerThread"], "futex", "idle"),
        ("condition", [*ON_CONDITION, "uv_cond_wait", "await_reply"], "futex", "condition"),
        ("lock", ["worker"], "futex", "lock"),
        ("condition", [*TASK_WAIT, "Fetch", *POOL], "futex", "task"),
        ("condition", ["System.Threading.Thread.Sleep", "Doze", *POOL], "futex", "sleep"),
        ("condition", ["System.Threading.Monitor.Enter_Slowpath", "Pay"], "futex", "lock"),
        ("condition", [], "futex", "condition"),
    ],
)
def test_a_waits_stack_and_call_decide_its_kind(kind, stack, call, found):
    trace = Watched().waited(0, 100, kind, stack, call=call).save()
    waits = report("waits", trace)
    assert columns(waits["by_stack"] + waits["idle"], "kind", "wait_ms") == [(found, 100)]
    assert report("locks", trace)["total_wait_ms"] == (100 if found in ("lock", "task") else 0)


@pytest.mark.parametrize(
    "call, on, found",
    [
        ("epoll_wait", "10.0.0.7:5432", "socket"),
        ("epoll_wait", "client 10.0.0.8:40112", "idle"),
        ("epoll_wait", "listening on 0.0.0.0:80", "idle"),
        ("epoll_wait", "the answer to a client of 0.0.0.0:80", "socket"),
        ("poll", "listening on 0.0.0.0:80", "idle"),
        ("recvfrom", "client 10.0.0.8:40112", "socket"),
    ],
)
def test_an_event_loop_is_idle_unless_it_waits_for_a_peer_that_it_connected_to(call, on, found):
    waits = report("waits", Watched().waited(0, 100, "socket", ["Loop"], call=call, on=on).save())
    assert columns(waits["by_stack"] + waits["idle"], "kind") == [(found,)]
    said = f"100 ms (100.0%) was spent waiting for {on}." in waits["findings"]
    assert said == (found == "socket")


@pytest.mark.parametrize(
    "on, found", [("10.0.0.7:5432", "socket"), ("the answer to a client of 0.0.0.0:80", "idle")]
)
@pytest.mark.parametrize("poller", ["runtime.netpoll", "tokio::runtime::io::Driver::park"])
def test_a_thread_that_polls_for_others_waits_for_peers_but_not_for_them(poller, on, found):
    script = Watched().waited(0, 100, "socket", [poller], call="epoll_wait", on=on)
    waits = report("waits", script.save())
    assert columns(waits["by_stack"] + waits["idle"], "kind") == [(found,)]


def verdict(kind, stack, **wait):
    """Returns the one table that has the wait, and its kind there."""
    waits = report("waits", Watched().waited(0, 100, kind, stack, **wait).save())
    [found] = [(key, row["kind"]) for key in ("by_stack", "unclear", "idle") for row in waits[key]]
    return found


def test_a_wait_that_may_be_idle_is_shown_with_its_peer_and_counts_as_neither():
    on = "new work or 10.0.0.7:6379"
    trace = Watched().waited(0, 500, "socket", ["Serve"], call="epoll_wait", on=on).save()
    waits = report("waits", trace)
    assert columns([waits], "total_wait_ms", "idle_wait_ms", "unclear_wait_ms") == [(0, 0, 500)]
    assert columns(waits["unclear"], "object", "site", "wait_ms") == [
        ("10.0.0.7:6379", "Serve", 500)
    ]
    assert waits["findings"][1] == (
        "For another 500 ms, it is unclear whether they were idle or waiting for 10.0.0.7:6379."
    )
    assert "10.0.0.7:6379" in tapline("report", trace).stdout
    tapline("convert", trace, "--format", "folded", "--weight", "waits", "-o", "waits.folded")
    assert "unclear" in Path("waits.folded").read_text()


@pytest.mark.parametrize(
    "on, in_own_loop, in_poller",
    [
        ("the answer to a client of 0.0.0.0:80, perhaps from /run/db", "by_stack", "unclear"),
        ("new work or the answer to a client of /run/app", "unclear", "idle"),
        ("new work or /run/db", "unclear", "unclear"),
    ],
)
def test_a_loop_is_unclear_if_only_some_of_what_it_may_wait_for_is_idle(on, in_own_loop, in_poller):
    assert verdict("socket", ["Loop"], call="epoll_wait", on=on)[0] == in_own_loop
    assert verdict("socket", ["runtime.netpoll"], call="epoll_wait", on=on)[0] == in_poller


@pytest.mark.parametrize(
    "on, table", [("new work", "idle"), ("an io_uring operation", "by_stack"), ("", "unclear")]
)
def test_an_io_uring_is_idle_only_if_it_is_known_to_be(on, table):
    assert verdict("poll", ["Loop"], call="io_uring_enter", on=on)[0] == table


@pytest.mark.parametrize(
    "callers, found",
    [
        (["rb_vm_exec"], ("unclear", "condition")),
        (["rb_mutex_synchronize", "rb_vm_exec"], ("by_stack", "lock")),
        (["rb_mutex_sleep", "rb_vm_exec", "rb_mutex_synchronize"], ("unclear", "condition")),
        (["_PyEval_EvalFrameDefault"], ("unclear", "condition")),
    ],
)
def test_an_interpreter_hides_what_a_condition_is_for(callers, found):
    stack = [*ON_CONDITION, "native_sleep", *callers, "main"]
    assert verdict("condition", stack, call="futex") == found


def test_a_thread_within_a_span_is_never_idle():
    script = Watched().order(0, 102).waited(1, 101, "socket", ["Serve"], call="epoll_wait")
    assert columns(report("waits", script.save())["by_kind"], "kind") == [("socket",)]


def test_a_deadlock_from_before_the_recording_is_listed_with_its_holders():
    script, flags = Watched(), UNFINISHED | BEGAN_EARLIER
    for thread in 1, 2:
        script.waited(0, 1000, "lock", ["Swap"], thread, flags=flags, holder=3 - thread)
    locks = report("locks", script.save())
    assert columns(locks["unfinished"], "thread", "holder", "wait_ms", "began") == [
        ("main", "indexer", 1000, "before the recording"),
        ("indexer", "main", 1000, "before the recording"),
    ]


def test_a_sum_of_short_waits_has_no_longest_and_is_cut_in_proportion():
    script = Watched().waited(0, 1000, "lock", ["Pay"], waited=400 * MS, count=800, flags=SUMMED)
    locks = report("locks", script.save(), "--to", "250ms")
    assert (locks["total_wait_ms"], locks["waits"], locks["max_wait_ms"]) == (100, 200, None)
    assert "estimated" in locks["notes"][0]


def test_waits_count_only_for_the_time_that_a_rotated_file_covers():
    script = Watched(since=600).waited(0, 800, "pipe", ["Read"])
    script.waited(0, 1000, "lock", ["Pay"], 2, waited=500 * MS, count=50, flags=SUMMED)
    found = columns(report("waits", script.save())["by_kind"], "kind", "wait_ms", "waits")
    assert sorted(found) == [("lock", 200, 20), ("pipe", 200, 1)]


def test_cpu_time_counts_only_for_the_time_that_a_rotated_file_covers():
    trace = Watched(since=600).ran(550, 650, ["Spin"]).ran(650, 700, ["Spin"]).save()
    assert report("cpu", trace)["running_ms"] == 100


def test_only_a_watched_process_is_said_to_have_had_no_lock_waits():
    watched = Watched().waited(0, 10, "sleep", ["Doze"]).save("watched")
    assert "No thread was seen to wait for a lock" in tapline("report", "locks", watched).stdout
    unwatched = Shop().order(1, 2).save()
    assert "or they were not recorded" in tapline("report", "locks", unwatched).stdout


def test_wall_time_is_running_and_waiting_together():
    trace = Watched().ran(0, 30, ["Spin"]).waited(30, 100, "pipe", ["Read"]).save()
    assert columns(report("cpu", trace)["by_self"], "function", "self_ms") == [("Spin", 30)]
    wall = report("cpu", "--wall", trace)
    assert columns(wall["by_self"], "function", "self_ms") == [("Read", 70), ("Spin", 30)]
    assert (wall["running_ms"], wall["waiting_ms"]) == (30, 70)


@pytest.mark.parametrize("count, is_doubted", [(1, True), (30, False)])
def test_the_hottest_function_of_a_few_samples_is_doubted(count, is_doubted):
    script = Watched()
    for start in range(count):
        script.ran(start, start + 1, ["Spin"])
    assert ("may be chance" in report("cpu", script.save())["findings"][1]) == is_doubted


@pytest.mark.parametrize("function", ["finish_task_switch", "Spin"])
def test_the_cost_of_sampling_is_not_passed_off_as_the_programs(function):
    findings = " ".join(report("cpu", Watched().ran(0, 30, [function]).save())["findings"])
    assert ("cost of sampling" in findings) == (function != "Spin")


def test_cpu_time_is_broken_down_on_request():
    trace = Watched().ran(0, 30, ["Spin"]).ran(0, 10, [], thread=2).save()
    assert "By thread" not in tapline("report", "cpu", trace).stdout
    text = tapline("report", "cpu", "--by", "thread", trace).stdout
    assert text.split("By thread\n")[1].splitlines() == [
        "      Ran  Share  Thread  Name",
        "  30.0 ms  75.0%       1  main",
        "  10.0 ms  25.0%       2  indexer",
    ]
    assert report("cpu", trace)["unplaced_ms"] == 10
    assert (
        "cannot be broken down" in tapline("report", "gc", "--by", "line", trace, status=2).stderr
    )


def test_a_lock_wait_whose_start_is_in_an_earlier_file_counts_once():
    script = Watched().waited(0, 300, "lock", ["Pay"], flags=BEGAN_EARLIER, address=0x10)
    trace = script.contend(None, 301, stated=5000).save()
    for topic in "locks", "waits":
        assert columns([report(topic, trace)], "waits", "total_wait_ms") == [(1, 300)]


def test_dotnets_samples_of_an_idle_process_add_nothing_to_its_observed_waits():
    script = Watched().waited(0, 300, "sleep", ["Doze"])
    for at in range(0, 300, 100):
        script.sample(at, ["Doze"], managed=False)
    cpu = report("cpu", "--wall", script.save())
    assert (cpu["running_ms"], cpu["managed_ms"], cpu["waiting_ms"]) == (0, None, 300)


def test_the_share_of_a_processor_is_of_the_time_that_was_watched():
    trace = Watched(until=500).ran(0, 250, ["Spin"]).save(end=1000)
    assert "50.0% of one processor" in report("cpu", trace)["findings"][0]


def test_a_busy_machine_does_not_hide_what_else_was_waited_for():
    script = Watched().waited(0, 900, "queued", ["Spin"]).waited(0, 100, "disk", ["Save"], 2)
    assert report("waits", script.save())["findings"][1:] == [
        "For 900 ms (90.0%) they were queued: ready to run, but without a processor.",
        "100 ms (10.0%) went to disk waits in Save.",
    ]


@pytest.mark.parametrize("blocked_ms, first", [(0, "cpu"), (5, "cpu"), (300, "locks")])
def test_the_overview_leads_with_locks_only_if_they_matter(blocked_ms, first):
    script = Watched().ran(0, 500, ["Spin"])
    if blocked_ms:
        script.waited(0, blocked_ms, "lock", ["Pay"], 2)
    assert tapline("report", script.save()).stdout.split("\n\n")[1].split()[0] == first


@pytest.mark.parametrize(
    "leaves, said",
    [
        (["A", "B", "C", "D"], "32.0 ms (80.0%) of their time went to Parse and what it calls."),
        (
            ["System.A", "System.B"],
            "32.0 ms (80.0%) of their time went to Parse and what it calls.",
        ),
        (
            ["System.Hash"],
            "32.0 ms (80.0%) of their time went to Parse and what it calls, mostly System.Hash.",
        ),
        (["A"], "32.0 ms (80.0%) of their time went to A itself."),
    ],
)
def test_a_flat_profile_is_summed_up_by_the_function_that_has_most_of_it(leaves, said):
    script = Watched()
    for at in range(40):
        inner = [leaves[at % len(leaves)], "Parse"] if at < 32 else ["Reply"]
        script.ran(at, at + 1, [*inner, "Serve", "main"])
    assert report("cpu", script.save())["findings"][1] == said


def test_samples_without_a_stack_give_no_confidence_in_the_one_that_has_one():
    script = Watched().ran(100, 101, ["System.Send", "Reply"])
    for at in range(50):
        script.ran(at, at + 1, [])
    assert report("cpu", script.save())["findings"][1] == (
        "1.00 ms (2.0%) of their time went to System.Send itself, but with so few samples that may "
        "be chance."
    )


def test_an_open_lock_wait_is_not_stretched_over_the_rundown():
    locks = report("locks", Watched(until=500).contend(300, None, ["Pay"]).save(end=1000))
    assert columns(locks["unfinished"], "site", "wait_ms") == [("Pay", 200)]


def test_unplaced_time_does_not_hide_the_function_that_has_most_of_the_rest():
    script = Watched().ran(0, 900, [], thread=2)
    for at in range(30):
        script.ran(at, at + 1, ["System.Hash", "Parse"])
    assert "went to Parse and what it calls" in report("cpu", script.save())["findings"][1]
