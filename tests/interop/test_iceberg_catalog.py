"""Keeping a REST catalog current: Iceberg's reference server, behind a proxy that asks for credentials or fails."""

import shutil
import threading

import pyarrow
import pytest
from harness import PATIENCE, eventually, flags, landfs, read_column
from mocks import HANG_UP, Service, as_json
from stores import botocore_signature


def denial(status, message):
    return as_json({"error": {"message": message, "type": "NotAuthorizedException", "code": status}}, status)


def load_two(source, catalog, **options):
    source.put("a.csv", "n\n1\n")
    source.load(**catalog.options, **options)
    source.put("b.csv", "note,n\nnew,2\n")
    source.load(**catalog.options, **options)
    assert catalog.column("n") == ["1", "2"] and not catalog.seen("DELETE")


def test_a_bearer_token_is_sent(rest_catalog, source):
    def guard(request, forward):
        return forward(request) if request.headers.get("authorization") == "Bearer open" else denial(401, "Who is it?")

    rest_catalog.rule = guard
    load_two(source, rest_catalog, icebergToken="open", icebergWarehouse="north & south")
    assert rest_catalog.requests[0].query == {"warehouse": "north & south"}
    done = landfs("optimize", source.table, *flags({**rest_catalog.options, "icebergToken": "hush"}), status=1)
    assert "Who is it?" in done.stderr and "hush" not in done.stderr


@pytest.mark.parametrize("elsewhere", [False, True], ids=["the catalog's", "another service's"])
def test_an_oauth_client_gets_tokens_and_renews_them(cloud, rest_catalog, source, elsewhere):
    issued = []

    def issue(request):
        assert request.form == dict(
            grant_type="client_credentials", client_id="me", client_secret="s:&", scope="catalog"
        )
        issued.append(f"token-{len(issued)}")
        return as_json({"access_token": issued[-1], "expires_in": 3600})

    def guard(request, forward):
        if request.path == "/v1/oauth/tokens" and not elsewhere:
            return issue(request)
        is_fresh = len(issued) > 1 and request.headers["authorization"] == f"Bearer {issued[-1]}"
        return forward(request) if is_fresh else denial(401, "Expired")

    rest_catalog.rule = guard
    cloud.set(ICEBERG_CREDENTIAL="me:s:&")
    load_two(source, rest_catalog, **{"icebergTokenEndpoint": cloud.serve(Service(issue)).url} if elsewhere else {})


def test_a_catalog_like_glue_gets_signatures_and_no_creation_by_commit(cloud, rest_catalog, source):
    """botocore checks each signature. The prefix has characters that the signature encodes twice."""
    prefix = "/v1/catalogs/123:s3%2Fcatalog/"

    def glue(request, forward):
        url = rest_catalog.url + request.target
        signature = botocore_signature(request.method, url, request.headers, request.body, "glue")
        if not request.headers["authorization"].endswith(signature):
            return denial(403, "The signature does not match")
        if request.path == "/v1/config":
            return as_json({"defaults": {}, "overrides": {"prefix": prefix[4:-1], "namespace-separator": "%2E"}})
        if not request.target.startswith(prefix) or b"assert-create" in request.body:
            return denial(400, "Not supported")
        request.target = request.target.replace(prefix, "/v1/")
        return forward(request)

    # The table has evolved, so its field ids are not those that the catalog gives a new one.
    source.put("0.csv", "n\n0\n")
    source.load(iceberg=True)
    source.put("1.csv", "note,n\nnew,1\n")
    rest_catalog.rule = glue
    cloud.set(AWS_ACCESS_KEY_ID="key", AWS_SECRET_ACCESS_KEY="secret", AWS_REGION="eu-west-1")
    source.load(**rest_catalog.options, icebergSigningName="glue")
    scan = rest_catalog.client().load_table(rest_catalog.name).scan(row_filter="note = 'new'")
    assert scan.to_arrow()["n"].to_pylist() == ["1"] and rest_catalog.column("n") == ["0", "1"]


def test_a_catalog_that_hangs_delays_no_load(rest_catalog, zone):
    released = threading.Event()
    zone.mount(icebergCatalog=rest_catalog.url, icebergTable=f"{rest_catalog.namespace}.*", storeTimeout="10m")
    zone.put("orders/0.csv", "n\n0\n")
    eventually(lambda: rest_catalog.client().table_exists(rest_catalog.name), "the entry")
    eventually(lambda: rest_catalog.column("n") == ["0"], "its first snapshot")
    held = len(rest_catalog.requests) + 1
    rest_catalog.rule = lambda request, forward: released.wait(PATIENCE) and forward(request)
    for number in range(1, 4):
        zone.put(f"orders/{number}.csv", f"n\n{number}\n")
        zone.wait()
    assert len(read_column(zone.bronze / "orders", "n")) == 4 and len(rest_catalog.requests) <= held
    assert rest_catalog.column("n") == ["0"]
    released.set()
    eventually(lambda: rest_catalog.column("n") == list("0123"), "the catalog to catch up")


def test_the_entry_stays_readable_while_the_catalog_is_away(rest_catalog, source):
    options = rest_catalog.options
    source.put("a.csv", "n\n1\n")
    source.load(**options, **{"tableProperty.delta.deletedFileRetentionDuration": "interval 0 seconds"})
    rest_catalog.rule = lambda *_: HANG_UP
    for number in range(2, 24):
        source.put(f"{number}.csv", "n\n2\n")
    source.load(status=None, maxFilesPerTrigger=1, maintenance="off", storeTimeout="100ms", **options)
    assert not (source.table / "_iceberg/metadata/v1.metadata.json").exists()
    assert rest_catalog.column("n") == ["1"]
    rest_catalog.rule = None
    landfs("vacuum", source.table, *flags(options))
    assert len(rest_catalog.column("n")) == 23


def test_a_lost_reply_and_deleted_metadata_do_no_harm(rest_catalog, source):
    def lose_each_first_reply(request, forward):
        reply = forward(request)
        return HANG_UP if request.method == "POST" and reply[0] == 200 else reply

    rest_catalog.rule = lose_each_first_reply
    load_two(source, rest_catalog)
    shutil.rmtree(source.table / "_iceberg/metadata")
    source.put("c.csv", "n\n3\n")
    source.load(**rest_catalog.options)
    assert rest_catalog.column("n") == ["1", "2", "3"]


def test_an_entry_that_is_not_landfss_own_is_left_alone(rest_catalog, source, tmp_path):
    def refusal():
        return landfs("optimize", source.table, *flags(rest_catalog.options), status=2).stderr

    source.put("a.csv", "n\n1\n")
    source.load()
    client, rows = rest_catalog.client(), pyarrow.table({"n": ["theirs"]})
    client.create_table(rest_catalog.name, rows.schema, (tmp_path / "theirs").as_uri()).append(rows)
    assert "belongs to another table" in refusal() and rest_catalog.column("n") == ["theirs"]
    client.drop_table(rest_catalog.name)
    landfs("optimize", source.table, *flags(rest_catalog.options))
    client.load_table(rest_catalog.name).append(rows)
    assert "another engine has written" in refusal() and rest_catalog.column("n") == ["1", "theirs"]
