/* Hashes of the values of a load's first and last records, and of some between: enough to tell whether another file
 * shares most of them. Manifests keep them, so the hash of a record must never change. */
#pragma once

#include "ingest/column/column.h"

enum {
    SAMPLE_END = 8,
    SAMPLE_SIZE = 2 * SAMPLE_END,
    SPREAD_SIZE = 32,
    SAMPLED_MEMBERS = 8,
    SAMPLED_COLUMNS = 32,
    SAMPLE_TEXT_SIZE = 6 * (SAMPLE_SIZE + SPREAD_SIZE + SAMPLED_MEMBERS) + 2 + 5 + 3 * SAMPLED_COLUMNS + 1
};

/* A load's first records column by column, which tells whether a file has them with fewer columns. */
struct column_sample {
    uint32_t records, width; /* `width` counts every column */
    uint32_t count, hashes[SAMPLED_COLUMNS];
};

/* In the file's order. Zeroed, it is that of no records. */
struct record_sample {
    int64_t records;
    uint32_t count, hashes[SAMPLE_SIZE]; /* of its two ends */
    /* The records after the first few are divided into equal stretches, and this has one of each; 0 if unknown. */
    uint32_t spread[SPREAD_SIZE];
    uint32_t member_count, members[SAMPLED_MEMBERS]; /* an archive's first ones: see record_sample_hash_member */
    struct column_sample columns;
};

/* For the records that come next. Unless `may_be_last`, more are sure to follow. */
void record_sample_add(struct record_sample *sample, const struct column_batch *batch, bool may_be_last);
/* Stands for an archive's member: its name without folders, and the first records of its first batch. */
uint32_t record_sample_hash_member(const char *name, const struct column_batch *batch);
/* A full sample takes no more. */
void record_sample_add_member(struct record_sample *sample, uint32_t member);
bool record_sample_has_member(const struct record_sample *sample, uint32_t member);
void record_sample_join(struct record_sample *sample, const struct record_sample *later);
void record_sample_write(const struct record_sample *sample, char text[static SAMPLE_TEXT_SIZE]);
/* Of a load with so many records. `text` is NULL if none of them was sampled. */
struct record_sample record_sample_read(const char *text, int64_t records);
/* Whether a file with the first sample starts as a load does, as far as the two samples tell. */
bool record_sample_starts_like(const struct record_sample *sample, const struct record_sample *loaded);

/* Where a file has the records of one sample. Zeroed, it has none. */
struct sightings {
    int64_t first[SAMPLE_SIZE + SPREAD_SIZE]; /* for the ends and then the spread: the record's number, from 1; or 0 */
    int64_t matches;                          /* all of the file's records that are in the sample */
    bool repeats_member;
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
bool sightings_are_most(const struct sightings *sightings, const struct record_sample *sample, int64_t file_records);
