#include "ingest/schema/infer/unshared_keys.h"

#include "base/escape.h"

struct key_counts {
    const char *origin;
    size_t shared, unshared;
    size_t most; /* of the unshared keys of one object */
    struct buf path, path_of_most;
};

static void count_keys(const struct node *node, struct key_counts *counts) {
    size_t own = 0, len = counts->path.len;
    for (size_t i = 0; i < node->member_count + INNER_COUNT; i++) {
        const struct node *child = i < node->member_count ? node->members[i] : node->inner[i - node->member_count];
        if (!child)
            continue;
        if (i < node->member_count && node_is_open(child) && g_strcmp0(child->origin, counts->origin) == 0) {
            own += child->records == 1;
            counts->shared += child->records > 1;
        }
        buf_append_text(&counts->path, len ? ".`" : "`");
        for (const char *at = child->source; *at; at++)
            buf_append(&counts->path, *at == '`' ? "``" : at, 1 + (*at == '`'));
        buf_append_byte(&counts->path, '`');
        count_keys(child, counts);
        counts->path.len = len;
    }
    counts->unshared += own;
    if (own > counts->most) {
        counts->most = own;
        counts->path_of_most.len = 0;
        escape_printable(&counts->path_of_most, buf_span(&counts->path));
    }
}

int unshared_keys_check(const struct node *root, const char *path, struct error *err) {
    g_autofree char *origin = g_utf8_make_valid(path, -1);
    struct key_counts counts = {.origin = origin};
    count_keys(root, &counts);
    bool nested = counts.path_of_most.len > 0;
    int rc = 0;
    if (counts.unshared > MAX_UNSHARED_KEYS && counts.unshared > counts.shared)
        rc = error_set(err, ERR_BAD_DATA,
                       "it would add %zu columns that no two records share, so its keys look like data; set "
                       "%sschemaHints=\"%s MAP<STRING,STRING>\", or set maxColumns if they are columns",
                       counts.unshared, nested ? "" : "singleVariantColumn=record and ",
                       nested ? buf_text(&counts.path_of_most) : "record");
    buf_free(&counts.path);
    buf_free(&counts.path_of_most);
    return rc;
}
