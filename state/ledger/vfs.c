/* SQLite writes each frame of its log with two system calls, which is most of the cost of a close. This passes
 * everything to its usual VFS, but joins the frames of one commit into one write. The frames' layout is part of
 * SQLite's documented file format. */
#include "state/ledger/sql.h"

enum { FRAME_HEADER = 24, SIZE_AFTER_COMMIT_AT = 4, MOST_HELD = 32 << 10 };

/* Stands in for the table of methods in the usual VFS's own file, so that those not replaced work as they are. */
struct log_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *usual;
    uint8_t *held;
    int length;
    sqlite3_int64 offset;
    bool in_last_frame;
};

static sqlite3_vfs *usual_vfs;

static struct log_file *log_of(sqlite3_file *file) {
    return (struct log_file *)file->pMethods;
}

static int write_held(sqlite3_file *file) {
    struct log_file *log = log_of(file);
    int length = log->length;
    log->length = 0;
    log->in_last_frame = false;
    return length ? log->usual->xWrite(file, log->held, length, log->offset) : SQLITE_OK;
}

static int log_write(sqlite3_file *file, const void *data, int length, sqlite3_int64 offset) {
    struct log_file *log = log_of(file);
    bool is_header = length == FRAME_HEADER, follows = log->length && offset == log->offset + log->length;
    if (!(is_header || follows) || length > MOST_HELD / 2) {
        int rc = write_held(file);
        return rc == SQLITE_OK ? log->usual->xWrite(file, data, length, offset) : rc;
    }
    int rc = follows && log->length + length <= MOST_HELD ? SQLITE_OK : write_held(file);
    if (rc != SQLITE_OK)
        return rc;
    log->offset = offset - log->length;
    memcpy(log->held + log->length, data, length);
    log->length += length;
    if (is_header)
        log->in_last_frame = memcmp((const uint8_t *)data + SIZE_AFTER_COMMIT_AT, "\0\0\0\0", 4) != 0;
    return !is_header && (log->in_last_frame || log->length >= MOST_HELD / 2 - 2 * FRAME_HEADER) ? write_held(file)
                                                                                                 : SQLITE_OK;
}

static int log_read(sqlite3_file *file, void *data, int length, sqlite3_int64 offset) {
    int rc = write_held(file);
    return rc == SQLITE_OK ? log_of(file)->usual->xRead(file, data, length, offset) : rc;
}

static int log_truncate(sqlite3_file *file, sqlite3_int64 size) {
    int rc = write_held(file);
    return rc == SQLITE_OK ? log_of(file)->usual->xTruncate(file, size) : rc;
}

static int log_sync(sqlite3_file *file, int flags) {
    int rc = write_held(file);
    return rc == SQLITE_OK ? log_of(file)->usual->xSync(file, flags) : rc;
}

static int log_close(sqlite3_file *file) {
    struct log_file *log = log_of(file);
    write_held(file);
    file->pMethods = log->usual;
    g_free(log->held);
    g_free(log);
    return file->pMethods->xClose(file);
}

static int open_file(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name, sqlite3_file *file, int flags, int *out_flags) {
    int rc = usual_vfs->xOpen(usual_vfs, name, file, flags, out_flags);
    if (rc != SQLITE_OK || !(flags & SQLITE_OPEN_WAL))
        return rc;
    struct log_file *log = g_new(struct log_file, 1);
    *log = (struct log_file){.methods = *file->pMethods, .usual = file->pMethods, .held = g_malloc(MOST_HELD)};
    log->methods.xWrite = log_write;
    log->methods.xRead = log_read;
    log->methods.xTruncate = log_truncate;
    log->methods.xSync = log_sync;
    log->methods.xClose = log_close;
    file->pMethods = &log->methods;
    return rc;
}

const char *ledger_vfs(void) {
    static sqlite3_vfs vfs;
    static gsize registered;
    if (g_once_init_enter(&registered)) {
        /* Its statistics take a process-wide lock for each allocation. */
        sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
        usual_vfs = sqlite3_vfs_find(NULL);
        vfs = *usual_vfs;
        vfs.zName = "landfs-ledger";
        vfs.xOpen = open_file;
        sqlite3_vfs_register(&vfs, false);
        g_once_init_leave(&registered, 1);
    }
    return vfs.zName;
}
