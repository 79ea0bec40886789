"""Logs in columns: `pattern`, `recordStart` and W3C's `#Fields:`."""

import gzip
import os
import socket
import subprocess
from datetime import UTC, date, datetime, timedelta

import pytest
from fixture_servers import serving, unpacked
from harness import PATIENCE, eventually
from tables import rescued, types

ACCESS = '10.0.0.1 - ann lee [02/Jan/2027:19:22:08 +0100] "GET /a?b=\\"c\\" HTTP/1.1" 304 -'
TRACE = "2027-01-02 10:00:01 ERROR it broke\njava.io.IOException: disk\n\n\tat Main.run(Main.java:7)"
OWN = {"pattern": r"(?<time>\S+ \S+) (?<level>\w+) (?<message>.*)", "recordStart": r"\d{4}-"}


def is_recent(time):
    return abs(datetime.now(UTC) - time) < timedelta(minutes=30)


def test_the_access_log_of_a_real_nginx(source, tmp_path, port):
    temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(f"""daemon off; pid nginx.pid; events {{}}
        http {{ {temporary} access_log {source.dir}/access.log;
                server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}""")
    with serving([unpacked("usr/sbin/nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"], port):
        for request in (b'GET /a?b=1 HTTP/1.0\r\nUser-Agent: say "hi"\r\n\r\n', b"\x16\x03 no http\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
                client.sendall(request)
                client.makefile("rb").read()
    source.load(pattern="combined")
    good, bad = source.data()
    assert is_recent(good.pop("time"))
    assert [*good.values()] == ["127.0.0.1", None, None, "GET", "/a?b=1", "HTTP/1.0", 200, 5, None, r"say \x22hi\x22"]
    assert (bad["method"], bad["path"], bad["status"]) == (None, r"\x16\x03 no http", 400)


def test_the_files_of_a_real_rsyslog(source, tmp_path):
    styles = ("FileFormat", "TraditionalFileFormat", "SyslogProtocol23Format")
    actions = "".join(
        f'action(type="omfile" file="{source.dir}/{name}" template="RSYSLOG_{name}")\n' for name in styles
    )
    (tmp_path / "rsyslog.conf").write_text(f"""module(load="imuxsock" SysSock.Use="off")
        input(type="imuxsock" Socket="{tmp_path}/log")
        if $programname == "billing" then {{ {actions} }}""")
    modules = unpacked("usr/lib/*/rsyslog")
    command = [unpacked("usr/sbin/rsyslogd"), "-n", "-iNONE", "-M", modules, "-f", tmp_path / "rsyslog.conf"]
    with subprocess.Popen(command, env={"LD_LIBRARY_PATH": modules.parent, "TZ": "Asia/Tokyo"}) as daemon:
        try:
            eventually((tmp_path / "log").exists, "the socket")
            subprocess.run(["logger", "-u", tmp_path / "log", "-t", "billing", "--id=42", "paid: 5 €"], check=True)
            eventually((source.dir / styles[-1]).exists, "the line")
        finally:
            daemon.terminate()
    source.load(pattern="syslog", timeZone="Asia/Tokyo")
    assert [(row["program"], row["pid"], row["message"].strip()) for row in source.data()] == [
        ("billing", 42, "paid: 5 €")
    ] * 3
    assert all(map(is_recent, source.column("time")))


def test_an_access_log_is_typed_and_nothing_that_misfits_is_lost(source):
    source.put("access_log", f"{ACCESS}\n\nnot a request\n{ACCESS} 0.004\n{ACCESS.replace('Jan', 'Foo')}\n")
    source.load(pattern="common")
    first = source.data()[0]
    assert (first["user"], first["path"], first["bytes"]) == ("ann lee", '/a?b=\\"c\\"', None)
    assert first["time"] == datetime(2027, 1, 2, 18, 22, 8, tzinfo=UTC)
    assert [types(source.table)[name] for name in ("time", "status", "bytes")] == ["timestamp", "integer", "long"]
    assert source.column("_corrupt_record") == [None, "not a request", None, None]
    assert rescued(source) == [None, None, {"_c9": "0.004"}, {"time": "02/Foo/2027:19:22:08 +0100"}]


def test_a_time_without_a_year_is_from_before_the_file_was_written(source):
    path = source.put("syslog.1", "Dec 31 23:59:58 db kernel: a\nJan  1 00:00:01 db last message repeated\n")
    os.utime(path, (0, datetime(2020, 1, 1, 6, tzinfo=UTC).timestamp()))
    source.load(pattern="syslog")
    assert [time.year for time in source.column("time")] == [2019, 2020]
    assert source.column("message") == ["a", "last message repeated"]


def test_logfmt_names_its_own_columns(source):
    source.put("a.log", 'level=info n=7 msg="say \\"hi\\"" retry\nlevel=warn n= disk=a\nStarting the server now\n')
    source.load(pattern="logfmt", inferColumnTypes=True)
    assert source.data()[:2] == [
        {"level": "info", "n": 7, "msg": 'say "hi"', "retry": True, "disk": None},
        {"level": "warn", "n": None, "msg": None, "retry": None, "disk": "a"},
    ]
    assert source.column("_corrupt_record")[2] == "Starting the server now"


def test_stack_traces_stay_whole_where_threads_share_a_file(source):
    source.put("app.log", f"{TRACE}\n" * 5000)
    source.load(pieceSize="64k", **OWN)
    assert source.column("message") == [TRACE.partition("ERROR ")[2]] * 5000


def test_a_tail_waits_for_the_end_of_a_stack_trace(source):
    with source.put("app.log", "2027-01-02 10:00:00 INFO up\n" + TRACE[:35]).open("a") as writer:
        source.load(tail="1s", **OWN)
        source.load(tail="1s", **OWN)
        assert source.column("message") == ["up"]
        writer.write(TRACE[35:] + "\n")
    source.load(tail="1s", **OWN)
    assert source.column("message") == ["up", TRACE.partition("ERROR ")[2]]


def test_endless_backtracking_fails_only_its_line(source):
    source.put("a.log", "a" * 60 + "!b\naab\n")
    source.load(pattern="(?<word>(a+)+b)")
    assert (source.column("word"), source.column("_corrupt_record")) == ([None, "aab"], ["a" * 60 + "!b", None])


@pytest.mark.parametrize(("pattern", "words"), [("(?<a>", "not a regular expression"), ("apache", "name a group")])
def test_a_bad_pattern_is_refused_at_once(source, pattern, words):
    assert words in source.load(pattern=pattern, status=2).stderr


def test_a_w3c_log_follows_its_fields_lines_also_when_it_grows(source):
    text = "#Software: IIS\r\n#Fields: date cs-uri-stem sc-status\r\n2027-01-02 /a 200\r\n"
    for more in ("", "#Fields: date sc-status sc-bytes\r\n2027-01-03 - 5\r\n", "2027-01-04 404 6\r\nshort\r\n"):
        source.put("u_ex.log", text := text + more)
        source.load()
    assert [list(row.values()) for row in source.data()] == [
        [date(2027, 1, 2), "/a", 200, None],
        [date(2027, 1, 3), None, None, 5],
        [date(2027, 1, 4), None, 404, 6],
        [None] * 4,
    ]
    assert source.column("_corrupt_record")[3] == "short"


def test_a_cloudfront_log_needs_no_option(source):
    text = "#Version: 1.0\n#Fields: date x-edge-location sc-bytes\n2027-01-02\tOSL 50\t392\n"
    source.put("E2K.2027-01-02-19.d1f2.gz", gzip.compress(text.encode()))
    source.load()
    assert source.data() == [{"date": date(2027, 1, 2), "x-edge-location": "OSL 50", "sc-bytes": 392}]


def test_a_file_without_an_extension_is_ignored_in_a_directory(source):
    source.put("README", "id,qty\n1,5\n")
    source.load(status=None)
    assert (source.file("README")["ingestion_state"], source.rows()) == ("ignored", [])
    assert "`format`" in source.file("README")["reason"]
