#include "ingest/schema/types/ddl.h"

#include "base/escape.h"
#include "base/suggest.h"
#include "ingest/schema/types/names.h"

static const struct {
    const char *word;
    enum type_kind kind;
} type_words[] = {
    {"BOOLEAN", TYPE_BOOLEAN},
    {"BOOL", TYPE_BOOLEAN},
    {"TINYINT", TYPE_BYTE},
    {"BYTE", TYPE_BYTE},
    {"SMALLINT", TYPE_SHORT},
    {"SHORT", TYPE_SHORT},
    {"INT", TYPE_INT},
    {"INTEGER", TYPE_INT},
    {"BIGINT", TYPE_LONG},
    {"LONG", TYPE_LONG},
    {"FLOAT", TYPE_FLOAT},
    {"REAL", TYPE_FLOAT},
    {"DOUBLE", TYPE_DOUBLE},
    {"DECIMAL", TYPE_DECIMAL},
    {"DEC", TYPE_DECIMAL},
    {"NUMERIC", TYPE_DECIMAL},
    {"DATE", TYPE_DATE},
    {"TIMESTAMP", TYPE_TIMESTAMP},
    {"TIMESTAMP_LTZ", TYPE_TIMESTAMP},
    {"TIMESTAMP_NTZ", TYPE_TIMESTAMP_NTZ},
    {"STRING", TYPE_STRING},
    {"VARCHAR", TYPE_STRING},
    {"CHAR", TYPE_STRING},
    {"TEXT", TYPE_STRING},
    {"BINARY", TYPE_BINARY},
    {"VARIANT", TYPE_VARIANT},
    {"STRUCT", TYPE_STRUCT},
    {"ARRAY", TYPE_ARRAY},
    {"MAP", TYPE_MAP},
};

struct ddl {
    const char *at;
    struct error *err;
};

struct field *ddl_child(const struct field *parent, const char *name) {
    for (size_t i = 0; i < parent->child_count; i++)
        if (names_are_alike(parent->children[i]->name, name))
            return parent->children[i];
    return NULL;
}

static char peek(struct ddl *ddl) {
    while (g_ascii_isspace(*ddl->at))
        ddl->at++;
    return *ddl->at;
}

static bool takes(struct ddl *ddl, char mark) {
    bool found = peek(ddl) == mark;
    ddl->at += found;
    return found;
}

static int expected(struct ddl *ddl, const char *what) {
    if (!peek(ddl))
        return error_set(ddl->err, ERR_SETTING, "expected %s at the end", what);
    g_autofree char *rest = escape_excerpt(span_of(ddl->at));
    return error_set(ddl->err, ERR_SETTING, "expected %s at \"%s\"", what, rest);
}

static int expect(struct ddl *ddl, char mark) {
    return takes(ddl, mark) ? 0 : expected(ddl, (char[]){mark, 0});
}

static size_t word_length(struct ddl *ddl) {
    peek(ddl);
    return strcspn(ddl->at, " \t\r\n\f\v,.:<>()`\"'");
}

static bool takes_word(struct ddl *ddl, const char *word) {
    size_t len = word_length(ddl);
    bool found = len == strlen(word) && g_ascii_strncasecmp(ddl->at, word, len) == 0;
    ddl->at += found ? len : 0;
    return found;
}

/* A doubled quote stands for itself. */
static int read_quoted(struct ddl *ddl, struct buf *text) {
    char quote = *ddl->at++;
    for (; *ddl->at != quote || *++ddl->at == quote; ddl->at++) {
        if (!*ddl->at)
            return expected(ddl, (char[]){quote, 0});
        buf_append_byte(text, (uint8_t)*ddl->at);
    }
    return 0;
}

static int read_name(struct ddl *ddl, struct buf *name) {
    name->len = 0;
    if (peek(ddl) == '`' || peek(ddl) == '"') {
        TRY(read_quoted(ddl, name));
    } else {
        size_t len = word_length(ddl);
        buf_append(name, ddl->at, len);
        ddl->at += len;
    }
    return name_trimmed(buf_text(name)).len ? 0 : expected(ddl, "a column's name");
}

static int read_count(struct ddl *ddl, int *count) {
    if (!g_ascii_isdigit(peek(ddl)))
        return expected(ddl, "a number");
    for (*count = 0; g_ascii_isdigit(*ddl->at); ddl->at++)
        *count = MIN(*count * 10 + *ddl->at - '0', G_MAXUINT16);
    return 0;
}

static int read_sizes(struct ddl *ddl, struct type *type) {
    int precision = 10, scale = 0;
    if (takes(ddl, '(')) {
        TRY(read_count(ddl, &precision));
        if (type->kind == TYPE_DECIMAL && takes(ddl, ','))
            TRY(read_count(ddl, &scale));
        TRY(expect(ddl, ')'));
    }
    if (type->kind != TYPE_DECIMAL)
        return 0;
    if (precision < 1 || precision > DECIMAL_MAX_PRECISION || scale > precision)
        return error_set(ddl->err, ERR_SETTING,
                         "DECIMAL(%d,%d): a decimal has 1 to %d digits, and no more after the point than in all",
                         precision, scale, DECIMAL_MAX_PRECISION);
    *type = (struct type){TYPE_DECIMAL, (uint8_t)precision, (uint8_t)scale};
    return 0;
}

static int read_kind(struct ddl *ddl, const char *name, enum type_kind *kind) {
    size_t len = word_length(ddl);
    g_autofree char *word = g_ascii_strup(ddl->at, (gssize)len);
    struct suggestion suggestion = {.typed = word};
    for (size_t i = 0; i < G_N_ELEMENTS(type_words); i++) {
        if (takes_word(ddl, type_words[i].word)) {
            *kind = type_words[i].kind;
            return 0;
        }
    }
    if (len == 0)
        return error_prefix(ddl->err, expected(ddl, "a type"), "%s", name);
    for (size_t i = 0; i < G_N_ELEMENTS(type_words); i++)
        suggestion_consider(&suggestion, type_words[i].word);
    const char *next = ddl->at + len + strspn(ddl->at + len, " ");
    if (suggestion.best[0] && !g_ascii_isalpha(*next))
        return error_set(ddl->err, ERR_SETTING, "%s: there is no type %s; did you mean %s?", name, word,
                         suggestion.best);
    return error_set(ddl->err, ERR_SETTING,
                     "%s: there is no type %s; write STRING, BIGINT, DOUBLE, DECIMAL(p,s), BOOLEAN, DATE, TIMESTAMP or "
                     "the like, and put a name that has spaces in `backticks`",
                     name, word);
}

static int check_depth(struct ddl *ddl, int depth) {
    return depth > DEEPEST_FIELD ? error_set(ddl->err, ERR_SETTING, "fields may nest %d deep", DEEPEST_FIELD) : 0;
}

static int read_fields(struct ddl *ddl, struct field *parent, int depth, char end);

/* Adds a child to `parent`. */
static int read_type(struct ddl *ddl, struct field *parent, const char *name, int depth) {
    struct type type = {0};
    TRY(check_depth(ddl, depth));
    TRY(read_kind(ddl, name, &type.kind));
    if (type.kind == TYPE_DECIMAL || type.kind == TYPE_STRING)
        TRY(read_sizes(ddl, &type));
    struct field *field = field_add(parent, field_new(name, type));
    if (type.kind < TYPE_STRUCT)
        return 0;
    TRY(expect(ddl, '<'));
    if (type.kind == TYPE_STRUCT) {
        TRY(read_fields(ddl, field, depth + 1, '>'));
    } else if (type.kind == TYPE_ARRAY) {
        TRY(read_type(ddl, field, "element", depth + 1));
    } else {
        TRY(read_type(ddl, field, "key", depth + 1));
        TRY(expect(ddl, ','));
        TRY(read_type(ddl, field, "value", depth + 1));
    }
    return expect(ddl, '>');
}

static int read_column(struct ddl *ddl, struct field *parent, const char *name, int depth) {
    takes(ddl, ':');
    TRY(read_type(ddl, parent, name, depth));
    if (takes_word(ddl, "NOT")) {
        if (!takes_word(ddl, "NULL"))
            return expected(ddl, "NULL");
        parent->children[parent->child_count - 1]->required = true;
    }
    if (!takes_word(ddl, "COMMENT"))
        return 0;
    AUTO_BUF comment = {0};
    if (peek(ddl) != '\'')
        return expected(ddl, "a comment in single quotes");
    TRY(read_quoted(ddl, &comment));
    struct buf metadata = {0};
    buf_append_text(&metadata, "{\"comment\":");
    escape_json(&metadata, buf_span(&comment));
    buf_append_byte(&metadata, '}');
    parent->children[parent->child_count - 1]->metadata = (char *)buf_text(&metadata);
    return 0;
}

static int read_fields(struct ddl *ddl, struct field *parent, int depth, char end) {
    AUTO_BUF name = {0};
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    do {
        TRY(read_name(ddl, &name));
        if (!g_hash_table_add(keys, name_key(buf_text(&name))))
            return error_set(ddl->err, ERR_SETTING, "%s is there twice", buf_text(&name));
        TRY(read_column(ddl, parent, buf_text(&name), depth));
    } while (takes(ddl, ',') && peek(ddl) != end);
    return peek(ddl) == end ? 0 : expected(ddl, "a comma");
}

static int check_encoding(const char *text, struct error *err) {
    return g_utf8_validate(text, -1, NULL) ? 0 : error_set(err, ERR_SETTING, "it is not UTF-8");
}

int ddl_read_schema(const char *text, struct field **schema, struct error *err) {
    struct ddl ddl = {text, err};
    g_autoptr(Field) root = field_new("", (struct type){.kind = TYPE_STRUCT});
    TRY(check_encoding(text, err));
    TRY(read_fields(&ddl, root, 1, 0));
    *schema = g_steal_pointer(&root);
    return 0;
}

static int check_step(struct ddl *ddl, const struct field *parent, const char *name) {
    enum type_kind kind = parent->type.kind;
    if (kind == TYPE_TEXT || kind == TYPE_STRUCT || (kind > TYPE_STRUCT && ddl_child(parent, name)))
        return 0;
    return error_set(ddl->err, ERR_SETTING, "%s is %s, which has no part called %s", parent->name, type_kind_name(kind),
                     name);
}

/* A later hint takes the place of an earlier one. */
static int read_hint(struct ddl *ddl, struct field *parent) {
    AUTO_BUF name = {0};
    int depth = 1;
    for (;; depth++) {
        TRY(check_depth(ddl, depth));
        TRY(read_name(ddl, &name));
        TRY(check_step(ddl, parent, buf_text(&name)));
        if (!takes(ddl, '.'))
            break;
        struct field *step = ddl_child(parent, buf_text(&name));
        parent = step ? step : field_add(parent, field_new(buf_text(&name), (struct type){.kind = TYPE_TEXT}));
    }
    struct field *earlier = ddl_child(parent, buf_text(&name));
    TRY(read_column(ddl, parent, earlier ? earlier->name : buf_text(&name), depth));
    if (earlier) {
        ssize_t place = field_find(parent, earlier->name);
        parent->children[place] = parent->children[--parent->child_count];
        field_free(earlier);
    }
    return 0;
}

int ddl_read_hints(const char *text, struct field **hints, struct error *err) {
    struct ddl ddl = {text, err};
    g_autoptr(Field) root = field_new("", (struct type){.kind = TYPE_TEXT});
    TRY(check_encoding(text, err));
    while (peek(&ddl)) {
        TRY(read_hint(&ddl, root));
        if (!takes(&ddl, ',') && peek(&ddl))
            return expected(&ddl, "a comma");
    }
    *hints = g_steal_pointer(&root);
    return 0;
}

static int read_path(struct ddl *ddl, GPtrArray *paths) {
    g_autoptr(GStrvBuilder) path = g_strv_builder_new();
    AUTO_BUF name = {0};
    int depth = 0;
    do {
        TRY(check_depth(ddl, ++depth));
        size_t len = word_length(ddl);
        if (strcspn(ddl->at, ";|[") < len)
            return expected(ddl, "names with commas between them, and no step for an array,");
        TRY(read_name(ddl, &name));
        g_strv_builder_add(path, buf_text(&name));
    } while (takes(ddl, '.'));
    g_ptr_array_add(paths, g_strv_builder_end(path));
    return 0;
}

int ddl_read_paths(const char *text, GPtrArray *paths, struct error *err) {
    struct ddl ddl = {text, err};
    TRY(check_encoding(text, err));
    while (peek(&ddl)) {
        TRY(read_path(&ddl, paths));
        if (!takes(&ddl, ',') && peek(&ddl))
            return expected(&ddl, "a comma, or `backticks` around a name with spaces,");
    }
    return 0;
}
