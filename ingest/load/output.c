#include "ingest/load/output.h"

#include "ingest/load/partitioner.h"

#include <sys/resource.h>

enum {
    WRITERS_MEMORY = 24 << 20,
    MANY_OPEN_FILES = 64,
    MAX_OPEN_FILES = 1024,
    /* Bounds the footer and the held-back row indexes of a file that cannot be read in pieces. */
    MAX_ROWS_IN_A_FILE = 4 << 20,
};

struct partition_file {
    struct data_file *file; /* NULL while the partition has none open */
    struct upload *upload;
    struct parquet_writer *writer;
    int64_t rows;
    size_t memory;
};

struct output {
    const struct output_layout *layout;
    struct row_shift shift;
    struct partitioner *partitioner;
    GArray *open; /* struct partition_file, by partition number */
    size_t open_count, open_limit, memory;
    bool finishing;
    struct column view; /* the stored columns of the batch at hand */
    GPtrArray *files;
    char *bad_key;
    struct upload *bad_upload;
};

/* Every thread may have an output, and the process needs descriptors for other things too. */
static size_t open_file_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return CLAMP(limit.rlim_cur / (2 * g_get_num_processors() + 2), 4, MAX_OPEN_FILES);
}

struct output *output_new(const struct output_layout *layout, struct row_shift shift) {
    struct output *output = g_new(struct output, 1);
    size_t width = layout->stored->child_count;
    *output = (struct output){
        .layout = layout,
        .shift = shift,
        .partitioner = layout->partition_count ? partitioner_new(layout) : NULL,
        .open = g_array_new(false, true, sizeof(struct partition_file)),
        .open_limit = layout->partition_count ? open_file_limit() : 1,
        .view = {.type = layout->stored->type, .child_count = width, .children = g_new(struct column *, width)},
        .files = g_ptr_array_new_with_free_func((GDestroyNotify)data_file_free),
    };
    return output;
}

static struct store *table_store(const struct output *output) {
    return delta_store(output->layout->destination->table);
}

static struct partition_file *file_of(const struct output *output, size_t partition) {
    return &g_array_index(output->open, struct partition_file, partition);
}

static void drop_file(struct output *output, struct partition_file *open) {
    if (!open->writer)
        return;
    parquet_writer_free(open->writer);
    g_clear_pointer(&open->upload, upload_abort);
    g_clear_pointer(&open->file, data_file_free);
    output->memory -= open->memory;
    output->open_count--;
    *open = (struct partition_file){0};
}

static int finish_file(struct output *output, struct partition_file *open, struct error *err) {
    if (!open->writer)
        return 0;
    const struct parquet_summary *summary;
    int64_t shift = output->shift.get ? output->shift.get(output->shift.context) : 0;
    TRY(parquet_writer_finish(open->writer, shift, &summary, err));
    data_file_describe(open->file, output->layout->destination->table, output->layout->stored, summary);
    g_ptr_array_add(output->files, g_steal_pointer(&open->file));
    int rc = upload_finish(g_steal_pointer(&open->upload), err);
    drop_file(output, open);
    return rc;
}

static int finish_files(struct output *output, struct error *err) {
    for (guint i = 0; i < output->open->len; i++)
        TRY(finish_file(output, file_of(output, i), err));
    return 0;
}

static int begin_file(struct output *output, size_t partition, struct error *err) {
    const struct output_layout *layout = output->layout;
    if (output->open_count >= output->open_limit)
        TRY(finish_files(output, err));
    struct partition_file *open = file_of(output, partition);
    open->file = data_file_new((const char *const *)layout->physical_partition_columns,
                               output->partitioner ? partitioner_values(output->partitioner, partition) : NULL);
    int rc = upload_begin(table_store(output), open->file->key, &open->upload, err);
    if (rc < 0) {
        g_clear_pointer(&open->file, data_file_free);
        return rc;
    }
    struct parquet_settings settings = {.schema = layout->stored,
                                        .compression = layout->destination->options->compression,
                                        .encodings = layout->destination->options->parquet_encodings,
                                        .late_leaf = output->shift.get ? layout->row_index : NULL};
    open->writer = parquet_writer_new(&settings, open->upload);
    output->open_count++;
    return 0;
}

static void recount_memory(struct output *output, struct partition_file *open) {
    output->memory -= open->memory;
    open->memory = parquet_writer_memory(open->writer);
    output->memory += open->memory;
}

static int flush_file(struct output *output, struct partition_file *open, struct error *err) {
    output->memory -= open->memory;
    open->memory = 0;
    return parquet_writer_flush(open->writer, err);
}

static int flush_others(struct output *output, const struct partition_file *spared, struct error *err) {
    for (guint i = 0; i < output->open->len; i++)
        if (file_of(output, i) != spared && file_of(output, i)->memory > 0)
            TRY(flush_file(output, file_of(output, i), err));
    return 0;
}

static int write_partition(void *context, size_t partition, const struct column *rows, bool drained,
                           struct error *err) {
    struct output *output = context;
    if (partition >= output->open->len)
        g_array_set_size(output->open, partition + 1);
    struct partition_file *open = file_of(output, partition);
    if (!open->writer)
        TRY(begin_file(output, partition, err));
    TRY(parquet_writer_append(open->writer, rows, err));
    open->rows += (int64_t)rows->length;
    if (open->rows >= MAX_ROWS_IN_A_FILE || (drained && output->finishing))
        return finish_file(output, open, err);
    if (output->open_count == 1)
        return 0;
    /* So many will be flushed before their next rows come. Now, this one is in the cache, and its memory serves the
     * next. */
    if (drained && output->open_count > MANY_OPEN_FILES)
        return flush_file(output, open, err);
    recount_memory(output, open);
    return output->memory > WRITERS_MEMORY ? flush_others(output, open, err) : 0;
}

static int log_bad_records(struct output *output, struct span lines, struct error *err) {
    if (!output->bad_upload) {
        g_autoptr(GDateTime) now = g_date_time_new_now_utc();
        g_autofree char *folder = g_date_time_format(now, "%Y%m%dT%H%M%S");
        g_autofree char *unique = g_uuid_string_random();
        output->bad_key = g_strconcat(folder, "/bad_records/part-00000-", unique, NULL);
        TRY(upload_begin(output->layout->destination->bad_records, output->bad_key, &output->bad_upload, err));
    }
    return upload_write(output->bad_upload, lines, err);
}

int output_append(struct output *output, const struct shaped *shaped, struct error *err) {
    const struct output_layout *layout = output->layout;
    if (!layout->destination->table || layout->missing_partition)
        return 0;
    if (shaped->bad_records.len)
        TRY(log_bad_records(output, shaped->bad_records, err));
    struct column *view = &output->view;
    if ((view->length = shaped->rows->length) == 0)
        return 0;
    for (size_t i = 0; i < view->child_count; i++)
        view->children[i] = shaped->rows->children[layout->stored_places[i]];
    if (!output->partitioner)
        return write_partition(output, 0, view, false, err);
    return partitioner_add(output->partitioner, shaped->rows, view, write_partition, output, err);
}

int output_finish(struct output *output, struct error *err) {
    output->finishing = true;
    if (output->partitioner)
        TRY(partitioner_drain(output->partitioner, write_partition, output, err));
    TRY(finish_files(output, err));
    g_clear_pointer(&output->partitioner, partitioner_free);
    return output->bad_upload ? upload_finish(g_steal_pointer(&output->bad_upload), err) : 0;
}

const GPtrArray *output_files(const struct output *output) {
    return output->files;
}

/* What cannot be removed now is named by no commit, and vacuum takes it later. */
static void remove_key(struct store *store, const char *key) {
    struct error ignored;
    (void)!store_delete(store, key, &ignored);
}

void output_free(struct output *output, bool keep) {
    if (!output)
        return;
    for (guint i = 0; i < output->open->len; i++)
        drop_file(output, file_of(output, i));
    for (guint i = 0; !keep && i < output->files->len; i++)
        remove_key(table_store(output), ((struct data_file *)output->files->pdata[i])->key);
    g_clear_pointer(&output->bad_upload, upload_abort);
    if (!keep && output->bad_key)
        remove_key(output->layout->destination->bad_records, output->bad_key);
    g_clear_pointer(&output->partitioner, partitioner_free);
    g_array_unref(output->open);
    g_ptr_array_unref(output->files);
    g_free(output->view.children);
    g_free(output->bad_key);
    g_free(output);
}
