/* A pattern, a line end and a text. Whatever is read is a real date and time. */
#include "ingest/schema/value/pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = size ? memchr(data, '\n', size) : NULL;
    if (!end)
        return 0;
    g_autofree char *text = g_strndup((const char *)data, (size_t)(end - data));
    struct locale locale;
    struct pattern *pattern;
    struct written_time moment;
    struct error err;
    g_assert(locale_find(size % 2 ? "en" : "fr", &locale, &err) == 0);
    if (pattern_compile(text, &locale, &pattern, &err) < 0)
        return 0;
    if (pattern_read(pattern, (struct span){end + 1, (size_t)(data + size - end - 1)}, &moment))
        g_assert(moment.day >= FIRST_DAY && moment.day <= LAST_DAY && moment.clock >= 0 &&
                 moment.clock < G_TIME_SPAN_DAY);
    pattern_free(pattern);
    return 0;
}
