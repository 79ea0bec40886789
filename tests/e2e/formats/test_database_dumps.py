"""The text formats of PostgreSQL and MySQL."""

import pytest
from tables import rescued

ROWS = [["1", "a\tb\nc\r", None], ["2", '"q" \\N C:\\temp', ""], [None, None, None]]
# As COPY of PostgreSQL 15 and INTO OUTFILE of MariaDB 10.11 wrote those rows.
POSTGRESQL = b'1\ta\\tb\\nc\\r\t\\N\n2\t"q" \\\\N C:\\\\temp\t\n\\N\t\\N\t\\N\n'
MYSQL = b'1\ta\\\tb\\\nc\r\t\\N\n2\t"q" \\\\N C:\\\\temp\t\n\\N\t\\N\t\\N\n'
DUMPS = {"PostgreSQL": POSTGRESQL, "MySQL": MYSQL, "Windows": POSTGRESQL.replace(b"\n", b"\r\n")}


def values(source):
    return [list(row.values()) for row in source.data()]


@pytest.mark.parametrize("dump", DUMPS.values(), ids=DUMPS)
def test_a_dump_loads_and_grows_past_what_one_thread_reads(source, dump):
    for copies in (1, 5000):
        source.put("orders.txt", dump * copies)
        source.load(databaseDump=True, pieceSize="64k")
    assert values(source) == ROWS * 5000


def test_the_names_come_from_a_schema_or_a_stated_header(source):
    options = {"databaseDump": True, "sep": "|", "schema": "n INT, note STRING"}
    source.put("a.tsv", "1|a\\|b\n\\.\n\n")
    source.load(**options)
    source.put("b.tsv", "note|n\nc|\\N\n")
    source.load(header=True, **options)
    assert source.data() == [{"n": 1, "note": "a|b"}, {"n": None, "note": "c"}]


def test_in_one_column_a_blank_line_is_the_empty_string(source):
    source.put("a.tsv", "Total\n\n\\N\n")
    source.load(databaseDump=True)
    assert values(source) == [["Total"], [""], [None]]


def test_ragged_rows_are_flagged(source):
    source.put("a.tsv", "1\ta\n2\n3\tb\tc\n")
    source.load(databaseDump=True)
    assert (source.column("_corrupt_record"), rescued(source)) == ([None, "2", None], [None, None, {"_c2": "c"}])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1\ta\r\n2\tb\n", "set lineSep=\\n"),
        ("1\ta\n2", "the last row is short"),
        ("1\ta\r2\tb\r", "a carriage return alone"),
        ("1,\\N\n", "set `sep`"),
    ],
)
def test_a_doubtful_dump_adds_no_row(source, text, words):
    source.put("a.tsv", text)
    assert words in source.load(databaseDump=True, status=3).stdout
    assert source.rows() == []
