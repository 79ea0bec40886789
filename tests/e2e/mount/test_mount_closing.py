"""When a file is finished, and when its writer was not: docs/semantics.md, "Closing"."""

import contextlib
import errno
import json
import mmap
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import LANDFS, PATIENCE, eventually
from operator_tools import status_of

KILLED_WRITER = """sh -c 'exec >"$0"; printf "id,amt\\n1,100\\n2,2"; kill -9 $$' """


def python(zone, code, *args, status=0):
    done = subprocess.run([sys.executable, "-S", "-c", code, *map(str, args)], cwd=zone.dir, timeout=PATIENCE)
    assert done.returncode == status


def incomplete_reasons(zone):
    zone.wait(status=3)
    return {entry["path"]: entry["reason"] for entry in zone.files() if entry["ingestion_state"] == "incomplete"}


@pytest.mark.parametrize("producers", [1, 8])
def test_a_closed_file_is_in_the_ledger_when_close_returns(zone, producers):
    def produce(name):
        fd = os.open(zone.dir / name, os.O_WRONLY | os.O_CREAT)
        twin = os.dup(fd)  # keeps the release back, so that only close() itself can have recorded it
        os.write(fd, b"id\n1\n")
        os.close(fd)
        with contextlib.closing(sqlite3.connect(f"file:{zone.state}/ledger.db?mode=ro", uri=True)) as ledger:
            both = "SELECT path FROM delivery UNION ALL SELECT path FROM arrival"
            assert ledger.execute(f"SELECT count(*) FROM ({both}) WHERE path = ?", [name]).fetchone() == (1,)
        os.close(twin)

    zone.mount(trigger="manual", settle="1h")
    with ThreadPoolExecutor(producers) as pool:
        list(pool.map(produce, (f"{number}.csv" for number in range(150))))
    assert status_of(zone)["files"]["waiting"] == len(zone.files()) == 150


def test_the_last_files_before_a_crash_are_reported_while_landfs_is_stopped_and_then_load(zone):
    zone.mount(trigger="manual", settle="1h")
    for number in range(20):
        zone.put(f"{number}.csv", f"id\n{number}\n")
    os.utime(zone.dir)  # waits for the last release
    zone.kill()
    eventually(lambda: not zone.is_mounted())
    assert [entry["ingestion_state"] for entry in zone.files()] == ["waiting"] * 20
    zone.restart(settle=0).wait()
    assert sorted(map(int, zone.column("id"))) == list(range(20))


def test_reopening_to_append_loads_each_row_once(zone):
    zone.mount(settle="300ms")
    zone.sh("printf 'id\\n1\\n' >$L/a.csv; echo 2 >>$L/a.csv")
    zone.wait()
    zone.sh("echo 3 >>$L/a.csv")
    zone.wait()
    assert zone.column("id") == ["1", "2", "3"]


def test_a_child_closing_an_inherited_descriptor_finishes_nothing(zone):
    zone.mount()
    zone.sh("""
        exec 3>$L/a.csv; echo id >&3; (echo 1 >&3)
        $LANDFS wait $L --state state 3>&- && $LANDFS files $L --state state --json 3>&- >during
        echo 2 >&3; exec 3>&-""")
    assert json.loads((zone.base / "during").read_text())["table_version"] is None
    zone.wait()
    assert [(entry["ingestion_state"], entry["rows"]) for entry in zone.files()] == [("loaded", 2)]
    assert zone.column("id") == ["1", "2"]


def test_a_killed_writer_is_held_through_renames_until_released(zone):
    zone.mount()
    zone.sh(KILLED_WRITER + "$L/a.csv.part; mv $L/a.csv.part $L/b.csv; mv $L/b.csv $L/a.csv")
    assert "sh was killed by SIGKILL" in incomplete_reasons(zone)["a.csv"]
    assert zone.rows() == []
    assert (zone.dir / "a.csv").read_text() == "id,amt\n1,100\n2,2"
    zone.restart()
    assert list(incomplete_reasons(zone)) == ["a.csv"]
    zone.verb("release", zone.dir / "a.csv")
    zone.wait()
    assert zone.column("amt") == ["100", "2"]


def test_a_rewrite_or_a_completing_append_heals_a_held_file(zone):
    zone.mount()
    zone.sh(f"{KILLED_WRITER} $L/resumed.csv; {KILLED_WRITER} $L/rewritten.csv; true")
    assert len(incomplete_reasons(zone)) == 2
    zone.sh("echo 00 >>$L/resumed.csv; printf 'id,amt\\n3,300\\n' >$L/rewritten.csv")
    zone.wait()
    assert zone.column("amt") == ["100", "200", "300"]


def test_a_document_that_breaks_off_is_held_until_it_is_sent_again(zone):
    zone.mount()
    zone.put("a.json", '[{"id":1},{"id":')
    assert list(incomplete_reasons(zone)) == ["a.json"]
    assert zone.rows() == []
    zone.put("a.json", '[{"id":1},{"id":2}]')
    zone.wait()
    assert zone.column("id") == ["1", "2"]


def test_each_kind_of_unfinished_writer_is_held(zone):
    zone.mount()
    start = "import os, signal, sys, threading; fd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT); "
    start += "os.write(fd, b'id\\n1\\n'); "
    python(zone, start + "os._exit(3)", "failed.csv", status=3)
    python(zone, start + "os.kill(os.getpid(), signal.SIGTERM)", "terminated.csv", status=-signal.SIGTERM)
    python(zone, start + "os.close(os.dup(fd)); os.kill(os.getpid(), 9)", "last.csv", status=-signal.SIGKILL)
    threaded = "threading.Thread(target=signal.pause, daemon=True).start(); os.kill(os.getpid(), 9)"
    python(zone, start + threaded, "threaded.csv", status=-signal.SIGKILL)
    zone.sh("""{ echo id; sh -c 'echo 1; kill -9 $$'; echo 2; } >$L/child.csv""")
    shutil.copy("/bin/dash", zone.base / "scp")
    zone.sh("""./scp -c 'exec >"$L/upload.csv"; echo id; echo 1'""")
    reasons = incomplete_reasons(zone)
    expected = {
        "failed.csv": "exited with status 3",
        "terminated.csv": "killed by SIGTERM",
        "last.csv": "killed by SIGKILL",
        "threaded.csv": "killed by SIGKILL",
        "child.csv": "killed by SIGKILL",
        "upload.csv": "scp exited without closing",
    }
    assert {path: text for path, text in expected.items() if text in reasons.get(path, "")} == expected, reasons
    assert zone.rows() == []


def test_must_close_names_other_programs(zone):
    zone.mount(mustClose="ftpd, /usr/bin/an-uploader-with-a-long-name")
    for program in ("scp", "an-uploader-with-a-long-name"):
        shutil.copy("/bin/dash", zone.base / program)
        zone.sh(f"""./{program} -c 'exec >"$L/{program}.csv"; echo id; echo 1'""")
    assert list(incomplete_reasons(zone)) == ["an-uploader-with-a-long-name.csv"]


JAVA = """public class Main { public static void main(String[] a) throws Exception {
    new java.io.FileOutputStream(a[0]).write("id\\n1\\n".getBytes()); } }"""

HEALTHY = {
    "bash": "printf 'id\\n1\\n' >$F",
    "dash_never_closes": """dash -c 'exec >"$0"; echo id; echo 1' $F""",
    "group": "{ echo id; (echo 1); } >$F",
    "failing_child": "{ echo id; sh -c 'echo 1; exit 1'; } >$F",
    "killed_bystander": "{ (printf 'id\\n1\\n'); sh -c 'kill -9 $$'; } >$F",
    "broken_pipe": "{ echo id; yes 1 2>&3 | head -1; } >$F 3>&1",
    "ended_by_sigpipe": """sh -c 'exec >"$0"; echo id; echo 1; kill -PIPE $$' $F""",
    "cp": "cp x $F",
    "cat": "cat x >$F",
    "dd": "dd if=x of=$F bs=2 conv=fsync status=none",
    "tee": "tee $F <x >/dev/null",
    "install": "install -m 444 x $F",
    "sort": "sort -r -o $F x",
    "awk": "awk '{print}' x >$F",
    "grep_with_a_missing_file": "grep -hs . x missing >$F",
    "rsync": "rsync x $F",
    "python": """$PYTHON -Sc 'import sys; open(sys.argv[1], "w").write("id\\n1\\n")' $F""",
    "python_threads": """$PYTHON -Sc 'import os, signal, threading
threading.Thread(target=signal.pause, daemon=True).start(); os.write(1, b"id\\n1\\n"); os._exit(0)' >$F""",
    "node": """node -e 'fs.writeSync(fs.openSync(process.argv[1], "w"), "id\\n1\\n"); process.exit(0)' $F""",
    "node_stream": """node -e 'fs.createWriteStream(process.argv[1]).end("id\\n1\\n")' $F""",
    "java": "java -Xshare:auto -XX:TieredStopAtLevel=1 Main.java $F",
}


def test_healthy_programs_are_never_held(zone):
    zone.mount()
    (zone.base / "x").write_text("id\n1\n")
    (zone.base / "Main.java").write_text(JAVA)
    zone.sh(f"PYTHON={sys.executable}\n" + "".join(f"F=$L/{name}.csv; {how}\n" for name, how in HEALTHY.items()))
    zone.wait()
    loaded = [(row["_ingest"]["file_path"], row["id"]) for row in zone.rows()]
    assert loaded == sorted((f"{name}.csv", "1") for name in HEALTHY)


def test_closing_on_exec_does_not_deadlock_the_verdict(zone):
    zone.mount()
    python(zone, "import os; f = open('a.csv', 'w'); f.write('id\\n1\\n'); f.flush(); os.execv('/bin/true', ['true'])")
    zone.wait()
    assert zone.column("id") == ["1"]


@pytest.mark.parametrize("passthrough", [True, False])
def test_bytes_stored_in_a_mapping_after_the_last_close_are_loaded(zone, passthrough):
    zone.mount(passthrough=passthrough)
    code = """if True:
        import ctypes, os, subprocess, sys
        libc = ctypes.CDLL(None)
        libc.mmap.restype = ctypes.c_void_p
        fd = os.open("a.csv", os.O_RDWR | os.O_CREAT)
        os.write(fd, b"id\\n0\\n")
        address = libc.mmap(None, ctypes.c_size_t(5), 3, 1, fd, ctypes.c_long(0))
        os.close(fd)
        for verb in ("wait", "restart", "wait"):
            subprocess.run([sys.argv[1], verb, "."], check=True)
        ctypes.memmove(address, b"id\\n7\\n", 5)"""
    python(zone, code, LANDFS)
    zone.wait()
    assert zone.column("id") == ["7"]


def test_every_closed_version_loads_however_soon_it_is_replaced(zone):
    zone.mount(trigger="manual")
    filler = "x" * 300_000  # so that other threads serve the writes
    for version in range(40):
        zone.put("a.csv", f"id,filler\n{version},{filler}\n")
        if version % 2:
            (zone.dir / "a.csv").unlink()
    zone.wait()
    assert sorted(map(int, zone.column("id"))) == list(range(40))


@pytest.mark.parametrize("passthrough", [True, False])
def test_a_file_that_is_open_when_the_holder_dies_is_incomplete(zone, passthrough):
    zone.mount(passthrough=passthrough)
    flushed = os.open(zone.dir / "flushed.csv", os.O_WRONLY | os.O_CREAT)
    os.write(flushed, b"id\n1\n")
    os.close(os.dup(flushed))
    os.write(flushed, b"2\n")
    appended = os.open(zone.dir / "appended.csv", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.write(appended, b"id\n1\n")
    zone.kill()
    zone.restart()
    for fd in (flushed, appended):
        with pytest.raises(OSError):
            os.close(fd)
    eventually(lambda: "writing" not in [file["ingestion_state"] for file in zone.files()])
    assert sorted(incomplete_reasons(zone)) == ["appended.csv", "flushed.csv"]
    assert (zone.dir / "appended.csv").read_text() == "id\n1\n"
    assert zone.rows() == []


@pytest.fixture
def small_zone(zone):
    """A zone whose directory is a filesystem of 1 MiB."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m,noexec", "tmpfs", zone.dir], check=True)
    yield zone
    if zone.daemon:
        zone.unmount()
    subprocess.run(["umount", "-l", zone.dir], check=True)


def test_a_filesystem_that_runs_no_programs_runs_none_through_the_mount(small_zone):
    assert "Permission denied" in small_zone.mount().sh("cp /bin/true $L; $L/true", status=126).stderr


def test_a_full_disk_fails_the_write_and_holds_the_stump(small_zone):
    zone = small_zone.mount()
    assert "No space left" in zone.sh("{ echo id; seq 400000; } >$L/a.csv", status=1).stderr
    assert "No space left" in incomplete_reasons(zone)["a.csv"]
    assert zone.rows() == []
    zone.put("a.csv", "id\n1\n")
    zone.wait()
    assert zone.column("id") == ["1"]


@pytest.mark.parametrize("freed_before_close", [False, True])
def test_a_disk_that_fills_under_a_write_that_landfs_does_not_see_holds_the_stump(make_disk, zone, freed_before_close):
    disk = make_disk(zone.dir, "64m")
    zone.underneath = Path(f"/proc/{os.getpid()}/fd/{(below := os.open(disk.path, os.O_PATH))}")
    zone.mount(lowSpace=0)
    with (zone.dir / "a.csv").open("wb", buffering=0) as file, (zone.dir / "idle.csv").open("wb", buffering=0):
        (zone.underneath / "filler.tmp").write_bytes(bytes(50 << 20))
        with pytest.raises(OSError) as failure:
            while file.write(b"1234567\n" * 512):
                pass
        assert failure.value.errno == errno.ENOSPC
        if freed_before_close:
            time.sleep(8)  # landfs looks at least once a second, unless the machine is busy
            (zone.underneath / "filler.tmp").unlink()
    os.close(below)
    assert "the disk was full" in incomplete_reasons(zone)["a.csv"]
    assert zone.rows() == []


@pytest.mark.parametrize("reader_first", [False, True])
def test_an_owed_version_is_saved_before_a_mapping_changes_it(zone, reader_first):
    zone.mount(trigger="manual")
    path = zone.put("a.csv", "id\n1\n")
    with path.open("rb") if reader_first else contextlib.nullcontext(), path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 5) as mapping:
            mapping[:] = b"id\n2\n"
    zone.wait()
    assert sorted(zone.column("id")) == ["1", "2"]


@pytest.mark.parametrize("replace", ["cat b.tmp >a.csv", "mv b.tmp a.csv", "rm a.csv; mv b.tmp a.csv"])
def test_a_closed_version_that_only_seems_to_be_mapped_is_not_lost(zone, replace):
    zone.mount()
    zone.put("b.tmp", "id\n2\n")
    with (zone.dir / "a.csv").open("w+b", buffering=0) as file:
        file.write(b"id\n1\n")
        stray = (zone.underneath / "a.csv").open("ab")  # as a worker has for a moment when it starts
    with stray:
        zone.sh(f"cd $L; {replace}")
    zone.wait()
    assert sorted(zone.column("id")) == ["1", "2"]


def test_a_daemon_that_cannot_see_its_writers_says_so(zone):
    zone.mount(wrapper=["setpriv", "--bounding-set=-sys_ptrace"])
    zone.dir.chmod(0o777)
    zone.sh("""setpriv --reuid=1234 --regid=1234 --clear-groups sh -c 'exec >"$L/a.csv"; echo id; echo 1'""")
    eventually(lambda: "CAP_SYS_PTRACE" in zone.verb("status", zone.dir, status=None).stdout)
    zone.wait()
    assert zone.column("id") == ["1"]


def test_a_mapped_file_is_open_until_it_is_unmapped(zone):
    zone.mount()
    with (zone.dir / "a.csv").open("w+b") as file:
        file.truncate(5)
        mapping = mmap.mmap(file.fileno(), 5)
    zone.wait()
    assert zone.rows() == []
    mapping[:] = b"id\n1\n"
    mapping.close()
    zone.wait()
    assert zone.column("id") == ["1"]


def test_dismissing_a_cut_file_does_not_let_an_append_join_two_records(zone):
    zone.mount().sh(KILLED_WRITER + "$L/a.csv", status=None)
    zone.wait(status=3)
    zone.verb("dismiss", zone.dir / "a.csv")
    zone.put("a.csv", "3,300\n", "ab")
    zone.wait(status=3)
    assert zone.states("a.csv") == ["withdrawn", "incomplete"]
    assert zone.rows() == []
