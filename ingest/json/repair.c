#include "ingest/json/repair.h"

struct repair {
    const uint8_t *at, *end;
    const struct options *options;
    struct json_limits limits;
    size_t depth;
    struct buf *out;
    struct json_finding finding;
};

static size_t limit_of(int64_t option) {
    return option < 0 ? SIZE_MAX : (size_t)option;
}

struct json_limits json_limits_of(const struct options *options) {
    return (struct json_limits){
        .depth = MIN(limit_of(options->max_nesting_depth), JSON_DEEPEST),
        .number_length = limit_of(options->max_number_length),
        .string_length = limit_of(options->max_string_length),
        .non_finite = options->allow_non_numeric_numbers,
    };
}

/* Returns false, as every function here does once parsing cannot go on. */
static bool stop(struct repair *repair, enum json_verdict verdict, const char *reason) {
    repair->finding = (struct json_finding){verdict, repair->at, reason};
    return false;
}

static bool unfinished(struct repair *repair) {
    return stop(repair, JSON_UNFINISHED, "the record is not closed");
}

static bool broken(struct repair *repair, const char *reason) {
    return repair->at < repair->end ? stop(repair, JSON_BROKEN, reason) : unfinished(repair);
}

static void require(struct repair *repair, bool allowed, const char *reason) {
    if (!allowed && repair->finding.verdict == JSON_SOUND)
        repair->finding = (struct json_finding){.verdict = JSON_FLAWED, .reason = reason};
}

static uint8_t peek(const struct repair *repair) {
    return repair->at < repair->end ? *repair->at : 0;
}

static void copy(struct repair *repair, size_t len) {
    buf_append(repair->out, repair->at, len);
    repair->at += len;
}

static bool accept(struct repair *repair, uint8_t byte) {
    if (peek(repair) != byte)
        return false;
    copy(repair, 1);
    return true;
}

const uint8_t *json_comment_end(const uint8_t *at, const uint8_t *end) {
    if (*at != '/')
        return at;
    if (end - at < 2)
        return NULL;
    if (at[1] == '*') {
        const uint8_t *close = memmem(at + 2, (size_t)(end - at) - 2, "*/", 2);
        return close ? close + 2 : NULL;
    }
    if (at[1] != '/')
        return at;
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at < end ? at : NULL;
}

static bool pass_gap(struct repair *repair) {
    for (;;) {
        copy(repair, (size_t)(json_scan_space(repair->at, repair->end) - repair->at));
        if (peek(repair) != '/')
            return true;
        if (!repair->options->allow_comments)
            return broken(repair, "a comment needs allowComments=true");
        const uint8_t *after = json_comment_end(repair->at, repair->end);
        if (!after)
            return unfinished(repair);
        if (after == repair->at)
            return true;
        repair->at = after;
    }
}

/* One byte of a string's content, escaped if strict JSON needs that. */
static void copy_content(struct repair *repair) {
    uint8_t byte = *repair->at++;
    if (byte < ' ' || byte == '"')
        buf_printf(repair->out, "\\u%04x", byte);
    else
        buf_append_byte(repair->out, byte);
}

static bool pass_escape(struct repair *repair) {
    uint8_t escape[12] = {0};
    size_t left = (size_t)(repair->end - repair->at);
    memcpy(escape, repair->at, MIN(left, sizeof escape));
    size_t length = json_escape_length(escape);
    if (length > 0) {
        copy(repair, length);
        return true;
    }
    repair->at++;
    if (left == 1)
        return unfinished(repair);
    if (escape[1] == 'u')
        require(repair, false, "a \\u escape is malformed, or is half of a surrogate pair");
    else
        require(repair,
                repair->options->allow_any_escape || (escape[1] == '\'' && repair->options->allow_single_quotes),
                "an unknown escape needs allowBackslashEscapingAnyCharacter=true");
    if (escape[1] >= ' ' || repair->options->allow_any_escape)
        copy_content(repair);
    return true;
}

static bool pass_string(struct repair *repair) {
    const struct options *options = repair->options;
    uint8_t quote = *repair->at++;
    const uint8_t *start = repair->at;
    require(repair, quote == '"' || options->allow_single_quotes, "single quotes need allowSingleQuotes=true");
    buf_append_byte(repair->out, '"');
    while (repair->at < repair->end && *repair->at != quote) {
        uint8_t byte = *repair->at;
        if (byte == '\\') {
            if (!pass_escape(repair))
                return false;
            continue;
        }
        if ((byte == '\n' || byte == '\r') && !options->allow_unquoted_control_chars)
            return broken(repair, "the line ends inside a string (if it is meant to, set allowUnquotedControlChars)");
        require(repair, byte >= ' ' || options->allow_unquoted_control_chars,
                "a control character in a string needs allowUnquotedControlChars=true");
        copy_content(repair);
    }
    if (repair->at == repair->end)
        return unfinished(repair);
    require(repair, (size_t)(repair->at - start) <= repair->limits.string_length,
            "a string is longer than maxStringLen");
    repair->at++;
    buf_append_byte(repair->out, '"');
    return true;
}

static size_t word_length(const struct repair *repair) {
    const uint8_t *at = repair->at;
    while (at < repair->end && (g_ascii_isalnum(*at) || *at >= 0x80 || (*at && strchr("_$@#*+-.", *at))))
        at++;
    return (size_t)(at - repair->at);
}

static bool pass_digits(struct repair *repair) {
    if (!g_ascii_isdigit(peek(repair)))
        return broken(repair, "a number lacks a digit");
    while (g_ascii_isdigit(peek(repair)))
        copy(repair, 1);
    return true;
}

static bool pass_number(struct repair *repair) {
    const uint8_t *start = repair->at;
    accept(repair, '-');
    for (; repair->end - repair->at > 1 && repair->at[0] == '0' && g_ascii_isdigit(repair->at[1]); repair->at++)
        require(repair, repair->options->allow_numeric_leading_zeros,
                "a leading zero needs allowNumericLeadingZeros=true");
    if (!pass_digits(repair) || (accept(repair, '.') && !pass_digits(repair)))
        return false;
    if (accept(repair, 'e') || accept(repair, 'E')) {
        if (!accept(repair, '+'))
            accept(repair, '-');
        if (!pass_digits(repair))
            return false;
    }
    require(repair, (size_t)(repair->at - start) <= repair->limits.number_length, "a number is longer than maxNumLen");
    return true;
}

static bool pass_bare(struct repair *repair) {
    static const struct {
        const char *spelling, *non_finite;
    } WORDS[] = {
        {"true", NULL},
        {"false", NULL},
        {"null", NULL},
        {"NaN", "NaN"},
        {"Infinity", "Infinity"},
        {"+Infinity", "Infinity"},
        {"-Infinity", "-Infinity"},
        {"INF", "Infinity"},
        {"+INF", "Infinity"},
        {"-INF", "-Infinity"},
    };
    struct span word = {repair->at, word_length(repair)};
    bool open_ended = repair->at + word.len == repair->end;
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++) {
        struct span spelling = span_of(WORDS[i].spelling);
        if (open_ended && word.len < spelling.len && memcmp(word.data, spelling.data, word.len) == 0)
            return unfinished(repair);
        if (span_equal(word, spelling)) {
            require(repair, !WORDS[i].non_finite || repair->limits.non_finite,
                    "NaN and infinities need allowNonNumericNumbers=true");
            buf_append_text(repair->out, WORDS[i].non_finite ? WORDS[i].non_finite : WORDS[i].spelling);
            repair->at += word.len;
            return true;
        }
    }
    if (peek(repair) == '-' || g_ascii_isdigit(peek(repair)))
        return pass_number(repair);
    return broken(repair, "expected a JSON value");
}

static bool pass_key(struct repair *repair) {
    if (peek(repair) == '"' || peek(repair) == '\'') {
        if (!pass_string(repair))
            return false;
    } else {
        size_t length = word_length(repair);
        if (length == 0)
            return broken(repair, "expected a key");
        require(repair, repair->options->allow_unquoted_field_names,
                "a key without quotes needs allowUnquotedFieldNames=true");
        buf_append_byte(repair->out, '"');
        copy(repair, length);
        buf_append_byte(repair->out, '"');
    }
    return pass_gap(repair) && (accept(repair, ':') || broken(repair, "expected ':' after a key")) && pass_gap(repair);
}

static bool pass_value(struct repair *repair);

/* A comma after the last entry can mean nothing else, and is left out. */
static bool pass_entries(struct repair *repair, uint8_t closer) {
    if (!pass_gap(repair))
        return false;
    while (!accept(repair, closer)) {
        if ((closer == '}' && !pass_key(repair)) || !pass_value(repair) || !pass_gap(repair))
            return false;
        if (peek(repair) == closer)
            continue;
        size_t comma = repair->out->len;
        if (!accept(repair, ','))
            return broken(repair, closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
        if (!pass_gap(repair))
            return false;
        if (peek(repair) == closer)
            repair->out->len = comma;
    }
    return true;
}

static bool pass_value(struct repair *repair) {
    uint8_t first = peek(repair);
    if (first == '"' || first == '\'')
        return pass_string(repair);
    if (!json_opens(first))
        return pass_bare(repair);
    if (repair->depth == repair->limits.depth)
        return stop(repair, JSON_TOO_DEEP, "values are nested deeper than maxNestingDepth");
    copy(repair, 1);
    repair->depth++;
    bool closed = pass_entries(repair, first == '{' ? '}' : ']');
    repair->depth--;
    return closed;
}

struct json_finding json_repair(struct span text, const struct options *options, struct buf *strict) {
    struct repair repair = {
        .at = text.data,
        .end = text.data + text.len,
        .options = options,
        .limits = json_limits_of(options),
        .out = strict,
    };
    strict->len = 0;
    if (pass_gap(&repair) && pass_value(&repair))
        repair.finding.at = repair.at;
    /* Ends a number for the tokenizer. */
    buf_append_byte(strict, ' ');
    return repair.finding;
}
