#include "ingest/read/excel/biff.h"

#include "ingest/read/input/encoding.h"
#include "ingest/simd/utf8.h"

enum { IS_WIDE = 1, HAS_PHONETICS = 4, HAS_RUNS = 8, RUN_SIZE = 4, LONGEST_UNIT = 8 };

bool biff_has_more(struct biff_record *record) {
    for (struct biff_record next = *record; record->at == record->end; *record = next)
        if (!biff_next(&next) || next.type != BIFF_CONTINUE)
            return false;
    return true;
}

static int refuse_short(struct error *err) {
    return markup_damaged(err, "a text is longer than its record");
}

/* `out` may be NULL. */
static int take_bytes(struct biff_record *record, size_t count, struct buf *out, struct error *err) {
    for (size_t len; count > 0; count -= len, record->at += len) {
        if (!biff_has_more(record))
            return refuse_short(err);
        len = MIN(count, biff_left(record));
        if (out)
            buf_append(out, record->at, len);
    }
    return 0;
}

static int take_number(struct biff_record *record, size_t size, size_t *number, struct error *err) {
    *number = 0;
    for (size_t i = 0; i < size; i++) {
        if (!biff_has_more(record))
            return refuse_short(err);
        *number |= (size_t)*record->at++ << 8 * i;
    }
    return 0;
}

/* Adds a unit of UTF-16, after `*high` if that waits for it. Half a pair is spelled as .xlsx has it. */
static void append_unit(struct buf *text, gunichar *high, gunichar unit) {
    bool is_low = unit >> 10 == 0x37;
    if (*high && is_low)
        unit = 0x10000 + ((*high & 0x3ff) << 10 | (unit & 0x3ff));
    else if (*high || is_low)
        buf_printf(text, "_x%04X_", is_low ? unit : *high);
    *high = unit >> 10 == 0x36 ? unit : 0;
    if (unit >> 11 != 0x1b)
        text->len += (size_t)g_unichar_to_utf8(unit, (char *)buf_reserve(text, LONGEST_UNIT));
}

static bool is_ascii(struct span bytes) {
    uint8_t seen = 0;
    for (size_t i = 0; i < bytes.len; i++)
        seen |= bytes.data[i];
    return seen < 0x80;
}

/* Each record that continues the characters says again whether they take one byte or two. */
static int take_characters(struct biff_record *record, size_t count, bool is_wide, struct buf *text,
                           struct error *err) {
    gunichar high = 0;
    while (count > 0) {
        if (record->at == record->end) {
            if (!biff_has_more(record))
                return refuse_short(err);
            is_wide = *record->at++ & IS_WIDE;
        }
        size_t units = MIN(count, biff_left(record) >> is_wide);
        if (units == 0 && record->at < record->end)
            return refuse_short(err);
        if (!is_wide && !high && is_ascii((struct span){record->at, units}))
            buf_append(text, record->at, units);
        else
            for (size_t i = 0; i < units; i++)
                append_unit(text, &high, is_wide ? little_16(record->at + 2 * i) : record->at[i]);
        record->at += units << is_wide;
        count -= units;
    }
    if (high)
        buf_printf(text, "_x%04X_", high);
    return 0;
}

/* Before Excel 97, text is in a code page. */
static int convert_text(struct workbook *book, struct error *err) {
    struct buf *text = &book->text;
    const char *stated = encoding_for_iconv(book->options->encoding);
    const char *encoding = stated ? stated : *book->code_page ? book->code_page : "UTF-8";
    if (is_ascii(buf_span(text)))
        return 0;
    gsize len;
    g_autofree char *converted = g_convert(buf_text(text), (gssize)text->len, "UTF-8", encoding, NULL, &len, NULL);
    text->len = 0;
    buf_append(text, converted, converted ? len : 0);
    buf_text(text);
    if (!converted || !utf8_is_valid(buf_span(text)))
        return error_set(err, ERR_BAD_DATA, "a text is not %s; set `encoding` to the workbook's code page", encoding);
    return 0;
}

int biff_read_text(struct workbook *book, struct biff_record *record, size_t length_size, struct error *err) {
    size_t count, flags, runs, phonetics;
    book->text.len = 0;
    TRY(take_number(record, length_size, &count, err));
    if (!book->has_unicode) {
        TRY(take_bytes(record, count, &book->text, err));
        return convert_text(book, err);
    }
    /* Some programs leave the flags off an empty text that ends its record. */
    if (count == 0 && !biff_has_more(record))
        return 0;
    TRY(take_number(record, 1, &flags, err));
    TRY(take_number(record, flags & HAS_RUNS ? 2 : 0, &runs, err));
    TRY(take_number(record, flags & HAS_PHONETICS ? 4 : 0, &phonetics, err));
    TRY(take_characters(record, count, flags & IS_WIDE, &book->text, err));
    return take_bytes(record, RUN_SIZE * runs + phonetics, NULL, err);
}
