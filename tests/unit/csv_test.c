#include "tests/support/read_cases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void reads_quotes_and_line_ends(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "a,b\n1,2", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "a,b\r1,2\r", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "\r\n\r\na,b\r\r\n1,2\r\r\n \t\n\032", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "a,b\n", .expected = ""},
        {.text = "\n\n", .expected = ""},
        {.text = "\357\273\277", .expected = ""},
        {.text = "a,b\n\"x,\"\"y\"\"\r\n\",\"\"\n,\n", .expected = "a=\"x,\\\"y\\\"\\r\\n\" b=\"\"\n"},
        {.text = "a,b\n5\" disk,\"x\" \n\"\"\"\",2\n", .expected = "a=\"5\\\" disk\" b=\"x\"\na=\"\\\"\" b=\"2\"\n"},
        {.text = "a\n1\n\"\"\n \n", .expected = "a=\"1\"\na=\"\"\na=\" \"\n"},
        {.text = "a,b\n\"x\\\"y\",2\n", .expected = "a=\"x\\\"y\" b=\"2\"\n"},
        {.text = "a,b\n\"x\\\"y\",2\n", .expected = "a=\"x\\\"y\" b=\"2\"\n", .known = "a,b"},
        {.text = "a,b\n\"C:\\\",2\n", .expected = "a=\"C:\\\\\" b=\"2\"\n"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void keeps_ragged_and_broken_rows(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "a,b\n1,2\n3,4,5\n6\n7,8,,\n",
         .expected = "a=\"1\" b=\"2\"\na=\"3\" b=\"4\" rescued:\"_c2\":\"5\"\na=\"6\"corrupt:6\na=\"7\" b=\"8\" "
                     "rescued:\"_c3\":\"\"\n"},
        {.text = "a,b,\n1,2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "a,b\n1,2,\n3,4,\n", .expected = "a=\"1\" b=\"2\"\na=\"3\" b=\"4\"\n"},
        {WITH_NUL("id,v\r\n1,a\r\n2\000,\000b\000c\000\r\000\n\000"),
         .expected = "failed: line 3: the encoding changes"},
        {.text = "a,b\n1,2\n3,4,5\n",
         .expected = "a=\"1\" b=\"2\"\na=\"3\" b=\"4\" rescued:\"_c2\":\"5\"corrupt:3,4,5\n",
         .settings = "mode=FAILFAST"},
        {.text = "a,b\n\"Al\" Ya,2\n", .expected = "a=\"\\\"Al\\\" Ya\" b=\"2\"corrupt:\"Al\" Ya,2\n"},
        {.text = "a,b\n1,\"x\n2,y\n3,\"z\"\n", .expected = "corrupt:1,\"x\na=\"2\" b=\"y\"\na=\"3\" b=\"z\"\n"},
        {.text = "a,b\n1,2\n3", .expected = "incomplete: line 3: the last row is short and has no line end: \"3\""},
        {.text = "a,b\n1,2\n3,\"x\ny", .expected = "incomplete: line 3: the file ends inside a quoted field"},
        {.text = "\"a,b", .expected = "incomplete: first row"},
        {.text = "a,b\n1,\303", .expected = "incomplete: inside a UTF-8 character"},
        {.text = "a,b\n1,2\n3", .expected = "a=\"1\" b=\"2\"\na=\"3\"corrupt:3\n", .as_is = true},
        {.text = "a,b\n1,2\n3,\"x", .expected = "a=\"1\" b=\"2\"\ncorrupt:3,\"x\n", .as_is = true},
        {.text = "a,b\r\n1,2\r\n3,caf\351\r\n",
         .expected = "failed: line 3: byte 0xe9 in \"3,caf\\xe9\" is not UTF-8; set `encoding`"},
        {WITH_NUL("a\000,\000b\000\n\0001\000,\0002\000\n\000"), .expected = "failed: `encoding`"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void follows_the_options(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "a||b\n1|||2\n", .expected = "a=\"1\" b=\"|2\"\n", .settings = "sep=||"},
        {.text = "a\tb\n1\t2\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "delimiter=\\t"},
        {.text = "a\001b\n1\0012\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "sep=\\u0001"},
        {.text = "a b\n1 2\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "sep=\\u0020"},
        {.text = "aþb\n1þ2\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "sep=þ"},
        {.text = "a,b\n'1,''',\"2\n", .expected = "a=\"1,'\" b=\"\\\"2\"\n", .settings = "quote='"},
        {.text = "a,b\n\"1,2\"\n", .expected = "a=\"\\\"1\" b=\"2\\\"\"\n", .settings = "quote="},
        {.text = "a,b\n\"1\\\"\\\\\",\\n\n", .expected = "a=\"1\\\"\\\\\" b=\"\\\\n\"\n", .settings = "escape=\\"},
        {.text = "a,b\n\"1^|\",\"|\"\"\n",
         .expected = "a=\"1|\" b=\"\\\"\"\n",
         .settings = "escape=| & charToEscapeQuoteEscaping=^"},
        {.text = "#x,\"\na,b\n#3,\"\n1,2\n#\"\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "comment=#"},
        {.text = "x\n\n\"y\na,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "skipRows=3"},
        {.text = "x\n", .expected = "", .settings = "skipRows=3"},
        {.text = "a,b\n", .expected = "_c0=\"a\" _c1=\"b\"\n", .settings = "header=false"},
        {.text = "1,2\n3,4\n", .expected = "1=\"3\" 2=\"4\"\n", .settings = "header=true"},
        {.text = "a,b\nNA,\"NA\"\nNAN,\n", .expected = "\na=\"NAN\"\n", .settings = "nullValue=NA"},
        {.text = "a,b\n\"\",2\n", .expected = "b=\"2\"\n", .settings = "nullValue="},
        {.text = "a,b\n\"\",\n", .expected = "a=\"-\"\n", .settings = "emptyValue=-"},
        {.text = "a, b\n 1 , \"x, y\"\n  ,2\n",
         .expected = "a=\"1 \" b=\"x, y\"\nb=\"2\"\n",
         .settings = "ignoreLeadingWhiteSpace=true"},
        {.text = "a,b\n 1 ,\"2 \"\n", .expected = "a=\" 1\" b=\"2 \"\n", .settings = "ignoreTrailingWhiteSpace=true"},
        {.text = "a,b~1,x\ny~", .expected = "a=\"1\" b=\"x\\ny\"\n", .settings = "lineSep=~"},
        {.text = "a,b\r\n1,x\ny\r\n2,z\r\r\n",
         .expected = "a=\"1\" b=\"x\\ny\"\na=\"2\" b=\"z\\r\"\n",
         .settings = "lineSep=\\r\\n"},
        {.text = "a,b<>1,2<><>", .expected = "a=\"1\" b=\"2\"\n", .settings = "lineSep=<>"},
        {.text = "a,b\n1,2\n3,\"x\n1,2\n",
         .expected = "a=\"1\" b=\"2\"\ncorrupt:3,\"x\na=\"1\" b=\"2\"\n",
         .settings = "multiLine=false"},
        {.text = "x,y\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "enforceSchema=true", .known = "a,b"},
        {.text = "a,b\n1,ééé\n", .expected = "a=\"1\" b=\"ééé\"\n", .settings = "maxCharsPerColumn=3"},
        {.text = "a,b\n1,éééé\n",
         .expected = "failed: line 2: a field has more than 3",
         .settings = "maxCharsPerColumn=3"},
        {.text = "a,b,c\n1,2,3\n", .expected = "failed: maxColumns", .settings = "maxColumns=2"},
        {.text = "a,b\n1,2\n1,2,3\n",
         .expected = "failed: line 3: the row has more than 2",
         .settings = "maxColumns=2"},
        {.text = "a,b\n1,2\n123456789,2\n1,2\n",
         .expected = "failed: line 3: the record is longer than 10",
         .settings = "maxRecordSize=10"},
        {.text = "a,b\n\"x,y\"z\n",
         .expected = "a=\"\\\"x\" b=\"y\\\"z\"\n",
         .settings = "unescapedQuoteHandling=BACK_TO_DELIMITER"},
        {.text = "a,b\n\"x\"y,z\",2\n",
         .expected = "a=\"x\\\"y,z\" b=\"2\"\n",
         .settings = "unescapedQuoteHandling=STOP_AT_CLOSING_QUOTE"},
        {.text = "a,b\n\"x\"y,2\n", .expected = "b=\"2\"\n", .settings = "unescapedQuoteHandling=SKIP_VALUE"},
        {.text = "a,b\n\"x\"y,2\n",
         .expected = "failed: line 2: a quoted field holds a stray quote",
         .settings = "unescapedQuoteHandling=RAISE_ERROR"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void detects_the_separator(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "net;tax\n10,5;2,1\n", .expected = "net=\"10,5\" tax=\"2,1\"\n"},
        {.text = "sep=;\r\nnet;tax\r\n10,5;2,1\r\n", .expected = "net=\"10,5\" tax=\"2,1\"\n"},
        {.text = "\"sep=^\"\na^b\n1^2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "10,5;2,1\n3,5;4,5\n", .expected = "_c0=\"10,5\" _c1=\"2,1\"\n_c0=\"3,5\" _c1=\"4,5\"\n"},
        {.text = "a\tb\nx,y,z\t2\n", .expected = "a=\"x,y,z\" b=\"2\"\n"},
        {.text = "a, b\n1, \"x, y\"\n", .expected = "a=\"1\" b=\"x, y\"\n"},
        {.text = "a, b\n1, 2\n", .expected = "a=\"1\" b=\"2\"\n", .known = "a,b"},
        {.text = "a,b\n1, 2\n", .expected = "a=\"1\" b=\" 2\"\n"},
        {.text = "a,b\n'x',1\n'y',2\n'z',3\n",
         .expected = "a=\"x\" b=\"1\"\na=\"y\" b=\"2\"\na=\"z\" b=\"3\"\n",
         .known = "a,b"},
        {.text = "Smith, Jo\n",
         .expected = "name=\"Smith, Jo\"\n",
         .path = "a.tsv",
         .known = "name",
         .loaded = "name\nAnn\n"},
        {.text = "a^b\n1^2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "a;b\n1;2\n", .expected = "failed: another character does; set `sep=;`", .settings = "sep=,"},
        {.text = "a:b\n1:2\n", .expected = "a:b=\"1:2\"\n", .known = "a:b"},
        {.text = "a|b\n1|2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "a,b\n1,x;y;z\n2,p;q;r\n", .expected = "a=\"1\" b=\"x;y;z\"\na=\"2\" b=\"p;q;r\"\n"},
        {.text = "\"a;x\",b\n\"1;2\",3\n", .expected = "a;x=\"1;2\" b=\"3\"\n"},
        {.text = "Name;City, Country\nAnn;Oslo, Norway\n", .expected = "City, Country=\"Oslo, Norway\" Name=\"Ann\"\n"},
        {.text = "a;b;c\n1,5;2,5;3,5\n1,5;2,5;3,5\n1,5\n",
         .expected = "a=\"1,5\" b=\"2,5\" c=\"3,5\"\na=\"1,5\" b=\"2,5\" c=\"3,5\"\na=\"1,5\"corrupt:1,5\n"},
        {.text = "note\nx;y\nz\nw\n", .expected = "note=\"x;y\"\nnote=\"z\"\nnote=\"w\"\n"},
        {.text = "name\nSmith, Jo\n", .expected = "name=\"Smith, Jo\"\n", .path = "a.tsv", .known = "name"},
        {.text = "a,b;c\nx,y;z\n", .expected = "failed: set `sep=,`, or `sep=;`"},
        {.text = "a,b;c\nx,y;z\n", .expected = "a,b=\"x,y\" c=\"z\"\n", .known = "c,A B"},
        {.text = "tags\na|b\nc|d\n", .expected = "tags=\"a|b\"\ntags=\"c|d\"\n"},
        {.text = "tags\noak|tea|box\nlamp|pump|tea\n", .expected = "tags=\"oak|tea|box\"\ntags=\"lamp|pump|tea\"\n"},
        {.text = "Export\nwho;city;land\nAnn;Oslo;Norway\nBo;Rome;Italy\n",
         .expected = "city=\"Oslo\" land=\"Norway\" who=\"Ann\"\ncity=\"Rome\" land=\"Italy\" who=\"Bo\"\n"},
        {.text = "note\nx y; z;\n\"a, b\"\n", .expected = "note=\"x y; z;\"\nnote=\"a, b\"\n"},
        {.text = "Lee\\, Ann,1\nIto\\, Bo,2\n", .expected = "_c0=\"Lee, Ann\" _c1=\"1\"\n_c0=\"Ito, Bo\" _c1=\"2\"\n"},
        {.text = "amount\n10,5\n2,1\n", .expected = "amount=\"10,5\"\namount=\"2,1\"\n"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void never_takes_a_spaced_table_for_one_column(void **state G_GNUC_UNUSED) {
    static const char ROWS[] = "id=\"1\" name=\"A B\" qty=\"5\"\nid=\"2\" name=\"C\" qty=\"6\"\n";
    static const char SPACES[] = "failed: `sep=\\u0020`", TABLE[] = "id name qty\n1 \"A B\" 5\n2 C 6\n";
    static const struct read_case cases[] = {
        {.text = TABLE, .expected = ROWS},
        {.text = TABLE, .expected = ROWS, .path = "a.txt"},
        {.text = "id qty\n1 5\n", .expected = "id qty=\"1 5\"\n"},
        {.text = "  id   qty\n   1    50\n", .expected = "id=\"1\" qty=\"50\"\n"},
        {.text = "  id   qty\n   1    50\n", .expected = "id=\"1\" qty=\"50\"\n", .known = "id,qty"},
        {.text = "Stock\n\nid name qty\n1 A 5\n2 C 6\n", .expected = SPACES},
        {.text = "id qty n\n   \n1 5 7\n2 6 8\n3 7 9\n",
         .expected = "id=\"1\" n=\"7\" qty=\"5\"\nid=\"2\" n=\"8\" qty=\"6\"\nid=\"3\" n=\"9\" qty=\"7\"\n"},
        {.text = " a  b\n 1  \"x y\" \n", .expected = "a=\"1\" b=\"x y\"\n", .settings = "sep=\\s+"},
        {.text = "name city land\nAnn Oslo NO\nBob Rome IT\n", .expected = SPACES},
        {.text = "1^2\n3^4\n", .expected = "_c0=\"1\" _c1=\"2\"\n_c0=\"3\" _c1=\"4\"\n"},
        {.text = "qty id\n5 \"1 a\"\n", .expected = "id=\"1 a\" qty=\"5\"\n", .known = "id,qty"},
        {.text = "id qty\n1 5\n", .expected = "id=\"1\" qty=\"5\"\n", .known = "id,qty", .path = "a.dat"},
        {.text = "id qty\n1 5\n", .expected = "id qty=\"1 5\"\n", .settings = "sep=,"},
        {.text = "Unit price\n5 EUR\n", .expected = "Unit price=\"5 EUR\"\n", .known = "Unit price"},
        {.text = "full name\nAnn Lee\nBo Ek\n", .expected = "full name=\"Ann Lee\"\nfull name=\"Bo Ek\"\n"},
        {.text = "n\nA B C\nD E F\nG H I\n", .expected = "n=\"A B C\"\nn=\"D E F\"\nn=\"G H I\"\n"},
        {.text = "seen at\n2024-05-01 10:00\n", .expected = "seen at=\"2024-05-01 10:00\"\n"},
        {.text = "10:00\n11:30\n", .expected = "_c0=\"10:00\"\n_c0=\"11:30\"\n"},
        {.text = "a b c\n1 2 3\n4 5 6\n",
         .expected = "value=\"a b c\"\nvalue=\"1 2 3\"\nvalue=\"4 5 6\"\n",
         .path = "a.log"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void detects_titles(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "Stock report\nRun:,2024-05-01\n\na,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "Stock report,\n,\na,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "Report, May 2024\na;b\n1;2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "Generated,2024-05-01\n\na,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "# by x, y\na,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n"},
        {.text = "Report\n\na,b\n", .expected = ""},
        {.text = "Report\n\na\n1\n", .expected = "failed: skipRows"},
        {.text = "Account,Frank\nBalance,66\n\na,b,c\n1,x,2\n", .expected = "a=\"1\" b=\"x\" c=\"2\"\n"},
        {.text = "Exported by,Ann\na,b,c\n1,x,2\n", .expected = "a=\"1\" b=\"x\" c=\"2\"\n"},
        {.text = "Staff list\nname,city\nAnn,Oslo\n", .expected = "city=\"Oslo\" name=\"Ann\"\n"},
        {.text = "Report,Stock\na,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .known = "a,b"},
        {.text = "Report,Stock\n\na,b\n1,2\n", .expected = "failed: could be a title or part of the table"},
        {.text = "Item,Values\na,b\n1,2\n3,4\n",
         .expected = "Item=\"a\" Values=\"b\"\nItem=\"1\" Values=\"2\"\nItem=\"3\" Values=\"4\"\n"},
        {.text = "Stock report\n1,2,3\n4,5,6\n", .expected = "failed: two ways"},
        {.text = ",a\nx,y\nz,w\n", .expected = "=\"x\" a=\"y\"\n=\"z\" a=\"w\"\n"},
        {.text = "a,b,c,d\nx,,,\np,q,r,s\nt,u,v,w\n",
         .expected = "a=\"x\"\na=\"p\" b=\"q\" c=\"r\" d=\"s\"\na=\"t\" b=\"u\" c=\"v\" d=\"w\"\n"},
        {.text = "a,b\nx,y\np,q,r,s,t\n",
         .expected = "a=\"x\" b=\"y\"\na=\"p\" b=\"q\" rescued:\"_c2\":\"r\",\"_c3\":\"s\",\"_c4\":\"t\"\n"},
        {.text = "a,b\n\nx,NA\n\ny,3\n", .expected = "a=\"x\" b=\"NA\"\na=\"y\" b=\"3\"\n"},
        {.text = "a,b\n\nx,y\np,q\n", .expected = "a=\"x\" b=\"y\"\na=\"p\" b=\"q\"\n"},
        {.text = "a,b\n1,2\n\nx,y,z,w\n3,4,5,6\n", .expected = "failed: skipRows"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void tells_a_header_from_data(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "1,Ann\n2,Bob\n", .expected = "_c0=\"1\" _c1=\"Ann\"\n_c0=\"2\" _c1=\"Bob\"\n"},
        {.text = "Ann,5,NA\nBob,6,7\n",
         .expected = "_c0=\"Ann\" _c1=\"5\" _c2=\"NA\"\n_c0=\"Bob\" _c1=\"6\" _c2=\"7\"\n"},
        {.text = "a@x.org,Ann\n", .expected = "_c0=\"a@x.org\" _c1=\"Ann\"\n"},
        {.text = "land,2019,2020\nNO,5.1,5.2\n", .expected = "2019=\"5.1\" 2020=\"5.2\" land=\"NO\"\n"},
        {.text = "Ann,5,unknown\nBob,6,7\n",
         .expected = "_c0=\"Ann\" _c1=\"5\" _c2=\"unknown\"\n_c0=\"Bob\" _c1=\"6\" _c2=\"7\"\n"},
        {.text = "x,y\n1,2\n",
         .expected = "failed: has none of the columns of the table's earlier files",
         .known = "a,b"},
        {.text = "1,2\n", .expected = "failed: header=false", .known = "a,b"},
        {.text = "1,2\n", .expected = "failed: header=false", .known = "a,b", .settings = "header=true"},
        {.text = "1,2\n", .expected = "a=\"1\" b=\"2\"\n", .known = "a,b", .settings = "header=false"},
        {.text = "x,y\n1,2\n",
         .expected = "failed: has none of the columns",
         .known = "a,b",
         .settings = "header=true"},
        {.text = " B ,x\n1,2\n", .expected = " B =\"1\" x=\"2\"\n", .known = "a,b"},
        {.text = "x,y\n", .expected = "_c0=\"x\" _c1=\"y\"\n", .known = "_c0,_c1"},
        {.text = "x\n1\n", .expected = "x=\"1\"\n", .known = "a", .settings = "schemaHints=a INT"},
        {.text = "1;2\n", .expected = "a=\"1\" b=\"2\"\n", .remembered = ";\na;b", .known = "a,b,c"},
        {.text = "x,y\n", .expected = "a=\"x\" b=\"y\"\n", .remembered = ",\na,b", .known = "a,b"},
        {.text = "1,5;2\n", .expected = "a=\"1,5\" b=\"2\"\n", .remembered = ";\na;b"},
        {.text = "b,a\n2,1\n", .expected = "a=\"1\" b=\"2\"\n", .remembered = ",\na,b"},
        {.text = "x,y\n1,2\n", .expected = "failed: header=false", .remembered = ",\na,b", .known = "a,b"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void adds_no_columns_for_a_headerless_file_of_another_width(void **state G_GNUC_UNUSED) {
    static const char WIDTH[] = "failed: has 3 fields where the table has 2 columns; set header=false";
    static const char DOUBT[] = "failed: header=false";
    static const struct read_case cases[] = {
        {.text = "1,x,2\n", .expected = WIDTH, .known = "a,b"},
        {.text = "Ann,Oslo,Norway\nBob,Rome,Italy\n", .expected = DOUBT, .known = "a,b"},
        {.text = "Ann,Oslo,Norway\n", .expected = DOUBT, .known = "_c0,_c1"},
        {.text = "1,x,2\n", .expected = "_c0=\"1\" _c1=\"x\" _c2=\"2\"\n", .known = "_c0,_c1"},
        {.text = "1,x,2\n",
         .expected = "_c2=\"2\" a=\"1\" b=\"x\"\n",
         .known = "a,b",
         .settings = "header=false & enforceSchema=true"},
        {.text = "name,city\nAnn,Oslo\n", .expected = "failed: has none of the columns", .known = "a,b,c"},
        {.text = "Name,City\nAnn,Oslo\n", .expected = "City=\"Oslo\" Name=\"Ann\"\n", .known = "name,b,c"},
        {.text = "x,y\n1,2\n", .expected = "failed: has none of the columns", .known = "a,b,c"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void doubts_words_that_go_with_the_values_below(void **state G_GNUC_UNUSED) {
    static const char DOUBT[] = "failed: could be a header or data";
    static const struct read_case cases[] = {
        {.text = "A001,Ann\nA17,Bob\n", .expected = "_c0=\"A001\" _c1=\"Ann\"\n_c0=\"A17\" _c1=\"Bob\"\n"},
        {.text = "EUR,Ann\nUSD,Bob\nEUR,Cy\n", .expected = DOUBT},
        {.text = "Ann,SKU-1042\nBob,REF-77\n", .expected = DOUBT},
        {.text = "Ann,12 Elm Street\nBob,7 Broadway\n", .expected = DOUBT},
        {.text = "Ann,\"May 5, 2024\"\nBob,\"June 12, 2023\"\n", .expected = DOUBT},
        {.text = "NO,Norway\nSE,Sweden\nFI,Finland\nDK,Denmark\nIS,Iceland\n", .expected = DOUBT},
        {.text = "Ann,b\nc,d\ne,f\ng,h\ni,j\nk,l\nm,n\no,p\nq,r\ns,t\nu,v\nw,x\ny,z\nb,a\nd,c\nf,e\nh,g\nj,i\nl,k\nn,"
                 "m\nAnn,o\n",
         .expected = DOUBT},
        {.text = "fa3bc0de91aabbcc,Ann\n", .expected = "_c0=\"fa3bc0de91aabbcc\" _c1=\"Ann\"\n"},
        {.text = "col1,col2\nval1,val2\n", .expected = "col1=\"val1\" col2=\"val2\"\n"},
        {.text = "ID,land\nSE,A\nFI,\nDK,\nIS,\n",
         .expected = "ID=\"SE\" land=\"A\"\nID=\"FI\"\nID=\"DK\"\nID=\"IS\"\n"},
        {.text = "Ann,N/A\nBob,3\n", .expected = DOUBT},
        {.text = "Ann,\nBob,3\n", .expected = DOUBT},
        {.text = "land,2020\nNO,1.5\n", .expected = DOUBT},
        {.text = "key,v\nkey,x\n", .expected = "key=\"key\" v=\"x\"\n", .settings = "header=true"},
        {.text = "key,v\nkey,x\n", .expected = "key=\"key\" v=\"x\"\n", .known = "key,v"},
        {.text = "key,v\nkey,1\n", .expected = "key=\"key\" v=\"1\"\n"},
        {.text = ",0,1\n0,5,6\n", .expected = "0=\"5\" 1=\"6\" =\"0\"\n"},
        {.text = "# by x, y\n# at noon\na,b\n1,x\n# mid\n", .expected = "a=\"1\" b=\"x\"\ncorrupt:# mid\n"},
        {.text = "Staff, May\n\nname,city\nAl,Oslo\nBo,Rome\n",
         .expected = "city=\"Oslo\" name=\"Al\"\ncity=\"Rome\" name=\"Bo\"\n"},
        {.text = "<!DOCTYPE html>\n<p>Error 502\n", .expected = "failed: it starts like a web page", .known = "a,b"},
        {.text = "{\"a\":1,\"b\":2}\n", .expected = "failed: it starts like JSON"},
        {.text = "{\"a\"}\n", .expected = "_c0=\"{\\\"a\\\"}\"\n", .settings = "header=false"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void finds_headers_among_the_records(void **state G_GNUC_UNUSED) {
    static const char SECOND[] = "failed: line 3: this is a second header";
    static const struct read_case cases[] = {
        {.text = "id,v\n2,y\n", .expected = "id=\"2\" v=\"y\"\n", .loaded = "id,v\n1,x\n"},
        {.text = "id,v\n1,x,p\nID,V\n2\n\357\273\277\"id\",v\n3,z,q\n",
         .expected =
             "id=\"1\" v=\"x\" rescued:\"_c2\":\"p\"\nid=\"2\"corrupt:2\nid=\"3\" v=\"z\" rescued:\"_c2\":\"q\"\n"},
        {.text = "name,city\nAl,Oslo\nname,city\n", .expected = "city=\"Oslo\" name=\"Al\"\n"},
        {.text = "v,id\ny,2\n", .expected = SECOND, .loaded = "id,v\n1,x\n"},
        {.text = "id,v\n1,x\nid,v,w\n2,y,z\n", .expected = SECOND, .known = "id,v"},
        {.text = "id,v,w\n1,x,y\nday,id,v,w\n", .expected = SECOND},
        {.text = "id,v\n1,x\nid,id\nv,w\n",
         .expected = "id=\"1\" v=\"x\"\nid=\"id\" v=\"id\"\nid=\"v\" v=\"w\"\n",
         .known = "id,v"},
        {.text = "id,v,n\nv,id,1\n", .expected = "id=\"v\" n=\"1\" v=\"id\"\n"},
        {.text = "a,b\nb,a\n", .expected = "a=\"b\" b=\"a\"\n"},
        {.text = "id,v\nv,id\n", .expected = "id=\"v\" v=\"id\"\n", .settings = "enforceSchema=true"},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void reads_only_what_is_new(void **state G_GNUC_UNUSED) {
    static const struct read_case cases[] = {
        {.text = "1,2\n", .expected = "a=\"1\" b=\"2\"\n", .loaded = "Title here\n\na,b\n7,8\n"},
        {.text = "\r\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .loaded = "a,b\r\n7,8"},
        {.text = "1,2\n", .expected = "a=\"1\" b=\"2\"\n", .loaded = "a,b\n"},
        {.text = "a,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .loaded = "\n"},
        {.text = "x,y\n", .expected = "_c0=\"x\" _c1=\"y\"\n", .loaded = "1,2\n"},
        {.text = "9\n1,2\n", .expected = "failed: line 2: the new bytes continue a record", .loaded = "a,b\n7,8"},
        {.text = "a,b\n1,2\n3,4", .expected = "a=\"1\" b=\"2\"\n", .growing = true},
        {.text = "a,b\n1,2\n3,\"x\n", .expected = "a=\"1\" b=\"2\"\n", .growing = true},
        {.text = "a,b", .expected = "", .growing = true},
        {.text = "a,b\n1,2\nEND,1\r\n\r\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "trailer=END,(\\d+)"},
        {.text = "a,b\n1,2\n3,END,1\n",
         .expected = "incomplete: (3,END,1) does not match `trailer`",
         .settings = "trailer=END,(\\d+)"},
        {.text = "a,b\n1,2\n", .expected = "a=\"1\" b=\"2\"\n", .settings = "trailer=END", .as_is = true},
    };
    assert_int_equal(count_wrong_cases(cases, G_N_ELEMENTS(cases), "a.csv"), 0);
}

static void append_random_text(GRand *random, struct buf *text, const char *const *pieces, int piece_count) {
    for (int left = g_rand_int_range(random, 0, 200); left > 0; left--)
        buf_append_text(text, pieces[g_rand_int_range(random, 0, piece_count)]);
}

/* A separator of two characters turns the scan off, so the same text with one is read by the full parser alone. */
static void scan_agrees_with_the_parser_on_noise(void **state G_GNUC_UNUSED) {
    static const char *const pieces[] = {",",      ",",         "\n", "\r\n", "x",  "yy,z\n", "1,2\n", ",\"a\"\"b\"\n",
                                         "\"q\",", "\"l\nm\",", "é",  " ",    "\"", "\r",     "\\",    "#"};
    static const char *const settings[] = {"quote=\"",
                                           "escape=\\",
                                           "comment=#",
                                           "multiLine=false",
                                           "lineSep=\\r\\n",
                                           "lineSep=\\n",
                                           "quote=",
                                           "ignoreLeadingWhiteSpace=true & ignoreTrailingWhiteSpace=true",
                                           "unescapedQuoteHandling=STOP_AT_CLOSING_QUOTE"};
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    struct read_request how = {.path = "a.csv", .as_is = true};
    struct error err;
    for (size_t s = 0; s < G_N_ELEMENTS(settings); s++) {
        struct options *options[2];
        struct reader *readers[2];
        for (int slow = 0; slow < 2; slow++) {
            g_autofree char *all =
                g_strdup_printf("quote=\" & ignoreLeadingWhiteSpace=false & quotedLines=false & closingRows=keep & "
                                "enforceSchema=true & %s & sep=%s & skipRows=0 & headerRows=1%s",
                                settings[s], slow ? ",~" : ",", s == 1 ? "" : " & escape=\"");
            options[slow] = options_from(all);
            assert_int_equal(reader_new(options[slow], &readers[slow], &err), 0);
        }
        for (int round = 0; round < 300; round++) {
            AUTO_BUF text = {0};
            buf_append_text(&text, s == 5 ? "a,b\n" : "a,b\r\n");
            append_random_text(random, &text, pieces, round % 2 ? 12 : (int)G_N_ELEMENTS(pieces));
            g_autoptr(GString) widened = g_string_new(buf_text(&text));
            g_string_replace(widened, ",", ",~", 0);
            g_autofree char *slow = read_outcome(readers[1], span_of(widened->str), &how, 0);
            g_string_assign(widened, slow);
            g_string_replace(widened, ",~", ",", 0);
            g_autofree char *whole = read_outcome(readers[0], buf_span(&text), &how, 0);
            g_autofree char *in_parts = read_outcome(readers[0], buf_span(&text), &how, 20 + (size_t)round % 50);
            assert_string_equal(whole, widened->str);
            assert_string_equal(in_parts, whole);
        }
        for (int slow = 0; slow < 2; slow++) {
            reader_free(readers[slow]);
            options_free(options[slow]);
        }
    }
}

static void guesses_record_starts(void **state G_GNUC_UNUSED) {
    static const char *const rows[] = {"1,\"one\ntwo, three\n\"\"four\"\"\n\",x\n", "\"1\",\"\",\"a,b\"\r\n",
                                       "1,5\" disk,x\n", "1,2,3\n"};
    g_autoptr(Options) options = options_from(NULL);
    struct reader *reader;
    struct error err;
    assert_int_equal(reader_new(options, &reader, &err), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        AUTO_BUF text = {0};
        AUTO_BUF out = {0};
        buf_append_text(&text, "a,b,c\n");
        for (int row = 0; row < 300; row++)
            buf_append_text(&text, rows[i]);
        size_t wrong = 0;
        assert_int_equal(
            transcribe(reader, buf_span(&text), &(struct read_request){.path = "a.csv"}, 101, &wrong, &out, &err), 0);
        assert_in_range(wrong, 0, 1);
    }
    reader_free(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_quotes_and_line_ends),
        cmocka_unit_test(keeps_ragged_and_broken_rows),
        cmocka_unit_test(follows_the_options),
        cmocka_unit_test(detects_the_separator),
        cmocka_unit_test(never_takes_a_spaced_table_for_one_column),
        cmocka_unit_test(detects_titles),
        cmocka_unit_test(tells_a_header_from_data),
        cmocka_unit_test(adds_no_columns_for_a_headerless_file_of_another_width),
        cmocka_unit_test(doubts_words_that_go_with_the_values_below),
        cmocka_unit_test(finds_headers_among_the_records),
        cmocka_unit_test(reads_only_what_is_new),
        cmocka_unit_test(scan_agrees_with_the_parser_on_noise),
        cmocka_unit_test(guesses_record_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
