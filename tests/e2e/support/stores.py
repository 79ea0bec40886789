"""Stores and catalogs on loopback, and a client for each kind of store that owes nothing to landfs's."""

import base64
import contextlib
import email.utils
import hashlib
import hmac
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from deltalake import DeltaTable
from harness import eventually
from mocks import Request, free_port, send

AWS_KEY, AWS_SECRET = "landfs", "landfs-secret"
KMS_KEY = "lake-key"
AZURE_ACCOUNT, AZURE_KEY = "plant", base64.b64encode(b"a key for the emulator alone").decode()
TOOLS = Path(sys.prefix) / "opt"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"]


def find_program(name):
    beside = Path(sys.executable).parent
    found = shutil.which(name, path=f"{os.environ['PATH']}:{beside}:{beside.parent}/azurite/node_modules/.bin")
    assert found, f"{name} is not installed; run `make setup test interop`"
    return found


def start_server(kind, folder, **variables):
    """Returns the process and its addresses, once it answers. Azurite's second is for queues."""
    ports = [free_port() for _ in range(3)]
    first, second, third = map(str, ports)
    environment = {"PATH": f"{os.environ['PATH']}:{Path(sys.executable).parent}", "HOME": str(folder), **variables}
    if kind == "minio":
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{first}", "--certs-dir", "certs", "data"]
        environment |= {"MINIO_ROOT_USER": AWS_KEY, "MINIO_ROOT_PASSWORD": AWS_SECRET}
        environment |= {"MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(bytes(32)).decode()}"}
        environment |= dict.fromkeys(("MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"), "off")
    elif kind == "moto":
        command = ["moto_server", "-H", "127.0.0.1", "-p", first]
        environment |= {"AWS_EC2_METADATA_DISABLED": "true"}
    elif kind == "fake-gcs-server":
        command = [kind, "-scheme", "http", "-host", "127.0.0.1", "-port", first, "-backend", "memory"]
        command += ["-public-host", "127.0.0.1"]
    elif kind == "unity":
        command = [*JAVA, f"{TOOLS}/unity/*", "io.unitycatalog.server.UnityCatalogServer", "--port", first]
        (folder / "etc/conf").mkdir(parents=True, exist_ok=True)
        (folder / "etc/conf/server.properties").write_text("server.env=test\nserver.authorization=disable\n")
    elif kind == "iceberg":
        command = [*JAVA, f"{TOOLS}/iceberg-rest/*:{TOOLS}/unity/*", "org.apache.iceberg.rest.RESTCatalogServer"]
        environment |= {"CATALOG_REST_PORT": first, "CATALOG_URI": "jdbc:sqlite:catalog.db", "CATALOG_CLIENTS": "1"}
    else:
        command = ["azurite", "--silent", "--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence"]
        for service, port in (("blob", first), ("queue", second), ("table", third)):
            command += [f"--{service}Host", "127.0.0.1", f"--{service}Port", port]
        environment |= {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [find_program(command[0]), *command[1:]], cwd=folder, env=environment, stdout=log, stderr=log
        )
    addresses = [f"127.0.0.1:{port}" for port in ports]

    def answers():
        assert process.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(OSError):
            path = {"minio": "/minio/health/cluster", "moto": "/moto-api/", "iceberg": "/v1/config"}.get(kind, "/")
            return send(addresses[kind == "azurite"], Request("GET", path, {}, b""))[0] < 500

    eventually(answers, kind, timeout=170)
    return process, addresses


class Store:
    """A new, empty bucket. `environment(url)` leads landfs to it through that address."""

    def url(self, key):
        return f"{self.root}/{key}"

    def table(self, key):
        return DeltaTable(self.url(key), storage_options=self.delta_options)

    def rows(self, key="table"):
        if not self.keys(f"{key}/_delta_log/"):
            return []
        return self.table(key).to_pyarrow_table().to_pylist()

    def column(self, name, key="table"):
        return sorted(row[name] for row in self.rows(key) if row[name] is not None)

    def put(self, key, content):
        self.write(key, content.encode() if isinstance(content, str) else content)

    def contents(self, prefix):
        return {key.removeprefix(prefix): self.get(key).decode() for key in self.keys(prefix)}

    def get(self, key):
        return self.call("GET", key)

    def delete(self, key):
        self.call("DELETE", key)


def checked(reply):
    assert reply[0] < 300, reply
    return reply[2]


def botocore_signature(method, url, headers, body, service):
    """Of a request in eu-west-1, under the keys `key` and `secret`."""
    from botocore import auth, awsrequest, credentials

    names = headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    request = awsrequest.AWSRequest(method, url, {name: headers[name] for name in names}, body)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = auth.SigV4Auth(credentials.Credentials("key", "secret"), service, "eu-west-1")
    return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)


class S3(Store):
    def __init__(self, address):
        self.address, self.name = address, f"b{uuid.uuid4().hex}"
        self.root = f"s3://{self.name}"
        self.delta_options = {**self.environment(f"http://{address}"), "AWS_ALLOW_HTTP": "true"}
        self.call("PUT", "")

    def environment(self, url):
        keys = {"AWS_ACCESS_KEY_ID": AWS_KEY, "AWS_SECRET_ACCESS_KEY": AWS_SECRET}
        return {"AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1", **keys}

    def signed(self, method, path, query, body, service="s3", more=None):
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = f"{stamp[:8]}/us-east-1/{service}/aws4_request"
        headers = {"host": self.address, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": stamp}
        headers = dict(sorted((headers | (more or {})).items()))
        path, query, names = quote(path), urlencode(sorted(query.items()), quote_via=quote), ";".join(headers)
        lines = [method, path, query, *(f"{k}:{v}" for k, v in headers.items()), "", names, "UNSIGNED-PAYLOAD"]
        text = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n" + hashlib.sha256("\n".join(lines).encode()).hexdigest()
        key = f"AWS4{AWS_SECRET}".encode()
        for part in (*scope.split("/"), text):
            key = hmac.digest(key, part.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={AWS_KEY}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
        )
        return Request(method, f"{path}?{query}", headers, body)

    def call(self, method, key, body=b"", **query):
        return checked(send(self.address, self.signed(method, f"/{self.name}/{key}", query, body)))

    def write(self, key, data):
        self.call("PUT", key, data)

    def keys(self, prefix):
        found = []
        while True:
            page = ElementTree.fromstring(self.call("GET", "", prefix=prefix, marker="".join(found[-1:])))
            found += [element.text for element in page.iterfind(".//{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return found

    def sqs(self, action, **body):
        request = self.signed("POST", "/", {}, json.dumps(body).encode(), "sqs")
        request.headers |= {"x-amz-target": f"AmazonSQS.{action}", "content-type": "application/x-amz-json-1.0"}
        return json.loads(checked(send(self.address, request)) or "{}")


class Azure(Store):
    def __init__(self, address, queue_address):
        self.address, self.queue_address, self.name = address, queue_address, f"c{uuid.uuid4().hex}"
        self.root = f"abfss://{self.name}@{AZURE_ACCOUNT}.dfs.core.windows.net"
        self.delta_options = {
            "AZURE_STORAGE_ENDPOINT": f"http://{address}/{AZURE_ACCOUNT}",
            "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEY,
            "AZURE_ALLOW_HTTP": "true",
        }
        self.call("PUT", None, restype="container")

    def environment(self, url):
        return {
            "AZURE_STORAGE_CONNECTION_STRING": f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};"
            f"BlobEndpoint={url}/{AZURE_ACCOUNT};QueueEndpoint=http://{self.queue_address}/{AZURE_ACCOUNT}"
        }

    def signed(self, method, path, query, body=b"", headers=None):
        headers = {"x-ms-date": email.utils.formatdate(usegmt=True), "x-ms-version": "2021-12-02", **(headers or {})}
        path = quote(f"/{AZURE_ACCOUNT}/{path}")
        lines = [
            method,
            "",
            "",
            str(len(body) or ""),
            *[""] * 8,
            *(f"{k.lower()}:{v}" for k, v in sorted(headers.items())),
        ]
        lines += [f"/{AZURE_ACCOUNT}{path}", *(f"{k}:{v}" for k, v in sorted(query.items()))]
        headers["authorization"] = f"SharedKey {AZURE_ACCOUNT}:{self.signature(lines)}"
        return Request(method, f"{path}?{urlencode(query, quote_via=quote)}", headers, body)

    def signature(self, lines):
        return base64.b64encode(hmac.digest(base64.b64decode(AZURE_KEY), "\n".join(lines).encode(), "sha256")).decode()

    def shared_access_signature(self):
        grant = {"sp": "rwdlc", "ss": "b", "srt": "sco", "st": "", "se": "2099-01-01T00:00:00Z", "sip": "", "spr": ""}
        signature = self.signature([AZURE_ACCOUNT, *grant.values(), "2021-12-02", "", ""])
        return urlencode({**{k: v for k, v in grant.items() if v}, "sv": "2021-12-02", "sig": signature})

    def call(self, method, key, body=b"", headers=None, **query):
        path = self.name if key is None else f"{self.name}/{key}"
        return checked(send(self.address, self.signed(method, path, query, body, headers)))

    def write(self, key, data, **metadata):
        headers = {"x-ms-blob-type": "BlockBlob", **{f"x-ms-meta-{k}": v for k, v in metadata.items()}}
        self.call("PUT", key, data, headers)

    def keys(self, prefix):
        page = ElementTree.fromstring(self.call("GET", None, restype="container", comp="list", prefix=prefix))
        return [element.text for element in page.iterfind(".//Blob/Name")]

    def queue(self, method, path, body=b"", **query):
        reply = send(self.queue_address, self.signed(method, f"{self.name}{path}", query, body))
        checked(reply)
        return reply[1]


class Google(Store):
    """`metadata` is a Service that hands out a token which `server` takes."""

    def __init__(self, server, metadata, scratch):
        self.server, self.metadata, self.scratch = server, metadata, scratch
        self.address, self.name, self.root = server.address, server.bucket, f"gs://{server.bucket}"

    def environment(self, url):
        return {"STORAGE_EMULATOR_HOST": url, "GCE_METADATA_HOST": self.metadata.address, "NO_GCE_CHECK": "false"}

    def write(self, key, data):
        self.server.store(key, data)

    def get(self, key):
        return self.server.blobs[key].data

    def delete(self, key):
        del self.server.blobs[key]

    def keys(self, prefix):
        return sorted(key for key in list(self.server.blobs) if key.startswith(prefix))

    def table(self, key):
        """delta-rs reads a copy, since the mock serves only what landfs asks for."""
        copy = Local(Path(tempfile.mkdtemp(dir=self.scratch)))
        for name, blob in self.server.blobs.copy().items():
            if name.startswith(f"{key}/"):
                copy.put(name, blob.data)
        return copy.table(key)


class Local(Store):
    delta_options = None

    def __init__(self, root):
        self.root = root

    def write(self, key, data):
        (self.root / key).parent.mkdir(parents=True, exist_ok=True)
        (self.root / key).write_bytes(data)

    def get(self, key):
        return (self.root / key).read_bytes()

    def delete(self, key):
        (self.root / key).unlink()

    def keys(self, prefix):
        keys = (str(path.relative_to(self.root)) for path in self.root.rglob("*") if path.is_file())
        return sorted(key for key in keys if key.startswith(prefix))
