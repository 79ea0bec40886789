/* A producer's system calls. Under a mount they reach the core as through state/daemon/file_events.c; otherwise they
 * only change the disk. Each ends with meanwhile(). Once one has failed, the producer's others do nothing. */
#pragma once

#include "tests/sim/disk.h"

struct producer {
    int64_t process, job;
    int read_serial;   /* of the file that it last read */
    bool passes_taint; /* what it writes is made from a file that was cut off */
    bool has_failed;
    struct inode *file; /* that it has open for writing */
    struct open_file *open;
    bool is_watched; /* that file was opened through the mount */
    bool appends, bypasses, created, changed, has_edited, has_synced, is_accused;
    bool is_log; /* its lines are owed as they are written */
    int64_t size_at_open;
};

enum opening { OPEN_TO_REPLACE, OPEN_TO_APPEND, OPEN_TO_EDIT };

void calls_reset(void);
struct producer *producer_begin(void);
/* Closes what it still has open. */
void producer_end(struct producer *producer);

/* False if there is no such file. */
bool call_read(struct producer *producer, const char *path, struct bytes *bytes, int64_t *modified);
void call_open(struct producer *producer, const char *path, enum opening how);
/* At the end of the file if `at` is -1. */
void call_write(struct producer *producer, int at, const struct cell *cells, int count);
void call_sync(struct producer *producer);
void call_close(struct producer *producer);
void call_die(struct producer *producer);
void call_set_time(struct producer *producer, const char *path, int64_t modified);
void call_link(struct producer *producer, const char *from, const char *to);
void call_unlink(struct producer *producer, const char *path);
void call_rename(struct producer *producer, const char *from, const char *to);
void call_begin_job(struct producer *producer);
void call_end_job(struct producer *producer, bool has_succeeded);

/* Starts a mount's next keeper, with the files that are open. */
void calls_take_over(void);
bool calls_are_watched(void);
/* Those whose files are open through the mount fail; or with `all`, every one. */
void calls_break(bool all);
