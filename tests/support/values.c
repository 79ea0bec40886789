#include "tests/support/values.h"

#include "ingest/schema/types/render.h"
#include "ingest/schema/types/scratch.h"

#include <math.h>
#include <stdlib.h>

static const struct type types[] = {
    {TYPE_BOOLEAN, 0, 0},   {TYPE_BYTE, 0, 0},   {TYPE_INT, 0, 0},       {TYPE_LONG, 0, 0},
    {TYPE_FLOAT, 0, 0},     {TYPE_DOUBLE, 0, 0}, {TYPE_DECIMAL, 5, 2},   {TYPE_DECIMAL, 18, 0},
    {TYPE_DECIMAL, 38, 20}, {TYPE_DATE, 0, 0},   {TYPE_TIMESTAMP, 0, 0}, {TYPE_TIMESTAMP_NTZ, 0, 0},
};

static void require(bool condition, const char *what, struct type type, struct span text) {
    if (!condition)
        g_error("%s, for \"%.*s\" as %s", what, SPAN_PRINTF(text), type_kind_name(type.kind));
}

static void check_round_trip(const struct value_parser *parser, const struct column *column, struct span text) {
    AUTO_BUF rendered = {0};
    render_text(&rendered, NULL, column, 0);
    struct value_parser plain = {.notation = notation_plain(&parser->notation)};
    int128_t slot;
    enum fit fit =
        parse_value(&plain, column->type, FOOTING_DECLARED, (struct json_value){TAG_VALUE, buf_span(&rendered)}, &slot);
    require(fit == FIT_EXACT && memcmp(&slot, column->slots, type_slot_size(column->type)) == 0,
            "it does not read back", column->type, text);
    parser_clear(&plain);
}

static void check_rounding(const struct column *column, struct span text) {
    g_autofree char *terminated = g_strndup((const char *)text.data, text.len);
    if (strspn(terminated, "0123456789.eE+-") < text.len || g_str_has_suffix(terminated, "-"))
        return;
    if (column->type.kind == TYPE_DOUBLE)
        require(column->doubles[0] == strtod(terminated, NULL), "it is rounded wrongly", column->type, text);
    if (column->type.kind == TYPE_FLOAT)
        require(column->floats[0] == strtof(terminated, NULL), "it is rounded wrongly", column->type, text);
}

void check_conversions(struct value_parser *parser, enum tag tag, struct span text) {
    AUTO_ARENA arena = {0};
    /* Vector code takes the first four rows, and plain code the last. */
    static const bool present[] = {true, false, true, true, true};
    enum { ROWS = G_N_ELEMENTS(present) };
    struct column *from = arena_column(&arena, (struct type){.kind = TYPE_TEXT}, ROWS);
    /* Digits follow the text, where a loop that read too far would take them for more of it. */
    uint8_t *padded = memset(arena_bytes(&arena, text.len + 24), '7', text.len + 24);
    text = (struct span){text.len ? memcpy(padded, text.data, text.len) : padded, text.len};
    for (size_t row = 0; row < ROWS; row++) {
        from->tags[row] = present[row] ? tag : TAG_NULL;
        from->spans[row] = present[row] ? text : (struct span){NULL, 3};
    }
    for (const struct type *type = types; type < types + G_N_ELEMENTS(types); type++) {
        for (enum footing footing = FOOTING_INFERRED; footing <= FOOTING_DECLARED; footing++) {
            struct column *to = arena_column(&arena, *type, ROWS);
            uint32_t misfit_rows[ROWS];
            int128_t slot;
            size_t misfits = parse_column(parser, footing, from, to, misfit_rows);
            enum fit fit = parse_value(parser, *type, footing, (struct json_value){tag, text}, &slot);
            bool filled = fit == FIT_EXACT || fit == FIT_ROUGH;
            require(misfits == (fit == FIT_NONE || fit == FIT_ROUGH ? ROWS - 1 : 0), "the verdicts differ", *type,
                    text);
            for (size_t row = 0, size = type_slot_size(*type); row < ROWS; row++)
                require(to->tags[row] == (filled && present[row]) &&
                            (!to->tags[row] || memcmp(&slot, (uint8_t *)to->slots + row * size, size) == 0),
                        "the values differ", *type, text);
            if (filled && footing == FOOTING_DECLARED)
                check_round_trip(parser, to, text);
            if (filled && parser->notation.locale.numbers.point == '.')
                check_rounding(to, text);
        }
    }
}
