#include "base/sqlite_memory.h"

#include <glib.h>
#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { OUT_OF_MEMORY = 7 };

static sqlite3_mem_methods usual;
static bool is_exhausted;

static void *allocate(int size) {
    return is_exhausted ? NULL : usual.xMalloc(size);
}

static void end(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level, const char *message,
                G_GNUC_UNUSED void *context) {
    _exit(is_exhausted && strstr(message, "allocate") ? OUT_OF_MEMORY : 1);
}

static void bind_without_memory(void) {
    static const char value[4096];
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &usual);
    sqlite3_mem_methods methods = usual;
    methods.xMalloc = allocate;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
    g_log_set_default_handler(end, NULL);
    sqlite_require_memory();
    sqlite3 *db;
    sqlite3_stmt *statement;
    sqlite3_open(":memory:", &db);
    sqlite3_prepare_v2(db, "SELECT ?", -1, &statement, NULL);
    is_exhausted = true;
    sqlite3_bind_blob(statement, 1, value, sizeof value, SQLITE_TRANSIENT);
}

static void a_value_that_cannot_be_copied_ends_the_process(G_GNUC_UNUSED void **state) {
    pid_t child = fork();
    if (child == 0) {
        bind_without_memory();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), OUT_OF_MEMORY);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_value_that_cannot_be_copied_ends_the_process)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
