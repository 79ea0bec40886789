/* The column batch that every format ends in. It is Arrow's layout with two changes that save copying: validity is a
 * byte per row, and a string is a span into memory that its producer keeps until it is asked for the next batch.
 *
 * B1. Each row has a tag and, for a flat type, a slot, whose content is unspecified when the tag is TAG_NULL.
 * B2. BUF_PADDING bytes after the tags, the slots and the text of every span may be read. Text is valid UTF-8.
 * B3. The children of a struct or variant have its rows, and are null wherever it is. A NULL child is all null.
 * B4. Row i of an array or map holds the entries offsets[i] to offsets[i + 1] of its children; offsets[0] is 0, and a
 *     null row is empty.
 * B5. A `constant` column is flat, under no parent that has a null row, and its one tag and slot stand for every row.
 */
#pragma once

#include "base/arena.h"
#include "ingest/column/field.h"

/* A typed column uses only the first two. In a TYPE_TEXT column the rest say what JSON token the text was: a string
 * is decoded, anything else is its own JSON text. Whoever reads tags takes any but TAG_NULL as present. */
enum tag {
    TAG_NULL,
    TAG_VALUE, /* in TYPE_TEXT: a cell of CSV or XML, which may spell any type */
    TAG_STRING,
    TAG_NUMBER,
    TAG_BOOLEAN,
    TAG_OBJECT,
    TAG_ARRAY,
};

typedef __int128 int128_t;
typedef unsigned __int128 uint128_t;

struct column {
    char *name; /* as the file spells it, in valid UTF-8; siblings may be blank or alike */
    struct type type;
    bool constant;
    size_t length, capacity;
    uint8_t *tags;
    union {
        void *slots;
        uint8_t *booleans; /* 0 or 1 */
        int32_t *ints;     /* byte, short, int; date in days */
        int64_t *longs;    /* long; timestamps in microseconds; unscaled decimals of up to 18 digits */
        int128_t *wides;   /* longer decimals */
        float *floats;
        double *doubles;
        struct span *spans; /* text, string, binary */
    };
    uint32_t *offsets;
    size_t child_count;
    struct column **children;
    /* A TYPE_TEXT column that its reader has opened up keeps every value's text, and has the members of its TAG_OBJECT
     * rows in `children`, as a struct would, and the items of its TAG_ARRAY rows here, by `offsets`. */
    struct column *elements;
};

/* Where the names of a batch's columns came from. In a header, alike names are separate columns; elsewhere they are
 * spellings of one key. */
enum naming { NAMING_HEADER, NAMING_JSON, NAMING_XML };

/* Some rows of one file, as its reader found them. Any column but the root may be NULL, for all null. */
struct column_batch {
    struct column *root; /* a struct with no null rows; the tags of a root are never read, and may be NULL */
    /* Changes whenever the names, types or number of the columns do, at any depth, and never repeats in a process
     * (batch_new_layout): what was worked out for one layout holds for later batches that have it. */
    uint64_t layout;
    enum naming naming;
    const int64_t *positions;      /* where each row starts, for reader_locate; or NULL */
    struct column *rescued;        /* JSON members without braces: what the reader itself could put in no column */
    struct column *corrupt;        /* the raw text of a record that could not be parsed, or of a short row */
    struct column *corrupt_reason; /* why, for those rows; it quotes nothing of them */
    const struct column **hidden;  /* after a projector: the excluded values that expressions read */
};

uint64_t batch_new_layout(void);

/* 0 for a nested type. */
size_t type_slot_size(struct type type);

/* A column owns its arrays and its children. One that shows columns of others is a plain struct of its holder's. */
struct column *column_new(const char *name, struct type type);
/* Empty, with the field's tree of children. */
struct column *column_for_field(const struct field *field);
void column_free(struct column *column);
typedef struct column Column;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Column, column_free)

/* Takes `child`, and returns it. */
struct column *column_add(struct column *parent, struct column *child);
/* Room for `rows` rows in all, keeping the content. Not for the children. */
void column_reserve(struct column *column, size_t rows);
/* Appends nulls until it has `rows` rows; the children of a struct, a variant or a text column too. */
void column_pad(struct column *column, size_t rows);
/* Like column_pad, and returns it; or NULL if it has no slot at all. */
struct column *column_padded_if_used(struct column *column, size_t rows);
/* Cuts it and its children back to `rows` rows, keeping the memory. */
void column_truncate(struct column *column, size_t rows);
/* Appends one row to a flat column. `slot` may be NULL for TAG_NULL. */
void column_append(struct column *column, enum tag tag, const void *slot);
/* Appends the given rows of `from` to `to`, which came from column_for_field of a field that `from` fits. Spans still
 * point where they did, unless there is an `arena` to copy their text to. `from` may be NULL. */
void column_take(struct column *to, const struct column *from, const uint32_t *rows, size_t count, struct arena *arena);

/* Where the tag and slot of a row are. */
static inline size_t column_slot(const struct column *column, size_t row) {
    return column->constant ? 0 : row;
}

static inline bool column_is_null(const struct column *column, size_t row) {
    return !column || column->tags[column_slot(column, row)] == TAG_NULL;
}
