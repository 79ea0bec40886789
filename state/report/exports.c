#include "state/report/exports.h"

#include <pthread.h>

enum { MOST_MEASURED_ROWS = 20000, MOST_OFFERS = 16 };
#define OFFER_LASTS (2 * G_TIME_SPAN_SECOND)
/* More than any line can be: two paths and a reason, every byte escaped. */
#define LINE_BOUND (INT64_C(64) << 10)

struct offer {
    struct export *export;
    bool json;
    int64_t size, time;
};

struct exports {
    const struct report_origin *origin;
    pthread_mutex_t mutex; /* guards the two below; never held across a query */
    GPtrArray *open;
    GArray *offers; /* oldest first */
};

static void withdraw(void *offer) {
    export_unref(((struct offer *)offer)->export);
}

struct exports *exports_new(const struct report_origin *origin) {
    struct exports *exports = g_new(struct exports, 1);
    *exports = (struct exports){origin, PTHREAD_MUTEX_INITIALIZER, g_ptr_array_new(),
                                g_array_new(false, false, sizeof(struct offer))};
    g_array_set_clear_func(exports->offers, withdraw);
    return exports;
}

void exports_free(struct exports *exports) {
    g_array_unref(exports->offers);
    g_ptr_array_unref(exports->open);
    g_free(exports);
}

int64_t exports_measure(struct exports *exports, bool json) {
    struct error err;
    g_autoptr(Report) report = NULL;
    if (report_open(exports->origin, &report, &err) < 0)
        return -EIO;
    int64_t rows = report_number(report, "SELECT sum(files) FROM tally", "");
    if (rows > MOST_MEASURED_ROWS)
        return rows * LINE_BOUND;
    struct offer offer = {.export = export_new(g_steal_pointer(&report), json), .json = json};
    offer.size = export_measure(offer.export);
    offer.time = g_get_monotonic_time();
    pthread_mutex_lock(&exports->mutex);
    if (exports->offers->len == MOST_OFFERS)
        g_array_remove_index(exports->offers, 0);
    g_array_append_val(exports->offers, offer);
    pthread_mutex_unlock(&exports->mutex);
    return offer.size;
}

static struct export *take_offer(struct exports *exports, bool json, int64_t size) {
    struct export *export = NULL;
    pthread_mutex_lock(&exports->mutex);
    for (guint i = exports->offers->len; !export && i-- > 0;) {
        const struct offer *offer = &g_array_index(exports->offers, struct offer, i);
        if (offer->json == json && offer->size == size) {
            export = export_ref(offer->export);
            g_array_remove_index(exports->offers, i);
        }
    }
    pthread_mutex_unlock(&exports->mutex);
    return export;
}

int exports_open(struct exports *exports, bool json, int64_t size, struct export **export) {
    *export = take_offer(exports, json, size);
    if (!*export) {
        struct error err;
        struct report *report;
        if (report_open(exports->origin, &report, &err) < 0)
            return -EIO;
        *export = export_new(report, json);
    }
    pthread_mutex_lock(&exports->mutex);
    g_ptr_array_add(exports->open, *export);
    pthread_mutex_unlock(&exports->mutex);
    return 0;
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
    while (exports->offers->len &&
           g_get_monotonic_time() - g_array_index(exports->offers, struct offer, 0).time > OFFER_LASTS)
        g_array_remove_index(exports->offers, 0);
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
