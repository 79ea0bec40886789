#include "tests/sim/oracle.h"

#include "tests/sim/ledger_faults.h"
#include "tests/sim/parts.h"
#include "tests/sim/shell.h"

enum { MAX_WRITTEN = 1024, MAX_VERSIONS = 256, MAX_FILES = 1024, MAX_ORDERS = 256, SLACK = 50 * MILLISECOND };
enum { WORKER_STRIKES = 3 };

struct line {
    int value;
    int spare_copies;
    bool may_merge;
    bool has_loaded;
    bool is_tainted;   /* its writer was cut off, so any file that holds it may be held and then dropped */
    bool is_forbidden; /* its job failed */
};

/* What one file held when its writer had finished. */
struct version {
    const struct inode *file; /* while that still holds it */
    struct bytes content;
    int64_t finished_at, job;
    int stored_cells, first_own_cell;
    bool is_finished;
    bool is_owed;    /* nothing has happened that the promises let it go for */
    bool is_settled; /* for certain */
    bool is_durable; /* a power cut must not take it */
    bool is_doubted; /* it may be held, and then goes if its producer deletes or changes it */
    bool was_watched;
};

static struct {
    struct line lines[MAX_WRITTEN];
    bool value_has_loaded[MAX_WRITTEN];
    int made_from[MAX_FILES]; /* by serial */
    bool was_cut_off[MAX_FILES];
    int line_count, version_count, release_count, rows, worker_failures;
    bool may_hold, may_remove, has_clock_stepped, has_old_ledger;
    const char *released[MAX_ORDERS];
    struct bytes last_released;
} oracle;
static struct version versions[MAX_VERSIONS];

#define FOR_EACH_VERSION(name) for (struct version *name = versions; name < versions + oracle.version_count; name++)
#define FOR_EACH_LINE(name, bytes, from)             \
    for (int at = (from); at < (bytes)->count; at++) \
        for (struct line *name = line_ending_at(bytes, at); name; name = NULL)

static struct line *line_ending_at(const struct bytes *bytes, int at) {
    return bytes->cells[at].kind == CELL_END ? &oracle.lines[bytes->cells[at].line] : NULL;
}

static int number_of(const struct line *line) {
    return (int)(line - oracle.lines);
}

void oracle_reset(void) {
    memset(&oracle, 0, sizeof oracle);
    oracle.line_count = 1;
    oracle.may_hold = history.plan.rewrites == REWRITES_REFUSED || !history.plan.is_always_mounted;
    oracle.may_remove = history.plan.rewrites == REWRITES_REPLACE;
}

static uint16_t new_line(int value) {
    g_assert(oracle.line_count < MAX_WRITTEN);
    oracle.lines[oracle.line_count] = (struct line){.value = value ? value : oracle.line_count};
    return oracle.line_count++;
}

void oracle_add_record(struct bytes *bytes) {
    uint16_t line = new_line(0);
    bytes_add(bytes, (struct cell[]){{CELL_START, line, line}, {CELL_END, line, line}}, 2);
}

void oracle_make_twins(struct bytes *bytes) {
    for (int i = 1; i < bytes->count; i++)
        if (bytes->cells[i].kind == CELL_END) {
            bool may_merge = oracle.lines[bytes->cells[i].line].may_merge;
            bytes->cells[i - 1].line = bytes->cells[i].line = new_line(bytes->cells[i].value);
            oracle.lines[bytes->cells[i].line].may_merge = may_merge;
        }
}

void oracle_may_merge(const struct bytes *bytes) {
    FOR_EACH_LINE(line, bytes, 0)
    for (struct line *equal = oracle.lines; equal < oracle.lines + oracle.line_count; equal++)
        equal->may_merge |= equal->value == line->value;
}

void oracle_may_repeat(const struct bytes *bytes, int times) {
    FOR_EACH_LINE(line, bytes, 0)
    line->spare_copies += times;
}

bool oracle_has_seen(const struct inode *file) {
    const struct sim_table *table;
    for (int index = 0; (table = table_by_index(index)); index++)
        for (size_t i = 0; i < table->entries->len; i++)
            if (entry_at(table, i)->serial == file->serial && entry_at(table, i)->outcome.modified == file->modified)
                return true;
    return false;
}

void oracle_may_hold(void) {
    oracle.may_hold = true;
}

bool oracle_allows_holding(void) {
    return oracle.may_hold || history.has_faulted;
}

static bool has_loaded(const struct line *line) {
    return line->has_loaded || (line->may_merge && oracle.value_has_loaded[line->value]);
}

static bool is_hidden(const char *path) {
    return !path || g_str_has_suffix(path, ".tmp");
}

static bool has_tainted_line(const struct bytes *bytes) {
    for (int i = 0; i < bytes->count; i++)
        if (oracle.lines[bytes->cells[i].line].is_tainted)
            return true;
    return false;
}

static void taint(const struct bytes *bytes, int from) {
    for (int i = from; i < bytes->count; i++)
        oracle.lines[bytes->cells[i].line].is_tainted |= bytes->cells[i].kind <= CELL_END;
    history.has_faulted = true;
}

/* Whoever passes a failed job's lines on has vouched for them. */
void oracle_vouch_for(const struct bytes *bytes) {
    FOR_EACH_LINE(line, bytes, 0)
    line->is_forbidden = false;
}

void oracle_read(struct producer *producer, const struct inode *file) {
    producer->read_serial = file->serial;
    producer->passes_taint = has_tainted_line(&file->bytes);
    oracle_vouch_for(&file->bytes);
}

/* A version goes with its bytes only if nobody saw that, or if it was still its producer's to change. */
static void destroy(const struct inode *file, bool is_watched, bool is_replacement, bool keeps_bytes) {
    FOR_EACH_VERSION(version) {
        if (version->file != file)
            continue;
        bool seems_new = !version->was_watched && oracle.has_clock_stepped && wall_now() >= file->changed &&
                         wall_now() - file->changed <= history.plan.settle + SLACK;
        bool is_open_to_change = !version->is_settled || version->is_doubted || seems_new;
        if (!is_watched || (is_open_to_change && !is_replacement) || version->job || has_tainted_line(&file->bytes))
            version->is_owed = false;
        if (!keeps_bytes)
            version->file = NULL;
    }
}

void oracle_will_change(struct producer *producer, const struct inode *file, enum change_kind kind) {
    producer->passes_taint |= kind == CHANGE_EDITS && has_tainted_line(&file->bytes);
    /* Without a mount, or by a ledger from a backup, a rewrite cannot always be told from the write that was cut off.
     */
    producer->passes_taint |= (!producer->is_watched || oracle.has_old_ledger) && oracle.was_cut_off[file->serial];
    producer->has_edited |= kind == CHANGE_EDITS;
    if (kind != CHANGE_APPENDS)
        oracle_vouch_for(&file->bytes);
    destroy(file, producer->is_watched, kind == CHANGE_TRUNCATES && producer->read_serial != file->serial,
            kind == CHANGE_APPENDS);
}

void oracle_will_lose_name(const struct inode *file, const char *path, const struct inode *successor) {
    int count;
    const struct name *names = disk_names(&count);
    for (int i = 0; i < count; i++)
        if (names[i].inode == file && is_in_source(names[i].path) && strcmp(names[i].path, path) != 0)
            return;
    destroy(file, is_mounted(), successor && oracle.made_from[successor->serial] != file->serial, false);
}

static struct version *add_version(const struct producer *producer) {
    const struct inode *file = producer->file;
    g_assert(oracle.version_count < MAX_VERSIONS && file->serial < MAX_FILES);
    struct version *version = &versions[oracle.version_count++];
    *version = (struct version){.file = disk_name_of(file) ? file : NULL,
                                .content = bytes_unpacked(&file->bytes),
                                .stored_cells = file->bytes.count,
                                .finished_at = history.time,
                                .job = producer->is_watched ? producer->job : 0,
                                .first_own_cell = producer->created ? 0 : (int)producer->size_at_open / CELL_SIZE,
                                .is_finished = true,
                                .is_owed = true,
                                .is_durable = producer->is_watched && producer->has_synced,
                                .is_doubted = history.plan.rewrites == REWRITES_REFUSED ||
                                              (producer->read_serial && history.has_faulted),
                                .was_watched = producer->is_watched};
    return version;
}

void oracle_written(const struct producer *producer) {
    const struct bytes *bytes = &producer->file->bytes;
    if (producer->created)
        oracle_vouch_for(&producer->file->bytes);
    if (!producer->is_log || !producer->is_watched || bytes->cells[bytes->count - 1].kind != CELL_END)
        return;
    struct version *version = add_version(producer);
    version->is_settled = true;
    version->is_finished = false;
}

void oracle_closed(const struct producer *producer) {
    const struct inode *file = producer->file;
    /* A version does not settle while a writer has its file open. */
    FOR_EACH_VERSION(version)
    if (version->file == file && producer->is_accused)
        version->finished_at = history.time;
    if (!producer->changed)
        return;
    oracle.made_from[file->serial] = producer->read_serial;
    oracle.was_cut_off[file->serial] |= producer->is_accused || producer->job;
    if (producer->is_accused)
        taint(&file->bytes, producer->created || producer->has_edited ? 0 : (int)producer->size_at_open / CELL_SIZE);
    if (producer->passes_taint || (producer->is_accused && bytes_are_packed(&file->bytes)))
        taint(&file->bytes, 0);
    /* Without a mount, a writer that died looks like one that has finished. */
    if (producer->is_accused && producer->is_watched)
        return;
    struct version *version = add_version(producer);
    version->is_owed = !producer->is_accused && !is_hidden(disk_name_of(file));
}

/* Without a mount, a new time looks like a writer that has tried again. */
void oracle_touched(const struct inode *file) {
    if (!is_mounted() && !file->writers)
        add_version(&(struct producer){.file = (struct inode *)file})->is_owed = false;
}

void oracle_named(const struct inode *file, const char *from, const char *to) {
    FOR_EACH_VERSION(version)
    if (version->file == file && version->is_finished && is_hidden(from) && !is_hidden(to))
        version->is_owed = true;
}

void oracle_job_ended(int64_t job, enum job_end end) {
    FOR_EACH_VERSION(version) {
        if (version->job != job)
            continue;
        version->job = 0;
        version->finished_at = history.time;
        /* The next keeper cannot know of a success that the ledger has missed. */
        if (end == JOB_SUCCEEDED && ledger_health() != LEDGER_SOUND && history.plan.faults != 1U << FAULT_LEDGER_FAILS)
            taint(&version->content, 0);
        if (end == JOB_SUCCEEDED)
            continue;
        version->is_finished = version->is_owed = false;
        taint(&version->content, version->first_own_cell);
        FOR_EACH_LINE(line, &version->content, version->first_own_cell)
        line->is_forbidden = end == JOB_FAILED;
    }
}

void oracle_keeper_started(void) {
    FOR_EACH_VERSION(version) {
        version->was_watched = false;
        version->is_settled &= !version->file;
    }
}

/* The ledger alone knows where the earlier versions of a file end, whose producer synced, and whose job succeeded. */
void oracle_ledger_failed(void) {
    oracle_keeper_started();
    FOR_EACH_VERSION(version) {
        version->is_durable = false;
        if (version->file && (version->content.count < bytes_unpacked(&version->file->bytes).count ||
                              (history.has_faulted && oracle.was_cut_off[version->file->serial])))
            version->is_owed = false;
    }
}

/* A file that the worker keeps dying of is failed, and whoever deletes it then has dealt with it. */
void oracle_worker_failed(void) {
    history.has_faulted = true;
    oracle.worker_failures++;
    FOR_EACH_VERSION(version)
    version->is_doubted |= oracle.worker_failures >= WORKER_STRIKES;
}

void oracle_ledger_put_back(void) {
    oracle.has_old_ledger = true;
}

void oracle_files_synced(void) {
    FOR_EACH_VERSION(version)
    version->is_durable |= version->was_watched && version->is_finished && !(version->file && version->file->writers);
}

void oracle_power_cut(void) {
    for (int i = 0; i < oracle.line_count; i++)
        oracle.lines[i].is_forbidden = false;
    history.has_faulted = true;
    FOR_EACH_VERSION(version) {
        bool is_intact = version->file && version->file->bytes.count >= version->stored_cells;
        version->is_doubted = true;
        /* The ledger may be back at its verdict on what the file held before. */
        if ((!is_intact && !version->is_durable) || (version->file && oracle.was_cut_off[version->file->serial])) {
            version->is_owed = false;
            taint(&version->content, 0);
        }
        version->is_durable = false;
    }
}

void oracle_clock_stepped(void) {
    oracle.has_clock_stepped = true;
}

void oracle_ordered(enum action_kind kind, const char *id, const struct bytes *bytes) {
    struct bytes content = bytes_unpacked(bytes);
    oracle.may_remove |= kind == ACTION_RELOAD || kind == ACTION_RETRACT;
    g_assert(oracle.release_count < MAX_ORDERS);
    oracle.last_released = content;
    if (kind == ACTION_RELEASE || kind == ACTION_RELOAD) {
        oracle.released[oracle.release_count++] = COPY(id);
        oracle_vouch_for(&content);
    }
    FOR_EACH_VERSION(version)
    if (kind == ACTION_DISMISS && version->content.count <= content.count &&
        cells_equal(version->content.cells, content.cells, version->content.count))
        version->is_owed = false;
}

bool oracle_is_released(const char *id) {
    for (int i = 0; i < oracle.release_count; i++)
        if (strcmp(oracle.released[i], id) == 0)
            return true;
    return false;
}

static bool begins_with(const struct bytes *bytes, const struct bytes *start) {
    return start->count <= bytes->count && cells_equal(bytes->cells, start->cells, start->count);
}

static bool holds(const struct bytes *bytes, int from, const struct line *wanted) {
    FOR_EACH_LINE(line, bytes, from)
    if (line == wanted)
        return true;
    return false;
}

static bool was_finished(const struct bytes *content, const char *part) {
    FOR_EACH_VERSION(version) {
        struct bytes finished = bytes_of_part(&version->content, part);
        if (version->is_finished && !version->job && finished.count == content->count &&
            begins_with(content, &finished))
            return true;
    }
    return content->count == 0;
}

/* An operator may have vouched for it then. */
static bool was_committed(const struct sim_table *table, const struct bytes *content) {
    for (size_t i = 0; i < table->entries->len; i++)
        if (entry_at(table, i)->content.count == content->count && begins_with(content, &entry_at(table, i)->content))
            return true;
    return false;
}

static bool share_most(const struct bytes *a, const struct bytes *b) {
    int shared = 0;
    FOR_EACH_LINE(line, a, 0)
    shared += holds(b, 0, line) && line->value == number_of(line);
    return shared >= 3 && shared > MIN(a->count, b->count) / 2 / 2;
}

/* Whether the rule lets a file load whole although it is related to a load with some of its lines. */
static bool is_new_delivery(const struct entry *entry, const struct entry *load) {
    const struct plan *plan = &history.plan;
    bool is_recreated =
        entry->outcome.modified != load->outcome.modified || entry->outcome.file_key != load->outcome.file_key;
    if (plan->write_mode == WRITE_MODE_SNAPSHOT || (plan->twins == TWINS_LOAD && is_recreated))
        return true;
    if (begins_with(&entry->content, &load->content))
        return false;
    if (plan->tails && strstr(entry->outcome.path, ".log.") && begins_with(&load->content, &entry->content))
        return false;
    bool adds = plan->rewrites == REWRITES_ADD || plan->twins == TWINS_LOAD || plan->tails ||
                plan->write_mode == WRITE_MODE_MERGE;
    return adds || !share_most(&entry->content, &load->content);
}

/* The last load whose file held the line; NULL if it is no row of any table. */
static const struct entry *load_of(const struct line *line) {
    const struct entry *last = NULL;
    bool is_row = false;
    const struct sim_table *table;
    for (int index = 0; line->has_loaded && (table = table_by_index(index)); index++)
        for (size_t i = 0; i < table->entries->len; i++) {
            const struct entry *entry = entry_at(table, i);
            is_row |= !entry->is_removed && holds(&entry->content, entry->first_cell, line);
            last = !entry->is_removed && holds(&entry->content, 0, line) ? entry : last;
        }
    return is_row ? last : NULL;
}

/* A delivery may have been given another id since. */
static bool was_ordered_as(const struct entry *entry) {
    struct bytes released = bytes_of_part(&oracle.last_released, entry->part);
    return entry->content.count == released.count && begins_with(&entry->content, &released);
}

void oracle_will_commit(const struct sim_table *table, const struct entry *entry) {
    const struct outcome *outcome = &entry->outcome;
    bool is_ordered = oracle_is_released(outcome->id) || was_ordered_as(entry) ||
                      (entry->part && oracle_is_released(entry->container_id));
    /* Without the ledger, only their times put a version in the spool, or a copy, among the loads of its path. */
    bool is_misdated = (entry->was_spooled || strstr(outcome->path, ".gz")) && times_may_mislead();
    if (entry->was_whole && outcome->rows && !is_ordered && !history.plan.tails &&
        !was_finished(&entry->content, entry->part) && !was_committed(table, &entry->content))
        violate("%s loads into %s, though no writer finished it like that", outcome->path, table->location);
    FOR_EACH_LINE(line, &entry->content, entry->first_cell) {
        const struct entry *load = load_of(line);
        /* A snapshot brings its released lines again with each append. */
        bool is_back = line->has_loaded && history.plan.write_mode == WRITE_MODE_SNAPSHOT;
        if (line->is_forbidden && !is_ordered && !is_back)
            violate("line %d of %s loads, though its job failed", number_of(line), outcome->path);
        bool is_related = load && (line->spare_copies <= 0 || load->outcome.file_key == outcome->file_key);
        if (is_related && !is_ordered && !is_misdated && !is_new_delivery(entry, load))
            violate("line %d of %s is doubled: %s had it", number_of(line), outcome->path, load->outcome.path);
        line->has_loaded = oracle.value_has_loaded[line->value] = true;
        oracle.rows++;
    }
}

void oracle_will_remove_rows(const struct entry *entry) {
    if (!oracle.may_remove)
        violate("the rows of %s are taken out, though nobody asked for that", entry->outcome.path);
}

static bool has_equal_row(const struct line *line) {
    for (const struct line *equal = oracle.lines; equal < oracle.lines + oracle.line_count; equal++)
        if ((equal == line || (line->may_merge && equal->value == line->value)) && load_of(equal))
            return true;
    return false;
}

void oracle_will_clean_up(const struct inode *file, const char *path) {
    /* A later version may be replacing its rows at this moment. */
    bool needs_rows = history.plan.clean_up == CLEAN_UP_DELETE && !oracle.may_remove;
    FOR_EACH_LINE(line, &file->bytes, 0)
    if (needs_rows ? !has_equal_row(line) : !has_loaded(line))
        violate("clean-up takes %s, though its line %d is in no table", path, number_of(line));
    FOR_EACH_VERSION(version)
    version->file = version->file == file ? NULL : version->file;
}

static void settle(struct version *version) {
    const struct inode *file = version->file;
    /* A file that is found is dated by its change time, which says nothing once the clock has stepped. */
    bool has_age = version->was_watched || !oracle.has_clock_stepped;
    if (file && is_mounted() && has_age && !file->writers && !version->job)
        version->is_settled |= history.time > MAX(version->finished_at, file->changed_at) + history.plan.settle + SLACK;
}

static bool is_on_disk(const struct line *line) {
    int count;
    const struct name *names = disk_names(&count);
    for (int i = 0; i < count; i++)
        if (holds(&names[i].inode->bytes, 0, line))
            return true;
    return false;
}

void oracle_check(void) {
    if (ledger_health() != LEDGER_SOUND)
        oracle_ledger_failed();
    FOR_EACH_VERSION(version) {
        settle(version);
        FOR_EACH_LINE(line, &version->content, version->is_owed && !version->file ? 0 : MAX_CELLS)
        if (!has_loaded(line) && !is_on_disk(line) && !line->may_merge)
            violate("line %d is owed, and is neither in a table nor on the disk", number_of(line));
    }
}

int oracle_first_missing(void) {
    FOR_EACH_VERSION(version)
    FOR_EACH_LINE(line, &version->content, version->is_owed ? 0 : MAX_CELLS)
    if (!has_loaded(line))
        return number_of(line);
    return 0;
}

int oracle_rows(void) {
    return oracle.rows;
}

int oracle_next_line(void) {
    return oracle.line_count;
}
