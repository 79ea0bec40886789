"""`load --watch` on a directory of many files that have loaded: how soon it loads one more, and what idling costs."""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import inputs
from measure import LANDFS, Result, milliseconds
from mount import IDLE_SECONDS, SWITCHES, family, total_of
from scale import HAND_OVERS, PAST_TRIGGER, Zone


def processor_seconds(processes):
    fields = [(process / "stat").read_text().rsplit(")", 1)[1].split() for process in processes]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def watching(bench, wanted):
    if not wanted("load --watch"):
        return
    zone = Zone(bench.fresh("zone"))
    files = inputs.backlog_csv(zone.orders, bench.megabytes)
    command = [LANDFS, "load", zone.landing, zone.bronze, "--state", zone.state, "-osettle=0"]
    subprocess.run(command, check=True, capture_output=True)
    with subprocess.Popen([*command, "--watch"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as load:
        try:
            zone.hand_over(1)
            zone.run("wait")
            taken = [zone.hand_over(PAST_TRIGGER) for _ in range(HAND_OVERS)]
            time.sleep(2 * IDLE_SECONDS)  # for maintenance, and for spare workers to retire
            processes = family(load.pid)
            threads = [path for process in processes for path in Path(process).glob("task/*/status")]
            before = processor_seconds(processes), total_of(threads, *SWITCHES)
            time.sleep(IDLE_SECONDS)
            used, wake_ups = processor_seconds(processes) - before[0], total_of(threads, *SWITCHES) - before[1]
        finally:
            load.terminate()
    note = f"with settle=0, beside {files:,} files; median of {HAND_OVERS}, the worst {milliseconds(max(taken))}"
    yield Result("`load --watch`: rename to commit", milliseconds(statistics.median(taken)), note=note)
    yield Result("`load --watch`: idle", f"{milliseconds(used)}, {wake_ups} wake-ups in {IDLE_SECONDS} s")
    shutil.rmtree(zone.landing)
