#include "ingest/read/excel/workbook.h"

#include "base/escape.h"

/* Excel's own limits are far lower. */
enum { MOST_ENTRIES = 1 << 18, LONGEST_ATTRIBUTE = 1024 };

int workbook_init(struct workbook *book, const struct options *options, struct error *err) {
    book->options = options;
    book->sheets = g_array_new(false, false, sizeof(struct sheet));
    return stream_new(options, &book->stream, err);
}

static void workbook_close(struct workbook *book) {
    g_clear_pointer(&book->zip, zip_close);
    spool_clear(&book->string_bytes);
    spool_clear(&book->string_ends);
    arena_reset(&book->arena);
    g_array_set_size(book->sheets, 0);
    book->strings_part = book->styles_part = NULL;
    book->styles.len = book->ends.len = 0;
    book->from_1904 = false;
}

void workbook_free(struct workbook *book) {
    workbook_close(book);
    g_array_unref(book->sheets);
    stream_free(book->stream);
    arena_free(&book->arena);
    buf_free(&book->text);
    buf_free(&book->styles);
}

int workbook_enter(struct workbook *book, const char *part, struct error *err) {
    ssize_t index = zip_find(book->zip, part);
    if (index < 0) {
        g_autofree char *shown = escape_name(span_of(part));
        return error_set(err, ERR_BAD_DATA, "it is not a whole .xlsx workbook: %s is missing; save it again as .xlsx",
                         shown);
    }
    TRY(zip_member(book->zip, (size_t)index, &book->part, err));
    return stream_open(book->stream, &book->part, STREAM_BYTES, 0, err);
}

/* Calls `visit` for each tag of a part. */
static int walk(struct workbook *book, const char *part, void *context,
                int (*visit)(struct workbook *, const struct markup_tag *, void *, struct error *), struct error *err) {
    TRY(workbook_enter(book, part, err));
    for (;;) {
        struct markup_tag tag;
        int rc = markup_next(book->stream, &tag, err);
        if (rc <= 0)
            return rc;
        TRY(visit(book, &tag, context, err));
    }
}

static bool opens(const struct markup_tag *tag, const char *name) {
    return tag->kind != MARKUP_CLOSE && markup_is(tag->name, name);
}

/* `*value` is empty if the attribute is missing, and lasts until the next call. */
static int read_attribute(struct workbook *book, const struct markup_tag *tag, const char *name, const char **value,
                          struct error *err) {
    book->text.len = 0;
    TRY(markup_decode(markup_attribute(tag, name), &book->text, err));
    *value = buf_text(&book->text);
    return book->text.len > LONGEST_ATTRIBUTE ? markup_damaged(err, "a name is too long") : 0;
}

static int check_count(size_t count, struct error *err) {
    return count < MOST_ENTRIES ? 0 : markup_damaged(err, "it lists too many parts or formats");
}

struct relations {
    const char *folder;   /* that targets are relative to */
    const char *workbook; /* the main part */
    GHashTable *sheets;   /* the part of each id */
};

static int visit_relation(struct workbook *book, const struct markup_tag *tag, void *context, struct error *err) {
    struct relations *relations = context;
    const char *text;
    if (!opens(tag, "Relationship"))
        return 0;
    TRY(read_attribute(book, tag, "Target", &text, err));
    g_autofree char *target = g_canonicalize_filename(text, relations->folder);
    const char *part = target + strspn(target, "/");
    TRY(read_attribute(book, tag, "Type", &text, err));
    if (g_str_has_suffix(text, "/officeDocument") && !relations->workbook) {
        relations->workbook = arena_strdup(&book->arena, part);
    } else if (g_str_has_suffix(text, "/sharedStrings") && !book->strings_part) {
        book->strings_part = arena_strdup(&book->arena, part);
    } else if (g_str_has_suffix(text, "/styles") && !book->styles_part) {
        book->styles_part = arena_strdup(&book->arena, part);
    } else if (g_str_has_suffix(text, "/worksheet")) {
        TRY(read_attribute(book, tag, "Id", &text, err));
        g_hash_table_insert(relations->sheets, g_strdup(text), g_strdup(part));
    }
    return check_count(g_hash_table_size(relations->sheets), err);
}

static int visit_workbook(struct workbook *book, const struct markup_tag *tag, void *context, struct error *err) {
    const struct relations *relations = context;
    const char *text;
    if (opens(tag, "workbookPr")) {
        struct span value = markup_attribute(tag, "date1904");
        book->from_1904 = book->from_1904 || markup_is(value, "1") || markup_is(value, "true");
    }
    if (!opens(tag, "sheet"))
        return 0;
    struct span state = markup_attribute(tag, "state");
    struct sheet sheet = {.hidden = state.len > 0 && !markup_is(state, "visible")};
    TRY(read_attribute(book, tag, "name", &text, err));
    sheet.name = arena_strdup(&book->arena, text);
    TRY(read_attribute(book, tag, "id", &text, err));
    sheet.part = arena_strdup(&book->arena, g_hash_table_lookup(relations->sheets, text));
    g_array_append_val(book->sheets, sheet);
    return check_count(book->sheets->len, err);
}

static int check_kind(const struct blob *blob, struct error *err) {
    uint8_t magic[4];
    struct span start = {magic, MIN((size_t)blob->size, sizeof magic)};
    TRY(blob_read(blob, 0, magic, start.len, err));
    if (zip_has_magic(start))
        return 0;
    if (markup_is(start, "\xd0\xcf\x11\xe0"))
        return error_set(err, ERR_BAD_DATA,
                         "it is an .xls workbook, or one with a password, and neither can be read; save it as .xlsx "
                         "with no password");
    return error_set(
        err, start.len < sizeof magic ? ERR_CUT : ERR_BAD_DATA,
        "it is not an .xlsx workbook, and .xls cannot be read; save it as .xlsx, or set `format` to what it is");
}

int workbook_open(struct workbook *book, const struct blob *blob, struct error *err) {
    workbook_close(book);
    TRY(check_kind(blob, err));
    TRY(zip_open(blob, expansion_allowance(book->options, blob->size), &book->zip, err));
    g_autoptr(GHashTable) sheets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct relations relations = {.folder = "/", .sheets = sheets};
    if (zip_find(book->zip, "_rels/.rels") >= 0)
        TRY(walk(book, "_rels/.rels", &relations, visit_relation, err));
    const char *main_part = relations.workbook ? relations.workbook : "xl/workbook.xml";
    if (g_str_has_suffix(main_part, ".bin"))
        return error_set(err, ERR_BAD_DATA, "it is an .xlsb workbook, which cannot be read; save it as .xlsx");
    const char *slash = strrchr(main_part, '/'), *name = slash ? slash + 1 : main_part;
    g_autofree char *folder = g_strdup_printf("/%.*s", (int)(name - main_part), main_part);
    g_autofree char *relations_part = g_strdup_printf("%s_rels/%s.rels", folder + 1, name);
    relations.folder = folder;
    TRY(walk(book, relations_part, &relations, visit_relation, err));
    TRY(walk(book, main_part, &relations, visit_workbook, err));
    return book->sheets->len ? 0 : markup_damaged(err, "it lists no sheet");
}

struct formats {
    GHashTable *custom; /* the style of each id */
    bool in_formats, in_cell_formats;
};

static int visit_style(struct workbook *book, const struct markup_tag *tag, void *context, struct error *err) {
    struct formats *formats = context;
    if (markup_is(tag->name, "numFmts"))
        formats->in_formats = tag->kind == MARKUP_OPEN;
    if (markup_is(tag->name, "cellXfs"))
        formats->in_cell_formats = tag->kind == MARKUP_OPEN;
    if (formats->in_formats && opens(tag, "numFmt")) {
        const char *code;
        TRY(read_attribute(book, tag, "formatCode", &code, err));
        g_hash_table_insert(formats->custom, GSIZE_TO_POINTER(markup_number(markup_attribute(tag, "numFmtId"))),
                            GINT_TO_POINTER(style_of_code(code)));
    } else if (formats->in_cell_formats && opens(tag, "xf")) {
        int64_t id = markup_number(markup_attribute(tag, "numFmtId"));
        void *style;
        bool custom = g_hash_table_lookup_extended(formats->custom, GSIZE_TO_POINTER(id), NULL, &style);
        buf_append_byte(&book->styles, custom ? (enum number_style)GPOINTER_TO_INT(style) : style_of_builtin(id));
    }
    return check_count(book->styles.len + g_hash_table_size(formats->custom), err);
}

static int visit_string(struct workbook *book, const struct markup_tag *tag, void *context G_GNUC_UNUSED,
                        struct error *err) {
    if (!opens(tag, "si"))
        return 0;
    book->text.len = 0;
    if (tag->kind == MARKUP_OPEN)
        TRY(markup_read_string(book->stream, "si", book->options->include_phonetic_runs, &book->text, err));
    TRY(spool_append(&book->string_bytes, buf_span(&book->text), err));
    return spool_append(&book->string_ends, (struct span){(const uint8_t *)&book->string_bytes.size, sizeof(int64_t)},
                        err);
}

int workbook_read_shared(struct workbook *book, struct error *err) {
    g_autoptr(GHashTable) custom = g_hash_table_new(NULL, NULL);
    /* Some programs list these parts without writing them. */
    if (book->styles_part && zip_find(book->zip, book->styles_part) >= 0)
        TRY(walk(book, book->styles_part, &(struct formats){.custom = custom}, visit_style, err));
    if (book->strings_part && zip_find(book->zip, book->strings_part) >= 0)
        TRY(walk(book, book->strings_part, NULL, visit_string, err));
    TRY(spool_map(&book->string_bytes, &book->strings, err));
    return spool_map(&book->string_ends, &book->ends, err);
}

struct span workbook_string(const struct workbook *book, int64_t index) {
    const int64_t *ends = (const int64_t *)book->ends.data;
    if (index < 0 || (size_t)index >= book->ends.len / sizeof *ends)
        return (struct span){0};
    int64_t start = index ? ends[index - 1] : 0;
    return (struct span){book->strings.data + start, (size_t)(ends[index] - start)};
}

bool workbook_has_comments(const struct workbook *book) {
    for (size_t i = 0; i < zip_count(book->zip); i++)
        if (g_str_has_prefix(zip_name(book->zip, i), "xl/comments"))
            return true;
    return false;
}
