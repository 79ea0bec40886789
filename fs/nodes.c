#include "fs/nodes.h"

#include "base/lock.h"

#include <fcntl.h>

enum { RENEWAL_SLOTS = 251 };

struct name {
    uint64_t parent;
    const char *text; /* stored behind the struct */
    struct node *node;
    struct name *next;
};

struct node {
    uint64_t id, lookups;
    dev_t device;
    ino_t inode;
    mode_t mode;
    uid_t owner;
    gid_t group;
    unsigned writers;
    int64_t size;
    struct timespec modified;
    bool retired, deleted, wrote_through, unflushed;
    struct name *names;  /* the latest first */
    GSList *descriptors; /* of its open handles */
    GList idle_link;     /* `data` is set while it is in the queue */
};

struct nodes {
    pthread_mutex_t lock; /* guards everything */
    GHashTable *by_id, *by_inode, *names;
    GQueue idle; /* regular files that nobody has open, the longest unused last */
    size_t most_idle;
    uint64_t last_id;
    bool writeback;
    int64_t next_renewal[RENEWAL_SLOTS]; /* by inode: when a node may next be retired for its time alone */
};

static guint hash_inode(gconstpointer key) {
    const struct node *node = key;
    return (guint)(node->inode ^ node->inode >> 32 ^ node->device);
}

static gboolean same_inode(gconstpointer left, gconstpointer right) {
    const struct node *a = left, *b = right;
    return a->inode == b->inode && a->device == b->device;
}

static guint hash_name(gconstpointer key) {
    const struct name *name = key;
    return g_str_hash(name->text) ^ (guint)(name->parent * 0x9E3779B1U);
}

static gboolean same_name(gconstpointer left, gconstpointer right) {
    const struct name *a = left, *b = right;
    return a->parent == b->parent && g_str_equal(a->text, b->text);
}

static struct node *find_node(struct nodes *nodes, uint64_t id) {
    return g_hash_table_lookup(nodes->by_id, &id);
}

static struct name *find_name(struct nodes *nodes, uint64_t parent, const char *text) {
    return g_hash_table_lookup(nodes->names, &(struct name){.parent = parent, .text = text});
}

static void add_name(struct nodes *nodes, struct node *node, uint64_t parent, const char *text) {
    size_t size = strlen(text) + 1;
    struct name *name = g_malloc(sizeof *name + size);
    *name = (struct name){parent, memcpy(name + 1, text, size), node, node->names};
    node->names = name;
    g_hash_table_add(nodes->names, name);
}

/* Returns the node that the name led to. Both may be NULL. */
static struct node *drop_name(struct nodes *nodes, struct name *name) {
    if (!name)
        return NULL;
    struct node *node = name->node;
    struct name **link = &node->names;
    while (*link != name)
        link = &(*link)->next;
    *link = name->next;
    g_hash_table_remove(nodes->names, name);
    g_free(name);
    return node;
}

static void drop_inode(struct nodes *nodes, struct node *node) {
    if (g_hash_table_lookup(nodes->by_inode, node) == node)
        g_hash_table_remove(nodes->by_inode, node);
}

static void leave_idle(struct nodes *nodes, struct node *node) {
    if (node->idle_link.data)
        g_queue_unlink(&nodes->idle, &node->idle_link);
    node->idle_link.data = NULL;
}

/* Frees the node unless it is open. */
static void retire(struct nodes *nodes, struct node *node) {
    node->retired = true;
    drop_inode(nodes, node);
    leave_idle(nodes, node);
    while (node->names)
        drop_name(nodes, node->names);
    if (!node->descriptors)
        g_hash_table_remove(nodes->by_id, &node->id);
}

static void mark_used(struct nodes *nodes, struct node *node) {
    leave_idle(nodes, node);
    if (node->descriptors || !S_ISREG(node->mode))
        return;
    node->idle_link.data = node;
    g_queue_push_head_link(&nodes->idle, &node->idle_link);
    if (nodes->idle.length > nodes->most_idle)
        retire(nodes, g_queue_peek_tail(&nodes->idle));
}

static void note_permissions(struct node *node, const struct stat *st) {
    node->mode = st->st_mode;
    node->owner = st->st_uid;
    node->group = st->st_gid;
}

static void bind_inode(struct nodes *nodes, struct node *node, const struct stat *st) {
    node->device = st->st_dev;
    node->inode = st->st_ino;
    node->size = st->st_size;
    node->modified = st->st_mtim;
    note_permissions(node, st);
    g_hash_table_add(nodes->by_inode, node);
}

static struct node *add_node(struct nodes *nodes, const struct stat *st) {
    struct node *node = g_new0(struct node, 1);
    node->id = ++nodes->last_id;
    g_hash_table_insert(nodes->by_id, &node->id, node);
    bind_inode(nodes, node, st);
    return node;
}

static void free_node(gpointer data) {
    struct node *node = data;
    while (node->names) {
        g_autofree struct name *name = node->names;
        node->names = name->next;
    }
    g_slist_free(node->descriptors);
    g_free(node);
}

struct nodes *nodes_new(const struct stat *root, size_t most_idle_files) {
    struct nodes *nodes = g_new(struct nodes, 1);
    *nodes = (struct nodes){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_node),
        .by_inode = g_hash_table_new(hash_inode, same_inode),
        .names = g_hash_table_new(hash_name, same_name),
        .most_idle = most_idle_files,
    };
    drop_inode(nodes, add_node(nodes, root)); /* no name leads to the root, even if it is bound somewhere below */
    return nodes;
}

void nodes_expect_writeback(struct nodes *nodes) {
    nodes->writeback = true;
}

void nodes_free(struct nodes *nodes) {
    g_hash_table_destroy(nodes->names);
    g_hash_table_destroy(nodes->by_inode);
    g_hash_table_destroy(nodes->by_id);
    g_free(nodes);
}

/* The kernel retries only once, and appenders that take turns would each find the time behind again. */
static bool may_renew(struct nodes *nodes, const struct node *node) {
    int64_t now = g_get_monotonic_time(), *next = &nodes->next_renewal[node->inode % RENEWAL_SLOTS];
    if (now < *next)
        return false;
    *next = now + G_USEC_PER_SEC;
    return true;
}

static bool agrees(struct nodes *nodes, const struct node *node, const struct stat *st, enum use use) {
    if (!st || node->device != st->st_dev || node->inode != st->st_ino || (node->mode ^ st->st_mode) & S_IFMT)
        return false;
    if (use == USE_REFER || !nodes->writeback || !S_ISREG(node->mode) || node->writers)
        return true;
    if (use == USE_OPEN)
        return node->size == st->st_size;
    if (node->descriptors)
        return true;
    if (node->size != st->st_size)
        return false;
    return use == USE_MEASURE || same_time(node->modified, st->st_mtim) || !may_renew(nodes, node);
}

uint64_t nodes_enter(struct nodes *nodes, uint64_t parent, const char *name, const struct stat *st, bool created) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = g_hash_table_lookup(nodes->by_inode, &(struct node){.device = st->st_dev, .inode = st->st_ino});
    if (node && (created || !agrees(nodes, node, st, USE_INSPECT)))
        retire(nodes, g_steal_pointer(&node));
    if (!node)
        node = add_node(nodes, st);
    struct node *former = drop_name(nodes, find_name(nodes, parent, name));
    if (former && former != node && !former->names)
        retire(nodes, former);
    while (node->names && (S_ISDIR(st->st_mode) || st->st_nlink == 1))
        drop_name(nodes, node->names); /* it was renamed underneath */
    add_name(nodes, node, parent, name);
    note_permissions(node, st);
    node->lookups++;
    mark_used(nodes, node);
    return node->id;
}

void nodes_forget(struct nodes *nodes, uint64_t id, uint64_t lookups) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    if (!node || id == ROOT_NODE)
        return;
    node->lookups -= MIN(lookups, node->lookups);
    if (node->lookups == 0)
        retire(nodes, node);
}

static int spell_path(struct nodes *nodes, const struct name *name, char path[static PATH_MAX]) {
    char *start = path + PATH_MAX;
    for (char after = 0;; after = '/') {
        size_t len = strlen(name->text);
        if ((size_t)(start - path) <= len)
            return -ENAMETOOLONG;
        *--start = after;
        start = memcpy(start - len, name->text, len);
        if (name->parent == ROOT_NODE)
            break;
        const struct node *parent = find_node(nodes, name->parent);
        if (!parent || !parent->names)
            return -ESTALE;
        name = parent->names;
    }
    memmove(path, start, path + PATH_MAX - start);
    return 0;
}

int nodes_locate(struct nodes *nodes, uint64_t id, struct location *at) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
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
    at->standing = node->retired ? NODE_RETIRED : node->names || id == ROOT_NODE ? NODE_NAMED : NODE_UNLINKED;
    at->st = (struct stat){.st_dev = node->device,
                           .st_ino = node->inode,
                           .st_mode = node->mode,
                           .st_uid = node->owner,
                           .st_gid = node->group,
                           .st_size = node->size,
                           .st_mtim = node->modified};
    at->deleted = node->deleted;
    at->open = node->descriptors != NULL;
    at->open_for_writing = node->writers > 0;
    at->wrote_through = node->wrote_through;
    return 0;
}

int nodes_confirm(struct nodes *nodes, uint64_t id, const struct stat *st, enum use use) {
    if (id == ROOT_NODE)
        return 0;
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    if (node && agrees(nodes, node, st, use)) {
        note_permissions(node, st);
        return 0;
    }
    if (node)
        retire(nodes, node);
    return -ESTALE;
}

uint64_t nodes_find(struct nodes *nodes, const char *path, uint64_t *parent) {
    g_auto(GStrv) parts = g_strsplit(path, "/", 0);
    LOCK_UNTIL_RETURN(&nodes->lock);
    uint64_t id = *parent = ROOT_NODE;
    for (char **part = parts; *part; part++) {
        const struct name *name = find_name(nodes, id, *part);
        *parent = id;
        id = name ? name->node->id : 0;
    }
    return id;
}

void nodes_rebind(struct nodes *nodes, uint64_t id, const struct stat *st) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    if (!node)
        return;
    drop_inode(nodes, node);
    bind_inode(nodes, node, st);
}

void nodes_unlinked(struct nodes *nodes, uint64_t parent, const char *name, bool last) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = drop_name(nodes, find_name(nodes, parent, name));
    if (!node || !last)
        return;
    node->deleted = true;
    drop_inode(nodes, node);
}

void nodes_exchange(struct nodes *nodes, uint64_t parent, const char *name, uint64_t other_parent,
                    const char *other_name) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *one = drop_name(nodes, find_name(nodes, parent, name));
    struct node *other = drop_name(nodes, find_name(nodes, other_parent, other_name));
    if (one)
        add_name(nodes, one, other_parent, other_name);
    if (other)
        add_name(nodes, other, parent, name);
}

int nodes_opened(struct nodes *nodes, uint64_t id, int fd, bool writable) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    if (!node)
        return -ESTALE;
    node->descriptors = g_slist_prepend(node->descriptors, GINT_TO_POINTER(fd));
    node->writers += writable;
    leave_idle(nodes, node);
    return 0;
}

bool nodes_closed(struct nodes *nodes, uint64_t id, int fd, bool writable) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    node->descriptors = g_slist_remove(node->descriptors, GINT_TO_POINTER(fd));
    node->writers -= writable;
    bool written = node->writers > 0;
    if (node->retired)
        retire(nodes, node);
    else
        mark_used(nodes, node);
    return written;
}

int nodes_duplicate_descriptor(struct nodes *nodes, uint64_t id) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    if (!node || !node->descriptors || GPOINTER_TO_INT(node->descriptors->data) < 0)
        return -ESTALE;
    int fd = fcntl(GPOINTER_TO_INT(node->descriptors->data), F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
}

void nodes_wrote(struct nodes *nodes, uint64_t id, int64_t end, bool through) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    node->size = MAX(node->size, end);
    node->wrote_through |= through;
    node->unflushed = true;
}

bool nodes_flushed(struct nodes *nodes, uint64_t id) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    bool arrived = node->unflushed;
    node->unflushed = false;
    return arrived;
}

void nodes_resized(struct nodes *nodes, uint64_t id, int64_t size) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    if (node)
        node->size = size;
}

void nodes_timed(struct nodes *nodes, uint64_t id, struct timespec modified) {
    LOCK_UNTIL_RETURN(&nodes->lock);
    struct node *node = find_node(nodes, id);
    if (node)
        node->modified = modified;
}
