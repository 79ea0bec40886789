"""The other formats, in 8 large files, in files of 20 rows and in one file, beside the fastest readers of each."""

import functools
import importlib
import itertools
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import inputs
import polars as pl
import pyarrow.csv
import pyarrow.orc
import writers
from loading import CORES, CSV_AS_STRINGS, TYPED, Case, clickhouse, csv_peers, duck, polars, run_cases, shares
from measure import compiled

FIXED_STARTS = dict(
    zip(writers.FIXED_WIDTHS, itertools.accumulate(writers.FIXED_WIDTHS.values(), initial=0), strict=False)
)
FIXED_FIELDS = [(name, FIXED_STARTS[name], width) for name, width in writers.FIXED_WIDTHS.items()]
DUCK_LINES = "read_csv(FILES, filename=true, auto_detect=false, delim=chr(1), quote='', columns={'line': 'VARCHAR'})"
LOG_PATTERN = r"^(?P<time>\S+ \S+) (?P<level>\w+) order_id=(?P<id>\d+) (?P<message>.*)$"


def on_each_core(read):
    """For a reader that takes one file at a time: each core reads its share of the files, and writes them as one."""

    def convert(paths, target):
        if not paths:
            return
        frames = [read(path).with_columns(filename=pl.lit(path)) for path in paths]
        pl.concat(frames, how="vertical_relaxed", rechunk=len(frames) > 100).write_parquet(target, compression="snappy")

    def run(files, out):
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(convert, shares(files), [out / f"{core}.parquet" for core in range(CORES)]))

    return run


def bare_expat(bench):
    program = compiled(bench, "bare_expat", "-lexpat")

    def run(files, _):
        parsers = [subprocess.Popen([program, *paths]) for paths in shares(files)]
        assert [parser.wait() for parser in parsers] == [0] * CORES

    return run


@functools.cache
def spark_session():
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = importlib.import_module("pyspark.sql").SparkSession.builder.master(f"local[{CORES}]")
    settings = {"ui.enabled": "false", "ui.showConsoleProgress": "false", "log.level": "ERROR"}
    settings |= {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1"}
    return builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate()


def spark_xml(files, out):
    schema = ", ".join(f"{name} STRING" for name in ["_id", *list(writers.FIXED_WIDTHS)[1:]])
    orders = spark_session().read.schema(schema).xml(os.path.dirname(files), rowTag="order")
    orders.select("*", "_metadata.file_path").write.parquet(str(out / "orders"), compression="snappy")


def fixed_peers():
    cut = [pl.col("line").str.slice(at, width).str.strip_chars(" ").alias(name) for name, at, width in FIXED_FIELDS]
    select = ", ".join(f"trim(substr(line, {at + 1}, {width})) AS {name}" for name, at, width in FIXED_FIELDS)
    return {
        "DuckDB": duck(DUCK_LINES, f"{select}, filename"),
        "Polars": polars(pl.scan_lines, lambda frame: frame.select(*cut, "filename")),
    }


def parquet_peers():
    return {
        "DuckDB": duck("read_parquet(FILES, filename=true)"),
        "Polars": polars(pl.scan_parquet),
        "ClickHouse": clickhouse("Parquet"),
    }


def single_cases():
    """One file that has no parts to give to several threads. The number is as in `cases`."""
    bzip2 = {"pyarrow": on_each_core(lambda path: pl.from_arrow(pyarrow.csv.read_csv(path), rechunk=False))}
    archive = {"ClickHouse": clickhouse("CSVWithNames", settings=CSV_AS_STRINGS, within=" :: *.csv")}
    for name, write, suffix, row_bytes, peers, options, scale in [
        ("Parquet row group", writers.one_row_group, "parquet", 104, parquet_peers(), (), 1),
        ("gzip file", writers.gzipped_csv, "csv.gz", 104, csv_peers(False), (), 1),
        ("zstd file", writers.zstd_csv, "csv.zst", 104, csv_peers(False), (), 1),
        ("bzip2 file", writers.bzip2_csv, "csv.bz2", 104, bzip2, TYPED, 0.25),
        ("zip file", writers.zipped_csv, "zip", 104, archive, (), 1),
        ("Excel file", writers.excel, "xlsx", 430, {"calamine": on_each_core(pl.read_excel)}, TYPED, 1),
    ]:
        yield Case(f"One {name}", inputs.one_file_as(write, suffix, row_bytes), peers, options, scale=scale)


def singles(bench, wanted):
    return run_cases(bench, single_cases(), wanted)


def cases(bench):
    layout = ", ".join(f"{name}:{at + 1}-{at + width}" for name, at, width in FIXED_FIELDS)
    text = {"DuckDB": duck(DUCK_LINES), "Polars": polars(pl.scan_lines), "ClickHouse": clickhouse("LineAsString")}
    avro = {"Polars": on_each_core(pl.read_avro), "ClickHouse": clickhouse("Avro")}
    orc = on_each_core(lambda path: pl.from_arrow(pyarrow.orc.ORCFile(path).read(), rechunk=False))
    # The number is the bytes of a row: in the file or, for gzip and Excel, in what it unpacks to.
    for name, write, suffix, row_bytes, peers, options in [
        ("Parquet", writers.parquet, "parquet", 36, parquet_peers(), ()),
        ("Gzipped CSV", writers.gzipped_csv, "csv.gz", 104, csv_peers(False), ()),
        ("Avro", writers.avro, "avro", 47, avro, ()),
        ("ORC", writers.orc, "orc", 31, {"pyarrow": orc, "ClickHouse": clickhouse("ORC")}, ()),
        ("Excel", writers.excel, "xlsx", 430, {"calamine": on_each_core(pl.read_excel)}, TYPED),
        ("Text", writers.log_lines, "log", 110, text, ("format=text",)),
        ("Fixed width", writers.fixed_width, "dat", 137, fixed_peers(), ("format=fixed", f"columns={layout}")),
    ]:
        large, small = inputs.orders_as(write, suffix, row_bytes)
        yield Case(f"{name}, 8 files", large, peers, options)
        yield Case(f"{name}, 20-row files", small, peers, options)
    names = re.findall(r"<(\w+)>", LOG_PATTERN)
    parsed = pl.col("line").str.extract_groups(LOG_PATTERN)
    duck_parsed = f"unnest(regexp_extract(line, '{LOG_PATTERN}', {names})), filename"
    yield Case(
        "Text with a pattern, 8 files",
        inputs.orders_as(writers.log_lines, "log", 110)[0],
        {
            "DuckDB": duck(DUCK_LINES, duck_parsed),
            "Polars": polars(pl.scan_lines, lambda frame: frame.with_columns(parsed).unnest("line")),
        },
        ("format=text", f"pattern={LOG_PATTERN}"),
    )
    # Last, since Spark stays running. Bare expat is no peer, as it makes no table, but shows what XML must cost.
    large, small = inputs.orders_as(writers.xml, "xml", 280)
    yield Case("XML, 8 files, beside parsing alone", large, {"bare expat": bare_expat(bench)}, target=None)
    yield Case("XML, 8 files", large, {"Spark": spark_xml}, scale=0.2)
    yield Case("XML, 20-row files", small, {"Spark": spark_xml}, scale=0.2)


def formats(bench, wanted):
    return run_cases(bench, cases(bench), wanted)
