/* A setting per line, taken as far as shaping one row: any failure is a bad setting or a verdict on the file. */
#include "ingest/schema/shape.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int plan_and_shape(const struct rules *rules, struct inference *inference, const struct row_origin *origin,
                          const struct column_batch *batch, struct schema_plan **plan) {
    struct row_converter *converter = NULL;
    struct row_counts tally = {0};
    struct shaped shaped;
    struct error err;
    TRY(inference_add(inference, origin, batch, &err));
    TRY(inference_plan(inference, plan, &err));
    TRY(row_converter_new(rules, *plan, &converter, &err));
    row_converter_begin(converter, origin);
    int rc = row_converter_apply(converter, batch, 0, &shaped, &tally, &err);
    g_assert(rc != 0 || tally.rows + tally.dropped_rows == 1);
    row_counts_clear(&tally);
    row_converter_free(converter);
    return rc;
}

static void shape_one_row(const struct rules *rules) {
    static const char cell[BUF_PADDING + 8] = "12.5";
    g_autoptr(Column) root = column_new("", (struct type){.kind = TYPE_STRUCT});
    column_append(column_add(root, column_new("a", (struct type){.kind = TYPE_TEXT})), TAG_VALUE,
                  &(struct span){(const uint8_t *)cell, 4});
    root->length = 1;
    struct column_batch batch = {.root = root};
    struct row_origin origin = {.delivery_id = "1", .path = "k=7/f.csv", .source = "host:/in"};
    struct inference *inference = inference_new(rules, NULL);
    struct schema_plan *plan = NULL, *second_plan = NULL;
    int rc = plan_and_shape(rules, inference, &origin, &batch, &plan);
    if (rc == SHAPE_OUTGROWN) {
        struct inference *resumed = inference_resume(rules, plan);
        rc = plan_and_shape(rules, resumed, &origin, &batch, &second_plan);
        inference_free(resumed);
    }
    g_assert(rc == 0 || rc == ERR_SETTING || rc == ERR_BAD_DATA);
    plan_free(second_plan);
    plan_free(plan);
    inference_free(inference);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_auto(GStrv) settings = g_strsplit(text, "\n", -1);
    g_autoptr(Options) options = options_new();
    struct rules *rules;
    struct error err;
    for (char **setting = settings; *setting; setting++) {
        int rc = options_assign(options, *setting, &err);
        g_assert(rc == 0 || rc == ERR_SETTING);
    }
    int rc = rules_compile(options, &rules, &err);
    g_assert(rc == 0 || rc == ERR_SETTING);
    if (rc == 0) {
        shape_one_row(rules);
        rules_free(rules);
    }
    return 0;
}
