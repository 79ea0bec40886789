"""Peak memory of `landfs load` on two threads: the high-water marks of the keeper and the worker, added up."""

import contextlib
import shutil
import subprocess
import time
from pathlib import Path

import inputs
from loading import TYPED, written
from measure import LANDFS, Result

LIMIT_MIB = 128


def note_peaks(pid, peaks):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peaks[pid] = int(line.split()[1]) / 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                note_peaks(child, peaks)


def run_for_peak(command):
    """The peaks of a load's processes added up, in MiB."""
    peaks = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as load:
        while load.poll() is None:
            note_peaks(load.pid, peaks)
            time.sleep(0.002)
    assert load.returncode == 0 and len(peaks) > 1, peaks
    return sum(peaks.values())


def peak_of_load(bench, name, fill, megabytes, options):
    folder, rows = bench.input(fill, megabytes)
    shutil.rmtree(folder / ".landfs", ignore_errors=True)
    out = bench.fresh("out")
    flags = [f"-o{option}" for option in ("threads=2", "maintenance=off", *options)]
    total = run_for_peak([LANDFS, "load", folder, out / "table", "--state", out / "state", *flags])
    assert written(out)[0] == rows, name
    missed = " (missed)" if total > LIMIT_MIB else ""
    return Result(name, f"{total:.0f} MiB", note=f"at most {LIMIT_MIB} MiB{missed}")


def peaks(bench, wanted):
    for kind, fill, options in [
        ("CSV, typed", inputs.repeated_csv, TYPED),
        ("CSV, strings", inputs.repeated_csv, ()),
        ("JSON, typed", inputs.repeated_json, TYPED),
    ]:
        for megabytes in bench.megabytes, 10 * bench.megabytes:
            name = f"Peak memory, {kind}, one file of {megabytes:,.0f} MB"
            if wanted(name):
                yield peak_of_load(bench, name, fill, megabytes, options)
    name = f"Peak memory, a backlog of {int(bench.megabytes * 1250):,} files"
    if wanted(name):
        yield peak_of_load(bench, name, inputs.backlog_csv, bench.megabytes, ())
