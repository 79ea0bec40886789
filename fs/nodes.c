#include "fs/nodes.h"

#include "base/lock.h"

#include <fcntl.h>

struct node_name {
    uint64_t parent;
    const char *text; /* the record's */
    struct name_record *record;
    struct mount_node *node;
    struct node_name *next;
};

struct mount_node {
    struct node_record *record;
    unsigned writers;
    bool is_fresh;
    struct node_name *names; /* the latest first */
    GSList *descriptors;     /* of its open handles */
    GList idle_link;         /* `data` is set while it is in the queue */
};

struct nodes {
    struct shared *shared;
    pthread_mutex_t lock;         /* guards everything */
    GHashTable *by_id, *by_inode; /* from a node's record to the node */
    GHashTable *names;
    GQueue idle; /* regular files that nobody has open, the longest unused last */
    size_t most_idle;
};

static guint hash_inode(gconstpointer key) {
    const struct node_record *record = key;
    return (guint)(record->inode ^ record->inode >> 32 ^ record->device);
}

static gboolean same_inode(gconstpointer left, gconstpointer right) {
    const struct node_record *a = left, *b = right;
    return a->inode == b->inode && a->device == b->device;
}

static guint hash_name(gconstpointer key) {
    const struct node_name *name = key;
    return g_str_hash(name->text) ^ (guint)(name->parent * 0x9E3779B1U);
}

static gboolean same_name(gconstpointer left, gconstpointer right) {
    const struct node_name *a = left, *b = right;
    return a->parent == b->parent && g_str_equal(a->text, b->text);
}

static struct mount_node *find_node(struct nodes *nodes, uint64_t id) {
    return g_hash_table_lookup(nodes->by_id, &id);
}

static struct node_name *find_name(struct nodes *nodes, uint64_t parent, const char *text) {
    return g_hash_table_lookup(nodes->names, &(struct node_name){.parent = parent, .text = text});
}

static enum record_kind kind_of_name(const char *text) {
    return strlen(text) < SHORT_NAME_SIZE ? RECORD_SHORT_NAME : RECORD_LONG_NAME;
}

static void index_name(struct nodes *nodes, struct mount_node *node, struct name_record *record) {
    struct node_name *name = g_new(struct node_name, 1);
    *name = (struct node_name){record->parent, record->text, record, node, node->names};
    node->names = name;
    g_hash_table_add(nodes->names, name);
}

static void add_name(struct nodes *nodes, struct mount_node *node, uint64_t parent, const char *text) {
    struct name_record *record = shared_allocate(nodes->shared, kind_of_name(text));
    record->parent = parent;
    g_strlcpy(record->text, text, LONGEST_NAME + 1);
    shared_publish(record, node->record->id);
    index_name(nodes, node, record);
}

/* Returns the node that the name led to. Both may be NULL. */
static struct mount_node *drop_name(struct nodes *nodes, struct node_name *name) {
    if (!name)
        return NULL;
    struct mount_node *node = name->node;
    struct node_name **link = &node->names;
    while (*link != name)
        link = &(*link)->next;
    *link = name->next;
    g_hash_table_remove(nodes->names, name);
    shared_release(nodes->shared, kind_of_name(name->text), name->record);
    g_free(name);
    return node;
}

static void drop_inode(struct nodes *nodes, struct mount_node *node) {
    if (g_hash_table_lookup(nodes->by_inode, node->record) == node)
        g_hash_table_remove(nodes->by_inode, node->record);
}

static void leave_idle(struct nodes *nodes, struct mount_node *node) {
    if (node->idle_link.data)
        g_queue_unlink(&nodes->idle, &node->idle_link);
    node->idle_link.data = NULL;
}

static void join_idle(struct nodes *nodes, struct mount_node *node) {
    if (node->descriptors || !S_ISREG(node->record->mode))
        return;
    node->idle_link.data = node;
    g_queue_push_head_link(&nodes->idle, &node->idle_link);
}

/* Frees the node unless it is open. */
static void retire(struct nodes *nodes, struct mount_node *node) {
    struct node_record *record = node->record;
    record->retired = true;
    drop_inode(nodes, node);
    leave_idle(nodes, node);
    while (node->names)
        drop_name(nodes, node->names);
    if (node->descriptors)
        return;
    g_hash_table_remove(nodes->by_id, record);
    shared_release(nodes->shared, RECORD_NODE, record);
}

static void mark_used(struct nodes *nodes, struct mount_node *node) {
    leave_idle(nodes, node);
    join_idle(nodes, node);
    if (nodes->idle.length > nodes->most_idle)
        retire(nodes, g_queue_peek_tail(&nodes->idle));
}

static void note_attributes(struct node_record *record, const struct stat *st) {
    record->mode = st->st_mode;
    record->owner = st->st_uid;
    record->group = st->st_gid;
    record->reported = stamp_of(st);
}

static struct mount_node *index_node(struct nodes *nodes, struct node_record *record) {
    struct mount_node *node = g_new0(struct mount_node, 1);
    node->record = record;
    g_hash_table_insert(nodes->by_id, record, node);
    /* No name leads to the root, even if it is bound somewhere below. */
    if (record->id != ROOT_NODE && !record->retired && !record->deleted)
        g_hash_table_replace(nodes->by_inode, record, node);
    return node;
}

static struct mount_node *add_node(struct nodes *nodes, uint64_t id, const struct stat *st) {
    struct node_record *record = shared_allocate(nodes->shared, RECORD_NODE);
    record->device = st->st_dev;
    record->inode = st->st_ino;
    note_attributes(record, st);
    shared_publish(record, id);
    return index_node(nodes, record);
}

static void free_node(gpointer data) {
    struct mount_node *node = data;
    while (node->names) {
        g_autofree struct node_name *name = node->names;
        node->names = name->next;
    }
    g_slist_free(node->descriptors);
    g_free(node);
}

static void index_names(struct nodes *nodes, enum record_kind kind) {
    g_autoptr(GPtrArray) records = shared_list(nodes->shared, kind);
    for (size_t i = 0; i < records->len; i++) {
        struct name_record *record = records->pdata[i];
        struct mount_node *node = find_node(nodes, record->node);
        if (node && !node->record->retired)
            index_name(nodes, node, record);
        else
            shared_release(nodes->shared, kind, record);
    }
}

struct nodes *nodes_new(struct shared *shared, const struct stat *root, size_t most_idle_files) {
    struct nodes *nodes = g_new(struct nodes, 1);
    *nodes = (struct nodes){
        .shared = shared,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_node),
        .by_inode = g_hash_table_new(hash_inode, same_inode),
        .names = g_hash_table_new(hash_name, same_name),
        .most_idle = most_idle_files,
    };
    g_autoptr(GPtrArray) records = shared_list(shared, RECORD_NODE);
    for (size_t i = 0; i < records->len; i++)
        join_idle(nodes, index_node(nodes, records->pdata[i]));
    index_names(nodes, RECORD_SHORT_NAME);
    index_names(nodes, RECORD_LONG_NAME);
    if (!find_node(nodes, ROOT_NODE))
        add_node(nodes, ROOT_NODE, root);
    return nodes;
}

void nodes_free(struct nodes *nodes) {
    g_hash_table_destroy(nodes->names);
    g_hash_table_destroy(nodes->by_inode);
    g_hash_table_destroy(nodes->by_id);
    g_free(nodes);
}

static bool agrees(const struct node_record *record, const struct stat *st) {
    return st && record->device == st->st_dev && record->inode == st->st_ino &&
           !((record->mode ^ st->st_mode) & S_IFMT);
}

static void give_name(struct nodes *nodes, struct mount_node *node, uint64_t parent, const char *text,
                      bool is_only_name) {
    struct node_name *name = find_name(nodes, parent, text);
    if (name && name->node == node && name == node->names && !name->next)
        return;
    struct mount_node *former = drop_name(nodes, name);
    if (former && former != node && !former->names)
        retire(nodes, former);
    while (node->names && is_only_name)
        drop_name(nodes, node->names); /* it was renamed underneath */
    add_name(nodes, node, parent, text);
}

uint64_t nodes_enter(struct nodes *nodes, uint64_t parent, const char *name, const struct stat *st, bool created) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node =
        g_hash_table_lookup(nodes->by_inode, &(struct node_record){.device = st->st_dev, .inode = st->st_ino});
    if (node && (created || !agrees(node->record, st)))
        retire(nodes, g_steal_pointer(&node));
    if (!node)
        node = add_node(nodes, shared_new_key(nodes->shared), st);
    if (name)
        give_name(nodes, node, parent, name, S_ISDIR(st->st_mode) || st->st_nlink == 1);
    note_attributes(node->record, st);
    node->record->lookups++;
    node->is_fresh = created;
    mark_used(nodes, node);
    return node->record->id;
}

void nodes_forget(struct nodes *nodes, uint64_t id, uint64_t lookups) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (!node || id == ROOT_NODE)
        return;
    node->record->lookups -= MIN(lookups, node->record->lookups);
    if (node->record->lookups == 0)
        retire(nodes, node);
}

static int spell_path(struct nodes *nodes, const struct node_name *name, char path[static PATH_SIZE]) {
    char *start = path + PATH_SIZE;
    for (char after = 0;; after = '/') {
        size_t len = strlen(name->text);
        if ((size_t)(start - path) <= len)
            return -ENAMETOOLONG;
        *--start = after;
        start = memcpy(start - len, name->text, len);
        if (name->parent == ROOT_NODE)
            break;
        const struct mount_node *parent = find_node(nodes, name->parent);
        if (!parent || !parent->names)
            return -ESTALE;
        name = parent->names;
    }
    memmove(path, start, path + PATH_SIZE - start);
    return 0;
}

int nodes_locate(struct nodes *nodes, uint64_t id, struct location *at) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (!node)
        return -ESTALE;
    at->path[0] = 0;
    /* The kernel may have forgotten the directory of one of a file's hard links. */
    while (node->names) {
        int rc = spell_path(nodes, node->names, at->path);
        if (rc == 0)
            break;
        if (rc != -ESTALE)
            return rc;
        drop_name(nodes, node->names);
    }
    at->id = id;
    const struct node_record *record = node->record;
    at->standing = record->retired ? NODE_RETIRED : node->names || id == ROOT_NODE ? NODE_NAMED : NODE_UNLINKED;
    at->st = (struct stat){.st_dev = record->device,
                           .st_ino = record->inode,
                           .st_mode = record->mode,
                           .st_uid = record->owner,
                           .st_gid = record->group,
                           .st_size = record->reported.size,
                           .st_mtim = {record->reported.seconds, record->reported.nanoseconds}};
    at->deleted = record->deleted;
    at->open = node->descriptors != NULL;
    at->open_for_writing = node->writers > 0;
    return 0;
}

int nodes_confirm(struct nodes *nodes, uint64_t id, const struct stat *st) {
    if (id == ROOT_NODE)
        return 0;
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (node && agrees(node->record, st))
        return 0;
    if (node)
        retire(nodes, node);
    return -ESTALE;
}

void nodes_reported(struct nodes *nodes, uint64_t id, const struct stat *st) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (node)
        note_attributes(node->record, st);
}

uint64_t nodes_child(struct nodes *nodes, uint64_t parent, const char *name) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    const struct node_name *found = find_name(nodes, parent, name);
    return found ? found->node->record->id : 0;
}

uint64_t nodes_find(struct nodes *nodes, const char *path, uint64_t *parent) {
    g_auto(GStrv) parts = g_strsplit(path, "/", 0);
    uint64_t id = *parent = ROOT_NODE;
    for (char **part = parts; *part; part++) {
        *parent = id;
        id = nodes_child(nodes, id, *part);
    }
    return id;
}

void nodes_rebind(struct nodes *nodes, uint64_t id, const struct stat *st) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (!node)
        return;
    drop_inode(nodes, node);
    node->record->device = st->st_dev;
    node->record->inode = st->st_ino;
    note_attributes(node->record, st);
    g_hash_table_replace(nodes->by_inode, node->record, node);
}

static void mark_deleted(struct nodes *nodes, struct mount_node *node) {
    node->record->deleted = true;
    drop_inode(nodes, node);
}

void nodes_unlinked(struct nodes *nodes, uint64_t parent, const char *name, bool last) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node_name *found = find_name(nodes, parent, name);
    if (found && last)
        mark_deleted(nodes, found->node);
    drop_name(nodes, found);
}

void nodes_renamed(struct nodes *nodes, const struct intent_record *rename) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *moved = find_node(nodes, rename->node), *other = find_node(nodes, rename->other_node);
    drop_name(nodes, find_name(nodes, rename->parent, rename->name));
    drop_name(nodes, find_name(nodes, rename->new_parent, rename->new_name));
    if (moved && !moved->record->retired)
        add_name(nodes, moved, rename->new_parent, rename->new_name);
    if (other && rename->exchange && !other->record->retired)
        add_name(nodes, other, rename->parent, rename->name);
    else if (other && rename->replaces_last)
        mark_deleted(nodes, other);
}

int nodes_opened(struct nodes *nodes, uint64_t id, int fd, bool writable) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (!node)
        return -ESTALE;
    node->descriptors = g_slist_prepend(node->descriptors, GINT_TO_POINTER(fd));
    node->writers += writable;
    leave_idle(nodes, node);
    return 0;
}

void nodes_closed(struct nodes *nodes, uint64_t id, int fd, bool writable) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (!node)
        return;
    node->descriptors = g_slist_remove(node->descriptors, GINT_TO_POINTER(fd));
    node->writers -= writable;
    if (node->record->retired)
        retire(nodes, node);
    else
        mark_used(nodes, node);
}

bool nodes_take_fresh(struct nodes *nodes, uint64_t id) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (!node || !node->is_fresh)
        return false;
    node->is_fresh = false;
    return node->writers > 0;
}

int nodes_duplicate_descriptor(struct nodes *nodes, uint64_t id) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct mount_node *node = find_node(nodes, id);
    if (!node || !node->descriptors || GPOINTER_TO_INT(node->descriptors->data) < 0)
        return -ESTALE;
    int fd = fcntl(GPOINTER_TO_INT(node->descriptors->data), F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
}
