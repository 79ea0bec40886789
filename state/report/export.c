#include "state/report/export.h"

#include "base/io.h"
#include "state/report/shown.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

enum { STEP_BYTES = 64 << 10 };
#define LONGEST_HOLD (10 * G_TIME_SPAN_SECOND)

struct export {
    pthread_mutex_t mutex; /* guards the rest */
    int64_t opened;
    struct report *report; /* NULL once the text is in `copy`, or is lost */
    sqlite3_stmt *query;   /* NULL after the last row */
    struct page page;      /* the text from `page_offset` on */
    int64_t page_offset;
    int copy;
};

static void start_over(struct export *export) {
    sqlite3_finalize(export->query);
    export->query = report_query(export->report, SHOWN_SELECT "ORDER BY number", "");
    export->page_offset = 0;
    export->page.text.len = 0;
    if (!export->page.style.json)
        shown_put_csv_header(&export->page.text);
}

/* Replaces the page with the next. False at the end. */
static bool turn_page(struct export *export) {
    struct page *page = &export->page;
    export->page_offset += (int64_t)page->text.len;
    page->text.len = 0;
    while (export->query && page->text.len < STEP_BYTES) {
        if (!report_next(export->report, export->query)) {
            g_clear_pointer(&export->query, sqlite3_finalize);
            break;
        }
        struct shown shown;
        shown_read(export->query, &shown);
        if (page->style.json)
            shown_put_json(page, export->report, &shown);
        else
            shown_put_csv(&page->text, export->report, &shown);
    }
    return page->text.len > 0;
}

struct export *export_new(struct report *report, bool json) {
    struct export *export = g_atomic_rc_box_new0(struct export);
    *export =
        (struct export){PTHREAD_MUTEX_INITIALIZER, g_get_monotonic_time(), report, .page.style.json = json, .copy = -1};
    start_over(export);
    return export;
}

static void let_go(struct export *export) {
    g_clear_pointer(&export->query, sqlite3_finalize);
    g_clear_pointer(&export->report, report_close);
    page_free(&export->page);
}

static void export_clear(void *pointer) {
    struct export *export = pointer;
    let_go(export);
    io_close(&export->copy);
}

struct export *export_ref(struct export *export) {
    return g_atomic_rc_box_acquire(export);
}

void export_unref(struct export *export) {
    g_atomic_rc_box_release_full(export, export_clear);
}

static ssize_t read_snapshot(struct export *export, int64_t offset, uint8_t *out, size_t size) {
    if (offset < export->page_offset)
        start_over(export);
    size_t done = 0;
    do {
        size_t at = offset + done - export->page_offset, len = export->page.text.len;
        size_t part = at < len ? MIN(len - at, size - done) : 0;
        if (part)
            memcpy(out + done, export->page.text.data + at, part);
        done += part;
    } while (done < size && turn_page(export));
    if (export->report->code < 0)
        return -EIO;
    return !export->query && offset > export->page_offset + (int64_t) export->page.text.len ? -ENXIO : (ssize_t)done;
}

static ssize_t read_copy(const struct export *export, int64_t offset, void *out, size_t size) {
    ssize_t done = pread(export->copy, out, size, offset);
    return done < 0 ? -EIO : done == 0 && offset > export->page_offset ? -ENXIO : done;
}

ssize_t export_read(struct export *export, int64_t offset, void *out, size_t size) {
    pthread_mutex_lock(&export->mutex);
    ssize_t done = export->report ? read_snapshot(export, offset, out, size) : read_copy(export, offset, out, size);
    pthread_mutex_unlock(&export->mutex);
    return done;
}

int64_t export_measure(struct export *export) {
    pthread_mutex_lock(&export->mutex);
    while (export->report && turn_page(export))
        continue;
    int64_t size = export->report && export->report->code == 0 ? export->page_offset : -EIO;
    pthread_mutex_unlock(&export->mutex);
    return size;
}

static int copy_out(struct export *export, struct error *err) {
    const char *directory = export->report->origin.state_directory;
    export->copy = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (export->copy < 0)
        return error_errno(err, "cannot make a file in %s", directory);
    start_over(export);
    do
        TRY(io_write_all(export->copy, buf_span(&export->page.text), directory, err));
    while (turn_page(export));
    return report_check(export->report, err);
}

void export_tend(struct export *export) {
    pthread_mutex_lock(&export->mutex);
    if (export->report && g_get_monotonic_time() - export->opened > LONGEST_HOLD) {
        struct error err;
        if (copy_out(export, &err) < 0)
            io_close(&export->copy); /* its reader gets EIO */
        let_go(export);
    }
    pthread_mutex_unlock(&export->mutex);
}
