/* The dialect's part of the detection model. The start of the file is read in each dialect that its characters suggest.
 * A reading costs its best layout, and the separators and quotes that it leaves unexplained. */
#pragma once

#include "ingest/read/csv/record.h"
#include "ingest/read/tabular/layout.h"

/* The first rows, as one dialect reads them. */
struct csv_reading {
    struct table_sample sample; /* first, so that a layout leads to its reading */
    struct csv_dialect dialect;
    struct span lines[SAMPLE_ROWS]; /* the text of each row */
    enum csv_outcome obstacle;      /* what ended the sample early, if anything did */
    size_t flawed;                  /* records with stray or open quotes */
    bool uses_quotes;               /* some field is plainly enclosed in them */
    bool is_sound;                  /* nothing in it hints at another way of quoting */
    bool is_final;                  /* nothing in its table hints at another separator either */
    struct layout_ranking ranking;  /* with all costs */
    struct csv_reading *next;
};

struct csv_detection {
    struct layout_rules rules;
    const struct csv_dialect *stated; /* its `sep` may be empty */
    struct csv_record *record;
    struct csv_reading *first; /* room for the first reading, which need not be zeroed */
    struct span text, sampled; /* the start of the file, and the part of that with the first rows */
    bool ends;
    bool only_common_separators;
    struct span remembered_sep; /* of the header that the path had, or empty */
    struct cell_row remembered;
    struct csv_reading *readings;
    struct layout_ranking ranking; /* empty if `first` has no row */
};

static inline const struct csv_reading *csv_reading_of(const struct table_layout *layout) {
    return (const struct csv_reading *)layout->sample;
}

/* Of the text up to the end of the last row, for a reading that has rows. */
static inline size_t csv_sampled_length(const struct csv_detection *d, const struct csv_reading *reading) {
    struct span last = reading->lines[reading->sample.count - 1];
    return (size_t)(last.data - d->text.data) + last.len;
}

/* Reads at most `most` rows of the text. */
void csv_read_rows(struct csv_detection *d, struct csv_reading *reading, struct csv_dialect dialect, size_t most);
/* Sets `ranking`. */
void csv_rank_dialects(struct csv_detection *d);
/* Whether the record's quotes hold lines that would plainly be whole records without them. */
bool csv_swallows_records(const struct csv_dialect *dialect, const struct csv_record *record);
/* Whether some field of the text starts with that quote. */
bool csv_opens_field(const struct csv_dialect *dialect, struct span text, uint8_t quote);
bool path_has_extension(const char *path, const char *extension);
