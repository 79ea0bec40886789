#include "ingest/delta/removal.h"

#include "ingest/delta/change_feed.h"
#include "ingest/delta/features.h"
#include "ingest/delta/physical.h"

#include <stdlib.h>

struct removal {
    struct delta_table *table;
    const struct delta_batch *batch;
    GArray *ids;          /* struct span, sorted */
    GHashTable *findings; /* a live file's identity to its struct finding */
    struct parquet_reader *reader;
    GPtrArray *inserts; /* struct data_file: the batch's rows, for the change data feed */
    char *metadata;     /* the table's `metaData` that the findings were made under */
};

struct finding {
    int64_t matching, other;   /* rows */
    struct data_file *rest;    /* the other rows, where there are both */
    struct data_file *deletes; /* the matching rows, for the change data feed */
};

static int compare_spans(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    int order = a->len && b->len ? memcmp(a->data, b->data, MIN(a->len, b->len)) : 0;
    return order ? order : (a->len > b->len) - (a->len < b->len);
}

struct removal *removal_new(struct delta_table *table, const struct delta_batch *batch) {
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(struct span));
    for (size_t i = 0; i < batch->entry_count; i++)
        if (batch->entries[i].kind == OUTCOME_REMOVED)
            g_array_append_vals(ids, (struct span[]){span_of(batch->entries[i].id)}, 1);
    if (ids->len == 0)
        return NULL;
    g_array_sort(ids, compare_spans);
    struct removal *removal = g_new(struct removal, 1);
    *removal = (struct removal){
        .table = table,
        .batch = batch,
        .inserts = g_ptr_array_new(),
        .ids = g_steal_pointer(&ids),
        .findings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .reader = parquet_reader_new(NULL),
    };
    return removal;
}

static void drop_file(struct removal *removal, struct data_file *file, bool discard) {
    if (discard)
        discard_data_file(removal->table, file);
    else
        data_file_free(file);
}

/* Drops the findings for files that are no longer live, or for all. */
static void drop_findings(struct removal *removal, bool all, bool discard) {
    GHashTableIter each;
    void *identity, *finding;
    for (g_hash_table_iter_init(&each, removal->findings); g_hash_table_iter_next(&each, &identity, &finding);) {
        if (!all && g_hash_table_contains(removal->table->snapshot.files, identity))
            continue;
        drop_file(removal, ((struct finding *)finding)->rest, discard);
        drop_file(removal, ((struct finding *)finding)->deletes, discard);
        g_hash_table_iter_remove(&each);
    }
}

void removal_free(struct removal *removal, bool discard) {
    if (!removal)
        return;
    drop_findings(removal, true, discard);
    for (size_t i = 0; i < removal->inserts->len; i++)
        drop_file(removal, removal->inserts->pdata[i], discard);
    g_ptr_array_unref(removal->inserts);
    g_free(removal->metadata);
    g_hash_table_destroy(removal->findings);
    g_array_unref(removal->ids);
    parquet_reader_free(removal->reader);
    g_free(removal);
}

/* Another engine may have cut the upper bound without raising it, so it stands for anything that starts with it. */
static bool any_id_within(const struct removal *removal, struct span low, struct span high) {
    for (size_t i = 0; i < removal->ids->len; i++) {
        struct span id = g_array_index(removal->ids, struct span, i);
        if (compare_spans(&id, &low) >= 0)
            return compare_spans(&(struct span){id.data, MIN(id.len, high.len)}, &high) <= 0;
    }
    return false;
}

static bool may_hold(const struct removal *removal, const struct live_file *file, const struct field *only_ids) {
    AUTO_ARENA arena = {0};
    struct members statistics = members_in(member_text(live_file_action(file, &arena), "stats"), &arena);
    bool unknown = false;
    for (size_t i = 0; i < only_ids->child_count; i++) {
        const char *column = only_ids->children[i]->name, *id = only_ids->children[i]->children[0]->name;
        const char *min = member_text(member_members(member_members(statistics, "minValues"), column), id);
        const char *max = member_text(member_members(member_members(statistics, "maxValues"), column), id);
        if (!min || !max)
            unknown = true;
        else if (any_id_within(removal, span_of(min), span_of(max)))
            return true;
        else if (member_integer(member_members(member_members(statistics, "nullCount"), column), id, -1) == 0)
            return false; /* every row has its id in this column */
    }
    return unknown;
}

struct pass {
    const struct removal *removal;
    struct finding *finding;
    const GArray *places;
    /* Only for a pass that copies rows: */
    bool copies_removed;
    struct column *kept;
    row_visitor *write;
    void *destination;
};

static bool is_removed(const struct pass *pass, const struct column *rows, size_t row) {
    const GArray *removed = pass->removal->ids;
    for (size_t i = 0; i < pass->places->len; i++) {
        const struct column *ids = delivery_ids(rows, g_array_index(pass->places, struct id_place, i));
        if (!column_is_null(ids, row) &&
            bsearch(&ids->spans[row], removed->data, removed->len, sizeof(struct span), compare_spans))
            return true;
    }
    return false;
}

static int count_rows(void *context, const struct column *rows, G_GNUC_UNUSED struct error *err) {
    struct pass *pass = context;
    for (size_t row = 0; row < rows->length; row++)
        ++*(is_removed(pass, rows, row) ? &pass->finding->matching : &pass->finding->other);
    return 0;
}

static int copy_rows(void *context, const struct column *rows, struct error *err) {
    struct pass *pass = context;
    g_autofree uint32_t *chosen = g_new(uint32_t, rows->length);
    size_t count = 0;
    for (size_t row = 0; row < rows->length; row++)
        if (is_removed(pass, rows, row) == pass->copies_removed)
            chosen[count++] = row;
    if (count == 0)
        return 0;
    take_rows(pass->kept, rows, chosen, count);
    return pass->write(pass->destination, pass->kept, err);
}

static int write_rest(struct removal *removal, const struct live_file *file, struct finding *finding,
                      struct error *err) {
    g_autoptr(Field) schema = copied_schema(removal->table);
    g_autoptr(GArray) places = find_delivery_ids(removal->table);
    g_autoptr(Column) kept = column_for_field(schema);
    AUTO_REWRITE rewrite = {0};
    TRY(rewrite_begin(&rewrite, removal->table, schema, file, err));
    struct pass pass = {removal, finding, places, false, kept, rewrite_append, &rewrite};
    TRY(rewrite_read(&rewrite, removal->reader, file, copy_rows, &pass, err));
    return rewrite_finish(&rewrite, &finding->rest, err);
}

static int write_deletes(struct removal *removal, const struct live_file *file, struct finding *finding,
                         struct error *err) {
    struct delta_table *table = removal->table;
    g_autoptr(Field) schema = stored_schema(table);
    g_autoptr(GArray) places = find_delivery_ids(table);
    g_autoptr(Column) kept = column_for_field(schema);
    AUTO_CHANGE_FILE deletes = {0};
    TRY(change_file_begin(&deletes, table, schema, data_file_beside(table, file), "delete", err));
    struct pass pass = {removal, finding, places, true, kept, change_file_append, &deletes};
    TRY(read_live_file(table, removal->reader, file, schema, copy_rows, &pass, err));
    return rewrite_finish(&deletes.rewrite, &finding->deletes, err);
}

/* The table's metadata columns, with nothing but their delivery ids. */
static struct field *schema_of_ids(const struct delta_table *table) {
    g_autoptr(Field) schema = stored_schema(table);
    g_autoptr(GArray) places = find_delivery_ids(table);
    struct field *only_ids = field_new("", schema->type);
    for (size_t i = 0; i < places->len; i++) {
        struct id_place place = g_array_index(places, struct id_place, i);
        const struct field *holder = schema->children[place.holder];
        struct field *copy = field_add(only_ids, field_new(holder->name, holder->type));
        copy->id = holder->id;
        field_add(copy, field_copy(holder->children[place.id]));
    }
    return only_ids;
}

static int examine(struct removal *removal, const struct live_file *file, const struct field *only_ids,
                   struct finding *finding, struct error *err) {
    struct delta_table *table = removal->table;
    if (only_ids->child_count == 0)
        return error_set(err, -EOPNOTSUPP,
                         "%s has no column %s." DELIVERY_ID_FIELD " to find the rows by; check metadataColumn",
                         store_location(table->store), table->metadata_column);
    if (!may_hold(removal, file, only_ids))
        return 0;
    g_autoptr(GArray) id_places = g_array_new(false, false, sizeof(struct id_place));
    for (size_t i = 0; i < only_ids->child_count; i++)
        g_array_append_vals(id_places, &(struct id_place){i, 0}, 1);
    struct pass pass = {.removal = removal, .finding = finding, .places = id_places};
    TRY(read_live_file(table, removal->reader, file, only_ids, count_rows, &pass, err));
    if (finding->matching && change_feed_is_on(&table->snapshot))
        TRY(write_deletes(removal, file, finding, err));
    return finding->matching && finding->other ? write_rest(removal, file, finding, err) : 0;
}

static int append_inserts(struct removal *removal, struct buf *actions, struct error *err) {
    const struct delta_batch *batch = removal->batch;
    for (size_t i = 0; i < batch->file_count; i++) {
        if (i == removal->inserts->len) {
            g_autoptr(Field) stored = physical_stored(&removal->table->snapshot, batch->schema);
            struct data_file *inserts;
            TRY(change_file_of_added(removal->table, stored, batch->files[i], &inserts, err));
            g_ptr_array_add(removal->inserts, inserts);
        }
        log_append_change(removal->inserts->pdata[i], actions);
    }
    return 0;
}

int removal_append_actions(struct removal *removal, struct buf *actions, struct error *err) {
    if (removal->table->snapshot.version < 0)
        return 0;
    TRY(features_check_removable(removal->table, err));
    const char *metadata = removal->table->snapshot.metadata.action;
    drop_findings(removal, g_strcmp0(removal->metadata, metadata) != 0, true);
    g_free(removal->metadata);
    removal->metadata = g_strdup(metadata);
    bool has_changes = false;
    g_autoptr(Field) only_ids = schema_of_ids(removal->table);
    g_autoptr(GPtrArray) files = snapshot_files(&removal->table->snapshot);
    for (size_t i = 0; i < files->len; i++) {
        const struct live_file *file = files->pdata[i];
        struct finding *finding = g_hash_table_lookup(removal->findings, file->identity);
        if (!finding) {
            finding = g_new0(struct finding, 1);
            g_hash_table_insert(removal->findings, g_strdup(file->identity), finding);
            TRY(examine(removal, file, only_ids, finding, err));
        }
        if (finding->matching)
            log_append_remove(file, true, actions);
        if (finding->rest)
            log_append_add(finding->rest, true, actions);
        if (finding->deletes)
            log_append_change(finding->deletes, actions);
        has_changes |= finding->deletes != NULL;
    }
    return has_changes ? append_inserts(removal, actions, err) : 0;
}
