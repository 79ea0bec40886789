"""Avro files, read back by delta-rs and compared with fastavro."""

import datetime as dt
import io
import json
import random
import uuid
from decimal import Decimal

import fastavro
from corpus_rows import listed
from harness import Source
from memory_cap import load_capped


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def container(schema, records, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, records, **options)
    return out.getvalue()


def is_same(cell, value):
    if isinstance(value, dict):
        cell = dict(cell)
        return cell.keys() == value.keys() and all(is_same(cell[key], value[key]) for key in value)
    if isinstance(value, list):
        return len(cell) == len(value) and all(map(is_same, cell, value))
    if isinstance(value, bytes) and isinstance(cell, dict):
        return b"".join(part.to_bytes(4, "little") for part in cell.values()) == value
    if isinstance(cell, str) and not isinstance(value, str):
        parse = {bytes: lambda text: uuid.UUID(text).bytes, dt.time: dt.time.fromisoformat}
        return parse.get(type(value), type(value))(cell) == value
    if isinstance(value, int) and isinstance(cell, dt.datetime):
        return cell.replace(tzinfo=None) == dt.datetime(1970, 1, 1) + dt.timedelta(microseconds=value // 1000)
    if isinstance(value, dt.datetime) and not value.tzinfo:
        return cell == value.replace(tzinfo=dt.UTC)
    return cell == value


def assert_records(source, content):
    records = list(fastavro.reader(io.BytesIO(content)))
    rows = source.data()
    assert len(rows) == len(records)
    for row, expected in zip(rows, records, strict=True):
        assert is_same(row, expected), (row, expected)


def test_public_files_load_value_for_value(tmp_path, corpus):
    for number, entry in enumerate(listed(corpus, "avro")):
        content = (corpus / entry.path).read_bytes()
        source = Source(tmp_path / str(number))
        source.put("a.avro", content)
        source.load()
        assert len(source.rows()) == entry.rows
        assert_records(source, content)


def test_random_records_come_back_from_parts(source):
    rng = random.Random(1)
    point = record("point", x="float", tag={"type": "enum", "name": "tag", "symbols": ["A", "B"]})
    schema = record(
        "row",
        n=["null", "long"],
        text=["string", "null"],
        at=logical("long", "timestamp-millis"),
        day=logical("int", "date"),
        clock=logical("long", "time-micros"),
        price=logical("bytes", "decimal", precision=30, scale=4),
        huge=logical("bytes", "decimal", precision=60, scale=2),
        first=["null", point],
        routes={"type": "map", "values": {"type": "array", "items": ["null", "point"]}},
    )

    def spot():
        return rng.choice([None, {"x": rng.randrange(99) / 4, "tag": rng.choice("AB")}])

    def row():
        return {
            "n": rng.choice([None, rng.randrange(-(2**63), 2**63) >> rng.randrange(64)]),
            "text": rng.choice([None, "", "é😀" * rng.randrange(9)]),
            "at": rng.randrange(-(10**12), 10**13),
            "day": rng.randrange(-(10**5), 10**5),
            "clock": rng.randrange(86_400_000_000),
            "price": Decimal(f"{rng.randrange(-(10**30) + 1, 10**30)}e-4"),
            "huge": Decimal(f"{rng.randrange(-(10**59), 10**59) >> rng.randrange(200)}e-2"),
            "first": spot(),
            "routes": {key: [spot() for _ in range(rng.randrange(3))] for key in "ab"[: rng.randrange(3)]},
        }

    content = container(schema, [row() for _ in range(6000)], codec="deflate", sync_interval=5000)
    source.put("a.avro", content)
    source.load(threads=3, pieceSize=70_001)
    assert_records(source, content)


def test_unions_become_one_column_or_a_struct(tmp_path):
    schema = record("row", n=["int", "null", "long"], x=["float", "double"], any=["null", "string", "int"])
    content = container(schema, [{"n": 1, "x": 0.5, "any": "a"}, {"n": 2**40, "x": 0.1, "any": 7}, {"x": 1.0}])
    for stable, (text, number) in {False: ("member0", "member1"), True: ("member_string", "member_int")}.items():
        source = Source(tmp_path / text)
        source.put("a.avro", content)
        source.load(enableStableIdentifiersForUnionType=stable)
        assert source.data() == [
            {"n": 1, "x": 0.5, "any": {text: "a", number: None}},
            {"n": 2**40, "x": 0.1, "any": {text: None, number: 7}},
            {"n": None, "x": 1.0, "any": None},
        ]


def test_recursion_past_the_depth_is_kept_as_json(source):
    chain = {"id": 1, "next": {"id": 2, "next": {"id": 3, "next": {"id": 4, "next": None}}}}
    source.put("a.avro", container(record("link", id="int", next=["null", "link"]), [chain]))
    source.load(recursiveFieldMaxDepth=2)
    assert source.data() == [{"id": 1, "next": {"id": 2, "next": '{"id":3,"next":{"id":4,"next":null}}'}}]


def test_nanoseconds_are_rescued(source):
    source.put("a.avro", container(record("row", at=logical("long", "timestamp-nanos")), [{"at": 1000}, {"at": 1999}]))
    source.load()
    assert [at.microsecond for at in source.column("at")] == [1, 1]
    assert source.column("_rescued_data") == [None, '{"at":"1970-01-01T00:00:00.000001999Z","_file_path":"a.avro"}']


def test_each_value_in_an_array_or_a_map_is_rescued_under_a_key_of_its_own(source):
    def array(items):
        return {"type": "array", "items": items}

    nanos = logical("long", "timestamp-nanos")
    item = record("item", at=["null", nanos], grid=array(array(nanos)))
    schema = record("row", items=array(item), by_name={"type": "map", "values": nanos}, last=nanos)
    items = [{"at": 1, "grid": []}, {"at": None, "grid": [[0], [2, 0, 3]]}, {"at": 4, "grid": []}]
    source.put("a.avro", container(schema, [{"items": items, "by_name": {"a": 0, "b": 5}, "last": 6}] * 2))
    source.load()
    keys = ["items[0].at", "items[1].grid[1][0]", "items[1].grid[1][2]", "items[2].at", "by_name[1].value", "last"]
    expected = {key: f"1970-01-01T00:00:00.00000000{n}Z" for n, key in enumerate(keys, 1)} | {"_file_path": "a.avro"}
    assert list(map(json.loads, source.column("_rescued_data"))) == [expected] * 2


def test_a_decimal_of_more_than_38_digits_keeps_them_all(source):
    values = ["-" + "9" * 50 + ".050", "0.001", "-0.010", "0.000", "128.000"]
    schema = record("row", n=logical("bytes", "decimal", precision=60, scale=3))
    source.put("a.avro", container(schema, [{"n": Decimal(value)} for value in values]))
    source.load()
    assert source.column("n") == values


def test_old_dates_follow_the_calendar_that_spark_names(source):
    schema, rows = record("row", day=logical("int", "date")), [{"day": dt.date(1000, 1, 6)}]
    source.put("a.avro", container(schema, rows, metadata={"org.apache.spark.version": "2.4.8"}))
    source.put("b.avro", container(schema, rows))
    source.load()
    assert source.column("day") == [dt.date(1000, 1, 1), dt.date(1000, 1, 6)]


def test_a_reader_schema_renames_promotes_and_fills(source):
    written = record("row", old="int", unwanted={"type": "array", "items": "string"}, raw="bytes")
    wanted = record("row", raw="string", new=["null", "double"], added={"type": "map", "values": "long"})
    wanted["fields"][1]["aliases"] = ["old"]
    wanted["fields"][2]["default"] = {"k": 9007199254740993}
    source.put("a.avro", container(written, [{"old": 3, "unwanted": ["x"], "raw": b"ok"}]))
    source.put("b.avro", container(record("row", raw="long"), [{"raw": 1}]))
    source.load(status=3, avroSchema=json.dumps(wanted))
    assert source.data() == [{"raw": "ok", "new": 3.0, "added": [("k", 9007199254740993)]}]
    assert "avroSchema" in source.file("b.avro")["reason"]


def test_cut_and_damaged_files_add_no_row(source, corpus):
    whole = container(record("row", text="string"), [{"text": f"row {i}"} for i in range(500)], sync_interval=1000)
    snappy = (corpus / "avro-weather/weather-snappy.avro").read_bytes()
    empty = container(record("row", nothing={"type": "array", "items": "null"}), [])
    endless = b"\xfe" + b"\xff" * 7 + b"\x01\x00"
    files = {
        "header.avro": (whole[:40], "incomplete", "header"),
        "block.avro": (whole[:-20], "incomplete", "block at byte"),
        "marker.avro": (whole[:-1] + bytes([whole[-1] ^ 1]), "failed", "marker"),
        "text.avro": (whole.replace(b"row 499", b"row \xff99"), "failed", "`text`: a string is not UTF-8"),
        "checksum.avro": (snappy[:-17] + bytes([snappy[-17] ^ 1]) + snappy[-16:], "failed", "checksum"),
        "count.avro": (empty + bytes([2, 2 * len(endless)]) + endless + empty[-16:], "failed", "maxRecordSize"),
        "other.avro": (b"not avro", "failed", "Avro"),
    }
    for name, (content, _, _) in files.items():
        source.put(name, content)
    load_capped(source, 256, status=3)
    for name, (_, state, cause) in files.items():
        entry = source.file(name)
        assert entry["ingestion_state"] == state and cause in entry["reason"], entry
    assert source.rows() == []
