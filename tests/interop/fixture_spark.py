"""Real Spark sessions. `spark` is the current Delta on Spark, and `spark3` is Delta 3.3 on Spark 3.5."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

# The tables are tiny, so all that matters is how quickly Spark plans and starts a job.
SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms1g -XX:ReservedCodeCacheSize=256m",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "1000",
}
DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.retentionDurationCheck.enabled": "false",
}


class SparkError(Exception):
    pass


def spark_home(major):
    home = Path(sys.prefix, f"opt/spark-{major}")
    assert home.exists(), "Spark is missing; `make setup interop` installs it"
    return home


class Spark:
    """A context manager. `jars` are folders of further jars, and `folder` takes the session's own files."""

    def __init__(self, major, folder, jars=(), settings=None):
        self.major, home = major, spark_home(major)
        folders = [home / "pyspark/jars", *jars]  # where both have a library, Spark needs its own version
        settings = (
            SETTINGS | {"spark.driver.extraClassPath": ":".join(f"{each}/*" for each in folders)} | (settings or {})
        )
        own = {"PYTHONPATH": str(home), "SPARK_HOME": f"{home}/pyspark", "PYSPARK_PYTHON": sys.executable}
        place = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(folder), "TZ": "UTC", "LC_ALL": "C.UTF-8"}
        self.log = folder / "spark.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("spark_server.py"), json.dumps(settings)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                env=os.environ | own | place,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()

    def run(self, code, **variables):
        """Runs Python beside the session `spark`, and returns what it left in `result`. Other variables last."""
        pickle.dump((code, variables), self.process.stdin)
        self.process.stdin.flush()
        assert self.process.stdout.peek(1), f"Spark has ended:\n{self.log.read_text()[-4000:]}"
        result, error = pickle.load(self.process.stdout)
        if error is not None:
            raise SparkError(error)
        return result

    def sql(self, text, table=None):
        """The rows as dicts. `$t` stands for the Delta table at the path `table`."""
        text = text.replace("$t", f"delta.`{table}`")
        return self.run("result = [row.asDict(True) for row in spark.sql(text).collect()]", text=text)


def delta_session(major, tmp_path_factory):
    with Spark(major, tmp_path_factory.mktemp("spark"), [spark_home(major) / "delta"], DELTA) as session:
        yield session


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    yield from delta_session(4, tmp_path_factory)


@pytest.fixture(scope="session")
def spark3(tmp_path_factory):
    yield from delta_session(3, tmp_path_factory)


@pytest.fixture(params=["spark", "spark3"])
def each_spark(request):
    return request.getfixturevalue(request.param)
