"""Someone who has not read the manual starts at `landfs status`, and pastes only what is printed."""

import json
import time

from deliveries import DELETE, move_to
from harness import eventually, json_lines, landfs
from operator_tools import let_days_pass, paste, stay_clear_of_midnight


def status(zone):
    return landfs("status", zone.dir).stdout


def healthy(zone):
    return landfs("status", zone.dir, "--check", status=(0, 3)).returncode == 0


def test_a_partners_file_was_ignored(zone):
    zone.mount().put("acme/_export.csv", "id\n1\n")
    zone.wait()
    listed = paste(status(zone), "files", "ignored")
    assert "acme/_export.csv" in listed and "_*" in listed
    assert "1 row in acme" in paste(landfs("why", zone.dir / "acme/_export.csv").stdout, "release")
    assert zone.column("id", "acme") == ["1"]


def test_a_partners_file_is_of_no_known_format(zone):
    zone.mount().put("acme/export.out", "id,v\n1,x\n")
    zone.wait()
    assert "acme/export.out" in paste(status(zone), "files", "ignored")
    paste(landfs("why", zone.dir / "acme/export.out").stdout, "retry")
    assert zone.data("acme") == [{"id": "1", "v": "x"}]


def test_a_partners_upload_broke_off(zone):
    zone.mount()
    zone.sh("""mkdir $L/acme; sh -c 'exec >"$0"; printf "id\\n1\\n2\\n"; kill -9 $$' $L/acme/a.csv""", status=None)
    zone.wait(status=3)
    shown = status(zone)
    assert "incomplete" in shown and "SIGKILL" in shown and not healthy(zone)
    paste(shown, "release", "a.csv")
    assert zone.column("id", "acme") == ["1", "2"] and healthy(zone)
    assert "release" in landfs("why", zone.dir / "acme/a.csv").stdout


def test_a_partner_sent_no_marker(zone):
    zone.mount(marker="{name}.done").put("acme/a.csv", "id\n1\n")
    zone.wait(status=3)
    shown = status(zone)
    assert "a.csv.done" in shown
    paste(shown, "release", "a.csv")
    assert zone.column("id", "acme") == ["1"] and healthy(zone)


def test_a_partner_used_another_encoding(zone):
    zone.mount().put("acme/a.csv", b"id,v\n1,ok\n2,caf\xe9 \x80\n")
    zone.wait(status=3)
    shown = status(zone)
    assert "failed" in shown and "line 3" in shown and "caf" in shown
    paste(shown, "retry", "encoding=")
    zone.put("acme/b.csv", "id,v\n3,naïve\n")
    zone.wait()
    assert zone.column("v", "acme") == ["ok", "café €", "naïve"]


def test_a_partner_never_sent_it_or_gave_it_another_name(zone):
    zone.mount().put("acme/orders_0102.csv", "id\n1\n")
    zone.wait()
    assert "did you mean acme/orders_0102.csv?" in landfs("why", zone.dir / "acme/Orders-0102.csv", status=1).stderr
    assert "has never arrived" in landfs("why", zone.dir / "other/stock.csv", status=1).stderr


def test_numbers_are_doubled_by_a_corrected_file(zone):
    zone.mount()
    for amounts in ("10\n20\n", "10\n25\n"):
        zone.put("sales/friday.csv", "amount\n" + amounts)
        zone.wait()
    assert len(zone.rows("sales")) == 4
    story = paste(status(zone), "why", "friday.csv")
    assert "earlier version" in story
    paste(story, "retract", "earlier rows")
    assert zone.column("amount", "sales") == ["10", "25"]
    assert "sent again" not in status(zone)


def test_a_released_correction_is_noted_and_an_append_after_clean_up_is_not(zone):
    zone.mount(**DELETE)
    for name, content in (("a.json", '{"id":1}\n'), ("b.csv", "id\n1\n"), ("a.json", '{"id":2}\n'), ("b.csv", "2\n")):
        zone.put(f"log/{name}", content, "ab")
        zone.wait()
    assert len(zone.rows("log")) == 4 and "sent again" not in status(zone)
    assert "earlier rows" not in landfs("why", zone.dir / "log/a.json").stdout
    for last in (5, 6):
        zone.put("sales/a.csv", f"id\n1\n2\n3\n4\n{last}\n")
        zone.wait(status=(0, 3))
    landfs("release", zone.dir / "sales/a.csv")
    assert "earlier rows" in paste(status(zone), "why", "sales/a.csv")


def test_a_feed_has_gone_quiet(zone):
    (zone.base / "ini").write_text("[stock]\npath = stock/*\nexpectEvery = 1s\n[rest]\npath = **\n")
    zone.mount("-c", zone.base / "ini", onProblem=f"cat >>{zone.base}/problems")
    zone.put("orders/a.csv", "id\n1\n")
    zone.sh("mkdir $L/stock; cp $L/orders/a.csv $L/stock/last.csv")
    zone.wait()
    eventually(lambda: not healthy(zone))
    problems = json.loads(landfs("status", zone.dir, "--json").stdout)["problems"]
    assert [(problem["kind"], problem["table"]) for problem in problems] == [("late", "stock")]
    last = paste(status(zone), "files", "stock")
    assert "stock/last.csv" in last and "(cp)" in last and "orders" not in last
    eventually(lambda: (zone.base / "problems").exists() and (zone.base / "problems").read_text().endswith("\n"))
    assert {(e["kind"], e["table"]) for e in json_lines((zone.base / "problems").read_text())} == {("late", "stock")}
    assert "late: stock" in zone.log()


def test_a_column_has_been_rescued_for_days(source):
    stay_clear_of_midnight()
    for name, day in (("mon", "2027-01-04"), ("tue", "05/01/2027"), ("wed", "06/01/2027")):
        if source.state.exists():
            let_days_pass(source.state, 1)
        source.put(f"{name}.csv", f"id,day\n1,{day}\n")
        source.load(schemaHints="day DATE")
    shown = landfs("status", source.dir, "--state", source.state).stdout
    yesterday = time.strftime("%a %Y-%m-%d", time.gmtime(time.time() - 86400))
    assert f"values of day went to _rescued_data in 2 of 2 files since {yesterday}" in shown
    story = paste(shown, "why", "tue.csv")
    assert "05/01/2027" in paste(story, "preview")
    paste(story, "reload", extra=f"{source.dir}/wed.csv -o dateFormat=dd/MM/yyyy")
    assert [str(day) for day in source.column("day")] == ["2027-01-04", "2027-01-05", "2027-01-06"]
    assert source.column("_rescued_data") == [None] * 3
    assert "_rescued_data" not in landfs("status", source.dir, "--state", source.state).stdout


def test_an_archived_file_was_read_with_the_wrong_separator(zone):
    zone.mount(sep=",", **move_to(zone.base / "archive"))
    for name, content in (("good", "id,city,qty\n1,Oslo,5\n"), ("odd", "id;qty;region, city\n2;7;Italy, Rome\n")):
        zone.put(f"orders/{name}.csv", content)
        zone.wait()
    assert not (zone.dir / "orders/odd.csv").exists()
    story = paste(status(zone), "why", "odd.csv")
    assert "sep=," in story and f"{zone.base}/archive/orders/odd.csv" in story
    assert "Italy, Rome" in paste(story, "preview", extra="-o 'sep=;'")
    paste(story, "reload", extra="-o 'sep=;'")
    assert [(row["id"], row["qty"]) for row in zone.data("orders")] == [("1", "5"), ("2", "7")]
    assert (zone.base / "archive/orders/odd.csv").exists()


def test_a_table_was_dropped_on_purpose(zone):
    zone.mount().put("orders/a.csv", "id\n1\n")
    zone.wait()
    zone.sh("rm -r bronze/orders")
    zone.put("orders/b.csv", "id\n2\n")
    zone.wait(status=1)
    paste(status(zone), "reset", "orders")
    zone.wait()
    assert zone.column("id", "orders") == ["1", "2"] and healthy(zone)
