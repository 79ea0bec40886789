"""Loads a source that is too large for one machine, as one Spark task per shard.

    spark-submit spark_backfill.py s3://lake/in s3://lake/bronze/orders --shards 64 -o inferColumnTypes=true

Every executor needs the landfs program and the cloud's credentials. A task keeps no state: it learns from the table
what is loaded. So Spark may kill, retry or duplicate it, and the job may be run again with any number of shards.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass

from pyspark.sql import SparkSession

DONE, BAD_SETTING, NEEDS_ATTENTION = 0, 2, 3


@dataclass(frozen=True)
class Backfill:
    program: str
    source: str
    table: str
    shards: int
    options: tuple[str, ...]

    def load(self, shard: int) -> tuple[int, str]:
        """The exit status and what landfs said. Raises, so that Spark tries again, unless that would be of no use."""
        # Tasks that compacted at once would only undo each other's work.
        settings = ("maintenance=off", *self.options, f"shard={shard}/{self.shards}")
        with tempfile.TemporaryDirectory(prefix="landfs-") as state:
            command = [self.program, "load", self.source, self.table, "--state", state, "--json"]
            command += [argument for setting in settings for argument in ("-o", setting)]
            # Spark ends a task by killing its Python process, which must take the load with it.
            done = subprocess.run(
                ["setpriv", "--pdeathsig", signal.SIGTERM.name, *command],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        if done.returncode not in (DONE, BAD_SETTING, NEEDS_ATTENTION):
            raise RuntimeError(f"shard {shard} ended with status {done.returncode}: {done.stderr[-2000:]}")
        return done.returncode, done.stderr if done.returncode == BAD_SETTING else done.stdout


def parse_arguments() -> Backfill:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a URL, or a directory that every executor has under this path")
    parser.add_argument("table", help="likewise")
    parser.add_argument("--shards", type=int, required=True, help="how many tasks to split the source into")
    parser.add_argument("--landfs", default="landfs", help="the program on the executors")
    parser.add_argument("-o", dest="options", action="append", default=[], metavar="KEY=VALUE", help="as for load")
    given = parser.parse_args()
    if given.shards < 1:
        parser.error("--shards must be 1 or more")
    return Backfill(given.landfs, given.source, given.table, given.shards, tuple(given.options))


def main() -> int:
    backfill = parse_arguments()
    spark = SparkSession.builder.appName("landfs backfill").getOrCreate()
    try:
        results: list[tuple[int, str]] = (
            spark.sparkContext.parallelize(range(backfill.shards), backfill.shards).map(backfill.load).collect()
        )
    finally:
        spark.stop()
    for shard, (status, said) in enumerate(results):
        if status == BAD_SETTING:
            print(said, end="", file=sys.stderr)
            return BAD_SETTING
        for line in said.splitlines():
            print(json.dumps({"shard": shard, **json.loads(line)}))
    return max(status for status, _ in results)


if __name__ == "__main__":
    sys.exit(main())
