#include "tools/rows.h"

#include "base/escape.h"
#include "ingest/delta/inspect.h"
#include "ingest/schema/types/render.h"
#include "state/report/human.h"

enum { USUAL_ROWS = 10, MAX_WAITING_CELLS = 100000 };

int row_printer_init(struct row_printer *printer, const struct invocation *call, struct page *page, struct error *err) {
    *printer = (struct row_printer){.page = page,
                                    .limit = page->style.json ? G_MAXINT64 : USUAL_ROWS,
                                    .cells = g_ptr_array_new_with_free_func(g_free)};
    const char *rows = call->flags[FLAG_ROWS];
    if (rows && !g_ascii_string_to_signed(rows, 10, 0, G_MAXINT64, &printer->limit, NULL))
        return error_set(err, ERR_SETTING, "-n needs a number of rows, not \"%s\"", rows);
    return 0;
}

void row_printer_free(struct row_printer *printer) {
    g_clear_pointer(&printer->cells, g_ptr_array_unref);
    g_clear_pointer(&printer->schema, field_free);
}

static const struct column *child_of(const struct column *parent, size_t at) {
    return parent && at < parent->child_count ? parent->children[at] : NULL;
}

/* A person is shown only the path from the column that says where a row came from. Its position there, or -1. */
static ssize_t path_position(const struct field *field) {
    return is_metadata_column(field) ? field_find(field, "file_path") : -1;
}

bool is_own_column(const struct field *field) {
    return (!field->origin && field->name[0] == '_') || path_position(field) >= 0;
}

static char *cell_text(const struct field *field, const struct column *column, size_t row) {
    ssize_t path = path_position(field);
    if (path >= 0)
        return cell_text(field->children[path], child_of(column, path), row);
    if (column_is_null(column, row))
        return NULL;
    AUTO_BUF raw = {0};
    struct buf shown = {0};
    render_text(&raw, field, column, row);
    escape_printable(&shown, buf_span(&raw));
    return (char *)buf_text(&shown);
}

int row_printer_add(void *context, const struct column *rows, struct error *err) {
    struct row_printer *printer = context;
    const struct field *schema = printer->schema;
    for (size_t row = 0; row < rows->length; row++, printer->printed++) {
        if (printer->printed == printer->limit)
            return printer->more = true;
        if (printer->page->style.json) {
            page_begin(printer->page);
            for (size_t i = 0; i < schema->child_count; i++) {
                page_member(printer->page, schema->children[i]->name);
                render_json(&printer->page->text, schema->children[i], child_of(rows, i), row);
            }
            page_end(printer->page);
        } else {
            for (size_t i = 0; i < schema->child_count; i++)
                g_ptr_array_add(printer->cells, cell_text(schema->children[i], child_of(rows, i), row));
            if (printer->cells->len >= MAX_WAITING_CELLS)
                row_printer_finish(printer);
        }
        TRY(page_spill(printer->page, err));
    }
    return 0;
}

static bool has_values(const struct row_printer *printer, size_t column) {
    for (size_t at = column; at < printer->cells->len; at += printer->schema->child_count)
        if (printer->cells->pdata[at])
            return true;
    return false;
}

/* The positions of the data columns, and then of those of landfs's own that are not all null. */
static GArray *columns_to_show(const struct row_printer *printer) {
    GArray *shown = g_array_new(false, false, sizeof(size_t));
    for (int own = false; own <= true; own++)
        for (size_t i = 0; i < printer->schema->child_count; i++)
            if (is_own_column(printer->schema->children[i]) == own && (!own || has_values(printer, i)))
                g_array_append_val(shown, i);
    return shown;
}

void row_printer_finish(struct row_printer *printer) {
    if (printer->cells->len == 0)
        return;
    const struct field *schema = printer->schema;
    g_autoptr(Panel) panel = panel_new(printer->page);
    g_autoptr(GArray) shown = columns_to_show(printer);
    for (guint i = 0; i < shown->len; i++) {
        const struct field *field = schema->children[g_array_index(shown, size_t, i)];
        bool is_path = path_position(field) >= 0;
        bool is_number = field->type.kind >= TYPE_BYTE && field->type.kind <= TYPE_DECIMAL;
        g_autofree char *title = g_strconcat(field->name, is_path ? ".file_path" : "", NULL);
        panel_column(panel, title, is_path ? PANEL_PATH : is_number ? PANEL_NUMBER : PANEL_TEXT);
    }
    for (size_t row = 0; row < printer->cells->len; row += schema->child_count) {
        for (guint i = 0; i < shown->len; i++) {
            const char *text = printer->cells->pdata[row + g_array_index(shown, size_t, i)];
            panel_cell(panel, text ? TONE_PLAIN : TONE_FAINT, text ? text : "null");
        }
    }
    size_t left_out = panel_print(panel);
    if (left_out)
        page_line(printer->page, TONE_FAINT, "No room for %s; add --json, or pipe to `less -S`.",
                  human_count((int64_t)left_out, "more column").text);
    g_ptr_array_set_size(printer->cells, 0);
}

void print_schema(struct page *page, const struct field *schema) {
    if (!page->style.json) {
        render_schema(&page->text, schema);
        return;
    }
    for (size_t i = 0; i < schema->child_count; i++) {
        const struct field *field = schema->children[i];
        AUTO_BUF type = {0};
        field_describe_type(field, &type);
        page_begin(page);
        page_string(page, "name", field->name);
        page_string(page, "type", buf_text(&type));
        page_bool(page, "nullable", !field->required);
        page_string(page, "source_name", field->source_name);
        page_string(page, "origin", field->origin);
        page_end(page);
    }
}
