/* What the circumstances of a file with no final line end say about whether it was cut. */
#pragma once

#include "base/job.h"
#include "ingest/read/reader.h"

/* Why a missing final line end makes this file incomplete, and what to do; or NULL. */
const char *unfinished_sign(const struct job_input *input, const struct options *options);
/* Whether loading it without a final line end shows that its table's sender writes none. */
bool unfinished_is_waived_by(const struct job_input *input, const struct options *options);
/* Whether that sign is who wrote the file, which its bytes and times do not show. */
bool unfinished_blames_writer(const struct job_input *input, const struct options *options);
/* For new content. ERR_BAD_DATA if it is only the rest of its path's last load, which was cut and has gone since. */
MUST_CHECK int unfinished_refuse_rest(const struct job_input *input, const struct load_mark *last,
                                      const struct options *options, const struct read_facts *facts, struct error *err);
