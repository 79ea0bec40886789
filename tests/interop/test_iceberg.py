"""Iceberg's readers see the rows that Delta's do, whatever happens to the table."""

import itertools
import json
import random
import shutil
from functools import partial

import pyarrow.parquet
import pytest
from deltalake import write_deltalake
from fixture_spark import SparkError
from harness import flags, landfs
from iceberg_readers import Lake, ordered
from stores import Local
from tables import json_file

WIDENING = {"inferColumnTypes": True, "schemaEvolutionMode": "addNewColumnsWithTypeWidening"}
NO_RETENTION = {"tableProperty.delta.deletedFileRetentionDuration": "interval 0 seconds"}


class Feed(Lake):
    def __init__(self, cloud, kind="local", **options):
        super().__init__(cloud.store(kind))
        self.source, self.options = Local(cloud.folder / "source"), {"iceberg": True, **options}
        self.loader = cloud.loader(self.source.root, self.url)

    def load(self, name, *records, status=0, **options):
        self.source.put(name, json_file(*records))
        return self.loader.load(status, **self.options | options)

    def put_parquet(self, name, **columns):
        self.source.root.mkdir(exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.table(columns), self.source.root / name)
        self.loader.load(**self.options)


def spark_rows(spark, name, where):
    """`name` is a catalog's, or a path."""
    code = "result = [row.asDict(True) for row in spark.read.format('iceberg').load(name).where(where).collect()]"
    return ordered(spark.run(code, name=name, where=where))


def by_path(spark, feed):
    return [partial(spark_rows, spark, f"{feed.url}/_iceberg")]


@pytest.mark.parametrize("kind", ["local", "minio"])
def test_every_reader_follows_a_table_through_its_life(cloud, rest_catalog, iceberg_spark, kind):
    feed = Feed(cloud, kind, partitionBy="city", **rest_catalog.options, **WIDENING, **NO_RETENTION)
    readers = [partial(spark_rows, iceberg_spark, f"rest.{rest_catalog.name}")]
    feed.load("a.json", {"id": 1, "city": "Zürich", "n": 1}, {"id": 2, "city": "a b/c%", "n": 2}, {"id": 3})
    feed.check(3, "city = 'Zürich'", "city IS NULL", readers=readers)

    feed.load("b.json", {"id": 4, "city": "Zürich", "to": {"x": 1}, "tags": ["a"]})
    feed.load("c.json", {"id": 5, "city": "Zürich", "to": {"x": 2, "y": "new"}, "tags": []})
    feed.check(5, "id > 4", readers=readers)
    assert len(list(feed.table().scan(row_filter="id > 4").plan_files())) == 1

    feed.load("d.json", {"id": 2**40, "city": "Oslo", "n": 0.5})
    feed.check(6, "id > 4", "n < 1.5", readers=readers)

    feed.loader.verb("retract", feed.source.root / "b.json")
    feed.check(5, "id > 4")
    settings = [f"-o{name}={value}" for name, value in rest_catalog.options.items()]
    landfs("optimize", feed.url, *settings)
    assert "Deleted 0 files" not in landfs("vacuum", feed.url, *settings).stdout
    feed.check(5, "city = 'Zürich' AND id > 1", readers=readers)
    assert len(feed.table().snapshots()) == 1
    # The hint, the metadata, its list and its manifests are all that is left.
    manifests = feed.table().current_snapshot().manifests(feed.table().io)
    assert len(feed.store.keys("table/_iceberg/metadata/")) == 3 + len(manifests)


VALUES = {
    "BOOLEAN": (False, True),
    "TINYINT": (-128, 127),
    "SMALLINT": (-300, 300),
    "INT": (-(2**31), 2**31 - 1),
    "BIGINT": (-(2**63) + 1, 2**63 - 1),
    "FLOAT": (-1.5, 0.25),
    "DOUBLE": (-(2.0**100), 0.5),  # pyiceberg reads a partition's double as a float
    "DECIMAL(9,2)": ("-1.28", "1.28"),
    "DECIMAL(18,0)": ("-999999999999999999", "128"),
    "DECIMAL(38,10)": ("-1234567890123456789012345678.0123456789", "0.0000000001"),
    "DATE": ("1969-12-31", "9999-12-31"),
    "TIMESTAMP": ("1969-12-31T23:59:59.999999+00:00", "2024-02-29T12:00:00.000001+00:00"),
    "TIMESTAMP_NTZ": ("1969-12-31T23:59:59.999999", "2024-02-29T12:00:00.000001"),
    "STRING": ("a" * 100, "é" * 100),
}
DUCKDB_TYPES = {"TIMESTAMP": "TIMESTAMPTZ", "TIMESTAMP_NTZ": "TIMESTAMP"}
NAMES = {kind: f"c{number}" for number, kind in enumerate(VALUES)}


def load_every_type(feed, **options):
    hints = ", ".join(f"{name} {kind}" for kind, name in NAMES.items())
    hints += ", raw BINARY, deep MAP<STRING,ARRAY<STRUCT<x: INT>>>"
    for side in (0, 1):
        record = {NAMES[kind]: values[side] for kind, values in VALUES.items()}
        others = {"raw": "AP8=", "deep": {"k": [{"x": side}, None]}, "odd name.é": "x"}
        feed.load(f"{side}.json", record | others, schemaHints=hints, **options)
    feed.load("nulls.json", {"raw": "AA=="}, schemaHints=hints, **options)
    assert not any(row["_rescued_data"] for row in feed.delta())


@pytest.mark.parametrize("partitioned", [False, True], ids=["columns", "partitions"])
def test_every_type_is_read_and_prunes_the_right_files(cloud, iceberg_spark, partitioned):
    feed = Feed(cloud)
    kinds = [kind for kind in VALUES if kind != "STRING" or not partitioned]
    load_every_type(feed, **{"partitionBy": ",".join(NAMES[kind] for kind in kinds)} if partitioned else {})
    feed.check(3, readers=by_path(iceberg_spark, feed))
    table, rows = feed.table(), feed.delta()
    for kind in kinds:
        for side, value in enumerate(VALUES[kind]):
            literal = f"'{value}'" if isinstance(value, str) else f"{value:f}" if kind == "DOUBLE" else value
            scan = table.scan(row_filter=f"{NAMES[kind]} = {literal}")
            assert ordered(scan.to_arrow()) == [rows[side]], (kind, value)
            assert len(list(scan.plan_files())) == 1 or kind == "BOOLEAN", (kind, value)
        name, (low, high) = (
            NAMES[kind],
            (f"CAST('{value}' AS {DUCKDB_TYPES.get(kind, kind)})" for value in VALUES[kind]),
        )
        for where, expected in ((f"= {low}", 0), (f"< {high}", 0), (f"> {low}", 1), ("IS NULL", 2)):
            assert feed.duckdb(f"{name} {where}") == [rows[expected]], (kind, where)
    # Bounds are rounded, so they must not pass for the extremes.
    code = "result = spark.read.format('iceberg').load(name).selectExpr(f'max({column})').first()[0]"
    assert iceberg_spark.run(code, name=f"{feed.url}/_iceberg", column=NAMES["TIMESTAMP"]).microsecond == 1


def test_every_widening_is_read(cloud, iceberg_spark):
    feed = Feed(cloud, **WIDENING)
    decimal, one = pyarrow.decimal128, partial(pyarrow.array, [1])
    promoted = {"a": ("int8", "int64"), "b": ("int32", "int64"), "c": ("float32", "float64")}
    promoted |= {"d": (decimal(9, 2), decimal(15, 2)), "e": (decimal(9, 2), decimal(30, 2))}
    rewritten = {"f": ("int32", "float64"), "g": ("int64", decimal(25, 2)), "h": (decimal(9, 2), decimal(12, 4))}

    def columns(promotion, rewriting):
        made = {name: one(kinds[promotion]) for name, kinds in promoted.items()}
        made |= {name: one(kinds[rewriting]) for name, kinds in rewritten.items()}
        made["i"] = one("timestamp[us]" if rewriting else "date32")
        return made | {"j": pyarrow.array([[1]], pyarrow.list_(pyarrow.float64() if rewriting else pyarrow.int32()))}

    feed.put_parquet("1.parquet", **columns(0, 0))
    files = set(feed.store.table("table").file_uris())
    feed.put_parquet("2.parquet", **columns(1, 0))
    assert files < set(feed.store.table("table").file_uris())
    feed.check(2, readers=by_path(iceberg_spark, feed))
    assert feed.duckdb("b = 1 AND c < 2 AND d < 2 AND e < 2") == feed.delta()
    feed.put_parquet("3.parquet", **columns(1, 1))
    feed.check(3, readers=by_path(iceberg_spark, feed))
    assert not any(row["_rescued_data"] for row in feed.delta())
    where = "b = 1 AND c < 2 AND e < 2 AND f = 1 AND g > 0"
    assert feed.pyiceberg(where) == feed.duckdb(where) == feed.delta()


def test_it_can_be_turned_on_for_an_existing_table_and_follows_other_writers(cloud):
    feed = Feed(cloud, **WIDENING)
    feed.load("a.json", {"id": 1, "n": 1}, {"id": 2, "n": 2}, iceberg=False)
    feed.load("b.json", {"id": 3, "n": 0.5}, iceberg=False)
    assert not feed.store.keys("table/_iceberg")
    feed.loader.load(**feed.options)
    feed.check(3, "n < 1.5")

    other = Feed(cloud)
    other.key, other.url = "other", other.store.url("other")
    other.loader = cloud.loader(other.source.root, other.url, "other-state")
    other.loader.load(iceberg=True)
    delta = other.store.table("other")
    delta.delete("id = '1'")
    write_deltalake(delta, delta.to_pyarrow_table().slice(0, 1), mode="append")
    delta.optimize.compact()
    other.options = {}  # a table that has the metadata keeps it
    other.load("c.json", {"id": 4})
    other.check(4, "id = '4'")
    other.store.table("other").restore(0)
    landfs("vacuum", other.url)
    other.check(3, "id = '1'")


def test_spark_cannot_write_to_it_by_its_path(cloud, iceberg_spark):
    feed = Feed(cloud)
    feed.load("a.json", {"id": 1})
    code = "spark.read.format('iceberg').load(name).write.format('iceberg').mode('append').save(name)"
    with pytest.raises(SparkError, match="cannot relocate metadata"):
        iceberg_spark.run(code, name=f"{feed.url}/_iceberg")
    feed.check(1)


@pytest.mark.parametrize("kind", ["local", "minio"])
def test_a_fleet_keeps_one_history(cloud, rest_catalog, kind):
    lake = Lake(cloud.store(kind))
    loaders = [cloud.loader(cloud.folder / f"host{host}", lake.url, f"state{host}") for host in range(4)]
    for host, loader in enumerate(loaders):
        for number in range(8):
            Local(loader.source).put(f"{number}.csv", f"id,own{host}\n{host}-{number},{host}\n")
    running = [loader.start(maxFilesPerTrigger=1, **rest_catalog.options) for loader in loaders]
    assert [process.wait() for process in running] == [0] * 4, [loader.log() for loader in loaders]
    lake.check(32, "own2 = '2'")
    entry = rest_catalog.client().load_table(rest_catalog.name)
    assert entry.current_snapshot().snapshot_id == lake.metadata()["current-snapshot-id"]


@pytest.mark.parametrize("damage", ["hint", "stale hint", "metadata", "list", "manifest", "all", "moved", "log"])
def test_damage_is_mended_from_the_log(cloud, damage):
    feed = Feed(cloud)
    for number in range(3):
        feed.load(f"{number}.json", {"id": number})
    folder = feed.store.root / "table/_iceberg/metadata"
    if damage == "stale hint":
        (folder / "version-hint.text").write_text("1")
    elif damage == "all":
        shutil.rmtree(folder)
    elif damage == "moved":
        (feed.store.root / "table").rename(feed.store.root / "moved")
        feed = Lake(feed.store, "moved")
    elif damage == "log":  # as a backup would leave it
        (feed.store.root / "table/_delta_log/00000000000000000002.json").unlink()
        feed.store.table("table").delete("id = '0'")
    else:
        (path,) = folder.glob({"hint": "version-*", "metadata": "v3.*"}.get(damage, f"3-{damage}-*"))
        path.write_bytes(path.read_bytes()[:-1])
    landfs("optimize", feed.url, "-o", "iceberg=true")
    feed.check(1 if damage == "log" else 3)


@pytest.mark.parametrize("effect", ["fail", "stop"], ids=["error", "power cut"])
def test_it_catches_up_after_a_fault_at_each_call(make_recorded_disk, effect):
    """In between, readers see one whole version or the other."""

    def load(name, **fault):
        lake.store.put(f"source/{name}.csv", f"id,{name}\n{name},x\n")
        disk.sync(disk.root, disk.root / "source", disk.root / f"source/{name}.csv")
        return disk.run("load", disk.root / "source", lake.url, "--state", disk.root / "state", *options, **fault)

    def luck(path):
        return "source" in path.parts or rng.random() < 0.5

    options, behind = flags({"settle": 0, "iceberg": True}), 0
    for number in itertools.count(1):
        disk, rng = make_recorded_disk(), random.Random(number)
        lake = Lake(Local(disk.root))
        assert load("a").returncode == 0
        load("b", calls="write sync link rename", at=number, effect=effect)
        if disk.calls() < number:
            break
        if effect == "stop":
            disk.cut_power(luck)
        seen = [row["id"] for row in lake.pyiceberg()]
        assert seen in (["a"], ["a", "b"])
        behind += len(seen) < len(lake.delta())
        assert (
            disk.run("load", disk.root / "source", lake.url, "--state", disk.root / "state", *options).returncode == 0
        )
        assert lake.pyiceberg() == lake.delta() and len(lake.delta()) == 2
    assert behind > 2


def test_the_cost_of_a_commit_does_not_grow(cloud):
    feed = Feed(cloud, maintenance="off", maxFilesPerTrigger=1)
    for number in range(200):
        feed.source.put(f"{number:03}.csv", f"id\n{number:03}\n")
    feed.loader.load(**feed.options)
    written = [0] * 201
    for path in (feed.store.root / "table/_iceberg/metadata").glob("*[0-9]*"):
        written[int(path.name.lstrip("v").replace(".", "-").split("-")[0])] += path.stat().st_size
    assert sum(written[129:193]) < 1.15 * sum(written[65:129])
    table = feed.table()
    assert len(table.current_snapshot().manifests(table.io)) < 22 and len(table.snapshots()) == 20
    assert feed.duckdb() == feed.delta() and len(list(table.scan(row_filter="id = '007'").plan_files())) == 1
    assert table.scan(snapshot_id=table.snapshots()[0].snapshot_id).count() == 181


def test_what_iceberg_cannot_describe_is_refused_and_holds_up_no_rows(cloud):
    feed = Feed(cloud)
    assert "v is a VARIANT" in feed.load("a.json", {"v": 1}, schemaHints="v VARIANT", status=1).stderr
    assert not feed.store.keys("table/_iceberg") and len(feed.store.keys("table/_delta_log/0")) == 1

    vectors = Lake(feed.store, "vectors")
    write_deltalake(vectors.url, pyarrow.table({"v": ["0"]}), configuration={"delta.enableDeletionVectors": "true"})
    done = cloud.loader(feed.source.root, vectors.url, "other").load(1, iceberg=True, includeExistingFiles=True)
    assert "the table has deletion vectors" in done.stderr and not feed.store.keys("vectors/_iceberg")
    assert json.loads(landfs("show", vectors.url, "--json").stdout.splitlines()[-1])["v"] == "1"


def test_it_follows_a_merge_an_erasure_a_rebuild_and_a_snapshot(cloud):
    feed = Feed(cloud, inferColumnTypes=True, writeMode="merge", keys="id")
    feed.load("a.json", {"id": 1, "city": "Oslo"}, {"id": 2, "city": "Oslo"}, {"id": 3, "city": "Rome"})
    feed.load("b.json", {"id": 2, "city": "Bern"}, {"id": 4, "city": "Bern"})
    feed.check(4, "city = 'Bern'")
    landfs("erase", feed.url, "--where", "id = 3")
    feed.check(3, "id > 1")
    feed.loader.verb("rebuild", feed.source.root, "--restore-deleted", "-oschemaHints=id STRING", "-opartitionBy=city")
    feed.check(4, "id = '2'", "city = 'Bern'")
    feed.load("c.json", {"id": "x", "city": "Kyiv"}, {"id": "y", "city": "Oslo"}, writeMode="snapshot")
    feed.check(2, "id = 'x'")
