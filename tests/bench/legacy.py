"""What legacy programs write: access logs, copybook records, JSON envelopes, dumps, and older workbooks."""

import functools
import zipfile

import inputs
import polars as pl
import writers
import xlwt
from formats import DUCK_LINES, FIXED_FIELDS, on_each_core
from loading import TYPED, Case, duck, landfs_with, polars, run_cases

WITHIN_A_FIFTH = 0.8
ACCESS_NAMES = "client identity login time method path protocol status bytes referer agent".split()
ACCESS_SHAPE = r'^{} {} {} \[{}\] "{} {} {}" {} {} "{}" "{}"'
ACCESS_GROUPS = [r"\S+"] * 3 + [r"[^\]]+", r"\S+", r"\S+", '[^"]+', r"\d+", r"\d+", '[^"]*', '[^"]*']
ACCESS_TIME = "%d/%b/%Y:%H:%M:%S %z"
# Each field of a mainframe record: its bytes, its kind in `columns`, and its picture.
PACKED = {"amount": (5, ":packed(2)", "S9(7)V99 COMP-3")}
ZONED = {"order_id": (9, ":zoned", "S9(9)"), "customer_id": (7, ":zoned", "S9(7)"), "quantity": (3, ":zoned", "S999")}
MAINFRAME = {name: (width, "", f"X({width})") for name, _, width in FIXED_FIELDS} | ZONED | PACKED
XLS_MOST_ROWS = 65_535


def access_log(frame, path):
    number, moment = pl.col("customer_id"), pl.col("placed_at").dt.replace_time_zone("UTC").dt.strftime(ACCESS_TIME)
    line = pl.format(
        '10.{}.{}.7 - - [{}] "GET /shop/{}/{}?order={} HTTP/1.1" {} {} "https://shop.example/{}" '
        '"Mozilla/5.0 (X11; Linux x86_64; rv:{}.0) Gecko/20100101 Firefox/128.0"\n',
        *(number // 2000, number % 250, moment, "status", "sku", "order_id", 200 + 204 * pl.col("gift").cast(pl.Int32)),
        *(number % 9000, "due", "quantity"),
    )
    path.write_text(writers.joined(frame, line))


def access_peers():
    pattern = ACCESS_SHAPE.format(*(f"(?P<{n}>{group})" for n, group in zip(ACCESS_NAMES, ACCESS_GROUPS, strict=True)))
    typed = f"strptime(time, '{ACCESS_TIME}') AS time, status::INT AS status, bytes::BIGINT AS bytes"
    split = f"(SELECT unnest(regexp_extract(line, '{pattern}', {ACCESS_NAMES})), filename FROM {DUCK_LINES})"
    casts = [pl.col("time").str.to_datetime(ACCESS_TIME), pl.col("status", "bytes").cast(pl.Int64)]

    def extract(frame):
        return frame.with_columns(pl.col("line").str.extract_groups(pattern)).unnest("line").with_columns(casts)

    return {"DuckDB": duck(split, f"* REPLACE ({typed})"), "Polars": polars(pl.scan_lines, extract)}


def mainframe_field(name, text):
    if name in PACKED:
        return bytes.fromhex(text.replace(".", "").zfill(9) + "c")
    width = MAINFRAME[name][0]
    return (text.zfill(width) if name in ZONED else text[:width].ljust(width)).encode("cp037", "replace")


def mainframe(frame, path):
    """Each distinct value is encoded once."""
    encode = functools.cache(mainframe_field)
    rows = writers.spelled(frame).fill_null("").iter_rows(named=True)
    path.write_bytes(b"".join(encode(name, row[name]) for row in rows for name in MAINFRAME))


def postgresql_dump(frame, path):
    writers.spelled(frame).write_csv(path, include_header=False, separator="\t", null_value="\\N", quote_style="never")


def envelope_json(folder, megabytes):
    """The same records as lines are in a folder that a load passes over."""
    frame = inputs.event_rows(megabytes)
    (folder / ".lines").mkdir()
    frame.write_ndjson(folder / ".lines/all.json")
    (folder / "all.json").write_text(f'{{"page":1,"Records":{frame.write_json()}}}')
    return len(frame)


def xls(frame, path):
    assert len(frame) <= XLS_MOST_ROWS
    book, day, moment = xlwt.Workbook(), xlwt.easyxf(num_format_str="d/m/yy"), xlwt.easyxf(num_format_str="d/m/yy h:mm")
    sheet, styles = book.add_sheet("Orders"), {"due": day, "placed_at": moment}
    rows = frame.with_columns(pl.col("amount").cast(pl.Float64)).iter_rows()
    for number, row in enumerate([frame.columns, *rows]):
        for place, (name, value) in enumerate(zip(frame.columns, row, strict=True)):
            sheet.write(number, place, value, styles.get(name, xlwt.Style.default_style))
    book.save(str(path))


def ods_cell(name, kind):
    shown, start = pl.col(name).cast(pl.String), '<table:table-cell office:value-type="'
    stored = {pl.String: "string", pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "date"}.get(kind, "float")
    value = f'" office:{"" if stored == "float" else stored + "-"}value="' + shown.str.replace(" ", "T")
    opening = pl.lit(start + stored) if kind == pl.String else start + stored + value
    return (opening + '"><text:p>' + shown + "</text:p></table:table-cell>").fill_null("<table:table-cell/>")


def ods_rows(frame):
    cells = [ods_cell(name, kind.base_type()) for name, kind in frame.schema.items()]
    return writers.joined(frame, pl.lit("<table:table-row>"), *cells, pl.lit("</table:table-row>"))


def ods(frame, path):
    """Laid out as LibreOffice does it."""
    header = pl.DataFrame({name: [name] for name in frame.columns})
    rows = ods_rows(header) + ods_rows(frame.with_columns(pl.col("amount").cast(pl.Float64)))
    body = f'<office:spreadsheet><table:table table:name="Orders">{rows}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml", f"<office:document-content><office:body>{body}</office:body></office:document-content>"
        )


def copybook_case(bench):
    path, columns, length = bench.fresh("copybook") / "order.cpy", [], 0
    path.write_text("01 R.\n" + "".join(f"05 {name} PIC {picture}.\n" for name, (*_, picture) in MAINFRAME.items()))
    for name, (width, kind, _) in MAINFRAME.items():
        columns.append(f"{name}:{length + 1}-{length + width}{kind}")
        length += width
    by_columns = landfs_with("encoding=IBM037", f"recordLength={length}", f"columns={','.join(columns)}")
    fill, options = inputs.orders_as(mainframe, "dat", length)[0], ("encoding=IBM037", f"copybook={path}")
    return Case("Copybook records", fill, {"landfs with columns": by_columns}, options, WITHIN_A_FIFTH, scale=0.5)


def cases(bench):
    large, small = inputs.orders_as(access_log, "log", 205)
    yield Case("Access logs, 8 files", large, access_peers(), ("pattern=combined",))
    yield Case("Access logs, 20-row files", small, access_peers(), ("pattern=combined",))
    yield copybook_case(bench)
    as_lines = {"landfs on JSON lines": landfs_with(*TYPED, within=".lines")}
    yield Case("JSON, in an envelope", envelope_json, as_lines, (*TYPED, "recordPath=Records"), WITHIN_A_FIFTH)
    dump_peers = {
        "DuckDB": duck(r"read_csv(FILES, filename=true, all_varchar=true, header=false, delim='\t', nullstr='\N')"),
        "Polars": polars(pl.scan_csv, has_header=False, separator="\t", null_values="\\N", infer_schema=False),
    }
    yield Case("Database dump", inputs.orders_as(postgresql_dump, "txt", 104)[0], dump_peers, ("databaseDump=true",))
    # The first is written slowly, and holds few rows.
    for write, row_bytes, scale in (xls, 200, 0.1), (ods, 1300, 1):
        fill, calamine = (
            inputs.orders_as(write, write.__name__, row_bytes)[0],
            {"calamine": on_each_core(pl.read_excel)},
        )
        yield Case(f"Excel, as .{write.__name__}", fill, calamine, TYPED, 1, scale=scale)


def legacy(bench, wanted):
    return run_cases(bench, cases(bench), wanted)
