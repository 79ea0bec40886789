"""A mount under load for a long time: killed again and again, beside another engine, and fed a trickle."""

import contextlib
import itertools
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from deliveries import DELETE
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError
from fixture_mount import RENAME_EXCHANGE, ending, renameat2
from harness import ROOT, eventually, table_exists
from tables import DELTA_RS, rows_by_file

ROWS = 40


def sizes(name, quick, long, minutes):
    return pytest.mark.parametrize(
        name, [quick, pytest.param(long, marks=[pytest.mark.soak(minutes=minutes), pytest.mark.timeout(7200)])]
    )


class Traffic:
    """Producers, and a reader that never stops checking that it sees only whole files, each once."""

    def __init__(self, zone, pause):
        self.zone, self.pause, self.table = zone, pause, zone.bronze / "default"
        self.acknowledged, self.polls, self.most_files = set(), 0, math.inf
        self.over, self.open_for_business = threading.Event(), threading.Event()
        self.open_for_business.set()

    def __enter__(self):
        self.pool = ThreadPoolExecutor(4)
        self.tasks = [self.pool.submit(self.produce, number) for number in range(3)] + [self.pool.submit(self.poll)]
        return self

    def __exit__(self, *_):
        self.over.set()
        self.open_for_business.set()
        for task in self.tasks:
            task.result()
        self.pool.shutdown()

    def produce(self, producer):
        """The first writes in place, the second renames into place, and the third always uses the same name."""
        for number in itertools.count():
            if self.over.wait(self.pause) or not self.open_for_business.wait():
                return
            if len(self.acknowledged) >= self.most_files:
                continue
            name = f"{producer}-{number}"
            final = self.zone.dir / ("same.csv" if producer == 2 else f"{name}.csv")
            path = final if producer == 0 else self.zone.dir / f"{name}.tmp"
            with contextlib.suppress(OSError):
                with path.open("wb", buffering=0) as file:
                    file.write(b"file,row\n" + b"".join(f"{name},{row}\n".encode() for row in range(ROWS // 2)))
                    file.write(b"".join(f"{name},{row}\n".encode() for row in range(ROWS // 2, ROWS)))
                if path != final:
                    self.rename(path, final)
                self.acknowledged.add(name)

    def rename(self, path, final):
        """Only through a mount: in the plain directory that a crash leaves, nothing could save the file replaced."""
        folder = os.open(self.zone.dir, os.O_PATH)
        try:
            if os.fstat(folder).st_dev == os.fstat(self.zone.below).st_dev:
                raise OSError("not mounted")
            os.rename(path.name, final.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            os.close(folder)

    def poll(self):
        seen = set()
        while not self.over.wait(0.2):
            counts = rows_by_file(self.table)
            assert {name: count for name, count in counts.items() if count != ROWS and name != "foreign"} == {}
            assert seen <= counts.keys()
            seen = counts.keys() - {"foreign"}
            self.polls += 1


@sizes("kills", 8, 1000, minutes=4)
def test_kills_under_load_lose_nothing_and_double_nothing(zone, kills):
    rng = random.Random(kills)
    zone.mount(**DELETE)
    with Traffic(zone, 0.03) as traffic:
        for _ in range(kills):
            workers = eventually(zone.workers, "a worker")
            time.sleep(rng.random() * 0.15)
            victim = rng.choice(["worker", "daemon", "both"])
            if victim != "daemon":
                with contextlib.suppress(ProcessLookupError):
                    os.kill(rng.choice(zone.workers() or workers), signal.SIGKILL)
            if victim != "worker":
                traffic.open_for_business.clear()
                zone.kill()
                zone.restart()
                traffic.open_for_business.set()
        eventually(lambda: traffic.polls and len(traffic.acknowledged) > 10)
    zone.wait(status=(0, 3))
    for file in zone.files():
        if file["ingestion_state"] == "withdrawn" and "landfs release" in file["reason"]:
            zone.verb("release", f"@{file['id']}")  # in doubt after a kill, and overwritten since
    counts, files = rows_by_file(traffic.table), zone.files()
    assert set(counts.values()) == {ROWS}
    assert [file for file in files if file["ingestion_state"] == "failed"] == []
    incomplete = [zone.dir / file["path"] for file in files if file["ingestion_state"] == "incomplete"]
    kept = {
        path.read_text().splitlines()[-1].split(",")[0] for path in incomplete if path.exists() and path.stat().st_size
    }
    lost = traffic.acknowledged - counts.keys() - kept
    assert lost == set(), [file for file in files if file["ingestion_state"] == "withdrawn"]
    print(f"{len(traffic.acknowledged)} acknowledged, {len(counts)} loaded, {len(kept)} kept, {traffic.polls} polls")


class Habits:
    """Producers that suffer no error. Each step delivers one row."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, id, mode="xb"):
        with (self.folder / name).open(mode, buffering=0) as file:
            file.write(b'{"id": ')
            file.write(f'"{id}"}}\n'.encode())
        return self.folder / name

    def create(self, id):
        self.write(f"{id}.jsonl", id)

    def append(self, id):
        self.write(f"log{int(id.split('-')[1]) // 50}.jsonl", id, "ab")

    def overwrite(self, id):
        self.write("overwritten.jsonl", id, "w+b")

    def rename(self, id):
        self.write("next.tmp", id).rename(self.folder / "same.jsonl")

    def unlink(self, id):
        self.write("brief.jsonl", id).unlink()

    def shuffle(self, id):
        """Every other request that must not be carried out twice."""
        folder = self.folder / "work.tmp"
        folder.mkdir()
        a, b = (self.write(f"work.tmp/{name}.tmp", name) for name in "ab")
        renameat2(a, b, RENAME_EXCHANGE)
        os.setxattr(a, "user.a", b"", os.XATTR_CREATE)
        os.removexattr(a, "user.a")
        (folder / "hard.tmp").hardlink_to(a)
        (folder / "soft.tmp").symlink_to("b.tmp")
        assert [(folder / name).read_text()[8] for name in ("hard.tmp", "soft.tmp")] == ["b", "a"]
        for path in list(folder.iterdir()):
            path.unlink()
        folder.rmdir()
        self.create(id)


@pytest.mark.parametrize("passthrough", [True, False])
@sizes("kills", 20, 1000, minutes=2)
def test_producers_see_no_error_however_often_the_keeper_is_killed(zone, kills, passthrough):
    rng, over, habits = random.Random(kills), threading.Event(), Habits(zone.dir)
    zone.mount(table="default", passthrough=passthrough)

    def produce(habit):
        ids = []
        while not over.is_set():
            ids.append(f"{habit}-{len(ids)}")
            getattr(habits, habit)(ids[-1])
            if habit in ("create", "shuffle") or len(ids) % 5 == 0:
                over.wait(0.03)
        return ids

    names = ["create", "append", "overwrite", "rename", "unlink", "shuffle"]
    with ThreadPoolExecutor(len(names)) as pool:
        producers = [pool.submit(produce, name) for name in names]
        try:
            for _ in range(kills):
                os.statvfs(zone.dir)
                for _ in range(rng.choice([1, 1, 1, 2])):  # the second dies as it starts
                    time.sleep(rng.random() * 0.05)
                    with contextlib.suppress(ProcessLookupError), ending([keeper := eventually(zone.keeper)]):
                        os.kill(keeper, signal.SIGKILL)
                if any(producer.done() for producer in producers):
                    break
        finally:
            over.set()
    written = Counter(id for producer in producers for id in producer.result())
    zone.verb("wait", zone.dir, status=(0, 3), timeout=3600)
    assert [file for file in zone.files() if file["ingestion_state"] not in ("loaded", "duplicate", "ignored")] == []
    loaded = Counter(zone.column("id"))
    assert (written - loaded, loaded - written) == ({}, {}), zone.verb("files", zone.dir).stdout
    print(f"{len(written)} rows across {kills} kills")


@sizes("rounds", 2, 40, minutes=2)
def test_another_engine_may_append_delete_compact_checkpoint_and_vacuum_meanwhile(zone, rounds):
    zone.mount(trigger=None, **DELETE, **{"tableProperty.delta.logRetentionDuration": "interval 20 seconds"})
    location = zone.bronze / "default"

    def insist(work):
        """delta-rs gives up after a few lost races, so on a slow machine the producers pause for its second try.
        Each try meets a bounded number of new files, or a slow one would make the next slower still."""

        def attempt():
            with DELTA_RS, contextlib.suppress(CommitFailedError):
                traffic.most_files = len(traffic.acknowledged) + 20
                work(DeltaTable(location))
                return True
            traffic.open_for_business.clear()

        eventually(attempt, "delta-rs to win a race")
        traffic.open_for_business.set()

    with Traffic(zone, 0.1) as traffic:
        eventually(lambda: table_exists(location))
        for number in range(rounds):
            rows = pa.table({"file": ["foreign"] * 2, "row": [str(number), "doomed"]})
            insist(lambda table, rows=rows: write_deltalake(table, rows, mode="append", schema_mode="merge"))
            insist(lambda table: table.delete("row = 'doomed'"))
            insist(lambda table: table.optimize.compact())
            insist(lambda table: table.create_checkpoint())
            insist(lambda table: table.vacuum(dry_run=False, full=True))
            eventually(lambda due=6 * (number + 1): len(traffic.acknowledged) > due)
    zone.wait()
    DeltaTable(location).vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert rows_by_file(location) == {"foreign": rounds, **dict.fromkeys(traffic.acknowledged, ROWS)}
    zone.verb("verify", zone.dir)


@sizes("files", 60, 5000, minutes=5)
def test_a_trickle_of_tiny_files_makes_far_fewer_commits_and_files(zone, files):
    zone.mount(trigger=None, settle=None, **{"tableProperty.delta.checkpointInterval": 2 if files < 100 else 50})
    start = time.monotonic()
    for number in range(files):
        zone.put(f"f{number}.csv", f"id\n{number}\n")
        time.sleep(0.05)
    eventually(lambda: zone.states(f"f{files - 1}.csv") == ["loaded"])
    zone.wait()
    table = zone.bronze / "default"
    assert sorted(map(int, zone.column("id"))) == list(range(files))
    triggers = (time.monotonic() - start) / 0.5
    assert len({file["table_version"] for file in zone.files()}) <= triggers + 3
    assert len(DeltaTable(table).file_uris()) < 50
    while (version := DeltaTable(table).version()) < 2:  # a slow first batch leaves too few commits for a checkpoint
        zone.put(f"late{version}.csv", f"id\n{files + version}\n")
        zone.wait()
    eventually(lambda: list(table.glob("_delta_log/*.checkpoint.parquet")), "a checkpoint")


@sizes("commits", 60, 10000, minutes=10)
def test_one_row_commits_leave_few_live_files_and_manifests(zone, commits):
    zone.mount()
    table = zone.bronze / "default"
    costs = []
    for number in range(commits):
        start = time.monotonic()
        zone.put(f"f{number}.csv", f"id\n{number}\n")
        zone.wait()
        costs.append(time.monotonic() - start)
    eventually(lambda: len(DeltaTable(table).file_uris()) < min(100, commits / 2), "compaction")
    assert sorted(map(int, zone.column("id"))) == list(range(commits))
    assert len({file["table_version"] for file in zone.files()}) == commits
    assert len(list(table.glob("_landfs/*/0*"))) < 64
    tenth = commits // 10
    first, last = statistics.median(costs[:tenth]), statistics.median(costs[-tenth:])
    print(f"median from write to commit: {first * 1000:.1f} ms at first, {last * 1000:.1f} ms at last")


@pytest.mark.soak(minutes=6)
@pytest.mark.timeout(3600)
def test_a_mount_under_load_has_no_data_race():
    """The quick runs above, with the program built for ThreadSanitizer, which needs a fixed address space."""
    program = "build/tsan/landfs"
    subprocess.run(["make", "OUT=build/tsan", "CFLAGS=-O1 -g1 -fsanitize=thread", program], cwd=ROOT, check=True)
    command = ["setarch", "--addr-no-randomize", sys.executable, "-m", "pytest", "-q", __file__]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "LANDFS": program}, check=True)
