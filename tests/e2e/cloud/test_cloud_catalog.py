"""Registering tables in Unity Catalog."""

import pytest
from harness import OWN_COLUMNS, json_lines, landfs
from mocks import Catalog, as_json

NAME = "lake.bronze.orders"


@pytest.fixture
def catalog(cloud):
    cloud.set(UNITY_CATALOG_TOKEN=Catalog.TOKEN)
    return cloud.serve(Catalog())


def columns(catalog, name=NAME):
    return {column["name"]: column for column in catalog.tables[name]["columns"] if column["name"] not in OWN_COLUMNS}


def test_a_table_is_registered_and_its_columns_kept_current(cloud, catalog, s3, source):
    loader = cloud.loader(source.dir, s3.url("table"))
    hints = "id BIGINT, amount DECIMAL(12,2), tags ARRAY<STRING>"
    options = {"catalog": catalog.url, "catalogTable": NAME, "schemaHints": hints, "partitionBy": "day"}
    options["catalogReplace"] = True
    source.put("a.json", '{"id": 1, "amount": 2.5, "tags": ["x"], "day": "mon"}\n')
    loader.load(**options)
    assert catalog.tables[NAME]["storage_location"] == s3.url("table")
    found = columns(catalog)
    assert {name: column["type_name"] for name, column in found.items()} == dict(
        id="LONG", amount="DECIMAL", tags="ARRAY", day="STRING"
    )
    assert (found["id"]["type_text"], found["amount"]["type_scale"], found["day"]["partition_index"]) == (
        "bigint",
        2,
        0,
    )

    catalog.tables[NAME]["comment"] = found["id"]["comment"] = "written by hand"
    source.put("b.json", '{"id": 2, "day": "tue"}\n')
    loader.load(**options)
    assert not catalog.seen("DELETE")
    source.put("c.json", '{"id": 3, "day": "tue", "note": "new"}\n')
    loader.load(**options)
    assert "note" in columns(catalog)
    assert catalog.tables[NAME]["comment"] == columns(catalog)["id"]["comment"] == "written by hand"
    assert len(json_lines(landfs("show", NAME, "-o", f"catalog={catalog.url}", "--json").stdout)) == 3


def test_a_dry_run_registers_nothing(catalog, source):
    source.put("a.csv", "n\n1\n")
    source.load()
    options = {"catalog": catalog.url, "catalogTable": NAME}
    source.load("--dry-run", **options)
    assert catalog.tables == {}
    source.load(**options)
    assert list(catalog.tables) == [NAME]


GRANTS = {"analysts": ["SELECT"], "ops": ["MODIFY", "SELECT"]}


def register_then_grow(catalog, source, replace=True):
    """Returns the options for the load that brings a new column."""
    options = {"catalog": catalog.url, "catalogTable": NAME} | ({"catalogReplace": True} if replace else {})
    source.put("a.csv", "n\n1\n")
    source.load(**options)
    catalog.grants[NAME] = {"": ["SELECT"], **GRANTS}  # the first is of a principal that has been deleted
    catalog.tables[NAME] |= {"owner": "stewards", "comment": "orders"}
    source.put("b.csv", "n,note\n2,new\n")
    return options


def test_an_entry_is_never_deleted_by_default(catalog, source):
    options = register_then_grow(catalog, source, replace=False)
    catalog.refused = {("POST", Catalog.TABLES)}
    assert "SYNC METADATA" in source.load(status=1, **options).stderr
    assert list(columns(catalog)) == ["n"] and not catalog.seen("DELETE") and source.column("n") == ["1", "2"]


def test_a_refusal_comes_with_the_servers_message(catalog, source):
    catalog.refused = {("POST", Catalog.TABLES)}
    source.put("a.csv", "n\n1\n")
    assert "User lacks EXTERNAL USE SCHEMA" in source.load(status=1, catalog=catalog.url, catalogTable=NAME).stderr


@pytest.mark.parametrize(
    "refused",
    [None, ("GET", Catalog.GRANTS), ("POST", Catalog.TABLES), ("PATCH", Catalog.GRANTS), ("PATCH", Catalog.TABLES)],
)
def test_new_columns_keep_the_grants_and_the_owner_wherever_a_run_stops(catalog, source, refused):
    options = register_then_grow(catalog, source)
    if refused:
        catalog.refused = {refused}
        assert "PERMISSION_DENIED" in source.load(status=1, **options).stderr
        catalog.refused = set()
    source.load(**options)
    assert list(columns(catalog)) == ["n", "note"] and catalog.grants[NAME] == GRANTS
    assert (catalog.tables[NAME]["owner"], catalog.tables[NAME]["comment"]) == ("stewards", "orders")
    assert not list(source.table.glob("_landfs/catalog*"))


def test_grants_whose_pages_never_end_leave_the_entry_as_it_is(catalog, source):
    options = register_then_grow(catalog, source)
    catalog.permissions = lambda request, grants: as_json({"next_page_token": "1"})
    assert "again and again" in source.load(status=1, **options).stderr
    assert not catalog.seen("DELETE") and sorted(source.column("n")) == ["1", "2"]


def test_a_grant_that_is_revoked_between_two_tries_stays_revoked(catalog, source):
    options = register_then_grow(catalog, source)
    catalog.refused = {("DELETE", Catalog.TABLES)}
    source.load(status=1, **options)
    catalog.refused = set()
    del catalog.grants[NAME]["ops"]
    source.load(**options)
    assert "note" in columns(catalog) and catalog.grants[NAME] == {"analysts": ["SELECT"]}


@pytest.mark.parametrize("guard", ["row_filter", "mask"])
def test_an_entry_that_hides_data_is_never_replaced(catalog, source, guard):
    options = register_then_grow(catalog, source)
    (columns(catalog)["n"] if guard == "mask" else catalog.tables[NAME])[guard] = {"function_name": "lake.bronze.hide"}
    assert "SYNC METADATA" in source.load(status=1, **options).stderr
    assert not catalog.seen("DELETE") and sorted(source.column("n")) == ["1", "2"]


def test_a_catalog_that_refuses_holds_up_no_rows(catalog, source):
    source.put("a.csv", "n\n1\n")
    done = source.load(status=1, catalog=catalog.url, catalogTable=NAME, catalogToken="wrong")
    assert "UNAUTHENTICATED" in done.stderr and source.column("n") == ["1"]
    assert "cannot be registered" in landfs("status", source.dir, "--state", source.state, status=None).stdout
    source.load(catalog=catalog.url, catalogTable=NAME)
    assert catalog.tables[NAME]["storage_location"] == source.table.as_uri()


@pytest.mark.parametrize("difference", [{"storage_location": "s3://lake/theirs"}, {"table_type": "MANAGED"}])
def test_another_tables_entry_is_never_replaced(catalog, source, difference):
    entry = {"table_type": "EXTERNAL", "data_source_format": "DELTA", "storage_location": source.table.as_uri()}
    catalog.tables[NAME] = entry | difference
    source.put("a.csv", "n\n1\n")
    assert "another table" in source.load(status=1, catalog=catalog.url, catalogTable=NAME).stderr
    assert not catalog.seen("DELETE")


def test_a_mount_registers_each_table_under_its_name(catalog, zone):
    zone.mount(catalog=catalog.url, catalogTable="lake.bronze")
    zone.put("orders/a.csv", "id\n1\n")
    zone.put("clicks/a.csv", "url\nx\n")
    zone.wait()
    assert list(columns(catalog)) == ["id"] and list(columns(catalog, "lake.bronze.clicks")) == ["url"]


def test_a_three_part_name_is_refused_with_the_statement_to_run(source, tmp_path):
    for arguments in (("load", source.dir, NAME), ("show", NAME), ("load", source.dir, "t", "-o", f"table={NAME}")):
        done = landfs(*arguments, cwd=tmp_path, status=2)
        assert f"CREATE TABLE {NAME} USING DELTA LOCATION" in done.stderr
    assert not (tmp_path / NAME).exists()
