/* The keeper's connection to its SQLite file. One thread uses it at a time.
 *
 * L1. A transaction begins with the first use and ends at ledger_commit.
 * L2. A fault fails the whole transaction: reads find nothing and writes do nothing, until ledger_commit rolls back and
 *     reports it. The core acts on nothing that it read before ledger_commit has vouched for it.
 * L3. Commits are not synced. A power cut may take the last ones; the tables' manifests make up for that. */
#pragma once

#include "base/arena.h"
#include "state/ledger/schema.h"

/* A transaction writes whole pages. So small ones make a close cheap, and large ones a batch. */
enum ledger_page_size { LEDGER_PAGES_FOR_CLOSES = 1024, LEDGER_PAGES_FOR_BATCHES = 8192 };

struct ledger;

/* A damaged file is set aside and an empty ledger takes its place. One of a newer format is refused. One that
 * exists keeps its page size. */
MUST_CHECK int ledger_open(const char *directory, enum ledger_page_size page_size, struct ledger **ledger,
                           struct error *err);
void ledger_close(struct ledger *ledger);
/* Brings a database of an earlier format to this one, or leaves it as it was. Returns SQLite's code. */
struct sqlite3;
int ledger_migrate(struct sqlite3 *db);
/* Another connection finds the latest deliveries only after this, and a checkpoint reaches the log's end only then. */
void ledger_file_arrivals(struct ledger *ledger);
/* The same for a copy of a ledger that has no keeper. Returns SQLite's code. */
int ledger_file_arrivals_of(struct sqlite3 *db);

/* -EUCLEAN: the file is damaged, and ledger_replace should follow. */
MUST_CHECK int ledger_commit(struct ledger *ledger, struct error *err);
bool ledger_sound(const struct ledger *ledger);
MUST_CHECK int ledger_replace(struct ledger *ledger, struct error *err);

/* The length of the write-ahead log, in bytes. */
int64_t ledger_log_size(const struct ledger *ledger);
/* Makes what is committed durable. Has a connection of its own, so it may run beside the ledger's user. */
MUST_CHECK int ledger_checkpoint(const char *directory, struct error *err);
/* Syncs what checkpoints have copied, which SQLite leaves to the one that reaches the end of the log. Likewise. */
MUST_CHECK int ledger_write_out(const char *directory, struct error *err);
/* Whether SQLite finds no fault in the file and the tallies match the rows. On a connection of its own too. */
bool ledger_is_consistent(const char *directory);

/* From one directory to another. A ledger that is missing or damaged is left out, as it would be rebuilt. */
MUST_CHECK int ledger_copy(const char *from, const char *to, struct error *err);

/* NULL removes the key. */
void ledger_set_text(struct ledger *ledger, const char *key, const char *value);
void ledger_set_number(struct ledger *ledger, const char *key, int64_t value);
const char *ledger_text(struct ledger *ledger, const char *key, struct arena *arena);
int64_t ledger_number(struct ledger *ledger, const char *key);
