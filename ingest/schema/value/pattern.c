#include "ingest/schema/value/pattern.h"

enum { LONGEST_PATTERN = 200 };

enum pattern_part { YEAR, MONTH, DAY, DAY_OF_YEAR, HOUR, MINUTE, SECOND, AFTERNOON, PART_COUNT };

enum step_kind {
    STEP_LITERAL,
    STEP_NUMBER,
    STEP_SHORT_YEAR,
    STEP_MONTH_NAME,
    STEP_FRACTION,
    STEP_HALF_DAY,
    STEP_ERA,
    STEP_ZONE,
    STEP_OPTIONAL,
};

struct pattern_step {
    enum step_kind kind;
    enum pattern_part part;
    uint8_t byte;        /* of a literal; otherwise the pattern's letter */
    uint8_t least, most; /* digits */
    uint8_t end;         /* of an optional section: the first step after it */
};

struct pattern {
    struct locale locale;
    size_t count;
    struct pattern_step steps[LONGEST_PATTERN];
};

static const char *add_letters(struct pattern *pattern, char letter, size_t count) {
    static const struct {
        const char *letters;
        enum step_kind kind;
        enum pattern_part part;
        uint8_t most;
    } meanings[] = {
        {"y", STEP_NUMBER, YEAR, 4},        {"ML", STEP_NUMBER, MONTH, 2},   {"d", STEP_NUMBER, DAY, 2},
        {"D", STEP_NUMBER, DAY_OF_YEAR, 3}, {"HkhK", STEP_NUMBER, HOUR, 2},  {"m", STEP_NUMBER, MINUTE, 2},
        {"s", STEP_NUMBER, SECOND, 2},      {"S", STEP_FRACTION, SECOND, 9}, {"a", STEP_HALF_DAY, AFTERNOON, 1},
        {"G", STEP_ERA, YEAR, 3},           {"XxZOVz", STEP_ZONE, HOUR, 5},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        if (!strchr(meanings[i].letters, letter))
            continue;
        struct pattern_step step = {meanings[i].kind, meanings[i].part, (uint8_t)letter,
                                    (uint8_t)count,   meanings[i].most, 0};
        if (step.part == MONTH && count > 2 && count <= 4)
            step.kind = STEP_MONTH_NAME;
        else if (count > step.most)
            return "is repeated too often";
        else if (letter == 'y' && count == 2)
            step = (struct pattern_step){STEP_SHORT_YEAR, YEAR, 'y', 2, 2, 0};
        else if (letter == 'y')
            step.least = 4;
        if (step.kind == STEP_MONTH_NAME && !pattern->locale.months)
            return "needs the names of months, which landfs does not have for this locale";
        pattern->steps[pattern->count++] = step;
        return NULL;
    }
    return letter == 'Y'               ? "is the week-based year; write yyyy"
           : strchr("EFQqwWu", letter) ? "cannot be used to read dates"
                                       : "is no pattern letter; put text in single quotes, as in 'T'";
}

static void add_literal(struct pattern *pattern, char byte) {
    pattern->steps[pattern->count++] = (struct pattern_step){.kind = STEP_LITERAL, .byte = (uint8_t)byte};
}

static int add_steps(struct pattern *pattern, const char *text, struct error *err) {
    size_t open[LONGEST_PATTERN], depth = 0;
    bool quoted = false;
    for (const char *at = text; *at; at++) {
        if (at[0] == '\'' && at[1] == '\'') {
            add_literal(pattern, *at++);
        } else if (*at == '\'') {
            quoted = !quoted;
        } else if (quoted || (!g_ascii_isalpha(*at) && *at != '[' && *at != ']')) {
            add_literal(pattern, *at);
        } else if (*at == '[') {
            open[depth++] = pattern->count;
            pattern->steps[pattern->count++] = (struct pattern_step){.kind = STEP_OPTIONAL};
        } else if (*at == ']') {
            if (depth == 0)
                return error_set(err, ERR_SETTING, "a ] has no [ before it");
            pattern->steps[open[--depth]].end = (uint8_t)pattern->count;
        } else {
            size_t count = strspn(at, (char[]){*at, 0});
            const char *fault = add_letters(pattern, *at, count);
            if (fault)
                return error_set(err, ERR_SETTING, "%c %s", *at, fault);
            at += count - 1;
        }
    }
    return quoted || depth ? error_set(err, ERR_SETTING, "a %s is not closed", quoted ? "quote" : "[") : 0;
}

static bool has_letter(const struct pattern *pattern, const char *letters) {
    for (const struct pattern_step *step = pattern->steps; step < pattern->steps + pattern->count; step++)
        if (step->kind != STEP_LITERAL && step->kind != STEP_OPTIONAL && strchr(letters, step->byte))
            return true;
    return false;
}

static const char *likely_mistake(const struct pattern *pattern) {
    if (!has_letter(pattern, "y"))
        return "it has no year (yyyy)";
    if (has_letter(pattern, "m") && (!has_letter(pattern, "HkhK") || !has_letter(pattern, "MLD")))
        return "mm is the minute; the month is MM";
    if (has_letter(pattern, "D") && has_letter(pattern, "ML"))
        return "DD is the day of the year; the day of the month is dd";
    if (has_letter(pattern, "S") && !has_letter(pattern, "s"))
        return "SS is a fraction of a second; the second is ss";
    if (has_letter(pattern, "s") && !has_letter(pattern, "m"))
        return "it has seconds and no minutes (mm)";
    if (has_letter(pattern, "hK") != has_letter(pattern, "a"))
        return "hh (1 to 12) goes with a (AM or PM); the hour from 0 to 23 is HH";
    unsigned seen = 0;
    for (const struct pattern_step *step = pattern->steps; step < pattern->steps + pattern->count; step++) {
        if (step->kind == STEP_OPTIONAL)
            step = pattern->steps + step->end - 1;
        else if (step->kind == STEP_NUMBER && !((seen ^= 1U << step->part) & 1U << step->part))
            return "it has a field twice; MM is the month and mm the minute";
    }
    return NULL;
}

static bool reads_digits(const struct pattern *pattern, size_t at, int direction) {
    while (at < pattern->count && pattern->steps[at].kind == STEP_OPTIONAL)
        at += (size_t)direction;
    if (at >= pattern->count)
        return false;
    const struct pattern_step *step = &pattern->steps[at];
    return step->kind == STEP_NUMBER || step->kind == STEP_SHORT_YEAR || step->kind == STEP_FRACTION;
}

/* A spreadsheet saves 04/05 as 4/5, which means the same wherever something else than a digit parts the fields. */
static void allow_unpadded_dates(struct pattern *pattern) {
    for (size_t i = 0; i < pattern->count; i++) {
        struct pattern_step *step = &pattern->steps[i];
        bool parted = !reads_digits(pattern, i - 1, -1) && !reads_digits(pattern, i + 1, 1);
        if (step->kind == STEP_NUMBER && parted && (step->part == MONTH || step->part == DAY || step->part == HOUR))
            step->least = 1;
    }
}

int pattern_compile(const char *text, const struct locale *locale, struct pattern **pattern, struct error *err) {
    if (strlen(text) > LONGEST_PATTERN)
        return error_set(err, ERR_SETTING, "a pattern may have at most %d bytes", LONGEST_PATTERN);
    if (strchr(text, '%'))
        return error_set(err, ERR_SETTING, "\"%s\": write patterns as Spark does, like dd/MM/yyyy HH:mm:ss", text);
    g_autofree struct pattern *made = g_new0(struct pattern, 1);
    made->locale = *locale;
    TRY(error_prefix(err, add_steps(made, text, err), "\"%s\"", text));
    const char *mistake = likely_mistake(made);
    if (mistake)
        return error_set(err, ERR_SETTING, "\"%s\": %s", text, mistake);
    allow_unpadded_dates(made);
    *pattern = g_steal_pointer(&made);
    return 0;
}

void pattern_free(struct pattern *pattern) {
    g_free(pattern);
}

struct pattern_match {
    struct span rest;
    int parts[PART_COUNT];
    struct written_time moment;
};

static size_t read_number(const struct pattern_step *step, struct pattern_match *reading) {
    size_t len = 0;
    int value = 0;
    for (; len < MIN(step->most, reading->rest.len) && g_ascii_isdigit(reading->rest.data[len]); len++)
        value = value * 10 + reading->rest.data[len] - '0';
    if (step->part == HOUR) {
        int first = step->byte == 'k' || step->byte == 'h', hours = step->byte == 'h' || step->byte == 'K' ? 12 : 24;
        if (value < first || value >= first + hours)
            return 0;
        value %= hours;
        reading->moment.has_clock = true;
    }
    reading->parts[step->part] = value + (step->kind == STEP_SHORT_YEAR ? 2000 : 0);
    return len >= step->least ? len : 0;
}

static bool starts_with(struct span text, const char *letters) {
    return text.len >= 2 && g_ascii_strncasecmp((const char *)text.data, letters, 2) == 0;
}

/* Returns how many bytes the step read, or 0. */
static size_t read_step(const struct pattern *pattern, const struct pattern_step *step, struct pattern_match *reading) {
    struct span rest = reading->rest;
    size_t len;
    switch (step->kind) {
    case STEP_LITERAL:
        return rest.len && rest.data[0] == step->byte;
    case STEP_MONTH_NAME:
        len = locale_read_month(&pattern->locale, rest, &reading->parts[MONTH]);
        bool dot_is_next = step + 1 < pattern->steps + pattern->count && step[1].byte == '.';
        return len + (len && len < rest.len && rest.data[len] == '.' && !dot_is_next);
    case STEP_FRACTION:
        return read_fraction(rest, step->least, &reading->moment);
    case STEP_HALF_DAY:
        reading->parts[AFTERNOON] = starts_with(rest, "PM");
        return reading->parts[AFTERNOON] || starts_with(rest, "AM") ? 2 : 0;
    case STEP_ERA:
        return starts_with(rest, "AD") ? 2 : 0;
    case STEP_ZONE:
        return read_zone(rest, &reading->moment);
    default:
        return read_number(step, reading);
    }
}

static bool read_steps(const struct pattern *pattern, size_t first, size_t end, struct pattern_match *reading) {
    for (size_t i = first; i < end; i++) {
        const struct pattern_step *step = &pattern->steps[i];
        if (step->kind == STEP_OPTIONAL) {
            struct pattern_match attempt = *reading;
            if (read_steps(pattern, i + 1, step->end, &attempt))
                *reading = attempt;
            i = step->end - 1U;
            continue;
        }
        size_t len = read_step(pattern, step, reading);
        if (len == 0)
            return false;
        reading->rest = (struct span){reading->rest.data + len, reading->rest.len - len};
    }
    return true;
}

bool pattern_read(const struct pattern *pattern, struct span text, struct written_time *moment) {
    struct pattern_match reading = {.rest = text, .parts = {[MONTH] = 1, [DAY] = 1, [DAY_OF_YEAR] = 1}};
    const int *parts = reading.parts;
    if (!read_steps(pattern, 0, pattern->count, &reading) || reading.rest.len || parts[MINUTE] > 59 ||
        parts[SECOND] > 59)
        return false;
    *moment = reading.moment;
    if (!day_of_date((unsigned)parts[YEAR], (unsigned)parts[MONTH], (unsigned)parts[DAY], &moment->day))
        return false;
    moment->day += parts[DAY_OF_YEAR] - 1;
    moment->clock +=
        (((parts[HOUR] + 12 * parts[AFTERNOON]) * 60 + parts[MINUTE]) * 60 + parts[SECOND]) * G_TIME_SPAN_SECOND;
    return parts[DAY_OF_YEAR] == 1 ||
           (parts[DAY_OF_YEAR] > 1 && parts[DAY_OF_YEAR] <= 365 + g_date_is_leap_year((GDateYear)parts[YEAR]));
}
