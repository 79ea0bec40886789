#include "base/suggest.h"
#include "ingest/schema/rules/program.h"
#include "ingest/schema/types/ddl.h"
#include "ingest/schema/types/names.h"

struct span path_step(struct span name, struct arena *arena) {
    uint8_t *lower = arena_bytes(arena, name.len);
    size_t plain = 0;
    for (; plain < name.len && (g_ascii_isalnum(name.data[plain]) || name.data[plain] == '_'); plain++)
        lower[plain] = (uint8_t)g_ascii_tolower((char)name.data[plain]);
    if (plain == name.len)
        return (struct span){lower, name.len};
    g_autofree char *text = g_utf8_make_valid((const char *)name.data, (gssize)name.len);
    g_autofree char *substitute = name_substitute(text), *key = name_key(substitute);
    return arena_copy(arena, span_of(key));
}

static char *step_of(const char *name) {
    AUTO_ARENA arena = {0};
    struct span step = path_step(span_of(name), &arena);
    return g_strdup_printf("%.*s", SPAN_PRINTF(step));
}

static bool takes_step(const char *step, struct span name, struct arena *arena) {
    return g_str_equal(step, ANY_STEP) || span_equal(path_step(name, arena), span_of(step));
}

char *const *path_below(char *const *path, struct span name, struct arena *arena) {
    if (takes_step(*path, name, arena))
        return path + 1;
    if (!name.len || (!memchr(name.data, '.', name.len) && name.data[name.len - 1] != ']'))
        return NULL;
    for (const uint8_t *at = name.data, *end = at + name.len, *stop; *path && at < end; at = stop + 1, path++) {
        stop = memchr(at, '.', (size_t)(end - at));
        stop = stop ? stop : end;
        const uint8_t *index = memchr(at, '[', (size_t)(stop - at));
        if (!takes_step(*path, (struct span){at, (size_t)((index ? index : stop) - at)}, arena))
            return NULL;
    }
    return path;
}

static bool has_step(const struct projection *projection, const char *step) {
    for (guint i = 0; i < projection->excluded->len; i++)
        if (g_strv_contains(projection->excluded->pdata[i], step))
            return true;
    return false;
}

static bool may_misspell(const char *typed, const char *name) {
    struct suggestion suggestion = {.typed = typed};
    suggestion_consider(&suggestion, name);
    return suggestion.best[0];
}

/* As a header of two rows gives `tax_ssn`, and a namespace `p:ssn`. */
static bool ends_in_word(const char *name, const char *word) {
    size_t len = strlen(name), word_len = strlen(word);
    return len > word_len && g_str_has_suffix(name, word) && g_ascii_ispunct(name[len - word_len - 1]);
}

bool projection_nearly_takes(const struct projection *projection, char *const *path, struct span name,
                             struct arena *arena) {
    bool is_flattened = path[1] && name.len && memchr(name.data, '.', name.len);
    g_autofree char *typed = is_flattened ? g_strjoinv("_", (char **)path) : g_strdup(*path);
    g_autofree char *step = g_strdup_printf("%.*s", SPAN_PRINTF(path_step(name, arena)));
    if (!(may_misspell(typed, step) || ends_in_word(step, typed)) || has_step(projection, step))
        return false;
    for (guint i = 0; i < projection->excluded->len; i++) {
        char *const *rest = path_below(projection->excluded->pdata[i], name, arena);
        if (rest && !*rest)
            return false;
    }
    return true;
}

bool is_numbered_name(struct span name) {
    bool is_numbered = name.len > 2 && name.data[0] == '_' && name.data[1] == 'c';
    for (size_t i = 2; is_numbered && i < name.len; i++)
        is_numbered = g_ascii_isdigit(name.data[i]);
    return is_numbered;
}

bool projection_excludes(const struct projection *projection, const char *column) {
    g_autofree char *step = projection->excluded->len ? step_of(column) : NULL;
    for (guint i = 0; i < projection->excluded->len; i++)
        if (g_strv_equal(projection->excluded->pdata[i], (const char *[]){step, NULL}))
            return true;
    return false;
}

static int read_rename(struct projection *projection, const struct named_value *setting, struct error *err) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autofree char *substitute = g_utf8_validate(setting->name, -1, NULL) ? name_substitute(setting->name) : NULL;
    if (g_strcmp0(substitute, setting->name) != 0)
        return error_set(err, ERR_SETTING, "that cannot name a column; use letters, digits and _");
    TRY(ddl_read_paths(setting->value, names, err));
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *name = g_strjoinv(".", names->pdata[i]), *step = step_of(name);
        const char *other = g_hash_table_lookup(projection->renames, step);
        if (other && other != setting->name)
            return error_set(err, ERR_SETTING, "%s is already a name for the column %s", name, other);
        g_hash_table_insert(projection->renames, g_steal_pointer(&step), setting->name);
    }
    return 0;
}

/* With singleVariantColumn, a path may start at that column or inside it. */
static char **path_of(const struct rules *rules, char *const *names) {
    const char *variant = rules->options->single_variant_column;
    names += variant && names[1] && names_are_alike(names[0], variant);
    char **path = g_new0(char *, g_strv_length((char **)names) + 1);
    for (size_t i = 0; names[i]; i++) {
        path[i] = step_of(names[i]);
        const char *renamed = i == 0 ? g_hash_table_lookup(rules->projection.renames, path[0]) : NULL;
        if (renamed) {
            g_free(path[0]);
            path[0] = step_of(renamed);
        }
    }
    return path;
}

static struct field *child_by_step(const struct field *parent, const char *step) {
    for (size_t i = 0; parent && i < parent->child_count; i++) {
        g_autofree char *own = step_of(parent->children[i]->name);
        if (g_str_equal(own, step))
            return parent->children[i];
    }
    return NULL;
}

/* schemaHints steps into an array by `element` and into a map by `value`. Values have no such members. */
static char **without_type_steps(const struct field *hint, char *const *path) {
    GPtrArray *steps = g_ptr_array_new();
    for (; *path; hint = child_by_step(hint, *path++)) {
        if (hint && hint->type.kind == TYPE_MAP && g_str_equal(*path, "value"))
            g_ptr_array_add(steps, g_strdup(ANY_STEP));
        else if (!steps->len || !g_str_equal(*path, "element") || !path[1])
            g_ptr_array_add(steps, g_strdup(*path));
    }
    g_ptr_array_add(steps, NULL);
    return (char **)g_ptr_array_free(steps, FALSE);
}

/* Also under each other name of its column, which a file that has both keeps. */
static void add_excluded(struct projection *projection, char **path) {
    if (g_ptr_array_find_with_equal_func(projection->excluded, path, (GEqualFunc)g_strv_equal, NULL))
        return;
    g_ptr_array_add(projection->excluded, g_strdupv(path));
    GHashTableIter each;
    void *other, *name;
    for (g_hash_table_iter_init(&each, projection->renames); g_hash_table_iter_next(&each, &other, &name);) {
        g_autofree char *step = step_of(name);
        if (!g_str_equal(step, path[0]))
            continue;
        char **alias = g_strdupv(path);
        g_free(alias[0]);
        alias[0] = g_strdup(other);
        g_ptr_array_add(projection->excluded, alias);
    }
}

/* Returns whether nothing is left of the hint. */
static bool remove_hint(struct field *hint, char *const *path) {
    if (!*path)
        return true;
    if (hint->type.kind == TYPE_ARRAY)
        return remove_hint(hint->children[0], path);
    if (hint->type.kind == TYPE_MAP)
        return g_str_equal(*path, ANY_STEP) && path[1] && remove_hint(hint->children[1], path + 1);
    AUTO_ARENA arena = {0};
    size_t kept = 0, count = hint->type.kind == TYPE_VARIANT ? 0 : hint->child_count;
    for (size_t i = 0; i < count; i++) {
        char *const *rest = path_below(path, span_of(hint->children[i]->name), &arena);
        if (rest && remove_hint(hint->children[i], rest))
            field_free(hint->children[i]);
        else
            hint->children[kept++] = hint->children[i];
    }
    hint->child_count -= count - kept;
    return count && !kept;
}

/* A name that repeats an earlier one has added no path. */
static void name_new_paths(struct projection *projection, char **path) {
    guint place = projection->names->len;
    if (projection->name_of->len < projection->excluded->len)
        g_ptr_array_add(projection->names, g_strjoinv(".", path));
    while (projection->name_of->len < projection->excluded->len)
        g_array_append_val(projection->name_of, place);
}

static int read_excluded(struct rules *rules, const char *setting, struct error *err) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    TRY(ddl_read_paths(setting, paths, err));
    for (guint i = 0; i < paths->len; i++) {
        g_auto(GStrv) path = path_of(rules, paths->pdata[i]);
        g_auto(GStrv) plain = without_type_steps(rules->projection.stated, path);
        for (char **step = paths->pdata[i]; *step; step++)
            if (strchr(*step, '*') && !g_str_equal(*step, ANY_STEP))
                return error_set(err, ERR_SETTING, "%s: * stands for a whole name, as in cards.*.number", *step);
        add_excluded(&rules->projection, path);
        add_excluded(&rules->projection, plain);
        name_new_paths(&rules->projection, path);
    }
    return 0;
}

static ssize_t find_hidden(const struct projection *projection, char **path) {
    for (guint i = 0; i < projection->hidden->len; i++)
        if (g_strv_equal((const char *const *)g_array_index(projection->hidden, struct hidden_input, i).path,
                         (const char *const *)path))
            return i;
    return -1;
}

ssize_t projection_find_hidden(const struct rules *rules, char *const *names) {
    g_auto(GStrv) path = path_of(rules, names);
    return find_hidden(&rules->projection, path);
}

static bool starts_with(char *const *path, char *const *start) {
    while (*start && *path && (g_str_equal(*start, *path) || g_str_equal(*start, ANY_STEP)))
        start++, path++;
    return !*start;
}

static void note_column(struct rules *rules, char *const *names) {
    struct projection *projection = &rules->projection;
    g_auto(GStrv) path = path_of(rules, names);
    bool is_excluded = false;
    for (guint i = 0; i < projection->excluded->len; i++)
        is_excluded |= starts_with(path, projection->excluded->pdata[i]);
    if (!is_excluded || find_hidden(projection, path) >= 0)
        return;
    const struct field *hint = projection->stated;
    for (char **step = path; *step; step++)
        hint = child_by_step(hint, *step);
    bool is_typed = hint && hint->type.kind != TYPE_TEXT && hint->type.kind < TYPE_STRING;
    g_autofree char *name = g_strjoinv(".", (char **)names);
    struct hidden_input hidden = {g_steal_pointer(&path),
                                  field_new(name, is_typed ? hint->type : (struct type){.kind = TYPE_STRING})};
    g_array_append_val(projection->hidden, hidden);
}

static int find_hidden_inputs(struct rules *rules, struct error *err) {
    for (size_t i = 0; i < formula_count(rules); i++) {
        AUTO_EXPRESSION expression = {0};
        TRY(expression_read(formula_at(rules, i)->sql, &expression, err));
        for (size_t at = 1; at < expression.end; at++)
            if (expression.tokens[at].kind == TOKEN_COLUMN)
                note_column(rules, expression.tokens[at].path);
    }
    return 0;
}

static void clear_hidden(void *pointer) {
    struct hidden_input *hidden = pointer;
    g_strfreev(hidden->path);
    field_free(hidden->field);
}

int projection_compile(struct rules *rules, struct error *err) {
    const struct options *options = rules->options;
    struct projection *projection = &rules->projection;
    *projection = (struct projection){
        .renames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .excluded = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
        .name_of = g_array_new(FALSE, FALSE, sizeof(guint)),
        .names = g_ptr_array_new_with_free_func(g_free),
        .hidden = g_array_new(FALSE, FALSE, sizeof(struct hidden_input)),
        .stated = field_copy(rules->hints),
    };
    g_array_set_clear_func(projection->hidden, clear_hidden);
    for (guint i = 0; i < options->renames->len; i++) {
        const struct named_value *setting = options->renames->pdata[i];
        TRY(error_prefix(err, read_rename(projection, setting, err), "rename.%s", setting->name));
    }
    projection->other_names = (char **)g_hash_table_get_keys_as_array(projection->renames, NULL);
    for (guint i = 0; i < options->exclude->len; i++)
        TRY(error_prefix(err, read_excluded(rules, options->exclude->pdata[i], err), "exclude"));
    if (projection->excluded->len && options->enforce_schema && !options->schema)
        return error_set(err, ERR_SETTING,
                         "enforceSchema names fields by their places, and the table has no place for what `exclude` "
                         "names; list all of the file's columns in `schema`");
    const char *variant = options->single_variant_column;
    if (variant && projection_excludes(projection, variant))
        return error_set(err, ERR_SETTING, "exclude: %s is the singleVariantColumn; name the fields in it", variant);
    for (guint i = 0; i < projection->excluded->len && !variant; i++)
        remove_hint(rules->hints, projection->excluded->pdata[i]);
    return find_hidden_inputs(rules, err);
}

void projection_clear(struct projection *projection) {
    g_clear_pointer(&projection->renames, g_hash_table_unref);
    g_clear_pointer(&projection->other_names, g_free);
    g_clear_pointer(&projection->excluded, g_ptr_array_unref);
    g_clear_pointer(&projection->name_of, g_array_unref);
    g_clear_pointer(&projection->names, g_ptr_array_unref);
    g_clear_pointer(&projection->hidden, g_array_unref);
    g_clear_pointer(&projection->stated, field_free);
}

static void insert_known(struct field *known, size_t place, const char *name) {
    if (ddl_child(known, name) || place > known->child_count)
        return;
    struct field *field = field_add(known, field_new(name, (struct type){.kind = TYPE_STRING}));
    memmove(known->children + place + 1, known->children + place, (known->child_count - 1 - place) * sizeof field);
    known->children[place] = field;
}

void projection_add_known(const struct rules *rules, struct field *known) {
    const struct projection *projection = &rules->projection;
    if (!projection->excluded->len)
        return;
    for (size_t i = 0; rules->options->schema && i < projection->stated->child_count; i++)
        if (projection_excludes(projection, projection->stated->children[i]->name))
            insert_known(known, i, projection->stated->children[i]->name);
    bool is_numbered = known->child_count && is_numbered_name(span_of(known->children[0]->name));
    for (size_t i = 0; is_numbered && i <= known->child_count; i++) {
        g_autofree char *name = g_strdup_printf("_c%zu", i);
        if (projection_excludes(projection, name))
            insert_known(known, i, name);
    }
}
