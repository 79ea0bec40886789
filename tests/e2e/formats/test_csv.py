"""CSV as people save it, through `landfs load`, read back by delta-rs."""

import csv
import io
import json
import random

import pytest
from corpus_rows import source_names
from deliveries import DELETE
from harness import Source, landfs


def by_file(source):
    """Each file's rows, without the columns that are null."""
    files = {}
    for row in source.rows():
        values = {name: value for name, value in row.items() if name != "_ingest" and value is not None}
        files.setdefault(row["_ingest"]["file_path"], []).append(values)
    return files


def test_only_an_empty_field_is_null(source):
    source.put("a.csv", 'id,v\n1,NA\n2,null\n3,None\n4,NaN\n5,\n6,""\n7," "\n')
    source.load()
    assert source.column("v") == ["NA", "null", "None", "NaN", None, "", " "]


def test_columns_match_by_name(source):
    source.put("a.csv", "id,city\n1,Oslo\n")
    source.load()
    source.put("b.csv", " CITY ;Id\nRome;2\n")
    source.put("c.csv", "id,qty\n3,9\n")
    source.load()
    assert source.data() == [
        {"id": "1", "city": "Oslo", "qty": None},
        {"id": "2", "city": "Rome", "qty": None},
        {"id": "3", "city": None, "qty": "9"},
    ]


def test_repeated_blank_and_odd_names_keep_their_values(source):
    header = ',id,note,note,Order No,Total (€),a.b,"x,y",\n'
    for name in ("a.csv", "b.csv"):
        source.put(name, header + "0,1,x,y,2,3,4,5,\n")
        source.load()
    first, second = source.data()
    assert first == second
    assert list(first.values()) == ["0", "1", "x", "y", "2", "3", "4", "5"]
    assert (first["id"], first["note"]) == ("1", "x")
    assert source_names(source.table)["Total_€"] == "Total (€)"


def test_ragged_rows_are_rescued_or_flagged(source):
    source.put("a.csv", "a,b\n1,2\n3,4,5\n6\n")
    source.load()
    clean, long, short = by_file(source)["a.csv"]
    assert clean == {"a": "1", "b": "2"}
    assert json.loads(long.pop("_rescued_data")) == {"_c2": "5", "_file_path": "a.csv"}
    assert long == {"a": "3", "b": "4"}
    assert short == {"a": "6", "_corrupt_record": "6"}


def test_every_way_of_saving_gives_the_same_rows(source):
    clean = 'id,v\n1,"x\r\ny"\n2,"10,5"\n'
    saved = {
        "bom.csv": '\ufeff"id",v\r\n1,"x\r\ny"\r\n2,"10,5"\r\n',
        "mac.csv": 'id,v\r1,"x\r\ny"\r2,"10,5"\r',
        "no-line-end.csv": clean[:-1],
        "semicolon.csv": 'id;v\n1;"x\r\ny"\n2;10,5\n',
        "announced.csv": 'sep=;\nid;v\n1;"x\r\ny"\n2;10,5\n',
        "unicode.txt": 'id\tv\r\n1\t"x\r\ny"\r\n2\t10,5\r\n'.encode("utf-16"),
        "bars.dat": 'id|v\n\n1|"x\r\ny"\n\n2|10,5\n\n',
        "title.csv": "Stock report\nRun:,2024-05-01\n\n" + clean,
    }
    for name, content in saved.items():
        source.put(name, content)
    source.load()
    assert by_file(source) == dict.fromkeys(saved, [{"id": "1", "v": "x\r\ny"}, {"id": "2", "v": "10,5"}])
    preambles = {row["_ingest"]["file_path"]: row["_ingest"]["preamble"] for row in source.rows()}
    assert preambles == dict.fromkeys(saved) | {"title.csv": "Stock report\nRun:,2024-05-01"}
    assert "sep=;" in source.file("semicolon.csv")["dialect"]


def test_another_encoding_is_never_guessed(source):
    content = b"id,v\n1,caf\xe9 \x80\n"
    source.put("a.csv", content)
    source.load(status=3)
    failed = source.file("a.csv")
    assert failed["ingestion_state"] == "failed"
    assert "line 2" in failed["reason"] and "encoding" in failed["reason"]
    source.put("b.csv", content)
    source.load(encoding="windows-1252", status=3)
    assert by_file(source)["b.csv"] == [{"id": "1", "v": "café €"}]


def test_a_trailer_may_count_the_header_and_itself(source):
    source.put("a.csv", "id,name\n1,a\n2,b\nEND,4\n")
    source.load(trailer=r"END,(\d+)", status=3)
    assert "trailerExtraLines=2" in source.file("a.csv")["reason"]
    source.put("a.csv", "id,name\n1,a\n2,b\n3,c\nEND,5\n")
    source.put("short.csv", "id,name\n4,d\nEND,4\n")
    source.load(trailer=r"END,(\d+)", trailerExtraLines=2, status=3)
    assert source.column("id") == ["1", "2", "3"] and "2 rows, but it has 1" in source.file("short.csv")["reason"]


def test_a_file_with_too_few_records_fails_until_it_is_released(source):
    files = {"enough.csv": "id\n1\n2\n", "few.csv": "id\n3\n", "header.csv": "id\n", "empty.csv": ""}
    for name, content in files.items():
        source.put(name, content)
    source.load(minRows=2, status=3)
    assert [source.file(name)["ingestion_state"] for name in files] == ["loaded", "failed", "failed", "failed"]
    assert "1 of the 2 records that minRows" in source.file("few.csv")["reason"]
    source.put("enough.csv", "id\n1\n2\n4\n")
    landfs("release", source.dir / "few.csv", "--state", source.state)
    source.load(minRows=2, status=3)
    assert source.column("id") == ["1", "2", "4", "3"]


def test_a_trailer_is_checked_and_left_out(source):
    source.put("whole.csv", "id,qty\n1,5\n2,6\nTRAILER,2\n")
    source.put("cut.csv", "id,qty\n1,5\n2,6\n")
    source.put("miscounted.csv", "id,qty\n1,5\nTRAILER,2\n")
    source.load(trailer=r"TRAILER,(\d+)", status=3)
    assert by_file(source) == {"whole.csv": [{"id": "1", "qty": "5"}, {"id": "2", "qty": "6"}]}
    assert source.file("cut.csv")["ingestion_state"] == "incomplete"
    assert "trailer" in source.file("miscounted.csv")["reason"]


def test_a_cut_file_loads_once_it_is_completed(source):
    source.put("a.csv", 'id,v\n1,x\n2,"y')
    source.load(status=3)
    assert (source.file("a.csv")["ingestion_state"], source.rows()) == ("incomplete", [])
    source.put("a.csv", 'id,v\n1,x\n2,"yz"\n')
    source.load()
    assert source.column("v") == ["x", "yz"]


def test_appends_and_a_file_made_again_keep_the_first_header(source):
    for content in ("Report\n\nid;v\n1;x\n", "Report\n\nid;v\n1;x\n2;y,z\n", "3;w\n", "3;w\n4;q\n"):
        source.put("a.csv", content)
        source.load()
    assert [tuple(row.values()) for row in source.data()] == [("1", "x"), ("2", "y,z"), ("3", "w"), ("4", "q")]


def test_a_file_with_the_width_but_no_name_fails(source):
    source.put("a.csv", "id,v\n1,x\n")
    source.load()
    source.put("b.csv", "2,y\n")
    source.load(status=3)
    assert "header=false" in source.file("b.csv")["reason"]
    assert source.data() == [{"id": "1", "v": "x"}]


def test_an_append_may_repeat_the_header_but_not_change_it(source):
    source.put("a.csv", "id,v\n1,x\n")
    source.load()
    source.put("a.csv", "id,v\n1,x\nid,v\n2,y\n")
    source.put("b.csv", "id\u00a0,\u200bv\n3,z\n")
    source.load()
    source.put("a.csv", "id,v\n1,x\nid,v\n2,y\nv,id\nw,4\n")
    assert "line 5: this is a second header" in source.load(status=3).stdout
    assert source.data() == [{"id": "1", "v": "x"}, {"id": "2", "v": "y"}, {"id": "3", "v": "z"}]


def test_little_evidence_shows_a_header_at_the_start_of_an_append(source):
    appends = {
        "a.csv": ("id\n1\n", "id\n2\n"),
        "b.csv": ("id,qty,price\n3,1,2\n", "id,cost,count\n4,5,6\n"),
        "c.csv": ("id,qty,price\n5,1,2\n", "id,7,dear\n"),
    }
    for count, status in ((1, 0), (2, 3)):
        for name, parts in appends.items():
            source.put(name, "".join(parts[:count]))
        source.load(status=status)
    assert source.column("id") == ["1", "2", "3", "5", "id"] and "second header" in source.file("b.csv")["reason"]


def test_clean_up_spares_a_lone_row_that_was_taken_for_a_header(source):
    lone = source.put("a.csv", "ann,login\n")
    source.load(**DELETE)
    source.put("b.csv", "id,v,w\n1,x,y\n")
    source.load(**DELETE)
    source.put("c.csv", "id,v,w\n")
    source.load(**DELETE)
    assert list(source.dir.glob("*.csv")) == [lone] and "header=false" in source.file("a.csv")["reason"]


def test_a_point_that_may_mark_thousands_needs_a_locale(source):
    source.put("a.csv", "id;v\n1;12.500\n2;300\n")
    source.put("b.csv", "id;v\n3;12.500\n4;0.5\n")
    source.load(inferColumnTypes=True, status=3)
    assert "12.500" in source.file("a.csv")["reason"] and source.column("v") == [12.5, 0.5]
    landfs("retry", source.dir / "a.csv", "--state", source.state, "-o", "locale=de-DE")
    assert source.column("v") == [12500, 300, 12.5, 0.5]


PIECES = ["a", "word", "é", "日本", "😀", " ", ",", ";", "\t", "|", '"', "'", "\n", "\r\n", "\r", "\\", "1", "#"]


def random_table(rng, width, count):
    def cell():
        return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 2, 5, 30])))

    return [[str(number), *(cell() for _ in range(width - 1))] for number in range(count)]


def written(rows, **dialect):
    # Python quotes only the line ends that it writes itself, so it writes CRLF and that is replaced afterwards.
    line_end, lines = dialect.pop("lineterminator"), []
    for row in rows:
        text = io.StringIO()
        csv.writer(text, **dialect).writerow(row)
        lines.append(text.getvalue()[:-2] + line_end)
    return "".join(lines)


def expected_rows(names, rows, quoting):
    return [{k: v for k, v in zip(names, row, strict=True) if v or quoting == csv.QUOTE_ALL} for row in rows]


@pytest.mark.parametrize("simd", ["best", "vector", "plain"])
def test_random_tables_in_detected_dialects(source, monkeypatch, simd):
    monkeypatch.setenv("LANDFS_SIMD", simd)
    rng, expected = random.Random(4), {}
    for number in range(120):
        names = [f"name{i}" for i in range(rng.randint(2, 7))]
        rows = random_table(rng, len(names), rng.choice([1, 2, 10, 80]))
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        ending = rng.choice(["\n", "\r\n", "\r"])
        text = written([names, *rows], delimiter=rng.choice(",;\t|"), quoting=quoting, lineterminator=ending)
        text = text.removesuffix(rng.choice(["", ending]))
        source.put(f"{number}.csv", text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"])))
        expected[f"{number}.csv"] = expected_rows(names, rows, quoting)
    source.load()
    assert by_file(source) == expected


@pytest.mark.parametrize(
    ("dialect", "options"),
    [
        ({"delimiter": ":", "quotechar": "'"}, {"sep": ":", "quote": "'"}),
        ({"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}, {"escape": "\\"}),
    ],
)
def test_random_tables_in_stated_dialects(source, dialect, options):
    names, rows = ["id", "a", "b"], random_table(random.Random(5), 3, 5000)
    source.put("a.csv", written([names, *rows], lineterminator="\n", **dialect))
    source.load(pieceSize="9k", **options)
    assert by_file(source) == {"a.csv": expected_rows(names, rows, dialect.get("quoting"))}


def test_a_large_file_is_the_same_on_any_number_of_threads(tmp_path):
    rng = random.Random(6)
    # Fields that hold whole records make guesses at record starts go wrong.
    notes = [row[1] * 9 for row in random_table(rng, 2, 50)] + ["7,looks like a record\n" * 300] * 3
    rows = [[str(number), rng.choice(notes)] for number in range(4000)]
    content = written([["id", "note"], *rows], lineterminator="\r\n", quoting=csv.QUOTE_ALL)
    for threads, piece_size in ((1, "64m"), (5, "61k")):
        source = Source(tmp_path / str(threads))
        source.put("a.csv", content)
        source.load(threads=threads, pieceSize=piece_size)
        rows_found = source.rows()
        assert [row["_ingest"]["row_index"] for row in rows_found] == list(range(len(rows)))
        assert [[row["id"], row["note"]] for row in rows_found] == rows
