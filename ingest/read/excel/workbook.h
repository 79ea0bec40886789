/* What the sheets of a workbook share: their list, the strings and the number formats. */
#pragma once

#include "ingest/read/excel/markup.h"
#include "ingest/read/excel/number.h"
#include "ingest/read/input/temp_buffer.h"
#include "ingest/read/input/zip.h"

struct workbook_kind;

struct sheet {
    const char *name;
    const char *part; /* NULL if it holds no cells: a chart */
    bool hidden;
    int64_t offset; /* where it starts, if sheets share their part */
};

struct workbook {
    const struct options *options;
    const struct workbook_kind *kind;
    struct zip *zip;
    struct stream *stream; /* the part that is being read */
    struct blob part;
    struct arena arena;
    struct buf text;

    GArray *sheets;               /* struct sheet */
    bool from_1904, has_comments; /* the second may be known only once the sheet is read */
    const char *strings_part, *styles_part;
    struct buf styles; /* an enum cell_style for each cell format */
    struct temp_buffer string_bytes, string_ends;
    struct span strings, ends;
    GHashTable *named_styles; /* where cells refer to them by name */
    int64_t allowance;        /* how much more the cells that are repeated may come to */

    /* Of an .xls file. */
    struct temp_buffer record_buffer;
    struct span records;
    bool has_unicode;
    char code_page[16]; /* without that; empty if the file names none */
};

MUST_CHECK int workbook_init(struct workbook *book, const struct options *options, struct error *err);
void workbook_free(struct workbook *book);

/* Reads the list of sheets. */
MUST_CHECK int workbook_open(struct workbook *book, const struct blob *blob, struct error *err);
/* Reads the strings and formats, which cells refer to. */
MUST_CHECK int workbook_read_shared(struct workbook *book, struct error *err);
/* Whether a text is a workbook in the XML of Excel 2003. */
bool workbook_is_xml(struct span start);
/* Points `stream` at the start of a part of the zip. */
MUST_CHECK int workbook_enter(struct workbook *book, const char *part, struct error *err);
/* Padded, and valid until the next open; it has no `data` if there is no such string. */
struct span workbook_string(const struct workbook *book, int64_t index);
