"""What no writer at hand produces, built byte by byte from the formats' specifications."""

import ctypes
import datetime as dt
import struct

import pyarrow as pa
import pyarrow.orc as orc
import pytest

# It shrinks so well that a reader has to try again with more room.
LONG_TEXT = "again and " * 300_000


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def zigzag(number):
    return varint(number << 1 ^ number >> 63)


def thrift(value):
    """The type and the bytes of a value in the compact protocol. A dict is a struct, by field number."""
    if isinstance(value, int):
        return 5, zigzag(value)
    if isinstance(value, str):
        return 8, varint(len(value)) + value.encode()
    if isinstance(value, list):
        kinds, items = zip(*map(thrift, value), strict=True)
        return 9, bytes([len(value) << 4 | kinds[0]]) + b"".join(items)
    members = [(number, *thrift(member)) for number, member in value.items()]
    return 12, b"".join(bytes([kind]) + zigzag(number) + data for number, kind, data in members) + b"\0"


def parquet_of_one_page(elements, rows, entries, plain, packed, codec):
    """Its values are PLAIN and its levels BIT_PACKED."""
    page = thrift({1: 0, 2: len(plain), 3: len(packed), 5: {1: entries, 2: 0, 3: 4, 4: 4}})[1] + packed
    chunk = {1: elements[-1][1], 4: codec, 5: entries, 6: len(page) - len(packed) + len(plain), 7: len(page), 9: 4}
    groups = [{1: [{2: 0, 3: chunk}], 2: len(page), 3: rows}]
    footer = thrift({1: 1, 2: [{4: "schema", 5: 1}, *elements], 3: rows, 4: groups})[1]
    return b"PAR1" + page + footer + struct.pack("<I", len(footer)) + b"PAR1"


def high_bits_first(levels, width):
    bits = "".join(f"{level:0{width}b}" for level in levels)
    return bytes(int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8))


def test_parquet_levels_in_the_obsolete_bit_packing(source):
    assert high_bits_first(range(8), 3) == bytes([0b00000101, 0b00111001, 0b01110111])
    # Each row with its pairs of a repetition level and a definition level.
    shapes = [
        (None, [(0, 0)]),
        ({"items": None}, [(0, 1)]),
        ({"items": []}, [(0, 2)]),
        ({"items": [7, None, 8]}, [(0, 4), (1, 3), (1, 4)]),
        ({"items": [None]}, [(0, 3)]),
    ] * 1001
    repetitions, definitions = zip(*(pair for _, pairs in shapes for pair in pairs), strict=True)
    page = high_bits_first(repetitions, 1) + high_bits_first(definitions, 3) + struct.pack("<ii", 7, 8) * 1001
    elements = [
        {3: 1, 4: "a", 5: 1},
        {3: 1, 4: "items", 5: 1, 6: 3},
        {3: 2, 4: "list", 5: 1},
        {1: 1, 3: 1, 4: "element"},
    ]
    source.put("a.parquet", parquet_of_one_page(elements, len(shapes), len(definitions), page, page, codec=0))
    source.load()
    assert source.column("a") == [row for row, _ in shapes]


def lzo(plain):
    packed, size = ctypes.create_string_buffer(2 * len(plain) + 100), ctypes.c_size_t()
    memory = ctypes.create_string_buffer(1 << 17)
    compress = ctypes.CDLL("liblzo2.so.2").lzo1x_1_compress
    assert compress(plain, ctypes.c_size_t(len(plain)), packed, ctypes.byref(size), memory) == 0
    return packed.raw[: size.value]


def hadoop_block(*parts):
    packed = [struct.pack(">I", len(each)) + each for each in map(lzo, parts)]
    return struct.pack(">I", sum(map(len, parts))) + b"".join(packed)


def test_parquet_in_lzo(source):
    texts = ["first", LONG_TEXT, "", "last"]
    page = b"".join(struct.pack("<I", len(text)) + text.encode() for text in texts)
    packed = hadoop_block(page[:100], page[100:5000]) + hadoop_block(page[5000:])
    for name, body in {"whole": packed, "damaged": packed[:-1]}.items():
        source.put(f"{name}.parquet", parquet_of_one_page([{1: 6, 3: 0, 4: "a", 6: 0}], 4, 4, page, body, codec=3))
    source.load(status=3)
    assert source.column("a") == texts
    assert "lzo block is damaged" in source.file("damaged.parquet")["reason"]


def message(*fields):
    """Protocol Buffers, from pairs of a field's number and its value."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def orc_of_one_row(day, text, codec, *more_footer):
    def chunk(plain):
        packed = pa.compress(plain, codec, asbytes=True)
        return (len(packed) << 1).to_bytes(3, "little") + packed

    one_literal = b"\xff"
    streams = [
        (1, 1, chunk(one_literal + zigzag((day - dt.date(1970, 1, 1)).days))),
        (1, 2, chunk(text.encode())),
        (2, 2, chunk(one_literal + varint(len(text)))),
    ]
    data = b"".join(stream for _, _, stream in streams)
    places = [(1, message((1, kind), (2, column), (3, len(stream)))) for kind, column, stream in streams]
    stripe_footer = chunk(message(*places, *[(2, message((1, 0)))] * 3))
    stripe = message((1, 3), (2, 0), (3, len(data)), (4, len(stripe_footer)), (5, 1))
    types = [message((1, 12), (2, b"\1\2"), (3, b"day"), (3, b"text")), message((1, 15)), message((1, 7))]
    footer = chunk(message((3, stripe), *((4, each) for each in types), (6, 1), *more_footer))
    number = {"zstd": 5, "brotli": 6}[codec]
    postscript = message((1, len(footer)), (2, number), (3, 4 << 20), (4, b"\0\x0b"), (8000, b"ORC"))
    return b"ORC" + data + stripe_footer + footer + postscript + bytes([len(postscript)])


def test_orc_in_brotli(source):
    row = {"day": dt.date(2027, 1, 2), "text": LONG_TEXT}
    # pyarrow lacks brotli for ORC, but vouches for the rest of the file.
    assert orc.read_table(pa.BufferReader(orc_of_one_row(*row.values(), "zstd"))).to_pylist() == [row]
    source.put("a.orc", orc_of_one_row(*row.values(), "brotli"))
    source.load()
    assert source.data() == [row]


SPARK_NOTE = (5, message((1, b"org.apache.spark.version"), (2, b"2.4.8")))


@pytest.mark.parametrize(
    ("footer", "day"),
    [([], 6), ([(11, 1)], 1), ([SPARK_NOTE], 1), ([SPARK_NOTE, (11, 2)], 6)],
    ids=["silent", "julian", "spark", "spark but gregorian"],
)
def test_the_calendar_of_an_orc_file_comes_from_its_footer(source, footer, day):
    source.put("a.orc", orc_of_one_row(dt.date(1000, 1, 6), "x", "zstd", *footer))
    source.load()
    assert source.column("day") == [dt.date(1000, 1, day)]
