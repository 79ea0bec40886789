""".xls, .ods and the XML of Excel 2003, which follow the rules of .xlsx."""

import struct

import pytest
from advice import advised_options
from deliveries import verb
from other_workbooks import (
    LOADED,
    ODS_HEADER,
    SAMPLES,
    XML_HEADER,
    excel_95,
    label,
    ods,
    ods_cell,
    ods_row,
    record,
    xls,
    xml_2003,
    xml_cell,
)


def values(source):
    return [list(row.values()) for row in source.data()]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_kind_of_cell_on_the_first_visible_sheet(source, name):
    source.put(name, SAMPLES[name])
    source.load()
    assert source.data() == LOADED
    assert "sheets that were not loaded: Secret" in source.file(name)["reason"]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_range_of_a_named_sheet_whatever_the_extension(source, name):
    source.put("b.xls", SAMPLES[name])
    source.load(dataAddress="größen!B3:B4", header=False)
    assert values(source) == [["-7"], ["0.07"]]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_cut_workbook_is_incomplete(source, name):
    for eighths in range(1, 8):
        source.put(f"{eighths}{name}", SAMPLES[name][: len(SAMPLES[name]) * eighths // 8])
    source.load(status=3)
    assert ({entry["ingestion_state"] for entry in source.files()}, source.rows()) == ({"incomplete"}, [])


def test_texts_of_an_xls_go_on_across_records(source):
    rows = [[str(n), letter * (n * 37 % 9000 + 1)] for n, letter in enumerate("aé€😀" * 80)]
    source.put("a.xls", xls({"S": [["n", "text"], *rows]}))
    source.load()
    assert values(source) == rows


def test_excel_95_has_a_code_page_and_formulas_have_results(source):
    def formula(column, result):
        return record(0x6, "3H", 1, column, 0, rest=result + bytes(8))

    chart = record(0x809, "HH", 0x500, 0x20) + label(2, 0, b"of a chart") + record(0xA)
    results = formula(0, struct.pack("<d", 3.5)) + formula(1, b"\2\0\7\0\0\0\xff\xff")
    results += formula(2, bytes(6) + b"\xff\xff") + record(0x207, "H", 2, rest="да".encode("cp1251"))
    names = [label(0, column, name) for column, name in enumerate([b"sum", b"error", b"text"])]
    source.put("a.xls", excel_95(results, chart, *names, record(0x1C)))
    source.load()
    assert source.data() == [{"sum": "3.5", "error": "#DIV/0!", "text": "да"}]
    assert "comments" in source.file("a.xls")["reason"]


def test_an_xls_may_be_bare_records(source):
    cells = label(0, 0, b"qty") + record(0x203, "3Hd", 1, 0, 0, 5)
    source.put("a.xls", record(0x809, "4H", 0, 0x10, 0, 0) + cells + record(0xA))
    source.load()
    assert source.data() == [{"qty": "5"}]


def test_an_ods_repeats_rows_and_cells_and_keeps_comments_out(source):
    same = ods_cell('float" o:value="7', 7, 'b:number-columns-repeated="2"')
    noted = "<b:table-cell><o:annotation><t:p>a note</t:p></o:annotation><t:p>x</t:p></b:table-cell>"
    error = ods_cell('string" o:string-value="" c:value-type="error', "#DIV/0!")
    source.put("a.ods", ods(ODS_HEADER + ods_row(same, repeats=20000) + ods_row(noted, error)))
    source.load()
    assert values(source) == [["7", "7"]] * 20000 + [["x", "#DIV/0!"]]
    assert "comments" in source.file("a.ods")["reason"]


def test_cells_of_2003_may_give_their_place_and_take_their_column_s_format(source):
    rows = f'<Column ss:Index="2" ss:StyleID="day"/>{XML_HEADER}'
    rows += f"<Row>{xml_cell('Number', 1)}{xml_cell('Number', 45413)}</Row>"
    rows += "<Row>" + xml_cell("Number", 45414, 'ss:Index="2"') + "</Row>"
    source.put("a.xml", xml_2003(rows))
    source.load()
    assert values(source) == [["1", "2024-05-01"], [None, "2024-05-02"]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (excel_95(more=record(0x2F)), "has a password"),
        (record(0x9, "HH", 2, 0x10) + record(0xA), "Excel 4 or earlier"),
        (b"<html><table><tr><td>1</td></tr></table></html>", "a web page"),
        (ods(ods_row(ods_cell("string", "x", 'b:number-columns-repeated="16384"'), repeats=10**6)), "maxExpansion"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(source, content, words):
    source.put("a.xls", content)
    source.load(status=3)
    assert words in source.file("a.xls")["reason"]


def test_csv_that_is_named_xls_loads_with_the_advised_option(source):
    path = source.put("a.xls", "id\titem\n1\ttea\n")
    source.load(status=3)
    verb(source, "retry", path, *(f"-o{k}={v}" for k, v in advised_options(source.file("a.xls")["reason"])[0].items()))
    assert values(source) == [["1", "tea"]]
