"""Events with stacks, and the names that a trace gives their frames."""

import shutil
from pathlib import Path

import pytest

import dotnet
from harness import PROGRAMS, TRACE, compile_program, dump, need_tool, outside_data
from harness import plain_build_only, program, run, stats, tapline
from unwinding import PLUGINS, check_stacks_of_threads

LEAVES = {
    "Words": "fire_words",
    "Packed": "fire_packed",
    "Text": "fire_text",
    "Plain": "fire_plain",
    "ScopeStart": "fire_scope",
    "ScopeStop": "fire_scope",
}
DECLARED = {event: LEAVES[event] for event in ("Words", "Packed", "Text")}


def record(scenario, executable=None, plugins=PLUGINS, **settings):
    command = [executable or program("stacks"), scenario, *plugins]
    run(*command, env={"TAPLINE_OUTPUT": TRACE, **settings})


def fired(trace=TRACE):
    return [event for event in dump(trace) if event["provider"] == "Stacks"]


def leaves(trace=TRACE):
    return {event["event"]: event["stack"][0] for event in fired(trace) if "stack" in event}


def providers(trace=TRACE):
    return {kind["provider"] for kind in stats(trace)["types"]}


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({}, DECLARED),
        ({"TAPLINE_STACKS": 1}, LEAVES),
        ({"TAPLINE_STACKS": 0}, {}),
        ({"DOTNET_EventPipeEnableStackwalk": 1}, LEAVES),
        ({"DOTNET_EventPipeEnableStackwalk": 0}, {}),
    ],
)
def test_settings_choose_which_events_have_stacks(settings, expected):
    record("every_kind", **settings)
    assert leaves() == expected
    for stack in (event["stack"] for event in fired() if "stack" in event):
        assert stack[1] == "every_kind" and "main" in stack and stack[-1] == "_start"


def test_each_session_chooses_for_itself():
    run(program("stacks"), "three_sessions")
    assert leaves("default.nettrace") == DECLARED
    assert leaves("on.nettrace") == LEAVES
    assert providers("off.nettrace") == {"Stacks"}


def test_names_come_as_the_session_goes_and_in_rundown():
    record("every_kind")
    events = dump(TRACE)
    named = [(e["event"], e["fields"].get("MethodName")) for e in events]
    assert named.index(("MethodLoadVerbose_V1", "fire_words")) < named.index(("Words", None))
    assert ("MethodDCEndVerbose_V1", "fire_words") in named
    assert not any(name == "three_sessions" for _, name in named)
    process = next(e["fields"] for e in events if e["event"] == "ProcessInfo")
    assert process["CommandLine"].startswith(f"{program('stacks')} every_kind")
    image = next(e["fields"] for e in events if e["event"] == "Image")
    assert image["Path"] == str(program("stacks"))
    assert f"Build ID: {image['BuildId']}\n" in run("readelf", "-n", program("stacks")).stdout


def test_a_trace_names_its_frames_without_rundown_or_the_program():
    record("every_kind", shutil.copy(program("stacks"), "./moved"), TAPLINE_RUNDOWN=0)
    Path("moved").unlink()
    assert leaves() == DECLARED
    assert "Microsoft-Windows-DotNETRuntimeRundown" not in providers()


def test_plugins_that_took_turns_in_one_place_keep_their_own_names():
    record("reloading")
    assert [event["stack"][1] for event in fired()] == ["inner_200", "inner_400"] * 3


def test_threads_keep_their_own_stacks_while_plugins_come_and_go():
    record("threads")
    check_stacks_of_threads(TRACE)


def test_registered_code_is_walked_through_and_named_until_it_is_retired():
    run(program("stacks"), "jit")
    first, second, retired = (event["stack"] for event in fired("jit.nettrace"))
    assert first[1] == "before the session" and "main" in first
    assert second[1] == "in its place" and "main" in second
    assert len(retired) == 2 and retired[1].startswith("0x")


def test_a_flood_of_jit_names_is_reported_once_and_costs_no_event_or_other_name():
    result = run(program("stacks"), "much_code", env={"TAPLINE_OUTPUT": TRACE})
    assert result.stderr.count("no room for more names") == 1
    (event,) = fired()
    assert event["stack"][0] == "fire_words" and event["stack"][1].startswith("0x")
    assert "main" in event["stack"]


def test_a_stripped_program_is_named_from_its_debug_file(monkeypatch):
    need_tool("objcopy")
    run("objcopy", "--strip-all", program("stacks"), "stripped")
    record("every_kind", "./stripped")
    assert all(leaf.startswith("stripped+0x") for leaf in leaves().values())

    build_id = next(e["fields"]["BuildId"] for e in dump(TRACE) if e["event"] == "Image")
    debug_file = Path("debug", ".build-id", build_id[:2], f"{build_id[2:]}.debug")
    debug_file.parent.mkdir(parents=True)
    monkeypatch.setenv("TAPLINE_DEBUG_PATH", "absent:debug")
    shutil.copy(program("sampled"), debug_file)
    assert leaves()["Words"].startswith("stripped+0x")
    run("objcopy", "--only-keep-debug", program("stacks"), debug_file)
    assert leaves() == DECLARED


def test_a_build_id_behind_other_notes_is_found():
    notes = """.section .note.both, "a", %note; .balign 4
        .long 4, 1000, 0; .asciz "any"; .zero 1000
        .long 4, 8, 3; .asciz "GNU"; .quad 42
        .section .note.GNU-stack, "", %progbits
        """
    Path("notes.s").write_text(notes)
    source = PROGRAMS / "unwinding" / "stacks.c"
    options = ["-D_GNU_SOURCE", "-Wl,--build-id=none"]
    record("every_kind", compile_program("noted", source, "notes.s", *options))
    assert leaves()["Words"] == "fire_words"


def test_cpp_names_are_demangled():
    need_tool("c++")
    source = PROGRAMS / "unwinding" / "mangled.cpp"
    run(compile_program("mangled", source, compiler="c++"), env={"TAPLINE_OUTPUT": TRACE})
    assert leaves() == {"Added": "void shop::cart::add<int>(int)"}


def test_managed_frames_are_named_from_the_end_of_a_trace():
    trace = outside_data("nettrace/only_managed_samples.nettrace")
    lines = tapline("dump", "--format", "csv", "--event", "ThreadSample", trace).stdout
    names = ["FindByte", "InnerLoop", "Test", "Main"]
    assert lines.count("," + " < ".join(f"NoNativeStacks.Program.{name}" for name in names)) == 5004


@plain_build_only
def test_trace_event_names_the_same_frames():
    record("reloading")
    theirs = dotnet.oracle("stacks", TRACE, "Stacks").splitlines()
    assert [line.split()[:2] for line in theirs] == [
        ["stacks!.fire_words", f"libunwinding_{size}.so!.inner_{size}"] for size in (200, 400) * 3
    ]
