#include "ingest/read/fixed/cobol_entries.h"

#include "base/escape.h"
#include "ingest/read/fixed/cobol_words.h"
#include "ingest/read/tabular/cell.h"

enum { LAST_LEVEL = 49, MAX_OCCURS = 1 << 24 };

static const char *const USAGES[] = {
    [USAGE_DISPLAY] = " DISPLAY ",
    [USAGE_PACKED] = " COMP-3 COMPUTATIONAL-3 PACKED-DECIMAL ",
    [USAGE_BINARY] = " COMP COMPUTATIONAL COMP-4 COMPUTATIONAL-4 BINARY ",
    [USAGE_NATIVE] = " COMP-5 COMPUTATIONAL-5 ",
    [USAGE_SHORTEST_BYTES] = " COMP-X COMPUTATIONAL-X ",
    [USAGE_FLOAT] = " COMP-1 COMPUTATIONAL-1 ",
    [USAGE_DOUBLE] = " COMP-2 COMPUTATIONAL-2 ",
};
#define CLAUSES                                                                                                   \
    " PIC PICTURE USAGE SIGN LEADING TRAILING OCCURS REDEFINES VALUE VALUES SYNC SYNCHRONIZED SYNCHRONISED JUST " \
    "JUSTIFIED BLANK ASCENDING DESCENDING INDEXED DEPENDING COMP-6 INDEX POINTER NATIONAL "

struct cobol_parser {
    const struct cobol_word *word;
    struct arena *arena;
    struct cobol_entry *root;
    size_t entries;
};

static bool is_at(const struct cobol_parser *p, const char *words) {
    return cell_is_among(span_of(p->word->text), words);
}

static bool take(struct cobol_parser *p, const char *words) {
    bool found = is_at(p, words);
    p->word += found;
    return found;
}

static int refuse(const struct cobol_parser *p, const char *expected, struct error *err) {
    g_autofree char *found = escape_name(span_of(*p->word->text ? p->word->text : "the end"));
    return error_set(err, ERR_SETTING, "line %zu: expected %s, but found %s", p->word->line, expected, found);
}

static enum cobol_usage usage_at(const struct cobol_parser *p) {
    for (size_t usage = USAGE_DISPLAY; usage < G_N_ELEMENTS(USAGES); usage++)
        if (is_at(p, USAGES[usage]))
            return (enum cobol_usage)usage;
    return USAGE_UNSTATED;
}

/* NULL if the next word is none. */
static const char *take_name(struct cobol_parser *p) {
    const char *text = p->word->text;
    if (!text[strspn(text, "0123456789.'")] || is_at(p, CLAUSES) || usage_at(p) || !g_utf8_validate(text, -1, NULL))
        return NULL;
    return p->word++->text;
}

bool cobol_is_named(const struct cobol_entry *entry, const char *name) {
    const char *own = entry->name;
    for (; own && name && *own; own++, name++)
        if (g_ascii_tolower(*own == '_' ? '-' : *own) != g_ascii_tolower(*name == '_' ? '-' : *name))
            return false;
    return own && name && !*name;
}

static int take_count(struct cobol_parser *p, size_t *count, struct error *err) {
    guint64 number;
    if (!g_ascii_string_to_unsigned(p->word->text, 10, 0, MAX_OCCURS, &number, NULL))
        return refuse(p, "a count of at most 16777216", err);
    p->word++;
    *count = number;
    return 0;
}

/* Whether the words, such as `N OF HEAD`, name the entry. If so, it takes them. */
static bool take_reference(struct cobol_parser *p, const struct cobol_entry *entry) {
    struct cobol_parser rest = *p;
    if (!cobol_is_named(entry, take_name(&rest)))
        return false;
    while (entry && take(&rest, " OF IN ")) {
        const char *name = take_name(&rest);
        do
            entry = entry->parent;
        while (entry && !cobol_is_named(entry, name));
    }
    if (entry)
        *p = rest;
    return entry != NULL;
}

static int parse_occurs(struct cobol_parser *p, struct cobol_entry *entry, struct error *err) {
    TRY(take_count(p, &entry->occurs, err));
    if (take(p, " TO "))
        TRY(take_count(p, &entry->occurs, err));
    take(p, " TIMES ");
    return entry->occurs ? 0 : error_set(err, ERR_SETTING, "line %zu: OCCURS needs a count above 0", entry->line);
}

static int parse_depending(struct cobol_parser *p, struct cobol_entry *entry, struct error *err) {
    take(p, " ON ");
    for (entry->counter = entry->above; entry->counter && !take_reference(p, entry->counter);)
        entry->counter = entry->counter->above;
    return entry->counter ? 0 : refuse(p, "the name of a field above, which holds the count", err);
}

static int parse_redefines(struct cobol_parser *p, struct cobol_entry *entry, struct error *err) {
    /* The entries that share the bytes so far: the last one that redefines none, and those after it. */
    for (const struct cobol_entry *other = entry->parent->first_child; other != entry; other = other->next)
        entry->redefines = (other->redefines && entry->redefines) || cobol_is_named(other, p->word->text) ||
                           (!other->name && is_at(p, " FILLER "));
    if (!entry->redefines)
        return refuse(p, "the name of the entry just before, at the same level", err);
    p->word++;
    return 0;
}

static int parse_usage(struct cobol_parser *p, struct cobol_entry *entry, struct error *err) {
    take(p, " IS ");
    entry->usage = usage_at(p);
    if (!entry->usage)
        return refuse(
            p, "DISPLAY, BINARY, COMP, COMP-1 to COMP-5 or COMP-X (to leave a field out, make it FILLER PIC X)", err);
    p->word++;
    return 0;
}

/* Passes a clause that says nothing about the bytes. */
static bool skip_clause(struct cobol_parser *p) {
    if (take(p, " VALUE VALUES ")) {
        while (take(p, " IS ARE ALL "))
            continue;
        p->word += *p->word->text && !is_at(p, " . ");
        while (take(p, " ' & "))
            continue;
        return true;
    }
    if (take(p, " ASCENDING DESCENDING INDEXED ")) {
        while (take_name(p))
            continue;
        return true;
    }
    return take(p, " IS SIGN JUST JUSTIFIED LEFT RIGHT BLANK WHEN ZERO ZEROS ZEROES CHARACTER GLOBAL EXTERNAL ");
}

static int parse_clause(struct cobol_parser *p, struct cobol_entry *entry, struct error *err) {
    if (take(p, " PIC PICTURE ")) {
        take(p, " IS ");
        if (!*p->word->text || is_at(p, " . "))
            return refuse(p, "a picture, such as X(8)", err);
        entry->picture = p->word++->text;
    } else if (take(p, " USAGE ") || usage_at(p)) {
        return parse_usage(p, entry, err);
    } else if (take(p, " OCCURS ")) {
        return parse_occurs(p, entry, err);
    } else if (entry->occurs && take(p, " DEPENDING ")) {
        return parse_depending(p, entry, err);
    } else if (take(p, " REDEFINES ")) {
        return parse_redefines(p, entry, err);
    } else if (is_at(p, " LEADING TRAILING ")) {
        entry->sign_leads = is_at(p, " LEADING ");
        p->word++;
        entry->sign_is_separate = take(p, " SEPARATE ");
    } else if (take(p, " SYNC SYNCHRONIZED SYNCHRONISED ")) {
        entry->is_synchronized = true;
    } else if (!skip_clause(p)) {
        return refuse(p, "a period, or a clause that landfs reads, such as PIC, COMP-3, OCCURS or REDEFINES", err);
    }
    return 0;
}

static struct cobol_entry *add_entry(struct cobol_parser *p, unsigned level) {
    struct cobol_entry *above = p->root->above, *parent = above ? above : p->root;
    while (parent->level >= level)
        parent = parent->parent;
    struct cobol_entry *entry = arena_alloc(p->arena, sizeof *entry);
    *entry = (struct cobol_entry){.line = p->word->line,
                                  .level = level,
                                  .usage = parent->usage,
                                  .sign_leads = parent->sign_leads,
                                  .sign_is_separate = parent->sign_is_separate,
                                  .is_synchronized = parent->is_synchronized,
                                  .parent = parent,
                                  .above = above};
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = entry;
    p->entries++;
    return p->root->above = parent->last_child = entry;
}

static int parse_entry(struct cobol_parser *p, struct error *err) {
    /* These name conditions, constants, other fields or the file, and take no bytes of a record. */
    const char *stops = is_at(p, " 77 ") ? " . " : " . PIC PICTURE OCCURS REDEFINES ";
    if (take(p, " 66 77 78 88 FD ")) {
        while (*p->word->text && !is_at(p, stops))
            p->word++;
        return take(p, " . ") ? 0 : refuse(p, "a period", err);
    }
    guint64 level;
    if (strlen(p->word->text) > 2 || !g_ascii_string_to_unsigned(p->word->text, 10, 1, LAST_LEVEL, &level, NULL))
        return refuse(p, is_at(p, " COPY ") ? "the text of that copybook in its place" : "a level, such as 05", err);
    struct cobol_entry *entry = add_entry(p, (unsigned)level);
    p->word++;
    entry->name = take(p, " FILLER ") ? NULL : take_name(p);
    while (!take(p, " . "))
        TRY(parse_clause(p, entry, err));
    /* The records of one file lie over one another. */
    entry->redefines |= level == 1 && entry != p->root->first_child;
    return 0;
}

static int parse_source(struct cobol_parser *p, struct span source, bool is_fixed_format, struct error *err) {
    g_autoptr(GArray) words = cobol_split_words(source, is_fixed_format, p->arena);
    p->root = arena_alloc(p->arena, sizeof *p->root);
    for (p->word = (const struct cobol_word *)words->data; *p->word->text || !p->entries;)
        if (!take(p, " . "))
            TRY(parse_entry(p, err));
    return 0;
}

/* Sequence numbers and the like are no COBOL, so fixed format with any margin never passes for free format. */
int cobol_parse(struct span source, struct arena *arena, struct cobol_entry **root, struct error *err) {
    struct cobol_parser free_format = {.arena = arena}, fixed_format = {.arena = arena};
    int rc = parse_source(&free_format, source, false, err);
    *root = free_format.root;
    struct error other = {0};
    if (rc == 0)
        return 0;
    rc = parse_source(&fixed_format, source, true, &other);
    *root = fixed_format.root;
    if (rc < 0 && fixed_format.entries > free_format.entries)
        *err = other;
    return rc;
}
