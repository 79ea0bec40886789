/* The source directory, in memory. It reuses inodes at once, and a power cut takes bytes that were not synced. Changes
 * to names are durable in their order, as under a filesystem's journal. */
#pragma once

#include "tests/sim/history.h"

enum { CELL_SIZE = 4, MAX_CELLS = 96, MAX_LINES = 24 /* of a file, beyond which nothing is appended */ };

/* A record is two cells, so that a write can end within one. A compressed file is its content between two more. */
enum cell_kind { CELL_START, CELL_END, CELL_PACKED_START, CELL_PACKED_END };

struct cell {
    uint16_t kind, value;
    uint16_t line; /* no part of the bytes: tells the oracle which written line this is, or is a copy of */
};

struct bytes {
    int count;
    struct cell cells[MAX_CELLS];
};

struct inode {
    int number;
    int links, writers;
    int synced_cells;
    int64_t born, modified, changed; /* on the wall clock */
    int64_t changed_at;              /* in true time */
    int serial;                      /* is never reused */
    struct bytes bytes;
};

struct name {
    const char *path; /* in the source or its spool; or absolute, in the archive */
    struct inode *inode;
};

void bytes_add(struct bytes *bytes, const struct cell *cells, int count);
bool cells_equal(const struct cell *a, const struct cell *b, int count);
bool bytes_are_packed(const struct bytes *bytes);
/* What is left after decompression. */
struct bytes bytes_unpacked(const struct bytes *bytes);
const char *bytes_text(const struct bytes *bytes);

void disk_reset(void);
/* Each is valid until a name is next made or removed. */
struct name *disk_names(int *count);
bool is_in_source(const char *path);
struct inode *disk_find(const char *path);
/* Any one of its names in the source, or NULL. */
const char *disk_name_of(const struct inode *inode);
struct file_stat disk_stat(const struct inode *inode);
int disk_look(const char *path, struct file_stat *file);

struct inode *disk_create(const char *path);
void disk_link(struct inode *inode, const char *path);
void disk_unlink(const char *path);
/* Of a file, over any other; or of a folder. */
void disk_rename(const char *from, const char *to);
void disk_write(struct inode *inode, int at, const struct cell *cells, int count);
void disk_truncate(struct inode *inode);
void disk_set_time(struct inode *inode, int64_t modified);
void disk_sync(struct inode *inode);
/* If that file is still there. */
void disk_sync_serial(int serial);
void disk_cut_power(void);
