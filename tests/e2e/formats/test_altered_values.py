"""Files that could give a wrong value with no sign of it: each gives the right one, a flag or a refusal."""

import io
import json
import re

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from advice import advised_options
from tables import json_file, rescued, types

SHIFTED = {
    "an extra separator": "id,company,city,note\n1,Acme,Oslo,call\n2,Bolt, Inc.,Rome,\n3,Cedar,Bern,late\n",
    "the same among trailing ones": "id;v;w\n1;a;b;\n2;c;d;;\n3;e;f;\n",
    "one too few among trailing ones": "id;v;w\n1;a;b;\n2;d;\n3;e;f;\n",
    "a stray quote": 'id,item,price,note\n1,"a, b",70,new\n2,"Table "Oslo", oak",80,\n3,"Lamp",9,used\n',
    "a stray quote that keeps the width": 'id,item,price\n1,"a, b",70\n2,"Table "Oslo", oak"\n3,"c, d",9\n',
    "a run of NULs": "id,v\n1,a\n" + "\0" * 16 + "2,b\n3,c\n",
    "one NUL in quotes": 'id,v\n1,a\n2,"b\0"\n3,c\n',
}


def flagged(source):
    return [bool(row["_rescued_data"] or row["_corrupt_record"]) for row in source.rows()]


@pytest.mark.parametrize("text", SHIFTED.values(), ids=SHIFTED)
def test_a_shifted_or_polluted_row_is_flagged(source, text):
    source.put("a.csv", text)
    source.load()
    assert flagged(source) == [False, True, False]
    source.put("b.csv", text + "\n")
    assert "line 3: a record is corrupt" in source.load(mode="FAILFAST", status=3).stdout


def test_nuls_are_found_anywhere_in_a_large_file(source):
    rows = [f"{n},{'x' * (n % 50)}{chr(0) * (n % 997 == 996)}\n" for n in range(30000)]
    source.put("a.csv", "id,v\n" + "".join(rows))
    source.load(pieceSize="100k")
    assert flagged(source) == ["\0" in row for row in rows]


def parquet(**columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


def test_a_duration_keeps_its_unit(source):
    for unit, count in {"s": 90, "ms": 90500, "us": -1, "ns": 0}.items():
        kind = pa.duration(unit)
        nested = pa.struct([("n", pa.int64()), ("laps", pa.list_(kind)), ("by", pa.map_(pa.string(), kind))])
        value = {"n": count, "laps": [count], "by": [("a", count)]}
        source.put(f"{unit}.parquet", parquet(took=pa.array([count], kind), more=pa.array([value], nested)))
    source.put("z.parquet", parquet(more=pa.array([{"n": 1}])))
    source.load()
    spelled = {90500: "PT90.5S", 0: "PT0S", 90: "PT90S", -1: "-PT0.000001S"}
    expected = [{"took": t, "more": {"n": n, "laps": [t], "by": [("a", t)]}} for n, t in spelled.items()]
    assert source.data()[:4] == expected


def test_a_table_that_counts_durations_is_told_its_unit(source):
    source.put("a.parquet", parquet(took=[5000]))
    source.load()
    source.put("b.parquet", parquet(took=pa.array([7000], pa.duration("ms"))))
    source.load(status=3)
    options = advised_options(source.file("b.parquet")["reason"])[0]
    assert options == {"durationUnit": "ms"}
    source.put("b.parquet", parquet(took=pa.array([7000, None], pa.duration("ms"))))
    source.put("c.parquet", parquet(took=pa.array([8, 2**62], pa.duration("s"))))
    source.put("d.parquet", parquet(took=pa.array([9000, 9001], pa.duration("us"))))
    source.load(status=(0, 3), **options)
    assert source.column("took") == [5000, 7000, None, 8000, None, 9, None]
    assert [found for found in rescued(source) if found] == [{"took": f"PT{2**62}S"}, {"took": "PT0.009001S"}]


def event(name, *fields):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": "int"} for field in fields]}


def avro(branches, *values):
    out = io.BytesIO()
    schema = {"type": "record", "name": "row", "fields": [{"name": "v", "type": {"type": "array", "items": branches}}]}
    fastavro.writer(out, schema, [{"v": list(values)}])
    return out.getvalue()


def members(source):
    return [[{k: v for k, v in item.items() if v is not None} for item in row] for row in source.column("v")]


def test_union_members_are_matched_by_type(source):
    source.put("a.avro", avro(["string", "int"], "7", 8))
    source.put("b.avro", avro(["int", "null", "string"], "7", 8))
    source.load()
    assert members(source) == [[{"member_string": "7"}, {"member_int": 8}]] * 2


def test_orc_union_members_are_matched_by_type(source):
    for name, arrays in {"a.orc": [["7"], [8]], "b.orc": [[8], ["7"]]}.items():
        union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array(values) for values in arrays])
        pyarrow.orc.write_table(pa.table({"v": union}), source.dir / name)
    source.load()
    assert source.column("v") == [
        {"member_string": "7", "member_bigint": None},
        {"member_string": None, "member_bigint": 8},
    ]


def test_a_table_with_numbered_members_gets_each_by_its_type(source):
    paid, sent = event("Paid", "sum"), event("Sent", "box")
    source.put("a.avro", avro(["string", "int", paid, sent], "7"))
    source.load(enableStableIdentifiersForUnionType=False)
    source.put("b.avro", avro([sent, "int", "boolean", "string", paid], "7", 8, {"sum": 1}, {"box": 2}, True))
    source.load()
    assert members(source)[1] == [
        {"member0": "7"},
        {"member1": 8},
        {"member2": {"sum": 1}},
        {"member3": {"box": 2}},
        {"member_boolean": True},
    ]


def test_numbered_members_of_one_type_are_not_guessed(source):
    branches = [event("Opened", "id"), event("Closed", "id")]
    source.put("a.avro", avro(branches, ("Opened", {"id": 1})))
    source.load(enableStableIdentifiersForUnionType=False)
    source.put("b.avro", avro(branches, ("Closed", {"id": 2})))
    source.load(status=3)
    source.put("c.avro", avro(branches, ("Closed", {"id": 3})))
    source.load(status=3, **advised_options(source.file("b.avro")["reason"])[0])
    assert members(source) == [[{"member0": {"id": 1}}], [{"member1": {"id": 3}}]]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.json", '{"n":"a","n":"b","n":"c"}', {"n": "c", "n#2": "a", "n#3": "b"}),
        ("a.json", '{"n":"a","n":"b","n#2":"c"}', {"n": "b", "n#2": "c", "n#3": "a"}),
        ("a.json", '{"n":1,"_file_path":"x"}', {"_file_path#2": "x"}),
        ("a.json", '{"o":[{"k":1,"k":2}]}', {"o": [{"k": 1, "k#2": 2}]}),
        ("a.csv", "n,_c2\n1,x\n2,y,z\n", {"_c2": "y", "_c2#2": "z"}),
    ],
)
def test_rescued_data_repeats_no_key(source, name, text, expected):
    source.put(name, text)
    source.load(schema="n INT")
    assert json.loads(source.column("_rescued_data")[-1]) == expected | {"_file_path": name}


@pytest.mark.parametrize(
    "sql",
    ["CAST(v AS BIGINT)", "1 + cast(-trim(v) AS int)", "CAST(CAST(v AS DOUBLE) AS LONG)", "CAST(v || '' AS INT8)"],
)
def test_a_cast_past_64_bits_fails_the_file(source, sql):
    source.put("a.csv", "id,v\n1,12\n2,99999999999999999999\n")
    source.put("b.csv", "id,v\n3,1\n")
    source.load(status=3, **{"column.n": sql})
    assert re.search("line 3: .*too large for CAST", source.file("a.csv")["reason"])
    assert source.column("n") == [0 if "trim" in sql else 1]


def test_a_cast_reaches_both_ends_of_64_bits(source):
    source.put("a.csv", f"id,v\n1,{2**63 - 1}\n2,{-(2**63)}\n3,2.9\n4,\n")
    source.load(**{"column.n": "CAST(v AS BIGINT)"})
    assert source.column("n") == [2**63 - 1, -(2**63), 2, None]


IDS = [f"u{n}" for n in range(3000)]


@pytest.mark.parametrize(
    ("records", "options", "maps_of"),
    [
        ([dict.fromkeys(IDS, 1)], {}, lambda row: [row["record"]]),
        ([{key: 1} for key in IDS], {}, lambda row: [row["record"]]),
        ([{"by id": {key: 1}} for key in IDS], {"inferColumnTypes": True}, lambda row: [row["by_id"]]),
        ([{"a": [{"b": {key: 1}} for key in IDS]}], {"inferColumnTypes": True}, lambda row: [i["b"] for i in row["a"]]),
    ],
)
def test_keys_that_are_data_do_not_become_columns(source, records, options, maps_of):
    source.put("a.json", json_file(*records))
    source.load(status=3, **options)
    assert source.rows() == [] and "MAP" in source.file("a.json")["reason"]
    source.put("b.json", json_file(*records))
    source.load(status=3, **options, **advised_options(source.file("a.json")["reason"])[0])
    entries = [entry for row in source.data() for found in maps_of(row) for entry in found]
    assert entries == [(key, "1") for key in IDS]


def test_many_keys_that_records_share_are_columns(source):
    source.put("a.json", json_file(*[dict.fromkeys(IDS[:1500], 1)] * 2))
    source.put("b.json", json_file(dict.fromkeys(IDS[1500:], 1)))
    source.load(status=3)
    assert list(types(source.table)) == IDS[:1500]
