"""`landfs load`: which files it takes, and that it takes each once."""

import gzip
import os
import re
import shutil
import subprocess
import time

import pytest
from deliveries import append, csv, ids, lose_ledger, running_load, states, verb, version
from harness import LANDFS, PATIENCE, eventually, flags, landfs, read_column


def test_a_second_run_loads_only_what_is_new(source):
    source.put("a.csv", csv(1))
    source.put("deep/er/b.csv", csv(2))
    source.load()
    source.load()
    assert version(source.table) == 0
    os.utime(source.put("0.csv", csv(3)), (1e9, 1e9))
    source.load()
    assert ids(source) == [1, 2, 3]
    assert len(source.files()) == 3


def put_backlog(source, count):
    for number in range(count):
        source.put(f"f{number:05}.csv", csv(number))
    return list(range(count))


@pytest.mark.parametrize("copied", [None, 999, 2023, 2024, 4400])
def test_a_backlog_of_several_batches_loads_once_in_order(source, copied):
    expected = put_backlog(source, 4500)
    if copied:
        os.utime(source.put(f"f{copied:05}.csv.gz", gzip.compress(csv(copied).encode())), (1e9, 1e9))
        append(source.dir / f"f{copied:05}.csv", "4500\n")
    source.load(maxFilesPerTrigger=1000)
    loaded = ids(source)
    assert sorted(loaded) == expected + [4500] * bool(copied)
    assert [number for number in loaded if number not in (copied, 4500)] == [n for n in expected if n != copied]
    commits = version(source.table)
    source.load(maxFilesPerTrigger=1000)
    assert version(source.table) == commits


def test_a_backlog_whose_table_cannot_be_written_ends_the_run_and_loads_later(source):
    expected = put_backlog(source, 3500)
    source.table.mkdir(parents=True)
    (source.table / "_delta_log").write_text("in the way")
    source.load(maxFilesPerTrigger=1000, status=1)
    (source.table / "_delta_log").unlink()
    source.load(maxFilesPerTrigger=1000)
    assert sorted(ids(source)) == expected


def test_files_with_the_same_content_in_one_batch_are_noted_once(source):
    put_backlog(source, 300)
    source.put("f00001b.csv", csv(1))
    source.put("z.csv", csv(2))
    source.load()
    status = landfs("status", source.dir, "--state", source.state).stdout
    assert sorted(re.findall(r"same\s+content\s+as\s+(\S+),", status)) == ["f00001.csv", "f00002.csv"]


def test_a_fresh_file_is_waited_for_until_it_settles(source):
    path = source.put("a.csv", csv(1))
    source.load(settle="400ms")
    row = source.rows()[0]
    assert row["_ingest"]["ingest_time"].timestamp() >= path.stat().st_ctime + 0.39


def test_a_file_that_is_open_for_writing_is_left_for_later(source):
    with source.put("a.csv", csv(1)).open("a") as writer:
        source.put("b.csv", csv(5))
        source.load()
        assert states(source) == {"a.csv": "writing", "b.csv": "loaded"}
        writer.write("2\n")
    source.load()
    assert ids(source) == [1, 2, 5]


def test_appends_rewrites_and_repeats_of_one_name(source):
    path = source.put("a.csv", csv(1))
    source.load()
    append(path, "2\n")
    source.load()
    source.put("a.csv", csv(1, 2))
    source.load()
    source.put("a.csv", csv(7, 8, 9))
    source.load()
    assert ids(source) == [1, 2, 7, 8, 9]
    assert [(f["ingestion_state"], f["rows"]) for f in source.files()] == [
        ("loaded", 1),
        ("loaded", 1),
        ("duplicate", 0),
        ("loaded", 3),
    ]


def test_new_bytes_with_the_old_size_and_time_are_noticed(source):
    path = source.put("a.csv", csv(1))
    os.utime(path, (1e9, 1e9))
    source.load()
    os.utime(source.put("a.csv", csv(2)), (1e9, 1e9))
    source.load()
    assert ids(source) == [1, 2]


@pytest.mark.parametrize("duplicates", ["skip", "load"])
def test_chmod_rename_and_link_are_no_deliveries(source, duplicates):
    path = source.put("in/a.csv", csv(1))
    source.load(duplicates=duplicates)
    path.chmod(0o600)
    source.load(duplicates=duplicates)
    (source.dir / "in").rename(source.dir / "done")
    os.link(source.dir / "done/a.csv", source.dir / "twin.csv")
    source.load(duplicates=duplicates)
    assert version(source.table) == 0
    assert len(source.files()) == 1
    append(source.dir / "done/a.csv", "2\n")
    source.load(duplicates=duplicates)
    assert ids(source) == [1, 2]


def test_a_log_rotated_between_runs_loses_and_repeats_nothing(source):
    log = source.put("app.csv", csv(1))
    source.load()
    append(log, "2\n")
    log.rename(source.dir / "app.csv.1")
    source.put("app.csv", csv(3))
    source.load()
    assert ids(source) == [1, 2, 3]


def test_a_log_copied_and_truncated_between_runs_loses_and_repeats_nothing(source):
    log = source.put("app.csv", csv(1))
    source.load(tail="1s")
    append(log, "2\n")
    shutil.copy(log, source.dir / "app.csv.1")
    log.write_text(csv(3))
    source.load(tail="1s")
    assert ids(source) == [1, 2, 3]


def test_tail_loads_the_whole_lines_of_an_open_file(source):
    with source.put("a.csv", csv(1) + "2").open("a") as writer:
        source.load(tail="1s")
        source.load(tail="1s")
        assert ids(source) == [1]
        writer.write("0")
    source.load(tail="1s")
    assert ids(source) == [1, 20]


def test_duplicates_load_takes_a_recreated_file_whole(source):
    path = source.put("a.csv", csv(1))
    source.load(duplicates="load")
    path.unlink()
    source.put("a.csv", csv(1))
    source.load(duplicates="load")
    assert ids(source) == [1, 1]


def test_duplicates_content_skips_known_bytes_under_any_name(source):
    for name, n in [("a", 1), ("b", 1), ("c", 2)]:
        source.put(f"{name}.csv", csv(n))
    source.load(duplicates="content")
    source.put("d.csv", csv(2))
    source.load(duplicates="content")
    assert ids(source) == [1, 2]
    assert states(source) == {"a.csv": "loaded", "b.csv": "duplicate", "c.csv": "loaded", "d.csv": "duplicate"}


def test_overwrites_can_be_refused(source):
    source.put("a.csv", csv(1))
    source.load(allowOverwrites=False)
    source.put("a.csv", csv(2))
    source.load(allowOverwrites=False, status=3)
    assert "allowOverwrites" in source.file("a.csv")["reason"]
    assert ids(source) == [1]


def test_a_rewrite_can_replace_the_old_rows_in_one_commit(source):
    path = source.put("a.csv", csv(1))
    source.put("b.csv", csv(9))
    source.load(onRewrite="replace")
    append(path, "2\n")
    source.load(onRewrite="replace")
    assert ids(source) == [1, 2, 9]
    source.put("a.csv", csv(3))
    source.load(onRewrite="replace")
    assert (ids(source), version(source.table)) == ([3, 9], 2)


def test_ignored_files_name_their_rule(source):
    rules = {".a.csv": ".*", "_tmp/a.csv": "_*", "a.csv.PART": "*.part", "old/a.csv": "old", "x/y/a.csv": "x/y/*"}
    for n, name in enumerate([*rules, "_day=1/a.csv", "_export.csv"]):
        source.put(name, csv(n))
    (source.dir / "link.csv").symlink_to(source.dir / "_export.csv")
    os.mkfifo(source.dir / "pipe.csv")
    source.load(ignore=["old", "x/y/*"], accept="_export.csv", partitionColumns="")
    assert ids(source) == [5, 6]
    assert len(source.files()) == 7
    for name, rule in rules.items():
        assert f"`{rule}`" in source.file(name)["reason"]
    (source.dir / ".a.csv").unlink()
    source.load(accept="_export.csv", partitionColumns="")
    assert ids(source) == [3, 4, 5, 6]
    assert ".a.csv" not in states(source)


def test_a_file_of_no_known_format_loads_once_the_format_is_set(source):
    source.put("a.export", csv(1))
    source.load()
    assert states(source) == {"a.export": "ignored"}
    source.load(format="csv")
    assert ids(source) == [1]


def test_files_are_chosen_by_name_and_time(source):
    for n, (name, year) in enumerate([("a.csv", 2019), ("b.csv", 2021), ("c.csv", 2023), ("b.tsv", 2021)]):
        stamp = time.mktime((year, 6, 1, 0, 0, 0, 0, 0, 0))
        os.utime(source.put(f"in/{name}", csv(n)), (stamp, stamp))
    source.load(pathGlobFilter="*.{csv,json}", modifiedAfter="2020-01-01", modifiedBefore="2022-01-01 00:00:00 UTC+0")
    assert ids(source) == [1]


def test_existing_files_can_be_left_out_for_good(source):
    source.put("old.csv", csv(1))
    source.load(includeExistingFiles=False)
    source.put("new.csv", csv(2))
    source.load(includeExistingFiles=True)
    assert ids(source) == [2]
    lose_ledger(source)
    source.put("newer.csv", csv(3))
    source.load(includeExistingFiles=False)
    assert ids(source) == [2, 3]
    assert states(source) == {"old.csv": "ignored", "new.csv": "loaded", "newer.csv": "loaded"}


@pytest.mark.parametrize("limit", [{"maxFilesPerTrigger": 2}, {"maxBytesPerTrigger": 6}])
def test_batches_keep_to_their_limits(source, limit):
    for n in range(5):
        source.put(f"{n}.csv", csv(n))
    source.load(**limit)
    assert [entry["table_version"] for entry in source.files()] == [0, 0, 1, 1, 2]


def test_any_bytes_may_be_in_a_name(source):
    names = [b"caf\xe9.csv", b"new\nline.csv", b"it's; DROP TABLE name--.csv", b"x" * 251 + b".csv"]
    for n, name in enumerate(names):
        source.put(os.fsdecode(name), csv(n))
    source.load(pathGlobFilter="*.csv")
    lose_ledger(source)
    source.load()
    assert ids(source) == [0, 1, 2, 3]


def test_old_history_is_forgotten_and_no_file_loads_again(source):
    source.put("gone.csv", csv(1))
    log = source.put("stays.csv", csv(2))
    source.load()
    (source.dir / "gone.csv").unlink()
    source.load(maxFileAge="1ms")
    assert list(states(source)) == ["stays.csv"]
    append(log, "3\n")
    source.load(maxFileAge="1ms")
    source.load(maxFileAge="1ms")
    assert ids(source) == [1, 2, 3]
    verb(source, "verify", source.dir)


def test_watch_keeps_loading_and_excludes_a_second_process(source, tmp_path):
    with running_load(source, "--watch") as watcher:
        source.put("a.csv", csv(1))
        eventually(lambda: ids(source) == [1])
        second = landfs("load", source.dir, source.table, "--state", tmp_path / "other", status=1)
        assert "another landfs process" in second.stderr
        source.put("b.csv", csv(2))
        verb(source, "wait", source.dir)
        assert ids(source) == [1, 2]
    assert watcher.returncode == 0


def test_one_source_feeds_two_tables_independently(source, tmp_path):
    source.put("a.csv", csv(1))
    source.load()
    other = ["load", source.dir, tmp_path / "second", *flags({"settle": 0})]
    assert "use another --state" in landfs(*other, "--state", source.state, status=2).stderr
    landfs(*other, "--state", tmp_path / "second-state")
    assert read_column(tmp_path / "second", "id") == ["1"]


def test_the_state_has_a_default_place(source, tmp_path, monkeypatch):
    monkeypatch.delenv("LANDFS_STATE_HOME")
    source.put("a.csv", csv(1))
    # A mount namespace of its own keeps the machine's /var/lib out of it.
    (tmp_path / "lib").mkdir()
    script = f'mount --bind {tmp_path}/lib /var/lib && "$0" load "$1" "$2" -o settle=0 && "$0" files "$1"'
    command = ["unshare", "--mount", "sh", "-c", script, LANDFS, source.dir, source.table]
    assert "a.csv" in subprocess.run(command, check=True, capture_output=True, text=True, timeout=PATIENCE).stdout
    (ledger,) = (tmp_path / "lib/landfs").glob("source-*/table-*/ledger.db")
    assert ledger.parent.stat().st_mode & 0o777 == 0o700


def test_a_read_only_source_is_its_own_id(make_disk, source):
    disk = make_disk(source.dir)
    source.put("a.csv", csv(1))
    disk.remount("ro")
    source.load()
    lose_ledger(source)
    source.load()
    disk.remount("rw")
    source.load()
    lose_ledger(source)
    source.load()
    assert ids(source) == [1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cleanSource": "move"}, "moveDestination"),
        ({"cleanSource": "move", "cleanSource.moveDestination": "source/old"}, "is inside"),
        ({"checkpointLocation": "source/state"}, "is inside"),
        ({"marker": "done/{name}"}, "marker"),
        ({"markerPattern": "x"}, "needs `marker`"),
        ({"trigger": "soon"}, "manual"),
        ({"ignore": "[a"}, "closing ]"),
        ({"modifiedAfter": "Tuesday"}, "modifiedAfter"),
        ({"workerUser": "no-such-user"}, "no user"),
    ],
)
def test_a_bad_setting_says_what_is_wrong(source, tmp_path, options, words):
    settings = flags({"checkpointLocation": "state", **options})
    assert words in landfs("load", source.dir, source.table, *settings, cwd=tmp_path, status=2).stderr


def test_a_table_inside_its_source_is_refused(source):
    assert "is inside" in landfs("load", source.dir, source.dir / "table", "--state", source.state, status=2).stderr


def test_files_that_settle_one_after_another_share_a_commit(source):
    for n in range(5):
        source.put(f"{n}.csv", csv(n))
        time.sleep(0.05)
    source.load(settle="1s")
    assert (len(ids(source)), version(source.table)) == (5, 0)
