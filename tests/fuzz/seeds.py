"""usage: seeds.py FUZZ_SEEDS

Writes each target's first inputs into the current folder's TARGET/, and runs the program FUZZ_SEEDS
for those that need our own encoders.
"""

import gzip
import random
import re
import subprocess
import sys
from pathlib import Path

import nettrace as nt
import traces
from nettrace import Row, Stream, pack, utf16

TESTS = Path(__file__).resolve().parents[1]
RUNTIME = "Microsoft-Windows-DotNETRuntime"
ACTIVITY = "00112233-4455-6677-8899-aabbccddeeff"


def every_type(version):
    scalars = [(f"f{code}", code) for code in (*range(nt.BOOL, nt.F64 + 1), nt.TIME, nt.GUID)]
    point = [("x", nt.I16), ("label", nt.STRING)]
    arrays = [("points", (nt.ARRAY, point)), ("text", (nt.ARRAY, nt.CHAR16))]
    if version == 6:
        arrays += [("fixed", (nt.FIXED, nt.VARINT, 2)), ("far", (nt.RELATIVE, nt.CHAR8))]
        arrays += [("farther", (nt.ABSOLUTE, (nt.FIXED, nt.BOOL8, 2)))]
    payload = (
        pack("Hh", 1, -1) + utf16("é\x1b") + pack("H", 1) + utf16("=") + pack("4H", 0, 1, 0, 2)
    )
    stream = Stream(version).plain_threads(2).describe(scalars)
    stream.describe(arrays, "ListStart", type=2, form="tagged")
    if version == 6:
        stream.labels([(1, nt.guid(ACTIVITY)), (7, b"\1"), (5, b"\1k\1v")])
    marks = {"labels": 1} if version == 6 else {"activity": ACTIVITY, "related": ACTIVITY}
    stream.events(Row(1, bytes(range(72))), Row(2, payload, 2, 2, **marks))
    stream.events(Row(3, bytes(72)), compressed=False)
    return stream.remove_thread(2, 5).finish() if version == 6 else stream.finish()


def named_frames():
    method = pack("3Q3I", 1, 2, 0x1000, 0x100, 0, 8) + utf16("Shop") + utf16("Add") + bytes(4)
    module = pack("2Q2I", 2, 2, 0, 0) + utf16("/app/Shop.dll") + bytes(4)
    stream = Stream().stacks([0x1010, 0x2000])
    for number, id in enumerate([152, 143, 144], 1):
        stream.describe(name="", provider=RUNTIME, type=number, id=id)
    rows = Row(1, module), Row(2, method, type=2, stack=1), Row(3, method, type=3, stack=1)
    return stream.events(*rows).finish()


def zstd(data):
    """A frame without a checksum, which would refuse nearly every mutation."""
    command = ["zstd", "--no-check", f"--stream-size={len(data)}"]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def nettrace():
    yield from universal()
    for version in 4, 6:
        yield every_type(version)
        yield nt.interleaved(random.Random(1), version, threads=3, regions=2, events=8).finish()
    yield named_frames()
    yield traces.build(
        traces.random_processes(random.Random(1), 3), overwritten=105 * 10**9
    ).finish()
    yield traces.build([traces.Process(labels={"pod": "shop-1", "unit": "é\x1b"})]).finish()
    trace = named_frames()
    yield gzip.compress(trace, mtime=0)
    yield zstd(trace[:100]) + zstd(trace[100:])


def merge():
    one, other = traces.random_processes(random.Random(2), 2)
    first = traces.build([one]).finish()
    yield first
    yield first + traces.build([other], version=6).finish()
    yield first + traces.build([one], overwritten=one.events[0].time).finish()
    yield first + traces.build([other, one]).finish()


def tracing_data():
    def event(name, id, *fields):
        lines = [
            f"\tfield:{text};\toffset:{at};\tsize:{size};\tsigned:0;" for text, at, size in fields
        ]
        head = f"name: {name}\nID: {id}\nformat:\n"
        head += "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
        text = (head + "\n".join(lines) + '\n\nprint fmt: ""\n').encode()
        return pack("Q", len(text)) + text

    plain = event(
        "plain",
        1,
        ("int n", 8, 4),
        ("__data_loc char[] s", 12, 4),
        ("u16 pair[2]", 16, 4),
        ("void * p", 16, 8),
    )
    described = event("Shop_L4K0", 2, ("u8 eventheader_flags", 8, 1))
    head = b"\x17\x08Dtracing0.6\0\0\x08" + pack("I", 4096)
    head += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
    return head + pack("II", 0, 1) + b"user_events\0" + pack("I", 2) + plain + described


def perf_data():
    def record(kind, body=b""):
        return pack("IHH", kind, 0, 8 + len(body)) + body

    def sample(id, time, raw):
        return record(9, pack("QIIQQQI", id, 7, 8, time, 1, 0x1000, 8 + len(raw)) + bytes(8) + raw)

    identifier_thread_time_callchain_raw = 1 << 16 | 2 | 4 | 32 | 1024
    counters = [
        pack("IIQQQQQ16x", kind, 64, id, 1, identifier_thread_time_callchain_raw, 0, 1 << 18)
        for id, kind in enumerate([1, 2, 2])
    ]
    described = Path("eventheader/encoded-0").read_bytes().partition(b"\0")[2]
    records = sample(0, 3, b"") + sample(1, 2, pack("IHH", 5, 24, 3) + bytes(8) + b"hi\0")
    records += record(68) + sample(2, 4, described) + record(2, pack("QQIIQQ", 1, 5, 7, 8, 5, 1))
    formats = tracing_data()

    listed = b"".join(record(64, counter + pack("Q", id)) for id, counter in enumerate(counters))
    trailer = record(66, pack("I4x", len(formats))) + formats
    yield b"PERFILE2" + pack("Q", 16) + listed + trailer + records

    ids = 104
    table = b"".join(counter + pack("QQ", ids + 8 * id, 8) for id, counter in enumerate(counters))
    start = ids + 24 + len(table)
    header = pack("9Q24x", 104, 80, ids + 24, len(table), start, len(records), 0, 0, 2)
    features = pack("QQ", start + len(records) + 16, len(formats)) + formats
    yield b"PERFILE2" + header + pack("3Q", 0, 1, 2) + table + records + features
    yield from perf_data_with_mappings()


def perf_data_with_mappings():
    def record(kind, body, flags=2):
        return pack("IHH", kind, flags, 8 + len(body)) + body

    ip_thread_time_callchain_registers_stack = 1 | 2 | 4 | 32 | 4096 | 8192
    counter = pack(
        "IIQQQQQ32x", 1, 96, 0, 1000, ip_thread_time_callchain_registers_stack, 0, 1 << 22
    )
    records = record(64, counter + pack("QI4x", 0xFF0FFF, 64))
    records += record(67, pack("I", 0) + bytes(range(24)) + b"/shop\0\0\0")
    records += record(3, pack("II", 7, 7) + b"shop\0\0\0\0", flags=1 << 13)
    records += record(10, pack("II3Q32x", 7, 7, 0x1000, 0x1000, 0) + b"/shop\0\0\0")
    records += record(1, pack("II3Q", 7, 7, 0x2000, 0x1000, 0) + b"//anon\0\0")
    records += record(7, pack("4IQ", 9, 7, 9, 7, 1))
    chain = pack("3Q", 2, 2**64 - 128, 0x1010)
    state = pack("21Q", 2, *[0x2010] * 20) + pack("Q64xQ", 64, 32)
    for pid in 7, 9:
        records += record(9, pack("QIIQ", 0x1010, pid, pid, 0) + chain + state)
    yield b"PERFILE2" + pack("Q", 16) + records + record(4, pack("4IQ", 9, 7, 9, 7, 2))


def universal():
    def text(value):
        return nt.sized(value.encode())

    def numbers(*values):
        return b"".join(map(nt.varint, values))

    stream = Stream(6).plain_threads(1).stacks([0x1010, 0x1200])
    payloads = {
        5: numbers(1) + text('{"type": "ELF","build_id": "abcd",}') + text("{}"),
        3: numbers(0, 0x1000, 0x1FFF, 0) + text("/shop") + numbers(1),
        4: numbers(0, 0, 0x1000, 0x10FF) + text("_ZN4shop3payEv"),
    }
    for id in payloads:
        stream.describe(provider="Universal.System", type=id)
    rows = [Row(1, payload, type=id, stack=1) for id, payload in payloads.items()]
    yield stream.events(*rows).finish()


def object_file():
    source = TESTS / "programs" / "symbols" / "inlined.c"
    linking = ["-shared", "-nostdlib", "-Wl,--build-id,-z,noseparate-code,-z,norelro"]
    for version in "-gdwarf-4", "-gdwarf-5":
        subprocess.run(
            ["cc", source, "-O2", version, "-fPIC", *linking, "-o", "seed.so"], check=True
        )
        yield Path("seed.so").read_bytes()


def symbol_name():
    yield b"_ZNSt6vectorIS_IiSaIiEESaIS1_EE17_M_realloc_insertIJS1_EEEvPS1_DpOT_@plt"
    yield b"_ZN50_$LT$kiln..Kiln$LT$T$GT$$u20$as$u20$kiln..Fire$GT$4fire17h0123456789abcdefE"
    yield b"_RNvXCs1_4kilnINtB2_4KilnhENtB2_4Fire4fire"
    yield b"bool (anonymous namespace)::{lambda(std::map<int, a<long> >)#1}::operator<<(int)"
    yield b"S_P_CoreLib_System_Tuple_2<__Array<Int32>__System___Canon>__get_Item1"
    yield b"Shop.Cart+<>c__DisplayClass3_0.<Pay>b__12_0"
    yield b"JS:*pay /srv/v12/shop.js:40:7"
    yield b"py::Shop.pay:/srv/v12/shop.py"


def elf():
    """Laid out so that each address is also the offset in the file."""
    source = "int f(char *); int fixed(void) { char a[999]; return f(a) + 1; }"
    source += "int varying(int n) { _Alignas(64) char a[n]; return n > 9 ? f(a) + f(a) : 0; }"
    for level in "-O0", "-O2":
        linking = ["-shared", "-nostdlib", "-Wl,--build-id,-z,noseparate-code,-z,norelro"]
        command = ["cc", "-xc", "-", level, "-fPIC", *linking, "-o", "seed.so"]
        subprocess.run(command, input=source.encode(), check=True)
        yield Path("seed.so").read_bytes()


def remote_image():
    yield from elf()
    source = "int f(int); int g(int n) { for (;;) switch (n = f(n)) { case 1: return f(7) + n; } }"
    linking = ["-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro", "-o", "seed.so"]
    for options in ["-O0"], ["-O2", "-s"], ["-O2", "-g", "-gz"]:
        command = ["cc", "-xc", "-", "-fPIC", "-fno-asynchronous-unwind-tables", *options, *linking]
        subprocess.run(command, input=source.encode(), check=True)
        yield Path("seed.so").read_bytes()

    # The same with the table of a Go program that has one function.
    table = pack("I2x2B8Q", 0xFFFFFFF1, 1, 8, 1, 0, 0x200, 72, 0, 0, 80, 88) + b"main.f\0\0"
    table += bytes([2, 4, 48, 99, 0, 0, 0, 0]) + pack("4I", 0, 16, 0x400, 0)
    Path("table").write_bytes(table + pack("10I4B", 0, 0, 0, 0, 1, *[0] * 9))
    subprocess.run(["objcopy", "--add-section", ".gopclntab=table", "seed.so"], check=True)
    yield Path("seed.so").read_bytes()


def code_lists():
    yield b"1000 80 JS:*fib a.js:1\n0x1040 0x10 int [App] A::B()[QuickJitted]\n"
    yield b"1000-3000 r-xp 00001000 fe:00 12   /lib/a.so (deleted)\n2000-4000 rwxp 0 00:00 0\n"
    yield b"ffffffff81000000 T _stext\nffffffffc0a01230 t ext4_readdir\t[ext4]\n"
    yield pack("QII", 1, 2, 8) + pack("QIIQII", 0x1000, 16, 1, 0x1010, 16, 5) + b"\0one\0to\0"


def hotspot():
    """A JVM whose tables name all that is wanted, and whose other words point at one place."""
    source = (TESTS.parent / "src" / "remote" / "hotspot_layout.c").read_text()
    wanted = re.findall(r'WANT\("(.+)", "(.*)", ', source)
    names, fields, types = b"", b"", b""
    for index, (owner, field) in enumerate(wanted):
        at = 0x1000 + len(names)
        names += f"{owner}\0{field}\0".encode()
        if field:
            fields += pack("QQQQQQ", at, at + len(owner) + 1, 0, 0, 0x100 + 8 * index, 0)
        else:
            types += pack("QQQQQ", at, 0, 0, 0, 16)
    head = pack("QQQ", 0x110, 0x800, 0xF00) + pack("Q", 0x108) * 253
    yield head + fields.ljust(0x700, b"\0") + types.ljust(0x100, b"\0") + names


def heap_walk():
    """Each event is led by its place in the target's list of ids. Pointers have four bytes."""
    objects = [(0x1000, 24, 1, 2), (0x1020, 50, 2, 1), (0x5000, 24, 1, 0), (0x5020, 8, 3, 0)]
    references = b"".join(pack("II", to, 0) for to in (0x1020, 0x5000, 0x1000))
    events = [
        (0, b""),
        (2, pack("IHQQIIB", 1, 0, 1, 0, 0, 0, 0) + utf16("Box") + pack("IQ", 1, 2)),
        (7, pack("IQHQQQI", 1, 0, 0, 0, 0x1000, 1, 0) + utf16("Boxes")),
        (3, pack("IIHIBII", 0, 1, 0, 0x5000, 2, 0, 0)),
        (4, pack("IIH3I", 0, 1, 0, 0x1020, 0x5020, 0)),
        (5, pack("IIH", 0, 4, 0) + b"".join(pack("I3Q", *each) for each in objects)),
        (6, pack("IIH", 0, 3, 0) + references),
        (1, b""),
    ]
    yield b"".join(bytes([index, len(payload)]) + payload for index, payload in events)


def manifest():
    for path in sorted(TESTS.rglob("*.man")):
        yield path.read_bytes()
    yield (TESTS / "install" / "shop.man").read_text().encode("utf-16")


def provider_spec():
    yield b"*"
    yield b"Shop:orders+stock:info, Micro*:0x1F:5:key=value;other=\"a;b,c\", 'Bare'"


def query():
    yield b"SELECT span, percentile(duration_ns, 99) FROM spans JOIN threads USING (tid) GROUP BY 1"
    yield b"SELECT s.cpu, [a], 'b' /* c */ FROM samples s WHERE tid = 18446744073709551615 -- d"


def trigger():
    yield b'Shop:Order(total>=500, country=de|"a,t"), Request(path=/cart*)>200ms'
    yield b"Db:Lock..Unlock>10ms, gc-pause>50ms"


def agent_text():
    yield b"20310517T021000.000Z-20310517T021100.001Z.trigger.nettrace.zst"
    yield b"2031-05-17/02"
    yield b"20310517T021000.000Z-20310517T021100.001Z.0000000000000001-0.parquet"
    yield b"pod=shop-1"
    yield b"/usr/bin/python3.11\0-u\0/srv/app.py\0--port\0"
    yield b"id a1\nopen 01936750200000000000\nrecorded 1936750260000000000\nactivity R"
    yield b"00112233445566778899aabbccddeeFF"
    block = pack("HH16x", 40, 1) + b"TLid" + bytes(range(16))
    yield b"\x28\xb5\x2f\xfd\x20\xb0\x81\x05\0" + Stream().finish()[:102].ljust(136, b"\0") + block
    yield b"0::/a.service/kubepods-pod" + b"1_" * 18 + b".slice/crio-" + b"0f" * 32 + b".scope\n"
    yield b"HOSTNAME='a b'\0KUBERNETES_SERVICE_HOST=\0POD_NAMESPACE=c\0"


def typed_time():
    yield b"2031-05-17T02:10:30.5+02:00\0" + b"03:10 UTC"
    yield b"-1h30m\0now"
    yield b"1.5\0" + b"1:00:01:30"
    yield b"10 MiB"


def parquet_ledger():
    yield pack("10Q", *range(10))
    yield b"spans/date=2031-05-17/host=web-1/1.parquet\nsamples/2.parquet\n"


def message():
    yield b"%d %-*.*s %#08x %5.2f %c %p %% %n\0" + bytes(range(1, 80))
    yield b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def operation_text():
    yield b"SELECT \"a\", E'b\\'' /* c */ FROM t WHERE d IN (1, 2.5e-3, $x$e$x$) -- f"
    yield b"/orders/7/lines/a.json\0[id, 7],[action, Get],[name, a]"


def otlp_settings():
    yield b"https://ann:p%2Fw@[::1]:4318/base?key=1\0api-key = a%2Cb, Empty=,"


def otlp_reply():
    yield b"\x0a\x0a\x08\x03\x12\x06a hush"
    yield b"\x08\x03\x12\x06hush\x1b["


def otlp_tags():
    yield b"route=/a,b,quantile=0.5,empty="
    yield b"region:eu,zone:1"


def task_files():
    for name in "stat", "status", "schedstat", "syscall":
        yield Path("/proc/self", name).read_bytes()
    yield b"202 0x10 0x80 0x2 0x0 0x0 0x0 0x7ffc 0x7f10\n"


def socket_tables():
    rest = b" 00000000:00000000 00:00000000 00000000  1000        0 %d 1 0000000000000000\n"
    listener = b"   0: 0100007F:1F90 00000000:0000 0A" + rest % 7
    yield listener + b"   1: 0100007F:1F90 0100007F:9C40 01" + rest % 8
    yield b"   0: %032X:0050 %032X:9C40 02" % (1 << 24, 0xFFFF00000100007F) + rest % 9
    yield b"0000000000000000: 00000002 00000000 00010000 0001 01 7 /run/a b.sock\n"


def perf_sample():
    chain = pack("6Q", 5, 2**64 - 128, 0xF010, 2**64 - 512, 0x1010, 0x1020)
    yield pack("Q", 1000) + chain + pack("QQ64xQ", 0, 64, 32)
    yield pack("Q", 1000) + chain + pack("Q", 2) + bytes(400)


for target in (TESTS / "fuzz" / "targets").glob("*.c"):
    Path(target.stem).mkdir(exist_ok=True)
subprocess.run(sys.argv[1], check=True)
makers = [nettrace, merge, perf_data, elf, object_file, symbol_name, remote_image, code_lists]
makers += [heap_walk, manifest, message, operation_text, provider_spec, query, trigger]
makers += [otlp_settings, otlp_reply, otlp_tags, task_files, socket_tables, perf_sample]
makers += [agent_text, hotspot, typed_time, parquet_ledger]
for maker in makers:
    for number, seed in enumerate(maker()):
        Path(maker.__name__, f"built-{number}").write_bytes(seed)
