#include "tools/terminal.h"

#include "base/io.h"
#include "state/report/human.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_WIDTH = 80, BAR_WIDTH = 20, FIRST_DRAWN_AFTER = 300000, REDRAWN_AFTER = 100000 };

static volatile sig_atomic_t interrupted;
static struct {
    int64_t start, next_drawing;
    bool shown;
} bar;

static int width_of(int fd) {
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return 0;
    return size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static bool takes_codes(int fd) {
    return isatty(fd) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static int write_out(void *context, struct span text, struct error *err) {
    (void)context;
    terminal_clear_progress();
    return io_write_all(STDOUT_FILENO, text, "standard output", err);
}

struct page terminal_page(const struct invocation *call) {
    const char *no_colour = g_getenv("NO_COLOR");
    struct style style = {.json = call && call->flags[FLAG_JSON],
                          .colour = takes_codes(STDOUT_FILENO) && !(no_colour && *no_colour),
                          .width = width_of(STDOUT_FILENO)};
    return (struct page){.style = style, .sink = write_out};
}

int terminal_finish(struct page *page, int result, struct error *err) {
    terminal_clear_progress();
    struct error second;
    int rc = page_flush(page, result < 0 ? &second : err);
    return result < 0 || rc == 0 ? result : rc;
}

static void note_interrupt(int number) {
    (void)number;
    interrupted = true;
}

void terminal_catch_interrupts(void) {
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool terminal_interrupted(void) {
    return interrupted;
}

static void draw_bar(const char *label, int64_t done, int64_t total, int64_t elapsed) {
    double part = MIN((double)done / (double)total, 1);
    AUTO_BUF figures = {0}, line = {0};
    buf_printf(&figures, " %3d%%  %s of %s", (int)(part * 100), human_size(done).text, human_size(total).text);
    if (done > 0)
        buf_printf(&figures, "  %s/s  %s left",
                   human_size((int64_t)((double)done * G_TIME_SPAN_SECOND / (double)elapsed)).text,
                   human_duration((int64_t)MIN((double)elapsed * (1 - part) / part, 1e15)).text);
    int room = width_of(STDERR_FILENO) - (int)strlen(label) - 2;
    int cells = CLAMP(room - (int)figures.len, 0, BAR_WIDTH);
    for (int cell = 0; cell < cells; cell++)
        buf_append_text(&line, cell < (int)(part * cells) ? "█" : "░");
    /* The cursor goes back to the start, so that a log line overwrites the bar instead of following it. */
    fprintf(stderr, "\033[K%s %s%.*s\r", label, buf_text(&line), MAX(room - cells, 0), buf_text(&figures));
    bar.shown = true;
}

bool terminal_progress(void *label, int64_t bytes_done, int64_t bytes_total) {
    int64_t now = g_get_monotonic_time();
    if (!bar.start) {
        bar.start = now;
        bar.next_drawing = takes_codes(STDERR_FILENO) ? now + FIRST_DRAWN_AFTER : G_MAXINT64;
    }
    if (now >= bar.next_drawing && bytes_total > 0) {
        draw_bar(label, bytes_done, bytes_total, now - bar.start);
        bar.next_drawing = now + REDRAWN_AFTER;
    }
    return !interrupted;
}

void terminal_clear_progress(void) {
    if (bar.shown)
        fputs("\033[K", stderr);
    bar.shown = false;
}
