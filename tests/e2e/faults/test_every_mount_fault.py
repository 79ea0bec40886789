"""A producer overwrites, appends to and deletes files that are still owed, while one call of the mount is broken."""

import contextlib
import random

import pytest
from deliveries import DELETE
from fixture_mount import Zone
from harness import PATIENCE

CALLS = "write sync link rename delete mkdir"
OPTIONS = {"trigger": "manual", **DELETE}


def produce(zone, acknowledged):
    """Raises OSError at the first step that the mount refuses."""

    def put(name, content, mode="wb"):
        zone.put(name, content, mode)
        if zone.daemon.poll() is not None:
            raise OSError("the mount has gone")

    put("a.csv", "id\n1\n2\n")
    acknowledged.append({1, 2})
    put("a.csv", "id\n3\n4\n")
    acknowledged.append({3, 4})
    put("a.tmp", "id\n5\n6\n")
    (zone.dir / "a.tmp").rename(zone.dir / "a.csv")
    acknowledged.append({5, 6})
    put("a.csv", "7\n8\n", "ab")
    acknowledged.append({7, 8})
    put("b.csv", "id\n9\n10\n")
    acknowledged.append({9, 10})
    (zone.dir / "b.csv").unlink()
    zone.wait(status=None)


def play(disk, **fault):
    zone, acknowledged = Zone(disk.root), []
    zone.log_path = disk.root.with_name("log")
    with contextlib.closing(zone):
        try:
            zone.mount(env=disk.environment(calls=CALLS, **fault), **OPTIONS)
        except AssertionError:
            assert 0 < fault["at"] <= disk.calls()
            zone.daemon.wait(PATIENCE)
        else:
            with contextlib.suppress(OSError):
                produce(zone, acknowledged)
        zone.daemon.terminate()
        zone.daemon.wait(PATIENCE)
        zone.daemon = None
        calls = disk.calls()
        zone.mount(**OPTIONS).wait(status=(0, 3))

        ids = [int(value) for value in zone.column("id")]
        assert all((number + 1 if number % 2 else number - 1) in ids for number in ids)
        assert fault or sorted(ids) == list(range(1, 11))
        files = zone.files()
        assert [file for file in files if file["ingestion_state"] == "failed"] == []
        if incomplete := [f"@{file['id']}" for file in files if file["ingestion_state"] == "incomplete"]:
            zone.verb("release", *incomplete)
            zone.wait()
            ids = [int(value) for value in zone.column("id")]
        assert len(ids) == len(set(ids))
        assert set().union(*acknowledged) <= set(ids), f"only {ids} loaded"
    return calls


@pytest.mark.parametrize("trials", [2, pytest.param(None, marks=[pytest.mark.soak, pytest.mark.timeout(7200)])])
@pytest.mark.parametrize("effect", ["fail", "crash"])
def test_what_a_producer_was_told_is_written_loads_once_if_need_be_after_a_release(make_recorded_disk, effect, trials):
    numbers = range(1, play(make_recorded_disk(may_lose_power=False)) + 1)
    for number in random.Random(effect).sample(numbers, trials) if trials else numbers:
        try:
            play(make_recorded_disk(may_lose_power=False), at=number, effect=effect)
        except Exception as error:
            raise AssertionError(f"{effect} at call {number} of {len(numbers)}") from error
