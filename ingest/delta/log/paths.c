#include "ingest/delta/log/paths.h"

#include "base/escape.h"
#include "ingest/delta/table.h"

#define PORTABLE G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._"
/* Polars decodes the value in a folder's name, but not the column. So a column keeps all that it can. */
#define PORTABLE_IN_COLUMN "!$&'+@"
#define NULL_VALUE "__HIVE_DEFAULT_PARTITION__"
/* Polars refuses a folder that names no column, where it would read a missing folder as null. */
#define LONG_FOLDER_PREFIX "landfs.long="

static char *percent_encode(const char *text, const char *kept) {
    AUTO_BUF encoded = {0};
    for (; *text; text++) {
        if (strchr(kept, *text))
            buf_append_byte(&encoded, *text);
        else
            buf_printf(&encoded, "%%%02X", (uint8_t)*text);
    }
    return g_strdup(buf_text(&encoded));
}

char *path_of_key(const char *key) {
    return g_uri_escape_string(key, "/=" PORTABLE_IN_COLUMN, false);
}

char *key_of_path(const char *path) {
    char *key = g_uri_unescape_string(path, NULL);
    return key ? key : g_strdup(path);
}

const char *key_name(const char *key) {
    const char *slash = strrchr(key, '/');
    return slash ? slash + 1 : key;
}

bool path_is_portable(const char *path) {
    for (; *path; path++)
        if (!strchr(PORTABLE PORTABLE_IN_COLUMN "/=", *path) && !g_str_has_prefix(path, "%25"))
            return false;
    return true;
}

char *partition_folder(const char *column, const char *value) {
    g_autofree char *name = percent_encode(column, PORTABLE PORTABLE_IN_COLUMN);
    g_autofree char *encoded = percent_encode(value ? value : NULL_VALUE, PORTABLE);
    /* Azure drops a dot at the end of a folder's name. */
    bool ends_in_dot = g_str_has_suffix(encoded, ".");
    g_autofree char *folder =
        g_strdup_printf("%s=%.*s%s", name, (int)strlen(encoded) - ends_in_dot, encoded, ends_in_dot ? "%2E" : "");
    if (strlen(folder) <= MAX_FOLDER_NAME)
        return g_steal_pointer(&folder);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    return g_strconcat(LONG_FOLDER_PREFIX, hash, NULL);
}

bool key_has_partition_folder(const char *key, const char *column) {
    g_autofree char *encoded = g_strndup(key, strcspn(key, "="));
    g_autofree char *name = key_of_path(encoded);
    return strchr(key, '/') && (g_str_equal(name, column) || g_str_has_prefix(key, LONG_FOLDER_PREFIX));
}

int delta_check_partition_value(const char *column, const char *value, struct error *err) {
    if (strlen(column) + 1 + strlen(value ? value : NULL_VALUE) <= MAX_FOLDER_NAME)
        return 0;
    g_autofree char *excerpt = escape_excerpt(span_of(value ? value : ""));
    return error_set(err, ERR_BAD_DATA,
                     "the value %s of the partition column %s makes a folder name of over %d bytes; shorten it, or set "
                     "partitionBy to another column",
                     excerpt, column, MAX_FOLDER_NAME);
}
