#include "ingest/schema/convert/row_counts.h"

enum { NAMED_RESCUED_COLUMNS = 8 };

void row_counts_name_rescued(struct row_counts *tally, const char *name) {
    if (!tally->rescued_columns)
        tally->rescued_columns = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *names = tally->rescued_columns;
    if (names->len < NAMED_RESCUED_COLUMNS && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, g_strdup(name));
}

void row_counts_add(struct row_counts *sum, const struct row_counts *part) {
    sum->rows += part->rows;
    sum->rescued_rows += part->rescued_rows;
    sum->corrupt_rows += part->corrupt_rows;
    sum->dropped_rows += part->dropped_rows;
    for (size_t i = 0; part->rescued_columns && i < part->rescued_columns->len; i++)
        row_counts_name_rescued(sum, part->rescued_columns->pdata[i]);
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

void row_counts_clear(struct row_counts *tally) {
    g_clear_pointer(&tally->rescued_columns, g_ptr_array_unref);
    g_free(tally->expectations);
    *tally = (struct row_counts){0};
}
