#include "ingest/schema/convert/redact.h"

#include "base/escape.h"
#include "ingest/json/variant.h"
#include "ingest/schema/infer/nested_view.h"
#include "ingest/schema/value/parse.h"

struct column *column_view(struct scratch *scratch, const struct column *column) {
    struct column *view = arena_alloc(&scratch->arena, sizeof *view);
    *view = *column;
    view->children = arena_alloc(&scratch->arena, column->child_count * sizeof *view->children);
    for (size_t i = 0; i < column->child_count; i++)
        view->children[i] = column->children[i];
    return view;
}

/* Its tags and slots may be changed. A text column is no longer opened up. */
static struct column *flat_copy(struct scratch *scratch, const struct column *column, size_t rows) {
    const struct column *spread = column_expand_nulls(&scratch->arena, column, rows);
    struct column *copy = arena_column(&scratch->arena, column->type, rows);
    copy->name = column->name;
    memcpy(copy->tags, spread->tags, rows);
    memcpy(copy->slots, spread->slots, rows * type_slot_size(column->type));
    return copy;
}

static struct column *empty_like(const struct column *column) {
    struct column *made = column ? column_new(column->name, column->type) : column_new("", (struct type){0});
    for (size_t i = 0; column && type_is_nested(column->type) && i < column->child_count; i++)
        column_add(made, empty_like(column->children[i]));
    return made;
}

const struct column *blank_rows(struct scratch *scratch, const struct column *column, size_t rows, const bool *marked) {
    if (!column)
        return NULL;
    if (!type_is_nested(column->type)) {
        struct column *copy = flat_copy(scratch, column, rows);
        for (size_t row = 0; row < rows; row++)
            copy->tags[row] = marked[row] ? TAG_NULL : copy->tags[row];
        return copy;
    }
    struct column *made = scratch_own(scratch, empty_like(column));
    for (uint32_t row = 0; row < rows; row++)
        column_take(made, marked[row] ? NULL : column, &row, 1, NULL);
    return made;
}

static bool is_container(struct json_value value) {
    return value.tag == TAG_OBJECT || value.tag == TAG_ARRAY;
}

static bool looks_like_json(struct json_value value) {
    if (value.tag != TAG_VALUE && value.tag != TAG_STRING)
        return false;
    struct span text = parse_trim((struct json_value){TAG_VALUE, value.text});
    return text.len && (text.data[0] == '{' || text.data[0] == '[');
}

/* The value as an object or an array, if it is one or is a text that holds one. */
static bool open_value(const struct redaction *redaction, struct json_value *value) {
    if (!looks_like_json(*value))
        return is_container(*value);
    struct span text = parse_trim((struct json_value){TAG_VALUE, value->text});
    return json_parse(text, redaction->max_depth, &redaction->scratch->arena, value);
}

/* As path_below, for a member that the file has. */
static char *const *meet_member(const struct redaction *redaction, char *const *path, struct span name) {
    struct arena *arena = &redaction->scratch->arena;
    struct exclusion *exclusion = redaction->exclusion;
    char *const *rest = path_below(path, name, arena);
    exclusion->has_matched |= rest && !*rest;
    if (!rest && !exclusion->has_matched && !exclusion->close_name[0] &&
        projection_nearly_takes(redaction->projection, path, name, arena))
        g_snprintf(exclusion->close_name, sizeof exclusion->close_name, "%.*s", SPAN_PRINTF(path_step(name, arena)));
    return rest;
}

static struct json_value redact_value(const struct redaction *redaction, struct json_value value, char *const *path,
                                      bool *doubtful) {
    struct json_value opened = value, member;
    if (!open_value(redaction, &opened)) {
        *doubtful |= looks_like_json(value);
        return value;
    }
    struct arena *arena = &redaction->scratch->arena;
    struct buf *out = &redaction->scratch->text;
    size_t start = out->len;
    bool is_object = opened.tag == TAG_OBJECT, changed = false;
    struct span key;
    buf_append_byte(out, is_object ? '{' : '[');
    for (struct json_walk walk = json_walk_begin(opened.text); json_walk_next(&walk, arena, &key, &member);) {
        char *const *rest = is_object ? meet_member(redaction, path, key) : path;
        if (rest && !*rest) {
            changed = true;
            continue;
        }
        struct json_value kept = rest ? redact_value(redaction, member, rest, doubtful) : member;
        changed |= kept.text.data != member.text.data;
        buf_append(out, ",", out->len > start + 1);
        if (is_object) {
            escape_json(out, key);
            buf_append_byte(out, ':');
        }
        json_append(out, kept);
    }
    buf_append_byte(out, is_object ? '}' : ']');
    if (changed)
        value.text = arena_copy(arena, (struct span){out->data + start, out->len - start});
    out->len = start;
    return value;
}

static const struct column *redact_texts(const struct redaction *redaction, const struct column *column, size_t rows,
                                         char *const *path, bool *doubtful) {
    struct column *copy = flat_copy(redaction->scratch, column, rows);
    for (size_t row = 0; row < rows; row++) {
        if (copy->tags[row] == TAG_NULL)
            continue;
        struct json_value value = {copy->tags[row], copy->spans[row]};
        copy->spans[row] = redact_value(redaction, value, path, &doubtful[row]).text;
    }
    return copy;
}

static const struct column *redact_variants(const struct redaction *redaction, const struct column *column, size_t rows,
                                            char *const *path, bool *doubtful) {
    struct scratch *scratch = redaction->scratch;
    const struct column *before = column_as_text(scratch, column, rows);
    const struct column *after = redact_texts(redaction, before, rows, path, doubtful);
    struct column *view = column_view(scratch, column), **halves = view->children;
    for (size_t i = 0; i < view->child_count; i++)
        halves[i] = flat_copy(scratch, halves[i], rows);
    struct variant_encoder *encoder = variant_encoder_new();
    for (size_t row = 0; row < rows; row++)
        if (after->tags[row] != TAG_NULL && after->spans[row].data != before->spans[row].data)
            doubtful[row] |= !variant_encode(encoder, (struct json_value){after->tags[row], after->spans[row]},
                                             &scratch->arena, &halves[0]->spans[row], &halves[1]->spans[row]);
    variant_encoder_free(encoder);
    return view;
}

static const struct column *redact_members(const struct redaction *redaction, const struct column *column, size_t rows,
                                           char *const *path, bool *doubtful) {
    struct column *view = column_view(redaction->scratch, column);
    view->child_count = 0;
    for (size_t i = 0; i < column->child_count; i++) {
        const struct column *child = column->children[i];
        char *const *rest = child ? meet_member(redaction, path, span_of(child->name)) : NULL;
        if (!rest || *rest)
            view->children[view->child_count++] =
                (struct column *)(rest ? redact_column(redaction, child, rows, rest, doubtful) : child);
    }
    return view;
}

/* A map keeps the key, with no value. Its values have one type, so a field cannot go from only some of them. */
static const struct column *redact_map_values(const struct redaction *redaction, const struct column *map,
                                              size_t entries, char *const *path, bool *doubtful) {
    struct scratch *scratch = redaction->scratch;
    if (path[1] && (g_str_equal(*path, ANY_STEP) || g_str_equal(*path, "value")))
        return redact_column(redaction, map->children[1], entries, path + 1, doubtful);
    const struct column *keys = map->children[0] ? column_as_text(scratch, map->children[0], entries) : NULL;
    bool *excluded = arena_alloc(&scratch->arena, entries);
    for (size_t entry = 0; keys && entry < entries; entry++) {
        char *const *rest = meet_member(redaction, path, keys->spans[entry]);
        excluded[entry] = rest != NULL;
        doubtful[entry] = rest && *rest;
    }
    return blank_rows(scratch, map->children[1], entries, excluded);
}

static const struct column *redact_entries(const struct redaction *redaction, const struct column *column, size_t rows,
                                           char *const *path, bool *doubtful) {
    struct column *view = column_view(redaction->scratch, column);
    size_t entries = column->offsets[rows];
    bool *doubtful_entries = arena_alloc(&redaction->scratch->arena, entries);
    const struct column *values = column->type.kind == TYPE_MAP
                                      ? redact_map_values(redaction, column, entries, path, doubtful_entries)
                                      : redact_column(redaction, column->children[0], entries, path, doubtful_entries);
    view->children[view->child_count - 1] = (struct column *)values;
    for (size_t row = 0; row < rows; row++)
        for (size_t entry = column->offsets[row]; entry < column->offsets[row + 1]; entry++)
            doubtful[row] |= doubtful_entries[entry];
    return view;
}

static bool may_hold_json(struct type type) {
    return type.kind == TYPE_TEXT || type.kind == TYPE_STRING || type.kind == TYPE_BINARY;
}

const struct column *redact_column(const struct redaction *redaction, const struct column *column, size_t rows,
                                   char *const *path, bool *doubtful) {
    if (!column)
        return NULL;
    enum type_kind kind = column->type.kind;
    return may_hold_json(column->type) ? redact_texts(redaction, column, rows, path, doubtful)
           : kind == TYPE_VARIANT      ? redact_variants(redaction, column, rows, path, doubtful)
           : kind == TYPE_STRUCT       ? redact_members(redaction, column, rows, path, doubtful)
           : kind > TYPE_STRUCT        ? redact_entries(redaction, column, rows, path, doubtful)
                                       : column;
}

/* One pass over the text, whatever its depth. */
static bool has_key(struct span json, struct span step, struct arena *arena) {
    for (const uint8_t *at = json.data, *end = at + json.len; (at = memchr(at, ':', (size_t)(end - at))); at++) {
        const uint8_t *close = at - 1;
        while (close > json.data && g_ascii_isspace(*close))
            close--;
        const uint8_t *open = *close == '"' ? memrchr(json.data, '"', (size_t)(close - json.data)) : NULL;
        if (open && span_equal(path_step((struct span){open + 1, (size_t)(close - open - 1)}, arena), step))
            return true;
    }
    return false;
}

static bool has_name_inside(const struct column *column, size_t rows, struct span step, struct arena *arena) {
    enum type_kind kind = column->type.kind;
    for (size_t row = 0; kind == TYPE_TEXT && row < rows; row++) {
        size_t slot = column_slot(column, row);
        if (column->tags[slot] >= TAG_OBJECT && has_key(column->spans[slot], step, arena))
            return true;
    }
    size_t child_rows = kind == TYPE_ARRAY || kind == TYPE_MAP ? column->offsets[rows] : rows;
    for (size_t i = 0; type_is_nested(column->type) && i < column->child_count; i++) {
        const struct column *child = column->children[i];
        if (child && ((kind == TYPE_STRUCT && span_equal(path_step(span_of(child->name), arena), step)) ||
                      has_name_inside(child, child_rows, step, arena)))
            return true;
    }
    return false;
}

void note_deeper_path(const struct redaction *redaction, const struct column *root, size_t rows, char *const *path) {
    struct exclusion *exclusion = redaction->exclusion;
    struct arena *arena = &redaction->scratch->arena;
    for (size_t i = 0; !exclusion->has_matched && !exclusion->close_name[0] && i < root->child_count; i++) {
        const struct column *column = root->children[i];
        char *const *step = path;
        while (column && *step &&
               (g_str_equal(*step, ANY_STEP) || has_name_inside(column, rows, span_of(*step), arena)))
            step++;
        if (!*step)
            g_snprintf(exclusion->close_name, sizeof exclusion->close_name, "that name inside %.*s",
                       SPAN_PRINTF(path_step(span_of(column->name), arena)));
    }
}

static struct json_value pick_value(const struct redaction *redaction, struct json_value value, char *const *path) {
    struct json_value found = {TAG_NULL, {0}}, member;
    if (!*path || !open_value(redaction, &value) || value.tag != TAG_OBJECT)
        return *path ? found : value;
    struct arena *arena = &redaction->scratch->arena;
    struct span key;
    for (struct json_walk walk = json_walk_begin(value.text); json_walk_next(&walk, arena, &key, &member);) {
        char *const *rest = path_below(path, key, arena);
        if (rest && member.tag != TAG_NULL)
            found = pick_value(redaction, member, rest);
    }
    return found;
}

/* Of several spellings of one name, each row takes the first that has a value. */
static const struct column *pick_member(const struct redaction *redaction, const struct column *column, size_t rows,
                                        char *const *path) {
    const struct column *found = NULL;
    for (size_t i = 0; i < column->child_count; i++) {
        const struct column *child = column->children[i];
        char *const *rest = child ? path_below(path, span_of(child->name), &redaction->scratch->arena) : NULL;
        const struct column *values = rest ? pick_column(redaction, child, rows, rest) : NULL;
        struct column *merged = found && values ? flat_copy(redaction->scratch, found, rows) : NULL;
        for (size_t row = 0; merged && row < rows; row++) {
            if (merged->tags[row] == TAG_NULL) {
                merged->tags[row] = values->tags[row];
                merged->spans[row] = values->spans[row];
            }
        }
        found = merged ? merged : found ? found : values;
    }
    return found;
}

const struct column *pick_column(const struct redaction *redaction, const struct column *column, size_t rows,
                                 char *const *path) {
    if (*path && column->type.kind == TYPE_STRUCT)
        return pick_member(redaction, column, rows, path);
    const struct column *text = column_as_text(redaction->scratch, column, rows);
    if (!*path)
        return text;
    struct column *picked = flat_copy(redaction->scratch, text, rows);
    for (size_t row = 0; row < rows; row++) {
        if (picked->tags[row] == TAG_NULL)
            continue;
        struct json_value value = pick_value(redaction, (struct json_value){text->tags[row], text->spans[row]}, path);
        picked->tags[row] = value.tag;
        picked->spans[row] = value.text;
    }
    return picked;
}
