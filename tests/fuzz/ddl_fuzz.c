/* A schema is also a list of hints that gives the same types. */
#include "ingest/schema/types/ddl.h"
#include "ingest/schema/types/render.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(Field) schema = NULL;
    g_autoptr(Field) hints = NULL;
    struct error err;
    bool are_hints = text && ddl_read_hints(text, &hints, &err) == 0;
    if (!text || ddl_read_schema(text, &schema, &err) < 0)
        return 0;
    g_assert(are_hints);
    hints->type = schema->type;
    g_assert(field_equal(schema, hints));
    AUTO_BUF shown = {0};
    render_schema(&shown, schema);
    return 0;
}
