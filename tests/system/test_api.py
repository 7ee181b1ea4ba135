"""Fields that find their type, messages, and spans that outlive a block."""

import json
import re
from pathlib import Path

import pytest

from harness import COMPILERS, INCLUDE, PROGRAMS, RECORD, STRICT, TRACE, compile_program, dump
from harness import ROOT, events_named, need_tool, plain_build_only, program, run, tapline
from reporting import report

SOURCES = PROGRAMS / "macros"
TRACE_ID, PARENT_ID = "4bf1" * 8, "00f067aa" * 2
HEADER = f"00-{TRACE_ID}-{PARENT_ID}-01"


def build(compiler, source, *flags):
    need_tool(compiler)
    return compile_program("built", *flags, *STRICT, "-Wvla", SOURCES / source, compiler=compiler)


def ours():
    return [event for event in dump(TRACE) if event["provider"] == "Macros"]


def slowest():
    return report("spans", TRACE)["slowest"]


def check_deduced(executable):
    printed = run(executable, env=RECORD).stdout.splitlines()
    events = ours()
    assert [event["message"] for event in events if event["event"] == "Say"] == printed
    assert events[0]["fields"] == {
        **{"yes": True, "letter": "x", "tiny": -128, "port": 65535, "color": -1, "half": 0.5},
        **{"most": 2**64 - 1, "least": -(2**63), "real": -0.25, "literal": "hé"},
        **{"buffer": "array", "once": 1, "twice": 2},
    }
    assert [(event["event"], event["fields"]) for event in events[1:10]] == [
        *(("queryStart", {}), ("RowsStart", {}), ("RowsStop", {"count": 7})),
        *(("After", {"arg1": 7, "arg2": "few"}), ("queryStop", {})),
        *(("queryStart", {}), ("RowsStart", {}), ("RowsStop", {}), ("queryStop", {})),
    ]
    outer, inner = events[1]["activity"], events[2]["activity"]
    assert [event["activity"] for event in events[3:6]] == [inner, outer, outer]


def test_fields_scopes_and_messages():
    check_deduced(program("macros_deduced"))
    text = tapline("dump", TRACE).stdout
    assert 'Macros/After "7 rows are few" (activity' in text
    assert 'Macros/Say "100% plain"\n' in text
    assert "7 rows are few" in json.dumps(slowest())


@plain_build_only
@pytest.mark.parametrize("compiler", ["clang", "g++", "clang++"])
def test_other_compilers_record_the_same(compiler):
    check_deduced(build(compiler, "deduced.c", *COMPILERS[compiler]))


def test_a_string_with_a_precision_is_read_no_further():
    run(program("macros_deduced"), env=RECORD)
    fields = events_named("Say")[-1]["fields"]
    assert (fields["arg2"], fields["arg3"]) == ("uu", "uuu")
    assert isinstance(fields["arg4"], int)


@pytest.mark.parametrize(
    "hostile",
    ["%n%n%n%n%n%n%n", "%s%s%s%s%s%s%s", "%999999999999d", "%.9999999999d.", "%2$s%1$n%*9$d%"],
)
def test_a_hostile_format_is_shown_as_it_is(hostile):
    run(program("macros_deduced"), env=RECORD)
    Path("bad").write_bytes(Path(TRACE).read_bytes().replace(b"%d rows are %s", hostile.encode()))
    assert f'Macros/After "{hostile}" arg1=7 arg2="few"' in tapline("dump", "bad").stdout


@plain_build_only
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_strings_views_and_containers(compiler):
    run(build(compiler, "containers.cpp", "-std=c++20"), env=RECORD)
    assert events_named("placeStart")[0]["fields"] == {
        **{"id": -3, "owner": "x" * 40, "prices": [1.5, 2], "view": "bc", "span": [1.5]},
        **{"bits": 5, "array": [-1, 2], "size": 200},
    }


@plain_build_only
@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_mistake_gets_one_error(compiler):
    need_tool(compiler)
    source = """#include <tapline/tapline.h>
        struct point { int x; };
        void f(struct point p) { TAPLINE_FIRE("P", "E", 4, 0, TAPLINE_FIELD("where", p)); }
        void g(void) { TAPLINE_MESSAGE("P", "E", 4, 0, "%s", 1); }"""
    flags = ("-xc", *COMPILERS[compiler], "-Wall", "-Werror", "-fsyntax-only", INCLUDE, "-")
    said = run(compiler, *flags, input=source, status=1).stderr
    field, format = re.findall("error: .*", said)
    assert "reduces to" not in said
    assert "Tapline cannot record" in field and "format" in format


@plain_build_only
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    "use",
    [
        "TAPLINE_FIRE(",
        "TAPLINE_SCOPE(",
        "struct tapline_span span; TAPLINE_SPAN_START(&span, NULL, ",
    ],
)
def test_a_wrong_type_takes_few_lines_to_report(compiler, use):
    need_tool(compiler)
    fields = 'TAPLINE_FIELD("n", 1), ' * 5 + 'TAPLINE_FIELD("where", p)'
    Path("wrong.c").write_text(
        "#include <tapline/span.h>\nstruct point { int x; };\n"
        f'void f(struct point p) {{ {use}"P", "E", 4, 0, {fields}); }}\n'
    )
    for mode in ([], ["-DTAPLINE_DISABLED"]):
        flags = (*COMPILERS[compiler], *mode, "-fsyntax-only", INCLUDE, "wrong.c")
        said = run(compiler, *flags, status=1).stderr
        assert len(re.findall("error: ", said)) == 1 and len(said.splitlines()) <= 10, said
        assert re.search("wrong.c:3:.*Tapline cannot record", said) and "where" in said


@plain_build_only
def test_the_macros_headers_can_be_precompiled():
    headers = [ROOT / f"include/tapline/{name}.h" for name in ("deduce", "site", "macros", "span")]
    run("gcc", "-std=c11", "-Werror", "-fsyntax-only", INCLUDE, "-xc-header", *headers)


@plain_build_only
@pytest.mark.parametrize("source", ["deduced.c", "traceparent.c", "coroutines.cpp"])
def test_compiled_out_they_need_no_library(source):
    compiler = ("gcc", "-std=c11") if source.endswith(".c") else ("g++", "-std=c++20")
    run(*compiler, *STRICT, "-DTAPLINE_DISABLED", INCLUDE, SOURCES / source, "-o", "built")
    run("./built", HEADER, env=RECORD)
    assert not Path(TRACE).exists()


@plain_build_only
def test_older_cxx_can_still_use_the_typed_macros():
    run("g++", "-xc++", "-std=c++11", *STRICT, "-fsyntax-only", INCLUDE, SOURCES / "fields.c")


@plain_build_only
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_scope_in_a_coroutine_does_not_compile(compiler, level):
    need_tool(compiler)
    flags = ["-std=c++20", level, "-DWITH_SCOPE", INCLUDE, "-c", SOURCES / "coroutines.cpp"]
    flags += ["-fno-crash-diagnostics"] if compiler == "clang++" else []
    errors = run("sh", "-c", '! "$@"', "sh", compiler, *flags).stderr
    assert re.search("not yet supported in coroutines|Coroutines cannot handle|in a corou", errors)


@plain_build_only
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_spans_keep_interleaved_requests_apart(compiler):
    executable = build(compiler, "coroutines.cpp", "-std=c++20", "-O1")
    outgoing = run(executable, HEADER, env=RECORD).stdout.strip()
    starts = [event for event in ours() if event["event"].endswith("Start")]
    owners = {None: 0} | {start["activity"]: start["fields"]["request"] for start in starts}
    steps = events_named("Step")
    assert len(steps) == 13
    assert [owners[step.get("activity")] for step in steps] == [
        step["fields"]["request"] for step in steps
    ]

    spans = {(span["span"], span["start_fields"]["request"]): span for span in slowest()}
    first, second, destroyed = (spans["Macros/Request", number] for number in (1, 2, 3))
    assert len(spans) == 6
    assert [span["stop_fields"] for span in (first, second, destroyed)] == [
        *({"status": 201}, {"status": 202}, {})
    ]
    assert all(span["waiting_ms"] >= 50 for span in (first, second, destroyed))
    assert first["unseen_ms"] > 0
    assert outgoing == f"00-{TRACE_ID}-{first['span_id']}-01"
    assert (first["trace_id"], first["parent_span_id"]) == (TRACE_ID, PARENT_ID)
    assert spans["Macros/Query", 1]["trace_id"] == TRACE_ID
    assert not second.get("trace_id")


@plain_build_only
def test_a_span_that_nobody_records_still_sets_aside_those_within_it():
    executable = build("g++", "coroutines.cpp", "-std=c++20", '-DREQUESTS="Unwanted"')
    run(executable, HEADER, env={**RECORD, "TAPLINE_PROVIDERS": "Macros"})
    starts = [event for event in ours() if event["event"].endswith("Start")]
    owners = {None: 0} | {start["activity"]: start["fields"]["request"] for start in starts}
    found = [
        (step["fields"]["request"], owners[step.get("activity")]) for step in events_named("Step")
    ]
    before_queries = [(1, 0), (2, 0), (3, 0), (0, 0), (0, 0)]
    queries_end = [(1, 1), (1, 0), (0, 0), (2, 2), (2, 0), (0, 0)]
    assert found == [*before_queries, *queries_end, (4, 4), (0, 0)]


def test_a_traceparent_is_read_strictly():
    ids = f"{TRACE_ID}-{PARENT_ID}"
    valid = {HEADER: "01", f" \t{HEADER}\t ": "01", f"00-{ids}-00": "00", f"00-{ids}-ff": "03"}
    valid |= {f"cc-{ids}-01": "01", f"cc-{ids}-01-more": "01"}
    invalid = [
        *("", HEADER[:-1], HEADER + "0", HEADER + "-more", HEADER.upper(), f"ff-{ids}-01"),
        *(f"cc-{ids}-01.more", f"0g-{ids}-01", f"00-{ids}-0x", f"00-{ids}_01", f"00_{ids}-01"),
        *(HEADER.replace(TRACE_ID, "0" * 32), HEADER.replace(PARENT_ID, "0" * 16)),
        f"00-{TRACE_ID[1:]}-{PARENT_ID}0-01",
    ]
    assert run(program("macros_traceparent"), *valid, *invalid).stdout.splitlines() == [
        *(f"00-{ids}-{flags}" for flags in valid.values()),
        *["invalid"] * len(invalid),
    ]


def test_each_recorded_span_has_an_id_of_its_own():
    outgoing = run(program("macros_traceparent"), *[HEADER] * 100, env=RECORD).stdout.split()
    links = [event["fields"] for event in events_named("CallLink")]
    assert [f"00-{link['trace_id']}-{link['span_id']}-01" for link in links] == outgoing
    assert len(set(outgoing) - {HEADER}) == 100
