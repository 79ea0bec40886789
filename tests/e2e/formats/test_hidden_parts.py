"""What a file holds outside the part that its reader goes by: notes in a footer, or another file joined to it."""

import io
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deliveries import DELETE, visible


def parquet(note=None, **columns):
    out, table = io.BytesIO(), pa.table(columns)
    pq.write_table(table.replace_schema_metadata(note and {"pandas": json.dumps(note)}), out, row_group_size=2)
    return out.getvalue()


def zipped(name, text, comment=b""):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(name, text)
        archive.comment = comment
    return out.getvalue()


def index_of(name, start, stop, step):
    return {"index_columns": [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]}


def test_an_index_that_pandas_keeps_as_a_range_is_a_column(source):
    source.put("a.parquet", parquet(index_of("order", 1001, 1004, 1), amount=[5, 6, 7]))
    source.put("b.parquet", parquet(index_of("order", 30, 0, -20), amount=[8, 9]))
    source.put("c.parquet", parquet(amount=[10], order=[7]))
    source.put("d.parquet", parquet(index_of(None, 0, 1, 1), amount=[11]))
    source.put("e.parquet", parquet(index_of("order", 0, 99, 1), amount=[12]))
    source.load()
    orders = [1001, 1002, 1003, 30, 10, 7, None, None]
    assert source.data() == [{"amount": 5 + n, "order": order} for n, order in enumerate(orders)]


def test_a_file_whose_units_only_pandas_noted_is_not_deleted(source):
    note = {"columns": [{"field_name": "took", "numpy_type": "period[D]"}]}
    source.put("a.parquet", parquet(note, took=[5000]))
    source.load(**DELETE)
    assert (source.column("took"), visible(source.dir)) == ([5000], ["a.parquet"])
    assert "took is period[D]" in source.file("a.parquet")["reason"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.parquet", parquet(id=[1, 2, 3]) + parquet(id=[4, 5, 6])),
        ("a.zip", zipped("a.csv", "id\n1\n") + zipped("b.csv", "id\n2\n")),
        ("a.zip", zipped("a.csv", "id\n1\n") + b"id\n2\n"),
    ],
    ids=["two Parquet files", "two zips", "text after a zip"],
)
def test_files_that_were_joined_fail_and_are_kept(source, name, content):
    source.put(name, content)
    assert "a file of its own" in source.load(status=3, **DELETE).stdout
    assert (source.rows(), visible(source.dir)) == ([], [name])


def test_a_zip_may_have_a_comment_and_padding(source):
    source.put("a.zip", zipped("a.csv", "id\n1\n", b"monthly") + bytes(100) + b"\n")
    source.load()
    assert source.column("id") == ["1"]
