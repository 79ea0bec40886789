#include "ingest/read/csv/dialect.h"

#include "ingest/read/input/lines.h"
#include "ingest/read/tabular/repeated_header.h"
#include "ingest/read/tabular/weights.h"
#include "ingest/simd/simd.h"

#include <math.h>

enum {
    COMMA,
    SEMICOLON,
    TAB,
    COLON = SEPARATOR_COUNT - 2,
    SPACE,
    MAX_SEPARATOR_LENGTH = 5,
    LONG_SEPARATOR_REACH = 2048
};

void csv_read_rows(struct csv_detection *d, struct csv_reading *reading, struct span text, bool ends, size_t most) {
    struct csv_record *record = d->record;
    struct table_sample *sample = &reading->sample;
    sample->count = reading->flawed = 0;
    reading->obstacle = CSV_RECORD;
    bool gap = false;
    for (size_t at = 0, skipped; at < text.len && sample->count < most; at += skipped + record->next) {
        skipped = announcement_length((struct span){text.data + at, text.len - at - 1});
        struct span rest = {text.data + at + skipped, text.len - at - skipped};
        enum csv_outcome outcome = csv_parse(&reading->dialect, rest, ends, d->arena, record);
        if (outcome == CSV_UNFINISHED || outcome == CSV_OPEN_AT_END || outcome == CSV_TOO_WIDE) {
            reading->obstacle = outcome;
            /* A file that was cut inside quotes must not pass for one that has no quotes. */
            reading->flawed += outcome == CSV_OPEN_AT_END && is_one_of(text.data[text.len - 1], "\r\n");
            return;
        }
        struct span line = {text.data + at, skipped + record->len};
        if (outcome == CSV_COMMENT || csv_record_is_blank(record)) {
            gap |= outcome != CSV_COMMENT;
            continue;
        }
        struct span *cells = memcpy(arena_alloc(d->arena, record->storage.len), record->fields, record->storage.len);
        reading->flawed += record->strays > 0 || outcome == CSV_UNCLOSED;
        reading->lines[sample->count] = line;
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
        for (size_t i = 0; !g_ascii_isalnum(*at) && *at != '.' && i < (is_alone ? SEPARATOR_COUNT : COLON); i++) {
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
    size_t escaped = 0;
    for (size_t i = 0; i < cell.len; i++) {
        if (cell.data[i] == '"' && (i == 0 || cell.data[i - 1] != '\\'))
            return false;
        escaped += cell.data[i] == '"';
    }
    return escaped > 0;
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
static size_t count_later_flaws(struct csv_detection *d, const struct csv_reading *reading) {
    const uint8_t *at = d->text.data + csv_sampled_length(d, reading), *end = d->text.data + d->text.len;
    size_t flaws = 0;
    if (reading->sample.count < SAMPLE_ROWS || !memchr(at, '\\', (size_t)(end - at)))
        return 0;
    for (enum csv_outcome outcome = CSV_RECORD; at < end && outcome != CSV_TOO_WIDE; at += d->record->next) {
        outcome = csv_parse(&reading->dialect, (struct span){at, (size_t)(end - at)}, d->ends, d->arena, d->record);
        bool is_flawed = d->record->strays || d->record->width > reading->ranking.best.record_width;
        flaws += outcome != CSV_UNFINISHED && is_flawed && memchr(at, '\\', d->record->len);
    }
    return flaws;
}

/* One word above words that are all spelled alike, as `tags` above `tea;oak`: no row there stands out as a header. */
static bool is_column_of_lists(const struct table_sample *sample) {
    const struct cell_row *rows = sample->rows;
    if (sample->count < 2 || rows->width > 1 || cell_count_spaces(rows->cells[0]) > 0)
        return false;
    uint32_t shape = cell_classify_in_row(rows[1].cells[0], 1).shape;
    for (const struct cell_row *row = rows + 1; row < rows + sample->count; row++)
        for (size_t i = 0; i < row->width; i++) {
            struct cell_class cell = cell_classify_in_row(row->cells[i], 1);
            if (row->after_gap || cell.kind != CELL_WORDS || cell.shape != shape)
                return false;
        }
    return true;
}

static struct csv_reading *add_reading(struct csv_detection *d, struct csv_dialect dialect, double cost) {
    struct csv_reading *reading = (struct csv_reading *)arena_alloc(d->arena, sizeof *reading);
    struct table_sample *sample = &reading->sample;
    struct unexplained leftovers = {0};
    reading->dialect = dialect;
    csv_read_rows(d, reading, d->text, d->ends, SAMPLE_ROWS);
    d->best = d->best ? d->best : reading;
    if (sample->count == 0)
        return reading;
    for (size_t r = 0; r < sample->count; r++)
        sample->top_costs[r] = count_leftovers(reading, r, &leftovers);
    bool is_remembered = span_equal(csv_separator_text(&dialect), d->remembered_sep);
    sample->remembered_width = is_remembered ? d->remembered.width : 0;
    sample->may_lack_first_name = dialect.sep.data[0] != ',' || reading->lines[sample->count - 1].data[0] == '"';
    struct layout_ranking *ranking = &reading->ranking;
    *ranking = layout_rank(sample, &d->rules, d->arena);
    const struct table_layout *best = &ranking->best;
    /* Where a header and all of its records agree, other separators are plainly part of the values. */
    bool is_clean = best->header_rows && best->titles + best->ragged + reading->flawed == 0 && best->record_width > 1 &&
                    sample->top_costs[0] == 0;
    for (size_t i = 0; i < SEPARATOR_COUNT; i++)
        cost += (is_clean ? WEIGHT.clean_file_share : 1) *
                (WEIGHT.separators[i].in_value * log2(1 + leftovers.separators[i][0]) +
                 WEIGHT.separators[i].in_prose * log2(1 + leftovers.separators[i][1]));
    leftovers.quotes += 2 * leftovers.apostrophes > (double)(sample->count - 1) ? leftovers.apostrophes : 0;
    /* Under a header, the width of the rows tells whether a separator was escaped. */
    leftovers.quotes += best->header_rows ? 0 : leftovers.escapes;
    double quoting = WEIGHT.quote_in_value * log2(1 + leftovers.quotes) +
                     (reading->uses_quotes ? 0 : leftovers.swallowed) +
                     WEIGHT.stray_quote * log2(1 + (double)(reading->flawed + count_later_flaws(d, reading)));
    reading->is_sound = quoting == 0 && best->ragged == 0 && sample->top_costs[best->titles] == 0 &&
                        best->record_width == sample->rows[best->titles].width &&
                        (best->record_width > 1 || !reading->uses_quotes);
    cost += quoting + (2 * leftovers.lines > (double)sample->count ? WEIGHT.lines_as_values : 0);
    /* No value holds a whole table, with names above numbers, or several columns from its first line on. */
    bool is_table =
        (best->has_contrast && best->record_width > 1) || (best->first_record == 0 && best->record_width > 2);
    cost -= dialect.quoted_lines && is_table ? WEIGHT.quoted_lines : 0;
    cost += best->record_width == 1 && best->ragged > 0 && dialect.sep.data[0] != ',' ? WEIGHT.narrow_header : 0;
    cost += is_remembered && best->record_width > 1 && (d->rules.is_append || best->is_remembered)
                ? WEIGHT.remembered_separator
                : 0;
    cost += dialect.sep.data[0] == ' ' && best->record_width > 2 ? WEIGHT.many_spaced_columns : 0;
    cost += best->record_width > 1 && dialect.sep.data[0] != ',' && is_column_of_lists(sample) ? WEIGHT.split_lists : 0;
    /* With `|` for `||`, every second column is empty. */
    size_t between = 0;
    for (const struct cell_row *row = sample->rows + best->titles; row < sample->rows + sample->count; row++)
        for (size_t i = 1; i < row->width; i += 2)
            between += row->cells[i].len;
    cost += between == 0 && best->record_width > 2 && dialect.sep.data[0] != ',' ? WEIGHT.unnamed_gap : 0;
    ranking->best.cost += cost;
    ranking->runner_up.cost += cost;
    reading->next = d->readings;
    d->readings = reading;
    d->best = d->best->sample.count == 0 || best->cost < d->best->ranking.best.cost ? reading : d->best;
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
    const struct options *options = d->options;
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
static const struct csv_reading *add_separator(struct csv_detection *d, struct span sep, double cost) {
    struct csv_dialect dialect = *d->stated;
    csv_set_separator(&dialect, sep);
    const struct csv_reading *plain = add_reading(d, dialect, cost), *best = plain;
    if (d->best == plain && plain->sample.count > 0 && !plain->next)
        d->sampled.len = csv_sampled_length(d, plain);
    for (enum variation variation = 0; variation < VARIATIONS && plain->sample.count > 0 && !best->is_sound;
         variation++) {
        dialect = best->dialect;
        double extra = vary(d, &dialect, variation);
        const struct csv_reading *varied = extra ? add_reading(d, dialect, cost + extra) : best;
        if (varied->sample.count > 0 && varied->ranking.best.cost < best->ranking.best.cost) {
            best = varied;
            cost += extra;
        }
    }
    return plain;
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

bool csv_opens_double_quotes(const struct csv_dialect *dialect, struct span text) {
    return has_pair(text, dialect->sep.data[dialect->sep.len - 1], '"') || has_pair(text, '\n', '"') ||
           has_pair(text, '\r', '"');
}

/* An escape, an apostrophe after a separator, a space between that and a quote, or a quote where they are rare. */
SIMD_INLINE bool hints_at_variation_at(enum simd_level level, const struct csv_dialect *dialect, struct span text) {
    uint8_t escape = dialect->escape == CSV_NONE ? '\\' : (uint8_t)dialect->escape;
    uint64_t hints = 0, anywhere = csv_is_seldom_quoted(dialect) ? UINT64_MAX : 0;
    /* The blocks overlap, so that each run of three bytes is in one. */
    for (size_t at = 0; at < text.len && !hints; at += SIMD_BLOCK - 2) {
        const uint8_t *block = text.data + at;
        uint64_t starts = simd_equal(level, block, dialect->sep.data[0]) << 1;
        hints = simd_equal(level, block, escape) | (starts & simd_equal(level, block, '\''));
        hints |= ((starts & simd_equal(level, block, ' ')) << 1 | anywhere) & simd_equal(level, block, '"');
        hints &= simd_first_bits(text.len - at);
    }
    return hints != 0;
}
SIMD_DISPATCH_WIDE(static, bool, hints_at_variation, (const struct csv_dialect *dialect, struct span text),
                   (dialect, text))

/* It is neither a title nor a ruler, and could be no row of units. */
static bool is_plain_record(const struct cell_row *row) {
    enum cell_category first = cell_classify(row->cells[0]).kind;
    bool may_be_units = false;
    for (size_t i = 0; first < CELL_NUMBER && i < row->width; i++)
        may_be_units |= cell_looks_like_unit(row_cell(row, i));
    return first >= CELL_WORDS && row_count_filled(row) * 2 > row->width &&
           !(may_be_units && row_first_value(row) == SIZE_MAX);
}

/* Most files start with the table's own names above a plain record. No other reading comes close to that one. */
static bool starts_as_usual(struct csv_detection *d) {
    const struct field *fields = d->rules.known.fields;
    size_t len = fields && fields->child_count > 1 ? name_in_files(fields->children[0]).len : 0;
    len += len && d->text.len && d->text.data[0] == '"' ? 2 : 0;
    if (len == 0 || len >= d->text.len || !(d->stated->sep.len || is_one_of(d->text.data[len], ",;\t|")) ||
        d->rules.header_rows == 0 || d->rules.header_rows > 1)
        return false;
    struct csv_dialect dialect = *d->stated;
    dialect.sep = dialect.sep.len ? dialect.sep : arena_copy(d->arena, (struct span){d->text.data + len, 1});
    if (hints_at_variation(&dialect, d->text))
        return false;
    struct csv_reading *reading = d->best = d->readings = arena_alloc(d->arena, sizeof *reading);
    reading->dialect = dialect;
    csv_read_rows(d, reading, d->text, d->ends, 2);
    const struct cell_row *rows = reading->sample.rows;
    size_t width = rows->width;
    reading->ranking = (struct layout_ranking){
        {.header_rows = 1, .first_record = 1, .record_width = width, .matches = width}, {.cost = INFINITY}};
    if (reading->sample.count < 2 || reading->flawed || width < 2 || rows[1].width != width ||
        !is_plain_record(rows + 1))
        return false;
    reading->uses_quotes =
        csv_opens_double_quotes(&dialect, (struct span){d->text.data, csv_sampled_length(d, reading)});
    return known_columns_lead(&d->rules.known, rows) == width ||
           (known_columns_match(&d->rules.known, rows) == width &&
            count_leftovers(reading, 0, &(struct unexplained){0}) == 0);
}

static void add_rival(struct csv_detection *d, struct span sep, double cost) {
    const struct csv_dialect *stated = d->stated;
    if (!span_equal(sep, stated->line_sep) && !memchr(sep.data, stated->quote, sep.len) &&
        sep.data[0] != stated->escape)
        add_separator(d, sep, cost);
}

void csv_rank_dialects(struct csv_detection *d) {
    d->best = d->readings = NULL;
    d->sampled = d->text;
    if (starts_as_usual(d))
        return;
    d->best = d->readings = NULL;
    bool is_stated = d->stated->sep.len > 0,
         is_tsv = path_has_extension(d->path, ".tsv") || path_has_extension(d->path, ".tab");
    struct span first =
        is_stated ? csv_separator_text(d->stated) : span_of(WEIGHT.separators[is_tsv ? TAB : COMMA].text);
    const struct csv_reading *plain = add_separator(d, first, 0);
    /* A stated separator has rivals only if it splits nothing, so that a mistake in it is noticed. */
    if (plain->sample.count == 0 || (is_stated && (d->best->ranking.best.record_width > 1 || d->options->schema)))
        return;
    double cost = is_stated ? WEIGHT.overruled_separator : is_tsv ? WEIGHT.other_than_extension : 0;
    bool tries_one_column = !is_stated && plain->sample.rows->width == 1 && plain->ranking.best.record_width > 1;
    for (size_t i = 0; i < SEPARATOR_COUNT; i++) {
        struct span sep = span_of(WEIGHT.separators[i].text);
        bool is_present = memmem(d->sampled.data, d->sampled.len, sep.data, sep.len);
        bool is_split =
            d->best->ranking.best.record_width > 1 && d->best->ranking.best.titles + 1 < d->best->sample.count;
        if (span_equal(sep, first) || (i >= COMMON_SEPARATOR_COUNT && i != SPACE && d->only_common_separators) ||
            (i >= COLON && (is_stated || is_split)))
            continue;
        if (is_present || tries_one_column)
            add_rival(d, sep, cost + (is_present ? WEIGHT.separators[i].as_separator : WEIGHT.absent_separator));
        if (i == SPACE && has_pair(d->sampled, ' ', ' '))
            add_rival(d, span_of(CSV_ANY_SPACES), cost + WEIGHT.separators[i].as_separator + WEIGHT.trimmed);
        tries_one_column &= is_present;
    }
    struct span run = find_long_separator((struct span){d->sampled.data, MIN(d->sampled.len, LONG_SEPARATOR_REACH)});
    if (run.len && !span_equal(run, first))
        add_rival(d, arena_copy(d->arena, run), cost + WEIGHT.long_separator);
}
