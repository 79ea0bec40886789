"""How well CSV is read with no options, beside DuckDB. Its arguments are the first seed and the count."""

import argparse
import collections
import re
import tempfile
from pathlib import Path

import duckdb
from advice import advised_options
from harness import OWN_COLUMNS, flags, json_lines, landfs
from random_tables import clean_table, saved_table

OUTCOMES = ("right", "flagged", "refused", "silently wrong")


def loose(names):
    return [re.sub(r"[\W_]", "", name).lower() for name in names]


def without_empty_end(rows):
    """With no header, a last column of nothing is written exactly as a separator at the end of each line is."""
    while rows and all(len(row) > 1 and not row[-1] for row in rows):
        rows = [row[:-1] for row in rows]
    return rows


def judge(table, names, rows, flagged=()):
    """`rows` are those with no flag, and `flagged` the others. One that keeps only its text is a closing row."""
    rows = [[cell or "" for cell in row] for row in rows]
    is_numbered = all(re.fullmatch(r"(_c|column)\d+", name) for name in names)
    if not (is_numbered if table.names is None else loose(names) == loose(table.names)):
        return "silently wrong"
    if rows == table.rows or (is_numbered and without_empty_end(rows) == without_empty_end(table.rows)):
        return "flagged" if any(any(row) for row in flagged) else "right"
    rest = iter(table.rows)
    is_honest = all(row in rest for row in rows) and len(rows) + len(flagged) >= len(table.rows)
    return "flagged" if is_honest else "silently wrong"


def by_landfs(table, path, options=None):
    """The outcome, and the reason for a refusal."""
    done = landfs("preview", path, "--json", *flags(options or {}), status=(0, 3))
    if done.returncode:
        return "refused", " ".join(done.stderr.split())
    found = json_lines(done.stdout)
    names = [name for name in (found[0] if found else ()) if name not in OWN_COLUMNS]
    rows = {False: [], True: []}
    for row in found:
        rows[bool(row["_rescued_data"] or row["_corrupt_record"])].append([row[name] for name in names])
    outcome = judge(table, names, rows[False], rows[True])
    if outcome == "silently wrong" and not found:
        remarks = landfs("preview", path, *flags(options or {})).stdout
        return "flagged" if "taken for a header" in remarks else outcome, ""
    return outcome, ""


def advice_works(table, path, reason, options=None, turns=2):
    """Whether one of the advised options gives the right rows, if need be after a second refusal."""
    for advised in advised_options(reason):
        chosen = (options or {}) | advised
        outcome, again = by_landfs(table, path, chosen)
        if outcome in ("right", "flagged") or (
            again and turns > 1 and advice_works(table, path, again, chosen, turns - 1)
        ):
            return True
    return False


def by_duckdb(table, path):
    try:
        result = duckdb.execute("select * from read_csv(?, all_varchar = true)", [str(path)])
        return judge(table, [column[0] for column in result.description], result.fetchall())
    except duckdb.Error:
        return "refused"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--explain", action="store_true", help="print what landfs gets wrong, and leave DuckDB out")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for make in (clean_table, saved_table):
            counts = collections.defaultdict(collections.Counter)
            for seed in range(args.first_seed, args.first_seed + args.count):
                table = make(seed)
                path.write_bytes(table.text.encode())
                outcome, reason = by_landfs(table, path)
                counts["landfs"][outcome] += 1
                is_mended = bool(reason) and advice_works(table, path, reason)
                counts["landfs"]["mended"] += is_mended
                if not args.explain:
                    counts["DuckDB"][by_duckdb(table, path)] += 1
                elif outcome != "right":
                    print(seed, outcome, is_mended, *table.traits, reason[-90:], f"\n    {table.text[:170]!r}")
            for reader, counted in counts.items():
                shares = ", ".join(f"{counted[outcome] / args.count:.1%} {outcome}" for outcome in OUTCOMES)
                print(f"{make.__name__}, {reader}: {shares}")
            print(f"  the advice mends {counts['landfs']['mended']} of {counts['landfs']['refused']} refusals")


if __name__ == "__main__":
    main()
