"""Faults at the Nth call, and power cuts, through tests/preload/faults.c."""

import contextlib
import ctypes
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from harness import LANDFS, PATIENCE, ROOT

LIBC = ctypes.CDLL(None, use_errno=True)


def key_of(path):
    """An inode's number and birth time, as the journal has them."""
    here, no_follow, inode_and_birth = -100, 0x100, 0x900
    status = ctypes.create_string_buffer(256)
    assert LIBC.statx(here, os.fsencode(path), no_follow, inode_and_birth, status) == 0
    (inode,), (seconds, nanoseconds) = struct.unpack_from("Q", status, 32), struct.unpack_from("qI", status, 80)
    return f"{inode}-{seconds}.{nanoseconds}"


class Disk:
    """Everything under `root`, with a record of what has been synced. Without a `journal` its power cannot be cut."""

    def __init__(self, base, journal):
        self.root, self.journal, self.counter = base / "disk", journal, base / "counter"
        self.shim = ROOT / "build/preload/faults.so"
        assert self.shim.exists(), "make build/preload/faults.so"
        self.root.mkdir(parents=True)
        if journal:
            journal.mkdir()
        self.counter.write_bytes(bytes(8))

    def calls(self):
        return struct.unpack_from("q", self.counter.read_bytes())[0]

    @contextlib.contextmanager
    def noting_stacks(self, stacks):
        """Adds each allocation's call stack to a list, as two hashes: of all its frames, and of landfs's own."""
        stack, room = struct.Struct("QQ"), 100_000
        self.counter.write_bytes(bytes(8 + room * stack.size))
        yield
        assert self.calls() <= room
        stacks += stack.iter_unpack(self.counter.read_bytes()[8 : 8 + self.calls() * stack.size])

    def environment(self, calls="", at=0, effect="", stack=0):
        settings = {"ROOT": self.root, "COUNTER": self.counter, "CALLS": calls, "AT": at, "EFFECT": effect}
        settings |= {"STACK": stack} | ({"JOURNAL": self.journal} if self.journal else {})
        return {"LD_PRELOAD": str(self.shim), **{f"FAULT_{name}": str(value) for name, value in settings.items()}}

    def run(self, *args, **fault):
        """Runs a verb, and leaves none of its processes behind."""
        environment = {**os.environ, **self.environment(**fault)}
        if fault.get("calls") == "allocate":  # a library may leak, or abort, when it gets no memory
            environment["ASAN_OPTIONS"] += ":detect_leaks=0"
        command = [LANDFS, *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=environment, start_new_session=True, errors="replace", **pipes) as process:
            try:
                output = process.communicate(timeout=PATIENCE)[0]
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        return subprocess.CompletedProcess(command, process.returncode, output)

    def sync(self, *paths):
        """What a careful producer does, and the kernel in its own time."""
        if self.journal:
            subprocess.run(["sync", *paths], env={**os.environ, **self.environment()}, check=True)

    def recorded(self, key):
        """What was never synced is empty."""
        return (self.journal / key).read_bytes() if (self.journal / key).exists() else b""

    def cut_power(self, survives):
        """Takes each file and directory back to its last sync, unless `survives(path)`. It works once."""
        self.rewind(self.root, key_of(self.root), survives(self.root), survives)
        self.journal = None

    def rewind(self, folder, key, unchanged, survives):
        present = {
            p.name: ("d" if p.is_dir() else "f", key_of(p)) for p in folder.iterdir() if p.is_file() or p.is_dir()
        }
        lines = [line.split(" ", 2) for line in os.fsdecode(self.recorded(key)).splitlines()]
        wanted = present if unchanged else {name: (kind, inner) for kind, inner, name in lines}
        for name, entry in present.items():
            if wanted.get(name) != entry:
                (shutil.rmtree if entry[0] == "d" else Path.unlink)(folder / name)
        for name, (kind, inner) in wanted.items():
            path = folder / name
            unchanged = path.exists() and survives(path)
            if kind == "d":
                path.mkdir(exist_ok=True)
                self.rewind(path, inner, unchanged, survives)
            elif not unchanged and not (path.exists() and path.read_bytes() == self.recorded(inner)):
                path.write_bytes(self.recorded(inner))


@pytest.fixture
def make_recorded_disk(request, tmp_path, worker_temp, make_disk):
    """Each new disk replaces the one before. A soak's thousands are in memory: nothing on them is really synced."""
    machines, journals = tmp_path / "machines", worker_temp / "journals"
    for folder in machines, journals:
        folder.mkdir()
        if request.node.get_closest_marker("soak"):
            make_disk(folder, "256m")

    def make(may_lose_power=True):
        base, journal = machines / "last", journals / "last"
        for folder in base, journal:
            shutil.rmtree(folder, ignore_errors=True)
        return Disk(base, journal if may_lose_power else None)

    return make
