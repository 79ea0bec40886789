"""What a table that another engine made asks of its rows. tests/interop compares the values with Spark's."""

import datetime as dt

import pytest
from harness import landfs
from tables import commit_actions, create_table, fields, json_file, log_actions, shown, struct_of

FEATURES = ("checkConstraints", "generatedColumns", "allowColumnDefaults", "invariants")
DECLARED = "__CHAR_VARCHAR_TYPE_STRING"


def make(source, *columns, check=None, **more):
    create_table(source.table, columns, {"delta.constraints.sound": check} if check else {}, FEATURES, **more)


def reason(source, name):
    entry = source.file(name)
    assert entry["ingestion_state"] == "failed"
    return entry["reason"]


def test_a_row_that_breaks_a_constraint_fails_only_its_file(source):
    make(source, ("id", "long"), check="id > 0")
    source.put("good.csv", "id\n1\n2\n")
    source.put("negative.csv", "id\n3\n-4\n")
    source.put("null.csv", "id\nfive\n")
    source.load(status=3)
    assert shown(source.table, "id") == [(1,), (2,)]
    assert "line 3" in reason(source, "negative.csv") and "sound" in reason(source, "negative.csv")
    assert "id > 0" in reason(source, "null.csv")
    landfs("retry", source.dir / "negative.csv", "--state", source.state, "-o", "expect.positive=drop id > 0")
    assert shown(source.table, "id") == [(1,), (2,), (3,)]


def test_an_invariant_of_an_old_table_is_a_constraint(source):
    make(source, ("id", "long", {"delta.invariants": '{"expression":{"expression":"id < 5"}}'}))
    source.put("a.csv", "id\n7\n")
    source.load(status=3)
    assert "id < 5" in reason(source, "a.csv")


@pytest.mark.parametrize(
    ("check", "value", "words"),
    [
        ("n + 1 > 0", 2**31 - 1, "too large"),
        ("10 / n > 0", 0, "division by zero"),
        ("cast(s AS INT) > 0 OR n > 0", 1, "not a plain spelling"),
    ],
)
def test_a_row_on_which_versions_of_spark_differ_fails_its_file(source, check, value, words):
    make(source, ("n", "integer"), ("s", "string"), check=check)
    source.put("a.csv", f"n,s\n{value},1.5\n")
    source.load(status=3)
    assert words in reason(source, "a.csv")


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ("s RLIKE 'a+'", "RLIKE"),
        ("soundex(s) = 'A'", "soundex"),
        ("m / 3 > 1", "DECIMAL"),
        ("s IN (1, 2)", "STRING"),
        ("date_format(t, 'EEE') = 'Mon'", "date_format"),
        ("c = 'a'", "CHAR"),
        ("gone > 0", "gone"),
        ("(" * 5000 + "true" + ")" * 5000, "nesting"),
        ("+".join(["m * 0"] * 5000) + " = 0", "DECIMAL"),
        ("abs(" * 30 + "m" + ")" * 30 + " > 0", "operations"),
    ],
    ids=lambda text: text[:20],
)
def test_an_expression_that_cannot_be_evaluated_exactly_is_refused_by_name(source, check, named):
    columns = [("s", "string"), ("m", "decimal(9,2)"), ("t", "timestamp"), ("c", "string", {DECLARED: "char(2)"})]
    make(source, *columns, check=check)
    source.put("a.csv", "s\na\n")
    message = source.load(status=1).stderr
    assert named in message.split("cannot evaluate")[1] and "DROP CONSTRAINT" in message
    assert source.file("a.csv")["ingestion_state"] == "ready"
    commit_actions(source.table, {"metaData": log_actions(source.table, "metaData")[0] | {"configuration": {}}})
    source.load()
    assert shown(source.table, "s") == [("a",)]


def test_a_generated_column_is_filled_partitions_the_table_and_must_agree_with_the_file(source):
    day = ("day", "date", {"delta.generationExpression": "CAST(at AS DATE)"})
    make(source, ("at", "timestamp"), day, partition_by=["day"])
    source.put("without.csv", "at\n2027-01-02T23:30:00-01:00\n")
    source.put("with.csv", "at,day\n2027-02-01T10:00:00Z,2027-02-01\n")
    source.put("wrong.csv", "at,day\n2027-03-01T10:00:00Z,2027-03-02\n")
    source.load(status=3)
    assert shown(source.table, "day") == [("2027-01-03",), ("2027-02-01",)]
    assert "generated column day" in reason(source, "wrong.csv")


def test_a_default_fills_a_column_that_the_file_lacks(source):
    defaults = [("n", "decimal(9,2)", {"CURRENT_DEFAULT": "1"}), ("day", "date", {"CURRENT_DEFAULT": "current_date()"})]
    make(source, ("id", "long"), *defaults)
    source.put("lacks.csv", "id\n1\n")
    source.put("blank.csv", "id,n\n2,\n")
    source.put("keys.json", json_file({"id": 3}, {"id": 4, "n": 7}, {"id": 5, "n": "misfit"}))
    days = {dt.datetime.now(dt.UTC).date().isoformat()}
    source.load()
    days.add(dt.datetime.now(dt.UTC).date().isoformat())
    assert shown(source.table, "id", "n") == [(1, 1), (2, None), (3, 1), (4, 7), (5, None)]
    assert {day for (day,) in shown(source.table, "day")} <= days


def test_varchar_counts_characters_at_any_depth_and_its_struct_does_not_grow(source):
    tags = {"type": "array", "elementType": "string", "containsNull": True}
    nested = (
        "s",
        struct_of(("m", "decimal(9,2)"), ("tags", tags)),
        {DECLARED: "struct<m:decimal(9,2),tags:array<char(2)>>"},
    )
    make(source, ("v", "string", {DECLARED: "varchar(3)"}), nested)
    source.put("fits.json", json_file({"v": "ééé", "s": {"tags": ["ab", None], "new": 1}}))
    source.put("long.json", json_file({"v": "abcd"}))
    source.put("deep.json", json_file({"s": {"tags": ["a", "abc"]}}))
    source.load(status=3)
    ((text, rescued),) = shown(source.table, "v", "_rescued_data")
    assert text == "ééé" and '"s":{"new":1}' in rescued
    assert "over 3 characters in the column v" in reason(source, "long.json")
    assert "over 2 characters in the column s" in reason(source, "deep.json")


@pytest.mark.parametrize("why", ["partition", "property", "constraint"])
def test_a_column_that_the_table_does_not_let_widen_has_its_value_rescued(source, why):
    properties = {"property": {"delta.enableTypeWidening": "false"}, "constraint": {"delta.constraints.a": "n IS NULL"}}
    columns = [("id", "string"), ("n", "integer")]
    create_table(source.table, columns, properties.get(why), FEATURES, ["n"] if why == "partition" else [])
    source.put("a.csv", f"id,n\n1,{2**40}\n")
    source.load(schemaEvolutionMode="addNewColumnsWithTypeWidening")
    assert fields(source.table)["n"]["type"] == "integer"
    assert log_actions(source.table, "metaData")[-1]["configuration"] == properties.get(why, {})
    assert str(2**40) in shown(source.table, "_rescued_data")[0][0]
