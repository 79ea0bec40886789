/* From text to a typed tree, by recursive descent in Spark's order of precedence. */
#include "ingest/schema/value/parse.h"
#include "base/escape.h"
#include "ingest/delta/sql/node.h"
#include "ingest/delta/types/string_limits.h"

enum { MAX_NESTING = 60 };

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

struct sql_parser {
    struct sql_builder builder;
    const struct sql_scope *scope; /* with no schema, every name is null */
    const char *at;                /* never at white space */
    int depth;
};

typedef const struct sql_node *parse_function(struct sql_parser *parser);
static parse_function parse_or;

static void advance(struct sql_parser *parser, size_t length) {
    parser->at += length;
    parser->at += strspn(parser->at, " \t\r\n");
}

/* Takes a symbol, or a whole word in any case. Nothing matches after a refusal, which ends every loop. */
static bool accept(struct sql_parser *parser, const char *token) {
    size_t length = strlen(token);
    if (parser->builder.refusal || g_ascii_strncasecmp(parser->at, token, length) != 0 ||
        (g_ascii_isalpha(*token) && strspn(parser->at, WORD_CHARACTERS) != length) ||
        g_str_has_prefix(parser->at, "--"))
        return false;
    advance(parser, length);
    return true;
}

static const struct sql_node *refuse_here(struct sql_parser *parser) {
    g_autofree char *excerpt = escape_excerpt(span_of(parser->at));
    parser->builder.is_malformed |= !parser->builder.refusal;
    return build_refusal(&parser->builder, *parser->at ? "the syntax at %s" : "its unfinished end%.0s", excerpt);
}

static void expect(struct sql_parser *parser, const char *token) {
    if (!accept(parser, token))
        refuse_here(parser);
}

/* A word, or anything between backquotes. Empty if there is neither. */
static const char *take_name(struct sql_parser *parser) {
    AUTO_BUF name = {0};
    const char *end = parser->at + strspn(parser->at, WORD_CHARACTERS);
    buf_append(&name, parser->at, (size_t)(end - parser->at));
    if (*parser->at == '`') {
        for (end++; *end && (*end != '`' || *++end == '`'); end++)
            buf_append_byte(&name, *end);
    }
    advance(parser, (size_t)(end - parser->at));
    return arena_strdup(parser->builder.arena, buf_text(&name));
}

static const struct sql_node *parse_string(struct sql_parser *parser) {
    static const char letters[] = "nrt\\'\"", meanings[] = "\n\r\t\\'\"";
    AUTO_BUF text = {0};
    const char *at = parser->at + 1;
    for (; *at != *parser->at; at++) {
        const char *letter = *at == '\\' && at[1] ? strchr(letters, at[1]) : NULL;
        if (!*at || (*at == '\\' && !letter && at[1] != '%' && at[1] != '_'))
            return refuse_here(parser);
        buf_append_byte(&text, letter ? meanings[letter - letters] : *at);
        at += letter != NULL;
    }
    advance(parser, (size_t)(at + 1 - parser->at));
    return build_constant(&parser->builder, TYPE_OF(TYPE_STRING),
                          (struct sql_value){.text = arena_copy(parser->builder.arena, buf_span(&text))});
}

/* 1 is an INT, or a wider type if it must be; 1.0 is a DECIMAL; 1e0 and 1D are DOUBLEs; 1L is a BIGINT. */
static const struct sql_node *parse_numeral(struct sql_parser *parser) {
    struct sql_builder *builder = &parser->builder;
    const char *end = parser->at + strspn(parser->at, G_CSET_DIGITS ".");
    bool is_double = g_ascii_toupper(*end) == 'E';
    if (is_double)
        end += 1 + strspn(end + 1, "+-") + strspn(end + 1 + strspn(end + 1, "+-"), G_CSET_DIGITS);
    size_t suffix_length = strspn(end, WORD_CHARACTERS);
    char suffix = suffix_length ? g_ascii_toupper(*end) : 0;
    struct span text =
        arena_copy(builder->arena, (struct span){(const uint8_t *)parser->at, (size_t)(end - parser->at)});
    struct number number;
    struct sql_value value = {0};
    struct type type = TYPE_OF(TYPE_DOUBLE);
    bool is_read =
        number_read(text, &plain_number_style, &number) && suffix_length <= 1 && text.data[text.len - 1] != '.';
    if (is_read && (suffix == 'D' || (is_double && !suffix))) {
        is_read = number_to_double(&number, &value.real, &(bool){0});
    } else if (is_read) {
        int scale = number.integer ? 0 : number.scale, precision = MAX(number_whole_digits(&number) + scale, 1);
        is_read = precision <= DECIMAL_MAX_PRECISION && number_to_unscaled(&number, precision, scale, &value.exact);
        type = (struct type){TYPE_DECIMAL, (uint8_t)precision, (uint8_t)scale};
        for (enum type_kind kind = TYPE_LONG; is_read && number.integer && kind >= (suffix ? TYPE_LONG : TYPE_INT);
             kind--)
            type = exact_fits(TYPE_OF(kind), value.exact) ? TYPE_OF(kind) : type;
        is_read &= !suffix || (suffix == 'L' && type.kind == TYPE_LONG);
    }
    if (!is_read)
        return refuse_here(parser);
    advance(parser, text.len + suffix_length);
    return build_constant(builder, type, value);
}

static int parse_digits(struct sql_parser *parser) {
    uint64_t number = 0;
    if (!g_ascii_string_to_unsigned(take_name(parser), 10, 0, DECIMAL_MAX_PRECISION, &number, NULL))
        refuse_here(parser);
    return (int)number;
}

static struct type parse_type(struct sql_parser *parser) {
    static const struct {
        const char *word;
        enum type_kind kind;
    } words[] = {
        {"boolean", TYPE_BOOLEAN},     {"tinyint", TYPE_BYTE},
        {"byte", TYPE_BYTE},           {"smallint", TYPE_SHORT},
        {"short", TYPE_SHORT},         {"int", TYPE_INT},
        {"integer", TYPE_INT},         {"bigint", TYPE_LONG},
        {"long", TYPE_LONG},           {"float", TYPE_FLOAT},
        {"double", TYPE_DOUBLE},       {"date", TYPE_DATE},
        {"timestamp", TYPE_TIMESTAMP}, {"timestamp_ntz", TYPE_TIMESTAMP_NTZ},
        {"string", TYPE_STRING},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (accept(parser, words[i].word))
            return TYPE_OF(words[i].kind);
    struct type type = {TYPE_DECIMAL, 10, 0};
    expect(parser, "decimal");
    if (accept(parser, "(")) {
        type.precision = (uint8_t)parse_digits(parser);
        type.scale = accept(parser, ",") ? (uint8_t)parse_digits(parser) : 0;
        expect(parser, ")");
    }
    return type;
}

static void add_node(GPtrArray *nodes, const struct sql_node *node) {
    g_ptr_array_add(nodes, (void *)node);
}

static const struct sql_node **nodes_of(const GPtrArray *nodes) {
    return (const struct sql_node **)nodes->pdata;
}

/* The caller has consumed the opening parenthesis. */
static GPtrArray *parse_list(struct sql_parser *parser) {
    GPtrArray *items = g_ptr_array_new();
    if (accept(parser, ")"))
        return items;
    do
        add_node(items, parse_or(parser));
    while (accept(parser, ","));
    expect(parser, ")");
    return items;
}

static const struct sql_node *parse_case(struct sql_parser *parser) {
    struct sql_builder *builder = &parser->builder;
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    const struct sql_node *subject = accept(parser, "when") ? NULL : parse_or(parser);
    if (subject)
        expect(parser, "when");
    do {
        const struct sql_node *condition = parse_or(parser);
        add_node(parts, subject ? build_comparison(builder, ORDER_EQUAL, subject, condition) : condition);
        expect(parser, "then");
        add_node(parts, parse_or(parser));
    } while (accept(parser, "when"));
    add_node(parts, accept(parser, "else")
                        ? parse_or(parser)
                        : build_constant(builder, TYPE_OF(TYPE_TEXT), (struct sql_value){.is_null = true}));
    expect(parser, "end");
    return build_case(builder, parts->len, nodes_of(parts));
}

static ssize_t find_member(const struct field *parent, const char *name) {
    for (size_t i = 0; parent && parent->type.kind == TYPE_STRUCT && i < parent->child_count; i++)
        if (g_ascii_strcasecmp(parent->children[i]->name, name) == 0)
            return (ssize_t)i;
    return -1;
}

static const struct sql_node *parse_reference(struct sql_parser *parser, const char *name) {
    const struct sql_scope *scope = parser->scope;
    const struct sql_node *node = NULL;
    while (!scope->schema && accept(parser, "."))
        take_name(parser);
    if (!scope->schema)
        return build_constant(&parser->builder, TYPE_OF(TYPE_TEXT), (struct sql_value){.is_null = true});
    for (const struct field *field = scope->schema;; name = take_name(parser)) {
        ssize_t place = find_member(field, name);
        if (place < 0)
            return build_refusal(&parser->builder, "%s, which is no column", name);
        if (!scope->knows_row_indexes && node && g_str_equal(name, "row_index") &&
            field_find(field, "delivery_id") >= 0)
            return build_refusal(&parser->builder, "row_index");
        field = field->children[place];
        if (string_limits_pad(field))
            return build_refusal(&parser->builder, "the CHAR column %s, which Spark pads", name);
        node = build_column(&parser->builder, node, (size_t)place, field->type);
        if (accept(parser, "."))
            continue;
        if (scope->used)
            g_hash_table_add(scope->used, (void *)field);
        return node;
    }
}

static const struct sql_node *parse_named(struct sql_parser *parser) {
    struct sql_builder *builder = &parser->builder;
    const char *name = take_name(parser);
    g_autofree char *word = g_ascii_strdown(name, -1);
    if (!*name)
        return refuse_here(parser);
    if (accept(parser, "(")) {
        g_autoptr(GPtrArray) operands = parse_list(parser);
        return build_call(builder, word, operands->len, nodes_of(operands));
    }
    if (*parser->at == '\'' && (g_str_equal(word, "date") || g_str_equal(word, "timestamp")))
        return build_call(builder, word, OPERANDS(parse_string(parser)));
    if (g_str_has_prefix(word, "current_") && find_member(parser->scope->schema, name) < 0)
        return build_call(builder, word, 0, NULL);
    return parse_reference(parser, name);
}

static const struct sql_node *parse_primary(struct sql_parser *parser) {
    struct sql_builder *builder = &parser->builder;
    if (*parser->at == '\'' || *parser->at == '"')
        return parse_string(parser);
    if (g_ascii_isdigit(*parser->at))
        return parse_numeral(parser);
    if (accept(parser, "null"))
        return build_constant(builder, TYPE_OF(TYPE_TEXT), (struct sql_value){.is_null = true});
    bool is_true = accept(parser, "true");
    if (is_true || accept(parser, "false"))
        return build_constant(builder, TYPE_OF(TYPE_BOOLEAN), (struct sql_value){.exact = is_true});
    if (accept(parser, "case"))
        return parse_case(parser);
    bool is_cast = accept(parser, "cast");
    if (!accept(parser, "("))
        return is_cast ? refuse_here(parser) : parse_named(parser);
    const struct sql_node *node = parse_or(parser);
    if (is_cast) {
        expect(parser, "as");
        node = build_cast(builder, node, parse_type(parser));
    }
    expect(parser, ")");
    return node;
}

static const struct sql_node *parse_nested(struct sql_parser *parser, parse_function *parse) {
    const struct sql_node *node = ++parser->depth > MAX_NESTING
                                      ? build_refusal(&parser->builder, "more than %d levels of nesting", MAX_NESTING)
                                      : parse(parser);
    parser->depth--;
    return node;
}

static const struct sql_node *parse_signed(struct sql_parser *parser) {
    return accept(parser, "-") ? build_negation(&parser->builder, parse_nested(parser, parse_signed))
                               : parse_nested(parser, parse_primary);
}

static const struct sql_node *parse_product(struct sql_parser *parser) {
    const struct sql_node *node = parse_signed(parser);
    for (char symbol = *parser->at; accept(parser, "*") || accept(parser, "/") || accept(parser, "%");
         symbol = *parser->at)
        node = build_arithmetic(&parser->builder, symbol, node, parse_signed(parser));
    return node;
}

static const struct sql_node *parse_sum(struct sql_parser *parser) {
    struct sql_builder *builder = &parser->builder;
    const struct sql_node *node = parse_product(parser);
    for (char symbol = *parser->at; accept(parser, "+") || accept(parser, "-") || accept(parser, "||");
         symbol = *parser->at) {
        const struct sql_node *right = parse_product(parser);
        node = symbol == '|' ? build_call(builder, "concat", OPERANDS(node, right))
                             : build_arithmetic(builder, symbol, node, right);
    }
    return node;
}

static const struct sql_node *parse_comparison(struct sql_parser *parser) {
    static const struct {
        const char *symbol;
        unsigned orders;
    } comparisons[] = {
        {"<=>", ORDER_EQUAL | ORDER_NULL_SAFE},
        {"<=", ORDER_LESS | ORDER_EQUAL},
        {">=", ORDER_GREATER | ORDER_EQUAL},
        {"<>", ORDER_LESS | ORDER_GREATER},
        {"!=", ORDER_LESS | ORDER_GREATER},
        {"==", ORDER_EQUAL},
        {"=", ORDER_EQUAL},
        {"<", ORDER_LESS},
        {">", ORDER_GREATER},
    };
    const struct sql_node *node = parse_sum(parser);
    for (size_t i = 0; i < G_N_ELEMENTS(comparisons); i++)
        if (accept(parser, comparisons[i].symbol))
            return build_comparison(&parser->builder, comparisons[i].orders, node, parse_sum(parser));
    return node;
}

/* IN finds one type for all, where a comparison would turn a string into the other side's. */
static const struct sql_node *parse_in(struct sql_parser *parser, const struct sql_node *subject) {
    expect(parser, "(");
    g_autoptr(GPtrArray) items = parse_list(parser);
    add_node(items, subject);
    const struct sql_node **nodes = nodes_of(items);
    size_t count = items->len - 1;
    unify(&parser->builder, items->len, nodes);
    for (size_t i = 0; i < count; i++)
        nodes[i] = build_comparison(&parser->builder, ORDER_EQUAL, nodes[count], nodes[i]);
    return count ? build_junction(&parser->builder, true, count, nodes) : refuse_here(parser);
}

static const struct sql_node *parse_predicate(struct sql_parser *parser) {
    struct sql_builder *builder = &parser->builder;
    const struct sql_node *node = parse_comparison(parser);
    bool asks_null = accept(parser, "is"), is_negated = accept(parser, "not");
    if (asks_null) {
        expect(parser, "null");
        node = build_is_null(builder, node);
    } else if (accept(parser, "between")) {
        const struct sql_node *low = build_comparison(builder, ORDER_GREATER | ORDER_EQUAL, node, parse_sum(parser));
        expect(parser, "and");
        const struct sql_node *high = build_comparison(builder, ORDER_LESS | ORDER_EQUAL, node, parse_sum(parser));
        node = build_junction(builder, false, OPERANDS(low, high));
    } else if (accept(parser, "in")) {
        node = parse_in(parser, node);
    } else if (accept(parser, "like")) {
        const struct sql_node *pattern = parse_sum(parser);
        node = build_call(builder, "like", OPERANDS(node, pattern));
    } else if (is_negated) {
        return refuse_here(parser);
    }
    return is_negated ? build_not(builder, node) : node;
}

static const struct sql_node *parse_not(struct sql_parser *parser) {
    return accept(parser, "not") || accept(parser, "!") ? build_not(&parser->builder, parse_nested(parser, parse_not))
                                                        : parse_predicate(parser);
}

static const struct sql_node *parse_junction(struct sql_parser *parser, const char *word, parse_function *parse) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    do
        add_node(parts, parse(parser));
    while (accept(parser, word));
    return parts->len == 1 ? nodes_of(parts)[0]
                           : build_junction(&parser->builder, g_str_equal(word, "or"), parts->len, nodes_of(parts));
}

static const struct sql_node *parse_and(struct sql_parser *parser) {
    return parse_junction(parser, "and", parse_not);
}

static const struct sql_node *parse_or(struct sql_parser *parser) {
    return parse_junction(parser, "or", parse_and);
}

static const struct sql_node *parse_whole(struct sql_parser *parser) {
    if (!g_utf8_validate(parser->at, -1, NULL))
        build_refusal(&parser->builder, "text that is not UTF-8");
    advance(parser, 0);
    const struct sql_node *whole = parse_or(parser);
    return *parser->at ? refuse_here(parser) : whole;
}

int sql_compile(const char *text, const struct sql_scope *scope, struct type type, struct arena *arena,
                const struct sql_node **node, struct error *err) {
    struct sql_parser parser = {.builder = {.arena = arena, .now = scope->now}, .scope = scope, .at = text};
    *node = parse_whole(&parser);
    if (type.kind != TYPE_TEXT)
        *node = build_cast(&parser.builder, *node, type);
    if (!parser.builder.refusal)
        return 0;
    /* An unknown operator first shows as a wrong type of its operand, so a fault in the syntax is named instead. */
    return sql_check_syntax(text, err) < 0
               ? -EOPNOTSUPP
               : error_set(err, -EOPNOTSUPP, "landfs cannot evaluate %s", parser.builder.refusal);
}

int sql_check_syntax(const char *text, struct error *err) {
    AUTO_ARENA arena = {0};
    struct sql_parser parser = {.builder.arena = &arena, .scope = &(struct sql_scope){0}, .at = text};
    parse_whole(&parser);
    return parser.builder.is_malformed
               ? error_set(err, ERR_SETTING, "landfs cannot evaluate %s", parser.builder.refusal)
               : 0;
}
