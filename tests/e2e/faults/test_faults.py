"""One bad file, one slow table or one full disk hurts nothing else, and heals."""

import contextlib
import errno
import os
import pwd
import random
import sys

import pytest
from deliveries import DELETE, csv, ids, states, visible
from fixture_faults import key_of
from fixture_mount import Zone
from harness import eventually, flags, table_exists
from tables import log_actions


def trap(tmp_path, action):
    """A `decode` command that passes files on, but acts on one that holds POISON while the file `armed` exists."""
    script = tmp_path / "trap.sh"
    reaction = f"[ -e {tmp_path}/armed ] && {{ {action}; }}"
    script.write_text(f'#!/bin/sh\ntext=$(cat)\ncase $text in *POISON*) {reaction};; esac\necho "$text"\n')
    script.chmod(0o755)
    (tmp_path / "armed").touch()
    return f"exec {script}"


def test_a_bad_file_is_set_aside_and_can_be_retried_or_dismissed(zone):
    zone.mount()
    bad = zone.put("a.csv.gz", random.Random(1).randbytes(999))
    zone.put("b.csv", csv(1))
    zone.wait(status=3)
    tried = zone.file("a.csv.gz")
    assert (ids(zone), tried["ingestion_state"]) == ([1], "failed")
    zone.restart()
    zone.wait(status=3)
    assert zone.file("a.csv.gz") == tried
    zone.verb("retry", bad, status=3)
    assert zone.file("a.csv.gz")["processed_time"] > tried["processed_time"]
    zone.verb("dismiss", bad)
    zone.restart()
    zone.wait()
    assert bad.stat().st_size == 999


def test_a_failed_file_that_is_overwritten_can_still_be_loaded(zone):
    zone.mount()
    zone.put("daily.csv", b"id,v\n1,caf\xe9\n")
    zone.wait(status=3)
    failed = zone.file("daily.csv")["id"]
    zone.put("daily.csv", "id,v\n2,tea\n")
    zone.wait()
    zone.verb("retry", f"@{failed}", "-o", "encoding=windows-1252")
    assert sorted(zone.column("v")) == ["café", "tea"]


@pytest.mark.parametrize(
    ("action", "options", "words"),
    [("kill -ABRT $PPID", {}, "signal 6"), ("sleep 600", {"workerTimeout": "5s"}, "no progress")],
    ids=["crash", "hang"],
)
def test_a_file_that_stops_the_worker_is_found_and_failed(source, tmp_path, action, options, words):
    count = 2 if options else 9
    for n in range(count):
        source.put(f"{n}.csv", csv(n))
    source.put("0x.csv", csv("POISON"))
    source.load(decode=trap(tmp_path, action), status=3, **options)
    assert ids(source) == list(range(count))
    assert words in source.file("0x.csv")["reason"]


@pytest.mark.parametrize(
    "command",
    [
        'while read -r line; do sleep 0.5; echo "$line"; done',
        "for step in $(seq 14); do sleep 0.5; dd bs=64k count=1 status=none >/dev/null; done; echo id; seq 0 13",
    ],
    ids=["writing", "reading"],
)
def test_a_slow_decode_command_is_not_taken_for_a_hang(source, command):
    rows = "".join(f"{n}\n" for n in range(14))
    source.put("a.csv", f"id\n{rows}" if command.startswith("while") else "x" * (1 << 20))
    source.load(decode=command, workerTimeout="5s")
    assert ids(source) == list(range(14))


def test_a_worker_that_dies_once_fails_no_file(source, tmp_path):
    source.put("a.csv", csv("POISON"))
    source.load(decode=trap(tmp_path, f"rm {tmp_path}/armed; kill -ABRT $PPID"), workerWrites=tmp_path)
    assert source.column("id") == ["POISON"]


def test_a_slow_table_holds_up_neither_another_nor_a_producer(zone, tmp_path):
    zone.mount(decode=trap(tmp_path, f"while [ -e {tmp_path}/armed ]; do sleep 0.05; done"))
    zone.put("slow/a.csv", csv("POISON"))
    eventually(lambda: states(zone) == {"slow/a.csv": "loading"})
    zone.put("slow/a.csv", csv("second"))
    zone.put("quick/a.csv", csv(1))
    eventually(lambda: ids(zone, "quick") == [1])
    assert not table_exists(zone.bronze / "slow")
    (tmp_path / "armed").unlink()
    zone.wait()
    assert zone.column("id", "slow") == ["POISON", "second"]


def test_the_worker_can_run_as_another_user(zone):
    nobody = pwd.getpwnam("nobody")
    zone.bronze.mkdir()
    os.chown(zone.bronze, nobody.pw_uid, nobody.pw_gid)
    zone.mount(workerUser="nobody")
    os.close(os.open(zone.dir / "private.csv", os.O_CREAT, 0o600))
    zone.put("private.csv", csv(1))
    zone.wait()
    assert ids(zone) == [1]
    assert {path.stat().st_uid for path in zone.bronze.rglob("*")} == {nobody.pw_uid}


def status_of(zone):
    return (zone.dir / ".state/status").read_text()


def test_a_data_file_that_fails_to_sync_while_its_batch_is_being_read_is_never_committed(make_recorded_disk, source):
    disk = make_recorded_disk()
    source.table = disk.root / "table"
    source.put("0.csv", csv(0))
    load = ["load", source.dir, source.table, "--state", source.state, *flags({"settle": 0})]
    assert disk.run(*load).returncode == 0
    # Only a large batch is synced early. Its second file is held back until the first one's data file has failed.
    for name, value in {"1.csv": 1, "2.csv": "POISON"}.items():
        os.truncate(source.put(name, csv(value)), 20 << 20)
    base = source.dir.parent
    hold = f"rm {base}/armed; ls {source.table} >{base}/seen; until od -An -tu8 {disk.counter} | grep -q '[1-9]'"
    decode = r"tr -d '\0' | " + trap(base, f"{hold}; do sleep 0.01; done")
    done = disk.run(
        *load,
        *flags({"threads": 1, "pieceSize": "20m", "decode": decode, "workerWrites": base}),
        calls="sync",
        at=1,
        effect="fail",
    )
    (spoiled,) = set((base / "seen").read_text().split()) - {
        "_delta_log",
        "_landfs",
        log_actions(source.table, "add")[0]["path"],
    }
    assert done.returncode == 0 and f"{spoiled}: Input/output error" in done.stdout
    assert spoiled not in [add["path"] for add in log_actions(source.table, "add")]
    disk.cut_power(lambda _: False)
    assert source.column("id") == ["0", "1", "POISON"]


def test_a_full_table_keeps_its_sources_and_resumes_unaided(make_disk, zone):
    disk = make_disk(zone.base.parent / "disk", "1m")
    zone.bronze = disk.path / "bronze"
    zone.mount(**DELETE)
    zone.put("a.csv", csv(1))
    zone.wait()
    disk.fill()
    zone.put("b.csv", csv(2))
    eventually(lambda: "No space left" in status_of(zone))
    assert (ids(zone), visible(zone.dir)) == ([1], ["b.csv"])
    disk.free()
    eventually(lambda: visible(zone.dir) == [] and "No space left" not in status_of(zone))
    assert ids(zone) == [1, 2]
    disk.unmount()


def test_load_gives_up_on_a_full_table_and_fails_no_file(make_disk, source):
    disk = make_disk(source.table, "1m")
    disk.fill()
    source.put("a.csv", csv(1))
    assert "No space left" in source.load(status=1).stderr
    assert states(source) == {"a.csv": "ready"}
    disk.free()
    source.load()
    assert ids(source) == [1]


def test_a_full_ledger_fails_no_write_and_loses_no_file(make_disk, zone, tmp_path):
    disk = make_disk(tmp_path / "disk", "2m")
    zone.state = disk.path / "state"
    zone.mount()
    zone.put("0.csv", csv(0))
    zone.wait()
    disk.fill()
    for n in range(1, 30):
        zone.put(f"{n}.csv", csv(n))
    zone.sh("""sh -c 'exec >"$0"; printf "id\\n99"; kill -9 $$' $L/killed.csv""", status=None)
    eventually(lambda: "disk is full" in zone.log())
    disk.free()
    eventually(lambda: ids(zone) == list(range(30)))
    zone.wait(status=3)
    assert states(zone)["killed.csv"] == "incomplete"
    eventually(lambda: "disk is full" not in status_of(zone))


def test_a_full_landing_disk_tells_the_writer_and_the_stump_does_not_load(make_disk, zone, tmp_path):
    disk = make_disk(tmp_path / "disk", "1m")
    zone.dir = disk.path / "landing"
    zone.dir.mkdir()
    zone.mount()
    with pytest.raises(OSError) as failure:
        zone.put("a.csv", csv(*range(400000)))
    assert failure.value.errno == errno.ENOSPC
    zone.wait(status=3)
    assert (ids(zone), states(zone)) == ([], {"a.csv": "incomplete"})
    disk.remount("size=8m")
    zone.put("a.csv", csv(1, 2))
    zone.wait()
    assert ids(zone) == [1, 2]


def test_a_stump_with_a_hole_stays_incomplete_when_it_is_resumed_at_its_end(zone):
    zone.mount()
    script = "import os; f = os.open('$L/a.csv', os.O_WRONLY | os.O_CREAT); os.write(f, b'id\\n1'); "
    zone.sh(f"""{sys.executable} -c "{script} os.pwrite(f, b'2', 1 << 16); os.kill(os.getpid(), 9)" """, status=None)
    zone.put("a.csv", "\n3\n", "ab")
    zone.wait(status=3)
    assert ids(zone) == [] and "filled in passes" in zone.file("a.csv")["reason"]
    zone.put("a.csv", csv(1, 2, 3))
    zone.wait()
    assert ids(zone) == [1, 2, 3]


def test_versions_that_are_overwritten_while_the_ledger_is_full_all_load(make_disk, zone, tmp_path):
    disk = make_disk(tmp_path / "disk", "2m")
    zone.state = disk.path / "state"
    zone.mount()
    zone.wait()
    disk.fill()
    for n in range(10):
        zone.put(f"{n}.csv", csv(n))
    eventually(lambda: "disk is full" in zone.log())
    zone.put("a.csv", csv(10))
    zone.put("a.csv", csv(11)).unlink()
    disk.free()
    eventually(lambda: ids(zone) == list(range(12)))


def test_a_ledger_that_cannot_record_the_spool_loses_no_version_of_the_same_size_and_time(make_disk, zone, tmp_path):
    def deliver(n):
        with (zone.dir / "a.csv").open("w") as file:
            file.write(csv(n))
            file.flush()
            os.utime(file.fileno(), (1000, 1000))

    disk = make_disk(tmp_path / "disk", "2m")
    zone.state = disk.path / "state"
    zone.mount(trigger="manual").wait()
    deliver(10)
    eventually(lambda: zone.states("a.csv") == ["ready"])
    disk.fill()
    for n in range(10):
        zone.put(f"{n}.csv", csv(n))
    eventually(lambda: "disk is full" in zone.log())
    deliver(11)
    deliver(12)
    disk.free()
    eventually(lambda: zone.wait(status=None).returncode == 0)
    assert ids(zone) == list(range(13))


def test_a_version_that_was_on_disk_is_on_disk_in_the_spool_before_it_is_overwritten(make_recorded_disk):
    disk = make_recorded_disk()
    with contextlib.closing(Zone(disk.root)) as zone:
        zone.mount(trigger="manual", env=disk.environment()).put("a.csv", csv(1))
        zone.restart()
        eventually(lambda: zone.states("a.csv") == ["ready"])
        zone.put("a.csv", csv(2))
        spool = zone.underneath / ".landfs/spool"
        entry, note = sorted(spool.iterdir())
        assert disk.recorded(key_of(entry)) == csv(1).encode()
        assert disk.recorded(key_of(note)) == note.read_bytes()
        assert note.name.encode() in disk.recorded(key_of(spool))
