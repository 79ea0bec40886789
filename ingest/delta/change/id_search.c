#include "ingest/delta/change/id_search.h"

#include <stdlib.h>

static int compare_spans(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    int order = a->len && b->len ? memcmp(a->data, b->data, MIN(a->len, b->len)) : 0;
    return order ? order : (a->len > b->len) - (a->len < b->len);
}

void id_search_sort(GArray *ids) {
    g_array_sort(ids, compare_spans);
}

ssize_t id_search_find(const GArray *ids, struct span id) {
    const struct span *all = (const struct span *)ids->data;
    const struct span *found = bsearch(&id, all, ids->len, sizeof id, compare_spans);
    return found ? found - all : -1;
}

/* Another engine may have cut the upper bound without raising it, so it stands for anything that starts with it. */
static bool any_id_within(const GArray *ids, size_t first, size_t end, struct span low, struct span high) {
    for (size_t i = first; i < end; i++) {
        struct span id = g_array_index(ids, struct span, i);
        if (compare_spans(&id, &low) >= 0)
            return compare_spans(&(struct span){id.data, MIN(id.len, high.len)}, &high) <= 0;
    }
    return false;
}

bool id_search_may_hold(const GArray *ids, size_t first, size_t end, const struct live_file *file,
                        const struct field *only_ids) {
    AUTO_ARENA arena = {0};
    struct json_members statistics = members_in(member_text(live_file_action(file, &arena), "stats"), &arena);
    bool unknown = false;
    for (size_t i = 0; i < only_ids->child_count; i++) {
        const char *column = only_ids->children[i]->name, *id = only_ids->children[i]->children[0]->name;
        const char *min = member_text(member_members(member_members(statistics, "minValues"), column), id);
        const char *max = member_text(member_members(member_members(statistics, "maxValues"), column), id);
        if (!min || !max)
            unknown = true;
        else if (any_id_within(ids, first, end, span_of(min), span_of(max)))
            return true;
        else if (member_integer(member_members(member_members(statistics, "nullCount"), column), id, -1) == 0)
            return false; /* every row has its id in this column */
    }
    return unknown;
}

struct field *id_search_schema(const struct delta_table *table) {
    g_autoptr(Field) schema = stored_schema(table);
    g_autoptr(GArray) places = find_delivery_ids(table);
    struct field *only_ids = field_new("", schema->type);
    for (size_t i = 0; i < places->len; i++) {
        struct id_place place = g_array_index(places, struct id_place, i);
        const struct field *holder = schema->children[place.holder];
        struct field *copy = field_add(only_ids, field_new(holder->name, holder->type));
        copy->id = holder->id;
        field_add(copy, field_copy(holder->children[place.id]));
    }
    return only_ids;
}
