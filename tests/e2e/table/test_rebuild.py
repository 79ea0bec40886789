"""`landfs rebuild`: every delivery loads again, in place of the table's rows and schema."""

import gzip

import pyarrow
import pytest
from containers import settings_file, zipped
from deliveries import DELETE, append, csv, ids, lose_ledger, move_to, verb, version
from deltalake import DeltaTable, write_deltalake
from harness import Source, eventually, landfs
from tables import log_actions, shown, types

INFER = {"inferColumnTypes": True}
AS_TEXT = ("-o", "schemaHints=id STRING")


def rebuild(source, *args, status=0):
    done = verb(source, "rebuild", source.dir, *args, status=status)
    return done.stdout + done.stderr


def data_files(source):
    return sorted(source.table.rglob("landfs-*.parquet"))


def deliver(source, files, **options):
    for name, content in files:
        source.put(name, content)
        source.load(**options)


@pytest.mark.parametrize("loses_ledger", [False, True])
@pytest.mark.parametrize("place", ["source", "folder", "bucket"])
def test_a_column_gets_another_type(source, request, tmp_path, place, loses_ledger):
    options = {**INFER, "maxBytesPerTrigger": 10}
    if place != "source":
        options |= move_to(request.getfixturevalue("s3").url("archive") if place == "bucket" else tmp_path / "archive")
    again = "c.csv" if place == "source" else "a.csv"
    deliver(source, [("a.csv", csv(1, 2)), ("d/b.csv.gz", gzip.compress(b"id\n3\n")), (again, csv(4, "x"))], **options)
    source.put("test.csv", csv(99))
    source.load(**options)
    verb(source, "retract", source.dir / "test.csv")
    if loses_ledger:
        lose_ledger(source)
        source.load(**options)
    before, origins = version(source.table), [row["_ingest"]["delivery_id"] for row in source.rows()]
    assert types(source.table) == {"id": "long"}
    assert "Would rebuild table from 3 files with 5 rows" in rebuild(source, *AS_TEXT, "--dry-run")
    assert version(source.table) == before

    assert "Rebuilt table from 3 files" in rebuild(source, *AS_TEXT)
    assert sorted(source.column("id")) == ["1", "2", "3", "4", "x"] and version(source.table) == before + 1
    assert sorted(row["_ingest"]["delivery_id"] for row in source.rows()) == sorted(origins)
    for _ in range(2):
        assert source.file(again)["rescued_rows"] == 0
        verb(source, "verify", source.dir)
        lose_ledger(source)
        source.load(**options)
    assert version(source.table) == before + 1


def test_files_that_grew_were_copied_or_were_packed_load_once(source):
    deliver(source, [("a.csv", csv(1)), ("a.csv", csv(1, 2)), ("b.csv", csv(3)), ("a.csv", csv(1, 2, 4))])
    (source.dir / "a.csv").unlink()
    deliver(source, [("a.csv.gz", gzip.compress(csv(1, 2, 4).encode())), ("b.csv", csv(3, 5)), ("b.csv", csv(3, 5, 6))])
    middle = [entry for entry in source.files() if entry["path"] == "b.csv"][1]
    verb(source, "retract", "@" + middle["id"], "--source", source.dir)
    for _ in range(2):
        rebuild(source)
        assert ids(source) == [1, 2, 3, 4, 6]
    deliver(source, [("b.csv", csv(3, 5, 6, 7))])
    verb(source, "retract", source.dir / "a.csv.gz")
    assert ids(source) == [3, 6, 7]
    assert [row["_ingest"]["row_index"] for row in source.rows()] == [0, 2, 3]


@pytest.mark.parametrize(
    ("place", "loses_ledger"), [("source", False), ("source", True), ("folder", True), ("bucket", False)]
)
def test_only_the_tables_own_parts_of_a_file_are_read(source, request, tmp_path, place, loses_ledger):
    settings = ("-c", settings_file(tmp_path, "path = *.zip/orders*.csv"))
    options = dict(INFER)
    if place != "source":
        options |= move_to(request.getfixturevalue("s3").url("archive") if place == "bucket" else tmp_path / "archive")
    source.put("a.zip", zipped({"orders1.csv": csv(1), "items.csv": csv(9), "orders2.csv": csv(2)}))
    source.load(*settings, **options)
    if loses_ledger:
        lose_ledger(source)
        source.load(*settings, **options)
    assert (source.dir / "a.zip").exists() == (place == "source")
    rebuild(source, *AS_TEXT)
    assert source.column("id") == ["1", "2"]


def test_the_objects_of_a_bucket_are_read_again(cloud):
    store = cloud.store("moto")
    loader = cloud.loader(store.url("in"), cloud.folder / "table")
    store.put("in/a.csv", csv(1))
    loader.load(**INFER)
    loader.verb("rebuild", store.url("in"), *AS_TEXT)
    assert shown(cloud.folder / "table", "id") == [("1",)]


def test_each_file_that_stands_in_the_way_is_named(source):
    deliver(source, [("gone.csv", csv(1))], **DELETE)
    deliver(source, [("edited.csv", csv(2)), ("odd.csv", csv("x")), ("good.csv", csv(4))])
    assert "gone.csv: the file of @" in rebuild(source, status=1)
    verb(source, "retract", source.dir / "gone.csv")
    source.put("edited.csv", csv(3))
    before = version(source.table), data_files(source)
    printed = rebuild(source, "-o", "expect.known=fail id <> 'x'", status=1)
    assert "edited.csv: its file no longer has" in printed and "odd.csv: it cannot be loaded" in printed
    assert "good.csv" not in printed and (version(source.table), data_files(source)) == before


@pytest.mark.parametrize("writer", ["source", "engine"])
def test_rows_of_another_writer_are_not_lost(source, writer):
    deliver(source, [("a.csv", csv(1))])
    if writer == "engine":
        write_deltalake(source.table, pyarrow.table({"id": ["2"]}), mode="append", schema_mode="merge")
    else:
        other = Source(source.dir.parent / "other")
        other.table = source.table
        deliver(other, [("b.csv", csv(2))])
    for _ in range(2):
        assert "has 1 row of another source or tool" in rebuild(source, status=1)
        landfs("optimize", source.table)


@pytest.mark.parametrize("engine", ["landfs", "delta-rs"])
@pytest.mark.parametrize("mode", [{}, {"writeMode": "snapshot"}, {"writeMode": "merge", "keys": "id"}], ids=str)
def test_deleted_rows_come_back_only_when_that_is_asked_for(source, mode, engine):
    deliver(source, [("a.csv", csv(1, 2))], **mode)
    if engine == "landfs":
        landfs("erase", source.table, "--where", "id = '2'")
    else:
        DeltaTable(source.table).delete("id = '2'")
    before = data_files(source)
    assert "--restore-deleted" in rebuild(source, status=1) and (ids(source), data_files(source)) == ([1], before)
    rebuild(source, "--restore-deleted")
    rebuild(source)
    assert ids(source) == [1, 2]


def test_only_the_current_snapshot_is_needed(source):
    deliver(source, [("a.csv", csv(1)), ("a.csv", csv(2, 3))], writeMode="snapshot", **INFER)
    rebuild(source, *AS_TEXT)
    deliver(source, [("b.csv", csv(2, 3))], writeMode="snapshot")
    assert source.column("id") == ["2", "3"] and source.file("b.csv")["ingestion_state"] == "duplicate"


def test_a_table_becomes_a_merged_one_with_other_partitions(source):
    deliver(source, [("a.csv", "id,v\n1,a\n2,a\n"), ("b.csv", "id,v\n1,b\n2,b\n")])
    append(source.dir / "a.csv", "2,c\n")
    source.load()
    rebuild(source, "-o", "writeMode=merge", "-o", "keys=id", "-o", "partitionBy=v", "-o", "maxFilesPerTrigger=1")
    assert shown(source.table, "id", "v") == [("1", "b"), ("2", "c")]
    assert DeltaTable(source.table).metadata().partition_columns == ["v"]
    assert len(list(source.table.glob("v=*/*.parquet"))) == 2


def test_a_file_keeps_the_options_that_it_was_retried_with(source):
    source.put("a.csv", csv("x"))
    source.load(status=3, **{"expect.known": "fail id <> 'x'"})
    verb(source, "retry", source.dir / "a.csv", "-o", "expect.known=warn id <> 'x'")
    rebuild(source)
    assert source.column("id") == ["x"]


def test_the_tables_properties_stay(source):
    deliver(source, [("a.csv", csv(1))], **INFER, **{"tableProperty.delta.checkpointInterval": 7})
    first = log_actions(source.table, "metaData")[-1]
    rebuild(source, *AS_TEXT)
    last = log_actions(source.table, "metaData")[-1]
    assert {**last, "schemaString": ""} == {**first, "schemaString": ""}


@pytest.mark.parametrize("evolution", ["addNewColumns", "rescue"])
def test_constraints_stay_and_hold_for_the_new_rows(source, evolution):
    deliver(source, [("k=1/a.csv", "zip,id,v\n7,1,a\n")], **INFER, schemaEvolutionMode=evolution)
    DeltaTable(source.table).alter.add_constraint({"known": "id > 0", "small": "v <> 'A'"})
    assert "ALTER TABLE" in rebuild(source, *AS_TEXT, status=(1, 2))
    assert "breaks the constraint small" in rebuild(source, "-ocolumn.v=upper(v)", status=1)
    rebuild(source, "-oschemaHints=zip STRING", "-opartitionBy=k")
    assert [*types(source.table).items()][:3] == [("zip", "string"), ("id", "long"), ("v", "string")]
    assert shown(source.table, "zip", "id", "v", "k") == [("7", 1, "a", 1)]
    assert DeltaTable(source.table).metadata().partition_columns == ["k"]
    source.put("b.csv", "zip,id,v\n8,0,a\n")
    assert "breaks the constraint known" in source.load(status=3).stdout


def test_a_misspelt_exclusion_stops_a_rebuild_unless_the_file_was_released(source):
    source.put("a.csv", "id,ssl\n1,on\n")
    source.load(exclude="ssn", status=3)
    verb(source, "release", source.dir / "a.csv")
    rebuild(source)
    deliver(source, [("b.csv", "id,passport\n2,secret\n")])
    assert "it has passport, which would be stored" in rebuild(source, "-oexclude=pasport", status=1)
    rebuild(source, "-oexclude=passport")
    assert "secret" not in str(source.rows())


def test_a_mount_rebuilds_under_its_edited_file_and_goes_on_under_it(zone, tmp_path):
    settings = tmp_path / "landfs.conf"
    settings.write_text("schemaHints = id BIGINT\n")
    zone.mount("-c", settings, **move_to(tmp_path / "archive"))
    for table in ("orders", "stock"):
        (zone.dir / table).mkdir()
    zone.put("orders/a.csv", csv("007"))
    zone.wait()
    assert "edit that" in zone.verb("rebuild", zone.dir, "-c", "/dev/null", status=2).stderr
    assert "feeds no table" in zone.verb("rebuild", zone.dir, "--table", "stock", status=1).stderr
    settings.write_text("schemaHints = id STRING\n")
    zone.verb("rebuild", zone.dir, "--table", "orders")
    eventually(lambda: "read again" in zone.log(), "the new settings")
    zone.put("orders/b.csv", csv("008"))
    zone.wait()
    assert zone.column("id", "orders") == ["007", "008"] and (tmp_path / "archive/orders/b.csv").exists()
