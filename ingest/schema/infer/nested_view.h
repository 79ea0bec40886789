/* Shows any column as the members of a struct, the items of an array or the entries of a map. Readers open up most text
 * columns themselves, which is faster; this does it for the rest. */
#pragma once

#include "ingest/schema/infer/node.h"
#include "ingest/schema/types/scratch.h"

struct unfolded {
    const struct column *whole;
    enum tag tag; /* of the rows of `whole` that have this shape. Any other that is not null is a misfit */
    struct column *const *children;
    size_t child_count, child_rows;
    const uint32_t *offsets; /* of an array or a map */
    enum naming naming;      /* of the children */
};

/* A cell of CSV that holds JSON counts as that JSON, unless the node's type is being inferred. */
struct unfolded unfold(const struct rules *rules, struct scratch *scratch, const struct node *node,
                       const struct column *column, size_t rows, enum type_kind kind, enum naming naming);
/* A typed column as the text that JSON would have for it, but with strings as cells. A text column stays as it is. */
const struct column *column_as_text(struct scratch *scratch, const struct column *column, size_t rows);
/* With each cell that holds a JSON object or array tagged as one. */
const struct column *cells_as_json(const struct rules *rules, struct scratch *scratch, const struct column *text,
                                   size_t rows);
/* One column for a chain of spellings: in each row, the first that has a value. `suppliers`, unless NULL, says which.
 */
const struct column *merge_spellings(struct scratch *scratch, const struct unfolded *parts,
                                     const struct mapping *mapping, int leader, int *suppliers);
/* The batch's columns; with singleVariantColumn, one column that has each record as JSON. */
struct unfolded nested_view_batch(const struct rules *rules, struct scratch *scratch, const struct column_batch *batch);
/* Appends a row of the batch as a JSON object, with what its reader rescued. `labels` name the columns. */
void append_record(struct buf *out, const struct column_batch *batch, char *const *labels, size_t row);
/* name_labels of the batch's columns. */
char **batch_labels(const struct column_batch *batch);
