/* The spool's files: see model/spool_entry.h. None of this needs the keeper's lock. */
#pragma once

#include "state/model/spool_entry.h"
#include "state/source/source_dir.h"

/* Makes the entries of one file, and fills in each order's answer. `fd` may be an O_PATH descriptor. Unless
 * `may_wait`, an order that needs a copy or a sync is answered with -EWOULDBLOCK, and may be given again. */
void spool_carry_out(const struct source_dir *source, int fd, struct spool_order *orders, size_t count, bool may_wait);
void spool_remove(const struct source_dir *source, const char *name);
/* The names of the entries and of doomed files, in order. The caller unrefs the array. */
GPtrArray *spool_names(const struct source_dir *source);
/* Has only its name if there is no whole note. Its strings are in `arena`. */
struct spool_entry spool_read_note(const struct source_dir *source, const char *name, struct arena *arena);

/* The first `size` bytes, with that modification time. Returns 0 or -errno; -ESTALE if there are fewer. */
MUST_CHECK int copy_file(int from, int to, int64_t size, int64_t modified);
