"""What the tests of deliveries, clean-up and recovery share."""

import contextlib
import shutil
import subprocess

from deltalake import DeltaTable
from harness import LANDFS, PATIENCE, flags, landfs

DELETE = {"cleanSource": "delete", "cleanSource.retentionDuration": 0}


def move_to(archive):
    return {**DELETE, "cleanSource": "move", "cleanSource.moveDestination": archive}


def csv(*ids):
    return "id\n" + "".join(f"{n}\n" for n in ids)


def ids(place, *table):
    return sorted(int(n) for n in place.column("id", *table))


def states(place):
    """The state of each path's latest delivery."""
    return {entry["path"]: entry["ingestion_state"] for entry in place.files()}


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def version(table):
    return DeltaTable(str(table)).version()


def visible(directory):
    """The files below a directory, without landfs's own."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return sorted(str(path) for path in paths if path.parts[0] != ".landfs")


def verb(source, name, *args, status=0):
    return landfs(name, *args, "--state", source.state, status=status)


def lose_ledger(place):
    shutil.rmtree(place.state)


@contextlib.contextmanager
def running_load(source, *args, **options):
    """`landfs load` in the background. It is interrupted at the end if it still runs."""
    command = [LANDFS, "load", source.dir, source.table, "--state", source.state, *args]
    with subprocess.Popen([*map(str, command), *flags({"settle": 0, **options})]) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait(PATIENCE)
