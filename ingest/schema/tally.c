#include "ingest/schema/tally.h"

enum { NAMED_RESCUED_COLUMNS = 8 };

void tally_name_rescued(struct tally *tally, const char *name) {
    if (!tally->rescued_columns)
        tally->rescued_columns = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *names = tally->rescued_columns;
    if (names->len < NAMED_RESCUED_COLUMNS && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, g_strdup(name));
}

void tally_add(struct tally *sum, const struct tally *part) {
    sum->rows += part->rows;
    sum->rescued_rows += part->rescued_rows;
    sum->corrupt_rows += part->corrupt_rows;
    sum->dropped_rows += part->dropped_rows;
    for (size_t i = 0; part->rescued_columns && i < part->rescued_columns->len; i++)
        tally_name_rescued(sum, part->rescued_columns->pdata[i]);
    if (!sum->expectation_count && part->expectation_count) {
        sum->expectation_count = part->expectation_count;
        sum->expectations = g_new0(struct expectation_count, part->expectation_count);
    }
    for (size_t i = 0; i < part->expectation_count; i++) {
        sum->expectations[i].name = part->expectations[i].name;
        sum->expectations[i].passed += part->expectations[i].passed;
        sum->expectations[i].failed += part->expectations[i].failed;
    }
}

void tally_clear(struct tally *tally) {
    g_clear_pointer(&tally->rescued_columns, g_ptr_array_unref);
    g_free(tally->expectations);
    *tally = (struct tally){0};
}
