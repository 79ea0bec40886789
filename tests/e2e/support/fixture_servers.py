"""Real servers on loopback. None is installed: `make setup test` unpacks their packages."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import eventually

SERVERS = Path(sys.prefix) / "opt/servers"
IN_PRIVATE = ["unshare", "--mount", "--propagation", "private", "sh", "-ec"]  # a script with mounts of its own


def unpacked(pattern):
    found = next(SERVERS.glob(pattern), None)
    assert found, f"{SERVERS}/{pattern} is missing; run `make setup test`"
    return found


@pytest.fixture
def port():
    """Stays bound, so the kernel gives it to nobody else. A server with SO_REUSEADDR can still listen on it."""
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@contextlib.contextmanager
def serving(command, port, **kwargs):
    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, **kwargs) as server:
        try:
            eventually(lambda: server.poll() is not None or listens(), "the server")
            assert server.poll() is None
            yield server
        finally:
            server.terminate()
