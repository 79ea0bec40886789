"""Verbs as whole processes: on sources of 100 and of 10,000 small files, and on a table of 50 million rows."""

import os
import shutil

import inputs
from measure import Result, landfs, seconds

SMALL, LARGE = 100, 10_000
COPIES = 26  # of 1.9 million rows, at the default size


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


def upkeep(bench, wanted):
    if not wanted("upkeep"):
        return
    made, rows = bench.input(inputs.business_csv)
    base = bench.fresh("verbs")
    source, table, state = base / "source", base / "table", ("--state", base / "state")
    for copy in range(COPIES):
        shutil.copytree(made, source / str(copy), ignore=shutil.ignore_patterns(".landfs"))
    os.sync()
    settings = ("-osettle=0", "-omaintenance=off", "-oinferColumnTypes=true")
    commands = {
        "load": ("load", source, table, *state, *settings),
        "verify": ("verify", source, *state),
        "reload FILE": ("reload", source / "1/part00001.csv", *state),
        "retract FILE": ("retract", source / "2/part00002.csv", *state),
        "rebuild": ("rebuild", source, "--table", table, *state),
        "erase, one order": ("erase", table, "--where", "order_id = 10000007"),
        "optimize": ("optimize", table),
    }
    note = f"{COPIES * rows / 1e6:.0f} million rows from {COPIES * 8} files"
    for name, command in commands.items():
        with bench.noting_faults(name):
            yield Result(f"`{name}`", f"{seconds(lambda command=command: landfs(*command)):.2f} s", note=note)
    bench.fresh("verbs")
