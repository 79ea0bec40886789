#include "state/report/human.h"

#include "base/escape.h"

#include <stdarg.h>
#include <time.h>

PRINTF_LIKE(1, 2) static struct phrase phrase_of(const char *format, ...) {
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

struct phrase human_number(int64_t number) {
    if (number < 1000)
        return phrase_of("%" G_GINT64_FORMAT, number);
    return phrase_of("%s,%03d", human_number(number / 1000).text, (int)(number % 1000));
}

struct phrase human_count(int64_t count, const char *noun) {
    bool takes_ies = count != 1 && g_str_has_suffix(noun, "ry");
    const char *ending = takes_ies ? "ies" : count != 1 ? "s" : "";
    return phrase_of("%s %.*s%s", human_number(count).text, (int)strlen(noun) - takes_ies, noun, ending);
}

struct phrase human_size(int64_t bytes) {
    if (bytes < 1024)
        return phrase_of("%d B", (int)bytes);
    const char *prefix = "KMGTPE";
    double amount = (double)bytes / 1024;
    for (; amount >= 1000; prefix++)
        amount /= 1024;
    return phrase_of("%.*f %ciB", amount < 100, amount, *prefix);
}

struct phrase human_duration(int64_t duration) {
    int64_t minutes = duration / G_TIME_SPAN_MINUTE;
    if (duration < G_TIME_SPAN_SECOND)
        return phrase_of("%d ms", (int)(MAX(duration, 0) / G_TIME_SPAN_MILLISECOND));
    if (duration < 10 * G_TIME_SPAN_SECOND)
        return phrase_of("%.2g s", (double)duration / G_TIME_SPAN_SECOND);
    if (minutes < 2)
        return phrase_of("%d s", (int)(duration / G_TIME_SPAN_SECOND));
    if (minutes < 60)
        return phrase_of("%d min", (int)minutes);
    if (duration >= 2 * G_TIME_SPAN_DAY)
        return human_count(duration / G_TIME_SPAN_DAY, "day");
    if (minutes % 60 == 0)
        return phrase_of("%d h", (int)minutes / 60);
    return phrase_of("%d h %d min", (int)minutes / 60, (int)minutes % 60);
}

struct phrase human_age(int64_t time) {
    int64_t age = g_get_real_time() - time;
    if (time <= 0)
        return phrase_of("never");
    if (age < G_TIME_SPAN_SECOND)
        return phrase_of("just now");
    return phrase_of("%s ago", human_duration(age - age % G_TIME_SPAN_SECOND).text);
}

static struct tm utc_parts(int64_t time) {
    struct tm parts;
    gmtime_r(&(time_t){time / G_TIME_SPAN_SECOND}, &parts);
    return parts;
}

struct phrase human_time(int64_t time) {
    struct phrase phrase;
    struct tm parts = utc_parts(time);
    strftime(phrase.text, sizeof phrase.text, "%F %T", &parts);
    return phrase;
}

struct phrase human_day(int64_t time) {
    struct phrase phrase;
    struct tm parts = utc_parts(time);
    strftime(phrase.text, sizeof phrase.text, "%a %F", &parts);
    return phrase;
}

void human_shell_word(struct buf *out, const char *word) {
    AUTO_BUF shown = {0};
    escape_printable(&shown, span_of(word));
    if (*word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+=:,@%")]) {
        buf_append_text(out, word);
    } else if (span_equal(buf_span(&shown), span_of(word))) {
        g_autofree char *quoted = g_shell_quote(word);
        buf_append_text(out, quoted);
    } else {
        g_autofree char *escaped = g_strescape(word, NULL);
        g_autoptr(GString) quoted = g_string_new(escaped);
        g_string_replace(quoted, "'", "\\'", 0);
        buf_printf(out, "$'%s'", quoted->str);
    }
}
