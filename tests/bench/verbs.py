"""Every verb as a whole process, on a source of 100 files and on one a hundred times as large."""

import shutil

import inputs
from measure import Result, landfs, seconds

SMALL, LARGE = 100, 10_000


def time_verbs(bench, files):
    """In this order, since some change what the next one finds."""
    made, _ = bench.input(inputs.small_csv, files / inputs.small_file_count(1))
    base = bench.fresh("verbs")
    source, table, state = base / "source", base / "table", ("--state", base / "state")
    shutil.copytree(made, source, ignore=shutil.ignore_patterns(".landfs"))
    one, settings = source / "part00007.csv", ("-o", "settle=0", "-o", "maintenance=off")
    commands = {
        "load": ("load", source, table, *state, *settings),
        "load, with nothing new": ("load", source, table, *state, *settings),
        "status": ("status", source, *state),
        "status TABLE": ("status", table),
        "why": ("why", one, *state),
        "files": ("files", source, *state),
        "preview": ("preview", one),
        "show": ("show", table),
        "show --json, every row": ("show", table, "--json"),
        "verify": ("verify", source, *state),
        "reload": ("reload", one, *state),
        "retract": ("retract", one, *state),
        "optimize": ("optimize", table),
        "vacuum": ("vacuum", table),
    }
    return {name: seconds(lambda command=command: landfs(*command)) for name, command in commands.items()}


def verbs(bench, wanted):
    if not wanted("verbs"):
        return
    small, large = time_verbs(bench, SMALL), time_verbs(bench, LARGE)
    for name, elapsed in large.items():
        note = f"{LARGE:,} files; {1000 * small[name]:.0f} ms with {SMALL}"
        yield Result(f"`{name}`", f"{1000 * elapsed:,.0f} ms", note=note)
