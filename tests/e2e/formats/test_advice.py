"""A refusal that advises options prints a command with them, and that command gives the right rows."""

import shlex

import pytest
from harness import landfs
from tables import json_file
from workbooks import workbook

ROWS = [["1", "x"], ["2", "y"]]
CASES = {
    "two settings": ("a.csv", "1,x,7\n", {"earlier": "id,v\n0,w\n"}, [["1", "x", "7"], ["0", "w", None]]),
    "no header": ("a.csv", "1,x\n", {"earlier": "id,v\n0,w\n"}, [["1", "x"], ["0", "w"]]),
    "a dialect": ("a.csv", "a,b;c\nx,y;z\n", {}, [["x", "y;z"]]),
    "a wrong separator": ("a.csv", "id;v\n1;x\n2;y\n", {"sep": ","}, ROWS),
    "a separator with spaces": ("a.csv", "id | v\n1 | x\n2 | y\n", {"sep": ","}, ROWS),
    "a second header": ("a.csv", "id,item\n1,x\nitem,id\n", {}, [["1", "x"], [None, None]]),
    "UTF-16 after UTF-8": ("a.csv", b"id,v\r\n1,x\r\n" + "2,y\r\n".encode("utf-16-le"), {}, ROWS),
    "an encoding": ("a.csv", "id,v\n1,café\n".encode("cp1252"), {}, [["1", "café"]]),
    "a locale": ("a.csv", "id;n\n1;12.500\n2;3.250\n", {"inferColumnTypes": True}, [[1, 12500], [2, 3250]]),
    "a workbook": ("a.csv", workbook({"S": [["id", "v"], *ROWS]}), {"format": "csv"}, ROWS),
    "no workbook": ("a.xlsx", "id,v\n1,x\n2,y\n", {}, ROWS),
    "line ends": ("a.dat", "1\tx\r\n2\ty\n", {"databaseDump": True}, [["1", "x\r"], ["2", "y"]]),
    "keys that are data": (
        "a.json",
        json_file(*({"m": {f"k{n}": "x"}} for n in range(1100))),
        {"inferColumnTypes": True},
        [[[(f"k{n}", "x")]] for n in range(1100)],
    ),
}


@pytest.mark.parametrize(("name", "content", "options", "rows"), CASES.values(), ids=CASES)
def test_the_printed_command_gives_the_rows(source, name, content, options, rows):
    options = dict(options)
    if "earlier" in options:
        source.put("z.csv", options.pop("earlier"))
        source.load()
    source.put(name, content)
    printed = source.load(status=3, **options).stdout
    [command] = [shlex.split(line, comments=True) for line in printed.splitlines() if "# try that" in line]
    landfs(*command[1:])
    assert [list(row.values()) for row in source.data()] == rows
