#include "state/core/tables.h"

#include "base/io.h"

enum { LOCAL_TRIGGER = 500 * G_TIME_SPAN_MILLISECOND, REMOTE_TRIGGER = 10 * G_TIME_SPAN_SECOND };

#define RECALL_PATIENCE (30 * G_TIME_SPAN_SECOND)

struct tables {
    GPtrArray *tables, *feeds; /* by number */
    GHashTable *by_location;
    GPtrArray *changed; /* tables whose rows this event writes */
    bool are_unsaved;   /* all of them, with the feeds and the facts about the source */
    int64_t recalled_at;
};

struct table *table_numbered(const struct core *core, int64_t number) {
    const GPtrArray *all = core->tables->tables;
    return number > 0 && number <= all->len ? all->pdata[number - 1] : NULL;
}

struct feed *feed_numbered(const struct core *core, int64_t number) {
    const GPtrArray *all = core->tables->feeds;
    return number > 0 && number <= all->len ? all->pdata[number - 1] : NULL;
}

static struct table *add_table(struct core *core, struct table_row row) {
    struct table *table = g_new(struct table, 1);
    *table = (struct table){.row = row, .stored_batch = row.batch, .maintain_at = NEVER};
    if (!row.source_id)
        table->row.source_id = core->world->source_id_for(core->world->context, row.location);
    g_ptr_array_add(core->tables->tables, table);
    g_hash_table_insert(core->tables->by_location, row.location, table);
    /* What its manifests say is needed even if nothing becomes ready, and a worker takes a moment to start. */
    if (!core->setup.on_request)
        table_want_sync(core, table);
    return table;
}

int options_with(const struct options *plain, const char *extra, struct options **options, struct error *err) {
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

static void configure(struct core *core, struct feed *feed) {
    feed->route = routing_section(core->routing, feed->row.section);
    g_clear_pointer(&feed->own_options, options_free);
    struct error err;
    if (*feed->row.extra && options_with(feed->route->options, feed->row.extra, &feed->own_options, &err) < 0)
        core_problem(core, err.message);
    feed->clean_at = core->setup.on_request ? NEVER : 0;
}

static struct feed *add_feed(struct core *core, struct feed_row row) {
    struct feed *feed = g_new(struct feed, 1);
    struct table *table = table_numbered(core, row.table);
    *feed = (struct feed){.row = row, .table = table, .next = table->feeds};
    table->feeds = feed;
    configure(core, feed);
    table->last_feed = table->last_feed ? table->last_feed : feed;
    g_ptr_array_add(core->tables->feeds, feed);
    return feed;
}

static void save_feed(struct core *core, const struct feed *feed) {
    AUTO_BUF text = {0};
    options_describe(feed_options(feed), &text);
    /* Nothing more is expected of a section that has left the settings. */
    bool is_current = g_str_equal(feed->route->section, feed->row.section);
    struct feed_facts facts = {buf_text(&text), is_current ? feed_options(feed)->expect_every : -1,
                               is_current && route_names_tables(core->routing, feed->route)};
    ledger_put_feed(core->ledger, &feed->row, facts, core->clock.wall);
}

static void free_table(void *pointer) {
    struct table *table = pointer;
    g_free(table->row.name);
    g_free(table->row.location);
    g_free(table->row.table_id);
    g_free(table->row.problem);
    g_free(table->row.source_id);
    g_free(table);
}

static void free_feed(void *pointer) {
    struct feed *feed = pointer;
    g_free(feed->row.section);
    g_free(feed->row.extra);
    g_clear_pointer(&feed->own_options, options_free);
    g_free(feed);
}

void tables_open(struct core *core) {
    core->tables = g_new(struct tables, 1);
    *core->tables =
        (struct tables){g_ptr_array_new_with_free_func(free_table), g_ptr_array_new_with_free_func(free_feed),
                        g_hash_table_new(g_str_hash, g_str_equal), .changed = g_ptr_array_new()};
    g_autoptr(GArray) tables = ledger_tables(core->ledger);
    for (size_t i = 0; i < tables->len; i++)
        add_table(core, g_array_index(tables, struct table_row, i));
    g_autoptr(GArray) feeds = ledger_feeds(core->ledger);
    for (size_t i = 0; i < feeds->len; i++) {
        struct feed_row row = g_array_index(feeds, struct feed_row, i);
        if (!table_numbered(core, row.table))
            break;
        struct feed *feed = add_feed(core, row);
        feed->has_ready = !core->setup.on_request && ledger_first_due(core->ledger, STATE_READY, row.number);
        feed->table->waiting_since = feed->has_ready ? core->clock.now : feed->table->waiting_since;
    }
}

void tables_free(struct tables *tables) {
    g_hash_table_unref(tables->by_location);
    g_ptr_array_unref(tables->feeds);
    g_ptr_array_unref(tables->tables);
    g_ptr_array_unref(tables->changed);
    g_free(tables);
}

void tables_configure(struct core *core) {
    core->tables->are_unsaved = true;
    FOR_EACH_FEED(feed, core)
    configure(core, feed);
    /* A table that is certain to be wanted exists from the start, so that it can be late, or found to be another's. */
    for (size_t i = 0; i < core->routing->route_count; i++) {
        const struct route *route = &core->routing->routes[i];
        const char *table = route->options->table;
        bool is_wanted = route->options->expect_every >= 0 || (table && !core->routing->selective);
        struct feed *feed;
        struct error ignored;
        if ((core->routing->setup.one_table || (!route_names_tables(core->routing, route) && is_wanted)) &&
            feed_for_path(core, route, "", &feed, &ignored) < 0)
            continue; /* its first file will say why */
    }
}

static void save_source(struct core *core) {
    const struct core_setup *setup = &core->setup;
    ledger_set_text(core->ledger, "source", setup->source);
    ledger_set_text(core->ledger, "source_label", setup->label);
    ledger_set_text(core->ledger, "source_id", setup->source_id);
    ledger_set_text(core->ledger, "destination", setup->destination);
    ledger_set_text(core->ledger, "role", setup->role == KEEPER_MOUNT ? "mount" : "load");
    ledger_set_number(core->ledger, "first_start", setup->first_start);
    if (!setup->on_request)
        ledger_set_number(core->ledger, "started", core->clock.started);
}

void table_save(struct core *core, struct table *table) {
    if (!g_ptr_array_find(core->tables->changed, table, NULL))
        g_ptr_array_add(core->tables->changed, table);
}

void tables_before_commit(struct core *core) {
    const struct tables *tables = core->tables;
    const GPtrArray *written = tables->are_unsaved ? tables->tables : tables->changed;
    for (size_t i = 0; i < written->len; i++)
        ledger_put_table(core->ledger, &((struct table *)written->pdata[i])->row);
    if (!tables->are_unsaved)
        return;
    save_source(core);
    FOR_EACH_FEED(feed, core)
    save_feed(core, feed);
}

void tables_after_commit(struct core *core, int code) {
    struct tables *tables = core->tables;
    const GPtrArray *touched = code < 0 ? tables->tables : tables->changed;
    for (size_t i = 0; i < touched->len; i++) {
        struct table *table = touched->pdata[i];
        if (code == 0) {
            table->stored_batch = table->row.batch;
            continue;
        }
        /* A damaged ledger starts empty, and the manifests must fill it. */
        table->row.batch = table->stored_batch = code == -EUCLEAN ? 0 : table->stored_batch;
        table->sync = code == -EUCLEAN ? SYNC_NEVER : MIN(table->sync, SYNC_STALE);
        table->is_wanted |= !core->setup.on_request;
        if (code == -EUCLEAN)
            table->recalled_at = tables->recalled_at = core->clock.now;
    }
    g_ptr_array_set_size(tables->changed, 0);
    tables->are_unsaved = code < 0;
}

static struct feed *find_or_add_feed(struct core *core, const struct table *table, const char *section,
                                     const char *extra) {
    FOR_EACH_FEED_OF(feed, table)
    if (g_str_equal(feed->row.section, section) && g_str_equal(feed->row.extra, extra))
        return feed;
    struct feed_row row = {core->tables->feeds->len + 1, table->row.number, g_strdup(section), g_strdup(extra)};
    struct feed *feed = add_feed(core, row);
    save_feed(core, feed);
    return feed;
}

struct feed *feed_for_section(struct core *core, const struct table *table, const char *section) {
    return find_or_add_feed(core, table, section, "");
}

/* With {partner}_{feed}, `a` and `b_c` give the name that `a_b` and `c` do. The first to come keeps the table, or one
 * partner could append to another's. */
static int claim_table(struct core *core, const struct route *route, const struct destination *destination,
                       struct error *err) {
    const char *key = arena_printf(&core->scratch, "parts %s %s", route->options->table, destination->location);
    const char *owner = ledger_text(core->ledger, key, &core->scratch);
    if (!owner && core->world->claim(core->world->context, key, destination->captures))
        ledger_set_text(core->ledger, key, destination->captures);
    else if (!owner || !g_str_equal(owner, destination->captures))
        return error_set(err, -EEXIST,
                         "its table `%s` belongs to other folders, whose names join to the same; rename its folder, or "
                         "put `/` between the parts of `table`",
                         destination->name);
    return 0;
}

/* A table in a bucket is known to be gone only once it has been reset. */
static bool has_gone(struct core *core, const struct table *table) {
    const struct table_row *row = &table->row;
    const char *log = arena_printf(&core->scratch, "%s/_delta_log", row->location);
    return (is_url(log) ? !row->batch : core_look(core, log, &(struct file_stat){0}) == -ENOENT) &&
           !ledger_has_pending(core->ledger, row->number);
}

static bool differ_only_in_case(const char *a, const char *b) {
    if (g_str_is_ascii(a) || !g_utf8_validate(a, -1, NULL) || !g_utf8_validate(b, -1, NULL))
        return g_ascii_strcasecmp(a, b) == 0;
    g_autofree char *first = g_utf8_casefold(a, -1), *second = g_utf8_casefold(b, -1);
    return g_str_equal(first, second);
}

/* Whether a producer's folder may bring one more table. */
static int admit_table(struct core *core, const struct route *route, const struct destination *destination,
                       struct error *err) {
    int64_t count = core->tables->tables->len, most = route->options->max_tables;
    FOR_EACH_TABLE(table, core) {
        if (differ_only_in_case(destination->location, table->row.location) && !has_gone(core, table) &&
            core_look(core, destination->location, &(struct file_stat){0}) < 0)
            return error_set(err, -EEXIST,
                             "its table `%s` would differ only in letter case from `%s`, which catalogs cannot tell "
                             "apart; move it to that table's folder, or rename its own",
                             destination->name, table->row.name);
        count -= count >= most && has_gone(core, table);
    }
    return count < most
               ? 0
               : error_set(err, -EMLINK,
                           "its table `%s` would be more than the %lld allowed; raise maxTables, or set `table`",
                           destination->name, (long long)most);
}

int feed_for_path(struct core *core, const struct route *route, const char *path, struct feed **feed,
                  struct error *err) {
    struct tables *tables = core->tables;
    struct destination destination;
    TRY(routing_destination(core->routing, route, path, &destination, &core->scratch, err));
    if (destination.captures)
        TRY(claim_table(core, route, &destination, err));
    struct table *table = g_hash_table_lookup(tables->by_location, destination.location);
    if (!table && destination.automatic)
        TRY(admit_table(core, route, &destination, err));
    if (!table) {
        table = add_table(core, (struct table_row){.number = tables->tables->len + 1,
                                                   .name = g_strdup(destination.name),
                                                   .location = g_strdup(destination.location)});
        table_save(core, table);
    }
    if (!table->is_noted && *path && core->setup.role == KEEPER_MOUNT && !core->setup.on_request) {
        table->is_noted = true;
        core->world->note_table(core->world->context, destination.location, path);
    }
    *feed = feed_for_section(core, table, route->section);
    return 0;
}

void tables_recall(struct core *core) {
    if (core->trust.had_deliveries || core->setup.role != KEEPER_MOUNT || core->setup.on_request)
        return;
    g_auto(GStrv) paths = core->world->noted_paths(core->world->context);
    for (char **path = paths; *path; path++) {
        struct decision decision = core_route(core, *path);
        struct feed *feed;
        struct error ignored;
        if (!decision.ignored && feed_for_path(core, decision.route, *path, &feed, &ignored) == 0)
            feed->table->recalled_at = core->tables->recalled_at = core->clock.now;
    }
}

int64_t tables_recalled_by(const struct core *core) {
    int64_t deadline = core->tables->recalled_at + RECALL_PATIENCE;
    if (!core->tables->recalled_at || deadline < core->clock.now)
        return 0;
    FOR_EACH_TABLE(table, core)
    if (table->recalled_at && table->sync == SYNC_NEVER)
        return deadline;
    return 0;
}

int feed_with_settings(struct core *core, const struct feed *plain, const char *const *settings, struct feed **feed,
                       struct error *err) {
    AUTO_BUF extra = {0};
    for (; settings && *settings; settings++) {
        g_autofree char *line = g_strescape(*settings, NULL);
        buf_printf(&extra, "%s%s", extra.len ? "\n" : "", line);
    }
    g_autoptr(Options) trial = NULL;
    TRY(options_with(plain->route->options, buf_text(&extra), &trial, err));
    *feed = find_or_add_feed(core, plain->table, plain->row.section, buf_text(&extra));
    return 0;
}

int64_t feed_trigger(const struct feed *feed) {
    if (feed->route->trigger != TRIGGER_DEFAULT)
        return MAX(feed->route->trigger, 0);
    return is_url(feed->table->row.location) ? REMOTE_TRIGGER : LOCAL_TRIGGER;
}

bool feed_is_full(const struct feed *feed) {
    const struct options *options = feed_options(feed);
    return feed->queued_files >= options->max_files_per_trigger || feed->queued_bytes >= options->max_bytes_per_trigger;
}

bool table_has_ready(const struct table *table) {
    FOR_EACH_FEED_OF(feed, table)
    if (feed->has_ready)
        return true;
    return false;
}

void feed_offer(struct core *core, struct feed *feed, int64_t bytes) {
    bool was_full = feed_is_full(feed);
    feed->table->waiting_since = feed->table->waiting_since ? feed->table->waiting_since : core->clock.now;
    feed->queued_files++;
    feed->queued_bytes += bytes;
    if (!feed->has_ready || was_full != feed_is_full(feed))
        core_wake_at(core, 0);
    feed->has_ready = true;
}

int64_t feed_clean_at(struct core *core, struct feed *feed, int64_t due) {
    if (!core->setup.on_request && due + feed->route->retention < feed->clean_at)
        core_wake_at(core, feed->clean_at = due + feed->route->retention);
    return due;
}

void feeds_offer_deferred(struct core *core) {
    FOR_EACH_FEED(feed, core)
    feed->has_ready |= feed->has_deferred;
    core->splitting.has_ready |= core->splitting.has_deferred;
}

void table_want_sync(struct core *core, struct table *table) {
    table->sync = MIN(table->sync, SYNC_WANTED);
    table->is_wanted = true;
    core_wake_at(core, 0);
}

int64_t table_next_batch(const struct core *core, struct table *table) {
    return table->attempted_batch = MAX(MAX(table->row.batch, table->attempted_batch) + 1, core->clock.wall);
}

struct job table_job(const struct core *core, const struct table *table, const struct feed *feed, enum job_kind kind,
                     struct arena *arena) {
    struct job job = {
        .kind = kind,
        .table = table->row.location,
        .table_id = arena_strdup(arena, table->row.table_id),
        .source_id = arena_strdup(arena, table->row.source_id ? table->row.source_id : core->setup.source_id),
        .source = core->setup.label,
        .previous_batch = table->row.batch,
        .kin_stamp = table->kin_stamp,
        .dry_run = core->setup.dry_run,
    };
    feed = feed ? feed : table->last_feed;
    job_copy_settings(&job, (feed ? feed_options(feed) : common_options(core))->settings, arena);
    return job;
}

void table_announce(struct core *core, const struct table *table, struct keeper_event event) {
    if (table) {
        event.table = table->row.name;
        event.location = table->row.location;
        event.options = event.options || !table->last_feed ? event.options : feed_options(table->last_feed);
    }
    core_announce(core, event);
}

void table_problem(struct core *core, const struct table *table, const char *message) {
    table_announce(core, table, (struct keeper_event){.kind = KEEPER_PROBLEM, .message = message, .state = STATE_NONE});
}
