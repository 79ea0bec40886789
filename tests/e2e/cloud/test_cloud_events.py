"""`load --watch` with notifications, from each kind of queue."""

import base64
import json
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest
from harness import eventually, read_column
from mocks import HANG_UP, Proxy, PubSub

ODD = "in/day=1/q1 +%41é.csv"


class Sqs:
    def __init__(self, cloud):
        self.bucket = cloud.store("moto")
        self.proxy = cloud.serve(Proxy(self.bucket.address))
        created = self.bucket.sqs("CreateQueue", QueueName=self.bucket.name, Attributes={"VisibilityTimeout": "1"})
        self.url = created["QueueUrl"]
        self.options = {"queueUrl": self.url.replace(self.bucket.address, self.proxy.address)}

    def envelopes(self, key, bucket=None):
        subject = {"bucket": {"name": bucket or self.bucket.name}, "object": {"key": quote_plus(key, "/")}}
        plain = json.dumps({"Records": [{"eventName": "ObjectCreated:Put", "s3": subject}]})
        bridged = {"source": "aws.s3", "detail-type": "Object Created", "detail": subject}
        return [plain, json.dumps({"Type": "Notification", "Message": plain}), json.dumps(bridged)]

    def send(self, text):
        self.bucket.sqs("SendMessage", QueueUrl=self.url, MessageBody=text)

    def counts(self):
        found = self.bucket.sqs("GetQueueAttributes", QueueUrl=self.url, AttributeNames=["All"])["Attributes"]
        return int(found["ApproximateNumberOfMessages"]), int(found["ApproximateNumberOfMessagesNotVisible"])

    def length(self):
        """A message that shows or hides between the two counts is in both or neither, so two answers must agree."""
        return sum(eventually(lambda: (counts := self.counts()) == self.counts() and counts, "a steady queue"))


class AzureQueue:
    def __init__(self, cloud):
        self.bucket = cloud.store("azurite")
        self.bucket.queue("PUT", "")
        self.options = {"queueName": self.bucket.name}

    def envelopes(self, key, bucket=None):
        container = bucket or self.bucket.name
        created = {"subject": f"/blobServices/default/containers/{container}/blobs/{key}", "data": {"api": "PutBlob"}}
        grid = json.dumps({"eventType": "Microsoft.Storage.BlobCreated", **created})
        renamed = {"destinationUrl": f"https://plant.dfs.core.windows.net/{container}/{quote(key)}"}
        return [
            base64.b64encode(grid.encode()).decode(),
            json.dumps([{"type": "Microsoft.Storage.BlobCreated", **created}]),
            json.dumps({"eventType": "Microsoft.Storage.BlobRenamed", "data": renamed}),
        ]

    def send(self, text):
        body = f"<QueueMessage><MessageText>{escape(text)}</MessageText></QueueMessage>"
        self.bucket.queue("POST", "/messages", body.encode())

    def length(self):
        return int(self.bucket.queue("GET", "", comp="metadata")["x-ms-approximate-messages-count"])


class Subscription:
    def __init__(self, cloud):
        self.bucket, self.server = cloud.store("gcs"), cloud.serve(PubSub())
        cloud.set(PUBSUB_EMULATOR_HOST=self.server.address)
        self.options = {"subscription": "arrivals", "projectId": "plant"}

    def envelopes(self, key, bucket=None):
        return [{"eventType": "OBJECT_FINALIZE", "bucketId": bucket or self.bucket.name, "objectId": key}] * 3

    def send(self, attributes):
        self.server.publish(attributes if isinstance(attributes, dict) else {"text": attributes})

    def length(self):
        return len(self.server.messages)


def watch(cloud, queue, **options):
    """Returns once the first listing is over, so that only an event can tell of what comes later."""
    queue.bucket.put("in/first.csv", "n\nfirst\n")
    loader = cloud.loader(queue.bucket.url("in"), cloud.folder / "table")
    loader.process = loader.start("--watch", trigger=0, useNotifications=True, **queue.options, **options)
    await_rows(loader, "first")
    return loader


def await_rows(loader, *rows):
    eventually(lambda: len(read_column(loader.table, "n")) >= len(rows), f"{rows}")
    assert sorted(read_column(loader.table, "n")) == sorted(rows)


def listings(bucket):
    return len([request for request in bucket.proxy.requests if "list" in request.target])


@pytest.mark.parametrize("kind", [Sqs, AzureQueue, Subscription])
def test_events_load_each_object_once_however_they_come(cloud, kind):
    queue = kind(cloud)
    bucket, loader = queue.bucket, watch(cloud, queue)
    bucket.put("in/unannounced.csv", "n\nunannounced\n")
    bucket.put("out/a.csv", "n\noutside\n")
    queue.send("not an event")
    for key, name in (("in/unannounced.csv", "another-bucket"), ("out/a.csv", None), ("in/gone.csv", None)):
        queue.send(queue.envelopes(key, name)[0])
    for number in range(3):
        bucket.put(key := f"{ODD}.{number}", f"n\n{number}\n")
        queue.send(queue.envelopes(key)[number])
    await_rows(loader, "first", "0", "1", "2")

    bucket.put(f"{ODD}.0", "n\nnewer\n")
    for key in (f"{ODD}.0", f"{ODD}.1", "in/first.csv") * 2:
        queue.send(queue.envelopes(key)[0])
    eventually(lambda: queue.length() == 1, "all but the stranger's message to be acknowledged")
    await_rows(loader, "first", "0", "1", "2", "newer")
    assert listings(bucket) == 1

    loader.process.terminate()
    assert loader.process.wait() == 0, loader.log()
    loader.load()
    await_rows(loader, "first", "0", "1", "2", "newer", "unannounced")
    assert queue.length() == 1


def test_the_buckets_own_events_are_understood(cloud):
    queue = Sqs(cloud)
    arn = queue.bucket.sqs("GetQueueAttributes", QueueUrl=queue.url, AttributeNames=["All"])["Attributes"]["QueueArn"]
    rule = f"<QueueConfiguration><Queue>{arn}</Queue><Event>s3:ObjectCreated:*</Event></QueueConfiguration>"
    queue.bucket.call(
        "PUT", "", f"<NotificationConfiguration>{rule}</NotificationConfiguration>".encode(), notification=""
    )
    loader = watch(cloud, queue)
    queue.bucket.put("in/day=1/q1 sales.csv", "n\nsecond\n")
    await_rows(loader, "first", "second")
    eventually(lambda: queue.length() == 0)
    assert listings(queue.bucket) == 1


def test_an_event_is_acknowledged_only_once_the_ledger_has_its_object(cloud):
    queue = Sqs(cloud)
    loader, known_at_acknowledgement = watch(cloud, queue, storeTimeout="2s"), []

    def look_at_ledger(request, forward):
        if "Delete" in request.headers["x-amz-target"]:
            known_at_acknowledgement.append("a.csv" in loader.states())
        return forward(request)

    queue.proxy.rule = look_at_ledger
    queue.bucket.proxy.rule = lambda *_: HANG_UP
    queue.bucket.put("in/a.csv", "n\na\n")
    queue.send(queue.envelopes("in/a.csv")[0])
    eventually(lambda: "no events are heard" in loader.verb("status", loader.source, status=None).stdout)
    assert queue.length() == 1
    queue.bucket.proxy.rule = None
    eventually(lambda: queue.length() == 0)
    await_rows(loader, "first", "a")
    assert known_at_acknowledgement and all(known_at_acknowledgement)


def test_a_listing_makes_up_for_a_lost_event(cloud):
    queue = Subscription(cloud)
    loader = watch(cloud, queue, backfillInterval="500ms")
    queue.bucket.put("in/a.csv", "n\na\n")
    await_rows(loader, "first", "a")


def test_a_file_that_is_only_begun_waits_and_a_renamed_folder_is_listed(cloud):
    queue = AzureQueue(cloud)
    loader = watch(cloud, queue)
    queue.bucket.put("in/new/a.csv", "n\na\n")
    queue.send(queue.envelopes("in/new/a.csv")[1].replace("PutBlob", "CreateFile"))
    eventually(lambda: queue.length() == 0)
    assert "new/a.csv" not in loader.states()
    queue.send(json.dumps({"eventType": "Microsoft.Storage.DirectoryRenamed"}))
    await_rows(loader, "first", "a")
