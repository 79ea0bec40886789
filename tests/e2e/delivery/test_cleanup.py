"""cleanSource: a file goes only when every record of it is durably in the table."""

import os
import re
import shutil
import subprocess

import pytest
from deliveries import DELETE, append, csv, ids, lose_ledger, move_to, states, verb, visible
from harness import LANDFS, PATIENCE, eventually, flags, landfs


def test_delete_takes_only_what_is_in_the_table(source):
    kept = {"a.parquet": "not parquet\n", "cut.json": '[{"id":1},{"id":', "_notes.csv": csv(8), "b.bin": "?"}
    for name, text in {**kept, "d/good.csv": csv(1)}.items():
        source.put(name, text)
    source.load(status=3, **DELETE)
    assert {name: (source.dir / name).read_text() for name in visible(source.dir)} == kept
    assert visible(source.dir / ".landfs/spool") == []
    assert source.file("d/good.csv")["archive_mode"] == "DELETE"
    assert source.file("a.parquet")["reason"]


def test_files_stay_for_the_retention_and_the_setting_in_force_decides(source):
    source.put("a.csv", csv(1))
    source.load()
    source.load(cleanSource="delete")
    assert visible(source.dir) == ["a.csv"]
    source.load(**{**DELETE, "cleanSource": "off"})
    assert visible(source.dir) == ["a.csv"]
    source.load(**DELETE)
    assert visible(source.dir) == []


def test_a_mount_cleans_up_by_itself_when_the_time_comes(zone):
    zone.mount(**{**DELETE, "cleanSource.retentionDuration": "300ms"})
    path = zone.put("a.csv", csv(1))
    eventually(lambda: not path.exists())
    assert ids(zone) == [1]


def test_the_commit_is_synced_before_the_source_goes(source, tmp_path):
    source.put("a.csv", csv(1))
    command = [LANDFS, "load", source.dir, source.table, "--state", source.state, *flags({"settle": 0, **DELETE})]
    calls = "trace=fsync,fdatasync,syncfs,/^(rename|link|unlink)"
    # LeakSanitizer cannot work under a tracer.
    env = {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}
    tracer = ["strace", "-f", "-y", "-e", calls, "-o", tmp_path / "trace"]
    subprocess.run([*tracer, *command], check=True, timeout=PATIENCE, env=env)
    trace = (tmp_path / "trace").read_text()
    before, _ = trace.split(', "a.csv"', 1)
    written, published = re.split(r'"[^"]*0{20}\.json"', before, maxsplit=1)
    for synced in [r"\.parquet", "/table", r"/_delta_log/[^>]+"]:
        assert re.search(rf"sync\(\d+<[^>]*{synced}>", written), trace
    assert re.search(r"sync\(\d+<[^>]*/_delta_log>", published), trace


def test_a_move_keeps_the_path_and_never_replaces_a_file(source, tmp_path):
    archive = tmp_path / "archive"
    for n in (1, 2):
        source.put("d/a.csv", csv(n))
        source.load(**move_to(archive))
    first, second = source.files()
    assert first["move_location"] == str(archive / "d/a.csv")
    assert second["move_location"] == str(archive / f"d/a.{second['id']}.csv")
    assert [(archive / name).read_text() for name in visible(archive)] == [csv(2), csv(1)]
    assert archive.stat().st_mode & 0o007 == 0


def test_an_archive_on_another_filesystem_gets_the_bytes_and_the_time(make_disk, source, tmp_path):
    archive = make_disk(tmp_path / "archive").path
    path = source.put("a.csv", csv(1))
    path.chmod(0o640)
    os.utime(path, ns=(10**18, 1577836800_123456789))
    source.load(**move_to(archive))
    moved = archive / "a.csv"
    assert (visible(source.dir), visible(archive), moved.read_text()) == ([], ["a.csv"], csv(1))
    assert (moved.stat().st_mtime_ns, moved.stat().st_mode & 0o777) == (1577836800_123456789, 0o640)


@pytest.mark.parametrize("fault", ["read-only", "full"])
def test_a_failing_move_is_shown_and_retried_until_it_works(make_disk, zone, tmp_path, fault):
    disk = make_disk(tmp_path / "archive", "64k")
    disk.fill() if fault == "full" else disk.remount("ro")
    zone.mount(**move_to(disk.path))
    path = zone.put("a.csv", csv(1))
    zone.wait(status=(0, 3))
    zone.restart()
    assert "cannot move a.csv" in (zone.dir / ".state/status").read_text()
    assert path.read_text() == csv(1)
    disk.free() if fault == "full" else disk.remount("rw")
    eventually(lambda: "cannot move" not in (zone.dir / ".state/status").read_text())
    assert (ids(zone), visible(zone.dir), visible(disk.path)) == ([1], [], ["a.csv"])


def test_a_cleaned_path_remembers_its_bytes_and_header(source):
    source.put("a.csv", csv(1))
    source.load(**DELETE)
    source.put("a.csv", csv(1))
    source.load(**DELETE)
    assert (states(source), visible(source.dir)) == ({"a.csv": "duplicate"}, [])
    source.put("a.csv", "2\n")
    source.load(**DELETE)
    assert ids(source) == [1, 2]


def test_a_file_that_somebody_has_open_stays_until_all_of_it_is_loaded(source):
    path = source.put("a.csv", csv(1))
    source.load()
    with path.open("a") as writer:
        source.load(**DELETE)
        writer.write("2\n")
    source.load(**DELETE)
    assert (ids(source), visible(source.dir)) == ([1, 2], [])


def test_appends_that_race_the_cleanup_are_all_loaded(zone):
    zone.mount(header=False, **DELETE)
    for n in range(150):
        append(zone.dir / "a.csv", f"{n}\n")
    zone.wait()
    assert sorted(map(int, zone.column("_c0"))) == list(range(150))
    assert visible(zone.dir) == []


def test_nothing_is_cleaned_up_while_the_table_is_gone(source, tmp_path):
    source.put("a.csv", csv(1))
    source.load()
    source.table.rename(tmp_path / "away")
    source.load(status=1, **DELETE)
    assert visible(source.dir) == ["a.csv"]
    (tmp_path / "away").rename(source.table)
    lose_ledger(source)
    source.load(**DELETE)
    assert (ids(source), visible(source.dir)) == ([1], [])


def test_retracted_and_adopted_files_are_never_deleted(source):
    source.put("adopted.csv", csv(1))
    landfs("adopt", source.dir, source.table, "--before", "2999-01-01", "--state", source.state)
    path = source.put("retracted.csv", csv(2))
    source.load(cleanSource="delete")
    verb(source, "retract", path)
    source.load(**DELETE)
    shutil.rmtree(source.state)
    source.load(**DELETE)
    assert (ids(source), visible(source.dir)) == ([], ["adopted.csv", "retracted.csv"])


def test_versions_that_were_overwritten_before_their_commit_reach_the_archive(zone):
    archive = zone.base / "archive"
    zone.mount(trigger="manual", **move_to(archive))
    for n in (1, 2):
        zone.put("a.csv", csv(n))
        eventually(lambda: zone.file("a.csv")["ingestion_state"] == "ready")
    zone.wait()
    assert ids(zone) == [1, 2]
    assert sorted((archive / name).read_text() for name in visible(archive)) == [csv(1), csv(2)]
    assert visible(zone.underneath / ".landfs/spool") == []


def test_a_twin_is_not_deleted_once_the_rows_that_stood_for_it_were_replaced(source):
    options = {"duplicates": "content", "onRewrite": "replace"}
    source.put("a.csv", csv(1))
    source.put("b.csv", csv(1))
    source.load(**options)
    source.put("a.csv", csv(22))
    source.load(**options)
    source.load(**options, **DELETE)
    assert ids(source) == [22]
    assert visible(source.dir) == ["b.csv"]


def test_a_file_is_not_deleted_once_one_of_its_appends_was_retracted(source):
    path = source.put("a.csv", csv(1))
    source.load()
    for n in (2, 3):
        append(path, f"{n}\n")
        source.load()
    verb(source, "retract", "@" + source.files()[1]["id"])
    source.load(**DELETE)
    assert ids(source) == [1, 3]
    assert visible(source.dir) == ["a.csv"]
