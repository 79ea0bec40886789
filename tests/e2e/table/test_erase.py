"""`landfs erase`, and what keeps erased or deleted rows from coming back."""

import json
from pathlib import Path

import pyarrow
import pytest
from deliveries import csv, ids, lose_ledger, move_to, states, verb, version
from deltalake import DeltaTable
from harness import landfs
from secrecy import holders
from tables import shown

SECRET = "zz-078-05-1120"  # the greatest value, so that statistics hold it
WHERE = ("--where", f"ssn = '{SECRET}'")


def erase(source, *args, status=0):
    return landfs("erase", source.table, "--state", source.state, *args, status=status)


def deliver(source, name, *ids, **options):
    source.put(name, "id,ssn\n" + "".join(f"{n},{SECRET if n % 10 == 0 else n}\n" for n in ids))
    source.load(**options)


@pytest.mark.parametrize("options", [{}, {"partitionBy": "ssn"}, {"iceberg": True}], ids=str)
def test_no_copy_is_left_in_the_table(source, options):
    deliver(source, "a.csv", 10, 11, **options, **{"tableProperty.delta.checkpointInterval": 2})
    DeltaTable(source.table).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    deliver(source, "b.csv", 20, 21)
    deliver(source, "c.csv", 30, 31)
    deliver(source, "d.csv", 41)
    verb(source, "retract", source.dir / "b.csv")
    DeltaTable(source.table).delete(f"id = '30' AND ssn = '{SECRET}'")
    landfs("optimize", source.table)
    held, before = holders(SECRET, source.table), version(source.table)
    assert "Would erase 1 row" in erase(source, *WHERE, "--dry-run").stdout
    assert holders(SECRET, source.table) == held and version(source.table) == before

    report = json.loads(erase(source, *WHERE, "--json").stdout)
    assert holders(SECRET, source.table, source.state) == [] and ids(source) == [11, 31, 41]
    assert report["still_held_by"] == [{"kind": "source", "location": f"{source.dir}/{n}.csv"} for n in "abc"]
    assert not pyarrow.table(DeltaTable(source.table).load_cdf(before + 1)).num_rows
    lose_ledger(source)
    deliver(source, "e.csv", 51)
    landfs("optimize", source.table)
    assert holders(SECRET, source.table, source.state) == [] and ids(source) == [11, 31, 41, 51]


def test_a_mount_loads_on_and_writes_no_erased_value_from_memory(zone, tmp_path):
    zone.mount(**move_to(tmp_path / "archive"), **{"tableProperty.delta.checkpointInterval": 2})
    table = zone.bronze / "default"
    for n in range(6):
        zone.put(f"{n}.csv", f"id,ssn\n{n},{SECRET if n == 1 else n}\n")
        zone.wait()
        if n == 2:
            assert f"archive      {tmp_path}/archive/1.csv" in landfs("erase", table, *WHERE).stdout
    assert ids(zone) == [0, 2, 3, 4, 5] and "No problems" in zone.verb("status", zone.dir).stdout
    zone.unmount()
    assert holders(SECRET, table, zone.state, zone.log_path) == []


def test_a_version_in_the_spool_is_listed_and_dismiss_removes_it(zone):
    zone.mount(trigger="manual")
    zone.put("a.csv", f"id,ssn\n1,{SECRET}\n".encode() + b"\xff,2\n")
    zone.wait(status=3)
    zone.put("a.csv", f"id,ssn\n1,{SECRET}\n2,2\n")
    zone.wait()
    (failed,) = [entry for entry in zone.files() if entry["spool_location"]]
    assert SECRET.encode() in (zone.underneath / failed["spool_location"]).read_bytes()
    report = landfs("erase", zone.bronze / "default", "--state", zone.state, *WHERE, "--json")
    assert json.loads(report.stdout)["still_held_by"] == [
        {"kind": "spool", "location": f"{zone.dir}/{failed['spool_location']}"},
        {"kind": "source", "location": f"{zone.dir}/a.csv"},
    ]
    zone.verb("dismiss", f"@{failed['id']}", "--source", zone.dir)
    zone.unmount()
    assert holders(SECRET, zone.dir) == [zone.dir / "a.csv"]


def test_rows_that_a_merge_displaced_are_erased_too(source):
    deliver(source, "a.csv", 10, 11, writeMode="merge", keys="id")
    source.put("b.csv", "id,ssn\n10,none\n")
    source.load(writeMode="merge", keys="id")
    assert "a.csv" in erase(source, *WHERE).stdout
    assert holders(SECRET, source.table) == [] and ids(source) == [10, 11]


def test_a_file_that_no_commit_names_is_reported_and_left(source):
    deliver(source, "a.csv", 10, 11)
    (source.table / "backup.parquet").write_bytes(next(source.table.glob("*.parquet")).read_bytes())
    assert "backup.parquet" in erase(source, *WHERE, status=3).stdout
    assert holders(SECRET, source.table) == [source.table / "backup.parquet"]


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ((), "--where"),
        (("--where", "sn = 'x'"), "sn"),
        (("--where", "ssn"), "needs a condition"),
        (("--where", "true AND ssn RLIKE 'x'"), "RLIKE"),
    ],
)
def test_a_bad_condition_changes_nothing(source, args, named):
    deliver(source, "a.csv", 10)
    assert named in erase(source, *args, status=2).stderr and version(source.table) == 0


@pytest.mark.parametrize("is_retracted", [False, True])
@pytest.mark.parametrize("engine", ["landfs", "delta-rs"])
def test_a_reload_brings_deleted_rows_back_only_when_told_to(source, engine, is_retracted):
    path = source.put("a.csv", csv(1, 2))
    source.put("b.csv", csv(3))
    source.load()
    if engine == "landfs":
        erase(source, "--where", "id = '2'")
    else:
        DeltaTable(source.table).delete("id = '2'")
    if is_retracted:
        verb(source, "retract", path)
    verb(source, "reload", source.dir / "b.csv")
    for _ in range(2):
        assert f"reload {path} --restore-deleted" in verb(source, "reload", path, status=3).stdout
        assert ids(source) == [1, 3][is_retracted:]
    verb(source, "reload", path, "--restore-deleted")
    assert ids(source) == [1, 2, 3]
    verb(source, "reload", path)


@pytest.mark.parametrize("is_archived", [False, True])
def test_a_refused_reload_leaves_no_problem_and_the_file_as_it_was(source, tmp_path, is_archived):
    path, archive = source.put("a.csv", csv(1, 2)), tmp_path / "archive"
    source.load(**(move_to(archive) if is_archived else {}))
    erase(source, "--where", "id = '2'")
    assert verb(source, "reload", path, status=3).stdout.startswith("withdrawn a.csv")
    verb(source, "status", source.dir, "--check")
    source.load(**move_to(archive))
    assert (ids(source), path.exists(), (archive / "a.csv").read_text()) == ([1], False, csv(1, 2))
    verb(source, "retract", path)
    assert ids(source) == []


def test_a_new_version_that_would_replace_deleted_rows_fails_alone(source):
    for name, row in (("a.csv", 1), ("b.csv", 3)):
        source.put(name, csv(row, row + 1))
    source.load()
    DeltaTable(source.table).delete("id = '4'")
    source.put("a.csv", csv(5, 2))
    source.put("b.csv", csv(6, 4))
    source.load(onRewrite="replace", status=3)
    assert ids(source) == [2, 3, 5] and states(source) == {"a.csv": "loaded", "b.csv": "failed"}
    verb(source, "reload", source.dir / "b.csv", "--restore-deleted")
    assert ids(source) == [2, 4, 5, 6]


def test_bad_records_that_may_hold_the_rows_are_listed(source, tmp_path):
    bad = {"badRecordsPath": tmp_path / "bad"}
    for name, lines in {"own": [SECRET, "{x"], "other": ["2", "{" + SECRET.upper()], "unrelated": ["3", "{y"]}.items():
        source.put(f"{name}.json", f'{{"ssn": "{lines[0]}"}}\n{lines[1]}\n{{"ssn": "4"}}\n')
        source.load(**bad)
    held = json.loads(erase(source, *WHERE, "--json").stdout)["still_held_by"]
    logged = [json.loads(Path(copy["location"]).read_text()) for copy in held if copy["kind"] == "bad_records"]
    assert sorted(Path(line["path"]).stem for line in logged) == ["other", "own"]


def deliver_and_update(source, **options):
    for name, rows in {"a.csv": "1,x\n2,x\n", "b.csv": "3,x\n"}.items():
        source.put(name, "id,v\n" + rows)
    source.load(**options)
    landfs("optimize", source.table)
    DeltaTable(source.table).update({"v": "'masked'"}, predicate="id = '2'")


@pytest.mark.parametrize("then", ["nothing", "partitioned", "compaction", "retraction"])
def test_a_reload_undoes_an_update_only_when_told_to(source, then):
    deliver_and_update(source, **({"partitionBy": "v"} if then == "partitioned" else {}))
    verb(source, "reload", source.dir / "b.csv")
    if then == "compaction":
        landfs("optimize", source.table)
        lose_ledger(source)
        source.load()
    if then == "retraction":
        verb(source, "retract", source.dir / "a.csv")
    before = shown(source.table, "id", "v")
    assert "updated" in verb(source, "reload", source.dir / "a.csv", status=3).stdout
    assert shown(source.table, "id", "v") == before
    verb(source, "reload", source.dir / "a.csv", "--restore-deleted")
    assert source.column("v") == ["x"] * 3
    DeltaTable(source.table).optimize.compact()
    verb(source, "reload", source.dir / "a.csv")


def test_an_update_is_not_undone_by_a_new_version_or_a_rebuild(source):
    deliver_and_update(source)
    assert "a.csv: another engine has updated" in verb(source, "rebuild", source.dir, status=1).stderr
    verb(source, "rebuild", source.dir, "--restore-deleted")
    DeltaTable(source.table).merge(pyarrow.table({"id": ["3"]}), "s.id = t.id", "s", "t").when_matched_update(
        {"v": "'masked'"}
    ).execute()
    source.put("a.csv", "id,v\n1,y\n")
    source.put("b.csv", "id,v\n3,y\n")
    source.load(onRewrite="replace", status=3)
    assert shown(source.table, "id", "v") == [("1", "y"), ("3", "masked")]


def test_an_update_whose_old_files_are_gone_is_not_taken_for_harmless(source):
    deliver_and_update(source)
    DeltaTable(source.table).vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "too long ago to tell" in verb(source, "reload", source.dir / "a.csv", status=3).stdout
