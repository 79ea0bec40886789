"""From a producer to the table: how soon, how many an hour, and whether a long history slows anything down."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path

from measure import Result, compiled, landfs, milliseconds, seconds
from mount import longest_pause

TIMEOUT = 600
DELIVERIES, COMMITS = 1_000_000, 10_000
CONTENT = "id,item\n" + "".join(f"{row},item {row}\n" for row in range(20))
WARM_UPS, HAND_OVERS = 20, 21
PAST_TRIGGER = 0.55
LONGEST_PAUSE = 0.25
WITHIN_ONE_AND_A_HALF = 0.67


class Zone:
    """A landing directory with its tables and its ledger."""

    def __init__(self, base):
        self.landing, self.bronze, self.state = base / "landing", base / "bronze", base / "state"
        self.orders = self.landing / "orders"
        self.orders.mkdir(parents=True, exist_ok=True)

    def run(self, verb, *args, options=()):
        return landfs(verb, self.landing, *args, "--state", self.state, options=options)

    @contextlib.contextmanager
    def mounted(self, *options):
        """Gives the seconds until it served."""
        start = time.perf_counter()
        self.run("mount", self.bronze, options=options)
        try:
            assert (self.landing / ".state").is_dir()
            yield time.perf_counter() - start
        finally:
            landfs("unmount", self.landing, "--force")

    def ledger(self, mode="ro"):
        return contextlib.closing(sqlite3.connect(f"{(self.state / 'ledger.db').as_uri()}?mode={mode}", uri=True))

    def loaded_files(self):
        with self.ledger() as ledger:
            return ledger.execute("SELECT total(files) FROM tally WHERE state = 4").fetchone()[0]

    def hand_over(self, idle, look_every=0.02):
        """Seconds from a rename until the ledger's commit time, which is taken once the commit is on disk."""
        name = f"{uuid.uuid4()}.csv"
        draft = self.orders / f".{name}"
        draft.write_text(CONTENT)
        time.sleep(idle)
        start = time.time()
        draft.rename(self.orders / name)
        query = "SELECT commit_time FROM delivery WHERE path = ? AND rows = 20"
        while time.time() < start + TIMEOUT:
            time.sleep(look_every)
            with self.ledger() as ledger:
                for (committed,) in ledger.execute(query, [f"orders/{name}"]):
                    return committed / 1e6 - start
        raise TimeoutError(f"{name} was not loaded")

    def produce(self, producer, files):
        """Seconds to write that many files of 4 KiB into a new folder."""
        folder = self.landing / "bulk" / uuid.uuid4().hex
        folder.mkdir(parents=True)
        command = [producer, folder, str(files), "1", "4096"]
        return seconds(lambda: subprocess.check_output(command))


def latency(bench):
    zone = Zone(bench.fresh("zone"))
    with zone.mounted():
        own = statistics.median([zone.hand_over(PAST_TRIGGER) for _ in range(1 + HAND_OVERS)][1:])
    command = [sys.executable, Path(__file__).with_name("spark_stream.py"), bench.fresh("zone"), CONTENT]
    printed = subprocess.check_output([*command, str(WARM_UPS + HAND_OVERS)], text=True, timeout=TIMEOUT)
    spark = statistics.median(map(float, printed.split()[WARM_UPS:]))
    note = f"median of {HAND_OVERS}; Spark is warm, and syncs nothing"
    return Result("Rename to commit", milliseconds(own), {"Spark": milliseconds(spark)}, spark / own, 10, note)


def sustained(bench):
    files = 30_000
    producer, zone = compiled(bench, "producer"), Zone(bench.fresh("zone"))
    with zone.mounted():
        elapsed = zone.produce(producer, files) + seconds(lambda: zone.run("wait"))
        assert zone.loaded_files() == files
    note = f"{files:,} files of 4 KiB from one producer, until the last is committed; default settings"
    return Result("Producer to table", f"{files / elapsed * 3600 / 1e6:.1f} million files an hour", note=note)


def add_past_deliveries(ledger, count):
    """Copies of the first delivery, each with a number, a name and an inode of its own. Their files are gone."""
    own = {
        "number": "number - n",
        "id": "printf('%013x-00000000', number - n)",
        "path": "printf('orders/%08x-past.csv', n * 2654435761 % 4294967296)",
        "inode": "n",
        "born": "born - n",
    }
    columns = ", ".join(own.get(name, name) for _, name, *_ in ledger.execute("PRAGMA table_info(delivery)"))
    (first,) = ledger.execute("SELECT min(number) FROM delivery").fetchone()
    ledger.executescript(f"""
        PRAGMA cache_size = -500000;
        BEGIN;
        WITH RECURSIVE past(n) AS (SELECT {count} UNION ALL SELECT n - 1 FROM past WHERE n > 1)
            INSERT INTO delivery SELECT {columns} FROM past, delivery WHERE number = {first};
        REPLACE INTO tally
            SELECT target, state, count(*), sum(size), sum(rows), 0, 0 FROM delivery GROUP BY target, state;
        COMMIT;""")


def long_history(folder, _):
    zone = Zone(folder)
    with zone.mounted("trigger=0"):
        for _ in range(COMMITS):
            zone.hand_over(0, look_every=0.002)
        zone.run("wait")
    with zone.ledger("rw") as ledger:
        add_past_deliveries(ledger, DELIVERIES - COMMITS)
    return DELIVERIES


def compare(name, zones, turns, measure, spell=milliseconds):
    runs = [[measure(zone) for zone in zones] for _ in range(1 + turns)][1:]
    old, new = map(statistics.median, zip(*runs, strict=True))
    note = f"{DELIVERIES:,} deliveries and {COMMITS:,} commits; costs {old / new:.2f} of the empty case"
    return Result(f"Long history: {name}", spell(old), {"empty": spell(new)}, new / old, WITHIN_ONE_AND_A_HALF, note)


def pauses(bench, zone, producer):
    def crash():
        os.kill(json.loads(zone.run("status", "--json"))["pid"], signal.SIGKILL)
        os.statvfs(zone.landing)

    (zone.landing / "bulk").mkdir(exist_ok=True)
    for event, replace in ("a restart", lambda: landfs("restart", zone.landing)), ("a crash", crash):
        taken = [longest_pause(producer, zone.landing / "bulk", replace) for _ in range(bench.repeats)]
        note = f"the worst of {len(taken)}, of which the median is {milliseconds(statistics.median(taken))}"
        note += f"; at most {milliseconds(LONGEST_PAUSE)}" + " (missed)" * (max(taken) > LONGEST_PAUSE)
        yield Result(f"Long history: a producer's pause in {event}", milliseconds(max(taken)), note=note)
    zone.run("wait")


def state_listed(zone):
    def look():
        zone.hand_over(0)
        return seconds(lambda: subprocess.check_output(["ls", "-l", zone.landing / ".state"]))

    first, *later = (look() for _ in range(6))
    note = f"after each new file; the first since the start takes {first:.1f} s"
    return Result("Long history: `ls -l .state`", milliseconds(statistics.median(later)), note=note)


def history(bench):
    files, producer = 300, compiled(bench, "producer")
    zones = old, new = Zone(bench.input(long_history, megabytes=1)[0]), Zone(bench.fresh("zone"))
    with old.mounted("trigger=0") as until_served, new.mounted("trigger=0"):
        note = f"must be under a second; {len(os.listdir(old.orders)):,} files to list"
        yield Result("Long history: until a mount serves", milliseconds(until_served), note=note)
        old.run("wait")
        assert old.loaded_files() >= DELIVERIES
        yield compare("a commit", zones, 10 * bench.repeats, lambda zone: zone.hand_over(0.01))
        yield compare("status", zones, 10 * bench.repeats, lambda zone: seconds(lambda: zone.run("status")))
        yield state_listed(old)
        yield from pauses(bench, old, producer)

    def close(zone):
        return zone.produce(producer, files) / files

    with old.mounted("trigger=manual"), new.mounted("trigger=manual"):
        old.run("wait")
        yield compare("a close", zones, 6 * bench.repeats, close, lambda elapsed: f"{elapsed * 1e6:.0f} µs a file")
        old.run("wait")
    shutil.rmtree(old.landing / "bulk")


def to_table(bench, wanted):
    os.sync()
    if wanted("Rename to commit"):
        yield latency(bench)
    if wanted("Long history"):
        yield from history(bench)
    if wanted("Producer to table"):
        yield sustained(bench)
    bench.fresh("zone")
