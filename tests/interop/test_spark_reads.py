"""Delta on Spark reads what landfs writes."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from columnar import as_parquet, every_type, plain
from harness import landfs
from tables import json_file, log_actions, respell_as_first_release

SITES = ["Zürich", "a$b&c", "日本\u3000語", "a:b 50%", "é" * 100, "Bern"]


@pytest.mark.parametrize(("column", "is_old"), [("år$&:#", False), ("år$&", True)])
def test_sparks_vacuum_keeps_every_live_file(source, spark, column, is_old):
    sites = ["Zürich", "Bern"] if is_old else SITES
    source.put("a.json", json_file(*({"id": "1", column: site} for site in sites)))
    source.load(partitionBy=column)
    if is_old:
        respell_as_first_release(source.table)
        landfs("optimize", source.table)
    spark.sql("VACUUM $t RETAIN 0 HOURS", source.table)
    assert len(list(source.table.glob("*/*.parquet"))) == len(sites) + is_old  # and the checkpoint
    rows = spark.sql(f"SELECT id, `{column}` AS site FROM $t", source.table)
    assert sorted(row["site"] for row in rows) == sorted(sites)


@pytest.mark.parametrize("mode", ["LEGACY", "EXCEPTION"])
def test_old_dates_are_gregorian_whatever_sparks_settings(source, each_spark, mode):
    source.put("a.csv", "day,at\n0001-01-01,1500-03-01T12:00:00Z\n")
    source.load(schemaHints="day DATE, at TIMESTAMP")
    each_spark.sql(f"SET spark.sql.parquet.datetimeRebaseModeInRead = {mode}")
    rows = each_spark.sql("SELECT string(day) AS day, string(at) AS at FROM $t", source.table)
    each_spark.sql("RESET spark.sql.parquet.datetimeRebaseModeInRead")
    assert rows == [{"day": "0001-01-01", "at": "1500-03-01 12:00:00"}]


def test_a_checkpoint_keeps_statistics_that_spark_held_only_as_a_struct(source, spark):
    spark.sql(
        "CREATE TABLE $t USING delta TBLPROPERTIES (delta.checkpoint.writeStatsAsJson = false, "
        "delta.checkpoint.writeStatsAsStruct = true, delta.checkpointInterval = 1) AS SELECT 7L AS n, 1.50 AS m, "
        "DATE '2027-01-02' AS day, TIMESTAMP '2027-01-02 03:04:05.678' AS at, named_struct('s', 'x') AS nested",
        source.table,
    )
    spark.sql("COMMENT ON TABLE $t IS 'makes a checkpoint'", source.table)
    source.put("a.csv", "n\n8\n")
    source.load(includeExistingFiles=True, maintenance=False)
    adds = pq.read_table(max(source.table.glob("_delta_log/*.checkpoint.parquet")))["add"].drop_null().to_pylist()
    assert len(adds) == 2
    bounds = {"n": 7, "m": 1.5, "day": "2027-01-02", "at": "2027-01-02T03:04:05.678Z", "nested": {"s": "x"}}
    stats = json.loads(adds[0]["stats"])
    assert (stats["numRecords"], stats["minValues"], stats["maxValues"]) == (1, bounds, bounds)
    assert spark.sql("SELECT n FROM $t WHERE at = '2027-01-02 03:04:05.678' AND m = 1.5", source.table) == [{"n": 7}]


def test_every_type_codec_and_encoding_is_read_value_for_value(source, each_spark):
    table = every_type(1500)
    settings = [(codec, "portable") for codec in ("snappy", "zstd", "gzip", "lz4", "none")] + [("snappy", "compact")]
    for codec, encodings in settings:
        source.put(f"{codec}-{encodings}.parquet", as_parquet(table))
        source.load(compression=codec, parquetEncodings=encodings)
    rows = each_spark.sql(
        f"SELECT {', '.join(table.column_names)} FROM $t ORDER BY _ingest.file_name, _ingest.row_index", source.table
    )
    assert plain(rows) == plain(table.to_pylist() * len(settings))


def test_partition_values_of_every_type_are_read_and_filtered(source, each_spark):
    moment = dt.datetime(2027, 1, 2, 3, 4, 5, 6)
    values = {
        "s": pa.array(["50% é/=:", None]),
        "b": pa.array([True, None]),
        "y": pa.array([-8, None], pa.int8()),
        "l": pa.array([2**62, None]),
        "f": pa.array([0.1, None], pa.float32()),
        "x": pa.array([-1e-300, None]),
        "m": pa.array([Decimal("-1.50"), None]),
        "d": pa.array([dt.date(1, 1, 1), None]),
        "t": pa.array([moment, None], pa.timestamp("us", "UTC")),
        "local": pa.array([moment, None]),
    }
    table = pa.table({"id": [1, 2], "stored_local": values["local"], **values})
    source.put("a.parquet", as_parquet(table))
    source.load(partitionBy=",".join(values))
    chosen = "(t = '2027-01-02 03:04:05.000006' AND stored_local = local) OR s IS NULL"
    rows = each_spark.sql(f"SELECT {', '.join(table.column_names)} FROM $t WHERE {chosen} ORDER BY id", source.table)
    assert plain(rows) == plain(table.to_pylist())


def test_widened_and_new_columns_and_landfs_own_are_read(source, each_spark):
    options = {"schemaEvolutionMode": "addNewColumnsWithTypeWidening", "expect.small": "quarantine n < 9"}
    source.put("a.parquet", as_parquet(pa.table({"n": pa.array([1], pa.int8()), "s": [[{"a": 1}]]})))
    source.load(**options)
    source.put(
        "b.parquet",
        as_parquet(pa.table({"n": pa.array([70_000], pa.int32()), "s": [[{"a": 2, "b": "x"}]], "New One": ["y"]})),
    )
    source.load(**options)
    rows = each_spark.sql("SELECT n, s, New_One, _quarantine, _ingest.file_name FROM $t ORDER BY n", source.table)
    assert [[*row.values()] for row in rows] == [
        [1, [{"a": 1, "b": None}], None, None, "a.parquet"],
        [70_000, [{"a": 2, "b": "x"}], "y", "small", "b.parquet"],
    ]


def test_a_variant_is_read_and_has_no_annotation_that_spark_4_0_would_refuse(source, spark):
    records = [{"id": 2**40, "none": None, "on": True, "tags": ["a", "x" * 99], "user": {"é": -1}}, {"f": 1e100}]
    source.put("a.json", json_file(*records))
    source.load(singleVariantColumn="v")
    assert "Variant" not in str(pq.ParquetFile(next(source.table.glob("*.parquet"))).schema)
    rows = spark.sql("SELECT to_json(v) AS v FROM $t ORDER BY _ingest.row_index", source.table)
    assert [json.loads(row["v"]) for row in rows] == records


def test_a_stream_sees_each_row_once_through_compaction_moves_and_checkpoints(source, each_spark, tmp_path):
    def stream():
        each_spark.run(
            "spark.readStream.format('delta').load(table).select('id').writeStream.trigger(availableNow=True)"
            ".start(f'{folder}/sink', 'parquet', checkpointLocation=f'{folder}/progress').awaitTermination()",
            table=str(source.table),
            folder=str(tmp_path),
        )
        return sorted(int(n) for path in tmp_path.glob("sink/*.parquet") for n in pq.read_table(path)["id"].to_pylist())

    source.put("0.csv", "id,site\n0,Zürich\n")
    source.load(partitionBy="site", **{"tableProperty.delta.checkpointInterval": 5})
    respell_as_first_release(source.table)
    assert stream() == [0]
    for n in range(1, 25):
        source.put(f"{n}.csv", f"id,site\n{n},Zürich\n")
    source.load(maxFilesPerTrigger=1)
    landfs("optimize", source.table)
    assert len(log_actions(source.table, "remove")) >= 25
    assert stream() == list(range(25))
