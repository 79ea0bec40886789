"""Real programs and real files through a mount, and the deaths of landfs's own processes."""

import contextlib
import csv
import json
import os
import random
import signal
import subprocess
import time

import pytest
from corpus_rows import source_names
from deliveries import DELETE
from harness import PATIENCE, eventually, table_exists
from tables import opened

SFTP_SERVER = "/usr/lib/openssh/sftp-server"


class Number(str):
    """A JSON number, with its digits as they were written."""


def parse_json(text):
    return json.loads(text, parse_int=Number, parse_float=Number)


def records_of(path):
    text = path.read_bytes().decode("utf-8-sig")
    if path.suffix in (".csv", ".tsv"):
        return list(csv.DictReader(text.splitlines(keepends=True), delimiter="\t" if path.suffix == ".tsv" else ","))
    return parse_json(text) if text.lstrip().startswith("[") else [parse_json(line) for line in text.splitlines()]


def same_value(loaded, original):
    if isinstance(original, dict | list | bool):
        return parse_json(loaded) == original
    return loaded == original or (loaded is None and original == "")


def test_real_files_read_back_value_for_value_however_they_arrive(zone, corpus):
    zone.mount()
    folders = ("vega-datasets", "csv-spectrum/csvs", "go-test-events", "nginx-status")
    files = [path for folder in folders for path in sorted((corpus / folder).iterdir())]
    ways = {"cp": 'cp "$F" "$T"', "rsync": 'rsync "$F" "$T"', "redirect": 'cat "$F" >"$T"'}
    assert len(files) > 15
    zone.sh(
        "set -e\n"
        + "".join(
            f"F='{path}'; T=$L/t{number}/{way}/{path.name}; mkdir -p $L/t{number}/{way}; {command}\n"
            for number, path in enumerate(files)
            for way, command in ways.items()
        )
    )
    zone.wait()
    for number, path in enumerate(files):
        columns = {original: name for name, original in source_names(zone.bronze / f"t{number}").items()}
        rows, records = zone.rows(f"t{number}"), records_of(path)
        assert len(rows) == len(records) * len(ways), path
        for row, record in zip(rows, records * len(ways), strict=True):
            assert row["_rescued_data"] is None and row["_corrupt_record"] is None, (path, row)
            assert all(same_value(row[columns[key]], value) for key, value in record.items()), (path, row, record)
            assert sum(value is not None for value in row.values()) <= len(record) + 1, (path, row)


def ids(zone):
    if not table_exists(zone.bronze / "default"):
        return []
    return opened(zone.bronze / "default").to_pyarrow_table(columns=["id"])["id"].cast("int64").to_pylist()


@pytest.mark.parametrize("victim", ["daemon", "worker", "restart"])
def test_a_death_during_a_load_leaves_each_row_once(zone, victim):
    size, rng = 40_000, random.Random(victim)
    zone.mount(**DELETE)
    for turn in range(6):
        zone.put(f"{turn}.csv", "id\n" + "".join(f"{n}\n" for n in range(turn * size, (turn + 1) * size)))
        (zone.dir / ".state/README").read_text()  # an open comes after the release
        workers = eventually(lambda: zone.workers() or not os.listdir(zone.dir))
        time.sleep(rng.choice([0, 0.002, 0.01, 0.03]))
        if victim == "worker":
            for worker in workers if workers is not True else []:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)
        else:
            zone.kill() if victim == "daemon" else zone.unmount()
        left = set(os.listdir(zone.underneath))
        found = ids(zone)
        assert len(found) % size == 0
        assert {n // size for n in found} >= {t for t in range(turn + 1) if f"{t}.csv" not in left}
        if victim != "worker":
            zone.restart()
        elif turn % 2:
            zone.wait()  # or one file could meet death after death, and be blamed
    zone.wait()
    assert sorted(ids(zone)) == list(range(6 * size))
    assert os.listdir(zone.dir) == []


def test_a_daemon_killed_amid_producers_and_clean_up_leaves_nobody_stuck(zone):
    zone.mount(**DELETE)
    script = 'i=0; while printf "id\\n$i\\n" >$$-$i.csv; do i=$((i + 1)); done'
    producers = [subprocess.Popen(["sh", "-c", script], cwd=zone.dir, stderr=subprocess.DEVNULL) for _ in range(3)]
    eventually(lambda: zone.log().count("commit") >= 3)
    zone.kill()
    for producer in producers:
        producer.wait(PATIENCE)
    zone.restart().wait(status=(0, 3))
    paths = [row["_ingest"]["file_path"] for row in zone.rows()]
    assert len(paths) >= 3
    for producer in producers:
        numbers = sorted(int(p[:-4].split("-")[1]) for p in paths if p.startswith(f"{producer.pid}-"))
        assert numbers == list(range(len(numbers)))
    assert len(os.listdir(zone.dir)) <= 2 * len(producers)


def sftp(zone, command):
    subprocess.run(
        ["sftp", "-q", "-D", SFTP_SERVER, "-b", "-"],
        input=command.encode(),
        cwd=zone.base,
        check=True,
        timeout=PATIENCE,
    )


@pytest.mark.parametrize("again", ["reput", "put"])
def test_an_sftp_upload_that_breaks_off_loads_once_when_it_is_finished(zone, again):
    zone.mount()
    count = 30_000
    (zone.base / "a.csv").write_text("id,text\n" + "".join(f"{n},some text\n" for n in range(count)))
    (zone.base / "cut").write_text(f"#!/bin/sh\ndd bs=1 count=100000 status=none | {SFTP_SERVER}\n")
    (zone.base / "cut").chmod(0o755)
    zone.sh("echo put a.csv $L/a.csv | sftp -q -B 4000 -R 1 -D ./cut -b -", status=None)
    zone.wait(status=3)
    assert 0 < (zone.dir / "a.csv").stat().st_size < 100_000
    assert "sftp-server exited without closing" in zone.file("a.csv")["reason"]
    assert zone.rows() == []
    sftp(zone, f"{again} a.csv {zone.dir}/a.csv")
    zone.wait()
    assert sorted(ids(zone)) == list(range(count))


def test_sftp_manages_files_as_elsewhere(zone):
    zone.mount()
    (zone.base / "a.csv").write_text("id\n1\n")
    commands = ["mkdir in", "put -pf a.csv in/a.part", "rename in/a.part in/a.csv", "chmod 640 in/a.csv", "df"]
    sftp(zone, "\n".join([f"cd {zone.dir}", *commands, "ls -l in", "get in/a.csv back"]))
    zone.wait()
    assert zone.column("id", "in") == ["1"]
    assert (zone.base / "back").read_text() == "id\n1\n"


TREE = """
mkdir -p s/d/e; seq 5000 >s/d/numbers; echo a >s/a; echo b >'s/b b'; ln s/a s/d/twin; ln -s ../a s/d/link; mkfifo s/pipe
truncate -s 3M s/sparse; chmod 4751 s/a; chmod 555 s/d/e; chown 7:8 s/d/numbers; find s -exec touch -hd 2001-02-03 {} +
"""
PROGRAMS = {
    "tar": "tar -cSf x.tar -C s .; tar -xpf x.tar -C $D; tar -df x.tar -C $D; tar -cf - -C $D . | tar -tf - | sort",
    "cp": "cp -a s/. $D; diff -r -x pipe s $D",
    "rsync": """
        for how in --inplace --delay-updates --delete; do
            rsync -aHS s/ $D/; echo extra >$D/extra$how; echo $how >>s/d/numbers; rsync -aH $how s/ $D/
            rsync -aHci s/ $D/
        done; find s -exec touch -hd 2001-02-03 {} +; rsync -aH s/ $D/""",
    "git": """
        export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=t,EMAIL=t@example.com,DATE=2001-02-03T04:05:06Z}
        cp -r s/d s/a $D; cd $D; git init -qb main; git add .; git commit -qm one; git checkout -qb side
        echo more >>d/numbers; git commit -qam two; git checkout -q main; git mv a c; git commit -qm three
        git merge -q --no-edit side; git gc -q; git fsck; git status --short; git log --format=%H
        rm -rf .git; find . -exec touch -hd 2001-02-03 {} +""",
    "sqlite": """
        for mode in delete wal; do
            sqlite3 $D/$mode.db "pragma journal_mode=$mode; create table t(n)"
            for p in 1 2 3; do
                seq 20 | sed 's/.*/insert into t values(&);/' | sqlite3 -cmd '.timeout 60000' $D/$mode.db &
            done; wait
            sqlite3 $D/$mode.db 'pragma mmap_size=1000000; vacuum; pragma integrity_check; select sum(n) from t'
        done; find $D -exec touch -d 2001-02-03 {} +""",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_programs_work_as_they_do_outside(zone, program):
    zone.mount()
    listing = "cd $D; find . -mindepth 1 -printf '%p %M %U:%G %n %T@ %l\\n' -type f -exec wc -c {} \\; | sort"
    outside, inside = (
        zone.sh(f"set -e; rm -rf s; D={place}; mkdir -p $D; {TREE}\n{PROGRAMS[program]}\n{listing}")
        for place in (zone.base / "plain", zone.dir)
    )
    assert outside.stdout and (inside.stdout, inside.stderr) == (outside.stdout, outside.stderr)
