"""The manual's examples build and run, and what it links to or names exists."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, INCLUDE, LIBRARY, ROOT, TAPLINE, TRACE, compile_program, dump
from harness import need_unshare, plain_build_only, run, tapline, tapline_settings, wait_until
from observing import POLLING, words_for

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SYMPTOMS = "docs/symptoms.md"
WARNINGS = ("-Wall", "-Wextra", "-Werror")

pytestmark = plain_build_only
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def examples():
    for page in PAGES:
        for number, source in enumerate(blocks(page, "c"), 1):
            if "#include" in source:
                yield pytest.param(page, source, id=f"{page.name}-{number}")


def record_the_readmes_program():
    Path("shop.c").write_text(blocks(ROOT / "README.md", "c")[0])
    run(compile_program("shop", "shop.c"), env={"TAPLINE_OUTPUT": "shop.nettrace"})
    return "shop.nettrace"


@pytest.mark.parametrize("page, source", examples())
def test_examples_build_and_run(page, source):
    Path("example.c").write_text(source)
    inputs = ["example.c", *WARNINGS]
    if '#include "shop.h"' in source:
        Path("shop.man").write_text(blocks(page, "xml")[0])
        tapline("gen", "shop.man", "--prefix", "shop")
        inputs.append("shop.c")
    if "int main(" not in source:
        generated = next(BUILD.glob("manifests/*/dotnet.h")).parent
        run("cc", "-c", INCLUDE, f"-I{generated}", *inputs)
    elif "<tapline/reader.h>" in source:
        example = compile_program("example", *inputs, "-ltapline-reader")
        assert run(example, record_the_readmes_program()).stderr == ""
    else:
        settings = tapline_settings(output=TRACE, providers="*:::EventCounterIntervalSec=0.1")
        assert run(compile_program("example", *inputs), env=settings).stderr == ""
        assert dump(TRACE)


def only_block(page, language, text):
    [block] = [block for block in blocks(ROOT / page, language) if text in block]
    return block


def commands_of(session):
    return "".join(re.findall(r"^\$ (.*\n)", session, re.M))


@pytest.fixture
def shell(monkeypatch):
    """Runs lines as a reader would, who has installed this build, and gives all that they print.
    They have a PID namespace of their own, so a name finds only what they started."""
    namespace = need_unshare("--pid", "--fork", "--mount-proc", "--kill-child")
    flags = f"Cflags: {INCLUDE}\nLibs: {' '.join(LIBRARY)}\n"
    Path("tapline.pc").write_text(f"Name: tapline\nDescription:\nVersion: 0\n{flags}")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(Path.cwd()))
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{BUILD}/bin", prepend=os.pathsep)
    shutil.copytree(ROOT / "examples" / "orders", "examples/orders")

    def run_lines(lines, user=()):
        script = f"exec 2>&1\n{lines}"
        return run(*namespace, *user, "bash", "-e", "-o", "pipefail", "-c", script).stdout

    return run_lines


def run_on_orders(shell, session, user=()):
    """A reader needs longer to type the next line than the server does to start its workers."""
    shell(only_block(SYMPTOMS, "sh", "orders.c"))
    started = "until [ $(ls /proc/$!/task | wc -l) = 5 ]; do sleep 0.01; done"
    return shell(commands_of(session).replace("&\n", f"&\n{started}\n"), user)


@pytest.mark.parametrize("polls", [False, True], ids=["best method", "plain user, polling"])
def test_the_readme_finds_the_lock(shell, polls):
    Path("bin").mkdir()
    shutil.copy(TAPLINE, "bin")  # another user may not reach the build
    session = only_block("README.md", "console", "orders")
    printed = run_on_orders(shell, session, words_for(POLLING) if polls else [])
    for finding in "went to lock waits in take_payment.", "was spent waiting for ledger.":
        assert finding in session and finding in printed
    assert "Other topics need a program's own events" in printed


@pytest.mark.parametrize(
    "command, finding",
    [
        ("report waits", r"  sleep +call_bank\n"),
        ("report cpu", r"of their time went to find_customer itself"),
        ("report heap -p", r"B +resident\n"),
        ("report heap leak", r"came from malloc in make_receipt"),
        ("diff", r"self time +(- +)?find_customer\n"),
    ],
)
def test_each_symptom_leads_to_its_cause(shell, command, finding):
    session = only_block(SYMPTOMS, "console", f"$ tapline {command}")
    assert re.search(finding, session)
    assert re.search(finding, run_on_orders(shell, session))


def test_the_hung_server_has_a_deadlock(shell):
    session = only_block(SYMPTOMS, "console", "$ tapline stacks")
    assert "A deadlock" in session
    # It takes the workers a moment to get into it.
    wait_until(lambda: "A deadlock" in run_on_orders(shell, session))


def without_what_varies(text):
    """A time and the process and thread ids open each line of a dump. What a recording has seen
    from outside differs with each run and machine."""
    text = re.sub(r"recorded [\d,]+ events| \(.*\)|; watched by [^;]*", "", text)
    return re.sub(r"^\d+\.\d+ \d+/\d+ |^\$ .*\n", "", text, flags=re.M)


def test_the_readme_shows_its_programs_real_output(shell):
    Path("shop.c").write_text(blocks(ROOT / "README.md", "c")[0])
    session = only_block("README.md", "console", "shop.c")
    assert without_what_varies(shell(commands_of(session))) == without_what_varies(session)


# What the shell examples take for granted, as the lines that provide it.
BUILT = "cc first.c -o shop $(pkg-config --cflags --libs tapline)\n"
RECORDED = f"""{BUILT}tapline run -o shop.nettrace -- sh -c './shop; orders busy 100'
    mkdir traces; cp shop.nettrace traces\n"""
RUNNING = "shop & until tapline list -p $! >/dev/null; do sleep 0.01; done\n"


@pytest.mark.parametrize(
    "page, text, given",
    [
        ("counters", "TAPLINE_OUTPUT", BUILT),
        ("exports", "--html", RECORDED),
        ("long-recordings", "--detach", RUNNING),
        ("manifests", "tapline gen", ""),
        ("parquet", "tapline convert", RECORDED),
        ("queries", "tapline query", RECORDED),
        ("recording", "tapline run", BUILT),
        ("recording", "tapline recover", RECORDED),
        ("reports", "--span", RECORDED),
        ("stack-dumps", "tapline stacks", RUNNING),
        ("stacks", "tapline run", BUILT),
        ("symbols", "--stacks lines", RECORDED),
        ("unmodified-programs", "-- threadpool", ""),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_shell_examples_succeed(shell, page, text, given):
    """The others need a service, another tool, a receiver or the reader's Ctrl-C."""
    Path("first.c").write_text(blocks(ROOT / "README.md", "c")[0])
    Path("main.c").write_text(blocks(ROOT / "docs/manifests.md", "c")[0])
    Path("shop.man").write_text(blocks(ROOT / "docs/manifests.md", "xml")[0])
    shell(given + only_block(f"docs/{page}.md", "sh", text))


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*\]\((docs/.*)\) \|", (ROOT / "README.md").read_text(), re.M)
    assert sorted(ROOT / path for path in listed) == sorted(ROOT.glob("docs/*.md"))


@each_page
def test_commands_have_the_options_that_are_shown(page):
    lines = re.findall(r"(?:^|^\$ |`)tapline ([a-z]+)([^`|#\n]*)", page.read_text(), re.M)
    for command, rest in set(lines):
        known = re.findall(r"--?[a-z][\w-]*", tapline(command, "--help").stdout)
        unquoted = re.sub(r"'[^']*'", "", rest.split(" -- ")[0])
        shown = re.findall(r"(?<= )--?[a-z][\w-]*", unquoted)
        assert set(shown) <= set(known), command


@pytest.fixture(scope="module")
def words_of_the_code():
    folders = [ROOT / name for name in ("include", "src", "cmake", "manifests", "scripts")]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    text = "".join(path.read_text() for path in [ROOT / "CMakeLists.txt", *files])
    settings = re.findall(r'"([A-Z_]+)"', text)  # which the code names without their prefix
    return {*re.findall(r"\w+", text), *(f"TAPLINE_{name}" for name in settings)}


@each_page
def test_functions_macros_and_settings_exist(page, words_of_the_code):
    names = re.findall(r"\b(?:tapline|TAPLINE|tl)_\w*[^\W_]\b", page.read_text())
    assert set(names) - words_of_the_code == set()
