/* Merges small data files.
 *
 * Unasked, files are merged only with those of their own tier, which is the number of digits in their count of rows,
 * and only ten or more at a time. The result is then in a higher tier, so a row is rewritten a few times in its life,
 * and a partition keeps at most nine small files in each tier.
 *
 * K1. A merge is committed only while all of its inputs are live: otherwise rows would come back. */
#include "ingest/delta/data/rewrite.h"
#include "ingest/delta/log/features.h"
#include "ingest/delta/log/properties.h"
#include "ingest/delta/maintain/maintenance.h"

enum {
    TIER_FILES = 10,
    GUESSED_ROW_SIZE = 100,
    BULK_FILE_SIZE = 4 << 20, /* from here on a file is no burden to readers, and is left alone while it is new */
    BYTES_PER_COMMIT = 256 << 20,
    FILES_PER_COMMIT = 20000,
};
static const int64_t BULK_FILE_REST = G_TIME_SPAN_HOUR;

struct compaction_group {
    GPtrArray *inputs; /* identities: the snapshot changes at each commit */
    int64_t bytes;
    bool is_single; /* of one file, which is worth writing again by itself */
    struct data_file *output;
};

struct compaction {
    struct delta_table *table;
    struct delta_upkeep *upkeep;
    char *table_id;
    GArray *merges;
    size_t first, end; /* the merges of the commit in hand */
    int64_t bytes_done, bytes_total;
    int damage; /* with `problem`: an input that could not be copied */
    struct error problem;
};

static void clear_merge(void *data) {
    struct compaction_group *merge = data;
    g_ptr_array_unref(merge->inputs);
    data_file_free(merge->output);
}

/* A clustered file belongs to the engine that sorted it. */
static bool is_candidate(const struct delta_table *table, const struct live_file *file, bool thorough, int64_t target) {
    if (file->is_clustered || file->unreadable || !key_in_store(table, file->key))
        return false;
    if (thorough)
        return file->size < target / 4 * 3;
    return file->size < target / 4 &&
           (file->size < BULK_FILE_SIZE || file->modified < g_get_real_time() - BULK_FILE_REST);
}

static char *group_of(const struct delta_table *table, const struct live_file *file, bool thorough) {
    int tier = 0;
    for (int64_t rows = file->rows >= 0 ? file->rows : file->size / GUESSED_ROW_SIZE; !thorough && rows >= 10;
         rows /= 10)
        tier++;
    AUTO_ARENA arena = {0};
    AUTO_BUF group = {0};
    const char **values = partition_values_of(table, file, &arena);
    append_integer_member(&group, "", tier);
    for (size_t i = 0; table->snapshot.metadata.partition_columns[i]; i++)
        append_text_member(&group, "", values[i]);
    return g_strdup(buf_text(&group));
}

static void plan_group(struct compaction *compaction, const GPtrArray *files, int64_t target) {
    for (size_t next = 0; next < files->len;) {
        struct compaction_group merge = {.inputs = g_ptr_array_new_with_free_func(g_free)};
        for (; next < files->len && merge.inputs->len < FILES_PER_COMMIT; next++) {
            const struct live_file *file = files->pdata[next];
            if (merge.bytes + file->size > target)
                break;
            g_ptr_array_add(merge.inputs, g_strdup(file->identity));
            merge.bytes += file->size;
        }
        if (merge.inputs->len < 2) {
            clear_merge(&merge);
            continue;
        }
        compaction->bytes_total += merge.bytes;
        g_array_append_val(compaction->merges, merge);
    }
}

static void plan(struct compaction *compaction, bool thorough) {
    const struct delta_table *table = compaction->table;
    int64_t target = property_target_file_size(&table->snapshot);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) files = snapshot_files(&table->snapshot);
    for (size_t i = 0; i < files->len; i++) {
        if (!is_candidate(table, files->pdata[i], thorough, target))
            continue;
        g_autofree char *name = group_of(table, files->pdata[i], thorough);
        GPtrArray *group = g_hash_table_lookup(by_name, name);
        if (!group) {
            g_ptr_array_add(groups, group = g_ptr_array_new());
            g_hash_table_insert(by_name, g_steal_pointer(&name), group);
        }
        g_ptr_array_add(group, files->pdata[i]);
    }
    for (size_t i = 0; i < groups->len; i++)
        if (thorough || ((GPtrArray *)groups->pdata[i])->len >= TIER_FILES)
            plan_group(compaction, groups->pdata[i], target);
}

static struct compaction_group *merge_at(const struct compaction *compaction, size_t index) {
    return &g_array_index(compaction->merges, struct compaction_group, index);
}

static struct live_file *input_at(const struct compaction *compaction, const struct compaction_group *merge,
                                  size_t index) {
    return g_hash_table_lookup(compaction->table->snapshot.files, merge->inputs->pdata[index]);
}

static bool inputs_are_live(const struct compaction *compaction, const struct compaction_group *merge) {
    for (size_t i = 0; i < merge->inputs->len; i++)
        if (!input_at(compaction, merge, i))
            return false;
    return true;
}

/* An input that cannot be copied is taken out of the merge, which then has no output yet, and is left out of later
 * ones. */
static int try_merge(struct compaction *compaction, struct compaction_group *merge, struct error *err) {
    struct delta_table *table = compaction->table;
    g_autoptr(Field) schema = copied_schema(table);
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    AUTO_REWRITE rewrite = {0};
    int64_t done = compaction->bytes_done;
    const struct live_file *like = input_at(compaction, merge, 0);
    for (size_t i = 1; i < merge->inputs->len && !has_foreign_rows(like); i++)
        like = input_at(compaction, merge, i);
    TRY(rewrite_begin(&rewrite, table, schema, like, err));
    for (size_t i = 0; i < merge->inputs->len; i++) {
        struct live_file *input = input_at(compaction, merge, i);
        int rc = rewrite_read(&rewrite, reader, input, rewrite_append, &rewrite, err);
        if (rc == ERR_DAMAGED || rc == -EOPNOTSUPP) {
            input->unreadable = true;
            if (compaction->damage != ERR_DAMAGED) {
                compaction->damage = rc;
                compaction->problem = *err;
            }
            compaction->bytes_total -= input->size;
            merge->bytes -= input->size;
            g_ptr_array_remove_index(merge->inputs, i);
            return 0;
        }
        TRY(rc);
        done += input->size;
        TRY(progress_report(&compaction->upkeep->progress, done, compaction->bytes_total, err));
    }
    return rewrite_finish(&rewrite, &merge->output, err);
}

static int write_merge(struct compaction *compaction, struct compaction_group *merge, struct error *err) {
    while (!merge->output && merge->inputs->len > !merge->is_single)
        TRY(try_merge(compaction, merge, err));
    compaction->bytes_done += merge->bytes;
    return 0;
}

static int compose(void *context, struct buf *actions, struct error *err) {
    struct compaction *compaction = context;
    struct delta_table *table = compaction->table;
    if (g_strcmp0(compaction->table_id, table->snapshot.metadata.id) != 0)
        return error_set(err, -ESTALE, "the table was replaced");
    TRY(features_check_rewritable(table, err));
    log_begin_commit(table, "OPTIMIZE", OPTIMIZE_PARAMETERS, false, actions);
    size_t empty = actions->len;
    for (size_t i = compaction->first; i < compaction->end; i++) {
        struct compaction_group *merge = merge_at(compaction, i);
        if (!inputs_are_live(compaction, merge))
            discard_data_file(table, g_steal_pointer(&merge->output));
        if (!merge->output)
            continue;
        for (size_t j = 0; j < merge->inputs->len; j++)
            log_append_remove(input_at(compaction, merge, j), false, actions);
        log_append_add(merge->output, false, actions);
    }
    return actions->len > empty ? 0 : error_set(err, -ESTALE, "another writer has replaced the same files");
}

static void account(struct compaction *compaction, const struct compaction_group *merge) {
    struct delta_upkeep *upkeep = compaction->upkeep;
    upkeep->files_removed += merge->inputs->len;
    upkeep->bytes_removed += merge->bytes;
    upkeep->files_added++;
    upkeep->bytes_added += merge->output ? merge->output->size : 0;
}

static void announce(const struct compaction *compaction, const struct compaction_group *merge) {
    for (size_t i = 0; compaction->upkeep->file && i < merge->inputs->len; i++) {
        const struct live_file *input = input_at(compaction, merge, i);
        compaction->upkeep->file(compaction->upkeep->context, input->key, input->size);
    }
}

/* Writes the next merges and commits them. Losing to a writer that removed the same files is no failure. */
static int commit_some(struct compaction *compaction, struct error *err) {
    int rc = 0;
    int64_t bytes = 0, files = 0;
    compaction->first = compaction->end;
    while (rc == 0 && compaction->end < compaction->merges->len && bytes < BYTES_PER_COMMIT &&
           files < FILES_PER_COMMIT) {
        struct compaction_group *merge = merge_at(compaction, compaction->end++);
        if (!inputs_are_live(compaction, merge))
            continue;
        rc = write_merge(compaction, merge, err);
        if (merge->output)
            announce(compaction, merge);
        bytes += merge->bytes;
        files += merge->inputs->len;
    }
    bool uncommitted = rc < 0;
    if (rc == 0)
        rc = log_commit(compaction->table, compose, compaction, err);
    for (size_t i = compaction->first; i < compaction->end; i++) {
        struct compaction_group *merge = merge_at(compaction, i);
        if (uncommitted || rc == -ESTALE)
            discard_data_file(compaction->table, g_steal_pointer(&merge->output));
        if (rc == 0 && merge->output)
            account(compaction, merge);
    }
    return rc == -ESTALE ? 0 : rc;
}

int compact(struct delta_table *table, bool thorough, struct delta_upkeep *upkeep, struct error *err) {
    TRY(features_check_rewritable(table, err));
    g_autofree char *table_id = g_strdup(table->snapshot.metadata.id);
    g_autoptr(GArray) merges = g_array_new(false, false, sizeof(struct compaction_group));
    g_array_set_clear_func(merges, clear_merge);
    struct compaction compaction = {.table = table, .upkeep = upkeep, .table_id = table_id, .merges = merges};
    plan(&compaction, thorough);
    for (size_t i = 0; upkeep->dry_run && i < merges->len; i++) {
        announce(&compaction, merge_at(&compaction, i));
        account(&compaction, merge_at(&compaction, i));
    }
    /* Unasked, one commit's worth is enough: the rest is found again next time. */
    while (!upkeep->dry_run && compaction.end < merges->len && (thorough || compaction.end == 0))
        TRY(commit_some(&compaction, err));
    if (compaction.damage < 0)
        *err = compaction.problem;
    return compaction.damage;
}

int compact_each(struct delta_table *table, const GPtrArray *identities, const struct delta_progress *progress,
                 struct error *err) {
    TRY(features_check_rewritable(table, err));
    g_autofree char *table_id = g_strdup(table->snapshot.metadata.id);
    g_autoptr(GArray) merges = g_array_new(false, false, sizeof(struct compaction_group));
    g_array_set_clear_func(merges, clear_merge);
    struct delta_upkeep upkeep = {.progress = *progress};
    struct compaction compaction = {.table = table, .upkeep = &upkeep, .table_id = table_id, .merges = merges};
    for (size_t i = 0; i < identities->len; i++) {
        struct compaction_group merge = {.inputs = g_ptr_array_new_with_free_func(g_free), .is_single = true};
        g_ptr_array_add(merge.inputs, g_strdup(identities->pdata[i]));
        compaction.bytes_total += merge.bytes = input_at(&compaction, &merge, 0)->size;
        g_array_append_val(merges, merge);
    }
    while (compaction.end < merges->len)
        TRY(commit_some(&compaction, err));
    if (compaction.damage < 0)
        *err = compaction.problem;
    return compaction.damage;
}
