"""What differs between filesystems: several under one source, one with no birth times, one that copies on write."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

import pytest
from deliveries import append, csv, ids, lose_ledger
from fixture_disks import BirthlessDisk, BtrfsDisk, Disk, Ext4Disk, FuseDisk
from harness import PATIENCE, eventually

KINDS = pytest.mark.parametrize("kind", [Disk, FuseDisk])


def make_twins(make_disk, root, kind):
    """Empty files x/in/a.csv and y/in/a.csv, with one inode number and one birth time."""
    disks = [make_disk(root / name / "in", kind=kind) for name in "xy"]
    twins = [disk.path / "a.csv" for disk in disks]

    def are_born_together():
        for path in twins:
            path.unlink(missing_ok=True)
        for path in twins:
            path.touch()
        told = subprocess.check_output(["stat", "-c", "%i %.6W", *twins], text=True, timeout=PATIENCE)
        return len(set(told.splitlines())) == 1

    eventually(are_born_together, "two births in one tick of the clock")
    return disks


def paths_and_ids(rows):
    return [(row["_ingest"]["file_path"], row["id"]) for row in rows]


@KINDS
def test_twins_that_are_open_together_both_load(make_disk, zone, kind):
    make_twins(make_disk, zone.dir, kind)
    zone.mount(table="default").wait()
    with (zone.dir / "x/in/a.csv").open("w") as first, (zone.dir / "y/in/a.csv").open("w") as second:
        first.write("id\n1\n")
        second.write("id\n2\n")
    zone.wait()
    assert paths_and_ids(zone.rows()) == [("x/in/a.csv", "1"), ("y/in/a.csv", "2")]


@KINDS
def test_deleting_a_twin_leaves_the_other_to_load(make_disk, zone, kind):
    make_twins(make_disk, zone.dir, kind)
    zone.mount(table="default", marker="{name}.done")
    zone.put("x/in/a.csv", "id\n1\n")
    zone.put("y/in/a.csv", "id\n2\n")
    zone.sh("rm $L/x/in/a.csv; touch $L/y/in/a.csv.done")
    zone.wait()
    assert paths_and_ids(zone.rows()) == [("y/in/a.csv", "2")]


@KINDS
def test_listed_twins_load_once_each_also_without_the_ledger(make_disk, source, kind):
    make_twins(make_disk, source.dir, kind)
    source.put("x/in/a.csv", "id\n1\n")
    source.put("y/in/a.csv", "id\n2\n")
    for _ in range(2):
        source.load(duplicates="load")
        source.load(duplicates="load")
        assert paths_and_ids(source.rows()) == [("x/in/a.csv", "1"), ("y/in/a.csv", "2")]
        lose_ledger(source)


@pytest.mark.parametrize("kind", [Ext4Disk, FuseDisk])
def test_a_file_is_known_on_another_device_and_under_a_renamed_folder(make_disk, source, tmp_path, kind):
    disk = make_disk(source.dir / "old/in", kind=kind)
    source.put("old/in/a.csv", "id\n1\n")
    source.load(duplicates="load")
    device = disk.path.stat().st_dev
    disk.run("sync", "--file-system")
    disk.run("umount")
    (source.dir / "old").rename(source.dir / "new")
    disk.path = source.dir / "new/in"
    disk.attach()
    while disk.path.stat().st_dev == device:
        disk.run("umount")
        make_disk(Path(tempfile.mkdtemp(dir=tmp_path)), kind=kind)  # takes the number that has become free
        disk.attach()
    source.load(duplicates="load")
    assert paths_and_ids(source.rows()) == [("old/in/a.csv", "1")]


@pytest.mark.parametrize("loses_ledger", [False, True])
def test_without_birth_times_a_file_that_grew_and_was_renamed_loads_only_what_is_new(make_disk, source, loses_ledger):
    make_disk(source.dir, kind=BirthlessDisk)
    path = source.put("a.csv", csv(1))
    source.load()
    append(path, "2\n")
    path.rename(source.dir / "b.csv")
    if loses_ledger:
        lose_ledger(source)
    source.load()
    assert ids(source) == [1, 2]
    newest = source.file("b.csv")
    assert newest["create_time"] > "2020"


def test_without_birth_times_a_file_that_takes_over_an_inode_loads_whole(make_disk, source):
    make_disk(source.dir, kind=BirthlessDisk)
    source.load()
    old = source.put("monday.csv", csv(1))
    inode = old.stat().st_ino
    source.load()
    old.unlink()
    assert source.put("tuesday.csv", csv(1, 2)).stat().st_ino == inode
    source.load()
    assert ids(source) == [1, 1, 2]


def test_a_snapshot_inside_the_source_does_not_hide_a_file_s_appends(make_disk, source):
    disk = make_disk(source.dir, "120M", BtrfsDisk)
    path = source.put("a.csv", csv(1))
    disk.snapshot(".snapshot")
    source.load()
    append(path, "2\n")
    for _ in range(2):
        source.load()
        assert [entry["ingestion_state"] for entry in source.files() if entry["path"] == "a.csv"] == ["loaded"] * 2
    assert ids(source) == [1, 2]


def test_a_mount_outlasts_a_full_disk_that_copies_on_write(make_disk, zone):
    disk = make_disk(zone.base / "disk", "120M", BtrfsDisk)
    zone.dir = disk.path / "landing"
    zone.dir.mkdir()
    zone.mount().put("a.csv", csv(1))
    zone.wait()
    disk.snapshot("snapshot")
    for _ in range(2):
        disk.fill()
        disk.run("sync", "--file-system")
    with contextlib.suppress(OSError):
        zone.put("b.csv", csv(2))
    disk.free()
    disk.run("sync", "--file-system")
    zone.put("b.csv", csv(2))
    zone.wait()
    assert zone.is_mounted() and ids(zone) == [1, 2]
