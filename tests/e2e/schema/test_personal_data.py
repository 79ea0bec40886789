"""`exclude`, `rename.NAME`, and the functions that hash and mask."""

import datetime
import gzip
import hashlib
import hmac
import io
import json
from decimal import Decimal

import fastavro
import pyarrow as pa
import pytest
from columnar import as_orc, as_parquet
from containers import tarred, zipped
from deliveries import DELETE
from harness import json_lines, landfs
from other_workbooks import ods, ods_cell, ods_row, xls, xml_2003, xml_cell
from secrecy import holders
from tables import json_file, log_actions, rescued, types
from workbooks import workbook

SECRET = "078051120987"
WITHHELD = "(withheld by exclude)"
ROWS = "".join(f"{n},Ann,{SECRET}\n" for n in range(1, 6))
HEADER = "id,name,ssn\n"
RECORD = {"id": "1", "name": "Ann", "ssn": SECRET, "buyer": {"card": SECRET, "city": "Oslo"}}
XML_ROW = f"<row><id>1</id><ssn>{SECRET}</ssn><buyer><card>{SECRET}</card><city>Oslo</city></buyer></row>"


def as_avro(fields, *records):
    out = io.BytesIO()
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    fastavro.writer(out, {"type": "record", "name": "r", "fields": fields}, records)
    return out.getvalue()


def planted_files():
    """Each has the secret where `exclude` names it, or where a fault of the file has put it."""
    typed = pa.Table.from_pylist([RECORD])
    not_text = pa.table({"id": ["1"], "ssn": pa.array([b"\xff" + SECRET.encode()]).view(pa.string())})
    buyer = {"type": "record", "name": "b", "fields": [{"name": name, "type": "string"} for name in ("card", "city")]}
    avro = as_avro({"id": "string", "name": "string", "ssn": "string", "buyer": buyer}, RECORD)
    sheet = [["id", "name", "ssn"], *([n, "Ann", SECRET] for n in range(1, 4))]
    members = {"a.csv": HEADER + ROWS, "b.csv": f"{HEADER}{ROWS}6,{SECRET}\n"}
    fixed = f"01Ann  {SECRET}\n"
    return {
        "csv/clean.csv": HEADER + ROWS,
        "csv/spelled.csv": f"ID, SSN ,ssn,social,buyer.card\n1,{SECRET},{SECRET},{SECRET},{SECRET}\n",
        "csv/title.csv": f"Report for {SECRET}\n\n{HEADER}{ROWS}",
        "csv/ragged.csv": f'{HEADER}{ROWS}6,Bo,Jr,{SECRET}\n7,{SECRET}\n8,"B"o,{SECRET}"x,1\n9,\0,{SECRET}\n{ROWS}',
        "csv/cell.csv": f'id,buyer\n1,"{{""card"":""{SECRET}""}}"\n2,"{{""card"":""{SECRET}"\n',
        "csv/open.csv": f'{HEADER}{ROWS}6,"Bo,{SECRET}\n',
        "csv/short.csv": f"{HEADER}{ROWS}6,{SECRET}",
        "csv/headless.csv": ROWS,
        "csv/latin.csv": (HEADER + "0,Åse,1\n" + ROWS).encode() + b"6,\xff," + SECRET.encode() + b"\n",
        "csv/packed.csv.gz": gzip.compress(f"{HEADER}{ROWS}6,Bo,Jr,{SECRET}\n".encode()),
        "csv/members.zip": zipped(members),
        "csv/members.tgz": tarred(members, "gz"),
        "json/clean.json": json_file(RECORD, {"id": "2", "SSN": SECRET, "buyer": [{"Card": SECRET}]}),
        "json/escaped.json": f'{{"id":"1","\\u0073sn":"{SECRET}","buyer":{{"c\\u0061rd":1,"card":"{SECRET}"}}}}\n',
        "json/text.json": json_file({"id": "1", "buyer": json.dumps(RECORD["buyer"])}),
        "json/corrupt.json": f'{json_file(RECORD)}{{"id":"2","ssn":"{SECRET}" x}}\n"{SECRET}"\n{json_file(RECORD)}',
        "json/array.json": f'[{json.dumps(RECORD)}, {{"ssn": x"{SECRET}"}}]',
        "json/cut.json": f'{json_file(RECORD)}{{"id":"2","ssn":"{SECRET}',
        "json/arrays.json": json.dumps([[SECRET], *sheet, [4, "Bo", "Jr", SECRET], [5, SECRET]]),
        "envelope/clean.json": json.dumps({"for": SECRET, "items": [RECORD]}),
        "envelope/corrupt.json": json.dumps({"items": [RECORD, SECRET]}),
        "envelope/text.json": json.dumps({"items": SECRET}),
        "xml/clean.xml": f"<rows><for>{SECRET}</for>{XML_ROW * 3}</rows>",
        "xml/broken.xml": f"<rows>{XML_ROW * 2}<row><ssn>{SECRET}</row></rows>",
        "xml/entity.xml": f"<rows>{XML_ROW * 2}<row><ssn>a&b{SECRET};</ssn></row></rows>",
        "excel/clean.xlsx": workbook({"people": [[f"For {SECRET}"], [], *sheet]}),
        "excel/ragged.xlsx": workbook({"people": [*sheet, *sheet[1:] * 100, [4, "Bo", "Jr", None, SECRET]]}),
        "excel/clean.xls": xls({"people": [[f"For {SECRET}"], [], *sheet]}),
        "excel/clean.ods": ods("".join(ods_row(*(ods_cell("string", cell) for cell in row)) for row in sheet)),
        "excel/clean.xml": xml_2003(
            "".join(f"<Row>{''.join(xml_cell('String', cell) for cell in row)}</Row>" for row in sheet)
        ),
        "parquet/clean.parquet": as_parquet(typed),
        "parquet/bytes.parquet": as_parquet(not_text),
        "parquet/cut.parquet": as_parquet(typed, compression="none")[:-9],
        "orc/clean.orc": as_orc(typed),
        "orc/bytes.orc": as_orc(not_text),
        "avro/clean.avro": avro,
        "avro/bytes.avro": avro.replace(b"\x18" + SECRET.encode(), b"\x18\xff" + SECRET[1:].encode()),
        "avro/cut.avro": avro[:-20],
        "fixed/clean.dat": fixed * 2,
        "fixed/long.dat": f"{fixed}02Ann Marie Olsen  {SECRET}\n",
        "fixed/cut.dat": f"{fixed}0{SECRET}",
        "text/clean.log": f"ssn={SECRET} signed in\n",
        "copybook/clean.dat": fixed,
        "copybook/letter.dat": f"{fixed}02Ann  x{SECRET[1:]}\n03Ann  x{SECRET}\n",
        "dump/clean.dat": f"1\tAnn\t{SECRET}\n",
        "dump/ragged.dat": f"1\tAnn\t{SECRET}\n2\tBo\tJr\t{SECRET}\n3\t{SECRET}\n",
        "pattern/clean.log": f"1 {SECRET}\n",
        "pattern/other.log": f"1 {SECRET}\nno{SECRET}\n2 Jr {SECRET}\n",
        "logfmt/clean.log": f"id=1 ssn={SECRET} ssn={SECRET}\n",
        "logfmt/open.log": f'id=1 ssn={SECRET}\nid=2 ssn="{SECRET}\n',
        "w3c/clean.log": f"#Version: 1.0\n#Remark: {SECRET}\n#Fields: id ssn\n1 {SECRET}\n",
        "w3c/ragged.log": f"#Fields: id ssn\n1 {SECRET}\n2 Jr {SECRET}\n{SECRET}\n",
        "trailer/cut.csv": HEADER + ROWS,
        "rule/broken.csv": HEADER + ROWS,
        "result/misfit.csv": HEADER + ROWS,
        "path/quoted.csv": HEADER + ROWS,
    }


SETTINGS = """
exclude = ssn, buyer.card
rename.ssn = social
[fixed]
path = fixed/*
table = fixed
format = fixed
columns = id:1-2, name:3-7, ssn:8-19
[text]
path = text/*
table = text
format = text
exclude = value
column.line = regexp_replace(value, '\\d', '#')
[copybook]
path = copybook/*
copybook = COPYBOOK
[dump]
path = dump/*
databaseDump = true
schema = id STRING, name STRING, ssn STRING
[envelope]
path = envelope/*
recordPath = items
[pattern]
path = pattern/*
pattern = (?<id>\\d) (?<ssn>\\w+)
[logfmt]
path = logfmt/*
pattern = logfmt
[trailer]
path = trailer/*
table = trailer
trailer = END
[rule]
path = rule/*
table = rule
expect.short = fail length(ssn) < 3
[result]
path = result/*
table = result
column.born = ssn
schemaHints = born DATE
[path]
path = path/*
table = path
column.part = json_extract('{}', ssn)
[others]
path = {format}/*
table = {format}
"""


@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "FAILFAST", "inferColumnTypes": True}, {"badRecordsPath": "bad", "schemaEvolutionMode": "none"}],
    ids=["default", "failfast", "logged"],
)
def test_a_planted_secret_is_in_nothing_that_landfs_writes(zone, options):
    out = zone.base / "out"
    out.mkdir()
    (zone.base / "person.cpy").write_text("01 PERSON. 05 ID PIC 99. 05 NAME PIC X(5). 05 SSN PIC 9(12).\n")
    (zone.base / "settings").write_text(SETTINGS.replace("COPYBOOK", str(zone.base / "person.cpy")))
    options = {name: out / value if name == "badRecordsPath" else value for name, value in options.items()}
    hooks = {hook: f"cat >> {out}/{hook}" for hook in ("onCommit", "onProblem")}
    zone.mount("-c", zone.base / "settings", iceberg=True, **hooks, **options)
    files = planted_files()
    for first in (True, False):
        for name, content in files.items():
            if ("clean" in name) == first:
                zone.put(name, content)
        zone.wait(status=(0, 3))
    # A file that is large enough for the ledger to remember how far its hash has come.
    for _ in range(2):
        zone.put("csv/growing.csv", ("" if _ else HEADER) + ROWS * 12000, "ab")
        zone.wait(status=3)
    states = {name: zone.file(name)["ingestion_state"] for name in files}
    assert {states[name] for name in files if "clean" in name} == {"loaded"}
    assert {"failed", "incomplete"} < set(states.values())
    shown = [zone.verb("why", zone.dir / name, status=None).stdout for name in files if states[name] != "loaded"]
    shown += [zone.verb(verb, zone.dir, "--json", status=None).stdout for verb in ("status", "files")]
    (out / "shown").write_text("".join(shown))
    assert holders(SECRET[1:], zone.dir / ".state", zone.state) == []
    zone.unmount()
    assert holders(SECRET[1:], zone.bronze, zone.state, zone.log_path, out) == []
    assert (out / "onProblem").exists() and holders("Oslo", zone.bronze) and holders(SECRET, zone.dir)
    assert zone.column("line", "text") == ["ssn=############ signed in"]


def test_a_doubtful_record_keeps_only_its_position_and_its_file_is_kept(source):
    source.put("clean.csv", HEADER + ROWS)
    source.put("ragged.csv", f"{HEADER}{ROWS}6,Bo,Jr,{SECRET}\n")
    source.load(exclude="ssn", **DELETE, **{"column.last": "substr(ssn, -2)"})
    *sound, doubtful = source.rows()
    assert {(row["name"], row["last"]) for row in sound} == {("Ann", "87")}
    assert doubtful["_corrupt_record"] == f"{WITHHELD} at position {len(HEADER + ROWS)}"
    assert [doubtful[name] for name in ("id", "name", "last", "_rescued_data")] == [None] * 4
    assert [path.name for path in source.dir.glob("*.csv")] == ["ragged.csv"]


def test_a_file_is_kept_though_its_doubtful_record_is_dropped(source):
    source.put("clean.csv", HEADER + ROWS)
    source.put("ragged.csv", f"{HEADER}6,Bo,{SECRET}\n7,Cy,{SECRET}\n8,Di,Jr,{SECRET}\n")
    source.load(exclude="ssn", mode="DROPMALFORMED", **DELETE)
    assert source.column("id") == list("1234567")
    assert [path.name for path in source.dir.glob("*.csv")] == ["ragged.csv"]


@pytest.mark.parametrize(
    "options",
    [
        {"schema": "id INT, name STRING"},
        {"column.ssn": "'x'"},
        {"schemaEvolutionMode": "none"},
        {"schemaHints": "ssn INT"},
    ],
)
def test_it_closes_each_way_in_which_an_unwanted_column_was_kept(source, options):
    source.put("a.csv", f"{HEADER}{ROWS}6,{SECRET}\n")
    source.load(exclude="ssn", **options)
    assert set(types(source.table)) == {"id", "name"} | ({"ssn"} if "column.ssn" in options else set())
    assert holders(SECRET, source.table, source.state) == []


@pytest.mark.parametrize("kind", ["json", "typed json", "parquet", "variant"])
def test_nested_fields_go_and_their_neighbours_stay(source, kind):
    record = {
        "buyer": {"card": "c1", "city": "Oslo"},
        "items": [{"pin": "p", "n": "1"}],
        "by": {"a": {"key": "k", "v": "2"}},
    }
    kept = {"buyer": {"city": "Oslo"}, "items": [{"n": "1"}], "by": {"a": {"v": "2"}}}
    source.put(
        *("a.parquet", as_parquet(pa.Table.from_pylist([record])))
        if kind == "parquet"
        else ("a.json", json_file(record))
    )
    options = {"typed json": {"inferColumnTypes": True}, "variant": {"singleVariantColumn": "data"}}.get(kind, {})
    source.load(exclude="Buyer.card, items.element.pin, by.*.key", **{"column.card": "upper(buyer.card)"}, **options)
    (row,) = json_lines(landfs("show", source.table, "--json").stdout)
    values = row["data"] if kind == "variant" else {name: row[name] for name in kept}
    assert {name: json.loads(value) if kind == "json" else value for name, value in values.items()} == kept
    assert row["card"] == "C1" and not row.get("_rescued_data") and not row["_corrupt_record"]


def test_a_typed_map_keeps_the_key_and_a_lost_nanosecond_is_not_rescued(source):
    tags = pa.array([[("ssn", SECRET), ("city", "Oslo")]], pa.map_(pa.string(), pa.string()))
    moment = pa.array([1_000_000_123], pa.timestamp("ns", "UTC"))
    source.put("a.parquet", as_parquet(pa.table({"tags": tags, "born": moment, "seen": moment})))
    source.load(exclude="tags.ssn, born")
    assert source.column("tags") == [[("ssn", None), ("city", "Oslo")]]
    assert rescued(source) == [{"seen": "1970-01-01T00:00:01.000000123Z"}]


def test_an_expression_reads_an_excluded_column_as_it_was_declared(source):
    source.put("a.csv", "id,born,pay\n1,31/12/1980,900\n2,soon,1200\n3,01/01/2001,5\n4,x\n")
    options = {"column.year": "strftime('%Y', born)", "expect.paid": "drop pay > 10", "mode": "DROPMALFORMED"}
    source.load(exclude="born, pay", schemaHints="born DATE", dateFormat="dd/MM/yyyy", **options)
    assert source.data() == [{"id": "1", "year": "1980"}, {"id": "2", "year": None}]
    assert rescued(source) == [None, {"born": WITHHELD}]


@pytest.mark.parametrize(
    "options, names",
    [
        ({"exclude": "_c1"}, ["_c0", "_c2"]),
        ({"exclude": "ssn", "schema": "id STRING, ssn STRING, name STRING"}, ["id", "name"]),
    ],
)
def test_fields_without_a_header_keep_their_places(source, options, names):
    for number in "12":
        source.put(f"{number}.csv", f"{number},{SECRET},Ann\n")
        source.load(header=False, **options)
    assert source.data() == [dict(zip(names, (number, "Ann"), strict=True)) for number in "12"]


@pytest.mark.parametrize(
    "content, options, cause",
    [(ROWS, {"header": False}, "have no names"), (HEADER + ROWS, {"sep": ";"}, "set `sep")],
)
def test_a_file_in_which_the_column_cannot_be_found_is_failed(source, content, options, cause):
    source.put("a.csv", content)
    source.load(status=3, exclude="ssn", **options)
    assert cause in source.file("a.csv")["reason"] and not source.rows()


def test_a_file_may_lack_the_column_and_an_older_table_may_have_it(source):
    source.put("a.csv", f"{HEADER}1,Ann,old\n")
    source.load()
    source.put("b.csv", f"{HEADER}2,Bo,{SECRET}\n")
    source.put("c.csv", "id,name\n3,Cy\n")
    source.load(exclude="ssn")
    assert source.column("ssn") == ["old", None, None]


@pytest.mark.parametrize(
    "name, content, typed, close",
    [
        ("a.csv", HEADER + ROWS, "snn", "ssn"),
        ("a.csv", f"id,buyer.card\n1,{SECRET}\n", "buyer.crad", "buyer_card"),
        ("a.json", json_file(RECORD), "buyer.crad", "card"),
        ("a.parquet", as_parquet(pa.Table.from_pylist([RECORD])), "byer.card", "buyer"),
    ],
    ids=["column", "flattened", "json", "struct"],
)
def test_a_misspelt_name_fails_the_file(source, name, content, typed, close):
    source.put(name, content)
    source.load(status=3, exclude=f"id, {typed}")
    assert f"names {typed}, which it lacks, but it has {close}," in source.file(name)["reason"]
    assert SECRET not in str(source.rows())


@pytest.mark.parametrize(
    "name, content, close",
    [
        ("a.csv", "Who,,Tax,\nid,name,ssn,n\n" + ROWS.replace("\n", ",3\n"), "tax_ssn"),
        ("a.xml", f'<rows xmlns:p="u">{f"<row><id>1</id><p:ssn>{SECRET}</p:ssn></row>" * 2}</rows>', "p:ssn"),
        ("a.xml", f"<export><day>1</day>{XML_ROW}</export>", "that name inside row"),
        ("a.json", f'{{"items": [{{"id": 1, "SSN" : "{SECRET}"}}]}}', "that name inside items"),
        ("a.parquet", as_parquet(pa.Table.from_pylist([{"items": [RECORD]}])), "that name inside items"),
    ],
    ids=["two rows", "namespace", "one row", "envelope", "struct"],
)
@pytest.mark.parametrize("typed", [False, True])
def test_a_column_under_a_longer_name_or_further_down_fails_the_file(source, name, content, close, typed):
    source.put(name, content)
    source.load(status=3, exclude="ssn", inferColumnTypes=typed)
    assert f"names ssn, which it lacks, but it has {close}," in source.file(name)["reason"]
    assert SECRET not in str(source.rows())


def test_a_name_further_down_that_is_excluded_too_or_is_only_a_value_fails_no_file(source):
    source.put("a.json", json_file({"id": "1", "spouse": {"ssn": SECRET, "asked": ["ssn"], "note": '"ssn": no'}}))
    source.load(exclude="ssn, spouse.ssn, buyer.note")
    assert json.loads(source.column("spouse")[0]) == {"asked": ["ssn"], "note": '"ssn": no'}


def test_a_close_name_is_stored_beside_the_right_one_or_once_it_is_released(source):
    source.put("a.json", json_file(*[{"id": "1", "ssl": "on"}] * 20000, {"id": "2", "ssn": SECRET}))
    source.put("b.json", json_file({"id": "3", "sn": SECRET}))
    source.put("c.json", json_file({"id": "4", "ssl": "off"}))
    source.load(status=3, exclude="ssn, sn")
    assert [source.file(f"{name}.json")["ingestion_state"] for name in "abc"] == ["loaded", "loaded", "failed"]
    landfs("release", source.dir / "c.json", "--state", source.state)
    source.load(exclude="ssn, sn")
    assert source.column("ssl").count("off") == 1 and SECRET not in str(source.rows())


def test_status_lists_a_name_until_some_file_has_had_it(source):
    for name, header, is_listed in [("a", "id,ssn", True), ("b", "id,passport", False), ("c", "id,city", False)]:
        source.put(f"{name}.csv", f"{header}\n1,2\n")
        source.load(exclude="ssn, passport")
        shown = landfs("status", source.dir, "--state", source.state).stdout
        assert ("no file has had passport, which" in shown) == is_listed == ("no file has had" in shown)


def test_other_names_go_to_one_column(source):
    options = {"rename.amount": "amt, `Total (€)`", "rename.id": "key", "schemaHints": "amount INT"}
    source.put("a.csv", "id,amount\n1,10\n")
    source.load(**options)
    source.put("b.csv", "key,AMT\n2,20\n")
    source.put("c.json", json_file({"id": "3", "Total (€)": 30}, {"id": "4", "amount": 40, "amt": 41}))
    source.put("d.parquet", as_parquet(pa.table({"key": ["5"], "amt": [50]})))
    source.load(**options)
    assert [(row["id"], row["amount"]) for row in source.data()][:3] == [("1", 10), ("2", 20), ("3", 30)]
    assert len(log_actions(source.table, "metaData")) == 1 and source.data()[4] == {"id": "5", "amount": 50}
    assert {source.data()[3]["amount"], *rescued(source)[3].values()} == {40, 41}
    source.put("e.csv", "id,amt,amount\n6,61,60\n")
    source.load(**options)
    assert source.data()[5] == {"id": "6", "amount": 60, "amt": "61"}


@pytest.mark.parametrize("key", ["k", "long" * 20])
def test_hashes_are_those_of_the_text(source, key):
    values = ["Åse", "", None, "x" * 1000]
    wide = [Decimal("12345678901234567890.10")] * 4
    source.put("a.parquet", as_parquet(pa.table({"v": values, "wide": wide, "day": [datetime.date(2024, 5, 1)] * 4})))
    calls = {f"sha{bits}": f"sha2(v, {bits})" for bits in (224, 256, 384, 512)} | {"md5": "md5(v)"}
    more = {"keyed": "hmac(v)", "zero": "sha2(v, 0)", "w": "md5(wide)", "d": "md5(day)"}
    source.load(hmacKey=key, **{f"column.{name}": sql for name, sql in (calls | more).items()})
    for name in calls:
        assert source.column(name) == [None if v is None else hashlib.new(name, v.encode()).hexdigest() for v in values]
    keyed = [None if v is None else hmac.digest(key.encode(), v.encode(), "sha256").hex() for v in values]
    assert source.column("keyed") == keyed and source.column("zero") == source.column("sha256")
    assert source.column("w")[0] == hashlib.md5(b"12345678901234567890.10").hexdigest()
    assert source.column("d")[0] == hashlib.md5(b"2024-05-01").hexdigest()
    assert len(key) < 2 or holders(key, source.table, source.state) == []


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"column.a": "hmac(v)"}, "set hmacKey"),
        ({"column.a": "sha2(v, 100)"}, "224, 256, 384 or 512"),
        ({"column.a": "regexp_extract(v, '(')"}, "missing closing parenthesis"),
        ({"column.a": "upper(regexp_extract(trim(v), 'a+'))"}, "no such group"),
        ({"exclude": "ssn card"}, "expected a comma"),
        ({"exclude": "ssn;card"}, "commas between them"),
        ({"exclude": "items[].pin"}, "no step for an array"),
        ({"exclude": "ssn*"}, "a whole name"),
        ({"exclude": "ssn", "enforceSchema": True}, "list all of the file's columns"),
        ({"rename.a": "x", "rename.b": "X"}, "already a name for the column a"),
    ],
)
def test_settings_that_would_not_do_what_they_seem_to_are_refused(source, options, cause):
    assert cause in source.load(status=2, **options).stderr
