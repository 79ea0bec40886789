"""`load --watch` on a directory hears of files through inotify. No test here waits by a verb, which would list."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from deliveries import DELETE, csv, ids, states, visible
from harness import LANDFS, PATIENCE, eventually, flags

NOBODY = 65534


@contextlib.contextmanager
def watching(zone, as_nobody=False, **options):
    """Yields once the first listing is over. As nobody, it cannot take a lease on this process's files."""
    os.chown(zone.base, NOBODY if as_nobody else 0, 0)
    zone.dir.chmod(0o777)
    zone.put("first.csv", csv(0))
    program = shutil.copy(LANDFS, zone.base) if as_nobody else LANDFS
    command = [program, "load", zone.dir, zone.bronze / "default", "--state", zone.state, "--watch"]
    command += flags({"settle": 0, "trigger": 0, **options})
    account = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if as_nobody else {}
    with zone.log_path.open("ab") as log, subprocess.Popen(command, stderr=log, **account) as watcher:
        try:
            eventually(lambda: "commit" in zone.log())
            yield watcher
        finally:
            # In this order, since SIGCONT could cancel the stop that LeakSanitizer waits for at exit.
            watcher.send_signal(signal.SIGCONT)
            watcher.terminate()
    assert watcher.returncode == 0


def loads(zone, *wanted):
    eventually(lambda: ids(zone) == [0, *wanted], f"the rows {wanted}")


@pytest.mark.parametrize("as_nobody", [False, True])
def test_a_stalled_copy_waits_for_its_close(zone, as_nobody):
    with watching(zone, as_nobody, **DELETE):
        with (zone.dir / "a.csv").open("wb", buffering=0) as file:
            file.write(b"id\n1\n")
            eventually(lambda: states(zone).get("a.csv") == "writing")
            (zone.dir / "a.csv").rename(zone.dir / "b.csv")
            zone.put("other.csv", csv(9))
            loads(zone, 9)
            assert states(zone)["b.csv"] == "writing" and "b.csv" in visible(zone.dir)
            file.write(b"2\n")
        loads(zone, 1, 2, 9)
        eventually(lambda: zone.states("b.csv") == ["loaded"], "the ledger to follow the table")


def test_setting_a_time_is_not_taken_for_a_write(zone):
    with watching(zone, as_nobody=True):
        zone.put("a.tmp", csv(1))
        # UTIME_OMIT, and no descriptor that is closed afterwards.
        zone.sh("touch -h -m -d 2020-01-01 $L/a.tmp; mv $L/a.tmp $L/a.csv")
        loads(zone, 1)


def test_files_are_found_however_they_come(zone):
    with watching(zone):
        zone.put("a/b/c/1.csv", csv(1))
        zone.sh("""mkdir -p out/x; printf 'id\\n2\\n' >out/x/2.csv; mv out $L/in
            printf 'id\\n3\\n' >3.csv; ln 3.csv $L/3.csv; printf 'id\\n4\\n' >$L/4.tmp; mv $L/4.tmp $L/4.csv""")
        loads(zone, 1, 2, 3, 4)
        (zone.dir / "a").rename(zone.dir / "in/moved")
        zone.put("in/moved/b/c/5.csv", csv(5))
        loads(zone, 1, 2, 3, 4, 5)
        zone.put("in/moved/b/c/1.csv", "6\n", "ab")
        zone.sh("rm -r $L/in/x")
        zone.put("in/x/7.csv", csv(7))
        loads(zone, 1, 2, 3, 4, 5, 6, 7)
    assert "is listed" not in zone.log()


def test_an_append_during_the_load_of_its_file_is_not_missed(zone):
    gate = zone.base / "gate"
    with watching(
        zone,
        decode=f"cat; [ ! -e {gate} ] || touch {gate}.met; while [ -e {gate} ]; do sleep 0.02; done",
        workerWrites=zone.base,
    ):
        gate.touch()
        zone.put("a.csv", csv(1))
        eventually(gate.with_suffix(".met").exists)
        zone.put("a.csv", "2\n", "ab")
        zone.put("b.tmp", "")
        eventually(lambda: "b.tmp" in states(zone), "the events to be read")
        gate.unlink()
        loads(zone, 1, 2)


def test_a_marker_and_a_removal_are_heard(zone):
    zone.put("first.csv.done", "")
    with watching(zone, marker="{name}.done"):
        for name in "a.csv", "b.csv", "d/c.csv":
            zone.put(name, csv(1))
        eventually(lambda: list(states(zone).values()).count("waiting") == 3)
        zone.put("a.csv.done", "")
        (zone.dir / "b.csv").unlink()
        eventually(lambda: states(zone)["b.csv"] == "withdrawn")
        (zone.dir / "d").rename(zone.base / "away")
        eventually(lambda: states(zone)["d/c.csv"] == "withdrawn")
        loads(zone, 1)


def test_a_tailed_log_loads_while_it_is_open(zone):
    with watching(zone, as_nobody=True, tail="50ms"), (zone.dir / "a.csv").open("ab", buffering=0) as log:
        log.write(b"id\n1\n2")
        loads(zone, 1)
        log.write(b"2\n")
        loads(zone, 1, 22)


def test_dropped_events_lose_no_file(zone):
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    with watching(zone) as watcher:
        noise = [zone.put(name, "") for name in ("a.tmp", "b.tmp")]
        watcher.send_signal(signal.SIGSTOP)
        os.waitpid(watcher.pid, os.WUNTRACED)
        for number in range(limit + 1):
            os.utime(noise[number % 2])
        zone.put("new/a.csv", csv(1))
        watcher.send_signal(signal.SIGCONT)
        loads(zone, 1)
        zone.put("new/b.csv", csv(2))
        loads(zone, 1, 2)


def test_an_idle_directory_is_not_listed(zone):
    def wake_ups():
        statuses = [path.read_text() for path in Path(f"/proc/{watcher.pid}/task").glob("*/status")]
        return [line for status in statuses for line in status.splitlines() if "ctxt_switches" in line]

    def sleeps():
        try:
            before = wake_ups()
            time.sleep(0.8)  # longer than the pause between two listings
            return wake_ups() == before
        except (FileNotFoundError, ProcessLookupError):  # a thread has just ended
            return False

    with watching(zone) as watcher:
        eventually(sleeps, "a rest")


def test_it_lists_where_no_event_can_come(zone):
    (zone.base / "server").mkdir()
    zone.sh("bindfs server $L")
    try:
        with watching(zone):
            (zone.base / "server/a.csv").write_text(csv(1))
            loads(zone, 1)
    finally:
        subprocess.run(["fusermount3", "-uz", zone.dir], check=True, timeout=PATIENCE)
    assert zone.log().count("is listed to find new files") == 1
