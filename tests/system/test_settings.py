"""Recording from the environment's settings."""

import os
import shutil
import stat

import pytest

from harness import RECORD, TRACE, dump, need_root, plain_build_only, program, run, stats
from hosting import HOST, files, host, pairs


def shop_events(env, trace=TRACE):
    result = run(HOST, "fire_shop", env=env)
    assert result.stdout == "done\n"
    return [event["event"] for event in dump(trace)], result.stderr


def test_without_settings_nothing_is_made():
    assert run(HOST, "fire", 10).stderr == ""
    assert files() == []


def test_exit_delivers_the_last_event_of_idle_and_ended_threads_and_of_exit_handlers():
    host("exit_with_threads")
    assert sorted(pairs(TRACE)) == [(1, 1), (2, 1), (3, 1), (4, 1)]
    assert files() == [TRACE] and stats(TRACE)["complete"]
    assert stat.S_IMODE(os.stat(TRACE).st_mode) == 0o600


@pytest.mark.parametrize(
    "providers, expected",
    [
        ("shop", ["Order", "Stock", "State"]),
        ("Shop:orders", ["Order", "State"]),
        ("SHOP:Orders+STOCK:Informational", ["Order", "State"]),
        (' "Other , Shop : 0x10 : verbose" ', ["Stock", "State"]),
        ("Shop:10", ["Stock", "State"]),
        ("S*::4,", ["Order", "State"]),
        ("Other", []),
    ],
)
def test_providers_are_chosen_as_people_type_them(providers, expected):
    assert shop_events({**RECORD, "TAPLINE_PROVIDERS": providers}) == (expected, "")


def test_rundown_can_be_turned_off():
    assert shop_events({**RECORD, "TAPLINE_RUNDOWN": " Off "}) == (["Order", "Stock"], "")


@pytest.mark.parametrize("prefix", ["DOTNET_", "COMPlus_"])
@pytest.mark.parametrize("config, expected", [("Shop", []), ("Shop::4", ["Order"])])
def test_dotnets_settings_mean_what_they_do_there(prefix, config, expected):
    settings = {
        "EnableEventPipe": 1,
        "EventPipeConfig": config,
        "EventPipeRundown": 0,
        "EventPipeCircularMB": "a",
    }
    env = {prefix + name: value for name, value in settings.items()}
    assert shop_events(env, "trace.nettrace") == (expected, "")


def test_the_pid_is_expanded_and_our_settings_win(start):
    env = {"DOTNET_EnableEventPipe": 1, "DOTNET_EventPipeOutputPath": "theirs"}
    process = start(HOST, "fire", 1, env={**env, "TAPLINE_OUTPUT": "{pid}-{pid}.nettrace"})
    process.communicate()
    assert files() == [f"{process.pid}-{process.pid}.nettrace"]


def test_a_host_can_opt_out_of_dotnets_settings():
    env = {"DOTNET_EnableEventPipe": 1}
    run(program("host_ignoring_dotnet"), "fire", 1, env=env)
    run(HOST, "fire", 1, env={**env, "TAPLINE_DOTNET_SETTINGS": 0})
    assert files() == []
    run(program("host_ignoring_dotnet"), "fire", 1, env={**env, **RECORD})
    assert files() == [TRACE]


@pytest.mark.parametrize(
    "name, value, complaint, records",
    [
        ("OUTPUT", "missing/\033[2J", "missing/?[2J': No such file or directory", False),
        ("OUTPUT", ".", "Is a directory", False),
        ("BUFFER_DIR", "missing", "cannot keep a buffer in", False),
        ("PROVIDERS", "Shop:1:loud", "TAPLINE_PROVIDERS: 'loud' is not a level", False),
        ("PROVIDERS", "Shop:ordres", "provider 'Shop' has no keyword 'ordres'", True),
        ("BUFFER_MB", "lots", "TAPLINE_BUFFER_MB: 'lots' is not a number of megabytes", True),
        ("WHEN_FULL", "panic", "TAPLINE_WHEN_FULL: 'panic' is not wait, drop", True),
        ("RUNDOWN", "maybe", "TAPLINE_RUNDOWN: 'maybe' is neither 0 nor 1", True),
    ],
)
def test_a_bad_setting_gets_one_line_and_the_program_runs_on(name, value, complaint, records):
    result = host("fire_shop", env={f"TAPLINE_{name}": value})
    assert result.stdout == "done\n"
    assert result.stderr.startswith("tapline: ") and result.stderr.count("\n") == 1
    assert complaint in result.stderr
    assert files() == ([TRACE] if records else [])


def test_a_named_pipe_may_get_its_reader_late(start):
    os.mkfifo("pipe")
    process = start(HOST, "fire", 1000, env={"TAPLINE_OUTPUT": "pipe"})
    assert stats("pipe")["events"] == 1000
    assert process.wait() == 0


@plain_build_only
def test_a_setuid_program_ignores_all_settings():
    need_root()
    os.chmod(".", 0o777)
    shutil.copy(program("host_static"), "host")
    os.chown("host", 65534, 65534)
    os.chmod("host", 0o4755)
    run("./host", "fire", 1, env={**RECORD, "TAPLINE_ATTACH": 1})
    assert files() == ["host"]
