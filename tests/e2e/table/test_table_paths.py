"""Paths that every engine spells alike. tests/interop has Spark's side."""

import re
import string

import polars as pl
from deltalake import DeltaTable
from harness import landfs
from tables import json_file, log_actions, respell_as_first_release

VALUES = [f"a{c}b" for c in string.punctuation + " \t\x7f\xa0ü日😀"] + ["Acme Inc."]


def load_sites(source, column="site", values=VALUES):
    source.put("a.json", json_file(*({"id": f"{n}", column: value} for value in values for n in (1, 2))))
    source.load(partitionBy=column)


def live_paths(table):
    removed = {remove["path"] for remove in log_actions(table, "remove")}
    return [add["path"] for add in log_actions(table, "add") if add["path"] not in removed]


def test_delta_rs_deletes_from_any_partition_and_polars_reads_it(source):
    column = "a!$&'+@b"
    load_sites(source, column)
    assert all(re.fullmatch(r"([\w.=/!$&'+@-]|%25)+", path, re.ASCII) for path in live_paths(source.table))
    assert not [path for path in source.table.iterdir() if path.name.endswith(".")]
    assert sorted(pl.read_delta(str(source.table))[column]) == sorted(VALUES * 2)
    DeltaTable(source.table).delete("id = '1'")
    assert sorted(source.column(column)) == sorted(VALUES)


def test_delta_rs_deletes_under_a_partition_column_of_any_name(source):
    load_sites(source, "år:#%*~", ["x", "é" * 100])
    DeltaTable(source.table).delete("år:#%*~".join('""') + " = 'x' AND id = '1'")
    assert sorted(source.column("år:#%*~")) == ["x", "é" * 100, "é" * 100]


def test_optimize_moves_the_files_of_the_first_release_without_changing_data(source):
    load_sites(source, values=["Zürich", "a~b", "Bern"])
    respell_as_first_release(source.table)
    before, stats = source.rows(), sorted(add["stats"] for add in log_actions(source.table, "add"))
    assert "Would move 2 files" in landfs("optimize", source.table, "--dry-run").stdout
    assert "Moved 2 files" in landfs("optimize", source.table).stdout
    assert source.rows() == before
    folders = sorted(path.split("/")[0] for path in live_paths(source.table))
    assert folders == ["site=Bern", "site=Z%25C3%25BCrich", "site=a%257Eb"]
    moved = log_actions(source.table, "add")[3:]
    assert [action["dataChange"] for action in moved + log_actions(source.table, "remove")] == [False] * 4
    assert all(add["stats"] in stats for add in moved)
    assert "Moved" not in landfs("optimize", source.table).stdout


def test_maintenance_moves_them_even_where_it_does_not_compact(source):
    source.put("a.csv", "id,site\n0,Zürich\n")
    source.load(partitionBy="site", **{"tableProperty.delta.checkpointInterval": 2})
    respell_as_first_release(source.table)
    for n in (1, 2):
        source.put(f"{n}.csv", f"id,site\n{n},Bern\n")
        source.load(maintenance=False)
    assert "site=Z%25C3%25BCrich" in [path.split("/")[0] for path in live_paths(source.table)]
    assert source.column("id") == ["1", "2", "0"]
