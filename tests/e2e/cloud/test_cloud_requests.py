"""Regions, checksums, encryption, who pays, and refusals that pass."""

import base64
import hashlib
import random
import zlib

import pytest
from harness import landfs
from mocks import Request, as_json, refusal, send
from stores import KMS_KEY, S3, checked

ARCHIVE = {"cleanSource": "move", "cleanSource.retentionDuration": 0}


def put_small_and_large(source):
    """The large one makes a data file that goes up in parts. Returns the options for that."""
    value = base64.b64encode(random.Random(1).randbytes(130_000)).decode()
    source.put("large.csv", "n,text\n" + "".join(f"{n},{n}{value[n:]}\n" for n in range(60)))
    source.put("small.csv", "n,text\n60,x\n")
    return {"compression": "none", "maxFilesPerTrigger": 1, "pieceSize": "1g"}


def is_upload(request):
    return request.method == "PUT" and request.query.get("comp") != "blocklist"


def uploads(store):
    return filter(is_upload, store.proxy.requests)


def test_each_bucket_is_asked_in_its_own_region(cloud, s3):
    other = S3(s3.address)
    regions = {s3.name: "eu-west-1", other.name: "ap-south-1"}
    refused = []

    def insist_on_the_region(request, forward):
        region = regions[request.path.split("/")[1]]
        if f"/{region}/s3/" in request.headers["authorization"]:
            return forward(request)
        refused.append(request)
        return refusal(301 if region.startswith("eu") else 400, "PermanentRedirect", {"x-amz-bucket-region": region})

    for number in range(5):
        other.put(f"in/{number}.csv", f"n\n{number}\n")
    s3.proxy.rule = insist_on_the_region
    cloud.loader(other.url("in"), s3.url("table")).load(maxFilesPerTrigger=1)
    assert s3.column("n") == list("01234") and len(refused) < len(s3.proxy.requests) / 4


@pytest.mark.parametrize("kind", [pytest.param("minio", marks=pytest.mark.interop), "azurite", "gcs"])
def test_an_upload_that_is_damaged_on_the_way_is_refused_and_sent_again(cloud, source, kind):
    store, damaged = cloud.store(kind), set()

    def damage_each_once(request, forward):
        if not is_upload(request) or not request.body or request.target in damaged:
            return forward(request)
        damaged.add(request.target)
        reply = forward(Request("PUT", request.target, request.headers, b"?" + request.body[1:]))
        assert reply[0] == 400
        return refusal(400, "Md5Mismatch") if kind == "azurite" else reply  # the emulator lacks Azure's code for it

    store.proxy.rule = damage_each_once
    cloud.loader(source.dir, store.url("table")).load(**put_small_and_large(source))
    assert len(store.rows()) == 61 and damaged >= {request.target for request in uploads(store) if request.body}
    assert any("partNumber" in target or "blockid" in target for target in damaged)


@pytest.mark.parametrize("checksum", ["crc", "md5"])
def test_every_upload_to_s3_carries_a_checksum(cloud, s3, source, checksum):
    cloud.loader(source.dir, s3.url("table")).load(storeChecksum=checksum, **put_small_and_large(source))
    assert len(s3.rows()) == 61 and s3.proxy.seen("PUT", "partNumber")
    for request in uploads(s3):
        digest = zlib.crc32(request.body).to_bytes(4) if checksum == "crc" else hashlib.md5(request.body).digest()
        assert (
            base64.b64decode(request.headers["x-amz-checksum-crc32" if checksum == "crc" else "content-md5"]) == digest
        )


def test_a_locked_bucket_takes_a_table_that_is_encrypted_with_a_kms_key(cloud, minio, source):
    minio.call("DELETE", "")
    checked(
        send(
            minio.address,
            minio.signed("PUT", f"/{minio.name}/", {}, b"", more={"x-amz-bucket-object-lock-enabled": "true"}),
        )
    )
    rule = "<Rule><DefaultRetention><Mode>GOVERNANCE</Mode><Days>1</Days></DefaultRetention></Rule>"
    lock = f"<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>{rule}</ObjectLockConfiguration>"
    minio.call("PUT", "", lock.encode(), **{"object-lock": ""})
    cloud.loader(source.dir, minio.url("table")).load(sseKmsKeyId=KMS_KEY, **put_small_and_large(source))
    assert len(minio.rows()) == 61 and minio.proxy.seen("PUT", "partNumber")
    for key in minio.keys(""):
        headers = send(minio.address, minio.signed("HEAD", f"/{minio.name}/{key}", {}, b""))[1]
        assert (
            headers["x-amz-server-side-encryption"] == "aws:kms" and headers["x-amz-object-lock-mode"] == "GOVERNANCE"
        )
        assert headers["x-amz-server-side-encryption-aws-kms-key-id"].endswith(KMS_KEY)


@pytest.mark.parametrize(
    "kind, header, value", [("moto", "x-amz-request-payer", "requester"), ("gcs", "x-goog-user-project", "plant")]
)
def test_the_requester_pays_only_when_told_to(cloud, kind, header, value):
    store = cloud.store(kind)
    store.put("in/a.csv", "n\n1\n")
    store.proxy.rule = lambda request, forward: (
        forward(request) if request.headers.get(header) == value else refusal(403, "AccessDenied")
    )
    assert "AccessDenied" in landfs("show", store.url("table"), status=1).stderr
    cloud.loader(store.url("in"), store.url("table")).load(requesterPays=True, projectId="plant")
    assert store.column("n") == ["1"]


@pytest.mark.parametrize(
    "answer",
    [
        refusal(400, "ThrottlingException"),
        refusal(400, "KMS.ThrottlingException"),
        refusal(403, "RequestThrottled"),
        as_json({"__type": "com.amazonaws.sqs#RequestLimitExceeded"}, 400),
    ],
)
def test_throttling_under_another_status_is_waited_out(cloud, s3, answer):
    s3.proxy.rule = lambda request, forward: answer if len(s3.proxy.requests) < 5 else forward(request)
    assert "no Delta table" in landfs("show", s3.url("table"), status=1).stderr
    assert len({request.target for request in s3.proxy.requests[:5]}) == 1


@pytest.mark.parametrize("victim", ["table", "archive"])
def test_a_conflict_at_the_end_of_an_upload_in_parts_starts_a_new_one(cloud, s3, source, victim):
    doomed = []

    def conflict(request, forward):
        if request.method == "POST" and "uploadId" in request.query and f"/{victim}/" in request.path:
            doomed.append(request.query["uploadId"])
            if doomed[-1] == doomed[0]:
                return refusal(409, "ConditionalRequestConflict")
        return forward(request)

    s3.proxy.rule = conflict
    options = {**put_small_and_large(source), **ARCHIVE, "cleanSource.moveDestination": s3.url("archive")}
    cloud.loader(source.dir, s3.url("table")).load(**options)
    assert doomed.count(doomed[0]) == 1 and len(s3.rows()) == 61
    assert s3.keys("archive/") == ["archive/large.csv", "archive/small.csv"]


def test_no_folder_on_azure_ends_in_a_dot(cloud, source):
    azure = cloud.store("azurite")
    source.put("a.csv", "firm,n\nAcme Inc.,1\n")
    cloud.loader(source.dir, azure.url("table")).load(partitionBy="firm")
    assert azure.column("firm") == ["Acme Inc."] and not any("./" in key for key in azure.keys(""))
