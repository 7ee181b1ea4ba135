"""A PID namespace for an agent and the processes that it is to find. No agent runs outside one."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path

from attaching import ready
from harness import TAPLINE, children_of, need_unshare, program, stats, tapline, wait_until
from reporting import report

TENANT = program("tenant")
FOLDER = Path("d")
TIME = r"\d{8}T\d{6}\.\d{3}Z"


class Machine:
    """`disk` is the size of a file system of its own for FOLDER, as tmpfs takes it."""

    def __init__(self, start, disk=None):
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        isolate = need_unshare(*user, "--pid", "--kill-child", "--mount-proc")
        mount = f"mkdir {FOLDER} && mount -t tmpfs -o size={disk} x {FOLDER} &&" if disk else ""
        keeper = ready(start(*isolate, "bash", "-c", f"{mount} echo ready && read"))
        [init] = children_of(keeper.pid)
        self._start = start
        self.enter = ["nsenter", f"--target={init}", "--pid", "--mount", "--wd"]
        self.enter += ["--user", "--preserve-credentials"] if user else []
        self.folder = Path(f"/proc/{init}/cwd") / FOLDER if disk else FOLDER

    def start(self, *command, **options):
        """`outer_pid` is the process's own id out here, and `inner_pid` that in the machine."""
        process = self._start(*self.enter, *command, **options)
        [process.outer_pid] = wait_until(lambda: children_of(process.pid))
        status = Path(f"/proc/{process.outer_pid}/status").read_text()
        process.inner_pid = int(re.search(r"NSpid:.*\t(\d+)", status)[1])
        return process

    def tenant(self, *wrapper, name=TENANT, **options):
        return ready(self.start(*wrapper, name, "obedient", **options))

    def agent(self, *options, wrapper=(), budget="8MB", rotate="1s", **settings):
        command = [TAPLINE, "agent", "--dir", FOLDER, "--budget", budget, "--rotate", rotate]
        return Agent(self.start(*wrapper, *command, *options, **settings))


class Agent:
    """It is recording by the time that this returns."""

    def __init__(self, process):
        self.process = process
        self.messages = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.wait_to_say("recording to")

    def _read(self):
        for line in self.process.stderr:
            self.messages.append(line)

    def has_said(self, text):
        return any(text in line for line in self.messages)

    def wait_to_say(self, text):
        wait_until(lambda: self.has_said(text) or not self._reader.is_alive())
        assert self.has_said(text), self.messages

    def stop(self, how=signal.SIGTERM):
        os.kill(self.process.outer_pid, how)
        status = self.process.wait(timeout=60)
        assert status == (-how if how == signal.SIGKILL else 0), self.messages

    @contextmanager
    def paused(self):
        """nsenter stops when its child does, and passes on a SIGCONT."""
        os.kill(self.process.outer_pid, signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.outer_pid}/fd"))

    def memory(self):
        status = Path(f"/proc/{self.process.outer_pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024


def seconds_of(text):
    plain = text.replace("-", "").replace(":", "")
    return datetime.strptime(plain, "%Y%m%dT%H%M%S.%fZ").replace(tzinfo=timezone.utc).timestamp()


def utc(seconds):
    """As --from and --to take it."""
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"


def period_of(file):
    return [seconds_of(text) for text in re.findall(TIME, file.name)]


def traces(folder=FOLDER):
    """The finished ones, in order of time."""
    return sorted(folder.glob("2*/*/*Z-*.nettrace.zst"), key=period_of)


def wait_for_trace_past(moment=None, folder=FOLDER):
    """Returns once a finished trace reaches beyond that moment, or else beyond now."""
    moment = moment or time.time()
    wait_until(lambda: any(period_of(trace)[1] > moment for trace in traces(folder)[-1:]))


def gaps(*paths):
    """Each is its start, its end and its reason."""
    found = stats(*paths).get("gaps", [])
    starts = [seconds_of(gap["start_utc"]) for gap in found]
    return [(at, at + gap["duration_ns"] / 1e9, gap["reason"]) for at, gap in zip(starts, found)]


def cpu_functions(*arguments):
    found = report("cpu", "--top=all", *arguments)
    return [each["function"] for each in found.get("by_self", [])]


def said_by_report(*arguments):
    return " ".join(tapline("report", *arguments).stdout.split())


def _usage(folder):
    sizes = {}
    for parent, _, names in os.walk(folder):
        for path in [parent, *(os.path.join(parent, name) for name in names)]:
            try:
                status = os.lstat(path)
            except FileNotFoundError:
                continue
            key = status.st_ino, path
            sizes[key] = max(status.st_size, status.st_blocks * 512)
    return sizes


class BudgetWatch(threading.Thread):
    """Keeps the largest size that the folder has had, as `du` counts. A walk is no snapshot, so
    only what two walks in a row have found counts: all of that was there between them."""

    def __init__(self, folder, interval=0.02):
        super().__init__(daemon=True)
        self.folder, self.interval, self.largest = folder, interval, 0
        self._ended = threading.Event()
        self.start()

    def run(self):
        while not self._ended.wait(self.interval):
            first, second = _usage(self.folder), _usage(self.folder)
            total = sum(min(size, second.get(key, 0)) for key, size in first.items())
            self.largest = max(self.largest, total)

    def end(self):
        self._ended.set()
        self.join()
        return self.largest


def fill_disk(file):
    """Whatever is freed meanwhile is taken too."""
    subprocess.run(["dd", "if=/dev/zero", f"of={file}", "bs=4k"], capture_output=True)
