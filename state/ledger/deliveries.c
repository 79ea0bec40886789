#include "state/ledger/sql.h"
#include "state/model/keys.h"

enum { MOST_CHANGES = 100000 };

#define SELECT "SELECT d.* FROM delivery d "
/* Takes SEARCH as its first three arguments. */
#define SEARCHED " AND ?1 >> stage & 1 AND ?3 IN (0, target)"
#define SEARCH(search) \
    NUMBER((search).stages), NUMBER((search).before ? (search).before : INT64_MAX), NUMBER((search).table)

static bool find(struct ledger *ledger, const char *text, const struct argument *arguments, struct delivery *found,
                 struct arena *arena) {
    return ledger->may_have_deliveries && sql_delivery(ledger, sql_prepare(ledger, text, arguments), found, arena);
}

bool ledger_get(struct ledger *ledger, int64_t number, struct delivery *delivery, struct arena *arena) {
    return number && find(ledger, SELECT "WHERE number = ?", WITH(NUMBER(number)), delivery, arena);
}

bool ledger_get_next(struct ledger *ledger, struct delivery *delivery, struct arena *arena) {
    return find(ledger, SELECT "WHERE number > ? ORDER BY number", WITH(NUMBER(delivery->number)), delivery, arena);
}

void ledger_renumber(struct ledger *ledger, struct delivery *delivery, int64_t number) {
    const struct argument *change = WITH(NUMBER(number), NUMBER(delivery->number));
    sql_run(ledger, "UPDATE delivery SET number = ? WHERE number = ?", change);
    sql_run(ledger, "UPDATE event SET delivery = ? WHERE delivery = ?", change);
    sql_run(ledger, "UPDATE delivery SET container = ? WHERE container = ?", change);
    note_change(ledger, delivery->number);
    delivery->number = number;
}

int64_t ledger_last_number(struct ledger *ledger) {
    return sql_number(ledger, "SELECT max(number) FROM delivery", NULL);
}

void note_change(struct ledger *ledger, int64_t number) {
    if (ledger->changes && ledger->changes->len == MOST_CHANGES)
        g_clear_pointer(&ledger->changes, g_array_unref);
    if (ledger->changes && number <= ledger->changes_up_to)
        g_array_append_val(ledger->changes, number);
}

GArray *ledger_take_changes(struct ledger *ledger) {
    GArray *changes = ledger->changes;
    ledger->changes_up_to = ledger_last_number(ledger);
    ledger->changes = ledger_sound(ledger) ? g_array_new(false, false, sizeof(int64_t)) : NULL;
    return changes;
}

void ledger_note(struct ledger *ledger, int64_t number, int64_t time, const char *kind, const char *detail) {
    sql_run(ledger,
            "INSERT INTO event SELECT ?1, max(?2, ifnull(max(time), 0) + 1), ?3, ?4 FROM event WHERE delivery = ?1",
            WITH(NUMBER(number), NUMBER(time), TEXT(kind), TEXT(detail)));
}

void ledger_note_moved(struct ledger *ledger, int64_t number, const char *location) {
    if (location)
        sql_run(ledger, "REPLACE INTO moved VALUES(?, ?)", WITH(NUMBER(number), TEXT(location)));
    else
        sql_run(ledger, "DELETE FROM moved WHERE number = ?", WITH(NUMBER(number)));
}

bool ledger_is_misplaced(struct ledger *ledger, int64_t number) {
    tallies_write(ledger);
    return sql_number(ledger, "SELECT 1 FROM misplaced WHERE number = ?", WITH(NUMBER(number)));
}

void ledger_add_alias(struct ledger *ledger, int64_t key, int64_t number) {
    ledger->may_have_aliases |= key != 0;
    if (key)
        sql_step(ledger, sql_bind(sql_statement(ledger, "INSERT OR IGNORE INTO alias VALUES(?, ?)"),
                                  WITH(NUMBER(key), NUMBER(number))));
}

void ledger_drop_alias(struct ledger *ledger, int64_t key, int64_t number) {
    if (key)
        sql_run(ledger, "DELETE FROM alias WHERE key = ? AND number = ?", WITH(NUMBER(key), NUMBER(number)));
}

bool ledger_head(struct ledger *ledger, const struct file_stat *file, struct delivery *head, struct arena *arena) {
    return find(ledger, SELECT "WHERE inode = ? AND born = ? AND presence = ? ORDER BY number DESC",
                WITH(NUMBER(file->inode), NUMBER(file->born), NUMBER(PRESENCE_CURRENT)), head, arena);
}

bool ledger_last_of_file(struct ledger *ledger, const struct file_stat *file, struct search search,
                         struct delivery *found, struct arena *arena) {
    return find(ledger, SELECT "WHERE inode = ?4 AND born = ?5 AND number < ?2" SEARCHED " ORDER BY number DESC",
                WITH(SEARCH(search), NUMBER(file->inode), NUMBER(file->born)), found, arena);
}

bool ledger_last_at(struct ledger *ledger, const char *path, struct search search, struct delivery *found,
                    struct arena *arena) {
    return find(ledger, SELECT "WHERE path = ?4 AND number < ?2" SEARCHED " ORDER BY number DESC",
                WITH(SEARCH(search), TEXT(path)), found, arena);
}

bool ledger_last_aliased(struct ledger *ledger, int64_t key, struct search search, struct delivery *found,
                         struct arena *arena) {
    return key && ledger->may_have_aliases &&
           find(ledger,
                "SELECT d.* FROM alias a CROSS JOIN delivery d ON d.number = a.number"
                " WHERE key = ?4 AND a.number < ?2" SEARCHED " ORDER BY a.number DESC",
                WITH(SEARCH(search), NUMBER(key)), found, arena);
}

bool ledger_first_of_job(struct ledger *ledger, int64_t job, struct delivery *found, struct arena *arena) {
    return find(ledger, SELECT "WHERE job = ? ORDER BY number", WITH(NUMBER(job)), found, arena);
}

bool ledger_next_part(struct ledger *ledger, int64_t container, struct delivery *part, struct arena *arena) {
    return find(ledger, SELECT "WHERE container = ? AND number > ? ORDER BY number",
                WITH(NUMBER(container), NUMBER(part->number)), part, arena);
}

bool ledger_has_part(struct ledger *ledger, int64_t container, unsigned states) {
    for (int state = 0; state < STATE_COUNT; state++)
        if (states >> state & 1 &&
            sql_number(
                ledger,
                "SELECT 1 FROM delivery INDEXED BY due_parts WHERE container = ? AND state = ? AND due IS NOT NULL",
                WITH(NUMBER(container), NUMBER(state))))
            return true;
    return false;
}

int64_t ledger_with_content(struct ledger *ledger, int64_t table, const struct load_mark *mark) {
    sqlite3_stmt *statement = sql_prepare(ledger,
                                          "SELECT number FROM delivery INDEXED BY by_content"
                                          " WHERE state = 4 AND target = ? AND content_size = ? AND content_hash = ?",
                                          WITH(NUMBER(table), NUMBER(mark->content_size)));
    if (statement)
        sql_bind_hash(statement, 3, mark->content_hash);
    int64_t number = sql_step(ledger, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return number;
}

bool ledger_mentions(struct ledger *ledger, const struct delivery *delivery, const char *stem, int64_t file_key) {
    return ledger->may_have_deliveries &&
           sql_number(ledger,
                      "SELECT 1 FROM delivery WHERE path = ?2 AND number <> ?1"
                      " UNION ALL SELECT 1 FROM delivery WHERE inode = ?3 AND number <> ?1"
                      " UNION ALL SELECT 1 FROM alias WHERE key = ?4 AND number <> ?1"
                      " UNION ALL SELECT 1 FROM alias WHERE key = ?5",
                      WITH(NUMBER(delivery->number), TEXT(stem), NUMBER(delivery->file.inode),
                           NUMBER(key_of_stem(stem)), NUMBER(file_key)));
}

bool ledger_was_destroyed(struct ledger *ledger, const struct delivery *version) {
    return sql_number(ledger,
                      "SELECT 1 FROM delivery WHERE inode = ? AND born = ? AND number >= ? AND presence IN (?, ?)",
                      WITH(NUMBER(version->file.inode), NUMBER(version->file.born), NUMBER(version->number),
                           NUMBER(PRESENCE_OVERWRITTEN), NUMBER(PRESENCE_REMOVED)));
}

bool ledger_next(struct ledger *ledger, struct agenda *agenda, struct delivery *delivery, struct arena *arena) {
    /* Two queries, since SQLite seeks on the rowid only once every column of the index is fixed. */
    bool found = agenda->due &&
                 find(ledger, SELECT "WHERE state = ? AND queue = ? AND due = ? AND number > ? ORDER BY number",
                      WITH(NUMBER(agenda->state), NUMBER(agenda->queue), NUMBER(agenda->due), NUMBER(agenda->number)),
                      delivery, arena);
    if (!found && !find(ledger, SELECT "WHERE state = ? AND queue = ? AND due > ? AND due <= ? ORDER BY due, number",
                        WITH(NUMBER(agenda->state), NUMBER(agenda->queue), NUMBER(agenda->due),
                             NUMBER(agenda->until ? agenda->until : INT64_MAX)),
                        delivery, arena))
        return false;
    agenda->due = delivery->due;
    agenda->number = delivery->number;
    return true;
}

int64_t ledger_first_due(struct ledger *ledger, enum delivery_state state, int64_t queue) {
    return sql_number(ledger, "SELECT due FROM delivery WHERE state = ? AND queue = ? AND due > 0 ORDER BY due",
                      WITH(NUMBER(state), NUMBER(queue)));
}

bool ledger_queues_before(struct ledger *ledger, enum delivery_state state, int64_t queue, int64_t number) {
    return sql_number(ledger,
                      "SELECT 1 FROM delivery INDEXED BY agenda WHERE state = ? AND queue = ? AND due > 0"
                      " AND number < ?",
                      WITH(NUMBER(state), NUMBER(queue), NUMBER(number)));
}

bool ledger_next_under(struct ledger *ledger, const char *prefix, stage_set stages, struct delivery *delivery,
                       struct arena *arena) {
    const char *path = delivery->path;
    if (delivery->number && find(ledger, SELECT "WHERE path = ? AND number > ? AND ? >> stage & 1 ORDER BY number",
                                 WITH(TEXT(path), NUMBER(delivery->number), NUMBER(stages)), delivery, arena))
        return true;
    /* No path has a byte below the first, and every path that starts with the prefix sorts below the second. */
    g_autofree char *least = g_strconcat(path, delivery->number ? "\1" : "", NULL);
    g_autofree char *end = g_strconcat(prefix, "\xff\xff\xff\xff", NULL);
    return find(ledger, SELECT "WHERE path >= ? AND path < ? AND ? >> stage & 1 ORDER BY path, number",
                WITH(TEXT(least), TEXT(end), NUMBER(stages)), delivery, arena);
}

struct tally ledger_outstanding(struct ledger *ledger) {
    tallies_write(ledger);
    struct tally sum = {0};
    sqlite3_stmt *statement = sql_prepare(ledger, "SELECT sum(files), sum(bytes) FROM tally WHERE state IN (?, ?)",
                                          WITH(NUMBER(STATE_WAITING), NUMBER(STATE_READY)));
    while (sql_step(ledger, statement)) {
        sum.files = sqlite3_column_int64(statement, 0);
        sum.bytes = sqlite3_column_int64(statement, 1);
    }
    return sum;
}
