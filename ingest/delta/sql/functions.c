/* The functions, with Spark's meanings. */
#include "ingest/delta/sql/node.h"
#include "ingest/schema/value/calendar.h"
#include "ingest/schema/value/parse.h"

enum time_part { PART_YEAR, PART_MONTH, PART_DAY, PART_HOUR, PART_MINUTE, PART_SECOND, PART_COUNT };
enum { TRIM_START = 1, TRIM_END = 2 };

static bool is_among(const char *characters, uint8_t byte) {
    return byte && strchr(characters, byte);
}

static size_t skip_characters(struct span text, size_t at, int64_t count) {
    for (; count > 0 && at < text.len; count--)
        at += (size_t)g_utf8_skip[text.data[at]];
    return at;
}

static int64_t count_characters(struct span text) {
    int64_t count = 0;
    for (size_t at = 0; at < text.len; at = skip_characters(text, at, 1))
        count++;
    return count;
}

static bool length(G_GNUC_UNUSED const struct sql_node *node, const struct sql_value *operands,
                   G_GNUC_UNUSED struct sql_row *row, struct sql_value *value) {
    value->exact = count_characters(operands[0].text);
    return true;
}

/* Java and GLib agree up to the end of Cyrillic, but for the Greek sigma. Later scripts with case depend on the
 * version of Unicode. */
static bool change_case(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                        struct sql_value *value) {
    struct span text = operands[0].text;
    AUTO_BUF changed = {0};
    for (size_t at = 0, next; at < text.len; at = next) {
        next = skip_characters(text, at, 1);
        const char *letter = (const char *)text.data + at;
        gunichar code = g_utf8_get_char(letter);
        if (code < 0x80) {
            buf_append_byte(&changed, node->variant ? g_ascii_toupper(*letter) : g_ascii_tolower(*letter));
            continue;
        }
        g_autofree char *other = (node->variant ? g_utf8_strup : g_utf8_strdown)(letter, (gssize)(next - at));
        bool is_settled = code < 0x180 ? code != 0x130 : code >= 0x400 && code < 0x460;
        if (!is_settled &&
            (g_unichar_toupper(code) != code || g_unichar_tolower(code) != code || g_unichar_islower(code)))
            return sql_fail(row,
                            "a letter is neither Latin nor Cyrillic, and its other case depends on Java's version");
        buf_append_text(&changed, other);
    }
    value->text = arena_copy(row->arena, buf_span(&changed));
    return true;
}

static bool trim(const struct sql_node *node, const struct sql_value *operands, G_GNUC_UNUSED struct sql_row *row,
                 struct sql_value *value) {
    struct span text = operands[0].text;
    while (node->variant & TRIM_START && text.len && text.data[0] == ' ')
        text = (struct span){text.data + 1, text.len - 1};
    while (node->variant & TRIM_END && text.len && text.data[text.len - 1] == ' ')
        text.len--;
    value->text = text;
    return true;
}

/* Positions count from 1, or from the end if negative. */
static bool substring(const struct sql_node *node, const struct sql_value *operands, G_GNUC_UNUSED struct sql_row *row,
                      struct sql_value *value) {
    struct span text = operands[0].text;
    int64_t position = (int64_t)operands[1].exact;
    int64_t first = position > 0 ? position - 1 : position < 0 ? count_characters(text) + position : 0;
    int64_t end = first + (node->count > 2 ? (int64_t)operands[2].exact : INT32_MAX);
    size_t start = skip_characters(text, 0, first);
    value->text =
        text.len ? (struct span){text.data + start, skip_characters(text, start, end - MAX(first, 0)) - start} : text;
    return true;
}

static bool concatenate(G_GNUC_UNUSED const struct sql_node *node, const struct sql_value *operands,
                        struct sql_row *row, struct sql_value *value) {
    AUTO_BUF joined = {0};
    for (size_t i = 0; i < 2; i++)
        buf_append(&joined, operands[i].text.data, operands[i].text.len);
    value->text = arena_copy(row->arena, buf_span(&joined));
    return true;
}

/* After a mismatch only the last % needs to take one character more. */
static bool like(G_GNUC_UNUSED const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                 struct sql_value *value) {
    struct span text = operands[0].text, pattern = operands[1].text;
    for (size_t i = 0; i < pattern.len; i++)
        if (pattern.data[i] == '\\' && (++i == pattern.len || !is_among("%_\\", pattern.data[i])))
            return sql_fail(row, "a pattern of LIKE escapes something other than %, _ or a backslash");
    size_t at = 0, next = 0, retry_at = 0, retry_next = 0;
    while (at < text.len || next < pattern.len) {
        int wanted = next < pattern.len ? pattern.data[next] : -1;
        size_t escape = wanted == '\\';
        if (wanted == '%') {
            retry_at = at;
            retry_next = ++next;
        } else if (at < text.len && wanted >= 0 && (wanted == '_' || pattern.data[next + escape] == text.data[at])) {
            at = wanted == '_' ? skip_characters(text, at, 1) : at + 1;
            next += 1 + escape;
        } else if (retry_next && retry_at < text.len) {
            at = retry_at = skip_characters(text, retry_at, 1);
            next = retry_next;
        } else {
            break;
        }
    }
    value->exact = at == text.len && next == pattern.len;
    return true;
}

static bool split_time(struct sql_value time, struct sql_row *row, int parts[static PART_COUNT]) {
    int64_t day = floor_divide((int64_t)time.exact, G_TIME_SPAN_DAY);
    if (day < FIRST_DAY || day > LAST_DAY)
        return sql_fail(row, "a date is outside the years 1 to 9999");
    int second = (int)(((int64_t)time.exact - day * G_TIME_SPAN_DAY) / G_TIME_SPAN_SECOND);
    GDate date = {0};
    g_date_set_julian(&date, (guint32)(day - FIRST_DAY + 1));
    const int found[PART_COUNT] = {g_date_get_year(&date), (int)g_date_get_month(&date),
                                   g_date_get_day(&date),  second / 3600,
                                   second / 60 % 60,       second % 60};
    memcpy(parts, found, sizeof found);
    return true;
}

static bool extract(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                    struct sql_value *value) {
    int parts[PART_COUNT];
    if (!split_time(operands[0], row, parts))
        return false;
    value->exact = parts[node->variant];
    return true;
}

static bool date_format(G_GNUC_UNUSED const struct sql_node *node, const struct sql_value *operands,
                        struct sql_row *row, struct sql_value *value) {
    static const char letters[PART_COUNT] = {'y', 'M', 'd', 'H', 'm', 's'};
    struct span pattern = operands[1].text;
    int parts[PART_COUNT];
    AUTO_BUF text = {0};
    if (!split_time(operands[0], row, parts))
        return false;
    for (size_t at = 0, end; at < pattern.len; at = end) {
        for (end = at + 1; end < pattern.len && pattern.data[end] == pattern.data[at];)
            end++;
        const char *letter = memchr(letters, pattern.data[at], PART_COUNT);
        if (letter && end - at == (letter == letters ? 4 : 2))
            buf_printf(&text, "%0*d", (int)(end - at), parts[letter - letters]);
        else if (is_among("-/:._ ", pattern.data[at]))
            buf_append(&text, pattern.data + at, end - at);
        else
            return sql_fail(row, "a pattern of date_format with more than yyyy, MM, dd, HH, mm, ss and punctuation");
    }
    value->text = arena_copy(row->arena, buf_span(&text));
    return true;
}

/* date_trunc(unit, time), and trunc(date, unit), which has no unit below a month. */
static bool truncate_time(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                          struct sql_value *value) {
    static const char *const units[PART_COUNT] = {"year", "month", "day", "hour", "minute", "second"};
    bool gives_date = node->type.kind == TYPE_DATE;
    struct span unit = operands[gives_date].text;
    int parts[PART_COUNT], last = gives_date ? PART_MONTH : PART_SECOND, kept = 0;
    while (kept <= last && (unit.len != strlen(units[kept]) ||
                            g_ascii_strncasecmp((const char *)unit.data, units[kept], unit.len) != 0))
        kept++;
    if (kept > last)
        return sql_fail(row, "a truncation to this unit");
    int32_t day = 0;
    if (!split_time(operands[!gives_date], row, parts))
        return false;
    while (++kept < PART_COUNT)
        parts[kept] = kept <= PART_DAY;
    day_of_date(parts[PART_YEAR], parts[PART_MONTH], parts[PART_DAY], &day);
    int64_t second = (parts[PART_HOUR] * 60 + parts[PART_MINUTE]) * 60 + parts[PART_SECOND];
    value->exact = gives_date ? day : day * G_TIME_SPAN_DAY + second * G_TIME_SPAN_SECOND;
    return true;
}

/* Each letter of `operands` is a type: a string, an int, or a time. */
static const struct sql_function {
    const char *name, *operands;
    strict_function *run;
    enum type_kind result;
    int variant;
} functions[] = {
    {"length", "s", length, TYPE_INT, 0},
    {"char_length", "s", length, TYPE_INT, 0},
    {"character_length", "s", length, TYPE_INT, 0},
    {"lower", "s", change_case, TYPE_STRING, false},
    {"upper", "s", change_case, TYPE_STRING, true},
    {"trim", "s", trim, TYPE_STRING, TRIM_START | TRIM_END},
    {"ltrim", "s", trim, TYPE_STRING, TRIM_START},
    {"rtrim", "s", trim, TYPE_STRING, TRIM_END},
    {"substr", "si", substring, TYPE_STRING, 0},
    {"substr", "sii", substring, TYPE_STRING, 0},
    {"substring", "si", substring, TYPE_STRING, 0},
    {"substring", "sii", substring, TYPE_STRING, 0},
    {"concat", "ss", concatenate, TYPE_STRING, 0},
    {"like", "ss", like, TYPE_BOOLEAN, 0},
    {"year", "t", extract, TYPE_INT, PART_YEAR},
    {"month", "t", extract, TYPE_INT, PART_MONTH},
    {"day", "t", extract, TYPE_INT, PART_DAY},
    {"dayofmonth", "t", extract, TYPE_INT, PART_DAY},
    {"hour", "t", extract, TYPE_INT, PART_HOUR},
    {"minute", "t", extract, TYPE_INT, PART_MINUTE},
    {"second", "t", extract, TYPE_INT, PART_SECOND},
    {"date_format", "ts", date_format, TYPE_STRING, 0},
    {"date_trunc", "st", truncate_time, TYPE_TIMESTAMP, 0},
    {"trunc", "ts", truncate_time, TYPE_DATE, 0},
};

static const struct sql_node *build_function(struct sql_builder *builder, const struct sql_function *function,
                                             const struct sql_node **operands) {
    size_t count = strlen(function->operands);
    struct sql_value samples[MAX_STRICT_OPERANDS] = {0}, ignored;
    bool can_try = true;
    for (size_t i = 0; i < count; i++) {
        char letter = function->operands[i];
        /* Spark reads a date from a string as it stands, and a time of day after the offset. */
        if (letter != 's' && operands[i]->type.kind == TYPE_STRING)
            return build_refusal(builder, "%s of a STRING without a CAST", function->name);
        operands[i] = build_cast(builder, operands[i],
                                 TYPE_OF(letter == 's'   ? TYPE_STRING
                                         : letter == 'i' ? TYPE_INT
                                                         : TYPE_TIMESTAMP));
        if (node_is_constant(operands[i]))
            samples[i] = operands[i]->constant;
        can_try &= !samples[i].is_null && (i == 0 || letter != 's' || node_is_constant(operands[i]));
    }
    const struct sql_node *node =
        build_node(builder, (struct sql_node){TYPE_OF(function->result), function->run, .variant = function->variant},
                   count, operands);
    /* A pattern or a unit that landfs lacks is refused now, and not in every row. */
    struct sql_row row = {.arena = builder->arena};
    if (can_try && node->strict && !node->strict(node, samples, &row, &ignored))
        return build_refusal(builder, "%s", row.problem);
    return node;
}

static const struct sql_node *build_coalesce(struct sql_builder *builder, size_t count,
                                             const struct sql_node **operands) {
    g_autofree const struct sql_node **branches = g_new(const struct sql_node *, 2 * count);
    for (size_t i = 0; i < count; i++) {
        branches[2 * i] = i + 1 < count ? build_not(builder, build_is_null(builder, operands[i])) : operands[i];
        branches[2 * i + 1] = operands[i];
    }
    return build_case(builder, 2 * count - 1, branches);
}

static const struct sql_node *build_abs(struct sql_builder *builder, const struct sql_node *operand) {
    const struct sql_node *zero = build_constant(builder, operand->type, (struct sql_value){0});
    if (!type_is_number(operand->type))
        return build_refusal(builder, "abs of a %s", type_kind_name(operand->type.kind));
    const struct sql_node *branches[] = {build_comparison(builder, ORDER_LESS, operand, zero),
                                         build_negation(builder, operand),
                                         build_comparison(builder, ORDER_EQUAL, operand, zero), zero, operand};
    return build_case(builder, G_N_ELEMENTS(branches), branches);
}

static bool is_one_of(const char *name, const char *first, const char *second) {
    return g_str_equal(name, first) || g_str_equal(name, second);
}

const struct sql_node *build_call(struct sql_builder *builder, const char *name, size_t count,
                                  const struct sql_node **operands) {
    const struct sql_node *now =
        build_constant(builder, TYPE_OF(TYPE_TIMESTAMP), (struct sql_value){.exact = builder->now});
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (g_str_equal(name, functions[i].name) && count == strlen(functions[i].operands))
            return build_function(builder, &functions[i], operands);
    if (count > 2 && g_str_equal(name, "concat")) {
        const struct sql_node *joined = operands[0];
        for (size_t i = 1; i < count; i++)
            joined = build_call(builder, name, OPERANDS(joined, operands[i]));
        return joined;
    }
    if (count > 0 && (g_str_equal(name, "coalesce") || is_one_of(name, "nvl", "ifnull")))
        return build_coalesce(builder, count, operands);
    if (count == 3 && g_str_equal(name, "if"))
        return build_case(builder, count, operands);
    if (count == 1 && g_str_equal(name, "abs"))
        return build_abs(builder, operands[0]);
    if (count == 1 && is_one_of(name, "date", "to_date"))
        return build_cast(builder, operands[0], TYPE_OF(TYPE_DATE));
    if (count == 1 && is_one_of(name, "timestamp", "to_timestamp"))
        return build_cast(builder, operands[0], TYPE_OF(TYPE_TIMESTAMP));
    if (count == 0 && is_one_of(name, "current_timestamp", "now"))
        return now;
    if (count == 0 && g_str_equal(name, "current_date"))
        return build_cast(builder, now, TYPE_OF(TYPE_DATE));
    builder->is_malformed |= !builder->refusal;
    return build_refusal(builder, "the function %s", name);
}
