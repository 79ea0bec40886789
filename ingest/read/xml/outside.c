#include "ingest/read/xml/outside.h"

#include "ingest/read/xml/document.h"

enum { PREAMBLE_SIZE = 4 << 10 };

void xml_outside_begin(struct xml_outside *outside) {
    outside->path.len = outside->text.len = outside->preamble.len = outside->left_out.len = 0;
    outside->past_head = outside->muted = outside->in_elements = false;
}

void xml_outside_free(struct xml_outside *outside) {
    buf_free(&outside->path);
    buf_free(&outside->text);
    buf_free(&outside->preamble);
    buf_free(&outside->left_out);
}

static void note(struct xml_outside *outside, const char *attribute, struct span text) {
    if (xml_trim(text).len == 0 || outside->muted)
        return;
    const char *path = buf_text(&outside->path) + 1;
    outside->in_elements |= strchr(path, '/') != NULL;
    if (!outside->past_head && outside->preamble.len + outside->path.len + text.len < PREAMBLE_SIZE) {
        text = xml_trim(text);
        buf_printf(&outside->preamble, "%s%s%s%s: %.*s", outside->preamble.len ? "\n" : "", path, attribute ? "/@" : "",
                   attribute ? attribute : "", SPAN_PRINTF(text));
    } else if (outside->left_out.len == 0) {
        buf_append(&outside->left_out, outside->path.data, outside->path.len);
    }
}

void xml_outside_end_text(struct xml_outside *outside) {
    note(outside, NULL, buf_span(&outside->text));
    outside->text.len = 0;
}

void xml_outside_enter(struct xml_outside *outside, const char *name, const char **attributes) {
    xml_outside_end_text(outside);
    buf_printf(&outside->path, "/%s", name);
    for (; attributes && *attributes; attributes += 2)
        if (!xml_is_plumbing(attributes[0]))
            note(outside, attributes[0], span_of(attributes[1]));
}

void xml_outside_leave(struct xml_outside *outside, const char *name) {
    xml_outside_end_text(outside);
    outside->path.len -= strlen(name) + 1;
}

void xml_outside_text(struct xml_outside *outside, struct span text) {
    if (outside->text.len > 0 ? outside->text.len <= PREAMBLE_SIZE : xml_trim(text).len > 0)
        buf_append(&outside->text, text.data, text.len);
}
