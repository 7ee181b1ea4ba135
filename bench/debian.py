"""Work for Debian's own programs, which the tests and a suite both run with and without tracing."""

import getpass
import os
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Sequence

from bench.harness import PATIENCE_S, BenchError, Word, wait_until

CONNECTIONS = 4
REQUESTS_AT_ONCE = 20


def guile_command(rounds: int) -> list[Word]:
    """Makes garbage beside a table that stays, and prints the collector's own count of its runs."""
    program = f"""
        (define kept (make-hash-table))
        (do ((i 0 (1+ i))) ((= i {rounds}))
          (hash-set! kept (modulo i 50000) (map number->string (iota 8 i))))
        (display (assq-ref (gc-stats) 'gc-times))"""
    return ["guile", "-c", program]


def write_text(path: Path, lines: int) -> Path:
    draw = random.Random(1)
    words = [f"{draw.getrandbits(24):x}" for _ in range(5000)]
    path.write_text("".join(" ".join(draw.choices(words, k=8)) + "\n" for _ in range(lines)))
    return path


def pipeline_command(text: Path) -> list[Word]:
    script = "tr ' ' '\\n' <\"$1\" | sort | uniq -c | sort -rn | gzip | cksum"
    return ["sh", "-c", script, "sh", text]


def _wait_for_port(port_file: Path) -> int:
    wait_until(port_file.exists, "memcached did not start")
    port = int(port_file.read_text().split()[-1])
    port_file.unlink()
    return port


def _send_requests(port: int, batches: int) -> None:
    value = b"v" * 100
    keys = [b"key%d" % number for number in range(REQUESTS_AT_ONCE // 2)]
    requests = b"".join(b"set %s 0 0 100\r\n%s\r\nget %s\r\n" % (key, value, key) for key in keys)
    replies = b"".join(b"STORED\r\nVALUE %s 0 100\r\n%s\r\nEND\r\n" % (key, value) for key in keys)
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as connection:
        with connection.makefile("rb") as reader:
            for _ in range(batches):
                connection.sendall(requests)
                if reader.read(len(replies)) != replies:
                    raise BenchError("memcached gave a wrong reply")


def load_memcached(runner: Sequence[Word], folder: Path, requests: int) -> None:
    """Starts it on loopback after the words of `runner`, checks every reply, and ends it."""
    port_file = folder / "port"
    options = f"-l 127.0.0.1 -p -1 -U 0 -t {CONNECTIONS} -u {getpass.getuser()}".split()
    server = subprocess.Popen(
        [*map(str, runner), "memcached", *options],
        env={**os.environ, "MEMCACHED_PORT_FILENAME": str(port_file)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        ports = [_wait_for_port(port_file)] * CONNECTIONS
        batches = [requests // REQUESTS_AT_ONCE // CONNECTIONS] * CONNECTIONS
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(_send_requests, ports, batches))
    finally:
        server.terminate()
        messages = server.communicate(timeout=PATIENCE_S)[1]
    if server.returncode != 0:
        raise BenchError(f"memcached ended with {server.returncode}:\n{messages}")
