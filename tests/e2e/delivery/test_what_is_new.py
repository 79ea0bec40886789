"""The one rule for what is new, with real programs on a real mount. Each story is also told with the ledger lost
between any two of its steps, and must leave the same rows."""

import contextlib
import json
import os
from pathlib import Path

import pytest
from deliveries import DELETE, append, csv, ids, lose_ledger, move_to, version, visible
from deltalake import DeltaTable
from harness import eventually, landfs

FUNCTIONS = "set -e; cd $L; lines() { seq -f '%.0f,text' $1 $2; }; rows() { echo id,v; lines $1 $2; }; "
FIVE = [1, 2, 3, 4, 5]


class Story:
    def __init__(self, zone, forgets):
        self.zone, self.forgets = zone, forgets

    def mount(self, **options):
        self.zone.mount(**options)
        return self

    def step(self, script, status=0):
        """Runs it in the mount, and waits until all that it brought is dealt with."""
        self.zone.sh(FUNCTIONS + script)
        self.zone.wait(status=status)
        if self.forgets:
            self.zone.unmount()
            lose_ledger(self.zone)
            self.zone.restart().wait(status=status)
        return self

    def assert_asks(self, path, rows):
        entry = self.zone.file(path)
        assert (entry["ingestion_state"], ids(self.zone)) == ("failed", rows)
        assert all(word in entry["reason"] for word in ("onRewrite", "reload", "release", "dismiss")), entry["reason"]


@pytest.fixture(params=["with the ledger", "losing the ledger"])
def story(request, zone):
    return Story(zone, forgets="losing" in request.param)


@pytest.mark.parametrize("cleanup", [{}, DELETE])
def test_equal_lines_that_are_appended_all_load_whether_or_not_clean_up_has_run(story, zone, cleanup):
    story.mount(**cleanup)
    for _ in range(4):
        story.step("""echo '{"id":5}' >>till.jsonl""")
    assert (ids(zone), visible(zone.dir)) == ([5] * 4, [] if cleanup else ["till.jsonl"])


def test_appends_after_clean_up_go_on_under_the_first_header(story, zone):
    story.mount(**DELETE).step("rows 1 2 >>a.csv").step("lines 1 2 >>a.csv").step("lines 3 3 >>a.csv")
    assert (ids(zone), set(zone.column("v"))) == ([1, 1, 2, 2, 3], {"text"})


@pytest.mark.parametrize(
    "how", ["rows $1 $2 >.next; mv .next a.csv", "rows $1 $2 >next.tmp; mv next.tmp a.csv", "rows $1 $2 >a.csv"]
)
def test_whole_versions_that_replace_each_other_within_settle_all_load(story, zone, how):
    story.mount(settle="1s").step(f"send() {{ {how}; }}; send 1 5; sleep 0.3; send 6 10; sleep 0.3; send 11 15")
    assert ids(zone) == list(range(1, 16))


def test_an_edit_within_settle_is_one_delivery(story, zone):
    story.mount(settle="4s").step("rows 1 5 >a.csv; sed -i s/^5/6/ a.csv")
    assert ids(zone) == [1, 2, 3, 4, 6]


def test_numbered_logs_are_not_copies_of_the_one_without_a_number(story, zone):
    story.mount().step("""echo '{"id":1}' >worker.log""").step("rm worker.log")
    story.step("""for n in 1 2 3 4 5; do echo '{"id":1}' >worker-$n.log; done""")
    assert ids(zone) == [1] * 6


COPIES = {
    "gzip beside it": ["gzip -k a.csv"],
    "gzip and back": ["gzip a.csv", "gunzip a.csv.gz"],
    "gzip, then zstd": ["gzip a.csv", "zcat a.csv.gz | zstd >a.csv.zst; rm a.csv.gz"],
    "zip": ["zip -qm a.zip a.csv"],
    "copy and remove": ["cp a.csv b.csv; rm a.csv"],
    "copy and empty": ["cp a.csv b.csv; : >a.csv"],
    "dated copy": ["cp a.csv a.csv.20270102"],
}


@pytest.mark.parametrize("how", COPIES)
def test_a_loaded_file_that_is_packed_or_copied_adds_nothing(story, zone, how):
    must_beat_settle = how in ("zip", "copy and remove", "copy and empty")  # no name relates these to the original
    story.mount(settle="4s" if must_beat_settle else "500ms").step("rows 1 5 >a.csv")
    for script in COPIES[how]:
        story.step(script)
    assert ids(zone) == FIVE
    zone.verb("verify", zone.dir)


def test_a_copy_under_an_unrelated_name_beside_its_original_is_a_delivery(story, zone):
    story.mount(settle="500ms").step("rows 1 5 >a.csv").step("cp a.csv b.csv")
    assert ids(zone) == sorted(FIVE * 2)


OPENSSL = "openssl enc -aes-256-cbc -pbkdf2 -iter 1 -pass pass:for-this-test"


@pytest.mark.parametrize("options", [{}, DELETE, {"duplicates": "content"}])
@pytest.mark.parametrize("packing", ["gzip", "cipher"])
def test_an_export_that_is_packed_anew_and_sent_again_is_a_duplicate(story, zone, packing, options):
    story.mount(**options, **({"decode": f"{OPENSSL} -d"} if packing == "cipher" else {}))
    name = "a.csv.enc" if packing == "cipher" else "a.csv.gz"
    for level in (1, 9):
        story.step(f"rows 1 5 | {OPENSSL if packing == 'cipher' else f'gzip -{level}'} >{name}")
    assert ids(zone) == FIVE
    # A new ledger knows only the tables that files lead it to.
    assert (story.forgets and options) or zone.file(name)["ingestion_state"] == "duplicate"


def test_an_archive_that_is_put_back_loads_nothing(story, zone):
    archive = zone.base / "archive"
    story.mount(**move_to(archive)).step("rows 1 5 >a.csv").step("rows 6 10 >a.csv")
    assert len(visible(archive)) == 2
    story.step(f"cp -a {archive} {zone.base}/backup; cp -a {zone.base}/backup/. .")
    assert ids(zone) == list(range(1, 11))


def test_members_that_are_added_to_a_zip_in_turn_load_once(story, zone):
    story.mount(settle="4s")  # zip has to rename its temporary file within that time
    for n in range(3):
        story.step(f"rows {5 * n + 1} {5 * n + 5} >../{n}.csv; zip -qj all.zip ../{n}.csv")
    assert ids(zone) == list(range(1, 16))


EDITS = {
    "sed": ("sed -i s/^3/30/ a.csv", [1, 2, 4, 5, 30]),
    "sort": ("sort -r -o a.csv a.csv", FIVE),
    "line ends": ("sed -i 's/$/\\r/' a.csv", FIVE),
    "in place": ("printf 9 | dd of=a.csv bs=1 seek=5 conv=notrunc status=none", [2, 3, 4, 5, 9]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_file_waits_for_a_choice_and_reload_replaces_its_rows(story, zone, edit):
    script, rows = EDITS[edit]
    story.mount().step("rows 1 5 >a.csv").step(script, status=3).assert_asks("a.csv", FIVE)
    story.step("$LANDFS reload $L/a.csv")
    assert ids(zone) == rows


@pytest.mark.parametrize(
    ("choice", "rows"), [("release", [1, 1, 2, 2, 3, 4, 4, 5, 5, 30]), ("reload", [1, 2, 4, 5, 30]), ("dismiss", FIVE)]
)
def test_later_versions_wait_behind_a_choice_and_are_all_owed(zone, choice, rows):
    story = Story(zone, forgets=False).mount()
    story.step("rows 1 5 >a.csv").step("sed -i s/^3/30/ a.csv", status=3)
    asked = zone.file("a.csv")["id"]
    story.step("rows 41 42 >a.csv", status=3).step("rows 43 44 >a.csv", status=3)
    assert ids(zone) == FIVE
    story.step(f"$LANDFS {choice} @{asked} --source $L")
    assert ids(zone) == [*rows, 41, 42, 43, 44]


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"onRewrite": "replace"}, [1, 2, 4, 5, 30]),
        ({"onRewrite": "add"}, [1, 1, 2, 2, 3, 4, 4, 5, 5, 30]),
        ({"duplicates": "load"}, [1, 1, 2, 2, 3, 4, 4, 5, 5, 30]),
    ],
)
def test_an_option_makes_the_choice_for_a_feed(story, zone, options, rows):
    story.mount(**options).step("rows 1 5 >a.csv").step("sed -i s/^3/30/ a.csv")
    assert ids(zone) == rows


def test_an_older_backup_that_is_copied_over_a_file_waits_for_a_choice(story, zone):
    story.mount().step("rows 1 5 >a.csv; cp a.csv ../backup").step("lines 6 10 >>a.csv")
    story.step("cp ../backup a.csv", status=3).assert_asks("a.csv", list(range(1, 11)))


def test_a_json_array_that_is_written_again_one_item_longer_is_not_doubled(story, zone):
    def array(count):
        return f"echo '{json.dumps([{'id': n + 1} for n in range(count)])}' >a.json"

    story.mount().step(array(5)).step(array(6), status=3).assert_asks("a.json", FIVE)


@pytest.mark.parametrize(
    ("header", "record", "count"), [("id,day,v", "%.0f,mon,text", 5), ("id,v,day,site", "%.0f,text,mon,Oslo", 500)]
)
def test_an_export_that_is_sent_again_with_more_columns_is_not_doubled(zone, header, record, count):
    story = Story(zone, forgets=False).mount()
    story.step(f"rows 1 {count} >a.csv")
    story.step(f"(echo {header}; seq -f {record} {count}) >a.csv", status=3)
    zone.verb("reload", zone.dir / "a.csv")
    assert (ids(zone), set(zone.column("day"))) == (list(range(1, count + 1)), {"mon"})


@pytest.mark.parametrize("count", [4, 500])
@pytest.mark.parametrize(("kept", "is_same"), [("id,name,day", True), ("id,total", True), ("id,other", False)])
def test_an_export_that_is_sent_again_with_fewer_columns_is_not_doubled(source, kept, is_same, count):
    def send(header, first):
        rows = ({"id": n, "name": f"n{n}", "day": "mon", "total": n * 3, "other": n * 7} for n in range(first, count))
        source.put(
            "a.csv", header + "\n" + "".join(",".join(str(r[c]) for c in header.split(",")) + "\n" for r in rows)
        )

    send("id,name,day,total", 1)
    source.load()
    send(kept, 0)
    source.load(status=3 if is_same else 0)
    assert len(source.rows()) == count - 1 + (0 if is_same else count)


def test_a_fresh_export_under_the_same_name_is_added(story, zone):
    story.mount().step("rows 1 5 >a.csv").step("rows 5 9 >a.csv")
    assert ids(zone) == [1, 2, 3, 4, 5, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_many_versions_of_one_path_load_in_one_commit_and_in_their_order(zone, mode):
    count = 2000
    zone.mount(trigger="manual")
    for number in range(count):
        zone.put("a.json", f'{{"id":{number}}}\n', mode)
        zone.dir.joinpath(".state/README").read_bytes()  # an open comes after the release
    zone.wait()
    table = DeltaTable(str(zone.bronze / "default")).to_pyarrow_table().to_pylist()
    table.sort(key=lambda row: (row["_ingest"]["delivery_id"], row["_ingest"]["row_index"]))
    assert [int(row["id"]) for row in table] == list(range(count))
    assert version(zone.bronze / "default") == 0


def bytes_read(zone):
    """By the workers that are running, so far."""
    totals = {}
    for pid in zone.workers():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            totals[pid] = int(Path(f"/proc/{pid}/io").read_text().split()[1])
    return totals


def test_an_append_to_a_large_log_reads_little_more_than_the_new_line(zone):
    log = zone.mount().put("a.json", (json.dumps({"id": 0, "text": "x" * 1000}) + "\n") * 30_000)
    zone.wait()
    before = eventually(lambda: bytes_read(zone), "a worker")
    for number in (1, 2):
        zone.put("a.json", f'{{"id":{number}}}\n', "ab")
        zone.wait()
    read = sum(total - before.get(pid, 0) for pid, total in bytes_read(zone).items())
    assert 0 < read < os.path.getsize(log) / 10
    assert ids(zone)[-3:] == [0, 1, 2]
    zone.verb("verify", zone.dir)


@pytest.mark.parametrize("pack", ["zip -q $L/a.zip *", "tar cf $L/a.tar *", "tar czf $L/a.tgz *"])
def test_an_archive_that_is_sent_again_with_one_member_changed_waits_for_a_decision(story, zone, pack):
    members = f"mkdir -p {zone.base}/members; cd {zone.base}/members; "
    story.mount().step(f"{members} rows 1 2 >a.csv; rows 3 5 >b.csv; {pack}")
    story.step(f"{members} rows 6 9 >b.csv; {pack}", status=3)
    (name,) = visible(zone.dir)
    story.assert_asks(name, FIVE)
    landfs("reload", zone.dir / name)
    assert ids(zone) == [1, 2, 6, 7, 8, 9]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.1"])
def test_a_file_that_repeats_only_the_middle_of_a_load_waits_for_a_decision(story, name):
    story.mount().step("rows 1 1000 >a.csv").step(f"{{ rows 200 800; lines 2001 2300; }} >{name}", status=3)
    story.assert_asks(name, list(range(1, 1001)))


def test_files_that_change_while_a_large_folder_is_first_listed_load_once(zone):
    count = 5000
    for number in range(count):
        zone.put(f"{number:04}.csv", csv(number))
    zone.mount()
    changed = range(count - 1, 0, -13)
    for number in changed:
        path = zone.dir / f"{number:04}.csv"
        if number % 2:
            path.rename(zone.dir / f"moved{number}.csv")
        else:
            append(path, f"{count + number}\n")
    zone.wait()
    assert sorted(ids(zone)) == [*range(count), *sorted(count + number for number in changed if number % 2 == 0)]
