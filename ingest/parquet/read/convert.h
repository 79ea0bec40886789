/* From physical values to the slots of the table's types. */
#pragma once

#include "ingest/columnar/rescued_values.h"
#include "ingest/parquet/read/footer.h"
#include "ingest/parquet/read/schema.h"

struct converting {
    const struct stored_field *leaf;
    const struct column_place *place; /* whose column has its tags */
    const void *physical;             /* the values that are present, end to end */
    size_t present;
    bool suspect; /* text may not be UTF-8 */
    enum calendar calendar;
    struct arena *arena;
    struct rescued_values *rescued_values;
};

MUST_CHECK int convert_values(const struct converting *job, struct error *err);
