#include "ingest/delta/change/removal.h"

#include "ingest/delta/data/change_feed.h"
#include "ingest/delta/data/each_file.h"
#include "ingest/delta/log/features.h"

struct row_removal {
    struct delta_table *table;
    struct removal_settings settings;
    GHashTable *findings; /* a live file's identity to its struct file_finding */
    char *metadata;       /* the table's `metaData` that the findings were made under */
};

struct file_finding {
    bool is_removed;
    int64_t marked;
    GArray *notes[MAX_CHOOSERS];
    struct data_file *rest;    /* the other rows, if there are any */
    struct data_file *deletes; /* the marked rows, for the change data feed */
};

static void free_finding(void *data) {
    struct file_finding *finding = data;
    for (size_t i = 0; i < MAX_CHOOSERS; i++)
        g_clear_pointer(&finding->notes[i], g_array_unref);
    data_file_free(finding->rest);
    data_file_free(finding->deletes);
    g_free(finding);
}

struct row_removal *removal_new(struct delta_table *table, const struct removal_settings *settings) {
    struct row_removal *removal = g_new(struct row_removal, 1);
    *removal = (struct row_removal){table, *settings,
                                    .findings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_finding)};
    return removal;
}

/* Deletes what was written for the files that are no longer live, or for all. */
static void discard_findings(struct row_removal *removal, bool all) {
    GHashTableIter each;
    void *identity, *value;
    for (g_hash_table_iter_init(&each, removal->findings); g_hash_table_iter_next(&each, &identity, &value);) {
        struct file_finding *finding = value;
        if (!all && g_hash_table_contains(removal->table->snapshot.files, identity))
            continue;
        discard_data_file(removal->table, g_steal_pointer(&finding->rest));
        discard_data_file(removal->table, g_steal_pointer(&finding->deletes));
        g_hash_table_iter_remove(&each);
    }
}

void removal_free(struct row_removal *removal, bool discard) {
    if (!removal)
        return;
    if (discard)
        discard_findings(removal, true);
    g_hash_table_destroy(removal->findings);
    g_free(removal->metadata);
    g_free(removal);
}

static struct file_finding *finding_of(const struct row_removal *removal, const struct live_file *file) {
    return g_hash_table_lookup(removal->findings, file->identity);
}

static int choose_and_write(const struct row_removal *removal, const struct live_file *file, struct row_choice *choice,
                            struct error *err) {
    const struct removal_settings *settings = &removal->settings;
    const struct row_marks *marks = &choice->marks;
    struct file_finding *finding = finding_of(removal, file);
    for (size_t i = 0; i < MAX_CHOOSERS; i++) {
        choice->notes = finding->notes[i] = g_array_new(false, false, sizeof(struct file_note));
        if (settings->choosers[i].choose)
            TRY(settings->choosers[i].choose(settings->choosers[i].context, file, choice, err));
    }
    finding->marked = marks->marked;
    finding->is_removed = marks->marked > 0 || choice->must_rewrite;
    if (!finding->is_removed || settings->writes_nothing)
        return 0;
    if (change_feed_is_on(&removal->table->snapshot) && !settings->writes_no_changes)
        TRY(marks_write_deletes(marks, removal->table, file, &finding->deletes, err));
    return marks->marked < marks->rows ? marks_write_rest(marks, removal->table, file, &finding->rest, err) : 0;
}

static int examine(void *removal, const struct live_file *file, G_GNUC_UNUSED size_t index, struct error *err) {
    struct row_choice choice = {0};
    int rc = choose_and_write(removal, file, &choice, err);
    buf_free(&choice.marks.bits);
    return rc;
}

int removal_prepare(struct row_removal *removal, struct error *err) {
    struct delta_table *table = removal->table;
    TRY(features_check_removable(table, err));
    discard_findings(removal, g_strcmp0(removal->metadata, table->snapshot.metadata.action) != 0);
    g_free(removal->metadata);
    removal->metadata = g_strdup(table->snapshot.metadata.action);
    g_autoptr(GPtrArray) files = snapshot_files(&table->snapshot);
    g_autoptr(GPtrArray) new_files = g_ptr_array_new();
    for (size_t i = 0; i < files->len; i++) {
        struct live_file *file = files->pdata[i];
        if (finding_of(removal, file))
            continue;
        g_hash_table_insert(removal->findings, g_strdup(file->identity), g_new0(struct file_finding, 1));
        g_ptr_array_add(new_files, file);
    }
    int rc = work_on_each_file(table, new_files, examine, removal, &removal->settings.progress, err);
    if (rc < 0)
        discard_findings(removal, true);
    return rc;
}

GArray *removal_notes(const struct row_removal *removal, size_t chooser) {
    GArray *all = g_array_new(false, false, sizeof(struct file_note));
    GHashTableIter each;
    void *finding;
    for (g_hash_table_iter_init(&each, removal->findings); g_hash_table_iter_next(&each, NULL, &finding);) {
        const GArray *notes = ((struct file_finding *)finding)->notes[chooser];
        g_array_append_vals(all, notes->data, notes->len);
    }
    return all;
}

struct removal_totals removal_totals(const struct row_removal *removal) {
    struct removal_totals totals = {0};
    GHashTableIter each;
    void *finding;
    for (g_hash_table_iter_init(&each, removal->findings); g_hash_table_iter_next(&each, NULL, &finding);) {
        totals.rows += ((struct file_finding *)finding)->marked;
        totals.files += ((struct file_finding *)finding)->is_removed;
    }
    return totals;
}

bool removal_append_actions(const struct row_removal *removal, struct buf *actions) {
    bool has_changes = false;
    g_autoptr(GPtrArray) files = snapshot_files(&removal->table->snapshot);
    for (size_t i = 0; i < files->len; i++) {
        const struct file_finding *finding = finding_of(removal, files->pdata[i]);
        if (finding->is_removed)
            log_append_remove(files->pdata[i], true, actions);
        if (finding->rest)
            log_append_add(finding->rest, true, actions);
        if (finding->deletes)
            log_append_change(finding->deletes, actions);
        has_changes |= finding->deletes != NULL;
    }
    return has_changes;
}
