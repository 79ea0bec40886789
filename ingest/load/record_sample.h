/* Hashes of the values of a load's first and last records: enough to tell whether another file shares most of them.
 * Manifests keep them, so the hash of a record must never change. */
#pragma once

#include "ingest/column/column.h"

enum {
    SAMPLE_END = 8,
    SAMPLE_SIZE = 2 * SAMPLE_END,
    SAMPLED_COLUMNS = 32,
    SAMPLE_TEXT_SIZE = 6 * SAMPLE_SIZE + 5 + 3 * SAMPLED_COLUMNS + 1
};

/* A load's first records column by column, which tells whether a file has them with fewer columns. */
struct column_sample {
    uint32_t records, width; /* `width` counts every column */
    uint32_t count, hashes[SAMPLED_COLUMNS];
};

/* In the file's order. Zeroed, it is that of no records. */
struct record_sample {
    uint32_t hashes[SAMPLE_SIZE];
    uint32_t count;
    struct column_sample columns;
};

/* For the records that come next. Unless `may_be_last`, more are sure to follow. */
void record_sample_add(struct record_sample *sample, const struct column_batch *batch, bool may_be_last);
void record_sample_join(struct record_sample *sample, const struct record_sample *later);
void record_sample_write(const struct record_sample *sample, char text[static SAMPLE_TEXT_SIZE]);
/* NULL is the sample of no records. */
struct record_sample record_sample_read(const char *text);
/* Whether a file with the first sample starts as a load of `records` does, as far as the two samples tell. */
bool record_sample_starts_like(const struct record_sample *sample, const struct record_sample *loaded, int64_t records);

/* Where a file has the records of one sample. Zeroed, it has none. */
struct sightings {
    int64_t first[SAMPLE_SIZE]; /* the record's number, from 1; or 0 */
    int64_t matches;            /* all of the file's records that are in the sample */
};

/* Looks through a batch, which `before` records precede. There is one of `sightings` for each sample. */
void record_samples_search(const struct record_sample *samples, struct sightings *sightings, size_t count,
                           const struct column_batch *batch, int64_t before);
/* Like record_samples_search, for records that have gained one column anywhere, or several at the end. That takes more
 * tries for each record, so it looks only at the first few of a file. */
void record_samples_search_widened(const struct record_sample *samples, struct sightings *sightings, size_t count,
                                   const struct column_batch *batch, int64_t before);
/* The same for the load's first records, in a row, with any of their columns dropped. */
void record_samples_search_narrowed(const struct record_sample *samples, struct sightings *sightings, size_t count,
                                    const struct column_batch *batch, int64_t before);
void sightings_join(struct sightings *sightings, const struct sightings *later, int64_t before);
/* Whether the load and the file seem to share most of the shorter one's records, and at least three distinct ones. */
bool sightings_are_most(const struct sightings *sightings, const struct record_sample *sample, int64_t loaded_records,
                        int64_t file_records);
