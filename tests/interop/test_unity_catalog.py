"""Registering tables in the open-source Unity Catalog server."""

import json
import uuid

import pytest
from harness import OWN_COLUMNS, json_lines, landfs
from mocks import Proxy, Request, send
from stores import checked


class Unity(Proxy):
    """A new catalog with the schema `bronze`."""

    def __init__(self, address):
        super().__init__(address)
        catalog = f"c{uuid.uuid4().hex}"
        self.ask("POST", "catalogs", name=catalog)
        self.ask("POST", "schemas", name="bronze", catalog_name=catalog)
        self.name = f"{catalog}.bronze.orders"
        self.options = {"catalog": self.url, "catalogTable": self.name}

    def ask(self, method, path, **body):
        headers, text = {"content-type": "application/json"}, json.dumps(body).encode() if body else b""
        return json.loads(
            checked(send(self.upstream, Request(method, f"/api/2.1/unity-catalog/{path}", headers, text)))
        )

    def entry(self):
        return self.ask("GET", f"tables/{self.name}")

    def columns(self):
        return {column["name"]: column for column in self.entry()["columns"] if column["name"] not in OWN_COLUMNS}


@pytest.fixture
def unity(cloud):
    return cloud.serve(Unity(cloud.servers("unity")[0]))


def test_new_columns_go_into_the_same_entry(unity, source):
    hints = "id BIGINT, amount DECIMAL(12,2), tags ARRAY<MAP<STRING,ARRAY<INT>>>"
    options = {**unity.options, "schemaHints": hints, "partitionBy": "day"}
    source.put("a.json", '{"id": 1, "amount": 2.5, "tags": [{"x": [1]}], "day": "mon"}\n')
    source.load(**options)
    entry = unity.entry()
    assert entry["storage_location"] == source.table.as_uri()
    assert (unity.columns()["amount"]["type_text"], unity.columns()["day"]["partition_index"]) == ("decimal(12,2)", 0)

    # Somebody describes the table and a column.
    entry["comment"] = entry["columns"][0]["comment"] = "described"
    send(unity.upstream, Request("DELETE", f"/api/2.1/unity-catalog/tables/{unity.name}", {}, b""))
    kept = ("name", "catalog_name", "schema_name", "table_type", "data_source_format", "storage_location", "columns")
    entry = unity.ask("POST", "tables", **{name: entry[name] for name in (*kept, "comment")})

    source.put("b.json", '{"id": 2, "day": "tue", "note": "new"}\n')
    source.load(**options)
    source.load(**options)
    after, columns = unity.entry(), unity.columns()
    assert (after["table_id"], after["comment"], after["columns"][0]["comment"]) == (
        entry["table_id"],
        *["described"] * 2,
    )
    assert columns.keys() == {"id", "amount", "tags", "day", "note"} and columns["day"]["partition_index"] == 0
    assert columns["tags"]["type_text"] == "array<map<string,array<int>>>"
    assert not unity.seen("DELETE") and len(unity.seen("POST", "/delta/")) == 1
    assert len(json_lines(landfs("show", unity.name, "-o", f"catalog={unity.url}", "--json").stdout)) == 2


def test_a_refusal_comes_with_the_servers_message(unity, source):
    source.put("a.csv", "n\n1\n")
    done = source.load(status=1, catalog=unity.url, catalogTable=unity.name.replace("bronze", "absent"))
    assert "Schema not found" in done.stderr and source.column("n") == ["1"]


@pytest.mark.parametrize("kind, scheme", [("moto", "s3a"), ("azurite", "az")])
def test_a_location_is_registered_in_the_spelling_that_the_server_takes(cloud, unity, source, kind, scheme):
    store = cloud.store(kind)
    source.put("a.csv", "n\n1\n")
    for _ in range(2):
        cloud.loader(source.dir, f"{scheme}://{store.name}/table").load(**unity.options)
    assert unity.entry()["storage_location"] == store.url("table")
