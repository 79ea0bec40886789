#include "ingest/store/http/xml.h"

#include <expat.h>

struct xml_walk {
    xml_visitor *visit;
    void *context;
    struct error *err;
    struct buf text;
    int rc, depth_in_metadata;
};

static void on_start(void *context, const char *element, const char **attributes) {
    (void)attributes;
    struct xml_walk *walk = context;
    walk->depth_in_metadata += walk->depth_in_metadata > 0 || g_str_equal(element, "Metadata");
    walk->text.len = 0;
}

static void on_text(void *context, const char *text, int len) {
    buf_append(&((struct xml_walk *)context)->text, text, len);
}

static void on_end(void *context, const char *element) {
    struct xml_walk *walk = context;
    walk->depth_in_metadata -= walk->depth_in_metadata > 0;
    if (walk->rc == 0 && (walk->depth_in_metadata == 0 || g_str_equal(element, "hdi_isfolder")))
        walk->rc = walk->visit(walk->context, element, buf_text(&walk->text), walk->err);
    walk->text.len = 0;
}

int xml_visit(struct span document, xml_visitor *visit, void *context, struct error *err) {
    /* S3 keeps a slow reply alive with spaces, even before the declaration. */
    while (document.len && g_ascii_isspace(*document.data))
        document = (struct span){document.data + 1, document.len - 1};
    struct xml_walk walk = {.visit = visit, .context = context, .err = err};
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &walk);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    if (XML_Parse(parser, (const char *)document.data, (int)document.len, true) != XML_STATUS_OK && walk.rc == 0)
        walk.rc = error_set(err, -EIO, "the store's reply is not XML: %s", XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    buf_free(&walk.text);
    return walk.rc;
}

struct element_search {
    const char *element;
    char *found;
};

static int keep_first(void *context, const char *element, const char *text, struct error *err) {
    (void)err;
    struct element_search *search = context;
    if (!search->found && g_str_equal(element, search->element))
        search->found = g_strdup(text);
    return 0;
}

char *xml_find(struct span document, const char *element) {
    struct element_search search = {.element = element};
    struct error ignored;
    if (xml_visit(document, keep_first, &search, &ignored) < 0)
        g_clear_pointer(&search.found, g_free);
    return search.found;
}
