#include "ingest/read/csv/dialect.h"

#include "ingest/read/input/lines.h"
#include "ingest/read/tabular/repeated_header.h"
#include "ingest/read/tabular/weights.h"
#include "ingest/simd/simd.h"

#include <math.h>

enum { COMMA, SEMICOLON, COLON = SEPARATOR_COUNT - 2, SPACE };
enum { MAX_SEPARATOR_LENGTH = 5, LONG_SEPARATOR_REACH = 2048 };

void csv_read_rows(struct csv_detection *d, struct csv_reading *reading, struct csv_dialect dialect, size_t most) {
    struct csv_record *record = d->record;
    struct table_sample *sample = &reading->sample;
    struct span text = d->text;
    sample->count = reading->flawed = 0;
    reading->dialect = dialect;
    reading->obstacle = CSV_RECORD;
    reading->uses_quotes = false;
    bool gap = false;
    for (size_t at = 0, skipped; at < text.len && sample->count < most; at += skipped + record->next) {
        skipped = announcement_length((struct span){text.data + at, text.len - at - 1});
        struct span rest = {text.data + at + skipped, text.len - at - skipped};
        enum csv_outcome outcome = csv_parse(&dialect, rest, d->ends, d->rules.arena, record);
        if (outcome == CSV_UNFINISHED || outcome == CSV_OPEN_AT_END || outcome == CSV_TOO_WIDE) {
            reading->obstacle = outcome;
            /* A file that was cut inside quotes must not pass for one that has no quotes. */
            reading->flawed += outcome == CSV_OPEN_AT_END && is_one_of(text.data[text.len - 1], "\r\n");
            return;
        }
        if (outcome == CSV_COMMENT || csv_record_is_blank(record)) {
            gap |= outcome != CSV_COMMENT;
            continue;
        }
        struct span *cells =
            memcpy(arena_alloc(d->rules.arena, record->storage.len), record->fields, record->storage.len);
        reading->flawed += record->strays > 0 || outcome == CSV_UNCLOSED;
        reading->lines[sample->count] = (struct span){text.data + at, skipped + record->len};
        sample->rows[sample->count++] = (struct cell_row){cells, record->width, gap, skipped > 0};
        gap = false;
    }
}

/* What a reading leaves unexplained: for each separator how often it is in a value and in prose, and literal quotes. */
struct unexplained {
    double separators[SEPARATOR_COUNT][2], quotes, apostrophes, swallowed, lines, escapes;
};

/* For a comma between digits: it is in 1,5 and 1.234,5, but not in 1,2,3 or 2.5,17. */
static bool is_in_one_number(struct span cell, const uint8_t *comma) {
    const uint8_t *point = memrchr(cell.data, '.', (size_t)(comma - cell.data));
    const uint8_t *next = memchr(comma + 1, ',', (size_t)(cell.data + cell.len - comma - 1));
    return (!point || comma - point == 4) && (!next || next - comma == 4);
}

/* Returns the sum of their weights. Spaces count only if they are all that could split the row. */
static double count_separators(struct span cell, bool is_alone, struct unexplained *leftovers) {
    double sum = 0;
    if (cell.len == 0)
        return 0;
    for (const uint8_t *at = cell.data, *end = at + cell.len; at < end; at++) {
        bool is_usual = g_ascii_isalnum(*at) || *at == '.' || *at == '-' || (!is_alone && (*at == ' ' || *at == ':'));
        for (size_t i = 0; !is_usual && i < SEPARATOR_COUNT; i++) {
            const struct separator_weight *weight = &WEIGHT.separators[i];
            if (*at != (uint8_t)weight->text[0] || !starts_with(at, end, span_of(weight->text)))
                continue;
            bool in_number = at > cell.data && at + 1 < end && g_ascii_isdigit(at[-1]) && g_ascii_isdigit(at[1]);
            bool in_prose = (at + 1 < end && (at[1] == ' ' || at[1] == '/')) ||
                            (in_number && i != SEMICOLON && (i != COMMA || is_in_one_number(cell, at)));
            leftovers->separators[i][in_prose]++;
            sum += in_prose ? weight->in_prose : weight->in_value;
        }
    }
    return sum;
}

static double cost_of_swallowing(const struct csv_dialect *dialect, const struct csv_record *record) {
    double cost = 0;
    for (const struct span *field = record->fields; field < record->fields + record->width; field++) {
        size_t lines = 0, separators = 0;
        for (size_t i = 0; i < field->len; i++) {
            lines += field->data[i] == '\n';
            separators += field->data[i] == dialect->sep.data[0];
        }
        if (lines > 0 && separators > 0 && separators == lines * (record->width - 1))
            cost += WEIGHT.swallowed_share * count_separators(*field, false, &(struct unexplained){0});
    }
    return cost;
}

bool csv_swallows_records(const struct csv_dialect *dialect, const struct csv_record *record) {
    return cost_of_swallowing(dialect, record) >= WEIGHT.swallowed_enough;
}

/* 1 if the quote stands at both ends, and a half if only at the start. */
static double enclosure(struct span cell, uint8_t quote) {
    cell = trim_start(cell);
    return cell.len < 2 || cell.data[0] != quote ? 0 : cell.data[cell.len - 1] == quote ? 1 : 0.5;
}

/* As in `5\" wide`, and not as in a cell of JSON. */
static bool has_only_escaped_quotes(struct span cell) {
    const uint8_t *at = cell.len ? memchr(cell.data, '"', cell.len) : NULL;
    bool has_quote = at;
    while (at && at > cell.data && at[-1] == '\\')
        at = memchr(at + 1, '"', (size_t)(cell.data + cell.len - at - 1));
    return has_quote && !at;
}

/* Text inside quotes is never evidence for a separator. Returns what the row would cost as the table's first. */
static double count_leftovers(struct csv_reading *reading, size_t r, struct unexplained *leftovers) {
    const struct cell_row *row = &reading->sample.rows[r];
    struct span line = reading->lines[r];
    double in_header = 0, as_line = 0, quotes = 0, apostrophes = 0;
    size_t spaced = 0;
    bool is_open = false;
    for (const struct span *cell = row->cells; cell < row->cells + row->width; cell++) {
        /* A cell that had escapes is a copy, outside its line. */
        size_t offset = (uintptr_t)cell->data - (uintptr_t)line.data;
        if (cell->len && (offset >= line.len || (offset > 0 && cell->data[-1] == reading->dialect.quote))) {
            /* A lone name that holds separators is more likely a whole line in quotes. */
            double held = row->width == 1 ? count_separators(*cell, false, &(struct unexplained){0}) : 0;
            as_line =
                held >= WEIGHT.separators[COMMA].in_value ? WEIGHT.quoted_header + MIN(held, WEIGHT.max_in_header) : 0;
            reading->uses_quotes |= !memchr(cell->data, '\n', cell->len) || offset >= line.len;
            continue;
        }
        in_header += count_separators(
            *cell, row->width == 1 && cell_classify(*cell).kind != CELL_PERIOD && cell->len && cell->data[0] != '+',
            leftovers);
        bool is_stray = reading->dialect.quote == '"' && cell->len && cell->data[0] == '"';
        quotes += is_stray ? 0 : has_only_escaped_quotes(*cell) ? 1 : enclosure(*cell, '"');
        /* As in `Lee\, Ann`. A path may end with a backslash too, but a space seldom follows it. */
        leftovers->escapes += cell->len && offset + cell->len + 1 < line.len && cell->data[cell->len - 1] == '\\' &&
                              cell->data[cell->len + 1] == ' ';
        is_open |= enclosure(*cell, '\'') > 0;
        apostrophes += is_open && cell->len && cell->data[cell->len - 1] == '\'';
        spaced += cell > row->cells &&
                  ((cell->len && cell->data[0] == ' ') || (cell[-1].len && cell[-1].data[cell[-1].len - 1] == ' '));
    }
    leftovers->quotes += quotes;
    leftovers->lines += as_line > 0;
    leftovers->apostrophes += apostrophes > 0;
    if (reading->dialect.quote != CSV_NONE && memchr(line.data, '\n', line.len))
        leftovers->swallowed +=
            cost_of_swallowing(&reading->dialect, &(struct csv_record){.fields = row->cells, .width = row->width});
    in_header += WEIGHT.quote_in_value * (quotes + apostrophes) +
                 (spaced && spaced + 1 == row->width ? WEIGHT.spaced_header : 0);
    return as_line + MIN(in_header, WEIGHT.max_in_header);
}

/* Backslashes may first show long after the sampled rows, so for them all of the text counts. */
static size_t count_later_flaws(struct csv_detection *d, const struct csv_reading *reading, size_t width) {
    const uint8_t *at = d->text.data + csv_sampled_length(d, reading), *end = d->text.data + d->text.len;
    size_t flaws = 0;
    if (reading->sample.count < SAMPLE_ROWS || !memchr(at, '\\', (size_t)(end - at)))
        return 0;
    for (enum csv_outcome outcome = CSV_RECORD; at < end && outcome != CSV_TOO_WIDE; at += d->record->next) {
        outcome =
            csv_parse(&reading->dialect, (struct span){at, (size_t)(end - at)}, d->ends, d->rules.arena, d->record);
        bool is_flawed = d->record->strays || d->record->width > width;
        flaws += outcome != CSV_UNFINISHED && is_flawed && memchr(at, '\\', d->record->len);
    }
    return flaws;
}

/* One word above words that are all spelled alike, as `tags` above `tea;oak`: no row there stands out as a header. */
static bool is_column_of_lists(const struct table_sample *sample) {
    const struct cell_row *rows = sample->rows;
    bool is_list = sample->count > 1 && rows->width == 1 && cell_count_spaces(rows->cells[0]) == 0;
    uint32_t shape = is_list ? cell_classify_in_row(rows[1].cells[0], 1).shape : 0;
    for (const struct cell_row *row = rows + 1; is_list && row < rows + sample->count; row++)
        for (size_t i = 0; i < row->width; i++) {
            struct cell_class cell = cell_classify_in_row(row->cells[i], 1);
            is_list &= !row->after_gap && cell.kind == CELL_WORDS && cell.shape == shape;
        }
    return is_list;
}

/* With `|` for `||`, every second column is empty. */
static bool has_empty_columns_between(const struct table_sample *sample, size_t top) {
    size_t filled = 0;
    for (const struct cell_row *row = sample->rows + top; row < sample->rows + sample->count; row++)
        for (size_t i = 1; i < row->width; i += 2)
            filled += row->cells[i].len;
    return filled == 0;
}

/* What the table that it gives says for or against the dialect. */
static double weigh_table(const struct csv_detection *d, const struct table_layout *table) {
    const struct csv_dialect *dialect = &csv_reading_of(table)->dialect;
    size_t width = table->record_width;
    /* No value holds a whole table, with names above numbers, or several columns from its first line on. */
    bool is_table = (table->has_contrast && width > 1) || (table->first_record == 0 && width > 2);
    double cost = dialect->quoted_lines && is_table ? -WEIGHT.quoted_lines : 0;
    if (table->sample->remembered && width > 1 && (d->rules.is_append || table->is_remembered))
        cost += WEIGHT.remembered_separator;
    if (dialect->sep.data[0] == ',')
        return cost;
    cost += width == 1 && table->ragged > 0 ? WEIGHT.narrow_header : 0;
    cost += width > 1 && is_column_of_lists(table->sample) ? WEIGHT.split_lists : 0;
    cost += width > 2 && dialect->sep.data[0] == ' ' ? WEIGHT.many_spaced_columns : 0;
    return cost + (width > 2 && has_empty_columns_between(table->sample, table->titles) ? WEIGHT.unnamed_gap : 0);
}

/* NULL if it has no row. */
static const struct csv_reading *add_reading(struct csv_detection *d, struct csv_dialect dialect, double cost) {
    struct csv_reading *reading = d->ranking.best ? arena_alloc(d->rules.arena, sizeof *reading) : d->first;
    struct table_sample *sample = &reading->sample;
    struct unexplained leftovers = {0};
    csv_read_rows(d, reading, dialect, SAMPLE_ROWS);
    if (sample->count == 0)
        return NULL;
    for (size_t r = 0; r < sample->count; r++)
        sample->top_costs[r] = count_leftovers(reading, r, &leftovers);
    sample->remembered = span_equal(csv_separator_text(&dialect), d->remembered_sep) ? &d->remembered : NULL;
    sample->may_lack_first_name = dialect.sep.data[0] != ',' || reading->lines[sample->count - 1].data[0] == '"';
    reading->ranking = layout_rank(sample, &d->rules);
    struct table_layout *best = reading->ranking.best;
    bool is_tidy = best->ragged + reading->flawed == 0 && sample->top_costs[best->titles] == 0;
    bool is_clean = is_tidy && best->header_rows && !best->titles && best->record_width > 1;
    for (size_t i = 0; i < SEPARATOR_COUNT; i++)
        cost += (is_clean ? WEIGHT.clean_file_share : 1) *
                (WEIGHT.separators[i].in_value * log2(1 + leftovers.separators[i][0]) +
                 WEIGHT.separators[i].in_prose * log2(1 + leftovers.separators[i][1]));
    leftovers.quotes += 2 * leftovers.apostrophes > (double)(sample->count - 1) ? leftovers.apostrophes : 0;
    /* Under a header, the width of the rows tells whether a separator was escaped. */
    leftovers.quotes += best->header_rows ? 0 : leftovers.escapes;
    size_t flaws = reading->flawed + count_later_flaws(d, reading, best->record_width);
    double quoting = WEIGHT.quote_in_value * log2(1 + leftovers.quotes) + WEIGHT.stray_quote * log2(1 + (double)flaws) +
                     (reading->uses_quotes ? 0 : leftovers.swallowed);
    cost += quoting + weigh_table(d, best) + (2 * leftovers.lines > (double)sample->count ? WEIGHT.lines_as_values : 0);
    best->cost += cost;
    if (reading->ranking.runner_up)
        reading->ranking.runner_up->cost += cost;
    if (!d->ranking.best || best->cost < d->ranking.best->cost)
        d->ranking = reading->ranking;
    reading->next = d->readings;
    d->readings = reading;
    reading->is_sound = is_tidy && quoting == 0 && best->record_width == sample->rows[best->titles].width &&
                        (best->record_width > 1 || !reading->uses_quotes);
    reading->is_final = reading->is_sound && best->record_width > 1 && (best->titles == 0 || best->matches > 1);
    for (size_t r = best->titles; r < sample->count; r++)
        reading->is_final &= sample->top_costs[r] == 0;
    return reading;
}

/* Whether `second` follows `first`; a line feed stands for the start of the text too. */
static bool has_pair(struct span text, int first, int second) {
    for (const uint8_t *at = text.data, *end = at + text.len; (at = memchr(at, second, (size_t)(end - at))); at++)
        if ((at > text.data ? at[-1] : '\n') == first)
            return true;
    return false;
}

enum variation { TRIMMED, QUOTED_LINES, BACKSLASHES, ESCAPED_SEPARATORS, APOSTROPHES, NO_QUOTES, VARIATIONS };

/* Changes the dialect in one way, and returns the cost; or 0 if the options or the text rule that out. */
static double vary(const struct csv_detection *d, struct csv_dialect *dialect, enum variation variation) {
    const struct options *options = d->rules.options;
    struct span text = d->sampled;
    int sep = dialect->sep.data[dialect->sep.len - 1], quote = dialect->quote;
    bool finds_quotes = !options->given.quote && !options->given.stray_quotes && quote == '"';
    bool may_trim = !options->given.ignore_leading_white_space && sep != ' ' && has_pair(text, sep, ' ');
    switch (variation) {
    case TRIMMED:
        dialect->trim_start = true;
        return may_trim ? WEIGHT.trimmed : 0;
    case QUOTED_LINES:
        dialect->quoted_lines = true;
        return !options->given.quoted_lines && has_pair(text, '\n', quote) ? WEIGHT.quoted_lines : 0;
    case APOSTROPHES:
        dialect->quote = '\'';
        /* They hide the gain of trimming, so the two are tried together. */
        dialect->trim_start |= may_trim && has_pair(text, ' ', '\'') && !has_pair(text, sep, '\'');
        finds_quotes &= has_pair(text, dialect->trim_start ? ' ' : sep, '\'') || has_pair(text, '\n', '\'');
        return finds_quotes ? WEIGHT.apostrophes : 0;
    case NO_QUOTES:
        dialect->quote = CSV_NONE;
        finds_quotes &= memchr(text.data, '"', text.len) != NULL;
        return !finds_quotes ? 0 : csv_is_seldom_quoted(dialect) ? WEIGHT.no_quotes_with_tabs : WEIGHT.no_quotes;
    default:
        break;
    }
    double cost = options->escape || dialect->escape != CSV_NONE ? 0 : WEIGHT.backslashes;
    if (!options->escape)
        dialect->escape = dialect->escape_escape = '\\';
    if (dialect->escape == CSV_NONE || !memchr(d->text.data, dialect->escape, d->text.len))
        return 0;
    if (variation == BACKSLASHES)
        return has_pair(d->text, '\\', quote) ? cost : 0;
    dialect->escapes_unquoted = true;
    return cost + WEIGHT.escapes_unquoted;
}

/* Tries the variations one after the other, each on top of those that helped. */
static void add_separator(struct csv_detection *d, struct span sep, double cost) {
    struct csv_dialect dialect = *d->stated;
    bool is_in_use =
        span_equal(sep, dialect.line_sep) || memchr(sep.data, dialect.quote, sep.len) || sep.data[0] == dialect.escape;
    csv_set_separator(&dialect, sep);
    const struct csv_reading *best = is_in_use && d->readings ? NULL : add_reading(d, dialect, cost);
    if (best == d->first)
        d->sampled.len = csv_sampled_length(d, best);
    for (enum variation variation = 0; best && !best->is_sound && variation < VARIATIONS; variation++) {
        dialect = best->dialect;
        double extra = vary(d, &dialect, variation);
        const struct csv_reading *varied = extra ? add_reading(d, dialect, cost + extra) : NULL;
        if (varied && varied->ranking.best->cost < best->ranking.best->cost) {
            best = varied;
            cost += extra;
        }
    }
}

/* The shortest run of rare marks, such as `~|~` or ` | `; empty if none is longer than one character. */
static struct span find_long_separator(struct span text) {
    struct span shortest = {0};
    for (size_t start = 0, end; start < text.len; start = end + 1) {
        for (end = start; end < text.len && !g_ascii_isalnum(text.data[end]) && is_one_of(text.data[end], "|~^:#@");)
            end++;
        size_t padding =
            start > 0 && end > start && end < text.len && text.data[start - 1] == ' ' && text.data[end] == ' ';
        size_t len = end - start + 2 * padding;
        /* The text may end in the middle of one. */
        if (len > 1 && end < text.len && len < (shortest.len ? shortest.len : MAX_SEPARATOR_LENGTH + 1))
            shortest = (struct span){text.data + start - padding, len};
    }
    return shortest;
}

bool path_has_extension(const char *path, const char *extension) {
    const char *slash = strrchr(path, '/'), *found = strcasestr(slash ? slash : path, extension);
    return found && !g_ascii_isalpha(found[strlen(extension)]);
}

static struct span first_separator(const struct csv_detection *d) {
    const char *path = d->rules.request->path;
    if (d->stated->sep.len)
        return csv_separator_text(d->stated);
    return span_of(path_has_extension(path, ".tsv") || path_has_extension(path, ".tab") ? "\t" : ",");
}

bool csv_opens_field(const struct csv_dialect *dialect, struct span text, uint8_t quote) {
    for (const uint8_t *at = text.data, *end = at + text.len; (at = memchr(at, quote, (size_t)(end - at))); at++)
        if (at == text.data || at[-1] == dialect->sep.data[dialect->sep.len - 1] || at[-1] == '\n' || at[-1] == '\r')
            return true;
    return false;
}

/* A separator, a space and a quote; or any quote where they are rare. */
SIMD_INLINE bool has_odd_quote_at(enum simd_level level, const struct csv_dialect *dialect, struct span text) {
    /* The blocks overlap, so that each run of three bytes is in one. */
    for (const uint8_t *block = text.data, *end = block + text.len; block < end; block += SIMD_BLOCK - 2) {
        uint64_t quotes = simd_equal(level, block, '"') & simd_equal(level, block, ' ') << 1;
        if (G_UNLIKELY(quotes) &&
            quotes & simd_equal(level, block, dialect->sep.data[0]) << 2 & simd_first_bits((size_t)(end - block)))
            return true;
    }
    return csv_is_seldom_quoted(dialect) && memchr(text.data, '"', text.len);
}
SIMD_DISPATCH_WIDE(static, bool, has_odd_quote, (const struct csv_dialect *dialect, struct span text), (dialect, text))

/* It is neither a title nor a ruler, and could be no row of units. */
static bool is_plain_record(const struct cell_row *row) {
    size_t value = row_first_value(row);
    for (size_t i = 0; value == SIZE_MAX && i < row->width; i++)
        if (cell_looks_like_unit(row_cell(row, i)))
            return false;
    return row_count_filled(row) * 2 > row->width && (value == 0 || cell_classify(row->cells[0]).kind >= CELL_WORDS);
}

/* Most files start with the table's own names above a plain record. No other reading comes close to that one. */
static bool starts_as_usual(struct csv_detection *d) {
    const struct field *fields = d->rules.known.fields;
    size_t len =
        fields && d->text.len ? name_in_files(fields->children[0]).len + (d->text.data[0] == '"' ? 2 : 0) : SIZE_MAX;
    if (len >= d->text.len || d->rules.header_rows == 0 || d->rules.header_rows > 1)
        return false;
    struct csv_dialect dialect = *d->stated;
    if (dialect.sep.len == 0)
        dialect.sep = is_one_of(d->text.data[len], ",;\t|")
                          ? arena_copy(d->rules.arena, (struct span){d->text.data + len, 1})
                          : first_separator(d);
    /* An escape or an unusual quote anywhere may call for another dialect. */
    if (memchr(d->text.data, dialect.escape == CSV_NONE ? '\\' : dialect.escape, d->text.len) ||
        has_odd_quote(&dialect, d->text) || csv_opens_field(&dialect, d->text, '\''))
        return false;
    struct csv_reading *reading = d->first;
    csv_read_rows(d, reading, dialect, 2);
    const struct cell_row *rows = reading->sample.rows;
    size_t width = rows->width;
    if (reading->sample.count < 2 || reading->flawed || rows[1].width != width || !is_plain_record(rows + 1) ||
        (width == 1 && (fields->child_count > 1 || memchr(d->text.data, dialect.sep.data[0], d->text.len))))
        return false;
    struct table_layout usual = {&reading->sample, .header_rows = 1, .first_record = 1, .names = *rows};
    usual.record_width = usual.matches = width;
    d->ranking = (struct layout_ranking){memcpy(arena_alloc(d->rules.arena, sizeof usual), &usual, sizeof usual), NULL};
    reading->uses_quotes = csv_opens_field(&dialect, (struct span){d->text.data, csv_sampled_length(d, reading)}, '"');
    return known_columns_lead(&d->rules.known, rows) == width ||
           (known_columns_match(&d->rules.known, rows) == width &&
            count_leftovers(reading, 0, &(struct unexplained){0}) == 0);
}

static void recall_header(struct csv_detection *d) {
    const char *remembered = d->rules.request->remembered_header, *names = remembered ? strchr(remembered, '\n') : NULL;
    if (!names || names == remembered)
        return;
    struct span sep = {(const uint8_t *)remembered, (size_t)(names - remembered)};
    struct csv_detection header = {d->rules, .record = d->record,
                                   .text = arena_copy(d->rules.arena, span_of(names + 1)), .ends = true};
    struct csv_dialect dialect = *d->stated;
    csv_set_separator(&dialect, sep);
    csv_read_rows(&header, d->first, dialect, 1);
    d->remembered_sep = d->first->sample.count ? sep : (struct span){0};
    d->remembered = d->first->sample.rows[0];
}

static void add_other_separators(struct csv_detection *d, struct span first) {
    bool is_stated = d->stated->sep.len > 0;
    /* A stated separator has rivals only if it splits nothing, so that a mistake in it is noticed. */
    if (is_stated && (d->ranking.best->record_width > 1 || d->rules.options->schema))
        return;
    double cost = is_stated ? WEIGHT.overruled_separator : first.data[0] != ',' ? WEIGHT.other_than_extension : 0;
    bool tries_one_column = !is_stated && d->first->sample.rows->width == 1 && d->first->ranking.best->record_width > 1;
    for (size_t i = 0; i < SEPARATOR_COUNT; i++) {
        const struct table_layout *best = d->ranking.best;
        struct span sep = span_of(WEIGHT.separators[i].text);
        bool is_present = sep.len > 1 ? has_pair(d->sampled, sep.data[0], sep.data[1])
                                      : memchr(d->sampled.data, sep.data[0], d->sampled.len) != NULL;
        bool is_split = best->record_width > 1 && best->titles + 1 < best->sample->count;
        if (span_equal(sep, first) || (i >= COMMON_SEPARATOR_COUNT && i != SPACE && d->only_common_separators) ||
            (i >= COLON && (is_stated || is_split)))
            continue;
        if (is_present || tries_one_column)
            add_separator(d, sep, cost + (is_present ? WEIGHT.separators[i].as_separator : WEIGHT.absent_separator));
        if (i == SPACE && has_pair(d->sampled, ' ', ' '))
            add_separator(d, span_of(CSV_ANY_SPACES), cost + WEIGHT.separators[i].as_separator + WEIGHT.trimmed);
        tries_one_column &= is_present;
    }
    struct span run = find_long_separator((struct span){d->sampled.data, MIN(d->sampled.len, LONG_SEPARATOR_REACH)});
    if (run.len && !span_equal(run, first))
        add_separator(d, arena_copy(d->rules.arena, run), cost + WEIGHT.long_separator);
}

void csv_rank_dialects(struct csv_detection *d) {
    if (starts_as_usual(d))
        return;
    d->ranking = (struct layout_ranking){0};
    d->readings = NULL;
    d->sampled = d->text;
    recall_header(d);
    add_separator(d, first_separator(d), 0);
    if (d->readings && !d->first->is_final)
        add_other_separators(d, first_separator(d));
    /* Two readings are no rivals if both give one column, or if only one of them trims. */
    for (const struct csv_reading *other = d->readings; other; other = other->next) {
        const struct csv_dialect *own = &csv_reading_of(d->ranking.best)->dialect;
        if (MAX(other->ranking.best->record_width, d->ranking.best->record_width) > 1 &&
            !(span_equal(other->dialect.sep, own->sep) && other->dialect.trim_start != own->trim_start))
            ranking_add(&d->ranking, other->ranking.best);
    }
}
