#include "ingest/delta/log/parsed_stats.h"

#include "ingest/schema/types/render.h"

#define PARSED "stats_parsed"

static const struct column *child_named(const struct column *parent, const char *name) {
    for (size_t i = 0; parent && i < parent->child_count; i++)
        if (parent->children[i] && g_str_equal(parent->children[i]->name, name))
            return parent->children[i];
    return NULL;
}

/* In the JSON form, what is unknown is absent and never null. */
static void append_known(struct buf *out, const struct column *column, size_t row) {
    if (column->type.kind != TYPE_STRUCT) {
        render_json(out, NULL, column, row);
        return;
    }
    buf_append_byte(out, '{');
    for (size_t i = 0; i < column->child_count; i++) {
        const struct column *child = column->children[i];
        if (column_is_null(child, row) || child->type.kind == TYPE_VARIANT || child->type.kind == TYPE_BINARY)
            continue;
        size_t start = out->len;
        append_key(out, child->name);
        append_known(out, child, row);
        if (child->type.kind == TYPE_STRUCT && out->data[out->len - 2] == '{')
            out->len = start;
    }
    buf_append_byte(out, '}');
}

static int apply_row(const struct column *adds, size_t row, struct snapshot *snapshot, struct error *err) {
    AUTO_BUF statistics = {0};
    AUTO_BUF add = {0};
    AUTO_ARENA arena = {0};
    append_known(&statistics, child_named(adds, PARSED), row);
    buf_append_byte(&add, '{');
    append_text_member(&add, "stats", buf_text(&statistics));
    for (size_t i = 0; i < adds->child_count; i++) {
        const struct column *member = adds->children[i];
        if (column_is_null(member, row) || g_str_has_suffix(member->name, "_parsed"))
            continue;
        append_key(&add, member->name);
        render_json(&add, NULL, member, row);
    }
    buf_append_byte(&add, '}');
    return snapshot_apply(snapshot, "add", (struct json_value){TAG_OBJECT, buf_span(&add)}, -1, &arena, err);
}

/* The struct's types are the table's, so the part is read in its own schema. */
int parsed_stats_apply(struct parquet_reader *reader, const struct blob *part, struct snapshot *snapshot,
                       struct error *err) {
    const struct column_batch *batch;
    int rc = parquet_reader_open(reader, part, NULL, err);
    while (rc == 0 && (rc = parquet_reader_next(reader, &batch, err)) > 0) {
        const struct column *adds = child_named(batch->root, "add");
        const struct column *parsed = child_named(adds, PARSED), *text = child_named(adds, "stats");
        if (!parsed || parsed->type.kind != TYPE_STRUCT)
            return 0;
        for (size_t row = 0; row < batch->root->length; row++)
            if (column_is_null(text, row) && !column_is_null(parsed, row))
                TRY(apply_row(adds, row, snapshot, err));
        rc = 0;
    }
    return rc == ERR_BAD_DATA || rc == ERR_CUT ? ERR_DAMAGED : rc;
}
