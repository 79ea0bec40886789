""" "No problems" is a promise: nothing is lost, stuck, late or misplaced."""

import os
import shutil
import signal

import pytest
from harness import eventually, landfs
from operator_tools import edit_ledger, events_in, paste, problems, status_of


def notes(zone, kind):
    return [note for note in status_of(zone)["notes"] if note["kind"] == kind]


def test_a_feed_is_late_unless_it_adds_rows(zone):
    partners = ("silent", "stale", "empty", "good")
    text = "".join(f"[{name}]\npath = {name}/*\ntable = orders\n" for name in partners)
    (zone.base / "settings").write_text(text + "[unborn]\npath = unborn/{name}/*\ntable = {name}\n")
    zone.mount("-c", zone.base / "settings", expectEvery="1h", onProblem=f"cat >>{zone.base}/problems")
    zone.put("stale/a.csv", "id\n1\n")
    zone.wait()
    assert problems(zone) == []
    zone.unmount()
    hours = 2 * 3600 * 10**6
    edit_ledger(
        zone.state,
        f"""UPDATE feed SET created = created - {hours}, fed_time = fed_time - {hours};
            UPDATE meta SET value = value - {hours} WHERE key = 'configured';""",
    )
    zone.restart()
    for name, content in {"stale/a.csv": "id\n1\n", "empty/a.csv": "id\n", "good/a.csv": "id\n2\n"}.items():
        zone.put(name, content)
    zone.wait()
    late = {problem["message"].split("[")[1].split("]")[0] for problem in problems(zone) if problem["kind"] == "late"}
    assert late == {"silent", "stale", "empty", "unborn"} and len(problems(zone)) == 4
    eventually(lambda: any("[unborn]" in event["message"] for event in events_in(zone.base / "problems")))


@pytest.mark.soak
def test_a_backlog_that_does_not_move_is_a_problem(zone):
    gate = zone.base / "go"
    zone.mount(decode=f"until [ -e {gate} ]; do sleep 0.5; done; cat", onProblem=f"cat >>{zone.base}/problems")
    zone.put("a.csv", "id\n1\n")
    assert problems(zone) == []
    (event,) = eventually(lambda: events_in(zone.base / "problems"))
    assert event["kind"] == "stalled" and "a.csv" in paste(landfs("status", zone.dir).stdout, "files")
    assert 'landfs_table_stalled{table="default"} 1' in (zone.dir / ".state/metrics").read_text()
    gate.touch()
    zone.wait()
    assert problems(zone) == []


@pytest.mark.parametrize("minutes, trigger, kinds", [(13, "1s", ["behind"]), (4, "1s", []), (13, "2m", [])])
def test_a_backlog_that_moves_but_is_old_is_a_problem(zone, minutes, trigger, kinds):
    gate = zone.base / "go"
    zone.mount(trigger="manual", decode=f"until [ -e {gate} ]; do sleep 0.05; done; cat").put("a.csv", "id\n1\n")
    eventually(lambda: zone.states("a.csv") == ["ready"])
    zone.unmount()
    edit_ledger(zone.state, f"UPDATE delivery SET ready_since = ready_since - {minutes * 60 * 10**6}")
    assert problems(zone.restart()) == []
    zone.unmount()
    assert [problem["kind"] for problem in problems(zone.restart(trigger=trigger))] == kinds
    assert f'landfs_table_behind{{table="default"}} {len(kinds)}' in (zone.dir / ".state/metrics").read_text()
    if kinds:
        shown = zone.verb("status", zone.dir).stdout
        assert "loading is 13" in shown and "a.csv" in paste(shown, "files")
    gate.touch()
    zone.wait()
    assert problems(zone) == []


def test_a_file_is_not_behind_for_the_time_that_its_marker_took(zone):
    gate = zone.base / "go"
    zone.mount(marker="{name}.done", decode=f"until [ -e {gate} ]; do sleep 0.05; done; cat").put("a.csv", "id\n1\n")
    zone.unmount()
    times = ("quiet_since", "discovery_time", "close_time")
    edit_ledger(zone.state, "UPDATE delivery SET " + ", ".join(f"{time} = {time} - 3600000000" for time in times))
    zone.restart().put("a.csv.done", "")
    eventually(lambda: zone.states("a.csv") == ["loading"])
    assert problems(zone) == []
    gate.touch()
    zone.wait()


def test_the_same_content_is_noted_however_many_files_came_between_and_since(zone):
    def put_others(first):
        for number in range(first, first + 501):
            zone.put(f"{number}.csv", f"id\n{number}\n")

    zone.mount(trigger="manual").put("original.csv", "id\nx\n")
    put_others(0)
    zone.put("copy.csv", "id\nx\n")
    zone.put("other/copy.csv", "id\nx\n")
    put_others(1000)
    zone.wait()
    (note,) = notes(zone, "same file")
    assert note["path"] == "copy.csv" and "original.csv" in note["message"]


def test_a_partial_version_leaves_the_spool_once_its_successor_has_loaded_after_a_restart(zone):
    zone.mount(trigger="manual").put("a.json", '{"id": 1}\n{"id"')
    zone.put("a.json", '{"id": 1}\n')
    zone.wait()
    assert (zone.states("a.json"), status_of(zone)["spool_files"]) == (["withdrawn", "loaded"], 1)
    zone.unmount()
    zone.restart().put("a.json", '{"id": 1}\n{"id": 2}\n')
    zone.wait()
    assert zone.column("id") == ["1", "2"]
    eventually(lambda: status_of(zone)["spool_files"] == 0)


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_each_drift_of_the_columns_is_announced_once(source, tmp_path, kind):
    def announced(**record):
        header, row = ",".join(record), ",".join(map(str, record.values()))
        source.put(f"{record['id']}.{kind}", f"{header}\n{row}\n" if kind == "csv" else str(record).replace("'", '"'))
        (tmp_path / "events").unlink(missing_ok=True)
        source.load(inferColumnTypes=True, onProblem=f"cat >>{tmp_path}/events")
        return [(event["kind"], event["message"]) for event in events_in(tmp_path / "events")]

    assert announced(id=1, qty=1, city="Oslo") == announced(id=2, qty=2, city="Rome") == []
    assert announced(id=3, qty=3, city="Bern", note="x") == [("drift", "new columns: note")]
    assert announced(id=4, qty=4, note="x") == [("drift", "columns that stopped coming: city")]
    assert announced(id=5, qty="many", note="x") == [("drift", "columns with newly rescued values: qty")]
    assert announced(id=6, qty="few", note="x") == []
    shown = landfs("status", source.dir, "--state", source.state).stdout
    assert "No problems" in shown and "no file of the last commit had city" in shown


def test_the_spool_is_measured_and_gives_up_only_withdrawn_versions(zone):
    settings = zone.base / "settings"
    settings.write_text("")
    zone.mount("-c", settings, trigger="manual")
    for name in ("a.csv", "b.csv"):
        zone.put(name, b"id\n\xff\n")
        zone.wait(status=3)
        zone.put(name, f"id\n{name}\n")
    zone.wait()
    zone.put("owed.csv", "id\n1\n").unlink()

    def spool():
        status = status_of(zone)
        return status["spool_files"], status["spool_bytes"]

    assert spool() == (3, 15) and "landfs_spool_bytes 15\n" in (zone.dir / ".state/metrics").read_text()
    withdrawn = [file["id"] for file in zone.files() if file["ingestion_state"] == "withdrawn"]
    zone.verb("dismiss", f"@{withdrawn[0]}")
    eventually(lambda: spool() == (2, 10))
    settings.write_text("lowSpace = 1000t\n")
    zone.daemon.send_signal(signal.SIGHUP)
    eventually(lambda: spool() == (1, 5))
    assert f"@{withdrawn[1]} of b.csv was dropped" in zone.log()
    zone.wait()
    assert zone.column("id") == ["a.csv", "b.csv", "1"]


def test_tables_that_were_deleted_do_not_count_towards_the_limit(zone):
    zone.mount(maxTables=3)
    for name in ("kept", "junk1", "junk2", "junk3"):
        zone.put(f"{name}/a.csv", "id\n1\n")
    zone.wait(status=3)
    assert "maxTables" in zone.file("junk3/a.csv")["reason"]
    for folder in (*zone.dir.glob("junk*"), *zone.bronze.glob("junk*")):
        shutil.rmtree(folder)
    for name in ("new1", "new2", "new3"):
        zone.put(f"{name}/a.csv", "id\n1\n")
    zone.wait(status=3)
    assert sorted(os.listdir(zone.bronze)) == ["kept", "new1", "new2"]


def test_new_tables_are_noted_and_none_differs_only_in_case(zone):
    zone.mount()
    for folder in ("sftp", "New folder", "SFTP", "år", "ÅR"):
        zone.put(f"{folder}/a.csv", "id\n1\n")
    zone.wait(status=3)
    assert {note["table"] for note in notes(zone, "new table")} == {"sftp", "New folder", "år"}
    assert {problem["path"] for problem in problems(zone)} == {"SFTP/a.csv", "ÅR/a.csv"}
    (zone.dir / "SFTP/a.csv").rename(zone.dir / "sftp/b.csv")
    zone.wait(status=3)
    assert zone.column("id", "sftp") == ["1", "1"]
    (note,) = notes(zone, "same file")
    assert note["path"] == "sftp/b.csv" and "sftp/a.csv" in note["message"]
    paste(landfs("status", zone.dir).stdout, "retract")
    assert zone.column("id", "sftp") == ["1"] and notes(zone, "same file") == []


def test_a_loaded_file_that_is_moved_to_another_tables_folder(zone):
    zone.mount()
    for name in ("orders/0", "staging/1", "staging/2", "staging/3", "staging/4"):
        zone.put(f"{name}.csv", f"id\n{name[-1]}\n")
    zone.wait()
    zone.sh("cd $L; mkdir done; mv staging/[124].csv orders/; mv staging/3.csv done/; mv orders/4.csv staging/")
    zone.wait()
    assert [(p["kind"], p["path"]) for p in problems(zone)] == [("moved", "orders/1.csv"), ("moved", "orders/2.csv")]
    shown = landfs("status", zone.dir).stdout
    assert "take 1 row out of staging" in paste(shown, "reload", "1.csv", "--dry-run")
    paste(shown, "reload", "1.csv")
    paste(shown, "dismiss", "2.csv")
    zone.restart().wait()
    assert (zone.column("id", "orders"), zone.column("id", "staging")) == (["0", "1"], ["2", "3", "4"])
    assert problems(zone) == []
    zone.unmount()
    shutil.rmtree(zone.state)
    zone.restart().put("staging/5.csv", "id\n5\n")
    zone.wait()
    assert zone.column("id", "staging") == ["2", "3", "4", "5"]
    assert (zone.column("id", "orders"), zone.column("id", "done")) == (["0", "1"], [])


def test_a_moved_file_is_known_without_the_ledger_though_its_first_folder_is_empty(zone):
    zone.mount().put("staging/1.csv", "id\n1\n")
    zone.put("orders/0.csv", "id\n0\n")
    zone.wait()
    zone.sh("cd $L; mv staging/1.csv orders/; rmdir staging")
    zone.unmount()
    shutil.rmtree(zone.state)
    zone.restart().wait()
    assert (zone.column("id", "orders"), zone.column("id", "staging")) == (["0"], ["1"])


def test_why_says_the_one_true_thing(zone):
    zone.mount(marker="{name}.done")
    for name in ("acme/orders_0102.csv", "acme/orders_0102.csv.done", "acme/a.csv", "acme/a.csv.done"):
        zone.put(name, "id\n1\n")
    os.link(zone.dir / "acme/a.csv", zone.dir / "acme/link.csv")
    zone.wait()
    (zone.underneath / "unseen.csv").touch()

    def why(name):
        return zone.verb("why", zone.dir / name, status=1).stderr

    assert "is a marker" in why("acme/a.csv.done") and "second name of acme/a.csv" in why("acme/link.csv")
    assert "came unseen" in why("unseen.csv") and "marker" not in why("unseen.csv")
    assert "did you mean acme/orders_0102.csv?" in why("acme/order_0102.csv")
    assert "did you mean" not in why("acme/orders_0103.csv") + why("acme/b.csv") + why("acme/offers_0102.xml")
    zone.unmount()
    assert "is a marker" in why("acme/a.csv.done")
