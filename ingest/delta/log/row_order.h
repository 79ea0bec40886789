/* What `keys` and `sequenceBy` make of a row: which others it competes with, and which of them is the last. */
#pragma once

#include "ingest/delta/log/metadata_column.h"
#include "ingest/delta/sql/scan_plan.h"

/* ERR_SETTING if the options of writeMode cannot work. */
MUST_CHECK int row_order_check_options(const struct options *options, struct error *err);

bool has_sequence(const struct options *options);

/* Checks rows as they are loaded, so that a file fails by itself and no commit can. It lives in `arena`. */
struct row_check *row_check_new(const struct options *options, const struct field *schema, struct arena *arena);
/* `columns` are the schema's. With ERR_BAD_DATA it sets `*bad_row`. */
MUST_CHECK int row_check_apply(const struct row_check *check, const struct column *const *columns, size_t rows,
                               struct arena *arena, int64_t *bad_row, struct error *err);

/* The expression for each key, NULL-terminated. The caller frees the list. */
char **key_expressions(const struct options *options, const struct field *schema);

/* Reads keys and ranks from data files. A zeroed one is valid. */
struct row_order {
    struct scan_plan plan;
    size_t key_count;
};

/* With no `row_indexes`, every rank has 0 for one. */
MUST_CHECK int row_order_compile(struct row_order *order, const struct delta_table *table, bool row_indexes,
                                 struct error *err);

/* Makes `key` bytes that are equal for equal keys. False if a part is null. */
bool row_order_key(const struct row_order *order, struct sql_row *row, struct buf *key);
/* One part of such a key. Text points into it. */
struct sql_value row_order_key_part(const struct row_order *order, const uint8_t *key, size_t part);

struct rank {
    struct sql_value sequence;
    struct span delivery_id; /* empty for a row that another tool wrote */
    int64_t row_index;
};
/* A row whose sequence cannot be evaluated has a null one. */
struct rank row_order_rank(const struct row_order *order, struct sql_row *row);
bool row_order_has_text_sequence(const struct row_order *order);
/* Positive if `a` is the later one. */
int row_order_compare(const struct row_order *order, const struct rank *a, const struct rank *b);
