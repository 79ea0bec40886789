"""Objects load whole, and are deleted only then, whatever stands between landfs and the store."""

import contextlib
import json
import socket
import subprocess

import pytest
from harness import eventually, read_column
from mocks import Tunnel, certify, free_port

DELETE = {"cleanSource": "delete", "cleanSource.retentionDuration": 0, "cleanSource.keysAreUnique": True}


def start_tinyproxy(cloud, upstream):
    """It passes on the reply of the proxy behind it."""
    port, settings = free_port(), cloud.folder / "tinyproxy.conf"
    settings.write_text(f"Listen 127.0.0.1\nPort {port}\nUpstream http {upstream}\nLogLevel Critical\n")
    process = subprocess.Popen(["tinyproxy", "-d", "-c", settings])
    cloud.stack.callback(process.wait)
    cloud.stack.callback(process.kill)

    def listens():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    eventually(listens, "tinyproxy")
    return f"127.0.0.1:{port}"


def load_announced(cloud, s3):
    """An object that an event announces has its size from a HEAD, and not from a listing."""
    queue = s3.sqs("CreateQueue", QueueName=s3.name)["QueueUrl"]
    loader = cloud.loader(s3.url("in"), cloud.folder / "table")
    loader.start("--watch", trigger=0, useNotifications=True, queueUrl=queue, **DELETE)
    eventually(lambda: s3.proxy.seen("GET", "list-type"), "the first listing")
    eventually(lambda: loader.verb("wait", loader.source, status=None).returncode == 0, "its end")
    s3.put("in/a.csv", "n\n1\n")
    event = {"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": s3.name}, "object": {"key": "in/a.csv"}}}
    s3.sqs("SendMessage", QueueUrl=queue, MessageBody=json.dumps({"Records": [event]}))
    return loader


@pytest.mark.parametrize("chained", [False, True], ids=["alone", "behind tinyproxy"])
def test_the_headers_of_a_proxys_own_reply_are_not_the_objects(cloud, tmp_path, chained):
    authority, context = certify(tmp_path, "127.0.0.1")
    s3 = cloud.store("moto", context)
    # Each request then needs a tunnel of its own.
    s3.proxy.keeps_connections = False
    tunnel = cloud.serve(Tunnel(("127.0.0.1", s3.proxy.server_port), "Content-Length: 0\r\n"))
    address = start_tinyproxy(cloud, tunnel.address) if chained else tunnel.address
    cloud.set(AWS_CA_BUNDLE=authority, https_proxy=f"http://{address}", http_proxy=None, no_proxy=None)
    loader = load_announced(cloud, s3)
    eventually(lambda: not s3.keys("in/"), "clean-up")
    assert read_column(loader.table, "n") == ["1"] and tunnel.tunnels > 3


@pytest.mark.parametrize("size", [0, 4])
def test_an_object_that_is_larger_than_it_was_said_to_be_is_kept(cloud, s3, tmp_path, size):
    def understate(request, forward):
        status, headers, body = forward(request)
        if request.method == "HEAD":
            return status, {**headers, "content-length": size}, body
        body = body.replace(b"<Size>6<", b"<Size>%d<" % size)
        return status, {**headers, "content-length": len(body)}, body

    s3.put("in/a.csv", "n\n1\n2\n")
    s3.proxy.rule = understate
    cloud.loader(s3.url("in"), tmp_path / "table").load(status=None, **DELETE)
    assert s3.keys("in/") == ["in/a.csv"] and read_column(tmp_path / "table", "n") == []
    s3.proxy.rule = None
    cloud.loader(s3.url("in"), tmp_path / "table").load(**DELETE)
    assert s3.keys("in/") == [] and read_column(tmp_path / "table", "n") == ["1", "2"]


def test_an_empty_object_is_cleaned_up(cloud, bucket, tmp_path):
    bucket.put("in/a.csv", "")
    cloud.loader(bucket.url("in"), tmp_path / "table").load(**DELETE)
    assert bucket.keys("in/") == []
