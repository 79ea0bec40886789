"""Inference, hints and the conversion of text to each type."""

import json
import math
import random
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from tables import column_file, json_file, rescued, types


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def put_columns(source, columns, name="a.csv"):
    height = max(map(len, columns.values()))
    rows = [[f'"{values[i]}"' if i < len(values) else "" for values in columns.values()] for i in range(height)]
    source.put(name, "\n".join(",".join(row) for row in [list(columns), *rows]) + "\n")


def test_inference_gives_the_types_that_users_expect(source):
    expected = {
        "id": (["1", "-20", "9223372036854775807"], "long"),
        "money": (["12.50", "0.10", "-3.00"], "double"),
        "mixed": (["1", "2.5", ""], "double"),
        "printed": (["0.30000000000000004", "1e-05", "1.5E3"], "double"),
        "padded": ([" 1", "2 "], "long"),
        "flag": (["true", "FALSE", "True"], "boolean"),
        "day": (["2024-02-29", "0001-01-01"], "date"),
        "seen": (["2024-05-01T10:00:00Z", "2024-05-01 10:00:00.25+02:00", "2024-05-01"], "timestamp"),
        "huge": (["98765432109876543211", "1"], "decimal(38,0)"),
        "exact": (["1234567890123456.78", "0.1"], "decimal(38,2)"),
        "inexact_id": (["9007199254740993", "0.5"], "decimal(38,1)"),
        "endless": (["1" * 39], "string"),
        "nanos": (["2024-01-01T00:00:00.123456789Z"], "string"),
        "slashes": (["04/05/2024", "25/05/2024"], "string"),
        "no_day": (["2023-02-29"], "string"),
        "thousands": (["1,234"], "string"),
        "grouped": (["1,234.50", "0.75"], "double"),
        "spelled": (["2024/05/13", "13 May 2024", "May 13, 2024"], "date"),
        "version": (["2024.5.1"], "string"),
        "words": (["1", "NA"], "string"),
        "bits": (["true", "1"], "string"),
        "empty": ([], "string"),
    }
    put_columns(source, {name: values for name, (values, _) in expected.items()})
    source.load(inferColumnTypes=True)
    assert types(source.table) == {name: kind for name, (_, kind) in expected.items()}
    assert source.column("money") == [12.5, 0.1, -3.0]
    assert source.column("mixed") == [1, 2.5, None]
    assert source.column("seen") == [utc(2024, 5, 1, 10), utc(2024, 5, 1, 8, 0, 0, 250000), utc(2024, 5, 1)]
    assert rescued(source) == [None] * 3


@pytest.mark.parametrize("infer", [False, True])
def test_long_numbers_keep_every_digit(source, infer):
    source.put("a.csv", "id,amt\n98765432109876543211,0.10\n")
    source.put("b.json", '{"id":9007199254740993,"amt":1234567890123456.78}\n')
    source.load(inferColumnTypes=infer)
    assert [(str(row["id"]), str(row["amt"])) for row in source.data()] == [
        ("98765432109876543211", "0.10"),
        ("9007199254740993", "1234567890123456.78"),
    ]


@pytest.mark.parametrize("infer", [False, True])
def test_codes_that_look_like_numbers_stay_as_they_are(source, infer):
    source.put("a.csv", "zip,tel,part\n00420,+4420,12E3\n")
    source.load(inferColumnTypes=infer)
    assert source.data() == [{"zip": "00420", "tel": "+4420", "part": "12E3"}]


def test_a_later_value_that_does_not_fit_is_rescued_not_rounded(source):
    source.put("a.csv", "n,x,d\n1,1.5,2024-05-01\n")
    source.load(inferColumnTypes=True)
    source.put("b.csv", "n,x,d\n2.5,9007199254740993,2024-05-01 10:00:00\n007,1e999,05/06/2024\n3.0,2,2024/5/2\n")
    source.load(inferColumnTypes=True)
    assert source.data()[1:] == [dict.fromkeys("nxd")] * 2 + [{"n": 3, "x": 2.0, "d": date(2024, 5, 2)}]
    assert rescued(source)[1:] == [
        {"n": "2.5", "x": "9007199254740993", "d": "2024-05-01 10:00:00"},
        {"n": "007", "x": "1e999", "d": "05/06/2024"},
        None,
    ]
    entry = source.file("b.csv")
    assert entry["rescued_rows"] == 2


def test_json_nesting_becomes_structs_and_arrays(source):
    source.put(
        "a.json",
        json_file(
            {"u": {"id": 1}, "tags": [], "lines": [{"q": 1}], "none": {}, "mixed": 1, "code": "7", "day": "2024-05-01"},
            {"u": {"name": "x"}, "tags": ["a"], "lines": [None, {"q": 2.5, "w": [[1]]}], "mixed": {"a": 1}},
        ),
    )
    source.load(inferColumnTypes=True)
    assert types(source.table) == {
        "u": {"id": "long", "name": "string"},
        "tags": ["string"],
        "lines": [{"q": "double", "w": [["long"]]}],
        **dict.fromkeys(["none", "mixed", "code", "day"], "string"),
    }
    assert source.column("lines") == [[{"q": 1, "w": None}], [None, {"q": 2.5, "w": [[1]]}]]
    assert source.column("mixed") == ["1", '{"a": 1}']


def test_nesting_past_what_readers_take_stays_json_text(source):
    source.put("a.json", '{"a":' * 200 + "1" + "}" * 200 + "\n")
    source.load(inferColumnTypes=True)
    value, depth = source.data()[0], 0
    while isinstance(value, dict):
        value, depth = value["a"], depth + 1
    assert value == '{"a":' * (200 - depth) + "1" + "}" * (200 - depth)


@pytest.mark.parametrize(
    ("option", "changed"),
    [
        ({"prefersDecimal": True}, {"x": "decimal(18,2)"}),
        ({"inferTimestamp": True}, {"d": "date", "t": "timestamp"}),
        ({"inferTimestamp": True, "preferDate": False}, {"d": "timestamp", "t": "timestamp"}),
        ({"primitivesAsString": True}, {"x": "string", "s": {"n": "string"}}),
        ({"dropFieldIfAllNull": True}, {"nothing": None, "hollow": None}),
    ],
)
def test_inference_options(source, option, changed):
    source.put(
        "a.json", '{"x":12.50,"d":"2024-05-01","t":"2024-05-01T10:00:00Z","s":{"n":1},"nothing":null,"hollow":[]}\n'
    )
    source.load(inferColumnTypes=True, **option)
    usual = {"x": "double", "d": "string", "t": "string", "s": {"n": "long"}, "nothing": "string", "hollow": ["string"]}
    assert types(source.table) == {name: kind for name, kind in (usual | changed).items() if kind}


def test_xml_elements_merge_with_their_repeated_and_attributed_forms(source):
    rows = ["<p>1</p><i>5</i>"] * 3000 + ['<p cur="EUR">2.5</p><i>6</i><i>7</i>']
    source.put("a.xml", "<r>" + "".join(f"<row>{row}</row>" for row in rows) + "</r>")
    source.load(inferColumnTypes=True, rowTag="row")
    data = source.data()
    assert [data[0], data[-1]] == [
        {"p": {"_cur": None, "_VALUE": 1.0}, "i": [5]},
        {"p": {"_cur": "EUR", "_VALUE": 2.5}, "i": [6, 7]},
    ]


DECLARED = {
    "TINYINT": {"-128": -128, "127": 127, "128": None, "007": 7, "+4": 4, "1.0": 1, "1.5": None, "1e2": 100},
    "SMALLINT": {"-32768": -32768, "32768": None},
    "INT": {
        "2147483647": 2**31 - 1,
        "-2147483649": None,
        "1,234,567": 1234567,
        "1,234": None,
        "0x10": None,
        "1.000": None,
        "12-": -12,
        "\u221212": -12,
    },
    "BIGINT": {"-9223372036854775808": -(2**63), "9223372036854775808": None, "1 2": None, "-": None},
    "FLOAT": {"0.5": 0.5, "16777217": 16777216.0, "1e39": None},
    "DOUBLE": {"9007199254740993": 2.0**53, "-Inf": -math.inf, "Infinity": math.inf, "1e400": None, "1,5": None},
    "DECIMAL(5,2)": {"12.5": Decimal("12.50"), "-.500": Decimal("-0.50"), "0.125": None, "1000": None},
    "DECIMAL(38,10)": {"9" * 28 + "." + "9" * 10: Decimal("9" * 28 + "." + "9" * 10), "1" + "0" * 28: None},
    "BOOLEAN": {"TRUE": True, "no": False, "1": True, "2": None},
    "DATE": {"2024-5-1": date(2024, 5, 1), "1 May 2024": date(2024, 5, 1), "01/05/2024": None, "2024-02-30": None},
    "TIMESTAMP": {
        "2024-05-01 10:00": utc(2024, 5, 1, 10),
        "2024-05-01T10:00:00,5-0330": utc(2024, 5, 1, 13, 30, 0, 500000),
        "2024-05-01 10:00:00 Europe/Oslo": utc(2024, 5, 1, 8),
        "2024-05-01 10:00:00 UTC+2": utc(2024, 5, 1, 8),
        "2024-05-01 10:00:00 IST": None,
        "2024-05-01 24:00:00": None,
    },
    "TIMESTAMP_NTZ": {"2024-05-01T10:00:00": datetime(2024, 5, 1, 10), "2024-05-01T10:00:00+02:00": None},
    "BINARY": {"abc": b"abc"},
    "ARRAY<INT>": {"[1, 2]": [1, 2], "[1": None},
}


def test_declared_types_take_what_fits_and_rescue_the_rest(source):
    put_columns(source, {f"c{i}": list(cases) for i, cases in enumerate(DECLARED.values())})
    source.load(schemaHints=", ".join(f"c{i} {kind}" for i, kind in enumerate(DECLARED)))
    data, left = source.data(), rescued(source)
    for i, (kind, cases) in enumerate(DECLARED.items()):
        for row, (text, value) in enumerate(cases.items()):
            assert data[row][f"c{i}"] == value, (kind, text)
            assert (left[row] or {}).get(f"c{i}") == (text if value is None else None), (kind, text)


def test_json_tokens_in_declared_types(source):
    source.put("a.json", json_file({"t": 86400, "b": "AAE=", "n": "12", "s": [1]}, {"t": 17e11, "b": "*", "n": ""}))
    source.load(schema="t TIMESTAMP, b BINARY, n INT, s STRING")
    assert source.data()[0] == {"t": utc(1970, 1, 2), "b": b"\0\1", "n": 12, "s": "[1]"}
    assert rescued(source) == [None, {"t": 17e11, "b": "*", "n": ""}]


def test_nanoseconds_are_rescued_beside_the_microseconds(source):
    source.put("a.csv", column_file(["2024-01-01T00:00:00.123456789Z", "2024-01-01T00:00:00.123456000Z"]))
    source.load(schemaHints="v TIMESTAMP")
    assert source.column("v") == [utc(2024, 1, 1, 0, 0, 0, 123456)] * 2
    assert rescued(source) == [{"v": "2024-01-01T00:00:00.123456789Z"}, None]


def test_nested_hints_reach_fields_elements_and_map_parts(source):
    source.put(
        "a.json",
        json_file(
            {
                "buyer": {"born": "1990-01-02", "id": 1},
                "lines": [{"qty": "2"}],
                "stock": {"1": {"count": 5}},
                "codes": [1],
            },
            {"buyer": {"born": "?"}, "lines": [{"qty": 1}, {"qty": "x"}], "stock": {"k": {"count": 1}}, "codes": 3},
        ),
    )
    hints = "buyer.born DATE, lines.element.qty INT, stock MAP<STRING,STRUCT<count:STRING>>, stock.key INT"
    source.load(schemaHints=hints + ", stock.value.count BIGINT, codes.element SMALLINT, `not there` DATE")
    assert types(source.table) == {
        "buyer": {"born": "date", "id": "string"},
        "lines": [{"qty": "integer"}],
        "stock": ("integer", {"count": "long"}),
        "codes": ["short"],
        "not_there": "date",
    }
    assert source.column("stock") == [[(1, {"count": 5})], None]
    assert source.column("lines")[1] == [{"qty": 1}, {"qty": None}]
    assert rescued(source) == [
        None,
        {"buyer": {"born": "?"}, "lines": [None, {"qty": "x"}], "stock": {"k": {"count": 1}}, "codes": 3},
    ]


def test_a_map_with_a_repeated_key_is_rescued_whole(source):
    source.put("a.json", '{"m":{"a":1}}\n{"m":{"a":1,"a":2}}\n{"m":{"b":"x","c":3}}\n')
    source.load(schemaHints="m MAP<STRING,INT>")
    assert source.column("m") == [[("a", 1)], None, [("b", None), ("c", 3)]]
    assert source.column("_rescued_data")[1].startswith('{"m":{"a":1,"a#2":2},')
    assert rescued(source)[2] == {"m": {"b": "x"}}


@pytest.mark.parametrize("options", [{}, {"inferColumnTypes": True}])
def test_ambiguous_dates_are_text(source, options):
    source.put("a.csv", "d\n04/05/2024\n25/05/2024\n0000-00-00\n")
    source.load(**options)
    assert source.column("d") == ["04/05/2024", "25/05/2024", "0000-00-00"]


def test_a_date_format_applies_to_every_row(source):
    source.put("a.csv", "d\n04/05/2024\n25/05/2024\n0000-00-00\n05/25/2024\n2024-05-01\n")
    source.load(schemaHints="d DATE", dateFormat="dd/MM/yyyy")
    assert source.column("d") == [date(2024, 5, 4), date(2024, 5, 25), None, None, None]
    assert rescued(source)[2:] == [{"d": "0000-00-00"}, {"d": "05/25/2024"}, {"d": "2024-05-01"}]


def test_patterns_and_locale_guide_inference(source):
    source.put("a.csv", "d;t;x;z\n20240501;3. März 2024 14:05;1.234,50;1.5\n")
    source.load(inferColumnTypes=True, dateFormat="yyyyMMdd", timestampFormat="d. MMMM yyyy HH:mm", locale="de-DE")
    assert source.data() == [{"d": date(2024, 5, 1), "t": utc(2024, 3, 3, 14, 5), "x": 1234.5, "z": "1.5"}]


def test_the_fallback_and_the_other_spelling_options(source):
    source.put("a.csv", "d,t,x\n01.05.2024,1/5/2024 3:00 PM,none\n2024-05-02,,top\n,,bottom\n")
    formats = {
        "dateFormat": "dd.MM.yyyy",
        "timestampNTZFormat": "d/M/yyyy h:mm a",
        "enableDateTimeParsingFallback": True,
    }
    source.load(
        schema="d DATE, t TIMESTAMP_NTZ, x DOUBLE", nanValue="none", positiveInf="top", negativeInf="bottom", **formats
    )
    assert source.column("d") == [date(2024, 5, 1), date(2024, 5, 2), None]
    assert source.column("t")[0] == datetime(2024, 5, 1, 15)
    assert list(map(str, source.column("x"))) == ["nan", "inf", "-inf"]


def test_local_times_agree_with_zoneinfo(source):
    zone = ZoneInfo("America/New_York")
    chance = random.Random(4)
    times = [datetime(1950, 1, 1) + timedelta(seconds=chance.randrange(150 * 365 * 86400)) for _ in range(2000)]
    times += [datetime(2024, 3, 10, 2, 30), datetime(2024, 11, 3, 1, 30), datetime(2024, 3, 10, 3)]
    source.put("a.csv", column_file(times))
    source.load(schemaHints="v TIMESTAMP", timeZone=zone.key)
    instants = [time.replace(tzinfo=zone).astimezone(UTC) for time in times]
    assert source.column("v") == instants
    skipped = [
        instant.astimezone(zone).replace(tzinfo=None) != time for time, instant in zip(times, instants, strict=True)
    ]
    assert [left is not None for left in rescued(source)] == skipped


def random_number_texts(chance, count):
    for _ in range(count):
        value = struct.unpack("d", chance.randbytes(8))[0]
        if math.isfinite(value):
            yield repr(value)
            yield f"{(Decimal(value) + Decimal(math.nextafter(value, 0))) / 2:.26e}"
        digits = str(chance.randrange(10 ** chance.randint(1, 22)))
        point = chance.randint(0, len(digits))
        yield chance.choice(["", "-"]) + (digits[:point] or "0") + ("." + digits[point:] if digits[point:] else "")


def test_doubles_are_rounded_as_python_rounds_them(source):
    texts = [
        *random_number_texts(random.Random(1), 10000),
        "5e-324",
        "1.7976931348623157e308",
        "9007199254740993",
        "-0.0",
    ]
    source.put("a.csv", column_file(texts))
    source.load(schemaHints="v DOUBLE")
    assert [value.hex() for value in source.column("v")] == [float(text).hex() for text in texts]


def test_an_inferred_double_takes_only_what_prints_back(source):
    source.put("a.json", '{"v":0.5}\n')
    source.load(inferColumnTypes=True)
    texts = list(random_number_texts(random.Random(2), 5000))
    source.put("b.json", "".join(f'{{"v":{text}}}\n' for text in texts))
    source.load(inferColumnTypes=True)
    for text, row in zip(texts, source.rows()[1:], strict=True):
        digits = "".join(map(str, Decimal(text).as_tuple().digits)).strip("0") or "0"
        holds = Decimal(f"{float(text):.{len(digits) - 1}e}") == Decimal(text)
        assert row["v"] == (float(text) if holds else None), text
        assert holds or json.loads(row["_rescued_data"], parse_float=str, parse_int=str)["v"] == text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"schema": "id BIGNIT"}, "did you mean BIGINT"),
        ({"schemaHints": "Order No INT"}, "backticks"),
        ({"schema": "a DECIMAL(39,2)"}, "1 to 38"),
        ({"schema": "a INT, A INT"}, "twice"),
        ({"dateFormat": "dd/mm/yyyy"}, "the month is MM"),
        ({"timestampFormat": "yyyy-MM-dd hh:mm"}, "is HH"),
        ({"timeZone": "../../etc/passwd"}, "timeZone"),
        ({"locale": "xx"}, "de-DE"),
        ({"mode": "FAILFAST", "badRecordsPath": "/nowhere"}, "set one of them"),
        ({"rescuedDataColumn": "_ingest"}, "another name"),
    ],
)
def test_bad_settings_are_refused_with_advice(source, options, words):
    source.put("a.csv", "a\n1\n")
    assert words in source.load(status=2, **options).stderr
