"""tapline query: its totals equal the reports', its values the dump's, and its manual is true."""

import csv
import http.client
import io
import json
import os
import random
import re
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

import dotnet
import fleet
from attaching import finish, start_collect
from harness import BUILD, ROOT, RUNTIME, SAMPLER, TAPLINE, TRACE, compile_program, dump
from harness import json_lines, plain_build_only, program, run, stats, tapline, wait_until
from nettrace import I32, U32, U64, Row, Stream, pack
from querying import query, rows, value
from reporting import MS, Shop, report
from traces import random_processes, save_all

MANUAL = (ROOT / "docs" / "queries.md").read_text()


def save_numbers(numbers, field="n", name="Number"):
    stream = Stream().describe([(field, U64)], name)
    return stream.events(*(Row(at, pack("Q", n)) for at, n in enumerate(numbers, 1))).save(TRACE)


def test_the_manuals_questions_find_what_was_planted_in_many_hosts():
    hosts = fleet.save(Path("hosts"))
    assert [rows(question, hosts) for question in fleet.QUESTIONS] == fleet.answers()


def test_the_manual_names_every_table_and_column_and_each_can_be_read():
    trace = Shop().order(0, 1).ran(1, 2, ["Brew"]).save()
    listed = json_lines(tapline("query", "--format", "jsonl", trace).stdout)
    for each in listed:
        if "/" not in each["table"]:
            assert f"`{each['table']}`" in MANUAL and f"`{each['column']}`" in MANUAL
    assert {"table": "Shop/OrderStart", "column": "item", "type": "text"} in listed
    assert re.search(
        r'^"Shop/OrderStop": time_ns, .*, status$', tapline("query", trace).stdout, re.M
    )
    empty = Stream().save("empty.nettrace")
    for table in {each["table"] for each in listed if "/" not in each["table"]} - {"processes"}:
        assert query(f"SELECT * FROM {table}", empty) == []


def by_name(table, name, figure):
    return {each[name]: approx(each[figure], abs=1e-3) for each in table if each[figure]}


@plain_build_only
def test_totals_equal_the_reports_on_a_native_program():
    options = ["-o", TRACE, "--profile", "cpu,waits,locks,alloc", "--providers", "Depot"]
    tapline("run", *options, "--", program("planted"))
    assert value("SELECT count(*) FROM events") == stats(TRACE)["events"]

    cpu = report("cpu", TRACE, "--top", "all")
    assert rows("SELECT sum(count), sum(cpu_ns) / 1e6 FROM samples") == [
        (cpu["samples"], approx(cpu["running_ms"], abs=1e-3))
    ]
    inclusive = """SELECT sum(cpu_ns) / 1e6 FROM samples
                   WHERE stack_id IN (SELECT stack_id FROM frames WHERE function = 'spin')"""
    assert value(inclusive) == by_name(cpu["by_total"], "function", "total_ms")["spin"]
    assert value("SELECT DISTINCT file FROM frames WHERE function = 'spin'").endswith("planted.c")

    waits = report("waits", TRACE)
    kinds = "SELECT kind, sum(waited_ns) / 1e6 FROM waits WHERE kind <> 'idle' GROUP BY 1"
    assert dict(rows(kinds)) == by_name(waits["by_kind"], "kind", "wait_ms") != {}

    spans = report("spans", TRACE)["by_span"]
    totals = "SELECT span, sum(duration_ns) / 1e6 FROM spans GROUP BY 1"
    assert dict(rows(totals)) == by_name(spans, "span", "total_ms") != {}
    assert value("SELECT sum(bytes) FROM allocations") == report("alloc", TRACE)["bytes"] > 0
    assert rows("SELECT program FROM processes") == [("planted",)]


@plain_build_only
def test_totals_equal_the_reports_on_dotnet():
    command = dotnet.workload("planted", "gc", "throw")
    dotnet.record(TRACE, f"{RUNTIME}:0xC100001C019:5,{SAMPLER}:0:4", *command)
    gc, cpu = report("gc", TRACE), report("cpu", TRACE)
    paused = value("SELECT sum(duration_ns) / 1e6 FROM gc_pauses")
    assert paused == approx(gc["total_pause_ms"] + gc["other_pause_ms"], abs=1e-2)
    assert value("SELECT sum(bytes) FROM allocations") == report("alloc", TRACE)["bytes"]
    assert value("SELECT count(*) FROM exceptions") == report("exceptions", TRACE)["exceptions"] > 0
    assert value("SELECT count(*) FROM compilations") == report("jit", TRACE)["compilations"]
    managed = value("SELECT sum(wall_ns) / 1e6 FROM samples WHERE state = 'managed'")
    assert managed == approx(cpu["managed_ms"], abs=1e-3)
    assert rows("SELECT sum(count), sum(cpu_ns) FROM samples") == [(cpu["samples"], None)]
    assert "Main" in value("SELECT stack FROM exceptions LIMIT 1")


@pytest.mark.parametrize("seed", range(3))
def test_each_event_and_loss_of_overlapping_files_counts_once_for_its_process(seed):
    dice = random.Random(seed)
    for recording in save_all(dice, random_processes(dice, 5)):
        counts = "SELECT count(*) FROM events JOIN processes USING (process_id) GROUP BY process_id"
        assert sorted(rows(counts, *recording.paths)) == sorted(
            (len(each.events),) for each in recording.processes
        )
        lost = sum(each.lost for each in recording.processes)
        result = tapline("query", "SELECT total(lost) FROM losses", *recording.paths)
        assert float(result.stdout.split()[-1]) == lost
        assert (f"in no row: {lost:,}" in result.stderr) == (lost > 0)


def test_every_type_of_field_has_the_value_that_dump_gives():
    run(program("every_type"), "types", TRACE)
    events = [each for each in dump(TRACE) if each["provider"] == "Types"]
    assert [
        json.loads(each) for each, in rows("SELECT fields FROM events WHERE provider = 'Types'")
    ] == [each["fields"] for each in events]
    for name in {each["event"] for each in events}:
        theirs = [each["fields"] for each in events if each["event"] == name]
        for ours, fields in zip(query(f'SELECT * FROM "Types/{name}"'), theirs, strict=True):
            assert ours.get("list") is None or "list" in fields
            for key, expected in fields.items():
                if isinstance(expected, (list, dict)) or expected == 2**64 - 1:
                    assert json.loads(ours[key]) == expected
                else:
                    assert ours[key] == (approx(expected) if name == "FLOAT" else expected)


def test_unsigned_values_of_64_bits_are_exact_and_in_order():
    numbers = [2**64 - 1, 5, 2**63, 2**64 - 2, 2**63 - 1, 10**19, 5]
    save_numbers(numbers)
    table = 'FROM "Test/Number"'
    assert [int(n) for n, in rows(f"SELECT n {table} ORDER BY n")] == sorted(numbers)
    assert rows(f"SELECT min(n), max(n) {table}") == [(5, str(2**64 - 1))]
    assert value(f"SELECT count(*) {table} WHERE n > 5") == 5
    assert value(f"SELECT count(*) {table} WHERE n >= '{10**19}'") == 3
    assert value(f"SELECT count(*) {table} WHERE n = '{2**64 - 2}'") == 1
    assert value(f'SELECT count(*) {table} JOIN "Test/Number" USING (n)') == 9
    assert value(f"SELECT sum(n) {table}") == approx(sum(numbers))
    for constant in (2**63, hex(2**64 - 1)):
        said = tapline("query", f"SELECT 1 {table} WHERE n = {constant}", TRACE, status=2).stderr
        assert "column 39: SQLite would misread this number" in said
    assert value(f"SELECT -{2**63} /* {2**64} */") == -(2**63)


HUGE = [2**64 - 1, 2**63, 2**63 + 12345, 10**19 + 7, 0xFFFFFFFF81234567, 2**63 - 1, 5]


@pytest.mark.parametrize(
    "sql, compute",
    [
        ("n - 1", lambda n: n - 1),
        ("n - (n & ~15)", lambda n: n % 16),
        ("(n >> 1) - n", lambda n: n // 2 - n),
        ("n - n / 4 * 2 + 7", lambda n: n - n // 4 * 2 + 7),
        ("(n - 2) % 10", lambda n: (n - 2) % 10),
        ("n % 10", lambda n: n % 10),
        (f"n % '{2**63 + 1}'", lambda n: n % (2**63 + 1)),
        ("7 % n", lambda n: 7 % n),
        ("n & 0xfff", lambda n: n & 0xFFF),
        ("n & ~4095", lambda n: n & ~4095),
        ("n | 1", lambda n: n | 1),
        ("n >> 60 & 7 | 16", lambda n: n >> 60 & 7 | 16),
        ("(SELECT max(n) FROM (SELECT n)) >> 32", lambda n: n >> 32),
        ("CASE WHEN n > 5 THEN n ELSE 5 END % 1000 + 1", lambda n: n % 1000 + 1),
        ("CAST(n AS TEXT)", lambda n: n),
    ],
)
def test_arithmetic_and_bit_operations_are_exact_on_unsigned_values(sql, compute):
    save_numbers(HUGE)
    found = query(f'SELECT {sql} FROM "Test/Number"')
    assert [int(each[sql]) for each in found] == list(map(compute, HUGE))


def test_what_bit_operations_give_is_unsigned_too():
    save_numbers(HUGE)
    table = 'FROM "Test/Number" WHERE n >> 63'
    assert [int(n) for n, in rows(f"SELECT n | 1 {table} ORDER BY 1")] == sorted(
        n | 1 for n in HUGE[:5]
    )
    words = f"SELECT DISTINCT CASE n % 2 WHEN 0 THEN 'z' ELSE 'odd' END {table} ORDER BY 1"
    assert rows(words) == [("odd",), ("z",)]
    assert [(int(left), int(inverse)) for left, inverse in rows(f"SELECT n << 4, ~n {table}")] == [
        (n << 4 & 2**64 - 1, 2**64 - 1 - n) for n in HUGE[:5]
    ]


@pytest.mark.parametrize(
    "sql, words",
    [
        ('CAST(n AS INTEGER) FROM "Test/Number"', "does not fit an integer"),
        ('cast(n AS numeric) FROM "Test/Number"', "does not fit an integer"),
        ("CAST(fields ->> 'n' AS BIGINT) FROM events", "does not fit an integer"),
        ('(n * 2) % 10 FROM "Test/Number"', "has been rounded"),
        ('n / 4.0 & 1 FROM "Test/Number"', "has been rounded"),
        ("fields ->> 'n' & 1 FROM events", "has been rounded"),
        ("1 & NOT 0", "column 10: put this operator's operands in parentheses"),
        ("1 IN (1) + 2 & 3", "column 21: put this operator's operands in parentheses"),
    ],
)
def test_what_would_misread_an_unsigned_value_fails(sql, words):
    save_numbers(HUGE)
    result = tapline("query", f"SELECT {sql}", TRACE, status=None)
    assert result.returncode in (1, 2) and words in result.stderr and result.stdout == ""


def random_expression(dice, depth):
    if depth == 0:
        numbers = "0 1 3 7 64 -5 2.5 1e+1 0x1e '12' 'a''%' NULL t.a offset \"b&\" end like"
        numbers += " '2.5x' '7e' '1e2x' (x'33'*1)"
        return dice.choice(numbers.split())
    forms = [f"@ {sign} @" for sign in "% % & | << >> + - * / = < AND OR IS LIKE".split()]
    forms += ["(@)", "~@", "- @", "(NOT @)", "abs(@)", "CAST(@ AS INT)", "(SELECT @ ORDER BY -@)"]
    forms += ["CASE @ WHEN @ THEN @ END", "(@ NOT IN (@, @))", "(@) BETWEEN (@) AND @", "@/* % */"]
    forms += ["(@ NOT LIKE -@)", "(@ NOTNULL)", "(SELECT sum(1) FILTER (WHERE 1) OVER () % @)"]
    form = dice.choice(forms).replace("ORDER BY -@", "ORDER BY -1 & 2")
    return re.sub("@", lambda _: " " + random_expression(dice, dice.randrange(depth)), form)


def judge_of_numbers(numbers):
    """Plain SQLite, with the same table as the trace."""
    save_numbers(numbers)
    judge = sqlite3.connect(":memory:")
    judge.execute('CREATE TABLE "Test/Number" (n)')
    judge.executemany('INSERT INTO "Test/Number" VALUES (?)', [(n,) for n in numbers])
    return judge


@pytest.mark.parametrize(
    "sql",
    [
        "count(*) OVER (ORDER BY n RANGE 3000 * 1000 * 1000 PRECEDING) FROM @",
        "sum(n) OVER (ORDER BY n ROWS BETWEEN 1 << 0 PRECEDING AND -(~1 + 1) FOLLOWING) FROM @",
        "max(n * n), sum(n * n > 2e19) FROM @",
        "substr('ABC', n - n + 1) = 'abc' COLLATE NOCASE FROM @",
        "substr('ABC', n % 2) = 'abc' COLLATE NOCASE FROM @",
        "n IN (1, 2) * 100 - 1, n + NOT 0 FROM @",
        '"n+1" FROM (SELECT n+1 FROM @)',
    ],
)
def test_rewriting_operators_leaves_these_as_in_sqlite(sql):
    judge = judge_of_numbers([1, 4 * 10**9, 6 * 10**9])
    sql = "SELECT " + sql.replace("@", '"Test/Number"')
    assert rows(sql) == judge.execute(sql).fetchall()


def test_rewriting_operators_changes_no_other_result():
    dice, judge = random.Random(3), judge_of_numbers([9])
    table = (
        'FROM (SELECT n AS a, 4 AS offset, -2 AS "b&", 6 AS end, 3 AS like FROM "Test/Number") t'
    )
    for _ in range(10):
        cells = [f"{random_expression(dice, 5)} AS c{number}" for number in range(200)]
        sql = f"SELECT {', '.join(cell.replace(' end', ' t.end') for cell in cells)} {table}"
        assert rows(sql) == judge.execute(sql).fetchall()
        exact, *_ = rows(sql.replace("SELECT", f"SELECT '{2**64 - 1}' - {2**63 - 2} - 2,", 1))[0]
        assert exact == 2**63 - 1  # so the statement was rewritten


def test_percentiles_take_the_nearest_rank():
    numbers = list(range(2**60 + 1, 2**60 + 1001))
    save_numbers(random.Random(1).sample(numbers, 1000))
    ranks = {0: 1, 0.1: 1, 7: 70, 50: 500, 99: 990, 99.9: 999, 99.95: 1000, 100: 1000}
    asked = ", ".join(f"percentile(n, {percent})" for percent in ranks)
    assert rows(f'SELECT {asked} FROM "Test/Number"') == [
        tuple(2**60 + n for n in ranks.values())
    ]
    assert value("SELECT median(column1) FROM (VALUES (3), (NULL), (1), (2.5))") == 2.5
    assert value("SELECT median(1) WHERE 0") is None
    for wrong in ("percentile(1, 101)", "percentile(1, NULL)", "median('tea')"):
        assert "percentile" in tapline("query", f"SELECT {wrong}", TRACE, status=1).stderr


def test_joins_and_subqueries_do_not_read_the_trace_for_each_row():
    """Reading it for each would take minutes."""
    dice = random.Random(2)
    numbers = [dice.randrange(20_000) for _ in range(30_000)]
    save_numbers(numbers)
    counts, table = Counter(numbers), '"Test/Number"'
    assert value(f"SELECT count(*) FROM {table} JOIN {table} USING (n)") == sum(
        count**2 for count in counts.values()
    )
    last = (
        f"SELECT count(*) FROM {table} a WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE n = a.n + 1)"
    )
    assert value(last) == sum(n + 1 not in counts for n in numbers)
    assert value(f"SELECT count(*) FROM {table} WHERE n IN (1, 2, 3) OR n = 4") == sum(
        counts[n] for n in range(1, 5)
    )


def test_an_event_knows_its_span():
    trace = Shop().start(0).event("Shop", 9, 1, name="Note").stop(2).save()
    found = rows("SELECT event, span FROM events WHERE provider = 'Shop'", trace)
    assert found == [("OrderStart", "Shop/Order"), ("Note", "Shop/Order"), ("OrderStop", None)]


def test_names_from_a_trace_stay_names():
    odd = "x\"); ATTACH 'made' AS y; --\x1b[2J"
    stream = Stream().describe([(odd, U32), ("TID", U32), ("a", U32), ("a", I32), ("", U32)], odd)
    stream.describe(name="same", type=2).describe(name="SAME", type=3).describe(name="", type=4)
    kinds = [Row(1, pack("5I", 1, 2, 3, 4, 5)), *(Row(n, type=min(n, 4)) for n in range(2, 5))]
    stream.events(*kinds).save(TRACE)
    quoted = '"Test/' + odd.replace('"', '""') + '"'
    (found,) = query(f"SELECT * FROM {quoted}")
    assert list(found.items())[-5:] == [(odd, 1), ("TID_2", 2), ("a", 3), ("a_2", 4), ("field", 5)]
    for name, at in ("same", 2), ("same_2", 3), ("EventID(4)", 4):
        assert value(f'SELECT time_ns FROM "Test/{name}"') == at
    for form in ("text", "csv"):
        assert "\x1b" not in tapline("query", "-f", form, TRACE).stdout
        assert "\x1b" not in tapline("query", "-f", form, f"SELECT * FROM {quoted}", TRACE).stdout
    assert os.listdir() == [TRACE]


@pytest.mark.parametrize(
    "sql",
    [
        "ATTACH 'made' AS other",
        "VACUUM INTO 'made'",
        "PRAGMA temp_store_directory = '.'",
        "CREATE TABLE kept AS SELECT 1",
        "DELETE FROM events",
        "SELECT 1; VACUUM INTO 'made'",
        "SELECT load_extension('./made')",
        "SELECT writefile('made', 'x')",
        "-- nothing at all",
    ],
)
def test_a_query_can_only_read(sql):
    save_numbers([1])
    result = tapline("query", "--", sql, TRACE, status=None)
    assert result.returncode in (1, 2) and result.stdout == ""
    assert os.listdir() == [TRACE]


@pytest.mark.parametrize(
    "sql, line, column, words",
    [
        ("SELECT 'é',\n 'é', duraton_ns FROM spans", 2, 7, 'did you mean "duration_ns"?'),
        ('SELECT "itme" FROM "Shop/OrderStart"', 1, 8, 'did you mean "item"?'),
        ("SELECT s.cpu FROM samples s", 1, 8, 'did you mean "cpu_ns"?'),
        ("SELECT 1 FROM sample", 1, 15, 'did you mean "samples"?'),
        ("SELECT 1 FROM OrderStop", 1, 15, 'did you mean "Shop/OrderStop"?'),
        ("SELECT percentil(1, 2)", 1, 8, 'did you mean "percentile"?'),
        ("SELECT zzzzzz FROM spans", 1, 8, "'tapline query FILE' lists them"),
        ('SELECT "Checkout" FROM spans', 1, 8, "a text goes in single quotes"),
        ("SELECT * FORM spans", 1, 10, "syntax error"),
        ("SELECT 1 +", 1, 11, "incomplete input"),
    ],
)
def test_a_mistake_gets_its_position_and_the_nearest_name(sql, line, column, words):
    said = tapline("query", sql, Shop().order(0, 1).save(), status=2).stderr.splitlines()
    assert f"line {line}, column {column}: " in said[0] and words in said[0]
    assert said[1][said[2].index("^") :] == sql.split("\n")[line - 1][column - 1 :]


def test_each_format_keeps_text_as_text():
    save_numbers([1])
    sql = "SELECT -7 AS a, 0.5 AS a, '=1,\"é\"' AS text, NULL AS none, x'ff' AS blob"
    assert query(sql) == [{"a": -7, "a_2": 0.5, "text": '=1,"é"', "none": None, "blob": "ff"}]
    cells = list(csv.reader(io.StringIO(tapline("query", "-f", "csv", sql, TRACE).stdout)))
    assert cells == [["a", "a", "text", "none", "blob"], ["-7", "0.5", '\'=1,"é"', "", "ff"]]
    assert tapline("query", sql, TRACE).stdout.splitlines() == [
        " a    a  text    none  blob",
        '-7  0.5  =1,"é"  NULL  ff',
    ]


def test_a_pipe_can_be_read_more_than_once():
    trace = Shop().ran(0, 5, ["Brew"]).save()
    script = 'cat "$1" | "$0" query -f csv "SELECT stack, cpu_ns FROM samples" -'
    assert run("sh", "-c", script, TAPLINE, trace).stdout == f"stack,cpu_ns\nBrew,{5 * MS}\n"


@pytest.mark.parametrize("name", [TRACE, "."])
def test_every_pass_over_a_growing_trace_sees_the_same_events(name, start):
    whole = Path(save_numbers(range(2000))).read_bytes()
    Path(TRACE).write_bytes(whole[: len(whole) // 2])
    expected = len(dump(TRACE))
    assert expected > 500
    select = "SELECT hex(zeroblob(1000)), stack FROM events"
    asking = start(TAPLINE, "query", "-f", "csv", f"{select} UNION ALL {select}", name)
    asking.stdout.readline()  # the first pass now waits for the pipe
    with open(TRACE, "ab") as trace:
        trace.write(whole[len(whole) // 2 :])
    assert len(asking.stdout.readlines()) == 2 * expected
    assert asking.wait() == 0


def test_a_trace_that_names_no_host_can_be_joined_on_it():
    joined = "SELECT host, count(*) FROM events JOIN threads USING (host, process_id, tid)"
    assert rows(joined, save_numbers(range(3))) == [("(unknown)", 3)]


def test_a_cut_trace_is_noted_and_a_damaged_one_fails():
    whole = Path(save_numbers(range(1000))).read_bytes()
    Path("cut").write_bytes(whole[: len(whole) // 2])
    result = tapline("query", "SELECT count(*) FROM events", "cut")
    assert int(result.stdout.split()[-1]) == len(dump("cut"))
    assert result.stderr.count("incomplete") == 1
    Path("damaged").write_bytes(whole[:-1] + b"\x77" * 100)
    assert tapline("query", "SELECT count(*) FROM events", "damaged", status=1).stdout == ""


@plain_build_only
def test_the_static_command_has_sqlite_built_in():
    save_numbers([1, 2, 3])
    sql = """SELECT median(n) + sum('{"a": 1}' ->> 'a') FROM "Test/Number" """
    assert run(BUILD / "static" / "tapline", "query", sql, TRACE).stdout.split()[-1] == "5"


INLINING = """#include <time.h>
static volatile long total;
static inline void add(long n) { total += n; }
static inline void add_all(void) { for (long n = 0; n < 1000000; n++) add(n); }
int main(void) {
    while (clock() < CLOCKS_PER_SEC / 5)
        add_all();
}
"""


@plain_build_only
def test_a_frame_has_the_line_in_its_function_and_the_calls_inlined_there():
    Path("inlining.c").write_text(INLINING)
    run("cc", "-O2", "-g", "inlining.c", "-o", "inlining")
    tapline("run", "-o", TRACE, "--", "./inlining")
    found = rows("SELECT function, module, line, level FROM frames WHERE inlined = 'add_all;add'")
    # A sample that is taken during an interrupt has the kernel's frames within that one.
    assert {each[:3] for each in found} == {("main", "inlining", 7)}
    assert min(each[3] for each in found) == 0


@plain_build_only
def test_a_real_service_has_its_counters_and_its_requests_status_and_trace_id(start):
    service = start(*dotnet.workload("service"))
    connection = http.client.HTTPConnection(service.stdout.readline().strip()[len("http://") :])
    counters = "System.Runtime:0:4:EventCounterIntervalSec=1"
    options = ["--profile", "spans", "--providers", counters]
    client = start_collect(start, service, "-o", TRACE, *options)
    connection.request("GET", "/orders/0", headers={"traceparent": f"00-{'a1' * 16}-{'b' * 16}-01"})
    connection.getresponse().read()
    wait_until(lambda: "working-set" in tapline("dump", TRACE, status=None).stdout)
    finish(client)
    payloads = [each["fields"]["_1"]["Payload"] for each in dump(TRACE, "--event", "EventCounters")]
    assert rows("SELECT provider, unit, value FROM counters WHERE counter = 'working-set'") == [
        ("System.Runtime", "MB", each["Mean"]) for each in payloads if each["Name"] == "working-set"
    ]
    assert rows("SELECT status, trace_id FROM spans WHERE role = 'server'") == [(200, "a1" * 16)]


def test_a_programs_messages_are_its_logs():
    Path("log.c").write_text(
        """#include <tapline/tapline.h>
        int main(void) {
            TAPLINE_MESSAGE("Shop", "Low", TAPLINE_LEVEL_WARNING, 0, "%d left", 3);
        }"""
    )
    run(compile_program("log", "log.c"), env={"TAPLINE_OUTPUT": TRACE})
    assert rows("SELECT logger, level, message FROM logs") == [("Shop", "warning", "3 left")]
