"""The recipes of docs/gateways.md and the examples for Kubernetes, each on a machine of its own made of namespaces."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from fixture_servers import SERVERS, unpacked
from harness import LANDFS, PATIENCE, ROOT, read_column

PAGE = (ROOT / "docs/gateways.md").read_text()
COMMON_START = re.search(r"^```sh\n(.*?)^```", PAGE, re.M | re.S)[1]
RECIPES = re.findall(r"^## (.*?)\n.*?^```sh\n(.*?)^```\n\n```text\n(.*?)^```", PAGE, re.M | re.S)

# The unpacked servers appear to be installed, and no change reaches the real system.
INSTALL_SERVERS = """
mkdir layers srv; mount -t tmpfs layers layers; mkdir layers/etc layers/work
mount -t overlay -o lowerdir=/etc:$SERVERS/etc,upperdir=$PWD/layers/etc,workdir=$PWD/layers/work etc /etc
mount -t overlay -o lowerdir=/usr:$SERVERS/usr usr /usr
mount --bind srv /srv
for folder in /run /var/lib /var/log /var/cache; do mount -t tmpfs -o mode=755 empty $folder; done
mkdir -p /run/sshd /run/vsftpd/empty /run/ganesha /run/samba /var/lib/nfs/ganesha /var/lib/samba/private /var/log/samba
mkdir -p /etc/ssh/sshd_config.d /etc/samba /etc/ganesha
cp /usr/share/openssh/sshd_config /etc/ssh/; echo '[global]' >/etc/samba/smb.conf
printf 'UserKnownHostsFile /dev/null\\n' >/etc/ssh/ssh_config
systemctl() {
    case $2 in
    ssh) id sshd || useradd --system sshd; ssh-keygen -A; /usr/sbin/sshd; port=22 ;;
    vsftpd) vsftpd & port=21 ;;
    smbd) smbd; port=445 ;;
    nfs-ganesha) ganesha.nfsd -F -L STDERR -N NIV_WARN -f /etc/ganesha/ganesha.conf & port=2049 ;;
    esac >&2
    until (: </dev/tcp/127.0.0.1/$port) 2>/dev/null; do sleep 0.05; done
}
"""


def on_a_machine(folder, script):
    """It has only a loopback network, and all of its processes and mounts end with the script."""
    path = f"{Path(LANDFS).parent}:{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"
    done = subprocess.run(
        ["unshare", "--mount", "--net", "--pid", "--kill-child", "--mount-proc", "bash", "-euc"]
        + [f"ip link set lo up\n{script}"],
        cwd=folder,
        env={**os.environ, "PATH": path, "SERVERS": str(SERVERS)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_recipe_is_found():
    assert len(RECIPES) == PAGE.count("\n## ") > 0


@pytest.mark.parametrize(("script", "printed"), [pytest.param(*recipe[1:], id=recipe[0]) for recipe in RECIPES])
def test_a_recipe_prints_what_the_manual_says(tmp_path, script, printed):
    for program in ("ganesha.nfsd", "smbpasswd"):
        unpacked(f"usr/bin/{program}")
    assert on_a_machine(tmp_path, INSTALL_SERVERS + COMMON_START + script) == printed


def example(name, base):
    """The pod, and as shell text its landfs container's command and probe, with its volumes under `base`."""
    pod = yaml.safe_load((ROOT / f"packaging/example.{name}.yaml").read_text())["spec"]["template"]["spec"]
    container = pod.get("initContainers", pod["containers"])[0]
    command = shlex.join(container.get("command", ["landfs"]) + container["args"])
    for theirs, ours in {"/data": base, "s3://lake": base, "workerUser=landfs": "workerUser=nobody"}.items():
        command = command.replace(theirs, str(ours))
    probe = container.get("startupProbe", container.get("livenessProbe"))["httpGet"]
    url = f"http://127.0.0.1:{probe['port']}{probe['path']}"
    return pod, command, f"until curl -fs --noproxy '*' {url}; do kill -0 $!; sleep 0.05; done"


def test_the_example_that_watches_needs_no_privileges(zone):
    pod, command, probe = example("watch", zone.base)
    user = pod["securityContext"]["runAsUser"]
    on_a_machine(
        zone.base,
        f"""mkdir bin; cp {LANDFS} bin; chown -R {user} .; export PATH=$PWD/bin:$PATH LANDFS_STATE_HOME=$PWD/state
        setpriv --reuid={user} --regid={user} --clear-groups --no-new-privs {command} &
        {probe}; printf 'id\\n1\\n' >landing/a.csv
        until landfs show bronze/orders; do sleep 0.1; done; kill $!; wait $!""",
    )
    assert read_column(zone.bronze / "orders", "id") == ["1"]


def test_the_sidecars_mount_reaches_a_producer_in_another_container(zone):
    pod, command, probe = example("mount", zone.base)
    modes = {"Bidirectional": "shared", "HostToContainer": "slave"}
    sidecar, producer = (
        f"unshare --mount --propagation {modes[pod[kind][0]['volumeMounts'][0]['mountPropagation']]}"
        for kind in ("initContainers", "containers")
    )
    assert pod["shareProcessNamespace"]
    (zone.base / "produce").write_text("""until [ -e go ]; do sleep 0.05; done; cd landing/in; mkdir orders
        printf 'id\\n1\\n' >orders/a.csv; exec >orders/b.csv; printf 'id\\n2\\n'; kill -9 $$""")
    printed = on_a_machine(
        zone.base,
        f"""mount --bind landing landing; mount --make-shared landing; install -d -o nobody bronze
        {producer} sh produce & producer=$!
        {sidecar} {command} &
        {probe}; touch go; wait $producer || landfs wait landing/in || :; kill $!; wait $!""",
    )
    assert read_column(zone.bronze / "orders", "id") == ["1"] and "SIGKILL" in printed
