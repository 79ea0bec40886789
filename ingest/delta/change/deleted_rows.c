#include "ingest/delta/change/deleted_rows.h"

#include <inttypes.h>

#define DELETED_FOLDER OWN_FOLDER "/.deleted"

/* An id comes from a row, where another engine may have put any text. */
static bool is_delivery_id(const char *text) {
    return *text && strlen(text) < NAME_MAX && !text[strspn(text, "0123456789abcdef-")];
}

int deleted_rows_note(struct delta_table *table, const char *delivery_id, struct error *err) {
    g_autofree char *key = g_strconcat(DELETED_FOLDER "/", delivery_id, NULL);
    return is_delivery_id(delivery_id) ? store_put(table->store, key, span_of(""), false, err) : 0;
}

static int add_name(void *noted, const char *name, G_GNUC_UNUSED const struct object_info *info,
                    G_GNUC_UNUSED struct error *err) {
    g_hash_table_add(noted, g_strdup(name));
    return 0;
}

static int list_noted(struct delta_table *table, GHashTable **noted, struct error *err) {
    *noted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return store_list(table->store,
                      &(struct store_listing){.folder = DELETED_FOLDER, .visit = add_name, .context = *noted}, err);
}

void deleted_rows_forget_restored(struct delta_table *table, const struct job *job) {
    g_autoptr(GHashTable) noted = NULL;
    struct error ignored;
    int rc = list_noted(table, &noted, &ignored);
    for (size_t i = 0; rc == 0 && i < job->removal_count; i++) {
        if (job->removals[i].purpose != REMOVAL_RESTORES_DELETED || !g_hash_table_contains(noted, job->removals[i].id))
            continue;
        g_autofree char *key = g_strconcat(DELETED_FOLDER "/", job->removals[i].id, NULL);
        rc = store_delete(table->store, key, &ignored);
    }
}

static int check_deleted(const struct removed_delivery *removal, struct held_rows held, GHashTable *noted,
                         struct error *err) {
    int64_t lacking = removal->rows - held.count;
    if (lacking > 0)
        return error_set(err, ERR_DELETED_ROWS,
                         "%" PRId64 " of the %" PRId64 " rows that it loaded %s erased or deleted from the table",
                         lacking, removal->rows, lacking == 1 ? "was" : "were");
    if (g_hash_table_contains(noted, removal->id))
        return error_set(err, ERR_DELETED_ROWS,
                         "some rows that it loaded were erased, deleted or updated in the table");
    return 0;
}

/* The operator's word covers every delivery, so they hear of the surest and gravest cause first. */
int deleted_rows_check(struct delta_table *table, const struct job *job, const struct held_rows *held, int64_t *refused,
                       struct error *err) {
    g_autoptr(GHashTable) noted = NULL;
    TRY(list_noted(table, &noted, err));
    enum edit_verdict worst = EDIT_NONE;
    for (size_t i = 0; i < job->removal_count; i++) {
        const struct removed_delivery *removal = &job->removals[i];
        if (removal->purpose == REMOVAL_RETRACTS && (held[i].count < removal->rows || held[i].edit != EDIT_NONE))
            TRY(deleted_rows_note(table, removal->id, err));
        if (removal->purpose != REMOVAL_REPLACES)
            continue;
        int rc = check_deleted(removal, held[i], noted, err);
        if (rc < 0 || held[i].edit > worst)
            *refused = (int64_t)i;
        TRY(rc);
        worst = MAX(worst, held[i].edit);
    }
    if (worst == EDIT_POSSIBLE)
        return error_set(err, ERR_DELETED_ROWS,
                         "another engine rewrote the rows that it loaded, too long ago to tell whether it updated any");
    return worst == EDIT_CERTAIN ? error_set(err, ERR_DELETED_ROWS, "another engine has updated rows that it loaded")
                                 : 0;
}
