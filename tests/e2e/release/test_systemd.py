"""The package and its unit under real systemd, in a new Debian root with namespaces of its own. `make soak` builds the
package first."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from fixture_mount import children_of
from harness import PATIENCE, ROOT, eventually, read_column

# In one process, so that the root is made once.
pytestmark = [pytest.mark.soak(minutes=3), pytest.mark.timeout(1200), pytest.mark.xdist_group("systemd")]

# It gets no way to change the machine: its own devices, and read-only settings of the kernel.
BOOT = """cd "$0"; mount --bind . .; cd "$0"
    mount -t proc proc proc; mount --bind -o ro proc/sys proc/sys
    mount -t sysfs -o ro sys sys; mount -t cgroup2 cgroup sys/fs/cgroup
    mount -t tmpfs -o mode=755 dev dev; cp -a /dev/null /dev/zero /dev/urandom /dev/random /dev/fuse dev
    pivot_root . mnt; umount --lazy mnt; mount --make-rshared /
    exec env -i container=test setpriv --bounding-set=-sys_module,-sys_time,-sys_rawio /lib/systemd/systemd"""
NAMESPACES = ["--cgroup", "--mount", "--pid", "--uts", "--ipc", "--net"]

# From inside the mount: a log that stays open, and a new file for each of its lines.
PRODUCER = """cd /srv/landing; mkdir log files; exec 3>>log/app.jsonl; echo
    for ((n = 0; ; n++)); do
        [ ! -e /run/enough ] || break
        echo "{\\"id\\": $n}" >&3; echo "{\\"id\\": $n}" >next.tmp; mv next.tmp files/same.jsonl; sleep 0.02
    done
    echo $n"""


class Machine:
    def __init__(self, root, init):
        self.root, self.enter = root, ["nsenter", "--target", str(init), *NAMESPACES, "env", "-i"]
        self.enter += ["PATH=/usr/sbin:/usr/bin", "bash", "-ec"]

    def sh(self, script, status=0):
        done = subprocess.run([*self.enter, script], capture_output=True, text=True, timeout=PATIENCE)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout.strip()

    def unit(self, name):
        return self.sh(f"systemctl show landfs@main --value -p {name}")

    def keeper(self):
        return json.loads(self.sh("landfs status /srv/landing --json"))["pid"]

    def is_mounted(self):
        return "/srv/landing" in self.sh("cat /proc/mounts")

    def ids(self, table):
        return sorted(map(int, read_column(self.root / "srv/bronze" / table, "id")))

    def start_program(self, script):
        program = subprocess.Popen([*self.enter, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        program.stdout.readline()
        return program


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """With what the package says that it needs, fetched as this machine's apt would."""
    (package,) = ROOT.glob("build/landfs_*.deb")
    base = tmp_path_factory.mktemp("debian")
    needs = re.findall(
        r"(?:^|, )([^ ,\n]+)", subprocess.check_output(["dpkg-deb", "-f", package, "Depends"], text=True)
    )
    (base / "apt.conf").write_bytes(subprocess.check_output(["apt-config", "dump", "--no-empty", "Acquire"]))
    release = subprocess.check_output(["sh", "-c", ". /etc/os-release; printf $VERSION_CODENAME"], text=True)
    options = ["--quiet", "--variant=apt", f"--aptopt={base}/apt.conf", f"--include=systemd,{','.join(needs)}"]
    subprocess.run(["mmdebstrap", *options, release, base / "root"], check=True)
    (base / "root/landfs.deb").write_bytes(package.read_bytes())
    return base / "root"


@contextlib.contextmanager
def control_group():
    hierarchy = subprocess.check_output(["findmnt", "-nfo", "TARGET", "-t", "cgroup2"], text=True).strip()
    group = tempfile.mkdtemp(prefix="landfs-", dir=hierarchy)
    try:
        yield Path(group)
    finally:
        eventually(lambda: "populated 0" in Path(group, "cgroup.events").read_text())
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)


@pytest.fixture
def machine(root):
    """Set up as docs/installing.md says."""
    joining = 'echo $$ >"$0"/cgroup.procs; exec "$@"'
    boot = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--propagation", "private", "sh", "-ec", BOOT, root]
    with control_group() as group, subprocess.Popen(["sh", "-ec", joining, group, *boot]) as outside:
        try:
            (init,) = eventually(lambda: children_of(outside.pid))
            eventually(lambda: Path(f"/proc/{init}/comm").read_text() == "systemd\n")
            machine = Machine(root, init)
            eventually(lambda: machine.sh("systemctl is-system-running", status=None) in ("running", "degraded"))
            machine.sh("""dpkg --purge landfs; rm -rf /srv/* /var/lib/landfs; dpkg --install /landfs.deb
                install -D -m 600 /usr/share/doc/landfs/examples/example.env /etc/landfs/main.env
                install -m 600 /usr/share/doc/landfs/examples/example.conf /etc/landfs/main.conf
                install -d -o landfs -g landfs -m 770 /srv/bronze; mkdir /srv/landing
                systemctl start landfs@main""")
            yield machine
            print(machine.sh("journalctl --boot --unit landfs@main --no-pager"))
        finally:
            outside.kill()


def test_a_producer_notices_no_restart_upgrade_or_crash(machine):
    events = {
        "systemctl restart landfs@main": "a new holder",
        "dpkg --install /landfs.deb": "the same holder",
        "landfs restart /srv/landing": "the same holder",
        "kill -KILL {keeper}; stat -f /srv/landing": "the same holder",
    }
    with machine.start_program(PRODUCER) as producer:
        try:
            for event in [*events] * 3:
                holder, keeper = machine.unit("MainPID"), machine.keeper()
                machine.sh(event.format(keeper=keeper))
                assert eventually(machine.keeper) != keeper
                assert (machine.unit("MainPID") == holder) == (events[event] == "the same holder")
                machine.sh(f"[ /proc/{machine.keeper()}/exe -ef /usr/bin/landfs ]; systemctl reload landfs@main")
        finally:
            machine.sh("touch /run/enough")
        count = int(producer.communicate(timeout=PATIENCE)[0])
    assert producer.returncode == 0 and count > len(events)
    machine.sh("landfs wait /srv/landing; landfs status /srv/landing --check")
    assert machine.ids("log") == machine.ids("files") == list(range(count))
    assert (machine.unit("ActiveState"), machine.unit("NRestarts")) == ("active", "0")


def test_a_stopped_unit_serves_those_inside_and_can_start_again_at_once(machine):
    script = "cd /srv/landing; echo; read; printf 'id\\n1\\n' >a.csv"
    with machine.start_program(script) as insider:
        machine.sh("systemctl stop landfs@main")
        assert not machine.is_mounted() and machine.unit("Result") == "success"
        machine.sh("systemctl start landfs@main")
        insider.communicate(b"\n", timeout=PATIENCE)
    assert insider.returncode == 0
    machine.sh("systemctl restart landfs@main; landfs wait /srv/landing")
    assert machine.ids("default") == [1]


def test_the_mount_comes_back_after_its_holder_is_killed(machine):
    machine.sh(f"kill -KILL {machine.unit('MainPID')}")
    eventually(lambda: (machine.unit("NRestarts"), machine.unit("ActiveState")) == ("1", "active"))
    machine.sh("printf 'id\\n1\\n' >/srv/landing/a.csv; landfs wait /srv/landing")
    assert machine.ids("default") == [1]


def test_a_restart_with_a_bad_setting_gives_the_plain_directory_back(machine):
    machine.sh("echo 'tabel = x' >/etc/landfs/main.conf; systemctl restart landfs@main", status=1)
    eventually(lambda: not machine.is_mounted())
    machine.sh("touch /srv/landing/a.csv; : >/etc/landfs/main.conf; systemctl start landfs@main")
    assert machine.is_mounted()


def test_removing_the_package_stops_the_unit(machine):
    machine.sh("dpkg --remove landfs")
    assert not machine.is_mounted()
