"""Files to snappy Parquet: `landfs load` as a whole process, beside peers that are warm and neither sync nor track."""

import functools
import glob
import os
import shutil
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import chdb.session
import duckdb
import inputs
import polars as pl
import pyarrow.parquet as pq
from measure import LANDFS, Result, compiled, emptied, landfs, seconds

TYPED = ("inferColumnTypes=true",)
CORES = len(os.sched_getaffinity(0))
SECONDS_FOR_A_PEER = 3
HEADLINE_TARGET = 3
CSV_AS_STRINGS = ", input_format_csv_use_best_effort_in_schema_inference = 0"
EVENT_KEYS = ["event_id", "time", "type", "url", "user", "latency_ms", "items", "tags"]


@dataclass
class Case:
    name: str
    fill: Callable
    peers: dict  # name -> function(glob, output folder)
    options: tuple = ()
    target: float | None = 2
    drops_rows: bool = False
    mounted: bool = False  # each folder is a table, which takes a mount
    scale: float = 1  # of the input, where a peer would take minutes
    shows_limit: bool = False


def shares(pattern):
    paths = sorted(glob.glob(pattern))
    return [paths[core::CORES] for core in range(CORES)]


def duck(source, select="*", where="true", copy=""):
    connection = duckdb.connect(config={"preserve_insertion_order": "false"})
    connection.execute("SET enable_progress_bar=false")

    def run(files, out):
        query = f"SELECT {select} FROM {source.replace('FILES', repr(files))} WHERE {where}"
        connection.execute(f"COPY ({query}) TO '{out}/out.parquet' (FORMAT parquet, COMPRESSION snappy{copy})")

    return run


def polars(scan, then=lambda frame: frame, sink=lambda out: out / "out.parquet", **options):
    def run(files, out):
        then(scan(files, include_file_paths="filename", **options)).sink_parquet(sink(out), compression="snappy")

    return run


def clickhouse(format, structure="auto", settings="", select="*", where="true", within=""):
    session = chdb.session.Session()
    session.query(
        "SET output_format_parquet_compression_method = 'snappy', input_format_parallel_parsing = 1" + settings
    )

    def run(files, out):
        query = f"SELECT {select}, _path FROM file('{files}{within}', {format}, '{structure}') WHERE {where}"
        session.query(f"INSERT INTO FUNCTION file('{out}/out.parquet', Parquet) {query}")

    return run


def landfs_with(*options, within="", program=LANDFS):
    """landfs itself as the peer, with other options, on other files or in another version."""

    def run(files, out):
        folder = Path(os.path.dirname(files), within)
        shutil.rmtree(folder / ".landfs", ignore_errors=True)
        landfs(
            "load",
            folder,
            out / "table",
            "--state",
            out / "state",
            options=("maintenance=off", *options),
            program=program,
        )

    return run


def table_by_table(make_peer):
    """Each core takes its share of the folders."""
    peers = [make_peer() for _ in range(CORES)]

    def convert(peer, folders, out):
        for folder in folders:
            peer(f"{folder}/*", emptied(out / os.path.basename(folder)))

    def run(folders, out):
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(convert, peers, shares(folders), [out] * CORES))

    return run


def table_peers(peers):
    """For one table, whose files are a folder down."""
    return {name: lambda folders, out, peer=peer: peer(f"{folders}/*", out) for name, peer in peers.items()}


def csv_peers(typed):
    polars_options = {"try_parse_dates": True} if typed else {"infer_schema": False}
    return {
        "DuckDB": duck(f"read_csv(FILES, filename=true, all_varchar={not typed})"),
        "Polars": polars(pl.scan_csv, **polars_options),
        "ClickHouse": clickhouse("CSVWithNames", settings="" if typed else CSV_AS_STRINGS),
    }


def json_peers_told(keys, sql_type, polars_type, clickhouse_type):
    columns = ", ".join(f"'{key}': '{sql_type}'" for key in keys)
    return {
        "DuckDB": duck(f"read_json(FILES, filename=true, columns={{{columns}}})"),
        "Polars": polars(pl.scan_ndjson, schema=dict.fromkeys(keys, polars_type)),
        "ClickHouse": clickhouse("JSONEachRow", ", ".join(f"{key} Nullable({clickhouse_type})" for key in keys)),
    }


def any_json_peers():
    return {"DuckDB": duck("read_json(FILES, filename=true)"), "ClickHouse": clickhouse("JSONEachRow")}


def json_peers(typed):
    if typed:
        return any_json_peers() | {"Polars": polars(pl.scan_ndjson)}
    return json_peers_told(EVENT_KEYS, "VARCHAR", pl.String, "String")


def headline_cases():
    return [
        Case("CSV, typed, 8 files", inputs.business_csv, csv_peers(True), TYPED),
        Case("CSV, typed, 1 file", inputs.business_csv_single, csv_peers(True), TYPED),
        Case("CSV, strings, 8 files", inputs.business_csv, csv_peers(False)),
        Case("CSV, strings, 1 file", inputs.business_csv_single, csv_peers(False)),
        Case("CSV, 120 numbers", inputs.numeric_csv, csv_peers(True), TYPED),
        Case("JSON, typed", inputs.event_json, json_peers(True), TYPED),
        Case("JSON, strings", inputs.event_json, json_peers(False)),
        Case("CSV, 20-row files", inputs.small_csv, csv_peers(False)),
        Case("JSON, 20-row files", inputs.small_json, json_peers(True), TYPED),
    ]


def wide_cases():
    typed_csv = "read_csv(FILES, filename=true)"
    any_json = any_json_peers()
    rule = "quantity < 45 AND status <> 'cancelled'"
    rescued = "CASE WHEN TRY_CAST(sku AS INT) IS NULL THEN json_object('sku', sku, '_file_path', filename) END"
    misfit, as_int = pl.col("sku").cast(pl.Int32, strict=False).is_null(), pl.col("sku").cast(pl.Int32, strict=False)
    rescue = pl.when(misfit).then(pl.struct("sku", _file_path="filename").struct.json_encode())
    return [
        Case("CSV, long text with line breaks", inputs.long_text_csv, csv_peers(False)),
        Case("CSV, every field quoted", inputs.quoted_csv, csv_peers(False)),
        Case("CSV, 2,000 sparse columns", inputs.sparse_csv, csv_peers(False), scale=0.25),
        Case(
            "CSV, UTF-16",
            inputs.utf16_csv,
            {"DuckDB": duck("read_csv(FILES, filename=true, all_varchar=true, encoding='utf-16')")},
        ),
        Case("JSON, keys shuffled and missing", inputs.shifting_json, json_peers(True), TYPED),
        Case(
            "JSON, 2,000 sparse keys",
            inputs.sparse_json,
            json_peers_told(inputs.SPARSE_KEYS, "BIGINT", pl.Int64, "Int64"),
            TYPED,
            scale=0.1,
        ),
        Case("JSON, one array", inputs.array_json, any_json, TYPED),
        Case("JSON, pretty-printed", inputs.pretty_json, any_json, TYPED),
        Case(
            "CSV, a rescued value in every row",
            inputs.business_csv,
            {
                "DuckDB": duck(
                    "read_csv(FILES, filename=true, all_varchar=true)",
                    f"* REPLACE (TRY_CAST(sku AS INT) AS sku), {rescued} AS rescued",
                ),
                "Polars": polars(pl.scan_csv, lambda f: f.with_columns(as_int, rescued=rescue), infer_schema=False),
            },
            ("schemaHints=sku INT",),
        ),
        Case(
            "CSV, 500 partitions",
            inputs.regional_csv,
            {
                "DuckDB": duck(typed_csv, copy=", PARTITION_BY (region)"),
                "Polars": polars(pl.scan_csv, sink=lambda out: pl.PartitionBy(out, key="region"), try_parse_dates=True),
            },
            (*TYPED, "partitionBy=region"),
        ),
        Case(
            "CSV, 200 tables at once",
            inputs.tables_csv,
            {name: table_by_table(lambda name=name: csv_peers(False)[name]) for name in ("DuckDB", "Polars")},
            mounted=True,
        ),
        Case(
            "CSV, an expectation",
            inputs.business_csv,
            {
                "DuckDB": duck(typed_csv, where=rule),
                "Polars": polars(pl.scan_csv, lambda frame: frame.filter(pl.sql_expr(rule)), try_parse_dates=True),
                "ClickHouse": clickhouse("CSVWithNames", where=rule),
            },
            (*TYPED, f"expect.sound=drop {rule}"),
            drops_rows=True,
        ),
        Case("CSV, iceberg=true", inputs.business_csv, csv_peers(True), (*TYPED, "iceberg=true")),
        Case("CSV, compact encodings", inputs.business_csv, csv_peers(True), (*TYPED, "parquetEncodings=compact")),
        Case("CSV, through a mount", inputs.one_table_csv, table_peers(csv_peers(True)), TYPED, mounted=True),
        Case(
            "CSV, a column excluded",
            inputs.business_csv,
            {
                "DuckDB": duck(typed_csv, "* EXCLUDE (sku)"),
                "Polars": polars(pl.scan_csv, lambda frame: frame.drop("sku"), try_parse_dates=True),
            },
            (*TYPED, "exclude=sku"),
            2,
        ),
        Case("CSV, writeMode=snapshot", inputs.business_csv_single, csv_peers(True), (*TYPED, "writeMode=snapshot")),
        Case(
            "CSV, writeMode=merge",
            inputs.business_csv,
            {
                "DuckDB": duck(typed_csv, "DISTINCT ON (order_id) *"),
                "Polars": polars(pl.scan_csv, lambda f: f.unique("order_id", keep="last"), try_parse_dates=True),
            },
            (*TYPED, "writeMode=merge", "keys=order_id"),
        ),
        Case(
            "CSV, a column hashed",
            inputs.business_csv,
            {"DuckDB": duck(typed_csv, "* REPLACE (sha256(sku) AS sku)")},
            (*TYPED, "exclude=sku", "column.sku=sha2(sku, 256)"),
            2,
        ),
    ]


def data_files(folder):
    return [path for path in folder.rglob("*.parquet") if path.is_file() and "_delta_log" not in path.parts]


def written(folder):
    """The rows and bytes of the data files in a folder."""
    files = data_files(folder)
    return sum(pq.read_metadata(path).num_rows for path in files), sum(path.stat().st_size for path in files)


def contenders(case, folder):
    def ours(out):
        verb, options = "mount" if case.mounted else "load", ("maintenance=off", *case.options)
        landfs(verb, folder, out / "table", "--state", out / "state", options=options)
        if case.mounted:
            try:
                landfs("wait", folder, "--timeout", "10m")
            finally:
                landfs("unmount", folder)

    peers = {name: lambda out, peer=peer: peer(f"{folder}/*", out) for name, peer in case.peers.items()}
    return {"landfs": ours, **peers}


def needs_another_turn(name, times):
    """A slow peer gets fewer turns: two if it may be the fastest, else one."""
    own = times[name]
    if name == "landfs" or sum(own) < SECONDS_FOR_A_PEER:
        return True
    return len(own) < 2 and own[0] < 1.5 * min(min(values) for peer, values in times.items() if peer != "landfs")


def take_turns(bench, runs, folder):
    """A drift of the machine falls on all alike. Gives each one's median time, less the warm-up, and its output."""
    times, outputs = {name: [] for name in runs}, {}
    for _ in range(1 + bench.repeats):
        for name in [name for name in runs if needs_another_turn(name, times)]:
            out = bench.fresh("out")
            shutil.rmtree(folder / ".landfs", ignore_errors=True)
            os.sync()
            times[name].append(seconds(functools.partial(runs[name], out)))
            outputs[name] = outputs.get(name) or written(out)
    return {name: statistics.median(values[1:] or values) for name, values in times.items()}, outputs


def machine_limit(bench, case, folder):
    """Seconds for all cores to read and hash the input, and to compress the pages that it becomes."""
    program, out, lines = compiled(bench, "bare_work", "-lxxhash", "-lsnappy"), bench.fresh("out"), []
    shutil.rmtree(folder / ".landfs", ignore_errors=True)
    contenders(replace(case, options=(*case.options, "compression=none")), folder)["landfs"](out)
    for action, paths in ("h", folder.glob("[!.]*")), ("c", data_files(out)):
        for path, size in ((path, path.stat().st_size) for path in paths):
            lines += [f"{action} {at} {min(size - at, 1 << 20)} {path}\n" for at in range(0, size, 1 << 20)]
    texts = ["".join(lines[core::CORES]).encode() for core in range(CORES)]

    def work():
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(lambda text: subprocess.check_output([program], input=text), texts))

    os.sync()
    return min(seconds(work) for _ in range(3))


def run_case(bench, case):
    folder, rows = bench.input(case.fill, bench.megabytes * case.scale)
    sizes = [path.stat().st_size for path in folder.glob("[!.]*/*" if case.mounted else "[!.]*")]
    median, outputs = take_turns(bench, contenders(case, folder), folder)
    counts = {count for name, (count, size) in outputs.items() if size or name == "landfs"}
    assert len(counts) == 1 and (case.drops_rows or counts == {rows}), f"{case.name}: {outputs}, not {rows} rows"

    best, megabytes = min(case.peers, key=median.get), sum(sizes) / 1e6
    amount, unit = (len(sizes), "files/s") if len(sizes) > 8 else (megabytes, "MB/s")
    shown = {name: f"{amount / value:,.0f} {unit}" for name, value in median.items()}
    note = (
        f"{megabytes:.0f} MB" + (f", {len(sizes):,} files," if len(sizes) > 8 else "") + f" in {median['landfs']:.2f} s"
    )
    if outputs[best][1]:
        note += f"; {outputs['landfs'][1] / outputs[best][1]:.2f}x {best}'s bytes"
    if case.shows_limit:
        note += f"; the limit is {machine_limit(bench, case, folder):.2f} s"
    return Result(case.name, shown.pop("landfs"), shown, median[best] / median["landfs"], case.target, note)


def run_cases(bench, cases, wanted):
    for case in (case for case in cases if wanted(case.name)):
        with bench.noting_faults(case.name):
            yield run_case(bench, case)


def headline(bench, wanted):
    return run_cases(bench, (replace(c, target=HEADLINE_TARGET, shows_limit=True) for c in headline_cases()), wanted)


def wide(bench, wanted):
    return run_cases(bench, wide_cases(), wanted)
