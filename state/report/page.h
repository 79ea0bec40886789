/* Output in the making, for a person or a program. Every function here takes raw text and escapes it. */
#pragma once

#include "base/buf.h"

struct style {
    bool json, colour;
    int width; /* of the terminal; 0 where there is none, and nothing is wrapped or cut */
};

enum tone { TONE_PLAIN, TONE_STRONG, TONE_FAINT, TONE_GOOD, TONE_WARNING, TONE_BAD, TONE_COMMAND };

struct page {
    struct style style;
    struct buf text;
    /* Takes what page_flush hands on. With none, the text just grows. */
    int (*sink)(void *context, struct span text, struct error *err);
    void *context;
};

MUST_CHECK int page_flush(struct page *page, struct error *err);
/* Flushes only once there is a good deal: for long output. */
MUST_CHECK int page_spill(struct page *page, struct error *err);
void page_free(struct page *page);
#define AUTO_PAGE __attribute__((cleanup(page_free))) struct page

/* Part of a line. */
void page_put(struct page *page, enum tone tone, const char *format, ...) PRINTF_LIKE(3, 4);
void page_newline(struct page *page);
/* A whole line. */
void page_line(struct page *page, enum tone tone, const char *format, ...) PRINTF_LIKE(3, 4);
/* Ends the line with text that starts at column `indent` or later, and wraps to it. */
void page_paragraph(struct page *page, int indent, const char *format, ...) PRINTF_LIKE(3, 4);
/* Columns taken on a terminal by valid UTF-8 with no control character. */
int text_width(struct span text);

/* A line of JSON is page_begin, its members, and page_end. Inside an array the name is NULL. */
void page_begin(struct page *page);
void page_end(struct page *page);
/* `bracket` is '{' or '['; page_close takes its twin. */
void page_open(struct page *page, const char *name, char bracket);
void page_close(struct page *page, char bracket);
/* NULL, a negative number and the time 0 each give null. */
void page_string(struct page *page, const char *name, const char *text);
void page_number(struct page *page, const char *name, int64_t number);
void page_time(struct page *page, const char *name, int64_t time);
void page_seconds(struct page *page, const char *name, int64_t duration);
void page_bool(struct page *page, const char *name, bool value);
/* Only the name: the caller appends a JSON value to `text`. */
void page_member(struct page *page, const char *name);
