#include "ingest/schema/value/notation.h"

#define ANY_TIME "[['T'][ ]H:m[:s[.SSSSSSSSS]][[ ]XXX]]"

static const char *const common_patterns[COMMON_PATTERN_COUNT] = {
    "yyyy-M-d" ANY_TIME,
    "yyyy/M/d" ANY_TIME,
    "d[.] MMM yyyy" ANY_TIME,
    "d-MMM-yyyy" ANY_TIME,
    "MMM d[,] yyyy" ANY_TIME,
    "yyyy.M.d" ANY_TIME,
    "yyyyMMdd['T'HHmmss[.SSSSSSSSS][XXX]]",
};

static int compile_option(const struct notation *notation, const char *name, const char *text, struct pattern **pattern,
                          struct error *err) {
    return text ? error_prefix(err, pattern_compile(text, &notation->locale, pattern, err), "%s", name) : 0;
}

int notation_init(struct notation *notation, const struct options *options, struct error *err) {
    *notation = (struct notation){
        .locale_stated = options->locale != NULL,
        .fall_back = options->date_time_fallback,
        .zone = options->time_zone,
        .nan = options->nan_value,
        .positive_infinity = options->positive_inf,
        .negative_infinity = options->negative_inf,
    };
    struct locale common;
    TRY(locale_find("en", &common, err));
    TRY(locale_find(options->locale ? options->locale : "en", &notation->locale, err));
    for (size_t i = 0; i < COMMON_PATTERN_COUNT; i++)
        TRY(pattern_compile(common_patterns[i], notation->locale.months ? &notation->locale : &common,
                            &notation->common[i], err));
    TRY(compile_option(notation, "dateFormat", options->date_format, &notation->date, err));
    TRY(compile_option(notation, "timestampFormat", options->timestamp_format, &notation->timestamp, err));
    TRY(compile_option(notation, "timestampNTZFormat", options->timestamp_ntz_format, &notation->timestamp_ntz, err));
    if (!notation->zone)
        return 0;
    struct time_zone *zone = zone_new(span_of(notation->zone));
    if (!zone)
        return error_set(err, ERR_SETTING, "timeZone: \"%s\" is not known; write it like Europe/Oslo, UTC or +02:00",
                         notation->zone);
    zone_free(zone);
    return 0;
}

void notation_clear(struct notation *notation) {
    pattern_free(notation->date);
    pattern_free(notation->timestamp);
    pattern_free(notation->timestamp_ntz);
    for (size_t i = 0; i < COMMON_PATTERN_COUNT; i++)
        pattern_free(notation->common[i]);
}

struct notation notation_plain(const struct notation *notation) {
    struct notation plain = *notation;
    plain.locale.numbers = plain_number_style;
    plain.locale_stated = false;
    plain.date = plain.timestamp = plain.timestamp_ntz = NULL;
    return plain;
}
