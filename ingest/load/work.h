/* How a load is divided, and the state that its threads share. Private to this folder.
 *
 * An input is read as one piece or, if it is large, several. A task is what one thread does at a stretch: many small
 * inputs into one data file, one piece of a large input, or the hashing of one. Tasks start in order, and a task waits
 * only for earlier ones, so none waits for ever. Between rounds, only one thread runs. */
#pragma once

#include "base/rule.h"
#include "ingest/load/digest.h"
#include "ingest/load/load.h"
#include "ingest/load/output.h"
#include "ingest/load/record_sample.h"
#include "ingest/read/reader.h"
#include "ingest/schema/shape.h"

#include <pthread.h>
#include <stdatomic.h>

enum { ERR_UNDECIDED = -EALREADY /* an operator has to choose what becomes of the file */ };

/* The result of reading one piece. */
struct piece_result {
    int verdict; /* 0, ERR_BAD_DATA, ERR_CUT, ERR_NO_FORMAT, ERR_UNDECIDED, or -ESTALE for a file that changed */
    char *reason;
    bool is_cut_by_sign; /* the reader gave ERR_OPEN_LINE */
    bool opened, wrote_rows, surveyed, keep_source, open_ended;
    int64_t begin, end, records, trailer_rows, blank_rows;
    char *dialect, *header, *remark;
    enum late_evidence late_evidence;
    struct row_counts tally;
    struct exclusion *exclusions; /* a list, or NULL */
    struct record_sample sample;
    struct sightings *sightings; /* one for each related load, if the input is searched */
};

struct piece {
    struct input *input;
    size_t number; /* within its input */
    struct piece_result reading;
    /* Under the lock. A settled piece starts where the one before it ends, and knows its place among the rows. */
    bool settled;
    int64_t records_before;
};

/* How an input stands to its related loads, as far as that is known before its records are read. */
struct comparison {
    size_t count;
    struct related_load *loads;
    enum likeness *likenesses;
    struct record_sample *samples; /* of each, if the ruling turns on a search for their records; else NULL */
    struct ruling ruling;
    const struct related_load *begun_with; /* the longest load that its content begins with, or NULL */
    int64_t offset;                        /* where that ends: in the content if `repacked`, else in the file */
    bool repacked;
    char sample_before[SAMPLE_TEXT_SIZE]; /* of the accepted version that it follows */
    bool is_unproven;                     /* it is taken for a duplicate by its first records alone */
};

struct input {
    const struct job_input *job;
    struct outcome *outcome;
    size_t number;
    const struct part *part; /* if it is one, and has been unpacked */
    int unpacking_verdict;   /* if not */
    const char *unpacking_reason;
    struct piece *pieces;
    size_t piece_count;
    struct input *before; /* the version that it follows, or NULL */
    bool is_followed;
    bool displaces_rows;              /* it is a snapshot, and the table is not empty */
    char *other_source;               /* whose rows are among those; or NULL */
    bool is_reopened;                 /* some of it is to be read again in the next round */
    bool excluded;                    /* its outcome is final, and adds no rows */
    bool in_evidence;                 /* the inference knows something of it */
    enum late_evidence late_evidence; /* changes only between rounds */
    /* The first piece sets these and then, under the lock, `announced`. */
    bool announced;
    enum outcome_kind kind;              /* loaded, appended, duplicate or adopted */
    const struct input *accepted_before; /* the nearest such version that is to be committed, or NULL */
    struct comparison *comparison;       /* NULL with no related load */
    bool ends_in_hole;
    size_t pieces_used;
    struct digest digest;
    struct file_digest digested;
    char *hasher_state;
    bool is_wrapped;
    struct file_digest content;   /* if it is wrapped */
    bool is_hashed;               /* under the lock: the task that hashes a large input has ended */
    struct piece_result *hashing; /* only its verdict and reason; NULL unless it has a task that hashes it */
    atomic_bool doomed;           /* a piece has failed: the others may stop */
};

/* The load that it repeats or extends, if its kind says that it does. */
static inline const struct related_load *input_continued(const struct input *input) {
    return input->comparison->ruling.load;
}

/* The records that come before those that are read. */
static inline int64_t input_records_loaded(const struct input *input) {
    return input->kind == OUTCOME_APPENDED ? input_continued(input)->mark.next_row_index : 0;
}

/* What the name at that place in `exclude` has met in all of it. It has no name past the last, or if none was read. */
struct exclusion input_exclusion(const struct input *input, size_t place);

/* The header and `open_ended` of its path's last load. */
static inline struct load_mark input_path_mark(const struct input *input) {
    return input->accepted_before
               ? input->comparison->loads->mark
               : (struct load_mark){.header = input->job->header, .open_ended = input->job->path_open_ended};
}

/* The header that it is read under if it has none. */
static inline const char *input_remembered_header(const struct input *input) {
    const struct related_load *begun_with = input->comparison ? input->comparison->begun_with : NULL;
    return begun_with ? begun_with->mark.header : input_path_mark(input).header;
}

struct load_task {
    struct piece *pieces; /* NULL if it only hashes */
    size_t piece_count;
    struct input *hashed;
    const struct output_layout *layout; /* what it last ran under; NULL while it is still to do */
    struct output *output;
    struct inference *evidence; /* set if it outgrew its plan */
};

struct load {
    const struct job *job;
    const struct options *options;
    const struct load_host *host;
    struct load_destination destination;
    struct rules *rules;
    struct field *committed;
    int64_t ingest_time, threads;
    int64_t cost; /* of all the inputs, in bytes */
    struct input *inputs;
    struct containers *containers; /* NULL if no input is a part */
    struct outcome *outcomes;
    struct arena arena; /* has the inputs, the pieces and the outcomes */
    struct piece *pieces;
    size_t piece_count;
    GArray *tasks;      /* struct load_task */
    GPtrArray *layouts; /* struct output_layout *: every one so far, the current one last */
    bool published;

    atomic_size_t next_task;
    atomic_int_fast64_t bytes_done, steps_done;
    atomic_bool broken;
    pthread_mutex_t lock; /* guards the fields below and those so marked above; never held across I/O */
    pthread_cond_t changed;
    bool reading_ended;
    int fault;
    struct error fault_error;
};

static inline struct load_task *load_task(const struct load *load, size_t number) {
    return &g_array_index(load->tasks, struct load_task, number);
}

static inline const struct output_layout *load_layout(const struct load *load) {
    return load->layouts->pdata[load->layouts->len - 1];
}

/* Makes the inputs, pieces and tasks. */
void work_divide(struct load *load);
void work_free(struct load *load);
void comparison_free(struct comparison *comparison);
void reading_clear(struct piece_result *reading);
/* Keeps an error that is the file's as its verdict and returns 0; returns any other. */
MUST_CHECK int reading_judge(struct piece_result *reading, const struct input *input, int rc, const struct error *err);
