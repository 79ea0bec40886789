"""Files that COBOL programs write, read by their copybooks; and records of varying length."""

import struct
import subprocess
from decimal import Decimal

import pytest
from advice import advised_options
from harness import PATIENCE
from tables import rescued, types

ORDER = """\
000100* Orders, as the nightly job writes them.
000200 01  ORDER-REC.                                                   ORD00010
000300     05  ORDER-ID         PIC 9(6).                               ORD00020
000400     05  CUSTOMER.
000500         10  FULL-NAME    PIC X(10) VALUE 'a. b, c'.
000600         10  FILLER       PIC XX.
000700         10  GRADE        PIC X.
000800             88  IS-GOOD  VALUES 'A' THRU 'C', 'X'.
000900     05  ZONED-SUM        PIC S9(5)V99.
001000     05  LEAD-SUM         PIC S9(3)V9 SIGN IS LEADING SEPARATE.
001100     05  PUNCHED          PIC S999 SIGN LEADING.
001200     05  THOUSANDS        PIC 9(3)PPP.
001300     05  TINY             PIC SVPP99.
001400     05  HUGE             PIC S9(29)V99
001500                          USAGE IS PACKED-DECIMAL.
001600     05  COUNTERS         COMP.
001700         10  SMALL        PIC S99.
001800         10  LARGE        PIC 9(16)V99.
001900     05  NATIVE-N         PIC S9(9) COMP-5 SYNC.
002000     05  THREE-BYTES      PIC 9(7) COMP-X.
002100     05  RATE             COMP-1.
002200     05  RATIO            COMP-2.
002300     05  SHOWN            PIC ZZ,ZZ9.99-.
002400     05  DAY-TEXT         PIC X(4).
002500     05  DAY-PARTS        REDEFINES DAY-TEXT.
002600         10  MM           PIC 99.
002700         10  DD           PIC 99.
002800     05  GRID             OCCURS 2 TIMES INDEXED BY G.
002900         10  CELL         PIC S9 COMP-3 OCCURS 2.
003000     05  LINE-COUNT       PIC 9.
003100     05  ORDER-LINE       OCCURS 0 TO 3 DEPENDING ON LINE-COUNT.
003200         10  SKU          PIC X(3).
003300         10  PRICE        PIC S9(3)V99 COMP-3.
"""
FILL = """INITIALIZE ORDER-REC WITH FILLER. MOVE 42 TO ORDER-ID. MOVE "Åse" TO FULL-NAME. MOVE "A" TO GRADE.
MOVE -12345.67 TO ZONED-SUM. MOVE -1.5 TO LEAD-SUM. MOVE -321 TO PUNCHED. MOVE 7000 TO THOUSANDS. MOVE -0.0012 TO TINY.
MOVE 12345678901234567890123456789.01 TO HUGE. MOVE -99 TO SMALL. MOVE 9999999999999999.99 TO LARGE.
MOVE -70000 TO NATIVE-N. MOVE 9999999 TO THREE-BYTES. MOVE 0.25 TO RATE. MOVE -1.5 TO RATIO. MOVE -1234.5 TO SHOWN.
MOVE "0501" TO DAY-TEXT. MOVE -7 TO CELL(2, 1). MOVE 2 TO LINE-COUNT.
MOVE "TEA" TO SKU(1). MOVE 1.25 TO PRICE(1). MOVE "JAM" TO SKU(2). MOVE -3 TO PRICE(2). WRITE ORDER-REC.
MOVE "none" TO DAY-TEXT. MOVE 0 TO LINE-COUNT. WRITE ORDER-REC."""
FIRST_ORDER = {
    "ORDER_ID": 42,
    "CUSTOMER": {"FULL_NAME": "Åse", "GRADE": "A"},
    "ZONED_SUM": Decimal("-12345.67"),
    "LEAD_SUM": Decimal("-1.5"),
    "PUNCHED": -321,
    "THOUSANDS": 7000,
    "TINY": Decimal("-0.0012"),
    "HUGE": Decimal("12345678901234567890123456789.01"),
    "COUNTERS": {"SMALL": -99, "LARGE": Decimal("9999999999999999.99")},
    "NATIVE_N": -70000,
    "THREE_BYTES": 9999999,
    "RATE": 0.25,
    "RATIO": -1.5,
    "SHOWN": "1,234.50-",
    "DAY_TEXT": "0501",
    "DAY_PARTS": {"MM": 5, "DD": 1},
    "GRID": [{"CELL": [0, 0]}, {"CELL": [-7, 0]}],
    "LINE_COUNT": 2,
    "ORDER_LINE": [{"SKU": "TEA", "PRICE": Decimal("1.25")}, {"SKU": "JAM", "PRICE": -3}],
}
BANK = """01 HEAD. 05 KIND PIC X. 05 BANK PIC X(4). 05 FILLER PIC X(2).
01 DETAIL. 05 KIND PIC X. 05 ACCOUNT PIC 9(3). 05 AMOUNT PIC S9(3)V99 COMP-3."""


@pytest.fixture
def copybook(tmp_path):
    def save(text):
        (tmp_path / "record.cpy").write_text(text)
        return tmp_path / "record.cpy"

    return save


def run_cobol(source, copybook, statements, organization="SEQUENTIAL"):
    """Has GnuCOBOL write `a.dat`, with the record of the copybook."""
    program = copybook.with_name("writer.cob")
    program.write_text(f"""       >>SOURCE FREE
        IDENTIFICATION DIVISION. PROGRAM-ID. WRITER. ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
        SELECT OUT-FILE ASSIGN TO "a.dat" ORGANIZATION {organization}. DATA DIVISION. FILE SECTION. FD OUT-FILE.
        >>SOURCE FIXED
        COPY "{copybook.name}".
        >>SOURCE FREE
        PROCEDURE DIVISION. OPEN OUTPUT OUT-FILE.\n{statements}\nCLOSE OUT-FILE. STOP RUN.\n""")
    subprocess.run(["cobc", "-x", program.name], cwd=program.parent, check=True, timeout=PATIENCE)
    subprocess.run([program.with_suffix("")], cwd=source.dir, check=True, timeout=PATIENCE)


def described(*records):
    return b"".join(struct.pack(">HH", len(record) + 4, 0) + record for record in records)


def ebcdic(text):
    return text.encode("cp037")


def test_varying_records_from_gnucobol(source, copybook):
    run_cobol(source, copybook(ORDER), FILL)
    source.load(copybook=copybook(ORDER), recordFormat="V", cobolCompiler="gnucobol")
    second = FIRST_ORDER | {"DAY_TEXT": "none", "DAY_PARTS": None, "LINE_COUNT": 0, "ORDER_LINE": []}
    assert source.data() == [FIRST_ORDER, second]
    assert rescued(source) == [None, None]
    assert types(source.table)["ORDER_LINE"] == [{"SKU": "string", "PRICE": "decimal(5,2)"}]


def test_many_records_of_one_length_from_gnucobol(source, copybook):
    path = copybook("       01 R.\n       05 N PIC S9(5) COMP-3.\n       05 PAIR PIC 9(5) COMP OCCURS 2.\n")
    run_cobol(
        source, path, "PERFORM VARYING N FROM 1 BY 1 UNTIL N > 20000 MOVE N TO PAIR(1) PAIR(2) WRITE R END-PERFORM."
    )
    source.load(copybook=path, pieceSize="64k")
    assert source.data() == [{"N": n, "PAIR": [n, n]} for n in range(1, 20001)]


def test_lines_from_gnucobol_count_bytes(source, copybook):
    path = copybook("       01 R.\n       05 WHO PIC X(5).\n       05 N PIC S9V9.\n       05 TAG PIC X OCCURS 2.\n")
    run_cobol(source, path, 'INITIALIZE R. MOVE "Åse" TO WHO. MOVE -1.5 TO N. WRITE R. WRITE R.', "LINE SEQUENTIAL")
    source.load(copybook=path)
    assert source.data() == [{"WHO": "Åse", "N": Decimal("-1.5"), "TAG": [None, None]}] * 2


def test_lines_that_were_converted_count_characters(source, copybook):
    source.put("a.dat", "ÅÅÅ12\n")
    path = copybook("05 WHO PIC X(3). 05 N PIC 99.")
    reason = source.load(copybook=path, status=3).stdout
    source.put("b.dat", "ÅÅÅ34\n")
    source.load(copybook=path, status=3, **advised_options(reason)[0])
    assert source.data()[-1] == {"WHO": "ÅÅÅ", "N": 34}


def test_a_mainframe_has_its_own_sizes_and_floats(source, copybook):
    path = copybook("""01 R. *> free format
        05 n pic s99 comp. 05 native pic 9(4) comp-5. 05 f comp-1. 05 d comp-2. 05 z pic s99v9.
        05 tag pic x occurs 1 to 3 depending on n. 05 after pic xx.""")
    numbers = bytes.fromhex("ffff c276a000 4110000000000000 f1f2d3")
    source.put("PROD", b"".join(struct.pack(">h", n) + numbers + ebcdic("abcde") for n in (1, 3, 4)))
    source.load(copybook=path, encoding="IBM037")
    first, second, third = source.data()
    assert [*first.values()] == [1, 65535, -118.625, 1.0, Decimal("-12.3"), ["a"], "bc"]
    assert (second["tag"], second["after"]) == (["a", "b", "c"], "de")
    assert set(third.values()) == {None} and source.column("_corrupt_record")[2].startswith("0x0004FFFF")


def test_each_record_is_a_view_and_bytes_that_none_reads_are_rescued(source, copybook):
    source.put("a.dat", b"HNORD  " + b"D042\x00\x12\x3d" + b"D04x\x00\x12\x3d")
    source.load(copybook=copybook(BANK))
    assert source.data() == [
        {"HEAD": {"KIND": "H", "BANK": "NORD"}, "DETAIL": None},
        {"HEAD": {"KIND": "D", "BANK": "042"}, "DETAIL": {"KIND": "D", "ACCOUNT": 42, "AMOUNT": Decimal("-1.23")}},
        {"HEAD": {"KIND": "D", "BANK": "04x"}, "DETAIL": None},
    ]
    assert rescued(source) == [None, None, {"DETAIL": "0x4430347800123D"}]


def test_one_view_can_be_chosen(source, copybook):
    source.put("a.dat", b"HNORD  " + b"D042\x00\x12\x3d")
    source.load(copybook=copybook(BANK), copybookRecord="detail", skipRows=1)
    assert source.data() == [{"KIND": "D", "ACCOUNT": 42, "AMOUNT": Decimal("-1.23")}]
    assert source.rows()[0]["_ingest"]["preamble"] == "HNORD"


def test_a_number_that_does_not_parse_is_rescued_under_its_path(source, copybook):
    source.put("a.dat", "12 A34 5 ")
    source.load(copybook=copybook("01 R. 05 T OCCURS 3. 10 N PIC S9V99."))
    assert rescued(source) == [{"T[0].N": "12", "T[1].N": "A34", "T[2].N": "5"}]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("01 R.\n 05 A PIC X\n 05 B PIC X.", "line 3: expected a period"),
        ("01 R.\n 05 A PIC X. 88 Y VALUE 'Y'\n 05 B PIC X.", "line 3: expected a period"),
        (ORDER.replace("PIC S9 COMP-3", "PIC S9 COMP-9"), "line 29: expected a period"),
        ("01 R.\n 05 A PIC N(4).", "line 2: give the field a PIC"),
        ("01 R.\n 05 A PIC 9(39).", "line 2: a number has at most 38"),
        ("01 R.\n 05 A PIC X OCCURS 3 DEPENDING ON B.", "line 2: expected the name of a field above"),
        ("01 R. 05 A PIC X. 05 B PIC X.\n 05 C REDEFINES A PIC X.", "line 2: expected the name of the entry just"),
        ("01 R.\n 05 A OCCURS 99999. 10 B PIC X(99999).", "line 2: the record is longer"),
        ("01 R.\n COPY OTHER.", "line 2: expected the text of that copybook"),
        ("", "line 1: expected a level"),
    ],
)
def test_an_error_names_the_line_of_the_copybook(source, copybook, text, words):
    assert words in source.load(copybook=copybook(text), status=2).stderr


VARYING = {"columns": "id:1-4, name:5-12", "encoding": "IBM037"}
RECORDS = [ebcdic(text) for text in ("0001ANN     ", "0002BOB", "0003DIANA   X")]
FRAMED = {"V": described(*RECORDS), "VB": described(described(*RECORDS[:2]), described(RECORDS[2]))}


@pytest.mark.parametrize("framing", FRAMED)
def test_varying_records_load_and_grow(source, framing):
    for copies in (1, 4000):
        source.put("a.dat", FRAMED[framing] * copies)
        source.load(recordFormat=framing, **VARYING)
    assert source.column("name") == ["ANN", "BOB", "DIANA"] * 4000
    assert rescued(source)[:3] == [None, None, {"_c2": "X"}]


@pytest.mark.parametrize(
    ("framing", "wrong"),
    [("V", {}), ("V", {"recordLength": 12}), ("V", {"recordFormat": "VB"}), ("VB", {"recordFormat": "V"})],
)
def test_the_wrong_record_format_is_refused_naming_the_right_one(source, framing, wrong):
    source.put("a.dat", FRAMED[framing])
    assert f"set recordFormat={framing}" in source.load(status=3, **VARYING, **wrong).stdout
    assert source.rows() == []


@pytest.mark.parametrize(("framing", "length"), [("V", 18), ("V", 22), ("VB", 20)])
def test_a_file_that_ends_inside_a_record_or_block_is_incomplete(source, framing, length):
    source.put("a.dat", FRAMED[framing][:length])
    source.load(recordFormat=framing, status=3, **VARYING)
    assert (source.file("a.dat")["ingestion_state"], source.rows()) == ("incomplete", [])


def test_lines_that_end_as_a_mainframe_ends_them_have_trailers_and_appends(source):
    for count in (1, 2):
        source.put("a.dat", ebcdic("0001ANN\x85" * count))
        source.load(**VARYING)
    source.put("b.dat", ebcdic("0002BOB\x85END 1\x85"))
    source.load(trailer=r"END (\d+)", **VARYING)
    assert source.column("name") == ["ANN", "ANN", "BOB"]
