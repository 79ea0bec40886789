#include "ingest/read/log/fields.h"

#include "ingest/schema/value/calendar.h"

enum { MAX_DIGITS = 18, CLOCK_SLACK = 31 * SECONDS_PER_DAY, YEARS_BACK = 4 };

int log_clock_init(struct log_clock *clock, const struct options *options, struct error *err) {
    clock->zone = zone_new(span_of(options->time_zone ? options->time_zone : "UTC"));
    return clock->zone ? 0 : error_set(err, ERR_SETTING, "timeZone: give a name such as Europe/Oslo, or an offset");
}

void log_clock_set(struct log_clock *clock, int64_t modified) {
    /* Copies may carry any time, such as 1970. No log was written after the present. */
    int64_t now = g_get_real_time();
    clock->written = (modified >= G_TIME_SPAN_DAY && modified < now ? modified : now) / G_TIME_SPAN_SECOND;
    g_autoptr(GDateTime) written = g_date_time_new_from_unix_utc(clock->written);
    clock->year = (unsigned)g_date_time_get_year(written);
}

void log_clock_free(struct log_clock *clock) {
    zone_free(clock->zone);
}

struct type log_type(enum log_kind kind) {
    static const enum type_kind kinds[] = {
        [LOG_CELL] = TYPE_TEXT, [LOG_MESSAGE] = TYPE_STRING, [LOG_WORD] = TYPE_STRING,   [LOG_INT] = TYPE_INT,
        [LOG_LONG] = TYPE_LONG, [LOG_DATE] = TYPE_DATE,      [LOG_TIME] = TYPE_TIMESTAMP};
    return (struct type){.kind = kinds[kind]};
}

/* -1 unless they are all digits. */
static int64_t read_count(const uint8_t *text, size_t len) {
    int64_t count = 0;
    for (size_t i = 0; i < len; i++) {
        if (!g_ascii_isdigit(text[i]) || i == MAX_DIGITS)
            return -1;
        count = count * 10 + (text[i] - '0');
    }
    return len ? count : -1;
}

static unsigned read_month(const uint8_t *text) {
    static const char names[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    for (size_t month = 0; month < 12; month++)
        if (memcmp(text, names + 3 * month, 3) == 0)
            return (unsigned)month + 1;
    return 0;
}

/* 02/Jan/2027:19:22:08 +0100 */
static bool read_web_time(struct span text, struct written_time *moment) {
    const uint8_t *at = text.data;
    int64_t offset = read_count(at + 22, 4);
    moment->offset = (int32_t)(offset / 100 * 3600 + offset % 100 * 60) * (at[21] == '-' ? -1 : 1);
    moment->has_offset = true;
    return text.len == 26 && offset >= 0 && (at[21] == '+' || at[21] == '-') &&
           day_of_date((unsigned)read_count(at + 7, 4), read_month(at + 3), (unsigned)read_count(at, 2),
                       &moment->day) &&
           read_iso_clock(at + 12, &moment->clock);
}

/* Jan  2 19:22:08, in the last year that does not put it long after the file was written. */
static bool read_yearless_time(struct span text, const struct log_clock *clock, struct written_time *moment) {
    const uint8_t *at = text.data;
    if (text.len != 15 || !read_iso_clock(at + 7, &moment->clock))
        return false;
    unsigned day = (unsigned)(at[4] == ' ' ? read_count(at + 5, 1) : read_count(at + 4, 2));
    for (unsigned year = clock->year + 1; year + YEARS_BACK >= clock->year; year--)
        if (day_of_date(year, read_month(at), day, &moment->day) &&
            (int64_t)moment->day * SECONDS_PER_DAY <= clock->written + CLOCK_SLACK)
            return true;
    return false;
}

static bool read_time(struct span text, struct log_clock *clock, int64_t *time) {
    struct written_time moment = {0};
    bool is_read = text.data[2] == '/'   ? read_web_time(text, &moment)
                   : text.data[3] == ' ' ? read_yearless_time(text, clock, &moment)
                                         : read_iso_moment(text, &moment) && !moment.too_fine && !moment.zone_name.len;
    int64_t local = (int64_t)moment.day * SECONDS_PER_DAY + moment.clock / G_TIME_SPAN_SECOND;
    if (!is_read || (!moment.has_offset && !zone_offset(clock->zone, local, &moment.offset)))
        return false;
    *time = (local - moment.offset) * G_TIME_SPAN_SECOND + moment.clock % G_TIME_SPAN_SECOND;
    return true;
}

void log_set_typed(struct row_builder *builder, size_t column, enum log_kind kind, struct span text,
                   struct log_clock *clock) {
    struct column *to = builder->columns[column];
    size_t row = builder->rows;
    bool fits;
    if (kind == LOG_TIME) {
        fits = text.len > ISO_DATE_END && read_time(text, clock, &to->longs[row]);
    } else if (kind == LOG_DATE) {
        fits = text.len == ISO_DATE_END && read_iso_date(text.data, &to->ints[row]);
    } else {
        int64_t count = read_count(text.data, text.len);
        fits = count >= 0 && (kind == LOG_LONG || count <= INT32_MAX);
        if (kind == LOG_LONG)
            to->longs[row] = count;
        else
            to->ints[row] = (int32_t)count;
    }
    to->tags[row] = fits ? TAG_VALUE : TAG_NULL;
    if (!fits && text.len)
        row_builder_rescue(builder, to->name, text);
}

void log_add_corrupt(struct row_builder *builder, struct span record, int64_t position, const char *reason) {
    for (size_t i = 0; i < builder->width; i++)
        builder->columns[i]->tags[builder->rows] = TAG_NULL;
    builder->pending_rescue.len = 0;
    row_builder_mark_corrupt(builder, record, reason);
    row_builder_end_row(builder, position);
}
