"""A generated column holds what Spark computes from the same row, in both versions."""

import datetime as dt
import math
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from tables import create_table

MOMENTS = [
    dt.datetime(*parts)
    for parts in [(2027, 1, 2, 3, 4, 5, 6), (1969, 12, 31, 23, 59, 59, 999999), (1500, 3, 1), (2024, 2, 29, 12)]
]
COLUMNS = {
    "i": ("integer", pa.int32(), [0, 1, -1, 7, -45, 1000]),
    "l": ("long", pa.int64(), [0, 7, -3, 2**53 + 1]),
    "f": ("float", pa.float32(), [0.1, 7.0, -0.0, math.nan]),
    "x": ("double", pa.float64(), [0.1, 7.0, -0.0, -2.5, 2.0**53, math.inf, math.nan]),
    "m": ("decimal(9,2)", pa.decimal128(9, 2), [Decimal(text) for text in ("0", "0.10", "7", "-2.55", "1234567.85")]),
    "s": ("string", pa.string(), ["", " a b ", "a%b", "a_b\n", "Straße", "ЖÉ東京🙂", "it's", "abab", "\\"]),
    "digits": ("string", pa.string(), ["007", "-12", "0"]),
    "iso": ("string", pa.string(), ["2027-01-02", "2027-01-02 03:04:05.5", "2027-01-02T23:04:05-03:30"]),
    "b": ("boolean", pa.bool_(), [True, False]),
    "d": ("date", pa.date32(), [moment.date() for moment in MOMENTS]),
    "t": ("timestamp", pa.timestamp("us", "UTC"), MOMENTS),
    "local": ("timestamp_ntz", pa.timestamp("us"), MOMENTS),
}
EXPRESSIONS = r"""
i = l; i <=> l; x = l; x > m; x >= x; f > 7; f = 0.1; f < x; m <> 7; m < 0.105; l > 1.5; s < 'b'; digits > 0
digits = m
d < t; t >= '2024-02-29 12:00:00'; d = DATE '2024-02-29'; local > TIMESTAMP '2000-01-01 00:00:00'; b = true
b AND i > 0 OR NOT l = 0; ! b; NOT i IS NULL; i IS NOT NULL AND NULL; i NOT BETWEEN - 1 AND l; i IN (1, 7.0, NULL)
s NOT IN ('', "abab")
s LIKE 'a%b'; s LIKE 'a\%b'; s LIKE '%a_'; s NOT LIKE '__東%'; s LIKE '%'; s LIKE 'a_b_'; s LIKE '\\\\'; s = 'it\'s'
i + l * 2 - 1; i % 4; l % -4; i / 3; x * 1e2 - i; x % 2D; - x; - m; m * m; m + 0.005 - i; m % 2; 1L + i
3000000000 + i
abs(i); abs(x); abs(m); coalesce(i, l, 5); nvl(m, 1.234); if(b, s, 'no'); CASE WHEN i > 0 THEN x WHEN b THEN 1 END
CASE i WHEN 1 THEN 'one' ELSE s END; length(s); upper(s); lower(s); trim(s); ltrim(s); rtrim(s); s || '-' || i
concat(s, d, b)
substring(s, 2); substr(s, i, 2); substring(s, -7, 4); substring(s, 0, 1); substring(s, 2, -1)
CAST(m AS INT); CAST(m AS DECIMAL(8,1)); CAST(l AS DOUBLE); CAST(l AS FLOAT); CAST(m AS DOUBLE); CAST(x AS FLOAT)
CAST(b AS INT)
CAST(i / 2 AS BIGINT); CAST(digits AS SMALLINT); CAST(digits AS DECIMAL(5,2)); CAST(l AS STRING); CAST(t AS DATE)
CAST(d AS TIMESTAMP)
CAST(iso AS TIMESTAMP); CAST(iso AS TIMESTAMP_NTZ); to_date(iso); CAST(local AS DATE); year(d); month(t); day(local)
hour(t); minute(t); second(t)
date_format(t, 'yyyy-MM-dd-HH'); date_format(d, 'yyyyMM'); date_trunc('HOUR', t); date_trunc('year', d)
trunc(d, 'month')
"""


def test_expressions_have_sparks_values(source, each_spark):
    rng = random.Random(1)
    rows = {name: pa.array(rng.choices([*values, None], k=300), kind) for name, (_, kind, values) in COLUMNS.items()}
    pq.write_table(pa.table(rows), source.dir / "a.parquet")
    texts = [text.strip() for line in EXPRESSIONS.strip().splitlines() for text in line.split(";")]
    query = f"SELECT {', '.join(texts)} FROM parquet.`{source.dir}/a.parquet`"
    kinds = each_spark.run("result = [f.dataType.jsonValue() for f in spark.sql(query).schema]", query=query)
    generated = [(f"g{n}", kind, {"delta.generationExpression": texts[n]}) for n, kind in enumerate(kinds)]
    columns = [(name, kind) for name, (kind, _, _) in COLUMNS.items()]
    create_table(source.table, columns + generated, features=["generatedColumns", "timestampNtz"])
    source.load()
    agreements = ", ".join(f"string(g{n}) <=> string({text}) AS g{n}" for n, text in enumerate(texts))
    found = each_spark.sql(f"SELECT {agreements} FROM $t", source.table)
    assert len(found) == 300
    assert {text for row in found for n, text in enumerate(texts) if not row[f"g{n}"]} == set()
