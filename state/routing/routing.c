#include "state/routing/routing.h"

#include "base/endings.h"
#include "base/path.h"
#include "state/routing/glob.h"

#define RULE(text) \
    { text, sizeof text - 1 }

/* A leading * stands for any start. Letter case does not matter, as it does not to the programs that make these. */
static const struct {
    const char *text;
    size_t length;
} temporary_names[] = {
    RULE("*~"),         RULE("*.tmp"),        RULE("*.temp"),     RULE("*.part"),       RULE("*.partial"),
    RULE("*.filepart"), RULE("*.crdownload"), RULE("*.download"), RULE("*.inprogress"), RULE("*._COPYING_"),
    RULE("*.swp"),      RULE("*.lock"),       RULE("*.crc"),      RULE("Thumbs.db"),    RULE("desktop.ini"),
};

static const char *default_rule(const struct route *route, const char *name) {
    if (route->hidden && glob_matches(route->hidden, name))
        return route->options->ignored_segment_regex;
    if (!route->hidden && *name == '.')
        return ".*";
    if (!route->hidden && *name == '_' && !strchr(name, '='))
        return "_*";
    if (*name == '~')
        return "~*";
    size_t length = strlen(name);
    for (size_t i = 0; i < G_N_ELEMENTS(temporary_names); i++) {
        bool any_start = *temporary_names[i].text == '*';
        const char *end = temporary_names[i].text + any_start;
        size_t end_length = temporary_names[i].length - any_start;
        if ((any_start ? length >= end_length : length == end_length) &&
            (name[length - 1] | 0x20) == (end[end_length - 1] | 0x20) &&
            g_ascii_strcasecmp(name + length - end_length, end) == 0)
            return temporary_names[i].text;
    }
    return NULL;
}

/* The first of the globs that matches `text`, among those for paths or among those for names. */
static const char *matching_glob(const GPtrArray *globs, const GPtrArray *regexes, bool for_paths, const char *text) {
    for (size_t i = 0; i < globs->len; i++) {
        const char *slash = strchr(globs->pdata[i], '/');
        if ((slash && slash[1]) == for_paths && glob_matches(regexes->pdata[i], text))
            return globs->pdata[i];
    }
    return NULL;
}

static const char *ignored_by(const struct route *route, const char *path, struct arena *arena) {
    const struct options *options = route->options;
    if (matching_glob(options->accept, route->accept, true, path))
        return NULL;
    const char *rule = matching_glob(options->ignore, route->ignore, true, path);
    if (rule && !matching_glob(options->accept, route->accept, false, path_name(path)))
        return arena_printf(arena, "its path matches the ignore rule `%s`; set `accept` to load it", rule);
    char *rest = arena_strdup(arena, path);
    for (char *name = strsep(&rest, "/"); name; name = strsep(&rest, "/")) {
        rule = matching_glob(options->ignore, route->ignore, false, name);
        rule = rule ? rule : default_rule(route, name);
        if (rule && !matching_glob(options->accept, route->accept, false, name))
            return arena_printf(arena, "%s`%s` matches the ignore rule `%s`; rename it, or set `accept`",
                                rest ? "the folder " : "", name, rule);
    }
    if (route->name_filter && !glob_matches(route->name_filter, path_name(path)))
        return arena_printf(arena, "its name does not match pathGlobFilter `%s`", options->path_glob_filter);
    return NULL;
}

static const char *folder_table(const char *path, struct arena *arena) {
    const char *slash = strchr(path, '/');
    return slash ? arena_printf(arena, "%.*s", (int)(slash - path), path) : "default";
}

static bool owns(const struct routing *routing, const struct route *route, const char *path, struct arena *arena) {
    if (route->path)
        return glob_matches(route->path, path);
    if (!*route->section)
        return !routing->selective;
    /* A section without a path is for the table of its name, which may be the only one. */
    if (g_str_equal(route->section, folder_table(path, arena)))
        return true;
    if (routing->selective)
        return false;
    const char *only = routing->setup.one_table ? routing->setup.destination : routing->config->common->table;
    return only && (g_str_equal(route->section, path_name(only)) || routing->config->section_count == 1);
}

const struct route *routing_section(const struct routing *routing, const char *section) {
    size_t i = 0;
    while (i + 1 < routing->route_count && !g_str_equal(routing->routes[i].section, section))
        i++;
    return &routing->routes[i];
}

static bool is_marker_of(const struct routing *routing, const struct route *route, const char *path, bool owned,
                         struct arena *arena) {
    const char *served = route_marker_serves(route, path, arena);
    if (!served || !owned)
        return served != NULL;
    return strstr(route->options->marker, "{name}") && owns(routing, route, served, arena);
}

static const struct route *owner_of(const struct routing *routing, const char *path, struct arena *arena) {
    for (size_t i = 0; i < routing->route_count; i++)
        if (owns(routing, &routing->routes[i], path, arena))
            return &routing->routes[i];
    return NULL;
}

/* A glob that is meant for folders, such as one for every CSV file, would also reach into archives. So it takes no
 * parts from a file that has a section. */
static const struct route *splitter_of(const struct routing *routing, const struct route *owner, const char *path) {
    const struct route *end = owner ? owner : routing->routes + routing->route_count;
    for (const struct route *route = routing->routes; route < end; route++) {
        bool is_named = route->path && !owner && path_names_container(path);
        for (size_t i = 0; i < route->containers->len && !is_named; i++)
            is_named = glob_matches(route->containers->pdata[i], path);
        if (is_named && glob_reaches_below(route->path, path))
            return route;
    }
    return NULL;
}

static struct decision decide(const struct routing *routing, const char *path, bool may_split, struct arena *arena) {
    const struct route *owner = owner_of(routing, path, arena);
    struct decision decision = {.splitter = may_split ? splitter_of(routing, owner, path) : NULL};
    decision.route = owner ? owner : decision.splitter ? decision.splitter : routing_section(routing, "");
    if (decision.splitter) {
        struct route unfiltered = *(owner = decision.splitter);
        unfiltered.name_filter = NULL; /* that is for its parts */
        decision.ignored = ignored_by(&unfiltered, path, arena);
    } else {
        decision.ignored = owner ? ignored_by(owner, path, arena) : "it matches no `path` of the configuration";
    }
    for (size_t i = 0; i < routing->route_count && !decision.is_marker; i++) {
        const struct route *route = &routing->routes[i];
        decision.is_marker = is_marker_of(routing, route, path, route != owner && !decision.ignored, arena);
    }
    return decision;
}

struct decision routing_decide(const struct routing *routing, const char *path, struct arena *arena) {
    return decide(routing, path, routing->selective, arena);
}

struct decision routing_decide_whole(const struct routing *routing, const char *path, struct arena *arena) {
    return decide(routing, path, false, arena);
}

bool routing_takes_part(const struct routing *routing, const char *path, const char *part, struct arena *arena) {
    const struct route *owner = owner_of(routing, arena_printf(arena, "%s/%s", path, part), arena);
    return owner && owner != owner_of(routing, path, arena);
}

const char *routing_container_of(const struct routing *routing, const char *path, struct arena *arena) {
    for (const char *slash = path; routing->selective && (slash = strchr(slash, '/')); slash++) {
        const char *file = arena_printf(arena, "%.*s", (int)(slash - path), path);
        if (routing_decide(routing, file, arena).splitter)
            return file;
    }
    return path;
}

const char *route_ignores_time(const struct route *route, int64_t modified) {
    if (modified <= route->modified_after)
        return "it was not modified after the time in modifiedAfter";
    return modified >= route->modified_before ? "it was not modified before the time in modifiedBefore" : NULL;
}

static bool has_empty_or_dot_part(const char *name) {
    g_autofree char *enclosed = g_strconcat("/", name, "/", NULL);
    return strstr(enclosed, "//") || strstr(enclosed, "/./") || strstr(enclosed, "/../");
}

static const char *joined_captures(const struct route *route, const char *path, struct arena *arena) {
    const char *table = route->options->table;
    if (!table || strchr(table, '{') == strrchr(table, '{'))
        return NULL;
    g_autoptr(GString) apart = g_string_new(table);
    g_string_replace(apart, "}", "}/", 0);
    AUTO_BUF captures = {0};
    glob_expand(route->path, path, apart->str, &captures);
    return arena_strdup(arena, buf_text(&captures));
}

bool route_names_tables(const struct routing *routing, const struct route *route) {
    const char *table = route->options->table;
    return !routing->setup.one_table && (table ? strchr(table, '{') != NULL : !*route->section);
}

bool route_table_is_elsewhere(const char *table) {
    return is_url(table) || *table == '/' || g_str_has_prefix(table, "./") || g_str_has_prefix(table, "../");
}

int routing_destination(const struct routing *routing, const struct route *route, const char *path,
                        struct destination *destination, struct arena *arena, struct error *err) {
    const struct routing_setup *setup = &routing->setup;
    if (setup->one_table) {
        *destination = (struct destination){.name = path_name(setup->destination), .location = setup->destination};
        return 0;
    }
    const char *table = route->options->table;
    const char *name = *route->section ? route->section : folder_table(path, arena);
    AUTO_BUF expanded = {0};
    if (table) {
        glob_expand(route->path, path, table, &expanded);
        name = buf_text(&expanded);
    }
    bool elsewhere = table && route_table_is_elsewhere(table);
    destination->automatic = route_names_tables(routing, route);
    /* What a producer's names add must not lead out of the folder that the configuration gives. */
    const char *added = !elsewhere ? name : destination->automatic ? name + strcspn(table, "{") : "-";
    if (has_empty_or_dot_part(added))
        return error_set(err, ERR_SETTING, "`%s` cannot be the name of a table", name);
    g_autofree char *location = !elsewhere     ? g_strconcat(setup->destination, "/", name, NULL)
                                : is_url(name) ? url_without_end_slashes(name)
                                               : g_canonicalize_filename(name, setup->working_directory);
    if (path_is_within(location, setup->source))
        return error_set(err, ERR_SETTING, "the table %s would be inside %s; put it elsewhere", location,
                         setup->source);
    destination->location = arena_strdup(arena, location);
    destination->captures = joined_captures(route, path, arena);
    destination->name = elsewhere ? path_name(destination->location) : arena_strdup(arena, name);
    return 0;
}

const char *route_marker_for(const struct route *route, const char *path, struct arena *arena) {
    const char *marker = route->options->marker, *brace = strchr(marker, '{'), *name = path_name(path);
    if (!brace)
        return arena_printf(arena, "%.*s%s", (int)(name - path), path, marker);
    const char *dot = brace[1] == 's' ? strrchr(name, '.') : NULL;
    int length = dot && dot > name ? dot - name : (int)strlen(name);
    return arena_printf(arena, "%.*s%.*s%.*s%s", (int)(name - path), path, (int)(brace - marker), marker, length, name,
                        brace + strlen("{name}"));
}

const char *route_marker_serves(const struct route *route, const char *path, struct arena *arena) {
    const char *marker = route->options->marker;
    if (!marker)
        return NULL;
    const char *brace = strchr(marker, '{'), *name = path_name(path);
    if (!brace)
        return g_str_equal(name, marker) ? arena_printf(arena, "%.*s", (int)(name - path), path) : NULL;
    const char *suffix = brace + strlen("{name}");
    size_t before = brace - marker, around = before + strlen(suffix), length = strlen(name);
    if (length <= around || strncmp(name, marker, before) != 0 || !g_str_has_suffix(name, suffix))
        return NULL;
    return arena_printf(arena, "%.*s%.*s", (int)(name - path), path, (int)(length - around), name + before);
}

bool routing_ignore_folder(const struct routing *routing, const char *folder, struct arena *arena) {
    for (size_t i = 0; i < routing->route_count; i++) {
        struct route route = routing->routes[i];
        route.name_filter = NULL;
        if (!ignored_by(&route, folder, arena))
            return false;
    }
    return true;
}
