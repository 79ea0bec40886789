"""XML files, read back by delta-rs and compared with ElementTree."""

import gzip
import json
import random
import xml.etree.ElementTree as ET

from advice import advised_options
from corpus_rows import listed
from deliveries import DELETE
from harness import Source, flags, json_lines, landfs
from memory_cap import load_capped

SPACE = " \t\r\n"


def local(name):
    return name.rpartition("}")[2]


def expected(element, is_row=False):
    runs = [run.strip(SPACE) for run in [element.text, *(child.tail for child in element)] if run and run.strip(SPACE)]
    if not (is_row or element.attrib or len(element)):
        return "".join(runs)
    fields = {}
    pairs = [("_" + local(k), v.strip(SPACE)) for k, v in element.items()] + [
        (local(c.tag), expected(c)) for c in element
    ]
    for name, value in pairs + [("_VALUE", run) for run in runs]:
        fields.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def outermost(element, tag):
    return [element] if element.tag == tag else [row for child in element for row in outermost(child, tag)]


def assert_rows(source, elements):
    rows = source.data()
    assert len(rows) == len(elements)
    for row, element in zip(rows, elements, strict=True):
        fields = expected(element, is_row=True)
        cells = {name: cell for name, cell in row.items() if cell is not None}
        assert {k: v if isinstance(fields.get(k), str) else json.loads(v) for k, v in cells.items()} == fields


def test_codes_amounts_and_attributes_arrive_as_written(source):
    source.put("a.xml", '<r><row><c>0042</c><p cur="EUR">12,50</p></row></r>\n')
    source.load()
    assert source.data() == [{"c": "0042", "p": '{"_cur":"EUR","_VALUE":"12,50"}'}]


def test_public_files_load_value_for_value_with_no_row_tag(tmp_path, corpus):
    for number, entry in enumerate(listed(corpus, "xml")):
        content = (corpus / entry.path).read_bytes()
        source = Source(tmp_path / str(number))
        source.put(entry.path, content)
        tag = entry.options.pop("rowTag")
        source.load(ignoreNamespace=True, **entry.options)
        text = (gzip.decompress(content) if entry.path.endswith(".gz") else content).decode(
            entry.options.get("encoding", "utf-8")
        )
        elements = outermost(ET.fromstring(text), tag)
        assert len(elements) == entry.rows
        assert_rows(source, elements)


def test_random_rows_come_back_from_parts(source):
    rng = random.Random(1)

    def grow(element, depth):
        element.text = rng.choice(["", " a&b <row> ", 'é"\\😀', "x\ny"])
        element.attrib = {key: rng.choice(["1", "<'\">"]) for key in rng.sample("kl", rng.randrange(3))}
        for _ in range(rng.randrange(4) if depth < 2 else 0):
            grow(ET.SubElement(element, rng.choice(["a", "b", "row"])), depth + 1)
        return element

    root = ET.Element("r")
    for group in [ET.SubElement(root, name) for name in ("g", "h", "g")]:
        for _ in range(1200):
            grow(ET.SubElement(group, "row"), 0)
            group.append(ET.Comment("<row>"))
    text = ET.tostring(root, encoding="unicode")
    source.put("a.xml", text)
    source.load(rowTag="row", threads=3, pieceSize=70_001)
    assert_rows(source, outermost(ET.fromstring(text), "row"))


def test_types_are_inferred_across_lone_and_repeated_elements(source):
    source.put("a.xml", '<r><i><n>1</n><t>a</t><p c="x">2.5</p></i><i><n/><t>b</t><t>c</t><p>3.5</p></i></r>')
    source.load(inferColumnTypes=True)
    assert source.column("_rescued_data") == [None, None]
    assert source.data() == [
        {"n": 1, "t": ["a"], "p": {"_c": "x", "_VALUE": 2.5}},
        {"n": None, "t": ["b", "c"], "p": {"_c": None, "_VALUE": 3.5}},
    ]


def test_the_table_decides_the_row_of_a_file_with_only_one(source):
    sale = '<sale><id>{}</id><line n="1"/><line n="2"/></sale>'
    source.put("a.xml", f"<export>{sale.format(1)}{sale.format(2)}</export>")
    source.load()
    source.put("b.xml", f"<export>{sale.format(3)}</export>")
    source.load()
    assert source.column("id") == ["1", "2", "3"]


def test_data_before_inferred_rows_is_the_preamble_and_data_after_them_needs_a_row_tag(source):
    rows = "<i><a>1</a></i><i><a>2</a></i>"
    before = source.put("before.xml", f'<r day="mon"><from>Oslo</from>{rows}</r>')
    after = source.put("after.xml", f"<doc><r>{rows}<total><sum>3</sum></total></r></doc>")
    source.load(status=3, **DELETE)
    assert [origin["preamble"] for origin in source.column("_ingest")] == ["r/@day: mon\nr/from: Oslo"] * 2
    assert after.exists() and not before.exists()
    choices = advised_options(source.file("after.xml")["reason"])
    previews = [json_lines(landfs("preview", after, "--json", *flags(options)).stdout) for options in choices]
    assert [[list(row)[:-3] for row in rows] for rows in previews] == [[["i", "total"]], [["a"], ["a"]], [["sum"]]]


def test_bad_files_are_set_aside_with_their_cause(source):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    files = {
        "cut.xml": ("<r><i><a>1</a></i><i><a>", "incomplete", "ends inside"),
        "latin.xml": (b"<r><i><a>1</a></i>\n<i><a>caf\xe9</a></i></r>", "failed", "encoding"),
        "deep.xml": ("<r><i>" + "<a>" * 1_000_000, "failed", "maxNestingDepth"),
        "long.xml": ("<r><i>" + "x" * 9_000_000, "failed", "maxRecordSize"),
        "entities.xml": (
            f'<!DOCTYPE r [<!ENTITY e0 "{"x" * 99}">{entities}]><r><i>&e10;</i></r>',
            "failed",
            "entities",
        ),
    }
    for name, (content, _, _) in files.items():
        source.put(name, content)
    load_capped(source, 256, status=3, rowTag="i", maxRecordSize="4m")
    for name, (_, state, cause) in files.items():
        entry = source.file(name)
        assert entry["ingestion_state"] == state and cause in entry["reason"], entry
    assert source.rows() == []
