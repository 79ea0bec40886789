#include "ingest/delta/log/row_tracking.h"

#include "ingest/delta/log/features.h"
#include "ingest/delta/log/properties.h"
#include "ingest/schema/types/scratch.h"

#include <inttypes.h>

#define DOMAIN "delta.rowTracking"
#define ADD_START "{\"add\":{"

static const struct {
    const char *name_property, *default_member;
    bool counts_up;
} hidden_columns[] = {
    {"delta.rowTracking.materializedRowIdColumnName", "baseRowId", true},
    {"delta.rowTracking.materializedRowCommitVersionColumnName", "defaultRowCommitVersion", false},
};

static int64_t high_water_mark(const struct snapshot *snapshot) {
    AUTO_ARENA arena = {0};
    const char *action = g_hash_table_lookup(snapshot->domains, DOMAIN);
    struct json_members domain = members_in(action, &arena);
    return member_integer(members_in(member_text(domain, "configuration"), &arena), "rowIdHighWaterMark", -1);
}

int row_tracking_assign(const struct snapshot *snapshot, struct buf *actions, struct error *err) {
    if (!features_support(snapshot, "rowTracking") || property_is_true(snapshot, "delta.rowTrackingSuspended"))
        return 0;
    int64_t old_mark = high_water_mark(snapshot), mark = old_mark;
    g_auto(GStrv) lines = g_strsplit(buf_text(actions), "\n", -1);
    actions->len = 0;
    for (char **line = lines; *line && **line; line++) {
        AUTO_ARENA arena = {0};
        struct json_members add = member_members(members_in(*line, &arena), "add");
        if (!g_str_has_prefix(*line, ADD_START) || member_integer(add, "baseRowId", -1) >= 0) {
            buf_printf(actions, "%s\n", *line);
            continue;
        }
        int64_t rows = member_integer(members_in(member_text(add, "stats"), &arena), "numRecords", -1);
        buf_append_text(actions, ADD_START);
        append_other_members(actions, add, (const char *const[]){"baseRowId", "defaultRowCommitVersion", NULL});
        if (rows < 0 || __builtin_add_overflow(mark, rows + 1, &(int64_t){0}))
            return error_set(err, ERR_DAMAGED, "the rows of %s cannot be given ids", member_text(add, "path"));
        buf_printf(actions, ",\"baseRowId\":%" PRId64 ",\"defaultRowCommitVersion\":%" PRId64 "}}\n", mark + 1,
                   snapshot->version + 1);
        mark += rows;
    }
    if (mark > old_mark)
        buf_printf(actions,
                   "{\"domainMetadata\":{\"domain\":\"" DOMAIN "\",\"configuration\":"
                   "\"{\\\"rowIdHighWaterMark\\\":%" PRId64 "}\",\"removed\":false}}\n",
                   mark);
    return 0;
}

static const char *hidden_name(const struct snapshot *snapshot, size_t which) {
    return property_is_true(snapshot, ROW_TRACKING_PROPERTY)
               ? property_text(snapshot, hidden_columns[which].name_property)
               : NULL;
}

void row_tracking_add_columns(const struct snapshot *snapshot, struct field *stored) {
    for (size_t i = 0; i < G_N_ELEMENTS(hidden_columns); i++)
        if (hidden_name(snapshot, i))
            field_add(stored, field_new(hidden_name(snapshot, i), (struct type){.kind = TYPE_LONG}));
}

static struct column *filled_column(const struct column *stored, size_t rows, int64_t first, bool counts_up,
                                    struct arena *arena) {
    struct column *filled = arena_column(arena, (struct type){.kind = TYPE_LONG}, rows);
    memset(filled->tags, TAG_VALUE, rows);
    for (size_t row = 0; row < rows; row++)
        filled->longs[row] = !column_is_null(stored, row) ? stored->longs[row] : first + (counts_up ? (int64_t)row : 0);
    return filled;
}

const struct column *row_tracking_fill(const struct snapshot *snapshot, const struct live_file *file,
                                       const struct field *schema, const struct column *rows, int64_t first_row,
                                       struct arena *arena) {
    for (size_t i = 0; i < G_N_ELEMENTS(hidden_columns); i++) {
        ssize_t place = hidden_name(snapshot, i) ? field_find(schema, hidden_name(snapshot, i)) : -1;
        int64_t base =
            place < 0 ? -1 : member_integer(live_file_action(file, arena), hidden_columns[i].default_member, -1);
        if (base < 0 || base > INT64_MAX / 2)
            continue;
        struct column *view = memcpy(arena_alloc(arena, sizeof *view), rows, sizeof *view);
        size_t size = rows->child_count * sizeof *view->children;
        bool counts_up = hidden_columns[i].counts_up;
        view->children = memcpy(arena_alloc(arena, size), rows->children, size);
        view->children[place] =
            filled_column(rows->children[place], rows->length, base + (counts_up ? first_row : 0), counts_up, arena);
        rows = view;
    }
    return rows;
}
