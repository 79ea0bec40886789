#include "ingest/read/xml/row_tag.h"

#include "base/arena.h"
#include "base/escape.h"

enum { DEEPEST_ROW = 16, MAX_KINDS = 4096, PLAINLY_ROWS = 3, FEED_SIZE = 1024 };

/* All the elements, or attributes, that have one path. */
struct kind {
    const char *name;
    struct kind *parent, *first, *next;
    size_t depth, count;
    size_t seen_in; /* the parent's `count` when it last had one */
    bool is_attribute, repeats, has_text;
};

struct outline {
    struct arena arena;
    struct kind top, *open;
    size_t kinds, ignored_depth;
};

static struct kind *meet(struct outline *outline, const char *name, bool is_attribute) {
    struct kind *parent = outline->open, **link = &parent->first;
    while (*link && ((*link)->is_attribute != is_attribute || strcmp((*link)->name, name) != 0))
        link = &(*link)->next;
    if (!*link) {
        if (outline->kinds++ >= MAX_KINDS)
            return NULL;
        *link = arena_alloc(&outline->arena, sizeof **link);
        **link = (struct kind){
            .name = arena_strdup(&outline->arena, name),
            .parent = parent,
            .depth = parent == &outline->top ? 0 : parent->depth + 1,
            .is_attribute = is_attribute,
        };
    }
    struct kind *kind = *link;
    kind->repeats |= kind->count++ > 0 && kind->seen_in == parent->count;
    kind->seen_in = parent->count;
    return kind;
}

static struct outline *outline_of(void *data) {
    return ((struct xml_document *)data)->owner;
}

static void on_start(void *data, const char *name, const char **attributes) {
    struct outline *outline = outline_of(data);
    struct kind *kind =
        outline->ignored_depth || outline->open->depth > DEEPEST_ROW ? NULL : meet(outline, name, false);
    if (!kind) {
        outline->ignored_depth++;
        return;
    }
    outline->open = kind;
    for (; *attributes; attributes += 2)
        if (!xml_is_plumbing(*attributes))
            meet(outline, *attributes, true);
}

static void on_end(void *data, const char *name) {
    (void)name;
    struct outline *outline = outline_of(data);
    if (outline->ignored_depth > 0)
        outline->ignored_depth--;
    else
        outline->open = outline->open->parent;
}

static void on_text(void *data, const char *text, int length) {
    outline_of(data)->open->has_text |= xml_trim((struct span){(const uint8_t *)text, (size_t)length}).len > 0;
}

/* The one kind of element under `parent`, or NULL. */
static const struct kind *sole_child(const struct kind *parent) {
    const struct kind *sole = NULL;
    for (const struct kind *kind = parent->first; kind; kind = kind->next) {
        if (sole && !kind->is_attribute)
            return NULL;
        sole = kind->is_attribute ? sole : kind;
    }
    return sole;
}

static bool is_column(const struct kind *kind, const struct options *options, const struct field *known) {
    const char *prefix = kind->is_attribute ? options->attribute_prefix : "";
    const char *name = options->ignore_namespace ? xml_local_name(kind->name) : kind->name;
    for (size_t i = 0; i < known->child_count; i++) {
        const struct field *field = known->children[i];
        const char *column = field->source_name ? field->source_name : field->name;
        if (g_str_has_prefix(column, prefix) && g_ascii_strcasecmp(column + strlen(prefix), name) == 0)
            return true;
    }
    return false;
}

struct row_tag_match {
    const struct kind *kind;
    size_t columns;
};

/* The kind with the most fields that are columns, among those for which that is most of their fields. */
static void find_likest(const struct kind *kind, const struct options *options, const struct field *known,
                        struct row_tag_match *best) {
    size_t fields = 0, columns = 0;
    for (const struct kind *field = kind->first; field; field = field->next, fields++)
        columns += is_column(field, options, known);
    if (2 * columns > fields &&
        (columns > best->columns || (columns == best->columns && kind->count > best->kind->count)))
        *best = (struct row_tag_match){kind, columns};
    for (const struct kind *child = kind->first; child; child = child->next)
        find_likest(child, options, known, best);
}

/* <orders><order>, <ROWSET><ROW>, <entries><entry>. */
static bool is_named_as_item(const struct kind *kind) {
    size_t len = strlen(kind->name);
    size_t stem = len - (kind->name[len - 1] == 'y');
    return strlen(kind->parent->name) > len && g_ascii_strncasecmp(kind->parent->name, kind->name, stem) == 0;
}

static bool is_listed(const struct kind *kind) {
    if (kind->is_attribute)
        return false;
    bool sole = sole_child(kind->parent) == kind;
    return kind->first ? kind->repeats || (sole && is_named_as_item(kind)) : kind->repeats && sole && kind->depth == 1;
}

/* Counts the outermost lists below `parent`, and notes the first two. */
static size_t find_lists(const struct kind *parent, const struct kind *found[static 2], size_t count) {
    size_t before = count;
    for (const struct kind *kind = parent->first; kind; kind = kind->next)
        if (is_listed(kind) && count++ < 2)
            found[count - 1] = kind;
    if (count > before)
        return count;
    for (const struct kind *kind = parent->first; kind; kind = kind->next)
        count = find_lists(kind, found, count);
    return count;
}

static int choose(const struct kind *root, const struct kind **row, struct error *err) {
    const struct kind *lists[2];
    size_t count = find_lists(root, lists, 0);
    if (count > 1) {
        g_autofree char *first = escape_name(span_of(lists[0]->name));
        g_autofree char *second = escape_name(span_of(lists[1]->name));
        g_autofree char *whole = escape_name(span_of(root->name));
        return error_set(
            err, ERR_BAD_DATA,
            "both <%s> and <%s> repeat: set rowTag to the one that makes a row, or to %s for one row a file", first,
            second, whole);
    }
    const struct kind *sole = sole_child(root);
    *row = count == 1 ? lists[0] : sole && sole->first ? sole : root->first || root->has_text ? root : NULL;
    return 0;
}

/* Rows with no root around them: the first element is followed by another of its name. */
static bool root_repeats(XML_Parser parser, struct span sample, const struct kind *root) {
    if (XML_GetErrorCode(parser) != XML_ERROR_JUNK_AFTER_DOC_ELEMENT)
        return false;
    size_t at = (size_t)XML_GetCurrentByteIndex(parser) + 1, len = strlen(root->name);
    return at + len <= sample.len && memcmp(sample.data + at, root->name, len) == 0;
}

/* Stops early where the root holds one kind of record and nothing else so far, as it does in most files. */
static void draw_outline(struct outline *outline, XML_Parser parser, struct span sample) {
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    for (size_t at = 0, len; at < sample.len; at += len) {
        len = MIN(MAX(FEED_SIZE, at), sample.len - at);
        if (XML_Parse(parser, (const char *)sample.data + at, (int)len, false) != XML_STATUS_OK)
            break;
        const struct kind *sole = outline->top.first ? sole_child(outline->top.first) : NULL;
        if (sole && sole->count >= PLAINLY_ROWS && sole->first)
            break;
    }
}

int xml_infer_row_tag(struct xml_document *document, struct span sample, const struct options *options,
                      const struct field *known, char **tag, size_t *depth, struct error *err) {
    struct outline outline = {.open = &outline.top};
    document->owner = &outline;
    draw_outline(&outline, document->parser, sample);
    const struct kind *root = outline.top.first;
    struct row_tag_match best = {0};
    int rc = 0;
    if (root && root_repeats(document->parser, sample, root))
        best.kind = root;
    else if (root && known)
        find_likest(root, options, known, &best);
    if (root && !best.kind)
        rc = choose(root, &best.kind, err);
    *tag = best.kind ? g_strdup(best.kind->name) : NULL;
    *depth = best.kind ? best.kind->depth : 0;
    arena_free(&outline.arena);
    return rc;
}
