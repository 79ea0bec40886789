#include "ingest/delta/log/parquet_rows.h"

#include "ingest/delta/types/json_members.h"
#include "ingest/schema/types/widen.h"

int read_parquet_rows(struct parquet_reader *reader, const struct blob *blob, const struct field *wanted, bool exactly,
                      row_visitor *visit, void *context, struct error *err) {
    AUTO_ARENA arena = {0};
    const struct column_batch *batch;
    int rc = parquet_reader_open(reader, blob, wanted, err);
    while (rc == 0 && (rc = parquet_reader_next(reader, &batch, err)) > 0) {
        if (exactly && batch->rescued)
            return error_set(err, -EOPNOTSUPP,
                             "landfs does not rewrite it, since it holds a value that its column's type cannot, such "
                             "as text that is not UTF-8");
        const struct column *rows;
        arena_reset(&arena);
        rc = column_widen(batch->root, wanted, &arena, &rows, err);
        if (rc == 0)
            rc = visit(context, rows, err);
    }
    return rc == ERR_BAD_DATA || rc == ERR_CUT ? ERR_DAMAGED : MIN(rc, 1);
}

int read_parquet(struct parquet_reader *reader, const struct blob *blob, const struct field *wanted, row_visitor *visit,
                 void *context, struct error *err) {
    return read_parquet_rows(reader, blob, wanted, false, visit, context, err);
}
