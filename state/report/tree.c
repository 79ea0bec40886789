#include "state/report/tree.h"

#include "state/report/branch.h"
#include "state/report/documents.h"
#include "state/report/exports.h"
#include "state/report/reports.h"

#include <pthread.h>

#define TABLES_ENTRY "tables"
/* A table that is named by a path or a URL has slashes. */
#define TABLE_ENTRY_SQL "replace(name, '/', '%2F')"

struct state_tree {
    struct report_origin origin;
    char *address;
    void (*needs_tending)(void *context);
    void *context;
    pthread_mutex_t mutex; /* guards `spare`; never held across a query */
    struct report *spare;  /* for look-ups, which are too many to open one each */
    struct exports *exports;
};

enum node_kind {
    NODE_TOP,
    NODE_TABLES,
    NODE_TABLE,
    NODE_STATE,
    NODE_FIRST_FILE,
    NODE_ADDRESS = NODE_FIRST_FILE,
    NODE_DOCUMENT,
    NODE_DELIVERY
};

struct report_node {
    enum node_kind kind;
    int64_t key; /* of the table or the delivery */
    int64_t modified;
    const struct document *document;
    enum delivery_state state;
    const char *rest; /* the path within a state's tree */
};

struct state_handle {
    struct state_tree *tree;
    char *path;
    struct report_node node;
    struct export *export; /* of a file */
    /* A directory keeps the entries from `first_position` on: the kernel may ask again for some that it was given. */
    GArray *entries;
    int64_t first_position;
    char *cursor;
    bool more;
};

struct state_tree *state_tree_new(struct keeper *keeper, const char *address, void (*needs_tending)(void *context),
                                  void *context) {
    struct state_tree *tree = g_new(struct state_tree, 1);
    *tree = (struct state_tree){{keeper_state_directory(keeper), keeper, false},
                                g_strdup(address),
                                needs_tending,
                                context,
                                .mutex = PTHREAD_MUTEX_INITIALIZER};
    tree->exports = exports_new(&tree->origin);
    return tree;
}

void state_tree_free(struct state_tree *tree) {
    if (!tree)
        return;
    report_close(tree->spare);
    exports_free(tree->exports);
    g_free(tree->address);
    g_free(tree);
}

bool state_tree_tend(struct state_tree *tree) {
    return exports_tend(tree->exports);
}

static int borrow_report(struct state_tree *tree, struct report **report) {
    pthread_mutex_lock(&tree->mutex);
    *report = g_steal_pointer(&tree->spare);
    pthread_mutex_unlock(&tree->mutex);
    struct error err;
    if (!*report)
        return report_open(&tree->origin, report, &err) < 0 ? -EIO : 0;
    keeper_record_open_files(tree->origin.keeper);
    (*report)->now = g_get_real_time();
    return 0;
}

/* Passes `rc` on, unless a query failed. */
static int return_report(struct state_tree *tree, struct report *report, int rc) {
    report_renew(report);
    arena_reset(&report->arena);
    bool sound = report->code == 0;
    pthread_mutex_lock(&tree->mutex);
    if (sound && !tree->spare)
        tree->spare = g_steal_pointer(&report);
    pthread_mutex_unlock(&tree->mutex);
    report_close(report);
    return sound ? rc : -EIO;
}

static int find_document(const struct document *document, const char *name, struct report_node *node) {
    while (document->name && !g_str_equal(document->name, name))
        document++;
    node->kind = NODE_DOCUMENT;
    node->document = document;
    return document->name ? 0 : -ENOENT;
}

/* Returns the path's first name, and steps past it. */
static char *take_name(const char **path) {
    size_t len = strcspn(*path, "/");
    char *name = g_strndup(*path, len);
    *path += len + ((*path)[len] == '/');
    return name;
}

static int find_in_ledger(struct report *report, struct report_node *node) {
    if (node->kind == NODE_TABLES) {
        g_autofree char *name = take_name(&node->rest);
        node->kind = NODE_TABLE;
        node->key = report_number(report, "SELECT target FROM target WHERE " TABLE_ENTRY_SQL " = ?", "t", name);
        return !node->key ? -ENOENT : *node->rest ? find_document(table_documents, node->rest, node) : 0;
    }
    struct branch_entry entry;
    if (!branch_find(report, node->state, node->rest, &entry))
        return -ENOENT;
    node->kind = entry.number ? NODE_DELIVERY : NODE_STATE;
    node->key = entry.number;
    node->modified = entry.modified;
    return 0;
}

static int find_node(struct state_tree *tree, const char *path, struct report_node *node) {
    *node = (struct report_node){.kind = *path ? NODE_ADDRESS : NODE_TOP, .modified = g_get_real_time(), .rest = path};
    if (!*path || g_str_equal(path, CONTROL_ENTRY))
        return 0;
    g_autofree char *name = take_name(&node->rest);
    node->state = state_named(name);
    if (g_str_equal(name, TABLES_ENTRY))
        node->kind = NODE_TABLES;
    else if (node->state != STATE_NONE && g_str_equal(name, state_name(node->state)))
        node->kind = NODE_STATE;
    else
        return find_document(top_documents, path, node);
    if (!*node->rest)
        return 0;
    struct report *report;
    TRY(borrow_report(tree, &report));
    return return_report(tree, report, find_in_ledger(report, node));
}

int state_tree_stat(struct state_tree *tree, const char *path, struct state_entry *entry) {
    struct report_node node;
    TRY(find_node(tree, path, &node));
    *entry = (struct state_entry){.directory = node.kind < NODE_FIRST_FILE, .modified = node.modified};
    return 0;
}

static bool lists_deliveries(const struct report_node *node) {
    return node->kind == NODE_DOCUMENT && !node->document->write;
}

static int write_from_ledger(struct report *report, const struct report_node *node, struct page *page) {
    struct error err;
    struct shown shown;
    if (node->kind == NODE_DELIVERY)
        return !shown_by_number(report, node->key, &shown)  ? -ENOENT
               : report_why(report, &shown, page, &err) < 0 ? -EIO
                                                            : 0;
    page->style.json = node->document->json;
    return node->document->write(report, node->key, page, &err) < 0 ? -EIO : 0;
}

static int write_file(struct state_tree *tree, const struct report_node *node, struct page *page) {
    if (node->kind == NODE_ADDRESS) {
        buf_append_text(&page->text, tree->address);
        return 0;
    }
    struct report *report;
    TRY(borrow_report(tree, &report));
    return return_report(tree, report, write_from_ledger(report, node, page));
}

static int take_snapshot(struct state_tree *tree, const struct report_node *node, struct export **export) {
    if (lists_deliveries(node)) {
        struct error err;
        struct report *report;
        if (report_open(&tree->origin, &report, &err) < 0)
            return -EIO;
        *export = export_of_deliveries(report, node->document->json);
        return 0;
    }
    struct page page = {0};
    int rc = write_file(tree, node, &page);
    if (rc == 0)
        *export = export_of_page(&page);
    page_free(&page);
    return rc;
}

int64_t state_tree_measure(struct state_tree *tree, const char *path) {
    struct report_node node;
    TRY(find_node(tree, path, &node));
    if (node.kind < NODE_FIRST_FILE)
        return 0;
    struct export *export = NULL;
    if (!lists_deliveries(&node))
        TRY(take_snapshot(tree, &node, &export));
    int64_t size = export ? exports_offer(tree->exports, path, export)
                          : exports_offer_deliveries(tree->exports, path, node.document->json);
    tree->needs_tending(tree->context);
    return size;
}

static int open_file(struct state_handle *handle, int64_t size) {
    struct state_tree *tree = handle->tree;
    handle->export = exports_accept(tree->exports, handle->path, size);
    if (!handle->export)
        TRY(take_snapshot(tree, &handle->node, &handle->export));
    exports_open(tree->exports, handle->export);
    tree->needs_tending(tree->context);
    return 0;
}

static void clear_entry(void *entry) {
    g_free(((struct branch_entry *)entry)->name);
}

static void rewind_directory(struct state_handle *handle) {
    g_array_set_size(handle->entries, 0);
    g_clear_pointer(&handle->cursor, g_free);
    handle->first_position = 0;
    handle->more = true;
}

int state_tree_open(struct state_tree *tree, const char *path, int64_t size, struct state_handle **handle) {
    struct state_handle *opened = g_new(struct state_handle, 1);
    *opened = (struct state_handle){tree, g_strdup(path),
                                    .entries = g_array_new(false, false, sizeof(struct branch_entry)), .more = true};
    g_array_set_clear_func(opened->entries, clear_entry);
    int rc = find_node(tree, opened->path, &opened->node);
    if (rc == 0 && opened->node.kind >= NODE_FIRST_FILE)
        rc = open_file(opened, size);
    if (rc < 0)
        state_handle_close(opened);
    else
        *handle = opened;
    return rc;
}

void state_handle_close(struct state_handle *handle) {
    if (!handle)
        return;
    if (handle->export)
        exports_close(handle->tree->exports, handle->export);
    g_array_unref(handle->entries);
    g_free(handle->cursor);
    g_free(handle->path);
    g_free(handle);
}

ssize_t state_handle_read(struct state_handle *handle, int64_t offset, void *out, size_t size) {
    return handle->export ? export_read(handle->export, offset, out, size) : -EISDIR;
}

static void add_entry(struct state_handle *handle, const char *name, bool is_directory) {
    g_array_append_vals(handle->entries, &(struct branch_entry){g_strdup(name), !is_directory, handle->node.modified},
                        1);
}

static void add_fixed_entries(struct state_handle *handle) {
    bool top = handle->node.kind == NODE_TOP;
    for (const struct document *document = top ? top_documents : table_documents; document->name; document++)
        add_entry(handle, document->name, false);
    for (enum delivery_state state = 0; top && state < STATE_COUNT; state++)
        add_entry(handle, state_name(state), true);
    if (top)
        add_entry(handle, TABLES_ENTRY, true);
}

static int add_entries(struct state_handle *handle) {
    const struct report_node *node = &handle->node;
    handle->more = false;
    if (node->kind == NODE_TOP || node->kind == NODE_TABLE) {
        add_fixed_entries(handle);
        return 0;
    }
    struct report *report;
    TRY(borrow_report(handle->tree, &report));
    if (node->kind == NODE_STATE) {
        handle->more = branch_list(report, node->state, node->rest, &handle->cursor, handle->entries);
    } else {
        g_autoptr(sqlite3_stmt) query = report_query(report, "SELECT DISTINCT " TABLE_ENTRY_SQL " FROM target", "");
        while (report_next(report, query))
            add_entry(handle, query_text(query, 0), true);
    }
    return return_report(handle->tree, report, 0);
}

static void forget_entries_before(struct state_handle *handle, int64_t position) {
    guint count = (guint)MIN(position - handle->first_position, (int64_t)handle->entries->len);
    if (count > 0)
        g_array_remove_range(handle->entries, 0, count);
    handle->first_position += count;
}

int state_handle_list(struct state_handle *handle, int64_t position, state_lister *add, void *context) {
    if (handle->node.kind >= NODE_FIRST_FILE)
        return -ENOTDIR;
    if (position == 0 || position < handle->first_position)
        rewind_directory(handle);
    for (int64_t next = position;; next++) {
        while (next - handle->first_position >= (int64_t)handle->entries->len) {
            forget_entries_before(handle, position);
            if (!handle->more)
                return 0;
            TRY(add_entries(handle));
        }
        const struct branch_entry *entry =
            &g_array_index(handle->entries, struct branch_entry, next - handle->first_position);
        if (!add(context, entry->name, &(struct state_entry){.directory = !entry->number, .modified = entry->modified},
                 next + 1))
            return 0;
    }
}
