"""The Parquet files that landfs writes, as other programs read them."""

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from columnar import as_parquet, assert_same, data_files, every_type, loaded, noise
from deltalake import DeltaTable, QueryBuilder
from harness import Source, landfs

READERS = {
    "pyarrow": loaded,
    "duckdb": lambda source: pa.table(duckdb.read_parquet(data_files(source)).arrow()),
    "polars": lambda source: pl.read_parquet(data_files(source)).to_arrow(),
    "delta-rs": lambda source: pa.table(
        QueryBuilder().register("t", DeltaTable(source.table)).execute("SELECT * FROM t").read_all()
    ),
}


@pytest.fixture(scope="module", params=["portable", "compact"])
def encodings(request):
    return request.param


@pytest.fixture(scope="module")
def large(tmp_path_factory, encodings):
    """Enough for many pages in each of several row groups."""
    source, table = Source(tmp_path_factory.mktemp("large")), every_type(70_000)
    source.put("a.parquet", as_parquet(table))
    source.load(**({} if encodings == "portable" else {"parquetEncodings": encodings}))
    return source, table


def chunks(source):
    footers = [pq.read_metadata(path) for path in data_files(source)]
    groups = [footer.row_group(i) for footer in footers for i in range(footer.num_row_groups)]
    return [group.column(i) for group in groups for i in range(group.num_columns)]


def assert_read_by(reader, source, table):
    got = READERS[reader](source)
    assert pc.struct_field(got["_ingest"], "row_index").equals(got["id"])
    if reader == "polars" and "lookup" in table.column_names:
        # To Polars a map is a list of pairs.
        table = table.set_column(
            table.schema.get_field_index("lookup"), "lookup", pl.from_arrow(table["lookup"]).to_arrow()
        )
    assert_same(got.select(table.column_names).cast(table.schema).sort_by("id"), table)


@pytest.mark.parametrize("reader", READERS)
def test_every_type_and_encoding_is_read_by(reader, large):
    assert_read_by(reader, *large)


def test_row_numbers_that_are_written_last_are_read_by_all(source, encodings):
    table = noise(48)
    source.put("a.parquet", as_parquet(table, row_group_size=24_000, compression="none", use_dictionary=False))
    source.load(threads=2, parquetEncodings=encodings)
    footers = [pq.read_metadata(path) for path in data_files(source)]
    first_groups = [map(footer.row_group(0).column, range(footer.num_columns)) for footer in footers]
    last_chunks = [max(group, key=lambda chunk: chunk.data_page_offset) for group in first_groups]
    assert "_ingest.row_index" in [chunk.path_in_schema for chunk in last_chunks]
    ids, numbers = (
        [(chunk.statistics.min, chunk.statistics.max) for chunk in chunks(source) if chunk.path_in_schema == name]
        for name in ("id", "_ingest.row_index")
    )
    assert numbers == ids
    for reader in READERS:
        assert_read_by(reader, source, table)


def test_delta_encodings_are_used_only_on_request(large, encodings):
    used = {encoding for chunk in chunks(large[0]) for encoding in chunk.encodings}
    deltas = {"DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"}
    assert used == {"PLAIN", "RLE", "RLE_DICTIONARY"} | (deltas if encodings == "compact" else set())
    assert sum(chunk.path_in_schema == "id" for chunk in chunks(large[0])) > 1


def test_compaction_follows_the_option_too(source, encodings):
    for name in "ab":
        source.put(f"{name}.csv", f"id\n{name}\n")
        source.load()
    landfs("optimize", source.table, "-o", f"parquetEncodings={encodings}")
    (path,) = DeltaTable(source.table).file_uris()
    assert ("DELTA_LENGTH_BYTE_ARRAY" in pq.read_metadata(path).row_group(0).column(0).encodings) == (
        encodings == "compact"
    )


def test_statistics_enclose_their_row_groups(large):
    checked = 0
    for path in data_files(large[0]):
        file = pq.ParquetFile(path)
        for number in range(file.num_row_groups):
            rows, group = file.read_row_group(number), file.metadata.row_group(number)
            for chunk in map(group.column, range(group.num_columns)):
                if "." in chunk.path_in_schema or not chunk.statistics.has_min_max:
                    continue
                values, statistics = rows[chunk.path_in_schema], chunk.statistics
                least, greatest = pc.min_max(values).as_py().values()
                assert statistics.null_count == values.null_count
                assert statistics.min <= least and statistics.max >= greatest
                assert isinstance(least, str) or (statistics.min, statistics.max) == (least, greatest)
                checked += 1
    assert checked >= 40


def test_files_are_about_as_small_as_those_of_polars(large, encodings, tmp_path):
    source, table = large
    pl.from_arrow(table).write_parquet(tmp_path / "theirs", compression="snappy")
    allowed = (tmp_path / "theirs").stat().st_size * (1.1 if encodings == "portable" else 1)
    assert sum(chunk.total_compressed_size for chunk in chunks(source)) <= allowed


@pytest.mark.parametrize(
    ("codec", "name"), [("zstd", "ZSTD"), ("gzip", "GZIP"), ("lz4", "LZ4"), ("none", "UNCOMPRESSED")]
)
def test_each_compression_is_read_by_all(source, codec, name):
    table = every_type(1500)
    source.put("a.parquet", as_parquet(table))
    source.load(compression=codec)
    assert {chunk.compression.removesuffix("_RAW") for chunk in chunks(source)} == {name}
    for reader in READERS:
        assert_read_by(reader, source, table)


def test_a_filter_finds_values_that_bounds_cannot_hold(source):
    long, last = "x" * 200, "\U0010ffff" * 40
    source.put("a.parquet", as_parquet(pa.table({"s": [long, "a"], "t": [last, "a"], "d": [float("nan"), 1.0]})))
    source.load()
    rows = duckdb.read_parquet(data_files(source))
    for condition in (f"s = '{long}'", f"t = '{last}'", "d > 5"):
        assert len(rows.filter(condition).select("s").fetchall()) == 1
