"""An LTTng session daemon that belongs to this run alone."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Optional
from xml.etree import ElementTree

from bench.harness import BenchError, Finished, Word, execute, wait_until

# Root's daemon ignores LTTNG_HOME and serves the whole machine, so root runs LTTng as nobody.
NOBODY = 65534
AS_USER: dict[str, Any] = (
    {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
)


def family_cpu_ns(pid: int) -> float:
    """The processor time so far of a process and its living descendants."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    total = (int(fields[11]) + int(fields[12])) * 1e9 / os.sysconf("SC_CLK_TCK")
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                total += family_cpu_ns(int(stat.parent.name))
        except (FileNotFoundError, ProcessLookupError):
            continue
    return total


@dataclass
class Lttng:
    home: Path
    daemon_pid: int

    def run(self, program: Path, *arguments: Word, preload: str = "") -> Finished:
        """Runs a program that finds this daemon, from a copy that its user can read."""
        copy = shutil.copy(program, self.home)
        settings = {"LTTNG_HOME": str(self.home), "LTTNG_UST_ALLOW_BLOCKING": "1"}
        return execute(copy, *arguments, env={**settings, "LD_PRELOAD": preload}, **AS_USER)

    def control(self, *arguments: Word) -> str:
        command = ("lttng", "--no-sessiond", *arguments)
        return execute(*command, env={"LTTNG_HOME": self.home}, **AS_USER).output

    def answers(self) -> bool:
        try:
            self.control("list")
        except BenchError:
            return False
        return True

    def record(
        self, events: str, program: Path, *arguments: Word, keep_as: Optional[Path] = None
    ) -> tuple[Finished, int]:
        """Records with thread ids and without loss. Returns the run, whose processor time includes
        the daemons', and the size of its trace."""
        trace = self.home / "trace"
        self.control("create", "bench", "--output", trace)
        buffers = ("--subbuf-size", "4M", "--num-subbuf", 16, "--blocking-timeout", "inf")
        self.control("enable-channel", "--userspace", *buffers, "channel")
        self.control("add-context", "--userspace", "--channel", "channel", "--type", "vtid")
        self.control("enable-event", "--userspace", "--channel", "channel", events)
        self.control("start")

        # LTTng makes its buffers for the first program to arrive; that is not a cost of events.
        self.run(Path("/bin/true"), preload="liblttng-ust.so.1")
        before = family_cpu_ns(self.daemon_pid)
        finished = self.run(program, *arguments)
        self.control("stop")
        finished.cpu_ns += family_cpu_ns(self.daemon_pid) - before

        report = ElementTree.fromstring(self.control("--mi", "xml", "list", "bench"))
        discarded = report.findtext(".//{*}discarded_events")
        self.control("destroy")
        size = sum(file.stat().st_size for file in trace.rglob("channel_*") if not file.suffix)
        if keep_as:
            trace.rename(keep_as)
        else:
            shutil.rmtree(trace)
        if discarded != "0":
            raise BenchError(f"LTTng discarded {discarded} events")
        return finished, size


@contextmanager
def private_lttng(folder: Path) -> Iterator[Lttng]:
    home = folder / "lttng"
    home.mkdir()
    if AS_USER:
        folder.chmod(0o711)
        os.chown(home, NOBODY, NOBODY)
    command = ["lttng-sessiond", "--no-kernel", "--quiet"]
    settings = {**os.environ, "LTTNG_HOME": str(home)}
    with subprocess.Popen(command, env=settings, **AS_USER) as daemon:
        try:
            lttng = Lttng(home, daemon.pid)
            wait_until(lttng.answers, "lttng-sessiond did not start")
            yield lttng
        finally:
            daemon.terminate()
