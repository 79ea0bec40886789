/* From what readers give to the table's rows: names, types, evolution, rescue, computed columns and expectations.
 *
 * A load first plans a schema and then shapes rows to it, and the schema never changes while rows are being shaped.
 * An inference gathers evidence from batches, and inference_plan adds what it calls for to the table's schema. When a
 * row converter meets a batch that calls for more (a new column; a value that does not fit a type that is not committed
 * yet, or that may widen), it says SHAPE_OUTGROWN. The caller then surveys the rest, plans again and repeats the work
 * that no longer fits. Evidence only grows, so this ends, and the result does not depend on where batches or threads
 * divide a file.
 *
 * Invariant: once a batch is in a resumed inference, a plan made from it never finds that batch SHAPE_OUTGROWN. */
#pragma once

#include "base/job.h"
#include "base/options.h"
#include "ingest/column/column.h"

enum { SHAPE_OUTGROWN = 1 };

/* The schema options, parsed. Immutable; any number of threads may share one. `options` must outlive it. */
struct rules;
MUST_CHECK int rules_compile(const struct options *options, struct rules **rules, struct error *err);
void rules_free(struct rules *rules);

/* Applies `rename.NAME` and `exclude`. A batch passes through one before anything else sees it. One thread's. */
struct projector;
struct projector *projector_new(const struct rules *rules);
void projector_free(struct projector *projector);
/* Puts a batch in the place of `*batch` that is valid as long as that one, and until the next call. */
MUST_CHECK int projector_apply(struct projector *projector, const struct column_batch **batch, struct error *err);

/* What one name in `exclude` has met in a file, or in a part of one. */
struct exclusion {
    const char *name; /* the rules own it; NULL ends a list */
    bool has_matched;
    char close_name[64]; /* of a column or a field that was kept, and that it may be a misspelling of; or empty */
};
/* Call before the first batch of each file. */
void projector_begin(struct projector *projector);
/* A list for the batches since then, to be freed with g_free; or NULL if nothing is excluded. */
struct exclusion *projector_exclusions(const struct projector *projector);

/* What a row's `_ingest` and its partition columns come from. Strings are raw: they need not be UTF-8 or padded. */
struct row_origin {
    const char *delivery_id, *path, *preamble, *source;
    int64_t size, modified, ingest_time;
};

/* The schema of one load. Immutable; any number of threads may share one. */
struct schema_plan {
    struct field *schema;     /* the whole table's; new data columns go before landfs's own */
    struct field *known;      /* for read_request: the columns that files fill, with hints that no file has met yet */
    struct field *feed;       /* for read_request: the committed columns that came from files, or NULL */
    char *const *other_names; /* for read_request */
    bool open_new;            /* for read_request */
    const struct field *committed; /* the table's, or NULL */
};
/* Where the metadata column is in its schema. */
size_t plan_metadata_place(const struct schema_plan *plan);
void plan_free(struct schema_plan *plan);

struct inference;
/* `committed` is NULL for a new table; it must outlive the inference and its plans. */
struct inference *inference_new(const struct rules *rules, const struct field *committed);
/* Goes on from the inference that a plan was made of. Use this for a
 * batch that outgrew the plan: names are then matched as the row converter matched them, so the next plan is sure to
 * differ.
 */
struct inference *inference_resume(const struct rules *rules, const struct schema_plan *plan);
void inference_free(struct inference *inference);
/* ERR_BAD_DATA: the file breaks a limit or failOnNewColumns. The inference is then of no further use. */
MUST_CHECK int inference_add(struct inference *inference, const struct row_origin *origin,
                             const struct column_batch *batch, struct error *err);
/* Adds the evidence of `later`, whose new columns go after those already met. */
void inference_merge(struct inference *inference, const struct inference *later);
/* Works on an empty inference too. ERR_SETTING: the options cannot apply to this table. */
MUST_CHECK int inference_plan(const struct inference *inference, struct schema_plan **plan, struct error *err);
/* Whether rows that were shaped and written under `old` are right as they are for a table of `plan`'s schema. */
bool plan_keeps(const struct schema_plan *plan, const struct schema_plan *old);

/* Counts for one file, or a part of one. The row converter adds to them; a zeroed one is valid. */
struct row_counts {
    int64_t rows, rescued_rows, corrupt_rows, dropped_rows;
    GPtrArray *rescued_columns; /* char *: distinct names, a few at most; or NULL */
    size_t expectation_count;
    struct expectation_count *expectations; /* the names belong to the rules */
};
void row_counts_add(struct row_counts *sum, const struct row_counts *part);
void row_counts_clear(struct row_counts *tally);

struct shaped {
    /* A struct whose children are, by position, plan->schema's; valid until the next call or the reader's next batch.
     * A string column may be a TYPE_TEXT one, passed through. */
    const struct column *rows;
    struct span bad_records; /* with badRecordsPath: JSON lines of the records that were left out */
    int64_t bad_row;         /* with ERR_BAD_DATA: the row of the batch that is to blame, or -1 */
};

/* What the table itself asks of its rows. Any number of threads may share one. */
struct table_constraints {
    const struct column **defaults; /* by position in the plan's schema: a constant column, or NULL */
    /* Fills in the generated ones among `columns`, and checks them all. With ERR_BAD_DATA it sets `*bad_row`. */
    int (*enforce)(const struct table_constraints *constraints, const struct column **columns, size_t rows,
                   struct arena *arena, int64_t *bad_row, struct error *err);
};

/* Each thread has its own. */
struct row_converter;
MUST_CHECK int row_converter_new(const struct rules *rules, const struct schema_plan *plan,
                                 struct row_converter **converter, struct error *err);
void row_converter_free(struct row_converter *converter);
/* Says where the table's partition columns are in the schema. `places` must outlive the row converter. */
void row_converter_partition(struct row_converter *converter, const size_t *places, size_t count);
/* `constraints` may be NULL, and must outlive the row converter. */
void row_converter_constrain(struct row_converter *converter, const struct table_constraints *constraints);
/* Call before the first batch of each file, zip member or part. `origin` must last until the next call. */
void row_converter_begin(struct row_converter *converter, const struct row_origin *origin);
/* 0, SHAPE_OUTGROWN, or ERR_BAD_DATA. The batch's rows get `row_index` from `first_row_index` on, dropped ones too. */
MUST_CHECK int row_converter_apply(struct row_converter *converter, const struct column_batch *batch,
                                   int64_t first_row_index, struct shaped *shaped, struct row_counts *tally,
                                   struct error *err);
