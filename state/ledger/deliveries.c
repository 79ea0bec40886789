#include "state/ledger/sql.h"

#include <stddef.h>

enum column_kind {
    COLUMN_NUMBER,   /* always stored */
    COLUMN_OPTIONAL, /* 0 is NULL */
    COLUMN_RESULT,   /* NULL until the delivery has been committed */
    COLUMN_TEXT,
    COLUMN_STATE,
    COLUMN_HASH,
};

#define COLUMN(kind, field) \
    { COLUMN_##kind, offsetof(struct delivery, field) }

/* In the order of the table. */
static const struct column {
    enum column_kind kind;
    size_t offset;
} columns[] = {
    COLUMN(NUMBER, number),
    COLUMN(STATE, state),
    COLUMN(NUMBER, queue),
    COLUMN(OPTIONAL, due),
    COLUMN(NUMBER, flags),
    COLUMN(NUMBER, target),
    COLUMN(OPTIONAL, feed),
    COLUMN(OPTIONAL, earlier),
    COLUMN(TEXT, id),
    COLUMN(TEXT, path),
    COLUMN(OPTIONAL, file.inode),
    COLUMN(OPTIONAL, file.born),
    COLUMN(NUMBER, file.size),
    COLUMN(NUMBER, file.modified),
    COLUMN(OPTIONAL, file.changed),
    COLUMN(NUMBER, discovery_time),
    COLUMN(OPTIONAL, close_time),
    COLUMN(TEXT, writer),
    COLUMN(TEXT, reason),
    COLUMN(RESULT, start),
    COLUMN(RESULT, mark.size),
    COLUMN(HASH, mark.hash),
    COLUMN(RESULT, mark.next_row_index),
    COLUMN(TEXT, mark.header),
    COLUMN(RESULT, rows),
    COLUMN(RESULT, rescued_rows),
    COLUMN(RESULT, corrupt_rows),
    COLUMN(RESULT, dropped_rows),
    COLUMN(TEXT, dialect),
    COLUMN(RESULT, table_version),
    COLUMN(OPTIONAL, processed_time),
    COLUMN(OPTIONAL, commit_time),
    COLUMN(TEXT, rescued_columns),
    COLUMN(TEXT, expectations),
    COLUMN(TEXT, location),
    COLUMN(TEXT, evidence),
    COLUMN(OPTIONAL, job),
    COLUMN(OPTIONAL, marker_stamp),
    COLUMN(OPTIONAL, expected_rows),
    COLUMN(TEXT, expected_sha256),
    COLUMN(OPTIONAL, archive_time),
    COLUMN(TEXT, archive_mode),
    COLUMN(TEXT, move_location),
};

static enum delivery_state stored_state(const struct delivery *delivery) {
    return delivery->state == STATE_LOADING ? STATE_READY : delivery->state;
}

static struct tally tally_of(const struct delivery *delivery) {
    return (struct tally){
        delivery->target,       stored_state(delivery), 1, delivery->file.size - delivery->start, delivery->rows,
        delivery->rescued_rows, delivery->corrupt_rows};
}

static void tally_add(struct ledger *ledger, const struct tally *change, int sign) {
    if (!change->files || change->state == STATE_NONE)
        return;
    GArray *all = ledger->tallies;
    size_t at = all->len;
    while (at > 0 && (g_array_index(all, struct tally, at - 1).target != change->target ||
                      g_array_index(all, struct tally, at - 1).state != change->state))
        at--;
    if (at == 0) {
        g_array_append_vals(all, &(struct tally){.target = change->target, .state = change->state}, 1);
        at = all->len;
    }
    struct tally *sum = &g_array_index(all, struct tally, at - 1);
    sum->files += sign;
    sum->bytes += sign * change->bytes;
    sum->rows += sign * change->rows;
    sum->rescued_rows += sign * change->rescued_rows;
    sum->corrupt_rows += sign * change->corrupt_rows;
}

void tallies_write(struct ledger *ledger) {
    for (size_t i = 0; i < ledger->tallies->len; i++) {
        const struct tally *sum = &g_array_index(ledger->tallies, struct tally, i);
        if (sum->files || sum->bytes || sum->rows || sum->rescued_rows || sum->corrupt_rows)
            sql_run(ledger,
                    "INSERT INTO tally VALUES(?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET files = files + ?3,"
                    " bytes = bytes + ?4, rows = rows + ?5, rescued_rows = rescued_rows + ?6,"
                    " corrupt_rows = corrupt_rows + ?7",
                    WITH(NUMBER(sum->target), NUMBER(sum->state), NUMBER(sum->files), NUMBER(sum->bytes),
                         NUMBER(sum->rows), NUMBER(sum->rescued_rows), NUMBER(sum->corrupt_rows)));
    }
    g_array_set_size(ledger->tallies, 0);
}

/* Big-endian, so that its hex is what xxhsum prints. */
static struct content_hash hash_swapped(struct content_hash hash) {
    return (struct content_hash){GUINT64_TO_BE(hash.high), GUINT64_TO_BE(hash.low)};
}

static void read_column(sqlite3_value *value, enum column_kind kind, void *field, struct arena *arena) {
    if (kind == COLUMN_TEXT) {
        *(const char **)field = arena_strdup(arena, (const char *)sqlite3_value_text(value));
    } else if (kind == COLUMN_STATE) {
        *(enum delivery_state *)field = MIN((unsigned)sqlite3_value_int(value), STATE_NONE);
    } else if (kind != COLUMN_HASH) {
        *(int64_t *)field = sqlite3_value_int64(value);
    } else if (sqlite3_value_bytes(value) == sizeof(struct content_hash)) {
        struct content_hash hash;
        memcpy(&hash, sqlite3_value_blob(value), sizeof hash);
        *(struct content_hash *)field = hash_swapped(hash);
    }
}

static bool read_row(struct ledger *ledger, sqlite3_stmt *statement, struct delivery *delivery, struct arena *arena) {
    if (!sql_step(ledger, statement))
        return false;
    *delivery = (struct delivery){0};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        read_column(sqlite3_column_value(statement, i), columns[i].kind, (char *)delivery + columns[i].offset, arena);
    sqlite3_reset(statement);
    if (!delivery->id || !delivery->path) {
        ledger->fault = error_set(&ledger->error, -EUCLEAN, "the ledger in %s is damaged", ledger->directory);
        return false;
    }
    delivery->counted = tally_of(delivery);
    if (delivery->state == STATE_READY && g_hash_table_contains(ledger->claimed, &delivery->number))
        delivery->state = STATE_LOADING;
    return true;
}

bool ledger_get(struct ledger *ledger, int64_t number, struct delivery *delivery, struct arena *arena) {
    return number &&
           read_row(ledger, sql_prepare(ledger, "SELECT * FROM delivery WHERE number = ?", WITH(NUMBER(number))),
                    delivery, arena);
}

bool ledger_get_next(struct ledger *ledger, struct delivery *delivery, struct arena *arena) {
    return read_row(
        ledger,
        sql_prepare(ledger, "SELECT * FROM delivery WHERE number > ? ORDER BY number", WITH(NUMBER(delivery->number))),
        delivery, arena);
}

bool ledger_get_by_file(struct ledger *ledger, const struct facts *file, struct delivery *latest, struct arena *arena) {
    return read_row(ledger,
                    sql_prepare(ledger,
                                "SELECT * FROM delivery WHERE inode = ? AND ifnull(born, 0) = ? ORDER BY number DESC",
                                WITH(NUMBER(file->inode), NUMBER(file->born))),
                    latest, arena);
}

bool ledger_get_by_birth(struct ledger *ledger, const struct facts *file, const char *path, struct delivery *latest,
                         struct arena *arena) {
    return read_row(ledger,
                    sql_prepare(ledger, "SELECT * FROM delivery WHERE born = ? AND path = ? ORDER BY number DESC",
                                WITH(NUMBER(file->born), TEXT(path))),
                    latest, arena);
}

bool ledger_next(struct ledger *ledger, struct agenda *agenda, struct delivery *delivery, struct arena *arena) {
    /* Two queries, since SQLite seeks on the rowid only once every column of the index is fixed. */
    static const char *const steps[] = {
        "SELECT * FROM delivery WHERE state = ? AND queue = ? AND due = ? AND number > ? ORDER BY number",
        "SELECT * FROM delivery WHERE state = ? AND queue = ? AND due > ? AND due <= ? ORDER BY due, number"};
    for (int step = agenda->due ? 0 : 1; step < 2; step++) {
        sqlite3_stmt *statement = sql_prepare(ledger, steps[step],
                                              WITH(NUMBER(agenda->state), NUMBER(agenda->queue), NUMBER(agenda->due),
                                                   NUMBER(step ? agenda->until : agenda->number)));
        if (read_row(ledger, statement, delivery, arena)) {
            agenda->due = delivery->due;
            agenda->number = delivery->number;
            return true;
        }
    }
    return false;
}

static void bind_row(sqlite3_stmt *statement, const struct delivery *delivery, const struct content_hash *hash) {
    sqlite3_clear_bindings(statement);
    for (int i = 0; i < (int)G_N_ELEMENTS(columns); i++) {
        const void *field = (const char *)delivery + columns[i].offset;
        enum column_kind kind = columns[i].kind;
        if (kind == COLUMN_TEXT) {
            if (*(const char *const *)field)
                sqlite3_bind_text(statement, i + 1, *(const char *const *)field, -1, SQLITE_STATIC);
        } else if (kind == COLUMN_STATE) {
            sqlite3_bind_int(statement, i + 1, stored_state(delivery));
        } else if (kind == COLUMN_HASH) {
            if (delivery->commit_time)
                sqlite3_bind_blob(statement, i + 1, hash, sizeof *hash, SQLITE_STATIC);
        } else if (kind == COLUMN_NUMBER || (kind == COLUMN_RESULT ? delivery->commit_time : *(const int64_t *)field)) {
            sqlite3_bind_int64(statement, i + 1, *(const int64_t *)field);
        }
    }
}

static void mark_stale(struct ledger *ledger, int64_t number) {
    struct claim *claim = g_hash_table_lookup(ledger->claimed, &number);
    if (claim)
        claim->stale = true;
}

void ledger_put(struct ledger *ledger, struct delivery *delivery) {
    sqlite3_stmt *statement = sql_prepare(ledger,
                                          "REPLACE INTO delivery VALUES(?,?,?,?,?,?,?,?,?,?, ?,?,?,?,?,?,?,?,?,?,"
                                          " ?,?,?,?,?,?,?,?,?,?, ?,?,?,?,?,?,?,?,?,?, ?,?,?)",
                                          NULL);
    if (!statement)
        return;
    struct content_hash hash = hash_swapped(delivery->mark.hash);
    bind_row(statement, delivery, &hash);
    sql_step(ledger, statement);
    tally_add(ledger, &delivery->counted, -1);
    delivery->counted = tally_of(delivery);
    tally_add(ledger, &delivery->counted, 1);
    mark_stale(ledger, delivery->number);
}

void ledger_erase(struct ledger *ledger, struct delivery *delivery) {
    if (!delivery->counted.files)
        return;
    sql_run(ledger, "DELETE FROM delivery WHERE number = ?", WITH(NUMBER(delivery->number)));
    sql_run(ledger, "DELETE FROM event WHERE delivery = ?", WITH(NUMBER(delivery->number)));
    tally_add(ledger, &delivery->counted, -1);
    delivery->counted.files = 0;
    mark_stale(ledger, delivery->number);
}

void ledger_claim(struct ledger *ledger, struct claim *claim) {
    g_hash_table_insert(ledger->claimed, &claim->number, claim);
}

void ledger_unclaim(struct ledger *ledger, struct claim *claim) {
    if (g_hash_table_lookup(ledger->claimed, &claim->number) == claim)
        g_hash_table_remove(ledger->claimed, &claim->number);
}

void ledger_disturb(struct ledger *ledger, int64_t number) {
    struct claim *claim = g_hash_table_lookup(ledger->claimed, &number);
    if (claim)
        claim->disturbed = true;
}

int64_t ledger_with_content(struct ledger *ledger, int64_t target, const struct load_mark *mark) {
    sql_run(ledger, "CREATE INDEX IF NOT EXISTS by_hash ON delivery(hash) WHERE hash IS NOT NULL", NULL);
    sqlite3_stmt *statement =
        sql_prepare(ledger, "SELECT number FROM delivery WHERE target = ? AND state = ? AND mark_size = ? AND hash = ?",
                    WITH(NUMBER(target), NUMBER(STATE_LOADED), NUMBER(mark->size)));
    struct content_hash hash = hash_swapped(mark->hash);
    if (statement)
        sqlite3_bind_blob(statement, 4, &hash, sizeof hash, SQLITE_STATIC);
    int64_t number = sql_step(ledger, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return number;
}
