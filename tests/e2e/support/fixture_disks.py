"""Small filesystems of their own, to fill up, move files across or cut the power of."""

import contextlib
import fcntl
import os
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PATIENCE, eventually


class Disk:
    def __init__(self, path, size):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.make(size)

    def make(self, size):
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


class FuseDisk(Disk):
    """Like a network share, it has no birth times and no id of its own."""

    def make(self, size):
        self.store = Disk(Path(tempfile.mkdtemp(prefix="landfs-")), size)
        self.attach()

    def attach(self):
        self.run("bindfs", self.store.path)

    def unmount(self):
        super().unmount()
        self.store.unmount()
        self.store.path.rmdir()


class Ext4Disk(Disk):
    """A journaling filesystem on a loop device."""

    inode_size = "256"

    @property
    def image(self):
        return self.path.with_suffix(".img")

    def make(self, size):
        subprocess.run(
            ["mkfs.ext4", "-q", "-b", "4096", "-I", self.inode_size, self.image, size], check=True, capture_output=True
        )
        self.attach()

    def attach(self):
        """On a new device each time: some other mount namespace may still hold the filesystem that was shut down."""
        device = subprocess.check_output(["losetup", "--find", "--show", self.image], text=True).strip()
        try:
            self.run("mount", device)
        finally:
            subprocess.run(["losetup", "--detach", device], check=True)  # takes effect once it is unmounted

    def cut_power(self):
        """Nothing more reaches the device: neither cached data nor the journal's open transaction."""
        shut_down, without_flush = 0x8004587D, 2
        root = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.ioctl(root, shut_down, struct.pack("I", without_flush))
        finally:
            os.close(root)

    def power_on(self):
        eventually(lambda: subprocess.run(["umount", "-q", self.path], timeout=PATIENCE).returncode == 0, "umount")
        self.attach()


class BirthlessDisk(Ext4Disk):
    """As on most NFS shares, files have no birth times, and a new one takes the inode of one just deleted."""

    inode_size = "128"


class BtrfsDisk(Ext4Disk):
    """After a snapshot, even an overwrite needs space."""

    def make(self, size):
        subprocess.run(["truncate", "--size", size, self.image], check=True)
        subprocess.run(["mkfs.btrfs", "--quiet", self.image], check=True, capture_output=True)
        self.attach()

    def snapshot(self, name):
        subprocess.run(["btrfs", "--quiet", "subvolume", "snapshot", self.path, self.path / name], check=True)


@pytest.fixture
def make_disk():
    """Name it before `zone`, so that the zone is unmounted first."""
    with contextlib.ExitStack() as cleanup:

        def make(path, size="8m", kind=Disk):
            disk = kind(path, size)
            cleanup.callback(disk.unmount)
            return disk

        yield make
