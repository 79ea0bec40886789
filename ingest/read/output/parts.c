#include "ingest/read/output/parts.h"

#include "base/escape.h"

enum { STEP = 128 << 10 };

static void part_free(void *pointer) {
    struct part *part = pointer;
    g_free(part->name);
    g_free(part->fault_message);
    g_array_unref(part->extents);
    buf_free(&part->pending);
    g_free(part);
}

void parts_init(struct parts *parts) {
    *parts = (struct parts){.all = g_ptr_array_new_with_free_func(part_free),
                            .by_name = g_hash_table_new(g_str_hash, g_str_equal),
                            .room = INT64_MAX};
}

void parts_clear(struct parts *parts) {
    g_clear_pointer(&parts->by_name, g_hash_table_unref);
    g_clear_pointer(&parts->all, g_ptr_array_unref);
}

struct part *parts_find(const struct parts *parts, const char *name) {
    return g_hash_table_lookup(parts->by_name, name);
}

int parts_add(struct parts *parts, const char *name, enum part_kind kind, struct part **part, struct error *err) {
    if (parts_find(parts, name)) {
        g_autofree char *shown = escape_name(span_of(name));
        return error_set(err, ERR_BAD_DATA, "it has two parts named %s; send it with one", shown);
    }
    if (parts->all->len == MAX_PARTS)
        return error_set(err, ERR_BAD_DATA, "it has more than %d parts; send several smaller files", MAX_PARTS);
    bool is_wanted = parts->wanted && g_hash_table_contains(parts->wanted, name);
    *part = g_new(struct part, 1);
    **part = (struct part){.name = g_strdup(name),
                           .kind = kind,
                           .is_kept = parts->buffer && (is_wanted || (!parts->wanted && parts->is_sequential)),
                           .extents = g_array_new(false, false, sizeof(struct part_extent))};
    parts->found += is_wanted;
    g_ptr_array_add(parts->all, *part);
    g_hash_table_insert(parts->by_name, (*part)->name, *part);
    return 0;
}

/* These are the last bytes that `size` counts. */
static int store(struct parts *parts, struct part *part, struct span bytes, struct error *err) {
    struct part_extent next = {part->size - (int64_t)bytes.len, parts->buffer->size};
    part->is_kept &= next.place + (int64_t)bytes.len <= parts->room;
    if (!part->is_kept || bytes.len == 0)
        return 0;
    GArray *all = part->extents;
    const struct part_extent *last = all->len ? &g_array_index(all, struct part_extent, all->len - 1) : NULL;
    if (!last || last->place - last->start != next.place - next.start)
        g_array_append_val(all, next);
    return temp_buffer_append(parts->buffer, bytes, err);
}

int part_append(struct parts *parts, struct part *part, struct span bytes, struct error *err) {
    part->size += (int64_t)bytes.len;
    if (!part->is_kept)
        return 0;
    if (part->pending.len == 0 && bytes.len >= STEP)
        return store(parts, part, bytes, err);
    buf_append(&part->pending, bytes.data, bytes.len);
    if (part->pending.len < STEP)
        return 0;
    bytes = buf_span(&part->pending);
    part->pending.len = 0;
    return store(parts, part, bytes, err);
}

int part_finish(struct parts *parts, struct part *part, struct error *err) {
    int rc = part->is_kept ? store(parts, part, buf_span(&part->pending), err) : 0;
    buf_free(&part->pending);
    return rc;
}

int part_copy(struct parts *parts, struct part *part, const struct blob *blob, atomic_int_fast64_t *steps,
              struct error *err) {
    AUTO_BUF scratch = {0};
    while (part->is_kept && part->size < blob->size) {
        struct span bytes;
        TRY(blob_view(blob, part->size, MIN(blob->size - part->size, STEP), &scratch, &bytes, err));
        TRY(part_append(parts, part, bytes, err));
        if (steps)
            atomic_fetch_add_explicit(steps, 1, memory_order_relaxed);
    }
    part->size = blob->size;
    return part_finish(parts, part, err);
}

void part_share(struct part *part, const struct part *other) {
    part->size = other->size;
    part->is_kept &= other->is_kept;
    g_array_append_vals(part->extents, other->extents->data, other->extents->len);
}

static int read_part(void *context, int64_t offset, void *out, size_t len, struct error *err) {
    const struct part *part = context;
    const struct part_extent *extents = (const struct part_extent *)part->extents->data;
    size_t at = 0, count = part->extents->len;
    for (size_t beyond = count; beyond - at > 1;) {
        size_t middle = (at + beyond) / 2;
        *(extents[middle].start <= offset ? &at : &beyond) = middle;
    }
    for (size_t done = 0; done < len && at < count; at++) {
        int64_t from = offset + (int64_t)done, end = at + 1 < count ? extents[at + 1].start : part->size;
        size_t some = MIN(len - done, (size_t)(end - from));
        TRY(blob_read(part->store, extents[at].place + from - extents[at].start, (uint8_t *)out + done, some, err));
        done += some;
    }
    return 0;
}

struct blob part_blob(const struct part *part) {
    return (struct blob){.size = part->size, .name = "the part", .fd = -1, .read = read_part, .context = (void *)part};
}
