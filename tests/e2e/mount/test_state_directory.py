"""`.state`, read with ordinary tools on a real mount."""

import csv
import errno
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest
from harness import LANDFS, PATIENCE, eventually, json_lines, landfs
from operator_tools import as_user, multiply_deliveries, on_terminal, paste

FIELDS = """id path table ingestion_state reason size hash rows rescued_rows corrupt_rows dialect table_version writer
    create_time discovery_time processed_time commit_time archive_time archive_mode move_location source_id""".split()


def read_state(zone, name):
    return (zone.dir / ".state" / name).read_text()


def check_metrics(text):
    promtool = shutil.which("promtool") or Path(sys.executable).with_name("promtool")
    done = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def busy(zone):
    zone.mount()
    zone.put("orders/a.csv", "id\n1\n2\n")
    zone.put("orders/2027/b.csv", "id\n")
    zone.put("orders/2027/bad.csv", b"id\n\xff\n")
    zone.put("notes.tmp", "x")
    zone.wait(status=3)
    return zone


def test_each_file_has_its_state_true_row_count_and_version(busy):
    files = {entry["path"]: entry for entry in json_lines(read_state(busy, "files.jsonl"))}
    assert {path: (entry["ingestion_state"], entry["rows"] or 0) for path, entry in files.items()} == {
        "orders/a.csv": ("loaded", 2),
        "orders/2027/b.csv": ("loaded", 0),
        "orders/2027/bad.csv": ("failed", 0),
        "notes.tmp": ("ignored", 0),
    }
    first = files["orders/a.csv"]
    assert list(first)[: len(FIELDS)] == FIELDS and files["orders/2027/b.csv"]["rows"] == 0
    assert (busy.bronze / f"orders/_delta_log/{first['table_version']:020}.json").exists()
    assert first["id"] == busy.rows("orders")[0]["_ingest"]["delivery_id"]
    assert first["size"] == 7 and len(first["hash"]) == 32 and first["commit_time"].endswith("Z")
    assert list(files.values()) == busy.files()
    as_text = [{k: "" if v is None else str(v) for k, v in entry.items()} for entry in files.values()]
    assert list(csv.DictReader(read_state(busy, "files.csv").splitlines())) == as_text


def test_an_idle_mount_logs_nothing(busy):
    before = busy.log()
    busy.sh("cat $L/.state/status $L/.state/metrics; $LANDFS status $L; sleep 2.5")
    assert busy.log() == before


def test_ordinary_tools_read_it(busy):
    assert busy.sh("cd $L/.state; find failed loaded ignored -type f | sort").stdout.split() == [
        "failed/orders/2027/bad.csv",
        "ignored/notes.tmp",
        "loaded/orders/2027/b.csv",
        "loaded/orders/a.csv",
    ]
    assert read_state(busy, "failed/orders/2027/bad.csv") == landfs("why", busy.dir / "orders/2027/bad.csv").stdout
    assert not (busy.dir / ".state/failed/orders/a.csv").exists()
    assert "./status" in busy.sh("cd $L/.state; grep -rl bad.csv .").stdout.split()
    busy.sh("cp -r $L/.state copy; cmp copy/files.csv $L/.state/files.csv")
    copied = {path.name for path in (busy.base / "copy").iterdir()}
    assert all(name in read_state(busy, "README") for name in copied - {"README"}) and len(copied) == 18
    query = "[.numFilesOutstanding, .tables.orders.numBytesOutstanding, .tables.orders.rows, .files.failed]"
    assert json.loads(busy.sh(f"jq -c '{query}' $L/.state/status.json").stdout) == [0, 0, 2, 1]
    for name in ("files.csv", "files.jsonl"):
        assert duckdb.sql(f"SELECT count(*), sum(rows) FROM '{busy.dir}/.state/{name}'").fetchall() == [(4, 2)]


def test_a_table_has_its_schema_history_and_options(busy):
    busy.put("orders/c.csv", "id,city\n3,Oslo\n")
    busy.wait(status=3)
    assert [line for line in read_state(busy, "tables/orders/schema").split("\n") if "city" in line and "c.csv" in line]
    assert "city" in [field["name"] for field in json.loads(read_state(busy, "tables/orders/schema.json"))["fields"]]
    assert [
        line for line in read_state(busy, "tables/orders/history").split("\n") if "city" in line and "c.csv" in line
    ]
    assert "settle = 0" in read_state(busy, "tables/orders/options")


def test_metrics_are_sound(busy):
    text = read_state(busy, "metrics")
    check_metrics(text)
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    assert samples['landfs_rows{table="orders"}'] == "2"
    assert samples['landfs_deliveries{table="orders",state="failed"}'] == "1"
    assert samples['landfs_last_error_info{kind="failed",table="orders"}'] == "1"
    assert float(samples['landfs_commit_latency_seconds{table="orders"}']) > 0


def test_a_backlog_and_an_open_file_show_at_once(zone):
    zone.mount(trigger="manual").put("a.csv", "id\n1\n")
    with (zone.dir / "open.csv").open("w") as file:
        file.write("id\n")
        file.flush()
        assert os.listdir(zone.dir / ".state/writing") == ["open.csv"]
        assert "python" in read_state(zone, "writing/open.csv")
        eventually(lambda: os.listdir(zone.dir / ".state/ready") == ["a.csv"])
        status = json.loads(read_state(zone, "status.json"))
        assert (status["numFilesOutstanding"], status["tables"]["default"]["numBytesOutstanding"]) == (1, 5)
        eventually(lambda: json.loads(read_state(zone, "status.json"))["lag_seconds"] > 0)


def test_only_operators_read_it_or_use_the_verbs(zone):
    zone.mount(operators=4242).put("a.csv", b"id\n\xff\n")
    zone.wait(status=3)

    assert "Permission denied" in as_user(4241, "cat", zone.dir / ".state/status").stderr
    for command in (["status", zone.dir], ["files", zone.dir], ["dismiss", zone.dir / "a.csv"]):
        refused = as_user(4241, "landfs", *command)
        assert (refused.returncode, refused.stdout) == (1, "") and "operators" in refused.stderr
    assert "a.csv" in as_user(4242, "cat", zone.dir / ".state/status").stdout
    assert "a.csv" in as_user(4242, "landfs", "files", zone.dir).stdout
    assert as_user(4242, "landfs", "retry", zone.dir / "a.csv", "-o", f"decode=touch {zone.base}/ran").returncode == 2
    assert not (zone.base / "ran").exists()
    assert as_user(4242, "landfs", "retry", zone.dir / "a.csv", "-o", "metadataColumn=other").returncode == 2
    assert as_user(4242, "landfs", "dismiss", zone.dir / "a.csv").returncode == 0
    assert "4241" in landfs("why", zone.dir / "a.csv").stdout

    # The socket's name is no secret: the keeper itself turns others away.
    name = read_state(zone, "control").split()[-1]
    knock = f"socket(S, 1, 1, 0); connect(S, pack('S', 1) . chr(0) . '{name}') or die; print <S>"
    assert "operators" in as_user(4241, "perl", "-e", knock + " =~ /([ -~]{20,})/").stdout
    with pytest.raises(OSError) as refusal:
        (zone.dir / ".state/status").write_text("")
    assert refusal.value.errno == errno.EROFS


HOSTILE = [
    b"=cmd|' /C calc'!A0.csv".replace(b"/", b""),
    b"two\nlines.csv",
    b"\x1b[31mred\x1b]0;title\x07.csv",
    b'quote".csv',
    b"it's $(touch pwned) `id`;.csv",
    b"\xff\xfe.csv",
    "right\u202eleft.csv".encode(),
    b"-rf.csv",
    b"@home.csv",
]


def test_hostile_names_and_cells_stay_text(zone):
    zone.mount(accept="*")
    for name in HOSTILE:
        zone.put(os.fsdecode(name), b"id\n\x1b[2J\xff\n")
    zone.put('t"a\\b\nle/a.csv', 'i\x1b[1md\n"\x1b[2J\n\x07"\n')
    waited = zone.wait(status=3)
    outputs = [waited.stdout, zone.log(), zone.sh("cd $L/.state; find . -type f -exec cat {} +").stdout]
    outputs += [on_terminal(verb, zone.dir, NO_COLOR="1") for verb in ("status", "files")]
    outputs += [on_terminal("show", table, NO_COLOR="1") for table in (zone.bronze, *zone.bronze.glob("t*"))]
    for output in outputs:
        assert not set(output) & set("\x1b\x07\r\ufffd"), output
    assert all("\u202e" not in output for output in outputs if "{" not in output)
    check_metrics(read_state(zone, "metrics"))
    lines = read_state(zone, "files.csv").splitlines()
    assert len(lines) == 1 + len(HOSTILE) + 1 == 1 + len(zone.files())
    assert not [cell for row in csv.reader(lines) for cell in row if cell.startswith(tuple("=+-@"))]
    assert sorted(os.listdir(os.fsencode(zone.dir / ".state/failed"))) == sorted(HOSTILE)

    for _ in HOSTILE:
        paste(landfs("status", zone.dir).stdout, "dismiss")
    assert [entry["ingestion_state"] for entry in zone.files()].count("withdrawn") == len(HOSTILE)
    assert not Path("/pwned").exists()


def test_secrets_are_never_shown_or_kept(zone):
    hidden = {"decode": "cat # hunter2", "onCommit": "exit 1 # hunter2", "onProblem": "hunter2=1; exit 1"}
    zone.mount(**hidden).put("a.csv", "id\n1\n")
    zone.put("b.csv", b"id\n\xff\n")
    seen = zone.wait(status=3).stdout + zone.sh("find $L/.state -type f -exec cat {} +").stdout
    eventually(lambda: "onCommit" in zone.log() and "onProblem" in zone.log())
    zone.unmount()
    refused = zone.verb("retry", zone.dir / "b.csv", status=2)
    assert "-o decode=" in refused.stderr and "decode = (hidden)" in seen
    assert "hunter2" not in seen + zone.log() + refused.stderr + zone.verb("status", zone.dir).stdout
    zone.sh("grep -r hunter2 state bronze landing", status=1)
    zone.verb("retry", zone.dir / "b.csv", "-o", "decode=cat", "-o", "encoding=latin1")
    assert zone.column("id") == ["1", "ÿ"]


def fill(zone, count):
    zone.mount().put("a.csv", "id\n1\n")
    zone.wait()
    zone.unmount()
    multiply_deliveries(zone.state, count)


def test_a_large_ledger_streams_as_one_snapshot(zone):
    fill(zone, 3000)
    zone.restart()
    with (zone.dir / ".state/files.csv").open("rb", buffering=0) as file:
        start = file.read(100)
        zone.put("b.csv", "id\n2\n")
        zone.wait()
        whole = start + file.read()
        assert os.pread(file.fileno(), 50, 200_000) == whole[200_000:200_050]
    assert whole.count(b"\n") == 3002 and b"b.csv" not in whole and "b.csv" in read_state(zone, "files.csv")
    assert sorted(os.listdir(zone.dir / ".state/loaded/many")) == ["0", "1", "2"]
    assert sorted(os.listdir(zone.dir / ".state/loaded/many/1")) == [f"{i}.csv" for i in range(1000, 2000)]
    assert len(zone.files()) == 3002


def test_a_list_has_its_own_size_while_an_older_one_is_open(busy):
    for name in ("files.csv", "files.jsonl"):
        with (busy.dir / ".state" / name).open("rb") as older:
            busy.put(f"orders/after-{name}.csv", "id\n3\n")
            busy.wait(status=3)
            with (busy.dir / ".state" / name).open("rb") as newer:
                sizes = [(os.fstat(file.fileno()).st_size, len(file.read())) for file in (older, newer)]
        assert sizes[0][0] == sizes[0][1] < sizes[1][0] == sizes[1][1]
        assert f"after-{name}" in busy.sh(f"tail -1 $L/.state/{name}").stdout


def test_every_file_has_its_true_size(busy):
    paths = [path for path in (busy.dir / ".state").rglob("*") if path.is_file()]
    for path in paths:
        with path.open("rb") as file:
            assert os.fstat(file.fileno()).st_size == len(file.read()) > 0, path
    assert len(paths) == 14
    assert duckdb.sql(f"SELECT rows FROM '{busy.dir}/.state/status.json'").fetchall() == [(2,)]


def test_a_long_list_is_read_by_tools_that_trust_its_size(zone):
    fill(zone, 4000)
    zone.restart().wait()
    assert duckdb.sql(f"SELECT count(*) FROM '{zone.dir}/.state/files.jsonl'").fetchall() == [(4001,)]
    assert zone.sh("rsync $L/.state/files.csv copy; wc -l <copy").stdout == "4002\n"
    assert zone.sh("tail -2000 $L/.state/files.csv").stdout == zone.sh("tail -2000 copy").stdout


def test_a_long_list_keeps_its_true_size_and_is_measured_only_where_it_changes(zone):
    def bytes_read():
        return int(Path(f"/proc/{keeper}/io").read_text().split()[1])

    def measure():
        """Returns how much the keeper had to read."""
        before = bytes_read()
        sizes = {path: path.stat().st_size for path in (zone.dir / ".state").glob("files.*")}
        cost = bytes_read() - before
        assert len(sizes) == 2 and sizes == {path: len(path.read_bytes()) for path in sizes}
        return cost

    fill(zone, 6000)
    zone.restart(trigger="manual").wait()
    keeper = zone.keeper()
    whole = measure()
    assert measure() < whole / 4
    for number in range(400):
        zone.put(f"{number}.csv", "id\n1\n")
        zone.put(f"{number}.tmp", "id\n1\n")
    eventually(lambda: zone.states("399.csv") == ["ready"])
    assert measure() < whole / 2
    zone.sh("mv $L/a.csv $L/a-longer-name.csv; rm $L/1*.tmp")
    assert measure() < whole / 2
    worker = eventually(zone.workers)[0]
    os.kill(worker, signal.SIGSTOP)
    with subprocess.Popen([LANDFS, "wait", zone.dir], stdout=subprocess.DEVNULL) as wait:
        eventually(lambda: zone.states("0.csv") == ["loading"])
        measure()
        os.kill(worker, signal.SIGCONT)
    assert wait.returncode == 0 and measure() < whole / 2


def test_the_rate_is_not_extrapolated_from_the_first_seconds(busy):
    assert 0 < json.loads(read_state(busy, "status.json"))["rows_per_second"] <= 2 / 60


def test_a_reader_that_stalls_keeps_its_snapshot_but_not_the_ledgers_log(zone):
    fill(zone, 1000)
    zone.restart()

    def log_is_free():
        ledger = sqlite3.connect(zone.state / "ledger.db")
        _, written, copied = ledger.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        ledger.close()
        time.sleep(0.2)
        return written == copied >= 0

    with (zone.dir / ".state/files.jsonl").open("rb", buffering=0) as file:
        start = file.read(100)
        zone.put("b.csv", "id\n2\n")
        zone.wait()
        eventually(log_is_free)
        assert len(json_lines((start + file.read()).decode())) == 1001


def test_status_and_why_read_no_more_of_a_large_ledger(make_zone):
    def pages_read(zone, *command):
        trace = zone.base / "trace"
        env = {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}
        words = ["strace", "-e", "pread64", "-o", trace, LANDFS, *command, "--state", zone.state]
        subprocess.run(words, check=True, capture_output=True, env=env, timeout=PATIENCE)
        return trace.read_text().count("pread64")

    small, large = make_zone(), make_zone()
    fill(small, 1000)
    fill(large, 100_000)
    for verb, rest in (("status", ""), ("why", "many/0/7.csv")):
        assert 0 < pages_read(large, verb, large.dir / rest) <= pages_read(small, verb, small.dir / rest) + 10
