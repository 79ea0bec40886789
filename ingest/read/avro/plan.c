#include "ingest/read/avro/plan.h"

#include "base/escape.h"
#include "ingest/columnar/decimal.h"
#include "ingest/json/repair.h"
#include "ingest/read/output/union_members.h"

struct planner {
    const struct options *options;
    size_t max_depth;
    struct arena *arena;
    size_t columns;
    struct error *err;
};

/* Where a value goes, and what encloses it. */
struct avro_place {
    const struct avro_place *above;
    const struct avro_type *record; /* whose field it is, or NULL */
    struct column *parent;
    const char *name, *path;
    size_t depth;
};

static struct avro_place place_in(struct planner *planner, const struct avro_place *above, struct column *parent,
                                  const char *name) {
    g_autofree char *path = g_strconcat(above->path, *above->path ? "." : "", name, NULL);
    return (struct avro_place){above, NULL, parent, name, arena_strdup(planner->arena, path), above->depth + 1};
}

static int refuse(struct planner *planner, const struct avro_place *place, const char *reason) {
    g_autofree char *path = escape_name(span_of(place->path));
    return error_set(planner->err, ERR_BAD_DATA, "the field `%s` %s", path, reason);
}

static int add_column(struct planner *planner, const struct avro_place *place, struct type type,
                      struct avro_step *step) {
    if (planner->columns++ >= (size_t)planner->options->max_columns)
        return refuse(planner, place, "is one more than maxColumns");
    if (place->depth > planner->max_depth)
        return refuse(planner, place, "is nested deeper than maxNestingDepth");
    step->column = column_add(place->parent, column_new(place->name, type));
    return 0;
}

static void add_steps(struct planner *planner, struct avro_step *step, size_t count) {
    step->count = count;
    step->steps = arena_alloc(planner->arena, count * sizeof *step->steps);
}

static bool is_number(enum avro_kind kind) {
    return kind >= AVRO_INT && kind <= AVRO_DOUBLE;
}

static bool promotes(enum avro_kind from, enum avro_kind to) {
    if (is_number(from))
        return is_number(to) && from <= to;
    return from == to || (from == AVRO_BYTES && to == AVRO_STRING) || (from == AVRO_STRING && to == AVRO_BYTES);
}

/* The reader's type, or the branch of it, that suits the writer's best; or NULL. */
static const struct avro_type *resolve(const struct avro_type *writer, const struct avro_type *reader) {
    if (reader->kind != AVRO_UNION)
        return promotes(writer->kind, reader->kind) ? reader : NULL;
    const struct avro_type *best = NULL;
    for (size_t i = reader->count; i-- > 0;) {
        const struct avro_type *branch = reader->members[i].type;
        if (branch->kind == writer->kind && strcmp(branch->name, writer->name) == 0)
            return branch;
        if (promotes(writer->kind, branch->kind))
            best = branch;
    }
    return best;
}

static struct type leaf_type(const struct avro_type *writer, enum avro_kind kind, enum avro_action *action) {
    static const struct {
        enum avro_action action;
        enum type_kind type;
    } PLAIN[] =
        {
            [AVRO_NULL] = {READ_NULL, TYPE_STRING},    [AVRO_BOOLEAN] = {READ_BOOLEAN, TYPE_BOOLEAN},
            [AVRO_INT] = {READ_INT, TYPE_INT},         [AVRO_LONG] = {READ_LONG, TYPE_LONG},
            [AVRO_FLOAT] = {READ_FLOAT, TYPE_FLOAT},   [AVRO_DOUBLE] = {READ_DOUBLE, TYPE_DOUBLE},
            [AVRO_BYTES] = {READ_BINARY, TYPE_BINARY}, [AVRO_STRING] = {READ_STRING, TYPE_STRING},
            [AVRO_RECORD] = {READ_JSON, TYPE_STRING},  [AVRO_ENUM] = {READ_SYMBOL, TYPE_STRING},
            [AVRO_FIXED] = {READ_BINARY, TYPE_BINARY},
        },
      LOGICAL[] = {
          [LOGICAL_DECIMAL] = {READ_SPELLED, TYPE_STRING},
          [LOGICAL_DATE] = {READ_DATE, TYPE_DATE},
          [LOGICAL_TIME] = {READ_SPELLED, TYPE_STRING},
          [LOGICAL_TIMESTAMP] = {READ_TIMESTAMP, TYPE_TIMESTAMP},
          [LOGICAL_LOCAL_TIMESTAMP] = {READ_TIMESTAMP, TYPE_TIMESTAMP_NTZ},
          [LOGICAL_UUID] = {READ_SPELLED, TYPE_STRING},
          [LOGICAL_DURATION] = {READ_DURATION, TYPE_STRUCT},
      };
    if (writer->logical == LOGICAL_DECIMAL && writer->precision <= DECIMAL_MAX_PRECISION) {
        *action = READ_DECIMAL;
        return (struct type){TYPE_DECIMAL, (uint8_t)writer->precision, (uint8_t)writer->scale};
    }
    *action = writer->logical ? LOGICAL[writer->logical].action : PLAIN[kind].action;
    if ((*action == READ_FLOAT || *action == READ_DOUBLE) && kind != writer->kind)
        *action = READ_WIDENED;
    return (struct type){.kind = writer->logical ? LOGICAL[writer->logical].type : PLAIN[kind].type};
}

static int plan_leaf(struct planner *planner, enum avro_kind kind, const struct avro_place *place,
                     struct avro_step *step) {
    static const char *const DURATION[] = {"months", "days", "milliseconds"};
    TRY(add_column(planner, place, leaf_type(step->type, kind, &step->action), step));
    step->bound = decimal_limit(step->column->type.precision);
    for (size_t i = 0; step->action == READ_DURATION && i < G_N_ELEMENTS(DURATION); i++)
        column_add(step->column, column_new(DURATION[i], (struct type){.kind = TYPE_LONG}));
    return 0;
}

static int plan_value(struct planner *planner, const struct avro_type *writer, const struct avro_type *reader,
                      const struct avro_place *place, struct avro_step *step);

static bool answers_to(struct planner *planner, const struct avro_member *field, const char *name) {
    struct json_value alias;
    if (field->aliases.len > 0)
        for (struct json_walk walk = json_walk_begin(field->aliases);
             json_walk_next(&walk, planner->arena, NULL, &alias);)
            if (span_equal(alias.text, span_of(name)))
                return true;
    return false;
}

/* The position of the writer's field that feeds the reader's and no other yet, or the writer's count. */
static size_t find_source(struct planner *planner, const struct avro_step *record, const struct avro_member *field) {
    const struct avro_type *writer = record->type;
    size_t aliased = writer->count;
    for (size_t i = 0; i < writer->count; i++) {
        if (record->steps[i].action != READ_UNWANTED)
            continue;
        if (strcmp(writer->members[i].name, field->name) == 0)
            return i;
        if (answers_to(planner, field, writer->members[i].name))
            aliased = i;
    }
    return aliased;
}

static int plan_default(struct planner *planner, const struct avro_member *field, const struct avro_place *place,
                        struct avro_step *step) {
    AUTO_BUF bytes = {0};
    if (!field->has_default || !avro_encode_default(field->type, field->fallback, planner->arena, &bytes))
        return refuse(planner, place, "of avroSchema is not in the file, and has no default of its type");
    *step = (struct avro_step){
        .action = READ_DEFAULT, .path = place->path, .fallback = arena_copy(planner->arena, buf_span(&bytes))};
    add_steps(planner, step, 1);
    return plan_value(planner, field->type, field->type, place, step->steps);
}

/* Columns come in the reader's order, steps in the writer's, with those of defaults last. */
static int plan_fields(struct planner *planner, const struct avro_type *reader, const struct avro_place *place,
                       struct avro_step *step) {
    const struct avro_type *writer = step->type;
    step->action = READ_RECORD;
    add_steps(planner, step, writer->count + (reader == writer ? 0 : reader->count));
    step->count = writer->count;
    for (size_t i = 0; i < writer->count; i++)
        step->steps[i] =
            (struct avro_step){.action = READ_UNWANTED, .type = writer->members[i].type, .path = place->path};
    for (size_t i = 0; i < reader->count; i++) {
        const struct avro_member *field = &reader->members[i];
        struct avro_place inner = place_in(planner, place, step->column, field->name);
        inner.record = writer;
        size_t source = reader == writer ? i : find_source(planner, step, field);
        if (source < writer->count)
            TRY(plan_value(planner, writer->members[source].type, field->type, &inner, &step->steps[source]));
        else
            TRY(plan_default(planner, field, &inner, &step->steps[step->count++]));
    }
    return 0;
}

static bool opens_up(struct planner *planner, const struct avro_type *record, const struct avro_place *place) {
    int64_t enclosing = 0;
    for (; place; place = place->above)
        enclosing += place->record == record;
    return record->count > 0 && enclosing < MAX(planner->options->recursive_field_max_depth, 1);
}

static int plan_entries(struct planner *planner, const struct avro_type *reader, const struct avro_place *place,
                        struct avro_step *step) {
    static const struct avro_type KEY = {.kind = AVRO_STRING, .name = "string"};
    bool map = step->type->kind == AVRO_MAP;
    step->action = READ_ENTRIES;
    TRY(add_column(planner, place, (struct type){.kind = map ? TYPE_MAP : TYPE_ARRAY}, step));
    add_steps(planner, step, 1 + map);
    size_t before = planner->columns;
    struct avro_place key = place_in(planner, place, step->column, "key");
    struct avro_place value = place_in(planner, place, step->column, map ? "value" : "element");
    if (map)
        TRY(plan_value(planner, &KEY, &KEY, &key, step->steps));
    TRY(plan_value(planner, step->type->members->type, reader->members->type, &value, &step->steps[map]));
    step->width = planner->columns - before;
    return 0;
}

/* int with long, and float with double, share the wider one's column. */
static const struct avro_type *wider_of(const struct avro_type *a, const struct avro_type *b) {
    const struct avro_type *narrow = a->kind < b->kind ? a : b, *wide = a->kind < b->kind ? b : a;
    bool pair = (narrow->kind == AVRO_INT || narrow->kind == AVRO_FLOAT) && wide->kind == narrow->kind + 1;
    return pair && !a->logical && !b->logical ? wide : NULL;
}

static int plan_members(struct planner *planner, const struct avro_type *reader, const struct avro_place *place,
                        struct avro_step *step) {
    step->action = READ_MEMBERS;
    TRY(add_column(planner, place, (struct type){.kind = TYPE_STRUCT}, step));
    for (size_t i = 0; i < step->count; i++) {
        const struct avro_type *branch = step->type->members[i].type;
        if (branch->kind == AVRO_NULL)
            continue;
        g_autofree char *name = union_member_name(planner->options, branch->name, step->column->child_count);
        struct avro_place inner = place_in(planner, place, step->column, name);
        TRY(plan_value(planner, branch, reader == step->type ? branch : reader, &inner, &step->steps[i]));
    }
    return 0;
}

static int plan_union(struct planner *planner, const struct avro_type *reader, const struct avro_place *place,
                      struct avro_step *step) {
    const struct avro_type *writer = step->type;
    size_t present[2] = {0}, count = 0;
    add_steps(planner, step, writer->count);
    for (size_t i = 0; i < writer->count; i++)
        if (writer->members[i].type->kind != AVRO_NULL && count++ < 2)
            present[count - 1] = i;
    const struct avro_type *first = count > 0 ? writer->members[present[0]].type : NULL;
    const struct avro_type *shared = count == 2 ? wider_of(first, writer->members[present[1]].type) : first;
    step->action = READ_BRANCH;
    if (count == 0) {
        TRY(add_column(planner, place, (struct type){.kind = TYPE_STRING}, step));
    } else if (count > 2 || !shared) {
        TRY(plan_members(planner, reader, place, step));
    } else {
        struct avro_step *wide = &step->steps[present[shared != first]];
        TRY(plan_value(planner, shared, reader == writer ? shared : reader, place, wide));
        step->column = wide->column;
        if (count == 2) {
            struct avro_step *narrow = &step->steps[present[shared == first]];
            *narrow = *wide;
            narrow->type = writer->members[present[shared == first]].type;
            narrow->action = wide->action == READ_LONG ? READ_LONG : READ_WIDENED;
        }
    }
    for (size_t i = 0; i < writer->count; i++)
        if (writer->members[i].type->kind == AVRO_NULL)
            step->steps[i] = (struct avro_step){.action = READ_NULL, .column = step->column};
    return 0;
}

static int plan_value(struct planner *planner, const struct avro_type *writer, const struct avro_type *reader,
                      const struct avro_place *place, struct avro_step *step) {
    *step = (struct avro_step){.type = writer, .path = place->path};
    if (writer->kind == AVRO_UNION)
        return plan_union(planner, reader, place, step);
    if (!(reader = resolve(writer, reader)))
        return refuse(planner, place, "has a type that cannot be read as the one in avroSchema");
    if (writer->kind == AVRO_ARRAY || writer->kind == AVRO_MAP)
        return plan_entries(planner, reader, place, step);
    if (writer->kind != AVRO_RECORD || reader->count == 0 || !opens_up(planner, writer, place))
        return plan_leaf(planner, reader->kind, place, step);
    TRY(add_column(planner, place, (struct type){.kind = TYPE_STRUCT}, step));
    return plan_fields(planner, reader, place, step);
}

int avro_plan(const struct avro_type *writer, const struct avro_type *reader, const struct options *options,
              struct arena *arena, struct avro_plan *plan, struct error *err) {
    struct planner planner = {options, json_limits_of(options).depth, arena, 0, err};
    struct avro_place top = {.path = ""};
    plan->root = column_new("", (struct type){.kind = TYPE_STRUCT});
    plan->step = (struct avro_step){.type = writer, .column = plan->root, .path = ""};
    reader = reader ? reader : writer;
    if (writer->kind == AVRO_RECORD && reader->kind == AVRO_RECORD) {
        TRY(plan_fields(&planner, reader, &top, &plan->step));
    } else {
        struct avro_place value = place_in(&planner, &top, plan->root, "value");
        plan->step.action = READ_RECORD;
        add_steps(&planner, &plan->step, 1);
        TRY(plan_value(&planner, writer, reader, &value, plan->step.steps));
    }
    plan->width = planner.columns;
    return 0;
}
