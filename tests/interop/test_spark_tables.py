"""landfs carries on in tables that Spark made or altered."""

import os

import pyarrow.parquet as pq
import pytest
from harness import json_lines, landfs
from secrecy import holders
from tables import last_version, log_actions, shown

EVERY_FEATURE = (
    "delta.enableDeletionVectors = true, delta.enableRowTracking = true, delta.enableChangeDataFeed = true, "
    "delta.enableInCommitTimestamps = true, delta.checkpointPolicy = 'v2'"
)


def selected(spark, source, columns):
    return sorted(tuple(row.values()) for row in spark.sql(f"SELECT {columns} FROM $t", source.table))


def act(source, verb, name):
    return landfs(verb, source.dir / name, "--state", source.state)


@pytest.mark.parametrize(
    ("engine", "mapping", "layout"),
    [("spark", "id", "CLUSTER BY (id)"), ("spark3", "name", "PARTITIONED BY (`the site`)")],
)
def test_landfs_adopts_loads_corrects_and_compacts_a_table_with_every_feature(source, request, engine, mapping, layout):
    spark = request.getfixturevalue(engine)
    spark.sql(
        f"CREATE TABLE $t (id BIGINT, `the site` STRING, note STRING) USING delta {layout} "
        f"TBLPROPERTIES (delta.columnMapping.mode = '{mapping}', {EVERY_FEATURE})",
        source.table,
    )
    spark.sql("INSERT INTO $t SELECT id, 'Zürich', 'old' FROM range(3)", source.table)
    source.put("old.csv", "id,the site,note\n0,Zürich,old\n1,Zürich,old\n2,Zürich,old\n")
    landfs("adopt", source.dir, source.table, "--state", source.state, "--before", "2100-01-01")
    for name, first in (("a", 10), ("b", 20), ("c", 30)):
        source.put(
            f"{name}.csv", "id,the site,note,extra\n" + "".join(f"{first + n},Zürich,{name},x\n" for n in range(3))
        )
    source.load()
    spark.sql("DELETE FROM $t WHERE id IN (1, 11, 21)", source.table)
    assert any("deletionVector" in add for add in log_actions(source.table, "add"))
    live = [0, 2, 10, 12, 20, 22, 30, 31, 32]
    assert shown(source.table, "id", "the site") == [(n, "Zürich") for n in live]
    identities = "id, _metadata.row_id, _metadata.row_commit_version"
    before, start = selected(spark, source, identities), last_version(source.table)
    assert len({row_id for _, row_id, _ in before}) == len(live)

    act(source, "retract", "a.csv")
    act(source, "reload", "c.csv")
    landfs("optimize", source.table)
    after = selected(spark, source, identities)
    assert after[:4] == [row for row in before if row[0] in (0, 2, 20, 22)]
    assert [row[0] for row in after[4:]] == [30, 31, 32] and len({row[1] for row in before + after}) == len(live) + 3
    changes = spark.sql(f"SELECT id, note, _change_type FROM table_changes('$t', {start + 1})", source.table)
    assert sorted(tuple(row.values()) for row in changes) == [(10, "a", "delete"), (12, "a", "delete")] + [
        (n, "c", change) for n in (30, 31, 32) for change in ("delete", "insert")
    ]

    spark.sql("ALTER TABLE $t RENAME COLUMN note TO remark", source.table)
    spark.sql("ALTER TABLE $t DROP COLUMN extra", source.table)
    source.put("d.csv", "id,the site,remark,extra\n40,Zürich,d,new\n")
    source.load()
    landfs("optimize", source.table)
    expected = [(n, {0: "old", 2: "b", 3: "c"}[n // 10], None) for n in (0, 2, 20, 22, 30, 31, 32)] + [(40, "d", "new")]
    assert selected(spark, source, "id, remark, extra") == shown(source.table, "id", "remark", "extra") == expected
    assert spark.sql("SELECT id FROM $t WHERE id > 35 AND _ingest.file_name = 'd.csv'", source.table) == [{"id": 40}]
    landfs("verify", source.dir, "--state", source.state)


def test_deletion_vectors_of_every_form_are_followed(source, spark):
    source.put("a.csv", "n\n" + "".join(f"{n}\n" for n in range(300_000)))
    source.load(inferColumnTypes=True, threads=1)
    spark.sql("ALTER TABLE $t SET TBLPROPERTIES (delta.enableDeletionVectors = true)", source.table)
    # A list, plain bits and runs, each in a container of its own.
    gone = "n IN (5, 7) OR (n BETWEEN 70000 AND 130000 AND n % 3 = 0) OR n BETWEEN 140000 AND 280000"
    spark.sql(f"DELETE FROM $t WHERE {gone}", source.table)
    (expected,) = spark.sql("SELECT count(*) AS rows, sum(n) AS total FROM $t", source.table)
    assert json_lines(landfs("show", source.table.parent, "--json").stdout)[0]["rows"] == expected["rows"]
    source.put("b.csv", "n\n0\n")
    source.load()
    landfs("optimize", source.table)
    merged = pq.read_table(source.table / log_actions(source.table, "add")[-1]["path"], columns=["n"])["n"].to_pylist()
    assert (len(merged) - 1, sum(merged)) == (expected["rows"], expected["total"])


def test_a_void_column_and_sparks_checksum_files_do_no_harm(source, spark):
    spark.sql(
        "CREATE TABLE $t USING delta TBLPROPERTIES (delta.checkpointInterval = 1) AS SELECT '1' AS id, null AS nothing",
        source.table,
    )
    spark.sql("COMMENT ON TABLE $t IS 'makes a checkpoint'", source.table)
    assert (source.table / "_delta_log/._last_checkpoint.crc").exists()
    source.put("a.csv", "id,nothing\n2,something\n")
    source.load(includeExistingFiles=True)
    landfs("optimize", source.table)
    assert not (source.table / "_delta_log/._last_checkpoint.crc").exists()
    assert "nothing" in (schema := landfs("show", source.table, "--schema").stdout) and "VOID" in schema
    assert shown(source.table, "id", "nothing") == [("1", None), ("2", None)]
    rescued = "id, typeof(nothing), get_json_object(_rescued_data, '$.nothing')"
    assert selected(spark, source, rescued) == [("1", "void", None), ("2", "void", "something")]


@pytest.mark.parametrize(
    ("engine", "mapping"), [("spark", "id"), pytest.param("spark3", "name", marks=pytest.mark.soak)]
)
def test_spark_reads_a_table_with_every_feature_after_a_merge_an_erasure_and_a_rebuild(
    source, request, engine, mapping
):
    spark, secret = request.getfixturevalue(engine), "zz-078-05-1120"
    spark.sql(
        "CREATE TABLE $t (id BIGINT, note STRING) USING delta "
        f"TBLPROPERTIES (delta.columnMapping.mode = '{mapping}', delta.checkpointInterval = 2, {EVERY_FEATURE})",
        source.table,
    )
    source.put("a.csv", f"id,note\n1,old\n2,old\n3,{secret}\n4,{secret}\n5,old\n")
    source.load(writeMode="merge", keys="id")
    spark.sql(f"DELETE FROM $t WHERE id = 3 AND note = '{secret}'", source.table)
    spark.sql("COMMENT ON TABLE $t IS 'makes a checkpoint'", source.table)
    source.put("b.csv", "id,note\n2,new\n6,new\n")
    source.load(writeMode="merge", keys="id")
    merged = last_version(source.table)

    def changes():
        rows = spark.sql(f"SELECT id, note, _change_type FROM table_changes('$t', {merged})", source.table)
        return sorted(tuple(row.values()) for row in rows)

    expected = [(2, "new", "insert"), (2, "old", "delete"), (6, "new", "insert")]
    assert changes() == expected
    landfs("erase", source.table, "--where", f"note = '{secret}'", "--state", source.state)
    assert holders(secret, source.table) == [] and changes() == expected
    assert selected(spark, source, "id, note") == [(1, "old"), (2, "new"), (5, "old"), (6, "new")]

    landfs("rebuild", source.dir, "--state", source.state, "--restore-deleted")
    spark.run("spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()")
    spark.sql("DELETE FROM $t WHERE note > 'z'", source.table)
    assert selected(spark, source, "id, note") == [("1", "old"), ("2", "new"), ("5", "old"), ("6", "new")]


@pytest.mark.soak
def test_sparks_rules_hold_through_a_rebuild_and_its_updates_are_not_undone(source, spark):
    spark.sql(
        "CREATE TABLE $t (zip BIGINT, id BIGINT, site VARCHAR(4)) USING delta CLUSTER BY (id) "
        "TBLPROPERTIES (delta.columnMapping.mode = 'name', delta.enableDeletionVectors = true)",
        source.table,
    )
    source.put("a.csv", "zip,id,site\n007,1,Bern\n")
    source.put("b.csv", "zip,id,site\n8,2,Oslo\n")
    source.load(threads=1)
    spark.sql("UPDATE $t SET site = 'x' WHERE id = 2", source.table)
    spark.sql("OPTIMIZE $t", source.table)
    rebuild = ("rebuild", source.dir, "--state", source.state, "-oschemaHints=zip STRING")
    assert "b.csv: another engine has updated" in landfs(*rebuild, status=1).stderr
    act(source, "reload", "a.csv")
    landfs(*rebuild, "--restore-deleted")
    spark.sql("OPTIMIZE $t", source.table)
    assert selected(spark, source, "* EXCEPT (_rescued_data, _corrupt_record, _ingest)") == [
        ("007", 1, "Bern"),
        ("8", 2, "Oslo"),
    ]
    source.put("c.csv", "zip,id,site\n9,3,Zürich\n")
    assert "over 4 characters" in source.load(status=3).stdout


@pytest.mark.soak
def test_the_checkpoints_that_a_dropped_feature_protects_outlast_a_clean_up(source, spark):
    source.put("a.csv", "id\n1\n2\n")
    source.load()
    spark.sql("ALTER TABLE $t SET TBLPROPERTIES (delta.enableDeletionVectors = true)", source.table)
    spark.sql("ALTER TABLE $t DROP FEATURE deletionVectors", source.table)
    assert "checkpointProtection" in log_actions(source.table, "protocol")[-1]["writerFeatures"]
    protected = sorted(source.table.glob("_delta_log/*.checkpoint*.parquet"))
    source.put("b.csv", "id\n3\n")
    source.load()
    landfs("optimize", source.table)
    # All before the last protected checkpoint has expired, so a clean-up would have to stop in their midst.
    for entry in source.table.glob("_delta_log/0*"):
        if entry.name[:20] < protected[-1].name[:20]:
            os.utime(entry, (1e9, 1e9))
    landfs("vacuum", source.table)
    assert len(protected) > 1 and all(checkpoint.exists() for checkpoint in protected)
    assert selected(spark, source, "id") == [("1",), ("2",), ("3",)]
