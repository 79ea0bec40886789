"""The command line: usage, exit statuses, and each verb on running and stopped sources."""

import json
import os
import re
import signal
import subprocess
import unicodedata

import pyarrow as pa
import pytest
from deliveries import move_to, verb
from deltalake import DeltaTable, write_deltalake
from harness import LANDFS, PATIENCE, eventually, json_lines, landfs, read_column
from operator_tools import Terminal, as_user, let_days_pass, on_terminal, paste, stay_clear_of_midnight

VERBS = """mount unmount load wait run status files why retry release dismiss reload retract preview show optimize
    vacuum verify reset adopt""".split()


def test_every_verb_has_help_with_an_example():
    overview = landfs("--help").stdout
    for name in VERBS:
        assert re.search(rf"^  {name} ", overview, re.M)
        assert f"landfs {name} " in landfs(name, "--help").stdout.split("Examples")[1]
    assert re.fullmatch(r"landfs \d+\.\d+\.\d+\n", landfs("--version").stdout)
    options = {option["name"]: option for option in json_lines(landfs("help", "options", "--json").stdout)}
    assert options["settle"]["default"] == "1s"
    assert "markerPattern" in landfs("help", "options", "marker").stdout


@pytest.mark.parametrize(
    ("args", "hint"),
    [
        (["stauts", "."], "did you mean `landfs status`?"),
        (["umount", "."], "did you mean `landfs unmount`?"),
        (["status"], "usage: landfs status DIR|TABLE"),
        (["status", ""], "an argument is empty"),
        (["status", ".", "--jsno"], "did you mean --json?"),
        (["status", ".", "-x"], "no flag -x"),
        (["status", ".", "--json=1"], "takes no value"),
        (["load", "a", "b", "--settle", "0"], "-o settle=VALUE"),
        (["load", "a", "b", "-o", "setle=0"], "did you mean settle?"),
        (["load", "a", "b", "-o"], "-o needs a value"),
        (["files", ".", "--in", "faild"], "did you mean failed?"),
        (["files", ".", "--since", "Tuesday"], "2027-01-02"),
        (["wait", ".", "--timeout", "soon"], "--timeout"),
        (["preview", "a.csv", "-n", "many"], "number of rows"),
        (["load", "a", "b", "--delimiter=;"], "-o delimiter=VALUE"),
        (["load", "in/*.csv", "b"], "-o pathGlobFilter=NAME"),
        (["load", ".", "dbfs:/lake/orders"], "must start with s3://"),
        (["load", ".", "/nowhere", "-o", "cleanSource.moveDestination=s3:/archive"], "must start with s3://"),
        (["adopt", "a", "b"], "--from CSV or --before TIME"),
    ],
)
def test_bad_usage_says_what_to_do(args, hint, tmp_path):
    done = landfs(*args, status=2, cwd=tmp_path)
    assert hint in done.stderr and not done.stdout and not list(tmp_path.iterdir())


def test_a_directory_that_landfs_never_served_is_left_alone(tmp_path):
    (tmp_path / ".state").mkdir()
    (tmp_path / ".state/control").write_text("landfs 0 planted")
    assert "has not mounted or loaded" in landfs("status", tmp_path, status=1).stderr
    assert "is not in a directory" in landfs("why", tmp_path / "a.csv", status=1).stderr
    assert "no Delta table" in landfs("show", tmp_path, status=1).stderr
    assert os.listdir(tmp_path) == [".state"]


def test_load_ends_with_what_needs_attention_and_a_summary(source):
    source.put("a.csv", "a,b\n1,2\n3,4,5\n6\n7,8\n")
    source.put("bad.csv", b"a,b\n\xff,1\n")
    source.put("a.tmp", "x")
    lines = source.load(status=3).stdout.splitlines()
    assert lines[0].startswith("failed bad.csv: ") and "line 2" in lines[0]
    assert re.fullmatch(r"Loaded 1 file, 4 rows .*; 1 row rescued, 1 corrupt; 1 file ignored, 1 failed\.", lines[-1])
    bad, summary = json_lines(source.load("--json", status=3).stdout)
    assert (bad["path"], summary["loaded"], summary["failed"], summary["ignored"]) == ("bad.csv", 0, 1, 1)
    assert verb(source, "wait", source.dir, status=3).stdout.startswith("failed bad.csv")
    assert verb(source, "status", source.dir, "--check", status=3).stdout.startswith("1 problem: failed: bad.csv")


def test_a_load_is_found_again_without_flags(zone):
    """As an ordinary user, whose ledgers can be sent to a scratch directory."""
    zone.put("in/a.csv", "id\n1\n")
    zone.sh("chown -R 4241 .")

    def run(*args):
        done = as_user(4241, "landfs", *args, cwd=zone.dir / "in", XDG_STATE_HOME=str(zone.state))
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("load", "..", "../../bronze/default", "-o", "settle=0")
    assert zone.column("id") == ["1"]
    story = json.loads(run("why", "a.csv", "--json"))
    assert [moment["event"] for moment in story["timeline"]] == ["found", "read", "committed"]
    assert "--state" not in json.dumps(story)
    run("retract", "@" + story["id"])
    assert zone.rows() == []


def test_files_filters(zone):
    zone.mount()
    for name, content in (("x/1.csv", "a\n1\n"), ("y/2.csv", b"a\n\xff\n"), ("x/3.tmp", "a"), ("x/4.csv", "a\n4\n")):
        zone.put(name, content)
    zone.wait(status=3)

    def paths(*flags):
        return [entry["path"] for entry in json_lines(landfs("files", zone.dir, "--json", *flags).stdout)]

    assert paths("--in", "failed,IGNORED") == ["y/2.csv", "x/3.tmp"]
    assert paths("--table", "x", "--in", "loaded") == ["x/1.csv", "x/4.csv"]
    assert paths("--last", "2") == ["x/3.tmp", "x/4.csv"]
    assert len(paths("--since", "1h")) == 4 and paths("--since", "2999-01-01") == []
    assert "feeds no table" in landfs("files", zone.dir, "--table", "nothing", status=1).stderr
    assert "within the source" in landfs("files", zone.dir / "x", status=2).stderr


def test_wait_times_out_and_a_stopped_mount_says_so(zone):
    zone.mount(settle="1h").put("a.csv", "id\n1\n")
    assert "1 file" in landfs("wait", zone.dir, "--timeout", "200ms", status=4).stderr
    zone.unmount()
    for args in (["wait"], ["status", "--check"]):
        assert f"landfs mount {zone.dir} {zone.bronze}" in landfs(*args, zone.dir, status=1).stderr
    status = json.loads(landfs("status", zone.dir, "--json").stdout)
    assert (status["running"], status["problems"][0]["kind"], status["numFilesOutstanding"]) == (False, "stopped", 1)


@pytest.mark.parametrize("running", [True, False])
def test_actions(zone, running):
    zone.mount(inferColumnTypes=True)
    for name, content in (
        ("good", "id\n1\n"),
        ("bad", b"id,v\n2,\xe9\n"),
        ("junk", b"id\n\xff\n"),
        ("cut", 'id,v\n3,a\n4,"b'),
    ):
        zone.put(f"{name}.csv", content)
    zone.wait(status=3)
    if not running:
        zone.unmount()
    good, bad, junk, cut = (zone.dir / f"{name}.csv" for name in ("good", "bad", "junk", "cut"))

    before = zone.files()
    for action, file in (("retry", bad), ("release", cut), ("dismiss", junk), ("reload", good), ("retract", good)):
        assert file.name in landfs(action, file, "--dry-run").stdout
    landfs("dismiss", junk, zone.dir / "unheard-of.csv", status=1)
    assert "loaded" in landfs("retry", good, status=1).stderr
    assert zone.files() == before

    assert landfs("retry", bad, status=3).stdout.startswith("failed bad.csv")
    assert json.loads(landfs("retry", bad, "-o", "encoding=latin1", "--json").stdout)["rows"] == 1
    landfs("release", cut)
    landfs("dismiss", junk)
    landfs("reload", good)
    assert zone.column("id")[:2] == [2, 3] and zone.column("id").count(1) == 1
    landfs("retract", "@" + zone.file("good.csv")["id"], *([] if running else ["--source", zone.dir]))
    assert 1 not in zone.column("id") and junk.exists()
    assert "No faults" in landfs("verify", zone.dir).stdout


def test_a_renamed_metadata_column_is_shown_as_a_path(source):
    source.put("a.csv", "id\n1\n")
    source.load(metadataColumn="origin")
    assert landfs("show", source.table).stdout.split()[:4] == ["id", "origin.file_path", "1", "a.csv"]


def test_closed_standard_descriptors_change_nothing(source):
    source.put("a.csv", "id\n1\n")
    command = [LANDFS, "load", source.dir, source.table, "--state", source.state, "-o", "settle=0"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command], check=True, timeout=PATIENCE)
    assert source.column("id") == ["1"]


@pytest.mark.parametrize("metadata_column", ["_ingest", "origin"])
def test_verify_finds_damage(source, metadata_column):
    source.put("a.csv", "id\n1\n")
    source.load(metadataColumn=metadata_column)
    summary = json_lines(verb(source, "verify", source.dir, "--json").stdout)[-1]
    assert (summary["rows"], summary["deliveries_with_deleted_rows"]) == (1, 0)
    write_deltalake(source.table, DeltaTable(source.table).to_pyarrow_table(), mode="append")
    assert "2 rows of the delivery" in verb(source, "verify", source.dir, status=1).stdout
    lost = next(source.table.glob("*.parquet"))
    lost.unlink()
    assert lost.name in verb(source, "verify", source.dir, status=1).stdout


def test_preview_changes_nothing_and_shows_what_would_be_rescued(source):
    file = source.put("a.csv", "id;qty\n" + "".join(f"{i};{i or 'many'}\n" for i in range(30)))
    shown = landfs("preview", file, "-o", "schemaHints=qty INT").stdout
    assert "30 rows, 1 with rescued values (qty)" in shown and "sep=;" in shown and "many" in shown
    assert "The first 10 of 30 rows" in shown
    assert [row["id"] for row in json_lines(landfs("preview", file, "--json").stdout)] == [str(i) for i in range(30)]
    assert len(json_lines(landfs("preview", file, "--json", "-n", "3").stdout)) == 3
    assert json_lines(landfs("preview", file, "--json", "--schema").stdout)[0]["name"] == "id"
    assert os.listdir(source.dir) == ["a.csv"]
    bad = landfs("preview", source.put("b.csv", b"a\n\xff\n"), "--json", status=3)
    assert "encoding" in bad.stderr and not bad.stdout


def test_table_verbs(source):
    for number in range(4):
        source.put(f"{number}.csv", f"id\n{number}\n")
        source.load(maintenance="off", **{"tableProperty.delta.deletedFileRetentionDuration": "interval 0 seconds"})
    assert [row["id"] for row in json_lines(landfs("show", source.table, "--json").stdout)] == list("0123")
    assert "The first 2 of 4 rows at version 3" in landfs("show", source.table, "-n", "2").stdout
    assert "0.csv" in landfs("show", source.table, "--schema").stdout
    assert [(t["table"], t["rows"]) for t in json_lines(landfs("show", source.table.parent, "--json").stdout)] == [
        ("table", 4)
    ]
    (feeder,) = json_lines(landfs("status", source.table, "--json").stdout)
    assert feeder["source"].endswith(str(source.dir)) and feeder["table_version"] == 3

    assert "Would merge 4 files" in landfs("optimize", source.table, "--dry-run").stdout
    assert DeltaTable(source.table).version() == 3
    assert "Merged 4 files" in landfs("optimize", source.table).stdout
    assert "Would delete 4 files" in landfs("vacuum", source.table, "--dry-run").stdout
    assert len(list(source.table.glob("*.parquet"))) == 5
    assert json.loads(landfs("vacuum", source.table, "--json").stdout)["files_removed"] == 4
    assert len(list(source.table.glob("*.parquet"))) == 1 and source.column("id") == list("0123")


def test_by_day_shows_a_gap_and_a_peak(source):
    stay_clear_of_midnight()
    source.put("a.csv", "id\n1\n2\n")
    source.load()
    let_days_pass(source.state, 2)
    source.put("b.csv", "id\n3\n4\n5\n6\n")
    source.load()
    assert [day["rows"] for day in json_lines(verb(source, "status", source.dir, "--by-day", "--json").stdout)] == [
        2,
        0,
        4,
    ]
    chart = verb(source, "status", source.dir, "--by-day").stdout
    assert [line.count("█") for line in chart.splitlines()[2:5]] == [10, 0, 20]
    assert "b.csv" in paste(chart, "files")


def test_tables_fit_the_terminal_and_colour_is_only_for_it(source):
    source.put(
        "東京/" + "long-" * 30 + "name.csv",
        ",".join(f"column{i}" for i in range(30)) + "\n" + "値値値値値値値値値値," * 29 + "x\n",
    )
    source.load()
    for args in (["files", source.dir, "--state", source.state], ["show", source.table]):
        assert "\x1b[" in on_terminal(*args) and "\x1b" not in landfs(*args).stdout
        lines = on_terminal(*args, width=72, NO_COLOR="1").splitlines()
        assert "\x1b" not in "".join(lines) and "…" in lines[1]
        assert all(sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) <= 72 for line in lines)


def test_ctrl_c_stops_a_load_and_the_next_goes_on(source):
    source.put("a.csv", "id\n1\n")
    args = ["load", source.dir, source.table, "--state", source.state]
    with Terminal(*args, "-o", "settle=1h") as terminal:
        assert "0%" in terminal.read_until("0 B of 5 B")
        assert json.loads(verb(source, "status", source.dir, "--json").stdout)["running"]
        terminal.process.send_signal(signal.SIGINT)
        assert "the next run goes on" in terminal.read_until()
        assert terminal.process.wait(PATIENCE) == 1
    source.load()
    assert source.column("id") == ["1"]


def test_watching(source):
    source.put("a.csv", "id\n1\n")
    config = source.dir.parent / "ini"
    config.write_text("settle = 0\nbackfillInterval = 100ms\nignore = b.csv\n")
    with Terminal("load", source.dir, source.table, "--state", source.state, "--watch", "-c", config) as load:
        load.read_until("commit")
        with Terminal("status", source.dir, "--state", source.state, "--watch") as status:
            status.read_until("1 loaded")
            source.put("b.csv", "id\n2\n")
            status.read_until("1 ignored")
            config.write_text("settle = 0\nbackfillInterval = 100ms\n")
            load.process.send_signal(signal.SIGHUP)
            eventually(lambda: source.column("id") == ["1", "2"])
            status.read_until("2 loaded")
        load.process.send_signal(signal.SIGINT)
        assert "Loaded 2 files" in load.read_until() and load.process.wait(PATIENCE) == 0


def test_a_closed_pipe_is_no_error_to_read_about(source):
    file = source.put("a.csv", "id\n" + "1\n" * 50_000)
    done = subprocess.run(
        f"{LANDFS} preview {file} --json | head -1", shell=True, capture_output=True, timeout=PATIENCE
    )
    assert done.stdout.count(b"\n") == 1 and not done.stderr


@pytest.mark.parametrize("prefix", ["dbfs:/Volumes/main/raw/landing", "file:{dir}", None])
def test_adopt_takes_over_from_auto_loader(source, prefix):
    write_deltalake(source.table, pa.table({"id": ["old", "spaced"]}))
    for name, value in (("d/old.csv", "old"), ("d/a b.csv", "spaced"), ("d/busy.csv", "busy"), ("old.csv", "new")):
        os.utime(source.put(name, f"id\n{value}\n"), (0, 1e9 if value in ("old", "spaced") else 1.7e9))
    export = source.dir.parent / "state.csv"
    rows = [("d/old.csv", "INGESTED"), ("d/a%20b.csv", "INGESTED"), ("d/busy.csv", "PROCESSING"), ("old.csv", "null")]
    export.write_text("path,ingestion_state\n" + "".join(f"{prefix}/{p},{s}\n".format(dir=source.dir) for p, s in rows))
    choice = ["--from", export] if prefix else ["--before", "2010-01-01"]

    assert "Would mark 2 files" in verb(source, "adopt", source.dir, source.table, *choice, "--dry-run").stdout
    assert DeltaTable(source.table).version() == 0
    assert "Marked 2 files" in verb(source, "adopt", source.dir, source.table, *choice).stdout
    source.load()
    assert sorted(read_column(source.table, "id")) == ["busy", "new", "old", "spaced"]


def test_adopt_refuses_paths_that_could_mean_two_files(source):
    source.put("a.csv", "id\n1\n")
    source.put("d/a.csv", "id\n2\n")
    (source.dir.parent / "state.csv").write_text("path\ns3://bucket/d/a.csv\n")
    refused = verb(source, "adopt", source.dir, source.table, "--from", source.dir.parent / "state.csv", status=2)
    assert "relative" in refused.stderr


def test_preview_takes_the_options_of_the_files_section(source):
    config = source.dir.parent / "ini"
    config.write_text("[other]\npath = x/**\n[orders]\npath = erp/ORD*.dat\nschemaHints = qty INT\n")
    file = source.put("erp/ORD1.dat", "id|qty\na|5\n")
    assert json.loads(landfs("preview", file, "-c", config, "--json").stdout)["qty"] == 5
    assert "different sections" in landfs("preview", file, source.put("x/a.csv", "a\n"), "-c", config, status=2).stderr


def test_a_folder_stands_for_its_files_that_need_the_action(source):
    for name in ("a/1", "a/2", "a/deep/3", "a/4", "ab/5"):
        source.put(f"{name}.csv", b"v\n\xe9\n")
    source.put("a/cut.csv", 'v\n"x')
    source.load(status=3)
    shown = verb(source, "status", source.dir).stdout
    assert shown.count("is not UTF-8") == 1 and "and 4 more files" in shown
    assert verb(source, "retry", source.dir / "a", "-o", "encoding=latin1").stdout.count("loaded a/") == 4
    assert source.file("ab/5.csv")["ingestion_state"] == "failed"
    paste(shown, "retry", "them all", extra="-o encoding=latin1")
    assert source.column("v") == ["é"] * 5 and source.file("a/cut.csv")["ingestion_state"] == "incomplete"
    assert "No file" in verb(source, "retry", source.dir).stdout
    assert "is a folder" in verb(source, "retract", source.dir / "a", status=1).stderr


def test_verbs_work_after_a_crash(zone):
    zone.mount().put("a.csv", b"v\n\xe9\n")
    zone.wait(status=3)
    zone.kill()
    eventually(lambda: not zone.is_mounted())
    assert "landfs is not running" in landfs("status", zone.dir).stdout
    landfs("retry", zone.dir / "a.csv", "-o", "encoding=latin1")
    assert zone.column("v") == ["é"]


def test_adopt_leaves_a_file_whose_commit_is_not_recorded(source):
    for name in "ab":
        source.put(f"{name}.csv", f"id\n{name}\n")
    export = source.dir.parent / "state.csv"
    export.write_text("path,ingestion_state\na.csv,INGESTED.\n")
    assert "INGESTED." in verb(source, "adopt", source.dir, source.table, "--from", export, status=2).stderr
    export.write_text("path,ingestion_state,commit_time\na.csv,INGESTED,2027-01-01\nb.csv,INGESTED,\n")
    write_deltalake(source.table, pa.table({"id": ["a"]}))
    assert "Not marked: 1 file" in verb(source, "adopt", source.dir, source.table, "--from", export).stdout
    source.load()
    assert sorted(source.column("id")) == ["a", "b"]


def test_a_file_is_cleaned_up_once_its_failed_reload_is_dismissed(source, tmp_path):
    path = source.put("a.csv", "id\n1\n")
    source.load()
    verb(source, "reload", path, "-o", "format=parquet", status=3)
    verb(source, "dismiss", path)
    source.load(**move_to(tmp_path / "archive"))
    assert not path.exists()
    verb(source, "reload", path)
    assert source.column("id") == ["1"]


def test_an_id_is_found_although_another_mount_hangs(make_zone, tmp_path):
    hung, zone = make_zone().mount(), make_zone().mount()
    zone.put("a.csv", "id\n1\n")
    zone.wait()
    # The verb sees these two mounts and no others, and the one that hangs comes first.
    (mounts := tmp_path / "mounts").write_text("".join(f"x {z.dir} fuse.landfs rw 0 0\n" for z in (hung, zone)))
    script = 'mount -c --bind "$0" /proc/$$/mounts && exec "$@"'
    command = ["unshare", "-m", "sh", "-c", script, mounts, LANDFS, "retract", "@" + zone.file("a.csv")["id"]]
    hung.signal_all(signal.SIGSTOP)
    subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE)
    assert zone.column("id") == []
