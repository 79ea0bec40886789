"""Each delivery is in its table once, whatever happens to the ledger, the table or the processes."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import struct
import time

import pyarrow
import pyarrow.compute
import pytest
from deliveries import DELETE, append, csv, ids, lose_ledger, move_to, running_load, states, verb, version, visible
from deltalake import DeltaTable, write_deltalake
from fixture_mount import children_of
from harness import PATIENCE, Source, eventually, flags, landfs, table_exists


def zero_ledger(source):
    ledger = source.state / "ledger.db"
    ledger.write_bytes(bytes(ledger.stat().st_size))


def scramble_ledger(source):
    ledger = source.state / "ledger.db"
    head = ledger.read_bytes()[:8192]
    ledger.write_bytes(head + random.Random(1).randbytes(ledger.stat().st_size - len(head)))


def restore_ledger(source):
    lose_ledger(source)
    shutil.copytree(source.state.with_name("backup"), source.state)


@pytest.mark.parametrize("harm", [lose_ledger, zero_ledger, scramble_ledger, restore_ledger])
def test_the_ledger_is_rebuilt_from_the_table(source, harm):
    log, renamed = source.put("log.csv", csv(1)), source.put("old-name.csv", csv(2))
    source.load()
    shutil.copytree(source.state, source.state.with_name("backup"))
    append(log, "3\n")
    retracted = source.put("retracted.csv", csv(99))
    source.put("rewritten.csv", csv(4))
    source.load()
    verb(source, "retract", retracted)
    before = {entry["id"]: (entry["ingestion_state"], entry["rows"], entry["hash"]) for entry in source.files()}
    harm(source)
    append(log, "5\n")
    source.put("rewritten.csv", csv(6))
    renamed.rename(source.dir / "new-name.csv")
    source.load()
    assert ids(source) == [1, 2, 3, 4, 5, 6]
    after = {entry["id"]: (entry["ingestion_state"], entry["rows"], entry["hash"]) for entry in source.files()}
    assert before.items() < after.items() and len(after) == len(before) + 2
    verb(source, "verify", source.dir)


def test_a_recovered_snapshot_does_not_load_again_under_duplicates_load(source):
    source.put("a.csv", csv(1))
    source.load(duplicates="load")
    lose_ledger(source)
    source.load(duplicates="load")
    assert (ids(source), version(source.table)) == ([1], 0)


def test_rows_that_were_deleted_on_purpose_stay_out(source):
    source.put("a.csv", csv(1, 2))
    source.load()
    DeltaTable(str(source.table)).delete("id = '1'")
    lose_ledger(source)
    source.load()
    assert ids(source) == [2]


def test_newer_formats_are_refused_by_name(source):
    source.load()
    with contextlib.closing(sqlite3.connect(source.state / "ledger.db")) as ledger:
        ledger.execute("PRAGMA user_version = 7")
    assert "has format 7" in source.load(status=1).stderr
    lose_ledger(source)
    (source.dir / ".landfs/id").write_text("8 something\n")
    assert "have format 8" in source.load(status=1).stderr


def drop(source):
    shutil.rmtree(source.table)
    return "is missing", [1, 2, 3]


def replace(source):
    shutil.rmtree(source.table)
    write_deltalake(source.table, pyarrow.table({"id": ["7"]}))
    return "replaced by another table", [1, 2, 3, 7]


def restore(source):
    DeltaTable(str(source.table)).restore(0)
    return "rolled back", [1, 2, 3]


def lose_last_commit(source):
    (source.table / f"_delta_log/{1:020}.json").unlink()
    return "rolled back", [1, 2, 3]


@pytest.mark.parametrize("harm", [drop, replace, restore, lose_last_commit])
def test_a_table_that_is_not_as_it_was_left_pauses_until_reset(source, harm):
    for n in (1, 2):
        source.put(f"{n}.csv", csv(n))
        source.load()
    assert "nothing to reset" in verb(source, "reset", source.dir, status=1).stderr
    words, expected = harm(source)
    left = table_exists(source.table) and version(source.table)
    source.put("3.csv", csv(3))
    message = source.load(status=1).stderr
    assert words in message and "landfs reset" in message
    assert (table_exists(source.table) and version(source.table)) == left
    verb(source, "reset", source.dir)
    source.load()
    lose_ledger(source)
    source.load()
    assert sorted(int(n) for n in DeltaTable(str(source.table)).to_pyarrow_table()["id"].to_pylist()) == expected


def test_loading_resumes_unaided_when_the_table_returns(zone):
    zone.mount()
    zone.put("a.csv", csv(1))
    zone.wait()
    zone.bronze.rename(zone.base / "away")
    zone.put("b.csv", csv(2))
    zone.put("fine/c.csv", csv(3))
    assert "is missing" in zone.wait(status=1).stderr
    assert ids(zone, "fine") == [3]
    (zone.base / "away/default").rename(zone.bronze / "default")
    eventually(lambda: ids(zone) == [1, 2])


def test_another_tools_table_needs_a_decision(source):
    write_deltalake(source.table, pyarrow.table({"id": ["1"]}))
    os.utime(source.put("theirs.csv", csv(1)), (1e9, 1e9))
    source.put("new.csv", csv(2))
    assert "landfs adopt" in source.load(status=2).stderr
    landfs("adopt", source.dir, source.table, "--before", "2010-01-01", "--state", source.state)
    lose_ledger(source)
    source.load()
    assert sorted(DeltaTable(str(source.table)).to_pyarrow_table()["id"].to_pylist()) == ["1", "2"]


def test_two_hosts_that_share_an_id_part_ways(source, tmp_path):
    source.put("common.csv", csv(1))
    with running_load(source, "--watch"):
        eventually(lambda: ids(source) == [1])
        clone = Source(tmp_path / "clone")
        clone.table = source.table
        shutil.copytree(source.dir, clone.dir, dirs_exist_ok=True)
        clone.put("a.csv", csv(2))
        clone.load()
        source.put("a.csv", csv(2))
        verb(source, "wait", source.dir)
    for n, host in enumerate([source, clone], start=3):
        lose_ledger(host)
        host.put("b.csv", csv(n))
        host.load()
    assert ids(source) == [1, 2, 2, 3, 4]


def test_load_and_mount_take_turns_on_one_directory(zone):
    def load(status=0):
        settings = ["--state", zone.base / "other-state", *flags({"settle": 0})]
        return landfs("load", zone.dir, zone.bronze / "t", *settings, status=status)

    log = zone.put("d/a.csv", csv(1))
    load()
    zone.mount(table="t")
    append(log, "2\n")
    zone.wait()
    assert "another landfs process" in load(status=1).stderr
    zone.unmount()
    append(log, "3\n")
    load()
    zone.restart()
    zone.wait()
    assert ids(zone, "t") == [1, 2, 3]


def count_rows(table):
    if not table_exists(table):
        return 0, 0
    column = DeltaTable(str(table)).to_pyarrow_table(columns=["id"])["id"]
    return len(column), pyarrow.compute.count_distinct(column).as_py()


@pytest.mark.parametrize("victim", ["keeper", "worker"])
def test_a_kill_during_a_load_leaves_each_row_once(source, victim):
    chance, size, rounds = random.Random(victim), 20000, 8
    for n in range(rounds):
        source.put(f"{n}.csv", csv(*range(n * size, (n + 1) * size)))
        with running_load(source, **DELETE) as process, contextlib.suppress(OSError):
            workers = eventually(lambda process=process: process.poll() is not None or children_of(process.pid))
            time.sleep(chance.random() * 0.03)
            if process.poll() is None:
                os.kill(process.pid if victim == "keeper" else workers[0], signal.SIGKILL)
            process.wait()
        rows, distinct = count_rows(source.table)
        assert rows == distinct and rows % size == 0
    source.load(**DELETE)
    assert count_rows(source.table) == (rounds * size,) * 2
    assert visible(source.dir) == []


def test_a_file_that_was_open_when_the_daemon_died_is_incomplete(zone):
    zone.mount()
    writer = os.open(zone.dir / "a.csv", os.O_WRONLY | os.O_CREAT)
    os.write(writer, csv(1).encode())
    os.close(os.dup(writer))
    zone.put("closed.csv", csv(2))
    eventually(lambda: ids(zone) == [2])
    zone.kill()
    with contextlib.suppress(OSError):
        os.close(writer)
    lose_ledger(zone)
    zone.restart()
    zone.wait(status=3)
    assert (ids(zone), states(zone)) == ([2], {"a.csv": "incomplete", "closed.csv": "loaded"})
    zone.put("a.csv", csv(1, 3))
    zone.wait()
    assert ids(zone) == [1, 2, 3]


def put_in_doubt(zone):
    zone.mount()
    file = (zone.dir / "a.csv").open("ab", buffering=0)
    file.write(csv(1).encode())
    zone.kill()
    with contextlib.suppress(OSError):
        file.close()
    zone.restart().wait(status=3)


def test_a_file_in_doubt_that_was_away_for_a_while_is_still_kept_when_it_is_overwritten(zone):
    put_in_doubt(zone)
    zone.unmount()
    away = (zone.dir / "a.csv").rename(zone.base / "a.csv")
    zone.restart().wait()
    zone.unmount()
    away.rename(zone.dir / "a.csv")
    zone.restart().wait(status=3)
    doubted = zone.file("a.csv")["id"]
    zone.put("a.csv", csv(2))
    zone.wait()
    zone.verb("release", f"@{doubted}")
    assert ids(zone) == [1, 2]


@pytest.mark.parametrize("how", ["in place", "by a rename", "after deleting it"])
@pytest.mark.parametrize("loses_ledger", [False, True])
def test_a_file_that_a_crash_put_in_doubt_is_kept_when_the_next_one_takes_its_name(zone, how, loses_ledger):
    put_in_doubt(zone)
    doubted = zone.file("a.csv")["id"]
    if how == "after deleting it":
        (zone.dir / "a.csv").unlink()
    zone.put("a.tmp" if how == "by a rename" else "a.csv", csv(2)).rename(zone.dir / "a.csv")
    zone.wait()
    assert f"landfs release @{doubted}" in zone.files()[0]["reason"]
    if loses_ledger:
        zone.unmount()
        lose_ledger(zone)
        zone.restart().wait(status=3)
    assert ids(zone) == [2]
    zone.verb("release", f"@{doubted}")
    assert ids(zone) == [1, 2]


@pytest.mark.parametrize("cuts", [False, True])
def test_a_file_that_a_crash_put_in_doubt_is_kept_when_it_is_edited_in_place(zone, cuts):
    put_in_doubt(zone)
    doubted = zone.file("a.csv")["id"]
    with (zone.dir / "a.csv").open("r+") as file:
        if cuts:
            file.truncate(len(csv()))
        file.seek(len(csv()))
        file.write("2\n")
    zone.wait()
    assert ids(zone) == [2]
    zone.verb("release", f"@{doubted}")
    assert ids(zone) == [1, 2]


def test_files_written_while_unmounted_are_picked_up(zone):
    zone.mount()
    log = zone.put("a.csv", csv(1))
    zone.wait()
    zone.unmount()
    append(log, "2\n")
    zone.put("b.csv", csv(3))
    zone.restart()
    zone.wait()
    assert ids(zone) == [1, 2, 3]


def test_the_backfill_finds_what_arrives_underneath(zone):
    zone.mount(backfillInterval="200ms")
    zone.wait()
    (zone.underneath / "a.csv").write_text(csv(1))
    eventually(lambda: ids(zone) == [1])


def test_the_spool_outlasts_the_ledger(zone):
    zone.mount(trigger="manual")
    for n in (1, 2):
        path = zone.put("a.csv", csv(n))
        eventually(lambda: zone.file("a.csv")["ingestion_state"] == "ready")
    path.unlink()
    zone.kill()
    lose_ledger(zone)
    zone.restart()
    zone.wait()
    assert [row["id"] for row in zone.data()] == ["1", "2"]
    assert visible(zone.underneath / ".landfs/spool") == []


def test_after_a_power_cut_files_that_may_have_lost_bytes_are_incomplete(zone):
    zone.mount(trigger="manual")
    zone.put("loaded.csv", csv(1))
    zone.wait()
    zone.put("synced.csv", csv(2))
    zone.restart()
    time.sleep(0.1)
    horizon = time.time_ns() // 1000 - 50_000
    zone.put("closed.csv", csv(3))
    (zone.underneath / "unrecorded.csv").write_text(csv(4))
    zone.kill()
    # The journal as the next boot would find it: another boot's id, and how far files were known to be synced.
    with (zone.underneath / ".landfs/open-files").open("r+b") as journal:
        journal.write(struct.pack("40sq", b"an earlier boot", horizon))
    zone.restart()
    zone.wait(status=3)
    assert ids(zone) == [1, 2]
    assert "machine went down" in zone.file("closed.csv")["reason"]
    assert states(zone)["unrecorded.csv"] == "incomplete"
    zone.unmount()
    lose_ledger(zone)
    zone.restart().wait(status=3)
    assert ids(zone) == [1, 2]
    zone.verb("release", zone.dir / "closed.csv")
    assert ids(zone) == [1, 2, 3]


def test_verify_finds_a_ledger_and_an_archive_that_have_gone_wrong(source, tmp_path):
    for name in "ab":
        source.put(f"{name}.csv", csv(1))
    source.load(**move_to(tmp_path / "archive"))
    verb(source, "verify", source.dir)
    (tmp_path / "archive/a.csv").write_text(csv(2))
    with contextlib.closing(sqlite3.connect(source.state / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE delivery SET rows = 5 WHERE path = 'b.csv'")
    found = verb(source, "verify", source.dir, status=1).stdout
    assert "no longer holds the bytes" in found and "differ on its rows" in found and "ledger is damaged" in found


def test_a_killed_writers_file_stays_incomplete_without_the_ledger(zone):
    zone.mount()
    zone.sh("""sh -c 'exec >"$0"; printf "id\\n1"; kill -9 $$' $L/a.csv""", status=None)
    zone.wait(status=3)
    zone.restart()
    zone.wait(status=3)
    zone.unmount()
    load = ["load", zone.dir, zone.bronze / "default", "--state", zone.base / "other-state", "-o", "settle=0"]
    assert "did not finish" in landfs(*load, status=3).stdout
    append(zone.dir / "a.csv", "0\n")
    landfs(*load)
    assert ids(zone) == [10]


def test_a_ledger_that_is_damaged_under_a_running_mount_is_rebuilt(zone):
    for n in range(300):
        zone.put(f"{n}.csv", csv(n))
    zone.mount()
    zone.wait()
    with contextlib.closing(sqlite3.connect(zone.state / "ledger.db", timeout=PATIENCE)) as ledger, ledger:
        ledger.executescript("UPDATE delivery SET id = NULL")
    append(zone.dir / "7.csv", "300\n")
    eventually(lambda: len(ids(zone)) > 300)
    zone.wait()
    assert ids(zone) == list(range(301))
    assert (zone.state / "ledger.db.damaged").exists()


@pytest.mark.parametrize("folders", [("orders", "."), (".", "orders")])
def test_a_folder_above_or_below_a_tables_source_needs_a_decision(source, folders):
    def load(folder, *settings, status=0):
        state = source.state / f"of {folder}"
        return landfs(
            "load", source.dir / folder, source.table, "--state", state, "-o", "settle=0", *settings, status=status
        )

    source.put("orders/a.csv", csv(1))
    load(folders[0])
    assert "would load twice" in load(folders[1], status=2).stderr
    assert ids(source) == [1]
    load(folders[1], "-o", "includeExistingFiles=false")
    source.put("orders/b.csv", csv(2))
    load(folders[1], "-o", "includeExistingFiles=false")
    assert ids(source) == [1, 2]


@pytest.mark.parametrize("new_name", ["app.csv.1", "done/monday.csv", "other.csv"])
@pytest.mark.parametrize("duplicates", ["skip", "load"])
def test_a_file_that_grew_and_was_renamed_while_the_ledger_was_lost_loads_each_row_once(source, new_name, duplicates):
    log = source.put("app.csv", csv(1))
    source.put("other.csv", csv(9))
    source.load()
    lose_ledger(source)
    append(log, "2\n")
    (source.dir / "done").mkdir()
    renamed = log.rename(source.dir / new_name)
    source.put("app.csv", csv(3))
    source.load(duplicates=duplicates)
    assert ids(source) == [1, 2, 3, 9]
    append(renamed, "4\n")
    source.load(duplicates=duplicates)
    assert ids(source) == [1, 2, 3, 4, 9]


def test_a_file_that_grows_and_is_renamed_between_each_load_and_mount_loads_each_row_once(zone):
    path = zone.put("0.csv", csv(0))
    for turn in range(1, 7):
        if turn % 2:
            landfs("load", zone.dir, zone.bronze / "t", "--state", zone.base / "other-state", *flags({"settle": 0}))
        else:
            zone.mount(table="t").wait()
            zone.unmount()
        assert ids(zone, "t") == list(range(turn))
        append(path, f"{turn}\n")
        path = path.rename(zone.dir / f"{turn}.csv")


def test_an_unseen_rename_does_not_hide_a_rewrite_that_kept_the_size_and_the_time(source):
    path = source.put("a.csv", csv(1))
    source.load()
    before = path.stat()
    time.sleep(0.05)  # a file's times lag the clock
    path.write_text(csv(2))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    path.rename(source.dir / "b.csv")
    source.load(**DELETE)
    assert (ids(source), visible(source.dir)) == ([1, 2], [])


def test_existing_files_can_be_left_out_after_the_first_start_was_refused(source):
    write_deltalake(source.table, pyarrow.table({"id": ["1"]}))
    source.put("old.csv", csv(1))
    source.load(status=2)
    time.sleep(0.05)  # a file's times lag the clock
    source.put("new.csv", csv(2))
    source.load(includeExistingFiles=False)
    assert states(source) == {"old.csv": "ignored", "new.csv": "loaded"}
    assert sorted(DeltaTable(str(source.table)).to_pyarrow_table()["id"].to_pylist()) == ["1", "2"]


def test_a_folder_that_has_lost_its_id_too_does_not_load_again_but_a_new_one_in_its_place_loads(source):
    source.put("a.csv", csv(1))
    source.load()
    lose_ledger(source)
    shutil.rmtree(source.dir / ".landfs")
    assert "would load twice" in source.load(status=2).stderr
    lose_ledger(source)
    shutil.rmtree(source.dir)
    source.put("a.csv", csv(22))
    source.load()
    assert ids(source) == [1, 22]
