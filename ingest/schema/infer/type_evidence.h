/* From values to a type. Of a fixed list of types, a column gets the first that holds all of its values, which is why
 * neither their order nor their division into batches matters. */
#pragma once

#include "ingest/schema/infer/node.h"
#include "ingest/schema/value/parse.h"

enum footing node_footing(const struct node *node);

/* Adds what a column says about the node's own type, and nothing about its members. */
void evidence_note(struct evidence *evidence, const struct rules *rules, struct value_parser *parser,
                   const struct node *node, const struct column *column, size_t rows, enum naming naming);
void evidence_merge(struct evidence *evidence, const struct node *node, const struct evidence *other);
struct type evidence_type(const struct evidence *evidence, const struct rules *rules, const struct node *node);
/* Whether text could change the node's type even where every value converts to it, as any text does to STRING. */
bool evidence_is_provisional(const struct rules *rules, const struct node *node, enum naming naming);

/* For dropFieldIfAllNull: whether every value is null, [] or {}. */
bool column_is_hollow(const struct column *column, size_t rows);
