#include "ingest/delta/sql/scan_plan.h"

/* A copy of the field with only the members in `used`, or NULL if there are none. */
static struct field *used_part(const struct field *field, GHashTable *used) {
    if (g_hash_table_contains(used, field))
        return field_copy(field);
    struct field childless = *field, *part = NULL;
    childless.child_count = 0;
    for (size_t i = 0; i < field->child_count; i++) {
        struct field *child = used_part(field->children[i], used);
        if (child)
            field_add(part = part ? part : field_copy(&childless), child);
    }
    return part;
}

static int compile_each(struct scan_plan *plan, const struct sql_scope *scope, const char *const *texts,
                        struct error *err) {
    for (size_t i = 0; texts[i]; i++)
        TRY(sql_compile(texts[i], scope, (struct type){.kind = TYPE_TEXT}, &plan->arena, &plan->nodes[i], err));
    return 0;
}

/* Nodes find columns by position, so they are compiled again once it is known which are read. */
int scan_plan_compile(struct scan_plan *plan, const struct field *schema, const char *const *texts, struct error *err) {
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    struct sql_scope scope = {schema, g_get_real_time(), true, used};
    plan->nodes = arena_alloc(&plan->arena, g_strv_length((char **)texts) * sizeof *plan->nodes);
    TRY(compile_each(plan, &scope, texts, err));
    plan->columns = used_part(schema, used);
    if (!plan->columns)
        plan->columns = field_new("", schema->type);
    scope.schema = plan->columns;
    return compile_each(plan, &scope, texts, err);
}

void scan_plan_clear(struct scan_plan *plan) {
    g_clear_pointer(&plan->columns, field_free);
    arena_free(&plan->arena);
}

void append_quoted_name(struct buf *out, const char *name) {
    g_autoptr(GString) doubled = g_string_new(name);
    g_string_replace(doubled, "`", "``", 0);
    buf_printf(out, "`%s`", doubled->str);
}
