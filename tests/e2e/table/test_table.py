"""The table as other engines see it, and as landfs finds it after they have changed it."""

import datetime as dt
import json
import math
import operator
import os
import random
import shutil
import time
import uuid
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deliveries import ids
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake
from harness import json_lines, landfs
from tables import log_actions, query

NO_RETENTION = {
    "tableProperty.delta.deletedFileRetentionDuration": "interval 0 seconds",
    "tableProperty.delta.logRetentionDuration": "interval 0 seconds",
}


def deliver(source, numbers, **options):
    """One commit for each number."""
    for number in numbers:
        source.put(f"{number:04}.csv", f"id\n{number}\n")
    return source.load(maxFilesPerTrigger=1, **options)


def shown(source):
    return json_lines(landfs("show", source.table, "--json").stdout)


def log_files(source, pattern="*.json"):
    return sorted((source.table / "_delta_log").glob(pattern))


def commit_by_hand(source, *lines):
    version = int(log_files(source)[-1].stem) + 1
    (source.table / f"_delta_log/{version:020}.json").write_text("".join(json.dumps(line) + "\n" for line in lines))


def checkpoint_column(source, kind):
    rows = pq.read_table(log_files(source, "*.checkpoint.parquet")[-1]).column(kind).to_pylist()
    return [row for row in rows if row]


def test_a_new_table_has_the_protocol_that_every_reader_opens_and_is_closed_to_others(source):
    deliver(source, [1, 2])
    assert log_actions(source.table, "protocol") == [{"minReaderVersion": 1, "minWriterVersion": 2}]
    assert len(log_actions(source.table, "metaData")) == 1
    assert pl.read_delta(str(source.table))["id"].sort().to_list() == ["1", "2"]
    assert not [path for path in [source.table, *source.table.rglob("*")] if path.stat().st_mode & 0o007]


def test_an_empty_first_file_fixes_neither_the_schema_nor_the_partitioning(source):
    source.put("empty.csv", "")
    source.load(partitionBy="site")
    assert source.rows() == []
    source.put("a.csv", "id,site\n1,x\n")
    source.load(partitionBy="site")
    table = DeltaTable(source.table)
    assert [field.name for field in table.schema().fields][:2] == ["id", "site"]
    assert table.metadata().partition_columns == ["site"]
    assert source.data() == [{"id": "1", "site": "x"}]


def test_a_type_raises_the_protocol_only_when_it_arrives(source):
    hints = {"schemaHints": "at TIMESTAMP_NTZ"}
    deliver(source, [1])
    source.put("b.csv", "id,at\n2,2027-01-02 03:04:05\n")
    source.load(**hints)
    assert log_actions(source.table, "protocol")[1] == {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": ["timestampNtz"],
        "writerFeatures": ["appendOnly", "invariants", "timestampNtz"],
    }
    assert source.column("at") == [None, dt.datetime(2027, 1, 2, 3, 4, 5)]


def test_a_widened_column_is_recorded_and_its_old_files_compact(source):
    options = {"schemaEvolutionMode": "addNewColumnsWithTypeWidening"}
    for name, kind, value in [("a", pa.int32(), 1), ("b", pa.int64(), 2**40)]:
        pq.write_table(pa.table({"n": pa.array([value], kind)}), source.dir / f"{name}.parquet")
        source.load(**options)
    metadata = log_actions(source.table, "metaData")[-1]
    assert metadata["configuration"] == {"delta.enableTypeWidening": "true"}
    field = json.loads(metadata["schemaString"])["fields"][0]
    assert field["metadata"]["delta.typeChanges"] == [{"fromType": "integer", "toType": "long"}]
    assert log_actions(source.table, "protocol")[-1]["readerFeatures"] == ["typeWidening"]
    landfs("optimize", source.table)
    assert pq.read_table(source.table / log_actions(source.table, "add")[-1]["path"])["n"].to_pylist() == [1, 2**40]


def test_a_new_column_keeps_what_other_engines_put_in_the_metadata(source):
    deliver(source, [1])
    metadata = log_actions(source.table, "metaData")[0]
    schema = json.loads(metadata["schemaString"])
    schema["fields"][0]["metadata"] |= {"comment": "the key", "limit": 2**63 - 1, "tags": {"a": [1]}}
    metadata |= {"schemaString": json.dumps(schema), "description": "orders", "configuration": {"owner": "é"}}
    commit_by_hand(source, {"metaData": metadata})
    source.put("b.csv", "id,Order No\n2,x\n")
    source.load()
    after = log_actions(source.table, "metaData")[-1]
    fields = json.loads(after.pop("schemaString"))["fields"]
    del metadata["schemaString"]
    assert after == metadata
    assert fields[0] == schema["fields"][0]
    assert [field["name"] for field in fields[2:]] == ["_rescued_data", "_corrupt_record", "_ingest"]
    assert {"landfs.sourceName": "Order No", "landfs.origin": "b.csv"} in [field["metadata"] for field in fields]


@pytest.mark.parametrize(
    ("protocol", "properties", "field", "named"),
    [
        ({"minWriterVersion": 7, "writerFeatures": ["icebergCompatV2"]}, {}, {}, "icebergCompatV2"),
        ({"minReaderVersion": 3, "readerFeatures": ["catalogManaged"]}, {}, {}, "catalogManaged"),
        ({"minWriterVersion": 8}, {}, {}, "writer of version 8"),
        ({}, {"delta.setTransactionRetentionDuration": "interval 1 day"}, {}, "setTransactionRetentionDuration"),
        ({}, {}, {"delta.generationExpression": "uuid()"}, "uuid"),
        ({}, {}, {"CURRENT_DEFAULT": "current_user()"}, "current_user"),
        ({}, {}, {"delta.identity.start": 1}, "identityColumns"),
    ],
)
def test_a_feature_that_cannot_be_honoured_is_refused_by_name(source, protocol, properties, field, named):
    deliver(source, [1])
    metadata = log_actions(source.table, "metaData")[0]
    schema = json.loads(metadata["schemaString"])
    schema["fields"][0]["metadata"] |= field
    commit_by_hand(
        source,
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2, **protocol}},
        {"metaData": {**metadata, "configuration": properties, "schemaString": json.dumps(schema)}},
    )
    assert named in deliver(source, [2], status=1).stderr
    assert len(log_files(source)) == 2
    assert source.file("0002.csv")["ingestion_state"] == "ready"


def test_the_change_data_feed_of_another_engines_table_shows_what_was_loaded(source):
    write_deltalake(source.table, pa.table({"id": ["0"]}), configuration={"delta.enableChangeDataFeed": "true"})
    source.put("a.csv", "id,_Change_Type\n1,delete\n")
    source.load(includeExistingFiles=True)
    (change,) = pa.table(DeltaTable(source.table).load_cdf(starting_version=1).read_all()).to_pylist()
    assert (change["id"], change["_change_type"], change["_Change_Type_source"]) == ("1", "insert", "delete")


def test_a_table_property_that_would_break_readers_is_a_bad_setting(source):
    for name, value in [("delta.enableChangeDataFeed", "true"), ("delta.logRetentionDuration", "2d")]:
        assert name in source.load(status=2, **{f"tableProperty.{name}": value}).stderr


def test_rows_that_break_another_engines_not_null_are_not_committed(source):
    schema = pa.schema([pa.field("id", pa.string(), nullable=False), ("v", pa.string())])
    write_deltalake(source.table, pa.table({"id": ["0"], "v": ["x"]}, schema=schema))
    source.put("good.csv", "id,v\n1,a\n")
    source.put("null.csv", "id,v\n,b\n")
    source.put("absent.csv", "v\nc\n")
    source.load(includeExistingFiles=True, status=3)
    assert ids(source) == [0, 1]


def test_partition_values_of_every_type_read_back_before_and_after_compaction(source):
    texts = ["a:b", "50% /x=y?", "é+ #", "..", "é" * 40, None]
    expected = [
        {
            "id": n,
            "s": text,
            "d": dt.date(2027, 1, 2),
            "t": dt.datetime(2027, 1, 2, 3, 4, 5, 6, dt.UTC),
            "m": Decimal("1.50"),
            "b": True,
        }
        for n, text in enumerate(texts * 2)
    ]
    for half in (0, 6):
        pq.write_table(pa.Table.from_pylist(expected[half : half + 6]), source.dir / f"{half}.parquet")
        source.load(partitionBy="s,d,t,m,b")
    assert source.data() == expected
    landfs("optimize", source.table)
    assert source.data() == expected
    assert len(DeltaTable(source.table).file_uris()) == 6
    assert pl.read_delta(str(source.table)).sort("id")["s"].to_list() == texts * 2
    assert sorted((row["id"], row["s"], row["d"]) for row in shown(source)) == [
        (row["id"], row["s"], "2027-01-02") for row in expected
    ]


def test_stray_names_that_are_not_utf8_stop_neither_a_load_nor_vacuum(source):
    source.put("a.csv", "id\n1\n")
    source.load()
    folders = [source.table, source.table / "_delta_log", *source.table.glob("_landfs/*")]
    strays = [folder / ("0" * 20 + "x" * pad + os.fsdecode(b"\xfc")) for folder in folders for pad in (24, 53, 56)]
    for stray in strays:
        stray.touch()
    source.put("b.csv", "id\n2\n")
    source.load()
    landfs("vacuum", source.table)
    for stray in strays:
        stray.unlink()
    assert source.column("id") == ["1", "2"]


@pytest.mark.parametrize(("column", "value"), [("år#%", "007"), ("site", "é" * 120)])
def test_polars_refuses_a_folder_that_it_would_misread_and_reads_it_through_pyarrow(source, column, value):
    source.put("a.csv", f"id,{column}\n1,{value}\n")
    source.load(partitionBy=column)
    assert source.data() == [{"id": "1", column: value}]
    with pytest.raises(pl.exceptions.SchemaFieldNotFoundError):
        pl.read_delta(str(source.table))
    assert pl.read_delta(str(source.table), use_pyarrow=True)[column].to_list() == [value]


MOMENT = dt.datetime(2027, 1, 2, 3, 4, 5, tzinfo=dt.UTC)
EDGES = {
    "long": (pa.int64(), [-(2**63), 2**63 - 1, 2**53 + 1, 2**53, 0]),
    "text": (pa.string(), ["", "a" * 200, "a" * 200 + "b", "é" * 70, "\U0010ffff" * 40, "\ud7ff" * 40, 'q"\n']),
    "single": (pa.float32(), [0.10000000149011612, -2.5, 16777216.0]),
    "real": (pa.float64(), [0.1, 5e-324, -1e308, 0.0, math.inf, math.nan]),
    "money": (pa.decimal128(38, 2), [Decimal("123456789012345678901234567890123456.78"), Decimal("-0.01")]),
    "price": (pa.decimal128(18, 4), [Decimal("99999999999999.9999"), Decimal("99999999999999.9998"), Decimal(0)]),
    "day": (pa.date32(), [dt.date(1, 1, 1), dt.date(9999, 12, 31), dt.date(1969, 12, 31)]),
    "at": (pa.timestamp("us", "UTC"), [MOMENT + dt.timedelta(microseconds=n) for n in (0, 1, 999, -(2**51) - 1)]),
    "flag": (pa.bool_(), [True, False]),
}


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 12))])
def test_filtered_reads_equal_unfiltered_reads_filtered_afterwards(source, seed):
    rng = random.Random(seed)
    padding = {f"pad{n}": pa.array(["x", "y"]) for n in range(27 * (seed % 2))}
    for number in range(12):
        columns = {name: pa.array(rng.choices([*pool, None], k=2), kind) for name, (kind, pool) in EDGES.items()}
        table = pa.table({"id": [2 * number, 2 * number + 1], **padding, **columns})
        pq.write_table(table, source.dir / f"{number}.parquet")
    source.load(maxFilesPerTrigger=1, maintenance="off")
    stats = [json.loads(add["stats"]) for add in log_actions(source.table, "add")]
    assert len(stats) == 12 and any("minValues" in each for each in stats)

    table = DeltaTable(source.table)
    whole, scan = table.to_pyarrow_table(), pl.scan_delta(table)
    frame = scan.collect()
    assert whole.num_rows == frame.height == 24
    for name, (kind, pool) in EDGES.items():
        for value in pool:
            compare = rng.choice([operator.eq, operator.le, operator.ge, operator.gt])
            if value is math.nan:  # pyarrow takes any bounds to prove `x <= NaN`, whoever wrote them
                compare = operator.eq
            for_arrow = compare(pa.compute.field(name), pa.scalar(value, kind))
            for_polars = compare(pl.col(name), pl.lit(value, frame.schema[name]))
            found = table.to_pyarrow_table(columns=["id"], filters=for_arrow)["id"].to_pylist()
            assert sorted(found) == sorted(whole.filter(for_arrow)["id"].to_pylist()), for_arrow
            found = scan.filter(for_polars).select("id").collect()["id"].to_list()
            assert sorted(found) == sorted(frame.filter(for_polars)["id"].to_list()), for_polars
    found = [row["id"] for row in query(source.table, "select id from t where long >= 9007199254740993")]
    assert sorted(found) == sorted(frame.filter(pl.col("long") > 2**53)["id"].to_list())


def test_others_read_a_checkpoint_of_landfs_alone_and_find_their_own_txn_in_it(source):
    deliver(source, [1, 2], **NO_RETENTION)
    progress = CommitProperties(app_transactions=[Transaction("other", 2**62 + 1)])
    write_deltalake(
        source.table, pa.table({"id": ["3"]}), mode="append", schema_mode="merge", commit_properties=progress
    )
    landfs("optimize", source.table)
    landfs("vacuum", source.table)
    assert len(log_files(source)) == 1
    assert len(list(source.table.glob("*.parquet"))) == 1
    assert DeltaTable(source.table).transaction_version("other") == 2**62 + 1
    assert ids(source) == [1, 2, 3]
    assert pl.read_delta(str(source.table)).height == 3
    DeltaTable(source.table).delete("id = '3'")
    DeltaTable(source.table).create_checkpoint()
    assert ids(source) == [1, 2]


@pytest.mark.parametrize("parts", [1, 2])
def test_a_lost_ledger_is_rebuilt_through_another_engines_checkpoint(source, parts):
    deliver(source, [1, 2, 3], **NO_RETENTION)
    table = DeltaTable(source.table)
    table.delete("id = '2'")
    table.optimize.compact()
    table.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    DeltaTable(source.table).create_checkpoint()
    for commit in log_files(source)[:-1]:
        commit.unlink()
    if parts > 1:
        (whole,) = log_files(source, "*.checkpoint.parquet")
        rows = pq.read_table(whole)
        for number, part in enumerate([rows[:2], rows[2:]], 1):
            pq.write_table(part, whole.with_suffix(f".{number:010}.{parts:010}.parquet"))
        whole.unlink()
        (whole.parent / "_last_checkpoint").unlink()
    shutil.rmtree(source.state)
    deliver(source, [4])
    assert ids(source) == [1, 3, 4]
    assert sorted(row["id"] for row in shown(source)) == ["1", "3", "4"]


def test_a_checkpoint_that_lacks_a_part_is_passed_over(source):
    deliver(source, [1, 2, 3])
    DeltaTable(source.table).create_checkpoint()
    (whole,) = log_files(source, "*.checkpoint.parquet")
    rows = pq.read_table(whole)
    first_part = rows.filter(pa.compute.field("protocol").is_valid() | pa.compute.field("metaData").is_valid())
    pq.write_table(first_part, whole.with_suffix(f".{1:010}.{2:010}.parquet"))
    whole.unlink()
    shutil.rmtree(source.state)
    deliver(source, [4])
    assert sorted(row["id"] for row in shown(source)) == ["1", "2", "3", "4"]


def make_v2_checkpoint(source, suffix):
    """In place of the whole log before the last commit, with a sidecar for each data file. Returns the sidecars."""
    lists = {"readerFeatures": ["v2Checkpoint"], "writerFeatures": ["v2Checkpoint"]}
    protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **lists}}
    DeltaTable(source.table).create_checkpoint()
    (classic,) = log_files(source, "*.checkpoint.parquet")
    rows = pq.read_table(classic)
    commit_by_hand(source, protocol)
    *earlier, last = log_files(source)
    lines = [{"checkpointMetadata": {"version": int(last.stem)}}, protocol]
    lines += [{kind: log_actions(source.table, kind)[-1]} for kind in ("metaData", "txn")]
    for path in [*earlier, classic, classic.with_name("_last_checkpoint")]:
        path.unlink()

    adds = rows.select(["add", "remove"]).filter(pa.compute.field("add").is_valid())
    sidecars = [last.parent / f"_sidecars/{uuid.uuid4()}.parquet" for _ in range(adds.num_rows)]
    sidecars[0].parent.mkdir()
    for number, path in enumerate(sidecars):
        pq.write_table(adds[number : number + 1], path)
        spelled = path.name if number else path.as_uri()
        lines.append({"sidecar": {"path": spelled, "sizeInBytes": path.stat().st_size, "modificationTime": 0}})
    if suffix.endswith(".json"):
        last.with_suffix(suffix).write_text("".join(json.dumps(line) + "\n" for line in lines))
    else:
        fields = [rows.field(kind) for kind in ("protocol", "metaData", "txn")]
        fields += [(kind, pa.scalar(line[kind]).type) for line in (lines[0], lines[-1]) for kind in line]
        pq.write_table(pa.Table.from_pylist(lines, pa.schema(fields)), last.with_suffix(suffix))
    return sidecars


def queried_ids(source):
    return sorted(int(row["id"]) for row in query(source.table, "select id from t"))


@pytest.mark.parametrize("form", ["{}.json", "{}.parquet", "parquet"])
def test_a_lost_ledger_is_rebuilt_through_a_v2_checkpoint_and_its_files_are_carried_on(source, form):
    deliver(source, [1, 2, 3], **NO_RETENTION)
    sidecars = make_v2_checkpoint(source, ".checkpoint." + form.format(uuid.uuid4()))
    assert queried_ids(source) == [1, 2, 3]
    shutil.rmtree(source.state)
    deliver(source, [4])
    assert queried_ids(source) == [1, 2, 3, 4]

    hidden = sidecars[1].rename(sidecars[1].with_suffix(".hidden"))
    assert "no checkpoint that can be read" in landfs("vacuum", source.table, status=1).stderr
    hidden.rename(sidecars[1])
    landfs("optimize", source.table)
    landfs("vacuum", source.table)
    assert len(log_files(source, "0*")) == 2
    assert len(list(source.table.glob("*.parquet"))) == 1
    assert queried_ids(source) == [1, 2, 3, 4]


def test_a_checkpoint_carries_deletion_vectors_and_domains(source):
    deliver(source, [1, 2, 3])
    add = log_actions(source.table, "add")[0]
    vector = {"storageType": "u", "pathOrInlineDv": "a" * 20, "offset": 1, "sizeInBytes": 34, "cardinality": 1}
    features = ["deletionVectors", "domainMetadata", "inCommitTimestamp"]
    future = int(time.time() * 1000) + 10**9
    commit_by_hand(
        source,
        {"commitInfo": {"inCommitTimestamp": future}},
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": features[:1],
                "writerFeatures": features,
            }
        },
        {
            "metaData": {
                **log_actions(source.table, "metaData")[0],
                "configuration": {"delta.enableInCommitTimestamps": "true"},
            }
        },
        {"add": {**add, "deletionVector": vector, "clusteringProvider": "keeps it out of compaction"}},
        {"remove": {"path": add["path"], "dataChange": True, "deletionTimestamp": int(time.time() * 1000)}},
        {"domainMetadata": {"domain": "d", "configuration": "{}", "removed": False}},
    )
    landfs("optimize", source.table)
    assert [each["deletionVector"] for each in checkpoint_column(source, "add")] == [vector, None]
    assert checkpoint_column(source, "domainMetadata") == [{"domain": "d", "configuration": "{}", "removed": False}]
    deliver(source, [4])
    assert [info["inCommitTimestamp"] - future for info in log_actions(source.table, "commitInfo")[-3:]] == [0, 1, 2]


def test_vacuum_deletes_only_what_is_the_tables_and_past_its_time(source):
    deliver(source, [1, 2])
    landfs("optimize", source.table)
    names = {"orphan": "", "in flight": "", "inner table": "inner/"}
    paths = {what: source.table / f"{folder}landfs-{uuid.uuid4()}.parquet" for what, folder in names.items()}
    paths |= {"stranger": source.table / "mine.parquet", "temporary": source.table / f"_delta_log/.{uuid.uuid4()}.tmp"}
    for path in paths.values():
        path.parent.mkdir(exist_ok=True)
        path.write_text("x")
    for path in {*source.table.rglob("*.parquet"), paths["temporary"]} - {paths["in flight"]}:
        os.utime(path, (0, 0))
    before = set(source.table.rglob("*"))
    assert json.loads(landfs("vacuum", source.table, "--dry-run", "--json").stdout)["files_removed"] == 2
    assert set(source.table.rglob("*")) == before
    landfs("vacuum", source.table)
    assert before - set(source.table.rglob("*")) == {paths["orphan"], paths["temporary"]}
    assert DeltaTable(source.table, version=1).to_pyarrow_table().num_rows == 2


def test_a_damaged_data_file_is_named_and_never_compacted_away(source):
    deliver(source, [1, 2])
    victim = source.table / log_actions(source.table, "add")[0]["path"]
    victim.write_bytes(bytes(victim.stat().st_size))
    assert victim.name in landfs("optimize", source.table, status=1).stderr
    assert log_actions(source.table, "remove") == []


def test_another_engines_text_that_is_not_utf8_is_never_rewritten_as_null(source):
    deliver(source, [1, 2])
    first = source.table / log_actions(source.table, "add")[0]["path"]
    own = pq.read_table(first)
    odd = pa.table({"id": pa.array([b"caf\xe9"]).view(pa.string())})
    theirs = source.table / "theirs.parquet"
    pq.write_table(pa.concat_tables([own, odd], promote_options="default"), theirs)
    add = {"path": theirs.name, "partitionValues": {}, "size": theirs.stat().st_size, "modificationTime": 0}
    commit_by_hand(source, {"remove": {"path": first.name, "dataChange": True}}, {"add": {**add, "dataChange": True}})
    deliver(source, [3])

    def stored():
        files = DeltaTable(source.table).file_uris()
        return sorted(pq.read_table(path)["id"].cast(pa.binary()).to_pylist() for path in files)

    assert "theirs.parquet: landfs does not rewrite it" in landfs("optimize", source.table, status=1).stderr
    assert stored() == [[b"1", b"caf\xe9"], [b"2", b"3"]]
    done = landfs("retract", source.dir / "0001.csv", "--state", source.state, status=None)
    assert "theirs.parquet" in done.stderr + source.load(status=None).stderr
    assert stored() == [[b"1", b"caf\xe9"], [b"2", b"3"]]


def test_retract_and_replace_are_one_commit_each_right_after_compaction(source):
    source.put("a.json", '{"id":1,"tags":["x","y"]}\n{"id":2,"tags":[]}\n')
    source.put("b.json", '{"id":3,"tags":["z"]}\n')
    options = {"onRewrite": "replace", "inferColumnTypes": True}
    source.load(maxFilesPerTrigger=1, **options)
    source.put("c.json", '{"id":4}\n')
    source.load(**options)
    landfs("optimize", source.table)
    version = DeltaTable(source.table).version()
    source.put("b.json", '{"id":30}\n')
    source.load(**options)
    assert (DeltaTable(source.table).version(), ids(source)) == (version + 1, [1, 2, 4, 30])
    landfs("retract", source.dir / "c.json", "--state", source.state)
    source.load(**options)
    assert DeltaTable(source.table).version() == version + 2
    assert [(row["id"], row["tags"]) for row in source.data()] == [(1, ["x", "y"]), (2, []), (30, None)]


@pytest.mark.parametrize("compacted", [False, True])
def test_rows_are_replaced_although_the_metadata_column_has_changed_its_name(source, compacted):
    options = {"onRewrite": "replace", "metadataColumn": "_origin"}
    deliver(source, [1, 2])
    deliver(source, [3], **options)
    if compacted:
        landfs("optimize", source.table)
    for old, new in [(1, 10), (3, 30)]:
        source.put(f"{old:04}.csv", f"id\n{new}\n")
        source.load(**options)
    assert queried_ids(source) == [2, 10, 30]


@pytest.mark.parametrize("declared_by", ["another tool", "schema"])
def test_rows_are_replaced_although_the_data_has_a_delivery_id_of_its_own(source, declared_by):
    options = {"onRewrite": "replace", "includeExistingFiles": "true"}
    if declared_by == "schema":
        options["schema"] = "id STRING, parcel STRUCT<delivery_id: STRING>"
        source.put("0.json", '{"id":"0"}\n')
        source.load(**options)
    else:
        write_deltalake(source.table, pa.Table.from_pylist([{"id": "0", "parcel": {"delivery_id": "D-0"}}]))
    for number in [1, 20]:
        source.put("a.json", json.dumps({"id": str(number), "parcel": {"delivery_id": "D-7"}}) + "\n")
        source.load(**options)
    assert queried_ids(source) == [0, 20]


@pytest.mark.parametrize("by", ["version", "time", "version, behind a checkpoint"])
def test_a_restore_pauses_loading_until_a_reset_and_then_doubles_nothing(source, by):
    deliver(source, [1])
    time.sleep(0.01)
    between = dt.datetime.now(dt.UTC)
    time.sleep(0.01)
    deliver(source, [2, 3])
    DeltaTable(source.table).restore(between if by == "time" else 0)
    if "checkpoint" in by:
        DeltaTable(source.table).create_checkpoint()
    assert "reset" in deliver(source, [4], status=1).stderr
    assert ids(source) == [1]
    landfs("reset", source.dir, "--state", source.state)
    source.load()
    assert ids(source) == [1, 2, 3, 4]
    shutil.rmtree(source.state)
    source.load()
    assert ids(source) == [1, 2, 3, 4]


def test_a_restore_that_only_undoes_another_engines_work_pauses_nothing(source):
    deliver(source, [1, 2])
    DeltaTable(source.table).delete("id = '1'")
    DeltaTable(source.table).restore(1)
    deliver(source, [3])
    assert ids(source) == [1, 2, 3]


def test_a_lost_manifest_stops_a_rebuild_instead_of_loading_twice(source):
    deliver(source, [1, 2])
    min(source.table.glob("_landfs/*/0*")).unlink()
    shutil.rmtree(source.state)
    assert "manifest" in source.load(status=1).stderr
    assert ids(source) == [1, 2]
