"""Columns from folders and from SQL, and expectations."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from harness import json_lines, landfs
from regexp_cases import CALLS, TEXTS
from tables import json_file, log_actions, rescued, types

ORDERS = "id,qty,price,mail\n1,10,2.50,a@x.no\n2,9,1.00,nobody\n3,-1,4.00,\n4,few,1.00,d@x.no\n"


def passed_and_failed(source):
    [status] = json_lines(landfs("status", source.dir, "--state", source.state, "--json").stdout)
    counts = status["tables"]["table"]["expectations"]
    return {name: (count["passed"], count["failed"]) for name, count in counts.items()}


def test_folders_become_columns_once(source):
    source.put("day=2024-05-01/site=a%2Fb/a.csv", "id,v\n1,x\n")
    source.put("day=2024-05-02/site=__HIVE_DEFAULT_PARTITION__/a.csv", "id,v\n2,y\n")
    source.load(inferColumnTypes=True, dateFormat="dd/MM/yyyy")
    source.put("day=later/new=1/a.csv", "id,v\n3,z\n")
    source.load(inferColumnTypes=True, dateFormat="dd/MM/yyyy")
    assert [list(row.values()) for row in source.data()] == [
        [1, "x", date(2024, 5, 1), "a/b"],
        [2, "y", date(2024, 5, 2), None],
        [3, "z", None, None],
    ]
    assert rescued(source) == [None, None, {"day": "later"}]


@pytest.mark.parametrize(("listed", "more"), [("", {}), ("b, c", {"b": "2", "c": None})])
def test_partition_columns_chooses_the_folders(source, listed, more):
    source.put("a=1/b=2/x.csv", "id,v\n1,x\n")
    source.load(partitionColumns=listed)
    assert source.data() == [{"id": "1", "v": "x", **more}]


def test_a_folder_wins_over_a_column_whose_other_values_are_rescued(source):
    source.put("site=a/x.csv", "id,site\n1,a\n2,b\n3,\n")
    source.load()
    assert source.column("site") == ["a"] * 3 and rescued(source) == [None, {"site": "b"}, None]


def test_computed_columns_get_fitting_types(source):
    source.put("in/a.csv", "id,qty,price,at\n5,10,2.50,2024-05-01T23:30:00-02:00\n")
    expected = {
        "total": ("qty * price", 25.0),
        "cents": ("total * 100", Decimal("2500.00")),
        "half": ("id / 2", 2.5),
        "next": ("id + 1", 6),
        "big": ("qty > 9", True),
        "share": ("CASE WHEN id > 3 THEN 0.5 ELSE 0 END", 0.5),
        "label": ("upper(_ingest.file_name) || '-' || CAST(id AS STRING)", "A.CSV-5"),
        "day": ("date(at)", date(2024, 5, 2)),
        "hour": ("datetime(at, '+30 minutes')", datetime(2024, 5, 2, 2, tzinfo=UTC)),
        "twin": ("id", 5),
    }
    columns = {f"column.{name}": sql for name, (sql, _) in expected.items()}
    source.load(schemaHints="id INT, at TIMESTAMP, cents DECIMAL(9,2)", **columns)
    [row] = source.data()
    assert {name: (row[name], type(row[name])) for name in expected} == {
        name: (value, type(value)) for name, (_, value) in expected.items()
    }


def test_a_table_can_be_partitioned_by_its_ingest_date(source):
    source.put("a.csv", ORDERS)
    source.load(partitionBy="day", **{"column.day": "date(_ingest.ingest_time)"})
    assert [row["day"] == row["_ingest"]["ingest_time"].date() for row in source.rows()] == [True] * 4
    assert log_actions(source.table, "metaData")[-1]["partitionColumns"] == ["day"]


def test_an_empty_string_in_a_partition_column_is_rescued(source):
    source.put("a.csv", 'id,the site\n1,""\n2,\n3,east\n')
    source.load(partitionBy="the site")
    source.put("b.json", '{"id": "4", "the site": ""}\n')
    source.load()
    assert sorted((row["id"], row["the_site"], row["_rescued_data"]) for row in source.rows()) == [
        ("1", None, '{"the site":"","_file_path":"a.csv"}'),
        ("2", None, None),
        ("3", "east", None),
        ("4", None, '{"the site":"","_file_path":"b.json"}'),
    ]


def test_a_computed_number_keeps_its_sixteenth_digit(source):
    source.put("a.csv", "n,amount\n1234567890123456,12345678901234.56\n3,0.1\n")
    hints = "n BIGINT, amount DECIMAL(18,2), whole BIGINT, size DECIMAL(18,2), thrice DECIMAL(18,2)"
    columns = {"column.whole": "n / 1", "column.size": "abs(amount)", "column.thrice": "min(amount, 1) * 3"}
    source.load(schemaHints=hints, **columns)
    assert sorted((row["whole"], row["size"], row["thrice"]) for row in source.rows()) == [
        (3, Decimal("0.10"), Decimal("0.30")),
        (1234567890123456, Decimal("12345678901234.56"), Decimal("3.00")),
    ]


def test_a_computed_column_may_take_the_name_of_its_input(source):
    source.put("a.csv", "id,code\n1,ab\n")
    source.load(**{"column.code": "upper(code)"})
    assert source.data() == [{"id": "1", "code_source": "ab", "code": "AB"}]


def test_expectations_warn_drop_and_quarantine(source):
    source.put("a.csv", ORDERS)
    rules = {"many": "warn qty > 9", "sold": "drop qty >= 0", "mail": "quarantine mail RLIKE '^\\S+@\\S+$'"}
    rules["dear"] = "QUARANTINE price BETWEEN 2 AND 100"
    source.load(**{f"expect.{name}": rule for name, rule in rules.items()})
    assert [(row["id"], row["_quarantine"]) for row in source.rows()] == [("1", None), ("2", "mail,dear")]
    assert passed_and_failed(source) == {"many": (1, 3), "sold": (2, 2), "mail": (2, 2), "dear": (2, 2)}
    assert source.file("a.csv")["dropped_rows"] == 2


def test_string_columns_compare_as_numbers_only_with_numbers(source):
    source.put("a.csv", "zip,qty,price,total,ok\n00420,10,2.5,25,true\n")
    holding = [
        "zip = '00420' AND zip <> '420' AND length(zip) = 5",
        "qty > 9 AND 9 < qty AND qty IN (10.0, 11) AND NOT qty < 9",
        "total = qty * price AND coalesce(qty, 0) > 9 AND abs(qty) = 10",
        "9.5 BETWEEN price AND qty",
        "ok AND ok = true",
        "substr(zip, 1, 2) = '00' AND zip > substr(zip, 1, 3)",
    ]
    source.load(**{f"expect.e{i}": f"quarantine {sql}" for i, sql in enumerate(holding)})
    assert source.column("_quarantine") == [None]


def test_a_string_is_read_as_a_number_wherever_the_expression_needs_one(source):
    source.put("a.csv", "qty,low,code,ok\n10,9,010,true\n")
    expected = {
        "qty BETWEEN low AND 100": True,
        "qty > instr('abc', 'b')": True,
        "(trim(qty)) < 20": True,
        "coalesce(trim(low), 0) < 10": True,
        "10 IN (low, code)": True,
        "CASE WHEN qty > 0 THEN low ELSE qty END < 10": True,
        "CASE WHEN qty < 0 THEN 'no' WHEN ok THEN 'yes' END": "yes",
        "CASE code WHEN 10 THEN 'ten' END": "ten",
        "ok AND qty > 1": True,
        "NOT ok": False,
        "code IN ('10', 11)": False,
        "code || 1 = '0101'": True,
        "qty < low COLLATE NOCASE": True,
    }
    source.load(**{f"column.c{number}": sql for number, sql in enumerate(expected)})
    [row] = source.data()
    assert {sql: row[f"c{number}"] for number, sql in enumerate(expected)} == expected


def test_expectations_see_nested_fields_and_what_was_rescued(source):
    source.put("a.json", json_file(*({"u": {"age": age}, "l": [age], "d": "2024-05-01"} for age in (30, 10, "x", 40))))
    rules = {
        "expect.adult": "drop u.age >= 18 OR _rescued_data IS NOT NULL",
        "expect.day": "fail d > DATE '2024-01-01'",
    }
    source.load(schemaHints="u.age INT, l ARRAY<STRING>, d DATE", **rules)
    assert [(row["l"], row["_ingest"]["row_index"]) for row in source.rows()] == [(["30"], 0), (["x"], 2), (["40"], 3)]


def test_a_failed_expectation_fails_its_file_alone(source):
    source.put("a.csv", ORDERS.replace("mail", "extra"))
    source.put("b.csv", "id,qty\n9,1\n")
    source.load(status=3, **{"expect.sold": "fail qty >= 0"})
    assert all(words in source.file("a.csv")["reason"] for words in ("line 4", "expect.sold"))
    assert list(types(source.table)) == ["id", "qty"] and source.column("id") == ["9"]


def test_a_misspelt_column_drops_nothing(source):
    source.put("a.csv", ORDERS)
    source.load(status=3, **{"expect.sold": "drop prise > 0"})
    entry = source.file("a.csv")
    assert entry["ingestion_state"] == "failed" and "did you mean price?" in entry["reason"]
    source.load(status=3)  # without the rule
    landfs("retry", source.dir / "a.csv", "--state", source.state)
    assert source.column("id") == ["1", "2", "3", "4"]


def test_a_column_that_appears_late_is_no_misspelling(source):
    source.put("a.json", '{"a":1}\n' * 100_000 + '{"a":2,"b":5}\n')
    source.load(pieceSize="300k", **{"expect.b": "drop b > 0"})
    assert source.data() == [{"a": "2", "b": "5"}] and source.file("a.json")["dropped_rows"] == 100_000


def test_a_warning_takes_a_missing_column_for_null(source):
    source.put("a.csv", ORDERS)
    source.load(**{"expect.coupon": "coupon IS NOT NULL", "expect.none": "coupon IS NULL"})
    assert passed_and_failed(source) == {"coupon": (0, 4), "none": (4, 0)}
    assert source.column("id") == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("id >", "syntax error"),
        ("1); DROP TABLE batch; --", "closes nothing"),
        ("count(*) > 0", "aggregate"),
        ("(SELECT 1)", "one row"),
        ("order no > 0", "backticks"),
        ("nosuch(id)", "no such function"),
        ("_ingest.row_index > 0", "row_index"),
        ("CAST(id AS DATE) > 0", "date(...)"),
    ],
)
def test_unsound_expressions_are_bad_settings(source, sql, words):
    source.put("a.csv", ORDERS)
    assert words in source.load(status=2, **{"expect.x": "drop " + sql}).stderr


@pytest.mark.parametrize(
    "predicate",
    [
        "trim(amount) < 50",
        "50 > replace(price, '$', '')",
        "substr(day, 1, 4) <= 2024",
        "strftime('%Y', day) = 2024",
        "substr(price, 2) BETWEEN 1 AND 50",
        "substr(price, 1, 2) = '$9'",
        "moment <= '2024-05-01T00:00:00'",
        "moment = DATE '2024-05-01'",
        "moment BETWEEN '2024-05-01T00:00' AND '2024-05-01T02:00:00+02:00'",
        "moment IN ('2020-01-01', '2024-05-01')",
        "'2024-05-01T00:00:00Z' >= moment",
        "day = '2024-05-01 00:00:00'",
    ],
)
def test_text_from_a_function_compares_as_a_number_and_a_time_in_any_spelling(source, predicate):
    rows = "1, 9,$9,2024-05-01,2024-05-01T00:00:00\n2, 100,$100,2025-05-01,2024-05-01T09:00:00\n"
    source.put("a.csv", "id,amount,price,day,moment\n" + rows)
    said = source.load(schemaHints="day DATE, moment TIMESTAMP", **{"expect.p": f"drop {predicate}"}).stdout
    assert source.column("id") == ["1"]
    assert "1 dropped" in said


def test_text_that_is_no_number_is_null_wherever_it_is_used_as_one(source):
    source.put("a.json", json_file(*({"t": text, "j": json.dumps({"k": text})} for text in ("3", "abc", "3x"))))
    expected = {f"5 > {text}": True for text in ("trim(t)+1", "-upper(t)", "(t || '') * 1", "json_extract(j, '$.k')")}
    expected |= {"CAST(substr(t, 1, 2) AS INT)": 3, "abs(lower(t))": 3, "5 < t || 0": True}
    source.load(**{f"column.c{number}": sql for number, sql in enumerate(expected)})
    assert {sql: source.column(f"c{number}") for number, sql in enumerate(expected)} == {
        sql: [value, None, None] for sql, value in expected.items()
    }


def test_patterns_extract_and_replace(source):
    source.put("a.json", json_file(*({"v": text} for text in TEXTS)))
    plain = {"column.plain": r"regexp_replace(v, '\d', '#')", "column.large": r"regexp_extract(v, '(\d+)') > 9"}
    source.load(**{f"column.c{number}": call for number, call in enumerate(CALLS)}, **plain)
    assert {call: source.column(f"c{number}") for number, call in enumerate(CALLS)} == CALLS
    assert source.column("plain")[0] == "ab-##, é-###" and source.column("large") == [True, None, None]
