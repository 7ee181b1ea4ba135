"""A .NET service's and a C program's spans, in the Aspire dashboard and in our own receiver."""

import json
import re
import socket
import time
import urllib.request
from pathlib import Path

import pytest

import dotnet
from attaching import finish, ready, start_collect, tell
from harness import TRACE, events_named, plain_build_only, program, tapline, wait_until
from otlp import CALLER_ID, TRACE_ID, TRACEPARENT

pytestmark = plain_build_only

INTERNAL, SERVER, CLIENT = 1, 2, 3
ERROR = 2


def attributes_of(holder):
    """The dashboard gives every value as text."""
    return {each["key"]: each["value"]["stringValue"] for each in holder.get("attributes", [])}


class Dashboard:
    def __init__(self, start):
        settings = {
            "ASPNETCORE_URLS": "http://127.0.0.1:0",
            "ASPIRE_DASHBOARD_OTLP_HTTP_ENDPOINT_URL": "http://127.0.0.1:0",
            "ASPIRE_DASHBOARD_UNSECURED_ALLOW_ANONYMOUS": "true",
            "ASPIRE_DASHBOARD_TELEMETRY_OPTOUT": "true",
            "Dashboard__Api__Enabled": "true",
        }
        with open("dashboard.log", "w+") as log:
            start(*dotnet.dashboard(), env={**settings, **dotnet.UNSEEN}, stdout=log, stderr=log)
        self.page, self.url = self._address("Now listening on"), self._address("OTLP/HTTP")

    def _address(self, words):
        pattern = re.compile(rf"{words}.*(http://127\.0\.0\.1:\d+)\s")
        return wait_until(lambda: pattern.search(Path("dashboard.log").read_text()))[1]

    def read(self, path, signal, records):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.page}/api/telemetry/{path}?limit=10000") as reply:
            groups = json.load(reply)["data"].get(f"resource{signal}", [])
        return [
            {**record, "attributes": attributes_of(record), "resource": resource}
            for group in groups
            for resource in [attributes_of(group["resource"])]
            for scope in group[f"scope{signal}"]
            for record in scope[records]
        ]


def period_of(span):
    return int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])


def test_the_dashboard_shows_both_programs_in_one_trace(start, service, idle_receiver):
    """The service's spans are sent as they come, and the C program's from a file."""
    dashboard = Dashboard(start)
    options = ["--profile", "spans,logs", "-o", "shop.nettrace", "--otlp", dashboard.url]
    client = start_collect(start, service, *options, env={"OTEL_SERVICE_NAME": "shop"})
    port = service.host.split(":")[1]
    settings = {"TAPLINE_OUTPUT": TRACE, "TAPLINE_PROVIDERS": "*:::EventCounterIntervalSec=0.1"}
    warehouse = ready(start(program("warehouse"), env=settings))
    before = time.time_ns()
    tell(warehouse, f"order {TRACEPARENT} {port} /checkout?ms=300")
    after = time.time_ns()
    wait_until(lambda: events_named("EventCounters"))
    warehouse.communicate("")
    said = tapline("send", TRACE, "--otlp", dashboard.url).stderr
    assert re.search(r"sent 2 spans, [1-9]\d* metric points, 1 log record; none dropped", said)

    def find(name):
        spans = dashboard.read("spans", "Spans", "spans")
        return [span for span in spans if (span["traceId"], span["name"]) == (TRACE_ID, name)]

    wait_until(lambda: find("GET /checkout") and find("POST /pay/{ms}"))
    assert "none dropped" in finish(client)
    names = ["Warehouse/Order", "GET /checkout", "Charge", "POST", "POST /pay/{ms}"]
    chain = [order, checkout, charge, call, pay] = [span for name in names for span in find(name)]
    assert [span["parentSpanId"] for span in chain] == [CALLER_ID] + [
        span["spanId"] for span in chain[:-1]
    ]
    assert [span["kind"] for span in chain] == [INTERNAL, SERVER, INTERNAL, CLIENT, SERVER]
    assert [span["resource"]["service.name"] for span in chain] == ["warehouse"] + ["shop"] * 4

    starts, ends = zip(*map(period_of, chain))
    assert [before, *starts] == sorted([before, *starts]) and ends[0] < after
    assert ends[3] <= ends[2] <= ends[1] and ends[2] <= ends[0]
    assert min(ends) - max(starts) > 290e6  # .NET's timers may fire a tick early

    assert {"item": "tea", "boxes": "2"}.items() <= order["attributes"].items()
    wanted = {"http.request.method": "POST", "http.response.status_code": "200"}
    assert {**wanted, "http.route": "/pay/{ms}"}.items() <= pay["attributes"].items()
    wanted |= {"server.address": "127.0.0.1", "server.port": port}
    assert wanted.items() <= call["attributes"].items()
    said = checkout["attributes"]
    parts = [float(said[f"tapline.{part}_ms"]) for part in "running waiting paused unseen".split()]
    assert sum(parts) == pytest.approx((ends[1] - starts[1]) / 1e6)
    assert float(said["tapline.self_ms"]) <= sum(parts) - (ends[2] - starts[2]) / 1e6 + 0.001
    assert " of it " in said["tapline.explanation"]
    queries = {each["attributes"]["db.query.text"]: each["parentSpanId"] for each in find("SELECT")}
    assert queries["SELECT ?"] == queries["SELECT pg_sleep(?), ?"] == charge["spanId"]

    [log] = [each for each in dashboard.read("logs", "Logs", "logRecords") if "3 left" in str(each)]
    assert log["spanId"] == find("Warehouse/Pack")[0]["spanId"]


def test_requests_follow_the_conventions_and_hold_no_secret(start, service, receiver):
    profiles = ["--profile", "requests,database,logs"]
    client = start_collect(start, service, *profiles, "-o", TRACE, "--otlp", receiver.url)
    service.get("/report?ms=0", traceparent=TRACEPARENT)
    for path in "/fail", "/nothing/here?key=hush", "/sqlclients":
        service.get(path)
    with socket.create_connection(service.host.split(":"), timeout=100) as connection:
        connection.sendall(
            b"BREW /nothing/here HTTP/1.1\r\nHost: shop\r\nContent-Length: 0\r\n\r\n"
        )
        [made_up] = wait_until(lambda: receiver.spans("HTTP"))
    method = {"http.request.method": "_OTHER", "http.request.method_original": "BREW"}
    assert method.items() <= made_up["attributes"].items()
    hanging = service.send("/hang/7")
    wait_until(lambda: receiver.spans("GET /sqlclients"))
    service.get("/empty")
    wait_until(lambda: receiver.spans("GET /empty"))

    def sleeps_in_named_method():
        """.NET lists the methods that it compiled earlier soon after the recording starts."""
        known = len(receiver.spans("GET /sleep"))
        service.get("/sleep?ms=300")
        span = wait_until(lambda: receiver.spans("GET /sleep")[known:])[0]
        return "HoldWorker" in span["attributes"].get("tapline.cause.site", "")

    wait_until(sleeps_in_named_method)
    finish(client)
    hanging.close()

    [report], [failed] = receiver.spans("GET /report"), receiver.spans("GET /fail")
    assert (report["trace"], report["parent"], report["status"]) == (TRACE_ID, CALLER_ID, 0)
    [log] = [log for log in receiver.logs() if "The report will take" in log["body"]]
    assert (log["trace"], log["span"], log["severity"]) == (TRACE_ID, report["id"], 13)
    assert (failed["status"], failed["attributes"]["error.type"]) == (ERROR, "500")
    unrouted = {span["attributes"]["url.path"]: span for span in receiver.spans("GET")}
    assert set(unrouted) == {"/nothing/here", "/hang/7"}
    assert unrouted["/nothing/here"]["status"] == 0
    assert unrouted["/hang/7"]["attributes"]["tapline.unfinished"]
    assert not any(b"hush" in request.body for request in receiver.requests)
