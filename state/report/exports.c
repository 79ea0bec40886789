#include "state/report/exports.h"

#include "base/lock.h"

#include <pthread.h>

enum { MOST_OFFERS = 32 };
#define OFFER_LASTS (2 * G_TIME_SPAN_SECOND)

struct offer {
    struct export *export;
    char *path;
    int64_t size, time;
};

struct exports {
    const struct report_origin *origin;
    pthread_mutex_t mutex; /* guards the next two; never held across a query that reads rows */
    GPtrArray *open;
    GArray *offers;                   /* oldest first */
    pthread_mutex_t measuring;        /* guards the rest */
    struct list_outline *outlines[2]; /* of CSV, and of JSON */
};

static void withdraw(void *pointer) {
    struct offer *offer = pointer;
    export_unref(offer->export);
    g_free(offer->path);
}

struct exports *exports_new(const struct report_origin *origin) {
    struct exports *exports = g_new(struct exports, 1);
    *exports = (struct exports){origin,
                                PTHREAD_MUTEX_INITIALIZER,
                                g_ptr_array_new(),
                                .offers = g_array_new(false, false, sizeof(struct offer)),
                                .measuring = PTHREAD_MUTEX_INITIALIZER,
                                .outlines = {outline_new(), outline_new()}};
    g_array_set_clear_func(exports->offers, withdraw);
    return exports;
}

void exports_free(struct exports *exports) {
    g_array_unref(exports->offers);
    g_ptr_array_unref(exports->open);
    outline_free(exports->outlines[0]);
    outline_free(exports->outlines[1]);
    g_free(exports);
}

static int64_t add_offer(struct exports *exports, const char *path, struct export *export,
                         struct list_outline *outline) {
    int64_t size = export_measure(export, outline);
    struct offer offer = {export, g_strdup(path), size, g_get_monotonic_time()};
    LOCK_UNTIL_RETURN(&exports->mutex);
    if (exports->offers->len == MOST_OFFERS)
        g_array_remove_index(exports->offers, 0);
    g_array_append_val(exports->offers, offer);
    return size;
}

int64_t exports_offer(struct exports *exports, const char *path, struct export *export) {
    return add_offer(exports, path, export, NULL);
}

static void outdate(struct exports *exports, int64_t from, int64_t to) {
    for (size_t i = 0; i < G_N_ELEMENTS(exports->outlines); i++)
        outline_outdate(exports->outlines[i], from, to);
}

/* A delivery shows as loading with no change to its row. */
static GArray *ranges_being_loaded(struct report *report) {
    GArray *ranges = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(sqlite3_stmt) query =
        report_query(report, "SELECT loading_from, loading_to FROM target WHERE loading_to", "");
    while (report_next(report, query))
        g_array_append_vals(ranges, (int64_t[]){query_number(query, 0), query_number(query, 1)}, 2);
    return ranges;
}

static void outdate_ranges(struct exports *exports, const GArray *ranges) {
    for (guint i = 0; i < ranges->len; i += 2)
        outdate(exports, g_array_index(ranges, int64_t, i), g_array_index(ranges, int64_t, i + 1));
}

static void take_snapshot(void *report) {
    report_renew(report);
    report_number(report, "SELECT 1 FROM meta", "");
}

int64_t exports_offer_deliveries(struct exports *exports, const char *path, bool json) {
    LOCK_UNTIL_RETURN(&exports->measuring);
    struct error err;
    struct report *report;
    if (report_open(exports->origin, &report, &err) < 0)
        return -EIO;
    g_autoptr(GArray) changes = keeper_take_changes(exports->origin->keeper, take_snapshot, report);
    if (!changes)
        outdate(exports, INT64_MIN, INT64_MAX);
    for (guint i = 0; changes && i < changes->len; i++)
        outdate(exports, g_array_index(changes, int64_t, i), g_array_index(changes, int64_t, i));
    g_autoptr(GArray) loading = ranges_being_loaded(report);
    outdate_ranges(exports, loading);
    int64_t size = add_offer(exports, path, export_of_deliveries(report, json), exports->outlines[json]);
    outdate_ranges(exports, loading);
    return size;
}

struct export *exports_accept(struct exports *exports, const char *path, int64_t size) {
    struct export *export = NULL;
    pthread_mutex_lock(&exports->mutex);
    for (guint i = exports->offers->len; !export && i-- > 0;) {
        const struct offer *offer = &g_array_index(exports->offers, struct offer, i);
        if (offer->size == size && g_str_equal(offer->path, path))
            export = export_ref(offer->export);
    }
    pthread_mutex_unlock(&exports->mutex);
    return export;
}

void exports_open(struct exports *exports, struct export *export) {
    pthread_mutex_lock(&exports->mutex);
    g_ptr_array_add(exports->open, export);
    pthread_mutex_unlock(&exports->mutex);
}

void exports_close(struct exports *exports, struct export *export) {
    pthread_mutex_lock(&exports->mutex);
    g_ptr_array_remove_fast(exports->open, export);
    pthread_mutex_unlock(&exports->mutex);
    export_unref(export);
}

bool exports_tend(struct exports *exports) {
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    pthread_mutex_lock(&exports->mutex);
    for (guint i = exports->offers->len; i-- > 0;)
        if (g_get_monotonic_time() - g_array_index(exports->offers, struct offer, i).time > OFFER_LASTS)
            g_array_remove_index(exports->offers, i);
    for (guint i = 0; i < exports->open->len; i++)
        g_ptr_array_add(open, export_ref(exports->open->pdata[i]));
    bool any = exports->offers->len + open->len > 0;
    pthread_mutex_unlock(&exports->mutex);
    for (guint i = 0; i < open->len; i++) {
        export_tend(open->pdata[i]);
        export_unref(open->pdata[i]);
    }
    return any;
}
