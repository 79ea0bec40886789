"""Open-source Spark sees that a version is free and then writes it, so it can overwrite a commit of landfs."""

import shutil

import pytest
from deliveries import ids
from deltalake import DeltaTable
from harness import eventually, landfs
from tables import overwrite_commit, shown

DELETING = {"cleanSource": "delete", "cleanSource.retentionDuration": "0s"}


def deliver(source, *numbers, **options):
    for n in numbers:
        source.put(f"{n}.csv", f"id\n{n}\n")
        source.load(**options)


@pytest.mark.parametrize(("versions", "loses_ledger"), [([1], False), ([2], False), ([1, 2], False), ([2], True)])
def test_an_overwritten_batch_is_loaded_again_before_its_file_is_deleted(source, versions, loses_ledger):
    deliver(source, 1, 2, 3)
    for version in versions:
        overwrite_commit(source.table, version)
    if loses_ledger:
        shutil.rmtree(source.state)
    source.load(**DELETING)
    assert ids(source) == [1, 2, 3]
    assert not list(source.dir.glob("*.csv"))
    shutil.rmtree(source.state)
    deliver(source, 4)
    assert ids(source) == [1, 2, 3, 4]
    landfs("verify", source.dir, "--state", source.state)


def test_a_rebuilt_ledger_loads_the_file_of_an_overwritten_batch_again(source):
    deliver(source, 1, 2, 3)
    overwrite_commit(source.table, 1)
    shutil.rmtree(source.state)
    assert "are being loaded again" in source.load(**DELETING).stderr
    assert ids(source) == [1, 2, 3]


def test_a_file_whose_first_part_was_overwritten_is_whole_again(source):
    deliver(source, 1, 2)
    source.put("2.csv", "id\n2\n3\n")
    source.load()
    overwrite_commit(source.table, 1)
    source.load()
    assert ids(source) == [1, 2, 3]


@pytest.mark.parametrize("is_last", [False, True])
def test_an_overwritten_replacement_leaves_only_the_new_rows(source, is_last):
    deliver(source, 1)
    source.put("1.csv", "id\n7\n")
    source.load(onRewrite="replace")
    deliver(source, *([] if is_last else [8]))
    overwrite_commit(source.table, 1)
    source.load(onRewrite="replace")
    assert ids(source) == ([7] if is_last else [7, 8])


def test_a_file_that_is_gone_is_named(source):
    deliver(source, 1, 2, 3)
    (source.dir / "2.csv").unlink()
    overwrite_commit(source.table, 1)
    assert "overwrote the commit of 2.csv" in source.load(status=None).stderr
    assert source.file("2.csv")["ingestion_state"] == "withdrawn"


def test_a_restore_that_overwrites_a_commit_still_pauses(source):
    deliver(source, 1, 2, 3)
    (source.table / f"_delta_log/{2:020}.json").unlink()
    DeltaTable(source.table).restore(0)
    assert "landfs reset" in source.load(status=1, **DELETING).stderr
    assert len(list(source.dir.glob("*.csv"))) == 3


def test_a_running_mount_notices_before_it_cleans_up_or_compacts(zone):
    zone.mount(**DELETING | {"cleanSource.retentionDuration": "12s"})
    for n in range(14):
        zone.put(f"{n}.csv", f"id\n{n}\n")
        zone.wait()
        if n == 2:
            overwrite_commit(zone.bronze / "default", 1)
    eventually(lambda: not list(zone.dir.glob("*.csv")), "clean-up")
    assert sorted(map(int, zone.column("id"))) == list(range(14))


@pytest.mark.parametrize("is_compacted", [False, True])
def test_an_overwritten_merge_leaves_no_key_twice(source, is_compacted):
    merge = {"writeMode": "merge", "keys": "id"}
    for name, keys in {"a": (1, 2, 3, 4), "b": (1,), "c": (2,)}.items():
        source.put(f"{name}.csv", "id,v\n" + "".join(f"{key},{name}\n" for key in keys))
        source.load(**merge)
    overwrite_commit(source.table, 1)
    if is_compacted:
        landfs("optimize", source.table)
    source.load(**merge)
    assert shown(source.table, "id", "v") == [("1", "b"), ("2", "c"), ("3", "a"), ("4", "a")]
