#include "ingest/load/unpacked.h"

#include "base/io.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

/* A container's key; and for each part its name, kind, separator, size and extents. */
#define PART_TYPE "(ayyyxa(xx))"
#define INDEX_TYPE "a{sa" PART_TYPE "}"

int64_t unpacked_room(void) {
    AUTO_FD fd = spool_open_file(&(struct error){0});
    struct statvfs disk;
    return fd >= 0 && fstatvfs(fd, &disk) == 0 ? (int64_t)(disk.f_bavail * disk.f_frsize / 8) : 0;
}

GVariantBuilder *unpacked_index_new(void) {
    return g_variant_builder_new(G_VARIANT_TYPE(INDEX_TYPE));
}

static char *key_of(const struct job_input *container) {
    return g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT, container->number,
                           container->size, container->modified);
}

bool unpacked_index_add(GVariantBuilder *index, const struct job_input *container, const struct parts *parts) {
    for (size_t i = 0; i < parts->all->len; i++)
        if (!((const struct part *)parts->all->pdata[i])->is_kept)
            return false;
    g_autofree char *key = key_of(container);
    g_autoptr(GVariantBuilder) list = g_variant_builder_new(G_VARIANT_TYPE("a" PART_TYPE));
    for (size_t i = 0; i < parts->all->len; i++) {
        const struct part *part = parts->all->pdata[i];
        g_variant_builder_add(list, "(^ayyyx@a(xx))", part->name, part->kind, part->sep, part->size,
                              g_variant_new_fixed_array(G_VARIANT_TYPE("(xx)"), part->extents->data, part->extents->len,
                                                        sizeof(struct part_extent)));
    }
    g_variant_builder_add(index, "{sa" PART_TYPE "}", key, list);
    return parts->all->len > 0;
}

int unpacked_finish(struct temp_buffer *buffer, GVariantBuilder *index, struct error *err) {
    g_autoptr(GVariant) whole = g_variant_ref_sink(g_variant_builder_end(index));
    int64_t len = (int64_t)g_variant_get_size(whole);
    TRY(temp_buffer_append(buffer, (struct span){g_variant_get_data(whole), (size_t)len}, err));
    TRY(temp_buffer_append(buffer, (struct span){(const uint8_t *)&len, sizeof len}, err));
    return temp_buffer_descriptor(buffer, err);
}

static GVariant *read_index(const struct blob *blob) {
    struct error ignored;
    int64_t len, end = blob->size - (int64_t)sizeof len;
    if (blob_read(blob, end, &len, sizeof len, &ignored) < 0 || len < 0 || len > end)
        return NULL;
    void *bytes = g_malloc(len);
    GVariant *index =
        g_variant_ref_sink(g_variant_new_from_data(G_VARIANT_TYPE(INDEX_TYPE), bytes, len, true, g_free, bytes));
    if (blob_read(blob, end - len, bytes, len, &ignored) < 0)
        g_clear_pointer(&index, g_variant_unref);
    return index;
}

bool unpacked_read(int fd, const struct job_input *container, struct blob *blob, struct parts *parts) {
    struct stat status;
    *blob = blob_of_file(fd, fstat(fd, &status) == 0 ? status.st_size : 0, "a temporary file");
    g_autofree char *key = key_of(container);
    g_autoptr(GVariant) index = read_index(blob), list = index ? g_variant_lookup_value(index, key, NULL) : NULL;
    for (size_t i = 0; list && i < g_variant_n_children(list); i++) {
        g_autoptr(GVariant) extents = NULL;
        const char *name;
        uint8_t kind, sep;
        int64_t size;
        gsize count;
        struct part *part;
        g_autoptr(GVariant) entry = g_variant_get_child_value(list, i);
        g_variant_get(entry, "(^&ayyyx@a(xx))", &name, &kind, &sep, &size, &extents);
        if (!g_hash_table_contains(parts->wanted, name) || parts_add(parts, name, kind, &part, &(struct error){0}) < 0)
            continue;
        const void *stretches = g_variant_get_fixed_array(extents, &count, sizeof(struct part_extent));
        g_array_append_vals(part->extents, stretches, count);
        part->sep = (char)sep;
        part->size = size;
        part->store = blob;
    }
    return list != NULL;
}
