/* The parts of one file, and the bytes of those that are kept. A part's bytes are a file of their own: a member as it
 * was packed, the records of one type, or for a sheet its whole workbook and then its name, so that no two are alike.
 */
#pragma once

#include "ingest/read/input/temp_buffer.h"

#include <stdatomic.h>

enum { MAX_PARTS = 10000 };

enum part_kind { PART_MEMBER, PART_SHEET, PART_CSV_RECORDS, PART_LINES, PART_BYTE_RECORDS };

/* A stretch of a part's bytes. */
struct part_extent {
    int64_t start; /* in the part */
    int64_t place; /* in the store */
};

struct part {
    char *name;
    enum part_kind kind;
    char sep; /* that was detected in the whole of a CSV file, or 0 */
    int64_t size, records;
    bool is_kept;
    int fault; /* a verdict on this part alone, or 0 */
    char *fault_message;

    GArray *extents;
    struct buf pending;
    const struct blob *store; /* set by whoever closes the buffer */
};

struct parts {
    GPtrArray *all; /* in the order of the file */
    GHashTable *by_name;
    struct temp_buffer *buffer; /* NULL: none is kept */
    GHashTable *wanted;         /* the names of those to keep; NULL for all, as long as they fit */
    size_t found;               /* of the wanted ones */
    int64_t room;               /* that the buffer may grow to, if all are kept */
    /* Reaching one part takes reading the whole file. If not, nothing is kept unless it is wanted or the file is
     * remote. */
    bool is_sequential;
};

void parts_init(struct parts *parts);
void parts_clear(struct parts *parts);
/* NULL if there is none. */
struct part *parts_find(const struct parts *parts, const char *name);
/* Refuses a second part of one name, and more than MAX_PARTS. */
MUST_CHECK int parts_add(struct parts *parts, const char *name, enum part_kind kind, struct part **part,
                         struct error *err);
/* Counts the bytes, and stores them if the part is kept. */
MUST_CHECK int part_append(struct parts *parts, struct part *part, struct span bytes, struct error *err);
/* Makes all of a blob the part's bytes. It is read only if the part is kept. */
MUST_CHECK int part_copy(struct parts *parts, struct part *part, const struct blob *blob, atomic_int_fast64_t *steps,
                         struct error *err);
/* Makes `part` use the bytes of `other`. */
void part_share(struct part *part, const struct part *other);
MUST_CHECK int part_finish(struct parts *parts, struct part *part, struct error *err);
struct blob part_blob(const struct part *part);

static inline bool part_is_records(const struct part *part) {
    return part && part->kind >= PART_CSV_RECORDS;
}
