#include "state/marker.h"

#include "base/io.h"
#include "state/judge.h"
#include "state/open_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { LARGEST_MARKER = 1 << 20, SHA256_DIGITS = 64 };

static bool is_per_file(const struct route *route) {
    return strchr(route->options->marker, '{') != NULL;
}

/* Tells one writing of a marker from the next. Never 0. */
static int64_t stamp_of(const struct facts *marker) {
    int64_t parts[] = {marker->inode, marker->born, marker->size, marker->modified};
    return (int64_t)(XXH3_64bits(parts, sizeof parts) | 1);
}

static bool served_earlier_version(struct keeper *keeper, const struct delivery *delivery, int64_t stamp) {
    struct delivery version;
    for (int64_t number = delivery->earlier; delivery_get(keeper, number, &version); number = version.earlier)
        if (version.marker_stamp || version.commit_time)
            return version.marker_stamp == stamp;
    return false;
}

/* sha256sum's lines, BSD's `SHA256 (name) = ...`, or the bare sum. Of several, the one on a line with the name. */
static const char *checksum_in(const char *text, const char *name, struct arena *arena) {
    const char *found = NULL;
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        for (const char *at = *line; *at; at += *at != 0) {
            size_t digits = strspn(at, "0123456789abcdefABCDEF");
            if (digits == SHA256_DIGITS && (!found || strstr(*line, name))) {
                g_autofree char *lower = g_ascii_strdown(at, SHA256_DIGITS);
                found = arena_strdup(arena, lower);
            }
            at += digits;
        }
    }
    return found;
}

static bool match_pattern(const GRegex *pattern, const char *text, int64_t *expected_rows) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, valid, 0, &match))
        return false;
    g_autofree char *count = g_match_info_fetch(match, 1);
    gint64 rows;
    if (count && *count && !g_ascii_string_to_signed(g_strstrip(count), 10, 0, INT64_MAX - 1, &rows, NULL))
        return false;
    *expected_rows = count && *count ? rows + 1 : 0;
    return true;
}

static const char *read_marker(struct keeper *keeper, const struct route *route, const char *path,
                               struct delivery *delivery) {
    struct arena *arena = &keeper->scratch;
    bool has_checksum = g_str_has_suffix(route->options->marker, ".sha256");
    delivery->expected_rows = 0;
    delivery->expected_sha256 = NULL;
    if (!has_checksum && !route->marker_pattern)
        return NULL;
    AUTO_FD fd = io_open_beneath(keeper->source.fd, path, O_RDONLY | O_NONBLOCK, 0);
    AUTO_BUF text = {0};
    struct error err;
    if (fd < 0)
        return arena_printf(arena, "its marker %s cannot be read: %s", path, g_strerror(-fd));
    if (io_read_all(fd, LARGEST_MARKER, &text, path, &err) < 0)
        return arena_printf(arena, "its marker cannot be used: %s", err.message);
    if (has_checksum && !(delivery->expected_sha256 = checksum_in(buf_text(&text), path_name(delivery->path), arena)))
        return arena_printf(arena, "its marker %s holds no SHA-256 sum", path);
    if (route->marker_pattern && !match_pattern(route->marker_pattern, buf_text(&text), &delivery->expected_rows))
        return arena_printf(arena, "its marker %s does not match markerPattern `%s`", path,
                            route->options->marker_pattern);
    /* A folder's count is of all its files, which are loaded one by one. */
    if (!is_per_file(route))
        delivery->expected_rows = 0;
    return NULL;
}

static bool find_marker(const struct keeper *keeper, const char *path, struct facts *file) {
    return facts_beneath(&keeper->source, path, file) == 0 && S_ISREG(file->mode) && !open_file_find(keeper, file);
}

const char *marker_lacking(struct keeper *keeper, const struct route *route, struct delivery *delivery) {
    const char *path = route_marker_for(route, delivery->path, &keeper->scratch);
    struct facts file;
    if (!find_marker(keeper, path, &file))
        return arena_printf(&keeper->scratch, "waiting for its marker %s", path);
    if (is_per_file(route) && served_earlier_version(keeper, delivery, stamp_of(&file)))
        return arena_printf(&keeper->scratch, "waiting for a new marker %s: the one there served an earlier delivery",
                            path);
    const char *lack = read_marker(keeper, route, path, delivery);
    if (!lack)
        delivery->marker_stamp = stamp_of(&file);
    return lack;
}

void marker_arrived(struct keeper *keeper, const char *path) {
    const char *done = NULL;
    for (size_t i = 0; i < keeper->routing->route_count; i++) {
        const struct route *route = &keeper->routing->routes[i];
        const char *prefix = route_marker_serves(route, path, &keeper->scratch);
        if (!prefix || g_strcmp0(done, route->options->marker) == 0)
            continue;
        done = route->options->marker;
        g_autoptr(GPtrArray) names = ledger_names_with(keeper->ledger, prefix);
        for (size_t n = 0; n < names->len; n++) {
            struct delivery delivery;
            if (g_str_equal(route_marker_for(route, names->pdata[n], &keeper->scratch), path) &&
                delivery_get(keeper, ledger_named(keeper->ledger, names->pdata[n]), &delivery) &&
                !judge_if_due(keeper, &delivery))
                judge_if_outdated(keeper, &delivery);
        }
    }
    pthread_cond_broadcast(&keeper->wake_waiters);
}

/* `{stem}.ok` may be shared with a file that is not in the table yet. */
static bool is_still_needed(struct keeper *keeper, const struct route *route, const char *path) {
    g_autoptr(GPtrArray) names = ledger_names_with(keeper->ledger, route_marker_serves(route, path, &keeper->scratch));
    for (size_t i = 0; i < names->len; i++) {
        struct delivery other;
        if (g_str_equal(route_marker_for(route, names->pdata[i], &keeper->scratch), path) &&
            delivery_get(keeper, ledger_named(keeper->ledger, names->pdata[i]), &other) && !other.commit_time &&
            other.state != STATE_IGNORED && other.state != STATE_WITHDRAWN)
            return true;
    }
    return false;
}

const char *marker_spent_by(struct keeper *keeper, const struct route *route, const struct delivery *delivery,
                            struct facts *file) {
    if (!route->options->marker || !is_per_file(route))
        return NULL;
    const char *path = route_marker_for(route, delivery->path, &keeper->scratch);
    if (!find_marker(keeper, path, file))
        return NULL;
    /* The stamp is lost with the ledger. */
    bool served =
        delivery->marker_stamp ? stamp_of(file) == delivery->marker_stamp : file->changed < delivery->commit_time;
    return served && !is_still_needed(keeper, route, path) ? path : NULL;
}
