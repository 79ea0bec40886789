"""Workbooks, written here part by part so that each way of storing a cell is met."""

import datetime
import json
from decimal import Decimal

import pytest
from deliveries import DELETE
from workbooks import (
    DATE,
    DATE_TIME,
    DURATION,
    OWN_DATE,
    OWN_NUMBER,
    TIME,
    ZEROS,
    number,
    workbook,
)


def test_every_kind_of_cell(source):
    strings = [
        "<t>plain &amp; é</t>",
        "<r><t>ri</t></r><r><rPr/><t xml:space='preserve'>ch </t></r><rPh><t>x</t></rPh>",
    ]
    cells = {
        '<c t="s"><v>0</v></c>': "plain & é",
        '<c t="s"><v>1</v></c>': "rich ",
        "a_x000D_&#10;_x005F_x0041_<![CDATA[<b>]]><!-- <t> -->_xD83D__xDE00_": "a\r\n_x0041_<b>😀",
        '<c t="b"><v>1</v></c>': "true",
        '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>': "#DIV/0!",
        '<c t="str"><f>A1</f><v>007</v></c>': "007",
        number("1.1000000000000001"): "1.1",
        number("7.0000000000000007E-2"): "0.07",
        number("0.30000000000000004"): "0.30000000000000004",
        number("12345678901234567890"): "12345678901234567890",
        number("7.0"): "7",
        number(45413, DATE): "2024-05-01",
        number(45413, OWN_DATE): "2024-05-01",
        number(45413, OWN_NUMBER): "45413",
        number(45413.75, DATE): "2024-05-01 18:00:00",
        number("45413.999988425923", DATE_TIME): "2024-05-01 23:59:59",
        number(59, DATE): "1900-02-28",
        number(61, DATE): "1900-03-01",
        number(-1, DATE): "-1",
        number("4.1666666666666664E-2", TIME): "01:00:00",
        number(1.5, DURATION): "36:00:00",
    }
    source.put("a.xlsx", workbook({"s": [["v"], *([stored] for stored in cells)]}, strings))
    source.put("b.xlsx", workbook({"s": [["v"], [number(0, DATE)], [number(43951, DATE)]]}, from_1904=True))
    source.load()
    assert source.column("v") == [*cells.values(), "1904-01-01", "2024-05-01"]


def test_titles_margins_and_types(source):
    rows = [["Costs"], [], [None, "day", "amount", "paid"]]
    rows += [[None, number(45413, DATE), 1234.5, '<c t="b"><v>0</v></c>']] * 20_000
    rows += [[], ["late note", number(45414, DATE), 2, None, "beside"]]
    source.put("a.xlsx", workbook({"s": rows}))
    source.load(schemaHints="amount DECIMAL(9,2)", inferColumnTypes=True, locale="de-DE")
    first, *_, last = found = source.rows()
    assert len(found) == 20_001
    assert (first["day"], first["amount"], first["paid"]) == (datetime.date(2024, 5, 1), Decimal("1234.5"), False)
    assert first["_ingest"]["preamble"] == "Costs"
    assert json.loads(last["_rescued_data"]) == {"_c1": "late note", "_c5": "beside", "_file_path": "a.xlsx"}


TWO_SHEETS = {"Notes": [["note"], ["x"]], "Q1 'costs'": [["junk"], [None, "a", "b", "c"], [9, 1, 2, 3], [9, 4, 5, 6]]}


def test_data_address(source):
    source.put("a.xlsx", workbook(TWO_SHEETS))
    source.put("b.xlsx", workbook({"Other": [["a"], [1]]}))
    source.load(dataAddress="'q1 ''costs'''!B2:C3", status=3)
    assert source.data() == [{"a": "1", "b": "2"}]
    assert "Other" in source.file("b.xlsx")["reason"]
    source.put("c.xlsx", workbook({"Other": [["a"], [1]]}))
    source.load(dataAddress="Costs", ignoreMissingSheet=True, status=3)
    assert (source.file("c.xlsx")["ingestion_state"], source.file("c.xlsx")["rows"]) == ("loaded", 0)


def test_no_header_and_phonetic_runs(source):
    source.put("a.xlsx", workbook({"s": [["a", '<c t="s"><v>0</v></c>']]}, ["<t>東京</t><rPh><t>トウキョウ</t></rPh>"]))
    source.load(headerRows=0, includePhoneticRuns=True)
    assert source.data() == [{"_c1": "a", "_c2": "東京トウキョウ"}]


def test_list_sheets(source):
    source.put("a.xlsx", workbook(TWO_SHEETS))
    source.load(operation="listSheets")
    assert source.data() == [{"sheetIndex": i, "sheetName": name} for i, name in enumerate(TWO_SHEETS)]


def test_a_workbook_that_holds_more_is_never_deleted(source):
    source.put("lone.xlsx", workbook({"s": [["ann", "login"]]}))
    source.load(**DELETE)
    source.put("all.xlsx", workbook({"Notes": TWO_SHEETS["Notes"], "Sheet2": []}))
    source.put("more.xlsx", workbook(TWO_SHEETS))
    source.put("uncalculated.xlsx", workbook({"s": [["note"], ["y"], ["<c><f>1+1</f><v/></c>"]]}))
    source.load(**DELETE)
    assert source.column("note") == ["x", "x", "y"]
    assert sorted(path.name for path in source.dir.glob("*.xlsx")) == ["lone.xlsx", "more.xlsx", "uncalculated.xlsx"]
    assert "Q1 'costs'" in source.file("more.xlsx")["reason"]


def test_cut_damaged_and_old_workbooks(source):
    whole = workbook({"s": [["v"], [12345]]})
    source.put("cut.xlsx", whole[:-40])
    source.put("changed.xlsx", whole.replace(b"12345", b"12346"))
    source.put("no-string.xlsx", workbook({"s": [["v"], ['<c t="s"><v>4000000000</v></c>']]}))
    source.put("binary.xlsb", b"not a zip")
    source.put("old.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600))
    source.load(status=3)
    found = {entry["path"]: (entry["ingestion_state"], entry["reason"]) for entry in source.files()}
    assert found.pop("cut.xlsx")[0] == "incomplete"
    assert {state for state, _ in found.values()} == {"failed"}
    assert (
        "CRC" in found["changed.xlsx"][1] and "row 2" in found["no-string.xlsx"][1] and "damaged" in found["old.xls"][1]
    )
    assert source.rows() == []


def test_a_header_that_comes_again_is_no_row_and_another_one_fails_the_file(source):
    header = ["id", "qty", "price"]
    source.put("a.xlsx", workbook({"S": [header, [1, 2, 3], [], header, [4, 5, 6]]}))
    source.put("b.xlsx", workbook({"S": [header, [7, 8, 9], [], ["id", "price", "qty"], [1, 2, 3]]}))
    assert "b.xlsx: row 4: this is a second header" in source.load(status=3).stdout
    assert source.column("qty") == ["2", "5"]


def test_a_workbook_with_comments_is_not_deleted(source):
    path = source.put("a.xlsx", workbook({"S": [["id"], [1]]}, more_parts={"xl/comments1.xml": "<comments/>"}))
    source.load(**DELETE)
    assert (source.column("id"), path.exists()) == (["1"], True)
    assert "comments" in source.file("a.xlsx")["reason"]


def test_a_format_of_zeros_is_part_of_the_value(source):
    source.put(
        "a.xlsx", workbook({"S": [["zip"], *([number(stored, ZEROS)] for stored in (2035, 97007, 123456, 2.5))]})
    )
    source.load(inferColumnTypes=True)
    assert source.column("zip") == ["02035", "97007", "123456", "2.5"]


def test_the_sheet_with_the_table_s_columns_is_read(source):
    source.put("a.csv", "id,item\n1,tea\n")
    source.load()
    source.put("b.xlsx", workbook({"Empty": [], "Notes": [["Read me"], ["x"]], "Data": [["id", "item"], [3, "jam"]]}))
    source.load()
    assert source.data() == [{"id": "1", "item": "tea"}, {"id": "3", "item": "jam"}]
    assert "Notes" in source.file("b.xlsx")["reason"]


@pytest.mark.parametrize(
    "first, rows",
    [
        ([["Exported from the till"], [], ["Contact"]], [{"id": "3", "item": "jam"}]),
        ([["customer"], ["Ann Berg"]], [{"customer": "Ann Berg"}]),
    ],
    ids=["cover", "list"],
)
def test_a_first_workbook_s_cover_sheet_is_passed_over(source, first, rows):
    source.put("a.xlsx", workbook({"First": first, "Data": [["id", "item"], [3, "jam"]]}))
    source.load()
    assert source.data() == rows
