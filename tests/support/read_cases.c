#include "tests/support/read_cases.h"

#include "ingest/simd/simd.h"

struct options *options_from(const char *settings) {
    g_auto(GStrv) each = g_strsplit(settings ? settings : "", " & ", -1);
    struct options *options;
    struct error err;
    if (options_parse((const char *const *)each, g_strv_length(each), &options, &err) < 0)
        g_error("%s", err.message);
    return options;
}

char *read_outcome(struct reader *reader, struct span bytes, const struct read_request *how, size_t part_size) {
    AUTO_BUF rows = {0};
    struct error err;
    int rc = transcribe(reader, bytes, how, part_size, NULL, &rows, &err);
    g_assert(rc == 0 || rc == ERR_BAD_DATA || rc == ERR_CUT || rc == ERR_NO_FORMAT);
    if (rc == 0)
        return g_strdup(buf_text(&rows));
    return g_strconcat(rc == ERR_CUT        ? "incomplete: "
                       : rc == ERR_BAD_DATA ? "failed: "
                                            : "ignored: ",
                       err.message, NULL);
}

static bool is_as_expected(const char *outcome, const char *expected) {
    static const char *const verdicts[] = {"failed: ", "incomplete: ", "ignored: "};
    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++)
        if (g_str_has_prefix(expected, verdicts[i]))
            return g_str_has_prefix(outcome, verdicts[i]) && strstr(outcome, expected + strlen(verdicts[i]));
    return strcmp(outcome, expected) == 0;
}

static struct field *table_of(const char *names) {
    struct field *table = field_new("", (struct type){.kind = TYPE_STRUCT});
    g_auto(GStrv) each = g_strsplit(names ? names : "", ",", -1);
    for (char **name = each; *name; name++)
        field_add(table, field_new(*name, (struct type){.kind = TYPE_STRING}));
    return table;
}

static bool holds(const struct read_case *c, const char *default_path) {
    g_autoptr(Options) options = options_from(c->settings);
    g_autoptr(Field) known = table_of(c->known);
    struct reader *reader;
    struct error err;
    if (reader_new(options, &reader, &err) < 0)
        g_error("%s", err.message);
    AUTO_BUF bytes = {0};
    buf_append_text(&bytes, c->loaded ? c->loaded : "");
    struct read_request how = {.path = c->path ? c->path : default_path,
                               .known = known,
                               .feed_columns = c->known && !options->schema_hints ? known : NULL,
                               .remembered_header = c->remembered,
                               .may_resume = c->remembered != NULL,
                               .append_offset = (int64_t)bytes.len,
                               .as_is = c->as_is,
                               .growing = c->growing};
    buf_append(&bytes, c->text, c->len ? c->len : strlen(c->text));
    enum simd_level best = simd_level;
    bool good = true;
    for (size_t turn = 0; good && turn < 2 * (bytes.len + 1); turn++) {
        size_t part_size = turn / 2;
        simd_level = turn % 2 ? MIN(best, part_size % 2 ? SIMD_VECTOR : SIMD_PLAIN) : best;
        g_autofree char *outcome = read_outcome(reader, buf_span(&bytes), &how, part_size);
        good = is_as_expected(outcome, c->expected);
        if (!good)
            g_printerr("in parts of %zu:\n%s\n--- gave\n%s\n--- instead of\n%s\n\n", part_size, c->text, outcome,
                       c->expected);
    }
    simd_level = best;
    reader_free(reader);
    return good;
}

size_t count_wrong_cases(const struct read_case *cases, size_t count, const char *default_path) {
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += !holds(&cases[i], default_path);
    return wrong;
}
