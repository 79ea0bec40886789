"""`make bench`: measures landfs beside its peers in one run, and writes the report and its chart."""

import argparse
import re
import sys
import time
from pathlib import Path

import chart
import cloud
import formats
import loading
import memory
import mount
import scale
import verbs
from measure import Bench

# Each takes the bench and a test for the names that are wanted, and gives Results.
SUITES = {
    "headline": loading.headline,
    "wide": loading.wide,
    "cloud": cloud.minio,
    "formats": formats.formats,
    "single": formats.singles,
    "memory": memory.peaks,
    "mount": mount.producers,
    "scale": scale.to_table,
    "verbs": verbs.verbs,
}


def table_row(result):
    peers = ", ".join(f"{name} {value}" for name, value in result.peers.items())
    missed = result.ratio and result.target and result.ratio < result.target
    ratio = f"**{result.ratio:.2f}x**" + (" (missed)" if missed else "") if result.ratio else ""
    target = f"{result.target:g}x" if result.target else ""
    return f"| {result.name} | {result.landfs} | {peers} | {ratio} | {target} | {result.note} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"some of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="a pattern for the names of the measurements to take")
    parser.add_argument("--megabytes", type=float, default=200, help="the size of an input")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs, of which the median counts")
    parser.add_argument("--scratch", type=Path, default=Path("build/bench"), help="for inputs, outputs and the report")
    arguments = parser.parse_args()
    bench = Bench(arguments.scratch.resolve(), arguments.megabytes, arguments.repeats)
    bench.scratch.mkdir(parents=True, exist_ok=True)

    results, lines = [], ["| Work | landfs | Peers | Ratio | Target | Notes |", "|---|---|---|---|---|---|"]
    print(*lines, sep="\n")
    for suite in arguments.suites or SUITES:
        start = time.monotonic()
        for result in SUITES[suite](bench, lambda name: re.search(arguments.only, name)):
            results.append(result)
            lines.append(table_row(result))
            print(lines[-1], flush=True)
        print(f"The suite {suite} took {time.monotonic() - start:.0f} s.", file=sys.stderr)
    (bench.scratch / "report.md").write_text("\n".join(lines) + "\n")
    (bench.scratch / "performance.svg").write_text(chart.draw(results))
    print(f"\nThe report and its chart are in {arguments.scratch}.")


if __name__ == "__main__":
    main()
