"""What the tests of Parquet and ORC share: seeded tables of every type, and their comparison."""

import datetime as dt
import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc as orc
import pyarrow.parquet as pq
from deltalake import DeltaTable
from harness import OWN_COLUMNS


def as_parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


def as_orc(table, **options):
    out = io.BytesIO()
    orc.write_table(table, out, **options)
    return out.getvalue()


def decimals(unscaled, precision, scale, mask):
    """From Python integers, which numpy cannot hold."""
    data = pa.py_buffer(b"".join(int(value).to_bytes(16, "little", signed=True) for value in unscaled))
    return pc.if_else(mask, None, pa.Array.from_buffers(pa.decimal128(precision, scale), len(unscaled), [None, data]))


def every_type(rows, seed=1):
    """Each way in which a column can be encoded has a column that calls for it."""
    rng = np.random.default_rng(seed)

    def nulls(share=0.1, count=rows):
        return rng.random(count) < share

    def whole_range(kind, count=rows):
        limits = np.iinfo(kind)
        values = rng.integers(limits.min, limits.max, count, kind, endpoint=True)
        values[:4] = [limits.min, limits.max, limits.min, 0][:count]
        return pa.array(values, mask=nulls(count=count))

    def texts(count=rows):
        parts = ["", "a", "é", "東京", "🙂", "a much longer piece of text, with a comma", "\0"]
        return pa.array([parts[n % 7] + str(n)[1:] for n in rng.integers(0, 10**7, count)], mask=nulls(count=count))

    def offsets(count=rows):
        missing = nulls(count=count)
        ends = np.cumsum(np.r_[0, rng.integers(0, 4, count) * ~missing])
        return pa.array(ends, pa.int32()), pa.array(missing), int(ends[-1])

    def lists(make, count=rows):
        starts, missing, items = offsets(count)
        return pa.ListArray.from_arrays(starts, make(items), mask=missing)

    def records(count=rows):
        members = [whole_range(np.int32, count), lists(texts, count)]
        return pa.StructArray.from_arrays(members, ["n", "tags"], mask=pa.array(nulls(count=count)))

    starts, missing, entries = offsets()
    keys = pa.array([f"k{n}" for n in range(entries)])
    return pa.table(
        {
            "id": np.arange(rows),
            "flag": pa.array(nulls(0.5), mask=nulls()),
            "tiny": whole_range(np.int8),
            "small": whole_range(np.int16),
            "int": whole_range(np.int32),
            "long": whole_range(np.int64),
            "scattered": pa.array(rng.integers(0, 9, rows) * 987654321987, mask=nulls(0.9)),
            "float": pa.array(rng.normal(size=rows).astype(np.float32), mask=nulls()),
            "price": pa.array(rng.integers(-(10**6), 10**6, rows) / 100, mask=nulls(0.001)),
            "rate": rng.choice([0.5, 1.25, 1e300], rows),
            "cents": decimals(rng.integers(-(10**9) + 1, 10**9, rows), 9, 2, nulls()),
            "money": decimals(rng.integers(-(10**18) + 1, 10**18, rows), 18, 4, nulls()),
            "wide": decimals([int(n) * 10**7 + 3 for n in rng.integers(-(10**18) + 1, 10**18, rows)], 25, 5, nulls()),
            "widest": decimals([int(n) * 10**20 for n in rng.integers(-(10**18) + 1, 10**18, rows)], 38, 0, nulls()),
            "day": pa.array(rng.integers(-100000, 100000, rows, np.int32), pa.date32(), mask=nulls()),
            "moment": pa.array(rng.integers(0, 2 * 10**15, rows), pa.timestamp("us", "UTC"), mask=nulls()),
            "text": texts(),
            "url": pa.array([f"https://example.org/é/{n}" for n in range(rows)], mask=nulls()),
            "city": pa.array(rng.choice(["Zürich", "東京", "", "Oslo"], rows), mask=nulls()),
            "drifting": [f"v{n % 5}" if n < rows * 0.7 else f"{n * 7919}" for n in range(rows)],
            "bytes": pa.array([rng.bytes(n % 5) for n in range(rows)], mask=nulls()),
            "nothing": pa.nulls(rows, pa.int64()),
            "record": records(),
            "records": lists(records),
            "matrix": lists(lambda count: lists(lambda inner: whole_range(np.int64, inner), count)),
            "lookup": pa.MapArray.from_arrays(starts, keys, whole_range(np.int64, entries), mask=missing),
        }
    )


def noise(megabytes):
    """Numbered rows that no codec shrinks."""
    rows = megabytes * 1000
    data = pa.py_buffer(np.random.default_rng(1).bytes(rows * 1000))
    blobs = pa.Array.from_buffers(pa.binary(1000), rows, [None, data]).cast(pa.binary())
    return pa.table({"id": np.arange(rows), "noise": blobs})


def data_files(source):
    return DeltaTable(source.table).file_uris()


def loaded(source):
    """The table's files as pyarrow reads them, in the order of the source's paths and rows."""
    table = pa.concat_tables(pq.read_table(path, page_checksum_verification=True) for path in data_files(source))
    paths, rows = (pc.struct_field(table["_ingest"], name) for name in ("file_path", "row_index"))
    order = np.lexsort([rows, pc.index_in(paths, pc.unique(paths).sort())])
    return table if (np.diff(order) == 1).all() else table.take(order)


def assert_same(got, expected):
    """Value for value, by position, whatever Arrow type each reader prefers."""
    got = got.drop_columns([name for name in OWN_COLUMNS if name in got.column_names])
    assert (got.num_rows, got.num_columns) == (expected.num_rows, expected.num_columns)
    for name, ours, theirs in zip(expected.column_names, got.columns, expected.columns, strict=True):
        theirs = theirs.cast(ours.type)
        # Only their texts make a NaN equal to a NaN.
        assert ours.equals(theirs) or repr(ours.to_pylist()) == repr(theirs.to_pylist()), name


def plain(value):
    """A value of any engine in one form: maps are sorted pairs, times have no zone, and bytes are bytes."""
    if isinstance(value, dict):
        value = [*value.items()]
    if isinstance(value, list | tuple):
        return (
            [plain(item) for item in value]
            if not (value and isinstance(value[0], tuple))
            else sorted(map(plain, value))
        )
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None)
    return bytes(value) if isinstance(value, bytearray) else value
