#include "base/sqlite_memory.h"

#include <glib.h>
#include <sqlite3.h>

static sqlite3_mem_methods usual;

static void *required(void *memory, int size) {
    if (!memory)
        g_error("failed to allocate %d bytes", size);
    return memory;
}

static void *allocate(int size) {
    return required(usual.xMalloc(size), size);
}

static void *reallocate(void *memory, int size) {
    return required(usual.xRealloc(memory, size), size);
}

void sqlite_require_memory(void) {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &usual);
    sqlite3_mem_methods methods = usual;
    methods.xMalloc = allocate;
    methods.xRealloc = reallocate;
    if (sqlite3_config(SQLITE_CONFIG_MALLOC, &methods) != SQLITE_OK)
        g_error("SQLite is in use already");
}
