"""How a batch is divided among threads, pieces and partitions, none of which may show in the table."""

import csv
import io
import json
import random

import polars as pl
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from harness import Source, table_exists


def csv_text(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def numbered(count, start=0):
    return "".join(f"{i},v{i}\n" for i in range(start, start + count))


def data_files(source):
    return sorted(str(path) for path in source.table.rglob("*.parquet") if "_delta_log" not in path.parts)


def assert_no_orphans(source):
    assert len(data_files(source)) == len(DeltaTable(str(source.table)).file_uris())


def names(source):
    return [field.name for field in DeltaTable(str(source.table)).schema().fields if not field.name.startswith("_")]


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_pieces_that_start_inside_quoted_text_are_read_again(source, threads):
    rng = random.Random(threads)
    rows = [[str(i), "".join(f"{rng.randrange(99)},x\n" for _ in range(rng.choice([1, 1, 900])))] for i in range(60)]
    source.put("a.csv", csv_text([["id", "text"], *rows]))
    source.load(pieceSize="2k", threads=threads, maintenance=False)
    loaded = source.rows()
    assert [[row["id"], row["text"]] for row in loaded] == rows
    assert [row["_ingest"]["row_index"] for row in loaded] == list(range(60))
    assert len(data_files(source)) > 5
    assert_no_orphans(source)


def test_a_fault_in_a_late_piece_fails_the_file_and_leaves_nothing(source):
    source.put("a.csv", b"id,bad\n" + numbered(20000).encode() + b"1,caf\xe9\n" + numbered(50).encode())
    source.put("b.csv", "id,good,more\n1,2,3\n")
    source.load(pieceSize="16k", status=3)
    assert "20002" in source.file("a.csv")["reason"]
    assert source.data() == [{"id": "1", "good": "2", "more": "3"}]
    assert_no_orphans(source)


def test_a_file_that_fails_late_takes_its_rows_out_of_a_shared_data_file(source):
    source.put("a.csv", "id,v\n1,x\n")
    source.put("b.csv", b"id,v\n" + numbered(60000).encode() + b"1,caf\xe9\n")
    source.put("c.csv", "id,v\n2,y\n")
    source.load(pieceSize="64m", status=3)
    assert source.column("id") == ["1", "2"]
    assert len(data_files(source)) == 1


def test_only_failed_files_make_no_table(source):
    source.put("a.csv", b"id\ncaf\xe9\n")
    source.load(status=3)
    assert not table_exists(source.table)
    assert data_files(source) == []


def test_columns_past_the_sample_come_in_the_order_of_the_files(tmp_path):
    schemas = []
    for threads in (1, 5):
        source = Source(tmp_path / str(threads))
        for i in range(120):
            source.put(f"f{i:03}.json", json.dumps({"id": i, f"k{i // 20}": 0.5 if i % 20 == 19 else i}))
        source.load(threads=threads, pieceSize="32k", inferColumnTypes=True, maintenance=False)
        assert [row[f"k{i // 20}"] for i, row in enumerate(source.rows())] == [
            0.5 if i % 20 == 19 else i for i in range(120)
        ]
        assert set(source.column("_rescued_data")) == {None}
        assert_no_orphans(source)
        schemas.append(names(source))
    assert schemas[0] == schemas[1] == ["id", *(f"k{i}" for i in range(6))]


def test_a_header_without_rows_settles_no_type(source):
    source.put("a.csv", "id,v\n")
    source.load(inferColumnTypes=True)
    source.put("b.csv", "id,v\n1,2\n")
    source.load(inferColumnTypes=True)
    assert source.data() == [{"id": 1, "v": 2}]


def test_a_large_append_counts_on_and_a_large_repeat_adds_nothing(source):
    path = source.put("a.csv", "id,v\n" + numbered(5000))
    source.load(pieceSize="8k")
    with open(path, "a") as out:
        out.write(numbered(5000, start=5000))
    source.load(pieceSize="8k")
    content = path.read_bytes()
    path.unlink()
    source.put("a.csv", content)
    source.load(pieceSize="8k")
    assert [(row["_ingest"]["row_index"], row["id"]) for row in source.rows()] == [(i, str(i)) for i in range(10000)]


@pytest.mark.parametrize("piece_size", ["16k", "64m"])
def test_rows_go_to_their_partitions(source, piece_size):
    rng = random.Random(1)
    sites = ["a:b", "x/y", "é 100%", "..", None, *(f"s{i}" for i in range(6))]
    records = [{"id": str(i), "site": rng.choice(sites), "day": f"2027-01-0{i % 3 + 1}"} for i in range(2000)]
    source.put("a.json", "".join(json.dumps(record) + "\n" for record in records))
    source.load(partitionBy="Site, day", schemaHints="day DATE", pieceSize=piece_size, maintenance=False)
    assert DeltaTable(str(source.table)).metadata().partition_columns == ["site", "day"]
    loaded = source.rows()
    assert [{"id": row["id"], "site": row["site"], "day": str(row["day"])} for row in loaded] == records
    assert [row["_ingest"]["row_index"] for row in loaded] == list(range(2000))
    assert "site" not in pq.read_schema(data_files(source)[0]).names
    assert_no_orphans(source)


def test_partitioned_rows_keep_the_metadata_of_their_files(source):
    sizes = {f"{number}.csv": size for number, size in enumerate([3, 900, 1, 7000, 40, 150, 2])}
    for name, size in sizes.items():
        source.put(name, "id,key,origin\n" + "".join(f"{i},k{i % 3},{name}\n" for i in range(size)))
    source.load(partitionBy="key", maintenance=False)
    loaded = source.rows()
    assert len(loaded) == sum(sizes.values())
    for row in loaded:
        metadata, size = row["_ingest"], (source.dir / row["origin"]).stat().st_size
        assert (metadata["file_path"], metadata["file_size"]) == (row["origin"], size)
        assert (metadata["row_index"], row["key"]) == (int(row["id"]), f"k{int(row['id']) % 3}")


def test_rows_are_numbered_across_pieces_when_a_file_has_a_column_named_like_the_metadata(source):
    source.put("a.csv", "id,_ingest\n" + numbered(3000))
    source.load(pieceSize="4k")
    assert sorted((row["_ingest"]["row_index"], int(row["id"])) for row in source.rows()) == [
        (i, i) for i in range(3000)
    ]


def test_a_large_batch_can_discard_data_files_that_it_has_already_synced(source):
    rows = "".join(f"{i},{'x' * 400}\n" for i in range(45000))
    source.put("a.csv", f"id,text\n{rows}".encode() + b"45000,\xff\n")
    source.put("b.csv", f"id,text\n{rows}")
    source.load(pieceSize="256k", maintenance=False, status=3)
    assert sorted(pl.read_delta(str(source.table), columns=["id"])["id"].cast(int)) == list(range(45000))
    assert_no_orphans(source)


def test_more_partitions_than_open_files(source):
    source.put("a.csv", "id,key\n" + "".join(f"{i},k{i % 1100}\n" for i in range(2200)))
    source.load(partitionBy="key", maintenance=False)
    table = pl.read_delta(str(source.table))
    assert sorted(zip(table["id"].cast(int), table["key"], strict=True)) == [(i, f"k{i % 1100}") for i in range(2200)]


def test_a_partition_column_that_no_file_has_is_named(source):
    source.put("a.csv", "id\n1\n")
    assert "partitionBy names day" in source.load(partitionBy="day", status=2).stderr
    assert source.rows() == []


def test_bad_records_are_logged_once_though_the_batch_is_planned_twice(source, tmp_path):
    source.put("a.json", '{"a":1}\n')
    source.load()
    source.put("b.json", '{"a":2}\nnot json\n{"a":3}\n')
    source.put("c.json", '{"a":4,"new":5}\n')
    source.load(badRecordsPath=tmp_path / "bad")
    lines = [json.loads(line) for path in tmp_path.glob("bad/*/bad_records/*") for line in path.open()]
    assert [(line["path"], line["record"]) for line in lines] == [("b.json", "not json")]
    assert source.column("a") == ["1", "2", "3", "4"]


def test_a_value_that_cannot_name_a_folder_fails_only_its_file(source):
    for name, key in {"a": "fine", "b": "x" * 300, "c": "cut\0off", "d": "fine"}.items():
        source.put(f"{name}.json", json.dumps({"id": name, "key": key}))
    source.load(partitionBy="key", status=3)
    assert [source.file(f"{name}.json")["ingestion_state"] for name in "bc"] == ["failed", "failed"]
    assert source.data() == [{"id": "a", "key": "fine"}, {"id": "d", "key": "fine"}]
