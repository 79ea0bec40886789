"""Table features that other engines turn on, with hand-made logs. tests/interop has Spark's own."""

import os
import shutil
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deliveries import ids
from deltalake import DeltaTable
from harness import landfs
from tables import commit_actions, create_table, fields, json_file, last_version, log_actions, shown

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
NO_RETENTION = {
    "delta.deletedFileRetentionDuration": "interval 0 seconds",
    "delta.logRetentionDuration": "interval 0 seconds",
}


def z85(data):
    words = struct.unpack(f">{(len(data) + 3) // 4}I", data + bytes(-len(data) % 4))
    return "".join(Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def mapped(number, name):
    return {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": name}


def delete_with_vector(table, storage, *rows):
    """Deletes those rows of the table's first file."""
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    name = uuid.uuid4()
    path = table / f"xy/deletion_vector_{name}.bin"
    path.parent.mkdir()
    path.write_bytes(b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    place = {"i": z85(bitmap), "u": "xy" + z85(name.bytes), "p": path.as_uri()}[storage]
    vector = {"storageType": storage, "pathOrInlineDv": place, "sizeInBytes": len(bitmap), "cardinality": len(rows)}
    add = log_actions(table, "add")[0]
    commit_actions(
        table,
        {"remove": {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}},
        {"add": add | {"deletionVector": vector | ({} if storage == "i" else {"offset": 1})}},
    )
    return path


def load_two_files_into_one(source, properties=None, features=("deletionVectors",)):
    create_table(source.table, [("id", "long")], properties, features)
    source.put("a.csv", "id\n0\n1\n2\n")
    source.put("b.csv", "id\n3\n4\n5\n")
    source.load(threads=1)


@pytest.mark.parametrize("storage", "iup")
def test_rows_that_a_deletion_vector_took_stay_out_of_show_and_of_a_retraction(source, storage):
    load_two_files_into_one(source, NO_RETENTION)
    delete_with_vector(source.table, storage, 1, 4)
    assert shown(source.table, "id") == [(0,), (2,), (3,), (5,)]
    landfs("retract", source.dir / "a.csv", "--state", source.state)
    assert shown(source.table, "id") == [(3,), (5,)]
    assert log_actions(source.table, "remove")[-1]["deletionVector"]["storageType"] == storage
    landfs("vacuum", source.table)
    assert len(list(source.table.glob("*.parquet"))) == 1


@pytest.mark.parametrize("harm", ["flipped", "cut", "missing", "past the end"])
def test_a_damaged_deletion_vector_is_named_and_its_rows_never_come_back(source, harm):
    load_two_files_into_one(source)
    path = delete_with_vector(source.table, "u", 6 if harm == "past the end" else 1)
    data = path.read_bytes()
    path.write_bytes({"flipped": data[:-6] + b"\2" + data[-5:], "cut": data[:20]}.get(harm, data))
    if harm == "missing":
        path.unlink()
    source.put("c.csv", "id\n6\n")
    source.load()
    version = last_version(source.table)
    for verb in ("show", "optimize"):
        assert "deletion vector" in landfs(verb, source.table, status=1).stderr
    assert last_version(source.table) == version


def test_a_correction_shows_in_the_change_data_feed_and_vacuum_takes_its_files(source):
    options = {"onRewrite": "replace", "partitionBy": "site", "threads": 1}
    source.put("a.csv", "id,site\n1,x\n")
    source.put("b.csv", "id,site\n2,x\n")
    source.load(**options)
    DeltaTable(source.table).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    source.put("a.csv", "id,site,more\n3,y,z\n")
    source.load(**options)
    changes = pa.table(DeltaTable(source.table).load_cdf(starting_version=2).read_all()).to_pylist()
    found = sorted((row["id"], row["site"], row["more"], row["_change_type"]) for row in changes)
    assert found == [("1", "x", None, "delete"), ("3", "y", "z", "insert")]
    files = list(source.table.glob("_change_data/*/*.parquet"))
    os.utime(files[0], (0, 0))
    landfs("vacuum", source.table)
    assert [path.exists() for path in files] == [False, True]


def test_new_columns_keep_their_physical_names_when_a_load_plans_again(source):
    properties = {"delta.columnMapping.mode": "id", "delta.columnMapping.maxColumnId": "7"}
    create_table(source.table, [("id", "long", mapped(1, "col-1"))], properties, ["columnMapping"])
    for n in range(8):
        records = [{"id": 30_000 * n + i, "pad": "x" * 50} for i in range(30_000)]
        source.put(f"{n}.json", json_file(*records, {"id": -n - 1, f"late{n}": {"inner": n}}))
    source.load(inferColumnTypes=True, threads=2)
    ids_given = [
        int(text.split(",")[0]) for text in log_actions(source.table, "metaData")[-1]["schemaString"].split('.id":')[1:]
    ]
    assert len(set(ids_given)) == len(ids_given) and sorted(ids_given)[1] > 7
    assert log_actions(source.table, "metaData")[-1]["configuration"]["delta.columnMapping.maxColumnId"] == str(
        max(ids_given)
    )
    known = {field["metadata"]["delta.columnMapping.physicalName"]: field for field in fields(source.table).values()}
    for add in log_actions(source.table, "add"):
        for column in pq.read_schema(source.table / add["path"]):
            assert int(column.metadata[b"PARQUET:field_id"]) == known[column.name]["metadata"]["delta.columnMapping.id"]


def test_a_table_that_is_mapped_by_id_is_read_by_id(source):
    create_table(
        source.table, [("n", "long", mapped(1, "col-1"))], {"delta.columnMapping.mode": "id"}, ["columnMapping"]
    )
    columns = [
        pa.field(name, pa.int64(), metadata={"PARQUET:field_id": number})
        for name, number in (("col-1", "2"), ("old", "1"))
    ]
    pq.write_table(pa.table([[5], [6]], schema=pa.schema(columns)), source.table / "a.parquet")
    size = (source.table / "a.parquet").stat().st_size
    commit_actions(source.table, {"add": {"path": "a.parquet", "size": size, "partitionValues": {}}})
    assert shown(source.table, "n") == [(6,)]


def test_row_ids_are_unique_and_outlast_a_checkpoint(source):
    create_table(source.table, [("id", "long")], NO_RETENTION, ["rowTracking", "domainMetadata"])
    for n in range(3):
        source.put(f"{n}.csv", f"id\n{n}\n{n}\n")
        source.load()
    adds = log_actions(source.table, "add")
    assert [(add["baseRowId"], add["defaultRowCommitVersion"]) for add in adds] == [(0, 1), (2, 2), (4, 3)]
    landfs("optimize", source.table)
    landfs("vacuum", source.table)
    source.put("last.csv", "id\n9\n")
    source.load()
    assert [add["baseRowId"] for add in log_actions(source.table, "add")] == [6, 12]


def test_clustered_files_are_left_to_the_engine_that_sorted_them(source):
    load_two_files_into_one(source, features=["clustering", "domainMetadata"])
    commit_actions(source.table, {"add": log_actions(source.table, "add")[0] | {"clusteringProvider": "liquid"}})
    source.put("c.csv", "id\n6\n")
    source.load()
    assert "no small files" in landfs("optimize", source.table).stdout


@pytest.mark.parametrize(("protected_before", "is_cleaned"), [(3, True), (4, False)])
def test_protected_checkpoints_go_all_at_once_or_not_at_all(source, protected_before, is_cleaned):
    properties = NO_RETENTION | {"delta.requireCheckpointProtectionBeforeVersion": str(protected_before)}
    load_two_files_into_one(source, properties, ["checkpointProtection"])
    landfs("optimize", source.table)
    source.put("c.csv", "id\n6\n")
    source.load()
    landfs("optimize", source.table)
    landfs("vacuum", source.table)
    assert (source.table / f"_delta_log/{1:020}.checkpoint.parquet").exists() != is_cleaned


def test_show_names_a_type_that_it_cannot_read(source):
    create_table(source.table, [("place", "geometry(OGC:CRS84)")])
    assert "place has the type geometry" in landfs("show", source.table, status=1).stderr


def test_a_deep_clone_carries_on_once_it_has_the_manifests(source, tmp_path):
    for n in (1, 2):
        source.put(f"{n}.csv", f"id\n{n}\n")
        source.load()
    original = source.table.rename(tmp_path / "original")
    shutil.copytree(original, source.table, ignore=shutil.ignore_patterns("_landfs", "*.json"))
    metadata = log_actions(original, "metaData")[0] | {"id": str(uuid.uuid4())}
    actions = [
        {"commitInfo": {"operation": "CLONE"}},
        {"metaData": metadata},
        {"txn": log_actions(original, "txn")[-1]},
    ]
    actions += [{kind: action} for kind in ("protocol", "add") for action in log_actions(original, kind)]
    (source.table / f"_delta_log/{0:020}.json").write_text(json_file(*actions))
    source.put("3.csv", "id\n3\n")
    assert "landfs reset" in source.load(status=1).stderr
    landfs("reset", source.dir, "--state", source.state, status=None)
    assert "clone" in source.load(status=1).stderr
    shutil.copytree(original / "_landfs", source.table / "_landfs")
    source.load()
    assert ids(source) == [1, 2, 3]
    shutil.rmtree(source.state)
    source.load()
    assert ids(source) == [1, 2, 3]
