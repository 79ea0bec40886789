#include "state/intake/names.h"

#include "base/path.h"
#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/intake/writes.h"

#include <sys/stat.h>

/* Another name that the file is known to have, or NULL. */
static const char *other_name(struct core *core, const char *path, const struct file_stat *file) {
    struct delivery head;
    const char *names[] = {delivery_head(core, path, file, &head) ? delivery_place(&head) : NULL,
                           open_files_last_link(core)};
    for (size_t i = 0; file->links > 1 && i < G_N_ELEMENTS(names); i++)
        if (names[i] && !g_str_equal(names[i], path) && !g_str_has_prefix(names[i], SPOOL_PATH) &&
            core_finds(core, names[i], file))
            return arena_strdup(&core->scratch, names[i]);
    return NULL;
}

static bool is_made_from(struct core *core, const struct file_stat *successor, const struct file_stat *file) {
    const struct open_file *open = open_file_find(core, successor);
    struct delivery later, head;
    int64_t source = open                                           ? writes_source_of(core, open)
                     : delivery_head(core, NULL, successor, &later) ? later.source
                                                                    : 0;
    return source && delivery_head(core, NULL, file, &head) && head.number == source;
}

void core_name_will_go(struct core *core, const char *path, const struct file_stat *file,
                       const struct file_stat *successor, struct loss *loss) {
    struct open_file *open = open_file_find(core, file);
    if (open)
        writes_notice_unseen(core, open, file);
    observe_file(core, path, file);
    if (other_name(core, path, file))
        return;
    if (open && !open->job && open->is_tailed && !doubt_holds_back(open->doubt) &&
        writes_tail_of(core, open->path) > 0) {
        writes_snapshot(core, open, file);
        loss_plan_open_log(core, open->path, file, loss);
        return;
    }
    loss_plan(core, path, file, successor ? LOSS_REPLACE : LOSS_DELETE,
              successor && is_made_from(core, successor, file), loss);
}

/* The name of the entry that keeps an open log within reach, or NULL. */
static const char *open_log_in(const struct loss *loss) {
    const struct spool_order *order = loss->orders;
    return order && order->entry.purpose == SPOOL_OPEN_LOG && order->code == 0 ? order->entry.name : NULL;
}

static void rename_open_file(struct open_file *file, const char *path) {
    char *copy = g_strdup(path);
    g_free(file->path);
    file->path = copy;
    file->due = 0;
}

void core_name_went(struct core *core, const char *path, const struct file_stat *file, bool was_replaced,
                    const struct loss *loss) {
    struct open_file *open = open_file_find(core, file);
    const char *other = other_name(core, path, file);
    struct file_stat there;
    if (open && open_log_in(loss)) {
        open->location = g_strconcat(SPOOL_PATH, open_log_in(loss), NULL);
        if (core_look(core, open->location, &there) == 0)
            observe_rename(core, path, open->location, &there);
        return;
    }
    if (open && g_strcmp0(open->path, path) == 0)
        rename_open_file(open, other);
    if (other && core_look(core, other, &there) == 0) {
        observe_rename(core, path, other, &there);
        observe_attributes(core, other, &there);
        return;
    }
    struct delivery head;
    bool may_live_on = file->links > 1 && delivery_head(core, path, file, &head);
    bool is_pending = may_live_on && delivery_is(&head, STAGES_PENDING) && head.storage != STORAGE_SPOOL_LINK;
    if (!may_live_on || delivery_is_spooled(&head))
        loss_apply(core, file, was_replaced ? LOSS_REPLACE : LOSS_DELETE, 0);
    else if (is_pending)
        delivery_lose(core, &head);
    /* Only a listing can find its other name. */
    if (is_pending)
        core_relist(core);
}

void core_name_stayed(struct core *core, const struct file_stat *file, const struct loss *loss) {
    if (open_log_in(loss))
        spool_discard(core, open_log_in(loss));
    else
        loss_undo(core, file);
}

bool core_file_needs_saving(struct core *core, const char *path, const struct file_stat *file) {
    struct delivery head;
    observe_file(core, path, file);
    return !open_file_find(core, file) && delivery_head(core, path, file, &head) &&
           (delivery_is(&head, STAGES_OWED) || delivery_is_worth_keeping(&head));
}

void core_file_will_move(struct core *core, const char *from, const char *to, const struct file_stat *file) {
    struct open_file *open = open_file_find(core, file);
    observe_known_file(core, from, file);
    if (open && writes_tail_of(core, to) < 0)
        writes_snapshot(core, open, file);
    if (!open)
        readiness_catch_up(core, from, file);
}

static void carry_open_files(struct core *core, const char *from, const char *to, bool exchanged) {
    g_autoptr(GPtrArray) files = open_files_list(core);
    for (size_t i = 0; i < files->len; i++) {
        struct open_file *file = files->pdata[i];
        if (!file->path || file->location)
            continue;
        bool goes_forth = path_is_within(file->path, from);
        if (!goes_forth && !(exchanged && path_is_within(file->path, to)))
            continue;
        file->handed_over |= core_route(core, file->path).ignored != NULL;
        rename_open_file(file, arena_printf(&core->scratch, "%s%s", goes_forth ? to : from,
                                            file->path + strlen(goes_forth ? from : to)));
    }
}

static void carry_entry(struct core *core, const char *from, const char *to) {
    struct file_stat entry;
    if (core_has_file(core, to, &entry)) {
        observe_rename(core, from, to, &entry);
        observe_file(core, to, &entry);
        readiness_marker_arrived(core, to);
    } else if (S_ISDIR(entry.mode)) {
        moves_add(core, from, to);
        /* A listing that is under way may look in both places at the wrong time. */
        if (core->status.listing || !core->schedule.listed_from || core->trust.needs_repair)
            core_relist(core);
    }
}

void core_renamed(struct core *core, const char *from, const char *to, bool exchanged) {
    carry_open_files(core, from, to, exchanged);
    carry_entry(core, from, to);
    if (exchanged)
        carry_entry(core, to, from);
    moves_advance(core);
}

void core_file_will_be_touched(struct core *core, const char *path) {
    struct file_stat file;
    if (core_has_file(core, path, &file))
        observe_known_file(core, path, &file);
}

void core_file_touched(struct core *core, const char *path, bool is_new_name) {
    struct file_stat file;
    if (!core_has_file(core, path, &file)) {
        if (is_new_name && S_ISDIR(file.mode))
            core_relist(core);
        return;
    }
    struct open_file *open = open_file_find(core, &file);
    if (!open)
        observe_attributes(core, path, &file);
    else if (is_new_name && !open->path)
        rename_open_file(open, path);
    if (is_new_name) {
        observe_file(core, path, &file);
        open_files_note_link(core, path);
    }
    readiness_marker_arrived(core, path);
}

int64_t core_job_began(struct core *core, int64_t job, const char *command) {
    job = job ? job : clock_next_number(&core->clock);
    run_job_add(core, job, command);
    return job;
}

/* In one transaction, so that a crash cannot let part of a job through. */
void core_job_ended(struct core *core, int64_t job, const char *failure) {
    if (!run_job_command(core, job))
        return;
    run_job_remove(core, job, !failure);
    g_autoptr(GPtrArray) files = open_files_list(core);
    for (size_t i = 0; i < files->len; i++) {
        struct open_file *file = files->pdata[i];
        if (file->job == job && failure)
            core_file_suspected(core, file, failure);
        file->job = file->job == job ? 0 : file->job;
    }
    journal_end_job(core, job, failure);
    for (struct delivery delivery; ledger_first_of_job(core->ledger, job, &delivery, &core->scratch);) {
        delivery.job = 0;
        if (!delivery_is(&delivery, STAGES_UNFINISHED)) {
            delivery_save(core, &delivery);
            continue;
        }
        /* The row may be older than the file, if the ledger has failed or is from a backup. */
        struct file_stat now;
        if (delivery_is_head(&delivery) && !open_file_find(core, &delivery.file) &&
            !core_has_left(core, delivery_place(&delivery), &delivery.file, &now) && now.mode)
            delivery.file = now;
        if (failure) {
            delivery.doubt = MAX(delivery.doubt, doubt_of_failed_job(core, &delivery));
            delivery.evidence = delivery.evidence ? delivery.evidence : failure;
        }
        readiness_decide(core, &delivery);
        readiness_keep_note(core, &delivery);
    }
}
