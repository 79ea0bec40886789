/* Whether the way in which a file was closed shows that its writer did not finish. */
#pragma once

#include "fs/process.h"
#include "fs/records.h"

enum close_doubt {
    DOUBT_NONE,
    DOUBT_IF_LAST, /* only if nobody else holds the file, which the RELEASE will show */
    DOUBT_CERTAIN,
};

struct verdict {
    enum close_doubt doubt;
    char evidence[EVIDENCE_SIZE];
};

/* `arrived`: bytes came since the previous close. `must_close` is the option: names separated by commas. */
struct verdict verdict_of(const struct closing *closing, bool arrived, const char *must_close);

/* "was killed by SIGKILL" or "exited with status 3". The caller frees it. */
char *verdict_describe_end(bool killed, int number);
