#include "tools/adopt_list.h"

#include "base/io.h"
#include "base/path.h"
#include "ingest/load/preview.h"
#include "ingest/schema/types/render.h"

#include <fcntl.h>
#include <unistd.h>

struct list {
    const char *csv;
    ssize_t path_column, state_column, commit_column;
    int64_t uncommitted;
    GPtrArray *ingested, *stateless; /* paths */
    bool has_states;                 /* older runtimes leave every state and commit_time null */
};

static ssize_t column_named(const struct field *schema, const char *name) {
    for (size_t i = 0; i < schema->child_count; i++)
        if (g_ascii_strcasecmp(schema->children[i]->name, name) == 0)
            return (ssize_t)i;
    return -1;
}

static int take_schema(void *context, const struct field *schema, struct error *err) {
    (void)err;
    struct list *list = context;
    list->path_column = column_named(schema, "path");
    list->state_column = column_named(schema, "ingestion_state");
    list->commit_column = column_named(schema, "commit_time");
    return 0;
}

static int take_file(void *context, const struct outcome *outcome, struct error *err) {
    const struct list *list = context;
    if (outcome->kind != OUTCOME_LOADED)
        return error_set(err, ERR_SETTING, "%s: %s", list->csv,
                         outcome->reason ? outcome->reason : "it cannot be read");
    if (list->path_column < 0)
        return error_set(err, ERR_SETTING,
                         "%s has no column `path`; save SELECT * FROM cloud_files_state(...) with its header",
                         list->csv);
    if (outcome->corrupt_rows || outcome->rescued_rows)
        return error_set(err, ERR_SETTING, "some rows of %s do not fit its header; `landfs preview` shows them",
                         list->csv);
    return 0;
}

/* Spark writes null as nothing, and a notebook's download as the word. */
static char *cell_at(const struct column *rows, ssize_t column, size_t row) {
    AUTO_BUF text = {0};
    if (column >= 0)
        render_text(&text, NULL, rows->children[column], row);
    return text.len && g_ascii_strcasecmp(buf_text(&text), "null") != 0 ? g_strstrip(g_strdup(buf_text(&text))) : NULL;
}

static bool is_known_state(const char *state) {
    return g_strv_contains((const char *[]){"INGESTED", "PROCESSING", "SKIPPED_CORRUPTED", "SKIPPED_MISSING",
                                            "NOT_RECOGNIZED_BY_DBR", NULL},
                           state);
}

static int take_rows(void *context, const struct column *rows, struct error *err) {
    struct list *list = context;
    for (size_t row = 0; row < rows->length; row++) {
        g_autofree char *path = cell_at(rows, list->path_column, row),
                        *written = cell_at(rows, list->state_column, row);
        g_autofree char *commit_time = cell_at(rows, list->commit_column, row),
                        *state = written ? g_ascii_strup(written, -1) : NULL;
        if (state && !is_known_state(state))
            return error_set(err, ERR_SETTING, "%s: \"%s\" is not an ingestion_state of Auto Loader's", list->csv,
                             written);
        list->has_states |= state || commit_time;
        bool ingested = state ? g_str_equal(state, "INGESTED") : commit_time != NULL;
        if (ingested && list->commit_column >= 0 && !commit_time)
            list->uncommitted++;
        else if (path && (!state || ingested))
            g_ptr_array_add(ingested ? list->ingested : list->stateless, g_steal_pointer(&path));
    }
    return 0;
}

static bool exists_in(int source, const char *path) {
    AUTO_FD fd = io_open_beneath(source, path, O_PATH, 0);
    return fd >= 0;
}

/* Spark percent-encodes paths. A name that exists as it stands was not encoded. */
static char *decode(int source, const char *path) {
    char *decoded =
        strchr(path, '%') && !(source >= 0 && exists_in(source, path)) ? g_uri_unescape_string(path, NULL) : NULL;
    return decoded ? decoded : g_strdup(path);
}

static int64_t count_existing(int source, const GPtrArray *paths, size_t prefix) {
    int64_t count = 0;
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *path = decode(source, (const char *)paths->pdata[i] + prefix);
        count += exists_in(source, path);
    }
    return count;
}

static size_t common_length(const GPtrArray *paths) {
    const char *first = paths->pdata[0];
    size_t len = strlen(first);
    for (guint i = 1; i < paths->len; i++)
        while (strncmp(first, paths->pdata[i], len) != 0)
            len--;
    return len;
}

/* How many bytes of each path stand for the source. One length holds for all: matching each path on its own could take
 * a new file for an old one of the same name in another folder, which would then never load. */
static int find_prefix(const char *source, int source_fd, const GPtrArray *paths, size_t *prefix, struct error *err) {
    const char *first = paths->pdata[0];
    size_t common = common_length(paths);
    g_autofree char *absolute = source_fd < 0 ? g_strdup(source) : g_canonicalize_filename(source, NULL);
    g_autofree char *folder = g_strconcat(absolute, g_str_has_suffix(absolute, "/") ? "" : "/", NULL);
    /* The schemes may differ, as s3a and s3 do, or there may be none on one side. */
    const char *tail = strstr(folder, "://") ? strstr(folder, "://") : folder, *found = strstr(first, tail);
    if (found && (*prefix = found - first + strlen(tail)) <= common)
        return 0;
    int64_t best = 0;
    bool tied = false;
    for (size_t length = 0; source_fd >= 0 && length <= common; length++) {
        int64_t count = length == 0 || first[length - 1] == '/' ? count_existing(source_fd, paths, length) : 0;
        tied = count == best || (tied && count < best);
        if (count > best) {
            best = count;
            *prefix = length;
        }
    }
    if (best > 0 && !tied)
        return 0;
    return error_set(err, ERR_SETTING,
                     "cannot tell which files of %s are meant by paths such as %s; make the paths in the list "
                     "relative to it",
                     source, first);
}

int adopt_list_read(const char *csv, const char *source, GHashTable **paths, int64_t *uncommitted, struct error *err) {
    g_autoptr(Options) options = NULL;
    TRY(options_parse((const char *[]){"format=csv", "header=true"}, 2, &options, err));
    g_autoptr(GPtrArray) ingested = g_ptr_array_new_with_free_func(g_free),
                         stateless = g_ptr_array_new_with_free_func(g_free);
    struct list list = {.csv = csv, .ingested = ingested, .stateless = stateless};
    TRY(preview_files(&csv, 1, options, &(struct preview_visitor){&list, take_schema, take_file, take_rows, NULL},
                      err));
    *uncommitted = list.uncommitted;
    const GPtrArray *chosen = list.has_states ? ingested : stateless;
    if (chosen->len == 0)
        return error_set(err, ERR_SETTING, "%s lists no file that was loaded", csv);

    bool remote = is_url(source);
    AUTO_FD source_fd = remote ? -1 : open(source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!remote && source_fd < 0)
        return error_errno(err, "cannot open %s", source);
    size_t prefix = 0;
    if (!remote || strstr(chosen->pdata[0], ":/") || g_path_is_absolute(chosen->pdata[0]))
        TRY(find_prefix(source, source_fd, chosen, &prefix, err));
    *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < chosen->len; i++)
        g_hash_table_add(*paths, decode(source_fd, (const char *)chosen->pdata[i] + prefix));
    return 0;
}
