#include "ingest/read/tabular/layout.h"

#include "ingest/read/input/lines.h"
#include "ingest/read/output/parts.h"
#include "ingest/read/tabular/weights.h"

#include <math.h>
#include <xxhash.h>

enum { MAX_TITLES = 45, MAX_COLUMNS_EXAMINED = 48, MAX_PROFILE_ROWS = 20 };

/* What one row costs in each role, judged by the rows below it. */
struct row_costs {
    double record, title, header, group, units;
    double unnamed[MAX_COLUMNS_EXAMINED]; /* the part of `header` that each blank cell makes */
    bool is_labelled, is_like_records, has_values, has_contrast;
};

struct row_facts {
    struct cell_class *classes; /* made on first use */
    struct row_costs *costs;    /* the same */
    size_t filled, matches;
    uint64_t hash;
    bool follows_gap; /* in a file that does not have one after every row */
};

struct model {
    const struct table_sample *sample;
    struct layout_rules *rules;
    struct row_facts rows[SAMPLE_ROWS + 1];
    struct layout_ranking ranking;
};

static inline struct cell_class class_at(struct model *model, size_t r, size_t column) {
    const struct cell_row *row = &model->sample->rows[r];
    size_t width = MIN(row->width, MAX_COLUMNS_EXAMINED);
    struct row_facts *facts = &model->rows[r];
    if (!facts->classes) {
        facts->classes = arena_alloc(model->rules->arena, (width + 1) * sizeof *facts->classes);
        for (size_t i = 0; i < width; i++)
            facts->classes[i] = cell_classify_in_row(row->cells[i], width);
    }
    return facts->classes[MIN(column, width)];
}

/* How the cells below one cell compare with it. */
struct column_profile {
    double count, filled, values, same_kind, same_shape, same_stem;
};

static struct column_profile profile_below(struct model *model, size_t r, size_t column) {
    struct cell_class own = class_at(model, r, column);
    struct column_profile profile = {0};
    const struct cell_row *rows = model->sample->rows, *row = rows + r;
    size_t count = model->sample->count, step = row->width > 2 ? 1 + (count - 1) / MAX_PROFILE_ROWS : 1;
    bool may_be_header = class_at(model, r, 0).kind == CELL_WORDS && class_at(model, r, 1).kind == CELL_WORDS;
    for (size_t below = (r / step + 1) * step; below < count; below += step) {
        const struct cell_row *lower = rows + below;
        bool is_copy = may_be_header && span_equal(row_cell(row, 0), row_cell(lower, 0)) &&
                       span_equal(row_cell(row, 1), row_cell(lower, 1));
        if (is_copy || model->rows[below].matches > 1 || column >= lower->width ||
            (lower->width == 1 && row->width > 1))
            continue;
        struct cell_class other = class_at(model, below, column);
        bool both_text = MIN(own.kind, other.kind) >= CELL_WORDS && MAX(own.kind, other.kind) <= CELL_CODE;
        profile.count++;
        profile.filled += other.kind >= CELL_WORDS;
        profile.values += other.kind >= CELL_NUMBER;
        profile.same_kind += both_text || other.kind == own.kind;
        profile.same_shape += other.shape == own.shape;
        profile.same_stem += both_text && other.stem == own.stem;
    }
    return profile;
}

static double cost_in_record(struct cell_class cell, struct span text, struct column_profile below) {
    double cost =
        -log2((below.same_kind + WEIGHT.unseen_rows * WEIGHT.share[cell.kind]) / (below.count + WEIGHT.unseen_rows));
    double rarity = cell.is_unlike_names ? WEIGHT.unlike_names_rarity : WEIGHT.rarity[cell.kind];
    if (below.same_stem > (text.len > 1 ? 0 : 2))
        cost -= WEIGHT.repeated_text;
    else if (below.same_shape > 0)
        cost -= log2(1 + rarity * below.same_shape / (below.count + 2));
    else if (cell.kind >= CELL_WORDS)
        cost += MIN(WEIGHT.new_shape, log2(1 + below.same_kind));
    return MIN(cost, WEIGHT.max_surprise);
}

/* Whether the number is in a run with even steps: of three, as sizes are, or of two years.
 * An unnamed index stands before 0, 1. */
static bool is_in_series(struct model *model, size_t r, size_t column) {
    double numbers[5];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct span text = row_cell(&model->sample->rows[r], column + i - 2);
        char digits[24] = "";
        memcpy(digits, text.data, MIN(text.len, sizeof digits - 1));
        numbers[i] = class_at(model, r, column + i - 2).kind == CELL_NUMBER ? g_ascii_strtod(digits, NULL)
                     : column + i == 2 && !text.len                         ? -1
                                                                            : NAN;
        if (i > 1 && numbers[i] != numbers[i - 1] && numbers[i] - numbers[i - 1] == numbers[i - 1] - numbers[i - 2])
            return true;
    }
    return class_at(model, r, column).is_year &&
           (class_at(model, r, column - 1).is_year || class_at(model, r, column + 1).is_year);
}

static double cost_as_name(struct model *model, size_t r, size_t column, double in_record,
                           struct column_profile below) {
    const struct cell_row *row = &model->sample->rows[r];
    struct cell_class cell = class_at(model, r, column);
    if (cell.kind == CELL_EMPTY && column == 0 && below.filled > 0)
        return WEIGHT.unnamed_index;
    if (cell.kind == CELL_EMPTY)
        return in_record + WEIGHT.name[CELL_EMPTY] * sqrt(below.filled / MAX(below.count, 1));
    if (cell.kind > CELL_WORDS && below.count > 1 && row_first_filled(row) == 1 &&
        profile_below(model, r, 0).same_kind == 0)
        return WEIGHT.name_in_cross_table;
    if (cell.kind == CELL_NUMBER && row->width > 2 && below.count > 0 && is_in_series(model, r, column))
        return cell.is_year && below.same_shape == 0 ? WEIGHT.year_in_series : WEIGHT.name_in_series;
    if (cell.kind == CELL_WORDS && below.count == 0 && row_first_filled(row) < column)
        return in_record;
    bool follows_its_kind = cell.kind >= CELL_CODE && column > 0 && class_at(model, r, column - 1).kind == cell.kind;
    return WEIGHT.name[cell.is_year ? CELL_PERIOD : cell.kind] * (follows_its_kind ? WEIGHT.name_after_its_kind : 1);
}

/* Any word above values counts as one if it `is_alone` in a wide row. */
static bool is_unit(struct span text, struct cell_class cell, struct column_profile below, bool is_alone) {
    return cell.kind < CELL_NUMBER && !cell_is_among(text, " N/A #N/A ") && below.count > 0 &&
           (below.values > 0 || below.filled == 0) &&
           (cell_looks_like_unit(text) || (is_alone && 2 * below.values > below.count));
}

static const struct row_costs *costs_of(struct model *model, size_t r) {
    if (model->rows[r].costs)
        return model->rows[r].costs;
    const struct cell_row *row = &model->sample->rows[r];
    struct row_costs *costs = model->rows[r].costs = arena_alloc(model->rules->arena, sizeof *costs);
    size_t first = row_first_filled(row), dashes = 0, values = 0, misfits = 0, units = 0;
    bool is_alone = first > 0 && model->rows[r].filled == 1 && row->width > 3;
    for (size_t i = 0; i < MIN(row->width, MAX_COLUMNS_EXAMINED); i++) {
        struct cell_class cell = class_at(model, r, i);
        struct span text = row_cell(row, i);
        struct column_profile below = profile_below(model, r, i);
        double in_record = cost_in_record(cell, text, below), as_name = cost_as_name(model, r, i, in_record, below);
        costs->record += in_record;
        costs->header += as_name;
        costs->title += WEIGHT.title[cell.kind];
        costs->unnamed[i] = text.len ? 0 : as_name;
        costs->has_contrast |= text.len && as_name < WEIGHT.name[CELL_PLACEHOLDER] && 2 * below.values > below.filled;
        misfits += cell.kind >= CELL_WORDS && below.filled > 0 &&
                   (2 * below.same_kind <= below.filled || (cell.is_unlike_names && below.same_shape == 0));
        values += cell.kind >= CELL_NUMBER;
        bool is_dashes = cell.kind == CELL_PLACEHOLDER && is_one_of(text.data[0], "-=_:");
        dashes += is_dashes;
        units += is_dashes ? text.len > 1 : text.len && is_unit(text, cell, below, is_alone);
        bool spans_one = text.len && r + 1 < model->sample->count && row_cell(row + 1, i).len &&
                         (i + 1 == row->width || row_cell(row, i + 1).len);
        costs->group += text.len ? MIN(as_name, WEIGHT.title[cell.kind]) + (spans_one ? WEIGHT.ungrouped_label : 0) : 0;
    }
    size_t filled = MIN(model->rows[r].filled, MAX_COLUMNS_EXAMINED);
    bool is_ruler = dashes == filled && units > 0 && r > 0 && model->rows[r].filled >= model->rows[r - 1].filled;
    bool is_annotation = r > 0 && row[-1].is_announced && row_cell(row, 0).data[0] == '#';
    costs->units = is_ruler || is_annotation ? -WEIGHT.units_row - WEIGHT.no_unit
                   : dashes || values || units == 0
                       ? INFINITY
                       : WEIGHT.unit * (double)units + WEIGHT.no_unit * (double)(filled - units);
    struct span lead = row_cell(row, first);
    bool is_labelled = costs->is_labelled = lead.len > 1 && (lead.data[0] == '#' || lead.data[lead.len - 1] == ':');
    costs->title *= is_labelled ? WEIGHT.labelled_title_share : 1;
    costs->header += is_labelled ? WEIGHT.labelled_header : 0;
    if (model->rows[r].filled < MAX(row->width, 2))
        costs->record = MIN(costs->record, costs->title + WEIGHT.note_among_records);
    costs->title += filled > 1 && class_at(model, r, first).kind == CELL_NUMBER ? WEIGHT.numbered_title : 0;
    costs->is_like_records = misfits == 0 && !is_labelled;
    costs->has_values = values > 0;
    return costs;
}

/* Joins the header's rows, and moves the names `shift` columns to the right. */
static struct cell_row join_names(const struct table_layout *layout, size_t shift, struct arena *arena) {
    const struct cell_row *rows = layout->sample->rows + layout->titles, *end = rows + layout->header_rows;
    size_t width = 0;
    for (const struct cell_row *row = rows; row < end; row++)
        width = MAX(width, row->width + shift);
    struct span *names = arena_alloc(arena, width * sizeof *names);
    for (const struct cell_row *row = end; row-- > rows;) {
        struct span label = {0};
        for (size_t i = shift; i < width; i++) {
            /* A label spreads to the right only over names of the row below. */
            struct span own = row_cell(row, i - shift);
            label = names[i].len == 0 ? (struct span){0} : own.len ? own : label;
            names[i] = label.len ? span_of(arena_printf(arena, "%.*s_%.*s", SPAN_PRINTF(label), SPAN_PRINTF(names[i])))
                       : names[i].len ? names[i]
                                      : own;
        }
    }
    return (struct cell_row){.cells = names, .width = width};
}

/* Finds the width of most records, with ties going to `width`, and charges for the others and for gaps. */
static double weigh_records(const struct model *model, struct table_layout *layout, size_t width) {
    const struct cell_row *rows = model->sample->rows;
    size_t count = model->sample->count, leader = width, lead = 0, led = 0, alike = 0, gaps = 0;
    for (size_t r = layout->first_record; r < count; r++) {
        leader = lead ? leader : rows[r].width;
        lead += rows[r].width == leader ? 1 : (size_t)-1;
    }
    for (size_t r = layout->first_record; r < count; r++) {
        led += rows[r].width == leader;
        alike += rows[r].width == width;
        gaps += r > layout->titles && model->rows[r].follows_gap;
        layout->fingerprint = layout->fingerprint * 1000003 + model->rows[r].hash;
    }
    layout->record_width = led > MAX(alike, 1) ? leader : width;
    layout->ragged = count - layout->first_record - (layout->record_width == width ? alike : led);
    return WEIGHT.ragged_row * log2(1 + (double)(layout->ragged + gaps));
}

/* For records that are wider than their header: a separator at each line's end, R's row names, or else a misfit. */
static double weigh_narrow_header(const struct model *model, struct table_layout *layout) {
    const struct cell_row *first = model->sample->rows + layout->first_record;
    size_t width = layout->names.width, overflowing = 0, unlike_row_names = layout->ragged;
    for (const struct cell_row *row = first; row < model->sample->rows + model->sample->count; row++) {
        for (size_t i = width; i < row->width; i++)
            overflowing += row->cells[i].len > 0;
        unlike_row_names += row > first && span_equal(row_cell(row, 0), row_cell(row - 1, 0));
    }
    if (width == 1 || (overflowing && layout->record_width > width + 1))
        return WEIGHT.very_narrow_header;
    if (!overflowing || unlike_row_names || !model->sample->may_lack_first_name)
        return overflowing ? WEIGHT.narrow_header : 0;
    layout->names = join_names(layout, 1, model->rules->arena);
    return WEIGHT.unnamed_first_column;
}

static double weigh_known_names(const struct model *model, const struct table_layout *layout) {
    const struct layout_rules *rules = model->rules;
    const struct cell_row *remembered = model->sample->remembered;
    if (layout->matches == 0 && rules->is_append && (remembered || rules->known.are_numbered))
        return WEIGHT.changed_on_append;
    if (layout->matches == 0)
        return rules->known.count && !rules->known.are_numbered ? WEIGHT.stranger : 0;
    /* Any record or title may hold one of the names by chance, unless one name is all that the header should have. */
    bool is_whole = layout->names.width == 1 && (rules->known.count == 1 || (remembered && remembered->width == 1));
    return MAX(WEIGHT.known_name * (double)(layout->matches - !is_whole), WEIGHT.max_known_names);
}

static double weigh_titles(struct model *model, size_t titles) {
    const struct cell_row *rows = model->sample->rows;
    double cost = 0;
    bool is_set_apart = false;
    for (size_t r = titles; r-- > 0;) {
        const struct row_costs *costs = costs_of(model, r);
        bool is_full = model->rows[r].filled >= model->rows[titles].filled && rows[r].width == rows[titles].width;
        bool is_record =
            costs->is_like_records && rows[r].width == rows[titles].width && rows[r].width > 1 &&
            (is_full || ((titles > 2 || model->rows[r].filled > 1) && class_at(model, r, 0).kind >= CELL_NUMBER));
        is_record |= is_full && model->rules->needs_header && !costs->is_labelled && model->rows[titles].matches < 2;
        cost += is_full && costs->has_values && !costs->is_like_records && r < 2 ? WEIGHT.title_unlike_records : 0;
        is_set_apart |= model->rows[r + 1].follows_gap;
        double share = costs->is_labelled && rows[r].width != rows[titles].width ? WEIGHT.labelled_title_share : 1;
        cost += (r ? share * WEIGHT.later_title : WEIGHT.first_title) + costs->title - costs->record;
        cost += is_record && (!is_set_apart || titles > 2)                              ? WEIGHT.record_as_title
                : is_full && !is_set_apart && !costs->is_labelled && !costs->has_values ? WEIGHT.full_title
                                                                                        : 0;
    }
    return cost;
}

static double weigh_header(struct model *model, struct table_layout *layout) {
    const struct table_sample *sample = model->sample;
    size_t last = layout->titles + layout->header_rows - 1;
    const struct row_costs *costs = costs_of(model, last);
    bool is_joined = layout->header_rows > 1;
    struct cell_row names = layout->names = is_joined ? join_names(layout, 0, model->rules->arena) : sample->rows[last];
    layout->matches = is_joined ? known_columns_match(&model->rules->known, &names) : model->rows[last].matches;
    layout->has_contrast = costs->has_contrast;
    double cost = costs->header - costs->record + sample->top_costs[last] + weigh_known_names(model, layout);
    cost += weigh_records(model, layout, names.width) + (sample->rows[last].is_announced ? WEIGHT.announced_header : 0);
    if (layout->titles && !layout->matches && !(model->rows[last].follows_gap && model->rows[last].filled > 1))
        cost += (last + 1 == sample->count ? WEIGHT.last_row_as_header : 0) +
                (costs->has_contrast ? 0 : WEIGHT.plain_header_under_titles);
    for (size_t r = layout->titles; r < last; r++)
        cost += WEIGHT.group_row + costs_of(model, r)->group - costs_of(model, r)->record;
    for (size_t i = 0; is_joined && i < MIN(names.width, MAX_COLUMNS_EXAMINED); i++)
        cost -= names.cells[i].len ? costs->unnamed[i] : 0;
    if (layout->first_record > last + 1)
        cost += WEIGHT.units_row + costs_of(model, last + 1)->units - costs_of(model, last + 1)->record;
    if (layout->record_width > names.width)
        return cost + weigh_narrow_header(model, layout);
    return cost + (layout->record_width < row_count_filled(&names) ? WEIGHT.wide_header : 0);
}

static double weigh_no_header(struct model *model, struct table_layout *layout) {
    const struct layout_rules *rules = model->rules;
    const struct cell_row *remembered = model->sample->remembered;
    size_t width = model->sample->rows[layout->titles].width;
    double cost = weigh_records(model, layout, width) + (layout->titles ? WEIGHT.titles_without_header : 0);
    cost += model->sample->top_costs[layout->titles] + (layout->record_width != width ? WEIGHT.ragged_first_record : 0);
    layout->is_remembered =
        remembered && !layout->titles && rules->header_rows < 0 && remembered->width == layout->record_width;
    if (layout->is_remembered)
        layout->names = *remembered;
    else if (rules->needs_header)
        return INFINITY;
    if (layout->is_remembered && rules->request->may_resume)
        return cost + WEIGHT.resumed_header;
    return cost + (rules->known.are_numbered && rules->known.count == layout->record_width ? WEIGHT.no_header_as_before
                                                                                           : WEIGHT.no_header);
}

void ranking_add(struct layout_ranking *ranking, struct table_layout *layout) {
    struct table_layout *best = ranking->best, *second = ranking->runner_up;
    bool wins = !best || layout->cost < best->cost;
    if (best && layout->fingerprint != best->fingerprint && (!second || layout->cost < second->cost))
        ranking->runner_up = wins ? best : layout;
    ranking->best = wins ? layout : best;
}

static void add_layout(struct model *model, struct table_layout start, size_t header_rows, size_t units_rows) {
    struct table_layout *layout = arena_alloc(model->rules->arena, sizeof *layout);
    *layout = start;
    layout->header_rows = header_rows;
    layout->first_record = start.titles + header_rows + units_rows;
    layout->cost += header_rows ? weigh_header(model, layout) : weigh_no_header(model, layout);
    if (isfinite(layout->cost))
        ranking_add(&model->ranking, layout);
}

static void add_layouts(struct model *model, struct table_layout start) {
    const struct cell_row *row = &model->sample->rows[start.titles];
    int64_t stated = model->rules->header_rows;
    size_t left = model->sample->count - start.titles, filled = model->rows[start.titles].filled;
    add_layout(model, start, stated < 0 ? 0 : MIN((size_t)stated, left), 0);
    if (stated < 0)
        add_layout(model, start, 1, 0);
    if (stated >= 0 || left < 2 || row[1].after_gap || (row[1].width != row->width && !row->is_announced))
        return;
    add_layout(model, start, 1, 1);
    if (left > 2 && filled > 1 && filled < row->width && costs_of(model, start.titles + 1)->has_contrast)
        add_layout(model, start, 2, 0);
}

static void note_rows(struct model *model) {
    const struct table_sample *sample = model->sample;
    size_t gaps = 0;
    for (size_t r = 1; r < sample->count; r++)
        gaps += sample->rows[r].after_gap;
    for (size_t r = 0; r < sample->count; r++) {
        const struct cell_row *row = &sample->rows[r];
        struct row_facts *facts = &model->rows[r];
        facts->filled = row_count_filled(row);
        facts->follows_gap = row->after_gap && (gaps < 2 || 2 * gaps < sample->count);
        for (size_t i = 0; i < row->width; i++) {
            struct span text = row_cell(row, i);
            facts->hash = XXH3_64bits_withSeed(text.data, text.len, facts->hash + 1);
        }
        if (r <= MAX_TITLES && facts->filled > 0 && (r == 0 || model->rows[0].matches < 2) &&
            (r == 0 || cell_classify(row_cell(row, row_first_filled(row))).kind < CELL_NUMBER))
            facts->matches = known_columns_match(&model->rules->known, row);
    }
}

struct layout_ranking layout_rank(const struct table_sample *sample, struct layout_rules *rules) {
    struct model model = {.sample = sample, .rules = rules};
    note_rows(&model);
    for (size_t titles = 0; titles < (rules->finds_titles ? MIN(sample->count, MAX_TITLES + 1) : 1); titles++) {
        double cost = weigh_titles(&model, titles);
        /* The rows from here on are in the table. */
        if (cost > 3 * WEIGHT.record_as_title && !model.rows[titles].follows_gap && titles > 3)
            break;
        add_layouts(&model, (struct table_layout){sample, cost, titles, .skip_rows = (int64_t)titles});
        /* A row with all of the table's names is no title. */
        if (rules->header_rows < 2 && rules->known.count > 1 && model.rows[titles].matches >= rules->known.count)
            break;
    }
    return model.ranking;
}

bool ranking_is_close(struct layout_ranking ranking) {
    return ranking.runner_up && ranking.runner_up->cost - ranking.best->cost < WEIGHT.preview_margin;
}

struct layout_rules layout_rules_of(const struct read_request *request, const struct options *options,
                                    struct arena *arena) {
    /* The first record of a type is not at the top of its file, so only the user can say that it is a header. */
    bool may_have_header = options->header && (options->given.header || !part_is_records(request->part));
    int64_t header_rows = options->header_rows >= 0 ? options->header_rows : may_have_header ? -1 : 0;
    return (struct layout_rules){.request = request,
                                 .options = options,
                                 .arena = arena,
                                 .known = known_columns_of(request, options),
                                 .finds_titles = options->skip_rows < 0 && header_rows != 0,
                                 .needs_header = header_rows < 0 && options->given.header,
                                 .header_rows = header_rows,
                                 .is_append = request->append_offset > 0};
}
