#include "ingest/read/xml/row.h"

#include "base/escape.h"
#include "ingest/json/text.h"
#include "ingest/read/xml/document.h"

enum { NAMES_KEPT = 1 << 16, MARKUP_SIZE = 4 };

struct xml_name {
    struct span key;  /* `"name":` */
    uint64_t seen_in; /* the last element whose fields were grouped and had it */
    struct xml_node *last;
    const char *spelling;       /* of an element that has this name */
    struct xml_name *successor; /* of the element that last began after one of this name */
};

struct xml_node {
    struct xml_name *name;
    struct xml_node *parent, *first, *last, *next;
    struct xml_node *twin; /* the next sibling of the same name */
    size_t text_at, text_len;
    bool has_elements, is_twin, is_null;
};

struct xml_row {
    const struct options *options;
    GHashTable *elements, *attributes; /* as the file spells it -> struct xml_name */
    GHashTable *fields;                /* as the row spells it -> struct xml_name */
    struct arena names, nodes;
    struct xml_name *value_name, *previous;
    uint64_t groupings;
    struct xml_node *root, *open;
    size_t node_count;
    struct buf text;
    size_t run_start; /* of the text since the last tag */
};

struct xml_row *xml_row_new(const struct options *options) {
    struct xml_row *row = g_new0(struct xml_row, 1);
    row->options = options;
    row->elements = g_hash_table_new(g_str_hash, g_str_equal);
    row->attributes = g_hash_table_new(g_str_hash, g_str_equal);
    row->fields = g_hash_table_new(g_str_hash, g_str_equal);
    buf_reserve(&row->text, 1);
    return row;
}

void xml_row_free(struct xml_row *row) {
    g_hash_table_unref(row->elements);
    g_hash_table_unref(row->attributes);
    g_hash_table_unref(row->fields);
    arena_free(&row->names);
    arena_free(&row->nodes);
    buf_free(&row->text);
    g_free(row);
}

static struct xml_name *field_named(struct xml_row *row, const char *text) {
    struct xml_name *name = g_hash_table_lookup(row->fields, text);
    if (name)
        return name;
    AUTO_BUF key = {0};
    escape_json(&key, span_of(text));
    buf_append_byte(&key, ':');
    name = arena_alloc(&row->names, sizeof *name);
    name->key = arena_copy(&row->names, buf_span(&key));
    g_hash_table_insert(row->fields, arena_strdup(&row->names, text), name);
    return name;
}

static struct xml_name *look_up(struct xml_row *row, GHashTable *table, const char *prefix, const char *spelling) {
    struct xml_name *name = g_hash_table_lookup(table, spelling);
    if (G_UNLIKELY(!name)) {
        g_autofree char *text =
            g_strconcat(prefix, row->options->ignore_namespace ? xml_local_name(spelling) : spelling, NULL);
        name = field_named(row, text);
        g_hash_table_insert(table, arena_strdup(&row->names, spelling), name);
    }
    return name;
}

/* Rows repeat their order of elements, which saves most of the hashing. */
static struct xml_name *element_named(struct xml_row *row, const char *spelling) {
    struct xml_name *name = row->previous->successor;
    if (!name || strcmp(name->spelling, spelling) != 0) {
        name = row->previous->successor = look_up(row, row->elements, "", spelling);
        if (!name->spelling)
            name->spelling = arena_strdup(&row->names, spelling);
    }
    return row->previous = name;
}

void xml_row_begin(struct xml_row *row) {
    if (!row->value_name || g_hash_table_size(row->elements) + g_hash_table_size(row->attributes) > NAMES_KEPT) {
        g_hash_table_remove_all(row->elements);
        g_hash_table_remove_all(row->attributes);
        g_hash_table_remove_all(row->fields);
        arena_reset(&row->names);
        row->value_name = field_named(row, row->options->value_tag);
    }
    arena_reset(&row->nodes);
    row->previous = row->value_name;
    row->root = row->open = NULL;
    row->node_count = row->text.len = row->run_start = 0;
}

static struct xml_node *add_node(struct xml_row *row, struct xml_name *name) {
    struct xml_node *node = arena_alloc(&row->nodes, sizeof *node), *parent = row->open;
    node->name = name;
    node->parent = parent;
    row->node_count++;
    if (!parent)
        return row->root = node;
    *(parent->last ? &parent->last->next : &parent->first) = node;
    return parent->last = node;
}

static struct span current_run(const struct xml_row *row) {
    return (struct span){row->text.data + row->run_start, row->text.len - row->run_start};
}

static void take_run(struct xml_row *row, struct xml_node *node) {
    struct span text = row->options->ignore_surrounding_spaces ? xml_trim(current_run(row)) : current_run(row);
    node->text_at = (size_t)(text.data - row->text.data);
    node->text_len = text.len;
    node->is_null = row->options->null_value && span_equal(text, span_of(row->options->null_value));
    row->run_start = row->text.len;
}

/* White space alone, next to elements, is layout. */
static void end_run(struct xml_row *row) {
    struct span run = current_run(row);
    bool keeps_spaces = !row->open->has_elements && !row->options->ignore_surrounding_spaces;
    if ((keeps_spaces ? run : xml_trim(run)).len > 0)
        take_run(row, add_node(row, row->value_name));
    else
        row->text.len = row->run_start;
}

static bool is_nil(const char **attribute) {
    return attribute[0][0] == 'x' && strcmp(attribute[0], "xsi:nil") == 0 &&
           (strcmp(attribute[1], "true") == 0 || strcmp(attribute[1], "1") == 0);
}

void xml_row_enter(struct xml_row *row, const char *name, const char **attributes) {
    if (row->open) {
        row->open->has_elements = true;
        end_run(row);
    }
    row->open = add_node(row, element_named(row, name));
    for (; *attributes; attributes += 2) {
        if (is_nil(attributes)) {
            row->open->is_null = true;
        } else if (!row->options->exclude_attribute) {
            buf_append_text(&row->text, attributes[1]);
            take_run(row, add_node(row, look_up(row, row->attributes, row->options->attribute_prefix, attributes[0])));
        }
    }
}

void xml_row_text(struct xml_row *row, struct span text) {
    buf_append(&row->text, text.data, text.len);
}

static void group_fields(struct xml_row *row, struct xml_node *element) {
    uint64_t grouping = ++row->groupings;
    for (struct xml_node *field = element->first; field; field = field->next) {
        field->is_twin = field->name->seen_in == grouping;
        if (field->is_twin)
            field->name->last->twin = field;
        field->name->seen_in = grouping;
        field->name->last = field;
    }
}

void xml_row_leave(struct xml_row *row) {
    struct xml_node *element = row->open;
    if (element->first || element == row->root) {
        end_run(row);
        group_fields(row, element);
    } else {
        bool nil = element->is_null;
        take_run(row, element);
        element->is_null |= nil && element->text_len == 0;
    }
    row->open = element->parent;
}

size_t xml_row_size(const struct xml_row *row) {
    return row->text.len + row->node_count * MARKUP_SIZE;
}

static void write_object(const struct xml_row *row, const struct xml_node *element, struct buf *out);

static void write_value(const struct xml_row *row, const struct xml_node *node, struct buf *out) {
    if (node->first)
        write_object(row, node, out);
    else
        json_append(out, (struct json_value){node->is_null ? TAG_NULL : TAG_STRING,
                                             {row->text.data + node->text_at, node->text_len}});
}

static void write_object(const struct xml_row *row, const struct xml_node *element, struct buf *out) {
    buf_append_byte(out, '{');
    for (const struct xml_node *field = element->first; field; field = field->next) {
        if (field->is_twin)
            continue;
        if (field != element->first)
            buf_append_byte(out, ',');
        buf_append(out, field->name->key.data, field->name->key.len);
        if (!field->twin) {
            write_value(row, field, out);
            continue;
        }
        for (const struct xml_node *item = field; item; item = item->twin) {
            buf_append_byte(out, item == field ? '[' : ',');
            write_value(row, item, out);
        }
        buf_append_byte(out, ']');
    }
    buf_append_byte(out, '}');
}

void xml_row_write(const struct xml_row *row, struct buf *out) {
    write_object(row, row->root, out);
}
