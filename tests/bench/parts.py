"""One file that sections split among tables. A peer writes one file for each record type, and one for an archive."""

import io
import tarfile
import zipfile

import inputs
import polars as pl
import writers
from loading import CSV_AS_STRINGS, Case, clickhouse, duck, polars, run_cases, table_peers

BY_MEMBER = ("path=in/*/{name}-*.csv", "table={name}")


def record_types(folder, megabytes):
    frame = inputs.business_rows(megabytes)
    kind = pl.when(pl.col("quantity") < 5).then(pl.lit("H")).otherwise(pl.lit("D"))
    (folder / "in").mkdir()
    (folder / "in/day.csv").write_bytes(writers.as_csv(frame.select(kind.alias("kind"), pl.all())))
    return len(frame)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        for name, content in members:
            archive.writestr(name, content)


def write_tar(path, members):
    with tarfile.open(path, "w:gz", compresslevel=4) as archive:
        for name, content in members:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def archive_of(write, suffix, count, rows=None):
    """The members are for four tables."""

    def fill(folder, megabytes):
        frame = inputs.business(count * rows) if rows else inputs.business_rows(megabytes)
        slices = enumerate(frame.iter_slices(-(-len(frame) // count)))
        (folder / "in").mkdir()
        write(folder / f"in/day.{suffix}", ((f"t{n % 4}-{n}.csv", writers.as_csv(part)) for n, part in slices))
        return len(frame)

    fill.__name__ = f"{suffix}_of_{count}"
    return fill


def cases():
    by_kind = {
        "DuckDB": duck("read_csv(FILES, filename=true, all_varchar=true)", copy=", PARTITION_BY (kind)"),
        "Polars": polars(pl.scan_csv, sink=lambda out: pl.PartitionBy(out, key="kind"), infer_schema=False),
    }
    options = ("path=in/*/{kind}", "table={kind}", "recordType=1", "header=true")
    yield Case("Record types of one CSV file", record_types, table_peers(by_kind), options, mounted=True)
    peers = table_peers({"ClickHouse": clickhouse("CSVWithNames", settings=CSV_AS_STRINGS, within=" :: *.csv")})
    for name, fill in [
        ("8 members of a zip", archive_of(write_zip, "zip", 8)),
        ("8 members of a tar.gz", archive_of(write_tar, "tar.gz", 8)),
        ("5,000 members of a zip", archive_of(write_zip, "zip", 5000, 20)),
    ]:
        yield Case(f"{name}, to 4 tables", fill, peers, BY_MEMBER, mounted=True)
        yield Case(f"{name}, whole", fill, peers, mounted=True)


def parts(bench, wanted):
    return run_cases(bench, cases(), wanted)
