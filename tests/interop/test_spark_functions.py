"""The results that landfs's own tests expect of the functions on patterns are Spark's."""

from regexp_cases import CALLS, TEXTS


def test_spark_gives_the_expected_results(spark):
    rows = ", ".join(f"('{text}')" for text in TEXTS)
    code = (
        "spark.conf.set('spark.sql.variable.substitute', False); result = list(map(tuple, spark.sql(query).collect()))"
    )
    found = spark.run(code, query=f"SELECT {', '.join(CALLS)} FROM VALUES {rows} AS t(v)")
    assert dict(zip(CALLS, map(list, zip(*found, strict=True)), strict=True)) == CALLS


def test_text_that_is_no_number_is_null_in_a_sum(spark3):
    """Spark 4 refuses it by default."""
    found = spark3.sql("SELECT 5 > trim(t)+1 AS v FROM VALUES ('3'), ('abc'), ('3x') AS x(t)")
    assert [row["v"] for row in found] == [True, None, None]
