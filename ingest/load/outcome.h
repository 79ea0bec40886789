/* Combines the results of an input's pieces into its outcome. */
#pragma once

#include "ingest/load/work.h"

#define WRONG_SHA256 "its SHA-256 is not the one in its marker; have both sent again, or release it as it is"

/* Of a file whose reading has this verdict. */
enum outcome_kind outcome_kind_of(int verdict);
/* Excludes the input, with its outcome, if a piece failed, a count or checksum is wrong, or an operator has to decide.
 * True if it did so now. */
bool outcome_exclude(struct load *load, struct input *input);
/* The outcome of an input that was never excluded. */
void outcome_accept(struct load *load, struct input *input);

/* These tell the same ahead of time, to any thread, once the input has been read and hashed. */
bool outcome_will_accept(const struct load *load, const struct input *input);
/* The mark's sample may be `sample`. */
struct load_mark outcome_mark(const struct input *input, char sample[static SAMPLE_TEXT_SIZE]);
