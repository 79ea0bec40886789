#include "state/ledger/schema.h"

const char ledger_schema[] =
    /* source (the directory), source_label (host:DIR), source_id, destination (BRONZE or TABLE), role (mount or load),
     * first_start, started, listed (when the last listing ended), problem, cleanup_problem, queue_problem,
     * catalog_problem, blind, cleanup_held_until, `line_end_waived TARGET`,
     * `kin TABLE_ID SOURCE_ID` (the batch of another shard that the ledger has), and
     * `parts TEMPLATE LOCATION` (the captures that first named that table). */
    "CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;"

    /* A Delta table. `problem` is why it is not being loaded; `paused` if only its return or `reset` mends that.
     * Ready deliveries numbered from `loading_from` to `loading_to` are in a batch. `source_id` is set once this host
     * has parted from a clone; its manifests under that id still lack the deliveries after `carried`, if that is not 0.
     */
    "CREATE TABLE target(target INTEGER PRIMARY KEY, name, location, table_id, batch, version, commit_time, problem,"
    " problem_time, paused, loading_from, loading_to, schema_json, schema_text, reset, source_id, carried);"

    /* A table with one section of the configuration ('' for none). `extra` is an operator's settings for some
     * deliveries, one a line, or ''. `options` is for people, and holds no secrets. */
    "CREATE TABLE feed(feed INTEGER PRIMARY KEY, target, section, extra, options, expect_every);"

    /* `number` rises with time and is the part of `id` before the dash, in hex. `state` is an enum delivery_state, but
     * never STATE_LOADING. `earlier` is the version before it. `location` is set when the bytes are not at `path`.
     * `inode` is NULL once the file is gone or has a later version. `start` to `mark_size` are the bytes loaded: an
     * append starts above 0. `expectations` is JSON: {"name":{"passed":1,"failed":0}}. */
    "CREATE TABLE delivery(number INTEGER PRIMARY KEY, state, queue, due, flags, target, feed, earlier, id, path,"
    " inode, born, size, modified, changed, discovery_time, close_time, writer, reason, start, mark_size, hash,"
    " next_row, header, rows, rescued_rows, corrupt_rows, dropped_rows, dialect, table_version, processed_time,"
    " commit_time, rescued_columns, expectations, location, evidence, job, marker_stamp, expected_rows,"
    " expected_sha256, archive_time, archive_mode, move_location);"

    /* Every delivery that is not loaded, duplicate or withdrawn has a `due`; so do those that await clean-up.
     * Say `state = ? AND due IS NOT NULL` to use this index. */
    "CREATE INDEX agenda ON delivery(state, queue, due) WHERE due IS NOT NULL;"
    "CREATE INDEX by_inode ON delivery(inode) WHERE inode IS NOT NULL;"

    /* A path's latest delivery, also after it was renamed away or cleaned up; `earlier` leads to the rest. */
    "CREATE TABLE name(path TEXT PRIMARY KEY, delivery) WITHOUT ROWID;"

    /* What the delivery's own times do not tell: `kind` is a word such as renamed, spooled, failed or retry. */
    "CREATE TABLE event(delivery, time, kind, detail, PRIMARY KEY(delivery, time)) WITHOUT ROWID;"

    /* Always exact. Target 0 holds the deliveries that have no table. Loading ones count as ready. */
    "CREATE TABLE tally(target, state, files, bytes, rows, rescued_rows, corrupt_rows, PRIMARY KEY(target, state))"
    " WITHOUT ROWID;"

    /* `day` counts UTC days since the epoch. `problems` counts files that became failed or incomplete. */
    "CREATE TABLE day(target, day, commits, files, bytes, rows, rescued_rows, corrupt_rows, problems,"
    " PRIMARY KEY(target, day)) WITHOUT ROWID;"

    /* The commits among each table's last 1,000 versions. `latency` runs from the oldest file's close. */
    "CREATE TABLE history(target, version, time, files, bytes, rows, rescued_rows, corrupt_rows, duration, latency,"
    " PRIMARY KEY(target, version)) WITHOUT ROWID;"
    "CREATE TABLE schema_change(target, version, time, schema_json, PRIMARY KEY(target, version));"

    /* Columns that had values rescued: in how many files each day, and the first of them. */
    "CREATE TABLE rescue(target, name, day, files, first_delivery, PRIMARY KEY(target, name, day)) WITHOUT ROWID;"
    "CREATE TABLE expectation(target, name, passed, failed, PRIMARY KEY(target, name)) WITHOUT ROWID;"

    /* What reports show: real deliveries, with `shown_state` telling loading from ready. */
    "CREATE VIEW shown AS SELECT d.*, t.name AS table_name,"
    " iif(state = 2 AND number BETWEEN loading_from AND loading_to, 3, state) AS shown_state"
    " FROM delivery d LEFT JOIN target t USING(target) WHERE state <> 10;";
