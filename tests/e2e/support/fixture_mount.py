"""A real mount, which is always taken down again, whatever the test did to it."""

import contextlib
import ctypes
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from harness import LANDFS, PATIENCE, eventually, flags, json_lines, landfs, read_column, read_data, read_rows

AT_FDCWD, RENAME_NOREPLACE, RENAME_EXCHANGE, RENAME_WHITEOUT = -100, 1, 2, 4


def renameat2(old, new, flags):
    if ctypes.CDLL(None, use_errno=True).renameat2(AT_FDCWD, bytes(old), AT_FDCWD, bytes(new), flags) < 0:
        raise OSError(ctypes.get_errno(), "renameat2")


def mount_device(path):
    """The device number ("0:52") of the topmost mount on a path, or None. Never touches the mount."""
    escaped = "".join(f"\\{ord(c):03o}" if c in " \t\n\\" else c for c in str(path))
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text(errors="replace").split("\n") if line]
    return next((fields[2] for fields in reversed(mounts) if fields[4] == escaped), None)


def children_of(pid):
    found = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found += map(int, (task / "children").read_text().split())
    return found


@contextlib.contextmanager
def ending(pids):
    """Waits, after the block, until those processes have ended."""
    with contextlib.ExitStack() as stack:
        handles = []
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                handles.append(open_process(pid))
                stack.callback(os.close, handles[-1])
        yield
        for handle in handles:
            assert select.select([handle], [], [], PATIENCE)[0], "a process did not end"


def open_process(pid):
    """pidfd_open(2), which not every build of Python has."""
    fd = ctypes.CDLL(None, use_errno=True).syscall(434, pid, 0)
    if fd < 0:
        raise OSError(ctypes.get_errno(), "pidfd_open")
    return fd


class Zone:
    """`dir` is the mount point. Options are keywords, as in `zone.mount(cleanSource="delete", settle="1s")`.

    `settle` and `trigger` are 0 unless stated; None leaves an option to its default. Methods that read a table take
    the name of one under `bronze`, and mean `default` (the files directly in `dir`) without it."""

    def __init__(self, base):
        self.base = base
        self.dir, self.bronze, self.state, self.log_path = (base / n for n in ("landing", "bronze", "state", "log"))
        self.dir.mkdir(parents=True)
        self.below = os.open(self.dir, os.O_RDONLY | os.O_DIRECTORY)
        self.underneath = Path(f"/proc/{os.getpid()}/fd/{self.below}")  # the plain directory, even while mounted
        self.daemon = None
        self.last_start = ((), {})

    def mount(self, *args, env=None, wrapper=(), pass_fds=(), **options):
        """Starts `landfs mount --foreground`, perhaps under a wrapper command, and returns once it serves."""
        assert self.daemon is None
        self.last_start = (args, {"env": env, "wrapper": wrapper, **options})
        settings = {k: v for k, v in {"settle": 0, "trigger": 0, **options}.items() if v is not None}
        command = [*wrapper, LANDFS, "mount", self.dir, self.bronze, "--foreground", "--state", self.state]
        already = len(self.log())
        with self.log_path.open("ab") as log:
            self.daemon = subprocess.Popen(
                [*map(str, command), *flags(settings), *map(str, args)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **(env or {})},
                start_new_session=True,
                pass_fds=pass_fds,
            )
        # A keeper that dies just before it prints the banner leaves only its successor's line.
        announcement = re.compile(r"/\.state|has taken over")
        eventually(lambda: self.daemon.poll() is not None or announcement.search(self.log(), already), "the mount")
        assert self.daemon.poll() is None, self.log()[already:]
        return self

    def unmount(self):
        landfs("unmount", self.dir)
        status = self.daemon.wait(PATIENCE)
        self.daemon = None
        assert status == 0, self.log()

    def keeper(self):
        """The process id of the keeper, which is the holder's oldest child; None between two."""
        return next(iter(children_of(self.daemon.pid)), None)

    def kill(self):
        """SIGKILL for the holder, which takes its keeper with it: a crash of everything."""
        with ending(children_of(self.daemon.pid)):
            self.daemon.kill()
        self.daemon.wait(PATIENCE)
        self.daemon = None

    def kill_keeper(self):
        """SIGKILL for the keeper alone. Returns once the next one serves."""
        os.statvfs(self.dir)
        keeper = self.keeper()
        with ending([keeper]):
            os.kill(keeper, signal.SIGKILL)
        os.statvfs(self.dir)
        eventually(lambda: f"as process {self.keeper()}" in self.log(), "the next keeper")

    def restart(self, **changed):
        """Mounts again as before, after unmounting if it still runs."""
        if self.daemon:
            self.unmount()
        args, options = self.last_start
        return self.mount(*args, **{**options, **changed})

    def children(self, word):
        """The process ids of the keeper's children whose program or first argument is that word."""
        found = []
        for pid in children_of(self.keeper()):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if word.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[:2]:
                    found.append(pid)
        return found

    def workers(self):
        """The daemon starts them only when there is work."""
        return self.children("worker")

    def is_mounted(self):
        return mount_device(self.dir) is not None

    def log(self):
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def put(self, name, content, mode="wb"):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return path

    def sh(self, script, status=0, **kwargs):
        """Runs bash in `base`, with $L as the mount and $LANDFS as the program. `status=None` accepts any."""
        env = {**os.environ, "L": str(self.dir), "LANDFS": LANDFS}
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=self.base,
            env=env,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE,
            **kwargs,
        )
        assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def verb(self, name, *args, **kwargs):
        return landfs(name, *args, "--state", self.state, **kwargs)

    def wait(self, status=0):
        return self.verb("wait", self.dir, status=status)

    def files(self):
        return json_lines(self.verb("files", self.dir, "--json", status=(0, 3)).stdout)

    def file(self, path):
        """The latest delivery of a path."""
        return [entry for entry in self.files() if entry["path"] == path][-1]

    def states(self, path):
        """The state of each delivery of a path, oldest first."""
        return [entry["ingestion_state"] for entry in self.files() if entry["path"] == path]

    def rows(self, table="default"):
        return read_rows(self.bronze / table)

    def data(self, table="default"):
        return read_data(self.bronze / table)

    def column(self, name, table="default"):
        return read_column(self.bronze / table, name)

    def signal_all(self, number):
        if (daemon := self.daemon) and daemon.poll() is None:
            os.killpg(daemon.pid, number)

    def close(self):
        status = 0
        if self.daemon and self.daemon.poll() is None:
            self.signal_all(signal.SIGCONT)
            if subprocess.run(["fusermount3", "-u", self.dir], capture_output=True, timeout=PATIENCE).returncode:
                self.daemon.terminate()
            try:
                status = self.daemon.wait(PATIENCE)
            finally:
                self.signal_all(signal.SIGKILL)
        elif self.daemon:
            status = self.daemon.returncode
        if self.is_mounted():
            subprocess.run(["fusermount3", "-uzq", self.dir], timeout=PATIENCE)
        os.close(self.below)
        print(self.log()[-50_000:])
        assert status in (0, -signal.SIGKILL), f"the daemon ended with {status}"


@pytest.fixture
def make_zone(request):
    """Makes zones, not yet mounted, where other users can reach them.

    A call that is stuck in a mount ignores every signal, so the test's time limit also ends the daemons."""
    root = Path(tempfile.mkdtemp(prefix="landfs-"))
    root.chmod(0o755)
    zones = []

    def end_daemons():
        for zone in zones:
            zone.signal_all(signal.SIGKILL)

    marker = request.node.get_closest_marker("timeout")
    limit = marker.args[0] if marker else request.config.getoption("timeout") or request.config.getini("timeout")
    watchdog = threading.Timer(float(limit or 3 * PATIENCE), end_daemons)
    watchdog.start()

    def make():
        zones.append(Zone(root / str(len(zones))))
        cleanup.callback(zones[-1].close)
        return zones[-1]

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, root, ignore_errors=True)
        cleanup.callback(watchdog.cancel)
        yield make


@pytest.fixture
def zone(make_zone):
    """One zone. Call `zone.mount(...)` to start it."""
    return make_zone()
