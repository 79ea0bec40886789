"""Public CSV files and workbooks, against their listed row counts and Python's own readers."""

import csv
import json
import zipfile
from xml.etree import ElementTree

from corpus_rows import listed
from harness import OWN_COLUMNS, flags, json_lines, landfs

REAL_EXPORTS = ("bank-exports/", "us-government/", "fivethirtyeight/", "messytables/", "vega-datasets/", "iso-4217/")


def previewed(path, options):
    """Closing rows stay, since the listed counts include them."""
    rows = json_lines(landfs("preview", path, "--json", *flags(options | {"closingRows": "keep"})).stdout)
    return [[value for name, value in row.items() if name not in OWN_COLUMNS] for row in rows]


def by_python(path, options):
    encoding = options.get("encoding", "utf-8-sig")
    with open(path, newline="", encoding=encoding) as file:
        lines = list(file)[int(options.get("skipRows", 0)) :]
    lines = [line for line in lines if not line.startswith(options.get("comment", "\0"))]
    sep = options.get("sep", ",").replace("\\t", "\t")
    rows = csv.reader(lines, delimiter=sep, quotechar=options.get("quote", '"'), escapechar=options.get("escape"))
    return [row for row in rows if row][options.get("header") != "false" :]


def test_csv_files_give_pythons_values(corpus):
    for path, options, count in listed(corpus, "csv"):
        rows, written = previewed(corpus / path, options), by_python(corpus / path, options)
        assert len(written) == count, path
        null = options.get("nullValue")
        for found, expected in zip(rows, [row for row in written if "".join(row).strip()], strict=True):
            padded = (expected + [""] * len(found))[: len(found)]
            assert [value or "" for value in found] == ["" if value == null else value for value in padded], path
        only_encoding = {name: value for name, value in options.items() if name == "encoding"}
        if path.startswith(REAL_EXPORTS) and only_encoding != options:
            assert previewed(corpus / path, only_encoding) == rows, path


def test_csv_spectrum_through_a_table(corpus, source):
    paths = sorted((corpus / "csv-spectrum/csvs").glob("*.csv"))
    assert paths
    for path in paths:
        source.put(path.name, path.read_bytes())
    source.load(header=True)
    rows = source.rows()
    for path in paths:
        expected = json.loads((corpus / "csv-spectrum/json" / f"{path.stem}.json").read_text())
        found = [{name: row[name] for name in expected[0]} for row in rows if row["_ingest"]["file_path"] == path.name]
        assert found == expected, path.name


def test_workbooks_give_their_row_counts(corpus):
    for path, options, count in listed(corpus, "excel"):
        assert len(previewed(corpus / path, options)) == count, path


def test_a_real_workbook_gives_its_values_with_no_option(corpus):
    path = corpus / "us-government/ne_1033_data.xlsx"
    with zipfile.ZipFile(path) as archive:
        strings = ["".join(item.itertext()) for item in ElementTree.fromstring(archive.read("xl/sharedStrings.xml"))]
        sheet = ElementTree.fromstring(archive.read("xl/worksheets/sheet1.xml"))
    stored = [row.findall("{*}c[{*}v]") for row in sheet.findall("{*}sheetData/{*}row")]
    rows = previewed(path, {})
    for found, cells in zip(rows, [cells for cells in stored if cells][1:], strict=True):
        for cell in cells:
            column, text = ord(cell.get("r")[0]) - ord("A"), cell.find("{*}v").text
            if cell.get("t") == "s":
                assert found[column] == strings[int(text)]
            elif column != 9:
                assert float(found[column]) == float(text)
    assert rows[0][9] == "2008-07-11 00:00:00"


def test_notes_around_a_sheet_are_left_out_by_its_address(corpus):
    rows = previewed(corpus / "readxl/deaths.xlsx", {"dataAddress": "arts!A5:F15"})
    assert rows[0][1:] == ["musician", "69", "true", "1947-01-08", "2016-01-10"]
    assert previewed(corpus / "readxl/deaths.xlsx", {})[:10] == rows
