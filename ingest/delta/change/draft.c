#include "ingest/delta/change/draft.h"

#include "ingest/delta/change/deleted_rows.h"
#include "ingest/delta/change/retraction.h"
#include "ingest/delta/log/constraints.h"
#include "ingest/delta/log/evolve.h"
#include "ingest/delta/log/physical.h"
#include "ingest/delta/log/properties.h"

#include <inttypes.h>

struct draft {
    struct delta_table *table;
    char *metadata; /* these two are the real table's, from when the draft was begun */
    int64_t erasures;
    bool has_outline, is_published;
};

#define CLUSTERING_DOMAIN "delta.clustering"

enum { CHOOSER_OF_OWN, CHOOSER_OF_OTHERS };

static int count_others(G_GNUC_UNUSED void *context, const struct live_file *file, struct row_choice *choice,
                        G_GNUC_UNUSED struct error *err) {
    /* A file was left unread if its statistics showed that none of its rows is of these deliveries. */
    int64_t rows = choice->marks.rows || file->rows < 0 ? choice->marks.rows : file->rows - file->deleted_rows;
    g_array_append_vals(choice->notes, &(struct file_note){.rows = rows - choice->marks.marked}, 1);
    return 0;
}

static int judge_rows(const struct delta_table *table, const struct row_retraction *retraction,
                      const struct row_removal *removal, struct error *err) {
    g_autoptr(GArray) own = removal_notes(removal, CHOOSER_OF_OWN), others = removal_notes(removal, CHOOSER_OF_OTHERS);
    int64_t strangers = 0;
    for (size_t i = 0; i < others->len; i++)
        strangers += g_array_index(others, struct file_note, i).rows;
    if (strangers > 0)
        return error_set(err, -EOPNOTSUPP,
                         "%s has %" PRId64 " row%s of another source or tool, or of files that maxFileAge has had "
                         "forgotten, and a rebuild would lose those; load into a new table instead",
                         store_location(table->store), strangers, strangers == 1 ? "" : "s");
    return retraction_check_deleted(retraction, own, err);
}

/* Also gives the number of the table's rows. */
static int check_rows(struct delta_table *table, struct delta_batch batch, int64_t *rows, struct error *err) {
    const struct job *job = batch.job;
    g_autofree struct outcome *entries = g_new(struct outcome, job->removal_count);
    for (size_t i = 0; i < job->removal_count; i++)
        entries[i] = (struct outcome){.kind = OUTCOME_REMOVED, .id = job->removals[i].id};
    batch.entries = entries;
    batch.entry_count = job->removal_count;
    struct row_retraction *retraction = retraction_new(table, &batch);
    if (!retraction)
        return error_set(err, -EPROTO, "a rebuild needs deliveries");
    struct removal_settings settings = {
        {[CHOOSER_OF_OWN] = retraction_chooser(retraction), [CHOOSER_OF_OTHERS] = {count_others, NULL}},
        batch.progress,
        .writes_nothing = true};
    struct row_removal *removal = removal_new(table, &settings);
    int rc = removal_prepare(removal, err);
    if (rc == 0)
        rc = judge_rows(table, retraction, removal, err);
    *rows = removal_totals(removal).rows;
    removal_free(removal, false);
    retraction_free(retraction);
    return rc;
}

static bool is_clustered_by(const struct snapshot *snapshot, const struct field *column) {
    AUTO_ARENA arena = {0};
    struct json_members domain = members_in(g_hash_table_lookup(snapshot->domains, CLUSTERING_DOMAIN), &arena);
    struct json_members paths =
        member_members(members_in(member_text(domain, "configuration"), &arena), "clusteringColumns");
    g_autoptr(Field) physical = physical_field(snapshot, column);
    for (size_t i = 0; i < paths.count; i++) {
        struct json_members path = members_of(paths.each[i].value, &arena);
        if (path.count > 0 && g_strcmp0(value_text(path.each->value, &arena), physical->name) == 0)
            return true;
    }
    return false;
}

/* The columns that constraints or the clustering rely on stay as they are. Returns whether there are any. */
static bool append_outline(const struct snapshot *real, struct buf *actions) {
    g_autoptr(Field) outline = field_new("", (struct type){.kind = TYPE_STRUCT});
    for (size_t i = 0; i < real->metadata.schema->child_count; i++) {
        const struct field *column = real->metadata.schema->children[i];
        if (constraints_involve(&real->metadata, column) || is_clustered_by(real, column))
            field_add(outline, field_copy(column));
    }
    AUTO_BUF json = {0};
    schema_to_json(outline, &json);
    if (outline->child_count > 0)
        append_text_member(actions, "schemaString", buf_text(&json));
    else
        evolve_append_placeholder(actions);
    return outline->child_count > 0;
}

static void append_if_check(void *name, void *text, void *actions) {
    if (g_ascii_strncasecmp(name, CHECK_PREFIX, strlen(CHECK_PREFIX)) == 0)
        append_text_member(actions, name, text);
}

/* It has only those columns and properties that bear on which rows are allowed, and on how data files are written. */
static int begin_log(const struct snapshot *real, struct delta_table *drafted, struct error *err) {
    static const char *const kept[] = {"delta.columnMapping.mode", "delta.dataSkippingNumIndexedCols",
                                       WIDENING_PROPERTY, MAX_COLUMN_ID_PROPERTY};
    AUTO_BUF actions = {0};
    buf_printf(&actions, "{\"protocol\":%s}\n{\"metaData\":{\"id\":\"draft\",\"partitionColumns\":[]",
               real->protocol_action);
    bool has_outline = append_outline(real, &actions);
    buf_append_text(&actions, ",\"configuration\":{");
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (property_text(real, kept[i]))
            append_text_member(&actions, kept[i], property_text(real, kept[i]));
    g_hash_table_foreach(real->metadata.properties, append_if_check, &actions);
    buf_append_text(&actions, "}}}\n");
    snapshot_clear(&drafted->snapshot);
    snapshot_init(&drafted->snapshot, true);
    drafted->is_draft = true;
    TRY(draft_apply(drafted, buf_span(&actions), err));
    drafted->snapshot.metadata.schema->is_outline = has_outline;
    return 0;
}

int draft_new(struct delta_table *table, const struct job *job, const struct delta_progress *progress,
              int64_t *refused_removal, struct draft **draft, struct error *err) {
    const struct snapshot *snapshot = &table->snapshot;
    const char *location = store_location(table->store);
    TRY(log_require_files(table, err));
    if (table->options->partition_by && g_hash_table_contains(snapshot->domains, CLUSTERING_DOMAIN))
        return error_set(err, -EOPNOTSUPP, "%s is clustered, so it cannot have partitions; remove partitionBy",
                         location);
    int64_t rows;
    TRY(check_rows(table, (struct delta_batch){job, .refused_removal = refused_removal, .progress = *progress}, &rows,
                   err));
    struct delta_table *drafted;
    TRY(delta_open(location, table->options, &drafted, err));
    *draft = g_new(struct draft, 1);
    **draft = (struct draft){drafted, g_strdup(snapshot->metadata.action), .erasures = snapshot_erasures(snapshot)};
    TRY(begin_log(snapshot, drafted, err));
    (*draft)->has_outline = drafted->snapshot.metadata.schema->is_outline;
    return 0;
}

/* A failure leaves a file to vacuum. */
static gboolean delete_file(void *key, G_GNUC_UNUSED void *file, void *store) {
    (void)!store_delete(store, key, &(struct error){0});
    return true;
}

void draft_free(struct draft *draft) {
    if (!draft)
        return;
    if (!draft->is_published && draft->table->snapshot.files)
        g_hash_table_foreach_remove(draft->table->snapshot.files, delete_file, draft->table->store);
    delta_close(draft->table);
    g_free(draft->metadata);
    g_free(draft);
}

struct delta_table *draft_table(struct draft *draft, const struct options *options) {
    table_set_options(draft->table, options);
    return draft->table;
}

int draft_apply(struct delta_table *drafted, struct span actions, struct error *err) {
    TRY(snapshot_apply_commit(&drafted->snapshot, actions, drafted->snapshot.version + 1, err));
    g_hash_table_foreach_remove(drafted->snapshot.tombstones, delete_file, drafted->store);
    return 0;
}

/* The outline's columns came first. Those that the table had go back to its order, in the places that they fill. */
static void restore_order(struct field *schema, const struct field *old) {
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (size_t i = 0; i < old->child_count; i++) {
        ssize_t place = field_find(schema, old->children[i]->name);
        if (place >= 0)
            g_ptr_array_add(kept, schema->children[place]);
    }
    for (size_t i = 0, next = 0; i < schema->child_count; i++)
        if (g_ptr_array_find(kept, schema->children[i], NULL))
            schema->children[i] = kept->pdata[next++];
}

int draft_append_actions(struct delta_table *table, const struct delta_batch *batch, struct buf *actions,
                         struct error *err) {
    const struct snapshot *drafted = &batch->draft->table->snapshot;
    TRY(log_check_erasures(table, batch->draft->erasures, err));
    if (g_strcmp0(batch->draft->metadata, table->snapshot.metadata.action) != 0)
        return error_set(err, -ESTALE, "another writer has just altered the table");
    int64_t rows, new_rows = 0;
    TRY(check_rows(table, *batch, &rows, err));
    g_autoptr(GPtrArray) old = snapshot_files(&table->snapshot), new = snapshot_files(drafted);
    if (batch->draft->has_outline)
        restore_order(drafted->metadata.schema, table->snapshot.metadata.schema);
    if (!schema_is_placeholder(drafted) && !drafted->metadata.schema->is_outline)
        evolve_append_replacement(&table->snapshot, batch, drafted, actions);
    for (size_t i = 0; i < old->len; i++)
        log_append_remove(old->pdata[i], true, actions);
    for (size_t i = 0; i < new->len; i++) {
        const struct live_file *file = new->pdata[i];
        buf_printf(actions, "{\"add\":%s}\n", file->action);
        new_rows += file->rows;
    }
    if (!batch->job->may_not_grow || new_rows <= rows)
        return 0;
    *batch->refused_removal = -1;
    return error_set(err, ERR_DELETED_ROWS,
                     "it would go from %" PRId64 " to %" PRId64 " rows; after a merge, landfs cannot tell whether "
                     "those were deleted from it or only displaced",
                     rows, new_rows);
}

int draft_publish(struct draft *draft, struct delta_table *table, const struct job *job,
                  const struct delta_progress *progress, int64_t *refused_removal, struct error *err) {
    struct delta_batch batch = {.job = job,
                                .options = table->options,
                                .entry_count = job->record_count,
                                .entries = job->records,
                                .draft = draft,
                                .refused_removal = refused_removal,
                                .progress = *progress};
    TRY(store_sync(draft->table->store, err));
    TRY(log_track_files(table, err));
    int rc = delta_commit(table, &batch, err);
    draft->is_published = !delta_commit_was_refused(rc);
    if (rc == 0)
        deleted_rows_forget_restored(table, job);
    return rc;
}
