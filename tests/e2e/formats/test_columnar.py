"""Parquet and ORC files as sources, compared with pyarrow."""

import datetime as dt
import random
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc as orc
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pytest
from columnar import as_orc, as_parquet, assert_same, data_files, every_type, loaded, noise
from corpus_rows import listed
from deliveries import states
from harness import Source
from memory_cap import load_capped
from tables import log_actions, rescued, types

WRITERS = {"parquet": as_parquet, "orc": as_orc}


class Keys(encryption.KmsClient):
    def wrap_key(self, key, _master):
        return key.hex()


def as_held(column):
    """What pyarrow read, in the form that the manual gives for types that a table lacks."""
    if pa.types.is_timestamp(column.type):
        return pc.floor_temporal(column, unit="microsecond").cast(pa.timestamp("us", column.type.tz))
    if pa.types.is_union(column.type):
        union = column.combine_chunks()
        members = [
            pc.if_else(pc.equal(union.type_codes, i), union.field(i), None) for i in range(union.type.num_fields)
        ]
        return pa.StructArray.from_arrays(members, [f"member{i}" for i in range(len(members))])
    return column


def read_with_pyarrow(path):
    table = orc.read_table(path) if path.suffix == ".orc" else pq.read_table(path, coerce_int96_timestamp_unit="us")
    if path.name == "int96_from_spark.parquet":
        # pyarrow overflows on the last value, of the year 290000.
        last = pa.array([9089380393200000000], table["a"].type)
        return pa.table({"a": pa.chunked_array([*table["a"][:-1].chunks, last])})
    return pa.table(list(map(as_held, table.columns)), table.column_names)


@pytest.mark.parametrize("kind", WRITERS)
def test_public_files_load_value_for_value(tmp_path, corpus, kind):
    for number, entry in enumerate(listed(corpus, kind)):
        source = Source(tmp_path / str(number))
        source.put(f"a.{kind}", (corpus / entry.path).read_bytes())
        source.load()
        if entry.rows == 0:
            assert source.rows() == []
            continue
        got, expected = loaded(source), read_with_pyarrow(corpus / entry.path)
        if "union" in expected.column_names:
            # pyarrow has no null union, so only the members are compared.
            got, expected = (table.select(["time", "union", "decimal"]).flatten() for table in (got, expected))
        try:
            assert got.num_rows == entry.rows
            assert_same(got, expected)
        except AssertionError as error:
            raise AssertionError(f"{entry.path}: {error}") from error


@pytest.mark.parametrize(
    "options",
    [
        {"data_page_size": 300, "write_batch_size": 7, "dictionary_pagesize_limit": 2000},
        {"data_page_size": 2000, "data_page_version": "2.0", "row_group_size": 2100},
        {"data_page_size": 2000, "use_dictionary": False, "column_encoding": {"url": "DELTA_BYTE_ARRAY"}},
        {},
    ],
)
def test_threads_share_a_row_group(source, options):
    table = every_type(5000)
    source.put("a.parquet", as_parquet(table, **options))
    source.load(threads=5, pieceSize="20k", maintenance=False)
    assert len(data_files(source)) == 5
    got = loaded(source)
    assert_same(got, table)
    assert pc.struct_field(got["_ingest"], "row_index").to_pylist() == list(range(5000))


def test_every_parquet_codec_page_version_and_encoding(source):
    table = every_type(3000)
    by_type = {"DELTA_BINARY_PACKED": ["id", "int", "long"], "BYTE_STREAM_SPLIT": ["float", "price", "wide", "day"]}
    by_type |= {"DELTA_BYTE_ARRAY": ["url", "widest"], "DELTA_LENGTH_BYTE_ARRAY": ["text", "bytes"], "RLE": ["flag"]}
    encodings = {name: encoding for encoding, names in by_type.items() for name in names}
    variants = [{"compression": codec} for codec in ("none", "gzip", "brotli", "lz4", "zstd")] + [
        {"data_page_version": "2.0", "data_page_size": 300, "write_batch_size": 7, "write_page_checksum": True},
        {"use_dictionary": False, "column_encoding": encodings, "data_page_size": 5000},
        {"dictionary_pagesize_limit": 500, "write_batch_size": 100, "row_group_size": 700},
        {"store_decimal_as_integer": True, "use_deprecated_int96_timestamps": True, "write_page_index": True},
        {"use_compliant_nested_type": False, "version": "1.0"},
    ]
    for number, options in enumerate(variants):
        source.put(f"{number}.parquet", as_parquet(table, **options))
    source.load()
    assert_same(loaded(source), pa.concat_tables([table] * len(variants)))


def test_every_orc_codec_and_encoding(source):
    table = every_type(3000)
    # A few outliers call for ORC's patches, and a falling series for its negative steps.
    outliers = np.where(np.arange(3000) % 97 == 5, 2**40, np.arange(3000) * 7919 % 100) - 50
    table = table.append_column("outliers", [outliers]).append_column("falling", [-(np.arange(3000) ** 2)])
    variants = [{"compression": codec} for codec in ("uncompressed", "zlib", "snappy", "lz4", "zstd")] + [
        {"file_version": "0.11", "dictionary_key_size_threshold": 1.0},
        {"compression": "zlib", "compression_strategy": "compression", "dictionary_key_size_threshold": 0.5},
        {"stripe_size": 1000, "batch_size": 300, "bloom_filter_columns": [1]},
    ]
    for number, options in enumerate(variants):
        source.put(f"{number}.orc", as_orc(table, **options))
    source.load()
    assert_same(loaded(source), pa.concat_tables([table] * len(variants)))


def test_nanoseconds_and_unsigned_integers_lose_nothing(source):
    exact, finer = 1704067200 * 10**9, 1704067200123456789
    columns = {
        "at": pa.array([finer, exact, -1], pa.timestamp("ns")),
        "inner": pa.array(
            [[], [{"at": exact}, {"at": finer}], None], pa.list_(pa.struct({"at": pa.timestamp("ns", "UTC")}))
        ),
        **{f"u{bits}": pa.array([2**bits - 1, 0, None], f"uint{bits}") for bits in (8, 16, 32, 64)},
    }
    source.put("a.parquet", as_parquet(pa.table(columns)))
    source.load()
    assert [types(source.table)[f"u{bits}"] for bits in (8, 16, 32, 64)] == [
        "short",
        "integer",
        "long",
        "decimal(20,0)",
    ]
    assert [source.column(f"u{bits}")[0] for bits in (8, 16, 32, 64)] == [2**bits - 1 for bits in (8, 16, 32, 64)]
    assert loaded(source)["at"].cast(pa.int64()).to_pylist() == [finer // 1000, exact // 1000, -1]
    assert rescued(source) == [
        {"at": "2024-01-01T00:00:00.123456789"},
        {"inner[1].at": "2024-01-01T00:00:00.123456789Z"},
        {"at": "1969-12-31T23:59:59.999999999"},
    ]


def test_other_types_that_a_table_lacks(source):
    identifier, huge = uuid.UUID(int=2**127 + 10), Decimal("-" + "9" * 50 + ".05")
    columns = {
        "millis": pa.array([47109250], pa.time32("ms")),
        "nanos": pa.array([1], pa.time64("ns")),
        "uuid": pa.array([identifier.bytes], pa.uuid()),
        "half": pa.array(np.array([-1.5], np.float16)),
        "huge": pa.array([huge], pa.decimal256(60, 2)),
        "null": pa.nulls(1),
        "far": pa.array([2**62], pa.timestamp("ms", "UTC")),
        "broken": pa.array([b"caf\xe9"]).view(pa.string()),
    }
    source.put("a.parquet", as_parquet(pa.table(columns)))
    duckdb.sql("SELECT INTERVAL '14 months 3 days 4.5 seconds' AS span").write_parquet(str(source.dir / "b.parquet"))
    source.load()
    first, second = ({k: v for k, v in row.items() if v is not None} for row in source.data())
    assert first == {
        "millis": "13:05:09.25",
        "nanos": "00:00:00.000000001",
        "uuid": str(identifier),
        "half": -1.5,
        "huge": f"{huge:f}",
    }
    assert second == {"span": "P14M3DT4.500S"}
    assert rescued(source)[0] == {"far": "146140482-04-24T15:36:27.904Z", "broken": "caf\\xe9"}


def test_orc_timestamps_from_spark_get_their_own_types_back(source):
    noon = dt.datetime(2020, 7, 1, 12)
    instant = pa.field("instant", pa.timestamp("us"), metadata={"spark.sql.catalyst.type": "timestamp"})
    local = pa.field("local", pa.int64(), metadata={"spark.sql.catalyst.type": "timestamp_ntz"})
    source.put("a.orc", as_orc(pa.table([[noon], [1593604800000000]], schema=pa.schema([instant, local]))))
    source.load(timeZone="Europe/Oslo", schemaHints="local TIMESTAMP_NTZ")
    assert source.data() == [{"instant": noon.replace(tzinfo=dt.UTC), "local": noon}]


@pytest.mark.parametrize(("options", "hour"), [({}, 12), ({"timeZone": "Europe/Oslo"}, 10)])
def test_timestamps_without_a_zone_do_not_raise_the_protocol(source, options, hour):
    noon, instant = dt.datetime(2020, 7, 1, 12), dt.datetime(2020, 7, 1, hour, tzinfo=dt.UTC)
    for kind, write in WRITERS.items():
        source.put(f"a.{kind}", write(pa.table({"at": [noon, None], "all": [[noon], None]})))
        source.load(**options)
    assert source.data() == [{"at": instant, "all": [instant]}, {"at": None, "all": None}] * 2
    assert log_actions(source.table, "protocol") == [{"minReaderVersion": 1, "minWriterVersion": 2}]


def test_encryption_and_alp_are_refused_by_name(source):
    table = pa.table({"a": [1.5]})
    for name, plain_footer in {"sealed": False, "columns": True}.items():
        settings = encryption.EncryptionConfiguration("f", column_keys={"c": ["a"]}, plaintext_footer=plain_footer)
        keys = encryption.CryptoFactory(lambda _: Keys()).file_encryption_properties(
            encryption.KmsConnectionConfig(), settings
        )
        source.put(f"{name}.parquet", as_parquet(table, encryption_properties=keys))
    # In the page's header, one value and its encoding: BYTE_STREAM_SPLIT is 9, and ALP 10.
    split = as_parquet(table, use_dictionary=False, use_byte_stream_split=True)
    source.put("alp.parquet", split.replace(b"\x2c\x15\x02\x15\x12", b"\x2c\x15\x02\x15\x14", 1))
    source.load(status=3)
    for name, words in {"sealed": "encrypted", "columns": "encrypted", "alp": "ALP"}.items():
        entry = source.file(f"{name}.parquet")
        assert entry["ingestion_state"] == "failed" and words in entry["reason"]


def test_the_calendar_comes_from_the_file_before_the_option(source, tmp_path):
    table = pa.table({"day": [dt.date(1000, 1, 6)]})
    notes = {"plain": {}, "spark2": {"version": "2.4.8"}, "spark3": {"version": "3.5.0"}}
    notes["spark3_legacy"] = {"version": "3.5.0", "legacyDateTime": ""}
    julian, strict = Source(tmp_path / "julian"), Source(tmp_path / "strict")
    for name, note in notes.items():
        noted = table.replace_schema_metadata({f"org.apache.spark.{key}": value for key, value in note.items()})
        for each in (source, julian, strict):
            each.put(f"{name}.parquet", as_parquet(noted))
    source.load()
    julian.load(datetimeRebaseMode="LEGACY")
    strict.load(datetimeRebaseMode="EXCEPTION", status=3)
    assert [day.day for day in source.column("day")] == [6, 1, 6, 1]
    assert [day.day for day in julian.column("day")] == [1, 1, 6, 1]
    assert [day.day for day in strict.column("day")] == [1, 6, 1]
    assert "datetimeRebaseMode" in strict.file("plain.parquet")["reason"]


@pytest.mark.parametrize("kind", WRITERS)
def test_schemas_evolve_from_file_to_file(source, kind):
    source.put(f"1.{kind}", WRITERS[kind](pa.table({"id": [1], "who": [{"name": "a"}]})))
    source.load()
    source.put(f"2.{kind}", WRITERS[kind](pa.table({"who": [{"age": 7}], "id": ["two"], "new": [0.5]})))
    source.load()
    assert source.data() == [
        {"id": 1, "who": {"name": "a", "age": None}, "new": None},
        {"id": None, "who": {"name": None, "age": 7}, "new": 0.5},
    ]
    assert rescued(source) == [None, {"id": "two"}]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_cut_file_is_incomplete(source, kind):
    content = WRITERS[kind](every_type(50))
    lengths = {1, 3, 4, 11, len(content) - 1, len(content) - 5, *random.Random(1).sample(range(1, len(content)), 60)}
    for length in lengths:
        source.put(f"{length}.{kind}", content[:length])
    source.put(f"text.{kind}", "not columnar at all\n")
    source.load(status=3)
    assert states(source) == {f"text.{kind}": "failed", **{f"{length}.{kind}": "incomplete" for length in lengths}}
    assert source.rows() == []


def test_a_damaged_page_fails_with_its_place(source):
    table = pa.table({"a": range(9000), "b": [{"c": n / 7} for n in range(9000)]})
    content = bytearray(as_parquet(table, row_group_size=3000, write_page_checksum=True, use_dictionary=False))
    offset = pq.read_metadata(pa.BufferReader(content)).row_group(2).column(1).data_page_offset
    content[offset + 500] ^= 1
    source.put("a.parquet", bytes(content))
    source.load(status=3)
    assert source.file("a.parquet")["ingestion_state"] == "failed"
    assert f"column b.c, row group 3, byte {offset}: " in source.file("a.parquet")["reason"]
    assert "checksum" in source.file("a.parquet")["reason"]
    assert source.rows() == []


def test_a_damaged_orc_stream_fails_with_its_place(source):
    content = bytearray(as_orc(pa.table({"a": [f"row {n}" for n in range(9000)]}), compression="zstd"))
    at = content.index(b"\x28\xb5\x2f\xfd", 200)
    content[at] ^= 1
    source.put("a.orc", bytes(content))
    source.load(status=3)
    assert f"column a, stripe 1: byte {at - 3}: a zstd block is damaged" in source.file("a.orc")["reason"]
    assert source.rows() == []


@pytest.mark.parametrize("kind", WRITERS)
def test_damage_anywhere_gives_a_verdict_and_no_crash(source, kind):
    rng = random.Random(2)
    content = WRITERS[kind](every_type(40), compression="none" if kind == "parquet" else "uncompressed")
    for number in range(300):
        damaged = bytearray(content)
        for _ in range(3):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 0x7F, 0x80, 0xFF, rng.randrange(256)])
        source.put(f"{number}.{kind}", bytes(damaged))
    load_capped(source, 300, status=3, schemaEvolutionMode="rescue", schema="id BIGINT")
    entries = source.files()
    assert {entry["ingestion_state"] for entry in entries} - {"incomplete"} == {"loaded", "failed"}
    assert not [entry["reason"] for entry in entries if "worker" in (entry["reason"] or "")]
    assert len(source.rows()) == 40 * sum(entry["ingestion_state"] == "loaded" for entry in entries)


@pytest.mark.parametrize("kind", WRITERS)
def test_limits_name_their_options(source, kind):
    source.put(f"wide.{kind}", WRITERS[kind](pa.table({f"c{n}": [n] for n in range(30)})))
    source.put(f"deep.{kind}", WRITERS[kind](pa.table({"a": [[[[[[[1]]]]]]]})))
    source.put(f"long.{kind}", WRITERS[kind](pa.table({"a": ["x" * 500_000]})))
    source.load(status=3, maxColumns=20, maxNestingDepth=5, maxRecordSize="100k")
    for name, option in {"wide": "maxColumns", "deep": "maxNestingDepth", "long": "maxRecordSize"}.items():
        assert option in source.file(f"{name}.{kind}")["reason"]
    assert source.rows() == []


@pytest.mark.parametrize("kind", WRITERS)
def test_one_huge_row_group_or_stripe_needs_little_memory(source, kind):
    filler = pa.array(["x" * 1000] * 10_000)
    part = pa.table({"text": pc.binary_join_element_wise(pa.array(range(10_000)).cast(pa.string()), filler, "")})
    options = {"use_dictionary": False} if kind == "parquet" else {"stripe_size": 1 << 30}
    source.put(f"a.{kind}", WRITERS[kind](pa.concat_tables([part] * 30), compression="zstd", **options))
    load_capped(source, 100)
    assert source.file(f"a.{kind}")["rows"] == 300_000


@pytest.mark.parametrize("kind", WRITERS)
def test_a_large_file_loads_in_parts_with_its_rows_in_order(source, kind):
    table = noise(48)
    options = {"row_group_size": 7000, "use_dictionary": False} if kind == "parquet" else {"stripe_size": 5 << 20}
    source.put(f"a.{kind}", WRITERS[kind](table, **options))
    source.load(threads=2)
    got = loaded(source)
    assert len(list(source.table.glob("*.parquet"))) > 1
    assert pc.struct_field(got["_ingest"], "row_index").equals(got["id"])
    assert_same(got, table)
