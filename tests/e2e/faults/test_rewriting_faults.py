"""What takes rows out of a table is broken at each of its calls. The table is then as it was or as it should be, and a
second run finishes the work, with or without the ledger."""

import random
import shutil

import pytest
from harness import flags, landfs, read_rows
from secrecy import holders

FILE_CALLS = "write sync link rename delete mkdir"
SECRET = "zz-078-05-1120"
BEFORE = [(1, "a"), (2, SECRET), (3, "b")]
AFTER = {
    "snapshot": [(2, "c"), (4, "c")],
    "merge": [(1, "a"), (2, "c"), (3, "b"), (4, "c")],
    "erase": [(1, "a"), (3, "b")],
    "rebuild": [(str(key), value) for key, value in BEFORE],
}


def break_at(disk, work, number, effect):
    """Returns how many calls were counted."""
    source, table, state = (disk.root / name for name in ("source", "table", "state"))
    options = {"settle": 0, "inferColumnTypes": True, "maxFilesPerTrigger": 1}
    load = ["load", source, table, "--state", state, *flags(options)]
    source.mkdir()
    (source / "a.csv").write_text(f"id,v\n1,a\n2,{SECRET}\n")
    (source / "b.csv").write_text("id,v\n3,b\n")
    assert disk.run(*load).returncode == 0
    if work in ("snapshot", "merge"):
        (source / "c.csv").write_text("id,v\n2,c\n4,c\n")
        load += flags({"writeMode": work, "keys": "id"})
    disk.sync(disk.root, source, *source.glob("*.csv"))
    command = {
        "erase": ["erase", table, "--where", f"v = '{SECRET}'"],
        "rebuild": ["rebuild", source, "--state", state, "-o", "schemaHints=id STRING"],
    }.get(work, load)

    def rows():
        return sorted((row["id"], row["v"]) for row in read_rows(table))

    disk.run(*command, calls=FILE_CALLS, at=number, effect=effect)
    calls = disk.calls()
    if effect == "stop":
        disk.cut_power(lambda path: False)
    assert rows() in (BEFORE, AFTER[work])
    if number % 2:
        shutil.rmtree(state, ignore_errors=True)
        landfs(*load)
    landfs(*command, status=(0, 3) if work == "erase" else 0)
    assert rows() == AFTER[work]
    if work in ("snapshot", "merge"):
        assert len(list(table.glob("_delta_log/*.json"))) == 3
    if work == "erase":
        assert holders(SECRET, table) == []
    landfs("verify", source, "--state", state)
    return calls


@pytest.mark.parametrize("work", AFTER)
def test_a_crash_at_one_call(make_recorded_disk, work):
    total = break_at(make_recorded_disk(), work, 0, "")
    break_at(make_recorded_disk(), work, random.Random(work).randrange(total // 3, total), "crash")


@pytest.mark.soak
@pytest.mark.parametrize("effect", ["crash", "stop", "fail"])
@pytest.mark.parametrize("work", AFTER)
def test_a_fault_at_every_call(make_recorded_disk, work, effect):
    for number in range(1, break_at(make_recorded_disk(), work, 0, "") + 1):
        try:
            break_at(make_recorded_disk(may_lose_power=effect == "stop"), work, number, effect)
        except Exception as error:
            raise AssertionError(f"at call {number}") from error
