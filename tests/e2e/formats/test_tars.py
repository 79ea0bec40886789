"""A tar that loads into one table, and files that are compressed more than once."""

import gzip
import io
import lzma
import subprocess
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
from containers import tarred
from deliveries import DELETE, csv, ids, states
from deltalake import DeltaTable

LONG_NAME = "é" * 90 + "/b.csv"


def paths_and_ids(source):
    return sorted((row["_ingest"]["file_path"], int(row["id"])) for row in source.rows())


def test_every_kind_of_tar_gives_its_members(source):
    kinds = {
        "a.tar": ("", tarfile.GNU_FORMAT),
        "b.tgz": ("gz", tarfile.PAX_FORMAT),
        "c.tar.bz2": ("bz2", tarfile.GNU_FORMAT),
        "d.txz": ("xz", tarfile.PAX_FORMAT),
        "misnamed.csv.gz": ("gz", tarfile.GNU_FORMAT),
    }
    expected = []
    for n, (name, (compression, kind)) in enumerate(kinds.items()):
        members = {"./a.csv": csv(n), LONG_NAME: csv(10 + n), "c.json.gz": gzip.compress(b'{"id": "%d"}' % (20 + n))}
        source.put(name, tarred(members, compression, kind))
        expected += [(f"{name}/a.csv", n), (f"{name}/{LONG_NAME}", 10 + n), (f"{name}/c.json.gz", 20 + n)]
    source.load()
    assert paths_and_ids(source) == sorted(expected)


def test_what_the_tar_program_packs_loads_and_grows(source, tmp_path):
    tree = tmp_path / "tree"
    (tree / "folder").mkdir(parents=True)
    (tree / "folder/a.csv").write_text(csv(1))
    (tree / "link.csv").symlink_to("folder/a.csv")
    source.put("a.tar", subprocess.check_output(["tar", "-cf", "-", "-C", tree, "."]))
    source.load()
    (tree / "b.csv").write_text(csv(2))
    subprocess.run(["tar", "-rf", source.dir / "a.tar", "-C", tree, "b.csv"], check=True)
    source.load()
    assert paths_and_ids(source) == [("a.tar/b.csv", 2), ("a.tar/folder/a.csv", 1)]


def test_members_that_are_read_twice_or_from_their_end_may_be_large(source):
    columns = io.BytesIO()
    pq.write_table(pa.table({"id": [f"{n:0999}" for n in range(1500)]}), columns, compression="none")
    members = {"a.parquet": columns.getvalue(), "b.csv": csv(*range(1500, 250_000)), "c.csv": csv(250_000)}
    source.put("a.tar.gz", gzip.compress(tarred(members), 1))
    source.load()
    loaded = DeltaTable(source.table).to_pyarrow_table(columns=["id"])["id"].to_pylist()
    assert sorted(map(int, loaded)) == list(range(250_001))


def test_a_cut_or_damaged_tar_adds_no_row(source):
    packed = tarred({"a.csv": csv(1), "b.csv": csv(*range(500))})
    zipped = gzip.compress(packed)
    cut = {"in-member.tar": packed[:2000], "in-header.tar": packed[:1100], "at-member.tar": packed[:1024]}
    cut |= {"half.tgz": zipped[: len(zipped) // 2], "no-length.tgz": zipped[:-4]}
    damaged = {"header.tar": packed.replace(b"b.csv", b"c.csv"), "checksum.tgz": zipped[:-8] + bytes(4) + zipped[-4:]}
    for name, content in (cut | damaged).items():
        source.put(name, content)
    source.load(status=3)
    assert states(source) == dict.fromkeys(cut, "incomplete") | dict.fromkeys(damaged, "failed")
    assert source.rows() == []


def test_tars_that_were_joined_load_whole_and_one_with_a_stranger_is_kept(source):
    source.put("joined.tar", tarred({"a.csv": csv(1)}) + tarred({"b.csv": csv(2)}))
    source.put("stranger.tar", tarred({"a.csv": csv(3), "inner.tar": tarred({"a.csv": csv(4)})}))
    source.load(**DELETE)
    assert ids(source) == [1, 2, 3]
    assert [path.name for path in source.dir.glob("*.tar")] == ["stranger.tar"]
    assert "inner.tar" in source.file("stranger.tar")["reason"]


def test_layers_of_compression_are_unpacked_up_to_the_limit(source):
    def wrapped(text, layers):
        return wrapped(gzip.compress(text), layers - 1) if layers else text

    source.put("twice.csv.gz", wrapped(b"id\n1\n", 2))
    source.put("mixed.csv.gz.xz", lzma.compress(wrapped(b"id\n2\n", 3)))
    source.put("inner-cut.csv.gz", gzip.compress(wrapped(b"id\n3\n", 1)[:-4]))
    source.put("deep.csv.gz", wrapped(b"id\n4\n", 5))
    source.load(status=3)
    assert ids(source) == [1, 2]
    assert (states(source)["inner-cut.csv.gz"], states(source)["deep.csv.gz"]) == ("incomplete", "failed")
