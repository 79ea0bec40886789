#include "ingest/read/xml/document.h"

#include "base/escape.h"

void xml_document_refuse(struct xml_document *document, const char *format, ...) {
    if (document->refusal)
        return;
    va_list arguments;
    va_start(arguments, format);
    document->refusal = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    XML_StopParser(document->parser, XML_FALSE);
}

static void refuse_entity(struct xml_document *document, const char *name) {
    g_autofree char *excerpt = escape_excerpt(span_of(name));
    xml_document_refuse(document, "the entity &%s; is not declared in the file, and outside DTDs are never read",
                        excerpt);
}

static void on_skipped_entity(void *data, const char *name, int is_parameter) {
    if (!is_parameter)
        refuse_entity(data, name);
}

static int on_external_entity(XML_Parser parser, const char *context, const char *base, const char *system_id,
                              const char *public_id) {
    (void)context, (void)base, (void)system_id, (void)public_id;
    xml_document_refuse(XML_GetUserData(parser), "the text refers to an external entity, and those are never read");
    return XML_STATUS_ERROR;
}

static void on_entity(void *data, const char *name, int is_parameter, const char *value, int length, const char *base,
                      const char *system_id, const char *public_id, const char *notation) {
    (void)is_parameter, (void)value, (void)length, (void)base, (void)system_id, (void)public_id, (void)notation;
    struct xml_document *document = data;
    if (!document->entities)
        document->entities = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(document->entities, g_strdup(name));
}

static int on_not_standalone(void *data) {
    ((struct xml_document *)data)->partly_declared = true;
    return XML_STATUS_OK;
}

/* A declared encoding of one byte per character, such as windows-1252. */
static int on_unknown_encoding(void *data, const char *name, XML_Encoding *encoding) {
    (void)data;
    for (int byte = 0; byte < 256; byte++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *text = g_convert(&(char){(char)byte}, 1, "UTF-8", name, NULL, NULL, &error);
        if (!text && error->code != G_CONVERT_ERROR_ILLEGAL_SEQUENCE)
            return XML_STATUS_ERROR;
        encoding->map[byte] = text ? (int)g_utf8_get_char(text) : -1;
    }
    return XML_STATUS_OK;
}

static void forget(struct xml_document *document) {
    g_clear_pointer(&document->refusal, g_free);
    g_clear_pointer(&document->entities, g_hash_table_unref);
    document->partly_declared = false;
}

void xml_document_begin(struct xml_document *document, bool utf8) {
    forget(document);
    if (!document->parser)
        document->parser = XML_ParserCreate_MM(NULL, &(XML_Memory_Handling_Suite){g_malloc, g_realloc, g_free}, NULL);
    XML_Parser parser = document->parser;
    XML_ParserReset(parser, utf8 ? "UTF-8" : NULL);
    XML_SetUserData(parser, document);
    XML_SetSkippedEntityHandler(parser, on_skipped_entity);
    XML_SetExternalEntityRefHandler(parser, on_external_entity);
    XML_SetEntityDeclHandler(parser, on_entity);
    XML_SetNotStandaloneHandler(parser, on_not_standalone);
    XML_SetUnknownEncodingHandler(parser, on_unknown_encoding, NULL);
}

void xml_document_free(struct xml_document *document) {
    forget(document);
    g_clear_pointer(&document->parser, XML_ParserFree);
}

void xml_document_check_attributes(struct xml_document *document) {
    static const char *const PREDEFINED[] = {"amp", "lt", "gt", "quot", "apos", NULL};
    int offset = 0, size = 0;
    const char *context = XML_GetInputContext(document->parser, &offset, &size);
    if (!context)
        return;
    const char *at = context + offset, *end = at + XML_GetCurrentByteCount(document->parser), *stop;
    for (; (at = memchr(at, '&', (size_t)(end - at))) && (stop = memchr(at, ';', (size_t)(end - at))); at = stop) {
        g_autofree char *name = g_strndup(at + 1, (size_t)(stop - at) - 1);
        if (name[0] != '#' && !g_strv_contains(PREDEFINED, name) &&
            !(document->entities && g_hash_table_contains(document->entities, name)))
            refuse_entity(document, name);
    }
}

bool xml_document_is_cut(const struct xml_document *document) {
    enum XML_Error code = XML_GetErrorCode(document->parser);
    return !document->refusal && (code == XML_ERROR_NO_ELEMENTS || code == XML_ERROR_UNCLOSED_TOKEN ||
                                  code == XML_ERROR_PARTIAL_CHAR || code == XML_ERROR_UNCLOSED_CDATA_SECTION);
}

char *xml_document_explain(const struct xml_document *document) {
    if (document->refusal)
        return g_strdup(document->refusal);
    enum XML_Error code = XML_GetErrorCode(document->parser);
    const char *advice = "";
    if (code == XML_ERROR_UNKNOWN_ENCODING || code == XML_ERROR_INCORRECT_ENCODING)
        advice = "; set encoding to what the file is really in";
    else if (code == XML_ERROR_AMPLIFICATION_LIMIT_BREACH)
        advice = "; send the file with its entities expanded";
    else if (code == XML_ERROR_INVALID_TOKEN)
        advice = "; look for a bare & or <, or set encoding if the file is not UTF-8";
    return g_strconcat("bad XML: ", XML_ErrorString(code), advice, NULL);
}

const char *xml_local_name(const char *name) {
    const char *colon = strchr(name, ':');
    return colon && colon[1] && !g_str_has_prefix(name, "xmlns:") ? colon + 1 : name;
}

bool xml_is_plumbing(const char *attribute) {
    return strcmp(attribute, "xmlns") == 0 || g_str_has_prefix(attribute, "xmlns:") ||
           g_str_has_prefix(attribute, "xsi:");
}
