#include "ingest/parquet/read/assembly.h"

#include "base/escape.h"
#include "ingest/codec/bits.h"

static bool is_record(struct type type) {
    return type.kind == TYPE_STRUCT || type.kind == TYPE_VARIANT;
}

static const struct stored_field *find_member(const struct stored_field *parent, const struct field *wanted,
                                              size_t likely) {
    const struct stored_field *in_other_case = NULL;
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct stored_field *child = parent->children[(likely + i) % parent->child_count];
        if (wanted->id ? child->id == wanted->id : g_str_equal(child->name, wanted->name))
            return child;
        if (!in_other_case && !wanted->id && g_ascii_strcasecmp(child->name, wanted->name) == 0)
            in_other_case = child;
    }
    return in_other_case;
}

static int add_child(struct assembly *parent, const struct stored_field *stored, const struct field *wanted,
                     bool hidden, GPtrArray *leaves, struct error *err) {
    struct assembly **child = &parent->children[parent->child_count++];
    int rc = assembly_new(stored, wanted, leaves, child, err);
    (*child)->place.parent = &parent->place;
    (*child)->hidden = hidden;
    if (!hidden)
        column_add(parent->place.column, (*child)->place.column);
    return rc;
}

static int add_children(struct assembly *parent, GPtrArray *leaves, struct error *err) {
    const struct stored_field *stored = parent->stored;
    const struct field *wanted = parent->wanted;
    size_t count = wanted ? wanted->child_count : stored->child_count;
    parent->children = g_new(struct assembly *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const struct stored_field *member =
            wanted && is_record(wanted->type) ? find_member(stored, wanted->children[i], i) : stored->children[i];
        /* A column of Parquet's null type fits any other. */
        if (member && !(wanted && member->conversion == CONVERT_NULL))
            TRY(add_child(parent, member, wanted ? wanted->children[i] : NULL, false, leaves, err));
        else
            column_add(parent->place.column, NULL);
    }
    if (parent->child_count == 0 && stored->child_count > 0)
        TRY(add_child(parent, stored->children[0], NULL, true, leaves, err));
    parent->cursor = parent->child_count ? parent->children[0]->cursor : NULL;
    return 0;
}

int assembly_new(const struct stored_field *stored, const struct field *wanted, GPtrArray *leaves,
                 struct assembly **out, struct error *err) {
    struct type type = stored->type;
    /* Neither a variant nor the strings of old writers are marked as such in a file. */
    if (wanted && ((is_record(type) && is_record(wanted->type)) ||
                   (type.kind == TYPE_BINARY && wanted->type.kind == TYPE_STRING)))
        type = wanted->type;
    struct assembly *assembly = *out = g_new(struct assembly, 1);
    *assembly = (struct assembly){
        .place.column = column_new(wanted ? wanted->name : stored->name, type), .stored = stored, .wanted = wanted};
    if (wanted && (type_is_nested(type) || type_is_nested(wanted->type)) && type.kind != wanted->type.kind) {
        g_autofree char *name = escape_name(span_of(wanted->name));
        return error_set(err, ERR_BAD_DATA, "its column %s is %s, where %s was expected", name,
                         type_kind_name(type.kind), type_kind_name(wanted->type.kind));
    }
    if (type_is_nested(type))
        return add_children(assembly, leaves, err);
    assembly->cursor = g_new0(struct cursor, 1);
    assembly->cursor->values.leaf = stored;
    assembly->cursor->values.is_text = type.kind == TYPE_STRING && stored->conversion == CONVERT_NONE;
    g_ptr_array_add(leaves, assembly);
    return 0;
}

void assembly_free(struct assembly *assembly) {
    if (!assembly)
        return;
    for (size_t i = 0; i < assembly->child_count; i++)
        assembly_free(assembly->children[i]);
    if (assembly->cursor && !type_is_nested(assembly->stored->type)) {
        cursor_free(assembly->cursor);
        g_free(assembly->cursor);
    }
    if (!assembly->place.parent || assembly->hidden)
        column_free(assembly->place.column);
    g_free(assembly->children);
    g_free(assembly);
}

HOT_LOOP static void fill_flat_tags(uint8_t *restrict tags, const uint32_t *restrict levels, size_t count,
                                    uint32_t defined) {
    for (size_t i = 0; i < count; i += 16)
        for (size_t lane = 0; lane < 16; lane++)
            tags[i + lane] = levels[i + lane] >= defined;
}

/* For a column that is an array or a map, or under one. False if a row that is null or empty goes on. */
static bool fill_repeated(struct column *column, const struct cursor *cursor, struct levels levels) {
    const uint32_t *definitions = (const uint32_t *)cursor->definitions.data;
    const uint32_t *repetitions = (const uint32_t *)cursor->repetitions.data;
    uint32_t *offsets = column->offsets, items = 0;
    uint8_t *tags = column->tags;
    size_t rows = 0, count = cursor->entries;
    bool open = false, stray = false;
    for (size_t i = 0; i < count; i++) {
        tags[rows] = definitions[i] >= levels.definition;
        if (offsets) {
            bool has_item = definitions[i] > levels.definition;
            stray |= (repetitions[i] > levels.repetition) & !(open & has_item);
            open = has_item;
            offsets[rows] = items;
            items += (repetitions[i] <= levels.repetition + 1) & has_item;
        }
        rows += (repetitions[i] <= levels.repetition) & (definitions[i] >= levels.row);
    }
    if (offsets)
        offsets[rows] = items;
    column->length = rows;
    return !stray;
}

static bool fill_column(const struct assembly *assembly) {
    struct column *column = assembly->place.column;
    const struct cursor *cursor = assembly->cursor;
    column_reserve(column, cursor->entries + 1);
    if (cursor->values.leaf->levels.repetition > 0)
        return fill_repeated(column, cursor, assembly->stored->levels);
    column->length = cursor->entries;
    if (cursor->value_count == cursor->entries)
        memset(column->tags, TAG_VALUE, column->length);
    else
        fill_flat_tags(column->tags, (const uint32_t *)cursor->definitions.data, column->length,
                       assembly->stored->levels.definition);
    return true;
}

static bool agrees(const struct column *parent, const struct column *child, bool is_root) {
    if (child->length != (parent->offsets ? parent->offsets[parent->length] : parent->length))
        return false;
    for (size_t row = 0; !parent->offsets && !is_root && row < child->length; row += 64)
        if (nonzero_mask(child->tags + row) & ~nonzero_mask(parent->tags + row) & low_bits(child->length - row))
            return false;
    return true;
}

static int fill_children(const struct assembly *parent, const struct assembly **blamed, struct error *err) {
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct assembly *child = *blamed = parent->children[i];
        const struct column *column = child->place.column;
        if (!fill_column(child) || !agrees(parent->place.column, column, !parent->place.parent))
            return error_set(err, ERR_BAD_DATA, "it is damaged: its nulls or list lengths contradict each other");
        TRY(fill_children(child, blamed, err));
    }
    return 0;
}

int assembly_fill(struct assembly *root, size_t rows, const struct assembly **blamed, struct error *err) {
    root->place.column->length = rows;
    column_reserve(root->place.column, rows);
    memset(root->place.column->tags, TAG_VALUE, rows);
    return fill_children(root, blamed, err);
}
