"""Random tables as people and programs save them, each with the names and rows that it holds."""

import csv
import datetime
import io
import random
from dataclasses import dataclass

FIRST = "Ann Bob Chen Dara Émile Fatima Giulia Hans Ines Jörg Kofi Lena Mei Noor Olu Pia Raj Sven Tomás Yuki".split()
LAST = "Berg Costa Dubois Evans Fischer García Haddad Ito Jensen Khan Lee Müller Novak O'Neil Park Rossi Silva".split()
CITIES = "Oslo,Rome,New York,São Paulo,Bern,Cape Town,Kyiv,Lima,St. Louis,Zürich,Perth,Accra,Den Haag,Pune".split(",")
WORDS = (
    "steel oak lamp cable valve green small spare filter pump paper tea late paid open call back box the for".split()
)


def day(rng):
    return datetime.date(2019, 1, 1) + datetime.timedelta(rng.randrange(2200))


def sentence(rng):
    words = [word + rng.choice([""] * 9 + [",", ";", ":"]) for word in rng.choices(WORDS, k=rng.randint(2, 9))]
    return " ".join(words).capitalize() + rng.choice(["", "", ".", ' (5" wide)', ' "as is"', "\nsee below"])


def pick(rng, *choices):
    chosen = rng.choice(choices)
    return lambda n: rng.choice(chosen)


def dates(rng):
    pattern = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%Y", "%b %d, %Y", "%d-%b-%y", "%Y%m%d", "%Y-%m-%d 08:%m:%d"])
    return lambda n: day(rng).strftime(pattern)


def money(rng, comma):
    pattern = rng.choice(["{:.2f}", "{:.2f}", "{:,.2f}", "${:,.2f}", "{:.2f} €"])
    marks = str.maketrans(",.", ".,") if comma else {}
    return lambda n: pattern.format(rng.lognormvariate(4, 2) * rng.choice([1, 1, 1, -1])).translate(marks)


def counting(rng):
    start = rng.choice([0, 1, 1, 1001, 240017])
    return lambda n: str(start + n)


def coded(rng):
    pattern = rng.choice(["SKU-{:04d}", "A{:03d}", "{:05d}", "INV/24/{}", "{}X"])
    return lambda n: pattern.format(rng.randrange(9999))


def tags(rng):
    between = rng.choice("|;/")
    return lambda n: between.join(rng.sample(WORDS, rng.randint(1, 3)))


def column_kinds(rng, comma):
    """For each kind: its usual names, whether a total adds it up, and what makes its nth value."""
    point = "," if comma else "."
    return [
        (["id", "no", "order id", "row"], False, counting(rng)),
        (["qty", "count", "units sold", "age", "n"], True, lambda n: str(int(rng.lognormvariate(2, 1.5)))),
        (["amount", "price", "net total", "cost (eur)", "balance"], True, money(rng, comma)),
        (["x", "temp", "pm2.5", "rate", "weight"], True, lambda n: f"{rng.gauss(9, 20):.3f}".replace(".", point)),
        (["share", "% done", "margin"], False, lambda n: f"{rng.randrange(100)}%"),
        (["date", "created at", "due", "posted on"], False, dates(rng)),
        (["year"], False, lambda n: str(rng.randint(1990, 2025))),
        (["sku", "ref", "invoice no", "code"], False, coded(rng)),
        (["name", "customer", "owner"], False, lambda n: f"{rng.choice(FIRST)} {rng.choice(LAST)}"),
        (["contact", "sold by"], False, lambda n: f"{rng.choice(LAST)}, {rng.choice(FIRST)}"),
        (["first name", "user"], False, pick(rng, FIRST)),
        (["city", "branch", "site"], False, pick(rng, CITIES)),
        (["status", "type", "flag"], False, pick(rng, ["open", "paid", "late"], ["Y", "N"], ["true", "false"])),
        (["ccy", "country"], False, pick(rng, ["EUR", "USD", "NOK", "GBP"], ["NO", "DE", "US", "BR", "IN"])),
        (["note", "description", "comment"], False, lambda n: sentence(rng)),
        (["email"], False, lambda n: f"{rng.choice(WORDS)}{rng.randrange(99)}@example.org"),
        (["address", "address line 1"], False, lambda n: f"{rng.randint(1, 200)} {rng.choice(LAST)} Street"),
        (["tags", "path"], False, tags(rng)),
        (["phone"], False, lambda n: f"+47 {rng.randint(20, 99)} {rng.randint(100, 999)} {rng.randint(100, 999)}"),
    ]


@dataclass
class Table:
    names: list  # None without a header
    rows: list
    text: str = ""
    traits: tuple = ()  # how it differs from RFC 4180 with a header


def make_table(rng, comma):
    """Also returns which columns a total adds up."""
    width, height = rng.choice([1, 2, 2, 3, 3, 4, 5, 6, 8, 12]), rng.choice([1, 2, 3, 5, 10, 25, 25, 80, 200])
    spell = rng.choice([str, str.title, str.capitalize, str.upper, lambda name: name.replace(" ", "_")])
    names, columns, adds = [], [], []
    for choices, is_added, make in rng.sample(column_kinds(rng, comma), width):
        gaps = rng.choice([0, 0, 0, 0, 0.1, 0.7]) if columns else 0
        missing = rng.choice(["", "", "", "NA", "-", "unknown"])
        names.append(spell(rng.choice(choices)))
        columns.append([missing if rng.random() < gaps else make(n) for n in range(height)])
        adds.append(is_added)
    if rng.random() < 0.06:
        first = rng.randint(2001, 2019)
        for year in range(first, first + rng.randint(3, 6)):
            names.append(str(year))
            columns.append([str(rng.randrange(900)) for _ in range(height)])
            adds.append(True)
    return Table(names, [list(row) for row in zip(*columns, strict=True)]), adds


def write_line(row, sep, quoting):
    """In one of the ways in which programs protect a separator."""
    if quoting == "none":
        return sep.join(row)
    if quoting == "escaped":
        return sep.join(cell.replace(sep, "\\" + sep).replace('"', '\\"').replace("\n", "\\\n") for cell in row)
    if quoting == "whole lines":
        return '"' + write_line(row, sep, "minimal").replace('"', '""') + '"'
    quote = "'" if quoting == "apostrophes" else '"'

    def written(cell):
        is_text = quoting in ("text", "apostrophes", "backslashes") and not cell.replace(".", "").isdigit()
        if not (
            quoting == "all" or (cell and is_text) or any(mark in cell for mark in (sep.strip(" ") or " ", quote, "\n"))
        ):
            return cell
        return quote + cell.replace(quote, ("\\" if quoting == "backslashes" else quote) + quote) + quote

    return sep.join(map(written, row))


def titles_for(rng):
    pool = [
        [rng.choice(["Sales report", "Stock list Q3 2024", "ACME Ltd, monthly statement", "Export"])],
        ["Generated", str(day(rng))],
        ["Account:", str(rng.randrange(10**8))],
        [f"# created by {rng.choice(FIRST)} on {day(rng)}"],
        ["Period", str(day(rng)), str(day(rng))],
    ]
    return rng.sample(pool, rng.choice([1, 1, 2, 3])) + [[]] * rng.choice([0, 1, 1])


def clean_table(seed):
    """RFC 4180 with a header, as Python writes it."""
    rng = random.Random(seed)
    table, _ = make_table(rng, comma=False)
    out = io.StringIO()
    csv.writer(out, quoting=rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])).writerows([table.names, *table.rows])
    table.text = out.getvalue()
    return table


def saved_table(seed):
    """In a random dialect, with or without titles, a header and closing rows."""
    rng = random.Random(seed)
    sep = rng.choices([",", ";", "\t", "|", ", ", "~|~", "||", "^"], [45, 22, 14, 8, 4, 2, 2, 3])[0]
    table, adds = make_table(rng, comma=sep == ";" and rng.random() < 0.7)
    width = len(table.names)
    sep = sep if width > 1 else ","
    styles = ["minimal", "all", "text", "none", "apostrophes", "backslashes", "escaped", "whole lines"]
    quoting = rng.choices(styles, [55, 12, 12, 8, 3, 4, 3, 3])[0]
    if quoting == "none" and any(
        sep.strip() in cell or "\n" in cell for row in table.rows for cell in row if sep != "\t" or "\n" in cell
    ):
        quoting = "minimal"
    if quoting in ("escaped", "whole lines") and (len(sep) > 1 or width == 1):
        quoting = "minimal"
    traits = {f"sep {sep!r}", f"quoting {quoting}", f"width {min(width, 3)}"}

    def has(trait, chance, is_possible=True):
        traits.update([trait] * (is_possible and rng.random() < chance))
        return trait in traits

    top, bottom = [table.names], []
    if has("no header", 0.12):
        table.names, top = None, []
    elif has("two header rows", 0.04, width >= 4 and len(table.rows) > 1 and any(adds)):
        groups = [""] * (width - 4) + ["Plan", "", "Actual", ""]
        top = [groups, table.names]
        labels = groups[:-4] + ["Plan", "Plan", "Actual", "Actual"]
        table.names = [f"{group}_{name}" if group else name for group, name in zip(labels, table.names, strict=True)]
    elif has("ruler", 0.03):
        top.append(["-" * max(len(name), 2) for name in table.names])
    elif has("units", 0.04, any(adds) and width > 1):
        top.append([rng.choice(["kg", "[EUR]", "m/s", "°C", "(pcs)"]) if is_added else "" for is_added in adds])
    if has("titles", 0.18, width > 1 and table.names is not None):
        top = titles_for(rng) + top
    if has("total", 0.1, width > 1 and not adds[0] and any(adds)):
        bottom.append([rng.choice(["Total", "TOTAL", "Grand Total"])] + ["12345" * is_added for is_added in adds[1:]])
    if has("footnote", 0.08, width > 1):
        bottom += [[], [rng.choice(["Source: sales ledger", "* provisional", "Figures are rounded to whole units."])]]
    lines = top + table.rows + bottom
    if has("padded", 0.4, bool(traits & {"titles", "footnote"}) and sep != ", " and quoting != "all"):
        lines = [row + [""] * (width - len(row)) for row in lines]
    if has("empty rows", 0.05, width > 1 and quoting != "all" and sep != ", "):
        lines += [[""] * width] * 3
    end = sep * has("separator at the end", 0.05, width > 1 and sep != ", " and quoting != "whole lines")
    line_end = rng.choice(["\n", "\r\n"])
    table.text = "".join((write_line(row, sep, quoting) + end if row else "") + line_end for row in lines)
    if not bottom and rng.random() < 0.1:
        table.text = table.text.removesuffix(line_end)
    table.traits = tuple(sorted(traits))
    return table
