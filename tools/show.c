#include "state/report/human.h"
#include "tools/rows.h"
#include "tools/table.h"
#include "tools/terminal.h"

static int collect_folder(void *context, const char *name, const struct object_info *info, struct error *err) {
    (void)err;
    if (!info && name[0] != '.')
        g_ptr_array_add(context, g_strdup(name));
    return 0;
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int put_table(struct page *page, struct panel *panel, const char *name, struct delta_table *table,
                     struct error *err) {
    AUTO_ARENA arena = {0};
    struct delta_totals totals;
    TRY(delta_totals(table, &totals, &arena, err));
    int64_t columns = (int64_t)delta_schema(table)->child_count;
    if (page->style.json) {
        page_begin(page);
        page_string(page, "table", name);
        page_number(page, "version", totals.version);
        page_number(page, "rows", totals.rows);
        page_number(page, "columns", columns);
        page_number(page, "files", totals.files);
        page_number(page, "bytes", totals.bytes);
        page_time(page, "commit_time", totals.commit_time);
        page_end(page);
        return 0;
    }
    panel_cell(panel, TONE_PLAIN, name);
    panel_cell(panel, TONE_PLAIN, totals.rows < 0 ? "?" : human_number(totals.rows).text);
    panel_cell(panel, TONE_PLAIN, human_number(columns).text);
    panel_cell(panel, TONE_PLAIN, human_number(totals.files).text);
    panel_cell(panel, TONE_PLAIN, human_size(totals.bytes).text);
    panel_cell(panel, TONE_PLAIN, human_number(totals.version).text);
    panel_cell(panel, TONE_PLAIN, human_age(totals.commit_time).text);
    return 0;
}

static int show_tables(const struct invocation *call, struct store *bronze, struct page *page, struct error *err) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    TRY(store_list(bronze, &(struct store_listing){.folder = "", .visit = collect_folder, .context = names}, err));
    g_ptr_array_sort(names, by_name);
    g_autoptr(Panel) panel = panel_new(page);
    panel_column(panel, "TABLE", PANEL_TEXT);
    for (const char *const *title = (const char *[]){"ROWS", "COLUMNS", "FILES", "SIZE", "VERSION", NULL}; *title;
         title++)
        panel_column(panel, *title, PANEL_NUMBER);
    panel_column(panel, "LAST COMMIT", PANEL_WHOLE);
    size_t found = 0;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *location = g_build_path("/", call->operands[0], names->pdata[i], NULL);
        g_autoptr(DeltaTable) table = NULL;
        int rc = table_open(location, call->config->common, &table, err);
        if (rc == -ENOENT)
            continue;
        TRY(rc);
        TRY(put_table(page, panel, names->pdata[i], table, err));
        found++;
    }
    if (found == 0)
        return error_set(err, -ENOENT,
                         "there is no Delta table at or directly under %s; a table is made when its "
                         "first rows load, and `landfs preview` shows a file",
                         call->operands[0]);
    if (!page->style.json)
        panel_print(panel);
    return 0;
}

static int show_rows(const struct invocation *call, struct delta_table *table, struct page *page, struct error *err) {
    AUTO_ROW_PRINTER printer = {0};
    TRY(row_printer_init(&printer, call, page, err));
    printer.schema = field_copy(delta_schema(table));
    TRY(delta_scan(table, row_printer_add, &printer, err));
    if (page->style.json)
        return 0;
    row_printer_finish(&printer);
    AUTO_ARENA arena = {0};
    struct delta_totals totals;
    TRY(delta_totals(table, &totals, &arena, err));
    if (printer.more)
        page_put(page, TONE_FAINT, "The first %s of ", human_number(printer.printed).text);
    page_line(page, TONE_FAINT, "%s at version %s, committed %s.%s",
              !printer.more      ? human_count(printer.printed, "row").text
              : totals.rows >= 0 ? human_count(totals.rows, "row").text
                                 : "the rows",
              human_number(totals.version).text, human_age(totals.commit_time).text,
              printer.more ? " -n shows more." : "");
    return 0;
}

static int run_show(const struct invocation *call, struct error *err) {
    AUTO_PAGE page = terminal_page(call);
    g_autoptr(DeltaTable) table = NULL;
    int rc = table_open(call->operands[0], call->config->common, &table, err);
    if (rc == -ENOENT && table)
        rc = show_tables(call, delta_store(table), &page, err);
    else if (rc == 0 && call->flags[FLAG_SCHEMA])
        print_schema(&page, delta_schema(table));
    else if (rc == 0)
        rc = show_rows(call, table, &page, err);
    return terminal_finish(&page, rc, err);
}

const struct verb show_verb = {
    .name = "show",
    .operands = "TABLE",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_SETTINGS | TAKES(FLAG_JSON) | TAKES(FLAG_ROWS) | TAKES(FLAG_SCHEMA),
    .summary = "Print a table's rows or schema, or list the tables",
    .description = "TABLE is a path or a URL. Given the folder that holds the tables, it lists them. With --json it "
                   "prints every row unless -n is given.",
    .examples = {{"landfs show /srv/bronze", "List the tables"},
                 {"landfs show /srv/bronze/orders -n 50", "Print the first 50 rows"},
                 {"landfs show /srv/bronze/orders --schema", "See the columns, and which file brought each"}},
    .run = run_show,
};
