"""Recording tests/programs/unmodified with `tapline run`."""

import collections
import ctypes.util
import math

import pytest

from harness import PROGRAMS, TRACE, events_named, program, tapline

SOURCES = PROGRAMS / "unmodified"
UNMODIFIED = program("unmodified")


def need_library(name):
    return ctypes.util.find_library(name) or pytest.skip(f"lib{name} is not installed")


def record(profile, *command, **options):
    return tapline("run", "-o", TRACE, "--profile", profile, "--", *command, **options)


def leaf(event):
    return event["stack"][0].split("!")[-1]


def allocated_megabytes():
    totals = collections.Counter()
    for event in events_named("AllocationSampled"):
        size = event["fields"]["ObjectSize"]
        assert event["fields"]["SampledByteOffset"] < size
        totals[leaf(event), event["fields"]["TypeName"]] += size / -math.expm1(-size / 102400) / 1e6
    return totals
