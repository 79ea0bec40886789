"""writeMode=snapshot: each file takes the place of all rows."""

import os
import subprocess

import pytest
from deliveries import DELETE, append, csv, ids, lose_ledger, running_load, states, verb, version
from harness import PATIENCE, Source, eventually
from tables import log_actions, overwrite_commit

SNAPSHOT = {"writeMode": "snapshot"}


@pytest.mark.parametrize("loses_ledger", [False, True])
def test_a_file_is_a_duplicate_only_of_the_current_snapshot(source, loses_ledger):
    steps = [
        ("a.csv", (1, 2, 3, 4), "loaded"),
        ("a.csv", (1, 2, 3, 4, 5), "loaded"),
        ("a.csv", (1, 2, 3, 5), "loaded"),
        ("b.csv", (1, 2, 3, 5), "duplicate"),
        ("c.csv", (7,), "loaded"),
        ("a.csv", (1, 2, 3, 5), "loaded"),
    ]
    for commits, (name, rows, state) in enumerate(steps):
        source.put(name, csv(*rows))
        source.load(**SNAPSHOT)
        if loses_ledger:
            lose_ledger(source)
            source.load(**SNAPSHOT)
        assert (ids(source), states(source)[name], version(source.table)) == ([*rows], state, commits)
    verb(source, "verify", source.dir)


def test_the_first_snapshot_of_a_table_that_was_appended_to_replaces_it(source):
    source.put("a.csv", csv(1))
    source.load(**SNAPSHOT)
    source.put("b.csv", csv(2))
    source.load()
    source.put("c.csv", csv(1))
    source.load(**SNAPSHOT)
    assert ids(source) == [1]


@pytest.fixture
def other(source, tmp_path):
    """A second source of the same table."""
    other = Source(tmp_path / "other")
    other.table = source.table
    return other


@pytest.mark.parametrize("options", [{}, {"tableProperty.delta.checkpointInterval": 1}], ids=["log", "checkpoints"])
def test_a_second_source_replaces_the_rows_only_once_it_is_released(source, other, options):
    def send(sender, row, status=0):
        sender.put(f"{row}.csv", csv(row))
        sender.load(**SNAPSHOT, **options, status=status)
        return ids(source)

    assert (send(source, 1), send(other, 2, status=3)) == ([1], [1])
    assert str(source.dir) in other.file("2.csv")["reason"]
    assert send(source, 3) == [3]
    verb(other, "release", other.dir / "2.csv")
    assert (ids(source), send(other, 4), send(source, 5, status=3), send(other, 6)) == ([2], [4], [4], [6])


def test_a_snapshot_does_not_take_the_rows_that_another_source_appended(source, other):
    for sender, row in ((other, 1), (source, 2)):
        sender.put("a.csv", csv(row))
        sender.load()
    source.put("b.csv", csv(3))
    source.load(**SNAPSHOT, status=3)
    assert (ids(source), states(source)["b.csv"]) == ([1, 2], "failed")


def test_a_second_source_that_loses_the_race_for_a_new_table_is_refused(source, other, tmp_path):
    gate = tmp_path / "gate"
    gate.mkdir()
    source.put("a.csv", csv(1))
    other.put("b.csv", csv(2))
    decode = f"touch {gate}/reached; until test -e {gate}/open; do sleep 0.05; done; cat"
    with running_load(other, **SNAPSHOT, decode=decode, workerWrites=gate) as late:
        eventually((gate / "reached").exists)
        source.load(**SNAPSHOT)
        (gate / "open").touch()
        assert late.wait(PATIENCE) == 3
    assert ids(source) == [1] and "another source" in other.file("b.csv")["reason"]


@pytest.mark.parametrize("sequence", ["day", "_ingest.file_name"])
def test_a_late_snapshot_is_dropped_and_may_be_cleaned_up(source, sequence):
    for day, expected in ((9, 9), (11, 11), (10, 11), (12, 12)):
        source.put(f"stock-{day}.csv", f"id,day\n0,\n{day},{day}\n")
        source.load(sequenceBy=sequence, **SNAPSHOT, **DELETE)
        assert ids(source) == [0, expected] and not list(source.dir.glob("*.csv"))
    late = source.file("stock-10.csv")
    assert (late["rows"], late["dropped_rows"]) == (0, 2) and "later snapshot" in late["reason"]
    assert len(list(source.table.glob("*.parquet"))) == 3


def test_an_unchanged_snapshot_still_counts_by_its_name(source):
    for name, row in (("1.csv", 1), ("3.csv", 1), ("2.csv", 2)):
        source.put(name, csv(row))
        source.load(sequenceBy="_ingest.file_name", **SNAPSHOT)
    assert ids(source) == [1]


def test_a_snapshot_that_is_retried_does_not_replace_one_that_arrived_later(source):
    source.put("a.csv", csv(1))
    source.put("b.csv", csv(2, -2))
    source.put("c.csv", csv(1))
    source.load(**SNAPSHOT, **{"expect.positive": "fail id > 0"}, inferColumnTypes=True, status=3)
    assert states(source) == {"a.csv": "loaded", "b.csv": "failed", "c.csv": "duplicate"}
    verb(source, "retry", source.dir / "b.csv", "-o", "expect.positive=warn id > 0")
    assert (ids(source), states(source)["b.csv"]) == ([1], "loaded")


@pytest.mark.parametrize("content", ["", "id\n"])
def test_an_empty_file_empties_the_table_only_when_released(source, content):
    source.put("a.csv", csv(1))
    source.put("b.csv", content)
    source.load(**SNAPSHOT, status=3)
    assert ids(source) == [1] and "would empty the table" in source.file("b.csv")["reason"]
    verb(source, "release", source.dir / "b.csv")
    assert ids(source) == []
    source.put("c.csv", csv(1))
    source.load(**SNAPSHOT)
    assert ids(source) == [1]


def test_through_a_mount_an_append_loads_the_whole_file_and_a_lone_end_is_held(zone):
    zone.mount(**SNAPSHOT)
    path = zone.put("a.csv", csv(1))
    zone.wait()
    append(path, "2\n")
    zone.wait()
    assert ids(zone) == [1, 2]
    zone.restart(**DELETE).wait()
    append(path, "3\n")
    zone.wait(status=3)
    assert ids(zone) == [1, 2] and "only the end of a snapshot" in zone.files()[-1]["reason"]


def test_a_snapshot_whose_commit_was_overwritten_loads_again(source):
    for n in range(3):
        source.put(f"{n}.csv", csv(n))
        source.load(**SNAPSHOT)
    overwrite_commit(source.table, 2)
    source.load(**SNAPSHOT)
    assert ids(source) == [2]


@pytest.mark.parametrize("options", [SNAPSHOT, {"writeMode": "merge", "keys": "id"}])
@pytest.mark.parametrize("name", ["retract", "reload"])
def test_what_could_not_bring_displaced_rows_back_is_refused(source, options, name):
    source.put("a.csv", csv(1))
    source.load(**options)
    assert "cannot be brought back" in verb(source, name, source.dir / "a.csv", status=1).stderr
    assert not log_actions(source.table, "remove")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"writeMode": "merge"}, "keys=id"),
        ({"keys": "id"}, "set writeMode"),
        ({**SNAPSHOT, "onRewrite": "replace"}, "onRewrite"),
        ({**SNAPSHOT, "tail": "1s"}, "tail"),
        ({**SNAPSHOT, "sequenceBy": "day +"}, "sequenceBy"),
    ],
)
def test_settings_that_cannot_work_are_refused(source, options, named):
    assert named in source.load(status=2, **options).stderr


def test_a_file_that_was_held_and_is_sent_again_arrives_anew(source):
    source.put("a.csv", "id\n1\n" + "\0" * 600)
    source.put("b.csv", csv(2))
    source.load(**SNAPSHOT, status=3)
    assert states(source) == {"a.csv": "incomplete", "b.csv": "loaded"}
    source.put("a.csv", csv(3))
    source.load(**SNAPSHOT)
    assert ids(source) == [3]


@pytest.mark.parametrize("keeps_time", [True, False])
def test_compressing_an_old_export_does_not_make_it_the_current_one(source, keeps_time):
    for name, row in (("a.csv", 1), ("b.csv", 2)):
        os.utime(source.put(name, csv(row)), (1e9, 1e9))
        source.load(**SNAPSHOT)
    subprocess.run(["gzip", source.dir / "a.csv"], check=True)
    if not keeps_time:
        os.utime(source.dir / "a.csv.gz")
    source.load(**SNAPSHOT, status=0 if keeps_time else 3)
    assert ids(source) == [2]
    if not keeps_time:
        verb(source, "release", source.dir / "a.csv.gz")
        assert ids(source) == [1]
