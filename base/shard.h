/* One of N parts of a source, chosen by a hash of the path. Each shard is a source of its own to the table, with the id
 * `BASE.I-of-N`; the whole source is `BASE`. */
#pragma once

#include "base/buf.h"

struct shard {
    int64_t index, count;
};

/* `text` is I/N, or NULL for the whole. Fails with ERR_SETTING. */
MUST_CHECK int shard_parse(const char *text, struct shard *shard, struct error *err);
bool shard_owns(struct shard shard, const char *path);
/* The caller frees it. */
char *shard_name(struct shard shard, const char *base);
/* How much of a source id is its base. */
size_t shard_base_length(const char *id);
/* Whether two different source ids are parts of one source that may have paths in common. */
bool shards_are_kin(const char *id, const char *other);
