"""The tables of a report: one under each suite's heading, as docs/performance.md has them."""

import re

from measure import Result

HEAD = ["| Work | landfs | Peers | Ratio | Target | Notes |", "|---|---|---|---|---|---|"]


def table_row(result):
    peers = ", ".join(f"{name} {value}" for name, value in result.peers.items())
    missed = result.ratio and result.target and result.ratio < result.target
    ratio = f"**{result.ratio:.2f}x**" + (" (missed)" if missed else "") if result.ratio else ""
    target = f"{result.target:g}x" if result.target else ""
    return f"| {result.name} | {result.landfs} | {peers} | {ratio} | {target} | {result.note} |"


def cells(row):
    return [cell.strip() for cell in row.split("|")[1:-1]]


def with_rows(page, suite, results, keeps_others):
    """The page with these results in the suite's table. The text around the table stays."""
    if f"\n## {suite}\n" not in page:
        page += f"\n## {suite}\n\n" + "\n".join(HEAD) + "\n"
    table = re.compile(r"(?:^\|.*\n)+", re.M).search(page, page.index(f"\n## {suite}\n"))
    rows = {cells(row)[0]: row for row in table[0].splitlines()[len(HEAD) :] if keeps_others}
    rows |= {result.name: table_row(result) for result in results}
    return page[: table.start()] + "\n".join([*HEAD, *rows.values()]) + "\n" + page[table.end() :]


def ratios_in(page):
    """The rows of the page that have a ratio, for the chart."""
    rows = [cells(row) for row in page.splitlines() if re.match(r"\|.*\| \*\*[\d.]+x\*\*", row)]
    return [
        Result(name, "", ratio=float(ratio.split("x")[0].lstrip("*")), target=float(target[:-1]) if target else None)
        for name, _, _, ratio, target, _ in rows
    ]
