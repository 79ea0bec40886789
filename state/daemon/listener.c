#include "state/daemon/listener.h"

#include "base/log.h"
#include "state/daemon/steps.h"
#include "state/intake/discovery.h"
#include "state/source/watch.h"

void listener_review(struct keeper *keeper) {
    struct core *core = keeper->core;
    const char *deafness = keeper->watch ? watch_deafness(keeper->watch) : NULL;
    if (deafness && core->setup.is_watched) {
        log_line(LOG_LEVEL_INFO, "listing", "%s is listed to find new files, since %s", keeper->source.path, deafness);
        core_list_at(core, core->clock.now);
    }
    core->setup.is_watched = keeper->watch && !deafness;
}

static void find_file(struct keeper *keeper, const char *path) {
    core_heard_of(core_for_change(keeper), path);
}

static void review_path(struct keeper *keeper, const char *path) {
    if (!core_review_path(keeper->core, path))
        watch_tell_again(keeper->watch, path);
}

static bool tell_of_found(void *keeper, const struct found_file *files, size_t count) {
    for (size_t i = 0; i < count; i++) {
        find_file(keeper, files[i].path);
        review_path(keeper, files[i].path);
    }
    return true;
}

static void visit_paths(struct keeper *keeper, const GPtrArray *paths, void (*visit)(struct keeper *, const char *)) {
    for (size_t i = 0; i < paths->len && !keeper->is_stopping; i++) {
        if (shard_owns(keeper->source.shard, paths->pdata[i]))
            visit(keeper, paths->pdata[i]);
        keeper_pace(keeper, i);
    }
}

static void tell_news(struct keeper *keeper, const struct watch_news *news) {
    KEEPER_LOCKED(keeper);
    bool has_gaps = news->has_gaps;
    for (size_t i = 0; i < news->folders->len && !keeper->is_stopping; i++)
        has_gaps |= list_folder(keeper, news->folders->pdata[i], tell_of_found, keeper, &(struct error){0}) < 0;
    /* A renamed file is first found under its new name, or it would be given up under its old one. */
    visit_paths(keeper, news->files, find_file);
    visit_paths(keeper, news->files, review_path);
    if (has_gaps)
        core_relist(keeper->core);
    listener_review(keeper);
}

static void *run_thread(void *pointer) {
    struct keeper *keeper = pointer;
    for (struct watch_news news; watch_next(keeper->watch, keeper->stop_fd, &news);) {
        if (news.files->len > 0 || news.folders->len > 0 || news.has_gaps)
            tell_news(keeper, &news);
        g_ptr_array_unref(news.files);
        g_ptr_array_unref(news.folders);
    }
    return NULL;
}

void listener_start(struct keeper *keeper) {
    if (keeper->setup.role != KEEPER_WATCH || keeper->setup.on_request || keeper->source.fd < 0)
        return;
    keeper->watch = watch_new();
    keeper->core->setup.is_watched = true;
    keeper->listener = shell_thread("listener", run_thread, keeper);
}
