"""The word count in examples/ does what is said of it."""

import collections
import re
from pathlib import Path

from harness import BUILD, ROOT, TRACE, dump, tapline


def test_wordcount_counts_and_traces_each_file():
    folder = ROOT / "src" / "base"
    words = {path: re.findall(rb"[a-z]+", path.read_bytes().lower()) for path in folder.iterdir()}
    result = tapline("run", "-o", TRACE, BUILD / "bin" / "wordcount", folder)

    counts = collections.Counter(word.decode() for found in words.values() for word in found)
    commonest = sorted(counts, key=lambda word: (-counts[word], word))[:5]
    assert result.stdout == "".join(f"{counts[word]:8} {word}\n" for word in commonest)

    opened, traced = {}, {}
    for event in dump(TRACE):
        if event["event"] == "FileStart":
            opened[event["tid"]] = Path(event["fields"]["path"])
        elif event["event"] == "FileStop":
            traced[opened.pop(event["tid"])] = event["fields"]["words"]
    assert traced == {path: len(found) for path, found in words.items()}
