"""Recording a .NET service beside other tools, which share its DiagnosticSource subscriptions."""

import re
import signal
import time
from pathlib import Path

import pytest

import dotnet
import tds
from attaching import finish, start_collect
from harness import TAPLINE, TRACE, events_named, plain_build_only, run, wait_until
from reporting import report, row
from serving import Service, assert_holds_no_secret, recorded, wait_for

pytestmark = plain_build_only


@pytest.mark.parametrize("command", ["collect", "run"])
def test_another_tools_subscriptions_leave_no_secret_and_no_lasting_gap(start, database, command):
    shop = dotnet.service("shop", database)
    if command == "run":
        recorder = start(TAPLINE, "run", "-o", TRACE, "--", *shop)
        service = Service(recorder)
        service.pid = int(service.get("/pid"))
    else:
        service = Service(start(*shop))
        recorder = start_collect(start, service, "-o", TRACE)
    service.get("/checkout?ms=0")
    everything = "FilterAndPayloadSpecs=HttpHandlerDiagnosticListener"
    options = ["--providers", f"Microsoft-Diagnostics-DiagnosticSource:0x2:4:{everything}"]
    asked = []

    def is_routed(path, value):
        asked.append(service.get(path))
        time.sleep(0.1)
        return any(value in str(each) for each in events_named("Event"))

    for path, value in ("/files/a", "[rest, a]"), ("/customers/ann/orders/1", "[name, ann]"):
        other = start_collect(start, service, *options, "--force", "-o", "other.nettrace")
        service.get("/checkout?ms=0")
        finish(other)
        assert "hush-header".encode("utf-16-le") in Path("other.nettrace").read_bytes()
        wait_until(lambda: is_routed(path, value))
    finish(recorder, signal.SIGTERM)

    assert_holds_no_secret()
    spans = report("spans", "--top", 100, TRACE)["by_span"]
    assert row(spans, span="GET /files/{rest}") and row(
        spans, span="GET /customers/{name}/orders/{id}"
    )
    requests = [each for each in spans if re.match("GET |POST /|.*Hosting/Request", each["span"])]
    assert sum(each["count"] for each in requests) == 6 + len(asked) + (command == "run")
    assert "may be missing" in str(report(TRACE)["spans"]["findings"])


def test_a_tool_that_takes_only_activities_is_noticed(start, database):
    def is_noticed():
        service.get("/checkout?ms=0")
        return events_named("Displaced")

    service = Service(start(*dotnet.service("shop", database)))
    provider = "Microsoft-Diagnostics-DiagnosticSource:0x2:4:FilterAndPayloadSpecs=[AS]Shop/"
    with recorded(start, service):
        start_collect(start, service, "--providers", provider, "-o", "other.nettrace")
        wait_until(is_noticed)
    assert "may be missing" in report(TRACE)["spans"]["findings"][-1]


@pytest.mark.parametrize("other_is_first", [False, True])
def test_queries_come_back_without_requests_once_another_tool_has_left(
    start, database, other_is_first
):
    def start_other():
        specs = "FilterAndPayloadSpecs=HttpHandlerDiagnosticListener"
        provider = f"Microsoft-Diagnostics-DiagnosticSource:0x2:4:{specs}"
        return start_collect(start, service, "--providers", provider, "-o", "other.nettrace")

    def has_session():
        names = Path(f"/proc/{service.pid}/task").glob("*/comm")
        return run("grep", "-qsx", ".NET EventPipe", *names, status=None).returncode == 0

    def queries():
        return sum("CommandBefore" in str(each) for each in events_named("Event"))

    service = Service(start(*dotnet.service("shop", database)))
    with tds.server(0) as port:
        service.get(f"/poll?port={port}")
        other = start_other() if other_is_first else None
        wait_until(lambda: not other or has_session())
        time.sleep(0.02)  # a thread's age is known only to a tick
        with recorded(start, service):
            wait_until(queries)
            if not other:
                other = start_other()
                wait_for("Displaced", 1)
            finish(other)
            wait_for("Displaced", 1)
            before = queries()
            wait_until(lambda: queries() > before + 12)
    assert "may be missing" in report(TRACE)["spans"]["findings"][-1]
