#include "state/routing/routing.h"

#include "base/path.h"
#include "base/units.h"
#include "state/routing/glob.h"

static int compile_globs(const GPtrArray *globs, GPtrArray **regexes, struct error *err) {
    *regexes = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    for (size_t i = 0; i < globs->len; i++) {
        const char *glob = globs->pdata[i];
        GRegex *regex;
        TRY(glob_compile(glob + (*glob == '/'), GLOB_AND_BELOW, &regex, err));
        g_ptr_array_add(*regexes, regex);
    }
    return 0;
}

static int compile_pattern(const char *option, const char *pattern, GRegex **regex, struct error *err) {
    g_autoptr(GError) problem = NULL;
    if (pattern && !(*regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_NEWLINE_ANYCRLF, 0, &problem)))
        return error_set(err, ERR_SETTING, "%s: %s", option, problem->message);
    return 0;
}

static int compile_time(const char *option, const char *text, const char *zone, int64_t *time, struct error *err) {
    if (text && parse_time(text, zone ? zone : "UTC", time, err) < 0)
        return error_prefix(err, ERR_SETTING, "%s", option);
    return 0;
}

/* A name with an extension is a file's, whatever follows it; and so is the one before a record type. */
static void compile_containers(struct route *route) {
    const char *path = route->options->path ? route->options->path : "";
    route->containers = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    for (const char *name = path, *slash; (slash = strchr(name, '/')); name = slash + 1) {
        g_autofree char *start = g_strndup(path, slash - path);
        GRegex *regex;
        bool is_file = memchr(name, '.', slash - name) || (route->options->record_type && !strchr(slash + 1, '/'));
        /* A slash may lie between braces. */
        if (is_file && glob_compile(start, GLOB_EXACT, &regex, &(struct error){0}) == 0)
            g_ptr_array_add(route->containers, regex);
    }
}

static int compile_choice_of_files(struct route *route, struct error *err) {
    const struct options *options = route->options;
    if (options->path && *options->path == '/')
        return error_set(err, ERR_SETTING, "path: `%s` must be relative to the source directory", options->path);
    if (options->path)
        TRY(error_prefix(err, glob_compile(options->path, GLOB_AND_BELOW, &route->path, err), "path"));
    compile_containers(route);
    if (options->path_glob_filter)
        TRY(error_prefix(err, glob_compile(options->path_glob_filter, GLOB_EXACT, &route->name_filter, err),
                         "pathGlobFilter"));
    TRY(error_prefix(err, compile_globs(options->ignore, &route->ignore, err), "ignore"));
    TRY(error_prefix(err, compile_globs(options->accept, &route->accept, err), "accept"));
    /* An empty pattern would match every name, and is meant to hide none. */
    const char *hidden = g_strcmp0(options->ignored_segment_regex, "") == 0 ? "(?!)" : options->ignored_segment_regex;
    TRY(compile_pattern("ignoredPathSegmentRegex", hidden, &route->hidden, err));
    route->modified_after = INT64_MIN;
    route->modified_before = INT64_MAX;
    TRY(compile_time("modifiedAfter", options->modified_after, options->time_zone, &route->modified_after, err));
    return compile_time("modifiedBefore", options->modified_before, options->time_zone, &route->modified_before, err);
}

static int compile_marker(struct route *route, struct error *err) {
    const char *marker = route->options->marker;
    if (!marker && route->options->marker_pattern)
        return error_set(err, ERR_SETTING, "markerPattern needs `marker`, such as marker={name}.done");
    if (!marker)
        return 0;
    const char *brace = strchr(marker, '{');
    bool known = !brace || ((g_str_has_prefix(brace, "{name}") || g_str_has_prefix(brace, "{stem}")) &&
                            !strchr(brace + 1, '{') && strlen(marker) > strlen("{name}"));
    if (!known || !*marker || strchr(marker, '/'))
        return error_set(err, ERR_SETTING, "marker: `%s` must be a file name like {name}.done, {stem}.ok or _SUCCESS",
                         marker);
    return compile_pattern("markerPattern", route->options->marker_pattern, &route->marker_pattern, err);
}

static int compile_trigger(struct route *route, struct error *err) {
    const char *trigger = route->options->trigger;
    route->trigger = trigger ? TRIGGER_MANUAL : TRIGGER_DEFAULT;
    if (trigger && g_ascii_strcasecmp(trigger, "manual") != 0 && parse_duration(trigger, &route->trigger, err) < 0)
        return error_set(err, ERR_SETTING, "trigger: `%s` is neither a duration, such as 30s, nor `manual`", trigger);
    if (route->options->max_files_per_trigger < 1 || route->options->max_bytes_per_trigger < 1)
        return error_set(err, ERR_SETTING, "maxFilesPerTrigger and maxBytesPerTrigger must be 1 or more");
    if (route->options->tail == 0 || route->options->backfill_interval == 0 || route->options->worker_timeout == 0)
        return error_set(err, ERR_SETTING, "tail, backfillInterval and workerTimeout must be longer than 0, or `off`");
    return 0;
}

static int compile_cleanup(const struct routing_setup *setup, struct route *route, struct error *err) {
    const struct options *options = route->options;
    bool moves = options->clean_source == CLEAN_SOURCE_MOVE;
    route->retention = options->clean_retention >= 0 ? options->clean_retention
                       : moves                       ? G_TIME_SPAN_MINUTE
                                                     : 30 * G_TIME_SPAN_DAY;
    if (!moves)
        return 0;
    if (!options->move_destination)
        return error_set(err, ERR_SETTING, "cleanSource=move needs cleanSource.moveDestination, the archive's folder");
    route->archive = path_resolve(options->move_destination, setup->working_directory, setup->source);
    if (path_is_within(route->archive, setup->source))
        return error_set(err, ERR_SETTING, "the archive %s is inside %s and would be loaded again; put it elsewhere",
                         route->archive, setup->source);
    return 0;
}

static int check_table(const struct routing *routing, const struct route *route, struct error *err) {
    const char *table = route->options->table;
    if (!table || routing->setup.one_table)
        return 0;
    TRY(error_prefix(err, glob_check_template(route->path, table, err), "table"));
    AUTO_ARENA arena = {0};
    struct destination destination;
    return strchr(table, '{') ? 0 : routing_destination(routing, route, "", &destination, &arena, err);
}

static int compile_route(const struct routing *routing, struct route *route, struct error *err) {
    TRY(compile_choice_of_files(route, err));
    TRY(compile_marker(route, err));
    TRY(compile_trigger(route, err));
    TRY(compile_cleanup(&routing->setup, route, err));
    /* The common `table` may use what only the sections capture. */
    bool owns_nothing = !*route->section && routing->selective && !route->path;
    return owns_nothing ? 0 : check_table(routing, route, err);
}

int routing_compile(const struct routing_setup *setup, struct config *config, struct routing **routing,
                    struct error *err) {
    struct routing *made = g_new0(struct routing, 1);
    *made = (struct routing){.setup = *setup, .config = config_ref(config), .route_count = config->section_count + 1};
    made->routes = g_new0(struct route, made->route_count);
    for (size_t i = 0; i < made->route_count; i++) {
        struct route *route = &made->routes[i];
        bool common = i == config->section_count;
        route->section = common ? "" : config->sections[i].name;
        route->options = common ? config->common : config->sections[i].options;
        made->selective |= route->options->path != NULL;
        made->tails |= route->options->tail > 0;
        made->has_markers |= route->options->marker != NULL;
        int rc = compile_route(made, route, err);
        if (rc < 0) {
            rc = common ? rc : error_prefix(err, rc, "[%s]", route->section);
            routing_free(made);
            return rc;
        }
    }
    *routing = made;
    return 0;
}

void routing_free(struct routing *routing) {
    if (!routing)
        return;
    for (size_t i = 0; i < routing->route_count; i++) {
        struct route *route = &routing->routes[i];
        g_clear_pointer(&route->path, g_regex_unref);
        g_clear_pointer(&route->name_filter, g_regex_unref);
        g_clear_pointer(&route->hidden, g_regex_unref);
        g_clear_pointer(&route->marker_pattern, g_regex_unref);
        g_clear_pointer(&route->ignore, g_ptr_array_unref);
        g_clear_pointer(&route->accept, g_ptr_array_unref);
        g_clear_pointer(&route->containers, g_ptr_array_unref);
        g_free(route->archive);
    }
    g_free(routing->routes);
    config_unref(routing->config);
    g_free(routing);
}
