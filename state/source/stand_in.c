#include "state/source/stand_in.h"

#include "base/io.h"
#include "state/ledger/ledger.h"
#include "state/model/spool_entry.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

enum { LARGEST_PRIVATE_FILE = 1 << 20 };

/* The spool is left out: the ledger says what is in it. */
static int copy_private_files(int from, int to, struct error *err) {
    g_autoptr(GDir) names = g_dir_open(io_link_to(from).path, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        AUTO_FD old = g_str_equal(name, SPOOL_DIRECTORY) ? -1 : io_open_beneath(from, name, O_RDONLY | O_NONBLOCK, 0);
        AUTO_BUF bytes = {0};
        if (old < 0)
            continue;
        TRY(io_read_all(old, LARGEST_PRIVATE_FILE, &bytes, name, err));
        TRY(io_publish(to, name, buf_span(&bytes), 0600, PUBLISH_IF_ABSENT, err));
    }
    return 0;
}

int stand_in_open(struct source_dir *source, struct error *err) {
    g_autoptr(GError) failure = NULL;
    source->stand_in = g_dir_make_tmp("landfs-dry-run-XXXXXX", &failure);
    if (!source->stand_in)
        return error_set(err, -EIO, "%s; set TMPDIR to a folder with room for a copy of the ledger", failure->message);
    TRY(ledger_copy(source->state_directory, source->stand_in, err));
    if (source->fd < 0)
        return 0;
    AUTO_FD real = openat(source->fd, PRIVATE_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (real < 0 && errno != ENOENT)
        return error_errno(err, "cannot open %s/" PRIVATE_DIRECTORY " (run landfs as its owner)", source->path);
    if (real < 0 && faccessat(source->fd, ".", W_OK, AT_EACCESS) < 0)
        return 0;
    TRY(source->private_fd = io_make_directories(AT_FDCWD, source->stand_in, 0700, err));
    return real < 0 ? 0 : copy_private_files(real, source->private_fd, err);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int kind,
                        G_GNUC_UNUSED struct FTW *place) {
    return remove(path);
}

void stand_in_remove(struct source_dir *source) {
    if (source->stand_in)
        nftw(source->stand_in, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    g_clear_pointer(&source->stand_in, g_free);
}
