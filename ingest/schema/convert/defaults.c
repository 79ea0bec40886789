#include "ingest/schema/convert/defaults.h"

/* The batch's column that goes to this place of the schema, or -1. */
static ssize_t find_source(const struct mapping *mapping, const struct node *root, size_t place) {
    for (size_t i = 0; i < mapping->count; i++)
        if (mapping->members[i] >= 0 && root->members[mapping->members[i]]->place == place)
            return (ssize_t)i;
    return -1;
}

static const struct span *rescued_under(const struct rescued_fields *rescued_fields, const char *label) {
    for (const struct rescued_field *rescued_field = rescued_fields->first; rescued_field;
         rescued_field = rescued_field->next)
        if (g_str_equal(rescued_field->name, label))
            return rescued_field->values;
    return NULL;
}

static const struct column *fill_nulls(struct arena *arena, const struct column *column, const struct column *fallback,
                                       const struct span *rescued, size_t rows) {
    struct column *filled = arena_column(arena, fallback->type, rows);
    size_t size = type_slot_size(fallback->type);
    for (size_t row = 0; row < rows; row++) {
        const struct column *from = column_is_null(column, row) ? fallback : column;
        filled->tags[row] = from == fallback && rescued && rescued[row].len ? TAG_NULL : TAG_VALUE;
        memcpy((uint8_t *)filled->slots + row * size, (const uint8_t *)from->slots + column_slot(from, row) * size,
               size);
    }
    return filled;
}

void defaults_fill(struct converter *converter, const struct full_plan *plan, const struct column *const *defaults,
                   const struct rescued_fields *rescued_fields, const struct column **columns, size_t rows) {
    const struct mapping *mapping = &converter->mappings[plan->root->id];
    for (size_t place = 0; place < plan->plan.schema->child_count; place++) {
        ssize_t source = defaults[place] ? find_source(mapping, plan->root, place) : -1;
        if (!defaults[place] || (source >= 0 && mapping->naming == NAMING_HEADER))
            continue;
        columns[place] = fill_nulls(&converter->scratch.arena, columns[place], defaults[place],
                                    source < 0 ? NULL : rescued_under(rescued_fields, mapping->labels[source]), rows);
    }
}
