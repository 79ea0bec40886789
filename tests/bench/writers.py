"""Writes the orders of inputs.py in each format. Every function takes a frame and a path."""

import bz2
import gzip
import zipfile

import cramjam
import fastavro
import polars as pl
import pyarrow.orc
import pyarrow.parquet

MOMENT = "%Y-%m-%d %H:%M:%S"
FIXED_WIDTHS = {
    "order_id": 9,
    "customer_id": 7,
    "sku": 10,
    "status": 10,
    "quantity": 3,
    "amount": 10,
    "due": 10,
    "placed_at": 19,
    "gift": 5,
    "city": 10,
    "note": 40,
}
AVRO_TYPES = {
    pl.Int64: "long",
    pl.Float64: "double",
    pl.Boolean: "boolean",
    pl.String: ["null", "string"],
    pl.Date: {"type": "int", "logicalType": "date"},
    pl.Datetime: {"type": "long", "logicalType": "timestamp-micros"},
}
OPEN_XML = "http://schemas.openxmlformats.org"
RELATION = f"{OPEN_XML}/officeDocument/2006/relationships"
SPREADSHEET = f'xmlns="{OPEN_XML}/spreadsheetml/2006/main"'
EXCEL_DAY_OF_1970 = 25569


def typed(frame):
    return frame.with_columns(pl.col("amount").cast(pl.Float64), pl.col("placed_at").dt.replace_time_zone("UTC"))


def spelled(frame):
    return frame.with_columns(pl.col("placed_at").dt.strftime(MOMENT)).cast(pl.String)


def joined(frame, *parts):
    return frame.select(pl.concat_str(parts, ignore_nulls=True).str.join("")).item()


def parquet(frame, path):
    typed(frame).write_parquet(path, compression="snappy")


def one_row_group(frame, path):
    table = typed(frame).to_arrow(compat_level=pl.CompatLevel.oldest())
    pyarrow.parquet.write_table(table, path, row_group_size=len(frame))


def orc(frame, path):
    pyarrow.orc.write_table(typed(frame).to_arrow(compat_level=pl.CompatLevel.oldest()), path, compression="snappy")


def avro(frame, path):
    frame = typed(frame)
    fields = [{"name": name, "type": AVRO_TYPES[kind.base_type()]} for name, kind in frame.schema.items()]
    records = frame.select(pl.all().to_physical()).iter_rows(named=True)
    with open(path, "wb") as out:
        fastavro.writer(out, {"type": "record", "name": "order", "fields": fields}, records, "snappy", 64_000)


def as_csv(frame):
    return frame.write_csv(datetime_format=MOMENT).encode()


def gzipped_csv(frame, path):
    path.write_bytes(gzip.compress(as_csv(frame), 4))


def zstd_csv(frame, path):
    path.write_bytes(cramjam.zstd.compress(as_csv(frame), level=3))


def bzip2_csv(frame, path):
    path.write_bytes(bz2.compress(as_csv(frame)))


def zipped_csv(frame, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        archive.writestr("orders.csv", as_csv(frame))


def xml(frame, path):
    cells = [f"<{name}>" + pl.col(name) + f"</{name}>" for name in frame.columns[1:]]
    rows = joined(spelled(frame), '<order id="' + pl.col("order_id") + '">', *cells, pl.lit("</order>\n"))
    path.write_text(f'<?xml version="1.0" encoding="UTF-8"?>\n<orders>\n{rows}</orders>\n')


def log_lines(frame, path):
    members = [f" {name}=" + pl.col(name) for name in ("order_id", "sku", "status", "amount", "note")]
    path.write_text(joined(spelled(frame), pl.col("placed_at"), pl.lit(" INFO"), *members, pl.lit("\n")))


def fixed_width(frame, path):
    cells = [pl.col(name).fill_null("").str.slice(0, width).str.pad_end(width) for name, width in FIXED_WIDTHS.items()]
    path.write_text(joined(spelled(frame), *cells, pl.lit("\n")))


def sheet_cell(name, kind, strings):
    """The attributes and the value of a cell. Styles 1 and 2 show a date and a time."""
    column = pl.col(name)
    if kind == pl.String:
        return ' t="s"', column.cast(pl.Enum(strings)).to_physical()
    if kind == pl.Boolean:
        return ' t="b"', column.cast(pl.Int8)
    if kind == pl.Date:
        return ' s="1"', column.to_physical() + EXCEL_DAY_OF_1970
    if kind == pl.Datetime:
        return ' s="2"', column.to_physical() / 86_400e6 + EXCEL_DAY_OF_1970
    return "", column


def sheet_rows(frame, first, strings):
    number, cells = (pl.int_range(pl.len()) + first).cast(pl.String), []
    for place, (name, kind) in enumerate(frame.schema.items()):
        attributes, value = sheet_cell(name, kind, strings)
        cells.append(
            f'<c r="{chr(ord("A") + place)}' + number + f'"{attributes}><v>' + value.cast(pl.String) + "</v></c>"
        )
    return joined(frame, '<row r="' + number + '">', *cells, pl.lit("</row>"))


def relations(**targets):
    links = "".join(
        f'<Relationship Id="{kind}" Type="{RELATION}/{kind}" Target="{to}"/>' for kind, to in targets.items()
    )
    return f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships">{links}</Relationships>'


def excel(frame, path):
    """Laid out as Excel does it, with shared strings. The libraries that write workbooks would take minutes."""
    frame, header = typed(frame), pl.DataFrame({name: [name] for name in frame.columns})
    strings = pl.concat([pl.Series(frame.columns), *frame.select(pl.col(pl.String))])
    strings = strings.drop_nulls().unique(maintain_order=True)
    rows = sheet_rows(header, 1, strings) + sheet_rows(frame, 2, strings)
    formats = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 14, 22))
    members = {
        "_rels/.rels": relations(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": relations(
            worksheet="worksheets/sheet1.xml", styles="styles.xml", sharedStrings="sharedStrings.xml"
        ),
        "xl/workbook.xml": f'<workbook {SPREADSHEET} xmlns:r="{RELATION}">'
        '<sheets><sheet name="Orders" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        "xl/styles.xml": f"<styleSheet {SPREADSHEET}><cellXfs>{formats}</cellXfs></styleSheet>",
        "xl/sharedStrings.xml": f"<sst {SPREADSHEET}>{('<si><t>' + strings + '</t></si>').str.join('').item()}</sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet {SPREADSHEET}><sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as book:
        for name, text in members.items():
            book.writestr(name, text)
