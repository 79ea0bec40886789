#include "ingest/read/fixed/copybook.h"

#include "ingest/read/fixed/cobol_entries.h"
#include "ingest/read/input/lines.h"

struct picture {
    size_t size;   /* in characters */
    size_t digits; /* that are stored */
    size_t scale, zeros;
    bool is_signed, is_text;
};

struct copybook_builder {
    struct copybook_rules rules;
    const struct cobol_entry *chosen; /* by `rules.record` */
    struct fixed_layout *layout;
    size_t array_depth;
};

static int refuse(const struct cobol_entry *entry, const char *why, struct error *err) {
    return error_set(err, ERR_SETTING, "line %zu: %s", entry->line, why);
}

/* A picture that edits its number, such as ZZ9.99-, is text. P stands for a zero that is not stored. */
static bool parse_picture(const char *at, struct picture *picture) {
    for (bool after_point = false; *at;) {
        char symbol = g_ascii_toupper(*at++), *close;
        size_t count = 1;
        if (*at == '(') {
            count = g_ascii_strtoull(at + 1, &close, 10);
            if (*close != ')' || count == 0 || count > FIXED_MAX_POSITION)
                return false;
            at = close + 1;
        }
        if (!is_one_of((uint8_t)symbol, "9SVPXAZB0/,.+-*$CRDE"))
            return false;
        after_point |= symbol == 'V' || (symbol == 'P' && picture->digits == 0);
        picture->is_signed |= symbol == 'S';
        picture->is_text |= !strchr("9SVP", symbol);
        picture->size += strchr("SVP", symbol) ? 0 : count;
        picture->digits += symbol == '9' ? count : 0;
        picture->scale += after_point && strchr("9P", symbol) ? count : 0;
        picture->zeros += !after_point && symbol == 'P' ? count : 0;
    }
    return picture->size > 0;
}

static size_t binary_size(const struct copybook_builder *b, const struct cobol_entry *entry, struct picture picture) {
    static const uint8_t shortest[] = {1, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 8, 8};
    if (picture.digits > 18)
        return SIZE_MAX;
    if (entry->usage == USAGE_SHORTEST_BYTES)
        return picture.is_text ? picture.size : shortest[picture.digits];
    return picture.digits > 9 ? 8 : picture.digits > 4 ? 4 : picture.digits > 2 || b->rules.is_ibm ? 2 : 1;
}

static int build_elementary(struct copybook_builder *b, const struct cobol_entry *entry, struct fixed_field *field,
                            struct error *err) {
    if (entry->usage >= USAGE_FLOAT) {
        field->kind = b->rules.is_ibm ? FIXED_HEX_FLOAT : FIXED_IEEE_FLOAT;
        field->len = entry->usage == USAGE_FLOAT ? 4 : 8;
        field->type.kind = field->len == 4 && !b->rules.is_ibm ? TYPE_FLOAT : TYPE_DOUBLE;
        field->is_little_endian = !b->rules.is_ibm;
        return 0;
    }
    struct picture picture = {0};
    if (!entry->picture || !parse_picture(entry->picture, &picture))
        return refuse(entry, "give the field a PIC of X, A, 9, S, V, P or editing symbols, such as S9(7)V99", err);
    field->len = picture.size;
    if (picture.is_text && entry->usage != USAGE_SHORTEST_BYTES)
        return entry->usage <= USAGE_DISPLAY ? 0 : refuse(entry, "a COMP field needs a PIC of 9, S, V and P", err);
    field->sign = !picture.is_signed ? SIGN_NONE : entry->sign_leads ? SIGN_LEADING : SIGN_TRAILING;
    if (entry->usage <= USAGE_DISPLAY) {
        field->kind = picture.is_signed && !entry->sign_is_separate ? FIXED_ZONED : FIXED_DECIMAL;
        field->len += picture.is_signed && entry->sign_is_separate;
    } else {
        field->kind = entry->usage == USAGE_PACKED ? FIXED_PACKED : FIXED_BINARY;
        field->len = entry->usage == USAGE_PACKED ? picture.digits / 2 + 1 : binary_size(b, entry, picture);
        field->is_little_endian = entry->usage == USAGE_NATIVE && !b->rules.is_ibm;
    }
    field->zeros = picture.zeros;
    return picture.digits <= DECIMAL_MAX_PRECISION && fixed_settle_number(field, picture.scale)
               ? 0
               : refuse(entry, FIXED_TOO_MANY_DIGITS, err);
}

/* Whether it holds anything but FILLER. */
static bool has_content(const struct cobol_entry *entry) {
    for (const struct cobol_entry *child = entry->first_child; child; child = child->next)
        if (has_content(child))
            return true;
    return entry->counter || (entry->name && !entry->first_child);
}

static bool leads_to_chosen(const struct copybook_builder *b, const struct cobol_entry *entry) {
    const struct cobol_entry *step = b->chosen;
    while (step && step != entry)
        step = step->parent;
    return step != NULL;
}

static int build_members(struct copybook_builder *b, const struct cobol_entry *group, size_t base,
                         struct fixed_field *field, struct error *err);

/* One occurrence. `at` is its place in the record, and moves on past any slack that SYNC puts before it. */
static int build_item(struct copybook_builder *b, struct cobol_entry *entry, size_t *at, struct fixed_field *field,
                      struct error *err) {
    if (entry->first_child)
        return entry->picture ? refuse(entry, "a field with a PIC has members; check the levels below it", err)
                              : build_members(b, entry, *at, field, err);
    TRY(build_elementary(b, entry, field, err));
    entry->field = field;
    b->layout->has_raw_bytes |= field->kind >= FIXED_PACKED;
    if (!entry->is_synchronized || field->kind < FIXED_BINARY || entry->usage == USAGE_SHORTEST_BYTES)
        return 0;
    if (b->array_depth > (entry->occurs > 0) || b->layout->has_counted_arrays)
        return refuse(entry, "compilers differ on SYNC in or after a table; write the slack bytes as FILLER", err);
    size_t boundary = b->rules.is_ibm && field->kind == FIXED_BINARY ? MIN(field->len, 4) : field->len;
    *at += (boundary - *at % boundary) % boundary;
    return 0;
}

static int build_array(struct copybook_builder *b, struct cobol_entry *entry, size_t *at, struct fixed_field *field,
                       struct error *err) {
    *field = (struct fixed_field){.kind = FIXED_ARRAY, .type.kind = TYPE_ARRAY, .occurs = entry->occurs, .count = 1};
    field->fields = g_new0(struct fixed_field, 1);
    b->array_depth++;
    TRY(build_item(b, entry, at, field->fields, err));
    b->array_depth--;
    field->fields->name = g_strdup("element");
    field->len = MIN(field->fields->len, FIXED_MAX_POSITION + 1) * entry->occurs;
    if (!entry->counter)
        return 0;
    b->layout->has_counted_arrays = true;
    field->counter = entry->counter->field;
    if (!field->counter || field->counter->type.kind != TYPE_DECIMAL || field->counter->type.scale > 0)
        return refuse(entry, "DEPENDING ON needs a field that holds a whole number", err);
    return 0;
}

static int build_entry(struct copybook_builder *b, struct cobol_entry *entry, size_t base, size_t at,
                       struct fixed_field *field, struct error *err) {
    TRY(entry->occurs ? build_array(b, entry, &at, field, err) : build_item(b, entry, &at, field, err));
    field->start = at - base;
    if (at + field->len > FIXED_MAX_POSITION)
        return refuse(entry, "the record is longer than 256 MiB", err);
    /* The members of the record that is read are the table's columns. */
    bool is_record =
        entry == b->chosen || (entry->level == 1 && (leads_to_chosen(b, entry) || (!entry->next && !entry->redefines)));
    if (!has_content(entry))
        field->kind = FIXED_FILLER;
    else if (field->kind != FIXED_GROUP || (entry->name && !is_record))
        field->name = g_strdelimit(g_strdup(entry->name ? entry->name : "FILLER"), "-", '_');
    return 0;
}

/* The entries from `*entry` on that share their bytes. Moves `*entry` past them. */
static int build_views(struct copybook_builder *b, struct cobol_entry **entry, size_t at, struct fixed_field *field,
                       struct error *err) {
    size_t count = 1;
    for (const struct cobol_entry *view = (*entry)->next; view && view->redefines; view = view->next)
        count++;
    *field = (struct fixed_field){.kind = FIXED_VIEWS, .fields = g_new0(struct fixed_field, count), .count = count};
    const struct fixed_field *kept = NULL;
    for (struct fixed_field *view = field->fields; view < field->fields + count; view++, *entry = (*entry)->next) {
        TRY(build_entry(b, *entry, at, at, view, err));
        field->len = MAX(field->len, view->start + view->len);
        kept = leads_to_chosen(b, *entry) ? view : kept;
    }
    for (size_t i = 0; kept && i < count; i++)
        field->fields[i].kind = field->fields + i == kept ? kept->kind : FIXED_FILLER;
    field->kind = kept ? FIXED_GROUP : FIXED_VIEWS;
    return 0;
}

static int build_members(struct copybook_builder *b, const struct cobol_entry *group, size_t base,
                         struct fixed_field *field, struct error *err) {
    size_t count = 0;
    for (const struct cobol_entry *entry = group->first_child; entry; entry = entry->next)
        count += !entry->redefines;
    *field = (struct fixed_field){.kind = FIXED_GROUP, .type.kind = TYPE_STRUCT};
    field->fields = g_new0(struct fixed_field, count);
    for (struct cobol_entry *entry = group->first_child; entry;) {
        struct fixed_field *member = &field->fields[field->count++];
        if (entry->next && entry->next->redefines) {
            TRY(build_views(b, &entry, base + field->len, member, err));
            member->start = field->len;
        } else {
            TRY(build_entry(b, entry, base, base + field->len, member, err));
            entry = entry->next;
        }
        field->len = member->start + member->len;
    }
    return 0;
}

int copybook_parse(struct span source, struct copybook_rules rules, struct fixed_layout *layout, struct error *err) {
    AUTO_ARENA arena = {0};
    struct copybook_builder b = {.rules = rules, .layout = layout};
    struct cobol_entry *root;
    TRY(cobol_parse(source, &arena, &root, err));
    if (!has_content(root))
        return refuse(root->first_child, "it has nothing but FILLER", err);
    for (const struct cobol_entry *entry = root->above; entry; entry = entry->above)
        b.chosen = cobol_is_named(entry, rules.record) && has_content(entry) ? entry : b.chosen;
    if (rules.record && !b.chosen)
        return error_set(err, ERR_SETTING, "it has no record or view of the name in copybookRecord");
    return build_members(&b, root, 0, &layout->record, err);
}
