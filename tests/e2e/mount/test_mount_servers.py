"""Real servers in front of a mount, on loopback."""

import contextlib
import http.client
import os
import subprocess
from pathlib import Path

import pytest
from fixture_servers import IN_PRIVATE, SERVERS, serving, unpacked
from harness import PATIENCE, eventually, landfs


@pytest.mark.parametrize("passthrough", [True, False])
def test_nginx_logs_every_request_once_across_restarts_and_crashes(zone, port, passthrough):
    zone.mount(tail="100ms", passthrough=passthrough)
    temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (zone.base / "nginx.conf").write_text(f"""daemon off; pid nginx.pid; events {{}}
        http {{ {temporary} log_format json escape=json '{{"id": $arg_id}}'; access_log {zone.dir}/access.jsonl json;
                server {{ listen 127.0.0.1:{port}; return 204; }} }}""")
    with serving([unpacked("usr/sbin/nginx"), "-p", zone.base, "-c", "nginx.conf", "-e", "errors"], port):
        for number in range(60):
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as client:
                client.request("GET", f"/?id={number}")
                assert client.getresponse().status == 204
            if number % 20 == 5:
                landfs("restart", zone.dir)
            if number % 20 == 15:
                zone.kill_keeper()
        eventually(lambda: len(zone.rows()) >= 60, "the last line, while nginx runs")
    zone.wait()
    assert sorted(map(int, zone.column("id"))) == list(range(60))
    assert (zone.base / "errors").read_text() == ""


def test_a_chrooted_sftp_session_outlasts_restarts_and_crashes(zone, port):
    zone.mount()
    zone.sh(f"""set -e; mkdir -p $L/acme/in; chown 60001 $L/acme/in; printf 'id\\n1\\n' >a.csv
        for key in host client; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        {{ echo 'sshd:x:60000:60000::/:/bin/false'; echo 'acme:x:60001:60001::/:/bin/sh'; cat /etc/passwd; }} >passwd
        cp {unpacked("usr/sbin/sshd")} .""")
    # sshd insists that root alone can write to every folder above the chroot, so it sees the zone at /run/zone.
    (zone.base / "sshd_config").write_text(f"""ListenAddress 127.0.0.1:{port}
        HostKey {zone.base}/host
        AuthorizedKeysFile {zone.base}/client.pub
        StrictModes no
        PidFile none
        ChrootDirectory /run/zone/acme
        Subsystem sftp internal-sftp\n""")
    script = f"""mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd /run/zone; mount --bind {zone.dir} /run/zone
        mount --bind passwd /etc/passwd; exec {zone.base}/sshd -D -e -f sshd_config"""
    options = ["-F", "none", "-i", "client", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"]
    with (
        serving([*IN_PRIVATE, script], port, cwd=zone.base),
        subprocess.Popen(
            ["sftp", *options, "-b", "-", "-P", str(port), "acme@127.0.0.1"], cwd=zone.base, stdin=subprocess.PIPE
        ) as session,
    ):
        for number, replace in enumerate([lambda: landfs("restart", zone.dir), zone.kill_keeper, zone.wait], 1):
            session.stdin.write(b"put a.csv in/%d.csv\n" % number)
            session.stdin.flush()
            eventually(lambda n=number: session.poll() is not None or len(zone.rows("acme")) == n, "the upload")
            replace()
    assert session.returncode == 0
    assert [file["ingestion_state"] for file in zone.files()] == ["loaded"] * 3


def test_samba_keeps_acls_and_streams_in_attributes_and_can_rename_and_delete(zone, port):
    zone.dir.chmod(0o777)
    zone.mount()
    modules = unpacked("usr/lib/*/samba/vfs").parent
    folders = ("private dir", "lock directory", "state directory", "cache directory", "pid directory", "ncalrpc dir")
    (zone.base / "samba").mkdir()
    (zone.base / "smb.conf").write_text(
        "[global]\n"
        + "".join(f"{name} = {zone.base}/samba\n" for name in folders)
        + f"""interfaces = 127.0.0.1
        bind interfaces only = yes
        smb ports = {port}
        disable netbios = yes
        load printers = no
        map to guest = bad user
        [landing]
        path = {zone.dir}
        guest ok = yes
        read only = no
        vfs objects = acl_xattr streams_xattr\n"""
    )
    (zone.base / "a.csv").write_text("id\n1\n")

    def client(commands):
        done = zone.sh(f"smbclient -s smb.conf -N -p {port} //127.0.0.1/landing -c '{commands}'")
        assert "NT_STATUS" not in done.stdout + done.stderr

    # It looks for its modules only among the system's, so it alone sees the two folders as one.
    system = Path("/", modules.relative_to(SERVERS))
    script = f"""mount -t overlay -o lowerdir={modules}:{system} modules {system}
        exec {unpacked("usr/sbin/smbd")} -F --debug-stdout -s {zone.base}/smb.conf -l {zone.base}"""
    with serving([*IN_PRIVATE, script], port):
        client("put a.csv a.tmp; put a.csv a.tmp:note; put a.csv b.tmp")
        zone.kill_keeper()
        client("rename a.tmp a.csv; del b.tmp; get a.csv:note note")
    zone.wait()
    assert os.listdir(zone.dir) == ["a.csv"] and zone.column("id") == ["1"]
    assert (zone.base / "note").read_text() == "id\n1\n"
    assert {"security.NTACL", "user.DosStream.note:$DATA"} <= set(os.listxattr(zone.underneath / "a.csv"))
