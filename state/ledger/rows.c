/* A struct delivery as a row, and the tallies that follow from it. */
#include "state/ledger/sql.h"

#include "state/model/spool_entry.h"

#include <stddef.h>

enum column_kind {
    COLUMN_NUMBER,   /* always stored */
    COLUMN_OPTIONAL, /* 0 is NULL */
    COLUMN_COUNT,    /* -1 is NULL */
    COLUMN_RESULT,   /* NULL until the delivery has been committed */
    COLUMN_ENUM,
    COLUMN_FLAG,
    COLUMN_TEXT,
    COLUMN_HASH,
};

#define COLUMN(kind, field) \
    { COLUMN_##kind, offsetof(struct delivery, field) }

/* The row starts with these, which follow from other fields. */
enum { AT_NUMBER, AT_STATE, AT_QUEUE, AT_DUE, FIRST_PLAIN_COLUMN };

/* In the order of the table. */
static const struct ledger_column {
    enum column_kind kind;
    size_t offset;
} columns[] = {
    COLUMN(ENUM, stage),
    COLUMN(ENUM, presence),
    COLUMN(NUMBER, table),
    COLUMN(OPTIONAL, feed),
    COLUMN(TEXT, id),
    COLUMN(TEXT, path),
    COLUMN(TEXT, location),
    COLUMN(OPTIONAL, file.inode),
    COLUMN(NUMBER, file.born),
    COLUMN(NUMBER, file.size),
    COLUMN(NUMBER, file.modified),
    COLUMN(OPTIONAL, file.changed),
    COLUMN(OPTIONAL, file.volume),
    COLUMN(ENUM, origin),
    COLUMN(ENUM, change),
    COLUMN(ENUM, extent),
    COLUMN(ENUM, doubt),
    COLUMN(ENUM, order),
    COLUMN(ENUM, storage),
    COLUMN(TEXT, reason),
    COLUMN(TEXT, evidence),
    COLUMN(TEXT, writer),
    COLUMN(FLAG, handed_over),
    COLUMN(FLAG, synced),
    COLUMN(FLAG, restores_deleted),
    COLUMN(FLAG, in_backlog),
    COLUMN(OPTIONAL, quiet_since),
    COLUMN(OPTIONAL, restless_since),
    COLUMN(OPTIONAL, ready_since),
    COLUMN(NUMBER, discovery_time),
    COLUMN(OPTIONAL, close_time),
    COLUMN(OPTIONAL, processed_time),
    COLUMN(OPTIONAL, commit_time),
    COLUMN(OPTIONAL, archive_time),
    COLUMN(OPTIONAL, extends),
    COLUMN(OPTIONAL, source),
    COLUMN(OPTIONAL, job),
    COLUMN(OPTIONAL, glimpse),
    COLUMN(OPTIONAL, marker_stamp),
    COLUMN(COUNT, expected_rows),
    COLUMN(TEXT, expected_sha256),
    COLUMN(OPTIONAL, continues),
    COLUMN(OPTIONAL, first),
    COLUMN(OPTIONAL, file_key),
    COLUMN(RESULT, start),
    COLUMN(RESULT, mark.size),
    COLUMN(HASH, mark.hash),
    COLUMN(RESULT, mark.content_size),
    COLUMN(HASH, mark.content_hash),
    COLUMN(RESULT, mark.next_row_index),
    COLUMN(TEXT, mark.header),
    COLUMN(FLAG, mark.open_ended),
    COLUMN(TEXT, mark.sample),
    COLUMN(TEXT, mark.hasher_state),
    COLUMN(ENUM, effect),
    COLUMN(RESULT, rows),
    COLUMN(RESULT, rescued_rows),
    COLUMN(RESULT, corrupt_rows),
    COLUMN(RESULT, dropped_rows),
    COLUMN(RESULT, table_version),
    COLUMN(TEXT, dialect),
    COLUMN(TEXT, rescued_columns),
    COLUMN(TEXT, expectations),
    COLUMN(FLAG, keep_source),
    COLUMN(FLAG, unconfirmed),
    COLUMN(TEXT, cleanup_problem),
    COLUMN(TEXT, move_location),
    COLUMN(OPTIONAL, container),
    COLUMN(TEXT, part),
    COLUMN(OPTIONAL, arrived_as),
};

/* The last is only in the table `queued`. */
enum { AT_ADDS_CONTENT = FIRST_PLAIN_COLUMN + G_N_ELEMENTS(columns) };

static struct tally tally_of(const struct delivery *delivery) {
    return (struct tally){
        delivery->table,        stage_state(delivery->stage), 1, delivery->file.size - delivery->start, delivery->rows,
        delivery->rescued_rows, delivery->corrupt_rows};
}

static void tally_add(struct ledger *ledger, const struct tally *change, int sign) {
    if (!change->files)
        return;
    GArray *all = ledger->tallies;
    size_t at = all->len;
    while (at > 0 && (g_array_index(all, struct tally, at - 1).table != change->table ||
                      g_array_index(all, struct tally, at - 1).state != change->state))
        at--;
    if (at == 0) {
        g_array_append_vals(all, &(struct tally){.table = change->table, .state = change->state}, 1);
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
        const int64_t values[] = {sum->table, sum->state,        sum->files,       sum->bytes,
                                  sum->rows,  sum->rescued_rows, sum->corrupt_rows};
        if (!(sum->files || sum->bytes || sum->rows || sum->rescued_rows || sum->corrupt_rows))
            continue;
        sqlite3_stmt *statement = sql_statement(
            ledger, "INSERT INTO tally VALUES(?, ?, ?, ?, ?, ?, ?) ON CONFLICT(target, state) DO UPDATE SET"
                    " files = files + ?3, bytes = bytes + ?4, rows = rows + ?5, rescued_rows = rescued_rows + ?6,"
                    " corrupt_rows = corrupt_rows + ?7");
        for (int at = 0; statement && at < (int)G_N_ELEMENTS(values); at++)
            sqlite3_bind_int64(statement, at + 1, values[at]);
        sql_step(ledger, statement);
    }
    g_array_set_size(ledger->tallies, 0);
}

/* Big-endian, so that its hex is what xxhsum prints. */
static struct content_hash hash_swapped(struct content_hash hash) {
    return (struct content_hash){GUINT64_TO_BE(hash.high), GUINT64_TO_BE(hash.low)};
}

void sql_bind_hash(sqlite3_stmt *statement, int position, struct content_hash hash) {
    hash = hash_swapped(hash);
    sqlite3_bind_blob(statement, position, &hash, sizeof hash, SQLITE_TRANSIENT);
}

static void read_column(sqlite3_value *value, enum column_kind kind, void *field, struct arena *arena) {
    if (kind == COLUMN_TEXT) {
        *(const char **)field = arena_strdup(arena, (const char *)sqlite3_value_text(value));
    } else if (kind == COLUMN_ENUM) {
        *(int *)field = sqlite3_value_int(value);
    } else if (kind == COLUMN_FLAG) {
        *(bool *)field = sqlite3_value_int(value);
    } else if (kind != COLUMN_HASH) {
        *(int64_t *)field = sqlite3_value_int64(value);
    } else if (sqlite3_value_bytes(value) == sizeof(struct content_hash)) {
        struct content_hash hash;
        memcpy(&hash, sqlite3_value_blob(value), sizeof hash);
        *(struct content_hash *)field = hash_swapped(hash);
    }
}

static bool is_plausible(const struct delivery *delivery) {
    return delivery->id && delivery->path && delivery->stage > STAGE_NEW && delivery->stage < STAGE_COUNT &&
           (!delivery_is_spooled(delivery) || (delivery->location && g_str_has_prefix(delivery->location, SPOOL_PATH)));
}

bool sql_delivery(struct ledger *ledger, sqlite3_stmt *statement, struct delivery *delivery, struct arena *arena) {
    if (!sql_step(ledger, statement))
        return false;
    *delivery = (struct delivery){.number = sqlite3_column_int64(statement, AT_NUMBER),
                                  .due = sqlite3_column_int64(statement, AT_DUE),
                                  .expected_rows = -1};
    for (int i = 0; i < (int)G_N_ELEMENTS(columns); i++) {
        sqlite3_value *value = sqlite3_column_value(statement, FIRST_PLAIN_COLUMN + i);
        if (sqlite3_value_type(value) != SQLITE_NULL)
            read_column(value, columns[i].kind, (char *)delivery + columns[i].offset, arena);
    }
    sqlite3_reset(statement);
    if (!is_plausible(delivery)) {
        ledger->fault = error_set(&ledger->error, -EUCLEAN, "the ledger in %s is damaged", ledger->directory);
        return false;
    }
    delivery->stored_tally = tally_of(delivery);
    delivery->stored_stage = delivery->stage;
    return true;
}

static int64_t queue_of(const struct delivery *delivery) {
    if (delivery_is(delivery, STAGES(READY) | STAGES_DONE))
        return delivery->feed;
    return delivery->stage == STAGE_AWAITS_MARKER     ? QUEUE_MARKER
           : delivery->stage == STAGE_AWAITS_JOB      ? QUEUE_JOB
           : delivery->stage == STAGE_AWAITS_DECISION ? QUEUE_DECISION
                                                      : QUEUE_SETTLE;
}

static int64_t due_of(const struct delivery *delivery) {
    if (delivery->stage == STAGE_READY)
        return delivery->in_backlog ? RANK_BACKLOG : RANK_ARRIVAL;
    /* These go on in the order of their numbers, or one would be held again behind another that is about to. */
    if (delivery->stage == STAGE_AWAITS_DECISION)
        return 1;
    return delivery_is(delivery, STAGES_PENDING) ? MAX(delivery->due, 1)
           : delivery_is(delivery, STAGES_DONE)  ? delivery->due
                                                 : 0;
}

/* Whether it has just loaded whole, so that the table may now have the same content twice. */
static bool adds_content(const struct delivery *delivery) {
    return delivery->stage == STAGE_LOADED && delivery->stored_stage != STAGE_LOADED && delivery->rows > 0 &&
           delivery->start == 0 && delivery->effect == EFFECT_ADDS;
}

/* A value that is not given is NULL. */
static void give_field(sqlite3_context *result, enum column_kind kind, const void *field, bool is_committed) {
    if (kind == COLUMN_TEXT) {
        if (*(const char *const *)field)
            sqlite3_result_text(result, *(const char *const *)field, -1, SQLITE_STATIC);
    } else if (kind == COLUMN_ENUM) {
        sqlite3_result_int(result, *(const int *)field);
    } else if (kind == COLUMN_FLAG) {
        if (*(const bool *)field)
            sqlite3_result_int(result, 1);
    } else if (kind == COLUMN_HASH) {
        struct content_hash hash = hash_swapped(*(const struct content_hash *)field);
        if (is_committed)
            sqlite3_result_blob(result, &hash, sizeof hash, SQLITE_TRANSIENT);
    } else {
        int64_t number = *(const int64_t *)field;
        if (kind == COLUMN_RESULT ? is_committed : kind == COLUMN_COUNT ? number >= 0 : kind == COLUMN_NUMBER || number)
            sqlite3_result_int64(result, number);
    }
}

size_t row_column_count(void) {
    return AT_ADDS_CONTENT + 1;
}

void row_give_column(const struct delivery *delivery, int column, sqlite3_context *result) {
    if (column >= FIRST_PLAIN_COLUMN && column < AT_ADDS_CONTENT) {
        const struct ledger_column *plain = &columns[column - FIRST_PLAIN_COLUMN];
        give_field(result, plain->kind, (const char *)delivery + plain->offset, delivery->commit_time);
    } else if (column != AT_DUE || due_of(delivery)) {
        sqlite3_result_int64(result, column == AT_NUMBER  ? delivery->number
                                     : column == AT_STATE ? stage_state(delivery->stage)
                                     : column == AT_QUEUE ? queue_of(delivery)
                                     : column == AT_DUE   ? due_of(delivery)
                                                          : adds_content(delivery));
    }
}

static void enqueue(struct queued *queued, struct delivery delivery) {
    for (const struct ledger_column *column = columns; column < columns + G_N_ELEMENTS(columns); column++) {
        const char **text = column->kind == COLUMN_TEXT ? (const char **)((char *)&delivery + column->offset) : NULL;
        if (text)
            *text = arena_strdup(&queued->strings, *text);
    }
    queued->adds_content |= adds_content(&delivery);
    queued->deliveries[queued->base.rows++] = delivery;
}

void ledger_put(struct ledger *ledger, struct delivery *delivery) {
    g_assert(delivery->stage != STAGE_NEW);
    bool is_new = delivery->stored_stage == STAGE_NEW && !delivery->commit_time;
    ledger->arrivals.is_interrupted |= !is_new;
    bool is_arrival = arrivals_admit(ledger);
    if (is_arrival || ledger->queued.base.rows == MOST_QUEUED)
        queued_store(ledger, false);
    if (!ledger_sound(ledger))
        return;
    ledger->may_have_deliveries = true;
    enqueue(&ledger->queued, *delivery);
    if (is_arrival)
        queued_store(ledger, true);
    note_change(ledger, delivery->number);
    tally_add(ledger, &delivery->stored_tally, -1);
    delivery->stored_tally = tally_of(delivery);
    delivery->stored_stage = delivery->stage;
    if (!is_arrival)
        tally_add(ledger, &delivery->stored_tally, 1);
}

void ledger_erase(struct ledger *ledger, struct delivery *delivery) {
    if (delivery->stored_stage == STAGE_NEW)
        return;
    sql_run(ledger, "DELETE FROM delivery WHERE number = ?", WITH(NUMBER(delivery->number)));
    sql_run(ledger, "DELETE FROM event WHERE delivery = ?", WITH(NUMBER(delivery->number)));
    sql_run(ledger, "DELETE FROM twin WHERE number = ?", WITH(NUMBER(delivery->number)));
    ledger_note_moved(ledger, delivery->number, NULL);
    note_change(ledger, delivery->number);
    tally_add(ledger, &delivery->stored_tally, -1);
    delivery->stored_tally.files = 0;
    delivery->stored_stage = STAGE_NEW;
}
