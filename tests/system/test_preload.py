"""What `tapline run` sees in programs that know nothing of Tapline, and that they do not notice."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

import dotnet
from harness import TAPLINE
from harness import TRACE, events_named, need_tool, plain_build_only, program, run, stats, tapline
from preloading import SOURCES, UNMODIFIED, allocated_megabytes, leaf, need_library, record

pytestmark = plain_build_only

FORMS = ["program", "plugin"]


def build(form, compiler, source, *libraries):
    """Returns the command that runs the source's main()."""
    need_tool(compiler)
    flags = ["-shared", "-fPIC"] if form == "plugin" else []
    run(compiler, *flags, SOURCES / source, "-o", "built", *libraries)
    return [UNMODIFIED, "plugin", "./built"] if form == "plugin" else ["./built"]


def test_waits_for_locks_have_their_owner_duration_and_caller():
    mutex, rwlock = record("locks", UNMODIFIED, "locks").stdout.split()
    starts, stops = events_named("ContentionStart"), events_named("ContentionStop")
    main = starts[0]["pid"]
    seen = [(leaf(e), e["fields"]["LockID"], e["fields"]["LockOwnerThreadID"]) for e in starts]
    assert seen == [
        ("wait_for_mutex", int(mutex, 16), main),
        ("wait_to_read", int(rwlock, 16), main),
        ("wait_to_write", int(rwlock, 16), 0),
        ("give_up", int(mutex, 16), main),
    ]
    assert [event["tid"] for event in starts] == [event["tid"] for event in stops]
    for start, stop in zip(starts[:3], stops):
        assert stop["fields"]["DurationNs"] >= 20e6 <= stop["time_ns"] - start["time_ns"]
    assert not [frame for event in starts for frame in event["stack"] if "preload" in frame]
    assert not [frame for event in starts for frame in event["stack"] if "run_thread" in frame]


def test_locks_that_answer_at_once_are_no_contention():
    record("locks", UNMODIFIED, "odd_locks")
    assert not events_named("Contention")


def test_waits_for_the_librarys_own_locks_are_not_the_programs():
    record("locks", program("own_locks"))
    assert not events_named("Contention")


def test_the_programs_threads_are_recorded_and_no_others():
    record("cpu,locks", UNMODIFIED, "locks")
    waiters = [event["tid"] for event in events_named("ContentionStart")]
    assert [event["fields"]["OSThreadID"] for event in events_named("ThreadCreated")] == waiters
    assert [event["tid"] for event in events_named("ThreadTerminated")] == waiters
    creators = [leaf(event) for event in events_named("ThreadCreating")]
    assert creators == 3 * ["start_waiter"] + ["locks"]


def test_modules_come_and_go_and_dlopen_still_searches_its_callers_path():
    Path("lib").mkdir()
    Path("empty.c").write_text("int main(void) { return 0; }")
    run("cc", "-shared", "-fPIC", "empty.c", "-o", "lib/libempty.so")
    run("cc", "-D_GNU_SOURCE", SOURCES / "unmodified.c", "-o", "host", "-Wl,-rpath,$ORIGIN/lib")
    record("locks", "./host", "plugin", "libempty.so")
    loads = [Path(event["fields"]["ModuleILPath"]).name for event in events_named("ModuleLoad")]
    unloads = [Path(event["fields"]["ModuleILPath"]).name for event in events_named("ModuleUnload")]
    assert {"host", "libc.so.6", "libempty.so"} <= set(loads) and unloads == ["libempty.so"]


def cxx_plugin(source, output, *options):
    need_tool("c++")
    run("c++", "-shared", "-fPIC", SOURCES / source, "-o", output, *options)
    return f"./{output}"


def test_a_plugins_constructor_may_wait_for_a_thread_that_uses_the_hooks():
    shared = cxx_plugin("starting.cpp", "shared.so")
    own = cxx_plugin("starting.cpp", "own.so", "-static-libstdc++", "-Wl,--hash-style=sysv")
    for plugins in ([shared], [own], ["lazy", shared, own], ["global", shared, own]):
        record("locks,exceptions,alloc", UNMODIFIED, "plugin", *plugins, timeout=30)
        assert len(events_named("ExceptionThrown")) == min(len(plugins), 2)
        os.remove(TRACE)


def test_plugins_get_the_operator_new_that_goes_with_their_delete():
    own = cxx_plugin("own_new.cpp", "own.so")
    plain = cxx_plugin("throwing.cpp", "plain.so")
    other = cxx_plugin("starting.cpp", "other.so")
    for plugins in ([own, plain], [plain, own], ["global", own, other]):
        for binding in ([], ["lazy"]):
            record("alloc", UNMODIFIED, "plugin", *binding, *plugins, timeout=30)
            os.remove(TRACE)


def test_a_plugin_with_its_own_operator_new_may_wait_for_a_thread_as_it_loads():
    waiting = cxx_plugin("waiting_new.cpp", "waiting.so")
    own = cxx_plugin("own_new.cpp", "own.so")
    for plugins in ([waiting], ["global", waiting], [own, waiting]):
        run(UNMODIFIED, "plugin", "lazy", *plugins, timeout=30)
        record("alloc", UNMODIFIED, "plugin", "lazy", *plugins, timeout=30)
        os.remove(TRACE)


def test_threads_that_live_a_millisecond_are_sampled_and_leave_no_timer():
    assert int(record("cpu", UNMODIFIED, "short_threads").stdout) < 10
    served = [e for e in events_named("ThreadSample") if "serve_briefly" in e.get("stack", [])]
    # On a loaded machine, such threads tend to run between two of the kernel's ticks.
    assert 0.05e9 < sum(sample["fields"]["CpuNs"] for sample in served) < 1.5e9


@pytest.mark.parametrize("allocator", [None, "jemalloc"])
def test_sampled_allocations_add_up_to_what_was_allocated(allocator):
    env = {"LD_PRELOAD": need_library(allocator)} if allocator else {}
    record("alloc", UNMODIFIED, "allocate", env=env)
    totals = allocated_megabytes()
    # The smallest total has 2,000 samples, so these bounds are over six standard deviations.
    assert totals["allocate_small", "malloc"] == pytest.approx(600, rel=0.15)
    assert totals["allocate_zeroed", "calloc"] == pytest.approx(200, rel=0.15)
    assert totals["allocate_large", "posix_memalign"] == pytest.approx(400)


@pytest.mark.parametrize("form, allocator", [*zip(FORMS, [None, None]), ("program", "jemalloc")])
def test_exceptions_and_operator_new(form, allocator):
    env = {"LD_PRELOAD": need_library(allocator)} if allocator else {}
    record("exceptions,alloc", *build(form, "c++", "throwing.cpp"), env=env)
    thrown = events_named("ExceptionThrown")
    assert [(e["fields"]["ExceptionType"], e["fields"]["ExceptionMessage"]) for e in thrown] == [
        ("std::invalid_argument", "bad id"),
        ("shop::OutOfStock", "no more crème"),
        ("shop::Lazy", ""),
        ("int", ""),
        ("int", ""),
        ("std::bad_alloc", "std::bad_alloc"),
    ]
    assert "shop::fail<int>" in leaf(thrown[3]) and "shop::pass_on" in leaf(thrown[4])
    assert thrown[4]["fields"]["ExceptionFlags"] != thrown[3]["fields"]["ExceptionFlags"]
    totals = allocated_megabytes()
    assert totals["shop::make_many()", "new"] == pytest.approx(200, rel=0.15)
    assert sum(totals.values()) == pytest.approx(200, rel=0.15)


@pytest.mark.parametrize("form", FORMS)
def test_collections_are_recorded_beside_the_programs_own_callback(form):
    if run("pkg-config", "--exists", "bdw-gc", status=None).returncode:
        pytest.skip("libgc-dev is not installed")
    count = int(record("gc", *build(form, "cc", "collecting.c", "-lgc")).stdout)
    starts = [event["fields"] for event in events_named("GCStart")]
    assert [start["Count"] for start in starts] == list(range(1, count + 1))
    assert starts[-1]["Reason"] != starts[-2]["Reason"]
    assert 8e6 <= events_named("GCHeapStats")[-1]["fields"]["GenerationSize2"] < 9e6


def test_a_profile_records_nothing_else():
    record("gc", UNMODIFIED, "locks")
    assert not events_named("Contention") and not events_named("ThreadSample")
    assert "'speed' is not a profile" in record("speed", "true", status=2).stderr


def test_a_pipe_takes_the_events_of_every_hooked_process(start):
    os.mkfifo("pipe")
    script = '"$0" locks; "$0" locks'
    runner = start(
        TAPLINE, "run", "-o", "pipe", "--profile", "locks", "sh", "-c", script, UNMODIFIED
    )
    Path(TRACE).write_bytes(Path("pipe").read_bytes())
    assert runner.wait() == 0 and len(events_named("ContentionStop")) == 8


@pytest.mark.parametrize("form", ["dll", "apphost"])
def test_a_dotnet_program_records_its_runtimes_own_events(form, module_folder):
    _, assembly, *arguments = command = dotnet.workload("tour")
    root = Path(shutil.which("dotnet")).resolve().parent
    if form == "apphost":
        # The SDK makes one by writing the assembly's name over this mark in a template.
        mark = hashlib.sha256(b"foobar").hexdigest().encode()
        template = max(root.glob("sdk/10.*/AppHostTemplate/apphost")).read_bytes()
        host = shutil.copytree(assembly.parent, module_folder / "app") / "host"
        host.write_bytes(template.replace(mark, assembly.name.encode().ljust(len(mark), b"\0")))
        host.chmod(0o755)
        command = [host, *arguments]
    result = tapline("run", "-o", TRACE, *command, env={"DOTNET_ROOT": root})
    assert f" to {TRACE}" in result.stderr and os.listdir() == [TRACE]
    names = {kind["event"].split("_V")[0] for kind in stats(TRACE)["types"]}
    assert {"GCStart", "ContentionStart", "ExceptionThrown", "ThreadSample"} <= names
    assert not {"GCAllocationTick", "AllocationSampled"} & names
