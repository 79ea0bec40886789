/* One value in any spelling. The loops of parse_column.c take the common ones first, and must agree with this. */
#include "ingest/schema/value/parse.h"

#include <math.h>

void parser_clear(struct value_parser *parser) {
    g_clear_pointer(&parser->zone, zone_free);
    g_clear_pointer(&parser->named_zones, g_hash_table_unref);
}

struct span parse_trim(struct json_value value) {
    struct span text = value.text;
    while (value.tag == TAG_VALUE && text.len && g_ascii_isspace(text.data[text.len - 1]))
        text.len--;
    while (value.tag == TAG_VALUE && text.len && g_ascii_isspace(text.data[0]))
        text = (struct span){text.data + 1, text.len - 1};
    return text;
}

static bool may_spell(struct json_value value, enum tag token, enum footing footing) {
    /* Some producers quote their numbers, and a column that has its type loses nothing by taking them. */
    enum footing needed = token == TAG_NUMBER ? FOOTING_SETTLED : FOOTING_DECLARED;
    return value.tag == TAG_VALUE || value.tag == token || (value.tag == TAG_STRING && footing >= needed);
}

bool parse_number(const struct value_parser *parser, enum footing footing, struct json_value value,
                  struct number *number) {
    const struct notation *notation = &parser->notation;
    if (value.tag == TAG_NUMBER)
        return number_read(value.text, &plain_number_style, number);
    if (!may_spell(value, TAG_NUMBER, footing) || !number_read(parse_trim(value), &notation->locale.numbers, number))
        return false;
    if (number->like_code && footing != FOOTING_DECLARED)
        return false;
    /* Without a locale, 1,234 may be more than a thousand or less than two, and 1,234,567 may be a list. */
    bool doubtful = number->integer && (footing == FOOTING_INFERRED ? number->groups > 0 : number->groups == 1);
    return notation->locale_stated || !doubtful;
}

static bool is_word(struct span text, const char *word) {
    return text.len == strlen(word) && g_ascii_strncasecmp((const char *)text.data, word, text.len) == 0;
}

static bool parse_boolean(enum footing footing, struct json_value value, uint8_t *slot) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    bool declared = footing == FOOTING_DECLARED;
    if (!may_spell(value, TAG_BOOLEAN, footing) && !(declared && value.tag == TAG_NUMBER))
        return false;
    for (size_t i = 0; i < (declared ? G_N_ELEMENTS(words) : 2); i++) {
        if (is_word(value.text, words[i])) {
            *slot = i % 2;
            return true;
        }
    }
    return false;
}

static bool parse_exact(const struct value_parser *parser, struct type type, enum footing footing,
                        struct json_value value, void *slot) {
    struct number number;
    int128_t unscaled;
    bool integer = type_is_integer(type);
    if (!parse_number(parser, footing, value, &number) ||
        !number_to_unscaled(&number, integer ? WORD_DIGITS : type.precision, type.scale, &unscaled))
        return false;
    if (footing == FOOTING_INFERRED && number.scale > type.scale)
        return false;
    /* Half of the world means a thousand by 1.000. */
    if (integer && value.tag != TAG_NUMBER && !parser->notation.locale_stated && number.scale == 3 && unscaled != 0 &&
        number_whole_digits(&number) <= 3)
        return false;
    if (integer && (unscaled > largest_integer(type.kind) || unscaled < -largest_integer(type.kind) - 1))
        return false;
    store_unscaled(slot, type_slot_size(type), unscaled);
    return true;
}

static bool parse_non_finite(const struct notation *notation, enum footing footing, struct json_value value,
                             double *result) {
    if (!may_spell(value, TAG_NUMBER, footing) || value.text.len == 0)
        return false;
    struct span text = value.text;
    bool free_spelling = value.tag == TAG_NUMBER || footing != FOOTING_INFERRED;
    size_t sign = text.data[0] == '-' || text.data[0] == '+';
    struct span word = {text.data + sign, text.len - sign};
    if (span_equal(text, span_of(notation->nan)) || (free_spelling && is_word(text, "nan")))
        *result = NAN;
    else if (span_equal(text, span_of(notation->positive_infinity)))
        *result = INFINITY;
    else if (span_equal(text, span_of(notation->negative_infinity)))
        *result = -INFINITY;
    else if (free_spelling && (is_word(word, "inf") || is_word(word, "infinity")))
        *result = text.data[0] == '-' ? -INFINITY : INFINITY;
    else
        return false;
    return true;
}

static bool parse_floating(const struct value_parser *parser, struct type type, enum footing footing,
                           struct json_value value, void *slot) {
    struct number number;
    double special;
    bool holds = true, rounds = footing == FOOTING_DECLARED;
    if (parse_non_finite(&parser->notation, footing, value, &special)) {
        if (type.kind == TYPE_FLOAT)
            *(float *)slot = (float)special;
        else
            *(double *)slot = special;
        return true;
    }
    if (!parse_number(parser, footing, value, &number))
        return false;
    if (type.kind == TYPE_FLOAT)
        return number_to_float(&number, slot, rounds ? NULL : &holds) && holds;
    return number_to_double(&number, slot, &holds) && (holds || rounds);
}

static bool read_moment(const struct notation *notation, enum type_kind kind, enum footing footing, struct span text,
                        struct written_time *moment) {
    const struct pattern *pattern = kind == TYPE_DATE ? notation->date : notation->timestamp;
    if (kind == TYPE_TIMESTAMP_NTZ && notation->timestamp_ntz)
        pattern = notation->timestamp_ntz;
    if (pattern && pattern_read(pattern, text, moment))
        return true;
    if (kind != TYPE_DATE && notation->date && pattern_read(notation->date, text, moment))
        return true;
    if (pattern && !notation->fall_back)
        return false;
    if (read_iso_moment(text, moment))
        return true;
    for (size_t i = 0; i < (footing == FOOTING_INFERRED ? INFERRED_PATTERN_COUNT : COMMON_PATTERN_COUNT); i++)
        if (pattern_read(notation->common[i], text, moment))
            return true;
    return false;
}

static struct time_zone *named_zone(struct value_parser *parser, struct span name) {
    if (!parser->named_zones)
        parser->named_zones = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)zone_free);
    char key[80];
    g_snprintf(key, sizeof key, "%.*s", SPAN_PRINTF(name));
    struct time_zone *zone = g_hash_table_lookup(parser->named_zones, key);
    if (!zone && (zone = zone_new(name)))
        g_hash_table_insert(parser->named_zones, g_strdup(key), zone);
    return zone;
}

static enum fit place_in_time(struct value_parser *parser, struct written_time *moment, int64_t *slot) {
    int64_t local = moment->day * G_TIME_SPAN_DAY + moment->clock;
    bool exists = true;
    if (!moment->has_offset && (moment->zone_name.len || parser->notation.zone)) {
        if (!moment->zone_name.len && !parser->zone)
            parser->zone = zone_new(span_of(parser->notation.zone));
        struct time_zone *zone = moment->zone_name.len ? named_zone(parser, moment->zone_name) : parser->zone;
        if (!zone)
            return FIT_NONE;
        /* Where the clocks skip midnight, a plain date means the start of its day all the same. */
        exists = zone_offset(zone, floor_divide(local, G_TIME_SPAN_SECOND), &moment->offset) || !moment->has_clock;
    }
    *slot = local - moment->offset * G_TIME_SPAN_SECOND;
    if (*slot < FIRST_DAY * G_TIME_SPAN_DAY || *slot >= (LAST_DAY + 1) * G_TIME_SPAN_DAY)
        return FIT_NONE;
    return exists && !moment->too_fine ? FIT_EXACT : FIT_ROUGH;
}

static bool parse_epoch_seconds(struct span text, int64_t *slot) {
    struct number number;
    int128_t time;
    if (!number_read(text, &plain_number_style, &number) || !number_to_unscaled(&number, 18, 6, &time))
        return false;
    *slot = (int64_t)time;
    return time >= FIRST_DAY * G_TIME_SPAN_DAY && time < (LAST_DAY + 1) * G_TIME_SPAN_DAY;
}

static enum fit parse_moment(struct value_parser *parser, enum type_kind kind, enum footing footing,
                             struct json_value value, void *slot) {
    const struct notation *notation = &parser->notation;
    bool declared_number = value.tag == TAG_NUMBER && footing == FOOTING_DECLARED;
    if (declared_number && kind == TYPE_TIMESTAMP && !notation->timestamp)
        return parse_epoch_seconds(value.text, slot) ? FIT_EXACT : FIT_NONE;
    struct written_time moment;
    if ((value.tag != TAG_VALUE && value.tag != TAG_STRING && !declared_number) ||
        !read_moment(notation, kind, footing, value.text, &moment))
        return FIT_NONE;
    if (kind == TYPE_TIMESTAMP)
        return place_in_time(parser, &moment, slot);
    if (moment.has_offset || moment.zone_name.len)
        return FIT_NONE;
    if (kind == TYPE_TIMESTAMP_NTZ) {
        *(int64_t *)slot = moment.day * G_TIME_SPAN_DAY + moment.clock;
        return moment.too_fine ? FIT_ROUGH : FIT_EXACT;
    }
    *(int32_t *)slot = moment.day;
    return moment.clock || moment.too_fine || (moment.has_clock && footing == FOOTING_INFERRED) ? FIT_NONE : FIT_EXACT;
}

enum fit parse_value(struct value_parser *parser, struct type type, enum footing footing, struct json_value value,
                     void *slot) {
    value.text = parse_trim(value);
    if (value.text.len == 0)
        return value.tag == TAG_VALUE ? FIT_BLANK : FIT_NONE;
    if (type.kind == TYPE_BOOLEAN)
        return parse_boolean(footing, value, slot) ? FIT_EXACT : FIT_NONE;
    if (type.kind == TYPE_FLOAT || type.kind == TYPE_DOUBLE)
        return parse_floating(parser, type, footing, value, slot) ? FIT_EXACT : FIT_NONE;
    if (type_is_number(type))
        return parse_exact(parser, type, footing, value, slot) ? FIT_EXACT : FIT_NONE;
    enum fit fit = parse_moment(parser, type.kind, footing, value, slot);
    return fit == FIT_ROUGH && footing != FOOTING_DECLARED ? FIT_NONE : fit;
}
