/* Bytes in, column batches out. A reader serves one thread, for file after file of any format, and keeps its buffers
 * between them, so that a small file costs no set-up.
 *
 * Errors: ERR_BAD_DATA, ERR_CUT and ERR_NO_FORMAT are verdicts on the file, with the line or place and the option that
 * would decide it, but not its path. Any other code is a fault of the machine. */
#pragma once

#include "base/options.h"
#include "ingest/column/column.h"
#include "ingest/store/blob.h"

#include <stdatomic.h>

/* Takes the content of a file that is compressed, decoded or an archive, in order: see content.h. */
struct content_sink {
    void (*take)(struct content_sink *sink, struct span bytes);
    bool has_enough;
};

struct part;
struct parts;

/* What records past those that detection sampled have shown of a CSV file's quoting. For one file it only rises. */
enum late_evidence { LATE_NONE, LATE_BACKSLASHES, LATE_APOSTROPHES, LATE_CONTRADICTED };

struct read_request {
    const struct blob *blob; /* outlives the reading */
    const char *path;        /* gives the extension */
    bool is_object;          /* of a bucket, where names often have no extension */
    const struct part *part; /* if the blob is the bytes of one (parts.h); else NULL */
    int64_t modified;
    /* The table's data columns so far, or NULL. They decide a doubtful dialect first. A TYPE_TEXT column is opened up
     * (see column.h) where the field that it matches is a struct or an array, and where it matches none if `open_new`.
     */
    const struct field *known;
    bool open_new;
    /* The columns that earlier commits took from files, of which a header must have one; or NULL. */
    const struct field *feed_columns;
    char *const *other_names;      /* that files use for those columns, up to a NULL; or NULL */
    const char *remembered_header; /* `header` of this path's last load, or NULL */
    bool may_resume;               /* see job_input */
    const char *cut_sign;          /* why a last line without its end is ERR_OPEN_LINE, or NULL */
    bool needs_line_end;           /* that holds even where compression, `decode` or a trailer would show a cut */
    bool ends_in_hole;             /* the filesystem says that its last byte was never written */
    int64_t append_offset;         /* these bytes were loaded before: read only what follows them */
    bool repacked;                 /* `append_offset` counts bytes of content, and not stored ones */
    bool again;                    /* the same file as the reader's last, so `decode` need not run again */
    struct content_sink *sink;     /* has had all of it at the end of the file; or NULL */
    bool wants_suggestion;         /* which costs time */
    bool as_is;                    /* a cut last record is a corrupt record, and a trailer may be missing */
    bool growing;                  /* stop after the last complete record; `end` tells where that was */
    atomic_int_fast64_t *steps;    /* counts up while one call does long work, to tell that from a hang; or NULL */
    /* From earlier readings; or NULL if the file cannot be read again. A reader that finds more raises it and fails. */
    enum late_evidence *late_evidence;
};

static inline void request_count_step(const struct read_request *request) {
    if (request->steps)
        atomic_fetch_add_explicit(request->steps, 1, memory_order_relaxed);
}

/* What reader_open found out. The strings last until the next reader_open. */
struct read_facts {
    bool slow_to_select;  /* so it should have no more parts than there are threads */
    const char *dialect;  /* "csv sep=; header=true" */
    const char *header;   /* what to remember for later files of this path, or NULL */
    const char *preamble; /* the title lines, or NULL; at a new address if they change between batches */
    const char *remark;   /* something that an operator should know of a file that loads, or NULL */
    const char *member;   /* in an archive: the member that the last batch came from; `preamble` follows it */
    bool keep_source;     /* it holds something that is not being read, such as another sheet */
    bool appendable;      /* more records may follow `append_offset`; otherwise it was not used */
    bool splittable;      /* reader_select works */
    bool open_ended; /* lines that show no cut by themselves, and the last has no end; known at the end of the file */
    bool starts_new_line; /* its first byte is a line end */
    bool wrapped;         /* its content is not its stored bytes; known at the end of the file */
    /* Why it was refused: it goes on with the last record before `append_offset`; and then reaches a line end. */
    bool continues_record, completes_record;
    /* The options of another reading that was nearly as likely, or NULL. */
    const char *runner_up;
    const char *suggestion; /* an option that would make rows of what is now one; or NULL */
    /* Lines of nothing but separators so far. They give no rows, but a stated count may include them. */
    int64_t blank_rows;
    int64_t trailer_rows; /* the count that the trailer states, or -1; known when the end of the file is reached */
    int64_t begin, end; /* where the first record read starts, and the first one not read; final after the last batch */
};

struct reader;

/* ERR_SETTING for reader options that cannot work. `options` must outlive the reader. */
MUST_CHECK int reader_new(const struct options *options, struct reader **reader, struct error *err);
void reader_free(struct reader *reader);

/* Leaves the previous file, finished or not. `*facts` stays the reader's, and is kept current by reader_next. */
MUST_CHECK int reader_open(struct reader *reader, const struct read_request *request, const struct read_facts **facts,
                           struct error *err);
/* In place of reader_open: only feeds the request's sink. 1 if the file is wrapped; if not, 0, and it feeds nothing. */
MUST_CHECK int reader_unwrap(struct reader *reader, const struct read_request *request, struct error *err);
/* In place of reader_open: adds the members, sheets or record types of the file. It may have none. */
MUST_CHECK int reader_split(struct reader *reader, const struct read_request *request, struct parts *parts,
                            struct error *err);
/* Before the first batch: read only the records that start in [begin, end), the last of them to its end. Unless
 * `exact`, `begin` may fall anywhere and the reader guesses the next record's start. The caller compares that guess,
 * facts.begin, with facts.end of the part before, and reads again with `exact` if they differ; until then an error
 * means nothing. Parts that need no guess (row groups, stripes) just report `begin` and `end` as given. */
MUST_CHECK int reader_select(struct reader *reader, int64_t begin, int64_t end, bool exact, struct error *err);
/* 1 and a batch of cache size, valid until the next call; 0 at the end. A batch may have columns and no rows: a file
 * with only a header gives one. A small file that ends badly fails before its only batch is given. */
MUST_CHECK int reader_next(struct reader *reader, const struct column_batch **batch, struct error *err);
/* "line 17" or the like, for one of a batch's `positions`. Slow: for messages. The caller frees it. */
char *reader_locate(struct reader *reader, int64_t position);
