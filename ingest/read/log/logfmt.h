/* logfmt: `level=info msg="disk full" retry`. */
#pragma once

#include "base/buf.h"

/* Writes the record as a JSON object of strings. A key without a value is true. False if it is not logfmt. */
bool logfmt_to_json(struct span record, struct buf *json);
