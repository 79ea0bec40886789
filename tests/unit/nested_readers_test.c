#include "ingest/simd/simd.h"
#include "tests/support/transcript.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct reader_rig {
    struct options *options;
    struct reader *reader;
    struct buf rows;
    struct error err;
    size_t wrong_guesses;
};

static void rig_free(struct reader_rig *rig) {
    reader_free(rig->reader);
    options_free(rig->options);
    buf_free(&rig->rows);
}

#define AUTO_RIG __attribute__((cleanup(rig_free))) struct reader_rig

static struct reader_rig rig_new(const char *settings) {
    struct reader_rig rig = {0};
    g_auto(GStrv) list = g_strsplit(settings, " ", -1);
    assert_int_equal(options_parse((const char *const *)list, g_strv_length(list), &rig.options, &rig.err), 0);
    assert_int_equal(reader_new(rig.options, &rig.reader, &rig.err), 0);
    return rig;
}

/* The rows, or "cut" or "failed" and the message. */
static const char *read_span(struct reader_rig *rig, struct read_request how, struct span text, size_t part_size) {
    rig->rows.len = 0;
    int rc = transcribe(rig->reader, text, &how, part_size, &rig->wrong_guesses, &rig->rows, &rig->err);
    if (rc < 0) {
        rig->rows.len = 0;
        buf_printf(&rig->rows, "%s %s",
                   rc == ERR_CUT        ? "cut"
                   : rc == ERR_BAD_DATA ? "failed"
                                        : "fault",
                   rig->err.message);
    }
    return buf_text(&rig->rows);
}

struct reader_example {
    const char *settings, *text, *expected;
};

/* Rows must be the same in parts of every size; a refusal need only start as expected. */
static void check_examples(struct read_request how, const struct reader_example *examples, size_t count) {
    for (const struct reader_example *example = examples; example < examples + count; example++) {
        AUTO_RIG rig = rig_new(example->settings);
        bool refusal = g_str_has_prefix(example->expected, "cut") || g_str_has_prefix(example->expected, "failed");
        for (size_t part_size = 0; part_size <= (refusal ? 0 : strlen(example->text)); part_size++) {
            const char *rows = read_span(&rig, how, span_of(example->text), part_size);
            if (refusal ? !g_str_has_prefix(rows, example->expected) : strcmp(rows, example->expected) != 0)
                fail_msg("in parts of %zu,\n%s\ngave\n%s", part_size, example->text, rows);
        }
    }
}

#define CHECK(how, examples) check_examples(how, examples, G_N_ELEMENTS(examples))
static const struct read_request JSON = {.path = "a.json"}, OPENED = {.path = "a.json", .open_new = true},
                                 XML = {.path = "a.xml"};

static void json_records_come_in_any_framing(void **state) {
    (void)state;
    static const char TWO[] = "a=1\na=2\n";
    static const struct reader_example EXAMPLES[] = {
        {"", "{\"a\":1}\n{\"a\":2}", TWO},
        {"", "\xef\xbb\xbf{\"a\":1}\r\n\r\n\xef\xbb\xbf{\"a\":2}\r\n", TWO},
        {"", "{\"a\":1}{\"a\":2}", TWO},
        {"", "{\"a\":1},\n{\"a\":2},\n", TWO},
        {"", "\x1e{\"a\":1}\n\x1e{\"a\":2}\n", TWO},
        {"", "{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n", TWO},
        {"", " [ {\"a\":1} ,\n{\"a\":2} ]\n", TWO},
        {"", "[{\"a\":1}]\n[]\n[{\"a\":2}]", TWO},
        {"", "[{\"a\":1,},{\"a\":2 , } ,\n]", TWO},
        {"", "[]", ""},
        {"", " \n", ""},
        {"", "[{\"a\":[{\"b\":1},{\"b\":2}]},{\"a\":\"},{\"}]", "a=[{\"b\":1},{\"b\":2}]\na=\"},{\"\n"},
        {"multiLine=false", "{\"a\":1}\r[{\"a\":2}]\r{\"a\":\r3}\r", "a=1\na=2\ncorrupt:{\"a\":\ncorrupt:3}\n"},
        {"lineSep=||", "{\"a\":1}||oops||{\"a\":2}", "a=1\ncorrupt:oops\na=2\n"},
        {"singleVariantColumn=v", "{\"a\":1}\n[1,2]\n\"x\"\n12", "v={\"a\":1}\nv=[1,2]\nv=\"x\"\nv=12\n"},
    };
    CHECK(JSON, EXAMPLES);
}

static void a_broken_json_record_hurts_only_itself(void **state) {
    (void)state;
    static const struct reader_example EXAMPLES[] = {
        {"", "{\"a\":1}\n{\"z\":2,\"b\":\n{\"a\":3}\n{\"a\":4}\n", "a=1\ncorrupt:{\"z\":2,\"b\":\na=3\na=4\n"},
        {"", "{\"a\":\"cu\n{\"a\":1}\n", "corrupt:{\"a\":\"cu\na=1\n"},
        {"", "[INFO] up\n{\"a\":1} so\n12 monkeys", "corrupt:[INFO] up\na=1\ncorrupt:so\ncorrupt:12 monkeys\n"},
        {"", "{\n \"a\": x,\n \"b\": [\n{\"c\":1}\n ]\n}\n{\"a\":1}",
         "corrupt:{\\n \"a\": x,\\n \"b\": [\\n{\"c\":1}\\n ]\\n}\na=1\n"},
        {"", "[{\"a\":1},7,[8],{\"a\":\"\\ud800\"}]", "a=1\ncorrupt:7\ncorrupt:[8]\ncorrupt:{\"a\":\"\\ud800\"}\n"},
        {"", "[\"a\",1]\n[\"b\",2]\n", "corrupt:[\"a\",1]\ncorrupt:[\"b\",2]\n"},
        {"", "[{\"a\":1},\n{\"a\":}]", "failed line 2: expected a JSON value"},
        {"", "[\n{\"a\":1}\n{\"a\":2}]", "failed line 3: expected ',' or ']'"},
        {"", "id,name\n1,x\n", "failed line 1: expected a JSON value, and no sound JSON record"},
        {"", "{\"a\":1}\n{\"a\":\"caf\xe9\"}\n", "failed line 2"},
        {"maxNestingDepth=2", "{\"a\":[1]}\n{\"a\":[[1]]}",
         "failed line 2: values are nested deeper than maxNestingDepth"},
        {"maxColumns=1", "{\"a\":1}\n{\"b\":1}", "failed line 2: more than 1 distinct fields: raise maxColumns"},
    };
    CHECK(JSON, EXAMPLES);
}

static void lenient_json_needs_its_option(void **state) {
    (void)state;
    static const struct reader_example EXAMPLES[] = {
        {"", "{'a':['it\\'s \"x\"',NaN,-INF]}", "a=[\"it's \\u0022x\\u0022\",NaN,-Infinity]\n"},
        {"allowSingleQuotes=false", "{'a':1}", "failed line 1: single quotes need allowSingleQuotes"},
        {"allowNonNumericNumbers=false", "{\"a\":NaN}",
         "failed line 1: NaN and infinities need allowNonNumericNumbers"},
        {"", "{\"a\":1/**/}", "failed line 1: a comment needs allowComments"},
        {"allowComments=true", "// x\n[/*,*/{\"a\"/**/:1},//]\n{\"a\":2}] // y", "a=1\na=2\n"},
        {"", "{a:1}", "failed line 1: a key without quotes needs allowUnquotedFieldNames"},
        {"allowUnquotedFieldNames=true", "{a:{b_1:1}}", "a={\"b_1\":1}\n"},
        {"", "{\"a\":007}", "failed line 1: a leading zero needs allowNumericLeadingZeros"},
        {"allowNumericLeadingZeros=true", "{\"a\":-007,\"b\":00.5}", "a=-7 b=0.5\n"},
        {"", "{\"a\":\"\t\"}", "failed line 1: a control character in a string needs allowUnquotedControlChars"},
        {"allowUnquotedControlChars=true", "{\"a\":\"x\ny\"}", "a=\"x\\ny\"\n"},
        {"", "{\"a\":\"\\q\"}", "failed line 1: an unknown escape needs allowBackslashEscapingAnyCharacter"},
        {"allowBackslashEscapingAnyCharacter=true", "{\"a\":\"\\q\\é\"}", "a=\"qé\"\n"},
        {"maxNumLen=3 maxStringLen=2", "{\"a\":123}\n{\"a\":1234}\n{\"a\":[\"abc\"]}",
         "a=123\ncorrupt:{\"a\":1234}\ncorrupt:{\"a\":[\"abc\"]}\n"},
    };
    CHECK(JSON, EXAMPLES);
}

static void nested_json_opens_up_and_repeated_keys_are_rescued(void **state) {
    (void)state;
    static const struct reader_example EXAMPLES[] = {
        {"", "{\"a\":{\"b\":[1,[2],null]}}\n{\"a\":5}\n{\"a\":{\"b\":[{\"c\":true}]}}",
         "a={\"b\":[1,[2],null]}<b=[1,[2],null]<1 [2]<2> "
         "null>>\na=5\na={\"b\":[{\"c\":true}]}<b=[{\"c\":true}]<{\"c\":true}<c=true>>>\n"},
        {"", "{\"a\":[1,2],\"a\":[3],\"\\u0061\":{\"b\":4}}", "a={\"b\":4}<b=4> rescued:\"a\":[1,2],\"a\":[3]\n"},
        {"", "{\"a\":[{\"b\":1,\"b\":2}]}",
         "a=[{\"b\":1,\"b\":2}]<{\"b\":1,\"b\":2}<b=2>> rescued:\"a\":[{\"b\":1}]\n"},
        {"", "{\"a\":[1,2,}\n{\"a\":[3]}", "corrupt:{\"a\":[1,2,}\na=[3]<3>\n"},
        {"", "{\"a\\u0000b\":1,\"a\":2,\"A\":3}", "A=3 a=2 a\\u0000b=1\n"},
    };
    CHECK(OPENED, EXAMPLES);
}

static void a_file_cut_anywhere_is_never_taken_as_whole(void **state) {
    (void)state;
    static const char *const FILES[][2] = {
        {"a.json", "[{\"a\":[1.5e+3,true,null,-Infinity],\"é\":\"\\ud83d\\ude00\"}, 12, {'b':{}}]"},
        {"a.json", "{\n \"a\": [false, \"é\"],\n \"b\": -12\n}"},
        {"a.xml", "<r><row a=\"é\"><b>&amp;<![CDATA[x]]></b></row><!-- c --><row><b/></row></r>"},
    };
    AUTO_RIG rig = rig_new("rowTag=row");
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        for (struct span text = span_of(FILES[i][1]); --text.len > 0;) {
            if (!g_str_has_prefix(read_span(&rig, (struct read_request){.path = FILES[i][0]}, text, 0), "cut line "))
                fail_msg("%.*s gave %s", SPAN_PRINTF(text), buf_text(&rig.rows));
            const char *rows = read_span(&rig, (struct read_request){.path = FILES[i][0], .as_is = true}, text, 0);
            if (*rows && !g_str_has_suffix(rows, "\n"))
                fail_msg("%.*s as it is gave %s", SPAN_PRINTF(text), rows);
        }
    }
}

static void a_cut_record_is_corrupt_as_it_is_and_left_while_growing(void **state) {
    (void)state;
    AUTO_RIG rig = rig_new("");
    struct span lines = span_of("{\"a\":1}\n{\"a\":\"\xc3"), xml = span_of("<r><i><a>1</a></i><i><a>2");
    assert_string_equal(read_span(&rig, (struct read_request){.path = "a.json", .as_is = true}, lines, 0),
                        "a=1\ncorrupt:{\"a\":\"\\xc3\n");
    assert_string_equal(read_span(&rig, (struct read_request){.path = "a.json", .growing = true}, lines, 0), "a=1\n");
    assert_string_equal(read_span(&rig, (struct read_request){.path = "a.xml", .as_is = true}, xml, 0),
                        "a=\"1\"\ncorrupt:<i><a>2\n");
}

static const struct column_batch *first_batch(struct reader_rig *rig, const char *text, struct buf *padded,
                                              struct blob *blob) {
    padded->len = 0;
    buf_append_text(padded, text);
    *blob = blob_of_memory(buf_span(padded), "a.json");
    const struct read_facts *facts;
    const struct column_batch *batch = NULL;
    assert_int_equal(
        reader_open(rig->reader, &(struct read_request){.blob = blob, .path = "a.json"}, &facts, &rig->err), 0);
    return reader_next(rig->reader, &batch, &rig->err) > 0 ? batch : NULL;
}

static void files_share_a_layout_but_never_a_column(void **state) {
    (void)state;
    AUTO_RIG rig = rig_new("");
    AUTO_BUF padded = {0};
    struct blob blob;
    uint64_t layout = first_batch(&rig, "{\"a\":1,\"b\":2}", &padded, &blob)->layout;
    assert_null(first_batch(&rig, "{\"a\":1,\"secret\":2}\n{\"a\":", &padded, &blob));
    const struct column_batch *batch = first_batch(&rig, "{\"a\":1}\n{\"oops\":1,]\n{\"b\":null}", &padded, &blob);
    assert_int_equal(batch->layout, layout);
    assert_int_equal(batch->root->child_count, 2);
    batch = first_batch(&rig, "{\"b\":1}", &padded, &blob);
    assert_int_not_equal(batch->layout, layout);
    assert_int_equal(batch->root->child_count, 1);
}

static void parts_of_large_files_are_guessed_right(void **state) {
    (void)state;
    static const char *const FRAMINGS[][5] = {
        {"a.json", "", "{\"i\":%d,\"l\":[{\"x\":1},{\"x\":\",{\"}]}", "\n", ""},
        {"a.json", "", "{\"i\":%d,\"l\":[{\"x\":1},{\"x\":2}]}", "", ""},
        {"a.json", "[", "{\"i\":%d,\"l\":[{\"x\":1},{\"x\":\",{\"}]}", ",", "]"},
        {"a.json", "", "{\n  \"i\": %d,\n  \"l\": [\n    {\n      \"x\": 1\n    }\n  ]\n}", "\n", "\n"},
        {"a.xml", "<r><head>x</head><list>", "<row i='%d'><rows>1</rows></row>", "\n", "</list></r>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(FRAMINGS); i++) {
        AUTO_RIG rig = rig_new("");
        AUTO_BUF text = {0};
        const char *const *framing = FRAMINGS[i], *hole = strstr(framing[2], "%d");
        for (int row = 0; row < 9000; row++)
            buf_printf(&text, "%s%.*s%d%s", framing[row ? 3 : 1], (int)(hole - framing[2]), framing[2], row, hole + 2);
        buf_append_text(&text, framing[4]);
        struct read_request how = {.path = framing[0]};
        g_autofree char *whole = g_strdup(read_span(&rig, how, buf_span(&text), 0));
        assert_non_null(strstr(whole, "8999"));
        assert_true(strcmp(read_span(&rig, how, buf_span(&text), 30011), whole) == 0);
        assert_int_equal(rig.wrong_guesses, 0);
    }
}

static void xml_elements_become_fields(void **state) {
    (void)state;
    static const struct reader_example EXAMPLES[] = {
        {"rowTag=i", "<r><i n=' 1 '><a>x &lt;\"</a><b/><a><![CDATA[<i>]]></a></i><!--<i>--><i>t</i><i/></r>",
         "_n=\"1\" a=[\"x <\\\"\",\"<i>\"] b=\"\"\n_VALUE=\"t\"\n\n"},
        {"rowTag=i", "<r><i><p>a<b>x</b>c</p><i>in</i></i><g><i><q xsi:nil='true'/><z>1</z></i></g></r>",
         "i=\"in\" p={\"_VALUE\":[\"a\",\"c\"],\"b\":\"x\"}\nz=\"1\"\n"},
        {"rowTag=i attributePrefix=@ valueTag=text ignoreSurroundingSpaces=false", "<r><i> <p c='1'> x </p> </i></r>",
         "p={\"@c\":\"1\",\"text\":\" x \"}\n"},
        {"rowTag=i excludeAttribute=true nullValue=NA", "<r><i n='1'><p c='1'>x</p><q>NA</q></i></r>", "p=\"x\"\n"},
        {"rowTag=i ignoreNamespace=true", "<r><n:i n:k='1'><n:a>x</n:a></n:i></r>", "_k=\"1\" a=\"x\"\n"},
        {"rowTag=i", "\xef\xbb\xbf<?xml version='1.0' encoding='windows-1252'?><i><a>é</a></i>", "a=\"é\"\n"},
        {"", "\n<?xml version='1.0' encoding='windows-1252'?><r><i><a>\x80</a></i><i><a>\xe9</a></i></r>",
         "a=\"€\"\na=\"é\"\n"},
        {"", "<!DOCTYPE r [<!ENTITY e 'x'>]><r><i><a>&e;</a></i></r>", "a=\"x\"\n"},
        {"", "<!DOCTYPE r [<!ENTITY e SYSTEM 'e.txt'>]><r><i><a>&e;</a></i></r>",
         "failed line 1: the text refers to an external"},
        {"", "<!DOCTYPE r SYSTEM 'r.dtd'><r><i><a>&nbsp;</a></i></r>",
         "failed line 1: the entity &nbsp; is not declared"},
        {"", "<!DOCTYPE r SYSTEM 'r.dtd'><r><i a='&amp;&nbsp;'/></r>",
         "failed line 1: the entity &nbsp; is not declared"},
        {"", "<r><i><a>1</a></i>\n<i><a>1</b></i></r>", "failed line 2: bad XML: mismatched tag"},
        {"maxNestingDepth=3", "<r><i><a><b/></a></i></r>",
         "failed line 1: elements are nested deeper than maxNestingDepth"},
    };
    CHECK(XML, EXAMPLES);
}

static void the_row_tag_is_inferred_where_it_is_plain(void **state) {
    (void)state;
    static const char TWO[] = "a=\"1\"\na=\"2\"\n";
    static const struct reader_example EXAMPLES[] = {
        {"", "<rss><channel><title>t</title><item><a>1</a></item><item><a>2</a></item></channel></rss>", TWO},
        {"", "<i><a>1</a></i>\n<i><a>2</a></i>\n", TWO},
        {"", "<?xml version='1.0'?><r><i><a>1</a></i></r><?xml version='1.0'?><r><i><a>2</a></i></r>", TWO},
        {"", "<orders><order><line a='1'/><line a='2'/></order></orders>", "line=[{\"_a\":\"1\"},{\"_a\":\"2\"}]\n"},
        {"", "<doc><a>1</a><b>2</b></doc>", "a=\"1\" b=\"2\"\n"},
        {"", "<ids><id>1</id><id>2</id></ids>", "_VALUE=\"1\"\n_VALUE=\"2\"\n"},
        {"", "<orders/>", ""},
        {"", "<r><a x='1'/><a x='1'/><b x='1'/><b x='1'/></r>", "failed both <a> and <b> repeat: set rowTag"},
        {"rowTag=Row", "<r><row>1</row></r>", "failed the file holds data but no <Row> element"},
    };
    CHECK(XML, EXAMPLES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_records_come_in_any_framing),
        cmocka_unit_test(a_broken_json_record_hurts_only_itself),
        cmocka_unit_test(lenient_json_needs_its_option),
        cmocka_unit_test(nested_json_opens_up_and_repeated_keys_are_rescued),
        cmocka_unit_test(a_file_cut_anywhere_is_never_taken_as_whole),
        cmocka_unit_test(a_cut_record_is_corrupt_as_it_is_and_left_while_growing),
        cmocka_unit_test(files_share_a_layout_but_never_a_column),
        cmocka_unit_test(parts_of_large_files_are_guessed_right),
        cmocka_unit_test(xml_elements_become_fields),
        cmocka_unit_test(the_row_tag_is_inferred_where_it_is_plain),
    };
    int failed = cmocka_run_group_tests_name("best", tests, NULL, NULL);
    simd_level = SIMD_PLAIN;
    return failed + cmocka_run_group_tests_name("plain", tests, NULL, NULL);
}
