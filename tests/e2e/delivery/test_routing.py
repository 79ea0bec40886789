"""Which table a file of a mount feeds, and when it is committed."""

import signal

import pytest
from deliveries import csv, ids, lose_ledger, states, version
from harness import eventually, flags, landfs, read_column


def tables(zone):
    return sorted(path.name for path in zone.bronze.iterdir())


def configure(zone, text):
    path = zone.base / "landfs.ini"
    path.write_text(text)
    return path


def test_each_top_level_folder_is_a_table(zone):
    zone.mount()
    for n, name in enumerate(["a.csv", "orders/b.csv", "orders/2027/c.csv", "my parts/d.csv"]):
        zone.put(name, csv(n))
    zone.wait()
    assert {table: ids(zone, table) for table in tables(zone)} == {"default": [0], "orders": [1, 2], "my parts": [3]}


@pytest.mark.parametrize("loses_ledger", [False, True])
def test_one_partner_cannot_reach_anothers_table_by_a_name_that_joins_to_the_same(zone, loses_ledger):
    zone.mount(path="{partner}/in/{feed}/**", table="{partner}_{feed}")
    zone.put("a_b/in/c/1.csv", csv(1))
    zone.wait()
    zone.unmount()
    if loses_ledger:
        lose_ledger(zone)
    zone.put("a/in/b_c/2.csv", csv(2))
    zone.restart()
    zone.put("a_b/in/c/3.csv", csv(3))
    zone.wait(status=3)
    assert "belongs to other folders" in zone.file("a/in/b_c/2.csv")["reason"]
    assert ids(zone, "a_b_c") == [1, 3]
    (zone.dir / "a/in/b_c").rename(zone.dir / "a/in/bc")
    zone.wait()
    assert ids(zone, "a_bc") == [2]


def test_the_first_section_that_matches_owns_a_file(zone):
    elsewhere = zone.base / "elsewhere"
    config = f"""
[partners]
path = {{partner}}/in/{{feed}}/**
table = {{partner}}_{{feed}}
[orders]
path = erp/ORD*.dat
sep = |
[rest]
path = erp/**
table = {elsewhere}
"""
    zone.mount("-c", configure(zone, config))
    zone.put("acme/in/stock/x/a.csv", csv(1))
    zone.put("erp/ORD1.dat", "id|note\n2|a,b\n")
    zone.put("erp/other.csv", csv(3))
    zone.put("acme/out/a.csv", csv(4))
    zone.wait()
    assert {table: ids(zone, table) for table in tables(zone)} == {"acme_stock": [1], "orders": [2]}
    assert read_column(elsewhere, "id") == ["3"]
    assert "no `path`" in zone.file("acme/out/a.csv")["reason"]


def test_a_producers_names_cannot_lead_out_of_bronze(zone):
    zone.mount(path="to-{name}/**", table="{name}")
    zone.put("to-../a.csv", csv(1))
    zone.wait(status=3)
    assert "cannot be the name of a table" in zone.file("to-../a.csv")["reason"]
    assert not (zone.base / "_delta_log").exists()


def test_the_number_of_automatic_tables_is_limited(zone):
    zone.mount(maxTables=2)
    for name in "abc":
        zone.put(f"{name}/x.csv", csv(1))
    zone.wait(status=3)
    assert tables(zone) == ["a", "b"]
    assert "maxTables" in zone.file("c/x.csv")["reason"]


def test_sighup_brings_in_new_rules_and_what_is_owed_keeps_its_table(zone):
    config = configure(zone, "[old]\npath = a/**\n")
    zone.mount("-c", config, trigger="manual")
    zone.put("a/1.csv", csv(1))
    zone.put("b/2.csv", csv(2))
    eventually(lambda: states(zone) == {"a/1.csv": "ready", "b/2.csv": "ignored"})
    configure(zone, "[new]\npath = [ab/**\n")
    zone.daemon.send_signal(signal.SIGHUP)
    eventually(lambda: "closing ]" in zone.log())
    configure(zone, "[new]\npath = {a,b}/**\n")
    zone.daemon.send_signal(signal.SIGHUP)
    eventually(lambda: states(zone)["b/2.csv"] == "ready")
    zone.put("a/3.csv", csv(3))
    zone.wait()
    assert (ids(zone, "old"), ids(zone, "new")) == ([1], [2, 3])


def test_an_idle_table_commits_at_once_and_wait_does_not_sit_out_the_trigger(zone):
    zone.mount(trigger="1h")
    zone.put("0.csv", csv(0))
    eventually(lambda: ids(zone) == [0])
    for n in (1, 2, 3):
        zone.put(f"{n}.csv", csv(n))
        eventually(lambda n=n: states(zone)[f"{n}.csv"] == "ready")
    zone.wait()
    assert (ids(zone), version(zone.bronze / "default")) == ([0, 1, 2, 3], 1)


def test_new_arrivals_go_before_a_backlog(zone):
    for n in range(3):
        zone.put(f"old{n}.csv", csv(n))
    zone.mount(trigger="manual", maxFilesPerTrigger=1)
    eventually(lambda: len(zone.files()) == 3)
    zone.put("new.csv", csv(9))
    eventually(lambda: states(zone)["new.csv"] == "ready")
    zone.wait()
    assert zone.file("new.csv")["table_version"] == 0


@pytest.mark.parametrize(
    ("options", "words"), [({"table": "{feed}"}, "does not capture"), ({"table": "a/../.."}, "name")]
)
def test_a_table_that_cannot_work_is_a_bad_setting(zone, options, words):
    command = ["mount", zone.dir, zone.bronze, "--foreground", "--state", zone.state, *flags(options)]
    assert words in landfs(*command, status=2).stderr
