"""The corpus's list of files, and what tests of readers share."""

from typing import NamedTuple

from deltalake import DeltaTable


class Entry(NamedTuple):
    path: str
    options: dict
    rows: int


def listed(corpus, kind):
    """The files of one format, with the options that they need and their row counts."""
    lines = [line.split("\t") for line in (corpus / "ROWS.tsv").read_text().splitlines()[1:]]
    entries = [
        Entry(path, dict(option.split("=", 1) for option in options.split()), int(rows))
        for path, its_kind, options, rows in lines
        if its_kind == kind
    ]
    assert entries, f"the corpus lists no {kind} file"
    return entries


def source_names(table):
    """What the files call each column."""
    return {f.name: f.metadata.get("landfs.sourceName", f.name) for f in DeltaTable(table).schema().fields}
