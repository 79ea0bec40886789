/* The layout that a COBOL copybook describes. */
#pragma once

#include "ingest/read/fixed/layout.h"

struct copybook_rules {
    const char *record; /* the one record or view to read, or NULL */
    bool is_ibm;        /* otherwise binary fields are GnuCOBOL's on a little-endian machine */
};

/* `source` is padded. ERR_SETTING names the line. */
MUST_CHECK int copybook_parse(struct span source, struct copybook_rules rules, struct fixed_layout *layout,
                              struct error *err);
