"""Runs the real program, and reads its tables back with an independent reader."""

import json
import os
import subprocess
import time
from pathlib import Path

from deltalake import DeltaTable

ROOT = Path(__file__).resolve().parents[3]
LANDFS = str(Path(os.environ.get("LANDFS", ROOT / "build/landfs")).resolve())
OWN_COLUMNS = ("_rescued_data", "_corrupt_record", "_ingest")
PATIENCE = 90  # seconds; a bound for a busy machine, never a measurement


def landfs(*args, status=0, **kwargs):
    """Runs one verb. `status` is the expected exit status, a tuple of them, or None for any."""
    kwargs.setdefault("timeout", PATIENCE)
    done = subprocess.run([LANDFS, *map(str, args)], capture_output=True, text=True, errors="replace", **kwargs)
    allowed = status if isinstance(status, tuple) else (status,)
    assert status is None or done.returncode in allowed, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def flags(options):
    """`-o` arguments for a dict of options; a list repeats its option."""
    pairs = [(k, v) for k, values in options.items() for v in (values if isinstance(values, list) else [values])]
    return [arg for k, v in pairs for arg in ("-o", f"{k}={str(v).lower() if isinstance(v, bool) else v}")]


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def eventually(condition, what="the condition", timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def table_exists(table):
    return any(Path(table).glob("_delta_log/*.json"))


def read_rows(table):
    """Every row as delta-rs reads it, by file path, load time and row index. No table has no rows."""
    if not table_exists(table):
        return []
    rows = DeltaTable(str(table)).to_pyarrow_table().to_pylist()

    def order(row):
        origin = row.get("_ingest")
        return (origin["file_path"], origin["ingest_time"], origin["row_index"]) if origin else ("",)

    return sorted(rows, key=order)


def read_data(table):
    """The rows without landfs's own columns."""
    return [{k: v for k, v in row.items() if k not in OWN_COLUMNS} for row in read_rows(table)]


def read_column(table, name):
    return [row[name] for row in read_rows(table)]


class Source:
    """A plain directory and the table that `landfs load` fills from it."""

    def __init__(self, base):
        self.dir, self.table, self.state = base / "source", base / "table", base / "state"
        self.dir.mkdir(parents=True)

    def put(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load(self, *args, status=0, **options):
        settings = flags({"settle": 0, **options})
        return landfs("load", self.dir, self.table, "--state", self.state, *settings, *args, status=status)

    def files(self):
        return json_lines(landfs("files", self.dir, "--state", self.state, "--json", status=(0, 3)).stdout)

    def file(self, path):
        """The latest delivery of a path."""
        return [entry for entry in self.files() if entry["path"] == path][-1]

    def rows(self):
        return read_rows(self.table)

    def data(self):
        return read_data(self.table)

    def column(self, name):
        return read_column(self.table, name)
