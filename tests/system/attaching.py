"""Processes to attach to, and clients that attach to them."""

import json
import signal
import time

from harness import TAPLINE, program


def ready(process):
    if (said := process.stdout.readline()) != "ready\n":
        process.kill()  # or its messages would never end
        raise AssertionError(said + process.stderr.read())
    return process


def tell(process, line):
    """Has a program that obeys its input do one thing. Returns what it said besides "done"."""
    print(line, file=process.stdin, flush=True)
    *answer, last = process.stdout.readline().split()
    assert last == "done"
    return " ".join(answer)


def start_shop(start, *wrapper, env=None, **options):
    """Starts tests/programs/attachable.c, listening unless `env` says otherwise."""
    env = {"TAPLINE_ATTACH": 1} if env is None else env
    return ready(start(*wrapper, program("attachable"), env=env, **options))


def start_collect(start, process, *options, **settings):
    """Returns once the session is running."""
    client = start(TAPLINE, "collect", "-p", getattr(process, "pid", process), *options, **settings)
    said = []
    while not said or not said[-1].startswith("tapline: recording"):
        said.append(client.stderr.readline())
        assert said[-1], said
    client.said = "".join(said)
    return client


def finish(client, how=signal.SIGINT, status=0):
    """Stops a client, unless `how` is None, and returns the rest of its messages."""
    if how:
        client.send_signal(how)
    _, messages = client.communicate(timeout=60)
    assert client.returncode == status, messages
    return messages


def readings_until(client, is_last):
    """Reads the JSON Lines of `tapline counters`, up to the one that `is_last` accepts."""
    readings = []
    deadline = time.monotonic() + 60
    while not readings or not is_last(readings[-1]):
        line = client.stdout.readline()
        assert line and time.monotonic() < deadline, readings[-20:]
        readings.append(json.loads(line))
    return readings
