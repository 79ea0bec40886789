"""Seeded inputs for the benchmarks. Each function fills a folder with about `megabytes` of data."""

import json
import random

import numpy as np
import polars as pl
from writers import MOMENT

CITIES = [
    "Zürich",
    "São Paulo",
    "Kraków",
    "東京",
    "Malmö",
    "Oslo",
    "Leeds",
    "Austin",
    "Lyon",
    "Москва",
    "İzmir",
    "Cork",
]
SPARSE_KEYS = [f"k{i}" for i in range(2000)]
STATUSES = ["open", "paid", "shipped", "returned", "cancelled"]


def words(rng, count=5000):
    syllables = "ba co di fé gu ha jo ka lö mi ne or pa qu ri sa tu ve wo yz an el in on st".split()
    return ["".join(rng.choice(syllables, rng.integers(1, 5))) for _ in range(count)]


def pick(rng, values, rows):
    return pl.Series(values).gather(rng.integers(0, len(values), rows))


def phrases(rng, rows, length, separator=" "):
    vocabulary = pl.Series(words(rng))
    parts = [vocabulary.gather((rng.zipf(1.2, rows) - 1) % len(vocabulary)).alias(f"w{i}") for i in range(length)]
    return pl.DataFrame(parts).select(pl.concat_str(pl.all(), separator=separator)).to_series()


def sometimes(rng, series, share):
    return series.scatter(np.flatnonzero(rng.random(len(series)) > share), None)


def business(rows, seed=1):
    """Orders: ids, codes, amounts, dates, timestamps, booleans, nulls, and quoted text that is not ASCII."""
    rng = np.random.default_rng(seed)
    placed = pl.Series(1_767_225_600 + np.cumsum(rng.integers(0, 20, rows))) * 1_000_000
    cents = pl.Series(rng.lognormal(8, 1.2, rows).astype(np.int64))
    return pl.DataFrame(
        {
            "order_id": np.arange(rows) + 10_000_000,
            "customer_id": rng.integers(1, 500_000, rows),
            "sku": "SKU-" + pl.Series(rng.integers(0, 20_000, rows)).cast(pl.String).str.zfill(6),
            "status": pick(rng, STATUSES, rows),
            "quantity": rng.integers(1, 50, rows),
            "amount": (cents // 100).cast(pl.String) + "." + (cents % 100).cast(pl.String).str.zfill(2),
            "due": pl.Series(20_454 + rng.integers(0, 365, rows)).cast(pl.Date),
            "placed_at": placed.cast(pl.Datetime("us")),
            "gift": rng.random(rows) < 0.1,
            "city": pick(rng, CITIES, rows),
            "note": sometimes(rng, phrases(rng, rows, 2) + ", " + phrases(rng, rows, 2), 0.7),
        }
    )


def events(rows, seed=2):
    """Web events with nested objects and arrays."""
    rng = np.random.default_rng(seed)
    moments = pl.Series(1_767_225_600_000 + np.cumsum(rng.integers(0, 900, rows))).cast(pl.Datetime("ms"))

    def item():
        sku = "SKU-" + pl.Series(rng.integers(0, 20_000, rows)).cast(pl.String)
        columns = {"sku": sku, "qty": rng.integers(1, 9, rows), "price": rng.integers(100, 50_000, rows) / 100}
        return pl.DataFrame(columns).to_struct()

    device = {"os": pick(rng, ["ios", "android", "linux", "windows"], rows), "version": rng.integers(8, 19, rows)}
    user = {
        "id": rng.integers(1, 2_000_000, rows),
        "city": pick(rng, CITIES, rows),
        "premium": rng.random(rows) < 0.2,
        "device": pl.DataFrame(device).to_struct(),
    }
    frame = pl.DataFrame(
        {
            "event_id": np.arange(rows) + 5_000_000_000,
            "time": moments.dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"),
            "type": pick(rng, ["view", "click", "search", "cart", "purchase"], rows),
            "url": "https://shop.example/" + phrases(rng, rows, 2, "/"),
            "user": pl.DataFrame(user).to_struct(),
            "latency_ms": rng.integers(1, 90_000, rows) / 100,
            **{f"i{i}": item() for i in range(3)},
            **{f"t{i}": pick(rng, words(rng, 40), rows) for i in range(3)},
            "n": rng.integers(0, 4, rows),
        }
    )
    return frame.select(
        pl.exclude("^[it][0-9]$", "n"),
        items=pl.concat_list("^i[0-9]$").list.head("n"),
        tags=pl.concat_list("^t[0-9]$").list.head(3 - pl.col("n")),
    )


def write_csv(frame, path, **options):
    frame.write_csv(path, datetime_format=MOMENT, **options)


def write_split(folder, frame, files, suffix, write):
    share = -(-len(frame) // files)
    for number in range(files):
        write(frame.slice(number * share, share), folder / f"part{number:05}.{suffix}")
    return len(frame)


def business_rows(megabytes):
    return business(int(megabytes * 1e6 / 104))


def event_rows(megabytes):
    return events(int(megabytes * 1e6 / 322))


def business_csv(folder, megabytes, files=8):
    return write_split(folder, business_rows(megabytes), files, "csv", write_csv)


def business_csv_single(folder, megabytes):
    return business_csv(folder, megabytes, files=1)


def numeric_csv(folder, megabytes):
    rng, rows = np.random.default_rng(3), int(megabytes * 1e6 / 790)
    columns = {
        f"m{i}": rng.integers(0, 10 ** (2 + i % 7), rows) if i % 2 else rng.normal(0, 10 ** (i % 4), rows).round(4)
        for i in range(120)
    }
    return write_split(folder, pl.DataFrame(columns), 8, "csv", write_csv)


def event_json(folder, megabytes):
    return write_split(folder, event_rows(megabytes), 8, "json", pl.DataFrame.write_ndjson)


def small_file_count(megabytes):
    return int(megabytes * 50)


def small_csv(folder, megabytes):
    files = small_file_count(megabytes)
    return write_split(folder, business(20 * files), files, "csv", write_csv)


def small_json(folder, megabytes):
    files = small_file_count(megabytes)
    return write_split(folder, events(20 * files), files, "json", pl.DataFrame.write_ndjson)


def long_text_csv(folder, megabytes):
    rng, rows = np.random.default_rng(4), int(megabytes * 1e6 / 1000)
    body = phrases(rng, rows, 50) + ',\n"' + phrases(rng, rows, 10) + '"\n' + phrases(rng, rows, 90)
    return write_split(folder, pl.DataFrame({"id": np.arange(rows), "body": body}), 1, "csv", write_csv)


def quoted_csv(folder, megabytes):
    frame = business_rows(megabytes / 1.2)
    return write_split(folder, frame, 8, "csv", lambda part, path: write_csv(part, path, quote_style="always"))


def sparse_csv(folder, megabytes):
    rng, rows = np.random.default_rng(5), int(megabytes * 1e6 / 2120)
    columns = {f"c{i}": sometimes(rng, pl.Series(rng.integers(0, 1000, rows)), 0.02) for i in range(2000)}
    return write_split(folder, pl.DataFrame(columns), 8, "csv", write_csv)


def utf16_csv(folder, megabytes):
    def write(part, path):
        path.write_bytes(part.write_csv(datetime_format=MOMENT).encode("utf-16"))

    return write_split(folder, business_rows(megabytes / 2), 8, "csv", write)


def regional_csv(folder, megabytes):
    frame = business_rows(megabytes).with_columns(region=pl.col("customer_id") % 500)
    return write_split(folder, frame, 8, "csv", write_csv)


def tables_csv(folder, megabytes, tables=200):
    frame = business_rows(megabytes)
    for number, part in enumerate(frame.iter_slices(-(-len(frame) // tables))):
        (folder / f"table{number}").mkdir()
        write_csv(part, folder / f"table{number}" / "part.csv")
    return len(frame)


def one_table_csv(folder, megabytes):
    (folder / "orders").mkdir()
    return business_csv(folder / "orders", megabytes)


def one_file_as(write, suffix, row_bytes):
    def single(folder, megabytes):
        return write_split(folder, business(int(megabytes * 1e6 / row_bytes)), 1, suffix, write)

    single.__name__ = f"one_{write.__name__}"
    return single


def orders_as(write, suffix, row_bytes):
    """Two fillers: 8 large files, and files of 20 rows."""

    def large(folder, megabytes):
        return write_split(folder, business(int(megabytes * 1e6 / row_bytes)), 8, suffix, write)

    def small(folder, megabytes):
        files = small_file_count(megabytes)
        return write_split(folder, business(20 * files), files, suffix, write)

    large.__name__, small.__name__ = write.__name__, f"small_{write.__name__}"
    return large, small


def write_repeated(path, head, body, megabytes):
    """Makes gigabytes in seconds. `body` is longer than a row group, so no encoding gains by the repeats."""
    times = max(1, round(megabytes * 1e6 / len(body)))
    with open(path, "wb") as out:
        out.writelines([head, *[body] * times])
    return times * body.count(b"\n")


def repeated_csv(folder, megabytes):
    head, body = business_rows(min(megabytes, 100)).write_csv(datetime_format=MOMENT).encode().split(b"\n", 1)
    return write_repeated(folder / "all.csv", head + b"\n", body, megabytes)


def backlog_csv(folder, megabytes):
    """1,250 tiny files for each megabyte."""
    for number in range(files := int(megabytes * 1250)):
        (folder / f"part{number:07}.csv").write_text(f"id,item\n{number},item {number}\n")
    return files


def repeated_json(folder, megabytes):
    return write_repeated(folder / "all.json", b"", event_rows(min(megabytes, 100)).write_ndjson().encode(), megabytes)


def shifting_json(folder, megabytes):
    """Keys change order, and come and go."""
    rng = random.Random(6)

    def write(part, path):
        with open(path, "w") as out:
            for record in part.iter_rows(named=True):
                members = [member for member in record.items() if rng.random() < 0.8]
                members += [(f"extra{rng.randrange(30)}", rng.randrange(1000))]
                rng.shuffle(members)
                print(json.dumps(dict(members), separators=(",", ":")), file=out)

    return write_split(folder, event_rows(megabytes), 8, "json", write)


def sparse_json(folder, megabytes):
    """Each record has 20 of the keys."""
    rng, rows = random.Random(7), int(megabytes * 1e6 / 280 / 8)
    for number in range(8):
        records = ({key: rng.randrange(1000) for key in rng.sample(SPARSE_KEYS, 20)} for _ in range(rows))
        (folder / f"part{number}.json").write_text("".join(json.dumps(record) + "\n" for record in records))
    return 8 * rows


def array_json(folder, megabytes):
    return write_split(folder, event_rows(megabytes), 1, "json", pl.DataFrame.write_json)


def pretty_json(folder, megabytes):
    def write(part, path):
        path.write_text("".join(json.dumps(record, indent=2) + "\n" for record in part.iter_rows(named=True)))

    return write_split(folder, event_rows(megabytes / 1.7), 8, "json", write)
