"""Running a script as the first process of the test kernel, in QEMU."""

import io
import re
import shutil
import tarfile
from pathlib import Path

from harness import BUILD, PROGRAMS, ROOT, need_tool, run


def make_root(root, script, programs, libraries):
    def add(source, name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)

    add(PROGRAMS / "guest_init.sh", "init")
    add(script, "script")
    add(shutil.which("busybox"), "bin/busybox")
    (root / "bin/sh").symlink_to("busybox")
    for library in libraries:
        add(library, f"lib/{library.name}")
    for executable in (Path(shutil.which(name)) for name in programs):
        add(executable, f"usr/bin/{executable.name}")
        for library in map(Path, re.findall(r"(/\S+) \(", run("ldd", executable).stdout)):
            is_ours = library.is_relative_to(BUILD)
            add(library, f"lib/{library.name}" if is_ours else library.relative_to("/"))


def run_in_guest(folder, script, programs, libraries=()):
    """Returns a folder with the files that the script has left in its own."""
    need_tool("qemu-system-x86_64", "busybox", "cpio", *programs)
    kernel = run(ROOT / "scripts/build-test-kernel", timeout=None).stdout.strip()
    make_root(folder / "root", script, programs, libraries)
    run("sh", "-c", "find . | cpio --quiet -o -H newc >../initrd", cwd=folder / "root")
    machine = "-accel tcg -smp 2 -m 512 -display none -no-reboot -nic none"
    ports = "-serial file:console -serial file:results"
    boot = ("-kernel", kernel, "-initrd", "initrd", "-append", "console=ttyS0 quiet panic=-1")
    run("qemu-system-x86_64", *f"{machine} {ports}".split(), *boot, cwd=folder, timeout=400)
    print((folder / "console").read_text(errors="replace"))
    tarfile.open(fileobj=io.BytesIO((folder / "results").read_bytes())).extractall(folder / "out")
    return folder / "out"
