"""To and from MinIO on loopback, beside Polars. One more run of landfs, through a proxy, counts its requests."""

import os
import shutil
import statistics
import sys
from collections import Counter
from pathlib import Path

import inputs
import loading
import polars as pl
from measure import Result, landfs, seconds

sys.path.append(str(Path(__file__).parents[1] / "e2e/support"))
from mocks import Proxy  # noqa: E402
from stores import S3, start_server  # noqa: E402

TARGET = 2
CSV = {"try_parse_dates": True}
CASES = [  # name, input, whether the source and the table are in the bucket, Polars' reader and its options
    ("CSV to MinIO", inputs.business_csv, False, True, pl.scan_csv, CSV),
    ("CSV from MinIO", inputs.business_csv, True, False, pl.scan_csv, CSV),
    ("CSV from and to MinIO", inputs.business_csv, True, True, pl.scan_csv, CSV),
    ("JSON from and to MinIO", inputs.event_json, True, True, pl.scan_ndjson, {}),
    ("CSV, 20-row files, from and to MinIO", inputs.small_csv, True, True, pl.scan_csv, CSV),
]


def load(bench, source, table, endpoint, *options):
    if isinstance(source, Path):
        shutil.rmtree(source / ".landfs", ignore_errors=True)
    options = (*loading.TYPED, "maintenance=off", "settle=0", f"storeEndpoint={endpoint}", *options)
    landfs("load", source, table, "--state", bench.fresh("state"), options=options)


def requests_of(bench, bucket, source, table, *options):
    proxy = Proxy(bucket.address)
    try:
        load(bench, source, table, proxy.url, *options)
    finally:
        proxy.close()
    return Counter("source" if "in/" in r.query.get("prefix", r.path) else "table" for r in proxy.requests)


def run_case(bench, bucket, name, fill, from_bucket, to_bucket, scan, options):
    folder, rows = bench.input(fill, bench.megabytes / 4 if fill is inputs.small_csv else None)
    files = sorted(folder.glob("[!.]*"))
    for path in files if from_bucket else ():
        bucket.put(f"in/{path.name}", path.read_bytes())
    source = bucket.url("in") if from_bucket else folder
    access = bucket.delta_options

    def place(label):
        for key in bucket.keys("out/"):
            bucket.delete(key)
        return bucket.url(f"out/{label}") if to_bucket else str(bench.fresh("out"))

    def peer(out):
        frame = scan(
            f"{source}/*", include_file_paths="filename", storage_options=access if from_bucket else None, **options
        )
        frame.sink_parquet(f"{out}/out.parquet", compression="snappy", storage_options=access if to_bucket else None)

    runs = {"landfs": lambda out: load(bench, source, out, f"http://{bucket.address}"), "Polars": peer}
    times = {label: [] for label in runs}
    for _ in range(1 + bench.repeats):
        for label, run in runs.items():
            out = place(label)
            os.sync()
            times[label].append(seconds(lambda run=run, out=out: run(out)))
            written = pl.scan_parquet(f"{out}/*.parquet", storage_options=access if to_bucket else None)
            assert written.select(pl.len()).collect().item() == rows, f"{name}: {label} lost rows"

    requests = requests_of(bench, bucket, source, place("counted"))
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    ours, theirs = (statistics.median(values[1:]) for values in times.values())
    note = f"{megabytes:.0f} MB in {ours:.2f} s"
    note += f"; {requests['source'] / len(files):.2f} requests a source file" * from_bucket
    note += f"; {requests['table']} to make the table" * to_bucket
    amount, unit = (len(files), "files/s") if fill is inputs.small_csv else (megabytes, "MB/s")
    shown = {"Polars": f"{amount / theirs:,.0f} {unit}"}
    return Result(name, f"{amount / ours:,.0f} {unit}", shown, theirs / ours, TARGET, note)


def requests_per_commit(bench, bucket):
    """The difference between two runs leaves out what a run costs once."""
    counts = []
    for commits in (1, 21):
        folder = bench.fresh("commits")
        for number in range(commits):
            (folder / f"{number}.csv").write_text(f"n\n{number}\n")
        table = bucket.url(f"table{commits}")
        counts.append(requests_of(bench, bucket, folder, table, "maxFilesPerTrigger=1")["table"])
    note = f"with one data file, checkpoints included; a run that makes the table with one commit takes {counts[0]}"
    return Result("Requests per commit to MinIO", f"{(counts[1] - counts[0]) / 20:.1f}", note=note)


def minio(bench, wanted):
    server, addresses = start_server("minio", bench.fresh("minio"))
    try:
        os.environ.update(S3(addresses[0]).environment(f"http://{addresses[0]}"), AWS_EC2_METADATA_DISABLED="true")
        yield from (run_case(bench, S3(addresses[0]), *case) for case in CASES if wanted(case[0]))
        if wanted("Requests per commit to MinIO"):
            yield requests_per_commit(bench, S3(addresses[0]))
    finally:
        server.kill()
        server.wait()
        bench.fresh("minio")
