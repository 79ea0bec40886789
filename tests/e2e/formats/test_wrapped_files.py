"""Compressed files, zip archives, `decode`, and the formats that have no columns of their own."""

import bz2
import gzip
import io
import lzma
import os
import random
import shlex
import subprocess
import zipfile
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from columnar import loaded
from containers import zipped
from deliveries import DELETE, states
from deltalake import DeltaTable
from memory_cap import load_capped

NUMBERS = "id\n" + "".join(f"{n}\n" for n in range(100_000))


LONG_TEXT = "id,note\n" + "".join(f"{n},note {n * 7919 % 100_003} of {n % 977}\n" for n in range(150_000))
LARGE_WRAPPINGS = {
    "csv.gz": lambda text: gzip.compress(text[:999_999], 1) + gzip.compress(text[999_999:], 1) + bytes(600_000),
    "csv.zst": lambda text: pa.compress(text, "zstd", asbytes=True),
    "csv.bz2": lambda text: bz2.compress(text[:999_999], 1) + bz2.compress(text[999_999:], 2),
    "zip": lambda text: zipped(
        {"a.csv": text[: text.index(b"\n70000,") + 1], "b.csv": text[:7] + text[text.index(b"\n70000,") :]}
    ),
}


@pytest.mark.parametrize("ending", LARGE_WRAPPINGS)
def test_a_large_file_that_other_threads_help_to_unpack_loads_whole_or_not_at_all(source, ending):
    packed = LARGE_WRAPPINGS[ending](LONG_TEXT.encode())
    late = len(packed.rstrip(b"\0")) * 9 // 10
    source.put(f"good.{ending}", packed)
    source.load(threads=3)
    for name, content in ("cut", packed[:late]), ("damaged", packed[:late] + b"UUUU" + packed[late + 4 :]):
        source.put(f"{name}.{ending}", content)
        source.load(threads=3, status=3)
    assert states(source) == {f"good.{ending}": "loaded", f"cut.{ending}": "incomplete", f"damaged.{ending}": "failed"}
    table = DeltaTable(source.table).to_pyarrow_table(columns=["id", "note"])
    assert sorted(map(",".join, zip(*table.to_pydict().values(), strict=True))) == sorted(LONG_TEXT.splitlines()[1:])


def test_a_bzip2_block_of_long_runs_among_usual_ones_loads(source):
    lines = [*LONG_TEXT.splitlines(), *["x" * 100_000] * 30, "last"]
    source.put("a.txt.bz2", bz2.compress("".join(f"{line}\n" for line in lines).encode(), 1))
    source.load(threads=3, format="text")
    assert loaded(source)["value"].to_pylist() == lines


def test_a_large_member_s_checksum_is_verified(source):
    packed = zipped({"a.csv": LONG_TEXT})
    source.put("a.zip", packed.replace(zlib.crc32(LONG_TEXT.encode()).to_bytes(4, "little"), b"1234"))
    source.load(status=3)
    assert "wrong checksum" in source.file("a.zip")["reason"] and source.rows() == []


def parquet_of(values):
    out = io.BytesIO()
    pq.write_table(pa.table({"id": values}), out, compression="none")
    return out.getvalue()


def paths_and_ids(source):
    return [(row["_ingest"]["file_path"], row["id"]) for row in source.rows()]


def test_every_codec_with_several_members(source):
    codecs = {
        "gz": gzip.compress,
        "bz2": bz2.compress,
        "xz": lzma.compress,
        "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
        "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
    }
    for extension, compress in codecs.items():
        source.put(f"a-{extension}.csv.{extension}", compress(b"id\n1\n") + compress(b"2\n"))
    source.put("b.parquet.gz", gzip.compress(parquet_of(["3"])))
    source.load()
    expected = [(f"a-{extension}.csv.{extension}", n) for extension in sorted(codecs) for n in "12"]
    assert paths_and_ids(source) == [*expected, ("b.parquet.gz", "3")]


def test_an_appended_gzip_member_loads_alone(source):
    first = gzip.compress(b"id\n1\n")
    source.put("a.csv.gz", first)
    source.load()
    source.put("a.csv.gz", first + gzip.compress(b"2\n"))
    source.load()
    assert source.column("id") == ["1", "2"]


def test_cut_and_damaged_archives_add_no_row(source):
    whole, archive = (
        gzip.compress(NUMBERS.encode()),
        zipped({"a.csv": "id\n1\n", "b.csv": NUMBERS * 2}, zipfile.ZIP_STORED),
    )
    source.put("half.csv.gz", whole[:50_000])
    source.put("no-length.csv.gz", whole[:-4])
    source.put("half.zip", archive[:-30])
    source.put("wrong-crc.csv.gz", whole[:-8] + b"\0\0\0\0" + whole[-4:])
    source.put("wrong-length.csv.gz", whole[:-4] + b"\0\0\0\0")
    source.put("wrong-crc.zip", archive.replace(b"\n99998\n", b"\n99990\n"))
    source.put("noise.csv.gz", random.Random(1).randbytes(999))
    source.load(status=3)
    cut = dict.fromkeys(["half.csv.gz", "no-length.csv.gz", "half.zip"], "incomplete")
    damaged = dict.fromkeys(["wrong-crc.csv.gz", "wrong-length.csv.gz", "wrong-crc.zip", "noise.csv.gz"], "failed")
    assert states(source) == cut | damaged
    assert "truncated" in source.file("half.csv.gz")["reason"]
    assert "b.csv" in source.file("wrong-crc.zip")["reason"]
    assert source.rows() == []


def test_zip_members_load_under_their_own_paths(source):
    many = [f"{n:0999}" for n in range(1200)]
    members = {
        "dir/": "",
        "dir/é.csv": "Title here\n\nid,v\n1,x\n",
        "b.json.gz": gzip.compress(b'{"id":"2"}'),
        "c.parquet": parquet_of(many),
        "empty.csv": "",
        "__MACOSX/._b.csv": b"\0\5\x16",
    }
    source.put("a.zip", zipped(members))
    source.load()
    assert paths_and_ids(source) == [
        ("a.zip/b.json.gz", "2"),
        *(("a.zip/c.parquet", n) for n in many),
        ("a.zip/dir/é.csv", "1"),
    ]
    assert [row["_ingest"]["preamble"] for row in source.rows()[-2:]] == [None, "Title here"]


def test_a_zip_with_a_member_left_out_is_never_deleted(source):
    source.put("all.zip", zipped({"a.csv": "id\n1\n"}))
    source.put("mixed.zip", zipped({"a.csv": "id\n2\n", "terms.pdf": "%PDF"}))
    source.put("letter.docx", zipped({"word/document.xml": "<a><id>3</id></a>"}))
    source.load(**DELETE)
    assert source.column("id") == ["1", "2"]
    assert sorted(path.name for path in source.dir.glob("[!.]*")) == ["letter.docx", "mixed.zip"]
    assert "terms.pdf" in source.file("mixed.zip")["reason"]
    assert source.file("letter.docx")["ingestion_state"] == "ignored"


def test_decode_with_gpg(source, tmp_path):
    home = tmp_path / "gnupg"
    home.mkdir(mode=0o700)
    gpg = ["gpg", "--homedir", str(home), "--batch", "--no-autostart", "--no-symkey-cache", "--pinentry-mode=loopback"]

    def encrypted(content, passphrase):
        command = [*gpg, "--passphrase", passphrase, "--s2k-count=65536", "--symmetric"]
        return subprocess.run(command, input=content, capture_output=True, timeout=60).stdout

    # More than is kept in memory.
    wide = [f"{n:09999}" for n in range(1000)]
    source.put("a.csv.gpg", encrypted("\n".join(["id", *wide]).encode(), "open"))
    source.put("b.zip.gpg", encrypted(zipped({"b.csv": "id\nb\n"}), "open"))
    source.put("c.csv.gpg", encrypted(b"id\nc\n", "other"))
    source.load(decode=shlex.join([*gpg, "--passphrase", "open", "--decrypt"]), status=3)
    assert source.column("id") == [*wide, "b"]
    failed = source.file("c.csv.gpg")
    assert failed["ingestion_state"] == "failed" and "status 2" in failed["reason"] and "gpg:" in failed["reason"]


def test_output_of_a_failed_decode_is_not_loaded(source):
    source.put("a.csv", NUMBERS)
    source.load(decode="head -n 3; exit 7", status=3)
    assert "status 7" in source.file("a.csv")["reason"]
    assert source.rows() == []


def test_text_has_a_row_for_each_line(source):
    source.put("app.log.1", "10:00:00,123 started\r\n\n10:00:01,456 stopped")
    source.load()
    assert source.data() == [{"value": v} for v in ("10:00:00,123 started", "", "10:00:01,456 stopped")]


def test_binary_files_are_loaded_as_they_are(source):
    contents = {"a.gz": gzip.compress(b"x"), "b.zip": zipped({"a.csv": "id\n1\n"}), "c": bytes(range(256)) * 5000}
    for name, content in contents.items():
        os.utime(source.put(name, content), (1_700_000_000, 1_700_000_000))
    source.load(format="binaryFile")
    found = [(row["path"], row["modificationTime"].timestamp(), row["length"], row["content"]) for row in source.data()]
    assert found == [(name, 1_700_000_000, len(content), content) for name, content in contents.items()]


def test_a_mainframe_extract(source):
    def record(name, cents):
        return f"{name:6}".encode("cp037") + bytes.fromhex(f"{abs(cents):07}{'d' if cents < 0 else 'c'}")

    amounts = range(-20_000, 20_000, 3)
    source.put("ACCOUNTS.dat", b"".join(record("Müller", cents) for cents in amounts))
    source.load(columns="name:1-6, amount:7-10:packed(2)", recordLength=10, encoding="IBM037", pieceSize=30_001)
    assert [(row["name"], row["amount"] * 100) for row in source.data()] == [("Müller", cents) for cents in amounts]


def repeated(start, piece, mebibytes):
    return gzip.compress(start) + gzip.compress(piece * ((1 << 20) // len(piece))) * mebibytes


@pytest.mark.parametrize(
    ("start", "piece", "option"),
    [(b'a,b\n1,2\n3,"', b"x", "maxRecordSize"), (b"a,b\n1,2\n", b",", "maxColumns"), (b"", b"a,", "maxColumns")],
    ids=["record", "row", "header"],
)
def test_limits_refuse_under_a_memory_cap(source, start, piece, option):
    source.put("a.csv.gz", repeated(start, piece, 900))
    load_capped(source, 300, status=3, maxRecordSize="32m")
    assert option in source.file("a.csv.gz")["reason"]


def test_expansion_past_the_limit_is_refused(source):
    # The trailer makes the reader look for the end first, so that no row is converted on the way.
    source.put("a.csv.gz", repeated(b"a\n", b"x" * 4095 + b"\n", 1100))
    archive = zipped({"a.csv": "id\n1\n"})
    source.put("b.zip", archive.replace(b"\5\0\0\0\5\0", b"\5\0\0\x7f\5\0"))
    source.load(maxExpansion=100, trailer="END", status=3)
    assert [entry["path"] for entry in source.files() if "maxExpansion" in entry["reason"]] == ["a.csv.gz", "b.zip"]
