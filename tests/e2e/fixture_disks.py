"""Small filesystems of their own, to fill up, freeze or move files across."""

import contextlib
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE


class Disk:
    def __init__(self, path, size):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.run("mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs")

    def run(self, *command):
        subprocess.run([*command, self.path], check=True, timeout=PATIENCE)

    def remount(self, options):
        self.run("mount", "-o", f"remount,{options}")

    def fill(self):
        """Takes all the space that is left, until `free`."""
        with contextlib.suppress(OSError), (self.path / ".filler").open("ab", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass

    def free(self):
        (self.path / ".filler").unlink()

    def unmount(self):
        if self.path.is_mount():
            self.run("umount", "--lazy")


@pytest.fixture
def make_disk():
    """Name it before `zone`, so that the zone is unmounted first."""
    with contextlib.ExitStack() as cleanup:

        def make(path, size="8m"):
            disk = Disk(path, size)
            cleanup.callback(disk.unmount)
            return disk

        yield make
