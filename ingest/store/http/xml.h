/* The small XML documents that stores answer with. */
#pragma once

#include "base/buf.h"

/* Called as each element ends, with the text after its last child. What is within `Metadata` is left out, but for the
 * mark of a folder: Azure's users name those elements. */
typedef int xml_visitor(void *context, const char *element, const char *text, struct error *err);
MUST_CHECK int xml_visit(struct span document, xml_visitor *visit, void *context, struct error *err);
/* The text of the first such element, or NULL. The caller frees it. */
char *xml_find(struct span document, const char *element);
