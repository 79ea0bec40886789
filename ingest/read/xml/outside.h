/* What an XML file holds outside its rows. Data before the first row becomes the preamble, while there is room; the
 * rest is not loaded. A zeroed one is valid. */
#pragma once

#include "base/buf.h"

struct xml_outside {
    struct buf path; /* of the open elements, such as "/export/head" */
    struct buf text; /* the start of the text since the last tag */
    struct buf preamble;
    struct buf left_out; /* the path at which data was first left out; empty if none was */
    bool past_head;      /* the first row has been met */
    bool muted;          /* the head is being read again, and its data has been noted already */
    bool in_elements;    /* an element under the root has held data */
};

void xml_outside_begin(struct xml_outside *outside);
void xml_outside_free(struct xml_outside *outside);
/* `attributes` may be NULL. */
void xml_outside_enter(struct xml_outside *outside, const char *name, const char **attributes);
void xml_outside_leave(struct xml_outside *outside, const char *name);
void xml_outside_text(struct xml_outside *outside, struct span text);
/* Call where a row starts, or the file ends early. */
void xml_outside_end_text(struct xml_outside *outside);
