"""What tests ask of a table."""

import collections
import json
import threading
import time
import uuid
from urllib.parse import quote, unquote

from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaError
from harness import OWN_COLUMNS, json_lines, landfs, table_exists

DELTA_RS = threading.Lock()  # its Python binding can hang when one thread reads while another deletes


def log_actions(table, kind):
    lines = [line for path in sorted(table.glob("_delta_log/*.json")) for line in path.read_text().splitlines()]
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def fields(table):
    """The fields of the latest schema, by name, as the log has them."""
    return {field["name"]: field for field in json.loads(log_actions(table, "metaData")[-1]["schemaString"])["fields"]}


def describe(kind):
    if isinstance(kind, str):
        return kind
    if kind["type"] == "struct":
        return {field["name"]: describe(field["type"]) for field in kind["fields"]}
    if kind["type"] == "array":
        return [describe(kind["elementType"])]
    return (describe(kind["keyType"]), describe(kind["valueType"]))


def types(table):
    """The data columns' types: a struct is a dict, an array a list and a map a pair."""
    return {name: describe(field["type"]) for name, field in fields(table).items() if name not in OWN_COLUMNS}


def rescued(source):
    """Each row's rescued fields, without the path."""
    objects = [json.loads(text) if text else None for text in source.column("_rescued_data")]
    return [found and {k: v for k, v in found.items() if k != "_file_path"} for found in objects]


def query(table, sql):
    """For tables with features that only delta-rs's own engine reads. The table is called t."""
    import pyarrow

    return pyarrow.table(QueryBuilder().register("t", DeltaTable(str(table))).execute(sql).read_all()).to_pylist()


def column_file(values, name="v"):
    """A CSV file of one quoted column, beside one that numbers the rows."""
    return f"n,{name}\n" + "".join(f'{n},"{value}"\n' for n, value in enumerate(values))


def json_file(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def opened(table):
    """A listing is no snapshot: it can miss a commit made meanwhile and still see the next. A true gap would stay."""
    for _ in range(3):
        try:
            return DeltaTable(table)
        except DeltaError as error:
            if "contiguous commit files" not in str(error):
                raise
    return DeltaTable(table)


def rows_by_file(table):
    if not table_exists(table):
        return collections.Counter()
    with DELTA_RS:
        return collections.Counter(opened(table).to_pyarrow_table(columns=["file"])["file"].to_pylist())


def respell_as_first_release(table):
    """Release 0.1.0 left most characters in a folder's name as they were, and percent-encoded them in the log."""
    for commit in table.glob("_delta_log/*.json"):
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        for add in (action["add"] for action in actions if "add" in action):
            old = unquote(unquote(add["path"]))
            (table / old).parent.mkdir(exist_ok=True)
            (table / unquote(add["path"])).rename(table / old)
            add["path"] = quote(old, safe="/=")
        commit.write_text("".join(json.dumps(action) + "\n" for action in actions))


def create_table(table, columns, properties=None, features=(), partition_by=()):
    """An empty table as another engine would make it. A column is a name, a type and perhaps its metadata."""
    readers = [name for name in features if name in ("columnMapping", "deletionVectors", "timestampNtz")]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": readers, "writerFeatures": [*features]}
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(struct_of(*columns)),
        "partitionColumns": [*partition_by],
        "configuration": properties or {},
    }
    (table / "_delta_log").mkdir(parents=True)
    (table / f"_delta_log/{0:020}.json").write_text(json_file({"protocol": protocol}, {"metaData": metadata}))


def struct_of(*columns):
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": dict(*rest)} for name, kind, *rest in columns]
    return {"type": "struct", "fields": fields}


def last_version(table):
    return int(max(table.glob("_delta_log/" + "[0-9]" * 20 + ".json")).stem)


def commit_actions(table, *actions):
    (table / f"_delta_log/{last_version(table) + 1:020}.json").write_text(json_file(*actions))


def overwrite_commit(table, version):
    info = {"commitInfo": {"operation": "WRITE", "engineInfo": "another", "timestamp": int(time.time() * 1000)}}
    (table / "_delta_log/.next").write_text(json_file(info))
    (table / "_delta_log/.next").replace(table / f"_delta_log/{version:020}.json")


def shown(table, *columns):
    """Those columns of every row, as `landfs show` gives them."""
    rows = json_lines(landfs("show", table, "--json").stdout)
    return sorted((tuple(row[name] for name in columns) for row in rows), key=lambda row: row[0])
