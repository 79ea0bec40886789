"""A CSV file of 100,000 changes merged into a table of 20 million rows, beside delta-rs and Delta on Spark.

Each has a table of its own with the same rows in as many files. The peers' lacks `_ingest`."""

import contextlib
import math
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import uuid
from pathlib import Path

import duckdb
import pyarrow.csv
from deltalake import DeltaTable, write_deltalake
from measure import LANDFS, Result, landfs, seconds
from memory import run_for_peak

ROWS_FOR_A_MEGABYTE, CHANGES, LIMIT_MIB = 100_000, 100_000, 256
FILES = 40
PATIENCE = 120  # seconds
TYPES = "id BIGINT, customer STRING, city STRING, amount DOUBLE, version BIGINT"
OPTIONS = ("settle=0", "maintenance=off", f"schemaHints={TYPES}")
SPARK_SETTINGS = {
    "spark.master": "local[*]",
    "spark.driver.memory": "6g",
    "spark.driver.extraJavaOptions": "",
    "spark.sql.shuffle.partitions": "8",
    "spark.sql.adaptive.enabled": "true",
    "spark.sql.codegen.wholeStage": "true",
}


def write_csv(path, ids, version):
    columns = (
        f"id, 'customer ' || hash(id, {version}) % 1000000 AS customer, 'city ' || hash(id) % 300 AS city, "
        f"(hash(id, {version}, 1) % 100000) / 100 AS amount, {version} AS version"
    )
    duckdb.sql(f"COPY (SELECT {columns} FROM ({ids})) TO '{path}'")


def merged_tables(folder, megabytes):
    rows, source = int(megabytes * ROWS_FOR_A_MEGABYTE), folder / "source"
    source.mkdir()
    for n in range(FILES):
        write_csv(source / f"{n:02}.csv", f"FROM range({rows * n // FILES}, {rows * (n + 1) // FILES}) t(id)", 1)
    landfs("load", source, folder / "landfs", "--state", folder / "state", options=OPTIONS)
    shutil.rmtree(source)
    files = DeltaTable(folder / "landfs").to_pyarrow_dataset().get_fragments()
    for rows_of_file in (file.to_table(columns=[column.split()[0] for column in TYPES.split(",")]) for file in files):
        write_deltalake(folder / "peers", rows_of_file, mode="append")
    DeltaTable(folder / "peers").create_checkpoint()
    return rows


def merge_with_delta_rs(table, changes):
    options = {"source_alias": "n", "target_alias": "t", "streamed_exec": False}  # which lets it skip files
    merge = DeltaTable(table).merge(pyarrow.csv.read_csv(changes), "t.id = n.id", **options)
    merge.when_matched_update_all("n.version >= t.version").when_not_matched_insert_all().execute()


def time_delta_rs(table, changes):
    return seconds(lambda: merge_with_delta_rs(table, changes))


def delta_rs(table, changes):
    """In a process of its own, since it may not finish."""
    with multiprocessing.get_context("spawn").Pool(1) as pool, contextlib.suppress(multiprocessing.TimeoutError):
        return pool.apply_async(time_delta_rs, (table, changes)).get(PATIENCE)
    return math.inf


@contextlib.contextmanager
def delta_on_spark(bench):
    sys.path.append(str(Path(__file__).parents[1] / "interop"))
    from fixture_spark import DELTA, Spark, spark_home

    with Spark(4, bench.fresh("spark"), [spark_home(4) / "delta"], DELTA | SPARK_SETTINGS) as spark:

        def merge(table, changes):
            code = "spark.read.csv(path, schema=types, header=True).createOrReplaceTempView('n')"
            spark.run(code, path=str(changes), types=TYPES)
            spark.sql(
                "MERGE INTO $t t USING n ON t.id = n.id WHEN MATCHED AND n.version >= t.version THEN UPDATE SET * "
                "WHEN NOT MATCHED THEN INSERT *",
                table,
            )

        yield lambda table, changes: seconds(lambda: merge(table, changes))


def measure(bench, name, made, rows, ids, peers):
    changes, peaks = bench.fresh("changes") / "changes.csv", []
    write_csv(changes, ids, 2)

    def with_landfs(table, _):
        shutil.rmtree(changes.parent / ".landfs", ignore_errors=True)
        flags = [f"-o{option}" for option in (*OPTIONS, "writeMode=merge", "keys=id", "sequenceBy=version")]
        command = [LANDFS, "load", changes.parent, table, "--state", table.parent / "state", *flags]
        return seconds(lambda: peaks.append(run_for_peak(command)))

    times = {contender: [] for contender in ("landfs", *peers)}
    for _ in range(1 + bench.repeats):
        for contender, merge in {"landfs": with_landfs, **peers}.items():
            if math.inf in times[contender]:
                continue
            table = bench.fresh("out") / str(uuid.uuid4())  # Spark remembers a table by its path
            subprocess.run(["cp", "-al", made / ("peers" if contender in peers else "landfs"), table], check=True)
            subprocess.run(["sync", "-f", table], check=True)
            times[contender].append(merge(table, changes))
            if math.inf in times[contender]:
                continue
            count = "SELECT count(*), count(*) FILTER (version = 2) FROM read_parquet(?)"
            assert duckdb.execute(count, [DeltaTable(table).file_uris()]).fetchone() == (rows, CHANGES), contender
    own, *others = (statistics.median(each[1:] or each) for each in times.values())
    note = f"{max(peaks):.0f} MiB, of at most {LIMIT_MIB}" + (" (missed)" if max(peaks) > LIMIT_MIB else "")
    shown = {
        peer: f"{elapsed:.2f} s" if elapsed < math.inf else f"over {PATIENCE} s"
        for peer, elapsed in zip(peers, others, strict=True)
    }
    return Result(name, f"{own:.2f} s", shown, min(*others, PATIENCE) / own, 2, note)


def merges(bench, wanted):
    rows = int(bench.megabytes * ROWS_FOR_A_MEGABYTE)
    cases = {
        "A merge, keys clustered": f"FROM range({rows // 3}, {rows // 3 + CHANGES}) t(id)",
        "A merge, keys scattered": f"FROM range(0, {rows}, {rows // CHANGES}) t(id) ORDER BY hash(id)",
    }
    if not any(map(wanted, cases)):
        return
    made, _ = bench.input(merged_tables)
    with delta_on_spark(bench) as spark:
        for name in filter(wanted, cases):
            yield measure(bench, name, made, rows, cases[name], {"delta-rs": delta_rs, "Spark": spark})
