#include "tests/sim/habits.h"

#include "tests/sim/oracle.h"
#include "tests/sim/shell.h"

#define LOG "t/app.log"
#define LEDGER_FAULTS (1U << FAULT_LEDGER_LOST | 1U << FAULT_LEDGER_FAILS | 1U << FAULT_POWER_CUT)

/* Of the table of habits. */
enum { HABIT_DELIVER = 1 << 0, HABIT_LINK = 1 << 1, HABIT_APPEND = 1 << 2, HABIT_COMPRESS = 1 << 7 };
enum { MAX_PLACES = 64, MAX_SERIALS = 1024, MAX_AT_ONCE = 2 };

/* A path, with and without the ending of compression. */
struct habit_place {
    const char *path;
    struct bytes last;           /* that was delivered there */
    const struct producer *user; /* that is at work on it */
    bool keeps_last;             /* that version is, or will be, the last load of this path */
    bool has_packed;             /* copies, one of which may be its last load */
    bool was_vacated;            /* by a producer, since then */
};

static struct {
    struct habit_place places[MAX_PLACES];
    bool was_renamed[MAX_SERIALS];
    int count, active, names;
    const char *folder;
    struct producer *logger;
    bool is_logging;
} state;

static struct habit_place *add_place(const char *path) {
    g_assert(state.count < MAX_PLACES);
    state.places[state.count] = (struct habit_place){.path = path};
    return &state.places[state.count++];
}

void habits_reset(void) {
    memset(state.was_renamed, 0, sizeof state.was_renamed);
    state.count = state.active = state.names = 0;
    state.logger = NULL;
    state.is_logging = false;
    state.folder = "t/d";
    const char *const paths[] = {"t/d/a.jsonl", "t/b.jsonl", "u/c.jsonl"};
    for (int i = 1 + random_below(3); i-- > 0;)
        add_place(paths[i]);
}

static struct habit_place *place_beside(const struct habit_place *place) {
    int folder = (int)(strrchr(place->path, '/') - place->path);
    struct habit_place *other = add_place(FORMAT("%.*s/n%d.jsonl", folder, place->path, state.count));
    other->user = place->user;
    return other;
}

static void free_places_of(const struct producer *producer) {
    for (struct habit_place *place = state.places; place < state.places + state.count; place++)
        place->user = place->user == producer ? NULL : place->user;
}

static bool has_only(uint32_t faults) {
    return (history.plan.faults & ~faults) == 0;
}

/* Whether one ledger sees all that happens, and so knows of renames that no manifest tells of. */
static bool sees_all(void) {
    return history.plan.is_always_mounted && has_only(1U << FAULT_TABLE_HANGS | 1U << FAULT_WORKER_FAILS |
                                                      1U << FAULT_WRITER_DIES | 1U << FAULT_CLOCK_STEPS);
}

static struct bytes fresh_records(int count) {
    struct bytes bytes = {0};
    while (count-- > 0)
        oracle_add_record(&bytes);
    return bytes;
}

/* In one or two writes. The writer may sync, or die. */
static void write_and_maybe_die(struct producer *producer, const struct bytes *bytes) {
    int first = one_in(2) ? bytes->count : random_below(bytes->count + 1);
    if (first > 0)
        call_write(producer, -1, bytes->cells, first);
    if (!producer->has_failed && may_fault(FAULT_WRITER_DIES) && one_in(4))
        call_die(producer);
    if (first < bytes->count)
        call_write(producer, -1, bytes->cells + first, bytes->count - first);
    if (history.plan.faults & 1U << FAULT_POWER_CUT && one_in(2))
        call_sync(producer);
}

static void write_file(struct producer *producer, const char *path, enum opening how, const struct bytes *bytes) {
    call_open(producer, path, how);
    write_and_maybe_die(producer, bytes);
    call_close(producer);
}

static void note_delivery(const struct producer *producer, struct habit_place *place, const struct bytes *bytes) {
    const struct inode *file = disk_find(place->path);
    place->last = *bytes;
    place->keeps_last = !producer->has_failed && !(file && state.was_renamed[file->serial]);
    place->was_vacated = false;
}

/* In place, under a temporary name, or after removing the old file. */
static void publish(struct producer *producer, struct habit_place *place, const struct bytes *bytes) {
    int way = random_below(3);
    const char *temporary = FORMAT("%s.%d.tmp", place->path, ++state.names);
    if (way == 2)
        call_unlink(producer, place->path);
    write_file(producer, way == 1 ? temporary : place->path, OPEN_TO_REPLACE, bytes);
    if (way == 1)
        call_rename(producer, temporary, place->path);
    note_delivery(producer, place, bytes);
}

static void deliver(struct producer *producer, struct habit_place *place) {
    struct bytes bytes = fresh_records(one_in(12) ? 0 : 1 + random_below(5));
    if (bytes.count == 0 && history.plan.rewrites == REWRITES_REPLACE)
        oracle_may_hold();
    publish(producer, place, &bytes);
}

static void append_to(struct producer *producer, struct habit_place *place, const struct bytes *more) {
    const struct inode *file = disk_find(place->path);
    if (file && file->bytes.count > 2 * MAX_LINES)
        return;
    call_open(producer, place->path, OPEN_TO_APPEND);
    struct bytes whole = producer->file ? producer->file->bytes : place->last;
    if (producer->created && (!producer->is_watched || place->was_vacated || place->has_packed || !place->keeps_last))
        oracle_may_merge(more);
    bytes_add(&whole, more->cells, more->count);
    /* After a second append, only the ledger knows that the file was made by `>>`. */
    if (!producer->created && history.plan.faults & LEDGER_FAULTS)
        oracle_may_merge(&whole);
    write_and_maybe_die(producer, more);
    call_close(producer);
    note_delivery(producer, place, &whole);
}

static void append(struct producer *producer, struct habit_place *place) {
    struct bytes more = fresh_records(1 + random_below(2));
    append_to(producer, place, &more);
}

static bool is_clean(const struct bytes *bytes) {
    for (int i = 0; i < bytes->count; i++)
        if (bytes->cells[i].kind != (i % 2 ? CELL_END : CELL_START))
            return false;
    return bytes->count > 0 && bytes->count % 2 == 0 && bytes->count <= 2 * MAX_LINES;
}

/* A till that makes the same sale again. */
static void append_equal(struct producer *producer, struct habit_place *place) {
    struct bytes more = {0};
    if (!is_clean(&place->last) || !place->keeps_last)
        return;
    bytes_add(&more, place->last.cells + place->last.count - 2, 2);
    oracle_make_twins(&more);
    if (history.plan.twins == TWINS_BY_CONTENT || history.plan.faults & 1U << FAULT_POWER_CUT)
        oracle_may_merge(&more);
    append_to(producer, place, &more);
}

static void send_again(struct producer *producer, struct habit_place *place) {
    struct bytes bytes = place->last, more = fresh_records(random_below(2));
    if (!is_clean(&bytes) || !place->keeps_last)
        return;
    bytes_add(&bytes, more.cells, more.count);
    oracle_may_merge(&bytes);
    oracle_vouch_for(&bytes);
    oracle_may_repeat(&place->last, place->has_packed);
    if (may_fault(FAULT_WRITER_DIES))
        oracle_may_hold();
    publish(producer, place, &bytes);
}

static void send_twin(struct producer *producer, struct habit_place *place) {
    struct bytes bytes = place->last;
    if (!is_clean(&bytes) || !place->keeps_last)
        return;
    oracle_make_twins(&bytes);
    if (history.plan.twins == TWINS_BY_CONTENT)
        oracle_may_merge(&bytes);
    publish(producer, place_beside(place), &bytes);
}

/* For a copy that only its path relates to its original. */
static bool read_original(struct producer *producer, const char *path, struct bytes *bytes, int64_t *modified) {
    const struct inode *file = disk_find(path);
    if (!call_read(producer, path, bytes, modified))
        return false;
    if (producer->passes_taint || (state.was_renamed[file->serial] && (!sees_all() || file->links > 1)))
        oracle_may_repeat(bytes, 1);
    oracle_may_merge(bytes);
    return true;
}

static void edit(struct producer *producer, struct habit_place *place) {
    const struct inode *file = disk_find(place->path);
    struct bytes bytes, record = fresh_records(1);
    int64_t modified;
    if (!file || !is_clean(&file->bytes))
        return;
    int at = 2 * random_below(file->bytes.count / 2);
    oracle_may_hold();
    oracle_may_merge(&file->bytes);
    if (one_in(2)) {
        call_open(producer, place->path, OPEN_TO_EDIT);
        call_write(producer, at, record.cells, 2);
        call_close(producer);
        place->keeps_last = false;
    } else if (read_original(producer, place->path, &bytes, &modified)) {
        memcpy(bytes.cells + at, record.cells, 2 * sizeof *record.cells);
        publish(producer, place, &bytes);
    }
}

/* As gzip and gunzip do: the copy gets the original's time before it is closed. */
static void repack(struct producer *producer, const char *from, const char *to, bool keeps_original) {
    struct bytes bytes, copy = {0};
    int64_t modified;
    if (!read_original(producer, from, &bytes, &modified))
        return;
    /* Only a ledger that works can see to it that a log which is still open loads before its copy. */
    oracle_may_repeat(&bytes, disk_find(from)->writers && history.plan.faults & 1U << FAULT_LEDGER_FAILS);
    struct bytes content = bytes_unpacked(&bytes);
    bool packs = g_str_has_suffix(to, ".gz");
    if (!packs && (bytes.count == 0 || bytes.cells[bytes.count - 1].kind != CELL_PACKED_END))
        return;
    bytes_add(&copy, &(struct cell){CELL_PACKED_START, random_below(2), 0}, packs);
    bytes_add(&copy, content.cells, content.count);
    bytes_add(&copy, &(struct cell){CELL_PACKED_END, 0, 0}, packs);
    call_unlink(producer, to);
    call_open(producer, to, OPEN_TO_REPLACE);
    write_and_maybe_die(producer, &copy);
    call_set_time(producer, to, modified);
    call_close(producer);
    oracle_may_repeat(&bytes, producer->has_failed);
    if (!keeps_original)
        call_unlink(producer, from);
}

static void compress(struct producer *producer, struct habit_place *place) {
    const char *packed = FORMAT("%s.gz", place->path);
    bool unpacks = disk_find(packed) && (!disk_find(place->path) || one_in(3)), keeps_original = one_in(3);
    if (keeps_original || disk_find(unpacks ? place->path : packed))
        oracle_may_hold();
    /* Only its time relates it to its load once another version has followed, and an append takes that away. */
    struct bytes content = unpacks ? bytes_unpacked(&disk_find(packed)->bytes) : place->last;
    const struct inode *unpacked = unpacks ? disk_find(place->path) : NULL;
    if (content.count != place->last.count || !cells_equal(content.cells, place->last.cells, content.count) ||
        (unpacked && state.was_renamed[unpacked->serial]))
        oracle_may_repeat(&content, history.plan.habits != (HABIT_DELIVER | HABIT_COMPRESS));
    repack(producer, unpacks ? packed : place->path, unpacks ? place->path : packed, keeps_original);
    place->keeps_last &= !unpacks && !producer->has_failed;
    place->has_packed = true;
}

/* The copy is related to the original only if a mount sees that go before the copy has settled. */
static void copy_and_remove(struct producer *producer, struct habit_place *place) {
    struct bytes bytes;
    int64_t modified;
    if (!call_read(producer, place->path, &bytes, &modified))
        return;
    const struct inode *original = disk_find(place->path);
    int serial = original->serial;
    oracle_may_repeat(&bytes, 1);
    oracle_may_merge(&bytes);
    struct habit_place *copy = place_beside(place);
    call_open(producer, copy->path, OPEN_TO_REPLACE);
    write_and_maybe_die(producer, &bytes);
    int64_t closed_at = history.time;
    call_close(producer);
    bool is_in_time = history.time < closed_at + history.plan.settle / 2 && disk_find(place->path) &&
                      original->links == 1 && !state.was_renamed[serial];
    if (sees_all() && !oracle_allows_holding() && is_in_time && !history.plan.tails && !producer->has_failed)
        oracle_may_repeat(&bytes, -1);
    call_unlink(producer, place->path);
    place->keeps_last = false;
    place->was_vacated = true;
}

static void note_rename(const char *path, struct habit_place *from, struct habit_place *to) {
    const struct inode *file = disk_find(path);
    if (file) {
        state.was_renamed[file->serial] = true;
        oracle_may_merge(&file->bytes);
        oracle_may_repeat(&file->bytes, 1);
    }
    from->keeps_last = to->keeps_last = false;
    from->was_vacated = true;
}

/* After a restart, a version that a loaded file has replaced seems to have turned up behind a later load. */
static void note_replacement(const char *path) {
    history.has_faulted |= disk_find(path) && !oracle_has_seen(disk_find(path)) && !sees_all();
}

static void move(struct producer *producer, struct habit_place *place) {
    struct habit_place *other = &state.places[random_below(state.count)];
    if (!disk_find(place->path))
        return;
    other = other->user || *other->path != *place->path || one_in(2) ? place_beside(place) : other;
    other->user = producer;
    note_replacement(other->path);
    note_rename(place->path, place, other);
    call_rename(producer, place->path, other->path);
}

static void move_by_link(struct producer *producer, struct habit_place *place) {
    if (!disk_find(place->path))
        return;
    struct habit_place *other = place_beside(place);
    note_rename(place->path, place, other);
    call_link(producer, place->path, other->path);
    if (!one_in(3))
        call_unlink(producer, place->path);
}

static void remove_file(struct producer *producer, struct habit_place *place) {
    place->was_vacated = true;
    call_unlink(producer, place->path);
}

/* On a machine too busy for the keeper to load it first. Its heartbeat would stop too, so no other file may be open. */
static void remove_when_settled(struct producer *producer, struct habit_place *place) {
    history.time += state.active == 1 && !state.logger ? 2 * SECOND : 0;
    oracle_check();
    remove_file(producer, place);
}

/* A slow writer: another may deliver under its last name meanwhile, and file that away. */
static void move_before_close(struct producer *producer, struct habit_place *place) {
    struct bytes bytes = fresh_records(1 + random_below(3));
    const char *first = one_in(2) ? FORMAT("%s.%d.tmp", place->path, ++state.names) : place_beside(place)->path;
    call_open(producer, first, OPEN_TO_REPLACE);
    write_and_maybe_die(producer, &bytes);
    if (one_in(2)) {
        struct producer *other = producer_begin();
        pass_time(2 * SECOND);
        deliver(other, place);
        pass_time(random_below(4 * SECOND));
        if (one_in(2))
            move(other, place);
        free_places_of(other);
        producer_end(other);
    }
    /* Its lines may have loaded under its first name. */
    if (history.plan.tails)
        note_rename(first, place, place);
    call_rename(producer, first, place->path);
    call_close(producer);
    note_delivery(producer, place, &bytes);
    if (one_in(2))
        remove_when_settled(producer, place);
}

/* What is appended after the name has gone shows that the file was unfinished until then. */
static void remove_before_close(struct producer *producer, struct habit_place *place) {
    const struct inode *file = disk_find(place->path);
    if (!file || file->links > 1 || file->bytes.count > 2 * MAX_LINES)
        return;
    struct bytes more = fresh_records(2);
    call_open(producer, place->path, OPEN_TO_APPEND);
    call_write(producer, -1, more.cells, 2);
    call_unlink(producer, place->path);
    call_write(producer, -1, more.cells + 2, 2);
    call_close(producer);
    place->keeps_last = false;
    place->was_vacated = true;
}

static void move_folder(struct producer *producer, struct habit_place *place) {
    const char *from = state.folder, *to = FORMAT("t/d%c", 'a' + ++state.names % 26);
    struct file_stat taken;
    if (state.active > 1 || disk_look(to, &taken) == 0)
        return;
    size_t length = strlen(from);
    for (place = state.places; place < state.places + state.count; place++) {
        if (strncmp(place->path, from, length) != 0 || place->path[length] != '/')
            continue;
        note_rename(place->path, place, place);
        note_rename(FORMAT("%s.gz", place->path), place, place);
        place->path = FORMAT("%s%s", to, place->path + length);
    }
    state.folder = to;
    call_rename(producer, from, to);
}

static void touch(struct producer *producer, struct habit_place *place) {
    const struct inode *file = disk_find(place->path);
    if (file)
        call_set_time(producer, place->path, one_in(2) ? wall_now() : file->modified);
}

static void run_job(struct producer *producer, struct habit_place *place) {
    if (!is_mounted())
        return;
    struct bytes bytes = fresh_records(1 + random_below(2));
    bool succeeds = one_in(2);
    call_begin_job(producer);
    if (one_in(2))
        append_to(producer, place, &bytes);
    else
        write_file(producer, place->path, OPEN_TO_REPLACE, &bytes);
    if (producer->file)
        call_die(producer);
    call_end_job(producer, succeeds && !producer->has_failed);
    place->keeps_last = false;
}

/* Under `tail` it keeps the log open. */
static void write_log(G_GNUC_UNUSED struct producer *producer, G_GNUC_UNUSED struct habit_place *place) {
    if (state.is_logging)
        return;
    state.is_logging = true;
    if (state.logger && state.logger->has_failed)
        g_clear_pointer(&state.logger, producer_end);
    if (!state.logger) {
        state.logger = producer_begin();
        call_open(state.logger, LOG, OPEN_TO_APPEND);
        state.logger->is_log = history.plan.tails;
    }
    struct bytes bytes = fresh_records(1 + random_below(2));
    if (state.logger->file && state.logger->file->bytes.count < 2 * MAX_LINES)
        call_write(state.logger, -1, bytes.cells, bytes.count);
    if (!history.plan.tails || one_in(8))
        g_clear_pointer(&state.logger, producer_end);
    state.is_logging = false;
}

static void reopen_log(void) {
    if (state.logger)
        g_clear_pointer(&state.logger, producer_end);
}

/* One that has not loaded yet loses the name that relates it to its original. */
static void shift_copy(struct producer *producer, const char *from, const char *to) {
    const struct inode *file = disk_find(from);
    if (file && !oracle_has_seen(file) && !sees_all()) {
        oracle_may_repeat(&file->bytes, 1);
        oracle_may_hold();
    }
    note_replacement(to);
    call_rename(producer, from, to);
}

/* As logrotate does, with `create` or `copytruncate`, and with `compress`, `delaycompress` or neither. */
static void rotate_log(struct producer *producer, G_GNUC_UNUSED struct habit_place *place) {
    struct bytes bytes;
    int64_t modified;
    if (state.is_logging || !disk_find(LOG))
        return;
    state.is_logging = true;
    if (one_in(3))
        repack(producer, LOG ".1", LOG ".1.gz", false);
    shift_copy(producer, LOG ".1", LOG ".2");
    shift_copy(producer, LOG ".1.gz", LOG ".2.gz");
    if (history.plan.copies_logs && call_read(producer, LOG, &bytes, &modified)) {
        /* A copy is related to its log, but a log to no copy: only a mount with its ledger can see to it that the log
         * loads first. */
        bool is_watched = history.plan.is_always_mounted && !(history.plan.faults & 1U << FAULT_LEDGER_FAILS) &&
                          (!state.logger || state.logger->is_watched);
        oracle_may_repeat(&bytes, !is_watched);
        write_file(producer, LOG ".1", OPEN_TO_REPLACE, &bytes);
        call_open(producer, LOG, OPEN_TO_REPLACE);
        oracle_may_repeat(&bytes, producer->has_failed);
        call_close(producer);
    } else if (!history.plan.copies_logs) {
        call_rename(producer, LOG, LOG ".1");
        if (one_in(2)) {
            call_open(producer, LOG, OPEN_TO_REPLACE);
            call_close(producer);
        }
        if (one_in(2))
            reopen_log();
    }
    if (one_in(2))
        repack(producer, LOG ".1", LOG ".1.gz", false);
    if (!history.plan.copies_logs && state.logger && one_in(2)) {
        bytes = fresh_records(1);
        call_write(state.logger, -1, bytes.cells, bytes.count);
    }
    if (!history.plan.copies_logs)
        reopen_log();
    state.is_logging = false;
}

static void keep_log(struct producer *producer, struct habit_place *place) {
    for (int rounds = one_in(4) ? 8 : 1; rounds > 0; rounds--)
        (one_in(3) ? rotate_log : write_log)(producer, place);
}

static void (*const habits[])(struct producer *, struct habit_place *) = {deliver,
                                                                          move_by_link,
                                                                          append,
                                                                          append_equal,
                                                                          send_again,
                                                                          send_twin,
                                                                          edit,
                                                                          compress,
                                                                          move,
                                                                          move_folder,
                                                                          touch,
                                                                          remove_file,
                                                                          copy_and_remove,
                                                                          run_job,
                                                                          move_before_close,
                                                                          remove_before_close,
                                                                          keep_log};

uint32_t habits_choose(void) {
    /* These leave several versions of a path for one listing to meet. */
    uint32_t chosen = HABIT_DELIVER | (history.plan.has_past ? HABIT_APPEND | HABIT_COMPRESS : 0);
    for (int count = 1 + random_below(4); count > 0; count--)
        chosen |= 1U << random_below(G_N_ELEMENTS(habits));
    return history.plan.tails ? chosen | 1U << (G_N_ELEMENTS(habits) - 1) : chosen;
}

void habits_act(void) {
    struct habit_place *place = &state.places[random_below(state.count)];
    /* Two names of one file would let two producers at it. */
    if (place->user || state.active >= (history.plan.habits & HABIT_LINK ? 1 : MAX_AT_ONCE))
        return;
    int habit;
    do
        habit = random_below(G_N_ELEMENTS(habits));
    while (!(history.plan.habits >> habit & 1));
    struct producer *producer = producer_begin();
    place->user = producer;
    state.active++;
    habits[habit](producer, place);
    producer_end(producer);
    state.active--;
    free_places_of(producer);
}

bool habits_have_renamed(void) {
    return memchr(state.was_renamed, true, sizeof state.was_renamed);
}

void habits_end(void) {
    reopen_log();
}
