#include "ingest/load/partitioner.h"

#include <xxhash.h>

enum {
    GATHERED_BYTES = 48 << 20,
    BOOKKEEPING_OF_A_ROW = 21, /* bytes: its index, partition, file and place in the order */
    METADATA_OF_A_FILE = 128,
    ROWS_IN_A_RUN = 2048,
    ROWS_TO_BYPASS = 256,  /* so many rows of one partition are worth a writer's call by themselves */
    ROWS_OF_ONE_FILE = 48, /* and so many of one file, since their metadata is then constant */
};

struct partition {
    struct span key; /* the raw values; first, so that a span can be looked up */
    uint32_t number;
    uint32_t gathered;
    const char **values;
};

struct partitioner {
    const struct output_layout *layout;
    struct arena partition_memory;
    GHashTable *by_key;
    GPtrArray *partitions;
    struct buf key, spelling;
    struct column *gathered, *run;
    /* But for the row index, the metadata is the same for a whole file. It is kept here, a row for each. */
    struct column *files;
    GArray *file_numbers; /* uint32_t: for each gathered row */
    struct arena text;
    GArray *owners;    /* uint32_t: the partition of each gathered row */
    GArray *ascending; /* uint32_t: 0, 1, 2... */
    size_t row_bytes;
};

static guint hash_key(const void *key) {
    const struct span *span = key;
    return (guint)XXH3_64bits(span->data, span->len);
}

static gboolean same_key(const void *a, const void *b) {
    return span_equal(*(const struct span *)a, *(const struct span *)b);
}

static size_t bytes_of_a_row(const struct field *field) {
    size_t bytes = 1 + type_slot_size(field->type);
    for (size_t i = 0; i < field->child_count; i++)
        bytes += bytes_of_a_row(field->children[i]);
    return bytes;
}

struct partitioner *partitioner_new(const struct output_layout *layout) {
    struct partitioner *partitioner = g_new(struct partitioner, 1);
    const struct field *metadata = layout->stored->children[layout->metadata_place];
    *partitioner = (struct partitioner){
        .layout = layout,
        .by_key = g_hash_table_new(hash_key, same_key),
        .partitions = g_ptr_array_new(),
        .gathered = column_for_field(layout->stored),
        .run = column_for_field(layout->stored),
        .files = column_for_field(metadata),
        .file_numbers = g_array_new(false, false, sizeof(uint32_t)),
        .owners = g_array_new(false, false, sizeof(uint32_t)),
        .ascending = g_array_new(false, false, sizeof(uint32_t)),
        .row_bytes = bytes_of_a_row(layout->stored) - bytes_of_a_row(metadata) + BOOKKEEPING_OF_A_ROW,
    };
    return partitioner;
}

void partitioner_free(struct partitioner *partitioner) {
    g_hash_table_unref(partitioner->by_key);
    g_ptr_array_unref(partitioner->partitions);
    g_array_unref(partitioner->owners);
    g_array_unref(partitioner->ascending);
    column_free(partitioner->gathered);
    column_free(partitioner->run);
    column_free(partitioner->files);
    g_array_unref(partitioner->file_numbers);
    arena_free(&partitioner->partition_memory);
    arena_free(&partitioner->text);
    buf_free(&partitioner->key);
    buf_free(&partitioner->spelling);
    g_free(partitioner);
}

static struct type partition_type(const struct output_layout *layout, size_t number) {
    return layout->plan->schema->children[layout->partition_places[number]]->type;
}

static struct span key_of_row(struct partitioner *partitioner, const struct column *all, size_t row) {
    const struct output_layout *layout = partitioner->layout;
    partitioner->key.len = 0;
    for (size_t i = 0; i < layout->partition_count; i++) {
        const struct column *column = all->children[layout->partition_places[i]];
        struct type type = partition_type(layout, i);
        struct span value = {0};
        size_t size = type_slot_size(type);
        if (!column_is_null(column, row) && type.kind == TYPE_STRING)
            value = column->spans[column_slot(column, row)];
        else if (!column_is_null(column, row))
            value = (struct span){(const uint8_t *)column->slots + column_slot(column, row) * size, size};
        buf_append(&partitioner->key, &value.len, sizeof value.len);
        buf_append(&partitioner->key, value.data, value.len);
    }
    return buf_span(&partitioner->key);
}

/* Returns the number of the row's partition. */
static int partition_of_row(struct partitioner *partitioner, const struct column *all, size_t row, struct error *err) {
    struct span key = key_of_row(partitioner, all, row);
    struct partition *partition = g_hash_table_lookup(partitioner->by_key, &key);
    if (partition)
        return (int)partition->number;
    const struct output_layout *layout = partitioner->layout;
    struct arena *memory = &partitioner->partition_memory;
    partition = arena_alloc(memory, sizeof *partition);
    partition->key = arena_copy(memory, key);
    partition->number = partitioner->partitions->len;
    partition->values = arena_alloc(memory, layout->partition_count * sizeof *partition->values);
    for (size_t i = 0; i < layout->partition_count; i++) {
        const struct column *column = all->children[layout->partition_places[i]];
        partitioner->spelling.len = 0;
        if (column_is_null(column, row) ||
            !delta_partition_value(column, partition_type(layout, i), row, &partitioner->spelling))
            continue;
        if (strlen(buf_text(&partitioner->spelling)) != partitioner->spelling.len)
            return error_set(
                err, ERR_BAD_DATA,
                "a value of the partition column %s holds a NUL character, which no folder can be named by",
                layout->partition_columns[i]);
        TRY(delta_check_partition_value(layout->partition_columns[i], buf_text(&partitioner->spelling), err));
        partition->values[i] = arena_strdup(memory, buf_text(&partitioner->spelling));
    }
    g_ptr_array_add(partitioner->partitions, partition);
    g_hash_table_add(partitioner->by_key, partition);
    return (int)partition->number;
}

const char *const *partitioner_values(const struct partitioner *partitioner, size_t partition) {
    return ((const struct partition *)partitioner->partitions->pdata[partition])->values;
}

static bool is_row_index(const struct output_layout *layout, size_t member) {
    return layout->stored->children[layout->metadata_place]->children[member] == layout->row_index;
}

static bool is_of_last_file(const struct partitioner *partitioner, const struct column *metadata) {
    size_t last = partitioner->files->length - 1;
    bool same = partitioner->files->length > 0;
    for (size_t i = 0; same && i < metadata->child_count; i++) {
        const struct column *now = metadata->children[i], *before = partitioner->files->children[i];
        if (is_row_index(partitioner->layout, i))
            continue;
        if (column_is_null(now, 0) || column_is_null(before, last))
            same = column_is_null(now, 0) == column_is_null(before, last);
        else
            same = before->type.kind == TYPE_STRING ? span_equal(now->spans[0], before->spans[last])
                                                    : now->longs[0] == before->longs[last];
    }
    return same;
}

static void gather(struct partitioner *partitioner, const struct column *stored) {
    size_t count = stored->length, place = partitioner->layout->metadata_place;
    for (uint32_t row = partitioner->ascending->len; row < count; row++)
        g_array_append_val(partitioner->ascending, row);
    const uint32_t *rows = (const uint32_t *)partitioner->ascending->data;
    for (size_t i = 0; i < stored->child_count; i++)
        if (i != place)
            column_take(partitioner->gathered->children[i], stored->children[i], rows, count, &partitioner->text);
    const struct column *metadata = stored->children[place];
    for (size_t i = 0; i < metadata->child_count; i++)
        if (is_row_index(partitioner->layout, i))
            column_take(partitioner->gathered->children[place]->children[i], metadata->children[i], rows, count, NULL);
    if (!is_of_last_file(partitioner, metadata))
        column_take(partitioner->files, metadata, rows, 1, &partitioner->text);
    size_t before = partitioner->file_numbers->len;
    uint32_t *numbers = (uint32_t *)g_array_set_size(partitioner->file_numbers, before + count)->data + before;
    for (size_t row = 0; row < count; row++)
        numbers[row] = (uint32_t)partitioner->files->length - 1;
}

int partitioner_add(struct partitioner *partitioner, const struct column *all, const struct column *stored,
                    partition_writer *write, void *context, struct error *err) {
    size_t count = all->length, before = partitioner->owners->len;
    g_array_set_size(partitioner->owners, before + count);
    uint32_t *owners = &g_array_index(partitioner->owners, uint32_t, before);
    bool uniform = true;
    for (size_t row = 0; row < count; row++) {
        int number = partition_of_row(partitioner, all, row, err);
        if (number < 0) {
            g_array_set_size(partitioner->owners, before);
            return number;
        }
        owners[row] = number;
        uniform &= owners[row] == owners[0];
    }
    if (uniform && count >= ROWS_TO_BYPASS) {
        uint32_t only = owners[0];
        g_array_set_size(partitioner->owners, before);
        return write(context, only, stored, false, err);
    }
    gather(partitioner, stored);
    size_t fixed = partitioner->owners->len * partitioner->row_bytes + partitioner->files->length * METADATA_OF_A_FILE;
    bool full = fixed + arena_size(&partitioner->text) > GATHERED_BYTES;
    return full ? partitioner_drain(partitioner, write, context, err) : 0;
}

/* The gathered rows' numbers, by partition and then in their own order. Leaves each partition's count in it. */
static uint32_t *sort_rows(const struct partitioner *partitioner) {
    const uint32_t *owners = (const uint32_t *)partitioner->owners->data;
    struct partition **partitions = (struct partition **)partitioner->partitions->pdata;
    for (guint row = 0; row < partitioner->owners->len; row++)
        partitions[owners[row]]->gathered++;
    g_autofree uint32_t *next = g_new(uint32_t, partitioner->partitions->len);
    for (guint i = 0, start = 0; i < partitioner->partitions->len; start += partitions[i++]->gathered)
        next[i] = start;
    uint32_t *sorted = g_new(uint32_t, partitioner->owners->len);
    for (guint row = 0; row < partitioner->owners->len; row++)
        sorted[next[owners[row]]++] = row;
    return sorted;
}

static void reorder_column(struct column **column, const struct field *field, const uint32_t *order, size_t count) {
    struct column *reordered = column_for_field(field);
    column_take(reordered, *column, order, count, NULL);
    column_free(*column);
    *column = reordered;
}

/* A column at a time, since one fits in the cache, and all that a partition's rows are strewn over does not. Then makes
 * `order` count upwards. */
static void reorder(struct partitioner *partitioner, uint32_t *order) {
    const struct output_layout *layout = partitioner->layout;
    size_t count = partitioner->owners->len, place = layout->metadata_place;
    struct column **columns = partitioner->gathered->children;
    for (size_t i = 0; i < layout->stored->child_count; i++)
        if (i != place)
            reorder_column(&columns[i], layout->stored->children[i], order, count);
    for (size_t i = 0; i < columns[place]->child_count; i++)
        if (is_row_index(layout, i))
            reorder_column(&columns[place]->children[i], layout->row_index, order, count);
    for (size_t i = 0; i < count; i++)
        order[i] = g_array_index(partitioner->file_numbers, uint32_t, order[i]);
    for (uint32_t i = 0; i < count; i++) {
        g_array_index(partitioner->file_numbers, uint32_t, i) = order[i];
        order[i] = i;
    }
}

/* Makes `run` of the first of these rows, and returns how many. */
static uint32_t take_run(struct partitioner *partitioner, const uint32_t *rows, uint32_t count) {
    uint32_t files[ROWS_IN_A_RUN], alike = 0;
    for (uint32_t i = 0; i < count; i++) {
        files[i] = g_array_index(partitioner->file_numbers, uint32_t, rows[i]);
        alike += files[i] == files[0];
    }
    count = alike >= ROWS_OF_ONE_FILE ? alike : count;
    size_t place = partitioner->layout->metadata_place;
    struct column *run = partitioner->run, *metadata = run->children[place];
    column_truncate(run, 0);
    for (size_t i = 0; i < run->child_count; i++)
        if (i != place)
            column_take(run->children[i], partitioner->gathered->children[i], rows, count, NULL);
    for (size_t i = 0; i < metadata->child_count; i++) {
        struct column *member = metadata->children[i];
        member->constant = alike == count && !is_row_index(partitioner->layout, i);
        if (is_row_index(partitioner->layout, i))
            column_take(member, partitioner->gathered->children[place]->children[i], rows, count, NULL);
        else
            column_take(member, partitioner->files->children[i], files, member->constant ? 1 : count, NULL);
        member->length = count;
    }
    column_reserve(metadata, count);
    memset(metadata->tags, TAG_VALUE, count);
    return run->length = metadata->length = count;
}

int partitioner_drain(struct partitioner *partitioner, partition_writer *write, void *context, struct error *err) {
    g_autofree uint32_t *sorted = sort_rows(partitioner);
    if (sorted)
        reorder(partitioner, sorted);
    const uint32_t *rows = sorted;
    for (guint i = 0; i < partitioner->partitions->len; i++) {
        struct partition *partition = partitioner->partitions->pdata[i];
        for (uint32_t count; (count = MIN(partition->gathered, ROWS_IN_A_RUN)) > 0; rows += count) {
            count = take_run(partitioner, rows, count);
            partition->gathered -= count;
            TRY(write(context, i, partitioner->run, partition->gathered == 0, err));
        }
    }
    g_array_set_size(partitioner->owners, 0);
    g_array_set_size(partitioner->file_numbers, 0);
    column_truncate(partitioner->gathered, 0);
    column_truncate(partitioner->files, 0);
    arena_reset(&partitioner->text);
    return 0;
}
