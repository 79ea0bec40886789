#include "ingest/read/parquet/pandas.h"

#include "base/escape.h"

#include <cJSON.h>
#include <math.h>

/* cJSON's numbers are doubles. */
#define LARGEST_EXACT 0x1p53

static double number_in(const cJSON *object, const char *name) {
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, name));
}

static const char *text_in(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, name));
    return text && g_utf8_validate(text, -1, NULL) ? text : "";
}

static void remark_on(struct pandas *pandas, const char *name, const char *kind) {
    buf_append_text(&pandas->remark, pandas->remark.len
                                         ? ", "
                                         : "only its footer tells what these mean, so clean-up will not delete it: ");
    escape_printable(&pandas->remark, span_of(name));
    buf_append_text(&pandas->remark, " is ");
    escape_printable(&pandas->remark, span_of(kind));
}

/* One that has no name only numbers the rows, and one of another length is left over from another frame. */
static void take_range(struct pandas *pandas, const cJSON *range, int64_t rows) {
    const char *name = text_in(range, "name");
    double start = number_in(range, "start"), stop = number_in(range, "stop"), step = number_in(range, "step");
    if (!*name || !g_str_equal(text_in(range, "kind"), "range"))
        return;
    if (!(fabs(start) < LARGEST_EXACT && fabs(stop) < LARGEST_EXACT && fabs(step) < LARGEST_EXACT)) {
        remark_on(pandas, name, "an index of large numbers");
    } else if (rows > 0 && ceil((stop - start) / step) == (double)rows) {
        pandas->index = column_new(name, (struct type){.kind = TYPE_LONG});
        pandas->start = (int64_t)start;
        pandas->step = (int64_t)step;
    }
}

void pandas_read_note(struct pandas *pandas, struct span note, int64_t rows, bool units_are_known) {
    g_clear_pointer(&pandas->index, column_free);
    pandas->remark.len = 0;
    pandas->inner_layout = pandas->batch.layout = 0;
    cJSON *json = note.len ? cJSON_ParseWithLength((const char *)note.data, note.len) : NULL;
    take_range(pandas, cJSON_GetArrayItem(cJSON_GetObjectItem(json, "index_columns"), 0), rows);
    const cJSON *columns = cJSON_GetObjectItem(json, "columns"), *column;
    cJSON_ArrayForEach(column, columns) {
        const char *kind = text_in(column, "numpy_type");
        if ((!units_are_known && g_str_has_prefix(kind, "timedelta64")) || g_str_has_prefix(kind, "period["))
            remark_on(pandas, text_in(column, "field_name"), kind);
    }
    cJSON_Delete(json);
}

const struct column_batch *pandas_add_index(struct pandas *pandas, const struct column_batch *batch) {
    const struct column *root = batch->root;
    column_truncate(pandas->index, 0);
    for (size_t row = 0; row < root->length; row++)
        column_append(pandas->index, TAG_VALUE, &(int64_t){pandas->start + pandas->step * batch->positions[row]});
    struct column **children = g_renew(struct column *, pandas->root.children, root->child_count + 1);
    for (size_t i = 0; i < root->child_count; i++)
        children[i] = root->children[i];
    children[root->child_count] = pandas->index;
    pandas->root = *root;
    pandas->root.children = children;
    pandas->root.child_count++;
    uint64_t layout =
        pandas->batch.layout && batch->layout == pandas->inner_layout ? pandas->batch.layout : batch_new_layout();
    pandas->inner_layout = batch->layout;
    pandas->batch = *batch;
    pandas->batch.root = &pandas->root;
    pandas->batch.layout = layout;
    return &pandas->batch;
}

void pandas_free(struct pandas *pandas) {
    g_clear_pointer(&pandas->index, column_free);
    g_free(pandas->root.children);
    buf_free(&pandas->remark);
}
