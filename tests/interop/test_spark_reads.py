"""Delta on Spark reads what landfs writes."""

import json

import pyarrow.parquet as pq
import pytest
from harness import landfs
from tables import json_file, respell_as_first_release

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
