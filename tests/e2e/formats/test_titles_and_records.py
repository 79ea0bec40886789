"""Rows above a header, and files that go on without one: no record is taken for a title, and no header for a record."""

import pytest
from deliveries import DELETE, append, lose_ledger, verb, visible

HEADER = "id,name,amount,note\n"


def records(count, note=""):
    return "".join(f"{100 + n},N{n},5.50,{note}\n" for n in range(count))


@pytest.mark.parametrize(
    "text",
    [
        records(39) + HEADER,
        records(2, "x") + HEADER,
        records(30, "x") + "\n" + HEADER,
        records(1) + HEADER + records(3),
        "7,,,\n8,,,\n9,,,\n" + HEADER,
    ],
)
def test_records_above_the_header_fail_the_file_and_it_is_kept(source, text):
    source.put("a.csv", HEADER + records(1))
    source.load(**DELETE)
    source.put("b.csv", text)
    assert "could be records or titles" in source.load(status=3, **DELETE).stdout
    assert (visible(source.dir), len(source.rows())) == (["b.csv"], 1)


def test_a_file_with_titles_and_no_row_is_not_deleted(source):
    source.put("a.csv", HEADER + records(1))
    source.put("b.csv", "No orders for ACME\n\n" + HEADER)
    source.put("c.csv", HEADER)
    source.load(maxFilesPerTrigger=1, **DELETE)
    assert (visible(source.dir), source.file("b.csv")["ingestion_state"]) == (["b.csv"], "loaded")


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "title", ["From,2024-01-01,To,2024-01-31\n,,,\n", "HDR,20240131,1,7\n", "Account,12345678\nCurrency,EUR\n\n"]
)
def test_a_title_as_wide_as_the_header_is_a_title(source, title, is_first):
    table = "Name,City,Qty,Amount\nAl,Oslo,1,5\nBo,Rome,2,6\n"
    if not is_first:
        source.put("a.csv", table)
        source.load()
    source.put("b.csv", title + table)
    source.load()
    assert source.data()[-2:] == [
        {"Name": "Al", "City": "Oslo", "Qty": "1", "Amount": "5"},
        {"Name": "Bo", "City": "Rome", "Qty": "2", "Amount": "6"},
    ]
    assert source.rows()[-1]["_ingest"]["preamble"] == title.strip(",\n")


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        ("HDR,20240131,ACME\nname,qty,city\nAl,1,Oslo\nBo,2,Rome\n", {"name": "Al", "qty": "1", "city": "Oslo"}),
        ("Account,12345678\nCurrency,EUR\n\nday,sum\n2024-05-01,10.5\n", {"day": "2024-05-01", "sum": "10.5"}),
        ("Period,2024-05-01,2024-05-31\n\na,b,c\nAl,Oslo,Red\n", {"a": "Al", "b": "Oslo", "c": "Red"}),
        (
            "S1,0.5,0.7\nS2,<LOD,<LOD\nS3,<LOD,0.3\nS4,0.9,0.2\nS5,0.1,0.4\nS6,0.2,0.6\n",
            {"_c0": "S1", "_c1": "0.5", "_c2": "0.7"},
        ),
        ("Ann,10\nBob,absent\nCy,30\nDi,40\nEd,50\n", {"_c0": "Ann", "_c1": "10"}),
    ],
)
def test_a_first_file_s_row_of_words_is_the_header_only_under_rows_that_are_no_records(source, text, first_row):
    source.put("a.csv", text)
    source.load()
    assert source.data()[0] == first_row


def test_a_header_that_is_promised_may_hold_numbers_above_a_row_of_units(source):
    source.put("a.csv", "time,450,600\nsec,au,od\n1,2,3\n4,5,6\n")
    source.load(header=True)
    assert source.column("time") == ["sec", "1", "4"]


@pytest.mark.parametrize(
    "title",
    [
        "Sales report,,\nGenerated,2024-05-01,\n,,\n",
        "Budget,2024,\n,,\n",
        "Acme Ltd,,\n12345,,\n",
        "Account,Main,\nOpening balance,,100.00\n",
        "Rows,3,\n,,\n",
        ",,1250.00\n",
    ],
)
def test_the_titles_of_a_daily_report_stay_titles_whatever_its_rows(source, title):
    for rows in ("Al,2024-05-01,1\nBo,2024-05-02,2\n", "Cy,,3\n", ""):
        source.put("a.csv", title + "name,date,amount\n" + rows)
        source.load(**DELETE)
    assert source.column("name") == ["Al", "Bo", "Cy"]


def test_a_producer_that_goes_on_after_clean_up_and_then_starts_again_loses_no_row(source):
    source.put("a.csv", "id,v\n1,a\n")
    source.load(**DELETE)
    source.put("a.csv", "2,b\n3,c\nid,v\n4,d\n")
    source.load(**DELETE)
    assert source.column("id") == ["1", "2", "3", "4"]


def test_a_record_that_holds_a_column_s_name_does_not_become_the_header(source):
    source.put("a.csv", "user,role\nal,admin\n")
    source.load(**DELETE)
    for line in ("di,user\n", "ed,admin\n"):
        append(source.dir / "a.csv", line)
        assert "could be a header or data" in source.load(status=3, **DELETE).stdout
    verb(source, "retry", source.dir / "a.csv", "-o", "header=false")
    assert source.data() == [{"user": u, "role": r} for u, r in (("al", "admin"), ("di", "user"), ("ed", "admin"))]


@pytest.mark.parametrize("options", [{}, DELETE])
def test_a_file_that_is_sent_again_with_other_names_does_not_load_them_as_a_record(source, options):
    source.put("a.csv", "first,last,city\nAl,Berg,Oslo\n")
    source.load(**options)
    source.put("a.csv", "surname,given name,town\nRuiz,Bo,Rome\nLee,Cy,Bern\n")
    assert "header=false" in source.load(status=3, **options).stdout
    assert (visible(source.dir), len(source.rows())) == (["a.csv"], 1)


@pytest.mark.parametrize("loses_ledger", [False, True])
def test_going_on_without_a_header_replaces_nothing_and_a_new_version_replaces_it_all(source, loses_ledger):
    for text, expected in (("id,v\n1,a\n", "1"), ("2,b\n", "12"), ("3,c\n", "123"), ("id,v\n4,d\n", "4")):
        source.put("a.csv", text)
        source.load(onRewrite="replace", **DELETE)
        assert "".join(source.column("id")) == expected
        if loses_ledger:
            lose_ledger(source)


def test_editing_what_went_on_without_a_header_replaces_only_that(source):
    path = source.put("a.csv", "id,v\n1,a\n")
    source.load(onRewrite="replace", **DELETE)
    for text, expected in (("", "a"), ("2,b\n", "ab"), ("2,B\n", "aB"), (None, "aB"), ("id,v\n9,z\n", "z")):
        if text is None:
            verb(source, "reload", path)
        else:
            path.write_text(text)
        source.load(onRewrite="replace")
        assert "".join(source.column("v")) == expected


def test_a_file_that_went_on_without_a_header_can_be_reloaded(source):
    path = source.put("a.csv", "id,v\n1,a\n")
    source.load(**DELETE)
    source.put("a.csv", "2,b\n")
    source.load()
    verb(source, "reload", path)
    assert source.column("id") == ["1", "2"]
