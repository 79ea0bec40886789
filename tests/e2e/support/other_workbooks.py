"""One sheet with every kind of cell, as .xls, .ods and the XML of Excel 2003. A hidden sheet comes before it."""

import datetime
import io
import struct
import zipfile

import xlwt

TEXT = "  a & é\n😀_x0041_"
# What each cell loads as, its value and format in .xls, its attributes and text in .ods, and its type, value and
# format in the XML.
CELLS = [
    (TEXT, TEXT, "", "string", '<t:s t:c="2"/>a &amp; <t:span>é</t:span></t:p><t:p>😀_x0041_', "String", None),
    ("-7", -7, "", 'float" o:value="-7', "-7", "Number", "-7"),
    ("0.07", 0.07, "0%", 'percentage" o:value="0.07', "7%", "Number", "7.0000000000000007E-2"),
    ("0.3333333333333333", 1 / 3, "", f'float" o:value="{1 / 3}', "0.33", "Number", str(1 / 3)),
    ("02035", 2035, "00000", 'float" o:value="2035', "02035", "Number", "2035"),
    ("2024-05-01", datetime.date(2024, 5, 1), "d/m/yy", 'date" o:date-value="2024-05-01', "1/5/24",
     "DateTime", "2024-05-01T00:00:00.000"),
    ("2024-05-01 00:00:00", 45413, "d/m h:mm", 'date" o:date-value="2024-05-01', "1/5 0:00", "Number", "45413"),
    ("18:00:00", 0.75, "h:mm", 'time" o:time-value="PT18H00M00S', "18:00", "DateTime", "1899-12-31T18:00:00.000"),
    ("36:00:00", 1.5, "[h]:mm", 'time" o:time-value="PT36H00M00S', "36:00", "DateTime", "1900-01-01T12:00:00.000"),
    ("true", True, "", 'boolean" o:boolean-value="true', "WAHR", "Boolean", "1"),
    ("false", False, "", 'float" o:value="0', "FALSE", "Boolean", "0"),
]  # fmt: skip
LOADED = [{"n": str(n), "value": cell[0]} for n, cell in enumerate(CELLS)]


def xls(sheets, hidden=()):
    """A cell is a value, or a value and its format."""
    book, out = xlwt.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(name in hidden)
        for r, row in enumerate(rows):
            for c, cell in enumerate(row):
                styled = isinstance(cell, tuple)
                sheet.write(r, c, *((cell[0], xlwt.easyxf(num_format_str=cell[1] or "General")) if styled else (cell,)))
    book.save(out)
    return out.getvalue()


def record(kind, layout="", *values, rest=b""):
    body = struct.pack("<" + layout, *values) + rest
    return struct.pack("<HH", kind, len(body)) + body


def excel_95(*cells, more=b""):
    """The records of a workbook of one sheet, in a compound file that keeps so few in small sectors."""
    head, end = record(0x809, "HH", 0x500, 5) + record(0x42, "H", 1251) + more, record(0xA)
    records = head + record(0x85, "IHB", len(head) + 16, 0, 1, rest=b"S") + end
    records += record(0x809, "HH", 0x500, 0x10) + b"".join(cells) + end
    last, none = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, child, start, size):
        return struct.pack(
            "<64sHBxIII36xII4x", name.encode("utf-16le"), 2 * len(name) + 2, kind, none, none, child, start, size
        )

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<22xHH10xII4x5I", 9, 6, 1, 1, 4096, 2, 1, last, 0)
    sectors = [header, struct.pack("<4I", none, last, last, last)]
    sectors += [entry("Root Entry", 5, 1, 3, 512) + entry("Book", 2, none, 0, len(records))]
    return b"".join(part.ljust(512, b"\0") for part in [*sectors, struct.pack("<8I", *range(1, 8), last), records])


def label(row, column, text):
    return record(0x204, "4H", row, column, 0, len(text), rest=text)


def ods_cell(kind, shown, more=""):
    return f'<b:table-cell {more} o:value-type="{kind}"><t:p>{shown}</t:p></b:table-cell>'


def ods_row(*cells, repeats=1):
    return f'<b:table-row b:number-rows-repeated="{repeats}">{"".join(cells)}</b:table-row>'


def ods_content(rows):
    hiding = '<s:style s:name="off"><s:table-properties b:display="false"/></s:style>'
    hidden = f'<b:table b:name="Secret" b:style-name="off">{ods_row(ods_cell("string", "x"))}</b:table>'
    blank = ods_row('<b:table-cell b:number-columns-repeated="16384"/>', repeats=1_000_000)
    sheets = f'{hidden}<b:table b:name="Größen">{rows}{blank}</b:table>'
    return f"<o:document-content>{hiding}<o:body><o:spreadsheet>{sheets}</o:spreadsheet></o:body></o:document-content>"


def ods(rows):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("content.xml", ods_content(rows))
    return out.getvalue()


def xml_cell(kind, value, more=""):
    return f'<Cell {more}><Data ss:Type="{kind}">{value}</Data></Cell>'


def xml_2003(rows):
    formats = {n: cell[2] or "General" for n, cell in enumerate(CELLS)} | {"day": "Short Date"}
    styles = "".join(f'<Style ss:ID="{n}"><NumberFormat ss:Format="{code}"/></Style>' for n, code in formats.items())
    hidden = f"<Table><Row>{xml_cell('String', 'x')}</Row></Table><WorksheetOptions><Visible>SheetHidden</Visible>"
    return f"""<?xml version="1.0"?><?mso-application progid="Excel.Sheet"?>
        <Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Styles>{styles}</Styles>
        <Worksheet ss:Name="Secret">{hidden}</WorksheetOptions></Worksheet>
        <Worksheet\nss:Name="Größen"><Table>{rows}</Table></Worksheet></Workbook>\n""".encode()


ODS_HEADER = ods_row(ods_cell("string", "n"), ods_cell("string", "value"))
ODS_ROWS = ODS_HEADER + "".join(
    ods_row(ods_cell(f'float" o:value="{n}', n), ods_cell(*cell[3:5])) for n, cell in enumerate(CELLS)
)
XML_HEADER = f"<Row>{xml_cell('String', 'n')}{xml_cell('String', 'value')}</Row>"
XML_ROWS = XML_HEADER + "".join(
    "<Row>"
    + xml_cell("Number", n)
    + xml_cell(cell[5], cell[6] or "  a &amp; <B>é</B>&#10;😀_x0041_", f'ss:StyleID="{n}"')
    + "</Row>"
    for n, cell in enumerate(CELLS)
)
XLS_ROWS = [["n", "value"], *([n, cell[1:3]] for n, cell in enumerate(CELLS))]
SAMPLES = {
    "a.xls": xls({"Secret": [["x"]], "Größen": XLS_ROWS}, hidden=["Secret"]),
    "a.ods": ods(ODS_ROWS),
    "a.xml": xml_2003(XML_ROWS),
}
