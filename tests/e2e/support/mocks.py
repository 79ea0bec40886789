"""Small services on loopback, written from the documents of those that cannot run here, and a proxy with faults."""

import base64
import contextlib
import email.utils
import http.client
import itertools
import json
import random
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote_plus, unquote, urlsplit

HANG_UP = None  # an answer: close the connection without one


@dataclass
class Request:
    method: str
    target: str
    headers: dict  # names in lower case
    body: bytes

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


def send(address, request):
    """Returns the status, the headers with names in lower case, and the body."""
    with contextlib.closing(http.client.HTTPConnection(address, timeout=90)) as connection:
        connection.request(request.method, request.target, request.body or None, request.headers)
        reply = connection.getresponse()
        return reply.status, {name.lower(): value for name, value in reply.getheaders()}, reply.read()


def as_json(value, status=200):
    return status, {"content-type": "application/json"}, json.dumps(value).encode()


def refusal(status, code, headers=None):
    return status, headers or {}, f"<Error><Code>{code}</Code></Error>".encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        self.server.requests.append(request)
        self.server.clients.add(self.client_address)
        answer = self.server.answer(request)
        if answer is HANG_UP:
            self.close_connection = True
            return
        status, headers, body = answer
        self.send_response_only(status)
        for name, value in {"content-length": len(body), **headers}.items():
            if name not in ("transfer-encoding", "connection"):
                self.send_header(name, str(value))
        if not self.server.keeps_connections:
            self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)
        self.close_connection |= self.command != "HEAD" and int(headers.get("content-length", 0)) > len(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = do_CONNECT = serve

    def log_message(self, *_):
        pass


class Service(ThreadingHTTPServer):
    """Answers each Request with `answer`, which gives what `send` does."""

    request_queue_size = 256
    keeps_connections = True

    def __init__(self, answer=None, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.clients = [], set()
        if answer:
            self.answer = answer
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self):
        """Without the base class's look-up of the host's name."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request, client_address):
        """Clients are killed, and certificates refused, on purpose. Anything else is a fault of the test's."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def close(self):
        self.shutdown()
        self.server_close()

    def seen(self, method, part=""):
        return [request for request in self.requests if request.method == method and part in request.target]


class Proxy(Service):
    """Passes requests on unchanged, unless `rule(request, forward)` is set and does otherwise."""

    def __init__(self, upstream, tls=None):
        self.upstream, self.rule = upstream, None
        super().__init__(tls=tls)

    def forward(self, request):
        return send(self.upstream, request)

    def answer(self, request):
        return self.rule(request, self.forward) if self.rule else self.forward(request)


class Tunnel(socketserver.ThreadingTCPServer):
    """A proxy for HTTPS that joins every CONNECT to `upstream`, and puts `headers` in its own reply."""

    daemon_threads = True

    def __init__(self, upstream, headers):
        super().__init__(("127.0.0.1", 0), None)
        self.upstream, self.headers, self.tunnels = upstream, headers, 0
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _):
        with client.makefile("rb") as lines:
            while lines.readline().strip():
                pass
        self.tunnels += 1
        with socket.create_connection(self.upstream) as server, contextlib.suppress(OSError):
            client.sendall(f"HTTP/1.1 200 OK\r\n{self.headers}\r\n".encode())
            other = {client: server, server: client}
            while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    def close(self):
        self.shutdown()
        self.server_close()


def certify(folder, address):
    """Returns a new certificate's path, and a server's context that shows it."""
    path = folder / f"{address}.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj"]
        + ["/CN=store", "-addext", f"subjectAltName=IP:{address}", "-keyout", f"{path}.key", "-out", path],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, f"{path}.key")
    return path, context


def unreliable(seed, share):
    """A rule for a Proxy that loses, delays, repeats or throttles that share of the requests."""
    rng = random.Random(seed)

    def rule(request, forward):
        fault = rng.choice(("drop", "lose", "cut", "delay", "repeat", "late", "throttle"))
        fault = fault if rng.random() < share else None
        if fault == "drop":
            return HANG_UP
        if fault == "throttle":
            return refusal(503, "SlowDown")
        if fault == "late":
            timer = threading.Timer(rng.random() / 2, forward, [request])
            timer.daemon = True
            timer.start()
            return HANG_UP
        if fault == "delay":
            time.sleep(rng.random() / 5)
        if fault == "repeat":
            forward(request)
        status, headers, body = forward(request)
        if fault == "cut" and body:
            return status, {**headers, "content-length": len(body)}, body[: len(body) // 2]
        return HANG_UP if fault == "lose" else (status, headers, body)

    return rule


def crc32c(data):
    import google_crc32c

    return base64.b64encode(google_crc32c.value(data).to_bytes(4)).decode()


@dataclass
class Blob:
    data: bytes
    generation: int
    time: float


class Gcs(Service):
    """The XML API of one bucket, with short pages. It takes only `tokens`, and ignores S3's conditions as GCS does."""

    PAGE = 7

    def __init__(self, bucket):
        self.bucket, self.tokens, self.blobs, self.uploads = bucket, set(), {}, {}
        self.lock, self.numbers = threading.Lock(), itertools.count(1_700_000_000_000_000)
        super().__init__()

    def store(self, key, data):
        self.blobs[key] = Blob(data, next(self.numbers), time.time())
        return {"x-goog-generation": self.blobs[key].generation}

    def page(self, query):
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        entries = {}
        for key, blob in list(self.blobs.items()):
            folder, found, _ = key.removeprefix(prefix).partition(delimiter or "\0")
            if key.startswith(prefix) and key > query.get("start-after", ""):
                entries[prefix + folder + found] = None if found else blob
        after = bytes.fromhex(query.get("continuation-token", "")).decode()
        names = sorted(name for name in entries if name > after)
        text = f"<EncodingType>url</EncodingType><IsTruncated>{str(len(names) > self.PAGE).lower()}</IsTruncated>"
        if len(names) > self.PAGE:
            text += f"<NextContinuationToken>{names[self.PAGE - 1].encode().hex()}</NextContinuationToken>"
        for name in names[: self.PAGE]:
            if not (blob := entries[name]):
                text += f"<CommonPrefixes><Prefix>{quote_plus(name)}</Prefix></CommonPrefixes>"
                continue
            text += (
                f"<Contents><Key>{quote_plus(name)}</Key><Generation>{blob.generation}</Generation><LastModified>"
                f"{datetime.fromtimestamp(blob.time, UTC):%Y-%m-%dT%H:%M:%S.%f}Z</LastModified>"
                f'<ETag>"{hash(blob.data)}"</ETag><Size>{len(blob.data)}</Size></Contents>'
            )
        return 200, {}, f"<ListBucketResult><Name>{self.bucket}</Name>{text}</ListBucketResult>".encode()

    def in_parts(self, request, key):
        if "uploads" in request.query:
            self.uploads[upload := str(next(self.numbers))] = {}
            return 200, {}, f"<Result><UploadId>{upload}</UploadId></Result>".encode()
        if (parts := self.uploads.get(request.query["uploadId"])) is None:
            return refusal(404, "NoSuchUpload")
        if request.method == "PUT":
            parts[int(request.query["partNumber"])] = request.body
            return 200, {"etag": f'"{hash(request.body)}"'}, b""
        del self.uploads[request.query["uploadId"]]
        if request.method == "DELETE":
            return 204, {}, b""
        self.store(key, b"".join(parts[number] for number in sorted(parts)))
        return (
            200,
            {},
            f"<CompleteMultipartUploadResult><Bucket>{self.bucket}</Bucket></CompleteMultipartUploadResult>".encode(),
        )

    def read(self, request, blob):
        headers = {
            "x-goog-generation": blob.generation,
            "last-modified": email.utils.formatdate(int(blob.time), usegmt=True),
        }
        if "range" not in request.headers:
            return 200, headers, blob.data
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        headers["content-range"] = f"bytes {first}-{min(last, len(blob.data) - 1)}/{len(blob.data)}"
        return (206, headers, blob.data[first : last + 1]) if first < len(blob.data) else refusal(416, "InvalidRange")

    def answer(self, request):
        bucket, _, key = request.path[1:].partition("/")
        if request.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            return refusal(401, "AuthenticationRequired")
        if bucket != self.bucket:
            return refusal(404, "NoSuchBucket")
        if (stated := request.headers.get("x-goog-hash")) and stated != f"crc32c={crc32c(request.body)}":
            return refusal(400, "BadDigest")
        with self.lock:
            if not key:
                return self.page(request.query)
            if request.query.keys() & {"uploads", "uploadId"}:
                return self.in_parts(request, key)
            blob, wanted = self.blobs.get(key), request.headers.get("x-goog-if-generation-match")
            if not blob and request.method != "PUT":
                return refusal(404, "NoSuchKey")
            if wanted and int(wanted) != (blob.generation if blob else 0):
                return refusal(412, "PreconditionFailed")
            if request.method == "PUT":
                return 200, self.store(key, request.body), b""
            if request.method == "DELETE":
                del self.blobs[key]
                return 204, {}, b""
            return self.read(request, blob)


class PubSub(Service):
    """One subscription. A message that is not acknowledged within a second comes again."""

    NAME = "/v1/projects/plant/subscriptions/arrivals"

    def __init__(self):
        self.messages, self.due, self.numbers = {}, {}, itertools.count()
        super().__init__()

    def publish(self, attributes):
        self.messages[str(next(self.numbers))] = {"attributes": attributes}

    def answer(self, request):
        if request.path == f"{self.NAME}:acknowledge":
            for name in json.loads(request.body)["ackIds"]:
                self.messages.pop(name, None)
            return as_json({})
        if request.path != f"{self.NAME}:pull":
            return as_json({"error": {"status": "NOT_FOUND"}}, 404)
        names = [name for name in list(self.messages) if self.due.get(name, 0) < time.time()]
        self.due |= dict.fromkeys(names, time.time() + 1)
        received = [{"ackId": name, "message": self.messages[name]} for name in names]
        return as_json({"receivedMessages": received} if received else {})


class Catalog(Service):
    """Unity Catalog's tables and their grants, in the one schema `lake.bronze`, on a server with no update call.
    It refuses what is in `refused`."""

    TABLES = "/api/2.1/unity-catalog/tables"
    GRANTS = "/api/2.1/unity-catalog/permissions/table"
    TOKEN = "catalog-secret"

    def __init__(self):
        self.tables, self.grants, self.refused, self.numbers = {}, {}, set(), itertools.count()
        super().__init__()

    def create(self, table):
        name = "{catalog_name}.{schema_name}.{name}".format(**table)
        if not name.startswith("lake.bronze."):
            return as_json({"error_code": "SCHEMA_NOT_FOUND"}, 404)
        if name in self.tables:
            return as_json({"error_code": "TABLE_ALREADY_EXISTS"}, 400)
        for column in table["columns"]:
            field = json.loads(column["type_json"])
            if (field["name"], field["nullable"]) != (column["name"], column["nullable"]):
                return as_json({"error_code": "INVALID_ARGUMENT"}, 400)
        self.tables[name], self.grants[name] = table | {"table_id": str(next(self.numbers)), "owner": "loader"}, {}
        return as_json(self.tables[name])

    def permissions(self, request, grants):
        """One principal to a page."""
        if request.method == "PATCH":
            for change in json.loads(request.body)["changes"]:
                if not change["principal"]:
                    return as_json({"error_code": "PRINCIPAL_DOES_NOT_EXIST"}, 404)
                grants[change["principal"]] = sorted({*grants.get(change["principal"], ()), *change["add"]})
        at = int(request.query.get("page_token", 0))
        page = [{"principal": name, "privileges": grants[name]} for name in list(grants)[at : at + 1]]
        return as_json({"privilege_assignments": page} | ({"next_page_token": str(at + 1)} if page else {}))

    def answer(self, request):
        if request.headers.get("authorization") != f"Bearer {self.TOKEN}":
            return as_json({"error_code": "UNAUTHENTICATED"}, 401)
        if (request.method, request.path) == ("POST", self.TABLES):
            collection, name = self.TABLES, None
        else:
            collection, _, name = request.path.rpartition("/")
        if (request.method, collection) in self.refused:
            return as_json({"error_code": "PERMISSION_DENIED", "message": "User lacks EXTERNAL USE SCHEMA"}, 403)
        if not name:
            return self.create(json.loads(request.body))
        if name not in self.tables or collection not in (self.TABLES, self.GRANTS):
            return as_json({"error_code": "TABLE_NOT_FOUND"}, 404)
        if collection == self.GRANTS:
            return self.permissions(request, self.grants[name])
        if request.method == "PATCH":
            self.tables[name]["owner"] = json.loads(request.body)["owner"]
        return as_json(self.tables.pop(name) if request.method == "DELETE" else self.tables[name])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
