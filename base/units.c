#include "base/units.h"

#include <math.h>
#include <time.h>

struct unit {
    const char *names;
    int64_t scale;
};

static const struct unit duration_units[] = {
    {"||s|sec|secs|second|seconds|", G_TIME_SPAN_SECOND},
    {"|us|microsecond|microseconds|", 1},
    {"|ms|millisecond|milliseconds|", G_TIME_SPAN_MILLISECOND},
    {"|m|min|mins|minute|minutes|", G_TIME_SPAN_MINUTE},
    {"|h|hr|hour|hours|", G_TIME_SPAN_HOUR},
    {"|d|day|days|", G_TIME_SPAN_DAY},
    {"|w|week|weeks|", 7 * G_TIME_SPAN_DAY},
    {"|month|months|", 31 * G_TIME_SPAN_DAY},
    {"|y|year|years|", 366 * G_TIME_SPAN_DAY},
    {0},
};

static const struct unit size_units[] = {
    {"||b|byte|bytes|", 1},    {"|k|kb|kib|", 1LL << 10}, {"|m|mb|mib|", 1LL << 20},
    {"|g|gb|gib|", 1LL << 30}, {"|t|tb|tib|", 1LL << 40}, {0},
};

/* Values stay below this so that adding one to the clock cannot overflow. */
static const double largest_quantity = 0x1p61;

static bool parse_quantity(const char *text, const struct unit *units, int64_t *quantity) {
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double number = g_ascii_strtod(text, &end);
    if (digits == 0 || end != text + digits || strchr(end, '|'))
        return false;
    g_autofree char *name = g_ascii_strdown(end, -1);
    g_autofree char *key = g_strconcat("|", g_strstrip(name), "|", NULL);
    for (; units->names; units++) {
        if (strstr(units->names, key) && number * (double)units->scale < largest_quantity) {
            *quantity = llround(number * (double)units->scale);
            return true;
        }
    }
    return false;
}

int parse_duration(const char *text, int64_t *duration, struct error *err) {
    static const char sql_prefix[] = "interval ";
    size_t skipped = g_ascii_strncasecmp(text, sql_prefix, strlen(sql_prefix)) == 0 ? strlen(sql_prefix) : 0;
    if (!parse_quantity(text + skipped, duration_units, duration))
        return error_set(err, ERR_SETTING, "\"%s\" is not a duration; write it like 500ms, 2h or 14 days", text);
    return 0;
}

int parse_size(const char *text, int64_t *bytes, struct error *err) {
    if (!parse_quantity(text, size_units, bytes))
        return error_set(err, ERR_SETTING, "\"%s\" is not a size; write it like 4096, 64m or 10g", text);
    return 0;
}

static GTimeZone *zone_named(const char *name) {
    if (!name)
        return g_time_zone_new_local();
    bool offset_from_utc = (g_str_has_prefix(name, "UTC") || g_str_has_prefix(name, "GMT")) && name[3];
    if (!offset_from_utc)
        return g_time_zone_new_identifier(name);
    /* GLib would read UTC+1 the POSIX way, as an hour west. */
    bool one_digit = name[4] && !g_ascii_isdigit(name[5]);
    g_autofree char *offset = g_strdup_printf("%c%s%s", name[3], one_digit ? "0" : "", name + 4);
    return g_time_zone_new_identifier(offset);
}

int parse_time(const char *text, const char *zone, int64_t *time, struct error *err) {
    g_auto(GStrv) words = g_strsplit(text, " ", 3);
    guint count = g_strv_length(words), used = 1;
    g_autoptr(GString) iso = g_string_new(words[0]);
    if (!strchr(iso->str, 'T'))
        g_string_append_printf(iso, "T%s", count > 1 && g_ascii_isdigit(words[1][0]) ? words[used++] : "00:00");
    const char *clock = strchr(iso->str, 'T') + 1;
    if (strspn(clock, G_CSET_DIGITS ":") == strlen("00:00")) /* GLib insists on seconds */
        g_string_insert(iso, clock - iso->str + (gssize)strlen("00:00"), ":00");
    g_autoptr(GTimeZone) time_zone = zone_named(count > used ? words[used] : zone);
    g_autoptr(GDateTime) parsed =
        time_zone && count <= used + 1 ? g_date_time_new_from_iso8601(iso->str, time_zone) : NULL;
    if (!parsed)
        return error_set(err, ERR_SETTING, "\"%s\" is not a time; write it like 2027-01-02 or 2027-01-02 03:04:05 UTC",
                         text);
    *time = g_date_time_to_unix(parsed) * G_TIME_SPAN_SECOND + g_date_time_get_microsecond(parsed);
    return 0;
}

char *format_time(int64_t time, char out[static TIME_TEXT_SIZE]) {
    struct timespec split = timespec_of_time(time);
    struct tm parts;
    size_t len = strftime(out, TIME_TEXT_SIZE, "%04Y-%m-%dT%H:%M:%S", gmtime_r(&split.tv_sec, &parts));
    g_snprintf(out + len, TIME_TEXT_SIZE - len, ".%03dZ", (int)(split.tv_nsec / 1000000));
    return out;
}
