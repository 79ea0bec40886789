"""Files that wait for a marker."""

import hashlib

import pytest
from deliveries import csv, ids, lose_ledger, move_to, states, visible


@pytest.mark.parametrize(("marker", "name"), [("{name}.done", "a.csv.done"), ("{stem}.ok", "a.ok"), ("_SUCCESS",) * 2])
def test_nothing_loads_before_the_marker_which_is_not_data(zone, marker, name):
    zone.mount(marker=marker)
    zone.put("d/a.csv", csv(1))
    zone.wait(status=3)
    assert f"d/{name}" in zone.file("d/a.csv")["reason"]
    assert ids(zone, "d") == []
    zone.put(f"d/{name}", "")
    zone.wait()
    assert (ids(zone, "d"), states(zone)) == ([1], {"d/a.csv": "loaded"})


def test_a_file_that_closes_after_its_folders_marker_loads_whole(zone):
    zone.mount(marker="_SUCCESS")
    zone.put("d/_SUCCESS", "")
    with (zone.dir / "d/p.csv").open("w") as writer:
        print(csv(1), end="", file=writer, flush=True)
        zone.wait()
        assert (ids(zone, "d"), states(zone)) == ([], {"d/p.csv": "writing"})
        writer.write("2\n")
    zone.wait()
    assert ids(zone, "d") == [1, 2]


def test_a_marker_may_be_renamed_into_place(zone):
    zone.mount(marker="{name}.done")
    zone.put("a.csv", csv(1))
    zone.put("a.csv.done.tmp", "x").rename(zone.dir / "a.csv.done")
    zone.wait()
    assert (ids(zone), states(zone)) == ([1], {"a.csv": "loaded"})


def test_a_marker_serves_one_delivery(source):
    source.put("a.csv", csv(1))
    source.put("a.csv.done", "")
    source.load(marker="{name}.done")
    source.put("a.csv", csv(2))
    assert "new marker" in source.load(marker="{name}.done", status=3).stdout
    assert ids(source) == [1]
    (source.dir / "a.csv.done").touch()
    source.load(marker="{name}.done")
    assert ids(source) == [1, 2]


def test_a_checksum_in_the_marker_is_checked(source):
    source.put("a.csv", csv(1))
    source.put("a.csv.sha256", f"{hashlib.sha256(b'other').hexdigest()}  a.csv\n")
    source.load(marker="{name}.sha256", status=3)
    assert "SHA-256" in source.file("a.csv")["reason"]
    assert ids(source) == []
    source.put("a.csv.sha256", f"SHA256 (a.csv) = {hashlib.sha256(csv(1).encode()).hexdigest().upper()}\r\n")
    source.load(marker="{name}.sha256")
    assert ids(source) == [1]


def test_a_count_in_the_marker_is_checked(source):
    for name, text in {"right": "feed=x\r\nrows=0002\r\n", "wrong": "rows=3\n", "odd": "hello\n"}.items():
        source.put(f"{name}.csv", csv(1, 2))
        source.put(f"{name}.ctl", text)
    source.load(marker="{stem}.ctl", markerPattern=r"^rows=(\d+)$", status=3)
    assert states(source) == {"right.csv": "loaded", "wrong.csv": "incomplete", "odd.csv": "waiting"}
    assert "markerPattern" in source.file("odd.csv")["reason"]


def test_a_marker_is_cleaned_up_with_its_file(source, tmp_path):
    for name in ["a.csv", "a.csv.done", "b.csv", "c.csv.done"]:
        source.put(name, csv(1))
    source.load(marker="{name}.done", status=3, **move_to(tmp_path / "archive"))
    assert visible(source.dir) == ["b.csv", "c.csv.done"]
    assert visible(tmp_path / "archive") == ["a.csv", "a.csv.done"]


def test_a_loaded_file_does_not_wait_for_its_marker_again_when_the_ledger_is_lost(source):
    source.put("a.csv", csv(1))
    marker = source.put("a.csv.done", "")
    source.load(marker="{name}.done")
    marker.unlink()
    lose_ledger(source)
    source.load(marker="{name}.done")
    assert (ids(source), states(source)) == ([1], {"a.csv": "loaded"})
