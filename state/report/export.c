#include "state/report/export.h"

#include "base/io.h"
#include "state/report/shown.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

enum { STEP_BYTES = 64 << 10 };
#define LONGEST_HOLD (10 * G_TIME_SPAN_SECOND)

/* A place that the text can be produced from. */
struct mark {
    int64_t offset, last_number; /* of the delivery before it */
    bool is_outdated;            /* the stretch that ends here */
};
static const struct mark START = {0, INT64_MIN, false};

struct list_outline {
    GArray *marks;
};

struct export {
    pthread_mutex_t mutex; /* guards the rest */
    int64_t held_since;
    bool whole;            /* the page is all of the text */
    struct report *report; /* NULL once the text is in `copy`, or is lost */
    sqlite3_stmt *query;   /* NULL after the last row */
    struct page page;      /* the text from `page_offset` on */
    int64_t page_offset, last_number;
    GArray *marks; /* in order; one for each page */
    int copy;
};

static void start_stretch(struct export *export, struct mark mark, int64_t last_number) {
    sqlite3_finalize(export->query);
    export->query = report_query(export->report, SHOWN_SELECT_FIELDS "WHERE number > ? AND number <= ? ORDER BY number",
                                 "ii", mark.last_number, last_number);
    export->page_offset = mark.offset;
    export->last_number = mark.last_number;
    export->page.text.len = 0;
    if (mark.offset == 0 && !export->page.style.json)
        shown_put_csv_header(&export->page.text);
}

static void start_at(struct export *export, struct mark mark) {
    start_stretch(export, mark, INT64_MAX);
}

static struct mark *mark_at(const GArray *marks, guint index) {
    return &g_array_index(marks, struct mark, index);
}

/* How many marks are not past both the offset and the number. */
static guint count_marks(const GArray *marks, int64_t offset, int64_t number) {
    guint low = 0, high = marks->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (mark_at(marks, middle)->offset <= offset || mark_at(marks, middle)->last_number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct mark mark_before(const struct export *export, int64_t offset) {
    guint count = count_marks(export->marks, offset, INT64_MIN);
    return count > 0 ? *mark_at(export->marks, count - 1) : START;
}

static struct mark last_mark(const struct export *export) {
    return mark_before(export, INT64_MAX);
}

static void leave_mark(struct export *export, int64_t offset, int64_t last_number) {
    if (offset > last_mark(export).offset)
        g_array_append_vals(export->marks, &(struct mark){offset, last_number, false}, 1);
}

/* Replaces the page with the next. False at the end. */
static bool turn_page(struct export *export) {
    struct page *page = &export->page;
    export->page_offset += (int64_t)page->text.len;
    page->text.len = 0;
    leave_mark(export, export->page_offset, export->last_number);
    while (export->query && page->text.len < STEP_BYTES) {
        if (!report_next(export->report, export->query)) {
            g_clear_pointer(&export->query, sqlite3_finalize);
            break;
        }
        struct shown shown;
        shown_read(export->query, &shown);
        export->last_number = shown.number;
        if (page->style.json)
            shown_put_json(page, export->report, &shown);
        else
            shown_put_csv(&page->text, export->report, &shown);
    }
    return page->text.len > 0;
}

static struct export *export_new(void) {
    struct export *export = g_atomic_rc_box_new0(struct export);
    *export = (struct export){PTHREAD_MUTEX_INITIALIZER, g_get_monotonic_time(),
                              .marks = g_array_new(false, false, sizeof(struct mark)), .copy = -1};
    return export;
}

struct export *export_of_deliveries(struct report *report, bool json) {
    struct export *export = export_new();
    export->report = report;
    export->page.style.json = json;
    start_at(export, START);
    return export;
}

struct export *export_of_page(struct page *page) {
    struct export *export = export_new();
    export->whole = true;
    export->page.text = page->text;
    page->text = (struct buf){0};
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
    g_array_unref(export->marks);
    io_close(&export->copy);
}

struct export *export_ref(struct export *export) {
    return g_atomic_rc_box_acquire(export);
}

void export_unref(struct export *export) {
    g_atomic_rc_box_release_full(export, export_clear);
}

static size_t read_page(const struct export *export, int64_t offset, uint8_t *out, size_t size) {
    size_t at = offset - export->page_offset, len = export->page.text.len;
    size_t part = at < len ? MIN(len - at, size) : 0;
    if (part)
        memcpy(out, export->page.text.data + at, part);
    return part;
}

static ssize_t read_snapshot(struct export *export, int64_t offset, uint8_t *out, size_t size) {
    struct mark mark = mark_before(export, offset);
    if (offset < export->page_offset || mark.offset > export->page_offset + (int64_t) export->page.text.len)
        start_at(export, mark);
    size_t done = 0;
    do
        done += read_page(export, offset + (int64_t)done, out + done, size - done);
    while (done < size && turn_page(export));
    return export->report->code < 0 ? -EIO : (ssize_t)done;
}

ssize_t export_read(struct export *export, int64_t offset, void *out, size_t size) {
    pthread_mutex_lock(&export->mutex);
    ssize_t done = export->whole    ? (ssize_t)read_page(export, offset, out, size)
                   : export->report ? read_snapshot(export, offset, out, size)
                                    : pread(export->copy, out, size, offset);
    pthread_mutex_unlock(&export->mutex);
    return done < 0 ? -EIO : done;
}

struct list_outline *outline_new(void) {
    return g_memdup2(&(struct list_outline){g_array_new(false, false, sizeof(struct mark))},
                     sizeof(struct list_outline));
}

void outline_free(struct list_outline *outline) {
    g_array_unref(outline->marks);
    g_free(outline);
}

void outline_outdate(struct list_outline *outline, int64_t from, int64_t to) {
    for (guint i = count_marks(outline->marks, -1, from); i < outline->marks->len; i++) {
        mark_at(outline->marks, i)->is_outdated = true;
        if (mark_at(outline->marks, i)->last_number >= to)
            return;
    }
}

static void measure_up_to(struct export *export, int64_t last_number) {
    start_stretch(export, last_mark(export), last_number);
    while (turn_page(export))
        continue;
}

int64_t export_measure(struct export *export, struct list_outline *outline) {
    if (export->whole)
        return (int64_t) export->page.text.len;
    struct mark before = START;
    for (guint i = 0; i < outline->marks->len; before = *mark_at(outline->marks, i++)) {
        const struct mark *mark = mark_at(outline->marks, i);
        if (before.is_outdated && !mark->is_outdated)
            measure_up_to(export, before.last_number);
        if (!mark->is_outdated)
            leave_mark(export, last_mark(export).offset + mark->offset - before.offset, mark->last_number);
    }
    measure_up_to(export, INT64_MAX);
    export->held_since = g_get_monotonic_time();
    bool is_sound = export->report->code == 0;
    /* The last stretch is short, and has yet to grow. */
    g_array_set_size(outline->marks, 0);
    if (is_sound && export->marks->len > 1)
        g_array_append_vals(outline->marks, export->marks->data, export->marks->len - 1);
    return is_sound ? export->page_offset : -EIO;
}

static int copy_out(struct export *export, struct error *err) {
    const char *directory = export->report->origin.state_directory;
    export->copy = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (export->copy < 0)
        return error_errno(err, "cannot make a file in %s", directory);
    start_at(export, START);
    do
        TRY(io_write_all(export->copy, buf_span(&export->page.text), directory, err));
    while (turn_page(export));
    return report_check(export->report, err);
}

void export_tend(struct export *export) {
    pthread_mutex_lock(&export->mutex);
    if (export->report && g_get_monotonic_time() - export->held_since > LONGEST_HOLD) {
        struct error err;
        if (copy_out(export, &err) < 0)
            io_close(&export->copy); /* its reader gets EIO */
        let_go(export);
    }
    pthread_mutex_unlock(&export->mutex);
}
