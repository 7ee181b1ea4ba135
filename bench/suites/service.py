"""What `tapline collect`, with its defaults, adds to the CPU time of an ASP.NET Core request."""

import glob
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Iterator

from bench.dotnet import TEST_PROGRAMS, build_dotnet_program
from bench.harness import Bench, Figures, Word, execute, note, wait_until

ALONE, COLLECTED = "not recorded", "tapline collect"
CLIENTS = 8

# The least that tells a query's text: two plain events, with no request, no stack and no observer.
TEXT_ONLY = "only the queries' text"
TEXT_OPTIONS = ["--providers", "Npgsql.Sql:0xF00000000000:4", "--stacks", "off"]

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

# The path, what it is, how many requests make a round, and the most that recording may add.
REQUESTS = [
    ("/empty", "an empty request", 200_000, 1.25),
    ("/orders/7", "a request with a query", 30_000, 1.05),
]


@contextmanager
def running(*command: Word) -> Iterator["subprocess.Popen[str]"]:
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            yield child
        finally:
            child.terminate()
            child.communicate()


@contextmanager
def database(tools: Path, folder: Path) -> Iterator[str]:
    """Yields the connection string. PostgreSQL refuses to run as root."""
    user = NOBODY if os.geteuid() == 0 else []
    folder.chmod(0o777)
    data = folder / "data"
    execute(*user, tools / "initdb", "--no-sync", "-U", "bench", "-A", "trust", data, cwd=folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running(*user, tools / "postgres", "-D", data, "-k", "", "-h", "127.0.0.1", "-p", port):
        probe = [str(tools / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
        wait_until(lambda: subprocess.call(probe) == 0, "PostgreSQL did not start")
        yield f"Host=127.0.0.1;Port={port};Username=bench;Database=postgres"


def cpu_us(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * 1e6 / os.sysconf("SC_CLK_TCK")


def measure(load: list[Word], count: int, pids: dict[str, int]) -> Figures:
    """The first load lets the runtime compile, and optimize, whatever is new."""
    execute(*load, count // 2, CLIENTS)
    before = {figure: cpu_us(pid) for figure, pid in pids.items()}
    execute(*load, count, CLIENTS)
    return {figure: (cpu_us(pid) - before[figure]) / count for figure, pid in pids.items()}


def measure_collected(
    bench: Bench, load: list[Word], count: int, pid: int, *options: str
) -> Figures:
    trace = bench.folder / "service.nettrace"
    tapline = bench.build / "bin" / "tapline"
    with running(tapline, "collect", "-p", pid, "-o", trace, *options) as client:
        time.sleep(1)
        figures = measure(load, count, {"service_us": pid, "tapline_us": client.pid})
    trace.unlink()
    return figures


def compare(bench: Bench, assembly: Path, url: str, pid: int) -> None:
    for path, what, full_count, most in REQUESTS:
        load: list[Word] = ["dotnet", assembly, "load", url + path]
        count = bench.count(full_count)
        subjects = {
            ALONE: partial(measure, load, count, {"service_us": pid}),
            COLLECTED: partial(measure_collected, bench, load, count, pid),
        }
        if path != "/empty":
            subjects[TEXT_ONLY] = partial(measure_collected, bench, load, count, pid, *TEXT_OPTIONS)
        results = bench.compare(f"CPU time of {what}, from {CLIENTS} clients", subjects)
        results.show({"service_us": "us in the service", "tapline_us": "us in tapline"})
        ratio = results.ratio("service_us", COLLECTED, ALONE)
        bench.at_most("recorded / not recorded, in the service", ratio, most)


def run(bench: Bench) -> None:
    tools = glob.glob("/usr/lib/postgresql/*/bin")
    if not tools:
        note("leaving out the service, because PostgreSQL is not installed")
    elif assembly := build_dotnet_program(bench, "service", TEST_PROGRAMS):
        with database(Path(max(tools)), bench.folder) as connection:
            with running("dotnet", assembly, "shop", connection) as service:
                assert service.stdout
                url = service.stdout.readline().strip()
                execute("dotnet", assembly, "load", url + "/schema", 1, 1)
                compare(bench, assembly, url, service.pid)
