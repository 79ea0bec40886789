"""Writes .xlsx files part by part."""

import io
import zipfile

FORMATS = [0, 14, 22, 21, 46, 164, 165, 166]
NUMBER, DATE, DATE_TIME, TIME, DURATION, OWN_DATE, OWN_NUMBER, ZEROS = range(len(FORMATS))
STYLES = (
    '<styleSheet><numFmts><numFmt numFmtId="166" formatCode="00000"/>'
    '<numFmt numFmtId="164" formatCode="[$-409]d\\-mmm\\-yy;@"/>'
    '<numFmt numFmtId="165" formatCode="[Red]0.0 &quot;days&quot;"/></numFmts>'
    '<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs>'
    + "".join(f'<xf numFmtId="{number}"/>' for number in FORMATS)
    + "</cellXfs></styleSheet>"
)
KIND = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def number(stored, style=NUMBER):
    return f'<c s="{style}"><v>{stored}</v></c>'


def cell(value):
    if value is None:
        return "<c/>"
    if isinstance(value, str):
        return value if value.startswith("<c") else f'<c t="inlineStr"><is><t>{value}</t></is></c>'
    return number(value)


def workbook(sheets, strings=(), from_1904=False, more_parts=None):
    """`sheets` maps each name to its rows; a row is a list of values or of cells' XML."""
    parts = {
        "xl/styles.xml": STYLES,
        "xl/sharedStrings.xml": "<sst>" + "".join(f"<si>{item}</si>" for item in strings) + "</sst>",
    }
    listed = ""
    relations = f'<Relationship Id="a" Type="{KIND}/styles" Target="styles.xml"/>'
    relations += f'<Relationship Id="b" Type="{KIND}/sharedStrings" Target="/xl/sharedStrings.xml"/>'
    for index, (name, rows) in enumerate(sheets.items()):
        body = "".join(f'<row r="{n}">{"".join(map(cell, row))}</row>' for n, row in enumerate(rows, 1) if row)
        parts[f"xl/worksheets/{index}.xml"] = (
            f'<?xml version="1.0"?><worksheet><sheetData>{body}</sheetData></worksheet>'
        )
        listed += f'<x:sheet name="{name}" r:id="s{index}"/>'
        relations += f'<Relationship Id="s{index}" Type="{KIND}/worksheet" Target="worksheets/{index}.xml"/>'
    parts["xl/workbook.xml"] = (
        f'<x:workbook><x:workbookPr date1904="{int(from_1904)}"/><x:sheets>{listed}</x:sheets></x:workbook>'
    )
    parts["xl/_rels/workbook.xml.rels"] = f"<Relationships>{relations}</Relationships>"
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in (parts | (more_parts or {})).items():
            archive.writestr(name, content)
    return out.getvalue()
