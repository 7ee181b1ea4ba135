"""Incidents that are planted in a real ASP.NET Core service, each of which must lead its report."""

import json
import re
import signal
import socket
import ssl
import struct
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import dotnet
import tds
from attaching import finish
from harness import TAPLINE, TRACE, dump, events_named, plain_build_only, run
from harness import need_tool, stats, tapline, wait_until
from nettrace import U64, pack
from reporting import Script, columns, report, row
from serving import Service, assert_holds_no_secret, recorded, wait_for

pytestmark = plain_build_only

FIND_ORDER = 'SELECT o."Id", o."Customer" FROM "Orders" AS o WHERE o."Id" = @id LIMIT ?'


def incidents():
    return [each["incident"] for each in report(TRACE)["incidents"]]


def leading(incident, topic):
    """Checks that the incident leads the overview in text and JSON, and returns its findings."""
    overview = report(TRACE)
    assert columns(overview["incidents"][:1], "incident", "topic") == [(incident, topic)]
    assert overview["incidents"][0]["finding"] == overview[topic]["findings"][0]
    first = tapline("report", TRACE).stdout.split("\n\n")[1]
    assert re.match(f"{topic} +Incident: {incident}", first)
    return overview[topic]["findings"]


def test_a_healthy_service_raises_nothing_and_is_listed_by_route(start, service):
    paths = ["/orders/1", "/orders/2", "/orders/999", "/customers/ann/orders/3", "/files/a/b"]
    paths += ["/v1/offers"]
    paths += ["/nothing/here", "/fail", "/sqlclients", "/checkout?ms=0&key=hush-query"]
    with recorded(start, service, "--profile", "requests,database"):  # compiles the listeners
        for path in paths:
            service.get(path)
    with recorded(start, service):
        idle = socket.create_connection(service.host.split(":"))
        streams = service.open_streams()
        wait_for("Answering", 2)
        for path in paths:
            service.get(path)
        wait_for("RequestStop", len(paths) + 2)
        time.sleep(1)
    for connection in idle, *streams:
        connection.close()

    spans = report("spans", "--top", 100, TRACE)
    assert set(columns(spans["by_status"], "span", "status", "count")) == {
        ("GET /orders/{id}", 200, 2),
        ("GET /orders/{id}", 404, 1),
        ("GET /customers/{name}/orders/{id}", 200, 1),
        ("GET /files/{rest}", 200, 1),
        ("GET (not found)", 404, 1),
        ("GET /empty", 200, 1),
        ("GET /v1/offers", 200, 1),
        ("GET /fail", 500, 1),
        ("GET /sqlclients", 200, 1),
        ("GET /checkout", 200, 1),
        (f"POST {service.host}", 200, 1),
        ("POST /pay/{ms}", 200, 1),
    }
    assert row(spans["by_span"], span=FIND_ORDER)["count"] == 3
    clients = row(spans["slowest"], span="GET /sqlclients")["children"]
    assert {child["span"] for child in clients} == {
        f"SELECT [{client}] FROM T WHERE A = ?" for client in ("New", "Old")
    }
    assert_holds_no_secret()
    chosen = report("spans", "--span", "GET /orders/{id}", TRACE)["by_span"]
    assert row(chosen, span="GET /orders/{id}")["count"] == 3 and "/files" not in str(chosen)

    # A loaded machine can make any request slow, and then that is the truth.
    was_slow = any(each["duration_ms"] >= 200 for each in spans["slowest"])
    assert incidents() in ([], ["slow span"] * was_slow)
    assert min(each["age_ms"] for each in spans["unfinished"] if each["kind"] == "server") > 1000
    overview = tapline("report", TRACE).stdout
    assert "had been streaming" in overview
    assert "Accept" not in overview and "missing" not in overview
    assert re.findall("--profile ([a-z,]+)", overview) == ["alloc"]


def test_a_request_is_judged_by_what_is_normal_for_its_route(start, service):
    def ask(*paths):
        with ThreadPoolExecutor(len(paths)) as clients:
            list(clients.map(service.get, paths))

    with recorded(start, service):
        with service.send("/events/-1"):
            wait_for("Answering", 1)
            ask(*["/wait?ms=1500"] * 3)
        with service.send("/wait?ms=-1"):  # for ever, or it would end in a later test's trace
            wait_for("RequestStart", 5)
            time.sleep(1.2)
    spans = report("spans", TRACE)
    usual_ms = row(spans["by_span"], span="GET /wait")["p50_ms"]
    longest_ms = max(spans["slowest"][0]["duration_ms"], spans["unfinished"][0]["age_ms"])
    assert incidents() == [] or longest_ms > 2.9 * usual_ms
    assert any("against a median" in each for each in spans["findings"])

    with recorded(start, service):
        ask(*["/wait?ms=0"] * 4, "/wait?ms=1500")
    assert leading("slow span", "spans")[0].startswith("GET /wait ")


def test_a_stream_is_not_given_the_client_of_a_newer_request(start, service):
    with recorded(start, service):
        stream = service.send("/events/-1")
        stream.recv(4096)
        time.sleep(0.18)  # a body could still come, and the stream is judged before the other is
        service.get("/wait?ms=600")
        wait_for("Answering", 1)
    stream.close()
    assert "had been streaming" in str(report("spans", TRACE)["findings"])


def test_a_web_socket_whose_client_spoke_last_does_not_hang(start, service):
    with recorded(start, service):
        web_socket = service.open_web_socket()
        time.sleep(0.07)
        web_socket.sendall(b"\x01\x81mask")  # a frame's header, whose data never comes
        time.sleep(1.6)  # until then, it could be the start of another request
    web_socket.close()
    assert "hanging request" not in incidents() and not events_named("Unanswered")


def test_a_stream_does_not_get_the_client_of_a_request_that_begins_with_it(start, service):
    with recorded(start, service):
        connections = [service.send(path) for path in ("/events/-1", "/hang/7")]
        wait_for("RequestStart", 2)
        time.sleep(1)
    for connection in connections:
        connection.close()
    first, second = events_named("RequestStart")
    if second["time_ns"] - first["time_ns"] < 40e6:
        findings = report("spans", TRACE)["findings"]
        assert "hanging request" not in incidents() or findings[0].startswith("GET /hang/7")
        assert "/hang/7 had been streaming" not in str(findings)


@pytest.mark.parametrize("query", ["sleeps=false&queries=false", "sleeps=true&queries=true"])
def test_work_after_an_await_is_not_called_awaiting(start, service, query):
    service.get(f"/render?ms=0&{query}")
    with recorded(start, service):
        service.get(f"/render?ms=400&{query}")
    request = row(report("spans", TRACE)["slowest"], span="GET /render")
    awaited = [each["overlap_ms"] for each in request["overlaps"] if each["what"] == "awaiting"]
    if "likely this span" in str(request["overlaps"]):
        assert "after an await" in tapline("report", "cpu", "--span", "GET /render", TRACE).stdout
    assert sum(awaited) < request["duration_ms"] - 100
    assert ("other threads", "Shop.HoldWorker") not in columns(
        request["overlaps"], "held_up", "site"
    )


def test_a_slow_body_is_part_of_the_request_that_reads_it(start, service):
    with recorded(start, service):
        took_ms = json.loads(service.get("/download?ms=900"))
    children = row(report("spans", TRACE)["slowest"], span="GET /download")["children"]
    body = row(children, span="System.Net.Http/ResponseContent", depth=1)
    call = row(children, span=f"GET {service.host}", depth=1)
    assert 0 < body["critical_ms"] < took_ms and body["total_ms"] + call["total_ms"] > took_ms / 2
    assert "hush".encode("utf-16-le") not in Path(TRACE).read_bytes()


@pytest.mark.parametrize("version", dotnet.VERSIONS)
def test_each_version_names_routes_calls_and_queries_and_notices_nothing(start, database, version):
    service = Service(start(*dotnet.on_version(version, "web"), database))
    assert service.get("/orders/1") == "no activity; Host"
    with recorded(start, service):
        for number in range(3):
            assert service.get(f"/orders/{number}") == "no activity; Host"
        wait_for("RequestStop", 6)
    assert not events_named("Displaced")
    spans = report("spans", "--top", 100, TRACE)
    orders = [each for each in spans["slowest"] if each["span"] == "GET /orders/{id}"]
    assert [each["status"] for each in orders] == [200] * 3
    for order in orders:
        for child in "SELECT ?", f"GET {service.host}":
            assert row(order["children"], span=child, depth=1)["count"] == 1
    assert "hush".encode("utf-16-le") not in Path(TRACE).read_bytes()


def test_a_slow_route_is_explained_by_its_query_and_its_log(start, service):
    with recorded(start, service, "--profile", "requests,database,logs"):
        took_ms = max(json.loads(service.get("/report?ms=900")) for _ in range(2))
        service.get("/checkout?ms=0")
    query = "SELECT pg_sleep(@p0), ?, @p1"
    findings = leading("slow span", "spans")
    assert findings[0].startswith("GET /report ") and f"1 span of {query}" in findings[1]
    assert any("as warning: The report will take 900 ms" in finding for finding in findings)

    spans = report("spans", TRACE)
    slowest = spans["slowest"][0]
    (child,) = slowest["children"]
    assert (child["span"], child["count"]) == (query, 1)
    assert 890 <= child["critical_ms"] <= min(took_ms, slowest["duration_ms"])
    assert columns(slowest["logs"], "level", "message") == [
        ("warning", "The report will take 900 ms")
    ]
    assert {each["parent"] for each in spans["slowest"] if each["span"] == query} == {"GET /report"}
    assert_holds_no_secret()


def test_a_query_for_each_row_is_one_line(start, service):
    with recorded(start, service):
        took_ms = json.loads(service.get("/basket"))
    assert f"200 spans of {FIND_ORDER}" in leading("repeated calls", "spans")[1]
    (child,) = row(report("spans", TRACE)["slowest"], span="GET /basket")["children"]
    assert child["count"] == 200 and child["critical_ms"] == child["total_ms"] < took_ms


def test_a_slow_call_is_on_the_critical_path_of_its_trace(start, service):
    trace_id, caller = "0af7651916cd43dd8448eb211c80319c", "00f067aa0ba902b7"
    with recorded(start, service, "--profile", "spans,logs"):
        service.get("/checkout?ms=600", traceparent=f"00-{trace_id}-{caller}-00")
        wait_for("RequestStop", 2)
    call = f"POST {service.host}"
    assert leading("slow span", "spans")[0].startswith("GET /checkout ")

    spans = report("spans", "--top", 100, TRACE)["slowest"]
    tree = [each for each in spans[0]["children"] if not each["span"].startswith("Npgsql/")]
    assert columns(tree[:2], "depth", "span", "count") == [(1, "Charge", 1), (2, call, 1)]
    assert 590 <= tree[1]["critical_ms"] <= tree[0]["critical_ms"]
    assert row(tree, span="SELECT pg_sleep(?), ?", depth=2)["total_ms"] >= 50
    assert row(tree, span="SELECT ?", depth=2)["count"] == 1

    chain = [row(spans, span=name) for name in ("GET /checkout", "Charge", call, "POST /pay/{ms}")]
    assert [each["kind"] for each in chain] == ["server", "internal", "client", "server"]
    assert {each["trace_id"] for each in chain} == {trace_id}
    parents = [caller] + [each["span_id"] for each in chain[:-1]]
    assert [each["parent_span_id"] for each in chain] == parents
    assert_holds_no_secret()


def test_a_hanging_request_leads_a_slow_one_and_older_streams(start, service):
    with recorded(start, service):
        streams = service.open_streams()
        wait_for("Answering", 2)
        began = time.monotonic()
        hanging = service.send("/hang/7?key=hush")
        wait_for("RequestStart", 1, "/hang/7")
        service.get("/report?ms=1500")
    age_ms = (time.monotonic() - began) * 1000
    for connection in hanging, *streams:
        connection.close()
    assert leading("hanging request", "spans")[0].startswith("GET /hang/7 came at")
    assert 1400 < report("spans", TRACE)["unfinished"][0]["age_ms"] < age_ms
    tapline("report", "--html", "page.html", TRACE)
    assert '"incident":"hanging request"' in Path("page.html").read_text()


def test_requests_that_hung_before_the_recording_are_counted(start, database):
    service = Service(start(*dotnet.service("shop", database)))
    others = [socket.create_connection(service.host.split(":")), *service.open_streams()]
    reused = service.send("/empty")
    assert reused.recv(4096).startswith(b"HTTP/1.1 200")
    service.get("/pid")
    time.sleep(0.05)  # the kernel tells only in ticks who spoke last
    began = time.monotonic()
    reused.sendall(b"GET /hang/1 HTTP/1.1\r\nHost: shop\r\n\r\n")
    sent = time.monotonic()
    service.get("/wait?ms=50")  # by its end, the other has started
    with recorded(start, service):
        wait_for("Earlier", 1)
        least_ms = (time.monotonic() - sent) * 1000
    assert not events_named("Displaced")  # though sessions of the recorder's own have ended
    spans = report(TRACE)["spans"]
    assert spans["earlier_clients"] == 1 and "hanging request" not in incidents()
    assert least_ms - 20 < spans["earlier_wait_ms"] < (time.monotonic() - began) * 1000 + 20
    assert spans["findings"][0].startswith("1 client had had no answer since before")

    with service.send("/hang/2"):
        service.get("/wait?ms=50")
        with recorded(start, service):
            wait_for("Earlier", 1)
    first = tapline("report", TRACE).stdout.split("\n\n")[1]
    assert re.match("spans +2 clients had had no answer.*\n +A request had been hanging", first)
    for connection in reused, *others:
        connection.close()


@pytest.mark.parametrize("seconds, is_incident", [(90, False), (120, True)])
def test_an_earlier_request_is_an_incident_once_it_outlasts_a_long_poll(seconds, is_incident):
    fields = [(name, U64) for name in ("Clients", "LongestNs", "LongestFirstNs")]
    payload = pack("3Q", 2, 500 * 10**9, seconds * 10**9)
    Script().event("Tapline-Requests", 3, 1000, payload, name="Earlier", fields=fields).save(TRACE)
    assert incidents() == ["hanging request"] * is_incident
    assert ("long poll" in report(TRACE)["spans"]["findings"][1]) != is_incident


def assert_is_in_doubt(request):
    findings = report("spans", TRACE)["findings"]
    (index,) = (i for i, each in enumerate(findings) if each.startswith(f"{request} came at"))
    assert "either hangs or streams" in findings[index + 1]
    assert "hanging request" not in incidents() and "had been streaming" not in str(findings)


def test_a_request_over_a_unix_socket_is_not_guessed_at(start, database):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as client:
        urls = {"Tcp": "http://127.0.0.1:0", "Unix": f"http://unix:{folder}/shop"}
        settings = {f"Kestrel__Endpoints__{name}__Url": url for name, url in urls.items()}
        service = Service(start(*dotnet.service("shop", database), env=settings))
        client.connect(f"{folder}/shop")
        with recorded(start, service):
            client.sendall(b"GET /hang/7 HTTP/1.1\r\nHost: shop\r\n\r\n")
            wait_for("RequestStart", 1)
            with service.send("/empty") as neighbour:
                neighbour.recv(4096)
                time.sleep(1.2)
    assert_is_in_doubt("GET /hang/7")


def test_a_request_that_shares_its_connection_is_not_guessed_at(start, database):
    def frame(kind, flags, stream, payload=b""):
        return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload

    def get(stream, path):
        """Headers that end the stream: GET, http, the path and the host."""
        return frame(1, 5, stream, bytes([0x82, 0x86, 4, len(path)]) + path + b"\x01\x04shop")

    settings = {"Kestrel__EndpointDefaults__Protocols": "Http2"}
    service = Service(start(*dotnet.service("shop", database), env=settings))
    with socket.create_connection(service.host.split(":")) as client, recorded(start, service):
        client.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0) + get(1, b"/hang/7"))
        wait_for("RequestStart", 1)
        client.sendall(get(3, b"/wait?ms=300"))
        wait_for("RequestStop", 1)
        time.sleep(1)
    assert_is_in_doubt("GET /hang/7")


def test_a_session_ticket_is_not_taken_for_an_answer(start, database):
    def send(path):
        """The request goes with the end of the handshake, as it does over a real network."""
        connection = socket.create_connection(service.host.split(":"), timeout=100)
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = ssl.create_default_context(cafile="cert").wrap_bio(incoming, outgoing, False, "shop")
        while not tls.version():
            try:
                tls.do_handshake()
            except ssl.SSLWantReadError:
                connection.sendall(outgoing.read())
                incoming.write(connection.recv(4096))
        tls.write(f"GET {path} HTTP/1.1\r\nHost: shop\r\n\r\n".encode())
        connection.sendall(outgoing.read())
        return connection

    need_tool("openssl")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
    run("openssl", "req", "-x509", *key, "-subj", "/CN=shop", "-out", "cert")
    settings = {
        "Kestrel__Endpoints__Tls__Url": "https://127.0.0.1:0",
        "Kestrel__Certificates__Default__Path": Path("cert").resolve(),
        "Kestrel__Certificates__Default__KeyPath": Path("key").resolve(),
    }
    service = Service(start(*dotnet.service("shop", database), env=settings))
    with recorded(start, service):
        with send("/empty"):
            wait_for("RequestStop", 1)
        hanging = send("/hang/7")
        wait_for("RequestStart", 1, "/hang/7")
        time.sleep(1.2)
    hanging.close()
    findings = str(report("spans", TRACE)["findings"])
    assert "GET /hang/7 came at" in findings and "had been streaming" not in findings


def test_queries_through_both_sql_clients_are_timed(start, service):
    with tds.server(0.05) as port, recorded(start, service):
        assert service.get(f"/sqlserver?port={port}") == str(6 * 42)
        service.get("/checkout?ms=0")
    request = row(report("spans", "--top", 100, TRACE)["slowest"], span="GET /sqlserver")
    for client in "New", "Old":
        query = row(request["children"], span=f"SELECT [{client}] FROM T WHERE A = ? AND B = @b")
        assert query["count"] == 3 and 150 <= query["total_ms"] < request["duration_ms"] - 150
    assert_holds_no_secret()


def test_requests_that_are_under_way_at_either_end_do_not_hang(start, service):
    start(*dotnet.service("load", f"http://{service.host}/orders/1", 10**9, 4))
    with recorded(start, service):
        wait_until(lambda: stats("--event", "RequestStop", TRACE)["events"] > 100)
        time.sleep(1)
    spans = report("spans", TRACE)
    orders = row(spans["by_span"], span="GET /orders/{id}")["count"]
    assert orders > 0 and abs(row(spans["by_span"], span=FIND_ORDER)["count"] - orders) <= 8
    assert sum(each["kind"] == "server" for each in spans["unfinished"]) <= 4
    oldest_ms = max(
        (each["age_ms"] for each in spans["unfinished"] if each["kind"] == "server"), default=0
    )
    assert "hanging request" not in incidents() or oldest_ms >= 1000


def test_failures_lead(start, service):
    with recorded(start, service):
        for path in ["/fail", "/empty"] * 5:
            service.get(path)
    assert leading("failing requests", "spans")[0].startswith("5 of 10 requests failed: GET /fail")


@contextmanager
def crowded_workers(service):
    def keep_asking():
        while not enough.is_set():
            service.get("/sleep?ms=200")

    enough = threading.Event()
    with ThreadPoolExecutor(32) as clients:
        asking = [clients.submit(keep_asking) for _ in range(32)]
        try:
            yield
        finally:
            enough.set()
    for client in asking:
        client.result()


def assert_sleep_held_the_workers(pool):
    held = next(each for each in pool["held_by"] if each["what"] != "queued waits")
    assert (held["what"], held["site"]) == ("sleep waits", "Shop.HoldWorker")


def test_sleeping_workers_are_no_all_clear(start, service):
    with recorded(start, service), crowded_workers(service):
        wait_for("", 3, "queue.length")
    findings = leading("starved thread pool", "threadpool")
    assert any("of the workers' busy time went to" in finding for finding in findings)
    assert any(re.search(r"up to \d+ items", finding) for finding in findings)
    pool = report("threadpool", TRACE)
    assert 4 <= pool["max_queued"] <= 100
    assert_sleep_held_the_workers(pool)
    assert "Shop.HoldWorker" not in {each["site"] for each in report("waits", TRACE)["idle"]}


def test_the_defaults_leave_the_meters_to_a_tool_with_another_interval(start, service):
    def readings():
        return Path("counters.json").read_text().count("queue.length")

    Path("counters.json").touch()
    with recorded(start, service):
        options = ["--refresh-interval", "0.2s", "--counters", "System.Runtime"]
        with open("counters.json", "w") as output:
            other = start(TAPLINE, "counters", "-p", service.pid, *options, stdout=output)
        wait_until(readings)
        with crowded_workers(service):
            wait_until(lambda: readings() > 12)
    before = readings()
    wait_until(lambda: readings() > before + 2)
    other.send_signal(signal.SIGINT)
    assert "interval" not in other.communicate()[1]
    assert all("thread_pool" in str(each) for each in events_named("") if "Value" in each["event"])


def test_one_command_gives_the_queues_length_and_what_held_the_workers(start, service):
    client = start(TAPLINE, "report", "threadpool", "--json", "-p", service.pid)
    assert "watching" in client.stderr.readline()
    with crowded_workers(service):
        time.sleep(3)
    client.send_signal(signal.SIGINT)
    pool = json.loads(client.communicate(timeout=60)[0])
    assert 4 <= pool["max_queued"] <= 100
    assert_sleep_held_the_workers(pool)


def test_a_sleeping_worker_that_keeps_nobody_waiting_is_no_incident(start, service):
    with recorded(start, service):
        for _ in range(12):
            service.get("/sleep?ms=120")
            time.sleep(0.02)
    assert not any("kept waiting" in each for each in report("threadpool", TRACE)["findings"])


def test_a_deadlock_from_before_the_recording_leads(start, database):
    service = Service(start(*dotnet.service("shop", database)))
    service.get("/deadlock")
    threads = Path(f"/proc/{service.pid}/task")
    not_asleep = ["grep", "-qs", "^State:.[RD]"]
    wait_until(lambda: run(*not_asleep, *threads.glob("*/status"), status=None).returncode)
    with recorded(start, service):
        time.sleep(1)
    finding = leading("stuck threads", "locks")[0]
    assert re.match("2 threads never got .* in Shop.TakeBoth, and began before", finding)


def test_run_explains_the_start_and_names_routes_and_queries(start, database):
    runner = start(TAPLINE, "run", "-o", TRACE, "--", *dotnet.service("shop", database, 1500))
    service = Service(runner)
    for path in "/schema", "/orders/1", "/checkout?ms=0&key=hush-query", "/report?ms=0", "/empty":
        service.get(path)
    finish(runner, signal.SIGTERM)

    spans = report("spans", "--top", 100, TRACE)
    sleep = row(spans["startup"], what="sleep waits", site="Shop.LoadCatalog")
    assert 1450 < sleep["time_ms"] < spans["startup_ms"]
    assert any(
        "sleep waits in Shop.LoadCatalog" in each for each in report(TRACE)["spans"]["findings"]
    )
    (child,) = (
        each
        for each in row(spans["slowest"], span="GET /orders/{id}")["children"]
        if each["span"] == FIND_ORDER
    )
    assert child["count"] == 1 and spans["trace"]["processes"] == 1
    assert_holds_no_secret()


def test_only_the_runtimes_own_events_pay_for_stacks(start, service):
    with recorded(start, service):
        service.get("/fail")
    with_stacks = {event["event"] for event in dump(TRACE) if event.get("stack")}
    assert "ExceptionThrown_V1" in with_stacks
    assert not with_stacks & {"RequestStart", "RequestStop", "Event"}
