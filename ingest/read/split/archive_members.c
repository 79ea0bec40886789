#include "ingest/read/split/archive_members.h"

void members_close(struct archive_members *members) {
    zip_close(members->zip);
    tar_close(members->tar);
    *members = (struct archive_members){0};
}

static bool is_clutter(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return g_str_has_prefix(path, "__MACOSX/") || g_str_has_prefix(name, "._") || strcmp(name, ".DS_Store") == 0 ||
           g_ascii_strcasecmp(name, "Thumbs.db") == 0 || g_ascii_strcasecmp(name, "desktop.ini") == 0;
}

static int next_in_zip(struct archive_members *members, const char **name, int64_t *size) {
    if (members->next_in_zip == zip_count(members->zip))
        return 0;
    *name = zip_name(members->zip, members->next_in_zip);
    *size = zip_size(members->zip, members->next_in_zip++);
    return 1;
}

/* `tar -C folder .` starts every name with `./`. */
static const char *without_root(const char *name) {
    while (*name == '/' || g_str_has_prefix(name, "./"))
        name++;
    return name;
}

int members_next(struct archive_members *members, const char **name, int64_t *size, struct error *err) {
    int rc;
    do {
        rc = members->zip ? next_in_zip(members, name, size) : tar_next(members->tar, name, size, err);
        if (rc > 0 && members->tar)
            *name = without_root(*name);
    } while (rc > 0 && is_clutter(*name));
    return rc;
}

int members_enter(struct archive_members *members, struct blob *member, struct error *err) {
    return members->zip ? zip_member(members->zip, members->next_in_zip - 1, member, err)
                        : tar_member(members->tar, member, err);
}

int members_verify(struct archive_members *members, struct error *err) {
    return members->zip ? zip_verify_member(members->zip, err) : 0;
}

static int keep_member(struct archive_members *members, struct parts *parts, struct part *part,
                       atomic_int_fast64_t *steps, struct error *err) {
    struct blob member;
    int rc = members_enter(members, &member, err);
    rc = rc < 0 ? rc : part_copy(parts, part, &member, steps, err);
    /* Each member of a zip has a checksum, so damage in one says nothing of the others. */
    if (rc != ERR_BAD_DATA || !members->zip)
        return rc;
    part->fault = rc;
    part->fault_message = g_strdup(err->message);
    part->is_kept = false;
    return 0;
}

int members_split(struct archive_members *members, struct parts *parts, atomic_int_fast64_t *steps, struct error *err) {
    const char *name;
    int64_t size;
    int rc = 0;
    parts->is_sequential |= members->tar && tar_compression(members->tar);
    while (!(parts->wanted && parts->found == g_hash_table_size(parts->wanted)) &&
           (rc = members_next(members, &name, &size, err)) > 0) {
        struct part *part;
        /* Some archivers on Windows write backslashes. */
        g_autofree char *path = g_strdup(name);
        TRY(parts_add(parts, without_root(members->zip ? g_strdelimit(path, "\\", '/') : path), PART_MEMBER, &part,
                      err));
        if (part->is_kept)
            TRY(keep_member(members, parts, part, steps, err));
        part->size = size;
    }
    return MIN(rc, 0);
}
