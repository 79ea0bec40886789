/* The records of an .xls workbook, of Excel 5 and later, and the texts in them. */
#pragma once

#include "ingest/read/excel/compound_file.h"
#include "ingest/read/excel/workbook.h"

enum biff_type {
    BIFF_FORMULA = 0x6,
    BIFF_EOF = 0xa,
    BIFF_NOTE = 0x1c,
    BIFF_DATE_MODE = 0x22,
    BIFF_FILE_PASS = 0x2f,
    BIFF_CONTINUE = 0x3c,
    BIFF_CODE_PAGE = 0x42,
    BIFF_BOUND_SHEET = 0x85,
    BIFF_MUL_RK = 0xbd,
    BIFF_RSTRING = 0xd6,
    BIFF_XF = 0xe0,
    BIFF_SST = 0xfc,
    BIFF_LABEL_SST = 0xfd,
    BIFF_NUMBER = 0x203,
    BIFF_LABEL = 0x204,
    BIFF_BOOL_ERR = 0x205,
    BIFF_STRING = 0x207,
    BIFF_ARRAY = 0x221,
    BIFF_TABLE = 0x236,
    BIFF_RK = 0x27e,
    BIFF_FORMAT = 0x41e,
    BIFF_SHARED_FORMULA = 0x4bc,
    BIFF_BOF = 0x809,
};

struct biff_record {
    unsigned type;
    const uint8_t *at, *end; /* what is left of its body */
    const uint8_t *limit;    /* of all records */
};

/* Before the record at `offset`. */
static inline struct biff_record biff_seek(struct span records, size_t offset) {
    return (struct biff_record){.end = records.data + MIN(offset, records.len), .limit = records.data + records.len};
}

/* False if no whole record follows. */
static inline bool biff_next(struct biff_record *record) {
    const uint8_t *head = record->end;
    if (record->limit - head < 4 || record->limit - head - 4 < little_16(head + 2))
        return false;
    *record = (struct biff_record){little_16(head), head + 4, head + 4 + little_16(head + 2), record->limit};
    return true;
}

static inline size_t biff_left(const struct biff_record *record) {
    return (size_t)(record->end - record->at);
}

/* Reads a text whose length takes `length_size` bytes into the workbook's `text`. It may go on in further records. */
MUST_CHECK int biff_read_text(struct workbook *book, struct biff_record *record, size_t length_size, struct error *err);
/* Whether more of the record's content follows, in it or in a record that continues it. */
bool biff_has_more(struct biff_record *record);
