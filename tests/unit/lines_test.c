#include "tests/support/read_cases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void reads_text(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "a\r\n\nb,\"\rc",
         .expected = "value=\"a\"\nvalue=\"\"\nvalue=\"b,\\\"\"\nvalue=\"c\"\n",
         .settings = "format=text"},
        {.text = "a\n|b|", .expected = "value=\"a\\n\"\nvalue=\"b\"\n", .settings = "format=text & lineSep=|"},
        {.text = "a\nb\n", .expected = "value=\"a\\nb\\n\"\n", .settings = "wholeText=true"},
        {.text = "caf\351\n", .expected = "value=\"café\"\n", .settings = "encoding=latin1"},
        {.text = "a\ncaf\351\n", .expected = "failed: line 2: byte 0xe9"},
        {.text = "a\nb", .expected = "value=\"a\"\n", .growing = true},
        {.text = "\nb\n", .expected = "value=\"b\"\n", .loaded = "a"},
        {.text = "\nb\n", .expected = "value=\"b\"\n", .loaded = "a\r"},
        {.text = "\nb\n", .expected = "value=\"\"\nvalue=\"b\"\n", .loaded = "a\n"},
        {.text = "a\nbcdef\n", .expected = "failed: line 2: the record is longer", .settings = "maxRecordSize=4"},
        {WITH_NUL("\376\377\000\351\000\n"), .expected = "value=\"é\"\n"},
        {WITH_NUL("\377\376\000\000\351\000\000\000\n\000\000\000"), .expected = "value=\"é\"\n"},
        {.text = "\357\273\277é\n", .expected = "value=\"é\"\n", .settings = "encoding=windows-1252"},
        {WITH_NUL("\377\376a\000\n\000b"), .expected = "incomplete: line 2: the file ends inside a UTF-16LE character"},
        {.text = "a\n\201\n",
         .expected = "failed: line 2: byte 0x81 is not windows-1252",
         .settings = "encoding=windows-1252"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.log"), 0);
}

static void takes_encodings_as_java_and_python_name_them(void **state G_GNUC_UNUSED) {
    static const char E_ACUTE[] = "value=\"é\"\n", EURO[] = "value=\"€\"\n", SUN[] = "value=\"日\"\n";
    static const struct read_case cases[] = {
        {.text = "\351", .expected = E_ACUTE, .settings = "encoding=latin-1"},
        {.text = "\351", .expected = E_ACUTE, .settings = "encoding=ISO8859_1"},
        {.text = "\244", .expected = EURO, .settings = "encoding=iso_8859_15"},
        {.text = "\200", .expected = EURO, .settings = "encoding=Windows 1252"},
        {.text = "\237", .expected = EURO, .settings = "encoding=IBM01140"},
        {.text = "\216", .expected = E_ACUTE, .settings = "encoding=x-MacRoman"},
        {.text = "é", .expected = E_ACUTE, .settings = "encoding=utf-8-sig"},
        {.text = "\351a", .expected = "failed: is not UTF-8", .settings = "encoding=utf_8"},
        {WITH_NUL("\351\000"), .expected = E_ACUTE, .settings = "encoding=utf-16-le"},
        {WITH_NUL("\000\351"), .expected = E_ACUTE, .settings = "encoding=UnicodeBigUnmarked"},
        {.text = "\306\374", .expected = SUN, .settings = "encoding=EUC_JP"},
        {.text = "\244\351", .expected = SUN, .settings = "encoding=MS950"},
        {.text = "\361\322\305\325\304\361",
         .expected = "",
         .settings = "columns=n:1-2:zoned & recordLength=6 & encoding=ibm-037 & trailer=1KEND"},
        {.text = "\361\322",
         .expected = "n=-12\n",
         .settings = "columns=n:1-2:zoned & recordLength=2 & encoding=Cp277"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.log"), 0);
}

static void chooses_the_format(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "a,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .path = "d.x/A.CSV.20270102"},
        {.text = "a,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .path = "a.log-20270102"},
        {.text = "a|b\n1|2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "a,b\n", .expected = "", .known = "a,b"},
        {.text = "1|x|2\n3|y|4\n", .expected = "_c0=\"1\" _c1=\"x\" _c2=\"2\"\n_c0=\"3\" _c1=\"y\" _c2=\"4\"\n"},
        {.text = "{\"a\":\"1\",\"b\":\"2\"}\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "[ {\"a\":\"1\",\"b\":\"2\"}]", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "[12:00] up\n", .expected = "value=\"[12:00] up\"\n"},
        {.text = "Well, hello\nYes, you\n", .expected = "value=\"Well, hello\"\nvalue=\"Yes, you\"\n"},
        {.text = "10:00:00,123 up\n10:00:01,456 down\n",
         .expected = "value=\"10:00:00,123 up\"\nvalue=\"10:00:01,456 down\"\n",
         .path = "a.log"},
        {.text = "a,b\n1,2\n", .expected = "value=\"a,b\"\nvalue=\"1,2\"\n", .known = "value"},
        {.text = "ORCID,b\n1,2\n", .expected = "ORCID=\"1\" b=\"2\"\n"},
        {.text = "a,b\n1,2\n", .expected = "ignored: set `format`", .path = "sedAbC123"},
        {.text = "a,b\n1,2\n", .expected = "ignored: set `format`", .path = "a.csv.Ab12Cd34"},
        {.text = "a,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .path = "a.out", .settings = "format=csv"},
        {.text = "", .expected = "", .path = "a.parquet"},
        {.text = "", .expected = "", .path = "a.zip"},
        {.text = "<i><a>1</a></i><i><a>2</a></i>", .expected = "", .path = "a.xml", .growing = true},
        {.text = "<r><i><a>1</a></i><i>", .expected = "", .path = "a.xml", .growing = true},
        {.text = "PK\3\4", .expected = "", .path = "a.zip", .growing = true},
        {.text = "a,b\n1,2\n3,4\n", .expected = "failed: its name says gzip", .path = "a.csv.gz"},
        {.text = "a,b\n1,2\n", .expected = "failed: its name says zip", .path = "a.zip"},
        {.text = "\320\317\021\340\241\261", .expected = "incomplete: send the whole file", .path = "a.xls"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.txt"), 0);
}

static void reads_fixed_lines(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "1  Ann\n2\n3  Cy\n4\n5  Émile\n",
         .expected = "id=\"1\" name=\"Ann\"\nid=\"2\"\nid=\"3\" name=\"Cy\"\nid=\"4\"\nid=\"5\" name=\"Émile\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8"},
        {.text = "1  \n2  \n", .expected = "id=\"1\"\nid=\"2\"\n", .settings = "format=fixed & columns=id:1-3, n:4-8"},
        {.text = "1  Ann\n2é\n3  Cy\n",
         .expected = "id=\"1\" name=\"Ann\"\nid=\"2é\"corrupt:2é\nid=\"3\" name=\"Cy\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8"},
        {.text = "  1Ann  \r\n\n002Zoë\n3\n4  Émile\n",
         .expected = "id=\"1\" name=\"Ann\"\nid=\"002\" name=\"Zoë\"\nid=\"3\"corrupt:3\nid=\"4\" name=\"Émile\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8"},
        {.text = "1  Ann  x\n",
         .expected = "id=\"1\" name=\"Ann\" rescued:\"_c2\":\"x\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8"},
        {.text = "title\nID NAME\n*x\n1  NA\n",
         .expected = "id=\"1\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & skipRows=1 & header=true & comment=* & nullValue=NA"},
        {.text = "1  Ann  \n2  B",
         .expected = "incomplete: line 2: the last line has 4 of 8",
         .settings = "format=fixed & columns=id:1-3, name:4-8"},
        {.text = "2  B",
         .expected = "id=\"2\" name=\"B\"corrupt:2  B\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8",
         .as_is = true},
        {.text = "\361@@\301\225\225\025\362@@\302\226\202\025",
         .expected = "id=\"1\" name=\"Ann\"\nid=\"2\" name=\"Bob\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & encoding=IBM037"},
        {.text = "00123\n-  45\n 678-\n  1.5\n     \n",
         .expected = "n=1.23\nn=-0.45\nn=-6.78\nn=1.50\n",
         .settings = "format=fixed & columns=n:1-5:decimal(2)"},
        {.text = "1.234\n12x45\n123\n9999.\n0012}\n",
         .expected = " rescued:\"n\":\"1.234\"\n rescued:\"n\":\"12x45\"\n rescued:\"n\":\"123\"\n "
                     "rescued:\"n\":\"9999.\"\n rescued:\"n\":\"0012}\"\n",
         .settings = "format=fixed & columns=n:1-5:decimal(2)"},
        {.text = "0012{\n0012R\nJ0012\n0012q\n",
         .expected = "n=12.0\nn=-12.9\nn=-1001.2\nn=-12.1\n",
         .settings = "format=fixed & columns=n:1-5:zoned(1)"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.dat"), 0);
}

static void reads_fixed_records(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {WITH_NUL("1  Ann  2  Bob\000\000\r\n"), .expected = "id=\"1\" name=\"Ann\"\nid=\"2\" name=\"Bob\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & recordLength=8"},
        {.text = "1  Zoë ",
         .expected = "id=\"1\" name=\"Zoë\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & recordLength=8"},
        {.text = "1  \223\372\226{ ",
         .expected = "id=\"1\" name=\"日本\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & recordLength=8 & encoding=SHIFT_JIS"},
        {.text = "1  Ann  2  B",
         .expected = "incomplete: record 2: the file ends after 4 of 8",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & recordLength=8"},
        {.text = "ab\ncd\n",
         .expected = "failed: a line end follows the first record",
         .settings = "format=fixed & columns=id:1-2 & recordLength=2"},
        {.text = "ab\ncd\n",
         .expected = "id=\"ab\"\nid=\"cd\"\n",
         .settings = "format=fixed & columns=id:1-2 & recordLength=3"},
        {.text = "1  \351    ",
         .expected = "failed: record 1: name is not text in UTF-8",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & recordLength=8"},
        {.text = "2  Bob  ",
         .expected = "id=\"2\" name=\"Bob\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & recordLength=8",
         .loaded = "1  Ann  "},
        {.text = "\361@@\301\225\225@@\305\325\304\360\360\360\360\361",
         .expected = "id=\"1\" name=\"Ann\"\n",
         .settings = "format=fixed & columns=id:1-3, name:4-8 & recordLength=8 & encoding=IBM037 & trailer=END(\\d+)"},
        {WITH_NUL("\301\300\001#M\361\362\300\377\376@@@@@@@@\001\n@@\0224V\361[\361\000\000"),
         .expected = "b=-2 p=-12.34 t=\"Aä\" z=1.20\nb=266\nb=0 rescued:\"p\":\"0x123456\",\"z\":\"0xF15BF1\"\n",
         .settings = "format=fixed & recordLength=10 & encoding=IBM273 & columns=t:1-2, p:3-5:packed(2), "
                     "z:6-8:zoned(2), b:9-10:binary"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.dat"), 0);
}

static void refuses_settings_that_cannot_work(void **state G_GNUC_UNUSED) {
    static const char *const cases[][2] = {
        {"format=fixed", "needs `columns`"},
        {"columns=id:0-3", "counting from 1"},
        {"columns=id", "NAME:FIRST-LAST"},
        {"columns=id:1-3:float", "schemaHints"},
        {"columns=id:1-3:packed(2)", "need recordLength"},
        {"columns=id:1-9 & recordLength=8", "recordLength is 8"},
        {"columns=id:1-30:packed & recordLength=30", "38 digits"},
        {"encoding=klingon", "iconv -l"},
        {"encoding=latin1//IGNORE", "not known"},
        {"trailer=(", "regular expression"},
        {"sep=", "sep is empty"},
        {"sep=\"", "must differ"},
        {"quote=ab", "one ASCII character"},
        {"dataAddress=a!F9:B2", "not a range"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Options) options = options_from(cases[i][0]);
        struct reader *reader;
        struct error err;
        assert_int_equal(reader_new(options, &reader, &err), ERR_SETTING);
        if (!strstr(err.message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], err.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_text),          cmocka_unit_test(takes_encodings_as_java_and_python_name_them),
        cmocka_unit_test(chooses_the_format),  cmocka_unit_test(reads_fixed_lines),
        cmocka_unit_test(reads_fixed_records), cmocka_unit_test(refuses_settings_that_cannot_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
