/* The internals of schema inference, and the checks that it shares with row converters. */
#pragma once

#include "ingest/schema/infer/nested_view.h"
#include "ingest/schema/value/parse.h"

struct inference {
    const struct rules *rules;
    const struct field *committed;
    struct node *root;
    size_t column_count; /* nested fields too */
    bool resumed;        /* it has evidence from batches that outgrew a plan */
    const char *path;    /* of the file that is being added */
    struct value_parser parser;
    struct scratch scratch;
};

/* Whether a column that matches no member is no reason to add one. */
bool is_left_out(const struct rules *rules, const struct unfolded *parts, size_t column);
/* The error for failOnNewColumns. */
int refuse_new_column(const struct node *parent, const char *name, struct error *err);
