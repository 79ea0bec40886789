"""A source in fake-gcs-server. Its XML API lists, reads and deletes, but takes no upload and heeds no condition."""

import gzip
import json
import uuid
from urllib.parse import urlencode

import pytest
from harness import read_column
from mocks import Request, Service, as_json, send
from stores import checked


class Bucket:
    """Filled and listed through the JSON API, which landfs does not use."""

    def __init__(self, address):
        self.address, self.name = address, f"b{uuid.uuid4().hex}"
        self.ask("POST", "/storage/v1/b", json.dumps({"name": self.name}).encode())

    def ask(self, method, target, body=b""):
        return json.loads(checked(send(self.address, Request(method, target, {}, body))))

    def put(self, key, data, **more):
        query = urlencode({"uploadType": "media", "name": key, **more})
        self.ask("POST", f"/upload/storage/v1/b/{self.name}/o?{query}", data)

    def keys(self):
        return [item["name"] for item in self.ask("GET", f"/storage/v1/b/{self.name}/o").get("items", [])]


@pytest.fixture
def gcs(cloud):
    bucket = Bucket(cloud.servers("fake-gcs-server")[0])
    metadata = cloud.serve(Service(lambda _: as_json({"access_token": "any", "expires_in": 3600})))
    cloud.set(STORAGE_EMULATOR_HOST=f"http://{bucket.address}", GCE_METADATA_HOST=metadata.address, NO_GCE_CHECK=None)
    return bucket


def test_each_generation_of_an_object_loads_once_and_is_cleaned_up(cloud, gcs, tmp_path):
    loader = cloud.loader(f"gs://{gcs.name}/in", tmp_path / "table")
    gcs.put("in/a +é%.csv", b"n\nodd\n")
    gcs.put("in/deep/large.csv", b"n,text\n" + (b"large," + b"x" * 99_993 + b"\n") * 100)
    gcs.put("in/packed.csv", gzip.compress(b"n\npacked\n"), contentEncoding="gzip")
    gcs.put("out/a.csv", b"n\noutside\n")
    loader.load()
    gcs.put("in/a +é%.csv", b"n\nagain\n")
    loader.load()
    loader.load(**{"cleanSource": "delete", "cleanSource.retentionDuration": 0})
    assert sorted(read_column(loader.table, "n")) == ["again", *["large"] * 100, "odd", "packed"]
    assert gcs.keys() == ["out/a.csv"]
