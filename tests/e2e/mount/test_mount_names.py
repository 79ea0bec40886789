"""Temporary names, renames and rewrites, as producers make them through a mount."""

import os
import signal
import subprocess
import sys

import pytest
from deliveries import DELETE
from harness import PATIENCE, eventually


def loaded(zone, table="default"):
    zone.wait()
    return [(row["_ingest"]["file_path"], row["id"]) for row in zone.rows(table)]


def test_an_empty_placeholder_uses_up_neither_its_name_nor_the_schema(zone):
    zone.mount()
    zone.sh(": >$L/a.csv")
    assert loaded(zone) == []
    zone.sh("printf 'id\\n1\\n' >$L/a.csv.part; mv $L/a.csv.part $L/a.csv")
    zone.wait()
    assert zone.data() == [{"id": "1"}]


def test_a_temporary_name_loads_on_its_rename_without_settling(zone):
    zone.mount(settle="1h")
    zone.put("a.csv.filepart", "id\n1\n")
    assert loaded(zone) == []
    zone.sh("mv $L/a.csv.filepart $L/a.csv")
    assert loaded(zone) == [("a.csv", "1")]


def test_a_directory_renamed_into_place_loads_what_is_below_it(zone):
    zone.mount(table="default")
    zone.put(".up/x/a.csv", "id\n1\n")
    assert loaded(zone) == []
    zone.sh("mv $L/.up $L/batch1")
    assert loaded(zone) == [("batch1/x/a.csv", "1")]
    zone.sh("mv $L/batch1 $L/batch2; ln $L/batch2/x/a.csv $L/b.csv")
    assert loaded(zone) == [("batch1/x/a.csv", "1")]
    assert loaded(zone.restart()) == [("batch1/x/a.csv", "1")]


def test_leftovers_of_a_failed_job_stay_out(zone):
    zone.mount(table="default")
    for attempt in ("t1", "t2"):
        zone.put(f"_temporary/0/{attempt}/p.csv", "id\n1\n")
    assert loaded(zone) == []
    zone.sh("mv $L/_temporary/0/t2/p.csv $L/")
    assert loaded(zone) == [("p.csv", "1")]


def test_a_second_rsync_sends_nothing(zone):
    zone.mount()
    zone.sh("mkdir s; printf 'id\\n1\\n' >s/a.csv; chown -R 12:34 s; chmod 750 s; rsync -a s/ $L/")
    zone.wait()
    assert zone.sh("rsync -ai s/ $L/").stdout == ""
    assert loaded(zone) == [("a.csv", "1")]


def test_an_ignored_file_is_listed_with_its_rule_and_never_cleaned_up(zone):
    zone.mount(**DELETE)
    zone.put("_export.csv", "id\n1\n")
    assert loaded(zone) == []
    assert zone.states("_export.csv") == ["ignored"]
    assert "_*" in (zone.dir / ".state/ignored/_export.csv").read_text()
    assert os.listdir(zone.dir) == ["_export.csv"]


def test_a_file_deleted_while_open_loads_nothing_and_leaves_nothing(zone):
    zone.mount(table="default")
    zone.sh("set -e; mkdir $L/d; exec 3>$L/d/a.csv; echo id >&3; rm $L/d/a.csv; rmdir $L/d; echo 1 >&3; exec 3>&-")
    assert loaded(zone) == []
    assert os.listdir(zone.dir) == []
    assert os.listdir(zone.underneath) == [".landfs"]


def test_new_content_under_an_old_name_is_a_new_delivery(zone):
    zone.mount()
    for row in "12":
        zone.put("daily.csv", f"id\n{row}\n")
        zone.wait()
    assert zone.column("id") == ["1", "2"]
    assert len({row["_ingest"]["delivery_id"] for row in zone.rows()}) == 2
    zone.restart(allowOverwrites=False).put("daily.csv", "id\n3\n")
    zone.wait(status=3)
    assert "allowOverwrites" in zone.file("daily.csv")["reason"]
    assert zone.column("id") == ["1", "2"]


def test_the_same_bytes_repeat_only_under_the_same_name(zone):
    zone.mount()
    zone.sh("printf 'id\\n1\\n' >x; cp x $L/a.csv")
    zone.wait()
    zone.sh("cp x $L/a.csv; cp x $L/b.csv")
    assert loaded(zone) == [("a.csv", "1"), ("b.csv", "1")]
    assert loaded(zone.restart()) == [("a.csv", "1"), ("b.csv", "1")]
    assert zone.states("a.csv") == ["loaded", "duplicate"]


def test_neither_time_nor_name_decides_what_is_new(zone):
    zone.mount()
    for n in (9, 5, 1):
        zone.sh(f"printf 'id\\n{n}\\n' >x; touch -d 2001-01-01 x; cp -p x $L/{n}.csv")
        zone.wait()
    assert zone.column("id") == ["1", "5", "9"]
    assert {row["_ingest"]["file_modification_time"].year for row in zone.rows()} <= {2000, 2001}


@pytest.mark.parametrize("count", [2000, pytest.param(20000, marks=pytest.mark.soak)])
def test_a_burst_loses_nothing(zone, count):
    zone.mount(trigger=None)
    zone.sh(f"set -e; for i in $(seq {count}); do printf 'id\\n%d\\n' $i >$L/f$i.csv; done")
    zone.wait()
    assert sorted(map(int, zone.column("id"))) == list(range(1, count + 1))


def test_opening_touching_and_chmod_deliver_nothing(zone):
    zone.mount()
    zone.put("a.csv", "id\n1\n")
    zone.wait()
    zone.sh("cd $L; touch a.csv; chmod 600 a.csv; chown 1:1 a.csv; : >>a.csv; : <>a.csv; touch -cd 2001-01-01 a.csv")
    assert loaded(zone) == loaded(zone.restart()) == [("a.csv", "1")]
    assert zone.states("a.csv") == ["loaded"]


def test_sed_in_place_adds_only_the_new_lines(zone):
    zone.mount(settle="5s")  # sed must rename its temporary file before that settles
    zone.put("a.csv", "id\n1\n")
    zone.wait()
    zone.sh("sed -i '$a2' $L/a.csv")
    assert loaded(zone) == [("a.csv", "1"), ("a.csv", "2")]


def test_within_settle_an_edit_replaces_its_version_and_a_rewrite_does_not(zone):
    zone.mount(settle="1h")
    zone.sh(
        "cd $L; printf 'id\\n1\\n' >a.csv; printf 'id\\n2\\n' >a.csv; sed -i s/2/3/ a.csv; cp a.csv b.csv; rm b.csv"
    )
    assert loaded(zone.restart(settle=0)) == [("a.csv", "1"), ("a.csv", "3")]


@pytest.mark.parametrize("rows", [1, 200_000])
def test_an_owed_file_loads_however_it_is_destroyed(zone, rows):
    zone.mount(trigger="manual")
    ways = {
        "overwritten": "printf 'id\\nnew\\n' >$F",
        "renamed_over": "printf 'id\\nnew\\n' >$F.tmp; mv $F.tmp $F",
        "deleted": "rm $F",
        "emptied_by_a_reader": f"{sys.executable} -Sc 'import os, sys; os.open(sys.argv[1], os.O_TRUNC)' $F",
        "truncated_by_name": f"{sys.executable} -Sc 'import os, sys; os.truncate(sys.argv[1], 0)' $F",
        "truncated_by_descriptor": "truncate -s 0 $F",
    }
    for name, how in ways.items():
        path = zone.put(f"{name}.csv", "id\n" + "earlier\n" * rows)
        os.chown(path, 12, 34)
        zone.sh(f"F={path}; {how}")
    kept = (zone.dir / "overwritten.csv").stat()
    assert (kept.st_uid, kept.st_gid, kept.st_size) == (12, 34, 7)
    zone.wait()
    counts = {(entry["path"], entry["rows"]) for entry in zone.files() if entry["rows"]}
    assert counts == {(f"{name}.csv", rows) for name in ways} | {("overwritten.csv", 1), ("renamed_over.csv", 1)}
    assert sum(entry["rows"] or 0 for entry in zone.files()) == rows * len(ways) + 2


def test_an_owed_file_that_appeared_underneath_loads_when_it_is_overwritten(zone):
    zone.mount(trigger="manual", backfillInterval="50ms")
    assert not (zone.dir / "a.csv").exists()
    (zone.underneath / "a.csv").write_text("id\n1\n")
    eventually(lambda: zone.states("a.csv") == ["ready"])
    zone.put("a.csv", "id\n2\n")
    zone.wait()
    assert sorted(zone.column("id")) == ["1", "2"]


def test_appends_load_under_the_first_header(zone):
    zone.mount()
    for command in ("printf 'id\\n1\\n' >", "echo 2 >>", "echo 3 >>"):
        zone.sh(command + "$L/a.csv")
        zone.wait()
    assert [(row["id"], row["_ingest"]["row_index"]) for row in zone.rows()] == [("1", 0), ("2", 1), ("3", 2)]


def test_a_file_that_stays_open_shows_its_writer(zone):
    zone.mount()
    with subprocess.Popen(["tee", zone.dir / "a.csv"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL):
        eventually(lambda: zone.states("a.csv") == ["writing"])
        assert zone.file("a.csv")["writer"] == "root (tee)"
        assert "root (tee)" in (zone.dir / ".state/writing/a.csv").read_text()


def test_truncation_in_place_starts_the_file_again(zone):
    zone.mount()
    zone.put("a.csv", "id\n1\n2\n")
    zone.wait()
    zone.sh(": >$L/a.csv; printf 'id\\n7\\n8\\n9\\n' >>$L/a.csv")
    zone.wait()
    assert zone.column("id") == ["1", "2", "7", "8", "9"]


def test_a_cleaned_file_is_gone_at_once_and_its_name_can_be_used_again(zone):
    zone.mount(trigger="manual", **DELETE)
    path = zone.put("a.csv", "id\n1\n")
    zone.wait()
    assert not path.exists()
    zone.put("a.csv", "2\n", mode="ab")
    with path.open() as reader:
        zone.wait()
        assert reader.read() == "2\n"
        zone.put("a.csv", "3\n", mode="ab")
    zone.wait()
    assert zone.column("id") == ["1", "2", "3"]


def test_clean_up_never_races_a_producer(zone):
    zone.mount(**DELETE)
    zone.sh("""set -e; for p in a b c; do
        (for i in $(seq 300); do echo "{\\"id\\":\\"$p$i\\"}" >>$L/$p.jsonl; [ $((i % 10)) != 0 ] || sleep 0.02; done) &
        pids+=($!); done; for pid in "${pids[@]}"; do wait $pid; done""")
    zone.wait()
    assert sorted(zone.column("id")) == sorted(f"{p}{i}" for p in "abc" for i in range(1, 301))
    assert os.listdir(zone.dir) == []


LOGGER = """
import os, signal, sys
def reopen(*_):
    global fd
    old, fd = fd, os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    old and os.close(old)
    print(flush=True)
fd = None
signal.signal(signal.SIGHUP, reopen)
reopen()
while line := sys.stdin.buffer.readline():
    os.write(fd, line)
    print(flush=True)
"""


@pytest.mark.parametrize("mode", ["create", "copytruncate"])
def test_a_tailed_log_loses_nothing_through_logrotate(zone, mode):
    zone.mount(tail="50ms", settle="5s")  # logrotate must be done with the original before its copy settles
    log, rules = zone.dir / "app.jsonl", zone.base / "logrotate.conf"
    rules.write_text(f"{log} {{\n rotate 5\n {mode}\n compress\n delaycompress\n}}\n")
    numbers = iter(range(100))
    with subprocess.Popen(
        [sys.executable, "-Sc", LOGGER, log], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as logger:

        def write(count):
            for _ in range(count):
                logger.stdin.write(b'{"n":%d}\n' % next(numbers))
                logger.stdin.flush()
                logger.stdout.readline()

        logger.stdout.readline()
        write(3)
        eventually(lambda: len(zone.rows()) == 3, "the lines of the open file")
        for _ in range(3):
            write(2)
            subprocess.run(["logrotate", "-f", "-s", zone.base / "rotated", rules], check=True, timeout=PATIENCE)
            write(1)
            if mode == "create":
                logger.send_signal(signal.SIGHUP)
                logger.stdout.readline()
    zone.wait()
    assert sorted(map(int, zone.column("n"))) == list(range(12))
    assert sorted(os.listdir(zone.dir)) == ["app.jsonl", "app.jsonl.1", "app.jsonl.2.gz", "app.jsonl.3.gz"]


def test_a_tail_takes_only_whole_lines_even_from_a_writer_that_does_not_append(zone):
    zone.mount(tail="50ms")
    with (zone.dir / "a.csv").open("wb", buffering=0) as log:
        log.write(b"id\n1\n2")
        assert eventually(lambda: zone.column("id")) == ["1"]
        log.write(b"2\n")
    zone.wait()
    assert zone.column("id") == ["1", "22"]


@pytest.mark.parametrize("command", ["chmod 640 a.csv", "touch -h a.csv", "ln a.csv b.csv", "mv a.csv b.csv"])
def test_a_change_of_attributes_does_not_hide_a_rewrite_underneath(zone, command):
    zone.mount().put("a.csv", "id\n1\n")
    zone.wait()
    below = zone.underneath / "a.csv"
    before = below.stat()
    below.write_text("id\n2\n")
    os.utime(below, ns=(before.st_atime_ns, before.st_mtime_ns))
    zone.sh(f"cd $L && {command}")
    zone.restart(**DELETE)
    assert sorted(number for _, number in loaded(zone)) == ["1", "2"]
