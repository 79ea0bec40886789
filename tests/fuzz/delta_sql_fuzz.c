/* The input is tried as a deletion vector, and as an expression over one row. */
#include "ingest/delta/data/deletion_vector.h"
#include "ingest/delta/sql/sql.h"
#include "ingest/schema/types/scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { VECTOR_ROWS = 200000 };

static const struct type types[] = {{.kind = TYPE_BOOLEAN}, {.kind = TYPE_INT},       {.kind = TYPE_LONG},
                                    {.kind = TYPE_DOUBLE},  {TYPE_DECIMAL, 18, 2},    {.kind = TYPE_DATE},
                                    {.kind = TYPE_STRING},  {.kind = TYPE_TIMESTAMP}, {.kind = TYPE_TIMESTAMP_NTZ}};

static void try_expression(const char *text) {
    AUTO_ARENA arena = {0};
    g_autoptr(Field) schema = field_new("", (struct type){.kind = TYPE_STRUCT});
    const struct column *columns[G_N_ELEMENTS(types)];
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        field_add(schema, field_new((char[]){(char)('a' + i), 0}, types[i]));
        struct column *column = arena_column(&arena, types[i], 1);
        struct sql_value value = {.exact = i ? INT32_MIN : 1};
        if (types[i].kind == TYPE_STRING)
            value.text = arena_copy(&arena, span_of("2027-01-02"));
        sql_store(column, 0, value);
        columns[i] = column;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        const struct sql_node *node;
        struct error err;
        struct sql_row row = {.columns = columns, .arena = &arena};
        if (sql_compile(text, &(struct sql_scope){.schema = schema}, types[i], &arena, &node, &err) == 0)
            g_assert(sql_evaluate(node, &row, &(struct sql_value){0}) || row.problem);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUF deleted = {0};
    g_assert(deletion_vector_decode((struct span){data, size}, VECTOR_ROWS, &deleted) <= VECTOR_ROWS);
    g_autofree char *text = g_strndup((const char *)data, size);
    try_expression(text ? text : "");
    return 0;
}
