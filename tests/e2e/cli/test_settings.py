"""`landfs check`, and the same test behind SIGHUP and `landfs restart`."""

import json
import signal

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from harness import eventually, landfs
from operator_tools import events_in, paste, problems

CONTRADICTION = "[orders]\npath = orders/*\nschemaHints = id DATE\n"


@pytest.fixture
def settings(zone):
    """The file of a running mount, whose table `orders` has a column of numbers."""
    file = zone.base / "settings"
    file.write_text("")
    zone.mount("-c", file, inferColumnTypes=True, onProblem=f"cat >>{zone.base}/problems")
    zone.put("orders/a.csv", "id\n1\n")
    zone.wait()
    return file


def test_check_tries_settings_on_the_tables_and_changes_nothing(zone, settings):
    write_deltalake(zone.bronze / "theirs", pa.table({"id": [1]}))
    before = sorted(zone.bronze.rglob("*"))
    new = zone.base / "new"
    for text, cause in {
        CONTRADICTION: "the table's column id is BIGINT",
        "partitionBy = id\n": "the table is partitioned by",
        "[theirs]\npath = theirs/*\n": "rows that another tool wrote",
        "shard = 0/2\n": "shard is for `landfs load`",
        "operators = no-such-group\n": "no group",
        "setle = 1s\n": "did you mean settle?",
    }.items():
        new.write_text(text)
        assert cause in landfs("check", "-c", new, zone.dir, status=2).stderr
    new.write_text("[orders]\npath = orders/*\nschemaHints = id BIGINT, day DATE\n[new]\npath = new/*\n")
    assert json.loads(landfs("check", "-c", new, zone.dir, "--json").stdout)["ok"]
    assert sorted(zone.bronze.rglob("*")) == before and problems(zone) == []
    zone.unmount()
    new.write_text(CONTRADICTION)
    assert "[orders]" in zone.verb("check", "-c", new, zone.dir, status=2).stderr


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_is_read_as_editors_save_it(tmp_path, line_end):
    file, text = tmp_path / "settings", line_end.join(["# note", "  sep: ;", "", "[a] ; note", "path=a/*", "setle = 1"])
    file.write_bytes(text.encode("utf-8-sig"))
    assert f"{file}:6: there is no option" in landfs("check", "-c", file, status=2).stderr
    file.write_bytes(text.encode("utf-16"))
    assert "save it as UTF-8" in landfs("check", "-c", file, status=2).stderr


def test_check_needs_no_source(tmp_path):
    file = tmp_path / "settings"
    file.write_text(CONTRADICTION)
    landfs("check", "-c", file)
    for text in ("path = a/{x}\ntable = {y}\n", "column.a = 1 +\n", "workerUser = no-such-user\n"):
        file.write_text(text)
        landfs("check", "-c", file, status=2)


@pytest.mark.parametrize("way", ["signal", "restart"])
def test_settings_that_would_pause_a_table_are_rejected_and_are_a_problem(zone, settings, way):
    def read_again(status):
        if way == "signal":
            zone.daemon.send_signal(signal.SIGHUP)
        else:
            landfs("restart", zone.dir, status=status)

    settings.write_text(CONTRADICTION)
    read_again(2)
    (problem,) = eventually(lambda: problems(zone))
    assert problem["kind"] == "settings" and "id is BIGINT" in problem["message"]
    assert [event["kind"] for event in eventually(lambda: events_in(zone.base / "problems"))] == ["settings"]
    zone.kill_keeper()
    zone.put("orders/b.csv", "id\n2\n")
    zone.wait()
    assert zone.column("id", "orders") == [1, 2]
    shown = landfs("status", zone.dir).stdout
    paste(shown, "check", status=2)
    settings.write_text("schemaHints = id BIGINT\n")
    paste(shown, "check")
    read_again(0)
    eventually(lambda: not problems(zone))
