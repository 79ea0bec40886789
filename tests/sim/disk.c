#include "tests/sim/disk.h"

#include "state/model/spool_entry.h"

#include <sys/stat.h>

enum { MAX_INODES = 256, MAX_NAMES = 512 };

static struct {
    struct inode inodes[MAX_INODES];
    struct name names[MAX_NAMES];
    int inode_count, name_count, serials;
} disk;

void bytes_add(struct bytes *bytes, const struct cell *cells, int count) {
    g_assert(bytes->count + count <= MAX_CELLS);
    memcpy(bytes->cells + bytes->count, cells, count * sizeof *cells);
    bytes->count += count;
}

bool cells_equal(const struct cell *a, const struct cell *b, int count) {
    for (int i = 0; i < count; i++)
        if (a[i].kind != b[i].kind || a[i].value != b[i].value)
            return false;
    return true;
}

bool bytes_are_packed(const struct bytes *bytes) {
    return bytes->count > 0 && bytes->cells[0].kind == CELL_PACKED_START;
}

struct bytes bytes_unpacked(const struct bytes *bytes) {
    struct bytes content;
    content.count = 0;
    for (int i = 0; i < bytes->count; i++)
        if (bytes->cells[i].kind <= CELL_END)
            content.cells[content.count++] = bytes->cells[i];
    return content;
}

const char *bytes_text(const struct bytes *bytes) {
    AUTO_BUF text = {0};
    for (const struct cell *cell = bytes->cells; cell < bytes->cells + bytes->count; cell++) {
        if (cell->kind == CELL_START)
            buf_printf(&text, cell->value == cell->line ? " %d" : " %d#%d", cell->value, cell->line);
        else
            buf_printf(&text, "%s", cell->kind == CELL_END ? ";" : cell->kind == CELL_PACKED_START ? " gz(" : " )");
    }
    return FORMAT("[%s ]", buf_text(&text));
}

void disk_reset(void) {
    disk.inode_count = disk.name_count = disk.serials = 0;
}

struct name *disk_names(int *count) {
    *count = disk.name_count;
    return disk.names;
}

bool is_in_source(const char *path) {
    return *path != '/' && !g_str_has_prefix(path, SPOOL_PATH);
}

static struct name *name_at(const char *path) {
    for (struct name *name = disk.names; name < disk.names + disk.name_count; name++)
        if (strcmp(name->path, path) == 0)
            return name;
    return NULL;
}

struct inode *disk_find(const char *path) {
    const struct name *name = name_at(path);
    return name ? name->inode : NULL;
}

const char *disk_name_of(const struct inode *inode) {
    for (const struct name *name = disk.names; name < disk.names + disk.name_count; name++)
        if (name->inode == inode && is_in_source(name->path))
            return name->path;
    return NULL;
}

struct file_stat disk_stat(const struct inode *inode) {
    return (struct file_stat){.inode = inode->number,
                              .born = inode->born,
                              .size = inode->bytes.count * CELL_SIZE,
                              .modified = inode->modified,
                              .changed = inode->changed,
                              .links = inode->links,
                              .mode = S_IFREG};
}

static bool is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

int disk_look(const char *path, struct file_stat *file) {
    const struct inode *inode = disk_find(path);
    *file = inode ? disk_stat(inode) : (struct file_stat){0};
    for (int i = 0; i < disk.name_count && !file->mode; i++)
        if (is_within(disk.names[i].path, path))
            file->mode = S_IFDIR;
    return file->mode ? 0 : -ENOENT;
}

static void note_change(struct inode *inode) {
    history.time++;
    inode->changed = wall_now();
    inode->changed_at = history.time;
}

struct inode *disk_create(const char *path) {
    struct inode *inode = disk.inodes;
    while (inode < disk.inodes + disk.inode_count && (inode->links || inode->writers))
        inode++;
    disk.inode_count = MAX(disk.inode_count, (int)(inode - disk.inodes) + 1);
    g_assert(disk.inode_count <= MAX_INODES);
    *inode = (struct inode){.number = (int)(inode - disk.inodes) + 1, .serial = ++disk.serials};
    disk_link(inode, path);
    inode->born = inode->modified = inode->changed;
    return inode;
}

void disk_link(struct inode *inode, const char *path) {
    g_assert(disk.name_count < MAX_NAMES && !name_at(path));
    disk.names[disk.name_count++] = (struct name){COPY(path), inode};
    inode->links++;
    note_change(inode);
}

void disk_unlink(const char *path) {
    struct name *name = name_at(path);
    if (!name)
        return;
    name->inode->links--;
    note_change(name->inode);
    *name = disk.names[--disk.name_count];
}

void disk_rename(const char *from, const char *to) {
    if (name_at(from)) {
        disk_unlink(to);
        struct name *name = name_at(from);
        name->path = COPY(to);
        note_change(name->inode);
    }
    for (struct name *name = disk.names; name < disk.names + disk.name_count; name++)
        if (is_within(name->path, from))
            name->path = FORMAT("%s%s", to, name->path + strlen(from));
}

void disk_write(struct inode *inode, int at, const struct cell *cells, int count) {
    g_assert(at <= inode->bytes.count && at + count <= MAX_CELLS);
    memcpy(inode->bytes.cells + at, cells, count * sizeof *cells);
    inode->bytes.count = MAX(inode->bytes.count, at + count);
    note_change(inode);
    inode->modified = inode->changed;
}

void disk_truncate(struct inode *inode) {
    inode->bytes.count = inode->synced_cells = 0;
    note_change(inode);
    inode->modified = inode->changed;
}

void disk_set_time(struct inode *inode, int64_t modified) {
    note_change(inode);
    inode->modified = modified;
}

void disk_sync(struct inode *inode) {
    inode->synced_cells = inode->bytes.count;
}

void disk_sync_serial(int serial) {
    for (struct inode *inode = disk.inodes; inode < disk.inodes + disk.inode_count; inode++)
        if (inode->serial == serial)
            disk_sync(inode);
}

void disk_cut_power(void) {
    for (struct inode *inode = disk.inodes; inode < disk.inodes + disk.inode_count; inode++) {
        if (one_in(2))
            inode->bytes.count = inode->synced_cells + random_below(inode->bytes.count - inode->synced_cells + 1);
        disk_sync(inode);
    }
}
