"""Nothing but its own table holds up a file: neither other tables that hang, nor a clock that is set back."""

import socket
from contextlib import ExitStack

import pytest
from deliveries import csv, ids, states
from fixture_mount import children_of, ending
from harness import eventually, landfs
from operator_tools import status_of

STUCK = range(8)


def commands_of(zone):
    return [command for worker in zone.workers() for command in children_of(worker)]


@pytest.mark.parametrize("cause", ["store", "decode"])
def test_any_number_of_stuck_tables_hold_up_no_other(zone, cause):
    gate, settings = zone.base / "go", zone.base / "settings.ini"
    with socket.create_server(("127.0.0.1", 0)) as silent_store:
        stuck = {
            "store": "table = s3://bucket/{feed}",
            "decode": f"table = {{feed}}\ndecode = until [ -e {gate} ]; do sleep 0.2; done; cat",
        }[cause]
        settings.write_text(f"[stuck]\npath = stuck/{{feed}}/**\n{stuck}\n[healthy]\npath = healthy/**\n")
        store = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{silent_store.getsockname()[1]}",
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_REGION": "us-east-1",
        }
        zone.mount("-c", settings, env=store, workerTimeout="1h")
        for number in STUCK:
            zone.put(f"stuck/t{number}/a.csv", csv(number))
        eventually(lambda: len(zone.workers()) == len(STUCK), "a worker for each stuck table")
        zone.put("healthy/a.csv", csv(1))
        eventually(lambda: ids(zone, "healthy") == [1])
        loaded = eventually(lambda: [path for path, state in states(zone).items() if state == "loaded"], "the ledger")
        assert loaded == ["healthy/a.csv"]
        count = len(STUCK) * (cause == "decode")
        eventually(lambda: len(commands_of(zone)) == count, "the decode commands")
        with ending(commands_of(zone)):
            zone.kill()


@pytest.mark.parametrize("step", ["-1h", "+1h"])
def test_a_step_of_the_clock_delays_no_load_and_keeps_the_order_of_ids(zone, step):
    clock = zone.base / "clock"
    clock.write_text("+0\n")
    faked = {"FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    wrapper = ["faketime", "-f", "+0", "env", "-u", "FAKETIME"]
    zone.mount(env={**faked, "NO_FAKE_STAT": "1"}, wrapper=wrapper, settle="300ms", trigger="200ms")
    zone.put("a.csv", csv(1))
    eventually(lambda: ids(zone) == [1])
    zone.put("b.csv", csv(2))
    (zone.base / "next").write_text(f"{step}\n")
    (zone.base / "next").replace(clock)  # the daemon must never find it empty
    zone.put("c.csv", csv(3))
    eventually(lambda: ids(zone) == [1, 2, 3])
    first, _, last = origins = [row["_ingest"] for row in zone.rows()]
    assert round((last["ingest_time"] - first["ingest_time"]).total_seconds() / 3600) == int(step[:-1])
    assert sorted(origins, key=lambda origin: origin["delivery_id"]) == origins


def test_a_listing_ends_while_many_settling_files_are_open_and_unchanged(zone):
    zone.mount(settle="1h")
    for number in range(300):
        zone.put(f"{number}.csv", csv(number))
    eventually(lambda: list(states(zone).values()) == ["waiting"] * 300, "the releases")
    with ExitStack() as handles:
        for path in states(zone):
            handles.enter_context(open(zone.dir / path, "r+b"))
        for _ in range(2):  # the second meets them where the first has left them
            landfs("restart", zone.dir)
            eventually(lambda: not status_of(zone)["listing"], "the listing's end")
