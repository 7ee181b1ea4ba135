"""manifests/dotnet_runtime.man, against the real runtime and TraceEvent."""

import csv
from xml.etree import ElementTree

import pytest

import dotnet
from firing import read_events
from harness import RECORD, ROOT, RUNTIME, SAMPLER, TRACE, dump, outside_data, plain_build_only
from harness import program, run
from nettrace import Row, Stream

VOCABULARY = ROOT / "manifests" / "dotnet_runtime.man"

# Without the sampler: beside every keyword, it sometimes deadlocks .NET 10.0 in a suspension.
EVERYTHING = f"{RUNTIME}:0xffffffffffffffff:5,{RUNTIME}Private:0xffffffffffffffff:5"

# Where TraceEvent shows something other than the field. It splits the optimization tier from the
# flags, and turns the mechanisms into one number. It mislabels the last fields of MethodDetails,
# and takes the module id of JitInstrumentationDataVerbose for six bytes.
METHOD_FLAGS_WITHOUT_TIER = ~0x380
REINTERPRETED = {
    "GCPerHeapHistory_V3": {"CompactMechanisms", "ExpandMechanisms"},
    "MethodDetails": {"TypeParameterCount", "LoaderModuleID", "TypeParameters"},
    "JitInstrumentationDataVerbose": {"MethodToken", "MethodNamespace"},
}

ALWAYS_SEEN = """
    GCStart_V2 GCHeapStats_V2 GCPerHeapHistory_V3 GCGlobalHeapHistory_V4 GCLOHCompact GCBulkNode
    GCDynamicEvent BulkType ContentionLockCreated ContentionStart_V2 ContentionStop_V1
    WaitHandleWaitStart ExceptionThrown_V1 ExceptionFilterStart ThreadPoolWorkerThreadStart
    ThreadPoolMinMaxThreads ThreadPoolIODequeue MethodLoadVerbose_V1 MethodILToNativeMap_V1
    ResolutionAttempted ModuleLoad_V2 ModuleDCEnd_V2 MethodDCEndVerbose_V1 ProcessInfo
""".split()


def lttng_type(field):
    names = {"String": "string", "Pointer": "usize", "Boolean": "i32", "Double": "f64"}
    name = names.get(field.type) or field.type.replace("UInt", "u").replace("Int", "i")
    return f"{name}[{field.count}]" if field.count else name


def lttng_fields(event):
    """The event's fields as the runtime's LTTng provider declares them."""
    is_packed = len(event.fields) >= 10 or any(
        field.count or field.length or field.type == "GUID" for field in event.fields
    )
    if is_packed and event.symbol != "CLRStackWalk":
        return "length:u32 __data__:char[length]"
    return " ".join(f"{field.name}:{lttng_type(field)}" for field in event.fields)


def test_it_has_every_event_of_the_runtimes_lttng_provider():
    with open(outside_data("lttng-dotnetruntime.tsv")) as file:
        table = {row["event"]: row["fields"] for row in csv.DictReader(file, delimiter="\t")}
    ours = {
        f"DotNETRuntime:{event.symbol}": lttng_fields(event)
        for event in read_events(VOCABULARY)
        if event.provider == RUNTIME
    }
    assert len(table) == 203
    assert {name: ours.get(name) for name in table} == table


def without_layout(events):
    return {
        (event["provider"], event["event"], event["version"], event["undecoded"])
        for event in events
        if "undecoded" in event and event["provider"].startswith(RUNTIME)
    }


@pytest.mark.parametrize(
    "name",
    [
        "eventpipe-dotnetcore3.0-win-x64-objver4",
        "eventpipe-dotnetcore6.0-win-x64-executioncheckpoints",
    ],
)
def test_events_of_older_runtimes_have_layouts(name):
    events = dump(outside_data(f"nettrace/{name}.nettrace"))
    assert any("ClrInstanceID" in event["fields"] for event in events)
    assert without_layout(events) == set()


def test_samples_have_a_layout():
    events = dump("--event", "ThreadSample", outside_data("nettrace/only_managed_samples.nettrace"))
    assert {event["fields"]["Type"] for event in events} == {2}


def test_a_later_version_shows_the_known_fields_and_keeps_its_bytes():
    stream = Stream().describe(provider=RUNTIME, name="", id=3)  # of version 2
    [event] = dump(stream.events(Row(1, bytes([7, 0, 255]))).save())
    assert (event["fields"], event["payload"]) == ({"ClrInstanceID": 7}, "0700ff")


def agrees(name, ours, theirs):
    if name == "MethodFlags" and ours & METHOD_FLAGS_WITHOUT_TIER == theirs:
        return True
    if isinstance(ours, str) and isinstance(theirs, list):
        return ours == bytes(theirs).hex()
    if isinstance(ours, int) and isinstance(theirs, int) and theirs < 0:
        return ours - theirs in (0, 2**16, 2**32, 2**64)  # it has no unsigned types
    return ours == theirs


@plain_build_only
@pytest.mark.parametrize(
    "settings, also_seen",
    [
        ({"DOTNET_gcConcurrent": 0}, []),
        ({"DOTNET_gcServer": 1}, ["BGCBegin", "BGC2ndConEnd", "GCJoin_V2"]),
    ],
)
def test_every_event_of_dotnet_is_decoded_as_trace_event_does(settings, also_seen):
    dotnet.record("tour.nettrace", EVERYTHING, *dotnet.workload("tour"), env=settings)
    ours = dump("tour.nettrace")
    assert set(ALWAYS_SEEN + also_seen) - {event["event"] for event in ours} == set()
    assert without_layout(ours) == set()

    def by_thread(events):
        return sorted(events, key=lambda event: (event["tid"], event["time_ns"]))

    theirs = dotnet.trace_event("tour.nettrace").events
    compared, differences = set(), {}
    for our, their in zip(by_thread(ours), by_thread(theirs), strict=True):
        shared = our["fields"].keys() & their["fields"].keys()
        for name in shared - REINTERPRETED.get(our["event"], set()):
            compared.add((our["event"], name))
            values = our["fields"][name], their["fields"][name]
            if not agrees(name, *values):
                differences[our["event"], name] = values
    assert differences == {}
    assert len(compared) > 400


@plain_build_only
def test_our_samples_begin_as_the_manifest_says():
    run(program("sampled"), "replaced", env={**RECORD, "TAPLINE_PROVIDERS": SAMPLER})
    declared = ElementTree.parse(VOCABULARY).find(f"provider[@name='{SAMPLER}']")
    event = declared.find("event")
    names = {int(e.get("value")): e.get("message") or e.get("symbol") for e in declared.iter("map")}
    [kind] = [data.get("name") for data in event]
    sample = dump("--provider", SAMPLER, TRACE)[0]
    assert (sample["event"], sample["id"]) == (event.get("symbol"), int(event.get("value")))
    assert list(sample["fields"])[0] == kind
    assert sample["labels"][kind] == names[sample["fields"][kind]]
