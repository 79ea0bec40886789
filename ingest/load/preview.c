#include "ingest/load/preview.h"

#include "base/escape.h"
#include "base/io.h"
#include "base/units.h"
#include "ingest/load/containers.h"
#include "ingest/load/prefetch.h"
#include "ingest/load/thread_context.h"
#include "ingest/store/http/http.h"

#include <fcntl.h>
#include <sys/stat.h>

static int describe_file(const char *path, struct job_input *input, struct error *err) {
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(err, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERR_SETTING, "%s is not a regular file; name the files to preview", path);
    *input = (struct job_input){.id = "preview",
                                .path = path,
                                .location = path,
                                .size = status.st_size,
                                .modified = time_of_timespec(status.st_mtim),
                                .guarded = true,
                                .follows = -1,
                                .expected_rows = -1};
    return 0;
}

/* `a.zip/orders.csv` names a part, if `a.zip` is a file. */
static int describe_part(const char *path, const struct options *options, struct job_input *input, struct arena *arena,
                         struct error *err) {
    struct job_input *container = arena_alloc(arena, sizeof *container);
    char *file = arena_strdup(arena, path);
    while (!g_file_test(file, G_FILE_TEST_EXISTS) && strrchr(file, '/'))
        *strrchr(file, '/') = 0;
    if (g_str_equal(file, path) || !g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return describe_file(path, input, err);
    TRY(describe_file(file, container, err));
    container->number = (int64_t)GPOINTER_TO_SIZE(container);
    container->setting_count = options->settings->len;
    container->settings = (const char **)options->settings->pdata;
    struct reply reply = {0};
    TRY(containers_split(&(struct job){.input_count = 1, .inputs = container}, &(struct load_host){.source = AT_FDCWD},
                         &reply, arena, err));
    if (reply.outcomes->kind != OUTCOME_LOADED)
        return error_set(err, ERR_BAD_DATA, "%s: %s", file, reply.outcomes->reason);
    AUTO_BUF names = {0};
    *input = *container;
    for (const struct found_object *part = reply.objects; part < reply.objects + reply.object_count; part++) {
        if (g_str_equal(part->path, path + strlen(file) + 1)) {
            input->path = path;
            input->part = part->path;
            input->size = part->size;
            input->container = container;
            return 0;
        }
        buf_append_text(&names, names.len ? ", " : "");
        escape_printable(&names, span_of(part->path));
    }
    return error_set(err, ERR_SETTING, "%s has no such part; it has %s", file,
                     names.len ? buf_text(&names) : "none: it is empty, or has record types and needs -o recordType");
}

static int describe_object(struct store *bucket, const char *url, struct job_input *input, struct error *err) {
    const char *root = store_location(bucket);
    if (!g_str_has_prefix(url, root) || url[strlen(root)] != '/' || g_str_has_suffix(url, "/"))
        return error_set(err, ERR_SETTING, "name objects of one bucket to preview, or else local files");
    const char *key = url + strlen(root) + 1;
    struct object_info info;
    TRY(store_stat(bucket, key, &info, err));
    *input = (struct job_input){.id = "preview",
                                .path = key,
                                .location = key,
                                .stamp = object_stamp(key, info.version),
                                .size = info.size,
                                .modified = info.modified,
                                .follows = -1,
                                .expected_rows = -1};
    return 0;
}

static int visit_rows(struct thread_context *thread, const struct input *input, const struct blob *blob,
                      const struct preview_visitor *visitor, struct row_counts *tally, struct error *err) {
    TRY(thread_begin(thread, input, blob, err));
    /* By now the file's own names are known columns, and would hide any doubt. */
    struct read_request first_sight = thread->request;
    const struct read_facts *facts;
    first_sight.known = NULL;
    first_sight.wants_suggestion = true;
    if (visitor->alternatives && reader_open(thread->reader, &first_sight, &facts, err) == 0)
        visitor->alternatives(visitor->context, facts->runner_up, facts->suggestion);
    TRY(thread_begin(thread, input, blob, err));
    const struct column_batch *batch;
    int rc;
    for (int64_t records = 0; (rc = thread_next(thread, &batch, err)) > 0; records += (int64_t)batch->root->length) {
        struct shaped shaped;
        TRY(rc = thread_convert(thread, batch, records, &shaped, tally, err));
        if (rc == SHAPE_OUTGROWN)
            return error_set(err, -ESTALE, "it changed while it was read");
        if ((rc = visitor->rows(visitor->context, shaped.rows, err)) != 0)
            break;
    }
    return MIN(rc, 0);
}

static int visit_file(struct thread_context *thread, const struct input *input, const struct preview_visitor *visitor,
                      struct error *err) {
    TRY(visitor->file(visitor->context, input->outcome, err));
    if (input->excluded)
        return 0;
    struct source_file file;
    TRY(input_open(thread->load, input, &thread->file_bytes, &file, err));
    struct row_counts tally = {0};
    int rc = visit_rows(thread, input, &file.blob, visitor, &tally, err);
    row_counts_clear(&tally);
    TRY(input_file_close(&file, err));
    return rc;
}

/* The files are read twice: whole, for the schema and the verdicts that a load would reach, and then for their rows. */
static int preview_in(struct store *bucket, const char *const *paths, size_t count, const struct options *options,
                      const struct preview_visitor *visitor, struct error *err) {
    AUTO_ARENA arena = {0};
    g_autofree struct job_input *inputs = g_new(struct job_input, count);
    for (size_t i = 0; i < count; i++)
        TRY(bucket ? describe_object(bucket, paths[i], &inputs[i], err)
                   : describe_part(paths[i], options, &inputs[i], &arena, err));
    struct job job = {.kind = JOB_LOAD, .source = "preview", .input_count = count, .inputs = inputs};
    g_autoptr(Fetch) fetch = NULL;
    if (bucket)
        TRY(prefetch_start(bucket, &job, &fetch, err));
    struct load_host host = {.source = AT_FDCWD, .fetch = fetch};
    g_autoptr(Load) load = NULL;
    TRY(load_prepare(&job, options, NULL, &host, &load, err));
    TRY(visitor->schema(visitor->context, load_layout(load)->plan->schema, err));
    AUTO_THREAD_CONTEXT thread;
    TRY(thread_open(&thread, load, err));
    for (size_t i = 0; i < count; i++)
        TRY(error_prefix(err, visit_file(&thread, &load->inputs[i], visitor, err), "%s", paths[i]));
    return 0;
}

int preview_files(const char *const *paths, size_t count, const struct options *options,
                  const struct preview_visitor *visitor, struct error *err) {
    struct store *bucket = NULL;
    if (is_url(paths[0])) {
        g_autofree char *root = g_strndup(paths[0], http_url_path(paths[0]) - paths[0]);
        TRY(store_open(root, options, &bucket, err));
    }
    int rc = preview_in(bucket, paths, count, options, visitor, err);
    store_close(bucket);
    return rc;
}
