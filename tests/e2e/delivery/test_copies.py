"""Files that are rotated, compressed, renamed or copied after they were loaded, and those that only seem whole."""

import bz2
import gzip
import os
import shutil
import subprocess
import time

import pytest
from deliveries import DELETE, append, csv, ids, lose_ledger, states, verb, visible
from harness import PATIENCE, eventually

ROTATIONS = [
    "create compress",
    "create compress delaycompress",
    "create compress olddir",
    "create compress extension",
    "create compress dateext",
    "copytruncate",
    "copytruncate compress",
    "copytruncate compress delaycompress",
    "copytruncate olddir",
    "copytruncate extension",
]


def rotate(log, words, base):
    spelled = {"olddir": "olddir old", "extension": "extension .log", "dateext": "dateext\ndateformat -%s"}
    (log.parent / "old").mkdir(exist_ok=True)
    lines = "\n".join(spelled.get(word, word) for word in words.split())
    (base / "rules").write_text(f"{log} {{\nrotate 5\n{lines}\n}}\n")
    subprocess.run(["logrotate", "-f", "-s", base / "rotated", base / "rules"], check=True, timeout=PATIENCE)


def line(number):
    return f'{{"id":{number}}}\n'


def rounds_of(words):
    return 1 if "dateext" in words else 3  # one name a second


@pytest.mark.parametrize("tail", [None, "50ms"])
@pytest.mark.parametrize("words", ROTATIONS)
def test_each_line_of_a_rotated_log_loads_once_through_a_mount(zone, words, tail):
    zone.mount(tail=tail, table="default", settle="1s")
    for first in range(0, 2 * rounds_of(words), 2):
        zone.put("app.log", line(first), "ab")
        zone.wait()
        zone.put("app.log", line(first + 1), "ab")
        rotate(zone.dir / "app.log", words, zone.base)
    zone.wait()
    assert ids(zone) == list(range(2 * rounds_of(words)))


@pytest.mark.parametrize("options", [{}, {"tail": "50ms"}])
@pytest.mark.parametrize("words", ROTATIONS)
def test_each_line_of_a_log_that_is_rotated_between_loads_loads_once(source, tmp_path, words, options):
    log = source.dir / "app.log"
    for first in range(0, 2 * rounds_of(words), 2):
        append(log, line(first))
        source.load(**options)
        append(log, line(first + 1))
        rotate(log, words, tmp_path)
    source.load(**options)
    assert ids(source) == list(range(2 * rounds_of(words)))


@pytest.mark.parametrize("words", ["create compress delaycompress", "create compress delaycompress extension"])
def test_a_log_that_is_first_loaded_under_its_rotated_name_loads_once(source, tmp_path, words):
    for number in range(4):
        append(source.dir / "app.log", line(number))
        rotate(source.dir / "app.log", words, tmp_path)
        if number != 1:
            source.load()
    assert ids(source) == list(range(4))


@pytest.mark.parametrize("removal", ["create compress", "rm", "rm after a rename to an ignored name"])
def test_lines_of_an_open_log_are_owed_though_it_is_compressed_or_deleted(zone, removal):
    zone.mount(tail="30s")
    with (zone.dir / "app.log").open("ab", buffering=0) as log:
        log.write(line(0).encode())
        eventually(zone.rows, "the first line")
        log.write("".join(map(line, range(1, 101))).encode())
        if removal == "create compress":
            rotate(zone.dir / "app.log", removal, zone.base)
        else:
            zone.sh("cd $L; " + ("rm app.log" if removal == "rm" else "mv app.log .old; rm .old"))
        zone.wait()
        assert ids(zone) == list(range(101))
        if "ignored" in removal:
            return
        zone.put("app.log", line(101), "ab")
        log.write(line(102).encode())
    zone.put("app.log", line(103), "ab")
    zone.wait()
    zone.verb("verify", zone.dir)
    assert ids(zone) == list(range(104))
    zone.unmount()
    lose_ledger(zone)
    zone.restart().wait()
    assert (ids(zone), list((zone.underneath / ".landfs/spool").iterdir())) == (list(range(104)), [])


def test_a_deleted_log_is_followed_while_it_stays_open(zone):
    zone.mount(tail="50ms").put("app.log", line(0))
    zone.wait()
    with (zone.dir / "app.log").open("ab", buffering=0) as log:
        (zone.dir / "app.log").unlink()
        for number in (1, 2):
            log.write(line(number).encode())
            eventually(lambda count=number: len(zone.rows()) > count, "the line")
        log.write(line(3).strip().encode())
    zone.wait()
    assert ids(zone) == [0, 1, 2, 3]


def test_a_copy_that_a_tail_ignored_is_known_without_the_ledger(zone):
    zone.mount(tail="50ms")
    with (zone.dir / "app.log").open("ab", buffering=0) as log:
        for number in (1, 2):
            log.write(line(number).encode())
            eventually(lambda count=number: len(zone.rows()) == count, "the line")
        rotate(zone.dir / "app.log", "copytruncate compress", zone.base)
    zone.wait()
    zone.unmount()
    lose_ledger(zone)
    zone.restart().wait()
    assert ids(zone) == [1, 2]


def test_a_log_of_its_own_that_starts_like_its_neighbour_loads_whole(source):
    first = source.put("worker.log", line(1))
    source.load()
    source.put("worker-2.log", line(1))
    append(first, line(2))
    source.load()
    assert ids(source) == [1, 1, 2]


def test_a_file_is_no_copy_of_one_in_another_table(zone):
    zone.mount(settle="4s")
    zone.sh("cd $L && mkdir t u && echo '{\"id\":1}' >app.log && printf 'id\\n1\\n' >t/a.csv")
    zone.wait()
    zone.sh("cd $L && cp app.log u/app-1.log && rm app.log && printf 'id\\n1\\n2\\n' >t/a.csv && mv t/a.csv u")
    zone.wait()
    assert ids(zone, "u") == [1, 1, 2]


def test_a_name_that_files_only_pass_through_links_none_of_them(zone):
    zone.mount(settle="4s").put("out.csv", csv(1))
    zone.wait()
    zone.sh("cd $L && mv out.csv monday.csv && cp monday.csv out.csv && mv out.csv tuesday.csv")
    zone.wait()
    assert ids(zone) == [1, 1]


def test_a_compressed_copy_is_replaced_by_its_next_version_and_brings_no_retracted_row_back(source):
    for name, number in (("a.csv", 1), ("b.csv", 2)):
        source.put(name, csv(number))
    source.load()
    verb(source, "retract", source.dir / "b.csv")
    subprocess.run(["gzip", "a.csv", "b.csv"], cwd=source.dir, check=True)
    source.load()
    source.put("a.csv.gz", gzip.compress(csv(3).encode()))
    source.load(onRewrite="replace", **DELETE)
    assert (ids(source), states(source)["b.csv.gz"], (source.dir / "b.csv.gz").exists()) == ([3], "duplicate", True)


def test_a_twin_whose_rows_another_path_could_replace_is_not_deleted(source):
    for name, number in (("a.csv", 1), ("b.csv", 1), ("a.csv", 2)):
        source.put(name, csv(number))
        source.load(duplicates="content", onRewrite="replace", **DELETE)
    assert (source.dir / "b.csv").read_text() == csv(1)


def test_a_tail_loads_the_rotations_that_were_there_before_it(zone):
    zone.put("app.log.2.gz", gzip.compress(line(1).encode()))
    zone.put("app.log", line(2))
    zone.mount(tail="50ms").wait()
    assert ids(zone) == [1, 2]


@pytest.mark.parametrize(("name", "header", "record"), [("app.log", "", line), ("app.csv", "id\n", "{}\n".format)])
def test_a_tail_passes_over_the_hole_that_truncation_leaves_under_a_writer_that_does_not_append(
    zone, name, header, record
):
    zone.mount(tail="50ms")
    with (zone.dir / name).open("wb", buffering=0) as log:
        log.write((header + record(1)).encode())
        rotate(zone.dir / name, "copytruncate", zone.base)
        for number in (2, 3):
            log.write(record(number).encode())
            eventually(lambda count=number: len(zone.rows()) == count, "the line")
    assert ids(zone) == [1, 2, 3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("compressor", ["gzip", "bzip2"])
@pytest.mark.parametrize("more", [[], [3]])
def test_a_loaded_file_that_is_compressed_in_place_adds_only_what_is_new(source, compressor, encoding, more):
    path = source.put("a.csv", csv(1, 2).encode(encoding))
    source.load()
    path.write_bytes(csv(1, 2, *more).encode(encoding))
    subprocess.run([compressor, path], check=True)
    source.load(cleanSource="delete")
    assert ids(source) == [1, 2, *more]
    packed = next(source.dir.glob("a.csv.*"))
    assert states(source)[packed.name] == ("loaded" if more else "duplicate")
    verb(source, "verify", source.dir)
    verb(source, "reload", packed)
    assert ids(source) == [1, 2, *more]


def test_a_compressed_file_that_is_unpacked_after_its_load_is_a_duplicate(source):
    packed = source.put("a.csv.gz", gzip.compress(csv(1, 2).encode()))
    source.load()
    subprocess.run(["gunzip", packed], check=True)
    source.load()
    assert ids(source) == [1, 2]


@pytest.mark.parametrize("older, newer", [("a.csv.gz", "a.csv"), ("a.csv.bz2", "a.csv.gz"), ("a.csv.gz", "a.csv.bz2")])
def test_a_file_and_its_older_compressed_copy_in_one_listing_load_once(source, older, newer):
    pack = {"gz": gzip.compress, "bz2": bz2.compress, "csv": bytes}
    for age, name, rows in ((200, older, csv(1, 2)), (100, newer, csv(1, 2, 3))):
        path = source.put(name, pack[name.rpartition(".")[2]](rows.encode()))
        os.utime(path, (time.time() - age,) * 2)
    source.load()
    assert ids(source) == [1, 2, 3]


def test_a_compressed_file_is_a_duplicate_of_its_twin_and_loads_with_other_bytes(source):
    source.put("a.csv", csv(1))
    gone = source.put("b.csv", csv(2))
    source.load()
    gone.unlink()
    for _ in range(2):
        for name, number in (("a.csv.gz", 1), ("b.csv.gz", 3)):
            source.put(name, gzip.compress(csv(number).encode(), mtime=0))
        source.load()
        assert ids(source) == [1, 2, 3]


@pytest.mark.parametrize("save", ["sed -i '$a2' a.csv", "printf 'id\\n1\\n2\\n' >a.csv"])
def test_a_save_that_is_renamed_before_it_settles_adds_only_what_is_new(zone, save):
    zone.mount(settle="1s").put("a.csv", csv(1))
    zone.wait()
    zone.sh(f"cd $L && {save} && mv a.csv b.csv")
    zone.wait()
    assert ids(zone) == [1, 2]


def replace_by_copy(folder):
    subprocess.run(["cp", "-a", folder, folder.with_name("copy")], check=True)
    shutil.rmtree(folder)
    folder.with_name("copy").rename(folder)


def let_the_clock_of_files_pass(source):
    """File times lag the clock by up to a tick."""
    now = source.dir.with_name("now")
    now.touch()
    first = now.stat().st_mtime
    eventually(lambda: now.touch() or now.stat().st_mtime > first + 0.02)


def test_a_renamed_file_is_known_in_a_copy_of_the_source_that_has_no_ledger(source):
    source.put("a.csv", csv(1))
    source.load()
    (source.dir / "a.csv").rename(source.dir / "done.csv")
    let_the_clock_of_files_pass(source)
    replace_by_copy(source.dir)
    lose_ledger(source)
    source.load()
    assert ids(source) == [1]


def test_a_copy_of_the_source_does_not_load_its_snapshots_again(source):
    source.put("a.csv", csv(1))
    source.load(duplicates="load")
    let_the_clock_of_files_pass(source)
    replace_by_copy(source.dir)
    source.load(duplicates="load")
    assert ids(source) == [1]


def test_a_stump_stays_incomplete_in_a_copy_of_the_source(zone):
    zone.mount().sh("""sh -c 'exec >"$0"; printf "id\\n1\\n"; kill -9 $$' $L/a.csv""", status=None)
    zone.wait(status=3)
    zone.unmount()
    replace_by_copy(zone.dir)
    zone.restart().wait(status=3)
    assert (zone.file("a.csv")["ingestion_state"], zone.rows()) == ("incomplete", [])


@pytest.mark.parametrize("loses_ledger", [False, True])
def test_existing_files_stay_out_of_a_copy_of_the_source(source, loses_ledger):
    source.put("old.csv", csv(1))
    let_the_clock_of_files_pass(source)
    source.load(includeExistingFiles=False)
    let_the_clock_of_files_pass(source)
    source.put("new.csv", csv(2))
    replace_by_copy(source.dir)
    if loses_ledger:
        lose_ledger(source)
    source.load(includeExistingFiles=False)
    assert ids(source) == [2]


def test_a_rename_over_a_file_that_is_owed_outlasts_the_ledger(zone):
    zone.mount(trigger="manual").put("b.json", line(1))
    zone.wait()
    zone.put("b.json", line(2), "ab")
    zone.put("c.json", line(3))
    (zone.dir / "b.json").rename(zone.dir / "c.json")
    zone.wait()
    zone.unmount()
    lose_ledger(zone)
    zone.restart().wait()
    assert ids(zone) == [1, 2, 3]


@pytest.mark.parametrize("save", ["sed -i '$a2' b.csv", "echo 2 >>b.csv"])
@pytest.mark.parametrize(("action", "left"), [("reload", [1, 2]), ("retract", [])])
def test_the_rows_under_an_old_name_go_with_the_file_after_the_ledger_is_lost(zone, save, action, left):
    zone.mount().put("a.csv", csv(1))
    zone.wait()
    zone.sh(f"cd $L && mv a.csv b.csv && {save}")
    zone.wait()
    zone.unmount()
    lose_ledger(zone)
    zone.restart().wait()
    zone.verb(action, zone.dir / "b.csv")
    assert ids(zone) == left


def test_a_file_that_moved_to_another_table_s_folder_is_retracted_from_both(zone):
    zone.mount().put("t/a.csv", csv(1))
    zone.wait()
    zone.sh("cd $L && mkdir u && mv t/a.csv u && echo 2 >>u/a.csv")
    zone.wait()
    assert (ids(zone, "t"), ids(zone, "u")) == ([1], [2])
    zone.verb("retract", zone.dir / "u/a.csv")
    assert (ids(zone, "t"), ids(zone, "u")) == ([], [])


@pytest.mark.parametrize("between", ["true", "$LANDFS dismiss $L/a.csv"])
@pytest.mark.parametrize("repair", ["printf 'id\\n1\\n2\\n' >a.csv", "truncate -s 5 a.csv; echo 2 >>a.csv"])
def test_the_lines_of_a_job_that_failed_do_not_load_with_those_of_its_next_try(zone, between, repair):
    zone.mount().put("a.csv", csv(1))
    zone.wait()
    zone.sh("$LANDFS run $L -- sh -c 'echo 2 >>$L/a.csv; exit 1'", status=None)
    zone.sh(between)
    zone.sh("$LANDFS run $L -- sh -c 'echo 2 >>$L/a.csv'", status=None)
    assert "may still hold that job's lines" in zone.wait(status=3).stdout
    zone.sh(f"cd $L; {repair}")
    zone.wait()
    assert ids(zone) == [1, 2]


@pytest.mark.parametrize("script", ["gzip a.csv", "touch a.csv", "cp a.csv b.csv; rm a.csv"])
def test_an_incomplete_file_stays_so_when_it_is_packed_touched_or_copied(zone, script):
    zone.mount(settle="4s").sh("""sh -c 'exec >"$0"; printf "id\\n1\\n"; kill -9 $$' $L/a.csv""", status=None)
    zone.wait(status=3)
    zone.sh(f"cd $L; {script}")
    zone.wait(status=3)
    assert ([zone.file(name)["ingestion_state"] for name in visible(zone.dir)], zone.rows()) == (["incomplete"], [])


@pytest.mark.parametrize("is_mounted", [False, True])
@pytest.mark.parametrize("command", ["gzip", "touch"])
def test_a_file_that_was_left_out_stays_out_when_it_is_packed_or_touched(zone, command, is_mounted):
    zone.put("old.csv", csv(1))
    let_the_clock_of_files_pass(zone)
    zone.mount(includeExistingFiles=False).put("new.csv", csv(2))
    zone.wait()
    if not is_mounted:
        zone.unmount()
    zone.sh(f"{command} $L/old.csv")
    zone.restart().wait()
    assert ids(zone) == [2]


def test_the_lines_of_a_job_that_failed_do_not_load_after_an_append_though_the_ledger_was_lost(zone):
    zone.mount().sh("""$LANDFS run $L -- sh -c 'printf "id\\n1\\n" >$L/a.csv; exit 1'""", status=None)
    zone.unmount()
    lose_ledger(zone)
    zone.restart().sh("echo 2 >>$L/a.csv")
    zone.wait(status=3)
    assert (zone.file("a.csv")["ingestion_state"], zone.rows()) == ("incomplete", [])


def test_a_file_that_is_renamed_unseen_is_known_in_a_copy_of_the_source(source):
    source.put("a.csv", csv(1))
    source.load()
    (source.dir / "a.csv").rename(source.dir / "done.csv")
    let_the_clock_of_files_pass(source)
    replace_by_copy(source.dir)
    source.load()
    assert ids(source) == [1]


def test_an_append_to_a_large_version_that_was_refused_is_not_read_on_trust(zone):
    def lines(word, count):
        return "".join(f"{number},{word * 200}\n" for number in range(count))

    zone.mount(allowOverwrites=False, trigger="manual").put("a.csv", "id,v\n" + lines("old", 4000))
    zone.wait()
    zone.put("a.csv", "id,v\n" + lines("new", 4000))
    eventually(lambda: zone.states("a.csv") == ["loaded", "ready"])
    zone.put("a.csv", lines("new", 1), "ab")
    zone.wait(status=3)
    assert (zone.states("a.csv")[-1], set(zone.column("v"))) == ("failed", {"old" * 200})


def test_clean_up_leaves_an_original_while_its_copy_settles(zone):
    zone.mount(settle="4s", trigger="manual", **DELETE).put("a.csv", csv(1))
    eventually(lambda: zone.states("a.csv") == ["ready"])
    content = (zone.dir / "a.csv").read_bytes()
    with (zone.dir / "b.csv").open("wb") as copy:
        zone.wait()
        copy.write(content)
    (zone.dir / "a.csv").unlink()
    zone.wait()
    assert (ids(zone), visible(zone.dir)) == ([1], [])
