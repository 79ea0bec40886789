/* The folder that files are moved to. None of this needs the keeper's lock. */
#pragma once

#include "base/error.h"
#include "state/source/stat.h"

/* Where in the archive one file goes. */
struct archive_entry {
    int fd;
    char *folder;
    char *names[2]; /* its own, and the one that it gets if that is taken */
    int chosen;
};

/* Makes the folders that the relative path needs. archive_entry_close must follow, whatever it returns. */
MUST_CHECK int archive_entry_open(struct archive_entry *entry, const char *archive, const char *path, const char *id,
                                  struct error *err);
void archive_entry_close(struct archive_entry *entry);
/* The caller frees it. */
char *archive_entry_location(const struct archive_entry *entry);

/* Neither replaces a file. Returns 0 or -errno; -EXDEV if it must be copied. */
MUST_CHECK int archive_move_in(struct archive_entry *entry, int directory, const char *name);
/* Durably, with its mode, owner and times. */
MUST_CHECK int archive_copy_in(struct archive_entry *entry, int fd, const struct file_stat *file, struct error *err);
/* Whether an earlier move, of which the ledger never heard, put this file there. */
bool archive_has_file(struct archive_entry *entry, const struct file_stat *file);
