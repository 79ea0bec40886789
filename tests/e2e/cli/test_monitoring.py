"""What machines get: hooks, the log and the metrics address."""

import http.client
import socket
from pathlib import Path

from harness import eventually, json_lines, landfs
from operator_tools import events_in


def test_a_load_runs_its_hooks_before_it_exits(source, tmp_path):
    source.put("a.csv", "id\n1\n2\n")
    source.put("$(touch pwned).csv", b"id\n\xff\n")
    done = source.load(
        onCommit=f"sleep 0.3; ls {source.table}/_delta_log/*.json && cat >{tmp_path}/commits",
        onProblem=f"cat >{tmp_path}/problems",
        status=3,
    )
    (commit,), (problem,) = events_in(tmp_path / "commits"), events_in(tmp_path / "problems")
    assert (commit["event"], commit["location"], commit["version"], commit["rows"]) == (
        "commit",
        str(source.table),
        0,
        2,
    )
    assert (problem["kind"], problem["path"]) == ("failed", "$(touch pwned).csv") and "encoding" in problem["message"]
    assert "_delta_log" not in done.stdout


def test_a_slow_hook_holds_up_no_load_and_misses_no_commit(zone):
    log, go = zone.base / "events", zone.base / "go"
    zone.mount(onCommit=f"cat >>{log}; until [ -e {go} ]; do sleep 0.05; done")
    for number in range(4):
        zone.put(f"{number}.csv", f"id\n{number}\n")
        zone.wait()
        eventually(lambda: events_in(log))
    assert len(zone.rows()) == 4 and len(events_in(log)) == 1
    go.touch()
    eventually(lambda: len(events_in(log)) == 2)
    assert [(e["first_version"], e["version"], e["commits"], e["rows"]) for e in events_in(log)] == [
        (0, 0, 1, 1),
        (1, 3, 3, 3),
    ]


def test_each_section_has_its_own_hook(zone):
    (zone.base / "ini").write_text(f"[a]\npath = a/*\nonCommit = cat >>{zone.base}/a\n[b]\npath = b/*\n")
    zone.mount("-c", zone.base / "ini")
    for name in ("b/1.csv", "a/1.csv"):
        zone.put(name, "id\n1\n")
        zone.wait()
    eventually(lambda: events_in(zone.base / "a"), "the hook")
    zone.unmount()
    assert [event["table"] for event in events_in(zone.base / "a")] == ["a"]


def test_a_hook_that_hangs_is_killed_with_its_children(source, tmp_path):
    source.put("a.csv", "id\n1\n")
    done = source.load(onCommit=f"trap '' TERM; sleep 600 & echo $! >{tmp_path}/pid; wait", hookTimeout="4s")
    assert "hookTimeout" in done.stderr
    stat = Path(f"/proc/{int((tmp_path / 'pid').read_text())}/stat")

    def has_ended():
        try:
            return ") Z " in stat.read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    eventually(has_ended)


def test_the_log_has_a_line_per_commit_or_problem(source):
    source.put("a.csv", "id\n1\n")
    source.put("b\n.csv", b"id\n\xff\n")
    lines = json_lines(source.load(logFormat="json", status=3).stderr)
    assert sorted(line["level"] for line in lines) == ["info", "problem"]
    assert "commit" in [line["event"] for line in lines]


def test_prometheus_and_a_probe_can_scrape(zone, port):
    with socket.create_server(("127.0.0.1", port)):
        refused = landfs(
            "load", zone.dir, zone.base / "t", "--state", zone.base / "s", "-o", f"metricsAddress=:{port}", status=2
        )
        assert "metricsAddress" in refused.stderr

    def fetch(path, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, path)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    zone.mount(metricsAddress=f":{port}").put("a.csv", "id\n1\n")
    zone.wait()
    assert 'landfs_rows{table="default"} 1\n' in fetch("/metrics")[1] and fetch("/ready") == (200, "ok\n")
    zone.put("private-name.csv", b"id\n\xff\n")
    zone.wait(status=3)
    assert fetch("/health") == (200, "ok\n")
    assert fetch("/ready") == (503, "1 problem\n") and "private-name" not in fetch("/metrics")[1]
    assert (fetch("/files.csv")[0], fetch("/metrics", "POST")[0]) == (404, 405)
