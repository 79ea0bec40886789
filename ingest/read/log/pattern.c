#include "ingest/read/log/pattern.h"

#include "ingest/read/input/lines.h"

enum { MAX_BUILT_IN_COLUMNS = 11 };

/* Servers write a quote inside quotes as \" or \x22. A request that is no HTTP goes to `path` whole. */
#define QUOTED "[^\"\\\\]*+(?:\\\\.[^\"\\\\]*+)*+"
#define TARGET "[^ \"\\\\]*+(?:\\\\.[^ \"\\\\]*+)*+"
#define COMMON_LOG                                                                                                 \
    "(?<client>[^ ]++) (?<identity>[^ ]++) (?<user>[^ ]++(?: [^ \\[]++)*+) \\[(?<time>[^\\]]++)\\] "               \
    "\"(?|(?<method>[A-Z-]++) (?<path>" TARGET ") (?<protocol>[A-Z]++/[0-9.]++)\"|(?<method>(?!))?(?<path>" QUOTED \
    ")\") (?<status>[0-9-]++) (?<bytes>[0-9-]++)"
#define SYSLOG_TIME "[A-Z][a-z]{2} [ 0-9]{2} [0-9:]{8}|[0-9]{4}-[0-9-]{5}T[^ ]++"
#define STRUCTURED_DATA "-|(?:\\[(?:[^\\]\"]++|\"" QUOTED "\")*+\\])++"
/* RFC 5424, and then what RFC 3164 and the files of syslog daemons have. */
#define SYSLOG                                                                                                \
    "(?:<(?<priority>[0-9]{1,3})>)?(?|"                                                                       \
    "1 (?<time>[^ ]++) (?<host>[^ ]++) (?<program>[^ ]++) (?<pid>[^ ]++) (?<message_id>[^ ]++) "              \
    "(?<structured_data>" STRUCTURED_DATA ")(?: (?:\\xef\\xbb\\xbf)?|$)|"                                     \
    "(?<time>" SYSLOG_TIME ") (?<host>[^ ]++) (?:(?<program>[^ \\[:]++)(?:\\[(?<pid>[^\\]]*+)\\])?:(?: |$))?" \
    ")(?<message>.*+)"

static const struct built_in {
    const char *name, *regex;
    enum log_kind kinds[MAX_BUILT_IN_COLUMNS];
} built_ins[] = {
    {"common", COMMON_LOG, {LOG_WORD, LOG_WORD, LOG_WORD, LOG_TIME, LOG_WORD, LOG_WORD, LOG_WORD, LOG_INT, LOG_LONG}},
    {"combined",
     COMMON_LOG " \"(?<referer>" QUOTED ")\" \"(?<user_agent>" QUOTED ")\"",
     {LOG_WORD, LOG_WORD, LOG_WORD, LOG_TIME, LOG_WORD, LOG_WORD, LOG_WORD, LOG_INT, LOG_LONG, LOG_WORD, LOG_WORD}},
    {"syslog", SYSLOG, {LOG_INT, LOG_TIME, LOG_WORD, LOG_WORD, LOG_INT, LOG_WORD, LOG_WORD, LOG_MESSAGE}},
};

/* By the number of each group; a group without a name gets no `data`. The caller frees it. */
static struct span *list_names(const pcre2_code *code, uint32_t *groups) {
    uint32_t count, entry_size;
    PCRE2_SPTR entry;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, groups);
    pcre2_pattern_info(code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(code, PCRE2_INFO_NAMETABLE, &entry);
    struct span *names = g_new0(struct span, *groups + 1);
    for (; count > 0; count--, entry += entry_size)
        names[entry[0] << 8 | entry[1]] = span_of((const char *)entry + 2);
    return names;
}

int log_pattern_compile(struct log_pattern *pattern, const struct options *options, struct row_builder *builder,
                        struct error *err) {
    const struct built_in *built_in = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(built_ins); i++)
        if (g_ascii_strcasecmp(options->pattern, built_ins[i].name) == 0)
            built_in = &built_ins[i];
    TRY(regex_compile(&pattern->regex, "pattern", built_in ? built_in->regex : options->pattern, !built_in, err));
    TRY(log_clock_init(&pattern->clock, options, err));
    uint32_t groups;
    g_autofree struct span *names = list_names(pattern->regex.code, &groups);
    g_autofree struct type *types = g_new(struct type, groups + 1);
    pattern->columns = g_new(struct log_column, groups + 1);
    size_t width = 0;
    for (size_t group = 1; group <= groups; group++) {
        if (!names[group].data)
            continue;
        pattern->columns[width] = (struct log_column){group, built_in ? built_in->kinds[width] : LOG_CELL};
        types[width] = log_type(pattern->columns[width].kind);
        names[width++] = names[group];
    }
    if (width == 0)
        return error_set(err, ERR_SETTING,
                         "pattern: name a group for each column, as in (?<level>\\w+) (?<message>.*), or give "
                         "combined, common, syslog, logfmt or w3c");
    row_builder_set_columns(builder, names, types, width);
    return 0;
}

void log_pattern_free(struct log_pattern *pattern) {
    regex_free(&pattern->regex);
    log_clock_free(&pattern->clock);
    g_free(pattern->columns);
}

enum regex_outcome log_pattern_add(struct log_pattern *pattern, struct span record, int64_t position,
                                   struct row_builder *builder) {
    enum regex_outcome outcome = regex_match(&pattern->regex, record);
    if (outcome != REGEX_MATCH) {
        log_add_corrupt(builder, record, position,
                        outcome == REGEX_NO_MATCH ? "the record does not match `pattern`"
                                                  : "`pattern` backtracks too much on this record");
        return outcome;
    }
    for (size_t i = 0; i < builder->width; i++) {
        const struct log_column *column = &pattern->columns[i];
        log_set(builder, i, column->kind, regex_group(&pattern->regex, record, column->group), &pattern->clock);
    }
    size_t matched = pattern->regex.bounds[1];
    struct span rest = trim_start((struct span){record.data + matched, record.len - matched});
    if (rest.len > 0)
        row_builder_rescue_unnamed(builder, builder->width, rest);
    row_builder_end_row(builder, position);
    return outcome;
}
