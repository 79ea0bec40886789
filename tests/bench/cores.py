"""What limits a load on many cores: the time in which its threads are not reading, as strace shows it."""

import re
import shutil
import subprocess

import loading
from measure import LANDFS, Result, milliseconds

MANY = 16


def phases(bench, case):
    """Seconds of a load on two threads, and of the part of it in which both were at work."""
    folder, _ = bench.input(case.fill)
    shutil.rmtree(folder / ".landfs", ignore_errors=True)
    out = bench.fresh("out")
    flags = [f"-o{option}" for option in ("threads=2", "maintenance=off", "settle=0", *case.options)]
    trace = ["strace", "-f", "--seccomp-bpf", "-ttt", "-etrace=clone3,execve,exit,exit_group", "-o", out / "trace"]
    load = [LANDFS, "load", folder, out / "table", "--state", out / "state", *flags]
    subprocess.run([*trace, *load], check=True, capture_output=True)
    calls = [line.split(None, 2) for line in (out / "trace").read_text().splitlines()]
    # A worker starts a thread for the batch, and that starts the second reader.
    depths, started, shared = {}, {}, 0
    for thread, time, call in calls:
        if call.startswith("execve(") and '"worker"' in call:
            depths[thread] = 0
        elif "clone3" in call and thread in depths and (child := re.search(r"= (\d+)$", call)):
            depths[child[1]], started[child[1]] = depths[thread] + 1, float(time)
        elif call.startswith("exit(") and depths.get(thread) == 2:
            shared += float(time) - started[thread]
    assert shared, "no second thread was seen"
    return float(calls[-1][1]) - float(calls[0][1]), shared


def serial_shares(bench, wanted):
    for case in loading.headline_cases():
        if wanted(name := f"Serial share, {case.name}"):
            total, shared = min(phases(bench, case) for _ in range(1 + bench.repeats))
            serial, parallel = total - shared, 2 * shared
            speed_up = (serial + parallel) / (serial + parallel / MANY)
            note = f"{milliseconds(serial)}, which allows {MANY} cores {speed_up:.1f} times the speed of one"
            yield Result(name, f"{serial / (serial + parallel):.0%}", note=note)
