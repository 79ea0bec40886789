#include "ingest/read/input/archive_entries.h"

#include "base/escape.h"

#include <locale.h>

/* libarchive gives names in the thread's locale. */
static locale_t utf8_locale(void) {
    static gsize utf8;
    if (g_once_init_enter(&utf8)) {
        locale_t made = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
        g_once_init_leave(&utf8, (gsize)(made ? made : LC_GLOBAL_LOCALE));
    }
    return (locale_t)utf8;
}

int entries_next(struct archive *archive, struct archive_entry **entry, char **name) {
    locale_t before = uselocale(utf8_locale());
    int rc = LIBARCHIVE(archive_read_next_header)(archive, entry);
    *name = rc == ARCHIVE_OK || rc == ARCHIVE_WARN ? g_strdup(LIBARCHIVE(archive_entry_pathname)(*entry)) : NULL;
    uselocale(before);
    return rc;
}

char *entries_trouble(struct archive *archive) {
    const char *cause = LIBARCHIVE(archive_error_string)(archive);
    g_autofree char *text = g_strdup(cause ? cause : "a member is not of its stated size");
    return escape_excerpt(span_of(g_strstrip(text)));
}
