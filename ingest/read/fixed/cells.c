#include "ingest/read/fixed/cells.h"

#include "base/io.h"
#include "ingest/read/fixed/copybook.h"
#include "ingest/read/input/encoding.h"

#include <fcntl.h>
#include <inttypes.h>

enum { LARGEST_COPYBOOK = 1 << 20, BATCH_POSITIONS = 1 << 20 };

static int read_copybook(struct fixed_cells *cells, struct error *err) {
    const struct options *options = cells->options;
    AUTO_BUF source = {0};
    AUTO_FD fd = open(options->copybook, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int rc = fd < 0 ? error_errno(err, "cannot open %s", options->copybook)
                    : io_read_all(fd, LARGEST_COPYBOOK, &source, options->copybook, err);
    if (rc < 0)
        return error_prefix(err, ERR_SETTING, "copybook");
    buf_text(&source);
    bool is_ibm = options->cobol_compiler == COMPILER_AUTO ? cells->ebcdic : options->cobol_compiler == COMPILER_IBM;
    rc = copybook_parse(buf_span(&source), (struct copybook_rules){options->copybook_record, is_ibm}, &cells->layout,
                        err);
    return error_prefix(err, rc, "copybook %s", options->copybook);
}

static int check_layout(const struct fixed_layout *layout, const struct options *options, struct error *err) {
    int64_t length = options->record_length, reach = (int64_t)layout->record.len;
    if (options->record_format != RECORDS_F && options->trailer && !options->record_type)
        return error_set(err, ERR_SETTING, "`trailer` needs lines, or records of one length; set recordType too");
    if (length < 0 && layout->has_raw_bytes && !options->copybook && options->record_format == RECORDS_F)
        return error_set(
            err, ERR_SETTING,
            "columns: packed and binary fields need recordLength, since their bytes may look like line ends");
    /* The record that is chosen may be shorter than others in its copybook, and have a file of its own. */
    if (length == 0 || (length > 0 && length < reach && !options->copybook_record))
        return error_set(err, ERR_SETTING, "%s position %" PRId64 ", but recordLength is %" PRId64,
                         options->copybook ? "the copybook reaches" : "columns reach", reach, length);
    if (MAX(length, options->copybook ? reach : 0) > options->max_record_size)
        return error_set(err, ERR_SETTING, "recordLength is more than maxRecordSize");
    return 0;
}

static void add_columns(struct fixed_field *field, struct column *parent) {
    if (field->kind == FIXED_FILLER)
        return;
    if (field->name)
        parent = field->column = column_add(parent, column_new(field->name, field->type));
    for (size_t i = 0; i < field->count; i++) {
        field->fields[i].parent = field;
        add_columns(&field->fields[i], parent);
    }
}

int fixed_cells_init(struct fixed_cells *cells, const struct options *options, struct error *err) {
    cells->options = options;
    if (!options->fixed_columns && !options->copybook)
        return options->format == FORMAT_FIXED
                   ? error_set(err, ERR_SETTING,
                               "format=fixed needs `columns`, as in `id:1-8, amount:9-19`, or `copybook`")
                   : 0;
    if (options->fixed_columns && options->copybook)
        return error_set(err, ERR_SETTING, "`columns` and `copybook` both give the layout; unset one");
    cells->ebcdic = encoding_is_ebcdic(encoding_for_iconv(options->encoding));
    TRY(options->copybook ? read_copybook(cells, err)
                          : fixed_layout_parse(options->fixed_columns, &cells->layout, err));
    TRY(check_layout(&cells->layout, options, err));
    struct column *root = column_new("", (struct type){.kind = TYPE_STRUCT});
    add_columns(&cells->layout.record, root);
    row_builder_take_columns(&cells->builder, root);
    return 0;
}

void fixed_cells_free(struct fixed_cells *cells) {
    fixed_field_clear(&cells->layout.record);
    charset_free(&cells->charset);
    row_builder_clear(&cells->builder);
}

int64_t fixed_rows_to_skip(const struct options *options) {
    return CLAMP(options->skip_rows, 0, INT32_MAX) + (options->given.header && options->header);
}

SIMD_DISPATCH(, struct span, fixed_trim, (struct span text), (text))

/* A short record may stand for a whole layout of nulls. */
size_t fixed_row_limit(const struct fixed_cells *cells) {
    return CLAMP(BATCH_POSITIONS / cells->layout.record.len, 1, row_builder_row_limit(&cells->builder));
}

void fixed_reserve(struct column *column, size_t rows) {
    column_reserve(column, rows);
    for (size_t i = 0; column->type.kind == TYPE_STRUCT && i < column->child_count; i++)
        fixed_reserve(column->children[i], column->capacity);
}

void fixed_begin(struct fixed_cells *cells) {
    struct row_builder *builder = &cells->builder;
    row_builder_begin(builder);
    if (builder->capacity > 0)
        return;
    row_builder_reserve(builder, fixed_row_limit(cells) + 1);
    for (size_t i = 0; i < builder->width; i++)
        fixed_reserve(builder->columns[i], builder->capacity);
}

static void set_length(struct column *column, size_t rows) {
    column->length = rows;
    for (size_t i = 0; i < column->child_count; i++)
        set_length(column->children[i], column->offsets ? column->offsets[rows] : rows);
}

const struct column_batch *fixed_finish(struct fixed_cells *cells) {
    set_length(cells->builder.batch.root, cells->builder.rows);
    if (cells->options->null_value)
        row_builder_apply_null_value(&cells->builder, cells->options->null_value);
    return row_builder_finish(&cells->builder);
}
