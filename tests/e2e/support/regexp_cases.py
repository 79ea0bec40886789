"""Calls and their results, which one test asks of landfs and another of Spark."""

TEXTS = ["ab-12, é-345", "", "none"]
CALLS = {
    r"regexp_extract(v, '(\\w+)-(\\d+)')": ["ab", "", ""],
    r"regexp_extract(v, '([a-z]+)-(\\d+)', 2)": ["12", "", ""],
    r"regexp_extract(v, '\\d{3}', 0)": ["345", "", ""],
    r"regexp_extract(v, '(x)?(n)', 1)": ["", "", ""],
    r"regexp_extract(v, NULL, 0)": [None] * 3,
    r"regexp_replace(v, '\\d', '#')": ["ab-##, é-###", "", "none"],
    r"regexp_replace(v, '(.)-(?<n>\\d+)', '${n}:$1\\$$10')": ["a12:b$b0, 345:é$é0", "", "none"],
    r"regexp_replace(v, 'n*', '_')": ["_a_b_-_1_2_,_ _é_-_3_4_5_", "_", "__o__e_"],
    r"regexp_replace(v, '\\w', '', 3)": ["ab-, é-", "", "no"],
    r"regexp_replace(v, '$', '!', 5)": ["ab-12, é-345!", "", "none"],
    r"regexp_replace(v, '-', '\\\\')": ["ab\\12, é\\345", "", "none"],
}
