"""Iceberg's readers. Each gives a table's rows for an SQL condition, in a form that can be compared."""

import datetime
import functools
import json
import math
from importlib.resources import files

import duckdb
import pyarrow
from deltalake import QueryBuilder
from pyiceberg.table import StaticTable
from stores import AWS_KEY, AWS_SECRET


def plain(value):
    """Readers differ in how they show maps, bytes and instants."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, datetime.datetime):
        return value.astimezone(datetime.UTC).replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, float) and math.isnan(value):
        return "NaN"
    return bytes(value) if isinstance(value, bytearray) else value


def ordered(rows):
    if isinstance(rows, pyarrow.Table):
        rows = rows.to_pylist(maps_as_pydicts="strict")
    return sorted(map(plain, rows), key=lambda row: (row["_ingest"]["delivery_id"], row["_ingest"]["row_index"]))


def s3_properties(address):
    keys = {"s3.access-key-id": AWS_KEY, "s3.secret-access-key": AWS_SECRET}
    return {"s3.endpoint": f"http://{address}", "s3.region": "us-east-1", "s3.path-style-access": "true", **keys}


@functools.cache
def duckdb_with_iceberg():
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "enable_external_file_cache": False})
    connection.sql("SET http_proxy = ''")
    for name in ("avro", "httpfs", "iceberg"):
        folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(folder / f"{name}.duckdb_extension"))
    return connection


class Lake:
    """The table of that name in a local or an S3 store."""

    def __init__(self, store, key="table"):
        self.store, self.key, self.url = store, key, store.url(key)
        self.address = getattr(store, "address", None)

    def delta(self, where="true"):
        reader = QueryBuilder().register("t", self.store.table(self.key)).execute(f"SELECT * FROM t WHERE {where}")
        return ordered(pyarrow.table(reader.read_all()))

    def table(self):
        return StaticTable.from_metadata(f"{self.url}/_iceberg", s3_properties(self.address) if self.address else {})

    def pyiceberg(self, where="true"):
        return ordered(self.table().scan(row_filter=where).to_arrow())

    def duckdb(self, where="true"):
        with duckdb_with_iceberg().cursor() as connection:
            connection.sql("SET TimeZone = 'UTC'")
            if self.address:
                keys = f"KEY_ID '{AWS_KEY}', SECRET '{AWS_SECRET}', ENDPOINT '{self.address}'"
                connection.sql(f"CREATE OR REPLACE SECRET (TYPE s3, {keys}, USE_SSL false, URL_STYLE 'path')")
            query = f"SELECT * FROM iceberg_scan('{self.url}/_iceberg') WHERE {where}"
            return ordered(connection.sql(query).to_arrow_table())

    def metadata(self):
        number = self.store.get(f"{self.key}/_iceberg/metadata/version-hint.text").decode()
        return json.loads(self.store.get(f"{self.key}/_iceberg/metadata/v{number}.metadata.json"))

    def check(self, count, *conditions, readers=()):
        """Each condition must pick some rows and leave some."""
        for where in ("true", *conditions):
            expected = self.delta(where)
            assert len(expected) == count if where == "true" else 0 < len(expected) < count, where
            for reader in (self.pyiceberg, self.duckdb, *readers):
                assert reader(where) == expected, (reader, where)
