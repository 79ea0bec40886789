#include "ingest/delta/change/edits.h"

#include "ingest/delta/change/id_search.h"
#include "ingest/delta/log/progress.h"
#include "ingest/schema/types/render.h"

#include <xxhash.h>

struct edit_search {
    struct delta_table *table;
    const GArray *ids;
    struct edit_inquiry *inquiries;
    const struct delta_progress *progress;
    const struct field *schema, *only_ids;
    const GArray *id_places;
    int64_t version; /* of the commit that is looked at */
};

/* The files whose rows one commit changed. */
struct data_change {
    struct snapshot removed, added;
    bool keeps_values, is_rebuild;
};

static bool is_open(const struct edit_search *search, size_t id) {
    const struct edit_inquiry *inquiry = &search->inquiries[id];
    return inquiry->is_asked && inquiry->verdict != EDIT_CERTAIN && inquiry->loaded_version < search->version;
}

static void read_commit_info(struct json_members info, struct data_change *change) {
    const char *engine = member_text(info, "engineInfo");
    bool is_own = engine && g_str_has_prefix(engine, OWN_APP_PREFIX);
    change->keeps_values = is_own || g_strcmp0(member_text(info, "operation"), "DELETE") == 0;
    change->is_rebuild = is_own && member_text(member_members(info, "operationParameters"), "rebuild");
}

static int read_change(const struct edit_search *search, struct data_change *change, struct error *err) {
    g_autofree char *key = log_key(search->version, ".json");
    AUTO_BUF commit = {0};
    AUTO_ARENA arena = {0};
    TRY(store_get(search->table->store, key, &commit, err));
    g_auto(GStrv) lines = g_strsplit(buf_text(&commit), "\n", -1);
    for (char **line = lines; *line && !change->keeps_values; line++) {
        arena_reset(&arena);
        struct json_members actions = members_in(*line, &arena);
        for (const struct json_member *action = actions.each; action < actions.each + actions.count; action++) {
            struct json_members members = members_of(action->value, &arena);
            struct snapshot *side = g_str_equal(action->name, "add")      ? &change->added
                                    : g_str_equal(action->name, "remove") ? &change->removed
                                                                          : NULL;
            if (g_str_equal(action->name, "commitInfo"))
                read_commit_info(members, change);
            else if (side && !member_is(members, "dataChange", false))
                TRY(snapshot_apply(side, "add", action->value, search->version, &arena, err));
        }
    }
    return 0;
}

struct row_sums {
    const struct edit_search *search;
    uint64_t *by_id; /* the sum of the hashes of its rows, in which their order does not count */
    struct buf text;
    size_t partition_length; /* `text` starts with the file's partition values */
};

static int sum_rows(void *context, const struct column *rows, struct error *err) {
    struct row_sums *sums = context;
    const struct edit_search *search = sums->search;
    for (size_t i = 0; i < search->id_places->len; i++) {
        const struct column *ids = delivery_ids(rows, g_array_index(search->id_places, struct id_place, i));
        for (size_t row = 0; row < rows->length; row++) {
            ssize_t id = column_is_null(ids, row) ? -1 : id_search_find(search->ids, ids->spans[row]);
            if (id < 0 || !is_open(search, (size_t)id))
                continue;
            sums->text.len = sums->partition_length;
            for (size_t column = 0; column < rows->child_count; column++) {
                render_json(&sums->text, search->schema->children[column], rows->children[column], row);
                buf_append_byte(&sums->text, ',');
            }
            sums->by_id[id] += XXH3_64bits(sums->text.data, sums->text.len);
        }
    }
    return progress_report(search->progress, 0, 0, err);
}

static int sum_file(const struct edit_search *search, const struct live_file *file, uint64_t *by_id,
                    struct error *err) {
    AUTO_ARENA arena = {0};
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    struct row_sums sums = {search, .by_id = by_id};
    const char **values = partition_values_of(search->table, file, &arena);
    for (size_t i = 0; search->table->snapshot.metadata.partition_columns[i]; i++)
        buf_printf(&sums.text, "%s\n", values[i] ? values[i] : "");
    sums.partition_length = sums.text.len;
    int rc = read_live_file(search->table, reader, file, search->schema, sum_rows, &sums, err);
    buf_free(&sums.text);
    return rc;
}

static int sum_files(const struct edit_search *search, const GPtrArray *files, uint64_t *by_id, struct error *err) {
    for (size_t i = 0; i < files->len; i++)
        if (id_search_may_hold(search->ids, 0, search->ids->len, files->pdata[i], search->only_ids))
            TRY(sum_file(search, files->pdata[i], by_id, err));
    return 0;
}

/* `file` is NULL if not even the commit is known. */
static void doubt(const struct edit_search *search, const struct live_file *file) {
    for (size_t id = 0; id < search->ids->len; id++)
        if (is_open(search, id) && search->inquiries[id].verdict == EDIT_NONE &&
            (!file || id_search_may_hold(search->ids, id, id + 1, file, search->only_ids)))
            search->inquiries[id].verdict = EDIT_POSSIBLE;
}

static bool is_lost(int rc) {
    return rc == -ENOENT || rc == ERR_DAMAGED || rc == -EOPNOTSUPP;
}

static int compare_sides(const struct edit_search *search, const struct data_change *change, struct error *err) {
    g_autoptr(GPtrArray) removed = snapshot_files(&change->removed), added = snapshot_files(&change->added);
    if (change->keeps_values || removed->len == 0 || added->len == 0)
        return 0;
    g_autofree uint64_t *before = g_new0(uint64_t, search->ids->len), *after = g_new0(uint64_t, search->ids->len);
    int rc = sum_files(search, removed, before, err);
    if (rc == 0)
        rc = sum_files(search, added, after, err);
    for (size_t i = 0; is_lost(rc) && i < added->len; i++)
        doubt(search, added->pdata[i]);
    for (size_t id = 0; rc == 0 && id < search->ids->len; id++)
        if (before[id] != after[id])
            search->inquiries[id].verdict = EDIT_CERTAIN;
    return is_lost(rc) ? 0 : rc;
}

/* Returns 1 if the commits before it have more to tell. */
static int search_commit(const struct edit_search *search, struct error *err) {
    struct data_change change = {0};
    snapshot_init(&change.removed, true);
    snapshot_init(&change.added, true);
    int rc = read_change(search, &change, err);
    if (rc == 0)
        rc = compare_sides(search, &change, err);
    snapshot_clear(&change.removed);
    snapshot_clear(&change.added);
    if (!is_lost(rc))
        return rc < 0 ? rc : !change.is_rebuild;
    doubt(search, NULL);
    return 0;
}

int edits_find(struct delta_table *table, const GArray *ids, struct edit_inquiry *inquiries,
               const struct delta_progress *progress, struct error *err) {
    int64_t head = table->snapshot.version, earliest = head;
    for (struct edit_inquiry *inquiry = inquiries; inquiry < inquiries + ids->len; inquiry++) {
        /* A clone counts its versions afresh. */
        if (inquiry->loaded_version > head || inquiry->loaded_version < 0)
            inquiry->loaded_version = 0;
        earliest = inquiry->is_asked ? MIN(earliest, inquiry->loaded_version) : earliest;
    }
    g_autoptr(Field) schema = stored_schema(table), only_ids = id_search_schema(table);
    g_autoptr(GArray) places = find_delivery_ids(table);
    struct edit_search search = {table, ids, inquiries, progress, schema, only_ids, places, head};
    for (int goes_on = 1; goes_on && search.version > earliest; search.version--) {
        goes_on = search_commit(&search, err);
        TRY(goes_on);
        TRY(progress_report(progress, 0, 0, err));
    }
    return 0;
}
