#include "ingest/schema/value/calendar.h"

enum { MICROSECOND_DIGITS = 6, LARGEST_OFFSET = 18 * 3600, LONGEST_ZONE_NAME = 64, REMEMBERED_DAYS = 4096 };

static struct span after(struct span text, size_t skipped) {
    return (struct span){text.data + skipped, text.len - skipped};
}

size_t read_fraction(struct span text, size_t most, struct written_time *moment) {
    size_t count = 0;
    uint64_t fraction = 0;
    for (; count < MIN(text.len, most) && (unsigned)(text.data[count] - '0') < 10; count++) {
        if (count < MICROSECOND_DIGITS)
            fraction = fraction * 10 + (text.data[count] - '0');
        else
            moment->too_fine |= text.data[count] != '0';
    }
    moment->clock += (int64_t)(fraction * powers_of_ten[MICROSECOND_DIGITS - MIN(count, MICROSECOND_DIGITS)]);
    return count;
}

static bool two_digits_at(struct span text, size_t at, int *value) {
    if (at + 2 > text.len || !g_ascii_isdigit(text.data[at]) || !g_ascii_isdigit(text.data[at + 1]))
        return false;
    *value = (text.data[at] - '0') * 10 + text.data[at + 1] - '0';
    return true;
}

static size_t read_offset(struct span text, struct written_time *moment) {
    if (text.len < 2 || (text.data[0] != '+' && text.data[0] != '-') || !g_ascii_isdigit(text.data[1]))
        return 0;
    int hours = text.data[1] - '0', part;
    size_t at = two_digits_at(text, 1, &hours) ? 3 : 2;
    size_t colon = at < text.len && text.data[at] == ':';
    int seconds = hours * 3600;
    for (int unit = 60; unit && two_digits_at(text, at + colon, &part) && part < 60; unit /= 60) {
        if (colon && text.data[at] != ':')
            break;
        seconds += part * unit;
        at += colon + 2;
    }
    moment->has_offset = true;
    moment->offset = text.data[0] == '-' ? -seconds : seconds;
    return seconds <= LARGEST_OFFSET ? at : 0;
}

size_t read_zone(struct span text, struct written_time *moment) {
    /* CST, IST, BST and others stand for several zones each, and are left out. */
    static const struct {
        const char *name;
        int hours;
    } abbreviations[] = {{"Z", 0},    {"z", 0},    {"UTC", 0},  {"GMT", 0},  {"UT", 0},   {"WET", 0},
                         {"WEST", 1}, {"CET", 1},  {"CEST", 2}, {"EET", 2},  {"EEST", 3}, {"JST", 9},
                         {"EST", -5}, {"EDT", -4}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7}};
    size_t len = 0;
    while (len < text.len && g_ascii_isalpha(text.data[len]))
        len++;
    if (len == 0)
        return read_offset(text, moment);
    if (len < text.len && text.data[len] == '/') {
        while (len < text.len &&
               (g_ascii_isalnum(text.data[len]) || (text.data[len] && strchr("/_+-", text.data[len]))))
            len++;
        moment->zone_name = (struct span){text.data, len};
        return len;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(abbreviations); i++) {
        if (span_equal((struct span){text.data, len}, span_of(abbreviations[i].name))) {
            moment->has_offset = true;
            moment->offset = abbreviations[i].hours * 3600;
            return len + (moment->offset == 0 ? read_offset(after(text, len), moment) : 0);
        }
    }
    return 0;
}

bool read_iso_moment(struct span text, struct written_time *moment) {
    *moment = (struct written_time){0};
    if (text.len < ISO_DATE_END || !read_iso_date(text.data, &moment->day))
        return false;
    if (text.len == ISO_DATE_END)
        return true;
    if (text.len < ISO_MINUTES_END || (text.data[ISO_DATE_END] != 'T' && text.data[ISO_DATE_END] != ' '))
        return false;
    uint8_t clock[8];
    memcpy(clock, text.data + ISO_DATE_END + 1, sizeof clock);
    size_t at = ISO_SECONDS_END;
    if (G_UNLIKELY(text.len < ISO_SECONDS_END || text.data[ISO_MINUTES_END] != ':')) {
        clock[5] = ':';
        clock[6] = clock[7] = '0';
        at = ISO_MINUTES_END;
    }
    if (!read_iso_clock(clock, &moment->clock))
        return false;
    moment->has_clock = true;
    if (at == ISO_SECONDS_END && at + 1 < text.len && (text.data[at] == '.' || text.data[at] == ',')) {
        size_t digits = read_fraction(after(text, at + 1), SIZE_MAX, moment);
        at += digits + (digits > 0);
    }
    if (at + 1 == text.len && text.data[at] == 'Z') {
        moment->has_offset = true;
        at++;
    } else if (at + 1 < text.len) {
        at += text.data[at] == ' ';
        at += read_zone(after(text, at), moment);
    }
    return at == text.len;
}

struct time_zone {
    GTimeZone *rules;
    /* GLib searches a zone's transitions one by one, which is too slow for every value. */
    struct {
        int32_t day, offset;
    } steady_days[REMEMBERED_DAYS];
};

struct time_zone *zone_new(struct span name) {
    struct written_time moment = {0};
    if (name.len == 0 || name.len > LONGEST_ZONE_NAME)
        return NULL;
    /* GLib would also take the path of any file, and reads UTC+1 the POSIX way, as an hour west. */
    size_t len = read_zone(name, &moment);
    g_autofree char *text = g_strndup((const char *)name.data, name.len);
    bool word = true;
    for (size_t i = 0; i < name.len; i++)
        word &= g_ascii_isalpha(text[i]);
    GTimeZone *rules = word || moment.zone_name.len == name.len ? g_time_zone_new_identifier(text) : NULL;
    if (!rules && len == name.len && moment.has_offset)
        rules = g_time_zone_new_offset(moment.offset);
    if (!rules)
        return NULL;
    struct time_zone *zone = g_new(struct time_zone, 1);
    zone->rules = rules;
    for (size_t i = 0; i < REMEMBERED_DAYS; i++)
        zone->steady_days[i].day = INT32_MIN;
    return zone;
}

void zone_free(struct time_zone *zone) {
    if (!zone)
        return;
    g_time_zone_unref(zone->rules);
    g_free(zone);
}

static int32_t offset_at(const struct time_zone *zone, int64_t universal) {
    return g_time_zone_get_offset(zone->rules,
                                  g_time_zone_find_interval(zone->rules, G_TIME_TYPE_UNIVERSAL, universal));
}

bool zone_offset(struct time_zone *zone, int64_t local, int32_t *offset) {
    int64_t day = floor_divide(local, SECONDS_PER_DAY);
    size_t slot = (uint64_t)day % REMEMBERED_DAYS;
    if (zone->steady_days[slot].day == day) {
        *offset = zone->steady_days[slot].offset;
        return true;
    }
    int32_t before = offset_at(zone, (day - 1) * SECONDS_PER_DAY), later = offset_at(zone, (day + 2) * SECONDS_PER_DAY);
    *offset = before;
    if (before == later) {
        zone->steady_days[slot].day = (int32_t)day;
        zone->steady_days[slot].offset = before;
        return true;
    }
    if (offset_at(zone, local - before) == before)
        return true;
    if (offset_at(zone, local - later) != later)
        return false;
    *offset = later;
    return true;
}
