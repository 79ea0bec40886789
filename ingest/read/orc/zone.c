#include "ingest/read/orc/zone.h"

#include "base/escape.h"

enum { PERIOD_BITS = 20 };

static bool is_utc(const char *name) {
    return g_strv_contains((const char *const[]){"", "UTC", "GMT", "Etc/UTC", "Etc/GMT", "Z", NULL}, name);
}

/* GLib would open any path, and would take Java's GMT+08:00 for west of Greenwich. */
static GTimeZone *find_rules(const char *name) {
    if (!g_regex_match_simple("^[A-Za-z+-][A-Za-z0-9_+:/-]*$", name, 0, 0))
        return NULL;
    bool is_offset = g_regex_match_simple("^(GMT|UTC)[+-][0-9]{2}", name, 0, 0);
    return g_time_zone_new_identifier(is_offset ? name + 3 : name);
}

static int32_t look_up(GTimeZone *rules, int64_t second) {
    return g_time_zone_get_offset(rules, g_time_zone_find_interval(rules, G_TIME_TYPE_UNIVERSAL, second));
}

int writer_zone_set(struct writer_zone *zone, struct span name, struct error *err) {
    if (zone->epoch != 0 && span_equal(name, buf_span(&zone->name)))
        return 0;
    g_clear_pointer(&zone->rules, g_time_zone_unref);
    zone->name.len = 0;
    zone->epoch = 0;
    buf_append(&zone->name, name.data, name.len);
    if (!is_utc(buf_text(&zone->name)) && !(zone->rules = find_rules(buf_text(&zone->name)))) {
        g_autofree char *shown = escape_excerpt(name);
        return error_set(err, ERR_BAD_DATA,
                         "its timestamps count from the time zone %s, which is unknown here; "
                         "install or update tzdata",
                         shown);
    }
    int64_t midnight = ORC_EPOCH;
    int interval = zone->rules ? g_time_zone_adjust_time(zone->rules, G_TIME_TYPE_STANDARD, &midnight) : 0;
    zone->epoch = ORC_EPOCH - (zone->rules ? g_time_zone_get_offset(zone->rules, interval) : 0);
    for (size_t i = 0; i < ZONE_PERIODS; i++)
        zone->periods[i].number = INT64_MAX;
    return 0;
}

int32_t writer_zone_offset(struct writer_zone *zone, int64_t second) {
    int64_t number = second >> PERIOD_BITS, within = (1 << PERIOD_BITS) - 1;
    size_t slot = (size_t)number % ZONE_PERIODS;
    if (zone->periods[slot].number == number)
        return zone->periods[slot].offset;
    int32_t offset = look_up(zone->rules, second);
    if (look_up(zone->rules, second & ~within) == offset && look_up(zone->rules, second | within) == offset) {
        zone->periods[slot].number = number;
        zone->periods[slot].offset = offset;
    }
    return offset;
}

void writer_zone_free(struct writer_zone *zone) {
    g_clear_pointer(&zone->rules, g_time_zone_unref);
    buf_free(&zone->name);
}
