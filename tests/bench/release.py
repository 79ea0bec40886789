"""`landfs load` beside its first release, which is a whole process too, and syncs and tracks the same."""

import inputs
import writers
from loading import TYPED, Case, landfs_with, run_cases
from measure import released


def case(bench, name, fill, options=()):
    peers = {"0.1.0": landfs_with(*options, program=released(bench))}
    return Case(f"Beside 0.1.0: {name}", fill, peers, options, target=1)


def beside_release(bench, wanted):
    gzipped, small_gzipped = inputs.orders_as(writers.gzipped_csv, "csv.gz", 104)
    cases = [
        case(bench, "CSV, typed", inputs.business_csv, TYPED),
        case(bench, "CSV, strings", inputs.business_csv),
        case(bench, "JSON, typed", inputs.event_json, TYPED),
        case(bench, "gzipped CSV", gzipped),
        case(bench, "Parquet", inputs.orders_as(writers.parquet, "parquet", 36)[0]),
        case(bench, "20-row CSV files", inputs.small_csv),
        case(bench, "20-row JSON files", inputs.small_json, TYPED),
        case(bench, "20-row gzipped files", small_gzipped),
        case(bench, "a backlog of one-row files", inputs.backlog_csv),
    ]
    return run_cases(bench, cases, wanted)
