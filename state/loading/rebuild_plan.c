#include "state/loading/rebuild_plan.h"

#include "base/io.h"
#include "base/path.h"
#include "state/core/parts.h"
#include "state/loading/reload.h"

#include <stdlib.h>

void rebuild_plan_init(struct rebuild_plan *plan) {
    *plan = (struct rebuild_plan){g_array_new(false, false, sizeof(struct link)),
                                  g_array_new(false, false, sizeof(struct stretch)), .latest_stretch = -1};
}

void rebuild_plan_clear(struct rebuild_plan *plan) {
    g_clear_pointer(&plan->links, g_array_unref);
    g_clear_pointer(&plan->stretches, g_array_unref);
}

struct link *rebuild_plan_link(const struct rebuild_plan *plan, int64_t number) {
    G_STATIC_ASSERT(offsetof(struct link, number) == 0);
    return plan->links->len
               ? bsearch(&number, plan->links->data, plan->links->len, sizeof(struct link), compare_numbers)
               : NULL;
}

static bool can_extend(const struct rebuild_plan *plan, const struct link *link) {
    return link && link->stretch >= 0 && (!plan->keeps_order || link->stretch == plan->latest_stretch) &&
           link->content_size == g_array_index(plan->stretches, struct stretch, link->stretch).content_size;
}

void rebuild_plan_add(struct rebuild_plan *plan, const struct delivery *load) {
    struct link *before = load->first == load->number ? NULL : rebuild_plan_link(plan, load->continues);
    struct link link = {load->number, load->mark.content_size, -1, -1, before ? before->first_heir : -1};
    if (load->stage == STAGE_DUPLICATE && before)
        link.stretch = before->stretch;
    if (load->stage == STAGE_LOADED) {
        link.stretch = can_extend(plan, before) ? before->stretch : (int64_t)plan->stretches->len;
        if (link.stretch == plan->stretches->len)
            g_array_append_vals(plan->stretches, &(struct stretch){.first = load->number}, 1);
        struct stretch *stretch = &g_array_index(plan->stretches, struct stretch, link.stretch);
        stretch->last = load->number;
        stretch->content_size = link.content_size;
        plan->latest_stretch = link.stretch;
    }
    if (before)
        before->first_heir = plan->links->len;
    g_array_append_val(plan->links, link);
}

static const char *name_in_archive(struct core *core, const struct delivery *load, bool with_id) {
    const char *name = path_name(load->path);
    g_autofree char *spare = name_with_id(name, load->id);
    return with_id ? arena_printf(&core->scratch, "%.*s%s", (int)(name - load->path), load->path, spare) : load->path;
}

/* A ledger that was rebuilt does not know what clean-up did. */
static bool find_in_local_archive(struct core *core, const char *archive, struct delivery *load) {
    for (int with_id = 1; with_id >= 0; with_id--) {
        load->move_location = arena_printf(&core->scratch, "%s/%s", archive, name_in_archive(core, load, with_id));
        if (reload_find_bytes(core, load) && load->file.size == load->mark.size)
            return true;
    }
    return false;
}

/* The bucket is the archive, since the settings may name another one by now. */
static void split_url(struct core *core, const char *url, struct copy *copy) {
    const char *slash = strchrnul(strstr(url, "://") + strlen("://"), '/');
    copy->archive = arena_printf(&core->scratch, "%.*s", (int)(slash - url), url);
    copy->key = slash + (*slash != 0);
}

enum certainty { NOWHERE, PERHAPS, THERE };

static enum certainty find_file(struct core *core, const char *archive, struct copy *copy) {
    struct delivery *load = &copy->holder;
    if (load->move_location && is_url(load->move_location) && !delivery_is_spooled(load)) {
        split_url(core, load->move_location, copy);
        return THERE;
    }
    bool is_known_object = !core->setup.is_bucket || load->file.born;
    if (is_known_object && reload_find_bytes(core, load))
        return THERE;
    if (!archive || load->move_location)
        return NOWHERE;
    if (!is_url(archive))
        return find_in_local_archive(core, archive, load) ? THERE : NOWHERE;
    copy->archive = archive;
    copy->key = name_in_archive(core, load, true);
    copy->other_key = name_in_archive(core, load, false);
    return PERHAPS;
}

static enum certainty find_holder(struct core *core, const struct delivery *load, struct copy *copy) {
    const char *archive = core_route(core, load->path).route->archive;
    const char *container = routing_container_of(core->routing, load->path, &core->scratch);
    *copy = (struct copy){.holder = delivery_holder(core, load), .part = load->part};
    if (load->container)
        copy->holder.mark.size = copy->holder.file.size;
    if (load->container || g_str_equal(container, load->path))
        return find_file(core, archive, copy);
    /* No manifest tells of a container, so a rebuilt ledger has only its name. */
    if (!archive || is_url(archive))
        return NOWHERE;
    copy->part = load->path + strlen(container) + 1;
    copy->holder = (struct delivery){.number = load->number,
                                     .id = load->id,
                                     .path = container,
                                     .move_location = arena_printf(&core->scratch, "%s/%s", archive, container)};
    return reload_find_bytes(core, &copy->holder) ? THERE : NOWHERE;
}

bool rebuild_find_copy(struct core *core, const struct rebuild_plan *plan, const struct stretch *stretch,
                       struct copy *copy) {
    const struct link *links = (const struct link *)plan->links->data;
    g_autoptr(GArray) queue = g_array_new(false, false, sizeof(int64_t));
    g_array_append_vals(queue, &(int64_t){rebuild_plan_link(plan, stretch->last) - links}, 1);
    struct delivery last;
    enum certainty best = NOWHERE;
    if (!delivery_get(core, stretch->last, &last))
        return false;
    for (size_t i = 0; i < queue->len && best != THERE; i++) {
        const struct link *link = &links[g_array_index(queue, int64_t, i)];
        for (int64_t heir = link->first_heir; heir >= 0; heir = links[heir].next_sibling)
            g_array_append_val(queue, heir);
        struct delivery load;
        struct copy found;
        enum certainty certainty = delivery_get(core, link->number, &load) ? find_holder(core, &load, &found) : NOWHERE;
        if (certainty == NOWHERE)
            continue;
        /* A copy may be packed in another way. Of a longer file, only plain bytes can be read up to a point. */
        found.size = link->content_size == stretch->content_size ? load.mark.size : last.mark.size;
        *copy = found;
        best = certainty;
    }
    return best != NOWHERE;
}
