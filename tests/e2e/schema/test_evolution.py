"""Names, new columns, widening, rescue and corrupt records."""

import json
import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from harness import OWN_COLUMNS, Source, json_lines, landfs
from tables import fields, json_file, log_actions, query, rescued, types

WIDENING = {"schemaEvolutionMode": "addNewColumnsWithTypeWidening"}


def put_parquet(source, name, **columns):
    pq.write_table(pa.table(columns), source.dir / name)


@pytest.mark.parametrize("apart", [False, True])
def test_columns_match_by_name_in_each_file(source, apart):
    for name, text in {"a": "id,city\n1,Oslo\n", "b": "CITY ,id\nRome,2\n", "c": "id,qty\n3,9\n"}.items():
        source.put(name + ".csv", text)
        if apart:
            source.load()
    source.load()
    assert source.data() == [
        {"id": "1", "city": "Oslo", "qty": None},
        {"id": "2", "city": "Rome", "qty": None},
        {"id": "3", "city": None, "qty": "9"},
    ]
    assert list(fields(source.table)) == ["id", "city", "qty", *OWN_COLUMNS]
    assert "c.csv" in fields(source.table)["qty"]["metadata"].values()


def test_a_key_that_appears_late_becomes_a_column(source):
    source.put("a.json", '{"a":1}\n' * 50000 + '{"a":1,"b":2}\n')
    source.load()
    assert source.column("b") == [None] * 50000 + ["2"]


def test_repeated_and_blank_names_get_the_same_substitutes_in_every_file(source):
    for name in ("a.csv", "b.csv"):
        source.put(name, ",id,note,note,Note,\n0,1,x,y,z,\n")
        source.load()
    assert source.data() == [{"_c0": "0", "id": "1", "note": "x", "note_2": "y", "Note_3": "z"}] * 2


def test_names_that_delta_rejects_are_replaced_and_can_be_looked_up(source):
    for name in ("a.csv", "b.csv"):
        source.put(name, 'Order No,Total (€),a.b,"x,y",_ingest\n1,2,3,4,5\n')
        source.load()
    originals = {
        "Order_No": "Order No",
        "Total_€": "Total (€)",
        "a_b": "a.b",
        "x_y": "x,y",
        "_ingest_source": "_ingest",
    }
    assert source.data() == [dict(zip(originals, "12345", strict=True))] * 2
    assert all(original in fields(source.table)[name]["metadata"].values() for name, original in originals.items())


def test_a_table_that_holds_an_exported_change_feed_can_have_a_feed_of_its_own(source):
    header = "_change_type,_Commit_Version,_commit_timestamp\n"
    source.put("a.csv", header + "delete,7,then\n")
    source.load()
    DeltaTable(source.table).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    source.put("b.csv", header + "update,8,now\n")
    source.load()
    (row,) = pa.table(DeltaTable(source.table).load_cdf(starting_version=2).read_all()).to_pylist()
    assert (row["_change_type"], row["_commit_version"]) == ("insert", 2)
    assert [row[f"{name}_source"] for name in header.strip().split(",")] == ["update", "8", "now"]


def test_colliding_substitutes_do_not_depend_on_the_order(tmp_path):
    results = []
    for order in ("a b,a.b,a_b\n1,2,3\n", "a_b,a.b,a b\n3,2,1\n"):
        source = Source(tmp_path / str(len(results)))
        source.put("a.csv", order)
        source.load()
        results.append(source.data())
    assert results[0] == results[1]
    assert sorted(results[0][0].values()) == ["1", "2", "3"] and results[0][0]["a_b"] == "3"


def test_a_hint_may_use_either_name(source):
    for name in ("a.csv", "b.csv"):
        source.put(name, "Order No,Unit Price,qty,n,n\n1,2,3,4,5\n")
        source.load(schemaHints="Order_No INT, `unit price` INT, QTY INT, n_2 INT")
    assert source.data() == [{"Order_No": 1, "unit_price": 2, "QTY": 3, "n": "4", "n_2": 5}] * 2


def test_spellings_of_a_json_key_share_a_column(source):
    source.put("a.json", json_file({"qty": 1}, {"Qty": 2}, {"QTY ": 3, "qty": 4}))
    source.load(inferColumnTypes=True)
    assert source.data() == [{"qty": 1}, {"qty": 2}, {"qty": 4}]
    assert rescued(source) == [None, None, {"QTY ": 3}]


def test_case_sensitive_reading_rescues_other_spellings(source):
    source.put("a.json", json_file({"id": 1, "qty": 4}, {"id": 2, "qty": "few", "gift": True}, {"id": 3, "QTY": 6}))
    source.put("b.csv", "id,qty,bin\n4,few,9\n")
    source.load(schema="id BIGINT, qty BIGINT", readerCaseSensitive=True)
    assert source.column("_rescued_data") == [
        None,
        '{"qty":"few","gift":true,"_file_path":"a.json"}',
        '{"QTY":6,"_file_path":"a.json"}',
        '{"qty":"few","bin":"9","_file_path":"b.csv"}',
    ]


def load_grown_file(source, status=0, **options):
    source.put("a.json", json_file({"id": 1, "u": {"a": 1}, "l": [{"a": 1}]}))
    source.load(inferColumnTypes=True, **options)
    source.put("b.json", json_file({"id": 2, "new": 5, "u": {"a": 2, "b": 3}, "l": [{"a": 2, "b": 4}]}))
    source.put("c.json", json_file({"id": "three"}))
    source.load(inferColumnTypes=True, status=status, **options)


FIRST_TYPES = {"id": "long", "u": {"a": "long"}, "l": [{"a": "long"}]}


@pytest.mark.parametrize("options", [{}, WIDENING])
def test_new_columns_and_nested_fields_are_added(source, options):
    load_grown_file(source, **options)
    assert source.data()[1] == {"id": 2, "u": {"a": 2, "b": 3}, "l": [{"a": 2, "b": 4}], "new": 5}
    assert rescued(source) == [None, None, {"id": "three"}]
    assert log_actions(source.table, "protocol") == [{"minReaderVersion": 1, "minWriterVersion": 2}]


@pytest.mark.parametrize(
    "options",
    [{"schemaEvolutionMode": "rescue"}, {"schemaEvolutionMode": "none", "rescuedDataColumn": "_rescued_data"}],
)
def test_a_frozen_schema_rescues_new_columns(source, options):
    load_grown_file(source, **options)
    assert types(source.table) == FIRST_TYPES
    assert rescued(source) == [None, {"new": 5, "u": {"b": 3}, "l": [{"b": 4}]}, {"id": "three"}]


@pytest.mark.parametrize("options", [{"schemaEvolutionMode": "failOnNewColumns"}, {"failOnUnknownFields": True}])
def test_fail_on_new_columns_fails_only_that_file(source, options):
    load_grown_file(source, status=3, **options)
    assert types(source.table) == FIRST_TYPES
    assert source.column("id") == [1, None]
    assert source.file("b.json")["ingestion_state"] == "failed" and '"new"' in source.file("b.json")["reason"]


def test_mode_none_drops_new_columns_and_calls_a_misfit_corrupt(source):
    load_grown_file(source, schemaEvolutionMode="none")
    assert types(source.table) == FIRST_TYPES and "_rescued_data" not in fields(source.table)
    assert source.column("_corrupt_record") == [None, None, '{"id":"three"}']


def test_a_schema_may_grow_when_asked_to(source):
    source.put("a.csv", "b,a,c\n1,2,3\n")
    source.load(schema="a INT COMMENT 'it''s first', b INT", schemaHints="a DATE", schemaEvolutionMode="addNewColumns")
    assert list(source.data()[0].items()) == [("a", 2), ("b", 1), ("c", "3")]
    assert fields(source.table)["a"]["metadata"]["comment"] == "it's first"


def test_a_hint_that_contradicts_the_table_is_a_bad_setting(source):
    source.put("a.csv", "a,b\n1,2\n")
    source.load()
    source.put("b.csv", "a,b\n1,2\n")
    assert "is STRING, and cannot become INT" in source.load(schemaHints="a INT", status=2).stderr


def test_text_widens_a_column_only_when_a_value_needs_it(source):
    options = {"schemaHints": "a INT, b INT, c BIGINT, d DECIMAL(4,2), e SMALLINT", **WIDENING}
    source.put("a.csv", "a,b,c,d,e\n1,1,1,1.25,1\n")
    source.load(**options)
    source.put("b.csv", "a,b,c,d,e\nx,2,2,2,2\n")
    source.load(**options)
    assert len(log_actions(source.table, "protocol")) == 1
    source.put("c.csv", "a,b,c,d,e\n3000000000,2.5,0.125,123.456,40000\n")
    source.load(**options)
    assert types(source.table) == {
        "a": "long",
        "b": "double",
        "c": "decimal(23,3)",
        "d": "decimal(6,3)",
        "e": "integer",
    }
    assert "typeWidening" in log_actions(source.table, "protocol")[-1]["readerFeatures"]
    expected = [
        {"a": 1, "b": 1.0, "c": Decimal(1), "d": Decimal("1.25"), "e": 1},
        {"a": None, "b": 2.0, "c": Decimal(2), "d": Decimal(2), "e": 2},
        {"a": 3000000000, "b": 2.5, "c": Decimal("0.125"), "d": Decimal("123.456"), "e": 40000},
    ]
    assert query(source.table, "SELECT a, b, c, d, e FROM t ORDER BY e") == expected
    lines = landfs("show", source.table, "--json").stdout.splitlines()
    shown = [{name: json.loads(line, parse_float=Decimal)[name] for name in "abcde"} for line in lines]
    assert sorted(shown, key=lambda row: row["e"]) == expected


def test_fail_on_widened_fields(source):
    source.put("a.csv", "a,b\n1,x\nword,y\n")
    source.put("b.csv", "a,b\n3000000000,x\n")
    source.load(schemaHints="a INT", failOnWidenedFields=True, status=3)
    assert source.column("a") == [1, None] and "BIGINT" in source.file("b.csv")["reason"]


def test_typed_files_of_one_load_get_the_widest_type(source):
    put_parquet(source, "a.parquet", n=pa.array([1], pa.int32()), x=[1], s=[1], u=[{"a": 1}])
    put_parquet(source, "b.parquet", n=[2**40], x=[2.5], s=["two"], u=[{"b": "x"}])
    source.load()
    assert source.data() == [
        {"n": 1, "x": 1.0, "s": "1", "u": {"a": 1, "b": None}},
        {"n": 2**40, "x": 2.5, "s": "two", "u": {"a": None, "b": "x"}},
    ]


def test_types_that_conflict_in_one_load_lose_no_digit(source):
    odd, long = 2**53 + 1, Decimal("12345678901234567890.123")
    put_parquet(source, "a.parquet", n=[odd, 5], d=[long, Decimal("0.1")], l=[[odd], [5]], w=[Decimal(10**37)] * 2)
    put_parquet(source, "b.parquet", n=[2.5], d=[2.5], l=[[2.5]], w=[Decimal("0.125")])
    source.load()
    assert source.data() == [
        {"n": None, "d": None, "l": [None], "w": str(10**37)},
        {"n": 5.0, "d": 0.1, "l": [5.0], "w": str(10**37)},
        {"n": 2.5, "d": 2.5, "l": [2.5], "w": "0.125"},
    ]
    kept = json.loads(source.column("_rescued_data")[0], parse_float=Decimal)
    assert kept == {"n": odd, "d": long, "l": [odd], "_file_path": "a.parquet"}


def test_typed_values_are_cast_without_loss_or_rescued(source):
    put_parquet(source, "a.parquet", n=pa.array([1], pa.int32()), x=[1.5], s=["a"], d=[date(2024, 5, 1)], l=[[1]])
    source.load()
    times = [datetime(2024, 5, 2), datetime(2024, 5, 2, 3)]
    put_parquet(source, "b.parquet", n=[2.0, 2.5], x=[3, 2**53 + 1], s=[b"ok", b"\xff"], d=times, l=[["7"], ["x"]])
    source.load()
    assert source.data()[1:] == [
        {"n": 2, "x": 3.0, "s": "ok", "d": date(2024, 5, 2), "l": [7]},
        {"n": None, "x": None, "s": None, "d": None, "l": [None]},
    ]
    assert rescued(source)[2] == {"n": 2.5, "x": 2**53 + 1, "s": "/w==", "d": "2024-05-02T03:00:00", "l": ["x"]}


def test_typed_files_widen_a_table(source):
    small = pa.array([1], pa.int32())
    put_parquet(source, "a.parquet", a=small, b=small, c=pa.array([1], pa.float32()), d=[date(2024, 5, 1)], e=[1])
    source.load(**WIDENING)
    put_parquet(source, "b.parquet", a=[2], b=[Decimal("123.456")], c=[0.1], d=[datetime(2024, 5, 1, 1)], e=[0.5])
    source.load(**WIDENING)
    assert types(source.table) == {"a": "long", "b": "decimal(13,3)", "c": "double", "d": "timestamp_ntz", "e": "long"}
    assert [tuple(row.values()) for row in query(source.table, "SELECT a, b, c, d, e FROM t ORDER BY a")] == [
        (1, Decimal(1), 1.0, datetime(2024, 5, 1), 1),
        (2, Decimal("123.456"), 0.1, datetime(2024, 5, 1, 1), None),
    ]


BROKEN = '{"a":1}\n{"a":oops}\n{"a":3}\n'


def test_own_columns_can_be_renamed(source):
    source.put("a.json", BROKEN + '{"a":"x"}\n')
    source.load(
        schema="a INT, bad STRING", columnNameOfCorruptRecord="bad", rescuedDataColumn="rest", metadataColumn="meta"
    )
    assert list(fields(source.table)) == ["a", "rest", "bad", "meta"]
    assert [(row["a"], row["bad"], bool(row["rest"])) for row in source.rows()] == [
        (1, None, False),
        (None, '{"a":oops}', False),
        (3, None, False),
        (None, None, True),
    ]


def test_dropping_corrupt_records_keeps_the_others_row_indexes(source):
    source.put("a.json", BROKEN)
    source.load(mode="DROPMALFORMED")
    assert [(row["a"], row["_ingest"]["row_index"]) for row in source.rows()] == [("1", 0), ("3", 2)]


def test_failfast_names_the_line_and_spares_mere_misfits(source):
    source.put("a.json", BROKEN)
    source.put("b.json", '{"a":"x"}\n')
    source.load(mode="FAILFAST", schemaHints="a INT", status=3)
    assert "line 2" in source.file("a.json")["reason"] and rescued(source) == [{"a": "x"}]


def test_bad_records_go_to_their_log(source, tmp_path):
    source.put("a.json", BROKEN)
    source.load(badRecordsPath=tmp_path / "bad")
    assert source.column("a") == ["1", "3"]
    [line] = [line for path in tmp_path.glob("bad/*/bad_records/*") for line in json_lines(path.read_text())]
    assert (line["path"], line["record"]) == ("a.json", '{"a":oops}') and line["reason"]


def test_a_single_variant_column_holds_whole_records(source):
    source.put("a.json", '{"a":1,"b":{"c":[1.50,null]}}\n{"a":oops}\n{"k":1,"k":2}\n')
    source.put("b.csv", "id,id,\n1,2,3\n")
    source.load(singleVariantColumn="doc")
    assert types(source.table) == {"doc": "variant"} and "_rescued_data" not in fields(source.table)
    rows = json_lines(landfs("show", source.table, "--json").stdout)
    assert sorted(json.dumps([row["doc"], row["_corrupt_record"]], sort_keys=True) for row in rows) == sorted(
        json.dumps(pair, sort_keys=True)
        for pair in (
            [{"a": 1, "b": {"c": [1.5, None]}}, None],
            [None, '{"a":oops}'],
            [None, '{"k":1,"k":2}'],
            [{"id": "1", "id_2": "2", "_c2": "3"}, None],
        )
    )


def test_not_null_columns_of_an_existing_table_are_enforced(source):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), pa.field("Order_No", pa.string())])
    write_deltalake(source.table, pa.table({"id": [0], "Order_No": ["z"]}, schema))
    source.put("a.csv", "id,Order No\n1,a\n")
    source.put("b.csv", "id,Order No\n2,b\n,c\n")
    source.load(includeExistingFiles=True, status=3)
    assert query(source.table, 'SELECT id, "Order_No" FROM t ORDER BY id') == [
        {"id": 0, "Order_No": "z"},
        {"id": 1, "Order_No": "a"},
    ]
    assert all(words in source.file("b.csv")["reason"] for words in ("line 3", "NOT NULL"))


def test_a_file_that_would_pass_max_columns_adds_none(source):
    source.put("a.json", json_file({"a": 1, "b": 2}))
    source.load(maxColumns=4)
    source.put("b.json", json_file({"c": 1, "d": 2, "e": 3}))
    source.load(maxColumns=4, status=3)
    assert list(types(source.table)) == ["a", "b"] and "maxColumns" in source.file("b.json")["reason"]


def drifting_records(chance, count):
    """Each key changes its kind of value at a random row."""
    kinds = [None, 1, 2**70, 0.5, "x", True, {}, {"a": 1}, {"A": 2.5, "b": [1]}, [], [1], [{"z": 1}]]
    keys = [(f"k{i}", chance.randrange(count), chance.randrange(count), *chance.sample(kinds, 2)) for i in range(12)]
    for row in range(count):
        yield {"row": row} | {
            key: late if row > turn else early for key, start, turn, early, late in keys if row >= start
        }


@pytest.mark.parametrize("seed", range(3))
def test_the_result_does_not_depend_on_threads_or_pieces(tmp_path, seed):
    text = json_file(*drifting_records(random.Random(seed), 6000))
    results = []
    for options in ({"threads": 1}, {"threads": 4, "pieceSize": "16k"}):
        source = Source(tmp_path / str(len(results)))
        source.put("a.json", text)
        source.load(inferColumnTypes=True, **options)
        assert not any(source.column("_rescued_data"))
        results.append((json.dumps(types(source.table)), source.data()))
    assert results[0] == results[1]


CLASHING_NAMES = ["a", "A", "a b", "a_b", "a.b", "", "_ingest", "k", "element"]


def any_json(chance, depth=0):
    kind = chance.randrange(4 if depth < 2 else 2)
    if kind == 2:
        return {chance.choice(CLASHING_NAMES): any_json(chance, depth + 1) for _ in range(chance.randrange(3))}
    if kind == 3:
        return [any_json(chance, depth + 1) for _ in range(chance.randrange(3))]
    return chance.choice([None, 1, 2**70, 0.5, "x", True, ""])


def any_xml(chance, depth=0):
    name, attribute = chance.choice("aAk"), chance.choice(["", "", ' z="1"'])
    inside = chance.choice(["1", "2.5", ""]) if depth > 1 or chance.random() < 0.6 else any_xml(chance, depth + 1) * 2
    return f"<{name}{attribute}>{inside}</{name}>"


def put_any_record(source, chance, stem):
    kind, names = chance.choice(["json", "csv", "xml", "parquet"]), chance.sample(CLASHING_NAMES, 3)
    if kind == "json":
        source.put(stem + ".json", json_file({name: any_json(chance) for name in names}))
    elif kind == "csv":
        source.put(
            stem + ".csv", f"q,{','.join(names)}\n1,{','.join(chance.choices(['1', '2.5', 'x', '', '[1]'], k=3))}\n"
        )
    elif kind == "xml":
        source.put(stem + ".xml", f"<r><row>{any_xml(chance)}{any_xml(chance)}</row></r>")
    else:
        values = [1, 0.5, "s", Decimal("1.25"), date(2024, 1, 1), {"a": 1, "z": [1]}, [{"a": "x"}], b"\xff"]
        put_parquet(source, stem + ".parquet", **{name: [chance.choice(values)] for name in names})


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_formats_names_and_types_loads(source, seed):
    chance = random.Random(seed)
    hints = chance.choice(["", "k.a INT", "k.element.a DOUBLE", "a MAP<INT,ARRAY<INT>>", "a_b INT"])
    for load in range(2):
        for number in range(30):
            put_any_record(source, chance, f"{load}-{number:02}")
        flags = {"readerCaseSensitive": seed % 2 == 0, "dropFieldIfAllNull": seed % 4 < 2}
        source.load(inferColumnTypes=True, rowTag="row", schemaHints=hints, **flags)
    assert len(rescued(source)) == 60
