/* regexp_extract and regexp_replace, with Spark's meanings. */
#include "ingest/schema/sql/functions.h"

#include <pcre2.h>

struct compiled_regexp {
    pcre2_code *code;
    pcre2_match_data *match;
    uint32_t groups;
    struct buf result;
};

static void pattern_free(void *pointer) {
    struct compiled_regexp *pattern = pointer;
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    buf_free(&pattern->result);
    g_free(pattern);
}

/* One call of a function. These return false after they have given SQLite an error. */
struct call {
    sqlite3_context *context;
    struct compiled_regexp *pattern;
    struct span text;
};

static bool fail(const struct call *call, const char *message) {
    sqlite3_result_error(call->context, message, -1);
    return false;
}

static bool fail_with_code(const struct call *call, int code) {
    PCRE2_UCHAR why[128];
    pcre2_get_error_message(code, why, sizeof why);
    g_autofree char *message = g_strdup_printf("the regular expression cannot be used: %s", why);
    return fail(call, message);
}

static struct span text_of(sqlite3_value *value) {
    const uint8_t *text = sqlite3_value_text(value);
    return (struct span){text, (size_t)sqlite3_value_bytes(value)};
}

static struct compiled_regexp *compile(const struct call *call, struct span source) {
    int problem;
    PCRE2_SIZE place;
    pcre2_code *code = pcre2_compile(source.data, source.len, PCRE2_MATCH_INVALID_UTF, &problem, &place, NULL);
    if (!code) {
        fail_with_code(call, problem);
        return NULL;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    struct compiled_regexp *pattern = g_new(struct compiled_regexp, 1);
    *pattern = (struct compiled_regexp){code, pcre2_match_data_create_from_pattern(code, NULL), 0, {0}};
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &pattern->groups);
    return pattern;
}

/* 1 for a match, 0 for none, or -1 after an error. */
static int find(const struct call *call, size_t from) {
    const struct compiled_regexp *pattern = call->pattern;
    int rc = pcre2_match(pattern->code, call->text.data, call->text.len, from, 0, pattern->match, NULL);
    if (rc == PCRE2_ERROR_JIT_STACKLIMIT)
        rc = pcre2_match(pattern->code, call->text.data, call->text.len, from, PCRE2_NO_JIT, pattern->match, NULL);
    if (rc < 0 && rc != PCRE2_ERROR_NOMATCH)
        return fail_with_code(call, rc) - 1;
    return rc >= 0;
}

static void append_group(const struct call *call, size_t group) {
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(call->pattern->match) + 2 * group;
    if (bounds[0] != PCRE2_UNSET && bounds[1] > bounds[0])
        buf_append(&call->pattern->result, call->text.data + bounds[0], bounds[1] - bounds[0]);
}

static bool extract(const struct call *call, int count, sqlite3_value **arguments) {
    int64_t group = count > 2 ? sqlite3_value_int64(arguments[2]) : 1;
    if (group < 0 || group > call->pattern->groups)
        return fail(call, "regexp_extract: the pattern has no such group; 0 is the whole match, and 1 the default");
    int found = find(call, 0);
    if (found > 0)
        append_group(call, (size_t)group);
    return found >= 0;
}

/* After a `$`. As in Java, a number takes as many digits as still make that of a group. Negative if there is none. */
static int read_group(const struct compiled_regexp *pattern, const char **at) {
    const char *close = **at == '{' ? strchr(*at, '}') : NULL;
    if (close) {
        g_autofree char *name = g_strndup(*at + 1, (size_t)(close - *at - 1));
        *at = close + 1;
        return pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)name);
    }
    int group = -1;
    while (g_ascii_isdigit(**at) && MAX(group, 0) * 10 + **at - '0' <= (int)pattern->groups)
        group = MAX(group, 0) * 10 + *(*at)++ - '0';
    return group;
}

static bool append_replacement(const struct call *call, const char *at) {
    while (*at) {
        char next = *at++;
        int group = next == '$' ? read_group(call->pattern, &at) : 0;
        if (group < 0 || (next == '\\' && !*at))
            return fail(call,
                        "regexp_replace: in the replacement, $ starts a group of the pattern, and \\$ is a dollar");
        if (next == '$')
            append_group(call, (size_t)group);
        else
            buf_append_byte(&call->pattern->result, (uint8_t)(next == '\\' ? *at++ : next));
    }
    return true;
}

static size_t after_character(struct span text, size_t at) {
    do
        at++;
    while (at < text.len && (text.data[at] & 0xC0) == 0x80);
    return at;
}

static bool replace(const struct call *call, int count, sqlite3_value **arguments) {
    const char *replacement = (const char *)sqlite3_value_text(arguments[2]);
    int64_t position = count > 3 ? sqlite3_value_int64(arguments[3]) : 1;
    if (position < 1)
        return fail(call, "regexp_replace: positions count from 1");
    size_t from = 0, copied = 0;
    for (int64_t passed = 1; passed < position && from <= call->text.len; passed++)
        from = after_character(call->text, from);
    from += position > 1 && from == call->text.len;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(call->pattern->match);
    int found = 0;
    while (from <= call->text.len && (found = find(call, from)) > 0) {
        buf_append(&call->pattern->result, call->text.data + copied, MAX(bounds[0], copied) - copied);
        if (!append_replacement(call, replacement))
            return false;
        copied = bounds[1];
        from = bounds[1] > bounds[0] ? bounds[1] : after_character(call->text, bounds[1]);
    }
    buf_append(&call->pattern->result, call->text.data + copied, call->text.len - copied);
    return found >= 0;
}

struct regexp_function {
    const char *name;
    int least_arguments;
    bool (*run)(const struct call *call, int count, sqlite3_value **arguments);
};

static void apply(sqlite3_context *context, int count, sqlite3_value **arguments) {
    for (int i = 0; i < count; i++)
        if (sqlite3_value_type(arguments[i]) == SQLITE_NULL)
            return;
    struct compiled_regexp *cached = sqlite3_get_auxdata(context, 1);
    struct call call = {context, cached, text_of(arguments[0])};
    if (!cached && !(call.pattern = compile(&call, text_of(arguments[1]))))
        return;
    struct buf *result = &call.pattern->result;
    result->len = 0;
    const struct regexp_function *function = sqlite3_user_data(context);
    if (function->run(&call, count, arguments))
        sqlite3_result_text64(context, buf_text(result), result->len, SQLITE_TRANSIENT, SQLITE_UTF8);
    if (!cached)
        sqlite3_set_auxdata(context, 1, call.pattern, pattern_free);
}

int regexp_functions_add(sqlite3 *database) {
    static const struct regexp_function functions[] = {{"regexp_extract", 2, extract}, {"regexp_replace", 3, replace}};
    int rc = SQLITE_OK;
    for (const struct regexp_function *function = functions; function < functions + G_N_ELEMENTS(functions); function++)
        for (int optional = 0; optional < 2 && rc == SQLITE_OK; optional++)
            rc = sqlite3_create_function(database, function->name, function->least_arguments + optional, PURE_FUNCTION,
                                         (void *)function, apply, NULL, NULL);
    return rc;
}
