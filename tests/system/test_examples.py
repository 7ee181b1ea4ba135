"""The programs in the README, the manual and examples/ do what is said of them."""

import collections
import re
import shlex
from pathlib import Path

import pytest

from harness import BUILD, ROOT, compile_program, dump, run, tapline


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def without_what_varies(text):
    """A time and the process and thread ids open each line of a dump."""
    return re.sub(r"^\d+\.\d+ \d+/\d+ ", "", text, flags=re.M)


def test_the_readme_shows_its_programs_real_output():
    Path("shop.c").write_text(blocks("README.md", "c")[0])
    compile_program("shop", "shop.c", "-Wall", "-Wextra", "-Werror")
    session = re.findall(r"^\$ tapline (.*)\n([^$]*)", blocks("README.md", "console")[0], re.M)
    assert len(session) == 2
    for command, shown in session:
        result = tapline(*shlex.split(command))
        assert without_what_varies(result.stdout + result.stderr) == without_what_varies(shown)


@pytest.mark.parametrize("title", ["serve.c", "script.c", "cache.c"])
def test_the_manuals_programs_fire_events(title):
    page = blocks("docs/instrumenting.md", "c")
    Path(title).write_text(next(block for block in page if block.startswith(f"/* {title} ")))
    executable = compile_program("example", title, "-Wall", "-Wextra", "-Werror")
    run(executable, env={"TAPLINE_OUTPUT": "t.nettrace"})
    assert Path(title).stem in {event["provider"].lower() for event in dump("t.nettrace")}


def test_wordcount_counts_and_traces_each_file():
    folder = ROOT / "src" / "base"
    words = {path: re.findall(rb"[a-z]+", path.read_bytes().lower()) for path in folder.iterdir()}
    result = tapline("run", "-o", "t.nettrace", BUILD / "bin" / "wordcount", folder)

    counts = collections.Counter(word.decode() for found in words.values() for word in found)
    commonest = sorted(counts, key=lambda word: (-counts[word], word))[:5]
    assert result.stdout == "".join(f"{counts[word]:8} {word}\n" for word in commonest)

    opened, traced = {}, {}
    for event in dump("t.nettrace"):
        if event["event"] == "FileStart":
            opened[event["tid"]] = Path(event["fields"]["path"])
        elif event["event"] == "FileStop":
            traced[opened.pop(event["tid"])] = event["fields"]["words"]
    assert traced == {path: len(found) for path, found in words.items()}
