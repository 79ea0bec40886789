"""The detection model: dialects, titles, headers and closing rows, in first files and in later ones."""

import json

import pytest
from advice import advised_options
from deliveries import verb
from detection_score import advice_works, by_landfs
from harness import Source, flags, landfs
from random_tables import Table, clean_table, saved_table
from tables import rescued, types
from workbooks import workbook

NAMES, ROWS = ["id", "item", "qty"], [["1", "tea", "5"], ["2", "milk, oat", "6"]]
SAVED = {
    "a long separator": "id~|~item~|~qty\n1~|~tea~|~5\n2~|~milk, oat~|~6\n",
    "doubled bars": "id||item||qty\n1||tea||5\n2||milk, oat||6\n",
    "bars with spaces": "id | item | qty\n1 | tea | 5\n2 | milk, oat | 6\n",
    "aligned spaces": 'id  item         qty\n 1  tea            5\n 2  "milk, oat"    6\n',
    "apostrophes": "'id','item','qty'\n1,'tea',5\n2,'milk, oat',6\n",
    "a space before quotes": 'id,item,qty\n1, "tea",5\n2, "milk, oat",6\n',
    "whole lines in quotes": '"id,item,qty"\n"1,tea,5"\n"2,""milk, oat"",6"\n',
    "an escaped separator": "id,item,qty\n1,tea,5\n2,milk\\, oat,6\n",
    "a ruler": 'id,item,qty\n--,----,---\n1,tea,5\n2,"milk, oat",6\n',
    "units": 'id,item,qty\n,,[kg]\n1,tea,5\n2,"milk, oat",6\n',
    "units in each column": 'id,item,qty\nkg,,kg\n1,tea,5\n2,"milk, oat",6\n',
    "apostrophes after spaces": "'id', 'item', 'qty'\n1, 'tea', 5\n2, 'milk, oat', 6\n",
    "a title above whole lines in quotes": '"Stock"\n"id;item;qty"\n"1;tea;5"\n"2;milk, oat;6"\n',
    "a Fields line": '#Version: 1.0\n#Fields: id,item,qty\n1,tea,5\n#Fields: id,item,qty\n2,"milk, oat",6\n',
    "empty rows": ',,\nid,item,qty\n1,tea,5\n,,\n2,"milk, oat",6\n,,\n,,\n',
    "a separator after every line": "id;item;qty;\n1;tea;5;\n2;milk, oat;6;\n",
    "a separator after every record": "id;item;qty\n1;tea;5;\n2;milk, oat;6;\n",
    "Ctrl-Z": 'id,item,qty\r\n1,tea,5\r\n2,"milk, oat",6\x1a',
    "titles": 'Stock,,\nPrinted,2024-05-01,\n,,\nid,item,qty\n1,tea,5\n2,"milk, oat",6\n',
}


def outcome(tmp_path, text, names, rows, name="a.csv", **options):
    """What `preview` makes of the text. A refusal counts only if its advice gives the rows."""
    path, table = tmp_path / name, Table(names, rows)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    found, reason = by_landfs(table, path, options)
    assert not reason or advice_works(table, path, reason, options), reason
    return found


def flagged(source):
    return [row["_corrupt_record"] for row in source.rows() if row["_corrupt_record"] or row["_rescued_data"]]


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_file_gives_the_clean_table_as_a_first_file_and_as_a_second(source, text):
    for name in ("a.csv", "b.csv"):
        source.put(name, text)
        source.load()
    assert source.data() == [dict(zip(NAMES, row, strict=True)) for row in ROWS] * 2
    assert flagged(source) == []


@pytest.mark.parametrize("kind", ["a long separator", "apostrophes", "whole lines in quotes", "a ruler", "titles"])
def test_a_detected_dialect_serves_appends_and_a_file_that_goes_on_without_its_header(source, kind):
    last_line = SAVED[kind].splitlines(keepends=True)[-1]
    for text in (SAVED[kind], SAVED[kind] + last_line.replace("2", "3"), last_line.replace("2", "4")):
        source.put("a.csv", text)
        source.load()
    assert [list(row.values()) for row in source.data()] == ROWS + [[n, "milk, oat", "6"] for n in "34"]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (
            "Name,Payroll,,Contract,\n,Heads,FTE,Heads,FTE\nNorth,164,147.9,12,11.5\nSouth,42,36.4,3,2.5\n",
            ["Name", "Payroll_Heads", "Payroll_FTE", "Contract_Heads", "Contract_FTE"],
            [["North", "164", "147.9", "12", "11.5"], ["South", "42", "36.4", "3", "2.5"]],
        ),
        ("k,a,b,sum\n,,,Restated\nx,1,2,3\ny,4,5,9\n", ["k", "a", "b", "sum"], [list("x123"), list("y459")]),
        ('id\tnote\n1\t5\\" wide\n2\tplain\n', ["id", "note"], [["1", '5" wide'], ["2", "plain"]]),
        ('id\tjson\n1\t{"a":"\\"b"}\n', ["id", "json"], [["1", '{"a":"\\"b"}']]),
        ("CCY\nGBP\nNOK\nEUR\n", ["CCY"], [["GBP"], ["NOK"], ["EUR"]]),
        ("size,36,37,38\nboot,0.5,0.25,1.5\n", ["size", "36", "37", "38"], [["boot", "0.5", "0.25", "1.5"]]),
        ("h\tw\nr1\t170\t65\nr2\t181\t80\n", ["_c0", "h", "w"], [["r1", "170", "65"], ["r2", "181", "80"]]),
        (
            'id\ttitle\tyear\n1\t"Dawn\t1977\n2\tNoon\t1978\n3\tSingle 12"\t1983\n',
            ["id", "title", "year"],
            [["1", '"Dawn', "1977"], ["2", "Noon", "1978"], ["3", 'Single 12"', "1983"]],
        ),
        ('id,note\n1,"k|a|b\n1|x|2\n2|y|3\n3|z|4"\n', ["id", "note"], [["1", "k|a|b\n1|x|2\n2|y|3\n3|z|4"]]),
        (
            "s,n,x\nOH,**,**\nWA,**,**\nPR,160,4.4\n",
            ["s", "n", "x"],
            [["OH", "**", "**"], ["WA", "**", "**"], ["PR", "160", "4.4"]],
        ),
    ],
)
def test_headers_and_quotes_of_other_shapes(tmp_path, text, names, rows):
    assert outcome(tmp_path, text, names, rows) == "right"


@pytest.mark.parametrize(
    ("text", "names", "records"),
    [
        (",5,10,25\nsmall,1,2,3\nlarge,4,5,6\nhuge,7,8,9\n", "_c0,5,10,25", "small,1,2,3 large,4,5,6 huge,7,8,9"),
        ("age,0-17,18-64,65-99\nOslo,1,2,3\nRome,4,5,6\n", "age,0-17,18-64,65-99", "Oslo,1,2,3 Rome,4,5,6"),
        ("CCY,2010,2011,2012,2013\nEUR,770,471,893,35\n", "CCY,2010,2011,2012,2013", "EUR,770,471,893,35"),
        ("CCY,STATUS\nUSD,N\nEUR,Y\nGBP,Y\n", "CCY,STATUS", "USD,N EUR,Y GBP,Y"),
        ("#,name\n1,Ann\n2,Bob\n", "#,name", "1,Ann 2,Bob"),
        ("#Version: 1.0\n#Software: x\n#Fields: method path\nGET /a\nPUT /b\n", "method,path", "GET,/a PUT,/b"),
        ("#path\tconn\n#fields\tts\tport\n#types\ttime\tport\n1.5\t80\n2.5\t81\n", "ts,port", "1.5,80 2.5,81"),
        ('"h","w"\n"r1",170,65\n"r2",181,80\n', "_c0,h,w", "r1,170,65 r2,181,80"),
        ("id,name\n1,'tea'\n2,'jam'\n3,'oat'\n", "id,name", "1,tea 2,jam 3,oat"),
        ("https://a.org/x,Ann\nhttps://b.org/y,Bob\n", None, "https://a.org/x,Ann https://b.org/y,Bob"),
        ("true,Ann\nfalse,Bob\n", None, "true,Ann false,Bob"),
        ("€5,Ann\n€6,Bob\n", None, "€5,Ann €6,Bob"),
    ],
)
def test_files_that_one_term_of_the_model_decides(tmp_path, text, names, records):
    rows = [record.split(",") for record in records.split()]
    assert outcome(tmp_path, text, names and names.split(","), rows) == "right"


def test_a_long_separator_is_found_wherever_the_sample_ends(tmp_path):
    for name in ("a" * length for length in range(2, 9)):
        assert outcome(tmp_path, f"{name}~|~n\n" + "x~|~1\n" * 400, [name, "n"], [["x", "1"]] * 400) == "right"


@pytest.mark.parametrize("pad", [",", ""])
def test_a_sentence_after_a_blank_row_closes_a_table_of_sentences(tmp_path, pad):
    text = f"address,n\n1 Elm Tree Road,5\n2 Oak Hill Road,6\n{pad}\nFigures are rounded to whole units.{pad}\n"
    assert outcome(tmp_path, text, ["address", "n"], [["1 Elm Tree Road", "5"], ["2 Oak Hill Road", "6"]]) == "right"


def test_several_header_rows_can_be_stated(tmp_path):
    names, rows = ["a_x_p", "a_x_q", "a_y_r", "s"], [["1", "2", "3", "4"]]
    assert outcome(tmp_path, "a,,,s\nx,,y,\np,q,r,\n1,2,3,4\n", names, rows, headerRows=3) == "right"
    sheet = workbook({"S": [["a", None, None, "s"], ["x", None, "y"], ["p", "q", "r"], [1, 2, 3, 4]]})
    assert outcome(tmp_path, sheet, names, rows, name="a.xlsx", headerRows=3) == "right"


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("a,b;c\nx,y;z\n", ["a,b", "c"], [["x,y", "z"]]),
        ("3\n2.2,137\n3.6,778\n3.7,1101\n", None, [["2.2", "137"], ["3.6", "778"], ["3.7", "1101"]]),
        ("Report,Stock\n\na,b\n1,2\n", ["a", "b"], [["1", "2"]]),
        ("EUR,Ann\nUSD,Bob\nEUR,Cy\n", None, [["EUR", "Ann"], ["USD", "Bob"], ["EUR", "Cy"]]),
    ],
)
def test_a_close_call_is_refused_with_advice_that_works(tmp_path, text, names, rows):
    assert outcome(tmp_path, text, names, rows) == "refused"


@pytest.mark.parametrize("count", [100, 20000])
@pytest.mark.parametrize(
    ("early", "late", "values"),
    [('"a\\\\b"', '"Hotel \\"Sol\\""', ["a\\b", 'Hotel "Sol"']), ("'tea'", "'Lee, Ann'", ["tea", "Lee, Ann"])],
)
def test_late_quoting_counts_for_the_whole_file_and_no_other(source, count, early, late, values):
    source.put("a.csv", "id,name\n" + "1,x\n" * 70 + f"2,{early}\n" * count + f"3,{late}\n" + "4,x\n" * count)
    source.put("b.csv", "id,name\n5,x\n6,x\n7,x\n8,it's\n9,c\\\\d\n")
    source.load(pieceSize="64k")
    names = dict(zip(source.column("id"), source.column("name"), strict=True))
    assert [names[key] for key in "2389"] == [*values, "it's", "c\\\\d"]
    assert len(source.rows()) == 76 + 2 * count and not flagged(source)


@pytest.mark.parametrize(("other", "value"), [('"tea"', "tea"), ("'90s", "'90s")])
def test_late_apostrophes_that_another_record_contradicts_are_text(source, other, value):
    source.put("a.csv", "id,name\n" + "1,x\n" * 70 + f"2,{other}\n3,'Lee, Ann'\n")
    source.load()
    assert source.column("name")[-2:] == [value, "'Lee"] and source.file("a.csv")["rescued_rows"] == 1


def test_a_late_backslash_that_another_record_contradicts_fails_the_file(source):
    source.put("a.csv", "id,name\n" + "1,x\n" * 20000 + '2,"C:\\"\n3,"Hotel \\"Sol\\""\n')
    assert "a backslash escapes a quote" in source.load(status=3).stdout


def test_late_quotes_that_swallow_records_are_flagged(source):
    source.put("a.tsv", "id\ttitle\tyear\n" + "1\tNoon\t1978\n" * 9000 + '2\t"Dawn\t1977\n3\tx\t1\n4\t12"\t1983\n')
    source.load()
    assert flagged(source) == ['2\t"Dawn\t1977\n3\tx\t1\n4\t12"\t1983']


def test_preview_shows_a_runner_up_that_came_close(tmp_path):
    for text, is_close in (("A001,Ann\nA17,Bob\n", True), ("id,qty\n1,5\n2,6\n", False)):
        (tmp_path / "a.csv").write_text(text)
        assert ("For the runner-up, set header=true." in landfs("preview", tmp_path / "a.csv").stdout) == is_close


@pytest.mark.parametrize("count", [2, 30000])
@pytest.mark.parametrize("is_excel", [False, True])
def test_closing_rows_change_no_sum_and_no_type(source, count, is_excel):
    rows = [["n", "item", "amount"], *[[7, "tea", 5]] * count, ["Total", None, 5 * count], [], ["Source: the till"]]
    text = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in rows)
    source.put("a.xlsx" if is_excel else "a.csv", workbook({"S": rows}) if is_excel else text)
    source.load(inferColumnTypes=True, pieceSize="64k")
    assert types(source.table) == {"n": "long", "item": "string", "amount": "long"}
    assert sum(amount or 0 for amount in source.column("amount")) == 5 * count
    assert [text.rstrip(",") for text in flagged(source)] == [f"Total,,{5 * count}", "Source: the till"]


def test_totals_are_known_in_other_languages(source):
    labels = ["Gesamtergebnis", "TOTAL GÉNÉRAL", "Общий итог:", "合計", "Yhteensä"]
    for number, label in enumerate(labels):
        source.put(f"{number}.csv", f"name,amount\nAnn,5\nBo,7\n{label},12\n")
    source.load(inferColumnTypes=True)
    assert source.column("amount") == [5, 7, None] * len(labels)
    assert flagged(source) == [f"{label},12" for label in labels]


@pytest.mark.parametrize("last", ["Total Wine,5,", "Итого плюс,5,", "Total,5,Paris", "Ann Lee,,"])
def test_a_last_record_that_only_resembles_a_closing_row_is_a_record(tmp_path, last):
    rows = [["Acme", "4", "Oslo"], last.split(",")]
    assert outcome(tmp_path, f"who,n,city\nAcme,4,Oslo\n{last}\n", ["who", "n", "city"], rows) == "right"


@pytest.mark.parametrize("sections", [2, 6000])
@pytest.mark.parametrize("is_excel", [False, True])
def test_totals_and_titles_between_sections_are_flagged(source, sections, is_excel):
    """With many, batches and pieces end at each kind of row."""
    parts = [f"item,amount\ntea,{n}\njam,1\nGrand Total,{n + 1}\n" for n in range(sections)]
    text = ",\nSales in the north,\n,\n".join(parts)
    rows = [[int(c) if c.isdigit() else c for c in line.split(",") if c] for line in text.splitlines()]
    source.put("a.xlsx" if is_excel else "a.csv", workbook({"S": rows}) if is_excel else text)
    source.load(inferColumnTypes=True, pieceSize="64k")
    assert sum(amount or 0 for amount in source.column("amount")) == sum(range(1, sections + 1))
    assert set(source.column("item")) == {"tea", "jam", None} and len(flagged(source)) == 2 * sections - 1


def test_records_above_a_repeated_header_stay_records(tmp_path):
    text = "who,qty\nAcme,4\nAnn Lee,\nwho,qty\nTotal Wine,5\nwho,qty\nBo,6\n"
    rows = [["Acme", "4"], ["Ann Lee", ""], ["Total Wine", "5"], ["Bo", "6"]]
    assert outcome(tmp_path, text, ["who", "qty"], rows) == "right"


def test_closing_rows_can_be_kept(tmp_path):
    rows = [["a", "4"], ["Total", "4"]]
    assert outcome(tmp_path, "k,n\na,4\nTotal,4\n", ["k", "n"], rows, closingRows="keep") == "right"


@pytest.mark.parametrize("count", [2, 5000])
@pytest.mark.parametrize("between", ["\n", ",,\nCustomers,,\n"])
def test_a_second_table_fails_the_file(source, count, between):
    source.put("a.csv", "id,item,qty\n" + "1,tea,5\n" * count + between + "customer,city,since\nAcme,Oslo,2019\n")
    assert f"line {count + 2 + between.count(chr(10))}: this is a second header" in source.load(status=3).stdout


@pytest.mark.parametrize("count", [2, 30000])
def test_a_second_table_can_be_flagged_and_so_is_what_is_appended_to_it(source, count):
    first, second = "id,item,qty\n" + "1,tea,5\n" * count, ["customer,city,since,vip", *["Acme,Oslo,2019,Y"] * count]
    source.put("a.csv", first)
    source.load()
    path = source.put("a.csv", first * 2 + "\n" + "\n".join(second) + "\n")
    source.load(status=3)
    verb(source, "retry", path, "-o", "secondTable=flag")
    source.put("a.csv", path.read_text() + "Bolt,Rome,2021\n")
    source.put("b.csv", path.read_text())
    source.load(secondTable="flag", pieceSize="64k")
    assert [item for item in source.column("item") if item] == ["tea"] * 4 * count
    assert sorted(flagged(source)) == sorted([*second, "Bolt,Rome,2021"] * 2)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_lines_of_utf16_among_those_of_utf8_load_with_the_advised_encoding(source, mark):
    first = f"{mark}id,item\r\n1,thé\r\n".encode()
    source.put("a.csv", first)
    source.load()
    wide = (mark + "2,café 上海\r\n" * 9000).encode("utf-16-le")
    path = source.put("a.csv", first + wide + "3,süß\r\n".encode() + "4,jam".encode("utf-16-le"))
    source.load(status=3)
    verb(source, "retry", path, *flags(advised_options(source.file("a.csv")["reason"])[0]))
    assert source.column("item") == ["thé", *["café 上海"] * 9000, "süß", "jam"] and not flagged(source)


def test_a_line_in_neither_of_two_encodings_fails_the_file(source):
    source.put("a.csv", b"id,item\n1,tea\n" + "2,milk\n3,jam\n".encode("utf-16-be"))
    assert "line 3: the line is neither" in source.load(status=3, encoding="UTF-8+UTF-16LE").stdout


@pytest.mark.parametrize("stated", [2, 3])
def test_a_stated_count_may_include_rows_of_separators(source, stated):
    source.put("a.csv", f"id,v\n1,a\n,\n2,b\nEND,{stated}\n")
    source.load(trailer=r"END,(\d+)")
    assert source.column("id") == ["1", "2"]


def test_short_rows_with_no_last_line_end_are_flagged_and_not_taken_for_a_cut(source):
    source.put("a.csv", "id,name,approve\n1,tea\n2,milk\n3,jam")
    source.load()
    assert (source.column("name"), len(flagged(source))) == (["tea", "milk", "jam"], 3)


def test_a_file_from_another_feed_waits_to_be_released(source):
    source.put("a.csv", "id,qty\n1,5\n")
    source.load()
    path = source.put("b.csv", "name,born,city\nAnn,1980,Oslo\n")
    shown = source.load(status=3).stdout
    assert "none of the columns of the table's earlier files" in shown and f"landfs release {path}" in shown
    verb(source, "release", path)
    assert source.column("name") == [None, "Ann"]


def test_a_file_of_one_column_comes_again_into_a_wider_table(source):
    source.put("b.csv", "id,text\n1,x\n")
    for number in "12":
        source.put("a.csv", f"n\n{number}\n")
        source.load(cleanSource="delete", **{"cleanSource.retentionDuration": 0})
    assert source.column("n") == ["1", "2", None]


def test_the_default_table_takes_any_feed(tmp_path):
    source = Source(tmp_path)
    source.table = tmp_path / "default"
    for name, text in (("a.csv", "id,qty\n1,5\n"), ("b.csv", "name,born\nAnn,1980\n")):
        source.put(name, text)
        source.load()
    assert source.column("name") == [None, "Ann"]


def test_records_without_a_header_need_the_advised_option(source):
    source.put("a.csv", "id,v\n1,x\n")
    source.load()
    for name, text in (("b.csv", "2,y\n"), ("c.csv", "3,z,7\n")):
        path = source.put(name, text)
        source.load(status=3)
        settings = [f"-o{k}={v}" for k, v in advised_options(source.file(name)["reason"])[0].items()]
        verb(source, "retry", path, *settings)
    assert source.column("v") == ["x", "y", "z"]


def test_a_json_array_of_arrays_is_a_table(source):
    source.put("a.json", json.dumps([["Stock"], [], ["id", "tags"], [1, ["a"]], [2, None], [3]], indent=1))
    source.load(inferColumnTypes=True)
    assert source.data()[:2] == [{"id": 1, "tags": ["a"]}, {"id": 2, "tags": None}]
    assert [json.loads(text) for text in flagged(source)] == [[3]]
    assert source.rows()[0]["_ingest"]["preamble"] == "Stock"


def test_a_json_array_of_arrays_may_have_no_header(tmp_path):
    rows = [[str(n), "tea"] for n in range(20000)]
    assert outcome(tmp_path, json.dumps([[int(n), item] for n, item in rows]), None, rows, name="a.json") == "right"


def test_a_quoted_json_number_fits_a_column_of_numbers_if_it_loses_nothing(source):
    for name, text in (("a.json", '{"n":1,"x":0.5}\n'), ("b.json", '{"n":"3","x":"2.5"}\n{"n":"007","x":"1,5"}\n')):
        source.put(name, text)
        source.load(inferColumnTypes=True)
    assert source.data() == [{"n": 1, "x": 0.5}, {"n": 3, "x": 2.5}, {"n": None, "x": None}]
    assert rescued(source) == [None, None, {"n": "007", "x": "1,5"}]


def test_a_configuration_may_end_its_lines_with_cr(tmp_path):
    (tmp_path / "a.ini").write_bytes(b"# feed\rnullValue = milk\r")
    (tmp_path / "a.csv").write_text("id,item\n1,milk\n")
    assert json.loads(landfs("preview", "-c", tmp_path / "a.ini", tmp_path / "a.csv", "--json").stdout)["item"] is None


def test_every_clean_random_table_loads_with_no_option(tmp_path):
    for seed in range(300):
        table = clean_table(seed)
        assert outcome(tmp_path, table.text, table.names, table.rows) == "right", seed


def test_random_tables_as_people_save_them(tmp_path):
    tables = [saved_table(seed) for seed in range(300)]
    outcomes = [outcome(tmp_path, table.text, table.names, table.rows) for table in tables]
    assert outcomes.count("right") >= 285 and outcomes.count("silently wrong") <= 5
