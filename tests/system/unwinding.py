"""Checking what tests/programs/unwinding recorded."""

import collections

from harness import dump


def check_stacks_of_threads(trace):
    """What the `threads` scenario of stacks.c fires, every tenth event through a plugin."""
    by_thread = collections.defaultdict(list)
    for event in dump("--provider", "Stacks", trace):
        by_thread[event["tid"]].append(event["stack"])
    assert [len(stacks) for stacks in by_thread.values()] == [1000] * 3
    for stacks in by_thread.values():
        for i, stack in enumerate(stacks):
            if i % 10:
                assert stack.count("descend") == min(i % 150 + 1, 99)
            else:
                assert stack[:2] == ["fire_text", f"inner_{200 + i // 10 % 2 * 200}"]
                assert "keep_firing" in stack
