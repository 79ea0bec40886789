"""One file for several tables: members, sheets and record types."""

import gzip
import hashlib
import json
import os
import random
import shutil
import struct
import zipfile

import pytest
from containers import SECTIONS, settings_file, tarred, zipped
from deliveries import DELETE, csv, ids, move_to, states, visible
from harness import eventually, flags, landfs, read_column
from workbooks import workbook

TWO = {"orders.csv": csv(1, 2), "items.csv": csv(3)}
DAY = 'H,20270102\nD,1,"two\nlines",5\n\nD,2,b,6\nT,2\n'


def mount(zone, text=SECTIONS, **options):
    return zone.mount("-c", settings_file(zone.base, text), **options)


def load(source, text, status=0, **options):
    return source.load("-c", settings_file(source.dir.parent, text), status=status, **options)


def by_part(place, *table):
    """Each row's values, under the name of its part."""
    found = {}
    for row in place.rows(*table):
        values = [value for name, value in row.items() if value is not None and name != "_ingest"]
        found.setdefault(row["_ingest"]["file_path"].rsplit("/", 1)[1], []).append(values)
    return found


def lose_ledger(zone):
    zone.unmount()
    shutil.rmtree(zone.state)


def test_each_kind_of_part_reaches_its_table_once_whatever_happens_to_the_ledger(zone):
    mount(zone, duplicates="load")
    zone.put("drop/a.zip", zipped(TWO))
    zone.put("drop/b.tar.gz", tarred({"./orders.csv": csv(4), "._orders.csv": "junk"}, "gz"))
    zone.put("finance/q1.xlsx", workbook({"Costs": [["id"], [5]], "Empty": [], "Sales": [["id"], [6], [7]]}))
    zone.put("bank/day.csv", DAY)
    for again in (False, True):
        if again:
            lose_ledger(zone)
            (zone.dir / "drop/a.zip").rename(zone.dir / "drop/renamed.zip")
            zone.restart()
        zone.wait()
        tables = {name: ids(zone, name) for name in ("orders", "items", "finance_Costs", "finance_Sales")}
        assert tables == {"orders": [1, 2, 4], "items": [3], "finance_Costs": [5], "finance_Sales": [6, 7]}
        assert by_part(zone, "bank_D") == {"D": [["D", "1", "two\nlines", "5"], ["D", "2", "b", "6"]]}
        assert by_part(zone, "bank_H") | by_part(zone, "bank_T") == {"H": [["H", "20270102"]], "T": [["T", "2"]]}
        assert sorted(entry["ingestion_state"] for entry in zone.files()) == ["loaded"] * 8 + ["split"] * 4
        zone.verb("verify", zone.dir)
    assert {row["file_path"] for row in zone.column("_ingest", "orders")} == {
        "drop/a.zip/orders.csv",
        "drop/b.tar.gz/orders.csv",
    }
    assert os.listdir(zone.dir / ".state/loaded/finance/q1.xlsx") == ["Costs", "Sales"]
    assert "finance/q1.xlsx/Sales" in (zone.dir / ".state/split/finance/q1.xlsx").read_text()
    story = json.loads(zone.verb("why", zone.dir / "drop/renamed.zip", "--json").stdout)
    assert [(part["path"], part["table"]) for part in story["parts"]] == [
        ("drop/renamed.zip/orders.csv", "orders"),
        ("drop/renamed.zip/items.csv", "items"),
    ]
    assert "committed" not in [moment["event"] for moment in story["timeline"]]


def test_each_part_is_compared_on_its_own(zone):
    mount(zone)
    sheets = {"Same": [["id"], [1]], "Longer": [["id"], [2]], "Corrected": [["id"], *([n] for n in range(9))]}
    zone.put("finance/q.xlsx", workbook(sheets))
    zone.put("drop/a.zip", zipped(TWO))
    zone.put("bank/day.csv", "H,1\nD,1\n")
    zone.wait()
    sheets["Longer"].append([3])
    sheets["Corrected"][4] = [99]
    zone.put("finance/q.xlsx", workbook(dict(reversed(sheets.items()))))
    zone.put("drop/a.zip", zipped({"items.csv": csv(3, 4), "orders.csv": csv(1, 2)}, zipfile.ZIP_STORED))
    zone.put("bank/day.csv", "D,2\nT,2\n", "ab")
    zone.wait(status=3)
    zone.sh("gzip $L/bank/day.csv")
    zone.wait(status=3)
    assert [ids(zone, f"finance_{name}") for name in sheets] == [[1], [2, 3], list(range(9))]
    assert (ids(zone, "orders"), ids(zone, "items")) == ([1, 2], [3, 4])
    assert [zone.column("_c1", f"bank_{kind}") for kind in "HDT"] == [["1"], ["1", "2"], ["2"]]
    assert [states(zone)[f"finance/q.xlsx/{name}"] for name in sheets] == ["duplicate", "loaded", "failed"]
    zone.verb("reload", zone.dir / "finance/q.xlsx/Corrected")
    assert ids(zone, "finance_Corrected") == [0, 1, 2, 4, 5, 6, 7, 8, 99]
    zone.wait()


def test_sheets_of_one_table_are_not_taken_for_each_other(source):
    source.put("a.xlsx", workbook({"Q": [["id"], [1]], "Q-1": [["id"], [2]]}))
    load(source, "path = *.xlsx/*", duplicates="content")
    assert ids(source) == [1, 2]


def test_a_file_is_deleted_only_once_every_part_is_in_a_table(zone):
    zone.bronze.mkdir()
    (zone.bronze / "items").write_text("in the way")
    mount(zone, **DELETE)
    zone.put("drop/stuck.zip", zipped(TWO))
    zone.put("drop/extra.zip", zipped({"orders.csv": csv(5), "notes.json": '{"id": 6}'}))
    zone.put("drop/bad.zip", zipped({"orders.csv": csv(7), "other.csv": b"id\n\xe9\n"}))
    zone.put("drop/good.zip", zipped({"orders.csv": csv(8), "other.csv": csv(9)}))
    eventually(lambda: not (zone.dir / "drop/good.zip").exists(), "clean-up")
    assert visible(zone.underneath) == ["drop/bad.zip", "drop/extra.zip", "drop/stuck.zip"]
    (zone.bronze / "items").unlink()
    zone.verb("retry", zone.dir / "drop/bad.zip/other.csv", "-o", "encoding=latin1")
    zone.wait()
    assert visible(zone.underneath) == ["drop/extra.zip"]
    assert states(zone)["drop/extra.zip/notes.json"] == "ignored"
    settings_file(zone.base, SECTIONS + "[notes]\npath = drop/*/notes.json\n")
    zone.restart().wait()
    assert visible(zone.underneath) == []
    assert [ids(zone, name) for name in ("orders", "items", "notes")] == [[1, 2, 5, 7, 8], [3], [6]]
    assert sorted(zone.column("id", "other")) == ["9", "é"]


def test_the_most_careful_section_decides_on_clean_up(zone):
    archive = zone.base / "archive"
    text = f"""cleanSource = delete
cleanSource.retentionDuration = 0
[orders]
path = *.zip/orders.csv
[items]
path = *.zip/items.csv
cleanSource = move
cleanSource.moveDestination = {archive}
[other]
path = *.zip/other.csv
cleanSource = off
"""
    mount(zone, text)
    zone.put("moved.zip", zipped(TWO))
    zone.put("stays.zip", zipped({"orders.csv": csv(4), "other.csv": csv(5)}))
    zone.wait()
    assert (visible(zone.underneath), visible(archive)) == (["stays.zip"], ["moved.zip"])
    zone.verb("reload", zone.dir / "moved.zip", "-o", "header=false")
    assert by_part(zone, "items") == {"items.csv": [["id"], ["3"]]}


def test_a_table_that_was_dropped_holds_clean_up_back_and_gets_its_part_again(zone):
    mount(zone).put("drop/a.zip", zipped(TWO))
    zone.wait()
    shutil.rmtree(zone.bronze / "items")
    zone.restart(**DELETE).wait(status=1)
    assert visible(zone.underneath) == ["drop/a.zip"]
    zone.verb("reset", zone.dir)
    zone.wait()
    assert (ids(zone, "orders"), ids(zone, "items"), visible(zone.underneath)) == ([1, 2], [3], [])


@pytest.mark.parametrize("loses_ledger", [False, True])
def test_a_file_is_owed_until_its_last_table_has_its_part(zone, loses_ledger):
    zone.bronze.mkdir()
    (zone.bronze / "items").write_text("in the way")
    mount(zone, duplicates="load")
    for version in range(3):
        zone.put("drop/a.zip", zipped({"orders.csv": csv(version), "items.csv": csv(10 + version)}))
        eventually(lambda n=version: len(zone.rows("orders")) > n, "the first table")
    (zone.dir / "drop/a.zip").unlink()
    zone.kill()
    if loses_ledger:
        shutil.rmtree(zone.state)
    (zone.bronze / "items").unlink()
    zone.sh("fusermount3 -uzq $L", status=None)
    zone.restart().wait()
    assert (zone.column("id", "orders"), zone.column("id", "items")) == (["0", "1", "2"], ["10", "11", "12"])
    assert os.listdir(zone.underneath / ".landfs/spool") == []


def test_sending_a_file_again_mends_its_failed_part(zone):
    mount(zone).put("drop/a.zip", zipped({"orders.csv": csv(1), "items.csv": b"id\n\xe9\n"}))
    assert "drop/a.zip/items.csv" in zone.wait(status=3).stdout
    zone.put("drop/a.zip", zipped({"orders.csv": csv(1), "items.csv": csv(2)}))
    zone.wait()
    assert (ids(zone, "orders"), ids(zone, "items")) == ([1], [2])


def test_verbs_take_a_part_or_its_whole_file(zone):
    mount(zone)
    for name in ("a", "b"):
        zone.put(f"drop/{name}.zip", zipped({**TWO, "bad.csv": b"id\n\xe9\n"}))
    zone.wait(status=3)
    assert "bad.csv" in zone.verb("retry", zone.dir / "drop/a.zip", status=3).stdout
    zone.verb("retry", zone.dir / "drop/a.zip", "-o", "encoding=latin1")
    zone.verb("dismiss", zone.dir / "drop/b.zip")
    zone.unmount()
    zone.verb("retract", zone.dir / "drop/b.zip/orders.csv")
    assert (ids(zone, "orders"), ids(zone, "items"), zone.column("id", "bad")) == ([1, 2], [3, 3], ["é"])
    assert zone.verb("reload", zone.dir / "drop/b.zip").stdout.count("loaded") == 2
    zone.verb("retract", zone.dir / "drop/a.zip")
    zone.restart().wait()
    assert (ids(zone, "orders"), ids(zone, "items"), zone.rows("bad")) == ([1, 2], [3], [])
    assert "any part" in zone.verb("release", zone.dir / "drop/a.zip", status=1).stderr


def test_a_file_none_of_whose_parts_has_a_section_is_a_file_like_any_other(zone):
    mount(zone, "[orders]\npath = */*.zip/orders.csv\n[loose]\npath = **/*.csv\n[rest]\npath = in\n", **DELETE)
    zone.put("in/other.zip", zipped({"a.json": '{"id": 1}', "b.json": '{"id": 2}'}))
    zone.put("in/plain.tar", tarred({"c.csv": csv(3)}))
    zone.put("in/mixed.zip", zipped({"orders.csv": csv(4), "d.json": '{"id": 5}'}))
    zone.put("out/nobody.zip", zipped({"e.json": '{"id": 6}'}))
    zone.wait()
    assert (ids(zone, "rest"), ids(zone, "orders"), visible(zone.underneath)) == ([1, 2, 3, 5], [4], ["out/nobody.zip"])
    assert "such as out/nobody.zip/e.json" in zone.file("out/nobody.zip")["reason"]


LINES = ["H20270102", "Dé001", "D 002", "T0002"]
EBCDIC = [line.ljust(9).encode("cp037") for line in LINES]


def described(content):
    return struct.pack(">HH", len(content) + 4, 0) + content


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("\r\n".join(LINES).encode(), ""),
        (gzip.compress("\n".join(LINES).encode("utf-16")), ""),
        (b"\x15".join(EBCDIC), "encoding = cp037"),
        (b"".join(EBCDIC), "encoding = cp037\nrecordLength = 9"),
        (b"".join(described(record.rstrip(b"@")) for record in EBCDIC), "encoding = cp037\nrecordFormat = V"),
        (described(b"".join(map(described, EBCDIC))), "encoding = cp037\nrecordFormat = VB"),
    ],
    ids=["lines", "UTF-16", "EBCDIC lines", "F", "V", "VB"],
)
def test_each_type_of_fixed_width_record_has_its_own_layout(source, content, settings):
    source.put("day.dat", content)
    layouts = {"H": "day:2-9", "D": "mark:2-2, n:3-5", "T": "count:2-5"}
    sections = "".join(f"[{kind}]\npath = *.dat/{kind}\ncolumns = {layout}\n" for kind, layout in layouts.items())
    load(source, f"recordType = 1-1\ntrailer = T(\\d+)\n{settings}\n{sections}")
    assert by_part(source) == {"H": [["20270102"]], "D": [["é", "001"], ["002"]], "T": [["0002"]]}


def test_a_stated_header_names_the_columns_of_every_type(source):
    source.put("a.csv", 'title\n"id";kind\n1,5;x\n2;"y"\n;\n3;a/b\n4;\n')
    load(source, "path = *.csv/*\nrecordType = 2\nheader = true\nskipRows = 1")
    assert by_part(source) == {"x": [["1,5", "x"]], "y": [["2", "y"]], "a%2Fb": [["3", "a/b"]], "%20": [["4"]]}
    assert {row["preamble"] for row in source.column("_ingest")} == {"title"}


@pytest.mark.parametrize("place", ["0", "3-2", "kind", "1-65"])
def test_a_place_that_cannot_hold_a_type_is_refused_at_the_start(source, place):
    assert "recordType: give up to 64" in load(source, f"path = */*\nrecordType = {place}", status=2).stderr


def test_records_are_sorted_alike_wherever_a_read_ends(source):
    rng = random.Random(1)
    values = ["", "x", "a,b", 'say "hi"', "two\r\nlines", '",\nB,"', "y" * 700]
    records = [[rng.choice("AAAB"), str(n), rng.choice(values[1:])] for n in range(9000)]
    text = "".join(f'{kind},{n},"{value.replace(chr(34), 2 * chr(34))}"\r\n' for kind, n, value in records)
    source.put("a.csv", text + "A,9000," + "z" * 300000 + "\n")
    load(source, "path = *.csv/*\nrecordType = 1")
    records.append(["A", "9000", "z" * 300000])
    assert by_part(source) == {kind: [record for record in records if record[0] == kind] for kind in "AB"}


def test_no_part_of_an_unfinished_file_loads(source):
    packed = tarred(TWO)
    refused = {
        "no-trailer.csv": ("H,1\nD,1\n", "incomplete", "does not match `trailer`"),
        "miscounted.csv": ("H,1\nD,1\nD,2\nT,3\n", "incomplete", "states 3 records"),
        "gap.csv": ("H,1\n" + "\0" * 600 + "\nD,1\nT,1\n", "incomplete", "run of NULs"),
        "many.csv": ("".join(f"{n},1\n" for n in range(300)) + "T,300\n", "failed", "more than 256"),
        "cut.zip": (zipped(TWO)[:-30], "incomplete", "truncated"),
        "between-members.tar": (packed[:1024], "incomplete", "truncated"),
        "last-bytes.tar.gz": (gzip.compress(packed)[:-4], "incomplete", "truncated"),
        "twice.tar": (packed + packed, "failed", "two parts named orders.csv"),
    }
    for name, (content, _, _) in refused.items():
        source.put(name, content)
    load(source, "path = */*\nrecordType = 1\ntrailer = T,(\\d+)", status=3)
    assert source.rows() == []
    for name, (_, state, reason) in refused.items():
        entry = source.file(name)
        assert (entry["ingestion_state"], reason in entry["reason"]) == (state, True), entry


@pytest.mark.parametrize(("before", "after"), [("", "path = *.zip/*"), ("path = *.zip/*", "")], ids=["whole", "split"])
def test_what_loaded_in_one_form_is_not_loaded_again_in_the_other(source, before, after):
    source.put("a.zip", zipped(TWO))
    load(source, before)
    source.put("b.zip", zipped({"orders.csv": csv(4)}))
    load(source, after)
    assert ids(source) == [1, 2, 3, 4]
    shutil.rmtree(source.state)
    load(source, after, status=3)
    assert ids(source) == [1, 2, 3, 4]
    assert "under other sections" in source.file("a.zip/items.csv" if after else "a.zip")["reason"]
    landfs("dismiss", source.dir / "a.zip", "--state", source.state)
    source.put("a.zip", zipped({"returns.csv": csv(5)}))
    load(source, after, allowOverwrites="true")
    assert ids(source)[-1] == 5


def test_a_file_that_was_empty_at_first_is_split_once_it_has_records(source):
    for content in ("", "H,1\nD,2\n"):
        source.put("a.csv", content)
        load(source, "recordType = 1\n[types]\npath = *.csv/*\n[rest]\npath = **")
    assert by_part(source) == {"H": [["H", "1"]], "D": [["D", "2"]]}


def test_a_damaged_member_fails_alone(source):
    source.put("a.zip", zipped({"a.csv": csv(111), "b.csv": csv(2)}, zipfile.ZIP_STORED).replace(b"111", b"999"))
    load(source, "path = *.zip/*", status=3, **DELETE)
    assert (ids(source), states(source)["a.zip/a.csv"], visible(source.dir)) == ([2], "failed", ["a.zip"])


def test_a_marker_and_decode_are_for_the_whole_file(source, tmp_path):
    content = zipped(TWO)[::-1]
    source.put("a.zip.enc", content)
    source.put("a.zip.enc.sha256", "0" * 64)
    text = """marker = {name}.sha256
decode = perl -0777 -pe '$_ = reverse'
[orders]
path = *.enc/orders.csv
[items]
path = *.enc/items.csv
"""
    assert "SHA-256" in load(source, text, status=3).stdout and source.rows() == []
    source.put("a.zip.enc.sha256", hashlib.sha256(content).hexdigest())
    load(source, text, **move_to(tmp_path / "archive"))
    assert (ids(source), visible(source.dir)) == ([1, 2, 3], [])


def test_an_object_is_downloaded_once_for_all_its_parts(cloud, s3, tmp_path):
    s3.put("in/a.zip", zipped(TWO))
    s3.put("in/b.tgz", tarred({"items.csv": csv(4), "README": "no section"}, "gz"))
    loader = cloud.loader(s3.url("in"), tmp_path / "table")
    arguments = [
        *loader.arguments({}),
        "-c",
        settings_file(tmp_path, "[a]\npath = */orders.csv\n[b]\npath = */items.csv"),
    ]
    landfs(*arguments)
    assert len(s3.proxy.seen("GET", "a.zip")) == len(s3.proxy.seen("GET", "b.tgz")) == 1
    loader.verb("reload", s3.url("in/a.zip/orders.csv"))
    shutil.rmtree(loader.state)
    landfs(*arguments, *flags({**DELETE, "cleanSource.keysAreUnique": True}))
    assert sorted(read_column(tmp_path / "table", "id")) == ["1", "2", "3", "4"]
    assert list(s3.keys("in/")) == ["in/b.tgz"]


def test_preview_takes_a_part(source):
    path = source.put("day.csv", DAY)
    assert "20270102" in landfs("preview", path / "H", "-o", "recordType=1").stdout
    assert "it has H, D, T" in landfs("preview", path / "X", "-o", "recordType=1", status=2).stderr
