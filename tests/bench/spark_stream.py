"""spark_stream.py FOLDER CONTENT COUNT: renames COUNT files into an idle Spark stream from CSV to Parquet, and prints
the seconds until each one's commit appears."""

import os
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

IDLE = 0.1


def main(base, content, count):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.log.level", "ERROR")
        .getOrCreate()
    )
    landing, table = base / "landing", base / "table"
    landing.mkdir()
    rows = spark.readStream.csv(str(landing), schema="id STRING, item STRING", header=True)
    stream = rows.writeStream.start(str(table), format="parquet", checkpointLocation=str(base / "checkpoint"))
    for batch in range(count):
        draft = landing / ".draft"
        draft.write_text(content)
        stream.processAllAvailable()
        time.sleep(IDLE)
        start = time.perf_counter()
        draft.rename(landing / f"{batch}.csv")
        # Readers see the rows once the sink's own log has the batch, which is before the checkpoint has it.
        while not any((table / "_spark_metadata" / f"{batch}{ending}").exists() for ending in ("", ".compact")):
            time.sleep(0.001)
        print(time.perf_counter() - start)
    stream.processAllAvailable()
    stream.stop()
    assert spark.read.parquet(str(table)).count() == count * (content.count("\n") - 1)
    spark.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
