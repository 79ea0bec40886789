#include "ingest/schema/infer/nested_view.h"

#include "base/escape.h"
#include "ingest/schema/types/names.h"
#include "ingest/schema/types/render.h"
#include "ingest/schema/value/parse.h"

static const struct type text_type = {.kind = TYPE_TEXT};

static struct json_value value_at(const struct column *text, size_t row) {
    return (struct json_value){text->tags[row], text->spans[row]};
}

static void set_value(struct column *text, size_t row, struct json_value value) {
    text->tags[row] = value.tag;
    text->spans[row] = value.text;
}

static enum tag tag_for(struct type type) {
    if (type_is_nested(type))
        return type.kind == TYPE_ARRAY ? TAG_ARRAY : TAG_OBJECT;
    return type.kind == TYPE_BOOLEAN ? TAG_BOOLEAN : type_is_number(type) ? TAG_NUMBER : TAG_STRING;
}

const struct column *column_as_text(struct scratch *scratch, const struct column *column, size_t rows) {
    column = column_expand_nulls(&scratch->arena, column, rows);
    if (column->type.kind == TYPE_TEXT)
        return column;
    if (column->type.kind == TYPE_STRING) {
        struct column *view = arena_alloc(&scratch->arena, sizeof *view);
        *view = (struct column){.type = text_type, .length = rows, .tags = column->tags, .spans = column->spans};
        return view;
    }
    struct column *text = arena_column(&scratch->arena, text_type, rows);
    for (size_t row = 0; row < rows; row++) {
        render_text(&scratch->text, NULL, column, row);
        struct json_value value = {column_is_null(column, row) ? TAG_NULL : tag_for(column->type),
                                   scratch_keep_text(scratch)};
        struct json_value inner;
        if (column->type.kind == TYPE_VARIANT && value.tag != TAG_NULL)
            value = json_parse(value.text, G_MAXINT16, &scratch->arena, &inner)
                        ? inner
                        : (struct json_value){TAG_STRING, value.text};
        set_value(text, row, value);
    }
    return text;
}

const struct column *cells_as_json(const struct rules *rules, struct scratch *scratch, const struct column *text,
                                   size_t rows) {
    if (!memchr(text->tags, TAG_VALUE, rows))
        return text;
    struct column *json = arena_column(&scratch->arena, text_type, rows);
    for (size_t row = 0; row < rows; row++) {
        struct json_value value = value_at(text, row), parsed;
        struct span cell = value.tag == TAG_VALUE ? parse_trim(value) : (struct span){0};
        bool holds_json = cell.len && (cell.data[0] == '{' || cell.data[0] == '[') &&
                          json_parse(cell, (size_t)rules->options->max_nesting_depth, &scratch->arena, &parsed);
        set_value(json, row, holds_json ? parsed : value);
    }
    return json;
}

/* In XML, text alone is a struct with only its value, and one element alone is an array of one. */
static const struct column *wrap_xml(const struct rules *rules, struct scratch *scratch, const struct column *text,
                                     size_t rows, enum type_kind kind) {
    bool array = kind == TYPE_ARRAY;
    if (!memchr(text->tags, TAG_VALUE, rows) && !(array && memchr(text->tags, TAG_OBJECT, rows)))
        return text;
    struct column *wrapped = arena_column(&scratch->arena, text_type, rows);
    for (size_t row = 0; row < rows; row++) {
        struct json_value value = value_at(text, row);
        bool blank = value.tag == TAG_VALUE && parse_trim(value).len == 0;
        if (array ? value.tag == TAG_VALUE || value.tag == TAG_OBJECT : value.tag == TAG_VALUE && !blank) {
            buf_append_byte(&scratch->text, array ? '[' : '{');
            if (!array) {
                escape_json(&scratch->text, span_of(rules->options->value_tag));
                buf_append_byte(&scratch->text, ':');
            }
            json_append(&scratch->text, value);
            buf_append_byte(&scratch->text, array ? ']' : '}');
            value = (struct json_value){array ? TAG_ARRAY : TAG_OBJECT, scratch_keep_text(scratch)};
        }
        set_value(wrapped, row, value);
    }
    return wrapped;
}

static void append_value(struct column *column, struct json_value value, enum naming naming) {
    column_append(column, naming == NAMING_XML && value.tag == TAG_STRING ? TAG_VALUE : value.tag, &value.text);
}

/* A key that an object repeats gets a second column. */
static struct column *member_column(struct column *holder, GHashTable *by_name, const char *name, size_t row) {
    struct column *column = g_hash_table_lookup(by_name, name);
    if (!column || column->length > row) {
        column = column_add(holder, column_new(name, text_type));
        g_hash_table_insert(by_name, column->name, column);
    }
    column_pad(column, row);
    return column;
}

static void nested_view_members(struct scratch *scratch, struct unfolded *parts, size_t rows) {
    struct column *holder = scratch_own(scratch, column_new("", (struct type){.kind = TYPE_STRUCT}));
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t row = 0; row < rows; row++) {
        if (parts->whole->tags[row] != TAG_OBJECT)
            continue;
        struct span key;
        struct json_value value;
        for (struct json_walk walk = json_walk_begin(parts->whole->spans[row]);
             json_walk_next(&walk, &scratch->arena, &key, &value);) {
            if (key.len && memchr(key.data, 0, key.len))
                escape_printable(&scratch->text, key);
            else
                buf_append(&scratch->text, key.data, key.len);
            append_value(member_column(holder, by_name, buf_text(&scratch->text), row), value, parts->naming);
            scratch->text.len = 0;
        }
    }
    column_pad(holder, rows);
    parts->children = holder->children;
    parts->child_count = holder->child_count;
}

static void nested_view_entries(struct scratch *scratch, struct unfolded *parts, size_t rows, enum type_kind kind) {
    struct column *holder = scratch_own(scratch, column_new("", (struct type){.kind = kind}));
    struct column *keys = kind == TYPE_MAP ? column_add(holder, column_new("key", text_type)) : NULL;
    struct column *values = column_add(holder, column_new("value", text_type));
    column_reserve(holder, rows);
    for (size_t row = 0; row < rows; row++) {
        struct span key;
        struct json_value value;
        if (parts->whole->tags[row] == parts->tag) {
            for (struct json_walk walk = json_walk_begin(parts->whole->spans[row]);
                 json_walk_next(&walk, &scratch->arena, &key, &value);) {
                if (keys)
                    column_append(keys, TAG_VALUE, &key);
                append_value(values, value, parts->naming);
            }
        }
        holder->offsets[row + 1] = (uint32_t)values->length;
    }
    parts->children = holder->children;
    parts->child_count = holder->child_count;
    parts->offsets = holder->offsets;
}

struct unfolded unfold(const struct rules *rules, struct scratch *scratch, const struct node *node,
                       const struct column *column, size_t rows, enum type_kind kind, enum naming naming) {
    struct unfolded parts = {column, TAG_VALUE,       column->children, column->child_count,
                             rows,   column->offsets, NAMING_HEADER};
    if (column->type.kind != kind) {
        const struct column *text = column_as_text(scratch, column, rows);
        if (naming == NAMING_XML)
            text = wrap_xml(rules, scratch, text, rows, kind);
        else if (!node_is_open(node))
            text = cells_as_json(rules, scratch, text, rows);
        parts = (struct unfolded){
            text,          kind == TYPE_ARRAY ? TAG_ARRAY : TAG_OBJECT,    text->children, text->child_count, rows,
            text->offsets, naming == NAMING_XML ? NAMING_XML : NAMING_JSON};
        if (kind == TYPE_ARRAY && text->elements) {
            parts.children = &text->elements;
            parts.child_count = 1;
        } else if (kind != TYPE_STRUCT) {
            nested_view_entries(scratch, &parts, rows, kind);
        } else if (text->child_count == 0 && memchr(text->tags, TAG_OBJECT, rows)) {
            nested_view_members(scratch, &parts, rows);
        }
    }
    if (kind != TYPE_STRUCT)
        parts.child_rows = parts.offsets[rows];
    return parts;
}

const struct column *merge_spellings(struct scratch *scratch, const struct unfolded *parts,
                                     const struct mapping *mapping, int leader, int *suppliers) {
    struct column *merged = arena_column(&scratch->arena, text_type, parts->child_rows);
    memset(merged->tags, TAG_NULL, parts->child_rows);
    for (int i = leader; i != MATCH_NONE; i = mapping->next_spellings[i]) {
        const struct column *text = column_as_text(scratch, parts->children[i], parts->child_rows);
        for (size_t row = 0; row < parts->child_rows; row++) {
            if (merged->tags[row] == TAG_NULL && text->tags[row] != TAG_NULL) {
                merged->tags[row] = text->tags[row];
                merged->spans[row] = text->spans[row];
                if (suppliers)
                    suppliers[row] = i;
            }
        }
    }
    return merged;
}

char **batch_labels(const struct column_batch *batch) {
    const struct column *root = batch->root;
    g_autofree const char **names = g_new(const char *, root->child_count);
    for (size_t i = 0; i < root->child_count; i++)
        names[i] = root->children[i] ? root->children[i]->name : "";
    return name_labels(names, root->child_count, batch->naming);
}

void append_record(struct buf *out, const struct column_batch *batch, char *const *labels, size_t row) {
    buf_append_byte(out, '{');
    size_t start = out->len;
    for (size_t i = 0; i < batch->root->child_count; i++) {
        const struct column *column = batch->root->children[i];
        if (batch->naming != NAMING_HEADER && column_is_null(column, row))
            continue;
        buf_append(out, ",", out->len > start);
        escape_json(out, span_of(labels[i]));
        buf_append_byte(out, ':');
        render_json(out, NULL, column, row);
    }
    if (!column_is_null(batch->rescued, row)) {
        buf_append(out, ",", out->len > start);
        render_text(out, NULL, batch->rescued, row);
    }
    buf_append_byte(out, '}');
}

struct unfolded nested_view_batch(const struct rules *rules, struct scratch *scratch,
                                  const struct column_batch *batch) {
    const struct column *root = batch->root;
    struct unfolded parts = {root, TAG_VALUE, root->children, root->child_count, root->length, NULL, batch->naming};
    if (!rules->options->single_variant_column || batch->naming != NAMING_HEADER)
        return parts;
    struct column **record = arena_alloc(&scratch->arena, sizeof *record);
    *record = arena_column(&scratch->arena, text_type, root->length);
    (*record)->name = rules->options->single_variant_column;
    g_auto(GStrv) labels = batch_labels(batch);
    for (size_t row = 0; row < root->length; row++) {
        append_record(&scratch->text, batch, labels, row);
        set_value(*record, row, (struct json_value){TAG_OBJECT, scratch_keep_text(scratch)});
    }
    parts.children = record;
    parts.child_count = 1;
    parts.naming = NAMING_JSON;
    return parts;
}
