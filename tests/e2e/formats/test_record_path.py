"""JSON whose records are in an envelope."""

import gzip
import json
import math

import pytest
from advice import advised_options
from harness import landfs
from memory_cap import load_capped


def items(count, first=0):
    return [{"id": str(n), "tags": [{"k": "],"}]} for n in range(first, first + count)]


def preambles(source):
    return [row["_ingest"]["preamble"] for row in source.rows()]


@pytest.mark.parametrize("indent", [None, 2])
def test_the_values_around_the_array_go_to_the_preamble(source, indent):
    document = {
        "page": 2,
        "items": 0,
        "data": {"by": "é", "items": items(2), "more": None},
        "links": [1],
        "z": math.inf,
    }
    source.put("a.json", json.dumps(document, indent=indent))
    source.load(recordPath="data.items")
    assert source.column("id") == ["0", "1"]
    assert (
        "".join(preambles(source)[1].split(" ")).replace("\n1\n", "1")
        == "page:2\nitems:0\ndata.by:é\nlinks:[1]\nz:Infinity"
    )
    assert not source.file("a.json")["reason"]


def test_each_document_has_its_own_preamble_and_more_may_be_appended(source):
    text = ""
    for counts in ((30000, 0, 1), (2,)):
        text += "".join(json.dumps({"n": count, "@odata.value": items(count)}) + "\n" for count in counts)
        source.put("a.json", text)
        source.load(recordPath="@odata.value", pieceSize="64k")
    assert preambles(source) == ["n: 30000"] * 30000 + ["n: 1"] + ["n: 2"] * 2
    assert source.column("id") == [*map(str, range(30000)), "0", "0", "1"]


def test_an_envelope_may_be_larger_than_memory(source):
    record = json.dumps({"id": 1, "text": "x" * 1000})
    source.put("a.json", '{"Records":[' + ",".join([record] * 150_000) + "]}")
    load_capped(source, 128, recordPath="Records")
    assert source.file("a.json")["rows"] == 150_000


@pytest.mark.parametrize("is_before", [True, False])
def test_a_file_with_values_that_the_preamble_lacks_is_kept(source, is_before):
    document = {"other": items(9000), "a": items(2)} if is_before else {"a": items(40000), "count": 40000}
    path = source.put("a.json.gz", gzip.compress(json.dumps(document).encode(), 1))
    source.load(recordPath="a", cleanSource="delete", status=None, **{"cleanSource.retentionDuration": 0})
    assert len(source.rows()) == len(document["a"])
    assert path.exists() and "beside recordPath" in source.file("a.json.gz")["reason"]


def test_an_array_of_arrays_in_an_envelope_is_a_table(source):
    source.put("a.json", json.dumps({"range": "A1:B2", "values": [["id", "item"], [1, "tea"]]}))
    source.load(recordPath="values")
    assert (source.data(), preambles(source)) == ([{"id": "1", "item": "tea"}], ["range: A1:B2"])


@pytest.mark.parametrize("options", [{"recordPath": "items"}, {"maxRecordSize": "100k"}])
def test_a_refusal_advises_the_path(source, options):
    source.put("a.json", json.dumps({"ids": [1], "data": {"items": items(20000)}}))
    source.load(status=3, **options)
    assert advised_options(source.file("a.json")["reason"]) == [{"recordPath": "data.items"}]


def test_preview_suggests_the_path_only_for_one_document(source):
    document = json.dumps({"Records": items(2)}) + "\n"
    assert "set recordPath=Records." in landfs("preview", source.put("a.json", document)).stdout
    assert "recordPath" not in landfs("preview", source.put("b.json", document * 2)).stdout


def test_every_cut_of_an_envelope_is_incomplete(source):
    text = json.dumps({"page": 12, "data": {"a": [{"id": 1}]}, "next": "x"})
    for length in range(1, len(text)):
        source.put(f"{length}.json", text[:length])
    source.load(recordPath="data.a", status=3)
    assert {entry["ingestion_state"] for entry in source.files()} == {"incomplete"}
