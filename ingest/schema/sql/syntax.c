#include "ingest/schema/sql/syntax.h"

/* From the loosest binding to the tightest. */
enum level { ANY, OR, AND, NOT, EQUALITY, ORDER, BITS, SUM, PRODUCT, CONCATENATION, COLLATION, PREFIX };

static const struct infix {
    const char *words;
    enum level level;
    enum syntax_kind kind;
} infixes[] = {
    {" OR ", OR, SYNTAX_LOGIC},
    {" AND ", AND, SYNTAX_LOGIC},
    {" = == != <> <=> IS IN BETWEEN ", EQUALITY, SYNTAX_COMPARISON},
    {" LIKE GLOB REGEXP RLIKE ISNULL NOTNULL NULL ", EQUALITY, SYNTAX_TEXT_TEST},
    {" < <= > >= ", ORDER, SYNTAX_COMPARISON},
    {" & | << >> ", BITS, SYNTAX_BITS},
    {" + - ", SUM, SYNTAX_ARITHMETIC},
    {" * / % ", PRODUCT, SYNTAX_ARITHMETIC},
    {" || -> ->> ", CONCATENATION, SYNTAX_TEXT_OPERATOR},
    {" COLLATE ", COLLATION, SYNTAX_GROUP},
};

struct syntax_parser {
    const struct token *at;
    struct arena *arena;
};

static struct syntax *parse(struct syntax_parser *parser, enum level above);

/* Never moves past the end. */
static const struct token *take(struct syntax_parser *parser) {
    return parser->at->kind == TOKEN_END ? parser->at : parser->at++;
}

static bool take_if(struct syntax_parser *parser, const char *words) {
    return token_is(parser->at, words) && take(parser);
}

static struct syntax *make(struct syntax_parser *parser, enum syntax_kind kind, const struct token *token) {
    struct syntax *node = arena_alloc(parser->arena, sizeof *node);
    *node = (struct syntax){.kind = kind, .token = token, .last = token};
    return node;
}

/* Puts the operand at the end of a list, and returns the new end. */
static struct syntax **append(struct syntax **end, struct syntax *operand) {
    *end = operand;
    return &operand->next;
}

/* `(a, b, ...)`. Returns the closing parenthesis. */
static const struct token *parse_list(struct syntax_parser *parser, struct syntax **end) {
    take(parser);
    take_if(parser, " DISTINCT ");
    if (!token_is(parser->at, " ) ")) {
        do
            end = append(end, parse(parser, ANY));
        while (take_if(parser, " , "));
    }
    return take(parser);
}

static struct syntax *parse_cast(struct syntax_parser *parser) {
    int depth = take(parser)->depth;
    take(parser);
    struct syntax *operand = parse(parser, ANY);
    take_if(parser, " AS ");
    struct syntax *cast = make(parser, SYNTAX_CAST, parser->at);
    cast->operands = operand;
    /* The type may have more words, or a precision. */
    while (take(parser)->depth > depth)
        continue;
    return cast;
}

static struct syntax *parse_case(struct syntax_parser *parser) {
    struct syntax *node = make(parser, SYNTAX_CASE, take(parser));
    bool has_subject = !token_is(parser->at, " WHEN ");
    struct syntax *tests = make(parser, has_subject ? SYNTAX_COMPARISON : SYNTAX_TESTS, node->token);
    struct syntax **results = append(&node->operands, tests), **conditions = &tests->operands;
    if (has_subject)
        conditions = append(conditions, parse(parser, ANY));
    while (take_if(parser, " WHEN ")) {
        conditions = append(conditions, parse(parser, ANY));
        take_if(parser, " THEN ");
        results = append(results, parse(parser, ANY));
    }
    if (take_if(parser, " ELSE "))
        append(results, parse(parser, ANY));
    take_if(parser, " END ");
    return node;
}

static struct syntax *parse_operand(struct syntax_parser *parser) {
    const struct token *token = parser->at;
    if (token_is(token, " CAST "))
        return parse_cast(parser);
    if (token_is(token, " CASE "))
        return parse_case(parser);
    struct syntax *node = make(parser, SYNTAX_LEAF, token);
    if (take_if(parser, " NOT ")) {
        node->kind = SYNTAX_LOGIC;
        node->operands = parse(parser, NOT);
    } else if (take_if(parser, " + - ~ ")) {
        node->kind = token_is(token, " ~ ") ? SYNTAX_BITS : SYNTAX_ARITHMETIC;
        node->operands = parse(parser, PREFIX);
    } else if (token_is(token, " ( ")) {
        node->kind = SYNTAX_GROUP;
        parse_list(parser, &node->operands);
    } else if (take(parser)->kind == TOKEN_FUNCTION || token_is(token, " LIKE GLOB REGEXP RLIKE ")) {
        node->kind = SYNTAX_CALL;
        node->last = parse_list(parser, &node->operands);
    } else if (token_is(token, " DATE TIMESTAMP ")) {
        node->last = take(parser);
    }
    return node;
}

/* What follows an infix operator. */
static void parse_right(struct syntax_parser *parser, const struct token *word, enum level level, struct syntax **end) {
    if (token_is(word, " IN ")) {
        parse_list(parser, end);
    } else if (token_is(word, " COLLATE ")) {
        take(parser);
    } else if (!token_is(word, " ISNULL NOTNULL NULL ")) {
        if (token_is(word, " IS ")) {
            take_if(parser, " NOT ");
            take_if(parser, " DISTINCT ");
            take_if(parser, " FROM ");
        }
        bool is_range = token_is(word, " BETWEEN ");
        end = append(end, parse(parser, is_range ? AND : level));
        if (take_if(parser, is_range ? " AND " : " ESCAPE "))
            append(end, parse(parser, level));
    }
}

/* Reads operators for as long as they bind more tightly than `above`. */
static struct syntax *parse(struct syntax_parser *parser, enum level above) {
    const struct token *start = parser->at;
    struct syntax *left = parse_operand(parser);
    for (;;) {
        left->start = start;
        left->end = parser->at;
        const struct token *word = parser->at + token_is(parser->at, " NOT "); /* as in NOT IN */
        const struct infix *infix = NULL;
        for (size_t i = 0; !infix && i < G_N_ELEMENTS(infixes); i++)
            infix = token_is(word, infixes[i].words) ? &infixes[i] : NULL;
        if (!infix || infix->level <= above)
            return left;
        parser->at = word + 1;
        struct syntax *node = make(parser, infix->kind, word);
        parse_right(parser, word, infix->level, append(&node->operands, left));
        left = node;
    }
}

const struct syntax *syntax_parse(const struct token *tokens, struct arena *arena) {
    return parse(&(struct syntax_parser){tokens + 1, arena}, ANY);
}
