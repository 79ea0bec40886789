"""Producers notice no crash, restart or upgrade of the keeper: docs/semantics.md, "Restarts and crashes"."""

import contextlib
import fcntl
import itertools
import json
import mmap
import os
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fixture_mount
import pytest
from deliveries import DELETE
from fixture_mount import ending
from harness import LANDFS, PATIENCE, eventually, landfs

BOTH_PATHS = pytest.mark.parametrize("passthrough", [True, False])


@pytest.fixture(params=["crash", "restart"])
def replace(zone, request):
    """Replaces the keeper, in each way that producers must not notice."""
    return zone.kill_keeper if request.param == "crash" else lambda: landfs("restart", zone.dir)


@contextlib.contextmanager
def appender(zone, start):
    """A pipe into a.csv. If this process had the file open, it could start no program while nobody serves the mount."""
    with subprocess.Popen(["sh", "-c", "exec cat >>a.csv"], cwd=zone.dir, stdin=subprocess.PIPE, bufsize=0) as cat:
        cat.stdin.write(start)
        eventually(lambda: (zone.dir / "a.csv").exists() and (zone.dir / "a.csv").read_bytes() == start)
        yield cat.stdin
    assert cat.returncode == 0


def status_of(zone):
    return json.loads(zone.verb("status", zone.dir, "--json").stdout)


def ids(zone, table="default"):
    return sorted(map(int, zone.column("id", table)))


@BOTH_PATHS
def test_open_files_carry_on_and_load_once(zone, replace, passthrough):
    zone.mount(passthrough=passthrough)
    zone.put("grown.csv", "id\n10\n")
    zone.put("idle.csv", "id\n20\n")
    zone.put("emptied.csv", "id\n30\n")
    zone.wait()
    modes = {"new.csv": "wb", "grown.csv": "ab", "idle.csv": "ab", "emptied.csv": "w+b", "late.csv": "wb"}
    new, grown, idle, emptied, late = files = [(zone.dir / n).open(m, buffering=0) for n, m in modes.items()]
    new.write(b"id\n1")
    os.close(os.dup(new.fileno()))
    grown.write(b"1")
    emptied.write(b"id\n3")
    for _ in range(2):
        replace()
        zone.wait()
        assert ids(zone) == [10, 20, 30]
    for file, rest in ((new, b"00\n"), (grown, b"1\n"), (emptied, b"1\n"), (late, b"id\n40\n")):
        file.write(rest)
    for file in files:
        file.close()
    zone.wait()
    assert ids(zone) == [10, 11, 20, 30, 31, 40, 100]
    assert {file["ingestion_state"] for file in zone.files()} == {"loaded"} and len(zone.states("idle.csv")) == 1


@BOTH_PATHS
def test_working_directories_locks_mappings_and_nameless_files_carry_on(zone, replace, passthrough):
    zone.mount(ignore="*", passthrough=passthrough)
    folder = os.open(zone.put("d/e/kept", "kept").parent, os.O_PATH)
    listing = os.scandir(zone.dir / "d/e")
    with (
        (zone.dir / "deleted").open("w+b", buffering=0) as deleted,
        zone.put("replaced", "old").open("rb") as replaced,
        open(os.open(zone.dir, os.O_TMPFILE | os.O_RDWR), "r+b", buffering=0) as temporary,
        zone.put("mapped", "0123").open("r+b") as locked,
        mmap.mmap(locked.fileno(), 4) as mapping,
    ):
        fcntl.flock(locked, fcntl.LOCK_EX)
        deleted.write(b"one ")
        (zone.dir / "deleted").unlink()
        zone.put("new", "new").rename(zone.dir / "replaced")
        (zone.dir / "d").rename(zone.dir / "moved")
        mapping[:2] = b"ab"
        replace()
        mapping[2:] = b"cd"
        for file in (deleted, temporary):
            file.write(b"two")
            os.fsync(file.fileno())
        assert [os.pread(f.fileno(), 9, 0) for f in (deleted, replaced, temporary)] == [b"one two", b"old", b"two"]
        assert (os.fstat(deleted.fileno()).st_size, os.fstat(deleted.fileno()).st_nlink) == (7, 0)
        zone.sh("flock -n $L/mapped true", status=1)
    assert [entry.name for entry in listing] == ["kept"]
    os.rename("kept", "renamed", src_dir_fd=folder, dst_dir_fd=folder)
    os.close(folder)
    assert [(zone.underneath / name).read_text() for name in ("moved/e/renamed", "mapped")] == ["kept", "abcd"]


@BOTH_PATHS
def test_a_reader_keeps_a_file_that_clean_up_took(zone, replace, passthrough):
    zone.mount(trigger="manual", passthrough=passthrough, **DELETE)
    with zone.put("a.csv", "id\n1\n").open("rb") as reader:
        zone.wait()
        eventually(lambda: not (zone.dir / "a.csv").exists())
        replace()
        assert reader.read() == b"id\n1\n"


@BOTH_PATHS
@pytest.mark.parametrize("when", ["before", "after"])
def test_the_evidence_against_a_writer_survives(zone, replace, passthrough, when):
    zone.mount(passthrough=passthrough)
    with (zone.dir / "a.csv").open("wb") as file:
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file, bufsize=0) as writer:
            writer.stdin.write(b"id\n1\n")
            eventually(lambda: (zone.underneath / "a.csv").stat().st_size)
            if when == "after":
                file.close()
                replace()
            writer.kill()
        if when == "before":
            replace()
    zone.wait(status=3)
    assert "killed by SIGKILL" in zone.file("a.csv")["reason"] and zone.rows() == []


@pytest.mark.parametrize("status", [0, 5])
def test_a_job_goes_on_holding_its_files(zone, replace, status):
    zone.mount()
    script = f"printf 'id\\n1\\n' >a.csv; echo; read line; printf 'id\\n2\\n' >b.csv; exit {status}"
    command = [LANDFS, "run", zone.dir, "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=zone.dir, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        replace()
        eventually(lambda: not status_of(zone)["listing"])
        assert zone.states("a.csv") == ["waiting"]
        job.communicate(b"\n")
    assert job.returncode == status
    zone.wait(status=3 if status else 0)
    assert zone.states("a.csv") == zone.states("b.csv") == ["incomplete" if status else "loaded"]


@BOTH_PATHS
@pytest.mark.parametrize("deleted", [False, True])
def test_a_tailed_log_loses_and_doubles_no_line(zone, replace, passthrough, deleted):
    zone.mount(tail="50ms", passthrough=passthrough)
    with (zone.dir / "app.jsonl").open("ab", buffering=0) as log:
        for number in range(4):
            log.write(b'{"id": %d}\n' % number)
            if number % 2:
                eventually(lambda number=number: len(zone.rows()) > number, "the line")
            if deleted and number == 1:
                (zone.dir / "app.jsonl").unlink()
            replace()
    zone.wait()
    assert ids(zone) == [0, 1, 2, 3]


def test_a_private_bind_mount_carries_on(zone, replace):
    zone.mount()
    (zone.dir / "orders").mkdir()
    (zone.base / "volume").mkdir()
    script = f"""mount --bind {zone.dir}/orders volume; umount {zone.dir}; echo
        read line; printf 'id\\n1\\n' >volume/a.csv"""
    command = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", script]
    with subprocess.Popen(command, cwd=zone.base, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as container:
        container.stdout.readline()
        replace()
        container.communicate(b"\n", timeout=PATIENCE)
    assert container.returncode == 0
    zone.wait()
    assert zone.column("id", "orders") == ["1"]


def test_no_version_is_lost_that_is_renamed_over_one_name_meanwhile(zone, replace):
    zone.mount()
    over = threading.Event()

    def produce():
        for number in itertools.count():
            zone.put("a.tmp", f"id\n{number}\n").rename(zone.dir / "a.csv")
            if over.wait(0.01):
                return number + 1

    with ThreadPoolExecutor(1) as pool:
        versions = pool.submit(produce)
        try:
            for _ in range(5):
                replace()
        finally:
            over.set()
    zone.wait()
    assert ids(zone) == list(range(versions.result()))


def test_a_wait_outlasts_the_keeper(zone, replace):
    zone.mount(
        decode=f"until [ -e {zone.base}/go ]; do touch {zone.base}/begun; sleep 0.02; done; cat", workerWrites=zone.base
    )
    zone.put("a.csv", "id\n1\n")

    def has_socket(pid):
        with contextlib.suppress(FileNotFoundError):  # it has just closed a descriptor
            return any("socket" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())

    with subprocess.Popen([LANDFS, "wait", zone.dir]) as waiter:
        eventually((zone.base / "begun").exists)
        eventually(lambda: has_socket(waiter.pid))
        replace()
        (zone.base / "go").touch()
    assert waiter.returncode == 0 and ids(zone) == [1]


def test_restart_reads_the_settings_and_bad_ones_change_nothing(zone):
    settings = zone.base / "landfs.ini"
    settings.write_text("table = first\n")
    zone.mount("-c", settings)
    first = status_of(zone)["pid"]
    assert first == zone.keeper()
    settings.write_text("tabel = second\n")
    assert "tabel" in landfs("restart", zone.dir, status=2).stderr
    assert status_of(zone)["pid"] == first
    settings.write_text("table = second\nworkerUser = no-such-user\n")
    assert "no-such-user" in landfs("restart", zone.dir, status=2).stderr
    zone.put("1.csv", "id\n1\n")
    zone.kill_keeper()  # nor does a keeper that follows a crash read the file
    zone.put("2.csv", "id\n2\n")
    zone.wait()
    settings.write_text("table = second\n")
    assert json.loads(landfs("restart", zone.dir, "--json").stdout)["pid"] == zone.keeper()
    zone.put("3.csv", "id\n3\n")
    zone.wait()
    assert (ids(zone, "first"), ids(zone, "second")) == ([1, 2], [3])
    zone.unmount()
    assert "not mounted" in landfs("restart", zone.dir, status=1).stderr
    assert status_of(zone)["pid"] is None


def test_restart_runs_the_installed_program_and_keeps_the_old_one_if_that_fails(zone, monkeypatch):
    installed = zone.base / "landfs"

    def install(program):
        Path(shutil.copy(program, zone.base / "new")).rename(installed)
        return installed.stat().st_ino

    def running():
        return os.stat(f"/proc/{status_of(zone)['pid']}/exe").st_ino

    old = install(LANDFS)
    monkeypatch.setattr(fixture_mount, "LANDFS", str(installed))
    zone.mount()
    install("/bin/false")
    assert "old program and settings stay" in landfs("restart", zone.dir, status=1).stderr
    zone.kill_keeper()
    assert running() == old
    new = install(LANDFS)
    landfs("restart", zone.dir)
    assert running() == new != old
    zone.put("a.csv", "id\n1\n")
    zone.wait()
    assert ids(zone) == [1]


def test_a_mount_in_the_background_restarts_from_within_itself(zone):
    zone.sh(f"cd $L; $LANDFS mount . ../bronze --state {zone.state} -o settle=0")
    try:
        zone.sh("cd $L; exec 3>a.csv; $LANDFS restart .; printf 'id\\n1\\n' >&3")
        zone.wait()
    finally:
        landfs("unmount", zone.dir)
    assert ids(zone) == [1] and "has taken over" in (zone.state / "log").read_text()


def test_a_check_answers_while_the_keeper_hangs_and_the_keeper_is_replaced(zone):
    zone.mount()
    keeper = zone.keeper()
    with appender(zone, b"id\n") as file, ending([keeper]):
        os.kill(keeper, signal.SIGSTOP)
        assert "has not answered" in zone.verb("status", zone.dir, "--check", status=3).stdout
        assert zone.keeper() == keeper  # so the check did not wait for the next
        file.write(b"1\n")
        os.statvfs(zone.dir)
    zone.wait()
    assert ids(zone) == [1] and "has hung" in zone.log()
    zone.verb("status", zone.dir, "--check", "--timeout", PATIENCE)


def test_the_plain_directory_comes_back_if_no_keeper_can_start(zone):
    zone.mount().put("a.csv", "id\n1\n")
    zone.state.rename(zone.base / "away")
    zone.state.touch()
    os.kill(zone.keeper(), signal.SIGKILL)
    assert zone.daemon.wait(PATIENCE) == 1
    zone.daemon = None
    assert not zone.is_mounted() and (zone.dir / "a.csv").exists()
    assert "no new keeper could start" in zone.log() and "plain directory" in zone.log()


@BOTH_PATHS
def test_programs_inside_a_stopped_mount_are_served_while_a_new_one_starts(zone, passthrough):
    zone.mount(unmountGrace="300ms", passthrough=passthrough)
    holder, keeper = zone.daemon, zone.keeper()
    script = """exec 3>a.csv; printf 'id\\n1\\n' >&3; echo; read line; printf '2\\n' >&3; exec 3>&-
        mkdir d; printf 'id\\n3\\n' >d/b.tmp; mv d/b.tmp b.csv; rmdir d; ls -A"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ending([keeper]), subprocess.Popen(["sh", "-ec", script], cwd=zone.dir, **pipes) as insider:
        insider.stdout.readline()
        assert f"sh ({insider.pid})" in landfs("unmount", zone.dir, status=1).stderr
        holder.terminate()
        eventually(lambda: not zone.is_mounted())
        assert (zone.dir / "a.csv").read_text() == "id\n1\n"
        zone.daemon = None
        zone.restart()
        assert holder.wait(PATIENCE) == 0
        assert insider.communicate("\n", timeout=PATIENCE)[0] == "a.csv\nb.csv\n"
    assert insider.returncode == 0
    zone.restart().wait()
    assert ids(zone) == [1, 2, 3]


class Supervisor:
    """systemd's part in `systemctl restart`: it signals, keeps the descriptor that it is sent, and passes that on."""

    def __init__(self, zone):
        self.zone, self.socket = zone, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(zone.base / "notify"))
        self.socket.settimeout(PATIENCE)
        self.env = {"NOTIFY_SOCKET": str(zone.base / "notify")}
        zone.mount(env=self.env)
        assert self.socket.recv(100) == b"READY=1"

    def stop_for_restart(self):
        self.zone.daemon.send_signal(signal.SIGUSR2)
        text, (self.stored,), *_ = socket.recv_fds(self.socket, 100, 1)
        assert (text, self.zone.daemon.wait(PATIENCE)) == (b"FDSTORE=1", 0)
        self.zone.daemon = None

    def start(self):
        passing = f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{self.stored}'
        self.zone.mount(env=self.env, wrapper=["bash", "-c", passing, "bash"], pass_fds=[self.stored])
        os.close(self.stored)
        assert self.socket.recv(100) == b"READY=1"


def test_a_supervisor_s_restart_hands_the_mount_to_a_new_holder(zone):
    supervisor = Supervisor(zone)
    with supervisor.socket, appender(zone, b"id\n1\n") as file, ThreadPoolExecutor(1) as pool:
        for number in (2, 3):
            supervisor.stop_for_restart()
            meanwhile = pool.submit(zone.put, f"{number}.csv", f"id\n{number}\n")
            supervisor.start()
            meanwhile.result()
        zone.kill_keeper()
        file.write(b"4\n")
    zone.wait()
    assert ids(zone) == [1, 2, 3, 4]


def test_the_plain_directory_comes_back_if_the_supervisor_starts_nothing(zone):
    supervisor = Supervisor(zone)
    with supervisor.socket:
        supervisor.stop_for_restart()
        os.close(supervisor.stored)
        eventually(lambda: not zone.is_mounted())


def test_a_file_that_is_open_at_a_crash_loads_though_it_is_then_renamed_and_deleted(zone):
    zone.mount(trigger="manual")
    with (zone.dir / "a.csv").open("w") as slow:
        print("id\n1", file=slow, flush=True)
        eventually(lambda: zone.states("a.csv") == ["writing"])
        zone.put("b.csv", "id\n2\n")
        zone.wait()
        zone.sh("mv $L/b.csv $L/filed.csv")
        zone.kill_keeper()
        zone.sh("mv $L/a.csv $L/b.csv")
    zone.sh("rm $L/b.csv")
    zone.wait()
    assert sorted(zone.column("id")) == ["1", "2"]
