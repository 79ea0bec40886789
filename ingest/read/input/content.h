/* A file's content: its bytes after `decode` and decompression, or those of an archive's members in order. It is passed
 * on while the file is read, so that nothing is unpacked a second time only to be hashed. */
#pragma once

#include "ingest/read/reader.h"

/* The file or member that is being read. */
struct content {
    const struct read_request *request;
    const struct blob *blob;
    bool derived;  /* `blob` is not the stored file, so its bytes count even if they are not compressed */
    int64_t given; /* so far */
    bool ended;
    bool may_be_tar, is_tar; /* the second is found out by the first bytes, of which the sink then gets none */
};

/* Passes on whatever of these bytes comes next. */
void content_offer(struct content *content, int64_t offset, struct span bytes);
/* Passes on the rest, unless the sink has had enough. `unpacks`: compression is to be taken off. */
MUST_CHECK int content_finish(struct content *content, bool unpacks, int64_t allowance, struct error *err);

/* After content_finish: whether it differs from the stored bytes. */
static inline bool content_is_wrapped(const struct content *content) {
    return content->derived || content->ended || content->given > 0;
}
