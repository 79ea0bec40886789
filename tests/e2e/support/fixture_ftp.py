"""A real FTP server on loopback."""

import os
import shutil
import socket
import subprocess
import sys

import pytest
from harness import PATIENCE, eventually

NOBODY = 65534


@pytest.fixture
def ftp(zone, port):
    """The URL of vsftpd, whose top folder is `zone.base`. It runs as nobody, who may write into the mount."""
    program = shutil.which("vsftpd", path=f"{sys.prefix}/bin:{os.environ['PATH']}")
    assert program, "vsftpd is missing; run `make setup test`"
    on = "listen run_as_launching_user anonymous_enable write_enable anon_upload_enable anon_other_write_enable"
    off = "seccomp_sandbox isolate isolate_network port_enable background"
    settings = [f"{name}=YES" for name in on.split()] + [f"{name}=NO" for name in off.split()]
    settings += ["listen_address=127.0.0.1", f"listen_port={port}", f"anon_root={zone.base}", "ftp_username=nobody"]
    config = zone.base / "vsftpd.conf"
    config.write_text("\n".join(settings) + "\n")
    os.chown(config, NOBODY, NOBODY)
    zone.dir.chmod(0o777)
    copy = shutil.copy(program, zone.base)  # nobody may not reach the project

    def answers():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0 and client.recv(1024)

    with subprocess.Popen([copy, config], user=NOBODY, group=NOBODY, extra_groups=[], cwd=zone.base) as server:
        try:
            greeting = eventually(lambda: b"it ended" if server.poll() is not None else answers(), "vsftpd")
            assert greeting.startswith(b"220"), greeting
            yield f"ftp://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.wait(PATIENCE)
