/* How a batch's columns differ from those that its table had. */
#include "ingest/load/work.h"

enum { MAX_NAMED = 200 };

static void name_once(GPtrArray *names, const char *name) {
    if (names->len < MAX_NAMED && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, g_strdup(name));
}

/* Only a field that a file brought has an origin. */
static void find_added(const struct field *now, const struct field *before, const char *prefix, GPtrArray *names) {
    for (size_t i = 0; i < now->child_count; i++) {
        const struct field *field = now->children[i];
        bool is_in_place = i < before->child_count && g_str_equal(before->children[i]->name, field->name);
        ssize_t place = is_in_place ? (ssize_t)i : field_find(before, field->name);
        if (place >= 0 && field->child_count == 0)
            continue;
        g_autofree char *path = g_strconcat(prefix, field->name, place < 0 ? "" : ".", NULL);
        if (place >= 0)
            find_added(field, before->children[place], path, names);
        else if (field->origin)
            name_once(names, path);
    }
}

static void find_missing(const struct load *load, GPtrArray *names) {
    g_autoptr(GHashTable) filled = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < load->layouts->len; i++) {
        const struct output_layout *layout = load->layouts->pdata[i];
        for (size_t place = 0; place < layout->plan->schema->child_count; place++)
            if (layout->is_filled[place])
                g_hash_table_add(filled, layout->plan->schema->children[place]->name);
    }
    const struct field *feed = load_layout(load)->plan->feed;
    for (size_t i = 0; feed && i < feed->child_count; i++)
        if (!g_hash_table_contains(filled, feed->children[i]->name))
            name_once(names, feed->children[i]->name);
}

static void find_rescued(const struct outcome *outcome, GPtrArray *names) {
    g_auto(GStrv) rescued = outcome->rescued_columns ? g_strsplit(outcome->rescued_columns, ",", 0) : NULL;
    for (char **name = rescued; name && *name; name++)
        name_once(names, *name);
}

static void find_exclusions(const struct input *input, GPtrArray *matched, GPtrArray *unmatched) {
    struct exclusion met;
    for (size_t i = 0; input->outcome->rows > 0 && (met = input_exclusion(input, i)).name; i++)
        name_once(met.has_matched ? matched : unmatched, met.name);
}

void load_drift(const struct load *load, const char *drift[static DRIFT_KIND_COUNT], struct arena *arena) {
    GPtrArray *names[DRIFT_KIND_COUNT];
    for (size_t kind = 0; kind < DRIFT_KIND_COUNT; kind++)
        names[kind] = g_ptr_array_new_with_free_func(g_free);
    bool has_sound_rows = false;
    for (const struct outcome *outcome = load->outcomes; outcome < load->outcomes + load->job->input_count; outcome++) {
        has_sound_rows |= outcome->rows > outcome->corrupt_rows;
        find_rescued(outcome, names[DRIFT_RESCUED]);
    }
    for (size_t i = 0; i < load->job->input_count; i++)
        find_exclusions(&load->inputs[i], names[DRIFT_EXCLUDED], names[DRIFT_NOT_EXCLUDED]);
    if (load->committed && has_sound_rows) {
        find_added(load_layout(load)->plan->schema, load->committed, "", names[DRIFT_ADDED]);
        find_missing(load, names[DRIFT_MISSING]);
    }
    for (size_t kind = 0; kind < DRIFT_KIND_COUNT; kind++) {
        g_ptr_array_add(names[kind], NULL);
        g_autofree char *list = g_strjoinv(",", (char **)names[kind]->pdata);
        drift[kind] = *list ? arena_strdup(arena, list) : NULL;
        g_ptr_array_unref(names[kind]);
    }
}
