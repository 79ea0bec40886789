/* The folder that files are moved to. None of this needs the keeper's lock. */
#pragma once

#include "base/error.h"
#include "state/facts.h"

/* Where in the archive one file goes. */
struct shelf {
    int fd;
    char *folder;
    char *names[2]; /* its own, and the one that it gets if that is taken */
    int chosen;
};

/* Makes the folders that the relative path needs. shelf_close must follow, whatever it returns. */
MUST_CHECK int shelf_open(struct shelf *shelf, const char *archive, const char *path, const char *id,
                          struct error *err);
void shelf_close(struct shelf *shelf);
/* The caller frees it. */
char *shelf_location(const struct shelf *shelf);

/* Neither replaces a file. Returns 0 or -errno; -EXDEV if it must be copied. */
MUST_CHECK int shelf_move_in(struct shelf *shelf, int directory, const char *name);
/* Durably, with its mode, owner and times. */
MUST_CHECK int shelf_copy_in(struct shelf *shelf, int fd, const struct facts *file, struct error *err);
/* Whether an earlier move, of which the ledger never heard, put this file there. */
bool shelf_holds(struct shelf *shelf, const struct facts *file);

/* `a.csv` becomes `a.ID.csv`. The caller frees it. */
char *name_with_id(const char *name, const char *id);
