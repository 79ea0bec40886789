"""writeMode=merge: the table keeps the last row for each key."""

import contextlib
import random

import pyarrow
import pytest
from deliveries import append, lose_ledger, running_load, states, verb, version
from deltalake import DeltaTable
from harness import PATIENCE, Source, landfs
from tables import json_file, log_actions, overwrite_commit, query

MERGE = {"writeMode": "merge", "keys": "id"}


def values(place):
    return sorted((row["id"], row["v"]) for row in place.data())


class Model:
    """Rows are (site, id, seq, v). A later one wins unless its `seq` is lower; a null is lowest."""

    def __init__(self, seed):
        self.rng, self.rows, self.made = random.Random(seed), {}, 0

    def deliver(self, count):
        rng, first, rows = self.rng, self.rng.randrange(60), []
        for _ in range(count):
            self.made += 1
            key = rng.choice("ab"), first + rng.randrange(rng.choice([4, 40]))
            rows.append((*key, rng.choice([None, *range(8, 12)]), self.made))
            if key not in self.rows or (rows[-1][2] or 0) >= (self.rows[key][2] or 0):
                self.rows[key] = rows[-1]
        return "".join(",".join("" if value is None else str(value) for value in row) + "\n" for row in rows)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 100))])
def test_the_table_is_what_a_model_says(source, seed):
    model, paths = Model(seed), []
    rng = model.rng
    options = {"writeMode": "merge", "keys": "site, id", "sequenceBy": "seq", "inferColumnTypes": bool(seed & 1)}
    options |= {"partitionBy": rng.choice(["site", "seq"])} if (seed + 1) & 2 else {}
    for step in range(8):
        if paths and rng.random() < 0.3:
            append(rng.choice(paths), model.deliver(rng.randrange(1, 9)))
        for n in range(rng.randrange(1, 4)):
            paths.append(source.put(f"{step}-{n}.csv", "site,id,seq,v\n" + model.deliver(rng.randrange(5, 30))))
        source.load(maxFilesPerTrigger=rng.choice([1, 9]), **options)
        found = [(r["site"], int(r["id"]), r["seq"] and int(r["seq"]), int(r["v"])) for r in source.data()]
        assert sorted(found, key=lambda row: row[3]) == sorted(model.rows.values(), key=lambda row: row[3]), step
        event = rng.randrange(5)
        if event == 0:
            lose_ledger(source)
        elif event == 1:
            landfs("optimize", source.table)
        elif event == 2:
            DeltaTable(source.table).optimize.compact()
        elif event == 3:
            gone = model.rows.pop(rng.choice(sorted(model.rows)))
            DeltaTable(source.table).delete(f"CAST(v AS BIGINT) = {gone[3]}")


def test_only_files_that_may_hold_a_key_are_read_and_only_those_that_do_are_rewritten(source):
    for first in (100, 200, 300):
        source.put(f"{first}.csv", "id,v\n" + "".join(f"{first + n},old\n" for n in (0, 2, 4)))
        source.load(inferColumnTypes=True, **MERGE)
    holder, _, far = (add["path"] for add in log_actions(source.table, "add"))
    (source.table / far).rename(source.table / "aside")
    source.put("changes.csv", "id,v\n102,new\n201,new\n400,new\n")
    source.load(**MERGE)
    (source.table / "aside").rename(source.table / far)
    assert [remove["path"] for remove in log_actions(source.table, "remove")] == [holder]
    assert [key for key, v in values(source) if v == "new"] == [102, 201, 400] and len(values(source)) == 11


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("9", "10"),
        ("-2", "-1.5"),
        ("2027-01-02T10:00:00+02:00", "2027-01-02T09:00:00Z"),
        ("2027-01-02T09:00:00Z", "2027-01-02T09:00:00.5Z"),
        ("0/9F", "0/A0"),
        ("log.9", "log.10"),
    ],
)
def test_text_is_put_in_the_order_of_what_it_spells(source, earlier, later):
    source.put("a.csv", f"id,seq,v\n1,{later},later\n1,{earlier},earlier\n2,{earlier},earlier\n2,{later},later\n")
    source.load(sequenceBy="seq", **MERGE)
    assert values(source) == [("1", "later"), ("2", "later")]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("id,seq,v\n3,1,c\n,1,d\n", "line 3"),
        ("id,seq,v\nthree,1,c\n", "the key id"),
        ("seq,v\n1,c\n", "the key id"),
        ("id,seq,v\n3,soon,c\n", "sequenceBy"),
    ],
)
def test_a_row_that_cannot_be_placed_fails_only_its_file(source, content, named):
    source.put("a.csv", "id,seq,v\n1,1,a\n")
    source.put("b.csv", content)
    source.put("c.csv", "id,seq,v\n2,1,b\n")
    source.load(schemaHints="id INT, seq INT", sequenceBy="seq", status=3, **MERGE)
    assert values(source) == [(1, "a"), (2, "b")] and named in source.file("b.csv")["reason"]


def test_dates_that_would_sort_wrongly_as_text_are_refused(source):
    source.put("a.csv", "id,day,v\n1,31.12.2026,a\n")
    source.load(sequenceBy="day", status=3, **MERGE)
    assert "dateFormat" in source.file("a.csv")["reason"]


def test_a_nested_key_a_wider_key_and_a_new_column(source):
    options = {
        **MERGE,
        "keys": "row.id",
        "schemaEvolutionMode": "addNewColumnsWithTypeWidening",
        "inferColumnTypes": True,
    }
    source.put("a.json", json_file({"row": {"id": 1}, "v": "a"}, {"row": {"id": 2}, "v": "a"}))
    source.load(**options)
    source.put("b.json", json_file({"row": {"id": 2}, "v": "b", "w": 1}, {"row": {"id": 10**20}, "v": "b"}))
    source.load(**options)
    rows = query(source.table, "SELECT t.row['id'] AS id, v, w FROM t ORDER BY 1")
    assert [tuple(row.values()) for row in rows] == [(1, "a", None), (2, "b", 1), (10**20, "b", None)]


def test_a_corrected_file_needs_no_decision(source):
    for last in "ab":
        source.put("a.csv", f"id,v\n1,a\n2,a\n3,a\n4,a\n5,{last}\n")
        source.load(**MERGE)
    assert states(source) == {"a.csv": "loaded"} and [v for _, v in values(source)] == [*"aaaab"]


def test_the_change_data_feed_shows_only_the_rows_that_changed(source):
    source.put("a.csv", "id,v\n1,a\n2,a\n")
    source.load(**MERGE)
    DeltaTable(source.table).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    source.put("b.csv", "id,v\n2,passing\n2,b\n3,b\n")
    source.load(**MERGE)
    changes = pyarrow.table(DeltaTable(source.table).load_cdf(version(source.table))).to_pylist()
    assert sorted((row["id"], row["v"], row["_change_type"]) for row in changes) == [
        ("2", "a", "delete"),
        ("2", "b", "insert"),
        ("3", "b", "insert"),
    ]


def test_hosts_that_merge_at_once_leave_each_key_once(tmp_path):
    hosts = [Source(tmp_path / str(n)) for n in range(3)]
    for n, host in enumerate(hosts):
        host.table = hosts[0].table
        for turn in range(8):
            seq = 3 * turn + n
            host.put(f"{turn}.csv", f"id,seq,v\nall,{seq},{seq}\nturn{turn},{seq},{seq}\nown{seq},0,{seq}\n")
    with contextlib.ExitStack() as stack:
        loads = [
            stack.enter_context(running_load(host, sequenceBy="seq", maxFilesPerTrigger=1, **MERGE)) for host in hosts
        ]
        assert [load.wait(PATIENCE) for load in loads] == [0, 0, 0]
    expected = {"all": 23} | {f"turn{turn}": 3 * turn + 2 for turn in range(8)} | {f"own{n}": n for n in range(24)}
    assert values(hosts[0]) == sorted((key, str(v)) for key, v in expected.items())


def test_the_rows_of_an_overwritten_commit_do_not_outlast_later_ones(source):
    for n, rows in enumerate(["0,a\n", "1,lost\n2,lost\n", "3,c\n"]):
        source.put(f"{n}.csv", "id,v\n" + rows)
        source.load(**MERGE)
    overwrite_commit(source.table, 1)
    other = Source(source.dir.parent / "other")
    other.table = source.table
    other.put("a.csv", "id,v\n2,later\n")
    other.load(**MERGE)
    source.load(**MERGE)
    assert values(source) == [("0", "a"), ("1", "lost"), ("2", "later"), ("3", "c")]
    verb(source, "verify", source.dir)
