/* From format 1. The facts of each delivery carry over. How loads follow one another does not: each table's manifests
 * are replayed once, as they are after the loss of a ledger, and that files every load afresh. */
#include "state/ledger/sql.h"
#include "state/ledger/tables.h"
#include "state/model/spool_entry.h"

/* The bits of format 1's `flags` that still matter. */
#define FLAG(bit) "(flags >> " #bit " & 1)"
#define LISTED FLAG(0)
#define GROWING FLAG(3)
#define RESUMED FLAG(4)
#define RELEASED FLAG(5)
#define RELOAD FLAG(6)
#define ADOPTED FLAG(7)
#define RETRACTED FLAG(8)
#define KEEP FLAG(9)
#define SPOOLED FLAG(10)
#define HANDED_OVER FLAG(13)
#define EXCLUDED FLAG(14)
#define UNKNOWN_FORMAT FLAG(16)
#define RECOVERED FLAG(18)
#define UNJOURNALED FLAG(21)
#define ROTATED_COPY FLAG(22)
#define LAST_SNAPSHOT FLAG(23)
#define INHERITED FLAG(24)
#define SYNCED FLAG(25)
#define MAY_BE_WHOLE FLAG(26)
#define ABANDONED FLAG(27)

/* The statements below spell out the numbers of lifecycle.h and delivery.h, which never change. */
G_STATIC_ASSERT(STAGE_OPEN == 1 && STAGE_READY == 8 && STAGE_RESET == 23 && REPAIR_REFILE == 3);
#define STAGE                                                                                             \
    "CASE state WHEN 0 THEN 1 + " LISTED " WHEN 1 THEN 3 + queue WHEN 2 THEN 8 WHEN 4 THEN 9 + " ADOPTED  \
    " WHEN 5 THEN 11 WHEN 6 THEN 12 + (evidence IS NULL) WHEN 7 THEN iif(processed_time IS NULL, 16, 14)" \
    " WHEN 8 THEN 17 + " UNKNOWN_FORMAT " WHEN 9 THEN CASE WHEN " RETRACTED " THEN 22"                    \
    " WHEN reason LIKE 'its table was reset%' THEN 23 WHEN reason LIKE 'dismissed%' THEN 21"              \
    " WHEN changed IS NULL AND inode IS NOT NULL THEN 19 ELSE 20 END END"
#define PRESENCE                                                                                                     \
    "CASE WHEN archive_time THEN 4 WHEN " RECOVERED " OR reason LIKE 'its table was reset%' THEN 5"                  \
    " WHEN " SPOOLED " THEN 2 WHEN inode IS NULL THEN 3"                                                             \
    " ELSE EXISTS (SELECT 1 FROM old l WHERE l.inode = old.inode AND l.born IS old.born AND l.number > old.number) " \
    "END"
#define ORIGIN "CASE WHEN " INHERITED " THEN 6 WHEN " RECOVERED " THEN 5 WHEN " EXCLUDED " THEN 3 ELSE " LISTED " END"
#define DOUBT                                                                                                     \
    "CASE WHEN " ABANDONED " THEN 4 WHEN " UNJOURNALED " THEN 3 WHEN evidence IS NOT NULL THEN 2 + " MAY_BE_WHOLE \
    " ELSE " RESUMED " END"
#define ORDER "CASE WHEN " RELOAD " THEN 3 + " RELEASED " WHEN " ADOPTED " THEN 5 ELSE 2 * " RELEASED " END"

static const char set_aside[] = "DROP VIEW shown; DROP TABLE name; DROP INDEX agenda; DROP INDEX by_inode;"
                                "DROP INDEX IF EXISTS by_hash; ALTER TABLE delivery RENAME TO old;"
                                "CREATE INDEX old_by_inode ON old(inode) WHERE inode IS NOT NULL;";

/* A rotated copy that `tail` ignored by its name gets no row: the next listing compares it with its log. */
static const char carry_over[] =
    "INSERT INTO delivery(number, state, queue, due, stage, presence, target, feed, id, path, location, inode, born,"
    " size, modified, changed, origin, change, extent, doubt, operator_order, storage, reason, evidence, writer,"
    " handed_over, synced, in_backlog, quiet_since, ready_since, discovery_time, close_time, processed_time, "
    "commit_time,"
    " archive_time, job, marker_stamp, expected_rows, expected_sha256, continues, first, start, mark_size, hash,"
    " content_size, content_hash, next_row, header, rows, rescued_rows, corrupt_rows, dropped_rows, table_version,"
    " dialect, rescued_columns, expectations, keep_source, move_location)"
    " SELECT number, state, queue, due, " STAGE ", " PRESENCE ", target, feed, id, path,"
    " iif(" SPOOLED ", '" SPOOL_PATH "' || id, location), iif(" RECOVERED ", NULL, inode), ifnull(born, 0), size,"
    " modified, changed, " ORIGIN ", 0, " GROWING " + " LAST_SNAPSHOT ", " DOUBT ", " ORDER ","
    " CASE WHEN " SPOOLED " THEN 2 WHEN location LIKE '/%' THEN 3 ELSE 0 END, reason, evidence, writer, " HANDED_OVER
    ", " SYNCED ", state = 2 AND due = 2, close_time, iif(state = 2, discovery_time, NULL), discovery_time,"
    " close_time, processed_time, commit_time,"
    " archive_time, job, marker_stamp, expected_rows - 1, expected_sha256, iif(" RELOAD " AND commit_time IS NULL,"
    " earlier, NULL), iif(commit_time, number, NULL), start, mark_size, hash, mark_size, hash, next_row, header, rows,"
    " rescued_rows, corrupt_rows, dropped_rows, table_version, dialect, rescued_columns, expectations, " KEEP ","
    " move_location FROM old WHERE state <> 10 AND NOT (state = 8 AND " ROTATED_COPY ");"
    "DROP TABLE old; DELETE FROM tally;"
    "INSERT INTO tally SELECT target, state, count(*), sum(size - ifnull(start, 0)), total(rows), total(rescued_rows),"
    " total(corrupt_rows) FROM delivery GROUP BY target, state;"
    "UPDATE tally SET rows = CAST(rows AS INTEGER), rescued_rows = CAST(rescued_rows AS INTEGER),"
    " corrupt_rows = CAST(corrupt_rows AS INTEGER);"
    "ALTER TABLE feed ADD automatic; ALTER TABLE feed ADD created; ALTER TABLE feed ADD fed_time;"
    "UPDATE feed SET created = (SELECT value FROM meta WHERE key = 'first_start'),"
    " fed_time = (SELECT commit_time FROM target WHERE target = feed.target);"
    "UPDATE target SET reset = 3 WHERE batch AND NOT reset;";

int ledger_migrate(struct sqlite3 *db) {
    g_autofree char *script = g_strdup_printf("BEGIN; %s%s%s PRAGMA user_version = %d; COMMIT", set_aside,
                                              ledger_deliveries_schema, carry_over, LEDGER_FORMAT);
    return sqlite3_exec(db, script, NULL, NULL, NULL);
}
