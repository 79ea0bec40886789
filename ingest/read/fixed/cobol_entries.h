/* The entries of a COBOL copybook, as written: `05 AMOUNT PIC S9(7)V99 COMP-3.` */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum cobol_usage {
    USAGE_UNSTATED,
    USAGE_DISPLAY,
    USAGE_PACKED,
    USAGE_BINARY,
    USAGE_NATIVE,         /* COMP-5 */
    USAGE_SHORTEST_BYTES, /* COMP-X */
    USAGE_FLOAT,
    USAGE_DOUBLE,
};

struct fixed_field;

struct cobol_entry {
    size_t line;
    unsigned level;
    const char *name;    /* NULL for FILLER */
    const char *picture; /* NULL for a group or a float */
    /* These four pass from a group to its members. */
    enum cobol_usage usage;
    bool sign_leads, sign_is_separate, is_synchronized;
    bool redefines;                    /* it shares the bytes of the entry before it */
    size_t occurs;                     /* at most; 0 without OCCURS */
    const struct cobol_entry *counter; /* that it depends on, or NULL */
    struct cobol_entry *parent, *first_child, *last_child, *next;
    struct cobol_entry *above;       /* in the source */
    const struct fixed_field *field; /* what copybook.c has made of it, or NULL */
};

/* `source` is padded. `*root` is a group of level 0, and its `above` is the last entry. An error names the line. */
MUST_CHECK int cobol_parse(struct span source, struct arena *arena, struct cobol_entry **root, struct error *err);
/* In any letter case, and with `_` for `-`. `name` may be NULL. */
bool cobol_is_named(const struct cobol_entry *entry, const char *name);
