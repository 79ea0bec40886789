/* An expat parser that reads nothing but the file, and drops no reference silently. */
#pragma once

#include "base/buf.h"

#include <expat.h>

/* Expat 2.9 deprecates the calls that give positions, and older ones lack their successors. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* The user data of every handler. A zeroed one is valid. */
struct xml_document {
    XML_Parser parser;
    void *owner;
    char *refusal;        /* why a handler stopped the parser, or NULL */
    GHashTable *entities; /* the names that the file declares, or NULL */
    bool partly_declared; /* it has a DTD that is not read */
};

/* Starts a document, in UTF-8 whatever it declares if `utf8`. The caller then sets its handlers for content. */
void xml_document_begin(struct xml_document *document, bool utf8);
void xml_document_free(struct xml_document *document);
/* Stops the parser, which may yet call a handler or two. */
void xml_document_refuse(struct xml_document *document, const char *format, ...) PRINTF_LIKE(2, 3);
/* For the handler of start tags, when `partly_declared`: expat would leave an unknown entity out of an attribute. */
void xml_document_check_attributes(struct xml_document *document);
/* Whether the parser's error is only that the text ended. */
bool xml_document_is_cut(const struct xml_document *document);
/* The parser's error, with what to do. The caller frees it. */
char *xml_document_explain(const struct xml_document *document);

static inline bool xml_is_space(uint8_t byte) {
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

static inline struct span xml_trim(struct span text) {
    while (text.len > 0 && xml_is_space(text.data[text.len - 1]))
        text.len--;
    while (text.len > 0 && xml_is_space(text.data[0]))
        text = (struct span){text.data + 1, text.len - 1};
    return text;
}

/* Without its prefix; a declaration such as xmlns:a keeps its own. */
const char *xml_local_name(const char *name);
/* Whether an attribute is about namespaces or schemas rather than data. */
bool xml_is_plumbing(const char *attribute);
