"""Tables in object stores: one suite for every back end, then what only a network does."""

import os
import random
import threading

import pytest
from deliveries import DELETE
from fixture_cloud import CLOUDS
from harness import eventually, json_lines, landfs
from mocks import HANG_UP, certify, refusal, unreliable
from stores import Local


@pytest.fixture(params=("local", *CLOUDS))
def store(request, cloud):
    return cloud.store(request.param)


def test_every_verb_works_on_a_table(cloud, store, source):
    name = "bronze/odd +&%20é name"
    table = store.url(name)
    loader = cloud.loader(source.dir, table)
    regions = ["a b", "c/d", "e+f%20é", "g"]
    for number, region in enumerate(regions):
        source.put(f"{number}.csv", f"n,region\n{number},{region}\n")
        source.put(f"{number}x.csv", f"n,region\n1{number},g\n")
    loader.load(partitionBy="region", maxFilesPerTrigger=1, maintenance="off")

    def shown():
        return sorted((row["n"], row["region"]) for row in json_lines(landfs("show", table, "--json").stdout))

    expected = sorted([(str(n), region) for n, region in enumerate(regions)] + [(f"1{n}", "g") for n in range(4)])
    assert shown() == expected
    assert "odd +&%20é name" in landfs("show", store.url("bronze")).stdout
    assert str(source.dir) in landfs("status", table).stdout
    landfs("optimize", table)
    landfs("vacuum", table)
    assert len(store.keys(f"{name}/region=")) == len(expected) + 1
    loader.verb("retract", source.dir / "1.csv")
    loader.verb("verify", source.dir)
    cloud.loader(source.dir, table, "lost").load()
    expected.remove(("1", "c/d"))
    assert shown() == expected

    copy = Local(cloud.folder / "copy")
    for key in store.keys(name):
        copy.put(key.replace(name, "table"), store.get(key))
    assert sorted((row["n"], row["region"]) for row in copy.rows()) == expected


def test_a_log_is_read_back_through_its_checkpoint(cloud, store, source):
    for number in range(24):
        source.put(f"{number:02}.json", f'{{"n": "{number:02}", "c{number % 3}": 1}}\n')
    options = {"maxFilesPerTrigger": 2, "tableProperty.delta.checkpointInterval": 5}
    cloud.loader(source.dir, store.url("table")).load(**options)
    checkpoint = max(key for key in store.keys("table/_delta_log/") if key.endswith(".checkpoint.parquet"))
    for key in store.keys("table/_delta_log/"):
        if key < checkpoint:
            store.delete(key)
    source.put("24.json", '{"n": "24"}\n')
    cloud.loader(source.dir, store.url("table"), "lost").load(**options)
    assert store.column("n") == [f"{number:02}" for number in range(25)]
    assert not store.keys("table/_landfs/probe")


def noise(rows):
    rng = random.Random(1)
    return [rng.randbytes(50_000).hex() for _ in range(rows)]


def test_a_large_file_goes_up_in_parts_and_is_read_in_ranges(cloud, store, source):
    lines = noise(100)
    source.put("big.txt", "\n".join(lines))
    cloud.loader(source.dir, store.url("table")).load(format="text", pieceSize="1g")
    assert store.column("value") == sorted(lines)
    assert [row["value"] for row in json_lines(landfs("show", store.url("table"), "--json").stdout)] == lines
    if not isinstance(store, Local):
        assert len(store.proxy.seen("PUT", "partNumber") + store.proxy.seen("PUT", "blockid")) >= 2
        assert len({request.headers["range"] for request in store.proxy.seen("GET", ".parquet")}) >= 2


def test_a_commit_whose_reply_is_lost_is_settled_by_reading_it_back(cloud, bucket, source):
    answered = set()

    def lose_first_replies(request, forward):
        reply = forward(request)
        if request.method == "PUT" and request.path not in answered and "probe" not in request.path:
            answered.add(request.path)
            return HANG_UP
        return reply

    bucket.proxy.rule = lose_first_replies
    source.put("a.csv", "n\n1\n")
    cloud.loader(source.dir, bucket.url("table")).load()
    assert bucket.column("n") == ["1"]
    assert len(bucket.keys("table/_delta_log/")) == 1
    assert len(bucket.proxy.seen("PUT", "_delta_log")) == 2


def test_throttling_conflicts_and_errors_inside_a_200_are_tried_again(cloud, s3, source):
    faults = {
        ("PUT", "_delta_log"): [refusal(409, "ConditionalRequestConflict"), refusal(503, "SlowDown")],
        ("PUT", "partNumber=2"): [refusal(400, "RequestTimeout"), refusal(429, "Busy", {"retry-after": "1"})],
        ("POST", "uploadId"): [(200, {}, b"  <Error><Code>InternalError</Code></Error>"), "lose"],
        ("GET", "list-type"): [(200, {}, b"<html>Sign in to this network</html>")],
    }

    def rule(request, forward):
        for (method, part), answers in faults.items():
            if request.method == method and part in request.target and answers:
                answer = answers.pop(0)
                return answer if answer != "lose" else forward(request) and HANG_UP
        return forward(request)

    s3.proxy.rule = rule
    source.put("big.txt", "\n".join(noise(100)))
    done = cloud.loader(source.dir, s3.url("table")).load(format="text", pieceSize="1g")
    assert not any(faults.values()) and "problem" not in done.stderr
    assert s3.column("value") == sorted(noise(100))


def test_nothing_is_committed_after_an_upload_failed(cloud, s3, source):
    s3.proxy.rule = lambda request, forward: (
        refusal(403, "AccessDenied") if "partNumber=2" in request.target else forward(request)
    )
    source.put("big.txt", "\n".join(noise(100)))
    loader = cloud.loader(source.dir, s3.url("table"))
    assert "AccessDenied" in loader.load(status=1, format="text", pieceSize="1g").stderr
    assert s3.keys("table/_delta_log/") == [] and loader.states() == {"big.txt": "ready"}
    assert b"<Upload>" not in s3.call("GET", "", uploads="")


def test_a_store_that_ignores_the_condition_is_refused(cloud, s3, source):
    def rule(request, forward):
        request.headers.pop("if-none-match", None)
        return forward(request)

    s3.proxy.rule = rule
    source.put("a.csv", "n\n1\n")
    assert "only if absent" in cloud.loader(source.dir, s3.url("table")).load(status=1).stderr
    assert s3.keys("table/_delta_log/") == []


def test_a_missing_bucket_is_named(cloud, s3, source):
    source.put("a.csv", "n\n1\n")
    assert "NoSuchBucket" in cloud.loader(source.dir, "s3://missing/table").load(status=1).stderr
    assert "NoSuchBucket" in cloud.loader("s3://missing/in", source.table, "other").load(status=1).stderr


def test_certificates_are_verified_and_connections_kept(cloud, source, tmp_path):
    def certified_store(address):
        authority, context = certify(tmp_path, address)
        return authority, cloud.store("moto", context)

    authority, s3 = certified_store("127.0.0.2")
    cloud.set(AWS_CA_BUNDLE=authority)
    assert "127.0.0.1" in landfs("show", s3.url("table"), status=1).stderr and not s3.proxy.requests
    authority, s3 = certified_store("127.0.0.1")
    assert "certificate" in landfs("show", s3.url("table"), status=1).stderr and not s3.proxy.requests

    cloud.set(AWS_CA_BUNDLE=authority)
    for number in range(6):
        source.put(f"{number}.csv", f"n\n{number}\n")
    cloud.loader(source.dir, s3.url("table")).load(maxFilesPerTrigger=1)
    assert s3.column("n") == list("012345")
    assert len(s3.proxy.clients) <= 3 < len(s3.proxy.requests) / 6


def test_producers_go_on_while_the_store_is_away(cloud, s3, zone):
    zone.bronze = s3.url("bronze")
    zone.mount(storeTimeout="5s", **DELETE)
    zone.put("0.csv", "n\n00\n")
    zone.wait()
    s3.proxy.rule = lambda *_: HANG_UP
    for number in range(1, 30):
        zone.put(f"{number}.csv", f"n\n{number:02}\n")
    eventually(lambda: "cannot reach" in zone.verb("status", zone.dir, status=None).stdout, "status to say why")
    assert "free" in zone.verb("status", zone.dir, status=None).stdout
    assert len(os.listdir(zone.dir)) == 29

    s3.proxy.rule = None
    zone.wait()
    assert s3.column("n", "bronze/default") == [f"{number:02}" for number in range(30)]
    assert os.listdir(zone.dir) == [] and "cannot reach" not in zone.verb("status", zone.dir).stdout


@pytest.mark.parametrize(
    "hosts, files, batch",
    [(4, 24, 4), pytest.param(16, 1000, 25, marks=pytest.mark.soak(minutes=2))],
    ids=["few", "many"],
)
def test_a_fleet_races_into_one_table_over_a_bad_network(cloud, minio, hosts, files, batch):
    minio.proxy.rule = unreliable(seed=9, share=0.1)
    loaders = [cloud.loader(cloud.folder / f"host{host}", minio.url("table"), f"state{host}") for host in range(hosts)]
    for host, loader in enumerate(loaders):
        for number in range(files):
            Local(loader.source).put(f"{number}.csv", f"id,own{host}\n{host}-{number},{host}\n")
    running = [loader.start(maxFilesPerTrigger=batch) for loader in loaders]
    assert [process.wait() for process in running] == [0] * hosts, [loader.log() for loader in loaders]

    rows = minio.rows()
    assert sorted(row["id"] for row in rows) == sorted(f"{h}-{n}" for h in range(hosts) for n in range(files))
    assert all(row[f"own{row['id'].split('-')[0]}"] == row["id"].split("-")[0] for row in rows)
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    assert len(minio.rows()) == len(rows)
