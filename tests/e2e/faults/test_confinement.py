"""What a worker, and so a `decode` command, can and cannot do."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import eventually, read_column

NOBODY = 65534
DAC_OVERRIDE = 1 << 1


@pytest.fixture(autouse=True)
def temporary_folder(monkeypatch, worker_temp):
    """So that no folder of a test lies within the worker's."""
    monkeypatch.setenv("TMPDIR", str(worker_temp))


def privileges(status):
    fields = dict(line.split(":\t") for line in status.splitlines() if line.startswith(("Cap", "NoNewPrivs")))
    return {int(value, 16) for name, value in fields.items() if name in ("CapPrm", "CapEff")}, fields["NoNewPrivs"]


def test_a_worker_has_no_capabilities_and_writes_only_where_it_must(zone, worker_temp):
    outside, allowed = zone.base / "outside", zone.base / "allowed"
    for folder in (outside, allowed):
        folder.mkdir()
    (outside / "kept").write_text("kept")
    attempts = [
        f"touch {outside}/new",
        f"echo more >>{outside}/kept",
        f"rm {outside}/kept",
        f"mkdir {zone.state}/new",
        f"cp {outside}/kept {zone.bronze}/copy",
        f"cp {outside}/kept {allowed}/copy",
        "rm $(mktemp)",
    ]
    script = "".join(f"({attempt}) 2>/dev/null && echo yes || echo no; " for attempt in attempts)
    zone.mount(decode=f"cat /proc/self/status >{worker_temp}/status; cat; {script}", workerWrites=allowed)
    zone.put("a.csv", "worked\nyes\n")
    zone.wait()
    assert zone.column("worked")[1:] == ["no"] * 4 + ["yes"] * 3
    assert [path.read_text() for path in outside.iterdir()] == ["kept"]
    assert privileges((worker_temp / "status").read_text()) == ({0}, "1")
    for pid in zone.workers():
        status = Path(f"/proc/{pid}/status")
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a spare one ends, and a new one may start
            eventually(lambda status=status: privileges(status.read_text()) == ({0}, "1"), "confinement", timeout=10)


def test_it_can_be_turned_off(source, tmp_path):
    source.put("a.csv", "id\n1\n")
    assert "Permission denied" in source.load(decode=f"tee {tmp_path}/copy", status=3).stdout
    source.put("b.csv", "id\n2\n")
    source.load(decode=f"tee {tmp_path}/copy", confineWorker=False, status=3)
    assert (tmp_path / "copy").read_text() == "id\n2\n"


@pytest.mark.parametrize(("mode", "kept"), [(0o755, 0), (0o700, DAC_OVERRIDE)])
def test_root_loads_between_another_users_folders_with_no_more_power_than_it_needs(source, worker_temp, mode, kept):
    home = source.dir.parent
    source.put("a.csv", "id\n1\n").chmod(0o600)
    subprocess.run(["chown", "-R", str(NOBODY), home], check=True)
    home.chmod(mode)
    source.load(decode=f"cat /proc/self/status >{worker_temp}/status; cat")
    assert source.column("id") == ["1"]
    assert privileges((worker_temp / "status").read_text()) == ({kept}, "1")


def test_another_users_open_file_is_still_seen_to_be_open(source):
    path = source.put("a.csv", "id\n1\n")
    os.chown(path, NOBODY, NOBODY)
    with path.open("a"):
        source.load(status=(0, 3))
        assert source.file("a.csv")["ingestion_state"] == "writing"
    source.load()
    assert source.column("id") == ["1"]


@pytest.mark.parametrize("options", [{}, {"workerUser": "nobody"}])
def test_a_listed_file_that_is_overwritten_while_it_settles_still_loads(zone, options):
    zone.bronze.mkdir()
    os.chown(zone.bronze, NOBODY, NOBODY)
    os.chown(zone.put("listed.csv", "id\n1\n"), NOBODY, NOBODY)
    zone.mount(settle="3s", **options)
    eventually(zone.files)
    (zone.underneath / "unseen.csv").write_text("id\n3\n")
    os.chown(zone.underneath / "unseen.csv", NOBODY, NOBODY)
    zone.put("listed.csv", "id\n2\n")
    zone.put("unseen.csv", "id\n4\n")
    zone.wait()
    assert sorted(zone.column("id")) == list("1234")


def test_tables_that_appear_later_are_written(zone):
    settings, far, linked = zone.base / "settings", zone.base / "far", zone.base / "linked"
    settings.write_text("")
    zone.mount("-c", settings).put("first/a.csv", "id\n1\n")
    zone.wait()
    shutil.move(zone.bronze, zone.base / "old")
    zone.put("second/a.csv", "id\n2\n")
    eventually(lambda: zone.column("id", "second") == ["2"])
    shutil.move(zone.base / "old/first", zone.bronze)
    linked.mkdir()
    (zone.bronze / "third").symlink_to(linked)
    zone.put("third/a.csv", "id\n3\n")
    zone.wait()
    settings.write_text(f"[far]\npath = far/{{name}}/*\ntable = {far}/{{name}}\nbadRecordsPath = {zone.base}/bad\n")
    zone.daemon.send_signal(signal.SIGHUP)
    eventually(lambda: "read again" in zone.log())
    zone.put("far/fourth/a.json", '{"id": "4"}\n{oops\n{"id": "5"}\n')
    zone.wait()
    assert (read_column(linked, "id"), read_column(far / "fourth", "id")) == (["3"], ["4", "5"])
    assert any((zone.base / "bad").iterdir()) and "problem" not in zone.log()


def test_gpg_decrypts_with_a_key_and_its_agent(source, monkeypatch, request):
    home = tempfile.mkdtemp(dir="/tmp")  # a socket's path must be short
    request.addfinalizer(lambda: shutil.rmtree(home, ignore_errors=True))
    monkeypatch.setenv("HOME", home)

    def run(*command, **kwargs):
        return subprocess.run(command, capture_output=True, check=True, timeout=60, **kwargs).stdout

    try:
        run("gpg", "--batch", "--passphrase=", "--quick-generate-key", "feed", "future-default")
        source.put("a.csv.gpg", run("gpg", "--batch", "--encrypt", "-r", "feed", input=b"id\n1\n"))
        run("gpgconf", "--kill", "gpg-agent")
        source.load(decode="gpg --batch --decrypt")
    finally:
        run("gpgconf", "--kill", "gpg-agent")
    assert source.column("id") == ["1"]
