"""Fires every event of a manifest with seeded values, and says what a reader should then show.

It reads the XML itself, so that it shares no mistake with the generator.
"""

import random
import re
import struct
import uuid
import xml.etree.ElementTree as ElementTree
from dataclasses import dataclass, field, replace

from harness import RECORD, RUNTIME, SAMPLER, STRICT, TRACE, compile_program, run, tapline
from harness import tapline_settings

# A glob leaves out allocation events and samples.
EVERY_EVENT = f"*,{RUNTIME},{SAMPLER}"
TEXTS = ["", "plain", "naïve 日本語 😀", 'a "quoted" \\ line\n']
TIME_PARTS = "Year Month DayOfWeek Day Hour Minute Second Milliseconds".split()
C_TYPES = {
    "Boolean": "bool",
    "Float": "float",
    "Double": "double",
    "Pointer": "const void *",
    "GUID": "struct tapline_guid",
    "String": "const char *",
}


@dataclass
class Field:
    name: str
    type: str  # for a struct, its C tag without the prefix
    count: str | None = None
    length: str | None = None
    members: list = field(default_factory=list)


@dataclass
class Event:
    provider: str
    symbol: str
    attributes: dict
    fields: list


def read_field(element, owner):
    name, count, length = element.get("name"), element.get("count"), element.get("length")
    tag = f"{owner}_{name}"
    if element.tag == "struct":
        return Field(name, tag, count, members=read_fields(element, tag))
    kind = element.get("inType").removeprefix("win:")
    if kind == "SYSTEMTIME":
        return Field(name, "system_time", count, members=[Field(n, "UInt16") for n in TIME_PARTS])
    if kind.startswith("Counted") or kind in ("SID", "Binary"):
        length = length or "*"
    for pattern, plain in (
        (".*String", "String"),
        (".*Binary|SID", "Binary"),
        ("FILETIME", "UInt64"),
    ):
        kind = re.sub(pattern, plain, kind)
    kind = kind.replace("Hex", "U")
    if count and length:
        return Field(name, tag, count, members=[Field("Value", kind, length=length)])
    return Field(name, kind, count, length)


def read_fields(holder, owner):
    return [read_field(child, owner) for child in holder if child.tag in ("data", "struct")]


def read_events(manifest):
    root = ElementTree.parse(manifest).getroot()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    events = {}
    for provider in root.iter("provider"):
        templates = {t.get("tid"): read_fields(t, t.get("tid")) for t in provider.iter("template")}
        for element in provider.iter("event"):
            symbol, base = element.get("symbol"), events.get(element.get("extends"))
            fields = base.fields if base else templates.get(element.get("template"), [])
            fields = fields + read_fields(element, symbol)
            events[symbol] = Event(provider.get("name"), symbol, element.attrib, fields)
    return list(events.values())


def c_string(data):
    return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'


def braces(items):
    return "{" + ", ".join(items) + "}"


class Values:
    """Each method returns C source and what `tapline dump` should make of it."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.random = random.Random(1)
        self.size = 0  # of the arrays whose size the caller chooses

    def c_type(self, item):
        if item.members:
            return f"struct {self.prefix}_{item.type}"
        return C_TYPES.get(item.type) or f"{item.type.lower()}_t"

    def integer(self, kind):
        bits = int(re.search(r"\d+", kind)[0])
        low = 0 if kind.startswith("U") else -(2 ** (bits - 1))
        high = low + 2**bits - 1
        value = self.random.choice([low, high, *[self.random.randint(low, high)] * 4])
        return f"({kind.lower()}_t){value % 2**bits}u", value

    def element(self, item):
        if item.members:
            sources, values = self.fields(item.members, in_struct=True)
            return braces(sources), values
        if item.type == "String":
            text = self.random.choice(TEXTS)
            return c_string(text.encode()), text
        if item.type == "Boolean":
            return self.random.choice([("true", True), ("false", False)])
        if item.type in ("Float", "Double"):
            value = self.random.randint(-9999, 9999) / 8
            return f"{value}{'f' if item.type == 'Float' else ''}", value
        if item.type == "GUID":
            data = self.random.randbytes(16)
            parts = [f"{part}u" for part in struct.unpack("<IHH8B", data)]
            return braces([*parts[:3], braces(parts[3:])]), str(uuid.UUID(bytes_le=data))
        if item.type == "Pointer":
            source, value = self.integer("UInt64")
            return f"(const void *){source}", value
        return self.integer(item.type)

    def elements(self, item, size, in_place):
        if item.length:
            is_text = item.type == "String"
            data = bytes(self.random.choices(b"abcdef" if is_text else range(256), k=size))
            source = braces(map(str, data)) if in_place else c_string(data)
            return source, data.decode() if is_text else data.hex()
        pairs = [self.element(item) for _ in range(size)]
        source = braces(source for source, _ in pairs)
        if not in_place:
            source = f"({self.c_type(item)}[]){source}" if size else "NULL"
        return source, [value for _, value in pairs]

    def fields(self, fields, in_struct=False):
        counters = {item.count or item.length for item in fields}
        sources, values = [], {}
        for item in fields:
            extent = item.count or item.length
            if item.name in counters:
                source, value = str(self.size), self.size
            elif extent:
                size = int(extent) if extent.isdigit() else self.size
                source, value = self.elements(item, size, in_struct and extent.isdigit())
                source += f", {size}" if extent == "*" else ""
            elif not in_struct and (item.members or item.type == "GUID"):
                source, [value] = self.elements(replace(item, count="1"), 1, False)
            else:
                source, value = self.element(item)
            sources.append(source)
            values[item.name] = value
        return sources, values


def write_program(events, header, prefix, fire):
    """Writes main.c, and returns the provider, name and fields of each event that it fires.

    Each event is fired with full arrays, then with empty ones and an activity.
    """
    values, calls, expected = Values(prefix), [], []
    for values.size, suffix, first in (3, "", []), (0, "_with_activity", ["&activity"]):
        for event in events:
            sources, fields = values.fields(event.fields)
            calls.append(f"{fire}{event.symbol}{suffix}({', '.join(first + sources)});")
            expected.append((event.provider, event.symbol, fields))
    with open("main.c", "w") as file:
        print(f"#include <{header}>\nstatic struct tapline_activity activity;", file=file)
        print("int main(void) {", "activity.id.data1 = 7;", *calls, "}", sep="\n", file=file)
    return expected


def record(*arguments, stacks=False):
    """Builds main.c with these further arguments, and returns the trace of a run.

    With stacks, the library adds events of its own that name the frames.
    """
    program = compile_program("main", "-std=c11", *STRICT, "-I.", "main.c", *arguments)
    # The longest period keeps the real sampler from adding to the events that were fired.
    settings = tapline_settings(providers=EVERY_EVENT, rundown=0, sample_ms=60000)
    run(program, env={**RECORD, **settings, **({} if stacks else {"TAPLINE_STACKS": 0})})
    return TRACE


def fire_all(manifest, *options):
    tapline("gen", manifest, "--prefix", "all", *options)
    fire = "FireEtw" if "--coreclr" in options else "all_fire_"
    expected = write_program(read_events(manifest), "all.h", "all", fire)
    return record("all.c"), expected


def fired(events):
    """The program's events in the form that write_program() gives, without the library's own."""
    return [(e["provider"], e["event"], e["fields"]) for e in events if e["provider"] != "Tapline"]
