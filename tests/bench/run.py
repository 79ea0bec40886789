"""`make bench`: measures landfs beside its peers in one run, and writes the report and its chart."""

import argparse
import re
import sys
import time
from pathlib import Path

import chart
import cloud
import cores
import formats
import legacy
import loading
import memory
import merge
import mount
import parts
import release
import report
import scale
import verbs
import watch
from measure import Bench

# Each takes the bench and a test for the names that are wanted, and gives Results.
SUITES = {
    "headline": loading.headline,
    "wide": loading.wide,
    "cloud": cloud.minio,
    "formats": formats.formats,
    "legacy": legacy.legacy,
    "single": formats.singles,
    "parts": parts.parts,
    "release": release.beside_release,
    "memory": memory.peaks,
    "merge": merge.merges,
    "mount": mount.producers,
    "scale": scale.to_table,
    "watch": watch.watching,
    "cores": cores.serial_shares,
    "verbs": verbs.verbs,
    "upkeep": verbs.upkeep,
}
# With --quick: these suites, on smaller inputs, and without the rows that need Spark or a long history.
QUICK_SUITES = ["headline", "wide", "single", "formats", "mount"]
SLOW_ROWS = r"XML, (8 files$|20)|Excel|2,000 sparse|A pause|waiting versions|An idle"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"some of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="a pattern for the names of the measurements to take")
    parser.add_argument("--quick", action="store_true", help="the main rows, on 100 MB, in under ten minutes")
    parser.add_argument("--megabytes", type=float, help="the size of an input; 200 by default")
    parser.add_argument("--repeats", type=int, help="timed runs, of which the median counts; 3 by default")
    parser.add_argument("--scratch", type=Path, default=Path("build/bench"), help="for inputs, outputs and the report")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="also put the rows into docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")
    arguments.suites = arguments.suites or (QUICK_SUITES if arguments.quick else list(SUITES))
    arguments.megabytes = arguments.megabytes or (100 if arguments.quick else 200)
    arguments.repeats = arguments.repeats or (1 if arguments.quick else 3)
    return arguments


def run_suite(bench, suite, wanted):
    """Its results. A fault ends only this suite."""
    start, results = time.monotonic(), []
    print(f"\n## {suite}\n", *report.HEAD, sep="\n")
    with bench.noting_faults(suite):
        for result in SUITES[suite](bench, wanted):
            results.append(result)
            print(report.table_row(result), flush=True)
    print(f"The suite {suite} took {time.monotonic() - start:.0f} s.", file=sys.stderr)
    return results


def enter_results(path, suite, results, keeps_others):
    page = report.with_rows(path.read_text(), suite, results, keeps_others)
    path.write_text(page)
    path.with_name("performance.svg").write_text(chart.draw(report.ratios_in(page)))


def main():
    arguments = parse_arguments()
    bench = Bench(arguments.scratch.resolve(), arguments.megabytes, arguments.repeats)
    bench.scratch.mkdir(parents=True, exist_ok=True)
    (bench.scratch / "report.md").write_text("# Report\n")

    def wanted(name):
        return re.search(arguments.only, name) and not (arguments.quick and re.search(SLOW_ROWS, name))

    for suite in arguments.suites:
        results = run_suite(bench, suite, wanted)
        for page in filter(None, [bench.scratch / "report.md", arguments.update] if results else []):
            enter_results(page, suite, results, keeps_others=bool(arguments.only or arguments.quick or bench.faults))
    print(f"\nThe report and its chart are in {arguments.scratch}.")
    if bench.faults:
        sys.exit(f"These failed: {'; '.join(bench.faults)}")


if __name__ == "__main__":
    main()
