#include "state/ledger/schema.h"

#include "state/model/delivery.h"

const char ledger_tables_schema[] =
    /* source (the directory), source_label (host:DIR), source_id, has_older_loads, has_partials, destination (BRONZE or
     * TABLE), role (mount or load), first_start, started, listed (when the last listing ended), settings and configured
     * (a hash of the settings, and when it changed), clock_offset (of the steady clock), pruned_before, problem,
     * cleanup_problem, cleanup_held_until, queue_problem, catalog_problem, settings_problem, split_problem, blind,
     * `line_end_waived TARGET`, `snapshot TARGET`, `kin TABLE_ID SOURCE_ID` (the batch of another shard that the ledger
     * has), and `parts TEMPLATE LOCATION` (the captures that first named that table). */
    "CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;"

    /* A Delta table, since SQL has another use for that word. `problem` is why it is not being loaded; `paused` if only
     * its return or `reset` mends that. Ready deliveries numbered from `loading_from` to `loading_to` are in a batch.
     * `source_id` is set once this host has parted from a clone; its manifests under that id still lack the deliveries
     * after `carried`, if that is not 0.
     */
    "CREATE TABLE target(target INTEGER PRIMARY KEY, name, location, table_id, batch, version, commit_time, problem,"
    " problem_time, paused, loading_from, loading_to, schema_json, schema_text, reset, source_id, carried);"

    /* A table with one section of the configuration ('' for none). `extra` is an operator's settings for some
     * deliveries, one a line, or ''. `options` is for people, and holds no secrets. `fed_time` is that of its last
     * commit with rows. It is `automatic` if a producer's folder named its table. */
    "CREATE TABLE feed(feed INTEGER PRIMARY KEY, target, section, extra, options, expect_every, automatic, created, "
    "fed_time);"

    /* What the delivery's own times do not tell: `kind` is a word such as renamed, spooled, failed or retry. */
    "CREATE TABLE event(delivery, time, kind, detail, PRIMARY KEY(delivery, time)) WITHOUT ROWID;"

    /* Always exact for `delivery`. Target 0 holds the deliveries that have no table. Loading ones count as ready. */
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
    "CREATE TABLE expectation(target, name, passed, failed, PRIMARY KEY(target, name)) WITHOUT ROWID;";

G_STATIC_ASSERT(STATE_READY == 2 && STATE_LOADING == 3 && PRESENCE_CURRENT == 0 && STORAGE_SOURCE == 0);
G_STATIC_ASSERT(ORIGIN_LISTED == 1 && ORIGIN_PREEXISTING == 3 && ORDER_RELOAD == 3 && ORDER_RELOAD_AS_IS == 4);
G_STATIC_ASSERT(STATE_LOADED == 4 && PRESENCE_OVERWRITTEN == 2 && PRESENCE_REMOVED == 3);
G_STATIC_ASSERT(STORAGE_SPOOL_LINK == 1 && STORAGE_SPOOL_COPY == 2 && STAGE_AWAITS_DECISION == 7);

#define DELIVERY_COLUMNS                                                                                              \
    "state, queue, due, stage, presence, target, feed, id, path, location, inode, born, size, modified, changed, "    \
    "volume, origin, change, extent, doubt, operator_order, storage, reason, evidence, writer, handed_over, synced, " \
    "restores_deleted, in_backlog, quiet_since, restless_since, ready_since, discovery_time, close_time, "            \
    "processed_time, commit_time, archive_time, extends, source, job, glimpse, marker_stamp, expected_rows, "         \
    "expected_sha256, continues, first, file_key, start, mark_size, hash, content_size, content_hash, next_row, "     \
    "header, open_ended, sample, hasher_state, effect, rows, rescued_rows, corrupt_rows, dropped_rows, "              \
    "table_version, dialect, rescued_columns, expectations, keep_source, unconfirmed, cleanup_problem, "              \
    "move_location, container, part, arrived_as"

const char ledger_queued_columns[] = "number, " DELIVERY_COLUMNS ", adds_content HIDDEN";

const char ledger_deliveries_schema[] =
    /* struct delivery says what each column means. `state` and `queue` follow from `stage`, for the agenda. The rows
     * that have a `commit_time` are the history of loads. `expectations` is JSON: {"name":{"passed":1,"failed":0}}. */
    "CREATE TABLE delivery(number INTEGER PRIMARY KEY, " DELIVERY_COLUMNS ");"

    /* The latest deliveries, which are in no tally yet: see arrivals.c. */
    "CREATE TABLE arrival AS SELECT * FROM delivery;"

    /* Every delivery that is not loaded, duplicate or withdrawn has a `due`; so do those that await clean-up.
     * Say `state = ? AND due IS NOT NULL` to use this index. */
    "CREATE INDEX agenda ON delivery(state, queue, due) WHERE due IS NOT NULL;"
    "CREATE INDEX by_inode ON delivery(inode) WHERE inode IS NOT NULL;"
    "CREATE INDEX by_path ON delivery(path);"
    "CREATE INDEX by_container ON delivery(container) WHERE container IS NOT NULL;"
    "CREATE INDEX due_parts ON delivery(container, state) WHERE container IS NOT NULL AND due IS NOT NULL;"
    "CREATE INDEX by_job ON delivery(job) WHERE job IS NOT NULL;"
    "CREATE INDEX by_content ON delivery(content_hash, target) WHERE state = 4;"

    /* Loads that added the same content to their table as the unrelated load `original` had. */
    "CREATE TABLE twin(number INTEGER PRIMARY KEY, original);"

    /* When a commit last showed each change of a column. `kind` is an enum drift_kind. */
    "CREATE TABLE drift(target, kind, name, time, PRIMARY KEY(target, kind, name)) WITHOUT ROWID;"

    /* Deliveries whose files were moved to a folder that feeds the table at `location`, and not their own. If that
     * table has rows, an operator has to say where theirs belong. */
    "CREATE TABLE moved(number INTEGER PRIMARY KEY, location);"
    "CREATE INDEX moved_by_location ON moved(location);"
    "CREATE VIEW misplaced AS SELECT m.number, t.name AS wanted_in FROM target t"
    " CROSS JOIN tally y ON y.target = t.target AND y.state = 4 AND y.rows > 0"
    " CROSS JOIN moved m ON m.location = t.location CROSS JOIN delivery d ON d.number = m.number"
    " WHERE d.commit_time AND d.presence NOT IN (2, 3);"

    /* The other keys that a delivery is found by (model/keys.h). A file that arrives, loads and stays has none. */
    "CREATE TABLE alias(key, number, PRIMARY KEY(key, number)) WITHOUT ROWID;"

    /* What reports read. `earlier` is the version before it, and `latest` the one that its path now stands for. */
    "CREATE VIEW shown AS SELECT d.*, t.name AS table_name,"
    " iif(state = 2 AND number BETWEEN loading_from AND loading_to, 3, state) AS shown_state,"
    " coalesce(continues, (SELECT max(e.number) FROM delivery e WHERE e.path = d.path AND e.number < d.number))"
    "  AS earlier,"
    " (SELECT l.number FROM delivery l WHERE l.path = d.path AND l.stage <> 7 ORDER BY l.number DESC) AS latest,"
    " origin BETWEEN 1 AND 3 AS was_listed, operator_order IN (3, 4) AS is_reload, storage IN (1, 2) AS is_spooled,"
    " CASE WHEN move_location IS NOT NULL THEN 'MOVE' WHEN archive_time THEN 'DELETE' END AS archive_mode"
    " FROM delivery d LEFT JOIN target t USING(target);";
