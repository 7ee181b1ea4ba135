"""Running `tapline report`, and traces of the runtime's events whose every figure is known."""

import json
import re
import signal

from attaching import tell
from harness import RUNTIME, SAMPLER, TAPLINE, tapline
from nettrace import I32, PID, STRING, U8, U32, U64, Row, Stream, pack, utf16
from traces import Process, process_notes

MS = 1_000_000
FOR_SAMPLER, FOR_GC, FOR_PREPARATION = 0, 1, 6
BLOCKING, BACKGROUND, FOREGROUND = range(3)
POOL = ["System.Threading.ThreadPoolWorkQueue.Dispatch"]
TASK_WAIT = ["System.Threading.Monitor.Wait", "System.Threading.Tasks.Task.Wait"]
TIMER = ["System.Threading.WaitHandle.WaitOne", "System.Threading.TimerQueue.TimerThread"]
HEAP_TYPES = [(1, "Box"), (2, "Item")]
WAIT_KINDS = "unknown lock condition socket pipe disk sleep child poll queued throttled".split()
WAIT_FIELDS = [("DurationNs", U64), ("WaitedNs", U64), ("Count", U32), ("Kind", U8), ("Flags", U8)]
WAIT_FIELDS += [("Address", U64), ("Holder", U64), ("Object", STRING), ("Call", STRING)]


def report(*arguments, **options):
    return json.loads(tapline("report", "--json", *arguments, **options).stdout)


def report_live(start, process, command, *options):
    """The report on a running process, over the time in which it obeys the command."""
    client = start(TAPLINE, "report", *options, "--json", "-p", process.pid)
    assert re.search("watching.*until Ctrl-C", client.stderr.readline())
    tell(process, command)
    client.send_signal(signal.SIGINT)
    return json.loads(client.communicate(timeout=60)[0])


def row(rows, **wanted):
    """The one row that has these values."""
    (found,) = (each for each in rows if wanted.items() <= each.items())
    return found


def columns(rows, *keys):
    return [tuple(each[key] for key in keys) for each in rows]


class Script:
    """Takes events in any order, at times in milliseconds. A stack lists names, leaf first."""

    def __init__(self, pid=PID):
        self.stream = Stream(pid=pid)
        self.rows, self.types, self.stacks, self.functions, self.losses = [], {}, {}, {}, {}

    def event(self, provider, id, at, payload=b"", stack=(), name="", fields=(), **row):
        if (provider, id) not in self.types:
            self.types[provider, id] = len(self.types) + 1
            self.stream.describe(fields, name, provider, self.types[provider, id], id)
        for function in stack:
            self.functions.setdefault(function, 0x1000 * (len(self.functions) + 1))
        number = self.stacks.setdefault(tuple(stack), len(self.stacks) + 1)
        kind = self.types[provider, id]
        self.rows.append(Row(round(at * MS), payload, type=kind, stack=number, **row))
        return self

    def runtime(self, id, at, payload=b"", **details):
        return self.event(RUNTIME, id, at, payload, **details)

    def suspend(self, at, reason=FOR_GC, **details):
        return self.runtime(9, at, pack("IIH", reason, 0, 0), **details)

    def restart(self, at, **details):
        return self.runtime(3, at, pack("H", 0), **details)

    def gc_start(self, at, number, generation=0, kind=BLOCKING, reason=0, **details):
        payload = pack("IIIIHQ", number, generation, reason, kind, 0, 0)
        return self.runtime(1, at, payload, **details)

    def gc_end(self, at, number, heap=0, **details):
        self.runtime(2, at, pack("IIH", number, 0, 0), **details)
        return self.runtime(4, at, pack("10Q3IH2Q", heap, *[0] * 13, heap, 0), **details)

    def gc(self, start, end, number, generation=0, **details):
        self.suspend(start, **details).gc_start(start, number, generation, **details)
        return self.gc_end(end, number, **details).restart(end, **details)

    def contend(self, start, end, stack=(), lock=0x10, stated=0, **details):
        if start is not None:
            self.runtime(81, start, pack("BHQQQ", 0, 0, lock, 0, 0), stack=stack, **details)
        if end is not None:
            self.runtime(91, end, pack("BHd", 0, 0, stated * MS), **details)
        return self

    def wait(self, start, end, stack=(), **details):
        self.runtime(301, start, pack("BQH", 0, 0, 0), stack=stack, **details)
        return self.runtime(302, end, pack("H", 0), **details)

    def adjust(self, at, aim, reason):
        return self.runtime(55, at, pack("dIIH", 0, aim, reason, 0), thread=90)

    def ran(self, start, end, stack, state=2, **details):
        """One of our own samples, which states CPU time."""
        payload = pack("IQ", state, round((end - start) * MS))
        fields = [("Type", I32), ("CpuNs", U64)]
        return self.event(SAMPLER, 0, end, payload, stack, "ThreadSample", fields, **details)

    def burst(self, start, end, cpu_ms, stacks):
        """Samples that came together at `end`, and share out the CPU time used since `start`."""
        fields = [("Type", I32), ("CpuNs", U64), ("FromUsBefore", U32), ("ToUsBefore", U32)]
        part_us = (end - start) * 1000 // len(stacks)
        for index, stack in enumerate(stacks):
            before_us = (len(stacks) - index) * part_us, (len(stacks) - index - 1) * part_us
            payload = pack("IQII", 2, cpu_ms * MS // len(stacks), *before_us)
            self.event(SAMPLER, 0, end, payload, stack, "ThreadSample", fields)
        return self

    def sample(self, at, stack, managed=True, **details):
        """One of .NET's."""
        return self.event(SAMPLER, 0, at, pack("I", 2 if managed else 1), stack, **details)

    def lose(self, at, thread=1):
        """The thread loses five events before its next."""
        self.losses[thread] = at * MS
        return self

    def save(self, path="built.nettrace", end=None):
        """Names the functions but "" in a rundown, at `end` or right after the last event."""
        end = end or max(each.time for each in self.rows) / MS
        for name, address in filter(all, self.functions.items()):
            method = pack("QQQIII", address, 1, address, 0x100, 0, 8) + utf16("") + utf16(name)
            self.event(RUNTIME + "Rundown", 144, end, method + utf16("") + pack("HQ", 0, 0))
        self.event("Script", 1, end, name="End")
        self.stream.stacks(*([self.functions[name] + 1 for name in s] for s in self.stacks))
        self.rows.sort(key=lambda each: each.time)
        sequences = {}
        for each in self.rows:
            sequences[each.thread] = sequences.get(each.thread, 0) + 1
            if each.time > self.losses.get(each.thread, each.time):
                del self.losses[each.thread]
                sequences[each.thread] += 5
            each.sequence = sequences[each.thread]
        return self.stream.events(*self.rows).save(path)


class Shop(Script):
    def start(self, at, item="", **details):
        fields = [("item", STRING)]
        return self.event("Shop", 1, at, utf16(item), name="OrderStart", fields=fields, **details)

    def stop(self, at, status=200, **details):
        fields = [("status", U32)]
        payload = pack("I", status)
        return self.event("Shop", 2, at, payload, name="OrderStop", fields=fields, **details)

    def order(self, start, end, item="", **details):
        return self.start(start, item, **details).stop(end, **details)

    def throw(self, at, kind, stack):
        payload = utf16(kind) + utf16(f"at {at}") + pack("QIHH", 0, 0, 0, 0)
        return self.runtime(80, at, payload, stack=stack)

    def sampled(self, at, kind, size, stack=()):
        payload = pack("IHQ", 0, 0, 0) + utf16(kind) + pack("QQQ", 0, size, 0)
        return self.runtime(303, at, payload, stack=stack)

    def tick(self, at, kind, amount):
        payload = pack("IIHQQ", 0, 0, 0, amount, 0) + utf16(kind) + pack("I", 0)
        return self.runtime(10, at, payload)

    def compile(self, start, end, name, tier):
        names = utf16("Shop") + utf16(name) + utf16("")
        self.runtime(145, start, pack("QQII", start, 0, 0, 0) + names + pack("H", 0))
        load = pack("QQQIII", start, 0, 0, 100, 0, 8 | tier << 7) + names + pack("HQ", 0, 0)
        return self if end is None else self.runtime(143, end, load)


class Watched(Shop):
    """A process that is recorded for a second, and watched from outside `until` then."""

    def __init__(self, since=0, until=1000):
        super().__init__()
        threads = {1: "main", 2: "indexer"}
        process = Process(PID, since * MS, 1000 * MS, threads=threads, is_observed=True)
        process.observed_end = until * MS
        self.stream.notes(process_notes(0, process, 0, process.end))

    def waited(self, start, end, kind, stack=(), thread=1, call="", on="", **numbers):
        length = (end - start) * MS
        values = dict(
            waited=length, count=1, kind=WAIT_KINDS.index(kind), flags=0, address=0, holder=0
        )
        payload = pack("QQIBBQQ", length, *(values | numbers).values()) + utf16(on) + utf16(call)
        return self.event(
            "Tapline-Observer", 1, end, payload, stack, "Wait", WAIT_FIELDS, thread=thread
        )


def heap_walk(script=None, at=0, size=100, batch=0, references=1, ends=True):
    """A static field holds a Box, which holds an Item. A weak handle refers to that too."""
    script = (script or Script()).gc_start(at + 1, 1, 2)
    names = [pack("QQIIB", id, 0, 0, 0, 0) + utf16(n) + pack("I", 0) for id, n in HEAP_TYPES]
    script.runtime(15, at + 2, pack("IH", 2, 0) + b"".join(names))
    script.runtime(38, at + 3, pack("IQHQQQI", 1, 0, 0, 0, 0x1000, 1, 0) + utf16("Boxes"))
    script.runtime(16, at + 4, pack("IIHQBIQ", 0, 1, 0, 0x1100, 2, 2, 0))
    objects = pack("4Q", 0x1000, 24, 1, references) + pack("4Q", 0x1100, size, 2, 0)
    script.runtime(18, at + 5, pack("IIH", batch, 2, 0) + objects)
    script.runtime(19, at + 6, pack("IIHQI", 0, 1, 0, 0x1100, 0))
    return script.gc_end(at + 7, 1) if ends else script


def everything(name="Shop.Pay"):
    script = Shop().gc(10, 20, 1).contend(30, 40, [name]).order(5, 50, name).adjust(45, 3, 6)
    script.throw(51, name, [name]).sampled(52, name, 64, [name]).compile(53, 55, name, 3)
    return script.ran(60, 70, [name]).save()
