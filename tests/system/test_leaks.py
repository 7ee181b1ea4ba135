"""Native memory that stays live, and sizes that keep growing."""

import re
from pathlib import Path

import pytest
from pytest import approx

import dotnet
from harness import TAPLINE, TRACE, need_tool, plain_build_only, program, run, tapline
from nettrace import U64, pack
from preloading import need_library
from reporting import Script, Shop, report

MB = 1 << 20
LEAKING = program("leaking")


def live(*command, **options):
    tapline("run", "--profile", "alloc", "-o", TRACE, "--", *command, **options)
    return report("heap", TRACE)


@plain_build_only
def test_a_leak_outranks_churn_and_has_the_size_that_heaptrack_gives_it():
    need_tool("heaptrack", "heaptrack_print")
    heap = live(LEAKING, "leak", 100)
    assert report("alloc", TRACE)["by_stack"][0]["site"] == "churn"
    sites = {each["site"]: each["bytes"] for each in heap["by_stack"]}
    leaks = [sites.pop(site) for site in ("leak_small", "leak_large", "leak_resized")]
    # Each is 1,024 samples or more, so that is 5.4 standard deviations. The margin is two.
    assert leaks == approx([100 * MB] * 3, rel=0.17) and sum(sites.values()) < MB
    assert abs(heap["live_bytes"] - 300 * MB) < 2.5 * heap["live_margin_bytes"] < 30 * MB

    run("heaptrack", "-o", "theirs", LEAKING, "leak", 100)
    printed = run("heaptrack_print", *Path().glob("theirs.*")).stdout
    leaked = float(re.search(r"total memory leaked: ([\d.]+)M", printed)[1]) * 1e6
    assert heap["live_bytes"] == approx(leaked, rel=0.15)


@plain_build_only
def test_a_block_that_realloc_fails_to_resize_stays_live():
    assert live(LEAKING, "refused")["live_bytes"] == approx(64 * MB, abs=MB)


@plain_build_only
def test_exec_frees_everything():
    # A block of 1 MB and about 20 samples of the other two. All that was kept is 33 MB.
    assert 0.9 * MB < live(LEAKING, "exec", 10)["live_bytes"] < 7 * MB


CXX_LEAK = """
struct alignas(64) Big { char bytes[1 << 22]; };
struct Plain { char bytes[1 << 22]; };
Big *volatile big;
Plain *volatile plain;
char *volatile chars;
int main() {
    big = new Big;
    chars = new char[1 << 22];
    for (int i = 0; i < 10; i++) {
        delete (big = new Big);
        delete[] (big = new Big[2]);
        delete (plain = new Plain);
        delete[] (chars = new char[1 << 22]);
    }
}"""


@plain_build_only
@pytest.mark.parametrize("allocator", [None, "jemalloc", "tcmalloc_minimal"])
def test_operator_new_is_followed_to_any_operator_delete(allocator):
    need_tool("g++")
    run("g++", "-std=c++17", "-O2", "-xc++", "-", "-o", "cxx", input=CXX_LEAK)
    heap = live("./cxx", env={"LD_PRELOAD": need_library(allocator)} if allocator else {})
    assert heap["live_bytes"] == approx(8 * MB, abs=MB) and heap["unfollowed_bytes"] is None


SIZED_FREE = """
#include <stdlib.h>
__attribute__((weak)) void sdallocx(void *, size_t, int);
void *volatile blocks[10];
int main(void) {
    for (int i = 0; i < 10; i++)
        blocks[i] = malloc(1 << 22);
    for (int i = 1; i < 10; i++)
        sdallocx ? sdallocx(blocks[i], 1 << 22, 0) : free(blocks[i]);
}"""


@plain_build_only
@pytest.mark.parametrize("allocator", [None, "jemalloc"])
def test_a_block_that_jemallocs_own_call_frees_is_not_live(allocator):
    run("cc", "-O2", "-xc", "-", "-o", "sized", input=SIZED_FREE)
    heap = live("./sized", env={"LD_PRELOAD": need_library(allocator)} if allocator else {})
    assert heap["live_bytes"] == approx(4 * MB, abs=MB)


@plain_build_only
def test_native_memory_that_dotnet_leaks_has_its_managed_caller():
    heap = live(*dotnet.workload("leak-native", 1000))
    assert heap["trace"]["processes"] == 1
    lost = [each for each in heap["by_stack"] if "Leaks.LoseBuffer" in each["site"]]
    assert sum(each["bytes"] for each in lost) == approx(1000 * 100_000, rel=0.15)
    assert heap["by_stack"][0] in lost and "Leaks.LeakNative" in str(lost[0]["stack"])


def test_samples_that_were_not_followed_are_not_called_live():
    heap = report("heap", Shop().sampled(1, "malloc", MB).save())
    assert not heap["present"] and heap["live_bytes"] is None


@plain_build_only
def test_the_overview_notices_a_resident_size_that_keeps_growing_and_no_other(start):
    shapes = ["grow", "saw", "start"]
    runs = [start(TAPLINE, "run", "-o", f"{each}.nettrace", LEAKING, each, 6) for each in shapes]
    assert [each.wait() for each in runs] == [0, 0, 0]
    grow, saw, started = (report(f"{each}.nettrace")["heap"] for each in shapes)
    assert grow["findings"][0].startswith("The resident size keeps growing")
    assert (saw["growing"], started["growing"]) == (0, 0)
    assert saw["findings"] == started["findings"] == []
    assert "heap" not in tapline("report", "saw.nettrace").stdout
    assert report("grow.nettrace")["incidents"][0]["incident"] == "growing memory"
    (size,) = report("heap", "grow.nettrace")["sizes"]
    assert size["growth_bytes_per_second"] == approx(16 * MB, rel=0.15)


def collected(megabytes_after, is_full):
    """A collection each second, for two minutes."""
    script = Script()
    for n in range(1, 120):
        at, heap = 1000 * n, megabytes_after(n) * MB // 2  # a script's heap counts twice
        script.suspend(at).gc_start(at, n, 2 * is_full(n)).gc_end(at + 1, n, heap).restart(at + 1)
    return report(script.save())["heap"]


@pytest.mark.parametrize("period", [3, 7, 20, 50, 100])
def test_a_heap_that_full_collections_bring_down_again_does_not_grow(period):
    assert collected(lambda n: 200 + 3 * (n % period), lambda n: n % period == 0)["growing"] == 0


@pytest.mark.parametrize("period", [3, 7, 20])
def test_a_heap_whose_troughs_rise_keeps_growing(period):
    heap = collected(lambda n: 200 + n + 10 * (n % period), lambda n: n % period == 0)
    assert heap["findings"][0].startswith("The heap keeps growing, by 1.00 MB a second")


def test_a_heap_grows_by_what_survives_and_not_by_its_holes():
    """Every other full collection sweeps without compacting."""
    script = Script()
    for n in range(1, 12):
        at, survived = 2000 * n, (50 + 20 * n) * MB
        sizes = pack("10Q3IH2Q", *[0] * 4, survived * (1 + 2 * (n % 2)), survived, *[0] * 10)
        script.suspend(at).gc_start(at, n, 2).runtime(2, at, pack("IIH", n, 2, 0))
        script.runtime(4, at, sizes).restart(at)
    assert "growing, by 10.0 MB a second" in report(script.save())["heap"]["findings"][0]


def rarely_collected(megabytes_at):
    """The resident size grows by 10 MB a second for 30 s."""
    script = Script()
    for second in range(1, 31):
        at, resident = 1000 * second, pack("Q", (100 + 10 * second) * MB)
        script.event("Tapline-Observer", 2, at, resident, (), "Resident", [("AnonymousBytes", U64)])
        if second in megabytes_at:
            script.suspend(at).gc_start(at, second, 2)
            script.gc_end(at + 1, second, megabytes_at[second] * MB // 2).restart(at + 1)
    return report("heap", script.save())


def test_two_collections_confirm_what_the_resident_size_shows():
    leaking = rarely_collected({10: 150, 25: 300})
    assert leaking["findings"][0].startswith("The heap keeps growing, by 10.0 MB a second")
    assert rarely_collected({10: 150, 25: 160})["growing"] == 0
    assert rarely_collected({1: 10, 10: 300, 25: 300})["growing"] == 0


def test_too_few_collections_are_no_all_clear():
    heap = rarely_collected({20: 150})
    assert heap["growing"] == 0 and "too few collections to tell" in heap["findings"][0]


def test_without_a_full_collection_only_a_heap_that_doubles_is_mentioned():
    assert collected(lambda n: 200 + n, lambda n: False)["growing"] == 0
    assert collected(lambda n: 200 + (n - 32) % 100, lambda n: n == 32)["growing"] == 0
    assert "may be garbage" in collected(lambda n: 20 + 5 * n, lambda n: False)["findings"][0]
