"""Snapshots of .NET's heap: `tapline heap`, and `report heap` on real and on made-up walks."""

import os
import re
import stat
from collections import Counter
from pathlib import Path

import pytest

import dotnet
from attaching import ready
from harness import TRACE, plain_build_only, run, stats, tapline
from reporting import Script, columns, heap_walk, report, row

ORDERS, LINKS = 50_000, 200_000


@pytest.fixture
def holder(start):
    return ready(start(*dotnet.workload("hold", ORDERS, LINKS)))


def full_collections(process):
    print(file=process.stdin, flush=True)
    return int(process.stdout.readline())


@pytest.mark.parametrize("server", [0, 1])
def test_a_snapshot_names_the_static_field_that_holds_the_most(start, server):
    holder = ready(start(*dotnet.workload("hold", ORDERS, LINKS), env={"DOTNET_gcServer": server}))
    tapline("heap", "-p", holder.pid, "-o", "first.nettrace")  # the runtime names types only once
    before = full_collections(holder)
    taken = tapline("heap", "-p", holder.pid, "-o", TRACE)
    assert full_collections(holder) == before + 1
    assert "pauses" in taken.stderr.splitlines()[0]
    assert stat.S_IMODE(os.stat(TRACE).st_mode) == 0o600 and stats(TRACE)["complete"]
    assert "recording has no" in tapline("diff", "gc", "first.nettrace", TRACE, status=1).stderr

    heap = report("heap", TRACE)
    assert f"saved {heap['objects']:,} objects" in taken.stderr
    array = 24 + 8 * ORDERS
    archive, chain = heap["by_holder"][:2]
    assert columns([archive, chain], "root", "type", "retained_bytes") == [
        ("static Archive", "Ledger", 24 + 32 + array + 128 * ORDERS),
        ("static Chain", "Link", 24 * LINKS),
    ]
    assert [step["type"] for step in archive["path"]] == [
        "Ledger",
        "System.Collections.Generic.List`1[Leaks+Order]",
        "Order[]",
    ]
    types = [row(heap["by_type"], type=name) for name in ("Order", "Link")]
    assert columns(types, "objects", "bytes", "retained_bytes") == [
        (ORDERS, 24 * ORDERS, 128 * ORDERS),
        (LINKS, 24 * LINKS, 24 * LINKS),
    ]
    # A weak table's value is held by its key.
    assert row(heap["by_holder"], root="static OpenTicket")["retained_bytes"] == 24 + 24 + 80_024
    assert "is held by static Archive" in tapline("report", TRACE).stdout
    assert "static Archive" in tapline("report", "--html", "-", TRACE).stdout


@plain_build_only
def test_counts_and_bytes_by_type_are_those_of_dotnet_gcdump(holder):
    tapline("heap", "-p", holder.pid, "-o", TRACE)
    heap = report("heap", "--top", "all", TRACE)
    run(*dotnet.tool("dotnet-gcdump"), "convert", TRACE, "-o", "t.gcdump", env=dotnet.UNSEEN)
    theirs = run(*dotnet.tool("dotnet-gcdump"), "report", "t.gcdump", env=dotnet.UNSEEN).stdout
    assert f"{heap['bytes']:,}  GC Heap bytes" in theirs

    # It prints the size of one object of a type, so only a class has a total there.
    counts, sizes = Counter(), Counter()
    line = r"^ +([\d,]+) +([\d,]+)  (\S+)(?: \(Bytes > \w+\))?  \[Module"
    for size, count, name in re.findall(line, theirs, re.MULTILINE):
        counts[name] += int(count.replace(",", ""))
        sizes[name] += int(count.replace(",", "")) * int(size.replace(",", ""))
    our_counts, our_sizes = Counter(), Counter()
    for each in heap["by_type"]:
        name = re.sub(r"`\d+", "", each["type"]).translate({91: "<", 93: ">"}).replace("<>", "[]")
        our_counts[name] += each["objects"]
        our_sizes[name] += each["bytes"]
    assert our_counts == counts and len(counts) > 50
    classes = [name for name in sizes if not name.endswith(("[]", "System.String"))]
    assert {name: our_sizes[name] for name in classes} == {name: sizes[name] for name in classes}


def test_a_heap_that_overflows_the_buffer_leaves_no_trace_and_spares_the_old_one(holder):
    Path(TRACE).write_text("old")
    options = ["-o", TRACE, "--force", "--buffersize", 1]
    assert "did not fit" in tapline("heap", "-p", holder.pid, *options, status=1).stderr
    assert Path(TRACE).read_text() == "old" and list(Path().glob("*.nettrace*")) == [Path(TRACE)]


def test_nothing_is_paused_for_a_snapshot_that_cannot_be_saved(holder):
    before = full_collections(holder)
    refusal = tapline("heap", "-p", holder.pid, "-o", "absent/t.nettrace", status=1).stderr
    assert "pauses" not in refusal and full_collections(holder) == before


def test_a_native_process_is_pointed_to_the_allocation_hooks(shop):
    assert "--profile alloc" in tapline("heap", "-p", shop.pid, status=1).stderr


@pytest.mark.parametrize(
    "broken",
    [heap_walk(batch=1), heap_walk(references=2), heap_walk(ends=False), heap_walk().lose(3.5)],
    ids=["a batch is missing", "a reference is missing", "it has no end", "a root was lost"],
)
def test_a_partial_snapshot_gives_no_figures(broken):
    heap = report("heap", broken.save())
    assert heap["bytes"] is None and heap["by_type"] == []
    assert heap["findings"][0].startswith("A snapshot is left out")


def test_the_last_snapshot_of_each_process_counts():
    first = heap_walk(heap_walk(size=7), at=10).save("first.nettrace")
    second = heap_walk(Script(pid=5), size=1000).save("second.nettrace")
    assert report("heap", "--to", "9ms", first)["bytes"] == 24 + 7
    heap = report("heap", first, second)
    assert columns(heap["by_holder"], "root", "objects", "retained_bytes") == [
        ("static Boxes", 2, 24 + 100 + 24 + 1000)
    ]
    assert columns(heap["by_type"], "type", "bytes") == [("Item", 1100), ("Box", 48)]
    assert columns(heap["by_process"], "bytes") == [(1024,), (124,)]
