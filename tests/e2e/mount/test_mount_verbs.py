"""`mount`, `unmount` and `run`, and `.state` as a directory."""

import contextlib
import errno
import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import LANDFS, PATIENCE, eventually, landfs


@pytest.fixture
def background(zone):
    """Mounts without --foreground."""

    def mount(*args):
        return landfs("mount", zone.dir, zone.bronze, "--state", zone.state, "-o", "settle=0", *args)

    yield mount
    if zone.is_mounted():
        landfs("unmount", zone.dir, "--force")


def test_mount_returns_once_it_serves_and_says_what_it_will_do(zone, background):
    zone.put("orders/old.csv", "id\n1\n")
    with subprocess.Popen(["cat"], cwd=zone.dir / "orders", stdin=subprocess.PIPE) as insider:
        said = background("-o", "cleanSource=move", "-o", f"cleanSource.moveDestination={zone.base}/archive").stdout
    assert zone.is_mounted()
    for fact in (
        f"{zone.bronze}/FOLDER",
        f"moves to {zone.base}/archive 60 s after",
        "/.state",
        f"cat ({insider.pid})",
    ):
        assert fact in said
    zone.put("orders/new.csv", "id\n2\n")
    zone.wait()
    assert zone.column("id", "orders") == ["2", "1"]
    assert "commit" in (zone.state / "log").read_text()
    assert "already mounted" in landfs("mount", zone.dir, zone.bronze, status=1).stderr
    landfs("unmount", zone.dir)
    assert sorted(os.listdir(zone.dir / "orders")) == ["new.csv", "old.csv"]
    assert "not mounted" in landfs("unmount", zone.dir, status=1).stderr


def test_a_daemon_that_cannot_start_fails_the_command(zone):
    assert "inside" in landfs("mount", zone.dir, zone.dir / "bronze", "--state", zone.state, status=2).stderr
    assert "make it first" in landfs("mount", zone.dir / "missing", zone.bronze, status=2).stderr
    assert not zone.is_mounted()


def test_the_mount_table_names_the_tables(zone, background):
    zone.bronze = zone.base / "a, b\\c"
    described = json.loads(background("--json").stdout)
    assert (described["directory"], described["bronze"]) == (str(zone.dir), str(zone.bronze))
    listed = json.loads(zone.sh("findmnt -Jo SOURCE,FSTYPE $L").stdout)["filesystems"]
    assert listed == [{"source": str(zone.bronze), "fstype": "fuse.landfs"}]


def test_a_crash_gives_producers_the_plain_directory_and_the_next_start_finds_their_files(zone):
    zone.mount().put("a.csv", "id\n1\n")
    zone.wait()
    zone.kill()
    eventually(lambda: not zone.is_mounted())
    zone.put("b.csv", "id\n2\n")
    zone.restart().wait()
    assert zone.column("id") == ["1", "2"]


@pytest.mark.parametrize("verb", ["mount", "unmount", "unmount --if-dead"])
def test_a_stale_mount_is_cleared(zone, verb):
    zone.mount()
    landfs("unmount", "--if-dead", zone.dir)
    assert os.path.ismount(zone.dir)
    (helper,) = zone.children("fusermount3")
    os.kill(helper, signal.SIGKILL)
    zone.kill()
    with pytest.raises(OSError, match="not connected"):
        os.listdir(zone.dir)
    if verb == "mount":
        assert "dead mount" in zone.restart().log()
    else:
        landfs(*verb.split(), f"{zone.dir}/")
    assert [name for name in os.listdir(zone.dir) if name != ".landfs"] == []


@pytest.mark.parametrize("command", ["umount $L", "fusermount3 -u $L", "$LANDFS unmount $L"])
def test_a_file_closed_just_before_unmounting_is_whole(zone, command):
    zone.mount(trigger="manual")
    zone.sh(f"printf 'id\\n1\\n' >$L/a.csv; {command}")
    assert zone.daemon.wait(PATIENCE) == 0
    zone.daemon = None
    zone.restart().wait()
    assert zone.column("id") == ["1"]


def test_a_busy_mount_is_left_alone_unless_forced(zone):
    with subprocess.Popen(["cat"], cwd=zone.dir, stdin=subprocess.PIPE):
        zone.mount(unmountGrace="100ms")
        with zone.put("ignored.tmp", "").open():
            assert "cat (" not in landfs("unmount", zone.dir, status=1).stderr  # it is underneath
    fd = os.open(zone.dir / "a.csv", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.write(fd, b"id\n1\n")
    refusal = landfs("unmount", zone.dir, status=1).stderr
    assert f"({os.getpid()})" in refusal and "--force" in refusal and zone.is_mounted()
    landfs("unmount", zone.dir, "--force")
    assert zone.daemon.wait(PATIENCE) == 0
    os.close(fd)
    zone.daemon = None
    zone.restart().wait(status=3)
    assert "still open when landfs stopped" in zone.file("a.csv")["reason"]


def test_a_stopping_mount_lets_its_writers_finish(zone):
    zone.mount(unmountGrace="1h")
    with (zone.dir / "a.csv").open("wb", buffering=0) as file:
        file.write(b"id\n1\n")
        zone.daemon.terminate()
        eventually(lambda: not zone.is_mounted())
        file.write(b"2\n")
    assert zone.daemon.wait(PATIENCE) == 0
    zone.daemon = None
    zone.restart().wait()
    assert zone.column("id") == ["1", "2"]


def test_a_supervisor_is_told_when_the_mount_is_ready_and_when_it_stops(zone):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(str(zone.base / "notify"))
        supervisor.settimeout(PATIENCE)
        zone.mount(env={"NOTIFY_SOCKET": str(zone.base / "notify")})
        assert supervisor.recv(100) == b"READY=1"
        zone.unmount()
        assert supervisor.recv(100) == b"STOPPING=1"


def test_sighup_reads_the_settings_again_and_survives_bad_ones(zone):
    settings = zone.base / "landfs.ini"
    settings.write_text("table = first\n")
    zone.mount("-c", settings)
    for number, (text, logged) in enumerate([("tabel = x", "old settings stay"), ("table = second", "read again")]):
        settings.write_text(text + "\n")
        zone.daemon.send_signal(signal.SIGHUP)
        eventually(lambda logged=logged: logged in zone.log())
        zone.put(f"{number}.csv", f"id\n{number}\n")
        zone.wait()
    assert (zone.column("id", "first"), zone.column("id", "second")) == (["0"], ["1"])


@contextlib.contextmanager
def paused_job(zone, script):
    """Runs the script under `landfs run`, and then waits for a line with the status to exit with."""
    command = [LANDFS, "run", zone.dir, "--", "sh", "-c", f"{script}; echo; read status; exit $status"]
    with subprocess.Popen(command, cwd=zone.dir, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        job.stdout.readline()
        yield job


def test_a_job_s_files_wait_for_its_success_and_other_files_do_not(zone):
    zone.mount()
    orphan = """(setsid sh -c 'sleep 0.05; printf "id\\n2\\n" >b.csv' &) | cat"""
    with paused_job(zone, f"printf 'id\\n1\\n' >a.csv; {orphan}") as job:
        zone.put("other.csv", "id\n3\n")
        assert eventually(lambda: zone.column("id")) == ["3"]
        assert zone.states("a.csv") == zone.states("b.csv") == ["waiting"]
        job.communicate("0\n")
    assert job.returncode == 0
    zone.wait()
    assert zone.column("id") == ["1", "2", "3"]


def test_a_failed_job_s_files_are_incomplete_although_it_closed_them(zone):
    zone.mount()
    script = "$LANDFS run $L -- bash -o pipefail -c '(echo id; echo 1; exit {}) | gzip >$L/a.csv.gz'"
    assert "exited with status 7" in zone.sh(script.format(7), status=7).stderr
    zone.wait(status=3)
    assert "exited with status 7" in zone.file("a.csv.gz")["reason"] and zone.rows() == []
    zone.sh(script.format(0))
    zone.wait()
    assert zone.column("id") == ["1"]


@pytest.mark.parametrize("victim", ["job", "run", "daemon"])
def test_a_job_that_never_ends_well_loads_nothing(zone, victim):
    zone.mount()
    with paused_job(zone, "printf 'id\\n1\\n' >a.csv") as job:
        {"job": job.terminate, "run": job.kill, "daemon": zone.kill}[victim]()
        if victim == "daemon":
            zone.restart()
            job.communicate("0\n")
        assert job.wait() == {"job": 128 + signal.SIGTERM, "run": -signal.SIGKILL, "daemon": 1}[victim]
    zone.wait(status=3)
    assert zone.states("a.csv") == ["incomplete"] and zone.rows() == []


def test_a_job_is_not_started_without_a_mount(zone):
    assert "not mounted" in zone.sh("$LANDFS run $L -- touch ran", status=1).stderr
    assert not (zone.base / "ran").exists()
    zone.mount()
    assert "cannot run no-such-program" in zone.sh("$LANDFS run $L -- no-such-program", status=127).stderr


def test_the_state_is_entered_by_name_and_is_read_only(zone):
    zone.mount().put("d/a.csv", "id\n1\n")
    zone.wait()
    state = zone.dir / ".state"
    assert os.listdir(zone.dir) == ["d"]
    assert {"README", "status", "files.csv", "loaded", "tables"} <= set(os.listdir(state))
    assert zone.sh("cd $L/.state; find loaded -type f").stdout == "loaded/d/a.csv\n"
    zone.sh("cp -r $L/.state copy; cmp copy/files.csv $L/.state/files.csv; grep -rq d/a.csv $L/.state")
    changes = [(state / "status").unlink, (state / "new").touch, (state / "status").touch, (state / "d").mkdir]
    changes += [lambda: (state / "status").write_text(""), lambda: (zone.dir / "d").rename(state / "d")]
    for change in changes:
        with pytest.raises(OSError) as refusal:
            change()
        assert refusal.value.errno == errno.EROFS
    assert "not permitted" in zone.sh("mv $L/.state $L/x", status=1).stderr
    assert sorted(os.listdir(zone.restart(listState=True).dir)) == [".state", "d"]


def test_the_state_is_current_and_each_open_is_a_snapshot(zone):
    zone.mount().put("a.json", '{"id":')
    zone.wait(status=3)
    entry = zone.dir / ".state/incomplete/a.json"
    with (zone.dir / ".state/files.jsonl").open("rb", buffering=0) as before, entry.open() as story:
        start = before.read(10)
        zone.put("a.json", '{"id":1}')
        zone.wait()
        assert [json.loads(line)["ingestion_state"] for line in (start + before.read()).splitlines()] == ["incomplete"]
        assert "incomplete" in story.read()
    assert not entry.exists() and Path(zone.dir / ".state/loaded/a.json").exists()


def test_the_log_of_a_background_mount_is_kept_short(zone, background):
    log, older = zone.state / "log", zone.state / "log.1"
    background()
    with log.open("a") as file:
        file.write("an old line\n" * (((8 << 20) - file.tell()) // 12 - 1))
    zone.put("a.csv", "id\n1\n")
    eventually(lambda: older.exists() and log.stat().st_size == 0)
    assert "version 0" in older.read_text().splitlines()[-1]
    zone.put("b.csv", "id\n2\n")
    eventually(lambda: "version 1" in log.read_text())
    assert log.stat().st_size < 1000


def test_the_link_to_a_state_that_was_removed_does_not_stay(make_zone, state_home):
    gone, kept, new = make_zone(), make_zone(), make_zone()
    gone.mount().unmount()
    kept.mount().unmount()
    shutil.rmtree(gone.state)
    new.mount()
    assert sorted((home / "latest").readlink() for home in state_home.iterdir()) == [kept.state, new.state]


def test_a_job_that_a_crash_cut_short_stays_out_without_the_ledger(zone):
    zone.mount().sh('$LANDFS run $L -- sh -c "echo id > $L/good.csv; echo 1 >> $L/good.csv"')
    script = f"echo id > {zone.dir}/cut.csv; echo 2 >> {zone.dir}/cut.csv; read line"
    with subprocess.Popen([LANDFS, "run", zone.dir, "--", "sh", "-c", script], stdin=subprocess.PIPE):
        eventually(
            lambda: ("cut.csv", "waiting", 5) in [(f["path"], f["ingestion_state"], f["size"]) for f in zone.files()]
        )
        zone.kill()
    shutil.rmtree(zone.state)
    zone.restart().wait(status=3)
    assert zone.states("cut.csv") == ["incomplete"]
    assert zone.column("id") == ["1"]
