"""Files that their writers closed cleanly without finishing them, and how they are mended."""

import gzip
import os
import random
import shutil
import signal
import subprocess

import pytest
from deliveries import DELETE, append, csv, ids, lose_ledger, states, verb, version, visible
from deltalake import DeltaTable
from harness import LANDFS, PATIENCE, eventually, flags, landfs

SFTP_SERVER = "/usr/lib/openssh/sftp-server"
NOBODY = 65534


def amounts(count):
    """Lines of an odd length, so that a cut at a round size seldom falls between two."""
    return "id,amount\n" + "".join(f"{n:07},{n:07}.07\n" for n in range(count))


def assert_each_row_once(zone, count):
    zone.wait()
    table = DeltaTable(str(zone.bronze / "default")).to_pyarrow_table(columns=["id", "amount"]).sort_by("id")
    assert table["id"].to_pylist() == [f"{n:07}" for n in range(count)]
    assert table["amount"].to_pylist() == [f"{n:07}.07" for n in range(count)]
    assert "No problems" in zone.verb("status", zone.dir).stdout
    assert list((zone.underneath / ".landfs/spool").iterdir()) == []


def assert_incomplete(zone, words, name="a.csv"):
    zone.wait(status=3)
    entry = zone.file(name)
    assert (entry["ingestion_state"], zone.rows()) == ("incomplete", [])
    assert words in entry["reason"]


@pytest.mark.parametrize("order", ["forwards", "backwards", "shuffled"])
@pytest.mark.parametrize("sizing", ["truncate -s", "fallocate -l"])
def test_a_file_that_is_sized_and_then_filled_in_passes_loads_once_it_is_full(zone, order, sizing):
    zone.mount(pieceSize="100k", **DELETE)
    content = amounts(30_000).encode()
    starts = list(range(0, len(content), 100_003))
    if order != "forwards":
        starts.reverse() if order == "backwards" else random.Random(1).shuffle(starts)
    zone.sh(f"{sizing} {len(content)} $L/a.csv")
    for start in starts:
        assert_incomplete(zone, "filled in passes")
        with (zone.dir / "a.csv").open("r+b") as file:
            file.seek(start)
            file.write(content[start : start + 100_003])
    assert_each_row_once(zone, 30_000)
    assert visible(zone.dir) == []


def test_a_hole_of_a_few_bytes_at_the_end_is_a_hole(source):
    os.truncate(source.put("a.csv", amounts(300)[:4096]), 4100)
    assert "ends in a hole" in source.load(status=3, finalLineEnd="optional").stdout
    assert states(source) == {"a.csv": "incomplete"}


TEXTS = {
    "a.csv": ("id,text\n", "1,word\n", ""),
    "a.json": ("", '{"id":1}\n', ""),
    "a.xml": ("<rows>\n", "<row><id>1</id></row>\n", "</rows>\n"),
    "a.log": ("", "a line of a log\n", ""),
}


@pytest.mark.parametrize("wrapping", ["none", "gzip", "utf-16", "decode"])
def test_a_run_of_nuls_is_found_in_any_text_and_at_any_place(source, wrapping):
    for name, (head, record, end) in TEXTS.items():
        for place in (0, 700, 16_384 - 100, 65_536 - 511, 300_000, 400_000):
            text = head + record * (400_000 // len(record)) + end
            text = text[:place] + "\0" * 512 + text[place:]
            if wrapping == "utf-16" and place == 0:
                continue  # that is the mark of UTF-32
            content = text.encode("utf-16" if wrapping == "utf-16" else "utf-8")
            ending = {"gzip": ".gz", "decode": ".gpg"}.get(wrapping, "")
            source.put(f"{place}-{name}{ending}", gzip.compress(content, 1) if ending else content)
    source.load(status=3, pieceSize="64k", **({"decode": "gzip -d"} if wrapping == "decode" else {}))
    assert [(f["path"], f["reason"]) for f in source.files() if "run of NULs" not in (f["reason"] or "")] == []
    assert (set(states(source).values()), source.rows()) == ({"incomplete"}, [])


def test_fewer_nuls_are_no_gap_and_a_released_gap_does_not_hold_up_appends(source):
    source.put("few.log", "a" + "\0" * 511 + "b\n")
    log = source.put("many.log", "a" + "\0" * 512 + "b\n")
    source.load(status=3, format="text")
    assert states(source) == {"few.log": "loaded", "many.log": "incomplete"}
    verb(source, "release", log)
    append(log, "c\n")
    source.load(format="text")
    assert [len(value) for value in source.column("value")] == [513, 514, 1]


def test_a_gap_in_a_log_that_stays_open_is_a_problem(zone):
    zone.mount(tail="50ms")
    with (zone.dir / "app.log").open("ab", buffering=0) as log:
        log.write(b"one\n" + b"\0" * 600 + b"two\n")
        eventually(lambda: "failed" in zone.states("app.log"), "the verdict")
    assert_incomplete(zone, "run of NULs", "app.log")


def break_off(zone, command, has_begun, number):
    """Runs a transfer until it has brought something, and then signals it as a terminal would."""
    with subprocess.Popen(
        ["bash", "-c", "exec " + command],
        cwd=zone.base,
        env={"PATH": os.environ["PATH"], "L": str(zone.dir)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as transfer:
        try:
            eventually(lambda: transfer.poll() is not None or has_begun(), "the transfer")
            assert transfer.poll() is None
        finally:
            if transfer.poll() is None:
                os.killpg(transfer.pid, number)


def has_arrived(zone, pattern):
    return lambda: any(path.stat().st_size > 40_000 for path in zone.dir.glob(pattern))


def assert_held_back_if_cut(zone, words):
    """A cut that falls between two lines shows nothing, and harms nothing."""
    size = (zone.dir / "a.csv").stat().st_size
    assert 0 < size < (zone.base / "a.csv").stat().st_size
    if (zone.dir / "a.csv").read_bytes().endswith(b"\n"):
        zone.wait(status=(0, 3))
    else:
        assert_incomplete(zone, words)


def is_closed(zone):
    return lambda: (zone.dir / "a.csv").exists() and zone.states("a.csv")[-1:] not in ([], ["writing"])


def test_what_rsync_keeps_of_a_broken_transfer_waits_for_the_rest(zone):
    zone.mount(finalLineEnd="optional")
    (zone.base / "a.csv").write_text(amounts(100_000))
    os.utime(zone.base / "a.csv", ns=(0, 1_700_000_000_123_456_789))
    break_off(zone, "rsync -aP --bwlimit=300 a.csv $L/", has_arrived(zone, ".a.csv.*"), signal.SIGTERM)
    eventually(is_closed(zone), "the partial file")
    assert_held_back_if_cut(zone, "1970")
    zone.sh("rsync -aP a.csv $L/")
    assert_each_row_once(zone, 100_000)


@pytest.mark.parametrize("again", ["reput", "put"])
def test_an_sftp_upload_that_is_interrupted_waits_for_the_rest(zone, again):
    zone.mount()
    (zone.base / "a.csv").write_text(amounts(100_000))
    # Only sftp gets the signal, as when its server is far away. At a prompt, it then closes the file cleanly.
    (zone.base / "server").write_text(f"#!/bin/sh\nexec setsid -w {SFTP_SERVER}\n")
    (zone.base / "server").chmod(0o755)
    command = 'sftp -q -l 2000 -B 5000 -R 1 -D ./server <<<"put a.csv $L/a.csv"'
    break_off(zone, command, has_arrived(zone, "a.csv"), signal.SIGINT)
    eventually(is_closed(zone), "the close")
    assert_held_back_if_cut(zone, "cancelled")
    zone.sh(f"echo {again} a.csv $L/a.csv | sftp -q -D {SFTP_SERVER} -b -")
    assert_each_row_once(zone, 100_000)


@pytest.mark.parametrize("again", ["--continue-at -", ""])
def test_an_ftp_upload_whose_client_is_killed_waits_for_the_rest(zone, ftp, again):
    zone.mount()
    (zone.base / "a.csv").write_text(amounts(100_000))
    curl = f"curl -q -sS --noproxy '*' -T a.csv {ftp}/landing/a.csv"
    break_off(zone, f"{curl} --limit-rate 100001", has_arrived(zone, "a.csv"), signal.SIGKILL)
    eventually(is_closed(zone), "the close")
    assert_held_back_if_cut(zone, "a transfer program wrote it")
    zone.sh(f"{curl} {again}")
    assert_each_row_once(zone, 100_000)


def test_a_cut_transfer_stays_held_back_without_the_ledger(zone):
    zone.mount()
    (zone.base / "a.csv").write_text(amounts(3000))
    zone.sh("curl -q -sS --range 0-40000 file://$PWD/a.csv -o $L/a.csv")
    assert_incomplete(zone, "a transfer program wrote it")
    zone.restart()
    assert_incomplete(zone, "a transfer program wrote it")
    zone.unmount()
    lose_ledger(zone)
    zone.restart()
    assert_incomplete(zone, "its writer did not finish")
    zone.sh("curl -q -sS --continue-at - file://$PWD/a.csv -o $L/a.csv")
    assert_each_row_once(zone, 3000)


@pytest.mark.parametrize("allocation", ["prealloc", "none"])
def test_a_download_that_aria2_stops_and_resumes_loads_once(zone, ftp, allocation):
    zone.mount(**DELETE)
    (zone.base / "a.csv").write_text(amounts(200_000))
    aria2 = f"aria2c --no-conf -n -q -x3 -s3 -k1M --disk-cache=0 -d $L {ftp}/a.csv"
    aria2 += f" --file-allocation={allocation} --no-file-allocation-limit=0"

    def has_a_later_part():
        return (zone.dir / "a.csv").exists() and b"\n" in (zone.dir / "a.csv").read_bytes()[1 << 20 :]

    break_off(zone, f"{aria2} --max-download-limit=200K", has_a_later_part, signal.SIGINT)
    assert_incomplete(zone, "filled in passes" if allocation == "prealloc" else "")
    zone.sh(f"env -i PATH=$PATH {aria2} -c")
    assert_each_row_once(zone, 200_000)
    assert visible(zone.dir) == []


def of_size(size, first=0):
    """Rows that end in the middle of a line."""
    return csv(*range(first + 10**8, first + 10**8 + size))[:size]


@pytest.mark.parametrize(
    ("setting", "held"), [("auto", {"4096"}), ("required", {"4096", "4097", "3072", "packed"}), ("optional", set())]
)
def test_finalLineEnd_says_which_files_need_one(source, setting, held):
    for size in (4096, 4097, 3072):
        source.put(f"{size}.csv", of_size(size))
    source.put("packed.csv.gz", gzip.compress(of_size(4096).encode()))
    source.put("ended.csv", of_size(4095) + "\n")
    source.put("dos.csv", of_size(4093) + "\r\n\x1a")
    source.put("json.json", '{"id":1}'.rjust(4096))
    source.load(finalLineEnd=setting, status=3 if held else 0)
    assert {path.split(".")[0] for path, state in states(source).items() if state != "loaded"} == held


def test_releasing_a_file_with_no_final_line_end_spares_its_table_s_later_ones(zone):
    zone.mount()
    zone.put("t/a.csv", of_size(4096))
    zone.wait(status=3)
    zone.verb("release", zone.dir / "t/a.csv")
    zone.put("t/b.csv", of_size(8192))
    zone.wait()
    zone.unmount()
    lose_ledger(zone)
    for name in ("t/c.csv", "u/c.csv"):
        zone.put(name, of_size(5120))
    os.utime(zone.put("t/rsync.csv", "id\n1"), (0, 0.5))
    zone.restart().wait(status=3)
    assert {path for path, state in states(zone).items() if state != "loaded"} == {"u/c.csv", "t/rsync.csv"}


@pytest.mark.parametrize("options", [{}, {"onRewrite": "replace"}, {"allowOverwrites": False}, {"tail": "1s"}])
@pytest.mark.parametrize("how", ["printf '00\\n2,7\\n' >>a.csv", "printf 'id,amt\\n0,1\\n1,2500\\n2,7\\n' >a.csv"])
def test_a_cut_file_that_loaded_is_mended_in_one_commit(zone, how, options):
    zone.mount(**options).put("a.csv", "id,amt\n0,1\n")
    zone.wait()
    zone.put("a.csv", "1,25", "ab")
    zone.wait()
    before = version(zone.bronze / "default")
    zone.sh(f"cd $L; {how}")
    zone.wait()
    assert zone.data() == [{"id": "0", "amt": "1"}, {"id": "1", "amt": "2500"}, {"id": "2", "amt": "7"}]
    assert version(zone.bronze / "default") == before + 1
    zone.verb("verify", zone.dir)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_cut_file_is_mended_without_the_ledger_and_only_once_its_line_ends(source, encoding):
    source.put("a.csv", "id\n1\n2".encode(encoding))
    source.load()
    source.put("a.csv", "id\n1\n25".encode(encoding))
    source.load(status=3)
    assert ids(source) == [1, 2]
    lose_ledger(source)
    source.put("a.csv", csv(1, 250).encode(encoding))
    source.load()
    assert ids(source) == [1, 250]


def test_mending_brings_no_retracted_row_back(source):
    path = source.put("a.csv", "id\n1\n2")
    source.load()
    verb(source, "retract", path)
    append(path, "5\n")
    source.load(status=3)
    assert (states(source), source.rows()) == ({"a.csv": "failed"}, [])


@pytest.mark.parametrize("loses_ledger", [False, True])
@pytest.mark.parametrize("rest", ["00\n2,7\n", "00\n", ",x\n2,7\n"])
def test_the_rest_of_a_cut_file_that_was_cleaned_up_fails_until_the_whole_comes(zone, rest, loses_ledger):
    zone.mount(**DELETE).put("a.csv", "id,amt\n1,25")
    zone.wait()
    if loses_ledger:
        zone.unmount()
        lose_ledger(zone)
        zone.restart()
    zone.put("a.csv", rest, "ab")
    zone.wait(status=3)
    assert (zone.file("a.csv")["ingestion_state"], zone.data()) == ("failed", [{"id": "1", "amt": "25"}])
    assert loses_ledger or "the rest of the record that was cut" in zone.file("a.csv")["reason"]
    zone.put("a.csv", "id,amt\n1,2500\n2,7\n")
    zone.wait()
    assert zone.column("amt") == ["2500", "7"]


def test_a_sender_that_never_ends_its_last_line_may_reuse_a_name_and_add_a_column(source):
    for content in ("id\n1", "id\n2", "note,id\nx,3"):
        source.put("a.csv", content)
        source.load(**DELETE)
    assert ids(source) == [1, 2, 3]


@pytest.mark.parametrize("content", ["", "id\n", "\n"])
def test_a_file_with_no_records_takes_no_rows_out_until_it_is_released(zone, content):
    zone.mount(onRewrite="replace").put("a.csv", csv(1, 2))
    zone.wait()
    zone.put("a.csv", content)
    assert "landfs release" in zone.wait(status=3).stdout
    assert (zone.file("a.csv")["ingestion_state"], ids(zone)) == ("failed", [1, 2])
    zone.verb("release", zone.dir / "a.csv")
    assert zone.rows() == []
    zone.put("a.csv", "id\n\n")
    zone.wait()


def test_clean_up_leaves_a_file_for_an_hour_if_it_cannot_tell_whether_it_is_open(zone):
    os.chown(zone.base, NOBODY, NOBODY)
    zone.dir.chmod(0o777)
    command = [shutil.copy(LANDFS, zone.base), "load", zone.dir, zone.bronze / "default", "--state", zone.state]
    command += flags({"settle": 0, **DELETE})
    as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    content = amounts(1000).encode()
    # It was written before landfs began to listen.
    with (zone.dir / "a.csv").open("wb", buffering=0) as file:
        file.write(content[:9012])
        os.chown(zone.put("own.csv", "id,amount\n"), NOBODY, NOBODY)
        with subprocess.Popen([*command, "--watch"], **as_nobody) as watcher:
            try:
                eventually(zone.rows, "the first half")
                eventually(lambda: "an hour" in zone.verb("status", zone.dir).stdout, "the note")
                file.write(content[9012:])
                file.close()
                eventually(lambda: len(zone.rows()) == 1000 and visible(zone.dir) == ["a.csv"], "the rest")
            finally:
                watcher.terminate()
    assert zone.column("amount") == [f"{n:07}.07" for n in range(1000)]
    for later, left in (("+59m", ["a.csv"]), ("+61m", [])):
        clock = ["env", "NO_FAKE_STAT=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "faketime", "-f", later]
        subprocess.run([*clock, *command], check=True, timeout=PATIENCE, **as_nobody)
        assert visible(zone.dir) == left


# The folders' path has 4,091 bytes.
DEEP = f"""cd $L; for name in t $(printf '{"d" * 200} %.0s' $(seq 20)) {"e" * 69}; do mkdir $name; cd $name; done
printf 'id\\n9\\n' >deep.csv"""


def test_a_path_that_is_shortened_while_the_worker_refuses_it_loads(zone):
    zone.mount(trigger="manual", maintenance="off").put("t/a.csv", csv(1))
    zone.wait()
    (worker,) = zone.workers()
    os.kill(worker, signal.SIGSTOP)
    zone.sh(DEEP)
    with subprocess.Popen([LANDFS, "wait", zone.dir], stdout=subprocess.DEVNULL) as wait:
        eventually(lambda: zone.files()[-1]["ingestion_state"] == "loading")
        zone.sh("mv $L/t/ddd* $L/t/short")
        os.kill(worker, signal.SIGCONT)
    assert wait.returncode == 0 and ids(zone, "t") == [1, 9]


def test_a_path_that_is_too_long_fails_only_itself(zone):
    zone.mount().sh(DEEP)
    zone.put("t/a.csv", csv(1))
    zone.wait(status=3)
    zone.put("t/b.csv", csv(2))
    zone.restart().wait(status=3)
    assert ids(zone, "t") == [1, 2]
    assert [f["reason"][:34] for f in zone.files() if f["ingestion_state"] != "loaded"] == [
        "its path is longer than 4095 bytes"
    ]
    zone.unmount()
    zone.sh("cd $L/t; find . -name deep.csv -execdir sh -c 'mkdir -p a/b/c/d; cp deep.csv a/b/c/d/deeper.csv' \\;")
    landfs("load", zone.dir, zone.base / "again", "-o", "settle=0", status=3)
    assert len(DeltaTable(str(zone.base / "again")).to_pyarrow_table()) == 2
    zone.restart().wait(status=3)
    zone.sh("mv $L/t/ddd* $L/t/short")
    zone.wait()
    assert ids(zone, "t") == [1, 2, 9, 9]
