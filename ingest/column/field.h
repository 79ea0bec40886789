/* Types, and schemas made of them. A schema is a TYPE_STRUCT field with an empty name. A field owns its children. */
#pragma once

#include "base/buf.h"

enum type_kind {
    TYPE_TEXT, /* only in what readers give: text of no settled type, each value with a tag that says what it was */
    TYPE_BOOLEAN,
    TYPE_BYTE,
    TYPE_SHORT,
    TYPE_INT,
    TYPE_LONG,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,
    TYPE_DATE,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMP_NTZ,
    TYPE_STRING,
    TYPE_BINARY,
    TYPE_VARIANT, /* children: the binaries "metadata" and "value" */
    TYPE_STRUCT,
    TYPE_ARRAY, /* one child, "element" */
    TYPE_MAP,   /* children: "key" and "value" */
};

struct type {
    enum type_kind kind;
    uint8_t precision, scale; /* of a decimal; otherwise 0 */
};

enum { DECIMAL_MAX_PRECISION = 38, DECIMAL_NARROW_PRECISION = 18 };

struct field {
    char *name;
    char *source_name; /* what files call it, where that cannot be its name; otherwise NULL */
    char *origin;      /* the path of the file that brought it, or NULL */
    char *metadata;    /* the rest of Delta's field metadata as a JSON object, or NULL */
    struct type type;
    bool required;
    bool keeps_type; /* the table does not let it widen or, if it is a struct, gain fields */
    bool is_void;    /* Delta's type of nothing but nulls, held as a struct with no fields */
    bool is_outline; /* a schema that no load has shaped yet: it has only the columns that a table's rules need */
    int32_t id;      /* Parquet's field id; 0 for none */
    size_t child_count;
    struct field **children;
};

static inline bool type_equal(struct type a, struct type b) {
    return a.kind == b.kind && a.precision == b.precision && a.scale == b.scale;
}

static inline bool type_is_nested(struct type type) {
    return type.kind >= TYPE_VARIANT;
}

/* A variant comes with its two children. */
struct field *field_new(const char *name, struct type type);
struct field *field_copy(const struct field *field);
void field_free(struct field *field);
typedef struct field Field;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Field, field_free)

/* Takes `child`, and returns it. */
struct field *field_add(struct field *parent, struct field *child);
/* The position of the child of exactly this name, or -1. Linear. */
ssize_t field_find(const struct field *parent, const char *name);
/* The child that files call so, in any ASCII case; or NULL. Linear. */
const struct field *field_find_source(const struct field *parent, const char *name);
/* Whether both have the same names and types throughout, in the same order. */
bool field_equal(const struct field *a, const struct field *b);
/* The type as DDL: `DECIMAL(9,2)`, `ARRAY<STRUCT<a: INT>>`. */
void field_describe_type(const struct field *field, struct buf *out);
/* The DDL word for a kind, in capitals. */
const char *type_kind_name(enum type_kind kind);
