#include "ingest/read/output/union_members.h"

#include "base/escape.h"

char *union_member_name(const struct options *options, const char *type_name, size_t position) {
    if (!options->stable_union_names)
        return g_strdup_printf("member%zu", position);
    return g_strconcat(options->stable_union_prefix, type_name, NULL);
}

static bool is_numbered(const char *name) {
    return g_str_has_prefix(name, "member") && g_ascii_isdigit(name[strlen("member")]);
}

/* 0 if the field cannot be the column's. Records are told apart by the share of their names that they have in common.
 */
static double type_similarity(const struct column *column, const struct field *field) {
    enum type_kind kind = column->type.kind == TYPE_TIMESTAMP_NTZ ? TYPE_TIMESTAMP : column->type.kind;
    if (field->type.kind != kind && field->type.kind != column->type.kind)
        return 0;
    if (kind == TYPE_ARRAY || kind == TYPE_MAP)
        return 1 + type_similarity(column->children[kind == TYPE_MAP], field->children[kind == TYPE_MAP]);
    if (kind != TYPE_STRUCT)
        return 1;
    size_t shared = 0;
    for (size_t i = 0; i < column->child_count; i++)
        shared += field_find_source(field, column->children[i]->name) != NULL;
    return 2 * shared > column->child_count ? (double)shared / (double)(column->child_count + field->child_count) : 0;
}

static int refuse_union(const struct column *column, struct error *err) {
    g_autofree char *name = escape_name(span_of(column->name));
    return error_set(err, ERR_BAD_DATA,
                     "the table numbers the members of the union `%s`, and their types do not tell which is which; set "
                     "enableStableIdentifiersForUnionType=false if every file lists them in one order, or true to add "
                     "members that are named by type",
                     name);
}

static int number_members(struct column *column, const struct field *field, struct error *err) {
    g_autofree const struct field **chosen = g_new0(const struct field *, column->child_count);
    for (size_t i = 0; i < column->child_count; i++) {
        double best = 0, second = 0;
        for (size_t j = 0; j < field->child_count; j++) {
            const struct field *member = field->children[j];
            double similarity = is_numbered(member->name) ? type_similarity(column->children[i], member) : 0;
            second = MAX(second, MIN(best, similarity));
            chosen[i] = similarity > best ? member : chosen[i];
            best = MAX(best, similarity);
        }
        bool taken = false;
        for (size_t j = 0; j < i; j++)
            taken |= chosen[j] == chosen[i];
        if (chosen[i] && (taken || second == best))
            return refuse_union(column, err);
    }
    for (size_t i = 0; i < column->child_count; i++) {
        if (chosen[i]) {
            g_free(column->children[i]->name);
            column->children[i]->name = g_strdup(chosen[i]->name);
        }
    }
    return 0;
}

static bool has_members_by_type(const struct column *column, const struct options *options) {
    for (size_t i = 0; i < column->child_count; i++)
        if (!g_str_has_prefix(column->children[i]->name, options->stable_union_prefix) ||
            is_numbered(column->children[i]->name))
            return false;
    return column->type.kind == TYPE_STRUCT;
}

int union_members_match(struct column *root, const struct field *known, const struct options *options,
                        struct error *err) {
    if (!known || options->given.stable_union_names || known->type.kind != root->type.kind)
        return 0;
    if (has_members_by_type(root, options) && field_find(known, "member0") >= 0)
        TRY(number_members(root, known, err));
    for (size_t i = 0; i < root->child_count; i++) {
        struct column *child = root->children[i];
        if (child->child_count > 0)
            TRY(union_members_match(
                child, root->type.kind == TYPE_STRUCT ? field_find_source(known, child->name) : known->children[i],
                options, err));
    }
    return 0;
}
