"""Help, man pages and shell completion all describe the same commands and options."""

import re
import shlex
from pathlib import Path

import pytest

from harness import BUILD, need_tool, plain_build_only, run, tapline

SHARE = BUILD / "share"


@pytest.fixture(scope="module")
def helps():
    names = re.findall(r"^  (\w+)  ", tapline("--help").stdout, re.M)
    assert {"run", "collect", "report"} <= set(names)
    return {name: tapline(name, "--help").stdout for name in names}


def options_of(text):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M)


def test_each_command_has_an_example_that_uses_its_own_options(helps):
    for name, text in helps.items():
        words = shlex.split(text.split("\nExample:\n")[1])
        assert words[:2] == ["tapline", name]
        assert tapline(name, "--help", *words[2:]).stdout == text


def test_help_takes_a_commands_name(helps):
    assert tapline("help", "dump").stdout == helps["dump"]


@pytest.mark.parametrize(
    "typed, meant",
    [("colect", "collect"), ("rnu", "run"), ("Dump", "dump"), ("stat", "stats")]
    + [("snap", "snapshot"), ("reprots", "report"), ("generate", None), ("", None), ("é", None)],
)
def test_a_mistyped_command_gets_a_suggestion(typed, meant):
    remedy = f"did you mean '{meant}'?" if meant else "'tapline --help' lists them"
    assert tapline(typed, status=2).stderr == f"tapline: '{typed}' is not a command; {remedy}\n"


@plain_build_only
def test_man_pages_say_all_that_help_does(helps):
    need_tool("groff")

    def rendered(name):
        result = run(
            "groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=500n", SHARE / "man1" / name
        )
        assert result.stderr == ""
        return " ".join(result.stdout.split())

    overview = rendered("tapline.1")
    for name, text in helps.items():
        assert f"tapline-{name}(1)" in overview
        page = rendered(f"tapline-{name}.1")
        for line in re.sub("^(Usage|Example):", "", text, flags=re.M).splitlines():
            assert " ".join(line.split()) in page


def complete_in_bash(line):
    script = """source "$0"; compopt() { :; }
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _tapline tapline "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    return run("bash", "-c", script, SHARE / "bash" / "tapline", *line.split(" ")).stdout.split()


def complete_in_fish(line):
    need_tool("fish")
    script = "source $argv[1]; complete --do-complete $argv[2]"
    result = run(
        "fish", "-N", "-c", script, SHARE / "fish" / "tapline.fish", line, env={"HOME": "."}
    )
    return [row.split("\t")[0] for row in result.stdout.splitlines()]


def complete_in_zsh(line):
    """zsh completes only on a terminal, so this types the line and Tab, and reads it back."""
    need_tool("zsh")
    Path("setup").write_text(
        f"""fpath=({shlex.quote(str(SHARE / "zsh"))} $fpath); autoload compinit; compinit -u -D
        finish() {{ zle complete-word; print -r -- $BUFFER >completed; exit }}
        zle -N finish; bindkey '^I' finish; print is-ready"""
    )
    script = """zmodload zsh/zpty; zpty shell zsh -f; zpty -w shell source ./setup
        zpty -r shell seen '*is-ready*'; zpty -wn shell "$0"$'\\t'; zpty -r shell"""
    run("zsh", "-f", "-c", script, line, status=None, timeout=60, errors="replace")
    return Path("completed").read_text().split()[-1:]


@plain_build_only
@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_shells_complete_commands_options_and_values(complete):
    assert complete("tapline sna") == ["snapshot"]
    assert complete("tapline report --wa") == ["--wall"]
    assert complete("tapline report thre") == ["threadpool"]
    assert complete("tapline convert --format spe") == ["speedscope"]


@plain_build_only
def test_bash_offers_exactly_each_commands_options(helps):
    for name, text in helps.items():
        assert complete_in_bash(f"tapline {name} --") == options_of(text)
