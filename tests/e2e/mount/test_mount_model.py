"""Random producers against a mount, and against a plain directory with a model of what must load."""

import contextlib
import os
import random
import signal
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass, field

import pytest

HEADER = "id\n"
REAL, IGNORED = ["a.csv", "b.csv", "c.csv", "d/a.csv", "d/e.csv"], ["a.tmp", "d/.a.csv"]


@dataclass(eq=False)
class File:
    text: str = ""
    delivered: str = ""  # the latest version that is owed to the table
    suspect: bool = False
    moved: bool = False
    descriptors: list = field(default_factory=list)


class World:
    """Each step acts on both directories and on the model. With no settle time, every closed version is owed."""

    def __init__(self, zone, rng):
        self.zone, self.rng, self.plain = zone, rng, zone.base / "plain"
        self.names, self.open, self.expected, self.count = {}, [], Counter(), 0
        for base in (zone.dir, self.plain):
            (base / "d").mkdir(parents=True)

    def both(self, name):
        print(name, end=" ")
        return [self.zone.dir / name, self.plain / name]

    def names_of(self, file):
        return [name for name, other in self.names.items() if other is file]

    def pick(self, wanted=lambda file: True):
        return self.rng.choice([name for name, file in self.names.items() if wanted(file)] or [None])

    def offer(self, file):
        if file.suspect or file.descriptors or not set(self.names_of(file)) & set(REAL):
            return
        new = file.text.removeprefix(file.delivered).removeprefix(HEADER)
        self.expected.update(new.split())
        file.delivered = file.text

    def more_text(self, file):
        first, self.count = self.count, self.count + self.rng.choice([1, 2, 700])
        start = HEADER if not file.text else "" if file.text.endswith("\n") else "-resumed\n"
        return start + "".join(f"r{number}\n" for number in range(first, self.count))

    def begin(self, name, flags):
        file = self.names.setdefault(name, File())
        file.descriptors = [os.open(path, os.O_WRONLY | os.O_CREAT | flags) for path in self.both(name)]
        self.open.append(file)
        file.suspect = False
        return file

    def fill(self, file):
        text = self.more_text(file)
        for fd in file.descriptors:
            os.pwrite(fd, text.encode(), len(file.text))
        file.text += text

    def finish(self, file):
        while file.descriptors:
            os.close(file.descriptors.pop())
        self.open.remove(file)
        self.offer(file)

    def idle_name(self):
        return self.rng.choice([n for n in REAL + IGNORED if n not in self.names or self.names[n] not in self.open])

    def create(self):
        if len(self.open) < 2:
            file = self.begin(self.idle_name(), os.O_TRUNC)
            file.text = ""
            self.fill(file)
            if self.rng.random() < 0.6:
                self.finish(file)

    def append(self):
        if len(self.open) < 2:
            file = self.begin(self.idle_name(), self.rng.choice([0, os.O_APPEND]))
            self.fill(file)
            if self.rng.random() < 0.6:
                self.finish(file)

    def write(self):
        if self.open:
            self.fill(self.rng.choice(self.open))

    def close(self):
        if self.open:
            self.finish(self.rng.choice(self.open))

    def truncate(self):
        if name := self.pick(lambda file: not file.descriptors and not file.suspect):
            file = self.names[name]
            # What a moved file keeps could also be what one of its names last loaded, and then either rule applies.
            lines = file.text.splitlines(keepends=True)
            file.text = "" if file.moved else "".join(lines[: self.rng.randrange(len(lines) + 1)])
            for path in self.both(name):
                os.truncate(path, len(file.text))
            self.offer(file)

    def kill(self):
        name = self.idle_name()
        file = self.names.setdefault(name, File())
        text = self.more_text(file)[:-1]
        for path in self.both(name):
            subprocess.run(["sh", "-c", 'exec >>"$0"; printf %s "$1"; kill -9 $$', path, text], timeout=60)
        file.text, file.suspect = file.text + text, True

    def rename(self):
        if old := self.pick():
            file = self.names[old]
            new = self.rng.choice(REAL if len(self.names_of(file)) > 1 else REAL + IGNORED)
            for source, target in zip(self.both(old), self.both(new), strict=True):
                source.rename(target)
            if self.names.get(new) is not file:
                self.names[new], file.moved = self.names.pop(old), True
                self.offer(file)

    def link(self):
        old, new = self.pick(), self.rng.choice(REAL)
        if old in REAL and new not in self.names and len(self.names_of(self.names[old])) == 1:
            for source, target in zip(self.both(old), self.both(new), strict=True):
                target.hardlink_to(source)
            self.names[new] = self.names[old]
            self.names[new].moved = True

    def delete(self):
        if name := self.pick():
            for path in self.both(name):
                path.unlink()
            del self.names[name]

    def annotate(self):
        if name := self.rng.choice([self.pick(), "d"]):
            attribute, value = f"user.{self.rng.randrange(3)}", self.rng.randbytes(self.rng.randrange(50))
            flags = self.rng.choice([None, 0, os.XATTR_CREATE, os.XATTR_REPLACE])
            self.alike(
                name,
                lambda p: os.removexattr(p, attribute) if flags is None else os.setxattr(p, attribute, value, flags),
            )

    def permit(self):
        if name := self.rng.choice([self.pick(), "d"]):
            tags = {"owner": 1, "user": 2, "group": 4, "mask": 16, "others": 32}
            entries = [struct.pack("<HHI", tag, self.rng.randrange(8), self.rng.randrange(3)) for tag in tags.values()]
            kind, mode = self.rng.choice(["access", "default", None]), self.rng.randrange(0o1000)
            acl = struct.pack("<I", 2) + b"".join(entries)
            self.alike(name, lambda p: os.setxattr(p, f"system.posix_acl_{kind}", acl) if kind else os.chmod(p, mode))

    def alike(self, name, change):
        def outcome(path):
            try:
                return change(path)
            except OSError as error:
                return error.errno

        mounted, plain = map(outcome, self.both(name))
        assert mounted == plain

    def crash_keeper(self):
        """The next steps meet it dying, or its successor starting."""
        if keeper := self.zone.keeper():
            with contextlib.suppress(ProcessLookupError):
                os.kill(keeper, signal.SIGKILL)

    def restart(self):
        while self.open:
            self.close()
        (self.zone.dir / ".state/README").read_text()  # an open comes after the releases that are on their way
        if self.rng.random() < 0.5:
            self.zone.kill()
        self.zone.restart()

    def story(self):
        return "rows are missing or extra:\n" + self.zone.verb("files", self.zone.dir, status=None).stdout

    def compare(self):
        def contents(base):
            return {str(path.relative_to(base)): path.read_text() for path in base.rglob("*") if path.is_file()}

        def permissions(base):
            return {
                str(path.relative_to(base)): (
                    path.stat().st_mode,
                    {n: os.getxattr(path, n) for n in os.listxattr(path)},
                )
                for path in base.rglob("*")
            }

        assert permissions(self.zone.dir) == permissions(self.plain)
        assert contents(self.zone.dir) == contents(self.plain) == {n: file.text for n, file in self.names.items()}
        self.zone.wait(status=(0, 3))
        found = Counter(self.zone.column("id") if self.expected else self.zone.rows())
        assert (sorted(self.expected - found)[:9], sorted(found - self.expected)[:9]) == ([], []), self.story()


WEIGHTS = dict(create=12, append=12, write=6, close=9, truncate=5, kill=4, rename=12, link=4, delete=6, restart=1)
WEIGHTS |= dict(annotate=6, permit=6, crash_keeper=4)


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(n, marks=pytest.mark.soak) for n in range(6, 200))])
def test_the_directory_and_the_table_agree_with_the_model(zone, seed):
    rng = random.Random(seed)
    zone.mount(table="default", onRewrite="add", trigger="manual" if seed % 2 else 0, passthrough=seed % 3 != 2)
    world = World(zone, rng)
    try:
        for _ in range(4):
            for step in rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=36):
                print(f"\n{step} at row {world.count}:", end=" ")
                getattr(world, step)()
            world.compare()
    finally:
        while world.open:
            world.close()
    world.compare()
