#include "ingest/schema/infer/type_evidence.h"

#include "ingest/schema/types/ddl.h"
#include "ingest/schema/types/scratch.h"
#include "ingest/schema/types/widen.h"

#define BIT(kind) (1U << (kind))

enum {
    NUMBER_KINDS = BIT(TYPE_SHORT) | BIT(TYPE_INT) | BIT(TYPE_LONG) | BIT(TYPE_DOUBLE) | BIT(TYPE_DECIMAL),
    ALL_KINDS =
        NUMBER_KINDS | BIT(TYPE_BOOLEAN) | BIT(TYPE_DATE) | BIT(TYPE_TIMESTAMP) | BIT(TYPE_STRUCT) | BIT(TYPE_ARRAY),
};

static struct type of_kind(enum type_kind kind) {
    return (struct type){.kind = kind};
}

enum footing node_footing(const struct node *node) {
    if (node_is_declared(node))
        return FOOTING_DECLARED;
    return node->committed || node->evidence.typed.kind != TYPE_TEXT ? FOOTING_SETTLED : FOOTING_INFERRED;
}

/* For a column that is not committed yet. What a double cannot hold of the other type's values is rescued. */
static struct type type_merge(struct type a, struct type b) {
    struct type joined;
    if (a.kind == TYPE_TEXT || b.kind == TYPE_TEXT)
        return a.kind == TYPE_TEXT ? b : a;
    if (type_join(a, b, &joined))
        return joined;
    bool floating = (BIT(a.kind) | BIT(b.kind)) & (BIT(TYPE_FLOAT) | BIT(TYPE_DOUBLE));
    if (type_is_number(a) && type_is_number(b) && floating)
        return of_kind(TYPE_DOUBLE);
    unsigned times = BIT(TYPE_DATE) | BIT(TYPE_TIMESTAMP) | BIT(TYPE_TIMESTAMP_NTZ);
    return of_kind((BIT(a.kind) & times) && (BIT(b.kind) & times) ? TYPE_TIMESTAMP : TYPE_STRING);
}

/* The type that the table or the user gave it, or TYPE_TEXT. */
static struct type base_type(const struct node *node) {
    if (node_is_declared(node) && (!node->committed || type_widens(node->committed->type, node->hint->type)))
        return node->hint->type;
    return node->committed ? node->committed->type : of_kind(TYPE_TEXT);
}

static void note_type(struct evidence *evidence, const struct node *node, struct type type) {
    struct type base = base_type(node);
    /* TIMESTAMP_NTZ raises the table's protocol, so only the user can ask for it. */
    if (base.kind == TYPE_TEXT)
        evidence->typed = type_merge(evidence->typed, type.kind == TYPE_TIMESTAMP_NTZ ? of_kind(TYPE_TIMESTAMP) : type);
    else
        type_join(evidence->typed.kind == TYPE_TEXT ? base : evidence->typed, type, &evidence->typed);
}

void evidence_merge(struct evidence *evidence, const struct node *node, const struct evidence *other) {
    if (other->typed.kind != TYPE_TEXT)
        note_type(evidence, node, other->typed);
    evidence->seen |= other->seen;
    evidence->has_members |= other->has_members;
    evidence->ruled_out |= other->ruled_out;
    evidence->whole_digits = MAX(evidence->whole_digits, other->whole_digits);
    evidence->scale = MAX(evidence->scale, other->scale);
}

static void note_digits(struct evidence *evidence, int whole_digits, int scale) {
    evidence->whole_digits = MAX(evidence->whole_digits, MIN(whole_digits, DECIMAL_MAX_PRECISION + 1));
    evidence->scale = MAX(evidence->scale, MIN(scale, DECIMAL_MAX_PRECISION + 1));
}

static unsigned integer_kinds(const struct number *number) {
    int128_t value;
    unsigned kinds = 0;
    if (number_to_unscaled(number, WORD_DIGITS, 0, &value))
        for (enum type_kind kind = TYPE_SHORT; kind <= TYPE_LONG; kind++)
            kinds |= value <= largest_integer(kind) && value >= -largest_integer(kind) - 1 ? BIT(kind) : 0;
    return kinds;
}

static unsigned kinds_that_parse(struct value_parser *parser, unsigned kinds, struct json_value value) {
    int128_t slot;
    for (unsigned rest = kinds; rest; rest &= rest - 1) {
        enum type_kind kind = (enum type_kind)__builtin_ctz(rest);
        if (parse_value(parser, of_kind(kind), FOOTING_INFERRED, value, &slot) != FIT_EXACT)
            kinds &= ~BIT(kind);
    }
    return kinds;
}

/* Takes in the rows from `row` on for as long as they are short numbers, and returns the first that is not. */
static size_t note_short_numbers(struct evidence *evidence, uint8_t cell_point, const struct column *column, size_t row,
                                 size_t rows) {
    unsigned whole_digits = 0, scale = 0;
    for (struct short_number number; row < rows; row++) {
        uint8_t tag = column->tags[row];
        if (tag == TAG_NULL)
            continue;
        if ((tag != TAG_VALUE && tag != TAG_NUMBER) ||
            !short_number_read(column->spans[row], tag == TAG_VALUE ? cell_point : '.', &number) ||
            number.digits >= powers_of_ten[DOUBLE_DIGITS])
            break;
        whole_digits = MAX(whole_digits, number.whole_digits);
        scale = MAX(scale, number.scale);
    }
    note_digits(evidence, (int)whole_digits, (int)scale);
    evidence->ruled_out |= scale ? BIT(TYPE_LONG) : 0;
    return row;
}

static unsigned number_kinds(struct evidence *evidence, struct value_parser *parser, struct json_value value) {
    struct number number;
    unsigned kinds = kinds_that_parse(parser, BIT(TYPE_DOUBLE) & ~evidence->ruled_out, value);
    if (!parse_number(parser, FOOTING_INFERRED, value, &number))
        return kinds;
    note_digits(evidence, number_whole_digits(&number), number.scale);
    return kinds | BIT(TYPE_DECIMAL) | (number.integer ? integer_kinds(&number) & BIT(TYPE_LONG) : 0);
}

static bool value_is_hollow(struct json_value value) {
    if (value.tag != TAG_OBJECT && value.tag != TAG_ARRAY)
        return value.tag == TAG_NULL;
    size_t at = 1;
    while (g_ascii_isspace(value.text.data[at]))
        at++;
    return at + 1 == value.text.len;
}

bool column_is_hollow(const struct column *column, size_t rows) {
    if (!column || column->type.kind != TYPE_TEXT || column->constant)
        return !column_has_values(column, rows);
    for (size_t row = 0; row < rows; row++)
        if (column->tags[row] != TAG_NULL &&
            !value_is_hollow((struct json_value){column->tags[row], column->spans[row]}))
            return false;
    return true;
}

static bool has_members(const struct rules *rules, struct span object) {
    AUTO_ARENA arena = {0};
    struct json_value member;
    for (struct json_walk walk = json_walk_begin(object); json_walk_next(&walk, &arena, NULL, &member);)
        if (!rules->options->drop_field_if_all_null || !value_is_hollow(member))
            return true;
    return false;
}

static unsigned kinds_of(struct evidence *evidence, const struct rules *rules, struct value_parser *parser,
                         struct json_value value) {
    const struct options *options = rules->options;
    unsigned times = BIT(TYPE_TIMESTAMP) | (options->prefer_date ? BIT(TYPE_DATE) : 0), left = ~evidence->ruled_out;
    if (value.tag == TAG_OBJECT && !evidence->has_members)
        evidence->has_members = has_members(rules, value.text);
    if (value.tag == TAG_OBJECT || value.tag == TAG_ARRAY)
        return BIT(value.tag == TAG_OBJECT ? TYPE_STRUCT : TYPE_ARRAY);
    if (options->primitives_as_string)
        return 0;
    if (value.tag == TAG_STRING)
        return options->infer_timestamp ? kinds_that_parse(parser, times & left, value) : 0;
    return kinds_that_parse(parser, (times | BIT(TYPE_BOOLEAN)) & left, value) |
           (left & NUMBER_KINDS && value.tag != TAG_BOOLEAN ? number_kinds(evidence, parser, value) : 0);
}

static void note_inferred(struct evidence *evidence, const struct rules *rules, struct value_parser *parser,
                          const struct node *node, const struct column *column, size_t rows) {
    unsigned allowed = !rules->options->infer_column_types ? 0
                       : node->depth < DEEPEST_FIELD       ? ALL_KINDS
                                                           : ALL_KINDS & ~(BIT(TYPE_STRUCT) | BIT(TYPE_ARRAY));
    for (size_t row = 0; row < rows && evidence->ruled_out != ALL_KINDS; row++) {
        struct json_value value = {column->tags[row], column->spans[row]};
        if (value.tag == TAG_NULL || (value.tag == TAG_VALUE && parse_trim(value).len == 0))
            continue;
        evidence->seen = true;
        evidence->ruled_out |= ALL_KINDS & ~(allowed ? allowed & kinds_of(evidence, rules, parser, value) : 0);
        unsigned left = ALL_KINDS & ~evidence->ruled_out;
        if (left && !(left & ~NUMBER_KINDS))
            row = note_short_numbers(evidence, parser->notation.locale.numbers.point, column, row + 1, rows) - 1;
        if (evidence->whole_digits + evidence->scale > DECIMAL_MAX_PRECISION)
            evidence->ruled_out |= BIT(TYPE_DECIMAL);
    }
}

/* Only numbers that do not fit the base type, and would fit one that it may widen to, have a bearing. */
static void note_wider(struct evidence *evidence, struct value_parser *parser, const struct node *node,
                       struct json_value value) {
    struct type base = base_type(node);
    struct number number;
    int128_t slot;
    if (parse_value(parser, base, node_footing(node), value, &slot) != FIT_NONE ||
        !parse_number(parser, node_footing(node), value, &number))
        return;
    double nearest;
    bool holds;
    int whole_digits = number_whole_digits(&number), scale = MAX(-number.exponent, 0);
    unsigned kinds = type_is_integer(base) ? integer_kinds(&number) : 0;
    if (type_widens(base, of_kind(TYPE_DOUBLE)) && number_to_double(&number, &nearest, &holds) && holds)
        kinds |= BIT(TYPE_DOUBLE);
    if (base.kind != TYPE_FLOAT &&
        MAX(whole_digits, type_whole_digits(base)) + MAX(scale, base.scale) <= DECIMAL_MAX_PRECISION)
        kinds |= BIT(TYPE_DECIMAL);
    if (!kinds)
        return;
    evidence->seen = true;
    evidence->ruled_out |= ALL_KINDS & ~kinds;
    if (kinds & BIT(TYPE_DECIMAL))
        note_digits(evidence, whole_digits, scale);
}

static bool may_widen(const struct rules *rules, const struct node *node) {
    if (node->committed && node->committed->keeps_type)
        return false;
    return rules->evolution == EVOLUTION_WIDEN || rules->options->fail_on_widened_fields;
}

static enum xml_form form_of(const struct column *column, size_t rows) {
    return memchr(column->tags, TAG_ARRAY, rows)    ? XML_ARRAY
           : memchr(column->tags, TAG_OBJECT, rows) ? XML_STRUCT
                                                    : XML_TEXT;
}

void evidence_note(struct evidence *evidence, const struct rules *rules, struct value_parser *parser,
                   const struct node *node, const struct column *column, size_t rows, enum naming naming) {
    struct type base = base_type(node);
    rows = column->constant ? MIN(rows, 1) : rows;
    if (base.kind != TYPE_TEXT && !may_widen(rules, node))
        return;
    if (column->type.kind != TYPE_TEXT) {
        bool unfit = column->type.kind >= TYPE_STRUCT && (node->depth >= DEEPEST_FIELD || column->child_count == 0);
        note_type(evidence, node, unfit ? of_kind(TYPE_STRING) : column->type);
    } else if (type_is_number(base)) {
        for (size_t row = 0; row < rows && base.kind != TYPE_DOUBLE; row++)
            if (column->tags[row] != TAG_NULL)
                note_wider(evidence, parser, node, (struct json_value){column->tags[row], column->spans[row]});
    } else if (node_is_open(node)) {
        if (naming == NAMING_XML && rules->options->infer_column_types && node->depth + 1 < DEEPEST_FIELD)
            evidence->form = MAX(evidence->form, form_of(column, rows));
        if (evidence->form == XML_TEXT)
            note_inferred(evidence, rules, parser, node, column, rows);
    }
}

static struct type widened_type(const struct evidence *evidence, const struct rules *rules, struct type type) {
    unsigned left = ~evidence->ruled_out;
    if (!evidence->seen || type.kind == TYPE_DOUBLE)
        return type;
    if (type.kind == TYPE_FLOAT)
        return of_kind(TYPE_DOUBLE);
    for (enum type_kind kind = MAX(type.kind, TYPE_SHORT); kind <= TYPE_LONG; kind++)
        if (left & BIT(kind))
            return of_kind(kind);
    bool decimal_first = left & BIT(TYPE_DECIMAL) && (rules->options->prefers_decimal || evidence->scale == 0);
    if (left & BIT(TYPE_DOUBLE) && type_widens(type, of_kind(TYPE_DOUBLE)) && !decimal_first)
        return of_kind(TYPE_DOUBLE);
    int whole_digits = MIN(MAX(evidence->whole_digits, type_whole_digits(type)), DECIMAL_MAX_PRECISION - type.scale);
    int scale = MAX(type.scale, MIN(evidence->scale, DECIMAL_MAX_PRECISION - whole_digits));
    return (struct type){TYPE_DECIMAL, (uint8_t)(whole_digits + scale), (uint8_t)scale};
}

static struct type inferred_type(const struct evidence *evidence, const struct rules *rules) {
    static const enum type_kind first_choices[] = {TYPE_ARRAY, TYPE_DATE, TYPE_TIMESTAMP, TYPE_BOOLEAN, TYPE_LONG};
    unsigned left = ~evidence->ruled_out;
    if (evidence->form != XML_TEXT)
        return of_kind(evidence->form == XML_ARRAY ? TYPE_ARRAY : TYPE_STRUCT);
    if (!evidence->seen)
        return of_kind(TYPE_TEXT);
    if (left & BIT(TYPE_STRUCT))
        return of_kind(evidence->has_members ? TYPE_STRUCT : TYPE_TEXT);
    for (size_t i = 0; i < G_N_ELEMENTS(first_choices); i++)
        if (left & BIT(first_choices[i]))
            return of_kind(first_choices[i]);
    int digits = evidence->whole_digits + evidence->scale;
    bool prefers = rules->options->prefers_decimal;
    if (!(left & BIT(TYPE_DECIMAL)) || digits > DECIMAL_MAX_PRECISION ||
        (left & BIT(TYPE_DOUBLE) && evidence->scale && !prefers))
        return of_kind(left & BIT(TYPE_DOUBLE) ? TYPE_DOUBLE : TYPE_STRING);
    /* All the room that its storage has, for the larger values that later files bring. */
    bool narrow = prefers && digits <= DECIMAL_NARROW_PRECISION;
    return (struct type){TYPE_DECIMAL, narrow ? DECIMAL_NARROW_PRECISION : DECIMAL_MAX_PRECISION,
                         (uint8_t)evidence->scale};
}

/* For a node that a hint's path only passes through. */
static struct type implied_type(const struct evidence *evidence, const struct field *hint) {
    size_t map_parts = (ddl_child(hint, "key") != NULL) + (ddl_child(hint, "value") != NULL);
    if (evidence->typed.kind == TYPE_MAP && map_parts == hint->child_count)
        return of_kind(TYPE_MAP);
    bool array = hint->child_count == 1 && ddl_child(hint, "element") && evidence->typed.kind != TYPE_STRUCT;
    return of_kind(array ? TYPE_ARRAY : TYPE_STRUCT);
}

struct type evidence_type(const struct evidence *evidence, const struct rules *rules, const struct node *node) {
    struct type type = base_type(node);
    if (type.kind != TYPE_TEXT)
        return widened_type(evidence, rules, evidence->typed.kind == TYPE_TEXT ? type : evidence->typed);
    if (node->hint)
        return implied_type(evidence, node->hint);
    type = type_merge(evidence->typed, inferred_type(evidence, rules));
    return type.kind == TYPE_TEXT ? of_kind(TYPE_STRING) : type;
}

bool evidence_is_provisional(const struct rules *rules, const struct node *node, enum naming naming) {
    const struct evidence *evidence = &node->evidence;
    if (!node_is_open(node))
        return false;
    if (evidence->typed.kind != TYPE_TEXT)
        return true;
    return rules->options->infer_column_types &&
           (node->field->type.kind == TYPE_STRING ? naming == NAMING_XML || evidence->ruled_out != ALL_KINDS
                                                  : evidence->form == XML_STRUCT);
}
