"""What every benchmark shares: the program under test, cached inputs, timing and the shape of a result."""

import contextlib
import os
import shutil
import subprocess
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path

LANDFS = str(Path(os.environ.get("LANDFS", "build/landfs")).resolve())
RELEASE = "198ba0d"


@dataclass
class Bench:
    scratch: Path
    megabytes: float
    repeats: int
    faults: list = field(default_factory=list)

    @contextlib.contextmanager
    def noting_faults(self, name):
        """One measurement that fails must not cost an hour of others."""
        try:
            yield
        except Exception:
            traceback.print_exc()
            self.faults.append(name)

    def input(self, fill, megabytes=None):
        """The folder that `fill` makes, kept from run to run, and its row count."""
        megabytes = megabytes or self.megabytes
        folder = self.scratch / "inputs" / f"{fill.__name__}-{megabytes:g}"
        count = folder.with_name(folder.name + ".rows")
        if not count.exists():
            count.write_text(str(fill(emptied(folder), megabytes)))
            os.sync()
        return folder, int(count.read_text())

    def fresh(self, name):
        return emptied(self.scratch / name)


@dataclass
class Result:
    """One line of the report. `ratio` is landfs against the fastest peer, where higher is better."""

    name: str
    landfs: str
    peers: dict = field(default_factory=dict)
    ratio: float | None = None
    target: float | None = None
    note: str = ""


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def compiled(bench, name, *libraries):
    """The program built from this folder's NAME.c."""
    program = bench.scratch / name
    subprocess.run(["cc", "-O2", Path(__file__).with_name(f"{name}.c"), "-o", program, *libraries], check=True)
    return program


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def released(bench):
    """The first release, built from the project's history."""
    folder = bench.scratch / f"release-{RELEASE}"
    if not (folder / "build/landfs").exists():
        sources = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[2])
        subprocess.run(["tar", "-x"], cwd=emptied(folder), input=sources, check=True)
        make = ["make", "-s", "WARNINGS=", "build/landfs"]
        subprocess.run(make, cwd=folder, env={"PATH": os.environ["PATH"]}, check=True, stdout=subprocess.DEVNULL)
    return folder / "build/landfs"


def milliseconds(elapsed):
    return f"{elapsed * 1000:,.1f} ms"


def landfs(*args, options=(), program=LANDFS):
    flags = [arg for option in options for arg in ("-o", option)]
    done = subprocess.run([program, *map(str, args), *flags], capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, f"landfs {args[0]}: exit {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout
