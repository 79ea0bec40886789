"""DuckDB, ClickHouse and Polars open a table with the statements that the manual gives."""

import os
import re
import subprocess
import sys
from pathlib import Path

import polars
import pyarrow as pa
import pytest
from columnar import as_parquet, every_type
from harness import PATIENCE, ROOT, landfs


def statement(engine, table):
    text = re.search(rf"^\| {engine} .*?`(.*?)`", (ROOT / "docs/engines.md").read_text(), re.M)[1]
    return text.replace("/srv/bronze/orders", str(table))


DUCKDB = """
import duckdb, duckdb_extension_delta as delta, pyarrow.feather, sys
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.load_extension(f"{delta.__path__[0]}/extensions/v{duckdb.__version__}/delta.duckdb_extension")
connection.sql("SET TimeZone = 'UTC'")
pyarrow.feather.write_feather(connection.sql(sys.argv[1]).to_arrow_table(), "result")
"""
CLICKHOUSE = """
import chdb, sys
query = sys.argv[1] + " SETTINGS output_format_arrow_string_as_string = 0"
open("result", "wb").write(chdb.query(query, "Arrow").bytes())
"""


def run_query(script, query, folder):
    environment = os.environ | {"PYTHONPATH": str(Path(sys.prefix, "opt/readers"))}
    subprocess.run([sys.executable, "-c", script, query], env=environment, cwd=folder, timeout=PATIENCE, check=True)
    return pa.ipc.open_file((folder / "result").read_bytes()).read_all()


def read_with_duckdb(table, where):
    return run_query(DUCKDB, f"{statement('DuckDB', table)} WHERE {where}", table.parent)


def read_with_clickhouse(table, where):
    return run_query(CLICKHOUSE, f"{statement('ClickHouse', table)} WHERE {where}", table.parent)


def read_with_polars(table, where):
    return eval(statement("Polars", table), {"polars": polars}).filter(polars.sql_expr(where)).collect().to_arrow()


READERS = [read_with_duckdb, read_with_clickhouse, read_with_polars]


def comparable(value, is_exact):
    """A map may come as pairs or as records. ClickHouse has only bytes for text, and no null array, map or struct."""
    if isinstance(value, dict | tuple):
        members = [comparable(member, is_exact) for member in (value.values() if isinstance(value, dict) else value)]
        return members if is_exact or any(member is not None for member in members) else None
    if isinstance(value, list):
        return [comparable(item, is_exact) for item in value] if value or is_exact else None
    return value.encode() if isinstance(value, str) else value


@pytest.mark.parametrize("read", READERS)
def test_every_type_is_read_value_for_value(source, read):
    table = every_type(1500)
    source.put("a.parquet", as_parquet(table))
    source.load()
    found, is_exact = read(source.table, "id >= 0").sort_by("id"), read is not read_with_clickhouse
    for name in table.column_names:
        assert comparable(found[name].to_pylist(), is_exact) == comparable(table[name].to_pylist(), is_exact), name


@pytest.mark.parametrize("read", READERS)
def test_a_table_is_read_and_filtered_after_evolution_retraction_and_compaction(source, read):
    for n in range(4):
        source.put(f"{n}.csv", f"id,site{',note' * (n > 1)}\n" + f"{n},Zürich {n % 2}{',new' * (n > 1)}\n")
        source.load(partitionBy="site", inferColumnTypes=True)
    landfs("retract", source.dir / "1.csv", "--state", source.state)
    landfs("optimize", source.table)
    rows = [(0, "Zürich 0", None), (2, "Zürich 0", "new"), (3, "Zürich 1", "new")]
    for where, expected in (("id >= 0", rows), ("site = 'Zürich 0' AND id > 0", rows[1:2]), ("note IS NULL", rows[:1])):
        found = read(source.table, where).select(["id", "site", "note"]).sort_by("id")
        assert comparable(found.to_pylist(), True) == comparable(expected, True), where
