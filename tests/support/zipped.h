#pragma once

#include "base/buf.h"

struct zip_member {
    const char *name;
    struct span content;
};

/* Appends a zip of the members, which are stored as they are. */
void append_zip(struct buf *out, const struct zip_member *members, size_t count);
