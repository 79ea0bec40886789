"""JSON files, read back by delta-rs and compared with Python's json."""

import gzip
import json
import random

import duckdb
import pytest
from corpus_rows import listed, source_names
from deltalake import DeltaTable
from harness import Source
from memory_cap import load_capped

TEXTS = ["", "plain", 'q"uo\\te', "line\nbreak\t\0", "é€😀", '},{"a":', "\n{", "x" * 70]


def is_same(cell, value):
    """A string column holds a string as it is, and anything else as JSON text."""
    return cell == value if value is None or isinstance(value, str) else json.loads(cell) == value


def assert_records(rows, records):
    assert len(rows) == len(records)
    for row, record in zip(rows, records, strict=True):
        assert row["_corrupt_record"] is None and row["_rescued_data"] is None
        assert set(record) <= set(row)
        assert all(is_same(cell, record.get(name)) for name, cell in row.items() if not name.startswith("_")), row


def rows_of(rows, path):
    return [row for row in rows if row["_ingest"]["file_path"] == path]


def random_value(rng, depth=0):
    kind = rng.randrange(8 if depth < 3 else 6)
    if kind < 6:
        return [None, rng.random() < 0.5, rng.randrange(-(10**20), 10**20), rng.gauss(0, 1e-3), *rng.sample(TEXTS, 2)][
            kind
        ]
    if kind == 6:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {key: random_value(rng, depth + 1) for key in rng.sample(TEXTS, rng.randrange(4))}


def random_records(rng, count, keys):
    return [{key: random_value(rng) for key in rng.sample(keys, rng.randrange(6))} for _ in range(count)]


FRAMINGS = {
    "lines": lambda records: "".join(json.dumps(r) + "\n" for r in records),
    "crlf": lambda records: "\r\n".join(json.dumps(r, ensure_ascii=False) for r in records),
    "joined": lambda records: "".join(json.dumps(r, separators=(",", ":")) for r in records),
    "pretty": lambda records: "\n".join(json.dumps(r, indent=2) for r in records),
    "flush": lambda records: "\n".join(json.dumps(r, indent=0) for r in records),
    "array": lambda records: json.dumps(records, ensure_ascii=False),
    "pretty_array": lambda records: json.dumps(records, indent="\t"),
}


@pytest.mark.parametrize("simd", ["best", "plain"])
def test_random_records_come_back_in_every_framing_and_split(source, monkeypatch, simd):
    monkeypatch.setenv("LANDFS_SIMD", simd)
    rng = random.Random(simd)
    keys = ["id", "é", "a_key_that_is_longer_than_one_vector_step", *(f"k{i}" for i in range(6))]
    files = {f"{name}.json": random_records(rng, 2500, keys) for name in FRAMINGS}
    for (path, records), write in zip(files.items(), FRAMINGS.values(), strict=True):
        source.put(path, write(records))
    source.load(threads=3, pieceSize=rng.randrange(66_000, 99_000))
    rows = source.rows()
    for path, records in files.items():
        assert_records(rows_of(rows, path), records)


def test_typed_nested_records_come_back(source):
    rng = random.Random(5)

    def item():
        return {
            "sku": rng.choice(TEXTS[1:]),
            "qty": rng.choice([None, 1, 2**40]),
            "grid": [[1, 2], []][: rng.randrange(3)],
        }

    records = [
        {"id": i, "user": rng.choice([None, {"name": f"n{i}", "on": True}]), "items": [item() for _ in range(i % 4)]}
        for i in range(6000)
    ]
    source.put("a.json", FRAMINGS["lines"](records))
    source.load(inferColumnTypes=True)
    assert source.data() == records


def test_two_thousand_sparse_keys(source):
    rng = random.Random(6)
    records = [{f"key{k}": k for k in rng.sample(range(2000), 10)} for _ in range(1200)]
    source.put("a.json", FRAMINGS["lines"](records))
    source.load()
    table = DeltaTable(source.table).to_pyarrow_table().sort_by([(("_ingest", "row_index"), "ascending")])
    for name in {key for record in records for key in record}:
        assert table[name].to_pylist() == [str(r[name]) if name in r else None for r in records]


def test_public_files_load_value_for_value(tmp_path, corpus):
    entries = [entry for entry in listed(corpus, "json") if not entry.path.startswith("json-test-suite")]
    assert entries
    for number, entry in enumerate(entries):
        text = (corpus / entry.path).read_text()
        parsed = json.loads(text) if entry.options else [json.loads(line) for line in text.splitlines() if line.strip()]
        records = parsed if isinstance(parsed, list) else [parsed]
        source = Source(tmp_path / str(number))
        source.put("a.json", text)
        source.load()
        names = source_names(source.table)
        assert len(records) == entry.rows
        assert_records([{names[k]: v for k, v in row.items()} for row in source.rows()], records)


def test_every_valid_document_of_the_test_suite_is_read(source, corpus):
    entries = [entry for entry in listed(corpus, "json") if entry.path.startswith("json-test-suite")]
    assert entries
    documents = [(corpus / entry.path).read_bytes() for entry in entries]
    for number, document in enumerate(documents):
        source.put(f"bare/{number}.json", document)
    source.put("wrapped.json", b"\n".join(b'{"v":' + document + b"}" for document in documents))
    source.load()
    rows = source.rows()
    assert [len(rows_of(rows, f"bare/{number}.json")) for number in range(len(entries))] == [e.rows for e in entries]
    wrapped = [
        {"v": row["v"], "_corrupt_record": row["_corrupt_record"], "_rescued_data": row["_rescued_data"]}
        for row in rows_of(rows, "wrapped.json")
    ]
    assert_records(wrapped, [{"v": json.loads(document)} for document in documents])


def test_a_cut_array_is_incomplete_until_it_is_sent_again(source):
    source.put("a.json", '[{"id":1},{"id":')
    source.load(status=3)
    assert source.file("a.json")["ingestion_state"] == "incomplete"
    assert source.rows() == []
    source.put("a.json", '[{"id":1},{"id":2}]')
    source.load()
    assert source.column("id") == ["1", "2"]


def test_a_last_record_needs_no_line_end_and_appends_follow_it(source):
    source.put("a.json", '{"id":1}')
    source.load()
    source.put("a.json", '{"id":1}\n{"id":2}\n')
    source.load()
    assert source.column("id") == ["1", "2"]


def test_nothing_of_an_odd_record_is_lost(source):
    source.put("a.json", '{"a":1,"a":2}\n{"a":3,"b\n[4,5]\n{"a":{"n": 2.50}}\n')
    source.load()
    assert [(row["a"], row["_rescued_data"], row["_corrupt_record"]) for row in source.rows()] == [
        ("2", '{"a":1,"_file_path":"a.json"}', None),
        (None, None, '{"a":3,"b'),
        (None, None, "[4,5]"),
        ('{"n": 2.50}', None, None),
    ]


def test_a_failed_file_adds_no_column(source):
    source.put("a.json", '[{"secret":1},\n{"id":}]')
    source.put("b.json", '{"id":1}')
    source.load(status=3, threads=1)
    assert "line 2" in source.file("a.json")["reason"]
    assert source.data() == [{"id": "1"}]


def test_a_record_larger_than_any_window_loads_from_compressed_utf16(source):
    records = [{"id": 1}, {"id": 2, "text": "é" * 1_500_000}, {"id": 3}]
    source.put("a.json.gz", gzip.compress(json.dumps(records, ensure_ascii=False).encode("utf-16")))
    source.load()
    assert_records(source.rows(), records)


def test_input_past_a_limit_is_refused_by_name(source):
    files = {
        "maxNestingDepth": '{"a":' * 1_000_000,
        "maxColumns": "".join(f'{{"k{i}":1}}\n' for i in range(100_000)),
        "maxRecordSize": '{"a":"' + "x" * 20_000_000,
    }
    for option, text in files.items():
        source.put(f"{option}.json", text)
    load_capped(source, 256, status=3, maxRecordSize="8m", maxColumns=2000)
    for option in files:
        entry = source.file(f"{option}.json")
        assert entry["ingestion_state"] == "failed" and option in entry["reason"]


def test_a_variant_column_is_read_by_duckdb(source):
    records = [{"id": 2**40, "tags": ["a", "x" * 99], "on": True, "none": None, "user": {"é": -1}}, {"f": 1e100}]
    source.put("a.json", FRAMINGS["lines"](records))
    source.load(singleVariantColumn="v", parquetEncodings="compact")
    found = duckdb.sql(f"select v::json from '{source.table}/*.parquet' order by _ingest.row_index").fetchall()
    assert [json.loads(text) for (text,) in found] == records


def test_long_arrays_of_wide_objects_span_batches(source):
    keys = [f"k{k}" for k in range(150)]
    records = [{"id": i, "items": [{keys[(i + n) % 150]: n} for n in range(i * 150)]} for i in range(14)]
    source.put("a.json", FRAMINGS["array"](records))
    source.load(inferColumnTypes=True)
    items = DeltaTable(source.table).to_pyarrow_table().sort_by("id")["items"].combine_chunks()
    assert items.value_lengths().to_pylist() == [len(record["items"]) for record in records]
    for key in keys[::7]:
        assert items.flatten().field(key).to_pylist() == [item.get(key) for r in records for item in r["items"]]
