"""Reading on several threads gives just what reading on one does."""

import gzip
import os
import random
import uuid

import pytest

import traces
from harness import TAPLINE, not_under_tsan, program, run
from nettrace import U32, Row, Stream, pack, varint
from traces import SECOND, Process

START = 100 * SECOND
WINDOWS, WINDOW_NS = 6, SECOND // 10
NAMES = ["RequestStart", "RequestStop", "QueryStart", "QueryStop", "Note", "Blob"]
NOTE, BLOB = 5, 6
ALL = 2**63


class Thread:
    """Fires nested scopes with events inside them, and now and then loses some. Events that share a
    stack are read ahead in runs, so the threads differ in how often theirs changes."""

    def __init__(self, chance, tid):
        self.chance, self.tid, self.sequence, self.scopes = chance, tid, 0, []
        self.stack = 0

    def row(self, time):
        chance, scopes = self.chance, self.scopes
        self.sequence += 1 + (self.sequence and chance.random() < 0.001) * chance.randint(1, 9)
        row = Row(time, pack("I", time % 7), self.tid, NOTE, self.sequence, sorted=False)
        if chance.random() < [0.5, 0.02, 0.001][self.tid % 3]:
            self.stack = chance.choice([0, 0, 1, 2])
        row.stack = self.stack
        step = chance.random()
        if step < 0.4 and len(scopes) < 4:
            row.type, row.related = 3 if scopes else 1, scopes[-1] if scopes else ""
            scopes.append(str(uuid.UUID(int=chance.getrandbits(128))))
        row.activity = scopes[-1] if scopes else ""
        if step > 0.6 and scopes:
            scopes.pop()
            row.type = 4 if scopes else 2
        return row


def rename(tid, name):
    contents = varint(0) + varint(tid) + name.encode() + b"\0"
    return pack("BH", 7, len(contents)) + contents


def recording(seed, events=700):
    """Three threads of one process, which are renamed along the way. One event is very large."""
    chance = random.Random(seed)
    process = Process(pid=10 + seed, start=START, end=START + WINDOWS * WINDOW_NS)
    stream = Stream(pid=process.pid, start=START, utc=process.machine.booted_utc + START)
    stream.notes(traces.process_notes(0, process, 0, process.end))
    for type, name in enumerate(NAMES, 1):
        stream.describe([("n", U32)], name, type=type)
    threads = [Thread(chance, tid) for tid in (1, 2, 3)]
    for window in range(WINDOWS):
        start = START + window * WINDOW_NS
        if window % 2:
            stream.notes(rename(chance.randint(1, 3), f"worker{window}"))
        stream.stacks([0x10, 0x20], [0x30])
        for thread in threads:
            first = start + chance.randrange(WINDOW_NS // 2)
            times = sorted(chance.sample(range(first, first + WINDOW_NS // 2), events))
            rows = [thread.row(time) for time in times]
            if (window, thread.tid) == (2, 1):
                rows[9].type, rows[9].payload = BLOB, bytes(1_100_000)
            stream.events(*rows)
        stream.sequence_point(start + WINDOW_NS, dict(stream.sequences))
    return stream.finish()


def steady(seed, start):
    """One thread whose runs of events, with payloads of any short size, outlast a batch."""
    chance = random.Random(seed)
    process = Process(pid=10 + seed, start=start, end=start + WINDOW_NS)
    stream = Stream(pid=process.pid, start=start, utc=process.machine.booted_utc + start)
    stream.notes(traces.process_notes(0, process, 0, process.end))
    for type, name in enumerate(NAMES, 1):
        stream.describe([], name, type=type)
    stream.stacks([0x10, 0x20], [0x30])
    thread, time = Thread(chance, 2), start
    for block in range(6):
        rows = []
        for _ in range(2000):
            time += chance.choices([0, 1000, 500_000], [100, 900, 3])[0]
            rows.append(thread.row(time))
            rows[-1].payload = chance.randbytes(chance.randrange(40))
        stream.events(*rows)
        stream.notes(rename(2, f"worker{block}"))
    return stream.finish()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    a, b, c = (recording(seed) for seed in range(3))
    damaged = bytearray(b)
    damaged[b.rindex(b"EventBlock", 0, len(b) - 100_000)] ^= 1
    files = {"a": a, "b": b, "c.gz": gzip.compress(c, 1), "copy": a, "damaged": damaged}
    files |= {"steady": steady(3, START), "steady2": steady(4, START + WINDOW_NS // 10)}
    files |= {"cut": c[:-50_000], "cut.gz": files["c.gz"][:-20_000]}
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    chance = random.Random(1)
    (folder / "many").mkdir()
    traces.save_all(chance, traces.random_processes(chance, 80), folder=folder / "many")
    return folder


SETS = ["a", "cut", "cut.gz", "damaged", "a b c.gz", "cut damaged a copy", "many", "many a cut.gz"]
SETS += ["steady", "steady steady2 a"]


def read(threads, paths, most=ALL):
    *seen, running = run(program("read_with_threads"), threads, most, *paths).stdout.splitlines()
    return seen, int(running)


@pytest.mark.parametrize("names", SETS)
def test_each_event_comes_with_the_processes_as_one_thread_has_them(folder, names):
    paths = [folder / name for name in names.split()]
    alone, _ = read(1, paths)
    assert ("damaged near byte" in alone[-1]) == ("damaged" in names)
    assert ("is cut after" in alone[0]) == ("cut" in names)
    for threads in 2, 3, 8:
        assert read(threads, paths)[0] == alone


@pytest.mark.parametrize("names", SETS[4:])
def test_counts_and_messages_come_in_one_order_on_any_number_of_threads(folder, names):
    paths = [folder / name for name in names.split()]
    assert read(8, paths, 0) == read(3, paths, 0) == read(1, paths, 0)


@pytest.mark.parametrize("most", [999, 1001, 5000, 30000])
def test_a_reading_can_be_closed_while_its_threads_are_ahead(folder, most):
    paths = [folder / name for name in ("a", "b", "c.gz")]
    assert read(8, paths, most)[0] == read(1, paths, most)[0]


@not_under_tsan
def test_the_threads_are_as_many_as_allowed_and_needed(folder):
    """No thread can end early, since each waits for the reader at every renaming."""
    paths = [folder / name for name in ("a", "b")]
    assert [read(threads, paths)[1] for threads in (1, 2, 3, 4, 8)] == [1, 2, 3, 4, 4]


def on_processors(count, *arguments):
    allowed = sorted(os.sched_getaffinity(0))[:count]
    result = run(
        TAPLINE, *arguments, status=None, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
    )
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("names", ["a", "cut.gz", "cut damaged a copy", "many a cut.gz"])
@pytest.mark.parametrize(
    "command", ["stats --json", "report --json", "report spans --thread worker*", "dump"]
)
def test_commands_print_the_same_on_one_processor_and_on_all(folder, command, names):
    arguments = *command.split(), *(folder / name for name in names.split())
    alone = on_processors(1, *arguments)
    assert alone[0] == ("damaged" in names) and alone[1]
    assert on_processors(None, *arguments) == alone


@pytest.mark.parametrize("names", SETS)
def test_files_that_are_counted_side_by_side_add_up_as_their_events_do(folder, names):
    paths = [folder / name for name in names.split()]
    one_by_one = on_processors(None, "stats", "--json", "--event", "*", *paths)
    assert on_processors(None, "stats", "--json", *paths) == one_by_one


def test_events_from_a_pipe_are_printed_while_it_stays_open(start):
    stream = Stream().describe([("n", U32)])
    stream.events(*(Row(n + 1, pack("I", n)) for n in range(1500))).sequence_point(2000)
    dumper = start(TAPLINE, "dump", "-")
    dumper.stdin.buffer.write(stream.data)
    dumper.stdin.flush()
    assert any("n=1499" in line for line in dumper.stdout)
