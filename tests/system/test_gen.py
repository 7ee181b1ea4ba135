"""`tapline gen`: what it accepts, what it refuses, and the code that it writes."""

import re
from pathlib import Path

import pytest

from harness import COMPILERS, INCLUDE, STRICT, need_tool, outside_data, plain_build_only, run
from harness import tapline

MANIFESTS = Path(__file__).parent / "manifests"
SHOP = MANIFESTS / "shop.man"

AWKWARD = """
<instrumentationManifest>
<provider name='/ "x" ??/'>
  <keyword name="errno"/><keyword name="errno!"/><keyword name="?" mask="0x8000000000000000"/>
  <valueMap name="enum">
    <map value="-1" message="日本"/><map value="2" message="a b"/><map value="3" message="a-b"/>
    <map value="0xffffffffff" message='"); abort(); /*'/>
  </valueMap>
  <bitMap name="empty"/>
  <event symbol="int main()" message="*/ #error&#10;#error ??/&#10;/* \\ &#x202e; ???)">
    <data name="class" inType="Int32" map="enum"/><data name="errno" inType="Int8" map="empty"/>
    <data name="a-b" inType="UInt8"/><data name="a b" inType="UInt8"/>
    <data name="9 lives" inType="Float"/><data name="__linux" inType="Binary"/>
    <data name="linux_count" inType="UInt8"/><data name="values" inType="String" length="2"/>
    <data name="activity" inType="GUID"/><data name="größe" inType="UInt8"/>
    <struct name="struct">
      <data name="unix" inType="UInt8"/><data name="EOF" inType="UInt8"/>
      <data name="st_mtime" inType="UInt8"/><data name="uint8_t" inType="UInt8"/>
      <data name="new" inType="UInt8" count="*"/><data name="new_count" inType="UInt8"/>
      <data name="stdin" inType="UInt8"/><data name="I" inType="UInt8"/>
    </struct>
  </event>
  <event symbol="Packed">
    <data name="payload" inType="GUID"/><data name="NULL" inType="Boolean"/>
  </event>
</provider>
<provider name="Second"><keyword name="errno" mask="4"/><valueMap name="probes"/></provider>
</instrumentationManifest>
"""


def generate(text, *options, status=0):
    Path("in.man").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tapline("gen", "in.man", "--prefix", "shop", "-o", "out", *options, status=status)


def output():
    return [Path("out", name).read_text().partition("\n")[2] for name in ("shop.h", "shop.c")]


def sample():
    return [
        (MANIFESTS / f"{name}.expected").read_text().partition("\n")[2]
        for name in ("shop.h", "shop.c")
    ]


def kept_events():
    return re.findall(r'^    \{"[^"]*", "(\w+)", ', output()[1], re.MULTILINE)


def provider(body):
    return f'<provider name="P">\n{body}\n</provider>'


def event(body):
    return provider(f'<event symbol="E">{body}</event>')


def test_output_matches_the_reviewed_sample():
    generate(SHOP.read_text())
    assert output() == sample()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: '\n <?xml version="1.0" encoding="UTF-16"?>\n' + text,
        lambda text: re.sub(r'="([^"]*)"', r" = ' \1 '", text),
        lambda text: text.replace("  <", "\u00a0 <"),
        lambda text: re.sub(r' (\w+=")', r" e:\1", re.sub(r"<(/?)(?=\w)", r"<\1e:", text)),
        lambda text: text.replace("<event ", '<!-- a --><event xmlns:name="n" my:note="n" '),
        lambda text: text.replace("inType", "INTYPE").replace("UInt64", "win:uint64"),
        lambda text: text.replace("<event ", "<Event ").replace("</event>", "</Event>"),
    ],
)
def test_the_way_a_manifest_is_saved_changes_nothing(save):
    generate(save(SHOP.read_text()))
    assert output() == sample()


@plain_build_only
@pytest.mark.parametrize("compiler", COMPILERS)
def test_output_compiles_without_warnings(compiler):
    need_tool(compiler)
    Path("awkward.man").write_text(AWKWARD)
    tapline("gen", "awkward.man", "--prefix", "awkward")
    tapline("gen", MANIFESTS / "kinds.man", "--prefix", "kinds")
    tapline("gen", MANIFESTS / "kinds.man", "--prefix", "none", "--exclude", "*")
    tapline("gen", MANIFESTS / "kinds.man", "--prefix", "tables", "--tables")
    headers = [f"-include{name}.h" for name in ("errno", "stdio", "sys/stat", "complex")]
    sources = ["kinds.c", "none.c", "tables.c"]
    check = [compiler, *COMPILERS[compiler], *STRICT, INCLUDE, "-fsyntax-only"]
    run(*check, *sources)
    run(*check, "-DTAPLINE_DISABLED", *sources)
    run(*check, "-D_GNU_SOURCE", "-Dunix=1", "-Dlinux=1", "-trigraphs", *headers, "awkward.c")


@plain_build_only
@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_runtimes_manifest_compiles_without_warnings(compiler):
    need_tool(compiler)
    manifest = outside_data("manifests/ClrEtwAll.man")
    tapline("gen", manifest, "--prefix", "plain")
    tapline("gen", manifest, "--prefix", "raw", "--coreclr")
    run(compiler, *COMPILERS[compiler], *STRICT, INCLUDE, "-fsyntax-only", "plain.c", "raw.c")


CALLER = """
#include "out/shop.h"
int main(void)
{
    int calls = 0;
    shop_fire_OrderPlaced((uint64_t)++calls, shop_Payment_Gift_card);
    shop_fire_OrderPlaced_with_activity(NULL, (uint64_t)++calls, 0);
    return calls + shop_enabled_OrderPlaced() + (shop_provider_Shop() != NULL);
}
"""


@plain_build_only
@pytest.mark.parametrize("compiler", ["gcc", "g++"])
@pytest.mark.parametrize("sources", [[], ["out/shop.c"]])
def test_tracing_that_is_compiled_out_needs_no_library(compiler, sources):
    generate(SHOP.read_text())
    Path("main.c").write_text(CALLER)
    run(compiler, *COMPILERS[compiler], *STRICT, INCLUDE, "-DTAPLINE_DISABLED", "main.c", *sources)
    run("./a.out")


@plain_build_only
@pytest.mark.parametrize("options", [[], ["--exclude", "OrderPlaced"]])
def test_calls_are_type_checked(options):
    generate(SHOP.read_text(), *options)
    Path("main.c").write_text(CALLER.replace("shop_Payment_Gift_card", '"card"'))
    result = run("gcc", *STRICT, INCLUDE, "-fsyntax-only", "main.c", status=1)
    assert "argument 2 of" in result.stderr


@pytest.mark.parametrize(
    "options, kept",
    [
        (["--include", "Paid, orderplaced"], ["OrderPlaced", "Paid"]),
        (["--include", "Shop:*", "--exclude", "Paid"], ["OrderPlaced", "OrderPacked"]),
        (["--exclude", "Shop:Order*", "--exclude", "OrderPacked"], ["Paid"]),
        (["--include", "events.lst"], ["OrderPacked", "Paid"]),
    ],
)
def test_lists_choose_events(options, kept):
    Path("events.lst").write_text("# wanted\r\n\r\n Shop : Paid \r\nOrderPacked # too", "utf-16")
    generate(SHOP.read_text(), *options)
    assert kept_events() == kept


@pytest.mark.parametrize(
    "text, message", [("Payed", "no event that matches"), ("", "is empty"), ("no/file", "open")]
)
def test_a_list_that_chooses_nothing_is_refused(text, message):
    assert message in generate(SHOP.read_text(), "--include", text, status=1).stderr


def test_what_is_left_out_gets_a_default():
    generate(
        provider(
            '<keyword name="A"/><keyword name="B" mask="1"/><keyword name="C"/>'
            '<event task="Job" opcode="Start" keywords="A C"/>'
            '<event value="1" version="2" level="2" message="%1!s! is 5%%%nfull"/>'
            '<event name="Last one" keywords="win:ResponseTime"/>'
        )
    )
    rows = re.sub(r"\s+", " ", output()[1])
    assert '{"P", "JobStart", 2, 0, 4, 1, 0x6, 0, 0, NULL, "Job", NULL}' in rows
    assert '{"P", "Event1_V2", 1, 2, 2, 0, 0x0, 0, 0, NULL, NULL, "%1 is 5% full"}' in rows
    assert '{"P", "Last one", 3, 0, 4, 0, 0x1000000000000, 0, 0, NULL, NULL, NULL}' in rows
    assert "shop_fire_Last_one(void)" in output()[0]


@pytest.mark.parametrize("options", [[], ["--tables"]])
def test_no_name_of_the_generators_own_is_denied_to_an_event(options):
    names = ["count", "probes", "schemas", "open"]
    generate(provider("".join(f'<event symbol="{name}"/>' for name in names)), *options)
    assert kept_events() == names


def test_a_provider_sets_the_default_for_stacks():
    generate('<provider name="P" stack="true"><event/><event stack="false"/></provider>')
    assert re.findall(r"0x0, (\w+),\n", output()[1]) == ["TAPLINE_SCHEMA_STACK", "0"]


INTEGER = '<data name="N" inType="UInt8"/>'
MISTAKES = {
    "mismatched tag": provider('<event symbol="E"></evnet>'),
    "<evnet> does not belong here": provider("<evnet/>"),
    "has no attribute 'keyword'; it takes: symbol": provider('<event keyword="K"/>'),
    "stray text 'level": provider('<event symbol="E"> level="Error" </event>'),
    "has no keyword 'K'": provider('<event keywords="K"/>'),
    "has no level 'Loud'": provider('<event level="Loud"/>'),
    "has no opcode 'Go'": provider('<event opcode="Go"/>'),
    "has no task 'Wrok'": provider('<task name="Work"/><event task="Wrok"/>'),
    "has no template 'T'": provider('<event template="T"/>'),
    "has no map 'M'": event('<data name="N" inType="UInt8" map="M"/>'),
    "string table has no 'S'": provider('<event message="$(string.S)"/>'),
    "comes earlier": provider('<event extends="Later"/><event symbol="Later"/>'),
    "both a template and": provider(f'<template tid="T"/><event template="T">{INTEGER}</event>'),
    "number from 0 to 65535": provider('<event value="65536"/>'),
    "must be true or false": provider('<event stack="maybe"/>'),
    "'7, version 0' is already": provider('<event symbol="A" value="7"/><event value="7"/>'),
    "'A' is already declared on line 2": provider('<event symbol="A"/><event symbol="A"/>'),
    "shop_fire_A_B clashes": provider('<event symbol="A-B"/><event symbol="A.B"/>'),
    "already a field 'N'": event(INTEGER * 2),
    "needs inType": event('<data name="N"/>'),
    "unknown inType 'int'; use one of: Int8": event('<data name="N" inType="int"/>'),
    "integer field that comes earlier": event(f'<data name="A" inType="Int8" count="N"/>{INTEGER}'),
    "in the same <struct>": event(
        f'{INTEGER}<struct name="S"><data name="A" inType="Int8" count="N"/></struct>'
    ),
    "use count for an array": event('<data name="A" inType="Int8" length="2"/>'),
    "nothing to record": event('<data name="A" inType="Int8" count="0"/>'),
    "length must be a number": event(
        f'{INTEGER}<data name="A" inType="Binary" length="N" count="2"/>'
    ),
    "only an integer can have a map": event('<data name="A" inType="Float" map="M"/>'),
    "needs <data> inside": event('<struct name="S"/>'),
    "more than 1024 fields": event(INTEGER * 1025),
    "structs nest more than 16": event('<struct name="S">' * 17 + INTEGER + "</struct>" * 17),
    "elements nest more than 64": event('<struct name="S">' * 100_000),
    "within 4000 bytes": provider(f'<event message="{"x" * 4001}"/>'),
    "out of a provider's name": '\n<provider name="a:b"/>',
    "'LEVEL' is given twice": provider('<event LEVEL="Error" e:level="Verbose"/>'),
    "write & as &amp;": provider('<event message="this & that"/>'),
    "between straight quotes": provider("<event symbol=“E”/>"),
    "around several providers": '<provider name="A"/>\n<provider name="B"/>',
    "to the very start": '<!-- a -->\n<?xml version="1.0"?><provider name="A"/>',
    "before its last closing tag": '\n<provider name="A">',
    "save the file as UTF-8": provider('<event symbol="é"/>').encode("latin-1"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_its_line_and_leaves_no_output(message):
    error = generate(MISTAKES[message], status=1).stderr
    assert error.startswith("tapline: in.man:2: ") and message in error
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "data", ['"SID"', '"Binary"', '"CountedUnicodeString"', '"UnicodeString" length="2"']
)
def test_what_the_runtimes_layout_cannot_hold_is_refused(data):
    error = generate(event(f'<data name="A" inType={data}/>'), "--coreclr", status=1).stderr
    assert "in.man:2: " in error and "runtime's layout" in error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_nothing_hides_behind_a_nul(encoding):
    Path("list").write_text("OrderPlaced\n\0NoSuchEvent", encoding)
    assert "holds a NUL" in generate(SHOP.read_text(), "--include", "list", status=1).stderr


def test_a_failed_write_leaves_no_drafts():
    Path("out/shop.h").mkdir(parents=True)
    assert "cannot write out/shop.h" in generate(SHOP.read_text(), status=1).stderr
    assert [path.name for path in Path("out").iterdir()] == ["shop.h"]


@pytest.mark.parametrize("arguments", [[SHOP], [SHOP, "--prefix", "a-b"], ["--prefix", "a"]])
def test_wrong_usage_exits_with_2(arguments):
    assert "tapline gen --help" in tapline("gen", *arguments, status=2).stderr
