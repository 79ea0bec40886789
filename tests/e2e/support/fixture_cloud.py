"""Object stores on loopback. A test that uses one can reach no other address."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess

import pytest
from harness import LANDFS, PATIENCE, flags, json_lines, landfs
from mocks import Gcs, Proxy, Service, as_json, refusal
from stores import S3, Azure, Google, Local, start_server

MINIO = pytest.param("minio", marks=pytest.mark.interop)
CLOUDS = (MINIO, "moto", "azurite", "gcs")


@contextlib.contextmanager
def locked(path, how):
    with path.open("a") as file:
        fcntl.flock(file, how)
        yield file


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Gives a server's addresses. The processes of one run share each server, and the last of them stops it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "servers"
    folder.mkdir(exist_ok=True)

    def addresses(kind, **variables):
        note = folder / f"{kind}.json"
        with locked(folder / f"{kind}.lock", fcntl.LOCK_EX):
            if not note.exists():
                process, found = start_server(kind, folder / kind, **variables)
                note.write_text(json.dumps({"pid": process.pid, "addresses": found}))
            return json.loads(note.read_text())["addresses"]

    with locked(folder / "users", fcntl.LOCK_SH):
        yield addresses
    with contextlib.suppress(BlockingIOError), locked(folder / "users", fcntl.LOCK_EX | fcntl.LOCK_NB):
        for note in folder.glob("*.json"):
            os.kill(json.loads(note.read_text())["pid"], signal.SIGKILL)
            note.unlink()


class Cloud:
    """Starts services and daemons, all of which end with the test, and sets the variables that lead to them."""

    def __init__(self, servers, folder, monkeypatch):
        self.servers, self.folder, self.monkeypatch, self.stack = servers, folder, monkeypatch, contextlib.ExitStack()

    def serve(self, service):
        self.stack.callback(service.close)
        return service

    def set(self, **variables):
        """None removes a variable."""
        for name, value in variables.items():
            if value is None:
                self.monkeypatch.delenv(name, raising=False)
            else:
                self.monkeypatch.setenv(name, str(value))

    def store(self, kind, tls=None):
        """A new bucket, which landfs reaches through its `proxy`."""
        if kind == "local":
            return Local(self.folder / "store")
        if kind == "gcs":
            server = self.serve(Gcs("lake"))
            server.tokens.add("machine-token")
            metadata = self.serve(Service(lambda _: as_json({"access_token": "machine-token", "expires_in": 3600})))
            store = Google(server, metadata, self.folder)
        else:
            addresses = self.servers(kind)
            store = Azure(*addresses[:2]) if kind == "azurite" else S3(addresses[0])
        store.proxy = self.serve(Proxy(store.address, tls))
        self.set(**store.environment(store.proxy.url))
        return store

    def loader(self, source, table, state="state"):
        return Loader(self, source, table, self.folder / state)


class Loader:
    """`landfs load` from one place to another, with a ledger of its own."""

    def __init__(self, cloud, source, table, state):
        self.cloud, self.source, self.table, self.state = cloud, source, table, state

    def arguments(self, options):
        return ["load", self.source, self.table, "--state", self.state, *flags({"settle": 0, **options})]

    def load(self, status=0, **options):
        return landfs(*self.arguments(options), status=status)

    def start(self, *args, **options):
        with self.state.with_suffix(".log").open("ab") as log:
            command = [LANDFS, *map(str, self.arguments(options)), *args]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.cloud.stack.callback(process.wait, PATIENCE)
        self.cloud.stack.callback(process.terminate)
        return process

    def log(self):
        return self.state.with_suffix(".log").read_text()

    def verb(self, name, *args, status=0):
        return landfs(name, *args, "--state", self.state, status=status)

    def files(self):
        return json_lines(self.verb("files", self.source, "--json", status=None).stdout)

    def states(self):
        """Of each path's latest delivery."""
        return {entry["path"]: entry["ingestion_state"] for entry in self.files()}


@pytest.fixture
def cloud(servers, tmp_path, monkeypatch):
    made = Cloud(servers, tmp_path, monkeypatch)
    prefixes = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "IDENTITY_", "STORAGE_EMULATOR", "PUBSUB_", "UNITY_", "SSL_CERT")
    made.set(**{name: None for name in os.environ if name.startswith(prefixes) or name.lower().endswith("_proxy")})
    # Whatever is meant for another host ends here, and fails the test.
    fence = made.serve(Service(lambda _: refusal(403, "OutsideTheTest")))
    made.set(http_proxy=fence.url, https_proxy=fence.url, no_proxy="127.0.0.1", HOME=tmp_path, TMPDIR=tmp_path)
    made.set(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", AZURE_POD_IDENTITY_AUTHORITY_HOST=fence.url)
    with made.stack:
        yield made
    assert not fence.requests


@pytest.fixture(params=CLOUDS)
def bucket(request, cloud):
    return cloud.store(request.param)


@pytest.fixture
def s3(cloud):
    return cloud.store("moto")


@pytest.fixture
def minio(cloud):
    """For what moto cannot show: it checks no signature, and its conditional writes are not atomic."""
    return cloud.store("minio")
