#include "tests/sim/spool.h"

enum { MAX_NOTES = 256 };

struct note {
    struct spool_entry entry;
    bool is_durable;
};

static struct {
    struct note notes[MAX_NOTES];
    int count;
    bool is_full;
} spool;

void spool_reset(void) {
    spool.count = 0;
    spool.is_full = false;
}

void spool_set_full(bool is_full) {
    spool.is_full = is_full;
}

static struct note *note_of(const char *name) {
    for (struct note *note = spool.notes; note < spool.notes + spool.count; note++)
        if (strcmp(note->entry.name, name) == 0)
            return note;
    return NULL;
}

struct spool_entry spool_note(const char *name) {
    const struct note *note = note_of(name);
    return note ? note->entry : (struct spool_entry){.name = name};
}

void spool_erase(const char *name) {
    struct note *note = note_of(name);
    if (note)
        *note = spool.notes[--spool.count];
    disk_unlink(FORMAT(SPOOL_PATH "%s", name));
}

static void write_note(struct spool_entry entry, bool is_durable) {
    g_assert(spool.count < MAX_NOTES);
    entry.name = COPY(entry.name);
    entry.id = COPY(entry.id);
    entry.path = COPY(entry.path);
    entry.table = COPY(entry.table);
    entry.evidence = COPY(entry.evidence);
    entry.file.links = entry.file.mode = 0;
    spool.notes[spool.count++] = (struct note){entry, is_durable};
}

static int obey(struct inode *file, struct spool_order *order) {
    const struct spool_entry *entry = &order->entry;
    const char *path = FORMAT(SPOOL_PATH "%s", entry->name);
    struct inode *kept = disk_find(path);
    if (kept && note_of(entry->name)) {
        order->storage = kept == file ? STORAGE_SPOOL_LINK : STORAGE_SPOOL_COPY;
        return 0;
    }
    disk_unlink(path);
    if (spool.is_full)
        return -ENOSPC;
    order->storage = order->needs_copy ? STORAGE_SPOOL_COPY : STORAGE_SPOOL_LINK;
    if (!order->needs_copy) {
        disk_link(file, path);
    } else if (file->bytes.count < entry->file.size / CELL_SIZE) {
        return -ESTALE;
    } else {
        kept = disk_create(path);
        disk_write(kept, 0, file->bytes.cells, (int)entry->file.size / CELL_SIZE);
        disk_set_time(kept, entry->file.modified);
        if (order->needs_sync)
            disk_sync(kept);
    }
    write_note(*entry, order->needs_sync);
    return 0;
}

void spool_obey(struct inode *file, struct spool_order *orders, size_t count) {
    for (struct spool_order *order = orders; order < orders + count; order++) {
        order->code = obey(file, order);
        TELL("  spool %s as %s, %s: %s", order->entry.path, order->entry.name, order->needs_copy ? "a copy" : "a link",
             g_strerror(-order->code));
    }
}

void spool_cut_power(void) {
    for (int i = spool.count; i-- > 0;)
        if (!spool.notes[i].is_durable && one_in(2))
            spool.notes[i] = spool.notes[--spool.count];
    spool_sync();
}

void spool_sync(void) {
    for (int i = 0; i < spool.count; i++)
        spool.notes[i].is_durable = true;
}
