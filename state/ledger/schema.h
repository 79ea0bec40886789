/* The ledger's tables. The keeper is the only writer; reports read them on connections of their own.
 * Times are microseconds since the epoch. Paths are raw bytes, relative to the source. Absent values are NULL. */
#pragma once

#define LEDGER_FILE "ledger.db"
enum { LEDGER_FORMAT = 1 }; /* PRAGMA user_version */

/* delivery.queue of a waiting delivery. For one that is ready, or awaits clean-up, it is its feed. Otherwise 0. */
enum { QUEUE_SETTLE, QUEUE_MARKER, QUEUE_JOB };

/* delivery.flags */
enum {
    FLAG_LISTED = 1 << 0,       /* no close was seen */
    FLAG_CONTINUES = 1 << 1,    /* the same file as `earlier`, and only added to as far as is known */
    FLAG_RECHECK = 1 << 2,      /* probably just `earlier` again: if the bytes agree, it never was a delivery */
    FLAG_GROWING = 1 << 3,      /* a snapshot of a file that is still open */
    FLAG_RESUMED = 1 << 4,      /* appended to after its writer was cut off */
    FLAG_RELEASED = 1 << 5,     /* an operator said to load it as it is */
    FLAG_RELOAD = 1 << 6,       /* loads whole and replaces the rows of `earlier` */
    FLAG_ADOPTED = 1 << 7,      /* another tool loaded it */
    FLAG_RETRACTED = 1 << 8,    /* it was loaded, and its rows were taken out */
    FLAG_KEEP = 1 << 9,         /* something in the file is not in the table: never deleted */
    FLAG_SPOOLED = 1 << 10,     /* the bytes are in the spool */
    FLAG_SUPERSEDED = 1 << 11,  /* its path or file has a later version */
    FLAG_PINNED = 1 << 12,      /* something besides its own name may refer to this row */
    FLAG_HANDED_OVER = 1 << 13, /* needs no settle */
    FLAG_EXCLUDED = 1 << 14,    /* ignored as older than the first start */
    FLAG_TWIN = 1 << 15,        /* `earlier` is another path's delivery with the same bytes */
    FLAG_UNKNOWN_FORMAT = 1 << 16,
};

#define LEDGER_SCHEMA                                                                                                                  \
    /* source (the directory), source_label (host:DIR), source_id, destination (BRONZE or TABLE), role (mount or                       \
     * load), first_start, started, listed (when the last listing ended), problem, cleanup_problem, blind. */                          \
    "CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;" /* A Delta table. `problem` is why it is not being                 \
                                                                     * loaded; `paused` if only its return or `reset`                  \
                                                                     * mends that. Ready deliveries numbered from                                                                                                        \
                                                                     * `loading_from` to `loading_to` are in a batch.                  \
                                                                     */                                                                \
    "CREATE TABLE target(target INTEGER PRIMARY KEY, name, location, table_id, batch, version, commit_time,"                           \
    " problem, problem_time, paused, loading_from, loading_to, schema_json, schema_text);" /* A table with one section                 \
                                                                                            * of the configuration (''                 \
                                                                                            * for none). `extra` is an                 \
                                                                                            * operator's settings for                  \
                                                                                            * some deliveries, one a                                                                                                                     \
                                                                                            * line, or ''. `options`                   \
                                                                                            * is for people: no                        \
                                                                                            * secrets. */                              \
    "CREATE TABLE feed(feed INTEGER PRIMARY KEY, target, section, extra, options, expect_every);" /* `number` rises                    \
                                                                                                   * with time and is                  \
                                                                                                   * the part of `id`                  \
                                                                                                   * before the dash,                  \
                                                                                                   * in hex. `state`                   \
                                                                                                   * is an enum                        \
                                                                                                   * delivery_state,                   \
                                                                                                   * but never                         \
                                                                                                   * STATE_LOADING.                    \
                                                                                                   * `earlier` is the                  \
                                                                                                   * version before                    \
                                                                                                   * it. `location` is                 \
                                                                                                   * set when the                      \
                                                                                                   * bytes are not at                  \
                                                                                                   * `path`. `inode`                   \
                                                                                                   * is NULL once the                  \
                                                                                                   * file is gone or                   \
                                                                                                   * has a later                       \
                                                                                                   * version. `start`                  \
                                                                                                   * to `mark_size`                    \
                                                                                                   * are the bytes                     \
                                                                                                   * loaded: an append                 \
                                                                                                   * starts above 0.                   \
                                                                                                   * `expectations` is                 \
                                                                                                   * JSON:                             \
                                                                                                   * {"name":{"passed":1,"failed":0}}. \
                                                                                                   */                                  \
    "CREATE TABLE delivery(number INTEGER PRIMARY KEY, state, queue, due, flags, target, feed, earlier,"                               \
    " id, path, inode, born, size, modified, changed, discovery_time, close_time, writer, reason,"                                     \
    " start, mark_size, hash, next_row, header, rows, rescued_rows, corrupt_rows, dropped_rows, dialect,"                              \
    " table_version, processed_time, commit_time, rescued_columns, expectations, location, evidence, job,"                             \
    " marker_stamp, expected_rows, expected_sha256, archive_time, archive_mode, move_location);" /* Every delivery                     \
                                                                                                  * that is not                        \
                                                                                                  * loaded, duplicate                  \
                                                                                                  * or withdrawn has a                 \
                                                                                                  * `due`; so do those                 \
                                                                                                  * that await                         \
                                                                                                  * clean-up. Say                                                                                                                                   \
                                                                                                  * `state = ? AND due                 \
                                                                                                  * IS NOT NULL` to                    \
                                                                                                  * use this index. */                 \
    "CREATE INDEX agenda ON delivery(state, queue, due) WHERE due IS NOT NULL;"                                                        \
    "CREATE INDEX by_inode ON delivery(inode) WHERE inode IS NOT NULL;" /* A path's latest delivery, also after it was                 \
                                                                           renamed away or cleaned up; `earlier` leads                 \
                                                                           to the rest. */                                             \
    "CREATE TABLE name(path TEXT PRIMARY KEY, delivery) WITHOUT ROWID;" /* What the delivery's own times do not tell:                  \
                                                                           `kind` is a word such as renamed, spooled,                  \
                                                                           failed or retry. */                                         \
    "CREATE TABLE event(delivery, time, kind, detail, PRIMARY KEY(delivery, time)) WITHOUT ROWID;" /* Always exact.                    \
                                                                                                      Target 0 holds                   \
                                                                                                      the deliveries                   \
                                                                                                      that have no                     \
                                                                                                      table. Loading                   \
                                                                                                      ones count as                    \
                                                                                                      ready. */                        \
    "CREATE TABLE tally(target, state, files, bytes, rows, rescued_rows, corrupt_rows,"                                                \
    " PRIMARY KEY(target, state)) WITHOUT ROWID;" /* `day` counts UTC days since the epoch. `problems` counts files                    \
                                                     that became failed or incomplete. */                                              \
    "CREATE TABLE day(target, day, commits, files, bytes, rows, rescued_rows, corrupt_rows, problems,"                                 \
    " PRIMARY KEY(target, day)) WITHOUT ROWID;" /* Each table's last 1,000 commits. `latency` runs from the oldest                     \
                                                   file's close. */                                                                    \
    "CREATE TABLE history(target, version, time, files, bytes, rows, rescued_rows, corrupt_rows, duration, latency,"                   \
    " PRIMARY KEY(target, version)) WITHOUT ROWID;"                                                                                    \
    "CREATE TABLE schema_change(target, version, time, schema_json, PRIMARY KEY(target, version));" /* Columns that                    \
                                                                                                       had values                      \
                                                                                                       rescued: in how                 \
                                                                                                       many files each                 \
                                                                                                       day, and the                    \
                                                                                                       first of them.                  \
                                                                                                     */                                \
    "CREATE TABLE rescue(target, name, day, files, first_delivery,"                                                                    \
    " PRIMARY KEY(target, name, day)) WITHOUT ROWID;"                                                                                  \
    "CREATE TABLE expectation(target, name, passed, failed, PRIMARY KEY(target, name)) WITHOUT ROWID;" /* What reports                 \
                                                                                                          show: real                   \
                                                                                                          deliveries,                  \
                                                                                                          with                         \
                                                                                                          `shown_state`                \
                                                                                                          telling                      \
                                                                                                          loading from                 \
                                                                                                          ready. */                    \
    "CREATE VIEW shown AS SELECT d.*, t.name AS table_name,"                                                                           \
    " iif(state = 2 AND number BETWEEN loading_from AND loading_to, 3, state) AS shown_state"                                          \
    " FROM delivery d LEFT JOIN target t USING(target) WHERE state <> 10;"
