/* The list of sheets, the formats and the strings of an .xlsx workbook. */
#include "ingest/read/excel/xlsx_sheet.h"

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

struct xlsx_relations {
    const char *folder;   /* that targets are relative to */
    const char *workbook; /* the main part */
    GHashTable *sheets;   /* the part of each id */
};

static int visit_relation(struct workbook *book, const struct markup_tag *tag, void *context, struct error *err) {
    struct xlsx_relations *relations = context;
    const char *text;
    if (!markup_opens(tag, "Relationship"))
        return 0;
    TRY(workbook_read_attribute(book, tag, "Target", &text, err));
    g_autofree char *target = g_canonicalize_filename(text, relations->folder);
    const char *part = target + strspn(target, "/");
    TRY(workbook_read_attribute(book, tag, "Type", &text, err));
    if (g_str_has_suffix(text, "/officeDocument") && !relations->workbook) {
        relations->workbook = arena_strdup(&book->arena, part);
    } else if (g_str_has_suffix(text, "/sharedStrings") && !book->strings_part) {
        book->strings_part = arena_strdup(&book->arena, part);
    } else if (g_str_has_suffix(text, "/styles") && !book->styles_part) {
        book->styles_part = arena_strdup(&book->arena, part);
    } else if (g_str_has_suffix(text, "/worksheet")) {
        TRY(workbook_read_attribute(book, tag, "Id", &text, err));
        g_hash_table_insert(relations->sheets, g_strdup(text), g_strdup(part));
    }
    return workbook_check_count(g_hash_table_size(relations->sheets), err);
}

static int visit_workbook(struct workbook *book, const struct markup_tag *tag, void *context, struct error *err) {
    const struct xlsx_relations *relations = context;
    const char *text;
    if (markup_opens(tag, "workbookPr")) {
        struct span value = markup_attribute(tag, "date1904");
        book->from_1904 = book->from_1904 || markup_is(value, "1") || markup_is(value, "true");
    }
    if (!markup_opens(tag, "sheet"))
        return 0;
    struct span state = markup_attribute(tag, "state");
    struct sheet sheet = {.hidden = state.len > 0 && !markup_is(state, "visible")};
    TRY(workbook_read_attribute(book, tag, "name", &text, err));
    sheet.name = arena_strdup(&book->arena, text);
    TRY(workbook_read_attribute(book, tag, "id", &text, err));
    sheet.part = arena_strdup(&book->arena, g_hash_table_lookup(relations->sheets, text));
    g_array_append_val(book->sheets, sheet);
    return workbook_check_count(book->sheets->len, err);
}

static int xlsx_open(struct workbook *book, const struct blob *blob G_GNUC_UNUSED, struct error *err) {
    for (size_t i = 0; i < zip_count(book->zip); i++)
        book->has_comments |= g_str_has_prefix(zip_name(book->zip, i), "xl/comments");
    g_autoptr(GHashTable) sheets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct xlsx_relations relations = {.folder = "/", .sheets = sheets};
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
    return walk(book, main_part, &relations, visit_workbook, err);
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
    if (formats->in_formats && markup_opens(tag, "numFmt")) {
        const char *code;
        TRY(workbook_read_attribute(book, tag, "formatCode", &code, err));
        g_hash_table_insert(formats->custom, GSIZE_TO_POINTER(markup_number(markup_attribute(tag, "numFmtId"))),
                            GINT_TO_POINTER(style_of_code(code)));
    } else if (formats->in_cell_formats && markup_opens(tag, "xf")) {
        int64_t id = markup_number(markup_attribute(tag, "numFmtId"));
        void *style;
        bool custom = g_hash_table_lookup_extended(formats->custom, GSIZE_TO_POINTER(id), NULL, &style);
        buf_append_byte(&book->styles, custom ? (enum cell_style)GPOINTER_TO_INT(style) : style_of_builtin(id));
    }
    return workbook_check_count(book->styles.len + g_hash_table_size(formats->custom), err);
}

static int visit_string(struct workbook *book, const struct markup_tag *tag, void *context G_GNUC_UNUSED,
                        struct error *err) {
    if (!markup_opens(tag, "si"))
        return 0;
    book->text.len = 0;
    if (tag->kind == MARKUP_OPEN)
        TRY(markup_read_string(book->stream, "si", book->options->include_phonetic_runs, &book->text, err));
    return workbook_add_string(book, err);
}

static int xlsx_read_shared(struct workbook *book, struct error *err) {
    g_autoptr(GHashTable) custom = g_hash_table_new(NULL, NULL);
    /* Some programs list these parts without writing them. */
    if (book->styles_part && zip_find(book->zip, book->styles_part) >= 0)
        TRY(walk(book, book->styles_part, &(struct formats){.custom = custom}, visit_style, err));
    if (book->strings_part && zip_find(book->zip, book->strings_part) >= 0)
        TRY(walk(book, book->strings_part, NULL, visit_string, err));
    return workbook_end_strings(book, err);
}

const struct workbook_kind xlsx_kind = {xlsx_open, xlsx_read_shared, xlsx_open_sheet, xlsx_read_row, xlsx_has_cells};
