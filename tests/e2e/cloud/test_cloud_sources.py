"""Buckets as sources and archives."""

import random
import shutil
import time

import pytest
from deliveries import DELETE, move_to
from fixture_cloud import CLOUDS
from harness import eventually, json_lines, landfs, read_column
from mocks import HANG_UP, refusal, unreliable
from stores import S3

NAMES = ["a.csv", "day=1/b +&%41é<.csv"]
HOUR = "%Y-%m-%dT%H"
UNIQUE = {"cleanSource.keysAreUnique": True}


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table"


def numbers(table):
    return sorted(read_column(table, "n"))


def keep_versions(store, status="Enabled", more=""):
    """MinIO has no conditional delete, so clean-up there depends on this."""
    if isinstance(store, S3):
        body = f"<VersioningConfiguration><Status>{status}</Status>{more}</VersioningConfiguration>"
        store.call("PUT", "", body.encode(), versioning="")


def test_each_version_of_an_object_loads_once(cloud, bucket, table):
    loader, began = cloud.loader(bucket.url("in"), table), time.strftime(HOUR, time.gmtime())
    names = NAMES + [f"more/{number}.csv" for number in range(2, 10)]
    for number, name in enumerate(names):
        bucket.put(f"in/{name}", f"n\n{number}\n")
    for key in ("in/_SUCCESS", "in/empty.csv"):
        bucket.put(key, "")
    bucket.put("input/other.csv", "n\nother\n")
    loader.load()
    assert numbers(table) == list("0123456789")
    assert {row["file_path"] for row in read_column(table, "_ingest")} == set(names)
    assert {row["source"] for row in read_column(table, "_ingest")} == {bucket.url("in")}
    assert loader.states() == {**dict.fromkeys([*names, "empty.csv"], "loaded"), "_SUCCESS": "ignored"}
    assert {entry["create_time"][:13] for entry in loader.files()} <= {began, time.strftime(HOUR, time.gmtime())}
    assert len(bucket.proxy.seen("GET", ".csv")) == len(names) and not bucket.proxy.seen("HEAD")

    bucket.proxy.requests.clear()
    loader.load()
    assert all("list" in request.target for request in bucket.proxy.requests)

    bucket.put("in/a.csv", "n\nA\n")
    bucket.put("in/more/2.csv", "n\n2\nB\n")
    bucket.put("in/more/3.csv", "n\n3\n")
    loader.load()
    assert numbers(table) == list("0123456789AB")
    shutil.rmtree(loader.state)
    loader.load()
    assert numbers(table) == list("0123456789AB")
    loader.verb("verify", loader.source)
    assert "loaded" in loader.verb("why", bucket.url("in/a.csv")).stdout
    previewed = landfs("preview", bucket.url("in/a.csv"), bucket.url(f"in/{NAMES[1]}"), "--json").stdout
    assert [row["n"] for row in json_lines(previewed)] == ["A", "1"]


def test_a_listing_of_several_pages_misses_nothing(cloud, s3, table):
    def short_pages(request, forward):
        if "list-type" not in request.query:
            return forward(request)
        return forward(s3.signed("GET", request.path, {**request.query, "max-keys": "3"}, b""))

    s3.proxy.rule = short_pages
    for number in range(10):
        s3.put(f"{number} é.csv", f"n\n{number}\n")
    cloud.loader(s3.root, table).load()
    assert numbers(table) == list("0123456789") and len(s3.proxy.seen("GET", "list-type")) == 4


@pytest.mark.parametrize(
    "page, complaint",
    [
        ("<NextContinuationToken>same</NextContinuationToken>", "the same page"),
        ("<Contents><Key>a.csv</Key><Size>-1</Size></Contents>", "no number of bytes"),
    ],
)
def test_a_listing_that_makes_no_sense_is_reported(cloud, table, page, complaint):
    gcs = cloud.store("gcs")
    gcs.proxy.rule = lambda *_: (200, {}, f"<ListBucketResult>{page}</ListBucketResult>".encode())
    assert complaint in cloud.loader(gcs.root, table).load(status=1).stderr


def test_odd_keys_load(cloud, table):
    gcs = cloud.store("gcs")
    for number, name in enumerate(["x//y.csv", "/rooted.csv", "a://b.csv", "what?#.csv"]):
        gcs.put(f"in/{name}", f"n\n{number}\n")
    gcs.put("in/folder/", "")
    cloud.loader(gcs.url("in/"), table).load(**DELETE)
    assert numbers(table) == list("0123") and gcs.keys("") == ["in/folder/"]


def test_a_blobs_metadata_is_not_taken_for_its_name(cloud, table):
    azure = cloud.store("azurite")
    azure.write("in/a.csv", b"n\n1\n", Name="b.csv", Size="1")
    azure.write("in/folder.csv", b"", hdi_isfolder="true")
    loader = cloud.loader(azure.url("in"), table)
    loader.load()
    assert numbers(table) == ["1"] and loader.states() == {"a.csv": "loaded"}


def large_csv(word):
    rng = random.Random(word)
    return "n,text\n" + "".join(f"{word}{number},{rng.randbytes(5000).hex()}\n" for number in range(1000))


def test_a_large_object_is_downloaded_once_and_never_mixed_with_its_successor(cloud, bucket, table):
    def replace_midway(request, forward):
        if request.headers.get("range", "").startswith("bytes=8388608"):
            bucket.proxy.rule = None
            bucket.put("in/big.csv", large_csv("new"))
        return forward(request)

    bucket.put("in/big.csv", large_csv("old"))
    bucket.put("in/small.csv", "n\nsmall\n")
    bucket.proxy.rule = replace_midway
    loader = cloud.loader(bucket.url("in"), table)
    loader.load(inferColumnTypes=True)
    assert numbers(table) == sorted(["small", *(f"new{number}" for number in range(1000))])
    assert len(bucket.proxy.seen("GET", "big.csv")) == 4  # two ranges of each version


def test_an_object_that_is_listed_but_never_served_is_reported(cloud, s3, table):
    s3.put("in/a.csv", "n\n1\n")
    s3.proxy.rule = lambda request, forward: refusal(404, "NoSuchKey") if "a.csv" in request.path else forward(request)
    assert "does not hand out" in cloud.loader(s3.url("in"), table).load(status=3).stdout


def test_an_object_that_cannot_be_read_hurts_only_itself(cloud, s3, table):
    s3.proxy.rule = lambda request, forward: (
        refusal(403, "InvalidObjectState") if "cold" in request.target else forward(request)
    )
    for name, text in (("cold.csv", "n\n1\n"), ("cut.json", '{"n": "2'), ("good.csv", "n\n3\n")):
        s3.put(f"in/{name}", text)
    loader = cloud.loader(s3.url("in"), table)
    assert "InvalidObjectState" in loader.load(status=3).stdout
    assert loader.states() == {"cold.csv": "failed", "cut.json": "incomplete", "good.csv": "loaded"}

    s3.proxy.rule = None
    loader.verb("retry", s3.url("in/cold.csv"))
    loader.verb("reload", s3.url("in/good.csv"))
    s3.delete("in/cut.json")
    loader.load()
    assert numbers(table) == ["1", "3"] and loader.states()["cut.json"] == "withdrawn"


def test_downloads_survive_a_bad_network(cloud, s3, table):
    for number in range(60):
        s3.put(f"in/{number}.csv", f"n\n{number:02}\n")
    s3.proxy.rule = unreliable(seed=3, share=0.3)
    cloud.loader(s3.url("in"), table).load()
    assert numbers(table) == [f"{number:02}" for number in range(60)]


def test_nothing_is_written_within_the_source(cloud, table):
    assert "is inside" in cloud.loader("s3://lake/in", "s3a://lake/in/table").load(status=2).stderr
    assert "is inside" in cloud.loader("s3a://lake", table).load(status=2, **move_to("s3://lake/old")).stderr


def test_a_bucket_cannot_be_mounted_over(cloud, table):
    assert "load --watch" in landfs("mount", "s3://lake/in", table, status=2).stderr


def test_a_store_that_fails_fails_no_file(cloud, s3, table):
    s3.put("in/a.csv", "n\n1\n")

    def revoke_after_listing(request, forward):
        s3.proxy.rule = lambda *_: refusal(403, "AccessDenied")
        return forward(request)

    s3.proxy.rule = revoke_after_listing
    loader = cloud.loader(s3.url("in"), table)
    assert "AccessDenied" in loader.load(status=1).stderr and loader.states() == {"a.csv": "ready"}
    s3.proxy.rule = None
    loader.load()
    assert numbers(table) == ["1"]


def test_clean_up_deletes_only_the_version_that_was_loaded(cloud, bucket, table):
    loader = cloud.loader(bucket.url("in"), table)
    keep_versions(bucket)
    for name in ("early", "plain"):
        bucket.put(f"in/{name}.csv", f"n\n{name}\n")
    bucket.put("in/bad.json", "{")

    def replace_before_clean_up(request, forward):
        if request.method == "HEAD" and "early" in request.path:
            bucket.put("in/early.csv", "n\nEARLY\n")
        return forward(request)

    bucket.proxy.rule = replace_before_clean_up
    loader.load(status=3, **DELETE)
    assert bucket.contents("in/") == {"bad.json": "{", "early.csv": "n\nEARLY\n"}
    (delete,) = bucket.proxy.seen("DELETE")
    assert delete.headers.keys() & {"if-match", "x-goog-if-generation-match"}
    bucket.proxy.rule = None
    loader.load(status=3, **DELETE)
    assert bucket.keys("in/") == ["in/bad.json"] and numbers(table) == ["EARLY", "early", "plain"]


@pytest.mark.parametrize("kind", CLOUDS)
def test_an_object_that_is_replaced_just_before_its_delete_stays(cloud, kind, table):
    bucket, key = cloud.store(kind), "in/a +é.csv"

    def replace_first(request, forward):
        if request.method != "DELETE" or not request.path.endswith(key):
            return forward(request)
        bucket.proxy.rule = None
        bucket.put(key, "n\n2\n")
        forward(request)
        return HANG_UP  # so that it is sent twice

    bucket.put(key, "n\n1\n")
    bucket.put(f"{key}.tmp", "")
    if kind == "minio":
        keep_versions(bucket)
    bucket.proxy.rule = replace_first
    loader = cloud.loader(bucket.url("in"), table)
    loader.load(**DELETE)
    assert bucket.contents("") == {key: "n\n2\n", f"{key}.tmp": ""}
    loader.load(**DELETE)
    assert bucket.keys("") == [f"{key}.tmp"] and numbers(table) == ["1", "2"]


@pytest.mark.parametrize("versioning", ["never", "suspended", "not for the prefix", "read-only"])
def test_an_object_stays_where_a_delete_could_take_its_replacement(cloud, minio, table, versioning):
    if versioning == "suspended":
        keep_versions(minio, "Suspended")
    if versioning == "not for the prefix":
        keep_versions(minio, more="<ExcludedPrefixes><Prefix>in/</Prefix></ExcludedPrefixes>")
    if versioning == "read-only":
        minio.proxy.rule = lambda request, forward: (
            refusal(403, "Denied") if request.method == "PUT" else forward(request)
        )
    minio.put("in/a.csv", "n\n1\n")
    loader = cloud.loader(minio.url("in"), table)
    loader.load(status=None, **DELETE)
    assert minio.keys("") == ["in/a.csv"] and numbers(table) == ["1"]
    assert "cleanSource.keysAreUnique" in loader.files()[0]["reason"]
    loader.load(**DELETE, **UNIQUE)
    assert minio.keys("") == []


def test_an_object_that_is_replaced_while_it_is_archived_stays_though_the_store_ignores_conditions(cloud, minio, table):
    def replace_during_the_copy(request, forward):
        if request.method == "PUT":
            minio.put("in/a.csv", "n\n2\n")
        return forward(request)

    minio.put("in/a.csv", "n\n1\n")
    minio.proxy.rule = replace_during_the_copy
    cloud.loader(minio.url("in"), table).load(**move_to(minio.url("archive")), **UNIQUE)
    kept = [*minio.contents("in/").values(), *minio.contents("archive/").values()]
    assert sorted(kept) == ["n\n1\n", "n\n2\n"]


@pytest.mark.parametrize("origin", ["directory", "bucket"])
def test_an_archive_at_a_url_keeps_every_version(cloud, bucket, table, origin):
    source = bucket if origin == "bucket" else cloud.store("local")
    loader, name = cloud.loader(source.url("in"), table), NAMES[1]
    keep_versions(source)
    source.put(f"in/{name}", "n\n1\n")
    source.put("in/big.csv", large_csv("big"))
    source.put("in/empty.csv", "")
    loader.load(**move_to(bucket.url("archive")))
    source.put(f"in/{name}", "n\n2\n")
    loader.load(**move_to(bucket.url("archive")))

    assert not [key for key in source.keys("in/") if key.endswith(".csv")]
    archived = bucket.contents("archive/")
    assert archived[name] == "n\n1\n"
    assert sorted(archived.values()) == ["", "n\n1\n", "n\n2\n", large_csv("big")]
    places = {entry["move_location"] for entry in loader.files()}
    assert places == {bucket.url(f"archive/{key}") for key in archived}
    assert "send it again" in loader.verb("reload", source.url(f"in/{name}"), status=1).stderr
    loader.verb("verify", loader.source)


def test_a_file_stays_until_the_archive_has_it(cloud, s3, source):
    def lose_replies(request, forward):
        reply = forward(request)
        return HANG_UP if request.method == "PUT" else reply

    source.put("a.csv", "n\n1\n")
    s3.proxy.rule = lambda *_: HANG_UP
    loader = cloud.loader(source.dir, source.table)
    loader.load(status=None, storeTimeout="200ms", **move_to(s3.url("archive")))
    assert (source.dir / "a.csv").exists()
    assert "cannot move" in loader.verb("status", source.dir, status=None).stdout
    s3.proxy.rule = lose_replies
    for _ in range(2):
        loader.load(status=None, storeTimeout="5s", **move_to(s3.url("archive")))
    assert not (source.dir / "a.csv").exists() and s3.contents("archive/") == {"a.csv": "n\n1\n"}


def test_an_archive_that_another_host_fills_meanwhile_is_not_overwritten(cloud, bucket, source):
    def come_first(request, forward):
        if request.method == "PUT" and not bucket.keys("archive/"):
            bucket.put("archive/a.csv", "theirs")
        return forward(request)

    source.put("a.csv", "n\n1\n")
    bucket.proxy.rule = come_first
    for _ in range(2):
        cloud.loader(source.dir, source.table).load(status=None, **move_to(bucket.url("archive")))
    archived = bucket.contents("archive/")
    assert archived.pop("a.csv") == "theirs" and list(archived.values()) == ["n\n1\n"]


def test_watch_lists_a_bucket(cloud, s3, table):
    loader = cloud.loader(s3.url("in"), table)
    s3.put("in/a.csv", "n\n1\n")
    loader.start("--watch", trigger=0)
    eventually(lambda: numbers(table) == ["1"])
    s3.put("in/b.csv", "n\n2\n")
    loader.verb("wait", loader.source)
    assert numbers(table) == ["1", "2"] and s3.url("in") in loader.verb("status", loader.source).stdout


def test_adopt_takes_over_a_bucket(cloud, s3, tmp_path):
    for name in ("old one", "new"):
        s3.put(f"in/{name}.csv", f"n\n{name}\n")
    export = tmp_path / "state.csv"
    export.write_text(f"path,ingestion_state\ns3a://{s3.name}/in/old%20one.csv,INGESTED\n")
    loader = cloud.loader(s3.url("in"), s3.url("table"))
    done = loader.verb("adopt", loader.source, loader.table, "--from", export, "--json")
    assert json_lines(done.stdout)[0]["adopted"] == 1
    cloud.loader(f"s3a://{s3.name}/in/", s3.url("table"), "elsewhere").load()
    assert s3.column("n") == ["new"]


@pytest.mark.parametrize(
    "option, complaint",
    [
        ("marker=_SUCCESS", "marker is not supported"),
        ("tail=1s", "tail is not supported"),
        ("useManagedFileEvents=true", "queueUrl"),
        ("useNotifications=true", "queueName"),
        ("subscription=s", "projectId"),
        ("resourceGroup=g", "creates nothing"),
        ("resourceTag.team=t", "creates nothing"),
        ("pathRewrites={}", "one prefix"),
        ("shard=2/2", "I/N"),
    ],
)
def test_options_that_cannot_work_are_refused_by_name(cloud, table, option, complaint):
    done = landfs("load", "s3://lake/in", table, "--state", cloud.folder / "state", "-o", option, status=2)
    assert complaint in done.stderr


def test_an_object_without_an_extension_is_read_by_its_content(cloud, s3, source):
    loader = cloud.loader(s3.url("in"), source.table)
    s3.put("in/000000_0", "n,item\n1,tea\n")
    s3.put("in/stream-1-2027-01-02-19-22-08-5f3a", '{"n":"2"}{"n":"3"}')
    s3.put("in/program", "\x7fELF\x02\x01\x01\x00")
    loader.load()
    assert source.column("n") == ["1", "2", "3"]
    assert [entry["path"] for entry in loader.files() if entry["ingestion_state"] == "ignored"] == ["program"]
