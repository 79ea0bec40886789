"""What producers feel: writing through landfs, through bindfs, and straight to the filesystem that holds both.

Each timed run is from the producers' start to their last close, into a fresh mount, and the places take turns.
landfs registers every file in its ledger, but does not load during the run (trigger=manual)."""

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measure import Result, compiled, landfs, seconds

TIMEOUT = 600
IDLE_SECONDS = 10
SWITCHES = ("voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:")


@dataclass
class Work:
    name: str
    files: int
    writes: int
    size: int
    target: float | None
    producers: int = 1
    busy: bool = False

    def rate(self, elapsed):
        if self.files > 1:
            return f"{self.producers * self.files / elapsed:,.0f} files/s"
        if self.size < 4096:
            return f"{self.writes / elapsed:,.0f} writes/s"
        return f"{self.writes * self.size / elapsed / 1e6:,.0f} MB/s"


ONE = Work("4 KiB files", 8000, 1, 4096, 1.3)
SIXTEEN = Work("4 KiB files, 16 producers", 500, 1, 4096, None, producers=16)
WORKS = [
    ONE,
    Work("4 KiB files, all cores busy", 4000, 1, 4096, 0.85, busy=True),
    SIXTEEN,
    Work("100-byte writes", 1, 100_000, 100, 10),
    Work("1 MiB writes", 1, 256, 1 << 20, 3),
]


def new_folder(bench):
    """Small files stay until the end: ext4 without a journal is slow to make files where many were just deleted."""
    return Path(tempfile.mkdtemp(dir=bench.scratch / "mounts"))


@contextlib.contextmanager
def landfs_mount(bench, *options):
    base = new_folder(bench)
    (base / "landing").mkdir()
    started = landfs("mount", base / "landing", base / "bronze", "--state", base / "state", "--json", options=options)
    try:
        yield base / "landing", json.loads(started)["pid"]
    finally:
        landfs("unmount", base / "landing", "--force")


@contextlib.contextmanager
def in_landfs(bench):
    with landfs_mount(bench, "trigger=manual") as (folder, _):
        yield folder


@contextlib.contextmanager
def covered(folder, *command):
    subprocess.run([*command, folder], check=True, timeout=TIMEOUT)
    try:
        yield folder
    finally:
        subprocess.run(["fusermount3", "-uz", folder], check=True, timeout=TIMEOUT)


def in_bindfs(bench):
    folder = new_folder(bench)
    return covered(folder, "bindfs", "--no-allow-other", folder)


def in_bare_fuse(bench):
    return covered(new_folder(bench), bench.scratch / "bare_fuse")


@contextlib.contextmanager
def in_native(bench):
    yield new_folder(bench)


PLACES = {"landfs": in_landfs, "bindfs": in_bindfs, "native": in_native}


@contextlib.contextmanager
def busy_cores(count):
    hogs = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def time_work(bench, producer, work, place):
    def produce():
        command = [producer, folder, *map(str, (work.files, work.writes, work.size))]
        running = [subprocess.Popen(command) for _ in range(work.producers)]
        assert [process.wait() for process in running] == [0] * work.producers

    with place(bench) as folder:
        os.sync()
        with busy_cores(len(os.sched_getaffinity(0)) if work.busy else 0):
            elapsed = seconds(produce)
    sizes = [entry.stat().st_size for entry in os.scandir(folder) if entry.is_file()]
    assert sizes == [work.writes * work.size] * (work.files * work.producers)
    if work.files == 1:
        next(folder.glob("*.csv")).unlink()
    return elapsed


def writing(bench, wanted):
    producer = compiled(bench, "producer")
    compiled(
        bench, "bare_fuse", *subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True).split()
    )
    own = {}
    for work in (work for work in WORKS if wanted(work.name)):
        places = PLACES | ({"bare FUSE": in_bare_fuse} if work is ONE else {})
        runs = [[time_work(bench, producer, work, place) for place in places.values()] for _ in range(bench.repeats)]
        times = dict(zip(places, map(statistics.median, zip(*runs, strict=True)), strict=True))
        own[work.name] = elapsed = times.pop("landfs")
        note = f"against bindfs; {times['native'] / elapsed:.2f} of native"
        if work is ONE:
            note += f"; bare FUSE is {times['bindfs'] / times['bare FUSE']:.2f}x bindfs"
        if work is SIXTEEN and ONE.name in own:
            note += f"; {own[ONE.name] / elapsed:.2f}x one producer"
        peers = {name: work.rate(taken) for name, taken in times.items()}
        yield Result(work.name, work.rate(elapsed), peers, times["bindfs"] / elapsed, work.target, note)


def total_of(paths, *names):
    lines = [line.split() for path in paths for line in path.read_text().splitlines()]
    return sum(int(words[1]) for words in lines if words[0] in names)


def idle(bench):
    """A mount that has loaded a file and has had nothing to do since: the daemon and all its children."""
    with landfs_mount(bench) as (folder, daemon):
        (folder / "a.csv").write_text("id\n1\n")
        landfs("wait", folder)
        time.sleep(IDLE_SECONDS)
        tasks = Path(f"/proc/{daemon}/task")
        children = [pid for task in tasks.iterdir() for pid in (task / "children").read_text().split()]
        processes = [Path(f"/proc/{pid}") for pid in (daemon, *children)]
        threads = [path for process in processes for path in process.glob("task/*/status")]
        before = total_of(threads, *SWITCHES)
        time.sleep(IDLE_SECONDS)
        wake_ups = total_of(threads, *SWITCHES) - before
        memory = [process / "smaps_rollup" for process in processes]
        resident, proportional = (total_of(memory, name) / 1024 for name in ("Rss:", "Pss:"))
    note = f"proportional set size of {len(processes)} processes; {resident:.1f} MiB counting shared libraries in each"
    return Result("An idle mount", f"{proportional:.1f} MiB, {wake_ups} wake-ups in {IDLE_SECONDS} s", note=note)


def producers(bench, wanted):
    bench.fresh("mounts")
    yield from writing(bench, wanted)
    if wanted("An idle mount"):
        yield idle(bench)
    bench.fresh("mounts")
