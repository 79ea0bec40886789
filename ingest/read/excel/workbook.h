/* What the sheets of an .xlsx file share: their list, the strings and the number formats. */
#pragma once

#include "ingest/read/excel/markup.h"
#include "ingest/read/excel/number.h"
#include "ingest/read/spool.h"
#include "ingest/read/zip.h"

struct sheet {
    const char *name;
    const char *part; /* NULL if it holds no cells: a chart */
    bool hidden;
};

struct workbook {
    const struct options *options;
    struct zip *zip;
    struct stream *stream; /* the part that is being read */
    struct blob part;
    struct arena arena;
    struct buf text;

    GArray *sheets; /* struct sheet */
    bool from_1904;
    const char *strings_part, *styles_part;
    struct buf styles; /* an enum number_style for each cell format */
    struct spool string_bytes, string_ends;
    struct span strings, ends;
};

MUST_CHECK int workbook_init(struct workbook *book, const struct options *options, struct error *err);
void workbook_free(struct workbook *book);

/* Reads the list of sheets. */
MUST_CHECK int workbook_open(struct workbook *book, const struct blob *blob, struct error *err);
/* Reads the strings and formats, which cells refer to. */
MUST_CHECK int workbook_read_shared(struct workbook *book, struct error *err);
bool workbook_has_comments(const struct workbook *book);
/* Points `stream` at the start of a part. */
MUST_CHECK int workbook_enter(struct workbook *book, const char *part, struct error *err);
/* Padded, and valid until the next open; it has no `data` if there is no such string. */
struct span workbook_string(const struct workbook *book, int64_t index);
