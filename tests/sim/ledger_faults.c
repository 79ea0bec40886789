#include "tests/sim/ledger_faults.h"

#include "state/ledger/sql.h"
#include "tests/sim/history.h"

enum { IMAGES = 2 };

static struct {
    struct ledger *ledger;
    enum ledger_health health;
    int countdown; /* of statements until a fault; 0 for none */
    GPtrArray *clear, *save[IMAGES], *restore[IMAGES], *forget[IMAGES];
    bool is_saved[IMAGES];
} simulated;

static void execute(const char *text) {
    if (sqlite3_exec(simulated.ledger->db, text, NULL, NULL, NULL) != SQLITE_OK)
        g_error("%s: %s", text, sqlite3_errmsg(simulated.ledger->db));
}

static void add_statement(GPtrArray **statements, const char *text) {
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(simulated.ledger->db, text, -1, &statement, NULL) != SQLITE_OK)
        g_error("%s: %s", text, sqlite3_errmsg(simulated.ledger->db));
    *statements = *statements ? *statements : g_ptr_array_new();
    g_ptr_array_add(*statements, statement);
}

static void run_all(const GPtrArray *statements) {
    enum ledger_health health = simulated.health;
    simulated.health = LEDGER_SOUND;
    simulated.countdown = 0;
    arrivals_end_snapshot(simulated.ledger);
    execute("BEGIN");
    for (size_t i = 0; i < statements->len; i++) {
        int rc = sqlite3_step(statements->pdata[i]);
        g_assert(rc == SQLITE_DONE);
        sqlite3_reset(statements->pdata[i]);
    }
    execute("COMMIT");
    simulated.ledger->arrivals = (struct arrivals){.count = 1}; /* as when it is opened */
    simulated.health = health;
}

static int refuse_commit(G_GNUC_UNUSED void *context) {
    return simulated.health == LEDGER_FULL;
}

static void break_ledger(void) {
    simulated.ledger->fault = error_set(&simulated.ledger->error, -EIO, "the ledger's disk has failed");
}

/* As a statement begins. Those after it fail. */
static int count_down(G_GNUC_UNUSED unsigned kind, G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *statement,
                      void *text) {
    if (simulated.countdown > 0 && strcmp(text, "COMMIT") != 0 && --simulated.countdown == 0)
        break_ledger();
    return 0;
}

static int add_name(void *names, G_GNUC_UNUSED int count, char **values, G_GNUC_UNUSED char **columns) {
    g_ptr_array_add(names, g_strdup(values[0]));
    return 0;
}

static void open_ledger(void) {
    struct error err;
    sqlite3_config(SQLITE_CONFIG_URI, 1);
    /* The file's name is joined to this, and becomes the value of a parameter that SQLite ignores. */
    if (ledger_open("file:ledger?mode=memory&name=", LEDGER_PAGES_FOR_CLOSES, &simulated.ledger, &err) < 0)
        g_error("%s", err.message);
    sqlite3 *db = simulated.ledger->db;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    sqlite3_exec(db, "SELECT name FROM sqlite_schema WHERE type = 'table'", add_name, names, NULL);
    execute("ATTACH ':memory:' AS images");
    for (size_t i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        add_statement(&simulated.clear, FORMAT("DELETE FROM %s", name));
        for (int image = 0; image < IMAGES; image++) {
            const char *copy = FORMAT("images.%s_%d", name, image);
            execute(FORMAT("CREATE TABLE %s AS SELECT * FROM %s", copy, name));
            add_statement(&simulated.forget[image], FORMAT("DELETE FROM %s", copy));
            add_statement(&simulated.save[image], FORMAT("INSERT INTO %s SELECT * FROM %s", copy, name));
            add_statement(&simulated.restore[image], FORMAT("INSERT INTO %s SELECT * FROM %s", name, copy));
        }
    }
    sqlite3_commit_hook(db, refuse_commit, NULL);
}

void ledger_reset(void) {
    if (!simulated.ledger)
        open_ledger();
    ledger_set_health(LEDGER_SOUND);
    ledger_lose();
    simulated.is_saved[IMAGE_BACKUP] = false;
}

struct ledger *the_ledger(void) {
    return simulated.ledger;
}

void ledger_set_health(enum ledger_health health) {
    simulated.health = health;
    simulated.countdown = 0;
    sqlite3_trace_v2(simulated.ledger->db, health == LEDGER_FLAKY ? SQLITE_TRACE_STMT : 0, count_down, NULL);
}

enum ledger_health ledger_health(void) {
    return simulated.health;
}

void ledger_arm_faults(void) {
    if (simulated.health == LEDGER_BROKEN)
        break_ledger();
    if (simulated.health == LEDGER_FLAKY)
        simulated.countdown = one_in(3) ? 1 + random_below(12) : 0;
}

static int tell_row(void *told, G_GNUC_UNUSED int count, char **values, G_GNUC_UNUSED char **columns) {
    const char *text = FORMAT("%s is %s (%s)", values[0], state_name(g_ascii_strtoll(values[1], NULL, 10)), values[2]);
    if (g_strcmp0(g_hash_table_lookup(told, values[0]), text) != 0)
        history_tell("    ledger: %s", text);
    g_hash_table_insert(told, COPY(values[0]), (char *)text);
    return 0;
}

void ledger_tell_changes(void) {
    static const char rows[] =
        "SELECT '@' || id, state, printf('%s, %d cells, stage %d, presence %d, storage %d, origin %d, change %d,"
        " extent %d, doubt %d', path, size / 4, stage, presence, storage, origin, change, extent, doubt) FROM delivery";
    static GHashTable *told;
    if (!history.is_told)
        return;
    told = told ? told : g_hash_table_new(g_str_hash, g_str_equal);
    int countdown = simulated.countdown;
    simulated.countdown = 0;
    sqlite3_exec(simulated.ledger->db, rows, tell_row, told, NULL);
    simulated.countdown = countdown;
}

void ledger_save(enum ledger_image image) {
    run_all(simulated.forget[image]);
    run_all(simulated.save[image]);
    simulated.is_saved[image] = true;
}

void ledger_restore(enum ledger_image image) {
    run_all(simulated.clear);
    if (simulated.is_saved[image])
        run_all(simulated.restore[image]);
}

void ledger_lose(void) {
    run_all(simulated.clear);
    simulated.is_saved[IMAGE_ON_DISK] = false;
}
