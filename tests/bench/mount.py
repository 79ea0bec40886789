"""What producers feel: writing through landfs, its first release and bindfs, and straight to the disk under them.

Each timed run is from the producers' start to their last close, into a fresh mount, and the places take turns.
landfs registers every file in its ledger, but does not load during the run (trigger=manual)."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import inputs
from measure import LANDFS, Result, compiled, landfs, milliseconds, released, seconds

TIMEOUT = 600
IDLE_SECONDS, CALM_SECONDS = 10, 0.2
LARGE_FILE = 512 << 20
SWITCHES = ("voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:")


@dataclass
class Work:
    name: str
    files: int
    writes: int
    size: int
    target: float
    against: str
    producers: int = 1
    busy: bool = False
    reads: bool = False

    def rate(self, elapsed):
        if self.files > 1:
            return f"{self.producers * self.files / elapsed:,.0f} files/s"
        if self.size < 4096:
            return f"{self.writes / elapsed:,.0f} writes/s"
        return f"{self.writes * self.size / elapsed / 1e6:,.0f} MB/s"


ONE = Work("4 KiB files", 8000, 1, 4096, 1.4, "0.1.0")
WORKS = [
    ONE,
    Work("4 KiB files, all cores busy", 4000, 1, 4096, 1, "bindfs", busy=True),
    Work("4 KiB files, 16 producers", 500, 1, 4096, 1, "bindfs", producers=16),
    Work("100-byte writes", 1, 100_000, 100, 0.7, "the plain disk"),
    Work("1 MiB writes", 1, 256, 1 << 20, 0.9, "the plain disk"),
    Work("128 KiB reads", 1, 2048, 128 << 10, 0.9, "the plain disk", reads=True),
]
DISTURBANCES = {
    "A pause while a deleted file is closed": "exec 3>a.tmp; rm a.tmp; fill >&3; exec 3>&-",
    "A pause while a file replaces another": "echo >b.tmp; fill >a.tmp; mv a.tmp b.tmp",
    "A pause while an owed file is patched": "fill >a.csv; sleep 2; printf 89 1<>a.csv",
}
FOLDER_RENAMED = "A pause while a folder is renamed"
VERSIONS_OWED = "Loading the waiting versions of one path"


def new_folder(bench):
    """Small files stay until the end: ext4 without a journal is slow to make files where many were just deleted."""
    return Path(tempfile.mkdtemp(dir=bench.scratch / "mounts"))


@contextlib.contextmanager
def landfs_mount(bench, *options, program=LANDFS, base=None):
    base = base or new_folder(bench)
    (base / "landing").mkdir(exist_ok=True)
    arguments = (base / "landing", base / "bronze", "--state", base / "state", "--json")
    started = landfs("mount", *arguments, options=options, program=program)
    try:
        yield base / "landing", json.loads(started)["pid"]
    finally:
        landfs("unmount", base / "landing", "--force", program=program)


@contextlib.contextmanager
def in_landfs(bench, program=LANDFS):
    with landfs_mount(bench, "trigger=manual", program=program) as (folder, _):
        yield folder


def in_release(bench):
    return in_landfs(bench, released(bench))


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


PLACES = {"landfs": in_landfs, "0.1.0": in_release, "bindfs": in_bindfs, "the plain disk": in_native}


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
        running = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(work.producers)]
        assert [process.wait() for process in running] == [0] * work.producers

    def read():
        with next(folder.glob("*.csv")).open("rb", buffering=0) as file:
            while file.readinto(room):
                pass

    room = bytearray(work.size)
    with place(bench) as folder:
        if work.reads:
            produce()
        os.sync()
        with busy_cores(len(os.sched_getaffinity(0)) if work.busy else 0):
            elapsed = seconds(read if work.reads else produce)
    sizes = [entry.stat().st_size for entry in os.scandir(folder) if entry.is_file()]
    assert sizes == [work.writes * work.size] * (work.files * work.producers)
    if work.files == 1:
        next(folder.glob("*.csv")).unlink()
    return elapsed


def writing(bench, producer, wanted):
    compiled(
        bench, "bare_fuse", *subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True).split()
    )
    for work in (work for work in WORKS if wanted(work.name)):
        places = PLACES | ({"bare FUSE": in_bare_fuse} if work is ONE else {})
        runs = [[time_work(bench, producer, work, place) for place in places.values()] for _ in range(bench.repeats)]
        times = dict(zip(places, map(statistics.median, zip(*runs, strict=True)), strict=True))
        elapsed = times.pop("landfs")
        others = ", ".join(f"{taken / elapsed:.2f}x {name}" for name, taken in times.items() if name != work.against)
        peers = {name: work.rate(taken) for name, taken in times.items()}
        ratio, note = times[work.against] / elapsed, f"against {work.against}; {others}"
        yield Result(work.name, work.rate(elapsed), peers, ratio, work.target, note)


def longest_pause(producer, folder, disturb):
    """The longest that a producer takes over a small file while `disturb` runs."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([producer, folder, "-1", "1", "4096"], **pipes) as running:
        time.sleep(CALM_SECONDS)
        disturb()
        time.sleep(CALM_SECONDS)
        return float(running.communicate(timeout=TIMEOUT)[0])


def bystander(bench, producer, name, script):
    def pause(place):
        with place(bench) as folder:
            (folder / "small").mkdir()
            (folder / "large").mkdir()
            shell = ["sh", "-ec", f"fill() {{ yes 1234567 2>/dev/null | head -c {LARGE_FILE}; }}; {script}"]
            taken = longest_pause(
                producer, folder / "small", lambda: subprocess.check_call(shell, cwd=folder / "large")
            )
        shutil.rmtree(folder.parent if folder.name == "landing" else folder)
        return taken

    places = {name: PLACES[name] for name in ("landfs", "0.1.0", "the plain disk")}
    shown = {name: milliseconds(statistics.median(pause(place) for _ in range(3))) for name, place in places.items()}
    return Result(name, shown.pop("landfs"), shown, note=f"of {LARGE_FILE >> 20} MiB, in another folder")


def folder_renamed(bench, producer):
    base, files = new_folder(bench), int(bench.megabytes * 1000)
    old, new = base / "landing/orders/old", base / "landing/orders/new"
    old.mkdir(parents=True)
    (base / "landing/small").mkdir()
    inputs.backlog_csv(old, files / 1250)

    def rename():
        old.rename(new)
        landfs("wait", base / "landing")

    with landfs_mount(bench, "trigger=manual", "ignore=small/**", base=base) as (folder, _):
        landfs("wait", folder)
        os.sync()
        taken = longest_pause(producer, folder / "small", rename)
    return Result(FOLDER_RENAMED, milliseconds(taken), note=f"of {files:,} loaded files, until the ledger has followed")


def versions_owed(bench):
    versions = int(bench.megabytes * 100)
    with landfs_mount(bench, "trigger=manual", "settle=0") as (folder, _):
        for version in range(1 + versions):
            (folder / "a.tmp").write_text(f"id\n{version}\n")
            (folder / "a.tmp").rename(folder / "a.csv")
            if version == 0:
                landfs("wait", folder)
        landfs("restart", folder)
        os.sync()
        taken = seconds(lambda: landfs("wait", folder))
    return Result(VERSIONS_OWED, f"{versions / taken:,.0f} files/s", note=f"{versions:,} of them, after a restart")


def total_of(paths, *names):
    lines = [line.split() for path in paths for line in path.read_text().splitlines()]
    return sum(int(words[1]) for words in lines if words[0] in names)


def family(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [Path(f"/proc/{pid}"), *(p for path in lists for child in path.read_text().split() for p in family(child))]


def idle(bench):
    """A mount that has loaded a file and has had nothing to do since: the holder and all its descendants."""
    with landfs_mount(bench) as (folder, daemon):
        (folder / "a.csv").write_text("id\n1\n")
        landfs("wait", folder)
        time.sleep(IDLE_SECONDS)
        processes = family(daemon)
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
    producer = compiled(bench, "producer")
    yield from writing(bench, producer, wanted)
    yield from (bystander(bench, producer, name, script) for name, script in DISTURBANCES.items() if wanted(name))
    if wanted(FOLDER_RENAMED):
        yield folder_renamed(bench, producer)
    if wanted(VERSIONS_OWED):
        yield versions_owed(bench)
    if wanted("An idle mount"):
        yield idle(bench)
    bench.fresh("mounts")
