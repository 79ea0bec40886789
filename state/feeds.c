#include "state/feeds.h"

struct feed *feed_numbered(const struct keeper *keeper, int64_t number) {
    return number > 0 && number <= keeper->feeds->len ? keeper->feeds->pdata[number - 1] : NULL;
}

struct target *target_numbered(const struct keeper *keeper, int64_t number) {
    return number > 0 && number <= keeper->targets->len ? keeper->targets->pdata[number - 1] : NULL;
}

static struct target *add_target(struct keeper *keeper, struct target_row row) {
    struct target *target = g_new0(struct target, 1);
    target->row = row;
    if (!row.source_id)
        target->row.source_id = landing_id_for(&keeper->source, row.location);
    g_ptr_array_add(keeper->targets, target);
    g_hash_table_insert(keeper->targets_by_location, row.location, target);
    return target;
}

static char *feed_key(int64_t target, const char *section, const char *extra) {
    return g_strdup_printf("%lld\n%s\n%s", (long long)target, section, extra);
}

static int options_with(const struct options *plain, const char *extra, struct options **options, struct error *err) {
    g_autoptr(Options) made = NULL;
    TRY(options_parse((const char *const *)plain->settings->pdata, plain->settings->len, &made, err));
    g_auto(GStrv) lines = g_strsplit(extra, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_autofree char *setting = g_strcompress(*line);
        TRY(options_assign(made, setting, err));
    }
    *options = g_steal_pointer(&made);
    return 0;
}

static void configure(struct keeper *keeper, struct feed *feed) {
    feed->route = routing_section(keeper->routing, feed->row.section);
    g_clear_pointer(&feed->own_options, options_free);
    struct error err;
    if (*feed->row.extra && options_with(feed->route->options, feed->row.extra, &feed->own_options, &err) < 0)
        keeper_problem(keeper, NULL, err.message);
    feed->clean_at = keeper->on_request ? NEVER : 0;
}

static struct feed *add_feed(struct keeper *keeper, struct feed_row row) {
    struct feed *feed = g_new0(struct feed, 1);
    feed->row = row;
    feed->target = target_numbered(keeper, row.target);
    configure(keeper, feed);
    if (!feed->target->last_feed)
        feed->target->last_feed = feed;
    g_ptr_array_add(keeper->feeds, feed);
    g_hash_table_insert(keeper->feeds_by_key, feed_key(row.target, row.section, row.extra), feed);
    return feed;
}

static void save_feed(struct keeper *keeper, const struct feed *feed) {
    AUTO_BUF text = {0};
    options_describe(feed_options(feed), &text);
    ledger_put_feed(keeper->ledger, &feed->row, buf_text(&text), feed_options(feed)->expect_every);
}

void feeds_load(struct keeper *keeper) {
    g_autoptr(GArray) targets = ledger_targets(keeper->ledger);
    for (size_t i = 0; i < targets->len; i++)
        add_target(keeper, g_array_index(targets, struct target_row, i))->wants_sync = !keeper->on_request;
    g_autoptr(GArray) feeds = ledger_feeds(keeper->ledger);
    for (size_t i = 0; i < feeds->len; i++) {
        struct feed_row row = g_array_index(feeds, struct feed_row, i);
        if (!target_numbered(keeper, row.target))
            break;
        add_feed(keeper, row)->has_ready =
            !keeper->on_request && ledger_first_due(keeper->ledger, STATE_READY, row.number);
    }
}

void feeds_configure(struct keeper *keeper) {
    keeper->recent_feed = NULL;
    for (size_t i = 0; i < keeper->feeds->len; i++)
        configure(keeper, keeper->feeds->pdata[i]);
    /* A table that is certain to be wanted exists from the start, so that it can be late, or found to be another's. */
    for (size_t i = 0; i < keeper->routing->route_count; i++) {
        const struct route *route = &keeper->routing->routes[i];
        const char *table = route->options->table;
        bool named = table ? !strchr(table, '{') : *route->section;
        bool wanted = route->options->expect_every >= 0 || (table && !keeper->routing->selective);
        struct feed *feed;
        struct error ignored;
        if ((keeper->routing->setup.one_table || (named && wanted)) &&
            feed_for_path(keeper, route, "", &feed, &ignored) == 0)
            feed->target->wants_sync |= !keeper->on_request && !feed->target->synced;
    }
    keeper->unsaved = true;
}

void feeds_save(struct keeper *keeper) {
    const struct landing *source = &keeper->source;
    ledger_set_text(keeper->ledger, "source", source->path);
    ledger_set_text(keeper->ledger, "source_label", source->label);
    ledger_set_text(keeper->ledger, "source_id", source->id);
    ledger_set_text(keeper->ledger, "destination", source->destination);
    ledger_set_text(keeper->ledger, "role", keeper->role == KEEPER_MOUNT ? "mount" : "load");
    ledger_set_number(keeper->ledger, "first_start", source->first_start);
    if (!keeper->on_request)
        ledger_set_number(keeper->ledger, "started", keeper->started);
    for (size_t i = 0; i < keeper->targets->len; i++)
        ledger_put_target(keeper->ledger, &target_numbered(keeper, i + 1)->row);
    for (size_t i = 0; i < keeper->feeds->len; i++)
        save_feed(keeper, keeper->feeds->pdata[i]);
}

void feeds_free(struct keeper *keeper) {
    for (size_t i = 0; i < keeper->feeds->len; i++) {
        struct feed *feed = keeper->feeds->pdata[i];
        g_free(feed->row.section);
        g_free(feed->row.extra);
        g_clear_pointer(&feed->own_options, options_free);
        g_free(feed);
    }
    for (size_t i = 0; i < keeper->targets->len; i++) {
        struct target *target = keeper->targets->pdata[i];
        g_free(target->row.name);
        g_free(target->row.location);
        g_free(target->row.table_id);
        g_free(target->row.problem);
        g_free(target->row.source_id);
        g_free(target);
    }
}

static struct feed *find_or_add_feed(struct keeper *keeper, int64_t target, const char *section, const char *extra) {
    g_autofree char *key = feed_key(target, section, extra);
    struct feed *feed = g_hash_table_lookup(keeper->feeds_by_key, key);
    if (!feed) {
        feed = add_feed(keeper, (struct feed_row){keeper->feeds->len + 1, target, g_strdup(section), g_strdup(extra)});
        save_feed(keeper, feed);
    }
    return feed;
}

struct feed *feed_for_section(struct keeper *keeper, const struct target *target, const char *section) {
    return find_or_add_feed(keeper, target->row.number, section, "");
}

/* With {partner}_{feed}, `a` and `b_c` give the name that `a_b` and `c` do. The first to come keeps the table, or one
 * partner could append to another's. */
static int claim_table(struct keeper *keeper, const struct route *route, const struct destination *destination,
                       struct error *err) {
    const char *key = arena_printf(&keeper->scratch, "parts %s %s", route->options->table, destination->location);
    const char *owner = ledger_text(keeper->ledger, key, &keeper->scratch);
    if (!owner && landing_claim(&keeper->source, key, destination->parts))
        ledger_set_text(keeper->ledger, key, destination->parts);
    else if (!owner || !g_str_equal(owner, destination->parts))
        return error_set(err, -EEXIST,
                         "its table `%s` belongs to other folders, whose names join to the same; rename its folder, or "
                         "put `/` between the parts of `table`",
                         destination->name);
    return 0;
}

int feed_for_path(struct keeper *keeper, const struct route *route, const char *path, struct feed **feed,
                  struct error *err) {
    struct destination destination;
    TRY(routing_destination(keeper->routing, route, path, &destination, &keeper->scratch, err));
    if (destination.parts)
        TRY(claim_table(keeper, route, &destination, err));
    *feed = keeper->recent_feed;
    if (*feed && (*feed)->route == route && g_str_equal((*feed)->target->row.location, destination.location))
        return 0;
    struct target *target = g_hash_table_lookup(keeper->targets_by_location, destination.location);
    if (!target && destination.automatic && keeper->targets->len >= route->options->max_tables)
        return error_set(err, -EMLINK,
                         "its table `%s` would be more than the %lld allowed; raise maxTables, or set `table`",
                         destination.name, (long long)route->options->max_tables);
    if (!target) {
        target = add_target(keeper, (struct target_row){.number = keeper->targets->len + 1,
                                                        .name = g_strdup(destination.name),
                                                        .location = g_strdup(destination.location)});
        ledger_put_target(keeper->ledger, &target->row);
        /* What its manifests say is needed even if nothing becomes ready, and a worker takes a moment to start. */
        target->wants_sync = !keeper->on_request;
        pthread_cond_broadcast(&keeper->wake_lanes);
    }
    *feed = keeper->recent_feed = feed_for_section(keeper, target, route->section);
    return 0;
}

int feed_with_settings(struct keeper *keeper, const struct feed *plain, const char *const *settings, struct feed **feed,
                       struct error *err) {
    AUTO_BUF extra = {0};
    for (; settings && *settings; settings++) {
        g_autofree char *line = g_strescape(*settings, NULL);
        buf_printf(&extra, "%s%s", extra.len ? "\n" : "", line);
    }
    g_autoptr(Options) trial = NULL;
    TRY(options_with(plain->route->options, buf_text(&extra), &trial, err));
    *feed = find_or_add_feed(keeper, plain->row.target, plain->row.section, buf_text(&extra));
    return 0;
}

bool feed_is_full(const struct feed *feed) {
    const struct options *options = feed_options(feed);
    return feed->queued_files >= options->max_files_per_trigger || feed->queued_bytes >= options->max_bytes_per_trigger;
}

void feed_offer(struct keeper *keeper, struct feed *feed) {
    if (!feed->has_ready)
        pthread_cond_broadcast(&keeper->wake_lanes);
    feed->has_ready = true;
}

bool target_has_ready(const struct keeper *keeper, const struct target *target) {
    for (size_t i = 0; i < keeper->feeds->len; i++)
        if (feed_numbered(keeper, i + 1)->target == target && feed_numbered(keeper, i + 1)->has_ready)
            return true;
    return false;
}

struct job target_job(const struct keeper *keeper, const struct target *target, const struct feed *feed,
                      enum job_kind kind, struct arena *arena) {
    struct job job = {
        .kind = kind,
        .table = target->row.location,
        .table_id = arena_strdup(arena, target->row.table_id),
        .source_id = arena_strdup(arena, target->row.source_id ? target->row.source_id : keeper->source.id),
        .source = keeper->source.label,
        .previous_batch = target->row.batch,
        .kin_stamp = target->kin_stamp,
        .dry_run = keeper->dry_run,
    };
    job_copy_settings(&job, (feed ? feed_options(feed) : common_options(keeper))->settings, arena);
    return job;
}

void target_set_problem(struct keeper *keeper, struct target *target, const char *problem, bool paused) {
    struct target_row *row = &target->row;
    bool is_new = problem && (!row->problem || row->paused != paused);
    if (g_strcmp0(problem, row->problem) == 0 && row->paused == paused)
        return;
    g_free(row->problem);
    row->problem = g_strdup(problem);
    row->problem_time = !problem ? 0 : is_new ? g_get_real_time() : row->problem_time;
    row->paused = paused;
    ledger_put_target(keeper->ledger, row);
    if (is_new)
        keeper_problem(keeper, target, problem);
}

void targets_forget_progress(struct keeper *keeper) {
    for (size_t i = 0; i < keeper->targets->len; i++) {
        struct target *target = keeper->targets->pdata[i];
        target->row.batch = 0;
        target->synced = target->synced_once = false;
        target->wants_sync = true;
    }
}
