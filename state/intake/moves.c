/* A folder may hold a million files, so its rename only leaves a note here. If landfs stops before the rows have
 * followed, the next listing finds each file by its inode. */
#include "state/core/open_files.h"
#include "state/intake/observe.h"

struct move {
    char *from, *to; /* each ends in a slash */
    char *last_path; /* where the walk has got to */
    int64_t last_number;
};

struct moves {
    GQueue pending;
};

static void move_free(void *pointer) {
    struct move *move = pointer;
    g_free(move->from);
    g_free(move->to);
    g_free(move->last_path);
    g_free(move);
}

struct moves *moves_new(void) {
    return g_new0(struct moves, 1);
}

void moves_free(struct moves *moves) {
    g_queue_clear_full(&moves->pending, move_free);
    g_free(moves);
}

void moves_add(struct core *core, const char *from, const char *to) {
    struct move move = {g_strconcat(from, "/", NULL), g_strconcat(to, "/", NULL), g_strconcat(from, "/", NULL), 0};
    g_queue_push_tail(&core->moves->pending, g_memdup2(&move, sizeof move));
    core_wake_at(core, 0);
}

bool moves_pending(const struct core *core) {
    return core->moves->pending.length > 0;
}

/* The folder may have been renamed again since, and another made in its place. So the file itself has to be found. */
static void follow(struct core *core, const struct delivery *delivery) {
    const char *path = delivery->path;
    for (const GList *link = core->moves->pending.head; link; link = link->next) {
        const struct move *move = link->data;
        struct file_stat file;
        if (!g_str_has_prefix(path, move->from))
            continue;
        path = arena_printf(&core->scratch, "%s%s", move->to, path + strlen(move->from));
        if (core_look(core, path, &file) == 0 && same_file(&file, &delivery->file)) {
            /* One that has changed is judged as it is now, and never as it was. */
            if (!same_stat(&file, &delivery->file) && !open_file_find(core, &file))
                observe_file(core, path, &file);
            else if (!g_str_equal(path, delivery->path))
                observe_rename(core, delivery->path, path, &delivery->file);
            return;
        }
    }
}

void moves_advance(struct core *core) {
    GQueue *pending = &core->moves->pending;
    for (int budget = core_slice(core); budget > 0 && pending->length > 0; budget--) {
        struct move *move = g_queue_peek_head(pending);
        struct delivery delivery = {.path = move->last_path, .number = move->last_number};
        if (!ledger_next_under(core->ledger, move->from, STAGES_ALL, &delivery, &core->scratch)) {
            move_free(g_queue_pop_head(pending));
            continue;
        }
        g_free(move->last_path);
        move->last_path = g_strdup(delivery.path);
        move->last_number = delivery.number;
        if (delivery_is_head(&delivery) && !delivery.location)
            follow(core, &delivery);
    }
}
