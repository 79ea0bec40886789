"""One producer's slow call delays nobody else. Here the disk under the spool hangs until the others have finished.

The kernel itself locks a folder while a name in it changes, so the others work in another."""

import contextlib
import struct
import subprocess

import pytest
from deliveries import csv, ids
from fixture_faults import Disk
from harness import PATIENCE, eventually

ROWS = range(1100)
LARGE = "id,text\n" + "".join(f"{row},{'x' * 1000}\n" for row in ROWS)  # so it is swapped out, not copied


@contextlib.contextmanager
def hanging(zone, disk, script):
    """Runs the block while a sync that the script has caused does not return."""

    def count_from(number):
        with disk.counter.open("r+b") as counter:
            counter.write(struct.pack("q", number))

    count_from(0)
    with subprocess.Popen(["sh", "-ec", script], cwd=zone.dir) as slow:
        try:
            eventually(lambda: disk.calls() > 0, "a sync")
            yield
        finally:
            count_from(-(1 << 40))
        assert slow.wait(PATIENCE) == 0


def mount_on_slow_disk(zone, **options):
    disk = Disk(zone.base / "machine", zone.base / "machine/journal")
    disk.counter.write_bytes(struct.pack("q", -(1 << 40)))
    env = disk.environment("sync", 1, "hang") | {"FAULT_ROOT": str(zone.dir / ".landfs")}
    zone.mount(env=env, trigger="manual", **options)
    return disk


def others_work(zone):
    zone.sh("cd $L; mkdir other; cd other; printf 'id\\n1\\n' >a.tmp; mv a.tmp a.csv; rm a.csv; cd ..; rmdir other")


@pytest.mark.parametrize(
    ("script", "added"),
    [
        ("rm t/d/a.csv", []),
        ("ln t/d/a.csv a.tmp; printf 'id\\n-1\\n' >t/d/a.csv", [-1]),
        ("printf 'id\\n-1\\n' >t/d/b.tmp; mv t/d/b.tmp t/d/a.csv", [-1]),
        ("printf 'id\\n-1\\n' >t/d/a.csv", [-1]),
        ("printf 'ID' 1<>t/d/a.csv; mv t/d/a.csv t/d/a.tmp", []),
    ],
)
def test_saving_an_owed_file_delays_nobody_else(zone, script, added):
    disk = mount_on_slow_disk(zone)
    zone.sh(f"sync {zone.put('t/d/a.csv', LARGE)}")
    with hanging(zone, disk, script):
        others_work(zone)
    zone.wait(status=(0, 3))
    assert (ids(zone, "t"), ids(zone, "other")) == ([*added, *ROWS], [1])


@pytest.mark.parametrize("meanwhile", ["loaded", "moved", "grown"])
def test_a_file_that_changes_while_it_is_saved_loads_once(zone, meanwhile):
    disk = mount_on_slow_disk(zone)
    zone.sh(f"sync {zone.put('t/x/d/a.csv', csv(1, 2))}")
    with hanging(zone, disk, "rm t/x/d/a.csv"):
        if meanwhile == "loaded":
            zone.wait()
        elif meanwhile == "moved":
            (zone.dir / "t/x").rename(zone.dir / "t/y")
        else:
            with (zone.underneath / "t/x/d/a.csv").open("a") as file:
                file.write("3\n")
    zone.wait()
    assert ids(zone, "t") == ([1, 2, 3] if meanwhile == "grown" else [1, 2])
    assert list(zone.underneath.glob("t/*/d/*")) == list(zone.underneath.glob(".landfs/spool/*")) == []


def test_the_first_file_of_a_table_delays_nobody(zone):
    disk = mount_on_slow_disk(zone, path="{partner}/{feed}/*", table="{partner}_{feed}")
    with hanging(zone, disk, "mkdir -p a/b; printf 'id\\n1\\n' >a/b/a.csv"):
        zone.put("c/d/a.csv", csv(2))
    zone.wait()
    assert (ids(zone, "a_b"), ids(zone, "c_d")) == ([1], [2])


def test_versions_that_wait_for_one_in_the_backlog_do_not_slow_the_others(zone):
    zone.put("same.csv", csv(0))
    zone.mount(trigger="manual")
    eventually(lambda: zone.states("same.csv") == ["ready"])
    for number in range(1, 321):
        zone.put("same.csv" if number <= 300 else f"{number}.csv", csv(number))
    zone.wait()
    assert ids(zone) == list(range(321))
    assert len({file["table_version"] for file in zone.files()}) < 10
