/* How the files of this folder run their statements. */
#pragma once

#include "base/memory_table.h"
#include "state/ledger/deliveries.h"

/* See arrivals.c. */
struct arrivals {
    int count;              /* 0 only if the table is certain to be empty */
    int run;                /* of transactions that only added deliveries */
    bool is_interrupted;    /* this transaction has done something else */
    sqlite3_stmt *snapshot; /* a query that is left unfinished, or NULL */
};

enum { MOST_QUEUED = 128 };

/* See queued.c. */
struct queued {
    struct memory_table base;
    struct delivery deliveries[MOST_QUEUED];
    struct arena strings; /* has theirs */
    bool adds_content;    /* one of them does */
};

struct ledger {
    char *directory;
    sqlite3 *db;
    GHashTable *statements; /* by the address of their text */
    bool in_transaction;
    int fault; /* 0, or the first -errno of this transaction */
    struct error error;
    enum ledger_page_size wanted_page_size; /* for a new file */
    int page_size, log_pages;
    bool may_have_aliases;    /* many sources never have one, and are spared a search for each file */
    bool may_have_deliveries; /* likewise, for a first listing */
    GArray *tallies;          /* struct tally: what this transaction adds */
    struct arrivals arrivals;
    struct queued queued;
    GArray *changes; /* for ledger_take_changes; NULL while they are not noted */
    int64_t changes_up_to;
};

struct argument {
    enum { ARGUMENT_END, ARGUMENT_NUMBER, ARGUMENT_TEXT } kind;
    int64_t number;
    const char *text;
};

#define NUMBER(value) \
    { ARGUMENT_NUMBER, (value), NULL }
#define TEXT(value) \
    { ARGUMENT_TEXT, 0, (value) }
#define WITH(...) ((const struct argument[]){__VA_ARGS__, {0}})

/* `text` must be constant. Returns NULL after a fault, which the functions below accept. `arguments` may be NULL. */
sqlite3_stmt *sql_prepare(struct ledger *ledger, const char *text, const struct argument *arguments);
/* The same for a statement that need not see the latest deliveries. */
sqlite3_stmt *sql_statement(struct ledger *ledger, const char *text);
sqlite3_stmt *sql_bind(sqlite3_stmt *statement, const struct argument *arguments);
/* False, with the statement reset, when there is no further row. A caller that stops sooner resets it. */
bool sql_step(struct ledger *ledger, sqlite3_stmt *statement);
void sql_run(struct ledger *ledger, const char *text, const struct argument *arguments);
/* The first column of the first row, or 0. */
int64_t sql_number(struct ledger *ledger, const char *text, const struct argument *arguments);
/* The first row of a statement that selects whole deliveries. */
bool sql_delivery(struct ledger *ledger, sqlite3_stmt *statement, struct delivery *delivery, struct arena *arena);
void sql_bind_hash(sqlite3_stmt *statement, int position, struct content_hash hash);
const char *sql_text(sqlite3_stmt *statement, int column, struct arena *arena);

/* Whether the next row is to go to `arrival`. If not, those that are there have been filed. */
bool arrivals_admit(struct ledger *ledger);
void arrivals_after_transaction(struct ledger *ledger);
void arrivals_end_snapshot(struct ledger *ledger);

/* Returns SQLite's code. */
int queued_attach(struct ledger *ledger);
void queued_store(struct ledger *ledger, bool as_arrivals);
/* These are of the table `queued`. */
size_t row_column_count(void);
void row_give_column(const struct delivery *delivery, int column, sqlite3_context *result);

void note_change(struct ledger *ledger, int64_t number);
void tallies_write(struct ledger *ledger);
/* The name of the VFS to open the ledger with. */
const char *ledger_vfs(void);
