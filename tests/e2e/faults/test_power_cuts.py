"""A busy mount loses power. The landing zone, the ledger and the table are each on an ext4 of their own."""

import contextlib
import itertools
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from deliveries import DELETE
from fixture_disks import Ext4Disk
from harness import eventually
from tables import rows_by_file

ROWS = 400
# How each producer hands a file over: whether it syncs, goes by a temporary name, and always uses the same name.
HABITS = [(True, False, False), (True, True, False), (True, True, True), (True, False, True), (False, False, False)]


def content_of(name):
    return ("file,row\n" + "".join(f"{name},{row:03}\n" for row in range(ROWS))).encode()


def produce(zone, producer, cut, durable):
    """Until the mount is gone. `durable` gets the files that a plain disk would have had to keep."""
    syncs, renames, reuses = HABITS[producer]
    with contextlib.suppress(OSError):
        for number in itertools.count():
            name = f"{producer}-{cut:04}-{number:04}"
            final = zone.dir / (f"{producer}.csv" if reuses else f"{name}.csv")
            path = zone.dir / f"{name}.tmp" if renames else final
            with path.open("wb", buffering=0) as file:
                file.write(content_of(name))
                if syncs:
                    os.fsync(file.fileno())
            if renames:
                path.rename(final)
            if syncs:
                folder = os.open(zone.dir, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)
                durable.add(name)
            time.sleep(0.02)


def cut_power(zone, disks):
    processes = [zone.daemon.pid, zone.keeper(), *zone.workers()]
    try:
        for pid in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        for disk in disks:
            disk.cut_power()
    finally:
        zone.kill()


def boot(zone, disks):
    if zone.is_mounted():
        zone.sh('fusermount3 -uzq "$L"', status=None)
    for disk in disks:
        disk.power_on()
    with (zone.dir / ".landfs/open-files").open("r+b") as journal:
        assert journal.read(1) != b"\0", "the journal does not say that a mount was running"
        journal.seek(0)
        journal.write(b"an earlier boot".ljust(40, b"\0"))
    zone.restart()


@pytest.mark.parametrize("cuts", [2, pytest.param(100, marks=[pytest.mark.soak(minutes=3), pytest.mark.timeout(7200)])])
def test_what_was_synced_loads_once_or_is_kept_and_nothing_loads_in_part(make_disk, zone, cuts):
    disks = [make_disk(zone.base / f"disk{number}", "512m", Ext4Disk) for number in range(3)]
    zone.dir, zone.state, zone.bronze = (disk.path / "top" for disk in disks)
    zone.dir.mkdir()
    zone.sh('sync -f "$L"')
    zone.mount(trigger="100ms", **DELETE)
    rng, durable, released = random.Random(cuts), set(), set()
    for cut in range(cuts):
        with ThreadPoolExecutor(len(HABITS)) as pool:
            before = len(durable)
            producers = [pool.submit(produce, zone, producer, cut, durable) for producer in range(len(HABITS))]
            try:
                eventually(lambda before=before: len(durable) > before + 8)
                time.sleep(rng.random() * 0.3)
            finally:
                cut_power(zone, disks)
            for producer in producers:
                producer.result()
        boot(zone, disks)
        zone.wait(status=(0, 3))
        files = zone.files()
        for file in rng.sample(files, len(files)):
            name, state = f"@{file['id']}", file["ingestion_state"]
            assert state != "failed" or name in released, file
            # One of full length may still be hollow, and then fails.
            if state == "incomplete" and file["size"] == len(content_of("0-0000-0000")):
                released.add(name)
                if zone.verb("release", name, status=(0, 3)).returncode == 0:
                    continue
            if state in ("incomplete", "failed"):
                zone.verb("dismiss", name)
        if cut % 10 == 0 or cut == cuts - 1:
            counts = rows_by_file(zone.bronze / "default")
            assert {name: count for name, count in counts.items() if count != ROWS} == {}, f"after cut {cut}"
            assert durable - counts.keys() == set(), f"after cut {cut}"
    zone.verb("verify", zone.dir)
    print(f"{cuts} cuts: {len(durable)} synced files, {len(counts)} loaded, {len(released)} released")
