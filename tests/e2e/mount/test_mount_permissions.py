"""Many users in one mount, and what none of them can reach: docs/semantics.md, "Users"."""

import os
import shutil
import stat
import struct
import subprocess
import sys

import pytest
from deliveries import move_to
from fixture_disks import BtrfsDisk, Ext4Disk
from harness import LANDFS, PATIENCE, eventually

ALICE, BOB, TEAM = 60001, 60002, 60100


def as_user(zone, user, script, groups=(), status=0):
    return zone.sh(script, status=status, user=user, group=user, extra_groups=list(groups))


def owner_and_mode(path):
    found = path.lstat()
    return found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)


@pytest.fixture
def shared(zone):
    zone.dir.chmod(0o1777)
    return zone


def test_files_belong_to_their_creator_under_their_umask(shared):
    zone = shared.mount()
    as_user(zone, ALICE, "cd $L; umask 027; mkdir d; printf 'id\\n1\\n' >d/a.csv; ln -s a.csv d/l; umask 0; mkfifo d/p")
    for base in (zone.dir, zone.underneath):
        made = [owner_and_mode(base / name) for name in ("d", "d/a.csv", "d/l", "d/p")]
        assert made == [(ALICE, ALICE, mode) for mode in (0o750, 0o640, 0o777, 0o666)]
    zone.put("by-root", "")
    assert owner_and_mode(zone.dir / "by-root")[:2] == (0, 0)
    zone.wait()
    assert zone.file("d/a.csv")["writer"] == f"{ALICE} (bash)"


def test_a_setgid_folder_passes_its_group_on(shared):
    zone = shared.mount()
    zone.sh(f"mkdir -m 2770 $L/team; chgrp {TEAM} $L/team")
    as_user(zone, ALICE, "umask 007; mkdir $L/team/d; echo a >$L/team/d/f", groups=[TEAM])
    as_user(zone, BOB, "echo b >>$L/team/d/f", groups=[TEAM])
    assert "Permission denied" in as_user(zone, BOB, "cat $L/team/d/f", status=1).stderr
    assert owner_and_mode(zone.underneath / "team/d") == (ALICE, TEAM, 0o2770)
    assert owner_and_mode(zone.underneath / "team/d/f") == (ALICE, TEAM, 0o660)


def test_one_user_cannot_touch_the_files_of_another(shared):
    zone = shared.mount()
    as_user(zone, ALICE, "cd $L; echo public >f; umask 077; echo secret >g; mkdir d; echo secret >d/f; cat d/f")
    attempts = ["cat g", "cat d/f", "ls d", "touch d/new", "echo >f", "echo >>f", "truncate -s0 f", "rm -f f"]
    attempts += ["mv f h", "touch mine; mv -f mine f", "chmod 666 f", f"chown {BOB} f", "touch -d 2001-01-01 f"]
    for attempt in attempts:
        done = as_user(zone, BOB, f"cd $L; {attempt}", status=None)
        assert done.returncode and ("Permission denied" in done.stderr or "not permitted" in done.stderr), attempt
    assert (zone.underneath / "f").read_text() == "public\n"


def test_what_an_acl_underneath_denies_stays_denied(shared):
    owner, user, group, mask, others = 1, 2, 4, 16, 32
    acls = {
        "not_for_its_group": [(owner, 6, 0), (user, 6, ALICE), (group, 0, 0), (mask, 6, 0), (others, 0, 0)],
        "for_all_but_one": [(owner, 6, 0), (user, 0, BOB), (group, 4, 0), (mask, 4, 0), (others, 4, 0)],
    }
    for name, entries in acls.items():
        os.chown(shared.put(name, "secret"), 0, TEAM)
        stored = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
        os.setxattr(shared.dir / name, "system.posix_acl_access", stored)
    zone = shared.mount()
    for name in acls:
        for groups in ([TEAM], []):
            assert "Permission denied" in as_user(zone, BOB, f"cat $L/{name}", groups=groups, status=1).stderr
            os.utime(zone.dir / name)  # the mode comes in this reply too


def test_an_acl_grants_access_and_a_default_acl_overrides_the_umask(zone):
    zone.sh(f"cd $L; mkdir -m 700 partner; setfacl -m u:{ALICE}:rwx -m d:u:{BOB}:rw -m u:{BOB}:x partner")
    zone.mount()
    as_user(zone, ALICE, "umask 077; printf 'id\\n1\\n' >$L/partner/a.csv; mkdir $L/partner/d; mkfifo $L/partner/p")
    assert as_user(zone, BOB, "cat $L/partner/a.csv").stdout == "id\n1\n"
    assert [owner_and_mode(zone.underneath / "partner" / name)[2] for name in ("a.csv", "d", "p")] == [
        0o660,
        0o760,
        0o660,
    ]
    zone.wait()
    as_user(zone, ALICE, f"setfacl -x u:{BOB} $L/partner/a.csv; setfattr -n user.note -v x $L/partner/a.csv")
    assert "Permission denied" in as_user(zone, BOB, "cat $L/partner/a.csv", status=1).stderr
    zone.restart().wait()
    assert zone.states("partner/a.csv") == ["loaded"]


@pytest.mark.parametrize("copy", ["cp -a", "rsync -aAX"])
def test_copies_keep_acls_and_attributes_and_so_does_the_archive(make_disk, zone, copy):
    archive = make_disk(zone.base / "archive").path
    zone.mount(trigger="manual", **move_to(archive))
    zone.sh(f"""set -e; mkdir d; printf 'id\\n1\\n' >d/a.csv; setfattr -n user.origin -v acme d/a.csv
        setfacl -m u:{ALICE}:r d/a.csv; setfacl -dm g:{TEAM}:rx d; {copy} d $L/""")

    def attributes(path):
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}

    original = attributes(zone.base / "d/a.csv")
    assert len(original) == 2 and attributes(zone.dir / "d/a.csv") == original
    assert attributes(zone.dir / "d") == attributes(zone.base / "d") != {}
    zone.wait()
    assert attributes(archive / "d/a.csv") == original


def test_attributes_and_acls_allow_a_user_just_what_they_do_underneath(shared):
    zone, plain = shared.mount(ignore="*"), shared.base / "plain"
    plain.mkdir()
    attempts = ["setfattr -n user.a -v 1 roots", "getfattr -n user.a secret", "setfattr -x user.a roots"]
    attempts += [f"setfattr -n {name} -v 1 own" for name in ("trusted.a", "security.a", "system.nfs4_acl", "other.a")]
    attempts += ["getfattr -dm- roots", "getfattr -n trusted.a roots", "setfattr -n user.a -v 1 own"]
    attempts += [f"setfacl -m u:{BOB}:rw roots", "setfacl -b writable", "setfacl -k .", "setfattr -hn user.a -v 1 link"]
    attempts += [f"setfacl -m u:{ALICE}:r {name}; stat -c %a {name}" for name in ("foreign-group", "own-group")]
    attempts += ["echo >>writable; getfattr -m- writable"]
    outcomes = []
    for base in (plain, zone.dir):
        zone.sh(f"""set -e; cd {base}; touch roots secret own writable foreign-group own-group; ln -s secret link
            chmod 600 secret; chown -h {BOB} own link; chown {BOB}:0 foreign-group; chown {BOB}:{TEAM} own-group
            chmod 2750 *-group; setfacl -m u:{BOB}:rw writable; setfacl -dm u:{ALICE}:r .
            setfattr -n security.capability -v 0x0000000200200000000000000000000000000000 writable
            for f in roots secret; do setfattr -n user.a -v 1 $f; setfattr -n trusted.a -v 1 $f; done""")
        done = [as_user(zone, BOB, f"cd {base}; {attempt}", groups=[TEAM], status=None) for attempt in attempts]
        outcomes.append({a: (d.returncode, d.stdout, d.stderr) for a, d in zip(attempts, done, strict=True)})
    assert outcomes[1] == outcomes[0]
    assert sum(status != 0 for status, *_ in outcomes[0].values()) >= 10


@pytest.mark.parametrize("passthrough", [True, False])
def test_reserved_blocks_are_not_for_other_users(make_disk, zone, passthrough):
    disk = make_disk(zone.dir, "128m", Ext4Disk)
    zone.dir.chmod(0o777)
    zone.mount(lowSpace=0, passthrough=passthrough)
    assert "No space left" in as_user(zone, BOB, "yes 123456 >$L/a.csv", status=1).stderr
    zone.put("by-root.tmp", bytes(2 << 20))
    zone.wait(status=3)
    assert zone.states("a.csv") == ["incomplete"] and os.statvfs(disk.path).f_bavail == 0


def test_a_write_past_a_quota_group_s_limit_holds_the_stump(make_disk, zone):
    make_disk(zone.dir, "256m", BtrfsDisk)
    zone.sh("btrfs quota enable $L; btrfs subvolume create $L/acme; btrfs qgroup limit 2M $L/acme; chmod 777 $L/acme")
    zone.mount(lowSpace=0)
    assert "quota exceeded" in as_user(zone, BOB, "yes 1234567 | dd of=$L/acme/a.csv bs=4k", status=1).stderr
    zone.wait(status=3)
    assert "quota exceeded" in zone.file("acme/a.csv")["reason"] and zone.states("acme/a.csv") == ["incomplete"]


def test_a_user_who_leaks_descriptors_limits_nobody_else(shared):
    zone = shared.mount(wrapper=["prlimit", "--nofile=2000"])
    zone.put("readable.tmp", "")
    leak = 'while exec {fd}<"$0"; do :; done 2>&1; read line'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = ["prlimit", "--nofile=4000", "setpriv", f"--reuid={BOB}", "bash", "-c", leak, zone.dir / "readable.tmp"]
    with subprocess.Popen(command, **pipes) as leaker:
        assert "Too many open files" in leaker.stdout.readline()
        for number, then in enumerate([zone.kill_keeper, zone.wait]):
            assert "Too many open files" in as_user(zone, BOB, "cat $L/readable.tmp", status=1).stderr
            zone.put(f"root{number}.csv", "id\n1\n")
            as_user(zone, ALICE, f"printf 'id\\n2\\n' >$L/alice{number}.csv")
            then()
    assert sorted(zone.column("id")) == ["1", "1", "2", "2"]
    eventually(lambda: as_user(zone, BOB, "cat $L/readable.tmp", status=None).returncode == 0)
    eventually(lambda: len(os.listdir(f"/proc/{zone.daemon.pid}/fd")) < 20, "the holder to let go of them")


def test_a_bit_that_is_set_while_another_user_has_the_file_open_goes_with_the_next_write(shared):
    zone = shared.mount(ignore="*")
    with (zone.dir / "f").open("wb") as file:
        (zone.dir / "f").chmod(0o6777)
        zone.sh(f"echo >&{file.fileno()}", user=BOB, pass_fds=[file.fileno()])
    assert owner_and_mode(zone.underneath / "f")[2] == 0o777


@pytest.mark.parametrize("passthrough", [True, False])
def test_a_write_takes_the_set_user_id_bit_away(shared, passthrough):
    zone = shared.mount(passthrough=passthrough)
    for number, change in enumerate(["echo >>", "echo >", ": >", "echo 1<>", "truncate -s1 ", "fallocate -l99 "]):
        zone.put(f"f{number}", "program").chmod(0o6777)
        as_user(zone, BOB, f"{change}$L/f{number}")
        assert owner_and_mode(zone.underneath / f"f{number}")[2] == 0o777, change


def test_links_to_the_outside_are_never_read_moved_or_deleted(shared):
    outside = shared.base / "outside"
    outside.mkdir(mode=0o700)
    (outside / "a.csv").write_text("id\nsecret\n")
    archive = shared.base / "archive"
    zone = shared.mount(table="default", trigger="manual", **move_to(archive))
    as_user(
        zone,
        ALICE,
        f"""set -e; cd $L; ln -s {outside}/a.csv link.csv; ln -s {outside} folder
        mkdir d; printf 'id\\n1\\n' >d/a.csv; mv d moved; ln -s {outside} d
        printf 'id\\n2\\n' >b.csv; ln -sf {outside}/a.csv b.csv""",
    )
    assert "Permission denied" in as_user(zone, ALICE, "cat $L/link.csv", status=1).stderr
    zone.wait()
    zone.restart().wait()
    assert sorted(zone.column("id")) == ["1", "2"]
    assert (outside / "a.csv").read_text() == "id\nsecret\n"
    assert sorted(path.read_text() for path in archive.rglob("*.csv")) == ["id\n1\n", "id\n2\n"]


def test_a_folder_swapped_for_a_link_underneath_leads_nowhere(shared):
    zone = shared.mount()
    (zone.base / "outside").mkdir(mode=0o700)
    (zone.base / "outside/f").write_text("secret")
    zone.put("d/f", "mine")
    folder = os.open(zone.dir / "d", os.O_PATH)
    (zone.underneath / "d").rename(zone.underneath / "away")
    (zone.underneath / "d").symlink_to(zone.base / "outside")
    for name, flags in (("f", os.O_RDONLY), ("new", os.O_CREAT | os.O_WRONLY)):
        with pytest.raises(OSError, match="Stale"):
            os.open(name, flags, dir_fd=folder)
    os.close(folder)
    assert os.listdir(zone.base / "outside") == ["f"]


def test_landfs_s_own_folders_are_out_of_reach(zone):
    zone.mount(trigger="manual").put("a.csv", "id\n1\n")
    assert os.listdir(zone.dir) == ["a.csv"]
    assert "No such file" in zone.sh("ls $L/.landfs", status=2).stderr
    for attempt in ("mkdir .landfs", "touch .landfs", "mv a.csv .landfs", "ln -s x .landfs", "ln a.csv .landfs"):
        assert "not permitted" in zone.sh(f"cd $L; {attempt}", status=None).stderr, attempt
    zone.put("d/.landfs", "an ordinary name below the top")
    zone.wait()
    assert owner_and_mode(zone.underneath / ".landfs")[2] == owner_and_mode(zone.state)[2] == 0o700
    assert "Permission denied" in as_user(zone, BOB, "ls bronze/default", status=2).stderr


def test_only_operators_read_the_state(shared):
    zone = shared.mount(operators="staff")
    zone.put("a.csv", "id\n1\n")
    zone.wait()
    assert "a.csv" in as_user(zone, ALICE, "cat $L/.state/files.csv; ls $L/.state/loaded", groups=["staff"]).stdout
    for attempt in ("cat files.csv", "ls", "stat loaded/a.csv", "stat loaded/other.csv"):
        assert "Permission denied" in as_user(zone, BOB, f"cd $L/.state && {attempt}", status=None).stderr, attempt


def test_a_producer_can_hold_a_job_but_not_stop_the_mount(shared):
    zone = shared.mount()
    shutil.copy(LANDFS, zone.base / "landfs")
    as_user(zone, ALICE, """./landfs run $L -- sh -c 'printf "id\\n1\\n" >$L/a.csv; exit 5'""", status=5)
    assert "only the user who mounted" in as_user(zone, ALICE, "./landfs restart $L", status=1).stderr
    as_user(zone, ALICE, "./landfs unmount $L", status=1)
    as_user(zone, ALICE, "./landfs unmount $L --force", status=1)
    zone.wait(status=3)
    assert zone.states("a.csv") == ["incomplete"]


def test_a_job_that_outlives_its_runner_holds_no_file_of_another_user(zone):
    run = f"""import fcntl, os, sys
os.setuid({ALICE})
fcntl.ioctl(os.open(sys.argv[1], os.O_RDONLY), 0x4200DB02, bytes(512))
if os.fork() == 0:
    os.read(0, 1)"""
    # clone3(2) can ask for a process id.
    succeed = """import ctypes, os, signal, struct, sys
pid = ctypes.c_int(int(sys.argv[1]))
arguments = struct.pack("10Q", 0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(pid), 1)
if ctypes.PyDLL(None).syscall(435, arguments, ctypes.c_size_t(len(arguments))) == 0:
    os.execlp("sh", "sh", "-c", '(printf "id\\n1\\n" >"$L"/a.csv) && :')
assert os.wait() == (pid.value, 0)"""
    (zone.base / "succeed.py").write_text(succeed)
    zone.mount()
    with subprocess.Popen([sys.executable, "-Sc", run, zone.dir], stdin=subprocess.PIPE) as runner:
        assert runner.wait(PATIENCE) == 0
        zone.sh(f"{sys.executable} -S succeed.py {runner.pid}")
        zone.wait()
        assert zone.column("id") == ["1"]


def in_namespace(zone, device_mode, script, status=0):
    """Runs a script as an ordinary user, in a mount namespace whose /dev/fuse is the test's own node, or absent."""
    shutil.copy(LANDFS, zone.base / "landfs")
    (zone.base / "script").write_text(script)
    device = f"mknod -m {device_mode} dev/fuse c 10 229" if device_mode else ":"
    return zone.sh(
        f"""chown -R nobody: .; mkdir dev
        timeout -s KILL 80 unshare --mount --pid --fork --kill-child --mount-proc sh -ec '
            mount -t tmpfs -o mode=755 dev dev; mknod -m 666 dev/null c 1 3; {device}; mount --bind dev /dev
            setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME="$PWD" bash -e script'""",
        status=status,
    )


def test_an_ordinary_user_can_mount(zone):
    done = in_namespace(
        zone,
        "666",
        """./landfs mount $L bronze -o settle=0
        printf 'id\\n1\\n' >$L/a.csv; install -m 444 $L/a.csv $L/b.csv
        sh -c 'exec >$L/killed.csv; printf "id\\n2\\n"; kill -9 $$' || true
        echo a >$L/write-only; chmod 200 $L/write-only; printf b >>$L/write-only; chmod 600 $L/write-only
        umask 222; exec 3>$L/c.csv; echo id >&3; kill -9 "$(pgrep -nx landfs -P "$(pgrep -ox landfs)")"; umask 22
        echo 1 >&3; ./landfs restart $L; exec 3>&-
        cat $L/write-only; ./landfs wait $L || [ $? = 3 ]; ls $L/.state/incomplete; ./landfs unmount $L""",
    )
    assert "a\nb" in done.stdout and "killed.csv\nUnmounted" in done.stdout
    assert zone.column("id") == ["1", "1", "1"]


@pytest.mark.parametrize(("mode", "advice"), [("600", "chmod 666 /dev/fuse"), (None, "modprobe fuse")])
def test_a_missing_or_forbidden_device_says_what_to_do(zone, mode, advice):
    assert advice in in_namespace(zone, mode, "./landfs mount $L bronze", status=1).stderr
