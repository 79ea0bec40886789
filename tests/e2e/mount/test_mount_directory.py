"""The mount is an ordinary directory: docs/semantics.md, "Operations"."""

import ctypes
import errno
import fcntl
import mmap
import os
import random
import signal
import socket
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fixture_mount import RENAME_EXCHANGE, RENAME_NOREPLACE, RENAME_WHITEOUT, renameat2
from harness import eventually


def errno_of(call, *args, **kwargs):
    with pytest.raises(OSError) as failure:
        call(*args, **kwargs)
    return failure.value.errno


@pytest.fixture(params=["passthrough", "write-through"])
def here(zone, request):
    """The mounted directory, on each path that bytes can take. No file is loaded."""
    return zone.mount(ignore="*", passthrough=request.param == "passthrough").dir


def test_random_reads_writes_and_truncations_agree_with_a_plain_file(zone, here):
    rng, model, path = random.Random(1), bytearray(), zone.put("f", b"")
    with path.open("rb", buffering=0) as reader:
        for _ in range(300):
            offset, data = rng.randrange(20_000), rng.randbytes(rng.choice([1, 100, 4096, 9000]))
            flags = rng.choice([os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_APPEND, os.O_RDWR | os.O_DSYNC])
            fd = os.open(path, flags)
            if rng.random() < 0.2:
                os.ftruncate(fd, offset)
                model = model[:offset].ljust(offset, b"\0")
            offset = len(model) if flags & os.O_APPEND else rng.randrange(20_000)
            assert os.pwrite(fd, data, offset) == len(data)
            model = model[:offset].ljust(offset, b"\0") + data + model[offset + len(data) :]
            assert os.pread(reader.fileno(), 1 << 20, 0) == model
            os.close(fd)
            assert (zone.underneath / "f").read_bytes() == model


def test_appenders_that_take_turns_lose_no_line(here):
    def append(who):
        for n in range(200):
            with (here / "log").open("a") as log:
                log.write(f"{who}-{n}\n")
            (here / "log").stat()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(append, range(6)))
    assert sorted((here / "log").read_text().split()) == sorted(f"{w}-{n}" for w in range(6) for n in range(200))


def test_an_append_moves_the_modification_time(zone, here):
    path = zone.put("f", "a")
    os.utime(path, (1000, 1000))
    with path.open("a") as log:
        log.write("b")
        log.flush()
        path = path.rename(here / "g")
    assert path.stat().st_mtime == (zone.underneath / "g").stat().st_mtime > 1000


def test_times_survive_to_the_nanosecond(zone, here):
    with (here / "f").open("wb", buffering=0) as file:
        file.write(b"cached")
        os.utime(file.fileno(), ns=(1_000_000_001, 2_000_000_002))
    (here / "link").symlink_to("f")
    os.utime(here / "link", ns=(3, 4), follow_symlinks=False)
    for base in (here, zone.underneath):
        assert ((base / "f").stat().st_mtime_ns, (base / "link").lstat().st_mtime_ns) == (2_000_000_002, 4)


def test_a_file_that_changed_size_underneath_is_not_corrupted_by_an_append(zone, here):
    zone.put("f", "one\n")
    with (here / "f").open() as reader:
        assert reader.read() == "one\n"
        with (zone.underneath / "f").open("a") as underneath:
            underneath.write("two\n")
        zone.put("f", "three\n", mode="ab")
        assert os.fstat(reader.fileno()).st_nlink == 1
    assert (here / "f").read_text() == (zone.underneath / "f").read_text() == "one\ntwo\nthree\n"


def test_names_that_change_underneath_are_followed(zone, here):
    assert not (here / "late").exists()
    (zone.underneath / "late").write_text("appeared")
    assert (here / "late").read_text() == "appeared"
    (zone.underneath / "other").write_text("replaced it")
    (zone.underneath / "other").rename(zone.underneath / "late")
    assert (here / "late").read_text() == "replaced it"
    zone.put("d/f", "moved")
    (zone.underneath / "d").rename(zone.underneath / "e")
    assert errno_of((here / "d/f").read_text) == errno.ENOENT
    assert (here / "e/f").read_text() == "moved"


def test_shared_mappings_see_and_make_writes(zone, here):
    with (here / "f").open("w+b", buffering=0) as file:
        file.truncate(8192)
        with mmap.mmap(file.fileno(), 8192) as mapping:
            mapping[4090:4100] = b"0123456789"
            os.pwrite(file.fileno(), b"ab", 0)
            assert (mapping[:2], os.pread(file.fileno(), 10, 4090)) == (b"ab", b"0123456789")
            mapping.flush()
            assert (zone.underneath / "f").read_bytes() == mapping[:]


def test_locks_exclude_other_processes_by_any_name(zone, here):
    with (here / "f").open("w") as file:
        os.link(here / "f", here / "g")
        fcntl.flock(file, fcntl.LOCK_EX)
        zone.sh("flock -n $L/g true", status=1)
        fcntl.flock(file, fcntl.LOCK_UN)
        zone.sh("flock -n $L/g true")
        fcntl.lockf(file, fcntl.LOCK_EX, 10, 5)
        lock = f":{os.fstat(file.fileno()).st_ino} 5 14"
        eventually(lambda: lock in Path("/proc/locks").read_text())  # a read skips lines while other locks go
        query = (ctypes.c_long * 4)(fcntl.F_WRLCK, 0, 0, 0)
        with (here / "g").open("r+") as other:
            assert errno_of(fcntl.fcntl, other, fcntl.F_OFD_SETLK, bytes(query)) == errno.EAGAIN


def test_allocation_holes_and_free_space(zone, here):
    zone.sh("cd $L; fallocate -l 1M full; truncate -s 1G sparse; printf x >>sparse; seq 9999 >f; fallocate -pl 8192 f")
    assert (here / "full").stat().st_blocks * 512 >= (here / "full").stat().st_size == 1 << 20
    assert (here / "sparse").stat().st_size == (1 << 30) + 1 and (here / "sparse").stat().st_blocks < 1000
    assert (here / "f").read_bytes() == bytes(8192) + "".join(f"{n}\n" for n in range(1, 10000)).encode()[8192:]
    mounted, plain = os.statvfs(here), os.statvfs(zone.underneath)
    assert (mounted.f_blocks, mounted.f_frsize, mounted.f_namemax) == (plain.f_blocks, plain.f_frsize, plain.f_namemax)


def test_hard_links_are_one_file(zone, here):
    first, second = zone.put("d/first", "a"), here / "second"
    os.link(first, second)
    with second.open("r+") as file:
        file.write("abc")
        file.flush()
        assert first.read_text() == "abc"
    assert first.stat().st_ino == second.stat().st_ino and first.stat().st_nlink == 2
    second.unlink()
    assert first.read_text() == "abc" and first.stat().st_nlink == 1


def test_symbolic_links_pipes_and_sockets(zone, here):
    zone.put("d/f", "through")
    (here / "link").symlink_to("d")
    (here / "dangling").symlink_to("x" * 3000)
    assert ((here / "link/f").read_text(), os.readlink(here / "dangling")) == ("through", "x" * 3000)
    assert zone.sh("mkfifo $L/pipe; echo piped >$L/pipe & cat $L/pipe; wait").stdout == "piped\n"
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(str(here / "socket"))
        server.listen()
        client.connect(str(here / "socket"))
    assert stat.S_ISSOCK((zone.underneath / "socket").stat().st_mode)


def test_rename_flags(zone, here):
    a, b, d = zone.put("a", "A"), zone.put("b", "B"), zone.put("d/f", "F").parent
    assert errno_of(renameat2, a, b, RENAME_NOREPLACE) == errno.EEXIST
    assert errno_of(renameat2, a, b, RENAME_WHITEOUT) == errno.EINVAL
    renameat2(a, b, RENAME_EXCHANGE)
    assert (a.read_text(), b.read_text()) == ("B", "A")
    renameat2(a, d, RENAME_EXCHANGE)
    assert ((a / "f").read_text(), d.read_text()) == ("F", "B")
    (here / "e").mkdir()
    assert errno_of(os.rename, here / "e", a) == errno.ENOTEMPTY
    assert errno_of(os.rmdir, a) == errno.ENOTEMPTY


def test_an_open_file_outlives_its_name(zone, here):
    with (here / "f").open("w+b", buffering=0) as deleted, zone.put("g", "old").open() as replaced:
        (here / "f").unlink()
        zone.put("new", "new").rename(here / "g")
        deleted.write(b"still here")
        os.fchmod(deleted.fileno(), 0o600)
        deleted.truncate(5)
        found = os.fstat(deleted.fileno())
        assert (found.st_nlink, found.st_size, found.st_mode & 0o777) == (0, 5, 0o600)
        assert Path(f"/proc/self/fd/{deleted.fileno()}").read_bytes() == b"still"
        assert (replaced.read(), os.fstat(replaced.fileno()).st_nlink) == ("old", 0)
    assert os.listdir(here) == ["g"]


def test_a_working_directory_can_be_renamed_or_removed(zone, here):
    done = zone.sh("mkdir $L/d; cd $L/d; mv $L/d $L/e; echo x >f; cat $L/e/f; rm f; rmdir $L/e; stat -c %h .; ls -A")
    assert done.stdout == "x\n0\n"


def test_any_bytes_make_a_name(zone):
    zone.mount()
    names = [bytes(range(1, 47)), bytes(range(128, 256)), b"x" * 251, b"new\nline", b"-rf '\"\\"]
    for number, name in enumerate(names):
        with open(bytes(zone.dir) + b"/" + name + b".csv", "w") as file:
            file.write(f"id\n{number}\n")
    assert sorted(os.listdir(bytes(zone.dir))) == sorted(name + b".csv" for name in names)
    assert errno_of(zone.put, "x" * 256, "") == errno.ENAMETOOLONG
    zone.wait()
    assert sorted(zone.column("id")) == list("01234")


@pytest.mark.parametrize(
    "here, count",
    [
        ("passthrough", 3000),
        ("write-through", 3000),
        # The two differ only in open files, and just one is opened.
        pytest.param("passthrough", 1_000_000, marks=pytest.mark.soak(minutes=10)),
    ],
    indirect=["here"],
)
def test_a_large_folder_costs_no_descriptors(zone, here, count):
    os.mkdir(zone.underneath / "many")
    for number in range(count):
        os.mknod(zone.underneath / f"many/{number}")
    assert sum(entry.stat().st_size == 0 for entry in os.scandir(here / "many")) == count
    assert len(os.listdir(f"/proc/{zone.keeper()}/fd")) < 100
    assert (here / "many/0").read_bytes() == b""
    subprocess.run(["find", here / "many", "-delete"], check=True)
    assert os.listdir(here) == []


def test_what_is_refused(zone, here):
    path = zone.put("f", "x")
    assert errno_of(os.setxattr, path, "system.nfs4_acl", b"") == errno.EOPNOTSUPP
    assert errno_of(os.link, path, zone.base / "outside") == errno.EXDEV


def test_extended_attributes_are_those_underneath(zone, here):
    for path in (zone.put("d/f", "x"), here / "d", here):
        below = zone.underneath / path.relative_to(here)
        os.setxattr(below, "user.early", b"1")
        os.setxattr(path, "user.late", bytes(3000), os.XATTR_CREATE)
        os.setxattr(path, "user.empty", b"")
        assert sorted(os.listxattr(path)) == ["user.early", "user.empty", "user.late"]
        assert (os.getxattr(path, "user.early"), os.getxattr(below, "user.late")) == (b"1", bytes(3000))
        assert errno_of(os.setxattr, path, "user.late", b"", os.XATTR_CREATE) == errno.EEXIST
        os.removexattr(path, "user.early")
        assert errno_of(os.getxattr, path, "user.early") == errno_of(os.removexattr, path, "user.x") == errno.ENODATA
    (here / "link").symlink_to("d/f")
    os.setxattr(here / "link", "trusted.a", b"", follow_symlinks=False)
    assert os.listxattr(here / "link", follow_symlinks=False) == ["trusted.a"] and len(os.listxattr(here / "d/f")) == 2
    assert os.listxattr(here / ".state/README") == []
    assert errno_of(os.setxattr, here / ".state/README", "user.a", b"") == errno.EROFS


@pytest.mark.parametrize("passthrough", [True, False])
def test_a_file_made_without_a_name_loads_once_it_has_one(zone, passthrough):
    zone.mount(passthrough=passthrough)
    with open(os.open(zone.dir, os.O_TMPFILE | os.O_WRONLY, 0o640), "wb", buffering=0) as file:
        file.write(b"id\n1\n")
        assert os.listdir(zone.dir) == [] and os.fstat(file.fileno()).st_nlink == 0
        zone.sh(f"ln -L /proc/self/fd/{file.fileno()} $L/a.csv", pass_fds=[file.fileno()])
        file.write(b"2\n")
    os.close(os.open(zone.dir, os.O_TMPFILE | os.O_RDWR))
    zone.wait()
    assert (zone.column("id"), [file["path"] for file in zone.files()]) == (["1", "2"], ["a.csv"])


@pytest.mark.parametrize("mode", ["wb", "w+b", "ab"])
def test_reads_and_writes_go_on_while_the_keeper_is_stopped(zone, mode):
    zone.mount(trigger="manual")
    with zone.put("a.csv", "id\n").open(mode, buffering=0) as file, (zone.dir / "a.csv").open("rb") as reader:
        file.write(b"1\n")
        os.kill(keeper := zone.keeper(), signal.SIGSTOP)
        for _ in range(5000):
            file.write(b"2\n")
        assert os.pread(reader.fileno(), 1 << 20, 0).endswith(b"1\n" + b"2\n" * 5000)
        assert zone.keeper() == keeper
        os.kill(keeper, signal.SIGCONT)


def test_the_option_of_the_writeback_cache_is_still_accepted(zone):
    zone.mount(writebackCache=True).put("a.csv", "id\n1\n")
    zone.wait()
    assert zone.column("id") == ["1"]


def test_a_request_that_blocks_holds_up_no_other(zone, here):
    (zone.underneath / "slow").write_text("x")  # no lease is given while the daemon still has it open
    zone.put("other", "y")
    holder = subprocess.Popen(
        [
            sys.executable,
            "-Sc",
            "import fcntl, signal, sys; signal.signal(signal.SIGIO, lambda *_: print(flush=True)); "
            "f = open(sys.argv[1]); fcntl.fcntl(f, fcntl.F_SETLEASE, fcntl.F_WRLCK); print(flush=True); input()",
            zone.underneath / "slow",
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    with holder:
        holder.stdout.readline()
        blocked = threading.Thread(target=(here / "slow").read_text)
        blocked.start()
        holder.stdout.readline()  # the daemon's open() is waiting for the lease
        assert (here / "other").read_text() == "y" and blocked.is_alive()
        holder.communicate(b"\n")
    blocked.join()


def test_an_idle_mount_is_never_woken(zone, here):
    def switches():
        tasks = [Path(f"/proc/{pid}/task") for pid in (zone.daemon.pid, zone.keeper())]
        texts = [path.read_text() for folder in tasks for path in folder.glob("*/status")]
        return [line for text in texts for line in text.split("\n") if "ctxt_switches" in line]

    def sleeps_for_a_while():
        try:
            before = switches()
            threading.Event().wait(1.2)
            return switches() == before
        except (FileNotFoundError, ProcessLookupError):  # a thread has just ended
            return False

    zone.put("f", "x")
    eventually(sleeps_for_a_while, "a quiet daemon", timeout=40)
