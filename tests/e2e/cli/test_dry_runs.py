"""--dry-run on load, mount and unmount says what the real run then does, and changes nothing."""

import os
import subprocess

import pytest
from deliveries import DELETE, append, csv, ids, lose_ledger, visible
from harness import flags, json_lines, landfs


@pytest.fixture(autouse=True)
def leaves_nothing_behind(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield
    assert list(folder.glob("landfs-dry-run*")) == []


def contents(base):
    return {path: path.is_file() and path.read_bytes() for path in base.rglob("*")}


def rehearse(base, *command, **options):
    """The step for each path, and the summary."""
    before = contents(base)
    done = landfs(*command, "--state", base / "state", "--dry-run", "--json", *flags(options))
    assert contents(base) == before
    *steps, summary = json_lines(done.stdout)
    return {step["path"]: step["message"] for step in steps}, summary


def rehearse_load(source, **options):
    return rehearse(source.dir.parent, "load", source.dir, source.table, **options)


def test_a_first_load_makes_no_table_no_ledger_and_no_private_folder(source):
    source.put("a.csv", csv(1))
    source.put("b.csv.part", csv(2))
    steps, summary = rehearse_load(source, onCommit=f"touch {source.dir}/hook", **DELETE)
    assert steps["a.csv"] == "load it into table, then delete it"
    assert steps["b.csv.part"].startswith("ignore it: `b.csv.part` matches the ignore rule")
    assert summary == dict(dry_run=True, to_read=1, bytes=5, to_check=0, to_clean_up=1, held=0, ignored=1)
    source.load(**DELETE)
    assert (ids(source), visible(source.dir)) == ([1], ["b.csv.part"])


def test_only_what_is_new_is_listed(source):
    for number, name in enumerate(("same", "grown", "renamed")):
        source.put(f"{name}.csv", csv(number))
    source.put("bad.csv", b"id\n\xff\n")
    source.load(status=3)
    append(source.dir / "grown.csv", "4\n")
    (source.dir / "renamed.csv").rename(source.dir / "other.csv")
    source.put("new.csv", csv(5))
    steps, summary = rehearse_load(source)
    assert steps.pop("bad.csv").startswith("hold it back: ")
    assert steps == {
        "grown.csv": "load what is new in it into table",
        "new.csv": "load it into table",
        "other.csv": "check that it is as it was loaded",
    }
    assert (summary["to_read"], summary["bytes"], summary["held"]) == (2, 7, 1)
    source.load(status=3)
    assert ids(source) == [0, 1, 2, 4, 5]


def test_without_a_ledger_the_table_is_asked(source):
    source.put("a.csv", csv(1))
    source.load()
    lose_ledger(source)
    source.put("b.csv", csv(2))
    assert rehearse_load(source)[0] == {"a.csv": "check that it is as it was loaded", "b.csv": "load it into table"}


def test_turning_clean_up_on_shows_which_loaded_files_would_go(source):
    source.put("a.csv", csv(1))
    source.put("gone.csv", csv(2))
    source.load(cleanSource="delete")
    os.unlink(source.dir / "gone.csv")
    assert rehearse_load(source, cleanSource="delete")[0] == {}
    assert rehearse_load(source, **DELETE)[0] == {"a.csv": "delete it"}


def test_a_file_that_has_yet_to_settle_is_judged_as_it_will_be_then(source):
    for name in ("a.csv", "a.csv.ok", "b.csv"):
        source.put(name, csv(1))
    steps, _ = rehearse_load(source, marker="{name}.ok", settle="1h")
    assert steps == {"a.csv": "load it into table", "b.csv": "hold it back: waiting for its marker b.csv.ok"}


def test_options_that_were_only_tried_are_forgotten(source):
    source.put("a.csv", csv(1))
    assert "includeExistingFiles" in rehearse_load(source, includeExistingFiles=False)[0]["a.csv"]
    source.load()
    assert ids(source) == [1]


def test_a_table_that_would_pause_the_load_stops_the_dry_run(source):
    source.put("a.csv", csv(1))
    source.load()
    source.table.rename(source.table.with_name("away"))
    assert "is missing" in source.load("--dry-run", status=1).stderr


def test_a_mount_names_each_file_s_table_and_mounts_nothing(zone):
    zone.put("orders/a.csv", csv(1))
    zone.put("b.csv", csv(2))
    steps, _ = rehearse(zone.base, "mount", zone.dir, zone.bronze)
    assert steps == {"orders/a.csv": "load it into orders", "b.csv": "load it into default"}
    assert not zone.is_mounted()


def test_an_unmount_says_who_is_in_the_way_and_leaves_the_mount(zone):
    zone.mount()
    assert f"{zone.dir}: unmount it\n" in landfs("unmount", zone.dir, "--dry-run").stdout
    with subprocess.Popen(["cat"], cwd=zone.dir, stdin=subprocess.PIPE):
        assert "leave it mounted, since it is in use by cat" in landfs("unmount", zone.dir, "--dry-run").stdout
    assert zone.is_mounted()


def test_a_bucket_is_listed_and_left_alone(cloud, s3):
    loader = cloud.loader(s3.url("in"), s3.url("table"))
    s3.put("in/a.csv", csv(1))
    loader.load()
    s3.put("in/b.csv", csv(2))
    before = s3.keys("")
    said = landfs(*loader.arguments(DELETE), "--dry-run").stdout
    assert "a.csv: delete it\nb.csv: load it into table, then delete it\n" in said
    assert s3.keys("") == before


def test_rows_that_would_be_replaced_are_spoken_of(source):
    source.put("a.csv", csv(1))
    source.load()
    source.put("a.csv", csv(2, 3))
    assert "in place of its old rows" in rehearse_load(source, onRewrite="replace")[0]["a.csv"]
