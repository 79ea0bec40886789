#include "state/intake/markers.h"

#include "base/path.h"
#include "state/core/open_files.h"

#include <xxhash.h>

enum { LARGEST_MARKER = 1 << 20, SHA256_DIGITS = 64 };

static bool is_per_file(const struct route *route) {
    return strchr(route->options->marker, '{') != NULL;
}

/* Tells one writing of a marker from the next. Never 0. */
static int64_t stamp_of(const struct file_stat *marker) {
    int64_t parts[] = {marker->inode, marker->born, marker->size, marker->modified};
    return (int64_t)(XXH3_64bits(parts, sizeof parts) | 1);
}

static bool served_earlier_version(struct core *core, const struct delivery *delivery, int64_t stamp) {
    struct search search = {.stages = STAGES_ALL, .before = delivery->number};
    for (struct delivery version; ledger_last_at(core->ledger, delivery->path, search, &version, &core->scratch);
         search.before = version.number)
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
    if (count && *count && !g_ascii_string_to_signed(g_strstrip(count), 10, 0, INT64_MAX, &rows, NULL))
        return false;
    *expected_rows = count && *count ? rows : -1;
    return true;
}

static const char *read_marker(struct core *core, const struct route *route, const char *path,
                               struct delivery *delivery) {
    struct arena *arena = &core->scratch;
    bool has_checksum = g_str_has_suffix(route->options->marker, ".sha256");
    delivery->expected_rows = -1;
    delivery->expected_sha256 = NULL;
    if (!has_checksum && !route->marker_pattern)
        return NULL;
    AUTO_BUF text = {0};
    int rc = core->world->read(core->world->context, path, 0, LARGEST_MARKER + 1, &text);
    if (rc < 0)
        return arena_printf(arena, "its marker %s cannot be read: %s", path, g_strerror(-rc));
    if (text.len > LARGEST_MARKER)
        return arena_printf(arena, "its marker cannot be used: %s is larger than 1 MiB", path);
    if (has_checksum && !(delivery->expected_sha256 = checksum_in(buf_text(&text), path_name(delivery->path), arena)))
        return arena_printf(arena, "its marker %s holds no SHA-256 sum", path);
    if (route->marker_pattern && !match_pattern(route->marker_pattern, buf_text(&text), &delivery->expected_rows))
        return arena_printf(arena, "its marker %s does not match markerPattern `%s`", path,
                            route->options->marker_pattern);
    /* A folder's count is of all its files, which are loaded one by one. */
    if (!is_per_file(route))
        delivery->expected_rows = -1;
    return NULL;
}

static bool find_marker(const struct core *core, const char *path, struct file_stat *file) {
    return core_has_file(core, path, file) && !open_file_find(core, file);
}

const char *marker_lacking(struct core *core, const struct route *route, struct delivery *delivery) {
    const char *path = route_marker_for(route, delivery->path, &core->scratch);
    struct file_stat file;
    if (!find_marker(core, path, &file))
        return arena_printf(&core->scratch, "waiting for its marker %s", path);
    if (is_per_file(route) && served_earlier_version(core, delivery, stamp_of(&file)))
        return arena_printf(&core->scratch, "waiting for a new marker %s: the one there served an earlier delivery",
                            path);
    const char *lack = read_marker(core, route, path, delivery);
    if (!lack)
        delivery->marker_stamp = stamp_of(&file);
    return lack;
}

bool marker_next_served(struct core *core, const struct route *route, const char *marker, struct delivery *delivery) {
    const char *prefix = route_marker_serves(route, marker, &core->scratch);
    delivery->path = delivery->path ? delivery->path : prefix;
    while (prefix && ledger_next_under(core->ledger, prefix, STAGES_PENDING, delivery, &core->scratch))
        if (g_str_equal(route_marker_for(route, delivery->path, &core->scratch), marker))
            return true;
    return false;
}

/* `{stem}.ok` may be shared with a file that is not in the table yet. */
static bool is_still_needed(struct core *core, const struct route *route, const char *marker) {
    for (struct delivery other = {0}; marker_next_served(core, route, marker, &other);)
        if (stage_state(other.stage) != STATE_IGNORED)
            return true;
    return false;
}

const char *marker_spent_by(struct core *core, const struct route *route, const struct delivery *delivery,
                            struct file_stat *file) {
    if (!route->options->marker || !is_per_file(route))
        return NULL;
    const char *path = route_marker_for(route, delivery->path, &core->scratch);
    if (!find_marker(core, path, file))
        return NULL;
    /* The stamp is lost with the ledger. */
    bool served =
        delivery->marker_stamp ? stamp_of(file) == delivery->marker_stamp : file->changed < delivery->commit_time;
    return served && !is_still_needed(core, route, path) ? path : NULL;
}
