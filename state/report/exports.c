#include "state/report/exports.h"

#include <pthread.h>

enum { MOST_OFFERS = 32 };
#define OFFER_LASTS (2 * G_TIME_SPAN_SECOND)

struct offer {
    struct export *export;
    char *path;
    int64_t size, time;
    int64_t ledger_version; /* no newer than its snapshot */
    /* One command looks a name up several times, and must not have a busy ledger measured anew for each. */
    int64_t fresh_until;
};

struct exports {
    const struct report_origin *origin;
    pthread_mutex_t mutex; /* guards the rest; never held across a query that reads rows */
    GPtrArray *open;
    GArray *offers;       /* oldest first */
    struct report *watch; /* versions can be compared only on one connection */
};

static void withdraw(void *pointer) {
    struct offer *offer = pointer;
    export_unref(offer->export);
    g_free(offer->path);
}

struct exports *exports_new(const struct report_origin *origin) {
    struct exports *exports = g_new(struct exports, 1);
    *exports = (struct exports){origin, PTHREAD_MUTEX_INITIALIZER, g_ptr_array_new(),
                                .offers = g_array_new(false, false, sizeof(struct offer))};
    g_array_set_clear_func(exports->offers, withdraw);
    return exports;
}

void exports_free(struct exports *exports) {
    g_array_unref(exports->offers);
    g_ptr_array_unref(exports->open);
    report_close(exports->watch);
    g_free(exports);
}

static int64_t add_offer(struct exports *exports, const char *path, struct export *export, int64_t ledger_version) {
    int64_t began = g_get_monotonic_time(), size = export_measure(export), now = g_get_monotonic_time();
    struct offer offer = {export, g_strdup(path), size, now, ledger_version, now + (now - began) / 10};
    pthread_mutex_lock(&exports->mutex);
    if (exports->offers->len == MOST_OFFERS)
        g_array_remove_index(exports->offers, 0);
    g_array_append_val(exports->offers, offer);
    pthread_mutex_unlock(&exports->mutex);
    return size;
}

int64_t exports_offer(struct exports *exports, const char *path, struct export *export) {
    return add_offer(exports, path, export, -1);
}

/* These two need the mutex. */
static int64_t ledger_version(struct exports *exports) {
    struct error err;
    if (!exports->watch && report_open(exports->origin, &exports->watch, &err) < 0)
        return -EIO;
    report_renew(exports->watch);
    int64_t version = report_number(exports->watch, "PRAGMA data_version", "");
    report_renew(exports->watch);
    if (exports->watch->code == 0)
        return version;
    g_clear_pointer(&exports->watch, report_close);
    return -EIO;
}

/* The size of an offer that is still good, which then lasts longer; or -1. */
static int64_t renew_offer(struct exports *exports, const char *path, int64_t version) {
    int64_t now = g_get_monotonic_time();
    for (guint i = exports->offers->len; i-- > 0;) {
        struct offer *offer = &g_array_index(exports->offers, struct offer, i);
        if (offer->size >= 0 && g_str_equal(offer->path, path) &&
            (offer->ledger_version == version || now < offer->fresh_until)) {
            offer->time = now;
            return offer->size;
        }
    }
    return -1;
}

int64_t exports_offer_deliveries(struct exports *exports, const char *path, bool json) {
    keeper_record_open_files(exports->origin->keeper);
    pthread_mutex_lock(&exports->mutex);
    int64_t version = ledger_version(exports), size = version < 0 ? -1 : renew_offer(exports, path, version);
    pthread_mutex_unlock(&exports->mutex);
    if (size >= 0)
        return size;
    struct error err;
    struct report *report;
    if (report_open(exports->origin, &report, &err) < 0)
        return -EIO;
    return add_offer(exports, path, export_of_deliveries(report, json), version);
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
